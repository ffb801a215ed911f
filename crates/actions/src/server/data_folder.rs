//! The `--data` folder's format version, and its small TOML files.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use caslet_sources::AtomicFile;
use caslet_values::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A folder without the file has version 1 too, as releases before the file wrote it.
const VERSION: u32 = 1;
const VERSION_FILE: &str = "format.toml";

#[derive(Deserialize)]
struct Format {
    version: u32,
}

/// Refuses a folder of a later format, and marks any other with this one.
pub fn open(folder: &Path) -> Result<()> {
    let file = folder.join(VERSION_FILE);
    match read_toml(&file)? {
        Some(Format { version }) if version > VERSION => Err(Error::user(format!(
            "The data folder {} has format version {version}, and this caslet reads up to {VERSION}.",
            folder.display()
        ))
        .with_help("Upgrade caslet.")),
        Some(_) => Ok(()),
        None => {
            // A folder that cannot be written can still be read.
            let _ = std::fs::create_dir_all(folder);
            let _ = write(&file, &format!("version = {VERSION}\n"), false);
            Ok(())
        }
    }
}

/// Removes the halves of tables that a killed process left. A writer holds its folder's lock, so those of a live one stay.
pub fn sweep(folder: &Path) {
    let entries = |folder: PathBuf| {
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let homes = entries(folder.join("users")).chain([folder.to_owned()]);
    for shelf in homes.flat_map(|home| entries(home.join("tables"))) {
        let Ok(lock) = File::open(shelf.join("lock")) else {
            continue;
        };
        if lock.try_lock().is_ok() {
            for partial in
                entries(shelf).filter(|file| file.extension().is_some_and(|it| it == "partial"))
            {
                // It only wastes space if it stays.
                let _ = std::fs::remove_file(partial);
            }
        }
    }
}

/// `None` when there is no such file.
pub fn read_toml<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let text = match std::fs::read_to_string(file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| Error::io("read", file, cause))?,
    };
    toml::from_str(&text)
        .map(Some)
        .map_err(|cause| Error::io("read", file, cause.message()))
}

pub fn write_toml(file: &Path, value: &impl Serialize) -> Result<()> {
    let text = toml::to_string(value).map_err(|cause| Error::io("write", file, cause))?;
    write_private(file, &text)
}

/// Replaces the file in one step. Only its owner can read it.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
    }
    write(path, text, true)
}

fn write(path: &Path, text: &str, is_private: bool) -> Result<()> {
    let file = AtomicFile::create(path)?;
    let mut handle = file.handle()?;
    if is_private {
        #[cfg(unix)]
        handle
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .map_err(|cause| file.failed(cause))?;
    }
    handle
        .write_all(text.as_bytes())
        .map_err(|cause| file.failed(cause))?;
    file.commit_over()
}
