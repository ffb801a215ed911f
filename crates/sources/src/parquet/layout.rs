//! The columns, types and partitions of a table of many Parquet files that is being written.

use arrow_schema::{DataType, Field};
use caslet_columns::{Column, find_column};
use caslet_sasfile::interchange::Stored;
use caslet_store::{TableInfo, TableReader, TableWriter, WriteOptions};
use caslet_values::{Error, Result};
use serde::{Deserialize, Serialize};

use super::spread::{Open, Written};
use super::summary::Summary;
use super::write::{Settings, compression_named};
use super::{PartitionColumn, Table, Writer};
use crate::{Location, Staged};

/// All that any process needs to write files of one table.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// The columns of the rows that are given, and of the table.
    pub(super) sources: Vec<Field>,
    pub(super) columns: Vec<Field>,
    /// Each of the table's columns as files name and type it.
    pub stored: Vec<Field>,
    /// Whether the table exists, so that a value which does not fit its type is an error.
    pub is_fixed: bool,
    pub partition: Vec<usize>,
    label: Option<String>,
    compress: Option<String>,
    /// In the name of every file of this write. It starts with the time, so that later files sort later.
    pub token: String,
}

pub(super) fn columns_of(fields: &[Field]) -> Vec<Column> {
    fields.iter().map(Column::from_field).collect()
}

/// How a column comes to be stored as this type.
pub(super) fn stored_as(column: &Column, data_type: &DataType) -> Stored {
    match data_type {
        _ if column.native.is_some() => Stored::AsItIs,
        DataType::Date32 => Stored::Date,
        DataType::Timestamp(..) => Stored::Timestamp,
        DataType::Time64(_) => Stored::Time,
        DataType::Float64 => Stored::Double,
        DataType::Binary | DataType::BinaryView => Stored::Bytes,
        _ => Stored::Utf8,
    }
}

impl Layout {
    /// For a table of `columns`, each stored as its most telling type. It keeps the partitions `before` unless the options say otherwise.
    pub(crate) fn new(
        info: &TableInfo,
        columns: &[Column],
        options: &WriteOptions,
        before: &[String],
    ) -> Result<Self> {
        let kept = before
            .iter()
            .all(|name| find_column(columns, name).is_ok())
            .then_some(before);
        let names = options.get("PARTITION").or(kept).unwrap_or_default();
        let partition = names
            .iter()
            .map(|name| find_column(columns, name))
            .collect::<Result<Vec<_>>>()?;
        for (count, &place) in partition.iter().enumerate() {
            let (name, native) = (&columns[place].name, columns[place].native.as_ref());
            if partition[..count].contains(&place) {
                return Err(Error::user(format!("The partitions name {name} twice.")));
            }
            if native.is_some_and(|native| {
                columns[place].kind.is_text()
                    && !matches!(
                        native,
                        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View
                    )
            }) {
                return Err(Error::unsupported(format!(
                    "partitions by {name}, which is binary or nested"
                )));
            }
        }
        if partition.len() == columns.len() {
            return Err(Error::user(
                "A table of Parquet files needs a column that is not among its partitions.",
            ));
        }
        let compress = options
            .get("COMPRESS")
            .and_then(<[String]>::first)
            .map(|method| method.to_ascii_uppercase());
        compression_named(compress.as_deref())?;
        let fields = |columns: &[Column]| columns.iter().map(Column::to_field).collect();
        let stored = |(place, column): (usize, &Column)| {
            let stored = Some(Stored::preferred(column))
                .filter(|&stored| stored != Stored::Time || !partition.contains(&place));
            Field::new(
                &column.name,
                stored.unwrap_or(Stored::Double).data_type(column),
                true,
            )
        };
        Ok(Self {
            sources: fields(&info.columns),
            columns: fields(columns),
            stored: columns.iter().enumerate().map(stored).collect(),
            is_fixed: false,
            partition,
            label: info.label.clone(),
            compress,
            token: format!(
                "{:012x}{:016x}",
                chrono::Utc::now().timestamp_micros() >> 4,
                uuid::Uuid::new_v4().as_u64_pair().1
            ),
        })
    }

