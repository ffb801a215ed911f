//! Runs compiled macro text, one operation at a time.

mod autocall;
mod call;
mod directive;
mod function;
mod reference;
mod registry;

use std::sync::Arc;

use caslet_values::{Error, ErrorKind, Message, Result, Severity, Span};

use super::arithmetic::{Expression, integer_of};
use super::code::{Code, Definition, Kind, Loop, Name, Named, Op, Test};
use super::options::Options;
use super::symbols::MAX_TEXT_LENGTH;
use super::text::{name_of, push_integer, show, trim, words};
use super::{Environment, Macros, with_stack};
use crate::source::Char;
pub(super) use autocall::standard_macro;
pub(super) use call::Running;

/// Macro calls, values, arguments and included files inside one another.
pub(super) const MAX_DEPTH: usize = 5_000;

#[derive(Clone, Copy)]
pub(super) struct Machine<'a> {
    pub macros: &'a Macros,
    pub environment: &'a dyn Environment,
}

/// How far one run of some code has come.
#[derive(Debug, Default)]
pub(super) struct Progress {
    pub place: usize,
    loops: Vec<Counter>,
}

#[derive(Debug)]
struct Counter {
    start: usize,
    variable: Name,
    to: i64,
    by: i64,
}

/// What must run before the next operation.
pub(super) enum Flow {
    Nothing,
    Rescan(Code),
    /// The body of a macro whose scope has been entered, and must be left.
    Macro(Arc<Definition>),
}

impl<'a> Machine<'a> {
    pub fn new(macros: &'a Macros, environment: &'a dyn Environment) -> Self {
        Self {
            macros,
            environment,
        }
    }

    pub fn options(self) -> Options {
        let mut options = self.macros.options.get();
        let is_secure = || {
            self.macros
                .running
                .borrow()
                .iter()
                .any(|running| running.definition.is_secure)
        };
        if (options.mprint || options.mlogic || options.symbolgen) && is_secure() {
            (options.mprint, options.mlogic, options.symbolgen) = (false, false, false);
        }
        options
    }

    /// All the text that `code` generates.
    pub fn evaluate(self, code: &Code) -> Result<Vec<Char>> {
        let mut output = Vec::new();
        self.run(code, &mut output)?;
        Ok(output)
    }

    fn run(self, code: &Code, output: &mut Vec<Char>) -> Result<()> {
        self.descend()?;
        let outcome = with_stack(|| self.run_to_end(code, output));
        self.ascend();
        outcome
    }

    pub fn descend(self) -> Result<()> {
        if self.macros.depth.get() >= MAX_DEPTH {
            return Err(Error::resource(format!(
                "Macro calls, references and included files are nested more than {MAX_DEPTH} deep."
            ))
            .with_help("Does a macro call itself, or a variable refer to itself, without end?"));
        }
        self.macros.depth.update(|depth| depth + 1);
        Ok(())
    }

    pub fn ascend(self) {
        self.macros.depth.update(|depth| depth.saturating_sub(1));
    }

    fn run_to_end(self, code: &Code, output: &mut Vec<Char>) -> Result<()> {
        let mut progress = Progress::default();
        let (start, mut gap) = (output.len(), None);
        while let Some(op) = code.ops.get(progress.place) {
            if matches!(op.kind, Kind::Gap) && output.len() > start && gap != Some(output.len()) {
                output.push(Char::BLANK);
                gap = Some(output.len());
            }
            let outcome = match self.step(code, &mut progress, output)? {
                Flow::Nothing if output.len() > MAX_TEXT_LENGTH => Err(Error::resource(format!(
                    "A macro generated a value longer than {MAX_TEXT_LENGTH} bytes."
                ))),
                Flow::Nothing => continue,
                Flow::Rescan(value) => self.run(&value, output),
                Flow::Macro(definition) => {
                    let outcome = self
                        .run(&definition.body, output)
                        .or_else(|error| self.stop_macro(error));
                    self.leave();
                    outcome
                }
            };
            outcome.map_err(|error| self.place(error, op.span))?;
        }
        if gap == Some(output.len()) {
            output.pop();
        }
        Ok(())
    }

