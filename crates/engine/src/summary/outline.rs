//! Exact percentiles of values that stay on the workers.
//!
//! Each worker sorts its values of a group, stores them, and describes them in about √n chunks. That tells which few
//! chunks can hold a percentile. Only those are fetched, and each of the others stands in as one heavy value.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use caslet_values::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Distribution, Group, Request, Sum};
use crate::Engine;
use crate::cluster::Table;

/// Up to this many distinct values are less to send than their chunks.
const FEW_VALUES: usize = 64;
/// No definition of a percentile looks further from its share of the rows.
const RANK_MARGIN: f64 = 3.0;
/// A share of the total mass, well above the rounding that a percentile allows for.
const ROUNDING_MARGIN: f64 = 1e-9;

/// A value, and its frequency or weight.
pub(super) type Point = (f64, f64);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Chunk {
    least: f64,
    most: f64,
    mass: f64,
    /// Those of the stored points.
    rows: Range<u64>,
}

/// What the outlines of one summary share.
pub(super) struct Stored {
    points: Table,
    /// `None` when every value is wanted.
    percents: Option<Vec<f64>>,
    is_weighted: bool,
}

impl fmt::Debug for Stored {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.percents.fmt(formatter)
    }
}

impl Stored {
    pub(super) fn new(points: Table, request: &Request) -> Arc<Self> {
        Arc::new(Self {
            points,
            percents: request.percents(),
            is_weighted: request.weight.is_some(),
        })
    }
}

/// The values of one variable in one group, in no order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outline {
    points: Vec<Point>,
    chunks: Vec<Chunk>,
    #[serde(skip)]
    stored: Option<Arc<Stored>>,
}

impl Outline {
    /// Adds the points of its chunks to `stored`.
    pub(super) fn of(sorted: &Distribution, request: &Request, stored: &mut Vec<Point>) -> Self {
        let points: Vec<Point> = sorted.counts().collect();
        if points.len() <= FEW_VALUES || request.percents().is_none() {
            return Self {
                points,
                ..Self::default()
            };
        }
        let chunk = |points: &[Point]| {
            let start = stored.len() as u64;
            stored.extend_from_slice(points);
            Chunk {
                least: points[0].0,
                most: points[points.len() - 1].0,
                mass: points
                    .iter()
                    .map(|(_, mass)| *mass)
                    .collect::<Sum>()
                    .value(),
                rows: start..stored.len() as u64,
            }
        };
        Self {
            chunks: points.chunks(points.len().isqrt()).map(chunk).collect(),
            ..Self::default()
        }
    }

    /// Ties it to the table of all workers' points, in which its own worker's start at the row `first`.
    pub(super) fn attach(&mut self, stored: &Arc<Stored>, first: u64) {
        for Chunk { rows, .. } in &mut self.chunks {
            *rows = rows.start + first..rows.end + first;
        }
        self.stored = Some(stored.clone());
    }

    pub(super) fn point_count(&self) -> usize {
        self.points.len()
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.points.extend_from_slice(&other.points);
        self.chunks.extend_from_slice(&other.chunks);
        self.stored.clone_from(&other.stored);
    }

    pub(super) fn serves(&self, percent: f64) -> bool {
        let percents = self
            .stored
            .as_ref()
            .and_then(|stored| stored.percents.as_ref());
        percents.is_none_or(|percents| percents.contains(&percent))
    }

    /// The values at one end of each chunk and point in ascending order, each with the mass up to and with it.
    fn ends(&self, end_of: fn(&Chunk) -> f64) -> Vec<Point> {
        let chunks = self.chunks.iter().map(|chunk| (end_of(chunk), chunk.mass));
        let (mut ends, mut passed) = (Vec::from_iter(chunks), Sum::default());
        ends.extend_from_slice(&self.points);
        ends.sort_unstable_by(|left, right| left.0.total_cmp(&right.0));
        for (_, mass) in &mut ends {
            passed.add(*mass);
            *mass = passed.value();
        }
        ends
    }

    /// For each chunk, whether it may hold a value that one of the percentiles depends on.
    fn needed(&self, percents: &[f64], is_weighted: bool) -> Vec<bool> {
        if self.chunks.is_empty() {
            return Vec::new();
        }
        let (lower, upper) = (
            self.ends(|chunk| chunk.least),
            self.ends(|chunk| chunk.most),
        );
        let total = upper[upper.len() - 1].1;
        let margin = total * ROUNDING_MARGIN + if is_weighted { 0.0 } else { RANK_MARGIN };
        let reaching = |ends: &[Point], mass: f64| {
            ends[ends.partition_point(|end| end.1 < mass).min(ends.len() - 1)].0
        };
        let window = |percent: &f64| {
            let wanted = total * percent / 100.0;
            (
                reaching(&lower, wanted - margin),
                reaching(&upper, wanted + margin),
            )
        };
        let windows: Vec<_> = percents.iter().map(window).collect();
        let overlaps = |chunk: &Chunk| {
            windows
                .iter()
                .any(|&(least, most)| chunk.most >= least && chunk.least <= most)
        };
        self.chunks.iter().map(overlaps).collect()
    }

