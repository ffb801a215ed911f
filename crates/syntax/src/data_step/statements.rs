//! Tells statements apart, and reads the simple ones.

use caslet_values::{Error, Result};

use super::MAX_STATEMENTS;
use super::{
    Abort, AbortMode, ReadVerb, Statement, StatementKind, StepParser, TextStatement, declarations,
    tables, text,
};
use crate::common::{self, Name};
use crate::expr::{ArrayNames, ExprKind, descend};
use crate::{Cursor, Statement as Tokens, TokenKind};

/// The keywords of the statements that a DATA step may hold.
pub const STATEMENTS: &[&str] = &[
    "ABORT",
    "ARRAY",
    "ATTRIB",
    "BY",
    "CALL",
    "CARDS",
    "CARDS4",
    "CONTINUE",
    "DATALINES",
    "DATALINES4",
    "DCL",
    "DECLARE",
    "DELETE",
    "DO",
    "DROP",
    "ELSE",
    "END",
    "ERROR",
    "FILE",
    "FORMAT",
    "GO",
    "GOTO",
    "IF",
    "INFILE",
    "INFORMAT",
    "INPUT",
    "KEEP",
    "LABEL",
    "LEAVE",
    "LENGTH",
    "LINES",
    "LINES4",
    "LINK",
    "LIST",
    "LOSTCARD",
    "MERGE",
    "MODIFY",
    "OTHERWISE",
    "OUTPUT",
    "PUT",
    "PUTLOG",
    "REMOVE",
    "RENAME",
    "REPLACE",
    "RETAIN",
    "RETURN",
    "RUN",
    "SELECT",
    "SET",
    "STOP",
    "UPDATE",
    "WHEN",
    "WHERE",
];
pub const UNSUPPORTED_STATEMENTS: &[&str] =
    &["DESCRIBE", "DISPLAY", "EXECUTE", "REDIRECT", "WINDOW"];

/// The statement's first word in upper case, unless it names a variable, object or label: no word is reserved.
pub(super) fn keyword(cursor: &Cursor<'_>, arrays: &ArrayNames) -> Option<String> {
    let word = cursor
        .peek()
        .filter(|token| token.kind == TokenKind::Word)?
        .text
        .to_ascii_uppercase();
    let is_keyword = match cursor.peek_at(1).map_or("", |token| token.text.as_str()) {
        "=" | ":" | "{" | "[" => false,
        "+" | "." => matches!(word.as_str(), "IF" | "WHERE" | "INPUT" | "PUT" | "PUTLOG"),
        "(" => STATEMENTS.contains(&word.as_str()) && !arrays.contains(&word),
        _ => true,
    };
    is_keyword.then_some(word)
}

/// Reads the labels before a statement.
pub(super) fn labels(cursor: &mut Cursor<'_>, body: &mut Vec<Statement>) {
    while cursor.is_ahead(1, ":")
        && let Some(name) = Name::eat(cursor)
    {
        cursor.advance();
        body.push(Statement {
            span: name.span,
            kind: StatementKind::Label(name),
        });
    }
}

