//! The FILENAME statement's syntax.

use caslet_syntax::Cursor;
use caslet_values::{Error, Result};

use crate::Session;
use crate::procs::OptionList;

const OPTIONS: OptionList = OptionList {
    flags: &["GZIP", "IGNOREDOSEOF", "MOD", "NEW", "NOPAD", "OLD", "PAD"],
    values: &[
        "ENCODING", "LRECL", "MEMBER", "PASS", "RECFM", "TERMSTR", "USER",
    ],
    skipped: &["BLKSIZE|BLK", "CONSOLE", "DEBUG", "NAMEENCODING", "UNBUF"],
    unsupported: &[
        "AUTHDOMAIN",
        "HEADERS",
        "PERMISSION",
        "PROXY",
        "RECONN",
        "SERVER",
    ],
    ..OptionList::NONE
};

pub(super) fn run(session: &Session, cursor: &mut Cursor<'_>) -> Result<()> {
    let outcome = assign_or_list(session, cursor);
    session.set_automatic("SYSFILRC", u8::from(outcome.is_err()));
    outcome
}

fn assign_or_list(session: &Session, cursor: &mut Cursor<'_>) -> Result<()> {
    let name = format!(
        "{}{}",
        if cursor.eat("#") { "#" } else { "" },
        cursor.name()?.to_uppercase()
    );
    let lists = cursor.at("list");
    if cursor.at_end() || cursor.eat("clear") || cursor.eat("list") {
        cursor.expect_end()?;
        let mut chosen = session.filerefs.all();
        chosen.retain(|(found, _)| *found == name || name == "_ALL_");
        if chosen.is_empty() && name != "_ALL_" {
            session.warning(format!("No logical assign for filename {name}."));
        }
        for (name, fileref) in chosen {
            if lists {
                session.note(format!(
                    "Fileref= {name}\nPhysical Name= {}",
                    fileref.location()
                ));
            } else if session.filerefs.clear(&name) {
                session.note(format!("Fileref {name} has been deassigned."));
            }
        }
        return Ok(());
    }
    let described = describe(session, cursor);
    if described.is_err() {
        session.filerefs.clear(&name);
    }
    let (device, targets, options) = described?;
    session
        .assign_file(&name, &device, &targets, options)
        .map(drop)
}

type Options = Vec<(String, String)>;

fn describe(session: &Session, cursor: &mut Cursor<'_>) -> Result<(String, Vec<String>, Options)> {
    let span = cursor.span();
    let device = cursor.eat_name().unwrap_or_default().to_uppercase();
    if !device.is_empty() && !super::has_device(&device) {
        return Err(Error::unsupported(format_args!("the FILENAME device {device}")).at(span));
    }
    let targets = targets(session, cursor)?;
    Ok((device, targets, options(session, cursor)?))
}

/// One quoted path, or a list of paths and filerefs in parentheses.
fn targets(session: &Session, cursor: &mut Cursor<'_>) -> Result<Vec<String>> {
    if !cursor.at("(") {
        return Ok(cursor
            .eat_quoted()
            .map(|path| String::from_utf8_lossy(path).into_owned())
            .into_iter()
            .collect());
    }
    let (mut list, mut targets) = (cursor.parenthesized()?, Vec::new());
    while !list.at_end() {
        match list
            .eat_name()
            .map(|name| session.filerefs.require(name))
            .transpose()?
        {
            Some(fileref) if fileref.disk_path().is_some() => {
                targets.extend(fileref.paths.iter().map(|path| path.display().to_string()))
            }
            Some(fileref) => {
                return Err(Error::unsupported(format_args!(
                    "the device {} in a concatenation",
                    fileref.device
                ))
                .at(list.last_span()));
            }
            None => targets.push(list.quoted()?),
        }
        list.eat(",");
    }
    Ok(targets)
}

fn options(session: &Session, cursor: &mut Cursor<'_>) -> Result<Options> {
    let given = OPTIONS.read(session, "FILENAME", cursor)?;
    // These three name the usual behaviour.
    let names = given
        .names()
        .filter(|name| !matches!(*name, "IGNOREDOSEOF" | "NEW" | "OLD"));
    Ok(names
        .map(|name| (name.to_owned(), given.text(name).unwrap_or_default()))
        .collect())
}

impl Session {
    /// The FILENAME function, whose path may be a list in parentheses and whose options are one text.
    pub(crate) fn assign_file_from_text(
        &self,
        name: &str,
        device: &str,
        target: &str,
        option_text: &str,
    ) -> Result<String> {
        let targets = match target {
            "" => Vec::new(),
            _ if target.starts_with('(') && !device.eq_ignore_ascii_case("PIPE") => {
                targets(self, &mut caslet_syntax::tokenize(target)?.cursor())?
            }
            _ => vec![target.to_owned()],
        };
        self.assign_file(
            name,
            device,
            &targets,
            options(self, &mut caslet_syntax::tokenize(option_text)?.cursor())?,
        )
    }
}
