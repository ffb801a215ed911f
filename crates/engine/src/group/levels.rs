//! The distinct values of one key.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use arrow::compute::cast;
use arrow_array::{ArrayRef, Decimal128Array};
use arrow_buffer::Buffer;
use arrow_schema::DataType;
use caslet_columns::{Cells, Column, ColumnBuilder, Exact, arrow_error};
use caslet_values::formats::{Format, parse_number, write_best};
use caslet_values::{OwnedValue, Result, Settings, Value, missing, trim_blanks};
use hashbrown::{HashMap, HashTable};

use super::memo::Memo;

/// Arrow keeps text up to this long inside its view.
const INLINE_BYTES: u32 = 12;
/// Beyond this many levels, most numbers would miss the memo.
const MEMO_LEVELS: usize = 1 << 12;
/// From here a double may stand for several integers.
const ROUNDED: f64 = (1u64 << 53) as f64;

#[derive(Clone, Debug)]
enum Sameness {
    Raw,
    /// As BEST12. shows the number.
    Best,
    Formatted(Format),
}

/// A column to group by.
#[derive(Clone, Debug)]
pub struct Key {
    pub column: usize,
    sameness: Sameness,
    missing_apart: bool,
    /// What [`Key::formatted`] was given.
    origin: Option<(Column, std::sync::Arc<Settings>)>,
}

impl Key {
    /// Groups equal values.
    pub fn raw(column: usize) -> Self {
        Self {
            column,
            sameness: Sameness::Raw,
            missing_apart: false,
            origin: None,
        }
    }

    /// Groups the values that the column's format shows alike, as CLASS and TABLES do.
    pub fn formatted(columns: &[Column], column: usize, settings: &Settings) -> Result<Self> {
        let described = &columns[column];
        let text_length = described
            .kind
            .is_text()
            .then_some(described.length as usize);
        let shows_all = |name: &str, width: Option<u16>| {
            matches!(name, "$" | "$F" | "$CHAR")
                && width.is_none_or(|width| u32::from(width) >= described.length)
        };
        let sameness = match &described.format {
            None if described.kind.is_text() || described.is_exact() => Sameness::Raw,
            None => Sameness::Best,
            Some(spec) if shows_all(&spec.name, spec.width) => Sameness::Raw,
            Some(spec) => Sameness::Formatted(Format::for_variable(
                Some(spec),
                text_length.map(|length| length.min(32_767)),
                settings,
            )?),
        };
        Ok(Self {
            sameness,
            origin: Some((described.clone(), settings.clone().into())),
            ..Self::raw(column)
        })
    }

    /// The column and the settings of a formatted key.
    pub fn origin(&self) -> Option<&(Column, std::sync::Arc<Settings>)> {
        self.origin.as_ref()
    }

    pub fn keeps_missing_apart(&self) -> bool {
        self.missing_apart
    }

    /// Keeps missing values out of a level that their format gives to other values too.
    #[must_use]
    pub fn with_missing_apart(self) -> Self {
        Self {
            missing_apart: true,
            ..self
        }
    }

    /// The sort key that all numbers of a level share, when there is no format.
    #[inline]
    fn number_identity(&self, number: f64) -> u64 {
        let is_shown_whole = number.abs() < 1e11 && (number as i64) as f64 == number;
        if is_shown_whole || number.is_nan() || matches!(self.sameness, Sameness::Raw) {
            return missing::sort_key(number);
        }
        let mut shown = Vec::with_capacity(12);
        write_best(number, 12, &mut shown);
        missing::sort_key(parse_number(&shown).unwrap_or(number))
    }

    /// Replaces `identity` with bytes that are equal for the values of one level.
    pub(crate) fn identify(&self, value: Value<'_>, exact: Option<Exact>, identity: &mut Vec<u8>) {
        let mut keeps_exact = true;
        identity.clear();
        match (&self.sameness, value) {
            (Sameness::Formatted(format), _) => {
                format.write(value, identity);
                // A label is one level wherever it is aligned.
                if format.user_format().is_some() {
                    identity.truncate(trim_blanks(identity).len());
                    identity.drain(..identity.len() - identity.trim_ascii_start().len());
                }
                identity.push(u8::from(self.missing_apart && value.is_missing()));
                keeps_exact = format.user_format().is_none()
                    && matches!(value, Value::Number(number) if number.abs() >= ROUNDED);
            }
            (_, Value::Number(number)) => {
                identity.extend(self.number_identity(number).to_le_bytes())
            }
            (_, Value::Text(text)) => identity.extend_from_slice(text.trimmed()),
            (_, Value::Omitted) => {}
        }
        if let Some(exact) = exact.filter(|_| keeps_exact) {
            identity.extend(exact.unscaled.to_le_bytes());
        }
    }
}

