//! The items of a hash object: found by key, walked in order, with duplicates chained behind the first.

use std::collections::BTreeMap;

use std::ops::Bound;
use std::sync::OnceLock;

use caslet_columns::prefetch;
use caslet_values::{Text, Value};

use super::quick::LazyQuick;
use super::slots::{Entry, NONE, Slots, hashed};

const SHORT_BYTES: usize = 22;

/// A stored value. Short text lies in place, so that finding an item touches little memory.
#[derive(Clone, Debug)]
pub(super) enum Stored {
    Number(f64),
    Short(u8, [u8; SHORT_BYTES]),
    Long(Box<[u8]>),
}

impl Stored {
    pub fn new(value: Value<'_>) -> Self {
        match value {
            Value::Number(number) => Self::Number(number),
            Value::Text(text) => Self::of_bytes(text.stored()),
            Value::Omitted => Self::of_bytes(b""),
        }
    }

    fn of_bytes(bytes: &[u8]) -> Self {
        let mut short = [0; SHORT_BYTES];
        match short.get_mut(..bytes.len()) {
            Some(start) => start.copy_from_slice(bytes),
            None => return Self::Long(bytes.into()),
        }
        Self::Short(bytes.len() as u8, short)
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Number(_) => b"",
            Self::Short(length, bytes) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }

    #[inline]
    pub fn value(&self) -> Value<'_> {
        if let Self::Number(number) = self {
            Value::Number(*number)
        } else {
            Value::Text(Text::new(self.bytes()))
        }
    }
}

/// An item's key: the sort key of a lone number, or else bytes that order as the key's values do.
#[derive(Clone, Copy, Debug)]
pub(super) enum Key<'k> {
    Number(u64),
    Bytes(&'k [u8]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Order {
    /// That in which the keys were added, with the places of removed ones used again.
    #[default]
    Added,
    Ascending,
    Descending,
}

/// Orders as its key does. The number alone decides most comparisons.
type SortKey = (u64, Vec<u8>);

#[derive(Clone, Debug)]
struct Item {
    code: u64,
    /// Empty for a number.
    key: Stored,
    next: u32,
    previous: u32,
    removed: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    slots: Slots,
    items: Vec<Item>,
    /// `width` values for each item.
    values: Vec<Stored>,
    width: usize,
    /// Under SUMINC:, the sum of each item.
    sums: Vec<f64>,
    free: Vec<u32>,
    order: Order,
    /// The first item of each key, kept from the time that their order is first asked for.
    sorted: OnceLock<BTreeMap<SortKey, u32>>,
    /// Dropped at any change.
    pub quick: LazyQuick,
}

impl Key<'_> {
    #[inline]
    fn code(self) -> u64 {
        match self {
            Key::Number(number) => number,
            Key::Bytes(bytes) => hashed(bytes),
        }
    }
}

impl Item {
    fn key(&self) -> Key<'_> {
        if self.key.bytes().is_empty() {
            Key::Number(self.code)
        } else {
            Key::Bytes(self.key.bytes())
        }
    }

    fn sort_key(&self) -> SortKey {
        let bytes = self.key.bytes();
        let start = u64::from_be_bytes(std::array::from_fn(|at| {
            bytes.get(at).copied().unwrap_or(0)
        }));
        (
            if bytes.is_empty() { self.code } else { start },
            bytes.into(),
        )
    }
}

impl Table {
    pub fn new(width: usize, order: Order) -> Self {
        Self {
            width,
            order,
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.items.len() - self.free.len()
    }

    pub fn reserve(&mut self, items: usize) {
        self.slots.reserve(items);
        self.items.reserve(items);
        self.values.reserve(items * self.width);
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.width, self.order);
    }

    /// The first item with this key.
    #[inline]
    pub fn find(&self, key: Key<'_>) -> Option<u32> {
        self.entry(key).map(|entry| entry.first)
    }

    #[inline]
    fn entry(&self, key: Key<'_>) -> Option<&Entry> {
        Some(&self.slots.entries[self.slot_of(key, key.code())?])
    }

