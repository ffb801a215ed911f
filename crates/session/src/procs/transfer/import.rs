//! PROC IMPORT.

use std::path::Path;

use caslet_engine::scan;
use caslet_sources::{
    Convention, Format, ImportOptions, Location, ReadOptions, notes_of, open_table,
};
use caslet_store::TableInfo;
use caslet_values::{Access, Error, Host, Result};

use super::{File, delimiter, is_no, refuse, required_table, statements, temporary_file};
use crate::Session;
use crate::procs::{OptionList, Options, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &["REPLACE"],
    values: &["DATAFILE|FILE|INFILE", "DBMS"],
    tables: &["OUT"],
    unsupported: &["TABLE|DATATABLE"],
    ..OptionList::NONE
};

const STATEMENTS: OptionList = OptionList {
    values: &[
        "DELIMITER|DLM",
        "GETNAMES",
        "DATAROW|STARTROW",
        "GUESSINGROWS",
        "SHEET",
        "RANGE",
        "SCANTIME",
        "USEDATE",
    ],
    skipped: &["MIXED", "SCANTEXT", "TEXTSIZE"],
    unsupported: &[
        "NAMEROW",
        "VARNAMEROW",
        "ENDROW",
        "STARTCOL",
        "ENDCOL",
        "DBDSOPTS",
        "DBSASLABEL",
        "EOFCHAR",
    ],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure = Procedure::new(
    "IMPORT",
    &OPTIONS,
    &[
        "DELIMITER",
        "DLM",
        "GETNAMES",
        "DATAROW",
        "STARTROW",
        "GUESSINGROWS",
        "SHEET",
        "RANGE",
        "MIXED",
        "SCANTEXT",
        "SCANTIME",
        "USEDATE",
        "TEXTSIZE",
    ],
    run,
);

fn import_options(
    session: &Session,
    given: &Options,
    format: Format,
    usual_delimiter: u8,
) -> Result<ImportOptions> {
    let unused: &[&str] = match format {
        Format::Csv | Format::Tsv => &["SHEET", "RANGE"],
        Format::Xlsx | Format::Xls => &["DELIMITER"],
        _ => &["SHEET", "RANGE", "DELIMITER", "GETNAMES", "DATAROW"],
    };
    refuse(given, unused, format)?;
    // With NO, SAS reads a workbook's dates or times as datetimes.
    for name in ["SCANTIME", "USEDATE"] {
        if is_no(given, name)? && matches!(format, Format::Xlsx | Format::Xls) {
            return Err(Error::unsupported(format_args!("{name}=NO in PROC IMPORT"))
                .at(given.span(name).unwrap_or_default()));
        }
    }
    let delimiter = match delimiter(given).as_deref() {
        Some(&[byte]) => Some(byte),
        Some(_) => {
            return Err(Error::unsupported("several delimiters in PROC IMPORT")
                .at(given.span("DELIMITER").unwrap_or_default()));
        }
        None => Some(usual_delimiter).filter(|&usual| usual == b' '),
    };
    let count = |name| {
        Ok::<_, Error>(
            given
                .count(name)?
                .map(|count| usize::try_from(count).unwrap_or(usize::MAX)),
        )
    };
    Ok(ImportOptions {
        convention: Convention::ProcImport,
        delimiter,
        no_names: is_no(given, "GETNAMES")?,
        first_row: count("DATAROW")?,
        guessing_rows: count("GUESSINGROWS")?,
        day_first: session
            .text_option("DATESTYLE")
            .eq_ignore_ascii_case("DMY")
            .then_some(true),
        year_cutoff: Some(session.settings().year_cutoff),
        plain_names: !session
            .text_option("VALIDVARNAME")
            .eq_ignore_ascii_case("ANY"),
        sheet: given.text("SHEET"),
        range: given.text("RANGE"),
        ..ImportOptions::default()
    })
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let given = statements(session, step, &STATEMENTS)?;
    let (file, out) = (
        File::named(session, &step.options, "DATAFILE")?,
        required_table(&step.options, "OUT")?,
    );
    let (format, usual_delimiter) = file.format(&step.options)?;
    let import = import_options(session, &given, format, usual_delimiter)?;
    if let Some(member) = session
        .member(&out.name)?
        .filter(|_| !step.options.has("REPLACE"))
        && session
            .table_names(&member.libref)?
            .contains(&member.name.to_uppercase())
    {
        session.note(format!("Import cancelled. Output dataset {member} already exists. Specify REPLACE option to overwrite it."));
        return Ok(());
    }

    let place = |error: Error| error.at(step.options.span("DATAFILE").unwrap_or_default());
    let mut copy = None;
    let found = file
        .location(session, |path| Access::Read(path))
        .map_err(place)?;
    let location = match found.filter(|location| location.local().is_none_or(Path::exists)) {
        Some(location) => location,
        None => {
            let copy = copy.insert(temporary_file()?);
            std::io::copy(&mut session.read_file(&file.name).map_err(place)?, copy)
                .map_err(|cause| Error::io("read", Path::new(&file.path), cause))?;
            Location::of(copy.path())?
        }
    };
    let options = ReadOptions {
        encoding: file.encoding,
        import,
        ..ReadOptions::default()
    };
    let table = session
        .engine
        .install(|| open_table(&location, format, &options))
        .map_err(place)?;
    notes_of(table.info()).for_each(|note| session.note(note));
    let mut new = session.create_table(
        out,
        TableInfo {
            details: Vec::new(),
            ..table.info().clone()
        },
    )?;
    scan::copy(&session.engine, table.as_ref(), &mut new.writer)?;
    session.commit_table(new).map(drop)
}
