//! PROC TRANSPOSE.

use caslet_engine::transpose::{NameRule, Request, transpose};
use caslet_values::{Error, Result};

use super::{by, listed, output};
use crate::Session;
use crate::procs::{OptionList, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &["LET"],
    values: &["DELIMITER|DELIM", "LABEL", "NAME", "PREFIX", "SUFFIX"],
    tables: &["DATA", "OUT"],
    skipped: &["INDB"],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure = Procedure::new(
    "TRANSPOSE",
    &OPTIONS,
    &["COPY", "ID", "IDLABEL|IDL", "VAR|VARIABLES"],
    run,
)
.reading_table();

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let statements = step.statements()?;
    let input = step.open_input()?;
    let places = |keywords| input.places(&listed(&statements, keywords)?);
    let (mut ids, mut labels, mut copied) =
        (places("ID")?, places("IDLABEL|IDL")?, places("COPY")?);
    let is_key = |place: &usize| input.by.iter().any(|key| key.place == *place);
    copied.retain(|place| !is_key(place));
    let given = listed(&statements, "VAR|VARIABLES")?;
    let variables = if given.items.is_empty() {
        input.other_numbers(&[&ids[..], &labels, &copied].concat())
    } else {
        input.places(&given)?
    };
    // So transposing a transposed table restores its names and labels.
    let implied = |name| {
        input
            .columns()
            .iter()
            .position(|column| column.is_named(name) && column.kind.is_text())
            .filter(|place| !is_key(place) && !copied.contains(place))
    };
    if ids.is_empty() {
        ids.extend(implied("_NAME_"));
        labels.extend(implied("_LABEL_").filter(|_| labels.is_empty() && !ids.is_empty()));
    }
    if labels.len() > 1 || ids.is_empty() && !labels.is_empty() {
        return Err(Error::user(
            "The IDLABEL statement takes one variable, and needs an ID statement.",
        ));
    }
    if variables.is_empty() {
        session.note("No variables to transpose.");
    }
    let text = |name| step.options.text(name);
    let request = Request {
        by: by(&input),
        variables,
        ids,
        id_label: labels.pop(),
        copied,
        prefix: text("PREFIX").unwrap_or_default(),
        suffix: text("SUFFIX").unwrap_or_default(),
        delimiter: text("DELIMITER").unwrap_or_default(),
        name: text("NAME"),
        label: text("LABEL"),
        keeps_last: step.options.has("LET"),
        names: match session.text_option("VALIDVARNAME").as_str() {
            "ANY" => NameRule::Any,
            "UPCASE" => NameRule::Upcase,
            _ => NameRule::V7,
        },
    };
    let transposed = transpose(
        &session.engine,
        input.ordered(session)?,
        &request,
        &session.settings(),
    )?;
    transposed
        .warnings
        .into_iter()
        .for_each(|warning| session.warning(warning));
    session.note_rows_read(&input.table, transposed.rows_read);
    session
        .copy_table(transposed.table.as_ref(), &output(step))
        .map(drop)
}
