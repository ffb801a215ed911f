//! What stands behind a caslib or an external libref: files, a lake or a database.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_values::{Error, Host, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Literal, TableInfo, TableReader, TableWriter};

/// Options whose name holds one of these are never shown. A connection string or URL may hold a password.
const SECRET_NAMES: &[&str] = &[
    "pass",
    "pw",
    "secret",
    "token",
    "accesskey",
    "accountkey",
    "credential",
    "conopts",
    "url",
    "uri",
    "noprompt",
    "complete",
    "properties",
];

/// A source's options as the user gave them. Names match in any case.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Map<String, Value>")]
pub struct SourceOptions(Map<String, Value>);

impl SourceOptions {
    pub fn is_secret(name: &str) -> bool {
        let name = name.to_ascii_lowercase().replace('_', "");
        SECRET_NAMES.iter().any(|secret| name.contains(secret))
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_ascii_lowercase(), value.into());
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.0.shift_remove(&name.to_ascii_lowercase())
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(&name.to_ascii_lowercase())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With lower-case names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// These options, with `others` in the place of those of the same name.
    #[must_use]
    pub fn overridden_by(&self, others: &Self) -> Self {
        let mut merged = self.clone();
        merged.0.extend(others.0.clone());
        merged
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.parsed(name, "one value", text_of)
    }

    /// A single value is a list of one.
    pub fn list(&self, name: &str) -> Result<Option<Vec<String>>> {
        self.parsed(name, "a list of values", |value| match value {
            Value::Array(items) => items.iter().map(text_of).collect(),
            single => Some(vec![text_of(single)?]),
        })
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.parsed(name, "true or false", |value| {
            match text_of(value)?.to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Some(true),
                "false" | "no" | "off" | "0" => Some(false),
                _ => None,
            }
        })
    }

    pub fn count(&self, name: &str) -> Result<Option<u64>> {
        self.parsed(name, "a whole number, 0 or more", |value| {
            text_of(value)?.trim().parse().ok()
        })
    }

    /// Refuses the first option that is not among `known`, which may be in any case. `owner` is as in "a PostgreSQL caslib".
    pub fn check_known(&self, owner: &str, known: &[&str]) -> Result<()> {
        let is_known = |name: &&String| known.iter().any(|known| known.eq_ignore_ascii_case(name));
        self.0
            .keys()
            .find(|name| !is_known(name))
            .map_or(Ok(()), |name| {
                Err(
                    Error::unsupported(format!("the option '{name}' of {owner}"))
                        .suggesting(name, known),
                )
            })
    }

    fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        self.get(name)
            .map(|value| {
                parse(value)
                    .ok_or_else(|| Error::user(format!("The option {name} must be {expected}.")))
            })
            .transpose()
    }
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(flag.to_string()),
        // CASL's numbers are doubles, and port 5432.0 is no port.
        Value::Number(number) if number.is_f64() => {
            number.as_f64().map(|number| number.to_string())
        }
        Value::Number(number) => Some(number.to_string()),
        Value::Array(items) if items.len() == 1 => text_of(&items[0]),
        _ => None,
    }
}

impl From<Map<String, Value>> for SourceOptions {
    fn from(given: Map<String, Value>) -> Self {
        Self(
            given
                .into_iter()
                .map(|(name, value)| (name.to_ascii_lowercase(), value))
                .collect(),
        )
    }
}

impl fmt::Debug for SourceOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.0.keys()).finish()
    }
}

/// All that it takes to reach a source from any process, credentials included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceDefinition {
    /// In lower case: `path`, `s3`, `delta`, `postgres`.
    pub srctype: String,
    pub options: SourceOptions,
}

/// How another process joins a read or a write that this one planned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    pub source: SourceDefinition,
    /// The source's own record of the table, its version or snapshot, and its slices.
    pub plan: Value,
}

/// A file, folder or table that a source lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SourceEntry {
    pub name: String,
    /// `FILE`, `DIRECTORY`, `TABLE` or `VIEW`.
    pub kind: String,
    pub bytes: Option<u64>,
    /// A SAS datetime.
    pub modified: Option<f64>,
    /// What else `fileInfo` shows, by heading: catalog, schema, owner.
    pub details: Vec<(String, String)>,
}

/// One request to a source.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Those of this load or save. They override the source's own.
    pub options: &'a SourceOptions,
    /// Threads on one machine, workers on a cluster.
    pub readers: usize,
    /// Takes notes, and decides which files and hosts may be used.
    pub host: &'a dyn Host,
}

/// What a write does to a table that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IfExists {
    Fail,
    Replace,
    Append,
}

/// The bounds that [`DataSource::fill_histogram`] is to write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistogramOrder {
    pub table: String,
    /// The first numeric one by default.
    pub column: Option<String>,
    /// The counts of slices.
    pub splits: Vec<usize>,
}

/// What [`DataSource::fill_histogram`] wrote.
#[derive(Debug, Serialize, Deserialize)]
pub struct Histogram {
    /// The histogram table's name.
    pub table: String,
    pub column: String,
    /// Whether the bounds came from the database's statistics, and not from a scan.
    pub is_from_statistics: bool,
    /// Each count of slices, with its bounds.
    pub bounds: Vec<(usize, Vec<String>)>,
}

