//! Any database, through its ADBC driver.

use std::collections::HashSet;
use std::sync::Arc;

use adbc_core::options::{
    AdbcVersion, InfoCode, IngestMode, ObjectDepth, OptionDatabase, OptionStatement,
};
use adbc_core::{Connection as _, Database, Driver, LOAD_FLAG_DEFAULT, Optionable, Statement};
use adbc_driver_manager::{ManagedConnection, ManagedDriver, ManagedStatement};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchIterator, StructArray};
use arrow_schema::{DataType, Schema};
use caslet_columns::{block, cast_exactly};
use caslet_values::{Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Blocks, Connection, Sink, Texts, is_query, selected_through_driver};
use crate::catalog::Table;
use crate::dialect::{POSTGRES, SQLITE};
use crate::login::Login;
use crate::options::Settings;
use crate::rows::{Losses, Rows};
use crate::types::{Field, SqlType};
use crate::write::printed::Printer;

pub struct Adbc {
    connection: ManagedConnection,
    login: Login,
}

fn failure(login: &Login) -> impl Fn(adbc_core::error::Error) -> Error {
    |error| login.failure(error.message)
}

/// The driver's own options. PostgreSQL's and SQLite's drivers take everything in the URI.
fn database_options(settings: &Settings) -> Result<Vec<(OptionDatabase, String)>> {
    let (mut uri, mut options) = (settings.text("uri")?, Vec::new());
    let own = |(key, value): (String, String)| (OptionDatabase::Other(key), value);
    if settings.is_libpq()? {
        let mut uri = uri.unwrap_or_else(|| "postgresql://".to_owned());
        let keywords = [
            "server:host",
            "port",
            "database:dbname",
            "username:user",
            "password",
            "login_timeout:connect_timeout",
            "sslmode",
            "sslrootcert",
            "sslcert",
            "sslkey",
        ];
        for keyword in keywords {
            let (name, key) = keyword.split_once(':').unwrap_or((keyword, keyword));
            if let Some(value) = settings.text(name)? {
                uri += &format!(
                    "{}{key}={}",
                    if uri.contains('?') { '&' } else { '?' },
                    utf8_percent_encode(&value, NON_ALPHANUMERIC)
                );
            }
        }
        return Ok([(OptionDatabase::Uri, uri)]
            .into_iter()
            .chain(settings.conopts()?.into_iter().map(own))
            .collect());
    }
    if settings.dialect == Some(&SQLITE) {
        uri = uri
            .or(settings.text("path")?)
            .or(settings.text("database")?);
    }
    options.extend(uri.map(|uri| (OptionDatabase::Uri, uri)));
    options.extend(
        settings
            .text("username")?
            .map(|name| (OptionDatabase::Username, name)),
    );
    options.extend(
        settings
            .text("password")?
            .map(|password| (OptionDatabase::Password, password)),
    );
    options.extend(settings.conopts()?.into_iter().map(own));
    Ok(options)
}

impl Adbc {
    pub fn connect(login: &Login) -> Result<Self> {
        let settings = &login.settings;
        let name = settings.text("driver")?.ok_or_else(|| {
            Error::user("ADBC needs the option driver, with the driver's name or path.")
        })?;
        let entrypoint = settings.text("entrypoint")?;
        let load = |version| {
            ManagedDriver::load_from_name(
                &name,
                entrypoint.as_deref().map(str::as_bytes),
                version,
                LOAD_FLAG_DEFAULT,
                None,
            )
        };
        let mut driver = load(AdbcVersion::V110)
            .or_else(|_| load(AdbcVersion::V100))
            .map_err(failure(login))?;
        // Drivers written in Go cannot be unloaded.
        std::mem::forget(driver.clone());
        let options = database_options(settings)?
            .into_iter()
            .map(|(key, value)| (key, value.into()));
        let connection = driver
            .new_database_with_opts(options)
            .and_then(|database| database.new_connection());
        Ok(Self {
            connection: connection.map_err(failure(login))?,
            login: login.clone(),
        })
    }

