//! One try at some jobs, on the workers that are there when it starts.

use std::cell::Cell;
use std::collections::BTreeSet;

use caslet_engine::Engine;
use caslet_values::{Error, ErrorKind, Result, counted};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Controller;
use crate::dispatch::{self, Tasks};
use crate::jobs::{Job, Kind, Orders, Reply};
use crate::net::{NodeId, Peer, wait_for, wire};

/// The tries that may fail while no worker is found to be lost.
const MOST_UNEXPLAINED_FAILURES: usize = 2;
const MOST_TRIES: usize = 6;

pub struct Attempt<'a> {
    pub controller: &'a Controller,
    pub engine: &'a Engine,
    pub peers: Vec<Peer>,
    /// Those of `peers` that take work.
    pub working: Vec<Peer>,
    is_disrupted: Cell<bool>,
    most_workers: Cell<usize>,
}

impl Controller {
    /// Does the work again from the start when a worker or a link fails under it.
    pub(crate) fn attempt<T>(
        &self,
        engine: &Engine,
        mut work: impl FnMut(&Attempt<'_>) -> Result<T>,
    ) -> Result<T> {
        let (mut number, mut unexplained) = (0, 0);
        loop {
            let attempt = Attempt {
                controller: self,
                engine,
                peers: self.peers(),
                working: self.working(),
                is_disrupted: Cell::new(false),
                most_workers: Cell::new(0),
            };
            let error = match work(&attempt) {
                Err(error) if error.kind() == ErrorKind::Resource => error,
                outcome => return outcome,
            };
            if attempt.is_disrupted.get() {
                let controller = self.clone();
                wait_for(&engine.cancel, async move { controller.roll_call().await })?;
            }
            let lost: Vec<&str> = attempt
                .peers
                .iter()
                .filter(|peer| !self.has_member(peer.id))
                .map(|peer| peer.address.as_str())
                .collect();
            if lost.is_empty() && !attempt.is_disrupted.get() {
                return Err(error);
            }
            (number, unexplained) = (number + 1, unexplained + usize::from(lost.is_empty()));
            if number == MOST_TRIES || unexplained == MOST_UNEXPLAINED_FAILURES {
                let message = format!(
                    "The workers could not finish the step in {number} tries. {}",
                    error.message()
                );
                return Err(Error::resource(message)
                    .with_help("Every node must be able to reach every worker."));
            }
            engine.note(match &lost[..] {
                [] => format!("The step ran again after a failure. {}", error.message()),
                [only] => format!("The step ran again, because the worker {only} was lost."),
                _ => format!(
                    "The step ran again, because the workers {} were lost.",
                    lost.join(", ")
                ),
            });
        }
    }
}

impl Attempt<'_> {
    /// Whether a worker or a link has failed.
    pub fn is_disrupted(&self) -> bool {
        self.is_disrupted.get()
            || !self
                .peers
                .iter()
                .all(|peer| self.controller.has_member(peer.id))
    }

    /// The worker whose turn it is.
    pub fn worker(&self, turn: usize) -> Result<NodeId> {
        let chosen = turn
            .checked_rem(self.working.len())
            .map(|place| self.working[place].id);
        chosen.ok_or_else(|| Error::resource("The cluster has no workers left."))
    }

    pub fn address(&self, node: NodeId) -> String {
        self.peers
            .iter()
            .find(|peer| peer.id == node)
            .map(|peer| peer.address.clone())
            .unwrap_or_default()
    }

    /// As in "3 workers", for the widest job so far.
    pub fn workers_used(&self) -> String {
        counted(self.most_workers.get(), "worker")
    }

    /// Tells the log where `what` ran.
    pub fn note(&self, what: &str) {
        self.engine.note(format!(
            "The step ran its {what} on {}.",
            self.workers_used()
        ));
    }

