//! Runs a compiled DATA step over tables.
//!
//! The first and last units of a parallel step run on the caller's thread, and those between in waves on the pool.
//! Whatever a unit tells the host is queued, and replayed in row order.

mod journal;
mod streams;
mod unit;

use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_compiler::{
    Block, Ending, Environment, Machine, Program, StepIo, Tables, Tally, Unit, UnitCutter,
};
use caslet_store::{TableReader, TableWriter};
use caslet_values::{Host, Result};

pub use self::journal::{Event, FaultLog, Journal};
use self::streams::{Shared, Streams};
pub use self::unit::{Outcome, UnitRunner};
use crate::Engine;

pub struct Step<'a> {
    pub program: &'a Program,
    /// By the numbers that `tables` gave them.
    pub inputs: &'a [Arc<dyn TableReader>],
    /// The caller commits them.
    pub outputs: Vec<&'a mut dyn TableWriter>,
    pub tables: &'a dyn Tables,
    pub host: &'a dyn Host,
    /// ERRORS=
    pub error_limit: u64,
}

pub fn run(engine: &Engine, step: Step<'_>) -> Result<Tally> {
    run_times(engine, step, 1)
}

/// For SINGLE=NO: runs a step that has no input once for each of the engine's threads, in their order.
pub fn run_on_every_thread(engine: &Engine, step: Step<'_>) -> Result<Tally> {
    run_times(engine, step, engine.tuning.threads)
}

fn run_times(
    engine: &Engine,
    Step {
        program,
        inputs,
        outputs,
        tables,
        host,
        error_limit,
    }: Step<'_>,
    times: usize,
) -> Result<Tally> {
    let tuning = engine.tuning;
    let block_rows = streams::block_rows(engine, program);
    let streams = RefCell::new(Streams::new(engine, program, inputs, outputs));
    let faults = FaultLog::new(host, error_limit);
    let (mut io, report) = (Shared(&streams), |fault| faults.report(fault, 0));
    let environment = Environment {
        host,
        tables: Some(tables),
        io: &mut io,
        report: &report,
        error_limit,
        block_rows,
        back_end: tuning.back_end,
    };
    let mut machine = Machine::new(program, environment);
    let mut others = Vec::new();
    match UnitCutter::new(program, block_rows)
        .filter(|_| tuning.threads > 1 && !is_tiny(inputs, block_rows))
    {
        None => {
            for thread in 1..=times {
                if times > 1 {
                    machine.restart_as_thread(thread, times);
                }
                machine.run()?;
            }
        }
        Some(mut cutter) => {
            machine.take_unit(cutter.next_unit(&mut Shared(&streams))?)?;
            if machine.run()? == Ending::Paused {
                let snapshot = machine.snapshot();
                let runner = UnitRunner {
                    engine,
                    program,
                    settings: host.settings(),
                    error_limit,
                };
                let run_unit = |unit| {
                    let mut collected = Collected::default();
                    Ok((runner.run(&snapshot, unit, &mut collected), collected.0))
                };
                let mut iterations = machine.iterations();
                let mut last = loop {
                    let started = std::time::Instant::now();
                    let (units, last) = next_wave(&mut cutter, &streams)?;
                    for (outcome, blocks) in engine.map(units, run_unit)? {
                        others.push(outcome.replay(host, &faults, &mut iterations)?);
                        blocks.into_iter().try_for_each(|(output, block)| {
                            streams.borrow_mut().write(output, block)
                        })?;
                    }
                    streams.borrow_mut().end_wave(started.elapsed());
                    if let Some(last) = last {
                        break last;
                    }
                };
                last.iterations_before = iterations;
                machine.take_unit(last)?;
                machine.run()?;
            }
        }
    }
    let mut tally = machine.finish()?;
    others.iter().for_each(|other| tally.add(other));
    streams.borrow_mut().finish()?;
    Ok(tally)
}

/// Whether the input is too small to be worth waking the pool for.
fn is_tiny(inputs: &[Arc<dyn TableReader>], block_rows: usize) -> bool {
    inputs
        .iter()
        .map(|input| input.info().rows)
        .sum::<Option<u64>>()
        .is_some_and(|rows| rows <= block_rows as u64)
}

/// The units to run side by side, and the step's last unit if it follows them.
fn next_wave(
    cutter: &mut UnitCutter<'_>,
    streams: &RefCell<Streams<'_>>,
) -> Result<(Vec<Unit>, Option<Unit>)> {
    let mut units = Vec::new();
    let width = streams.borrow().width;
    while units.len() < width {
        match cutter.next_unit(&mut Shared(streams))? {
            unit if unit.is_last() => return Ok((units, Some(unit))),
            unit => units.push(unit),
        }
    }
    Ok((units, None))
}

/// A unit holds all of its input.
#[derive(Default)]
struct Collected(Vec<(usize, RecordBatch)>);

impl StepIo for Collected {
    fn next_block(&mut self, _: usize) -> Result<Option<Block>> {
        Ok(None)
    }

    fn write(&mut self, output: usize, block: RecordBatch) -> Result<()> {
        self.0.push((output, block));
        Ok(())
    }
}
