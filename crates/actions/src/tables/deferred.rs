//! A loaded table that takes each slice from its source when that is first read, and then keeps it.

use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use caslet_columns::arrow_error;
use caslet_engine::{Engine, scan};
use caslet_store::{Memory, MemoryTable, TableBuilder, TableInfo, TableReader};
use caslet_values::Result;

use super::Table;

pub(super) struct Deferred {
    source: Table,
    memory: Arc<Memory>,
    slices: Vec<OnceLock<MemoryTable>>,
}

impl Deferred {
    pub(super) fn new(engine: &Engine, source: Table) -> Self {
        Self {
            slices: vec![OnceLock::new(); source.slice_count()],
            memory: engine.memory.clone(),
            source,
        }
    }

    fn slice(&self, slice: usize) -> Result<&MemoryTable> {
        if let Some(kept) = self.slices[slice].get() {
            return Ok(kept);
        }
        let mut builder = TableBuilder::new(&self.memory, self.info().clone());
        builder.push(self.source.read(slice, &scan::all_columns(self))?)?;
        Ok(self.slices[slice].get_or_init(|| builder.finish()))
    }
}

impl TableReader for Deferred {
    fn info(&self) -> &TableInfo {
        self.source.info()
    }

    fn slice_count(&self) -> usize {
        self.slices.len()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.source.slice_rows(slice)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let project = |block: &RecordBatch| block.project(columns).map_err(arrow_error);
        self.slice(slice)?.blocks().map(project).collect()
    }
}
