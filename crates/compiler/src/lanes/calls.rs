//! Nested calls of pure functions, made for the rows of a batch whose results are not already known.

use std::cell::Cell;
use std::sync::Arc;

use bumpalo::Bump;
use caslet_columns::{bytes_of_view, prefetch, vectorized, view_of};
use caslet_values::functions::{self, Notice};
use caslet_values::{
    Cancel, Host, MISSING, Message, Result, Settings, Text, Value, locked, trim_blanks,
};
use hashbrown::HashMap;

use super::kernels::{bits_of, mask};
use super::memo::{Keys, MOST_KEY_WORDS, Memo, Results};
use super::schedule::Registers;
use super::texts::{Piece, is_long};
use super::{LANES, Lanes, Rows, as_numbers};
use crate::ir::{Call, Callee, Kernel, Program};
use crate::run::Machine;

pub(super) const MOST_KERNEL_ARGUMENTS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Input {
    Number,
    /// `width` is that of a CHAR variable.
    Text {
        width: Option<u32>,
    },
}

impl Input {
    pub fn words(self) -> usize {
        if self == Self::Number { 1 } else { 2 }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Source<'r> {
    Constant(Value<'r>),
    Input(usize),
    Node(usize),
}

impl Default for Source<'_> {
    fn default() -> Self {
        Self::Constant(Value::Omitted)
    }
}

pub(super) struct Node<'r> {
    pub call: &'r Call,
    pub arguments: Vec<Source<'r>>,
}

/// How a text result is kept.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub limit: u32,
    pub trims: bool,
}

#[derive(Default)]
pub(super) struct Tree<'r> {
    pub inputs: Vec<Input>,
    /// Each comes after its arguments.
    pub nodes: Vec<Node<'r>>,
    pub root: Source<'r>,
    /// `None` for a number.
    pub fit: Option<Fit>,
    /// Whether a text comes from anywhere but straight from a column.
    pub takes_computed_text: bool,
    /// For one call, whose arguments are the inputs.
    pub kernel: Option<&'r Kernel>,
    memo: Option<usize>,
    piece: Option<Piece>,
}

impl Tree<'_> {
    /// The same for trees that give the same results, as in the turns of an unrolled loop.
    fn signature(&self) -> Vec<u64> {
        let mut words = Vec::from_iter(
            self.fit
                .map(|fit| u64::from(fit.limit) << 1 | u64::from(fit.trims)),
        );
        words.extend(self.inputs.iter().map(|input| match input {
            Input::Number => u64::MAX,
            Input::Text { width } => width.map_or(0, u64::from),
        }));
        for node in &self.nodes {
            words.push(node.call.site as u64);
            words.extend(node.arguments.iter().flat_map(|argument| match argument {
                Source::Constant(Value::Number(number)) => [0, number.to_bits()],
                // A text constant belongs to its call's site.
                Source::Constant(_) => [1, 0],
                Source::Input(place) => [2, *place as u64],
                Source::Node(place) => [3, *place as u64],
            }));
        }
        words
    }

    fn as_piece(&self) -> Option<Piece> {
        let [Node { call, arguments }] = &self.nodes[..] else {
            return None;
        };
        match (call.name, &call.callee, &arguments[..]) {
            (
                "SUBSTR",
                Callee::Text(_),
                &[
                    Source::Input(0),
                    Source::Constant(Value::Number(start)),
                    Source::Constant(Value::Number(length)),
                ],
            ) => Piece::new(start, length, self.fit?.limit),
            _ => None,
        }
    }
}

/// Stands in for the host, so that a batch which would write to the log is given up instead.
struct Muted<'h> {
    host: &'h dyn Host,
    has_spoken: Cell<bool>,
}

impl Host for Muted<'_> {
    fn settings(&self) -> Arc<Settings> {
        self.host.settings()
    }

    fn cancel(&self) -> &Cancel {
        self.host.cancel()
    }

    fn log(&self, _: Message) {
        self.has_spoken.set(true);
    }
}

/// What the steps of a batch share.
#[derive(Default)]
pub(super) struct Workspace<'r> {
    /// By site, for the batch in hand.
    pub missing: Vec<(usize, u64)>,
    pub carries_text: bool,
    /// Whether some long text has lain where another may in a later batch.
    has_fleeting_text: bool,
    signatures: HashMap<Vec<u64>, usize>,
    memos: Vec<Memo>,
    /// A kernel's arguments and results, where few rows want them.
    packed: Vec<[f64; LANES]>,
    calls: Calls<'r>,
}