    #[inline]
    fn slot_of(&self, key: Key<'_>, code: u64) -> Option<usize> {
        self.slots.find(code, |entry| match key {
            Key::Number(_) => true,
            Key::Bytes(bytes) => self.items[entry.first as usize].key.bytes() == bytes,
        })
    }

    /// Starts the cache miss that finding this key will have.
    #[inline]
    pub fn foresee(&self, key: Key<'_>) {
        prefetch(
            self.slots
                .entries
                .as_ptr()
                .wrapping_add(self.slots.home(key.code()))
                .cast(),
            1,
        );
    }

    /// Likewise for the data of a key that has been foreseen, if it is at its home.
    #[inline]
    pub fn foresee_data(&self, key: Key<'_>) {
        if let Some(entry) = self.slots.entries.get(self.slots.home(key.code())) {
            let start = self
                .values
                .as_ptr()
                .wrapping_add(entry.first as usize * self.width);
            prefetch(start.cast(), 1);
            prefetch(
                start.wrapping_add(self.width).cast::<u8>().wrapping_sub(1),
                1,
            );
        }
    }

    fn sorted(&self) -> &BTreeMap<SortKey, u32> {
        let sortable = |entry: &Entry| (self.items[entry.first as usize].sort_key(), entry.first);
        self.sorted
            .get_or_init(|| self.slots.held().map(sortable).collect())
    }

