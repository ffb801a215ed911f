//! Local stand-ins for remote files, since writers seek and some readers need a whole file.

use std::io::Write;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use caslet_store::TableWriter;
use caslet_values::{Error, Result};
use tempfile::TempDir;

use super::Location;

const PIECE_BYTES: u64 = 16 << 20;

/// A local path for a location: its own, or one of the same name in a temporary folder.
pub struct Staged {
    target: Location,
    path: PathBuf,
    folder: Option<TempDir>,
}

impl Staged {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Sends the local file to the remote place, where it appears whole or not at all.
    pub fn publish(self) -> Result<()> {
        self.target
            .object()?
            .map_or(Ok(()), |object| object.upload(&self.path))
    }

    /// The error as it reads with the location's own name.
    pub fn renamed(&self, error: Error) -> Error {
        if self.folder.is_none() {
            return error;
        }
        let renamed = Error::new(
            error.kind(),
            error
                .message()
                .replace(&*self.path.to_string_lossy(), &self.target.to_string()),
        );
        match error.help() {
            Some(help) => renamed.with_help(help),
            None => renamed,
        }
    }
}

impl Location {
    pub(crate) fn stage(&self) -> Result<Staged> {
        let make = || caslet_store::scratch::folder("caslet-");
        let folder = self.bucket.is_some().then(make).transpose()?;
        let path = folder.as_ref().map_or_else(
            || self.path.clone(),
            |folder| folder.path().join(self.name()),
        );
        Ok(Staged {
            target: self.clone(),
            path,
            folder,
        })
    }

    /// The file at a local path, which for a remote one lasts as long as the result.
    pub fn fetch(&self) -> Result<Staged> {
        let staged = self.stage()?;
        if staged.folder.is_some() {
            let (input, no_room) = (self.open()?, self.failed("make a temporary copy of"));
            let mut copy = std::fs::File::create(&staged.path).map_err(&no_room)?;
            for at in (0..input.size()).step_by(PIECE_BYTES as usize) {
                copy.write_all(&input.read(at, PIECE_BYTES.min(input.size() - at) as usize)?)
                    .map_err(&no_room)?;
            }
        }
        Ok(staged)
    }

    /// A writer to this location, from one that `create` makes for a local path.
    pub fn staged(
        &self,
        create: impl FnOnce(&Path) -> Result<Box<dyn TableWriter>>,
    ) -> Result<Box<dyn TableWriter>> {
        self.stage()?.writer(create)
    }

    /// As [`Location::staged`], for a writer that keeps part of the old file, such as a workbook's other sheets.
    pub fn staged_over_old(
        &self,
        create: impl FnOnce(&Path) -> Result<Box<dyn TableWriter>>,
    ) -> Result<Box<dyn TableWriter>> {
        if self.exists()? {
            self.fetch()?
        } else {
            self.stage()?
        }
        .writer(create)
    }
}

impl Staged {
    fn writer(
        self,
        create: impl FnOnce(&Path) -> Result<Box<dyn TableWriter>>,
    ) -> Result<Box<dyn TableWriter>> {
        let writer = create(&self.path).map_err(|error| self.renamed(error))?;
        Ok(if self.folder.is_some() {
            Box::new(Uploading {
                writer,
                staged: self,
            })
        } else {
            writer
        })
    }
}

struct Uploading {
    writer: Box<dyn TableWriter>,
    staged: Staged,
}

impl TableWriter for Uploading {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        self.writer
            .write(blocks)
            .map_err(|error| self.staged.renamed(error))
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        let notes = self
            .writer
            .commit()
            .map_err(|error| self.staged.renamed(error))?;
        self.staged.publish().map(|()| notes)
    }
}
