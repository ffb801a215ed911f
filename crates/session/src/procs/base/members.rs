//! A library's members, as the procedures that manage them see them.

use caslet_columns::Column;
use caslet_engine::scan;
use caslet_syntax::Cursor;
use caslet_syntax::common::{
    NameForm, RawOption, TableName, TableOptions, TableRef, parse_table_list,
};
use caslet_values::{Error, Result, Span};

use crate::Session;
use crate::output::{Cell, ResultColumn, ResultTable};
use crate::procs::{OptionList, Options, has_name};
use crate::tables::Member;

pub(super) const MEMTYPE: &str = "MEMTYPE|MT|MTYPE";
const AFTER_SLASH: OptionList = OptionList {
    values: &[MEMTYPE],
    unsupported: &["ALTER", "GENNUM"],
    ..OptionList::NONE
};

/// Which kinds of member a statement is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kinds {
    tables: bool,
    views: bool,
    catalogs: bool,
}

impl Kinds {
    pub const ALL: Self = Self {
        tables: true,
        views: true,
        catalogs: true,
    };
    pub const TABLES: Self = Self {
        tables: true,
        views: false,
        catalogs: false,
    };

    /// MEMTYPE=, if it was given.
    pub fn given(options: &Options) -> Result<Option<Self>> {
        options.cursor("MEMTYPE").map(Self::parse).transpose()
    }

    /// Reads the rest of a statement, which is nothing or `/ memtype=data`.
    pub fn after_slash(session: &Session, cursor: &mut Cursor<'_>) -> Result<Option<Self>> {
        if !cursor.eat("/") {
            cursor.expect_end()?;
        }
        Self::given(&AFTER_SLASH.read(session, "this statement", cursor)?)
    }

    fn parse(mut cursor: Cursor<'_>) -> Result<Self> {
        let mut cursor = if cursor.at("(") {
            cursor.parenthesized()?
        } else {
            cursor
        };
        let mut kinds = Self {
            tables: false,
            views: false,
            catalogs: false,
        };
        while !cursor.at_end() {
            let kind = cursor.name()?;
            if !has_name("ACCESS|ALL|CAT|CATALOG|DATA|FDB|MDDB|PROGRAM|VIEW", kind) {
                return Err(
                    Error::user(format!("{kind} is not a member type.")).at(cursor.last_span())
                );
            }
            kinds.tables |= has_name("ALL|DATA", kind);
            kinds.catalogs |= has_name("ALL|CAT|CATALOG", kind);
            kinds.views |= has_name("ALL|VIEW", kind);
        }
        Ok(kinds)
    }
}

pub(super) struct Found {
    pub member: Member,
    pub is_view: bool,
    pub is_catalog: bool,
}

impl Found {
    pub fn kind(&self) -> &'static str {
        match (self.is_catalog, self.is_view) {
            (true, _) => "CATALOG",
            (_, true) => "VIEW",
            _ => "DATA",
        }
    }

    pub fn table(&self) -> TableRef {
        TableName::member(
            Some(&self.member.libref),
            &self.member.name,
            Span::default(),
        )
        .into()
    }

    pub fn delete(&self, session: &Session) -> Result<()> {
        session.note(format!(
            "Deleting {} (memtype={}).",
            self.member,
            self.kind()
        ));
        if self.is_catalog {
            session.delete_format_catalog(&self.member.to_string())
        } else if self.is_view {
            session.delete_view(&self.member);
            Ok(())
        } else {
            session.delete_table(&self.member).map(drop)
        }
    }
}

pub(super) fn all(session: &Session, libref: &str, kinds: Kinds) -> Result<Vec<Found>> {
    let views = session.view_names(libref);
    let found = |name: String| Found {
        is_view: views.contains(&name),
        is_catalog: false,
        member: Member {
            libref: libref.to_uppercase(),
            name,
        },
    };
    let names = session.table_names(libref)?.into_iter();
    let catalogs = if kinds.catalogs {
        session.format_catalogs(&libref.to_uppercase())?
    } else {
        Vec::new()
    };
    let catalogs = catalogs.into_iter().map(|name| Found {
        is_view: false,
        is_catalog: true,
        ..found(name)
    });
    Ok(names
        .map(found)
        .filter(|found| {
            if found.is_view {
                kinds.views
            } else {
                kinds.tables
            }
        })
        .chain(catalogs)
        .collect())
}

