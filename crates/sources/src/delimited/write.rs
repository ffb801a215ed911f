//! Writes delimited text, a block to a task. A name that ends in `.gz` is gzipped.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use arrow_array::RecordBatch;
use caslet_columns::{Cells, Column, Exact};
use caslet_sasfile::{Encoding, map_in_parallel};
use caslet_store::{TableInfo, TableWriter};
use caslet_values::calendar::{Date, SECONDS_PER_DAY, date_part};
use caslet_values::formats::FormatKind;
use caslet_values::{Error, FormatSpec, Result, Value, missing};
use flate2::write::GzEncoder;

use super::has_gzip_name;
use crate::{AtomicFile, ExportOptions};

/// The rows that one task encodes, few enough for their text to stay in the cache.
const PIECE_ROWS: usize = 2048;
/// One wave is written while the next is encoded.
const WAVE_PIECES: usize = 32;

struct Writer {
    encoder: Encoder,
    output: File,
    file: AtomicFile,
}

struct Encoder {
    columns: Vec<Column>,
    options: ExportOptions,
    encoding: Encoding,
    is_gzipped: bool,
}

pub fn create(
    path: &Path,
    info: TableInfo,
    options: ExportOptions,
) -> Result<Box<dyn TableWriter>> {
    if options.delimiter.is_empty()
        || options
            .delimiter
            .iter()
            .any(|byte| b"\"\r\n".contains(byte))
    {
        return Err(Error::user(
            "The delimiter cannot be empty, a quote or a line end.",
        ));
    }
    let encoding = options
        .encoding
        .as_deref()
        .map_or(Ok(Encoding::UTF_8), Encoding::named)?;
    let encoder = Encoder {
        columns: info.columns,
        options,
        encoding,
        is_gzipped: has_gzip_name(path),
    };
    let file = AtomicFile::create(path)?;
    let mut output = file.handle()?;
    output
        .write_all(&encoder.headings()?)
        .map_err(|cause| file.failed(cause))?;
    Ok(Box::new(Writer {
        encoder,
        output,
        file,
    }))
}

impl TableWriter for Writer {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        let pieces = blocks.iter().flat_map(|block| {
            // Each piece is gzipped alone, and a large one shrinks more.
            let most = if self.encoder.is_gzipped {
                usize::MAX
            } else {
                PIECE_ROWS
            };
            let starts = (0..block.num_rows()).step_by(most);
            starts.map(move |start| block.slice(start, most.min(block.num_rows() - start)))
        });
        let pieces: Vec<RecordBatch> = pieces.collect();
        let Self {
            encoder,
            output,
            file,
        } = self;
        let mut put = |texts: Vec<Vec<u8>>| {
            let written = texts.iter().try_for_each(|text| output.write_all(text));
            written.map_err(|cause| file.failed(cause))?;
            file.start_sync()
        };
        let mut ready = Vec::new();
        for wave in pieces.chunks(WAVE_PIECES) {
            let encode = || map_in_parallel(wave, |block| encoder.rows(block));
            ready = if ready.is_empty() {
                encode()?
            } else {
                let (written, next) = rayon::join(|| put(ready), encode);
                written.and(next)?
            };
        }
        put(ready)
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        self.file.commit().map(|()| Vec::new())
    }
}

