//! Runs steps, sorts and summaries over tables in parallel.

pub mod cluster;
mod context;
pub mod group;
pub mod numbering;
pub mod rank;
pub mod scan;
pub mod sort;
pub mod step;
pub mod summary;
pub mod transpose;

pub use caslet_compiler::BackEnd;
pub use context::{Engine, Tuning};
