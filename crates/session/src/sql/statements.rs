//! Runs one parsed statement: queries, CREATE TABLE and DROP.

use std::sync::Arc;

use caslet_columns::Column;
use caslet_engine::scan;
use caslet_sql::{Catalog, Context};
use caslet_store::{MemoryTable, TableInfo, TableReader};
use caslet_syntax::common::{TableName, TableRef};
use caslet_syntax::sql::{self, BracedOption, Dialect, Query, Statement, TableContent, Target};
use caslet_values::{Error, FormatSpec, Result};

use super::on_cas::Outcome;
use super::procedure::Settings;
use super::tables::Librefs;
use super::{into, method, pass_through};
use crate::Session;
use crate::output::{Cell, ResultColumn, ResultTable, Rules};
use crate::tables::Member;

pub struct Sql<'a> {
    pub session: &'a Session,
    pub settings: Settings,
}

/// A query's result with the names that a table needs, and the names that it had more than once.
pub fn as_table(
    result: Arc<dyn TableReader>,
    dialect: Dialect,
) -> (Arc<dyn TableReader>, Vec<String>) {
    let (mut columns, mut repeated, mut unnamed) = (Vec::<(usize, Column)>::new(), Vec::new(), 0);
    let mut names = std::collections::HashSet::new();
    for (place, mut column) in result.info().columns.iter().cloned().enumerate() {
        if column.name.is_empty() {
            unnamed += 1;
            column.name = match (dialect, unnamed) {
                (Dialect::ProcSql, _) => format!("_TEMA{unnamed:03}"),
                (Dialect::FedSql, 1) => "column".to_owned(),
                (Dialect::FedSql, _) => format!("column{unnamed}"),
            };
        }
        if names.insert(column.name.to_ascii_uppercase()) {
            columns.push((place, column));
        } else {
            repeated.push(column.name);
        }
    }
    (scan::selected(result, columns), repeated)
}

/// How PROC SQL shows a number that has no format.
pub fn default_format() -> FormatSpec {
    FormatSpec::new("BEST", Some(8), None)
}

impl<'a> Sql<'a> {
    pub fn is_fedsql(&self) -> bool {
        self.settings.dialect == Dialect::FedSql
    }

    pub fn context<'c>(&'c self, catalog: &'c dyn Catalog) -> Context<'c> {
        Context {
            engine: &self.session.engine,
            host: self.session,
            catalog,
            dialect: self.settings.dialect,
            nulls: self.settings.nulls,
            remerge: self.settings.remerges,
        }
    }

