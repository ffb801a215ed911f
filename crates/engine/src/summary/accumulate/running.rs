//! The loops that add unweighted rows to their groups' sums.

use caslet_columns::vectorized;

use crate::numbering::{CACHED_KEYS, LOOKAHEAD, prefetch_at};
use crate::summary::compensated::{LANES, Sums};
use crate::summary::{Moments, Powers, Sum};

/// The running sums of one variable in one group, in one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Running {
    pub count: f64,
    pub missing: f64,
    pub sum: Sum,
    pub squares: Sum,
    pub min: f64,
    pub max: f64,
}

#[inline(always)]
fn lesser(known: f64, value: f64) -> f64 {
    if value < known { value } else { known }
}

#[inline(always)]
fn greater(known: f64, value: f64) -> f64 {
    if value > known { value } else { known }
}

#[inline(always)]
fn or_zero(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { value }
}

impl Running {
    pub fn new() -> Self {
        let Moments {
            count,
            missing,
            sum,
            squares,
            min,
            max,
            ..
        } = Moments::default();
        Self {
            count,
            missing,
            sum,
            squares,
            min,
            max,
        }
    }

    pub fn rows(&self) -> f64 {
        self.count + self.missing
    }

    #[inline(always)]
    pub fn note(&mut self, value: f64, frequency: f64) {
        self.count += frequency;
        (self.min, self.max) = (lesser(self.min, value), greater(self.max, value));
    }

    #[inline(always)]
    fn add<const SQUARES: bool>(&mut self, value: f64) {
        if value.is_nan() {
            self.missing += 1.0;
            return;
        }
        self.note(value, 1.0);
        self.sum.add(value);
        if SQUARES {
            self.squares.merge(Sum::product(value, value));
        }
    }

    /// A loop for each sum, since together they would not fit in the vector registers.
    #[inline(always)]
    fn add_rows<const SQUARES: bool>(&mut self, rows: &[[f64; LANES]]) {
        let (mut mins, mut maxes) = ([self.min; LANES], [self.max; LANES]);
        for values in rows {
            mins = std::array::from_fn(|lane| lesser(mins[lane], values[lane]));
            maxes = std::array::from_fn(|lane| greater(maxes[lane], values[lane]));
        }
        self.min = std::hint::black_box(mins)
            .into_iter()
            .fold(self.min, lesser);
        self.max = std::hint::black_box(maxes)
            .into_iter()
            .fold(self.max, greater);
        let missing = rows
            .as_flattened()
            .iter()
            .filter(|value| value.is_nan())
            .count();
        self.missing += missing as f64;
        self.count += (LANES * rows.len() - missing) as f64;
        let mut sums = Sums::default();
        for values in rows {
            sums.add(|lane| or_zero(values[lane]));
        }
        sums.add_to(&mut self.sum);
        if SQUARES {
            let mut squares = Sums::default();
            for values in rows {
                squares.merge(|lane| Sum::product(or_zero(values[lane]), or_zero(values[lane])));
            }
            squares.add_to(&mut self.squares);
        }
    }
}

pub(super) fn add<const SQUARES: bool>(running: &mut [Running], groups: &[u32], values: &[f64]) {
    vectorized(
        #[inline(always)]
        || {
            if let [only] = running
                && let (rows @ [_, _, ..], rest) = values.as_chunks()
            {
                only.add_rows::<SQUARES>(rows);
                return rest.iter().for_each(|&value| only.add::<SQUARES>(value));
            }
            let is_large = running.len() > CACHED_KEYS;
            for (row, (&group, &value)) in groups.iter().zip(values).enumerate() {
                if is_large && let Some(&coming) = groups.get(row + LOOKAHEAD) {
                    prefetch_at(running, coming as usize);
                }
                running[group as usize].add::<SQUARES>(value);
            }
        },
    );
}

/// Adds the powers of the values' distances from `mean`, leaving out missing ones.
pub(super) fn add_powers(totals: &mut Powers, values: &[f64], mean: f64) {
    let (rows, rest) = values.as_chunks::<LANES>();
    let mut last = [f64::NAN; LANES];
    last[..rest.len()].copy_from_slice(rest);
    vectorized(
        #[inline(always)]
        || {
            let mut sums = [Sums::default(); 4];
            for values in rows.iter().chain([&last]) {
                let deviations = values.map(|value| or_zero(value - mean));
                let mut terms = deviations;
                for sum in &mut sums {
                    sum.add(|lane| terms[lane]);
                    terms = std::array::from_fn(|lane| terms[lane] * deviations[lane]);
                }
            }
            sums.iter()
                .zip(totals)
                .for_each(|(sums, total)| sums.add_to(total));
        },
    );
}
