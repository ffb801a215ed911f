//! Writes a native file, which takes its name only when it is complete.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use arrow::ipc::CompressionType;
use arrow::ipc::writer::{IpcWriteOptions, StreamEncoder};
use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use caslet_columns::{arrow_error, block, schema_of};
use caslet_store::{TableInfo, TableWriter, compacted, sas_datetime};
use caslet_values::Result;
use rayon::prelude::*;

use super::{ALIGNMENT, FORMAT_VERSION, Footer, MAGIC, Segment};
use crate::AtomicFile;

struct Writer {
    file: AtomicFile,
    out: BufWriter<File>,
    written: usize,
    /// Only the types, since each block repeats it.
    block_schema: SchemaRef,
    footer: Footer,
}

/// The bytes of a segment, which share the block's buffers where they can.
struct Encoded {
    parts: Vec<Buffer>,
    rows: usize,
    crc: u32,
}

pub fn create(path: &Path, info: TableInfo, compressed: bool) -> Result<Box<dyn TableWriter>> {
    let now = Some(sas_datetime(SystemTime::now()));
    let sorted_by = info
        .sorted_by
        .into_iter()
        .map(|key| (key.column, key.descending))
        .collect();
    let footer = Footer {
        label: info.label,
        sorted_by,
        created: info.created.or(now),
        modified: now,
        details: info.details,
        compressed,
        ..Footer::default()
    };
    let fields: Vec<_> = info
        .columns
        .iter()
        .map(|column| Field::new("", column.data_type(), true))
        .collect();
    let file = AtomicFile::create(path)?;
    let mut writer = Writer {
        out: BufWriter::new(file.handle()?),
        file,
        written: 0,
        block_schema: Arc::new(Schema::new(fields)),
        footer,
    };
    writer.put(MAGIC)?;
    writer.put(&FORMAT_VERSION.to_le_bytes())?;
    writer.footer.schema = writer
        .put_segment(&encode(&schema_of(&info.columns), None, false).map_err(arrow_error)?)?;
    Ok(Box::new(writer))
}

fn encode(
    schema: &Schema,
    rows: Option<&RecordBatch>,
    compressed: bool,
) -> Result<Encoded, ArrowError> {
    let options = IpcWriteOptions::default()
        .try_with_compression(compressed.then_some(CompressionType::ZSTD))?;
    let mut encoder = StreamEncoder::try_new_with_options(schema, options)?;
    let mut parts = rows
        .map(|rows| encoder.encode(rows))
        .transpose()?
        .unwrap_or_default();
    parts.extend(encoder.finish()?);
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    Ok(Encoded {
        parts,
        rows: rows.map_or(0, RecordBatch::num_rows),
        crc: hasher.finalize(),
    })
}

impl Writer {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len();
        self.out
            .write_all(bytes)
            .map_err(|cause| self.file.failed(cause))
    }

    fn put_segment(&mut self, encoded: &Encoded) -> Result<Segment> {
        self.put(&[0; ALIGNMENT][..self.written.next_multiple_of(ALIGNMENT) - self.written])?;
        let offset = self.written;
        encoded.parts.iter().try_for_each(|part| self.put(part))?;
        Ok(Segment {
            offset,
            bytes: self.written - offset,
            rows: encoded.rows,
            crc: encoded.crc,
        })
    }
}

impl TableWriter for Writer {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        let (schema, compressed) = (&self.block_schema, self.footer.compressed);
        let encoded = |rows: &RecordBatch| {
            let own = block(
                schema,
                rows.columns().iter().map(compacted).collect(),
                rows.num_rows(),
            )?;
            encode(schema, Some(&own), compressed).map_err(arrow_error)
        };
        for encoded in blocks
            .par_iter()
            .filter(|rows| rows.num_rows() > 0)
            .map(encoded)
            .collect::<Result<Vec<_>>>()?
        {
            let segment = self.put_segment(&encoded)?;
            self.footer.blocks.push(segment);
        }
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> Result<Vec<String>> {
        self.put(&self.footer.trailer()?)?;
        self.out.flush().map_err(|cause| self.file.failed(cause))?;
        self.file.commit()?;
        Ok(Vec::new())
    }
}
