//! Reads a data set in slices: ranges of pages, which need nothing from each other.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use arrow_array::RecordBatch;
use caslet_columns::{Column, block, schema_of, unnamed_block};
use caslet_values::{Error, Kind, Result};

use super::Compression;
use super::header::{DATA_SET, Header};
use super::metadata::{Metadata, signature_of};
use super::page::{DATA_PAGE, MIXED_PAGE, Page, Pointer, flag};
use crate::decode::{Field, NumberForm, RowDecoder, SLACK};
use crate::{Encoding, InputFile};

/// Read at a time: small enough to be decoded from the processor's cache.
const READ_BYTES: usize = 256 << 10;
const MOST_SLICE_ROWS: usize = 65_536;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Replaces the encoding that the file states.
    pub encoding: Option<Encoding>,
    /// About how much memory a slice takes when read. It is never less than a page.
    pub slice_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            encoding: None,
            slice_bytes: 12 << 20,
        }
    }
}

#[derive(Debug)]
pub struct Reader {
    file: InputFile,
    header: Header,
    metadata: Metadata,
    encoding: Encoding,
    pages_per_slice: usize,
    /// Whether rows follow the pointers of a mixed page at once, rather than at a multiple of 8.
    rows_unaligned: bool,
    /// Known when every data page is full.
    regular: Option<Regular>,
    tally: Mutex<Tally>,
}

#[derive(Clone, Copy, Debug)]
struct Regular {
    first_page: usize,
    first_page_rows: u64,
    rows_per_page: u64,
}

/// The rows found in each slice so far, to hold against the header's count.
#[derive(Debug)]
struct Tally {
    is_counted: Vec<bool>,
    slices_left: usize,
    rows: u64,
}

impl Reader {
    /// Reads the metadata and no rows.
    pub fn open(path: &Path, options: Options) -> Result<Self> {
        Self::of(InputFile::open(path)?, options)
    }

    /// As [`Reader::open`], for a file that may be remote.
    pub fn of(file: InputFile, options: Options) -> Result<Self> {
        let header = Header::read(&file, DATA_SET)?;
        let encoding = options.encoding.unwrap_or(header.encoding);
        let metadata = Metadata::read(&file, &header, encoding)?;

        let row_bytes = metadata.row_len + 16 * metadata.columns.len() + 1;
        let slice_rows = (options.slice_bytes / row_bytes).min(MOST_SLICE_ROWS);
        let page_rows =
            (metadata.live_rows + metadata.deleted_rows).div_ceil(header.page_count as u64);
        let pages_per_slice = (slice_rows / (page_rows as usize).max(1)).max(1);
        let slices = header.page_count.div_ceil(pages_per_slice);
        let tally = Mutex::new(Tally {
            is_counted: vec![false; slices],
            slices_left: slices,
            rows: 0,
        });
        let mut reader = Self {
            file,
            header,
            metadata,
            encoding,
            pages_per_slice,
            rows_unaligned: false,
            regular: None,
            tally,
        };
        if reader.metadata.compression == Compression::None {
            reader.survey_plain_pages()?;
        }
        Ok(reader)
    }

    /// CHAR lengths are those of the file. Text in another encoding may be longer once it is UTF-8.
    pub fn columns(&self) -> &[Column] {
        &self.metadata.columns
    }

    pub fn rows(&self) -> u64 {
        self.metadata.live_rows
    }