/// One value of a key: the least of the raw values that are grouped together.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Level {
    pub value: OwnedValue,
    /// The unrounded number of a native column.
    pub exact: Option<Exact>,
}

impl Level {
    fn compare(&self, value: Value<'_>, exact: Option<Exact>) -> Ordering {
        self.value
            .as_value()
            .compare(value)
            .then_with(|| self.exact.cmp(&exact))
    }

    /// Orders most levels without a look at the rest of them.
    fn prefix(&self) -> u64 {
        match &self.value {
            OwnedValue::Number(number) => missing::sort_key(*number),
            OwnedValue::Text(text) => u64::from_be_bytes(std::array::from_fn(|at| {
                text.get(at).copied().unwrap_or(b' ')
            })),
        }
    }

    pub fn is_missing(&self) -> bool {
        self.value.as_value().is_missing()
    }
}

/// A key's levels, in the order of their values.
#[derive(Clone, Debug)]
pub struct Levels {
    /// Describes [`Levels::array`].
    pub column: Column,
    pub levels: Vec<Level>,
}

impl Levels {
    /// The column that a key's levels make. It keeps a native type only where doubles would lose digits.
    pub fn describe(column: &Column) -> Column {
        let native = column
            .native
            .clone()
            .filter(|native| column.is_exact() && native.is_numeric());
        Column {
            native,
            ..column.clone()
        }
    }

    /// The given levels as a column; a number that is no level gives a missing value.
    pub fn array(&self, levels: &mut dyn Iterator<Item = u32>) -> Result<ArrayRef> {
        let chosen = levels.map(|level| self.levels.get(level as usize));
        if let Some(native) = &self.column.native {
            return exact_array(
                &chosen.map(|level| level?.exact).collect::<Vec<_>>(),
                native,
            );
        }
        let mut builder = ColumnBuilder::new(&self.column);
        chosen.for_each(|level| {
            builder.push(level.map_or(Value::Omitted, |level| level.value.as_value()))
        });
        Ok(builder.finish())
    }
}

/// Numbers of one native column, in its type again.
pub fn exact_array(numbers: &[Option<Exact>], native: &DataType) -> Result<ArrayRef> {
    let scale = numbers
        .iter()
        .flatten()
        .next()
        .map_or(0, |exact| exact.scale);
    let unscaled: Decimal128Array = numbers
        .iter()
        .map(|exact| exact.map(|exact| exact.unscaled))
        .collect();
    let decimals = unscaled
        .with_precision_and_scale(38, scale as i8)
        .map_err(arrow_error)?;
    cast(&decimals, native).map_err(arrow_error)
}

/// Byte strings, numbered as they are met.
#[derive(Default)]
struct Identities {
    table: HashTable<u32>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    hasher: foldhash::fast::RandomState,
}

fn identity_at<'a>(bytes: &'a [u8], ends: &[usize], number: usize) -> &'a [u8] {
    &bytes[number.checked_sub(1).map_or(0, |before| ends[before])..ends[number]]
}

impl Identities {
    #[inline]
    fn number(&mut self, identity: &[u8]) -> u32 {
        let Self {
            table,
            bytes,
            ends,
            hasher,
        } = self;
        let hash = hasher.hash_one(identity);
        if let Some(&known) = table.find(hash, |&known| {
            identity_at(bytes, ends, known as usize) == identity
        }) {
            return known;
        }
        let next = ends.len() as u32;
        bytes.extend_from_slice(identity);
        ends.push(bytes.len());
        table.insert_unique(hash, next, |&known| {
            hasher.hash_one(identity_at(bytes, ends, known as usize))
        });
        next
    }
}

/// Numbers the levels of one key as one thread meets them.
pub(super) struct LevelFinder<'a> {
    key: &'a Key,
    column: &'a Column,
    /// Doubles without a format.
    has_plain_numbers: bool,
    memo: Memo,
    /// The text that the latest long views point into, and how often that has changed.
    buffers: Vec<Buffer>,
    stamp: u32,
    /// For each identity of plain numbers, its level and the sort key of its least value.
    numbers: HashMap<u64, (u32, u64)>,
    identities: Identities,
    levels: Vec<Level>,
    scratch: Vec<u8>,
}

impl<'a> LevelFinder<'a> {
    pub fn new(key: &'a Key, column: &'a Column) -> Self {
        let (memo, buffers, numbers, identities, levels, scratch) = Default::default();
        let has_plain_numbers = !column.kind.is_text()
            && !column.is_exact()
            && !matches!(key.sameness, Sameness::Formatted(_));
        Self {
            key,
            column,
            has_plain_numbers,
            memo,
            buffers,
            stamp: 0,
            numbers,
            identities,
            levels,
            scratch,
        }
    }

    pub fn level_count(&self) -> usize {
        self.levels.len() + self.numbers.len()
    }

