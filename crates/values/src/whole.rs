//! Whole numbers as doubles. The standard library's rounding is a call on baseline x86-64, and its casts do not
//! vectorize. None of these gives -0.

/// From here on, every double is an integer.
pub const ALL_INTEGERS: f64 = 4_503_599_627_370_496.0;

/// The nearest integer, for a magnitude below [`ALL_INTEGERS`].
#[inline(always)]
fn rounded(magnitude: f64) -> f64 {
    magnitude + ALL_INTEGERS - ALL_INTEGERS
}

#[inline(always)]
pub fn truncate(number: f64) -> f64 {
    let magnitude = number.abs();
    let near = rounded(magnitude);
    let whole = near - if near > magnitude { 1.0 } else { 0.0 };
    if magnitude < ALL_INTEGERS {
        whole.copysign(number) + 0.0
    } else {
        number
    }
}

#[inline(always)]
pub fn floor(number: f64) -> f64 {
    let near = rounded(number.abs()).copysign(number);
    let whole = near - if near > number { 1.0 } else { 0.0 };
    if number.abs() < ALL_INTEGERS {
        whole + 0.0
    } else {
        number
    }
}

/// For a whole number that fits.
#[inline(always)]
pub fn to_i32(whole: f64) -> i32 {
    (whole + 1.5 * ALL_INTEGERS).to_bits() as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let near =
                (f64::from(random.i32(..)) / 2.0 * 2_f64.powi(random.i32(-40..30))).to_bits();
            let number = f64::from_bits(near + random.u64(0..2));
            assert_eq!(truncate(number).to_bits(), (number.trunc() + 0.0).to_bits());
            assert_eq!(floor(number).to_bits(), (number.floor() + 0.0).to_bits());
            let whole = random.i32(..);
            assert_eq!(to_i32(whole.into()), whole);
        }
    }
}
