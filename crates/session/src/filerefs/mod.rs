//! The FILENAME statement and the files that it names.

mod archive;
mod pipe;
mod places;
mod socket;
mod statement;
pub(crate) mod web;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};

use caslet_values::host::Fileref;
use caslet_values::{Error, MAX_FILEREF_LENGTH, Result, is_plain_name};
use indexmap::IndexMap;

pub(crate) use self::places::names_in;
use crate::Session;
use crate::globals::GlobalStatement;

pub const STATEMENTS: &[GlobalStatement] = &[GlobalStatement::new("FILENAME", statement::run)];

pub fn has_device(name: &str) -> bool {
    crate::procs::has_name("DISK|DUMMY|PIPE|SOCKET|TEMP|URL|ZIP", name)
}

#[derive(Default)]
pub struct State {
    assigned: RefCell<IndexMap<String, Fileref>>,
    /// The number in the last name that was made up.
    generated: Cell<u32>,
}

impl State {
    pub fn get(&self, name: &str) -> Option<Fileref> {
        self.assigned.borrow().get(&name.to_uppercase()).cloned()
    }

    /// Each upper-case name with its file, in the order of assignment.
    pub fn all(&self) -> Vec<(String, Fileref)> {
        self.assigned.borrow().clone().into_iter().collect()
    }

    /// Whether the fileref was assigned. A temporary file goes with it.
    pub fn clear(&self, name: &str) -> bool {
        let Some(fileref) = self
            .assigned
            .borrow_mut()
            .shift_remove(&name.to_uppercase())
        else {
            return false;
        };
        if let Some(path) = fileref.disk_path().filter(|_| fileref.device == "TEMP") {
            // It may never have been written, and WORK's folder is removed in the end anyway.
            let _ = std::fs::remove_file(path);
        }
        true
    }

    fn generated_name(&self) -> String {
        self.generated.set(self.generated.get() + 1);
        format!("#LN{:05}", self.generated.get())
    }

    fn require(&self, name: &str) -> Result<Fileref> {
        self.get(name).ok_or_else(|| {
            Error::user(format!(
                "No logical assign for filename {}.",
                name.to_uppercase()
            ))
            .suggesting(name, self.assigned.borrow().keys())
        })
    }

    fn is_temporary(&self, path: &Path) -> bool {
        self.assigned
            .borrow()
            .values()
            .any(|fileref| fileref.device == "TEMP" && fileref.disk_path() == Some(path))
    }
}

impl Session {
    /// Assigns a fileref, or makes one up for an empty name, and gives the name.
    pub(crate) fn assign_file(
        &self,
        name: &str,
        device: &str,
        targets: &[String],
        options: Vec<(String, String)>,
    ) -> Result<String> {
        let name = if name.is_empty() {
            self.filerefs.generated_name()
        } else {
            name.to_uppercase()
        };
        let word = name.strip_prefix('#').unwrap_or(&name);
        let is_name = is_plain_name(word);
        if !is_name || word.len() > MAX_FILEREF_LENGTH {
            return Err(Error::user(format!(
                "{name} is not a valid SAS name for a fileref, which has at most 8 characters."
            )));
        }
        // A failed FILENAME must not leave later steps writing to the old file.
        self.filerefs.clear(&name);
        let fileref = self.describe_file(device, targets, options)?;
        self.filerefs
            .assigned
            .borrow_mut()
            .insert(name.clone(), fileref);
        Ok(name)
    }

    fn describe_file(
        &self,
        device: &str,
        targets: &[String],
        options: Vec<(String, String)>,
    ) -> Result<Fileref> {
        let device = Some(device.to_uppercase())
            .filter(|device| !device.is_empty())
            .unwrap_or_else(|| "DISK".into());
        let paths = match (device.as_str(), targets) {
            ("TEMP", _) => vec![
                Path::new(&self.library("WORK")?.location()).join(self.filerefs.generated_name()),
            ],
            ("DUMMY", _) => Vec::new(),
            ("PIPE" | "URL", [command]) => vec![command.into()],
            ("SOCKET", [address]) => vec![socket::address(address)?.into()],
            ("DISK", [_, ..]) | ("ZIP", [_]) => targets
                .iter()
                .map(|target| self.physical_path(target))
                .collect::<Result<_>>()?,
            ("DISK" | "ZIP" | "PIPE" | "SOCKET" | "URL", _) => {
                return Err(Error::user(format!(
                    "The device {device} needs one quoted {}.",
                    match device.as_str() {
                        "PIPE" => "command",
                        "SOCKET" => "address",
                        _ => "path",
                    }
                )));
            }
            _ => {
                return Err(Error::unsupported(format_args!(
                    "the FILENAME device {device}"
                )));
            }
        };
        if let Some((option, _)) = options
            .iter()
            .find(|(option, _)| matches!(option.as_str(), "MEMBER" | "GZIP") && device != "ZIP")
        {
            return Err(Error::user(format!(
                "The option {option} needs the device ZIP."
            )));
        }
        Ok(Fileref {
            device,
            paths,
            options,
        })
    }

    /// The absolute path, with a leading `~`, `$NAME` or `!NAME` replaced from the environment.
    fn physical_path(&self, written: &str) -> Result<PathBuf> {
        let written = written.trim();
        let (first, rest) = written.split_at(written.find('/').unwrap_or(written.len()));
        let variable = if first == "~" {
            Some("HOME")
        } else {
            first.strip_prefix(['$', '!'])
        };
        let start = variable
            .map(|name| self.environment_variable(name))
            .transpose()?
            .flatten();
        let path = start.map_or_else(|| written.to_owned(), |start| start + rest);
        let absolute = std::path::absolute(&path)
            .map_err(|cause| Error::io("use the path", Path::new(&format!("'{path}'")), cause))?;
        Ok(absolute.components().collect())
    }
}
