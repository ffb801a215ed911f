//! Any Arrow array as the SAS values that a program sees.

use std::hint::select_unpredictable;

use arrow::compute::cast;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, TimeUnit};
use caslet_values::{Kind, MISSING, Result, Text, Value};

use crate::column::value_type;
use crate::{Column, Exact, ExactValues, arrow_error, vectorized};

/// Days from 1 January 1960, where SAS counts from, to 1 January 1970.
pub const SAS_EPOCH_DAYS: i64 = 3653;
const SECONDS_PER_DAY: i64 = 86_400;
/// 1 March of the years 4000 and 8000, counted from 1970. SAS gives those years no leap day.
const AFTER_DROPPED_DAYS: [i64; 2] = [741_502, 2_202_472];

/// The SAS date of a day counted from 1970. A leap day that SAS lacks becomes 1 March.
#[inline]
pub fn sas_day(unix_day: i64) -> i64 {
    unix_day + SAS_EPOCH_DAYS
        - AFTER_DROPPED_DAYS
            .iter()
            .filter(|&&after| unix_day >= after)
            .count() as i64
}

/// The inverse of [`sas_day`].
#[inline]
pub fn unix_day(sas_date: i64) -> i64 {
    sas_date - SAS_EPOCH_DAYS
        + AFTER_DROPPED_DAYS
            .iter()
            .filter(|&&after| sas_date >= sas_day(after))
            .count() as i64
}

/// Timestamps moved back by the leap days that SAS lacks.
fn without_dropped_days(ticks: ScalarBuffer<i64>, per_day: i64) -> ScalarBuffer<i64> {
    let latest = vectorized(
        #[inline(always)]
        || ticks.iter().fold(0, |latest, &tick| tick.max(latest)),
    );
    if latest / per_day < AFTER_DROPPED_DAYS[0] {
        return ticks;
    }
    ticks
        .iter()
        .map(|tick| tick + (sas_day(tick / per_day) - SAS_EPOCH_DAYS - tick / per_day) * per_day)
        .collect()
}

/// Each value through `change`, with `absent` for the null ones, in one pass that has no branch.
#[inline(always)]
fn filled<T: Copy, U: Copy>(
    values: &[T],
    nulls: Option<&NullBuffer>,
    absent: U,
    change: impl Fn(T) -> U,
) -> Vec<U> {
    let valid: Vec<u64> = nulls.map_or_else(Vec::new, |nulls| {
        nulls.inner().bit_chunks().iter_padded().collect()
    });
    let mut filled = Vec::with_capacity(values.len());
    let room = &mut filled.spare_capacity_mut()[..values.len()];
    vectorized(
        #[inline(always)]
        move || {
            for (chunk, (room, values)) in room.chunks_mut(64).zip(values.chunks(64)).enumerate() {
                let valid = valid.get(chunk).copied().unwrap_or(u64::MAX);
                for (place, (room, &value)) in room.iter_mut().zip(values).enumerate() {
                    room.write(select_unpredictable(
                        valid >> place & 1 == 1,
                        change(value),
                        absent,
                    ));
                }
            }
        },
    );
    // SAFETY: each was just written.
    unsafe { filled.set_len(values.len()) };
    filled
}

/// One block of one column, ready to be read by row. A SAS column is shared, not copied.
#[derive(Clone, Debug)]
pub enum Cells {
    /// `exact` is present where the doubles may be rounded.
    Numbers {
        values: ScalarBuffer<f64>,
        exact: Option<ExactValues>,
    },
    /// `width` is the length of a CHAR column.
    Texts {
        values: BinaryViewArray,
        width: Option<u32>,
    },
}

impl Cells {
    pub fn len(&self) -> usize {
        match self {
            Cells::Numbers { values, .. } => values.len(),
            Cells::Texts { values, .. } => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[must_use]
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        match self {
            Cells::Numbers { values, exact } => Cells::Numbers {
                values: values.slice(start, rows),
                exact: exact.as_ref().map(|exact| exact.slice(start, rows)),
            },
            Cells::Texts { values, width } => Cells::Texts {
                values: values.slice(start, rows),
                width: *width,
            },
        }
    }

    #[inline]
    pub fn value(&self, row: usize) -> Value<'_> {
        match self {
            Cells::Numbers { values, .. } => Value::Number(values[row]),
            Cells::Texts { values, width } => {
                let bytes = values.value(row);
                Value::Text(Text::padded(
                    bytes,
                    width.map_or(bytes.len(), |width| width as usize),
                ))
            }
        }
    }

