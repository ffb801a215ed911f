//! PostgreSQL's binary COPY format, to and from Arrow.

use arrow::array::ByteView;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    BinaryViewType, ByteViewType, Date32Type, Decimal128Type, DurationMicrosecondType, Float32Type,
    Float64Type, Int16Type, Int32Type, Int64Type, StringViewType, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_buffer::Buffer;
use caslet_columns::INLINE_BYTES;
use caslet_values::{Error, Result};

use crate::rows::text::MICROS_PER_DAY;
use crate::rows::{Builder, Loss, Rows, Values};
use crate::types::{Field, NARROW_DIGITS, SqlType};

/// The signature, no flags and no extension.
pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const TRAILER: &[u8] = b"\xff\xff";
/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_PER_DAY;
const NEGATIVE: u16 = 0x4000;

/// Whether [`Decoder`] reads the type's binary form. The others are cast to text by the server.
pub fn is_decoded(sql_type: SqlType) -> bool {
    match sql_type {
        SqlType::Decimal { digits, .. } => digits <= NARROW_DIGITS,
        other => other != SqlType::Numeric && !other.is_structured(),
    }
}

pub fn is_encoded(field: &Field) -> bool {
    is_decoded(field.sql_type)
        || matches!(
            field.sql_type,
            SqlType::Uuid | SqlType::Json | SqlType::Jsonb
        )
}

#[cold]
fn damaged() -> Error {
    Error::user("PostgreSQL sent a row that does not have the types of its columns.")
}

#[inline(always)]
fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| damaged())
}

#[derive(Default)]
pub struct Decoder {
    is_past_header: bool,
}

impl Decoder {
    /// Adds the row that a message holds, and says whether it held one. The server sends one row in each.
    #[inline]
    pub fn row(&mut self, mut message: &[u8], rows: &mut Rows) -> Result<bool> {
        if !self.is_past_header {
            message = message.strip_prefix(HEADER).ok_or_else(damaged)?;
            self.is_past_header = true;
        }
        let Some((count, mut rest)) = message.split_first_chunk().filter(|_| message != TRAILER)
        else {
            return Ok(false);
        };
        rows.check_width(u16::from_be_bytes(*count).into())?;
        for column in &mut rows.columns {
            let (length, after) = rest.split_first_chunk().ok_or_else(damaged)?;
            rest = after;
            match usize::try_from(i32::from_be_bytes(*length)) {
                Ok(length) => decode(rest.split_off(..length).ok_or_else(damaged)?, column)?,
                Err(_) => column.null(),
            }
        }
        if rest.is_empty() {
            Ok(true)
        } else {
            Err(damaged())
        }
    }
}

#[inline(always)]
fn decode(cell: &[u8], column: &mut Builder) -> Result<()> {
    match (&mut column.values, column.field.sql_type) {
        (Values::Bytes(_), _) => column.text(cell)?,
        (Values::Int(values), SqlType::Int32) => values.push(i32::from_be_bytes(exactly(cell)?)),
        (Values::Int(values), _) => match i32::from_be_bytes(exactly(cell)?) {
            i32::MIN | i32::MAX => column.lose(Loss::NotFinite),
            days => values.push(days.saturating_add(EPOCH_DAYS)),
        },
        (Values::Long(values), SqlType::Int64 | SqlType::Time) => {
            values.push(i64::from_be_bytes(exactly(cell)?))
        }
        (Values::Long(values), _) => match i64::from_be_bytes(exactly(cell)?) {
            i64::MIN | i64::MAX => column.lose(Loss::NotFinite),
            micros if micros > i64::MAX - EPOCH_MICROS => column.lose(Loss::NoDate),
            micros => values.push(micros + EPOCH_MICROS),
        },
        (Values::Double(_), SqlType::Float64) => {
            column.float(f64::from_be_bytes(exactly(cell)?))?
        }
        (Values::Single(_), _) => column.float(f32::from_be_bytes(exactly(cell)?).into())?,
        (Values::Short(values), _) => values.push(i16::from_be_bytes(exactly(cell)?)),
        (Values::Flags(flags), _) => flags.push(cell != [0]),
        (Values::Decimal(values), SqlType::Decimal { scale, .. }) => {
            match decode_decimal(cell, scale)? {
                Some(unscaled) => values.push(unscaled),
                None => column.lose(Loss::NotFinite),
            }
        }
        _ => column.text(cell)?,
    }
    Ok(())
}

