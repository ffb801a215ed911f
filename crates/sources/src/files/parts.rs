//! One file in a shared folder, written by other processes.
//!
//! Each writes a whole file of its own rows in a hidden folder. The commit joins those, and renames the first.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_store::{
    PartWriter, Recipe, SortKey, SourceDefinition, TableInfo, TableWriter, WriteOptions,
};
use caslet_values::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use crate::format::create_local;
use crate::{AtomicFile, ExportOptions, Format, Location, delimited, native};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Form {
    /// A format's name, and its options.
    Usual(String, Vec<(String, Vec<String>)>),
    Delimited(u8),
}

impl Form {
    fn format(&self) -> Option<Format> {
        match self {
            Self::Usual(name, _) => Format::named(name),
            Self::Delimited(_) => Some(Format::Csv),
        }
    }

    /// Text has its headings only in the first part.
    pub(crate) fn create(
        &self,
        path: &Path,
        info: TableInfo,
        part: usize,
    ) -> Result<Box<dyn TableWriter>> {
        let delimiter = match (self, self.format()) {
            (&Self::Delimited(delimiter), _) => delimiter,
            (_, Some(Format::Csv)) => b',',
            (_, Some(Format::Tsv)) => b'\t',
            (Self::Usual(_, options), Some(format)) => {
                return create_local(
                    path,
                    format,
                    info,
                    &WriteOptions {
                        options: options.clone(),
                    },
                );
            }
            (_, None) => return Err(Error::internal("a plan names an unknown format")),
        };
        let options = ExportOptions {
            delimiter: vec![delimiter],
            no_names: part > 0,
            ..ExportOptions::default()
        };
        delimited::create(path, info, options)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FilePlan {
    /// The file's name in its source.
    pub name: String,
    /// The names of the file itself, and of the hidden folder beside it.
    file: PathBuf,
    hidden: PathBuf,
    form: Form,
    columns: Vec<Column>,
    label: Option<String>,
    sorted_by: Vec<SortKey>,
    created: Option<f64>,
}

/// Whether a writer's recipe is for a file whose parts could not be joined.
pub fn takes_one_part(recipe: &Recipe) -> bool {
    FilePlan::deserialize(&recipe.plan).is_ok_and(|plan| {
        !matches!(
            plan.form.format(),
            Some(Format::Csv | Format::Tsv | Format::Native)
        )
    })
}

impl FilePlan {
    /// The hidden folder, given the place of the file.
    pub(super) fn folder(&self, file: &Location) -> Result<Location> {
        Location::of(&file.path().with_file_name(&self.hidden))
    }

    /// A part has the name of the whole, which some formats record.
    fn path(&self, folder: &Path, part: usize) -> PathBuf {
        folder.join(part.to_string()).join(&self.file)
    }

    pub(super) fn writer(self, folder: &Location, part: usize) -> Result<Box<dyn PartWriter>> {
        if !folder.exists()? {
            return Err(Error::resource(format!(
                "The machines do not share the folder of {}.",
                self.name
            )));
        }
        let own = folder.path().join(part.to_string());
        std::fs::create_dir(&own).map_err(|cause| Error::io("create", &own, cause))?;
        let path = self.path(folder.path(), part);
        let info = TableInfo {
            label: self.label,
            sorted_by: self.sorted_by,
            created: self.created,
            ..TableInfo::new(self.columns)
        };
        Ok(Box::new(Part(self.form.create(&path, info, part)?)))
    }
}

struct Part(Box<dyn TableWriter>);

impl PartWriter for Part {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        self.0.write(blocks)
    }

    /// The receipt is the notes of its commit.
    fn finish(self: Box<Self>) -> Result<Value> {
        self.0.commit().map(Value::from)
    }
}

/// `writer`, which other processes can stand in for if the file is local and has a source and a name there.
pub(crate) fn in_parts(
    writer: Box<dyn TableWriter>,
    origin: Option<(SourceDefinition, String)>,
    location: &Location,
    form: Form,
    info: TableInfo,
) -> Box<dyn TableWriter> {
    let Some(((source, name), path)) = origin.zip(location.local()) else {
        return writer;
    };
    let plan = FilePlan {
        name,
        file: path.file_name().unwrap_or_default().into(),
        hidden: PathBuf::new(),
        form,
        columns: info.columns,
        label: info.label,
        sorted_by: info.sorted_by,
        created: info.created,
    };
    Box::new(Whole {
        own: writer,
        path: path.to_owned(),
        source,
        plan,
        shared: None,
        notes: Vec::new(),
    })
}

struct Whole {
    /// For when there are no parts.
    own: Box<dyn TableWriter>,
    path: PathBuf,
    source: SourceDefinition,
    plan: FilePlan,
    /// The folder of the parts, and what holds the place of the whole.
    shared: Option<(TempDir, AtomicFile)>,
    /// Those of each part.
    notes: Vec<Vec<String>>,
}

/// A file system that can copy by itself, as NFS 4.2 does, passes no bytes through this process.
fn append_all(file: &mut File, parts: &[PathBuf]) -> std::io::Result<()> {
    file.seek(SeekFrom::End(0))?;
    parts
        .iter()
        .try_for_each(|part| std::io::copy(&mut File::open(part)?, file).map(drop))
}

impl TableWriter for Whole {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        self.own.write(blocks)
    }

    fn recipe(&mut self) -> Result<Option<Recipe>> {
        let mut hidden = tempfile::Builder::new();
        let folder = hidden
            .prefix(".caslet-")
            .suffix(".parts")
            .tempdir_in(self.path.with_file_name(""));
        let folder = folder.map_err(|cause| Error::io("create", &self.path, cause))?;
        self.plan.hidden = folder.path().file_name().unwrap_or_default().into();
        self.shared = Some((folder, AtomicFile::create(&self.path)?));
        let plan = serde_json::to_value(&self.plan).map_err(Error::internal)?;
        Ok(Some(Recipe {
            source: self.source.clone(),
            plan,
        }))
    }

    fn add_part(&mut self, receipt: Value) -> Result<()> {
        self.notes
            .push(serde_json::from_value(receipt).map_err(Error::internal)?);
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        let Some((folder, whole)) = self.shared.filter(|_| !self.notes.is_empty()) else {
            return self.own.commit();
        };
        let parts: Vec<_> = (0..self.notes.len())
            .map(|part| self.plan.path(folder.path(), part))
            .collect();
        let failed = |cause: std::io::Error| Error::io("write", &self.path, cause);
        let mut file = File::options()
            .write(true)
            .open(&parts[0])
            .map_err(failed)?;
        if self.plan.form.format() == Some(Format::Native) {
            native::join(&mut file, &parts, &failed)?;
        } else {
            append_all(&mut file, &parts[1..]).map_err(failed)?;
        }
        file.sync_data().map_err(failed)?;
        whole.commit_instead(&parts[0])?;
        let [hidden, shown] = [&parts[0], &self.path].map(|path| path.to_string_lossy());
        Ok(self
            .notes
            .iter()
            .flatten()
            .map(|note| note.replace(&*hidden, &shown))
            .collect())
    }
}
