//! `dataStep.runCode`: DATA steps in which a table's first name is a caslib.

use std::sync::{Arc, Mutex};

use caslet_actions::{Action, Arguments, Call, CasSession, Parameter, UNPLACED, output_tables};
use caslet_store::{Library, TableInfo, TableReader, TableWriter, WriteOptions};
use caslet_syntax::{
    Cursor, DataLines, PlainText, Statement, Statements, Suffix, Token, TokenKind, tokenize,
};
use caslet_values::{Error, Result, locked};

use crate::{Session, data_step};

pub(super) static RUN_CODE: Action = Action {
    set: "dataStep",
    name: "runCode",
    help: "Runs DATA steps whose tables are named by caslibs.",
    parameters: &[
        Parameter::text("code", "The program. Macros in it are not expanded.").required(),
        Parameter::choice(
            "single",
            &["NOINPUT", "YES|TRUE", "NO|FALSE"],
            "As SINGLE= on each DATA statement.",
        ),
        Parameter::tuning("nThreads"),
    ],
    run,
};

/// A table that a step used.
struct Use {
    is_output: bool,
    caslib: String,
    name: String,
}

type Uses = Arc<Mutex<Vec<Use>>>;

/// The call that is running.
#[derive(Clone)]
pub(super) struct Running {
    cas: Arc<CasSession>,
    uses: Uses,
}

impl Session {
    /// Runs `work` with each table's first name taken as a caslib.
    pub(crate) fn with_caslibs(
        &self,
        cas: &Arc<CasSession>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.watching_caslibs(cas, Uses::default(), work)
    }

    fn watching_caslibs(
        &self,
        cas: &Arc<CasSession>,
        uses: Uses,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (last, last_parts) = (self.automatic("SYSLAST"), self.automatic("SYSDSN"));
        let outer = self.cas.running.replace(Some(Running {
            cas: cas.clone(),
            uses,
        }));
        let outcome = work();
        self.cas.running.replace(outer);
        // A caslib is no libref, so these tables cannot be the program's _LAST_.
        self.set_automatic("SYSLAST", last);
        self.set_automatic("SYSDSN", last_parts);
        outcome
    }

    /// While `dataStep.runCode` runs, the library of one-level names.
    pub(crate) fn caslib_in_force(&self) -> Option<String> {
        self.cas
            .running
            .borrow()
            .as_ref()
            .map(|running| running.cas.options().caslib.to_uppercase())
    }

    /// While `dataStep.runCode` runs, the library that stands for a libref.
    pub(crate) fn caslib_as_libref(&self, name: &str) -> Option<Result<Arc<dyn Library>>> {
        let Running { cas, uses } = self.cas.running.borrow().clone()?;
        Some(
            self.cas_library(&cas, Some(name))
                .map(|library| Arc::new(Watched { library, uses }) as _),
        )
    }
}

fn run(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (session, uses) = (call.client::<Session>()?, Uses::default());
    let mut code = Code(PlainText::within(
        arguments.required_name("code")?,
        UNPLACED,
    ));
    let outcome = session.watching_caslibs(call.session, uses.clone(), || {
        run_steps(session, &mut code, arguments.text("single"))
    });
    outcome.map_err(|cause| Error::new(cause.kind(), cause.to_string()))?;

    let uses = locked(&uses);
    for (is_output, name) in [(false, "InputCasTables"), (true, "OutputCasTables")] {
        let mut rows = Vec::new();
        for used in uses.iter().filter(|used| used.is_output == is_output) {
            let table = session
                .cas_library(call.session, Some(&used.caslib))?
                .open(&used.name)?;
            rows.extend(table.map(|table| {
                (
                    used.caslib.as_str(),
                    used.name.as_str(),
                    table.info().rows.unwrap_or_default(),
                    table.info().columns.len(),
                )
            }));
        }
        if !rows.is_empty() {
            let mut table = output_tables(&rows)?;
            (table.name, table.title) = (name.to_owned(), name.replace("CasTables", " CAS Tables"));
            call.add_table(table);
        }
    }
    Ok(())
}

fn run_steps(session: &Session, code: &mut Code, single: Option<&str>) -> Result<()> {
    while let Some(mut header) = code.next_statement()? {
        if header.tokens.is_empty() || header.starts_with("run") {
            continue;
        }
        if !header.starts_with("data") {
            return Err(header.cursor().expected("a DATA statement"));
        }
        if let Some(single) = single {
            let slash = if header.tokens.iter().any(|token| token.is("/")) {
                ""
            } else {
                "/"
            };
            header
                .tokens
                .extend(tokenize(format!(" {slash} single={single}"))?.tokens);
        }
        data_step::run(session, header, code)?;
    }
    Ok(())
}

