//! The ways in which a field may spell a number.

use std::sync::LazyLock;

use caslet_columns::short_decimal;
use caslet_values::calendar::{
    Date, MONTH_NAMES, SECONDS_PER_DAY, expand_year, parse_time_literal,
};
use caslet_values::{MISSING, Settings};

use super::digits::{digits, plain_time};

pub(super) static USUAL_YEAR_CUTOFF: LazyLock<i32> =
    LazyLock::new(|| Settings::default().year_cutoff);

/// The order of a date's parts. A date that begins with its year or names its month fits any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Stated,
    MonthFirst,
    DayFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    /// No field has anything.
    Nothing,
    Number,
    /// Too long for a double.
    Integer,
    /// With thousands separators, a currency sign, a percent sign or parentheses; or none of those.
    Decorated {
        decimal_comma: bool,
    },
    Date(Order),
    Datetime(Order),
    Time,
    Text,
}

/// In order of preference.
pub(super) const SPELLINGS: [Spelling; 13] = [
    Spelling::Nothing,
    Spelling::Number,
    Spelling::Integer,
    Spelling::Decorated {
        decimal_comma: false,
    },
    Spelling::Decorated {
        decimal_comma: true,
    },
    Spelling::Date(Order::Stated),
    Spelling::Date(Order::MonthFirst),
    Spelling::Date(Order::DayFirst),
    Spelling::Datetime(Order::Stated),
    Spelling::Datetime(Order::MonthFirst),
    Spelling::Datetime(Order::DayFirst),
    Spelling::Time,
    Spelling::Text,
];

/// What other tools write for a missing number.
pub(super) fn is_missing_word(text: &[u8]) -> bool {
    const WORDS: [&[u8]; 6] = [b"NA", b"N/A", b"#N/A", b"NULL", b"NaN", b"\\N"];
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// An empty field, `.` or `.A`.
#[inline]
pub(super) fn missing_value(text: &[u8]) -> Option<f64> {
    match *text {
        [] | [b'.'] => Some(MISSING),
        [b'.', letter] => caslet_values::missing::from_letter(letter),
        _ => None,
    }
}

/// Any way to write a missing number.
#[inline]
pub(super) fn missing(text: &[u8]) -> Option<f64> {
    missing_value(text).or_else(|| is_missing_word(text).then_some(MISSING))
}

/// As in postal codes and account numbers.
#[inline]
pub(super) fn has_leading_zero(text: &[u8]) -> bool {
    matches!(text, [b'0', b'0'..=b'9', ..])
}

impl Spelling {
    /// As [`Spelling::read_with`], under SAS's usual YEARCUTOFF=.
    pub(super) fn read(self, text: &[u8]) -> Option<f64> {
        self.read_with(text, *USUAL_YEAR_CUTOFF)
    }

    /// The SAS value of a field that is not missing.
    #[inline(always)]
    pub(super) fn read_with(self, text: &[u8], year_cutoff: i32) -> Option<f64> {
        match self {
            Self::Nothing | Self::Text => None,
            Self::Number => number(text),
            Self::Integer => integer(text).map(|integer| integer as f64),
            Self::Decorated { decimal_comma } => decorated(text, decimal_comma),
            Self::Date(order) => date(text, order, year_cutoff)
                .filter(|(_, rest)| rest.is_empty())
                .map(|(day, _)| day),
            Self::Datetime(order) => datetime(text, order, year_cutoff),
            Self::Time => time(text),
        }
    }
}

/// Without the `.0` that some tools put after whole numbers.
fn whole_part(text: &[u8]) -> &[u8] {
    let zeros = text.iter().rev().take_while(|&&byte| byte == b'0').count();
    text[..text.len() - zeros]
        .strip_suffix(b".")
        .unwrap_or(text)
}

#[inline]
pub(super) fn integer(text: &[u8]) -> Option<i64> {
    let magnitude = |text| digits(text).or_else(|| digits(whole_part(text)));
    match text {
        [b'-', rest @ ..] => 0i64.checked_sub_unsigned(magnitude(rest)?),
        [b'+', rest @ ..] | rest => magnitude(rest)?.try_into().ok(),
    }
}

/// Not a whole number whose digits a double would change.
#[inline(always)]
fn number(text: &[u8]) -> Option<f64> {
    short_decimal(text).or_else(|| long_number(text))
}

#[inline(never)]
fn long_number(text: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(text).ok()?;
    if value.abs() < 9e15 {
        return Some(value);
    }
    let unsigned = text
        .strip_prefix(b"-")
        .or(text.strip_prefix(b"+"))
        .unwrap_or(text);
    let unsigned = whole_part(unsigned);
    let is_whole = unsigned.iter().all(u8::is_ascii_digit);
    (value.is_finite() && (!is_whole || format!("{:.0}", value.abs()).as_bytes() == unsigned))
        .then_some(value)
}

/// The ASCII form of a full-width character.
fn narrow(letter: char) -> char {
    match letter {
        '！'..='～' => char::from((u32::from(letter) - 0xFEE0) as u8),
        _ => letter,
    }
}

fn decorated(text: &[u8], decimal_comma: bool) -> Option<f64> {
    let (point, group) = if decimal_comma {
        (',', '.')
    } else {
        ('.', ',')
    };
    let text = str::from_utf8(text).ok()?;
    let narrowed: Option<String> = (!text.is_ascii()).then(|| text.chars().map(narrow).collect());
    let text = narrowed.as_deref().unwrap_or(text);
    let bracketed = text
        .strip_prefix('(')
        .and_then(|text| text.strip_suffix(')'));
    let text = bracketed.unwrap_or(text);
    let (text, exponent) = text
        .strip_suffix('%')
        .map_or((text, ""), |text| (text, "e-2"));
    let is_decoration = |letter: char| "$€£¥".contains(letter) || letter.is_whitespace();
    let text = text.trim_matches(is_decoration);
    let minus = text.strip_prefix(['-', '−']).or(text.strip_suffix('-'));
    let text = minus
        .or(text.strip_prefix('+'))
        .unwrap_or(text)
        .trim_start_matches(is_decoration);
    let (whole, fraction) = text.split_once(point).unwrap_or((text, ""));

    let groups: Vec<&str> = whole
        .split([group, ' ', '\u{a0}', '\u{202f}', '\''])
        .collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !whole.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let whole = groups.concat();
    if !(groups.len() == 1 || is_grouped)
        || !whole.bytes().all(|byte| byte.is_ascii_digit())
        || whole.len() > 15
    {
        return None;
    }
    let value = number(format!("{whole}.{fraction}{exponent}").as_bytes())?;
    Some(if minus.is_some() != bracketed.is_some() {
        -value
    } else {
        value
    })
}

#[derive(Clone, Copy)]
enum Part {
    /// With its count of digits.
    Digits(u32, usize),
    Month(u32),
}

fn part(text: &[u8]) -> Option<(Part, &[u8])> {
    let length = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if length > 0 {
        return (length <= 4).then_some((
            Part::Digits(digits(&text[..length])? as u32, length),
            &text[length..],
        ));
    }
    let (word, rest) = text.split_at(
        text.iter()
            .take_while(|byte| byte.is_ascii_alphabetic())
            .count(),
    );
    let is_named = |name: &&str| {
        [&name[..3], name]
            .iter()
            .any(|name| name.as_bytes().eq_ignore_ascii_case(word))
    };
    Some((
        Part::Month(MONTH_NAMES.iter().position(is_named)? as u32 + 1),
        rest,
    ))
}

/// The date that `text` begins with, and the rest.
#[inline]
fn date(text: &[u8], order: Order, year_cutoff: i32) -> Option<(f64, &[u8])> {
    if let Some((&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], rest)) = text.split_first_chunk()
        && let Some(packed) = digits(&[y0, y1, y2, y3, m0, m1, d0, d1])
    {
        let packed = packed as u32;
        return Some((
            Date::new((packed / 10_000) as i32, packed / 100 % 100, packed % 100)?.number(),
            rest,
        ));
    }
    spelled_date(text, order, year_cutoff)
}

