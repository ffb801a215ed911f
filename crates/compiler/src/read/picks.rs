//! What each table gives to the rows of a batch, for a read that is not plain.

use caslet_columns::{Cells, view_of};
use caslet_values::MISSING;

use super::Reader;
use super::window::ABSENT;
use crate::lanes::Lanes;

impl Reader {
    /// Calls `work` with each row's pick, from the window's row `first`.
    #[inline(always)]
    fn each_pick(&self, table: usize, first: usize, rows: usize, mut work: impl FnMut(usize, u32)) {
        match self.window.single {
            Some((single, start)) if single == table => {
                (0..rows).for_each(|lane| work(lane, ((start + first + lane) as u32) << 1 | 1))
            }
            Some(_) => (0..rows).for_each(|lane| work(lane, ABSENT)),
            None => self.window.picks[table][first..first + rows]
                .iter()
                .enumerate()
                .for_each(|(lane, &pick)| work(lane, pick)),
        }
    }

    /// A mask of the rows that a table gives to, or only of those that read a row of it anew.
    pub(crate) fn given_rows(
        &self,
        table: usize,
        anew: bool,
        first: usize,
        rows: usize,
        mask: &mut Lanes,
    ) {
        self.each_pick(table, first, rows, |lane, pick| {
            mask[lane] = u64::from((pick != ABSENT) & (!anew | (pick & 1 == 1))).wrapping_neg()
        });
    }

    /// A mask of the rows before which the read's variables are set to missing.
    pub(crate) fn reset_rows(&self, first: usize, rows: usize, mask: &mut Lanes) {
        match self.window.single {
            Some(_) => mask.fill(0),
            None => mask
                .iter_mut()
                .zip(&self.window.resets[first..first + rows])
                .for_each(|(lane, &reset)| *lane = u64::from(reset).wrapping_neg()),
        }
    }

    /// One of a table's loads, which is missing where the table gives nothing. Text has a `second` word.
    pub(crate) fn given_values(
        &self,
        (table, load): (usize, usize),
        first: usize,
        rows: usize,
        values: &mut Lanes,
        second: Option<&mut Lanes>,
    ) {
        let cells = self.inputs[table]
            .block
            .as_ref()
            .map(|block| &block.loaded()[load]);
        match second {
            None => {
                let numbers: &[f64] = if let Some(Cells::Numbers { values, .. }) = cells {
                    values
                } else {
                    &[]
                };
                self.each_pick(table, first, rows, |lane, pick| {
                    values[lane] = numbers
                        .get(pick as usize >> 1)
                        .unwrap_or(&MISSING)
                        .to_bits()
                });
            }
            Some(second) => self.each_pick(table, first, rows, |lane, pick| {
                [values[lane], second[lane]] = match cells {
                    Some(Cells::Texts { values, .. }) if pick != ABSENT => {
                        view_of(values.value(pick as usize >> 1))
                    }
                    _ => [0; 2],
                }
            }),
        }
    }
}
