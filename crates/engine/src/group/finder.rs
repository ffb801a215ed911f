//! Numbers the levels of one key as one thread meets them, and joins the threads' numberings.

use arrow_buffer::Buffer;
use caslet_columns::{Cells, Column, Exact, INLINE_BYTES, vectorized};
use caslet_values::{Value, missing};

use super::levels::{Key, Level, Levels, Sameness};
use super::memo::Memo;
use crate::numbering::{CACHED_KEYS, Integers, Texts, first_rows, has_trailing_blank, integer_key};
use crate::sort::radix::{PARALLEL_ROWS, sort_by_word};

pub(super) struct LevelFinder<'a> {
    key: &'a Key,
    column: &'a Column,
    /// Doubles without a format, which take `numbers` and `least`. All else takes `identities` and `levels`.
    has_plain_numbers: bool,
    numbers: Integers,
    /// The sort key of each level's least value.
    least: Vec<u64>,
    /// Whether a level has had a value that does not stand for it.
    has_rounded: bool,
    identities: Texts,
    levels: Vec<Level>,
    memo: Memo,
    /// The text that the latest long views point into, and how often that has changed.
    buffers: Vec<Buffer>,
    stamp: u32,
    scratch: Vec<u8>,
}

fn number_of(sort_key: u64) -> f64 {
    f64::from_bits(if sort_key >> 63 == 1 {
        sort_key ^ 1 << 63
    } else {
        !sort_key
    })
}

fn level_at(cells: &Cells, row: usize) -> Level {
    Level {
        value: cells.value(row).to_owned_value(),
        exact: cells.exact(row),
    }
}

impl<'a> LevelFinder<'a> {
    pub fn new(key: &'a Key, column: &'a Column, expected_rows: usize) -> Self {
        Self {
            key,
            column,
            has_plain_numbers: !column.kind.is_text()
                && !column.is_exact()
                && !matches!(key.sameness, Sameness::Formatted(_)),
            numbers: Integers::new(expected_rows),
            least: Vec::new(),
            has_rounded: false,
            identities: Texts::default(),
            levels: Vec::new(),
            memo: Memo::default(),
            buffers: Vec::new(),
            stamp: 0,
            scratch: Vec::new(),
        }
    }

    pub fn level_count(&self) -> usize {
        self.levels.len() + self.least.len()
    }

    pub fn find(&mut self, cells: &Cells, levels: &mut [u32]) {
        let known = self.level_count();
        match cells {
            Cells::Numbers { values, .. } if let Some(keys) = self.own_identities(values) => {
                self.numbers.number(&keys, levels);
                let firsts = first_rows(levels, known, self.numbers.count());
                self.least.extend(
                    firsts
                        .iter()
                        .map(|&row| missing::sort_key(values[row as usize])),
                );
                for (&level, &number) in levels.iter().zip(values).take_while(|_| self.has_rounded)
                {
                    let least = &mut self.least[level as usize];
                    *least = missing::sort_key(number).min(*least);
                }
            }
            // So many levels would miss the memo.
            Cells::Texts { values, .. }
                if known > CACHED_KEYS
                    && matches!(self.key.sameness, Sameness::Raw)
                    && !has_trailing_blank(values) =>
            {
                self.identities.number(values, levels);
                let firsts = first_rows(levels, known, self.identities.count());
                self.levels
                    .extend(firsts.iter().map(|&row| level_at(cells, row as usize)));
            }
            _ => self.find_by_memo(cells, levels),
        }
    }

    /// The numbers' keys, if each is the one that stands for its level.
    fn own_identities(&self, numbers: &[f64]) -> Option<Vec<i64>> {
        vectorized(
            #[inline(always)]
            || {
                let is_own = |all, &number| all & self.key.is_own_identity(number);
                (self.has_plain_numbers && numbers.iter().fold(true, is_own)).then(
                    #[inline(always)]
                    || {
                        let mut keys = vec![0; numbers.len()];
                        for (key, &number) in keys.iter_mut().zip(numbers) {
                            *key = integer_key(number);
                        }
                        keys
                    },
                )
            },
        )
    }

    fn find_by_memo(&mut self, cells: &Cells, levels: &mut [u32]) {
        let mut memo = std::mem::take(&mut self.memo);
        memo.expect(levels.len());
        let levels = levels.iter_mut().enumerate();
        match cells {
            Cells::Numbers {
                values,
                exact: None,
            } => {
                for ((row, level), number) in levels.zip(values) {
                    *level = memo.level(number.to_bits().into(), 0, || self.identify(cells, row));
                }
            }
            Cells::Numbers { .. } => {
                for (row, level) in levels {
                    let raw = cells.exact(row).map_or(i128::MIN, |exact| exact.unscaled);
                    *level = memo.level(raw as u128, 0, || self.identify(cells, row));
                }
            }
            Cells::Texts { values, .. } => {
                let buffers = values.data_buffers();
                if !self
                    .buffers
                    .iter()
                    .map(Buffer::as_ptr)
                    .eq(buffers.iter().map(Buffer::as_ptr))
                {
                    (self.buffers, self.stamp) = (buffers.to_vec(), self.stamp + 1);
                }
                let stamp = self.stamp;
                for ((row, level), &view) in levels.zip(values.views()) {
                    let stamp = stamp * u32::from(view as u32 > INLINE_BYTES as u32);
                    *level = memo.level(view, stamp, || self.identify(cells, row));
                }
            }
        }
        self.memo = memo;
    }

