//! Delta Lake tables. `delta_kernel` replays the log, and the data files are read and written as any Parquet files are.

mod commit;
mod features;
mod log;
mod read;
mod schema;
mod statistics;
mod write;

use caslet_values::{Error, Result};
pub(crate) use read::open;
pub(crate) use write::create;

use crate::Location;

pub(crate) const LOG: &str = "_delta_log";

/// The tag of a file that caslet added: a JSON object of its CHAR columns' lengths.
/// A tool that rewrites the file drops the tag, and may have changed what the SAS attributes say of the rows.
const LENGTHS_TAG: &str = "caslet.lengths";

pub(crate) fn is_table(location: &Location) -> Result<bool> {
    location.join(LOG)?.is_folder()
}

pub(crate) fn latest_version(root: &Location) -> Result<u64> {
    Ok(log::Log::open(root, None)?.version())
}

pub(crate) fn conflict(root: &Location) -> Error {
    caslet_sasfile::write_conflict(format_args!("the Delta table {root}"))
}

/// The log goes first, and its oldest files first, so that a deletion which fails leaves no older version in view.
pub(crate) fn delete(root: &Location) -> Result<()> {
    let (log, data): (Vec<_>, Vec<_>) = root
        .walk()?
        .into_iter()
        .map(|entry| entry.name)
        .partition(|name| name.starts_with(LOG));
    root.remove_files(log.iter().chain(&data).map(String::as_str))
}
