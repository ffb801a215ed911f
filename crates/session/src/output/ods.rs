//! Which results are shown, and which become tables.

use caslet_columns::{Column, block_of_rows};
use caslet_store::TableInfo;
use caslet_syntax::common::TableRef;
use caslet_values::{Error, MISSING, OwnedValue, Result};

use super::model::{ResultData, ResultTable};
use crate::Session;

/// An ODS SELECT or EXCLUDE list. The default excludes nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub keeps: bool,
    pub names: Vec<String>,
    /// Whether it outlasts the next procedure.
    pub persists: bool,
}

impl Selection {
    pub(super) fn shows(&self, name: &str, label: &str) -> bool {
        self.names.iter().any(|given| refers_to(given, name, label)) == self.keeps
    }

    pub(super) fn expire(&mut self) {
        if !self.persists {
            *self = Self::default();
        }
    }
}

/// A path such as `Freq.Table1.OneWayFreqs` matches by its last part.
fn refers_to(given: &str, name: &str, label: &str) -> bool {
    given.eq_ignore_ascii_case(label)
        || given
            .rsplit('.')
            .next()
            .is_some_and(|last| last.eq_ignore_ascii_case(name))
}

/// An output object as an ODS statement names it.
pub(crate) struct Object {
    /// A name, path or label.
    pub name: String,
    pub persists: bool,
    pub warns: bool,
}

/// One request of ODS OUTPUT, with the rows that it has gathered.
pub(crate) struct Capture {
    object: Object,
    table: TableRef,
    data: Option<ResultData>,
    /// The BY values of the last table, and whether two tables have had the same.
    last_group: Option<Vec<OwnedValue>>,
    has_rivals: bool,
}

impl Capture {
    pub fn new(object: Object, table: TableRef) -> Self {
        Self {
            object,
            table,
            data: None,
            last_group: None,
            has_rivals: false,
        }
    }

    pub(super) fn wants(&self, name: &str, label: &str) -> bool {
        refers_to(&self.object.name, name, label)
    }

    /// Adds the table's rows, matching columns by name as a SET statement would.
    pub(super) fn add(&mut self, table: &ResultTable) {
        let gathered = self.data.get_or_insert_default();
        let (by, data) = (table.by.clone().unwrap_or_default(), table.to_data());
        let names_group = self.object.name.to_uppercase().contains("BYGROUP");
        let earlier = self.last_group.replace(by.values.clone());
        self.has_rivals |= earlier.is_some_and(|earlier| names_group || earlier == by.values);
        let mut place = |column: &Column| {
            let found = gathered
                .columns
                .iter()
                .position(|known| known.is_named(&column.name));
            let place = found.unwrap_or_else(|| {
                gathered.columns.push(Column {
                    native: None,
                    ..column.clone()
                });
                gathered.columns.len() - 1
            });
            gathered.columns[place].length = gathered.columns[place].length.max(column.length);
            place
        };
        let places: Vec<usize> = by
            .columns
            .iter()
            .chain(&data.columns)
            .map(&mut place)
            .collect();
        for values in data.rows {
            let mut row = vec![OwnedValue::Number(MISSING); gathered.columns.len()];
            for (value, &place) in by.values.iter().cloned().chain(values).zip(&places) {
                row[place] = value;
            }
            gathered.rows.push(row);
        }
    }
}

impl Session {
    /// Writes the tables that ODS OUTPUT asked for; those with PERSIST only when `closing`.
    pub(crate) fn write_captures(&self, closing: bool) -> Result<()> {
        let due: Vec<Capture> = self
            .output
            .borrow_mut()
            .captures
            .extract_if(.., |capture| closing || !capture.object.persists)
            .collect();
        for capture in due {
            let Some(data) = capture.data else {
                if !capture.object.warns {
                    continue;
                }
                self.warning(format!(
                    "Output '{}' was not created. Make sure that the output object name, label, or path is spelled correctly.",
                    capture.object.name));
                continue;
            };
            // Only a path's last part is matched, so the rest must have nothing to choose between.
            let path = &capture.object.name;
            if capture.has_rivals
                && path.contains('.')
                && !path.contains(' ')
                && !capture.object.persists
            {
                return Err(Error::unsupported(format_args!(
                    "the path {path} in ODS OUTPUT, where several tables have that name"
                ))
                .with_help("Give the name alone, and choose the rows with WHERE=."));
            }
            let block = block_of_rows(&data.columns, &data.rows)?;
            self.write_table(&capture.table, TableInfo::new(data.columns), vec![block])?;
        }
        Ok(())
    }
}
