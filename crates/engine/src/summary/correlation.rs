//! Pearson correlations in groups, each over the rows that have both values.

use caslet_columns::{Cells, Column, has_nan};
use caslet_store::TableReader;
use caslet_values::{Result, missing};
use serde::{Deserialize, Serialize};

use super::{Request, Sum};
use crate::Engine;
use crate::group::{Batch, Groups, Level, fold_groups, join_found};

/// The central sums of two variables, updated so that large means cost no digits.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Pair {
    pub count: f64,
    weight: f64,
    means: [f64; 2],
    squares: [f64; 2],
    products: f64,
}

impl Pair {
    #[inline]
    fn merge(&mut self, other: &Self) {
        let share = other.weight / (self.weight + other.weight).max(f64::MIN_POSITIVE);
        let (weight, gaps) = (
            self.weight * share,
            [0, 1].map(|side| other.means[side] - self.means[side]),
        );
        for (side, gap) in gaps.into_iter().enumerate() {
            self.means[side] += gap * share;
            self.squares[side] += other.squares[side] + gap * gap * weight;
        }
        self.products += other.products + gaps[0] * gaps[1] * weight;
        self.count += other.count;
        self.weight += other.weight;
    }

    pub fn correlation(&self) -> f64 {
        missing::or_missing(
            (self.products / (self.squares[0].sqrt() * self.squares[1].sqrt())).clamp(-1.0, 1.0),
        )
    }
}

/// The place of a pair in a triangle of them.
fn place_of(left: usize, right: usize) -> usize {
    left.max(right) * (left.max(right) + 1) / 2 + left.min(right)
}

/// Adds rows of one group that all count once and lack no value, a pair of columns at a time.
fn add_whole_rows(pairs: &mut [Pair], columns: &[&[f64]], rows: usize) {
    let products = |lefts: &[f64], rights: &[f64], centers| {
        let mut sum = Sum::default();
        sum.add_products(lefts, rights, centers);
        sum.value()
    };
    let (ones, count) = (vec![1.0; rows], rows as f64);
    // Measured from the first value, so that a constant is exactly its own mean.
    let centered = |values: &&[f64]| {
        let mean = values[0] + products(values, &ones, (values[0], 0.0)) / count;
        (mean, products(values, values, (mean, mean)))
    };
    let (means, squares): (Vec<f64>, Vec<f64>) = columns.iter().map(centered).unzip();
    for left in 0..columns.len() {
        for right in 0..=left {
            pairs[place_of(left, right)].merge(&Pair {
                count,
                weight: count,
                means: [means[left], means[right]],
                squares: [squares[left], squares[right]],
                products: products(columns[left], columns[right], (means[left], means[right])),
            });
        }
    }
}

pub struct Correlations {
    pub groups: Groups,
    /// The triangle of each group in turn.
    pairs: Vec<Pair>,
    triangle: usize,
}

impl Correlations {
    /// Adds up parts, each with the number of each of its groups.
    fn joined(
        groups: Groups,
        request: &Request,
        parts: impl Iterator<Item = (Vec<Pair>, Vec<u32>)>,
    ) -> Self {
        let triangle = place_of(request.variables.len(), 0);
        let mut totals = vec![Pair::default(); groups.levels.len() * triangle];
        for (pairs, numbering) in parts {
            for (pairs, group) in pairs.chunks(triangle.max(1)).zip(numbering) {
                let own = totals[group as usize * triangle..].iter_mut();
                own.zip(pairs).for_each(|(total, pair)| total.merge(pair));
            }
        }
        Self {
            groups,
            pairs: totals,
            triangle,
        }
    }

    /// All pairs of a group.
    pub fn pairs(&self, group: usize) -> &[Pair] {
        &self.pairs[group * self.triangle..][..self.triangle]
    }

    /// The variables are places among those of the request.
    pub fn pair(&self, group: usize, left: usize, right: usize) -> &Pair {
        &self.pairs(group)[place_of(left, right)]
    }
}

/// Those of one worker's rows.
#[derive(Serialize, Deserialize)]
pub struct PartialCorrelations {
    levels: Vec<Vec<Level>>,
    groups: Vec<Vec<u32>>,
    pairs: Vec<Pair>,
}

impl From<Correlations> for PartialCorrelations {
    fn from(Correlations { groups, pairs, .. }: Correlations) -> Self {
        let levels = groups.keys.into_iter().map(|key| key.levels).collect();
        Self {
            levels,
            groups: groups.levels,
            pairs,
        }
    }
}

impl PartialCorrelations {
    pub fn join(columns: &[Column], request: &Request, partials: Vec<Self>) -> Correlations {
        let found = partials.iter().map(|partial| {
            (
                &partial.levels[..],
                partial.groups.iter().map(Vec::as_slice).collect(),
            )
        });
        let (groups, numberings) = join_found(&request.keys, columns, found.collect());
        let parts = partials
            .into_iter()
            .map(|partial| partial.pairs)
            .zip(numberings);
        Correlations::joined(groups, request, parts)
    }
}

/// Of the request it uses the keys, the variables, which must be numbers, the weight and the frequency.
pub fn correlate(
    engine: &Engine,
    table: &dyn TableReader,
    request: &Request,
) -> Result<Correlations> {
    if let Some(found) =
        engine.on_cluster(|cluster| cluster.correlations(engine, table, request))?
    {
        return Ok(found);
    }
    let (weight, frequency) = (request.weight, request.frequency);
    let (count, size) = (
        request.variables.len(),
        place_of(request.variables.len(), 0),
    );
    let fold = |pairs: &mut Vec<Pair>, batch: Batch<'_>| {
        pairs.resize(batch.group_count * size, Pair::default());
        let numbers: Vec<&[f64]> = batch
            .cells
            .iter()
            .filter_map(|cells| {
                if let Cells::Numbers { values, .. } = cells {
                    Some(&values[..])
                } else {
                    None
                }
            })
            .collect();
        if batch.group_count == 1
            && weight.or(frequency).is_none()
            && !numbers.iter().any(|values| has_nan(values))
        {
            return add_whole_rows(pairs, &numbers, batch.groups.len());
        }
        let mut extras = numbers[count..].iter();
        let [weights, frequencies] =
            [weight, frequency].map(|place| place.and_then(|_| extras.next()));
        for (row, &group) in batch.groups.iter().enumerate() {
            // As in a summary: a frequency is cut to a whole number, and a negative weight is zero.
            let [weight, rows] =
                [weights, frequencies].map(|values| values.map_or(1.0, |values| values[row]));
            if weight.is_nan() || rows.is_nan() || rows < 1.0 {
                continue;
            }
            let (weight, rows) = (weight.max(0.0) * rows.trunc(), rows.trunc());
            for (left, right) in
                (0..count).flat_map(|left| (0..=left).map(move |right| (left, right)))
            {
                let means = [numbers[left][row], numbers[right][row]];
                if !means[0].is_nan() && !means[1].is_nan() {
                    pairs[group as usize * size + place_of(left, right)].merge(&Pair {
                        count: rows,
                        weight,
                        means,
                        ..Pair::default()
                    });
                }
            }
        }
    };
    let read: Vec<usize> = request
        .variables
        .iter()
        .copied()
        .chain(weight)
        .chain(frequency)
        .collect();
    let (groups, parts) = fold_groups(engine, table, &request.keys, &read, &|_| Vec::new(), &fold)?;
    let parts = parts.into_iter().map(|part| (part.state, part.groups));
    Ok(Correlations::joined(groups, request, parts))
}
