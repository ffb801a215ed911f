//! Writes a table as many Parquet files, by partition and size. Whoever commits the table makes them count.

use std::collections::HashMap;
use std::path::PathBuf;

use arrow::compute::take_record_batch;
use arrow::row::{RowConverter, SortField};
use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use caslet_columns::{Column, arrow_error};
use caslet_sasfile::interchange::Stored;
use caslet_store::{PartWriter, TableWriter, bytes_used, compacted};
use caslet_values::{Error, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Writer;
use super::conform::Conformer;
use super::layout::{Layout, columns_of, stored_as};
use super::partitions::{folder_of, spelled};
use super::stored::letter_runs;
use super::summary::Summary;
use super::write::GROUP_ROWS;
use crate::{Location, Staged};

const FILE_BYTES: u64 = 256 << 20;
/// Beyond this, the largest partitions' rows are written without waiting for a full row group.
const WAITING_BYTES: usize = 256 << 20;
const MOST_OPEN_FILES: usize = 64;
const MOST_PARTITIONS: usize = 100_000;
/// How the names of caslet's files end.
pub(crate) const SUFFIX: &str = ".caslet.parquet";

/// A file that has been written.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Written {
    /// Relative to the table's folder.
    pub path: String,
    pub partition: Vec<Option<String>>,
    pub summary: Summary,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub files: Vec<Written>,
    pub notes: Vec<String>,
}

pub(super) struct Open {
    pub writer: Writer,
    pub staged: Staged,
    pub path: String,
    pub _folder: Option<NewFolder>,
}

impl Open {
    pub(super) fn finish(self) -> Result<(Summary, Vec<String>)> {
        let notes = Box::new(self.writer)
            .commit()
            .map_err(|error| self.staged.renamed(error))?;
        let summary = Summary::of(self.staged.path())?;
        self.staged.publish().map(|()| (summary, notes))
    }
}

#[derive(Default)]
struct Partition {
    values: Vec<Option<String>>,
    waiting: Vec<RecordBatch>,
    waiting_rows: usize,
    waiting_bytes: usize,
    open: Option<Open>,
    files: usize,
    receipt: Receipt,
}

/// A folder that was made for a file. If the file is abandoned, the empty folders go too.
pub(super) struct NewFolder {
    path: PathBuf,
    root: PathBuf,
}

impl Drop for NewFolder {
    fn drop(&mut self) {
        let folders = self.path.ancestors();
        let mut within = folders.take_while(|folder| folder.starts_with(&self.root));
        // A folder that holds something refuses.
        within.try_for_each(std::fs::remove_dir).ok();
    }
}

pub(crate) struct Spread {
    files: Files,
    conformer: Option<Conformer>,
    partitions: Vec<Partition>,
    places: HashMap<Vec<u8>, usize>,
}

struct Files {
    root: Location,
    layout: Layout,
    part: usize,
    /// Tells a part's files from those of an attempt that failed.
    attempt: u32,
}

impl Files {
    fn flush(&self, partition: &mut Partition) -> Result<()> {
        let mut open = partition
            .open
            .take()
            .map_or_else(|| self.open(partition), Ok)?;
        (partition.waiting_rows, partition.waiting_bytes) = (0, 0);
        open.writer.write(std::mem::take(&mut partition.waiting))?;
        if !partition.values.is_empty() {
            open.writer.flush()?;
        }
        let is_full = open.writer.bytes_written() >= FILE_BYTES;
        partition.open = Some(open);
        if is_full {
            Self::close(partition)
        } else {
            Ok(())
        }
    }

