//! Hands the rows of a finished batch to the output tables.

use caslet_columns::vectorized;
use caslet_values::Result;

use super::kernels::bits_of;
use super::schedule::Registers;
use super::{LANES, Lanes, Rows};
use crate::run::Machine;

/// One OUTPUT statement, or one turn of it in a loop.
pub(super) struct Output {
    pub mask: usize,
    /// The step of each staged word.
    pub words: Vec<usize>,
}

pub(super) struct Outputs {
    /// For each table, in the order in which a row meets them.
    pub by_table: Vec<Vec<Output>>,
    /// For each row that goes to the table in hand: its lane, and its place among the table's outputs.
    lanes: Vec<u8>,
    turns: Vec<u32>,
    spare: Box<[Lanes; 2]>,
}

/// At most a batch's count of rows for one table.
pub(crate) struct Emitted<'a> {
    pub count: usize,
    /// `None` for the batch's first rows.
    pub lanes: Option<&'a [u8]>,
    /// Empty when the table has one output.
    turns: &'a [u32],
    outputs: &'a [Output],
    registers: &'a Registers,
}

impl Emitted<'_> {
    /// One staged word of each row.
    #[inline]
    pub fn word<'w>(&'w self, word: usize, spare: &'w mut Lanes) -> &'w [u64] {
        let values = |output: usize| self.registers.get(self.outputs[output].words[word]);
        let (first, Some(lanes)) = (values(0), self.lanes) else {
            return &values(0)[..self.count];
        };
        let picked = spare
            .iter_mut()
            .zip(lanes.iter().map(|&lane| usize::from(lane) % LANES));
        if self.turns.is_empty() {
            picked.for_each(|(value, lane)| *value = first[lane]);
        } else {
            picked
                .zip(self.turns)
                .for_each(|((value, lane), &turn)| *value = values(turn as usize)[lane]);
        }
        &spare[..self.count]
    }
}

impl Outputs {
    pub fn new(tables: usize) -> Self {
        Self {
            by_table: (0..tables).map(|_| Vec::new()).collect(),
            lanes: Vec::new(),
            turns: Vec::new(),
            spare: Box::new([[0; LANES]; 2]),
        }
    }

    /// For the batch that starts at `first_row` of a window of `window_rows`.
    pub fn commit(
        &mut self,
        machine: &mut Machine<'_>,
        registers: &Registers,
        first_row: u32,
        window_rows: usize,
    ) -> Result<()> {
        for (number, outputs) in self.by_table.iter().enumerate() {
            let room = match outputs.len() {
                0 => continue,
                1 => window_rows,
                several => {
                    (several * window_rows)
                        .min(machine.environment.block_rows)
                        .max(window_rows)
                        + LANES
                }
            };
            let mut emit = |count, lanes, turns| {
                let emitted = Emitted {
                    count,
                    lanes,
                    turns,
                    outputs,
                    registers,
                };
                machine.output_lanes(number, (first_row, room), &emitted, &mut self.spare)
            };
            if let [output] = &outputs[..] {
                let bits = vectorized(
                    #[inline(always)]
                    || bits_of(registers.get(output.mask)),
                );
                let rows;
                match bits {
                    0 => {}
                    _ if bits & bits.wrapping_add(1) == 0 => {
                        emit(bits.trailing_ones() as usize, None, &[])?
                    }
                    _ => {
                        rows = Rows::of(bits);
                        emit(rows.count, Some(rows.lanes()), &[])?
                    }
                }
                continue;
            }
            // The outputs take turns, row by row.
            self.lanes
                .resize(self.lanes.len().max(outputs.len() * LANES), 0);
            self.turns.resize(self.lanes.len(), 0);
            let (lanes, turns, mut count) = (&mut self.lanes[..], &mut self.turns[..], 0);
            let masks: Vec<&Lanes> = outputs
                .iter()
                .map(|output| registers.get(output.mask))
                .collect();
            for lane in 0..LANES {
                for (mask, turn) in masks.iter().zip(0..) {
                    (lanes[count], turns[count]) = (lane as u8, turn);
                    count += (mask[lane] & 1) as usize;
                }
            }
            for (lanes, turns) in lanes[..count]
                .chunks(LANES)
                .zip(turns[..count].chunks(LANES))
            {
                emit(lanes.len(), Some(lanes), turns)?;
            }
        }
        Ok(())
    }
}
