//! Opening the files and tables of a caslib's source, under `importOptions` and `dataSourceOptions`.

use std::path::Path;

use caslet_columns::find_column;
use caslet_engine::scan;
use caslet_sources::READ_ON_USE;
use caslet_store::{Request, SourceDefinition, SourceOptions};
use caslet_values::{Access, Error, Host, Kind, Result};
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::server::Use;
use crate::sources::{open_source, options_of, to_json};
use crate::tables::{Table, described};
use crate::{ActionValue, Arguments, CasSession, Caslib, Dictionary, Parameter, Type};

/// Headings of a loaded table's details.
pub(crate) const SOURCE_NAME: &str = "Source Name";
pub(crate) const SOURCE_CASLIB: &str = "Source Caslib";

const IMPORTED_COLUMN: &[Parameter] = &[
    Parameter::text("name", "Its name."),
    Parameter::choice(
        "type",
        &["DOUBLE|INT32|INT64|DATE|TIME|DATETIME", "CHAR", "VARCHAR"],
        "Its type.",
    ),
    Parameter::count("length", None, "Its least length."),
    Parameter::text("informat", "How its text is read."),
    Parameter::text("label", "Its label."),
    Parameter::text("format", "Its format."),
    Parameter::count("nfl|formattedLength", None, "The format's width."),
    Parameter::count("nfd", None, "The format's decimals."),
];

const IMPORT: &[Parameter] = &[
    Parameter::text(
        "fileType",
        "CSV, BASESAS, PARQUET, DELTA, HDAT or EXCEL. By default the file's name tells.",
    ),
    Parameter::text("encoding", "The encoding of its text."),
    Parameter::count(
        "varcharConversion",
        None,
        "CHAR columns of at least this length become VARCHAR.",
    ),
    Parameter::text(
        "delimiter",
        "The character between the fields of delimited text.",
    ),
    Parameter::flag("getNames", true, "Whether the first row names the columns."),
    Parameter::flag(
        "varChars",
        true,
        "Whether the text of a file without types is VARCHAR rather than CHAR.",
    ),
    Parameter::new(
        "vars",
        Type::Any,
        "The columns of delimited text, by name or in order, each with its name, type, length, informat, format and label.",
    ),
    Parameter::text("sheet", "The sheet of a workbook."),
    Parameter::text("range", "The cells of a workbook."),
    Parameter::text(
        "locale",
        "Such as de_DE: whether open dates begin with the day, and whether a comma is a decimal mark.",
    ),
    Parameter::flag(
        "stripBlanks",
        false,
        "Whether unquoted text loses the blanks at its start. Those at its end are always dropped.",
    ),
    TRANSFER_MODE,
    Parameter::tuning("debug|charMultiplier|nThreads|allowTruncation|guessRows"),
    Parameter::lacking("password|encryptionPassword|read"),
];

pub(crate) const TRANSFER_MODE: Parameter = Parameter::text(
    "dataTransferMode|dtm",
    "SERIAL through the controller, PARALLEL by the workers, or AUTO for the best that can be had.",
);

pub(crate) const IMPORT_OPTIONS: Parameter =
    Parameter::group("importOptions|import", IMPORT, "How to read a file.");

pub(crate) const SOURCE_OPTIONS: Parameter = Parameter::new(
    "dataSourceOptions|options",
    Type::Any,
    "Options of the caslib's source, for this request.",
);

pub(crate) struct Source {
    /// With the attributes that `importOptions` gives its columns.
    pub table: Table,
    /// As its source gave it, for its recipe and its messages.
    pub reader: Table,
    /// Whether a load may leave its rows in the file until they are used.
    pub may_wait: bool,
}

/// The values of a group of plain parameters that are not their defaults.
pub(crate) fn stated(declared: &[Parameter], group: Option<&Arguments>) -> SourceOptions {
    let mut options = SourceOptions::default();
    for parameter in declared.iter().filter(|parameter| parameter.is_supported()) {
        let given = group.and_then(|group| group.value(parameter.name()));
        let is_automatic = |value: &ActionValue| {
            parameter.name() == "fileType"
                && matches!(
                    value.to_string().trim().to_uppercase().as_str(),
                    "" | "AUTO"
                )
        };
        if let Some(value) = given
            .filter(|value| Some(*value) != parameter.default().as_ref() && !is_automatic(value))
        {
            options.set(parameter.name(), to_json(value));
        }
    }
    options
}

/// The `dataSourceOptions` among `arguments`.
pub(crate) fn source_options(arguments: &Arguments) -> Result<SourceOptions> {
    options_of("dataSourceOptions", arguments.value("dataSourceOptions"))
}

/// The `importOptions` that a source acts on.
fn import_options(import: Option<&Arguments>) -> Result<SourceOptions> {
    let mut options = stated(IMPORT, import);
    options.remove("varcharConversion");
    options.remove("dataTransferMode");
    if let (Some(import), Some(_)) = (import, options.remove("vars")) {
        let columns = imported_columns(import)?
            .into_iter()
            .map(|column| serde_json::to_value(stated(IMPORTED_COLUMN, Some(&column))));
        options.set(
            "vars",
            Value::Array(columns.collect::<Result<_, _>>().map_err(Error::internal)?),
        );
    }
    Ok(options)
}

/// A file or table of a caslib, under the `importOptions` and `dataSourceOptions` among `arguments`.
pub(crate) fn open_in_caslib(
    session: &CasSession,
    host: &dyn Host,
    caslib: &Caslib,
    name: &str,
    arguments: &Arguments,
) -> Result<Option<Source>> {
    let import = arguments.group("importOptions");
    let options = import_options(import)?.overridden_by(&source_options(arguments)?);
    let reader = caslib.request(
        (session, host),
        Use::Read,
        name,
        &options,
        |source, request| source.open(name, request),
    )?;
    reader
        .map(|reader| with_attributes(reader, import))
        .transpose()
}

