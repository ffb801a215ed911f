//! An input block, prepared for one read. Preparing needs no other block, so it is done in parallel.

use std::cmp::Ordering;
use std::sync::OnceLock;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::ScalarBuffer;
use caslet_columns::{Cells, Column, TextBuilder, compare_rows, compare_views};
use caslet_values::formats::Format;
use caslet_values::{Error, Result, missing};

use crate::Plan;
use crate::ir::{Part, Program, Read, ReadTable};
use crate::native::part_of;

/// The level between two rows that are out of order.
pub(crate) const DISORDER: u8 = u8::MAX;

#[derive(Clone, Debug)]
pub struct Block {
    rows: usize,
    /// One for each of `ReadTable::needed`.
    pub(crate) arrays: Vec<ArrayRef>,
    /// One for each of `ReadTable::loads`.
    loaded: OnceLock<Vec<Cells>>,
    pub(crate) keys: Vec<Cells>,
    /// The level between each row and the one before. The first is unknown, and there are none without BY.
    pub(crate) levels: ScalarBuffer<u8>,
}

impl Block {
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Empty before [`Program::load`].
    #[inline]
    pub(crate) fn loaded(&self) -> &[Cells] {
        self.loaded.get().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn slice(&self, start: usize, rows: usize) -> Block {
        let cells = |all: &[Cells]| -> Vec<Cells> {
            all.iter().map(|cells| cells.slice(start, rows)).collect()
        };
        Block {
            rows,
            arrays: self
                .arrays
                .iter()
                .map(|array| array.slice(start, rows))
                .collect(),
            loaded: self
                .loaded
                .get()
                .map_or_else(OnceLock::new, |loaded| cells(loaded).into()),
            keys: cells(&self.keys),
            levels: if self.keys.is_empty() {
                self.levels.clone()
            } else {
                self.levels.slice(start, rows)
            },
        }
    }

    /// The first row that is out of order with the one before it.
    pub(crate) fn disorder(&self) -> Option<usize> {
        memchr::memchr(DISORDER, self.levels.get(1..)?).map(|row| row + 1)
    }
}

impl Read {
    #[inline]
    pub(crate) fn compare(
        &self,
        left: (&Block, usize),
        right: (&Block, usize),
    ) -> Option<(usize, Ordering)> {
        compare_rows(
            &left.0.keys,
            left.1,
            &right.0.keys,
            right.1,
            &self.descending,
        )
    }

    #[inline]
    pub(crate) fn level(&self, earlier: (&Block, usize), later: (&Block, usize)) -> u8 {
        match self.compare(earlier, later) {
            None => self.same_group(),
            Some((_, Ordering::Greater)) if self.check_order => DISORDER,
            Some((key, _)) => key as u8,
        }
    }

    #[inline]
    pub(crate) fn same_group(&self) -> u8 {
        self.keys.len() as u8
    }

    /// Marks each row that differs on `key` from the one before. Later keys go first, so that the first difference stands.
    fn mark_changes(&self, key: usize, cells: &Cells, levels: &mut [u8]) {
        let (rises, falls) = (
            key as u8,
            if self.check_order {
                DISORDER
            } else {
                key as u8
            },
        );
        let (less, greater) = if self.descending[key] {
            (falls, rises)
        } else {
            (rises, falls)
        };
        let mark = |level: &mut u8, order: Ordering| {
            *level = if order.is_lt() {
                less
            } else if order.is_gt() {
                greater
            } else {
                *level
            }
        };
        if let Cells::Numbers {
            values,
            exact: None,
        } = cells
        {
            // Between two numbers the hardware's comparison is SAS's, and this loop is vectorized.
            let (values, later): (&[f64], _) = (values, &mut levels[1..]);
            let has_missing = caslet_columns::vectorized(
                #[inline(always)]
                move || {
                    let mut has_missing = false;
                    for (level, (before, after)) in
                        later.iter_mut().zip(values.iter().zip(&values[1..]))
                    {
                        let (is_less, is_greater) = (
                            u8::from(before < after).wrapping_neg(),
                            u8::from(before > after).wrapping_neg(),
                        );
                        *level = (less & is_less)
                            | (greater & is_greater)
                            | (*level & !(is_less | is_greater));
                        has_missing |= before.is_nan() | after.is_nan();
                    }
                    has_missing
                },
            );
            if !has_missing {
                return;
            }
        }
        let later = levels.iter_mut().skip(1);
        match cells {
            Cells::Numbers {
                values,
                exact: None,
            } => {
                later
                    .zip(values.iter().zip(&values[1..]))
                    .for_each(|(level, (before, after))| {
                        mark(level, missing::compare(*before, *after))
                    });
            }
            Cells::Numbers { .. } => later
                .enumerate()
                .for_each(|(row, level)| mark(level, cells.compare(row, cells, row + 1))),
            Cells::Texts { values, .. } => {
                let pairs = later.zip(values.views().windows(2)).enumerate();
                for (row, (level, _)) in pairs.filter(|(_, (_, pair))| pair[0] != pair[1]) {
                    mark(level, compare_views(values, row, values, row + 1));
                }
            }
        }
    }
}

impl ReadTable {
    /// The array of a column that is among those fetched.
    pub(crate) fn array<'b>(&self, arrays: &'b [ArrayRef], column: usize) -> Option<&'b ArrayRef> {
        arrays.get(self.needed.binary_search(&column).ok()?)
    }

    fn fetched<'b>(&self, arrays: &'b [ArrayRef], column: usize) -> Result<&'b ArrayRef> {
        self.array(arrays, column)
            .ok_or_else(|| Error::internal("a step used a column that it did not fetch"))
    }
}

