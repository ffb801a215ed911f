//! Follows a program from step to step, and asks the registries about each statement.

use std::collections::VecDeque;

use caslet_syntax::data_step::{UNSUPPORTED_STATEMENTS, parse_data_step};
use caslet_syntax::{Cursor, DataLines, Statement, Statements, Token};
use caslet_values::{Error, ErrorKind, Result};

use super::names::{Language, note_calls, note_format_options, note_formats};
use super::unexpanded::{Unexpanded, is_placeholder};
use super::{Category, Survey};
use crate::globals::{self, Action};
use crate::options;
use crate::procs::{self, Ending, InputStatements, Procedure, has_name, option_value};

/// DATA step statements in which a bracket after a name is no call.
const WITHOUT_CALLS: &str =
    "OUTPUT|ARRAY|RETAIN|LENGTH|LABEL|KEEP|DROP|RENAME|DECLARE|DCL|HASH|HITER|INFILE|FILE|WINDOW";

enum Step {
    None,
    Data {
        statements: Vec<Statement>,
        arrays: Vec<String>,
    },
    Proc {
        name: String,
        procedure: Option<&'static Procedure>,
    },
}

struct Walk<'w> {
    program: &'w mut Unexpanded,
    survey: Survey,
    step: Step,
    /// Inside a COMPUTE block of PROC REPORT, whose code is not the procedure's statements.
    is_computing: bool,
}

pub fn survey(program: &mut Unexpanded) -> Survey {
    let mut walk = Walk {
        program,
        survey: Survey::default(),
        step: Step::None,
        is_computing: false,
    };
    loop {
        match walk.program.next(&mut walk.survey) {
            Ok(Some((statement, crosses_definition))) => {
                if crosses_definition {
                    walk.program.has_gaps = true;
                    walk.end_step();
                }
                walk.statement(statement);
            }
            Ok(None) => break,
            Err(error) => {
                walk.program.has_gaps = true;
                // A reference may stand in a literal, as in "&code"x.
                if !error.message().contains(['&', '%']) {
                    walk.note_error(Category::Syntax, &error);
                }
            }
        }
    }
    walk.end_step();
    walk.survey
}

