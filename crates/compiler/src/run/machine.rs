//! One thread's run of a program: its state, and the interpreter's operations.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::RecordBatch;
use bumpalo::Bump;
use caslet_values::formats::Format;
use caslet_values::functions::{SiteState, StepState};
use caslet_values::{Error, Host, Kind, Message, Result, Value, missing};
use hashbrown::HashMap;

use super::frame::{COUNTDOWN, Frame, ITERATIONS, NEXT_CHECK, PROGRESS};
use super::output::OutputState;
use super::scratch::{Scratch, move_texts};
use super::{Fault, Tally};
use crate::hash::Objects;
use crate::ir::{ERROR_FLAG, Flow, ITERATION, Op, Place, Program, VarId};
use crate::jit::{Code, Exit};
use crate::read::{Block, Reader};
use crate::{BackEnd, Tables};

/// How many iterations, or back edges, pass between polls.
const POLL_INTERVAL: u64 = 256;

/// The tables that a run reads and writes.
pub trait StepIo {
    /// The next block of an input, made by [`Program::prepare`].
    fn next_block(&mut self, input: usize) -> Result<Option<Block>>;

    fn write(&mut self, output: usize, block: RecordBatch) -> Result<()>;
}

/// All that a run reaches outside itself.
pub struct Environment<'r> {
    pub host: &'r dyn Host,
    /// Only on the session's thread.
    pub tables: Option<&'r dyn Tables>,
    pub io: &'r mut dyn StepIo,
    pub report: &'r dyn Fn(Fault),
    /// ERRORS=
    pub error_limit: u64,
    pub block_rows: usize,
    pub back_end: BackEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// Between two iterations, at the end of its unit.
    Paused,
}

/// One value's place in the frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub variable: VarId,
    pub slot: usize,
}

/// The state that a paused machine hands to the machines of other threads.
pub struct Snapshot {
    frame: Frame,
    /// Holds the frame's text. Nothing allocates in it again.
    _texts: std::sync::Mutex<Bump>,
    objects: Objects,
    step_state: StepState,
    dumps: u64,
}

pub struct Machine<'r> {
    pub(crate) program: &'r Program,
    pub(crate) environment: Environment<'r>,
    pub(crate) frame: Frame,
    pub(crate) scratch: Scratch,
    pub(crate) readers: Vec<Reader>,
    pub(crate) objects: Objects,
    pub(crate) tally: Tally,
    /// The iteration that ends this machine's unit.
    pub(crate) pause_after: u64,
    /// An error raised under compiled code, which cannot carry it.
    pub(crate) failure: Option<Error>,
    /// For a WHERE clause: the rows that it output, in place of any block.
    pub(crate) chosen_rows: Option<Vec<u32>>,
    pub(crate) batching: crate::lanes::Batching<'r>,
    pub(super) outputs: Vec<OutputState>,
    pub(crate) sites: Vec<SiteState>,
    pub(crate) step_state: StepState,
    pub(super) formats: HashMap<VarId, Option<Format>>,
    pub(super) dumps: u64,
    operation_states: Vec<Box<dyn Any>>,
    code: Option<Arc<Code>>,
    /// Leaves out the time that batches took, and what the program has already counted.
    pub(crate) interpreting_since: Instant,
}

impl<'r> Machine<'r> {
    pub fn new(program: &'r Program, environment: Environment<'r>) -> Self {
        Self::with_frame(program, environment, initial_frame(program))
    }

    pub fn resume(
        program: &'r Program,
        snapshot: &'r Snapshot,
        environment: Environment<'r>,
    ) -> Self {
        let machine = Self::with_frame(program, environment, snapshot.frame.clone());
        Self {
            objects: snapshot.objects.clone(),
            step_state: snapshot.step_state.clone(),
            dumps: snapshot.dumps,
            ..machine
        }
    }

