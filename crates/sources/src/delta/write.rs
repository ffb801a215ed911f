//! Starts a write that creates, replaces or appends to a Delta table.

use arrow_schema::DataType;
use caslet_columns::Column;
use caslet_store::{IfExists, TableInfo, WriteOptions};
use caslet_values::{Error, Result};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use super::commit::{Commit, LAST_COLUMN_ID};
use super::features::check_writable;
use super::log::Log;
use super::schema::{COLUMN_ID, Mapping, fitted};
use super::{LOG, is_table};
use crate::Location;
use crate::parquet::{Layout, Pending, SUFFIX};

/// In the names of a Delta table's files, which tells them from those of a plain Parquet folder.
const MARK: &str = "-delta";

fn with_id(field: &mut arrow_schema::Field, id: impl ToString) {
    field.set_metadata([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())].into());
}

fn appending(log: &Log, info: &TableInfo, options: &WriteOptions) -> Result<Layout> {
    let schema = log.fields()?;
    let columns = schema
        .iter()
        .map(|field| field.column())
        .collect::<Result<Vec<Column>>>()?;
    let mut layout = Layout::new(info, &columns, options, &log.metadata.partition_columns)?;
    layout.check_partitions(&log.metadata.partition_columns)?;
    layout.is_fixed = true;
    for (stored, field) in layout.stored.iter_mut().zip(&schema) {
        *stored = field.stored(log.mapping())?.with_nullable(field.nullable);
        if let Some(id) = field
            .metadata
            .get(COLUMN_ID)
            .filter(|_| log.mapping() != Mapping::None)
        {
            with_id(stored, id);
        }
    }
    Ok(layout)
}

fn replacing(log: Option<&Log>, info: &TableInfo, options: &WriteOptions) -> Result<Layout> {
    let columns = info
        .columns
        .iter()
        .map(fitted)
        .collect::<Result<Vec<_>>>()?;
    let mut layout = Layout::new(
        info,
        &columns,
        options,
        log.map_or(&[], |log| &log.metadata.partition_columns),
    )?;
    for stored in layout
        .stored
        .iter_mut()
        .filter(|stored| matches!(stored.data_type(), DataType::Time64(_)))
    {
        stored.set_data_type(DataType::Float64);
    }
    if let Some(log) = log.filter(|log| log.mapping() != Mapping::None) {
        let last: u64 = log.metadata.setting(LAST_COLUMN_ID).parse().unwrap_or(0);
        for (stored, id) in layout.stored.iter_mut().zip(last + 1..) {
            stored.set_name(format!("col-{}", uuid::Uuid::new_v4()));
            with_id(stored, id);
        }
    }
    Ok(layout)
}

/// A new table takes a folder that is empty, but for what other writes to it have begun.
fn check_free(root: &Location) -> Result<()> {
    let is_hidden = |name: &str| name.starts_with(['.', '_']) || name.contains("/.");
    let is_begun = |name: &str| name.ends_with(SUFFIX) && name.contains(MARK);
    let is_foreign = |name: &str| !is_hidden(name) && !is_begun(name);
    match root.entry()? {
        Some(entry)
            if !entry.is_folder
                || root
                    .walk()?
                    .iter()
                    .any(|file| file.bytes > 0 && is_foreign(&file.name)) =>
        {
            Err(Error::user(format!(
                "{root} holds other data and is not a Delta table, so caslet leaves it as it is."
            ))
            .with_help("Delete it first, or choose another folder."))
        }
        _ => Ok(()),
    }
}

pub(crate) fn create(
    root: &Location,
    info: &TableInfo,
    if_exists: IfExists,
    options: &WriteOptions,
) -> Result<Pending> {
    let has_versions = is_table(root)?
        && root
            .join(LOG)?
            .list()?
            .iter()
            .any(|entry| entry.name.starts_with(|first: char| first.is_ascii_digit()));
    if has_versions && if_exists == IfExists::Fail {
        return Err(
            Error::user(format!("The Delta table {root} already exists."))
                .with_help("Use the replace or the append option."),
        );
    }
    let log = has_versions.then(|| Log::open(root, None)).transpose()?;
    log.as_ref().map_or_else(
        || check_free(root),
        |log| check_writable(log, if_exists == IfExists::Replace),
    )?;
    let mut layout = match &log {
        Some(log) if if_exists == IfExists::Append => appending(log, info, options)?,
        log => replacing(log.as_ref(), info, options)?,
    };
    layout.token += MARK;
    if log
        .as_ref()
        .is_some_and(|log| log.mapping() != Mapping::None)
        && layout
            .stored
            .iter()
            .any(|field| field.data_type().is_nested())
    {
        return Err(Error::unsupported(format!(
            "writing nested columns to the Delta table {root}, which has column mapping"
        )));
    }
    Pending::new(
        root,
        layout,
        Box::new(Commit {
            log,
            label: info.label.clone(),
        }),
        false,
    )
}
