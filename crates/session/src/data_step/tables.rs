//! The tables of one step, as the compiler asks for them.

use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_compiler::textio::RecordFile;
use caslet_compiler::{InputTable, NamedTable, Tables};
use caslet_engine::{scan, sort};
use caslet_store::{SortKey, TableInfo, TableReader};
use caslet_syntax::common::{By, Name, TableName, TableOptions, TableRef, Where, parse_table_ref};
use caslet_syntax::data_step::{Abort, AbortMode, DataStep};
use caslet_values::{Error, Result};

use super::records::RecordTable;
use crate::Session;
use crate::tables::{Member, OpenTable};

/// SAS's exit codes for ABORT RETURN and ABORT ABEND.
const RETURN_CODE: i32 = 4;
const ABEND_CODE: i32 = 5;

pub(super) struct StepTables<'s> {
    session: &'s Session,
    step: &'s DataStep,
    /// `None` for `_NULL_` and `_DATA_`.
    outputs: Vec<Option<Member>>,
    pub inputs: RefCell<Vec<(TableName, OpenTable)>>,
}

impl<'s> StepTables<'s> {
    pub fn new(session: &'s Session, step: &'s DataStep) -> Result<Self> {
        let mut outputs: Vec<Option<Member>> = Vec::with_capacity(step.outputs.len());
        for table in &step.outputs {
            let member = if table.name.is("_data_") {
                None
            } else {
                session.member(&table.name)?
            };
            if let Some(twice) = member
                .as_ref()
                .filter(|member| outputs.iter().flatten().any(|other| is_same(member, other)))
            {
                return Err(
                    Error::user(format!("Data set {twice} is already open for output."))
                        .at(table.name.span),
                );
            }
            outputs.push(member);
        }
        if let Some(name) = &step.options.sessref {
            session
                .cas_session(Some(&name.text))
                .map_err(|error| error.at(name.span))?;
        }
        Ok(Self {
            session,
            step,
            outputs,
            inputs: RefCell::default(),
        })
    }

    /// A table that the step names in text, for the workers to read.
    pub fn open_named(&self, text: &str) -> Result<caslet_cluster::NamedInput<'s>> {
        let (session, table) = (
            self.session,
            self.session
                .open_table(&parse_named(text)?)
                .map_err(unplaced)?,
        );
        Ok((
            table.name(),
            table.reader.clone(),
            Box::new(move |rows| session.note_rows_read(&table, rows)),
        ))
    }

    pub fn readers(&self) -> Vec<Arc<dyn TableReader>> {
        self.inputs
            .borrow()
            .iter()
            .map(|(_, table)| table.reader.clone())
            .collect()
    }

    fn is_in_cas(&self, member: &Member) -> bool {
        self.session
            .library(&member.libref)
            .is_ok_and(|library| library.engine() == "CAS")
    }

    /// Whether SESSREF= or any of its outputs puts the step in CAS.
    pub fn writes_to_cas(&self) -> bool {
        self.step.options.sessref.is_some()
            || self
                .outputs
                .iter()
                .flatten()
                .any(|member| self.is_in_cas(member))
    }

    /// Whether CAS itself would run the step: under SESSREF=, or when it reads CAS tables and touches no other.
    pub fn runs_in_cas(&self) -> bool {
        let inputs = self.inputs.borrow();
        let mut members = inputs
            .iter()
            .filter_map(|(_, table)| table.member.as_ref())
            .chain(self.outputs.iter().flatten());
        self.step.options.sessref.is_some()
            || (inputs.iter().any(|(_, table)| table.member.is_some())
                && members.all(|member| self.is_in_cas(member)))
    }

    fn sorted_for(&self, table: &OpenTable, by: &By) -> Result<Arc<dyn TableReader>> {
        let columns = &table.info().columns;
        // The compiler reports a missing BY variable, with the table's name.
        let Ok(keys) = by.keys(&scan::Named::new(columns)) else {
            return Ok(table.reader.clone());
        };
        let keys: Vec<SortKey> = keys
            .iter()
            .map(|key| SortKey {
                column: columns[key.column].name.clone(),
                descending: key.descending,
            })
            .collect();
        sort::sorted(&self.session.engine, table.reader.clone(), &keys)
    }
}

