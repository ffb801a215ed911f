//! The rows of a prepared statement, to Arrow.

use caslet_values::{Error, Result};
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::ParseBuf;
use mysql_common::packets::Column;

use crate::rows::text::{MICROS_PER_DAY, unix_day};
use crate::rows::{Builder, Loss};
use crate::types::SqlType;

/// The bits before the first column's in a row's map of nulls.
const NULL_OFFSET: usize = 2;

/// How a column's values are sent.
#[derive(Clone, Copy)]
pub enum Form {
    Signed64,
    Unsigned64,
    Narrow {
        bytes: usize,
        is_signed: bool,
    },
    Single,
    Double,
    Date,
    Time,
    /// Also decimals, which are printed.
    Bytes,
}

impl Form {
    pub fn of(column: &Column) -> Self {
        use ColumnType as T;
        let is_signed = !column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
        let narrow = |bytes| Self::Narrow { bytes, is_signed };
        match column.column_type() {
            T::MYSQL_TYPE_TINY => narrow(1),
            T::MYSQL_TYPE_SHORT | T::MYSQL_TYPE_YEAR => narrow(2),
            T::MYSQL_TYPE_INT24 | T::MYSQL_TYPE_LONG => narrow(4),
            T::MYSQL_TYPE_LONGLONG if is_signed => Self::Signed64,
            T::MYSQL_TYPE_LONGLONG => Self::Unsigned64,
            T::MYSQL_TYPE_FLOAT => Self::Single,
            T::MYSQL_TYPE_DOUBLE => Self::Double,
            T::MYSQL_TYPE_DATE
            | T::MYSQL_TYPE_NEWDATE
            | T::MYSQL_TYPE_DATETIME
            | T::MYSQL_TYPE_TIMESTAMP => Self::Date,
            T::MYSQL_TYPE_TIME => Self::Time,
            _ => Self::Bytes,
        }
    }
}

#[cold]
pub fn damaged() -> Error {
    Error::user("MySQL sent a row that does not have the types of its columns.")
}

#[inline(always)]
fn fixed<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N]> {
    let (bytes, after) = rest.split_first_chunk().ok_or_else(damaged)?;
    *rest = after;
    Ok(*bytes)
}

/// Bytes that follow their length.
#[inline(always)]
pub fn counted<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8]> {
    if let [length @ ..=0xfa, after @ ..] = *rest {
        *rest = after;
        return rest.split_off(..usize::from(*length)).ok_or_else(damaged);
    }
    let mut parser = ParseBuf(rest);
    let bytes = parser.checked_eat_lenenc_str().ok_or_else(damaged)?;
    *rest = parser.0;
    Ok(bytes)
}

/// Hours, minutes, seconds and microseconds, of which the server leaves out those at the end that are zero.
#[inline(always)]
fn clock(parts: &[u8]) -> i64 {
    let &[hours, minutes, seconds, ref fraction @ ..] = parts else {
        return 0;
    };
    let micros = fraction.try_into().map_or(0, u32::from_le_bytes);
    ((i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * 1_000_000
        + i64::from(micros)
}

#[inline(always)]
fn push_date(parts: &[u8], column: &mut Builder) -> Result<()> {
    if let &[low, high, month, day, ref time @ ..] = parts
        && let year @ 1.. = u16::from_le_bytes([low, high])
        && let Some(day) = unix_day(year.into(), month.into(), day.into())
    {
        return column.integer(if column.field.sql_type == SqlType::Date {
            day.into()
        } else {
            i64::from(day) * MICROS_PER_DAY + clock(time)
        });
    }
    column.lose(Loss::NoDate);
    Ok(())
}

fn duration(mut parts: &[u8]) -> Result<i64> {
    if parts.is_empty() {
        return Ok(0);
    }
    let ([is_negative], days) = (fixed(&mut parts)?, u32::from_le_bytes(fixed(&mut parts)?));
    let micros = i64::from(days)
        .saturating_mul(MICROS_PER_DAY)
        .saturating_add(clock(parts));
    Ok(if is_negative == 0 { micros } else { -micros })
}

/// Gives each column its value.
#[inline]
pub fn decode(packet: &[u8], forms: &[Form], columns: &mut [Builder]) -> Result<()> {
    let (nulls, mut rest) = packet
        .get(1..)
        .and_then(|row| row.split_at_checked((forms.len() + NULL_OFFSET).div_ceil(8)))
        .ok_or_else(damaged)?;
    let rest = &mut rest;
    for ((form, column), bit) in forms.iter().zip(columns).zip(NULL_OFFSET..) {
        if nulls[bit / 8] >> (bit % 8) & 1 == 1 {
            column.null();
            continue;
        }
        match *form {
            Form::Bytes => column.text(counted(rest)?),
            Form::Double => column.float(f64::from_le_bytes(fixed(rest)?)),
            Form::Single => column.float(f32::from_le_bytes(fixed(rest)?).into()),
            Form::Signed64 => column.integer(i64::from_le_bytes(fixed(rest)?)),
            Form::Unsigned64 => {
                let value = u64::from_le_bytes(fixed(rest)?);
                column.text(itoa::Buffer::new().format(value).as_bytes())
            }
            Form::Narrow { bytes, is_signed } => {
                let cell = rest.split_off(..bytes).ok_or_else(damaged)?;
                let value = cell
                    .iter()
                    .rfold(0, |value, &byte| value << 8 | i64::from(byte));
                let spare = if is_signed { 64 - 8 * bytes } else { 0 };
                column.integer(value << spare >> spare)
            }
            Form::Date => push_date(counted(rest)?, column),
            Form::Time => column.integer(duration(counted(rest)?)?),
        }?;
    }
    if rest.is_empty() {
        Ok(())
    } else {
        Err(damaged())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::Field;

    #[test]
    fn no_bytes_make_the_decoder_panic() {
        let (bytes, is_signed) = (4, true);
        let kinds = [
            (Form::Narrow { bytes, is_signed }, SqlType::Int32),
            (Form::Unsigned64, SqlType::decimal(20, 0)),
            (Form::Date, SqlType::Timestamp),
            (Form::Time, SqlType::Duration),
            (Form::Bytes, SqlType::Binary),
        ];
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let (form, sql_type) = kinds[random.usize(..kinds.len())];
            let packet: Vec<u8> = (0..random.usize(..16))
                .map(|_| {
                    if random.bool() {
                        random.u8(..13)
                    } else {
                        random.u8(..)
                    }
                })
                .collect();
            let mut columns = [Builder::new(Field::new("x", sql_type))];
            if decode(&packet, &[form], &mut columns).is_ok() {
                assert_eq!(columns[0].finish(1).unwrap().len(), 1);
                accepted += 1;
            }
        }
        assert!(accepted > 500);
    }
}
