//! Defining, entering and leaving macros.

use std::borrow::Cow;
use std::sync::Arc;

use caslet_values::{Error, Message, Result, Span, nearest_name};

use super::{Flow, Machine, Progress};
use crate::macros::code::{Code, Definition, Kind, Name, Named, Op};
use crate::macros::compile::is_reserved;
use crate::macros::symbols::Symbols;
use crate::macros::text::{
    arguments, is_name, is_word, keyword, push_bytes, push_integer, show, upper,
};
use crate::source::Char;

/// Each call keeps a copy of its arguments, so deep recursion multiplies a long one.
const MAX_ARGUMENT_BYTES: usize = 128 << 20;

/// A macro that has been called and has not ended.
#[derive(Debug)]
pub(in crate::macros) struct Running {
    pub name: Name,
    pub definition: Arc<Definition>,
    site: Span,
    /// The length of its arguments, with those of the calls that it is inside.
    argument_bytes: usize,
    /// The source number for this chain of calls, once a span has needed it.
    expansion: Option<u32>,
}

impl Running {
    fn mark(&self, span: Span) -> Span {
        match self.expansion {
            Some(source) if span.source == self.definition.source => Span { source, ..span },
            _ => span,
        }
    }
}

impl Machine<'_> {
    pub(super) fn define(self, name: &Named, definition: &Arc<Definition>) -> Result<()> {
        let name = self.name(name)?;
        if is_reserved(&name) {
            return Err(Error::user(format!(
                "Macro {name} has been given a reserved name."
            )));
        }
        if definition.stored {
            self.environment.log(Message::note(format!("The macro {name} is kept for this run only, since caslet stores no compiled macros.")));
        }
        if self.options().mcompilenote != "NONE" {
            self.environment.log(Message::note(format!(
                "The macro {name} completed compilation without errors."
            )));
        }
        self.macros
            .definitions
            .borrow_mut()
            .insert(name, Arc::clone(definition));
        Ok(())
    }

    pub(super) fn call(
        self,
        op: &Op,
        (name, written): (&Named, &[Char]),
        code: &Code,
        progress: &mut Progress,
        output: &mut Vec<Char>,
    ) -> Result<Flow> {
        self.environment.cancel().check()?;
        let mut text = Cow::Borrowed(written);
        let name = match name {
            Named::Fixed(name) => name.clone(),
            Named::Computed(parts) => {
                text = Cow::Owned(self.evaluate(parts)?);
                upper(&text).into()
            }
        };
        let following = code
            .ops
            .get(progress.place)
            .and_then(|next| match &next.kind {
                Kind::Arguments { inside, .. } => Some(inside),
                _ => None,
            });
        let Some(definition) = self.find_macro(&name) else {
            let call = [&[Char::new(b'%')], &*text].concat();
            if let Some(inside) = following.filter(|_| is_reserved(&name)) {
                progress.place += 1;
                return self.rescan(op, &[call, parenthesized(&self.evaluate(inside)?)].concat());
            }
            if self.options().merror && is_name(&text) {
                self.warn_unresolved(op, &name);
            }
            output.extend(call);
            return Ok(Flow::Nothing);
        };
        let inside = following.filter(|_| definition.parameters.is_some() || definition.parmbuff);
        progress.place += usize::from(inside.is_some());
        let given = inside.map(|inside| self.evaluate(inside)).transpose()?;
        if self.argument_bytes_with(given.as_deref()) > MAX_ARGUMENT_BYTES {
            return Err(Error::resource(format!(
                "The arguments of the running macros are longer than {MAX_ARGUMENT_BYTES} bytes in all."
            )));
        }
        match bind(&name, &definition, given.as_deref().zip(inside)) {
            Ok(values) => {
                self.enter(op, &name, &definition, &values, given.as_deref());
                Ok(Flow::Macro(definition))
            }
            Err(error) => self.forgive(op, Err(error)).map(|()| Flow::Nothing),
        }
    }

    fn argument_bytes_with(self, given: Option<&[Char]>) -> usize {
        let running = self.macros.running.borrow();
        running.last().map_or(0, |outer| outer.argument_bytes) + given.map_or(0, <[Char]>::len)
    }

    fn warn_unresolved(self, op: &Op, name: &str) {
        let near = nearest_name(name, self.macros.definitions.borrow().keys());
        let help = near
            .map(|near| format!(" Did you mean {near}?"))
            .unwrap_or_default();
        self.warn(
            op,
            format!("Apparent invocation of macro {name} not resolved.{help}"),
        );
    }

    fn enter(
        self,
        op: &Op,
        name: &Name,
        definition: &Arc<Definition>,
        values: &[&[Char]],
        given: Option<&[Char]>,
    ) {
        let (macros, argument_bytes) = (self.macros, self.argument_bytes_with(given));
        macros.running.borrow_mut().push(Running {
            name: name.clone(),
            definition: Arc::clone(definition),
            site: op.span,
            argument_bytes,
            expansion: None,
        });
        macros.calls_made.update(|count| count + 1);
        let parameters = || definition.parameters.iter().flatten().zip(values);
        {
            let mut symbols = macros.symbols.borrow_mut();
            symbols.enter(name);
            let table = symbols.innermost();
            for (parameter, value) in parameters() {
                symbols.declare(table, &parameter.name).set(value);
            }
            if definition.parmbuff {
                symbols
                    .declare(table, &"SYSPBUFF".into())
                    .set(&given.map(parenthesized).unwrap_or_default());
            }
            if let Some(index) = symbols.cleared(Symbols::GLOBAL, "SYSINDEX") {
                push_integer(index, macros.calls_made.get());
            }
        }
        self.name_running_macro();
        self.trace(|| "Beginning execution.".to_owned());
        for (parameter, value) in parameters() {
            self.trace(|| format!("Parameter {} has value {}", parameter.name, show(value)));
        }
    }

    pub fn leave(self) {
        self.trace(|| "Ending execution.".to_owned());
        self.macros.running.borrow_mut().pop();
        self.macros.symbols.borrow_mut().leave();
        self.name_running_macro();
    }

    fn name_running_macro(self) {
        if let Some(value) = self
            .macros
            .symbols
            .borrow_mut()
            .cleared(Symbols::GLOBAL, "SYSMACRONAME")
        {
            push_bytes(
                value,
                self.macros
                    .running
                    .borrow()
                    .last()
                    .map_or("", |running| &running.name)
                    .as_bytes(),
            );
        }
    }

    pub fn is_in_macro(self) -> bool {
        !self.macros.running.borrow().is_empty()
    }

    /// The innermost macro's name, or with `nested` the names from the outermost in.
    pub fn running_name(self, nested: bool) -> String {
        let running = self.macros.running.borrow();
        let first = if nested {
            0
        } else {
            running.len().saturating_sub(1)
        };
        running[first..]
            .iter()
            .map(|running| &*running.name)
            .collect::<Vec<_>>()
            .join(".")
    }

    /// The same place, as reached through the macros that are running.
    pub fn in_context(self, span: Span) -> Span {
        let mut running = self.macros.running.borrow_mut();
        let known = running
            .iter()
            .rposition(|call| call.expansion.is_some())
            .map_or(0, |place| place + 1);
        for place in known..running.len() {
            let call = &running[place];
            let site = running[..place]
                .last()
                .map_or(call.site, |caller| caller.mark(call.site));
            running[place].expansion = Some(self.macros.sources.borrow_mut().expansion(
                call.definition.source,
                &call.name,
                site,
            ));
        }
        running
            .last()
            .map_or(span, |innermost| innermost.mark(span))
    }
}

