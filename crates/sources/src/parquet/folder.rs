//! A table that is a folder of Parquet files, perhaps in partitions.
//!
//! No store swaps a folder in one step. So during a write, a marker file tells caslet's readers which files count.

use std::collections::{BTreeSet, HashMap};

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use caslet_columns::{Column, find_column};
use caslet_store::{IfExists, TableInfo, TableReader, TableWriter, WriteOptions, sas_datetime};
use caslet_values::{Error, Kind, Result};
use serde::{Deserialize, Serialize};

use super::conform::Conformer;
use super::file::{File, foreign, with_views};
use super::layout::Layout;
use super::part::{Part, open_all};
use super::partitions::{type_of, values_in};
use super::pending::{Pending, Publish};
use super::read::plain_fields;
use super::spread::{SUFFIX, Written};
use super::types::parsed;
use super::{PartitionColumn, Table};
use crate::format::file_details;
use crate::tables::present_stamp;
use crate::{Entry, Format, Location};

const MARKER: &str = "_caslet_write.json";

#[derive(Serialize, Deserialize, PartialEq)]
struct Marker {
    /// In the names of the new files.
    token: String,
    /// Whether only they count, or else only the others.
    has_replaced: bool,
}

impl Marker {
    fn read(root: &Location) -> Result<Option<Self>> {
        let location = root.join(MARKER)?;
        let parse = |bytes: Vec<u8>| {
            serde_json::from_slice(&bytes)
                .map_err(|cause| Error::io("read", location.path(), cause))
        };
        location
            .exists()?
            .then(|| parse(location.read_all()?))
            .transpose()
    }

    fn write(&self, root: &Location) -> Result<()> {
        root.join(MARKER)?
            .put(serde_json::to_vec(self).map_err(Error::internal)?)
    }
}

/// Keeps one writer from taking another's files for leftovers just as they come to count.
/// Object stores and some file systems have no such lock.
fn lock(root: &Location) -> Option<std::fs::File> {
    let folder = std::fs::File::open(root.local()?).ok()?;
    folder.lock().ok().map(|()| folder)
}

/// As in Spark, a name that starts with `_` or `.` holds no rows, unless it names a partition.
fn is_hidden(path: &str) -> bool {
    path.split('/')
        .any(|name| name.starts_with('.') || (name.starts_with('_') && !name.contains('=')))
}

fn has_parquet_name(name: &str) -> bool {
    Format::of_path(name.as_ref()).is_ok_and(|format| format == Format::Parquet)
}

/// Whether a folder's entries are those of one table, rather than several tables or other things.
pub(crate) fn is_one_table(entries: &[Entry]) -> bool {
    let mut shown = entries
        .iter()
        .filter(|entry| !is_hidden(&entry.name) && (entry.is_folder || entry.bytes > 0))
        .peekable();
    let is_piece = |entry: &Entry| {
        if entry.is_folder {
            entry.name.contains('=')
        } else {
            entry.name.starts_with("part-") && has_parquet_name(&entry.name)
        }
    };
    shown.peek().is_some()
        && shown.all(is_piece)
        && !entries.iter().any(|entry| entry.name == crate::delta::LOG)
}

/// The files that hold the rows, and those that a write which did not end has left.
fn listing(root: &Location) -> Result<(Vec<Entry>, Vec<Entry>)> {
    let mut entries = if root.exists()? {
        root.walk()?
    } else {
        Vec::new()
    };
    if entries
        .iter()
        .any(|entry| entry.name.starts_with(crate::delta::LOG))
    {
        return Err(Error::user(format!(
            "{root} is a Delta table, not a plain folder of Parquet files."
        ))
        .with_help("Use the DELTA engine or format."));
    }
    let marker = if entries.iter().any(|entry| entry.name == MARKER) {
        Marker::read(root)?
    } else {
        None
    };
    entries.retain(|entry| entry.bytes > 0 && !is_hidden(&entry.name));
    Ok(entries.into_iter().partition(|entry| {
        marker
            .as_ref()
            .is_none_or(|marker| entry.name.contains(&marker.token) == marker.has_replaced)
    }))
}

