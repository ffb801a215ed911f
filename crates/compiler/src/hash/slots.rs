//! Finds the items of a key. Open addressing lets a slot be fetched into the cache before it is needed.

use std::hash::BuildHasher;

pub(super) const NONE: u32 = u32::MAX;
const FEWEST_SLOTS: usize = 8;
/// An odd number whose products spread any bits over the highest ones.
pub(crate) const SPREADER: u64 = 0x9E37_79B9_7F4A_7C15;

/// Whole numbers differ only in their high bits, so those are folded down before multiplying.
#[inline(always)]
pub(crate) fn folded(word: u64) -> u64 {
    word ^ word >> 32
}

/// A quick hash of from 1 to 64 bits.
#[inline(always)]
pub(crate) fn spread(word: u64, bits: u32) -> usize {
    (folded(word).wrapping_mul(SPREADER) >> (u64::BITS - bits)) as usize
}

#[inline]
pub(super) fn hashed(value: impl std::hash::Hash) -> u64 {
    foldhash::quality::FixedState::with_seed(0).hash_one(value)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// The number itself, or the hash of the bytes.
    pub code: u64,
    /// `NONE` in a vacant slot.
    pub first: u32,
    pub last: u32,
}

const VACANT: Entry = Entry {
    code: 0,
    first: NONE,
    last: NONE,
};

/// At most half full, with each entry at its home or after it, and no vacancy between.
#[derive(Clone, Debug, Default)]
pub(super) struct Slots {
    pub entries: Vec<Entry>,
    count: usize,
}

impl Slots {
    #[inline]
    fn wrapped(&self, slot: usize) -> usize {
        slot & self.entries.len().wrapping_sub(1)
    }

    #[inline]
    pub fn home(&self, code: u64) -> usize {
        self.wrapped(hashed(code) as usize)
    }

    /// The slot of the entry with this code that `is_wanted`.
    #[inline]
    pub fn find(&self, code: u64, is_wanted: impl Fn(&Entry) -> bool) -> Option<usize> {
        let mut slot = self.home(code);
        loop {
            let entry = self.entries.get(slot).filter(|entry| entry.first != NONE)?;
            if entry.code == code && is_wanted(entry) {
                return Some(slot);
            }
            slot = self.wrapped(slot + 1);
        }
    }

    pub fn held(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.first != NONE)
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) {
        let wanted = 2 * (self.count + more);
        if wanted > self.entries.len() {
            let slots = wanted.next_power_of_two().max(FEWEST_SLOTS);
            let old = std::mem::replace(
                self,
                Self {
                    entries: vec![VACANT; slots],
                    count: 0,
                },
            );
            old.held().for_each(|&entry| self.place(entry));
        }
    }

    #[inline]
    pub fn insert(&mut self, entry: Entry) {
        self.reserve(1);
        self.place(entry);
    }

    #[inline]
    fn place(&mut self, entry: Entry) {
        let mut slot = self.home(entry.code);
        while self.entries[slot].first != NONE {
            slot = self.wrapped(slot + 1);
        }
        self.entries[slot] = entry;
        self.count += 1;
    }

    /// Later entries move back into the gap where their homes allow.
    pub fn remove(&mut self, mut gap: usize) {
        let mut slot = self.wrapped(gap + 1);
        while self.entries[slot].first != NONE {
            let distance_from = |other: usize| self.wrapped(slot.wrapping_sub(other));
            if distance_from(self.home(self.entries[slot].code)) >= distance_from(gap) {
                self.entries[gap] = self.entries[slot];
                gap = slot;
            }
            slot = self.wrapped(slot + 1);
        }
        self.entries[gap] = VACANT;
        self.count -= 1;
    }
}
