//! The work that runs on the workers. Each file has both sides of one kind: its planning, and its task.

mod engine;
mod groups;
mod query;
mod read;
mod runs;
mod sort;
pub(crate) mod step;
pub(crate) mod store;
mod summary;
pub(crate) mod transfer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use caslet_engine::Tuning;
use caslet_values::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::dispatch::{Performer, Task};
use crate::net::{NodeId, Peer, wire};
use crate::worker::{Node, Site};

/// Work that comes in items, each of which runs on one worker.
pub trait Job: Serialize + DeserializeOwned {
    const KIND: Kind;
    type Item: Serialize + DeserializeOwned;
    type Output: Serialize + DeserializeOwned;

    /// An output for each of one worker's items.
    fn run(&self, site: &Arc<Site>, items: Vec<Self::Item>) -> Result<Vec<Result<Self::Output>>>;
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Kind {
    Store,
    Read,
    Count,
    Sample,
    Exchange,
    FindGroups,
    Distinct,
    Transpose,
    Ranking,
    CheckOrder,
    Pairs,
    Correlate,
    Sums,
    Powers,
    Query,
    Probe,
    Save,
    FindStepGroups,
    Rank,
    StepUnits,
    WholeStep,
}

/// What each task of a stage is told.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub kind: Kind,
    pub tuning: Tuning,
    pub peers: Vec<Peer>,
    /// Those of `peers` that take new blocks.
    pub working: Vec<Peer>,
    /// The worker of each task.
    pub nodes: Vec<NodeId>,
    pub job: ByteBuf,
    /// For each task.
    pub items: Vec<ByteBuf>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply<T> {
    Done(T),
    Failed(Error),
    /// By the network or another worker, so that another attempt may succeed.
    Disrupted(String),
}

fn shielded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::internal(
            "a task panicked; its worker's log says where",
        ))
    })
}

/// A task is done once all of its blocks have reached their holders.
fn reply<T: Serialize>(site: &Site, work: impl FnOnce() -> Result<T>) -> Result<Vec<u8>> {
    let outcome = shielded(work).and_then(|output| site.finish_sending(0).map(|()| output));
    wire::encode(&match (site.disruption(), outcome) {
        (Some(cause), _) => Reply::Disrupted(cause.to_owned()),
        (None, Ok(output)) => Reply::Done(output),
        (None, Err(error)) => Reply::Failed(error),
    })
}

fn serve<J: Job>(site: &Arc<Site>, orders: &Orders, task: usize) -> Result<Vec<u8>> {
    reply(site, || {
        wire::decode::<J>(&orders.job)?.run(site, wire::decode(&orders.items[task])?)
    })
}

impl Performer for Arc<Node> {
    fn perform(&self, task: Task<'_>) -> Result<()> {
        let orders: Orders = wire::decode(task.orders)?;
        let (site, number) = (
            Site::new(self, &orders, task.number, task.cancel)?,
            task.number,
        );
        let serve = match orders.kind {
            Kind::Exchange => {
                let exchange: sort::Exchange = wire::decode(&orders.job)?;
                return match task.received {
                    Some(received) => (task.send)(
                        number as u32,
                        reply(&site, || exchange.receive(&site, received))?,
                    ),
                    None => exchange.send(&site, wire::decode(&orders.items[number])?, task.send),
                };
            }
            Kind::Store => serve::<store::Store>,
            Kind::Read => serve::<read::Read>,
            Kind::Count => serve::<read::Count>,
            Kind::Sample => serve::<sort::Sampling>,
            Kind::FindGroups => serve::<groups::FindGroups>,
            Kind::Distinct => serve::<groups::Distinct>,
            Kind::Transpose => serve::<groups::Transpose>,
            Kind::Ranking => serve::<groups::Ranking>,
            Kind::CheckOrder => serve::<groups::CheckOrder>,
            Kind::Pairs => serve::<summary::Pairs>,
            Kind::Correlate => serve::<summary::Correlate>,
            Kind::Sums => serve::<summary::Sums>,
            Kind::Powers => serve::<summary::Deviations>,
            Kind::Query => serve::<query::Query>,
            Kind::Probe => serve::<transfer::Probe>,
            Kind::Save => serve::<transfer::Save>,
            Kind::FindStepGroups => serve::<step::FindStepGroups>,
            Kind::Rank => serve::<step::Rank>,
            Kind::StepUnits => serve::<step::StepUnits>,
            Kind::WholeStep => serve::<step::WholeStep>,
        };
        (task.send)(number as u32, serve(&site, &orders, number)?)
    }
}
