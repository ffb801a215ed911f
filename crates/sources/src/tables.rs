//! The one way to open, create or delete a table of any format, wherever it is.

use std::path::Path;
use std::sync::Arc;

use caslet_store::{IfExists, SourceDefinition, TableInfo, TableReader, TableWriter, WriteOptions};
use caslet_values::{Error, Result};

use crate::files::Form;
use crate::format::create_local;
use crate::parquet::folder::{self, Folder};
use crate::parquet::{Pending, placeholder};
use crate::{
    Entry, Format, Location, ReadOptions, delimited, delta, excel, native, parquet, sas7bdat, xport,
};

/// How much of each end of a local file goes into its stamp.
const STAMPED_BYTES: u64 = 4096;

pub(crate) struct Opened {
    pub table: Arc<dyn TableReader>,
    /// Equal in two processes that see the same rows.
    pub stamp: String,
    /// Of a table that has numbered versions.
    pub version: Option<u64>,
    /// Whether a load may leave its rows in the file until they are used.
    pub may_wait: bool,
    /// Lives as long as the table is being read.
    pub reading: Option<Arc<u64>>,
}

impl Format {
    /// The format that a name tells, or else the content of a folder that is one table.
    pub fn of_location(location: &Location) -> Result<Self> {
        let named = Self::of_path(location.path());
        if named.as_ref().is_ok_and(|&format| format != Self::Parquet) || !location.is_folder()? {
            return named;
        }
        if delta::is_table(location)? {
            return Ok(Self::Delta);
        }
        if folder::is_one_table(&location.list()?) {
            Ok(Self::Parquet)
        } else {
            named
        }
    }
}

/// Two machines' disks may hold different files of one size and age, so a local stamp also covers some content.
pub(crate) fn stamp(location: &Location, entry: Option<Entry>) -> Result<String> {
    let Some(entry) = entry else {
        return Ok(String::new());
    };
    let mut content = crc32fast::Hasher::new();
    if location.local().is_some_and(Path::is_file) {
        let file = location.open()?;
        let length = file.size().min(STAMPED_BYTES);
        for at in [0, file.size() - length] {
            content.update(&file.read(at, length as usize)?);
        }
    }
    Ok(format!(
        "{} {:?} {:x}",
        entry.bytes,
        entry.version,
        content.finalize()
    ))
}

/// Changes whenever the table does. For Delta it is the version, and otherwise the stamp of [`open_version`].
pub(crate) fn present_stamp(location: &Location, format: Format) -> Result<String> {
    match location.entry()? {
        _ if format == Format::Delta => Ok(delta::latest_version(location)?.to_string()),
        Some(entry) if entry.is_folder => folder::stamp(location),
        entry => stamp(location, entry),
    }
}

pub(crate) fn open_version(
    location: &Location,
    format: Format,
    options: &ReadOptions,
) -> Result<Opened> {
    if format != Format::Delta && (options.version.is_some() || options.timestamp.is_some()) {
        return Err(Error::user(format!(
            "{location} has no versions, as it is not a Delta table."
        )));
    }
    if format == Format::Delta {
        return delta::open(location, options);
    }
    let entry = location.entry()?;
    if format == Format::Parquet && entry.as_ref().is_some_and(|entry| entry.is_folder) {
        let Folder { table, stamp, .. } = folder::open(location)?;
        return Ok(Opened {
            table: Arc::new(table),
            stamp,
            version: None,
            may_wait: false,
            reading: None,
        });
    }
    let before = stamp(location, entry)?;
    let (mut may_wait, file) = (false, || location.open());
    let table: Arc<dyn TableReader> = match format {
        Format::Sas7bdat => Arc::new(sas7bdat::Table::of(file()?, options)?),
        Format::Native => {
            let table = native::of(file()?)?;
            may_wait = location.local().is_some() && !table.is_compressed();
            Arc::new(table)
        }
        Format::Parquet | Format::Delta => Arc::new(parquet::Table::of_file(file()?)?),
        Format::Csv => Arc::new(delimited::Table::of(file()?, b',', options)?),
        Format::Tsv => Arc::new(delimited::Table::of(file()?, b'\t', options)?),
        Format::Sas7bcat => Arc::new(crate::catalog::open(&file()?)?),
        Format::Xport => Arc::new(xport::Table::of(file()?, options)?),
        Format::Xlsx | Format::Xls => Arc::new(excel::open(file()?, &options.import)?),
    };
    // A file that was replaced meanwhile gets a stamp that nothing matches.
    let stamp = if stamp(location, location.entry()?)? == before {
        before
    } else {
        uuid::Uuid::new_v4().to_string()
    };
    Ok(Opened {
        table,
        stamp,
        version: None,
        may_wait,
        reading: None,
    })
}

