//! A database as the source of a caslib or a libref, and as the target of SQL pass-through.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_store::{
    DataSource, Histogram, HistogramOrder, IfExists, Literal, PartWriter, Request,
    SourceDefinition, SourceEntry, SourceOptions, SqlConnection, SqlSource, TableInfo, TableReader,
    TableWriter,
};
use caslet_values::{Error, Host, Message, Result, Severity, locked};
use serde_json::Value;

use crate::catalog::{Schema, Table, TableKind};
use crate::connectors::Sink;
use crate::dialect::{ANSI, Dialect, MYSQL};
use crate::login::{Link, Login};
use crate::options::{Connector, Settings};
use crate::read::{self, filter, histogram, snapshot};
use crate::rows::{Loss, table_info};
use crate::types::Field;
use crate::write;

pub struct Database {
    settings: Settings,
    detected: Arc<OnceLock<&'static Dialect>>,
    has_noted_skipped: AtomicBool,
    noted_idle: Mutex<HashSet<&'static str>>,
}

impl Database {
    pub fn new(definition: &SourceDefinition) -> Result<Self> {
        Ok(Self {
            settings: Settings::new(definition)?,
            detected: Arc::default(),
            has_noted_skipped: AtomicBool::new(false),
            noted_idle: Mutex::default(),
        })
    }

    fn login(&self, options: &SourceOptions, host: &dyn Host) -> Result<Login> {
        let settings = self.settings.for_request(options)?;
        let noted = if self.has_noted_skipped.swap(true, Ordering::Relaxed) {
            self.settings.skipped.len()
        } else {
            0
        };
        for name in &settings.skipped[noted..] {
            host.log(Message::note(format!(
                "The option {name} only tunes SAS's own connector, and is skipped."
            )));
        }
        Login::new(settings, self.detected.clone(), host)
    }

    fn link(&self, request: Request<'_>) -> Result<Link> {
        let link = self.login(request.options, request.host)?.connect()?;
        let settings = &link.login.settings;
        // Only now is the dialect sure to be known.
        let idle = [
            ("catalog", !link.dialect.has_catalogs),
            ("readBuff", settings.connector != Connector::Odbc),
        ];
        for (name, _) in idle
            .into_iter()
            .filter(|&(name, is_idle)| is_idle && settings.has(name))
        {
            if locked(&self.noted_idle).insert(name) {
                request.host.log(Message::note(format!(
                    "The option {name} has no effect on {}, and is skipped.",
                    settings.location()
                )));
            }
        }
        Ok(link)
    }

    fn link_as_defined(&self, host: &dyn Host) -> Result<Link> {
        self.login(&SourceOptions::default(), host)?.connect()
    }

    /// The source's options are those of the request that made the plan, which has noted the skipped ones.
    fn login_for_plan(&self, host: &dyn Host) -> Result<Login> {
        Login::new(self.settings.clone(), self.detected.clone(), host)
    }

    fn known_dialect(&self) -> &'static Dialect {
        self.settings
            .dialect
            .or(self.detected.get().copied())
            .unwrap_or(&ANSI)
    }

    /// A table that is about to be dropped or renamed.
    fn claim(&self, name: &str, request: Request<'_>) -> Result<(Link, Schema, Option<Table>)> {
        self.settings.check_writable()?;
        let mut link = self.link(request)?;
        let schema = Schema::of_source(&mut link)?;
        let table = schema.find(name, link.dialect)?;
        if let Some(table) = &table {
            snapshot::release(&link, Some(table));
        }
        write::limit_waiting(&mut link)?;
        Ok((link, schema, table))
    }
}

impl DataSource for Database {
    fn location(&self) -> String {
        let schema = self.settings.text("schema").ok().flatten();
        self.settings.location()
            + &schema
                .map(|schema| format!(", schema {schema}"))
                .unwrap_or_default()
    }

    fn list(&self, _folder: &str, request: Request<'_>) -> Result<Vec<SourceEntry>> {
        let entry = |table: Table| SourceEntry {
            kind: if table.kind == TableKind::Table {
                "TABLE"
            } else {
                "VIEW"
            }
            .to_owned(),
            details: [("Catalog", table.catalog), ("Schema", table.schema)]
                .into_iter()
                .filter_map(|(heading, value)| Some((heading.to_owned(), value?)))
                .collect(),
            name: table.name,
            ..SourceEntry::default()
        };
        Ok(Schema::of_source(&mut self.link(request)?)?
            .tables
            .into_iter()
            .map(entry)
            .collect())
    }

