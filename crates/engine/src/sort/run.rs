//! Blocks that fit in memory, read in sorted order.

use arrow_array::RecordBatch;
use caslet_columns::arrow_error;
use caslet_store::{TableInfo, TableReader};
use caslet_values::Result;

use super::gather::gather;
use super::keys::Keys;
use super::order::Place;
use crate::Engine;

/// Each gathered block lists the text buffers of all input blocks, so past this many its text is copied instead.
const MOST_SHARED_BLOCKS: usize = 512;

pub(super) struct SortedRun {
    info: TableInfo,
    blocks: Vec<RecordBatch>,
    /// `None` when the rows were in order already, and each block is a slice.
    order: Option<Vec<Place>>,
    slice_rows: usize,
    copies_text: bool,
}

impl SortedRun {
    pub(super) fn new(
        engine: &Engine,
        info: &TableInfo,
        blocks: Vec<RecordBatch>,
        keys: &Keys,
    ) -> Result<Self> {
        let rows: usize = blocks.iter().map(RecordBatch::num_rows).sum();
        let order = Some(keys.order(engine, &blocks)?).filter(|order| !order.is_sorted());
        let info = TableInfo {
            rows: Some(rows as u64),
            ..info.clone()
        };
        Ok(Self {
            info,
            copies_text: blocks.len() > MOST_SHARED_BLOCKS,
            blocks,
            order,
            slice_rows: engine.tuning.block_rows,
        })
    }

    /// Makes the blocks that it gathers keep nothing of the input alive.
    pub(super) fn with_own_text(self) -> Self {
        Self {
            copies_text: true,
            ..self
        }
    }

    fn places(&self, slice: usize) -> Option<&[Place]> {
        self.order.as_ref()?.chunks(self.slice_rows).nth(slice)
    }
}

impl TableReader for SortedRun {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        let gathered = |order: &Vec<Place>| order.len().div_ceil(self.slice_rows);
        self.order.as_ref().map_or(self.blocks.len(), gathered)
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        Some(
            self.places(slice)
                .map_or_else(|| self.blocks[slice].num_rows(), <[Place]>::len),
        )
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        Ok(vec![match self.places(slice) {
            Some(places) => gather(&self.blocks, places, columns, self.copies_text)?,
            None => self.blocks[slice].project(columns).map_err(arrow_error)?,
        }])
    }
}
