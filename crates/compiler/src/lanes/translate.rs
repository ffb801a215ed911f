//! Turns a steady iteration into steps. `None` from a statement means that only the other back ends can run it.

use std::rc::Rc;

use caslet_columns::view_of;
use caslet_values::{Kind as ValueKind, MISSING};
use hashbrown::{HashMap, HashSet};

use super::calls::Workspace;
use super::outputs::{Output, Outputs};
use super::schedule::Schedule;
use super::steps::{Kind, PRESENT, Part, Simple, Step};
use super::{Batch, Carried};
use crate::hash::{Lookup, NOT_FOUND, Prober};
use crate::ir::{ERROR_FLAG, ITERATION, Op, Program, Read, Role, VarId};

use crate::run::{Machine, staged_variables};

/// Bounds on unrolling.
const MOST_STEPS: usize = 100_000;
const MOST_OPERATIONS: usize = 300_000;
/// Past this many steps for each that a row is expected to need, branching costs less than computing every side.
const MOST_WASTE: f32 = 16.0;
/// The shares of rows that are expected to take a branch and to pass it. They suit chains of ELSE IF as well as trees.
const SHARES: (f32, f32) = (0.3, 0.9);

/// The steps of a text's view.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct View {
    pub low: usize,
    pub high: usize,
    /// A bound on its bytes.
    pub longest: u32,
    /// Whether it is known to have no trailing blanks.
    pub is_trimmed: bool,
}

/// Where a variable's value is.
#[derive(Clone, Copy)]
pub(super) enum Held {
    Number(usize),
    Text(View),
}

pub(super) struct Translator<'t, 'r> {
    pub machine: &'t Machine<'r>,
    pub program: &'r Program,
    pub steps: Vec<Step<'r>>,
    pub workspace: Workspace<'r>,
    outputs: Outputs,
    texts: Vec<Box<[u8]>>,
    pub variables: HashMap<VarId, Held>,
    /// Those whose last values the rows after a batch need.
    pub lasting: HashSet<VarId>,
    /// The columns that have been read, each with the frame word of its address, until they are first used.
    pub columns: HashMap<VarId, (usize, bool)>,
    /// What each retained variable held when the iteration began.
    carries: Vec<(VarId, Held)>,
    constants: HashMap<u64, usize>,
    /// The steps that have no effect, which need not be repeated.
    simples: HashMap<(Simple, [usize; 3]), usize>,
    has_read: bool,
    /// Whether a statement before the read was left to the other back ends.
    has_early_gap: bool,
}

pub(super) fn translate<'r>(machine: &Machine<'r>, read: &Read) -> Option<Batch<'r>> {
    let mut translator = Translator {
        machine,
        program: machine.program,
        steps: vec![Step {
            kind: Kind::Present,
            operands: Vec::new(),
        }],
        workspace: Workspace::default(),
        outputs: Outputs::new(machine.program.outputs.len()),
        texts: Vec::new(),
        variables: HashMap::new(),
        lasting: HashSet::new(),
        columns: HashMap::new(),
        carries: Vec::new(),
        constants: HashMap::new(),
        simples: HashMap::new(),
        has_read: false,
        has_early_gap: false,
    };
    if read
        .end
        .is_some_and(|end| machine.program.usage.is_only_read[end.0])
    {
        translator.clear_end_flag(read);
    }
    translator.iteration()?;
    let carried = translator.close_carries();
    let Translator {
        steps,
        outputs,
        texts,
        workspace,
        ..
    } = translator;
    let kept = outputs
        .by_table
        .iter()
        .flatten()
        .flat_map(|output| output.words.iter().copied().chain([output.mask]));
    let kept = kept.chain(
        carried
            .iter()
            .flat_map(|carried| [carried.words.0].into_iter().chain(carried.words.1)),
    );
    let schedule = Schedule::new(&steps, &kept.collect::<Vec<_>>())?;
    Some(Batch {
        steps,
        outputs,
        carried,
        schedule,
        workspace,
        _texts: texts,
        failures: 0,
        successes: 0,
    })
}

