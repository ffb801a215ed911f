//! SQLite, whose columns take their types from the values in them.

use std::path::Path;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use caslet_values::{Error, Result};
use rusqlite::limits::Limit;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{OpenFlags, Statement};

use super::{Blocks, Connection, Sink, insert_of_parameters};
use crate::catalog::Table;
use crate::login::Login;
use crate::rows::text::{parse_clock, parse_timestamp};
use crate::rows::{Builder, Loss, Losses, Rows};
use crate::types::{Field, SqlType};
use crate::write::printed::Printer;

const BUSY_WAIT: Duration = Duration::from_secs(5);
/// The steps of SQLite's machine between two looks at the cancel flag.
const CANCEL_STEPS: i32 = 100_000;

pub struct Sqlite {
    connection: rusqlite::Connection,
    login: Login,
}

impl Sqlite {
    pub fn connect(login: &Login) -> Result<Self> {
        let file = login.settings.text("path")?.unwrap_or_default();
        let access = match login.settings.check_writable() {
            Ok(()) => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
            Err(_) => OpenFlags::SQLITE_OPEN_READ_ONLY,
        };
        let cancel = login.cancel.clone();
        let open = || {
            let mut connection = rusqlite::Connection::open_with_flags(
                Path::new(&file),
                access | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?;
            connection.busy_timeout(BUSY_WAIT)?;
            connection.progress_handler(CANCEL_STEPS, Some(move || cancel.is_requested()))?;
            if login.is_confined {
                // This also stops VACUUM INTO.
                connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
            }
            Ok::<_, rusqlite::Error>(connection)
        };
        Ok(Self {
            connection: open().map_err(|cause| login.failure(cause))?,
            login: login.clone(),
        })
    }

    fn prepare(&self, sql: &str) -> Result<Statement<'_>> {
        self.connection
            .prepare(sql)
            .map_err(|cause| self.login.failure(cause))
    }

    fn for_each_row(
        &self,
        statement: &mut Statement<'_>,
        mut take: impl FnMut(&mut dyn Iterator<Item = ValueRef<'_>>) -> Result<()>,
    ) -> Result<()> {
        let (width, mut rows) = (statement.column_count(), statement.raw_query());
        while let Some(row) = rows.next().map_err(|cause| self.login.failure(cause))? {
            take(&mut (0..width).map(|place| row.get_ref(place).unwrap_or(ValueRef::Null)))?;
        }
        Ok(())
    }
}

/// What the values of a column have been.
struct Survey {
    field: Field,
    /// Whether all are of the declared type.
    is_as_declared: bool,
    has_integers: bool,
    has_reals: bool,
    has_texts: bool,
    has_blobs: bool,
}

impl Survey {
    fn of_columns(statement: &Statement<'_>) -> Vec<Self> {
        let survey = |column: rusqlite::Column<'_>| Self {
            field: Field::new(
                column.name(),
                declared_type(&column.decl_type().unwrap_or("double").to_ascii_lowercase()),
            ),
            is_as_declared: true,
            has_integers: false,
            has_reals: false,
            has_texts: false,
            has_blobs: false,
        };
        statement.columns().map(survey).collect()
    }

    fn see(&mut self, value: ValueRef<'_>) {
        let declared = self.field.sql_type;
        self.is_as_declared &= match value {
            ValueRef::Null => true,
            ValueRef::Integer(value) => {
                self.has_integers = true;
                declared == SqlType::Boolean && (0..=1).contains(&value)
            }
            ValueRef::Real(_) => {
                self.has_reals = true;
                false
            }
            ValueRef::Text(bytes) => {
                self.has_texts = true;
                let text = str::from_utf8(bytes);
                self.has_blobs |= text.is_err();
                text.is_ok_and(|text| match declared {
                    SqlType::Date => text.len() == 10 && parse_timestamp(text).is_some(),
                    SqlType::Timestamp | SqlType::Instant => parse_timestamp(text).is_some(),
                    SqlType::Time => parse_clock(text)
                        .is_some_and(|(micros, _)| (0..86_400_000_000).contains(&micros)),
                    SqlType::Varchar(length) => {
                        text.len() <= length as usize || text.chars().count() <= length as usize
                    }
                    other => other == SqlType::Text,
                })
            }
            ValueRef::Blob(_) => {
                self.has_blobs = true;
                declared == SqlType::Binary
            }
        };
    }

    /// The declared type if it holds every value, and else the narrowest that does.
    fn field(self) -> Field {
        let has_numbers = self.has_integers || self.has_reals;
        let sql_type = match self {
            Self {
                is_as_declared: true,
                ..
            } => self.field.sql_type,
            Self {
                has_blobs: true, ..
            } => SqlType::Binary,
            Self {
                has_texts: true, ..
            } => SqlType::Text,
            Self {
                has_reals: true, ..
            } => SqlType::Float64,
            _ => SqlType::Int64,
        };
        let is_mixed =
            u8::from(has_numbers) + u8::from(self.has_texts) + u8::from(self.has_blobs) > 1;
        Field {
            is_opaque: is_mixed || (sql_type.is_temporal() && sql_type != SqlType::Date),
            ..Field::new(self.field.name, sql_type)
        }
    }
}

