//! Cuts the input of a parallel step into units that separate machines can run.

use std::collections::VecDeque;

use caslet_values::Result;

use super::Block;
use super::block::DISORDER;
use crate::StepIo;
use crate::analysis::Plan;
use crate::ir::{Program, Read};

/// Past this many full blocks without a place to cut, the rest of the step runs in order rather than hold them all.
const MOST_HELD_BLOCKS: usize = 64;

/// Consecutive rows of the step's one read.
pub struct Unit {
    pub(super) read: usize,
    /// For each table of the read.
    pub(super) blocks: Vec<Vec<Block>>,
    pub(super) level_before: u8,
    /// `None` for the last unit, which goes on to read whatever is left.
    pub(super) level_after: Option<u8>,
    /// The rows that fill the LAG queues.
    pub(super) rows_before: Vec<Block>,
    /// Exact unless tables are merged, where only the run can tell.
    pub iterations_before: u64,
}

impl Unit {
    pub fn is_last(&self) -> bool {
        self.level_after.is_none()
    }
}

#[derive(Default)]
struct Held {
    blocks: VecDeque<Block>,
    rows: usize,
    closed: bool,
}

impl Held {
    fn row(&self, mut row: usize) -> Option<(&Block, usize)> {
        for block in &self.blocks {
            if row < block.rows() {
                return Some((block, row));
            }
            row -= block.rows();
        }
        None
    }

    fn take(&mut self, mut rows: usize) -> Vec<Block> {
        self.rows -= rows;
        let mut taken = Vec::new();
        while rows > 0
            && let Some(mut block) = self.blocks.pop_front()
        {
            if rows < block.rows() {
                self.blocks
                    .push_front(block.slice(rows, block.rows() - rows));
                block = block.slice(0, rows);
            }
            rows -= block.rows();
            taken.push(block);
        }
        taken
    }
}

pub struct UnitCutter<'p> {
    number: usize,
    read: &'p Read,
    /// How many leading keys two rows must share to be inseparable; `None` when any two may be parted.
    keys: Option<usize>,
    block_rows: usize,
    lag_depth: usize,
    held: Vec<Held>,
    /// Set at a misplaced row or a huge group. Cutting ends, and the last unit meets it in its turn.
    stuck: bool,
    level: u8,
    rows_cut: u64,
    latest: Vec<Block>,
}

impl<'p> UnitCutter<'p> {
    /// `None` for a step that runs in order.
    pub fn new(program: &'p Program, block_rows: usize) -> Option<Self> {
        let (number, keys) = match &program.plan {
            Plan::InOrder(_) => return None,
            Plan::Rows { read } => (*read, None),
            Plan::Groups { read, keys } => (*read, Some(keys.len())),
        };
        let read = &program.reads[number];
        let lag_depth = program
            .lags
            .iter()
            .map(|lag| lag.queue.len())
            .max()
            .unwrap_or(0);
        let held = read.tables.iter().map(|_| Held::default()).collect();
        Some(Self {
            number,
            read,
            keys,
            block_rows,
            lag_depth,
            held,
            stuck: false,
            level: 0,
            rows_cut: 0,
            latest: Vec::new(),
        })
    }

