//! A step's tables: read ahead and written in parallel, however the step itself runs.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use arrow::compute::concat_batches;
use arrow_array::RecordBatch;
use caslet_columns::arrow_error;
use caslet_compiler::{Block, Program, StepIo};
use caslet_store::{TableReader, TableWriter};
use caslet_values::Result;

use crate::{Engine, scan};

/// Blocks with fewer rows than a full one's share of this are joined with their small neighbours.
const SMALL_BLOCK_SHARE: usize = 16;

/// Waves that end sooner than this grow, up to this many times, since the threads wait for each other at each end.
const BRIEF_WAVE: Duration = Duration::from_millis(5);
const MOST_GROWTH: usize = 4;

/// A step that computes many columns has shorter blocks, so that even a table of few rows is shared among threads.
pub(super) fn block_rows(engine: &Engine, program: &Program) -> usize {
    const MOST_CELLS: usize = 1 << 23;
    const FEWEST_ROWS: usize = 2048;
    (MOST_CELLS / program.width().max(1))
        .max(FEWEST_ROWS)
        .min(engine.tuning.block_rows)
}

/// How many slices, units or blocks are in hand at once, at first.
pub(super) fn wave_width(engine: &Engine) -> usize {
    scan::waves(engine, usize::MAX / 2)
        .next()
        .map_or(1, |wave| wave.len())
}

#[derive(Default)]
struct Inflow {
    next_slice: usize,
    ready: VecDeque<Block>,
}

struct Outflow<'a> {
    writer: &'a mut dyn TableWriter,
    ready: Vec<RecordBatch>,
    small: Vec<RecordBatch>,
    small_rows: usize,
}

pub(super) struct Streams<'a> {
    engine: &'a Engine,
    program: &'a Program,
    tables: &'a [Arc<dyn TableReader>],
    inflows: Vec<Inflow>,
    outflows: Vec<Outflow<'a>>,
    block_rows: usize,
    pub width: usize,
}

impl<'a> Streams<'a> {
    pub fn new<'w: 'a>(
        engine: &'a Engine,
        program: &'a Program,
        tables: &'a [Arc<dyn TableReader>],
        writers: Vec<&'w mut dyn TableWriter>,
    ) -> Self {
        let outflows = writers
            .into_iter()
            .map(|writer| Outflow {
                writer,
                ready: Vec::new(),
                small: Vec::new(),
                small_rows: 0,
            })
            .collect();
        Self {
            engine,
            program,
            tables,
            inflows: tables.iter().map(|_| Inflow::default()).collect(),
            outflows,
            block_rows: block_rows(engine, program),
            width: wave_width(engine),
        }
    }

    /// Waves stay narrow where memory is tight.
    pub fn end_wave(&mut self, time: Duration) {
        let first = wave_width(self.engine);
        let grows = time < BRIEF_WAVE && first > self.engine.tuning.threads;
        self.width = if grows {
            2 * self.width
        } else if time > 4 * BRIEF_WAVE {
            first
        } else {
            self.width
        }
        .min(first * MOST_GROWTH);
    }

    pub fn finish(&mut self) -> Result<()> {
        self.outflows.iter_mut().try_for_each(|outflow| {
            outflow
                .join_small()
                .and_then(|()| outflow.hand_over(self.engine))
        })
    }
}

impl StepIo for Streams<'_> {
    fn next_block(&mut self, input: usize) -> Result<Option<Block>> {
        let (engine, program, table, inflow) = (
            self.engine,
            self.program,
            &*self.tables[input],
            &mut self.inflows[input],
        );
        let block_rows = self.block_rows;
        while inflow.ready.is_empty() && inflow.next_slice < table.slice_count() {
            let columns = program.needed_columns(input)?;
            let slices = inflow.next_slice..table.slice_count().min(inflow.next_slice + self.width);
            inflow.next_slice = slices.end;
            let prepared = |slice| -> Result<Vec<Block>> {
                let blocks = table
                    .read(slice, columns)?
                    .into_iter()
                    .flat_map(|block| scan::cut(block, block_rows));
                blocks.map(|block| program.prepare(input, &block)).collect()
            };
            inflow.ready.extend(
                engine
                    .map(slices.collect(), prepared)?
                    .into_iter()
                    .flatten(),
            );
        }
        Ok(inflow.ready.pop_front())
    }

    fn write(&mut self, output: usize, block: RecordBatch) -> Result<()> {
        let (outflow, full) = (&mut self.outflows[output], self.block_rows);
        if block.num_rows() * SMALL_BLOCK_SHARE < full {
            outflow.small_rows += block.num_rows();
            outflow.small.push(block);
            if outflow.small_rows * 2 >= full {
                outflow.join_small()?;
            }
        } else {
            outflow.join_small()?;
            outflow.ready.push(block);
        }
        if outflow.ready.len() >= self.width {
            outflow.hand_over(self.engine)
        } else {
            Ok(())
        }
    }
}

impl Outflow<'_> {
    fn join_small(&mut self) -> Result<()> {
        self.small_rows = 0;
        match &self.small[..] {
            [] | [_] => self.ready.append(&mut self.small),
            [first, ..] => self
                .ready
                .push(concat_batches(first.schema_ref(), &self.small).map_err(arrow_error)?),
        }
        self.small.clear();
        Ok(())
    }

    fn hand_over(&mut self, engine: &Engine) -> Result<()> {
        match std::mem::take(&mut self.ready) {
            blocks if blocks.is_empty() => Ok(()),
            blocks if blocks.len() == 1 => self.writer.write(blocks),
            blocks => engine.install(|| self.writer.write(blocks)),
        }
    }
}

/// Lets the session's machine and the cutter of units take turns at the same streams.
pub(super) struct Shared<'s, 'a>(pub &'s RefCell<Streams<'a>>);

impl StepIo for Shared<'_, '_> {
    fn next_block(&mut self, input: usize) -> Result<Option<Block>> {
        self.0.borrow_mut().next_block(input)
    }

    fn write(&mut self, output: usize, block: RecordBatch) -> Result<()> {
        self.0.borrow_mut().write(output, block)
    }
}