    pub fn find(&mut self, cells: &Cells, levels: &mut [u32]) {
        let mut memo = std::mem::take(&mut self.memo);
        memo.expect(levels.len());
        let levels = levels.iter_mut().enumerate();
        match cells {
            // With no memo in the way, the processor overlaps the cache misses of a large table.
            Cells::Numbers { values, .. }
                if self.has_plain_numbers && self.numbers.len() > MEMO_LEVELS =>
            {
                for ((_, level), &number) in levels.zip(values) {
                    let own = missing::sort_key(number);
                    *level = match self.numbers.get(&own) {
                        Some(&(known, least)) if least <= own => known,
                        _ => self.plain_number(number),
                    };
                }
            }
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
                    .map(|buffer| buffer.as_ptr())
                    .eq(buffers.iter().map(Buffer::as_ptr))
                {
                    (self.buffers, self.stamp) = (buffers.to_vec(), self.stamp + 1);
                }
                let stamp = self.stamp;
                for ((row, level), &view) in levels.zip(values.views()) {
                    let stamp = stamp * u32::from(view as u32 > INLINE_BYTES);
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

    #[inline]
    pub fn level_of(&mut self, value: Value<'_>, exact: Option<Exact>) -> u32 {
        let next = self.levels.len() as u32;
        let level = match (value, &self.key.sameness) {
            (Value::Text(text), Sameness::Raw) => match self.identities.number(text.trimmed()) {
                known if known < next => return known,
                new => new,
            },
            (Value::Number(number), _) if self.has_plain_numbers => {
                return self.plain_number(number);
            }
            _ => {
                self.key.identify(value, exact, &mut self.scratch);
                self.identities.number(&self.scratch)
            }
        };
        self.note(level, value, exact)
    }

    #[inline(never)]
    fn plain_number(&mut self, number: f64) -> u32 {
        let (next, own) = (self.numbers.len() as u32, missing::sort_key(number));
        let (level, least) = self
            .numbers
            .entry(self.key.number_identity(number))
            .or_insert((next, own));
        *least = own.min(*least);
        *level
    }

    /// Keeps the least value of a level, which may be the next new one.
    fn note(&mut self, level: u32, value: Value<'_>, exact: Option<Exact>) -> u32 {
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

    /// The levels of all parts in order, and for each part the final numbers of its own.
    pub fn join(parts: Vec<Self>, in_parallel: bool) -> Option<(Levels, Vec<Vec<u32>>)> {
        let &Self {
            key,
            column,
            has_plain_numbers,
            ..
        } = parts.first()?;
        let sizes: Vec<usize> = parts.iter().map(Self::level_count).collect();
        let mut sorted = Vec::with_capacity(sizes.iter().sum());
        for (number, part) in (0u32..).zip(&parts) {
            sorted.extend(
                (0u32..)
                    .zip(&part.levels)
                    .map(|(own, level)| (level.prefix(), number, own)),
            );
            sorted.extend(
                part.numbers
                    .values()
                    .map(|&(own, least)| (least, number, own)),
            );
        }
        let mut parts: Vec<Vec<Level>> = parts.into_iter().map(|part| part.levels).collect();
        super::sort_by(&mut sorted, in_parallel, |left, right| {
            match left.0.cmp(&right.0) {
                Ordering::Equal if !has_plain_numbers => {
                    let [left, right] =
                        [left, right].map(|&(_, part, own)| &parts[part as usize][own as usize]);
                    left.compare(right.value.as_value(), right.exact)
                }
                order => order,
            }
        });
        let mut renumbered: Vec<Vec<u32>> = sizes.iter().map(|&size| vec![0; size]).collect();
        let (mut levels, mut identities) =
            (Vec::with_capacity(sorted.len()), Identities::default());
        let (mut identity, mut previous) = (Vec::new(), Vec::new());
        for (prefix, part, own) in sorted {
            // The prefix is all of a plain number.
            let level = if has_plain_numbers {
                let bits = if prefix >> 63 == 1 {
                    prefix ^ 1 << 63
                } else {
                    !prefix
                };
                Level {
                    value: f64::from_bits(bits).into(),
                    exact: None,
                }
            } else {
                std::mem::replace(
                    &mut parts[part as usize][own as usize],
                    Level {
                        value: 0.0.into(),
                        exact: None,
                    },
                )
            };
            key.identify(level.value.as_value(), level.exact, &mut identity);
            // Without a format, the values of a level are neighbours.
            let number = match key.sameness {
                Sameness::Formatted(_) => identities.number(&identity),
                _ => levels.len() as u32 - u32::from(!levels.is_empty() && identity == previous),
            };
            if number as usize == levels.len() {
                levels.push(level);
            }
            renumbered[part as usize][own as usize] = number;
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
