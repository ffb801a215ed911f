//! Expressions, and the choice of the methods that they call.

use caslet_values::functions::{self, Body};
use caslet_values::{Error, Kind, MISSING, Result, Span};

use super::ast::{Block, Method, Parameter, Passed, Type};
use super::inline::{Callee, Passage};
use super::packages::sql_call;
use super::select::is_choice;
use super::translate::{Object, Scope, Translator, key_of};
use super::tree::{assign, name_of, number, values, variable};
use super::{Intrinsic, NumberType};
use crate::common::{Length, Name, VarItem, VarList};
use crate::data_step::Statement;
use crate::expr::{Argument, BinaryOp, Constant, Expr, ExprKind, InSet, UnaryOp, descend};

/// One inlined call of a method.
pub(super) struct Frame<'d> {
    pub block: &'d Block,
    pub instance: usize,
    pub locals: Scope,
    /// Where RETURN goes. Its name also sets this call's labels apart.
    pub exit: Name,
    pub result: Option<Name>,
    /// In RUN, where a subsetting IF goes.
    pub next: Option<Name>,
}

impl<'d> Frame<'d> {
    pub fn new(block: &'d Block, instance: usize, span: Span) -> Self {
        Self {
            block,
            instance,
            locals: Scope::new(),
            exit: Name::new("", span),
            result: None,
            next: None,
        }
    }
}

