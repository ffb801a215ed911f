//! Runs a step a batch of rows at a time, with vector instructions.
//!
//! Both sides of each branch are computed under masks, and loops with constant bounds are unrolled. Functions are
//! called only for arguments that they have not met. What one row leaves to the next is computed by a small compiled
//! loop. A batch has no effect until its end, so one that meets a fault, or a statement that only the other back ends
//! can run, is given up and run row by row.

mod calls;
mod expressions;
mod kernels;
mod memo;
mod outputs;
mod reads;
mod scan;
mod schedule;
mod steps;
mod texts;
mod translate;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use std::time::Instant;

use caslet_values::Result;
use hashbrown::HashMap;

use self::calls::Workspace;
use self::memo::Memo;
pub(crate) use self::outputs::Emitted;
use self::outputs::Outputs;
use self::scan::{Cell, Scan};
use self::schedule::Schedule;
use self::steps::Step;
use crate::BackEnd;
use crate::run::Machine;
use crate::run::frame::{ITERATIONS, cursor};

/// With this many rows, a few dozen registers fit the first-level cache.
pub(crate) const LANES: usize = 128;
/// Batches stop being tried once more than this many, and most of all, have been given up.
const FEWEST_FAILURES: u32 = 6;
/// Scans are interpreted in a step of fewer rows than this.
const ROWS_THAT_REPAY_SCANS: u64 = 1 << 14;

/// For each row: a number's bits, a mask of all ones or none, or half of a text.
pub(crate) type Lanes = [u64; LANES];

#[inline(always)]
pub(crate) fn as_numbers(words: &[u64]) -> &[f64] {
    // SAFETY: the two types have one layout, and any bits are either.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len()) }
}

/// Some of a batch's rows, in order.
pub(crate) struct Rows {
    /// With room to write eight at a time.
    lanes: [u8; LANES + 8],
    count: usize,
}

impl Rows {
    #[inline(always)]
    pub fn of(bits: u128) -> Self {
        /// For each byte: the places of its set bits, and how many they are.
        static PLACES: [(u64, usize); 256] = {
            let (mut places, mut byte) = ([(0, 0); 256], 1);
            while byte < 256 {
                let (later, count) = places[byte & (byte - 1)];
                places[byte] = (later << 8 | byte.trailing_zeros() as u64, count + 1);
                byte += 1;
            }
            places
        };
        let mut rows = Self {
            lanes: [0; LANES + 8],
            count: 0,
        };
        for (byte, first) in bits
            .to_le_bytes()
            .into_iter()
            .zip((0..).step_by(8))
            .filter(|_| bits != 0)
        {
            let (places, count) = PLACES[usize::from(byte)];
            rows.lanes[rows.count % LANES..][..8]
                .copy_from_slice(&(places + u64::from_le_bytes([first; 8])).to_le_bytes());
            rows.count += count;
        }
        rows
    }

    #[inline(always)]
    fn lanes(&self) -> &[u8] {
        &self.lanes[..self.count]
    }

    #[inline(always)]
    fn push(&mut self, lane: usize) {
        self.lanes[self.count % LANES] = lane as u8;
        self.count += 1;
    }

    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.lanes().iter().map(|&lane| usize::from(lane) % LANES)
    }
}

/// What the machines of one program keep for each other.
#[derive(Default)]
pub(crate) struct Shared {
    is_unsuitable: AtomicBool,
    scans: Mutex<HashMap<Vec<Cell>, Arc<Scan>>>,
    /// By the calls that they remember.
    memos: Mutex<HashMap<Vec<u64>, Vec<Memo>>>,
}

/// A retained variable that the next row reads, with the steps of its last value.
struct Carried {
    slot: usize,
    words: (usize, Option<usize>),
}

pub(crate) struct Batch<'r> {
    steps: Vec<Step<'r>>,
    outputs: Outputs,
    carried: Vec<Carried>,
    schedule: Schedule,
    workspace: Workspace<'r>,
    /// The texts that constants point at.
    _texts: Vec<Box<[u8]>>,
    failures: u32,
    successes: u32,
}

