//! CAS format libraries. They join the program's own format search, after its catalogs.
//!
//! A saved library is its control table as a native file. A promoted one is that table, global in the caslib Formats.

use std::sync::Arc;

use caslet_actions::{Action, Arguments, Call, CasSession, Dictionary, Parameter, ResultTable};
use caslet_columns::Column;
use caslet_store::{Library, MemoryTable, TableInfo, TableReader, WriteOptions};
use caslet_syntax::tokenize;
use caslet_values::formats::user::{Class, FormatLibrary, UserFormat};
use caslet_values::{Error, OwnedValue, Result, single_quoted};

use crate::Session;
use crate::procs::format::catalogs::{control_table, read_control_table};
use crate::procs::format::parse::definition;

const SET: &str = "sessionProp";
const PROMOTED_CASLIB: &str = "Formats";
const PROMOTED_PREFIX: &str = "_FMTLIB_";
const LIBRARY: Parameter = Parameter::text("fmtLibName", "The format library.").required();
const FORMAT: Parameter = Parameter::text("fmtName", "The format.").required();
const CASLIB: Parameter = Parameter::text(
    "caslib",
    "The caslib of the file; the active one by default.",
);
const REPLACE: Parameter = Parameter::flag(
    "replace",
    false,
    "Whether it replaces one of the same name.",
);

pub(super) static ACTIONS: &[Action] = &[
    Action {
        set: SET,
        name: "addFmtLib",
        help: "Adds a format library, empty or from a file that saveFmtLib wrote.",
        parameters: &[
            LIBRARY,
            Parameter::text("name|table", "The file."),
            CASLIB,
            REPLACE,
            Parameter::flag("promote", false, "Whether it is promoted too."),
            Parameter::tuning("fmtSearch"),
            Parameter::lacking("path"),
        ],
        run: add_library,
    },
    Action {
        set: SET,
        name: "addFormat",
        help: "Adds a format to a library.",
        parameters: &[
            LIBRARY,
            FORMAT,
            Parameter::texts("ranges", "Each range and its label, as in '1-5=low'.").required(),
            REPLACE,
            Parameter::lacking(
                "dataType|defaultL|fill|fuzz|locale|maxL|minL|mult|multiLabel|noedit|notSorted|prefix|fmtType",
            ),
        ],
        run: add_format,
    },
    Action {
        set: SET,
        name: "deleteFormat",
        help: "Deletes a format from a library.",
        parameters: &[LIBRARY, FORMAT],
        run: delete_format,
    },
    Action {
        set: SET,
        name: "dropFmtLib",
        help: "Drops a format library.",
        parameters: &[LIBRARY, Parameter::tuning("fmtSearchRemove")],
        run: drop_library,
    },
    Action {
        set: SET,
        name: "promoteFmtLib",
        help: "Gives a format library global scope, so that it outlives the run under --data.",
        parameters: &[LIBRARY, REPLACE],
        run: promote,
    },
    Action {
        set: SET,
        name: "saveFmtLib",
        help: "Saves a format library as a file of a caslib.",
        parameters: &[
            LIBRARY,
            Parameter::text("name|table", "The file; the library's name by default."),
            CASLIB,
            REPLACE,
        ],
        run: save,
    },
    Action {
        set: SET,
        name: "listFmtLibs",
        help: "Lists the format libraries and their formats.",
        parameters: &[
            Parameter::text("fmtLibName", "One library; all by default."),
            Parameter::tuning("showMemNames|scope"),
        ],
        run: list,
    },
    Action {
        set: SET,
        name: "listFmtRanges",
        help: "Lists the ranges of a format.",
        parameters: &[FORMAT],
        run: list_ranges,
    },
    Action {
        set: SET,
        name: "setFmtSearch",
        help: "Checks the format libraries to search. All are always searched, so no two of them may define the same format.",
        parameters: &[
            Parameter::texts("fmtLibNames", "The libraries.").required(),
            Parameter::choice(
                "position",
                &["APPEND", "INSERT", "REPLACE"],
                "Where they go in the search.",
            ),
        ],
        run: check_search,
    },
];

fn library_name(arguments: &Arguments) -> Result<String> {
    let name = arguments.required_name("fmtLibName")?.to_uppercase();
    if name.contains('.') {
        Err(Error::user(format!(
            "{name} is not a valid name for a format library."
        )))
    } else {
        Ok(name)
    }
}

fn format_name(arguments: &Arguments) -> Result<(Class, String)> {
    let name = arguments
        .required_name("fmtName")?
        .trim_end_matches('.')
        .to_uppercase();
    Ok((
        if name.starts_with('$') {
            Class::TextFormat
        } else {
            Class::NumberFormat
        },
        name,
    ))
}

impl Session {
    fn cas_format_libraries(&self) -> Vec<(String, FormatLibrary)> {
        self.settings()
            .formats
            .libraries()
            .filter(|(name, _)| !name.contains('.'))
            .map(|(name, library)| (name.to_owned(), library.clone()))
            .collect()
    }