/// The column that holds the values of two files' columns, each with its stored type.
fn merged(
    (column, stored): &(Column, DataType),
    (other, other_stored): (&Column, &DataType),
) -> Option<(Column, DataType)> {
    if column.native == other.native && column.kind.is_text() == other.kind.is_text() {
        let kind = if column.kind == other.kind {
            column.kind
        } else {
            Kind::Varchar
        };
        return Some((
            Column {
                kind,
                length: column.length.max(other.length),
                ..column.clone()
            },
            stored.clone(),
        ));
    }
    let fits_long = |data_type: &DataType| data_type.is_integer() && *data_type != DataType::UInt64;
    let fits_double = |data_type: &DataType| {
        data_type.is_floating() || (data_type.is_integer() && data_type.primitive_width() < Some(8))
    };
    let common = match (stored, other_stored) {
        (DataType::Null, _) => return Some((other.clone(), other_stored.clone())),
        (_, DataType::Null) => return Some((column.clone(), stored.clone())),
        (one, other) if one == other => one.clone(),
        (one, other) if fits_long(one) && fits_long(other) => DataType::Int64,
        (one, other) if fits_double(one) && fits_double(other) => DataType::Float64,
        _ => return None,
    };
    Some((
        foreign(Column {
            native: Some(common.clone()),
            ..column.clone()
        }),
        common,
    ))
}

/// Every column that any file has, with its stored type.
fn columns_in(files: &[(&Entry, &File)], root: &Location) -> Result<Vec<(Column, DataType)>> {
    let (mut columns, mut places) = (Vec::<(Column, DataType)>::new(), HashMap::new());
    for (entry, file) in files {
        for (index, column) in file.columns.iter().enumerate() {
            let stored = file.stored_type(index);
            let place = *places
                .entry(column.name.to_ascii_uppercase())
                .or_insert(columns.len());
            let Some(known) = columns.get_mut(place) else {
                columns.push((column.clone(), stored.clone()));
                continue;
            };
            *known = merged(known, (column, stored)).ok_or_else(|| {
                Error::user(format!(
                    "Cannot read {root}: {} is {stored} in {}, and {} in the files before it.",
                    column.name, entry.name, known.1
                ))
            })?;
        }
    }
    Ok(columns)
}

pub(crate) struct Folder {
    pub table: Table,
    pub stamp: String,
    stored: Vec<DataType>,
    partitions: Vec<String>,
}