/// The arguments and results of the rows being computed.
#[derive(Default)]
struct Calls<'r> {
    arena: Box<Bump>,
    /// For each input and then each node.
    values: Vec<[Value<'r>; LANES]>,
    /// For each input: where its short texts lie.
    views: Vec<[[u64; 2]; LANES]>,
    arguments: Vec<Value<'r>>,
    /// The places of the arguments that are not constants, each with its place in `values`.
    varying: Vec<(usize, usize)>,
    /// For each row that has any: a bit for each call that made a missing value. Otherwise it is empty.
    notes: Vec<u32>,
}

impl<'r> Workspace<'r> {
    /// Makes room for a finished tree.
    pub fn plant(&mut self, tree: &mut Tree<'r>) {
        let Calls { values, views, .. } = &mut self.calls;
        values.resize(
            values.len().max(tree.inputs.len() + tree.nodes.len()),
            [Value::Omitted; LANES],
        );
        views.resize(views.len().max(tree.inputs.len()), [[0; 2]; LANES]);
        tree.piece = tree.as_piece();
        let words: usize = tree.inputs.iter().map(|input| input.words()).sum();
        if tree.kernel.is_some() {
            self.packed.resize(MOST_KERNEL_ARGUMENTS + 1, [0.0; LANES]);
        } else if !tree.nodes.is_empty() && tree.piece.is_none() && words <= MOST_KEY_WORDS {
            let next = self.signatures.len();
            tree.memo = Some(*self.signatures.entry(tree.signature()).or_insert(next));
        }
    }

    /// Takes over memos that other machines have filled.
    pub fn enter(&mut self, program: &Program) {
        self.memos.resize_with(self.signatures.len(), Memo::default);
        let mut spare = locked(&program.batches.memos);
        for (signature, &place) in &self.signatures {
            self.memos[place] = spare
                .get_mut(signature)
                .and_then(Vec::pop)
                .unwrap_or_default();
            self.memos[place].tidy();
        }
    }

    /// Hands its memos back, unless a statement between batches may change what a function gives.
    pub fn leave(&mut self, program: &Program) {
        let mut spare = locked(&program.batches.memos);
        for (signature, &place) in self
            .signatures
            .iter()
            .filter(|_| !program.usage.has_ordered_operations)
        {
            spare
                .entry(signature.clone())
                .or_default()
                .push(std::mem::take(&mut self.memos[place]));
        }
    }

    pub fn start_batch(&mut self) {
        self.missing.clear();
        self.calls.arena.reset();
        self.has_fleeting_text |= self.carries_text;
    }

    /// `operands` are a mask and the tree's inputs. `None` gives the batch up.
    #[inline(never)]
    pub fn call(
        &mut self,
        tree: &Tree<'r>,
        operands: &[usize],
        registers: &Registers,
        mut results: Results<'_>,
        machine: &mut Machine<'r>,
    ) -> Option<()> {
        let (mask, inputs) = (registers.get(operands[0]), &operands[1..]);
        let active = vectorized(
            #[inline(always)]
            || bits_of(mask),
        );
        if active == 0 {
            return Some(());
        }
        let input = |place: usize| {
            inputs
                .get(place)
                .map_or(&[0; LANES], |&step| registers.get(step))
        };
        let words: [&Lanes; MOST_KEY_WORDS] = std::array::from_fn(input);
        let memo = tree
            .memo
            .map(|memo| &mut self.memos[memo])
            .and_then(|memo| memo.is_awake().then_some(memo));
        self.calls.notes.clear();
        if let Some(memo) = memo {
            if self.has_fleeting_text && tree.takes_computed_text {
                memo.forget_addresses();
            }
            let texts = tree.inputs.iter().rfold(0, |later, input| {
                later << input.words() | u32::from(*input != Input::Number)
            });
            let keys = Keys {
                words: &words[..inputs.len().max(1)],
                texts,
            };
            let absent = memo.recall(&keys, &mut results) & active;
            if absent == 0 {
                memo.count(active.count_ones(), 0);
                return Some(());
            }
            let (firsts, repeats) = keys.first_of_runs(absent);
            let has_long =
                self.calls
                    .compute(tree, &firsts, inputs, registers, &mut results, machine)?;
            // A result that comes with a note is not kept, so that the note is given again.
            let notes = &mut self.calls.notes;
            self.has_fleeting_text |= has_long && !notes.is_empty();
            for lane in firsts
                .iter()
                .filter(|&lane| notes.get(lane).is_none_or(|&note| note == 0))
            {
                // SAFETY: the row was just computed.
                unsafe { memo.keep(&keys, lane, &mut results) };
            }
            memo.count(active.count_ones(), firsts.count as u32);
            for lanes in [Some(results.low), results.high].into_iter().flatten() {
                repeats
                    .iter()
                    .for_each(|lane| lanes[lane] = lanes[lane - 1]);
            }
            if !notes.is_empty() {
                repeats
                    .iter()
                    .for_each(|lane| notes[lane] = notes[lane - 1]);
            }
        } else {
            let wanted = match (tree.kernel, tree.piece, &mut results.high) {
                (Some(kernel), ..) => {
                    self.run_kernel(kernel, active, &words[..inputs.len()], results.low)
                }
                (_, Some(piece), Some(high)) => {
                    let (low, high): (&mut Lanes, &mut Lanes) = (results.low, high);
                    // SAFETY: a piece's one input is a text in the active rows.
                    vectorized(
                        #[inline(always)]
                        move || unsafe { piece.cut([mask, words[0], words[1]], [low, high]) },
                    )
                }
                _ => active,
            };
            if wanted != 0 {
                self.has_fleeting_text |= self.calls.compute(
                    tree,
                    &Rows::of(wanted),
                    inputs,
                    registers,
                    &mut results,
                    machine,
                )?;
            }
        }
        let notes = &self.calls.notes;
        for (place, node) in tree.nodes.iter().enumerate().filter(|_| !notes.is_empty()) {
            self.missing.push((
                node.call.site,
                notes
                    .iter()
                    .map(|notes| u64::from(notes >> place & 1))
                    .sum(),
            ));
        }
        Some(())
    }

