//! What one task has at hand: the blocks of this worker and of the others, and a place for its output.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::RecordBatch;
use caslet_columns::arrow_error;
use caslet_engine::cluster::Table;
use caslet_engine::{Engine, Tuning, scan};
use caslet_store::{Recipe, TableReader, TableWriter};
use caslet_values::{Cancel, Error, Message, Result, locked};
use serde::{Deserialize, Serialize};

use super::{Guard, Node};
use crate::controller::{Block, Lot};
use crate::jobs::Orders;
use crate::net::{BlockId, Peer, Pending, wait_for, wire};
use crate::tables::{Blocks, Holdings, Joiner, Shape};

const BLOCKS_IN_FLIGHT: usize = 8;

/// Where a task's output goes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stowage {
    lot: u64,
    copies: usize,
    /// Whether the blocks are dealt to all workers, rather than kept where they are made.
    deals: bool,
}

impl Stowage {
    pub fn new(lot: &Lot, deals: bool) -> Self {
        Self {
            lot: lot.id,
            copies: lot.copies,
            deals,
        }
    }
}

pub struct Site {
    pub node: Arc<Node>,
    pub engine: Engine,
    pub own: Peer,
    peers: Vec<Peer>,
    working: Vec<Peer>,
    /// Why the network failed the task, which may then be tried again.
    disruption: OnceLock<String>,
    sending: Mutex<VecDeque<Pending<Result<()>>>>,
    messages: Mutex<Vec<Message>>,
    sources: Mutex<Vec<Table>>,
}

impl Site {
    pub fn new(
        node: &Arc<Node>,
        orders: &Orders,
        task: usize,
        cancel: Cancel,
    ) -> Result<Arc<Self>> {
        let own = orders
            .peers
            .iter()
            .find(|peer| orders.nodes.get(task) == Some(&peer.id));
        let own = own
            .ok_or_else(|| Error::internal("a task names no worker"))?
            .clone();
        node.check_is(own.id)?;
        let mut engine = node.engine.with_cancel(cancel);
        engine.tuning = Tuning {
            threads: engine.tuning.threads,
            block_rows: engine.tuning.block_rows.min(orders.tuning.block_rows),
            ..orders.tuning
        };
        let (disruption, sending, messages, sources) = Default::default();
        Ok(Arc::new(Self {
            node: node.clone(),
            engine,
            own,
            peers: orders.peers.clone(),
            working: orders.working.clone(),
            disruption,
            sending,
            messages,
            sources,
        }))
    }

    pub fn open(self: &Arc<Self>, shape: &Shape) -> Result<Table> {
        shape.open(&(self.clone() as _), &self.engine.cancel)
    }

    /// Runs the items in parallel. One's failure does not stop the others, so that the first in order is always known.
    pub fn each<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        work: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<Result<T>>> {
        self.engine.map(items, |item| {
            self.disruption()
                .map_or_else(|| Ok(work(item)), |cause| Err(Error::resource(cause)))
        })
    }

    pub fn disruption(&self) -> Option<&str> {
        self.disruption.get().map(String::as_str)
    }

    /// Marks an error as the network's.
    pub fn disrupted(&self, error: Error) -> Error {
        self.disruption.get_or_init(|| error.message().to_owned());
        error
    }

    /// Waits until no more than `most` blocks are on their way.
    pub fn finish_sending(&self, most: usize) -> Result<()> {
        let oldest = || {
            Some(locked(&self.sending))
                .filter(|sending| sending.len() > most)?
                .pop_front()
        };
        std::iter::from_fn(oldest).try_for_each(|sent| {
            sent.wait(&self.engine.cancel)?
                .map_err(|cause| self.disrupted(cause))
        })
    }

    pub fn log(&self, message: Message) {
        locked(&self.messages).push(message);
    }

    /// What the task's sources have logged and found so far.
    pub fn take_messages(&self) -> Vec<Message> {
        let mut messages = std::mem::take(&mut *locked(&self.messages));
        messages.extend(
            locked(&self.sources)
                .iter()
                .flat_map(|source| source.take_messages()),
        );
        messages
    }

