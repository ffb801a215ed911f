//! Expressions as steps. `mask` is the rows for which one is evaluated: its value means nothing in the others.

use caslet_values::functions::Effect;
use caslet_values::{Kind as ValueKind, Text, Value, missing, trim_blanks};

use super::calls::{Fit, Input, MOST_KERNEL_ARGUMENTS, Node, Source, Tree};
use super::steps::{Arithmetic, Kind, Simple};
use super::translate::{Held, Translator, View};
use crate::ir::{Call, Callee, CompareOp, Cond, Elements, Expr, Kernel, Num, Place, Str, VarId};

/// A tree keeps a bit for each of its calls.
const MOST_NODES: usize = 31;

/// A tree being built, with the steps that it takes.
struct Growing<'r> {
    tree: Tree<'r>,
    operands: Vec<usize>,
}

impl Growing<'_> {
    fn new(mask: usize) -> Self {
        Self {
            tree: Tree::default(),
            operands: vec![mask],
        }
    }
}

impl<'r> Translator<'_, 'r> {
    fn known_number(&self, step: usize) -> Option<f64> {
        self.steps[step].as_constant().map(f64::from_bits)
    }

    fn known_truth(&mut self, truth: bool) -> usize {
        self.constant(if truth { u64::MAX } else { 0 })
    }

    /// The variable that a place is in every row.
    pub fn variable_at(&mut self, place: &'r Place, mask: usize) -> Option<VarId> {
        let (array, subscripts) = match place {
            Place::Variable(variable) => return Some(*variable),
            Place::Element {
                array, subscripts, ..
            } => (&self.program.arrays[*array], subscripts),
        };
        let Elements::Variables(variables) = &array.elements else {
            return None;
        };
        let mut offset = 0;
        for (dimension, subscript) in array.dimensions.iter().zip(subscripts) {
            let subscript = self.number(subscript, mask)?;
            let subscript = self
                .known_number(subscript)
                .filter(|subscript| !subscript.is_nan())?;
            let index = (subscript as i64).wrapping_sub(dimension.lower) as usize;
            offset = offset * dimension.extent
                + Some(index).filter(|index| *index < dimension.extent)?;
        }
        variables.get(offset).copied()
    }

    pub fn number_of(&mut self, truth: usize) -> usize {
        let one = self.constant(1.0_f64.to_bits());
        match self.steps[truth].as_constant() {
            Some(known) => self.constant(known & 1.0_f64.to_bits()),
            None => self.simple(Simple::And, &[truth, one]),
        }
    }

    fn arithmetic(
        &mut self,
        operator: Arithmetic,
        site: Option<usize>,
        [left, right, mask]: [usize; 3],
    ) -> usize {
        let known = self
            .known_number(left)
            .zip(self.known_number(right))
            .filter(|(left, right)| !left.is_nan() && !right.is_nan())
            .map(|(left, right)| operator.apply(left, right));
        match known.filter(|known| known.is_finite()) {
            Some(known) => self.constant(known.to_bits()),
            None => self.simple(Simple::Arithmetic(operator, site), &[left, right, mask]),
        }
    }

    pub fn number(&mut self, number: &'r Num, mask: usize) -> Option<usize> {
        Some(match number {
            Num::Const(number) => self.constant(number.to_bits()),
            Num::Load(Place::Element {
                array, subscripts, ..
            }) if let array = &self.program.arrays[*array]
                && let (Elements::Temporary(variable), [dimension]) =
                    (&array.elements, &array.dimensions[..])
                && !self.program.usage.changes[variable.0] =>
            {
                let (subscript, slot) = (
                    self.number(subscripts.first()?, mask)?,
                    self.program[*variable].slot,
                );
                self.step(
                    Kind::Element {
                        slot,
                        lower: dimension.lower,
                        extent: dimension.extent,
                    },
                    &[subscript, mask],
                )
            }
            Num::Load(place) => {
                let variable = self.variable_at(place, mask)?;
                let Held::Number(number) = self.held_under(variable, mask) else {
                    return None;
                };
                number
            }
            Num::Arithmetic(first, rest) => {
                let mut left = self.number(first, mask)?;
                for term in rest {
                    let right = self.number(&term.operand, mask)?;
                    left =
                        self.arithmetic(term.operator.into(), Some(term.site), [left, right, mask]);
                }
                left
            }
            Num::Truth(condition) => {
                let truth = self.condition(condition, mask)?;
                self.number_of(truth)
            }
            Num::Call(call) if is_vectorized(call) => self.vectorized(call, mask)?,
            Num::Call(call) if let Some(kernel) = kernel_of(call) => {
                self.by_kernel(call, kernel, mask)?
            }
            Num::Call(call) => {
                let mut growing = Growing::new(mask);
                let root = self.node(call, &mut growing)?;
                let kind = self.planted(growing.tree, root, None);
                self.step(kind, &growing.operands)
            }
        })
    }

    fn numbers(&mut self, call: &'r Call, mask: usize) -> Option<Vec<usize>> {
        let number = |argument: &'r Expr| match argument {
            Expr::Num(number) => self.number(number, mask),
            _ => None,
        };
        call.arguments.iter().map(number).collect()
    }

    /// A tree of its own, with an input for each argument.
    fn by_kernel(&mut self, call: &'r Call, kernel: &'r Kernel, mask: usize) -> Option<usize> {
        let numbers = self.numbers(call, mask)?;
        if let Some(known) = numbers
            .iter()
            .map(|&step| self.known_number(step))
            .collect::<Option<Vec<_>>>()
        {
            let mut result = [0.0];
            kernel(&Vec::from_iter(known.chunks(1)), &mut result);
            if result[0].is_finite() {
                return Some(self.constant(result[0].to_bits()));
            }
        }
        let mut tree = Tree::default();
        tree.inputs = vec![Input::Number; numbers.len()];
        tree.nodes.push(Node {
            call,
            arguments: (0..numbers.len()).map(Source::Input).collect(),
        });
        tree.kernel = Some(kernel);
        let kind = self.planted(tree, Source::Node(0), None);
        Some(self.step(kind, &[&[mask], &numbers[..]].concat()))
    }

    fn vectorized(&mut self, call: &'r Call, mask: usize) -> Option<usize> {
        let numbers = self.numbers(call, mask)?;
        let site = Some(call.site);
        Some(match call.name {
            "ABS" => self.arithmetic(Arithmetic::Abs, site, [numbers[0], numbers[0], mask]),
            "SQRT" => self.arithmetic(Arithmetic::SquareRoot, site, [numbers[0], numbers[0], mask]),
            "SUM" => self.reduced(Arithmetic::Sum, site, &numbers, mask),
            "MIN" => self.reduced(Arithmetic::Min, site, &numbers, mask),
            "MAX" => self.reduced(Arithmetic::Max, site, &numbers, mask),
            "MEAN" => {
                let (sum, count) = (
                    self.reduced(Arithmetic::Sum, None, &numbers, mask),
                    self.counted(&numbers, false, mask),
                );
                self.arithmetic(Arithmetic::Divide, site, [sum, count, mask])
            }
            "IFN" => {
                let truth = self.simple(Simple::IsTrue, &numbers[..1]);
                self.simple(Simple::Choose, &[truth, numbers[1], numbers[2]])
            }
            "COALESCE" => {
                let none = self.constant(caslet_values::MISSING.to_bits());
                numbers.into_iter().rfold(none, |later, number| {
                    let is_missing = self.simple(Simple::IsMissing, &[number]);
                    self.simple(Simple::Choose, &[is_missing, later, number])
                })
            }
            name => self.counted(&numbers, name == "NMISS", mask),
        })
    }

    fn reduced(
        &mut self,
        operator: Arithmetic,
        site: Option<usize>,
        numbers: &[usize],
        mask: usize,
    ) -> usize {
        let later = numbers.iter().enumerate().skip(1);
        later.fold(numbers[0], |result, (place, &number)| {
            self.arithmetic(
                operator,
                site.filter(|_| place + 1 == numbers.len()),
                [result, number, mask],
            )
        })
    }

    /// How many numbers are missing, or how many are not.
    fn counted(&mut self, numbers: &[usize], counts_missing: bool, mask: usize) -> usize {
        let [none, all] = [0, numbers.len()].map(|count| self.constant((count as f64).to_bits()));
        let missing = numbers
            .iter()
            .fold(none, |count, &number| match self.known_number(number) {
                Some(known) if !known.is_nan() => count,
                _ => self.simple(Simple::CountMissing, &[count, number]),
            });
        if counts_missing {
            missing
        } else {
            self.arithmetic(Arithmetic::Subtract, None, [all, missing, mask])
        }
    }

    fn planted(&mut self, mut tree: Tree<'r>, root: Source<'r>, fit: Option<Fit>) -> Kind<'r> {
        (tree.root, tree.fit) = (root, fit);
        self.workspace.plant(&mut tree);
        Kind::Call(Box::new(tree))
    }

    fn node(&mut self, call: &'r Call, growing: &mut Growing<'r>) -> Option<Source<'r>> {
        // A pattern keeps its latest match for the stateful functions, and a routine of PROC FCMP may use one.
        if self.program.usage.has_ordered_operations
            && (call.name.starts_with("PRX")
                || self
                    .program
                    .settings
                    .defined
                    .iter()
                    .any(|defined| defined.name == call.name))
        {
            return None;
        }
        let arguments = call
            .arguments
            .iter()
            .map(|argument| self.source(argument, growing))
            .collect::<Option<_>>()?;
        growing.tree.nodes.push(Node { call, arguments });
        (call.effect == Effect::Pure
            && !call.changes_arguments
            && growing.tree.nodes.len() <= MOST_NODES)
            .then(|| Source::Node(growing.tree.nodes.len() - 1))
    }

    fn source(&mut self, argument: &'r Expr, growing: &mut Growing<'r>) -> Option<Source<'r>> {
        let mask = growing.operands[0];
        match argument {
            Expr::Omitted => Some(Source::Constant(Value::Omitted)),
            Expr::Num(Num::Call(call)) if !is_vectorized(call) && kernel_of(call).is_none() => {
                self.node(call, growing)
            }
            Expr::Num(number) => {
                let number = self.number(number, mask)?;
                Some(match self.known_number(number) {
                    Some(known) => Source::Constant(Value::Number(known)),
                    None => input(growing, &[number], Input::Number),
                })
            }
            Expr::Str(text) => self.text_source(text, growing),
        }
    }

    fn text_source(&mut self, text: &'r Str, growing: &mut Growing<'r>) -> Option<Source<'r>> {
        match text {
            Str::Const(bytes) => Some(Source::Constant(Value::Text(Text::new(bytes)))),
            Str::Call(call) => self.node(call, growing),
            Str::Load(place) => {
                let variable = self.variable_at(place, growing.operands[0])?;
                let Held::Text(view) = self.held_under(variable, growing.operands[0]) else {
                    return None;
                };
                let column = &self.program[variable].column;
                Some(self.view_source(
                    view,
                    (column.kind == ValueKind::Char).then_some(column.length),
                    growing,
                ))
            }
        }
    }

    fn view_source(&self, view: View, width: Option<u32>, growing: &mut Growing<'r>) -> Source<'r> {
        growing.tree.takes_computed_text |= !matches!(self.steps[view.low].kind, Kind::Texts(_));
        input(growing, &[view.low, view.high], Input::Text { width })
    }

    /// Text cut to `limit` bytes. `trims` lets trailing blanks go.
    pub fn text(&mut self, text: &'r Str, limit: u32, trims: bool, mask: usize) -> Option<View> {
        Some(match text {
            Str::Const(bytes) => {
                let bytes = &bytes[..bytes.len().min(limit as usize)];
                self.constant_text(if trims { trim_blanks(bytes) } else { bytes })
            }
            Str::Load(place) => {
                let variable = self.variable_at(place, mask)?;
                let Held::Text(view) = self.held_under(variable, mask) else {
                    return None;
                };
                self.fitted(view, limit, false, mask)
            }
            Str::Call(call) => {
                let mut growing = Growing::new(mask);
                let root = self.node(call, &mut growing)?;
                let kind = self.planted(growing.tree, root, Some(Fit { limit, trims }));
                self.text_step(kind, &growing.operands, limit, trims)
            }
        })
    }

    /// Text of at most `limit` bytes, and with no trailing blanks if `trims`.
    pub fn fitted(&mut self, view: View, limit: u32, trims: bool, mask: usize) -> View {
        if view.longest <= limit && (view.is_trimmed || !trims) {
            return view;
        }
        // Only a CHAR variable has a limit in bytes.
        let mut growing = Growing::new(mask);
        let root = self.view_source(view, None, &mut growing);
        let kind = self.planted(growing.tree, root, Some(Fit { limit, trims: true }));
        self.text_step(kind, &growing.operands, limit.min(view.longest), true)
    }

    pub fn condition(&mut self, condition: &'r Cond, mask: usize) -> Option<usize> {
        Some(match condition {
            Cond::Const(truth) => self.known_truth(*truth),
            Cond::True(number) => {
                let number = self.number(number, mask)?;
                let is_one = |step: usize| self.known_number(step) == Some(1.0);
                match (self.known_number(number), &self.steps[number].operands[..]) {
                    (Some(known), _) => self.known_truth(missing::is_true(known)),
                    (_, &[truth, one]) if self.steps[number].is(Simple::And) && is_one(one) => {
                        truth
                    }
                    _ => self.simple(Simple::IsTrue, &[number]),
                }
            }
            Cond::Missing(number) => {
                let number = self.number(number, mask)?;
                match self.known_number(number) {
                    Some(known) => self.known_truth(known.is_nan()),
                    None => self.simple(Simple::IsMissing, &[number]),
                }
            }
            Cond::Not(inner) => {
                let truth = self.condition(inner, mask)?;
                self.and_not(mask, truth)
            }
            Cond::All(parts) | Cond::Any(parts) => {
                let (is_all, mut undecided) = (matches!(condition, Cond::All(_)), mask);
                for part in parts {
                    if self.steps[undecided].as_constant().is_none() {
                        let truth = self.condition(part, undecided)?;
                        undecided = if is_all {
                            self.and(undecided, truth)
                        } else {
                            self.and_not(undecided, truth)
                        };
                    }
                }
                if is_all {
                    undecided
                } else {
                    self.and_not(mask, undecided)
                }
            }
            Cond::Numbers(_, left, right) if self.program.residues(left, right).is_some() => {
                return None;
            }
            Cond::Numbers(CompareOp::Eq, Num::Call(call), Num::Const(0.0))
                if let ("=:", [Expr::Str(Str::Load(place)), Expr::Str(Str::Const(start))]) =
                    (call.name, &call.arguments[..])
                    && (1..=4).contains(&start.len())
                    && start.iter().all(u8::is_ascii_graphic) =>
            {
                let variable = self.variable_at(place, mask)?;
                let Held::Text(view) = self.held_under(variable, mask) else {
                    return None;
                };
                let (start, is_varchar) = (
                    &start[..start.len().min(self.room(variable) as usize)],
                    self.program[variable].column.kind == ValueKind::Varchar,
                );
                self.step(Kind::StartsWith { start, is_varchar }, &[view.low])
            }
            Cond::Numbers(comparison, left, right) => {
                let (left, right) = (self.number(left, mask)?, self.number(right, mask)?);
                match (self.known_number(left), self.known_number(right)) {
                    (Some(left), Some(right)) => {
                        self.known_truth(comparison.holds(missing::compare(left, right)))
                    }
                    (Some(_), None) => {
                        self.simple(Simple::comparing(mirrored(*comparison)), &[right, left])
                    }
                    _ => self.simple(Simple::comparing(*comparison), &[left, right]),
                }
            }
            Cond::Texts(
                comparison @ (CompareOp::Eq | CompareOp::Ne),
                text,
                Str::Const(constant),
            ) => {
                let text = self.text(text, u32::MAX, true, mask)?;
                let equals = self.step(
                    Kind::HasText(trim_blanks(constant).into()),
                    &[text.low, text.high, mask],
                );
                if *comparison == CompareOp::Eq {
                    equals
                } else {
                    self.and_not(mask, equals)
                }
            }
            Cond::Texts(comparison, left, right) => {
                let (left, right) = (
                    self.text(left, u32::MAX, true, mask)?,
                    self.text(right, u32::MAX, true, mask)?,
                );
                self.step(
                    Kind::CompareTexts(*comparison),
                    &[left.low, left.high, right.low, right.high, mask],
                )
            }
        })
    }
}

