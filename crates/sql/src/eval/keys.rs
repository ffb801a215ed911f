//! Values as keys that are equal bit for bit, and sets of them for IN.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use caslet_values::Result;
use hashbrown::HashSet;

use super::convert::{exact_keys, missing_rows};
use super::{Values, numbers};
use crate::plan::Type;

pub const INLINE_BYTES: u32 = caslet_columns::INLINE_BYTES as u32;

pub fn without_negative_zero(values: Values) -> Values {
    let is_negative_zero = |number: f64| number.to_bits() == (-0.0_f64).to_bits();
    if values
        .numbers()
        .iter()
        .fold(false, |found, &number| found | is_negative_zero(number))
    {
        numbers::mapped(&values, |number| if number == 0.0 { 0.0 } else { number })
    } else {
        values
    }
}

/// A small whole number stands for itself. Any other is its bits, moved so that the small ones
/// take the place of the positive signalling NaNs, which no SAS value is.
#[inline]
fn integer_key(number: f64) -> i64 {
    const SIGNALLING_MIDDLE: u64 = 0x7FF4_0000_0000_0000;
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let rounded = number + ROUNDER;
    let is_small_whole = (number.abs() < (1_u64 << 50) as f64) & (rounded - ROUNDER == number);
    (if is_small_whole {
        rounded.to_bits().wrapping_sub(ROUNDER.to_bits())
    } else {
        number.to_bits().wrapping_sub(SIGNALLING_MIDDLE)
    }) as i64
}

pub fn integer_keys(values: &Values) -> Values {
    let keys: Vec<i64> = values
        .numbers()
        .iter()
        .map(|&number| integer_key(number))
        .collect();
    Values::new(
        Int64Array::new(keys.into(), values.array.nulls().cloned()),
        values.is_scalar,
    )
}

/// The values of an IN list or subquery, all of one type and without trailing blanks.
#[derive(Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ValueSet {
    /// The constants of an IN list.
    #[serde(skip)]
    listed: Option<Vec<ArrayRef>>,
    #[serde(with = "crate::plan::wire::set")]
    integers: HashSet<i64>,
    /// The least of the integers and a bit for each one from there, when they lie close together.
    dense: Option<(i64, Vec<u64>)>,
    #[serde(with = "crate::plan::wire::set")]
    short_texts: HashSet<u128>,
    #[serde(with = "crate::plan::wire::set")]
    long_texts: HashSet<Box<[u8]>>,
    has_null: bool,
    has_missing: bool,
    is_filled: bool,
}

fn comparable(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    match ty {
        Type::Number => Ok(integer_keys(&Values {
            array: array.clone(),
            is_scalar: false,
        })
        .array),
        Type::Native(_) => exact_keys(array),
        _ => Ok(array.clone()),
    }
}

impl ValueSet {
    pub fn new(arrays: &[ArrayRef], ty: &Type) -> Result<Self> {
        let mut set = Self::default();
        for array in arrays {
            set.is_filled |= !array.is_empty();
            set.has_null |= array.null_count() > 0;
            set.has_missing |= missing_rows(array, ty).count_set_bits() > 0;
            let (keys, present) = (
                comparable(array, ty)?,
                (0..array.len()).filter(|&row| array.is_valid(row)),
            );
            if let Some(integers) = keys.as_primitive_opt::<Int64Type>() {
                set.integers.extend(present.map(|row| integers.value(row)));
                continue;
            }
            let texts = keys.as_binary_view();
            for row in present {
                let view = texts.views()[row];
                _ = if view as u32 <= INLINE_BYTES {
                    set.short_texts.insert(view)
                } else {
                    set.long_texts.insert(texts.value(row).into())
                };
            }
        }
        set.dense = set.bitmap();
        Ok(set)
    }

    pub fn of_list(constants: Vec<ArrayRef>, ty: &Type) -> Result<Self> {
        let set = Self::new(&constants, ty)?;
        Ok(Self {
            listed: Some(constants),
            ..set
        })
    }

    pub fn listed(&self) -> Option<&[ArrayRef]> {
        self.listed.as_deref()
    }

    fn bitmap(&self) -> Option<(i64, Vec<u64>)> {
        let (least, most) = (*self.integers.iter().min()?, *self.integers.iter().max()?);
        let words = usize::try_from(most.abs_diff(least) / 64 + 1)
            .ok()
            .filter(|words| *words <= 4096 + 4 * self.integers.len())?;
        let mut bits = vec![0; words];
        self.integers
            .iter()
            .map(|key| key.abs_diff(least))
            .for_each(|place| bits[place as usize / 64] |= 1 << (place % 64));
        Some((least, bits))
    }

    pub fn test(&self, values: &Values, ty: &Type, unknown: bool) -> Result<Values> {
        let (keys, count) = (comparable(&values.array, ty)?, values.array.len());
        let mut found = match (
            keys.as_primitive_opt::<Int64Type>()
                .map(|keys| &keys.values()[..]),
            &self.dense,
        ) {
            (Some(keys), Some((least, bits))) => BooleanBuffer::collect_bool(count, |row| {
                let place = keys[row].wrapping_sub(*least) as u64;
                bits.get((place / 64) as usize)
                    .is_some_and(|word| word >> (place % 64) & 1 == 1)
            }),
            (Some(keys), None) => {
                BooleanBuffer::collect_bool(count, |row| self.integers.contains(&keys[row]))
            }
            (None, _) => {
                let texts = keys.as_binary_view();
                let views = texts.views();
                BooleanBuffer::collect_bool(count, |row| {
                    if views[row] as u32 <= INLINE_BYTES {
                        self.short_texts.contains(&views[row])
                    } else {
                        !self.long_texts.is_empty() && self.long_texts.contains(texts.value(row))
                    }
                })
            }
        };
        if let Some(nulls) = values.array.nulls() {
            found = if self.has_null {
                &found | &!nulls.inner()
            } else {
                &found & nulls.inner()
            };
        }
        let known = (unknown && self.is_filled).then(|| {
            let present = !&missing_rows(&values.array, ty);
            NullBuffer::new(if self.has_missing {
                &present & &found
            } else {
                present
            })
        });
        Ok(Values::new(
            BooleanArray::new(found, known),
            values.is_scalar,
        ))
    }
}

#[cfg(test)]
mod tests {
    use caslet_values::missing::from_letter;

    use super::*;

    #[test]
    fn integer_keys_are_equal_only_for_equal_numbers() {
        let edge = (1_u64 << 50) as f64;
        let mut numbers = vec![
            0.0,
            5e-324,
            0.5,
            1.0,
            edge - 1.0,
            edge - 0.5,
            edge,
            edge + 1.0,
            f64::MAX,
            f64::INFINITY,
        ];
        numbers.extend(
            numbers[1..]
                .iter()
                .map(|number| -number)
                .collect::<Vec<_>>(),
        );
        numbers.extend(b"_.AZ".map(|letter| from_letter(letter).unwrap()));
        let keys: HashSet<i64> = numbers.iter().map(|&number| integer_key(number)).collect();
        assert_eq!(keys.len(), numbers.len());
        assert_eq!([-0.0, -7.0, 42.0].map(integer_key), [0, -7, 42]);
    }
}