pub(crate) fn open(root: &Location) -> Result<Folder> {
    let (mut entries, _) = listing(root)?;
    let stamp = stamp_of(root, &entries)?;
    // Rows that were appended come after those of their partition that were there.
    entries.sort_by_cached_key(|entry| {
        let (folder, name) = entry.name.rsplit_once('/').unwrap_or(("", &entry.name));
        (folder.to_owned(), name.ends_with(SUFFIX), name.to_owned())
    });
    let mut parts = entries
        .iter()
        .map(|entry| Ok(Part::listed(root.join(&entry.name)?, entry.clone())))
        .collect::<Result<Vec<_>>>()?;
    open_all(&parts.iter().collect::<Vec<_>>())?;
    let files = entries
        .iter()
        .zip(&parts)
        .map(|(entry, part)| Ok((entry, &part.opened()?.file)))
        .collect::<Result<Vec<_>>>()?;
    let Some(&(first_entry, first)) = files.first() else {
        return Err(Error::user(format!(
            "The folder {root} holds no Parquet files."
        )));
    };
    let values: Vec<_> = entries.iter().map(|entry| values_in(&entry.name)).collect();
    let partitions: Vec<String> = values[0].iter().map(|(name, _)| name.clone()).collect();
    if let Some((entry, _)) = entries
        .iter()
        .zip(&values)
        .find(|(_, values)| !values.iter().map(|(name, _)| name).eq(&partitions))
    {
        return Err(Error::user(format!(
            "Cannot read {root}: {} and {} are not partitioned alike.",
            first_entry.name, entry.name
        )));
    }
    let mut columns = columns_in(&files, root)?;
    let mut described: Vec<&PartitionColumn> = first
        .extras
        .partitions
        .iter()
        .filter(|_| files.iter().all(|(_, file)| file.is_ours))
        .collect();
    described.sort_by_key(|partition| partition.place);
    // Some writers keep the partition columns in the files too.
    let mut absent: Vec<usize> = (0..partitions.len())
        .filter(|&key| {
            !columns
                .iter()
                .any(|(column, _)| column.is_named(&partitions[key]))
        })
        .collect();
    absent.sort_by_key(|&key| {
        described
            .iter()
            .position(|partition| *partition.column.name() == partitions[key])
            .unwrap_or(usize::MAX)
    });
    let mut places = Vec::new();
    for &key in &absent {
        let spellings: BTreeSet<&str> = values
            .iter()
            .filter_map(|values| values[key].1.as_deref())
            .collect();
        let (place, column) = match described
            .iter()
            .find(|partition| *partition.column.name() == partitions[key])
        {
            Some(PartitionColumn {
                place,
                column,
                stored,
            }) => {
                let column = Column::from_field(column);
                let longest = spellings
                    .iter()
                    .filter(|_| column.kind == Kind::Char)
                    .map(|text| text.len() as u32)
                    .fold(column.length, u32::max);
                (
                    columns.len().min(*place),
                    (
                        Column {
                            length: longest,
                            ..column
                        },
                        with_views(stored),
                    ),
                )
            }
            None => {
                let data_type = type_of(spellings.iter().copied());
                (
                    columns.len(),
                    (
                        Column::native(&partitions[key], data_type.clone()),
                        data_type,
                    ),
                )
            }
        };
        columns.insert(place, column);
        places.push(place);
    }
    let (label, rows) = (
        first.extras.label.clone(),
        files.iter().map(|(_, file)| file.rows).collect::<Vec<_>>(),
    );
    for (((part, values), rows), entry) in parts.iter_mut().zip(&values).zip(rows).zip(&entries) {
        part.rows = Some(rows);
        for (&key, &place) in absent.iter().zip(&places) {
            let value = parsed(values[key].1.as_deref(), &columns[place].1).map_err(|cause| {
                Error::io(
                    "read",
                    root.join(&entry.name).unwrap_or(root.clone()).path(),
                    cause,
                )
            })?;
            part.constants.push((place, value));
        }
    }

    let (columns, stored): (Vec<Column>, Vec<DataType>) = columns.into_iter().unzip();
    let mut details: Vec<_> =
        file_details(root.path(), entries.iter().map(|entry| entry.bytes).sum()).into();
    details.push(("Files".to_owned(), entries.len().to_string()));
    details
        .extend((!partitions.is_empty()).then(|| ("Partitions".to_owned(), partitions.join(" "))));
    let modified = entries
        .iter()
        .filter_map(|entry| entry.modified)
        .max()
        .map(sas_datetime);
    let fields = plain_fields(&columns);
    let info = TableInfo {
        label,
        created: modified,
        modified,
        details,
        ..TableInfo::new(columns)
    };
    Ok(Folder {
        table: Table::new(info, fields, parts)?,
        stamp,
        stored,
        partitions,
    })
}

/// Refuses a folder that may hold more than one table's files.
fn check_is_table(root: &Location, files: &[Entry]) -> Result<()> {
    let is_named_so = has_parquet_name(&root.name());
    if files.is_empty()
        || (files.iter().all(|file| has_parquet_name(&file.name))
            && (is_named_so || is_one_table(&root.list()?)))
    {
        return Ok(());
    }
    Err(Error::user(format!(
        "The folder {root} holds files that may not belong to one table, so caslet leaves it as it is."
    )))
}

fn remove(root: &Location, files: &[Entry]) -> Result<()> {
    root.remove_files(files.iter().map(|entry| entry.name.as_str()))
}

pub(crate) fn delete(root: &Location) -> Result<()> {
    let (files, left) = listing(root)?;
    check_is_table(root, &files)?;
    // From here on, no file counts.
    Marker {
        token: uuid::Uuid::new_v4().to_string(),
        has_replaced: true,
    }
    .write(root)?;
    remove(root, &[files, left].concat())?;
    let is_bookkeeping = |name: &str| {
        name == MARKER
            || name == "_SUCCESS"
            || name.ends_with("_metadata")
            || name.ends_with(".crc")
    };
    remove(
        root,
        &root
            .walk()?
            .into_iter()
            .filter(|entry| is_bookkeeping(&entry.name))
            .collect::<Vec<_>>(),
    )
}

