//! Pairing the rows of two tables as they are read.

use std::cmp::Ordering;
use std::rc::Rc;

use caslet_columns::{Cells, INLINE_BYTES};
use caslet_engine::Engine;
use caslet_engine::scan::{Blocks, all_columns};
use caslet_store::TableReader;
use caslet_values::{Error, Result, Value};

use super::{Places, Plan};

pub(super) struct Key {
    pub places: Places,
    pub descending: bool,
}

#[derive(Clone)]
pub(super) struct Row {
    cells: Rc<[Cells]>,
    index: usize,
    /// From 1, in the table and in its BY group.
    pub number: u64,
    pub number_in_group: u64,
}

impl Row {
    pub fn value(&self, column: usize) -> Value<'_> {
        self.cells[column].value(self.index)
    }

    pub fn compare(&self, column: usize, other: &Row, other_column: usize) -> Ordering {
        self.cells[column].compare(self.index, &other.cells[other_column], other.index)
    }
}

/// Two rows that match, or one that the other table lacks.
pub(super) struct Step {
    pub rows: [Option<Row>; 2],
    /// The other table lacks the row's whole BY group.
    pub lacks_group: bool,
}

struct Side<'a> {
    table: &'a dyn TableReader,
    blocks: Blocks<'a>,
    block_rows: usize,
    current: Option<Row>,
    previous: Option<Row>,
}

pub(super) struct Matcher<'a> {
    plan: &'a Plan,
    sides: [Side<'a>; 2],
    pub has_duplicates: bool,
    /// How far to look for identical rows. It follows how many were found last.
    reach: usize,
}

/// How many of the next `most` rows have the same value in both columns.
fn identical(base: &Row, other: &Row, [left, right]: Places, most: usize) -> usize {
    let (lefts, rights) = (&base.cells[left], &other.cells[right]);
    let rows = (base.index..base.index + most).zip(other.index..);
    match (lefts, rights) {
        (
            Cells::Numbers {
                values: lefts,
                exact: None,
            },
            Cells::Numbers { values: rights, .. },
        ) => rows
            .take_while(|&(left, right)| lefts[left].to_bits() == rights[right].to_bits())
            .count(),
        (Cells::Texts { values: lefts, .. }, Cells::Texts { values: rights, .. }) => {
            let is_same = |&(left, right): &(usize, usize)| match lefts.views()[left] {
                view if view as u32 as usize <= INLINE_BYTES => view == rights.views()[right],
                _ => lefts.value(left) == rights.value(right),
            };
            rows.take_while(is_same).count()
        }
        _ => rows
            .take_while(|&(left, right)| lefts.compare(left, rights, right).is_eq())
            .count(),
    }
}

