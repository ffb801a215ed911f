//! A file that appears whole or not at all.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use caslet_values::{Error, Result};
use tempfile::TempPath;

/// How much may be written before it starts on its way to the disk.
const UNSYNCED_BYTES: u64 = 2 << 20;
const PREFIX: &str = ".caslet-";
const SUFFIX: &str = ".partial";
/// Far longer than it takes to lock a file after creating it.
const LEAST_ABANDONED_AGE: Duration = Duration::from_secs(60);
/// Far longer than another commit holds a folder's lock.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(2);

/// Tells one state of a file from the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileState {
    bytes: u64,
    modified: Option<SystemTime>,
    inode: u64,
}

impl FileState {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        let facts = path.metadata().ok()?;
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&facts);
        #[cfg(not(unix))]
        let inode = 0;
        Some(Self {
            bytes: facts.len(),
            modified: facts.modified().ok(),
            inode,
        })
    }
}

/// The error for a write that would undo another program's.
pub fn write_conflict(table: impl std::fmt::Display) -> Error {
    Error::resource(format!(
        "Another writer changed {table} during this write, which was abandoned."
    ))
    .with_help("The table holds that writer's rows. Run the step again.")
}

/// Has no name until its commit, so that not even a killed process leaves it behind. Where the file system
/// cannot do that, it has a hidden name and a lock, and the next writer in the folder removes those that are unlocked.
#[derive(Debug)]
pub struct AtomicFile {
    file: File,
    temporary: Temporary,
    path: PathBuf,
    /// What its commit may replace: at first, what was there when it was created.
    pub replaces: Option<FileState>,
    /// The size at which the last early sync began, and its thread.
    synced_size: u64,
    syncing: Option<JoinHandle<std::io::Result<()>>>,
}

#[derive(Debug)]
enum Temporary {
    /// The path by which this process alone reaches it.
    Unnamed(PathBuf),
    Hidden(TempPath),
}

