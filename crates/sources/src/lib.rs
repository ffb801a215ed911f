//! Table files of every format behind one interface.

mod catalog;
pub mod delimited;
mod delta;
pub mod excel;
mod files;
mod fixed_width;
mod format;
mod library;
mod location;
pub mod native;
mod parquet;
mod retyped;
mod sas7bdat;
mod secrets;
mod single_file;
mod tables;
mod transfer;
mod xport;

pub use caslet_sasfile::AtomicFile;
pub use catalog::control_table;
pub use files::{
    ENGINE, Pool, READ_ON_USE, SRCTYPES, TRANSFER_OPTIONS, format_of_type, open, settle,
    takes_one_part,
};
pub use format::{Format, ReadOptions};
pub use library::{
    LibraryOptions, Mailbox, SourceLibrary, check_folder, open_library, permitted_location,
};
pub use location::{Entry, Location, Staged};
pub use retyped::{SasType, retyped};
pub use secrets::masked;
pub use tables::{create_file, create_table, open_file, open_table};
pub use transfer::{ColumnOverride, Convention, ExportOptions, ImportOptions, notes_of};
