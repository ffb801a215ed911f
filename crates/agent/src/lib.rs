//! Processes beside the data that stream rows to a server's nodes: agents, and Spark's executors.
//!
//! An agent only dials out. It keeps a few idle `line`s, which are Flight exchanges, open to the controller and to each
//! worker's `door`. A node that wants something takes one up, and the agent opens another in its place.
//! `node` is the server's end, where agents are one more data source, and `service` is the agent's.

mod blocks;
mod door;
mod line;
mod node;
mod protocol;
mod service;
pub mod staging;

pub use blocks::Compression;
pub use door::{Reception, open_door, routes};
pub use line::cause_of;
pub use node::{Naming, REQUESTED_BY, SRCTYPE, accelerated, has_agents, open};
pub use service::{AgentOptions, Service, run_agent};
