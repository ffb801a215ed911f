//! PROC DATASETS.

use caslet_syntax::common::{Name, TableRef, Where, parse_where_statement};
use caslet_syntax::{Cursor, Statement};
use caslet_values::{Error, Result};

use super::members::{self, Kinds, MEMTYPE};
use super::{append, contents, copy, modify};
use crate::Session;
use crate::procs::{OptionList, Options, ProcStep, Procedure, has_name};
use crate::sql::rules_of;
use crate::tables::Member;

const OPTIONS: OptionList = OptionList {
    flags: &[
        "DETAILS",
        "FORCE",
        "KILL",
        "NODETAILS",
        "NOLIST",
        "NOPRINT",
        "NOWARN",
    ],
    values: &["LIBRARY|LIB|DD|DDNAME", MEMTYPE],
    skipped: &["NOFS"],
    unsupported: &["ALTER", "ENCRYPTKEY", "GENNUM", "PW", "READ"],
    ..OptionList::NONE
};

const STATEMENTS: &[&str] = &[
    "AGE", "APPEND", "ATTRIB", "CHANGE", "CONTENTS", "COPY", "DELETE", "EXCHANGE", "EXCLUDE",
    "FORMAT", "IC", "INDEX", "INFORMAT", "LABEL", "MODIFY", "RENAME", "SAVE", "SELECT", "WHERE",
];

/// Each statement that has others under it, and those.
const SUBORDINATE: [(&str, &str); 3] = [
    ("MODIFY", "ATTRIB|FORMAT|IC|INDEX|INFORMAT|LABEL|RENAME"),
    ("COPY", "EXCLUDE|SELECT"),
    ("APPEND", "WHERE"),
];

pub(super) const PROCEDURE: Procedure =
    Procedure::new("DATASETS", &OPTIONS, STATEMENTS, run).until_quit();

struct Library<'a> {
    session: &'a Session,
    libref: String,
    kinds: Option<Kinds>,
    warns: bool,
    forces: bool,
    prints: bool,
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let options = step.options.clone();
    let libref = options
        .text("LIBRARY")
        .unwrap_or_else(|| session.default_libref())
        .to_uppercase();
    session.library(&libref)?;
    let library = Library {
        session,
        kinds: Kinds::given(&options)?,
        warns: !options.has("NOWARN"),
        forces: options.has("FORCE"),
        prints: !options.has("NOPRINT"),
        libref,
    };
    session.set_procedure_title("The DATASETS Procedure");
    if !options.has("NOLIST") && library.prints {
        members::print_directory(
            session,
            &library.libref,
            library.kinds.unwrap_or(Kinds::ALL),
            options.has("DETAILS"),
        )?;
    }
    if options.has("KILL") {
        library
            .members()?
            .iter()
            .try_for_each(|found| found.delete(session))?;
    }
    // A statement runs when the next one, or RUN, shows that no more belong to it.
    let mut group: Vec<Statement> = Vec::new();
    while let Some(statement) = step.next_statement()? {
        let keyword = &statement.tokens[0].text;
        let owner = SUBORDINATE
            .iter()
            .find(|(_, names)| has_name(names, keyword))
            .map(|(owner, _)| *owner);
        match owner {
            Some(owner) if !group.first().is_some_and(|first| first.starts_with(owner)) => {
                let message = format!(
                    "The {} statement must follow a {owner} statement.",
                    keyword.to_uppercase()
                );
                return Err(Error::user(message).at(statement.span()));
            }
            Some(_) => {}
            None if statement
                .tokens
                .get(1)
                .is_some_and(|second| statement.starts_with("run") && second.is("cancel")) =>
            {
                group.clear()
            }
            None => library.run_group(&std::mem::take(&mut group))?,
        }
        group.extend((!statement.starts_with("run")).then_some(statement));
    }
    library.run_group(&group)
}

