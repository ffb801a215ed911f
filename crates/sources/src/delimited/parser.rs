//! Turns ranges of delimited text into arrays, in parallel.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use arrow_array::builder::Int64Builder;
use arrow_array::cast::AsArray;
use caslet_columns::{TextBuilder, number_array};
use caslet_sasfile::map_in_parallel;
use caslet_values::formats::Informat;
use caslet_values::{Error, MISSING, Result};

use super::cells::{Spelling, datetime_reader, integer, missing};
use super::guess::{Evidence, Habits};
use super::layout::Layout;
use super::records::{READ_BYTES, Records};
use super::source::Source;

const SLICE_BYTES: u64 = 4 << 20;

/// How a column's fields become values.
#[derive(Clone)]
pub(super) enum Reading {
    Spelled(Spelling),
    Informat(Informat),
}

enum Builder {
    Numbers(Vec<f64>),
    Integers(Int64Builder),
    Texts(TextBuilder),
}

/// What one range of the file holds.
#[derive(Default)]
pub(super) struct Parsed {
    pub(super) arrays: Vec<ArrayRef>,
    pub(super) rows: usize,
    /// Rows with delimiters and nothing else.
    pub(super) empty_rows: usize,
    /// The first field that lacks its column's spelling, which ends the parsing of values: its record's offset and its column.
    pub(super) misfit: Option<(u64, usize)>,
    pub(super) longest: Vec<u32>,
    pub(super) has_invalid_utf8: bool,
}

pub(super) struct Parser {
    pub(super) source: Source,
    pub(super) layout: Layout,
    pub(super) habits: Habits,
    pub(super) checks_utf8: bool,
    pub(super) keeps_blanks: bool,
    /// Whether a record of delimiters alone is a row.
    pub(super) keeps_empty_rows: bool,
    pub(super) readings: Vec<Reading>,
}

/// `read` takes a field's text and whether it is quoted. Fails with the first row that has neither a number nor a missing value.
#[inline(never)]
fn append_numbers(
    records: &Records,
    rows: &[usize],
    column: usize,
    numbers: &mut Vec<f64>,
    mut read: impl FnMut(&[u8], bool) -> Option<f64>,
) -> Result<(), usize> {
    let start = numbers.len();
    numbers.resize(start + rows.len(), MISSING);
    for (number, (row, text, is_quoted)) in numbers[start..]
        .iter_mut()
        .zip(records.column(rows, column))
    {
        if !text.is_empty() {
            *number = read(text, is_quoted).or_else(|| missing(text)).ok_or(row)?;
        }
    }
    Ok(())
}

/// As pandas writes a column of booleans.
fn truth(text: &[u8]) -> Option<f64> {
    match text {
        b"True" => Some(1.0),
        b"False" => Some(0.0),
        _ => None,
    }
}

impl Parser {
    pub(super) fn records(&self, range: Range<u64>, limit: u64) -> Records {
        let ahead =
            range.end.saturating_sub(range.start).min(2 * SLICE_BYTES) as usize + 2 * READ_BYTES;
        Records::new(
            self.source.reading_ahead(ahead),
            self.layout.delimiter,
            range,
            limit,
        )
    }

    /// The current records that are rows, and how many others had only delimiters.
    fn rows(&self, records: &Records, rows: &mut Vec<usize>) -> Result<usize> {
        let (width, mut empty) = (self.layout.headings.len(), 0);
        rows.clear();
        for record in 0..records.len() {
            let fields = records.fields(record);
            if fields.len() == width && !records.text(fields[0]).is_empty() {
                rows.push(record);
                continue;
            }
            match records.reach(record) {
                reach if reach > width => {
                    let fault =
                        format_args!("has {reach} fields, but the table has {width} columns");
                    return Err(self.source.invalid_at(records.offset(record), fault));
                }
                0 if !fields[0].is_quoted && (fields.len() == 1 || !self.keeps_empty_rows) => {
                    empty += usize::from(fields.len() > 1)
                }
                _ => rows.push(record),
            }
        }
        Ok(empty)
    }

