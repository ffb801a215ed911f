//! The one registry of functions and CALL routines, which every language calls.

mod call;
mod caller;
mod conversion;
mod dates;
mod declaration;
mod kernel;
pub mod like;
mod numbers;
mod selection;
mod special;
mod system;
#[cfg(test)]
mod testing;
mod text;

use std::sync::LazyLock;

pub use call::{Call, Notice, SiteState, StepState};
pub use caller::{Caller, Outcome};
pub use declaration::{Body, Definition, Effect, Function, Param, ResultLength};
pub use kernel::{Kernel, each_row};
pub use system::{FetchedRow, link_to_step_variables};
pub use text::for_varchar;
pub use text::window::window_of;

/// What a file of functions needs to declare and write them.
mod prelude {
    pub(super) use super::declaration::ResultLength::{Argument, Fixed};
    pub(super) use super::declaration::{USUAL_LENGTH, declare, number, routine, text};
    pub(super) use super::{Call, Function};
    pub(super) use crate::{Error, MISSING, Result, Text, Value};
}

/// Every function and CALL routine.
pub fn all() -> impl Iterator<Item = &'static Function> {
    let others = [
        conversion::FUNCTIONS,
        selection::FUNCTIONS,
        special::FUNCTIONS,
    ];
    [
        text::FAMILIES,
        numbers::FAMILIES,
        dates::FAMILIES,
        system::FAMILIES,
    ]
    .into_iter()
    .flatten()
    .copied()
    .chain(others)
    .flatten()
}

/// The function of this name, in any case.
pub fn function(name: &str) -> Option<&'static Function> {
    find(name, false)
}

/// The CALL routine of this name, in any case.
pub fn routine(name: &str) -> Option<&'static Function> {
    find(name, true)
}

fn find(name: &str, is_routine: bool) -> Option<&'static Function> {
    static BY_NAME: LazyLock<[foldhash::HashMap<&str, &Function>; 2]> = LazyLock::new(|| {
        [false, true].map(|routines| {
            all()
                .filter(|found| found.is_routine == routines)
                .map(|found| (found.name, found))
                .collect()
        })
    });
    BY_NAME[usize::from(is_routine)]
        .get(name.to_ascii_uppercase().as_str())
        .copied()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MISSING, OwnedValue, missing};

    #[test]
    fn each_name_is_declared_once() {
        for declared in all() {
            let found = find(&declared.name.to_lowercase(), declared.is_routine).unwrap();
            assert!(std::ptr::eq(found, declared), "{}", declared.name);
        }
    }

    #[test]
    fn odd_arguments_give_a_sas_value_or_an_error() {
        let numbers = [
            MISSING,
            missing::from_letter(b'a').unwrap(),
            0.0,
            1.0,
            -1.0,
            2.0,
            0.5,
            3.0,
            12.0,
            -7.25,
            1e18,
            -1e18,
            1e300,
            1e-300,
        ];
        let texts: [&[u8]; 14] = [
            b"",
            b" ",
            b"a b  ",
            b"\xff\xc3",
            "é'\"".as_bytes(),
            b"month",
            b"dtweek3.2",
            b"mq",
            b"kb",
            b"s/(a)|/$1/",
            b"gamma",
            b"t",
            b"8.2",
            b"act/act",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for function in all().filter(|function| {
            function.effect != Effect::Host && !matches!(function.body, Body::Special)
        }) {
            for _ in 0..150 {
                let most = function.params.len() + if function.variadic { 3 } else { 0 };
                let mut args: Vec<_> = (0..random.usize(function.required..=most))
                    .map(|place| match function.param(place).unwrap() {
                        _ if random.u8(..12) == 0 => None,
                        Param::Text | Param::TextOut => {
                            Some(OwnedValue::Text(random.choice(texts).unwrap().to_vec()))
                        }
                        Param::Any | Param::AnyOut if random.bool() => {
                            Some(OwnedValue::Text(random.choice(texts).unwrap().to_vec()))
                        }
                        _ => Some(OwnedValue::Number(random.choice(numbers).unwrap())),
                    })
                    .collect();
                let shown = format!("{}{args:?}", function.name);
                let call = std::panic::AssertUnwindSafe(|| {
                    Caller::default().call(function, &mut args, &testing::TestHost::default())
                });
                if let Ok(Outcome {
                    value: Some(OwnedValue::Number(result)),
                    ..
                }) = std::panic::catch_unwind(call).expect(&shown)
                {
                    let stored = missing::letter(result)
                        .and_then(missing::from_letter)
                        .unwrap_or(result);
                    assert!(
                        !result.is_infinite() && stored.to_bits() == result.to_bits(),
                        "{shown}"
                    );
                }
            }
        }
    }
}
