//! Builds one column from the values that a database sends.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{ArrayData, make_array};
use arrow::datatypes::i256;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_schema::{DataType, TimeUnit};
use caslet_columns::{Column, arrow_error, cast_exactly};
use caslet_values::{Error, Result, trim_blanks};

use super::text::{self, MICROS_PER_DAY};
use super::texts::{Texts, as_strings, tight};
use super::{Loss, Losses};
use crate::types::{Field, SqlType};

/// By the size of a value.
pub enum Values {
    Flags(Vec<bool>),
    Short(Vec<i16>),
    Int(Vec<i32>),
    Long(Vec<i64>),
    Single(Vec<f32>),
    Double(Vec<f64>),
    Decimal(Vec<i128>),
    Wide(Vec<i256>),
    Bytes(Texts),
}

pub struct Builder {
    pub field: Field,
    pub values: Values,
    pub losses: Losses,
    null_rows: Vec<usize>,
}

/// Evaluates `$body` with `$vector` as whichever vector of numbers it is.
macro_rules! with_numbers {
    ($values:expr, $vector:ident => $body:expr, $($others:pat => $otherwise:expr),+) => {
        match $values {
            Values::Short($vector) => $body,
            Values::Int($vector) => $body,
            Values::Long($vector) => $body,
            Values::Single($vector) => $body,
            Values::Double($vector) => $body,
            Values::Decimal($vector) => $body,
            Values::Wide($vector) => $body,
            $($others => $otherwise),+
        }
    };
}

impl Builder {
    pub fn new(field: Field) -> Self {
        let values = match field.sql_type.arrow() {
            DataType::Boolean => Values::Flags(Vec::new()),
            DataType::Int16 => Values::Short(Vec::new()),
            DataType::Int32 | DataType::Date32 => Values::Int(Vec::new()),
            DataType::Float32 => Values::Single(Vec::new()),
            DataType::Float64 => Values::Double(Vec::new()),
            DataType::Decimal128(..) => Values::Decimal(Vec::new()),
            DataType::Decimal256(..) => Values::Wide(Vec::new()),
            DataType::Utf8View | DataType::BinaryView => Values::Bytes(Texts::default()),
            _ => Values::Long(Vec::new()),
        };
        Self {
            field,
            values,
            losses: Losses::default(),
            null_rows: Vec::new(),
        }
    }

    /// Makes room for this many more rows.
    pub fn reserve(&mut self, rows: usize) {
        with_numbers!(&mut self.values, vector => vector.reserve_exact(rows),
            Values::Flags(flags) => flags.reserve_exact(rows),
            Values::Bytes(texts) => texts.views.reserve_exact(rows));
    }

    pub fn long_bytes(&self) -> usize {
        match &self.values {
            Values::Bytes(texts) => texts.long_bytes(),
            _ => 0,
        }
    }

    pub fn null(&mut self) {
        let row = with_numbers!(&mut self.values, vector => { vector.push(Default::default()); vector.len() },
            Values::Flags(flags) => { flags.push(false); flags.len() },
            Values::Bytes(texts) => { texts.views.push(0); texts.views.len() });
        self.null_rows.push(row - 1);
    }

    /// A value that has no equal here.
    #[cold]
    pub fn lose(&mut self, loss: Loss) {
        self.losses.count(&self.field.name, loss, 1);
        self.null();
    }

    #[cold]
    pub fn misfit(&self, value: impl std::fmt::Display) -> Error {
        let value: String = value.to_string().chars().take(80).collect();
        Error::user(format!(
            "The database sent {value} for the column {}, which does not fit the type {} that it declared.",
            self.field.name,
            self.field.sql_type.arrow()
        ))
    }

    /// A whole number, or the days or microseconds of a date or time.
    #[inline(always)]
    pub fn integer(&mut self, value: i64) -> Result<()> {
        match &mut self.values {
            Values::Long(values) => values.push(value),
            Values::Int(values) if i32::try_from(value).is_ok() => values.push(value as i32),
            Values::Short(values) if i16::try_from(value).is_ok() => values.push(value as i16),
            Values::Flags(flags) => flags.push(value != 0),
            _ => return self.print(value),
        }
        Ok(())
    }

    #[inline(always)]
    pub fn float(&mut self, value: f64) -> Result<()> {
        match &mut self.values {
            Values::Double(values) if value.is_finite() => values.push(value),
            Values::Single(values) if value.is_finite() => values.push(value as f32),
            _ => return self.print(value),
        }
        Ok(())
    }

    /// Text or bytes, or any other value as it is printed.
    #[inline(always)]
    pub fn text(&mut self, bytes: &[u8]) -> Result<()> {
        let Values::Bytes(texts) = &mut self.values else {
            return self.parse(bytes);
        };
        let bytes = if matches!(self.field.sql_type, SqlType::Char(_)) {
            trim_blanks(bytes)
        } else {
            bytes
        };
        texts.push(bytes);
        Ok(())
    }

    /// As [`Builder::text`], or a null.
    pub fn cell(&mut self, bytes: Option<&[u8]>) -> Result<()> {
        match bytes {
            Some(bytes) => self.text(bytes)?,
            None => self.null(),
        }
        Ok(())
    }

    /// Keeps the rare ways out of the connectors' loops.
    #[inline(never)]
    fn print(&mut self, value: impl ToString) -> Result<()> {
        self.text(value.to_string().as_bytes())
    }