fn declared_type(declared: &str) -> SqlType {
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    let length = declared
        .split(['(', ')'])
        .nth(1)
        .and_then(|length| length.trim().parse().ok());
    match declared {
        "date" => SqlType::Date,
        "time" => SqlType::Time,
        "timestamptz" => SqlType::Instant,
        _ if has(&["timestamp", "datetime"]) => SqlType::Timestamp,
        _ if has(&["bool"]) => SqlType::Boolean,
        _ if has(&["int"]) => SqlType::Int64,
        _ if has(&["char", "clob", "text"]) => length
            .filter(|&length| length > 0)
            .map_or(SqlType::Text, SqlType::Varchar),
        _ if has(&["blob"]) => SqlType::Binary,
        _ => SqlType::Float64,
    }
}

fn push(value: ValueRef<'_>, column: &mut Builder) -> Result<()> {
    match value {
        ValueRef::Null => column.cell(None),
        ValueRef::Integer(value) if column.field.sql_type == SqlType::Float64 => {
            column.losses.count(
                &column.field.name,
                Loss::Rounded,
                (value as f64 as i128 != value.into()).into(),
            );
            column.float(value as f64)
        }
        ValueRef::Integer(value) => column.integer(value),
        ValueRef::Real(value) => column.float(value),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => column.text(bytes),
    }
}

impl Connection for Sqlite {
    fn execute(&mut self, sql: &str) -> Result<Option<u64>> {
        let before = self.connection.total_changes();
        self.connection
            .execute_batch(sql)
            .map_err(|cause| self.login.failure(cause))?;
        Ok(Some(self.connection.total_changes() - before))
    }

    fn fields(&mut self, table: &str) -> Result<Vec<Field>> {
        let mut statement = self.prepare(&format!("SELECT * FROM {table}"))?;
        let mut surveys = Survey::of_columns(&statement);
        self.for_each_row(&mut statement, |values| {
            surveys
                .iter_mut()
                .zip(values)
                .for_each(|(survey, value)| survey.see(value));
            Ok(())
        })?;
        Ok(surveys.into_iter().map(Survey::field).collect())
    }

    fn read(&mut self, sql: &str, fields: Option<&[Field]>, sink: &mut dyn Sink) -> Result<Losses> {
        let mut statement = self.prepare(sql)?;
        if let Some(fields) = fields {
            let mut rows = Rows::start(fields, &self.login, sink)?;
            rows.check_width(statement.column_count())?;
            self.for_each_row(&mut statement, |values| {
                rows.columns
                    .iter_mut()
                    .zip(values)
                    .try_for_each(|(column, value)| push(value, column))?;
                rows.end_row_into(sink)
            })?;
            return rows.finish(sink);
        }
        // The query runs once, so its rows are kept until their types are known.
        let (mut surveys, mut kept) = (Survey::of_columns(&statement), Vec::new());
        if surveys.is_empty() {
            return Ok(Losses::default());
        }
        self.for_each_row(&mut statement, |values| {
            for (survey, value) in surveys.iter_mut().zip(values) {
                survey.see(value);
                kept.push(match value {
                    ValueRef::Null => Value::Null,
                    ValueRef::Integer(value) => Value::Integer(value),
                    ValueRef::Real(value) => Value::Real(value),
                    ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec()),
                });
            }
            Ok(())
        })?;
        let fields: Vec<Field> = surveys.into_iter().map(Survey::field).collect();
        let mut rows = Rows::start(&fields, &self.login, sink)?;
        for values in kept.chunks(fields.len()) {
            rows.columns
                .iter_mut()
                .zip(values)
                .try_for_each(|(column, value)| push(value.into(), column))?;
            rows.end_row_into(sink)?;
        }
        rows.finish(sink)
    }

    fn load(
        &mut self,
        table: &Table,
        fields: &[Field],
        blocks: Blocks<'_>,
        trace: &dyn Fn(&str) -> Result<()>,
    ) -> Result<()> {
        let sql = insert_of_parameters(&self.login, table, fields);
        trace(&sql)?;
        self.execute("BEGIN")?;
        let (mut statement, mut text) = (self.prepare(&sql)?, Vec::new());
        let failed = |cause: rusqlite::Error| -> Error { self.login.failure(cause) };
        for block in blocks {
            let block = block?;
            let printers: Vec<_> = block
                .columns()
                .iter()
                .zip(fields)
                .map(|(array, field)| Printer::new(array, field))
                .collect();
            for row in 0..block.num_rows() {
                for (place, (array, field)) in block.columns().iter().zip(fields).enumerate() {
                    text.clear();
                    // A column's affinity turns printed integers and decimals into numbers.
                    let value = match field.sql_type {
                        _ if array.is_null(row) => ValueRef::Null,
                        SqlType::Float64 | SqlType::Numeric => {
                            ValueRef::Real(array.as_primitive::<Float64Type>().value(row))
                        }
                        SqlType::Float32 => {
                            ValueRef::Real(array.as_primitive::<Float32Type>().value(row).into())
                        }
                        SqlType::Binary => ValueRef::Blob(array.as_binary_view().value(row)),
                        _ => printers[place]
                            .print(row, &mut text)
                            .map(|_| ValueRef::Text(&text))?,
                    };
                    statement
                        .raw_bind_parameter(place + 1, value)
                        .map_err(failed)?;
                }
                statement.raw_execute().map_err(failed)?;
            }
        }
        drop(statement);
        self.execute("COMMIT").map(drop)
    }
}
