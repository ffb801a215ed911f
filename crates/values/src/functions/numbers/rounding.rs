//! Rounding and remainders. SAS forgives the error of binary fractions, except in the functions that end in Z.

use super::only_if;
use crate::functions::call::FUZZ;
use crate::functions::each_row;
use crate::functions::kernel::formula;
use crate::functions::prelude::*;
use crate::missing;
use crate::whole::{ALL_INTEGERS, floor, truncate};

declare! {
    /// The nearest multiple of a unit, with halves away from zero.
    ROUND(Number; Number) => number(|call| to_unit(call, half_up, true)).with_kernel(round_rows);
    /// The nearest multiple of a unit, with halves to the even one.
    ROUNDE(Number; Number) => number(|call| to_unit(call, |units| {
        let half = truncate(units) + 0.5;
        if (units - half).abs() <= half_fuzz(units) { half } else { units }.round_ties_even()
    }, true));
    /// The nearest multiple of a unit, without fuzzing.
    ROUNDZ(Number; Number) => number(|call| to_unit(call, f64::round_ties_even, false));
    /// The integer part.
    INT(Number) => formula!(|[x]| truncate(fuzz(x)));
    /// The least integer that is not less.
    CEIL(Number) => formula!(|[x]| 0.0 - floor(-fuzz(x)));
    /// The greatest integer that is not greater.
    FLOOR(Number) => formula!(|[x]| floor(fuzz(x)));
    /// The integer part, without fuzzing.
    INTZ(Number) => formula!(|[x]| truncate(x));
    /// The least integer that is not less, without fuzzing.
    CEILZ(Number) => formula!(|[x]| 0.0 - floor(-x));
    /// The greatest integer that is not greater, without fuzzing.
    FLOORZ(Number) => formula!(|[x]| floor(x));
    /// The nearest integer if it is within 1E-12, else the number.
    FUZZ(Number) => formula!(|[x]| fuzz(x));
    /// The remainder, with the sign of the dividend.
    MOD(Number, Number) => number(|call| call.apply(|[dividend, divisor]| remainder(dividend, divisor))).with_kernel(remainder_rows);
    /// The remainder, without fuzzing.
    MODZ(Number, Number) => number(|call| call.apply(|[dividend, divisor]| dividend % divisor + 0.0));
    /// The number as a variable of fewer bytes holds it.
    TRUNC(Number, Number) => number(|call| call.apply(|[x, bytes]| only_if((2.0..=8.0).contains(&bytes), || missing::truncate(x, bytes as u32))));
}

#[inline(always)]
fn nearest(number: f64) -> f64 {
    if number.abs() < ALL_INTEGERS {
        truncate(number + 0.5_f64.copysign(number))
    } else {
        number
    }
}

#[inline(always)]
fn fuzz(number: f64) -> f64 {
    let integer = nearest(number);
    if (number - integer).abs() < FUZZ {
        integer
    } else {
        number
    }
}

/// How far below a half still counts as a half. It grows with the number, but never reaches a digit that a person wrote.
#[inline(always)]
fn half_fuzz(units: f64) -> f64 {
    (units * FUZZ).min(1e-6).max(units * f64::EPSILON).min(1e-3)
}

/// `round` takes the magnitude in units. With `is_decimal`, the result is the double nearest to the decimal answer.
#[inline]
fn to_unit(call: &mut Call, round: impl FnOnce(f64) -> f64, is_decimal: bool) -> Result<f64> {
    let (number, unit) = (call.number(0), call.optional_number(1).unwrap_or(1.0));
    if number.is_nan() || unit.is_nan() {
        return call.missing();
    }
    if unit <= 0.0 {
        return call.invalid_at(1, MISSING);
    }
    call.checked(multiple(number, unit, round, is_decimal))
}

#[inline(always)]
fn multiple(number: f64, unit: f64, round: impl FnOnce(f64) -> f64, is_decimal: bool) -> f64 {
    let units = number.abs() / unit;
    let count = round(units).copysign(number) + 0.0;
    let (product, reciprocal) = (count * unit, nearest(1.0 / unit));
    let result = if !is_decimal || unit == truncate(unit) {
        product
    } else if (reciprocal * unit - 1.0).abs() <= 4.0 * f64::EPSILON {
        count / reciprocal
    } else {
        let decimal = nearest(product * 1e4) / 1e4;
        if (decimal - product).abs() <= 4.0 * f64::EPSILON * product.abs() {
            decimal
        } else {
            product
        }
    };
    if units >= ALL_INTEGERS {
        number
    } else {
        result
    }
}

