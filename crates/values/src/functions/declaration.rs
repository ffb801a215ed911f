//! How a function declares itself to the compilers.

use super::{Call, Kernel};
use crate::{Result, Text};

/// What a parameter takes. The caller converts an argument of the other type, with SAS's note.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    Number,
    Text,
    /// Either type, unconverted.
    Any,
    /// When the argument is a variable, the caller stores back what the body leaves in `Call::args`.
    NumberOut,
    TextOut,
    AnyOut,
}

impl Param {
    pub fn is_output(self) -> bool {
        matches!(self, Param::NumberOut | Param::TextOut | Param::AnyOut)
    }
}

/// What a call depends on and changes, which decides whether a step may run in parallel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// The result follows from the arguments, the settings, and step state that only stateful calls change.
    /// Site state is only a cache.
    Pure,
    /// Must run at every call, on any thread: it reads the clock, or calls only the host's deferred methods.
    Deferred,
    /// Depends on earlier calls, so calls run in row order on one thread.
    Stateful,
    /// Needs the host's answer, so calls run in row order on the session's thread.
    Host,
}

/// The length that a new variable takes from a text result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultLength {
    Fixed(u32),
    /// The length of the argument at this zero-based place.
    Argument(usize),
    LongestArgument,
}

#[derive(Clone, Copy, Debug)]
pub enum Body {
    /// Returns a finite number or one of the 28 missing values, never another NaN or an infinity.
    Number(fn(&mut Call<'_, '_>) -> Result<f64>),
    /// Returns a view of an argument, of static text, or of `Call::scratch`.
    Text(
        for<'a> fn(&mut Call<'a, '_>) -> Result<Text<'a>>,
        ResultLength,
    ),
    Routine(fn(&mut Call<'_, '_>) -> Result<()>),
    /// Written in a program, with PROC FCMP. A text result has a length.
    Defined(&'static dyn Definition, Option<ResultLength>),
    /// Needs to see variables or formats rather than values, so each language's compiler supplies it.
    Special,
}

#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// In upper case.
    pub name: &'static str,
    pub is_routine: bool,
    pub params: &'static [Param],
    /// How many arguments must be given.
    pub required: usize,
    /// Whether the last parameter may repeat.
    pub variadic: bool,
    pub effect: Effect,
    pub body: Body,
    /// For calls whose arguments are all given.
    pub kernel: Option<Kernel>,
    /// One line for the reference.
    pub summary: &'static str,
}

/// The body of a routine that a program defines. Its value has the type that [`Body::Defined`] declares.
pub trait Definition: std::any::Any + std::fmt::Debug + Send + Sync {
    fn call<'a>(&self, call: &mut Call<'a, '_>) -> Result<crate::Value<'a>>;

    /// How many dimensions the array at this zero-based place must have; 0 where it takes a value.
    fn array_dimensions(&self, _place: usize) -> usize {
        0
    }
}

impl Function {
    /// The length of its result, if that is text.
    pub fn text_length(&self) -> Option<ResultLength> {
        match self.body {
            Body::Text(_, length) | Body::Defined(_, Some(length)) => Some(length),
            _ => None,
        }
    }

    /// The parameter that takes the argument at this zero-based place.
    pub fn param(&self, place: usize) -> Option<Param> {
        self.params
            .get(place)
            .or(self.params.last().filter(|_| self.variadic))
            .copied()
    }

    pub fn check_argument_count(&self, count: usize) -> Result<()> {
        let fault = if count < self.required {
            "does not have enough"
        } else if count > self.params.len() && !self.variadic {
            "has too many"
        } else {
            return Ok(());
        };
        let what = if self.is_routine {
            "subroutine"
        } else {
            "function"
        };
        Err(crate::Error::user(format!(
            "The {} {what} call {fault} arguments.",
            self.name
        )))
    }
}

/// The length of most text results whose length does not follow from an argument.
pub(super) const USUAL_LENGTH: ResultLength = ResultLength::Fixed(200);

const fn with_body(body: Body, is_routine: bool) -> Function {
    Function {
        name: "",
        is_routine,
        params: &[],
        required: 0,
        variadic: false,
        effect: Effect::Pure,
        body,
        kernel: None,
        summary: "",
    }
}

pub(super) const fn number(body: fn(&mut Call<'_, '_>) -> Result<f64>) -> Function {
    with_body(Body::Number(body), false)
}

pub(super) const fn text(
    length: ResultLength,
    body: for<'a> fn(&mut Call<'a, '_>) -> Result<Text<'a>>,
) -> Function {
    with_body(Body::Text(body, length), false)
}

pub(super) const fn routine(body: fn(&mut Call<'_, '_>) -> Result<()>) -> Function {
    with_body(Body::Routine(body), true)
}

pub(super) const SPECIAL: Function = with_body(Body::Special, false);
pub(super) const SPECIAL_ROUTINE: Function = with_body(Body::Special, true);

impl Function {
    pub(super) const fn with_kernel(self, kernel: Kernel) -> Self {
        Self {
            kernel: Some(kernel),
            ..self
        }
    }

    pub(super) const fn deferred(self) -> Self {
        Self {
            effect: Effect::Deferred,
            ..self
        }
    }

    pub(super) const fn stateful(self) -> Self {
        Self {
            effect: Effect::Stateful,
            ..self
        }
    }

    pub(super) const fn on_host(self) -> Self {
        Self {
            effect: Effect::Host,
            ..self
        }
    }
}

/// Makes a file's `FUNCTIONS`. An entry is a one-line summary, then
/// `NAME | ALIAS(required parameters; optional ones) => body;`, where a final `..` lets the last parameter repeat.
macro_rules! declare {
    ($(#[doc = $summary:literal] $($name:ident)|+ ($($params:tt)*) => $function:expr;)*) => {
        pub(in crate::functions) static FUNCTIONS: &[Function] = declare!(@table $($summary [$($name)+] [$($params)*] $function;)*);
    };
    (@table $($summary:literal [$($name:ident)+] $params:tt $function:expr;)*) => {
        &[$($(Function { name: stringify!($name), summary: $summary.trim_ascii(), ..declare!(@signature $params $function) },)+)*]
    };
    (@signature [$($required:ident),* $(; $($optional:ident),*)? ..] $function:expr) => {
        Function { variadic: true, ..declare!(@signature [$($required),* $(; $($optional),*)?] $function) }
    };
    (@signature [$($required:ident),* $(; $($optional:ident),*)?] $function:expr) => {
        Function {
            params: &[$(crate::functions::Param::$required,)* $($(crate::functions::Param::$optional,)*)?],
            required: <[&str]>::len(&[$(stringify!($required)),*]),
            ..$function
        }
    };
}
pub(super) use declare;