    /// Runs one operation, which adds its text to `output`. The caller handles a gap.
    pub fn step(
        self,
        code: &Code,
        progress: &mut Progress,
        output: &mut Vec<Char>,
    ) -> Result<Flow> {
        let op = &code.ops[progress.place];
        progress.place += 1;
        self.perform(op, code, progress, output)
            .map_err(|error| self.place(error, op.span))
    }

    fn perform(
        self,
        op: &Op,
        code: &Code,
        progress: &mut Progress,
        output: &mut Vec<Char>,
    ) -> Result<Flow> {
        match &op.kind {
            Kind::Text(text) => output.extend_from_slice(text),
            Kind::Gap => {}
            Kind::Variable(name, written) => return self.variable(op, name, written, output),
            Kind::Indirect(written) => return self.indirect(op, written, output),
            Kind::Call(name, written) => {
                return self.call(op, (name, written), code, progress, output);
            }
            Kind::Arguments { inside, spaced } => {
                output.extend(
                    spaced
                        .then_some(Char::BLANK)
                        .into_iter()
                        .chain([Char::new(b'(')]),
                );
                self.run(inside, output)?;
                output.push(Char::new(b')'));
            }
            Kind::Function(function, inside) => {
                return self.function(op, *function, inside, output);
            }
            Kind::Let(name, value) => self.assignment(op, name, value)?,
            Kind::Directive(directive, text) => self.directive(op, *directive, text)?,
            Kind::Define(name, definition) => self.define(name, definition)?,
            Kind::Branch {
                test,
                condition,
                otherwise,
            } => {
                let holds = self.integer(&self.evaluate(condition)?)? != 0;
                self.trace(|| {
                    let keyword = match test {
                        Test::If => "%IF",
                        Test::While => "%DO %WHILE",
                        Test::Until => "%DO %UNTIL",
                    };
                    format!(
                        "{keyword} condition {} is {}",
                        self.written(condition),
                        if holds { "TRUE" } else { "FALSE" }
                    )
                });
                if !holds {
                    self.jump(progress, *otherwise)?;
                }
            }
            Kind::Jump(target) => self.jump(progress, *target)?,
            Kind::LoopStart(counted) => self.start_loop(counted, progress)?,
            Kind::LoopNext(start) => self.continue_loop(*start, progress)?,
            Kind::Goto(label) => {
                let label = self.name(label)?;
                let labels = || code.labels.iter().map(|(name, _)| name);
                let Some((_, target)) = code.labels.iter().find(|(name, _)| *name == label) else {
                    return Err(Error::user(format!(
                        "The target of %GOTO, {label}, is not a label in this macro."
                    ))
                    .suggesting(&label, labels()));
                };
                self.trace(|| format!("%GOTO {label}"));
                self.jump(progress, *target)?;
            }
            Kind::Return => progress.place = code.ops.len(),
        }
        Ok(Flow::Nothing)
    }

    fn jump(self, progress: &mut Progress, target: usize) -> Result<()> {
        progress.place = target;
        self.environment.cancel().check()
    }

    fn start_loop(self, counted: &Loop, progress: &mut Progress) -> Result<()> {
        let bound = |code| self.integer(&self.evaluate(code)?);
        let variable = self.name(&counted.variable)?;
        let (from, to) = (bound(&counted.from)?, bound(&counted.to)?);
        let by = counted.by.as_ref().map_or(Ok(1), bound)?;
        if by == 0 {
            return Err(Error::user(format!(
                "The %BY value of the %DO {variable} loop is zero."
            )));
        }
        self.trace(|| format!("%DO loop beginning; index variable {variable}; start value is {from}; stop value is {to}; by value is {by}."));
        let counter = Counter {
            start: progress.place - 1,
            variable,
            to,
            by,
        };
        if self.count(&counter, from)? {
            progress
                .loops
                .retain(|earlier| earlier.start != counter.start);
            progress.loops.push(counter);
        } else {
            progress.place = counted.exit;
        }
        Ok(())
    }

