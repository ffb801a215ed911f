//! Calls of the registry's functions and routines.

use caslet_syntax::common::Name;
use caslet_syntax::expr::{self as tree, Argument};
use caslet_values::functions::{self, Body, Caller, Effect, Function, Param, ResultLength};
use caslet_values::{Error, Kind, MAX_VARCHAR_LENGTH, MISSING, Result, Span, Value};

use super::conditions::is_missing;
use super::{Lowerer, Typed};
use crate::ir::{Call, Callee, Effects, Expr, Flow, Num, Operation, Place, Str, VarId};
use crate::run::Machine;

/// The length of a new variable that a routine fills with text.
const OUTPUT_TEXT_LENGTH: u32 = 200;

/// A call that may change its arguments.
struct CallStatement {
    call: Call,
    /// The arguments that are stored back.
    outputs: Vec<usize>,
    result: Option<VarId>,
}

impl Operation for CallStatement {
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow> {
        let mut arguments = self
            .call
            .arguments
            .iter()
            .map(|argument| machine.value(argument))
            .collect::<Result<Vec<_>>>()?;
        let targets = self
            .outputs
            .iter()
            .filter_map(|&output| self.call.arguments[output].as_place());
        let targets = targets
            .map(|place| machine.locate(place))
            .collect::<Result<Vec<_>>>()?;
        let result = machine.invoke(&self.call, &mut arguments)?;
        targets
            .into_iter()
            .zip(&self.outputs)
            .for_each(|(target, &output)| machine.store_at(target, arguments[output]));
        match (self.result, result) {
            (Some(variable), Value::Text(text)) => machine.set(
                variable,
                Value::Text(caslet_values::Text::new(
                    text.in_full(machine.scratch.arena()),
                )),
            ),
            (Some(variable), number) => machine.set(variable, number),
            (None, _) => {}
        }
        Ok(Flow::Next)
    }

    fn effects(&self, effects: &mut Effects<'_>) {
        effects.call(&self.call);
        self.outputs
            .iter()
            .filter_map(|&output| self.call.arguments[output].as_place())
            .for_each(|place| effects.write(place));
        self.result
            .into_iter()
            .for_each(|result| effects.assign(&Place::Variable(result)));
    }
}

