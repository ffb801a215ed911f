//! Numbers in other bases and in machine representations. Native order is little-endian.

use super::Layout;

/// The last `count` digits of `bits` in base `2^digit_bits`.
#[inline(always)]
pub(super) fn push_radix(bits: u128, digit_bits: usize, count: usize, out: &mut Vec<u8>) {
    let digit = |place: usize| (bits >> (place * digit_bits)) as usize & ((1 << digit_bits) - 1);
    out.extend(
        (0..count)
            .rev()
            .map(|place| b"0123456789ABCDEF"[digit(place)]),
    );
}

/// At full width, the double's own bits; else the whole part in two's complement.
fn bits_or_integer(
    digit_bits: usize,
    number: f64,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    let bits = if layout.width * digit_bits == 64 {
        number.to_bits().into()
    } else {
        number as i128 as u128
    };
    push_radix(bits, digit_bits, layout.width, out);
    Some(())
}

pub(in crate::formats) fn hexadecimal(
    number: f64,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    bits_or_integer(4, number, layout, out)
}

pub(in crate::formats) fn octal(number: f64, layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    bits_or_integer(3, number, layout, out)
}

pub(in crate::formats) fn binary(number: f64, layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    bits_or_integer(1, number, layout, out)
}

pub(in crate::formats) fn scaled(number: f64, layout: Layout) -> i128 {
    (number * 10f64.powi(layout.decimals as i32)).round() as i128
}

/// A number beyond the field's range is written as the nearest that it holds.
pub(in crate::formats) fn integer<const SIGNED: bool, const BIG_ENDIAN: bool>(
    number: f64,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    let limit = 1i128 << (8 * layout.width - usize::from(SIGNED));
    let value = scaled(number, layout).clamp(if SIGNED { -limit } else { 0 }, limit - 1);
    if BIG_ENDIAN {
        out.extend_from_slice(&value.to_be_bytes()[16 - layout.width..]);
    } else {
        out.extend_from_slice(&value.to_le_bytes()[..layout.width]);
    }
    Some(())
}

pub(in crate::formats) fn real(number: f64, layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    let value = number * 10f64.powi(layout.decimals as i32);
    out.extend_from_slice(&value.to_le_bytes()[8 - layout.width..]);
    Some(())
}

pub(in crate::formats) fn single(number: f64, layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    out.extend_from_slice(&((number * 10f64.powi(layout.decimals as i32)) as f32).to_le_bytes());
    Some(())
}

/// IBM packed decimal: two digits a byte, and the sign in the last half byte.
pub(in crate::formats) fn packed(number: f64, layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    let mut rest = scaled(number, layout).unsigned_abs();
    let mut nibbles: u128 = if number < 0.0 { 0xD } else { 0xC };
    for place in 1..2 * layout.width {
        nibbles |= (rest % 10) << (4 * place);
        rest /= 10;
    }
    (rest == 0).then(|| out.extend_from_slice(&nibbles.to_be_bytes()[16 - layout.width..]))
}
