//! What differs in the SQL of each database.

mod table;

use crate::types::{Field, SqlType};

pub use table::{ANSI, DIALECTS, MYSQL, POSTGRES, SQLITE};

/// How several connections come to see the same rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// One transaction exports its snapshot, and the others import it.
    Exported,
    /// Each starts its own snapshot while writers are kept out by `lock`.
    Locked {
        lock: &'static str,
        unlock: &'static str,
    },
    /// `version` gives a number or a time, which `clause` puts after the table's name.
    Versioned {
        version: &'static str,
        clause: &'static str,
    },
    None,
}

/// How a staging table takes the place of an older table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Swap {
    /// DROP and rename in one transaction.
    Transaction,
    /// One RENAME TABLE moves both.
    RenameBoth,
    /// The staging table is temporary, and is copied in a transaction.
    CopyTemporary,
    CreateOrReplace,
    /// The old table is renamed first, and back again if the second rename fails.
    TwoRenames,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Lower,
    Upper,
    Kept,
}

/// The names of types in CREATE TABLE.
#[derive(Clone, Copy, Debug)]
pub struct TypeNames {
    pub boolean: &'static str,
    /// Of 2, 4 and 8 bytes.
    pub integers: [&'static str; 3],
    /// Of 4 and 8 bytes.
    pub floats: [&'static str; 2],
    /// The most digits, and the most after the point.
    pub decimal_limits: (u8, u8),
    pub date: &'static str,
    pub time: &'static str,
    pub timestamp: &'static str,
    pub instant: &'static str,
    pub varchar: &'static str,
    pub longest_varchar: u32,
    pub text: &'static str,
    pub binary: &'static str,
    pub uuid: &'static str,
    pub json: &'static str,
}

/// In templates, `{table}` is a quoted and qualified name, and `{schema}` and `{name}` are string constants.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// The srctype.
    pub name: &'static str,
    pub title: &'static str,
    /// Parts of the lower-case names that ODBC and ADBC drivers give their database.
    pub products: &'static [&'static str],
    pub quotes: (char, char),
    pub escapes_with_backslash: bool,
    /// What becomes of a name that is not quoted.
    pub case: Case,
    pub modulo: &'static str,
    /// Whether a catalog's name may stand before a schema's.
    pub has_catalogs: bool,
    /// Whether no value is longer than the width that the driver reports.
    pub keeps_widths: bool,
    /// Run on each new connection.
    pub setup: &'static [&'static str],
    /// Starts a transaction that reads one snapshot.
    pub begin_read: &'static [&'static str],
    /// Makes the database refuse a connection's changes.
    pub forbid_writing: Option<&'static str>,
    pub begin_write: Option<&'static str>,
    pub sharing: Sharing,
    pub swap: Swap,
    /// With `{to}` and `{qualified}` for the new name, and `{from}` and `{text}` for both as string constants.
    pub rename: &'static str,
    pub current_schema: Option<&'static str>,
    /// The name and kind of each table in `{schema}`. Without it, the driver is asked.
    pub tables: Option<&'static str>,
    /// The name and type of each column. Without it, the driver is asked.
    pub columns: Option<&'static str>,
    /// Text that tells what a view does.
    pub view_text: &'static str,
    pub types: TypeNames,
    /// The keywords of an ODBC connection string, with the options that fill them.
    pub odbc: &'static [(&'static str, &'static str)],
    pub port: Option<u16>,
}

impl PartialEq for Dialect {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Dialect {
    pub fn named(name: &str) -> Option<&'static Self> {
        DIALECTS
            .iter()
            .copied()
            .find(|dialect| dialect.name == name)
    }

