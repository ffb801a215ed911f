//! The metadata of a new data set. Values with no name here are those that SAS writes in every file.

use std::io;

use caslet_columns::Column;
use caslet_values::{FormatSpec, is_plain_name};

use super::super::Compression;
use super::super::metadata::signature;
use super::pages::{put, put_shorts, put_words, rows_per_page};
use super::{Description, LAYOUT, Place};
use crate::encode::RowEncoder;

const ROW_SIZE_LEN: usize = 808;
const COLUMN_COUNT_LEN: usize = 24;
const DIRECTORY_LEN: usize = 600;
/// A subheader of varying size is a signature, a payload that begins with its own size, and padding.
const PAYLOAD_HEADER_LEN: usize = 8;
const PADDING_LEN: usize = 12;
const LARGEST_PAYLOAD: usize = 32_720;

/// Which text subheader, where in its payload, and how many bytes.
type TextReference = [usize; 3];

/// What is known only once every row is written.
#[derive(Default)]
pub(super) struct Totals {
    /// Of each subheader.
    pub(super) places: Vec<Place>,
    pub(super) first_page_capacity: usize,
    pub(super) first_page_number: u32,
    pub(super) rows: u64,
    pub(super) first_row: Option<Place>,
    pub(super) last_row: Option<Place>,
    /// 0 for none.
    pub(super) index_page: usize,
}

