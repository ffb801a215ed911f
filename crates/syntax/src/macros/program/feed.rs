//! A program that arrives while it runs, as from a terminal or a notebook.

use caslet_values::Result;

use super::{Frame, Program, Reader, SourceKind};
use crate::macros::code::Code;
use crate::macros::compile::Compiler;

/// What the next lines are wanted for, from the least urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    /// Nothing has been begun.
    Statement,
    /// A macro call ends the line, and its arguments may follow.
    Arguments,
    /// A %IF statement ends the line, and %ELSE may follow.
    Else,
    /// The rest of a statement, a macro definition or a block of lines.
    Rest,
}

pub trait Feed {
    /// What messages call the program.
    fn name(&self) -> &str;

    /// Waits for one or more lines, with their line ends. `None` says that what is awaited will not come.
    fn lines(&self, awaited: Awaited) -> Result<Option<Vec<u8>>>;
}

impl<'a> Program<'a> {
    /// Goes on with the lines of `feed`.
    #[must_use]
    pub fn fed_by(mut self, feed: &'a dyn Feed) -> Self {
        let macros = self.machine.macros;
        macros.depth.update(|depth| depth + 1);
        let reader = Reader::new(macros, feed.name(), b"", SourceKind::Program);
        self.frames.insert(0, Frame::Source(reader));
        self.feed = Some(feed);
        self
    }

    /// The feed and the reader of its lines, if that is the one being read.
    fn fed(&mut self) -> Option<(&'a dyn Feed, &mut Reader)> {
        match (self.feed, self.frames.as_mut_slice()) {
            (Some(feed), [Frame::Source(reader)]) if reader.is_file() => Some((feed, reader)),
            _ => None,
        }
    }

    /// Puts the feed's next lines in place of those that have all been read, and says whether there were any.
    pub(super) fn refill(&mut self) -> Result<bool> {
        let (machine, is_idle) = (self.machine, self.ahead.gatherer.is_idle());
        let Some((feed, reader)) = self.fed() else {
            return Ok(false);
        };
        reader.echo(machine);
        let awaited = if is_idle {
            Awaited::Statement
        } else {
            Awaited::Rest
        };
        let Some(lines) = feed.lines(awaited)? else {
            return Ok(false);
        };
        *reader = Reader::continuing(machine.macros, feed.name(), &lines);
        Ok(true)
    }

    /// Adds the feed's next lines to those being read, and says whether there were any.
    fn lengthen(&mut self, awaited: Awaited) -> Result<bool> {
        let sources = &self.machine.macros.sources;
        let Some((feed, reader)) = self.fed() else {
            return Ok(false);
        };
        let lines = feed.lines(awaited)?;
        let longer = lines.and_then(|lines| sources.borrow_mut().extend(reader.source, &lines));
        Ok(longer.map(|text| reader.text = text).is_some())
    }

    /// Waits until the text being read holds the end of a block.
    pub(super) fn await_block(&mut self, has_ended: &dyn Fn(&Reader) -> bool) -> Result<()> {
        while self.current_source().is_some()
            && self.fed().is_some_and(|(_, reader)| !has_ended(reader))
            && self.lengthen(Awaited::Rest)?
        {}
        Ok(())
    }

    /// Compiles the macro construct that the source being read has come to. A fault in it is reported.
    pub(super) fn construct(&mut self) -> Result<Option<Code>> {
        let (machine, is_quoted) = (self.machine, self.ahead.gatherer.is_in(b'"'));
        while let Some(Frame::Source(reader)) = self.frames.last() {
            let (code, end, awaited) =
                Compiler::construct(&reader.text, reader.source, reader.place, is_quoted);
            if awaited.map_or(Ok(false), |awaited| self.lengthen(awaited))? {
                continue;
            }
            if let Some(Frame::Source(reader)) = self.frames.last_mut() {
                reader.place = end;
                reader.echo(machine);
            }
            return Ok(code.inspect_err(|error| machine.report(error)).ok());
        }
        Ok(None)
    }
}
