//! Integers that lie close together index an array, and the others a hash table.

use caslet_columns::vectorized;

use super::{ABSENT, CACHED_KEYS, LOOKAHEAD, hash, prefetch_at, seed};

/// Only keys nearer to zero count towards the array's range, which leaves out fractions and missing values.
const SMALL: u64 = 1 << 50;
/// The array may have this many places for each key, or for each row that is expected.
const PLACES_PER_KEY: usize = 12;
const PLACES_PER_ROW: usize = 2;
const MOST_EXPECTED_ROWS: usize = 1 << 22;
/// The same for the screen, whose places are bits.
const BITS_PER_KEY: usize = 1024;
const MOST_BITS: usize = 1 << 28;

/// A small whole number stands for itself. Any other is its bits, moved so that the small ones
/// take the place of the positive signalling NaNs, which no SAS value is.
#[inline(always)]
pub fn integer_key(number: f64) -> i64 {
    const SIGNALLING_MIDDLE: u64 = 0x7FF4_0000_0000_0000;
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let rounded = number + ROUNDER;
    let is_small_whole = (number.abs() < SMALL as f64) & (rounded - ROUNDER == number);
    (if is_small_whole {
        rounded.to_bits().wrapping_sub(ROUNDER.to_bits())
    } else {
        number.to_bits().wrapping_sub(SIGNALLING_MIDDLE)
    }) as i64
}

/// Open addressing, at most half full.
#[derive(Clone, Default)]
pub(super) struct Hashed {
    slots: Vec<(i64, u32)>,
    len: usize,
    seed: u64,
}

impl Hashed {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn home(&self, key: i64) -> usize {
        hash(key as u64 ^ self.seed, 0x243F_6A88_85A3_08D3) as usize
            & self.slots.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn prefetch(&self, key: i64) {
        prefetch_at(&self.slots, self.home(key));
    }

    /// The key's slot, or the empty one that it would take. There is none before the first key.
    #[inline(always)]
    fn place(&self, key: i64) -> usize {
        let mut place = self.home(key);
        while let Some(&(held, number)) = self.slots.get(place)
            && (held != key) & (number != ABSENT)
        {
            place = (place + 1) & (self.slots.len() - 1);
        }
        place
    }

    #[inline(always)]
    pub fn find(&self, key: i64) -> u32 {
        self.slots
            .get(self.place(key))
            .map_or(ABSENT, |slot| slot.1)
    }

    /// The key's number, which is `next` if it is new.
    #[inline(always)]
    pub fn number(&mut self, key: i64, next: u32) -> u32 {
        if 2 * self.len >= self.slots.len() {
            self.grow();
        }
        let place = self.place(key);
        let slot = &mut self.slots[place];
        if slot.1 == ABSENT {
            *slot = (key, next);
            self.len += 1;
        }
        slot.1
    }

    #[cold]
    fn grow(&mut self) {
        if self.slots.is_empty() {
            self.seed = seed();
        }
        // A small table is kept nearly empty, since a second probe is a branch that nothing predicts.
        let factor = if self.len < CACHED_KEYS { 8 } else { 2 };
        let larger = vec![(0, ABSENT); factor * self.slots.len().max(4)];
        for slot in std::mem::replace(&mut self.slots, larger) {
            if slot.1 != ABSENT {
                let place = self.place(slot.0);
                self.slots[place] = slot;
            }
        }
    }
}

#[derive(Default)]
pub struct Integers {
    keys: Vec<i64>,
    /// The numbers of the keys from `least` on.
    array: Vec<u32>,
    least: i64,
    others: Hashed,
    /// Of the small keys so far.
    bounds: Option<(i64, i64)>,
    expected_rows: usize,
    /// A bit for each key from the least small one on, which spares most look-ups that would fail.
    screen: Vec<u64>,
}

impl Integers {
    pub fn new(expected_rows: usize) -> Self {
        Self {
            expected_rows: expected_rows.min(MOST_EXPECTED_ROWS),
            ..Self::default()
        }
    }

    pub fn count(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        8 * self.keys.capacity() + 4 * self.array.len() + 16 * self.others.slots.len()
    }