    fn with_frame(program: &'r Program, environment: Environment<'r>, mut frame: Frame) -> Self {
        frame[COUNTDOWN] = POLL_INTERVAL;
        frame[NEXT_CHECK] = 0;
        Self {
            program,
            environment,
            outputs: program
                .outputs
                .iter()
                .map(|output| OutputState::new(program, output, &mut frame))
                .collect(),
            readers: program
                .reads
                .iter()
                .map(|read| Reader::new(read, &mut frame))
                .collect(),
            frame,
            scratch: Scratch::default(),
            objects: Objects::default(),
            tally: Tally::new(program),
            pause_after: u64::MAX,
            failure: None,
            batching: crate::lanes::Batching::Untried,
            chosen_rows: None,
            sites: program.sites.iter().map(|_| SiteState::default()).collect(),
            step_state: StepState::default(),
            formats: HashMap::new(),
            dumps: 0,
            operation_states: Vec::new(),
            code: None,
            interpreting_since: Instant::now(),
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let (mut frame, texts) = (self.frame.clone(), Bump::new());
        move_texts(&mut frame, self.program.layout.texts.clone(), &texts);
        Snapshot {
            frame,
            _texts: texts.into(),
            objects: self.objects.clone(),
            step_state: self.step_state.clone(),
            dumps: self.dumps,
        }
    }

    /// Starts a step that has no input afresh, as thread `number` of `count`. Random streams go on where they were.
    pub fn restart_as_thread(&mut self, number: usize, count: usize) {
        let variables = self.program.layout.numbers.start..self.program.layout.texts.end;
        let fresh = initial_frame(self.program);
        variables
            .chain([ITERATIONS])
            .for_each(|slot| self.frame[slot] = fresh[slot]);
        for (name, value) in [("_THREADID_", number), ("_NTHREADS_", count)] {
            self.program
                .find(name)
                .into_iter()
                .for_each(|variable| self.set(variable, Value::Number(value as f64)));
        }
    }

    pub fn iterations(&self) -> u64 {
        self.frame[ITERATIONS]
    }

    /// Runs until the step or the unit ends, and hands over every row that it output.
    pub fn run(&mut self) -> Result<Ending> {
        self.choose_back_end()?;
        if self.iterations() == 0 {
            self.set_end_flags_of_empty_reads()?;
        }
        let ending = self.execute()?;
        (0..self.readers.len()).try_for_each(|read| self.close_window(read))?;
        self.flush_outputs()?;
        Ok(ending)
    }

    /// Does what the step leaves to its end, such as closing files.
    pub fn finish(mut self) -> Result<Tally> {
        for finisher in &self.program.finishers {
            finisher.run(&mut self)?;
        }
        Ok(self.tally)
    }

    /// Ends one unit of a parallel step.
    pub fn into_tally(self) -> Tally {
        self.tally
    }

    fn execute(&mut self) -> Result<Ending> {
        let program = self.program;
        let mut at = 0;
        loop {
            if let Some(code) = self
                .code
                .as_ref()
                .filter(|code| code.starts_at(at))
                .cloned()
            {
                at = match code.run(self, at) {
                    Exit::Interpret(op) => op,
                    Exit::Stop => return self.stop(),
                    Exit::Failed => {
                        return Err(self.failure.take().unwrap_or_else(|| {
                            Error::internal("compiled code failed without a cause")
                        }));
                    }
                };
            }
            at = match &program.ops[at] {
                Op::End => match self.end_iteration()? {
                    Some(ending) => return Ok(ending),
                    None => 0,
                },
                op => match self.step(op)? {
                    Flow::Next => at + 1,
                    Flow::Jump(label) => program.labels[label.0],
                    Flow::Stop => return self.stop(),
                },
            };
        }
    }

    #[inline]
    pub(crate) fn step(&mut self, op: &Op) -> Result<Flow> {
        let program = self.program;
        match op {
            Op::Label(_) | Op::End => {}
            Op::SetNumber(place, value) => {
                let number = self.number(value)?;
                let location = self.locate(place)?;
                if program[location.variable].declared.is_some()
                    && program[location.variable].shadow.is_some()
                {
                    self.set_converted(location, number)?;
                } else {
                    self.frame.set_number(location.slot, number);
                    self.copy_companions(location.variable, value.as_variable());
                }
            }
            Op::SetText(place, value) => {
                let text = self.text(value)?;
                let location = self.locate(place)?;
                self.frame.set_text(location.slot, text.stored());
                self.copy_companions(location.variable, value.as_variable());
            }
            Op::Jump(label) => return Ok(Flow::Jump(*label)),
            Op::Unless(condition, label) => {
                return Ok(if self.test(condition)? {
                    Flow::Next
                } else {
                    Flow::Jump(*label)
                });
            }
            Op::Poll if self.frame[COUNTDOWN] > 0 => self.frame[COUNTDOWN] -= 1,
            Op::Poll => {
                self.frame[COUNTDOWN] = POLL_INTERVAL;
                self.poll()?;
            }
            Op::Begin => {
                self.frame[ITERATIONS] += 1;
                self.frame[PROGRESS] = 0;
                self.frame.reset(
                    program.layout.reset_numbers.clone(),
                    program.layout.reset_texts.clone(),
                );
                self.frame
                    .set_number(program[ITERATION].slot, self.iterations() as f64);
            }
            Op::Read(read) => return self.read(*read),
            Op::Output(output) => self.output(*output)?,
            Op::Stop => return Ok(Flow::Stop),
            Op::Custom(operation) => return operation.run(self),
        }
        Ok(Flow::Next)
    }

    /// A native variable is only ever assigned another of its type, or a missing value.
    #[inline]
    fn copy_companions(&mut self, target: VarId, source: Option<VarId>) {
        let program = self.program;
        let source = source.map(|source| &program[source]);
        let pairs = [
            (
                program[target].shadow,
                source.and_then(|source| source.shadow),
            ),
            (
                program[target].residue,
                source.and_then(|source| source.residue),
            ),
        ];
        for (to, from) in pairs {
            if let Some(to) = to {
                self.frame.set_text(
                    program[to].slot,
                    from.map_or(b"", |from| self.frame.bytes(program[from].slot)),
                );
            }
        }
    }

    fn stop(&mut self) -> Result<Ending> {
        self.report_error_flag()?;
        Ok(Ending::Finished)
    }

    fn report_error_flag(&mut self) -> Result<()> {
        if self.has_error_flag() {
            self.dump()
        } else {
            Ok(())
        }
    }

    pub(crate) fn has_error_flag(&self) -> bool {
        missing::is_true(self.frame.number(self.program[ERROR_FLAG].slot))
    }

    fn end_iteration(&mut self) -> Result<Option<Ending>> {
        self.report_error_flag()?;
        self.frame.set_number(self.program[ERROR_FLAG].slot, 0.0);
        if self.frame[PROGRESS] == 0 && !self.program.usage.always_reads {
            if self.program.has_input {
                self.environment
                    .host
                    .log(Message::note("DATA STEP stopped due to looping."));
            }
            return Ok(Some(Ending::Finished));
        }
        let iterations = self.iterations();
        if iterations >= self.pause_after {
            return Ok(Some(Ending::Paused));
        }
        if iterations >= self.frame[NEXT_CHECK] {
            self.run_batches()?;
            self.frame[NEXT_CHECK] = self.pause_after.min(self.iterations() + POLL_INTERVAL);
            self.poll()?;
        }
        Ok(None)
    }

    pub(crate) fn poll(&mut self) -> Result<()> {
        self.environment.host.cancel().check()?;
        let texts = &self.program.layout.texts;
        if self.scratch.is_due(texts) {
            // Staged rows point at text too.
            (0..self.outputs.len()).for_each(|output| self.drain(output));
            self.scratch.collect(&mut self.frame, texts.clone());
        }
        self.choose_back_end()
    }

    fn choose_back_end(&mut self) -> Result<()> {
        let code = &self.program.code;
        let is_wanted = match self.environment.back_end {
            _ if self.code.is_some() => false,
            BackEnd::Interpreter => false,
            BackEnd::MachineCode => true,
            BackEnd::Adaptive => {
                let since = std::mem::replace(&mut self.interpreting_since, Instant::now());
                code.is_earned_after(self.program, self.interpreting_since - since)
            }
        };
        if is_wanted {
            self.code = Some(code.get(self.program)?);
        }
        Ok(())
    }

    pub(crate) fn tables(&self) -> Result<&'r dyn Tables> {
        self.environment
            .tables
            .ok_or_else(|| Error::internal("a parallel step asked for a table"))
    }

