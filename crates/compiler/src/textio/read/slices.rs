//! A file whose records can be read like a table: in slices, in any order, on any thread.

use std::cell::RefCell;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arrow_array::ArrayRef;
use caslet_columns::Column;
use caslet_sasfile::read_exact_at;
use caslet_values::{Cancel, Error, Kind, MAX_CHAR_LENGTH, Result};
use rayon::prelude::*;

use super::columns::FieldColumns;
use super::layout::RecordLayout;
use super::masks::{PADDING, masks};
use super::source::{UTF_8_MARK, wide_encoding};
use crate::textio::records::{RECORD_VARIABLE, RecordCounts};

/// Small enough to stay in the processor's cache from its reading to its parsing.
pub const PIECE_BYTES: u64 = 1 << 17;
/// A slice is a run of pieces that makes about one of the engine's blocks, so that nothing need join them again.
const SLICE_ROWS: u64 = 1 << 16;
const SLICE_PIECES: usize = 128;
/// The column of the records that have invalid data, under a name that no program can write.
const FAULTY: &str = " faulty ";

pub struct RecordFile {
    file: File,
    path: PathBuf,
    /// Where each piece starts, and where the last one ends.
    bounds: Vec<u64>,
    /// LRECL=
    longest: usize,
    layout: Arc<RecordLayout>,
    /// Once surveyed, each slice's pieces and what they hold.
    slices: OnceLock<Vec<(Range<usize>, RecordCounts)>>,
}

impl RecordFile {
    /// `None` when only reading in order can make sense of the file.
    pub(in crate::textio) fn open(
        path: &Path,
        skipped: u64,
        longest: usize,
        layout: Arc<RecordLayout>,
        piece_bytes: u64,
    ) -> Option<Self> {
        let size = path
            .metadata()
            .ok()
            .filter(|about| about.is_file() && about.len() > 0)?
            .len();
        let file = File::open(path).ok()?;
        let mut opened = Self {
            file,
            path: path.to_owned(),
            bounds: Vec::new(),
            longest,
            layout,
            slices: OnceLock::new(),
        };
        let mut mark = Vec::new();
        opened
            .read_bytes(0, size.min(3), &mut mark)
            .ok()
            .filter(|()| wide_encoding(&mark).is_none())?;
        let mut start = if mark == UTF_8_MARK { 3 } else { 0 };
        for _ in 0..skipped {
            start = opened
                .next_record(start, size)
                .filter(|&next| next < size)?;
        }
        while start < size {
            opened.bounds.push(start);
            start = opened.next_record(start + piece_bytes - 1, size)?;
        }
        opened.bounds.push(size);
        Some(opened)
    }

    /// The place after the first line end from `place` on, unless the line is longer than a record.
    fn next_record(&self, place: u64, size: u64) -> Option<u64> {
        const STRIDE: usize = 4096;
        let mut bytes = Vec::new();
        for start in (place..size).step_by(STRIDE) {
            self.read_bytes(start, size.min(start + STRIDE as u64), &mut bytes)
                .ok()
                .filter(|()| start - place <= self.longest as u64)?;
            if let Some(offset) = memchr::memchr(b'\n', &bytes) {
                return Some(start + offset as u64 + 1);
            }
        }
        Some(size)
    }

    fn read_bytes(&self, start: u64, end: u64, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.resize((end - start) as usize, 0);
        read_exact_at(&self.file, bytes, start)
            .map_err(|cause| Error::io("read", &self.path, cause))
    }

    /// Lends a piece's bytes, with padding after them, and its lines without their LF or CRLF.
    fn with_records<T>(
        &self,
        piece: usize,
        work: impl FnOnce(&[u8], &[Range<usize>]) -> T,
    ) -> Result<T> {
        thread_local! {
            static ROOM: RefCell<(Vec<u8>, Vec<Range<usize>>)> = const { RefCell::new((Vec::new(), Vec::new())) };
        }
        let (start, length) = (
            self.bounds[piece],
            (self.bounds[piece + 1] - self.bounds[piece]) as usize,
        );
        ROOM.with_borrow_mut(|(bytes, records)| {
            bytes.resize(length + PADDING, 0);
            bytes[length..].fill(0);
            read_exact_at(&self.file, &mut bytes[..length], start)
                .map_err(|cause| Error::io("read", &self.path, cause))?;
            records.clear();
            let mut push = |start: usize, end: usize| {
                records.push(start..end - usize::from(end > start && bytes[end - 1] == b'\r'))
            };
            let mut start = 0;
            for (offset, mut mask) in masks(bytes, 0..length, b'\n') {
                while mask != 0 {
                    let end = offset + mask.trailing_zeros() as usize;
                    push(start, end);
                    (start, mask) = (end + 1, mask & (mask - 1));
                }
            }
            if start < length {
                push(start, length);
            }
            Ok(work(bytes, records))
        })
    }