    fn statement(&mut self, sql: &str) -> Result<ManagedStatement> {
        let mut statement = self
            .connection
            .new_statement()
            .map_err(failure(&self.login))?;
        statement.set_sql_query(sql).map_err(failure(&self.login))?;
        Ok(statement)
    }
}

fn field_of(field: &arrow_schema::FieldRef, login: &Login) -> Field {
    let is_numeric = field
        .metadata()
        .get("ADBC:postgresql:typname")
        .is_some_and(|name| name == "numeric");
    let sql_type = if is_numeric {
        SqlType::Numeric
    } else {
        SqlType::holding(field.data_type())
    };
    Field {
        is_opaque: field.data_type().is_nested() || *login.dialect() == SQLITE,
        ..Field::new(field.name(), sql_type)
    }
}

/// The items of a column of lists of records, each with the row that holds it.
fn unnested(array: Option<&ArrayRef>) -> impl Iterator<Item = (usize, StructArray)> {
    let lists = array
        .and_then(|array| array.as_list_opt::<i32>())
        .into_iter()
        .flat_map(|lists| lists.iter());
    lists
        .enumerate()
        .filter_map(|(row, items)| Some((row, items?.as_struct_opt()?.clone())))
}

fn text_at(records: &StructArray, column: &str, row: usize) -> Option<String> {
    Some(
        records
            .column_by_name(column)?
            .as_string_opt::<i32>()?
            .value(row)
            .to_owned(),
    )
}

impl Connection for Adbc {
    fn execute(&mut self, sql: &str) -> Result<Option<u64>> {
        let rows = self
            .statement(sql)?
            .execute_update()
            .map_err(failure(&self.login))?;
        Ok(rows.and_then(|rows| rows.try_into().ok()))
    }

    fn selected(&self, field: &Field, name: String) -> String {
        selected_through_driver(&self.login, field, name)
    }

    fn fields(&mut self, table: &str) -> Result<Vec<Field>> {
        let mut fields = self.described(table)?;
        if *self.login.dialect() != SQLITE {
            return Ok(fields);
        }
        // SQLite's driver takes types from the rows, so without any it calls every column an integer.
        let widest = |field: &Field| {
            let name = SQLITE.quoted(&field.name);
            format!(
                "MAX(CASE typeof({name}) WHEN 'blob' THEN 3 WHEN 'text' THEN 2 WHEN 'real' THEN 1 END)"
            )
        };
        let measures: Vec<String> = fields.iter().map(widest).collect();
        let found = self.texts(&format!("SELECT {} FROM {table}", measures.join(", ")))?;
        for (field, widest) in fields.iter_mut().zip(found.concat()) {
            field.sql_type = match widest.as_deref() {
                Some("3") => SqlType::Binary,
                Some("2") => SqlType::Text,
                Some(_) => SqlType::Float64,
                None => SqlType::Int64,
            };
        }
        Ok(fields)
    }

    fn loads(&self, sql_type: SqlType) -> bool {
        *self.login.dialect() != POSTGRES
            || !(sql_type.is_structured()
                || matches!(
                    sql_type,
                    SqlType::Decimal { .. } | SqlType::Time | SqlType::Duration
                ))
    }

