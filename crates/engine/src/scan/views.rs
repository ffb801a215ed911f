//! Tables that show part of another, and read only what they are asked for.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use caslet_columns::{Column, arrow_error, block, number_array};
use caslet_store::{Predicate, SortKey, TableInfo, TableReader, read_streamed, unnamed_block};
use caslet_syntax::expr::Expr;
use caslet_values::{Result, Settings};

use super::conformed::Conformed;
use super::derived::Derived;
use super::patched::Patched;
use super::stream::slice_sizes;
use super::{Formula, Patch};
use crate::Engine;

type Table = Arc<dyn TableReader>;

/// How a view follows from other tables, so that another process can make it again.
pub enum Derivation<'a> {
    Selected(&'a Table, &'a [usize]),
    Matching(&'a Table, &'a Expr, &'a Arc<Settings>),
    Pieces(&'a [Piece]),
    /// With the number of rows before each slice.
    Numbered(&'a Table, &'a [u64]),
    Conformed(&'a Table),
    /// With the columns that the formula reads.
    Derived(&'a Table, &'a [usize], &'a Arc<Formula>, &'a Arc<Settings>),
    Flagged(&'a Table, usize),
    /// The old table, and its changes.
    Patched(&'a Table, &'a Table, &'a Patch),
}

pub fn derivation(table: &dyn TableReader) -> Option<Derivation<'_>> {
    let view = table.as_any()?;
    let matching = || {
        let view: &Filtered = view.downcast_ref()?;
        Some(match view.test.as_ref()? {
            Test::Where(condition, settings) => {
                Derivation::Matching(&view.table, condition, settings)
            }
            Test::Flag(flag) => Derivation::Flagged(&view.table, *flag),
        })
    };
    (view
        .downcast_ref()
        .map(|view: &Selected| Derivation::Selected(&view.table, &view.sources)))
    .or_else(|| {
        view.downcast_ref()
            .map(|view: &Pieces| Derivation::Pieces(&view.pieces))
    })
    .or_else(|| {
        view.downcast_ref()
            .map(|view: &Numbered| Derivation::Numbered(&view.table, &view.starts))
    })
    .or_else(|| {
        view.downcast_ref()
            .map(|view: &Conformed| Derivation::Conformed(&view.table))
    })
    .or_else(|| view.downcast_ref().and_then(Derived::derivation))
    .or_else(|| view.downcast_ref().map(Patched::derivation))
    .or_else(matching)
}

/// The given columns in the given order, each with the name and attributes that it is to have.
pub fn selected(table: Table, columns: Vec<(usize, Column)>) -> Table {
    let info = selected_info(table.info(), &columns);
    let sources: Vec<usize> = columns.iter().map(|(source, _)| *source).collect();
    if info == *table.info() && sources.iter().copied().eq(0..sources.len()) {
        return table;
    }
    // Each view holds all of its columns' attributes, so a long run of renames must not keep them all.
    let (table, sources) = match table.as_any().and_then(<dyn Any>::downcast_ref::<Selected>) {
        Some(inner) => (inner.table.clone(), inner.sources_of(&sources)),
        None => (table, sources),
    };
    Arc::new(Selected {
        table,
        info,
        sources,
    })
}

/// The order is known as far as its columns are kept.
pub(super) fn selected_info(info: &TableInfo, columns: &[(usize, Column)]) -> TableInfo {
    let kept_key = |key: &SortKey| {
        let (_, column) = columns
            .iter()
            .find(|(source, _)| info.columns[*source].is_named(&key.column))?;
        Some(SortKey {
            column: column.name.clone(),
            descending: key.descending,
        })
    };
    TableInfo {
        columns: columns.iter().map(|(_, column)| column.clone()).collect(),
        sorted_by: info.sorted_by.iter().map_while(kept_key).collect(),
        ..info.clone()
    }
}

struct Selected {
    table: Table,
    info: TableInfo,
    sources: Vec<usize>,
}

impl Selected {
    fn sources_of(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&column| self.sources[column]).collect()
    }
}

impl TableReader for Selected {
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.table.slice_count()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.table.slice_rows(slice)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        self.table.read(slice, &self.sources_of(columns))
    }

    fn read_rows(
        &self,
        slice: usize,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<Vec<RecordBatch>> {
        self.table.read_rows(slice, rows, &self.sources_of(columns))
    }

    fn stream(
        &self,
        slice: usize,
        columns: &[usize],
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        self.table.stream(slice, &self.sources_of(columns), take)
    }

    fn narrowed(&self, predicate: &Predicate) -> Result<Option<Table>> {
        let narrowed = self
            .table
            .narrowed(&predicate.moved(&|column| self.sources[column]))?;
        let columns = || {
            self.sources
                .iter()
                .copied()
                .zip(self.info.columns.iter().cloned())
        };
        Ok(narrowed.map(|table| selected(table, columns().collect())))
    }
}

/// The ascending numbers of the rows to keep, from some columns of a block and its row count.
pub type RowChoice = Box<dyn Fn(&[ArrayRef], usize) -> Result<Vec<u32>> + Send + Sync>;

/// The rows that `choose` picks by the columns `tested`.
pub fn filtered(table: Table, tested: Vec<usize>, choose: RowChoice) -> Table {
    filtered_by(table, tested, choose, None)
}

/// The rows whose number in the column `flag` is above zero.
pub fn flagged(table: Table, flag: usize) -> Table {
    let column = table.info().columns[flag].clone();
    let choose: RowChoice = Box::new(move |arrays, _| {
        let flags = column.numbers(&arrays[0])?;
        Ok((0..)
            .zip(&flags)
            .filter(|(_, flag)| **flag > 0.0)
            .map(|(row, _)| row)
            .collect())
    });
    Filtered::table(table, vec![flag], choose, Some(Test::Flag(flag)))
}

/// `condition` is what `choose` was compiled from.
pub(super) fn filtered_by(
    table: Table,
    tested: Vec<usize>,
    choose: RowChoice,
    condition: Option<(Expr, Arc<Settings>)>,
) -> Table {
    let test = condition.map(|(condition, settings)| Test::Where(Box::new(condition), settings));
    Filtered::table(table, tested, choose, test)
}

/// The rows of a block with these ascending numbers, shared when they lie together.
pub fn keep_rows(whole: &RecordBatch, rows: Vec<u32>) -> Result<RecordBatch> {
    let (count, first) = (rows.len(), rows.first().map_or(0, |&first| first as usize));
    if rows
        .last()
        .is_some_and(|&last| last as usize - first + 1 == count)
    {
        return Ok(whole.slice(first, count));
    }
    let rows = UInt32Array::from(rows);
    let arrays = whole
        .columns()
        .iter()
        .map(|array| caslet_columns::gather(array, &rows))
        .collect::<Result<_>>()?;
    block(whole.schema_ref(), arrays, count)
}

struct Filtered {
    table: Table,
    info: TableInfo,
    tested: Vec<usize>,
    choose: RowChoice,
    test: Option<Test>,
}

/// What a [`RowChoice`] was made from.
enum Test {
    Where(Box<Expr>, Arc<Settings>),
    Flag(usize),
}

impl Filtered {
    fn table(table: Table, tested: Vec<usize>, choose: RowChoice, test: Option<Test>) -> Table {
        let info = TableInfo {
            rows: None,
            ..table.info().clone()
        };
        Arc::new(Self {
            table,
            info,
            tested,
            choose,
            test,
        })
    }
}

impl TableReader for Filtered {
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.table.slice_count()
    }

    fn slice_rows(&self, _slice: usize) -> Option<usize> {
        None
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        read_streamed(self, slice, columns)
    }

    fn stream(
        &self,
        slice: usize,
        columns: &[usize],
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let mut loaded = [columns, &self.tested].concat();
        loaded.sort_unstable();
        loaded.dedup();
        let places = |wanted: &[usize]| {
            wanted
                .iter()
                .map(|column| loaded.partition_point(|other| other < column))
                .collect::<Vec<_>>()
        };
        let (wanted, tested) = (places(columns), places(&self.tested));
        self.table.stream(slice, &loaded, &mut |block| {
            let arrays: Vec<_> = tested
                .iter()
                .map(|&place| block.column(place).clone())
                .collect();
            let rows = (self.choose)(&arrays, block.num_rows())?;
            if rows.is_empty() {
                return Ok(());
            }
            take(keep_rows(
                &block.project(&wanted).map_err(arrow_error)?,
                rows,
            )?)
        })
    }
}

/// Rows of one slice of a table; all of them when `rows` is absent.
pub struct Piece {
    pub table: Table,
    pub slice: usize,
    pub rows: Option<Range<usize>>,
}

struct Pieces {
    info: TableInfo,
    pieces: Vec<Piece>,
}

/// A table with a slice for each piece. All have the column types of `info`.
pub fn pieced(info: &TableInfo, pieces: Vec<Piece>) -> Table {
    Pieces::table(info, pieces)
}

impl Pieces {
    fn table(info: &TableInfo, pieces: Vec<Piece>) -> Table {
        let mut table = Self {
            info: info.clone(),
            pieces,
        };
        table.info.rows = (0..table.slice_count())
            .map(|slice| table.slice_rows(slice).map(|rows| rows as u64))
            .sum();
        Arc::new(table)
    }
}

impl TableReader for Pieces {
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.pieces.len()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        let piece = &self.pieces[slice];
        piece
            .rows
            .as_ref()
            .map(Range::len)
            .or_else(|| piece.table.slice_rows(piece.slice))
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let piece = &self.pieces[slice];
        match &piece.rows {
            Some(rows) => piece.table.read_rows(piece.slice, rows.clone(), columns),
            None => piece.table.read(piece.slice, columns),
        }
    }

    fn read_rows(
        &self,
        slice: usize,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<Vec<RecordBatch>> {
        let piece = &self.pieces[slice];
        let own = piece.rows.clone().unwrap_or(0..usize::MAX);
        let [start, end] =
            [rows.start, rows.end].map(|row| own.start.saturating_add(row).min(own.end));
        piece.table.read_rows(piece.slice, start..end, columns)
    }

    fn stream(
        &self,
        slice: usize,
        columns: &[usize],
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let piece = &self.pieces[slice];
        match piece.rows {
            Some(_) => self.read(slice, columns)?.into_iter().try_for_each(take),
            None => piece.table.stream(piece.slice, columns, take),
        }
    }
}

/// The rows from the zero-based `start` up to `end`. Where slices do not know their sizes, it reads as far as it must count.
pub fn row_range(engine: &Engine, table: Table, start: u64, end: Option<u64>) -> Result<Table> {
    if start == 0 && end.is_none_or(|end| table.info().rows.is_some_and(|rows| rows <= end)) {
        return Ok(table);
    }
    let sizes = slice_sizes(engine, table.as_ref(), end.unwrap_or(start))?;
    let piece = |slice, rows| Piece {
        table: table.clone(),
        slice,
        rows,
    };
    let (mut pieces, mut passed) = (Vec::new(), 0);
    for (slice, &size) in sizes.iter().enumerate() {
        let [from, to] = [start, end.unwrap_or(u64::MAX)]
            .map(|row| row.saturating_sub(passed).min(size as u64) as usize);
        pieces.extend((from < to).then(|| piece(slice, Some(from..to))));
        passed += size as u64;
    }
    if end.is_none() {
        pieces.extend((sizes.len()..table.slice_count()).map(|slice| piece(slice, None)));
    }
    Ok(Pieces::table(table.info(), pieces))
}

/// The rows of each table in turn. All have the column types of `info`.
pub fn stacked(info: &TableInfo, tables: &[Table]) -> Table {
    let slices = |table: &Table| {
        (0..table.slice_count())
            .map(|slice| Piece {
                table: table.clone(),
                slice,
                rows: None,
            })
            .collect::<Vec<_>>()
    };
    Pieces::table(info, tables.iter().flat_map(slices).collect())
}

/// The table with one more column, which numbers its rows from 1.
pub fn numbered(engine: &Engine, table: Table, name: &str) -> Result<Table> {
    let mut starts = vec![0];
    for size in slice_sizes(engine, table.as_ref(), u64::MAX)? {
        starts.push(starts[starts.len() - 1] + size as u64);
    }
    Ok(numbered_from(table, starts, name))
}

/// `starts` has the number of rows before each slice, and then that of all.
pub fn numbered_from(table: Table, starts: Vec<u64>, name: &str) -> Table {
    let mut info = TableInfo {
        rows: starts.last().copied(),
        ..table.info().clone()
    };
    info.columns.push(Column::number(name));
    Arc::new(Numbered {
        table,
        info,
        starts,
    })
}

struct Numbered {
    table: Table,
    info: TableInfo,
    starts: Vec<u64>,
}

impl TableReader for Numbered {
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.table.slice_count()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        Some((self.starts[slice + 1] - self.starts[slice]) as usize)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let number = self.info.columns.len() - 1;
        let stored: Vec<_> = columns
            .iter()
            .copied()
            .filter(|&column| column != number)
            .collect();
        let blocks = self.table.read(slice, &stored)?;
        if stored.len() == columns.len() {
            return Ok(blocks);
        }
        let mut passed = self.starts[slice];
        let with_numbers = |rows: RecordBatch| {
            let numbers = number_array(
                (1..=rows.num_rows() as u64)
                    .map(|row| (passed + row) as f64)
                    .collect::<Vec<_>>(),
            );
            passed += rows.num_rows() as u64;
            let mut arrays = rows.columns().to_vec();
            columns
                .iter()
                .enumerate()
                .filter(|(_, column)| **column == number)
                .for_each(|(place, _)| arrays.insert(place, numbers.clone()));
            unnamed_block(arrays, rows.num_rows())
        };
        blocks.into_iter().map(with_numbers).collect()
    }
}