    /// Counts the records, on the current thread pool, and says whether INPUT can take each on its own.
    pub fn survey(&self, cancel: &Cancel) -> bool {
        let survey = |bytes: &[u8], records: &[Range<usize>]| {
            let mut counts = RecordCounts::default();
            counts.is_foreign = simdutf8::basic::from_utf8(bytes).is_err();
            records.iter().for_each(|record| counts.count(record.len()));
            // A lone record may be a whole file of carriage returns, which reading in order explains.
            let is_sure = self.bounds.len() > 2 || records.len() > 1;
            (is_sure
                && records.iter().all(|record| record.len() <= self.longest)
                && self.layout.fits(bytes, records))
            .then_some(counts)
        };
        let piece = |piece| {
            cancel
                .check()
                .and_then(|()| self.with_records(piece, survey))
                .ok()?
        };
        let Some(pieces) = (0..self.bounds.len() - 1)
            .into_par_iter()
            .map(piece)
            .collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        // A small file still gives every thread some slices.
        let most_pieces =
            (pieces.len() / (2 * rayon::current_num_threads())).clamp(1, SLICE_PIECES);
        let mut slices: Vec<(Range<usize>, RecordCounts)> = Vec::new();
        for (piece, counts) in pieces.into_iter().enumerate() {
            match slices.last_mut() {
                Some((run, total))
                    if run.len() < most_pieces && total.records + counts.records <= SLICE_ROWS =>
                {
                    run.end += 1;
                    total.add(counts);
                }
                _ => slices.push((piece..piece + 1, counts)),
            }
        }
        self.slices.set(slices).is_ok()
    }

    pub(in crate::textio) fn record_column() -> Column {
        Column::new(RECORD_VARIABLE, Kind::Varchar, MAX_CHAR_LENGTH)
    }

    /// The fields, the records that have invalid data, and all records.
    pub fn columns(&self) -> Vec<Column> {
        let fields = self.layout.fields.iter().map(|(.., column)| column.clone());
        fields
            .chain([Column::varchar(FAULTY), Self::record_column()])
            .collect()
    }

    fn slices(&self) -> &[(Range<usize>, RecordCounts)] {
        self.slices.get().map_or(&[], Vec::as_slice)
    }

    pub fn slice_count(&self) -> usize {
        self.slices().len()
    }

    pub fn slice_rows(&self, slice: usize) -> Option<usize> {
        Some(self.slices().get(slice)?.1.records as usize)
    }

    pub(in crate::textio) fn counts(&self) -> RecordCounts {
        let mut total = RecordCounts::default();
        self.slices()
            .iter()
            .for_each(|(_, counts)| total.add(*counts));
        total
    }

    pub fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<ArrayRef>> {
        let (pieces, counts) = &self.slices()[slice];
        let mut parsed = FieldColumns::new(&self.layout, counts.records as usize, columns);
        for piece in pieces.clone() {
            self.with_records(piece, |bytes, records| parsed.add(bytes, records))?;
        }
        parsed
            .finish()
            .ok_or_else(|| Error::io("read", &self.path, "it changed while it was being read"))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use arrow_array::cast::AsArray;

    use super::*;
    use crate::ir::{Place, VarId};
    use crate::textio::read::field::{Field, Shape};
    use crate::textio::read::fields::{Delimiters, Splitting};
    use crate::textio::read::layout::{Position, Shortness};

    fn sliced(bytes: &[u8], skipped: u64, fields: usize, piece_bytes: u64) -> Option<Vec<Vec<u8>>> {
        let mut saved = tempfile::NamedTempFile::new().unwrap();
        saved.write_all(bytes).unwrap();
        let shape = Shape::List {
            spaced: false,
            keeps_quotes: false,
        };
        let field = Field::new(
            Place::Variable(VarId(0)),
            shape,
            None,
            Default::default(),
            Default::default(),
        );
        let layout = RecordLayout {
            positions: (0..fields)
                .map(|_| Position::List {
                    spaced: false,
                    keeps_quotes: false,
                })
                .collect(),
            fields: vec![(field, VarId(0), Column::number("x")); fields],
            splitting: Splitting {
                delimiters: Delimiters::Byte(b','),
                dsd: true,
            },
            shortness: Shortness {
                is_refused: fields > 0,
                reads_part: false,
            },
        };
        let file = RecordFile::open(saved.path(), skipped, 100, Arc::new(layout), piece_bytes)
            .filter(|file| file.survey(&Cancel::default()))?;
        let slice = |slice| {
            file.read(slice, &[fields + 1]).unwrap()[0]
                .as_binary_view()
                .iter()
                .flatten()
                .map(<[u8]>::to_vec)
                .collect::<Vec<_>>()
        };
        Some((0..file.slice_count()).flat_map(slice).collect())
    }

    #[test]
    fn every_record_is_read_once_whatever_the_slices() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut lines: Vec<Vec<u8>> = (0..random.usize(4..30))
                .map(|_| vec![random.alphabetic() as u8; random.usize(..30)])
                .collect();
            lines.push(b"last".to_vec());
            let (end, skipped): (&[u8], _) = (
                if random.bool() { b"\n" } else { b"\r\n" },
                random.usize(..3),
            );
            let bytes = [
                &UTF_8_MARK[..3 * random.usize(..2)],
                &lines.join(end),
                &end[..end.len() * random.usize(..2)],
            ]
            .concat();
            assert_eq!(
                sliced(&bytes, skipped as u64, 0, random.u64(1..90)).unwrap(),
                lines[skipped..]
            );
        }
    }

    #[test]
    fn a_short_or_overlong_record_is_left_to_reading_in_order() {
        assert!(sliced(b"a,b\n,\n\"c\",d\n", 0, 2, 4).is_some());
        assert!(sliced(b"a,b\n\"c,d\"\n", 0, 2, 4).is_none());
        assert!(sliced(b"a\n\nb\n", 0, 1, 4).is_none());
        assert!(sliced(&[b"a\n".as_slice(), &[b'b'; 101]].concat(), 0, 0, 4).is_none());
    }
}
