//! Puts rows in groups by their raw or formatted keys, in parallel and without sorting them.
//!
//! Each thread numbers the groups of its own run of slices; the numberings are joined at the end.

mod finder;
mod levels;
mod memo;

use rayon::prelude::*;

use caslet_columns::Cells;
use caslet_store::TableReader;
use caslet_values::{Error, Result};

use self::finder::LevelFinder;
pub use self::levels::{Key, Level, Levels, exact_array};
use crate::Engine;
use crate::numbering::Pairs;
use crate::scan::cut;
use crate::sort::radix::sort_by_word;

/// Rows that are grouped at a time, so that their group numbers stay in the cache.
const BATCH_ROWS: usize = 8192;

/// Some rows, with the number of each one's group within its part.
pub struct Batch<'a> {
    pub groups: &'a [u32],
    /// The groups of this part so far.
    pub group_count: usize,
    /// The columns that were asked for.
    pub cells: &'a [Cells],
    /// The first row's slice, shifted by 32 bits, plus its place in that slice.
    pub position: u64,
}

/// What one thread made of its run of slices.
pub struct Part<S> {
    pub state: S,
    /// The final number of each of its groups, which it numbered as it met them.
    pub groups: Vec<u32>,
}

/// The groups of a table, in the order of their keys' least raw values.
pub struct Groups {
    pub keys: Vec<Levels>,
    /// For each group, its level of each key.
    pub levels: Vec<Vec<u32>>,
    pub rows_read: u64,
}

struct Grouper<'a> {
    finders: Vec<LevelFinder<'a>>,
    /// For each key after the first: (group by the keys before it, level) to group.
    pairs: Vec<Pairs>,
    groups: Vec<u32>,
    levels: Vec<u32>,
    rows_read: u64,
}

impl<'a> Grouper<'a> {
    fn new(keys: &'a [Key], columns: &'a [caslet_columns::Column], rows: usize) -> Self {
        Self {
            finders: keys
                .iter()
                .map(|key| LevelFinder::new(key, &columns[key.column], rows))
                .collect(),
            pairs: vec![Pairs::default(); keys.len().saturating_sub(1)],
            groups: Vec::new(),
            levels: Vec::new(),
            rows_read: 0,
        }
    }

    fn group_count(&self) -> usize {
        match (self.pairs.last(), self.finders.first()) {
            (Some(pairs), _) => pairs.met().len(),
            (None, Some(only)) => only.level_count(),
            (None, None) => 1,
        }
    }

    fn assign(&mut self, keys: &[Cells], rows: usize) -> Result<()> {
        self.rows_read += rows as u64;
        self.groups.resize(rows, 0);
        self.levels.resize(rows, 0);
        let mut keys = self.finders.iter_mut().zip(keys);
        let Some((first, cells)) = keys.next() else {
            return Ok(());
        };
        first.find(cells, &mut self.groups);
        let mut group_count = first.level_count();
        for ((finder, cells), pairs) in keys.zip(&mut self.pairs) {
            finder.find(cells, &mut self.levels);
            pairs.extend(
                &mut self.groups,
                group_count,
                &self.levels,
                finder.level_count(),
            );
            group_count = pairs.met().len();
        }
        if self.group_count() > 1 << 30 {
            return Err(Error::resource("There are more than 1,073,741,824 groups."));
        }
        Ok(())
    }
}

