//! FILE and PUT at run time.

pub mod buffer;
pub mod file;
pub mod line;
pub mod put;