/// A decimal is its count of digits, the power of the first, its sign, its printed scale, and digits in base 10,000.
fn decode_decimal(cell: &[u8], scale: u8) -> Result<Option<i128>> {
    let [_, weight, sign, _, digits @ ..] = cell.as_chunks::<2>().0 else {
        return Err(damaged());
    };
    let sign = match u16::from_be_bytes(*sign) {
        0 => 1,
        NEGATIVE => -1,
        _ => return Ok(None),
    };
    // The power of ten that a digit has in the unscaled number.
    let mut power = 4 * i32::from(i16::from_be_bytes(*weight)) + i32::from(scale) + 4;
    let mut unscaled = 0_i128;
    for digit in digits.iter().map(|digit| u16::from_be_bytes(*digit)) {
        power -= 4;
        let dropped = 10_u16.pow((-power).clamp(0, 4) as u32);
        let next = unscaled
            .checked_mul((10_000 / dropped).into())
            .and_then(|shifted| shifted.checked_add((digit / dropped).into()));
        unscaled = next.filter(|_| digit % dropped == 0).ok_or_else(damaged)?;
    }
    if power > 0 && unscaled != 0 {
        unscaled = 10_i128
            .checked_pow(power as u32)
            .and_then(|factor| unscaled.checked_mul(factor))
            .ok_or_else(damaged)?;
    }
    Ok(Some(sign * unscaled))
}

fn encode_decimal(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    let (mut rest, mut digits, mut count) = (unscaled.unsigned_abs(), [0_u16; 12], 0);
    // The last digit is filled up with zeros where the scale is no multiple of four.
    let mut size = 10_u16.pow(u32::from(scale + 3) % 4 + 1);
    while rest > 0 {
        let (quotient, remainder) = match u64::try_from(rest) {
            Ok(small) => (
                (small / u64::from(size)).into(),
                (small % u64::from(size)) as u16,
            ),
            Err(_) => (rest / u128::from(size), (rest % u128::from(size)) as u16),
        };
        digits[count] = remainder * (10_000 / size);
        (rest, count, size) = (quotient, count + 1, 10_000);
    }
    let weight = count as i16 - 1 - i16::from(scale.div_ceil(4));
    out.extend((8 + 2 * count as i32).to_be_bytes());
    let head = [
        count as u16,
        weight as u16,
        if unscaled < 0 { NEGATIVE } else { 0 },
        scale.into(),
    ];
    head.iter()
        .chain(digits[..count].iter().rev())
        .for_each(|word| out.extend(word.to_be_bytes()));
}

/// Appends the length and bytes of one row's value, which is not null.
type Encode<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + 'a>;

/// The commonest types take no call.
enum Encoder<'a> {
    /// Values of eight bytes, and what to take from each.
    Words(&'a [i64], i64),
    Views(&'a [u128], &'a [Buffer]),
    Other(Encode<'a>),
}

impl<'a> Encoder<'a> {
    fn words<T: ArrowPrimitiveType>(array: &'a ArrayRef, epoch: i64) -> Self {
        Self::Words(
            array.as_primitive::<T>().values().inner().typed_data(),
            epoch,
        )
    }

    fn views<T: ByteViewType>(array: &'a ArrayRef) -> Self {
        let texts = array.as_byte_view::<T>();
        Self::Views(texts.views(), texts.data_buffers())
    }

    fn new(array: &'a ArrayRef, field: &'a Field) -> Self {
        match field.sql_type {
            SqlType::Int64 => Self::words::<Int64Type>(array, 0),
            SqlType::Float64 | SqlType::Numeric => Self::words::<Float64Type>(array, 0),
            SqlType::Time => Self::words::<Time64MicrosecondType>(array, 0),
            SqlType::Timestamp | SqlType::Instant => {
                Self::words::<TimestampMicrosecondType>(array, EPOCH_MICROS)
            }
            SqlType::Binary => Self::views::<BinaryViewType>(array),
            _ => by_call(array, field)
                .map_or_else(|| Self::views::<StringViewType>(array), Self::Other),
        }
    }

    #[inline(always)]
    fn push(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        // Sixteen bytes that start with a length are one store, and what is too much is cut off again.
        let mut push_short = |length: u32, bytes: u128| {
            let end = out.len() + 4 + length as usize;
            out.extend_from_slice(&(u128::from(length.swap_bytes()) | bytes << 32).to_le_bytes());
            out.truncate(end);
        };
        match self {
            Self::Words(words, epoch) => {
                let word = words[row].saturating_sub(*epoch) as u64;
                push_short(8, word.swap_bytes().into());
            }
            Self::Views(views, buffers) => {
                let (length, view) = (views[row] as u32, ByteView::from(views[row]));
                if length as usize <= INLINE_BYTES {
                    push_short(length, views[row] >> 32);
                } else {
                    let buffer = &buffers[view.buffer_index as usize];
                    push_cell(&buffer[view.offset as usize..][..length as usize], out)?;
                }
            }
            Self::Other(encode) => encode(row, out)?,
        }
        Ok(())
    }
}

#[inline(always)]
fn push_cell(bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(&(bytes.len() as i32).to_be_bytes());
    out.extend_from_slice(bytes);
    Ok(())
}

fn fixed<T: ArrowPrimitiveType, const N: usize>(
    array: &ArrayRef,
    bytes: impl Fn(T::Native) -> [u8; N] + 'static,
) -> Encode<'_> {
    let values: &[T::Native] = array.as_primitive::<T>().values();
    Box::new(move |row, out| push_cell(&bytes(values[row]), out))
}

