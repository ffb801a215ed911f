//! A program's statements, generated one at a time from a stack of files and running macros.

mod feed;
mod include;
mod reader;

use std::sync::Arc;

use caslet_values::{Error, ErrorKind, Message, Result, Span};

use super::Queue;
use super::code::{Code, Kind};
use super::compile::Compiler;
use super::run::{Flow, Machine, Progress};
use crate::source::{Char, Fed, Gatherer, Position, bytes_of, chars_of, raw};
use crate::{DataLines, Statement, Statements};
pub use feed::{Awaited, Feed};
pub(super) use include::{FILE_VARIABLES, read_source};
pub(super) use reader::{Reader, SourceKind};

enum Frame {
    Source(Reader),
    Code(Activation),
    /// Resolved text, and how much of it has been read.
    Value {
        text: Vec<Char>,
        place: usize,
        span: Span,
    },
    /// What had been read of the next step when CALL EXECUTE's code went before it.
    Interrupted(Box<Ahead>),
}

struct Activation {
    code: Arc<Code>,
    progress: Progress,
    is_macro: bool,
    start: Position,
    /// Where its last gap ended.
    gap: Option<Position>,
}

/// What has been generated, and not handed out.
#[derive(Default)]
struct Ahead {
    gatherer: Gatherer,
    /// Whether the gatherer holds a whole statement.
    is_whole: bool,
    pushed_back: Vec<Statement>,
}

/// Why generating stopped.
#[derive(PartialEq, Eq)]
enum Reached {
    Semicolon,
    Step,
    End,
}

pub struct Program<'a> {
    machine: Machine<'a>,
    frames: Vec<Frame>,
    ahead: Ahead,
    /// Where the outermost source gets more lines.
    feed: Option<&'a dyn Feed>,
    /// The queue of the step that runs this program through DOSUBL.
    outer_queue: Queue,
    outer_depth: usize,
}

impl<'a> Program<'a> {
    pub(super) fn new(machine: Machine<'a>, sources: Vec<Reader>) -> Self {
        let macros = machine.macros;
        let outer_depth = macros.depth.replace(macros.depth.get() + sources.len());
        let frames = sources.into_iter().rev().map(Frame::Source).collect();
        Self {
            machine,
            frames,
            ahead: Ahead::default(),
            feed: None,
            outer_queue: macros.queue.take(),
            outer_depth,
        }
    }

    fn push(&mut self, frame: Frame) -> Result<()> {
        self.machine.descend()?;
        self.frames.push(frame);
        Ok(())
    }

    fn pop(&mut self) -> Option<Frame> {
        let frame = self.frames.pop()?;
        self.machine.ascend();
        if matches!(&frame, Frame::Source(reader) if reader.description.is_some()) {
            self.describe_included_file();
        }
        if let Frame::Code(activation) = &frame {
            if activation.gap == Some(self.ahead.gatherer.position()) {
                self.ahead.gatherer.retract_blank();
            }
            if activation.is_macro {
                self.machine.leave();
            }
        }
        Some(frame)
    }

    fn activate(&mut self, code: Arc<Code>, is_macro: bool) -> Result<()> {
        let start = self.ahead.gatherer.position();
        let pushed = self.push(Frame::Code(Activation {
            code,
            progress: Progress::default(),
            is_macro,
            start,
            gap: None,
        }));
        pushed.inspect_err(|_| {
            if is_macro {
                self.machine.leave();
            }
        })
    }

