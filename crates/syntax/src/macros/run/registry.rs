//! %SYSFUNC and %SYSCALL, which call the functions of the DATA step.

use caslet_values::formats::{Format, write_best};
use caslet_values::functions::Outcome;
use caslet_values::functions::{self, Body, Function, Notice, Param};
use caslet_values::{
    Error, FormatSpec, MAX_CHAR_LENGTH, MAX_FILEREF_LENGTH, OwnedValue, Result, Value, trim_blanks,
};

use super::Machine;
use crate::macros::arithmetic::real_of;
use crate::macros::code::{Name, Op};
use crate::macros::text::{arguments, is_name, name_of, show, strip, trim, upper, word_length};
use crate::source::{Char, bytes_of, chars_of};
use crate::{expr, tokenize};

impl Machine<'_> {
    /// The result of `function(arguments) <, format>`.
    pub(super) fn call_function(self, op: &Op, text: &[Char]) -> Result<Vec<u8>> {
        let parts = arguments(text, 2);
        let (name, given) = split_call(parts[0])?;
        let Some(function) = self
            .environment
            .settings()
            .function(&name)
            .filter(|found| !matches!(found.body, Body::Special))
        else {
            let error = Error::user(format!(
                "The {name} function referenced in the %SYSFUNC or %QSYSFUNC macro function is not found."
            ));
            return Err(match &*name {
                "PUT" | "INPUT" => error.with_help(format!("Use {name}N or {name}C.")),
                _ => error.suggesting(&name, functions::all().map(|known| known.name)),
            });
        };
        let value = self
            .call_with_text(op, function, &given)?
            .unwrap_or(OwnedValue::Text(Vec::new()));
        match (value, parts.get(1).filter(|format| !format.is_empty())) {
            (OwnedValue::Number(number), None) => Ok(number_text(number)),
            (OwnedValue::Text(text), None) => Ok(text),
            (value, Some(format)) => self.formatted(&value, format),
        }
    }

    pub(super) fn call_routine(self, op: &Op, text: &[Char]) -> Result<()> {
        let (name, given) = split_call(text)?;
        let Some(routine) = self.environment.settings().routine(&name) else {
            return Err(Error::user(format!(
                "The {name} routine referenced in the %SYSCALL statement is not found."
            )));
        };
        self.call_with_text(op, routine, &given).map(drop)
    }

    /// An argument that the call may change, and every argument of a routine, names a macro variable.
    fn call_with_text(
        self,
        op: &Op,
        function: &Function,
        given: &[&[Char]],
    ) -> Result<Option<OwnedValue>> {
        // Nothing between the parentheses is one empty argument, for a function that needs one.
        let given = if given.is_empty() && function.required == 1 {
            &[&[][..]]
        } else {
            given
        };
        function.check_argument_count(given.len())?;
        let mut values = Vec::with_capacity(given.len());
        let mut outputs: Vec<(usize, Name)> = Vec::new();
        for (place, &written) in given.iter().enumerate() {
            let param = function.param(place).unwrap_or(Param::Any);
            let mut held = None;
            if (param.is_output() || function.is_routine) && is_name(strip(written)) {
                let name = name_of(written)?;
                held = self
                    .macros
                    .symbols
                    .borrow()
                    .get(&name)
                    .map(|symbol| symbol.value.clone());
                // Without such a variable, FILENAME takes the name itself as the fileref.
                let is_fileref = function.name == "FILENAME" && name.len() <= MAX_FILEREF_LENGTH;
                if held.is_none() && !is_fileref && param.is_output() {
                    held = Some(Vec::new());
                }
                if param.is_output() && (held.is_some() || given.len() > 1) {
                    outputs.push((place, name));
                }
            }
            values.push(self.argument(
                function,
                place,
                param,
                held.as_deref().unwrap_or(written),
            )?);
        }
        let outcome = self.call_with_values(function, &mut values)?;
        if let Some(Notice::InvalidArgument(place)) = outcome.notice {
            let which = place.map_or("An argument".to_owned(), |place| {
                format!("Argument {}", place + 1)
            });
            self.warn(op, format!("{which} to function {} referenced by the %SYSFUNC or %QSYSFUNC macro function is out of range.", function.name));
        }
        for (place, name) in outputs {
            let text = match &values[place] {
                Some(OwnedValue::Number(number)) => number_text(*number),
                Some(OwnedValue::Text(text)) => trim_blanks(text).to_vec(),
                None => continue,
            };
            self.macros
                .symbols
                .borrow_mut()
                .assign(&name, &chars_of(&text))?;
        }
        Ok(outcome.value)
    }

    fn argument(
        self,
        function: &Function,
        place: usize,
        param: Param,
        text: &[Char],
    ) -> Result<Option<OwnedValue>> {
        let mut bytes = bytes_of(text);
        Ok(Some(match param {
            Param::Number if strip(text).is_empty() => return Ok(None),
            Param::NumberOut if strip(text).is_empty() => {
                OwnedValue::Number(caslet_values::MISSING)
            }
            Param::Number | Param::NumberOut => {
                let unmasked = chars_of(&bytes);
                OwnedValue::Number(self.real(text).or_else(|_| self.real(&unmasked)).map_err(|_| {
                    let (number, name, text) = (place + 1, function.name, show(text));
                    Error::user(format!("Argument {number} to function {name} referenced by the %SYSFUNC or %QSYSFUNC macro function is not a number: {text}"))
                })?)
            }
            Param::TextOut => {
                bytes.resize(bytes.len().max(MAX_CHAR_LENGTH as usize), b' ');
                OwnedValue::Text(bytes)
            }
            Param::Text if bytes.is_empty() && place >= function.required && !function.variadic => {
                return Ok(None);
            }
            Param::Text => OwnedValue::Text(bytes),
            // Text such as 007 stays text, so that nothing of it is lost.
            Param::Any | Param::AnyOut => match real_of(text) {
                Some(number)
                    if number.is_nan() || bytes.len() <= 12 && number_text(number) == bytes =>
                {
                    if function.name.starts_with("CAT") {
                        OwnedValue::Text(bytes)
                    } else {
                        OwnedValue::Number(number)
                    }
                }
                _ => OwnedValue::Text(bytes),
            },
        }))
    }

    fn call_with_values(
        self,
        function: &Function,
        values: &mut [Option<OwnedValue>],
    ) -> Result<Outcome> {
        // The function may run macro code, which may call functions.
        let mut caller = self.macros.caller.take();
        let outcome = caller.call(function, values, self.environment);
        self.macros.caller.replace(caller);
        outcome
    }

    /// The result of a function that returns text, or `None` if it found an argument invalid.
    pub(super) fn text_function(
        self,
        name: &str,
        values: &mut [Option<OwnedValue>],
    ) -> Result<Option<Vec<u8>>> {
        let function = functions::function(name)
            .ok_or_else(|| Error::internal(format!("no function {name}")))?;
        Ok(match self.call_with_values(function, values)? {
            Outcome {
                value: Some(OwnedValue::Text(text)),
                notice: None | Some(Notice::MissingGenerated),
            } => Some(text),
            _ => None,
        })
    }

    fn formatted(self, value: &OwnedValue, format: &[Char]) -> Result<Vec<u8>> {
        let written = show(strip(format));
        let spec = FormatSpec::parse(&written)
            .ok_or_else(|| Error::user(format!("Expected a format, but found {written}.")))?;
        let format = Format::resolve(&spec, &self.environment.settings())?;
        let mut text = Vec::new();
        match value {
            OwnedValue::Text(bytes) if format.is_for_text() => format
                .for_length(bytes.len())
                .write(value.as_value(), &mut text),
            OwnedValue::Number(_) if !format.is_for_text() => {
                format.write(value.as_value(), &mut text)
            }
            OwnedValue::Text(bytes) if let Some(number) = real_of(strip(&chars_of(bytes))) => {
                format.write(Value::Number(number), &mut text)
            }
            _ => {
                return Err(Error::user(format!(
                    "The format {spec} does not suit the type of the function's result."
                )));
            }
        }
        Ok(text)
    }

    pub(super) fn real(self, text: &[Char]) -> Result<f64> {
        let literal = |text: &[u8]| {
            let statement = text
                .first()
                .filter(|mark| b"'\"".contains(mark))
                .and_then(|_| tokenize(text).ok())?;
            let mut cursor = statement.cursor();
            match expr::eat_constant(&mut cursor)?.value(&self.environment.settings()) {
                Ok(OwnedValue::Number(number)) if cursor.at_end() => Some(number),
                _ => None,
            }
        };
        self.expression(text).real(&literal)
    }
}

/// Splits `name(arguments)`.
fn split_call(text: &[Char]) -> Result<(String, Vec<&[Char]>)> {
    let (name, rest) = text.split_at(word_length(text));
    match strip(rest) {
        [open, inside @ .., close]
            if open.byte() == b'(' && close.byte() == b')' && !name.is_empty() =>
        {
            Ok((
                upper(name),
                if trim(inside).is_empty() {
                    Vec::new()
                } else {
                    arguments(inside, usize::MAX)
                },
            ))
        }
        _ => Err(Error::user(format!(
            "Expected a function and its arguments in parentheses, but found: {}",
            show(text)
        ))),
    }
}

pub(super) fn number_text(number: f64) -> Vec<u8> {
    const WIDTH: usize = 32;
    let mut text = Vec::with_capacity(WIDTH);
    write_best(number, WIDTH, &mut text);
    text.trim_ascii().to_vec()
}
