//! The DATA step.

mod ast;
mod control;
mod declarations;
mod statements;
mod tables;
#[cfg(test)]
mod tests;
mod text;
mod text_ast;

pub use ast::*;
use caslet_values::{Error, ErrorKind, Result, Span};
pub(crate) use declarations::shape as array_shape;
pub use statements::{STATEMENTS, UNSUPPORTED_STATEMENTS};
pub use text_ast::*;

use crate::expr::{self, ArrayNames};
use crate::{Cursor, DataLines, Statement as Tokens, Statements};

/// Generated scoring code has some hundred thousand. This keeps an endless macro loop from taking all memory.
const MAX_STATEMENTS: usize = 2_000_000;

pub struct ParsedStep {
    /// The global statements that stood inside the step, even when it has an error.
    pub globals: Vec<Tokens>,
    /// The step, or its first error.
    pub step: Result<DataStep>,
}

/// Reads the step that `header`, its DATA statement, begins. After an error the rest of the step is skipped.
pub fn parse_data_step(header: &Tokens, source: &mut dyn Statements) -> ParsedStep {
    let mut globals = Vec::new();
    let step = read_data_step(header, source, &mut |global| globals.push(global));
    ParsedStep { globals, step }
}

/// As [`parse_data_step`], for a caller that acts on each global statement as it is read, as SAS does.
pub fn read_data_step(
    header: &Tokens,
    source: &mut dyn Statements,
    on_global: &mut dyn FnMut(Tokens),
) -> Result<DataStep> {
    let mut parser = StepParser::new(source, on_global);
    let step = parser.step(header);
    if step
        .as_ref()
        .is_err_and(|error| error.kind() != ErrorKind::Cancelled)
    {
        parser.skip_to_end();
    }
    step
}

/// Reads statements up to an END, as in a DS2 method that begins at `opened`.
pub(crate) fn parse_until_end(source: &mut dyn Statements, opened: Span) -> Result<Vec<Statement>> {
    let mut globals = Vec::new();
    let body =
        StepParser::new(source, &mut |global| globals.push(global)).until_end("METHOD", opened)?;
    match globals.first() {
        Some(global) => {
            Err(Error::user("This statement is not valid in a DS2 method.").at(global.span()))
        }
        None => Ok(body),
    }
}

struct StepParser<'s> {
    source: &'s mut dyn Statements,
    /// A statement that was read in search of an ELSE.
    pending: Option<Tokens>,
    ended: bool,
    cancelled: bool,
    data_lines: Option<DataLines>,
    on_global: &'s mut dyn FnMut(Tokens),
    arrays: ArrayNames,
    depth: usize,
    statements: usize,
}

impl<'s> StepParser<'s> {
    fn new(source: &'s mut dyn Statements, on_global: &'s mut dyn FnMut(Tokens)) -> Self {
        Self {
            source,
            pending: None,
            ended: false,
            cancelled: false,
            data_lines: None,
            on_global,
            arrays: ArrayNames::default(),
            depth: 0,
            statements: 0,
        }
    }

    fn step(&mut self, header: &Tokens) -> Result<DataStep> {
        let mut cursor = header.cursor();
        cursor.advance();
        let (outputs, options) = tables::data_statement(&mut cursor)?;
        let mut body = Vec::new();
        while let Some(tokens) = self.next()? {
            self.statement(&mut tokens.cursor(), &mut body)?;
        }
        Ok(DataStep {
            outputs,
            options,
            body,
            data_lines: self.data_lines.take(),
            cancelled: self.cancelled,
            span: header.span(),
        })
    }

    /// The step's next statement, or `None` at its end.
    fn next(&mut self) -> Result<Option<Tokens>> {
        if self.pending.is_some() {
            return Ok(self.pending.take());
        }
        while !self.ended && !self.source.at_step_boundary()? {
            let Some(tokens) = self.source.next_statement()? else {
                break;
            };
            match statements::keyword(&tokens.cursor(), &self.arrays).as_deref() {
                None if tokens.tokens.is_empty() => {}
                Some("RUN" | "QUIT") => {
                    self.cancelled = tokens.cursor().is_ahead(1, "cancel");
                    break;
                }
                Some("ENDSAS") => {
                    self.source.push_back(tokens);
                    break;
                }
                Some(
                    word @ ("DATALINES" | "CARDS" | "LINES" | "DATALINES4" | "CARDS4" | "LINES4"),
                ) => {
                    self.ended = true;
                    self.data_lines = Some(self.source.data_lines(word.ends_with('4'))?);
                }
                Some(word) if crate::common::is_global_statement(word) => (self.on_global)(tokens),
                _ => return Ok(Some(tokens)),
            }
        }
        self.ended = true;
        Ok(None)
    }

    fn skip_to_end(&mut self) {
        let may_go_on =
            |error: Error| matches!(error.kind(), ErrorKind::User | ErrorKind::Unsupported);
        while self
            .next()
            .map_or_else(may_go_on, |tokens| tokens.is_some())
        {}
    }

    fn expressions<'p, 't>(&'p self, cursor: &'p mut Cursor<'t>) -> expr::Parser<'p, 't> {
        expr::Parser::new(cursor, &self.arrays)
    }
}