    /// Acts on what the last step asked for: leaving its file, or running the code that it queued.
    fn follow_step(&mut self) -> Result<()> {
        let macros = self.machine.macros;
        if macros.leaving_file.take() {
            self.ahead = Ahead::default();
            macros.queue.take();
            while self
                .pop()
                .is_some_and(|frame| !matches!(frame, Frame::Source(reader) if reader.is_file()))
            {
            }
        }
        if macros.queue.borrow().lines.is_empty() {
            return Ok(());
        }
        let reader = Reader::new(
            macros,
            "CALL EXECUTE",
            &macros.queue.take().lines,
            SourceKind::Executed,
        );
        if self.ahead.is_whole
            || !self.ahead.pushed_back.is_empty()
            || self.ahead.gatherer.starts_step()
        {
            let ahead = std::mem::take(&mut self.ahead);
            self.push(Frame::Interrupted(Box::new(ahead)))?;
        }
        self.push(Frame::Source(reader))
    }

    /// Generates text to the end of a statement, or with `only_to_step` until it is seen to start a step.
    fn generate(&mut self, only_to_step: bool) -> Result<Reached> {
        loop {
            if self.ahead.is_whole
                && let Some(statement) = self.ahead.gatherer.take_include()
            {
                self.ahead.is_whole = false;
                self.echo();
                self.include(&statement?);
            }
            if self.ahead.is_whole || !self.ahead.pushed_back.is_empty() {
                return Ok(Reached::Semicolon);
            }
            if only_to_step && self.ahead.gatherer.starts_step() {
                return Ok(Reached::Step);
            }
            if self.frames.is_empty() {
                return Ok(Reached::End);
            }
            if let Err(error) = self.advance(only_to_step) {
                self.recover(error)?;
            }
            if let Err(error) = self.ahead.gatherer.check_length() {
                self.ahead.is_whole = false;
                self.unwind(1);
                return Err(error);
            }
        }
    }

    fn advance(&mut self, only_to_step: bool) -> Result<()> {
        let gatherer = &mut self.ahead.gatherer;
        match self.frames.last_mut() {
            Some(Frame::Source(reader)) if !reader.rest().is_empty() => {
                let fed = reader.feed(gatherer);
                self.ahead.is_whole = fed == Fed::Statement;
                if fed == Fed::Trigger
                    && !(only_to_step && gatherer.starts_step())
                    && let Some(code) = self.construct()?
                {
                    return self.activate(Arc::new(code), false);
                }
            }
            Some(Frame::Value { text, place, span }) if *place < text.len() => {
                let (taken, fed) = gatherer.feed(&text[*place..], *span, false, false);
                *place += taken;
                self.ahead.is_whole = fed == Fed::Statement;
            }
            Some(Frame::Code(activation))
                if activation.progress.place < activation.code.ops.len() =>
            {
                return self.run_operation();
            }
            _ => return self.leave_frame(),
        }
        Ok(())
    }

    fn leave_frame(&mut self) -> Result<()> {
        if self.refill()? {
            return Ok(());
        }
        match self.pop() {
            Some(Frame::Source(mut reader)) => reader.echo(self.machine),
            Some(Frame::Interrupted(ahead)) => {
                // Queued code that lacks its last semicolon must not swallow the next step.
                let unfinished = std::mem::replace(&mut self.ahead, *ahead)
                    .gatherer
                    .finish()?;
                self.ahead.pushed_back.extend(unfinished);
            }
            _ => {}
        }
        Ok(())
    }

