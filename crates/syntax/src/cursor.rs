//! A place in one statement's tokens, with the steps that every parser takes.

use caslet_values::{Error, FormatSpec, Result, Span};

use crate::{Suffix, Token, TokenKind};

/// Copy it to look ahead, and assign the copy back to accept what it read.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'t> {
    tokens: &'t [Token],
    place: usize,
    end: Span,
    /// How many names the numbered lists that it has read stand for.
    pub(crate) listed_names: u64,
}

impl<'t> Cursor<'t> {
    pub fn new(tokens: &'t [Token], end: Span) -> Self {
        Self {
            tokens,
            place: 0,
            end,
            listed_names: 0,
        }
    }

    pub fn rest(&self) -> &'t [Token] {
        &self.tokens[self.place..]
    }

    pub fn peek(&self) -> Option<&'t Token> {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> Option<&'t Token> {
        self.rest().get(ahead)
    }

    pub fn at_end(&self) -> bool {
        self.rest().is_empty()
    }

    /// Whether the next token is this keyword or symbol.
    pub fn at(&self, text: &str) -> bool {
        self.is_ahead(0, text)
    }

    pub fn is_ahead(&self, ahead: usize, text: &str) -> bool {
        self.peek_at(ahead).is_some_and(|token| token.is(text))
    }

    /// The next token's span, or the statement's end.
    pub fn span(&self) -> Span {
        self.peek().map_or(self.end, |token| token.span)
    }

    /// The span of the token read last.
    pub fn last_span(&self) -> Span {
        self.tokens[..self.place]
            .last()
            .map_or(self.end, |token| token.span)
    }

    /// The tokens read since `earlier`, a copy of this cursor.
    pub fn since(&self, earlier: &Cursor<'t>) -> &'t [Token] {
        &self.tokens[earlier.place..self.place]
    }

    pub fn advance(&mut self) -> Option<&'t Token> {
        self.peek().inspect(|_| self.place += 1)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.eat_all(&[text])
    }

    /// Reads all of these keywords or symbols in a row, or none.
    pub fn eat_all(&mut self, texts: &[&str]) -> bool {
        let found = texts
            .iter()
            .enumerate()
            .all(|(ahead, text)| self.is_ahead(ahead, text));
        if found {
            self.place += texts.len();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("\"{}\"", text.to_uppercase())))
        }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.at_end() {
            Ok(())
        } else {
            Err(self.expected("\";\""))
        }
    }

    /// A syntax error at the next token.
    pub fn expected(&self, what: &str) -> Error {
        let found = self
            .peek()
            .map_or("the end of the statement".to_owned(), |token| {
                token.text.clone()
            });
        Error::user(format!("Syntax error: expected {what}, but found {found}.")).at(self.span())
    }

    pub fn eat_name(&mut self) -> Option<&'t str> {
        self.peek()?.name().inspect(|_| self.place += 1)
    }

    pub fn name(&mut self) -> Result<&'t str> {
        self.eat_name().ok_or_else(|| self.expected("a name"))
    }

    /// A quoted or hexadecimal text literal.
    pub fn eat_quoted(&mut self) -> Option<&'t [u8]> {
        let TokenKind::Quoted(bytes, Suffix::None | Suffix::Hex) = &self.peek()?.kind else {
            return None;
        };
        self.place += 1;
        Some(bytes)
    }

    pub fn quoted(&mut self) -> Result<String> {
        let bytes = self
            .eat_quoted()
            .ok_or_else(|| self.expected("quoted text"))?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    /// A number with an optional sign.
    pub fn eat_number(&mut self) -> Option<f64> {
        let negative = self.at("-");
        let sign = usize::from(negative || self.at("+"));
        let TokenKind::Number(number) = self.peek_at(sign)?.kind else {
            return None;
        };
        self.place += sign + 1;
        Some(if negative { -number } else { number })
    }

    pub fn number(&mut self) -> Result<f64> {
        self.eat_number().ok_or_else(|| self.expected("a number"))
    }

    /// A format such as `$10.`, `$ char10.`, `8.2` or `date9.`, which the scanner splits into several tokens.
    pub fn eat_format(&mut self) -> Option<FormatSpec> {
        let mut ahead = *self;
        let mut text = String::from(if ahead.eat("$") { "$" } else { "" });
        let first = ahead
            .advance()
            .filter(|token| matches!(token.kind, TokenKind::Word | TokenKind::Number(_)))?;
        text.push_str(&first.text);
        if !text.contains('.') {
            text.push_str(
                &ahead
                    .advance()
                    .filter(|token| !token.spaced && token.text.starts_with('.'))?
                    .text,
            );
        }
        // `lib.table` and `first.x` are not formats.
        if text.ends_with('.')
            && ahead
                .peek()
                .is_some_and(|token| !token.spaced && token.name().is_some())
        {
            return None;
        }
        FormatSpec::parse(&text).inspect(|_| *self = ahead)
    }

    pub fn format(&mut self) -> Result<FormatSpec> {
        self.eat_format().ok_or_else(|| self.expected("a format"))
    }

    /// Reads `( ... )` and returns a cursor over what is inside.
    pub fn parenthesized(&mut self) -> Result<Cursor<'t>> {
        self.expect("(")?;
        let start = self.place;
        let mut depth = 1;
        while let Some(token) = self.advance() {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            if depth == 0 {
                return Ok(Cursor::new(&self.tokens[start..self.place - 1], token.span));
            }
        }
        Err(self.expected("\")\""))
    }
}
