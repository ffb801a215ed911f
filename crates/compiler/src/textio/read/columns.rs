//! The columns of an INPUT statement's fields, filled from many records at a time.

use std::ops::Range;

use arrow_array::ArrayRef;
use caslet_columns::{INLINE_BYTES, TextBuilder, number_array, short_decimal};
use caslet_values::{Kind, MISSING, Value};

use super::field::Room;
use super::fields::Quoting;
use super::layout::{Cell, RecordLayout};

enum Sink {
    Numbers(Vec<f64>),
    Texts(TextBuilder),
    /// Text that cannot be invalid, and that nobody wants.
    Unread,
}

/// Its columns are those of the fields, one that holds a record if it has invalid data, and one of all records.
pub(super) struct FieldColumns<'l> {
    layout: &'l RecordLayout,
    wanted: &'l [usize],
    rows: usize,
    sinks: Vec<Sink>,
    faulty: TextBuilder,
    records: Option<TextBuilder>,
    cells: Vec<Option<Cell>>,
    room: Room,
}

impl<'l> FieldColumns<'l> {
    pub fn new(layout: &'l RecordLayout, rows: usize, wanted: &'l [usize]) -> Self {
        Self {
            layout,
            wanted,
            rows,
            sinks: Vec::new(),
            faulty: TextBuilder::with_capacity(rows),
            records: wanted
                .contains(&(layout.fields.len() + 1))
                .then(|| TextBuilder::with_capacity(rows)),
            cells: Vec::new(),
            room: Room::default(),
        }
    }

    /// The first records tell how much room each column's text will need.
    fn make_sinks(&mut self, sampled: usize) {
        let columns = self
            .layout
            .fields
            .iter()
            .zip(self.cells.chunks(sampled))
            .enumerate();
        for (place, ((field, _, column), cells)) in columns {
            self.sinks.push(if !column.kind.is_text() {
                Sink::Numbers(Vec::with_capacity(self.rows))
            } else if self.wanted.contains(&place) || field.may_be_invalid() {
                let lengths = cells
                    .iter()
                    .flatten()
                    .map(|cell| (cell.end - cell.start).min(column.length) as usize);
                let bytes: usize = lengths.filter(|&length| length > INLINE_BYTES).sum();
                Sink::Texts(TextBuilder::for_lengths(
                    self.rows,
                    [bytes * self.rows / sampled / 8 * 9].into_iter(),
                ))
            } else {
                Sink::Unread
            });
        }
    }

    /// `bytes` ends in the padding that finding the cells needs.
    pub fn add(&mut self, bytes: &[u8], records: &[Range<usize>]) {
        if records.is_empty() {
            return;
        }
        self.layout.find_cells(bytes, records, &mut self.cells);
        if self.sinks.is_empty() {
            self.make_sinks(records.len());
        }
        let (mut is_faulty, room) = (vec![false; records.len()], &mut self.room);
        let columns = self
            .layout
            .fields
            .iter()
            .zip(self.cells.chunks(records.len()));
        for (((field, variable, column), cells), sink) in columns.zip(&mut self.sinks) {
            let rows = records.iter().zip(cells).zip(&mut is_faulty);
            let is_standard = field.is_standard();
            let plain = |record: &Range<usize>, cell: &Cell| {
                let (start, end) = (
                    record.start + cell.start as usize,
                    record.start + cell.end as usize,
                );
                bytes
                    .get(start..end)
                    .filter(|_| is_standard & (cell.quoting == Quoting::None) & (end <= record.end))
            };
            match sink {
                Sink::Numbers(numbers) => {
                    numbers.extend(rows.map(|((record, cell), is_faulty)| {
                        let Some(cell) = cell else { return MISSING };
                        plain(record, cell)
                            .and_then(short_decimal)
                            .unwrap_or_else(|| {
                                let value = field.read_slowly(
                                    *variable,
                                    &bytes[record.clone()],
                                    &cell.found(),
                                    room,
                                );
                                *is_faulty |= value.is_none() && field.minds_invalid();
                                if let Some(Value::Number(number)) = value {
                                    number
                                } else {
                                    MISSING
                                }
                            })
                    }))
                }
                Sink::Texts(texts) => {
                    for ((record, cell), is_faulty) in rows {
                        let Some(cell) = cell else {
                            texts.push_untrimmed(b"");
                            continue;
                        };
                        // Empty fields come at random, so the test reads the bytes beside one rather than branch on it.
                        let start = record.start + cell.start as usize;
                        if let Some(text) = plain(record, cell)
                            && let (first, last) =
                                (bytes[start], bytes[start + text.len().saturating_sub(1)])
                            && (first != b' ')
                                & (first != b'.')
                                & (last != b' ')
                                & (text.len() <= column.length as usize)
                        {
                            texts.push_untrimmed(text);
                            continue;
                        }
                        let value = field.read_slowly(
                            *variable,
                            &bytes[record.clone()],
                            &cell.found(),
                            room,
                        );
                        *is_faulty |= value.is_none() && field.minds_invalid();
                        let text = if let Some(Value::Text(text)) = value {
                            text.stored()
                        } else {
                            b""
                        };
                        let text = crate::text::fit(text, column.kind, column.length);
                        texts.push_untrimmed(if column.kind == Kind::Char {
                            caslet_values::trim_blanks(text)
                        } else {
                            text
                        });
                    }
                }
                Sink::Unread => {}
            }
        }
        for (record, is_faulty) in records.iter().zip(is_faulty) {
            // The line end keeps an empty record from passing for a sound one.
            if is_faulty {
                self.faulty
                    .push_untrimmed(&[&bytes[record.clone()], b"\n"].concat());
            } else {
                self.faulty.push_untrimmed(b"");
            }
        }
        if let Some(whole) = &mut self.records {
            records
                .iter()
                .for_each(|record| whole.push_untrimmed(&bytes[record.clone()]));
        }
    }

    /// The wanted columns, unless the records were not as many as expected.
    pub fn finish(mut self) -> Option<Vec<ArrayRef>> {
        if self.faulty.len() != self.rows {
            return None;
        }
        let fields = self.sinks.into_iter().map(|sink| match sink {
            Sink::Numbers(numbers) => Some(number_array(numbers)),
            Sink::Texts(mut texts) => Some(texts.finish()),
            Sink::Unread => None,
        });
        let all: Vec<_> = fields
            .chain([
                Some(self.faulty.finish()),
                self.records.as_mut().map(TextBuilder::finish),
            ])
            .collect();
        self.wanted
            .iter()
            .map(|&column| all.get(column)?.clone())
            .collect()
    }
}
