//! Runs of consecutive rows, each to be worked on where most of it lies.

use std::ops::Range;

use caslet_engine::cluster::Table;
use caslet_engine::scan::{self, Piece};
use caslet_store::TableInfo;
use caslet_values::{Error, Result};

use super::store::stored;
use crate::controller::Attempt;
use crate::net::NodeId;
use crate::tables::{Origin, Shape};

pub type Run = (NodeId, Range<u64>);

/// The same rows, in slices of known sizes. A filtered table is stored for that, with only the columns that will be read.
pub fn counted(attempt: &Attempt<'_>, shape: &Shape, read: &[usize]) -> Result<Shape> {
    if shape.is_counted() {
        return Ok(shape.clone());
    }
    let narrow = shape.selected(read.to_vec());
    let held = Shape::of_blocks(narrow.columns.clone(), stored(attempt, &narrow, 0)?);
    let mut sources = vec![0; shape.columns.len()];
    read.iter()
        .enumerate()
        .for_each(|(place, &column)| sources[column] = place);
    Ok(Shape {
        columns: shape.columns.clone(),
        origin: Origin::Selected(Box::new(held), sources),
    })
}

/// All rows of a counted table. Neighbouring slices of one worker make one run until it has `enough` rows.
pub fn runs(attempt: &Attempt<'_>, shape: &Shape, enough: u64) -> Result<Vec<Run>> {
    let (mut runs, mut end) = (Vec::<Run>::new(), 0);
    for (node, slice) in shape.homes(attempt)? {
        let start = end;
        end += shape.slice_rows(slice).unwrap_or(0) as u64;
        match runs.last_mut() {
            Some((home, rows)) if *home == node && rows.end - rows.start < enough => rows.end = end,
            _ if start < end => runs.push((node, start..end)),
            _ => {}
        }
    }
    Ok(runs)
}

/// Moves the start of each run but the first to where its first group starts. One without any joins the run before it.
pub fn regrouped(runs: &[Run], starts: impl IntoIterator<Item = Option<u64>>) -> Vec<Run> {
    let mut moved: Vec<Run> = Vec::new();
    for ((node, rows), start) in runs.iter().zip([Some(0)].into_iter().chain(starts)) {
        moved
            .last_mut()
            .into_iter()
            .for_each(|(_, before)| before.end = start.unwrap_or(rows.end));
        moved.extend(start.map(|start| (*node, start..rows.end)));
    }
    moved
}

/// For each range of the rows of a counted table, the worker of its first row.
pub fn placed(attempt: &Attempt<'_>, shape: &Shape, ranges: &[Range<u64>]) -> Result<Vec<Run>> {
    let runs = runs(attempt, shape, u64::MAX)?;
    let home = |rows: &Range<u64>| {
        let run = runs.get(runs.partition_point(|(_, own)| own.end <= rows.start));
        run.map(|(node, _)| (*node, rows.clone()))
            .ok_or_else(|| Error::internal("rows were asked for that a table lacks"))
    };
    ranges.iter().map(home).collect()
}

/// Some slices of a table, as a table.
pub fn share_of(table: &Table, slices: impl IntoIterator<Item = usize>) -> Table {
    let pieces = slices.into_iter().map(|slice| Piece {
        table: table.clone(),
        slice,
        rows: None,
    });
    scan::pieced(
        &TableInfo::new(table.info().columns.clone()),
        pieces.collect(),
    )
}

/// Each worker's slices, in order.
pub fn shares(attempt: &Attempt<'_>, shape: &Shape) -> Result<Vec<(NodeId, Vec<usize>)>> {
    let mut homes = shape.homes(attempt)?;
    homes.sort_unstable();
    Ok(homes
        .chunk_by(|left, right| left.0 == right.0)
        .map(|own| (own[0].0, own.iter().map(|(_, slice)| *slice).collect()))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_stays_with_the_run_in_which_it_starts() {
        let runs = [(1, 0..10), (2, 10..20), (3, 20..30), (1, 30..40)];
        assert_eq!(
            regrouped(&runs, [None, Some(23), Some(30)]),
            [(1, 0..23), (3, 23..30), (1, 30..40)]
        );
        assert_eq!(regrouped(&runs, [None, None, None]), [(1, 0..40)]);
    }
}