    pub fn stower(&self, stowage: Stowage) -> Stower<'_> {
        Stower {
            site: self,
            stowage,
            joiner: Joiner::new(self.engine.tuning.block_rows),
            blocks: Vec::new(),
        }
    }

    pub fn stow_table(&self, stowage: Stowage, table: &dyn TableReader) -> Result<Vec<Block>> {
        let mut stower = self.stower(stowage);
        scan::copy(&self.engine, table, &mut stower)?;
        stower.finish()
    }

    fn holders(&self, stowage: Stowage, turn: usize) -> Vec<Peer> {
        let mut holders: Vec<Peer> = self
            .working
            .iter()
            .filter(|peer| stowage.deals || **peer != self.own)
            .cloned()
            .collect();
        let start = (turn + self.own.id as usize)
            .checked_rem(holders.len())
            .unwrap_or(0);
        holders.rotate_left(start);
        if !stowage.deals {
            holders.insert(0, self.own.clone());
        }
        holders.truncate(stowage.copies.saturating_add(1));
        holders
    }

    fn stow(&self, stowage: Stowage, block: RecordBatch) -> Result<Block> {
        self.engine.cancel.check()?;
        let number = self.node.next_number();
        let id = BlockId {
            lot: stowage.lot,
            number: u64::from(self.own.id) << 32 | u64::from(number),
        };
        let holders = self.holders(stowage, number as usize);
        let others: Vec<Peer> = holders
            .iter()
            .filter(|holder| **holder != self.own)
            .cloned()
            .collect();
        let described = Block::new(id, &block, &holders);
        let encoded = (!others.is_empty())
            .then(|| wire::encode_block(&block))
            .transpose()?;
        if others.len() < holders.len() {
            self.node.store(id, block)?;
        }
        if let Some(encoded) = encoded {
            let (links, is_dealt) = (self.node.links.clone(), holders[0] != self.own);
            links.counters.add(
                if is_dealt {
                    |traffic| &mut traffic.dealt
                } else {
                    |traffic| &mut traffic.copied
                },
                encoded.len(),
            );
            let sent = Pending::start(async move { links.put(id, &others, encoded).await })?;
            locked(&self.sending).push_back(sent);
            self.finish_sending(BLOCKS_IN_FLIGHT)?;
        }
        Ok(described)
    }
}

impl Holdings for Site {
    fn fetch(
        &self,
        _: &Blocks,
        block: &Block,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<RecordBatch> {
        if let Some(held) = self.node.block(block.id) {
            return Ok(held
                .project(columns)
                .map_err(arrow_error)?
                .slice(rows.start, rows.len()));
        }
        let (links, id, holders, columns) = (
            self.node.links.clone(),
            block.id,
            block.holders_among(&self.peers),
            columns.to_vec(),
        );
        let fetched = wait_for(&self.engine.cancel, async move {
            links.fetch(id, &holders, rows, columns).await
        })?;
        fetched.map_err(|cause| self.disrupted(cause))
    }

    fn reopen(&self, recipe: &Recipe, is_confined: bool) -> Result<Table> {
        let guard = Guard::new(self, recipe, is_confined)?;
        let table = self
            .engine
            .install(|| guard.source.reopen(&recipe.plan, &guard))?;
        locked(&self.sources).push(table.clone());
        Ok(table)
    }
}

/// Stores consecutive rows of an output.
pub struct Stower<'a> {
    site: &'a Site,
    stowage: Stowage,
    joiner: Joiner,
    blocks: Vec<Block>,
}

/// A block in `count` pieces, so that dealing is even however few the blocks are. No piece keeps another's rows alive.
fn equal_pieces(block: RecordBatch, count: usize) -> Result<Vec<RecordBatch>> {
    const SHORTEST: usize = 1024;
    let most_rows = block.num_rows().div_ceil(count.max(1)).max(SHORTEST);
    if block.num_rows() <= most_rows {
        return Ok(vec![block]);
    }
    let copied = |piece: RecordBatch| {
        let rows = arrow_array::UInt32Array::from_iter_values(0..piece.num_rows() as u32);
        let arrays = arrow::compute::take_arrays(piece.columns(), &rows, None)
            .map_err(caslet_columns::arrow_error)?;
        let arrays = arrays.iter().map(caslet_store::compacted).collect();
        caslet_columns::block(piece.schema_ref(), arrays, piece.num_rows())
    };
    scan::cut(block, most_rows).map(copied).collect()
}

impl Stower<'_> {
    pub fn push(&mut self, block: RecordBatch) -> Result<()> {
        let ready = self.joiner.push(block)?;
        self.stow(ready)
    }

    fn stow(&mut self, ready: Vec<RecordBatch>) -> Result<()> {
        let hands = if self.stowage.deals {
            self.site.working.len()
        } else {
            1
        };
        for block in ready {
            for piece in equal_pieces(block, hands)? {
                self.blocks.push(self.site.stow(self.stowage, piece)?);
            }
        }
        Ok(())
    }

    /// Their copies may still be on the way, until the task ends.
    pub fn finish(mut self) -> Result<Vec<Block>> {
        let ready = self.joiner.finish()?;
        self.stow(ready)?;
        Ok(self.blocks)
    }
}

impl TableWriter for Stower<'_> {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        blocks.into_iter().try_for_each(|block| self.push(block))
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        Err(Error::internal("only the controller commits a table"))
    }
}