pub(super) struct Subheaders {
    /// In the file's order.
    pub(super) all: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Texts(Vec<Vec<u8>>);

impl Texts {
    fn add(&mut self, text: &[u8]) -> io::Result<TextReference> {
        let padded = text.len().next_multiple_of(4);
        if PAYLOAD_HEADER_LEN + padded > LARGEST_PAYLOAD {
            return Err(io::Error::other("a label is too long"));
        }
        if text.is_empty() {
            return Ok([0; 3]);
        }
        if self
            .0
            .last()
            .is_none_or(|last| PAYLOAD_HEADER_LEN + last.len() + padded > LARGEST_PAYLOAD)
        {
            self.0.push(Vec::new());
        }
        let index = self.0.len() - 1;
        let start = self.0[index].len();
        self.0[index].extend_from_slice(text);
        self.0[index].resize(start + padded, 0);
        Ok([index, PAYLOAD_HEADER_LEN + start, text.len()])
    }
}

fn subheader(signature: i32, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let is_size = matches!(signature, signature::ROW_SIZE | signature::COLUMN_COUNT);
    put(
        &mut bytes,
        0,
        &if is_size {
            i64::from(signature as u32)
        } else {
            i64::from(signature)
        }
        .to_le_bytes(),
    );
    bytes
}

fn varying(signature: i32, content: &[u8]) -> Vec<u8> {
    let payload = PAYLOAD_HEADER_LEN + content.len();
    let mut bytes = subheader(signature, 8 + payload + PADDING_LEN);
    put_shorts(&mut bytes, 8, &[payload]);
    put(&mut bytes, 8 + PAYLOAD_HEADER_LEN, content);
    bytes
}

fn attributes(column: &Column, offset: usize) -> [u8; 16] {
    let is_word = is_plain_name(&column.name);
    let name_flags = match column.name.len() {
        _ if !is_word => 0x0C00,
        ..=8 => 0x0400,
        _ => 0x0800,
    };
    let mut bytes = [0; 16];
    put_words(&mut bytes, 0, &[offset, column.length as usize]);
    put_shorts(
        &mut bytes,
        12,
        &[name_flags, 1 + usize::from(column.kind.is_text())],
    );
    bytes
}

fn format_and_label(column: &Column, texts: &mut Texts) -> io::Result<Vec<u8>> {
    let mut bytes = subheader(signature::FORMAT, 64);
    put_shorts(
        &mut bytes,
        52,
        &texts.add(column.label.as_deref().unwrap_or_default().as_bytes())?,
    );
    for (format, sizes_at, name_at) in [(&column.format, 24, 46), (&column.informat, 28, 40)] {
        if let Some(FormatSpec {
            name,
            width,
            decimals,
        }) = format
        {
            put_shorts(
                &mut bytes,
                sizes_at,
                &[width.unwrap_or(0).into(), decimals.unwrap_or(0).into()],
            );
            put_shorts(&mut bytes, name_at, &texts.add(name.as_bytes())?);
        }
    }
    Ok(bytes)
}

/// The hash table by which SAS finds a column's number. A slot is negative if another name passed over it.
/// SAS does without one for a single column and in files for other platforms, as we do when it is too large.
fn name_table(columns: &[Column]) -> Option<Vec<u8>> {
    const SLOTS_AT: usize = 22;
    let is_prime =
        |&number: &usize| (2..=number.isqrt()).all(|factor| !number.is_multiple_of(factor));
    let size = (columns.len() * 13 / 10..).find(is_prime)?;
    if columns.len() < 2 || PAYLOAD_HEADER_LEN + SLOTS_AT + 2 * size > LARGEST_PAYLOAD {
        return None;
    }
    let mut slots = vec![0i16; size];
    for (number, column) in (1..).zip(columns) {
        let name = column.name.to_ascii_uppercase();
        let hash = name.bytes().enumerate().fold(0, |hash, (at, byte)| {
            hash ^ usize::from(byte) << (8 * (at % 4))
        });
        let mut slot = hash % size;
        while slots[slot] != 0 {
            slots[slot] = -slots[slot].abs();
            slot = (slot + (hash / size % size).max(1)) % size;
        }
        slots[slot] = number;
    }
    let mut content = vec![0; SLOTS_AT];
    put_words(&mut content, 0, &[SLOTS_AT + 2 * size]);
    put_shorts(&mut content, 8, &[columns.len(), size, 1, columns.len()]);
    content.extend(slots.iter().flat_map(|slot| slot.to_le_bytes()));
    let mut bytes = varying(signature::NAME_TABLE, &content);
    put_shorts(&mut bytes, 10, &[0x7FC8]);
    Some(bytes)
}

impl Subheaders {
    pub(super) fn new(
        description: &Description,
        encoder: &RowEncoder,
        page_len: usize,
    ) -> io::Result<Self> {
        let columns = &description.columns;
        let method = match description.compression {
            Compression::None => &[],
            Compression::Char => Compression::CHAR_NAME,
            Compression::Binary => Compression::BINARY_NAME,
        };
        let label = description.label.as_deref().unwrap_or_default().as_bytes();
        let (mut row_size, mut texts) = (
            subheader(signature::ROW_SIZE, ROW_SIZE_LEN),
            Texts::default(),
        );
        let table_texts: [(usize, &[u8]); 6] = [
            (672, &[0; 4]),
            (690, method),
            (696, &[b' '; 8]),
            (684, &[b' '; 8]),
            (702, b"DATASTEP"),
            (678, label),
        ];
        for (at, text) in table_texts {
            put_shorts(&mut row_size, at, &texts.add(text)?);
        }

        let (mut names, mut layout, mut formats) =
            (vec![0; 8 * columns.len()], Vec::new(), Vec::new());
        for (index, column) in columns.iter().enumerate() {
            put_shorts(&mut names, 8 * index, &texts.add(column.name.as_bytes())?);
            layout.extend(attributes(column, encoder.offsets[index]));
            formats.push(format_and_label(column, &mut texts)?);
        }
        let name_table = name_table(columns);

        let name_lengths = columns.iter().map(|column| column.name.len());
        let label_lengths = columns
            .iter()
            .map(|column| column.label.as_ref().map_or(0, String::len));
        let name_table_len = name_table
            .as_ref()
            .map_or(0, |table| table.len() - 16 - PADDING_LEN);
        put_words(&mut row_size, 40, &[encoder.row_len]);
        put_words(
            &mut row_size,
            88,
            &[name_table_len, name_lengths.clone().sum(), page_len],
        );
        put(&mut row_size, 128, &[0xFF; 16]);
        let longest = [
            name_lengths.max().unwrap_or(0),
            label_lengths.max().unwrap_or(0),
        ];
        put_shorts(
            &mut row_size,
            744,
            &[4, 1, texts.0.len(), longest[0], longest[1]],
        );
        if method.is_empty() {
            put_shorts(
                &mut row_size,
                766,
                &[rows_per_page(page_len, encoder.row_len)],
            );
        }
        row_size[795] = 1;
        let mut column_count = subheader(signature::COLUMN_COUNT, COLUMN_COUNT_LEN);
        put_words(&mut column_count, 8, &[columns.len()]);

        let most_entries = (LARGEST_PAYLOAD - PAYLOAD_HEADER_LEN) / 16 * 16;
        let mut all = vec![
            row_size,
            column_count,
            subheader(signature::DIRECTORY, DIRECTORY_LEN),
        ];
        all.extend(texts.0.iter().map(|text| varying(signature::TEXT, text)));
        all.extend(
            names
                .chunks(most_entries)
                .map(|entries| varying(signature::NAMES, entries)),
        );
        all.extend(
            layout
                .chunks(most_entries)
                .map(|entries| varying(signature::ATTRIBUTES, entries)),
        );
        all.extend(name_table.into_iter().chain(formats));
        Ok(Self { all })
    }

