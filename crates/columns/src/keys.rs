//! SAS's order of cells, by comparison or as bytes.

use std::cmp::Ordering;

use arrow_array::BinaryViewArray;
use caslet_values::{compare_text, missing, trim_blanks};

use crate::{Cells, INLINE_BYTES};

/// Short texts of one length, as most keys are, are compared within their views.
#[inline]
pub fn compare_views(
    left: &BinaryViewArray,
    row: usize,
    right: &BinaryViewArray,
    other_row: usize,
) -> Ordering {
    let (view, other) = (left.views()[row], right.views()[other_row]);
    if view as u32 == other as u32 && view as u32 as usize <= INLINE_BYTES {
        view.swap_bytes().cmp(&other.swap_bytes())
    } else {
        compare_text(left.value(row), right.value(other_row))
    }
}

impl Cells {
    /// Exact when both columns are; otherwise as the SAS values compare.
    #[inline]
    pub fn compare(&self, row: usize, other: &Cells, other_row: usize) -> Ordering {
        match (self, other) {
            (Cells::Texts { values: left, .. }, Cells::Texts { values: right, .. }) => {
                compare_views(left, row, right, other_row)
            }
            (Cells::Numbers { values: left, .. }, Cells::Numbers { values: right, .. }) => {
                missing::compare(left[row], right[other_row]).then_with(|| {
                    match (self.exact(row), other.exact(other_row)) {
                        (Some(left), Some(right)) => left.cmp(&right),
                        _ => Ordering::Equal,
                    }
                })
            }
            _ => self.value(row).compare(other.value(other_row)),
        }
    }

    /// Appends bytes that order and equate the cells of one column as [`Cells::compare`] does.
    /// No key is a prefix of another, so keys may be joined, and inverted for descending order.
    #[inline]
    pub fn append_key(&self, row: usize, key: &mut Vec<u8>) {
        match self {
            Cells::Texts { values, .. } => append_text_key(values.value(row), key),
            Cells::Numbers { values, .. } => {
                key.extend_from_slice(&missing::sort_key(values[row]).to_be_bytes());
                if let Some(exact) = self.exact(row) {
                    key.extend_from_slice(&(exact.unscaled ^ i128::MIN).to_be_bytes());
                }
            }
        }
    }
}

/// Text ends in endless blanks, so each blank is followed by how the rest compares with blanks: 0, 1 or 2.
#[inline]
pub fn append_text_key(text: &[u8], key: &mut Vec<u8>) {
    let mut rest = trim_blanks(text);
    while let Some(blank) = rest.iter().position(|&byte| byte == b' ') {
        key.extend_from_slice(&rest[..blank]);
        let run = rest[blank..]
            .iter()
            .take_while(|&&byte| byte == b' ')
            .count();
        rest = &rest[blank + run..];
        let follows = if rest.first().is_some_and(|&byte| byte < b' ') {
            0
        } else {
            2
        };
        (0..run).for_each(|_| key.extend_from_slice(&[b' ', follows]));
    }
    key.extend_from_slice(rest);
    key.extend_from_slice(&[b' ', 1]);
}

/// The first key on which two rows differ, and their order on it; `None` when they are equal.
#[inline]
pub fn compare_rows(
    left: &[Cells],
    left_row: usize,
    right: &[Cells],
    right_row: usize,
    descending: &[bool],
) -> Option<(usize, Ordering)> {
    left.iter().zip(right).zip(descending).enumerate().find_map(
        |(key, ((left, right), &descending))| {
            let order = left.compare(left_row, right, right_row);
            order
                .is_ne()
                .then_some((key, if descending { order.reverse() } else { order }))
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keys_order_as_padded_text() {
        let alphabet = [b'\t', b' ', b'a'];
        let texts: Vec<Vec<u8>> = (0..5_u32)
            .flat_map(|length| {
                (0..3_usize.pow(length)).map(move |code| {
                    (0..length)
                        .map(|place| alphabet[code / 3_usize.pow(place) % 3])
                        .collect()
                })
            })
            .collect();
        let key = |text: &[u8]| {
            let mut key = Vec::new();
            append_text_key(text, &mut key);
            key
        };
        for left in &texts {
            for right in &texts {
                assert_eq!(
                    key(left).cmp(&key(right)),
                    compare_text(left, right),
                    "{left:?} {right:?}"
                );
            }
        }
    }
}
