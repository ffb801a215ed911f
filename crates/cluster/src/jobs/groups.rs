//! Work on the whole BY groups of a sorted table: finding them, leaving out duplicates, ranking and transposing.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use caslet_columns::{Cells, Column, compare_rows, find_column};
use caslet_engine::cluster::Table;
use caslet_engine::rank;
use caslet_engine::scan::{self, ByRow};
use caslet_engine::sort::{Duplicates, write_distinct};
use caslet_engine::transpose::{self, By, Findings, first_group_rows, transpose_here};
use caslet_store::{SortKey, TableInfo, TableWriter};
use caslet_values::{ErrorKind, Result, Settings};
use serde::{Deserialize, Serialize};

use super::runs::{Run, counted, regrouped, runs};
use super::store::stored;
use super::{Job, Kind};
use crate::controller::{Attempt, Block};
use crate::tables::{Origin, Shape, Travelling};
use crate::worker::{Site, Stowage};

#[derive(Serialize, Deserialize)]
pub struct FindGroups {
    shape: Shape,
    by: By,
    /// For groups by formatted value.
    settings: Option<Travelling>,
}

impl Job for FindGroups {
    const KIND: Kind = Kind::FindGroups;
    type Item = Range<u64>;
    /// The first of the rows that starts a group.
    type Output = Option<u64>;

    fn run(&self, site: &Arc<Site>, items: Vec<Range<u64>>) -> Result<Vec<Result<Option<u64>>>> {
        let (table, settings) = (
            ByRow::new(site.open(&self.shape)?)?,
            self.settings.as_ref().map(|settings| settings.0.as_ref()),
        );
        site.each(items, |rows| {
            let first = first_group_rows(
                &site.engine,
                table.rows(rows.start - 1..rows.end),
                &self.by,
                settings,
            )?;
            Ok(Some(rows.start - 1 + first as u64).filter(|&start| start < rows.end))
        })
    }
}

/// The counted table and its runs of whole groups. `None` when it has no rows, or when they are out of order:
/// only a reading from the start reports that as SAS does.
fn whole_groups(
    attempt: &Attempt<'_>,
    shape: &Shape,
    by: &By,
    settings: Option<Travelling>,
) -> Result<Option<(Shape, Vec<Run>)>> {
    let shape = counted(attempt, shape, &Vec::from_iter(0..shape.columns.len()))?;
    let runs = runs(attempt, &shape, u64::MAX)?;
    let Some(later) = runs.get(1..) else {
        return Ok(None);
    };
    let searched = if by.keys.is_empty() {
        Vec::new()
    } else {
        later.to_vec()
    };
    let starts = match attempt.run(
        &FindGroups {
            shape: shape.clone(),
            by: by.clone(),
            settings,
        },
        searched,
    ) {
        Err(error) if error.kind() == ErrorKind::User => return Ok(None),
        starts => starts?,
    };
    Ok(Some((
        shape,
        regrouped(&runs, starts.into_iter().chain(std::iter::repeat(None))),
    )))
}

#[derive(Serialize, Deserialize)]
pub struct CheckOrder {
    /// Only the keys' columns.
    shape: Shape,
    descending: Vec<bool>,
}

impl Job for CheckOrder {
    const KIND: Kind = Kind::CheckOrder;
    type Item = Range<u64>;
    /// Whether each of the rows follows the one before it.
    type Output = bool;

    fn run(&self, site: &Arc<Site>, items: Vec<Range<u64>>) -> Result<Vec<Result<bool>>> {
        let table = ByRow::new(site.open(&self.shape)?)?;
        let follows = |before: &[Cells], last: usize, keys: &[Cells], row: usize| {
            compare_rows(before, last, keys, row, &self.descending)
                .is_none_or(|(_, order)| order.is_lt())
        };
        site.each(items, |rows| {
            let (rows, mut before) = (
                table.rows(rows.start.saturating_sub(1)..rows.end),
                Vec::<Cells>::new(),
            );
            for block in scan::all_blocks(&site.engine, rows.as_ref())? {
                let keys = self.shape.columns.iter().zip(block.columns());
                let keys = keys
                    .map(|(column, array)| column.cells(array))
                    .collect::<Result<Vec<_>>>()?;
                let starts_well = before
                    .first()
                    .is_none_or(|cells| follows(&before, cells.len() - 1, &keys, 0));
                if !starts_well
                    || !(1..block.num_rows()).all(|row| follows(&keys, row - 1, &keys, row))
                {
                    return Ok(false);
                }
                before = keys;
            }
            Ok(true)
        })
    }
}

