//! What a step's tables told the compiler, recorded on the controller so that a worker compiles the same program.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_compiler::textio::RecordFile;
use caslet_compiler::{InputTable, NamedTable, Tables};
use caslet_engine::cluster::Table;
use caslet_engine::step::{Event, Journal};
use caslet_engine::{Engine, scan};
use caslet_syntax::common::{By, Name, TableName, TableRef, Where};
use caslet_syntax::data_step::Abort;
use caslet_values::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use crate::net::wire;

/// Stands between the compiler and a step's tables.
pub struct Recorder<'a> {
    tables: &'a dyn Tables,
    answers: RefCell<Vec<ByteBuf>>,
    reads_records: Cell<bool>,
}

impl<'a> Recorder<'a> {
    pub fn new(tables: &'a dyn Tables) -> Self {
        Self {
            tables,
            answers: RefCell::default(),
            reads_records: Cell::new(false),
        }
    }

    /// `None` for a step that reads a text file of the controller's.
    pub(super) fn answers(&self) -> Option<Vec<ByteBuf>> {
        (!self.reads_records.get()).then(|| self.answers.borrow().clone())
    }

    fn record<T: Serialize>(&self, answer: Result<T>) -> Result<T> {
        self.answers
            .borrow_mut()
            .push(wire::encode(&answer)?.into());
        answer
    }
}

// A method left to its default would hide the tables' own.
#[deny(clippy::missing_trait_methods)]
impl Tables for Recorder<'_> {
    fn open(
        &self,
        table: &TableRef,
        filter: Option<&Where>,
        by: Option<&By>,
        row_number: Option<&Name>,
    ) -> Result<Vec<InputTable>> {
        self.record(self.tables.open(table, filter, by, row_number))
    }

    fn add_records(&self, file: Arc<RecordFile>) -> Result<Option<InputTable>> {
        self.reads_records.set(true);
        self.tables.add_records(file)
    }

    fn read_input(&self, input: usize) -> Result<Vec<RecordBatch>> {
        self.tables.read_input(input)
    }

    fn index_columns(&self, input: usize, index: &Name) -> Result<Vec<String>> {
        self.record(self.tables.index_columns(input, index))
    }

    fn row_count(&self, input: usize) -> Result<u64> {
        self.record(self.tables.row_count(input))
    }

    fn output_number(&self, name: &TableName) -> Result<usize> {
        self.record(self.tables.output_number(name))
    }

    fn kept(&self, output: usize, columns: &[Column]) -> Result<Vec<usize>> {
        self.record(self.tables.kept(output, columns))
    }

    fn describe_named(&self, text: &str) -> Result<Vec<Column>> {
        self.record(self.tables.describe_named(text))
    }

    fn read_named(&self, text: &str, wanted: &dyn Fn(&str) -> bool) -> Result<NamedTable> {
        self.tables.read_named(text, wanted)
    }

    fn write_named(&self, table: NamedTable) -> Result<()> {
        self.tables.write_named(table)
    }

    fn run_sql(&self, text: &[u8], parameters: &[Option<Vec<u8>>]) -> Result<Option<NamedTable>> {
        self.tables.run_sql(text, parameters)
    }

    fn abort(&self, abort: Abort) -> Error {
        self.tables.abort(abort)
    }
}

/// What a running step can read on a worker.
pub struct Held {
    pub engine: Engine,
    pub inputs: Vec<Table>,
    /// By the text that names each, with its name for the log.
    pub named: BTreeMap<String, (String, Table)>,
}

/// A step's tables on a worker.
pub struct Answers<'a> {
    recorded: RefCell<std::slice::Iter<'a, ByteBuf>>,
    /// `None` while the step is compiled.
    held: Option<&'a Held>,
    journal: &'a Journal<'a>,
    /// The text that named a table which the controller has not sent.
    pub wanted: RefCell<Option<String>>,
    /// Whether the step asked for what only its session can do, even if it then went on without.
    pub needs_session: Cell<bool>,
}

impl<'a> Answers<'a> {
    pub fn new(recorded: &'a [ByteBuf], held: Option<&'a Held>, journal: &'a Journal<'a>) -> Self {
        Self {
            recorded: RefCell::new(recorded.iter()),
            held,
            journal,
            wanted: RefCell::default(),
            needs_session: Cell::new(false),
        }
    }

    pub fn refusal(&self) -> Error {
        self.needs_session.set(true);
        Error::user("It does what only its session can do.")
    }

    fn next<T: DeserializeOwned>(&self) -> Result<T> {
        wire::decode::<Result<T>>(
            self.recorded
                .borrow_mut()
                .next()
                .ok_or_else(|| self.refusal())?,
        )?
    }

    fn named(&self, held: &'a Held, text: &str) -> Result<&'a (String, Table)> {
        held.named.get(text).ok_or_else(|| {
            self.wanted
                .borrow_mut()
                .get_or_insert_with(|| text.to_owned());
            self.refusal()
        })
    }
}

#[deny(clippy::missing_trait_methods)]
impl Tables for Answers<'_> {
    fn open(
        &self,
        _: &TableRef,
        _: Option<&Where>,
        _: Option<&By>,
        _: Option<&Name>,
    ) -> Result<Vec<InputTable>> {
        self.next()
    }

    fn add_records(&self, _: Arc<RecordFile>) -> Result<Option<InputTable>> {
        Err(self.refusal())
    }

    fn read_input(&self, input: usize) -> Result<Vec<RecordBatch>> {
        let Held { engine, inputs, .. } = self.held.ok_or_else(|| self.refusal())?;
        scan::all_blocks(engine, inputs[input].as_ref())
    }

    fn index_columns(&self, _: usize, _: &Name) -> Result<Vec<String>> {
        self.next()
    }

    fn row_count(&self, _: usize) -> Result<u64> {
        self.next()
    }

    fn output_number(&self, _: &TableName) -> Result<usize> {
        self.next()
    }

    fn kept(&self, _: usize, _: &[Column]) -> Result<Vec<usize>> {
        self.next()
    }

    fn describe_named(&self, text: &str) -> Result<Vec<Column>> {
        self.held.map_or_else(
            || self.next(),
            |held| Ok(self.named(held, text)?.1.info().columns.clone()),
        )
    }

    fn read_named(&self, text: &str, wanted: &dyn Fn(&str) -> bool) -> Result<NamedTable> {
        let held = self.held.ok_or_else(|| self.refusal())?;
        let (name, table) = self.named(held, text)?;
        let (named, rows) = scan::named_table(&held.engine, name.clone(), table.as_ref(), wanted)?;
        self.journal.push(Event::TableRead(text.to_owned(), rows));
        Ok(named)
    }

    fn write_named(&self, _: NamedTable) -> Result<()> {
        Err(self.refusal())
    }

    fn run_sql(&self, _: &[u8], _: &[Option<Vec<u8>>]) -> Result<Option<NamedTable>> {
        Err(self.refusal())
    }

    fn abort(&self, _: Abort) -> Error {
        self.refusal()
    }
}
