//! Numbers, text, automatic conversions and assignment.

use std::sync::Arc;

use caslet_syntax::expr::{self as tree, BinaryOp, ExprKind, UnaryOp};
use caslet_values::formats::{parse_number, write_best};
use caslet_values::functions::{self, Effect, Notice};
use caslet_values::{
    Error, Kind, MAX_CHAR_LENGTH, MAX_VARCHAR_LENGTH, MISSING, OwnedValue, Result, Span, Text,
    Value, missing,
};

use super::Lowerer;
use crate::exact::Formula;
use crate::ir::{Call, Callee, Complaint, Expr, Num, Op, Operator, Place, Str, Term};
use crate::text;

/// The width of BEST that an automatic conversion uses, and the most that it can.
const CONVERSION_WIDTH: u32 = 12;
const WIDEST_CONVERSION: u32 = 32;

/// An expression with the type and length that a new variable would take from it.
#[derive(Clone)]
pub(crate) struct Typed {
    pub expr: Expr,
    pub kind: Kind,
    pub length: u32,
    pub span: Span,
    /// In DS2, the same number without rounding.
    pub exact: Option<Box<Formula>>,
}

impl Typed {
    pub fn number(number: Num, span: Span) -> Self {
        Self {
            expr: Expr::Num(number),
            kind: Kind::Number,
            length: 8,
            span,
            exact: None,
        }
    }

    pub fn text(text: Str, kind: Kind, length: u32, span: Span) -> Self {
        Self {
            expr: Expr::Str(text),
            kind,
            length,
            span,
            exact: None,
        }
    }

    pub fn constant(value: OwnedValue, span: Span) -> Self {
        match value {
            OwnedValue::Number(number) => Self::number(Num::Const(number), span),
            OwnedValue::Text(text) => Self::text(
                Str::Const(text.as_slice().into()),
                Kind::Char,
                text.len() as u32,
                span,
            ),
        }
    }
}

/// A call's body that holds something resolved at compile time.
pub(crate) fn closure(
    body: impl for<'a> Fn(&mut functions::Call<'a, '_>) -> Result<Value<'a>> + Send + Sync + 'static,
) -> Callee {
    Callee::Closure(Arc::new(body))
}

/// The text that `write` makes in a buffer which the call's site keeps.
#[inline]
pub(crate) fn written<'a>(
    call: &mut functions::Call<'a, '_>,
    write: impl FnOnce(&mut Vec<u8>),
) -> &'a [u8] {
    let buffer = call.site.get_or_insert_with(Vec::<u8>::new);
    buffer.clear();
    write(buffer);
    call.scratch.alloc_slice_copy(buffer)
}

