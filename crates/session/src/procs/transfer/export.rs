//! PROC EXPORT.

use std::io::Write;
use std::path::Path;

use caslet_columns::Column;
use caslet_engine::scan;
use caslet_sources::{ExportOptions, Format, Location, create_table, delimited, excel};
use caslet_store::{IfExists, WriteOptions};
use caslet_values::host::FileName;
use caslet_values::{Access, Error, Host, Result};

use super::{File, delimiter, is_no, refuse, statements, temporary_file};
use crate::Session;
use crate::procs::{OptionList, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &["REPLACE", "LABEL"],
    values: &["OUTFILE|FILE", "DBMS"],
    tables: &["DATA"],
    unsupported: &["OUTTABLE|TABLE"],
    ..OptionList::NONE
};

const STATEMENTS: OptionList = OptionList {
    values: &["DELIMITER|DLM", "PUTNAMES", "SHEET", "NEWFILE"],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure = Procedure::new(
    "EXPORT",
    &OPTIONS,
    &["DELIMITER", "DLM", "PUTNAMES", "SHEET", "NEWFILE"],
    run,
);

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let given = statements(session, step, &STATEMENTS)?;
    let mut file = File::named(session, &step.options, "OUTFILE")?;
    let (format, usual_delimiter) = file.format(&step.options)?;
    let is_text = matches!(format, Format::Csv | Format::Tsv);
    let unused: &[&str] = match format {
        _ if is_text => &["SHEET", "NEWFILE"],
        Format::Xlsx | Format::Xls => &["DELIMITER"],
        _ => &["SHEET", "NEWFILE", "DELIMITER", "PUTNAMES"],
    };
    refuse(&given, unused, format)?;
    if format == Format::Xlsx
        && matches!(file.name, FileName::Path(_))
        && Path::new(&file.path).extension().is_none()
    {
        file.path += ".xlsx";
        file.name = FileName::Path(file.path.clone());
    }
    let table = session.open_table(&step.data())?;
    let (info, settings) = (table.info().clone(), session.settings());

    let place = |error: Error| error.at(step.options.span("OUTFILE").unwrap_or_default());
    // A file with another device, or one to append to, gets a copy of what was written.
    let found = file
        .location(session, |path| Access::Write(path))
        .map_err(place)?;
    let (location, staging) = match found.filter(|_| !file.appends) {
        Some(location) => {
            let is_taken = match location.entry().map_err(place)? {
                Some(old) if old.is_folder => !location.list().map_err(place)?.is_empty(),
                old => old.is_some_and(|old| old.bytes > 0),
            };
            if is_taken && !step.options.has("REPLACE") {
                session.note(format!("Export cancelled. Output file {} already exists. Specify REPLACE option to overwrite it.", file.path));
                return Ok(());
            }
            (location, None)
        }
        None => {
            let staging = temporary_file()?;
            (Location::of(staging.path())?, Some(staging))
        }
    };

    let format_of = |column: &Column| column.resolved_format(&settings);
    let own_name = table
        .member
        .as_ref()
        .map(|member| member.name.to_uppercase().chars().take(31).collect());
    let options = ExportOptions {
        delimiter: delimiter(&given).unwrap_or_else(|| vec![usual_delimiter]),
        no_names: is_no(&given, "PUTNAMES")?,
        labels: step.options.has("LABEL"),
        formats: is_text
            .then(|| info.columns.iter().map(format_of).collect())
            .transpose()?,
        line_end: session.line_end(&file.name)?,
        encoding: file.encoding,
        sheet: given.text("SHEET").or(own_name),
        keeps_sheets: !given.has("NEWFILE") || is_no(&given, "NEWFILE")?,
    };
    let mut writer = match format {
        _ if is_text => location.staged(|path| delimited::create(path, info, options)),
        Format::Xlsx => location.staged_over_old(|path| excel::create(path, info, options)),
        _ => create_table(
            &location,
            format,
            info,
            IfExists::Replace,
            &WriteOptions::default(),
        ),
    }
    .map_err(place)?;
    let rows = scan::copy(&session.engine, table.reader.as_ref(), writer.as_mut())?;
    session.engine.cancel.check()?;
    writer
        .commit()?
        .into_iter()
        .for_each(|note| session.note(note));
    if staging.is_some() {
        let mut output = session.write_file(&file.name, false).map_err(place)?;
        let copied = std::fs::File::open(location.path())
            .and_then(|mut written| std::io::copy(&mut written, &mut output))
            .and_then(|_| output.flush());
        copied.map_err(|cause| Error::io("write", Path::new(&file.path), cause))?;
    }
    session.note_rows_read(&table, rows);
    session.note(format!("\"{}\" file was successfully created.", file.path));
    Ok(())
}
