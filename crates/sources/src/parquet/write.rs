//! Writes a Parquet file, encoding its column chunks in parallel.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema};
use bytes::Bytes;
use caslet_columns::Column;
use caslet_sasfile::InputFile;
use caslet_sasfile::interchange::Stored;
use caslet_store::{TableInfo, TableReader, TableWriter, bytes_used};
use caslet_values::{Error, Kind, MAX_CHAR_LENGTH, Result};
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::stored::letter_runs;
use super::{CREATED_BY, EXTRAS_KEY, Extras, Letters, PartitionColumn, Table, flat};
use crate::AtomicFile;

pub(super) const GROUP_ROWS: usize = 131_072;
const GROUP_BYTES: usize = 64 << 20;
/// Less than this is encoded on the calling thread.
const LEAST_PARALLEL_CELLS: usize = 50_000;

/// The blocks of one row group.
type Group = Vec<RecordBatch>;

enum Encoder {
    Flat(ColumnDescPtr),
    /// The library's, one for each leaf of the column's type.
    Leaves(Vec<ArrowColumnWriter>),
}

enum Chunk {
    Flat(Box<(Bytes, ColumnCloseResult)>),
    Leaves(Vec<ArrowColumnChunk>),
}

/// One column of one row group.
struct Encoded {
    chunk: Chunk,
    letters: Vec<u8>,
    longest_text: u32,
}

#[derive(Clone)]
pub(super) struct Settings {
    pub compression: Compression,
    pub stored: Vec<Stored>,
    /// Whether a value that does not fit its stored type is an error.
    pub is_fixed: bool,
    /// More for each column's field, such as its id.
    pub field_metadata: Vec<HashMap<String, String>>,
    pub partitions: Vec<PartitionColumn>,
}

pub(crate) struct Writer {
    info: TableInfo,
    settings: Settings,
    output: Output,
    waiting: Group,
    waiting_rows: usize,
    waiting_bytes: usize,
    notes: Vec<String>,
}

/// A file with one choice of column types.
struct Output {
    writer: SerializedFileWriter<File>,
    encoders: ArrowRowGroupWriterFactory,
    letters: Vec<Letters>,
    file: AtomicFile,
}

/// About what an array takes. Where its buffers look to be its own, its views are not visited.
fn bytes_held(array: &ArrayRef) -> usize {
    let text = array.as_binary_view_opt().map(|texts| {
        texts
            .data_buffers()
            .iter()
            .map(|buffer| buffer.len())
            .sum::<usize>()
    });
    text.filter(|&text| text <= 64 * array.len())
        .map_or_else(|| bytes_used(array), |text| text + 16 * array.len())
}

fn stored_schema(columns: &[Column], settings: &Settings) -> Schema {
    let field = |(place, column): (usize, &Column)| {
        let mut field = column
            .to_field()
            .with_data_type(settings.stored[place].data_type(column));
        field.metadata_mut().extend(
            settings
                .field_metadata
                .get(place)
                .cloned()
                .unwrap_or_default(),
        );
        field.with_nullable(true)
    };
    Schema::new(columns.iter().enumerate().map(field).collect::<Vec<_>>())
}

/// Whether [`flat`] can encode the column. A native double may hold NaNs, which it cannot.
fn is_flat(column: &Column) -> bool {
    use DataType::{BinaryView, Date32, Int32, Int64, Timestamp, Utf8View};
    matches!(
        column.native,
        None | Some(Int32 | Int64 | Date32 | Timestamp(..) | Utf8View | BinaryView)
    )
}

impl Output {
    fn create(path: &Path, schema: Schema, compression: Compression) -> Result<Self> {
        let file = AtomicFile::create(path)?;
        // With no index of pages, what is held for the footer stays small however large the file.
        let properties = WriterProperties::builder()
            .set_created_by(CREATED_BY.to_owned())
            .set_compression(compression)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_data_page_row_count_limit(GROUP_ROWS)
            .set_write_batch_size(8192)
            .build();
        let layout = ArrowSchemaConverter::new()
            .convert(&schema)
            .map_err(|cause| file.failed(cause))?;
        let writer = SerializedFileWriter::new(
            file.handle()?,
            layout.root_schema_ptr(),
            Arc::new(properties),
        )
        .map_err(|cause| file.failed(cause))?;
        let encoders = ArrowRowGroupWriterFactory::new(&writer, Arc::new(schema));
        Ok(Self {
            writer,
            encoders,
            letters: Vec::new(),
            file,
        })
    }

