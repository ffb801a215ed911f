//! Reads digits eight at a time.

/// Each byte is a digit's value, the first in the lowest.
#[inline(always)]
fn eight_digits(each: u64) -> u64 {
    let pairs = (each.wrapping_mul(10).wrapping_add(each >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100).wrapping_add(pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000).wrapping_add(fours >> 32) & 0xFFFF_FFFF
}

/// Up to 19 digits, and nothing else.
#[inline(always)]
pub(super) fn digits(text: &[u8]) -> Option<u64> {
    let (eights, rest) = text.as_chunks::<8>();
    let (mut value, mut is_valid) = (0u64, (1..=19).contains(&text.len()));
    for eight in eights {
        let bytes = u64::from_le_bytes(*eight);
        let each = bytes.wrapping_sub(0x3030_3030_3030_3030);
        is_valid &= (bytes.wrapping_add(0x4646_4646_4646_4646) | each) & 0x8080_8080_8080_8080 == 0;
        value = value
            .wrapping_mul(100_000_000)
            .wrapping_add(eight_digits(each));
    }
    for byte in rest {
        let digit = byte.wrapping_sub(b'0');
        is_valid &= digit < 10;
        value = value.wrapping_mul(10).wrapping_add(digit.into());
    }
    is_valid.then_some(value)
}

/// The seconds of a time like 13:45:00.
#[inline(always)]
pub(super) fn plain_time(text: &[u8]) -> Option<f64> {
    // Adding this sets a byte's high bit if it is beyond the greatest value that its place allows.
    const MARGINS: u64 = u64::from_le_bytes([0x76, 0x76, 0x7F, 0x7A, 0x76, 0x7F, 0x7A, 0x76]);
    let each = u64::from_le_bytes(text.try_into().ok()?) ^ u64::from_le_bytes(*b"00:00:00");
    let [hours, _, _, minutes, _, _, seconds, _] = each
        .wrapping_mul(10)
        .wrapping_add(each >> 8)
        .to_le_bytes()
        .map(u32::from);
    ((each.wrapping_add(MARGINS) | each) & 0x8080_8080_8080_8080 == 0)
        .then(|| f64::from(hours * 3600 + minutes * 60 + seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_time_has_two_digits_in_each_part() {
        assert_eq!(
            [b"00:00:00", b"99:59:59", b"13:45:07"].map(|text| plain_time(text)),
            [0.0, 359_999.0, 49_507.0].map(Some)
        );
        let others: [&[u8]; 7] = [
            b"1:00:00",
            b"00:60:00",
            b"00:00:60",
            b"00;00:00",
            b"0a:00:00",
            b"00:00:0/",
            b"00:00:0\xff",
        ];
        assert!(others.iter().all(|text| plain_time(text).is_none()));
    }
}
