//! Rows as byte strings that compare as the rows do.

use arrow_array::RecordBatch;
use caslet_columns::{Cells, Column, ExactValues, find_column};
use caslet_store::SortKey;
use caslet_values::{Error, Result};

use super::order::{self, Place};
use super::packed::{self, KeyCells};
use super::ranks::ranks;
use crate::Engine;

struct Key {
    place: usize,
    column: Column,
    descending: bool,
}

pub(super) struct Keys(Vec<Key>);

/// The keys of one block's rows. None is a prefix of another.
pub(super) struct EncodedKeys {
    bytes: Vec<u8>,
    starts: Vec<u32>,
}

impl EncodedKeys {
    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.starts[row] as usize..self.starts[row + 1] as usize]
    }
}

impl Keys {
    pub(super) fn new(columns: &[Column], keys: &[SortKey]) -> Result<Self> {
        let resolved = |key: &SortKey| {
            find_column(columns, &key.column).map(|place| Key {
                place,
                column: columns[place].clone(),
                descending: key.descending,
            })
        };
        keys.iter().map(resolved).collect::<Result<_>>().map(Self)
    }

    pub(super) fn places(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|key| key.place)
    }

    pub(super) fn as_sort_keys(&self) -> Vec<SortKey> {
        self.0
            .iter()
            .map(|key| SortKey {
                column: key.column.name.clone(),
                descending: key.descending,
            })
            .collect()
    }

    /// `block` has all of the table's columns.
    pub(super) fn encode(&self, block: &RecordBatch) -> Result<EncodedKeys> {
        let whole = |key: &Key| {
            let cells = key.column.cells(block.column(key.place))?;
            Ok((KeyCells::Cells(vec![cells]), key.descending))
        };
        let keys: Vec<_> = self.0.iter().map(whole).collect::<Result<_>>()?;
        encoded(&keys, 0, block.num_rows())
    }

    /// The places of the blocks' rows, in order. No block has more than [`order::MOST_ROWS`].
    pub(super) fn order(&self, engine: &Engine, blocks: &[RecordBatch]) -> Result<Vec<Place>> {
        let shortened = |key: &Key| {
            let cells = engine.map(blocks.iter().collect(), |block| {
                key.column.cells(block.column(key.place))
            })?;
            let ranks = ranks(engine, &cells)?;
            Ok((
                ranks.map_or(KeyCells::Cells(cells), KeyCells::Ranks),
                key.descending,
            ))
        };
        let keys: Vec<_> = self.0.iter().map(shortened).collect::<Result<_>>()?;
        if let Some(order) = packed::order(engine, blocks, &keys)? {
            return Ok(order);
        }
        let encoded = engine.map(blocks.iter().enumerate().collect(), |(number, block)| {
            encoded(&keys, number, block.num_rows())
        })?;
        drop(keys);
        order::order(engine, &encoded)
    }
}

fn encoded(keys: &[(KeyCells, bool)], block: usize, rows: usize) -> Result<EncodedKeys> {
    let width = |(key, _): &(KeyCells, bool)| match key {
        KeyCells::Cells(cells) if let Cells::Texts { values, .. } = &cells[block] => {
            14 * rows + values.total_buffer_bytes_used()
        }
        _ => 9 * rows,
    };
    let mut bytes = Vec::with_capacity(keys.iter().map(width).sum());
    let mut starts = Vec::with_capacity(rows + 1);
    starts.push(0);
    for row in 0..rows {
        for (key, descending) in keys {
            let start = bytes.len();
            match key {
                KeyCells::Ranks(ranks) => bytes.extend_from_slice(&ranks[block][row].to_be_bytes()),
                KeyCells::Cells(cells) => append(&cells[block], row, &mut bytes),
            }
            if *descending {
                bytes[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
        }
        starts.push(u32::try_from(bytes.len()).map_err(|_| {
            Error::resource("The BY values of one block of rows take more than 4 GiB.")
        })?);
    }
    Ok(EncodedKeys { bytes, starts })
}

/// Within one column a 64-bit integer needs no double before it, so it takes 9 bytes rather than 24.
#[inline]
fn append(cells: &Cells, row: usize, key: &mut Vec<u8>) {
    match cells {
        Cells::Numbers {
            values,
            exact: Some(ExactValues::Narrow { .. }),
        } if values[row].is_nan() => key.push(0),
        Cells::Numbers {
            exact: Some(ExactValues::Narrow { values, .. }),
            ..
        } => {
            key.push(1);
            key.extend_from_slice(&(values[row] ^ i64::MIN).to_be_bytes());
        }
        _ => cells.append_key(row, key),
    }
}