impl Program {
    pub(crate) fn table(&self, input: usize) -> Result<(&Read, &ReadTable)> {
        let &(read, table) = self
            .usage
            .inputs
            .get(&input)
            .ok_or_else(|| Error::internal("a step was given a table that it does not read"))?;
        Ok((&self.reads[read], &self.reads[read].tables[table]))
    }

    /// The columns of an input that the step needs, in the order that [`Program::prepare`] takes them.
    pub fn needed_columns(&self, input: usize) -> Result<&[usize]> {
        Ok(&self.table(input)?.1.needed)
    }

    /// `batch` must have rows.
    pub fn prepare(&self, input: usize, batch: &RecordBatch) -> Result<Block> {
        self.prepare_arrays(input, batch.columns().to_vec(), batch.num_rows())
    }

    pub(crate) fn prepare_arrays(
        &self,
        input: usize,
        arrays: Vec<ArrayRef>,
        rows: usize,
    ) -> Result<Block> {
        let (read, table) = self.table(input)?;
        // Compiled code trusts these types and lengths.
        let fits = |(array, &column): (&ArrayRef, &usize)| {
            array.len() == rows && *array.data_type() == table.columns[column].data_type()
        };
        if rows == 0
            || arrays.len() != table.needed.len()
            || !arrays.iter().zip(&table.needed).all(fits)
        {
            return Err(Error::internal(format!(
                "a block of {} does not match its columns",
                table.name
            )));
        }
        let mut keys = Vec::with_capacity(read.keys.len());
        for (key, &column) in read.keys.iter().zip(&table.key_columns) {
            let cells = part_of(
                &table.columns[column],
                table.fetched(&arrays, column)?,
                Part::Value,
                &self[key.variable],
            )?;
            keys.push(match &key.format {
                Some(format) => formatted(&cells, format)?,
                None => cells,
            });
        }
        let mut levels = vec![read.same_group(); if keys.is_empty() { 0 } else { rows }];
        keys.iter()
            .enumerate()
            .rev()
            .for_each(|(key, cells)| read.mark_changes(key, cells, &mut levels));
        let block = Block {
            rows,
            arrays,
            loaded: OnceLock::new(),
            keys,
            levels: levels.into(),
        };
        // A parallel step loads each block on the thread that runs it, which then has the values in its cache.
        if let Plan::InOrder(_) = self.plan {
            self.load(read, table, &block)?;
        }
        Ok(block)
    }

    /// Converts the columns that variables take, unless that has been done.
    pub(crate) fn load(&self, read: &Read, table: &ReadTable, block: &Block) -> Result<()> {
        if block.loaded.get().is_some() {
            return Ok(());
        }
        let mut loaded = Vec::with_capacity(table.loads.len());
        for load in &table.loads {
            let (column, owner) = (&table.columns[load.column], table.variables[load.column]);
            let key = table.key_columns.iter().position(|&key| key == load.column);
            let cells = match key
                .filter(|&key| load.part == Part::Value && read.keys[key].format.is_none())
            {
                Some(key) => block.keys[key].clone(),
                None => part_of(
                    column,
                    table.fetched(&block.arrays, load.column)?,
                    load.part,
                    &self[owner],
                )?,
            };
            if load.part == Part::Value {
                self.note_rounding(owner, column, &cells);
            }
            loaded.push(cells);
        }
        block.loaded.get_or_init(|| loaded);
        Ok(())
    }
}

fn formatted(cells: &Cells, format: &Format) -> Result<Cells> {
    let (mut texts, mut text) = (TextBuilder::with_capacity(cells.len()), Vec::new());
    for row in 0..cells.len() {
        text.clear();
        format.write(cells.value(row), &mut text);
        texts.push(&text);
    }
    Column::varchar("").cells(&texts.finish())
}
