//! The first few rows of each group in some order, as ID, MAXID and IDGROUP ask for.

use std::cmp::Ordering;

use caslet_columns::{Cells, Exact};
use caslet_values::{OwnedValue, Value};

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Extremes {
    /// The columns to order by, each with whether its largest values come first.
    pub order: Vec<(usize, bool)>,
    /// More columns to take from the chosen rows.
    pub carried: Vec<usize>,
    pub count: usize,
    /// Leaves out a row in which a column of the order is missing.
    pub skip_missing: bool,
    /// Among ties, later rows come first.
    pub last: bool,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct ExtremeRow {
    /// Those of the order's columns, then those of the carried ones.
    pub values: Vec<OwnedValue>,
    /// Their unrounded numbers; empty when there are none.
    exact: Vec<Option<Exact>>,
    pub(super) position: u64,
}

impl ExtremeRow {
    pub fn exact(&self, place: usize) -> Option<Exact> {
        self.exact.get(place).copied().flatten()
    }
}

impl Extremes {
    pub(super) fn columns(&self) -> impl Iterator<Item = usize> + '_ {
        self.order
            .iter()
            .map(|&(column, _)| column)
            .chain(self.carried.iter().copied())
    }

    /// Where a row belongs among those chosen so far, if it is to be kept.
    fn place<'a>(
        &self,
        chosen: &[ExtremeRow],
        value: impl Fn(usize) -> (Value<'a>, Option<Exact>),
        position: u64,
    ) -> Option<usize> {
        let is_ahead = |known: &ExtremeRow| {
            let directed =
                |order: Ordering, reversed: bool| if reversed { order.reverse() } else { order };
            let mut orders = self.order.iter().enumerate().map(|(key, &(_, largest))| {
                let (value, exact) = value(key);
                directed(
                    known.values[key]
                        .as_value()
                        .compare(value)
                        .then_with(|| known.exact(key).cmp(&exact)),
                    largest,
                )
            });
            orders
                .find(|order| order.is_ne())
                .unwrap_or_else(|| directed(known.position.cmp(&position), self.last))
                .is_le()
        };
        let is_full = chosen.len() >= self.count && chosen.last().is_none_or(is_ahead);
        (!is_full).then(|| chosen.partition_point(is_ahead))
    }

    #[inline]
    pub(super) fn offer(
        &self,
        chosen: &mut Vec<ExtremeRow>,
        cells: &[Cells],
        row: usize,
        position: u64,
    ) {
        if self.skip_missing
            && cells[..self.order.len()]
                .iter()
                .any(|cells| cells.value(row).is_missing())
        {
            return;
        }
        if let Some(place) = self.place(
            chosen,
            |key| (cells[key].value(row), cells[key].exact(row)),
            position,
        ) {
            let exact_count = cells
                .iter()
                .rposition(|cells| cells.exact(row).is_some())
                .map_or(0, |last| last + 1);
            // The row that drops out gives its room to the new one.
            let dropped = (chosen.len() >= self.count).then(|| chosen.pop()).flatten();
            let (mut values, mut exact) = dropped.map_or_else(
                || (Vec::with_capacity(cells.len()), Vec::new()),
                |row| (row.values, row.exact),
            );
            values.clear();
            values.extend(cells.iter().map(|cells| cells.value(row).to_owned_value()));
            exact.clear();
            exact.extend(cells[..exact_count].iter().map(|cells| cells.exact(row)));
            chosen.reserve_exact(usize::from(chosen.is_empty()));
            chosen.insert(
                place,
                ExtremeRow {
                    values,
                    exact,
                    position,
                },
            );
        }
    }

    pub(super) fn merge(&self, chosen: &mut Vec<ExtremeRow>, more: &[ExtremeRow]) {
        for row in more {
            if let Some(place) = self.place(
                chosen,
                |key| (row.values[key].as_value(), row.exact(key)),
                row.position,
            ) {
                chosen.truncate(self.count - 1);
                chosen.reserve_exact(usize::from(chosen.is_empty()));
                chosen.insert(place, row.clone());
            }
        }
    }
}