/// The runs of whole groups of a table that is said to be in the order of `keys`.
/// `None` if it is not, since a program can say so of any table, or if its groups would take many rows from their workers.
pub fn in_place(
    attempt: &Attempt<'_>,
    shape: &Shape,
    keys: &[SortKey],
) -> Result<Option<Vec<Run>>> {
    if !shape.is_counted() {
        return Ok(None);
    }
    let places = keys
        .iter()
        .map(|key| find_column(&shape.columns, &key.column));
    let check = CheckOrder {
        shape: shape.selected(places.collect::<Result<_>>()?),
        descending: keys.iter().map(|key| key.descending).collect(),
    };
    let blocks = runs(attempt, shape, 1)?;
    if attempt.run(&check, blocks.clone())?.contains(&false) {
        return Ok(None);
    }
    let by = By {
        keys: keys.to_vec(),
        not_sorted: true,
        ..By::default()
    };
    let Some((_, whole)) = whole_groups(attempt, shape, &by, None)? else {
        return Ok(None);
    };
    let is_moved = |(node, rows): &&Run| {
        let middle = rows.start.midpoint(rows.end);
        whole[whole.partition_point(|(_, run)| run.end <= middle)].0 != *node
    };
    let size = |(_, rows): &Run| rows.end - rows.start;
    let moved: u64 = blocks.iter().filter(is_moved).map(size).sum();
    Ok((moved * 8 <= blocks.iter().map(size).sum()).then_some(whole))
}

#[derive(Serialize, Deserialize)]
pub struct Ranking {
    shape: Shape,
    request: rank::Request,
    settings: Travelling,
    stowage: Stowage,
}

impl Job for Ranking {
    const KIND: Kind = Kind::Ranking;
    type Item = Range<u64>;
    type Output = Vec<Block>;

    fn run(&self, site: &Arc<Site>, items: Vec<Range<u64>>) -> Result<Vec<Result<Vec<Block>>>> {
        let table = ByRow::new(site.open(&self.shape)?)?;
        site.each(items, |rows| {
            let (rows, mut stower) = (table.rows(rows), site.stower(self.stowage));
            rank::rank(
                &site.engine,
                rows.as_ref(),
                &self.request,
                &self.settings.0,
                &mut stower,
            )?;
            stower.finish()
        })
    }
}

pub fn ranked(
    attempt: &Attempt<'_>,
    table: &Shape,
    request: &rank::Request,
    settings: &Settings,
) -> Result<Option<Table>> {
    let settings = Travelling(Arc::new(settings.clone()));
    let Some((shape, runs)) = whole_groups(attempt, table, &request.by, Some(settings.clone()))?
    else {
        return Ok(None);
    };
    let controller = attempt.controller;
    let lot = controller.new_lot(table.passing_copies());
    let stowage = Stowage::new(&lot, runs.len() == 1);
    let blocks = attempt.run(
        &Ranking {
            shape,
            request: request.clone(),
            settings,
            stowage,
        },
        runs,
    )?;
    attempt.note("ranking");
    let blocks = controller.register(&lot, blocks.into_iter().flatten());
    Ok(Some(
        controller.table(TableInfo::new(request.output.clone()), blocks),
    ))
}

#[derive(Serialize, Deserialize)]
pub struct Distinct {
    shape: Shape,
    keys: Vec<SortKey>,
    duplicates: Duplicates,
    wants_removed: bool,
    stowage: Stowage,
}

impl Job for Distinct {
    const KIND: Kind = Kind::Distinct;
    type Item = Range<u64>;
    type Output = (Vec<Block>, Vec<Block>);