fn spelled_date(text: &[u8], order: Order, year_cutoff: i32) -> Option<(f64, &[u8])> {
    use Part::{Digits, Month};
    fn gap(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(
            text.iter()
                .take(2)
                .take_while(|byte| b"-/., ".contains(byte))
                .count(),
        )
    }
    let (first, rest) = part(text)?;
    let (first_gap, rest) = gap(rest);
    let (second, rest) = part(rest)?;
    let (second_gap, rest) = gap(rest);
    let (Digits(last, last_digits), rest) = part(rest)? else {
        return None;
    };
    let year = match last_digits {
        4 => Some(last as i32),
        2 => Some(expand_year(last as i32, year_cutoff)),
        _ => None,
    };
    let is_punctuated = first_gap == second_gap && matches!(first_gap, b"-" | b"/" | b".");
    let (year, month, day) = match (first, second, order) {
        (Digits(year, 4), Month(month), _) => (year as i32, month, last),
        (Digits(day, ..=2), Month(month), _) | (Month(month), Digits(day, ..=2), _) => {
            (year?, month, day)
        }
        _ if !is_punctuated => return None,
        (Digits(year, 4), Digits(month, ..=2), _) => (year as i32, month, last),
        // 1.2.10 is more likely a version.
        (Digits(_, a), Digits(_, b), _) if first_gap == b"." && last_digits == 2 && a + b < 4 => {
            return None;
        }
        (Digits(month, ..=2), Digits(day, ..=2), Order::MonthFirst)
        | (Digits(day, ..=2), Digits(month, ..=2), Order::DayFirst) => (year?, month, day),
        _ => return None,
    };
    Some((Date::new(year, month, day)?.number(), rest))
}

