//! Numbers distinct keys from zero, in the order that they are met: the heart of grouping, joining and ranking text.
//!
//! Each takes a batch at a time, so that it can ask for a large table's slots some rows before it needs them.

mod integers;
mod pairs;
#[cfg(test)]
mod tests;
mod texts;

use std::hash::BuildHasher;

pub use integers::{Integers, integer_key};
pub use pairs::Pairs;
pub use texts::{Texts, has_trailing_blank};

/// The number of a key that was not met.
pub const ABSENT: u32 = u32::MAX;
/// How many rows ahead a slot is asked for.
pub const LOOKAHEAD: usize = 24;
/// A table with fewer keys is taken to be in the cache.
pub const CACHED_KEYS: usize = 1 << 12;

/// Asks for the item at `place`, which need not exist.
#[inline(always)]
pub fn prefetch_at<T>(items: &[T], place: usize) {
    caslet_columns::prefetch(items.as_ptr().wrapping_add(place).cast(), 1);
}

/// The rows at which the numbers from `known` on are first met.
pub fn first_rows(numbers: &[u32], known: usize, count: usize) -> Vec<u32> {
    let (mut rows, mut found) = (vec![0; count - known], 0);
    for (row, &number) in (0..).zip(numbers) {
        let Some(first) = rows.get_mut(found) else {
            break;
        };
        *first = row;
        found += usize::from(number as usize == known + found);
    }
    rows
}

/// Random, so that no file can be made to fill one run of slots.
fn seed() -> u64 {
    foldhash::quality::RandomState::default().hash_one(0)
}

#[inline(always)]
fn mix(left: u64, right: u64) -> u64 {
    let product = u128::from(left) * u128::from(right);
    product as u64 ^ (product >> 64) as u64
}

/// Without the second round, keys at even steps crowd together under some seeds.
#[inline(always)]
fn hash(left: u64, right: u64) -> u64 {
    mix(mix(left, right), 0x9E37_79B9_7F4A_7C15)
}