fn input<'r>(growing: &mut Growing<'r>, words: &[usize], input: Input) -> Source<'r> {
    let mut at = 1;
    for (place, known) in growing.tree.inputs.iter().enumerate() {
        if *known == input && growing.operands[at..].starts_with(words) {
            return Source::Input(place);
        }
        at += known.words();
    }
    growing.operands.extend(words);
    growing.tree.inputs.push(input);
    Source::Input(growing.tree.inputs.len() - 1)
}

fn kernel_of(call: &Call) -> Option<&Kernel> {
    let are_numbers = call
        .arguments
        .iter()
        .all(|argument| matches!(argument, Expr::Num(_)));
    call.kernel
        .as_deref()
        .filter(|_| are_numbers && call.arguments.len() <= MOST_KERNEL_ARGUMENTS)
}

/// The built-in functions that are simple steps.
fn is_vectorized(call: &Call) -> bool {
    matches!(call.callee, Callee::Number(_))
        && matches!(
            (call.name, call.arguments.len()),
            (
                "SUM" | "MIN" | "MAX" | "MEAN" | "N" | "NMISS" | "COALESCE",
                2..
            ) | ("ABS" | "SQRT", 1)
                | ("IFN", 3)
        )
        && call
            .arguments
            .iter()
            .all(|argument| matches!(argument, Expr::Num(_)))
}

fn mirrored(comparison: CompareOp) -> CompareOp {
    match comparison {
        CompareOp::Lt => CompareOp::Gt,
        CompareOp::Le => CompareOp::Ge,
        CompareOp::Gt => CompareOp::Lt,
        CompareOp::Ge => CompareOp::Le,
        same => same,
    }
}
