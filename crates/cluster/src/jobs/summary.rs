//! Grouped statistics: each worker sums its own blocks, and only the sums travel.

use std::ops::Range;
use std::sync::Arc;

use caslet_columns::{Column, number_array};
use caslet_engine::group::Key;
use caslet_engine::scan::{self, ByRow};
use caslet_engine::summary::{
    Correlations, Partial, PartialCorrelations, Powers, Request, Summary, correlate,
};
use caslet_store::TableInfo;
use caslet_values::Result;
use serde::{Deserialize, Serialize};

use super::runs::{placed, share_of, shares};
use super::{Job, Kind};
use crate::controller::{Attempt, Block};
use crate::tables::{Shape, Travelling};
use crate::worker::{Site, Stowage};

#[derive(Serialize, Deserialize)]
struct DescribedKey {
    column: usize,
    formatted: Option<(Column, Travelling)>,
    keeps_missing_apart: bool,
}

/// A request of a table.
#[derive(Serialize, Deserialize)]
struct Question {
    shape: Shape,
    request: Request,
    keys: Vec<DescribedKey>,
}

impl Question {
    fn new(shape: &Shape, request: &Request) -> Self {
        let described = |key: &Key| DescribedKey {
            column: key.column,
            formatted: key
                .origin()
                .map(|(column, settings)| (column.clone(), Travelling(settings.clone()))),
            keeps_missing_apart: key.keeps_missing_apart(),
        };
        Self {
            shape: shape.clone(),
            request: request.clone(),
            keys: request.keys.iter().map(described).collect(),
        }
    }

    fn request(&self) -> Result<Request> {
        let key = |described: &DescribedKey| {
            let mut key = match &described.formatted {
                Some((column, settings)) => {
                    Key::formatted(std::slice::from_ref(column), 0, &settings.0)?
                }
                None => Key::raw(0),
            };
            key.column = described.column;
            Ok(if described.keeps_missing_apart {
                key.with_missing_apart()
            } else {
                key
            })
        };
        Ok(Request {
            keys: self.keys.iter().map(key).collect::<Result<_>>()?,
            ..self.request.clone()
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Sums(Question, Stowage);

impl Job for Sums {
    const KIND: Kind = Kind::Sums;
    type Item = Vec<usize>;
    /// With the blocks of the values that percentiles are later picked from.
    type Output = (Partial, Vec<Block>);

    fn run(&self, site: &Arc<Site>, items: Vec<Vec<usize>>) -> Result<Vec<Result<Self::Output>>> {
        let (table, request) = (site.open(&self.0.shape)?, self.0.request()?);
        site.each(items, |slices| {
            let share = share_of(&table, slices.clone());
            let (partial, points) = Partial::new(&site.engine, share.as_ref(), &slices, &request)?;
            let mut stower = site.stower(self.1);
            for points in points.chunks(site.engine.tuning.block_rows) {
                let (values, masses): (Vec<f64>, Vec<f64>) = points.iter().copied().unzip();
                stower.push(scan::unnamed_block(
                    vec![number_array(values), number_array(masses)],
                    points.len(),
                )?)?;
            }
            Ok((partial, stower.finish()?))
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Deviations(Question);

impl Job for Deviations {
    const KIND: Kind = Kind::Powers;
    /// The slices, and the means of their groups.
    type Item = (Vec<usize>, Vec<f64>);
    type Output = Vec<Powers>;

    fn run(&self, site: &Arc<Site>, items: Vec<Self::Item>) -> Result<Vec<Result<Vec<Powers>>>> {
        let (table, request) = (site.open(&self.0.shape)?, self.0.request()?);
        site.each(items, |(slices, means)| {
            Partial::powers(
                &site.engine,
                share_of(&table, slices).as_ref(),
                &request,
                &means,
            )
        })
    }
}

/// Counts values that came to the controller, each with its mass.
fn count_points(attempt: &Attempt<'_>, points: usize) {
    let counters = &attempt.controller.links().counters;
    counters.add(
        |traffic| &mut traffic.fetched,
        points * size_of::<(f64, f64)>(),
    );
}

pub fn summary(attempt: &Attempt<'_>, shape: &Shape, request: &Request) -> Result<Summary> {
    let (controller, shares) = (attempt.controller, shares(attempt, shape)?);
    let lot = controller.new_lot(shape.passing_copies());
    let job = Sums(Question::new(shape, request), Stowage::new(&lot, false));
    let (partials, blocks): (Vec<_>, Vec<_>) =
        attempt.run(&job, shares.clone())?.into_iter().unzip();
    let sent = partials.iter().map(Partial::point_count).sum();
    count_points(attempt, sent);
    attempt.engine.passage.count_read(sent);
    let points = controller.table(
        TableInfo::new(vec![Column::number("value"), Column::number("mass")]),
        controller.register(&lot, blocks.into_iter().flatten()),
    );
    let job = Deviations(job.0);
    let mut second_pass = |means: Vec<Vec<f64>>| {
        let items = shares.iter().zip(means);
        attempt.run(
            &job,
            items
                .map(|((node, slices), means)| (*node, (slices.clone(), means)))
                .collect(),
        )
    };
    let summary = Partial::join(
        attempt.engine,
        &shape.columns,
        request,
        partials,
        points,
        &mut second_pass,
    )?;
    attempt.note("summary");
    Ok(summary)
}

/// Reads some rows of a table of two numbers.
#[derive(Serialize, Deserialize)]
pub struct Pairs(Shape);

impl Job for Pairs {
    const KIND: Kind = Kind::Pairs;
    type Item = Range<u64>;
    type Output = Vec<(f64, f64)>;

    fn run(&self, site: &Arc<Site>, items: Vec<Range<u64>>) -> Result<Vec<Result<Self::Output>>> {
        let table = ByRow::new(site.open(&self.0)?)?;
        site.each(items, |rows| {
            let rows = scan::concatenate(&site.engine, table.rows(rows).as_ref(), &[0, 1])?;
            let numbers = |place: usize| self.0.columns[place].numbers(rows.column(place));
            Ok(numbers(0)?
                .iter()
                .copied()
                .zip(numbers(1)?.iter().copied())
                .collect())
        })
    }
}

pub fn pairs_at(
    attempt: &Attempt<'_>,
    shape: &Shape,
    ranges: &[Range<u64>],
) -> Result<Vec<Vec<(f64, f64)>>> {
    let pairs = attempt.run(&Pairs(shape.clone()), placed(attempt, shape, ranges)?)?;
    count_points(attempt, pairs.iter().map(Vec::len).sum());
    Ok(pairs)
}

#[derive(Serialize, Deserialize)]
pub struct Correlate(Question);

impl Job for Correlate {
    const KIND: Kind = Kind::Correlate;
    type Item = Vec<usize>;
    type Output = PartialCorrelations;

    fn run(&self, site: &Arc<Site>, items: Vec<Vec<usize>>) -> Result<Vec<Result<Self::Output>>> {
        let (table, request) = (site.open(&self.0.shape)?, self.0.request()?);
        site.each(items, |slices| {
            correlate(&site.engine, share_of(&table, slices).as_ref(), &request).map(Into::into)
        })
    }
}

pub fn correlations(
    attempt: &Attempt<'_>,
    shape: &Shape,
    request: &Request,
) -> Result<Correlations> {
    let partials = attempt.run(
        &Correlate(Question::new(shape, request)),
        shares(attempt, shape)?,
    )?;
    attempt.note("correlation");
    Ok(PartialCorrelations::join(&shape.columns, request, partials))
}
