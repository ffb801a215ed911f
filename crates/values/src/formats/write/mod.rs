//! The built-in formats. Each appends its text unpadded; `Format` aligns it, and writes asterisks
//! when the function gives `None` or more text than the width holds.

pub(super) mod binary;
pub(super) mod date;
pub(super) mod decimal;
pub(super) mod iso;
pub(super) mod money;
pub(super) mod number;
pub(super) mod text;
pub(super) mod time;
pub(super) mod words;

use crate::Text;
use crate::calendar::Date;
use crate::functions::window_of;

/// The bytes of a window.
const SHORT: usize = 32;
const DIGIT_PAIRS: [[u8; 2]; 100] = {
    let (mut pairs, mut number) = ([[0; 2]; 100], 0);
    while number < 100 {
        pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
        number += 1;
    }
    pairs
};

/// What a format's name and `w.d` ask for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub width: usize,
    pub decimals: usize,
    /// What stands between the parts of a date, if anything.
    pub separator: Option<u8>,
}

pub(super) type WriteNumber = fn(f64, Layout, &mut Vec<u8>) -> Option<()>;
pub(super) type WriteDate = fn(Date, Layout, &mut Vec<u8>);
pub(super) type WriteText = fn(Text<'_>, Layout, &mut Vec<u8>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Writer {
    Number(WriteNumber),
    /// Given the date of a date or of a datetime, as the format's kind says.
    Date(WriteDate),
    /// Its text is cut to the width.
    Text {
        write: WriteText,
        growth: Growth,
    },
}

/// The width that a text format takes from a value's length when none is given.
pub(super) type Growth = fn(usize) -> usize;

/// Appends `number` with leading zeros up to `digits`.
#[inline]
pub(super) fn push_padded(mut number: u64, digits: usize, out: &mut Vec<u8>) {
    let start = out.len();
    push_repeated(b'0', digits.max((number | 1).ilog10() as usize + 1), out);
    let (first, pairs) = out[start..].as_rchunks_mut();
    for pair in pairs.iter_mut().rev() {
        *pair = DIGIT_PAIRS[(number % 100) as usize];
        number /= 100;
    }
    first.iter_mut().for_each(|digit| *digit += number as u8);
}

/// A short run is written whole and cut, which costs less than a call to fill it.
#[inline(always)]
fn push_repeated(byte: u8, count: usize, out: &mut Vec<u8>) {
    let end = out.len() + count;
    out.extend_from_slice(&[byte; SHORT]);
    out.resize(end, byte);
}

/// Widens `out[start..]` to `width` by putting `fill` before it.
#[inline]
pub(super) fn pad_left(out: &mut Vec<u8>, start: usize, width: usize, fill: u8) {
    let length = out.len() - start;
    let gap = width.saturating_sub(length);
    if gap > 0 && length <= SHORT {
        let text = window_of(&out[start..]).map(u64::to_le_bytes);
        out.truncate(start);
        push_repeated(fill, gap, out);
        out.extend_from_slice(text.as_flattened());
        out.truncate(start + width);
    } else if gap > 0 {
        out.splice(start..start, std::iter::repeat_n(fill, gap));
    }
}

/// Keeps what `write` appends only if it fits in `width`.
#[inline]
pub(super) fn attempt(
    width: usize,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>),
) -> Option<()> {
    let start = out.len();
    write(out);
    if out.len() - start > width {
        out.truncate(start);
        return None;
    }
    Some(())
}
