//! Plans the rows of a read's next window.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;

use caslet_values::{Error, Result};

use super::Block;
use super::block::DISORDER;
use crate::StepIo;
use crate::ir::{Combine, Read};
use crate::run::frame::{Frame, cursor};

/// A table that gives nothing to a row. Any other pick is twice a row number, plus one if the row is read anew.
pub(super) const ABSENT: u32 = u32::MAX;
const MOST_COMBINED_ROWS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Input {
    /// The block that the window draws on.
    pub block: Option<Arc<Block>>,
    /// Its first row that no window has taken.
    pub row: usize,
    pub queued: VecDeque<Arc<Block>>,
    /// Whether `queued` is all that is left.
    pub closed: bool,
    /// Whether it has more rows in the current BY group.
    active: bool,
    /// The pick that it keeps for the rest of the group.
    held: u32,
}

#[derive(Default)]
pub(super) struct Window {
    pub rows: usize,
    /// The level before each row, and after the last.
    pub levels: Vec<u8>,
    /// When one table gives every row: that table, and the window's first row in its block.
    pub single: Option<(usize, usize)>,
    /// Otherwise, each table's pick for each row.
    pub picks: Vec<Vec<u32>>,
    /// Whether the read's variables are set to missing before each row; for a single table, before the first.
    pub resets: Vec<bool>,
    /// The first row of an UPDATE whose key the master repeats.
    pub first_duplicate: Option<usize>,
    /// Whether the last row of all, or of the unit, is here.
    pub is_last: bool,
    /// For each load of a single table, the addresses of its text buffers.
    pub buffers: Vec<Vec<*const u8>>,
}

