//! Turns a step's tree into the IR, settling each variable's place, type and length as SAS does: at first sight.

mod array_arguments;
mod calls;
mod conditions;
mod control;
mod declarations;
mod describe;
mod expr;
mod fetching;
mod joins;
mod long_integers;
mod outputs;
mod reads;
mod routines;
mod special;
mod variables;

use caslet_columns::Column;
use caslet_syntax::common::{Name, Rename, VarList};
use caslet_syntax::data_step::{DataStep, Statement, StatementKind};
use caslet_syntax::{DataLines, expr as tree};
use caslet_values::functions::Effect;
use caslet_values::{Error, Host, Kind, Result, Span};
use hashbrown::HashMap;

pub(crate) use self::expr::{Typed, closure, written};
pub use self::routines::{compile_routine, source_of};
use crate::analysis::{self, Facts};
use crate::ir::{Cond, Label, Op, Operation, Program, Role, VarId, Variable};
use crate::keyed::{Change, Master};
use crate::{InputTable, Tables, textio};

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Options {
    /// Off, the step runs in order and loads every column: the oracle for tests.
    pub analyses: bool,
    /// Whether the step runs in CAS, and so has `_THREADID_`, `_NTHREADS_` and `_HOSTNAME_`.
    pub in_cas: bool,
    /// Off under DKROCOND=NOWARN.
    pub warns_of_unreferenced: bool,
}

/// What SAS notes while compiling.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    pub converted_to_number: Vec<Span>,
    pub converted_to_text: Vec<Span>,
    pub uninitialized: Vec<String>,
    /// Input columns that are longer than their variables, each with whether it is a BY variable.
    pub shortened: Vec<(String, bool)>,
    pub merges_without_by: bool,
    /// The input that MODIFY changes, and the output that replaces it.
    pub modified: Option<(usize, usize)>,
}

pub struct Compiled {
    pub program: Program,
    pub remarks: Remarks,
}

/// What is known of a variable only while compiling.
#[derive(Clone, Copy, Debug, Default)]
struct Declared {
    typed: bool,
    /// By LENGTH or ATTRIB, or by the first table that has it.
    sized: bool,
    /// Set by a statement, which outranks an input table.
    format: Option<Span>,
    informat: Option<Span>,
    label: bool,
    in_array: bool,
}

/// Where LEAVE and CONTINUE go.
struct Enclosing {
    leave: Label,
    /// `None` for a SELECT group.
    next: Option<Label>,
}

pub(crate) struct Lowerer<'l> {
    pub program: Program,
    pub host: &'l dyn Host,
    /// `None` in a WHERE clause.
    pub tables: Option<&'l dyn Tables>,
    pub data_lines: Option<&'l DataLines>,
    /// What the text statements keep between them.
    pub text: textio::Declarations,
    pub ds2: crate::ds2::Declarations,
    /// Run at the end of every iteration, before `_ERROR_` is reported.
    pub at_iteration_end: Vec<Box<dyn Operation>>,
    /// Where DELETE goes.
    pub next_iteration: Label,
    options: Options,
    declared: Vec<Declared>,
    arrays: HashMap<String, usize>,
    /// By upper-case name: the label, its first use, and whether it has been placed.
    named_labels: HashMap<String, (Label, Name, bool)>,
    enclosing: Vec<Enclosing>,
    /// Where RETURN goes.
    return_label: Label,
    links: Option<control::Links>,
    /// The BY and WHERE of each read, in the reads' order.
    clauses: std::collections::VecDeque<reads::Clauses>,
    /// The reads whose BY has GROUPFORMAT.
    grouped_by_format: Vec<usize>,
    pub has_output_statement: bool,
    pub master: Option<Master>,
    output_count: usize,
    retains_everything: bool,
    default_length: Option<u32>,
    keep: Option<VarList>,
    drop: VarList,
    renames: Vec<Rename>,
    /// In a function of PROC FCMP, what RETURN sets.
    result: Option<VarId>,
    /// Among the functions that are called.
    strongest_effect: Effect,
    remarks: Remarks,
}

pub fn compile(
    step: &DataStep,
    tables: &dyn Tables,
    host: &dyn Host,
    options: Options,
) -> Result<Compiled> {
    let mut lowerer = Lowerer::new(host, Some(tables), options);
    lowerer.data_lines = step.data_lines.as_ref();
    lowerer.output_count = step.outputs.len();
    lowerer.clauses = reads::clauses(&step.body, host)?.into();
    lowerer.statements(&step.body)?;
    lowerer.end_body()?;
    lowerer.finish(step.span)
}

