//! Sorted runs as one sorted table. Sampled keys cut every run at the same places in the order, so each slice is
//! merged on its own, on any thread.

use std::ops::Range;

use arrow_array::RecordBatch;
use caslet_store::{MemoryTable, TableInfo, TableReader};
use caslet_values::Result;

use super::gather::gather;
use super::keys::Keys;
use super::order::MOST_ROWS;
use crate::Engine;
use crate::scan::cut;

struct Run {
    table: MemoryTable,
    blocks: Vec<RecordBatch>,
    /// The first row of each block, then the row count.
    starts: Vec<usize>,
}

impl Run {
    fn new(table: MemoryTable) -> Self {
        let blocks: Vec<_> = table.blocks().cloned().collect();
        let mut starts = vec![0];
        blocks
            .iter()
            .for_each(|block| starts.push(starts[starts.len() - 1] + block.num_rows()));
        Self {
            table,
            blocks,
            starts,
        }
    }

    fn len(&self) -> usize {
        self.table.row_count() as usize
    }

    fn pieces(&self, rows: Range<usize>) -> impl Iterator<Item = RecordBatch> {
        let first = self.starts.partition_point(|&start| start <= rows.start) - 1;
        (first..self.blocks.len()).map_while(move |block| {
            let (start, end) = (
                rows.start.max(self.starts[block]),
                rows.end.min(self.starts[block + 1]),
            );
            (start < end).then(|| self.blocks[block].slice(start - self.starts[block], end - start))
        })
    }

    fn key(&self, keys: &Keys, row: usize) -> Result<Vec<u8>> {
        self.pieces(row..row + 1)
            .next()
            .map_or(Ok(Vec::new()), |piece| {
                Ok(keys.encode(&piece)?.get(0).to_vec())
            })
    }
}

/// A row, ordered as the merged table is: ties go to the earlier run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Sample {
    key: Vec<u8>,
    run: usize,
    row: usize,
}

pub(super) struct MergedRuns {
    info: TableInfo,
    runs: Vec<Run>,
    keys: Keys,
    /// Where each slice starts in each run, and then where the runs end.
    cuts: Vec<Vec<usize>>,
    engine: Engine,
}

impl MergedRuns {
    pub(super) fn new(
        engine: &Engine,
        info: TableInfo,
        runs: Vec<MemoryTable>,
        keys: Keys,
    ) -> Result<Self> {
        let runs: Vec<_> = runs.into_iter().map(Run::new).collect();
        // A slice has at most one step of each run beyond its samples, so no more rows than a block.
        let step = (engine.tuning.block_rows / (2 * runs.len())).max(1);
        let sample = |(run, of): (usize, &Run)| {
            (step..of.len())
                .step_by(step)
                .map(|row| {
                    Ok(Sample {
                        key: of.key(&keys, row)?,
                        run,
                        row,
                    })
                })
                .collect::<Result<Vec<_>>>()
        };
        let mut samples: Vec<_> = engine
            .map(runs.iter().enumerate().collect(), sample)?
            .into_iter()
            .flatten()
            .collect();
        samples.sort_unstable();

        // The samples passed so far bound each cut to one step of its run.
        let mut passed = vec![0; runs.len()];
        let mut splitters = Vec::new();
        for (rank, sample) in samples.iter().enumerate() {
            splitters.extend(((rank + 1) % runs.len() == 0).then(|| (sample, passed.clone())));
            passed[sample.run] = sample.row;
        }
        let cut_at = |(splitter, passed): (&Sample, Vec<usize>)| {
            let rows_before = |(run, of): (usize, &Run)| {
                let (mut low, mut high) = (passed[run], of.len().min(passed[run] + step));
                while low < high {
                    let row = low.midpoint(high);
                    if (Sample {
                        key: of.key(&keys, row)?,
                        run,
                        row,
                    }) < *splitter
                    {
                        low = row + 1
                    } else {
                        high = row
                    }
                }
                Ok(low)
            };
            runs.iter()
                .enumerate()
                .map(rows_before)
                .collect::<Result<Vec<_>>>()
        };
        let mut cuts = vec![vec![0; runs.len()]];
        cuts.extend(engine.map(splitters, cut_at)?);
        cuts.push(runs.iter().map(Run::len).collect());
        cuts.dedup();
        let info = TableInfo {
            rows: Some(runs.iter().map(|run| run.len() as u64).sum()),
            ..info
        };
        Ok(Self {
            info,
            runs,
            keys,
            cuts,
            engine: engine.clone(),
        })
    }

    fn ranges(&self, slice: usize) -> impl Iterator<Item = Range<usize>> {
        self.cuts[slice]
            .iter()
            .zip(&self.cuts[slice + 1])
            .map(|(&start, &end)| start..end)
    }
}

impl TableReader for MergedRuns {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.cuts.len() - 1
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        Some(self.ranges(slice).map(|rows| rows.len()).sum())
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let pieces: Vec<_> = self
            .runs
            .iter()
            .zip(self.ranges(slice))
            .flat_map(|(run, rows)| run.pieces(rows))
            .flat_map(|piece| cut(piece, MOST_ROWS))
            .collect();
        Ok(vec![gather(
            &pieces,
            &self.keys.order(&self.engine, &pieces)?,
            columns,
            true,
        )?])
    }
}
