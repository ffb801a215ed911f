//! Remembers what calls gave for the arguments that they have met, since most columns hold few different values.

use bumpalo::Bump;
use caslet_columns::bytes_of_view;

use super::texts::is_long;
use super::{LANES, Lanes, Rows};
use crate::hash::{SPREADER, folded};

pub(super) const MOST_KEY_WORDS: usize = 8;
/// The table starts small, and grows while it is too crowded to keep what comes back.
const SLOT_BITS: std::ops::RangeInclusive<u32> = 9..=17;
/// Keys that would crowd a table of this many bits are too many to be worth remembering.
const TELLING_BITS: u32 = 15;
const MOST_TEXT_BYTES: usize = 8 << 20;
/// After this many rows, a memo that found less than its share rests, for longer each time.
const TRIAL_ROWS: u32 = 4096;
const AMPLE_SHARE: f32 = 0.93;
const LEAST_SHARE: f32 = 0.5;
const RESTS: std::ops::RangeInclusive<u32> = 1024..=16_384;

/// A call's values in a batch. Only a text has a second word.
pub(super) struct Results<'a> {
    pub low: &'a mut Lanes,
    pub high: Option<&'a mut Lanes>,
}

/// The words of a call's arguments in a batch. There is at least one.
pub(super) struct Keys<'a> {
    pub words: &'a [&'a Lanes],
    /// A bit for each word that starts a text.
    pub texts: u32,
}

#[derive(Default)]
pub(super) struct Memo {
    /// For each slot: the key, then the result. A vacant slot has a key that belongs in another.
    words: Vec<u64>,
    slot_bits: u32,
    stride_bits: u32,
    key_words: usize,
    /// Holds the long results.
    texts: Bump,
    /// The slots whose keys have a long text, which is known only by its address.
    addressed: Vec<u32>,
    tried: u32,
    found: u32,
    /// In batches.
    rest: u32,
    last_rest: u32,
}

impl Keys<'_> {
    /// Parts rows into those to compute, and those that repeat the one before them.
    pub fn first_of_runs(&self, rows: u128) -> (Rows, Rows) {
        let (mut firsts, mut repeats) = (Rows::of(0), Rows::of(0));
        for lane in Rows::of(rows).iter() {
            if rows << 1 >> lane & 1 == 1
                && self.words.iter().all(|word| word[lane - 1] == word[lane])
            {
                repeats.push(lane)
            } else {
                firsts.push(lane)
            }
        }
        (firsts, repeats)
    }
}

impl Memo {
    /// For when other texts may come to lie at the same addresses.
    pub fn forget_addresses(&mut self) {
        while let Some(slot) = self.addressed.pop() {
            self.vacate(slot as usize);
        }
    }

    /// Only while nothing points at its results.
    pub fn tidy(&mut self) {
        self.forget_addresses();
        if self.texts.allocated_bytes() > MOST_TEXT_BYTES {
            *self = Self {
                rest: self.rest,
                last_rest: self.last_rest,
                ..Self::default()
            };
        }
    }

    /// Whether to use it for this batch.
    #[inline]
    pub fn is_awake(&mut self) -> bool {
        self.rest = self.rest.saturating_sub(1);
        self.rest == 0 && self.texts.allocated_bytes() <= MOST_TEXT_BYTES
    }

    #[inline(always)]
    fn slot_of(slot_bits: u32, key: impl Iterator<Item = u64>) -> usize {
        (key.fold(0_u64, |hash, word| {
            (hash ^ folded(word)).wrapping_mul(SPREADER)
        }) >> (64 - slot_bits)) as usize
    }

    /// The key of zeros belongs in the first slot, so only that one needs another.
    fn vacate(&mut self, slot: usize) {
        let key = &mut self.words[slot << self.stride_bits..][..self.key_words];
        key.fill(0);
        while Self::slot_of(self.slot_bits, key.iter().copied()) == slot {
            key[0] += 1;
        }
    }

    /// Fills in the results that it has, and returns the other rows.
    pub fn recall(&mut self, keys: &Keys<'_>, results: &mut Results<'_>) -> u128 {
        let words = keys.words.len() + 1 + usize::from(results.high.is_some());
        if self.words.is_empty() {
            (self.slot_bits, self.stride_bits) = (
                self.slot_bits.max(*SLOT_BITS.start()),
                words.next_power_of_two().ilog2(),
            );
            (self.words, self.key_words) = (
                vec![0; 1 << (self.slot_bits + self.stride_bits)],
                keys.words.len(),
            );
            self.vacate(0);
        }
        // The unchecked reads of `probe` rely on this.
        assert!(
            words <= 1 << self.stride_bits
                && self.words.len() == 1 << (self.slot_bits + self.stride_bits)
        );
        match *keys.words {
            [first] => self.probe([first], results),
            [first, second] => self.probe([first, second], results),
            [first, second, third] => self.probe([first, second, third], results),
            [first, second, third, fourth] => self.probe([first, second, third, fourth], results),
            _ => self.probe(keys.words, results),
        }
    }

