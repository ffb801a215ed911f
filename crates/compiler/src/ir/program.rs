//! A whole step: its variables, operations and outputs.

use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_schema::SchemaRef;
use caslet_columns::Column;
use caslet_values::{Kind, OwnedValue, Result, Settings, Span};
use hashbrown::HashMap;

use super::{Cond, Effects, Num, Place, Read, Str, VarId};
use crate::analysis::Plan;
use crate::jit::LazyCode;
use crate::run::Machine;

/// `_N_` and `_ERROR_` are the first variables of every program.
pub(crate) const ITERATION: VarId = VarId(0);
pub(crate) const ERROR_FLAG: VarId = VarId(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// May be written to tables.
    Data,
    /// Has a name and shows in `PUT _ALL_`, but is never written: FIRST.x, END=, IN=.
    Automatic,
    /// State without a name: a LAG queue, a temporary array.
    Hidden,
    /// Always set before it is used within an iteration.
    Scratch,
}

#[derive(Debug)]
pub(crate) struct Variable {
    /// The name, type and attributes. `native` is settled by the analysis.
    pub column: Column,
    pub role: Role,
    pub retained: bool,
    /// One value, or the first values of a temporary array.
    pub initial: Vec<OwnedValue>,
    /// More than one for a temporary array.
    pub count: usize,
    /// Where the first value lies in the frame, in words.
    pub slot: usize,
    /// A hidden text that holds a native value's own bytes, so that it can be written unchanged.
    pub shadow: Option<VarId>,
    /// A hidden text that orders native numbers whose doubles are equal.
    pub residue: Option<VarId>,
    /// A DS2 variable's type, which also settles `column.native`.
    pub declared: Option<caslet_syntax::ds2::NumberType>,
    /// Whether it belongs to a DS2 method or package, and so is not among the program's own.
    pub is_private: bool,
    /// For a long integer in the program's text: its exact value.
    pub literal: Option<i128>,
    /// Whether the program turns its number into text.
    pub printed: bool,
    /// Whether its value at the end of an iteration is the same however the step is run.
    pub dumped: bool,
    /// Where a plain read keeps its cursor, and the address of this number's column, so that later values can be foreseen.
    pub column_slots: Option<(usize, usize)>,
    /// Set when a native integer was loaded that the variable cannot hold.
    pub rounded: AtomicBool,
}

impl Variable {
    pub fn new(column: Column, role: Role) -> Self {
        let retained = role != Role::Data;
        let rounded = AtomicBool::new(false);
        Self {
            column,
            role,
            retained,
            initial: Vec::new(),
            count: 1,
            slot: 0,
            shadow: None,
            residue: None,
            declared: None,
            is_private: false,
            literal: None,
            printed: false,
            dumped: true,
            column_slots: None,
            rounded,
        }
    }

    pub fn is_text(&self) -> bool {
        self.column.kind.is_text()
    }

    pub fn words(&self) -> usize {
        words_of(self.column.kind)
    }

    pub fn companions(&self) -> impl Iterator<Item = VarId> + use<> {
        self.shadow.into_iter().chain(self.residue)
    }
}

pub(crate) fn words_of(kind: Kind) -> usize {
    if kind.is_text() { 2 } else { 1 }
}

#[derive(Debug)]
pub(crate) enum Elements {
    Variables(Vec<VarId>),
    /// One variable whose `count` is the array's size.
    Temporary(VarId),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dimension {
    pub lower: i64,
    pub extent: usize,
}

#[derive(Debug)]
pub(crate) struct Array {
    pub name: String,
    pub kind: Kind,
    /// That of the longest element.
    pub length: u32,
    pub dimensions: Vec<Dimension>,
    pub elements: Elements,
    /// The index variable of an implicitly subscripted array.
    pub index: Option<VarId>,
}

impl Array {
    pub fn size(&self) -> usize {
        self.dimensions
            .iter()
            .map(|dimension| dimension.extent)
            .product()
    }

