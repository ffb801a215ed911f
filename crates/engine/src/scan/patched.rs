//! A table with some of its rows changed or left out, as a second table says.

use std::any::Any;
use std::sync::Arc;

use arrow::compute::interleave;
use arrow_array::{Array, RecordBatch};
use caslet_columns::{Column, arrow_error};
use caslet_store::{TableInfo, TableReader, unnamed_block};
use caslet_values::{OwnedValue, Result};
use serde::{Deserialize, Serialize};

use super::stream::slice_sizes;
use super::{ByRow, Derivation, Formula, conformed, keep_rows, with_formula};
use crate::Engine;
use crate::cluster::Table;
use crate::group::Key;
use crate::summary::{Request, summarize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Patch {
    /// The old rows before each slice, and then all.
    starts: Vec<u64>,
    /// The same for the changes.
    change_starts: Vec<u64>,
    /// The column that each of the changes' values replaces. `None` leaves their rows out.
    targets: Option<Vec<usize>>,
}

impl Patch {
    fn changes(&self, slice: usize) -> std::ops::Range<u64> {
        self.change_starts[slice]..self.change_starts[slice + 1]
    }

    pub fn spares(&self, slice: usize) -> bool {
        self.changes(slice).is_empty()
    }

    pub fn slice_rows(&self, slice: usize) -> usize {
        let changes = self.changes(slice);
        let left_out = if self.targets.is_none() {
            changes.end - changes.start
        } else {
            0
        };
        (self.starts[slice + 1] - self.starts[slice] - left_out) as usize
    }
}

fn starts_of(sizes: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let ends = sizes.into_iter().scan(0, |end, size| {
        *end += size;
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

/// `changes` is a stored table of ascending row numbers from 1, and then a value for each of `targets`.
/// Without those, the rows are left out. `info` describes the result, whose columns are as [`conformed`] makes them.
pub fn patched(
    engine: &Engine,
    old: Table,
    changes: Table,
    targets: Option<Vec<usize>>,
    info: &TableInfo,
) -> Result<Table> {
    let old = conformed(old, info);
    if changes.info().rows == Some(0) {
        return Ok(old);
    }
    let sizes = slice_sizes(engine, old.as_ref(), u64::MAX)?;
    let starts = starts_of(sizes.iter().map(|&size| size as u64));
    let slice_of = Formula::EdgesBelow(starts[1..].iter().map(|&end| end as f64).collect());
    let (placed, slice) = with_formula(
        changes.clone(),
        Column::number(""),
        vec![0],
        slice_of,
        &Arc::default(),
    )?;
    let request = Request {
        keys: vec![Key::raw(slice)],
        ..Request::default()
    };
    let (summary, mut counts) = (
        summarize(engine, placed.as_ref(), &request)?,
        vec![0; sizes.len()],
    );
    for group in &summary.groups {
        if let Some(&OwnedValue::Number(slice)) = summary.level(group, 0).map(|level| &level.value)
        {
            counts[slice as usize] = group.rows as u64;
        }
    }
    patched_by(
        old,
        changes,
        Patch {
            starts,
            change_starts: starts_of(counts),
            targets,
        },
    )
}

/// The table of a [`Derivation::Patched`].
pub fn patched_by(old: Table, changes: Table, patch: Patch) -> Result<Table> {
    let rows = (0..old.slice_count()).map(|slice| patch.slice_rows(slice) as u64);
    let info = TableInfo {
        rows: Some(rows.sum()),
        ..old.info().clone()
    };
    Ok(Arc::new(Patched {
        old,
        changes: ByRow::new(changes)?,
        patch,
        info,
    }))
}

pub(super) struct Patched {
    old: Table,
    changes: ByRow,
    patch: Patch,
    info: TableInfo,
}

/// A block among several, and a row of it.
type Pick = (usize, usize);

impl Patched {
    pub(super) fn derivation(&self) -> Derivation<'_> {
        Derivation::Patched(&self.old, &self.changes.table, &self.patch)
    }

    /// The slice's changes, and for each of its rows where it is among them, counting those blocks from 1.
    fn changes_of(&self, slice: usize) -> Result<(Vec<RecordBatch>, Vec<Option<Pick>>)> {
        let own = self.changes.rows(self.patch.changes(slice));
        let columns = super::all_columns(own.as_ref());
        let blocks = (0..own.slice_count()).map(|piece| own.read(piece, &columns));
        let blocks = blocks.collect::<Result<Vec<_>>>()?.concat();
        let [start, end] = [slice, slice + 1].map(|slice| self.patch.starts[slice] as usize);
        let mut picks = vec![None; end - start];
        for (block, changes) in (1..).zip(&blocks) {
            let numbers = own.info().columns[0].numbers(changes.column(0))?;
            for (row, &number) in numbers.iter().enumerate() {
                picks[number as usize - 1 - start] = Some((block, row));
            }
        }
        Ok((blocks, picks))
    }
}

impl TableReader for Patched {
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.old.slice_count()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        Some(self.patch.slice_rows(slice))
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let blocks = self.old.read(slice, columns)?;
        if self.patch.spares(slice) {
            return Ok(blocks);
        }
        let (changes, picks) = self.changes_of(slice)?;
        let mut later = &picks[..];
        let changed = |old: RecordBatch| {
            let own;
            (own, later) = later.split_at(old.num_rows());
            let Some(targets) = &self.patch.targets else {
                let kept = (0..).zip(own).filter(|(_, pick)| pick.is_none());
                return keep_rows(&old, kept.map(|(row, _)| row).collect());
            };
            let picks: Vec<Pick> = (0..)
                .zip(own)
                .map(|(row, pick)| pick.unwrap_or((0, row)))
                .collect();
            let array = |(column, kept): (&usize, &arrow_array::ArrayRef)| {
                let Some(value) = targets.iter().rposition(|target| target == column) else {
                    return Ok(kept.clone());
                };
                let values = changes.iter().map(|block| block.column(1 + value).as_ref());
                let all: Vec<&dyn Array> = std::iter::once(kept.as_ref()).chain(values).collect();
                interleave(&all, &picks).map_err(arrow_error)
            };
            let arrays = columns.iter().zip(old.columns()).map(array);
            unnamed_block(arrays.collect::<Result<_>>()?, old.num_rows())
        };
        let mut blocks = blocks
            .into_iter()
            .map(changed)
            .collect::<Result<Vec<_>>>()?;
        blocks.retain(|block| block.num_rows() > 0);
        Ok(blocks)
    }
}