/// Making one does no input or output, so a caslib can be defined while its server is down.
pub trait DataSource: Send + Sync {
    /// Where it is, for people to read. It holds no secret.
    fn location(&self) -> String;

    /// What is in `folder`, which is empty for the top, in order of names.
    fn list(&self, folder: &str, request: Request<'_>) -> Result<Vec<SourceEntry>>;

    /// Plans the slices of one version of a table. `None` when there is no such table.
    fn open(&self, name: &str, request: Request<'_>) -> Result<Option<Arc<dyn TableReader>>>;

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        if_exists: IfExists,
        request: Request<'_>,
    ) -> Result<Box<dyn TableWriter>>;

    /// Whether the table existed.
    fn delete(&self, name: &str, request: Request<'_>) -> Result<bool>;

    fn rename(&self, _name: &str, _new_name: &str, _request: Request<'_>) -> Result<()> {
        Err(Error::unsupported(format!(
            "renaming a table in {}",
            self.location()
        )))
    }

    /// The table of a [`TableReader::recipe`], with the same rows in the same slices, or else an error.
    /// The reader that gave the recipe must still be alive, since it may hold a snapshot.
    fn reopen(&self, plan: &Value, host: &dyn Host) -> Result<Arc<dyn TableReader>>;

    /// Writes one numbered part of the table of a [`TableWriter::recipe`].
    fn create_part(
        &self,
        _plan: &Value,
        _part: usize,
        _host: &dyn Host,
    ) -> Result<Box<dyn PartWriter>> {
        Err(Error::internal(
            "a source that gives no recipe was asked to write a part",
        ))
    }

    /// Writes the bounds that cut a database's table into slices of equal size, in the place of those that it had for
    /// these counts. The histogram table is created if need be.
    fn fill_histogram(&self, _order: &HistogramOrder, _request: Request<'_>) -> Result<Histogram> {
        Err(Error::user(format!(
            "{} is no database, and so has no histogram table.",
            self.location()
        )))
    }

    fn sql(&self) -> Option<&dyn SqlSource> {
        None
    }
}

/// Rows that nobody sees until [`TableWriter::add_part`] has taken the receipt, and the table is committed.
pub trait PartWriter: Send {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()>;

    /// The receipt.
    fn finish(self: Box<Self>) -> Result<Value>;
}

/// A source that runs SQL in its own dialect.
pub trait SqlSource: Send + Sync {
    /// One connection, so that temporary tables and transactions last from statement to statement.
    fn connect(&self, host: &dyn Host) -> Result<Box<dyn SqlConnection>>;

    /// Equal for two sources whose tables one query can name: the same server, database and user. It holds no secret.
    fn connection_key(&self) -> String;

    /// The dialect's srctype, such as `postgres`, also when it is reached through ODBC or ADBC.
    fn dialect(&self) -> &str;

    /// A column's or an alias's name, quoted.
    fn quoted(&self, name: &str) -> String;

    /// The quoted and qualified name of a member, which matches in any case; or a query in parentheses, where the
    /// source shows only some of its rows. `None` when there is no such table.
    fn table_sql(&self, name: &str, host: &dyn Host) -> Result<Option<String>>;

    /// An expression over the column `sql` of a table, null exactly where programs see a missing value, whose `=` and
    /// GROUP BY are SAS's. Numbers and dates order as in SAS too; text may not.
    fn comparable(&self, _sql: &str, _column: &Column) -> Option<String> {
        None
    }

    /// A constant that compares with [`SqlSource::comparable`] as it does with the column in SAS.
    fn literal(&self, _value: &Literal, _column: &Column) -> Option<String> {
        None
    }

    /// A numeric expression as an 8-byte float.
    fn as_double(&self, _sql: &str) -> Option<String> {
        None
    }
}

pub trait SqlConnection: Send {
    /// Runs a statement, and returns the rows that it changed where the database tells.
    fn execute(&mut self, statement: &str, host: &dyn Host) -> Result<Option<u64>>;

    /// Runs a query once, and hands its rows to the writer that `create` makes. The caller commits that writer.
    fn query(
        &mut self,
        query: &str,
        host: &dyn Host,
        create: &mut dyn FnMut(TableInfo) -> Result<Box<dyn TableWriter>>,
    ) -> Result<Box<dyn TableWriter>>;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_loosely_and_shown_without_their_values() {
        let mut options = SourceOptions::default();
        options.set("Port", 5432.0);
        options.set("useMetaTable", "YES");
        options.set("password", "hunter2");
        assert_eq!(options.count("PORT").unwrap(), Some(5432));
        assert_eq!(options.flag("usemetatable").unwrap(), Some(true));
        assert_eq!(options.list("port").unwrap().unwrap(), ["5432"]);
        assert!(
            !options
                .count("password")
                .unwrap_err()
                .message()
                .contains("hunter2")
        );
        assert!(!format!("{options:?}").contains("hunter2"));
        assert!(
            options
                .check_known("a caslib", &["port", "password"])
                .is_err()
        );
    }
}
