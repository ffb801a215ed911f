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

pub use controller::{Controller, ControllerOptions, LocalWorkers, NodeReport, Share};
pub use jobs::step::{NamedInput, Recorder, StepRequest, run_step};
pub use jobs::transfer::{Saving, SharedSource, SliceReport, save};
pub use net::{ClusterKey, Traffic};
pub use tables::{Keeping, copies_of, is_lost, keep, labelled, writer};
pub use worker::{OpenSource, RealPlace, WorkerOptions, run_worker};
