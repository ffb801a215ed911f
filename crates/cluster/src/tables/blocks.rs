//! A table that is a list of blocks on the workers. Any node can read it, by fetching those that it lacks.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;
use caslet_engine::cluster::{Passage, Table};
use caslet_engine::scan::unnamed_block;
use caslet_store::{Recipe, TableInfo, TableReader};
use caslet_values::{Cancel, Error, Result};
use serde::{Deserialize, Serialize};

use crate::Controller;
use crate::controller::Block;
use crate::net::{Peer, wait_for};

#[derive(Clone, Serialize, Deserialize)]
pub struct Blocks {
    /// Empty for a result on its way to a table.
    pub name: String,
    pub list: Arc<Vec<Arc<Block>>>,
}

impl Blocks {
    pub fn unnamed(list: Vec<Arc<Block>>) -> Self {
        Self {
            name: String::new(),
            list: Arc::new(list),
        }
    }

    /// No part of a table is of use once another is gone.
    pub fn check(&self, peers: &[Peer]) -> Result<()> {
        let lost = self
            .list
            .iter()
            .filter(|block| block.first_holder_among(peers).is_none())
            .count();
        if lost == 0 {
            return Ok(());
        }
        let table = if self.name.is_empty() {
            "The step's result".to_owned()
        } else {
            format!("The table {}", self.name)
        };
        let message = format!(
            "{table} is lost: {lost} of its {} blocks had no copy on the workers that are left.",
            self.list.len()
        );
        Err(Error::resource(message).with_help(
            "Load or make it again. With copies=N, a table survives the loss of N workers at once.",
        ))
    }
}

/// How a node gets at the rows of a [`super::Shape`].
pub trait Holdings: Send + Sync {
    fn fetch(
        &self,
        table: &Blocks,
        block: &Block,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<RecordBatch>;

    fn check(&self, _table: &Blocks) -> Result<()> {
        Ok(())
    }

    /// How many workers have gone so far.
    fn losses(&self) -> usize {
        0
    }

    fn reopen(&self, _recipe: &Recipe, _is_confined: bool) -> Result<Table> {
        Err(Error::internal(
            "the controller lost the source that it planned",
        ))
    }
}

impl Holdings for Controller {
    fn fetch(
        &self,
        table: &Blocks,
        block: &Block,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<RecordBatch> {
        Passage::count_read_by_task(rows.len());
        let (controller, id, holders, columns) = (
            self.clone(),
            block.id,
            block.holders_among(&self.peers()),
            columns.to_vec(),
        );
        let fetch = async move {
            let fetched = controller.links().fetch(id, &holders, rows, columns).await;
            if fetched.is_err() {
                controller.roll_call().await;
            }
            fetched
        };
        // Every wait in it has a limit of its own.
        wait_for(&Cancel::default(), fetch)?
            .map_err(|cause| self.check(table).err().unwrap_or(cause))
    }

    fn check(&self, table: &Blocks) -> Result<()> {
        table.check(&self.peers())
    }

    fn losses(&self) -> usize {
        self.expelled()
    }
}

pub struct BlockTable {
    info: TableInfo,
    pub blocks: Blocks,
    holdings: Arc<dyn Holdings>,
    /// The [`Holdings::losses`] at which every block was last found.
    losses_checked: AtomicUsize,
}

impl BlockTable {
    pub fn new(info: TableInfo, blocks: Blocks, holdings: Arc<dyn Holdings>) -> Self {
        let rows = Some(blocks.list.iter().map(|block| block.rows as u64).sum());
        Self {
            info: TableInfo { rows, ..info },
            blocks,
            holdings,
            losses_checked: AtomicUsize::new(0),
        }
    }

    pub fn of(table: &dyn TableReader) -> Option<&Self> {
        table.as_any()?.downcast_ref()
    }

    pub fn named(&self, name: &str) -> Self {
        Self::new(
            self.info.clone(),
            Blocks {
                name: name.to_owned(),
                ..self.blocks.clone()
            },
            self.holdings.clone(),
        )
    }

    pub fn check(&self) -> Result<()> {
        self.holdings.check(&self.blocks)
    }
}

impl TableReader for BlockTable {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn slice_count(&self) -> usize {
        self.blocks.list.len()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        Some(self.blocks.list[slice].rows)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        self.read_rows(slice, 0..usize::MAX, columns)
    }

    fn read_rows(
        &self,
        slice: usize,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<Vec<RecordBatch>> {
        let (block, losses) = (&self.blocks.list[slice], self.holdings.losses());
        if self.losses_checked.load(Ordering::Relaxed) != losses {
            self.check()?;
            self.losses_checked.store(losses, Ordering::Relaxed);
        }
        match rows.start..rows.end.min(block.rows) {
            rows if rows.is_empty() => Ok(Vec::new()),
            rows if columns.is_empty() => Ok(vec![unnamed_block(Vec::new(), rows.len())?]),
            rows => Ok(vec![self.holdings.fetch(
                &self.blocks,
                block,
                rows,
                columns,
            )?]),
        }
    }
}
