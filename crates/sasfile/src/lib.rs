//! SAS's file formats to and from Arrow.

mod atomic;
mod decode;
mod encode;
mod encoding;
pub mod fitting;
mod input;
pub mod interchange;
mod parallel;
pub mod sas7bcat;
pub mod sas7bdat;
pub mod xport;

pub use atomic::{AtomicFile, FileState, write_conflict};
pub use encoding::Encoding;
pub use input::{InputFile, ReadAt, Sequential, read_exact_at};
pub use parallel::map_in_parallel;