impl Walk<'_> {
    fn note_error(&mut self, category: Category, error: &Error) {
        let message = error.message().trim_end_matches('.');
        let name = message
            .strip_prefix("caslet does not support ")
            .unwrap_or(message);
        self.survey
            .lacks(category, name, error.span().unwrap_or_default());
    }

    fn statement(&mut self, statement: Statement) {
        let Some(first) = statement.tokens.first() else {
            return;
        };
        let is_alone = statement.tokens.len() == 1;
        let is_in_ds2 = matches!(&self.step, Step::Proc { name, .. } if name == "DS2");
        if statement.starts_step() && !(is_in_ds2 && first.is("data")) {
            self.end_step();
            self.program.has_gaps = statement.tokens.iter().any(is_placeholder);
            if first.is("data") {
                note_table_options(&statement.tokens, &mut self.survey);
                self.step = Step::Data {
                    statements: vec![statement],
                    arrays: Vec::new(),
                };
            } else {
                self.begin_procedure(&statement);
            }
        } else if is_alone
            && has_name(
                "DATALINES|CARDS|LINES|PARMCARDS",
                first.text.trim_end_matches('4'),
            )
        {
            self.program
                .source
                .data_lines(first.text.ends_with('4'))
                .ok();
            self.end_step();
        } else if first.is("quit")
            || (first.is("run") && (is_alone || statement.tokens[1].is("cancel")))
        {
            let goes_on = matches!(&self.step, Step::Proc { procedure, .. } if procedure.is_none_or(|procedure| procedure.ending == Ending::Quit));
            if first.is("quit") || !goes_on {
                self.end_step();
            }
        } else if !self.global_statement(&statement) {
            match &mut self.step {
                Step::None => {}
                Step::Data { statements, arrays } => {
                    data_step_statement(&statement.tokens, arrays, &mut self.survey);
                    statements.push(statement);
                }
                Step::Proc { name, procedure } => {
                    let (name, procedure) = (name.clone(), *procedure);
                    self.procedure_statement(&name, procedure, &statement);
                }
            }
        }
    }

    /// A DATA step that no macro had a hand in goes through the parser itself.
    fn end_step(&mut self) {
        self.is_computing = false;
        let Step::Data { statements, .. } = std::mem::replace(&mut self.step, Step::None) else {
            return;
        };
        let mut source = Recorded(statements.into());
        let Some(header) = source.0.pop_front().filter(|_| self.program.is_complete()) else {
            return;
        };
        if let Err(error) = parse_data_step(&header, &mut source).step
            && !UNSUPPORTED_STATEMENTS
                .iter()
                .any(|word| error.message().ends_with(&format!("{word} statement.")))
        {
            self.note_error(
                if error.kind() == ErrorKind::Unsupported {
                    Category::Statement
                } else {
                    Category::Syntax
                },
                &error,
            );
        }
    }

    fn begin_procedure(&mut self, statement: &Statement) {
        let mut cursor = statement.cursor();
        cursor.advance();
        let Some(token) = cursor.advance().filter(|token| !is_placeholder(token)) else {
            return;
        };
        let name = token.text.to_uppercase();
        let procedure = procs::find(&name);
        match procedure.map(|procedure| procedure.options) {
            None => self.survey.lacks(
                if procs::is_graphics(&name) {
                    Category::Output
                } else {
                    Category::Procedure
                },
                format!("PROC {name}"),
                token.span,
            ),
            Some(None) => {}
            Some(Some(list)) => {
                let known: Vec<Token> = without_lone_placeholders(cursor.rest());
                if let Err(error) = list.parse(
                    &format!("PROC {name}"),
                    &mut Cursor::new(&known, statement.end),
                ) && (self.program.is_complete() || !error.message().starts_with("Syntax error"))
                {
                    self.note_error(Category::Option, &error);
                }
            }
        }
        self.step = Step::Proc { name, procedure };
    }

    fn global_statement(&mut self, statement: &Statement) -> bool {
        let first = &statement.tokens[0];
        let is_own = |procedure: &Procedure| {
            procedure
                .statements
                .unwrap_or(&[])
                .iter()
                .any(|names| has_name(names, &first.text))
        };
        let Some((global, _)) = globals::find(statement).filter(|_| !matches!(self.step, Step::Proc { procedure: Some(procedure), .. } if is_own(procedure))) else {
            return false;
        };
        let mut cursor = statement.cursor();
        cursor.advance();
        let kind = cursor.peek_at(1).filter(|token| {
            token.name().is_some() && !is_placeholder(token) && !cursor.is_ahead(2, "=")
        });
        match (global.name, &global.action) {
            (name, Action::Unsupported) => self.survey.lacks(Category::Statement, name, first.span),
            ("OPTIONS" | "OPTION", _) => self.system_options(cursor),
            ("LIBNAME", _)
                if let Some(engine) = kind.filter(|word| {
                    !has_name("CLEAR|LIST", &word.text) && !globals::has_engine(&word.text)
                }) =>
            {
                self.survey.lacks(
                    Category::Engine,
                    format!("LIBNAME {}", engine.text.to_uppercase()),
                    engine.span,
                );
            }
            ("FILENAME", _)
                if let Some(device) = kind.filter(|word| {
                    !has_name("CLEAR|LIST", &word.text) && !crate::filerefs::has_device(&word.text)
                }) =>
            {
                self.survey.lacks(
                    Category::Engine,
                    format!("FILENAME {}", device.text.to_uppercase()),
                    device.span,
                );
            }
            ("ODS", _)
                if let Some(word) = cursor.peek().filter(|word| {
                    globals::is_report_file(&word.text)
                        && cursor.rest().iter().any(|token| token.is("file"))
                }) =>
            {
                self.survey.lacks(
                    Category::Output,
                    format!("ODS {}", word.text.to_uppercase()),
                    word.span,
                );
            }
            _ => {}
        }
        true
    }

    fn system_options(&mut self, mut cursor: Cursor<'_>) {
        while let Some(token) = cursor.advance() {
            if token.is("set") || token.is("no") {
                return;
            }
            if cursor.eat("=") || cursor.at("(") {
                option_value(&mut cursor);
            }
            let name = token.text.to_uppercase();
            let is_for_macros = caslet_syntax::macros::is_option(&name);
            if token.name().is_some()
                && !is_placeholder(token)
                && !is_for_macros
                && !options::is_known(&name)
            {
                self.survey.lacks(
                    Category::Option,
                    format!("the system option {name}"),
                    token.span,
                );
            }
        }
    }

    fn procedure_statement(
        &mut self,
        name: &str,
        procedure: Option<&Procedure>,
        statement: &Statement,
    ) {
        let (tokens, survey) = (statement.tokens.as_slice(), &mut self.survey);
        let first = &tokens[0];
        let second = tokens.get(1).and_then(Token::name);
        match (name, first.text.to_uppercase().as_str()) {
            ("REPORT", "COMPUTE") => self.is_computing = true,
            ("REPORT", word) if self.is_computing => {
                self.is_computing = word != "ENDCOMP";
                return;
            }
            (_, word @ ("SUBMIT" | "SOURCE" | "INTERACTIVE"))
                if !statement.cursor().is_ahead(1, "=") && (word != "SOURCE" || name == "CAS") =>
            {
                self.program.source.text_until(&format!("END{word}")).ok();
            }
            ("FORMAT", word @ ("VALUE" | "PICTURE" | "INVALUE")) => {
                let defined: String = tokens[1..]
                    .iter()
                    .take(1 + usize::from(second.is_none()))
                    .map(|token| token.text.as_str())
                    .collect();
                let category = if word == "INVALUE" {
                    Category::Informat
                } else {
                    Category::Format
                };
                survey.defines(category, &defined);
                survey.defines(category, defined.trim_start_matches('$'));
            }
            ("FCMP", "FUNCTION") => second
                .into_iter()
                .for_each(|name| survey.defines(Category::Function, name)),
            ("FCMP", "SUBROUTINE") => second
                .into_iter()
                .for_each(|name| survey.defines(Category::Routine, name)),
            ("SQL" | "FEDSQL", "CONNECT")
                if let Some(engine) = tokens
                    .get(2)
                    .filter(|token| tokens[1].is("to") && token.name().is_some())
                    .filter(|token| {
                        !is_placeholder(token) && !globals::has_engine(&token.text)
                    }) =>
            {
                let name = format!("CONNECT TO {}", engine.text.to_uppercase());
                survey.lacks(Category::Engine, name, engine.span);
            }
            ("SQL" | "FEDSQL", "CREATE" | "SELECT" | "INSERT" | "UPDATE" | "DELETE") => {
                // What is passed to a database is in that database's language.
                let own = tokens
                    .iter()
                    .position(|token| token.is("connection"))
                    .map_or(tokens, |end| &tokens[..end]);
                note_calls(own, Language::Sql, survey);
                note_format_options(own, survey);
            }
            ("CAS", _) => super::actions::note_action(tokens, survey),
            (_, "WHERE") if procedure.is_some() => {
                note_calls(tokens, Language::DataStep(&[]), survey)
            }
            (_, "FORMAT") if procedure.is_some() => {
                note_formats(&tokens[1..], Category::Format, survey)
            }
            _ => {}
        }
        let Some((known, reads_table)) =
            procedure.and_then(|procedure| Some((procedure.statements?, procedure.reads_table)))
        else {
            return;
        };
        let shared = if reads_table {
            InputStatements::KEYWORDS
        } else {
            &[]
        };
        let is_sure = self.program.is_complete() && first.name().is_some();
        if is_sure
            && !known
                .iter()
                .chain(shared)
                .any(|names| has_name(names, &first.text))
        {
            self.survey.lacks(
                Category::Statement,
                format!("{} in PROC {name}", first.text.to_uppercase()),
                first.span,
            );
        }
    }
}

