//! Native numbers that a double would round: 64-bit integers, wide decimals and fine timestamps.

use std::cmp::Ordering;
use std::fmt;

use arrow::datatypes::i256;
use arrow_buffer::ScalarBuffer;

/// The number `unscaled / 10^scale`, in SAS's units: a timestamp is seconds since 1960.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Exact {
    pub unscaled: i128,
    pub scale: u8,
}

impl Exact {
    /// The same number without trailing decimal zeros, so that equal numbers have equal fields.
    #[must_use]
    pub fn normalized(mut self) -> Self {
        while self.scale > 0 && self.unscaled % 10 == 0 {
            self = Self {
                unscaled: self.unscaled / 10,
                scale: self.scale - 1,
            };
        }
        self
    }

    /// The nearest double.
    pub fn to_number(self) -> f64 {
        // One division of two exact doubles rounds correctly.
        if self.scale == 0 || (self.unscaled.unsigned_abs() < 1 << 53 && self.scale <= 22) {
            return self.unscaled as f64 / 10_i128.pow(self.scale.into()) as f64;
        }
        let shortest = self.normalized();
        if shortest.scale < self.scale {
            return shortest.to_number();
        }
        fast_float2::parse(format!("{}e-{}", self.unscaled, self.scale))
            .unwrap_or(caslet_values::MISSING)
    }

    fn widened(self, scale: u8) -> i256 {
        i256::from_i128(self.unscaled)
            .wrapping_mul(i256::from_i128(10).wrapping_pow((scale - self.scale).into()))
    }
}

impl Ord for Exact {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if self.scale == other.scale {
            return self.unscaled.cmp(&other.unscaled);
        }
        let scale = self.scale.max(other.scale);
        self.widened(scale).cmp(&other.widened(scale))
    }
}

impl PartialOrd for Exact {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Exact {}

impl fmt::Display for Exact {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Exact { unscaled, scale } = self.normalized();
        let digits = format!(
            "{:0>width$}",
            unscaled.unsigned_abs(),
            width = usize::from(scale) + 1
        );
        let (whole, fraction) = digits.split_at(digits.len() - usize::from(scale));
        let sign = if unscaled < 0 { "-" } else { "" };
        let point = if scale > 0 { "." } else { "" };
        write!(formatter, "{sign}{whole}{point}{fraction}")
    }
}

/// The exact values of one array. Those of null rows are arbitrary.
#[derive(Clone, Debug)]
pub enum ExactValues {
    Narrow {
        values: ScalarBuffer<i64>,
        offset: i128,
        scale: u8,
    },
    Wide {
        values: ScalarBuffer<i128>,
        scale: u8,
    },
}

impl ExactValues {
    #[inline]
    pub fn get(&self, row: usize) -> Exact {
        match self {
            Self::Narrow {
                values,
                offset,
                scale,
            } => Exact {
                unscaled: i128::from(values[row]) + offset,
                scale: *scale,
            },
            Self::Wide { values, scale } => Exact {
                unscaled: values[row],
                scale: *scale,
            },
        }
    }

    pub(crate) fn slice(&self, start: usize, rows: usize) -> Self {
        match self {
            Self::Narrow {
                values,
                offset,
                scale,
            } => Self::Narrow {
                values: values.slice(start, rows),
                offset: *offset,
                scale: *scale,
            },
            Self::Wide { values, scale } => Self::Wide {
                values: values.slice(start, rows),
                scale: *scale,
            },
        }
    }

    pub(crate) fn to_numbers(&self) -> Vec<f64> {
        match self {
            Self::Narrow {
                values,
                offset: 0,
                scale: 0,
            } => values.iter().map(|&value| value as f64).collect(),
            Self::Narrow {
                values,
                offset,
                scale,
            } => {
                let (unit, offset) = (10_i64.pow((*scale).into()), *offset as i64);
                // Ticks that fit below a double's leading bit are converted by placing them there, which vectorizes.
                const LEADING: f64 = (3_u64 << 51) as f64;
                let mut numbers = vec![0.0; values.len()];
                let all_fit = crate::vectorized(
                    #[inline(always)]
                    || {
                        let mut beyond = 0;
                        for (number, &value) in numbers.iter_mut().zip(values.iter()) {
                            beyond |= (value.wrapping_add(1 << 51) as u64) >> 52;
                            let ticks =
                                f64::from_bits(LEADING.to_bits().wrapping_add(value as u64))
                                    - LEADING;
                            *number = (ticks + offset as f64) / unit as f64;
                        }
                        beyond == 0
                    },
                );
                if all_fit && offset.unsigned_abs() < 1 << 52 {
                    return numbers;
                }
                let number = |(row, value): (usize, &i64)| match value.checked_add(offset) {
                    Some(ticks) if ticks.unsigned_abs() < 1 << 53 => ticks as f64 / unit as f64,
                    Some(ticks) if ticks % unit == 0 => (ticks / unit) as f64,
                    _ => self.get(row).to_number(),
                };
                values.iter().enumerate().map(number).collect()
            }
            Self::Wide { values, .. } => (0..values.len())
                .map(|row| self.get(row).to_number())
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scales_do_not_change_a_number() {
        let exact = |unscaled, scale| Exact { unscaled, scale };
        assert_eq!(exact(-1500, 3), exact(-15, 1));
        assert!(exact(2_053_013_555_631_882_655, 0) < exact(20_530_135_556_318_826_551, 1));
        assert_eq!(exact(-50, 3).to_string(), "-0.05");
        assert_eq!(
            exact(1_234_567_890_123_456_789_012, 20).to_number(),
            12.345_678_901_234_567
        );
    }
}
