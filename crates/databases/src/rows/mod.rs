//! Turns the rows that a database sends into blocks.

mod builder;
mod loss;
pub mod text;
mod texts;

use std::collections::HashSet;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use caslet_columns::{block, schema_of};
use caslet_store::TableInfo;
use caslet_values::{Cancel, Error, Result};

use crate::connectors::Sink;
use crate::dialect::Dialect;
use crate::login::Login;
use crate::types::Field;
pub use builder::{Builder, Values};
pub use loss::{Loss, Losses};
pub use texts::{as_strings, with_nulls};

/// Each reader holds a block's buffers beyond the table itself. An allocator gives a large buffer whole pages, after a
/// header, so a power of two would waste most of one.
const BLOCK_ROWS: usize = (1 << 15) - 512;
const BLOCK_CELLS: usize = 1 << 21;
const BLOCK_TEXT_BYTES: usize = 32 << 20;
/// The rows from which those of a block are guessed, and how often the size of its text is looked at.
const SAMPLE_ROWS: usize = 256;

/// What programs see of these columns. Names that differ only in case get a number, as in SAS/ACCESS.
pub fn table_info(fields: &[Field], dialect: &Dialect) -> TableInfo {
    let own: HashSet<String> = fields
        .iter()
        .map(|field| field.name.to_uppercase())
        .collect();
    let mut taken = HashSet::new();
    let column = |field: &Field| {
        let mut column = field.column(dialect.name);
        let mut number = 0;
        while column.name.is_empty()
            || (number > 0 && own.contains(&column.name.to_uppercase()))
            || !taken.insert(column.name.to_uppercase())
        {
            column.name = format!(
                "{}{number}",
                if field.name.is_empty() {
                    "EXPR"
                } else {
                    &field.name
                }
            );
            number += 1;
        }
        column
    };
    TableInfo::new(fields.iter().map(column).collect())
}

/// The block being built. A connector gives each column one value, and then ends the row.
pub struct Rows {
    pub columns: Vec<Builder>,
    schema: SchemaRef,
    count: usize,
    limit: usize,
    cancel: Cancel,
}

impl Rows {
    /// Tells `sink` of the columns.
    pub fn start(fields: &[Field], login: &Login, sink: &mut dyn Sink) -> Result<Self> {
        sink.start(fields)?;
        Ok(Self {
            columns: fields.iter().cloned().map(Builder::new).collect(),
            schema: schema_of(&table_info(fields, login.dialect()).columns),
            count: 0,
            limit: (BLOCK_CELLS / fields.len().max(1)).clamp(2 * SAMPLE_ROWS, BLOCK_ROWS),
            cancel: login.cancel.clone(),
        })
    }

    /// Whether the block is now full.
    #[inline]
    pub fn end_row(&mut self) -> bool {
        self.count += 1;
        self.count >= self.limit
            || (self.count.is_multiple_of(SAMPLE_ROWS) && self.has_enough_text())
    }

    fn has_enough_text(&mut self) -> bool {
        let bytes: usize = self.columns.iter().map(Builder::long_bytes).sum();
        if self.count == SAMPLE_ROWS && bytes < BLOCK_TEXT_BYTES {
            let rows = self.limit.min(BLOCK_TEXT_BYTES / (bytes / SAMPLE_ROWS + 1));
            self.columns
                .iter_mut()
                .for_each(|column| column.reserve(rows.saturating_sub(SAMPLE_ROWS)));
        }
        bytes >= BLOCK_TEXT_BYTES
    }

    /// Ends the row, and hands the block over if it is full.
    #[inline]
    pub fn end_row_into(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if self.end_row() {
            self.flush(sink)
        } else {
            Ok(())
        }
    }

    /// Hands over the rows so far.
    pub fn flush(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.cancel.check()?;
        let rows = std::mem::take(&mut self.count);
        if rows == 0 {
            return Ok(());
        }
        let arrays = self
            .columns
            .iter_mut()
            .map(|column| column.finish(rows))
            .collect::<Result<_>>()?;
        sink.take(block(&self.schema, arrays, rows)?)
    }

    /// Hands over a block that a driver made.
    pub fn pass(&mut self, given: &RecordBatch, sink: &mut dyn Sink) -> Result<()> {
        self.cancel.check()?;
        self.check_width(given.num_columns())?;
        let arrays = self
            .columns
            .iter_mut()
            .zip(given.columns())
            .map(|(column, array)| column.conformed(array))
            .collect::<Result<_>>()?;
        sink.take(block(&self.schema, arrays, given.num_rows())?)
    }

    #[inline]
    pub fn check_width(&self, columns: usize) -> Result<()> {
        if columns == self.columns.len() {
            return Ok(());
        }
        Err(Error::user(format!(
            "The database sent {columns} columns, where {} were asked for.",
            self.columns.len()
        )))
    }

    pub fn finish(mut self, sink: &mut dyn Sink) -> Result<Losses> {
        self.flush(sink)?;
        let mut losses = Losses::default();
        self.columns
            .into_iter()
            .for_each(|column| losses.add(column.losses));
        Ok(losses)
    }
}
