//! SAS data sets as tables.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use caslet_columns::arrow_error;
use caslet_sasfile::fitting::Form;
use caslet_sasfile::sas7bdat::{Compression, Options, Reader};
use caslet_sasfile::{InputFile, map_in_parallel};
use caslet_store::{TableInfo, TableReader, TableWriter, WriteOptions};
use caslet_values::{Error, Kind, MAX_CHAR_LENGTH, Result};

use crate::format::file_details;
use crate::{ReadOptions, fixed_width};

/// A table up to this size is kept from the pass that measures its text, so it is decoded only once.
const MOST_BYTES_KEPT: u64 = 512 << 20;

/// A local file's path, size, time of change and encoding.
type Version = (PathBuf, u64, SystemTime, &'static str);

/// The longest text of each column of the files measured so far.
static MEASURED: LazyLock<Mutex<HashMap<Version, Vec<u32>>>> = LazyLock::new(Mutex::default);

pub(crate) struct Table {
    reader: Reader,
    info: TableInfo,
    /// Slices that were read while measuring, until their first use.
    kept: Mutex<Vec<Option<RecordBatch>>>,
}

impl Table {
    pub(crate) fn of(file: InputFile, options: &ReadOptions) -> Result<Self> {
        let reader = Reader::of(
            file.clone(),
            Options {
                encoding: options.encoding()?,
                ..Options::default()
            },
        )?;
        let (created, modified) = reader.timestamps();
        let info = TableInfo {
            label: reader.label().map(str::to_owned),
            rows: Some(reader.rows()),
            created: Some(created),
            modified: Some(modified),
            details: reader
                .details()
                .into_iter()
                .chain(file_details(file.path(), file.size()))
                .collect(),
            ..TableInfo::new(reader.columns().to_vec())
        };
        let may_grow = !reader.encoding().is_verbatim()
            && info.columns.iter().any(|column| column.kind.is_text());
        let mut table = Self {
            reader,
            info,
            kept: Mutex::default(),
        };
        if may_grow && !options.stated_lengths {
            let version = || {
                let path = Some(file.path())
                    .filter(|_| !file.is_remote())?
                    .canonicalize()
                    .ok()?;
                let changed = path.metadata().ok()?.modified().ok()?;
                Some((path, file.size(), changed, table.reader.encoding().name()))
            };
            table.widen_text(version(), !options.import.is_streamed)?;
        }
        Ok(table)
    }

    /// Text may be longer in UTF-8. Lengths are part of a program's meaning, so each grows only as far as it must.
    fn widen_text(&mut self, version: Option<Version>, may_keep: bool) -> Result<()> {
        let known = match &version {
            Some(version) => MEASURED
                .lock()
                .map_err(Error::internal)?
                .get(version)
                .cloned(),
            None => None,
        };
        let longest = known.map_or_else(|| self.measure(may_keep), Ok)?;
        for (column, &longest) in self.info.columns.iter_mut().zip(&longest) {
            column.length = column.length.max(longest);
            if column.length > MAX_CHAR_LENGTH {
                column.kind = Kind::Varchar;
            }
        }
        MEASURED
            .lock()
            .map_err(Error::internal)?
            .extend(version.map(|version| (version, longest)));
        Ok(())
    }

    fn measure(&mut self, may_keep: bool) -> Result<Vec<u32>> {
        let all = &self.info.columns;
        let row_bytes: u64 = all.iter().map(|column| u64::from(column.length) + 8).sum();
        let keeps = may_keep && row_bytes.saturating_mul(self.reader.rows()) <= MOST_BYTES_KEPT;
        let chosen: Vec<usize> = (0..all.len())
            .filter(|&index| keeps || all[index].kind.is_text())
            .collect();
        let longest = Mutex::new(vec![0; all.len()]);
        let measure_slice = |&slice: &usize| -> Result<Option<RecordBatch>> {
            let block = self.reader.read(slice, &chosen)?;
            let found: Vec<_> = block
                .columns()
                .iter()
                .map(|array| array.as_binary_view_opt()?.lengths().max())
                .collect();
            let mut longest = longest.lock().map_err(Error::internal)?;
            for (&index, found) in chosen.iter().zip(found) {
                longest[index] = found.unwrap_or(0).max(longest[index]);
            }
            Ok(keeps.then_some(block))
        };
        let slices: Vec<usize> = (0..self.reader.slice_count()).collect();
        self.kept = Mutex::new(map_in_parallel(&slices, measure_slice)?);
        longest.into_inner().map_err(Error::internal)
    }
}

impl TableReader for Table {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.reader.slice_count()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.reader.slice_rows(slice)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let kept = self
            .kept
            .lock()
            .map_err(Error::internal)?
            .get_mut(slice)
            .and_then(Option::take);
        let block = match kept {
            Some(block) => block.project(columns).map_err(arrow_error)?,
            None => self.reader.read(slice, columns)?,
        };
        Ok(if block.num_rows() == 0 {
            Vec::new()
        } else {
            vec![block]
        })
    }
}

pub(crate) fn create(
    path: &Path,
    info: TableInfo,
    options: &WriteOptions,
) -> Result<Box<dyn TableWriter>> {
    let compression = options
        .get("COMPRESS")
        .and_then(<[String]>::first)
        .map(|name| Compression::named(name))
        .transpose()?;
    fixed_width::create(
        path,
        Form::Sas7bdat(compression.unwrap_or(Compression::None)),
        None,
        info,
        options,
    )
}