#[inline(always)]
fn half_up(units: f64) -> f64 {
    truncate(units + 0.5 + half_fuzz(units))
}

/// For the usual call, whose unit is the same in every row.
fn round_rows(arguments: &[&[f64]], results: &mut [f64]) {
    let units = arguments.get(1).copied().unwrap_or(&[1.0]);
    let unit = units[0];
    if unit > 0.0
        && units
            .iter()
            .fold(true, |same, other| same & (*other == unit))
    {
        each_row(
            arguments,
            results,
            #[inline(always)]
            move |[number]| multiple(number, unit, half_up, true),
        );
    } else {
        results.fill(f64::NAN);
    }
}

/// The quotient is right or one too great, and either way a fused multiply-add leaves the remainder exact.
fn remainder_rows(arguments: &[&[f64]], results: &mut [f64]) {
    each_row(
        arguments,
        results,
        #[inline(always)]
        |[dividend, divisor]| {
            let quotient = truncate(dividend.abs() / divisor.abs());
            let rest = (-quotient).mul_add(divisor.abs(), dividend.abs());
            let exact =
                (rest + if rest < 0.0 { divisor.abs() } else { 0.0 }).copysign(dividend) + 0.0;
            only_if(quotient < ALL_INTEGERS, || {
                forgiven(exact, dividend, divisor)
            })
        },
    );
}

#[inline]
fn remainder(dividend: f64, divisor: f64) -> f64 {
    let (whole_dividend, whole_divisor) = (dividend as i64, divisor as i64);
    if whole_dividend as f64 == dividend
        && whole_divisor as f64 == divisor
        && dividend.abs().max(divisor.abs()) < ALL_INTEGERS
    {
        return whole_dividend
            .checked_rem(whole_divisor)
            .map_or(f64::NAN, |remainder| remainder as f64);
    }
    forgiven(dividend % divisor + 0.0, dividend, divisor)
}

#[inline(always)]
fn forgiven(exact: f64, dividend: f64, divisor: f64) -> f64 {
    let are_integers = (dividend == truncate(dividend)) & (divisor == truncate(divisor));
    let tolerance = (FUZZ * divisor.abs().min(1.0)).max(f64::EPSILON * dividend.abs());
    let is_near_multiple = (exact.abs() <= tolerance) & (exact != dividend)
        | (divisor.abs() - exact.abs() <= tolerance);
    if is_near_multiple && !are_integers {
        0.0
    } else {
        exact
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rounding_is_decimal() {
        crate::functions::testing::check(
            "round(1234.56789, 100) => 1200
             round(1234.56789, 0.1) => 1234.6
             round(1234.56789, 0.00001) => 1234.56789
             round(1234.56789, 0.1111) => 1234.5432
             round(1.005, 0.01) => 1.01
             round(2.675, 0.01) => 2.68
             round(10000000.004999, 0.01) => 10000000
             round(-2.5) => -3
             round(0.49999999999) => 0
             round(0.9, 0.3) => 0.9
             round(0.33, 0.25) => 0.25
             round(1e300, 1e-300) => 1e300
             round(.a) => .
             round(1, 0) => . invalid
             rounde(2.5) => 2
             rounde(0.35, 0.1) => 0.4
             roundz(3.5) => 4
             int(-1.6) => -1
             int(0.99999999999999) => 1
             intz(0.99999999999999) => 0
             ceil(2.1) => 3
             ceil(-2.4) => -2
             ceil(1.0000000000001) => 1
             ceilz(1.0000000000001) => 2
             floor(-2.4) => -3
             floor(0.9999999999999) => 1
             floorz(0.9999999999999) => 0
             fuzz(5.9999999999999) => 6
             mod(10, 3) => 1
             mod(-7, 2) => -1
             mod(1.7, 0.1) => 0
             mod(0.3, -0.1) => 0
             mod(0.9, 0.3) => 0
             mod(5.5, 2) => 1.5
             mod(9007199254740991, 2) => 1
             mod(1, 0) => . invalid
             modz(1.7, 0.1) => ~0.0999999999999999
             trunc(8193, 3) => 8192",
        );
    }

    #[test]
    fn every_half_cent_rounds_up() {
        let mut random = fastrand::Rng::with_seed(1);
        let lines: Vec<String> = (0..2000)
            .map(|_| {
                let digits = random.u32(1..13);
                let cents = random.u64(..10_u64.pow(digits));
                format!(
                    "round({}.{:02}5, 0.01) => {}.{:02}",
                    cents / 100,
                    cents % 100,
                    (cents + 1) / 100,
                    (cents + 1) % 100
                )
            })
            .collect();
        crate::functions::testing::check(&lines.join("\n"));
    }
}