    pub fn variables(&self) -> &[VarId] {
        match &self.elements {
            Elements::Variables(variables) => variables,
            Elements::Temporary(variable) => std::slice::from_ref(variable),
        }
    }
}

/// A place in `Program::labels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label(pub usize);

/// Where an operation sends control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// Only to a label that its effects name.
    Jump(Label),
    Stop,
}

/// A statement that both back ends run through the same Rust code.
pub(crate) trait Operation: Send + Sync {
    /// Text taken from the machine is valid until this call returns.
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow>;

    /// All that `run` may read, write or depend on. The analyses trust it.
    fn effects(&self, effects: &mut Effects<'_>);

    /// A hash lookup that can be made for many rows at once.
    fn as_lookup(&self) -> Option<crate::hash::Lookup> {
        None
    }

    /// Called once when the whole step is known, since a later statement may give a variable its format.
    fn link(&mut self, _program: &Program, _settings: &Settings) -> Result<()> {
        Ok(())
    }
}

pub(crate) enum Op {
    Label(Label),
    SetNumber(Place, Num),
    SetText(Place, Str),
    Jump(Label),
    /// Jumps when the condition is false.
    Unless(Cond, Label),
    /// On every back edge: looks for cancellation and frees scratch text.
    Poll,
    /// Counts the iteration and sets the variables that are not retained to missing. Always first.
    Begin,
    /// Reports `_ERROR_`, then goes back to `Begin` unless nothing was read. Always last.
    End,
    Read(usize),
    Output(usize),
    Stop,
    Custom(Box<dyn Operation>),
}

/// Where an output column's values come from.
#[derive(Debug)]
pub(crate) enum Source {
    /// Copied from this variable at each OUTPUT.
    Variable(VarId),
    /// Decoded from this shadow variable.
    Shadow(VarId),
    /// Taken from the blocks of the carrying read, without passing through a variable.
    Carried(VarId),
}

#[derive(Debug)]
pub(crate) struct Output {
    pub variables: Vec<VarId>,
    /// The name of each variable in the table.
    pub names: Vec<String>,
    pub columns: Vec<Column>,
    pub schema: SchemaRef,
    pub sources: Vec<Source>,
    /// The frame word that points at the next staged row; the one after it points past the last.
    pub slot: usize,
}

impl Output {
    /// The analysis fills in the rest.
    pub fn new(variables: Vec<VarId>, names: Vec<String>) -> Self {
        Self {
            variables,
            names,
            columns: Vec::new(),
            schema: caslet_columns::schema_of(&[]),
            sources: Vec::new(),
            slot: 0,
        }
    }
}

/// A LAG of a plain variable. `queue[0]` holds the latest value.
#[derive(Debug)]
pub(crate) struct Lag {
    pub op: usize,
    pub source: VarId,
    pub queue: Vec<VarId>,
}

/// Which words of the frame hold what.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub words: usize,
    pub numbers: Range<usize>,
    pub texts: Range<usize>,
    /// The parts of the above that each iteration sets to missing.
    pub reset_numbers: Range<usize>,
    pub reset_texts: Range<usize>,
    /// For each array, the slot of each element; empty for a temporary array.
    pub element_slots: Vec<Vec<u32>>,
}

/// What lets compiled code leave out some of an iteration's bookkeeping.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    /// Whether every iteration that ends has read a table's row.
    pub always_reads: bool,
    /// By operation: the way that a branch goes in every iteration but the first, where that is known and its
    /// condition can add nothing to the log.
    pub steady_outcomes: Vec<Option<bool>>,
    /// The operations, or the parts of their expressions where those are more.
    pub size: usize,
    /// By input: its read, and its place among that one's tables.
    pub inputs: HashMap<usize, (usize, usize)>,
    pub uses_iteration: bool,
    pub sets_error_flag: bool,
    /// The FIRST. and LAST. flags that are used, and that only their read sets.
    pub fixed_flags: Vec<VarId>,
    /// By variable: whether an iteration after the first may change it.
    pub changes: Vec<bool>,
    /// By variable: whether one read alone decides its value.
    pub is_only_read: Vec<bool>,
    /// The one read of those iterations, if batches can stand in for it.
    pub steady_read: Option<usize>,
    /// Whether those iterations do anything, other than stop, that must keep its place among the rows.
    pub has_ordered_operations: bool,
}