    pub fn key_of(&self, item: u32) -> Key<'_> {
        self.items[item as usize].key()
    }

    pub fn holds(&self, item: u32) -> bool {
        self.items
            .get(item as usize)
            .is_some_and(|item| !item.removed)
    }

    #[inline]
    pub fn data(&self, item: u32) -> &[Stored] {
        &self.values[item as usize * self.width..][..self.width]
    }

    pub fn set_data(&mut self, item: u32, data: impl Iterator<Item = Stored>) {
        self.quick = LazyQuick::default();
        self.values[item as usize * self.width..][..self.width]
            .iter_mut()
            .zip(data)
            .for_each(|(old, new)| *old = new);
    }

    pub fn sum(&self, item: u32) -> f64 {
        self.sums.get(item as usize).copied().unwrap_or(0.0)
    }

    pub fn set_sum(&mut self, item: u32, sum: f64) {
        self.sums.resize(self.items.len(), 0.0);
        self.sums[item as usize] = sum;
    }

    /// The bytes that an item takes, apart from any long text.
    pub fn item_size(&self) -> usize {
        size_of::<Entry>() + size_of::<Item>() + self.width * size_of::<Stored>()
    }

    /// Adds an item, after any others of its key.
    pub fn add(&mut self, key: Key<'_>, data: impl Iterator<Item = Stored>) -> u32 {
        self.quick = LazyQuick::default();
        let code = key.code();
        let number = self.free.pop().unwrap_or(self.items.len() as u32);
        let mut item = Item {
            code,
            key: Stored::of_bytes(if let Key::Bytes(bytes) = key {
                bytes
            } else {
                b""
            }),
            next: NONE,
            previous: NONE,
            removed: false,
        };
        match self.slot_of(key, code) {
            Some(slot) => {
                item.previous = std::mem::replace(&mut self.slots.entries[slot].last, number);
                self.items[item.previous as usize].next = number;
            }
            None => {
                self.slots.insert(Entry {
                    code,
                    first: number,
                    last: number,
                });
                if let Some(sorted) = self.sorted.get_mut() {
                    sorted.insert(item.sort_key(), number);
                }
            }
        }
        if number as usize == self.items.len() {
            self.items.push(item);
            self.values.extend(data);
        } else {
            self.items[number as usize] = item;
            self.set_data(number, data);
        }
        number
    }

    pub fn remove(&mut self, number: u32) {
        self.quick = LazyQuick::default();
        let item = self.items[number as usize].clone();
        let Some(slot) = self.slot_of(item.key(), item.code) else {
            return;
        };
        let entry = &mut self.slots.entries[slot];
        match item.previous {
            NONE => entry.first = item.next,
            previous => self.items[previous as usize].next = item.next,
        }
        match item.next {
            NONE => entry.last = item.previous,
            next => self.items[next as usize].previous = item.previous,
        }
        let first = entry.first;
        if first == NONE {
            self.slots.remove(slot);
        }
        if let Some(sorted) = self.sorted.get_mut() {
            match first {
                NONE => sorted.remove(&item.sort_key()),
                _ => sorted.insert(item.sort_key(), first),
            };
        }
        self.items[number as usize].removed = true;
        self.free.push(number);
    }

    /// The neighbouring item of the same key. A removed item still knows its neighbours.
    pub fn duplicate(&self, item: u32, forward: bool) -> Option<u32> {
        let item = self.items.get(item as usize)?;
        Some(if forward { item.next } else { item.previous }).filter(|&other| self.holds(other))
    }

    /// The neighbouring item in the table's order, or from `None` the one at that end.
    pub fn neighbour(&self, from: Option<u32>, forward: bool) -> Option<u32> {
        if let Some(duplicate) = from.and_then(|item| self.duplicate(item, forward)) {
            return Some(duplicate);
        }
        let first = if self.order == Order::Added {
            let from = from.map(|item| self.find(self.key_of(item)).unwrap_or(item) as usize);
            let starts_key = |&number: &usize| {
                !self.items[number].removed && self.items[number].previous == NONE
            };
            let found = if forward {
                (from.map_or(0, |from| from + 1)..self.items.len()).find(starts_key)
            } else {
                (0..from.unwrap_or(self.items.len())).rfind(starts_key)
            };
            found? as u32
        } else {
            let from = from.map_or(Bound::Unbounded, |item| {
                Bound::Excluded(self.items[item as usize].sort_key())
            });
            let rising = forward == (self.order == Order::Ascending);
            *if rising {
                self.sorted().range((from, Bound::Unbounded)).next()
            } else {
                self.sorted().range((Bound::Unbounded, from)).next_back()
            }?
            .1
        };
        if forward {
            Some(first)
        } else {
            self.entry(self.key_of(first)).map(|entry| entry.last)
        }
    }

    /// In no particular order.
    pub fn items(&self) -> impl Iterator<Item = u32> {
        (0..self.items.len() as u32).filter(|&item| self.holds(item))
    }

    pub fn in_order(&self) -> impl Iterator<Item = u32> {
        let mut firsts: Vec<u32> = match self.order {
            Order::Added => self
                .items()
                .filter(|&item| self.items[item as usize].previous == NONE)
                .collect(),
            _ => self.sorted().values().copied().collect(),
        };
        if self.order == Order::Descending {
            firsts.reverse();
        }
        firsts.into_iter().flat_map(|first| {
            std::iter::successors(Some(first), |&item| self.duplicate(item, true))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_sorted_list() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut table, mut model) = (Table::new(1, Order::Descending), Vec::<(u64, f64)>::new());
        for turn in 0..2000 {
            let key = random.u64(0..40);
            if random.bool() {
                table.add(Key::Number(key), [Stored::Number(turn.into())].into_iter());
                model.push((key, turn.into()));
            } else if let Some(item) = table.find(Key::Number(key)) {
                table.remove(item);
                model.remove(model.iter().position(|(found, _)| *found == key).unwrap());
            }
            model.sort_by_key(|(key, _)| std::cmp::Reverse(*key));
            let number = |item| {
                if let [Stored::Number(number)] = table.data(item) {
                    *number
                } else {
                    panic!()
                }
            };
            assert!(
                table
                    .in_order()
                    .map(number)
                    .eq(model.iter().map(|(_, number)| *number))
            );
            let backward = std::iter::successors(table.neighbour(None, false), |&item| {
                table.neighbour(Some(item), false)
            });
            assert!(
                backward
                    .map(number)
                    .eq(model.iter().rev().map(|(_, number)| *number))
            );
        }
    }
}