/// `None` for text.
fn by_call<'a>(array: &'a ArrayRef, field: &'a Field) -> Option<Encode<'a>> {
    Some(match field.sql_type {
        SqlType::Boolean => {
            Box::new(|row, out| push_cell(&[array.as_boolean().value(row).into()], out))
        }
        SqlType::Int16 => fixed::<Int16Type, _>(array, i16::to_be_bytes),
        SqlType::Int32 => fixed::<Int32Type, _>(array, i32::to_be_bytes),
        SqlType::Float32 => fixed::<Float32Type, _>(array, f32::to_be_bytes),
        SqlType::Date => {
            fixed::<Date32Type, _>(array, |days| days.saturating_sub(EPOCH_DAYS).to_be_bytes())
        }
        // An interval is microseconds, then days and months.
        SqlType::Duration => fixed::<DurationMicrosecondType, _>(array, |micros| {
            (i128::from(micros) << 64).to_be_bytes()
        }),
        SqlType::Decimal { scale, .. } => {
            let values = array.as_primitive::<Decimal128Type>().values();
            Box::new(move |row, out| {
                encode_decimal(values[row], scale, out);
                Ok(())
            })
        }
        SqlType::Uuid => Box::new(|row, out| {
            let text = array.as_string_view().value(row);
            let parsed = uuid::Uuid::try_parse(text.trim()).map_err(|_| {
                Error::user(format!(
                    "The value \"{text}\" of {} is no UUID.",
                    field.name
                ))
            })?;
            push_cell(parsed.as_bytes(), out)
        }),
        // The format's version comes first.
        SqlType::Jsonb => Box::new(|row, out| {
            push_cell(
                &[b"\x01", array.as_string_view().value(row).as_bytes()].concat(),
                out,
            )
        }),
        _ => return None,
    })
}

pub fn encode(block: &RecordBatch, fields: &[Field]) -> Result<Vec<u8>> {
    let columns: Vec<_> = block
        .columns()
        .iter()
        .zip(fields)
        .map(|(array, field)| (array.nulls(), Encoder::new(array, field)))
        .collect();
    let mut out = Vec::with_capacity(block.num_rows() * (2 + 20 * fields.len()));
    for row in 0..block.num_rows() {
        out.extend_from_slice(&(fields.len() as u16).to_be_bytes());
        for (nulls, encoder) in &columns {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                out.extend_from_slice(&(-1_i32).to_be_bytes());
            } else {
                encoder.push(row, &mut out)?;
            }
        }
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_of_every_size_and_scale_read_back() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let limit = 10_i128.pow(random.u32(..=38));
            let (unscaled, scale, mut out) =
                (random.i128(1 - limit..limit), random.u8(..=38), Vec::new());
            encode_decimal(unscaled, scale, &mut out);
            assert_eq!(
                decode_decimal(&out[4..], scale).unwrap(),
                Some(unscaled),
                "{unscaled} {scale}"
            );
        }
    }

    #[test]
    fn a_decimal_with_more_places_than_its_column_is_refused() {
        // 1.005
        let cell = [0, 2, 0, 0, 0, 0, 0, 3, 0, 1, 0, 50];
        assert_eq!(decode_decimal(&cell, 3).unwrap(), Some(1005));
        assert!(decode_decimal(&cell, 2).is_err());
    }
}
