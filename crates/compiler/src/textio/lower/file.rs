//! The FILE statement.

use caslet_syntax::common::RawOption;
use caslet_syntax::data_step as tree;
use caslet_values::{Error, Message, Result, Span};

use super::options::{delimiter, file_choice, is_reserved, number_variable, positive, unknown};
use crate::lower::Lowerer;
use crate::textio::write::buffer::Overflow;
use crate::textio::write::file::{CloseFiles, LISTING, LOG, Outfile, SelectFile};

const OPTIONS: &[&str] = &[
    "COLUMN", "DROPOVER", "FLOWOVER", "MOD", "NOTITLES", "OLD", "PRINT", "STOPOVER",
];
pub(super) const LACKING: &[&str] = &["ODS", "_FILE_", "MEMBER", "MEMVAR", "GZIP"];
/// The lines that N=PAGESIZE reaches and LINESLEFT= always finds: the listing is not cut into pages.
const PAGE_LINES: usize = 32_767;

/// Makes the log and the listing, which every writing statement may reach.
pub(super) fn begin(lowerer: &mut Lowerer<'_>) {
    let outfiles = &mut lowerer.text.outfiles;
    outfiles.resize_with(outfiles.len().max(LISTING + 1), Outfile::default);
}

pub(super) fn lower(lowerer: &mut Lowerer<'_>, statement: &tree::File, span: Span) -> Result<()> {
    begin(lowerer);
    let (choice, options) = file_choice(lowerer, &statement.target, &statement.options)?;
    let outfiles = &mut lowerer.text.outfiles;
    let reserved = [("LOG", LOG), ("PRINT", LISTING)]
        .into_iter()
        .find(|(name, _)| choice.variable.is_none() && is_reserved(&statement.target, &[name]));
    let file = reserved.map(|(_, file)| file).or_else(|| {
        outfiles
            .iter()
            .position(|outfile| outfile.file.names == choice.names)
    });
    let file = file.unwrap_or_else(|| {
        outfiles.push(Outfile {
            file: choice.clone(),
            ..Outfile::default()
        });
        outfiles.len() - 1
    });
    let mut outfile = std::mem::take(&mut outfiles[file]);
    outfile.file.merge(choice);
    options
        .into_iter()
        .try_for_each(|option| apply(lowerer, &mut outfile, option))?;
    lowerer.text.outfiles[file] = outfile;
    lowerer.emit_operation(SelectFile {
        outfiles: lowerer.text.shared_outfiles.clone(),
        file,
        span,
    });
    Ok(())
}

fn apply(lowerer: &mut Lowerer<'_>, outfile: &mut Outfile, option: &RawOption) -> Result<()> {
    match option.name.upper().as_str() {
        name @ ("DLM" | "DELIMITER" | "DLMSTR") => {
            (outfile.delimiter, outfile.delimiter_is_text) =
                (delimiter(lowerer, option)?, name == "DLMSTR")
        }
        "DLMSOPT" => outfile.delimiter_is_trimmed = option.text().to_uppercase().contains('T'),
        "LINESLEFT" | "LL" => _ = number_variable(lowerer, option, PAGE_LINES as f64)?,
        "HEADER" => {
            let label = option.variable()?;
            if lowerer
                .text
                .header
                .replace(label.clone())
                .is_some_and(|other| !other.is(&label.text))
            {
                return Err(
                    Error::unsupported("more than one HEADER= label in a step").at(label.span)
                );
            }
            outfile.has_header = true;
        }
        "DSD" => outfile.dsd = true,
        "FLOWOVER" => outfile.overflow = Overflow::Flow,
        "DROPOVER" => outfile.overflow = Overflow::Drop,
        "STOPOVER" => outfile.overflow = Overflow::Stop,

        "LINESIZE" | "LS" => outfile.line_size = Some(positive(option)?),
        "N" if ["PS", "PAGESIZE"].contains(&option.text().to_uppercase().as_str()) => {
            outfile.window = Some(PAGE_LINES)
        }
        "N" => outfile.window = Some(positive(option)?.min(PAGE_LINES)),
        "COLUMN" | "COL" => outfile.column = number_variable(lowerer, option, 1.0)?,
        "LINE" => outfile.line = number_variable(lowerer, option, 1.0)?,
        name @ ("PRINT" | "PAGESIZE" | "PS" | "TITLES" | "TITLE" | "NOTITLES" | "NOTITLE"
        | "FOOTNOTES" | "FOOTNOTE" | "NOFOOTNOTES" | "NOFOOTNOTE") => {
            lowerer.host.log(Message::note(format!(
                "Option {name} of FILE has no effect in caslet."
            )));
        }
        _ if outfile.records.take(option)? => {}
        _ => return Err(unknown(option, "FILE", OPTIONS, LACKING)),
    }
    Ok(())
}

pub(super) fn finish(lowerer: &mut Lowerer<'_>) -> Result<()> {
    let (mut outfiles, line) = (
        std::mem::take(&mut lowerer.text.outfiles),
        lowerer.text.line,
    );
    if line.is_some() && outfiles.len() > LISTING + 2 {
        return Err(Error::unsupported(
            "_FILE_ in a step whose FILE statements name several files",
        ));
    }
    outfiles
        .iter_mut()
        .for_each(|outfile| outfile.line_variable = line);
    if !outfiles.is_empty() {
        lowerer.text.shared_outfiles.0.get_or_init(|| outfiles);
        let outfiles = lowerer.text.shared_outfiles.clone();
        lowerer
            .program
            .finishers
            .insert(0, Box::new(CloseFiles { outfiles, line }));
    }
    Ok(())
}
