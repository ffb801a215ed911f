//! PROC FCMP, and the option CMPLIB that says which of its routines programs can call.

use std::cell::RefCell;

use caslet_compiler::{NoTables, compile_routine};
use caslet_syntax::fcmp::parse_routine;
use caslet_syntax::{Cursor, PlainText, Recorder, Statement, Statements};
use caslet_values::functions::{self, Function};
use caslet_values::{Error, Result};

use crate::Session;
use crate::procs::{ProcStep, Procedure};
use crate::tables::Member;

pub const PROCEDURES: &[Procedure] = &[Procedure::language("FCMP", run)];

/// Each routine with the `LIBREF.TABLE` that holds it, from the oldest.
#[derive(Default)]
pub struct State(RefCell<Vec<Stored>>);

struct Stored {
    holder: String,
    function: &'static Function,
    text: String,
}

/// A folder's file of routines is the list of their texts.
const EXTENSION: &str = "casletfcmp";

fn member_of(holder: &str) -> Member {
    let (libref, name) = holder.split_once('.').unwrap_or_default();
    Member {
        libref: libref.to_owned(),
        name: name.to_owned(),
    }
}

impl Session {
    /// Makes the routines of CMPLIB= callable, and those of `also`. As in SAS, a later library hides an earlier one.
    pub(crate) fn search_function_libraries(&self, also: &[String]) {
        let option = self.option("CMPLIB").unwrap_or_default().to_uppercase();
        let named = option.split([' ', ',', '(', ')', '"', '\'']).map(|name| {
            if name.contains('.') {
                name.to_owned()
            } else {
                format!("WORK.{name}")
            }
        });
        let named: Vec<String> = named.chain(also.iter().cloned()).collect();
        for (place, holder) in named.iter().enumerate() {
            if let Err(error) = self.compile_stored(holder, &named[..=place]) {
                self.report(&error);
            }
        }
        self.use_routines(&named);
    }

    /// Forgets the routines of a libref that has a new folder, and finds those that CMPLIB= names in it.
    pub(crate) fn load_routines(&self, libref: &str) {
        if self.lasting_folder(libref).is_some() {
            self.fcmp
                .0
                .borrow_mut()
                .retain(|stored| member_of(&stored.holder).libref != libref);
            self.search_function_libraries(&[]);
        }
    }

    /// Compiles the routines in a library's file, unless the session has them. They may call those of `searched`.
    fn compile_stored(&self, holder: &str, searched: &[String]) -> Result<()> {
        if self
            .fcmp
            .0
            .borrow()
            .iter()
            .any(|stored| stored.holder == holder)
        {
            return Ok(());
        }
        for text in self
            .read_sidecar::<Vec<String>>(&member_of(holder), EXTENSION)?
            .unwrap_or_default()
        {
            self.use_routines(searched);
            let function = self.compile_text(&text, caslet_values::Span::default())?;
            self.fcmp.0.borrow_mut().push(Stored {
                holder: holder.to_owned(),
                function,
                text,
            });
        }
        Ok(())
    }

    fn compile_text(&self, text: &str, origin: caslet_values::Span) -> Result<&'static Function> {
        let mut statements = PlainText::within(text, origin);
        let header = statements
            .next_statement()?
            .ok_or_else(|| Error::user("A stored routine has no text."))?;
        compile_routine(&parse_routine(&header, &mut statements)?, &NoTables, self)
    }

    fn store_routines(&self, holder: &str) -> Result<()> {
        let held = self
            .fcmp
            .0
            .borrow()
            .iter()
            .filter(|stored| stored.holder == holder)
            .map(|stored| stored.text.clone())
            .collect::<Vec<_>>();
        self.write_sidecar(&member_of(holder), EXTENSION, &held)
            .map(drop)
    }

    fn use_routines(&self, holders: &[String]) {
        let stored = self.fcmp.0.borrow();
        let held_by = |library: String| {
            stored
                .iter()
                .filter(move |stored| stored.holder == library)
                .map(|stored| stored.function)
        };
        let defined = holders.iter().cloned().flat_map(held_by).collect();
        self.change_settings(|settings| settings.defined = defined);
    }
}

