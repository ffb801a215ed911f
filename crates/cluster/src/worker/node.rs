//! What a worker holds, and its answers to other nodes' calls.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use axum::extract::State;
use bytes::Bytes;
use caslet_columns::{Column, arrow_error};
use caslet_engine::Engine;
use caslet_store::{MemoryTable, TableBuilder, TableInfo};
use caslet_values::{Cancel, Error, Result, locked};

use super::{OpenSource, RealPlace};
use crate::ControllerOptions;
use crate::net::{BlockId, Call, ClusterKey, Links, NodeId, Peer, Release, Vitals, wire};

pub struct Node {
    pub engine: Engine,
    pub links: Arc<Links>,
    pub open_source: OpenSource,
    pub real_place: RealPlace,
    pub leave: Cancel,
    pub door: String,
    /// Its number, and when it last heard from the controller.
    membership: Mutex<Option<(NodeId, Instant)>>,
    is_dismissed: AtomicBool,
    /// By lot and number. Each is a table of one block, so that it counts against the memory budget.
    blocks: Mutex<HashMap<u64, HashMap<u64, MemoryTable>>>,
    next_block: AtomicU32,
}

pub async fn answer(State(node): State<Arc<Node>>, frame: Bytes) -> Vec<u8> {
    node.answer(frame)
        .await
        .or_else(|error| wire::framed(&Err::<(), _>(error), Vec::new()))
        .unwrap_or_default()
}

fn answered(answer: impl serde::Serialize, payload: Vec<u8>) -> Result<Vec<u8>> {
    wire::framed(&Ok::<_, Error>(answer), payload)
}

/// Work on a block may write to the disk cache, or read from it.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Error::internal)?
}

impl Node {
    pub fn new(
        key: &ClusterKey,
        engine: Engine,
        open_source: OpenSource,
        real_place: RealPlace,
        leave: Cancel,
    ) -> Result<Self> {
        Ok(Self {
            engine,
            links: Arc::new(Links::new(key, ControllerOptions::DEFAULT_PATIENCE)?),
            open_source,
            real_place,
            leave,
            door: String::new(),
            membership: Mutex::default(),
            is_dismissed: AtomicBool::new(false),
            blocks: Mutex::default(),
            next_block: AtomicU32::new(0),
        })
    }

    pub fn id(&self) -> Option<NodeId> {
        locked(&self.membership).map(|(id, _)| id)
    }

    /// `None` before it has joined.
    pub fn silence(&self) -> Option<Duration> {
        locked(&self.membership).map(|(_, heard)| heard.elapsed())
    }

    pub fn is_dismissed(&self) -> bool {
        self.is_dismissed.load(Ordering::Relaxed)
    }

    /// An earlier node at this address may have been meant, whose blocks are gone.
    pub fn check_is(&self, id: NodeId) -> Result<()> {
        if self.id() == Some(id) {
            Ok(())
        } else {
            Err(Error::resource(
                "The worker has been started again since it joined.",
            ))
        }
    }

    /// Counts the blocks that this node makes.
    pub fn next_number(&self) -> u32 {
        self.next_block.fetch_add(1, Ordering::Relaxed)
    }

    /// A table of one block, which is under the memory budget.
    pub fn held(&self, block: RecordBatch) -> Result<MemoryTable> {
        let columns = block
            .columns()
            .iter()
            .map(|array| Column::native("", array.data_type().clone()));
        let mut table = TableBuilder::new(&self.engine.memory, TableInfo::new(columns.collect()));
        table.push(vec![block])?;
        Ok(table.finish())
    }

    pub fn store(&self, id: BlockId, block: RecordBatch) -> Result<()> {
        let table = self.held(block)?;
        locked(&self.blocks)
            .entry(id.lot)
            .or_default()
            .insert(id.number, table);
        Ok(())
    }

    pub fn block(&self, id: BlockId) -> Option<RecordBatch> {
        locked(&self.blocks)
            .get(&id.lot)?
            .get(&id.number)?
            .blocks()
            .next()
            .cloned()
    }

    pub async fn send_copies(&self, id: BlockId, holders: &[Peer], encoded: Vec<u8>) -> Result<()> {
        self.links
            .counters
            .add(|traffic| &mut traffic.copied, encoded.len());
        self.links.put(id, holders, encoded).await
    }

    fn release(&self, Release { lots, blocks }: Release) {
        let mut held = locked(&self.blocks);
        let lots: Vec<_> = lots.iter().map(|lot| held.remove(lot)).collect();
        let blocks: Vec<_> = blocks
            .iter()
            .map(|id| held.get_mut(&id.lot)?.remove(&id.number))
            .collect();
        // Freeing them takes time, which readers need not wait for.
        drop(held);
        drop((lots, blocks));
    }

    fn vitals(&self, id: NodeId) -> Vitals {
        *locked(&self.membership) = Some((id, Instant::now()));
        let blocks = locked(&self.blocks);
        Vitals {
            process: std::process::id(),
            threads: self.engine.tuning.threads,
            is_leaving: self.leave.is_requested(),
            lots: blocks.keys().copied().collect(),
            blocks: blocks.values().map(HashMap::len).sum(),
            memory_bytes: self.engine.memory.table_bytes(),
            traffic: self.links.counters.read(),
            door: self.door.clone(),
        }
    }

    async fn answer(self: Arc<Self>, frame: Bytes) -> Result<Vec<u8>> {
        let ((to, call), payload): ((NodeId, Call), _) = wire::unframed(&frame)?;
        if !matches!(call, Call::Enlist { .. }) {
            self.check_is(to)?;
        }
        let (node, held) = (self.clone(), |id| {
            self.block(id)
                .ok_or_else(|| Error::resource("A worker no longer holds a block."))
        });
        match call {
            Call::Enlist { patience } => {
                locked(&self.blocks).clear();
                self.links.reset(patience);
                return answered(self.vitals(to), Vec::new());
            }
            Call::Ping => return answered(self.vitals(to), Vec::new()),
            Call::Fetch {
                block,
                rows,
                columns,
            } => {
                let part = held(block)?.project(&columns).map_err(arrow_error)?;
                return answered(
                    (),
                    aside(move || wire::encode_block(&part.slice(rows.start, rows.len()))).await?,
                );
            }
            Call::Dismiss => self.is_dismissed.store(true, Ordering::Relaxed),
            Call::Put { block, others } => {
                let passed_on = (!others.is_empty()).then(|| payload.to_vec());
                aside(move || node.store(block, wire::decode_block(payload)?)).await?;
                if let Some(encoded) = passed_on {
                    self.send_copies(block, &others, encoded).await?;
                }
            }
            Call::Copy { block, to } => {
                let whole = held(block)?;
                self.send_copies(
                    block,
                    &[to],
                    aside(move || wire::encode_block(&whole)).await?,
                )
                .await?;
            }
            Call::Release(released) => tokio::task::spawn_blocking(move || node.release(released))
                .await
                .map_err(Error::internal)?,
        }
        answered((), Vec::new())
    }
}