    /// Returns the active rows that the kernel leaves to the function's body.
    fn run_kernel(
        &mut self,
        kernel: &Kernel,
        active: u128,
        inputs: &[&Lanes],
        results: &mut Lanes,
    ) -> u128 {
        let mut arguments = [&[][..]; MOST_KERNEL_ARGUMENTS];
        if let [packed_results, packed @ ..] = &mut self.packed[..]
            && active.count_ones() < LANES as u32 / 4 * 3
        {
            let rows = Rows::of(active);
            for ((argument, packed), input) in arguments.iter_mut().zip(packed).zip(inputs) {
                packed
                    .iter_mut()
                    .zip(rows.iter())
                    .for_each(|(number, lane)| *number = f64::from_bits(input[lane]));
                *argument = &packed[..rows.count];
            }
            kernel(
                &arguments[..inputs.len()],
                &mut packed_results[..rows.count],
            );
            rows.iter()
                .zip(packed_results)
                .for_each(|(lane, result)| results[lane] = result.to_bits());
        } else {
            arguments
                .iter_mut()
                .zip(inputs)
                .for_each(|(argument, input)| *argument = as_numbers(*input));
            // SAFETY: the two types have one layout, and any bits are either.
            kernel(&arguments[..inputs.len()], unsafe {
                &mut *std::ptr::from_mut(results).cast::<[f64; LANES]>()
            });
        }
        vectorized(
            #[inline(always)]
            || {
                let is_left = |lane: usize| mask((f64::from_bits(results[lane]) * 0.0).is_nan());
                match (0..LANES).fold(0, |any, lane| any | is_left(lane)) {
                    0 => 0,
                    _ => bits_of(&std::array::from_fn(is_left)) & active,
                }
            },
        )
    }
}