impl Lowerer<'_> {
    pub(super) fn function(&mut self, call: &tree::Call, span: Span) -> Result<Typed> {
        if let Some(value) = self.ds2_function(call, span)? {
            return Ok(value);
        }
        if let Some(value) = self.special_function(call, span)? {
            return Ok(value);
        }
        let function = self
            .program
            .settings
            .function(&call.name.text)
            .ok_or_else(|| self.unknown(&call.name, false))?;
        let value = self.with_arrays(function, call, |lowerer, call| {
            lowerer.function_call(function, call, span)
        })?;
        self.after_fetch(function.name);
        Ok(value)
    }

    fn function_call(
        &mut self,
        function: &'static Function,
        call: &tree::Call,
        span: Span,
    ) -> Result<Typed> {
        let mut arguments = self.arguments(function, call)?;
        if let Some(value) = self.exact_function(function.name, &arguments, span) {
            return Ok(value);
        }
        let function = self.variant_for(function, &arguments);
        if function.name == "MISSING" && arguments.len() == 1 {
            return Ok(Typed::number(
                Num::Truth(Box::new(is_missing(arguments.swap_remove(0)))),
                span,
            ));
        }
        let (kind, length) = result_type(function, &arguments);
        if function.effect > Effect::Pure
            && self.in_where()
            && let Some(value) = self.evaluated_now(function, &arguments, span)?
        {
            return Ok(value);
        }
        let (lowered, outputs) = self.registered_call(function, arguments, call.name.span)?;
        let typed = |call| {
            if kind.is_text() {
                Typed::text(Str::Call(call), kind, length, span)
            } else {
                Typed::number(Num::Call(call), span)
            }
        };
        if outputs.is_empty() || self.in_where() {
            // A call with an effect is made whether or not the rest of its expression needs the result.
            let value = typed(Box::new(lowered));
            return if function.effect == Effect::Pure {
                Ok(value)
            } else {
                self.saved(value)
            };
        }
        let result = if kind.is_text() {
            self.temporary(Kind::Varchar, MAX_VARCHAR_LENGTH)
        } else {
            self.temporary(kind, length)
        };
        self.emit_operation(CallStatement {
            call: lowered,
            outputs,
            result: Some(result),
        });
        Ok(Typed {
            kind,
            length,
            ..self.load(Place::Variable(result), span)
        })
    }

    pub(super) fn routine(&mut self, call: &tree::Call) -> Result<()> {
        if self.ds2_routine(call)? || self.return_value(call)? || self.special_routine(call)? {
            return Ok(());
        }
        let routine = self
            .program
            .settings
            .routine(&call.name.text)
            .ok_or_else(|| self.unknown(&call.name, true))?;
        self.with_arrays(routine, call, |lowerer, call| {
            lowerer.routine_call(routine, call)
        })
    }

    fn routine_call(&mut self, routine: &'static Function, call: &tree::Call) -> Result<()> {
        let arguments = self.arguments(routine, call)?;
        let routine = self.variant_for(routine, &arguments);
        let (call, outputs) = self.registered_call(routine, arguments, call.name.span)?;
        self.emit_operation(CallStatement {
            call,
            outputs,
            result: None,
        });
        Ok(())
    }

    /// Functions count characters in a VARCHAR, but not in `_INFILE_`, which only borrows that type.
    fn variant_for(&self, function: &'static Function, arguments: &[Typed]) -> &'static Function {
        functions::for_varchar(function, |place| {
            let is_declared = |variable: &crate::ir::Variable| {
                variable.role == crate::ir::Role::Data
                    && variable.column.kind == Kind::Varchar
                    && !variable.column.is_named("_INFILE_")
            };
            arguments
                .get(place)
                .is_some_and(|argument| argument.kind == Kind::Varchar)
                && self.program.variables.iter().any(is_declared)
        })
    }

    fn unknown(&self, name: &Name, is_routine: bool) -> Error {
        let known = functions::all()
            .filter(|known| known.is_routine == is_routine)
            .map(|known| known.name);
        let arrays = self.program.arrays.iter().map(|array| array.name.as_str());
        let what = if is_routine { "subroutine" } else { "function" };
        Error::user(format!(
            "The {what} {} is unknown, or cannot be accessed.",
            name.upper()
        ))
        .suggesting(&name.text, known.chain(arrays))
        .at(name.span)
    }

    /// The arguments with their OF lists spread out, each converted for its parameter.
    fn arguments(&mut self, function: &Function, call: &tree::Call) -> Result<Vec<Typed>> {
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in &call.arguments {
            let param = function.param(arguments.len());
            match argument {
                Argument::Value(value) => {
                    if param == Some(Param::TextOut)
                        && matches!(value.kind, tree::ExprKind::Variable(_))
                        && let Some(Place::Variable(variable)) = self.place(value)?
                    {
                        self.give_type(variable, Kind::Char, OUTPUT_TEXT_LENGTH);
                    }
                    arguments.push(self.value(value)?);
                }
                Argument::Omitted(span) => arguments.push(Typed {
                    expr: Expr::Omitted,
                    ..Typed::number(Num::Const(MISSING), *span)
                }),
                Argument::Of(list) => {
                    self.tables().map_err(|error| error.at(call.name.span))?;
                    let places = self.places(list)?;
                    arguments.extend(
                        places
                            .into_iter()
                            .map(|place| self.load(place, call.name.span)),
                    );
                }
                Argument::Format(format) => {
                    return Err(
                        Error::user(format!("{} takes no format.", function.name)).at(format.span)
                    );
                }
            }
        }
        // An OF list may be empty.
        if !call
            .arguments
            .iter()
            .any(|argument| matches!(argument, Argument::Of(_)))
            || !function.variadic
        {
            function
                .check_argument_count(arguments.len())
                .map_err(|error| error.at(call.name.span))?;
        }
        let convert = |(place, argument): (usize, Typed)| match function.param(place) {
            _ if matches!(argument.expr, Expr::Omitted) => Ok(argument),
            Some(Param::Number | Param::NumberOut) if argument.kind == Kind::Number => Ok(argument),
            Some(Param::Number | Param::NumberOut) => Ok(Typed::number(
                self.as_number(argument.clone())?,
                argument.span,
            )),
            Some(Param::Text | Param::TextOut) => self.as_typed_text(argument),
            _ if function.name.starts_with("CAT") || function.name == "SYMPUTX" => {
                let text = self.exact_text(&argument);
                Ok(text
                    .or_else(|| self.integer_text(&argument, None))
                    .unwrap_or(argument))
            }
            _ => Ok(argument),
        };
        arguments.into_iter().enumerate().map(convert).collect()
    }

    fn registered_call(
        &mut self,
        function: &Function,
        arguments: Vec<Typed>,
        span: Span,
    ) -> Result<(Call, Vec<usize>)> {
        self.strongest_effect = self.strongest_effect.max(function.effect);
        let callee = match function.body {
            Body::Number(body) => Callee::Number(body),
            Body::Text(body, _) => Callee::Text(body),
            Body::Routine(body) => Callee::Routine(body),
            Body::Defined(code, _) => super::expr::closure(move |call| code.call(call)),
            Body::Special if function.name == "SET" => self.call_set(),
            Body::Special => {
                return Err(Error::unsupported(format!(
                    "{}{} in a DATA step",
                    if function.is_routine { "CALL " } else { "" },
                    function.name
                ))
                .at(span));
            }
        };
        let arguments: Vec<Expr> = arguments
            .into_iter()
            .map(|argument| argument.expr)
            .collect();
        let is_output = |&place: &usize| {
            function.param(place).is_some_and(Param::is_output)
                && arguments[place].as_place().is_some()
        };
        let outputs = (0..arguments.len()).filter(is_output).collect();
        Ok((
            Call {
                effect: function.effect,
                kernel: function
                    .kernel
                    .map(|kernel| std::sync::Arc::new(kernel) as _),
                changes_arguments: function.params.iter().any(|param| param.is_output()),
                ..*self.pure_call(function.name, callee, arguments, span)
            },
            outputs,
        ))
    }

    /// A WHERE clause asks the host or the clock once, beforehand, where the answer does not depend on the row.
    fn evaluated_now(
        &mut self,
        function: &Function,
        arguments: &[Typed],
        span: Span,
    ) -> Result<Option<Typed>> {
        let constant = |argument: &Typed| {
            argument
                .expr
                .as_constant()
                .map(|value| (!matches!(value, Value::Omitted)).then(|| value.to_owned_value()))
        };
        let constants = arguments.iter().map(constant).collect::<Option<Vec<_>>>();
        let Some(mut constants) = constants.filter(|_| function.effect != Effect::Stateful) else {
            return Ok(None);
        };
        let outcome = Caller::default()
            .call(function, &mut constants, self.host)
            .map_err(|error| error.at(span))?;
        Ok(Some(Typed::constant(
            outcome.value.unwrap_or(MISSING.into()),
            span,
        )))
    }
}

fn result_type(function: &Function, arguments: &[Typed]) -> (Kind, u32) {
    let Some(length) = function.text_length() else {
        return (Kind::Number, 8);
    };
    let texts = || arguments.iter().filter(|argument| argument.kind.is_text());
    match length {
        ResultLength::Argument(place) if let Some(argument) = arguments.get(place) => (
            if argument.kind.is_text() {
                argument.kind
            } else {
                Kind::Char
            },
            argument.length,
        ),
        _ if texts().any(|argument| argument.kind == Kind::Varchar) => {
            (Kind::Varchar, MAX_VARCHAR_LENGTH)
        }
        ResultLength::Fixed(length) => (Kind::Char, length),
        _ => (
            Kind::Char,
            texts()
                .map(|argument| argument.length)
                .max()
                .unwrap_or(OUTPUT_TEXT_LENGTH),
        ),
    }
}
