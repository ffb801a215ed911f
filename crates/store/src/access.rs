//! How every table is read, written and found, wherever it lives.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_values::{Error, Message, Result};
use serde_json::Value;

use crate::{DataSource, Predicate, Recipe};

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SortKey {
    pub column: String,
    pub descending: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableInfo {
    pub columns: Vec<Column>,
    pub label: Option<String>,
    /// `None` when only reading would tell. Writers ignore it.
    pub rows: Option<u64>,
    /// The order that the rows are known to be in.
    pub sorted_by: Vec<SortKey>,
    /// SAS datetimes.
    pub created: Option<f64>,
    pub modified: Option<f64>,
    /// What else PROC CONTENTS shows, by heading: encoding, compression, file name.
    pub details: Vec<(String, String)>,
}

impl TableInfo {
    pub fn new(columns: Vec<Column>) -> Self {
        Self {
            columns,
            ..Self::default()
        }
    }
}

/// A table that does not change, in slices that can be read in any order, on any thread, more than once.
/// The slices in order are the rows in order. A slice is a few megabytes where the format allows.
pub trait TableReader: Send + Sync {
    fn info(&self) -> &TableInfo;

    fn slice_count(&self) -> usize;

    /// The rows in a slice, where that is known without reading it.
    fn slice_rows(&self, slice: usize) -> Option<usize>;

    /// The blocks of one slice, holding the given columns in the given order, which may be none.
    /// Their arrays have the columns' types; names and attributes are those of [`TableReader::info`], not of the blocks.
    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>>;

    /// As [`TableReader::read`], handing each block over as it arrives, for slices that may not fit in memory.
    fn stream(
        &self,
        slice: usize,
        columns: &[usize],
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        self.read(slice, columns)?.into_iter().try_for_each(take)
    }

    /// As [`TableReader::read`], for some of the slice's rows.
    fn read_rows(
        &self,
        slice: usize,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<Vec<RecordBatch>> {
        let mut passed = 0;
        let part = |block: RecordBatch| {
            let [start, end] =
                [rows.start, rows.end].map(|row| row.saturating_sub(passed).min(block.num_rows()));
            passed += block.num_rows();
            (start < end).then(|| block.slice(start, end - start))
        };
        Ok(self
            .read(slice, columns)?
            .into_iter()
            .filter_map(part)
            .collect())
    }

    /// For the readers that a cluster can make again on its workers.
    fn as_any(&self) -> Option<&dyn Any> {
        None
    }

    /// The same columns and order, without some of the rows that fail `predicate`. `None` when it can skip nothing.
    fn narrowed(&self, _predicate: &Predicate) -> Result<Option<Arc<dyn TableReader>>> {
        Ok(None)
    }

    /// What [`DataSource::reopen`] needs to read these slices in another process.
    fn recipe(&self) -> Option<Recipe> {
        None
    }

    /// How many of the slices the user asked to have read at once, as with numReadNodes.
    fn asked_readers(&self) -> Option<usize> {
        None
    }

    /// Which rows a slice holds, for the log: its SQL, or its file and range. It holds no secret.
    fn describe_slice(&self, _slice: usize) -> Option<String> {
        None
    }

    /// What reading has found since the last call, such as a count of values that became missing.
    fn take_messages(&self) -> Vec<Message> {
        Vec::new()
    }
}

/// The blocks that `stream` hands over: [`TableReader::read`] for a reader that has its own [`TableReader::stream`].
pub fn gathered(
    stream: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()>,
) -> Result<Vec<RecordBatch>> {
    let mut blocks = Vec::new();
    stream(&mut |block| {
        blocks.push(block);
        Ok(())
    })?;
    Ok(blocks)
}

/// [`TableReader::read`], for a reader that has a [`TableReader::stream`] of its own.
pub fn read_streamed(
    table: &dyn TableReader,
    slice: usize,
    columns: &[usize],
) -> Result<Vec<RecordBatch>> {
    let mut blocks = Vec::new();
    table.stream(slice, columns, &mut |block| {
        blocks.push(block);
        Ok(())
    })?;
    Ok(blocks)
}

/// A table being written. Nobody sees it until the commit, and dropping the writer leaves nothing behind.
pub trait TableWriter: Send {
    /// Adds blocks in row order. It may use the current rayon pool.
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()>;

    /// Replaces any table of the same name in one step, and returns notes for the log.
    fn commit(self: Box<Self>) -> Result<Vec<String>>;

    /// What [`DataSource::create_part`] needs to write parts of this table in other processes.
    fn recipe(&mut self) -> Result<Option<Recipe>> {
        Ok(None)
    }

    /// For a table that the workers of a cluster will hold: the extra copies of each block.
    fn copies(&self) -> Option<usize> {
        None
    }

    /// For a writer with [`TableWriter::copies`]: adds rows that the workers hold already, and returns how many it was given.
    fn adopt(&mut self, _table: Arc<dyn TableReader>) -> Result<u64> {
        Err(Error::internal(
            "a writer outside the cluster was handed blocks of its workers",
        ))
    }

    /// Takes in a finished part. Parts are added in row order.
    fn add_part(&mut self, _receipt: Value) -> Result<()> {
        Err(Error::internal(
            "a writer that gives no recipe was handed a part",
        ))
    }
}

/// The data set options that a library acts on, such as COMPRESS= or PROMOTE=.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// Upper-case names with their values; a list in parentheses has several.
    pub options: Vec<(String, Vec<String>)>,
}

impl WriteOptions {
    pub fn get(&self, name: &str) -> Option<&[String]> {
        self.options
            .iter()
            .rev()
            .find(|(found, _)| found == name)
            .map(|(_, values)| values.as_slice())
    }
}

/// What a libref names. Member names match in any case.
pub trait Library: Send + Sync {
    /// As the log shows it: `V9`, `PARQUET`, `CAS`.
    fn engine(&self) -> &str;

    /// The folder, or whatever else says where the library is.
    fn location(&self) -> String;

    /// Upper-case names, sorted.
    fn members(&self) -> Result<Vec<String>>;

    fn open(&self, name: &str) -> Result<Option<Arc<dyn TableReader>>>;

    /// The upper-case names of the [`WriteOptions`] that `create` acts on. The caller notes or refuses the others.
    fn write_options(&self) -> &[&str] {
        &[]
    }

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        options: &WriteOptions,
    ) -> Result<Box<dyn TableWriter>>;

    /// Whether the member existed.
    fn delete(&self, name: &str) -> Result<bool>;

    fn rename(&self, name: &str, new_name: &str) -> Result<()>;

    /// The database or lake behind it.
    fn source(&self) -> Option<Arc<dyn DataSource>> {
        None
    }

    /// Whether BY needs no sort, as on CAS tables.
    fn sorts_for_by(&self) -> bool {
        false
    }
}
