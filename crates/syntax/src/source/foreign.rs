//! Finds text that is not UTF-8 where it would change what a program does.

use caslet_values::Span;

use super::{Gatherer, chars_of};

/// The non-breaking space and the operators `¦` and `¬` of Latin-1, which the scanner knows.
const KNOWN: &[u8] = b"\xA0\xA6\xAC";

/// The first line, from 1, that holds such text outside a comment.
pub fn foreign_line(text: &[u8]) -> Option<usize> {
    if str::from_utf8(text).is_ok() {
        return None;
    }
    let (letters, mut gatherer) = (chars_of(text), Gatherer::default());
    let mut place = 0;
    while place < text.len() {
        let span = Span {
            source: 0,
            start: place as u32,
            end: text.len() as u32,
        };
        place += gatherer.feed(&letters[place..], span, true, false).0;
        if let Some(span) = gatherer.find(foreign_byte) {
            return Some(memchr::memchr_iter(b'\n', &text[..span.start as usize]).count() + 1);
        }
        gatherer.take_text();
    }
    None
}

fn foreign_byte(statement: &[u8]) -> Option<usize> {
    if statement.starts_with(b"%*") {
        return None;
    }
    let mut place = 0;
    statement.utf8_chunks().find_map(|chunk| {
        let start = place + chunk.valid().len();
        place = start + chunk.invalid().len();
        let is_known = chunk.invalid().iter().all(|byte| KNOWN.contains(byte));
        (!is_known).then_some(start)
    })
}

#[cfg(test)]
mod tests {
    use super::foreign_line;

    #[test]
    fn comments_and_known_symbols_do_not_count() {
        assert_eq!(
            foreign_line(b"/* \xE9 */ * \xE9; %* \xE9; a \xAC= b;"),
            None
        );
        assert_eq!(foreign_line(b"/* \xE9 */\nx =\n'caf\xE9';"), Some(3));
    }
}
