//! The table that a procedure reads, under its WHERE, BY, FORMAT, LABEL and ATTRIB statements.

use std::sync::Arc;

use caslet_columns::Column;
use caslet_engine::scan::{self, ByGroups, Grouping, Named};
use caslet_engine::sort;
use caslet_engine::transpose::{Run, map_runs};
use caslet_store::{SortKey, TableReader};
use caslet_syntax::common::{
    Attributes, By, Resolved, TableRef, VarItem, VarList, Where, parse_attrib, parse_by,
    parse_format_statement, parse_label_statement, parse_where_statement,
};
use caslet_syntax::{Cursor, Statement};
use caslet_values::{Error, Message, Result, Value};

use crate::Session;
use crate::output::ByGroup;
use crate::tables::OpenTable;

#[derive(Clone, Debug, Default)]
pub struct InputStatements {
    pub filter: Option<Where>,
    pub by: By,
    pub attributes: Vec<Attributes>,
}

pub struct Input {
    /// Its columns carry the step's formats and labels.
    pub table: OpenTable,
    pub by: Vec<ByColumn>,
    pub not_sorted: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ByColumn {
    pub place: usize,
    pub descending: bool,
}

impl InputStatements {
    pub const KEYWORDS: &[&str] = &["ATTRIB", "BY", "FORMAT", "INFORMAT", "LABEL", "WHERE"];

