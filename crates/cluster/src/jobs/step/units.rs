//! A worker's part of a step: some units of a parallel one, or the whole of one that runs in order.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_compiler::{Block, StepIo, Surroundings, Unit};
use caslet_engine::step::{self, Journal, Outcome, Step, UnitRunner};
use caslet_store::TableWriter;
use caslet_values::{Error, Result};
use serde::{Deserialize, Serialize};

use super::answers::Answers;
use super::cuts::Cut;
use super::script::{Compiled, ParallelRead, Script};
use crate::controller::Block as Stored;
use crate::jobs::{Job, Kind};
use crate::worker::{Site, Stowage, Stower};

#[derive(Serialize, Deserialize)]
pub enum Ran {
    /// With the blocks of each output, and the variables that were rounded.
    Done(Outcome, Vec<Vec<Stored>>, Vec<String>),
    /// A table that this text names.
    Wants(String),
}

fn done(step: &Compiled, outcome: Outcome, outputs: Vec<Stower<'_>>) -> Result<Ran> {
    let blocks = outputs
        .into_iter()
        .map(Stower::finish)
        .collect::<Result<_>>()?;
    Ok(Ran::Done(
        outcome,
        blocks,
        step.program
            .rounded_variables()
            .map(str::to_owned)
            .collect(),
    ))
}

/// The table that a run wanted, if any. An error may only be for want of a session, so the controller then runs the step.
fn obstacle(answers: &Answers<'_>, outcome: &Outcome) -> Result<Option<String>> {
    match (answers.wanted.take(), &outcome.tally) {
        (Some(text), _) => Ok(Some(text)),
        (None, _) if answers.needs_session.get() => Err(answers.refusal()),
        (None, Err(error)) => Err(error.clone()),
        (None, Ok(_)) => Ok(None),
    }
}

#[derive(Serialize, Deserialize)]
pub struct WholeStep {
    pub script: Arc<Script>,
    pub outputs: Vec<Stowage>,
}

impl Job for WholeStep {
    const KIND: Kind = Kind::WholeStep;
    type Item = ();
    type Output = Ran;

    fn run(&self, site: &Arc<Site>, _: Vec<()>) -> Result<Vec<Result<Ran>>> {
        let (step, journal) = (
            self.script.compile(site)?,
            Journal::new(&self.script.settings.0, &site.engine.cancel),
        );
        let answers = Answers::new(&[], Some(&step.held), &journal);
        let mut stowers: Vec<_> = self
            .outputs
            .iter()
            .map(|&stowage| site.stower(stowage))
            .collect();
        let outputs = stowers
            .iter_mut()
            .map(|stower| stower as &mut dyn TableWriter)
            .collect();
        let whole = Step {
            program: &step.program,
            inputs: &step.held.inputs,
            outputs,
            tables: &answers,
            host: &journal,
            error_limit: self.script.error_limit,
        };
        let tally = step::run(&site.engine, whole);
        let outcome = Outcome {
            events: journal.take_events(),
            tally,
            iterations_before: 0,
            iterations: 0,
            ends_step: true,
        };
        Ok(vec![obstacle(&answers, &outcome)?.map_or_else(
            || done(&step, outcome, stowers),
            |text| Ok(Ran::Wants(text)),
        )])
    }
}

#[derive(Serialize, Deserialize)]
pub struct StepUnits {
    pub script: Arc<Script>,
    pub outputs: Vec<Stowage>,
    /// Whether the first iteration leaves state that the others need.
    pub rehearses: bool,
    /// The rows of all tables of the read.
    pub rows: u64,
}

/// A unit holds all of its own rows, but the step's set-up may read other tables.
struct UnitIo<'a> {
    step: &'a Compiled,
    parted: Vec<usize>,
    /// By input: its next slice, and the blocks that are ready.
    others: HashMap<usize, (usize, VecDeque<Block>)>,
    /// None in a rehearsal.
    outputs: Vec<Stower<'a>>,
}

