//! INSERT, UPDATE, DELETE and ALTER. Each writes the table anew, so one that fails changes nothing.

use std::sync::Arc;

use caslet_columns::{Column, find_column};
use caslet_engine::scan;
use caslet_sql::Change;
use caslet_store::{MemoryTable, TableInfo, TableReader, TableWriter, WriteOptions};
use caslet_syntax::common::{Name, TableOptions, TableRef};
use caslet_syntax::sql::{Alteration, Assignment, ColumnDefinition, Expr, InsertedRows, Modifiers};
use caslet_values::{Error, Kind, Result};

use super::constraints::Rules;
use super::statements::Sql;
use super::tables::database_table;
use crate::tables::Member;

type Table = Arc<dyn TableReader>;

/// A table that is about to change.
pub struct Target {
    pub member: Member,
    pub table: Table,
    pub rules: Rules,
}

fn place_of(columns: &[Column], name: &Name) -> Result<usize> {
    find_column(columns, &name.text).map_err(|error| error.at(name.span))
}

fn rows_were(count: u64) -> String {
    match count {
        0 => "No rows were".to_owned(),
        1 => "1 row was".to_owned(),
        _ => format!("{count} rows were"),
    }
}

impl Sql<'_> {
    pub fn target(&self, table: &TableRef) -> Result<Target> {
        let (session, member) = (self.session, self.member(&table.name)?);
        if table.options != TableOptions::default() {
            return Err(
                Error::unsupported("data set options on a table that SQL changes")
                    .at(table.name.span),
            );
        }
        if session
            .view_names(&member.libref)
            .contains(&member.name.to_uppercase())
        {
            return Err(Error::unsupported("changing a table through a view").at(table.name.span));
        }
        let table = session.open_whole(&table.name)?.reader;
        Ok(Target {
            rules: super::constraints::rules_of(session, &member, table.info()),
            member,
            table,
        })
    }

    /// `added` are the last of `rows`, when nothing else has changed.
    fn rewrite(&self, target: Target, mut rows: Table, added: Option<Table>) -> Result<()> {
        let (session, rules) = (self.session, self.session.check_rules(target.rules, &rows)?);
        let (library, name) = session.home_of(&target.member)?;
        let info = TableInfo {
            label: target.table.info().label.clone(),
            ..TableInfo::new(rows.info().columns.clone())
        };
        let mut options = WriteOptions::default();
        // A table that others share must grow in place, for them to see the rows and keep their own.
        if let Some(added) = added.filter(|_| library.write_options().contains(&"APPEND")) {
            (rows, options.options) = (added, vec![("APPEND".to_owned(), vec!["YES".to_owned()])]);
        }
        self.write(library.create(&name, info, &options)?, &*rows)?;
        self.session.keep_rules(&target.member, rules)
    }

    fn write(&self, mut writer: Box<dyn TableWriter>, rows: &dyn TableReader) -> Result<()> {
        let session = self.session;
        scan::copy(&session.engine, rows, &mut *writer)?;
        session.engine.cancel.check()?;
        writer
            .commit()?
            .into_iter()
            .for_each(|note| session.note(note));
        Ok(())
    }

    /// The target of an INSERT, which in a database takes the data set options that its library does.
    fn insertion_target(&self, table: &TableRef) -> Result<Target> {
        let (session, member) = (self.session, self.member(&table.name)?);
        let own = TableOptions {
            others: table.options.others.clone(),
            ..TableOptions::default()
        };
        if own.others.is_empty() || own != table.options || !session.is_in_database(&member)? {
            return self.target(table);
        }
        let found = session.find_target(&member, &own)?;
        Ok(Target {
            table: found.ok_or_else(|| session.no_such_table(&member).at(table.name.span))?,
            rules: Rules::default(),
            member,
        })
    }

    /// The database fills the columns that are left out.
    fn add_in_database(
        &self,
        member: &Member,
        given: &TableOptions,
        rows: &dyn TableReader,
    ) -> Result<()> {
        let (session, (library, name)) = (self.session, self.session.home_of(member)?);
        let mut options = session.write_options(library.as_ref(), given)?;
        options
            .options
            .push(("APPEND".to_owned(), vec!["YES".to_owned()]));
        self.write(library.create(&name, rows.info().clone(), &options)?, rows)
    }

    pub fn insert(&self, table: &TableRef, names: &[Name], rows: &InsertedRows) -> Result<u64> {
        let (target, catalog, engine) = (
            self.insertion_target(table)?,
            self.librefs(),
            &self.session.engine,
        );
        let (context, columns) = (self.context(&catalog), target.table.info().columns.clone());
        let places = if names.is_empty() {
            Ok((0..columns.len()).collect())
        } else {
            names
                .iter()
                .map(|name| place_of(&columns, name))
                .collect::<Result<Vec<_>>>()
        }?;
        let check_count = |count: usize, what: &str| match count.cmp(&places.len()) {
            std::cmp::Ordering::Equal => Ok(()),
            order => Err(Error::user(format!(
                "{what} attempts to insert {} columns than specified after the INSERT table name.",
                if order.is_lt() { "fewer" } else { "more" }
            ))),
        };
        let added = match rows {
            InsertedRows::Values(rows) => {
                rows.iter()
                    .zip(1..)
                    .try_for_each(|(row, number): (_, u32)| {
                        check_count(row.len(), &format!("VALUES clause {number}"))
                            .map_err(|error| error.at(row[0].span))
                    })?;
                caslet_sql::rows_of_values(
                    context,
                    &columns,
                    &rows
                        .iter()
                        .map(|row| places.iter().copied().zip(row).collect())
                        .collect::<Vec<_>>(),
                )?
            }
            InsertedRows::Set(rows) => {
                let rows = rows.iter().map(|row| {
                    row.iter()
                        .map(|Assignment { column, value }| {
                            Ok((place_of(&columns, column)?, value))
                        })
                        .collect()
                });
                caslet_sql::rows_of_values(context, &columns, &rows.collect::<Result<Vec<_>>>()?)?
            }
            InsertedRows::Query(query) => {
                let result = self.query(&catalog, query, None)?;
                let mut filled: Vec<(Option<usize>, Column)> = columns
                    .iter()
                    .map(|column| (None, column.clone()))
                    .collect();
                check_count(result.info().columns.len(), "The query")?;
                for (source, (&place, selected)) in
                    places.iter().zip(&result.info().columns).enumerate()
                {
                    if selected.kind.is_text() != columns[place].kind.is_text() {
                        return Err(Error::user(format!(
                            "Value {} on the SELECT clause does not match the data type of the corresponding column listed after the INSERT table name.",
                            source + 1
                        )));
                    }
                    if selected.kind == Kind::Char && selected.length > columns[place].length {
                        self.session.warning(format!("Character expression will be truncated when assigned to character column {}.", columns[place].name));
                    }
                    filled[place].0 = Some(source);
                }
                caslet_sql::reshape(context, Arc::new(result), &filled)?
            }
        };
        let (count, member, info) = (
            added.row_count(),
            target.member.clone(),
            TableInfo::new(columns),
        );
        let added: Table = Arc::new(added);
        let note = format!("{} inserted into {member}.", rows_were(count));
        let mut all = scan::stacked(&info, &[target.table.clone(), added.clone()]);
        if self.session.is_in_database(&member)? {
            self.session.check_rules(target.rules, &all)?;
            let is_given = |(place, column): &(usize, Column)| match rows {
                InsertedRows::Set(rows) => rows
                    .iter()
                    .flatten()
                    .any(|set| column.is_named(&set.column.text)),
                _ => places.contains(place),
            };
            let given = info
                .columns
                .into_iter()
                .enumerate()
                .filter(is_given)
                .collect();
            self.add_in_database(&member, &table.options, &*scan::selected(added, given))?;
            self.session.note(note);
            return Ok(count);
        }
        // Many small inserts would otherwise leave a block for each.
        if target
            .table
            .info()
            .rows
            .is_some_and(|rows| rows + count <= engine.tuning.block_rows as u64)
        {
            all = Arc::new(MemoryTable::from_blocks(
                info,
                vec![scan::concatenate(engine, &*all, &scan::all_columns(&*all))?],
            )?);
        }
        self.rewrite(target, all, Some(added))?;
        self.session.note(note);
        Ok(count)
    }

    /// UPDATE, or without assignments DELETE.
    pub fn update(
        &self,
        table: &TableRef,
        alias: Option<&Name>,
        assignments: Option<&[Assignment]>,
        filter: Option<&Expr>,
    ) -> Result<u64> {
        let (target, catalog, name) = (
            self.target(table)?,
            self.librefs(),
            alias.map_or(&table.name.name, |alias| &alias.text),
        );
        let (context, old, member) = (
            self.context(&catalog),
            target.table.clone(),
            target.member.clone(),
        );
        let rows = if let Some(place) = database_table(self.session, &member) {
            caslet_sql::change_in_database(
                context,
                &place,
                old,
                &Change {
                    name,
                    assignments,
                    filter,
                },
            )?
        } else {
            let changed = match assignments {
                Some(assignments) => caslet_sql::update(context, old, name, assignments, filter)?,
                None => caslet_sql::delete(context, old, name, filter)?,
            };
            if changed.rows > 0 {
                self.rewrite(target, changed.table, None)?;
            }
            changed.rows
        };
        let verb = if assignments.is_some() {
            "updated in"
        } else {
            "deleted from"
        };
        self.session
            .note(format!("{} {verb} {member}.", rows_were(rows)));
        Ok(rows)
    }

    pub fn alter(&self, table: &TableRef, changes: &[Alteration]) -> Result<()> {
        let mut target = self.target(table)?;
        if database_table(self.session, &target.member).is_some() {
            return Err(Error::unsupported("ALTER TABLE on a database's table")
                .with_help("Use EXECUTE.")
                .at(table.name.span));
        }
        let mut columns: Vec<(Option<usize>, Column)> = target
            .table
            .info()
            .columns
            .iter()
            .cloned()
            .enumerate()
            .map(|(place, column)| (Some(place), column))
            .collect();
        for change in changes {
            let place = |name| {
                place_of(
                    &columns
                        .iter()
                        .map(|(_, column)| column.clone())
                        .collect::<Vec<_>>(),
                    name,
                )
            };
            match change {
                Alteration::Add(definition) if place(&definition.name).is_ok() => {
                    self.session.warning(format!(
                        "Variable {} already exists on file {}.",
                        definition.name, target.member
                    ))
                }
                Alteration::Add(definition) => columns.push((None, self.defined(definition)?)),
                Alteration::Drop(name) => _ = columns.remove(place(name)?),
                Alteration::Modify(definition) => {
                    let place = place(&definition.name)?;
                    columns[place].1 = self.modified(columns[place].1.clone(), definition)?;
                }
                Alteration::AddConstraint(constraint) => {
                    target.rules = target.rules.with(std::slice::from_ref(constraint))
                }
                Alteration::DropConstraint(name) => target.rules.drop_constraint(Some(name))?,
                Alteration::DropPrimaryKey => target.rules.drop_constraint(None)?,
            }
        }
        target.rules.indexes.retain(|index| {
            index.columns.iter().all(|name| {
                columns
                    .iter()
                    .any(|(_, column)| column.is_named(&name.text))
            })
        });
        let (member, rows) = (
            target.member.clone(),
            caslet_sql::reshape(
                self.context(&self.librefs()),
                target.table.clone(),
                &columns,
            )?,
        );
        self.rewrite(target, Arc::new(rows), None)?;
        self.session.note(format!(
            "Table {member} has been modified, with {} columns.",
            columns.len()
        ));
        Ok(())
    }

    pub fn defined(&self, definition: &ColumnDefinition) -> Result<Column> {
        let data_type = definition.data_type.ok_or_else(|| {
            Error::user(format!(
                "The new column {} needs a data type.",
                definition.name
            ))
            .at(definition.name.span)
        })?;
        self.with_modifiers(
            Column {
                name: definition.name.text.clone(),
                ..caslet_sql::declared(data_type, self.is_fedsql())
            },
            &definition.modifiers,
        )
    }

    fn modified(&self, mut column: Column, definition: &ColumnDefinition) -> Result<Column> {
        if let Some(declared) = definition
            .data_type
            .map(|data_type| caslet_sql::declared(data_type, self.is_fedsql()))
        {
            if declared.kind.is_text() != column.kind.is_text() {
                let kind = if declared.kind.is_text() {
                    "character"
                } else {
                    "numeric"
                };
                return Err(Error::user(format!(
                    "You cannot alter '{}' to be a {kind} column.",
                    column.name
                ))
                .at(definition.name.span));
            }
            if column.kind.is_text()
                && definition.data_type != Some(caslet_syntax::sql::DataType::Char(None))
            {
                (column.kind, column.length, column.native) =
                    (declared.kind, declared.length, None);
            }
        }
        self.with_modifiers(column, &definition.modifiers)
    }

    fn with_modifiers(&self, column: Column, modifiers: &Modifiers) -> Result<Column> {
        let format = modifiers
            .format
            .as_ref()
            .map(|format| self.session.format_for(&column, format))
            .transpose()?;
        if modifiers
            .length
            .is_some_and(|length| !column.kind.is_text() && !(3..=8).contains(&length))
        {
            return Err(Error::user(format!(
                "The length of the numeric column {} must be from 3 to 8.",
                column.name
            )));
        }
        Ok(Column {
            length: modifiers.length.unwrap_or(column.length),
            label: modifiers
                .label
                .clone()
                .or(column.label)
                .filter(|label| !label.is_empty()),
            format: format.or(column.format),
            informat: modifiers.informat.clone().or(column.informat),
            ..column
        })
    }
}
