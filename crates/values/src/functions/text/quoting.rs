//! Quotation marks and SAS names.

use super::{classes, finish};
use crate::MAX_NAME_LENGTH;
use crate::functions::call::Buffer;
use crate::functions::prelude::*;

declare! {
    /// In quotation marks, with those inside doubled.
    QUOTE(Text; Text) => text(USUAL_LENGTH, |call| {
        let quote = if call.text(1).stored().starts_with(b"'") { b'\'' } else { b'"' };
        let mut result = call.buffer(call.text(0).width() + 2);
        append_quoted(&mut result, call.text(0).in_full(call.scratch), quote);
        Ok(finish(result))
    });
    /// What a leading quotation mark encloses.
    DEQUOTE(Text) => text(Argument(0), |call| Ok(dequote(call, call.text(0))));
    /// A name as a program must write it.
    NLITERAL(Text) => text(USUAL_LENGTH, nliteral);
    /// Whether text is a valid variable name, by the rules V7, ANY or NLITERAL.
    NVALID(Text; Text) => number(nvalid);
    /// Whether a libref and a name make a valid name for a member.
    MVALID(Text, Text, Text; Text) => number(|call| {
        let name = call.text(1).trimmed();
        let is_extended = (1..=MAX_NAME_LENGTH).contains(&name.len()) && !b" .".contains(&name[0]) && !name.iter().any(|byte| b"/\\*?\"<>|:-\0".contains(byte));
        Ok((is_name(name) || call.keyword(3) == "EXTEND" && is_extended).into())
    });
}

pub(in crate::functions) fn is_name(bytes: &[u8]) -> bool {
    bytes.len() <= MAX_NAME_LENGTH
        && bytes
            .first()
            .is_some_and(|&first| classes::FIRST.contains(first))
        && bytes.iter().all(|&byte| classes::NAME.contains(byte))
}

/// Single quotes where double ones would let macro code run, or would need more doubling.
pub(super) fn fitting_quote(bytes: &[u8]) -> u8 {
    let count = |wanted: u8| bytes.iter().filter(|&&byte| byte == wanted).count();
    if count(b'&') + count(b'%') > 0 || count(b'"') > count(b'\'') {
        b'\''
    } else {
        b'"'
    }
}

pub(super) fn append_quoted(result: &mut Buffer<'_>, bytes: &[u8], quote: u8) {
    result.push(quote);
    for &byte in bytes {
        result.extend(std::iter::repeat_n(byte, if byte == quote { 2 } else { 1 }));
    }
    result.push(quote);
}

pub(super) fn dequote<'a>(call: &Call<'a, '_>, source: Text<'a>) -> Text<'a> {
    let Some(&quote @ (b'\'' | b'"')) = source.stored().first() else {
        return source;
    };
    let mut bytes = source.stored()[1..].iter().copied().peekable();
    let mut result = call.buffer(source.stored().len());
    while let Some(byte) = bytes.next() {
        if byte == quote && bytes.next_if_eq(&quote).is_none() {
            return finish(result);
        }
        result.push(byte);
    }
    super::followed_by_blanks(result.into_bump_slice(), super::padding(source))
}

fn nliteral<'a>(call: &mut Call<'a, '_>) -> Result<Text<'a>> {
    let name = call.text(0).trimmed();
    if is_name(name) {
        return Ok(Text::new(name));
    }
    let mut result = call.buffer(name.len() + 3);
    append_quoted(&mut result, name, fitting_quote(name));
    result.push(b'N');
    Ok(finish(result))
}

fn nvalid(call: &mut Call) -> Result<f64> {
    let name = call.text(0).trimmed();
    let is_any_name = |name: &[u8]| (1..=MAX_NAME_LENGTH).contains(&name.len());
    let is_literal = |quote: u8| {
        let inside = dequote(call, Text::new(name)).stored();
        let mut written = call.buffer(name.len());
        append_quoted(&mut written, inside, quote);
        is_any_name(crate::trim_blanks(inside))
            && matches!(name.strip_prefix(&written[..]), Some(b"n" | b"N"))
    };
    match call.keyword(1) {
        "" | "V7" | "UPCASE" => Ok(is_name(name).into()),
        "ANY" => Ok(is_any_name(name).into()),
        "NLITERAL" => Ok((is_name(name) || is_literal(b'\'') || is_literal(b'"')).into()),
        _ => call.invalid_at(1, MISSING),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_and_names() {
        crate::functions::testing::check(
            r#"quote('A"B ') => '"A""B "'
             quote(`Paul's`, `'`) => `'Paul''s'`
             dequote('No "leading" quote') => 'No "leading" quote'
             dequote(`'Two ''inner'' quotes' and more`) => `Two 'inner' quotes`
             dequote('"No matching  ') => 'No matching  '
             nliteral('abc_123 ') => 'abc_123'
             nliteral('This and That') => '"This and That"N'
             nliteral('cats & dogs') => `'cats & dogs'N`
             nvalid('_a1  ') => 1
             nvalid('1a', 'v7') => 0
             nvalid('foo-bar', 'any') => 1
             nvalid('"foo-bar"n', 'nliteral') => 1
             nvalid('foo-bar', 'nliteral') => 0
             mvalid('work', 'my table', 'data') => 0
             mvalid('work', 'my table', 'data', 'extend') => 1"#,
        );
    }
}
