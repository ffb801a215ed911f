//! What nodes say to each other, besides the jobs that `dispatch` carries.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use caslet_values::locked;

/// On the controller's port.
pub const JOIN_PATH: &str = "/cluster/join";
/// On a worker's port.
pub const CALL_PATH: &str = "/call";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A worker from one joining to its leaving. It is never used again.
pub type NodeId = u32;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub id: NodeId,
    /// `host:port`
    pub address: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlockId {
    pub lot: u64,
    pub number: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Join {
    pub address: String,
    pub version: String,
    /// What it was when it last heard from a controller.
    pub known_as: Option<NodeId>,
}

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Release {
    pub lots: Vec<u64>,
    pub blocks: Vec<BlockId>,
}

#[derive(Serialize, Deserialize)]
pub enum Call {
    /// Makes the worker a new, empty node. It answers with its [`Vitals`].
    Enlist {
        patience: Duration,
    },
    Ping,
    /// Lets a worker that is leaving end.
    Dismiss,
    /// The payload is the block, which the worker passes on to the others.
    Put {
        block: BlockId,
        others: Vec<Peer>,
    },
    Fetch {
        block: BlockId,
        rows: Range<usize>,
        columns: Vec<usize>,
    },
    /// Has the worker send a copy of a block that it holds.
    Copy {
        block: BlockId,
        to: Peer,
    },
    Release(Release),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Vitals {
    pub process: u32,
    pub threads: usize,
    pub is_leaving: bool,
    pub lots: Vec<u64>,
    pub blocks: usize,
    pub memory_bytes: usize,
    pub traffic: Traffic,
    /// How agents and Spark reach it.
    pub door: String,
}

/// The bytes of table data that a node has moved over the network since it started.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// Sent to be another node's share of a table.
    pub dealt: u64,
    /// Sent as extra copies.
    pub copied: u64,
    /// Sent to the nodes of their key ranges.
    pub shuffled: u64,
    /// Read from other nodes.
    pub fetched: u64,
}

#[derive(Default)]
pub struct Counters(Mutex<Traffic>);

impl Counters {
    pub fn add(&self, counter: fn(&mut Traffic) -> &mut u64, bytes: usize) {
        *counter(&mut locked(&self.0)) += bytes as u64;
    }

    pub fn read(&self) -> Traffic {
        *locked(&self.0)
    }
}
