//! The MODIFY statement of PROC DATASETS, with the statements that belong to it.

use std::sync::Arc;

use caslet_columns::Column;
use caslet_engine::scan::{self, Named, OnAbsent};
use caslet_syntax::common::{
    Name, RawOption, Rename, TableOptions, TableRef, parse_renames, parse_table_ref, parse_var_list,
};
use caslet_syntax::sql::{Constraint, Rule};
use caslet_syntax::{Cursor, Statement, tokenize};
use caslet_values::{Error, Result};

use crate::Session;
use crate::procs::OptionList;
use crate::procs::input::{apply_attributes, attribute_statement};
use crate::sql::{Rules, rules_of};
use crate::tables::parse_indexes;

const OPTIONS: OptionList = OptionList {
    skipped: &["MEMTYPE|MT|MTYPE"],
    unsupported: &["CORRECTENCODING", "DTC", "GENNUM"],
    ..OptionList::NONE
};
const CONSTRAINT_OPTIONS: OptionList = OptionList {
    skipped: &["MESSAGE", "MSGTYPE"],
    ..OptionList::NONE
};

/// A change of attributes writes the table anew, which in WORK copies nothing.
pub(super) fn modify(
    session: &Session,
    libref: &str,
    header: &Statement,
    statements: &[Statement],
) -> Result<()> {
    let mut cursor = header.cursor();
    cursor.advance();
    let mut given = parse_table_ref(&mut cursor)?;
    cursor.eat("/");
    OPTIONS.read(session, "the MODIFY statement", &mut cursor)?;
    let taken = TableOptions {
        label: given.options.label.clone(),
        others: given.options.others.clone(),
        ..TableOptions::default()
    };
    super::members::refuse_selection(&given, &taken)?;
    given.name.library.get_or_insert_with(|| libref.to_owned());
    let table = session.open_whole(&given.name)?;
    let member = table
        .member
        .clone()
        .ok_or_else(|| Error::user("MODIFY needs a table.").at(given.name.span))?;
    if session.home_of(&member)?.0.sorts_for_by() {
        return Err(Error::unsupported("MODIFY on a CAS table")
            .with_help("Use ALTERTABLE in PROC CASUTIL.")
            .at(given.name.span));
    }
    if session.is_in_database(&member)? {
        return Err(Error::unsupported("MODIFY on a database's table")
            .with_help("Use EXECUTE in PROC SQL.")
            .at(given.name.span));
    }
    let mut reader = Arc::clone(&table.reader);
    let mut rules = rules_of(session, &member, reader.info());
    let mut indexes = Vec::new();
    for statement in statements {
        let cursor = &mut statement.cursor();
        if let Some(attributes) = attribute_statement(cursor)? {
            let mut columns = reader.info().columns.clone();
            apply_attributes(session, &attributes, &mut columns)?;
            reader = scan::selected(reader, columns.into_iter().enumerate().collect());
        } else if cursor.eat("rename") {
            for rename in parse_renames(cursor)? {
                let options = TableOptions {
                    rename: vec![rename.clone()],
                    ..TableOptions::default()
                };
                reader = scan::input(
                    &session.engine,
                    reader,
                    &options,
                    None,
                    session,
                    OnAbsent::Error,
                )?;
                follow_rename(&mut rules, &rename);
                session.note(format!(
                    "Renaming variable {} to {}.",
                    rename.from, rename.to
                ));
            }
        } else if cursor.eat_all(&["index", "create"]) {
            indexes.extend(parse_indexes(cursor, &reader.info().columns, true)?);
        } else if cursor.eat_all(&["ic", "create"]) {
            rules = rules.with(&[parse_constraint(session, cursor, &reader.info().columns)?]);
        } else if cursor.is_ahead(1, "delete") {
            delete_rules(session, cursor, &mut rules)?;
        } else if cursor.is_ahead(1, "centiles") {
            session.note_skipped("INDEX CENTILES");
        } else {
            cursor.advance();
            return Err(cursor.expected("CREATE or DELETE"));
        }
    }
    let rules = session.check_rules(rules, &reader)?;
    if reader.info() != table.info() || given.options != TableOptions::default() {
        let mut target = TableRef {
            name: given.name,
            options: taken,
        };
        target.options.others.push(RawOption {
            name: Name::new("REPLACE", target.name.span),
            value: tokenize("yes")?.tokens,
        });
        let mut new = session.create_table(&target, reader.info().clone())?;
        scan::copy(&session.engine, reader.as_ref(), &mut new.writer)?;
        session.commit_quietly(new)?;
    }
    session.keep_rules(&member, rules)?;
    if !indexes.is_empty() {
        session.add_indexes(&member, indexes)?;
    }
    session.note(format!("MODIFY was successful for {member}.DATA."));
    Ok(())
}

fn follow_rename(rules: &mut Rules, rename: &Rename) {
    for index in rules
        .indexes
        .iter_mut()
        .filter(|index| index.columns.len() == 1 && rename.from.is(&index.name))
    {
        index.name.clone_from(&rename.to.text);
    }
    let indexed = rules
        .indexes
        .iter_mut()
        .flat_map(|index| &mut index.columns);
    for name in indexed.chain(
        rules
            .constraints
            .iter_mut()
            .flat_map(|constraint| &mut constraint.columns),
    ) {
        if name.is(&rename.from.text) {
            name.text.clone_from(&rename.to.text);
        }
    }
}

fn parse_constraint(
    session: &Session,
    cursor: &mut Cursor<'_>,
    columns: &[Column],
) -> Result<Constraint> {
    let name = if cursor.is_ahead(1, "=") {
        Some(cursor.name()?.to_owned())
    } else {
        None
    };
    cursor.eat("=");
    let span = cursor.span();
    let kinds: [(&[&str], Rule); 4] = [
        (&["not", "null"], Rule::NotNull),
        (&["unique"], Rule::Unique),
        (&["distinct"], Rule::Unique),
        (&["primary", "key"], Rule::PrimaryKey),
    ];
    let (rule, places) =
        if let Some((_, rule)) = kinds.into_iter().find(|(words, _)| cursor.eat_all(words)) {
            (
                rule,
                parse_var_list(&mut cursor.parenthesized()?)?.places(&Named::new(columns))?,
            )
        } else {
            return Err(Error::unsupported(
                "constraints other than NOT NULL, UNIQUE and PRIMARY KEY in PROC DATASETS",
            )
            .at(span));
        };
    CONSTRAINT_OPTIONS.read(session, "IC CREATE", cursor)?;
    Ok(Constraint {
        name,
        rule,
        columns: places
            .into_iter()
            .map(|place| Name::new(&columns[place].name, span))
            .collect(),
    })
}

/// INDEX DELETE and IC DELETE.
fn delete_rules(session: &Session, cursor: &mut Cursor<'_>, rules: &mut Rules) -> Result<()> {
    let of_indexes = cursor.at("index");
    cursor.advance();
    cursor.advance();
    while !cursor.at_end() {
        let name = Name::parse(cursor)?;
        match (of_indexes, name.is("_all_")) {
            (true, true) => rules.indexes.clear(),
            (false, true) => rules.constraints.clear(),
            (false, false) => rules
                .drop_constraint(Some(&name))
                .map_err(|error| error.at(name.span))?,
            (true, false)
                if rules
                    .indexes
                    .extract_if(.., |index| name.is(&index.name))
                    .count()
                    > 0 =>
            {
                session.note(format!("Index {name} deleted."))
            }
            (true, false) => session.warning(format!(
                "Index {name} was not deleted, since there is none of that name."
            )),
        }
    }
    Ok(())
}
