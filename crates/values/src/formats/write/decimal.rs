//! Decimal digits of a finite number that is not negative, rounded as SAS rounds them.

use super::push_padded;
use crate::whole::truncate;

/// Below this many units of the last place, a double holds every digit that is written.
const EXACT_UNITS: f64 = 1e14;
const MAX_EXACT_DECIMALS: usize = 18;
/// The powers of ten.
pub(super) const SCALES: [f64; MAX_EXACT_DECIMALS + 1] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18,
];

/// The whole part, and the fraction in units of the last of `decimals` places (at most 18).
///
/// SAS's output is that of adding half a unit and a last bit, then cutting. So 2.675, which is stored just below itself,
/// rounds up, while a value that is a few bits short of a tie does not.
#[inline]
pub(in crate::formats) fn round_parts(magnitude: f64, decimals: usize) -> (u64, u64) {
    if truncate(magnitude) == magnitude {
        return (magnitude as u64, 0);
    }
    let scale = SCALES[decimals];
    let raised = (magnitude + 0.5 / scale) * (1.0 + f64::EPSILON);
    (raised as u64, ((raised - truncate(raised)) * scale) as u64)
}

/// Appends the number with exactly `decimals` places.
pub(in crate::formats) fn push_fixed(magnitude: f64, decimals: usize, out: &mut Vec<u8>) {
    if decimals <= MAX_EXACT_DECIMALS && magnitude * SCALES[decimals] < EXACT_UNITS {
        let (whole, fraction) = round_parts(magnitude, decimals);
        push_padded(whole, 1, out);
        if decimals > 0 {
            out.push(b'.');
            push_padded(fraction, decimals, out);
        }
        return;
    }
    let mut digits = Digits::of(magnitude);
    digits.round((digits.point + decimals as i32).min(digits.point.max(16)));
    digits.push_fixed(decimals, out);
}

/// A number as `0.d1d2... * 10^point`, without trailing zeros.
#[derive(Clone, Copy)]
pub(super) struct Digits {
    digits: [u8; 40],
    len: usize,
    pub point: i32,
}

impl Digits {
    /// Every digit of a whole number that a format can hold; else the fewest that identify the double.
    pub fn of(magnitude: f64) -> Self {
        if magnitude.fract() == 0.0 && magnitude < 1e33 {
            Self::parse(itoa::Buffer::new().format(magnitude as u128))
        } else {
            Self::parse(ryu::Buffer::new().format_finite(magnitude))
        }
    }

    fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let whole_digits = mantissa.find('.').unwrap_or(mantissa.len()) as i32;
        let mut parsed = Self {
            digits: [b'0'; 40],
            len: 0,
            point: whole_digits + exponent.parse().unwrap_or(0),
        };
        for digit in mantissa.bytes().filter(u8::is_ascii_digit) {
            if digit == b'0' && parsed.len == 0 {
                parsed.point -= 1;
            } else {
                parsed.digits[parsed.len] = digit;
                parsed.len += 1;
            }
        }
        parsed.cut(parsed.len as i32);
        parsed
    }

    pub fn significant(&self) -> &[u8] {
        &self.digits[..self.len]
    }

    /// Keeps the first `count` digits.
    pub fn cut(&mut self, count: i32) {
        self.len = self.len.min(count.max(0) as usize);
        while self.significant().last() == Some(&b'0') {
            self.len -= 1;
        }
    }

    /// Keeps the first `count` digits, rounding half up.
    pub fn round(&mut self, count: i32) {
        if self.digit(count) < b'5' {
            return self.cut(count);
        }
        match self.digits[..count as usize]
            .iter()
            .rposition(|&digit| digit != b'9')
        {
            Some(last) => {
                self.digits[last] += 1;
                self.len = last + 1;
            }
            None => {
                self.digits[0] = b'1';
                self.len = 1;
                self.point += 1;
            }
        }
    }

    pub fn digit(&self, index: i32) -> u8 {
        let stored = usize::try_from(index)
            .ok()
            .and_then(|index| self.significant().get(index));
        stored.copied().unwrap_or(b'0')
    }

    pub fn push_fixed(&self, decimals: usize, out: &mut Vec<u8>) {
        out.extend(((self.point - 1).min(0)..self.point).map(|index| self.digit(index)));
        if decimals > 0 {
            out.push(b'.');
            out.extend((0..decimals as i32).map(|place| self.digit(self.point + place)));
        }
    }
}