    pub fn librefs(&self) -> Librefs<'a> {
        Librefs {
            passes_down: self.settings.passes_down,
            ..Librefs::new(self.session, None, self.settings.rows_in)
        }
    }

    pub fn member(&self, name: &TableName) -> Result<Member> {
        self.session
            .member(name)?
            .ok_or_else(|| Error::user("_NULL_ cannot be used in this statement.").at(name.span))
    }

    /// Returns the number of rows that the statement selected, wrote or changed.
    pub fn execute(&self, statement: &Statement) -> Result<u64> {
        if let Some(name) = &self.settings.cas_session {
            return match self.execute_on_cas(&self.session.cas_session(Some(name))?, statement)? {
                Outcome::Rows(rows) => self.print(&rows).map(|()| rows.row_count()),
                Outcome::Created(_, _, rows, _) => Ok(rows),
                Outcome::Nothing => Ok(0),
            };
        }
        match statement {
            Statement::Select { query, into } => return self.select(query, into),
            Statement::CreateTable {
                table,
                options,
                content,
            } => return self.create_table(table, options, content),
            Statement::Insert {
                table,
                columns,
                rows,
            } => return self.insert(table, columns, rows),
            Statement::Update {
                table,
                alias,
                assignments,
                filter,
            } => return self.update(table, alias.as_ref(), Some(assignments), filter.as_ref()),
            Statement::Delete {
                table,
                alias,
                filter,
            } => return self.update(table, alias.as_ref(), None, filter.as_ref()),
            Statement::PassThrough(statement) => return pass_through::run(self.session, statement),
            Statement::Validate(query) => {
                caslet_sql::describe(self.context(&self.librefs()), query)?;
                self.session.note("PROC SQL statement has valid syntax.");
            }
            Statement::CreateView {
                view,
                columns,
                query,
                text,
            } => self.create_view(view, columns, query, text)?,
            Statement::CreateIndex {
                name,
                table,
                columns,
                unique,
            } => self.create_index(name, table, columns, *unique)?,
            Statement::DropIndex { names, table } => self.drop_indexes(names, table)?,
            Statement::Drop {
                member,
                names,
                quiet,
            } => names
                .iter()
                .try_for_each(|table| self.drop(*member, &table.name, *quiet))?,
            Statement::Alter { table, changes } => self.alter(table, changes)?,
            Statement::Describe { member, names } => names
                .iter()
                .try_for_each(|table| self.describe(*member, table))?,
            Statement::DescribeConstraints(names) => names
                .iter()
                .try_for_each(|table| self.describe_constraints(table))?,
        }
        Ok(0)
    }

    /// Runs a query under OUTOBS= and _METHOD. `enough` is how many rows the caller can use.
    pub fn query(
        &self,
        catalog: &dyn Catalog,
        query: &Query,
        enough: Option<u64>,
    ) -> Result<MemoryTable> {
        caslet_sql::held_here(
            &self.session.engine,
            &self.query_anywhere(catalog, query, enough, true)?,
        )
    }

    /// As [`Sql::query`], for rows that go into a table: on a cluster, they stay on the workers.
    pub fn query_for_table(
        &self,
        catalog: &dyn Catalog,
        query: &Query,
    ) -> Result<Arc<dyn TableReader>> {
        self.query_anywhere(catalog, query, None, false)
    }

    fn query_anywhere(
        &self,
        catalog: &dyn Catalog,
        query: &Query,
        enough: Option<u64>,
        returns: bool,
    ) -> Result<Arc<dyn TableReader>> {
        let sequence = self.session.text_option("SORTSEQ").to_uppercase();
        if !query.order_by.is_empty()
            && !self.is_fedsql()
            && !matches!(sequence.as_str(), "" | "ASCII")
        {
            return Err(Error::unsupported(format_args!(
                "ORDER BY under the system option SORTSEQ={sequence}"
            ))
            .with_help("Use PROC SORT, or set SORTSEQ=ASCII."));
        }
        let most = self
            .settings
            .rows_out
            .filter(|most| enough.is_none_or(|enough| enough > *most));
        let answer = caslet_sql::run_anywhere(
            self.context(catalog),
            query,
            most.map(|most| most.saturating_add(1)).or(enough),
            returns,
        )?;
        if self.settings.shows_method {
            self.session.note(method::describe(
                &answer.steps,
                self.settings.dialect,
                self.settings.shows_cost,
            ));
        }
        let Some(most) = most.filter(|most| answer.table.info().rows > Some(*most)) else {
            return Ok(answer.table);
        };
        self.session.warning(format!(
            "Statement terminated early due to OUTOBS={most} option."
        ));
        scan::row_range(&self.session.engine, answer.table, 0, Some(most))
    }

    fn select(&self, query: &Query, targets: &[Target]) -> Result<u64> {
        let enough = if self.settings.prints {
            None
        } else {
            into::rows_wanted(targets)
        };
        let result = self.query(&self.librefs(), query, enough)?;
        into::assign(self.session, &result, targets)?;
        self.print(&result)?;
        Ok(result.row_count())
    }

    pub fn print(&self, result: &MemoryTable) -> Result<()> {
        if result.row_count() == 0 {
            self.session.note("No rows were selected.");
        }
        if result.row_count() == 0 || !self.settings.prints {
            return Ok(());
        }
        let mut columns = result.info().columns.clone();
        for column in &mut columns {
            column.label = column
                .label
                .take()
                .filter(|_| self.settings.shows_labels && self.session.flag("LABEL"));
            if !column.kind.is_text() && !column.is_exact() && !self.is_fedsql() {
                column.format.get_or_insert_with(default_format);
            }
        }
        let mut table = ResultTable {
            rules: Rules::Header,
            ..ResultTable::from_blocks(
                "SQL_Results",
                &columns,
                &result.blocks().cloned().collect::<Vec<_>>(),
            )?
        };
        if self.settings.numbers_rows {
            table
                .columns
                .insert(0, ResultColumn::number("Row", "Row").naming_rows());
            table
                .rows
                .iter_mut()
                .zip(1_u32..)
                .for_each(|(row, number)| row.cells.insert(0, Cell::number(number.into())));
        }
        self.session.new_page()?;
        self.session.print(&table)
    }

    /// Reads `{options ...}`, and returns the value of REPLACE= and the label.
    pub fn braced(
        &self,
        options: &[BracedOption],
        takes_copies: bool,
    ) -> Result<(bool, Option<String>)> {
        let (mut replaces, mut label) = (false, None);
        for BracedOption { name, value, span } in options {
            match (name.as_str(), value.to_uppercase().as_str()) {
                ("REPLACE", "TRUE" | "YES") => replaces = true,
                ("REPLACE", "FALSE" | "NO") => replaces = false,
                ("REPLACE", _) => {
                    return Err(
                        Error::user(format!("REPLACE= takes TRUE or FALSE, not {value}."))
                            .at(*span),
                    );
                }
                ("LABEL", _) => label = Some(value.clone()),
                // A caslib takes it, and one machine holds one copy anyway.
                ("REPLICATION", copies) if copies == "0" || takes_copies => {}
                ("REPLICATION" | "COMPRESS" | "BUFSIZE" | "BUFNO" | "BULKLOAD", _) => {
                    self.session.note_skipped(&format!("Table option {name}"))
                }
                _ => {
                    return Err(
                        Error::unsupported(format!("the FedSQL table option {name}")).at(*span),
                    );
                }
            }
        }
        Ok((replaces, label))
    }

    fn create_table(
        &self,
        table: &TableRef,
        options: &[BracedOption],
        content: &TableContent,
    ) -> Result<u64> {
        let (session, catalog, (replaces, label)) =
            (self.session, self.librefs(), self.braced(options, false)?);
        let member = if table.name.is("_data_") {
            None
        } else {
            session.member(&table.name)?
        };
        let name = member
            .as_ref()
            .map_or_else(|| table.name.to_string(), Member::to_string);
        if self.is_fedsql()
            && !replaces
            && member
                .as_ref()
                .map(|member| session.find_table(member))
                .transpose()?
                .flatten()
                .is_some()
        {
            return Err(Error::user(format!("Table {name} already exists."))
                .with_help("Drop it first, or add {options replace=true}.")
                .at(table.name.span));
        }
        let empty =
            |columns| MemoryTable::from_blocks(TableInfo::new(columns), Vec::new()).map(Arc::new);
        let rows = match content {
            TableContent::Query(query) => self.query_for_table(&catalog, query)?,
            TableContent::Like(other) => {
                empty(catalog.open(other, None)?.table.info().columns.clone())?
            }
            TableContent::Defined { columns, .. } => empty(
                columns
                    .iter()
                    .map(|column| self.defined(column))
                    .collect::<Result<_>>()?,
            )?,
        };
        if self.settings.warns_of_recursion
            && !self.is_fedsql()
            && catalog.opened.borrow().contains(&name)
        {
            session.warning("This CREATE TABLE statement recursively references the target table. A consequence of this is a possible data integrity problem.");
        }
        let (rows, repeated) = as_table(rows, self.settings.dialect);
        repeated.iter().for_each(|column| {
            session.warning(format!("Variable {column} already exists on file {name}."))
        });
        let constraints = if let TableContent::Defined { constraints, .. } = content {
            &constraints[..]
        } else {
            &[]
        };
        let rules = self.session.check_rules(
            super::constraints::Rules::default().with(constraints),
            &rows,
        )?;
        let mut new = session.create_table(
            table,
            TableInfo {
                label,
                ..rows.info().clone()
            },
        )?;
        scan::copy(&session.engine, &*rows, &mut new.writer)?;
        let (member, columns) = (new.member.clone(), new.writer.info().columns.len());
        let count = session.commit_quietly(new)?;
        if let Some(member) = member {
            self.session.keep_rules(&member, rules)?;
            session.note(format!(
                "Table {member} created, with {count} rows and {columns} columns."
            ));
        }
        Ok(count)
    }

    fn drop(&self, kind: sql::Member, name: &TableName, quiet: bool) -> Result<()> {
        let (session, member) = (self.session, self.member(name)?);
        let (existed, word, suffix) = match kind {
            sql::Member::Table => (session.delete_table(&member)?, "Table", "DATA"),
            sql::Member::View => (session.delete_view(&member), "View", "VIEW"),
        };
        if existed {
            session.note(format!("{word} {member} has been dropped."));
        } else if self.is_fedsql() && !quiet {
            return Err(Error::user(format!("{word} {member} does not exist.")).at(name.span));
        } else if !quiet {
            session.warning(format!("File {member}.{suffix} does not exist."));
            session.warning(format!("{word} {member} has not been dropped."));
        }
        Ok(())
    }
}
