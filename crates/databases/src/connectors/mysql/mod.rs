//! MySQL and MariaDB, through prepared statements and LOAD DATA.

mod binary;
mod client;
mod handshake;
mod packets;

use arrow_array::RecordBatch;
use caslet_values::Result;
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::packets::Column;

use super::{Blocks, Connection, Sink, Texts, insert_statement};
use crate::catalog::Table;
use crate::dialect::MYSQL;
use crate::login::Login;
use crate::rows::{Losses, Rows};
use crate::types::{Field, SqlType};
use crate::write::printed::{Printer, tab_separated};
use binary::Form;
use client::Client;

const BINARY_CHARSET: u16 = 63;
/// What stands for NULL in a row of text.
const NULL: u8 = 0xfb;
/// Of one INSERT, well within the smallest usual packet.
const INSERT_BYTES: usize = 1 << 20;

pub struct MySql {
    client: Client,
    login: Login,
}

impl MySql {
    pub fn connect(login: &Login) -> Result<Self> {
        Ok(Self {
            client: Client::connect(login)?,
            login: login.clone(),
        })
    }

    /// LOAD DATA LOCAL turns every error in a value into a warning.
    fn add_rows(&mut self, statement: &str, upload: Option<&[u8]>) -> Result<()> {
        self.client.query(statement, upload)?;
        if self.client.warnings == 0 {
            return Ok(());
        }
        let warnings = self.texts("SHOW WARNINGS")?;
        Err(self.login.failure(
            warnings
                .first()
                .and_then(|row| row.last()?.as_deref())
                .unwrap_or("a value did not fit its column"),
        ))
    }

    /// `start` is the statement up to its values.
    fn insert(&mut self, start: &str, fields: &[Field], block: &RecordBatch) -> Result<()> {
        let (mut statement, mut text) = (start.to_owned(), Vec::new());
        for row in 0..block.num_rows() {
            let mut constant = |(array, field)| {
                text.clear();
                let is_present = Printer::new(array, field).print(row, &mut text)?;
                let printed = String::from_utf8_lossy(&text);
                Ok(match field.sql_type {
                    _ if !is_present => "NULL".to_owned(),
                    SqlType::Binary => format!("X'{printed}'"),
                    _ => MYSQL.string(&printed),
                })
            };
            let values = block.columns().iter().zip(fields).map(&mut constant);
            statement += &format!("({}),", values.collect::<Result<Vec<_>>>()?.join(","));
            if statement.len() >= INSERT_BYTES || row + 1 == block.num_rows() {
                self.add_rows(statement.trim_end_matches(','), None)?;
                statement.truncate(start.len());
            }
        }
        Ok(())
    }
}

/// The binary protocol would send a bit field as bytes.
pub fn selected(field: &Field, name: String) -> String {
    if field
        .spelling
        .as_ref()
        .is_some_and(|spelling| spelling.starts_with("bit"))
    {
        format!("{name} + 0")
    } else {
        name
    }
}

fn field_of(column: &Column) -> Field {
    use ColumnType as T;
    let is_unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let sql_type = match (column.column_type(), is_unsigned) {
        (T::MYSQL_TYPE_TINY | T::MYSQL_TYPE_YEAR, _) | (T::MYSQL_TYPE_SHORT, false) => {
            SqlType::Int16
        }
        (T::MYSQL_TYPE_SHORT | T::MYSQL_TYPE_INT24, _) | (T::MYSQL_TYPE_LONG, false) => {
            SqlType::Int32
        }
        (T::MYSQL_TYPE_LONG, true) | (T::MYSQL_TYPE_LONGLONG, false) => SqlType::Int64,
        (T::MYSQL_TYPE_LONGLONG, true) => SqlType::decimal(20, 0),
        (T::MYSQL_TYPE_FLOAT, _) => SqlType::Float32,
        (T::MYSQL_TYPE_DOUBLE | T::MYSQL_TYPE_NULL, _) => SqlType::Float64,
        (T::MYSQL_TYPE_DECIMAL | T::MYSQL_TYPE_NEWDECIMAL, _) => {
            // The length counts the sign and the point.
            let digits = i64::from(column.column_length())
                - i64::from(!is_unsigned)
                - i64::from(column.decimals() > 0);
            SqlType::decimal(digits, column.decimals().into())
        }
        (T::MYSQL_TYPE_DATE | T::MYSQL_TYPE_NEWDATE, _) => SqlType::Date,
        (T::MYSQL_TYPE_TIME, _) => SqlType::Duration,
        (T::MYSQL_TYPE_DATETIME, _) => SqlType::Timestamp,
        (T::MYSQL_TYPE_TIMESTAMP, _) => SqlType::Instant,
        (T::MYSQL_TYPE_JSON, _) => SqlType::Json,
        _ if column.character_set() == BINARY_CHARSET => SqlType::Binary,
        // The length is in bytes of utf8mb4.
        (T::MYSQL_TYPE_VAR_STRING | T::MYSQL_TYPE_STRING, _) if column.column_length() > 0 => {
            SqlType::Varchar(column.column_length().div_ceil(4))
        }
        _ => SqlType::Text,
    };
    Field::new(column.name_str(), sql_type)
}

