//! Removing and replacing characters and substrings.

use super::classes::{self, Modifiers};
use super::search::searchable;
use super::window::{Builder, WIDTH, Window, low_bits};
use super::{find_bytes, followed_by_blanks, padding};
use crate::MAX_VARCHAR_LENGTH;
use crate::functions::prelude::*;

declare! {
    /// Without blanks, or without the listed characters and classes.
    COMPRESS(Text; Text, Text) => text(Argument(0), compress);
    /// With each run of blanks made one blank.
    COMPBL(Text) => text(Argument(0), compbl);
    /// With each occurrence of a substring replaced, by one blank at least.
    TRANWRD(Text, Text, Text) => text(USUAL_LENGTH, |call| replace(call, Some(call.text(2)).filter(|by| by.width() > 0).unwrap_or(Text::BLANK)));
    /// With each occurrence of a substring replaced or removed.
    TRANSTRN(Text, Text, Text) => text(USUAL_LENGTH, |call| replace(call, call.text(2)));
    /// With the characters of each second list replaced by those of the first.
    TRANSLATE(Text, Text, Text ..) => text(Argument(0), translate);
}

/// Copies the bytes that `keeps` accepts, without a branch on each.
#[inline]
fn filter<'a>(call: &Call<'a, '_>, bytes: &[u8], mut keeps: impl FnMut(u8) -> bool) -> &'a [u8] {
    let result = call.scratch.alloc_slice_fill_copy(bytes.len(), 0);
    let mut length = 0;
    for &byte in bytes {
        result[length] = byte;
        length += usize::from(keeps(byte));
    }
    &result[..length]
}

/// Text is copied in the runs between the listed characters, of which there are usually few.
fn compress<'a>(call: &mut Call<'a, '_>) -> Result<Text<'a>> {
    let (source, listed) = (
        call.text(0),
        call.optional_text(1).unwrap_or(Text::new(b" ")),
    );
    if call.args.len() > 2 || listed.width() > 8 {
        return compress_by_set(call);
    }
    let (bytes, listed) = (source.stored(), listed.in_full(call.scratch));
    let (mut result, mut start) = (Builder::new(call.scratch, bytes.len()), 0);
    for (part, offset) in bytes.chunks(WIDTH).zip((0..).step_by(WIDTH)) {
        let mut removed = Window::of(part).holds_any(listed) & low_bits(part.len());
        while removed != 0 {
            let end = offset + removed.trailing_zeros() as usize;
            result.append(&bytes[start..end]);
            (start, removed) = (end + 1, removed & (removed - 1));
        }
    }
    result.append(&bytes[start..]);
    let removes_blanks = Window::of(listed).holds(b' ') & low_bits(listed.len()) != 0;
    Ok(followed_by_blanks(
        result.finish(),
        if removes_blanks { 0 } else { padding(source) },
    ))
}

#[inline(never)]
fn compress_by_set<'a>(call: &mut Call<'a, '_>) -> Result<Text<'a>> {
    let Some(modifiers) = Modifiers::parse(call.text(2), Modifiers::COMMON) else {
        return call.invalid_at(2, Text::BLANK);
    };
    let removed = modifiers.characters(call.optional_text(1), classes::BLANK);
    let source = modifiers.trimming(call.text(0));
    let kept = filter(call, source.stored(), |byte| !removed.contains(byte));
    Ok(followed_by_blanks(
        kept,
        if removed.contains(b' ') {
            0
        } else {
            padding(source)
        },
    ))
}

fn compbl<'a>(call: &mut Call<'a, '_>) -> Result<Text<'a>> {
    let (source, mut previous) = (call.text(0), 0);
    let kept = filter(call, source.trimmed(), |byte| {
        std::mem::replace(&mut previous, byte) != b' ' || byte != b' '
    });
    Ok(followed_by_blanks(
        kept,
        usize::from(source.trimmed().len() < source.width()),
    ))
}

#[inline]
fn replace<'a>(call: &Call<'a, '_>, replacement: Text<'a>) -> Result<Text<'a>> {
    let (source, target) = (call.text(0), call.text(1).in_full(call.scratch));
    let mut rest = searchable(call, source, target);
    let blanks = source.width() - rest.len();
    let mut next = find_bytes(rest, target);
    if next.is_none() {
        return Ok(source);
    }
    let replacement = replacement.in_full(call.scratch);
    // Short text gets room for as many matches as could fit; in long text they are counted.
    let matches = if rest.len().max(replacement.len()) <= 2 * WIDTH {
        rest.len()
    } else {
        memchr::memmem::find_iter(rest, target).count()
    };
    let most = rest.len() + matches * replacement.len().saturating_sub(target.len());
    if most > MAX_VARCHAR_LENGTH as usize {
        return Err(Error::resource(format!(
            "Replacing text would make more than {MAX_VARCHAR_LENGTH} bytes."
        )));
    }
    let mut result = Builder::new(call.scratch, most);
    while let Some(found) = next {
        result.append(&rest[..found]);
        result.append(replacement);
        rest = &rest[found + target.len()..];
        next = find_bytes(rest, target);
    }
    result.append(rest);
    Ok(followed_by_blanks(result.finish(), blanks))
}

fn translate<'a>(call: &mut Call<'a, '_>) -> Result<Text<'a>> {
    let mut table: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    // Filled backward, so that the first mention of a character wins.
    for to in (1..call.args.len()).step_by(2).rev() {
        let (replacements, from) = (call.text(to).stored(), call.text(to + 1));
        let from = from
            .slice(0, from.width().min(from.stored().len() + 1))
            .in_full(call.scratch);
        for (place, &byte) in from.iter().enumerate().rev() {
            table[usize::from(byte)] = replacements.get(place).copied().unwrap_or(b' ');
        }
    }
    let source = call.text(0);
    let bytes = if table[usize::from(b' ')] == b' ' {
        source.stored()
    } else {
        source.in_full(call.scratch)
    };
    Ok(Text::padded(
        call.scratch
            .alloc_slice_fill_iter(bytes.iter().map(|&byte| table[usize::from(byte)])),
        source.width(),
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn replacements() {
        crate::functions::testing::check(
            "compress('AB C D ') => 'ABCD'
             compress('123-4567-8901 B 234  ', 'ABCD', 'l') => '123-4567-8901  234  '
             compress('1 2 3 4 5', , 's') => '12345'
             compress('Math A English B Physics A', 'ABCD', 'k') => 'ABA'
             compress('(919) 555-1 x', , 'kd') => '9195551'
             compress('aAb c', 'a ', 'it') => 'b c'
             compress('a-b c', '- ') => 'abc'
             compbl('Hey  Diddle    Diddle   ') => 'Hey Diddle Diddle '
             tranwrd('Mrs.  Joan Smith ', 'Mrs.', 'Ms.') => 'Ms.  Joan Smith '
             tranwrd('CATFISH', 'FISH      ', 'NIP') => 'CATFISH'
             tranwrd('a b  ', ' ', '_') => 'a_b__'
             tranwrd('abcxabc', 'abc', '') => ' x '
             transtrn('abcxabc', 'abc', '') => 'x'
             translate('XYZW', 'AB', 'VW') => 'XYZB'
             translate('abc', '1', 'ab') => '1 c'
             translate('a b ', '_', ' ', 'x', 'b') => 'a_x_'",
        );
    }
}