pub(crate) fn compile_filter(
    condition: &tree::Expr,
    columns: &[Column],
    host: &dyn Host,
) -> Result<Program> {
    let mut lowerer = Lowerer::new(
        host,
        None,
        Options {
            analyses: true,
            in_cas: false,
            warns_of_unreferenced: false,
        },
    );
    lowerer.read_table(
        InputTable {
            input: 0,
            name: String::new(),
            columns: columns.to_vec(),
        },
        condition.span,
    )?;
    let condition = lowerer.condition(condition)?;
    lowerer.jump_unless(condition, lowerer.next_iteration);
    lowerer.output_count = 1;
    lowerer.end_body()?;
    let mut program = lowerer.program;
    program
        .outputs
        .push(crate::ir::Output::new(Vec::new(), Vec::new()));
    let facts = Facts::gather(&program);
    analysis::settle(&mut program, facts, true);
    program.carrier = Some(0);
    Ok(program)
}

impl<'l> Lowerer<'l> {
    fn new(host: &'l dyn Host, tables: Option<&'l dyn Tables>, options: Options) -> Self {
        let mut lowerer = Self {
            program: Program {
                settings: host.settings(),
                labels: vec![0; 2],
                ops: vec![Op::Begin],
                ..Program::default()
            },
            host,
            tables,
            data_lines: None,
            text: textio::Declarations::default(),
            ds2: crate::ds2::Declarations::default(),
            at_iteration_end: Vec::new(),
            next_iteration: Label(0),
            options,
            declared: Vec::new(),
            arrays: HashMap::new(),
            named_labels: HashMap::new(),
            enclosing: Vec::new(),
            return_label: Label(1),
            links: None,
            clauses: std::collections::VecDeque::new(),
            grouped_by_format: Vec::new(),
            has_output_statement: false,
            master: None,
            output_count: 0,
            retains_everything: false,
            default_length: None,
            keep: None,
            drop: VarList::default(),
            renames: Vec::new(),
            result: None,
            strongest_effect: Effect::Pure,
            remarks: Remarks::default(),
        };
        for name in ["_N_", "_ERROR_"] {
            let variable = lowerer.unnamed(Column::number(name), Role::Automatic);
            if tables.is_some() {
                lowerer.program.names.insert(name.to_owned(), variable);
            }
        }
        lowerer
    }

    pub fn emit(&mut self, op: Op) {
        self.program.ops.push(op);
    }

    pub fn emit_operation(&mut self, operation: impl Operation + 'static) {
        self.emit(Op::Custom(Box::new(operation)));
    }

    pub fn new_label(&mut self) -> Label {
        self.program.labels.push(0);
        Label(self.program.labels.len() - 1)
    }

    pub fn place_label(&mut self, label: Label) {
        self.program.labels[label.0] = self.program.ops.len();
        self.emit(Op::Label(label));
    }

    pub fn jump_unless(&mut self, condition: Cond, label: Label) {
        self.emit(Op::Unless(condition, label));
    }

    /// A number under which faults at `span` are counted, and a call keeps its state.
    pub fn site(&mut self, span: Span) -> usize {
        self.program.sites.push(span);
        self.program.sites.len() - 1
    }

    /// A typed variable that no name reaches.
    pub fn unnamed(&mut self, column: Column, role: Role) -> VarId {
        self.declared.push(Declared {
            typed: true,
            ..Declared::default()
        });
        self.program.add_variable(Variable::new(column, role))
    }

    /// A variable that holds a value from one operation to a later one of the same iteration.
    pub fn temporary(&mut self, kind: Kind, length: u32) -> VarId {
        self.unnamed(Column::new("", kind, length), Role::Scratch)
    }

