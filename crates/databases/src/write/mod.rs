//! Saves rows into a staging table, which then replaces the target or is added to it in one step.

mod lanes;
mod layout;
pub mod printed;
mod values;

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_store::{IfExists, PartWriter, Recipe, TableWriter};
use caslet_values::{Error, Result, counted};
use serde_json::Value;

use crate::catalog::{STAGING_PREFIX, Schema, Table, TableKind};
use crate::dialect::{Dialect, MYSQL, POSTGRES, Swap};
use crate::login::{Link, Login};
use crate::options::Connector;
use crate::read::{filter, snapshot};
use crate::rows::Losses;
use crate::types::{Field, SqlType};
use lanes::{Lanes, Receipt, Staging};
pub use layout::create_statement;

/// More would exhaust a database's connections sooner than they would help.
const MOST_WRITERS: u64 = 64;
/// PostgreSQL cuts longer names, with no error.
const POSTGRES_NAME_BYTES: usize = 63;

/// The name that a new table or column gets. `option` is the one that keeps its case.
pub fn new_name(link: &Link, name: &str, option: &str) -> Result<String> {
    if *link.dialect == POSTGRES && name.len() > POSTGRES_NAME_BYTES {
        return Err(Error::user(format!(
            "The name {name} is longer than the {POSTGRES_NAME_BYTES} bytes that PostgreSQL allows."
        )));
    }
    Ok(if link.login.settings.preserves(option)? {
        name.to_owned()
    } else {
        link.dialect.folded(name)
    })
}

/// Makes a statement fail, and not hang, when someone else holds its table. MySQL is also told never to cut a value.
pub fn limit_waiting(link: &mut Link) -> Result<()> {
    if *link.dialect == POSTGRES {
        link.execute("SET lock_timeout = '60s'")?;
    } else if *link.dialect == MYSQL {
        link.execute(
            "SET lock_wait_timeout = 60, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
        )?;
    }
    Ok(())
}

fn staging_name() -> String {
    format!(
        "{STAGING_PREFIX}{}",
        &uuid::Uuid::new_v4().simple().to_string()[16..]
    )
}

fn writer_link(login: &Login, number: usize) -> Result<Link> {
    let mut link = login.connect()?;
    link.role = format!("writer {number}");
    limit_waiting(&mut link).map(|()| link)
}

/// How the staged rows become the target's.
struct Ending {
    target: Table,
    /// Whether the target is there already.
    exists: bool,
    appends: bool,
    /// The fields of a target that is created apart from the staging table, and then filled from it.
    copied: Option<Vec<Field>>,
    table_options: String,
}

pub struct Writer {
    login: Login,
    staging: Staging,
    ending: Ending,
    writers: usize,
    /// The connection that made the staging table, unless a lane has it.
    link: Option<Link>,
    lanes: Option<Lanes>,
    receipts: Vec<Receipt>,
    /// Whether other processes write parts.
    is_shared: bool,
    /// Tables to drop unless they become the target.
    leftovers: Vec<Table>,
}

