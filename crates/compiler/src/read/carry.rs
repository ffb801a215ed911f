//! Passes the columns that a step only carries from a window to an output block.

use std::ops::Range;
use std::sync::Arc;

use arrow::compute::interleave;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use caslet_columns::{Column, arrow_error, gather, missing_array};
use caslet_values::Result;
use hashbrown::HashMap;

use super::Reader;

use super::window::ABSENT;
use crate::ir::{Read, VarId};

/// Text is copied out of its block's buffers when fewer than one row in this many is kept, so that they can be freed.
const SPARSE: usize = 8;

/// Which rows of its supplying tables' blocks a column takes.
enum Rows {
    /// A run of the one table's rows, which is shared.
    Run {
        table: usize,
        start: usize,
    },
    Picked {
        table: usize,
        rows: UInt32Array,
    },
    /// For each row, a place among the suppliers and its row; one past them is the missing value.
    Mixed(Vec<(usize, usize)>),
    Missing,
}

/// Rows of a window, which are listed only once they stop being one run.
#[derive(Default)]
pub(crate) struct Taken {
    run: Range<u32>,
    listed: Vec<u32>,
}

impl Taken {
    pub fn len(&self) -> usize {
        self.run.len() + self.listed.len()
    }

    #[inline]
    pub fn add_run(&mut self, rows: Range<u32>) {
        match self.listed.is_empty() {
            true if self.run.is_empty() => self.run = rows,
            true if self.run.end == rows.start => self.run.end = rows.end,
            _ => self.listed().extend(rows),
        }
    }

    #[inline]
    pub fn listed(&mut self) -> &mut Vec<u32> {
        if !self.run.is_empty() {
            self.listed.extend(std::mem::take(&mut self.run));
        }
        &mut self.listed
    }
}

/// The rows of a window that one output block holds.
pub(crate) struct Selection<'a> {
    reader: &'a Reader,
    count: usize,
    /// Where they start in their block, if they are a run of one table's. Otherwise they are listed.
    start: Option<usize>,
    rows: UInt32Array,
    /// For each variable, the tables that have it and their arrays.
    suppliers: HashMap<VarId, (Vec<usize>, Vec<&'a ArrayRef>)>,
    by_suppliers: HashMap<Vec<usize>, Rows>,
}

impl<'a> Selection<'a> {
    pub fn new(read: &'a Read, reader: &'a Reader, mut rows: Taken) -> Self {
        let mut suppliers: HashMap<VarId, (Vec<usize>, Vec<&ArrayRef>)> = HashMap::new();
        for number in reader.window.tables(read) {
            let (table, in_window) = (&read.tables[number], reader.inputs[number].block.iter());
            for (&column, array) in table
                .needed
                .iter()
                .zip(in_window.flat_map(|block| &block.arrays))
            {
                let (tables, arrays) = suppliers.entry(table.variables[column]).or_default();
                tables.push(number);
                arrays.push(array);
            }
        }
        let single = reader.window.single.filter(|_| rows.listed.is_empty());
        let start = single.map(|(_, first)| first + rows.run.start as usize);
        Self {
            reader,
            count: rows.len(),
            start,
            rows: if start.is_some() {
                Vec::new()
            } else {
                std::mem::take(rows.listed())
            }
            .into(),
            suppliers,
            by_suppliers: HashMap::new(),
        }
    }

    pub fn gather(&mut self, variable: VarId, column: &Column) -> Result<ArrayRef> {
        let count = self.count;
        let Some((tables, arrays)) = self.suppliers.get(&variable) else {
            return Ok(missing_array(column, count));
        };
        if !self.by_suppliers.contains_key(tables) {
            self.by_suppliers
                .insert(tables.clone(), self.rows_from(tables));
        }
        Ok(match &self.by_suppliers[tables] {
            Rows::Missing => missing_array(column, count),
            Rows::Run { table, start } => arrays[*table].slice(*start, count),
            Rows::Picked { table, rows } => {
                let taken = gather(arrays[*table], rows)?;
                if count * SPARSE < arrays[*table].len() {
                    compacted(taken)
                } else {
                    taken
                }
            }
            Rows::Mixed(rows) => {
                let missing = missing_array(column, 1);
                let sources: Vec<&dyn Array> = arrays
                    .iter()
                    .copied()
                    .chain([&missing])
                    .map(AsRef::as_ref)
                    .collect();
                interleave(&sources, rows).map_err(arrow_error)?
            }
        })
    }

    /// Of the tables that give to a row, the last is read last, so its value stands.
    fn rows_from(&self, tables: &[usize]) -> Rows {
        if let Some(start) = self.start {
            return Rows::Run { table: 0, start };
        }
        if let Some((_, 0)) = self.reader.window.single {
            return from_one_table(0, self.rows.clone());
        }
        if let (None, [.., table]) = (self.reader.window.single, tables) {
            let (place, table) = (tables.len() - 1, *table);
            let picks = &self.reader.window.picks[table];
            let rows: Vec<u32> = self
                .rows
                .values()
                .iter()
                .map(|&row| picks[row as usize] >> 1)
                .collect();
            if !rows.contains(&(ABSENT >> 1)) {
                return from_one_table(place, rows.into());
            }
        }
        let source = |&row: &u32| {
            let mut given = tables.iter().enumerate().rev();
            given
                .find_map(|(place, &table)| {
                    Some((place, self.reader.source(table, row as usize)?.1))
                })
                .unwrap_or((tables.len(), 0))
        };
        let sources: Vec<(usize, usize)> = self.rows.values().iter().map(source).collect();
        match sources[0].0 {
            first if sources.iter().any(|(place, _)| *place != first) => Rows::Mixed(sources),
            first if first == tables.len() => Rows::Missing,
            first => from_one_table(
                first,
                sources
                    .iter()
                    .map(|(_, row)| *row as u32)
                    .collect::<Vec<_>>()
                    .into(),
            ),
        }
    }
}

fn from_one_table(table: usize, rows: UInt32Array) -> Rows {
    let start = rows.value(0);
    let spans_its_count = rows.value(rows.len() - 1) - start + 1 == rows.len() as u32;
    if spans_its_count
        && rows
            .values()
            .iter()
            .zip(start..)
            .fold(true, |same, (row, expected)| same & (*row == expected))
    {
        return Rows::Run {
            table,
            start: start as usize,
        };
    }
    Rows::Picked { table, rows }
}

fn compacted(array: ArrayRef) -> ArrayRef {
    match (array.as_binary_view_opt(), array.as_string_view_opt()) {
        (Some(bytes), _) => Arc::new(bytes.gc()),
        (_, Some(text)) => Arc::new(text.gc()),
        _ => array,
    }
}