impl Encoder {
    fn headings(&self) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        if !self.options.no_names {
            for (index, column) in self.columns.iter().enumerate() {
                text.extend(self.options.delimiter.iter().filter(|_| index > 0));
                self.append_field(
                    self.options.heading(column).as_bytes(),
                    self.options.labels,
                    &mut text,
                );
            }
            text.extend_from_slice(self.line_end());
        }
        self.stored(text)
    }

    fn line_end(&self) -> &[u8] {
        self.options.line_end.unwrap_or(b"\n")
    }

    fn append_field(&self, field: &[u8], is_quoted: bool, text: &mut Vec<u8>) {
        let delimiter = self.options.delimiter[0];
        let is_special =
            |byte: u8| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        if !is_quoted
            && !field
                .iter()
                .fold(false, |found, &byte| found | is_special(byte))
        {
            return text.extend_from_slice(field);
        }
        text.push(b'"');
        for &byte in field {
            text.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
        }
        text.push(b'"');
    }

    fn rows(&self, block: &RecordBatch) -> Result<Vec<u8>> {
        let cells = self
            .columns
            .iter()
            .zip(block.columns())
            .map(|(column, array)| column.cells(array));
        let cells: Vec<Cells> = cells.collect::<Result<_>>()?;
        let kind = |column: &Column| {
            column
                .format
                .as_ref()
                .map_or(FormatKind::Other, FormatSpec::kind)
        };
        let kinds: Vec<FormatKind> = self.columns.iter().map(kind).collect();
        let (mut text, mut field) = (Vec::new(), Vec::new());
        for row in 0..block.num_rows() {
            let start = text.len();
            for (index, cells) in cells.iter().enumerate() {
                match self.options.delimiter[..] {
                    _ if index == 0 => {}
                    [byte] => text.push(byte),
                    ref bytes => text.extend_from_slice(bytes),
                }
                field.clear();
                let format = self.options.formats.as_ref().map(|formats| &formats[index]);
                let exact = cells.exact(row).filter(|_| {
                    kinds[index] == FormatKind::Other && self.columns[index].format.is_none()
                });
                match (cells.value(row), format, exact) {
                    (_, _, Some(exact)) => append_exact(exact, &mut field),
                    (Value::Text(value), None, _) => {
                        self.append_field(
                            value.trimmed(),
                            value.trimmed().starts_with(b" "),
                            &mut text,
                        );
                        continue;
                    }
                    (Value::Text(value), Some(_), _) if self.columns[index].format.is_none() => {
                        self.append_field(value.trimmed().trim_ascii(), false, &mut text);
                        continue;
                    }
                    // BEST12. shows such a number as its digits.
                    (Value::Number(number), Some(_), _)
                        if self.columns[index].format.is_none()
                            && number.abs() < 1e11
                            && number as i64 as f64 == number =>
                    {
                        self.append_field(
                            itoa::Buffer::new().format(number as i64).as_bytes(),
                            false,
                            &mut text,
                        );
                        continue;
                    }
                    (Value::Number(number), None, _) => {
                        append_number(number, kinds[index], &mut field)
                    }
                    (value, Some(format), _) => format.write(value, &mut field),
                    _ => {}
                }
                let shown = field.trim_ascii();
                let is_missing = shown == b"." && !self.columns[index].kind.is_text();
                self.append_field(if is_missing { b"" } else { shown }, false, &mut text);
            }
            // A row of missing values is told from a blank line by quotes.
            if self.options.formats.is_none()
                && text.len() - start
                    == cells.len().saturating_sub(1) * self.options.delimiter.len()
            {
                text.splice(start..start, *b"\"\"");
            }
            text.extend_from_slice(self.line_end());
            if row == 0 {
                text.reserve(text.len().min(1 << 10) * block.num_rows() * 5 / 4);
            }
        }
        self.stored(text)
    }

    /// Gzipped pieces, one after another, are one gzip file.
    fn stored(&self, mut text: Vec<u8>) -> Result<Vec<u8>> {
        if !self.encoding.is_verbatim() {
            self.encoding
                .append_encoded(&std::mem::take(&mut text), &mut text)?;
        }
        if !self.is_gzipped {
            return Ok(text);
        }
        let mut zipper = GzEncoder::new(Vec::new(), flate2::Compression::new(3));
        zipper
            .write_all(&text)
            .and_then(|()| zipper.finish())
            .map_err(Error::internal)
    }
}

pub(crate) fn append_exact(exact: Exact, field: &mut Vec<u8>) {
    match i64::try_from(exact.unscaled) {
        Ok(integer) if exact.scale == 0 => {
            field.extend(itoa::Buffer::new().format(integer).as_bytes())
        }
        _ => field.extend(exact.to_string().as_bytes()),
    }
}

fn append_digits(value: u64, digits: usize, after: &[u8], field: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let text = buffer.format(value).as_bytes();
    field.extend(std::iter::repeat_n(b'0', digits.saturating_sub(text.len())));
    field.extend_from_slice(text);
    field.extend_from_slice(after);
}

/// With the fewest digits that give the number back. Dates and times are ISO 8601, to the microsecond.
pub(crate) fn append_number(number: f64, kind: FormatKind, field: &mut Vec<u8>) {
    if let Some(letter) = missing::letter(number) {
        return field.extend([b'.', letter].iter().filter(|_| letter != b'.'));
    }
    let date = |days: f64| {
        Date::from_number(days).filter(|date| date.year <= 9999 && date.number() == days)
    };
    let (date, seconds) = match kind {
        FormatKind::Date => (date(number), None),
        FormatKind::Datetime => {
            let day = date(date_part(number));
            (day, day.map(|day| number - day.number() * SECONDS_PER_DAY))
        }
        FormatKind::Time => (
            None,
            Some(number).filter(|seconds| (0.0..1e9).contains(seconds)),
        ),
        FormatKind::Other => (None, None),
    };
    if let Some(date) = date {
        append_digits(date.year as u64, 4, b"-", field);
        append_digits(date.month.into(), 2, b"-", field);
        append_digits(
            date.day.into(),
            2,
            if seconds.is_some() { b" " } else { b"" },
            field,
        );
    }
    match seconds {
        Some(seconds) => {
            let microseconds = (seconds * 1e6 + 0.5) as u64;
            let (whole, fraction) = (microseconds / 1_000_000, microseconds % 1_000_000);
            append_digits(whole / 3600, 2, b":", field);
            append_digits(whole / 60 % 60, 2, b":", field);
            append_digits(whole % 60, 2, b"", field);
            if fraction > 0 {
                field.extend(format!(".{fraction:06}").trim_end_matches('0').as_bytes());
            }
        }
        None if date.is_some() => {}
        None if number.abs() < 1e15 && number as i64 as f64 == number => {
            field.extend(itoa::Buffer::new().format(number as i64).as_bytes())
        }
        None => field.extend(ryu::Buffer::new().format(number).as_bytes()),
    }
}