    fn format_library(&self, name: &str) -> Result<FormatLibrary> {
        let absent = || {
            Error::user(format!("The format library {name} does not exist.")).suggesting(
                name,
                self.cas_format_libraries()
                    .into_iter()
                    .map(|(name, _)| name),
            )
        };
        self.settings()
            .formats
            .library(name)
            .cloned()
            .ok_or_else(absent)
    }

    fn set_format_library(&self, name: &str, library: FormatLibrary) {
        self.change_settings(|settings| {
            *Arc::make_mut(&mut settings.formats).library_mut(name) = library
        });
    }

    fn read_format_library(&self, table: &dyn TableReader) -> Result<FormatLibrary> {
        let mut library = FormatLibrary::default();
        for definition in read_control_table(self, table)?.0 {
            library.insert(Arc::new(UserFormat::new(definition)?));
        }
        Ok(library)
    }

    fn store_format_library(
        &self,
        name: &str,
        caslib: &dyn Library,
        table: &str,
        options: &WriteOptions,
    ) -> Result<()> {
        let library = self.format_library(name)?;
        let (columns, block) = control_table(&library.iter().map(Arc::as_ref).collect::<Vec<_>>())?;
        self.load_into(
            caslib,
            table,
            &MemoryTable::from_blocks(TableInfo::new(columns), vec![block])?,
            options,
        )
        .map(drop)
    }

    /// Brings in the libraries that earlier runs promoted.
    pub(super) fn load_promoted_formats(&self, cas: &Arc<CasSession>) -> Result<()> {
        let caslib = self.cas_library(cas, Some(PROMOTED_CASLIB))?;
        for member in caslib.members()? {
            if let Some(name) = member
                .strip_prefix(PROMOTED_PREFIX)
                .filter(|name| self.settings().formats.library(name).is_none())
                && let Some(table) = caslib.open(&member)?
            {
                self.set_format_library(name, self.read_format_library(table.as_ref())?);
            }
        }
        Ok(())
    }
}

/// Runs `work` with the name of a table in the active caslib that is gone afterwards.
fn with_passing_table<T>(
    call: &Call<'_>,
    work: impl FnOnce(&dyn Library, &str) -> Result<T>,
) -> Result<T> {
    let (caslib, table) = (
        call.client::<Session>()?.cas_library(call.session, None)?,
        format!("{PROMOTED_PREFIX}{}", call.session.uuid),
    );
    let outcome = work(caslib.as_ref(), &table);
    caslib.delete(&table).and(outcome)
}

fn file_name(name: &str) -> String {
    if name.contains('.') {
        name.to_owned()
    } else {
        format!("{name}.sashdat")
    }
}

fn add_library(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (session, name) = (call.client::<Session>()?, library_name(arguments)?);
    if session.format_library(&name).is_ok() && !arguments.flag("replace") {
        return Err(
            Error::user(format!("The format library {name} already exists."))
                .with_help("Use the replace option to replace it."),
        );
    }
    let read = |file: &str| {
        with_passing_table(call, |caslib, table| {
            let source = Dictionary::new()
                .with("name", file_name(file))
                .with("caslib", arguments.name("caslib").unwrap_or_default());
            session.call_action(
                call.session,
                "table.copyTable",
                &Dictionary::new()
                    .with("table", source)
                    .with("casOut", table),
            )?;
            caslib
                .open(table)?
                .map(|table| session.read_format_library(table.as_ref()))
                .transpose()
        })
    };
    session.set_format_library(
        &name,
        arguments
            .name("name")
            .map(read)
            .transpose()?
            .flatten()
            .unwrap_or_default(),
    );
    call.note(format!("Format library {name} added."));
    if arguments.flag("promote") {
        promote(call, arguments)
    } else {
        Ok(())
    }
}

fn add_format(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (session, library_name, (class, name)) = (
        call.client::<Session>()?,
        library_name(arguments)?,
        format_name(arguments)?,
    );
    let mut library = session.format_library(&library_name)?;
    if library.get(class, &name).is_some() && !arguments.flag("replace") {
        return Err(Error::user(format!(
            "The format {name} already exists in {library_name}."
        ))
        .with_help("Use the replace option to replace it."));
    }
    let mut statement = name;
    for range in arguments.names("ranges") {
        let (values, label) = range.split_once('=').ok_or_else(|| {
            Error::user(format!(
                "The range '{range}' has no label after an equals sign."
            ))
        })?;
        let is_bare_text = class == Class::TextFormat
            && !values.contains(['\'', '"'])
            && !values.trim().eq_ignore_ascii_case("other");
        let values = if is_bare_text {
            values
                .split(',')
                .map(|value| single_quoted(value.trim()))
                .collect::<Vec<_>>()
                .join(",")
        } else {
            values.to_owned()
        };
        statement += &format!(
            " {values} = {}",
            if label.trim_start().starts_with(['\'', '"']) {
                label.to_owned()
            } else {
                single_quoted(label)
            }
        );
    }
    library.insert(Arc::new(UserFormat::new(definition(
        "VALUE",
        &mut tokenize(statement.as_bytes())?.cursor(),
        session,
    )?)?));
    session.set_format_library(&library_name, library);
    Ok(())
}