#[inline(always)]
fn time(text: &[u8]) -> Option<f64> {
    plain_time(text).or_else(|| spelled_time(text))
}

fn spelled_time(text: &[u8]) -> Option<f64> {
    let colon = text.iter().position(|&byte| byte == b':')?;
    let has_minutes = matches!(text[colon..], [_, b'0'..=b'5', b'0'..=b'9', ..])
        && !matches!(text[colon..], [_, _, _, b'0'..=b'9', ..]);
    digits(&text[..colon])
        .filter(|_| has_minutes)
        .and_then(|_| parse_time_literal(text))
}

/// A time of day. One in another zone than UTC stays text, since SAS values have no zone.
#[inline(always)]
fn clock(text: &[u8]) -> Option<f64> {
    let zones: [&[u8]; 4] = [b"Z", b" UTC", b"+00:00", b"+0000"];
    let zoned = || zones.iter().find_map(|zone| text.strip_suffix(*zone));
    time(if text.len() > 8 {
        zoned().unwrap_or(text)
    } else {
        text
    })
    .filter(|&seconds| seconds <= SECONDS_PER_DAY)
}

#[inline]
fn datetime(text: &[u8], order: Order, year_cutoff: i32) -> Option<f64> {
    match date(text, order, year_cutoff)? {
        (day, []) => Some(day * SECONDS_PER_DAY),
        (day, [b' ' | b'T' | b':', rest @ ..]) => Some(day * SECONDS_PER_DAY + clock(rest)?),
        _ => None,
    }
}

/// Reads one column's datetimes. Neighbours are often on the same day, which is then read only once.
pub(super) fn datetime_reader(order: Order, year_cutoff: i32) -> impl FnMut(&[u8]) -> Option<f64> {
    let mut last: Option<([u8; 10], f64)> = None;
    #[inline(always)]
    move |text| {
        let Some((start, [b' ' | b'T', rest @ ..])) = text.split_first_chunk() else {
            return datetime(text, order, year_cutoff);
        };
        if last.is_none_or(|last| last.0 != *start) {
            last = Spelling::Date(order)
                .read_with(start, year_cutoff)
                .map(|day| (*start, day * SECONDS_PER_DAY));
        }
        match last {
            Some((_, midnight)) => Some(midnight + clock(rest)?),
            None => datetime(text, order, year_cutoff),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_reads_its_own_and_refuses_the_rest() {
        let (point, comma) = (
            Spelling::Decorated {
                decimal_comma: false,
            },
            Spelling::Decorated {
                decimal_comma: true,
            },
        );
        // 1 February 2024.
        let day = 23_407.0;
        let cases = [
            (Spelling::Number, "-1.5e3", Some(-1500.0)),
            (Spelling::Number, "inf", None),
            (Spelling::Number, "9007199254740993", None),
            (Spelling::Number, "100000000000000000000", Some(1e20)),
            (point, "($1,234.50)", Some(-1234.5)),
            (point, "12.3%", Some(0.123)),
            (point, "42.1-", Some(-42.1)),
            (point, "１２．５", Some(12.5)),
            (Spelling::Number, "9007199254740993.0", None),
            (Spelling::Integer, "120.00", Some(120.0)),
            (Spelling::Integer, "120.50", None),
            (point, "1,23", None),
            (point, "$", None),
            (comma, "-1.234,5 €", Some(-1234.5)),
            (comma, "0.123", None),
            (Spelling::Date(Order::Stated), "2024-02-01", Some(day)),
            (Spelling::Date(Order::Stated), "01FEB24", Some(day)),
            (Spelling::Date(Order::Stated), "February 1, 2024", Some(day)),
            (Spelling::Date(Order::Stated), "1/2/2024", None),
            (Spelling::Date(Order::Stated), "2023-02-29", None),
            (Spelling::Date(Order::DayFirst), "1.2.2024", Some(day)),
            (Spelling::Date(Order::MonthFirst), "02/01/24", Some(day)),
            (
                Spelling::Datetime(Order::Stated),
                "2024-02-01T00:01:02.5Z",
                Some(day * 86_400.0 + 62.5),
            ),
            (
                Spelling::Datetime(Order::Stated),
                "2024-02-01 00:01:02+01:00",
                None,
            ),
            (
                Spelling::Datetime(Order::MonthFirst),
                "2/1/2024 1:30 PM",
                Some(day * 86_400.0 + 48_600.0),
            ),
            (Spelling::Time, "100:00:01", Some(360_001.0)),
            (Spelling::Time, "3:1", None),
        ];
        for (spelling, text, value) in cases {
            assert_eq!(spelling.read(text.as_bytes()), value, "{text}");
        }
        assert_eq!(
            [
                b"-9223372036854775808".as_slice(),
                b"9223372036854775808",
                b"1234567/"
            ]
            .map(integer),
            [Some(i64::MIN), None, None]
        );
    }
}
