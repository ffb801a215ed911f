//! Reads the short numbers that fill text files, with no branch that depends on their length.

/// Digits with at most one point, up to 15 bytes after any minus sign. Anything else is left to a general reader.
#[inline(always)]
pub fn short_decimal(text: &[u8]) -> Option<f64> {
    #[cfg(target_arch = "x86_64")]
    return signed(text, unsigned_with_sse);
    #[cfg(not(target_arch = "x86_64"))]
    signed(text, unsigned_in_words)
}

#[inline(always)]
fn signed(text: &[u8], unsigned: impl Fn(&[u8]) -> Option<f64>) -> Option<f64> {
    let is_negative = *text.first()? == b'-';
    let value = unsigned(&text[usize::from(is_negative)..])?;
    Some(f64::from_bits(
        value.to_bits() | u64::from(is_negative) << 63,
    ))
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn unsigned_with_sse(text: &[u8]) -> Option<f64> {
    use std::arch::x86_64::*;

    /// By the number of digits before the point.
    const DIVISORS: [f64; 16] = [
        1e16, 1e15, 1e14, 1e13, 1e12, 1e11, 1e10, 1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1,
    ];
    static ONES_THEN_ZEROS: [u128; 2] = [u128::MAX, 0];

    if !(1..16).contains(&text.len()) {
        return None;
    }
    let [low, high, ..] = crate::functions::window_of(text);
    // SAFETY: every x86-64 processor has SSE2, and `first` is given less than 16, so it loads within its table.
    let (halves, whole_digits) = unsafe {
        let first =
            |count: usize| _mm_loadu_si128(ONES_THEN_ZEROS.as_ptr().byte_add(16 - count).cast());
        let each = _mm_xor_si128(
            _mm_set_epi64x(high as i64, low as i64),
            _mm_set1_epi8(b'0' as i8),
        );
        let each = _mm_and_si128(each, first(text.len()));
        let not_digits = _mm_movemask_epi8(_mm_adds_epu8(each, _mm_set1_epi8(0x76)));
        let points = _mm_movemask_epi8(_mm_cmpeq_epi8(each, _mm_set1_epi8((b'.' ^ b'0') as i8)));
        let end = 1 << text.len();
        if not_digits != points || points & (points - 1) != 0 || points == end - 1 {
            return None;
        }
        let whole_digits = (points | end).trailing_zeros() as usize;
        let whole = first(whole_digits);
        let joined = _mm_or_si128(
            _mm_and_si128(whole, each),
            _mm_andnot_si128(whole, _mm_srli_si128::<1>(each)),
        );
        let pairs = _mm_srli_epi16::<8>(_mm_mullo_epi16(joined, _mm_set1_epi16(10 << 8 | 1)));
        let fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
        let eights = _mm_madd_epi16(
            _mm_packs_epi32(fours, fours),
            _mm_set1_epi32(1 << 16 | 10_000),
        );
        (_mm_cvtsi128_si64(eights), whole_digits)
    };
    // The 16 digits end in a zero, so a double holds them exactly, and the division rounds correctly.
    Some(
        ((halves & 0xFFFF_FFFF) * 100_000_000 + (halves >> 32)) as f64
            / DIVISORS[whole_digits % 16],
    )
}

/// Both the digits and the power of ten are exact, so one division rounds correctly.
#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn unsigned_in_words(text: &[u8]) -> Option<f64> {
    const POWERS: [f64; 15] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14,
    ];
    const ONES: u128 = u128::from_le_bytes([1; 16]);
    if !(1..=POWERS.len()).contains(&text.len()) {
        return None;
    }
    // All bytes at once, as digit values that end at the top: the lengths of fields defeat a loop's branch prediction.
    let [low, high, ..] = crate::functions::window_of(text);
    let mut digits = ((u128::from(high) << 64 | u128::from(low)) ^ (ONES * u128::from(b'0')))
        << (128 - 8 * text.len());
    let others = (digits.wrapping_add(ONES * 0x76) | digits) & (ONES << 7);
    let mut decimals = 0;
    if others != 0 {
        let point = others.trailing_zeros() - 7;
        if !others.is_power_of_two() || (digits >> point) as u8 != b'.' ^ b'0' || text.len() == 1 {
            return None;
        }
        let before = (1 << point) - 1;
        (digits, decimals) = (
            digits & !before << 8 | (digits & before) << 8,
            15 - point as usize / 8,
        );
    }
    let eight = |digits: u64| {
        let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
        (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xFFFF_FFFF
    };
    Some(
        (eight(digits as u64) * 100_000_000 + eight((digits >> 64) as u64)) as i64 as f64
            / POWERS[decimals],
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_decimals_are_read_as_the_standard_library_reads_them() {
        let (mut random, alphabet) = (
            fastrand::Rng::with_seed(5),
            b"01234567890123456789012345678999..-/:\x1e\xb1",
        );
        for _ in 0..100_000 {
            let text: Vec<u8> = (0..random.usize(..18))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect();
            let is_short = text.strip_prefix(b"-").unwrap_or(&text).len() < 16;
            let expected = str::from_utf8(&text)
                .ok()
                .and_then(|text| text.parse::<f64>().ok())
                .filter(|_| is_short);
            assert_eq!(
                [short_decimal(&text), signed(&text, unsigned_in_words)]
                    .map(|read| read.map(f64::to_bits)),
                [expected.map(f64::to_bits); 2],
                "{}",
                text.escape_ascii()
            );
        }
    }
}