    /// One for each column. `is_flat` tells which need not go through the library.
    fn new_encoders(&self, is_flat: &[bool]) -> Result<Vec<Encoder>, ParquetError> {
        let layout = self.writer.schema_descr();
        let mut encoders: Vec<_> = is_flat
            .iter()
            .map(|_| Encoder::Leaves(Vec::new()))
            .collect();
        let general = if is_flat.contains(&false) {
            self.encoders.create_column_writers(0)?
        } else {
            Vec::new()
        };
        let mut general = general.into_iter();
        for leaf in 0..layout.num_columns() {
            let (column, encoder) = (layout.get_column_root_idx(leaf), general.next());
            match &mut encoders[column] {
                Encoder::Leaves(leaves) if !is_flat[column] => leaves.extend(encoder),
                other => *other = Encoder::Flat(layout.column(leaf)),
            }
        }
        Ok(encoders)
    }

    fn append(&mut self, columns: Vec<Encoded>) -> Result<(), ParquetError> {
        let row_group = self.writer.flushed_row_groups().len();
        let mut group = self.writer.next_row_group()?;
        let mut all_letters = Vec::new();
        for Encoded { chunk, letters, .. } in columns {
            match chunk {
                Chunk::Flat(flat) => group.append_column(&flat.0, flat.1)?,
                Chunk::Leaves(leaves) => leaves
                    .into_iter()
                    .try_for_each(|leaf| leaf.append_to_row_group(&mut group))?,
            }
            all_letters.push(letters);
        }
        group.close()?;
        for (column, letters) in all_letters
            .iter()
            .enumerate()
            .filter(|(_, letters)| !letters.is_empty())
        {
            let offset = self.writer.bytes_written() as u64;
            self.letters.push(Letters {
                row_group,
                column,
                offset,
                length: letters.len(),
            });
            self.writer.write_all(letters)?;
        }
        Ok(())
    }

    fn close(mut self, info: &TableInfo, settings: &Settings) -> Result<AtomicFile> {
        let stored = &settings.stored;
        let extras = Extras {
            label: info.label.clone(),
            sorted_by: info
                .sorted_by
                .iter()
                .map(|key| (key.column.clone(), key.descending))
                .collect(),
            sas_columns: (0..stored.len())
                .filter(|&index| stored[index] != Stored::AsItIs)
                .collect(),
            special_missing: self.letters,
            partitions: settings.partitions.clone(),
        };
        let extras = serde_json::to_string(&extras).map_err(Error::internal)?;
        let schema = encode_arrow_schema(&stored_schema(&info.columns, settings));
        self.writer
            .append_key_value_metadata(KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), schema));
        self.writer
            .append_key_value_metadata(KeyValue::new(EXTRAS_KEY.to_owned(), extras));
        self.writer
            .close()
            .map_err(|cause| self.file.failed(cause))?;
        Ok(self.file)
    }
}

/// `None` when the column's values do not fit its stored type.
fn encode(
    group: &Group,
    column: usize,
    stored: Stored,
    encoder: Encoder,
) -> Result<Option<Encoded>, ParquetError> {
    let originals = group.iter().map(|block| block.column(column));
    let Some(arrays) = originals
        .clone()
        .map(|array| stored.store(array))
        .collect::<Option<Vec<_>>>()
    else {
        return Ok(None);
    };
    let chunk = match encoder {
        Encoder::Flat(leaf) => Chunk::Flat(Box::new(flat::encode(&arrays, leaf)?)),
        Encoder::Leaves(mut encoders) => {
            for array in &arrays {
                let field = arrow_schema::Field::new("", array.data_type().clone(), true);
                encoders
                    .iter_mut()
                    .zip(compute_leaves(&field, array)?)
                    .try_for_each(|(encoder, leaf)| encoder.write(&leaf))?;
            }
            Chunk::Leaves(
                encoders
                    .into_iter()
                    .map(ArrowColumnWriter::close)
                    .collect::<Result<_, _>>()?,
            )
        }
    };
    let longest = originals
        .clone()
        .filter_map(|array| match array.as_string_view_opt() {
            Some(texts) => texts.lengths().max(),
            None => array.as_binary_view_opt()?.lengths().max(),
        })
        .max();
    let may_have_letters =
        stored != Stored::AsItIs && arrays.iter().any(|array| array.null_count() > 0);
    let letters = if may_have_letters {
        letter_runs(originals)
    } else {
        Vec::new()
    };
    Ok(Some(Encoded {
        chunk,
        letters,
        longest_text: longest.unwrap_or(0),
    }))
}

