//! The distinct values of one key.

use std::cmp::Ordering;

use arrow::compute::cast;
use arrow_array::{ArrayRef, Decimal128Array};
use arrow_schema::DataType;
use caslet_columns::{Column, ColumnBuilder, Exact, arrow_error};
use caslet_values::formats::{Format, parse_number, write_best};
use caslet_values::{OwnedValue, Result, Settings, Value, missing, trim_blanks};

/// From here a double may stand for several integers.
const ROUNDED: f64 = (1u64 << 53) as f64;

#[derive(Clone, Debug)]
pub(super) enum Sameness {
    Raw,
    /// As BEST12. shows the number.
    Best,
    Formatted(Format),
}

/// A column to group by.
#[derive(Clone, Debug)]
pub struct Key {
    pub column: usize,
    pub(super) sameness: Sameness,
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

    /// Whether a number is surely the one that stands for its level, when there is no format.
    #[inline(always)]
    pub(super) fn is_own_identity(&self, number: f64) -> bool {
        const ROUNDER: f64 = (3_u64 << 51) as f64;
        let rounded = |number: f64| number + ROUNDER - ROUNDER;
        let is_whole = (number.abs() < 1e11) & (rounded(number) == number);
        let has_few_decimals = (number.abs() < 1e6) & (rounded(number * 1e4) / 1e4 == number);
        is_whole | has_few_decimals | number.is_nan() | matches!(self.sameness, Sameness::Raw)
    }

    /// The number that stands for all of a level's, when there is no format.
    #[inline]
    pub(super) fn number_identity(&self, number: f64) -> f64 {
        if self.is_own_identity(number) {
            number
        } else {
            as_best_shows(number)
        }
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
                identity.extend(missing::sort_key(self.number_identity(number)).to_le_bytes())
            }
            (_, Value::Text(text)) => identity.extend_from_slice(text.trimmed()),
            (_, Value::Omitted) => {}
        }
        if let Some(exact) = exact.filter(|_| keeps_exact) {
            identity.extend(exact.unscaled.to_le_bytes());
        }
    }
}

fn as_best_shows(number: f64) -> f64 {
    let mut shown = Vec::with_capacity(12);
    write_best(number, 12, &mut shown);
    parse_number(&shown).unwrap_or(number)
}

/// One value of a key: the least of the raw values that are grouped together.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Level {
    pub value: OwnedValue,
    /// The unrounded number of a native column.
    pub exact: Option<Exact>,
}

impl Level {
    pub(super) fn compare(&self, value: Value<'_>, exact: Option<Exact>) -> Ordering {
        self.value
            .as_value()
            .compare(value)
            .then_with(|| self.exact.cmp(&exact))
    }

    /// Orders most levels without a look at the rest of them.
    pub(super) fn prefix(&self) -> u64 {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_skip_the_format_would_survive_it() {
        let key = Key::formatted(&[Column::number("x")], 0, &Settings::default()).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let digits = 10_i64.pow(random.u32(1..13));
            let number = random.i64(-digits..digits) as f64 / 10_f64.powi(random.i32(0..6));
            assert_eq!(key.number_identity(number), as_best_shows(number));
        }
    }
}
