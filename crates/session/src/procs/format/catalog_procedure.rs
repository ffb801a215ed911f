//! PROC CATALOG, for catalogs of formats and for WORK.SASMACR, which stands for the compiled macros.

use std::sync::Arc;

use caslet_columns::{Column, block_of_rows};
use caslet_store::TableInfo;
use caslet_syntax::{Cursor, Statement};
use caslet_values::formats::user::{Class, Definition, UserFormat};
use caslet_values::{Error, OwnedValue, Result};

use crate::Session;
use crate::output::{Cell, ResultColumn, ResultTable, Rules};
use crate::procs::{OptionList, Options, ProcStep, Procedure};

const MACROS: &str = "WORK.SASMACR";
const ENTRY_TYPE: &str = "ENTRYTYPE|ET|ETYPE";
const OPTIONS: OptionList = OptionList {
    flags: &["FORCE", "KILL"],
    values: &["CATALOG|CAT|C", ENTRY_TYPE],
    ..OptionList::NONE
};
const TYPED: OptionList = OptionList {
    values: &[ENTRY_TYPE],
    ..OptionList::NONE
};
const CONTENTS: OptionList = OptionList {
    tables: &["OUT"],
    skipped: &["STAT"],
    unsupported: &["FILE"],
    flags: &[],
    ..OPTIONS
};
const COPY: OptionList = OptionList {
    flags: &["MOVE", "NEW"],
    values: &["IN", "OUT", ENTRY_TYPE],
    skipped: &["LOCKCAT", "NOEDIT", "NOSOURCE"],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure = Procedure::new(
    "CATALOG",
    &OPTIONS,
    &[
        "CHANGE", "CONTENTS", "COPY", "DELETE", "EXCLUDE", "SAVE", "SELECT",
    ],
    run,
)
.until_quit();

#[derive(Clone)]
struct Entry {
    name: String,
    kind: &'static str,
    /// `None` for a macro.
    format: Option<Arc<UserFormat>>,
}

struct Catalog<'s> {
    session: &'s Session,
    name: String,
    /// ENTRYTYPE=
    kind: Option<String>,
}

impl<'s> Catalog<'s> {
    fn open(session: &'s Session, name: &str, kind: Option<String>) -> Result<Self> {
        let name = if name.contains('.') {
            name.to_uppercase()
        } else {
            format!("WORK.{}", name.to_uppercase())
        };
        session.load_catalog(&name)?;
        Ok(Self {
            session,
            name,
            kind,
        })
    }

    fn entries(&self) -> Vec<Entry> {
        if self.name == MACROS {
            let names = self.session.macros.macro_names().into_iter();
            return names
                .map(|name| Entry {
                    name,
                    kind: "MACRO",
                    format: None,
                })
                .collect();
        }
        let entry = |format: &Arc<UserFormat>| {
            let Definition { name, class, .. } = format.definition();
            let kind = match class {
                Class::NumberFormat => "FORMAT",
                Class::TextFormat => "FORMATC",
                Class::NumberInformat => "INFMT",
                Class::TextInformat => "INFMTC",
            };
            Entry {
                name: name.trim_start_matches('$').to_owned(),
                kind,
                format: Some(format.clone()),
            }
        };
        self.session
            .settings()
            .formats
            .library(&self.name)
            .into_iter()
            .flat_map(|library| library.iter())
            .map(entry)
            .collect()
    }

    /// Those of the type that the statement or the procedure names, or else all.
    fn of_kind(&self, options: &Options) -> Vec<Entry> {
        let (kind, mut entries) = (
            options.text("ENTRYTYPE").or(self.kind.clone()),
            self.entries(),
        );
        entries.retain(|entry| {
            kind.as_ref()
                .is_none_or(|kind| kind.eq_ignore_ascii_case(entry.kind))
        });
        entries
    }