/// The program, with `"name"(caslib="lib")` rewritten to `lib.name` as it is read.
struct Code(PlainText);

impl Statements for Code {
    fn next_statement(&mut self) -> Result<Option<Statement>> {
        self.0
            .next_statement()?
            .map(with_caslibs_as_librefs)
            .transpose()
    }

    fn at_step_boundary(&mut self) -> Result<bool> {
        self.0.at_step_boundary()
    }

    fn push_back(&mut self, statement: Statement) {
        self.0.push_back(statement);
    }

    fn data_lines(&mut self, four_semicolons: bool) -> Result<DataLines> {
        self.0.data_lines(four_semicolons)
    }

    fn text_until(&mut self, keyword: &str) -> Result<Vec<u8>> {
        self.0.text_until(keyword)
    }
}

fn as_name(token: &Token) -> Token {
    match &token.kind {
        TokenKind::Quoted(bytes, Suffix::None) => Token {
            kind: TokenKind::NameLiteral(String::from_utf8_lossy(bytes).into_owned()),
            ..token.clone()
        },
        _ => token.clone(),
    }
}

fn with_caslibs_as_librefs(statement: Statement) -> Result<Statement> {
    let tokens = &statement.tokens;
    let names_tables = |&place: &usize| {
        let starts = place == 0
            || ["then", "else", "otherwise"]
                .iter()
                .any(|word| tokens[place - 1].is(word));
        starts
            && ["data", "set", "merge", "update", "modify", "output"]
                .iter()
                .any(|word| tokens[place].is(word))
            && !tokens.get(place + 1).is_some_and(|next| {
                ["=", "{", "[", "(", "+"]
                    .iter()
                    .any(|symbol| next.is(symbol))
            })
    };
    let Some(keyword) = (0..tokens.len()).find(names_tables) else {
        return Ok(statement);
    };
    let (mut rewritten, mut cursor) = (
        tokens[..=keyword].to_vec(),
        Cursor::new(&tokens[keyword + 1..], statement.end),
    );
    while !cursor.at("/")
        && !cursor.is_ahead(1, "=")
        && let Some(token) = cursor.advance()
    {
        let start = cursor;
        let options = cursor
            .at("(")
            .then(|| cursor.parenthesized())
            .transpose()?
            .map(|_| cursor.since(&start));
        let mut options = options.unwrap_or_default().to_vec();
        if let Some(place) = options
            .windows(3)
            .position(|three| three[0].is("caslib") && three[1].is("="))
        {
            if rewritten.last().is_some_and(|before| before.is(".")) {
                rewritten.truncate(rewritten.len() - 2);
            }
            let caslib = Token {
                spaced: true,
                ..as_name(&options[place + 2])
            };
            rewritten.extend([
                caslib,
                Token {
                    kind: TokenKind::Symbol,
                    text: ".".to_owned(),
                    spaced: false,
                    span: token.span,
                },
                Token {
                    spaced: false,
                    ..as_name(token)
                },
            ]);
            options.drain(place..place + 3);
        } else {
            rewritten.push(as_name(token));
        }
        rewritten.extend(options);
    }
    rewritten.extend_from_slice(cursor.rest());
    Ok(Statement {
        tokens: rewritten,
        end: statement.end,
    })
}

/// A caslib that notes which of its tables are used.
struct Watched {
    library: Arc<dyn Library>,
    uses: Uses,
}

impl Watched {
    fn note(&self, is_output: bool, name: &str) {
        let used = Use {
            is_output,
            caslib: self.location(),
            name: name.to_owned(),
        };
        let mut uses = locked(&self.uses);
        let is_same = |known: &Use| {
            (known.is_output, &known.caslib) == (is_output, &used.caslib)
                && known.name.eq_ignore_ascii_case(name)
        };
        if !uses.iter().any(is_same) {
            uses.push(used);
        }
    }
}

impl Library for Watched {
    fn engine(&self) -> &str {
        self.library.engine()
    }

    fn location(&self) -> String {
        self.library.location()
    }

    fn members(&self) -> Result<Vec<String>> {
        self.library.members()
    }

    fn open(&self, name: &str) -> Result<Option<Arc<dyn TableReader>>> {
        self.note(false, name);
        self.library.open(name)
    }

    fn write_options(&self) -> &[&str] {
        self.library.write_options()
    }

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        options: &WriteOptions,
    ) -> Result<Box<dyn TableWriter>> {
        self.note(true, name);
        self.library.create(name, info, options)
    }

    fn delete(&self, name: &str) -> Result<bool> {
        self.library.delete(name)
    }

    fn rename(&self, name: &str, new_name: &str) -> Result<()> {
        self.library.rename(name, new_name)
    }

    fn sorts_for_by(&self) -> bool {
        true
    }
}
