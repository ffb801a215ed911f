//! A finished summary, and the coarser ones that are made from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use caslet_values::{Result, Settings, compare_text};
use rayon::prelude::*;

use super::{Distribution, ExtremeRow, Extremes, Request, Statistics};
use crate::Engine;
use crate::group::{Level, Levels};

/// The level of a key that a group is not split by.
pub const ALL: u32 = u32::MAX;

/// Values that are worth sorting on several threads.
const MANY_VALUES: usize = 1 << 15;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Group {
    /// For each key, a place in its levels, or [`ALL`].
    pub levels: Vec<u32>,
    /// With their frequencies.
    pub rows: f64,
    pub variables: Vec<Statistics>,
    pub extremes: Vec<Vec<ExtremeRow>>,
    /// Orders the groups as the table first shows them.
    pub(super) first_seen: u64,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub keys: Arc<[Levels]>,
    pub groups: Vec<Group>,
    /// All rows of the table, those that were left out too.
    pub rows_read: u64,
    variable_count: usize,
    extremes: Arc<[Extremes]>,
    /// The percentiles that were asked for, unless all values have to be in order.
    pub(super) percents: Option<Arc<[f64]>>,
}

/// ORDER=.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Internal,
    Formatted,
    /// As first met.
    Data,
    /// The commonest first.
    Frequency,
}

impl Summary {
    pub(super) fn empty(rows_read: u64, request: &Request) -> Self {
        Self {
            percents: request.percents().map(Arc::from),
            keys: Arc::default(),
            groups: Vec::new(),
            rows_read,
            variable_count: request.variables.len(),
            extremes: request.extremes.as_slice().into(),
        }
    }

    pub fn empty_group(&self, levels: Vec<u32>) -> Group {
        Group {
            levels,
            rows: 0.0,
            variables: vec![Statistics::default(); self.variable_count],
            extremes: vec![Vec::new(); self.extremes.len()],
            first_seen: u64::MAX,
        }
    }

    /// `None` when the group is not split by this key.
    pub fn level(&self, group: &Group, key: usize) -> Option<&Level> {
        self.keys[key].levels.get(group.levels[key] as usize)
    }

    /// One key's value in each group, as `keys[key].column` describes it.
    pub fn key_array(&self, key: usize) -> Result<ArrayRef> {
        self.keys[key].array(&mut self.groups.iter().map(|group| group.levels[key]))
    }

    /// Drops the groups in which this key is missing.
    pub fn drop_missing(&mut self, key: usize) {
        let levels = &self.keys[key].levels;
        if !levels.iter().any(Level::is_missing) {
            return;
        }
        self.groups.retain(|group| {
            !levels
                .get(group.levels[key] as usize)
                .is_some_and(Level::is_missing)
        });
    }

    /// The summary by only the keys that `kept` marks.
    pub fn rolled_up(&self, engine: &Engine, kept: &[bool]) -> Result<Self> {
        self.regrouped(engine, &|group| {
            vec![
                group
                    .levels
                    .iter()
                    .zip(kept)
                    .map(|(&level, &kept)| if kept { level } else { ALL })
                    .collect(),
            ]
        })
    }

    /// Adds each group to those whose levels `targets` gives for it. They come in the order of their levels.
    pub fn regrouped(
        &self,
        engine: &Engine,
        targets: &dyn Fn(&Group) -> Vec<Vec<u32>>,
    ) -> Result<Self> {
        let mut merged: BTreeMap<Vec<u32>, Group> = BTreeMap::new();
        for group in &self.groups {
            engine.cancel.check()?;
            for levels in targets(group) {
                let total = merged
                    .entry(levels)
                    .or_insert_with_key(|levels| self.empty_group(levels.clone()));
                total.rows += group.rows;
                total.first_seen = total.first_seen.min(group.first_seen);
                total
                    .variables
                    .iter_mut()
                    .zip(&group.variables)
                    .for_each(|(total, more)| total.merge(more));
                for ((wanted, chosen), more) in self
                    .extremes
                    .iter()
                    .zip(&mut total.extremes)
                    .zip(&group.extremes)
                {
                    wanted.merge(chosen, more);
                }
            }
        }
        let mut summary = Self {
            keys: self.keys.clone(),
            groups: merged.into_values().collect(),
            rows_read: self.rows_read,
            variable_count: self.variable_count,
            extremes: self.extremes.clone(),
            percents: self.percents.clone(),
        };
        summary.sort_values(engine)?;
        super::outline::fill(engine, &mut summary.groups)?;
        Ok(summary)
    }