    /// Reads `a b.formatc c (et=infmt) / et=format`, each perhaps with `=new`.
    fn named(&self, cursor: &mut Cursor<'_>) -> Result<Vec<(Entry, Option<String>)>> {
        let mut listed = Vec::new();
        while !cursor.at_end() && !cursor.at("/") {
            let (span, name) = (cursor.span(), cursor.name()?.to_uppercase());
            let mut kind = if cursor.eat(".") {
                Some(cursor.name()?.to_owned())
            } else {
                None
            };
            let new = if cursor.eat("=") {
                Some(cursor.name()?.to_uppercase())
            } else {
                None
            };
            if new.is_some() && cursor.eat(".") {
                kind = Some(cursor.name()?.to_owned());
            }
            if cursor.at("(") {
                kind = TYPED
                    .read(self.session, "an entry", &mut cursor.parenthesized()?)?
                    .text("ENTRYTYPE");
            }
            listed.push((span, name, kind, new));
        }
        cursor.eat("/");
        let shared = TYPED
            .read(self.session, "this statement", cursor)?
            .text("ENTRYTYPE")
            .or(self.kind.clone());
        let (entries, mut found) = (self.entries(), Vec::new());
        for (span, name, kind, new) in listed {
            let kind = kind.or(shared.clone()).ok_or_else(|| {
                Error::user(format!(
                    "The entry {name} needs a type, as in {name}.FORMAT."
                ))
                .at(span)
            })?;
            match entries
                .iter()
                .find(|entry| entry.name == name && kind.eq_ignore_ascii_case(entry.kind))
            {
                Some(entry) => found.push((entry.clone(), new)),
                None => self.session.report(
                    &Error::user(format!(
                        "Entry {name}.{} not found in catalog {}.",
                        kind.to_uppercase(),
                        self.name
                    ))
                    .at(span),
                ),
            }
        }
        Ok(found)
    }

    fn change(&self, removed: &[Entry], added: Vec<Arc<UserFormat>>) -> Result<()> {
        if self.name == MACROS {
            removed
                .iter()
                .for_each(|entry| self.session.macros.delete_macro(&entry.name));
            return Ok(());
        }
        let before = self.session.settings().formats.clone();
        self.session.change_settings(|settings| {
            let library = Arc::make_mut(&mut settings.formats).library_mut(&self.name);
            for format in removed.iter().filter_map(|entry| entry.format.as_ref()) {
                library.remove(format.definition().class, &format.definition().name);
            }
            added
                .into_iter()
                .for_each(|format| _ = library.insert(format));
        });
        self.session.save_catalog(&self.name).inspect_err(|_| {
            self.session
                .change_settings(|settings| settings.formats = before)
        })
    }

    fn delete(&self, entries: &[Entry]) -> Result<()> {
        self.change(entries, Vec::new())?;
        entries.iter().for_each(|entry| {
            self.session.note(format!(
                "Deleting entry {}.{} in catalog {}.",
                entry.name, entry.kind, self.name
            ))
        });
        Ok(())
    }

    fn rename(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        for (entry, new) in self.named(cursor)? {
            let new = new.ok_or_else(|| Error::user("CHANGE takes old=new."))?;
            if self
                .entries()
                .iter()
                .any(|other| other.name == new && other.kind == entry.kind)
            {
                return Err(Error::user(format!(
                    "Entry {new}.{} already exists in catalog {}.",
                    entry.kind, self.name
                )));
            }
            let mut definition = format_of(&entry)?.definition().clone();
            definition.name = format!(
                "{}{new}",
                if definition.name.starts_with('$') {
                    "$"
                } else {
                    ""
                }
            );
            self.change(&[entry], vec![Arc::new(UserFormat::new(definition)?)])?;
        }
        Ok(())
    }

    fn copy(&self, cursor: &mut Cursor<'_>, choices: &[Statement]) -> Result<()> {
        let options = COPY.read(self.session, "the COPY statement", cursor)?;
        let kind = options.text("ENTRYTYPE").or(self.kind.clone());
        let source = Self::open(
            self.session,
            &options.text("IN").unwrap_or(self.name.clone()),
            kind,
        )?;
        let target = Self::open(
            self.session,
            &options.text("OUT").ok_or_else(|| cursor.expected("OUT="))?,
            None,
        )?;
        if source.name == target.name || target.name == MACROS {
            return Err(Error::user(format!(
                "Entries of {} cannot be copied to {}.",
                source.name, target.name
            )));
        }
        let (selects, mut listed) = (
            choices.iter().any(|choice| choice.starts_with("select")),
            Vec::new(),
        );
        if selects && choices.iter().any(|choice| choice.starts_with("exclude")) {
            return Err(Error::user("SELECT and EXCLUDE cannot be used together."));
        }
        for choice in choices {
            let mut cursor = choice.cursor();
            cursor.advance();
            listed.extend(source.named(&mut cursor)?);
        }
        let mut copied = source.of_kind(&options);
        copied.retain(|entry| is_listed(&listed, entry) == selects);
        let formats = copied
            .iter()
            .map(|entry| format_of(entry).cloned())
            .collect::<Result<_>>()?;
        target.change(
            &if options.has("NEW") {
                target.entries()
            } else {
                Vec::new()
            },
            formats,
        )?;
        copied.iter().for_each(|entry| {
            self.session.note(format!(
                "Copying entry {}.{} from catalog {} to catalog {}.",
                entry.name, entry.kind, source.name, target.name
            ))
        });
        if options.has("MOVE") {
            source.delete(&copied)
        } else {
            Ok(())
        }
    }