impl<'d> Translator<'d, '_> {
    /// Gives a name of the program its name in the step.
    pub fn rename(&self, name: &mut Name, frame: &Frame<'d>) {
        let (upper, globals) = (name.upper(), &self.globals[frame.instance]);
        let (own, plain) = match upper.strip_prefix("THIS.") {
            Some(global) => (globals.get(global), &name.text["this.".len()..]),
            None => (
                frame.locals.get(&upper).or_else(|| globals.get(&upper)),
                &name.text[..],
            ),
        };
        name.text = own.map_or(plain, String::as_str).to_owned();
    }

    pub fn rename_list(&self, list: &mut VarList, frame: &Frame<'d>) {
        for item in &mut list.items {
            if let VarItem::Name(name) | VarItem::Array(name) = item {
                self.rename(name, frame);
            }
        }
    }

    /// Renames the expression's variables. The methods that it calls go to `before`, and their results take their places.
    pub fn expression(
        &mut self,
        expr: &mut Expr,
        frame: &mut Frame<'d>,
        before: &mut Vec<Statement>,
    ) -> Result<()> {
        descend(0, "", expr.span, || self.operands(expr, frame, before))?;
        let span = expr.span;
        let result = match &mut expr.kind {
            ExprKind::Variable(name) if name.is("null") => Some(number(MISSING, span)),
            ExprKind::Variable(name) if name.is("this") && frame.instance > 0 => {
                Some(variable(&self.own_instance(frame, span, before)))
            }
            ExprKind::Variable(name)
            | ExprKind::Element { array: name, .. }
            | ExprKind::In {
                set: InSet::Array(name),
                ..
            } => {
                self.rename(name, frame);
                return Ok(());
            }
            ExprKind::Call(call)
                if frame
                    .block
                    .methods
                    .iter()
                    .any(|method| method.name.is(&call.name.text)) =>
            {
                let mut arguments = values(std::mem::take(&mut call.arguments), span)?;
                arguments
                    .iter_mut()
                    .try_for_each(|argument| self.value(argument, frame, before))?;
                let (block, instance) = (frame.block, frame.instance);
                let method = self.overload(block, &call.name, &arguments)?;
                self.inline(
                    Callee {
                        method,
                        block,
                        instance,
                    },
                    arguments,
                    Passage::default(),
                    before,
                )?
                .as_ref()
                .map(variable)
            }
            ExprKind::Call(call) if is_choice(&call.name) => {
                let result = self.untyped("if", span);
                self.assignment(variable(&result), expr.clone(), frame, before)?;
                Some(variable(&result))
            }
            ExprKind::Call(call) if call.name.is("null") => {
                call.name.text = "missing".to_owned();
                return Ok(());
            }
            ExprKind::Call(call) if call.name.is("sqlexec") => {
                let arguments = values(std::mem::take(&mut call.arguments), span)?;
                Some(if self.rehearsed.is_some() {
                    number(0.0, span)
                } else {
                    sql_call("#EXEC", number(0.0, span), arguments)
                })
            }
            ExprKind::Method(call) => self.member(call.clone(), frame, before)?,
            ExprKind::New { class, arguments } => {
                let own = self.declare_object(&class.text, class)?;
                self.construct(
                    &own,
                    arguments.drain(..).map(|argument| argument.value).collect(),
                    frame,
                    before,
                )?;
                Some(variable(&own))
            }
            _ => return Ok(()),
        };
        // A method without a result leaves nothing that could be used.
        *expr = result.unwrap_or(Expr {
            kind: ExprKind::Variable(Name::new("", span)),
            span,
        });
        Ok(())
    }

    /// As [`Self::expression`], where there must be a value.
    pub fn value(
        &mut self,
        expr: &mut Expr,
        frame: &mut Frame<'d>,
        before: &mut Vec<Statement>,
    ) -> Result<()> {
        self.expression(expr, frame, before)?;
        match &expr.kind {
            ExprKind::Variable(name) if name.text.is_empty() => {
                Err(Error::user("This method returns no value.").at(expr.span))
            }
            _ => Ok(()),
        }
    }

    /// The arguments of methods and of IF expressions are left for later.
    fn operands(
        &mut self,
        expr: &mut Expr,
        frame: &mut Frame<'d>,
        before: &mut Vec<Statement>,
    ) -> Result<()> {
        let operands: Vec<&mut Expr> = match &mut expr.kind {
            ExprKind::Element { subscripts, .. } => subscripts.iter_mut().collect(),
            ExprKind::Unary { operand: value, .. }
            | ExprKind::In { value, .. }
            | ExprKind::BitTest { value, .. } => vec![value],
            ExprKind::Like {
                value,
                pattern,
                escape,
                ..
            } => [value, pattern]
                .into_iter()
                .chain(escape)
                .map(|operand| &mut **operand)
                .collect(),
            ExprKind::Binary { first, rest } => std::iter::once(&mut **first)
                .chain(rest.iter_mut().map(|(_, next)| next))
                .collect(),
            ExprKind::Compare { first, rest } => std::iter::once(&mut **first)
                .chain(rest.iter_mut().map(|(_, next)| next))
                .collect(),
            ExprKind::Call(call)
                if !is_choice(&call.name)
                    && !frame
                        .block
                        .methods
                        .iter()
                        .any(|method| method.name.is(&call.name.text)) =>
            {
                let mut values = Vec::new();
                for argument in &mut call.arguments {
                    match argument {
                        Argument::Value(value) => values.push(value),
                        Argument::Of(list) => self.rename_list(list, frame),
                        Argument::Omitted(_) | Argument::Format(_) => {}
                    }
                }
                values
            }
            _ => Vec::new(),
        };
        operands
            .into_iter()
            .try_for_each(|operand| self.value(operand, frame, before))
    }

    /// Evaluates a translated call for its effect.
    pub fn discard(&mut self, call: Expr, body: &mut Vec<Statement>) {
        body.push(assign(
            variable(&self.hidden("code", Type::DOUBLE, call.span)),
            call,
        ));
    }

    /// The type of a translated expression, where that shows without the step's tables.
    fn type_of(&self, expr: &Expr) -> Option<Type> {
        let text = |kind| Type {
            length: Length { kind, length: 1 },
            number: None,
        };
        Some(match &expr.kind {
            ExprKind::Constant(Constant::Number(number))
                if f64::from(*number as i32) == *number =>
            {
                Type::of(NumberType::Integer { bits: 32 })
            }
            ExprKind::Constant(Constant::Number(number)) if number.fract() == 0.0 => {
                Type::of(NumberType::BIGINT)
            }
            ExprKind::Constant(Constant::LongInteger(_)) => Type::of(NumberType::BIGINT),
            ExprKind::Constant(Constant::Text(_)) => text(Kind::Char),
            ExprKind::Variable(name) | ExprKind::Element { array: name, .. } => {
                self.types.get(&name.upper())?.0
            }
            ExprKind::Unary {
                op: UnaryOp::Minus,
                operand,
            } => self.type_of(operand)?,
            ExprKind::Binary { rest, .. } if rest[0].0 == BinaryOp::Concat => text(Kind::Varchar),
            ExprKind::Binary { first, rest }
                if rest.iter().all(|(op, _)| {
                    matches!(op, BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply)
                }) =>
            {
                let types = rest
                    .iter()
                    .map(|(_, next)| next)
                    .chain([&**first])
                    .map(|operand| self.type_of(operand).unwrap_or(Type::DOUBLE));
                types
                    .max_by_key(|kind| rank(kind.number))
                    .filter(|kind| rank(kind.number) < rank(None))
                    .unwrap_or(Type::DOUBLE)
            }
            ExprKind::Call(call) if call.name.text == Intrinsic::Literal.name() => {
                match call.arguments.get(1) {
                    Some(Argument::Value(Expr {
                        kind: ExprKind::Constant(Constant::Number(code)),
                        ..
                    })) => Type::of(NumberType::from_code([*code as u8, 0, 0])),
                    _ => return None,
                }
            }
            ExprKind::Call(call) => match call.name.upper().as_str() {
                "TO_DOUBLE" => Type::DOUBLE,
                "TO_DATE" => Type::of(NumberType::Date),
                "TO_TIME" => Type::of(NumberType::Time { digits: 0 }),
                "TO_TIMESTAMP" => Type::of(NumberType::Timestamp { digits: 0 }),
                name => match functions::function(name)?.body {
                    Body::Number(_) => Type::DOUBLE,
                    Body::Text(..) => text(Kind::Varchar),
                    _ => return None,
                },
            },
            _ => Type::DOUBLE,
        })
    }

    /// How far an argument must be converted for a parameter.
    fn distance(&self, parameter: &Parameter, argument: &Expr) -> u32 {
        const UNRELATED: u32 = 1000;
        let object = name_of(argument).and_then(|name| self.objects.get(&name.text));
        let is_array = name_of(argument)
            .and_then(|name| self.types.get(&name.upper()))
            .map(|(_, bounds)| !bounds.is_empty());
        let (wanted, given) = match (&parameter.kind, object, self.type_of(argument)) {
            (Passed::Package(key), Some(object), _) => {
                let fits = match object {
                    Object::Instance { block, .. } => *key == key_of(&block.tables[0].name),
                    Object::Hash(_) => key == "HASH" || key == "HITER",
                    _ => key == "SQLSTMT",
                };
                return if fits { 0 } else { UNRELATED };
            }
            (Passed::Package(_), ..) | (_, Some(_), _) => return UNRELATED,
            _ if is_array.unwrap_or(false) != parameter.is_array => return UNRELATED,
            (_, _, None) => return 0,
            (Passed::Value(wanted), _, Some(given)) => (wanted, given),
        };
        let (to, from) = (rank(wanted.number), rank(given.number));
        match (wanted.length.kind.is_text(), given.length.kind.is_text()) {
            (true, true) => u32::from(wanted.length.kind != given.length.kind),
            (false, false) if to == from || (from < to && to <= rank(None)) => to - from,
            (false, false) if to.max(from) <= rank(None) => 10 + from - to,
            _ => 100,
        }
    }

    /// The method of this name that suits the translated arguments best.
    pub fn overload(
        &self,
        block: &'d Block,
        name: &Name,
        arguments: &[Expr],
    ) -> Result<&'d Method> {
        let candidates = block.methods.iter().filter(|method| {
            method.name.is(&name.text) && method.parameters.len() == arguments.len()
        });
        let distance = |method: &Method| -> u32 {
            method
                .parameters
                .iter()
                .zip(arguments)
                .map(|(parameter, argument)| self.distance(parameter, argument))
                .sum()
        };
        let mut methods: Vec<(u32, &Method)> = candidates
            .map(|method| (distance(method), method))
            .collect();
        methods.sort_by_key(|(distance, _)| *distance);
        match methods[..] {
            [] => Err(Error::user(format!(
                "No method {name} takes {} arguments.",
                arguments.len()
            ))
            .suggesting(
                &name.text,
                block.methods.iter().map(|method| &method.name.text),
            )
            .at(name.span)),
            [(best, _), (next, _), ..] if best == next => Err(Error::user(format!(
                "It is not clear which method {name} is meant."
            ))
            .with_help("Declare the variables that are its arguments.")
            .at(name.span)),
            [(_, method), ..] => Ok(method),
        }
    }
}

/// Numbers widen up to DOUBLE. The calendar types come after it.
fn rank(number: Option<NumberType>) -> u32 {
    match number {
        Some(NumberType::Integer { bits }) => bits.ilog2() - 3,
        Some(NumberType::Decimal { .. }) => 4,
        Some(NumberType::Real) => 5,
        None => 6,
        Some(NumberType::Date) => 7,
        Some(NumberType::Time { .. }) => 8,
        Some(NumberType::Timestamp { .. }) => 9,
    }
}