    fn open(&self, partition: &mut Partition) -> Result<Open> {
        let names = self
            .layout
            .partition
            .iter()
            .map(|&place| self.layout.stored[place].name());
        let folder: String = names
            .zip(&partition.values)
            .map(|(name, value)| folder_of(name, value.as_deref()))
            .collect();
        let path = format!(
            "{folder}part-{}-{:05}-{:05}-{:08x}{SUFFIX}",
            self.layout.token, self.part, partition.files, self.attempt
        );
        partition.files += 1;
        let folder = self.root.join(&folder)?;
        let is_new = folder.local().is_some_and(|folder| !folder.exists());
        let _folder = is_new.then(|| NewFolder {
            path: folder.path().to_owned(),
            root: self.root.path().to_owned(),
        });
        folder.make_folder()?;
        let staged = self.root.join(&path)?.stage()?;
        Ok(Open {
            writer: self.layout.writer(&staged)?,
            staged,
            path,
            _folder,
        })
    }

    fn close(partition: &mut Partition) -> Result<()> {
        let Some(open) = partition.open.take() else {
            return Ok(());
        };
        let path = open.path.clone();
        let (summary, notes) = open.finish()?;
        partition.receipt.files.push(Written {
            path,
            partition: partition.values.clone(),
            summary,
        });
        partition.receipt.notes.extend(notes);
        Ok(())
    }
}

impl Spread {
    pub(crate) fn new(root: Location, layout: Layout, part: usize) -> Result<Self> {
        let required: Vec<usize> = (0..layout.stored.len())
            .filter(|&place| !layout.stored[place].is_nullable())
            .collect();
        let conform = || Conformer::new(&columns_of(&layout.sources), &layout.columns(), &required);
        let conformer = (layout.sources != layout.columns || !required.is_empty())
            .then(conform)
            .transpose()?;
        let files = Files {
            root,
            layout,
            part,
            attempt: uuid::Uuid::new_v4().as_fields().0,
        };
        Ok(Self {
            files,
            conformer,
            partitions: Vec::new(),
            places: HashMap::new(),
        })
    }

    /// The partition columns as they are stored.
    fn keys(&self, block: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let layout = &self.files.layout;
        let key = |&place: &usize| {
            let (column, array) = (
                Column::from_field(&layout.columns[place]),
                block.column(place),
            );
            let unfit = |what: &str| {
                Error::user(format!(
                    "{} cannot name partitions, as it has {what}.",
                    column.name
                ))
            };
            if column.native.is_none() && !letter_runs(std::iter::once(array)).is_empty() {
                return Err(unfit("special missing values"));
            }
            let stored = stored_as(&column, layout.stored[place].data_type());
            stored.store(array).ok_or_else(|| {
                unfit(if stored == Stored::Utf8 {
                    "text that is not UTF-8"
                } else {
                    "a value that is no date or time"
                })
            })
        };
        layout.partition.iter().map(key).collect()
    }

    /// The place of a partition, which is made if it is new.
    fn partition(
        &mut self,
        key: &[u8],
        values: impl FnOnce() -> Result<Vec<Option<String>>>,
    ) -> Result<usize> {
        if let Some(&place) = self.places.get(key) {
            return Ok(place);
        }
        if self.partitions.len() == MOST_PARTITIONS {
            return Err(
                Error::resource("A write may make at most 100,000 partitions.")
                    .with_help("Partition by columns that have fewer values."),
            );
        }
        let values = values()?;
        // A null and empty text are one partition.
        let known = values
            .contains(&None)
            .then(|| {
                self.partitions
                    .iter()
                    .position(|partition| partition.values == values)
            })
            .flatten();
        let place = known.unwrap_or_else(|| {
            self.partitions.push(Partition {
                values,
                ..Partition::default()
            });
            self.partitions.len() - 1
        });
        self.places.insert(key.to_vec(), place);
        Ok(place)
    }