/// Reads `a b: t1-t3 (memtype=view) / memtype=data`, and returns the members that it names and the names that match none.
pub(super) fn named(
    session: &Session,
    libref: &str,
    kinds: Kinds,
    cursor: &mut Cursor<'_>,
) -> Result<(Vec<Found>, Vec<TableName>)> {
    let tables = parse_table_list(cursor)?;
    let kinds = Kinds::after_slash(session, cursor)?.unwrap_or(kinds);
    let (mut found, mut absent) = (Vec::<Found>::new(), Vec::new());
    for table in tables {
        if table
            .name
            .library
            .as_ref()
            .is_some_and(|given| !given.eq_ignore_ascii_case(libref))
        {
            return Err(
                Error::user(format!("{} is not in the library {libref}.", table.name))
                    .at(table.name.span),
            );
        }
        let name = table.name.name.to_uppercase();
        let mut members = all(session, libref, own_kinds(&table)?.unwrap_or(kinds))?;
        members.retain(|one| {
            name == "_ALL_"
                || if table.name.form == NameForm::Prefix {
                    one.member.name.starts_with(&name)
                } else {
                    one.member.name == name
                }
        });
        if members.is_empty() && name != "_ALL_" {
            absent.push(TableName {
                library: Some(libref.to_owned()),
                ..table.name
            });
        }
        members.retain(|one| {
            found
                .iter()
                .all(|earlier| (&earlier.member, earlier.kind()) != (&one.member, one.kind()))
        });
        found.extend(members);
    }
    Ok((found, absent))
}

/// `(memtype=view)` after a name. Any other option could narrow what is meant, so it is refused.
pub(super) fn own_kinds(table: &TableRef) -> Result<Option<Kinds>> {
    // A table has one generation, so GENNUM=ALL means the table.
    let is_harmless = |option: &&RawOption| {
        has_name(MEMTYPE, &option.name.text)
            || (option.name.is("gennum") && has_name("ALL", &option.text()))
    };
    if let Some(option) = table
        .options
        .others
        .iter()
        .find(|option| !is_harmless(option))
    {
        return Err(Error::unsupported(format_args!(
            "the option {} after a member's name",
            option.name.upper()
        ))
        .at(option.name.span));
    }
    refuse_selection(
        table,
        &TableOptions {
            others: table.options.others.clone(),
            ..TableOptions::default()
        },
    )?;
    let option = table
        .options
        .others
        .iter()
        .find(|option| has_name(MEMTYPE, &option.name.text));
    option
        .map(|option| Kinds::parse(option.cursor()))
        .transpose()
}

/// Refuses a member whose data set options are more than the `taken` ones.
pub(super) fn refuse_selection(table: &TableRef, taken: &TableOptions) -> Result<()> {
    if table.options == *taken {
        return Ok(());
    }
    Err(Error::user("This statement acts on a whole member, and takes no option such as KEEP=, RENAME= or WHERE=.").at(table.name.span))
}

pub(super) fn print_directory(
    session: &Session,
    libref: &str,
    kinds: Kinds,
    details: bool,
) -> Result<()> {
    let library = session.library(libref)?;
    let mut directory = pairs("Directory", "Directory");
    for (label, value) in [
        ("Libref", libref),
        ("Engine", library.engine()),
        ("Physical Name", &library.location()),
    ] {
        directory.push(vec![Cell::text(label), Cell::text(value)]);
    }
    session.print(&directory)?;
    let mut columns = vec![
        ResultColumn::number("Num", "#").naming_rows(),
        ResultColumn::new(Column::char("Name", 32)),
        ResultColumn::new(Column::char("MemType", 8)).headed("Member Type"),
    ];
    if details {
        columns.extend([
            ResultColumn::number("Obs", "Obs"),
            ResultColumn::number("Vars", "Vars"),
            ResultColumn::text("Label", "Label"),
        ]);
    }
    let mut table = ResultTable {
        label: "Library Members".to_owned(),
        ..ResultTable::new("Members", columns)
    };
    for (index, found) in all(session, libref, kinds)?.iter().enumerate() {
        let mut cells = vec![
            Cell::number((index + 1) as f64),
            Cell::text(&found.member.name),
            Cell::text(found.kind()),
        ];
        if details && found.kind() == "DATA" {
            let reader = session.open_whole(&found.table().name)?.reader;
            let (rows, info) = (
                scan::row_count(&session.engine, reader.as_ref())?,
                reader.info(),
            );
            cells.extend([
                Cell::number(rows as f64),
                Cell::number(info.columns.len() as f64),
                Cell::text(info.label.clone().unwrap_or_default()),
            ]);
        }
        table.push(cells);
    }
    if table.rows.is_empty() {
        Ok(())
    } else {
        session.print(&table)
    }
}

/// An empty table of labels and values.
pub(super) fn pairs(name: &str, heading: &str) -> ResultTable {
    let columns = vec![
        ResultColumn::text("Label1", "").naming_rows(),
        ResultColumn::text("cValue1", ""),
    ];
    ResultTable {
        heading: Some(heading.to_owned()),
        label: heading.to_owned(),
        ..ResultTable::new(name, columns)
    }
}
