//! What the log says of a step, in SAS's words where it has them.

use caslet_compiler::{Plan, Program, Remarks, Tally};
use caslet_values::{Error, Result};

use super::tables::StepTables;
use crate::Session;
use crate::procs::has_name;
use caslet_syntax::data_step::DataStep;

/// A generated step may have thousands.
const MOST_PLACES: usize = 200;

impl Session {
    /// Reports at the level that a system option such as VARINITCHK= sets.
    fn report_as(&self, option: &str, text: String) -> Result<()> {
        match self.text_option(option).to_uppercase().as_str() {
            "NOTE" => self.note(text),
            "WARN" => self.warning(text),
            "ERROR" => return Err(Error::user(text)),
            _ => {}
        }
        Ok(())
    }
}

/// Whether NOTE2ERR is in force, by the DATA statement or else by DSOPTIONS=.
pub(super) fn are_errors(session: &Session, step: &DataStep) -> bool {
    let system = session.text_option("DSOPTIONS");
    let own = step
        .options
        .others
        .iter()
        .map(|option| option.name.text.as_str());
    let mut words = system
        .split(|letter: char| !letter.is_alphanumeric())
        .chain(own);
    words
        .rfind(|word| has_name("NOTE2ERR|NONOTE2ERR", word))
        .is_some_and(|word| has_name("NOTE2ERR", word))
}

fn note_or_fail(session: &Session, is_strict: bool, text: String) -> Result<()> {
    if is_strict {
        return Err(Error::user(text).with_help("NOTE2ERR makes this an error."));
    }
    session.note(text);
    Ok(())
}

pub(super) fn compiled(session: &Session, remarks: &Remarks, is_strict: bool) -> Result<()> {
    for (spans, from, to) in [
        (&remarks.converted_to_number, "Character", "numeric"),
        (&remarks.converted_to_text, "Numeric", "character"),
    ] {
        let mut places: Vec<String> = spans
            .iter()
            .take(MOST_PLACES)
            .map(|&span| session.line_and_column(span))
            .collect();
        places.dedup();
        if !places.is_empty() {
            note_or_fail(
                session,
                is_strict,
                format!(
                    "{from} values have been converted to {to} values at the places given by: (Line):(Column).\n{}",
                    places.join("   ")
                ),
            )?;
        }
    }
    for (name, is_key) in &remarks.shortened {
        let text = match is_key {
            true => format!(
                "Multiple lengths were specified for the BY variable {name} by input data sets. This might cause unexpected results."
            ),
            false => format!(
                "Multiple lengths were specified for the variable {name} by input data set(s). This can cause truncation of data."
            ),
        };
        session.report_as("VARLENCHK", text)?;
    }
    if remarks.merges_without_by {
        session.report_as(
            "MERGENOBY",
            "No BY statement was specified for a MERGE statement.".to_owned(),
        )?;
    }
    remarks.uninitialized.iter().try_for_each(|name| {
        let text = format!("Variable {name} is uninitialized.");
        if is_strict {
            note_or_fail(session, is_strict, text)
        } else {
            session.report_as("VARINITCHK", text)
        }
    })
}

pub(super) fn plan(session: &Session, program: &Program, tables: &StepTables<'_>) {
    if tables.runs_in_cas() {
        session.note("Running DATA step in Cloud Analytic Services.");
    }
    if !tables.inputs.borrow().is_empty() {
        session.note(match program.plan() {
            Plan::Rows { .. } => "The DATA step ran its rows in parallel.".to_owned(),
            Plan::Groups { keys, .. } => format!(
                "The DATA step ran the groups of {} in parallel.",
                keys.join(", ")
            ),
            Plan::InOrder(reason) => format!("The DATA step ran in order, because {reason}."),
        });
    }
}

pub(super) fn ran(
    session: &Session,
    program: &Program,
    tally: &Tally,
    tables: &StepTables<'_>,
    is_strict: bool,
) -> Result<()> {
    let counted = [
        (
            "Missing values were generated as a result of performing an operation on missing values.",
            tally.missing_results(program),
        ),
        (
            "Mathematical operations could not be performed at the following places. The results of the operations have been set to missing values.",
            tally.failed_operations(program),
        ),
    ];
    for (what, places) in counted.into_iter().filter(|(_, places)| !places.is_empty()) {
        let places: Vec<String> = places
            .iter()
            .take(MOST_PLACES)
            .map(|(span, count)| format!("{count} at {}", session.line_and_column(*span)))
            .collect();
        note_or_fail(
            session,
            is_strict,
            format!(
                "{what}\nEach place is given by: (Number of times) at (Line):(Column).\n{}",
                places.join("   ")
            ),
        )?;
    }
    for name in program.rounded_variables() {
        session.warning(format!("Variable {name} was read from integers that are too long for a SAS number, so some of its values were rounded when they were computed or made into text."));
    }
    for ((_, table), rows) in tables.inputs.borrow().iter().zip(program.rows_noted(tally)) {
        rows.into_iter()
            .for_each(|rows| session.note_rows_read(table, rows));
    }
    Ok(())
}
