//! Constants, and the bracketed lists of them that IN, ARRAY and RETAIN take.

use caslet_values::{Error, MISSING, OwnedValue, Result, Settings, Span, calendar, missing};

use super::{InItem, descend};
use crate::{Cursor, Suffix, TokenKind};

/// How many values repeats and ranges may expand to.
const MAX_LIST_VALUES: usize = 10_000_000;

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Constant {
    /// Also a missing value.
    Number(f64),
    /// An integer that a double may round. It is that double, except when compared with an exact column.
    LongInteger(i128),
    /// As written: `''` is empty here, and one blank to SAS.
    Text(Vec<u8>),
    /// `'1jan20'd`, whose value depends on YEARCUTOFF=.
    Calendar {
        kind: CalendarKind,
        text: Box<[u8]>,
        span: Span,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum CalendarKind {
    Date,
    Time,
    DateTime,
}

impl Constant {
    pub fn value(&self, settings: &Settings) -> Result<OwnedValue> {
        match self {
            Constant::Number(number) => Ok(OwnedValue::Number(*number)),
            Constant::LongInteger(integer) => Ok(OwnedValue::Number(*integer as f64)),
            Constant::Text(text) => Ok(OwnedValue::Text(text.clone())),
            Constant::Calendar { kind, text, span } => {
                let (number, suffix) = match kind {
                    CalendarKind::Date => (
                        calendar::parse_date_literal(text, settings.year_cutoff),
                        "d",
                    ),
                    CalendarKind::Time => (calendar::parse_time_literal(text), "t"),
                    CalendarKind::DateTime => (
                        calendar::parse_datetime_literal(text, settings.year_cutoff),
                        "dt",
                    ),
                };
                number.map(OwnedValue::Number).ok_or_else(|| {
                    let text = String::from_utf8_lossy(text);
                    Error::user(format!(
                        "Invalid date/time/datetime constant '{text}'{suffix}."
                    ))
                    .at(*span)
                })
            }
        }
    }
}

/// Reads a number with an optional sign, a missing value, or a quoted literal.
pub fn eat_constant(cursor: &mut Cursor<'_>) -> Option<Constant> {
    let start = *cursor;
    if let Some(number) = cursor.eat_number() {
        let written = || {
            cursor
                .since(&start)
                .iter()
                .map(|token| token.text.as_str())
                .collect::<String>()
        };
        let long = (number.abs() >= (1_u64 << 53) as f64)
            .then(|| written().parse().ok())
            .flatten();
        return Some(long.map_or(Constant::Number(number), Constant::LongInteger));
    }
    if cursor.eat(".") {
        let special = cursor
            .peek()
            .filter(|token| !token.spaced && token.kind == TokenKind::Word)
            .and_then(|token| {
                let &[letter] = token.text.as_bytes() else {
                    return None;
                };
                missing::from_letter(letter)
            });
        if special.is_some() {
            cursor.advance();
        }
        return Some(Constant::Number(special.unwrap_or(MISSING)));
    }
    let token = cursor.peek()?;
    let TokenKind::Quoted(bytes, suffix) = &token.kind else {
        return None;
    };
    let calendar = |kind| Constant::Calendar {
        kind,
        text: bytes.as_slice().into(),
        span: token.span,
    };
    let constant = match suffix {
        Suffix::None | Suffix::Hex => Constant::Text(bytes.clone()),
        Suffix::Date => calendar(CalendarKind::Date),
        Suffix::Time => calendar(CalendarKind::Time),
        Suffix::DateTime => calendar(CalendarKind::DateTime),
        Suffix::BitMask => return None,
    };
    cursor.advance();
    Some(constant)
}

/// Reads `(1, 2 3*0 2*(4 5) 6:9)`, or one such item without brackets. Repeats are expanded.
pub(crate) fn constant_list(cursor: &mut Cursor<'_>) -> Result<Vec<InItem>> {
    let mut items = Vec::new();
    list_item(cursor, &mut items, 0)?;
    Ok(items)
}

fn list_item(cursor: &mut Cursor<'_>, items: &mut Vec<InItem>, depth: usize) -> Result<()> {
    let span = cursor.span();
    if cursor.eat("(") {
        while !cursor.eat(")") {
            if !cursor.eat(",") {
                descend(depth + 1, "A list of values", span, || {
                    list_item(cursor, items, depth + 1)
                })?;
            }
        }
        return Ok(());
    }
    let constant = eat_constant(cursor).ok_or_else(|| cursor.expected("a constant"))?;
    match constant {
        Constant::Number(from) if cursor.eat(":") => {
            let to = cursor.number()?;
            if from.fract() != 0.0 || to.fract() != 0.0 {
                return Err(Error::user("The ends of a range must be integers.").at(span));
            }
            items.push(InItem::Range(from, to));
        }
        Constant::Number(count) if depth > 0 && count >= 0.0 && cursor.eat("*") => {
            let mut repeated = Vec::new();
            descend(depth + 1, "A list of values", span, || {
                list_item(cursor, &mut repeated, depth + 1)
            })?;
            let added = repeated.len().saturating_mul(count as usize);
            check_size(items.len().saturating_add(added), span)?;
            items.extend(repeated.iter().cycle().take(added).cloned());
        }
        constant => items.push(InItem::Constant(constant)),
    }
    Ok(())
}

pub(crate) fn expand_ranges(items: Vec<InItem>, span: Span) -> Result<Vec<Constant>> {
    let mut constants = Vec::with_capacity(items.len());
    for item in items {
        match item {
            InItem::Constant(constant) => constants.push(constant),
            InItem::Range(from, to) => {
                let steps = (to - from).abs() as usize;
                check_size(constants.len().saturating_add(steps), span)?;
                let direction = (to - from).signum();
                constants.extend(
                    (0..=steps).map(|step| Constant::Number(from + direction * step as f64)),
                );
            }
        }
    }
    Ok(constants)
}

fn check_size(values: usize, span: Span) -> Result<()> {
    if values > MAX_LIST_VALUES {
        return Err(
            Error::resource(format!("A list may hold at most {MAX_LIST_VALUES} values.")).at(span),
        );
    }
    Ok(())
}
