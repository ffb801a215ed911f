//! The WORK library.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use caslet_engine::Engine;
use caslet_sources::{LibraryOptions, open_library};
use caslet_store::{Library, MemoryLibrary, TableInfo, TableReader, TableWriter, WriteOptions};
use caslet_values::{Result, locked};
use tempfile::TempDir;

/// Its tables are in memory. Programs also keep scratch files at WORK's path, so a folder is made when that is asked for.
/// A table becomes a file there when a program reaches for that file, and a file that a program puts there is a table.
pub(crate) struct Work {
    tables: MemoryLibrary,
    folder: OnceLock<Option<TempDir>>,
    /// By upper-case name, the table in memory that each file is a copy of.
    copies: Mutex<HashMap<String, Weak<dyn TableReader>>>,
}

impl Work {
    pub fn new(engine: &Engine) -> Self {
        Self {
            tables: engine.library(),
            folder: OnceLock::new(),
            copies: Mutex::default(),
        }
    }

    /// The tables that are files, once there is a folder.
    fn files(&self) -> Result<Option<Arc<dyn Library>>> {
        let folder = self.folder.get().and_then(Option::as_ref);
        folder
            .map(|folder| open_library("", folder.path(), &LibraryOptions::default()))
            .transpose()
    }

    /// Writes the table in memory that `path` stands for, if any. With `hands_over`, the file becomes the table.
    pub fn make_file(&self, engine: &Engine, path: &Path, hands_over: bool) -> Result<()> {
        if path
            .extension()
            .is_none_or(|extension| extension != "sas7bdat")
            || !path.parent().is_some_and(|folder| self.is_at(folder))
        {
            return Ok(());
        }
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .to_uppercase();
        let (Some(table), Some(files)) = (self.tables.open(&name)?, self.files()?) else {
            return Ok(());
        };
        let mut copies = locked(&self.copies);
        if !path.exists()
            || !copies
                .get(&name)
                .is_some_and(|copied| copied.ptr_eq(&Arc::downgrade(&table)))
        {
            let mut writer = files.create(&name, table.info().clone(), &WriteOptions::default())?;
            caslet_engine::scan::copy(engine, table.as_ref(), writer.as_mut())?;
            writer.commit()?;
            copies.insert(name.clone(), Arc::downgrade(&table));
        }
        if hands_over {
            self.tables.delete(&name)?;
        }
        Ok(())
    }

    fn delete_file(&self, name: &str) -> Result<bool> {
        self.files()?.map_or(Ok(false), |files| files.delete(name))
    }

    pub fn is_at(&self, path: &Path) -> bool {
        self.folder
            .get()
            .and_then(Option::as_ref)
            .is_some_and(|folder| folder.path() == path)
    }
}

impl Library for Work {
    /// Macros test for SAS's own engine before they change a table.
    fn engine(&self) -> &str {
        "V9"
    }

    fn location(&self) -> String {
        let folder = self
            .folder
            .get_or_init(|| caslet_store::scratch::folder("caslet-work-").ok());
        folder.as_ref().map_or_else(
            || self.tables.location(),
            |folder| folder.path().display().to_string(),
        )
    }

    fn members(&self) -> Result<Vec<String>> {
        let mut names = self.tables.members()?;
        names.extend(
            self.files()?
                .map(|files| files.members())
                .transpose()?
                .unwrap_or_default(),
        );
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn open(&self, name: &str) -> Result<Option<Arc<dyn TableReader>>> {
        match self.tables.open(name)? {
            None => self.files()?.map_or(Ok(None), |files| files.open(name)),
            table => Ok(table),
        }
    }

    fn write_options(&self) -> &[&str] {
        self.tables.write_options()
    }

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        options: &WriteOptions,
    ) -> Result<Box<dyn TableWriter>> {
        if options.get("APPEND").is_some()
            && self.tables.open(name)?.is_none()
            && let Some(file) = self.open(name)?
        {
            let mut held =
                self.tables
                    .create(name, file.info().clone(), &WriteOptions::default())?;
            let columns = caslet_engine::scan::all_columns(file.as_ref());
            (0..file.slice_count())
                .try_for_each(|slice| held.write(file.read(slice, &columns)?))?;
            held.commit()?;
        }
        self.tables.create(name, info, options)
    }

    fn delete(&self, name: &str) -> Result<bool> {
        Ok(self.tables.delete(name)? | self.delete_file(name)?)
    }

    fn rename(&self, name: &str, new_name: &str) -> Result<()> {
        match (self.tables.open(name)?, self.files()?) {
            (None, Some(files)) if self.tables.open(new_name)?.is_none() => {
                files.rename(name, new_name)
            }
            _ => self
                .tables
                .rename(name, new_name)
                .and_then(|()| self.delete_file(name).map(drop)),
        }
    }
}
