//! The names that ID values give to columns.

use caslet_columns::{Cells, Column};
use caslet_values::formats::{Format, parse_number};
use caslet_values::{Result, Settings, Value, trim_blanks};

use super::{NameRule, Request};
use crate::numbering::{Integers, Pairs, Texts, first_rows, integer_key};

const MAX_NAME_BYTES: usize = 32;

pub(super) struct Namer<'a> {
    request: &'a Request,
    /// None for text without a format.
    formats: Vec<Option<Format>>,
}

impl<'a> Namer<'a> {
    pub fn new(request: &'a Request, ids: &[Column], settings: &Settings) -> Result<Self> {
        Ok(Self {
            request,
            formats: ids
                .iter()
                .map(|column| shown_format(column, settings))
                .collect::<Result<_>>()?,
        })
    }

    /// `None` when an ID value is missing.
    pub fn name(&self, ids: &[Cells], row: usize) -> Option<String> {
        let part = |(cells, format): (&Cells, &Option<Format>)| {
            let value = cells.value(row);
            let text = shown(format.as_ref(), value);
            match value {
                _ if text.trim().is_empty() => None,
                Value::Number(number)
                    if number.to_bits() == caslet_values::MISSING.to_bits() && text.len() == 1 =>
                {
                    None
                }
                Value::Number(_)
                    if self.request.names != NameRule::Any
                        && parse_number(text.as_bytes()).is_some() =>
                {
                    Some(text.replace('-', "N").replace('+', "P").replace('.', "D"))
                }
                _ => Some(text.trim_start().to_owned()),
            }
        };
        let parts: Vec<String> = ids
            .iter()
            .zip(&self.formats)
            .map(part)
            .collect::<Option<_>>()?;
        Some(self.affixed(&self.request.prefix, &parts.join(&self.request.delimiter)))
    }

    /// The name of the column for each group's nth row, when there is no ID.
    pub fn numbered(&self, number: usize) -> String {
        self.affixed(
            if self.request.prefix.is_empty() {
                "COL"
            } else {
                &self.request.prefix
            },
            &number.to_string(),
        )
    }

    fn affixed(&self, prefix: &str, middle: &str) -> String {
        let mut name = [prefix, middle, &self.request.suffix].concat();
        if self.request.names != NameRule::Any {
            name = name
                .bytes()
                .map(|byte| {
                    if byte.is_ascii_alphanumeric() {
                        char::from(byte)
                    } else {
                        '_'
                    }
                })
                .collect();
            if name.starts_with(|first: char| first.is_ascii_digit()) {
                name.insert(0, '_');
            }
        }
        if self.request.names == NameRule::Upcase {
            name.make_ascii_uppercase();
        }
        name[..name.floor_char_boundary(MAX_NAME_BYTES)]
            .trim_end()
            .to_owned()
    }
}

pub(super) fn shown_format(column: &Column, settings: &Settings) -> Result<Option<Format>> {
    (column.format.is_some() || !column.kind.is_text())
        .then(|| column.resolved_format(settings))
        .transpose()
}

pub(super) fn shown(format: Option<&Format>, value: Value<'_>) -> String {
    match (format, value) {
        (Some(format), _) => format.to_trimmed(value),
        (None, Value::Text(text)) => {
            String::from_utf8_lossy(trim_blanks(text.stored())).into_owned()
        }
        (None, _) => String::new(),
    }
}

/// Numbers each row by its stored ID values, in order of appearance. Also gives the first row with each number.
pub(super) fn distinct(ids: &[Cells]) -> (Vec<u32>, Vec<u32>) {
    let by_column = ids.iter().map(|cells| {
        let mut numbers = vec![0; cells.len()];
        let count = match cells {
            Cells::Numbers { values, .. } => {
                let keys: Vec<i64> = values.iter().map(|&value| integer_key(value)).collect();
                let mut known = Integers::default();
                known.number(&keys, &mut numbers);
                known.count()
            }
            Cells::Texts { values, .. } => {
                let mut known = Texts::default();
                known.number(values, &mut numbers);
                known.count()
            }
        };
        (numbers, count)
    });
    let split = |(mut numbers, count): (Vec<u32>, usize),
                 (levels, level_count): (Vec<u32>, usize)| {
        let mut pairs = Pairs::default();
        pairs.extend(&mut numbers, count, &levels, level_count);
        (numbers, pairs.met().len())
    };
    let (numbers, count) = by_column.reduce(split).unwrap_or_default();
    let firsts = first_rows(&numbers, 0, count);
    (numbers, firsts)
}
