//! Control tables, and the files that keep a library's format catalogs from one run to the next.
//!
//! A catalog is its CNTLOUT= table as an Arrow IPC file.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::error::ArrowError;
use arrow::ipc::reader::FileReader;
use arrow::ipc::writer::FileWriter;
use arrow_array::RecordBatch;
use caslet_columns::{Column, columns_of};
use caslet_engine::scan;
use caslet_sasfile::AtomicFile;
pub(crate) use caslet_sources::control_table;
use caslet_store::{MemoryTable, TableInfo, TableReader};
use caslet_values::formats::user::{Definition, UserFormat, control};
use caslet_values::{Access, Error, Result};

use crate::Session;

const EXTENSION: &str = "casletfmt";

#[derive(Default)]
pub struct State {
    /// The file that each catalog was last looked for in.
    sources: RefCell<HashMap<String, PathBuf>>,
}

/// The definitions, and the number of rows.
pub(crate) fn read_control_table(
    session: &Session,
    table: &dyn TableReader,
) -> Result<(Vec<Definition>, u64)> {
    let columns = table.info().columns.iter().enumerate();
    let used = columns.filter(|(_, column)| {
        control::COLUMNS
            .iter()
            .any(|known| column.is_named(known.0))
    });
    let (places, names): (Vec<usize>, Vec<&str>) = used
        .map(|(place, column)| (place, column.name.as_str()))
        .unzip();
    let rows = scan::rows_of(&session.engine, table, &places)?;
    Ok((control::definitions(&names, &rows)?, rows.len() as u64))
}

fn read_file(path: &Path) -> Result<(Vec<Column>, Vec<RecordBatch>), ArrowError> {
    let reader = FileReader::try_new_buffered(File::open(path)?, None)?;
    Ok((
        columns_of(&reader.schema()),
        reader.collect::<Result<_, _>>()?,
    ))
}

fn file_bytes(block: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let mut writer = FileWriter::try_new(Vec::new(), &block.schema())?;
    writer.write(block)?;
    writer.into_inner()
}

impl Session {
    /// Reads the catalogs of FMTSEARCH= whose libraries have been assigned since the last call.
    pub(crate) fn load_format_catalogs(&self) {
        let settings = self.settings();
        for catalog in settings
            .formats
            .search()
            .iter()
            .filter(|catalog| self.library(libref_of(catalog)).is_ok())
        {
            if let Err(error) = self.load_catalog(catalog) {
                self.report(&error);
            }
        }
    }

    /// `None` for WORK, and for a library that is no folder.
    fn catalog_path(&self, catalog: &str) -> Result<Option<PathBuf>> {
        let (libref, name) = catalog.split_once('.').unwrap_or((catalog, ""));
        if name.is_empty()
            || !name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            return Err(Error::user(format!(
                "{catalog} is not a valid name for a catalog."
            )));
        }
        if libref == "WORK" {
            return Ok(None);
        }
        let folder = PathBuf::from(self.library(libref)?.location());
        Ok(folder
            .is_dir()
            .then(|| folder.join(name.to_lowercase()).with_extension(EXTENSION)))
    }

    pub(super) fn load_catalog(&self, catalog: &str) -> Result<()> {
        let Some(path) = self.catalog_path(catalog)? else {
            return Ok(());
        };
        if self.formats.sources.borrow().get(catalog) == Some(&path) {
            return Ok(());
        }
        let mut formats = Vec::new();
        if path.exists() {
            self.allow(Access::Read(&path))?;
            let (columns, blocks) = read_file(&path)
                .map_err(|cause| Error::io("read the format catalog", &path, cause))?;
            let (definitions, _) = read_control_table(
                self,
                &MemoryTable::from_blocks(TableInfo::new(columns), blocks)?,
            )?;
            formats = definitions
                .into_iter()
                .map(UserFormat::new)
                .collect::<Result<_>>()?;
        } else if let Some(path) =
            Some(path.with_extension("sas7bcat")).filter(|path| path.exists())
        {
            self.allow(Access::Read(&path))?;
            let found = caslet_sasfile::sas7bcat::read(&path)?;
            if !found.unread.is_empty() {
                self.warning(format!(
                    "caslet cannot read these entries of the catalog {catalog}: {}. Export them with PROC FORMAT CNTLOUT=, and load that table with CNTLIN=.",
                    found.unread.join(", ")
                ));
            }
            formats = found
                .formats
                .into_iter()
                .map(UserFormat::new)
                .collect::<Result<_>>()?;
        }
        self.change_settings(|settings| {
            let catalogs = Arc::make_mut(&mut settings.formats);
            catalogs.remove_library(catalog);
            formats
                .into_iter()
                .for_each(|format| _ = catalogs.library_mut(catalog).insert(Arc::new(format)));
        });
        self.formats
            .sources
            .borrow_mut()
            .insert(catalog.to_owned(), path);
        Ok(())
    }

    pub(super) fn save_catalog(&self, catalog: &str) -> Result<()> {
        let Some(path) = self.catalog_path(catalog)? else {
            return Ok(());
        };
        self.allow_change(libref_of(catalog), &path)?;
        let settings = self.settings();
        let formats: Vec<&UserFormat> = settings
            .formats
            .library(catalog)
            .into_iter()
            .flat_map(|library| library.iter())
            .map(Arc::as_ref)
            .collect();
        let bytes = file_bytes(&control_table(&formats)?.1)
            .map_err(|cause| Error::io("write the format catalog", &path, cause))?;
        AtomicFile::with_content(&path, &bytes)?.commit()
    }

    pub(crate) fn has_format_catalog(&self, catalog: &str) -> bool {
        self.load_catalog(catalog).is_ok() && self.settings().formats.library(catalog).is_some()
    }

    /// The upper-case names of a library's own format catalogs. Those that SAS wrote are only read.
    pub(crate) fn format_catalogs(&self, libref: &str) -> Result<Vec<String>> {
        if self.lasting_folder(libref).is_some() {
            return Ok(self
                .with_sidecars(libref, EXTENSION)?
                .into_iter()
                .map(|member| member.name)
                .collect());
        }
        let own = |(catalog, _): (&str, _)| {
            Some(catalog.strip_prefix(libref)?.strip_prefix('.')?.to_owned())
        };
        Ok(self
            .settings()
            .formats
            .libraries()
            .filter_map(own)
            .collect())
    }

    pub(crate) fn delete_format_catalog(&self, catalog: &str) -> Result<()> {
        if let Some(path) = self.catalog_path(catalog)? {
            self.remove_from_library(libref_of(catalog), &path)?;
        }
        self.change_settings(|settings| {
            _ = Arc::make_mut(&mut settings.formats).remove_library(catalog)
        });
        Ok(())
    }

    pub(crate) fn copy_format_catalog(&self, from: &str, to: &str) -> Result<()> {
        self.load_catalog(from)
            .and_then(|()| self.load_catalog(to))?;
        let formats = self
            .settings()
            .formats
            .library(from)
            .cloned()
            .unwrap_or_default();
        self.change_settings(|settings| {
            *Arc::make_mut(&mut settings.formats).library_mut(to) = formats
        });
        self.save_catalog(to)
    }
}

fn libref_of(catalog: &str) -> &str {
    catalog.split('.').next().unwrap_or(catalog)
}
