//! Relational databases as data sources, read and written in parallel slices.
//!
//! `options` says where a database is, `dialect` what SQL it speaks, and `connectors` how to reach it. `read` plans
//! slices that hold every row once, in one snapshot; `write` fills a staging table and then swaps it in.

mod catalog;
mod connectors;
mod dialect;
mod login;
mod options;
mod read;
mod rows;
mod source;
mod types;
mod write;

use std::sync::Arc;

use caslet_store::{DataSource, SourceDefinition};
use caslet_values::{Policy, Result};

pub use options::{TABLE_OPTIONS, srctype};

/// Refuses a definition that names a host, file or driver which `policy` keeps from programs.
pub fn check_access(definition: &SourceDefinition, policy: &Policy) -> Result<()> {
    options::Settings::new(definition)?.check_access(policy)
}

/// Checks the definition's options. It connects to nothing.
pub fn open(definition: &SourceDefinition) -> Result<Arc<dyn DataSource>> {
    Ok(Arc::new(source::Database::new(definition)?))
}
