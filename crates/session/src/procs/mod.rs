//! The procedures, and what they share: option lists, statements and the input table.

pub mod base;
pub mod format;
mod input;
mod lacking;
mod option_list;
pub mod reshape;
pub mod statistics;
mod step;
#[cfg(test)]
mod tests;
pub mod transfer;

use caslet_syntax::{Statement, Statements};
use caslet_values::Result;
pub use input::{ByColumn, Input, InputStatements};
pub use lacking::{is_graphics, is_other_sas_procedure};
pub use option_list::{OptionList, Options, first_name, has_name, option_value, value_text};
pub use step::ProcStep;

use crate::{Session, cas, casl, data_step, sql};

type Run = fn(&Session, &mut ProcStep<'_>) -> Result<()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Run,
    Quit,
}

pub struct Procedure {
    /// The name, then its aliases, joined by `|`.
    pub names: &'static str,
    /// `None` when the procedure parses its PROC statement itself.
    pub options: Option<&'static OptionList>,
    /// Its own statements, with aliases joined by `|`; `None` when it has a language of its own.
    pub statements: Option<&'static [&'static str]>,
    /// Whether WHERE, BY, FORMAT, LABEL and ATTRIB are taken for it, for [`ProcStep::open_input`].
    pub reads_table: bool,
    pub ending: Ending,
    pub run: Run,
}

impl Procedure {
    pub const fn new(
        names: &'static str,
        options: &'static OptionList,
        statements: &'static [&'static str],
        run: Run,
    ) -> Self {
        Self {
            names,
            options: Some(options),
            statements: Some(statements),
            reads_table: false,
            ending: Ending::Run,
            run,
        }
    }

    /// One that parses all of its text itself and lasts until QUIT, as SQL does.
    pub const fn language(names: &'static str, run: Run) -> Self {
        Self {
            names,
            options: None,
            statements: None,
            reads_table: false,
            ending: Ending::Quit,
            run,
        }
    }

    #[must_use]
    pub const fn reading_table(self) -> Self {
        Self {
            reads_table: true,
            ..self
        }
    }

    #[must_use]
    pub const fn until_quit(self) -> Self {
        Self {
            ending: Ending::Quit,
            ..self
        }
    }
}

pub fn all() -> impl Iterator<Item = &'static Procedure> {
    [
        base::PROCEDURES,
        cas::PROCEDURES,
        casl::PROCEDURES,
        data_step::PROCEDURES,
        crate::ds2::PROCEDURES,
        crate::fcmp::PROCEDURES,
        format::PROCEDURES,
        reshape::PROCEDURES,
        sql::PROCEDURES,
        statistics::PROCEDURES,
        transfer::PROCEDURES,
    ]
    .into_iter()
    .flatten()
}

pub fn find(name: &str) -> Option<&'static Procedure> {
    all().find(|procedure| has_name(procedure.names, name))
}

pub(crate) fn run(
    session: &Session,
    header: Statement,
    statements: &mut dyn Statements,
) -> Result<()> {
    let mut cursor = header.cursor();
    cursor.advance();
    let name = cursor.name()?.to_uppercase();
    let stand_in = lacking::stand_in(&name);
    let procedure = find(&name).unwrap_or(&stand_in);
    session.step(&format!("PROCEDURE {name}"), || {
        session.set_automatic("SYSPROCNAME", &name);
        let outcome = ProcStep::new(session, procedure, header, statements).run();
        session.set_automatic("SYSPROCNAME", "");
        outcome.and(session.end_procedure_output())
    });
    Ok(())
}