/// `libref.table`, without the package that may follow it.
fn library(session: &Session, cursor: &mut Cursor<'_>) -> Result<String> {
    let first = cursor.name()?;
    let (libref, table) = if cursor.eat(".") {
        (first, cursor.name()?)
    } else {
        ("WORK", first)
    };
    if cursor.eat(".") {
        cursor.name()?;
    }
    session.library(libref)?;
    Ok(format!("{libref}.{table}").to_uppercase())
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    // Without OUTLIB=, routines go to a library that no name reaches.
    let (mut output, mut searched) = (String::new(), Vec::new());
    let (mut header, mut hides) = (step.header(), false);
    while !header.at_end() {
        let span = header.span();
        match (&*header.name()?.to_uppercase(), header.eat("=")) {
            ("OUTLIB" | "OUTCAT", true) => output = library(session, &mut header)?,
            ("INLIB" | "LIBRARY" | "LIB", true) if header.at("(") => {
                let mut list = header.parenthesized()?;
                while !list.at_end() {
                    searched.push(library(session, &mut list)?);
                }
            }
            ("INLIB" | "LIBRARY" | "LIB", true) => searched.push(library(session, &mut header)?),
            ("ENCRYPT" | "HIDE", false) => hides = true,
            (
                option @ ("FLOW" | "LIST" | "LISTALL" | "LISTCODE" | "LISTFUNCS" | "LISTPROG"
                | "LISTSOURCE" | "PRINT" | "TRACE" | "XREF"),
                false,
            ) => session.note_skipped(&format!("Option {option}")),
            (option, _) => {
                return Err(
                    Error::unsupported(format!("the option {option} of PROC FCMP")).at(span),
                );
            }
        }
    }
    if !output.is_empty()
        && !output.starts_with("WORK.")
        && session.lasting_folder(&member_of(&output).libref).is_none()
    {
        session.warning(format!("The routines of {output} are not stored in its library, and last only for this session."));
    }
    if hides && session.lasting_folder(&member_of(&output).libref).is_some() {
        return Err(Error::unsupported(
            "ENCRYPT and HIDE for routines that are stored in a folder",
        ));
    }
    searched.push(output.clone());
    let (mut outcome, mut program) = (Ok(()), Vec::new());
    while let Some(statement) = step.next_statement().unwrap_or_else(|error| {
        outcome = Err(error);
        None
    }) {
        session.search_function_libraries(&searched);
        if let Err(error) = run_statement(session, step, &statement, &output, &mut program) {
            session.report(&error.at(statement.span()));
        }
    }
    session.search_function_libraries(&searched);
    let outcome = outcome.and_then(|()| run_program(session, program));
    session
        .fcmp
        .0
        .borrow_mut()
        .retain(|stored| !stored.holder.is_empty());
    session.search_function_libraries(&[]);
    outcome
}

/// The statements outside any routine, which run once and PUT to the listing.
fn run_program(session: &Session, statements: Vec<Statement>) -> Result<()> {
    let Some(span) = statements.first().map(Statement::span) else {
        return Ok(());
    };
    let body: String = statements
        .iter()
        .map(|statement| caslet_syntax::common::source_text(&statement.tokens) + ";")
        .collect();
    let routine = session.compile_text(
        &format!("subroutine _main_(); file print; {body} endsub;"),
        span,
    )?;
    functions::Caller::default()
        .call(routine, &mut [], session)
        .map(drop)
}

fn run_statement(
    session: &Session,
    step: &mut ProcStep<'_>,
    statement: &Statement,
    output: &str,
    program: &mut Vec<Statement>,
) -> Result<()> {
    let forget = |name: &str| {
        session
            .fcmp
            .0
            .borrow_mut()
            .retain(|old| old.holder != output || !old.function.name.eq_ignore_ascii_case(name))
    };
    let mut cursor = statement.cursor();
    if cursor.eat("deletefunc") || cursor.eat("deletesubr") {
        forget(cursor.name()?);
        return cursor
            .expect_end()
            .and_then(|()| session.store_routines(output));
    }
    if cursor.at("run") {
        return run_program(session, std::mem::take(program));
    }
    if !cursor.at("function") && !cursor.at("subroutine") {
        program.push(statement.clone());
        return Ok(());
    }
    let mut recorder = Recorder::new(statement, step.source);
    let routine = parse_routine(statement, &mut recorder)?;
    routine
        .globals
        .iter()
        .for_each(|global| _ = session.run_global(global));
    let name = &routine.name.text;
    if functions::function(name)
        .or_else(|| functions::routine(name))
        .is_some()
    {
        return Err(Error::user(format!(
            "A built-in function or routine is already named {}.",
            routine.name.upper()
        ))
        .at(routine.name.span));
    }
    let function = compile_routine(&routine, &NoTables, session)?;
    forget(name);
    session.fcmp.0.borrow_mut().push(Stored {
        holder: output.to_owned(),
        function,
        text: recorder.text(),
    });
    session.store_routines(output)?;
    if !output.is_empty() {
        session.note(format!(
            "Function {name} saved to {}.",
            output.to_lowercase()
        ));
    }
    Ok(())
}
