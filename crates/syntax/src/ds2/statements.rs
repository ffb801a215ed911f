//! The statements of a method.

use caslet_values::{Error, Result, Span};

use super::NumberType;
use super::ast::Type;
use super::calls::Frame;
use super::tokens::{CHOICE, FILL, RESULT};
use super::translate::{MAX_STATEMENTS, Translator};
use super::tree::{
    assign, compared, either, is_null, name_of, negated, number, statement, values, variable, when,
};
use crate::common::{Name, VarItem};
use crate::data_step::{
    Branch, LoopControl, LoopRange, Operand, Put, PutItem, Statement, StatementKind, TextStatement,
};
use crate::expr::{BinaryOp, CompareOp, Expr, ExprKind, descend};

impl<'d> Translator<'d, '_> {
    pub fn block(
        &mut self,
        statements: Vec<Statement>,
        frame: &mut Frame<'d>,
    ) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        for Statement { kind, span } in statements {
            self.statements += 1;
            if self.statements > MAX_STATEMENTS {
                return Err(Error::resource(format!("A DS2 program may have at most {MAX_STATEMENTS} statements, counting a method's at each call.")).at(span));
            }
            let kind = descend(0, "", span, || self.statement(kind, span, frame, &mut body))
                .map_err(|error| error.at(span))?;
            body.extend(kind.map(|kind| statement(kind, span)));
        }
        Ok(body)
    }

    /// Assigns a value, not yet translated, to a target that is.
    pub fn assignment(
        &mut self,
        target: Expr,
        mut value: Expr,
        frame: &mut Frame<'d>,
        body: &mut Vec<Statement>,
    ) -> Result<()> {
        let (span, clears) = (value.span, is_null(&value));
        let object = name_of(&target).filter(|name| self.objects.contains_key(&name.text));
        match (&mut value.kind, object) {
            (ExprKind::Call(choice), _) if choice.name.text == CHOICE => {
                let Ok([mut condition, chosen, otherwise]) =
                    <[Expr; 3]>::try_from(values(std::mem::take(&mut choice.arguments), span)?)
                else {
                    return Err(Error::user("An IF expression needs THEN and ELSE.").at(span));
                };
                self.value(&mut condition, frame, body)?;
                let (mut first, mut second) = (Vec::new(), Vec::new());
                descend(0, "", span, || {
                    self.assignment(target.clone(), chosen, frame, &mut first)?;
                    self.assignment(target, otherwise, frame, &mut second)
                })?;
                body.push(either(condition, first, second));
                return Ok(());
            }
            (ExprKind::Call(select), _) if super::select::is_choice(&select.name) => {
                let parts = values(std::mem::take(&mut select.arguments), span)?;
                return descend(0, "", span, || {
                    self.assign_selected(&target, parts, frame, body)
                });
            }
            (ExprKind::New { class, arguments }, Some(object))
                if self.is_hash(object, &class.text) =>
            {
                return self.construct(
                    object,
                    arguments.drain(..).map(|argument| argument.value).collect(),
                    frame,
                    body,
                );
            }
            _ if clears => {}
            _ => self.value(&mut value, frame, body)?,
        }
        if let Some(object) = object {
            return self.assign_object(object, value, body);
        }
        if name_of(&value).is_some_and(|name| self.objects.contains_key(&name.text)) {
            return Err(Error::user(
                "An instance can only be assigned to a variable of its package.",
            )
            .at(span));
        }
        body.push(assign(target, value));
        Ok(())
    }

    /// `object.field = value`, where that is what the target is.
    fn assign_field(
        &mut self,
        target: &Name,
        value: &Expr,
        frame: &mut Frame<'d>,
        body: &mut Vec<Statement>,
    ) -> Result<bool> {
        let Some((object, field)) = target.text.split_once('.') else {
            return Ok(false);
        };
        let mut object = Name::new(object, target.span);
        self.rename(&mut object, frame);
        if !self.objects.contains_key(&object.text) {
            return Ok(false);
        }
        let absent =
            || Error::user(format!("This package has no variable {field}.")).at(target.span);
        let (own, passage) = self
            .field(&object, &Name::new(field, target.span))
            .ok_or_else(absent)?;
        let copy = self.like(&own);
        self.assignment(variable(&copy), value.clone(), frame, body)?;
        body.extend(passage.around(assign(variable(&own), variable(&copy))));
        Ok(true)
    }

    /// Translates an expression in a place where no statement can go before it.
    pub(super) fn in_place(&mut self, expr: &mut Expr, frame: &mut Frame<'d>) -> Result<()> {
        let mut before = Vec::new();
        self.value(expr, frame, &mut before)?;
        if before.is_empty() {
            Ok(())
        } else {
            Err(Error::unsupported("a call of a DS2 method in this place")
                .with_help("Assign its result to a variable first.")
                .at(expr.span))
        }
    }

    fn statement(
        &mut self,
        mut kind: StatementKind,
        span: Span,
        frame: &mut Frame<'d>,
        body: &mut Vec<Statement>,
    ) -> Result<Option<StatementKind>> {
        match &mut kind {
            StatementKind::Assign { target, value } => {
                if name_of(target).is_some_and(|name| name.text == RESULT) {
                    let result = frame.result.clone().ok_or_else(|| {
                        Error::user("This method has no RETURNS type, so it cannot return a value.")
                    })?;
                    self.assignment(variable(&result), value.clone(), frame, body)?;
                    return Ok(Some(StatementKind::Goto(frame.exit.clone())));
                }
                if !name_of(target).map_or(Ok(false), |name| {
                    self.assign_field(name, value, frame, body)
                })? {
                    self.target(target, frame, body)?;
                    self.assignment(target.clone(), value.clone(), frame, body)?;
                }
                return Ok(None);
            }
            StatementKind::Sum { target, value } => {
                self.value(value, frame, body)?;
                self.value(target, frame, body)?;
            }
            StatementKind::Call(fill) if fill.name.text == FILL => {
                return self
                    .fill(
                        values(std::mem::take(&mut fill.arguments), span)?,
                        frame,
                        body,
                    )
                    .map(|()| None);
            }
            StatementKind::Call(called) => {
                return self.called(
                    Expr {
                        kind: ExprKind::Call(called.clone()),
                        span,
                    },
                    frame,
                    body,
                );
            }
            StatementKind::Method(called) => {
                return self.called(
                    Expr {
                        kind: ExprKind::Method(called.clone()),
                        span,
                    },
                    frame,
                    body,
                );
            }
            StatementKind::SubsettingIf(condition) => {
                self.value(condition, frame, body)?;
                let skip =
                    StatementKind::Goto(frame.next.clone().unwrap_or_else(|| frame.exit.clone()));
                body.push(when(
                    negated(condition.clone()),
                    vec![statement(skip, span)],
                ));
                return Ok(None);
            }
            StatementKind::If {
                branches,
                otherwise,
            } => {
                return self
                    .branches(
                        std::mem::take(branches),
                        std::mem::take(otherwise),
                        frame,
                        body,
                    )
                    .map(Some);
            }
            StatementKind::Select(select) => {
                select
                    .subject
                    .iter_mut()
                    .try_for_each(|subject| self.value(subject, frame, body))?;
                for when in &mut select.whens {
                    when.values
                        .iter_mut()
                        .try_for_each(|value| self.in_place(value, frame))?;
                    when.body = self.block(std::mem::take(&mut when.body), frame)?;
                }
                select.otherwise = select
                    .otherwise
                    .take()
                    .map(|otherwise| self.block(otherwise, frame))
                    .transpose()?;
            }
            StatementKind::Block(inner) => *inner = self.block(std::mem::take(inner), frame)?,
            StatementKind::Loop {
                control,
                body: inner,
            } => {
                let mut opening = self.loop_control(control, frame, body)?;
                opening.extend(self.block(std::mem::take(inner), frame)?);
                *inner = opening;
            }
            StatementKind::Label(name) | StatementKind::Goto(name) => {
                name.text = format!("{name}#{}", frame.exit)
            }
            StatementKind::Return => return Ok(Some(StatementKind::Goto(frame.exit.clone()))),
            StatementKind::Stop => {
                return Ok(Some(
                    self.term
                        .clone()
                        .map_or(StatementKind::Stop, StatementKind::Goto),
                ));
            }
            StatementKind::Output(_) | StatementKind::Text(TextStatement::Put(_))
                if self.rehearsed.is_some() =>
            {
                return Ok(None);
            }
            StatementKind::Output(tables) => {
                self.has_output = true;
                if self.program.kind == super::BlockKind::Thread {
                    tables.clear();
                }
            }
            StatementKind::Read(read) => self.read(read, span, frame, body)?,
            StatementKind::Text(TextStatement::Put(put)) => self.put(put, frame)?,
            StatementKind::By(_) | StatementKind::Leave | StatementKind::Continue => {}
            _ => return Err(Error::user("This statement is not valid in a DS2 method.")),
        }
        Ok(Some(kind))
    }

    fn target(
        &mut self,
        target: &mut Expr,
        frame: &mut Frame<'d>,
        body: &mut Vec<Statement>,
    ) -> Result<()> {
        self.value(target, frame, body)?;
        if let ExprKind::Variable(name) = &target.kind
            && !name.text.contains('#')
        {
            self.assigned.push(name.clone());
        }
        Ok(())
    }

    /// A call whose result, if it has one, is not used.
    fn called(
        &mut self,
        mut called: Expr,
        frame: &mut Frame<'d>,
        body: &mut Vec<Statement>,
    ) -> Result<Option<StatementKind>> {
        self.expression(&mut called, frame, body)?;
        Ok(match called.kind {
            // Unlike the DATA step, DS2 says nothing of a hash method whose return code is not taken.
            ExprKind::Method(_) => {
                self.discard(called, body);
                None
            }
            ExprKind::Call(routine) => Some(StatementKind::Call(routine)),
            _ => None,
        })
    }

    /// A condition that calls a method starts an IF of its own, so that the call waits for the branches before it.
    fn branches(
        &mut self,
        mut branches: Vec<Branch>,
        mut otherwise: Vec<Statement>,
        frame: &mut Frame<'d>,
        body: &mut Vec<Statement>,
    ) -> Result<StatementKind> {
        let mut calls = Vec::new();
        for branch in &mut branches {
            let mut before = Vec::new();
            self.value(&mut branch.condition, frame, &mut before)?;
            calls.push(before);
            branch.body = self.block(std::mem::take(&mut branch.body), frame)?;
        }
        otherwise = self.block(otherwise, frame)?;
        let mut nested = 0;
        while let Some(before) = calls.pop() {
            if calls.is_empty() {
                body.extend(before);
            } else if !before.is_empty() {
                nested += 1;
                let later = branches.split_off(calls.len());
                let span = later[0].condition.span;
                descend(nested, "ELSE IF conditions that call methods", span, || {
                    Ok(())
                })?;
                otherwise = before
                    .into_iter()
                    .chain([statement(
                        StatementKind::If {
                            branches: later,
                            otherwise,
                        },
                        span,
                    )])
                    .collect();
            }
        }
        Ok(StatementKind::If {
            branches,
            otherwise,
        })
    }

    /// Returns the statements that must open the loop's body.
    fn loop_control(
        &mut self,
        control: &mut LoopControl,
        frame: &mut Frame<'d>,
        body: &mut Vec<Statement>,
    ) -> Result<Vec<Statement>> {
        let mut opening = Vec::new();
        match control {
            LoopControl::While(condition) => {
                self.value(condition, frame, &mut opening)?;
                if !opening.is_empty() {
                    let span = condition.span;
                    let condition = std::mem::replace(condition, number(1.0, span));
                    opening.push(when(
                        negated(condition),
                        vec![statement(StatementKind::Leave, span)],
                    ));
                }
            }
            LoopControl::Until(condition) => self.in_place(condition, frame)?,
            LoopControl::Iterate { index, ranges } => {
                self.target(index, frame, body)?;
                for range in ranges.iter_mut() {
                    std::iter::once(&mut range.start)
                        .chain(&mut range.stop)
                        .chain(&mut range.step)
                        .try_for_each(|bound| self.value(bound, frame, body))?;
                    range
                        .while_condition
                        .iter_mut()
                        .chain(&mut range.until_condition)
                        .try_for_each(|condition| self.in_place(condition, frame))?;
                }
                if let Some(counted) = self.exact_loop(index, ranges, body, &mut opening) {
                    *control = counted;
                }
            }
            LoopControl::Over(_) => return Err(Error::user("DS2 has no DO OVER.")),
        }
        Ok(opening)
    }

    /// Counts with a BIGINT or DECIMAL index in its own type, which the DATA step's loop would not.
    fn exact_loop(
        &mut self,
        index: &Expr,
        ranges: &[LoopRange],
        body: &mut Vec<Statement>,
        opening: &mut Vec<Statement>,
    ) -> Option<LoopControl> {
        let ([range], span) = (ranges, index.span) else {
            return None;
        };
        let kind = self.types.get(&name_of(index)?.upper())?.0;
        let stop = range.stop.clone().filter(|_| {
            matches!(
                kind.number,
                Some(NumberType::BIGINT | NumberType::Decimal { .. })
            )
        })?;
        let [last, step] = ["stop", "step"].map(|like| variable(&self.hidden(like, kind, span)));
        let started = variable(&self.hidden("started", Type::DOUBLE, span));
        body.extend([
            assign(last.clone(), stop),
            assign(
                step.clone(),
                range.step.clone().unwrap_or_else(|| number(1.0, span)),
            ),
            assign(index.clone(), range.start.clone()),
            assign(started.clone(), number(0.0, span)),
        ]);
        let binary = |first, op, second| Expr {
            kind: ExprKind::Binary {
                first: Box::new(first),
                rest: vec![(op, second)],
            },
            span,
        };
        let leave = |condition| when(condition, vec![statement(StatementKind::Leave, span)]);
        let within = |going, op| {
            binary(
                compared(step.clone(), going, number(0.0, span)),
                BinaryOp::And,
                compared(index.clone(), op, last.clone()),
            )
        };
        let counted = range
            .until_condition
            .clone()
            .map(leave)
            .into_iter()
            .chain([assign(
                index.clone(),
                binary(index.clone(), BinaryOp::Add, step.clone()),
            )]);
        opening.extend([
            when(started.clone(), counted.collect()),
            assign(started, number(1.0, span)),
            // An index that has overflowed is null, and so less than any bound.
            leave(compared(
                index.clone(),
                CompareOp::Eq,
                number(caslet_values::MISSING, span),
            )),
            leave(negated(binary(
                within(CompareOp::Gt, CompareOp::Le),
                BinaryOp::Or,
                within(CompareOp::Lt, CompareOp::Ge),
            ))),
        ]);
        opening.extend(range.while_condition.clone().map(negated).map(leave));
        Some(LoopControl::While(number(1.0, span)))
    }

    /// A renamed variable is still shown under the name that the program gave it.
    fn put(&mut self, put: &mut Put, frame: &mut Frame<'d>) -> Result<()> {
        for item in std::mem::take(&mut put.items) {
            let PutItem::Field(mut operand, mut layout) = item else {
                if matches!(item, PutItem::Group(..) | PutItem::Pointer(_)) {
                    return Err(Error::user(
                        "DS2's PUT statement has no pointer controls or bracketed lists.",
                    ));
                }
                put.items.push(item);
                continue;
            };
            match &mut operand {
                Operand::Value(value) => self.in_place(value, frame)?,
                Operand::Variables(list) => {
                    if let (true, [VarItem::Name(name)]) = (layout.named, list.items.as_slice()) {
                        put.items.push(PutItem::Text(
                            format!("{}=", name.text.trim_start_matches("this.")).into_bytes(),
                        ));
                        (layout.named, layout.colon) = (false, true);
                    }
                    self.rename_list(list, frame);
                }
            }
            put.items.push(PutItem::Field(operand, layout));
        }
        Ok(())
    }
}