    /// The unrounded number, unless the cell is missing or its column has none.
    #[inline]
    pub fn exact(&self, row: usize) -> Option<Exact> {
        match self {
            Cells::Numbers {
                values,
                exact: Some(exact),
            } if !values[row].is_nan() => Some(exact.get(row)),
            _ => None,
        }
    }
}

impl Column {
    pub fn cells(&self, array: &ArrayRef) -> Result<Cells> {
        Ok(match self.kind {
            Kind::Number => Cells::Numbers {
                values: self.numbers(array)?,
                exact: self.exact_values(array)?,
            },
            kind => Cells::Texts {
                values: self.texts(array)?,
                width: (kind == Kind::Char).then_some(self.length),
            },
        })
    }

    /// Nulls and foreign NaNs are `.`; dates and timestamps count from 1960.
    pub fn numbers(&self, array: &ArrayRef) -> Result<ScalarBuffer<f64>> {
        if let Some(doubles) = array.as_primitive_opt::<Float64Type>()
            && (self.native.is_none()
                || (doubles.null_count() == 0 && !crate::has_nan(doubles.values())))
        {
            return Ok(doubles.values().clone());
        }
        let array = convert(array, value_type(array.data_type()))?;
        let nulls = array.logical_nulls();
        let mut numbers: Vec<f64> = match (scaled_integers(&array)?, array.data_type()) {
            (Some(exact), _) => exact.to_numbers(),
            (None, DataType::Date64) => integers(&array)?
                .iter()
                .map(|time| sas_day(time.div_euclid(SECONDS_PER_DAY * 1000)) as f64)
                .collect(),
            (None, DataType::Date32) => {
                let date = |day: i32| {
                    let dropped = AFTER_DROPPED_DAYS.map(|after| i32::from(day >= after as i32));
                    f64::from(day - dropped[0] - dropped[1]) + SAS_EPOCH_DAYS as f64
                };
                let days = array.as_primitive::<Date32Type>().values();
                return Ok(filled(days, nulls.as_ref(), MISSING, date).into());
            }
            (None, _) => {
                let doubles = convert(&array, &DataType::Float64)?;
                let doubles = doubles.as_primitive::<Float64Type>().values();
                let number = |value: f64| if value.is_nan() { MISSING } else { value };
                return Ok(filled(doubles, nulls.as_ref(), MISSING, number).into());
            }
        };
        if let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| numbers[row] = MISSING);
        }
        Ok(numbers.into())
    }

    /// Nulls are empty, and a nested value is its printed form. Native text may end in blanks.
    pub fn texts(&self, array: &ArrayRef) -> Result<BinaryViewArray> {
        use DataType::{Binary, BinaryView, LargeBinary, LargeUtf8, Utf8, Utf8View};
        let array = convert(array, value_type(array.data_type()))?;
        let texts = match array.data_type() {
            BinaryView | Binary | LargeBinary => {
                convert(&array, &BinaryView)?.as_binary_view().clone()
            }
            Utf8View | Utf8 | LargeUtf8 => convert(&array, &Utf8View)?
                .as_string_view()
                .clone()
                .to_binary_view(),
            DataType::FixedSizeBinary(_) => array.as_fixed_size_binary().iter().collect(),
            _ => {
                let printer =
                    ArrayFormatter::try_new(&array, &FormatOptions::new()).map_err(arrow_error)?;
                BinaryViewArray::from_iter_values(
                    (0..array.len()).map(|row| printer.value(row).to_string()),
                )
            }
        };
        let Some(nulls) = texts.nulls() else {
            return Ok(texts);
        };
        let views = match nulls.null_count() {
            0 => texts.views().clone(),
            _ => filled(texts.views(), Some(nulls), 0, |view| view).into(),
        };
        // SAFETY: each view is one of `texts`, over the same buffers, or the empty view.
        Ok(unsafe { BinaryViewArray::new_unchecked(views, texts.data_buffers().to_vec(), None) })
    }

    /// Whether two different values of this column may read as the same double.
    pub fn is_exact(&self) -> bool {
        match self.native.as_ref().map(value_type) {
            Some(DataType::Int64 | DataType::UInt64) => true,
            Some(DataType::Timestamp(unit, _) | DataType::Duration(unit)) => {
                *unit >= TimeUnit::Microsecond
            }
            Some(
                DataType::Decimal64(precision, scale) | DataType::Decimal128(precision, scale),
            ) => *precision > 15 && *scale >= 0,
            _ => false,
        }
    }

    pub fn exact_values(&self, array: &ArrayRef) -> Result<Option<ExactValues>> {
        if self.is_exact() {
            scaled_integers(&convert(array, value_type(array.data_type()))?)
        } else {
            Ok(None)
        }
    }
}