fn is_same(left: &Member, right: &Member) -> bool {
    left.libref == right.libref && left.name.eq_ignore_ascii_case(&right.name)
}

/// The text's own positions mean nothing in the program, so the caller places any error.
fn parse_named(text: &str) -> Result<TableRef> {
    let parse = || {
        let statement = caslet_syntax::tokenize(text.as_bytes())?;
        let mut cursor = statement.cursor();
        parse_table_ref(&mut cursor).and_then(|table| cursor.expect_end().map(|()| table))
    };
    parse().map_err(|error| Error::user(format!("'{text}' does not name a data set. {error}")))
}

fn unplaced(error: Error) -> Error {
    Error::new(error.kind(), error.to_string())
}

impl Tables for StepTables<'_> {
    fn open(
        &self,
        table: &TableRef,
        filter: Option<&Where>,
        by: Option<&By>,
        row_number: Option<&Name>,
    ) -> Result<Vec<InputTable>> {
        let mut opened = Vec::new();
        for mut table in self.session.expand_tables(std::slice::from_ref(table))? {
            // The compiler sets IN=.
            table.options.in_flag = None;
            // As in SAS, a table's own WHERE= replaces the statement.
            let overridden = filter.is_some() && table.options.filter.is_some();
            if overridden {
                self.session.warning(format!(
                    "The WHERE statement cannot be applied to {}, which has its own WHERE= option.",
                    table.name.name.to_uppercase()
                ));
            }
            let open = if row_number.is_some() {
                Session::open_numbered
            } else {
                Session::open_filtered
            };
            let mut open = open(self.session, &table, filter.filter(|_| !overridden))?;
            if open.member.is_none() {
                if table.name.is("_null_")
                    && by.is_some_and(|by| !by.items.is_empty())
                    && self.session.flag("VNFERR")
                {
                    return Err(Error::user(
                        "The BY variables are not on the input data set _NULL_.",
                    )
                    .with_help("The option NOVNFERR allows this.")
                    .at(table.name.span));
                }
                continue;
            }
            if let Some(by) = by.filter(|by| {
                (open.sorts_for_by || self.step.options.sorts_for_by) && !by.not_sorted
            }) {
                open.reader = self.sorted_for(&open, by)?;
            }
            let mut columns = open.info().columns.clone();
            columns
                .last_mut()
                .into_iter()
                .zip(row_number)
                .for_each(|(column, name)| *column = Column::number(&name.text));
            let mut inputs = self.inputs.borrow_mut();
            opened.push(InputTable {
                input: inputs.len(),
                name: open.name(),
                columns,
            });
            inputs.push((table.name, open));
        }
        Ok(opened)
    }

    fn add_records(&self, file: Arc<RecordFile>) -> Result<Option<InputTable>> {
        let engine = &self.session.engine;
        if !engine.install(|| Ok(file.survey(&engine.cancel)))? {
            return Ok(None);
        }
        let table = OpenTable {
            member: None,
            reader: Arc::new(RecordTable::new(file)),
            sorts_for_by: false,
            filter: None,
        };
        let mut inputs = self.inputs.borrow_mut();
        let input = InputTable {
            input: inputs.len(),
            name: table.name(),
            columns: table.info().columns.clone(),
        };
        inputs.push((TableName::member(None, "_NULL_", self.step.span), table));
        Ok(Some(input))
    }

    fn read_input(&self, input: usize) -> Result<Vec<RecordBatch>> {
        let table = self.readers().swap_remove(input);
        scan::all_blocks(&self.session.engine, &*table)
    }

    fn index_columns(&self, input: usize, index: &Name) -> Result<Vec<String>> {
        let table = self.inputs.borrow()[input].1.clone();
        let composite = table
            .member
            .as_ref()
            .and_then(|member| self.session.index_columns(member, &index.text));
        let simple = || {
            table
                .info()
                .columns
                .iter()
                .any(|column| column.is_named(&index.text))
                .then(|| vec![index.text.clone()])
        };
        composite.or_else(simple).ok_or_else(|| {
            let help = "KEY= names a variable or an index.";
            Error::user(format!(
                "No key variables have been defined for file {}.",
                table.name()
            ))
            .with_help(help)
            .at(index.span)
        })
    }

    fn row_count(&self, input: usize) -> Result<u64> {
        let name = self.inputs.borrow()[input].0.clone();
        scan::row_count(
            &self.session.engine,
            &*self.session.open_whole(&name)?.reader,
        )
    }

    fn output_number(&self, name: &TableName) -> Result<usize> {
        let wanted = self.session.member(name)?;
        let found = self.outputs.iter().position(|member| {
            member
                .as_ref()
                .zip(wanted.as_ref())
                .is_some_and(|(member, wanted)| is_same(member, wanted))
        });
        let known = self.step.outputs.iter().map(|table| &table.name.name);
        found.ok_or_else(|| {
            Error::user(format!(
                "Data set {} was not specified on the DATA statement.",
                name.name.to_uppercase()
            ))
            .suggesting(&name.name, known)
        })
    }

    fn kept(&self, output: usize, columns: &[Column]) -> Result<Vec<usize>> {
        let TableOptions { keep, drop, .. } = self.step.outputs[output].options.clone();
        let chosen = scan::chosen_columns(
            columns,
            &TableOptions {
                keep,
                drop,
                ..TableOptions::default()
            },
            self.session,
            self.session.on_absent("DKROCOND"),
        )?;
        Ok(chosen.into_iter().map(|(place, _)| place).collect())
    }

    fn describe_named(&self, text: &str) -> Result<Vec<Column>> {
        Ok(self
            .session
            .open_table(&parse_named(text)?)
            .map_err(unplaced)?
            .info()
            .columns
            .clone())
    }

    fn read_named(&self, text: &str, wanted: &dyn Fn(&str) -> bool) -> Result<NamedTable> {
        // DS2 may name a query.
        if let Some(query) = text
            .strip_prefix('{')
            .and_then(|text| text.strip_suffix('}'))
        {
            let rows = self.run_sql(query.as_bytes(), &[])?;
            return rows
                .map(|rows| NamedTable {
                    name: text.to_owned(),
                    ..rows
                })
                .ok_or_else(|| Error::user(format!("{text} is not a query.")));
        }
        let table = self
            .session
            .open_table(&parse_named(text)?)
            .map_err(unplaced)?;
        let (named, rows) =
            scan::named_table(&self.session.engine, table.name(), &*table.reader, wanted)?;
        self.session.note_rows_read(&table, rows);
        Ok(named)
    }

    fn write_named(
        &self,
        NamedTable {
            name,
            columns,
            blocks,
        }: NamedTable,
    ) -> Result<()> {
        self.session
            .write_table(&parse_named(&name)?, TableInfo::new(columns), blocks)
            .map(drop)
            .map_err(unplaced)
    }

    fn run_sql(&self, text: &[u8], parameters: &[Option<Vec<u8>>]) -> Result<Option<NamedTable>> {
        crate::ds2::run_sql(self.session, text, parameters).map_err(unplaced)
    }

    fn abort(&self, Abort { mode, code, .. }: Abort) -> Error {
        let stop = |default| {
            self.session
                .stop(u8::try_from(code.unwrap_or(default)).ok())
        };
        match (mode, code) {
            (AbortMode::Abend, _) => stop(ABEND_CODE),
            (AbortMode::Return, _) | (AbortMode::Plain, Some(_)) => stop(RETURN_CODE),
            (AbortMode::Cancel, _) => self.session.stop(None),
            (AbortMode::CancelFile, _) => self.session.macros.leave_file(),
            (AbortMode::Plain, None) => self.session.enter_syntax_check_mode(),
        }
        Error::user("Execution terminated by an ABORT statement.")
    }
}