impl StepParser<'_> {
    /// Reads the rest of the cursor as a statement, and any statements that belong to it.
    pub(super) fn statement(
        &mut self,
        cursor: &mut Cursor<'_>,
        body: &mut Vec<Statement>,
    ) -> Result<()> {
        self.statements += 1;
        if self.statements > MAX_STATEMENTS {
            let message = format!("A step may have at most {MAX_STATEMENTS} statements.");
            return Err(Error::resource(message).at(cursor.span()));
        }
        labels(cursor, body);
        // A comment may stand after THEN, ELSE or a label.
        if cursor.at_end() || cursor.at("*") || cursor.at("**") {
            return Ok(());
        }
        let span = cursor
            .rest()
            .last()
            .map_or(cursor.span(), |last| cursor.span().to(last.span));
        let kind = match keyword(cursor, &self.arrays) {
            None => self.unnamed_statement(cursor)?,
            Some(word) if common::is_global_statement(&word) => {
                (self.on_global)(Tokens {
                    tokens: cursor.rest().to_vec(),
                    end: span,
                });
                return Ok(());
            }
            Some(word) if matches!(word.as_str(), "DECLARE" | "DCL" | "HASH" | "HITER") => {
                if word.starts_with('D') {
                    cursor.advance();
                }
                let declared = declarations::objects(cursor, &self.arrays)?;
                body.extend(declared.into_iter().map(|object| Statement {
                    kind: StatementKind::Declare(object),
                    span,
                }));
                return Ok(());
            }
            Some(word) if matches!(word.as_str(), "IF" | "DO" | "SELECT") => {
                cursor.advance();
                self.depth += 1;
                let kind = descend(self.depth, "Statements", span, || match word.as_str() {
                    "IF" => self.if_statement(cursor),
                    "DO" => self.do_statement(cursor),
                    _ => self.select_statement(cursor),
                });
                self.depth -= 1;
                body.push(Statement { kind: kind?, span });
                return Ok(());
            }
            Some(word) => {
                cursor.advance();
                self.simple_statement(&word, cursor)?
            }
        };
        cursor.expect_end()?;
        body.push(Statement { kind, span });
        Ok(())
    }

    /// An assignment, a sum statement or a method call.
    fn unnamed_statement(&mut self, cursor: &mut Cursor<'_>) -> Result<StatementKind> {
        let start = cursor.span();
        let Some(first) = cursor.peek().and_then(|token| token.name()) else {
            return Err(not_valid(cursor.peek().map_or("", |token| &token.text)).at(start));
        };
        let target = self.expressions(cursor).operand()?;
        match target.kind {
            ExprKind::Method(call) => Ok(StatementKind::Method(call)),
            ExprKind::Call(call)
                if !["substr", "ksubstr"].iter().any(|name| call.name.is(name))
                    && (cursor.at("=") || cursor.at("+")) =>
            {
                Err(Error::user(format!("Undeclared array referenced: {}.", call.name)).at(start))
            }
            _ if cursor.eat("=") => Ok(StatementKind::Assign {
                target,
                value: self.expressions(cursor).expression()?,
            }),
            ExprKind::Variable(_) | ExprKind::Element { .. } if cursor.eat("+") => {
                Ok(StatementKind::Sum {
                    target,
                    value: self.expressions(cursor).expression()?,
                })
            }
            _ => Err(not_valid(first).at(start)),
        }
    }

    fn simple_statement(
        &mut self,
        keyword: &str,
        cursor: &mut Cursor<'_>,
    ) -> Result<StatementKind> {
        let span = cursor.last_span();
        let misplaced = |message: &str| Err(Error::user(message).at(span));
        let arrays = &self.arrays;
        Ok(match keyword {
            "CALL" => {
                let name = Name::parse(cursor)?;
                StatementKind::Call(self.expressions(cursor).call(name)?)
            }
            "LEAVE" => StatementKind::Leave,
            "CONTINUE" => StatementKind::Continue,
            "GO" => cursor
                .expect("to")
                .and_then(|()| Name::parse(cursor))
                .map(StatementKind::Goto)?,
            "GOTO" => StatementKind::Goto(Name::parse(cursor)?),
            "LINK" => StatementKind::Link(Name::parse(cursor)?),
            "RETURN" => StatementKind::Return,
            "DELETE" => StatementKind::Delete,
            "STOP" => StatementKind::Stop,
            "ABORT" => StatementKind::Abort(abort(cursor)),

            "SET" => StatementKind::Read(tables::read(ReadVerb::Set, cursor)?),
            "MERGE" => StatementKind::Read(tables::read(ReadVerb::Merge, cursor)?),
            "UPDATE" => StatementKind::Read(tables::read(ReadVerb::Update, cursor)?),
            "MODIFY" => StatementKind::Read(tables::read(ReadVerb::Modify, cursor)?),
            "BY" => StatementKind::By(common::parse_by(cursor)?),
            "WHERE" => StatementKind::Where(common::parse_where_statement(cursor)?),
            "OUTPUT" => StatementKind::Output(tables::names(cursor)?),
            "REPLACE" => StatementKind::Replace(tables::names(cursor)?),
            "REMOVE" => StatementKind::Remove(tables::names(cursor)?),

            "ARRAY" => {
                let array = declarations::array(cursor)?;
                self.arrays.declare(&array.name.text);
                StatementKind::Array(array)
            }
            "RETAIN" => StatementKind::Retain(declarations::retain(cursor)?),
            "KEEP" => StatementKind::Keep(common::parse_var_list(cursor)?),
            "DROP" => StatementKind::Drop(common::parse_var_list(cursor)?),
            "RENAME" => StatementKind::Rename(common::parse_renames(cursor)?),
            "LENGTH" => StatementKind::Length(common::parse_length_statement(cursor)?),
            "FORMAT" => StatementKind::Format(common::parse_format_statement(cursor)?),
            "INFORMAT" => StatementKind::Informat(common::parse_format_statement(cursor)?),
            "LABEL" => StatementKind::Labels(common::parse_label_statement(cursor)?),
            "ATTRIB" => StatementKind::Attrib(common::parse_attrib(cursor)?),

            "INFILE" => StatementKind::Text(TextStatement::Infile(text::infile(cursor)?)),
            "INPUT" => StatementKind::Text(TextStatement::Input(text::input(cursor, arrays)?)),
            "FILE" => StatementKind::Text(TextStatement::File(text::file(cursor)?)),
            "PUT" => StatementKind::Text(TextStatement::Put(text::put(cursor, arrays)?)),
            "PUTLOG" => StatementKind::Text(TextStatement::PutLog(text::put(cursor, arrays)?)),
            "ERROR" => StatementKind::Text(TextStatement::Error(text::put(cursor, arrays)?)),
            "LIST" => StatementKind::Text(TextStatement::List),
            "LOSTCARD" => StatementKind::Text(TextStatement::LostCard),

            "ELSE" => return misplaced("No matching IF-THEN clause."),
            "END" => return misplaced("No matching DO/SELECT statement."),
            "WHEN" | "OTHERWISE" => return misplaced("No matching SELECT statement."),
            word if UNSUPPORTED_STATEMENTS.contains(&word) => {
                return Err(Error::unsupported(format!("the {word} statement")).at(span));
            }
            word => return Err(not_valid(word).at(span)),
        })
    }
}

fn not_valid(word: &str) -> Error {
    Error::user(format!(
        "Statement {} is not valid or it is used out of proper order.",
        word.to_uppercase()
    ))
    .suggesting(word, STATEMENTS)
}

fn abort(cursor: &mut Cursor<'_>) -> Abort {
    let modes: [(&[&str], AbortMode); 4] = [
        (&["abend"], AbortMode::Abend),
        (&["cancel", "file"], AbortMode::CancelFile),
        (&["cancel"], AbortMode::Cancel),
        (&["return"], AbortMode::Return),
    ];
    let mode = modes
        .iter()
        .find(|(words, _)| cursor.eat_all(words))
        .map_or(AbortMode::Plain, |&(_, mode)| mode);
    let code = cursor.eat_number().map(|code| code as i32);
    Abort {
        mode,
        code,
        lists_variables: !cursor.eat("nolist"),
    }
}
