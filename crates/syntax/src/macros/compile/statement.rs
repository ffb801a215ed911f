//! Compiles macro statements.

use caslet_values::{Error, Result};

use super::{Compiler, Mode, Stop, UNMATCHED_HELP, named};
use crate::macros::Awaited;
use crate::macros::code::{Code, Directive, Kind, Loop, Op, Reading, Test};
use crate::macros::text::{trim, upper, word_length};
use crate::source::Char;

const CONTROL_KEYWORDS: [&str; 7] = ["LET", "IF", "DO", "GOTO", "GO", "RETURN", "MACRO"];

pub(super) fn is_keyword(name: &str) -> bool {
    CONTROL_KEYWORDS.contains(&name) || Directive::named(name).is_some()
}

impl Compiler<'_> {
    /// Compiles the statement whose keyword has been read. A comment's keyword is empty.
    pub(super) fn statement(&mut self, code: &mut Code, keyword: &str, start: usize) -> Result<()> {
        self.gap_before(code, start);
        self.bare_statement(code, keyword, start)?;
        self.gap_after(code);
        Ok(())
    }

    fn bare_statement(&mut self, code: &mut Code, keyword: &str, start: usize) -> Result<()> {
        let kind = match (keyword, Directive::named(keyword)) {
            (_, Some(directive)) => {
                let mode = if directive == Directive::Put {
                    Mode::Put
                } else {
                    Mode::Statement
                };
                Kind::Directive(directive, self.until(mode, Stop::Semicolon, start)?)
            }
            ("LET", _) => {
                let name = named(self.until(Mode::Target, Stop::Equals, start)?);
                Kind::Let(name, self.until(Mode::Statement, Stop::Semicolon, start)?)
            }
            ("IF", _) => return self.conditional(code, start),
            ("DO", _) => return self.repetition(code, start),
            ("MACRO", _) => self.definition(start)?,
            ("GOTO" | "GO" | "RETURN", _) => {
                if keyword == "GO" {
                    self.skip_blanks();
                    self.word();
                }
                let label = self.until(Mode::Statement, Stop::Semicolon, start)?;
                if !self.in_definition {
                    return Err(self.error(
                        start,
                        format!("The %{keyword} statement is not valid in open code."),
                    ));
                }
                if keyword == "RETURN" {
                    Kind::Return
                } else {
                    Kind::Goto(named(label))
                }
            }
            _ => {
                self.skip_statement();
                return Ok(());
            }
        };
        self.push(code, kind, start);
        Ok(())
    }

    /// Turns the blanks at the end of `code` into a gap.
    pub(super) fn gap_before(&self, code: &mut Code, start: usize) {
        let mut found = false;
        // An emptied operation stays, since a jump may lead to it.
        for op in code.ops.iter_mut().rev() {
            let Kind::Text(text) = &mut op.kind else {
                break;
            };
            while text.pop_if(|last| last.is_space()).is_some() {
                found = true;
            }
            if !text.is_empty() {
                break;
            }
        }
        if found {
            self.push(code, Kind::Gap, start);
        }
    }

    pub(super) fn gap_after(&mut self, code: &mut Code) {
        let start = self.place;
        // In open code the source itself goes on, and its lines are echoed only as they are read.
        if self.nesting > 0 && self.skip_blanks() {
            self.push(code, Kind::Gap, start);
        }
    }

    pub(super) fn skip_statement(&mut self) {
        while let Some(letter) = self.rest().first() {
            self.place += 1;
            if letter.is(b';') {
                return;
            }
            if (letter.is(b'\'') || letter.is(b'"')) && self.closes_on_its_line(letter.byte()) {
                self.place += self
                    .rest()
                    .iter()
                    .take_while(|inside| *inside != letter)
                    .count()
                    + 1;
            }
        }
    }

    /// Compiles text that `wanted` must end.
    fn until(&mut self, mode: Mode, wanted: Stop, start: usize) -> Result<Code> {
        let mut code = Code::default();
        self.skip_blanks();
        let stop = self.stretch(&mut code, mode)?;
        self.require(stop, wanted, start)?;
        Ok(code)
    }

    fn require(&self, stop: Stop, wanted: Stop, start: usize) -> Result<()> {
        let expected = match wanted {
            _ if stop == wanted => return Ok(()),
            Stop::Keyword(keyword) => format!("%{keyword}"),
            Stop::Equals => "equal sign".to_owned(),
            _ => "semicolon".to_owned(),
        };
        let error = self.error(
            start,
            format!("Expected {expected} not found in this macro statement."),
        );
        Err(if stop == Stop::EndOfText {
            error.with_help(UNMATCHED_HELP)
        } else {
            error
        })
    }

    fn conditional(&mut self, code: &mut Code, mut start: usize) -> Result<()> {
        let mut exits = Vec::new();
        // A chain of %ELSE %IF is a loop here, so that its length is not limited.
        loop {
            let condition = self.until(Mode::Statement, Stop::Keyword("THEN"), start)?;
            let branch = self.push(
                code,
                Kind::Branch {
                    test: Test::If,
                    condition,
                    otherwise: 0,
                },
                start,
            );
            self.action(code)?;
            let has_else = self.eat_else();
            if has_else {
                exits.push(self.push(code, Kind::Jump(0), start));
            }
            lead_here(code, branch);
            if !has_else {
                break;
            }
            self.skip_blanks();
            start = self.place;
            if !self.eat_keyword("IF") {
                self.action(code)?;
                break;
            }
        }
        exits.into_iter().for_each(|exit| lead_here(code, exit));
        Ok(())
    }

    fn eat_else(&mut self) -> bool {
        let after_action = self.place;
        loop {
            self.skip_blanks();
            if self.at(0, b'%') && self.at(1, b'*') {
                self.skip_statement();
            } else if self.eat_keyword("ELSE") {
                return true;
            } else {
                self.may_go_on(Awaited::Else);
                self.place = after_action;
                return false;
            }
        }
    }

    /// What follows %THEN or %ELSE: one macro statement, or text up to a semicolon.
    fn action(&mut self, code: &mut Code) -> Result<()> {
        self.skip_blanks();
        let start = self.place;
        if self.eat(b'%') {
            let keyword = upper(self.word());
            if is_keyword(&keyword) || keyword.is_empty() && self.at(0, b'*') {
                return self.nested(|compiler| compiler.bare_statement(code, &keyword, start));
            }
            self.place = start;
        }
        let includes = self.at_keyword("INCLUDE") || self.at_keyword("INC");
        let first = code.ops.len();
        let stop = self.stretch(code, Mode::Action)?;
        self.require(stop, Stop::Semicolon, start)?;
        for op in code.ops[first..].iter_mut().rev() {
            let Op {
                kind: Kind::Text(text),
                ..
            } = op
            else {
                break;
            };
            let blank = trim(text).is_empty();
            while text.pop_if(|last| last.is_space()).is_some() {}
            if !blank {
                break;
            }
        }
        if includes {
            self.push(code, Kind::Text(vec![Char::new(b';')]), self.place - 1);
        }
        Ok(())
    }

    /// Whether a statement that ends an action comes next. %DO may generate a part of the action's text.
    pub(super) fn at_next_statement(&self) -> bool {
        let keyword = || upper(&self.rest()[1..=word_length(&self.rest()[1..])]);
        self.at(0, b'%')
            && matches!(&*keyword(), word if word != "DO" && is_keyword(word) || ["ELSE", "END", "MEND"].contains(&word))
    }

    fn repetition(&mut self, code: &mut Code, start: usize) -> Result<()> {
        self.skip_blanks();
        let top = code.ops.len();
        if self.eat(b';') {
            return self.block(code, start);
        }
        let test = [("WHILE", Test::While), ("UNTIL", Test::Until)]
            .into_iter()
            .find(|(word, _)| self.eat_keyword(word));
        let Some((keyword, test)) = test else {
            return self.counted_loop(code, start);
        };
        self.skip_blanks();
        if !self.eat(b'(') {
            return Err(self.error(
                start,
                format!("The condition of %DO %{keyword} must be in parentheses."),
            ));
        }
        let condition = self.parenthesized(Reading::Usual, start)?;
        self.until(Mode::Statement, Stop::Semicolon, start)?;
        let span = self.span_from(start);
        let branch = Op {
            kind: Kind::Branch {
                test,
                condition,
                otherwise: top,
            },
            span,
            quoted: false,
        };
        if test == Test::Until {
            self.block(code, start)?;
            code.ops.push(branch);
        } else {
            code.ops.push(branch);
            self.block(code, start)?;
            self.push(code, Kind::Jump(top), start);
            lead_here(code, top);
        }
        Ok(())
    }

    fn counted_loop(&mut self, code: &mut Code, start: usize) -> Result<()> {
        let variable = named(self.until(Mode::Target, Stop::Equals, start)?);
        let from = self.until(Mode::Statement, Stop::Keyword("TO"), start)?;
        let mut to = Code::default();
        let by = match self.stretch(&mut to, Mode::Statement)? {
            Stop::Keyword("BY") => Some(self.until(Mode::Statement, Stop::Semicolon, start)?),
            stop => self.require(stop, Stop::Semicolon, start).map(|()| None)?,
        };
        let top = self.push(
            code,
            Kind::LoopStart(Box::new(Loop {
                variable,
                from,
                to,
                by,
                exit: 0,
            })),
            start,
        );
        self.block(code, start)?;
        self.push(code, Kind::LoopNext(top), start);
        lead_here(code, top);
        Ok(())
    }

    /// The text up to and including `%END;`.
    fn block(&mut self, code: &mut Code, start: usize) -> Result<()> {
        let header = self.span_from(start);
        if self.skip_blanks() {
            self.push(code, Kind::Gap, start);
        }
        match self.stretch(code, Mode::Block)? {
            Stop::Keyword("END") => {}
            Stop::EndOfText | Stop::Keyword("MEND") => {
                return Err(Error::user("This %DO statement has no matching %END.").at(header));
            }
            stop => return Err(self.stray(stop)),
        }
        self.gap_before(code, start);
        let after_end = self.place;
        self.skip_blanks();
        if !self.eat(b';') {
            self.may_go_on(Awaited::Rest);
            self.place = after_end;
        }
        Ok(())
    }
}

/// Points the jump at `place` to the next operation that will be added.
fn lead_here(code: &mut Code, place: usize) {
    let here = code.ops.len();
    match &mut code.ops[place].kind {
        Kind::Jump(target)
        | Kind::Branch {
            otherwise: target, ..
        } => *target = here,
        Kind::LoopStart(counted) => counted.exit = here,
        _ => {}
    }
}