    #[inline(never)]
    fn parse(&mut self, bytes: &[u8]) -> Result<()> {
        let printed = String::from_utf8_lossy(bytes);
        let printed = printed.trim();
        let sql_type = self.field.sql_type;
        if text::is_not_finite(printed) {
            self.lose(Loss::NotFinite);
            return Ok(());
        }
        if sql_type.is_temporal() {
            let parsed = if sql_type.is_dated() {
                text::parse_timestamp(printed)
            } else {
                text::parse_clock(printed)
            };
            let Some((micros, is_cut)) = parsed else {
                // Anything but the ISO form would be a driver's own format, in which no date would be read.
                if !printed
                    .split(['-', ' '])
                    .take(3)
                    .map(|part| part.parse::<u32>().is_ok())
                    .eq([true; 3])
                {
                    return Err(self.misfit(printed));
                }
                self.lose(Loss::NoDate);
                return Ok(());
            };
            self.losses
                .count(&self.field.name, Loss::FineTime, is_cut.into());
            return self.integer(if sql_type == SqlType::Date {
                micros.div_euclid(MICROS_PER_DAY)
            } else {
                micros
            });
        }
        let (digits, scale) = match sql_type {
            SqlType::Decimal { digits, scale } => (digits, scale),
            _ => (19, 0),
        };
        let limit = i256::from_i128(10).wrapping_pow(digits.into());
        let exact =
            || text::parse_decimal(printed, scale).filter(|value| value.wrapping_abs() < limit);
        let whole = || exact()?.to_i128();
        let pushed = match &mut self.values {
            Values::Flags(flags) => match printed.to_ascii_lowercase().as_str() {
                "1" | "t" | "true" | "\x01" => Some(true),
                "0" | "f" | "false" | "\0" => Some(false),
                _ => None,
            }
            .map(|flag| flags.push(flag)),
            Values::Short(values) => whole()
                .and_then(|value| value.try_into().ok())
                .map(|value| values.push(value)),
            Values::Int(values) => whole()
                .and_then(|value| value.try_into().ok())
                .map(|value| values.push(value)),
            Values::Long(values) => whole()
                .and_then(|value| value.try_into().ok())
                .map(|value| values.push(value)),
            Values::Decimal(values) => whole().map(|value| values.push(value)),
            Values::Wide(values) => exact().map(|value| values.push(value)),
            Values::Single(values) => printed.parse().ok().map(|value| values.push(value)),
            Values::Double(_) => return self.parse_double(printed),
            Values::Bytes(_) => None,
        };
        pushed.ok_or_else(|| self.misfit(printed))
    }

    fn parse_double(&mut self, printed: &str) -> Result<()> {
        let value: f64 = fast_float2::parse(printed).map_err(|_| self.misfit(printed))?;
        if self.field.sql_type == SqlType::Numeric && printed.len() > 15 && value.is_finite() {
            let is_rounded =
                text::parse_number(printed) != text::parse_number(ryu::Buffer::new().format(value));
            self.losses
                .count(&self.field.name, Loss::Rounded, is_rounded.into());
        }
        self.float(value)
    }

    /// A column that a driver gave as Arrow, in the field's type.
    pub fn conformed(&mut self, array: &ArrayRef) -> Result<ArrayRef> {
        let wanted = self.field.sql_type.arrow();
        let has_nanoseconds = matches!(
            array.data_type(),
            DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Time64(TimeUnit::Nanosecond)
        );
        let column = Column::native("", array.data_type().clone());
        let nulls = array.logical_nulls();
        let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        if array.data_type().is_floating() {
            let doubles = cast_exactly(array, &DataType::Float64)?;
            for (row, &value) in doubles
                .as_primitive::<Float64Type>()
                .values()
                .iter()
                .enumerate()
            {
                if is_null(row) {
                    self.null()
                } else {
                    self.float(value)?
                }
            }
        } else if column.kind.is_text() || has_nanoseconds || wanted == DataType::Utf8View {
            for (row, value) in column.texts(array)?.iter().enumerate() {
                if is_null(row) {
                    self.null()
                } else {
                    self.text(value.unwrap_or_default())?
                }
            }
        } else {
            return cast_exactly(array, &wanted);
        }
        self.finish(array.len())
    }

    /// Takes the `rows` values so far.
    pub fn finish(&mut self, rows: usize) -> Result<ArrayRef> {
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut present = BooleanBufferBuilder::new(rows);
            present.append_n(rows, true);
            self.null_rows
                .drain(..)
                .for_each(|row| present.set_bit(row, false));
            NullBuffer::new(present.finish())
        });
        let data = with_numbers!(&mut self.values, vector => tight(vector),
        Values::Flags(flags) => return Ok(Arc::new(BooleanArray::new(take(flags).into(), nulls))),
        Values::Bytes(texts) => {
            let texts = texts.finish(nulls);
            return if self.field.sql_type == SqlType::Binary {
                Ok(Arc::new(texts))
            } else {
                as_strings(texts, &self.field.name)
            };
        });
        let data = ArrayData::builder(self.field.sql_type.arrow())
            .len(rows)
            .add_buffer(data)
            .nulls(nulls)
            .build();
        data.map(make_array).map_err(arrow_error)
    }
}
