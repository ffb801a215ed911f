//! Names, and numbered ranges of them.

use std::fmt;

use caslet_values::{Error, Result, Span};

use crate::{Cursor, Token};

/// The longest name of a variable that SAS allows.
pub const MAX_NAME_LENGTH: usize = 32;
const MAX_RANGE_NAMES: u64 = 2_000_000;

/// A word or name literal, in the case in which it was written.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

impl Name {
    pub fn new(text: impl Into<String>, span: Span) -> Self {
        Self {
            text: text.into(),
            span,
        }
    }

    pub fn eat(cursor: &mut Cursor<'_>) -> Option<Self> {
        let span = cursor.span();
        cursor
            .eat_name()
            .map(|text| Self::new(text.trim_end_matches(' '), span))
    }

    pub fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        Self::eat(cursor).ok_or_else(|| cursor.expected("a name"))
    }

    pub fn is(&self, other: &str) -> bool {
        self.text.eq_ignore_ascii_case(other)
    }

    /// The form in which names are compared, and shown in messages.
    pub fn upper(&self) -> String {
        self.text.to_ascii_uppercase()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// The names from `x08` to `x11`, in either direction.
pub(super) fn numbered_range(
    cursor: &mut Cursor<'_>,
    first: &str,
    last: &str,
    span: Span,
) -> Result<Vec<String>> {
    fn split(name: &str) -> Option<(&str, usize, u64)> {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((
            stem,
            name.len() - stem.len(),
            name[stem.len()..].parse().ok()?,
        ))
    }
    let fault = |what: &str| Error::user(format!("{what} ({first}-{last}).")).at(span);
    let (Some((stem, first_digits, from)), Some((last_stem, last_digits, to))) =
        (split(first), split(last))
    else {
        return Err(fault("Missing numeric suffix on a numbered list"));
    };
    if !stem.eq_ignore_ascii_case(last_stem) {
        return Err(fault(
            "Alphabetic prefixes for enumerated names are different",
        ));
    }
    cursor.listed_names = (cursor.listed_names + 1).saturating_add(from.abs_diff(to));
    if cursor.listed_names > MAX_RANGE_NAMES {
        cursor.listed_names = MAX_RANGE_NAMES;
        return Err(Error::resource(format!(
            "The numbered lists of a statement may hold at most {MAX_RANGE_NAMES} names."
        ))
        .at(span));
    }
    let digits = first_digits.min(last_digits);
    let name = |step| {
        format!(
            "{stem}{:0digits$}",
            if from <= to { from + step } else { from - step }
        )
    };
    Ok((0..=from.abs_diff(to)).map(name).collect())
}

/// Tokens as they were written, with one blank wherever there was space.
pub fn source_text(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.spaced && !text.is_empty() {
            text.push(' ');
        }
        text.push_str(&token.text);
    }
    text
}
