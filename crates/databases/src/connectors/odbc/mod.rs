//! Any database, through its ODBC driver.

#[cfg(unix)]
mod manager;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_odbc::odbc_api::{
    self, ColumnDescription, ConnectionOptions, Cursor, DataType as Declared, Nullable,
    ResultSetMetadata,
};
use arrow_odbc::{OdbcReaderBuilder, OdbcWriter};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef, TimeUnit};
use caslet_columns::{block, cast_exactly};
use caslet_values::{Error, Result};

use super::{Blocks, Connection, Sink, Texts, insert_of_parameters, selected_through_driver};
use crate::catalog::Table;
use crate::dialect::{Dialect, MYSQL, POSTGRES, SQLITE};
use crate::login::Login;
use crate::rows::{Losses, Rows};
use crate::types::{Field, SqlType};
use crate::write::printed::Printer;

/// Of the buffers that one fetch or insert fills.
const BUFFER_BYTES: usize = 4 << 20;
const INSERT_ROWS: usize = 4096;
/// A wider column is as good as unbounded.
const WIDEST_BOUND: u32 = 32_767;
/// A driver's own type for a time with a fraction, and for a timestamp with an offset, on SQL Server.
const TIME2: i16 = -154;
const TIMESTAMP_OFFSET: i16 = -155;
const GUID: i16 = -11;

pub struct Odbc {
    connection: odbc_api::Connection<'static>,
    login: Login,
}

impl Odbc {
    pub fn connect(login: &Login) -> Result<Self> {
        #[cfg(unix)]
        manager::load()?;
        let options = ConnectionOptions {
            login_timeout_sec: login.settings.login_timeout()?.as_secs().try_into().ok(),
            ..ConnectionOptions::default()
        };
        let mut text = login.settings.odbc_string()?;
        if *login.dialect() == POSTGRES {
            // By default it puts each statement in a subtransaction, which cannot share a snapshot.
            text += "Protocol=7.4-0;";
        }
        let connection = odbc_api::environment()
            .and_then(|environment| environment.connect_with_connection_string(&text, options));
        Ok(Self {
            connection: connection.map_err(|cause| failure(login, &cause))?,
            login: login.clone(),
        })
    }

    fn failed(&self) -> impl Fn(odbc_api::Error) -> Error {
        |cause| failure(&self.login, &cause)
    }

    /// Takes each value in as many pieces as it needs, whatever width the driver declared.
    fn read_by_row(
        &self,
        mut cursor: impl Cursor,
        rows: &mut Rows,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let mut bytes = Vec::with_capacity(256);
        while let Some(mut row) = cursor.next_row().map_err(self.failed())? {
            for (column, place) in rows.columns.iter_mut().zip(1..) {
                let is_present = match fetched_type(&column.field) {
                    DataType::Float64 => {
                        let mut number = Nullable::<f64>::null();
                        row.get_data(place, &mut number).map_err(self.failed())?;
                        match number.into_opt() {
                            Some(number) => column.float(number)?,
                            None => column.null(),
                        }
                        continue;
                    }
                    DataType::Binary => row.get_binary(place, &mut bytes),
                    _ => row.get_text(place, &mut bytes),
                };
                column.cell(is_present.map_err(self.failed())?.then_some(&bytes))?;
            }
            rows.end_row_into(sink)?;
        }
        Ok(())
    }

    fn read_by_block(
        &self,
        cursor: impl Cursor,
        fields: &[Field],
        rows: &mut Rows,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let mut builder = OdbcReaderBuilder::new();
        builder
            .with_schema(schema_with(fields, fetched_type))
            .with_max_bytes_per_batch(BUFFER_BYTES)
            .with_max_text_size(4 * WIDEST_BOUND as usize);
        if let Some(limit) = self
            .login
            .settings
            .options
            .count("readBuff")?
            .filter(|&limit| limit > 0)
        {
            builder.with_max_num_rows_per_batch(limit.min(u16::MAX.into()) as usize);
        }
        let failed = |cause: ArrowError| {
            let error = self
                .login
                .failure(cause.to_string().trim_start_matches("External error: "));
            if cause.to_string().contains("truncat") {
                error.with_help("With readBuff=1, values of any length are read whole.")
            } else {
                error
            }
        };
        for fetched in builder
            .build(cursor)
            .map_err(|cause| self.login.failure(cause))?
        {
            rows.pass(&fetched.map_err(failed)?, sink)?;
        }
        Ok(())
    }

    /// Whether every value is sure to fit a buffer of its column's declared width.
    fn is_bounded(&self, fields: &[Field]) -> Result<bool> {
        let is_bounded = |field: &Field| match field.sql_type {
            SqlType::Char(length) | SqlType::Varchar(length) => length <= WIDEST_BOUND,
            SqlType::Text | SqlType::Binary | SqlType::Numeric => false,
            other => !other.is_structured(),
        };
        let width: u32 = fields
            .iter()
            .map(|field| {
                if let SqlType::Char(length) | SqlType::Varchar(length) = field.sql_type {
                    length.min(WIDEST_BOUND)
                } else {
                    64
                }
            })
            .sum();
        Ok(fields.iter().all(is_bounded)
            && (width as usize) < BUFFER_BYTES / 16
            && self.login.settings.options.count("readBuff")? != Some(1))
    }

