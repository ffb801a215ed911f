//! The loaded tables of one caslib in one scope.
//!
//! Under `--data` a global table *is* its file: every lookup sees the folder as it is now, so processes that share the
//! folder share the tables, and a rename replaces one for all of them at once.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use caslet_cluster::{Controller, Keeping, copies_of, is_lost, keep, labelled};
use caslet_engine::{Engine, scan};
use caslet_sources::native;
use caslet_store::{MemoryTable, TableReader};
use caslet_values::{Error, Result, locked};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::tables::{Table, View};

const EXTENSION: &str = "table";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

#[derive(Clone)]
pub(crate) enum Stored {
    Held(Arc<MemoryTable>),
    /// Its blocks come from a native file as they are first used.
    Deferred(Arc<dyn TableReader>),
    /// On the workers of a cluster.
    Spread(Table),
    /// A file of the `--data` folder, which the workers of a cluster also hold once it has been used.
    Lasting(Table, Arc<OnWorkers>),
    View(Arc<View>),
}

pub(crate) struct OnWorkers {
    name: String,
    table: Mutex<Option<Table>>,
}

impl OnWorkers {
    /// The workers' table, which is loaded from `file` if they have none or have lost it.
    pub(crate) fn table(&self, engine: &Engine, file: &Table) -> Result<Table> {
        let mut held = locked(&self.table);
        let lost = held.take_if(|table| is_lost(table.as_ref()));
        if lost.is_some() {
            engine.note(format!(
                "The table {} was lost on the workers, and is read again from the data folder.",
                self.name
            ));
        }
        if held.is_none() {
            let keeping = Keeping {
                name: &self.name,
                copies: lost.and_then(|lost| copies_of(lost.as_ref())),
                small_stays: false,
            };
            *held = keep(engine, keeping, file.info(), std::slice::from_ref(file))?;
        }
        Ok(held.as_ref().unwrap_or(file).clone())
    }
}

impl Stored {
    /// On a cluster it has as many copies as the tables that it comes from.
    pub(crate) fn collected(engine: &Engine, table: &dyn TableReader) -> Result<Self> {
        match engine.on_cluster(|cluster| cluster.detached(engine, table))? {
            Some(held) => Self::kept(
                engine,
                scan::stacked(table.info(), &[held]),
                copies_of(table),
            ),
            None => Ok(Self::Held(Arc::new(scan::collect(engine, table)?))),
        }
    }

    /// On the workers, if there are any, and else in this process's memory.
    pub(crate) fn kept(engine: &Engine, table: Table, copies: Option<usize>) -> Result<Self> {
        match keep(
            engine,
            Keeping {
                copies,
                ..Keeping::default()
            },
            table.info(),
            std::slice::from_ref(&table),
        )? {
            Some(spread) => Ok(Self::Spread(spread)),
            None => Ok(Self::Held(Arc::new(scan::collect(engine, table.as_ref())?))),
        }
    }

    /// A table that its writer has just committed.
    pub(crate) fn written(table: Table) -> Self {
        let held = table
            .as_any()
            .and_then(|table| table.downcast_ref::<MemoryTable>())
            .cloned();
        held.map_or(Self::Spread(table), |held| Self::Held(Arc::new(held)))
    }

    /// The extra copies of its blocks, if workers hold them.
    pub(crate) fn copies(&self) -> Option<usize> {
        match self {
            Self::Spread(table) => copies_of(table.as_ref()),
            Self::Lasting(_, held) => copies_of(locked(&held.table).as_deref()?),
            _ => None,
        }
    }

    fn lasting(file: &Path, name: &str, on_workers: Option<Table>) -> Result<Self> {
        Ok(Self::Lasting(
            // SAFETY: the data folder is caslet's own, and its files are replaced only by renames.
            Arc::new(unsafe { native::map(file) }?),
            Arc::new(OnWorkers {
                name: name.to_owned(),
                table: Mutex::new(on_workers),
            }),
        ))
    }

    /// `None` for a view.
    pub(crate) fn rows(&self) -> Option<Arc<dyn TableReader>> {
        match self {
            Self::Held(table) => Some(table.clone()),
            Self::Deferred(table) | Self::Spread(table) | Self::Lasting(table, _) => {
                Some(table.clone())
            }
            Self::View(_) => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Shelf {
    held: Mutex<BTreeMap<String, Stored>>,
    folder: Option<PathBuf>,
    /// The files opened so far, so that their blocks are checked only once.
    opened: Mutex<BTreeMap<String, (Metadata, Stored)>>,
    /// Changes take turns. Readers never wait for them.
    turn: Mutex<()>,
}

/// Any name as part of a file's name.
pub(super) fn file_stem(name: &str) -> String {
    utf8_percent_encode(&name.to_uppercase(), ESCAPED).to_string()
}

/// In order of their names; none when there is no such folder.
pub(super) fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = match folder.read_dir().and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<std::io::Result<Vec<_>>>()
    }) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed.map_err(|cause| Error::io("list", folder, cause))?,
    };
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