pub(super) fn compression_named(compress: Option<&str>) -> Result<Compression> {
    Ok(match compress {
        None | Some("SNAPPY" | "YES" | "CHAR" | "BINARY") => Compression::SNAPPY,
        Some("NO" | "UNCOMPRESSED") => Compression::UNCOMPRESSED,
        Some("ZSTD") => Compression::ZSTD(Default::default()),
        Some("GZIP") => Compression::GZIP(Default::default()),
        Some("BROTLI") => Compression::BROTLI(Default::default()),
        Some("LZ4") => Compression::LZ4_RAW,
        Some(other) => {
            return Err(
                Error::user(format!("COMPRESS={other} is not valid for Parquet."))
                    .with_help("Use SNAPPY, ZSTD, GZIP, BROTLI, LZ4 or NO."),
            );
        }
    })
}

impl Writer {
    pub(crate) fn create(path: &Path, info: TableInfo, compress: Option<&str>) -> Result<Self> {
        let settings = Settings {
            compression: compression_named(compress)?,
            stored: info.columns.iter().map(Stored::preferred).collect(),
            is_fixed: false,
            field_metadata: Vec::new(),
            partitions: Vec::new(),
        };
        Self::with_settings(path, info, settings)
    }

    pub(super) fn with_settings(path: &Path, info: TableInfo, settings: Settings) -> Result<Self> {
        Ok(Self {
            output: Output::create(
                path,
                stored_schema(&info.columns, &settings),
                settings.compression,
            )?,
            info,
            settings,
            waiting: Vec::new(),
            waiting_rows: 0,
            waiting_bytes: 0,
            notes: Vec::new(),
        })
    }