impl Writer {
    pub fn create(
        mut link: Link,
        name: &str,
        columns: Vec<Column>,
        if_exists: IfExists,
        readers: usize,
    ) -> Result<Self> {
        let (dialect, settings) = (link.dialect, link.login.settings.clone());
        let schema = Schema::of_source(&mut link)?;
        let old = schema.find(name, dialect)?;
        // A libref replaces a table, with its indexes and triggers, only when told to.
        let keeps_old = !settings
            .options
            .flag("replace")?
            .unwrap_or(!settings.has("libref"));
        let appends = if_exists == IfExists::Append && old.is_some();
        match &old {
            _ if columns.is_empty() => {
                return Err(Error::user(format!(
                    "The table {name} has no columns, and a database needs one."
                )));
            }
            Some(old) if if_exists == IfExists::Fail || (keeps_old && !appends) => {
                let help = if keeps_old {
                    "Drop it first, or use the data set option REPLACE=YES."
                } else {
                    "Use REPLACE to overwrite it."
                };
                return Err(Error::user(format!(
                    "The table {} already exists in {}.",
                    old.name,
                    settings.location()
                ))
                .with_help(help));
            }
            Some(old) if !appends && old.kind != TableKind::Table => {
                return Err(Error::user(format!(
                    "{} is a view, and a table cannot replace it.",
                    old.name
                )));
            }
            _ => {}
        }
        let target = old.clone().map_or_else(
            || new_name(&link, name, "preserve_tab_names").map(|name| schema.place.beside(name)),
            Ok,
        )?;
        let fields = if appends {
            layout::appended_fields(&mut link, &columns, &target)?
        } else {
            layout::new_fields(&mut link, &columns)?
        };
        let table_options = settings.text("dbcreate_table_opts")?.unwrap_or_default();
        filter::check_fragment(&table_options, "option DBCREATE_TABLE_OPTS", dialect)?;

        let (mut wanted, mut staged) = (fields.clone(), fields.clone());
        layout::apply_options(&link, &mut wanted, &target)?;
        for field in staged
            .iter_mut()
            .filter(|field| !link.connection.loads(field.sql_type))
        {
            *field = Field::new(&field.name, SqlType::Text);
        }
        let is_temporary = dialect.swap == Swap::CopyTemporary;
        let copied = (!appends && (is_temporary || wanted != staged)).then_some(wanted);
        let mut table = target.beside(staging_name());
        if is_temporary {
            table.schema = Some("temp".to_owned());
        }
        limit_waiting(&mut link)?;
        link.execute(&create_statement(
            dialect,
            &table,
            &staged,
            if appends || copied.is_some() {
                ""
            } else {
                &table_options
            },
        ))?;
        let writers = match settings.options.count("numWriteNodes")? {
            _ if is_temporary => 1,
            Some(0) => readers.max(1),
            asked => asked.unwrap_or(1).min(MOST_WRITERS) as usize,
        };
        Ok(Self {
            login: link.login.clone(),
            leftovers: Vec::from_iter((!is_temporary).then(|| table.clone())),
            staging: Staging {
                table,
                fields,
                columns: columns.iter().map(Column::to_field).collect(),
            },
            ending: Ending {
                target,
                exists: old.is_some(),
                appends,
                copied,
                table_options,
            },
            writers,
            link: Some(link),
            lanes: None,
            receipts: Vec::new(),
            is_shared: false,
        })
    }

    /// `INSERT INTO table SELECT` of the staged rows.
    fn copying(&self, link: &Link, table: &Table) -> String {
        let (dialect, fields) = (link.dialect, &self.staging.fields);
        let selected = |(place, field): (usize, &Field)| {
            let name = dialect.quoted(&field.name);
            let wanted = self
                .ending
                .copied
                .as_ref()
                .map_or(field, |copied| &copied[place]);
            // PostgreSQL turns text into another type only when asked. A cast to a string would cut it without a word.
            if !link.connection.loads(field.sql_type) {
                format!("CAST({name} AS {})", dialect.type_name(field))
            } else if *dialect == POSTGRES && field.sql_type.is_string() && is_typed_apart(wanted) {
                format!("CAST({name} AS {})", dialect.type_name(wanted))
            } else if *dialect == POSTGRES && field.sql_type == SqlType::Numeric {
                // A double cast straight to NUMERIC keeps only 15 digits.
                format!("CAST(CAST({name} AS text) AS numeric)")
            } else {
                name
            }
        };
        let selected: Vec<String> = fields.iter().enumerate().map(selected).collect();
        format!(
            "INSERT INTO {} ({}) SELECT {} FROM {}",
            table.sql(dialect),
            dialect.quoted_list(fields),
            selected.join(", "),
            self.staging.table.sql(dialect)
        )
    }

