//! All the values of one variable in one group, for quantiles and the mode.

use std::sync::Arc;

use caslet_values::MISSING;

use super::Sum;
use crate::sort::radix::sort_by_word;

/// How near a rank must be to a whole number to count as one.
const RANK_FUZZ: f64 = 1e-12;
/// Fewer values for each percentile are as quick to sort.
const VALUES_PER_SELECTION: usize = 256;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Distribution {
    values: Vec<f64>,
    /// Each value's frequency times its weight; empty when all are 1.
    masses: Vec<f64>,
    pub(super) weighted: bool,
    /// When only the values that these percentiles need are in their places.
    #[serde(skip)]
    selected: Option<Arc<[f64]>>,
}

/// In IEEE total order.
#[inline(always)]
fn in_order(value: f64) -> u64 {
    value.to_bits() ^ ((value.to_bits() as i64 >> 63) as u64 | 1 << 63)
}

/// `places` rise, and count from `start`.
fn select(values: &mut [f64], places: &[usize], start: usize) {
    let Some(&middle) = places.get(places.len() / 2) else {
        return;
    };
    // A place at either end takes only one scan.
    let ends = [places[0], places[places.len() - 1]].into_iter();
    let mut ends = ends.filter(|&place| place == start || place + 1 == start + values.len());
    let place = ends.next().unwrap_or(middle);
    let (lower, _, upper) =
        values.select_nth_unstable_by_key(place - start, |&value| in_order(value));
    let before = places.partition_point(|&other| other < place);
    select(lower, &places[..before], start);
    select(upper, &places[before + 1..], place + 1);
}

impl Distribution {
    /// From values in any order, none of them missing, with a frequency for each or for none.
    pub fn new(values: Vec<f64>, frequencies: Vec<f64>) -> Self {
        let mut distribution = Self {
            values,
            masses: frequencies,
            ..Self::default()
        };
        distribution.sort(false);
        distribution
    }

    #[inline]
    pub(super) fn push(&mut self, value: f64, mass: Option<f64>) {
        self.values.push(value);
        self.masses.extend(mass);
    }

    pub(super) fn extend(&mut self, values: &[f64]) {
        self.values.extend_from_slice(values);
    }

    /// Leaves the values to be sorted.
    pub(super) fn append(&mut self, other: &Self) {
        self.values.extend_from_slice(&other.values);
        self.masses.extend_from_slice(&other.masses);
        self.weighted |= other.weighted;
    }

    /// Puts in their places only the values that these percentiles need, under any definition.
    pub(super) fn select(&mut self, percents: &Arc<[f64]>, in_parallel: bool) {
        let count = self.values.len();
        if !self.masses.is_empty() || count <= VALUES_PER_SELECTION * percents.len() {
            return self.sort(in_parallel);
        }
        let near = |percent: &f64| {
            let rank = (count as f64 * percent / 100.0) as usize;
            rank.saturating_sub(1)..count.min(rank + 3)
        };
        let mut places: Vec<usize> = percents.iter().flat_map(near).collect();
        places.sort_unstable();
        places.dedup();
        select(&mut self.values, &places, 0);
        self.selected = Some(percents.clone());
    }

    pub(super) fn sort(&mut self, in_parallel: bool) {
        self.selected = None;
        if self.masses.is_empty() {
            return sort_by_word(&mut self.values, in_parallel, &in_order);
        }
        let mut pairs: Vec<(f64, f64)> = self.entries().collect();
        sort_by_word(&mut pairs, in_parallel, &|(value, mass)| {
            u128::from(in_order(value)) << 64 | u128::from(in_order(mass))
        });
        (self.values, self.masses) = pairs.into_iter().unzip();
    }

