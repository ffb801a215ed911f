//! A flat index for the commonest lookup: one numeric key, in a table that has stopped changing.
//!
//! Each slot holds a key and its data, so a lookup costs one cache miss, which is started some rows ahead.

use std::cell::RefCell;
use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use caslet_columns::bytes_of_view;
use caslet_values::{Text, Value, missing};

use super::objects::{Hash, KEYS_AHEAD, KeyBuffer, Object};
use super::slots::spread;
use super::table::{Key, Table};
use crate::ir::{Program, VarId, Variable};
use crate::lanes::{LANES, Lanes, Rows};
use crate::run::Machine;
use crate::run::frame::{Frame, bytes_at, cursor};

/// No number has this sort key.
const EMPTY: u64 = 0;
const ROWS_AHEAD: u64 = 12;
const SPARE_SLOTS: usize = 64;
/// A smaller table stays in the cache.
const FEWEST_FORESEEN_ITEMS: usize = 4096;
/// The index is built after one lookup for this many items, by when it has nearly paid for itself.
const ITEMS_PER_LOOKUP: usize = 16;

/// A copy starts afresh, since the index points into its own table.
#[derive(Debug, Default)]
pub(super) struct LazyQuick {
    index: OnceLock<Option<Quick>>,
    lookups: AtomicUsize,
}

impl Clone for LazyQuick {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Debug)]
struct Quick {
    /// For each slot: the key, then the frame words of its data. Keys run on past the last home, and a vacant slot ends all.
    words: Vec<u64>,
    stride: usize,
    slot_bits: u32,
    key: VarId,
    /// The frame slot of each data value, and whether it is text.
    data: Vec<(usize, bool)>,
}

impl Quick {
    fn new(
        program: &Program,
        Hash {
            definition, table, ..
        }: &Hash,
    ) -> Option<Self> {
        let [key] = definition.keys[..] else {
            return None;
        };
        if !definition.is_done
            || definition.multidata
            || definition.increment.is_some()
            || program[key].is_text()
            || program[key].residue.is_some()
        {
            return None;
        }
        let data = definition
            .stored
            .iter()
            .map(|&variable| (program[variable].slot, program[variable].is_text()))
            .collect();
        let stride = 1 + definition
            .stored
            .iter()
            .map(|&variable| program[variable].words())
            .sum::<usize>();
        let slots = (2 * table.len()).next_power_of_two().max(2);
        let mut quick = Self {
            words: vec![EMPTY; (slots + SPARE_SLOTS) * stride],
            stride,
            slot_bits: slots.ilog2(),
            key,
            data,
        };
        for (item, later) in table.items().zip(
            table
                .items()
                .skip(ROWS_AHEAD as usize)
                .chain(std::iter::repeat(0)),
        ) {
            if let Key::Number(key) = table.key_of(later) {
                prefetch(&quick.words[quick.home(key)]);
            }
            quick.insert(table, item)?;
        }
        Some(quick)
    }

    fn insert(&mut self, table: &Table, item: u32) -> Option<()> {
        let Key::Number(key @ 1..) = table.key_of(item) else {
            return None;
        };
        let mut at = self.probe(key);
        self.words
            .resize(self.words.len().max(at + 3 * self.stride), EMPTY);
        let mut push = |word| {
            self.words[at] = word;
            at += 1;
        };
        push(key);
        for stored in table.data(item) {
            match stored.value() {
                Value::Text(text) => {
                    push(text.stored().as_ptr() as u64);
                    push(text.stored().len() as u64);
                }
                Value::Number(number) => push(number.to_bits()),
                Value::Omitted => {}
            }
        }
        Some(())
    }

    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        spread(key, self.slot_bits) * self.stride
    }

    /// Where the key is, or would go.
    #[inline(always)]
    fn probe(&self, key: u64) -> usize {
        let mut at = self.home(key);
        while self.words[at] != key && self.words[at] != EMPTY {
            at += self.stride;
        }
        at
    }
}

/// A stray NaN from outside could have the key of a vacant slot, and is taken for the next one.
#[inline(always)]
fn key_of(number: f64) -> u64 {
    let key = missing::sort_key(number);
    key | u64::from(key == EMPTY)
}

/// The sort key that a number will have some rows from now, if a plain read gives it.
#[inline]
fn later_key(frame: &Frame, variable: &Variable, rows: u64) -> Option<u64> {
    let (read, values) = variable.column_slots.filter(|_| !variable.is_text())?;
    let row =
        Some(frame[read + cursor::ROW] + rows).filter(|&row| row < frame[read + cursor::ROWS])?;
    // SAFETY: the cursor points at the numbers of an open window, and the row is within it.
    Some(missing::sort_key(unsafe {
        *(frame[values] as *const f64).add(row as usize)
    }))
}