    fn publish(&mut self, link: &mut Link) -> Result<()> {
        let (
            dialect,
            Ending {
                target,
                exists,
                appends,
                copied,
                table_options,
            },
        ) = (link.dialect, &self.ending);
        // Adding rows waits for no reader, except in SQLite.
        if !appends || dialect.swap == Swap::CopyTemporary {
            snapshot::release(link, Some(target));
        }
        if *appends {
            return link.atomically(&[self.copying(link, target)]);
        }
        let mut finished = self.staging.table.clone();
        if let Some(fields) = copied {
            if dialect.swap == Swap::CopyTemporary {
                let dropping = exists.then(|| target.dropping(dialect));
                let statements = [
                    create_statement(dialect, target, fields, table_options),
                    self.copying(link, target),
                ];
                return link
                    .atomically(&dropping.into_iter().chain(statements).collect::<Vec<_>>());
            }
            finished = target.beside(staging_name());
            link.execute(&create_statement(dialect, &finished, fields, table_options))?;
            self.leftovers.push(finished.clone());
            link.execute(&self.copying(link, &finished))?;
        }
        let old = target.beside(staging_name());
        let statements = swapping(dialect, &finished, target, exists.then_some(&old));
        if let (Swap::TwoRenames, [aside, into_place]) = (dialect.swap, &statements[..]) {
            link.execute(aside)?;
            if let Err(error) = link.execute(into_place) {
                let restored = self
                    .login
                    .uncancelled()
                    .connect()
                    .and_then(|mut link| link.execute(&old.renaming(target, dialect)));
                return Err(if restored.is_ok() {
                    error
                } else {
                    error.with_help(format!(
                        "The old table is whole, under the name {}.",
                        old.name
                    ))
                });
            }
        } else if dialect.swap == Swap::Transaction {
            link.atomically(&statements)?;
        } else {
            link.execute_all(&statements)?;
        }
        if !exists || dialect.swap != Swap::CreateOrReplace {
            self.leftovers.retain(|table| *table != finished);
        }
        if *exists && matches!(dialect.swap, Swap::TwoRenames | Swap::RenameBoth) {
            self.leftovers.push(old);
        }
        Ok(())
    }

    /// The names of the tables that could not be dropped.
    fn drop_leftovers(&mut self, link: &mut Link) -> Vec<String> {
        self.leftovers
            .drain(..)
            .filter(|table| link.execute(&table.dropping(link.dialect)).is_err())
            .map(|table| table.name)
            .collect()
    }
}

/// Whether DBTYPE= gave a text column a type that is no string.
fn is_typed_apart(field: &Field) -> bool {
    field.spelling.as_ref().is_some_and(|spelling| {
        ["uuid", "json", "jsonb", "xml", "date", "inet"].contains(
            &spelling
                .trim_end_matches(layout::NOT_NULL)
                .to_ascii_lowercase()
                .as_str(),
        )
    })
}

/// The statements that make `finished` the target. `old` is a name for the table that is there, if one is.
fn swapping(
    dialect: &Dialect,
    finished: &Table,
    target: &Table,
    old: Option<&Table>,
) -> Vec<String> {
    let into_place = finished.renaming(target, dialect);
    match (old, dialect.swap) {
        (None, _) => vec![into_place],
        (Some(old), Swap::TwoRenames) => vec![target.renaming(old, dialect), into_place],
        (Some(old), Swap::RenameBoth) => vec![format!(
            "{}, {} TO {}",
            target.renaming(old, dialect),
            finished.sql(dialect),
            target.sql(dialect)
        )],
        (Some(_), Swap::CreateOrReplace) => vec![format!(
            "CREATE OR REPLACE TABLE {} CLONE {}",
            target.sql(dialect),
            finished.sql(dialect)
        )],
        (Some(_), Swap::Transaction | Swap::CopyTemporary) => {
            vec![target.dropping(dialect), into_place]
        }
    }
}