    /// One for each row. They ascend, unless the request asked only for percentiles.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    fn entries(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        self.values
            .iter()
            .enumerate()
            .map(|(place, &value)| (value, self.masses.get(place).copied().unwrap_or(1.0)))
    }

    /// Each distinct value in ascending order, with its frequency or weight.
    pub fn counts(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        let sorted = self.selected.as_ref().map(|_| self.sorted().values);
        let own = self
            .entries()
            .take(if sorted.is_some() { 0 } else { usize::MAX });
        let mut entries = sorted
            .into_iter()
            .flatten()
            .map(|value| (value, 1.0))
            .chain(own)
            .peekable();
        std::iter::from_fn(move || {
            let (value, mut count) = entries.next()?;
            while let Some((_, more)) = entries.next_if(|next| next.0 == value) {
                count += more;
            }
            Some((value, count))
        })
    }

    fn sorted(&self) -> Self {
        Self::new(self.values.clone(), Vec::new())
    }

    fn total(&self) -> f64 {
        if self.masses.is_empty() {
            self.values.len() as f64
        } else {
            self.masses.iter().copied().collect::<Sum>().value()
        }
    }

    /// The value of a rank from 1, or the nearest end.
    fn ranked(&self, rank: f64) -> f64 {
        let place = if self.masses.is_empty() {
            (rank as usize).saturating_sub(1)
        } else {
            let mut passed = 0.0;
            self.masses
                .iter()
                .take_while(|&&mass| {
                    passed += mass;
                    passed < rank
                })
                .count()
        };
        self.values[place.min(self.values.len() - 1)]
    }

    /// The percentile by one of SAS's five definitions (PCTLDEF=). With weights there is only one.
    pub fn percentile(&self, percent: f64, definition: u8) -> f64 {
        if self
            .selected
            .as_ref()
            .is_some_and(|own| !own.contains(&percent))
        {
            return self.sorted().percentile(percent, definition);
        }
        let total = self.total();
        if total <= 0.0 {
            return MISSING;
        }
        if self.weighted {
            return self.weighted_percentile(total * percent / 100.0, total);
        }
        let rank = (total + f64::from(u8::from(definition == 4))) * percent / 100.0;
        let rank = if (rank - rank.round()).abs() <= rank * RANK_FUZZ {
            rank.round()
        } else {
            rank
        };
        let (below, above, part) = (
            self.ranked(rank.floor()),
            self.ranked(rank.floor() + 1.0),
            rank.fract(),
        );
        match definition {
            1 | 4 => {
                if below == above {
                    below
                } else {
                    (1.0 - part) * below + part * above
                }
            }
            2 => self.ranked(rank.round_ties_even()),
            3 if part == 0.0 => below,
            5 if part == 0.0 => below.midpoint(above),
            _ => above,
        }
    }

    fn weighted_percentile(&self, wanted: f64, total: f64) -> f64 {
        let mut passed = Sum::default();
        let mut entries = self.entries().filter(|entry| entry.1 > 0.0).peekable();
        while let Some((value, weight)) = entries.next() {
            passed.add(weight);
            let Some((next, _)) = entries.peek() else {
                return value;
            };
            if (passed.value() - wanted).abs() <= total * RANK_FUZZ {
                return value.midpoint(*next);
            }
            if passed.value() > wanted {
                return value;
            }
        }
        MISSING
    }

    /// The commonest values in ascending order, and their frequency. There are none when no value repeats.
    pub fn modes(&self) -> (Vec<f64>, f64) {
        let most = self.counts().map(|(_, count)| count).fold(0.0, f64::max);
        let has_mode = most > 1.0 || self.values.len() == 1;
        (
            self.counts()
                .filter(|entry| has_mode && entry.1 == most)
                .map(|(value, _)| value)
                .collect(),
            most,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selected_values_give_the_percentiles_of_sorted_ones() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in (800..1000).step_by(20).chain([999, 1001, 1099]) {
            let spread = [5, 1_000_000][random.usize(..2)];
            let values: Vec<f64> = (0..count)
                .map(|_| random.i32(-spread..spread).into())
                .collect();
            let sorted = Distribution::new(values.clone(), Vec::new());
            let percents = [
                [0.0, 50.0, 100.0],
                [0.1, 99.9, 25.0],
                [random.f64() * 100.0, 99.0, 1.0],
            ];
            for percents in percents {
                let mut selected = Distribution {
                    values: values.clone(),
                    ..Distribution::default()
                };
                selected.select(&percents.into(), false);
                assert!(selected.selected.is_some() && selected.counts().eq(sorted.counts()));
                for (percent, definition) in percents
                    .into_iter()
                    .chain([33.0])
                    .flat_map(|percent| (1..=5).map(move |definition| (percent, definition)))
                {
                    assert_eq!(
                        selected.percentile(percent, definition),
                        sorted.percentile(percent, definition)
                    );
                }
            }
        }
    }
}