/// A placeholder that is not a value may stand for any options, or for none.
fn without_lone_placeholders(tokens: &[Token]) -> Vec<Token> {
    let is_kept = |&(place, token): &(usize, &Token)| {
        !is_placeholder(token)
            || (place > 0 && tokens[place - 1].is("="))
            || tokens.get(place + 1).is_some_and(|next| next.is("="))
    };
    tokens
        .iter()
        .enumerate()
        .filter(is_kept)
        .map(|(_, token)| token.clone())
        .collect()
}

fn data_step_statement(tokens: &[Token], arrays: &mut Vec<String>, survey: &mut Survey) {
    for clause in tokens.split(|token| token.is("then")) {
        let mut cursor = Cursor::new(clause, caslet_values::Span::default());
        let start = cursor;
        if cursor.eat("when") {
            cursor.parenthesized().ok();
            note_calls(cursor.since(&start), Language::DataStep(arrays), survey);
        } else if !cursor.eat("else") {
            cursor.eat("otherwise");
        }
        let [first, rest @ ..] = cursor.rest() else {
            continue;
        };
        let is_assigned = rest.first().is_some_and(|next| next.is("="));
        match first.text.to_uppercase().as_str() {
            _ if is_assigned => note_calls(rest, Language::DataStep(arrays), survey),
            "ARRAY" => arrays.extend(rest.first().and_then(Token::name).map(str::to_owned)),
            "FORMAT" | "PUT" | "PUTLOG" => note_formats(rest, Category::Format, survey),
            "INFORMAT" | "INPUT" => note_formats(rest, Category::Informat, survey),
            "SET" | "MERGE" | "UPDATE" | "MODIFY" => note_table_options(rest, survey),
            "ATTRIB" => note_format_options(rest, survey),
            "DECLARE" | "DCL"
                if let Some(class) = rest.first().filter(|class| {
                    !has_name("HASH|HITER", &class.text) && !is_placeholder(class)
                }) =>
            {
                survey.lacks(
                    Category::Statement,
                    format!("DECLARE {}", class.text.to_uppercase()),
                    class.span,
                );
            }
            word @ ("INFILE" | "FILE") => {
                for option in rest
                    .iter()
                    .skip(1)
                    .filter(|option| caslet_compiler::textio::lacks_option(word, &option.text))
                {
                    survey.lacks(
                        Category::Option,
                        format!("the option {} of {word}", option.text.to_uppercase()),
                        option.span,
                    );
                }
            }
            word if UNSUPPORTED_STATEMENTS.contains(&word) => {
                survey.lacks(Category::Statement, word, first.span)
            }
            word if has_name(WITHOUT_CALLS, word) || word == "*" => {}
            _ => note_calls(cursor.rest(), Language::DataStep(arrays), survey),
        }
    }
}

fn note_table_options(tokens: &[Token], survey: &mut Survey) {
    let mut depth = 0;
    for (token, next) in tokens.iter().zip(tokens.iter().skip(1)) {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if depth == 1 && next.is("=") && crate::tables::lacks_option(&token.text) {
            survey.lacks(
                Category::Option,
                format!("the data set option {}", token.text.to_uppercase()),
                token.span,
            );
        }
    }
}

/// Statements that have been read already.
struct Recorded(VecDeque<Statement>);

impl Statements for Recorded {
    fn next_statement(&mut self) -> Result<Option<Statement>> {
        Ok(self.0.pop_front())
    }

    fn push_back(&mut self, statement: Statement) {
        self.0.push_front(statement);
    }

    fn data_lines(&mut self, _four_semicolons: bool) -> Result<DataLines> {
        Ok(DataLines::default())
    }

    fn text_until(&mut self, _keyword: &str) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}
