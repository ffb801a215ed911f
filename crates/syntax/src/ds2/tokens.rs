//! Respells a DS2 statement so that the DATA step's parser can read it.

use caslet_values::{Error, Result, Span};

use super::Intrinsic;
use super::literals::eat_literal;
use super::translate::{MAX_STATEMENTS, key_of};
use crate::common::parse_table_name;
use crate::data_step::STATEMENTS;
use crate::expr::descend;
use crate::{Cursor, Statement, Suffix, Token, TokenKind};

/// The variable that `return value;` assigns to.
pub const RESULT: &str = "#result";
/// The function that stands for `[a b]`, and the routine that stands for `array := values`.
pub const LIST: &str = "#list";
pub const FILL: &str = "#fill";
/// The function that stands for `if a then b else c`.
pub const CHOICE: &str = "#if";
/// The data set option that carries THREADS=, and the library of SET FROM's thread.
pub const THREADS: &str = "#threads";

/// What respelling a block's statements sets aside.
#[derive(Debug, Clone, Default)]
pub struct Found {
    /// The text of each `{select ...}`, which the tree names by [`query_name`].
    pub queries: Vec<Vec<Token>>,
    /// The packages whose variables may come to hold another instance.
    pub reassigned: Vec<String>,
}

pub fn query_name(number: usize) -> String {
    format!("#query{number}")
}

/// Reads `{ ... }`, and returns what is inside without any inner `{options ...}`.
pub fn braced(cursor: &mut Cursor<'_>) -> Result<Vec<Token>> {
    cursor.expect("{")?;
    let (mut inside, mut depth) = (Vec::new(), 0);
    loop {
        let token = cursor.advance().ok_or_else(|| cursor.expected("\"}\""))?;
        match (token.is("{"), token.is("}"), depth) {
            (_, true, 0) => return Ok(inside),
            (true, ..) => depth += 1,
            (_, true, _) => depth -= 1,
            (.., 0) => inside.push(token.clone()),
            _ => {}
        }
    }
}

pub fn respell(statement: &Statement, found: &mut Found) -> Result<Statement> {
    let mut respeller = Respeller {
        cursor: statement.cursor(),
        tokens: Vec::new(),
        found,
        span: statement.end,
        depth: 0,
        in_list: false,
        in_put: false,
        constants_from: statement.starts_with("retain").then_some(0),
        choices: Vec::new(),
    };
    while let Some(token) = respeller.cursor.peek() {
        respeller.span = token.span;
        let last = respeller.tokens.last();
        let starts_clause = respeller.choices.is_empty()
            && last.is_none_or(|last| {
                ["then", "else", "otherwise"]
                    .iter()
                    .any(|word| last.is(word))
                    || (respeller.depth == 0 && statement.starts_with("when") && last.is(")"))
            });
        if !((starts_clause && respeller.clause(token)?)
            || respeller.literal()?
            || respeller.choice(token, starts_clause))
        {
            respeller.token(token)?;
        }
    }
    respeller.close_choices(0);
    Ok(Statement {
        tokens: respeller.tokens,
        end: statement.end,
    })
}

struct Respeller<'t, 'f> {
    cursor: Cursor<'t>,
    tokens: Vec<Token>,
    found: &'f mut Found,
    span: Span,
    /// Of round brackets.
    depth: i32,
    in_list: bool,
    in_put: bool,
    /// The depth from which only plain constants may stand, in RETAIN and after IN.
    constants_from: Option<i32>,
    /// The open IF expressions, each with its depth and whether it has had its ELSE.
    choices: Vec<(i32, bool)>,
}

impl Respeller<'_, '_> {
    fn push(&mut self, kind: TokenKind, text: &str) {
        self.tokens.push(Token {
            kind,
            text: text.to_owned(),
            spaced: true,
            span: self.span,
        });
    }

    fn name(&mut self, text: &str) {
        self.push(TokenKind::NameLiteral(text.to_owned()), text);
    }

    fn symbol(&mut self, text: &str) {
        self.push(TokenKind::Symbol, text);
    }