/// Each row comes with the side that it is from.
fn order(
    keys: &[Key],
    (left, left_side): (&Row, usize),
    (right, right_side): (&Row, usize),
) -> Ordering {
    let by_key = |key: &Key| {
        let order = left.compare(key.places[left_side], right, key.places[right_side]);
        if key.descending {
            order.reverse()
        } else {
            order
        }
    };
    keys.iter()
        .map(by_key)
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

impl<'a> Matcher<'a> {
    pub fn new(
        engine: &'a Engine,
        plan: &'a Plan,
        tables: [&'a dyn TableReader; 2],
    ) -> Result<Self> {
        let sides = tables.map(|table| Side {
            table,
            blocks: Blocks::new(engine, table, &all_columns(table)),
            block_rows: 0,
            current: None,
            previous: None,
        });
        let mut matcher = Self {
            plan,
            sides,
            has_duplicates: false,
            reach: 1,
        };
        matcher.advance(0)?;
        matcher.advance(1)?;
        Ok(matcher)
    }

    /// Passes over matching rows that differ in nothing, a column at a time, and returns their number.
    pub fn skip_identical(&mut self) -> u64 {
        let plan = self.plan;
        let ([Some(base), Some(other)], 0) = (
            self.sides.each_ref().map(|side| side.current.as_ref()),
            plan.by_keys,
        ) else {
            return 0;
        };
        // A block's last row is left for `advance`, which fetches the next block.
        let left = |side: usize, row: &Row| self.sides[side].block_rows - row.index - 1;
        let most = self.reach.min(left(0, base)).min(left(1, other));
        let columns = plan.keys.iter().map(|key| &key.places).chain(&plan.values);
        let mut count = columns.fold(most, |most, &places| identical(base, other, places, most));
        // It also reports IDs that repeat or fall.
        for (side, row) in [base, other]
            .into_iter()
            .enumerate()
            .filter(|_| !plan.keys.is_empty())
        {
            let rises = |&index: &usize| {
                let by_key = |key: &Key| {
                    let cells = &row.cells[key.places[side]];
                    Some(cells.compare(index, cells, index + 1))
                        .filter(|order| order.is_ne())
                        .map(|order| order.is_gt() == key.descending)
                };
                plan.keys.iter().find_map(by_key) == Some(true)
            };
            count = (row.index..row.index + count).take_while(rises).count();
        }
        self.reach = 2 * count + 1;
        for row in self.sides.iter_mut().flat_map(|side| &mut side.current) {
            row.index += count;
            row.number += count as u64;
            row.number_in_group += count as u64;
        }
        count as u64
    }

    pub fn next(&mut self) -> Result<Option<Step>> {
        let found = match self.sides.each_ref().map(|side| side.current.as_ref()) {
            [None, None] => return Ok(None),
            [Some(_), None] => Ordering::Less,
            [None, Some(_)] => Ordering::Greater,
            [Some(base), Some(other)] => {
                let found = order(&self.plan.keys, (base, 0), (other, 1));
                if found.is_ne() && self.plan.by_position {
                    return Err(Error::user(format!(
                        "Under NOTSORTED the ID values must match, but differ at observation {}.",
                        base.number
                    )));
                }
                found
            }
        };
        let rows = [(0, found.is_le()), (1, found.is_ge())]
            .map(|(side, takes)| self.sides[side].current.clone().filter(|_| takes));
        let by = &self.plan.keys[..self.plan.by_keys];
        let is_alone = |side: usize| {
            let other = &self.sides[1 - side];
            let near = || [&other.previous, &other.current].into_iter().flatten();
            rows[side].as_ref().is_some_and(|row| {
                near().all(|near| order(by, (row, side), (near, 1 - side)).is_ne())
            })
        };
        let lacks_group = found.is_ne() && !by.is_empty() && (is_alone(0) || is_alone(1));
        for side in (0..2).filter(|&side| rows[side].is_some()) {
            self.advance(side)?;
        }
        Ok(Some(Step { rows, lacks_group }))
    }

    fn advance(&mut self, index: usize) -> Result<()> {
        let (side, plan) = (&mut self.sides[index], self.plan);
        side.previous = side.current.take();
        let (cells, row) = match side
            .previous
            .as_ref()
            .filter(|row| row.index + 1 < side.block_rows)
        {
            Some(before) => (Rc::clone(&before.cells), before.index + 1),
            None => {
                let Some(block) = side.blocks.next().transpose()? else {
                    return Ok(());
                };
                side.block_rows = block.num_rows();
                (
                    side.table
                        .info()
                        .columns
                        .iter()
                        .zip(block.columns())
                        .map(|(column, array)| column.cells(array))
                        .collect::<Result<_>>()?,
                    0,
                )
            }
        };
        let mut row = Row {
            cells,
            index: row,
            number: 1,
            number_in_group: 1,
        };
        if let Some(before) = &side.previous {
            row.number += before.number;
            if order(&plan.keys[..plan.by_keys], (before, index), (&row, index)).is_eq() {
                row.number_in_group += before.number_in_group;
            }
            let found = order(&plan.keys, (before, index), (&row, index));
            if found.is_gt() && !plan.by_position {
                let name = plan.tables[index].table.name();
                return Err(Error::user(format!(
                    "The data set {name} is not sorted by the BY and ID variables at observation {}.",
                    row.number
                )));
            }
            self.has_duplicates |=
                found.is_eq() && plan.keys.len() > plan.by_keys && !plan.by_position;
        }
        side.current = Some(row);
        Ok(())
    }
}