impl StepIo for UnitIo<'_> {
    fn next_block(&mut self, input: usize) -> Result<Option<Block>> {
        let (table, (next, ready)) = (
            self.step.held.inputs[input].as_ref(),
            self.others.entry(input).or_default(),
        );
        while !self.parted.contains(&input) && ready.is_empty() && *next < table.slice_count() {
            ready.extend(self.step.prepared(input, table, *next)?);
            *next += 1;
        }
        Ok(ready.pop_front())
    }

    fn write(&mut self, output: usize, block: RecordBatch) -> Result<()> {
        self.outputs
            .get_mut(output)
            .map_or(Ok(()), |stower| stower.push(block))
    }
}

impl StepUnits {
    fn unit(&self, read: &ParallelRead<'_>, cut: &Cut) -> Result<Unit> {
        let blocks = |rows_of: &dyn Fn(&Range<u64>) -> Range<u64>| {
            cut.iter()
                .enumerate()
                .map(|(table, own)| read.blocks(table, rows_of(own)))
                .collect::<Result<Vec<_>>>()
        };
        let around = Surroundings {
            before: blocks(&|own| {
                own.start
                    .saturating_sub(read.partition.rows_before() as u64)..own.start
            })?,
            after: blocks(&|own| own.end..own.end + read.partition.rows_after() as u64)?,
            rows_passed: cut.iter().map(|own| own.start).sum(),
            is_last: cut.iter().map(|own| own.end).sum::<u64>() == self.rows,
        };
        read.partition
            .unit(blocks(&Clone::clone)?, around)
            .ok_or_else(|| Error::user("Its rows are not in the order of BY."))
    }
}

impl Job for StepUnits {
    const KIND: Kind = Kind::StepUnits;
    type Item = Cut;
    type Output = Ran;

    fn run(&self, site: &Arc<Site>, mut cuts: Vec<Cut>) -> Result<Vec<Result<Ran>>> {
        let (step, settings) = (self.script.compile(site)?, &self.script.settings.0);
        let (read, journal) = (
            step.parallel_read()?,
            Journal::new(settings, &site.engine.cancel),
        );
        let io = |outputs: &[Stowage]| UnitIo {
            step: &step,
            parted: read.partition.inputs(),
            others: HashMap::new(),
            outputs: outputs
                .iter()
                .map(|&stowage| site.stower(stowage))
                .collect(),
        };
        let runner = |error_limit| UnitRunner {
            engine: &site.engine,
            program: &step.program,
            settings: settings.clone(),
            error_limit,
        };

        // The worker of the first unit starts the step. The others go through its start in silence.
        let (count, answers) = (cuts.len(), Answers::new(&[], Some(&step.held), &journal));
        let starts = cuts[0].iter().all(|rows| rows.start == 0);
        let first_rows = || {
            (0..read.tables.len())
                .map(|table| read.blocks(table, 0..2))
                .collect::<Result<_>>()
        };
        let (unit, mut first_io, error_limit) = match starts {
            true => (
                Some(self.unit(&read, &cuts.remove(0))?),
                io(&self.outputs),
                self.script.error_limit,
            ),
            false => (
                self.rehearses
                    .then(first_rows)
                    .transpose()?
                    .map(|rows| read.partition.rehearsal(rows)),
                io(&[]),
                0,
            ),
        };
        let (outcome, snapshot) =
            runner(error_limit).start(&journal, &answers, unit, &mut first_io);
        if let Some(text) = obstacle(&answers, &outcome)? {
            return Ok((0..count).map(|_| Ok(Ran::Wants(text.clone()))).collect());
        }
        if starts && outcome.ends_step {
            return Err(Error::user("It stops in its first rows."));
        }
        let snapshot = snapshot.ok_or_else(|| Error::internal("a step started without a state"))?;
        let first = starts.then(|| done(&step, outcome, first_io.outputs));

        let later = site.each(cuts, |cut| {
            let mut io = io(&self.outputs);
            let outcome =
                runner(self.script.error_limit).run(&snapshot, self.unit(&read, &cut)?, &mut io);
            done(&step, outcome, io.outputs)
        })?;
        Ok(first.into_iter().chain(later).collect())
    }
}