    /// The first unit is as small as can be, since it runs alone to do the step's set-up.
    pub fn next_unit(&mut self, io: &mut dyn StepIo) -> Result<Unit> {
        let wanted = if self.rows_cut == 0 {
            1
        } else {
            self.block_rows / 2 + 1
        };
        let cut = match (self.read.keys.is_empty(), self.held.len()) {
            (true, _) => self.cut_anywhere(wanted, io)?,
            (false, 1) => self.cut_between_groups(wanted, io)?,
            (false, _) => self.cut_at_key(
                if self.rows_cut == 0 {
                    1
                } else {
                    self.block_rows
                },
                io,
            )?,
        };
        let cut = match cut {
            None if self.rows_cut > 0 => self.cut_near_end(io)?,
            cut => cut,
        };
        let (rows, level_after) = match cut.filter(|_| !self.stuck) {
            Some((rows, level)) => (rows, Some(level)),
            None => (self.held.iter().map(|held| held.rows).collect(), None),
        };
        let blocks: Vec<Vec<Block>> = self
            .held
            .iter_mut()
            .zip(&rows)
            .map(|(held, &rows)| held.take(rows))
            .collect();
        let rows_before = self.latest.clone();
        self.remember(&blocks[0]);
        let unit = Unit {
            read: self.number,
            blocks,
            level_before: self.level,
            level_after,
            rows_before,
            iterations_before: self.rows_cut,
        };
        self.level = level_after.unwrap_or(0);
        self.rows_cut += rows.iter().sum::<usize>() as u64;
        Ok(unit)
    }

    fn remember(&mut self, blocks: &[Block]) {
        let mut wanted = self.lag_depth;
        let tails = self.latest.iter().chain(blocks).rev().map_while(|block| {
            let rows = block.rows().min(wanted);
            wanted -= rows;
            (rows > 0).then(|| block.slice(block.rows() - rows, rows))
        });
        self.latest = tails.collect();
        self.latest.reverse();
    }

    /// Holds one more block of a table, if it has one and cutting can go on.
    fn fetch(&mut self, table: usize, io: &mut dyn StepIo) -> Result<bool> {
        let held = &mut self.held[table];
        if held.closed || self.stuck {
            return Ok(false);
        }
        let Some(block) = io.next_block(self.read.tables[table].input)? else {
            held.closed = true;
            return Ok(false);
        };
        let joins_badly = held
            .blocks
            .back()
            .is_some_and(|last| self.read.level((last, last.rows() - 1), (&block, 0)) == DISORDER);
        self.stuck = joins_badly
            || block.disorder().is_some()
            || held.rows > MOST_HELD_BLOCKS * self.block_rows;
        held.rows += block.rows();
        held.blocks.push_back(block);
        Ok(!self.stuck)
    }

    /// Whole blocks, up to `wanted` rows or the end of a table.
    fn cut_anywhere(
        &mut self,
        wanted: usize,
        io: &mut dyn StepIo,
    ) -> Result<Option<(Vec<usize>, u8)>> {
        let mut rows = vec![0; self.held.len()];
        for table in 0..self.held.len() {
            // One block more than is taken, so that a row is known to follow.
            while (self.held[table].blocks.len() < 2 || self.held[table].rows <= wanted)
                && self.fetch(table, io)?
            {}
            let held = &self.held[table];
            let mut ends = held.blocks.iter().scan(0, |end, block| {
                Some(*end + block.rows()).inspect(|next| *end = *next)
            });
            let take = if self.rows_cut == 0 {
                held.rows.min(1)
            } else {
                ends.find(|&end| end >= wanted).unwrap_or(held.rows)
            };
            if rows.iter().any(|&rows| rows > 0) && held.rows > 0 {
                return Ok(Some((rows, 0)));
            }
            rows[table] = take;
            if take < held.rows {
                return Ok(Some((rows, 0)));
            }
            if take > 0 && self.fetch(table, io)? {
                return Ok(Some((rows, 0)));
            }
        }
        Ok(None)
    }

    /// At the first place to cut from the end of a block, so that blocks stay nearly whole.
    fn cut_between_groups(
        &mut self,
        wanted: usize,
        io: &mut dyn StepIo,
    ) -> Result<Option<(Vec<usize>, u8)>> {
        let (mut place, mut start) = (0, 0);
        while place < self.held[0].blocks.len() || self.fetch(0, io)? {
            let blocks = &self.held[0].blocks;
            let block = &blocks[place];
            if start >= wanted || self.rows_cut == 0 {
                let joint = place.checked_sub(1).map(|before| {
                    self.read
                        .level((&blocks[before], blocks[before].rows() - 1), (block, 0))
                });
                if let Some(level) = joint.filter(|&level| self.parts(level)) {
                    return Ok(Some((vec![start], level)));
                }
                // A block within one group is passed over by a loop that is vectorized.
                let inner = &block.levels[1..];
                if inner
                    .iter()
                    .copied()
                    .min()
                    .is_some_and(|least| self.parts(least))
                    && let Some(row) = inner.iter().position(|&level| self.parts(level))
                {
                    return Ok(Some((vec![start + row + 1], inner[row])));
                }
            }
            start += block.rows();
            place += 1;
        }
        Ok(None)
    }

