//! The %INCLUDE statement.

use std::io::Read;
use std::path::Path;

use caslet_values::host::FileName;
use caslet_values::{Error, Message, Result};

use super::{Frame, Program, Reader, SourceKind};
use crate::macros::Environment;
use crate::{Cursor, Statement};

/// The automatic variables that describe the innermost included file.
pub(in crate::macros) const FILE_VARIABLES: [&str; 4] = [
    "SYSINCLUDEFILEDEVICE",
    "SYSINCLUDEFILEDIR",
    "SYSINCLUDEFILEFILEREF",
    "SYSINCLUDEFILENAME",
];

/// A program file's name for messages, and its text.
pub(in crate::macros) fn read_source(
    environment: &dyn Environment,
    file: &FileName,
) -> Result<(String, Vec<u8>)> {
    let title = match file {
        FileName::Path(path) | FileName::Device { argument: path, .. } => path.clone(),
        FileName::Fileref { name, member: None } => name.clone(),
        FileName::Fileref {
            name,
            member: Some(member),
        } => format!("{name}({member})"),
    };
    let mut text = Vec::new();
    environment
        .read_file(file)?
        .read_to_end(&mut text)
        .map_err(|cause| Error::io("read", title.as_ref(), cause))?;
    Ok((title, text))
}

impl Program<'_> {
    pub(super) fn include(&mut self, statement: &Statement) {
        let machine = self.machine;
        match self.read_included(statement) {
            Ok(readers) => {
                if let Err(error) = readers
                    .into_iter()
                    .rev()
                    .try_for_each(|reader| self.push(Frame::Source(reader)))
                {
                    machine.report(&error.at(statement.span()));
                    self.unwind(1);
                }
                self.describe_included_file();
            }
            Err(error) => {
                machine.report(&error.at(statement.span()));
                if machine
                    .environment
                    .system_option("ERRORCHECK")
                    .is_ok_and(|check| check.as_deref() == Some("STRICT"))
                {
                    machine.environment.abort(2);
                }
            }
        }
    }

    pub(super) fn describe_included_file(&self) {
        let innermost = self.frames.iter().rev().find_map(|frame| match frame {
            Frame::Source(reader) => reader.description.as_ref(),
            _ => None,
        });
        for (name, value) in FILE_VARIABLES
            .iter()
            .zip(innermost.unwrap_or(&Default::default()))
        {
            self.machine.macros.set_automatic(name, value.as_bytes());
        }
    }

    fn read_included(&self, statement: &Statement) -> Result<Vec<Reader>> {
        let mut cursor = Cursor::new(statement.tokens.get(2..).unwrap_or_default(), statement.end);
        let mut files = Vec::new();
        while files.is_empty() || !(cursor.at_end() || cursor.eat("/")) {
            file_names(&mut cursor, &mut files)?;
        }
        let mut is_echoed = self.machine.options().source2;
        let mut encoding = None;
        while !cursor.at_end() {
            match &*cursor.name()?.to_ascii_uppercase() {
                "SOURCE2" | "SOURCE" => is_echoed = true,
                "NOSOURCE2" | "NOSOURCE" => is_echoed = false,
                "ENCODING" => {
                    cursor.expect("=")?;
                    let name = cursor.eat_name().map(str::to_owned);
                    encoding = Some(name.map_or_else(|| cursor.quoted(), Ok)?);
                }
                option @ ("LRECL" | "BLKSIZE") => {
                    cursor.expect("=")?;
                    cursor.number()?;
                    self.machine.environment.log(Message::note(format!(
                        "Option {option} has no effect in caslet, and is skipped."
                    )));
                }
                option => return Err(Error::unsupported(format!("the %INCLUDE option {option}"))),
            }
        }
        let read = |file: &FileName| {
            let (title, text) = read_source(self.machine.environment, file)?;
            if title.to_lowercase().ends_with(".lua") {
                return Err(Error::unsupported("Lua programs"));
            }
            let text = self
                .machine
                .environment
                .decoded(file, &title, text, encoding.as_deref())?;
            let path = self
                .machine
                .environment
                .plain_path(file)?
                .and_then(|path| std::path::absolute(path).ok());
            let part = |part: Option<&std::ffi::OsStr>| {
                part.unwrap_or_default().to_string_lossy().into_owned()
            };
            let mut reader = Reader::new(
                self.machine.macros,
                &title,
                &text,
                SourceKind::Included { is_echoed },
            );
            reader.description = Some([
                if path.is_some() { "DISK" } else { "" }.to_owned(),
                part(path.as_deref().and_then(Path::parent).map(Path::as_os_str)),
                if let FileName::Fileref { name, .. } = file {
                    name.clone()
                } else {
                    String::new()
                },
                part(path.as_deref().and_then(Path::file_name)),
            ]);
            Ok(reader)
        };
        files.iter().map(read).collect()
    }
}

/// `'path'`, `fileref` or `fileref(member ...)`.
fn file_names(cursor: &mut Cursor<'_>, files: &mut Vec<FileName>) -> Result<()> {
    if cursor.at("(") {
        let mut inside = cursor.parenthesized()?;
        while !inside.at_end() {
            files.push(FileName::Path(inside.quoted()?));
            inside.eat(",");
        }
        return Ok(());
    }
    let Some(name) = cursor.eat_name().map(str::to_uppercase) else {
        files.push(FileName::Path(cursor.quoted()?.trim().to_owned()));
        return Ok(());
    };
    if !cursor.at("(") {
        files.push(FileName::Fileref { name, member: None });
        return Ok(());
    }
    let mut members = cursor.parenthesized()?;
    while !members.at_end() {
        let member = match members.eat_name() {
            Some(stem) if members.eat(".") => format!("{stem}.{}", members.name()?),
            Some(stem) => format!("{}.sas", stem.to_lowercase()),
            None => members.quoted()?,
        };
        files.push(FileName::Fileref {
            name: name.clone(),
            member: Some(member),
        });
        members.eat(",");
    }
    Ok(())
}
