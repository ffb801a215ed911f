//! Perl's `/pattern/flags` and `s/pattern/replacement/flags`, compiled for the regular expression library.

use fancy_regex::{BytesMode, Regex, RegexBuilder};

use crate::functions::call::Buffer;

#[derive(Clone)]
pub(super) struct Pattern {
    pub regex: Regex,
    pub replacement: Option<Replacement>,
}

impl Pattern {
    /// The error is the cause, in words.
    pub fn compile(source: &[u8]) -> Result<Self, String> {
        let is_substitution = source.starts_with(b"s");
        let source = source
            .strip_prefix(if is_substitution { b"s" } else { b"m" })
            .unwrap_or(source)
            .trim_ascii_start();
        let (body, mut rest) = delimited(source)?;
        let mut replacement = None;
        if is_substitution {
            // Without brackets, the delimiter that closes the pattern also opens the replacement.
            let is_bracketed = closing(source[0]) != source[0];
            let (text, after) = delimited(if is_bracketed {
                rest.trim_ascii_start()
            } else {
                &source[body.len() + 1..]
            })?;
            (replacement, rest) = (Some(Replacement::parse(text)), after);
        }
        if let Some(flag) = rest.iter().find(|flag| !b"imosx".contains(flag)) {
            return Err(format!(
                "{} is not one of the flags i, m, o, s and x",
                flag.escape_ascii()
            ));
        }
        let regex = RegexBuilder::new(&translate(body))
            .bytes_mode(BytesMode::Ascii)
            .case_insensitive(rest.contains(&b'i'))
            .multi_line(rest.contains(&b'm'))
            .dot_matches_new_line(rest.contains(&b's'))
            .ignore_whitespace(rest.contains(&b'x'))
            .build();
        Ok(Self {
            regex: regex.map_err(|cause| cause.to_string())?,
            replacement,
        })
    }
}

fn closing(opening: u8) -> u8 {
    b"([{<"
        .iter()
        .position(|&bracket| bracket == opening)
        .map_or(opening, |kind| b")]}>"[kind])
}

/// What the first byte and its partner enclose, and what follows.
fn delimited(source: &[u8]) -> Result<(&[u8], &[u8]), String> {
    let Some(&opening) = source.first().filter(|byte| !byte.is_ascii_alphanumeric()) else {
        return Err("it does not start with a delimiter such as /".into());
    };
    let (mut at, mut depth) = (1, 0);
    while let Some(&byte) = source.get(at) {
        match byte {
            b'\\' => at += 1,
            _ if byte == closing(opening) && depth == 0 => {
                return Ok((&source[1..at], &source[at + 1..]));
            }
            _ if byte == closing(opening) => depth -= 1,
            _ if byte == opening => depth += 1,
            _ => {}
        }
        at += 1;
    }
    Err(format!(
        "its closing {} is missing",
        char::from(closing(opening))
    ))
}

/// Takes up to `most` digits from the front.
fn take_number(rest: &mut &[u8], radix: u32, most: usize) -> usize {
    let digits = || {
        rest.iter()
            .take(most)
            .map_while(|&digit| char::from(digit).to_digit(radix))
    };
    let (count, number) = (
        digits().count(),
        digits().fold(0, |number, digit| number * radix + digit),
    );
    *rest = &rest[count..];
    number as usize
}

