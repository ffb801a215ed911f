//! The counts of one table request.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use caslet_engine::group::{Key, Levels};
use caslet_engine::summary::{Group, Request, Sum, summarize};
use caslet_store::TableReader;
use caslet_values::{Error, MISSING, Result};

use super::Counting;
use crate::Session;
use crate::procs::statistics::statements::combinations;

/// The most cells of a table that is spelled out in full.
const MAX_CELLS: usize = 1 << 24;

#[derive(Clone)]
pub(super) struct Count {
    pub levels: Vec<u32>,
    pub count: f64,
    /// Whether a missing value keeps it out of the totals.
    pub is_missing: bool,
}

pub(super) struct Counts {
    pub keys: Arc<[Levels]>,
    /// In order; only combinations that occur.
    pub cells: Vec<Count>,
    pub rows_read: u64,
    counts_missing: bool,
    has_negative_weight: bool,
}

/// One two-way table: the last two variables, at one level of each of the others.
pub(super) struct Stratum {
    pub levels: Vec<u32>,
    /// Each level, and whether it counts.
    pub rows: Vec<(u32, bool)>,
    pub columns: Vec<(u32, bool)>,
    pub cells: Vec<Vec<f64>>,
    pub row_totals: Vec<f64>,
    pub column_totals: Vec<f64>,
    pub total: f64,
    pub missing: f64,
}

pub(super) fn sum(counts: impl Iterator<Item = f64>) -> f64 {
    counts.collect::<Sum>().value()
}

fn check_size(sizes: impl Iterator<Item = usize>) -> Result<()> {
    if sizes.fold(1, usize::saturating_mul) > MAX_CELLS {
        return Err(
            Error::resource(format!("The table would have more than {MAX_CELLS} cells."))
                .with_help("LIST or OUT= without SPARSE give only the cells that occur."),
        );
    }
    Ok(())
}

impl Counts {
    pub fn new(
        session: &Session,
        table: &dyn TableReader,
        keys: &[Key],
        counting: &Counting,
        counts_missing: bool,
    ) -> Result<Self> {
        let request = Request {
            keys: keys.to_vec(),
            variables: Vec::from_iter(counting.weight),
            ..Request::default()
        };
        let mut summary = summarize(&session.engine, table, &request)?;
        let count = |group: &Group| {
            group
                .variables
                .first()
                .map_or(group.rows, |weights| weights.moments.sum.value())
        };
        let has_negative_weight = summary
            .groups
            .iter()
            .flat_map(|group| &group.variables)
            .any(|weights| weights.moments.min < 0.0);
        summary.groups.retain(|group| {
            count(group) != 0.0
                || (counting.keeps_zeros
                    && group
                        .variables
                        .iter()
                        .all(|weights| weights.moments.count > 0.0))
        });
        for key in 0..keys.len() {
            summary.order_levels(key, counting.order, false, &count, &session.settings())?;
            // Missing values come first in every order.
            let levels = &summary.keys[key].levels;
            let mut sorted: Vec<usize> = (0..levels.len()).collect();
            sorted.sort_by_key(|&level| !levels[level].is_missing());
            summary.arrange_levels(key, &sorted);
        }
        summary.sort_groups();
        let mut counts = Self {
            keys: summary.keys,
            cells: Vec::new(),
            rows_read: summary.rows_read,
            counts_missing,
            has_negative_weight,
        };
        counts.cells = summary
            .groups
            .into_iter()
            .map(|group| counts.cell(count(&group), group.levels))
            .collect();
        Ok(counts)
    }

    fn counts(&self, key: usize, level: u32) -> bool {
        self.counts_missing || !self.keys[key].levels[level as usize].is_missing()
    }

    fn cell(&self, count: f64, levels: Vec<u32>) -> Count {
        Count {
            is_missing: !levels
                .iter()
                .enumerate()
                .all(|(key, &level)| self.counts(key, level)),
            levels,
            count,
        }
    }

