//! PROC IMPORT and EXPORT.

mod export;
mod import;

use std::path::Path;

use caslet_sources::{Format, Location, permitted_location};
use caslet_syntax::common::TableRef;
use caslet_values::host::{FileName, Fileref};
use caslet_values::{Access, Error, Result};

use crate::Session;
use crate::procs::{OptionList, Options, ProcStep, Procedure};

pub const PROCEDURES: &[Procedure] = &[import::PROCEDURE, export::PROCEDURE];

/// The file that an option names, by its path or a fileref.
struct File {
    name: FileName,
    /// As the log shows it, and as far as it tells the format.
    path: String,
    encoding: Option<String>,
    appends: bool,
}

impl File {
    fn named(session: &Session, options: &Options, option: &str) -> Result<Self> {
        let mut cursor = options
            .cursor(option)
            .ok_or_else(|| Error::user(format!("The {option}= option is required.")))?;
        let Some(name) = cursor.eat_name() else {
            let path = cursor.quoted()?;
            return Ok(Self {
                name: FileName::Path(path.clone()),
                path,
                encoding: None,
                appends: false,
            });
        };
        let fileref = session.filerefs.get(name);
        Ok(Self {
            name: FileName::Fileref {
                name: name.to_owned(),
                member: None,
            },
            path: fileref
                .as_ref()
                .map_or_else(|| name.to_owned(), Fileref::location),
            encoding: fileref
                .as_ref()
                .and_then(|fileref| fileref.option("ENCODING"))
                .map(str::to_owned),
            appends: fileref
                .as_ref()
                .is_some_and(|fileref| fileref.option("MOD").is_some()),
        })
    }

    /// Where it is, if it is one file or folder on a disk or in an object store. `access` is what the program needs of it.
    fn location(
        &self,
        session: &Session,
        access: fn(&Path) -> Access<'_>,
    ) -> Result<Option<Location>> {
        let location = match &self.name {
            FileName::Path(url) if Location::is_url(Path::new(url)) => {
                permitted_location(Path::new(url), session.policy())?
            }
            name => match session.disk_files(name)?.as_deref() {
                Some([path])
                    if !path
                        .metadata()
                        .is_ok_and(|found| !found.is_file() && !found.is_dir()) =>
                {
                    permitted_location(path, session.policy())?
                }
                _ => return Ok(None),
            },
        };
        if let Some(path) = location.local() {
            session.allow_file(access(path))?;
            // A link in a table's folder could lead anywhere.
            for file in if path.is_dir() {
                location.walk()?
            } else {
                Vec::new()
            } {
                session.allow_file(access(&path.join(file.name)))?;
            }
        }
        Ok(Some(location))
    }

    /// Its format by DBMS= or else by its name, and the delimiter that goes with that.
    fn format(&self, options: &Options) -> Result<(Format, u8)> {
        let dbms = options.text("DBMS").map(|name| name.to_uppercase());
        let format = match dbms.as_deref() {
            None => Format::of_path(Path::new(&self.path))
                .map_err(|error| error.with_help("Give DBMS=."))?,
            Some("DLM") => return Ok((Format::Csv, b' ')),
            Some(name) if name.starts_with("EXCEL") => Format::Xlsx,
            Some(name) => Format::named(name).ok_or_else(|| {
                Error::unsupported(format_args!("DBMS={name}"))
                    .suggesting(name, ["CSV", "DLM", "TAB", "XLSX", "XLS"])
            })?,
        };
        Ok((format, if format == Format::Tsv { b'\t' } else { b',' }))
    }
}

/// The step's statements, each of which is like an option, as in `GETNAMES=NO;`.
fn statements(session: &Session, step: &mut ProcStep<'_>, list: &OptionList) -> Result<Options> {
    let statements = step.statements()?;
    let tokens: Vec<_> = statements
        .iter()
        .flat_map(|statement| statement.tokens.iter().cloned())
        .collect();
    let end = statements
        .last()
        .map_or_else(|| step.header().span(), |last| last.end);
    list.read(
        session,
        &format!("PROC {}", step.name()),
        &mut caslet_syntax::Cursor::new(&tokens, end),
    )
}

fn is_no(options: &Options, name: &str) -> Result<bool> {
    Ok(options.choice(name, &["YES|Y", "NO|N"])? == Some("NO"))
}

fn delimiter(options: &Options) -> Option<Vec<u8>> {
    options.text("DELIMITER").map(|text| {
        if text.is_empty() {
            b" ".to_vec()
        } else {
            text.into_bytes()
        }
    })
}

/// Refuses the statements that this kind of file has no use for.
fn refuse(options: &Options, names: &[&str], format: Format) -> Result<()> {
    match names
        .iter()
        .find_map(|name| Some((name, options.span(name)?)))
    {
        Some((name, span)) => Err(Error::user(format!(
            "{name}= is not valid for a {} file.",
            format.extension().to_uppercase()
        ))
        .at(span)),
        None => Ok(()),
    }
}

fn temporary_file() -> Result<tempfile::NamedTempFile> {
    caslet_store::scratch::file()
}

fn required_table<'a>(options: &'a Options, name: &str) -> Result<&'a TableRef> {
    options
        .table(name)
        .ok_or_else(|| Error::user(format!("The {name}= option is required.")))
}