fn printed_row(mut packet: &[u8]) -> Result<Vec<Option<String>>> {
    let mut cells = Vec::new();
    while let [first, after @ ..] = packet {
        cells.push(if *first == NULL {
            packet = after;
            None
        } else {
            Some(String::from_utf8_lossy(binary::counted(&mut packet)?).into_owned())
        });
    }
    Ok(cells)
}

impl Connection for MySql {
    fn execute(&mut self, sql: &str) -> Result<Option<u64>> {
        self.client.query(sql, None)?;
        self.client.finish()?;
        Ok(Some(self.client.changed_rows))
    }

    fn texts(&mut self, sql: &str) -> Result<Texts> {
        self.client.query(sql, None)?;
        let rows = std::iter::from_fn(|| self.client.row(printed_row).transpose());
        let rows = rows.collect::<Result<_>>()?;
        self.client.finish().map(|()| rows)
    }

    fn selected(&self, field: &Field, name: String) -> String {
        selected(field, name)
    }

    fn read(&mut self, sql: &str, fields: Option<&[Field]>, sink: &mut dyn Sink) -> Result<Losses> {
        let columns = self.client.query_prepared(sql)?;
        let fields =
            fields.map_or_else(|| columns.iter().map(field_of).collect(), <[Field]>::to_vec);
        if fields.is_empty() {
            return self.client.finish().map(|()| Losses::default());
        }
        let forms: Vec<Form> = columns.iter().map(Form::of).collect();
        let mut rows = Rows::start(&fields, &self.login, sink)?;
        rows.check_width(forms.len())?;
        while let Some(()) = self
            .client
            .row(|packet| binary::decode(packet, &forms, &mut rows.columns))?
        {
            rows.end_row_into(sink)?;
        }
        self.client.finish()?;
        rows.finish(sink)
    }

    fn load(
        &mut self,
        table: &Table,
        fields: &[Field],
        blocks: Blocks<'_>,
        trace: &dyn Fn(&str) -> Result<()>,
    ) -> Result<()> {
        let (mut targets, mut assignments) = (Vec::new(), Vec::new());
        for (place, field) in fields.iter().enumerate() {
            targets.push(MYSQL.quoted(&field.name));
            if field.sql_type == SqlType::Binary {
                assignments.push(format!("{} = UNHEX(@v{place})", targets[place]));
                targets[place] = format!("@v{place}");
            }
        }
        let assignments = if assignments.is_empty() {
            String::new()
        } else {
            format!(" SET {}", assignments.join(", "))
        };
        let statement = format!(
            "LOAD DATA LOCAL INFILE 'rows' INTO TABLE {} CHARACTER SET utf8mb4 FIELDS TERMINATED BY X'09' ESCAPED BY X'5c' LINES TERMINATED BY X'0a' ({}){assignments}",
            table.sql(&MYSQL),
            targets.join(", ")
        );
        let may_load = self.texts("SELECT @@local_infile")?.concat() == [Some("1".to_owned())];
        let insert = insert_statement(&self.login, table, fields, "");
        trace(if may_load { &statement } else { &insert })?;
        for block in blocks {
            if may_load {
                self.add_rows(&statement, Some(&tab_separated(&block?, fields, b"")?))?;
            } else {
                self.insert(&insert, fields, &block?)?;
            }
        }
        Ok(())
    }
}