/// Folds every row of `columns` into the state of its part. `start` is given the part's number.
/// The same table and engine always give the same parts, with the same group numbers.
/// With no keys there is one group, even if there are no rows.
pub fn fold_groups<S: Send>(
    engine: &Engine,
    table: &dyn TableReader,
    keys: &[Key],
    columns: &[usize],
    start: &(dyn Fn(usize) -> S + Sync),
    fold: &(dyn Fn(&mut S, Batch<'_>) + Sync),
) -> Result<(Groups, Vec<Part<S>>)> {
    let described = &table.info().columns;
    let wanted: Vec<usize> = keys
        .iter()
        .map(|key| key.column)
        .chain(columns.iter().copied())
        .collect();
    let distinct: indexmap::IndexSet<usize> = wanted.iter().copied().collect();
    let read: Vec<usize> = distinct.iter().copied().collect();
    let slices = table.slice_count();
    let part_count = engine.tuning.threads.min(slices).max(1);
    let finished = engine.map((0..part_count).collect(), |part| {
        let own = slices * part / part_count..slices * (part + 1) / part_count;
        // The more rows, the more room a key's numbering may take; but not under a budget.
        let sized = own
            .clone()
            .filter(|_| engine.memory.given_limit().is_none());
        let rows = sized.filter_map(|slice| table.slice_rows(slice)).sum();
        let mut state = start(part);
        let mut grouper = Grouper::new(keys, described, rows);
        for slice in own {
            let mut position = (slice as u64) << 32;
            for block in table
                .read(slice, &read)?
                .into_iter()
                .flat_map(|block| cut(block, BATCH_ROWS))
            {
                engine.cancel.check()?;
                let cells_of = |&column: &usize| {
                    described[column]
                        .cells(block.column(distinct.get_index_of(&column).unwrap_or(0)))
                };
                let cells: Vec<Cells> = wanted.iter().map(cells_of).collect::<Result<_>>()?;
                let (key_cells, cells) = cells.split_at(keys.len());
                grouper.assign(key_cells, block.num_rows())?;
                fold(
                    &mut state,
                    Batch {
                        groups: &grouper.groups,
                        group_count: grouper.group_count(),
                        cells,
                        position,
                    },
                );
                position += block.num_rows() as u64;
            }
        }
        Ok((grouper, state))
    })?;
    let is_large = finished
        .iter()
        .any(|(grouper, _)| grouper.group_count() > BATCH_ROWS);
    engine.install_if(is_large, |in_parallel| join(finished, in_parallel))
}

/// The levels of each key, and each group's level of each key.
type Found<'a> = (&'a [Vec<Level>], Vec<&'a [u32]>);

/// Joins the groups that other processes found. Also gives, for each of those, the final number of each of its groups.
pub(crate) fn join_found(
    keys: &[Key],
    columns: &[caslet_columns::Column],
    found: Vec<Found<'_>>,
) -> (Groups, Vec<Vec<u32>>) {
    let regrouped = |(levels, groups): Found<'_>| {
        let (mut grouper, mut numbers, mut count) =
            (Grouper::new(keys, columns, 0), vec![0; groups.len()], 0);
        for (key, (finder, levels)) in grouper.finders.iter_mut().zip(levels).enumerate() {
            let own: Vec<u32> = levels
                .iter()
                .map(|level| finder.level_of(level.value.as_value(), level.exact))
                .collect();
            let met: Vec<u32> = groups
                .iter()
                .map(|group| own[group[key] as usize])
                .collect();
            if let Some(pairs) = key.checked_sub(1).map(|before| &mut grouper.pairs[before]) {
                pairs.extend(&mut numbers, count, &met, finder.level_count());
                count = pairs.met().len();
            } else {
                (numbers, count) = (met, finder.level_count());
            }
        }
        (grouper, numbers)
    };
    let (groups, parts) = join(found.into_iter().map(regrouped).collect(), false);
    let numbering = |part: Part<Vec<u32>>| {
        part.state
            .iter()
            .map(|&own| part.groups[own as usize])
            .collect()
    };
    (groups, parts.into_iter().map(numbering).collect())
}

/// Sorts on the current pool only when asked, so that a small job starts no threads.
pub(crate) fn sort_by<T: Send>(
    items: &mut [T],
    in_parallel: bool,
    compare: impl Fn(&T, &T) -> std::cmp::Ordering + Sync,
) {
    if in_parallel {
        items.par_sort_unstable_by(compare)
    } else {
        items.sort_unstable_by(compare)
    }
}

fn join<S>(finished: Vec<(Grouper<'_>, S)>, in_parallel: bool) -> (Groups, Vec<Part<S>>) {
    let (mut groupers, states): (Vec<_>, Vec<_>) = finished.into_iter().unzip();
    let mut finders: Vec<_> = groupers
        .iter_mut()
        .map(|grouper| std::mem::take(&mut grouper.finders).into_iter())
        .collect();
    let next_key = || {
        LevelFinder::join(
            finders.iter_mut().map_while(Iterator::next).collect(),
            in_parallel,
        )
    };
    let (keys, renumbered): (Vec<Levels>, Vec<Vec<Vec<u32>>>) =
        std::iter::from_fn(next_key).unzip();
    let mut renumbered = renumbered.into_iter();
    let mut numberings = renumbered
        .next()
        .unwrap_or_else(|| vec![vec![0]; states.len()]);
    let mut count = keys.first().map_or(1, |first| first.levels.len());
    let mut levels: Vec<u32> = (0..count as u32).filter(|_| !keys.is_empty()).collect();
    // Each further key splits the groups of those before it.
    for (before, own_levels) in renumbered.enumerate() {
        let mut sorted = Vec::new();
        for (part, grouper) in groupers.iter().enumerate() {
            let met = grouper.pairs[before].met();
            let pair = |&(group, level): &(u32, u32)| {
                (
                    numberings[part][group as usize],
                    own_levels[part][level as usize],
                )
            };
            sorted.extend(
                met.iter()
                    .map(pair)
                    .zip(0u32..)
                    .map(|(pair, own)| (pair, part as u32, own)),
            );
            numberings[part] = vec![0; met.len()];
        }
        let level_bits = keys[before + 1].levels.len().next_power_of_two().ilog2();
        sort_by_word(&mut sorted, in_parallel, &|((group, level), ..): (
            (u32, u32),
            _,
            _,
        )| {
            u64::from(group) << level_bits | u64::from(level)
        });
        let shorter = std::mem::take(&mut levels);
        count = 0;
        for same in sorted.chunk_by(|left, right| left.0 == right.0) {
            let (group, level) = same[0].0;
            levels.extend_from_slice(&shorter[group as usize * (before + 1)..][..=before]);
            levels.push(level);
            same.iter()
                .for_each(|&(_, part, own)| numberings[part as usize][own as usize] = count as u32);
            count += 1;
        }
    }
    let rows_read = groupers.iter().map(|grouper| grouper.rows_read).sum();
    let parts = states
        .into_iter()
        .zip(numberings)
        .map(|(state, groups)| Part { state, groups })
        .collect();
    let of_group = |group: usize| levels[group * keys.len()..][..keys.len()].to_vec();
    let levels = if in_parallel {
        (0..count).into_par_iter().map(of_group).collect()
    } else {
        (0..count).map(of_group).collect()
    };
    (
        Groups {
            keys,
            levels,
            rows_read,
        },
        parts,
    )
}
