//! Values as keys that are equal bit for bit, and sets of them for IN.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use caslet_engine::numbering::integer_key;
use caslet_values::Result;
use hashbrown::HashSet;

use super::compare::test_each;
use super::convert::{exact_keys, missing_rows};
use super::{Values, numbers};
use crate::plan::Type;

const INLINE_BYTES: u32 = caslet_columns::INLINE_BYTES as u32;
/// So few texts are quicker to compare with than to hash.
const FEW_TEXTS: usize = 4;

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
            (None, _)
                if self.long_texts.is_empty()
                    && (1..=FEW_TEXTS).contains(&self.short_texts.len()) =>
            {
                let mut wanted = self.short_texts.iter().cycle();
                let wanted: [u128; FEW_TEXTS] =
                    std::array::from_fn(|_| wanted.next().copied().unwrap_or(0));
                let is_wanted = |view| {
                    wanted
                        .iter()
                        .fold(false, |found, &own| found | (own == view))
                };
                test_each(keys.as_binary_view().views(), is_wanted)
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