    /// Takes the statement if it is one of [`InputStatements::KEYWORDS`].
    pub fn accept(&mut self, session: &Session, statement: &Statement) -> Result<bool> {
        let cursor = &mut statement.cursor();
        if cursor.eat("where") {
            if let Some(note) = parse_where_statement(cursor)?.apply(&mut self.filter) {
                session.note(note);
            }
        } else if cursor.eat("by") {
            self.by = parse_by(cursor)?;
        } else if let Some(attributes) = attribute_statement(cursor)? {
            self.attributes.extend(attributes);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn open(&self, session: &Session, table: &TableRef) -> Result<Input> {
        self.describe(session, session.open_filtered(table, self.filter.as_ref())?)
    }

    /// Applies the statements but WHERE to a table that is open already.
    pub fn describe(&self, session: &Session, table: OpenTable) -> Result<Input> {
        let mut columns = table.info().columns.clone();
        apply_attributes(session, &self.attributes, &mut columns)?;
        let keys = self.by.keys(&Named::new(&columns))?;
        let by = keys
            .iter()
            .map(|key| ByColumn {
                place: key.column,
                descending: key.descending,
            })
            .collect();
        let reader = scan::selected(table.reader, columns.into_iter().enumerate().collect());
        Ok(Input {
            table: OpenTable { reader, ..table },
            by,
            not_sorted: self.by.not_sorted,
        })
    }
}

impl Input {
    /// The numeric variables that are neither BY variables nor `taken`.
    pub fn other_numbers(&self, taken: &[usize]) -> Vec<usize> {
        let is_free =
            |place: &usize| !taken.contains(place) && self.by.iter().all(|key| key.place != *place);
        (0..self.columns().len())
            .filter(|&place| !self.columns()[place].kind.is_text())
            .filter(is_free)
            .collect()
    }

    pub fn columns(&self) -> &[Column] {
        &self.table.info().columns
    }

    /// The places of the variables, which must all exist.
    pub fn places(&self, variables: &VarList) -> Result<Vec<usize>> {
        variables.places(&Named::new(self.columns()))
    }

    pub fn by_columns(&self) -> Vec<Column> {
        self.by
            .iter()
            .map(|key| self.columns()[key.place].clone())
            .collect()
    }

    pub fn sort_keys(&self) -> Vec<SortKey> {
        let key = |key: &ByColumn| SortKey {
            column: self.columns()[key.place].name.clone(),
            descending: key.descending,
        };
        self.by.iter().map(key).collect()
    }

    /// The rows in BY order: a CAS table is sorted here, and any other must be in order already.
    pub fn ordered(&self, session: &Session) -> Result<Arc<dyn TableReader>> {
        let reader = Arc::clone(&self.table.reader);
        if self.table.sorts_for_by && !self.by.is_empty() && !self.not_sorted {
            sort::sorted(&session.engine, reader, &self.sort_keys())
        } else {
            Ok(reader)
        }
    }

    /// Visits each group of rows whose BY values are shown alike, or all rows as one group without BY.
    /// The second argument is what [`crate::output::ResultTable::by`] takes. Returns the number of rows.
    pub fn for_each_group(
        &self,
        session: &Session,
        mut visit: impl FnMut(scan::ByGroup, Option<ByGroup>) -> Result<()>,
    ) -> Result<u64> {
        let (reader, columns) = (self.ordered(session)?, self.by_columns());
        self.with_grouping(session, |grouping| {
            let mut rows = 0;
            for group in ByGroups::new(&session.engine, reader.as_ref(), grouping)? {
                let group = group?;
                rows += group.row_count() as u64;
                let by = (!columns.is_empty()).then(|| ByGroup {
                    columns: columns.clone(),
                    values: group.values.clone(),
                });
                visit(group, by)?;
            }
            Ok(rows)
        })
    }

    /// Works on runs of the same groups in parallel, and gives `consume` the results in order.
    pub(crate) fn map_runs<T: Send>(
        &self,
        session: &Session,
        work: &(dyn Fn(Run) -> Result<T> + Sync),
        consume: &mut (dyn FnMut(Vec<T>) -> Result<()> + Send),
    ) -> Result<u64> {
        let reader = self.ordered(session)?;
        self.with_grouping(session, |grouping| {
            map_runs(&session.engine, reader.as_ref(), grouping, work, consume)
        })
    }

    fn with_grouping(
        &self,
        session: &Session,
        work: impl FnOnce(Grouping<'_>) -> Result<u64>,
    ) -> Result<u64> {
        let (keys, name, columns) = (self.sort_keys(), self.table.name(), self.by_columns());
        let formats = columns
            .iter()
            .map(|column| session.column_text(column))
            .collect::<Result<Vec<_>>>()?;
        let shown = |key: usize, value: Value<'_>| formats[key].show(value).into_bytes();
        let is_formatted = columns.iter().any(|column| column.format.is_some());
        work(Grouping {
            table_name: &name,
            keys: &keys,
            not_sorted: self.not_sorted,
            formatted: is_formatted.then_some(&shown),
        })
    }
}

/// Reads a FORMAT, INFORMAT, LABEL or ATTRIB statement, if that is what the cursor is at.
pub(crate) fn attribute_statement(cursor: &mut Cursor<'_>) -> Result<Option<Vec<Attributes>>> {
    let is_informat = cursor.at("informat");
    Ok(Some(if cursor.eat("format") || cursor.eat("informat") {
        let assignments = parse_format_statement(cursor)?.into_iter();
        assignments
            .map(|given| {
                let (format, informat) = if is_informat {
                    (None, Some(given.format))
                } else {
                    (Some(given.format), None)
                };
                Attributes {
                    variables: given.variables,
                    span: given.span,
                    format,
                    informat,
                    ..Attributes::default()
                }
            })
            .collect()
    } else if cursor.eat("label") {
        let assignments = parse_label_statement(cursor)?.into_iter();
        assignments
            .map(|given| Attributes {
                span: given.variable.span,
                variables: VarList {
                    items: vec![VarItem::Name(given.variable)],
                },
                label: Some(given.label),
                ..Attributes::default()
            })
            .collect()
    } else if cursor.eat("attrib") {
        parse_attrib(cursor)?
    } else {
        return Ok(None);
    }))
}

pub(crate) fn apply_attributes(
    session: &Session,
    groups: &[Attributes],
    columns: &mut [Column],
) -> Result<()> {
    for group in groups {
        if group.length.is_some() {
            return Err(
                Error::user("A procedure cannot change the length of a variable.").at(group.span),
            );
        }
        for resolved in group.variables.resolve(&Named::new(columns))? {
            let column = match resolved {
                Resolved::Column(place) => &mut columns[place],
                Resolved::Absent(name) => {
                    session.log(
                        Message::warning(format!(
                            "Variable {} not found in the data set.",
                            name.upper()
                        ))
                        .at(name.span),
                    );
                    continue;
                }
            };
            if let Some(format) = &group.format {
                column.format = format
                    .as_ref()
                    .map(|format| session.format_for(column, format))
                    .transpose()
                    .map_err(|error| error.at(group.span))?;
            }
            if let Some(informat) = &group.informat {
                column.informat.clone_from(informat);
            }
            if let Some(label) = &group.label {
                column.label = Some(label.clone()).filter(|label| !label.is_empty());
            }
        }
    }
    Ok(())
}
