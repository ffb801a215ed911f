//! The INFILE statement.

use std::sync::Arc;

use caslet_syntax::common::RawOption;
use caslet_syntax::data_step as tree;
use caslet_values::{Message, Result, Span};

use super::options::{delimiter, file_choice, is_reserved, number_variable, positive, unknown};
use crate::ir::{Op, Role, VarId};
use crate::lower::Lowerer;
use crate::textio::read::infile::{CloseInfiles, Infile, Infiles, Overrun, SelectInfile};
use crate::textio::read::slices::RecordFile;
use crate::textio::records::RECORD_VARIABLE;

const OPTIONS: &[&str] = &[
    "COLUMN",
    "END",
    "EOF",
    "EOV",
    "EXPANDTABS",
    "FIRSTOBS",
    "FLOWOVER",
    "LENGTH",
    "MISSOVER",
    "OBS",
    "SCANOVER",
    "STOPOVER",
    "TRUNCOVER",
];
pub(super) const LACKING: &[&str] = &[
    "PRINT",
    "SHAREBUFFERS",
    "SHAREBUFS",
    "START",
    "MEMBER",
    "MEMVAR",
    "GZIP",
];

/// Makes what every reading statement needs, and returns `_INFILE_`.
pub(super) fn begin(lowerer: &mut Lowerer<'_>) -> VarId {
    if let Some(record) = lowerer.text.record {
        return record;
    }
    lowerer.text.infiles.push(Infile::default());
    let record = lowerer.unnamed(RecordFile::record_column(), Role::Hidden);
    lowerer
        .program
        .names
        .insert(RECORD_VARIABLE.to_owned(), record);
    *lowerer.text.record.insert(record)
}

pub(super) fn lower(lowerer: &mut Lowerer<'_>, statement: &tree::Infile, span: Span) -> Result<()> {
    begin(lowerer);
    let (choice, options) = file_choice(lowerer, &statement.source, &statement.options)?;
    let is_lines = choice.variable.is_none()
        && is_reserved(
            &statement.source,
            &["DATALINES", "DATALINES4", "CARDS", "CARDS4", "LINES"],
        );
    let infiles = &mut lowerer.text.infiles;
    let file = if is_lines {
        Some(0)
    } else {
        infiles
            .iter()
            .position(|infile| infile.file.names == choice.names)
    };
    let file = file.unwrap_or_else(|| {
        infiles.push(Infile {
            file: choice.clone(),
            ..Infile::default()
        });
        infiles.len() - 1
    });
    let mut infile = std::mem::take(&mut infiles[file]);
    infile.file.merge(choice);
    options
        .into_iter()
        .try_for_each(|option| apply(lowerer, &mut infile, option))?;
    if is_lines && infile.end.take().is_some() {
        lowerer.host.log(Message::warning(
            "The value of the INFILE END= option cannot be set for CARDS or DATALINES input.",
        ));
    }
    lowerer.text.infiles[file] = infile;
    lowerer.text.selections.push(lowerer.program.ops.len());
    lowerer.emit_operation(SelectInfile {
        infiles: lowerer.text.shared_infiles.clone(),
        file,
        span,
    });
    Ok(())
}

fn apply(lowerer: &mut Lowerer<'_>, infile: &mut Infile, option: &RawOption) -> Result<()> {
    match option.name.upper().as_str() {
        name @ ("DLM" | "DELIMITER" | "DLMSTR") => {
            (infile.delimiter, infile.delimiter_is_text) =
                (delimiter(lowerer, option)?, name == "DLMSTR")
        }
        "DLMSOPT" => {
            let letters = option.text().to_uppercase();
            (infile.delimiter_in_any_case, infile.delimiter_is_trimmed) =
                (letters.contains('I'), letters.contains('T'));
        }
        "DSD" => infile.dsd = true,
        "FLOWOVER" => infile.overrun = Overrun::Flow,
        "MISSOVER" => infile.overrun = Overrun::Miss,
        "TRUNCOVER" => infile.overrun = Overrun::Truncate,
        "STOPOVER" => infile.overrun = Overrun::Stop,
        "SCANOVER" => infile.scans_over = true,

        name @ ("EXPANDTABS" | "NOEXPANDTABS") => infile.expands_tabs = name == "EXPANDTABS",
        "LINESIZE" | "LS" => infile.line_size = Some(positive(option)?),
        "FIRSTOBS" => infile.first_record = Some(positive(option)? as u64),
        "OBS" => infile.last_record = Some(option.count()?),
        // Lines stay within reach as the `#n` of the INPUT statements need.
        "N" => lowerer.text.keeps_lines |= positive(option)? > 1,
        // A Ctrl-Z in a file is always data.
        "IGNOREDOSEOF" => {}
        "EOF" => infile.eof = Some(lowerer.named_label(&option.variable()?)),
        "END" => infile.end = number_variable(lowerer, option, 0.0)?,
        "EOV" => infile.eov = number_variable(lowerer, option, 0.0)?,
        "NBYTE" => infile.byte_count = number_variable(lowerer, option, 0.0)?,
        "LENGTH" => infile.length = number_variable(lowerer, option, 0.0)?,
        "COLUMN" | "COL" => infile.column = number_variable(lowerer, option, 1.0)?,
        "LINE" => infile.line = number_variable(lowerer, option, 1.0)?,
        RECORD_VARIABLE => {
            let record = begin(lowerer);
            lowerer
                .program
                .names
                .insert(option.variable()?.upper(), record);
        }
        _ if infile.records.take(option)? => {}
        _ => return Err(unknown(option, "INFILE", OPTIONS, LACKING)),
    }
    Ok(())
}

pub(super) fn finish(lowerer: &mut Lowerer<'_>) -> Result<()> {
    let Some(record) = lowerer.text.record else {
        return Ok(());
    };
    if super::parallel::read_in_slices(lowerer, record)? {
        return Ok(());
    }
    let data_lines = lowerer.data_lines.cloned().map(Arc::new);
    if let (None, [], Some((_, input))) = (
        &data_lines,
        lowerer.text.selections.as_slice(),
        lowerer.text.inputs.first(),
    ) {
        return Err(caslet_values::Error::user("No DATALINES or INFILE statement.").at(input.span));
    }
    for (place, input) in std::mem::take(&mut lowerer.text.inputs) {
        lowerer.program.ops[place] = Op::Custom(Box::new(input));
    }
    let text = &mut lowerer.text;
    let files = std::mem::take(&mut text.infiles);
    text.shared_infiles.0.get_or_init(|| Infiles {
        files,
        data_lines,
        keeps_lines: text.keeps_lines,
        record,
    });
    lowerer.program.finishers.push(Box::new(CloseInfiles));
    Ok(())
}
