//! Numbers written in decimal.

use super::Reading;
use super::decimals::short_decimal;

/// w.d: implied decimals apply only when the field has no decimal point and no exponent.
pub(in crate::formats) fn standard(text: &[u8], reading: Reading) -> Option<f64> {
    let number = short_decimal(text)
        .or_else(|| fast_float2::parse(text).ok())
        .or_else(|| with_other_exponent(text))?;
    let implied = reading.decimals > 0
        && !text
            .iter()
            .any(|&byte| byte == b'.' || byte.is_ascii_alphabetic());
    // Adding zero turns -0 into 0.
    number.is_finite().then(|| if implied { reading.scale(number) } else { number } + 0.0)
}

/// `1.5D3`, as Fortran writes it.
#[cold]
fn with_other_exponent(text: &[u8]) -> Option<f64> {
    let mut copy = text.to_vec();
    *copy
        .iter_mut()
        .find(|byte| byte.eq_ignore_ascii_case(&b'D'))? = b'E';
    fast_float2::parse(copy).ok()
}

/// Reads what is left when `clean` has dropped or replaced each byte.
fn cleaned(text: &[u8], reading: Reading, clean: impl Fn(usize, u8) -> Option<u8>) -> Option<f64> {
    let mut buffer = [0; 96];
    let mut length = 0;
    for byte in text
        .iter()
        .enumerate()
        .filter_map(|(at, &byte)| clean(at, byte))
    {
        *buffer.get_mut(length)? = byte;
        length += 1;
    }
    standard(&buffer[..length], reading)
}

/// Drops separators, currency signs and percent signs. An opening parenthesis is a minus sign.
pub(in crate::formats) fn punctuated<const DECIMAL_COMMA: bool>(
    text: &[u8],
    reading: Reading,
) -> Option<f64> {
    let text = text.strip_prefix("€".as_bytes()).unwrap_or(text);
    let first_digit = text.iter().position(u8::is_ascii_digit)?;
    cleaned(text, reading, |at, byte| match byte {
        b'(' if at < first_digit => Some(b'-'),
        b'-' if at > first_digit && !text[at - 1].eq_ignore_ascii_case(&b'E') => None,
        b',' if DECIMAL_COMMA => Some(b'.'),
        b'.' if DECIMAL_COMMA => None,
        b',' | b' ' | b'$' | b'%' | b')' => None,
        _ => Some(byte),
    })
}

pub(in crate::formats) fn euro<const DECIMAL_COMMA: bool>(
    text: &[u8],
    reading: Reading,
) -> Option<f64> {
    punctuated::<DECIMAL_COMMA>(text.strip_prefix(b"E").unwrap_or(text), reading)
}

pub(in crate::formats) fn percent(text: &[u8], reading: Reading) -> Option<f64> {
    let number = punctuated::<false>(text, reading)?;
    Some(if text.contains(&b'%') {
        number / 100.0
    } else {
        number
    })
}

pub(in crate::formats) fn decimal_comma(text: &[u8], reading: Reading) -> Option<f64> {
    if text.contains(&b'.') {
        return None;
    }
    cleaned(text, reading, |_, byte| {
        Some(if byte == b',' { b'.' } else { byte })
    })
}

pub(in crate::formats) fn trailing_sign(text: &[u8], reading: Reading) -> Option<f64> {
    match text {
        [digits @ .., b'-'] => punctuated::<false>(digits, reading).map(|number| 0.0 - number),
        [digits @ .., b'+'] | digits => punctuated::<false>(digits, reading),
    }
}

/// BZ: blanks after the first digit are zeros.
pub(in crate::formats) fn blanks_as_zeros(text: &[u8], reading: Reading) -> Option<f64> {
    let text = text.trim_ascii_start();
    if text.is_empty() || text.trim_ascii_end() == b"." {
        return Some(crate::MISSING);
    }
    let first_digit = text.iter().position(u8::is_ascii_digit)?;
    cleaned(text, reading, |at, byte| {
        if byte == b' ' {
            (at > first_digit).then_some(b'0')
        } else {
            Some(byte)
        }
    })
}

/// Zoned decimal: the last digit carries the sign.
pub(in crate::formats) fn zoned(text: &[u8], reading: Reading) -> Option<f64> {
    let (digit, sign) = match *text.last()? {
        b'{' => (b'0', 1.0),
        b'}' => (b'0', -1.0),
        last @ b'A'..=b'I' => (last - b'A' + b'1', 1.0),
        last @ b'J'..=b'R' => (last - b'J' + b'1', -1.0),
        last => (last, 1.0),
    };
    cleaned(text, reading, |at, byte| {
        Some(if at + 1 == text.len() { digit } else { byte })
    })
    .map(|number| number * sign + 0.0)
}
