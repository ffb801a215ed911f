//! A table whose slices know their sizes, read by row numbers.

use std::ops::Range;

use caslet_values::{Error, Result};

use super::{Piece, pieced};
use crate::cluster::Table;

pub struct ByRow {
    pub table: Table,
    /// The rows before each slice, and then all.
    starts: Vec<u64>,
}

impl ByRow {
    pub fn new(table: Table) -> Result<Self> {
        let mut starts = vec![0];
        for slice in 0..table.slice_count() {
            let rows = table
                .slice_rows(slice)
                .ok_or_else(|| Error::internal("a table's rows were not counted"))?;
            starts.push(starts[slice] + rows as u64);
        }
        Ok(Self { table, starts })
    }

    /// Those of `rows` that the table has.
    pub fn rows(&self, rows: Range<u64>) -> Table {
        pieced(self.table.info(), self.pieces(rows))
    }

    pub fn pieces(&self, rows: Range<u64>) -> Vec<Piece> {
        let first = self.starts.partition_point(|&start| start <= rows.start) - 1;
        let piece = |slice: usize| {
            let [start, end] = [rows.start, rows.end].map(|row| {
                (row.clamp(self.starts[slice], self.starts[slice + 1]) - self.starts[slice])
                    as usize
            });
            (start < end).then(|| Piece {
                table: self.table.clone(),
                slice,
                rows: Some(start..end),
            })
        };
        let slices =
            (first..self.table.slice_count()).take_while(|&slice| self.starts[slice] < rows.end);
        slices.filter_map(piece).collect()
    }
}
