//! Orders rows by their encoded keys, twelve bytes at a time.
//!
//! An entry is one integer: twelve bytes of key, then the row's place. Sorting those is stable, and only rows that tie
//! are given their next twelve bytes.

use caslet_values::{Cancel, Result};
use rayon::prelude::*;

use super::keys::EncodedKeys;
use super::radix::{PARALLEL_ROWS, sort_by_word};
use crate::Engine;

pub(super) const MOST_ROWS: usize = 1 << 16;
pub(super) const MOST_BLOCKS: usize = 1 << 16;
const STEP: usize = 12;
/// Keys that tie for more steps than this are compared whole, which bounds the recursion.
const DEEPEST: usize = 8;

/// A block's number, and a row's within it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Place(pub(super) u32);

impl Place {
    #[inline]
    pub(super) fn split(self) -> (usize, usize) {
        (self.0 as usize / MOST_ROWS, self.0 as usize % MOST_ROWS)
    }
}

#[inline]
fn entry(key: &[u8], offset: usize, place: u32) -> u128 {
    let rest = key.get(offset..).unwrap_or_default();
    let word = |at: usize| {
        rest.get(at..)
            .and_then(<[u8]>::first_chunk)
            .map_or(0, |bytes| u128::from(u64::from_be_bytes(*bytes)))
    };
    // Two overlapping loads stand in for a copy of unknown length.
    let head = match rest.len().min(STEP) {
        length @ 8.. => word(0) << 64 | word(length - 8) << (128 - 8 * length),
        _ => rest.iter().enumerate().fold(0, |head, (at, &byte)| {
            head | u128::from(byte) << (120 - 8 * at)
        }),
    };
    head | u128::from(place)
}

#[inline]
fn tie(left: &u128, right: &u128) -> bool {
    (left ^ right) >> 32 == 0
}

struct Sorter<'a> {
    keys: &'a [EncodedKeys],
    cancel: &'a Cancel,
    in_parallel: bool,
    longest: usize,
}

impl Sorter<'_> {
    #[inline]
    fn key(&self, entry: u128) -> &[u8] {
        let (block, row) = Place(entry as u32).split();
        self.keys[block].get(row)
    }

    /// How many bytes from `offset` on all of these keys share; `None` if the keys are equal.
    fn shared_bytes(&self, entries: &[u128], offset: usize) -> Option<usize> {
        let first = &self.key(entries[0])[offset..];
        let mut shared = first;
        for &entry in &entries[1..] {
            let key = &self.key(entry)[offset..];
            if !key.starts_with(shared) {
                shared = &shared[..key.iter().zip(shared).take_while(|(a, b)| a == b).count()];
            }
            if shared.is_empty() && !first.is_empty() {
                break;
            }
        }
        (shared.len() < first.len()).then_some(shared.len())
    }

    /// Orders entries that hold their keys' bytes from `offset`, and agree before it.
    fn sort(&self, entries: &mut [u128], offset: usize, depth: usize) {
        let is_shared = |entries: &[u128]| self.in_parallel && entries.len() > PARALLEL_ROWS;
        sort_by_word(entries, self.in_parallel, &|entry| entry);
        let next = offset + STEP;
        if self.longest <= next {
            return;
        }
        let refine = |tied: &mut [u128]| {
            if tied.len() < 2 || self.key(tied[0]).len() <= next || self.cancel.is_requested() {
                return;
            }
            let Some(next) = self.shared_bytes(tied, next).map(|shared| next + shared) else {
                return;
            };
            if depth >= DEEPEST {
                return tied
                    .sort_by(|&left, &right| self.key(left)[next..].cmp(&self.key(right)[next..]));
            }
            let reload = |old: &mut u128| *old = entry(self.key(*old), next, *old as u32);
            if is_shared(tied) {
                tied.par_iter_mut().for_each(reload)
            } else {
                tied.iter_mut().for_each(reload)
            }
            self.sort(tied, next, depth + 1);
        };
        if is_shared(entries) {
            entries.par_chunk_by_mut(tie).for_each(refine)
        } else {
            entries.chunk_by_mut(tie).for_each(refine)
        }
    }
}

/// The places of all rows, in order.
pub(super) fn order(engine: &Engine, keys: &[EncodedKeys]) -> Result<Vec<Place>> {
    let mut entries = vec![0_u128; keys.iter().map(EncodedKeys::len).sum()];
    let mut rest = entries.as_mut_slice();
    let parts = keys
        .iter()
        .filter_map(|block| rest.split_off_mut(..block.len()));
    let longest = engine.map(parts.enumerate().collect(), |(block, part)| {
        let lengths = part.iter_mut().enumerate().map(|(row, slot)| {
            let key = keys[block].get(row);
            *slot = entry(key, 0, (block * MOST_ROWS + row) as u32);
            key.len()
        });
        Ok(lengths.max().unwrap_or(0))
    })?;
    engine.install_if(entries.len() > PARALLEL_ROWS, |in_parallel| {
        let sorter = Sorter {
            keys,
            cancel: &engine.cancel,
            in_parallel,
            longest: longest.into_iter().max().unwrap_or(0),
        };
        sorter.sort(&mut entries, 0, 1);
    })?;
    engine.cancel.check()?;
    Ok(entries.iter().map(|&entry| Place(entry as u32)).collect())
}
