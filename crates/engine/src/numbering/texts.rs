//! Byte strings. A short one is all in its Arrow view, and is hashed and compared as that.

use std::hash::BuildHasher;

use arrow_array::BinaryViewArray;
use arrow_array::builder::make_view;
use caslet_columns::INLINE_BYTES;

use super::{ABSENT, CACHED_KEYS, LOOKAHEAD, hash, prefetch_at, seed};

pub struct Texts {
    /// A hash and a number. Open addressing, at most half full.
    slots: Vec<(u32, u32)>,
    /// By number. That of a long text ends in its place in `bytes`.
    views: Vec<[u8; 16]>,
    bytes: Vec<u8>,
    seeds: [u64; 2],
    hasher: foldhash::fast::RandomState,
}

impl Default for Texts {
    fn default() -> Self {
        Self {
            slots: vec![(0, ABSENT); 8],
            views: Vec::new(),
            bytes: Vec::new(),
            seeds: [seed(), seed()],
            hasher: <_>::default(),
        }
    }
}

#[inline(always)]
fn is_inline(view: u128) -> bool {
    view as u32 as usize <= INLINE_BYTES
}

impl Texts {
    pub fn count(&self) -> usize {
        self.views.len()
    }

    pub fn bytes(&self) -> usize {
        8 * self.slots.len() + 16 * self.views.capacity() + self.bytes.capacity()
    }

    #[inline]
    pub fn text(&self, number: usize) -> &[u8] {
        let view = u128::from_le_bytes(self.views[number]);
        let rest = match is_inline(view) {
            true => &self.views[number][4..],
            false => &self.bytes[(view >> 64) as usize..],
        };
        &rest[..view as u32 as usize]
    }

    #[inline(always)]
    fn hash<'t>(&self, view: u128, text: impl Fn() -> &'t [u8]) -> u32 {
        (match is_inline(view) {
            true => hash(
                view as u64 ^ self.seeds[0],
                (view >> 64) as u64 ^ self.seeds[1],
            ),
            false => self.hasher.hash_one(text()),
        }) as u32
    }

    fn hashes(&self, texts: &BinaryViewArray) -> Vec<u32> {
        let hash = |(row, &view)| self.hash(view, || texts.value(row));
        texts.views().iter().enumerate().map(hash).collect()
    }

    #[inline(always)]
    fn prefetch(&self, hashes: &[u32], row: usize) {
        if self.count() > CACHED_KEYS
            && let Some(&hash) = hashes.get(row + LOOKAHEAD)
        {
            prefetch_at(&self.slots, hash as usize & (self.slots.len() - 1));
        }
    }

    /// The text's slot, or the empty one that it would take.
    #[inline(always)]
    fn place<'t>(&self, hash: u32, view: u128, text: impl Fn() -> &'t [u8]) -> usize {
        let mut place = hash as usize;
        loop {
            place &= self.slots.len() - 1;
            let (held, number) = self.slots[place];
            let is_same = || match is_inline(view) {
                true => u128::from_le_bytes(self.views[number as usize]) == view,
                false => self.text(number as usize) == text(),
            };
            if number == ABSENT || (held == hash && is_same()) {
                return place;
            }
            place += 1;
        }
    }

    #[inline(always)]
    fn enter<'t>(&mut self, hash: u32, view: u128, text: impl Fn() -> &'t [u8]) -> u32 {
        let place = self.place(hash, view, &text);
        match self.slots[place].1 {
            ABSENT => self.add(place, hash, view, text()),
            known => known,
        }
    }

    fn add(&mut self, place: usize, hash: u32, mut view: u128, text: &[u8]) -> u32 {
        let number = self.count() as u32;
        if !is_inline(view) {
            view = (self.bytes.len() as u128) << 64 | u128::from(view as u64);
            self.bytes.extend_from_slice(text);
        }
        self.views.push(view.to_le_bytes());
        self.slots[place] = (hash, number);
        // A small table is kept nearly empty, since a second probe is a branch that nothing predicts.
        let slots_per_text = if self.count() < CACHED_KEYS { 16 } else { 2 };
        if slots_per_text * self.count() > self.slots.len() {
            let mask = 4 * self.slots.len() - 1;
            for slot in std::mem::replace(&mut self.slots, vec![(0, ABSENT); mask + 1]) {
                let mut place = slot.0 as usize & mask;
                while slot.1 != ABSENT && self.slots[place].1 != ABSENT {
                    place = (place + 1) & mask;
                }
                if slot.1 != ABSENT {
                    self.slots[place] = slot;
                }
            }
        }
        number
    }

    pub fn number_of(&mut self, text: &[u8]) -> u32 {
        let view = make_view(text, 0, 0);
        self.enter(self.hash(view, || text), view, || text)
    }

    /// Trailing blanks count here, and nulls do not.
    pub fn number(&mut self, texts: &BinaryViewArray, numbers: &mut [u32]) {
        let hashes = self.hashes(texts);
        let rows = numbers.iter_mut().zip(texts.views()).zip(&hashes);
        for (row, ((number, &view), &hash)) in rows.enumerate() {
            self.prefetch(&hashes, row);
            *number = self.enter(hash, view, || texts.value(row));
        }
    }

    pub fn find(&self, texts: &BinaryViewArray, numbers: &mut [u32]) {
        let hashes = self.hashes(texts);
        let rows = numbers.iter_mut().zip(texts.views()).zip(&hashes);
        for (row, ((number, &view), &hash)) in rows.enumerate() {
            self.prefetch(&hashes, row);
            *number = self.slots[self.place(hash, view, || texts.value(row))].1;
        }
    }
}

pub fn has_trailing_blank(texts: &BinaryViewArray) -> bool {
    let (views, buffers) = (texts.views(), texts.data_buffers());
    let last_byte = |view: &u128| match *view as u32 as usize {
        // An empty text gives the top byte of its length, which is zero.
        length @ ..=INLINE_BYTES => view.to_le_bytes()[length + 3],
        length => buffers[(view >> 64) as u32 as usize][(view >> 96) as usize + length - 1],
    };
    views
        .iter()
        .fold(false, |found, view| found | (last_byte(view) == b' '))
}
