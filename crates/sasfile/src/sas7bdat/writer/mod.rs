//! Writes a data set as SAS 9.4 on 64-bit Linux does, in UTF-8.

mod pages;
mod subheaders;

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_values::{Error, Kind, MAX_CHAR_LENGTH, MAX_NAME_LENGTH, Result};
use rayon::prelude::*;

use super::Compression;
use super::compression::Compressor;
use super::header::{Layout, MAGIC};
use crate::Encoding;
use crate::decode::NumberForm;
use crate::encode::RowEncoder;
use pages::{PageBuilder, put};
use subheaders::{Subheaders, Totals};

const LAYOUT: Layout = Layout {
    word: 8,
    big_endian: false,
};
const HEADER_LEN: usize = 65_536;
/// The rows that one task encodes.
const PIECE_BYTES: usize = 1 << 20;

/// What a data set says of itself.
#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    pub label: Option<String>,
    /// Numbers and CHAR.
    pub columns: Vec<Column>,
    pub compression: Compression,
    /// A SAS datetime.
    pub created: f64,
}

/// A page and a block on it, both counted from 1.
type Place = (usize, usize);

/// Some rows as they are stored. `ends` is empty unless they are compressed.
struct Piece {
    bytes: Vec<u8>,
    rows: usize,
    ends: Vec<usize>,
    is_utf8: bool,
}

pub struct Writer {
    path: PathBuf,
    encoder: RowEncoder,
    pages: Pages,
}

/// Puts rows on pages, and pages in the file.
struct Pages {
    description: Description,
    output: BufWriter<File>,
    subheaders: Subheaders,
    current: PageBuilder,
    /// The first page holds the totals, so it is written again at the end.
    first: Option<Vec<u8>>,
    totals: Totals,
    /// For each page with compressed rows: the rows up to its end, and its last row's place.
    index: Vec<(u64, Place)>,
    is_utf8: bool,
}

impl Writer {
    /// `file` is empty, and `path` is what errors call it.
    pub fn new(file: File, path: &Path, description: Description) -> Result<Self> {
        check(&description.columns)?;
        let encoder = row_layout(&description);
        let pages = Pages::start(file, description, &encoder)
            .map_err(|cause| Error::io("write", path, cause))?;
        Ok(Self {
            path: path.to_owned(),
            encoder,
            pages,
        })
    }

    /// Encodes on the current rayon pool, while the rows before are being written.
    pub fn write(&mut self, blocks: &[RecordBatch]) -> Result<()> {
        let piece_rows = (PIECE_BYTES / self.encoder.row_len.max(1)).max(1);
        let cut = |block: &RecordBatch| {
            let (block, rows) = (block.clone(), block.num_rows());
            (0..rows)
                .step_by(piece_rows)
                .map(move |first| block.slice(first, piece_rows.min(rows - first)))
        };
        let pieces: Vec<RecordBatch> = blocks.iter().flat_map(cut).collect();
        let Self {
            path,
            encoder,
            pages,
        } = self;
        let compression = pages.description.compression;
        let encode = |block: &RecordBatch| encode(encoder, compression, block);
        let mut store = |ready: Vec<Piece>| {
            ready
                .iter()
                .try_for_each(|piece| pages.add(piece))
                .map_err(|cause| Error::io("write", path, cause))
        };
        if let [only] = pieces.as_slice() {
            return store(vec![encode(only)?]);
        }
        let mut ready = Vec::new();
        for wave in pieces.chunks(8) {
            let (stored, next) = rayon::join(
                || store(ready),
                || wave.par_iter().map(encode).collect::<Vec<_>>(),
            );
            stored?;
            ready = next.into_iter().collect::<Result<_>>()?;
        }
        store(ready)
    }

    /// Returns notes for the log.
    pub fn finish(self) -> Result<Vec<String>> {
        let note = "Some text is not UTF-8, so the data set has ENCODING=ANY, and its bytes are as they were.";
        let notes = if self.pages.is_utf8 {
            Vec::new()
        } else {
            vec![note.to_owned()]
        };
        self.pages
            .finish()
            .map(|()| notes)
            .map_err(|cause| Error::io("write", &self.path, cause))
    }
}

