//! LIKE, and SELECT expressions, which become `#select(subject, #when(values), result, ..., otherwise)` and then a statement.

use caslet_values::{Error, Result};

use super::calls::Frame;
use super::tokens::CHOICE;
use super::translate::Translator;
use super::tree::{statement, values};
use crate::common::Name;
use crate::data_step::{Select, Statement, StatementKind, When};
use crate::expr::{Expr, ExprKind, descend};
use crate::{Cursor, Statement as Tokens, Token, TokenKind};

/// The operator LIKE, which the DATA step has only in WHERE.
pub const LIKE: &str = "#like";
const SELECT: &str = "#select";
const WHEN: &str = "#when";

/// Whether a call stands for an IF or SELECT expression, of which only the chosen part may be evaluated.
pub fn is_choice(name: &Name) -> bool {
    name.text == CHOICE || name.text == SELECT
}

pub fn as_calls(written: &Tokens) -> Result<Tokens> {
    let mut tokens = Vec::new();
    copy(&mut written.cursor(), &mut tokens, 0)?;
    Ok(Tokens {
        tokens,
        end: written.end,
    })
}

/// Copies to the end or, inside an expression, to its next keyword.
fn copy(cursor: &mut Cursor<'_>, tokens: &mut Vec<Token>, depth: usize) -> Result<()> {
    let mut braces = 0;
    let ends = |token: &Token| {
        depth > 0
            && ["when", "otherwise", "end"]
                .iter()
                .any(|word| token.is(word))
    };
    while let Some(token) = cursor.peek().filter(|token| !ends(token)) {
        cursor.advance();
        braces += i32::from(token.is("{")) - i32::from(token.is("}"));
        let mut ahead = *cursor;
        // In braces it starts a query, and a SELECT statement ends before its first WHEN.
        if braces == 0
            && token.is("select")
            && (ahead.at("when") || (ahead.parenthesized().is_ok() && ahead.at("when")))
        {
            descend(depth + 1, "A SELECT expression", token.span, || {
                call(cursor, tokens, depth + 1)
            })?;
        } else if braces == 0 && token.is("like") && is_after_operand(tokens) {
            tokens.push(Token {
                kind: TokenKind::Symbol,
                text: LIKE.to_owned(),
                ..token.clone()
            });
        } else {
            tokens.push(token.clone());
        }
    }
    Ok(())
}

/// Otherwise LIKE is a variable's name, as in a statement that only lists names.
fn is_after_operand(tokens: &[Token]) -> bool {
    let is_any = |token: &Token, words: &[&str]| words.iter().any(|word| token.is(word));
    let ends_operand = |last: &Token| match last.kind {
        TokenKind::Symbol => is_any(last, &[")", "]", "^", "~"]),
        _ => !is_any(
            last,
            &["and", "do", "else", "if", "or", "put", "return", "then"],
        ),
    };
    let lists = [
        "by", "dcl", "declare", "drop", "keep", "method", "put", "retain", "vararray",
    ];
    tokens.last().is_some_and(ends_operand) && !is_any(&tokens[0], &lists)
}

fn call(cursor: &mut Cursor<'_>, tokens: &mut Vec<Token>, depth: usize) -> Result<()> {
    let span = cursor.last_span();
    let add = |tokens: &mut Vec<Token>, texts: &[&str]| {
        tokens.extend(texts.iter().map(|&text| Token {
            kind: match text {
                SELECT | WHEN => TokenKind::NameLiteral(text.to_owned()),
                "null" => TokenKind::Word,
                _ => TokenKind::Symbol,
            },
            text: text.to_owned(),
            spaced: true,
            span,
        }));
    };
    add(tokens, &[SELECT, "("]);
    if cursor.at("(") {
        copy(cursor, tokens, depth)?;
        add(tokens, &[","]);
    }
    while cursor.at("when") {
        // WHEN clauses in a row share the result that follows the last.
        add(tokens, &[WHEN, "("]);
        while cursor.eat("when") {
            copy(&mut cursor.parenthesized()?, tokens, depth)?;
            add(tokens, &[if cursor.at("when") { "," } else { ")" }]);
        }
        add(tokens, &[","]);
        copy(cursor, tokens, depth)?;
        add(tokens, &[","]);
    }
    if cursor.eat("otherwise") {
        copy(cursor, tokens, depth)?;
    } else {
        add(tokens, &["null"]);
    }
    add(tokens, &[")"]);
    cursor.expect("end")
}

fn is_when(part: &Expr) -> bool {
    matches!(&part.kind, ExprKind::Call(call) if call.name.text == WHEN)
}

impl<'d> Translator<'d, '_> {
    /// `parts` are the arguments of `#select`.
    pub(super) fn assign_selected(
        &mut self,
        target: &Expr,
        parts: Vec<Expr>,
        frame: &mut Frame<'d>,
        body: &mut Vec<Statement>,
    ) -> Result<()> {
        let mut parts = parts.into_iter().peekable();
        let mut select = Select {
            subject: parts.next_if(|part| !is_when(part)),
            whens: Vec::new(),
            otherwise: None,
        };
        if let Some(subject) = &mut select.subject {
            self.value(subject, frame, body)?;
        }
        while let Some(part) = parts.next() {
            let mut chosen = Vec::new();
            match (part, parts.next()) {
                (
                    Expr {
                        kind: ExprKind::Call(when),
                        span,
                    },
                    Some(result),
                ) if when.name.text == WHEN => {
                    let mut values = values(when.arguments, span)?;
                    values
                        .iter_mut()
                        .try_for_each(|value| self.in_place(value, frame))?;
                    self.assignment(target.clone(), result, frame, &mut chosen)?;
                    select.whens.push(When {
                        values,
                        body: chosen,
                    });
                }
                (otherwise, None) if !is_when(&otherwise) => {
                    self.assignment(target.clone(), otherwise, frame, &mut chosen)?;
                    select.otherwise = Some(chosen);
                }
                (other, _) => {
                    return Err(
                        Error::user("Each WHEN of a SELECT expression has one result.")
                            .at(other.span),
                    );
                }
            }
        }
        body.push(statement(StatementKind::Select(select), target.span));
        Ok(())
    }
}
