//! Small JSON files beside a library's tables, for what the tables' own files cannot hold: views, indexes and routines.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use caslet_sasfile::AtomicFile;
use caslet_values::{Access, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Member;
use crate::Session;

impl Session {
    /// `None` for WORK, and for a library that is no folder of files.
    pub(crate) fn lasting_folder(&self, libref: &str) -> Option<PathBuf> {
        let library = self
            .library(libref)
            .ok()
            .filter(|library| libref != "WORK" && !library.sorts_for_by())?;
        let folder = PathBuf::from(library.location());
        (folder.is_dir() && !self.librefs.borrow().work.is_at(&folder)).then_some(folder)
    }

    fn sidecar(&self, member: &Member, extension: &str) -> Option<PathBuf> {
        let name = Some(member.name.to_lowercase()).filter(|name| !name.contains(['/', '\\']))?;
        Some(
            self.lasting_folder(&member.libref)?
                .join(format!("{name}.{extension}")),
        )
    }

    /// The members that have a file with this extension.
    pub(crate) fn with_sidecars(&self, libref: &str, extension: &str) -> Result<Vec<Member>> {
        let Some(folder) = self.lasting_folder(libref) else {
            return Ok(Vec::new());
        };
        let names = crate::filerefs::names_in(&folder)?;
        let member = |name: &String| {
            let name = name
                .strip_suffix(extension)?
                .strip_suffix('.')?
                .to_uppercase();
            Some(Member {
                libref: libref.to_owned(),
                name,
            })
        };
        Ok(names.iter().filter_map(member).collect())
    }

    pub(crate) fn read_sidecar<T: DeserializeOwned>(
        &self,
        member: &Member,
        extension: &str,
    ) -> Result<Option<T>> {
        let Some(path) = self.sidecar(member, extension).filter(|path| path.exists()) else {
            return Ok(None);
        };
        self.allow(Access::Read(&path))?;
        let bytes = std::fs::read(&path).map_err(|cause| Error::io("read", &path, cause))?;
        serde_json::from_slice(&bytes).map_err(|cause| Error::io("read", &path, cause))
    }

    /// Whether the library has a place for the file.
    pub(crate) fn write_sidecar(
        &self,
        member: &Member,
        extension: &str,
        content: &impl Serialize,
    ) -> Result<bool> {
        let Some(path) = self.sidecar(member, extension) else {
            return Ok(false);
        };
        self.allow_change(&member.libref, &path)?;
        let bytes =
            serde_json::to_vec_pretty(content).map_err(|cause| Error::io("write", &path, cause))?;
        AtomicFile::with_content(&path, &bytes)?
            .commit()
            .map(|()| true)
    }

    pub(crate) fn remove_sidecar(&self, member: &Member, extension: &str) -> Result<()> {
        match self.sidecar(member, extension) {
            Some(path) => self.remove_from_library(&member.libref, &path),
            None => Ok(()),
        }
    }

    pub(crate) fn remove_from_library(&self, libref: &str, path: &Path) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        self.allow_change(libref, path)?;
        match std::fs::remove_file(path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(Error::io("delete", path, cause))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn allow_change(&self, libref: &str, path: &Path) -> Result<()> {
        let library = self.library(libref)?;
        if self.librefs.borrow().is_read_only(&library) {
            return Err(Error::user(format!(
                "Write access to the library {libref} is denied, as it is read-only."
            )));
        }
        self.allow(Access::Write(path))
    }
}
