//! Keys that fit in one integer with the row's place, since each takes only the bits that its range needs.

use arrow_array::RecordBatch;
use caslet_columns::{Cells, ExactValues, vectorized};
use caslet_values::{Result, missing};

use super::order::{MOST_ROWS, Place};
use super::radix::{PARALLEL_ROWS, Word, sort_by_word};
use crate::Engine;
use crate::numbering::integer_key;

/// The codes below this are those of the missing values.
const FIRST_NUMBER: u64 = 32;

/// One key in each block.
pub(super) enum KeyCells {
    Cells(Vec<Cells>),
    /// In place of text with few distinct values.
    Ranks(Vec<Vec<u32>>),
}

/// How a number becomes an integer in the same order.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    Bits,
}

struct Code<'a> {
    key: &'a KeyCells,
    form: Form,
    least: i64,
    bits: u32,
    descending: bool,
}

#[inline(always)]
fn signed_bits(number: f64) -> i64 {
    missing::sort_key(number) as i64 ^ i64::MIN
}

/// The least and the greatest of a block's numbers in each form, or `None` if they have no such form.
fn bounds(cells: &Cells) -> Option<[Option<(i64, i64)>; 2]> {
    const NONE: (i64, i64) = (i64::MAX, i64::MIN);
    let widened = |(least, most): (i64, i64), (number, key): (f64, i64)| match number.is_nan() {
        true => (least, most),
        false => (least.min(key), most.max(key)),
    };
    match cells {
        Cells::Numbers {
            values,
            exact: None,
        } => Some(vectorized(
            #[inline(always)]
            || {
                let whole = values.iter().map(|&number| (number, integer_key(number)));
                let (least, most) = whole.fold(NONE, widened);
                let is_whole = least > most || (least > -(1 << 50) && most < 1 << 50);
                let bits = values.iter().map(|&number| (number, signed_bits(number)));
                [
                    is_whole.then_some((least, most)),
                    Some(bits.fold(NONE, widened)),
                ]
            },
        )),
        Cells::Numbers {
            values,
            exact: Some(ExactValues::Narrow { values: exact, .. }),
        } => {
            let both = values.iter().copied().zip(exact.iter().copied());
            Some([Some(both.fold(NONE, widened)), None])
        }
        _ => None,
    }
}

impl<'a> Code<'a> {
    fn new(engine: &Engine, key: &'a KeyCells, descending: bool) -> Result<Option<Self>> {
        let code = |form, least, most: u64| Self {
            key,
            form,
            least,
            bits: u64::BITS - most.leading_zeros(),
            descending,
        };
        let blocks = match key {
            KeyCells::Cells(blocks) => blocks,
            KeyCells::Ranks(ranks) => {
                let used = ranks.iter().flatten().fold(0, |used, rank| used | rank);
                return Ok(Some(code(Form::Whole, 0, used.into())));
            }
        };
        let found = engine.map(blocks.iter().collect(), |cells| Ok(bounds(cells)))?;
        let in_form = |form: Form| {
            let (least, most) = found.iter().try_fold((i64::MAX, i64::MIN), |all, block| {
                let (least, most) = (*block)?[form as usize]?;
                Some((least.min(all.0), most.max(all.1)))
            })?;
            let most = most.max(least).abs_diff(least).checked_add(FIRST_NUMBER)?;
            Some(code(form, least, most))
        };
        Ok(in_form(Form::Whole).or_else(|| in_form(Form::Bits)))
    }

    #[inline(always)]
    fn append<W: Word>(&self, entries: &mut [W], codes: impl Iterator<Item = u64>) {
        let flip = u64::MAX.unbounded_shr(u64::BITS - self.bits) * u64::from(self.descending);
        for (entry, code) in entries.iter_mut().zip(codes) {
            *entry = entry.followed_by(self.bits, code ^ flip);
        }
    }

    fn append_block<W: Word>(&self, entries: &mut [W], block: usize) {
        // A missing value's low bits fall as its place in the order rises.
        let code = |number: f64, key: i64| match number.is_nan() {
            true => !number.to_bits() % FIRST_NUMBER,
            false => (key.wrapping_sub(self.least) as u64).wrapping_add(FIRST_NUMBER),
        };
        let cells = match self.key {
            KeyCells::Cells(cells) => &cells[block],
            KeyCells::Ranks(ranks) => {
                return self.append(entries, ranks[block].iter().map(|&rank| rank.into()));
            }
        };
        let Cells::Numbers { values, exact } = cells else {
            return;
        };
        let numbers = values.iter().copied();
        match (exact, self.form) {
            (Some(ExactValues::Narrow { values, .. }), _) => {
                self.append(
                    entries,
                    numbers.zip(values).map(|(number, &key)| code(number, key)),
                );
            }
            (_, Form::Whole) => self.append(
                entries,
                numbers.map(|number| code(number, integer_key(number))),
            ),
            (_, Form::Bits) => self.append(
                entries,
                numbers.map(|number| code(number, signed_bits(number))),
            ),
        }
    }
}

/// The places of all rows in order, unless the keys do not fit. Each key comes with whether it descends.
pub(super) fn order(
    engine: &Engine,
    blocks: &[RecordBatch],
    keys: &[(KeyCells, bool)],
) -> Result<Option<Vec<Place>>> {
    let mut codes = Vec::new();
    let place_bits = (blocks.len() * MOST_ROWS).next_power_of_two().ilog2();
    let mut bits = place_bits;
    for (key, descending) in keys {
        match Code::new(engine, key, *descending)? {
            Some(code) if bits + code.bits <= u128::BITS => {
                bits += code.bits;
                codes.push(code);
            }
            _ => return Ok(None),
        }
    }
    let sorted = if bits <= u64::BITS {
        sorted::<u64>
    } else {
        sorted::<u128>
    };
    sorted(engine, blocks, &codes, place_bits).map(Some)
}

fn sorted<W: Word>(
    engine: &Engine,
    blocks: &[RecordBatch],
    codes: &[Code<'_>],
    place_bits: u32,
) -> Result<Vec<Place>> {
    let mut entries = vec![W::default(); blocks.iter().map(RecordBatch::num_rows).sum()];
    let mut rest = entries.as_mut_slice();
    let parts = blocks
        .iter()
        .filter_map(|block| rest.split_off_mut(..block.num_rows()));
    engine.map(parts.enumerate().collect(), |(block, part)| {
        codes.iter().for_each(|code| code.append_block(part, block));
        for (entry, place) in part.iter_mut().zip(block * MOST_ROWS..) {
            *entry = entry.followed_by(place_bits, place as u64);
        }
        Ok(())
    })?;
    engine.install_if(entries.len() > PARALLEL_ROWS, |in_parallel| {
        sort_by_word(&mut entries, in_parallel, &|entry| entry);
    })?;
    let mask = u32::MAX.unbounded_shr(u32::BITS - place_bits);
    Ok(entries
        .iter()
        .map(|entry| Place(entry.low_bits() & mask))
        .collect())
}
