//! A fragment of an SQL query, run by each worker on its share of one table.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use caslet_columns::{Column, arrow_error, number_array};
use caslet_engine::cluster::{Fragment, Shares, Table};
use caslet_engine::scan;
use caslet_store::{MemoryTable, TableInfo, TableReader, TableWriter};
use caslet_values::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::read::received;
use super::runs::{share_of, shares};
use super::{Job, Kind};
use crate::controller::{Attempt, Block};
use crate::net::wire::Rows;
use crate::tables::{Dealer, Keeping, Shape, Travelling};
use crate::worker::{Site, Stowage};

#[derive(Serialize, Deserialize)]
pub struct Query {
    code: ByteBuf,
    settings: Travelling,
    tables: Vec<Shape>,
    is_numbered: bool,
    returns_few_rows: bool,
    stowage: Stowage,
}

#[derive(Serialize, Deserialize)]
pub enum Part {
    Returned(Vec<Rows>),
    Stored(Vec<Block>),
}

/// A share, with a last column that holds each slice's number in the whole table.
struct Numbered {
    share: Table,
    slices: Vec<usize>,
    info: TableInfo,
}

impl TableReader for Numbered {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.slices.len()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.share.slice_rows(slice)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let Some(stored) = columns.strip_suffix(&[self.info.columns.len() - 1]) else {
            return self.share.read(slice, columns);
        };
        let numbered = |block: RecordBatch| {
            let numbers = number_array(vec![self.slices[slice] as f64; block.num_rows()]);
            scan::unnamed_block([block.columns(), &[numbers]].concat(), block.num_rows())
        };
        self.share
            .read(slice, stored)?
            .into_iter()
            .map(numbered)
            .collect()
    }
}

/// The rows that came of each slice, without the column that numbers it. Only slices in order can be put among those of other workers.
fn by_slice(result: &MemoryTable) -> Result<Vec<(usize, Vec<RecordBatch>)>> {
    let mut parts: Vec<(usize, Vec<RecordBatch>)> = Vec::new();
    for block in result.blocks() {
        let last = block.num_columns() - 1;
        let (rows, mut start) = (
            block
                .project(&Vec::from_iter(0..last))
                .map_err(arrow_error)?,
            0,
        );
        for same in block
            .column(last)
            .as_primitive::<Float64Type>()
            .values()
            .chunk_by(|left, right| left == right)
        {
            let (slice, own) = (same[0] as usize, rows.slice(start, same.len()));
            match parts.last_mut() {
                Some((known, blocks)) if *known == slice => blocks.push(own),
                Some((known, _)) if *known > slice => {
                    return Err(Error::internal(
                        "a query's rows left the order of their slices",
                    ));
                }
                _ => parts.push((slice, vec![own])),
            }
            start += same.len();
        }
    }
    Ok(parts)
}

/// The parts of a result, each with its place, and the report.
type Answer = (Vec<(usize, Part)>, ByteBuf);

impl Query {
    fn answer(&self, site: &Site, mut tables: Vec<Table>, slices: Vec<usize>) -> Result<Answer> {
        let (first, share) = (
            slices.first().copied().unwrap_or(0),
            share_of(&tables[0], slices.clone()),
        );
        tables[0] = if self.is_numbered {
            let mut info = share.info().clone();
            info.columns.push(Column::number(""));
            Arc::new(Numbered {
                share,
                slices,
                info,
            })
        } else {
            share
        };
        let (result, report) =
            caslet_sql::run_fragment(&site.engine, &self.code, &self.settings.0, tables)?;
        let parts = if self.is_numbered {
            by_slice(&result)?
        } else {
            vec![(first, result.blocks().cloned().collect())]
        };
        let returns =
            self.returns_few_rows && result.row_count() <= site.engine.tuning.block_rows as u64;
        let parts = site.engine.map(parts, |(place, blocks)| {
            if returns {
                return Ok((
                    place,
                    Part::Returned(blocks.iter().map(Rows::of).collect::<Result<_>>()?),
                ));
            }
            let mut stower = site.stower(self.stowage);
            stower.write(blocks)?;
            Ok((place, Part::Stored(stower.finish()?)))
        })?;
        Ok((parts, report.into()))
    }
}

