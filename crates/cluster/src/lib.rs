//! A controller and its workers.
//!
//! The controller knows which workers hold each block (`controller`, `tables`). It turns work on a table into `jobs`,
//! which `dispatch` runs where the blocks are. A job stores its output under a new *lot*, and returns only descriptions
//! of the blocks; so a job that fails, or is run again, leaves nothing behind.

mod controller;
mod dispatch;
mod jobs;
mod net;
mod tables;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use controller::{Controller, ControllerOptions, LocalWorkers, NodeReport, Share};
pub use jobs::step::{NamedInput, Recorder, StepRequest, run_step};
pub use jobs::transfer::{Saving, SharedSource, SliceReport, save};
pub use net::{ClusterKey, Traffic};
pub use tables::{Keeping, copies_of, is_lost, keep, labelled, writer};
pub use worker::{OpenSource, RealPlace, WorkerOptions, run_worker};

/// No update of the cluster's state can be left half done by a panic.
fn locked<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
