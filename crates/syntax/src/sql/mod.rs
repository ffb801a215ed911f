//! One parser for PROC SQL and FedSQL.

mod ast;
mod call;
mod definition;
mod expression;
mod pass_through;
mod query;
mod statement;

pub use ast::*;
use caslet_values::{Error, Result};
pub use pass_through::is_unfinished;

use crate::common::Name;
use crate::{Cursor, Suffix, TokenKind};

/// How deep brackets, subqueries and prefix operators may nest.
pub const MAX_NESTING: usize = 128;
/// How many tables one statement may name, as in SAS.
pub const MAX_TABLES: usize = 256;

/// Copies of copies double with each level of brackets.
const MAX_REPEATED_TOKENS: usize = 500_000;

/// Parses one whole statement.
pub fn parse(cursor: Cursor<'_>, dialect: Dialect) -> Result<Statement> {
    let mut parser = Parser {
        cursor,
        dialect,
        depth: 0,
        tables: 0,
        repeated: 0,
        into: None,
    };
    let statement = parser.statement()?;
    parser.cursor.expect_end()?;
    Ok(statement)
}

struct Parser<'t> {
    cursor: Cursor<'t>,
    dialect: Dialect,
    depth: usize,
    tables: usize,
    /// How many tokens have been copied, as the middle of `a < b < c` is.
    repeated: usize,
    /// Present while an INTO clause is allowed.
    into: Option<Vec<Target>>,
}

impl Parser<'_> {
    fn is_fedsql(&self) -> bool {
        self.dialect == Dialect::FedSql
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(Error::resource(format!(
                "The SQL statement nests more than {MAX_NESTING} deep."
            ))
            .at(self.cursor.span()));
        }
        self.depth += 1;
        let parsed = stacker::maybe_grow(256 << 10, 4 << 20, || parse(self));
        self.depth -= 1;
        parsed
    }

    fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.cursor.expect("(")?;
        let parsed = self.nested(parse)?;
        self.cursor.expect(")")?;
        Ok(parsed)
    }

    fn list<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![parse(self)?];
        while self.cursor.eat(",") {
            items.push(parse(self)?);
        }
        Ok(items)
    }

    fn at_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.cursor.at(text))
    }

    fn eat_any(&mut self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.cursor.eat(text))
    }

    /// The name that stands `ahead` tokens on. FedSQL writes any name in double quotes.
    fn name_ahead(&self, ahead: usize) -> Option<String> {
        let token = self.cursor.peek_at(ahead)?;
        match &token.kind {
            TokenKind::Quoted(bytes, Suffix::None)
                if self.is_fedsql() && token.text.starts_with('"') =>
            {
                Some(String::from_utf8_lossy(bytes).into_owned())
            }
            _ => token.name().map(|name| name.trim_end().to_owned()),
        }
    }

    /// Whether the word here can be a keyword such as DISTINCT, rather than a column or table of that name.
    fn at_quantifier(&self) -> bool {
        let is_qualifier = self
            .cursor
            .peek_at(1)
            .is_some_and(|next| next.is(".") && !next.spaced);
        !is_qualifier
            && ![",", ")", "FROM"]
                .iter()
                .any(|end| self.cursor.is_ahead(1, end))
    }

    fn name(&mut self) -> Result<Name> {
        let text = self
            .name_ahead(0)
            .ok_or_else(|| self.cursor.expected("a name"))?;
        self.cursor.advance();
        Ok(Name {
            text,
            span: self.cursor.last_span(),
        })
    }

    /// `(a, b)`, or nothing.
    fn optional_names(&mut self) -> Result<Vec<Name>> {
        if self.cursor.at("(") && !self.at_query() {
            self.bracketed(|parser| parser.list(Self::name))
        } else {
            Ok(Vec::new())
        }
    }

    fn count(&mut self) -> Result<u64> {
        let mut ahead = self.cursor;
        let count = ahead
            .eat_number()
            .filter(|number| *number >= 0.0 && number.fract() == 0.0)
            .ok_or_else(|| self.cursor.expected("a whole number"))?;
        self.cursor = ahead;
        Ok(count as u64)
    }

    fn unsupported(&self, feature: &str) -> Error {
        Error::unsupported(feature).at(self.cursor.span())
    }
}