/// Starts the cache misses of the lookups that later rows will make by this variable.
#[inline]
pub(super) fn foresee(table: &Table, frame: &Frame, variable: Option<&Variable>) {
    if let Some(variable) = variable.filter(|_| table.len() >= FEWEST_FORESEEN_ITEMS)
        && let (Some(far), Some(near)) = (
            later_key(frame, variable, ROWS_AHEAD),
            later_key(frame, variable, ROWS_AHEAD / 2),
        )
    {
        table.foresee(Key::Number(far));
        table.foresee_data(Key::Number(near));
    }
}

/// Whether the key is there, or `None` when the lookup must take the general way.
#[inline]
pub(super) fn find(
    machine: &mut Machine<'_>,
    handle: f64,
    given: Option<VarId>,
    retrieves: bool,
) -> Option<bool> {
    let (program, frame) = (machine.program, &mut machine.frame);
    let Object::Hash(hash) = machine
        .objects
        .heap
        .get((handle as i64 as usize).wrapping_sub(1))?
    else {
        return None;
    };
    let lazy = &hash.table.quick;
    let quick = match lazy.index.get() {
        Some(known) => known.as_ref()?,
        None if lazy.lookups.fetch_add(1, Ordering::Relaxed) * ITEMS_PER_LOOKUP
            <= hash.table.len() + ITEMS_PER_LOOKUP =>
        {
            return None;
        }
        None => lazy
            .index
            .get_or_init(|| Quick::new(program, hash))
            .as_ref()?,
    };
    let key = &program[given.unwrap_or(quick.key)];
    if let Some(later) = later_key(frame, key, ROWS_AHEAD) {
        prefetch(&quick.words[quick.home(later)]);
    }
    let mut at = quick.probe(key_of(frame.number(key.slot)));
    let found = quick.words[at] != EMPTY;
    for &(slot, is_text) in quick.data.iter().filter(|_| found && retrieves) {
        at += 1;
        if is_text {
            // SAFETY: the words point into the table, which has not changed since they were made.
            frame.set_text(
                slot,
                machine
                    .scratch
                    .arena()
                    .alloc_slice_copy(unsafe { bytes_at(quick.words[at], quick.words[at + 1]) }),
            );
            at += 1;
        } else {
            frame[slot] = quick.words[at];
        }
    }
    Some(found)
}

/// A FIND or CHECK whose return code is kept.
pub(crate) struct Lookup {
    pub object: VarId,
    /// `None` for the object's own key variable.
    pub key: Option<VarId>,
    pub result: VarId,
    pub retrieves: bool,
}

/// Looks up a batch of keys in a table that does not change while it is held.
pub(crate) struct Prober {
    table: Arc<Table>,
    /// The key variables, each exact one followed by its residue, and whether each is text.
    pub keys: Vec<VarId>,
    key_texts: Vec<bool>,
    pub data: Vec<VarId>,
    /// For each frame word of the data: its value's place, and whether it is a text's length.
    words: Vec<(usize, bool)>,
    keys_ahead: RefCell<[KeyBuffer; KEYS_AHEAD]>,
}

impl Prober {
    pub fn new(machine: &Machine<'_>, lookup: &Lookup) -> Option<Self> {
        let program = machine.program;
        let handle = machine.frame.number(program[lookup.object].slot);
        let Object::Hash(hash) = machine
            .objects
            .heap
            .get((handle as usize).wrapping_sub(1))?
        else {
            return None;
        };
        let (definition, is_flat) = (
            &hash.definition,
            hash.table
                .quick
                .index
                .get_or_init(|| Quick::new(program, hash))
                .is_some(),
        );
        if !is_flat
            && (!definition.is_done || definition.increment.is_some() || lookup.key.is_some())
        {
            return None;
        }
        let keys: Vec<VarId> = definition
            .keys
            .iter()
            .flat_map(|&key| [key].into_iter().chain(program[key].residue))
            .collect();
        let words = |(place, &variable): (usize, &VarId)| {
            (0..program[variable].words()).map(move |word| (place, word == 1))
        };
        Some(Self {
            table: hash.table.clone(),
            keys_ahead: RefCell::default(),
            key_texts: keys.iter().map(|&key| program[key].is_text()).collect(),
            keys,
            data: definition.stored.clone(),
            words: definition
                .stored
                .iter()
                .enumerate()
                .flat_map(words)
                .collect(),
        })
    }

    pub fn is_flat(&self) -> bool {
        self.quick().is_some()
    }

