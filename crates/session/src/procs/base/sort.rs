//! PROC SORT.

use std::sync::Arc;

use caslet_engine::scan;
use caslet_engine::sort::{self, Duplicates};
use caslet_store::{TableInfo, TableWriter};
use caslet_syntax::Statement;
use caslet_syntax::common::{By, ByItem, TableOptions, TableRef, parse_var_list};
use caslet_values::{Error, Result};

use super::collation::Collation;
use crate::Session;
use crate::procs::{Input, OptionList, Options, ProcStep, Procedure};
use crate::sql::rules_of;

const OPTIONS: OptionList = OptionList {
    flags: &[
        "ASCII",
        "EQUALS",
        "FORCE",
        "NODUPKEY|NODUPKEYS",
        "NODUPRECS|NODUP|NODUPS|NODUPREC|NODUPLICATE|NODUPLICATES",
        "NOUNIQUEKEY|NOUNIQUEKEYS|NOUNIKEY|NOUNIKEYS",
    ],
    values: &["SORTSEQ"],
    tables: &["DATA", "DUPOUT", "OUT", "UNIQUEOUT|UNIOUT"],
    skipped: &[
        "DATECOPY",
        "DETAILS",
        "NOEQUALS",
        "NOTHREADS",
        "OVERWRITE",
        "PRESORTED",
        "SORTSIZE|SIZE",
        "TAGSORT",
        "THREADS",
    ],
    unsupported: &[
        "DANISH",
        "EBCDIC",
        "FINNISH",
        "NATIONAL",
        "NORWEGIAN",
        "POLISH",
        "REVERSE",
        "SWEDISH",
    ],
};
const KEY_OPTIONS: OptionList = OptionList {
    flags: &["ASCENDING|ASC", "DESCENDING|DESC"],
    ..OptionList::NONE
};

/// The option that asks for each kind of removal, the option that names where those rows go, and SAS's words for them.
const REMOVALS: [(&str, Duplicates, &str, &str); 3] = [
    (
        "NODUPKEY",
        Duplicates::OfKeys,
        "DUPOUT",
        "observations with duplicate key values",
    ),
    (
        "NODUPRECS",
        Duplicates::OfRows,
        "DUPOUT",
        "duplicate observations",
    ),
    (
        "NOUNIQUEKEY",
        Duplicates::UniqueKeys,
        "UNIQUEOUT",
        "observations with unique key values",
    ),
];