    /// Refuses to append under other partitions than the table has.
    pub(crate) fn check_partitions(&self, existing: &[String]) -> Result<()> {
        let is_same = |(&place, name): (&usize, &String)| {
            self.columns[place].name().eq_ignore_ascii_case(name)
        };
        if self.partition.len() == existing.len()
            && self.partition.iter().zip(existing).all(is_same)
        {
            return Ok(());
        }
        Err(Error::user(format!(
            "The table's partitions are ({}), and an append cannot change them.",
            existing.join(" ")
        )))
    }

    pub(crate) fn columns(&self) -> Vec<Column> {
        columns_of(&self.columns)
    }

    /// The places of the columns that files hold.
    pub(crate) fn in_files(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|place| !self.partition.contains(place))
            .collect()
    }

    pub(super) fn writer(&self, staged: &Staged) -> Result<Writer> {
        let (all, places) = (self.columns(), self.in_files());
        let columns: Vec<Column> = places
            .iter()
            .map(|&place| Column {
                name: self.stored[place].name().clone(),
                ..all[place].clone()
            })
            .collect();
        let described = |&place: &usize| PartitionColumn {
            place,
            column: self.columns[place].clone(),
            stored: self.stored[place].data_type().clone(),
        };
        let settings = Settings {
            compression: compression_named(self.compress.as_deref())?,
            stored: places
                .iter()
                .map(|&place| stored_as(&all[place], self.stored[place].data_type()))
                .collect(),
            field_metadata: places
                .iter()
                .map(|&place| self.stored[place].metadata().clone())
                .collect(),
            is_fixed: self.is_fixed,
            partitions: self.partition.iter().map(described).collect(),
        };
        Writer::with_settings(
            staged.path(),
            TableInfo {
                label: self.label.clone(),
                ..TableInfo::new(columns)
            },
            settings,
        )
    }

    /// Takes on the types that a file's values forced.
    fn learn(&mut self, summary: &Summary) {
        for (place, data_type) in self.in_files().into_iter().zip(&summary.types) {
            if matches!(data_type, DataType::Float64 | DataType::Binary) {
                self.stored[place].set_data_type(data_type.clone());
            }
        }
    }

    /// Gives all files the same types, by rewriting those that were finished before a value ruled a type out.
    pub(crate) fn reconcile(&mut self, root: &Location, files: &mut [Written]) -> Result<()> {
        if self.is_fixed {
            return Ok(());
        }
        files.iter().for_each(|file| self.learn(&file.summary));
        let types: Vec<DataType> = self
            .in_files()
            .into_iter()
            .map(|place| self.stored[place].data_type().clone())
            .collect();
        for file in files.iter_mut().filter(|file| file.summary.types != types) {
            let location = root.join(&file.path)?;
            let (old, staged) = (Table::of_file(location.open()?)?, location.stage()?);
            let (mut writer, columns) =
                (self.writer(&staged)?, (0..types.len()).collect::<Vec<_>>());
            (0..old.slice_count())
                .try_for_each(|slice| writer.write(old.read(slice, &columns)?))?;
            file.summary = Open {
                writer,
                staged,
                path: String::new(),
                _folder: None,
            }
            .finish()?
            .0;
        }
        Ok(())
    }

    /// Removes the files of this write, but for `kept`.
    pub(crate) fn remove_files(&self, root: &Location, kept: &[Written]) -> Result<()> {
        let kept: std::collections::HashSet<&str> =
            kept.iter().map(|file| file.path.as_str()).collect();
        let found = if root.exists()? {
            root.walk()?
        } else {
            Vec::new()
        };
        let ours = found.iter().filter(|entry| {
            entry.name.contains(&self.token) && !kept.contains(entry.name.as_str())
        });
        root.remove_files(ours.map(|entry| entry.name.as_str()))
    }
}
