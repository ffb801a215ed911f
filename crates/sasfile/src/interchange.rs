//! SAS columns as other tools expect them: real dates, checked text, and nulls for missing values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Float64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BinaryViewArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, TimeUnit};
use caslet_columns::{Column, SAS_EPOCH_DAYS, byte_mask, has_nan, unix_day, vectorized};
use caslet_values::FormatSpec;
use caslet_values::formats::FormatKind;

/// The SAS dates of the years 1 to 9999, which other tools can hold.
const DAYS: std::ops::Range<f64> = -715_509.0..2_936_548.0;
/// SAS datetimes of the years before 4000, when its calendar is still that of other tools.
const PLAIN_SECONDS: std::ops::Range<i64> = -715_509 * 86_400..740_000 * 86_400;
const DAY: f64 = 86_400.0;

/// The type that a column has in Parquet, Delta or Python.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// A native column.
    AsItIs,
    Double,
    Date,
    Timestamp,
    Time,
    Utf8,
    Bytes,
}

impl Stored {
    /// The most telling type for the column, which its values may yet rule out.
    pub fn preferred(column: &Column) -> Self {
        match column.format.as_ref().map(FormatSpec::kind) {
            _ if column.native.is_some() => Self::AsItIs,
            _ if column.kind.is_text() => Self::Utf8,
            Some(FormatKind::Date) => Self::Date,
            Some(FormatKind::Datetime) => Self::Timestamp,
            Some(FormatKind::Time) => Self::Time,
            _ => Self::Double,
        }
    }

    /// The type that holds any value, and why this one did not.
    pub fn fallback(self) -> (Self, &'static str) {
        match self {
            Self::Utf8 => (Self::Bytes, "as bytes, since some of its text is not UTF-8"),
            Self::Date => (
                Self::Double,
                "as numbers, since some are not whole days of the years 1 to 9999",
            ),
            Self::Time => (
                Self::Double,
                "as numbers, since some are not whole microseconds within a day",
            ),
            _ => (
                Self::Double,
                "as numbers, since some are not whole microseconds of the years 1 to 9999",
            ),
        }
    }

    /// The type that other tools are told of.
    pub fn data_type(self, column: &Column) -> DataType {
        match self {
            Self::AsItIs => match column.data_type() {
                DataType::Utf8View => DataType::Utf8,
                DataType::BinaryView => DataType::Binary,
                other => other,
            },
            Self::Double => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Utf8 => DataType::Utf8,
            Self::Bytes => DataType::Binary,
        }
    }

    /// The array with nulls for its missing values. `None` if this type would change a value.
    pub fn store(self, array: &ArrayRef) -> Option<ArrayRef> {
        match self {
            Self::AsItIs => Some(array.clone()),
            Self::Double if !has_nan(array.as_primitive_opt::<Float64Type>()?.values()) => {
                Some(array.clone())
            }
            Self::Double => converted::<Float64Type>(array, |number| (number, true)),
            Self::Date => converted::<Date32Type>(array, |number| {
                let days = number as i32;
                (
                    unix_day(days.into()) as i32,
                    f64::from(days) == number && DAYS.contains(&number),
                )
            }),
            Self::Timestamp if let Some(times) = whole_seconds(array) => Some(times),
            Self::Timestamp => converted::<TimestampMicrosecondType>(array, |number| {
                let whole = number as i64;
                if whole as f64 == number && PLAIN_SECONDS.contains(&whole) {
                    return ((whole - SAS_EPOCH_DAYS * 86_400) * 1_000_000, true);
                }
                let (micros, is_exact) = microseconds(number);
                let in_range = (DAYS.start * DAY..DAYS.end * DAY).contains(&number);
                (on_calendar(micros, unix_day), is_exact && in_range)
            }),
            Self::Time => converted::<Time64MicrosecondType>(array, |number| {
                let (micros, is_exact) = microseconds(number);
                (micros, is_exact && (0.0..DAY).contains(&number))
            }),
            Self::Utf8 | Self::Bytes => {
                let checked = array
                    .as_string_view_opt()
                    .map(|texts| texts.clone().to_binary_view());
                let texts = checked.as_ref().or(array.as_binary_view_opt())?;
                let views = texts.views();
                let nulls = nulls(views, |view| view as u32 != 0);
                // SAFETY: the views and buffers are those of a valid array.
                let texts = unsafe {
                    BinaryViewArray::new_unchecked(
                        views.clone(),
                        texts.data_buffers().to_vec(),
                        nulls,
                    )
                };
                if self == Self::Bytes {
                    return Some(Arc::new(texts));
                }
                // SAFETY: each value is known to be UTF-8.
                (checked.is_some() || is_utf8(&texts))
                    .then(|| Arc::new(unsafe { texts.to_string_view_unchecked() }) as ArrayRef)
            }
        }
    }
}