    pub(super) fn sort_values(&mut self, engine: &Engine) -> Result<()> {
        let Self {
            groups, percents, ..
        } = self;
        let sort = |values: &mut Distribution, in_parallel| match &*percents {
            Some(percents) => values.select(percents, in_parallel),
            None => values.sort(in_parallel),
        };
        let variables = groups.iter_mut().flat_map(|group| &mut group.variables);
        let mut all: Vec<_> = variables
            .filter_map(|variable| variable.distribution.as_deref_mut())
            .collect();
        if all
            .iter()
            .map(|values| values.values().len())
            .sum::<usize>()
            < MANY_VALUES
        {
            all.iter_mut().for_each(|values| sort(values, false));
            return Ok(());
        }
        let is_few = all.len() < 2 * engine.tuning.threads;
        engine.install(|| {
            all.par_iter_mut()
                .try_for_each(|values| engine.cancel.check().map(|()| sort(values, is_few)))
        })
    }

    /// Renumbers a key's levels into `order`. Call [`Summary::sort_groups`] afterwards.
    /// `count` is what a group adds to its level's frequency.
    pub fn order_levels(
        &mut self,
        key: usize,
        order: Order,
        descending: bool,
        count: &dyn Fn(&Group) -> f64,
        settings: &Settings,
    ) -> Result<()> {
        if order == Order::Internal && !descending {
            return Ok(());
        }
        let Levels { column, levels } = &self.keys[key];
        let mut sorted: Vec<usize> = (0..levels.len()).collect();
        let mut seen = vec![(u64::MAX, 0.0); levels.len()];
        for group in &self.groups {
            if let Some((first, total)) = seen.get_mut(group.levels[key] as usize) {
                (*first, *total) = (group.first_seen.min(*first), *total + count(group));
            }
        }
        match order {
            Order::Internal => {}
            Order::Data => sorted.sort_by_key(|&level| seen[level].0),
            Order::Frequency => {
                sorted.sort_by(|&left, &right| seen[right].1.total_cmp(&seen[left].1))
            }
            Order::Formatted if column.format.is_none() => {}
            Order::Formatted => {
                let format = column.resolved_format(settings)?;
                let shown = |level: &Level| {
                    let mut text = Vec::new();
                    format.write(level.value.as_value(), &mut text);
                    text
                };
                let texts: Vec<Vec<u8>> = levels.iter().map(shown).collect();
                sorted.sort_by(|&left, &right| compare_text(&texts[left], &texts[right]));
            }
        }
        if descending {
            sorted.reverse();
        }
        self.arrange_levels(key, &sorted);
        Ok(())
    }

    /// Renumbers a key's levels so that they come as `sorted` lists them.
    pub fn arrange_levels(&mut self, key: usize, sorted: &[usize]) {
        if sorted.is_sorted() {
            return;
        }
        let mut ranks = vec![0; sorted.len()];
        sorted
            .iter()
            .enumerate()
            .for_each(|(rank, &level)| ranks[level] = rank as u32);
        let levels = &mut Arc::make_mut(&mut self.keys)[key].levels;
        *levels = sorted.iter().map(|&level| levels[level].clone()).collect();
        for group in &mut self.groups {
            group.levels[key] = ranks
                .get(group.levels[key] as usize)
                .copied()
                .unwrap_or(ALL);
        }
    }

    pub fn sort_groups(&mut self) {
        self.groups
            .sort_by(|left, right| left.levels.cmp(&right.levels));
    }
}