    fn run(&self, site: &Arc<Site>, items: Vec<Range<u64>>) -> Result<Vec<Result<Self::Output>>> {
        let table = ByRow::new(site.open(&self.shape)?)?;
        site.each(items, |rows| {
            let (mut kept, mut removed) = (site.stower(self.stowage), site.stower(self.stowage));
            let wanted = self
                .wants_removed
                .then_some(&mut removed as &mut dyn TableWriter);
            write_distinct(
                &site.engine,
                table.rows(rows).as_ref(),
                &self.keys,
                self.duplicates,
                &mut kept,
                wanted,
            )?;
            Ok((kept.finish()?, removed.finish()?))
        })
    }
}

pub fn distinct(
    attempt: &Attempt<'_>,
    sorted: &Shape,
    keys: &[SortKey],
    duplicates: Duplicates,
    wants_removed: bool,
) -> Result<Option<[Table; 2]>> {
    let by = By {
        keys: keys.to_vec(),
        not_sorted: true,
        ..By::default()
    };
    let Some((shape, runs)) = whole_groups(attempt, sorted, &by, None)? else {
        return Ok(None);
    };
    let (controller, lot) = (
        attempt.controller,
        attempt.controller.new_lot(sorted.passing_copies()),
    );
    let job = Distinct {
        shape,
        keys: by.keys,
        duplicates,
        wants_removed,
        stowage: Stowage::new(&lot, false),
    };
    let (kept, removed): (Vec<_>, Vec<_>) = attempt.run(&job, runs)?.into_iter().unzip();
    let table = |blocks: Vec<Vec<Block>>| {
        controller.table(
            TableInfo::new(sorted.columns.clone()),
            controller.register(&lot, blocks.into_iter().flatten()),
        )
    };
    Ok(Some([kept, removed].map(table)))
}

#[derive(Serialize, Deserialize)]
pub struct Transpose {
    shape: Shape,
    request: transpose::Request,
    settings: Travelling,
    stowage: Stowage,
}

impl Job for Transpose {
    const KIND: Kind = Kind::Transpose;
    type Item = Range<u64>;
    type Output = (Vec<Column>, Vec<Block>, Findings);

    fn run(&self, site: &Arc<Site>, items: Vec<Range<u64>>) -> Result<Vec<Result<Self::Output>>> {
        let table = ByRow::new(site.open(&self.shape)?)?;
        site.each(items, |rows| {
            let (part, findings) = transpose_here(
                &site.engine,
                table.rows(rows),
                &self.request,
                &self.settings.0,
            )?;
            Ok((
                part.info().columns.clone(),
                site.stow_table(self.stowage, part.as_ref())?,
                findings,
            ))
        })
    }
}

/// Each run gets the columns that it happens to have, and is then lined up with the others where it lies.
pub fn transposed(
    attempt: &Attempt<'_>,
    table: &Shape,
    request: &transpose::Request,
    settings: &Settings,
) -> Result<Option<(Table, Findings)>> {
    let settings = Travelling(Arc::new(settings.clone()));
    let Some((shape, runs)) = whole_groups(attempt, table, &request.by, Some(settings.clone()))?
    else {
        return Ok(None);
    };
    let lot = attempt.controller.new_lot(0);
    let job = Transpose {
        shape,
        request: request.clone(),
        settings,
        stowage: Stowage::new(&lot, false),
    };
    let (mut columns, mut names, mut findings, mut parts) =
        (Vec::new(), HashSet::new(), Findings::default(), Vec::new());
    for (own, blocks, found) in attempt.run(&job, runs)? {
        columns.extend(
            own.iter()
                .filter(|column| names.insert(column.name.to_ascii_uppercase()))
                .cloned(),
        );
        findings.add(found);
        parts.push(Shape::of_blocks(
            own,
            attempt.controller.register(&lot, blocks),
        ));
    }
    let pieces = parts
        .iter()
        .enumerate()
        .flat_map(|(part, own)| (0..own.slice_count()).map(move |slice| (part, slice, None)))
        .collect();
    let parts = parts
        .into_iter()
        .map(|part| Shape {
            columns: columns.clone(),
            origin: Origin::Conformed(Box::new(part)),
        })
        .collect();
    let lined_up = Shape {
        columns,
        origin: Origin::Pieces(parts, pieces),
    };
    let blocks = stored(attempt, &lined_up, table.passing_copies())?;
    attempt.note("transposition");
    Ok(Some((
        attempt
            .controller
            .table(TableInfo::new(lined_up.columns), blocks),
        findings,
    )))
}