    fn follows(&self, words: &[&str]) -> bool {
        self.tokens
            .last()
            .is_some_and(|last| words.iter().any(|word| last.is(word)))
    }

    /// Respells the start of a statement, and says whether it read anything.
    fn clause(&mut self, token: &Token) -> Result<bool> {
        let is_keyword = STATEMENTS
            .iter()
            .chain(&["METHOD", "VARARRAY"])
            .any(|word| token.is(word));
        if token.is("return") && self.cursor.rest().len() > 1 {
            self.cursor.advance();
            self.name(RESULT);
            self.symbol("=");
        } else if self.cursor.eat_all(&["set", "from"]) {
            self.tokens.push(token.clone());
            self.name(THREADS);
            self.symbol(".");
            let thread = self.cursor.name()?;
            self.name(thread);
            if self.cursor.eat_all(&["threads", "="]) {
                self.symbol("(");
                self.name(THREADS);
                self.symbol("=");
                self.tokens.extend(self.cursor.advance().cloned());
                self.symbol(")");
            }
        } else if self.cursor.is_ahead(1, ":") && self.cursor.is_ahead(2, "=") {
            self.push(TokenKind::Word, "call");
            self.name(FILL);
            self.symbol("(");
            let array = self.cursor.name()?;
            self.name(array);
            self.cursor.eat_all(&[":", "="]);
            self.array_values(0)?;
            self.symbol(")");
        } else if self.cursor.is_ahead(1, ".")
            && self.cursor.is_ahead(3, "=")
            && token.kind == TokenKind::Word
            && !is_keyword
        {
            let (object, _, field) = (
                self.cursor.name()?,
                self.cursor.advance(),
                self.cursor.name()?,
            );
            self.name(&format!("{object}.{field}"));
        } else if token.kind == TokenKind::Word
            && self.cursor.is_ahead(1, "(")
            && !is_keyword
            && is_whole_call(self.cursor)
        {
            self.push(TokenKind::Word, "call");
            self.tokens.extend(self.cursor.advance().cloned());
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// One item of `(1, 2 3*0 2*(4 5))`. Each value is written after a comma.
    fn array_values(&mut self, depth: usize) -> Result<()> {
        let (start, span) = (self.tokens.len(), self.cursor.span());
        let inner = |respeller: &mut Self| {
            descend(depth + 1, "A list of values", span, || {
                respeller.array_values(depth + 1)
            })
        };
        if self.cursor.eat("(") {
            while !self.cursor.eat(")") {
                if !self.cursor.eat(",") {
                    inner(self)?;
                }
            }
        } else if self.cursor.is_ahead(1, "*") {
            let count = self.cursor.number()? as usize;
            self.cursor.advance();
            inner(self)?;
            let once = self.tokens.split_off(start);
            if start.saturating_add(once.len().saturating_mul(count)) > 3 * MAX_STATEMENTS {
                return Err(
                    Error::resource("This array assignment has too many values.")
                        .with_help("Use a DO loop.")
                        .at(span),
                );
            }
            self.tokens
                .extend(once.iter().cycle().take(once.len() * count).cloned());
        } else {
            self.symbol(",");
            if self.cursor.at("-") || self.cursor.at("+") {
                self.tokens.extend(self.cursor.advance().cloned());
            }
            if !self.literal()? {
                let value = self
                    .cursor
                    .advance()
                    .ok_or_else(|| self.cursor.expected("a value"))?;
                self.tokens.push(value.clone());
                if value.is(".")
                    && self
                        .cursor
                        .peek()
                        .is_some_and(|next| next.kind == TokenKind::Word && !next.spaced)
                {
                    self.tokens.extend(self.cursor.advance().cloned());
                }
            }
        }
        Ok(())
    }

    fn literal(&mut self) -> Result<bool> {
        // In PUT, a variable named DATE may come before any text.
        let is_item = self.depth == 0 && self.in_put;
        let Some((digits, kind)) = (if is_item {
            None
        } else {
            eat_literal(&mut self.cursor)?
        }) else {
            return Ok(false);
        };
        if self.constants_from.is_some_and(|depth| self.depth >= depth) {
            let value: f64 = digits
                .parse()
                .map_err(|_| Error::user("This is not a DECIMAL constant.").at(self.span))?;
            if value < 0.0 {
                self.symbol("-");
            }
            self.push(
                TokenKind::Number(value.abs()),
                digits.trim_start_matches('-'),
            );
            return Ok(true);
        }
        self.name(Intrinsic::Literal.name());
        self.symbol("(");
        self.push(
            TokenKind::Quoted(digits.clone().into_bytes(), Suffix::None),
            &format!("'{digits}'"),
        );
        for part in kind.code() {
            self.symbol(",");
            self.push(TokenKind::Number(part.into()), &part.to_string());
        }
        self.symbol(")");
        Ok(true)
    }

    fn close_choices(&mut self, depth: i32) {
        while self.choices.pop_if(|(own, _)| *own >= depth).is_some() {
            self.symbol(")");
        }
    }

    /// Respells a keyword of an IF expression, and says whether this was one.
    fn choice(&mut self, token: &Token, starts_clause: bool) -> bool {
        let after_operator = self
            .tokens
            .last()
            .is_some_and(|last| last.kind == TokenKind::Symbol)
            && !self.follows(&[":", ")", "."]);
        if token.is("if") && !starts_clause && after_operator {
            self.choices.push((self.depth, false));
            self.name(CHOICE);
            self.symbol("(");
        } else if (token.is("then") || token.is("else")) && !self.choices.is_empty() {
            while self.choices.pop_if(|(_, has_else)| *has_else).is_some() {
                self.symbol(")");
            }
            let Some((_, has_else)) = self.choices.last_mut() else {
                return false;
            };
            *has_else = token.is("else");
            self.symbol(",");
        } else {
            return false;
        }
        self.cursor.advance();
        true
    }

    fn token(&mut self, token: &Token) -> Result<()> {
        if token.is("{") && (self.cursor.is_ahead(1, "select") || self.cursor.is_ahead(1, "with")) {
            self.name(&query_name(self.found.queries.len()));
            self.found.queries.push(braced(&mut self.cursor)?);
            return Ok(());
        }
        if self.cursor.eat_all(&["this", "."]) {
            let name = self.cursor.name()?;
            // A method needs no such mark.
            self.name(&if self.cursor.at("(") {
                name.to_owned()
            } else {
                format!("this.{name}")
            });
            return Ok(());
        }
        self.cursor.advance();
        match &token.kind {
            _ if token.is("_new_") => {
                // An instance lasts for the run, whichever scope it is given.
                if self.cursor.eat("[") {
                    self.cursor.advance();
                    self.cursor.expect("]")?;
                }
                let package = key_of(&parse_table_name(&mut self.cursor)?);
                self.tokens.push(token.clone());
                self.name(&package);
                self.found.reassigned.push(package);
            }
            _ if token.is("[") && self.follows(&["(", ","]) => {
                self.name(LIST);
                self.symbol("(");
                self.push(TokenKind::Word, "of");
                self.in_list = true;
            }
            _ if token.is("]") && std::mem::take(&mut self.in_list) => self.symbol(")"),
            // Double quotes enclose a name.
            TokenKind::Quoted(bytes, Suffix::None) if token.text.starts_with('"') => {
                self.tokens.push(Token {
                    kind: TokenKind::NameLiteral(String::from_utf8_lossy(bytes).into_owned()),
                    ..token.clone()
                })
            }
            _ => {
                if token.is(")") || token.is(",") {
                    self.close_choices(self.depth);
                }
                if token.is("(") && self.follows(&["in"]) {
                    self.constants_from = Some(self.depth + 1);
                }
                self.in_put |= token.is("put");
                self.depth += i32::from(token.is("(")) - i32::from(token.is(")"));
                self.constants_from.take_if(|depth| *depth > self.depth);
                self.tokens.push(token.clone());
            }
        }
        Ok(())
    }
}

fn is_whole_call(mut cursor: Cursor<'_>) -> bool {
    cursor.advance();
    cursor.parenthesized().is_ok() && cursor.at_end()
}