    /// As [`Prober::probe`], for any key: the number of each item, plus one.
    ///
    /// # Safety
    /// In `rows`, the words of each text must be a view of one.
    pub unsafe fn probe_any(&self, rows: &Rows, words: &[&Lanes], places: &mut Lanes) {
        /// Marks the rows that were looked up. Each other one repeats the key before it.
        const FIRST: u64 = 1 << 63;
        places.fill(0);
        let (mut firsts, mut before) = (Vec::with_capacity(LANES), None::<usize>);
        for lane in rows.iter() {
            if before
                .replace(lane)
                .is_none_or(|before| words.iter().any(|word| word[before] != word[lane]))
            {
                firsts.push(lane);
            }
        }
        let mut keys = self.keys_ahead.borrow_mut();
        for lanes in firsts.chunks(KEYS_AHEAD) {
            for (key, &lane) in keys.iter_mut().zip(lanes) {
                key.clear();
                let mut at = 0;
                for &is_text in &self.key_texts {
                    if is_text {
                        // SAFETY: as the caller promises.
                        unsafe {
                            key.push(Value::Text(Text::new(bytes_of_view(&[
                                words[at][lane],
                                words[at + 1][lane],
                            ]))))
                        };
                    } else {
                        key.push(Value::Number(f64::from_bits(words[at][lane])));
                    }
                    at += 1 + usize::from(is_text);
                }
                self.table.foresee(key.key());
            }
            for (key, &lane) in keys.iter().zip(lanes) {
                places[lane] = self
                    .table
                    .find(key.key())
                    .map_or(0, |item| u64::from(item) + 1)
                    | FIRST;
            }
        }

        let mut place = 0;
        for lane in rows.iter() {
            place = select_unpredictable(places[lane] != 0, places[lane] & !FIRST, place);
            places[lane] = place;
        }
    }

    fn quick(&self) -> Option<&Quick> {
        self.table.quick.index.get()?.as_ref()
    }

    /// The place of each key's data, or zero. All the cache misses are started before any is waited for.
    #[inline(always)]
    pub fn probe(&self, keys: &Lanes, places: &mut Lanes) -> Option<()> {
        let quick = self.quick()?;
        let (words, stride, slot_bits) = (&quick.words[..], quick.stride, quick.slot_bits);
        let mut wanted = *keys;
        wanted
            .iter_mut()
            .for_each(|key| *key = key_of(f64::from_bits(*key)));
        for (place, &key) in places.iter_mut().zip(&wanted) {
            *place = (spread(key, slot_bits) * stride) as u64;
            caslet_columns::prefetch(words.as_ptr().wrapping_add(*place as usize).cast(), 1);
        }
        // Nearly every key is settled by its home and the next slot, without a branch, which could not be predicted.
        let mut unsettled = [0_u64; LANES / 64];
        for ((places, wanted), unsettled) in places
            .chunks_mut(64)
            .zip(wanted.chunks(64))
            .zip(&mut unsettled)
        {
            let mut bits = 0;
            for (place, &key) in places.iter_mut().zip(wanted).rev() {
                let home = *place as usize;
                let (first, second) = (words[home], words[home + stride]);
                let found = select_unpredictable(
                    first == key,
                    home + 1,
                    select_unpredictable(second == key, home + stride + 1, 0),
                );
                bits = 2 * bits + u64::from((found == 0) & (first != EMPTY) & (second != EMPTY));
                *place = found as u64;
            }
            *unsettled = bits;
        }
        for lane in Rows::of(u128::from(unsettled[0]) | u128::from(unsettled[1]) << 64).iter() {
            let at = quick.probe(wanted[lane]);
            places[lane] = select_unpredictable(words[at] == EMPTY, 0, at as u64 + 1);
        }
        Some(())
    }

    /// One word of the data at each place.
    #[inline(always)]
    pub fn words(&self, places: &Lanes, word: usize, words: &mut Lanes) -> Option<()> {
        let Some(quick) = self.quick() else {
            let (value, is_length) = self.words[word];
            for (word, place) in words
                .iter_mut()
                .zip(places)
                .filter(|(_, place)| **place > 0)
            {
                *word = match self.table.data(*place as u32 - 1)[value].value() {
                    Value::Number(number) => number.to_bits(),
                    Value::Text(text) if is_length => text.stored().len() as u64,
                    Value::Text(text) => text.stored().as_ptr() as u64,
                    Value::Omitted => return None,
                };
            }
            return Some(());
        };
        let stored = &quick.words[word..];
        words
            .iter_mut()
            .zip(places)
            .for_each(|(word, &place)| *word = stored[place as usize]);
        Some(())
    }
}

#[inline]
fn prefetch(word: &u64) {
    caslet_columns::prefetch(std::ptr::from_ref(word).cast(), 1);
}
