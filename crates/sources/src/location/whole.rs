//! Small files that are read or written whole, and the removal of many.

use std::io::ErrorKind;
use std::sync::Arc;

use caslet_sasfile::{AtomicFile, InputFile};
use caslet_values::{Error, Result};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, PutMode};

use super::{Entry, Location};

impl Location {
    pub(crate) fn read_all(&self) -> Result<Vec<u8>> {
        let file = self.open()?;
        file.read(0, file.size() as usize)
    }

    /// The file that a listing found, which must not have changed since.
    pub(crate) fn open_listed(&self, entry: &Entry) -> Result<InputFile> {
        if let Some(object) = self.object()? {
            return Ok(object.open_version(entry.bytes, entry.version.clone()));
        }
        let file = self.open()?;
        if file.size() != entry.bytes
            || (entry.version.is_some()
                && self.entry()?.and_then(|now| now.version) != entry.version)
        {
            return Err(file.invalid("it has changed since it became part of its table"));
        }
        Ok(file)
    }

    pub(crate) fn put(&self, bytes: Vec<u8>) -> Result<()> {
        match self.object()? {
            Some(object) => object.put(bytes, PutMode::Overwrite).map(drop),
            None => AtomicFile::with_content(&self.path, &bytes)?.commit_over(),
        }
    }

    /// Writes the file only if there is none, in one step, and tells whether it did.
    pub(crate) fn put_new(&self, bytes: Vec<u8>) -> Result<bool> {
        match self.object()? {
            Some(object) => object.put(bytes, PutMode::Create),
            None if self.exists()? => Ok(false),
            None => AtomicFile::with_content(&self.path, &bytes)?.commit_new(),
        }
    }

    /// Removes files of this folder in order, and the local folders that this leaves empty, itself among them.
    pub(crate) fn remove_files<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let files = names
            .into_iter()
            .map(|name| self.join(name))
            .collect::<Result<Vec<_>>>()?;
        if let Some(folder) = self.object()? {
            return folder.remove_all(
                files
                    .iter()
                    .filter_map(|file| file.object().transpose())
                    .collect::<Result<_>>()?,
            );
        }
        for mut file in files {
            // What lies behind a link is not this folder's, so only the link goes.
            let inner = file
                .path
                .ancestors()
                .take_while(|part| *part != self.path && part.starts_with(&self.path));
            if let Some(link) = inner.filter(|part| part.is_symlink()).last() {
                file.path = link.to_owned();
            }
            match std::fs::remove_file(&file.path) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(Error::io("delete", &file.path, cause));
                }
                _ => {}
            }
            let mut folders = file
                .path
                .ancestors()
                .skip(1)
                .take_while(|folder| folder.starts_with(&self.path));
            // A folder that still holds something refuses, and so would those above it.
            folders.try_for_each(std::fs::remove_dir).ok();
        }
        Ok(())
    }

    /// A store whose root is this folder.
    pub(crate) fn as_store(&self) -> Result<Arc<dyn ObjectStore>> {
        Ok(match self.object()? {
            Some(folder) => Arc::new(PrefixStore::new(folder.client, folder.key)),
            None => Arc::new(
                LocalFileSystem::new_with_prefix(&self.path)
                    .map_err(|cause| Error::io("open", &self.path, cause))?,
            ),
        })
    }
}
