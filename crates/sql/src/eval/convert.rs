//! Moves values between native columns, SAS values and conditions, and between nulls and missing values.

use std::sync::Arc;

use arrow::compute::nullif;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, TimeUnit};
use caslet_columns::{Column, TextBuilder, arrow_error, cast_exactly, number_array, unix_day};
use caslet_values::{Error, MISSING, Result, missing};

use super::compare::test_each;
use super::{Rows, Values, numbers, text};
use crate::plan::{Expr, Type};

pub fn convert(rows: &Rows<'_>, from: &Expr, to: &Type) -> Result<Values> {
    if let (Type::Char(_) | Type::Varchar, Type::Char(width)) = (&from.ty, to) {
        let values = rows.trimmed(from)?;
        return Ok(if matches!(from.ty, Type::Char(own) if own <= *width) {
            values
        } else {
            text::cut(values, *width as usize)
        });
    }
    let values = rows.evaluate(from)?;
    let native = || Column::native("", from.ty.data_type());
    Ok(match (&from.ty, to) {
        (Type::Number, Type::Condition) => Values::truths(
            test_each(values.numbers(), missing::is_true),
            values.is_scalar,
        ),
        (Type::Condition, Type::Number) => {
            let truths = values.array.as_boolean();
            let mut numbers = vec![0.0; truths.len()];
            truths
                .values()
                .set_indices()
                .for_each(|row| numbers[row] = 1.0);
            if let Some(known) = truths.nulls() {
                (!known.inner())
                    .set_indices()
                    .for_each(|row| numbers[row] = MISSING);
            }
            values.with(number_array(numbers))
        }
        (Type::Native(_), Type::Number) => {
            values.with(number_array(native().numbers(&values.array)?))
        }
        (Type::Native(_), Type::Varchar) => values.with(Arc::new(native().texts(&values.array)?)),
        (Type::Native(_), Type::Char(width)) => text::cut(
            text::without_trailing_blanks(values.with(Arc::new(native().texts(&values.array)?))),
            *width as usize,
        ),
        (Type::Native(_), Type::Native(data_type)) => {
            values.with(cast_exactly(&values.array, data_type)?)
        }
        (Type::Number, Type::Native(data_type)) => values.with(native_numbers(&values, data_type)?),
        (_, Type::Native(data_type)) => {
            let texts =
                null_if_missing(text::without_trailing_blanks(values.clone()), &from.ty)?.array;
            let is_bytes = matches!(
                data_type,
                DataType::Binary
                    | DataType::LargeBinary
                    | DataType::BinaryView
                    | DataType::FixedSizeBinary(_)
            );
            values.with(cast_exactly(
                &if is_bytes {
                    texts
                } else {
                    cast_exactly(&texts, &DataType::Utf8View)?
                },
                data_type,
            )?)
        }
        _ => values,
    })
}

/// The inverse of reading a native column as SAS numbers.
fn native_numbers(values: &Values, data_type: &DataType) -> Result<ArrayRef> {
    let is_whole = data_type.is_integer() || *data_type == DataType::Date32;
    if let Some(number) = values
        .numbers()
        .iter()
        .find(|number| is_whole && number.fract().abs() > 0.0)
    {
        return Err(Error::user(format!(
            "The value {number} does not fit the type {data_type}, which has no fractions."
        )));
    }
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1.0,
        TimeUnit::Millisecond => 1e3,
        TimeUnit::Microsecond => 1e6,
        TimeUnit::Nanosecond => 1e9,
    };

    // `day` is a day in the units of a SAS value that counts from 1960.
    let (day, scale, storage) = match data_type {
        DataType::Date32 => (Some(1.0), 1.0, DataType::Int32),
        DataType::Date64 => (Some(1.0), 86_400e3, DataType::Int64),
        DataType::Timestamp(unit, _) => (Some(86_400.0), per_second(unit), DataType::Int64),
        DataType::Time32(unit) => (None, per_second(unit), DataType::Int32),
        DataType::Time64(unit) | DataType::Duration(unit) => {
            (None, per_second(unit), DataType::Int64)
        }
        _ => {
            return cast_exactly(
                &null_if_missing(values.clone(), &Type::Number)?.array,
                data_type,
            );
        }
    };
    let offset = |number: f64| {
        day.map_or(0.0, |day: f64| {
            let sas_date = (number / day).floor().clamp(-1e15, 1e15) as i64;
            (sas_date - unix_day(sas_date)) as f64 * day
        })
    };
    let ticks = numbers::mapped(values, |number| ((number - offset(number)) * scale).round());
    cast_exactly(
        &cast_exactly(&null_if_missing(ticks, &Type::Number)?.array, &storage)?,
        data_type,
    )
}

pub fn missing_rows(array: &ArrayRef, ty: &Type) -> BooleanBuffer {
    match ty {
        Type::Number => test_each(array.as_primitive::<Float64Type>().values(), f64::is_nan),
        Type::Char(_) | Type::Varchar => text::equal_rows(array.as_binary_view(), b""),
        _ => array.logical_nulls().map_or_else(
            || BooleanBuffer::new_unset(array.len()),
            |nulls| !nulls.inner(),
        ),
    }
}

pub fn null_if_missing(values: Values, ty: &Type) -> Result<Values> {
    let missing = missing_rows(&values.array, ty);
    if missing.count_set_bits() == 0 {
        return Ok(values);
    }
    Ok(values.with(nullif(&values.array, &BooleanArray::new(missing, None)).map_err(arrow_error)?))
}

/// The array as a column of this type holds it: only native columns and conditions have nulls.
pub fn fill_nulls(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    Ok(match ty {
        _ if array.null_count() == 0 => array.clone(),
        Type::Number => number_array(
            array
                .as_primitive::<Float64Type>()
                .iter()
                .map(|number| number.unwrap_or(MISSING))
                .collect::<Vec<_>>(),
        ),
        Type::Char(_) | Type::Varchar => Arc::new(Column::varchar("").texts(array)?),
        _ => array.clone(),
    })
}

/// The bytes or integers that stand for the values of an exact type.
pub fn exact_keys(array: &ArrayRef) -> Result<ArrayRef> {
    if array.as_primitive_opt::<Int64Type>().is_some() {
        return Ok(array.clone());
    }
    let data_type = array.data_type();
    let Some(width) = data_type
        .primitive_width()
        .filter(|_| data_type.is_decimal() || *data_type == DataType::UInt64)
    else {
        return cast_exactly(array, &DataType::Int64);
    };
    let (data, mut builder) = (array.to_data(), TextBuilder::with_capacity(array.len()));
    data.buffers()[0][data.offset() * width..]
        .chunks(width)
        .take(array.len())
        .for_each(|bytes| builder.push_untrimmed(bytes));
    Ok(builder.finish())
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Date32Type;

    use super::*;

    #[test]
    fn the_last_sas_date_is_the_last_day_of_9999() {
        let dates = Values {
            array: number_array(vec![2_936_547.0, 0.0, MISSING]),
            is_scalar: false,
        };
        let days = native_numbers(&dates, &DataType::Date32).unwrap();
        assert!(
            days.as_primitive::<Date32Type>()
                .iter()
                .eq([Some(2_932_896), Some(-3653), None])
        );
    }
}