    fn insert(&self, sql: &str, fields: &[Field], blocks: Blocks<'_>) -> Result<()> {
        let dialect = self.login.dialect();
        let schema = schema_with(fields, |field| bound_type(field, dialect));
        for given in blocks {
            let given = given?;
            let bound = |(array, field): (&ArrayRef, &Field)| match bound_type(field, dialect) {
                DataType::Utf8 => Printer::new(array, field).strings(),
                other => cast_exactly(array, &other),
            };
            let arrays: Vec<_> = given
                .columns()
                .iter()
                .zip(fields)
                .map(bound)
                .collect::<Result<_>>()?;
            // Each row of a buffer is as wide as the column's longest value.
            let width: usize = given.columns().iter().map(longest_value).sum();
            let statement = self.connection.prepare(sql).map_err(self.failed())?;
            let written = OdbcWriter::new(
                (BUFFER_BYTES / width.max(1)).clamp(1, INSERT_ROWS),
                &schema,
                statement,
            );
            let given: RecordBatch = block(&schema, arrays, given.num_rows())?;
            written
                .and_then(|mut writer| writer.write_all([Ok(given)].into_iter()))
                .map_err(|cause| self.login.failure(cause))?;
        }
        Ok(())
    }
}

fn longest_value(array: &ArrayRef) -> usize {
    let views = array
        .as_string_view_opt()
        .map(|texts| texts.views())
        .or(array.as_binary_view_opt().map(|bytes| bytes.views()));
    views
        .and_then(|views| views.iter().map(|&view| view as u32 as usize).max())
        .unwrap_or(0)
        + 32
}

fn failure(login: &Login, cause: &odbc_api::Error) -> Error {
    match cause {
        odbc_api::Error::Diagnostics { record, .. } => login.failure(record),
        other => login.failure(other),
    }
}

fn schema_with(fields: &[Field], type_of: impl Fn(&Field) -> DataType) -> SchemaRef {
    Arc::new(Schema::new(
        fields
            .iter()
            .map(|field| arrow_schema::Field::new(&field.name, type_of(field), true))
            .collect::<Vec<_>>(),
    ))
}

/// Decimals, dates and times are fetched as text, which shows what a driver's conversion would hide.
fn fetched_type(field: &Field) -> DataType {
    match field.sql_type {
        sql_type if sql_type.is_integer() => DataType::Int64,
        sql_type if sql_type.is_float() => DataType::Float64,
        SqlType::Binary => DataType::Binary,
        _ => DataType::Utf8,
    }
}

fn bound_type(field: &Field, dialect: &Dialect) -> DataType {
    match field.sql_type {
        SqlType::Date if !dialect.is_built_in() => DataType::Date32,
        SqlType::Timestamp | SqlType::Instant if !dialect.is_built_in() => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        SqlType::Boolean if !dialect.is_built_in() => DataType::Boolean,
        SqlType::Numeric => DataType::Float64,
        _ => fetched_type(field),
    }
}

