//! Turns a column into the values of the database type that it is saved as.

use std::sync::Arc;

use arrow::compute::nullif;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, Float64Array, PrimitiveArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, TimeUnit};
use caslet_columns::{Column, arrow_error, cast_exactly, has_nan, unix_day};
use caslet_values::{MISSING, Result};

use crate::dialect::{Dialect, MYSQL, POSTGRES};
use crate::rows::text::{COMMON_DAYS, MICROS_PER_DAY};
use crate::rows::{Loss, Losses, as_strings, with_nulls};
use crate::types::{Field, SqlType};

pub struct Conversion<'a> {
    pub column: &'a Column,
    pub field: &'a Field,
    pub dialect: &'a Dialect,
    pub losses: &'a mut Losses,
}

impl Conversion<'_> {
    /// An array of the field's Arrow type.
    pub fn apply(&mut self, array: &ArrayRef) -> Result<ArrayRef> {
        let (sql_type, wanted) = (self.field.sql_type, self.field.sql_type.arrow());
        if self.column.kind.is_text() {
            return self.texts(array, &wanted);
        }
        let held = SqlType::holding(array.data_type());
        if held.arrow() != wanted || held == SqlType::Float64 {
            return self.through_numbers(array);
        }
        if let DataType::Timestamp(TimeUnit::Nanosecond, _)
        | DataType::Time64(TimeUnit::Nanosecond)
        | DataType::Duration(TimeUnit::Nanosecond) = array.data_type()
        {
            let ticks = cast_exactly(array, &DataType::Int64)?;
            self.count(
                Loss::FineTime,
                ticks
                    .as_primitive::<Int64Type>()
                    .iter()
                    .flatten()
                    .filter(|tick| tick % 1000 != 0)
                    .count(),
            );
        }
        let array = cast_exactly(array, &wanted)?;
        if *self.dialect == POSTGRES {
            Ok(array)
        } else if sql_type.is_dated() {
            let per_day = if sql_type == SqlType::Date {
                1
            } else {
                MICROS_PER_DAY
            };
            let ticks = cast_exactly(&array, &DataType::Int64)?;
            self.without(
                &array,
                &BooleanArray::from_unary(ticks.as_primitive::<Int64Type>(), |tick| {
                    !COMMON_DAYS.contains(&tick.div_euclid(per_day))
                }),
                Loss::OutOfRange,
            )
        } else if sql_type == SqlType::Float32 {
            let doubles = cast_exactly(&array, &DataType::Float64)?;
            self.without(
                &array,
                &BooleanArray::from_unary(doubles.as_primitive::<Float64Type>(), |value| {
                    !value.is_finite()
                }),
                Loss::NotFinite,
            )
        } else {
            Ok(array)
        }
    }

    fn count(&mut self, loss: Loss, values: usize) {
        self.losses.count(&self.column.name, loss, values as u64);
    }

    fn without(&mut self, array: &ArrayRef, unfit: &BooleanArray, loss: Loss) -> Result<ArrayRef> {
        self.count(loss, unfit.true_count());
        nullif(array, unfit).map_err(arrow_error)
    }

    /// Blank SAS text is NULL, as in SAS/ACCESS. A native column keeps empty text and NULL apart.
    fn texts(&self, array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
        if self.column.native.is_some() && array.data_type() == wanted {
            return Ok(array.clone());
        }
        let texts = self.column.texts(array)?;
        let nulls = match self.column.native {
            Some(_) => array.logical_nulls(),
            None => Some(NullBuffer::new(BooleanBuffer::collect_bool(
                texts.len(),
                |row| texts.views()[row] as u32 != 0,
            ))),
        };
        let texts = with_nulls(&texts, nulls.filter(|nulls| nulls.null_count() > 0));
        if *wanted == DataType::BinaryView {
            Ok(Arc::new(texts))
        } else {
            as_strings(texts, &self.column.name)
        }
    }

    /// By way of the numbers that programs see.
    fn through_numbers(&mut self, array: &ArrayRef) -> Result<ArrayRef> {
        let numbers = self.column.numbers(array)?;
        let present = has_nan(&numbers).then(|| {
            NullBuffer::new(BooleanBuffer::collect_bool(numbers.len(), |row| {
                !numbers[row].is_nan()
            }))
        });
        if present.is_some() {
            self.count(
                Loss::SpecialMissing,
                numbers
                    .iter()
                    .filter(|number| number.is_nan() && number.to_bits() != MISSING.to_bits())
                    .count(),
            );
        }
        let numbers = Float64Array::new(numbers, present);
        // Whole seconds and their fraction are scaled apart, so that neither is rounded.
        let micros = |seconds: f64| {
            (seconds.abs() < 1e12).then(|| {
                seconds.floor() as i64 * 1_000_000
                    + ((seconds - seconds.floor()) * 1e6).round() as i64
            })
        };
        let day = |day: i64| Some(unix_day(day)).filter(|day| COMMON_DAYS.contains(day));
        let sql_type = self.field.sql_type;
        let converted: ArrayRef = match sql_type {
            SqlType::Date => {
                self.count(
                    Loss::PartOfDay,
                    numbers
                        .iter()
                        .flatten()
                        .filter(|days| days.fract() != 0.0)
                        .count(),
                );
                self.within_range::<Date32Type>(&numbers, |days| {
                    Some(day(days.floor().clamp(-1e9, 1e9) as i64)? as i32)
                })
            }
            SqlType::Timestamp | SqlType::Instant => {
                self.within_range::<TimestampMicrosecondType>(&numbers, |seconds| {
                    let micros = micros(seconds)?;
                    Some(
                        day(micros.div_euclid(MICROS_PER_DAY))? * MICROS_PER_DAY
                            + micros.rem_euclid(MICROS_PER_DAY),
                    )
                })
            }
            SqlType::Time => self.within_range::<Time64MicrosecondType>(&numbers, |seconds| {
                micros(seconds).filter(|micros| (0..MICROS_PER_DAY).contains(micros))
            }),
            SqlType::Duration => {
                let hours = if *self.dialect == MYSQL {
                    839.0
                } else {
                    f64::MAX
                };
                self.within_range::<Int64Type>(&numbers, |seconds| {
                    micros(seconds).filter(|_| seconds.abs() < hours * 3600.0)
                })
            }
            _ if numbers.values().iter().any(|number| number.is_infinite()) => self
                .within_range::<Float64Type>(&numbers, |number| {
                    number.is_finite().then_some(number)
                }),
            _ => Arc::new(numbers),
        };
        cast_exactly(&converted, &sql_type.arrow())
    }

    fn within_range<T: ArrowPrimitiveType>(
        &mut self,
        numbers: &Float64Array,
        convert: impl Fn(f64) -> Option<T::Native>,
    ) -> ArrayRef {
        let converted: PrimitiveArray<T> = numbers.unary_opt(convert);
        self.count(
            Loss::OutOfRange,
            converted.null_count() - numbers.null_count(),
        );
        Arc::new(converted)
    }
}
