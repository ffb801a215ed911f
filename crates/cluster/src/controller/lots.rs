//! Which blocks exist. A block lasts while a table or a job holds it, and is then released on the workers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use arrow_array::RecordBatch;
use caslet_store::{block_bytes, bytes_used};
use caslet_values::locked;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::Controller;
use crate::net::{BlockId, Call, NodeId, Peer, Release};

/// What is known of a block that workers hold.
#[derive(Serialize, Deserialize)]
pub struct Block {
    pub id: BlockId,
    pub rows: usize,
    pub bytes: usize,
    /// Those of its bytes that are text.
    pub text_bytes: usize,
    /// Work on it runs at the first that is still there.
    holders: Mutex<Vec<NodeId>>,
    /// Only on the controller.
    #[serde(skip)]
    lot: Option<Arc<Lot>>,
}

impl Block {
    pub fn new(id: BlockId, block: &RecordBatch, holders: &[Peer]) -> Self {
        let text_bytes = block
            .columns()
            .iter()
            .filter(|array| !array.data_type().is_primitive())
            .map(bytes_used)
            .sum();
        Self {
            id,
            rows: block.num_rows(),
            bytes: block_bytes(block),
            text_bytes,
            holders: Mutex::new(holders.iter().map(|holder| holder.id).collect()),
            lot: None,
        }
    }

    pub fn holders_among(&self, peers: &[Peer]) -> Vec<Peer> {
        locked(&self.holders)
            .iter()
            .filter_map(|&id| peers.iter().find(|peer| peer.id == id))
            .cloned()
            .collect()
    }

    pub fn first_holder_among(&self, peers: &[Peer]) -> Option<NodeId> {
        locked(&self.holders)
            .iter()
            .copied()
            .find(|&id| peers.iter().any(|peer| peer.id == id))
    }

    pub(super) fn add_holder(&self, id: NodeId) {
        locked(&self.holders).push(id);
    }

    /// The extra copies that it is to have.
    pub fn copies(&self) -> usize {
        self.lot.as_ref().map_or(0, |lot| lot.copies)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(lot) = &self.lot {
            lot.lots
                .change_released(|released| released.blocks.push(self.id));
        }
    }
}

/// The blocks of one output of one attempt at a job, those that never came to be known too.
pub struct Lot {
    pub id: u64,
    pub copies: usize,
    blocks: Mutex<Vec<Weak<Block>>>,
    lots: Arc<Lots>,
}

impl Drop for Lot {
    fn drop(&mut self) {
        locked(&self.lots.open).remove(&self.id);
        self.lots
            .change_released(|released| released.lots.push(self.id));
    }
}

pub(super) struct Lots {
    next: AtomicU64,
    open: Mutex<HashMap<u64, Weak<Lot>>>,
    released: Mutex<Release>,
    has_released: Notify,
}

impl Lots {
    pub fn new(first: u64) -> Self {
        Self {
            next: AtomicU64::new(first),
            open: Mutex::default(),
            released: Mutex::default(),
            has_released: Notify::new(),
        }
    }

    fn change_released(&self, change: impl FnOnce(&mut Release)) {
        change(&mut locked(&self.released));
        self.has_released.notify_one();
    }

    /// A task that was abandoned may store blocks after their lot's release.
    pub fn release_unknown(&self, held: &[u64]) {
        let unknown: Vec<u64> = held
            .iter()
            .copied()
            .filter(|lot| !locked(&self.open).contains_key(lot))
            .collect();
        if !unknown.is_empty() {
            self.change_released(|released| released.lots.extend(unknown));
        }
    }

    pub fn blocks(&self) -> Vec<Arc<Block>> {
        let lots: Vec<_> = locked(&self.open).values().cloned().collect();
        let blocks_of = |lot: Arc<Lot>| locked(&lot.blocks).clone();
        lots.iter()
            .filter_map(Weak::upgrade)
            .flat_map(blocks_of)
            .filter_map(|block| block.upgrade())
            .collect()
    }
}

impl Controller {
    pub(crate) fn new_lot(&self, copies: usize) -> Arc<Lot> {
        let lots = self.0.lots.clone();
        let lot = Arc::new(Lot {
            id: lots.next.fetch_add(1, Ordering::Relaxed),
            copies,
            blocks: Mutex::default(),
            lots,
        });
        locked(&self.0.lots.open).insert(lot.id, Arc::downgrade(&lot));
        lot
    }

    /// Takes charge of blocks that workers have stored.
    pub(crate) fn register(
        &self,
        lot: &Arc<Lot>,
        blocks: impl IntoIterator<Item = Block>,
    ) -> Vec<Arc<Block>> {
        let owned = |mut block: Block| {
            block.lot = Some(lot.clone());
            Arc::new(block)
        };
        let (blocks, working): (Vec<_>, _) =
            (blocks.into_iter().map(owned).collect(), self.working());
        locked(&lot.blocks).extend(blocks.iter().map(Arc::downgrade));
        if blocks.iter().any(|block| {
            block.holders_among(&working).len() < working.len().min(lot.copies.saturating_add(1))
        }) {
            self.0.needs_repair.notify_one();
        }
        blocks
    }

    pub(super) async fn release(&self) {
        let released = std::mem::take(&mut *locked(&self.0.lots.released));
        if released.lots.is_empty() && released.blocks.is_empty() {
            return;
        }
        let (call, links) = (Call::Release(released), self.links());
        // A worker that misses this is lost, or names the lots in its next answer to a ping.
        join_all(
            self.peers()
                .iter()
                .map(|peer| tokio::time::timeout(links.patience(), links.call::<()>(peer, &call))),
        )
        .await;
    }

    pub(super) async fn release_forever(self) {
        loop {
            self.0.lots.has_released.notified().await;
            self.release().await;
        }
    }
}