    /// It has no branch, so the cache misses of many rows overlap.
    #[inline(always)]
    fn probe<'k>(
        &self,
        keys: impl AsRef<[&'k Lanes]>,
        Results { low, high }: &mut Results<'_>,
    ) -> u128 {
        let (words, slot_bits, stride_bits, low): (&[u64], _, _, &mut Lanes) =
            (&self.words, self.slot_bits, self.stride_bits, low);
        let mut high = high.as_deref_mut();
        caslet_columns::vectorized(
            #[inline(always)]
            move || {
                let (keys, mut absent) = (keys.as_ref(), [0_u64; 2]);
                for (half, absent) in absent.iter_mut().enumerate() {
                    for lane in 64 * half..64 * (half + 1) {
                        let start =
                            Self::slot_of(slot_bits, keys.iter().map(|word| word[lane % LANES]))
                                << stride_bits;
                        // SAFETY: the slot has as many bits as the table has slots for, and each has room for these words.
                        let word = |place: usize| unsafe { *words.get_unchecked(start + place) };
                        let differing = keys.iter().enumerate().fold(0, |bits, (place, key)| {
                            bits | (key[lane % LANES] ^ word(place))
                        });
                        *absent = *absent << 1 | u64::from(differing != 0);
                        low[lane % LANES] = word(keys.len());
                        if let Some(high) = &mut high {
                            high[lane % LANES] = word(keys.len() + 1);
                        }
                    }
                }
                u128::from(absent[0].reverse_bits()) | u128::from(absent[1].reverse_bits()) << 64
            },
        )
    }

    /// Keeps a row's result, whose long text moves here.
    ///
    /// # Safety
    /// If the results are texts, that row must hold one.
    #[inline]
    pub unsafe fn keep(
        &mut self,
        keys: &Keys<'_>,
        lane: usize,
        Results { low, high }: &mut Results<'_>,
    ) {
        let slot = Self::slot_of(self.slot_bits, keys.words.iter().map(|word| word[lane]));
        let (entry, mut is_addressed) = (&mut self.words[slot << self.stride_bits..], false);
        for (place, word) in keys.words.iter().enumerate() {
            entry[place] = word[lane];
            is_addressed |= (keys.texts >> place & 1 == 1) & is_long(word[lane]);
        }
        entry[keys.words.len()] = low[lane];
        if let Some(high) = high {
            if is_long(low[lane]) {
                // SAFETY: as the caller promises.
                high[lane] = unsafe {
                    self.texts
                        .alloc_slice_copy(bytes_of_view(&[low[lane], high[lane]]))
                }
                .as_ptr() as u64;
            }
            entry[keys.words.len() + 1] = high[lane];
        }
        if is_addressed {
            self.addressed.push(slot as u32);
        }
    }

    /// Of `asked` rows, `computed` were not found.
    pub fn count(&mut self, asked: u32, computed: u32) {
        self.tried += asked;
        self.found += asked - computed;
        if self.tried < TRIAL_ROWS.max(1 << self.slot_bits.min(TELLING_BITS)) {
            return;
        }
        let share = std::mem::take(&mut self.found) as f32 / std::mem::take(&mut self.tried) as f32;
        // At best, the share grows as the table does.
        let is_hopeful =
            share * (1 << TELLING_BITS.saturating_sub(self.slot_bits)) as f32 >= LEAST_SHARE;
        if !is_hopeful {
            self.last_rest = (4 * self.last_rest).clamp(*RESTS.start(), *RESTS.end());
            self.rest = self.last_rest;
        } else if share < AMPLE_SHARE && self.slot_bits < *SLOT_BITS.end() {
            let more_bits = if share < LEAST_SHARE / 2.0 { 4 } else { 2 };
            (self.words, self.slot_bits) = (
                Vec::new(),
                (self.slot_bits + more_bits).min(*SLOT_BITS.end()),
            );
            self.addressed.clear();
        } else {
            self.last_rest = 0;
        }
    }
}
