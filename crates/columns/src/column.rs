//! A column's attributes, and their place in Arrow field metadata.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use caslet_values::formats::Format;
use caslet_values::{
    Error, FormatSpec, Kind, MAX_CHAR_LENGTH, MAX_VARCHAR_LENGTH, Result, Settings,
};

const KIND: &str = "sas.type";
const LENGTH: &str = "sas.length";
const LABEL: &str = "sas.label";
const FORMAT: &str = "sas.format";
const INFORMAT: &str = "sas.informat";
const DECLARED: &str = "sas.declared";
const KIND_NAMES: [(Kind, &str); 3] = [
    (Kind::Number, "num"),
    (Kind::Char, "char"),
    (Kind::Varchar, "varchar"),
];

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Column {
    pub name: String,
    /// What programs see.
    pub kind: Kind,
    /// Bytes, or characters for VARCHAR.
    pub length: u32,
    pub label: Option<String>,
    pub format: Option<FormatSpec>,
    pub informat: Option<FormatSpec>,
    /// The Arrow type of a native column, which may hold nulls.
    pub native: Option<DataType>,
    /// A native column's type in its database, where the Arrow type says less: `uuid`, `json`.
    pub declared: Option<String>,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: Kind, length: u32) -> Self {
        Self {
            name: name.into(),
            kind,
            length,
            label: None,
            format: None,
            informat: None,
            native: None,
            declared: None,
        }
    }

    pub fn number(name: impl Into<String>) -> Self {
        Self::new(name, Kind::Number, 8)
    }

    pub fn char(name: impl Into<String>, length: u32) -> Self {
        Self::new(name, Kind::Char, length)
    }

    pub fn varchar(name: impl Into<String>) -> Self {
        Self::new(name, Kind::Varchar, MAX_VARCHAR_LENGTH)
    }

    /// A column of another system's type, with the format under which its values look the same.
    pub fn native(name: impl Into<String>, data_type: DataType) -> Self {
        let format = |name, width, decimals| Some(FormatSpec::new(name, Some(width), decimals));
        let (is_number, format) = match value_type(&data_type) {
            DataType::Date32 | DataType::Date64 => (true, format("DATE", 9, None)),
            DataType::Timestamp(TimeUnit::Second, _) => (true, format("DATETIME", 20, None)),
            DataType::Timestamp(TimeUnit::Millisecond, _) => {
                (true, format("DATETIME", 22, Some(3)))
            }
            DataType::Timestamp(..) => (true, format("DATETIME", 25, Some(6))),
            DataType::Time32(_) | DataType::Time64(_) | DataType::Duration(_) => {
                (true, format("TIME", 8, None))
            }
            other => (other.is_numeric() || *other == DataType::Boolean, None),
        };
        let column = if is_number {
            Self::number(name)
        } else {
            Self::varchar(name)
        };
        Self {
            format,
            native: Some(data_type),
            ..column
        }
    }

    #[must_use]
    pub fn with_label(self, label: impl Into<String>) -> Self {
        Self {
            label: Some(label.into()),
            ..self
        }
    }

    #[must_use]
    pub fn with_format(self, format: Option<FormatSpec>) -> Self {
        Self { format, ..self }
    }

    /// Its own format or else the default, ready to show values.
    pub fn resolved_format(&self, settings: &Settings) -> Result<Format> {
        let text_length = self
            .kind
            .is_text()
            .then_some(self.length.min(MAX_CHAR_LENGTH) as usize);
        Format::for_variable(self.format.as_ref(), text_length, settings)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn data_type(&self) -> DataType {
        self.native.clone().unwrap_or(if self.kind.is_text() {
            DataType::BinaryView
        } else {
            DataType::Float64
        })
    }

    pub fn to_field(&self) -> Field {
        let kind = KIND_NAMES
            .iter()
            .find(|(kind, _)| *kind == self.kind)
            .map(|(_, name)| (*name).to_owned());
        let metadata: HashMap<String, String> = [
            (KIND, kind),
            (LENGTH, Some(self.length.to_string())),
            (LABEL, self.label.clone()),
            (FORMAT, self.format.as_ref().map(ToString::to_string)),
            (INFORMAT, self.informat.as_ref().map(ToString::to_string)),
            (DECLARED, self.native.as_ref().and(self.declared.clone())),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?)))
        .collect();
        Field::new(&self.name, self.data_type(), self.native.is_some()).with_metadata(metadata)
    }

    /// The inverse of [`Column::to_field`]. A field without our metadata is native.
    pub fn from_field(field: &Field) -> Self {
        let get = |key| field.metadata().get(key);
        let mut column = Self::native(field.name(), field.data_type().clone());
        let stated = KIND_NAMES
            .iter()
            .find(|(_, name)| get(KIND).is_some_and(|found| found == name));
        // Another tool may have changed the type and kept the metadata.
        let Some(&(kind, _)) = stated.filter(|(kind, _)| kind.is_text() == column.kind.is_text())
        else {
            return column;
        };
        let length = get(LENGTH).and_then(|length| length.parse().ok());
        (column.kind, column.length) = match (kind, length) {
            (Kind::Number, Some(length @ 1..=8))
            | (Kind::Char, Some(length @ ..=MAX_CHAR_LENGTH))
            | (Kind::Varchar, Some(length @ ..=MAX_VARCHAR_LENGTH)) => (kind, length),
            (Kind::Number, _) => (kind, 8),
            _ => (Kind::Varchar, MAX_VARCHAR_LENGTH),
        };
        column.label = get(LABEL).cloned();
        column.declared = get(DECLARED).cloned();
        column.format = get(FORMAT).and_then(|format| FormatSpec::parse(format));
        column.informat = get(INFORMAT).and_then(|format| FormatSpec::parse(format));
        if !field.is_nullable()
            && matches!(field.data_type(), DataType::Float64 | DataType::BinaryView)
        {
            column.native = None;
        }
        column
    }
}

/// The type of the values, whichever way they are encoded.
pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

pub fn schema_of(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(
        columns.iter().map(Column::to_field).collect::<Vec<_>>(),
    ))
}

pub fn columns_of(schema: &Schema) -> Vec<Column> {
    schema
        .fields()
        .iter()
        .map(|field| Column::from_field(field))
        .collect()
}

/// The place of the named column, or SAS's error with the near name.
pub fn find_column(columns: &[Column], name: &str) -> Result<usize> {
    columns
        .iter()
        .position(|column| column.is_named(name))
        .ok_or_else(|| {
            Error::user(format!("Variable {} not found.", name.to_uppercase()))
                .suggesting(name, columns.iter().map(|column| &column.name))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_survive_a_field() {
        let columns = [
            Column::char("Name", 8)
                .with_label("Given name")
                .with_format(FormatSpec::parse("$upcase8.")),
            Column::new("short", Kind::Number, 3),
            Column::native("id", DataType::Int64),
            Column {
                declared: Some("uuid".into()),
                ..Column::native("key", DataType::Utf8View)
            },
            Column::native("price", DataType::Float64),
            Column::native("day", DataType::Date32).with_format(None),
        ];
        assert_eq!(columns_of(&schema_of(&columns)), columns);
    }
}
