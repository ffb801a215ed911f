//! PROC APPEND, and the APPEND statement of PROC DATASETS.

use std::sync::Arc;

use caslet_columns::Column;
use caslet_engine::scan::{self, OnAbsent};
use caslet_store::TableInfo;
use caslet_syntax::common::{Name, RawOption, TableOptions, TableRef, Where};
use caslet_syntax::tokenize;
use caslet_values::{Error, Result};

use crate::Session;
use crate::procs::{OptionList, Options, ProcStep, Procedure};
use crate::sql::rules_of;

pub(super) const OPTIONS: OptionList = OptionList {
    flags: &["FORCE", "NOWARN"],
    tables: &["BASE|OUT", "DATA|NEW"],
    skipped: &["APPENDVER", "GETSORT"],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure =
    Procedure::new("APPEND", &OPTIONS, &[], run).reading_table();

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    step.statements()?;
    if !step.input.by.items.is_empty() || !step.input.attributes.is_empty() {
        return Err(Error::user("PROC APPEND takes no statement but WHERE."));
    }
    append(
        session,
        &step.options,
        step.options.table("BASE").cloned(),
        &step.data(),
        step.input.filter.as_ref(),
    )
}

pub(super) fn append(
    session: &Session,
    options: &Options,
    base: Option<TableRef>,
    data: &TableRef,
    filter: Option<&Where>,
) -> Result<()> {
    let mut base = base.ok_or_else(|| Error::user("The BASE= data set must be named."))?;
    let member = session
        .member(&base.name)?
        .ok_or_else(|| Error::user("The BASE= data set cannot be _NULL_."))?;
    let data = session.open_filtered(data, filter)?;
    session.note(format!("Appending {} to {member}.", data.name()));
    let library = session.home_of(&member)?.0;
    let takes_appends = library.write_options().contains(&"APPEND");
    // Other systems rely on the types of a Delta or database table, whose writer converts the new rows or refuses them.
    let keeps_types = takes_appends && !matches!(library.engine(), "CAS" | "PARQUET");
    let is_in_database = session.is_in_database(&member)?;
    let (info, old) = match session.find_target(&member, &base.options)? {
        None => {
            session.note("BASE data set does not exist. DATA file is being copied to BASE file.");
            (data.info().clone(), None)
        }
        Some(mut old) => {
            let given = &mut base.options;
            if is_in_database {
                // The database fills the columns that are left out.
                let choice = TableOptions {
                    keep: given.keep.take(),
                    drop: given.drop.take(),
                    ..TableOptions::default()
                };
                let chosen =
                    scan::chosen_columns(&old.info().columns, &choice, session, OnAbsent::Error)?;
                old = scan::selected(old, chosen);
            }
            if given.keep.is_some()
                || given.drop.is_some()
                || given.filter.is_some()
                || !given.rename.is_empty()
            {
                return Err(Error::unsupported(
                    "KEEP=, DROP=, RENAME= and WHERE= on a BASE= table that exists",
                )
                .at(base.name.span));
            }
            compare(session, options, &old.info().columns, &data.info().columns)?;
            (
                common_info(old.info(), data.info(), keeps_types)?,
                Some(old),
            )
        }
    };
    let rules = old
        .as_ref()
        .map(|old| (old, rules_of(session, &member, old.info())));
    let rules = rules
        .filter(|(_, rules)| !rules.constraints.is_empty() || !rules.indexes.is_empty())
        .map(|(old, rules)| {
            let both = [old, &data.reader].map(|table| scan::conformed(Arc::clone(table), &info));
            session.check_rules(rules, &scan::stacked(&info, &both))
        });
    let rules = rules.transpose()?;
    // Of the other libraries, only a caslib can change the types of the rows that it has.
    let appends_itself = takes_appends
        && old.as_ref().is_some_and(|old| {
            keeps_types || old.info().columns == info.columns || library.engine() == "CAS"
        });
    // A database's table that has appeared meanwhile must not be replaced.
    if appends_itself || !is_in_database {
        let option = if appends_itself { "APPEND" } else { "REPLACE" };
        base.options.others.push(RawOption {
            name: Name::new(option, base.name.span),
            value: tokenize("yes")?.tokens,
        });
    }
    let mut table = session.create_table(&base, info.clone())?;
    let columns = info.columns.len();
    let kept = match old {
        // Counting would read the whole table.
        Some(_) if is_in_database => None,
        Some(old) if appends_itself => Some(scan::row_count(&session.engine, old.as_ref())?),
        Some(old) => Some(scan::copy(
            &session.engine,
            scan::conformed(old, &info).as_ref(),
            &mut table.writer,
        )?),
        None => Some(0),
    };
    let added = scan::copy(
        &session.engine,
        scan::conformed(Arc::clone(&data.reader), &info).as_ref(),
        &mut table.writer,
    )?;
    session.note_rows_read(&data, added);
    session.note(format!("{added} observations added."));
    session.commit_quietly(table)?;
    session.note(format!(
        "The data set {member} has {} observations and {columns} variables.",
        kept.map_or(".".to_owned(), |kept| (kept + added).to_string())
    ));
    rules.map_or(Ok(()), |rules| session.keep_rules(&member, rules))
}