    pub fn label(&self) -> Option<&str> {
        self.metadata.label.as_deref()
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    pub fn compression(&self) -> Compression {
        self.metadata.compression
    }

    /// When the data set was created and last changed, as SAS datetimes.
    pub fn timestamps(&self) -> (f64, f64) {
        (self.header.created, self.header.modified)
    }

    /// Facts about the file, under the headings of PROC CONTENTS.
    pub fn details(&self) -> Vec<(String, String)> {
        let compression = match self.metadata.compression {
            Compression::None => "NO",
            Compression::Char => "CHAR",
            Compression::Binary => "BINARY",
        };
        [
            ("Encoding", self.encoding.name().to_owned()),
            ("Compressed", compression.to_owned()),
            ("Observation Length", self.metadata.row_len.to_string()),
            (
                "Deleted Observations",
                self.metadata.deleted_rows.to_string(),
            ),
            ("Data Set Page Size", self.header.page_len.to_string()),
            (
                "Number of Data Set Pages",
                self.header.page_count.to_string(),
            ),
            ("Release Created", self.header.release.clone()),
            ("Host Created", self.header.host.clone()),
        ]
        .map(|(heading, value)| (heading.to_owned(), value))
        .into()
    }

    pub fn slice_count(&self) -> usize {
        self.header.page_count.div_ceil(self.pages_per_slice)
    }

    /// The rows in a slice, where that is known without reading it.
    pub fn slice_rows(&self, slice: usize) -> Option<usize> {
        if self.slice_count() == 1 {
            return Some(self.rows() as usize);
        }
        let (regular, pages) = (self.regular?, self.pages_of(slice));
        let rows_before = |page: usize| match page.checked_sub(regular.first_page + 1) {
            Some(full) => {
                (regular.first_page_rows + full as u64 * regular.rows_per_page).min(self.rows())
            }
            None => 0,
        };
        Some((rows_before(pages.end) - rows_before(pages.start)) as usize)
    }

    /// The given columns of one slice, with text as UTF-8. If the file has other rows than it
    /// states, this fails at the latest when the last unread slice is read.
    pub fn read(&self, slice: usize, columns: &[usize]) -> Result<RecordBatch> {
        let decoder = self.decode(slice, columns)?;
        let chosen: Vec<Column> = columns
            .iter()
            .map(|&column| self.columns()[column].clone())
            .collect();
        let count = decoder.rows();
        block(&schema_of(&chosen), decoder.finish(false), count)
    }

    /// As [`Reader::read`], but columns have no names, and text that decoding showed to be ASCII is Utf8View.
    /// That spares its check to whoever passes it to other tools.
    pub fn read_marking_ascii(&self, slice: usize, columns: &[usize]) -> Result<RecordBatch> {
        let decoder = self.decode(slice, columns)?;
        let count = decoder.rows();
        unnamed_block(decoder.finish(true), count)
    }

    fn decode(&self, slice: usize, columns: &[usize]) -> Result<RowDecoder> {
        let (pages, page_len) = (self.pages_of(slice), self.header.page_len);
        let expected_rows = self.slice_rows(slice).unwrap_or_else(|| {
            let average = self.rows() as usize / self.header.page_count + 1;
            (average + average / 16) * pages.len()
        });
        let mut rows = Rows::new(self, columns, expected_rows);
        let pages_per_read = (READ_BYTES / page_len).clamp(1, pages.len().max(1));
        let mut buffer = vec![0; pages_per_read * page_len + SLACK];
        let file = self.file.reading_ahead(pages.len() * page_len);
        for first in pages.clone().step_by(pages_per_read) {
            let count = pages_per_read.min(pages.end - first);
            file.read_into(
                self.header.page_offset(first),
                &mut buffer[..count * page_len],
            )?;
            for index in 0..count {
                rows.take_page(&buffer[index * page_len..], first + index)?;
            }
        }
        rows.flush()?;
        self.check_count(slice, rows.decoder.rows())?;
        Ok(rows.decoder)
    }

    fn pages_of(&self, slice: usize) -> Range<usize> {
        let start = (slice * self.pages_per_slice).min(self.header.page_count);
        start..(start + self.pages_per_slice).min(self.header.page_count)
    }

    fn check_count(&self, slice: usize, rows: usize) -> Result<()> {
        let mut tally = self.tally.lock().map_err(Error::internal)?;
        if tally
            .is_counted
            .get_mut(slice)
            .is_some_and(|counted| !std::mem::replace(counted, true))
        {
            tally.slices_left -= 1;
            tally.rows += rows as u64;
        }
        let (found, stated) = (tally.rows, self.rows());
        if tally.slices_left == 0 && found != stated {
            return Err(self
                .file
                .damaged(format_args!("it holds {found} rows but states {stated}")));
        }
        match self.slice_rows(slice) {
            Some(expected) if expected != rows => {
                let Range { start, end } = self.pages_of(slice);
                Err(self.file.damaged(format_args!(
                    "pages {} to {end} hold {rows} rows, not {expected}",
                    start + 1
                )))
            }
            _ => Ok(()),
        }
    }

    fn page<'a>(&self, bytes: &'a [u8], number: usize) -> Result<Page<'a>> {
        Page::parse(&bytes[..self.header.page_len], self.header.layout)
            .ok_or_else(|| self.bad_page(number, "has an invalid header"))
    }

    #[cold]
    fn bad_page(&self, number: usize, fault: &str) -> Error {
        self.file
            .damaged(format_args!("page {} {fault}", number + 1))
    }

    /// Learns where the first page's rows start, and whether arithmetic gives every page's row count.
    fn survey_plain_pages(&mut self) -> Result<()> {
        let first_page = self.metadata.first_row.0;
        let bytes = self.header.read_page(&self.file, first_page)?;
        let page = self.page(&bytes, first_page)?;
        self.rows_unaligned = page.is(MIXED_PAGE) && self.lacks_padding(&page).unwrap_or(false);
        if self.metadata.deleted_rows > 0 || self.slice_count() == 1 {
            return Ok(());
        }
        let last_page = self.metadata.last_row_page;
        if !(first_page + 1..self.header.page_count).contains(&last_page) {
            return Ok(());
        }
        let rows_on = |number| -> Result<u64> {
            let bytes = self.header.read_page(&self.file, number)?;
            let page = self.page(&bytes, number)?;
            Ok(if page.is(DATA_PAGE) {
                page.row_count() as u64
            } else {
                0
            })
        };
        let regular = Regular {
            first_page,
            first_page_rows: page.row_count() as u64,
            rows_per_page: rows_on(first_page + 1)?,
        };
        let (full_pages, last_rows) = ((last_page - first_page - 1) as u64, rows_on(last_page)?);
        let rows = regular.first_page_rows + full_pages * regular.rows_per_page + last_rows;
        self.regular =
            (rows == self.rows() && last_rows <= regular.rows_per_page).then_some(regular);
        Ok(())
    }

    /// SAS pads to 8 bytes after the pointers. Stat/Transfer does in some releases only, and
    /// counts neither that padding nor the deleted flags when it states a page's free space.
    fn lacks_padding(&self, page: &Page<'_>) -> Option<bool> {
        let (start, row_len) = (page.pointers_end(), self.metadata.row_len);
        let end = start + page.row_count() * row_len;
        let subheaders = page
            .pointers()
            .filter(|pointer| pointer.length > 0)
            .map(|pointer| pointer.offset)
            .min()?;
        if start % 8 == 0 || end.checked_add(page.free_bytes)? != subheaders {
            return Some(false);
        }
        let is_filler =
            |at: usize| matches!(page.bytes.get(at..at + 4), Some(b"\0\0\0\0" | b"    "));
        if page.free_bytes < 4 || !is_filler(start) {
            return Some(true);
        }
        if !is_filler(end) {
            return Some(false);
        }
        // Read four bytes off, round numbers have no exponent.
        let subnormals = |start: usize| {
            let fields = self.columns().iter().zip(&self.metadata.offsets);
            let numbers =
                fields.filter(|(column, _)| column.kind == Kind::Number && column.length == 8);
            numbers
                .flat_map(|(_, offset)| {
                    (0..page.row_count()).map(move |row| start + row * row_len + offset)
                })
                .filter(|&at| {
                    self.header
                        .layout
                        .f64(page.bytes, at)
                        .is_some_and(f64::is_subnormal)
                })
                .count()
        };
        Some(subnormals(start) < subnormals(start + 4))
    }
}