    fn continue_loop(self, start: usize, progress: &mut Progress) -> Result<()> {
        let Some(counter) = progress.loops.iter().find(|counter| counter.start == start) else {
            return Err(Error::user(
                "A %GOTO statement led into an iterative %DO loop.",
            ));
        };
        let variable = &counter.variable;
        let current = self
            .macros
            .symbols
            .borrow()
            .get(variable)
            .and_then(|symbol| integer_of(&symbol.value));
        let Some(next) = current.and_then(|current| current.checked_add(counter.by)) else {
            return Err(Error::user(format!(
                "The index variable in the %DO {variable} loop has taken on an invalid or missing value."
            )));
        };
        let again = self.count(counter, next)?;
        self.trace(|| {
            format!(
                "%DO loop index variable {variable} is now {next}; loop will {}iterate again.",
                if again { "" } else { "not " }
            )
        });
        if again {
            self.jump(progress, start + 1)
        } else {
            Ok(())
        }
    }

    /// Sets a loop's variable, and says whether the loop runs with that value.
    fn count(self, counter: &Counter, value: i64) -> Result<bool> {
        let mut text = Vec::new();
        push_integer(&mut text, value);
        self.macros
            .symbols
            .borrow_mut()
            .assign(&counter.variable, &text)?;
        Ok(if counter.by > 0 {
            value <= counter.to
        } else {
            value >= counter.to
        })
    }

    fn name(self, name: &Named) -> Result<Name> {
        match name {
            Named::Fixed(name) => Ok(name.clone()),
            Named::Computed(code) => name_of(&self.evaluate(code)?),
        }
    }

    fn expression(self, text: &[Char]) -> Expression<'_> {
        let options = self.options();
        let running = self.macros.running.borrow();
        let definition = running.last().map(|innermost| &innermost.definition);
        let has_in = definition
            .and_then(|definition| definition.in_operator)
            .unwrap_or(options.minoperator);
        let delimiter = definition
            .and_then(|definition| definition.in_delimiter)
            .unwrap_or(options.mindelimiter);
        Expression::new(text, has_in.then_some(delimiter))
    }

    fn integer(self, text: &[Char]) -> Result<i64> {
        self.expression(text).integer()
    }

    /// Code as its author wrote it, on one line.
    fn written(self, code: &Code) -> String {
        let span = code
            .ops
            .first()
            .zip(code.ops.last())
            .map(|(first, last)| first.span.to(last.span));
        let sources = self.macros.sources.borrow();
        words(trim(sources.text(span.unwrap_or_default())))
            .map(show)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Gives an error its place, with the chain of macros that are running.
    pub fn place(self, error: Error, span: Span) -> Error {
        if error.span().is_some() || span == Span::default() {
            error
        } else {
            error.at(self.in_context(span))
        }
    }

    pub fn report(self, error: &Error) {
        self.environment.log(Message {
            severity: Severity::Error,
            text: error.to_string(),
            span: error.span(),
        });
    }

    /// Reports a fault after which SAS goes on, and passes on any other.
    fn forgive(self, op: &Op, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if is_local(&error) => {
                self.report(&self.place(error, op.span));
                Ok(())
            }
            other => other,
        }
    }

    /// Reports the error that ends the innermost macro, or passes on one that ends them all.
    pub fn stop_macro(self, error: Error) -> Result<()> {
        if !is_local(&error) {
            return Err(error);
        }
        self.report(&error);
        self.report(&Error::user(format!(
            "The macro {} will stop executing.",
            self.running_name(false)
        )));
        Ok(())
    }

    fn warn(self, op: &Op, text: String) {
        self.environment
            .log(Message::warning(text).at(self.in_context(op.span)));
    }

    /// A line of MLOGIC.
    fn trace(self, text: impl FnOnce() -> String) {
        let options = self.options();
        if options.mlogic && self.is_in_macro() {
            self.environment.log(Message::plain(format!(
                "MLOGIC({}):  {}",
                self.running_name(options.mlogicnest),
                text()
            )));
        }
    }
}

fn is_local(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::User | ErrorKind::Unsupported)
}