    fn run_operation(&mut self) -> Result<()> {
        let machine = self.machine;
        let gatherer = &mut self.ahead.gatherer;
        let Some(Frame::Code(Activation {
            code,
            progress,
            start,
            gap,
            ..
        })) = self.frames.last_mut()
        else {
            return Ok(());
        };
        let op = &code.ops[progress.place];
        let span = op.span;
        match &op.kind {
            Kind::Text(text) => {
                let (taken, fed) =
                    gatherer.feed(text, machine.in_context(span), code.verbatim, false);
                self.ahead.is_whole = fed == Fed::Statement;
                progress.place += 1;
                let rest = text[taken..].to_vec();
                return self.push_value(rest, span);
            }
            Kind::Gap if gatherer.position() != *start && *gap != Some(gatherer.position()) => {
                let before = gatherer.position();
                gatherer.feed(&[Char::BLANK], Span::default(), false, false);
                *gap = Some(gatherer.position()).filter(|&after| after != before);
            }
            // A comment statement hides references and calls. In a macro it does not hide macro statements.
            Kind::Variable(..)
            | Kind::Indirect(_)
            | Kind::Call(..)
            | Kind::Arguments { .. }
            | Kind::Function(..)
                if gatherer.in_comment_statement() =>
            {
                progress.place += 1;
                return Ok(());
            }
            _ => {}
        }
        let mut text = Vec::new();
        let outcome = match machine.step(code, progress, &mut text)? {
            Flow::Nothing => self.push_value(text, span),
            Flow::Rescan(code) => self.activate(Arc::new(code), false),
            Flow::Macro(definition) => self.activate(Arc::clone(&definition.body), true),
        };
        outcome.map_err(|error| machine.place(error, span))
    }

    fn push_value(&mut self, text: Vec<Char>, span: Span) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.push(Frame::Value {
            text,
            place: 0,
            span: self.machine.in_context(span),
        })
    }

    /// Reports an error of the macro language, and drops what it stops: a macro, or a construct in open code.
    fn recover(&mut self, error: Error) -> Result<()> {
        let is_boundary = |frame: &Frame| {
            matches!(
                frame,
                Frame::Source(_) | Frame::Code(Activation { is_macro: true, .. })
            )
        };
        let kept = self.frames.iter().rposition(is_boundary);
        let (kept, error) = match kept.map(|place| (place, &self.frames[place])) {
            Some((place, Frame::Code(_))) => (place, self.machine.stop_macro(error).err()),
            _ if error.kind() == ErrorKind::User || error.kind() == ErrorKind::Unsupported => {
                self.machine.report(&error);
                (kept.map_or(0, |place| place + 1), None)
            }
            _ => (0, Some(error)),
        };
        let kept = match error {
            Some(error) if error.kind() == ErrorKind::Cancelled => {
                self.unwind(0);
                self.ahead = Ahead::default();
                return Err(error);
            }
            Some(error) if self.machine.macros.leaving_file.get() => {
                self.machine.report(&error);
                return self.follow_step();
            }
            // Runaway recursion stops every macro and included file, or its other branches would go on.
            Some(error) => {
                self.machine.report(&error);
                1
            }
            None => kept,
        };
        self.unwind(kept);
        Ok(())
    }

    fn unwind(&mut self, kept: usize) {
        while self.frames.len() > kept {
            self.pop();
        }
    }

    /// Logs the lines that have been read, before what they make is run.
    fn echo(&mut self) {
        if let Some(Frame::Source(reader)) = self.frames.last_mut() {
            reader.echo(self.machine);
        }
    }

    fn print_generated(&self, statement: &Statement) {
        let options = self.machine.options();
        let is_generated = || {
            let innermost = self.frames.iter().rev().find_map(|frame| match frame {
                Frame::Source(_) => Some(false),
                Frame::Code(activation) => activation.is_macro.then_some(true),
                _ => None,
            });
            innermost == Some(true)
        };
        if options.mprint && is_generated() {
            let text: String = statement
                .tokens
                .iter()
                .flat_map(|token| [if token.spaced { " " } else { "" }, &token.text])
                .collect();
            let name = self.machine.running_name(options.mprintnest);
            self.machine.environment.log(Message::plain(format!(
                "MPRINT({name}):   {};",
                text.trim_start()
            )));
        }
    }

    /// The file that the last statement came from, if no macro generated it.
    fn current_source(&mut self) -> Option<&mut Reader> {
        let is_spent = |frame: &Frame| match frame {
            Frame::Code(activation) => {
                !activation.is_macro && activation.progress.place == activation.code.ops.len()
            }
            Frame::Value { text, place, .. } => *place == text.len(),
            _ => false,
        };
        while self.frames.last().is_some_and(is_spent) {
            self.pop();
        }
        if let Some(Frame::Source(reader)) = self.frames.last_mut() {
            Some(reader)
        } else {
            None
        }
    }
}