    #[inline(never)]
    fn identify(&mut self, cells: &Cells, row: usize) -> u32 {
        self.level_of(cells.value(row), cells.exact(row))
    }

    /// Keeps the least value of each level.
    #[inline]
    pub fn level_of(&mut self, value: Value<'_>, exact: Option<Exact>) -> u32 {
        let level = match (value, &self.key.sameness) {
            (Value::Text(text), Sameness::Raw) => match self.identities.number_of(text.trimmed()) {
                known if (known as usize) < self.levels.len() => return known,
                new => new,
            },
            (Value::Number(number), _) if self.has_plain_numbers => {
                return self.plain_number(number);
            }
            _ => {
                self.key.identify(value, exact, &mut self.scratch);
                self.identities.number_of(&self.scratch)
            }
        };
        let made = || Level {
            value: value.to_owned_value(),
            exact,
        };
        match self.levels.get_mut(level as usize) {
            Some(known) if known.compare(value, exact).is_le() => {}
            Some(known) => *known = made(),
            None => self.levels.push(made()),
        }
        level
    }

    fn plain_number(&mut self, number: f64) -> u32 {
        let (identity, own) = (self.key.number_identity(number), missing::sort_key(number));
        self.has_rounded |= missing::sort_key(identity) != own;
        let level = self.numbers.number_of(integer_key(identity));
        match self.least.get_mut(level as usize) {
            Some(least) => *least = own.min(*least),
            None => self.least.push(own),
        }
        level
    }

    /// The levels of all parts in order, and for each part the final numbers of its own.
    pub fn join(parts: Vec<Self>, in_parallel: bool) -> Option<(Levels, Vec<Vec<u32>>)> {
        let &Self {
            key,
            column,
            has_plain_numbers,
            ..
        } = parts.first()?;
        let mut renumbered: Vec<_> = parts
            .iter()
            .map(|part| vec![0; part.level_count()])
            .collect();
        let mut sorted = Vec::with_capacity(renumbered.iter().map(Vec::len).sum());
        for (number, part) in (0u32..).zip(&parts) {
            let prefixes = part
                .levels
                .iter()
                .map(Level::prefix)
                .chain(part.least.iter().copied());
            sorted.extend(
                prefixes
                    .zip(0u32..)
                    .map(|(prefix, own)| (prefix, number, own)),
            );
        }
        sort_by_word(&mut sorted, in_parallel, &|(prefix, ..)| prefix);
        let mut parts: Vec<Vec<Level>> = parts.into_iter().map(|part| part.levels).collect();
        let mut levels = Vec::with_capacity(sorted.len());
        let mut assign =
            |part: u32, own: u32, number| renumbered[part as usize][own as usize] = number as u32;
        // Without a format, the values of a level are neighbours.
        if has_plain_numbers {
            let mut previous = None;
            for (least, part, own) in sorted {
                let identity = missing::sort_key(key.number_identity(number_of(least)));
                if previous.replace(identity) != Some(identity) {
                    levels.push(Level {
                        value: number_of(least).into(),
                        exact: None,
                    });
                }
                assign(part, own, levels.len() - 1);
            }
            return Some((
                Levels {
                    column: Levels::describe(column),
                    levels,
                },
                renumbered,
            ));
        }
        for tied in sorted.chunk_by_mut(|left, right| left.0 == right.0) {
            super::sort_by(
                tied,
                in_parallel && tied.len() > PARALLEL_ROWS,
                |left, right| {
                    let [left_level, right_level] =
                        [left, right].map(|&(_, part, own)| &parts[part as usize][own as usize]);
                    let order = left_level.compare(right_level.value.as_value(), right_level.exact);
                    order.then(left.cmp(right))
                },
            );
        }
        let (mut identities, mut identity, mut previous) =
            (Texts::default(), Vec::new(), Vec::new());
        for (_, part, own) in sorted {
            let taken = Level {
                value: 0.0.into(),
                exact: None,
            };
            let level = std::mem::replace(&mut parts[part as usize][own as usize], taken);
            key.identify(level.value.as_value(), level.exact, &mut identity);
            let number = match key.sameness {
                Sameness::Formatted(_) => identities.number_of(&identity) as usize,
                _ => levels.len() - usize::from(!levels.is_empty() && identity == previous),
            };
            if number == levels.len() {
                levels.push(level);
            }
            assign(part, own, number);
            std::mem::swap(&mut identity, &mut previous);
        }
        Some((
            Levels {
                column: Levels::describe(column),
                levels,
            },
            renumbered,
        ))
    }
}
