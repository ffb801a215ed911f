//! Writes a table to the workers: it deals out the blocks that it is given, and adopts those that they hold.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_engine::cluster::Table;
use caslet_engine::{Engine, scan};
use caslet_store::{Publish, TableBuilder, TableInfo, TableWriter};
use caslet_values::{Error, Result};

use super::joiner::joined;
use super::{BlockTable, Blocks, DEFAULT_COPIES, Joiner, Keeping, Shape};
use crate::Controller;
use crate::controller::{Block, Lot};
use crate::jobs::store;
use crate::net::{BlockId, Pending, wire};

const BLOCKS_IN_FLIGHT_PER_WORKER: usize = 2;
/// A small table is shared among no more workers than get this many rows each.
const LEAST_SHARE_ROWS: usize = 256;

pub struct Dealer {
    controller: Controller,
    engine: Engine,
    name: String,
    small_stays: bool,
    info: TableInfo,
    lot: Arc<Lot>,
    /// The first rows, until they are known to make a block for every worker.
    first: Option<(Vec<RecordBatch>, usize)>,
    joiner: Joiner,
    sending: VecDeque<Pending<Result<Block>>>,
    blocks: Vec<Arc<Block>>,
}

impl Controller {
    /// Stores a block at the worker whose turn it is and at those after it, or at others when one of them is lost.
    async fn deal(
        self,
        id: BlockId,
        turn: usize,
        copies: usize,
        block: RecordBatch,
    ) -> Result<Block> {
        let mut may_fail_again = true;
        loop {
            let mut holders = self.working();
            let start = turn
                .checked_rem(holders.len())
                .ok_or_else(|| Error::resource("The cluster has no workers left."))?;
            holders.rotate_left(start);
            holders.truncate(copies.saturating_add(1));
            let whole = block.clone();
            let encoded = tokio::task::spawn_blocking(move || wire::encode_block(&whole))
                .await
                .map_err(Error::internal)??;
            self.links()
                .counters
                .add(|traffic| &mut traffic.dealt, encoded.len());
            let sent = tokio::select! {
                sent = self.links().put(id, &holders, encoded) => sent,
                () = self.loss_of_any(holders.iter().map(|holder| holder.id).collect()) => continue,
            };
            let Err(cause) = sent else {
                return Ok(Block::new(id, &block, &holders));
            };
            self.roll_call().await;
            if holders.iter().all(|holder| self.has_member(holder.id))
                && !std::mem::take(&mut may_fail_again)
            {
                return Err(cause);
            }
        }
    }
}

impl Dealer {
    pub fn new(
        controller: &Controller,
        engine: &Engine,
        keeping: Keeping<'_>,
        info: TableInfo,
    ) -> Self {
        Self {
            controller: controller.clone(),
            engine: engine.clone(),
            name: keeping.name.to_owned(),
            small_stays: keeping.small_stays,
            info,
            lot: controller.new_lot(keeping.copies.unwrap_or(DEFAULT_COPIES)),
            first: Some((Vec::new(), 0)),
            joiner: Joiner::new(engine.tuning.block_rows),
            sending: VecDeque::new(),
            blocks: Vec::new(),
        }
    }

    fn deal(&mut self, blocks: impl IntoIterator<Item = RecordBatch>) -> Result<()> {
        for block in blocks {
            self.engine.passage.count_dealt(block.num_rows());
            let id = BlockId {
                lot: self.lot.id,
                number: (self.blocks.len() + self.sending.len()) as u64,
            };
            let controller = self.controller.clone();
            self.sending.push_back(Pending::start(controller.deal(
                id,
                self.controller.next_turn(),
                self.lot.copies,
                block,
            ))?);
            self.finish_sending(BLOCKS_IN_FLIGHT_PER_WORKER * self.controller.worker_count())?;
        }
        Ok(())
    }

    fn finish_sending(&mut self, most: usize) -> Result<()> {
        while self.sending.len() > most
            && let Some(oldest) = self.sending.pop_front()
        {
            self.blocks.extend(
                self.controller
                    .register(&self.lot, [oldest.wait(&self.engine.cancel)??]),
            );
        }
        Ok(())
    }

    /// Afterwards the workers hold every row so far.
    fn flush(&mut self) -> Result<()> {
        if let Some((first, rows)) = self.first.take() {
            let shares = (rows / LEAST_SHARE_ROWS).clamp(1, self.controller.worker_count().max(1));
            let share = rows.div_ceil(shares).min(self.engine.tuning.block_rows);
            self.deal(
                joined(&first)?
                    .into_iter()
                    .flat_map(|whole| scan::cut(whole, share)),
            )?;
        }
        let last = self.joiner.finish()?;
        self.deal(last)?;
        self.finish_sending(0)
    }

    /// The rows of each table in turn.
    pub fn filled(mut self, tables: &[Table]) -> Result<Table> {
        let engine = self.engine.clone();
        tables
            .iter()
            .try_for_each(|table| scan::copy(&engine, table.as_ref(), &mut self).map(drop))?;
        self.finish()
    }

    pub fn finish(mut self) -> Result<Table> {
        let most_rows = if self.small_stays {
            self.engine.tuning.block_rows
        } else {
            0
        };
        if let Some((blocks, _)) = self.first.take_if(|(_, rows)| *rows <= most_rows) {
            let mut table = TableBuilder::new(&self.engine.memory, self.info);
            table.push(blocks)?;
            return Ok(Arc::new(table.finish()));
        }
        self.flush()?;
        let table = BlockTable::new(
            self.info,
            Blocks {
                name: self.name,
                list: Arc::new(self.blocks),
            },
            Arc::new(self.controller),
        );
        table.check()?;
        Ok(Arc::new(table))
    }
}

impl TableWriter for Dealer {
    fn write(&mut self, mut blocks: Vec<RecordBatch>) -> Result<()> {
        blocks.retain(|block| block.num_rows() > 0);
        if let Some((mut first, mut rows)) = self.first.take() {
            rows += blocks.iter().map(RecordBatch::num_rows).sum::<usize>();
            first.append(&mut blocks);
            if rows <= self.engine.tuning.block_rows * self.controller.worker_count() {
                self.first = Some((first, rows));
                return Ok(());
            }
            blocks = first;
        }
        for block in blocks {
            let ready = self.joiner.push(block)?;
            self.deal(ready)?;
        }
        Ok(())
    }

    fn copies(&self) -> Option<usize> {
        Some(self.lot.copies)
    }

    fn adopt(&mut self, table: Table) -> Result<u64> {
        let Some(shape) = Shape::of(table.as_ref()) else {
            return Err(Error::internal("a table to adopt is not on the workers"));
        };
        self.flush()?;
        let adopted = self.controller.attempt(&self.engine, |attempt| {
            store::stored(attempt, &shape, self.lot.copies)
        })?;
        let rows = adopted.iter().map(|block| block.rows as u64).sum();
        self.blocks.extend(adopted);
        Ok(rows)
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        self.finish().map(|_| Vec::new())
    }
}

pub struct Publishing {
    pub dealer: Dealer,
    pub publish: Publish,
}

impl TableWriter for Publishing {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        self.dealer.write(blocks)
    }

    fn copies(&self) -> Option<usize> {
        self.dealer.copies()
    }

    fn adopt(&mut self, table: Table) -> Result<u64> {
        self.dealer.adopt(table)
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        (self.publish)(self.dealer.finish()?)
    }
}