#[derive(Default)]
pub(crate) enum Batching<'r> {
    #[default]
    Untried,
    Unsuitable,
    Ready(Box<Batch<'r>>),
}

impl<'r> Machine<'r> {
    /// Between two iterations: runs all but the last row of the open window, or up to a batch that is given up.
    /// The last is left to the interpreter, which knows how units and tables end.
    pub(crate) fn run_batches(&mut self) -> Result<()> {
        let program = self.program;
        let Some(number) = program.usage.steady_read else {
            return Ok(());
        };
        let read = &program.reads[number];
        let rows_left = |machine: &Self| {
            (machine.frame[read.slot + cursor::ROWS] - machine.frame[read.slot + cursor::ROW])
                .saturating_sub(1) as usize
        };
        let fewest = match self.environment.back_end {
            BackEnd::Interpreter => return Ok(()),
            BackEnd::MachineCode => 1,
            BackEnd::Adaptive => LANES,
        };
        if rows_left(self) < fewest || program.batches.is_unsuitable.load(Ordering::Relaxed) {
            return Ok(());
        }
        let started = Instant::now();
        let outcome = self.run_window(number, rows_left);
        self.interpreting_since += started.elapsed();
        outcome
    }

    fn run_window(&mut self, number: usize, rows_left: impl Fn(&Self) -> usize) -> Result<()> {
        let (program, read) = (self.program, &self.program.reads[number]);
        let mut batch = match std::mem::replace(&mut self.batching, Batching::Unsuitable) {
            Batching::Ready(batch) => batch,
            Batching::Untried if let Some(batch) = translate::translate(self, read) => {
                Box::new(batch)
            }
            Batching::Untried => {
                program.batches.is_unsuitable.store(true, Ordering::Relaxed);
                return Ok(());
            }
            Batching::Unsuitable => return Ok(()),
        };
        if self.environment.back_end == BackEnd::MachineCode
            || self.iterations() + rows_left(self) as u64 >= ROWS_THAT_REPAY_SCANS
        {
            batch.schedule.compile(&program.batches)?;
        }
        batch.workspace.enter(program);
        while let rows @ 1.. = rows_left(self).min(LANES) {
            self.environment.host.cancel().check()?;
            if !batch.compute(self, number, rows) {
                batch.failures += 1;
                break;
            }
            batch.successes += 1;
            self.commit(&mut batch, read.slot, rows)?;
        }
        batch.workspace.leave(program);
        if batch.failures <= FEWEST_FAILURES.max(batch.successes) {
            self.batching = Batching::Ready(batch);
        }
        Ok(())
    }

    fn commit(&mut self, batch: &mut Batch<'r>, slot: usize, rows: usize) -> Result<()> {
        let registers = &batch.schedule.registers;
        batch
            .workspace
            .missing
            .iter()
            .for_each(|&(site, count)| self.tally.missing[site] += count);
        let [first_row, window_rows] =
            [cursor::ROW, cursor::ROWS].map(|word| self.frame[slot + word]);
        batch
            .outputs
            .commit(self, registers, first_row as u32, window_rows as usize)?;
        for &Carried {
            slot,
            words: (low, high),
        } in &batch.carried
        {
            let last = |step| registers.get(step)[rows - 1];
            match high {
                None => self.frame[slot] = last(low),
                Some(high) => {
                    let view = [last(low), last(high)];
                    // SAFETY: the batch's text is held until the next one starts.
                    let bytes = unsafe { caslet_columns::bytes_of_view(&view) };
                    self.frame
                        .set_text(slot, self.scratch.arena().alloc_slice_copy(bytes));
                }
            }
        }
        self.frame[slot + cursor::ROW] += rows as u64;
        self.frame[ITERATIONS] += rows as u64;
        Ok(())
    }
}