    pub fn of_product(product: &str) -> &'static Self {
        let product = product.to_lowercase();
        let is_it = |dialect: &&Self| dialect.products.iter().any(|part| product.contains(part));
        DIALECTS.iter().copied().find(is_it).unwrap_or(&ANSI)
    }

    /// Whether caslet has a connector of its own for it, and knows its every type.
    pub fn is_built_in(&self) -> bool {
        [POSTGRES, MYSQL, SQLITE].contains(self)
    }

    pub fn quoted(&self, name: &str) -> String {
        let (open, close) = self.quotes;
        format!(
            "{open}{}{close}",
            name.replace(close, &format!("{close}{close}"))
        )
    }

    pub fn quoted_list<'a>(&self, fields: impl IntoIterator<Item = &'a Field>) -> String {
        fields
            .into_iter()
            .map(|field| self.quoted(&field.name))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// A string constant.
    pub fn string(&self, text: &str) -> String {
        if *self == POSTGRES && text.contains('\\') {
            format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
        } else if *self == MYSQL && text.contains(['\\', '\0']) {
            // Whether a backslash escapes depends on the session's mode.
            format!(
                "_utf8mb4 X'{}'",
                text.bytes()
                    .map(|byte| format!("{byte:02x}"))
                    .collect::<String>()
            )
        } else if self.escapes_with_backslash {
            format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
        } else {
            let national = if self.name == "sqlserver" && !text.is_ascii() {
                "N"
            } else {
                ""
            };
            format!("{national}'{}'", text.replace('\'', "''"))
        }
    }

    pub fn folded(&self, name: &str) -> String {
        match self.case {
            Case::Lower => name.to_ascii_lowercase(),
            Case::Upper => name.to_ascii_uppercase(),
            Case::Kept => name.to_owned(),
        }
    }

    /// A constant of the date or timestamp type, from its ISO text.
    pub fn dated(&self, sql_type: SqlType, text: &str) -> String {
        let (text, is_date) = (self.string(text), sql_type == SqlType::Date);
        match (self.name, is_date) {
            ("sqlite", _) => text,
            ("sqlserver", true) => format!("CAST({text} AS DATE)"),
            ("sqlserver", false) => format!("CAST({text} AS DATETIME2)"),
            (_, true) => format!("DATE {text}"),
            (_, false) => format!("TIMESTAMP {text}"),
        }
    }

    /// The type that CREATE TABLE is given, which for a decimal of too many digits is text.
    pub fn type_name(&self, field: &Field) -> String {
        let names = &self.types;
        let (most_digits, most_scale) = names.decimal_limits;
        let name = match field.sql_type {
            _ if field.spelling.is_some() => field.spelling.as_deref().unwrap_or_default(),
            SqlType::Boolean => names.boolean,
            SqlType::Int16 => names.integers[0],
            SqlType::Int32 => names.integers[1],
            SqlType::Int64 => names.integers[2],
            SqlType::Float32 => names.floats[0],
            SqlType::Float64 | SqlType::Numeric => names.floats[1],
            SqlType::Decimal { digits, scale } if digits <= most_digits && scale <= most_scale => {
                return format!("DECIMAL({digits},{scale})");
            }
            SqlType::Date => names.date,
            SqlType::Time | SqlType::Duration => names.time,
            SqlType::Timestamp => names.timestamp,
            SqlType::Instant => names.instant,
            SqlType::Char(length @ ..=255) if self.is_built_in() => {
                return format!("CHAR({length})");
            }
            SqlType::Char(length) | SqlType::Varchar(length) if length <= names.longest_varchar => {
                return filled(names.varchar, &[("length", &length.to_string())]);
            }
            SqlType::Binary => names.binary,
            SqlType::Uuid => names.uuid,
            SqlType::Jsonb if *self == POSTGRES => "JSONB",
            SqlType::Json | SqlType::Jsonb => names.json,
            _ => names.text,
        };
        name.to_owned()
    }
}

/// The template with each `{name}` replaced, in one pass, so that a value is never taken for a name.
pub fn filled(template: &str, values: &[(&str, &str)]) -> String {
    let mut parts = template.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let found = part.split_once('}').and_then(|(name, rest)| {
            Some((values.iter().find(|(known, _)| *known == name)?.1, rest))
        });
        let (value, rest) = found.unwrap_or(("{", part));
        text.extend([value, rest]);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_text_cannot_end_their_quotes() {
        let dialect = |name| Dialect::named(name).unwrap();
        assert_eq!(POSTGRES.quoted("a\"b"), "\"a\"\"b\"");
        assert_eq!(MYSQL.quoted("a`b"), "`a``b`");
        assert_eq!(dialect("sqlserver").quoted("a]b"), "[a]]b]");
        assert_eq!(POSTGRES.string("a\\'b"), "E'a\\\\''b'");
        assert_eq!(MYSQL.string("\\'"), "_utf8mb4 X'5c27'");
        assert_eq!(dialect("spark").string("a\\'b"), "'a\\\\\\'b'");
        assert_eq!(dialect("oracle").string("a\\'b"), "'a\\''b'");
        assert_eq!(
            filled("{a} {b} {c}", &[("a", "{b}"), ("b", "x")]),
            "{b} x {c}"
        );
    }

    #[test]
    fn a_driver_s_product_name_gives_the_dialect() {
        let products = [
            ("PostgreSQL", "postgres"),
            ("MariaDB", "mysql"),
            ("Microsoft SQL Server", "sqlserver"),
            ("DB2/LINUXX8664", "db2"),
            ("HDB", "saphana"),
            ("Spark SQL", "spark"),
            ("Apache Hive", "hadoop"),
            ("Firebird", "odbc"),
        ];
        products
            .iter()
            .for_each(|(product, name)| assert_eq!(Dialect::of_product(product).name, *name));
    }
}