    pub fn tables(&self) -> Result<&'l dyn Tables> {
        self.tables
            .ok_or_else(|| Error::user("This cannot be used in a WHERE clause."))
    }

    pub fn has_analyses(&self) -> bool {
        self.options.analyses
    }

    fn in_where(&self) -> bool {
        self.tables.is_none()
    }

    pub fn statements(&mut self, statements: &[Statement]) -> Result<()> {
        statements.iter().try_for_each(|statement| {
            self.statement(statement)
                .map_err(|error| error.at(statement.span))
        })
    }

    fn statement(&mut self, Statement { kind, span }: &Statement) -> Result<()> {
        match kind {
            StatementKind::Assign { target, value } => self.assignment(target, value)?,
            StatementKind::Sum { target, value } => self.sum_statement(target, value)?,
            StatementKind::Call(call) => self.routine(call)?,
            StatementKind::Method(call) => self.method(call, None)?,
            StatementKind::Declare(declare) => self.declare_object(declare)?,
            StatementKind::SubsettingIf(condition) => {
                let condition = self.condition(condition)?;
                self.jump_unless(condition, self.next_iteration);
            }
            StatementKind::If {
                branches,
                otherwise,
            } => self.if_statement(branches, otherwise)?,
            StatementKind::Select(select) => self.select(select, *span)?,
            StatementKind::Block(body) => self.statements(body)?,
            StatementKind::Loop { control, body } => self.do_loop(control, body, *span)?,
            StatementKind::Leave => self.leave()?,
            StatementKind::Continue => self.continue_loop()?,
            StatementKind::Label(name) => self.statement_label(name)?,
            StatementKind::Goto(name) => self.go_to(name),
            StatementKind::Link(name) => self.link(name, *span),
            StatementKind::Return => self.emit(Op::Jump(self.return_label)),
            StatementKind::Delete => self.emit(Op::Jump(self.next_iteration)),
            StatementKind::Stop => self.emit(Op::Stop),
            StatementKind::Abort(abort) => self.abort(*abort, *span),
            StatementKind::Read(read) => self.read(read, *span)?,
            // These were given to their reads beforehand.
            StatementKind::By(_) | StatementKind::Where(_) => {}
            StatementKind::Output(tables) => self.output_statement(tables)?,
            StatementKind::Replace(tables) => self.change_row(tables, Change::Replace)?,
            StatementKind::Remove(tables) => self.change_row(tables, Change::Remove)?,
            StatementKind::Array(array) => self.array(array)?,
            StatementKind::Retain(groups) => self.retain(groups)?,
            StatementKind::Keep(list) => self
                .keep
                .get_or_insert_default()
                .items
                .extend(list.items.iter().cloned()),
            StatementKind::Drop(list) => self.drop.items.extend(list.items.iter().cloned()),
            StatementKind::Rename(renames) => self.renames.extend(renames.iter().cloned()),
            StatementKind::Length(lengths) => self.length_statement(lengths)?,
            StatementKind::Format(formats) => formats
                .iter()
                .try_for_each(|format| self.format_statement(format, false))?,
            StatementKind::Informat(formats) => formats
                .iter()
                .try_for_each(|format| self.format_statement(format, true))?,
            StatementKind::Labels(labels) => {
                labels.iter().for_each(|label| self.label_statement(label))
            }
            StatementKind::Attrib(groups) => groups
                .iter()
                .try_for_each(|attributes| self.attrib(attributes))?,
            StatementKind::Text(statement) => textio::lower(self, statement, *span)?,
        }
        Ok(())
    }

    /// The implicit RETURN and OUTPUT, and the end of the iteration.
    fn end_body(&mut self) -> Result<()> {
        textio::finish(self)?;
        self.place_label(self.return_label);
        self.return_from_links();
        if !self.has_output_statement {
            self.implicit_output();
        }
        self.place_label(self.next_iteration);
        self.forget_links();
        let endings = std::mem::take(&mut self.at_iteration_end);
        self.program
            .ops
            .extend(endings.into_iter().map(Op::Custom).chain([Op::End]));
        match self
            .named_labels
            .values()
            .filter(|(.., placed)| !placed)
            .min_by_key(|(label, ..)| label.0)
        {
            Some((_, name, _)) => {
                let known = self
                    .named_labels
                    .values()
                    .filter(|(.., placed)| *placed)
                    .map(|(_, name, _)| &name.text);
                Err(
                    Error::user(format!("Label {} is not defined.", name.upper()))
                        .suggesting(&name.text, known)
                        .at(name.span),
                )
            }
            None => Ok(()),
        }
    }

    fn finish(mut self, span: Span) -> Result<Compiled> {
        self.settle_declarations()?;
        self.check_frame_size().map_err(|error| error.at(span))?;
        self.name_private_variables();
        self.resolve_group_formats()?;
        let (mut ops, mut finishers) = (
            std::mem::take(&mut self.program.ops),
            std::mem::take(&mut self.program.finishers),
        );
        let operations = ops.iter_mut().filter_map(|op| {
            if let Op::Custom(operation) = op {
                Some(operation)
            } else {
                None
            }
        });
        for operation in operations.chain(&mut finishers) {
            operation.link(&self.program, &self.program.settings)?;
        }
        (self.program.ops, self.program.finishers) = (ops, finishers);
        let facts = Facts::gather(&self.program);
        self.note_uninitialized(&facts);
        self.declare_outputs().map_err(|error| error.at(span))?;
        analysis::settle(&mut self.program, facts, self.options.analyses);
        Ok(Compiled {
            program: self.program,
            remarks: self.remarks,
        })
    }
}
