//! Opens a native file. A block is read, checked and decoded only when it is asked for.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;
use std::sync::OnceLock;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use caslet_columns::{Column, arrow_error, columns_of};
use caslet_sasfile::InputFile;
use caslet_store::{SortKey, TableInfo, TableReader, decode_stream, map_file};
use caslet_values::{Error, ErrorKind, Result};

use super::{ALIGNMENT, FORMAT_VERSION, Footer, MAGIC, Segment};

/// How the SASHDAT files that CAS saves begin.
const SAS_MAGIC: &[u8] = b"SASDNFS ";
/// The footer's length and checksum, and the magic.
const END_BYTES: u64 = 20;

enum Content {
    Read(InputFile),
    /// With each block's arrays, once they have been checked.
    Mapped(Buffer, Vec<OnceLock<RecordBatch>>),
}

pub struct NativeTable {
    path: Box<Path>,
    content: Content,
    info: TableInfo,
    compressed: bool,
    blocks: Vec<Segment>,
}

fn damaged(path: &Path, cause: impl Display) -> Error {
    Error::user(format!("The file {} is damaged: {cause}.", path.display()))
}

pub fn open(path: &Path) -> Result<NativeTable> {
    of(InputFile::open(path)?)
}

/// A file that is cut or overwritten while it is open gives an error.
pub fn of(file: InputFile) -> Result<NativeTable> {
    let (path, footer) = (file.path(), read_footer(&file)?);
    let schema = checked(path, read_segment(&file, footer.schema)?, footer.schema)?;
    let (schema, _) = decode_stream(schema).map_err(|cause| damaged(path, cause))?;
    let rows =
        (footer.blocks.iter()).fold(0_u64, |rows, block| rows.saturating_add(block.rows as u64));
    let info = TableInfo {
        columns: columns_of(&schema),
        label: footer.label,
        rows: Some(rows),
        sorted_by: footer
            .sorted_by
            .into_iter()
            .map(|(column, descending)| SortKey { column, descending })
            .collect(),
        created: footer.created,
        modified: footer.modified,
        details: footer.details,
    };
    Ok(NativeTable {
        path: path.into(),
        content: Content::Read(file),
        info,
        compressed: footer.compressed,
        blocks: footer.blocks,
    })
}

/// The table's arrays lie in the file's own pages, and so cost no memory.
///
/// # Safety
/// Nobody may change the file in place while the table or any of its arrays lives.
pub unsafe fn map(path: &Path) -> Result<NativeTable> {
    let failed = |cause| Error::io("open", path, cause);
    let file = File::open(path).map_err(failed)?;
    // SAFETY: as the caller promises.
    let mapped = unsafe { map_file(&file) }.map_err(failed)?;
    let mut table = of(InputFile::local(path, file)?)?;
    if !table.compressed {
        table.content = Content::Mapped(mapped, vec![OnceLock::new(); table.blocks.len()]);
    }
    Ok(table)
}

pub(super) fn read_footer(file: &InputFile) -> Result<Footer> {
    let (path, start) = (
        file.path(),
        file.read(0, file.size().min(ALIGNMENT as u64) as usize)?,
    );
    let way_out = "In SAS, export the table as sas7bdat or Parquet, and load that.";
    if start.starts_with(SAS_MAGIC) {
        return Err(Error::unsupported(format!(
            "{}, a SASHDAT file written by SAS",
            path.display()
        ))
        .with_help(way_out));
    }
    let Some(version) = start
        .strip_prefix(MAGIC)
        .and_then(<[u8]>::first_chunk)
        .map(|bytes| u32::from_le_bytes(*bytes))
    else {
        let cause = if start.is_empty() {
            "is empty"
        } else {
            "is not a table that caslet saved"
        };
        return Err(Error::user(format!("The file {} {cause}.", path.display())).with_help(way_out));
    };
    if version != FORMAT_VERSION {
        let message = format!(
            "The file {} has format version {version}, and this caslet reads version {FORMAT_VERSION}.",
            path.display()
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let before_end = file.size().saturating_sub(END_BYTES);
    let end = file.read(before_end, (file.size() - before_end) as usize)?;
    let find = || {
        let (rest, crc) = end.strip_suffix(MAGIC)?.split_last_chunk()?;
        let length = u64::from_le_bytes(*rest.last_chunk()?);
        Some((before_end.checked_sub(length)?, u32::from_le_bytes(*crc)))
    };
    let (at, crc) = find().ok_or_else(|| damaged(path, "its end is missing or changed"))?;
    let footer = file.read(at, (before_end - at) as usize)?;
    if crc32fast::hash(&footer) != crc {
        return Err(damaged(path, "its list of blocks fails its checksum"));
    }
    let footer: Footer = serde_json::from_slice(&footer).map_err(|cause| damaged(path, cause))?;
    let is_inside = |segment: &Segment| segment.offset.saturating_add(segment.bytes) as u64 <= at;
    if !footer.blocks.iter().chain([&footer.schema]).all(is_inside) {
        return Err(damaged(path, "it lists a block past its end"));
    }
    // Rows need take no bytes, as when there are no columns.
    let has_room = |block: &Segment| block.rows <= block.bytes.saturating_mul(1 << 10).max(1 << 24);
    if !footer.blocks.iter().all(has_room) {
        return Err(damaged(path, "a block has too few bytes for its rows"));
    }
    Ok(footer)
}

fn read_segment(file: &InputFile, segment: Segment) -> Result<Buffer> {
    file.read(segment.offset as u64, segment.bytes)
        .map(Buffer::from_vec)
}

fn checked(path: &Path, bytes: Buffer, segment: Segment) -> Result<Buffer> {
    if crc32fast::hash(&bytes) == segment.crc {
        return Ok(bytes);
    }
    let cause = format!("the block at byte {} fails its checksum", segment.offset);
    Err(damaged(path, cause)
        .with_help("If the file was overwritten after it was loaded, load it again."))
}

impl NativeTable {
    pub fn is_compressed(&self) -> bool {
        self.compressed
    }

    fn decode(&self, bytes: Buffer, segment: Segment) -> Result<RecordBatch> {
        let (_, block) = decode_stream(checked(&self.path, bytes, segment)?)
            .map_err(|cause| damaged(&self.path, cause))?;
        let fits = |block: &RecordBatch| {
            block.num_rows() == segment.rows
                && block
                    .columns()
                    .iter()
                    .map(|array| array.data_type().clone())
                    .eq(self.info.columns.iter().map(Column::data_type))
        };
        block.filter(fits).ok_or_else(|| {
            damaged(
                &self.path,
                format!(
                    "the block at byte {} belongs to another table",
                    segment.offset
                ),
            )
        })
    }
}

impl TableReader for NativeTable {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.blocks.len()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        Some(self.blocks[slice].rows)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let segment = self.blocks[slice];
        let block = match &self.content {
            Content::Read(file) => &self.decode(read_segment(file, segment)?, segment)?,
            Content::Mapped(_, decoded) if let Some(block) = decoded[slice].get() => block,
            Content::Mapped(file, decoded) => {
                let bytes = file.slice_with_length(segment.offset, segment.bytes);
                let block = self.decode(bytes, segment)?;
                decoded[slice].get_or_init(|| block)
            }
        };
        Ok(vec![block.project(columns).map_err(arrow_error)?])
    }
}