    fn read(&mut self, sql: &str, fields: Option<&[Field]>, sink: &mut dyn Sink) -> Result<Losses> {
        let mut statement = self.statement(sql)?;
        if *self.login.dialect() == POSTGRES && !is_query(sql) {
            // The driver wraps a query in COPY, which takes no EXPLAIN or SHOW.
            drop(statement.set_option(
                OptionStatement::Other("adbc.postgresql.use_copy".into()),
                "false".into(),
            ));
        }
        let result = statement.execute().map_err(failure(&self.login))?;
        let fields = fields.map_or_else(
            || {
                result
                    .schema()
                    .fields()
                    .iter()
                    .map(|field| field_of(field, &self.login))
                    .collect()
            },
            <[Field]>::to_vec,
        );
        if fields.is_empty() {
            return Ok(Losses::default());
        }
        let mut rows = Rows::start(&fields, &self.login, sink)?;
        for given in result {
            rows.pass(&given.map_err(|cause| self.login.failure(cause))?, sink)?;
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
        trace(&format!(
            "-- ADBC bulk ingestion into {}",
            table.sql(self.login.dialect())
        ))?;
        let is_sqlite = *self.login.dialect() == SQLITE;
        let bound = |(array, field): (&ArrayRef, &Field)| match field.sql_type {
            SqlType::Binary => cast_exactly(array, &DataType::Binary),
            sql_type if sql_type.arrow() == DataType::Utf8View || !self.loads(sql_type) => {
                Printer::new(array, field).strings()
            }
            sql_type if is_sqlite && !sql_type.is_float() => Printer::new(array, field).strings(),
            _ => Ok(array.clone()),
        };
        for given in blocks {
            let given = given?;
            let arrays: Vec<ArrayRef> = given
                .columns()
                .iter()
                .zip(fields)
                .map(bound)
                .collect::<Result<_>>()?;
            let described = arrays.iter().zip(fields).map(|(array, field)| {
                arrow_schema::Field::new(&field.name, array.data_type().clone(), true)
            });
            let schema = Arc::new(Schema::new(described.collect::<Vec<_>>()));
            let given: RecordBatch = block(&schema, arrays, given.num_rows())?;
            let ingest = || {
                let mut statement = self.connection.clone().new_statement()?;
                statement.set_option(OptionStatement::TargetTable, table.name.as_str().into())?;
                statement.set_option(OptionStatement::IngestMode, IngestMode::Append.into())?;
                if is_sqlite {
                    statement.set_option(OptionStatement::Temporary, "true".into())?;
                } else {
                    for (option, name) in [
                        (OptionStatement::TargetCatalog, &table.catalog),
                        (OptionStatement::TargetDbSchema, &table.schema),
                    ] {
                        name.as_deref()
                            .map_or(Ok(()), |name| statement.set_option(option, name.into()))?;
                    }
                }
                statement.bind_stream(Box::new(RecordBatchIterator::new([Ok(given)], schema)))?;
                statement.execute_update()
            };
            ingest().map_err(failure(&self.login))?;
        }
        Ok(())
    }

    fn tables(&mut self, schema: &Table) -> Result<Texts> {
        let catalogs = self.connection.get_objects(
            ObjectDepth::Tables,
            schema.catalog.as_deref(),
            schema.schema.as_deref(),
            None,
            None,
            None,
        );
        let mut found = Vec::new();
        for catalogs in catalogs.map_err(failure(&self.login))? {
            let catalogs = catalogs.map_err(|cause| self.login.failure(cause))?;
            for (_, schemas) in unnested(catalogs.column_by_name("catalog_db_schemas")) {
                for (row, tables) in unnested(schemas.column_by_name("db_schema_tables")) {
                    if schema.schema.is_none()
                        || text_at(&schemas, "db_schema_name", row) == schema.schema
                    {
                        found.extend((0..tables.len()).map(|row| {
                            vec![
                                text_at(&tables, "table_name", row),
                                text_at(&tables, "table_type", row),
                            ]
                        }));
                    }
                }
            }
        }
        Ok(found)
    }

    fn product(&mut self) -> Result<String> {
        let mut facts = self
            .connection
            .get_info(Some(HashSet::from([InfoCode::VendorName])))
            .map_err(failure(&self.login))?;
        let name = |facts: RecordBatch| {
            let value = facts
                .columns()
                .get(1)?
                .as_union_opt()
                .filter(|values| !values.is_empty())?
                .value(0);
            Some(value.as_string_opt::<i32>()?.value(0).to_owned())
        };
        Ok(facts
            .next()
            .and_then(Result::ok)
            .and_then(name)
            .unwrap_or_default())
    }
}