impl<'r> Translator<'_, 'r> {
    fn iteration(&mut self) -> Option<()> {
        let program = self.program;
        // The rows that reach each label and the operation in hand, each with the share of all that they are expected to be.
        let (mut arriving, mut active) = (
            HashMap::<usize, Vec<(usize, f32)>>::new(),
            Some((PRESENT, 1.0)),
        );
        // How many tests had been decided by constants when each label was last passed.
        let (mut decided, mut decided_at) = (0, vec![0; program.labels.len()]);
        let (mut at, mut expected) = (0, 0.0);
        for _ in 0..MOST_OPERATIONS {
            let Some(op) = program.ops.get(at) else {
                return (self.has_read && self.steps.len() as f32 <= MOST_WASTE * (4.0 + expected))
                    .then_some(());
            };
            if let Op::Label(label) = op {
                active = self.merged(arriving.remove(&label.0).unwrap_or_default(), active);
                decided_at[label.0] = decided;
            }
            let (known, before) = (program.usage.steady_outcomes[at], self.steps.len());
            at += 1;
            let Some((mask, share)) = active else {
                continue;
            };
            let mut leaving = None;
            let is_done = match (op, known) {
                (Op::Unless(..), Some(true)) => true,
                (Op::Jump(label), _) if program.labels[label.0] < at => {
                    let is_counted = decided > decided_at[label.0];
                    at = if is_counted {
                        program.labels[label.0]
                    } else {
                        at
                    };
                    is_counted
                }
                (Op::Unless(_, label), _) if program.labels[label.0] < at => false,
                (Op::Jump(label), _) | (Op::Unless(_, label), Some(false)) => {
                    leaving = active.take().map(|rows| (label, rows));
                    true
                }
                (Op::Unless(condition, label), None) => {
                    self.condition(condition, mask).is_some_and(|truth| {
                        let (taken, passed) = (self.and(mask, truth), self.and_not(mask, truth));
                        decided += usize::from(taken == mask || passed == mask);
                        (active, leaving) = match mask {
                            _ if taken == mask => (active, None),
                            _ if passed == mask => (None, Some((label, (mask, share)))),
                            // A subsetting IF says little of how many rows it keeps.
                            _ if program.labels[label.0] + 2 >= program.ops.len() => {
                                (Some((taken, share)), Some((label, (passed, 0.0))))
                            }
                            _ => (
                                Some((taken, share * SHARES.0)),
                                Some((label, (passed, share * SHARES.1))),
                            ),
                        };
                        true
                    })
                }
                _ => self.op(op, mask).is_some(),
            };
            if !is_done {
                // No row of a batch that is kept comes here, so they may as well go on.
                Some(mask).filter(|mask| *mask != PRESENT)?;
                self.step(Kind::Abandon, &[mask]);
                self.has_early_gap |= !self.has_read;
            }
            leaving
                .into_iter()
                .for_each(|(label, rows)| arriving.entry(label.0).or_default().push(rows));
            expected += share * (self.steps.len() - before) as f32;
            if self.steps.len() > MOST_STEPS {
                break;
            }
        }
        None
    }

    /// The two sides of a branch make up the rows that came to it.
    fn merged(
        &mut self,
        mut masks: Vec<(usize, f32)>,
        falling: Option<(usize, f32)>,
    ) -> Option<(usize, f32)> {
        masks.extend(falling);
        let (mut all, mut share) = masks.pop()?;
        while let Some((other, other_share)) = masks.pop() {
            let (left, right) = (&self.steps[all], &self.steps[other]);
            let are_sides = left.operands == right.operands
                && ((left.is(Simple::And) && right.is(Simple::AndNot))
                    || (left.is(Simple::AndNot) && right.is(Simple::And)));
            (all, share) = match are_sides {
                true => (
                    left.operands[0],
                    ((share + other_share) / (SHARES.0 + SHARES.1))
                        .max(share)
                        .max(other_share),
                ),
                false => (
                    self.simple(Simple::Or, &[all, other]),
                    (share + other_share).min(1.0),
                ),
            };
        }
        Some((all, if all == PRESENT { 1.0 } else { share }))
    }

    pub fn step(&mut self, kind: Kind<'r>, operands: &[usize]) -> usize {
        self.steps.push(Step {
            kind,
            operands: operands.to_vec(),
        });
        self.steps.len() - 1
    }

    pub fn simple(&mut self, simple: Simple, operands: &[usize]) -> usize {
        let key = (
            simple,
            [0, 1, 2].map(|place| operands.get(place).copied().unwrap_or(0)),
        );
        if let Some(&step) = self.simples.get(&key) {
            return step;
        }
        let step = self.step(Kind::Simple(simple), operands);
        if !self.steps[step].has_effect() {
            self.simples.insert(key, step);
        }
        step
    }

    pub fn text_step(
        &mut self,
        kind: Kind<'r>,
        operands: &[usize],
        longest: u32,
        is_trimmed: bool,
    ) -> View {
        let low = self.step(kind, operands);
        View {
            low,
            high: self.step(Kind::Second, &[low]),
            longest,
            is_trimmed,
        }
    }

    pub fn and(&mut self, mask: usize, truth: usize) -> usize {
        match self.steps[truth].as_constant() {
            Some(0) => truth,
            Some(u64::MAX) => mask,
            _ if truth == mask || self.steps[mask].as_constant() == Some(0) => mask,
            _ => self.simple(Simple::And, &[mask, truth]),
        }
    }

    pub fn and_not(&mut self, mask: usize, truth: usize) -> usize {
        match self.steps[truth].as_constant() {
            Some(0) => mask,
            Some(_) => self.constant(0),
            _ if truth == mask || self.steps[mask].as_constant() == Some(0) => self.constant(0),
            _ => self.simple(Simple::AndNot, &[mask, truth]),
        }
    }

    pub fn constant(&mut self, word: u64) -> usize {
        if let Some(&step) = self.constants.get(&word) {
            return step;
        }
        let step = self.step(Kind::Constant(word), &[]);
        self.constants.insert(word, step);
        step
    }

    pub fn constant_text(&mut self, text: &[u8]) -> View {
        self.texts.push(text.into());
        let [low, high] =
            view_of(&self.texts[self.texts.len() - 1]).map(|word| self.constant(word));
        View {
            low,
            high,
            longest: text.len() as u32,
            is_trimmed: text.last() != Some(&b' '),
        }
    }

    /// The most bytes that a text variable holds.
    pub fn room(&self, variable: VarId) -> u32 {
        let column = &self.program[variable].column;
        if column.kind == ValueKind::Char {
            column.length
        } else {
            u32::MAX
        }
    }

    /// A variable in every row.
    fn held(&mut self, variable: VarId) -> Held {
        if let Some(held) = self.variables.get(&variable) {
            return *held;
        }
        let (known, frame, room) = (
            &self.program[variable],
            &self.machine.frame,
            self.room(variable),
        );
        let (slot, is_text) = (known.slot, known.is_text());
        let held = match self.columns.get(&variable) {
            Some(&(slot, is_trimmed)) if is_text => {
                Held::Text(self.text_step(Kind::Texts(slot), &[], room, is_trimmed))
            }
            Some(&(slot, _)) => Held::Number(self.step(Kind::Numbers(slot), &[])),
            None if variable == ITERATION => Held::Number(self.step(Kind::Iteration, &[])),
            None if known.retained
                && known.role != Role::Scratch
                && self.program.usage.changes[variable.0] =>
            {
                let mut carry = |part| self.step(Kind::Carry { slot, part }, &[]);
                let held = match is_text {
                    true => Held::Text(View {
                        low: carry(Part::Text(0)),
                        high: carry(Part::Text(1)),
                        longest: room,
                        is_trimmed: false,
                    }),
                    false => Held::Number(carry(Part::Number)),
                };
                self.carries.push((variable, held));
                held
            }
            None if is_text => Held::Text(self.constant_text(if known.retained {
                frame.bytes(slot)
            } else {
                b""
            })),
            None => Held::Number(self.constant(if known.retained {
                frame[slot]
            } else {
                MISSING.to_bits()
            })),
        };
        self.variables.insert(variable, held);
        held
    }

    fn is_within(&self, mut inner: usize, outer: usize) -> bool {
        while inner > outer
            && (self.steps[inner].is(Simple::And) || self.steps[inner].is(Simple::AndNot))
        {
            inner = self.steps[inner].operands[0];
        }
        inner == outer
    }

    /// A variable in the rows of `mask`, where it may be known more simply.
    pub fn held_under(&mut self, variable: VarId, mask: usize) -> Held {
        let held = self.held(variable);
        let narrowed = |step: usize| match self.steps[step].operands[..] {
            [chosen, then, _]
                if self.steps[step].is(Simple::Choose) && self.is_within(mask, chosen) =>
            {
                then
            }
            _ => step,
        };
        match held {
            Held::Number(number) => Held::Number(narrowed(number)),
            Held::Text(view) => Held::Text(View {
                low: narrowed(view.low),
                high: narrowed(view.high),
                ..view
            }),
        }
    }

    fn choose(&mut self, mut mask: usize, mut then: usize, mut otherwise: usize) -> usize {
        while mask != PRESENT {
            let step = &self.steps[otherwise];
            match step.operands[..] {
                [other, _, before] if step.is(Simple::Choose) && other == mask => {
                    otherwise = before
                }
                // Once both sides of a branch have set it, the condition alone chooses, and their masks are not needed.
                [other, other_value, before]
                    if step.is(Simple::Choose)
                        && self.steps[mask].is(Simple::AndNot)
                        && self.steps[other].is(Simple::And)
                        && self.steps[mask].operands == self.steps[other].operands =>
                {
                    let [outer, truth] = [0, 1].map(|place| self.steps[mask].operands[place]);
                    (mask, then, otherwise) =
                        (outer, self.either(truth, other_value, then), before);
                }
                _ => return self.either(mask, then, otherwise),
            }
        }
        then
    }

    fn either(&mut self, truth: usize, then: usize, otherwise: usize) -> usize {
        if then == otherwise {
            then
        } else {
            self.simple(Simple::Choose, &[truth, then, otherwise])
        }
    }

    fn assign(&mut self, variable: VarId, new: Held, mask: usize) -> Option<()> {
        if self.program[variable].companions().next().is_some()
            || variable == ITERATION
            || variable == ERROR_FLAG
        {
            return None;
        }
        self.set(variable, new, mask);
        Some(())
    }

    pub fn set(&mut self, variable: VarId, new: Held, mask: usize) {
        let held = match (new, (mask != PRESENT).then(|| self.held(variable))) {
            (Held::Number(new), Some(Held::Number(old))) => {
                Held::Number(self.choose(mask, new, old))
            }
            (Held::Text(new), Some(Held::Text(old))) => Held::Text(View {
                low: self.choose(mask, new.low, old.low),
                high: self.choose(mask, new.high, old.high),
                longest: new.longest.max(old.longest),
                is_trimmed: new.is_trimmed && old.is_trimmed,
            }),
            _ => new,
        };
        self.variables.insert(variable, held);
    }

    fn op(&mut self, op: &'r Op, mask: usize) -> Option<()> {
        let program = self.program;
        match op {
            Op::Label(_) | Op::Begin | Op::End | Op::Poll => {}
            Op::Read(read) if mask == PRESENT && !self.has_read => {
                self.read(&program.reads[*read]);
                self.has_read = true;
            }
            Op::SetNumber(place, number) => {
                let number = self.number(number, mask)?;
                let variable = self.variable_at(place, mask)?;
                self.assign(variable, Held::Number(number), mask)?;
            }
            Op::SetText(place, text) => {
                let variable = self.variable_at(place, mask)?;
                let text = self.text(
                    text,
                    self.room(variable),
                    program[variable].column.kind == ValueKind::Char,
                    mask,
                )?;
                self.assign(variable, Held::Text(text), mask)?;
            }
            Op::Output(number) => {
                let mut words = Vec::new();
                for variable in staged_variables(&program.outputs[*number]) {
                    match self.held_under(variable, mask) {
                        Held::Number(number) => words.push(number),
                        Held::Text(view) => {
                            let view = self.fitted(
                                view,
                                u32::MAX,
                                program[variable].column.kind == ValueKind::Char,
                                mask,
                            );
                            words.extend([view.low, view.high]);
                        }
                    }
                }
                self.outputs.by_table[*number].push(Output { mask, words });
            }
            // A step that is proved parallel never changes its hash objects.
            Op::Custom(operation) if !program.usage.has_ordered_operations => {
                self.look_up(operation.as_lookup()?, mask)?
            }
            _ => return None,
        }
        Some(())
    }

    fn look_up(&mut self, lookup: Lookup, mask: usize) -> Option<()> {
        let prober = Rc::new(Prober::new(self.machine, &lookup)?);
        let mut operands = vec![mask];
        for &key in lookup
            .key
            .as_ref()
            .map_or(&prober.keys[..], std::slice::from_ref)
        {
            match self.held_under(key, mask) {
                Held::Number(number) => operands.push(number),
                Held::Text(view) => operands.extend([view.low, view.high]),
            }
        }
        let places = self.step(Kind::Probe(prober.clone()), &operands);
        let absent = self.step(Kind::IsZero, &[places]);
        let (found, mut word) = (self.and_not(mask, absent), 0);
        for &variable in prober.data.iter().filter(|_| lookup.retrieves) {
            let held = match self.program[variable].is_text() {
                true => {
                    let view = self.text_step(
                        Kind::TextWord(prober.clone(), word),
                        &[places, found],
                        u32::MAX,
                        false,
                    );
                    Held::Text(self.fitted(view, self.room(variable), false, found))
                }
                false => Held::Number(self.step(Kind::Word(prober.clone(), word), &[places])),
            };
            self.set(variable, held, found);
            word += self.program[variable].words();
        }
        let failure = self.constant(NOT_FOUND.to_bits());
        let code = self.simple(Simple::And, &[absent, failure]);
        self.assign(lookup.result, Held::Number(code), mask)
    }

    /// Ties what each retained variable starts a row with to what it ends one with.
    fn close_carries(&mut self) -> Vec<Carried> {
        let words = |held| match held {
            Held::Number(number) => (number, None),
            Held::Text(View { low, high, .. }) => (low, Some(high)),
        };
        let mut lasting = Vec::from_iter(self.lasting.drain());
        for (variable, first) in std::mem::take(&mut self.carries) {
            let (first, last) = (words(first), words(self.held(variable)));
            self.workspace.carries_text |= first.1.is_some();
            if first != last {
                self.steps[first.0].operands.push(last.0);
                first
                    .1
                    .zip(last.1)
                    .into_iter()
                    .for_each(|(first, last)| self.steps[first].operands.push(last));
                lasting.push(variable);
            }
        }
        // A statement that was left out, or that only the last row or a fault reaches, may read what the row before left.
        let program = self.program;
        let set = self
            .variables
            .keys()
            .chain(self.columns.keys().filter(|_| self.has_early_gap));
        lasting.extend(set.filter(|&&variable| {
            program.usage.changes[variable.0]
                && program[variable].retained
                && program[variable].role != Role::Scratch
        }));
        lasting.sort_unstable();
        lasting.dedup();
        lasting
            .into_iter()
            .map(|variable| Carried {
                slot: program[variable].slot,
                words: words(self.held(variable)),
            })
            .collect()
    }
}