impl Library<'_> {
    fn members(&self) -> Result<Vec<members::Found>> {
        members::all(self.session, &self.libref, self.kinds.unwrap_or(Kinds::ALL))
    }

    fn run_group(&self, group: &[Statement]) -> Result<()> {
        let [first, rest @ ..] = group else {
            return Ok(());
        };
        let (session, cursor) = (self.session, &mut first.cursor());
        let keyword = cursor.name()?.to_uppercase();
        let owner = format!("the {keyword} statement");
        let outcome = match keyword.as_str() {
            "APPEND" => self.append(&owner, cursor, rest),
            "CONTENTS" => {
                let options = self.read(
                    &contents::OPTIONS,
                    &owner,
                    cursor,
                    (!self.prints).then_some(" noprint"),
                )?;
                let data = options.table("DATA").map_or_else(
                    || Session::last_table(first.span()),
                    |data| self.inside(data),
                );
                contents::contents(session, &options, &data)
            }
            "COPY" => copy::copy(
                session,
                &copy::OPTIONS.read(session, &owner, cursor)?,
                Some(&self.libref),
                rest,
            ),
            "MODIFY" => modify::modify(session, &self.libref, first, rest),
            "DELETE" => self.delete(cursor),
            "SAVE" => self.save(cursor),
            "AGE" => self.age(cursor),
            _ => self.change(cursor, keyword == "EXCHANGE"),
        };
        outcome.map_err(|error| error.at(first.tokens[0].span))
    }

    /// One-level names are in the procedure's library.
    fn inside(&self, table: &TableRef) -> TableRef {
        let mut table = table.clone();
        if !table.name.is("_last_") {
            table
                .name
                .library
                .get_or_insert_with(|| self.libref.clone());
        }
        table
    }

    /// A statement's options, and one that the PROC statement gives to it.
    fn read(
        &self,
        list: &OptionList,
        owner: &str,
        cursor: &Cursor<'_>,
        inherited: Option<&str>,
    ) -> Result<Options> {
        let mut tokens = cursor.rest().to_vec();
        tokens.extend(caslet_syntax::tokenize(inherited.unwrap_or_default())?.tokens);
        list.read(
            self.session,
            owner,
            &mut Cursor::new(&tokens, cursor.span()),
        )
    }

    fn append(&self, owner: &str, cursor: &Cursor<'_>, filters: &[Statement]) -> Result<()> {
        let options = self.read(
            &append::OPTIONS,
            owner,
            cursor,
            self.forces.then_some(" force"),
        )?;
        let mut filter: Option<Where> = None;
        for statement in filters {
            parse_where_statement(&mut Cursor::new(&statement.tokens[1..], statement.end))?
                .apply(&mut filter);
        }
        let data = options.table("DATA").map_or_else(
            || Session::last_table(cursor.span()),
            |data| self.inside(data),
        );
        append::append(
            self.session,
            &options,
            options.table("BASE").map(|base| self.inside(base)),
            &data,
            filter.as_ref(),
        )
    }

    fn delete(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        let (found, absent) = members::named(
            self.session,
            &self.libref,
            self.kinds.unwrap_or(Kinds::TABLES),
            cursor,
        )?;
        for name in absent.iter().filter(|_| self.warns) {
            self.session.note(format!(
                "The file {name} (memtype=DATA) was not found, but appears on a DELETE statement."
            ));
        }
        found.iter().try_for_each(|one| one.delete(self.session))
    }

    fn save(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        let (saved, absent) = members::named(
            self.session,
            &self.libref,
            self.kinds.unwrap_or(Kinds::ALL),
            cursor,
        )?;
        if let Some(name) = absent.first().filter(|_| self.warns) {
            return Err(Error::user(format!(
                "The file {name} (memtype=ALL) was not found, but appears on a SAVE statement."
            ))
            .at(name.span));
        }
        for found in self.members()? {
            if saved.iter().any(|one| one.member == found.member) {
                self.session.note(format!(
                    "Saving {} (memtype={}).",
                    found.member,
                    found.kind()
                ));
            } else {
                found.delete(self.session)?;
            }
        }
        Ok(())
    }

    fn member(&self, name: &str) -> Member {
        Member {
            libref: self.libref.clone(),
            name: name.to_owned(),
        }
    }

    /// The kinds of member that CHANGE, EXCHANGE or AGE may rename, by what follows the statement's slash.
    fn renamed_kinds(&self, cursor: &Cursor<'_>) -> Result<Kinds> {
        let mut ahead = *cursor;
        while !ahead.at_end() && !ahead.at("/") {
            ahead.advance();
        }
        Ok(Kinds::after_slash(self.session, &mut ahead)?
            .or(self.kinds)
            .unwrap_or(Kinds::ALL))
    }

    fn is_of(&self, kinds: Kinds, name: &str) -> Result<bool> {
        let members = members::all(self.session, &self.libref, kinds)?;
        Ok(members
            .iter()
            .any(|found| !found.is_catalog && found.member.name.eq_ignore_ascii_case(name)))
    }

    fn exists(&self, name: &str) -> Result<bool> {
        Ok(self
            .session
            .table_names(&self.libref)?
            .contains(&name.to_uppercase()))
    }

    fn rename(&self, old: &str, new: &str) -> Result<()> {
        if self
            .session
            .view_names(&self.libref)
            .contains(&old.to_uppercase())
        {
            self.session
                .copy_view(&self.member(old), &self.member(new))?;
            self.session.delete_view(&self.member(old));
            return Ok(());
        }
        self.session.check_new_name(&self.member(new))?;
        let (session, old, new) = (self.session, self.member(old), self.member(new));
        // A table that cannot be read has no rules, and can still be renamed.
        let rules = session
            .find_table(&old)
            .ok()
            .flatten()
            .map(|table| rules_of(session, &old, table.info()));
        session
            .library(&self.libref)?
            .rename(&old.name, &new.name)?;
        session.forget_rules(&old)?;
        session.keep_rules(&new, rules.unwrap_or_default())
    }

    fn change(&self, cursor: &mut Cursor<'_>, exchanges: bool) -> Result<()> {
        let kinds = self.renamed_kinds(cursor)?;
        while !cursor.at_end() && !cursor.at("/") {
            let old = Name::parse(cursor)?;
            cursor.expect("=")?;
            let new = Name::parse(cursor)?;
            let (from, to) = (self.member(&old.text), self.member(&new.text));
            match (
                self.is_of(kinds, &old.text)?,
                self.exists(&new.text)?,
                exchanges,
            ) {
                (false, ..) if !self.warns => {}
                (false, ..) => return Err(self.session.no_such_table(&from).at(old.span)),
                (true, true, false) => {
                    return Err(Error::user(format!(
                        "The file {to} (memtype=DATA) already exists."
                    ))
                    .at(new.span));
                }
                (true, true, true) => {
                    let spare = format!("_exchange{:x}", fastrand::u64(..));
                    self.rename(&old.text, &spare)?;
                    self.rename(&new.text, &old.text)?;
                    self.rename(&spare, &new.text)?;
                    self.session.note(format!(
                        "Exchanging the names {from} and {to} (memtype=DATA)."
                    ));
                }
                (true, false, _) => {
                    self.rename(&old.text, &new.text)?;
                    self.session
                        .note(format!("Changing the name {from} to {to} (memtype=DATA)."));
                }
            }
        }
        Ok(())
    }

    /// Gives each table the next name in the list, and deletes the last.
    fn age(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        let tables = caslet_syntax::common::parse_table_list(cursor)?;
        let kinds = Kinds::after_slash(self.session, cursor)?
            .or(self.kinds)
            .unwrap_or(Kinds::ALL);
        tables
            .iter()
            .try_for_each(|table| members::refuse_selection(table, &Default::default()))?;
        let names: Vec<String> = tables.into_iter().map(|table| table.name.name).collect();
        let [first, .., last] = names.as_slice() else {
            return Err(cursor.expected("two or more names"));
        };
        if !self.is_of(kinds, first)? {
            return Err(self.session.no_such_table(&self.member(first)));
        }
        if self.exists(last)? {
            members::Found {
                member: self.member(last),
                is_view: false,
                is_catalog: false,
            }
            .delete(self.session)?;
        }
        for pair in names.windows(2).rev() {
            if self.exists(&pair[0])? {
                self.rename(&pair[0], &pair[1])?;
                self.session.note(format!(
                    "Aging the name {} to {} (memtype=DATA).",
                    self.member(&pair[0]),
                    self.member(&pair[1])
                ));
            }
        }
        Ok(())
    }
}