    /// As in SAS, a negative weight leaves a table without percentages.
    pub fn percent(&self, part: f64, whole: f64) -> f64 {
        if self.has_negative_weight {
            MISSING
        } else {
            100.0 * part / whole
        }
    }

    pub fn total(&self) -> f64 {
        sum(self
            .cells
            .iter()
            .filter(|cell| !cell.is_missing)
            .map(|cell| cell.count))
    }

    pub fn missing(&self) -> f64 {
        sum(self
            .cells
            .iter()
            .filter(|cell| cell.is_missing)
            .map(|cell| cell.count))
    }

    /// As the Table column of ODS OUTPUT has it.
    pub fn title(&self) -> String {
        format!("Table {}", self.crossing())
    }

    pub fn crossing(&self) -> String {
        self.keys
            .iter()
            .map(|levels| levels.column.name.as_str())
            .collect::<Vec<_>>()
            .join(" * ")
    }

    fn levels_met(&self, key: usize) -> Vec<u32> {
        Vec::from_iter(
            self.cells
                .iter()
                .map(|cell| cell.levels[key])
                .collect::<BTreeSet<_>>(),
        )
    }

    /// The cells that occur; with SPARSE, also every other combination of levels.
    pub fn listed(&self, is_sparse: bool) -> Result<Cow<'_, [Count]>> {
        let mut cells = Cow::from(&self.cells);
        if is_sparse {
            let cells = cells.to_mut();
            let choices: Vec<_> = (0..self.keys.len())
                .map(|key| self.levels_met(key))
                .collect();
            check_size(choices.iter().map(Vec::len))?;
            let present: HashSet<&Vec<u32>> = self.cells.iter().map(|cell| &cell.levels).collect();
            let all = combinations(&choices).into_iter();
            cells.extend(
                all.filter(|levels| !present.contains(levels))
                    .map(|levels| self.cell(0.0, levels)),
            );
            cells.sort_by(|left, right| left.levels.cmp(&right.levels));
        }
        Ok(cells)
    }

    /// Every stratum has the same rows and columns. `shows_missing` keeps those of missing values.
    pub fn strata(&self, shows_missing: bool) -> Result<impl Iterator<Item = Stratum> + '_> {
        let outer = self.keys.len() - 2;
        let side = |key: usize| -> Vec<(u32, bool)> {
            self.levels_met(key)
                .into_iter()
                .map(|level| (level, self.counts(key, level)))
                .filter(|level| level.1 || shows_missing)
                .collect()
        };
        let (rows, columns) = (side(outer), side(outer + 1));
        check_size([rows.len(), columns.len()].into_iter())?;
        let strata = self
            .cells
            .chunk_by(move |left, right| left.levels[..outer] == right.levels[..outer]);
        let counted = strata
            .filter(move |cells| (0..outer).all(|key| self.counts(key, cells[0].levels[key])));
        Ok(counted.map(move |own| {
            let mut cells = vec![vec![0.0; columns.len()]; rows.len()];
            for cell in own {
                let place = |side: &[(u32, bool)], key: usize| {
                    side.binary_search_by_key(&cell.levels[key], |level| level.0)
                };
                if let (Ok(row), Ok(column)) = (place(&rows, outer), place(&columns, outer + 1)) {
                    cells[row][column] = cell.count;
                }
            }
            let counted = |row: usize, column: usize| {
                if rows[row].1 && columns[column].1 {
                    cells[row][column]
                } else {
                    0.0
                }
            };
            let row_totals: Vec<f64> = (0..rows.len())
                .map(|row| sum((0..columns.len()).map(|column| counted(row, column))))
                .collect();
            Stratum {
                levels: own[0].levels[..outer].to_vec(),
                column_totals: (0..columns.len())
                    .map(|column| sum((0..rows.len()).map(|row| counted(row, column))))
                    .collect(),
                total: sum(row_totals.iter().copied()),
                missing: sum(own
                    .iter()
                    .filter(|cell| cell.is_missing)
                    .map(|cell| cell.count)),
                row_totals,
                rows: rows.clone(),
                columns: columns.clone(),
                cells,
            }
        }))
    }
}