pub(super) const PROCEDURE: Procedure =
    Procedure::new("SORT", &OPTIONS, &["KEY"], run).reading_table();

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    for statement in step.statements()? {
        add_key(session, &statement, &mut step.input.by)?;
    }
    if step.input.by.items.is_empty() {
        return Err(Error::user(
            "No BY statement used or no BY variables specified. A BY statement must be used with variable names to sort on.",
        ));
    }
    if step.input.by.not_sorted {
        return Err(
            Error::user("The NOTSORTED option cannot be used with PROC SORT.")
                .at(step.input.by.span),
        );
    }
    let (options, data) = (&step.options, step.data());
    if session.member(&data.name)?.is_none() {
        return if session.flag("BYERR") {
            Err(Error::user(
                "The input data set of PROC SORT cannot be _NULL_.",
            ))
        } else {
            Ok(())
        };
    }
    let input = step.open_input()?;
    let removal = REMOVALS
        .into_iter()
        .find(|(option, ..)| options.has(option));
    if options.has("NOUNIQUEKEY") && removal.is_some_and(|removal| removal.0 != "NOUNIQUEKEY") {
        return Err(Error::user(
            "NOUNIQUEKEY cannot be used with NODUPKEY or NODUPRECS.",
        ));
    }
    let sequence = options
        .text("SORTSEQ")
        .or_else(|| options.has("ASCII").then(|| "ASCII".to_owned()));
    if let Some(name) = ["DUPOUT", "UNIQUEOUT"]
        .into_iter()
        .find(|name| options.has(name) && removal.is_none_or(|removal| removal.2 != *name))
    {
        let needed = if name == "DUPOUT" {
            "NODUPKEY or NODUPRECS"
        } else {
            "NOUNIQUEKEY"
        };
        return Err(Error::user(format!("{name}= needs the option {needed}.")));
    }
    let out = options
        .table("OUT")
        .cloned()
        .map_or_else(|| in_place(session, options, &data), Ok)?;
    let (table, keys, info) = match Collation::of(session, sequence)? {
        Some(collation) => {
            let (table, keys) =
                collation.with_keys(Arc::clone(&input.table.reader), input.sort_keys())?;
            (
                table,
                keys,
                TableInfo {
                    sorted_by: Vec::new(),
                    ..input.table.info().clone()
                },
            )
        }
        None => {
            let is_plain =
                removal.is_none() && !options.has("OUT") && data.options == TableOptions::default();
            if is_plain && is_unchanged(step, &input) {
                session.note("Input data set is already sorted, no sorting done.");
                input
                    .table
                    .member
                    .iter()
                    .for_each(|member| session.set_last_table(member));
                return Ok(());
            }
            (
                Arc::clone(&input.table.reader),
                input.sort_keys(),
                TableInfo {
                    sorted_by: input.sort_keys(),
                    ..input.table.info().clone()
                },
            )
        }
    };
    let mut kept = session.create_table(&out, info.clone())?;
    let sorted = sort::sorted(&session.engine, table, &keys)?;
    if let Some((_, duplicates, destination, words)) = removal {
        let mut removed = options
            .table(destination)
            .map(|table| session.create_table(table, info))
            .transpose()?;
        let removed_writer = removed
            .as_mut()
            .map(|table| &mut table.writer as &mut dyn TableWriter);
        let written = sort::write_distinct(
            &session.engine,
            sorted.as_ref(),
            &keys,
            duplicates,
            &mut kept.writer,
            removed_writer,
        )?;
        session.note_rows_read(&input.table, written.kept + written.removed);
        session.note(format!("{} {words} were deleted.", written.removed));
        removed
            .map(|table| session.commit_table(table))
            .transpose()?;
    } else {
        session.note_rows_read(
            &input.table,
            scan::copy(&session.engine, sorted.as_ref(), &mut kept.writer)?,
        );
    }
    session.commit_table(kept).map(drop)
}

fn is_unchanged(step: &ProcStep<'_>, input: &Input) -> bool {
    step.input.filter.is_none()
        && step.input.attributes.is_empty()
        && sort::is_sorted(input.table.info(), &input.sort_keys())
}

/// The input as its own output. Sorting only some of its rows would lose the others, so that needs FORCE.
fn in_place(session: &Session, options: &Options, data: &TableRef) -> Result<TableRef> {
    let whole = session.open_whole(&data.name)?;
    let first = data
        .options
        .firstobs
        .unwrap_or(session.number_option("FIRSTOBS") as u64);
    let last = data
        .options
        .obs
        .unwrap_or(session.number_option("OBS") as u64);
    if !options.has("FORCE")
        && (first > 1
            || (last < i64::MAX as u64
                && last < scan::row_count(&session.engine, whole.reader.as_ref())?))
    {
        return Err(Error::user("Sorting in place under FIRSTOBS= or OBS= would lose rows. Use OUT=, or the FORCE option.").at(data.name.span));
    }
    let is_indexed = |member| {
        !rules_of(session, member, whole.info())
            .all_indexes()
            .is_empty()
    };
    if !options.has("FORCE") && whole.member.as_ref().is_some_and(is_indexed) {
        return Err(Error::user(
            "Indexed data set cannot be sorted in place unless the FORCE option is used.",
        )
        .at(data.name.span));
    }
    Ok(data.name.clone().into())
}

fn add_key(session: &Session, statement: &Statement, by: &mut By) -> Result<()> {
    let mut cursor = statement.cursor();
    cursor.advance();
    let variables = parse_var_list(&mut cursor)?;
    cursor.eat("/");
    let descending = KEY_OPTIONS
        .read(session, "the KEY statement", &mut cursor)?
        .names()
        .last()
        == Some("DESCENDING");
    by.items.push(ByItem {
        variables,
        descending,
    });
    Ok(())
}