fn describe(
    result: &mut impl ResultSetMetadata,
    dialect: &Dialect,
) -> Result<Vec<Field>, odbc_api::Error> {
    let count = result.num_result_cols()?;
    let field = |place: u16| {
        let mut column = ColumnDescription::default();
        result.describe_col(place, &mut column)?;
        let sized = |length: Option<std::num::NonZeroUsize>, sized: fn(u32) -> SqlType| {
            // PostgreSQL's driver makes up a width for text that has none.
            length
                .and_then(|length| u32::try_from(length.get()).ok())
                .filter(|_| dialect.keeps_widths && *dialect != POSTGRES)
                .map_or(SqlType::Text, sized)
        };
        let sql_type = match column.data_type {
            Declared::Bit => SqlType::Boolean,
            Declared::TinyInt => SqlType::Int16,
            Declared::SmallInt if *dialect != SQLITE => SqlType::Int32,
            Declared::BigInt if *dialect == MYSQL && result.column_is_unsigned(place)? => {
                SqlType::decimal(20, 0)
            }
            Declared::SmallInt | Declared::Integer | Declared::BigInt => SqlType::Int64,
            Declared::Real | Declared::Float { .. } | Declared::Double => SqlType::Float64,
            // Likewise a precision and scale.
            Declared::Numeric { .. } | Declared::Decimal { .. } if *dialect == POSTGRES => {
                SqlType::Numeric
            }
            Declared::Numeric {
                precision: precision @ 1..,
                scale: scale @ -84..,
            }
            | Declared::Decimal {
                precision: precision @ 1..,
                scale: scale @ -84..,
            } => SqlType::decimal(precision as i64, scale.into()),
            Declared::Numeric { .. } | Declared::Decimal { .. } => SqlType::Numeric,
            Declared::Date => SqlType::Date,
            Declared::Time { .. } if *dialect == MYSQL => SqlType::Duration,
            Declared::Time { .. } => SqlType::Time,
            Declared::Timestamp { .. } => SqlType::Timestamp,
            Declared::Char { length } | Declared::WChar { length } => sized(length, SqlType::Char),
            Declared::Varchar { length } | Declared::WVarchar { length } => {
                sized(length, SqlType::Varchar)
            }
            Declared::Binary { .. }
            | Declared::Varbinary { .. }
            | Declared::LongVarbinary { .. } => SqlType::Binary,
            Declared::Other { data_type, .. } if data_type.0 == GUID => SqlType::Uuid,
            Declared::Other { data_type, .. }
                if data_type.0 == TIME2 && dialect.name == "sqlserver" =>
            {
                SqlType::Time
            }
            Declared::Other { data_type, .. }
                if data_type.0 == TIMESTAMP_OFFSET && dialect.name == "sqlserver" =>
            {
                SqlType::Instant
            }
            _ => SqlType::Text,
        };
        // Large objects cannot be compared, and SQLite's types say little of its values.
        let is_large = matches!(
            column.data_type,
            Declared::LongVarchar { .. }
                | Declared::WLongVarchar { .. }
                | Declared::Other { .. }
                | Declared::Unknown
        );
        let is_opaque = (is_large && sql_type == SqlType::Text)
            || matches!(column.data_type, Declared::Real)
            || *dialect == SQLITE;
        Ok(Field {
            is_opaque,
            ..Field::new(column.name_to_string().unwrap_or_default(), sql_type)
        })
    };
    (1..=count as u16).map(field).collect()
}

impl Connection for Odbc {
    fn execute(&mut self, sql: &str) -> Result<Option<u64>> {
        let mut statement = self.connection.preallocate().map_err(self.failed())?;
        drop(statement.execute(sql, ()).map_err(self.failed())?);
        Ok(statement.row_count().ok().flatten().map(|rows| rows as u64))
    }

    fn selected(&self, field: &Field, name: String) -> String {
        selected_through_driver(&self.login, field, name)
    }

    fn read(&mut self, sql: &str, known: Option<&[Field]>, sink: &mut dyn Sink) -> Result<Losses> {
        let Some(mut cursor) = self
            .connection
            .execute(sql, (), None)
            .map_err(self.failed())?
        else {
            return Ok(Losses::default());
        };
        let fields = match known {
            Some(fields) => fields.to_vec(),
            None => describe(&mut cursor, self.login.dialect()).map_err(self.failed())?,
        };
        let mut rows = Rows::start(&fields, &self.login, sink)?;
        if known.is_some() && self.is_bounded(&fields)? {
            self.read_by_block(cursor, &fields, &mut rows, sink)?;
        } else {
            self.read_by_row(cursor, &mut rows, sink)?;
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
        // One commit is quicker than one a row. The staging table does not depend on it.
        if self.connection.set_autocommit(false).is_err() {
            return self.insert(&sql, fields, blocks);
        }
        let outcome = self
            .insert(&sql, fields, blocks)
            .and_then(|()| self.connection.commit().map_err(self.failed()));
        outcome.inspect_err(|_| drop(self.connection.rollback()))?;
        self.connection.set_autocommit(true).map_err(self.failed())
    }

    fn tables(&mut self, schema: &Table) -> Result<Texts> {
        let mut statement = self.connection.preallocate().map_err(self.failed())?;
        let (catalog, pattern) = (
            schema.catalog.as_deref().unwrap_or_default(),
            schema.schema.as_deref().unwrap_or("%"),
        );
        let mut cursor = statement
            .tables_cursor(catalog, pattern, "%", "TABLE,VIEW")
            .map_err(self.failed())?;
        let (mut tables, mut bytes) = (Vec::new(), Vec::new());
        while let Some(mut row) = cursor.next_row().map_err(self.failed())? {
            let mut text = |place| {
                Ok::<_, Error>(
                    row.get_text(place, &mut bytes)
                        .map_err(self.failed())?
                        .then(|| String::from_utf8_lossy(&bytes).into_owned()),
                )
            };
            let (owner, name, kind) = (text(2)?, text(3)?, text(4)?);
            // In a pattern, an underscore matches any character.
            if schema.schema.is_none()
                || owner.is_none_or(|owner| owner.eq_ignore_ascii_case(pattern))
            {
                tables.push(vec![name, kind]);
            }
        }
        Ok(tables)
    }

    fn product(&mut self) -> Result<String> {
        self.connection
            .database_management_system_name()
            .map_err(self.failed())
    }
}