fn delete_format(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (session, library_name, (class, name)) = (
        call.client::<Session>()?,
        library_name(arguments)?,
        format_name(arguments)?,
    );
    let mut library = session.format_library(&library_name)?;
    if !library.remove(class, &name) {
        return Err(Error::user(format!(
            "The format {name} is not in {library_name}."
        )));
    }
    session.set_format_library(&library_name, library);
    Ok(())
}

fn drop_library(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (session, name) = (call.client::<Session>()?, library_name(arguments)?);
    session.format_library(&name)?;
    session
        .cas_library(call.session, Some(PROMOTED_CASLIB))?
        .delete(&format!("{PROMOTED_PREFIX}{name}"))?;
    session
        .change_settings(|settings| _ = Arc::make_mut(&mut settings.formats).remove_library(&name));
    call.note(format!("Format library {name} dropped."));
    Ok(())
}

fn promote(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (session, name) = (call.client::<Session>()?, library_name(arguments)?);
    let options = [("PROMOTE", true), ("REPLACE", arguments.flag("replace"))]
        .map(|(option, flag)| (option.to_owned(), vec![flag.to_string()]));
    let caslib = session.cas_library(call.session, Some(PROMOTED_CASLIB))?;
    session.store_format_library(
        &name,
        caslib.as_ref(),
        &format!("{PROMOTED_PREFIX}{name}"),
        &WriteOptions {
            options: options.into(),
        },
    )?;
    call.note(format!("Format library {name} promoted."));
    Ok(())
}

fn save(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (session, name) = (call.client::<Session>()?, library_name(arguments)?);
    let file = file_name(arguments.name("name").unwrap_or(&name));
    with_passing_table(call, |caslib, table| {
        session.store_format_library(&name, caslib, table, &WriteOptions::default())?;
        let given = Dictionary::new()
            .with("table", table)
            .with("name", file)
            .with("caslib", arguments.name("caslib").unwrap_or_default());
        session
            .call_action(
                call.session,
                "table.save",
                &given.with("replace", arguments.flag("replace")),
            )
            .map(drop)
    })
}

fn add_texts(
    call: &mut Call<'_>,
    name: &str,
    columns: [&str; 2],
    rows: Vec<[String; 2]>,
) -> Result<()> {
    let rows: Vec<Vec<OwnedValue>> = rows
        .into_iter()
        .map(|row| row.map(Into::into).into())
        .collect();
    call.add_table(ResultTable::from_rows(
        name,
        "",
        columns.map(Column::varchar).into(),
        &rows,
    )?);
    Ok(())
}

fn list(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let session = call.client::<Session>()?;
    let libraries = match arguments.name("fmtLibName").map(str::to_uppercase) {
        Some(name) => vec![(name.clone(), session.format_library(&name)?)],
        None => session.cas_format_libraries(),
    };
    let row = |(name, library): (String, FormatLibrary)| {
        [
            name,
            library
                .iter()
                .map(|format| format.definition().name.as_str())
                .collect::<Vec<_>>()
                .join(" "),
        ]
    };
    add_texts(
        call,
        "FmtLibs",
        ["fmtLibName", "Formats"],
        libraries.into_iter().map(row).collect(),
    )
}

fn list_ranges(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let ((class, name), settings) = (format_name(arguments)?, call.host().settings());
    let format = settings.formats.find(class, &name).ok_or_else(|| {
        Error::user(format!("The format {name} was not found."))
            .suggesting(&name, settings.formats.names(class))
    })?;
    let (columns, block) = control_table(&[format])?;
    let labels = ResultTable::new("", "", columns, block)?;
    let label_place = caslet_columns::find_column(labels.columns(), "LABEL")?;
    let row = |(place, entry): (usize, &caslet_values::formats::user::Entry)| {
        [
            entry
                .range
                .as_ref()
                .map_or_else(|| "other".to_owned(), ToString::to_string),
            labels
                .get(place, label_place)
                .unwrap_or_default()
                .to_string(),
        ]
    };
    add_texts(
        call,
        "Ranges",
        ["Range", "Label"],
        format
            .definition()
            .entries
            .iter()
            .enumerate()
            .map(row)
            .collect(),
    )
}

fn check_search(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let session = call.client::<Session>()?;
    for name in arguments
        .names("fmtLibNames")
        .into_iter()
        .map(str::to_uppercase)
    {
        for format in session
            .format_library(&name)?
            .iter()
            .map(|format| format.definition())
        {
            if let Some((other, _)) =
                session
                    .cas_format_libraries()
                    .iter()
                    .find(|(other, library)| {
                        *other != name && library.get(format.class, &format.name).is_some()
                    })
            {
                return Err(Error::unsupported(format!(
                    "ordering the format libraries {name} and {other}, which both define {}",
                    format.name
                )));
            }
        }
    }
    Ok(())
}