    /// Ends the row group.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.waiting_rows == 0 {
            return Ok(());
        }
        let last = self.take_waiting();
        self.write_groups(&[last])
    }

    pub(super) fn bytes_written(&self) -> u64 {
        self.output.writer.bytes_written() as u64
    }

    fn take_waiting(&mut self) -> Group {
        (self.waiting_rows, self.waiting_bytes) = (0, 0);
        std::mem::take(&mut self.waiting)
    }

    /// Every column of the first group, then of the second, and so on.
    fn encode_groups(&self, groups: &[Group]) -> Result<Vec<Option<Encoded>>, ParquetError> {
        let is_snappy = self.settings.compression == Compression::SNAPPY;
        let is_flat = |(place, column): (usize, &Column)| {
            let has_no_nan = |block: &RecordBatch| {
                let doubles = block
                    .column(place)
                    .as_primitive_opt::<arrow_array::types::Float64Type>();
                doubles.is_some_and(|doubles| !caslet_columns::has_nan(doubles.values()))
            };
            is_snappy && (is_flat(column) || groups.iter().flatten().all(has_no_nan))
        };
        let is_flat: Vec<bool> = self.info.columns.iter().enumerate().map(is_flat).collect();
        let mut tasks = Vec::new();
        for group in groups {
            let encoders = self.output.new_encoders(&is_flat)?;
            tasks.extend(
                encoders
                    .into_iter()
                    .enumerate()
                    .map(|(column, encoders)| (group, column, encoders)),
            );
        }
        let stored = &self.settings.stored;
        let run = |(group, column, encoders)| encode(group, column, stored[column], encoders);
        let rows: usize = groups.iter().flatten().map(RecordBatch::num_rows).sum();
        if rows * stored.len() < LEAST_PARALLEL_CELLS {
            tasks.into_iter().map(run).collect()
        } else {
            tasks.into_par_iter().with_max_len(1).map(run).collect()
        }
    }

    fn write_groups(&mut self, groups: &[Group]) -> Result<()> {
        let count = self.settings.stored.len();
        let encoded = self
            .encode_groups(groups)
            .map_err(|cause| self.output.file.failed(cause))?;
        let is_unfit = |&column: &usize| {
            encoded
                .iter()
                .skip(column)
                .step_by(count)
                .any(Option::is_none)
        };
        let unfit: Vec<usize> = (0..count).filter(is_unfit).collect();
        if !unfit.is_empty() {
            self.start_again(&unfit)?;
            return self.write_groups(groups);
        }
        let mut encoded = encoded.into_iter().flatten();
        for _ in groups {
            let chunks: Vec<Encoded> = encoded.by_ref().take(count).collect();
            // Text read from another encoding may be longer than its column states.
            for (column, chunk) in self
                .info
                .columns
                .iter_mut()
                .zip(&chunks)
                .filter(|(column, _)| column.kind == Kind::Char)
            {
                column.length = column.length.max(chunk.longest_text);
                column.kind = if column.length > MAX_CHAR_LENGTH {
                    Kind::Varchar
                } else {
                    Kind::Char
                };
            }
            self.output
                .append(chunks)
                .map_err(|cause| self.output.file.failed(cause))?;
            self.output.file.start_sync()?;
        }
        Ok(())
    }

    /// Gives columns the types that hold any value, and copies the rows so far into a new file.
    fn start_again(&mut self, unfit: &[usize]) -> Result<()> {
        let before = self.settings.clone();
        for &column in unfit {
            let (stored, reason) = self.settings.stored[column].fallback();
            if matches!(self.settings.stored[column], Stored::Double | Stored::Bytes) {
                return Err(Error::internal(
                    "a block does not have the types of its table",
                ));
            }
            if self.settings.is_fixed {
                let name = &self.info.columns[column].name;
                return Err(Error::user(format!(
                    "The values of {name} do not fit the table's type. They could be stored only {reason}."
                )));
            }
            self.settings.stored[column] = stored;
            self.notes.push(format!(
                "Other tools will see {} {reason}.",
                self.info.columns[column].name
            ));
        }
        let schema = stored_schema(&self.info.columns, &self.settings);
        let mut output =
            Output::create(self.output.file.path(), schema, self.settings.compression)?;
        output.file.replaces = self.output.file.replaces;
        let abandoned = std::mem::replace(&mut self.output, output).close(&self.info, &before)?;
        let written = Table::of_file(InputFile::open(abandoned.temporary_path())?)?;
        let columns: Vec<usize> = (0..self.settings.stored.len()).collect();
        (0..written.slice_count())
            .try_for_each(|group| self.write_groups(&[written.read(group, &columns)?]))
    }
}

impl TableWriter for Writer {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        let mut groups = Vec::new();
        for block in blocks.iter().filter(|block| block.num_rows() > 0) {
            let row_bytes = block
                .columns()
                .iter()
                .map(bytes_held)
                .sum::<usize>()
                .div_ceil(block.num_rows())
                .max(1);
            let mut first = 0;
            while first < block.num_rows() {
                let room = (GROUP_ROWS - self.waiting_rows)
                    .min((GROUP_BYTES - self.waiting_bytes).div_ceil(row_bytes));
                let rows = room.min(block.num_rows() - first);
                self.waiting.push(block.slice(first, rows));
                self.waiting_rows += rows;
                self.waiting_bytes += rows * row_bytes;
                first += rows;
                if rows == room {
                    groups.push(self.take_waiting());
                }
            }
        }
        groups
            .chunks(8)
            .try_for_each(|groups| self.write_groups(groups))
    }

    fn commit(mut self: Box<Self>) -> Result<Vec<String>> {
        self.flush()?;
        self.output.close(&self.info, &self.settings)?.commit()?;
        Ok(self.notes)
    }
}
