//! Arithmetic, statistics, probability, random numbers and finance.

mod airy;
mod arrangements;
mod distributions;
mod finance;
mod math;
mod noncentral;
mod probability;
mod random;
mod rounding;
mod statistics;

use super::Function;

pub(super) static FAMILIES: &[&[Function]] = &[
    airy::FUNCTIONS,
    arrangements::FUNCTIONS,
    noncentral::FUNCTIONS,
    finance::FUNCTIONS,
    math::FUNCTIONS,
    probability::FUNCTIONS,
    random::FUNCTIONS,
    rounding::FUNCTIONS,
    statistics::FUNCTIONS,
];

/// `result` where the arguments are valid, and NaN elsewhere.
#[inline(always)]
fn only_if(is_valid: bool, result: impl FnOnce() -> f64) -> f64 {
    if is_valid { result() } else { f64::NAN }
}

/// The least number from `low` to `high` that `is_reached`, which must stay true from there on.
fn least_where(low: f64, high: f64, is_reached: impl Fn(f64) -> bool) -> f64 {
    // Halving the range of bit patterns finds the very double in 64 steps, at any scale.
    let ordered = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let (mut low, mut high) = (
        ordered(low.to_bits() as i64),
        ordered(high.to_bits() as i64),
    );
    while low < high {
        let middle = (low >> 1) + (high >> 1) + (low & high & 1);
        if is_reached(f64::from_bits(ordered(middle) as u64)) {
            high = middle
        } else {
            low = middle + 1
        }
    }
    f64::from_bits(ordered(low) as u64) + 0.0
}
