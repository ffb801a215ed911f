//! Opening a table for a step to read.

use std::sync::Arc;

use caslet_store::{Library, MemoryTable, TableInfo, TableReader};
use caslet_syntax::common::{RawOption, TableName, TableOptions, TableRef, Where};
use caslet_values::{Error, Result, Span};

use super::Member;
use crate::sql::rules_of;
use crate::{Session, data_step};

#[derive(Clone)]
pub struct OpenTable {
    /// `None` for `_NULL_`, which has no rows or columns.
    pub member: Option<Member>,
    /// With the data set options applied.
    pub reader: Arc<dyn TableReader>,
    /// Whether BY needs no sort, as on a CAS table or one with an index.
    pub sorts_for_by: bool,
    /// The WHERE conditions in force, for the log.
    pub filter: Option<String>,
}

impl OpenTable {
    pub fn name(&self) -> String {
        self.member
            .as_ref()
            .map_or_else(|| "_NULL_".to_owned(), Member::to_string)
    }

    pub fn info(&self) -> &TableInfo {
        self.reader.info()
    }
}

impl Session {
    /// Opens a table or view under its data set options and the system options FIRSTOBS= and OBS=.
    pub fn open_table(&self, table: &TableRef) -> Result<OpenTable> {
        self.open_filtered(table, None)
    }

    /// As [`Session::open_table`], also under a WHERE statement.
    pub fn open_filtered(&self, table: &TableRef, statement: Option<&Where>) -> Result<OpenTable> {
        self.open_with(table, statement, false)
    }

    /// As [`Session::open_filtered`], with a last column that holds each row's number in the whole table.
    pub fn open_numbered(&self, table: &TableRef, statement: Option<&Where>) -> Result<OpenTable> {
        self.open_with(table, statement, true)
    }

    /// A table or view as it is stored, under no options at all.
    pub fn open_whole(&self, name: &TableName) -> Result<OpenTable> {
        let member = self.member(name)?;
        let found = member
            .as_ref()
            .map(|member| self.find_table(member))
            .transpose()
            .map_err(|error| error.at(name.span))?
            .flatten();
        let reader = match (found, &member) {
            (Some(reader), _) => reader,
            (None, Some(member)) if self.flag("DSNFERR") => {
                return Err(self.no_such_table(member).at(name.span));
            }
            (None, _) => Arc::new(MemoryTable::from_blocks(TableInfo::default(), Vec::new())?),
        };
        let library = member
            .as_ref()
            .and_then(|member| self.library(&member.libref).ok());
        let is_indexed = member.as_ref().is_some_and(|member| {
            !rules_of(self, member, reader.info())
                .all_indexes()
                .is_empty()
        });
        Ok(OpenTable {
            member,
            reader,
            sorts_for_by: is_indexed || library.as_deref().is_some_and(Library::sorts_for_by),
            filter: None,
        })
    }

    /// The table or view, if there is one.
    pub fn find_table(&self, member: &Member) -> Result<Option<Arc<dyn TableReader>>> {
        if let Some(view) = self.open_sql_table(&member.libref, &member.name.to_uppercase())? {
            return Ok(Some(view));
        }
        if let Some(view) = data_step::open_view(self, member)? {
            return Ok(Some(view));
        }
        let (library, name) = self.home_of(member)?;
        if member.libref == "WORK" {
            library.open(&name)
        } else {
            self.engine.install(|| library.open(&name))
        }
    }

    pub fn no_such_table(&self, member: &Member) -> Error {
        let known = self.table_names(&member.libref).unwrap_or_default();
        let kind = if member.libref.is_empty() {
            ""
        } else {
            ".DATA"
        };
        Error::user(format!("File {member}{kind} does not exist.")).suggesting(&member.name, known)
    }

    /// What a step reads when it names no table.
    pub fn last_table(span: Span) -> TableRef {
        TableName::member(None, "_last_", span).into()
    }

    /// SAS's note on the rows that a step took from a table.
    pub fn note_rows_read(&self, table: &OpenTable, rows: u64) {
        self.log_source_messages();
        let Some(member) = &table.member else { return };
        let filter = table
            .filter
            .as_ref()
            .map_or(String::new(), |filter| format!("\nWHERE {filter};"));
        self.note(format!(
            "There were {rows} observations read from the data set {member}.{filter}"
        ));
    }

    fn open_with(
        &self,
        table: &TableRef,
        statement: Option<&Where>,
        numbered: bool,
    ) -> Result<OpenTable> {
        let (from_source, taken) = self
            .open_from_source(table)
            .map_err(|error| error.at(table.name.span))?
            .unzip();
        let is_taken = |option: &&RawOption| {
            option.name.is("DBSASTYPE")
                || taken
                    .unwrap_or_default()
                    .iter()
                    .any(|name| option.name.is(name))
        };
        for option in table
            .options
            .others
            .iter()
            .filter(|option| !is_taken(option))
        {
            self.pass_over_option(option)?;
        }
        let mut whole = from_source.map_or_else(|| self.open_whole(&table.name), Ok)?;
        whole.reader = self.relabelled(
            Self::with_stated_types(whole.reader, &table.options)?,
            &table.options,
        );
        if table.options.in_flag.is_some() {
            self.note_skipped("Outside SET, MERGE, UPDATE and MODIFY, the data set option IN=");
        }
        self.log_source_messages();
        let system = |name, default| {
            Some(self.number_option(name))
                .filter(|&value| value != default)
                .map(|value| value as u64)
        };
        let options = TableOptions {
            firstobs: table.options.firstobs.or_else(|| system("FIRSTOBS", 1)),
            obs: table.options.obs.or_else(|| system("OBS", i64::MAX)),
            ..table.options.clone()
        };
        let reader = self
            .scan_input(whole.reader, &options, statement, numbered)
            .map_err(|error| error.at(table.name.span))?;
        let filter = options
            .filter
            .into_iter()
            .chain(statement.cloned())
            .reduce(Where::and)
            .map(|filter| filter.text);
        Ok(OpenTable {
            reader,
            filter,
            ..whole
        })
    }
}
