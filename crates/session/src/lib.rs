//! Runs a SAS program and writes its log and listing.

mod activity;
pub mod cas;
pub mod casl;
pub mod check;
mod completion;
pub mod data_step;
pub mod ds2;
mod fcmp;
pub mod filerefs;
pub mod globals;
pub mod host;
mod interactive;
mod json;
mod log;
pub mod macros;
pub mod options;
pub mod output;
pub mod procs;
mod run;
mod session;
pub mod sql;
pub mod tables;
mod wrap;

pub use activity::{Activity, RunningStep};
pub use log::{LogEntry, LogListener};
pub use session::{STACK_BYTES, Session, Setup};
