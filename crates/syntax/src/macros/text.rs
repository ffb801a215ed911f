//! Masking, trimming and splitting macro text.

use caslet_values::{Error, MAX_NAME_LENGTH, Result};

use super::code::{Masking, Name};
use crate::source::{Char, bytes_of, is_trigger};

const MNEMONICS: [&str; 10] = ["AND", "OR", "NOT", "EQ", "NE", "LE", "LT", "GE", "GT", "IN"];

pub(super) fn mask(text: &mut [Char], masking: Masking) {
    if masking == Masking::Nothing {
        text.iter_mut()
            .for_each(|letter| *letter = Char::new(letter.byte()));
        return;
    }
    let mut place = 0;
    while place < text.len() {
        let word = word_length(&text[place..]);
        let hidden = if word > 0 {
            word <= 3
                && MNEMONICS
                    .iter()
                    .any(|mnemonic| is_word(&text[place..place + word], mnemonic))
        } else {
            masking == Masking::Everything || !starts_reference(&text[place..])
        };
        let end = place + word.max(1);
        if hidden {
            text[place..end]
                .iter_mut()
                .for_each(|letter| *letter = letter.masked());
        }
        place = end;
    }
}

fn starts_reference(text: &[Char]) -> bool {
    matches!(text, [first, rest @ ..] if is_trigger(*first, rest) && !rest[0].is(b'*'))
}

/// Whether the text must be scanned again when it is used.
pub(super) fn has_references(text: &[Char]) -> bool {
    (0..text.len()).any(|place| starts_reference(&text[place..]))
}

pub(super) fn word_length(text: &[Char]) -> usize {
    text.iter()
        .take_while(|letter| letter.continues_name())
        .count()
}

pub(super) fn is_word(text: &[Char], upper: &str) -> bool {
    text.iter()
        .map(|letter| letter.byte().to_ascii_uppercase())
        .eq(upper.bytes())
}

fn trim_by(text: &[Char], blank: impl Fn(Char) -> bool) -> &[Char] {
    let start = text.iter().take_while(|&&letter| blank(letter)).count();
    let trailing = text[start..]
        .iter()
        .rev()
        .take_while(|&&letter| blank(letter))
        .count();
    &text[start..text.len() - trailing]
}

/// Without leading and trailing blanks, unless they are masked.
pub(super) fn trim(text: &[Char]) -> &[Char] {
    trim_by(text, Char::is_space)
}

/// Without leading and trailing blanks, masked or not.
pub(super) fn strip(text: &[Char]) -> &[Char] {
    trim_by(text, |letter| letter.byte().is_ascii_whitespace())
}

pub(super) fn show(text: &[Char]) -> String {
    String::from_utf8_lossy(&bytes_of(text)).into_owned()
}

pub(super) fn upper(text: &[Char]) -> String {
    let mut shown = show(strip(text));
    shown.make_ascii_uppercase();
    shown
}

pub(super) fn is_name(text: &[Char]) -> bool {
    text.first().is_some_and(|first| first.starts_name()) && word_length(text) == text.len()
}

pub(super) fn name_of(text: &[Char]) -> Result<Name> {
    let name = upper(text);
    let fault = match strip(text) {
        [] => return Err(Error::user("Expecting a variable name.")),
        text if !is_name(text) => {
            "must begin with a letter or underscore, and contain only letters, digits and underscores"
        }
        text if text.len() > MAX_NAME_LENGTH => "must be 32 or fewer characters long",
        _ => return Ok(name.into()),
    };
    Err(Error::user(format!(
        "Symbolic variable name {name} {fault}."
    )))
}

/// The length of the quoted text that starts `text`, with its marks. A lone mark is no quoted text.
pub(super) fn quoted_length(text: &[Char]) -> Option<usize> {
    let mark = text
        .first()
        .filter(|mark| mark.is(b'\'') || mark.is(b'"'))?;
    text[1..]
        .iter()
        .position(|letter| letter == mark)
        .map(|length| length + 2)
}

/// The place of the first `wanted` that is outside quotes and parentheses.
pub(super) fn find_outside(text: &[Char], wanted: u8) -> Option<usize> {
    let (mut place, mut depth) = (0, 0usize);
    while let Some(letter) = text.get(place) {
        if depth == 0 && letter.is(wanted) {
            return Some(place);
        }
        depth = (depth + usize::from(letter.is(b'('))).saturating_sub(usize::from(letter.is(b')')));
        place += quoted_length(&text[place..]).unwrap_or(1);
    }
    None
}

/// The trimmed arguments in `text`; the last of `limit` takes the rest, commas and all.
pub(super) fn arguments(mut text: &[Char], limit: usize) -> Vec<&[Char]> {
    let mut found = Vec::new();
    while found.len() + 1 < limit
        && let Some(comma) = find_outside(text, b',')
    {
        found.push(trim(&text[..comma]));
        text = &text[comma + 1..];
    }
    found.push(trim(text));
    found
}

/// Splits `name = value`.
pub(super) fn keyword(text: &[Char]) -> Option<(&[Char], &[Char])> {
    let (name, rest) = text.split_at(word_length(text));
    match trim(rest) {
        [equals, value @ ..] if equals.is(b'=') && is_name(name) => Some((name, trim(value))),
        _ => None,
    }
}

pub(super) fn words(text: &[Char]) -> impl Iterator<Item = &[Char]> {
    text.split(|letter| letter.byte().is_ascii_whitespace())
        .filter(|word| !word.is_empty())
}

pub(super) fn push_bytes(output: &mut Vec<Char>, bytes: &[u8]) {
    output.extend(bytes.iter().map(|&byte| Char::new(byte)));
}

pub(super) fn push_integer(output: &mut Vec<Char>, number: i64) {
    push_bytes(output, itoa::Buffer::new().format(number).as_bytes());
}