/// Writes as `\xHH` each byte that is plain to Perl but not to the library, such as `\<`, or `[` and `&&` in a class.
fn translate(mut rest: &[u8]) -> String {
    let mut result = String::new();
    let literal = |result: &mut String, byte: u8| result.push_str(&format!("\\x{byte:02X}"));
    let (mut class_start, mut is_quoted, mut follows_set) = (None, false, false);
    while let Some(&byte) = rest.split_off_first() {
        let followed_set = std::mem::take(&mut follows_set);
        match (byte, rest.first().copied()) {
            (b'\\', Some(letter @ (b'Q' | b'E'))) => {
                (is_quoted, rest) = (letter == b'Q', &rest[1..])
            }
            _ if is_quoted || !byte.is_ascii() => literal(&mut result, byte),
            (b'\\', Some(b'0')) => literal(&mut result, take_number(&mut rest, 8, 3) as u8),
            (b'\\', Some(escaped)) => {
                rest = &rest[1..];
                follows_set = b"dDsSwW".contains(&escaped);
                if escaped.is_ascii_alphanumeric() {
                    result.extend(['\\', escaped.into()])
                } else {
                    literal(&mut result, escaped)
                }
            }
            (b'[', next) if class_start.is_none() => {
                result.push('[');
                result.extend(
                    next.filter(|&next| next == b'^')
                        .and_then(|_| rest.split_off_first())
                        .map(|_| '^'),
                );
                class_start = Some(result.len());
            }
            _ if class_start.is_none() => result.push(byte.into()),
            (b'[', Some(b':')) if let Some(end) = super::find_bytes(rest, b":]") => {
                result.push('[');
                result.push_str(&String::from_utf8_lossy(&rest[..end + 2]));
                (rest, follows_set) = (&rest[end + 2..], true);
            }
            (b']', _) if class_start != Some(result.len()) => {
                result.push(']');
                class_start = None;
            }
            (b'-', _)
                if !followed_set
                    && !result.ends_with('-')
                    && !matches!(rest, [b'\\', b'd' | b'D' | b's' | b'S' | b'w' | b'W', ..]) =>
            {
                result.push('-')
            }
            _ if byte.is_ascii_alphanumeric() => result.push(byte.into()),
            _ => literal(&mut result, byte),
        }
    }
    result
}

#[derive(Clone, Copy)]
enum Piece {
    Byte(u8),
    Group(usize),
    /// `\U`, `\L` and `\E` hold until the next; `\u` and `\l` for one character.
    Case(u8),
}

#[derive(Clone)]
pub(super) struct Replacement(Vec<Piece>);

impl Replacement {
    fn parse(mut rest: &[u8]) -> Self {
        let mut pieces = Vec::new();
        while let Some(&byte) = rest.split_off_first() {
            let (piece, skipped) = match (byte, rest) {
                (b'$' | b'\\', [b'1'..=b'9', ..]) | (b'$', [b'0', ..]) => {
                    (Piece::Group(take_number(&mut rest, 10, 3)), 0)
                }
                (b'$', [b'{', b'0'..=b'9', ..]) => {
                    rest = &rest[1..];
                    (
                        Piece::Group(take_number(&mut rest, 10, 3)),
                        usize::from(rest.starts_with(b"}")),
                    )
                }
                (b'$', [b'&', ..]) => (Piece::Group(0), 1),
                (b'\\', [letter @ (b'U' | b'L' | b'E' | b'u' | b'l'), ..]) => {
                    (Piece::Case(*letter), 1)
                }
                (b'\\', [b'x', ..]) => {
                    rest = &rest[1..];
                    (Piece::Byte(take_number(&mut rest, 16, 2) as u8), 0)
                }
                // Unlike Perl, SAS leaves these as they are written.
                (b'\\', [b'n' | b'r', ..]) => (Piece::Byte(byte), 0),
                (b'\\', [b't', ..]) => (Piece::Byte(b'\t'), 1),
                (b'\\', [escaped, ..]) => (Piece::Byte(*escaped), 1),
                _ => (Piece::Byte(byte), 0),
            };
            pieces.push(piece);
            rest = &rest[skipped..];
        }
        Self(pieces)
    }

    pub fn append<'t>(&self, result: &mut Buffer<'_>, group: impl Fn(usize) -> &'t [u8]) {
        let (mut lasting, mut once) = (b'E', None);
        for piece in &self.0 {
            let bytes = match piece {
                Piece::Byte(byte) => std::slice::from_ref(byte),
                Piece::Group(number) => group(*number),
                Piece::Case(letter) => {
                    if letter.is_ascii_uppercase() {
                        lasting = *letter
                    } else {
                        once = Some(letter.to_ascii_uppercase())
                    }
                    continue;
                }
            };
            result.extend(
                bytes
                    .iter()
                    .map(|byte| match once.take().unwrap_or(lasting) {
                        b'U' => byte.to_ascii_uppercase(),
                        b'L' => byte.to_ascii_lowercase(),
                        _ => *byte,
                    }),
            );
        }
    }
}