    fn deal(&mut self, block: RecordBatch) -> Result<()> {
        let keys = self.keys(&block)?;
        let converter = RowConverter::new(
            keys.iter()
                .map(|key| SortField::new(key.data_type().clone()))
                .collect(),
        )
        .map_err(arrow_error)?;
        let mut chosen: HashMap<usize, Vec<u32>> = HashMap::new();
        for (row, key) in converter
            .convert_columns(&keys)
            .map_err(arrow_error)?
            .iter()
            .enumerate()
        {
            let place = self.partition(key.data(), || {
                keys.iter().map(|key| spelled(key, row)).collect()
            })?;
            chosen.entry(place).or_default().push(row as u32);
        }
        let block = block
            .project(&self.files.layout.in_files())
            .map_err(arrow_error)?;
        for (place, rows) in chosen {
            let piece = take_record_batch(&block, &UInt32Array::from(rows)).map_err(arrow_error)?;
            let piece = RecordBatch::try_new(
                piece.schema(),
                piece.columns().iter().map(compacted).collect(),
            )
            .map_err(arrow_error)?;
            let partition = &mut self.partitions[place];
            partition.waiting_rows += piece.num_rows();
            partition.waiting_bytes += piece
                .columns()
                .iter()
                .map(|array| bytes_used(array) + 256)
                .sum::<usize>();
            partition.waiting.push(piece);
        }
        Ok(())
    }

    /// Writes the partitions that have a row group's worth of rows, and the largest others while too much is waiting.
    fn relieve(&mut self) -> Result<()> {
        let mut waiting: usize = self
            .partitions
            .iter()
            .map(|partition| partition.waiting_bytes)
            .sum();
        let mut open = self
            .partitions
            .iter()
            .filter(|partition| partition.open.is_some())
            .count();
        let most = if waiting > WAITING_BYTES {
            WAITING_BYTES / 2
        } else {
            WAITING_BYTES
        };
        let mut largest: Vec<&mut Partition> = self.partitions.iter_mut().collect();
        largest.sort_by_key(|partition| std::cmp::Reverse(partition.waiting_bytes));
        let mut chosen = Vec::new();
        for partition in largest {
            if partition.waiting_rows >= GROUP_ROWS || waiting > most {
                waiting -= partition.waiting_bytes;
                let stays_open = partition.open.is_some() || open < MOST_OPEN_FILES;
                open += usize::from(partition.open.is_none());
                chosen.push((partition, stays_open));
            }
        }
        let flush = |(partition, stays_open): (&mut Partition, bool)| {
            self.files.flush(partition)?;
            if stays_open {
                Ok(())
            } else {
                Files::close(partition)
            }
        };
        chosen.into_par_iter().try_for_each(flush)
    }

    /// With `keeps_empty`, a write of no rows still leaves a file, which holds the columns.
    pub(crate) fn close(mut self, keeps_empty: bool) -> Result<Receipt> {
        if keeps_empty && self.partitions.is_empty() {
            let values = vec![None; self.files.layout.partition.len()];
            self.files.flush(self.partitions.push_mut(Partition {
                values,
                ..Partition::default()
            }))?;
        }
        let finish = |partition: &mut Partition| {
            if !partition.waiting.is_empty() {
                self.files.flush(partition)?;
            }
            Files::close(partition)
        };
        self.partitions.par_iter_mut().try_for_each(finish)?;
        let mut receipt = Receipt {
            files: Vec::new(),
            notes: self.conformer.iter().flat_map(Conformer::notes).collect(),
        };
        self.partitions
            .into_iter()
            .for_each(|partition| receipt.absorb(partition.receipt));
        Ok(receipt)
    }
}

impl Receipt {
    pub(crate) fn absorb(&mut self, other: Self) {
        self.files.extend(other.files);
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}

impl PartWriter for Spread {
    fn write(&mut self, mut blocks: Vec<RecordBatch>) -> Result<()> {
        blocks.retain(|block| block.num_rows() > 0);
        if let Some(conformer) = &mut self.conformer {
            blocks = blocks
                .iter()
                .map(|block| conformer.apply(block))
                .collect::<Result<_>>()?;
        }
        if !self.files.layout.partition.is_empty() {
            return blocks
                .into_iter()
                .try_for_each(|block| self.deal(block).and_then(|()| self.relieve()));
        }
        for blocks in blocks.chunks(16) {
            let place = self.partition(&[], || Ok(Vec::new()))?;
            self.partitions[place].waiting = blocks.to_vec();
            self.files.flush(&mut self.partitions[place])?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Value> {
        serde_json::to_value(self.close(false)?).map_err(Error::internal)
    }
}
