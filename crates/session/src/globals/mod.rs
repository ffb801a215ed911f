//! Global statements, which may stand anywhere in a program.

mod libname;
mod lock;
mod ods;
pub(crate) mod package;
mod system;
mod titles;

use caslet_syntax::{Cursor, Statement};
use caslet_values::{Error, Result};

pub use libname::has_engine;
pub(crate) use lock::Locks;
pub use ods::is_report_file;

use crate::{Session, cas, filerefs, options};

pub struct GlobalStatement {
    /// In upper case.
    pub name: &'static str,
    pub action: Action,
}

pub enum Action {
    /// The cursor stands after the keyword.
    Run(fn(&Session, &mut Cursor<'_>) -> Result<()>),
    /// As `Run`, for a keyword that may end in a number, as TITLE2 does.
    RunNumbered(fn(&Session, usize, &mut Cursor<'_>) -> Result<()>),
    /// It only decorates, and is skipped with a NOTE. Its keyword may end in a number.
    Skipped,
    Unsupported,
}

impl GlobalStatement {
    pub const fn new(name: &'static str, run: fn(&Session, &mut Cursor<'_>) -> Result<()>) -> Self {
        Self {
            name,
            action: Action::Run(run),
        }
    }

    const fn with(name: &'static str, action: Action) -> Self {
        Self { name, action }
    }
}

const STATEMENTS: &[GlobalStatement] = &[
    GlobalStatement::new("ENDSAS", system::endsas),
    GlobalStatement::new("LIBNAME", libname::statement),
    GlobalStatement::new("LOCK", lock::statement),
    GlobalStatement::new("MISSING", system::missing),
    GlobalStatement::new("ODS", ods::statement),
    GlobalStatement::new("OPTION", options::statement),
    GlobalStatement::new("OPTIONS", options::statement),
    GlobalStatement::new("SKIP", system::skip),
    GlobalStatement::new("X", system::command),
    GlobalStatement::with("FOOTNOTE", Action::RunNumbered(titles::footnote)),
    GlobalStatement::with("TITLE", Action::RunNumbered(titles::title)),
    GlobalStatement::with("AXIS", Action::Skipped),
    GlobalStatement::with("DM", Action::Skipped),
    GlobalStatement::with("GOPTIONS", Action::Skipped),
    GlobalStatement::with("LEGEND", Action::Skipped),
    GlobalStatement::with("PAGE", Action::Skipped),
    GlobalStatement::with("PATTERN", Action::Skipped),
    GlobalStatement::with("RESETLINE", Action::Skipped),
    GlobalStatement::with("SASFILE", Action::Skipped),
    GlobalStatement::with("SYMBOL", Action::Skipped),
    GlobalStatement::with("SYSECHO", Action::Skipped),
    GlobalStatement::with("CATNAME", Action::Unsupported),
    GlobalStatement::with("ENDRSUBMIT", Action::Unsupported),
    GlobalStatement::with("RSUBMIT", Action::Unsupported),
    GlobalStatement::with("SIGNOFF", Action::Unsupported),
    GlobalStatement::with("SIGNON", Action::Unsupported),
    GlobalStatement::with("SYSTASK", Action::Unsupported),
    GlobalStatement::with("WAITFOR", Action::Unsupported),
];

pub fn all() -> impl Iterator<Item = &'static GlobalStatement> {
    [STATEMENTS, cas::STATEMENTS, filerefs::STATEMENTS]
        .into_iter()
        .flatten()
}

/// The global statement that this is, with the number that ends its keyword.
pub fn find(statement: &Statement) -> Option<(&'static GlobalStatement, usize)> {
    let keyword = &statement
        .tokens
        .first()
        .filter(|_| !is_assignment(statement))?
        .text;
    let stem = keyword.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let global = all().find(|global| global.name.eq_ignore_ascii_case(stem))?;
    match (&keyword[stem.len()..], &global.action) {
        ("", _) => Some((global, 1)),
        (digits, Action::RunNumbered(_) | Action::Skipped) => Some((global, digits.parse().ok()?)),
        _ => None,
    }
}

/// Whether the first word is a variable, a label or an action set rather than a keyword.
fn is_assignment(statement: &Statement) -> bool {
    let [_, second, rest @ ..] = statement.tokens.as_slice() else {
        return false;
    };
    let is_any = |symbols: &[&str]| symbols.iter().any(|symbol| second.is(symbol));
    is_any(&["=", "+", ".", ":"])
        || (is_any(&["[", "{", "("]) && rest.iter().any(|token| token.is("=") || token.is("+")))
}

impl Session {
    /// Runs the statement if it is a global one, and says whether it was. A fault goes to the log.
    pub fn run_global(&self, statement: &Statement) -> bool {
        let Some((global, number)) = find(statement) else {
            return false;
        };
        let mut cursor = statement.cursor();
        cursor.advance();
        let outcome = match global.action {
            Action::Run(run) => run(self, &mut cursor),
            Action::RunNumbered(run) => run(self, number, &mut cursor),
            Action::Skipped => {
                self.note_skipped(&format!("The {} statement", global.name));
                Ok(())
            }
            Action::Unsupported => Err(Error::unsupported(format_args!(
                "the {} statement",
                global.name
            ))),
        };
        if let Err(error) = outcome {
            self.report(&error.at(statement.tokens[0].span));
            if matches!(global.name, "LIBNAME" | "FILENAME" | "LOCK")
                && self.text_option("ERRORCHECK") == "STRICT"
                && self.flag("SYNTAXCHECK")
            {
                self.enter_syntax_check_mode();
            }
        }
        true
    }
}
