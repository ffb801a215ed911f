//! PROC PRINTTO.

use std::io::Write;

use caslet_values::host::FileName;
use caslet_values::{Error, Result};

use crate::Session;
use crate::procs::{OptionList, Options, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &["NEW"],
    values: &["LOG", "PRINT|FILE|NAME"],
    skipped: &["LABEL"],
    unsupported: &["UNIT"],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure = Procedure::new("PRINTTO", &OPTIONS, &[], run);

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    step.statements()?;
    let options = &step.options;
    let restores_both = !options.has("LOG") && !options.has("PRINT");
    // Each old file is closed first, since the new one may be the same file.
    if restores_both || options.has("PRINT") {
        session.redirect_listing(None)?;
        session.redirect_listing(destination(session, options, "PRINT", "SYSPRINTTOLIST")?)?;
    }
    if restores_both || options.has("LOG") {
        session.log.borrow_mut().redirect(None);
        let out = destination(session, options, "LOG", "SYSPRINTTOLOG")?;
        session.log.borrow_mut().redirect(out);
    }
    Ok(())
}

/// `None` is the usual place. `variable` holds the destination as written, so that a program can return to it.
fn destination(
    session: &Session,
    options: &Options,
    name: &str,
    variable: &str,
) -> Result<Option<Box<dyn Write>>> {
    session.set_automatic(variable, "");
    let Some(mut cursor) = options.cursor(name).filter(|cursor| !cursor.at(name)) else {
        return Ok(None);
    };
    let first = cursor.rest()[0].clone();
    let file = match cursor.eat_name() {
        Some(_) if cursor.at(".") => {
            return Err(Error::unsupported("catalog entries in PROC PRINTTO").at(first.span));
        }
        Some(fileref) => FileName::Fileref {
            name: fileref.to_owned(),
            member: None,
        },
        None => FileName::Path(cursor.quoted()?),
    };
    let out = session
        .write_text(&file, !options.has("NEW"))
        .map_err(|error| error.at(first.span))?;
    session.set_automatic(variable, first.text);
    Ok(Some(out))
}
