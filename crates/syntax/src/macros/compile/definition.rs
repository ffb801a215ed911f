//! Compiles `%MACRO name(parameters) / options; ... %MEND;`.

use std::sync::Arc;

use caslet_values::{Error, Result};

use super::{Compiler, Mode, Stop, UNMATCHED_HELP};
use crate::macros::code::{Code, Definition, Kind, Parameter, Reading};
use crate::macros::text::{arguments, keyword, name_of, show, trim};
use crate::source::{Char, bytes_of};
use crate::tokenize;

impl Compiler<'_> {
    pub(super) fn definition(&mut self, start: usize) -> Result<Kind> {
        let after_keyword = self.place;
        let outer = (self.in_definition, self.quoted, self.exact);
        (self.in_definition, self.quoted) = (true, false);
        let compiled = self.header_and_body(start);
        (self.in_definition, self.quoted, self.exact) = outer;
        if compiled.is_err() && !self.in_definition {
            self.skip_definition(after_keyword);
        }
        compiled
    }

    fn header_and_body(&mut self, start: usize) -> Result<Kind> {
        self.skip_blanks();
        let name = self.name();
        let header = self.span_from(start);
        let mut definition = Definition {
            source: self.origin.source,
            ..Definition::default()
        };
        self.skip_blanks();
        self.exact = true;
        if self.eat(b'(') {
            let list = self.parenthesized(Reading::Usual, start)?;
            definition.parameters =
                Some(parameters(&self.as_written(list)).map_err(|error| error.at(header))?);
        }
        let mut options = Code::default();
        self.stretch(&mut options, Mode::Statement)?;
        read_options(&self.as_written(options), &mut definition)
            .map_err(|error| error.at(header))?;
        self.exact = self.verbatim;
        self.skip_blanks();
        let mut body = Code::default();
        match self.stretch(&mut body, Mode::Block)? {
            Stop::Keyword("MEND") => {}
            Stop::EndOfText => {
                return Err(Error::user("This macro has no %MEND statement.")
                    .at(header)
                    .with_help(UNMATCHED_HELP));
            }
            stop => return Err(self.stray(stop)),
        }
        self.gap_before(&mut body, start);
        self.skip_statement();
        definition.body = Arc::new(body);
        Ok(Kind::Define(name, Arc::new(definition)))
    }

    /// The text of `code` without its comments, and with nothing resolved.
    fn as_written(&self, code: Code) -> Vec<Char> {
        let mut written = Vec::new();
        for op in code.ops {
            match op.kind {
                Kind::Text(text) | Kind::Indirect(text) | Kind::Variable(_, text) => {
                    written.extend(text)
                }
                _ => {
                    let text = &self.text[op.span.start as usize..op.span.end as usize];
                    written.extend(text.iter().map(|&letter| {
                        if letter.is_space() {
                            Char::BLANK
                        } else {
                            letter
                        }
                    }));
                }
            }
        }
        written
    }

    /// Moves past the %MEND of a faulty definition, so that its body does not run as open code.
    fn skip_definition(&mut self, from: usize) {
        self.place = from;
        let mut depth = 1;
        while depth > 0 && !self.rest().is_empty() {
            if self.eat_keyword("MACRO") {
                depth += 1;
            } else if self.eat_keyword("MEND") {
                depth -= 1;
            } else if !self.skip_blank() {
                self.place += 1;
            }
        }
        self.skip_statement();
    }
}

fn parameters(list: &[Char]) -> Result<Vec<Parameter>> {
    let mut found: Vec<Parameter> = Vec::new();
    for text in arguments(list, usize::MAX)
        .into_iter()
        .filter(|text| !text.is_empty())
    {
        let (name, default) =
            keyword(text).map_or((text, None), |(name, value)| (name, Some(value.to_vec())));
        let name = name_of(name)
            .map_err(|_| Error::user(format!("Invalid macro parameter name {}.", show(name))))?;
        if default.is_none() && found.last().is_some_and(|last| last.default.is_some()) {
            return Err(Error::user(
                "All positional parameters must precede keyword parameters.",
            ));
        }
        if found.iter().any(|earlier| earlier.name == name) {
            return Err(Error::user(format!(
                "The macro parameter {name} is defined twice."
            )));
        }
        found.push(Parameter { name, default });
    }
    Ok(found)
}

fn read_options(text: &[Char], definition: &mut Definition) -> Result<()> {
    let statement = tokenize(bytes_of(trim(text)))?;
    let mut cursor = statement.cursor();
    if !cursor.at_end() && !cursor.eat("/") {
        return Err(Error::user(format!(
            "Expected semicolon not found before {}.",
            show(trim(text))
        )));
    }
    while let Some(option) = cursor.advance() {
        let value = if cursor.eat("=") {
            cursor.eat_quoted()
        } else {
            None
        };
        match (&*option.text.to_ascii_uppercase(), value) {
            ("PARMBUFF" | "PBUFF", None) => definition.parmbuff = true,
            ("MINOPERATOR", None) => definition.in_operator = Some(true),
            ("NOMINOPERATOR", None) => definition.in_operator = Some(false),
            ("MINDELIMITER", Some(&[delimiter])) => definition.in_delimiter = Some(delimiter),
            // These describe the catalog entry, or allow a call from a command line; the macro runs the same.
            ("DES", Some(_)) | ("SOURCE" | "SRC" | "CMD", None) => {}
            (word @ ("SECURE" | "NOSECURE"), None) => definition.is_secure = word == "SECURE",
            ("STORE", None) => definition.stored = true,
            ("STMT", None) => return Err(Error::unsupported("statement-style macros")),
            (other, _) => {
                return Err(Error::user(format!(
                    "The %MACRO option {other} is not valid as it is written."
                )));
            }
        }
    }
    Ok(())
}