    /// Runs `task` on the whole file in ranges that begin with a record, and returns those with its results.
    ///
    /// Each range is presumed to begin after a line feed. Where that was inside quotes, the range
    /// before ends elsewhere, and the task runs again from there.
    pub(super) fn in_slices<T: Send>(
        &self,
        task: impl Fn(&mut Records) -> Result<T> + Sync,
    ) -> Result<Vec<(Range<u64>, T)>> {
        let size = self.source.size();
        let line_start = |&near: &u64| {
            let mut text = vec![0; (size - near).min(16 << 10) as usize];
            self.source.reading_ahead(0).read_into(near, &mut text)?;
            let line_end = memchr::memchr(b'\n', &text).or_else(|| memchr::memchr(b'\r', &text));
            Ok(near + line_end.map_or(0, |at| at as u64 + 1))
        };
        let near: Vec<u64> = (self.layout.start + SLICE_BYTES..size)
            .step_by(SLICE_BYTES as usize)
            .collect();
        let starts = [
            vec![self.layout.start],
            map_in_parallel(&near, line_start)?,
            vec![size],
        ]
        .concat();
        let run = |range: Range<u64>, limit| {
            let mut records = self.records(range.clone(), limit);
            task(&mut records).map(|result| (range.start..records.position, result))
        };
        let ranges: Vec<Range<u64>> = starts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let attempts = map_in_parallel(&ranges, |range| {
            Ok(run(range.clone(), range.end + SLICE_BYTES).ok())
        })?;
        let (mut slices, mut start) = (Vec::new(), self.layout.start);
        for (range, attempt) in ranges.iter().zip(attempts) {
            let slice = attempt
                .filter(|_| range.start == start)
                .map_or_else(|| run(start..range.end, u64::MAX), Ok)?;
            start = slice.0.end;
            slices.push(slice);
        }
        Ok(slices)
    }

    /// In the first `strict_rows`, `NA` and its like are text.
    pub(super) fn examine(
        &self,
        records: &mut Records,
        mut strict_rows: usize,
    ) -> Result<Vec<Evidence>> {
        let (mut evidence, mut rows) = (
            vec![Evidence::default(); self.layout.headings.len()],
            Vec::new(),
        );
        while records.advance()? {
            self.rows(records, &mut rows)?;
            for &row in &rows {
                for (evidence, &field) in evidence.iter_mut().zip(records.fields(row)) {
                    evidence.add(
                        records.text(field),
                        field.is_quoted,
                        self.habits,
                        strict_rows == 0,
                    );
                }
                strict_rows = strict_rows.saturating_sub(1);
            }
        }
        Ok(evidence)
    }

    pub(super) fn parse(&self, records: &mut Records, columns: &[usize]) -> Result<Parsed> {
        let (mut parsed, mut rows, mut builders) = (Parsed::default(), Vec::new(), Vec::new());
        while records.advance()? {
            if let Some(offset) = records.invalid_utf8() {
                parsed.has_invalid_utf8 = true;
                if self.checks_utf8 {
                    let help =
                        "Give the file's encoding, as with --encoding wlatin1 or ENCODING=wlatin1.";
                    return Err(self
                        .source
                        .invalid_at(offset, "is not UTF-8")
                        .with_help(help));
                }
            }
            parsed.empty_rows += self.rows(records, &mut rows)?;
            parsed.rows += rows.len();
            if builders.is_empty() {
                let capacity = records.expected_count();
                let builder = |&column: &usize| {
                    let bytes: usize = records
                        .column(&rows, column)
                        .map(|cell| cell.1.len())
                        .filter(|&length| length > 12)
                        .sum();
                    self.builder(column, capacity, bytes * capacity / rows.len().max(1))
                };
                builders = columns.iter().map(builder).collect();
            }
            for (&column, builder) in columns.iter().zip(&mut builders) {
                if parsed.misfit.is_none() {
                    parsed.misfit = self
                        .append(records, &rows, column, builder)
                        .err()
                        .map(|row| (records.offset(row), column));
                }
            }
        }
        builders.extend(
            columns[builders.len()..]
                .iter()
                .map(|&column| self.builder(column, 0, 0)),
        );
        let finish = |builder| match builder {
            Builder::Numbers(numbers) => number_array(numbers),
            Builder::Integers(mut integers) => Arc::new(integers.finish()) as ArrayRef,
            Builder::Texts(mut texts) => texts.finish(),
        };
        parsed.arrays = builders.into_iter().map(finish).collect();
        parsed.longest = parsed
            .arrays
            .iter()
            .map(|array| {
                array
                    .as_binary_view_opt()
                    .and_then(|texts| texts.lengths().max())
                    .unwrap_or(0)
            })
            .collect();
        Ok(parsed)
    }