fn hidden_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).suffix(SUFFIX);
    builder
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::*;

    pub(super) fn create(folder: &Path) -> Option<(File, Temporary)> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        let path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        path.exists().then_some((file, Temporary::Unnamed(path)))
    }

    pub(super) fn link(file: &Path, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(
            CWD,
            file,
            CWD,
            name,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::*;

    pub(super) fn create(_: &Path) -> Option<(File, Temporary)> {
        None
    }

    pub(super) fn link(_: &Path, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}

fn create_hidden(folder: &Path) -> io::Result<(File, Temporary)> {
    static SWEPT: LazyLock<Mutex<HashSet<PathBuf>>> = LazyLock::new(Mutex::default);
    if SWEPT
        .lock()
        .is_ok_and(|mut swept| swept.insert(folder.to_owned()))
    {
        remove_abandoned(folder);
    }
    // Created here, since the library's own errors would name the hidden file.
    let create = |name: &Path| File::create_new(name);
    let (file, path) = hidden_names().make_in(folder, create)?.into_parts();
    // Where locks fail, they fail for the sweep too, which then removes nothing. On Windows they would bar readers.
    if cfg!(unix) {
        let _ = file.try_lock();
    }
    Ok((file, Temporary::Hidden(path)))
}

/// Tidying is no reason to fail a write.
fn remove_abandoned(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_ours = entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
        let age = || {
            entry
                .metadata()
                .ok()
                .filter(|file| file.is_file())?
                .modified()
                .ok()?
                .elapsed()
                .ok()
        };
        if cfg!(unix)
            && is_ours
            && age().is_some_and(|age| age > LEAST_ABANDONED_AGE)
            && File::options()
                .write(true)
                .open(entry.path())
                .is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

impl AtomicFile {
    pub fn create(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io("create", path, cause);
        let replaces = FileState::of(path);
        let existing = path.metadata().ok();
        if existing
            .as_ref()
            .is_some_and(|existing| !existing.is_file())
        {
            return Err(Error::io("replace", path, "it is not a regular file"));
        }
        if existing
            .as_ref()
            .is_some_and(|existing| existing.permissions().readonly())
        {
            return Err(Error::io("replace", path, "it is read-only")
                .with_help("Make it writable, or choose another name."));
        }
        let folder = folder_of(path);
        if matches!(folder.try_exists(), Ok(false)) {
            let cause = format_args!("the folder {} does not exist", folder.display());
            return Err(Error::io("create", path, cause));
        }
        let (file, temporary) = unnamed::create(folder)
            .map_or_else(|| create_hidden(folder), Ok)
            .map_err(failed)?;
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())
                .map_err(failed)?;
        }
        Ok(Self {
            file,
            temporary,
            path: path.to_owned(),
            replaces,
            synced_size: 0,
            syncing: None,
        })
    }

    pub fn with_content(path: &Path, bytes: &[u8]) -> Result<Self> {
        let file = Self::create(path)?;
        std::io::Write::write_all(&mut &file.file, bytes).map_err(|cause| file.failed(cause))?;
        Ok(file)
    }

    /// Where it will be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    /// Where this process can read it until the commit.
    pub fn temporary_path(&self) -> &Path {
        match &self.temporary {
            Temporary::Unnamed(path) => path,
            Temporary::Hidden(path) => path,
        }
    }

    pub fn handle(&self) -> Result<File> {
        self.file.try_clone().map_err(|cause| self.failed(cause))
    }

    pub fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::io("write", &self.path, cause)
    }

    /// Sends what has been written to the disk in the background, so that the commit has little to wait for.
    pub fn start_sync(&mut self) -> Result<()> {
        let size = self
            .file
            .metadata()
            .map_err(|cause| self.failed(cause))?
            .len();
        if size < self.synced_size + UNSYNCED_BYTES
            || self
                .syncing
                .as_ref()
                .is_some_and(|thread| !thread.is_finished())
        {
            return Ok(());
        }
        self.finish_sync()?;
        let file = self.handle()?;
        // Without a thread, the commit does it all.
        self.syncing = std::thread::Builder::new()
            .spawn(move || file.sync_data())
            .ok();
        self.synced_size = size;
        Ok(())
    }

    /// The system reports a failure to only one sync, so none may be dropped.
    fn finish_sync(&mut self) -> Result<()> {
        let Some(thread) = self.syncing.take() else {
            return Ok(());
        };
        thread
            .join()
            .map_err(|_| Error::internal("a sync panicked"))?
            .map_err(|cause| self.failed(cause))
    }

    /// The content reaches the disk before the name does, so a crash leaves the old file or the new.
    fn sync(&mut self) -> Result<()> {
        self.file.sync_data().map_err(|cause| self.failed(cause))?;
        self.finish_sync()
    }

    /// Fails if another writer has changed the file meanwhile, since that writer's rows would be lost.
    pub fn commit(mut self) -> Result<()> {
        self.sync()?;
        let _turn = self.turn()?;
        self.take_name()
    }

    /// As [`AtomicFile::commit`], giving the name to another file of the same file system, which has been synced.
    pub fn commit_instead(self, finished: &Path) -> Result<()> {
        let _turn = self.turn()?;
        (self.file.metadata())
            .and_then(|own| std::fs::set_permissions(finished, own.permissions()))
            .and_then(|()| std::fs::rename(finished, &self.path))
            .map_err(|cause| Error::io("replace", &self.path, cause))
    }

    /// The folder's lock, if the name still has what this file may replace.
    fn turn(&self) -> Result<Option<File>> {
        let turn = lock(self.folder());
        if FileState::of(&self.path) != self.replaces {
            return Err(write_conflict(self.path.display()));
        }
        Ok(turn)
    }

    /// Replaces whatever is there by now.
    pub fn commit_over(mut self) -> Result<()> {
        self.sync()?;
        self.take_name()
    }

    fn take_name(self) -> Result<()> {
        let failed = |cause| Error::io("replace", &self.path, cause);
        let hidden = match self.temporary {
            Temporary::Hidden(hidden) => hidden,
            Temporary::Unnamed(file) => match unnamed::link(&file, &self.path) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                    let linked = hidden_names()
                        .make_in(folder_of(&self.path), |name| unnamed::link(&file, name));
                    linked.map_err(failed)?.into_temp_path()
                }
                linked => return linked.map_err(failed),
            },
        };
        hidden
            .persist(&self.path)
            .map_err(|cause| failed(cause.error))
    }

    /// Commits only if the name is free, and tells whether it was. The name has then reached the disk too.
    pub fn commit_new(mut self) -> Result<bool> {
        self.sync()?;
        let linked = match self.temporary {
            Temporary::Hidden(hidden) => hidden
                .persist_noclobber(&self.path)
                .map_err(|cause| cause.error),
            Temporary::Unnamed(file) => unnamed::link(&file, &self.path),
        };
        let sync_folder = |()| {
            if cfg!(unix) {
                File::open(folder_of(&self.path))?.sync_all()
            } else {
                Ok(())
            }
        };
        match linked.and_then(sync_folder) {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(cause) => Err(Error::io("create", &self.path, cause)),
        }
    }
}

/// Makes a commit's look at the old file and its renaming one step, where the system can lock a folder.
fn lock(folder: &Path) -> Option<File> {
    let (file, start) = (File::open(folder).ok()?, Instant::now());
    while matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock))
        && start.elapsed() < LONGEST_LOCK_WAIT
    {
        std::thread::sleep(Duration::from_micros(200));
    }
    Some(file)
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_name_is_taken_once_or_replaced_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("t");
        let holding = |text: &str| {
            let file = AtomicFile::create(&path).unwrap();
            file.handle().unwrap().write_all(text.as_bytes()).unwrap();
            assert_eq!(
                std::fs::read_to_string(file.temporary_path()).unwrap(),
                text
            );
            file
        };
        let (first, second, third) = (holding("1"), holding("2"), holding("3"));
        assert!(first.commit_new().unwrap() && !second.commit_new().unwrap());
        assert_eq!(std::fs::read(&path).unwrap(), b"1");
        assert!(third.commit().is_err());
        holding("3").commit().unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"3");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    #[cfg(unix)]
    fn only_files_whose_writers_are_gone_are_swept() {
        let folder = tempfile::tempdir().unwrap();
        let long_ago = std::time::SystemTime::now() - 2 * LEAST_ABANDONED_AGE;
        let (live, _name) = create_hidden(folder.path()).unwrap();
        live.set_modified(long_ago).unwrap();
        for name in [".caslet-dead.partial", "users.partial"] {
            File::create(folder.path().join(name))
                .unwrap()
                .set_modified(long_ago)
                .unwrap();
        }
        remove_abandoned(folder.path());
        assert!(!folder.path().join(".caslet-dead.partial").exists());
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
