//! The ways to reach a database.

mod adbc;
mod blocking;
mod mysql;
mod odbc;
mod postgres;
mod sqlite;
mod tls;

use arrow::compute::cast;
use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use caslet_columns::arrow_error;
use caslet_values::Result;

use crate::catalog::Table;
use crate::dialect::{MYSQL, POSTGRES};
use crate::login::Login;
use crate::options::Connector;
use crate::rows::Losses;
use crate::types::{Field, SqlType};

/// A small result, by row.
pub type Texts = Vec<Vec<Option<String>>>;

/// Takes a query's result.
pub trait Sink {
    /// Called once, before any block.
    fn start(&mut self, _fields: &[Field]) -> Result<()> {
        Ok(())
    }

    fn take(&mut self, block: RecordBatch) -> Result<()>;
}

/// Blocks whose arrays have the Arrow types of the fields that they are loaded into.
pub type Blocks<'a> = &'a mut (dyn Iterator<Item = Result<RecordBatch>> + Send);

/// After an error from `read` or `load`, a connection may be in mid-statement. Dropping it ends that.
pub trait Connection: Send {
    /// The rows changed, where the database tells.
    fn execute(&mut self, sql: &str) -> Result<Option<u64>>;

    /// Runs a query. Without `fields`, the connector finds their types, and tells the sink nothing if there are none.
    fn read(&mut self, sql: &str, fields: Option<&[Field]>, sink: &mut dyn Sink) -> Result<Losses>;

    /// Adds rows by the database's bulk path. `trace` is given the statement.
    fn load(
        &mut self,
        table: &Table,
        fields: &[Field],
        blocks: Blocks<'_>,
        trace: &dyn Fn(&str) -> Result<()>,
    ) -> Result<()>;

    /// How to ask for a column, whose quoted name is given, so that its values arrive whole.
    fn selected(&self, _field: &Field, name: String) -> String {
        name
    }

    /// Whether `load` can fill a column of this type. The others are staged as text, and cast afterwards.
    fn loads(&self, _sql_type: SqlType) -> bool {
        true
    }

    fn texts(&mut self, sql: &str) -> Result<Texts> {
        let mut found = Found::default();
        self.read(sql, None, &mut found)?;
        Ok(found.texts)
    }

    /// The columns of a table, in a database whose catalog the dialect does not know.
    fn fields(&mut self, table: &str) -> Result<Vec<Field>> {
        self.described(table)
    }

    /// The columns of an empty result from the table.
    fn described(&mut self, table: &str) -> Result<Vec<Field>> {
        let mut found = Found::default();
        self.read(
            &format!("SELECT * FROM {table} WHERE 0 = 1"),
            None,
            &mut found,
        )?;
        Ok(found.fields)
    }

    /// The name and kind of each table in a schema, likewise.
    fn tables(&mut self, _schema: &Table) -> Result<Texts> {
        Ok(Vec::new())
    }

    /// What a driver calls its database.
    fn product(&mut self) -> Result<String> {
        Ok(String::new())
    }
}

pub fn connect(login: &Login) -> Result<Box<dyn Connection>> {
    Ok(match (login.settings.connector, login.dialect()) {
        (Connector::Odbc, _) => Box::new(odbc::Odbc::connect(login)?),
        (Connector::Adbc, _) => Box::new(adbc::Adbc::connect(login)?),
        (_, dialect) if *dialect == POSTGRES => Box::new(postgres::Postgres::connect(login)?),
        (_, dialect) if *dialect == MYSQL => Box::new(mysql::MySql::connect(login)?),
        _ => Box::new(sqlite::Sqlite::connect(login)?),
    })
}

/// [`Connection::selected`] for drivers, which would round some values, and hide infinities and zero dates.
fn selected_through_driver(login: &Login, field: &Field, name: String) -> String {
    let (dialect, sql_type) = (login.dialect(), field.sql_type);
    let is_plain = sql_type.is_integer()
        || sql_type.is_float()
        || sql_type.is_string()
        || sql_type == SqlType::Binary;
    match sql_type {
        _ if *dialect == POSTGRES && !is_plain => format!("{name}::text"),
        _ if *dialect != MYSQL => name,
        SqlType::Float32 => format!("{name} * 1e0"),
        _ if sql_type.is_temporal() => format!("CAST({name} AS CHAR)"),
        _ => mysql::selected(field, name),
    }
}

/// Whether PostgreSQL takes the statement inside another.
pub fn is_query(sql: &str) -> bool {
    let first_word = sql
        .split(|next: char| !next.is_ascii_alphabetic())
        .find(|word| !word.is_empty());
    first_word.is_some_and(|word| {
        ["select", "with", "values", "table"].contains(&word.to_ascii_lowercase().as_str())
    })
}

/// A query of PostgreSQL's, with each of its columns as [`Connection::selected`] asks for it.
pub fn reselected(connection: &dyn Connection, sql: &str, fields: &[Field]) -> String {
    let names: Vec<String> = (0..fields.len()).map(|place| format!("c{place}")).collect();
    let selected: Vec<String> = fields
        .iter()
        .zip(&names)
        .map(|(field, name)| connection.selected(field, name.clone()))
        .collect();
    format!(
        "SELECT {} FROM ({sql}\n) q ({})",
        selected.join(", "),
        names.join(", ")
    )
}

/// `INSERT INTO t (a, b) VALUES (?, ?)`
fn insert_of_parameters(login: &Login, table: &Table, fields: &[Field]) -> String {
    let marks = vec!["?"; fields.len()].join(", ");
    insert_statement(login, table, fields, &format!("({marks})"))
}

fn insert_statement(login: &Login, table: &Table, fields: &[Field], values: &str) -> String {
    let dialect = login.dialect();
    format!(
        "INSERT INTO {} ({}) VALUES {values}",
        table.sql(dialect),
        dialect.quoted_list(fields)
    )
}

#[derive(Default)]
struct Found {
    fields: Vec<Field>,
    texts: Texts,
}

impl Sink for Found {
    fn start(&mut self, fields: &[Field]) -> Result<()> {
        self.fields = fields.to_vec();
        Ok(())
    }

    fn take(&mut self, block: RecordBatch) -> Result<()> {
        let printed = block
            .columns()
            .iter()
            .map(|array| cast(array, &DataType::Utf8).map_err(arrow_error))
            .collect::<Result<Vec<_>>>()?;
        let row = |row| {
            printed
                .iter()
                .map(|array| {
                    array
                        .is_valid(row)
                        .then(|| array.as_string::<i32>().value(row).to_owned())
                })
                .collect()
        };
        self.texts.extend((0..block.num_rows()).map(row));
        Ok(())
    }
}
