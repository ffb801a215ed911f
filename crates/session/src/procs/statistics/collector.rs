//! An output table that is filled one cell at a time, row by row.

use std::ops::{Deref, DerefMut, Range};

use arrow_array::RecordBatch;
use caslet_columns::{Column, ColumnBuilder, Exact, block, schema_of};
use caslet_engine::Engine;
use caslet_engine::group::{Levels, exact_array};
use caslet_store::TableInfo;
use caslet_syntax::common::TableRef;
use caslet_values::{Result, Value};

use super::groups::By;
use crate::Session;
use crate::procs::Input;

/// The rows that one thread fills at a time, as a share of a block.
const SHARES_PER_BLOCK: usize = 4;

enum Sink {
    Plain(ColumnBuilder),
    /// A column whose values a double would round.
    Native(Vec<Option<Exact>>),
    /// A column whose name is taken.
    Dropped,
}

impl Sink {
    fn new(column: &Column) -> Self {
        match column.native {
            Some(_) => Self::Native(Vec::new()),
            None => Self::Plain(ColumnBuilder::new(column)),
        }
    }
}

pub(super) struct Collector {
    table: TableRef,
    rows: Rows,
}

/// The part of a collector that other threads can fill.
#[derive(Default)]
pub(super) struct Rows {
    columns: Vec<Column>,
    blocks: Vec<RecordBatch>,
    sinks: Vec<Sink>,
    /// The next cell's row and column in the sinks.
    next: (usize, usize),
}

impl Deref for Collector {
    type Target = Rows;

    fn deref(&self) -> &Rows {
        &self.rows
    }
}

impl DerefMut for Collector {
    fn deref_mut(&mut self) -> &mut Rows {
        &mut self.rows
    }
}

impl Collector {
    /// With the BY variables as its first columns.
    pub fn new(session: &Session, table: TableRef, input: &Input) -> Self {
        let mut rows = Rows::default();
        for column in input.by_columns() {
            rows.add(session, Levels::describe(&column));
        }
        Self { table, rows }
    }

    pub fn write(mut self, session: &Session) -> Result<()> {
        self.rows.seal()?;
        let Rows {
            columns, blocks, ..
        } = self.rows;
        let cut = |block| caslet_engine::scan::cut(block, session.engine.tuning.block_rows);
        let blocks = blocks.into_iter().flat_map(cut).collect();
        session
            .write_table(&self.table, TableInfo::new(columns), blocks)
            .map(drop)
    }
}

impl Rows {
    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.is_named(name))
    }

    pub fn add(&mut self, session: &Session, column: Column) {
        if self.has(&column.name) {
            session.warning(format!(
                "Variable {} already exists on the output data set, and is not written again.",
                column.name
            ));
            return self.sinks.push(Sink::Dropped);
        }
        self.sinks.push(Sink::new(&column));
        self.columns.push(column);
    }

    #[inline]
    fn next_sink(&mut self) -> &mut Sink {
        let (row, place) = self.next;
        self.next = if place + 1 < self.sinks.len() {
            (row, place + 1)
        } else {
            (row + 1, 0)
        };
        &mut self.sinks[place]
    }

    pub fn value(&mut self, value: Value<'_>) {
        self.exact_value(value, None);
    }

    pub fn exact_value(&mut self, value: Value<'_>, exact: Option<Exact>) {
        match self.next_sink() {
            Sink::Plain(builder) => builder.push(value),
            Sink::Native(numbers) => numbers.push(exact),
            Sink::Dropped => {}
        }
    }

    #[inline]
    pub fn number(&mut self, number: f64) {
        let number = caslet_values::missing::or_missing(number);
        match self.next_sink() {
            Sink::Plain(builder) => builder.push(Value::Number(number)),
            Sink::Native(numbers) => numbers.push(None),
            Sink::Dropped => {}
        }
    }

    /// Starts a row.
    pub fn by(&mut self, by: &By) {
        for (value, &exact) in by
            .shown
            .iter()
            .flat_map(|shown| &shown.values)
            .zip(&by.exact)
        {
            self.exact_value(value.as_value(), exact);
        }
    }

    /// A group's level of each key.
    pub fn levels(&mut self, keys: &[Levels], levels: &[u32]) {
        for (key, &level) in keys.iter().zip(levels) {
            match key.levels.get(level as usize) {
                Some(level) => self.exact_value(level.value.as_value(), level.exact),
                None => self.value(Value::Omitted),
            }
        }
    }

    /// The same columns, with no rows.
    pub fn fork(&self) -> Self {
        let mut columns = self.columns.iter();
        let emptied = |sink: &Sink| match sink {
            Sink::Dropped => Sink::Dropped,
            _ => columns.next().map_or(Sink::Dropped, Sink::new),
        };
        Self {
            sinks: self.sinks.iter().map(emptied).collect(),
            columns: self.columns.clone(),
            ..Self::default()
        }
    }

    /// Takes the rows of a fork.
    pub fn append(&mut self, mut later: Self) -> Result<()> {
        self.seal()?;
        later.seal()?;
        self.blocks.append(&mut later.blocks);
        Ok(())
    }

    /// Lets `fill` add the rows of `count` items, a range of them on each thread if they are many.
    pub fn fill(
        &mut self,
        engine: &Engine,
        count: usize,
        fill: &(dyn Fn(&mut Self, Range<usize>) + Sync),
    ) -> Result<()> {
        let share = engine.tuning.block_rows.div_ceil(SHARES_PER_BLOCK);
        if count <= share {
            fill(self, 0..count);
            return Ok(());
        }
        let forks = engine.map((0..count).step_by(share).collect(), |start| {
            let mut fork = self.fork();
            fill(&mut fork, start..count.min(start + share));
            Ok(fork)
        })?;
        forks.into_iter().try_for_each(|fork| self.append(fork))
    }

    /// Turns what the sinks hold into a block.
    fn seal(&mut self) -> Result<()> {
        let (rows, _) = std::mem::take(&mut self.next);
        if rows == 0 {
            return Ok(());
        }
        let kept = self
            .sinks
            .iter_mut()
            .filter(|sink| !matches!(sink, Sink::Dropped));
        let array =
            |(sink, column): (&mut Sink, &Column)| match std::mem::replace(sink, Sink::new(column))
            {
                Sink::Plain(mut builder) => Ok(builder.finish()),
                Sink::Native(numbers) => exact_array(&numbers, &column.data_type()),
                Sink::Dropped => Err(caslet_values::Error::internal("a dropped column was kept")),
            };
        let arrays = kept.zip(&self.columns).map(array).collect::<Result<_>>()?;
        self.blocks
            .push(block(&schema_of(&self.columns), arrays, rows)?);
        Ok(())
    }
}