    #[inline(always)]
    fn prefetch(&self, key: Option<&i64>) {
        match key.map(|&key| (key, key.wrapping_sub(self.least) as usize)) {
            Some((_, place)) if place < self.array.len() => prefetch_at(&self.array, place),
            Some((key, _)) => self.others.prefetch(key),
            None => {}
        }
    }

    #[inline(always)]
    fn enter(&mut self, key: i64, next: u32) -> u32 {
        match self.array.get_mut(key.wrapping_sub(self.least) as usize) {
            Some(number) => {
                *number = next.min(*number);
                *number
            }
            None => self.others.number(key, next),
        }
    }

    #[inline(always)]
    pub fn number_of(&mut self, key: i64) -> u32 {
        let next = self.keys.len() as u32;
        let number = self.enter(key, next);
        if number == next {
            self.keys.push(key);
        }
        number
    }

    pub fn number(&mut self, keys: &[i64], numbers: &mut [u32]) {
        self.widen(keys);
        let is_large = self.count() > CACHED_KEYS;
        for (row, (number, &key)) in numbers.iter_mut().zip(keys).enumerate() {
            if is_large {
                self.prefetch(keys.get(row + LOOKAHEAD));
            }
            *number = self.number_of(key);
        }
    }

    pub fn find(&self, keys: &[i64], numbers: &mut [u32]) {
        let in_array = |key: i64| self.array.get(key.wrapping_sub(self.least) as usize);
        if self.others.len() == 0 {
            let rows = numbers.iter_mut().zip(keys);
            return rows.for_each(|(number, &key)| *number = *in_array(key).unwrap_or(&ABSENT));
        }
        numbers.fill(ABSENT);
        let (mut rows, mut count) = (vec![0; keys.len()], 0);
        let low = self.bounds.map_or(0, |(low, _)| low);
        for (row, &key) in keys.iter().enumerate() {
            let place = key.wrapping_sub(low) as usize;
            let word = self.screen.get(place / 64).copied().unwrap_or(u64::MAX);
            rows[count] = row;
            count += (word >> (place % 64)) as usize & 1;
        }
        let rows = &rows[..count];
        for (place, &row) in rows.iter().enumerate() {
            self.prefetch(rows.get(place + LOOKAHEAD).map(|&row| &keys[row]));
            let key = keys[row];
            numbers[row] = in_array(key).map_or_else(|| self.others.find(key), |found| *found);
        }
    }

    /// Makes [`Integers::find`] quicker. No key may be numbered afterwards.
    pub fn screen(&mut self) {
        let Some((low, high)) = self.bounds.filter(|_| self.array.is_empty()) else {
            return;
        };
        let span = (high - low) as usize + 1;
        if span <= MOST_BITS.min(BITS_PER_KEY * self.count()) {
            self.screen = vec![0; span.div_ceil(64)];
            for place in self.keys.iter().map(|key| key.wrapping_sub(low) as usize) {
                if let Some(word) = self.screen.get_mut(place / 64) {
                    *word |= 1 << (place % 64);
                }
            }
        }
    }

    /// Makes the array hold these keys too, if it can. It takes some room on each side, so this is seldom.
    fn widen(&mut self, keys: &[i64]) {
        let (low, high) = vectorized(
            #[inline(always)]
            || {
                let start = self.bounds.unwrap_or((i64::MAX, i64::MIN));
                keys.iter().fold(start, |(low, high), &key| {
                    let is_small = key.unsigned_abs() < SMALL;
                    (
                        low.min(if is_small { key } else { i64::MAX }),
                        high.max(if is_small { key } else { i64::MIN }),
                    )
                })
            },
        );
        if low > high {
            return;
        }
        self.bounds = Some((low, high));
        let span = (high - low) as usize + 1;
        let most =
            (PLACES_PER_KEY * (self.count() + keys.len())).max(PLACES_PER_ROW * self.expected_rows);
        if span > most || (self.least <= low && high < self.least + self.array.len() as i64) {
            return;
        }
        let room = if self.keys.is_empty() { 0 } else { span / 4 };
        (self.least, self.array) = (low - room as i64, vec![ABSENT; span + 2 * room]);
        self.others = Hashed::default();
        for number in 0..self.count() {
            self.enter(self.keys[number], number as u32);
        }
    }
}