    fn signature(&self, index: usize) -> i32 {
        LAYOUT.u32(&self.all[index], 0).unwrap_or_default() as i32
    }

    pub(super) fn varies(&self, index: usize) -> bool {
        (-4..0).contains(&self.signature(index))
    }

    fn places_of(&self, signature: i32, totals: &Totals) -> Vec<Place> {
        (0..self.all.len())
            .filter(|&index| self.signature(index) == signature)
            .map(|index| totals.places[index])
            .collect()
    }

    /// Fills in the row size and directory subheaders, which are at the end of the first page.
    pub(super) fn complete(
        &self,
        first_page: &mut [u8],
        description: &Description,
        totals: &Totals,
    ) {
        let (rest, row_size) = first_page.split_at_mut(first_page.len() - ROW_SIZE_LEN);
        let (rows, subheaders) = (totals.rows as usize, self.all.len());
        let (version, blocks, flags) = match (description.compression, totals.index_page) {
            (Compression::None, _) => (0xF0, subheaders + 3, 0x0022_3011),
            (_, 0) => (0x131, subheaders + rows + 2, 0x0020_300A),
            _ => (0x131, subheaders + rows + 2, 0x0022_303A),
        };
        let formats = self.places_of(signature::FORMAT, totals);
        let first_format = formats.first().copied().unwrap_or_default();
        let formats_on = |page| formats.iter().filter(|place| place.0 == page).count();
        put_words(row_size, 8, &[version, blocks, 0, flags]);
        put_words(
            row_size,
            48,
            &[
                rows,
                0,
                totals.index_page,
                formats_on(first_format.0),
                formats_on(first_format.0 + 1),
            ],
        );
        put_words(row_size, 120, &[totals.first_page_capacity]);
        put_words(row_size, 440, &[totals.first_page_number as usize]);
        let no_row = (0, 3);
        let places = [
            (1, 2),
            totals.places[subheaders - 1],
            totals.first_row.unwrap_or(no_row),
            totals.last_row.unwrap_or(no_row),
            first_format,
        ];
        put_words(row_size, 512, places.map(<[usize; 2]>::from).as_flattened());
        row_size[586] = u8::from(description.compression != Compression::None);
        put_words(row_size, 776, &[rows]);
        // Until there is a data page, the blocks that a page holds are those of the mixed page.
        let (mixed_page, pointers) = totals.places[subheaders - 1];
        if description.compression == Compression::None
            && totals.last_row.is_none_or(|place| place.0 == mixed_page)
        {
            put_shorts(row_size, 766, &[totals.first_page_capacity + pointers + 1]);
        }

        let start = rest.len() - COLUMN_COUNT_LEN - DIRECTORY_LEN;
        let directory = &mut rest[start..];
        let kinds = [
            signature::ATTRIBUTES,
            signature::TEXT,
            signature::NAMES,
            signature::NAME_TABLE,
            -5,
            -6,
            -7,
        ];
        let mut kinds_present = 0;
        for (index, kind) in kinds.into_iter().enumerate() {
            let (at, places) = (120 + 40 * index, self.places_of(kind, totals));
            put(directory, at, &i64::from(kind).to_le_bytes());
            if let (Some(first), Some(last)) = (places.first(), places.last()) {
                put_words(directory, at + 8, &[first.0, first.1, last.0, last.1]);
                kinds_present += 1;
            }
        }
        let payloads = (0..subheaders)
            .filter(|&index| self.varies(index))
            .map(|index| self.all[index].len() - 8 - PADDING_LEN);
        put_words(
            directory,
            8,
            &[payloads.max().unwrap_or(0), kinds_present, kinds.len()],
        );
        put_words(directory, 112, &[0x070C]);
    }
}