pub(crate) fn create(
    root: &Location,
    info: TableInfo,
    if_exists: IfExists,
    options: &WriteOptions,
) -> Result<Pending> {
    let held = lock(root);
    let (files, left) = listing(root)?;
    if if_exists == IfExists::Fail && !files.is_empty() {
        return Err(crate::tables::exists_already(root));
    }
    check_is_table(root, &files)?;
    let mut layout;
    if if_exists == IfExists::Append && !files.is_empty() {
        let old = open(root)?;
        let old_info = old.table.info();
        layout = Layout::new(
            &TableInfo {
                label: old_info.label.clone(),
                ..info
            },
            &old_info.columns,
            options,
            &old.partitions,
        )?;
        layout.check_partitions(&old.partitions)?;
        if old.partitions.iter().any(|name| {
            find_column(&old_info.columns, name).is_ok_and(|place| !old.table.is_constant(place))
        }) {
            return Err(Error::unsupported(
                "appending to a folder whose files also hold its partition columns",
            ));
        }
        layout
            .stored
            .iter_mut()
            .zip(old.stored)
            .for_each(|(field, stored)| field.set_data_type(stored));
        layout.is_fixed = true;
    } else {
        let before: Vec<String> = files
            .first()
            .map(|file| values_in(&file.name))
            .unwrap_or_default()
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        layout = Layout::new(&info, &info.columns, options, &before)?;
    }
    remove(root, &left)?;
    root.make_folder()?;
    let marker = Marker {
        token: layout.token.clone(),
        has_replaced: false,
    };
    marker.write(root)?;
    drop(held);
    Pending::new(
        root,
        layout.clone(),
        Box::new(Swap {
            marker,
            old: if layout.is_fixed { Vec::new() } else { files },
        }),
        !layout.is_fixed,
    )
}

struct Swap {
    marker: Marker,
    /// The files to replace.
    old: Vec<Entry>,
}

impl Swap {
    fn is_marked(&self, root: &Location) -> Result<bool> {
        Ok(Marker::read(root)?.is_some_and(|found| found == self.marker))
    }
}

impl Publish for Swap {
    fn publish(
        &mut self,
        root: &Location,
        layout: &Layout,
        files: &[Written],
        is_public: &mut bool,
    ) -> Result<Vec<String>> {
        layout.remove_files(root, files)?;
        let _lock = lock(root);
        if !self.is_marked(root)? {
            return Err(Error::resource(format!(
                "Another write to {root} began during this one, which was abandoned."
            ))
            .with_help("Run the step again. A Delta table takes concurrent writers."));
        }
        *is_public = true;
        if !self.old.is_empty() {
            Marker {
                token: layout.token.clone(),
                has_replaced: true,
            }
            .write(root)?;
            remove(root, &self.old)?;
        }
        root.remove_files([MARKER]).map(|()| Vec::new())
    }

    fn abandon(&mut self, root: &Location) -> Result<()> {
        let _lock = lock(root);
        if self.is_marked(root)? {
            root.remove_files([MARKER])
        } else {
            Ok(())
        }
    }
}

/// Adds rows to one file, by writing it anew.
pub(crate) fn append_to_file(
    location: &Location,
    info: TableInfo,
    options: &WriteOptions,
) -> Result<Box<dyn TableWriter>> {
    let seen = present_stamp(location, Format::Parquet)?;
    let old = Table::of_file(location.open()?)?;
    let conformer = Conformer::new(&info.columns, &old.info().columns, &[])?;
    let mut writer = crate::create_table(
        location,
        Format::Parquet,
        TableInfo {
            sorted_by: Vec::new(),
            ..old.info().clone()
        },
        IfExists::Replace,
        options,
    )?;
    if present_stamp(location, Format::Parquet)? != seen {
        return Err(caslet_sasfile::write_conflict(location));
    }
    let columns: Vec<usize> = (0..old.info().columns.len()).collect();
    (0..old.slice_count()).try_for_each(|slice| writer.write(old.read(slice, &columns)?))?;
    Ok(Box::new(Appending { conformer, writer }))
}

struct Appending {
    conformer: Conformer,
    writer: Box<dyn TableWriter>,
}

impl TableWriter for Appending {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        self.writer.write(
            blocks
                .iter()
                .map(|block| self.conformer.apply(block))
                .collect::<Result<_>>()?,
        )
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        Ok([self.conformer.notes(), self.writer.commit()?].concat())
    }
}

fn stamp_of(root: &Location, entries: &[Entry]) -> Result<String> {
    let hash = |entry: &Entry| {
        let own = crate::tables::stamp(&root.join(&entry.name)?, Some(entry.clone()))?;
        Ok(u64::from(crc32fast::hash(
            format!("{} {own}", entry.name).as_bytes(),
        )))
    };
    entries
        .iter()
        .map(hash)
        .sum::<Result<u64>>()
        .map(|sum| sum.to_string())
}

/// The stamp that [`open`] would give now.
pub(crate) fn stamp(root: &Location) -> Result<String> {
    stamp_of(root, &listing(root)?.0)
}