/// It may use the current rayon pool.
pub fn open_table(
    location: &Location,
    format: Format,
    options: &ReadOptions,
) -> Result<Arc<dyn TableReader>> {
    Ok(open_version(location, format, options)?.table)
}

/// As [`open_table`], for a path or a URL.
pub fn open_file(
    path: &Path,
    format: Format,
    options: &ReadOptions,
) -> Result<Arc<dyn TableReader>> {
    open_table(&Location::of(path)?, format, options)
}

/// As [`create_table`], for a path or a URL whose table is to be replaced.
pub fn create_file(
    path: &Path,
    format: Format,
    info: TableInfo,
    options: &WriteOptions,
) -> Result<Box<dyn TableWriter>> {
    create_table(
        &Location::of(path)?,
        format,
        info,
        IfExists::Replace,
        options,
    )
}

pub(crate) fn exists_already(name: impl std::fmt::Display) -> Error {
    Error::user(format!("The file {name} already exists."))
        .with_help("Use the replace option to replace it.")
}

pub(crate) fn check_replaceable(location: &Location, if_exists: IfExists) -> Result<()> {
    match if_exists {
        IfExists::Fail if location.exists()? => Err(exists_already(location)),
        IfExists::Append if location.exists()? => Err(Error::unsupported(format!(
            "appending to the file {location}"
        ))
        .with_help("Rows can be appended to Delta and Parquet tables.")),
        _ => Ok(()),
    }
}

/// The table appears, or changes, only at the writer's commit.
pub fn create_table(
    location: &Location,
    format: Format,
    info: TableInfo,
    if_exists: IfExists,
    options: &WriteOptions,
) -> Result<Box<dyn TableWriter>> {
    create_through(None, location, format, info, if_exists, options)
}

/// As [`create_table`]. With the table's source and its name there, other processes can write parts of it.
pub(crate) fn create_through(
    origin: Option<(SourceDefinition, String)>,
    location: &Location,
    format: Format,
    info: TableInfo,
    if_exists: IfExists,
    options: &WriteOptions,
) -> Result<Box<dyn TableWriter>> {
    if info.columns.is_empty() && matches!(format, Format::Parquet | Format::Delta) {
        return placeholder::writer(info, |info| {
            create_through(None, location, format, info, if_exists, options)
        });
    }
    let is_partitioned = options.get("PARTITION").is_some();
    let is_folder = if format == Format::Parquet {
        location.entry()?.map(|entry| entry.is_folder)
    } else {
        None
    };
    let mut pending: Pending = match (format, is_folder) {
        (Format::Delta, _) => delta::create(location, &info, if_exists, options)?,
        (Format::Parquet, Some(false)) if is_partitioned => {
            return Err(Error::user(format!(
                "{location} is one file, so it cannot take partitions."
            ))
            .with_help("Delete it first."));
        }
        (Format::Parquet, Some(false)) if if_exists == IfExists::Append => {
            return folder::append_to_file(location, info, options);
        }
        (Format::Parquet, _) if is_partitioned || is_folder == Some(true) => {
            folder::create(location, info, if_exists, options)?
        }
        _ if is_partitioned => {
            return Err(Error::unsupported(format!(
                "partitions of {} files",
                format.extension()
            )));
        }
        _ => {
            check_replaceable(location, if_exists)?;
            let writer =
                location.staged(|path| create_local(path, format, info.clone(), options))?;
            let form = Form::Usual(format.extension().to_owned(), options.options.clone());
            return Ok(crate::files::in_parts(writer, origin, location, form, info));
        }
    };
    pending.origin = origin;
    Ok(Box::new(pending))
}

/// Whether it existed.
pub(crate) fn delete_table(location: &Location) -> Result<bool> {
    match location.entry()? {
        None => return Ok(false),
        Some(entry) if !entry.is_folder => location.remove_file()?,
        Some(_) if delta::is_table(location)? => delta::delete(location)?,
        Some(_) if Format::of_location(location).is_ok_and(|format| format == Format::Parquet) => {
            folder::delete(location)?
        }
        Some(_) => {
            return Err(Error::user(format!(
                "{location} is a folder, and not one table."
            )));
        }
    }
    Ok(true)
}
