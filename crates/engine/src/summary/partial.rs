//! A summary whose rows lie in several processes. Each sums its own, and the sums are joined as those of threads are.

use caslet_columns::Column;
use caslet_store::TableReader;
use caslet_values::Result;
use serde::{Deserialize, Serialize};

use super::accumulate::{Plan, Powers, centered, gather, powers};
use super::outline::{self, Outline, Point, Stored};
use super::{Group, Request, Summary};
use crate::Engine;
use crate::cluster::Table;
use crate::group::{Level, fold_groups, join_found};

#[derive(Serialize, Deserialize)]
pub struct Partial {
    levels: Vec<Vec<Level>>,
    groups: Vec<Group>,
    rows_read: u64,
    stored_points: u64,
}

/// Takes the means of each partial's groups, and gives its [`Partial::powers`].
pub type SecondPass<'a> = dyn FnMut(Vec<Vec<f64>>) -> Result<Vec<Vec<Powers>>> + 'a;

impl Partial {
    /// `slices` has each slice's number in the whole table. Also gives the values, each with its mass, that the worker is to store.
    pub fn new(
        engine: &Engine,
        share: &dyn TableReader,
        slices: &[usize],
        request: &Request,
    ) -> Result<(Self, Vec<Point>)> {
        let (mut summary, _) = gather(engine, share, &Plan::new(request), &|_| ())?;
        // An outline is made from all the values in order.
        summary.percents = None;
        summary.sort_values(engine)?;
        let (mut groups, mut points) = (summary.groups, Vec::new());
        let moved = |position: &mut u64| {
            if let Some(&slice) = slices.get((*position >> 32) as usize) {
                *position = (slice as u64) << 32 | *position & u64::from(u32::MAX);
            }
        };
        for group in &mut groups {
            moved(&mut group.first_seen);
            group
                .extremes
                .iter_mut()
                .flatten()
                .for_each(|row| moved(&mut row.position));
            for variable in &mut group.variables {
                let sorted = variable.distribution.take();
                variable.outline =
                    sorted.map(|sorted| Box::new(Outline::of(&sorted, request, &mut points)));
            }
        }
        let partial = Self {
            levels: summary.keys.iter().map(|key| key.levels.clone()).collect(),
            groups,
            rows_read: summary.rows_read,
            stored_points: points.len() as u64,
        };
        Ok((partial, points))
    }

    /// The values that it holds itself.
    pub fn point_count(&self) -> usize {
        let variables = self.groups.iter().flat_map(|group| &group.variables);
        variables
            .flat_map(|variable| &variable.outline)
            .map(|outline| outline.point_count())
            .sum()
    }

    /// For each variable of each group, the sums of the powers of its deviations from the given mean.
    pub fn powers(
        engine: &Engine,
        share: &dyn TableReader,
        request: &Request,
        means: &[f64],
    ) -> Result<Vec<Powers>> {
        let (_, parts) = fold_groups(engine, share, &request.keys, &[], &|_| (), &|_, _| ())?;
        let numberings: Vec<_> = parts.into_iter().map(|part| part.groups).collect();
        powers(engine, share, &Plan::new(request), &numberings, means)
    }

    /// There is at least one partial. `points` has those that each of them gave to be stored, in turn.
    pub fn join(
        engine: &Engine,
        columns: &[Column],
        request: &Request,
        partials: Vec<Self>,
        points: Table,
        second_pass: &mut SecondPass<'_>,
    ) -> Result<Summary> {
        let (plan, width) = (Plan::new(request), request.variables.len());
        let found = partials.iter().map(|partial| {
            (
                &partial.levels[..],
                partial
                    .groups
                    .iter()
                    .map(|group| &group.levels[..])
                    .collect(),
            )
        });
        let (joined, numberings) = join_found(&request.keys, columns, found.collect());
        let mut summary = Summary::empty(
            partials.iter().map(|partial| partial.rows_read).sum(),
            request,
        );
        summary.groups = joined
            .levels
            .into_iter()
            .map(|levels| summary.empty_group(levels))
            .collect();
        summary.keys = joined.keys.into();
        let (stored, mut first_point) = (Stored::new(points, request), 0);
        for (partial, numbering) in partials.into_iter().zip(&numberings) {
            engine.cancel.check()?;
            for (mut group, &number) in partial.groups.into_iter().zip(numbering) {
                let total = &mut summary.groups[number as usize];
                total.rows += group.rows;
                total.first_seen = total.first_seen.min(group.first_seen);
                for (total, more) in total.variables.iter_mut().zip(&mut group.variables) {
                    total.moments.add_sums(&more.moments);
                    if let Some(outline) = &mut more.outline {
                        outline.attach(&stored, first_point);
                        total.outline.get_or_insert_default().append(outline);
                    }
                }
                for ((wanted, chosen), more) in request
                    .extremes
                    .iter()
                    .zip(&mut total.extremes)
                    .zip(&group.extremes)
                {
                    wanted.merge(chosen, more);
                }
            }
            first_point += partial.stored_points;
        }
        let lost_digits = summary
            .groups
            .iter_mut()
            .map(|group| plan.derive(group))
            .filter(|has_digits| !has_digits)
            .count()
            > 0;
        let mut summary = centered(engine, &plan, summary, lost_digits, |means| {
            let of_group = |&group: &u32| &means[group as usize * width..][..width];
            let asked = numberings
                .iter()
                .map(|numbering| numbering.iter().flat_map(of_group).copied().collect());
            let mut totals = vec![Powers::default(); means.len()];
            for (sums, numbering) in second_pass(asked.collect())?.into_iter().zip(&numberings) {
                super::accumulate::add_powers(&mut totals, sums.into_iter(), numbering, width);
            }
            Ok(totals)
        })?;
        outline::fill(engine, &mut summary.groups)?;
        Ok(summary)
    }
}
