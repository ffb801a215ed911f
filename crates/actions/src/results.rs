//! Builds result tables.

use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow_array::RecordBatch;
use caslet_columns::{Column, arrow_error, block, block_of_rows, schema_of};
use caslet_engine::{Engine, scan};
use caslet_store::TableReader;
use caslet_values::formats::Format;
use caslet_values::{FormatSpec, Kind, OwnedValue, Result, Settings, Value};

use crate::ResultTable;

pub(crate) type Row = Vec<OwnedValue>;

/// A row of numbers and texts.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(caslet_values::OwnedValue::from($cell)),*] };
}

pub(crate) use row;

impl ResultTable {
    pub fn from_rows(
        name: &str,
        title: &str,
        columns: Vec<Column>,
        rows: &[Vec<OwnedValue>],
    ) -> Result<Self> {
        let block = block_of(&columns, rows)?;
        Self::new(name, title, columns, block)
    }

    /// All rows of a table.
    pub fn of_table(
        name: &str,
        title: &str,
        engine: &Engine,
        table: &dyn TableReader,
    ) -> Result<Self> {
        Self::new(
            name,
            title,
            table.info().columns.clone(),
            scan::concatenate(engine, table, &scan::all_columns(table))?,
        )
    }
}

/// Columns from their names, with a `$` after each of text and a `#` after each of integers, as in `"Name$ Rows#"`.
pub(crate) fn columns(names: &str) -> Vec<Column> {
    let column = |name: &str| match (name.strip_suffix('$'), name.strip_suffix('#')) {
        (Some(name), _) => Column::varchar(name),
        (_, Some(name)) => Column::native(name, DataType::Int64),
        _ => Column::number(name),
    };
    names.split_whitespace().map(column).collect()
}

/// A block in the columns' own types.
pub(crate) fn block_of(columns: &[Column], rows: &[Row]) -> Result<RecordBatch> {
    let plain = |column: &Column| Column {
        native: None,
        ..column.clone()
    };
    let values = block_of_rows(&columns.iter().map(plain).collect::<Vec<_>>(), rows)?;
    let arrays = (columns.iter().zip(values.columns()))
        .map(|(column, array)| cast(array, &column.data_type()).map_err(arrow_error))
        .collect::<Result<_>>()?;
    block(&schema_of(columns), arrays, rows.len())
}

pub(crate) fn table(
    name: &str,
    title: &str,
    column_names: &str,
    rows: &[Row],
) -> Result<ResultTable> {
    ResultTable::from_rows(name, title, columns(column_names), rows)
}

/// As [`table`], without those of the `optional` columns that are blank in every row.
pub(crate) fn sparse_table(
    name: &str,
    title: &str,
    column_names: &str,
    optional: &[&str],
    rows: &[Row],
) -> Result<ResultTable> {
    let all = columns(column_names);
    let is_shown = |place: &usize| {
        !optional.contains(&all[*place].name.as_str())
            || rows.iter().any(|row| !row[*place].as_value().is_missing())
    };
    let shown: Vec<_> = (0..all.len()).filter(is_shown).collect();
    let rows: Vec<Row> = rows
        .iter()
        .map(|row| shown.iter().map(|&place| row[place].clone()).collect())
        .collect();
    ResultTable::from_rows(
        name,
        title,
        shown.iter().map(|&place| all[place].clone()).collect(),
        &rows,
    )
}

pub(crate) fn format_of(column: &Column, settings: &Settings) -> Result<Format> {
    Format::for_variable(
        column.format.as_ref(),
        column.kind.is_text().then_some(column.length as usize),
        settings,
    )
    .and_then(|format| match (&column.format, column.kind) {
        (None, Kind::Varchar) => Format::resolve(&FormatSpec::new("$", None, None), settings),
        _ => Ok(format),
    })
}

/// A SAS datetime as `05Mar2026:14:30:00`.
pub(crate) fn shown_datetime(datetime: Option<f64>) -> Result<String> {
    let format = Format::resolve(
        &FormatSpec::new("DATETIME", Some(20), None),
        &Settings::default(),
    )?;
    let mut text = datetime
        .map(|datetime| format.to_trimmed(Value::Number(datetime)))
        .unwrap_or_default();
    if let Some(month) = text.get_mut(3..5) {
        month.make_ascii_lowercase();
    }
    Ok(text)
}