impl Lowerer<'_> {
    pub fn value(&mut self, expr: &tree::Expr) -> Result<Typed> {
        let span = expr.span;
        if let Some(place) = self.place(expr)? {
            return Ok(self.load(place, span));
        }
        Ok(match &expr.kind {
            ExprKind::Constant(constant) => match constant.value(&self.program.settings)? {
                OwnedValue::Text(text) if text.is_empty() => Typed::constant(" ".into(), span),
                value => Typed::constant(value, span).exactly(self.constant_formula(constant)),
            },
            ExprKind::Unary {
                op: UnaryOp::Plus,
                operand,
            } => {
                let mut operand = self.value(operand)?;
                let exact = operand.exact.take();
                Typed {
                    exact,
                    ..Typed::number(self.as_number(operand)?, span)
                }
            }
            ExprKind::Unary {
                op: UnaryOp::Minus,
                operand,
            } => {
                let operand = self.value(operand)?;
                self.negate(operand, span)?
            }
            ExprKind::Binary { first, rest } if rest[0].0 == BinaryOp::Concat => {
                self.concatenation(first, rest, span)?
            }
            ExprKind::Binary { first, rest }
                if !matches!(rest[0].0, BinaryOp::And | BinaryOp::Or) =>
            {
                self.operators(first, rest, span)?
            }
            ExprKind::Call(call) => self.function(call, span)?,
            ExprKind::Method(call) => {
                let code = self.temporary(Kind::Number, 8);
                self.method(call, Some(code))?;
                Typed::number(Num::variable(code), span)
            }
            ExprKind::New { .. } => {
                return Err(Error::user("_NEW_ must be assigned to an object variable.").at(span));
            }
            _ => Typed::number(Num::Truth(Box::new(self.condition(expr)?)), span),
        })
    }

    pub fn load(&mut self, place: Place, span: Span) -> Typed {
        match self.type_of(&place) {
            (Kind::Number, _) => {
                let formula = self.stored_formula(&place);
                Typed::number(Num::Load(place), span).exactly(formula)
            }
            // `_INFILE_` varies in length, yet what is made from it is CHAR.
            (_, length) if self.text.is_record(&place) => {
                Typed::text(Str::Load(place), Kind::Char, length, span)
            }
            (kind, length) => Typed::text(Str::Load(place), kind, length, span),
        }
    }

    pub fn number(&mut self, expr: &tree::Expr) -> Result<Num> {
        let value = self.value(expr)?;
        self.as_number(value)
    }

    pub fn text(&mut self, expr: &tree::Expr) -> Result<Str> {
        let value = self.value(expr)?;
        self.as_text(value)
    }

    pub fn as_number(&mut self, value: Typed) -> Result<Num> {
        if let Expr::Num(number) = value.expr {
            return Ok(number);
        }
        self.allow_conversion(value.span)?;
        self.remarks.converted_to_number.push(value.span);
        let convert: fn(&mut functions::Call<'_, '_>) -> Result<f64> = |call| {
            Ok(parse_number(call.text(0).stored()).unwrap_or_else(|| {
                call.notice = Some(Notice::InvalidArgument(None));
                MISSING
            }))
        };
        let call = self.pure_call(
            "INPUT",
            Callee::Number(convert),
            vec![value.expr],
            value.span,
        );
        Ok(Num::Call(Box::new(Call {
            complaint: Complaint::Data,
            ..*call
        })))
    }

    pub fn as_text(&mut self, value: Typed) -> Result<Str> {
        match self.converted_to_text(value, CONVERSION_WIDTH)?.expr {
            Expr::Str(text) => Ok(text),
            _ => Err(Error::internal("a conversion to text gave none")),
        }
    }

    pub(super) fn as_typed_text(&mut self, value: Typed) -> Result<Typed> {
        self.converted_to_text(value, CONVERSION_WIDTH)
    }

    fn converted_to_text(&mut self, value: Typed, width: u32) -> Result<Typed> {
        if value.kind.is_text() {
            return Ok(value);
        }
        if let Some(text) = self.exact_text(&value) {
            return Ok(text);
        }
        self.allow_conversion(value.span)?;
        self.remarks.converted_to_text.push(value.span);
        let convert = closure(move |call| {
            let number = call.number(0);
            Ok(Value::Text(Text::new(written(call, |text| {
                write_best(number, width as usize, text)
            }))))
        });
        Ok(Typed::text(
            Str::Call(self.pure_call("PUT", convert, vec![value.expr], value.span)),
            Kind::Char,
            width,
            value.span,
        ))
    }

    fn allow_conversion(&self, span: Span) -> Result<()> {
        if self.in_where() {
            Err(Error::user("WHERE clause operator requires compatible variables.").at(span))
        } else {
            Ok(())
        }
    }

    pub fn pure_call(
        &mut self,
        name: &'static str,
        callee: Callee,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Box<Call> {
        Box::new(Call {
            name,
            callee,
            arguments,
            effect: Effect::Pure,
            complaint: Complaint::Argument,
            site: self.site(span),
            kernel: None,
            changes_arguments: false,
        })
    }

    pub fn arithmetic(&mut self, left: Num, operator: Operator, operand: Num, span: Span) -> Num {
        let term = Term {
            operator,
            operand,
            site: self.site(span),
        };
        match left {
            Num::Arithmetic(first, mut rest) => {
                rest.push(term);
                Num::Arithmetic(first, rest)
            }
            first => Num::Arithmetic(Box::new(first), vec![term]),
        }
    }

    fn operators(
        &mut self,
        first: &tree::Expr,
        rest: &[(BinaryOp, tree::Expr)],
        span: Span,
    ) -> Result<Typed> {
        let mut left = self.value(first)?;
        for (operator, right) in rest {
            let right = self.value(right)?;
            let at = right.span;
            let operator = match operator {
                BinaryOp::Add => Operator::Add,
                BinaryOp::Subtract => Operator::Subtract,
                BinaryOp::Multiply => Operator::Multiply,
                BinaryOp::Divide => Operator::Divide,
                BinaryOp::Power => {
                    let operands = vec![
                        Expr::Num(self.as_number(left)?),
                        Expr::Num(self.as_number(right)?),
                    ];
                    let mut call = self.pure_call("**", Callee::Number(power), operands, at);
                    call.kernel = Some(Arc::new(power_rows));
                    left = Typed::number(Num::Call(call), span);
                    continue;
                }
                _ => {
                    left = self.extreme(left, right, *operator == BinaryOp::Max, span)?;
                    continue;
                }
            };
            left = self.operate(left, operator, right, span)?;
        }
        Ok(left)
    }

    /// Unlike the functions, the MIN and MAX operators take missing values as the least.
    fn extreme(&mut self, left: Typed, right: Typed, is_max: bool, span: Span) -> Result<Typed> {
        let choose = closure(move |call| {
            Ok(call.args[usize::from(call.args[0].compare(call.args[1]).is_lt() == is_max)])
        });
        if left.kind.is_text() && right.kind.is_text() {
            let length = left.length.max(right.length);
            return Ok(Typed::text(
                Str::Call(self.pure_call("MAX", choose, vec![left.expr, right.expr], span)),
                left.kind,
                length,
                span,
            ));
        }
        let operands = vec![
            Expr::Num(self.as_number(left)?),
            Expr::Num(self.as_number(right)?),
        ];
        Ok(Typed::number(
            Num::Call(self.pure_call("MAX", choose, operands, span)),
            span,
        ))
    }

    fn concatenation(
        &mut self,
        first: &tree::Expr,
        rest: &[(BinaryOp, tree::Expr)],
        span: Span,
    ) -> Result<Typed> {
        let (mut parts, mut length, mut kind) = (Vec::new(), 0_u32, Kind::Char);
        for part in std::iter::once(first).chain(rest.iter().map(|(_, part)| part)) {
            let part = self.value(part)?;
            let part = self.as_typed_text(part)?;
            length = length.saturating_add(part.length);
            kind = if part.kind == Kind::Varchar {
                Kind::Varchar
            } else {
                kind
            };
            parts.push(part.expr);
        }
        let length = length.min(if kind == Kind::Char {
            MAX_CHAR_LENGTH
        } else {
            MAX_VARCHAR_LENGTH
        });
        Ok(Typed::text(
            Str::Call(self.pure_call("||", Callee::Text(text::concatenate), parts, span)),
            kind,
            length,
            span,
        ))
    }

    pub(super) fn assignment(&mut self, target: &tree::Expr, value: &tree::Expr) -> Result<()> {
        if let ExprKind::Call(call) = &target.kind {
            return self.assign_substring(call, value);
        }
        let place = self.target(target)?;
        match (&place, &value.kind) {
            (Place::Variable(variable), ExprKind::New { class, arguments }) => {
                self.new_object(*variable, class, arguments)
            }
            (Place::Variable(variable), ExprKind::Method(call))
                if !self.program[*variable].is_text()
                    && self.program[*variable].wide_type().is_none() =>
            {
                self.give_type(*variable, Kind::Number, 8);
                self.method(call, Some(*variable))
            }
            _ => {
                let is_joined = matches!(&value.kind, ExprKind::Binary { rest, .. } if rest[0].0 == BinaryOp::Concat);
                let mut value = self.value(value)?;
                // A VARCHAR keeps the blanks that end a concatenation.
                if is_joined
                    && !matches!(place, Place::Variable(variable) if !self.is_typed(variable))
                    && self.type_of(&place).0 == Kind::Varchar
                {
                    value.kind = Kind::Varchar;
                }
                self.assign(place, value)
            }
        }
    }

    pub fn target(&mut self, target: &tree::Expr) -> Result<Place> {
        self.place(target)?.ok_or_else(|| {
            Error::user("Only a variable or an array element can be assigned to.").at(target.span)
        })
    }

    /// Converts as needed. A variable with no type takes the value's.
    pub fn assign(&mut self, place: Place, value: Typed) -> Result<()> {
        if let Place::Variable(variable) = place {
            self.infer_type(variable, &value);
            self.give_type(variable, value.kind, value.length);
            self.program.objects.note_assignment(variable);
            self.mark_if_line(variable);
        }
        let Some(value) = self.assign_typed(&place, value)? else {
            return Ok(());
        };
        let op = match self.type_of(&place) {
            (Kind::Number, _) => Op::SetNumber(place, self.as_number(value)?),
            (kind, length) => {
                let width = if kind == Kind::Char {
                    length.min(WIDEST_CONVERSION)
                } else {
                    length.min(CONVERSION_WIDTH)
                };
                let mut value = self.converted_to_text(value, width)?;
                if kind == Kind::Varchar {
                    value = self.fit_varchar(value, length);
                } else {
                    value = super::joins::checked_against(value, length);
                }
                Op::SetText(place, self.as_text(value)?)
            }
        };
        self.emit(op);
        Ok(())
    }

    /// A VARCHAR holds no padding from CHAR values, and no more characters than its length.
    fn fit_varchar(&mut self, value: Typed, length: u32) -> Typed {
        let is_whole = value.kind == Kind::Varchar || value.expr.as_constant().is_some();
        if value.length <= length && is_whole && !matches!(value.expr, Expr::Str(Str::Call(_))) {
            return value;
        }
        let fit = closure(move |call| {
            let bytes = if is_whole {
                call.text(0).in_full(call.scratch)
            } else {
                call.text(0).trimmed()
            };
            Ok(Value::Text(Text::new(text::fit(
                bytes,
                Kind::Varchar,
                length,
            ))))
        });
        Typed::text(
            Str::Call(self.pure_call("VARCHAR", fit, vec![value.expr], value.span)),
            Kind::Varchar,
            length,
            value.span,
        )
    }

    /// Copies a value into a temporary, unless using it again is free and gives the same result.
    pub fn evaluated_once(&mut self, value: Typed) -> Result<Typed> {
        if value.expr.as_constant().is_some()
            || value.expr.as_variable().is_some()
            || value.is_wide()
        {
            Ok(value)
        } else {
            self.saved(value)
        }
    }

    /// Evaluates a value now, for use by later operations.
    pub fn saved(&mut self, value: Typed) -> Result<Typed> {
        let Typed {
            kind, length, span, ..
        } = value;
        let (place, value) = match value.expr {
            // A VARCHAR keeps the result's own width, which a CHAR would change.
            Expr::Str(text) => {
                let whole =
                    closure(|call| Ok(Value::Text(Text::new(call.text(0).in_full(call.scratch)))));
                let place = Place::Variable(self.temporary(Kind::Varchar, MAX_VARCHAR_LENGTH));
                let text = Str::Call(self.pure_call("VARCHAR", whole, vec![Expr::Str(text)], span));
                self.emit(Op::SetText(place.clone(), text));
                return Ok(Typed::text(Str::Load(place), kind, length, span));
            }
            _ => (Place::Variable(self.temporary(kind, length)), value),
        };
        self.assign(place.clone(), value)?;
        Ok(self.load(place, span))
    }

    pub(super) fn sum_statement(&mut self, target: &tree::Expr, value: &tree::Expr) -> Result<()> {
        let place = self.target(target)?;
        let variables = match &place {
            Place::Variable(variable) => vec![*variable],
            Place::Element { array, .. } => self.program.arrays[*array].variables().to_vec(),
        };
        for variable in variables {
            self.require_type(variable, Kind::Number, 8)?;
            let variable = &mut self.program[variable];
            variable.retained = true;
            if variable.initial.is_empty() && matches!(target.kind, ExprKind::Variable(_)) {
                variable.initial = vec![0.0.into()];
            }
        }
        let (total, addend) = (self.load(place.clone(), target.span), self.value(value)?);
        let sum = self.operate(total, Operator::Accumulate, addend, value.span)?;
        self.assign(place, sum)
    }

    fn assign_substring(&mut self, call: &tree::Call, value: &tree::Expr) -> Result<()> {
        if !call.name.is("substr") {
            self.known_array(&call.name)?;
        }
        let mut given = call.arguments.iter().map(|argument| {
            if let tree::Argument::Value(value) = argument {
                Some(value)
            } else {
                None
            }
        });
        let (Some(Some(target)), Some(Some(start)), length, None) = (
            given.next(),
            given.next(),
            given.next().flatten(),
            given.next(),
        ) else {
            return Err(Error::user(
                "SUBSTR on the left takes a variable, a position and perhaps a length.",
            )
            .at(call.name.span));
        };
        let place = self.target(target)?;
        if let Place::Variable(variable) = place {
            self.require_type(variable, Kind::Char, 8)?;
        }
        let old = self.load(place.clone(), target.span);
        let start = Expr::Num(self.number(start)?);
        let length = length
            .map(|length| self.number(length))
            .transpose()?
            .map_or(Expr::Omitted, Expr::Num);
        let arguments = vec![old.expr, start, length, Expr::Str(self.text(value)?)];
        let changed = Str::Call(self.pure_call(
            "SUBSTR",
            Callee::Text(if old.kind == Kind::Varchar {
                text::overwrite_characters
            } else {
                text::overwrite
            }),
            arguments,
            call.name.span,
        ));
        self.assign(
            place,
            Typed::text(changed, old.kind, old.length, value.span),
        )
    }
}

#[inline(always)]
fn raised([base, exponent]: [f64; 2]) -> f64 {
    if exponent == 2.0 {
        base * base
    } else {
        base.powf(exponent)
    }
}

fn power_rows(arguments: &[&[f64]], results: &mut [f64]) {
    functions::each_row(arguments, results, raised);
}

fn power(call: &mut functions::Call<'_, '_>) -> Result<f64> {
    let (base, exponent) = (call.number(0), call.number(1));
    let result = raised([base, exponent]);
    if base.is_nan() || exponent.is_nan() {
        call.notice = Some(Notice::MissingGenerated);
        return Ok(MISSING);
    }
    if !result.is_finite() {
        call.notice = Some(Notice::InvalidArgument(None));
    }
    Ok(missing::or_missing(result))
}