fn parenthesized(text: &[Char]) -> Vec<Char> {
    [&[Char::new(b'(')], text, &[Char::new(b')')]].concat()
}

/// The value of each parameter, from the resolved arguments and the code that gave them.
fn bind<'t>(
    name: &str,
    definition: &'t Definition,
    given: Option<(&'t [Char], &Code)>,
) -> Result<Vec<&'t [Char]>> {
    let parameters = definition.parameters.as_deref().unwrap_or_default();
    let mut values: Vec<Option<&[Char]>> = vec![None; parameters.len()];
    let mut after_keyword = false;
    let (text, written) = given.unzip();
    for (place, argument) in arguments(text.unwrap_or_default(), usize::MAX)
        .into_iter()
        .enumerate()
    {
        let named = keyword(argument);
        let known = named.and_then(|(key, value)| {
            Some((
                parameters
                    .iter()
                    .position(|parameter| is_word(key, &parameter.name))?,
                value,
            ))
        });
        let is_positional = !after_keyword
            && parameters
                .get(place)
                .is_some_and(|parameter| parameter.default.is_none());
        let (place, value) = match (known, named) {
            (Some(found), _) => {
                after_keyword = true;
                found
            }
            _ if argument.is_empty() || definition.parmbuff && !is_positional => continue,
            // An equals sign that a reference brought in is part of a positional value.
            (None, Some((key, _)))
                if !definition.parmbuff
                    && (!is_positional || written.is_some_and(|code| has_keyword(code, key))) =>
            {
                let key = upper(key);
                return Err(Error::user(format!(
                    "The keyword parameter {key} was not defined with the macro {name}."
                ))
                .suggesting(&key, parameters.iter().map(|parameter| &parameter.name)));
            }
            _ if is_positional => (place, argument),
            _ if after_keyword => {
                return Err(Error::user(
                    "All positional parameters must precede keyword parameters.",
                ));
            }
            _ => {
                return Err(Error::user(
                    "More positional parameters found than defined.",
                ));
            }
        };
        if values[place].replace(value).is_some() {
            let key = &parameters[place].name;
            return Err(Error::user(format!(
                "The keyword parameter {key} passed to macro {name} was given a value twice."
            )));
        }
    }
    Ok(values
        .into_iter()
        .zip(parameters)
        .map(|(value, parameter)| value.or(parameter.default.as_deref()).unwrap_or_default())
        .collect())
}

/// Whether `key=` stands in the call as it was written.
fn has_keyword(code: &Code, key: &[Char]) -> bool {
    code.ops.iter().any(|op| match &op.kind {
        Kind::Text(text) => arguments(text, usize::MAX)
            .into_iter()
            .any(|part| keyword(part).is_some_and(|(name, _)| name == key)),
        _ => false,
    })
}