    /// `fetched` gives the points of each needed chunk.
    fn excerpt(
        &self,
        needed: &[bool],
        is_weighted: bool,
        fetched: &mut dyn Iterator<Item = Vec<Point>>,
    ) -> Distribution {
        let mut points = self.points.clone();
        for (chunk, &is_needed) in self.chunks.iter().zip(needed) {
            match is_needed {
                true => points.extend(fetched.next().into_iter().flatten()),
                false => points.push((chunk.least, chunk.mass)),
            }
        }
        let (values, masses) = points.into_iter().unzip();
        let mut excerpt = Distribution::new(values, masses);
        excerpt.weighted = is_weighted;
        excerpt
    }
}

/// Makes a distribution of each outline.
pub(super) fn fill(engine: &Engine, groups: &mut [Group]) -> Result<()> {
    let variables = groups.iter_mut().flat_map(|group| &mut group.variables);
    let outlined: Vec<_> = variables
        .filter_map(|variable| Some((variable.outline.as_deref()?, &mut variable.distribution)))
        .collect();
    let Some(stored) = outlined
        .first()
        .and_then(|(outline, _)| outline.stored.clone())
    else {
        return Ok(());
    };
    let percents = stored.percents.as_deref().unwrap_or_default();
    let (mut needs, mut ranges) = (Vec::new(), Vec::new());
    for (outline, _) in &outlined {
        engine.cancel.check()?;
        let needed = outline.needed(percents, stored.is_weighted);
        let chunks = outline
            .chunks
            .iter()
            .zip(&needed)
            .filter(|(_, is_needed)| **is_needed);
        ranges.extend(chunks.map(|(chunk, _)| chunk.rows.clone()));
        needs.push(needed);
    }
    let fetched = match ranges.is_empty() {
        true => Vec::new(),
        false => engine
            .on_cluster(|cluster| cluster.pairs_at(engine, stored.points.as_ref(), &ranges))?
            .ok_or_else(|| Error::internal("the values of a percentile are not on the workers"))?,
    };
    let mut fetched = fetched.into_iter();
    for ((outline, distribution), needed) in outlined.into_iter().zip(needs) {
        engine.cancel.check()?;
        *distribution = Some(Box::new(outline.excerpt(
            &needed,
            stored.is_weighted,
            &mut fetched,
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_has_the_percentiles_of_all_the_values() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (is_weighted, most_mass) = (random.bool(), random.u32(1..5));
            let distribution = |points: &[Point]| {
                let (values, masses) = points.iter().copied().unzip();
                let mut all = Distribution::new(values, masses);
                all.weighted = is_weighted;
                all
            };
            let (mut all, mut stored, mut outline) = (Vec::new(), Vec::new(), Outline::default());
            for _ in 0..random.usize(1..5) {
                let (least, span) = (random.u32(0..2000), random.u32(1..3000));
                let own: Vec<Point> = (0..random.usize(0..700))
                    .map(|_| {
                        let value = f64::from(least + random.u32(0..span));
                        let mass = f64::from(random.u32(u32::from(!is_weighted)..=most_mass));
                        (value, if is_weighted { mass / 10.0 } else { mass })
                    })
                    .collect();
                outline.append(&Outline::of(
                    &distribution(&own),
                    &Request::default(),
                    &mut stored,
                ));
                all.extend(own);
            }
            let all = distribution(&all);
            for percent in [0.0, 1.0, 25.0, 50.0, random.f64() * 100.0, 99.0, 100.0] {
                let needed = outline.needed(&[percent], is_weighted);
                let chunks = outline
                    .chunks
                    .iter()
                    .zip(&needed)
                    .filter(|(_, is_needed)| **is_needed);
                assert!(chunks.clone().count() <= 24, "seed {seed}");
                let mut fetched = chunks.map(|(chunk, _)| {
                    stored[chunk.rows.start as usize..chunk.rows.end as usize].to_vec()
                });
                let excerpt = outline.excerpt(&needed, is_weighted, &mut fetched);
                for definition in 1..=5 {
                    assert_eq!(
                        excerpt.percentile(percent, definition).to_bits(),
                        all.percentile(percent, definition).to_bits(),
                        "seed {seed}, percent {percent}, definition {definition}"
                    );
                }
            }
        }
    }
}