fn convert(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    cast(array, data_type).map_err(arrow_error)
}

fn integers(array: &ArrayRef) -> Result<ScalarBuffer<i64>> {
    Ok(convert(array, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .values()
        .clone())
}

/// The values of a type that is stored as integers with a decimal scale.
fn scaled_integers(array: &ArrayRef) -> Result<Option<ExactValues>> {
    let ticks = |unit: &TimeUnit, epoch_seconds: i64| -> Result<ExactValues> {
        let scale = match unit {
            TimeUnit::Second => 0,
            TimeUnit::Millisecond => 3,
            TimeUnit::Microsecond => 6,
            TimeUnit::Nanosecond => 9,
        };
        let (values, per_day) = (integers(array)?, SECONDS_PER_DAY * 10_i64.pow(scale.into()));
        Ok(ExactValues::Narrow {
            values: if epoch_seconds == 0 {
                values
            } else {
                without_dropped_days(values, per_day)
            },
            offset: i128::from(epoch_seconds) * 10_i128.pow(scale.into()),
            scale,
        })
    };
    Ok(Some(match array.data_type() {
        DataType::Int64 => ticks(&TimeUnit::Second, 0)?,
        DataType::Timestamp(unit, _) => ticks(unit, SAS_EPOCH_DAYS * SECONDS_PER_DAY)?,
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            ticks(unit, 0)?
        }
        DataType::UInt64 => ExactValues::Wide {
            values: array
                .as_primitive::<UInt64Type>()
                .values()
                .iter()
                .map(|&value| i128::from(value))
                .collect(),
            scale: 0,
        },
        DataType::Decimal32(_, scale @ 0..)
        | DataType::Decimal64(_, scale @ 0..)
        | DataType::Decimal128(_, scale @ 0..) => {
            let wide = convert(array, &DataType::Decimal128(38, *scale))?;
            ExactValues::Wide {
                values: wide.as_primitive::<Decimal128Type>().values().clone(),
                scale: scale.unsigned_abs(),
            }
        }
        _ => return Ok(None),
    }))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{
        BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, StringArray,
        Time32MillisecondArray, TimestampMicrosecondArray,
    };
    use caslet_values::OwnedValue;

    use super::*;

    fn cells(array: impl Array + 'static) -> Cells {
        Column::native("x", array.data_type().clone())
            .cells(&(Arc::new(array) as ArrayRef))
            .unwrap()
    }

    fn values(array: impl Array + 'static) -> Vec<OwnedValue> {
        let cells = cells(array);
        (0..cells.len())
            .map(|row| cells.value(row).to_owned_value())
            .collect()
    }

    #[test]
    fn native_columns_read_as_sas_values() {
        assert_eq!(
            values(Date32Array::from(vec![Some(0), None])),
            [3653.0.into(), MISSING.into()]
        );
        assert_eq!(
            values(TimestampMicrosecondArray::from(vec![1_500_000])),
            [315_619_201.5.into()]
        );
        assert_eq!(
            values(Time32MillisecondArray::from(vec![1500])),
            [1.5.into()]
        );
        assert_eq!(values(BooleanArray::from(vec![true])), [1.0.into()]);
        assert_eq!(values(Float64Array::from(vec![f64::NAN])), [MISSING.into()]);
        assert_eq!(
            values(
                Decimal128Array::from(vec![1999])
                    .with_precision_and_scale(9, 2)
                    .unwrap()
            ),
            [19.99.into()]
        );
        assert_eq!(
            values(StringArray::from(vec![Some("a"), None])),
            ["a".into(), "".into()]
        );
    }

    #[test]
    fn the_last_day_of_9999_is_the_same_day_in_sas() {
        let (unix, sas) = (2_932_896, 2_936_547);
        assert_eq!((sas_day(unix), unix_day(sas)), (sas, unix));
        assert_eq!(
            values(Date32Array::from(vec![unix as i32])),
            [(sas as f64).into()]
        );
        assert_eq!(
            values(TimestampMicrosecondArray::from(vec![
                (unix * 86_400 + 5) * 1_000_000
            ])),
            [((sas * 86_400 + 5) as f64).into()]
        );
    }

    #[test]
    fn long_integers_stay_distinct() {
        let ids = cells(Int64Array::from(vec![
            2_053_013_555_631_882_655,
            2_053_013_555_631_882_656,
        ]));
        assert!(ids.value(0).compare(ids.value(1)).is_eq());
        assert!(ids.compare(0, &ids, 1).is_lt());
    }
}
