//! Expressions of the DATA step and of WHERE.

mod ast;
mod constant;
mod operands;
mod operators;
#[cfg(test)]
pub(crate) mod tests;

pub use ast::*;
use caslet_values::{Error, Result, Span};
pub use constant::{CalendarKind, Constant, eat_constant};
pub(crate) use constant::{constant_list, expand_ranges};

use crate::Cursor;

/// How deep brackets, prefix operators and statement groups may each nest.
pub const MAX_NESTING: usize = 500;

/// Reads a WHERE expression. There `<>` means "not equal", and NOT applies to a whole comparison.
pub fn parse_where_expression(cursor: &mut Cursor<'_>) -> Result<Expr> {
    Parser {
        in_where: true,
        ..Parser::new(cursor, &ArrayNames::default())
    }
    .expression()
}

/// The arrays declared so far, which turn `name(...)` from a call into an element.
#[derive(Default)]
pub(crate) struct ArrayNames(hashbrown::HashSet<String>);

impl ArrayNames {
    pub(crate) fn declare(&mut self, name: &str) {
        self.0.insert(name.to_ascii_uppercase());
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&name.to_ascii_uppercase())
    }
}

pub(crate) struct Parser<'p, 't> {
    cursor: &'p mut Cursor<'t>,
    arrays: &'p ArrayNames,
    in_where: bool,
    depth: usize,
}

impl<'p, 't> Parser<'p, 't> {
    pub(crate) fn new(cursor: &'p mut Cursor<'t>, arrays: &'p ArrayNames) -> Self {
        Self {
            cursor,
            arrays,
            in_where: false,
            depth: 0,
        }
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        self.depth += 1;
        let parsed = descend(self.depth, "An expression", self.cursor.span(), || {
            parse(self)
        });
        self.depth -= 1;
        parsed
    }

    /// An expression that began at `start` and ends with the token read last.
    fn finish(&self, start: Span, kind: ExprKind) -> Expr {
        Expr {
            kind,
            span: start.to(self.cursor.last_span()),
        }
    }
}

/// Runs one level of a recursive parser, within the nesting limit and with stack to spare.
pub(crate) fn descend<T>(
    depth: usize,
    what: &str,
    span: Span,
    parse: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if depth > MAX_NESTING {
        return Err(Error::resource(format!(
            "{what} may nest at most {MAX_NESTING} levels deep."
        ))
        .at(span));
    }
    stacker::maybe_grow(128 << 10, 2 << 20, parse)
}