fn check(columns: &[Column]) -> Result<()> {
    let mut names = std::collections::HashSet::new();
    for Column {
        name, kind, length, ..
    } in columns
    {
        let fault = match (kind, length) {
            _ if name.is_empty() || name.len() > MAX_NAME_LENGTH => {
                "its name must have 1 to 32 bytes"
            }
            _ if !names.insert(name.to_uppercase()) => "another column has the same name",
            (Kind::Number, 2..=8) | (Kind::Char, 1..=MAX_CHAR_LENGTH) => continue,
            _ => "it is neither a number nor text of 1 to 32,767 bytes",
        };
        return Err(Error::user(format!(
            "A SAS data set cannot hold the column \"{name}\": {fault}."
        )));
    }
    Ok(())
}

/// Numbers come first, the whole ones before the short, so that they are aligned.
fn row_layout(description: &Description) -> RowEncoder {
    let columns = description.columns.clone();
    let mut order: Vec<usize> = (0..columns.len()).collect();
    order.sort_by_key(|&index| {
        (
            columns[index].kind.is_text(),
            columns[index].kind.is_text() || columns[index].length < 8,
        )
    });
    let (mut offsets, mut row_len) = (vec![0; columns.len()], 0);
    for index in order {
        offsets[index] = row_len;
        row_len += columns[index].length as usize;
    }
    let has_double = columns
        .iter()
        .any(|column| column.kind == Kind::Number && column.length == 8);
    if has_double && description.compression == Compression::None {
        row_len = row_len.next_multiple_of(8);
    }
    RowEncoder {
        columns,
        offsets,
        row_len,
        form: NumberForm::LittleEndian,
    }
}

fn encode(encoder: &RowEncoder, compression: Compression, block: &RecordBatch) -> Result<Piece> {
    let ((plain, is_utf8), rows) = (encoder.encode(block)?, block.num_rows());
    if compression == Compression::None || encoder.row_len == 0 {
        return Ok(Piece {
            bytes: plain,
            rows,
            ends: Vec::new(),
            is_utf8,
        });
    }
    let (mut compressor, mut bytes) = (
        Compressor::new(compression),
        Vec::with_capacity(plain.len() + encoder.row_len),
    );
    let append = |row| {
        compressor.append(row, &mut bytes);
        bytes.len()
    };
    let ends = plain.chunks_exact(encoder.row_len).map(append).collect();
    Ok(Piece {
        bytes,
        rows,
        ends,
        is_utf8,
    })
}

impl Pages {
    fn start(file: File, mut description: Description, encoder: &RowEncoder) -> io::Result<Self> {
        if encoder.row_len == 0 {
            description.compression = Compression::None;
        }
        let compressed = description.compression != Compression::None;
        let page_len = (encoder.row_len + 128).next_multiple_of(65_536);
        // Page numbers are stored XORed with a value that differs from file to file.
        let mask = (description.created.to_bits() >> 8) as u32;
        let mut output = BufWriter::with_capacity(256 << 10, file);
        output.seek(SeekFrom::Start(HEADER_LEN as u64))?;
        let mut pages = Self {
            subheaders: Subheaders::new(&description, encoder, page_len)?,
            description,
            output,
            current: PageBuilder::new(page_len, encoder.row_len, compressed, mask),
            first: None,
            totals: Totals::default(),
            index: Vec::new(),
            is_utf8: true,
        };
        for index in 0..pages.subheaders.all.len() {
            if !pages
                .current
                .has_room_for(pages.subheaders.all[index].len())
            {
                pages.turn_page()?;
            }
            let place = pages
                .current
                .add_metadata(&pages.subheaders.all[index], pages.subheaders.varies(index));
            pages.totals.places.push(place);
        }
        pages.totals.first_page_capacity = pages.current.open_for_rows();
        Ok(pages)
    }