    /// Tells the step that this iteration read input, so that another may follow.
    #[inline]
    pub(crate) fn note_progress(&mut self) {
        self.frame[PROGRESS] = 1;
    }

    #[inline]
    pub(crate) fn get(&self, variable: VarId) -> Value<'r> {
        let variable = &self.program[variable];
        self.frame.value(variable.slot, variable.column.kind)
    }

    #[inline]
    pub(crate) fn set(&mut self, variable: VarId, value: Value<'_>) {
        self.store_at(
            Location {
                variable,
                slot: self.program[variable].slot,
            },
            value,
        );
    }

    pub(crate) fn store(&mut self, place: &Place, value: Value<'_>) -> Result<()> {
        let location = self.locate(place)?;
        self.store_at(location, value);
        Ok(())
    }

    /// Copies text, which may therefore come from anywhere. A value of the wrong type is missing.
    #[inline]
    pub(crate) fn store_at(&mut self, Location { variable, slot }: Location, value: Value<'_>) {
        let column = &self.program[variable].column;
        match (column.kind, value) {
            (Kind::Number, Value::Number(number)) if self.program[variable].declared.is_some() => {
                if self
                    .set_converted(Location { variable, slot }, number)
                    .is_err()
                {
                    self.overflow("DECIMAL", None);
                    _ = self.set_converted(Location { variable, slot }, caslet_values::MISSING);
                }
            }
            (Kind::Number, Value::Number(number)) => self.frame.set_number(slot, number),
            (Kind::Char | Kind::Varchar, Value::Text(text)) => {
                let bytes = crate::text::fit(text.stored(), column.kind, column.length);
                self.frame
                    .set_text(slot, self.scratch.arena().alloc_slice_copy(bytes));
            }
            (kind, _) => self.frame.set_missing(slot, kind),
        }
    }

    /// Lends an operation this machine's one value of type `T`, such as its open files. Other threads start with the default.
    #[inline]
    pub(crate) fn with_state<T: Any + Default, R>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut T) -> R,
    ) -> R {
        let place = self
            .operation_states
            .iter()
            .position(|state| state.is::<T>());
        let held = place.and_then(|place| {
            self.operation_states
                .swap_remove(place)
                .downcast::<T>()
                .ok()
        });
        let mut state = held.unwrap_or_default();
        let result = work(self, &mut state);
        self.operation_states.push(state);
        result
    }
}

fn initial_frame(program: &Program) -> Frame {
    let mut frame = Frame::new(program.layout.words);
    frame.reset(program.layout.numbers.clone(), 0..0);
    frame.set_number(program[ERROR_FLAG].slot, 0.0);
    for variable in &program.variables {
        let slots = (variable.slot..)
            .step_by(variable.words())
            .take(variable.count);
        if variable.is_text() {
            let limit = if variable.column.kind == Kind::Char {
                variable.column.length
            } else {
                u32::MAX
            };
            slots
                .clone()
                .for_each(|slot| frame.declare_text(slot, limit));
        }
        for (slot, value) in slots.zip(&variable.initial) {
            match value.as_value() {
                Value::Number(number) => frame.set_number(slot, number),
                Value::Text(text) => frame.set_text(slot, text.stored()),
                Value::Omitted => {}
            }
        }
    }
    frame
}