/// A compiled step, ready to run on any number of threads.
#[derive(Default)]
pub struct Program {
    pub(crate) variables: Vec<Variable>,
    /// By upper-case name.
    pub(crate) names: HashMap<String, VarId>,
    pub(crate) arrays: Vec<Array>,
    pub(crate) ops: Vec<Op>,
    /// The operation that each label marks.
    pub(crate) labels: Vec<usize>,
    /// Run once when the step ends without an error.
    pub(crate) finishers: Vec<Box<dyn Operation>>,
    /// The places that notes point at.
    pub(crate) sites: Vec<Span>,
    pub(crate) reads: Vec<Read>,
    pub(crate) outputs: Vec<Output>,
    pub(crate) lags: Vec<Lag>,
    pub(crate) objects: crate::hash::Shapes,
    /// Whether any statement reads input, so that an iteration that reads none is a loop.
    pub(crate) has_input: bool,
    /// The read whose columns may pass straight to the outputs.
    pub(crate) carrier: Option<usize>,
    pub(crate) plan: Plan,
    pub(crate) usage: Usage,
    pub(crate) layout: Layout,
    pub(crate) settings: Arc<Settings>,
    pub(crate) code: LazyCode,
    pub(crate) batches: crate::lanes::Shared,
}

impl Program {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn has_input(&self) -> bool {
        self.has_input
    }

    /// The most columns that a row takes through variables, coming in or going out.
    pub fn width(&self) -> usize {
        let loads = self
            .reads
            .iter()
            .flat_map(|read| &read.tables)
            .map(|table| table.loads.len());
        let staged = self
            .outputs
            .iter()
            .map(|output| crate::run::staged_variables(output).count());
        loads.chain(staged).max().unwrap_or(0)
    }

    /// The columns of an output table, before its RENAME= and WHERE= options.
    pub fn output_columns(&self, output: usize) -> &[Column] {
        &self.outputs[output].columns
    }

    /// The written variables that held integers too long for a SAS number.
    pub fn rounded_variables(&self) -> impl Iterator<Item = &str> {
        let rounded =
            |variable: &&Variable| variable.rounded.load(std::sync::atomic::Ordering::Relaxed);
        self.variables
            .iter()
            .filter(rounded)
            .map(|variable| variable.column.name.as_str())
    }

    pub(crate) fn find(&self, name: &str) -> Option<VarId> {
        self.names.get(&name.to_uppercase()).copied()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = VarId> + use<> {
        (0..self.variables.len()).map(VarId)
    }

    /// What `PUT _ALL_` shows, in order.
    pub(crate) fn shown(&self) -> impl Iterator<Item = VarId> {
        let named = |variable: &VarId| {
            matches!(self[*variable].role, Role::Data | Role::Automatic)
                && !self[*variable].is_private
        };
        self.ids()
            .skip(2)
            .filter(named)
            .chain([ERROR_FLAG, ITERATION])
    }

    pub(crate) fn add_variable(&mut self, variable: Variable) -> VarId {
        self.variables.push(variable);
        VarId(self.variables.len() - 1)
    }

    /// The residues that decide a comparison of two exact variables.
    pub(crate) fn residues(&self, left: &Num, right: &Num) -> Option<(VarId, VarId)> {
        Some((
            self[left.as_variable()?].residue?,
            self[right.as_variable()?].residue?,
        ))
    }
}

impl Index<VarId> for Program {
    type Output = Variable;

    #[inline]
    fn index(&self, variable: VarId) -> &Variable {
        &self.variables[variable.0]
    }
}

impl IndexMut<VarId> for Program {
    fn index_mut(&mut self, variable: VarId) -> &mut Variable {
        &mut self.variables[variable.0]
    }
}
