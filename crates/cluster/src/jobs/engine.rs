//! The controller as the engine sees it.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_engine::cluster::{Cluster, Fragment, Table};
use caslet_engine::scan::{self, ByRow};
use caslet_engine::sort::Duplicates;
use caslet_engine::summary::{Correlations, Summary};
use caslet_engine::transpose::Findings;
use caslet_engine::{Engine, rank, summary, transpose};
use caslet_store::{Keeper, SortKey, TableInfo, TableReader};
use caslet_values::{Result, Settings};

use super::{groups, query, read, sort};
use crate::controller::{Attempt, Block, Controller};
use crate::tables::{BlockTable, Blocks, Shape, WorkKeeper};

impl Controller {
    /// Attempts `work` on a table that the workers hold.
    fn on<T>(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        mut work: impl FnMut(&Attempt<'_>, &Shape) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        Shape::of(table).map_or(Ok(None), |shape| {
            self.attempt(engine, |attempt| work(attempt, &shape))
        })
    }

    pub(crate) fn table(&self, info: TableInfo, blocks: Vec<Arc<Block>>) -> Table {
        Arc::new(BlockTable::new(
            info,
            Blocks::unnamed(blocks),
            Arc::new(self.clone()),
        ))
    }
}

/// Ranges of these lengths, one after another, without the empty ones.
fn consecutive(lengths: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let ranges = lengths.scan(0, |end, length| {
        Some(std::mem::replace(end, *end + length)..*end)
    });
    ranges.filter(|range| !range.is_empty()).collect()
}

impl Cluster for Controller {
    fn holds(&self, table: &dyn TableReader) -> bool {
        Shape::of(table).is_some()
    }

    fn keeper(&self, engine: &Engine) -> Arc<dyn Keeper> {
        Arc::new(WorkKeeper(engine.clone()))
    }

    fn detached(&self, engine: &Engine, table: &dyn TableReader) -> Result<Option<Table>> {
        Shape::of(table)
            .map(|shape| shape.open(&(Arc::new(self.clone()) as _), &engine.cancel))
            .transpose()
    }

    fn read(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        slices: Range<usize>,
        columns: &[usize],
    ) -> Result<Option<Vec<RecordBatch>>> {
        if slices
            .clone()
            .all(|slice| table.slice_rows(slice).is_some())
        {
            return Ok(None);
        }
        self.on(engine, table, |attempt, shape| {
            read::blocks(attempt, shape, slices.clone(), columns).map(Some)
        })
    }

    fn slice_sizes(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        slices: Range<usize>,
    ) -> Result<Option<Vec<usize>>> {
        self.on(engine, table, |attempt, shape| {
            read::sizes(attempt, shape, slices.clone()).map(Some)
        })
    }

    fn sorted(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        keys: &[SortKey],
    ) -> Result<Option<Table>> {
        self.on(engine, table, |attempt, shape| {
            let ranges = sort::exchanged(attempt, shape, keys, true)?;
            attempt.note("sort");
            Ok(Some(self.table(
                TableInfo {
                    sorted_by: keys.to_vec(),
                    ..table.info().clone()
                },
                ranges.concat(),
            )))
        })
    }

    fn partitioned(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        keys: &[SortKey],
    ) -> Result<Option<(Table, Vec<Range<usize>>)>> {
        self.on(engine, table, |attempt, shape| {
            let ranges = sort::exchanged(attempt, shape, keys, false)?;
            let slices = consecutive(ranges.iter().map(Vec::len));
            Ok(Some((
                self.table(TableInfo::new(shape.columns.clone()), ranges.concat()),
                slices,
            )))
        })
    }

    fn in_whole_groups(
        &self,
        engine: &Engine,
        sorted: &dyn TableReader,
        keys: &[SortKey],
    ) -> Result<Option<(Table, Vec<Range<usize>>)>> {
        self.on(engine, sorted, |attempt, shape| {
            let Some(runs) = groups::in_place(attempt, shape, keys)? else {
                return Ok(None);
            };
            let table = ByRow::new(shape.open(&(Arc::new(self.clone()) as _), &engine.cancel)?)?;
            let parts: Vec<_> = runs
                .into_iter()
                .map(|(_, rows)| table.pieces(rows))
                .collect();
            let slices = consecutive(parts.iter().map(Vec::len));
            let pieces = parts.into_iter().flatten().collect();
            Ok(Some((scan::pieced(sorted.info(), pieces), slices)))
        })
    }

    fn distinct(
        &self,
        engine: &Engine,
        sorted: &dyn TableReader,
        keys: &[SortKey],
        duplicates: Duplicates,
        wants_removed: bool,
    ) -> Result<Option<[Table; 2]>> {
        self.on(engine, sorted, |attempt, shape| {
            groups::distinct(attempt, shape, keys, duplicates, wants_removed)
        })
    }

    fn transposed(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        request: &transpose::Request,
        settings: &Settings,
    ) -> Result<Option<(Table, Findings)>> {
        self.on(engine, table, |attempt, shape| {
            groups::transposed(attempt, shape, request, settings)
        })
    }

    fn ranked(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        request: &rank::Request,
        settings: &Settings,
    ) -> Result<Option<Table>> {
        self.on(engine, table, |attempt, shape| {
            groups::ranked(attempt, shape, request, settings)
        })
    }

    fn correlations(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        request: &summary::Request,
    ) -> Result<Option<Correlations>> {
        self.on(engine, table, |attempt, shape| {
            super::summary::correlations(attempt, shape, request).map(Some)
        })
    }

    fn pairs_at(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        ranges: &[Range<u64>],
    ) -> Result<Option<Vec<Vec<(f64, f64)>>>> {
        self.on(engine, table, |attempt, shape| {
            super::summary::pairs_at(attempt, shape, ranges).map(Some)
        })
    }

    fn summary(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        request: &summary::Request,
    ) -> Result<Option<Summary>> {
        self.on(engine, table, |attempt, shape| {
            super::summary::summary(attempt, shape, request).map(Some)
        })
    }

    fn evaluate(&self, engine: &Engine, fragment: Fragment) -> Result<(Table, Vec<Vec<u8>>)> {
        self.attempt(engine, |attempt| query::evaluate(attempt, &fragment))
    }
}
