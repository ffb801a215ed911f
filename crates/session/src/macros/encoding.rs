//! Program files as UTF-8.

use caslet_sasfile::Encoding;
use caslet_syntax::macros::foreign_line;
use caslet_values::host::FileName;
use caslet_values::{Error, Host, Result};

use crate::Session;

/// A byte order mark outranks `encoding`, and is left for the scanner. Text that nothing explains is refused, as its
/// literals would equal no value in a table.
pub fn program_text(title: &str, text: Vec<u8>, encoding: Option<Encoding>) -> Result<Vec<u8>> {
    if encoding_rs::Encoding::for_bom(&text).is_some() {
        return Ok(text);
    }
    if let Some(encoding) = encoding {
        let mut decoded = Vec::with_capacity(text.len());
        return encoding.append_utf8(&text, &mut decoded).map(|()| decoded);
    }
    // UTF-16 without its mark has a zero in every letter of ASCII.
    let is_wide = text.iter().take(2).any(|&byte| byte == 0);
    let example = if is_wide { "utf-16le" } else { "wlatin1" };
    match is_wide.then_some(1).or_else(|| foreign_line(&text)) {
        None => Ok(text),
        Some(line) => Err(Error::user(format!(
            "Line {line} of {title} is not UTF-8, so the file was not run."
        ))
        .with_help(format!(
            "Give its encoding, as with --encoding {example}, or ENCODING= on %INCLUDE."
        ))),
    }
}

impl Session {
    /// `named` is the encoding that %INCLUDE gives.
    pub(super) fn included_text(
        &self,
        file: &FileName,
        title: &str,
        text: Vec<u8>,
        named: Option<&str>,
    ) -> Result<Vec<u8>> {
        let options = self.file_options(file);
        let of_fileref = options.iter().rfind(|(option, _)| option == "ENCODING");
        if let Some(name) = named.or(of_fileref.map(|(_, name)| name.as_str())) {
            return program_text(title, text, Some(Encoding::named(name)?));
        }
        // Code that the program itself wrote is in the session's encoding, whatever bytes its literals hold.
        let work = self.librefs.borrow().work.clone();
        let path = self.plain_path(file)?;
        if path.is_some_and(|path| path.ancestors().any(|folder| work.is_at(folder))) {
            return Ok(text);
        }
        let is_utf8 = str::from_utf8(&text).is_ok_and(|text| !text.contains('\0'));
        program_text(title, text, self.program_encoding.filter(|_| !is_utf8))
    }
}