fn is_utf8(texts: &BinaryViewArray) -> bool {
    // The bytes of a short text, by the half of its view.
    const HIGH_BITS: [u64; 2] = [0x8080_8080 << 32, 0x8080_8080_8080_8080];
    let inline = vectorized(
        #[inline(always)]
        || {
            let high_bits = |view: u128| {
                let bits = view as u64 & HIGH_BITS[0] | (view >> 64) as u64 & HIGH_BITS[1];
                if view as u32 <= 12 { bits } else { 0 }
            };
            texts
                .views()
                .iter()
                .fold(0, |bits, &view| bits | high_bits(view))
        },
    );
    let is_ascii = |bytes: &[u8]| {
        vectorized(
            #[inline(always)]
            || bytes.iter().fold(0, |bits, byte| bits | byte).is_ascii(),
        )
    };
    // A small slice of a large array is quicker to check by value.
    let buffers = texts.data_buffers();
    let is_compact = buffers.iter().map(|buffer| buffer.len()).sum::<usize>() <= 256 * texts.len();
    (inline == 0 && is_compact && buffers.iter().all(|buffer| is_ascii(buffer)))
        || texts
            .iter()
            .flatten()
            .all(|text| str::from_utf8(text).is_ok())
}

/// `None` when every item is present.
fn nulls<T: Copy>(items: &[T], is_present: impl Fn(T) -> bool) -> Option<NullBuffer> {
    let mut words = vec![0; items.len().div_ceil(64)];
    vectorized(
        #[inline(always)]
        || {
            for (word, items) in words.iter_mut().zip(items.chunks(64)) {
                let mut bytes = [0; 64];
                for (byte, &item) in bytes.iter_mut().zip(items) {
                    *byte = u8::from(is_present(item));
                }
                *word = byte_mask(&bytes, 1);
            }
        },
    );
    let present = BooleanBuffer::new(words.into(), 0, items.len());
    Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0)
}

/// Most datetimes are whole seconds of ordinary years, and those convert with vector instructions.
fn whole_seconds(array: &ArrayRef) -> Option<ArrayRef> {
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let numbers = array.as_primitive_opt::<Float64Type>()?.values();
    let mut times = vec![0; numbers.len()];
    let all_fit = vectorized(
        #[inline(always)]
        || {
            let mut all_fit = true;
            for (time, &number) in times.iter_mut().zip(numbers.iter()) {
                let number = if number.is_nan() { 0.0 } else { number };
                let is_plain =
                    (number >= PLAIN_SECONDS.start as f64) & (number < PLAIN_SECONDS.end as f64);
                all_fit &= is_plain & (number + ROUNDER - ROUNDER == number);
                let whole = (number + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
                *time = whole
                    .wrapping_sub(SAS_EPOCH_DAYS * 86_400)
                    .wrapping_mul(1_000_000);
            }
            all_fit
        },
    );
    let nulls = nulls(numbers, |number| !number.is_nan());
    all_fit.then(|| {
        Arc::new(PrimitiveArray::<TimestampMicrosecondType>::new(
            times.into(),
            nulls,
        )) as _
    })
}

/// The same time of day, on the day that `renumber` gives.
#[inline]
pub fn on_calendar(microseconds: i64, renumber: impl Fn(i64) -> i64) -> i64 {
    const PER_DAY: i64 = 86_400_000_000;
    let day = microseconds.div_euclid(PER_DAY);
    microseconds.wrapping_add((renumber(day) - day) * PER_DAY)
}

#[inline]
pub fn seconds(microseconds: i64) -> f64 {
    microseconds as f64 / 1e6
}

/// The nearest count of microseconds, and whether it gives the number back.
fn microseconds(number: f64) -> (i64, bool) {
    let scaled = number * 1e6;
    let nearest = (scaled
        + if scaled.abs() < 4e15 {
            0.5_f64.copysign(number)
        } else {
            0.0
        }) as i64;
    (nearest, seconds(nearest) == number)
}

/// `convert` gives a value in the new type, and whether it is still the same value.
fn converted<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    convert: impl Fn(f64) -> (T::Native, bool),
) -> Option<ArrayRef> {
    let numbers = array.as_primitive_opt::<Float64Type>()?.values();
    let mut all_fit = true;
    let value = |&number: &f64| {
        let (value, fits) = convert(if number.is_nan() { 0.0 } else { number });
        all_fit &= fits;
        value
    };
    let values = numbers.iter().map(value).collect();
    let nulls = nulls(numbers, |number| !number.is_nan());
    all_fit.then(|| Arc::new(PrimitiveArray::<T>::new(values, nulls)) as ArrayRef)
}
