//! Comparisons and the other conditions.

use std::sync::Arc;

use caslet_syntax::expr::{
    self as tree, BinaryOp, CompareOp, Comparison, ExprKind, InItem, InSet, UnaryOp,
};
use caslet_values::functions::like::{self, Pattern};
use caslet_values::{Error, Kind, OwnedValue, Result, Span, Value, missing, trim_blanks};
use hashbrown::HashSet;

use super::expr::closure;
use super::{Lowerer, Typed};
use crate::hash::spread;
use crate::ir::{Callee, Cond, Expr, Kernel, Num, Place, Str};
use crate::text;

/// A longer IN list is hashed.
const MOST_COMPARED_ITEMS: usize = 8;

pub(super) const EQUALS: Comparison = Comparison {
    op: CompareOp::Eq,
    prefix: false,
};

fn truth<'a>(truth: bool) -> Result<Value<'a>> {
    Ok(Value::Number(f64::from(truth)))
}

impl Lowerer<'_> {
    pub fn condition(&mut self, expr: &tree::Expr) -> Result<Cond> {
        let span = expr.span;
        let (condition, negated) = match &expr.kind {
            ExprKind::Unary {
                op: UnaryOp::Not,
                operand,
            } => (self.condition(operand)?, true),
            ExprKind::Binary { first, rest }
                if matches!(rest[0].0, BinaryOp::And | BinaryOp::Or) =>
            {
                let parts = std::iter::once(&**first).chain(rest.iter().map(|(_, part)| part));
                let parts = parts
                    .map(|part| self.condition(part))
                    .collect::<Result<_>>()?;
                (
                    if rest[0].0 == BinaryOp::And {
                        Cond::All(parts)
                    } else {
                        Cond::Any(parts)
                    },
                    false,
                )
            }
            ExprKind::Compare { first, rest } => (self.comparisons(first, rest)?, false),
            ExprKind::In {
                value,
                set,
                negated,
                prefix,
            } => (self.membership(value, set, *prefix)?, *negated),
            ExprKind::BitTest {
                value,
                mask,
                negated,
            } => (self.bit_test(value, mask.clone())?, *negated),
            ExprKind::Between {
                value,
                low,
                high,
                negated,
            } => (self.between(value, low, high)?, *negated),
            ExprKind::Like {
                value,
                pattern,
                escape,
                negated,
            } => (self.like(value, pattern, escape.as_deref())?, *negated),
            ExprKind::Contains {
                value,
                part,
                negated,
            } => (
                self.text_test(
                    "CONTAINS",
                    closure(|call| truth(like::contains(call.text(0), call.text(1)))),
                    &[value, part],
                    span,
                )?,
                *negated,
            ),
            ExprKind::SoundsLike { left, right } => {
                let test = closure(|call| {
                    truth(like::sounds_like(
                        call.text(0).trimmed(),
                        call.text(1).trimmed(),
                    ))
                });
                (self.text_test("=*", test, &[left, right], span)?, false)
            }
            ExprKind::IsMissing { value, negated } => (is_missing(self.value(value)?), *negated),
            _ => match self.value(expr)? {
                text if text.kind.is_text() && self.in_where() => (is_missing(text), true),
                value => match self.as_number(value)? {
                    Num::Const(number) => (Cond::Const(missing::is_true(number)), false),
                    Num::Truth(condition) => (*condition, false),
                    number => (Cond::True(number), false),
                },
            },
        };
        Ok(if negated {
            condition.negated()
        } else {
            condition
        })
    }

    fn comparisons(
        &mut self,
        first: &tree::Expr,
        rest: &[(Comparison, tree::Expr)],
    ) -> Result<Cond> {
        // A new variable that is compared with text is text.
        if let (ExprKind::Variable(_), ExprKind::Constant(tree::Constant::Text(text))) =
            (&first.kind, &rest[0].1.kind)
            && let Some(Place::Variable(variable)) = self.place(first)?
        {
            self.give_type(variable, Kind::Char, text.len() as u32);
        }
        let mut left = self.comparand(first)?;
        let mut parts = Vec::with_capacity(rest.len());
        for (place, (comparison, right)) in rest.iter().enumerate() {
            let mut right = self.comparand(right)?;
            if place + 1 < rest.len() {
                right = self.evaluated_once(right)?;
            }
            parts.push(self.compare(left, *comparison, right.clone())?);
            left = right;
        }
        Ok(if parts.len() == 1 {
            parts.swap_remove(0)
        } else {
            Cond::All(parts)
        })
    }

    /// A value that is only compared, so that a long integer can keep all of its digits.
    pub(super) fn comparand(&mut self, expr: &tree::Expr) -> Result<Typed> {
        match &expr.kind {
            _ if self.ds2.is_active => self.value(expr),
            ExprKind::Constant(tree::Constant::LongInteger(integer)) => {
                Ok(self.exact_literal(*integer, expr.span))
            }
            ExprKind::Unary {
                op: UnaryOp::Minus,
                operand,
            } if let ExprKind::Constant(tree::Constant::LongInteger(integer)) = operand.kind => {
                Ok(self.exact_literal(-integer, expr.span))
            }
            _ => self.value(expr),
        }
    }

    fn exact_literal(&mut self, integer: i128, span: Span) -> Typed {
        let variable = self.unnamed(caslet_columns::Column::number(""), crate::ir::Role::Hidden);
        (
            self.program[variable].initial,
            self.program[variable].literal,
        ) = (vec![(integer as f64).into()], Some(integer));
        Typed::number(Num::variable(variable), span)
            .exactly(self.constant_formula(&tree::Constant::LongInteger(integer)))
    }

    pub(super) fn compare(
        &mut self,
        left: Typed,
        Comparison { op, prefix }: Comparison,
        right: Typed,
    ) -> Result<Cond> {
        let span = left.span;
        if let Some(order) = self.exact_order(&left, &right)? {
            return Ok(Cond::Numbers(op, order, Num::Const(0.0)));
        }
        if !(left.kind.is_text() && right.kind.is_text())
            && !(prefix && (left.kind.is_text() || right.kind.is_text()))
        {
            return Ok(Cond::Numbers(
                op,
                self.as_number(left)?,
                self.as_number(right)?,
            ));
        }
        let (left, right) = (self.as_text(left)?, self.as_text(right)?);
        if !prefix {
            return Ok(Cond::Texts(op, left, right));
        }
        let order = self.pure_call(
            "=:",
            Callee::Number(text::compare_prefixes),
            vec![Expr::Str(left), Expr::Str(right)],
            span,
        );
        Ok(Cond::Numbers(op, Num::Call(order), Num::Const(0.0)))
    }

    fn between(&mut self, value: &tree::Expr, low: &tree::Expr, high: &tree::Expr) -> Result<Cond> {
        let value = self.value(value)?;
        let (value, low, high) = (
            self.evaluated_once(value)?,
            self.comparand(low)?,
            self.comparand(high)?,
        );
        let known_order = low
            .expr
            .as_constant()
            .zip(high.expr.as_constant())
            .map(|(low, high)| low.compare(high));
        let orders = [
            (&low, &high, known_order.is_none_or(|order| order.is_le())),
            (&high, &low, known_order.is_none_or(|order| order.is_gt())),
        ];
        let at_most = Comparison {
            op: CompareOp::Le,
            prefix: false,
        };
        let mut ways = Vec::new();
        for (low, high, _) in orders.into_iter().filter(|(.., possible)| *possible) {
            ways.push(Cond::All(vec![
                self.compare(low.clone(), at_most, value.clone())?,
                self.compare(value.clone(), at_most, high.clone())?,
            ]));
        }
        Ok(Cond::Any(ways))
    }

    fn membership(&mut self, value: &tree::Expr, set: &InSet, prefix: bool) -> Result<Cond> {
        let span = value.span;
        let (mut items, mut ranges) = (Vec::new(), Vec::new());
        match set {
            InSet::Array(name) => {
                let elements = self.elements(self.known_array(name)?, name);
                items.extend(elements.into_iter().map(|element| self.load(element, span)));
            }
            InSet::List(list) => {
                for item in list {
                    match item {
                        InItem::Range(low, high) => ranges.push(*low..=*high),
                        InItem::Constant(tree::Constant::LongInteger(integer)) => {
                            items.push(self.exact_literal(*integer, span))
                        }
                        InItem::Constant(constant) => {
                            items.push(match constant.value(&self.program.settings)? {
                                OwnedValue::Text(text) if text.is_empty() => {
                                    Typed::constant(" ".into(), span)
                                }
                                value => Typed::constant(value, span)
                                    .exactly(self.constant_formula(constant)),
                            })
                        }
                    }
                }
            }
        }
        if let (Some(Place::Variable(variable)), Some(item)) =
            (self.place_if_variable(value)?, items.first())
        {
            self.give_type(variable, item.kind, item.length);
        }
        let value = self.value(value)?;
        let value = self.evaluated_once(value)?;
        let mut tests = Vec::new();
        if !ranges.is_empty() {
            let in_ranges = closure(move |call| {
                truth(
                    call.number(0).fract() == 0.0
                        && ranges.iter().any(|range| range.contains(&call.number(0))),
                )
            });
            let number = Expr::Num(self.as_number(value.clone())?);
            tests.push(Cond::True(Num::Call(self.pure_call(
                "IN",
                in_ranges,
                vec![number],
                span,
            ))));
        }
        let is_plain = |item: &Typed| {
            item.expr.as_constant().is_some() && item.kind.is_text() == value.kind.is_text()
        };
        if items.len() > MOST_COMPARED_ITEMS
            && !prefix
            && !value.is_wide()
            && items.iter().all(is_plain)
        {
            let (in_set, kernel) = hashed(items.iter().filter_map(|item| item.expr.as_constant()));
            let mut call = self.pure_call("IN", in_set, vec![value.expr], span);
            call.kernel = Some(kernel);
            tests.push(Cond::True(Num::Call(call)));
        } else {
            for item in items {
                tests.push(self.compare(value.clone(), Comparison { prefix, ..EQUALS }, item)?);
            }
        }
        Ok(Cond::Any(tests))
    }

    fn place_if_variable(&mut self, expr: &tree::Expr) -> Result<Option<Place>> {
        if matches!(expr.kind, ExprKind::Variable(_)) {
            self.place(expr)
        } else {
            Ok(None)
        }
    }

    /// A number is tested from its last bit, as a 32-bit integer; text from its first.
    fn bit_test(&mut self, value: &tree::Expr, mask: Vec<Option<bool>>) -> Result<Cond> {
        let value = self.value(value)?;
        let test = closure(move |call| {
            let bit = |place: usize| match call.args[0] {
                Value::Text(text) => {
                    text.stored().get(place / 8).unwrap_or(&b' ') >> (7 - place % 8) & 1 == 1
                }
                _ => (call.number(0) as i64 >> (mask.len() - 1 - place).min(63)) & 1 == 1,
            };
            truth(
                mask.iter()
                    .enumerate()
                    .all(|(place, wanted)| wanted.is_none_or(|wanted| wanted == bit(place))),
            )
        });
        Ok(Cond::True(Num::Call(self.pure_call(
            "BIT",
            test,
            vec![value.expr],
            value.span,
        ))))
    }

    fn like(
        &mut self,
        value: &tree::Expr,
        pattern: &tree::Expr,
        escape: Option<&tree::Expr>,
    ) -> Result<Cond> {
        let escape = match escape.map(|escape| self.text(escape)).transpose()? {
            None => None,
            Some(Str::Const(text)) if text.len() == 1 => Some(text[0]),
            Some(_) => {
                return Err(Error::user("ESCAPE takes one character in quotes.").at(pattern.span));
            }
        };
        let test = closure(move |call| {
            let (text, source) = (call.text(0).trimmed(), call.text(1).trimmed());
            let latest = call.site.get_or_insert_with(|| None::<(Vec<u8>, Pattern)>);
            let (_, pattern) = match latest {
                Some(known) if known.0 == source => known,
                _ => latest.insert((source.to_vec(), Pattern::new(source, escape)?)),
            };
            truth(pattern.matches(text))
        });
        self.text_test("LIKE", test, &[value, pattern], value.span)
    }

    fn text_test(
        &mut self,
        name: &'static str,
        test: Callee,
        operands: &[&tree::Expr],
        span: Span,
    ) -> Result<Cond> {
        let operands = operands
            .iter()
            .map(|operand| self.text(operand).map(Expr::Str))
            .collect::<Result<_>>()?;
        Ok(Cond::True(Num::Call(
            self.pure_call(name, test, operands, span),
        )))
    }
}

