//! Reads or counts the rows of a view where its blocks are, so that only those that pass its filters travel.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_values::Result;
use serde::{Deserialize, Serialize};

use super::{Job, Kind};
use crate::controller::Attempt;
use crate::net::wire::Rows;
use crate::tables::Shape;
use crate::worker::Site;

#[derive(Serialize, Deserialize)]
pub struct Read(Shape, Vec<usize>);

impl Job for Read {
    const KIND: Kind = Kind::Read;
    type Item = usize;
    type Output = Vec<Rows>;

    fn run(&self, site: &Arc<Site>, slices: Vec<usize>) -> Result<Vec<Result<Vec<Rows>>>> {
        let table = site.open(&self.0)?;
        site.each(slices, |slice| {
            table.read(slice, &self.1)?.iter().map(Rows::of).collect()
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Count(Shape);

impl Job for Count {
    const KIND: Kind = Kind::Count;
    type Item = usize;
    type Output = usize;

    fn run(&self, site: &Arc<Site>, slices: Vec<usize>) -> Result<Vec<Result<usize>>> {
        let table = site.open(&self.0)?;
        site.each(slices, |slice| {
            Ok(table
                .read(slice, &[])?
                .iter()
                .map(RecordBatch::num_rows)
                .sum())
        })
    }
}

/// Rows that a worker sent back.
pub fn received<'r>(
    attempt: &Attempt<'_>,
    rows: impl IntoIterator<Item = &'r Rows>,
) -> Result<Vec<RecordBatch>> {
    let count = |rows: &&Rows| {
        attempt
            .controller
            .links()
            .counters
            .add(|traffic| &mut traffic.fetched, rows.bytes())
    };
    rows.into_iter().inspect(count).map(Rows::block).collect()
}

pub fn blocks(
    attempt: &Attempt<'_>,
    shape: &Shape,
    slices: Range<usize>,
    columns: &[usize],
) -> Result<Vec<RecordBatch>> {
    let read = attempt.run(
        &Read(shape.clone(), columns.to_vec()),
        shape.homes(attempt)?[slices].to_vec(),
    )?;
    let blocks = received(attempt, read.iter().flatten())?;
    attempt
        .engine
        .passage
        .count_read(blocks.iter().map(RecordBatch::num_rows).sum());
    Ok(blocks)
}

pub fn sizes(attempt: &Attempt<'_>, shape: &Shape, slices: Range<usize>) -> Result<Vec<usize>> {
    attempt.run(
        &Count(shape.clone()),
        shape.homes(attempt)?[slices].to_vec(),
    )
}
