//! INFILE, INPUT, FILE and PUT.
//!
//! `lower` turns the statements into operations, which `read` and `write` run.

mod files;
mod lower;
mod pointer;
mod read;
mod records;
mod write;

pub use lower::lacks_option;
pub(crate) use lower::{Declarations, finish, lower};
pub use read::slices::RecordFile;
pub use records::{RecordFormat, RecordOptions, Terminator};