    fn contents(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        let options = CONTENTS.read(self.session, "the CONTENTS statement", cursor)?;
        let catalog = Self::open(
            self.session,
            &options.text("CATALOG").unwrap_or(self.name.clone()),
            self.kind.clone(),
        )?;
        let entries = catalog.of_kind(&options);
        if let Some(table) = options.table("OUT") {
            let (libref, member) = catalog.name.split_once('.').unwrap_or_default();
            let columns: Vec<Column> = [
                ("LIBNAME", 8),
                ("MEMNAME", 32),
                ("NAME", 32),
                ("TYPE", 8),
                ("DESC", 256),
            ]
            .map(|(name, length)| Column::char(name, length))
            .into();
            let row = |entry: &Entry| {
                [libref, member, &entry.name, entry.kind, ""]
                    .map(OwnedValue::from)
                    .into()
            };
            let block = block_of_rows(&columns, &entries.iter().map(row).collect::<Vec<_>>())?;
            return self
                .session
                .write_table(table, TableInfo::new(columns), vec![block])
                .map(drop);
        }
        let columns = vec![
            ResultColumn::number("num", "#").naming_rows(),
            ResultColumn::text("objname", "Name"),
            ResultColumn::text("type", "Type"),
        ];
        let mut table = ResultTable {
            heading: Some(format!("Contents of Catalog {}", catalog.name)),
            rules: Rules::Header,
            ..ResultTable::new("Catalog_Random", columns)
        };
        for (place, entry) in entries.iter().enumerate() {
            table.push(vec![
                Cell::number(place as f64 + 1.0),
                Cell::text(&entry.name),
                Cell::text(entry.kind),
            ]);
        }
        self.session.print(&table)
    }

    /// Runs the statements before a RUN.
    fn run(&self, statements: &[Statement]) -> Result<()> {
        let is_choice = |statement: &Statement| {
            statement.starts_with("select") || statement.starts_with("exclude")
        };
        for group in statements.chunk_by(|_, next| is_choice(next)) {
            let cursor = &mut group[0].cursor();
            let keyword = cursor.name()?.to_uppercase();
            match keyword.as_str() {
                "COPY" => self.copy(cursor, &group[1..]),
                _ if group.iter().any(is_choice) => Err(Error::user(
                    "SELECT and EXCLUDE must follow a COPY statement.",
                )),
                "CHANGE" => self.rename(cursor),
                "CONTENTS" => self.contents(cursor),
                "DELETE" => self.delete(
                    &self
                        .named(cursor)?
                        .into_iter()
                        .map(|(entry, _)| entry)
                        .collect::<Vec<_>>(),
                ),
                _ => {
                    let (saved, mut others) =
                        (self.named(cursor)?, self.of_kind(&Options::default()));
                    others.retain(|entry| !is_listed(&saved, entry));
                    self.delete(&others)
                }
            }
            .map_err(|error| error.at(group[0].span()))?;
        }
        Ok(())
    }
}

fn is_listed(listed: &[(Entry, Option<String>)], entry: &Entry) -> bool {
    listed
        .iter()
        .any(|(other, _)| (&other.name, other.kind) == (&entry.name, entry.kind))
}

fn format_of(entry: &Entry) -> Result<&Arc<UserFormat>> {
    entry
        .format
        .as_ref()
        .ok_or_else(|| Error::unsupported("copying or renaming a compiled macro"))
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let name = step
        .options
        .text("CATALOG")
        .ok_or_else(|| Error::user("PROC CATALOG needs CATALOG=."))?;
    let catalog = Catalog::open(session, &name, step.options.text("ENTRYTYPE"))?;
    if step.options.has("KILL") {
        catalog.delete(&catalog.entries())?;
    } else if catalog.name != MACROS && !session.has_format_catalog(&catalog.name) {
        return Err(Error::user(format!(
            "Catalog \"{}\" not found.",
            catalog.name
        )));
    }
    let mut pending = Vec::new();
    while let Some(statement) = step.next_statement()? {
        if statement.starts_with("run") {
            catalog.run(&std::mem::take(&mut pending))?;
        } else {
            pending.push(statement);
        }
    }
    catalog.run(&pending)
}