fn namesake<'c>(columns: &'c [Column], column: &Column) -> Option<&'c Column> {
    columns.iter().find(|other| other.is_named(&column.name))
}

/// Warns of each difference, and refuses those that lose values unless FORCE allows them.
fn compare(session: &Session, options: &Options, base: &[Column], data: &[Column]) -> Result<()> {
    let mut loses_values = false;
    let mut differ = |loses: bool, name: &str, how: &str| {
        loses_values |= loses;
        if !(options.has("NOWARN") && options.has("FORCE")) {
            session.warning(format!("Variable {name} {how}."));
        }
    };
    for column in data {
        match namesake(base, column) {
            None => differ(
                true,
                &column.name,
                "was not found on BASE file. The variable will not be added to the BASE file",
            ),
            Some(old) if old.kind.is_text() != column.kind.is_text() => {
                differ(true, &column.name, "not appended because of type mismatch")
            }
            Some(old)
                if old.length != column.length
                    && (old.kind == column.kind || column.length > old.length) =>
            {
                let how = format!(
                    "has different lengths on BASE and DATA files (BASE {} DATA {})",
                    old.length, column.length
                );
                differ(column.length > old.length, &column.name, &how);
            }
            Some(_) => {}
        }
    }
    for column in base
        .iter()
        .filter(|column| namesake(data, column).is_none())
    {
        differ(false, &column.name, "was not found on DATA file");
    }
    match (loses_values, options.has("FORCE")) {
        (true, false) => {
            return Err(Error::user(
                "No appending done because of anomalies listed above. Use FORCE option to append these files.",
            ));
        }
        (true, true) => session.note("FORCE is specified, so dropping/truncating will occur."),
        (false, _) => {}
    }
    Ok(())
}

/// BASE's description. A native column whose new values are of another type becomes a SAS column, if no digit is lost.
/// With `keeps_types` it has the type of the new values instead, for the writer to convert.
fn common_info(base: &TableInfo, data: &TableInfo, keeps_types: bool) -> Result<TableInfo> {
    let mut info = TableInfo {
        sorted_by: Vec::new(),
        ..base.clone()
    };
    for column in &mut info.columns {
        let new = namesake(&data.columns, column).filter(|new| {
            new.kind.is_text() == column.kind.is_text() && new.native != column.native
        });
        if let Some(new) = new.filter(|_| keeps_types) {
            column.native = column.native.as_ref().and(new.native.clone());
        } else if let Some(new) = new {
            if column.is_exact() {
                return Err(Error::unsupported(format_args!(
                    "appending {} values to the {} column {}",
                    new.data_type(),
                    column.data_type(),
                    column.name
                )));
            }
            column.native = None;
        }
    }
    Ok(info)
}
