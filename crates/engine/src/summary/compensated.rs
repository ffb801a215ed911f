//! Sums with about 32 digits.

use caslet_columns::vectorized;

/// Sums that run side by side, so that a long one takes vector instructions.
pub(super) const LANES: usize = 8;

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    highs: [f64; LANES],
    lows: [f64; LANES],
}

impl Sums {
    #[inline(always)]
    pub fn merge(&mut self, terms: impl Fn(usize) -> Sum) {
        for lane in 0..LANES {
            let mut sum = self.lane(lane);
            sum.merge(terms(lane));
            (self.highs[lane], self.lows[lane]) = (sum.high, sum.low);
        }
    }

    #[inline(always)]
    pub fn add(&mut self, terms: impl Fn(usize) -> f64) {
        self.merge(|lane| Sum {
            high: terms(lane),
            low: -0.0,
        });
    }

    #[inline(always)]
    fn lane(&self, lane: usize) -> Sum {
        Sum {
            high: self.highs[lane],
            low: self.lows[lane],
        }
    }

    /// Out of line, so that the loop before it keeps its lanes in vectors.
    #[inline(never)]
    pub fn add_to(&self, total: &mut Sum) {
        (0..LANES).for_each(|lane| total.merge(self.lane(lane)));
    }
}

/// A sum, and what rounding has dropped from it.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Sum {
    high: f64,
    low: f64,
}

impl Sum {
    /// The exact product, by Dekker's splitting.
    #[inline(always)]
    pub(super) fn product(left: f64, right: f64) -> Self {
        let halves = |number: f64| {
            let spread = number * 134_217_729.0;
            let upper = spread - (spread - number);
            (upper, number - upper)
        };
        let ((left_upper, left_lower), (right_upper, right_lower)) = (halves(left), halves(right));
        let high = left * right;
        let low = ((left_upper * right_upper - high)
            + left_upper * right_lower
            + left_lower * right_upper)
            + left_lower * right_lower;
        Self { high, low }
    }

    #[inline]
    pub fn add(&mut self, term: f64) {
        self.merge(Self {
            high: term,
            low: -0.0,
        });
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        let high = self.high + other.high;
        let kept = high - self.high;
        self.low += (self.high - (high - kept)) + (other.high - kept) + other.low;
        self.high = high;
    }

    /// Adds the product of each pair's distances from `centers`.
    pub fn add_products(&mut self, lefts: &[f64], rights: &[f64], centers: (f64, f64)) {
        let product = |left: f64, right: f64| (left - centers.0) * (right - centers.1);
        let ((lefts, left_rest), (rights, right_rest)) =
            (lefts.as_chunks::<LANES>(), rights.as_chunks::<LANES>());
        vectorized(
            #[inline(always)]
            || {
                let mut sums = Sums::default();
                for (lefts, rights) in lefts.iter().zip(rights) {
                    sums.add(|lane| product(lefts[lane], rights[lane]));
                }
                sums.add_to(self);
            },
        );
        left_rest
            .iter()
            .zip(right_rest)
            .for_each(|(&left, &right)| self.add(product(left, right)));
    }

    pub fn value(self) -> f64 {
        if self.low.is_finite() {
            self.high + self.low
        } else {
            self.high
        }
    }

    /// With all that a double can hold in `high`.
    fn normalized(self) -> Self {
        let mut sum = Self {
            high: self.high,
            low: 0.0,
        };
        sum.add(self.low);
        sum
    }

    pub(super) fn times(self, other: Self) -> Self {
        let (left, right) = (self.normalized(), other.normalized());
        let product = Self::product(left.high, right.high);
        Self {
            low: product.low + (left.high * right.low + left.low * right.high),
            ..product
        }
    }

    pub(super) fn minus(mut self, other: Self) -> Self {
        self.merge(Self {
            high: -other.high,
            low: -other.low,
        });
        self
    }
}

impl From<f64> for Sum {
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl FromIterator<f64> for Sum {
    fn from_iter<I: IntoIterator<Item = f64>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }
}