    /// Runs each item on its worker. The outputs are in the items' order, and so is the error that is reported.
    pub fn run<J: Job>(&self, job: &J, items: Vec<(NodeId, J::Item)>) -> Result<Vec<J::Output>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let homes: Vec<NodeId> = items.iter().map(|(node, _)| *node).collect();
        let (nodes, tasks) = self.tasks(J::KIND, job, items)?;
        let mut replies: Vec<_> = self
            .replies::<Vec<Result<J::Output>>>(None, tasks)?
            .into_iter()
            .map(Vec::into_iter)
            .collect();
        let next_of = |node| {
            nodes
                .binary_search(node)
                .ok()
                .and_then(|task| replies[task].next())
        };
        homes
            .iter()
            .map(next_of)
            .map(|output| {
                output.unwrap_or_else(|| Err(Error::internal("a worker left out part of a job")))
            })
            .collect()
    }

    /// Has each item's worker send messages to the `receivers`, and returns what each of those makes of them.
    pub fn shuffle<T: DeserializeOwned>(
        &self,
        kind: Kind,
        job: &impl Serialize,
        items: Vec<(NodeId, impl Serialize)>,
        receivers: &[NodeId],
    ) -> Result<Vec<T>> {
        let senders = self.tasks(kind, job, items)?.1;
        self.replies(
            Some(senders),
            self.orders(kind, job, receivers, Vec::new())?,
        )
    }

    fn tasks<I: Serialize>(
        &self,
        kind: Kind,
        job: &impl Serialize,
        items: Vec<(NodeId, I)>,
    ) -> Result<(Vec<NodeId>, Tasks)> {
        let nodes: Vec<NodeId> = items
            .iter()
            .map(|(node, _)| *node)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let own = |node: &NodeId| {
            wire::encode(
                &items
                    .iter()
                    .filter(|(home, _)| home == node)
                    .map(|(_, item)| item)
                    .collect::<Vec<_>>(),
            )
        };
        let tasks = self.orders(
            kind,
            job,
            &nodes,
            nodes.iter().map(own).collect::<Result<_>>()?,
        )?;
        Ok((nodes, tasks))
    }

    fn orders(
        &self,
        kind: Kind,
        job: &impl Serialize,
        nodes: &[NodeId],
        items: Vec<Vec<u8>>,
    ) -> Result<Tasks> {
        self.most_workers
            .set(self.most_workers.get().max(nodes.len()));
        let orders = Orders {
            kind,
            tuning: self.engine.tuning,
            peers: self.peers.clone(),
            working: self.working.clone(),
            nodes: nodes.to_vec(),
            job: wire::encode(job)?.into(),
            items: items.into_iter().map(Into::into).collect(),
        };
        Ok(Tasks {
            orders: wire::encode(&orders)?,
            addresses: nodes.iter().map(|&node| self.address(node)).collect(),
        })
    }

    fn replies<T: DeserializeOwned>(&self, senders: Option<Tasks>, last: Tasks) -> Result<Vec<T>> {
        let (controller, nodes, count) = (
            self.controller.clone(),
            self.peers.iter().map(|peer| peer.id).collect(),
            last.addresses.len(),
        );
        let run = async move {
            tokio::select! {
                messages = dispatch::run(controller.links().clone(), senders, last) => messages,
                () = controller.loss_of_any(nodes) => Err(Error::resource("A worker was lost.")),
            }
        };
        let disrupted = |error| {
            self.is_disrupted.set(true);
            error
        };
        let mut messages = wait_for(&self.engine.cancel, run)?.map_err(disrupted)?;
        messages.sort_by_key(|(task, _)| *task);
        if !messages.iter().map(|(task, _)| *task as usize).eq(0..count) {
            return Err(disrupted(Error::resource(
                "A worker ended its task without an answer.",
            )));
        }
        let mut outcomes = Vec::new();
        for (_, message) in messages {
            match wire::decode(&message)? {
                Reply::Done(output) => outcomes.push(Ok(output)),
                Reply::Failed(error) => outcomes.push(Err(error)),
                Reply::Disrupted(cause) => return Err(disrupted(Error::resource(cause))),
            }
        }
        outcomes.into_iter().collect()
    }
}