impl TableWriter for Writer {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        if self.lanes.is_none() {
            let others = (2..=self.writers)
                .map(|number| writer_link(&self.login, number))
                .collect::<Result<Vec<_>>>()?;
            let first = self.link.take().map(|link| Link {
                role: "writer 1".into(),
                ..link
            });
            self.lanes = Some(Lanes::start(
                first.into_iter().chain(others).collect(),
                &self.staging,
            )?);
        }
        self.lanes
            .as_mut()
            .map_or(Ok(()), |lanes| lanes.write(blocks))
    }

    fn commit(mut self: Box<Self>) -> Result<Vec<String>> {
        for (link, receipt) in self
            .lanes
            .take()
            .map_or(Ok(Vec::new()), |mut lanes| lanes.finish())?
        {
            self.link.get_or_insert(Link {
                role: "controller".into(),
                ..link
            });
            self.receipts.push(receipt);
        }
        let mut link = self
            .link
            .take()
            .ok_or_else(|| Error::internal("a save lost its connection"))?;
        let sent: u64 = self.receipts.iter().map(|receipt| receipt.rows).sum();
        // A driver may drop a row with only a warning, and a part that was tried twice may have been written twice.
        if self.is_shared || self.login.settings.connector != Connector::Native {
            let [staged] = link.counts(&format!(
                "SELECT COUNT(*) FROM {}",
                self.staging.table.sql(link.dialect)
            ))?;
            if staged != sent {
                return Err(self.login.failure(format!(
                    "{staged} rows were staged, where {sent} were sent; {} is unchanged",
                    self.ending.target.name
                )));
            }
        }
        self.publish(&mut link)?;
        let left = self.drop_leftovers(&mut link);
        let (name, mut losses, mut notes) = (
            self.ending.target.name.clone(),
            Losses::default(),
            Vec::new(),
        );
        let count = self.receipts.len();
        for (receipt, number) in self.receipts.drain(..).zip(1..) {
            notes.extend((count > 1).then(|| {
                format!(
                    "Writer {number} of {count} sent {} to {name} in {:.2} seconds.",
                    counted(receipt.rows, "row"),
                    receipt.seconds
                )
            }));
            losses.add(receipt.losses);
        }
        notes.extend(
            losses
                .messages(&name)
                .map(|(_, message)| format!("WARNING: {}", message.text)),
        );
        notes.extend(left.iter().map(|table| format!("WARNING: The table {table}, which the save of {name} no longer needs, could not be dropped.")));
        Ok(notes)
    }

    fn recipe(&mut self) -> Result<Option<Recipe>> {
        let is_parallel = self
            .login
            .settings
            .options
            .count("numWriteNodes")?
            .is_some_and(|asked| asked != 1);
        if !is_parallel || self.login.dialect().swap == Swap::CopyTemporary {
            return Ok(None);
        }
        self.is_shared = true;
        Ok(Some(Recipe {
            source: self.login.settings.definition(),
            plan: serde_json::to_value(&self.staging).map_err(Error::internal)?,
        }))
    }

    fn add_part(&mut self, receipt: Value) -> Result<()> {
        self.receipts
            .push(serde_json::from_value(receipt).map_err(Error::internal)?);
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        (self.lanes, self.link) = (None, None);
        if self.leftovers.is_empty() {
            return;
        }
        // If the database cannot be reached, the error that led here has said so.
        if let Ok(mut link) = writer_link(&self.login.uncancelled(), 1) {
            self.drop_leftovers(&mut link);
        }
    }
}

/// The rows that another process adds to the staging table.
pub struct Part(Lanes);

impl Part {
    pub fn create(login: &Login, plan: &Value, part: usize) -> Result<Self> {
        let staging: Staging = serde_json::from_value(plan.clone()).map_err(Error::internal)?;
        Lanes::start(vec![writer_link(login, part + 1)?], &staging).map(Self)
    }
}

impl PartWriter for Part {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        self.0.write(blocks)
    }

    fn finish(mut self: Box<Self>) -> Result<Value> {
        serde_json::to_value(self.0.finish()?.pop().map(|(_, receipt)| receipt))
            .map_err(Error::internal)
    }
}

#[cfg(test)]
mod tests;
