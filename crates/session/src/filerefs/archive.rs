//! The ZIP device. A member passes through an unnamed temporary file, so its size costs no memory.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use caslet_sasfile::AtomicFile;
use caslet_values::{Error, Result};
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

pub(super) fn members(path: &Path) -> Result<Vec<String>> {
    let list = || -> ZipResult<_> {
        ZipArchive::new(File::open(path)?)?
            .file_names()
            .map(|name| Ok(name?.into_owned()))
            .collect()
    };
    list().map_err(|cause| Error::io("read", path, cause))
}

pub(super) fn extract(file: File, path: &Path, member: &str) -> Result<File> {
    let mut archive = ZipArchive::new(file).map_err(|cause| Error::io("read", path, cause))?;
    if archive.index_for_name(member).is_none() {
        return Err(Error::user(format!(
            "Entry {member} in zip file {} does not exist.",
            path.display()
        ))
        .suggesting(member, members(path)?));
    }
    let mut copy = || -> ZipResult<File> {
        let mut extracted = tempfile::tempfile()?;
        io::copy(&mut archive.by_name(member)?, &mut extracted)?;
        extracted.rewind()?;
        Ok(extracted)
    };
    copy().map_err(|cause| Error::io("read", path, cause))
}

/// Each flush replaces the archive in one step, with this member as it stands and the others as they were.
pub(super) struct MemberWriter {
    path: PathBuf,
    member: String,
    content: BufWriter<File>,
    is_saved: bool,
}

impl MemberWriter {
    pub fn new(path: PathBuf, member: String, append: bool) -> Result<Self> {
        let failed = |cause| Error::io("write", &path, cause);
        let has_member = path.exists() && members(&path)?.contains(&member);
        let mut content = if append && has_member {
            extract(File::open(&path).map_err(failed)?, &path, &member)?
        } else {
            tempfile::tempfile().map_err(failed)?
        };
        content.seek(io::SeekFrom::End(0)).map_err(failed)?;
        Ok(Self {
            path,
            member,
            content: BufWriter::new(content),
            is_saved: false,
        })
    }

    fn save(&mut self) -> Result<()> {
        let file = AtomicFile::create(&self.path)?;
        self.write_archive(file.handle()?)
            .map_err(|cause| file.failed(cause))?;
        file.commit()
    }

    fn write_archive(&mut self, file: File) -> ZipResult<()> {
        let mut new = ZipWriter::new(file).set_auto_large_file();
        if self.path.exists() {
            let mut old = ZipArchive::new(File::open(&self.path)?)?;
            let replaced = old.index_for_name(&self.member);
            for index in (0..old.len()).filter(|&index| Some(index) != replaced) {
                new.raw_copy_file(old.by_index_raw(index)?)?;
            }
        }
        new.start_file(&self.member, SimpleFileOptions::default())?;
        self.content.rewind()?;
        io::copy(self.content.get_mut(), &mut new)?;
        new.finish().map(drop)
    }
}

impl Write for MemberWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.is_saved = false;
        self.content.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_saved, true) {
            self.save()
                .map_err(|error| io::Error::other(error.message().trim_end_matches('.')))?;
        }
        Ok(())
    }
}

impl Drop for MemberWriter {
    /// Callers that can report a fault flush first.
    fn drop(&mut self) {
        let _ = self.flush();
    }
}
