//! The ODS statement.

use caslet_syntax::Cursor;
use caslet_syntax::common::parse_table_ref;
use caslet_values::host::FileName;
use caslet_values::{Error, Result};

use crate::Session;
use crate::output::{Capture, Object, Selection};
use crate::procs::{has_name, option_value, value_text};

/// Destinations whose files caslet does not make.
const REPORT_FILES: &str = "CHTML|CSV|CSVALL|DOCUMENT|EPUB|EPUB3|EXCEL|LATEX|MARKUP|MSOFFICE2K|PCL|PDF|PHTML|POWERPOINT|PRINTER|PS|RTF|TAGSETS|WORD|XML";
const DECORATION: &str = "ESCAPECHAR|GRAPHICS|LAYOUT|NORESULTS|NOUSEGOPT|PATH|PREFERENCES|PROCLABEL|REGION|RESULTS|SHOW|STARTPAGE|USEGOPT|VERIFY";

pub fn is_report_file(destination: &str) -> bool {
    has_name(REPORT_FILES, destination)
}

pub(super) fn statement(session: &Session, cursor: &mut Cursor<'_>) -> Result<()> {
    let span = cursor.span();
    let word = cursor.name()?.to_uppercase();
    match word.as_str() {
        "OUTPUT" => return output(session, cursor),
        "PACKAGE" => return super::package::statement(session, cursor),
        "SELECT" | "EXCLUDE" => session.output.borrow_mut().selection = selection(&word, cursor)?,
        "TRACE" => session.output.borrow_mut().traces = !cursor.at("off"),
        "PROCTITLE" | "PTITLE" => session.output.borrow_mut().names_procedures = true,
        "NOPROCTITLE" | "NOPTITLE" => session.output.borrow_mut().names_procedures = false,
        "TEXT" => {
            cursor.expect("=")?;
            session.print_line(cursor.quoted()?.as_bytes())?;
        }
        "LISTING" | "HTML" | "HTML4" | "HTML5" => {
            return destination(session, word.trim_end_matches('4'), cursor);
        }
        "_ALL_" => {
            cursor.expect("close")?;
            session.output.borrow_mut().lists = false;
            session.close_ods_html()?;
        }
        _ if is_report_file(&word) => {
            if cursor
                .rest()
                .iter()
                .any(|token| token.is("file") || token.is("body"))
            {
                session.warning(format!(
                    "The file of ODS {word} is not made: caslet writes results as text and HTML."
                ));
            } else {
                session.note_skipped(&format!("ODS {word}"));
            }
        }
        _ if has_name(DECORATION, &word) => session.note_skipped(&format!("ODS {word}")),
        _ => {
            let known = ["OUTPUT", "SELECT", "EXCLUDE", "TRACE", "LISTING", "HTML"].into_iter();
            let known = known
                .chain(REPORT_FILES.split('|'))
                .chain(DECORATION.split('|'));
            return Err(
                Error::user(format!("ODS {word} is not a statement of ODS."))
                    .at(span)
                    .suggesting(&word, known),
            );
        }
    }
    Ok(())
}

fn destination(session: &Session, name: &str, cursor: &mut Cursor<'_>) -> Result<()> {
    let (is_listing, mut instance) = (name == "LISTING", name.to_owned());
    if cursor.at("(") {
        let id = cursor.parenthesized()?.rest().last();
        instance.extend(id.map(|id| format!("({})", id.text.to_uppercase())));
    }
    if let Some(word) = ["SELECT", "EXCLUDE"]
        .into_iter()
        .find(|word| cursor.eat(word))
    {
        let chosen = selection(word, cursor)?;
        let mut output = session.output.borrow_mut();
        *(if is_listing {
            &mut output.listing_selection
        } else {
            &mut output.html_selection
        }) = chosen;
        return Ok(());
    }
    let closes = cursor.eat("close");
    let (mut file, mut folder) = (None, None);
    while !cursor.at_end() {
        let name = cursor.name()?.to_uppercase();
        let is_quoted = cursor
            .peek_at(1)
            .is_some_and(|token| token.name().is_none());
        let value = cursor.eat("=").then(|| value_text(option_value(cursor)));
        if cursor.at("(") {
            cursor.parenthesized()?;
        }
        match (name.as_str(), value) {
            ("FILE" | "BODY", Some(value)) => file = Some((value, is_quoted)),
            ("PATH", Some(value)) if is_quoted => folder = Some(value),
            ("CONTENTS" | "FRAME" | "PAGE", Some(_)) => session.warning(format!(
                "The file of {name}= in ODS is not made: caslet writes only the body."
            )),
            _ => session.note_skipped(&format!("Option {name} of ODS")),
        }
    }
    let file = file.map(|(name, is_quoted)| match (is_quoted, folder) {
        (false, _) => FileName::Fileref { name, member: None },
        (true, None) => FileName::Path(name),
        (true, Some(folder)) => FileName::Path(
            std::path::Path::new(&folder)
                .join(name)
                .display()
                .to_string(),
        ),
    });
    let out = file
        .map(|file| session.write_text(&file, false))
        .transpose()?
        .map(|out| out as Box<dyn std::io::Write>);
    if is_listing {
        session.output.borrow_mut().lists = !closes;
    }
    match (is_listing, closes || out.is_some()) {
        (true, true) => session.redirect_listing(out),
        (false, true) => session.redirect_html(instance, out),
        (_, false) => Ok(()),
    }
}

fn selection(word: &str, cursor: &mut Cursor<'_>) -> Result<Selection> {
    let mut selection = Selection {
        keeps: word == "SELECT",
        names: Vec::new(),
        persists: false,
    };
    if cursor.at("all") || cursor.at("none") {
        return Ok(Selection {
            keeps: selection.keeps == cursor.at("none"),
            persists: true,
            ..selection
        });
    }
    while !cursor.at_end() {
        if cursor.at("where") {
            return Err(Error::unsupported(format_args!("WHERE= in ODS {word}")).at(cursor.span()));
        }
        let Object { name, persists, .. } = object(cursor)?;
        selection.names.push(name);
        selection.persists |= persists;
    }
    Ok(selection)
}

fn output(session: &Session, cursor: &mut Cursor<'_>) -> Result<()> {
    if cursor.at("close") || cursor.at("clear") {
        return session.write_captures(true);
    }
    while !cursor.at_end() {
        let object = object(cursor)?;
        cursor.expect("=")?;
        let capture = Capture::new(object, parse_table_ref(cursor)?);
        session.output.borrow_mut().captures.push(capture);
    }
    Ok(())
}

fn object(cursor: &mut Cursor<'_>) -> Result<Object> {
    let mut parts = Vec::new();
    while parts.is_empty() || cursor.eat(".") {
        parts.push(if let Some(name) = cursor.eat_name() {
            name.to_owned()
        } else {
            cursor.quoted()?
        });
    }
    let (mut persists, mut warns) = (false, true);
    if cursor.at("(") {
        let mut options = cursor.parenthesized()?;
        while !options.at_end() {
            let span = options.span();
            match options.name()?.to_uppercase().as_str() {
                // The results of one procedure are gathered anyway, over all of its RUN groups.
                "PERSIST" => persists = !options.is_ahead(1, "run"),
                "NOWARN" => warns = false,
                other => {
                    return Err(Error::unsupported(format_args!(
                        "{other} on an ODS output object"
                    ))
                    .at(span));
                }
            }
            if options.eat("=") {
                options.name()?;
            }
        }
    }
    Ok(Object {
        name: parts.join("."),
        persists,
        warns,
    })
}
