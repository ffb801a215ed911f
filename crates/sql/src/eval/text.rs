//! Operators on text.

use arrow_array::builder::make_view;
use arrow_array::{Array, BinaryViewArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use caslet_columns::{INLINE_BYTES, TextBuilder};
use caslet_engine::numbering::has_trailing_blank;
use caslet_values::functions::like;
use caslet_values::{Error, Result, Text, trim_blanks};

use super::compare::test_each;
use super::{Arguments, Values};

/// Keeps the first `length` bytes of each text.
fn prefixes(values: &Values, length: impl Fn(&[u8]) -> usize) -> Values {
    let texts = values.texts();
    let mut builder = TextBuilder::with_capacity(texts.len());
    texts
        .bytes_iter()
        .for_each(|text| builder.push_untrimmed(&text[..length(text)]));
    values.with(builder.finish())
}

pub fn without_trailing_blanks(values: Values) -> Values {
    if has_trailing_blank(values.texts()) {
        prefixes(&values, |text| trim_blanks(text).len())
    } else {
        values
    }
}

/// Which texts are `wanted` and then only blanks. A view's length and first bytes rule out most without reading the rest.
pub fn equal_rows(texts: &BinaryViewArray, wanted: &[u8]) -> BooleanBuffer {
    let (views, padded) = (texts.views(), [wanted, b"    "].concat());
    let start = u32::from_le_bytes([padded[0], padded[1], padded[2], padded[3]]);
    // Only the bytes of `wanted`, or for a blank the first, are sure to be in the view of a match.
    let mask = u32::MAX >> (32 - 8 * wanted.len().clamp(1, 4));
    let is_candidate = |view: u128| {
        let head = view as u64;
        (head as u32 as usize >= wanted.len())
            & ((((head >> 32) as u32 ^ start) & mask == 0) | (head == 0))
    };
    let candidates = test_each(views, is_candidate);
    let mut equal = BooleanBufferBuilder::new(views.len());
    equal.append_buffer(&candidates);
    let whole = (wanted.len() <= INLINE_BYTES).then(|| make_view(wanted, 0, 0));
    for row in candidates.set_indices() {
        let is_certain = Some(views[row]) == whole;
        if !is_certain && trim_blanks(texts.value(row)) != wanted {
            equal.set_bit(row, false);
        }
    }
    equal.finish()
}

/// `values` have no trailing blanks, and the results have none.
pub fn cut(values: Values, width: usize) -> Values {
    if values
        .texts()
        .lengths()
        .any(|length| length as usize > width)
    {
        prefixes(&values, |text| {
            trim_blanks(&text[..text.len().min(width)]).len()
        })
    } else {
        values
    }
}

pub fn first_characters(values: &Values, most: usize) -> Values {
    let is_start = |byte: &u8| byte & 0xC0 != 0x80;
    prefixes(values, |text| {
        text.iter()
            .enumerate()
            .filter(|(_, byte)| is_start(byte))
            .nth(most)
            .map_or(text.len(), |(place, _)| place)
    })
}

/// Adds a computed text with all its width, unless `may_trim`.
#[inline]
pub fn push(builder: &mut TextBuilder, text: Text<'_>, may_trim: bool, padded: &mut Vec<u8>) {
    if may_trim {
        builder.push(text.stored());
    } else if text.stored().len() == text.width() {
        builder.push_untrimmed(text.stored());
    } else {
        padded.clear();
        text.append_to(padded);
        builder.push_untrimmed(padded);
    }
}

pub fn concat(arguments: &Arguments<'_>, may_trim: bool) -> Values {
    let readers = arguments.readers();
    let (mut builder, mut joined) = (TextBuilder::with_capacity(arguments.count), Vec::new());
    for row in 0..arguments.count {
        joined.clear();
        readers
            .iter()
            .for_each(|reader| reader.text(row).append_to(&mut joined));
        builder.push_untrimmed(if may_trim {
            trim_blanks(&joined)
        } else {
            &joined
        });
    }
    Values {
        array: builder.finish(),
        is_scalar: arguments.is_scalar,
    }
}

pub fn trim(arguments: &Arguments<'_>, leading: bool, trailing: bool) -> Values {
    let readers = arguments.readers();
    let (mut builder, mut padded) = (TextBuilder::with_capacity(arguments.count), Vec::new());
    for row in 0..arguments.count {
        let character = Some(readers[1].text(row).trimmed())
            .filter(|bytes| !bytes.is_empty())
            .unwrap_or(b" ");
        padded.clear();
        readers[0].text(row).append_to(&mut padded);
        let mut text = &padded[..];
        while let Some(rest) = text.strip_prefix(character).filter(|_| leading) {
            text = rest;
        }
        while let Some(rest) = text.strip_suffix(character).filter(|_| trailing) {
            text = rest;
        }
        builder.push_untrimmed(text);
    }
    Values {
        array: builder.finish(),
        is_scalar: arguments.is_scalar,
    }
}

pub fn like(arguments: &Arguments<'_>) -> Result<Values> {
    let readers = arguments.readers();
    let pattern = |row| {
        let escape = match readers.get(2).map(|reader| reader.text(row).trimmed()) {
            None => None,
            Some(&[escape]) => Some(escape),
            Some(_) => {
                return Err(Error::user(
                    "The ESCAPE clause of LIKE needs one character.",
                ));
            }
        };
        let mut written = Vec::new();
        readers[1].text(row).append_to(&mut written);
        like::Pattern::new(&written, escape)
    };
    let truths = if arguments.values[1..].iter().all(|values| values.is_scalar) {
        let pattern = pattern(0)?;
        BooleanBuffer::collect_bool(arguments.count, |row| {
            pattern.matches(readers[0].text(row).trimmed())
        })
    } else {
        (0..arguments.count)
            .map(|row| Ok(pattern(row)?.matches(readers[0].text(row).trimmed())))
            .collect::<Result<Vec<bool>>>()?
            .into()
    };
    Ok(Values::truths(truths, arguments.is_scalar))
}

pub fn test_pairs(arguments: &Arguments<'_>, test: impl Fn(Text<'_>, Text<'_>) -> bool) -> Values {
    let readers = arguments.readers();
    Values::truths(
        BooleanBuffer::collect_bool(arguments.count, |row| {
            test(readers[0].text(row), readers[1].text(row))
        }),
        arguments.is_scalar,
    )
}

pub fn contains(arguments: &Arguments<'_>) -> Values {
    test_pairs(arguments, like::contains)
}

pub fn sounds_like(arguments: &Arguments<'_>) -> Values {
    test_pairs(arguments, |left, right| {
        like::sounds_like(left.trimmed(), right.trimmed())
    })
}