/// Finds the rows on each page and hands them to the decoder.
struct Rows<'a> {
    reader: &'a Reader,
    decoder: RowDecoder,
    /// Rows of a compressed file, expanded and waiting to be decoded together.
    expanded: Vec<u8>,
    waiting: usize,
}

impl<'a> Rows<'a> {
    fn new(reader: &'a Reader, columns: &[usize], expected_rows: usize) -> Self {
        let metadata = &reader.metadata;
        let fields = columns
            .iter()
            .map(|&column| Field::of(&metadata.columns[column], metadata.offsets[column]));
        let form = if reader.header.layout.big_endian {
            NumberForm::BigEndian
        } else {
            NumberForm::LittleEndian
        };
        let capacity = expected_rows.min(2 * MOST_SLICE_ROWS);
        let decoder = RowDecoder::new(fields, metadata.row_len, form, reader.encoding, capacity);
        let expanded = match metadata.compression {
            Compression::None => Vec::new(),
            _ => vec![0; decoder.tile_rows() * metadata.row_len + SLACK],
        };
        Self {
            reader,
            decoder,
            expanded,
            waiting: 0,
        }
    }

    /// `bytes` begins with the page and has slack after it.
    fn take_page(&mut self, bytes: &[u8], number: usize) -> Result<()> {
        let reader = self.reader;
        let page = reader.page(bytes, number)?;
        if page.blocks == 0 && number < reader.metadata.last_row_page {
            return Err(reader.bad_page(number, "is blank"));
        }
        if page.is(DATA_PAGE | MIXED_PAGE) {
            self.flush()?;
            return self.take_plain_rows(&page, bytes, number);
        }
        let row_len = reader.metadata.row_len;
        for (index, pointer) in page.pointers().enumerate() {
            match pointer.flag {
                flag::COMPRESSED => self.take_row(bytes, number, pointer)?,
                flag::PLAIN if pointer.length == row_len && !self.expanded.is_empty() => {
                    let is_metadata = (number, index) < reader.metadata.first_row
                        || (page.is_amendment()
                            && page
                                .subheader(pointer)
                                .and_then(|bytes| signature_of(bytes, reader.header.layout))
                                .is_some());
                    if !is_metadata {
                        self.take_row(bytes, number, pointer)?;
                    }
                }
                flag::FORWARD => self.take_moved_row(number, pointer)?,
                flag::PLAIN
                | flag::UNUSED
                | flag::DELETED
                | flag::MOVED_PLAIN
                | flag::MOVED_COMPRESSED
                | flag::ABANDONED_PLAIN
                | flag::ABANDONED_COMPRESSED => {}
                _ => return Err(reader.bad_page(number, "has a row of an unknown kind")),
            }
        }
        Ok(())
    }