    fn open(&self, name: &str, request: Request<'_>) -> Result<Option<Arc<dyn TableReader>>> {
        let mut link = self.link(request)?;
        let Some(table) = Schema::of_source(&mut link)?.find(name, link.dialect)? else {
            return Ok(None);
        };
        Ok(Some(Arc::new(read::Reader::open(
            link,
            table,
            request.readers,
        )?)))
    }

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        if_exists: IfExists,
        request: Request<'_>,
    ) -> Result<Box<dyn TableWriter>> {
        self.settings.check_writable()?;
        Ok(Box::new(write::Writer::create(
            self.link(request)?,
            name,
            info.columns,
            if_exists,
            request.readers,
        )?))
    }

    fn delete(&self, name: &str, request: Request<'_>) -> Result<bool> {
        let (mut link, _, table) = self.claim(name, request)?;
        Ok(table
            .map(|table| link.execute(&table.dropping(link.dialect)))
            .transpose()?
            .is_some())
    }

    fn rename(&self, name: &str, new_name: &str, request: Request<'_>) -> Result<()> {
        let (mut link, schema, table) = self.claim(name, request)?;
        let table = table.ok_or_else(|| {
            Error::user(format!("There is no table {name} in {}.", self.location()))
        })?;
        if schema
            .find(new_name, link.dialect)?
            .is_some_and(|other| other != table)
        {
            return Err(Error::user(format!(
                "The table {new_name} already exists in {}.",
                self.location()
            )));
        }
        let renamed = table.beside(write::new_name(&link, new_name, "preserve_tab_names")?);
        link.execute(&table.renaming(&renamed, link.dialect))
            .map(drop)
    }

    fn reopen(&self, plan: &Value, host: &dyn Host) -> Result<Arc<dyn TableReader>> {
        Ok(Arc::new(read::Reader::reopen(
            self.login_for_plan(host)?,
            plan,
        )?))
    }

    fn create_part(
        &self,
        plan: &Value,
        part: usize,
        host: &dyn Host,
    ) -> Result<Box<dyn PartWriter>> {
        self.settings.check_writable()?;
        Ok(Box::new(write::Part::create(
            &self.login_for_plan(host)?,
            plan,
            part,
        )?))
    }

    fn fill_histogram(&self, order: &HistogramOrder, request: Request<'_>) -> Result<Histogram> {
        self.settings.check_writable()?;
        histogram::fill(&mut self.link(request)?, order)
    }

    fn sql(&self) -> Option<&dyn SqlSource> {
        Some(self)
    }
}

impl SqlSource for Database {
    fn connect(&self, host: &dyn Host) -> Result<Box<dyn SqlConnection>> {
        let mut link = self.link_as_defined(host)?;
        // A query can change rows too.
        if let (Err(_), Some(statement)) =
            (self.settings.check_writable(), link.dialect.forbid_writing)
        {
            link.execute(statement)?;
        }
        Ok(Box::new(link))
    }

    fn connection_key(&self) -> String {
        // MySQL's databases are the schemas of one server.
        let database = Some("database").filter(|_| self.settings.dialect != Some(&MYSQL));
        let mut hasher = DefaultHasher::new();
        self.settings.definition().srctype.hash(&mut hasher);
        for name in [
            "server",
            "port",
            "path",
            "conopts",
            "dsn",
            "driver",
            "uri",
            "username",
            "role",
            "dbconinit",
        ]
        .into_iter()
        .chain(database)
        {
            self.settings.text(name).ok().flatten().hash(&mut hasher);
        }
        format!("{:016x}", hasher.finish())
    }

    fn dialect(&self) -> &str {
        self.known_dialect().name
    }

    fn quoted(&self, name: &str) -> String {
        self.known_dialect().quoted(name)
    }

    fn table_sql(&self, name: &str, host: &dyn Host) -> Result<Option<String>> {
        let mut link = self.link_as_defined(host)?;
        let Some(table) = Schema::of_source(&mut link)?.find(name, link.dialect)? else {
            return Ok(None);
        };
        Ok(Some(match read::own_condition(&link)? {
            Some(condition) => format!(
                "(SELECT * FROM {} WHERE {condition})",
                table.sql(link.dialect)
            ),
            None => table.sql(link.dialect),
        }))
    }

    fn comparable(&self, sql: &str, column: &Column) -> Option<String> {
        filter::comparable(
            self.known_dialect(),
            sql,
            &Field::of(column, self.dialect()),
        )
    }

    fn literal(&self, value: &Literal, column: &Column) -> Option<String> {
        filter::comparable_literal(
            self.known_dialect(),
            value,
            &Field::of(column, self.dialect()),
        )
    }

    fn as_double(&self, sql: &str) -> Option<String> {
        let dialect = self.known_dialect();
        (*dialect != ANSI).then(|| format!("CAST({sql} AS {})", dialect.types.floats[1]))
    }
}

/// Hands a query's rows to a writer, which is made when the columns are known.
struct IntoWriter<'a> {
    dialect: &'static Dialect,
    create: &'a mut dyn FnMut(TableInfo) -> Result<Box<dyn TableWriter>>,
    writer: Option<Box<dyn TableWriter>>,
}

impl Sink for IntoWriter<'_> {
    fn start(&mut self, fields: &[Field]) -> Result<()> {
        self.writer = Some((self.create)(table_info(fields, self.dialect))?);
        Ok(())
    }

    fn take(&mut self, block: RecordBatch) -> Result<()> {
        self.writer
            .as_mut()
            .map_or(Ok(()), |writer| writer.write(vec![block]))
    }
}

impl SqlConnection for Link {
    fn execute(&mut self, statement: &str, _host: &dyn Host) -> Result<Option<u64>> {
        self.login.settings.check_writable()?;
        snapshot::release(self, None);
        Link::execute(self, statement)
    }

    fn query(
        &mut self,
        query: &str,
        host: &dyn Host,
        create: &mut dyn FnMut(TableInfo) -> Result<Box<dyn TableWriter>>,
    ) -> Result<Box<dyn TableWriter>> {
        let mut sink = IntoWriter {
            dialect: self.dialect,
            create,
            writer: None,
        };
        let losses = Link::query(self, query.trim().trim_end_matches(';'), &mut sink)?;
        for (loss, message) in losses.messages("the query's result") {
            // An average has more digits than a double, as a matter of course.
            let severity = if loss == Loss::Rounded {
                Severity::Note
            } else {
                message.severity
            };
            host.log(Message {
                severity,
                ..message
            });
        }
        sink.writer.ok_or_else(|| {
            Error::user("The statement returns no rows.").with_help("Use EXECUTE for it.")
        })
    }
}