impl Job for Query {
    const KIND: Kind = Kind::Query;
    type Item = Vec<usize>;
    type Output = Answer;

    fn run(&self, site: &Arc<Site>, items: Vec<Vec<usize>>) -> Result<Vec<Result<Answer>>> {
        let tables = self
            .tables
            .iter()
            .map(|shape| site.open(shape))
            .collect::<Result<Vec<_>>>()?;
        Ok(items
            .into_iter()
            .map(|slices| self.answer(site, tables.clone(), slices))
            .collect())
    }
}

pub fn evaluate(attempt: &Attempt<'_>, fragment: &Fragment) -> Result<(Table, Vec<Vec<u8>>)> {
    let tables = fragment
        .tables
        .iter()
        .map(|table| Shape::shipped(attempt, table.as_ref()))
        .collect::<Result<Vec<_>>>()?;
    let (controller, copies) = (attempt.controller, tables[0].passing_copies());
    let items = match &fragment.shares {
        Shares::Unordered | Shares::Numbered => shares(attempt, &tables[0])?,
        Shares::Runs(runs) => {
            let homes = tables[0].homes(attempt)?;
            runs.iter()
                .map(|slices| (homes[slices.start].0, slices.clone().collect()))
                .collect()
        }
    };
    let lot = controller.new_lot(copies);
    let query = Query {
        code: fragment.code.clone().into(),
        settings: Travelling(fragment.settings.clone()),
        tables,
        is_numbered: matches!(fragment.shares, Shares::Numbered),
        returns_few_rows: fragment.returns_few_rows,
        stowage: Stowage::new(
            &lot,
            matches!(&fragment.shares, Shares::Runs(runs) if runs.len() == 1),
        ),
    };
    let (parts, reports): (Vec<_>, Vec<_>) = attempt.run(&query, items)?.into_iter().unzip();
    let mut parts: Vec<(usize, Part)> = parts.into_iter().flatten().collect();
    parts.sort_by_key(|(place, _)| *place);
    let (info, mut tables) = (
        TableInfo::new(fragment.columns.clone()),
        Vec::<Table>::new(),
    );
    let are_returned = parts
        .iter()
        .all(|(_, part)| matches!(part, Part::Returned(_)));
    for (_, part) in parts {
        tables.push(match part {
            Part::Returned(rows) => Arc::new(MemoryTable::from_blocks(
                info.clone(),
                received(attempt, &rows)?,
            )?),
            Part::Stored(blocks) => {
                controller.table(info.clone(), controller.register(&lot, blocks))
            }
        });
    }
    let result = if are_returned {
        scan::stacked(&info, &tables)
    } else {
        Dealer::new(
            controller,
            attempt.engine,
            Keeping {
                copies: Some(copies),
                ..Keeping::default()
            },
            info,
        )
        .filled(&tables)?
    };
    attempt.note("query");
    Ok((result, reports.into_iter().map(ByteBuf::into_vec).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes_by_slice(blocks: &[&[f64]]) -> Result<Vec<(usize, usize)>> {
        let block = |slices: &&[f64]| {
            scan::unnamed_block(vec![number_array(slices.to_vec()); 2], slices.len()).unwrap()
        };
        let info = TableInfo::new(vec![Column::number("x"), Column::number("")]);
        let table = MemoryTable::from_blocks(info, blocks.iter().map(block).collect())?;
        let size = |blocks: Vec<RecordBatch>| blocks.iter().map(RecordBatch::num_rows).sum();
        Ok(by_slice(&table)?
            .into_iter()
            .map(|(slice, blocks)| (slice, size(blocks)))
            .collect())
    }

    #[test]
    fn rows_are_parted_by_slice_only_in_its_order() {
        assert_eq!(
            sizes_by_slice(&[&[0.0, 3.0], &[3.0, 6.0]]).unwrap(),
            [(0, 1), (3, 2), (6, 1)]
        );
        assert!(sizes_by_slice(&[&[0.0, 3.0], &[0.0]]).is_err());
    }
}