impl<'r> Calls<'r> {
    /// Says whether any result is a long text.
    fn compute(
        &mut self,
        tree: &Tree<'r>,
        rows: &Rows,
        inputs: &[usize],
        registers: &Registers,
        results: &mut Results<'_>,
        machine: &mut Machine<'r>,
    ) -> Option<bool> {
        let mut words = inputs.iter().map(|&step| registers.get(step));
        for ((input, values), views) in tree
            .inputs
            .iter()
            .zip(&mut self.values)
            .zip(&mut self.views)
        {
            let low = words.next()?;
            let Input::Text { width } = *input else {
                values
                    .iter_mut()
                    .zip(rows.iter())
                    .for_each(|(value, lane)| *value = Value::Number(f64::from_bits(low[lane])));
                continue;
            };
            let high = words.next()?;
            for ((value, view), lane) in values.iter_mut().zip(views).zip(rows.iter()) {
                *view = [low[lane], high[lane]];
                // SAFETY: the row holds a text, and its view stays in place until the results have been copied.
                let bytes = unsafe { bytes_of_view(&*std::ptr::from_ref(view)) };
                // Texts may lie anywhere, so all their cache misses are started before any is waited for.
                prefetch(bytes.as_ptr(), 1);
                prefetch(bytes.as_ptr().wrapping_add(bytes.len().min(64)), 1);
                *value = Value::Text(Text::padded(
                    bytes,
                    width.map_or(bytes.len(), |width| width as usize),
                ));
            }
        }

        for (place, node) in tree.nodes.iter().enumerate() {
            let at = (tree.inputs.len(), place);
            match &node.call.callee {
                Callee::Number(body) => self.node(node, at, rows, machine, |call| {
                    body(call).map(Value::Number)
                }),
                Callee::Text(body) => {
                    self.node(node, at, rows, machine, |call| body(call).map(Value::Text))
                }
                Callee::Closure(body) => self.node(node, at, rows, machine, |call| body(call)),
                Callee::Routine(_) => None,
            }?;
        }
        let root = match tree.root {
            Source::Node(place) => tree.inputs.len() + place,
            Source::Input(place) => place,
            Source::Constant(_) => return None,
        };
        let (low, mut has_long): (&mut Lanes, _) = (results.low, false);
        let values = self.values[root].iter().zip(rows.iter());
        let (Some(Fit { limit, trims }), Some(high)) = (tree.fit, results.high.as_deref_mut())
        else {
            values.for_each(|(value, lane)| {
                low[lane] = if let Value::Number(number) = *value {
                    number
                } else {
                    MISSING
                }
                .to_bits()
            });
            return Some(false);
        };
        for (value, lane) in values {
            let bytes = if let Value::Text(text) = value {
                text.stored()
            } else {
                b""
            };
            let bytes = &bytes[..bytes.len().min(limit as usize)];
            [low[lane], high[lane]] = view_of(if trims { trim_blanks(bytes) } else { bytes });
            has_long |= is_long(low[lane]);
        }
        Some(has_long)
    }

    #[inline(always)]
    fn node(
        &mut self,
        node: &Node<'r>,
        (inputs, place): (usize, usize),
        rows: &Rows,
        machine: &mut Machine<'r>,
        body: impl Fn(&mut functions::Call<'r, '_>) -> Result<Value<'r>>,
    ) -> Option<()> {
        let (earlier, [values, ..]) = self.values.split_at_mut(inputs + place) else {
            return None;
        };
        let host = Muted {
            host: machine.environment.host,
            has_spoken: Cell::new(false),
        };
        let constant = |source: &Source<'r>| {
            if let Source::Constant(constant) = source {
                *constant
            } else {
                Value::Omitted
            }
        };
        self.arguments.clear();
        self.arguments.extend(node.arguments.iter().map(constant));
        self.varying.clear();
        self.varying.extend(
            node.arguments
                .iter()
                .enumerate()
                .filter_map(|(place, source)| match source {
                    Source::Constant(_) => None,
                    Source::Input(input) => Some((place, *input)),
                    Source::Node(node) => Some((place, inputs + node)),
                }),
        );
        let mut call = functions::Call {
            args: &mut self.arguments,
            // SAFETY: the arena is boxed, and is reset only between batches.
            scratch: unsafe { &*std::ptr::from_ref(&*self.arena) },
            site: &mut machine.sites[node.call.site],
            step: &mut machine.step_state,
            settings: &machine.program.settings,
            host: &host,
            notice: None,
        };
        let (first, others) = match &self.varying[..] {
            [(place, source), others @ ..] => (Some((*place, &earlier[*source])), others),
            none => (None, none),
        };
        for (row, value) in values.iter_mut().enumerate().take(rows.count) {
            if let Some((place, source)) = first {
                call.args[place] = source[row];
            }
            others
                .iter()
                .for_each(|&(place, source)| call.args[place] = earlier[source][row]);
            // It is taken apart, since one wide copy would stall on the callee's narrower stores.
            match body(&mut call) {
                Ok(Value::Number(number)) => *value = Value::Number(number),
                Ok(Value::Text(text)) => {
                    *value = Value::Text(Text::padded(text.stored(), text.width()))
                }
                _ => return None,
            }
            match call.notice {
                None => {}
                Some(Notice::InvalidArgument(_)) => return None,
                Some(_) => {
                    self.notes.resize(LANES, 0);
                    self.notes[usize::from(rows.lanes()[row])] |= 1 << place;
                    call.notice = None;
                }
            }
        }
        (!host.has_spoken.get()).then_some(())
    }
}
