//! Temporary files and folders that have names, which a process that ends in haste can still remove.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use caslet_values::{Error, Result, locked};
use tempfile::{NamedTempFile, TempDir};

fn made() -> MutexGuard<'static, Vec<PathBuf>> {
    static MADE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    locked(&MADE)
}

fn remember(path: &Path) {
    let mut made = made();
    if made.len() == made.capacity() {
        made.retain(|path| path.exists());
    }
    made.push(path.to_owned());
}

fn refused(cause: std::io::Error) -> Error {
    Error::io("create a temporary file in", &std::env::temp_dir(), cause)
        .with_help("Free some space, or set TMPDIR to another folder.")
}

pub fn folder(prefix: &str) -> Result<TempDir> {
    let folder = TempDir::with_prefix(prefix).map_err(refused)?;
    remember(folder.path());
    Ok(folder)
}

pub fn file() -> Result<NamedTempFile> {
    let file = NamedTempFile::with_prefix("caslet-").map_err(refused)?;
    remember(file.path());
    Ok(file)
}

/// For a process that is about to exit without dropping them.
pub fn remove_all() {
    for path in made().drain(..) {
        // Most are gone already.
        let _ = std::fs::remove_dir_all(&path).or_else(|_| std::fs::remove_file(&path));
    }
}
