//! What one operation reads, writes and depends on.

use caslet_columns::Column;
use caslet_values::functions::Effect;

use super::{
    Call, Combine, Cond, ERROR_FLAG, Expr, ITERATION, Label, Num, Op, Place, Program, Str, VarId,
};

#[derive(Default)]
pub(crate) struct Summary {
    pub reads: Vec<VarId>,
    /// All that it may change.
    pub writes: Vec<VarId>,
    /// Those of `writes` that it always sets.
    pub assigns: Vec<VarId>,
    /// A return code, and the variables that are set when it is zero.
    pub on_success: Option<(VarId, Vec<VarId>)>,
    /// Why it must run in row order, completing "because of ...".
    pub order: Option<String>,
    /// The functions that it calls and that are not pure.
    pub impure: Vec<(String, Effect)>,
    pub jumps: Vec<Label>,
    /// Pairs of variables that are compared with each other.
    pub compared: Vec<(VarId, VarId)>,
    /// Whether what it writes, apart from `assigns`, is only what the same variables, or the tables in `supplies`, held.
    pub keeps_types: bool,
    /// Variables that it loads from a table, each with its column where that is known.
    pub supplies: Vec<(VarId, Option<Column>)>,
    /// Variables whose values it stores or uses as keys, and so needs exactly.
    pub stores: Vec<VarId>,
    pub keys: Vec<VarId>,
    /// Variables from which it makes text.
    pub printed: Vec<VarId>,
    /// How many operators, calls and tests its expressions have.
    pub size: usize,
}

/// A summary being gathered.
pub(crate) struct Effects<'p> {
    pub program: &'p Program,
    pub summary: Summary,
}

impl std::ops::Deref for Effects<'_> {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

impl std::ops::DerefMut for Effects<'_> {
    fn deref_mut(&mut self) -> &mut Summary {
        &mut self.summary
    }
}

impl<'p> Effects<'p> {
    pub(crate) fn none(program: &'p Program) -> Self {
        Self {
            program,
            summary: Summary::default(),
        }
    }

    /// A read's own columns and an OUTPUT's are left to the analyses, which treat them specially.
    pub fn of(program: &'p Program, op: &Op) -> Self {
        let mut effects = Self::none(program);
        match op {
            Op::Label(_) | Op::Poll | Op::End | Op::Output(_) => {}
            Op::SetNumber(place, value) => {
                effects.number(value);
                effects.assign(place);
            }
            Op::SetText(place, value) => {
                effects.text(value);
                effects.assign(place);
            }
            Op::Jump(label) => effects.jumps.push(*label),
            Op::Unless(condition, label) => {
                effects.condition(condition);
                effects.jumps.push(*label);
            }
            Op::Begin => effects.assigns.extend([ITERATION, ERROR_FLAG]),
            Op::Read(read) => {
                if let Combine::Point(pointer) = program.reads[*read].combine {
                    effects.reads.push(pointer);
                }
            }
            Op::Stop => effects.in_order("the STOP statement"),
            Op::Custom(operation) => operation.effects(&mut effects),
        }
        effects
    }

    pub fn in_order(&mut self, reason: impl Into<String>) {
        self.order.get_or_insert_with(|| reason.into());
    }

    pub fn read_everything(&mut self) {
        self.summary.reads.extend(self.program.shown());
    }

    pub fn read(&mut self, place: &Place) {
        let variables = self.locate(place);
        self.reads.extend(variables);
    }

    /// The place may be changed.
    pub fn write(&mut self, place: &Place) {
        let variables = self.locate(place);
        self.writes.extend(variables);
    }

    /// The place is always set.
    pub fn assign(&mut self, place: &Place) {
        self.write(place);
        if let Place::Variable(variable) = place {
            self.assigns.push(*variable);
        }
    }

    /// Records the subscripts as read, and returns the variables that the place may be.
    pub fn locate(&mut self, place: &Place) -> Vec<VarId> {
        match place {
            Place::Variable(variable) => vec![*variable],
            Place::Element {
                array, subscripts, ..
            } => {
                subscripts
                    .iter()
                    .for_each(|subscript| self.number(subscript));
                self.program.arrays[*array].variables().to_vec()
            }
        }
    }

    pub fn value(&mut self, value: &Expr) {
        match value {
            Expr::Num(number) => self.number(number),
            Expr::Str(text) => self.text(text),
            Expr::Omitted => {}
        }
    }

    pub fn number(&mut self, number: &Num) {
        match number {
            Num::Const(_) => {}
            Num::Load(place) => self.read(place),
            Num::Arithmetic(first, rest) => {
                self.size += rest.len();
                self.number(first);
                rest.iter().for_each(|term| self.number(&term.operand));
            }
            Num::Truth(condition) => self.condition(condition),
            Num::Call(call) => self.call(call),
        }
    }

    pub fn text(&mut self, text: &Str) {
        match text {
            Str::Const(_) => {}
            Str::Load(place) => self.read(place),
            Str::Call(call) => {
                self.printed
                    .extend(call.arguments.iter().filter_map(Expr::as_variable));
                self.call(call);
            }
        }
    }

    pub fn call(&mut self, call: &Call) {
        self.size += 1;
        call.arguments
            .iter()
            .for_each(|argument| self.value(argument));
        if call.effect != Effect::Pure {
            self.impure.push((call.name.to_string(), call.effect));
        }
        if call.effect >= Effect::Stateful {
            self.in_order(format!("the call of {}", call.name));
        }
    }

    pub fn condition(&mut self, condition: &Cond) {
        self.size += 1;
        match condition {
            Cond::Const(_) => {}
            Cond::True(number) | Cond::Missing(number) => self.number(number),
            Cond::Not(inner) => self.condition(inner),
            Cond::All(parts) | Cond::Any(parts) => {
                parts.iter().for_each(|part| self.condition(part))
            }
            Cond::Numbers(_, left, right) => {
                self.compared
                    .extend(left.as_variable().zip(right.as_variable()));
                self.number(left);
                self.number(right);
            }
            Cond::Texts(_, left, right) => {
                self.text(left);
                self.text(right);
            }
        }
    }
}