pub(super) fn is_missing(value: Typed) -> Cond {
    match value.expr {
        Expr::Num(number) => Cond::Missing(number),
        Expr::Str(text) => Cond::Texts(CompareOp::Eq, text, Str::Const([].into())),
        Expr::Omitted => Cond::Const(true),
    }
}

fn hashed<'v>(items: impl Iterator<Item = Value<'v>>) -> (Callee, Arc<Kernel>) {
    let (mut numbers, mut texts) = (HashSet::new(), HashSet::<Box<[u8]>>::new());
    for item in items {
        match item {
            Value::Number(number) => numbers.insert(missing::sort_key(number)),
            Value::Text(text) => texts.insert(text.trimmed().into()),
            Value::Omitted => false,
        };
    }
    let numbers = Arc::new(NumberSet::new(numbers));
    let shared = numbers.clone();
    let body = closure(move |call| match call.args[0] {
        Value::Text(text) => truth(texts.contains(trim_blanks(text.stored()))),
        _ => truth(numbers.keys.contains(&missing::sort_key(call.number(0)))),
    });
    (
        body,
        Arc::new(move |arguments, results| shared.test(arguments[0], results)),
    )
}

struct NumberSet {
    keys: HashSet<u64>,
    /// Marks the hash of each key. Few are marked, so most other numbers need no lookup.
    marks: Vec<bool>,
}

impl NumberSet {
    const MARKS_PER_KEY: usize = 32;

    fn new(keys: HashSet<u64>) -> Self {
        let mut marks = vec![false; (Self::MARKS_PER_KEY * keys.len().max(1)).next_power_of_two()];
        let bits = marks.len().ilog2();
        keys.iter().for_each(|&key| marks[spread(key, bits)] = true);
        Self { keys, marks }
    }

    fn test(&self, numbers: &[f64], results: &mut [f64]) {
        let (marks, bits) = (&self.marks[..], self.marks.len().ilog2());
        for (result, &number) in results.iter_mut().zip(numbers) {
            let key = missing::sort_key(number);
            *result = f64::from(marks[spread(key, bits)] && self.keys.contains(&key));
        }
    }
}
