//! Creating a table. Nothing changes until the commit, so a failed step leaves the old table as it was.

use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_engine::scan;
use caslet_store::{TableInfo, TableReader, TableWriter};
use caslet_syntax::common::{RawOption, TableRef};
use caslet_values::{Access, Error, Message, Result};

use super::{Member, parse_indexes};
use crate::Session;
use crate::sql::{Index, Rules, rules_of};

/// A table being written. Give it to [`Session::commit_table`], or drop it to abandon it.
pub struct NewTable {
    /// `None` for `_NULL_`.
    pub member: Option<Member>,
    /// Takes blocks of the columns that the table was created with, and applies the data set options.
    pub writer: scan::Output,
    /// Under NOREPLACE the rows are counted and dropped.
    keeps_old_table: bool,
    indexes: Vec<Index>,
    inherited: Option<Rules>,
}

impl NewTable {
    /// Keeps the indexes and constraints of the table that it replaces, as MODIFY does.
    pub(crate) fn inherit_rules(&mut self, session: &Session) -> Result<()> {
        if let Some(member) = &self.member {
            self.inherited = session
                .find_table(member)?
                .map(|old| rules_of(session, member, old.info()));
        }
        Ok(())
    }

    /// Whether the commit will store the rows.
    pub fn is_stored(&self) -> bool {
        self.member.is_some() && !self.keeps_old_table
    }
}

/// Where the rows of `_NULL_` go.
struct Discard;

impl TableWriter for Discard {
    fn write(&mut self, _blocks: Vec<RecordBatch>) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl Session {
    /// Starts a table under its data set options. `info.sorted_by` is stored, so clear it unless it is true.
    pub fn create_table(&self, table: &TableRef, info: TableInfo) -> Result<NewTable> {
        self.start_table(table, &info)
            .map_err(|error| error.at(table.name.span))
    }

    /// Makes the table visible and `_LAST_`, notes its size as SAS does, and returns its number of rows.
    pub fn commit_table(&self, table: NewTable) -> Result<u64> {
        let (member, columns) = (table.member.clone(), table.writer.info().columns.len());
        let rows = self.commit_quietly(table)?;
        if let Some(member) = member {
            self.note(format!(
                "The data set {member} has {rows} observations and {columns} variables."
            ));
        }
        Ok(rows)
    }

    /// As [`Session::commit_table`], for a caller that words the note itself.
    pub fn commit_quietly(&self, table: NewTable) -> Result<u64> {
        self.engine.cancel.check()?;
        let rows = table.writer.rows();
        let Some(member) = table.member else {
            return Ok(rows);
        };
        if table.keeps_old_table {
            self.warning(format!(
                "Data set {member} was not replaced because of NOREPLACE option."
            ));
            return Ok(rows);
        }
        let writer = Box::new(table.writer);
        let notes = if member.libref == "WORK" {
            writer.commit()
        } else {
            self.engine.install(|| writer.commit())
        }?;
        notes
            .into_iter()
            .for_each(|note| self.log(Message::of_commit(note)));
        match table.inherited {
            Some(rules) => self.keep_rules(&member, rules)?,
            None => self.forget_stored_rules(&member)?,
        }
        self.set_last_table(&member);
        self.set_automatic("SYSNOBS", rows);
        // As in SAS, the table stays even if its rows do not allow an index.
        if !table.indexes.is_empty()
            && let Err(error) = self.add_indexes(&member, table.indexes)
        {
            self.report(&error);
        }
        Ok(rows)
    }

    /// Creates, fills and commits a table.
    pub fn write_table(
        &self,
        table: &TableRef,
        info: TableInfo,
        blocks: Vec<RecordBatch>,
    ) -> Result<u64> {
        let mut new = self.create_table(table, info)?;
        new.writer.write(blocks)?;
        self.commit_table(new)
    }

    /// Creates a table with the columns, label, order and rows of `source`, and commits it.
    pub fn copy_table(&self, source: &dyn TableReader, table: &TableRef) -> Result<u64> {
        let mut new = self.create_table(table, source.info().clone())?;
        scan::copy(&self.engine, source, &mut new.writer)?;
        self.commit_table(new)
    }

    /// Sets SYSLAST and SYSDSN.
    pub fn set_last_table(&self, member: &Member) {
        self.set_automatic(
            "SYSLAST",
            if member.libref.is_empty() {
                format!("'{member}'")
            } else {
                member.to_string()
            },
        );
        self.set_automatic(
            "SYSDSN",
            format!("{:8}{}", member.libref, member.name.to_uppercase()),
        );
    }

    fn start_table(&self, table: &TableRef, info: &TableInfo) -> Result<NewTable> {
        let member = if table.name.name.eq_ignore_ascii_case("_data_") {
            Some(
                self.generated_in(
                    table
                        .name
                        .library
                        .as_ref()
                        .map_or_else(|| self.default_libref(), |libref| libref.to_uppercase()),
                )?,
            )
        } else {
            self.member(&table.name)?
        };
        if table.options.in_flag.is_some() {
            self.note_skipped("On an output table, the data set option IN=");
        }
        let mut keeps_old_table = false;
        let mut writer = scan::Output::new(
            info,
            &table.options,
            self,
            self.on_absent("DKROCOND"),
            |info| {
                let Some(member) = &member else {
                    return Ok(Box::new(Discard));
                };
                self.check_new_name(member)?;
                if member.libref.is_empty() {
                    self.allow(Access::Write(Path::new(&member.name)))?;
                }
                if self
                    .view_names(&member.libref)
                    .contains(&member.name.to_uppercase())
                {
                    return Err(Error::user(format!(
                        "Unable to create {member}.DATA because {member}.VIEW already exists."
                    )));
                }
                let (library, name) = self.home_of(member)?;
                let options = self.write_options(library.as_ref(), &table.options)?;
                let replaces = table
                    .options
                    .other("REPLACE")
                    .map(RawOption::yes_or_no)
                    .transpose()?;
                let replaces =
                    replaces.unwrap_or_else(|| member.libref == "WORK" || self.flag("REPLACE"));
                keeps_old_table = !replaces
                    && options.get("REPLACE").or(options.get("APPEND")).is_none()
                    && library.members()?.contains(&name.to_uppercase());
                if keeps_old_table {
                    Ok(Box::new(Discard))
                } else {
                    library.create(&name, self.with_valid_names(&info).into_owned(), &options)
                }
            },
        )?;
        writer.tally = Arc::clone(&self.activity.rows);
        let indexes = table
            .options
            .other("INDEX")
            .map(|option| parse_indexes(&mut option.cursor(), &writer.info().columns, false));
        Ok(NewTable {
            indexes: indexes.transpose()?.unwrap_or_default(),
            inherited: None,
            member,
            writer,
            keeps_old_table,
        })
    }

    /// The next of DATA1, DATA2 and so on that is free.
    pub(crate) fn generated_member(&self) -> Result<Member> {
        self.generated_in(self.default_libref())
    }

    fn generated_in(&self, libref: String) -> Result<Member> {
        let taken = self.table_names(&libref)?;
        let number = &mut self.librefs.borrow_mut().generated_names;
        loop {
            *number += 1;
            let name = format!("DATA{number}");
            if !taken.contains(&name) {
                return Ok(Member { libref, name });
            }
        }
    }
}