pub(super) fn remove_if_present(path: &Path) -> Result<()> {
    std::fs::remove_file(path).or_else(|cause| {
        if cause.kind() == ErrorKind::NotFound {
            Ok(())
        } else {
            Err(Error::io("delete", path, cause))
        }
    })
}

fn is_same_file(old: &Metadata, new: &Metadata) -> bool {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::ino(old) != std::os::unix::fs::MetadataExt::ino(new) {
        return false;
    }
    old.len() == new.len() && old.modified().ok() == new.modified().ok()
}

impl Shelf {
    pub(super) fn new(folder: Option<PathBuf>) -> Self {
        Self {
            folder,
            ..Self::default()
        }
    }

    pub(crate) fn is_lasting(&self) -> bool {
        self.folder.is_some()
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        Some(
            self.folder
                .as_ref()?
                .join(format!("{}.{EXTENSION}", file_stem(name))),
        )
    }

    /// In upper case, sorted.
    pub(crate) fn names(&self) -> Result<Vec<String>> {
        let files = self
            .folder
            .as_ref()
            .map(|folder| files_in(folder, EXTENSION))
            .transpose()?
            .unwrap_or_default();
        let mut names: Vec<_> = files
            .iter()
            .filter_map(|file| {
                Some(
                    percent_decode_str(file.file_stem()?.to_str()?)
                        .decode_utf8_lossy()
                        .into_owned(),
                )
            })
            .collect();
        names.extend(locked(&self.held).keys().cloned());
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Unlike [`Shelf::get`], it succeeds on a damaged file.
    pub(crate) fn contains(&self, name: &str) -> bool {
        locked(&self.held).contains_key(&name.to_uppercase())
            || self.file(name).is_some_and(|file| file.exists())
    }

    pub(crate) fn get(&self, name: &str) -> Result<Option<Stored>> {
        let name = name.to_uppercase();
        if let Some(stored) = locked(&self.held).get(&name) {
            return Ok(Some(stored.clone()));
        }
        let Some(file) = self.file(&name) else {
            return Ok(None);
        };
        let now = match file.metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            found => found.map_err(|cause| Error::io("open", &file, cause))?,
        };
        let mut opened = locked(&self.opened);
        if let Some((_, stored)) = opened
            .get(&name)
            .filter(|(then, _)| is_same_file(then, &now))
        {
            return Ok(Some(stored.clone()));
        }
        let stored = Stored::lasting(&file, &name, None)?;
        opened.insert(name, (now, stored.clone()));
        Ok(Some(stored))
    }

    /// Puts what `make` returns under `name` in one step, or removes the table for `None`.
    /// Nobody else changes the shelf meanwhile, so `make` may build on what it finds there.
    pub(crate) fn change(
        &self,
        engine: &Engine,
        name: &str,
        make: impl FnOnce() -> Result<Option<Stored>>,
    ) -> Result<()> {
        let name = name.to_uppercase();
        let _turn = locked(&self.turn);
        let _turn_among_processes = self.folder.as_deref().map(lock_folder).transpose()?;
        let mut stored = make()?
            .map(|stored| self.placed(engine, &name, stored))
            .transpose()?;
        if let Some(file) = self.file(&name) {
            let spread = if let Some(Stored::Spread(table)) = &stored {
                Some(table.clone())
            } else {
                None
            };
            match stored.as_ref().and_then(Stored::rows) {
                Some(table) => {
                    let mut writer = native::create(&file, table.info().clone(), false)?;
                    engine.install(|| scan::copy(engine, table.as_ref(), writer.as_mut()))?;
                    writer.commit()?;
                    stored = None;
                }
                None => remove_if_present(&file)?,
            }
            locked(&self.opened).remove(&name);
            if spread.is_some() {
                let written = file
                    .metadata()
                    .map_err(|cause| Error::io("open", &file, cause))?;
                locked(&self.opened).insert(
                    name.clone(),
                    (written, Stored::lasting(&file, &name, spread)?),
                );
            }
        }
        let _replaced = match stored {
            Some(stored) => locked(&self.held).insert(name, stored),
            None => locked(&self.held).remove(&name),
        };
        Ok(())
    }

    /// On a cluster, a table that the controller made goes to the workers, with as many copies as the one that it replaces.
    fn placed(&self, engine: &Engine, name: &str, stored: Stored) -> Result<Stored> {
        let stored = match stored {
            Stored::Held(table) if Controller::with_workers(engine).is_some() => Stored::kept(
                engine,
                table,
                self.get(name).ok().flatten().and_then(|old| old.copies()),
            )?,
            other => other,
        };
        Ok(if let Stored::Spread(table) = stored {
            Stored::Spread(labelled(table, name))
        } else {
            stored
        })
    }

    pub(crate) fn remove(&self, engine: &Engine, name: &str) -> Result<()> {
        self.change(engine, name, || Ok(None))
    }
}

/// The lock ends with the handle, or with the process.
fn lock_folder(folder: &Path) -> Result<File> {
    let lock = || {
        std::fs::create_dir_all(folder)?;
        let file = File::options()
            .create(true)
            .append(true)
            .open(folder.join("lock"))?;
        file.lock().map(|()| file)
    };
    lock().map_err(|cause| Error::io("lock", folder, cause))
}
