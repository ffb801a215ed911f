//! Functions of numbers, computed for many rows in one loop.

use crate::vectorized;

/// Takes a column for each argument, and fills in the results. It is only a short cut: where it leaves an infinity or
/// a NaN, as it must wherever the function has a notice to give, the caller asks the function's body.
pub type Kernel = fn(&[&[f64]], &mut [f64]);

/// A kernel's loop, for a function that has no short cut where an argument is missing.
#[inline(always)]
pub fn each_row<const COUNT: usize>(
    arguments: &[&[f64]],
    results: &mut [f64],
    compute: impl Fn([f64; COUNT]) -> f64,
) {
    vectorized(
        #[inline(always)]
        move || {
            let columns: [&[f64]; COUNT] =
                std::array::from_fn(|place| &arguments[place][..results.len()]);
            for (row, result) in results.iter_mut().enumerate() {
                let (mut numbers, mut is_missing) = ([0.0; COUNT], false);
                for (number, column) in numbers.iter_mut().zip(columns) {
                    *number = column[row];
                    is_missing |= number.is_nan();
                }
                *result = if is_missing {
                    f64::NAN
                } else {
                    compute(numbers)
                };
            }
        },
    );
}

/// A function with a kernel, from what `Call::apply` takes. That must end soon for any numbers, infinities too.
macro_rules! formula {
    ($compute:expr) => {
        number(|call| call.apply($compute)).with_kernel(|arguments, results| {
            crate::functions::each_row(
                arguments,
                results,
                #[inline(always)]
                $compute,
            )
        })
    };
}
pub(super) use formula;

#[cfg(test)]
mod tests {
    use crate::functions::{Caller, all, testing::TestHost};
    use crate::{MISSING, OwnedValue};

    #[test]
    fn a_kernel_gives_what_the_body_does_or_leaves_the_row_to_it() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut number = move || match random.u8(0..8) {
            0 => *random
                .choice(&[
                    MISSING, 0.0, -0.0, 0.01, 0.1, 0.25, 1e15, -1e18, 1e300, 1e-300,
                ])
                .unwrap(),
            1 | 2 => random.i8(-3..32).into(),
            3 => f64::from(random.i16(..)) / 100.0,
            4 => f64::from(random.i16(..)) / 10.0 + 1e-13,
            5 => random.i32(1500..2100).into(),
            _ => (random.f64() - 0.3) * 10_f64.powi(random.i32(-2..12)),
        };
        let host = TestHost::default();
        for (function, kernel) in all().filter_map(|function| Some((function, function.kernel?))) {
            let mut answered = 0;
            for turn in 0..150 {
                let count =
                    function.required + turn % (function.params.len() + 1 - function.required);
                let mut columns: Vec<Vec<f64>> = (0..count)
                    .map(|_| (0..9).map(|_| number()).collect())
                    .collect();
                if turn % 4 == 1 {
                    columns[count - 1].fill(number());
                }
                let mut results = [0.0; 9];
                kernel(
                    &Vec::from_iter(columns.iter().map(Vec::as_slice)),
                    &mut results,
                );
                for (row, result) in results
                    .into_iter()
                    .enumerate()
                    .filter(|(_, result)| result.is_finite())
                {
                    let mut arguments =
                        Vec::from_iter(columns.iter().map(|column| Some(column[row].into())));
                    let outcome = Caller::default()
                        .call(function, &mut arguments, &host)
                        .unwrap();
                    assert!(
                        outcome.notice.is_none()
                            && matches!(outcome.value, Some(OwnedValue::Number(own)) if own.to_bits() == result.to_bits()),
                        "{}{arguments:?} is not {result}",
                        function.name
                    );
                    answered += 1;
                }
            }
            assert!(answered > 0, "{}", function.name);
        }
    }
}
