//! The loops over text. A text is a view: its length and first four bytes, then its next eight or its address.

use std::hint::select_unpredictable;

use caslet_columns::{INLINE_BYTES, bytes_of_view, view_of};
use caslet_values::compare_text;

use super::kernels::{bits_of, fill, mask};
use super::{LANES, Lanes, Rows};
use crate::ir::CompareOp;

#[inline(always)]
pub(super) fn is_long(low: u64) -> bool {
    low as u32 as i32 > INLINE_BYTES as i32
}

/// Takes Arrow's views, which give a long text's place as a buffer and an offset.
///
/// # Safety
/// `buffers` must list the buffers of `views`, and at least one.
#[inline(always)]
pub(super) unsafe fn load(views: &[[u64; 2]], buffers: *const u64, [low, high]: [&mut Lanes; 2]) {
    let mut other_buffers = 0;
    // SAFETY: as the caller promises.
    let first = unsafe { *buffers };
    for ((low, high), view) in low.iter_mut().zip(high.iter_mut()).zip(views) {
        let long = mask(is_long(view[0]));
        other_buffers |= view[1] & long & u64::from(u32::MAX);
        (*low, *high) = (
            view[0],
            (long & first.wrapping_add(view[1] >> 32)) | (!long & view[1]),
        );
    }
    if other_buffers != 0 {
        for (high, view) in high.iter_mut().zip(views) {
            let long = mask(is_long(view[0]));
            // SAFETY: as the caller promises.
            let start = unsafe { *buffers.add((view[1] & long) as u32 as usize) };
            *high = (long & start.wrapping_add(view[1] >> 32)) | (!long & view[1]);
        }
    }
}

/// Whether each text equals one that has no trailing blanks.
///
/// # Safety
/// The rows of `active` must hold texts.
#[inline(always)]
pub(super) unsafe fn has_text(target: &mut Lanes, [low, high, active]: [&Lanes; 3], text: &[u8]) {
    let ([own_low, own_high], is_short) = (view_of(text), text.len() <= INLINE_BYTES);
    let start_mask = ((1_u64 << (8 * text.len().min(4))) - 1) << 32;
    let mut doubts = [0; LANES];
    for lane in 0..LANES {
        target[lane] = mask(is_short & (low[lane] == own_low) & (high[lane] == own_high));
        let is_longer = i64::from(low[lane] as u32) + i64::from(!is_short) > text.len() as i64;
        doubts[lane] = mask(is_longer & ((low[lane] ^ own_low) & start_mask == 0)) & active[lane];
    }
    for lane in Rows::of(bits_of(&doubts)).iter() {
        // SAFETY: as the caller promises.
        let found = unsafe { compare_text(bytes_of_view(&[low[lane], high[lane]]), text) };
        target[lane] = mask(found.is_eq());
    }
}

/// # Safety
/// The rows of `active` must hold texts.
#[inline(always)]
pub(super) unsafe fn compare(
    target: &mut Lanes,
    comparison: CompareOp,
    [left, right]: [[&Lanes; 2]; 2],
    active: &Lanes,
) {
    let mut differing = [0; LANES];
    fill(&mut differing, |lane| {
        mask((left[0][lane] != right[0][lane]) | (left[1][lane] != right[1][lane])) & active[lane]
    });
    target.fill(mask(comparison.holds(std::cmp::Ordering::Equal)));
    for lane in Rows::of(bits_of(&differing)).iter() {
        let [left, right] = [left, right].map(|[low, high]| [low[lane], high[lane]]);
        // SAFETY: as the caller promises.
        target[lane] = mask(
            comparison.holds(unsafe { compare_text(bytes_of_view(&left), bytes_of_view(&right)) }),
        );
    }
}

/// `text =: start`, for a start of up to four letters. A VARCHAR that is shorter is compared over its own length.
#[inline(always)]
pub(super) fn starts_with(target: &mut Lanes, low: &Lanes, start: &[u8], is_varchar: bool) {
    let (wanted, bits) = (view_of(start)[0] >> 32, 8 * start.len() as u32);
    fill(target, |lane| {
        let compared = if is_varchar {
            (low[lane] as u32).clamp(1, 4) * 8
        } else {
            32
        }
        .min(bits);
        mask((low[lane] >> 32 ^ wanted) << (64 - compared) == 0)
    });
}

/// A short piece near the start of a text.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    offset: usize,
    length: usize,
}

impl Piece {
    /// For SUBSTR's position and length.
    pub fn new(start: f64, length: f64, limit: u32) -> Option<Self> {
        let (offset, bytes) = ((start as usize).checked_sub(1)?, length as usize);
        let is_whole = (offset + 1) as f64 == start && bytes as f64 == length;
        (is_whole
            && (1..=INLINE_BYTES.min(limit as usize)).contains(&bytes)
            && offset <= INLINE_BYTES - bytes)
            .then_some(Self {
                offset,
                length: bytes,
            })
    }

    /// Cuts the texts that hold the piece, are ASCII up to its end and have no blank there. Returns the other rows.
    ///
    /// # Safety
    /// The rows of `active` must hold texts.
    #[inline(always)]
    pub unsafe fn cut(
        self,
        [active, low, high]: [&Lanes; 3],
        [new_low, new_high]: [&mut Lanes; 2],
    ) -> u128 {
        // The second words of long texts give way to their next eight bytes, so that all read as short ones.
        for lane in 0..LANES {
            let is_outside = is_long(low[lane]) & (active[lane] != 0);
            let start = select_unpredictable(
                is_outside,
                high[lane].wrapping_add(4) as *const u64,
                &raw const high[lane],
            );
            // SAFETY: a long text has those bytes.
            new_high[lane] = unsafe { start.read_unaligned() };
        }
        let end = self.offset + self.length;
        // A text's first twelve bytes are taken as two words: the first eight, and the rest.
        let words = |bytes: u128| [bytes as u64, (bytes >> 64) as u64];
        let first = |count: usize| u128::MAX >> (128 - 8 * count);
        let (beyond_ascii, kept) = (
            words(first(end) & u128::from_ne_bytes([0x80; 16])),
            words(first(self.length)),
        );
        let [last, blank] =
            [0xFF, b' '].map(|byte| words(u128::from(byte) << (8 * (self.length - 1))));
        let (shift, is_late) = (8 * self.offset as u32 % 64, mask(self.offset >= 8));
        let mut left = [0; LANES];
        for lane in 0..LANES {
            let text = [low[lane] >> 32 | new_high[lane] << 32, new_high[lane] >> 32];
            let (lower, upper) = (
                (text[0] & !is_late) | (text[1] & is_late),
                text[1] & !is_late,
            );
            let piece = [
                (lower >> shift | upper << 1 << (63 - shift)) & kept[0],
                upper >> shift & kept[1],
            ];
            let ends_blank = (piece[0] & last[0] == blank[0]) & (piece[1] & last[1] == blank[1]);
            let is_beyond_ascii = (text[0] & beyond_ascii[0]) | (text[1] & beyond_ascii[1]) != 0;
            left[lane] =
                mask((i64::from(low[lane] as u32) < end as i64) | is_beyond_ascii | ends_blank)
                    & active[lane];
            (new_low[lane], new_high[lane]) = (
                self.length as u64 | piece[0] << 32,
                piece[0] >> 32 | piece[1] << 32,
            );
        }
        bits_of(&left)
    }
}