    /// `text_bytes` is about how much text will be too long for Arrow's views.
    fn builder(&self, column: usize, capacity: usize, text_bytes: usize) -> Builder {
        match self.readings[column] {
            Reading::Spelled(Spelling::Nothing | Spelling::Text) => {
                Builder::Texts(TextBuilder::for_lengths(capacity, [text_bytes].into_iter()))
            }
            Reading::Spelled(Spelling::Integer) => {
                Builder::Integers(Int64Builder::with_capacity(capacity))
            }
            _ => Builder::Numbers(Vec::with_capacity(capacity)),
        }
    }

    /// Fails with the first row whose field cannot be read.
    fn append(
        &self,
        records: &Records,
        rows: &[usize],
        column: usize,
        builder: &mut Builder,
    ) -> Result<(), usize> {
        let habits = self.habits;
        match (builder, &self.readings[column]) {
            (Builder::Numbers(values), Reading::Spelled(Spelling::Number)) => append_numbers(
                records,
                rows,
                column,
                values,
                #[inline(always)]
                |text, is_quoted| habits.read(Spelling::Number, text, is_quoted),
            ),
            (Builder::Numbers(values), &Reading::Spelled(Spelling::Datetime(order))) => {
                let mut read = datetime_reader(order, habits.year_cutoff);
                append_numbers(
                    records,
                    rows,
                    column,
                    values,
                    #[inline(always)]
                    |text, _| read(text),
                )
            }
            (Builder::Numbers(values), &Reading::Spelled(spelling)) => {
                append_numbers(records, rows, column, values, |text, is_quoted| {
                    habits.read(spelling, text, is_quoted)
                })
            }
            (Builder::Numbers(values), Reading::Informat(informat)) => {
                append_numbers(records, rows, column, values, |text, _| {
                    informat.read_number(text).or_else(|| truth(text))
                })
            }
            (Builder::Integers(values), _) => {
                for (row, text, is_quoted) in records.column(rows, column) {
                    let value = integer(text)
                        .filter(|_| !habits.is_text(Spelling::Integer, text, is_quoted));
                    if value.is_none()
                        && missing(text).is_none_or(|found| found.to_bits() != MISSING.to_bits())
                    {
                        return Err(row);
                    }
                    values.append_option(value);
                }
                Ok(())
            }
            (Builder::Texts(values), reading) => {
                if self.keeps_blanks {
                    rows.iter()
                        .for_each(|&row| values.push_untrimmed(records.indented_text(row, column)));
                } else {
                    records
                        .column(rows, column)
                        .for_each(|(_, text, _)| values.push_untrimmed(text));
                }
                match reading {
                    Reading::Spelled(Spelling::Text) => Ok(()),
                    _ => records
                        .column(rows, column)
                        .find(|cell| !cell.1.is_empty())
                        .map_or(Ok(()), |cell| Err(cell.0)),
                }
            }
        }
    }

    /// Parses everything, and keeps the arrays of as many slices as `budget` bytes allow.
    pub(super) fn parse_all(&self, budget: usize) -> Result<Vec<(Range<u64>, Parsed)>> {
        let (all, budget): (Vec<usize>, _) =
            ((0..self.readings.len()).collect(), Mutex::new(budget));
        self.in_slices(|records| {
            let mut parsed = self.parse(records, &all)?;
            let bytes = parsed
                .arrays
                .iter()
                .map(|array| array.get_buffer_memory_size())
                .sum();
            let mut budget = budget.lock().map_err(Error::internal)?;
            *budget = budget.saturating_sub(bytes);
            if *budget == 0 {
                parsed.arrays.clear();
            }
            Ok(parsed)
        })
    }
}