/// A file of the program's own, under `importOptions`.
pub(crate) fn open_path(
    session: &CasSession,
    host: &dyn Host,
    path: &Path,
    import: Option<&Arguments>,
) -> Result<Source> {
    host.allow(Access::Read(path))?;
    let mut folder = SourceDefinition {
        srctype: "path".to_owned(),
        ..SourceDefinition::default()
    };
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    folder
        .options
        .set("path", parent.unwrap_or(Path::new(".")).to_string_lossy());
    let request = Request {
        options: &import_options(import)?,
        readers: session.engine().tuning.threads,
        host,
    };
    let reader = open_source(&folder, session.engine())?.open(
        &path.file_name().unwrap_or_default().to_string_lossy(),
        request,
    )?;
    with_attributes(
        reader.ok_or_else(|| Error::io("open", path, "there is no such file"))?,
        import,
    )
}

pub(crate) fn not_available(
    session: &CasSession,
    host: &dyn Host,
    caslib: &Caslib,
    name: &str,
) -> Error {
    let (folder, last) = name
        .rsplit_once('/')
        .filter(|_| caslib.definition.holds_files())
        .unwrap_or(("", name));
    let near = caslib.request(
        (session, host),
        Use::Read,
        folder,
        &SourceOptions::default(),
        |source, request| source.list(folder, request),
    );
    let what = if caslib.definition.holds_files() {
        "file or path"
    } else {
        "table"
    };
    Error::user(format!(
        "The {what} '{name}' is not available in the caslib {}.",
        caslib.name()
    ))
    .suggesting(
        last,
        near.unwrap_or_default().into_iter().map(|entry| entry.name),
    )
}

fn with_attributes(reader: Table, import: Option<&Arguments>) -> Result<Source> {
    let mut columns = reader.info().columns.clone();
    for (place, given) in import
        .map(imported_columns)
        .transpose()?
        .iter()
        .flatten()
        .enumerate()
    {
        let place = given
            .name("name")
            .map_or(Ok(place), |name| find_column(&columns, name))?;
        if let Some(column) = columns.get_mut(place) {
            *column = described(column, given)?;
        }
    }
    if let Some(least) = import.and_then(|import| import.count("varcharConversion")) {
        columns
            .iter_mut()
            .filter(|column| column.kind == Kind::Char && column.length as usize >= least)
            .for_each(|column| column.kind = Kind::Varchar);
    }
    let may_wait = reader
        .info()
        .details
        .iter()
        .any(|(heading, _)| heading == READ_ON_USE);
    Ok(Source {
        table: scan::selected(reader.clone(), columns.into_iter().enumerate().collect()),
        reader,
        may_wait,
    })
}

/// `vars` is a list of columns, one column, or columns under their names.
fn imported_columns(options: &Arguments) -> Result<Vec<Arguments>> {
    let as_entries = |value: &ActionValue| {
        if let ActionValue::Dictionary(entries) = value {
            entries.clone()
        } else {
            Dictionary::new().with("name", value.clone())
        }
    };
    let listed = match options.value("vars") {
        Some(ActionValue::List(items)) => items.iter().map(as_entries).collect(),
        Some(ActionValue::Dictionary(entries))
            if entries
                .iter()
                .all(|(_, value)| matches!(value, ActionValue::Dictionary(_))) =>
        {
            entries
                .iter()
                .map(|(name, value)| as_entries(value).with("name", name))
                .collect()
        }
        one => one.map(as_entries).into_iter().collect::<Vec<_>>(),
    };
    listed
        .iter()
        .map(|given| Ok(Arguments::check(IMPORTED_COLUMN, given)?.0))
        .collect()
}

/// The names that `text` stands for. Unless `ignores_wild`, % is any text and _ any character, except after `escape`.
pub(crate) fn name_pattern(
    text: &str,
    ignores_wild: bool,
    escape: Option<&str>,
    is_case_sensitive: bool,
) -> Result<Regex> {
    if escape.is_some_and(|escape| escape.chars().count() > 1) {
        return Err(Error::user("Parameter 'wildEscape' must be one character."));
    }
    let escape = escape.and_then(|escape| escape.chars().next());
    let (mut pattern, mut letters) = (String::from("^"), text.chars());
    while let Some(letter) = letters.next() {
        let plain = |letter: char| regex::escape(&letter.to_string());
        pattern += &match letter {
            _ if ignores_wild => plain(letter),
            _ if Some(letter) == escape => plain(letters.next().unwrap_or(letter)),
            '%' => ".*".to_owned(),
            '_' => ".".to_owned(),
            _ => plain(letter),
        };
    }
    RegexBuilder::new(&(pattern + "$"))
        .case_insensitive(!is_case_sensitive)
        .build()
        .map_err(|_| Error::user("The name is too long."))
}

#[cfg(test)]
mod tests {
    use super::name_pattern;

    #[test]
    fn wildcards_can_be_escaped_or_ignored() {
        let matches = |text, ignores, escape, name| {
            name_pattern(text, ignores, escape, true)
                .unwrap()
                .is_match(name)
        };
        assert!(matches("a_%", false, None, "abc.csv"));
        assert!(
            !matches("a!_%", false, Some("!"), "abc.csv")
                && matches("a!_%", false, Some("!"), "a_c.csv")
        );
        assert!(!matches("a%", true, None, "ab") && matches("a%", true, None, "a%"));
    }
}
