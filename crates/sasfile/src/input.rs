//! A file that many threads read at once, on a disk or elsewhere.

use std::fmt::{Debug, Display};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use caslet_values::{Error, Result};

/// The least that is asked of a remote file, so that headers take few requests.
const USUAL_REQUEST_BYTES: usize = 256 << 10;

/// A file that is read by requests, each of which is slow to start.
pub trait ReadAt: Debug + Send + Sync {
    /// Fills the buffer. The range is within the file, and is not empty.
    fn read_at(&self, at: u64, buffer: &mut [u8]) -> Result<()>;
}

/// Reads by position rather than through a mapping, so a file that shrinks gives an error, not a crash.
#[derive(Clone, Debug)]
pub struct InputFile {
    content: Content,
    path: PathBuf,
    size: u64,
}

#[derive(Clone, Debug)]
enum Content {
    Local(Arc<File>),
    Remote {
        source: Arc<dyn ReadAt>,
        request_bytes: usize,
        /// The place and the bytes of the last request.
        fetched: Arc<Mutex<(u64, Vec<u8>)>>,
    },
}

impl InputFile {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io("open", path, cause);
        // Checked first, since opening a named pipe would wait for a writer.
        if !path.metadata().map_err(failed)?.is_file() {
            return Err(Error::io("open", path, "it is not a regular file"));
        }
        Self::local(path, File::open(path).map_err(failed)?)
    }

    /// `name` is what errors call it.
    pub fn local(name: &Path, file: File) -> Result<Self> {
        let size = file
            .metadata()
            .map_err(|cause| Error::io("open", name, cause))?
            .len();
        Ok(Self {
            content: Content::Local(Arc::new(file)),
            path: name.to_owned(),
            size,
        })
    }

    /// `name` is what errors call it.
    pub fn remote(name: &Path, size: u64, source: Arc<dyn ReadAt>) -> Self {
        let content = Content::Remote {
            source,
            request_bytes: USUAL_REQUEST_BYTES,
            fetched: Arc::default(),
        };
        Self {
            content,
            path: name.to_owned(),
            size,
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.content, Content::Remote { .. })
    }

    /// The same file for one task that will read about this many bytes in order. If remote, they take one request.
    #[must_use]
    pub fn reading_ahead(&self, bytes: usize) -> Self {
        let mut file = self.clone();
        if let Content::Remote {
            request_bytes,
            fetched,
            ..
        } = &mut file.content
        {
            (*request_bytes, *fetched) = (bytes, Arc::default());
        }
        file
    }

    /// A stream of the file from its start.
    pub fn reader(&self) -> Sequential {
        Sequential {
            file: self.reading_ahead(16 * USUAL_REQUEST_BYTES),
            position: 0,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn read_into(&self, mut at: u64, mut buffer: &mut [u8]) -> Result<()> {
        let cut_off = || self.invalid("the file is cut off");
        let (source, request_bytes, fetched) = match &self.content {
            Content::Local(file) => {
                return read_exact_at(file, buffer, at).map_err(|cause| match cause.kind() {
                    ErrorKind::UnexpectedEof => cut_off(),
                    _ => Error::io("read", &self.path, cause),
                });
            }
            Content::Remote { .. } if buffer.is_empty() => return Ok(()),
            Content::Remote { .. } if at.saturating_add(buffer.len() as u64) > self.size => {
                return Err(cut_off());
            }
            Content::Remote {
                source,
                request_bytes,
                fetched,
            } => (source, *request_bytes, fetched),
        };
        // A thread asks for itself rather than wait for another's request.
        let Some(mut fetched) = fetched
            .try_lock()
            .ok()
            .filter(|_| buffer.len() < request_bytes)
        else {
            return source.read_at(at, buffer);
        };
        while !buffer.is_empty() {
            if !(fetched.0..fetched.0 + fetched.1.len() as u64).contains(&at) {
                let mut bytes = vec![0; (self.size - at).min(request_bytes as u64) as usize];
                source.read_at(at, &mut bytes)?;
                *fetched = (at, bytes);
            }
            let known = &fetched.1[(at - fetched.0) as usize..];
            let count = known.len().min(buffer.len());
            buffer[..count].copy_from_slice(&known[..count]);
            (at, buffer) = (at + count as u64, &mut buffer[count..]);
        }
        Ok(())
    }

    pub fn read(&self, at: u64, length: usize) -> Result<Vec<u8>> {
        if at.saturating_add(length as u64) > self.size {
            return Err(self.invalid("the file is cut off"));
        }
        let mut bytes = vec![0; length];
        self.read_into(at, &mut bytes)?;
        Ok(bytes)
    }

    /// The error for a file whose content is at fault.
    pub fn invalid(&self, cause: impl Display) -> Error {
        Error::user(format!("Cannot read {}: {cause}.", self.path.display()))
    }

    pub fn damaged(&self, cause: impl Display) -> Error {
        self.invalid(format_args!("the file is damaged, as {cause}"))
    }
}

/// An [`InputFile`] for libraries that want a stream.
#[derive(Debug)]
pub struct Sequential {
    file: InputFile,
    position: u64,
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self
            .file
            .size
            .saturating_sub(self.position)
            .min(buffer.len() as u64) as usize;
        self.file
            .read_into(self.position, &mut buffer[..count])
            .map_err(io::Error::other)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Sequential {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.file.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Reads at a place, so that threads can share the file.
#[cfg(unix)]
pub fn read_exact_at(file: &File, buffer: &mut [u8], at: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, at)
}

#[cfg(windows)]
pub fn read_exact_at(file: &File, mut buffer: &mut [u8], mut at: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match std::os::windows::fs::FileExt::seek_read(file, buffer, at)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => (buffer, at) = (&mut buffer[count..], at + count as u64),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[derive(Debug, Default)]
    struct Counting(AtomicUsize);

    impl ReadAt for Counting {
        fn read_at(&self, at: u64, buffer: &mut [u8]) -> Result<()> {
            self.0.fetch_add(1, Ordering::Relaxed);
            buffer
                .iter_mut()
                .zip(at..)
                .for_each(|(byte, at)| *byte = (at % 251) as u8);
            Ok(())
        }
    }

    #[test]
    fn reads_in_order_share_a_request() {
        let source = Arc::new(Counting::default());
        let file = InputFile::remote(Path::new("far"), 1000, source.clone()).reading_ahead(400);
        for at in (0..980).step_by(70) {
            let expected: Vec<u8> = (at..at + 70).map(|at| (at % 251) as u8).collect();
            assert_eq!(file.read(at, 70).unwrap(), expected);
        }
        assert_eq!(source.0.load(Ordering::Relaxed), 3);
        assert!(file.read_into(990, &mut [0; 11]).is_err());
    }
}
