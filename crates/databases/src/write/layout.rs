//! The columns of the table that a save creates.

use std::sync::LazyLock;

use caslet_columns::Column;
use caslet_values::{Error, Result};
use regex::Regex;
use serde_json::Value;

use super::new_name;
use crate::catalog::{Table, find_field};
use crate::dialect::{Dialect, MYSQL, POSTGRES};
use crate::login::Link;
use crate::types::{Field, SqlType};

/// A type's name and nothing more. A column's declared type may come from any file.
static TYPE_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"^[a-z_][a-z0-9_.]*(\(\d+(,\d+)?\)| (with|without|time|zone|varying|precision))*(\[\])?$",
    )
    .ok()
});

pub const NOT_NULL: &str = " NOT NULL";
/// The bytes of VARCHAR columns that leave room for the others in MySQL's row.
const MYSQL_ROW_BYTES: u32 = 48_000;

fn field_for(column: &Column, dialect: &Dialect) -> Field {
    let mut field = Field::of(column, dialect.name);
    field.sql_type = match field.sql_type {
        SqlType::Time | SqlType::Duration if *dialect == MYSQL => SqlType::Duration,
        SqlType::Duration if *dialect != POSTGRES => SqlType::Float64,
        SqlType::Numeric => SqlType::Float64,
        other => other,
    };
    field
}

/// The fields of a new table.
pub fn new_fields(link: &mut Link, columns: &[Column]) -> Result<Vec<Field>> {
    let dialect = link.dialect;
    let (mut fields, mut row_bytes) = (Vec::new(), 0);
    for column in columns {
        let mut field = field_for(column, dialect);
        field.name = new_name(link, &column.name, "preserve_col_names")?;
        field.spelling = field.spelling.filter(|spelling| match field.sql_type {
            SqlType::Printed => {
                *dialect == POSTGRES
                    && TYPE_NAME
                        .as_ref()
                        .is_some_and(|pattern| pattern.is_match(spelling))
            }
            SqlType::Decimal { .. } => spelling == "numeric",
            other => other == SqlType::Instant && spelling == "timestamp(6)",
        });
        if let (SqlType::Printed, Some(spelling)) = (field.sql_type, &field.spelling) {
            let [known] = link.row(&format!(
                "SELECT to_regtype({})::text",
                dialect.string(spelling)
            ))?;
            field.spelling.take_if(|_| known.is_empty());
        }
        match field.sql_type {
            SqlType::Printed if field.spelling.is_none() => field.sql_type = SqlType::Text,
            SqlType::Duration if *dialect == POSTGRES => field.spelling = Some("INTERVAL".into()),
            SqlType::Char(length) | SqlType::Varchar(length)
                if *dialect == MYSQL && length <= dialect.types.longest_varchar =>
            {
                row_bytes += 4 * length;
                if row_bytes > MYSQL_ROW_BYTES {
                    field.sql_type = SqlType::Text;
                }
            }
            _ => {}
        }
        fields.push(field);
    }
    Ok(fields)
}

/// The fields that stage rows for an existing table. The database then converts them as it does in any INSERT, but for
/// SAS's dates, times and flags, and for text that stands for another type.
pub fn appended_fields(link: &mut Link, columns: &[Column], target: &Table) -> Result<Vec<Field>> {
    let (theirs, mut fields) = (target.fields(link)?, new_fields(link, columns)?);
    for (field, column) in fields.iter_mut().zip(columns) {
        let target = find_field(&theirs, &column.name, target, link.dialect)?;
        let (ours, wanted) = (field.sql_type, target.sql_type);
        let is_sas_number = !column.kind.is_text() && column.data_type().is_floating();
        field.name.clone_from(&target.name);
        if column.kind.is_text() && wanted.is_structured() {
            *field = Field {
                spelling: target
                    .spelling
                    .clone()
                    .filter(|_| *link.dialect == POSTGRES),
                ..target.clone()
            };
        } else if ours.is_number() && (wanted.is_temporal() || wanted == SqlType::Boolean) {
            *field = Field::new(&target.name, wanted);
        } else if (is_sas_number || ours == SqlType::Boolean) && wanted.is_number() {
            let is_decimal = *link.dialect == POSTGRES
                && matches!(wanted, SqlType::Decimal { .. } | SqlType::Numeric);
            *field = Field::new(
                &target.name,
                if is_decimal {
                    SqlType::Numeric
                } else {
                    SqlType::Float64
                },
            );
        }
    }
    Ok(fields)
}

/// The pairs of an option of the form `(column=value ...)`.
fn by_column(link: &Link, option: &str) -> Result<Vec<[String; 2]>> {
    let options = &link.login.settings.options;
    let words: Vec<String> = match options.get(option) {
        Some(Value::Object(values)) => values
            .iter()
            .flat_map(|(name, given)| [name.clone(), given.as_str().unwrap_or_default().to_owned()])
            .collect(),
        _ => options
            .list(option)?
            .unwrap_or_default()
            .into_iter()
            .filter(|word| word != "=")
            .collect(),
    };
    match words.as_chunks() {
        (pairs, []) => Ok(pairs.to_vec()),
        _ => Err(Error::user(format!(
            "The option {option} must have the form (column=value ...)."
        ))),
    }
}

/// Spells the fields of a new table as DBTYPE= and DBNULL= say.
pub fn apply_options(link: &Link, fields: &mut [Field], table: &Table) -> Result<()> {
    let dialect = link.dialect;
    let place_of = |fields: &[Field], name: &str| {
        let found = find_field(fields, name, table, dialect)?;
        Ok::<_, Error>(
            fields
                .iter()
                .position(|field| field == found)
                .unwrap_or_default(),
        )
    };
    for [name, given] in by_column(link, "DBTYPE")? {
        crate::read::filter::check_fragment(&given, "type of DBTYPE", dialect)?;
        fields[place_of(fields, &name)?].spelling = Some(given);
    }
    let mut takes_nulls = vec![true; fields.len()];
    for [name, given] in by_column(link, "DBNULL")? {
        let takes = match given.to_uppercase().as_str() {
            "YES" => true,
            "NO" => false,
            _ => return Err(Error::user("The values of DBNULL must be YES or NO.")),
        };
        if name.eq_ignore_ascii_case("_ALL_") {
            takes_nulls.fill(takes);
        } else {
            takes_nulls[place_of(fields, &name)?] = takes;
        }
    }
    for (field, _) in fields
        .iter_mut()
        .zip(takes_nulls)
        .filter(|(_, takes)| !takes)
    {
        field.spelling = Some(dialect.type_name(field) + NOT_NULL);
    }
    Ok(())
}

pub fn create_statement(
    dialect: &Dialect,
    table: &Table,
    fields: &[Field],
    ending: &str,
) -> String {
    let columns: Vec<String> = fields
        .iter()
        .map(|field| {
            format!(
                "{} {}",
                dialect.quoted(&field.name),
                dialect.type_name(field)
            )
        })
        .collect();
    // Teradata's default kind of table drops equal rows, and MySQL's default character set may lack characters.
    let kind = if dialect.name == "teradata" {
        "MULTISET "
    } else {
        ""
    };
    let charset = if *dialect == MYSQL {
        " CHARACTER SET utf8mb4"
    } else {
        ""
    };
    format!(
        "CREATE {kind}TABLE {} ({}){charset} {ending}",
        table.sql(dialect),
        columns.join(", ")
    )
    .trim_end()
    .to_owned()
}