    fn take_plain_rows(&mut self, page: &Page<'_>, bytes: &[u8], number: usize) -> Result<()> {
        let (reader, count) = (self.reader, page.row_count());
        let row_len = reader.metadata.row_len;
        let start = page
            .pointers_end()
            .next_multiple_of(if reader.rows_unaligned { 1 } else { 8 });
        let end = start + count * row_len;
        if end > page.bytes.len() {
            return Err(reader.bad_page(number, "states more rows than fit on it"));
        }
        if !page.has_deleted_rows() {
            return self.decoder.decode(&bytes[start..], count);
        }
        let flags = (page.bytes[end..].get(page.free_bytes..))
            .and_then(|flags| flags.get(..count.div_ceil(8)))
            .ok_or_else(|| reader.bad_page(number, "lacks the flags of its deleted rows"))?;
        let mut first_live = 0;
        for row in (0..count)
            .filter(|row| flags[row / 8] & (0x80 >> (row % 8)) != 0)
            .chain([count])
        {
            self.decoder
                .decode(&bytes[start + first_live * row_len..], row - first_live)?;
            first_live = row + 1;
        }
        Ok(())
    }

    #[inline]
    fn take_row(&mut self, bytes: &[u8], number: usize, pointer: Pointer) -> Result<()> {
        let reader = self.reader;
        let Metadata {
            row_len,
            compression,
            ..
        } = reader.metadata;
        let mut expand = || {
            if pointer.offset.checked_add(pointer.length)? > reader.header.page_len {
                return None;
            }
            let (stored, row) = (
                &bytes[pointer.offset..],
                self.expanded.get_mut(self.waiting * row_len..)?,
            );
            if pointer.length == row_len {
                row.get_mut(..row_len)?.copy_from_slice(&stored[..row_len]);
                Some(())
            } else {
                compression.expand(stored, pointer.length, row, row_len)
            }
        };
        expand().ok_or_else(|| reader.bad_page(number, "has a row that cannot be decompressed"))?;
        self.waiting += 1;
        if self.waiting == self.decoder.tile_rows() {
            self.flush()
        } else {
            Ok(())
        }
    }

    #[cold]
    fn take_moved_row(&mut self, number: usize, forward: Pointer) -> Result<()> {
        let reader = self.reader;
        let lost = || reader.bad_page(number, "refers to a moved row that is not there");
        let target = forward
            .offset
            .checked_sub(1)
            .filter(|&page| page < reader.header.page_count)
            .ok_or_else(lost)?;
        let mut bytes = reader.header.read_page(&reader.file, target)?;
        bytes.extend([0; SLACK]);
        let pointer = reader
            .page(&bytes, target)?
            .pointers()
            .nth(forward.length.wrapping_sub(1));
        let pointer = pointer
            .filter(|pointer| matches!(pointer.flag, flag::MOVED_PLAIN | flag::MOVED_COMPRESSED));
        self.take_row(&bytes, target, pointer.ok_or_else(lost)?)
    }

    fn flush(&mut self) -> Result<()> {
        self.decoder
            .decode(&self.expanded, std::mem::take(&mut self.waiting))
    }
}