    /// The last unit also runs alone, so it is left few of the remaining rows.
    fn cut_near_end(&mut self, io: &mut dyn StepIo) -> Result<Option<(Vec<usize>, u8)>> {
        const LAST_SHARE: usize = 16;
        let mut rows: Vec<usize> = self.held.iter().map(|held| held.rows).collect();
        let most = rows.iter().copied().max().unwrap_or(0);
        if self.stuck || most <= 1 + self.block_rows / LAST_SHARE {
            return Ok(None);
        }
        if self.read.keys.is_empty() {
            rows.iter_mut()
                .rfind(|rows| **rows > 0)
                .into_iter()
                .for_each(|rows| *rows -= 1);
            return Ok(Some((rows, 0)));
        }
        let [Held { blocks, .. }] = &self.held[..] else {
            return self.cut_at_key(most - most.div_ceil(2 * LAST_SHARE), io);
        };
        let levels = blocks.back().map_or(&[][..], |last| &last.levels[1..]);
        let later = levels.iter().rev().position(|&level| self.parts(level));
        Ok(later.map(|later| (vec![most - 1 - later], levels[levels.len() - 1 - later])))
    }

    fn parts(&self, level: u8) -> bool {
        self.keys.is_none_or(|keys| usize::from(level) < keys)
    }

    /// Every table is cut after the same key.
    fn cut_at_key(
        &mut self,
        wanted: usize,
        io: &mut dyn StepIo,
    ) -> Result<Option<(Vec<usize>, u8)>> {
        let (read, keys) = (self.read, self.keys.unwrap_or(self.read.keys.len()));
        let order = |left: &(&Block, usize), right: &(&Block, usize)| {
            read.compare(*left, *right)
                .map_or(std::cmp::Ordering::Equal, |(_, order)| order)
        };
        for table in 0..self.held.len() {
            while self.held[table].rows < wanted && self.fetch(table, io)? {}
        }
        let Some((block, row)) = self
            .held
            .iter()
            .filter_map(|held| held.row(wanted - 1))
            .min_by(order)
        else {
            return Ok(None);
        };
        let pivot = block.slice(row, 1);
        let follows = |row: (&Block, usize)| {
            read.compare(row, (&pivot, 0))
                .is_some_and(|(key, order)| key < keys && order.is_gt())
        };
        let mut rows = Vec::with_capacity(self.held.len());
        for table in 0..self.held.len() {
            while !self.held[table]
                .blocks
                .back()
                .is_some_and(|last| follows((last, last.rows() - 1)))
                && self.fetch(table, io)?
            {}
            let held = &self.held[table];
            let (mut low, mut high) = (0, held.rows);
            while low < high {
                let middle = low.midpoint(high);
                if held.row(middle).is_some_and(follows) {
                    high = middle
                } else {
                    low = middle + 1
                }
            }
            rows.push(low);
        }
        let last = self
            .held
            .iter()
            .zip(&rows)
            .filter_map(|(held, rows)| held.row(rows.checked_sub(1)?))
            .max_by(order);
        let next = self
            .held
            .iter()
            .zip(&rows)
            .filter_map(|(held, &rows)| held.row(rows))
            .min_by(order);
        let level = last.zip(next).map(|(last, next)| read.level(last, next));
        Ok(level.map(|level| (rows, level)))
    }
}