impl Statements for Program<'_> {
    fn next_statement(&mut self) -> Result<Option<Statement>> {
        loop {
            self.follow_step()?;
            let reached = self.generate(false)?;
            if let Some(statement) = self.ahead.pushed_back.pop() {
                return Ok(Some(statement));
            }
            self.echo();
            self.ahead.is_whole = false;
            let gatherer = &mut self.ahead.gatherer;
            if let Some(span) = gatherer.open_comment() {
                let note = "This comment is never closed, so the rest of the program is not run.";
                self.machine.environment.log(Message::note(note).at(span));
            }
            let statement = if reached == Reached::End {
                gatherer.finish()?
            } else {
                Some(gatherer.take_statement()?)
            };
            match statement {
                Some(statement) => {
                    self.print_generated(&statement);
                    return Ok(Some(statement));
                }
                None if self.machine.macros.queue.borrow().lines.is_empty() => return Ok(None),
                None => {}
            }
        }
    }

    fn push_back(&mut self, statement: Statement) {
        self.ahead.pushed_back.push(statement);
    }

    fn at_step_boundary(&mut self) -> Result<bool> {
        loop {
            self.follow_step()?;
            let reached = self.generate(true)?;
            if let Some(statement) = self.ahead.pushed_back.last() {
                return Ok(statement.starts_step());
            }
            if reached == Reached::Step || self.ahead.gatherer.starts_step() {
                return Ok(true);
            }
            let Some(statement) = self.next_statement()? else {
                return Ok(true);
            };
            self.push_back(statement);
        }
    }

    fn data_lines(&mut self, four_semicolons: bool) -> Result<DataLines> {
        self.await_block(&|reader| {
            raw::data_lines(&reader.text, reader.place, four_semicolons).1 < reader.text.len()
        })?;
        let machine = self.machine;
        let reader = self.current_source().ok_or_else(|| {
            Error::user("A macro cannot generate data lines.")
                .with_help("Move the step out of the macro, or into a file for %INCLUDE.")
        })?;
        Ok(reader.data_lines(machine, four_semicolons))
    }

    fn text_until(&mut self, keyword: &str) -> Result<Vec<u8>> {
        self.await_block(&|reader| raw::block_length(reader.rest(), keyword).is_ok())?;
        let machine = self.machine;
        if let Some(reader) = self.current_source() {
            let start = reader.place;
            let lengths = raw::block_length(reader.rest(), keyword);
            reader.place += lengths
                .as_ref()
                .map_or(reader.rest().len(), |(_, taken)| *taken);
            reader.echo(machine);
            let block = &reader.text[start..start + lengths?.0];
            // A SOURCE block is read by SAS's scanner, which resolves macro references. Other languages' blocks are not.
            if !keyword.eq_ignore_ascii_case("endsource") || !super::text::has_references(block) {
                return Ok(bytes_of(block));
            }
            let origin = Span {
                source: reader.source,
                start: start as u32,
                end: start as u32,
            };
            return Ok(bytes_of(
                &machine.evaluate(&Compiler::value(block, origin, false)?)?,
            ));
        }
        let mut block = Vec::new();
        while self.generate(false)? != Reached::End && self.ahead.pushed_back.is_empty() {
            self.ahead.is_whole = false;
            let text = self.ahead.gatherer.take_text();
            if let Some(length) = raw::before_keyword(&chars_of(&text), keyword) {
                block.extend_from_slice(&text[..length]);
                return Ok(block);
            }
            block.extend(text);
            block.extend(b";\n");
        }
        Err(raw::missing_end(keyword))
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        self.unwind(0);
        let macros = self.machine.macros;
        macros.queue.replace(std::mem::take(&mut self.outer_queue));
        macros.depth.set(self.outer_depth);
    }
}