impl Window {
    /// The tables that may give to its rows.
    pub fn tables(&self, read: &Read) -> std::ops::Range<usize> {
        match self.single {
            Some((table, _)) => table..table + 1,
            None => 0..read.tables.len(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Reader {
    pub(super) inputs: Vec<Input>,
    pub(super) window: Window,
    /// The level before the next row.
    pub(super) level: u8,
    /// In a unit that other rows follow, the level after its last row.
    pub(super) level_after_unit: Option<u8>,
    /// The table that gave the last row.
    pub(super) last_table: Option<usize>,
    duplicate_masters: bool,
    /// For POINT=: each block with the rows before it and its table.
    pub(super) all_blocks: Vec<(u64, usize, Arc<Block>)>,
    /// A row of the current BY group.
    group: Option<(Arc<Block>, usize)>,
}

impl Input {
    fn rows_left(&self) -> usize {
        self.block
            .as_ref()
            .map_or(0, |block| block.rows() - self.row)
    }

    /// Makes sure that the next block is at hand, if there is one.
    pub fn look_ahead(&mut self, input: usize, io: &mut dyn StepIo) -> Result<()> {
        if self.queued.is_empty() && !self.closed {
            self.queued.extend(io.next_block(input)?.map(Arc::new));
            self.closed = self.queued.is_empty();
        }
        Ok(())
    }

    /// The next row. `look_ahead` must come first.
    #[inline]
    fn peek(&self) -> Option<(&Arc<Block>, usize)> {
        match &self.block {
            Some(block) if self.row < block.rows() => Some((block, self.row)),
            _ => self.queued.front().map(|block| (block, 0)),
        }
    }

    /// Moves to the next block, and gives up the old one.
    fn advance(&mut self, retire: &mut dyn FnMut(Arc<Block>)) {
        if let Some(old) = std::mem::replace(&mut self.block, self.queued.pop_front()) {
            retire(old);
        }
        self.row = 0;
    }

    /// The level after a row of the block, or `None` at the end of the table. `look_ahead` must come first.
    #[inline]
    fn level_after(&self, read: &Read, block: &Block, row: usize) -> Option<u8> {
        if row + 1 < block.rows() {
            return Some(block.levels.get(row + 1).copied().unwrap_or(0));
        }
        self.queued
            .front()
            .map(|next| read.level((block, row), (next, 0)))
    }
}

impl Reader {
    pub(crate) fn new(read: &Read, frame: &mut Frame) -> Self {
        frame[read.slot + cursor::ROW] = 0;
        frame[read.slot + cursor::ROWS] = 0;
        Self {
            inputs: read
                .tables
                .iter()
                .map(|_| Input {
                    held: ABSENT,
                    ..Input::default()
                })
                .collect(),
            ..Self::default()
        }
    }

    /// The block and row that a table gives to a row of the window.
    #[inline]
    pub(super) fn source(&self, table: usize, row: usize) -> Option<(&Arc<Block>, usize)> {
        let row = match self.window.single {
            Some((single, start)) => (single == table).then_some(start + row)?,
            None => {
                Some(self.window.picks[table][row]).filter(|&pick| pick != ABSENT)? as usize >> 1
            }
        };
        Some((self.inputs[table].block.as_ref()?, row))
    }

    /// Whether any of these tables has another row.
    pub(super) fn has_rows(
        &mut self,
        read: &Read,
        first_table: usize,
        io: &mut dyn StepIo,
    ) -> Result<bool> {
        for (input, table) in self.inputs.iter_mut().zip(&read.tables).skip(first_table) {
            input.look_ahead(table.input, io)?;
            if input.peek().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Plans the next window, which has no rows at the end of the input.
    pub(super) fn plan(
        &mut self,
        read: &Read,
        io: &mut dyn StepIo,
        retire: &mut dyn FnMut(Arc<Block>),
    ) -> Result<()> {
        let window = &mut self.window;
        (window.rows, window.single, window.is_last) = (0, None, false);
        window.first_duplicate = None;
        window.levels.clear();
        window.resets.clear();
        if read.combine == Combine::Concatenate {
            self.plan_single(read, io, retire)?
        } else {
            window.picks.resize_with(read.tables.len(), Vec::new);
            window.picks.iter_mut().for_each(Vec::clear);
            self.plan_combined(read, io, retire)?
        }
        self.window.levels.push(self.level);
        Ok(())
    }

    fn plan_single(
        &mut self,
        read: &Read,
        io: &mut dyn StepIo,
        retire: &mut dyn FnMut(Arc<Block>),
    ) -> Result<()> {
        for table in self.last_table.unwrap_or(0)..self.inputs.len() {
            let input = &mut self.inputs[table];
            if input.rows_left() == 0 {
                input.look_ahead(read.tables[table].input, io)?;
                input.advance(retire);
            }
            let Some(block) = input.block.clone() else {
                continue;
            };
            if !read.keys.is_empty() {
                input.look_ahead(read.tables[table].input, io)?;
            }
            let start = input.row;
            let after = input.level_after(read, &block, block.rows() - 1);
            // As in SAS, which reads ahead, the row before a misplaced one is never delivered.
            let end = block
                .disorder()
                .or((after == Some(DISORDER)).then_some(block.rows()))
                .map_or(block.rows(), |misplaced| misplaced - 1);
            if end == start {
                return Err(unsorted(read, table));
            }
            input.row = end;
            if !read.keys.is_empty() {
                self.window.levels.push(self.level);
                self.window
                    .levels
                    .extend_from_slice(&block.levels[start + 1..end]);
                self.level = input
                    .level_after(read, &block, end - 1)
                    .or(self.level_after_unit)
                    .unwrap_or(0);
            }
            self.window
                .resets
                .push(self.last_table.is_some_and(|last| last != table));
            (self.window.rows, self.window.single, self.last_table) =
                (end - start, Some((table, start)), Some(table));
            // Looking ahead may run a view or open a file, so it is done only where the answer is needed.
            let needs_end = read.end.is_some() || self.level_after_unit.is_some();
            self.window.is_last = needs_end && !self.has_rows(read, table, io)?;
            break;
        }
        Ok(())
    }

    fn plan_combined(
        &mut self,
        read: &Read,
        io: &mut dyn StepIo,
        retire: &mut dyn FnMut(Arc<Block>),
    ) -> Result<()> {
        self.look_ahead(read, io)?;
        let mut more = self.inputs.iter().any(|input| input.active) || self.start_group(read);
        let is_update = matches!(read.combine, Combine::Update { .. });
        let same_group = read.same_group();
        while more && self.window.rows < MOST_COMBINED_ROWS {
            let starts_group = self.level < same_group;
            // An interleaved row comes from the first table that has one; an update takes a duplicate master row alone.
            let only = match read.combine {
                Combine::Interleave => self.inputs.iter().position(|input| input.active),
                Combine::Update { .. } if !starts_group => Some(1),
                _ => None,
            };
            let takes =
                |table: usize, input: &Input| input.active && only.is_none_or(|only| only == table);
            for (table, input) in self
                .inputs
                .iter_mut()
                .enumerate()
                .filter(|(table, input)| takes(*table, input))
            {
                let at_block_end = input.rows_left() == 0;
                if at_block_end && self.window.rows == 0 {
                    input.advance(retire);
                    input.look_ahead(read.tables[table].input, io)?;
                }
                let blocked = (at_block_end && self.window.rows > 0)
                    || input.block.as_ref().is_some_and(|block| {
                        input.level_after(read, block, input.row) == Some(DISORDER)
                    });
                if blocked {
                    return if self.window.rows > 0 {
                        Ok(())
                    } else {
                        Err(unsorted(read, table))
                    };
                }
            }
            let mut reset = starts_group
                || read.forgets_rows
                || (only.is_some() && !is_update && only != self.last_table);
            for (table, (input, picks)) in self
                .inputs
                .iter_mut()
                .zip(&mut self.window.picks)
                .enumerate()
            {
                match &input.block {
                    Some(block) if takes(table, input) => {
                        input.active =
                            input.level_after(read, block, input.row) == Some(same_group);
                        picks.push((input.row as u32) << 1 | 1);
                        input.held = (input.row as u32) << 1;
                        input.row += 1;
                    }
                    _ if read.matches_groups() && !starts_group && !read.forgets_rows => {
                        picks.push(input.held)
                    }
                    _ => {
                        reset |= read.keys.is_empty() && input.held != ABSENT;
                        input.held = ABSENT;
                        picks.push(ABSENT);
                    }
                }
            }
            self.last_table = only;
            self.window.levels.push(self.level);
            self.window.resets.push(reset);
            self.window.rows += 1;
            self.level = same_group;
            if is_update && self.inputs[0].active && !self.inputs[1].active {
                if !std::mem::replace(&mut self.duplicate_masters, true) {
                    self.window.first_duplicate = Some(self.window.rows - 1);
                }
                self.level = same_group - 1;
            }
            if read.combine == Combine::Merge && !read.keys.is_empty() {
                self.continue_group(read);
            }
            more = self.inputs.iter().any(|input| input.active) || self.start_group(read);
        }
        self.window.is_last = !more;
        Ok(())
    }

    /// Where one table alone has more rows in the group, plans all but the last that its block holds.
    #[inline]
    fn continue_group(&mut self, read: &Read) {
        let mut active = self.inputs.iter().filter(|input| input.active);
        let (
            Some(Input {
                block: Some(block),
                row,
                ..
            }),
            None,
        ) = (active.next(), active.next())
        else {
            return;
        };
        let (same_group, window) = (read.same_group(), &mut self.window);
        let count = block.levels.get(row + 1..).map_or(0, |levels| {
            levels
                .iter()
                .take_while(|&&level| level == same_group)
                .count()
        });
        if count == 0 || read.forgets_rows {
            return;
        }
        for (input, picks) in self.inputs.iter_mut().zip(&mut window.picks) {
            if input.active {
                picks
                    .extend((input.row as u32..(input.row + count) as u32).map(|row| row << 1 | 1));
                input.row += count;
                input.held = (input.row as u32 - 1) << 1;
            } else {
                picks.resize(window.rows + count, input.held);
            }
        }
        window.rows += count;
        window.levels.resize(window.rows, same_group);
        window.resets.resize(window.rows, false);
    }

    fn look_ahead(&mut self, read: &Read, io: &mut dyn StepIo) -> Result<()> {
        self.inputs
            .iter_mut()
            .zip(&read.tables)
            .try_for_each(|(input, table)| input.look_ahead(table.input, io))
    }

    /// Activates the tables whose next row has the least key, and says whether there are any.
    fn start_group(&mut self, read: &Read) -> bool {
        let mut least: Option<(usize, usize)> = None;
        for table in 0..self.inputs.len() {
            let Some((block, row)) = self.inputs[table].peek() else {
                continue;
            };
            let order = match least.and_then(|(other, _)| self.inputs[other].peek()) {
                Some((other, other_row)) => read
                    .compare((block, row), (other, other_row))
                    .map_or(Ordering::Equal, |(_, order)| order),
                None => Ordering::Less,
            };
            if order.is_lt() {
                self.inputs[..table]
                    .iter_mut()
                    .for_each(|input| input.active = false);
                least = Some((table, row));
            }
            self.inputs[table].active = order.is_le();
        }
        let Some((block, row)) = least.and_then(|(table, _)| self.inputs[table].peek()) else {
            self.level = self.level_after_unit.unwrap_or(0);
            return false;
        };
        match &mut self.group {
            Some((earlier, earlier_row)) => {
                // With one key, a new group can differ nowhere else.
                self.level = if read.keys.len() > 1 {
                    read.level((earlier, *earlier_row), (block, row))
                } else {
                    0
                };
                if !Arc::ptr_eq(earlier, block) && read.keys.len() > 1 {
                    *earlier = block.clone();
                }
                *earlier_row = row;
            }
            None => self.group = Some((block.clone(), row)),
        }
        true
    }
}

fn unsorted(read: &Read, table: usize) -> Error {
    Error::user(format!(
        "BY variables are not properly sorted on data set {}.",
        read.tables[table].name
    ))
    .at(read.span)
}