    fn turn_page(&mut self) -> io::Result<()> {
        if self.current.is_compressed()
            && self
                .totals
                .last_row
                .is_some_and(|place| place.0 == self.current.number)
        {
            self.index
                .extend(self.totals.last_row.map(|place| (self.totals.rows, place)));
        }
        let page = self.current.seal();
        self.first.get_or_insert_with(|| page.to_vec());
        self.output.write_all(page)?;
        self.current
            .begin_next(self.totals.places.len() == self.subheaders.all.len());
        Ok(())
    }

    fn count(&mut self, rows: usize) {
        let (page, last) = self.current.last_place();
        self.totals.rows += rows as u64;
        self.totals.first_row.get_or_insert((page, last + 1 - rows));
        self.totals.last_row = Some((page, last));
    }

    fn add(&mut self, piece: &Piece) -> io::Result<()> {
        self.is_utf8 &= piece.is_utf8;
        let mut start = 0;
        for &end in &piece.ends {
            if !self.current.has_room_for(end - start) {
                self.turn_page()?;
            }
            self.current.add_compressed_row(&piece.bytes[start..end]);
            self.count(1);
            start = end;
        }
        let mut done = piece.ends.len();
        while done < piece.rows {
            match self.current.add_plain_rows(&piece.bytes, done..piece.rows) {
                0 => self.turn_page()?,
                added => {
                    self.count(added);
                    done += added;
                }
            }
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        self.turn_page()?;
        let mut page_count = self.current.number - 1;
        if let Some(index) = self.current.as_index(&self.index) {
            self.output.write_all(index)?;
            page_count += 1;
            self.totals.index_page = page_count;
        }
        self.totals.first_page_number = self.current.mask ^ 1;
        let mut first = self.first.take().unwrap_or_default();
        self.subheaders
            .complete(&mut first, &self.description, &self.totals);
        self.output.rewind()?;
        self.output
            .write_all(&self.header(first.len(), page_count))?;
        self.output.write_all(&first)?;
        self.output.flush()
    }

    fn header(&self, page_len: usize, page_count: usize) -> Vec<u8> {
        const PLATFORM: &[u8] = b"\x33\x22\x00\x33\x33\x01\x02\x31";
        let encoding = if self.is_utf8 {
            Encoding::UTF_8_CODE
        } else {
            Encoding::ANY_CODE
        };
        let created = self.description.created.to_le_bytes();
        let mut name = self.description.name.to_uppercase().into_bytes();
        name.resize(MAX_NAME_LENGTH, b' ');
        // SAS asks for a password unless this is the creation time XORed with a constant.
        let password = (self.description.created.to_bits() as u32 ^ u32::from_le_bytes(*b"LNoe"))
            .to_le_bytes();
        let fields: [(usize, &[u8]); 19] = [
            (12, &MAGIC),
            (32, PLATFORM),
            (
                40,
                &[
                    1,
                    0,
                    0,
                    0,
                    0,
                    0,
                    0,
                    Encoding::UTF_8_CODE,
                    0,
                    0,
                    3,
                    1,
                    0x18,
                    0x1F,
                    0x10,
                    0x11,
                ],
            ),
            (56, PLATFORM),
            (
                64,
                &[
                    1,
                    0x33,
                    1,
                    0x23,
                    0x33,
                    0,
                    encoding,
                    Encoding::UTF_8_CODE,
                    0,
                    0x20,
                    3,
                    1,
                ],
            ),
            (84, b"SAS FILE"),
            (92, &name),
            (156, b"DATA    "),
            (168, &created),
            (176, &created),
            (200, &(HEADER_LEN as u32).to_le_bytes()),
            (204, &(page_len as u32).to_le_bytes()),
            (208, &(page_count as u64).to_le_bytes()),
            (224, b"9.0401M3Linux"),
            (280, b"x86_64"),
            (296, &created[..4]),
            (300, &password.repeat(3)),
            (328, &self.current.mask.to_le_bytes()),
            (336, &created),
        ];
        let mut header = vec![0; HEADER_LEN];
        fields
            .iter()
            .for_each(|&(at, bytes)| put(&mut header, at, bytes));
        header
    }
}
