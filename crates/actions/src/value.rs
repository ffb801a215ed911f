//! What actions take and return. `caslet-fuzzing` compiles this file too, so it uses no crate above `store`.

use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_columns::{Cells, Column};
use caslet_store::{MemoryTable, TableInfo};
use caslet_values::{OwnedValue, Result};
use indexmap::IndexMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ActionValue {
    #[default]
    Null,
    Bool(bool),
    Integer(i64),
    /// Missing values are the NaNs of `caslet_values::missing`.
    Number(f64),
    Text(String),
    Blob(Vec<u8>),
    List(Vec<ActionValue>),
    Dictionary(Dictionary),
    Table(Arc<ResultTable>),
}

impl ActionValue {
    /// As CASL's DESCRIBE names it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Integer(_) => "int64",
            Self::Number(_) => "double",
            Self::Text(_) => "string",
            Self::Blob(_) => "blob",
            Self::List(_) => "array",
            Self::Dictionary(_) => "dictionary",
            Self::Table(_) => "table",
        }
    }
}

/// A plain value as it would be typed, and any other as its type.
impl std::fmt::Display for ActionValue {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bool(flag) => formatter.write_str(if *flag { "TRUE" } else { "FALSE" }),
            Self::Integer(integer) => write!(formatter, "{integer}"),
            Self::Number(number) if number.is_nan() => formatter.write_str("."),
            Self::Number(number) => write!(formatter, "{number}"),
            Self::Text(text) => formatter.write_str(text),
            other => write!(formatter, "a value of type {}", other.type_name()),
        }
    }
}

macro_rules! conversions {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for ActionValue {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(bool => Bool, i64 => Integer, f64 => Number, &str => Text, String => Text, Vec<ActionValue> => List, Dictionary => Dictionary, ResultTable => Table);

impl From<OwnedValue> for ActionValue {
    fn from(value: OwnedValue) -> Self {
        match value {
            OwnedValue::Number(number) => Self::Number(number),
            OwnedValue::Text(bytes) => Self::Text(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }
}

/// Entries in the order of their insertion. Keys match in any case, and keep their first spelling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dictionary(IndexMap<String, (String, ActionValue)>);

impl Dictionary {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&ActionValue> {
        self.0.get(&key.to_uppercase()).map(|(_, value)| value)
    }

    /// The entry at a zero-based place.
    pub fn get_at(&self, place: usize) -> Option<(&str, &ActionValue)> {
        self.0
            .get_index(place)
            .map(|(_, (key, value))| (key.as_str(), value))
    }

    /// The value of `key`, which is added as null when absent.
    pub fn entry(&mut self, key: &str) -> &mut ActionValue {
        &mut self
            .0
            .entry(key.to_uppercase())
            .or_insert_with(|| (key.to_owned(), ActionValue::Null))
            .1
    }

    pub fn insert(&mut self, key: &str, value: impl Into<ActionValue>) {
        *self.entry(key) = value.into();
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<ActionValue>) -> Self {
        self.insert(key, value);
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<ActionValue> {
        self.0
            .shift_remove(&key.to_uppercase())
            .map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &ActionValue)> {
        self.0.values().map(|(key, value)| (key.as_str(), value))
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut ActionValue> {
        self.0.values_mut().map(|(_, value)| value)
    }
}

impl<K: AsRef<str>> FromIterator<(K, ActionValue)> for Dictionary {
    fn from_iter<I: IntoIterator<Item = (K, ActionValue)>>(entries: I) -> Self {
        entries
            .into_iter()
            .fold(Self::new(), |dictionary, (key, value)| {
                dictionary.with(key.as_ref(), value)
            })
    }
}

/// A small table that an action returns. Its columns keep their types, so a fetched 19-digit key is exact.
#[derive(Clone, Debug)]
pub struct ResultTable {
    pub name: String,
    pub title: String,
    /// `Action` and `Actionset`, and for one BY group `ByVar1`, `ByVar1Value`, `ByVar1ValueFormatted` and so on.
    pub attributes: Dictionary,
    columns: Vec<Column>,
    block: RecordBatch,
    cells: Vec<Cells>,
}

impl PartialEq for ResultTable {
    fn eq(&self, other: &Self) -> bool {
        self.columns == other.columns && self.block.columns() == other.block.columns()
    }
}

impl ResultTable {
    pub fn new(name: &str, title: &str, columns: Vec<Column>, block: RecordBatch) -> Result<Self> {
        let cells = columns
            .iter()
            .zip(block.columns())
            .map(|(column, array)| column.cells(array))
            .collect::<Result<_>>()?;
        Ok(Self {
            name: name.to_owned(),
            title: title.to_owned(),
            attributes: Dictionary::new(),
            columns,
            block,
            cells,
        })
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn block(&self) -> &RecordBatch {
        &self.block
    }

    /// One entry for each column.
    pub fn cells(&self) -> &[Cells] {
        &self.cells
    }

    pub fn row_count(&self) -> usize {
        self.block.num_rows()
    }

    /// The cell at zero-based places. Whole numbers of an exact column are integers.
    pub fn get(&self, row: usize, column: usize) -> Option<ActionValue> {
        let cells = self.cells.get(column).filter(|_| row < self.row_count())?;
        let whole = cells
            .exact(row)
            .filter(|exact| exact.scale == 0)
            .and_then(|exact| i64::try_from(exact.unscaled).ok());
        Some(whole.map_or_else(
            || cells.value(row).to_owned_value().into(),
            ActionValue::Integer,
        ))
    }

    pub fn to_table(&self) -> Result<MemoryTable> {
        MemoryTable::from_blocks(
            TableInfo::new(self.columns.clone()),
            vec![self.block.clone()],
        )
    }
}
