//! The passes over the rows. One is enough, unless central sums need the means first.

mod running;

use std::sync::atomic::{AtomicBool, Ordering};

use caslet_columns::{Cells, has_nan};
use caslet_store::TableReader;
use caslet_values::Result;
use rayon::prelude::*;

use self::running::Running;
use super::{
    Distribution, ExtremeRow, Group, Moments, Request, Statistic, Statistics, Sum, Summary,
};
use crate::Engine;
use crate::group::{Batch, Part, fold_groups};
use crate::numbering::{LOOKAHEAD, first_rows, prefetch_at};

/// One variable's state for each group of a part.
#[derive(Default)]
struct VariableState {
    running: Vec<Running>,
    /// Empty when every row counts once.
    weights: Vec<Sum>,
    values: Vec<Distribution>,
}

struct State {
    /// Empty when every row counts once and there is a variable, whose counts then tell.
    rows: Vec<f64>,
    first_seen: Vec<u64>,
    variables: Vec<VariableState>,
    extremes: Vec<Vec<Vec<ExtremeRow>>>,
}

impl State {
    fn prefetch(&self, own: usize) {
        prefetch_at(&self.first_seen, own);
        prefetch_at(&self.rows, own);
        for variable in &self.variables {
            prefetch_at(&variable.running, own);
        }
    }

    /// Adds this part's group `own`, if it has one, to the whole group.
    fn add_to(&self, own: usize, request: &Request, group: &mut Group) {
        let Some(&first_seen) = self.first_seen.get(own) else {
            return;
        };
        let counted = || self.variables[0].running[own].rows();
        group.rows += self.rows.get(own).copied().unwrap_or_else(counted);
        group.first_seen = group.first_seen.min(first_seen);
        self.variables
            .iter()
            .zip(&mut group.variables)
            .for_each(|(variable, total)| variable.add_to(own, total));
        for ((wanted, chosen), more) in request
            .extremes
            .iter()
            .zip(&mut group.extremes)
            .zip(&self.extremes)
        {
            wanted.merge(chosen, &more[own]);
        }
    }
}

/// How a row counts.
#[derive(Clone, Copy)]
struct Mass {
    /// Zero for a row that is left out altogether.
    frequency: f64,
    /// The frequency times the weight; NaN for a row that is left out of the statistics.
    mass: f64,
}

pub(super) struct Plan<'a> {
    request: &'a Request,
    needs_squares: bool,
    needs_values: bool,
}

impl<'a> Plan<'a> {
    pub(super) fn new(request: &'a Request) -> Self {
        let asks = |test: fn(Statistic) -> bool| request.statistics.iter().copied().any(test);
        Self {
            request,
            needs_squares: asks(Statistic::needs_squares),
            needs_values: asks(Statistic::needs_values),
        }
    }

    /// Finishes a group whose sums are whole, and says whether they left enough digits for its deviations.
    pub(super) fn derive(&self, group: &mut Group) -> bool {
        let mut has_digits = true;
        for variable in &mut group.variables {
            has_digits &= !self.needs_squares || variable.moments.derive_deviations();
            variable
                .distribution
                .iter_mut()
                .for_each(|values| values.weighted = self.request.weight.is_some());
        }
        has_digits
    }

    /// The variables, the frequency, the weight, then those of the extremes.
    fn columns(&self) -> Vec<usize> {
        let Request {
            variables,
            frequency,
            weight,
            extremes,
            ..
        } = self.request;
        variables
            .iter()
            .chain(frequency)
            .chain(weight)
            .copied()
            .chain(extremes.iter().flat_map(|wanted| wanted.columns()))
            .collect()
    }

    fn masses(&self, batch: &Batch<'_>) -> Option<Vec<Mass>> {
        let request = self.request;
        request.frequency.or(request.weight)?;
        let mut given = batch.cells[request.variables.len()..].iter().map(numbers);
        let (frequencies, weights) = (
            request.frequency.and_then(|_| given.next()?),
            request.weight.and_then(|_| given.next()?),
        );
        let mass = |row: usize| {
            let frequency =
                frequencies.map_or(1.0, |frequencies| frequencies[row].trunc().max(0.0));
            let weight = weights.map_or(1.0, |weights| weights[row]);
            let left_out = frequency == 0.0
                || weight.is_nan()
                || (request.positive_weights_only && weight <= 0.0);
            Mass {
                frequency,
                mass: if left_out {
                    f64::NAN
                } else {
                    frequency * weight.max(0.0)
                },
            }
        };
        Some((0..batch.groups.len()).map(mass).collect())
    }

    fn fold(&self, state: &mut State, batch: Batch<'_>) {
        let masses = self.masses(&batch);
        let masses = masses.as_deref();
        let firsts = first_rows(batch.groups, state.first_seen.len(), batch.group_count);
        state
            .first_seen
            .extend(firsts.iter().map(|&row| batch.position + u64::from(row)));
        if masses.is_some() || state.variables.is_empty() {
            state.rows.resize(batch.group_count, 0.0);
            for (row, &group) in batch.groups.iter().enumerate() {
                state.rows[group as usize] += masses.map_or(1.0, |masses| masses[row].frequency);
            }
        }
        for (variable, cells) in state.variables.iter_mut().zip(batch.cells) {
            variable.running.resize(batch.group_count, Running::new());
            match (numbers(cells), masses) {
                (Some(values), None) if self.needs_squares => {
                    running::add::<true>(&mut variable.running, batch.groups, values)
                }
                (Some(values), None) => {
                    running::add::<false>(&mut variable.running, batch.groups, values)
                }
                (Some(values), Some(masses)) => variable.add_weighted(&batch, values, masses),
                (None, _) => variable.count_texts(&batch, cells, masses),
            }
            if let Some(values) = numbers(cells).filter(|_| self.needs_values) {
                variable.keep_values(&batch, values, masses);
            }
        }
        let mut cells = &batch.cells[state.variables.len()
            + self
                .request
                .frequency
                .iter()
                .chain(&self.request.weight)
                .count()..];
        for (wanted, chosen) in self.request.extremes.iter().zip(&mut state.extremes) {
            let own;
            (own, cells) = cells.split_at(wanted.columns().count());
            chosen.resize(batch.group_count, Vec::new());
            for (row, &group) in batch.groups.iter().enumerate() {
                if masses.is_none_or(|masses| !masses[row].mass.is_nan()) {
                    wanted.offer(
                        &mut chosen[group as usize],
                        own,
                        row,
                        batch.position + row as u64,
                    );
                }
            }
        }
    }
}

fn numbers(cells: &Cells) -> Option<&[f64]> {
    match cells {
        Cells::Numbers { values, .. } => Some(values),
        Cells::Texts { .. } => None,
    }
}

impl VariableState {
    fn add_weighted(&mut self, batch: &Batch<'_>, values: &[f64], masses: &[Mass]) {
        self.weights.resize(batch.group_count, Sum::default());
        for ((&group, &value), &Mass { frequency, mass }) in batch
            .groups
            .iter()
            .zip(values)
            .zip(masses)
            .filter(|(_, mass)| !mass.mass.is_nan())
        {
            let running = &mut self.running[group as usize];
            if value.is_nan() {
                running.missing += frequency;
                continue;
            }
            running.note(value, frequency);
            let weighted = Sum::product(mass, value);
            running.sum.merge(weighted);
            running.squares.merge(weighted.times(value.into()));
            self.weights[group as usize].add(mass);
        }
    }

    fn count_texts(&mut self, batch: &Batch<'_>, cells: &Cells, masses: Option<&[Mass]>) {
        for (row, &group) in batch.groups.iter().enumerate() {
            let running = &mut self.running[group as usize];
            let counter = if cells.value(row).is_missing() {
                &mut running.missing
            } else {
                &mut running.count
            };
            *counter += masses.map_or(1.0, |masses| {
                if masses[row].mass.is_nan() {
                    0.0
                } else {
                    masses[row].frequency
                }
            });
        }
    }

    fn keep_values(&mut self, batch: &Batch<'_>, values: &[f64], masses: Option<&[Mass]>) {
        self.values
            .resize_with(batch.group_count, Distribution::default);
        if let ([only], None, false) = (&mut self.values[..], masses, has_nan(values)) {
            return only.extend(values);
        }
        for (row, (&group, &value)) in batch.groups.iter().zip(values).enumerate() {
            let mass = masses.map(|masses| masses[row].mass);
            if !value.is_nan() && !mass.is_some_and(f64::is_nan) {
                self.values[group as usize].push(value, mass);
            }
        }
    }

    fn add_to(&self, own: usize, total: &mut Statistics) {
        if let Some(&Running {
            count,
            missing,
            sum,
            squares,
            min,
            max,
        }) = self.running.get(own)
        {
            let weight = self.weights.get(own).copied().unwrap_or(count.into());
            total.moments.add_sums(&Moments {
                count,
                missing,
                weight,
                sum,
                squares,
                min,
                max,
                ..Moments::default()
            });
        }
        if let Some(values) = self.values.get(own) {
            total.distribution.get_or_insert_default().append(values);
        }
    }
}

/// Groups come in the order of their keys' raw values, those with missing keys among them.
pub fn summarize(engine: &Engine, table: &dyn TableReader, request: &Request) -> Result<Summary> {
    if let Some(summary) = engine.on_cluster(|cluster| cluster.summary(engine, table, request))? {
        return Ok(summary);
    }
    let (plan, lost_digits) = (Plan::new(request), AtomicBool::new(false));
    let (summary, numberings) = gather(engine, table, &plan, &|group| {
        if !plan.derive(group) {
            lost_digits.store(true, Ordering::Relaxed);
        }
    })?;
    centered(engine, &plan, summary, lost_digits.into_inner(), |means| {
        powers(engine, table, &plan, &numberings, means)
    })
}

/// The first pass. Also gives, for each thread's part, the number of each of its groups.
pub(super) fn gather(
    engine: &Engine,
    table: &dyn TableReader,
    plan: &Plan<'_>,
    finish: &(dyn Fn(&mut Group) + Sync),
) -> Result<(Summary, Vec<Vec<u32>>)> {
    let request = plan.request;
    let start = |_| State {
        rows: Vec::new(),
        first_seen: Vec::new(),
        variables: request
            .variables
            .iter()
            .map(|_| VariableState::default())
            .collect(),
        extremes: vec![Vec::new(); request.extremes.len()],
    };
    let (found, parts) = fold_groups(
        engine,
        table,
        &request.keys,
        &plan.columns(),
        &start,
        &|state, batch| plan.fold(state, batch),
    )?;
    let mut summary = Summary::empty(found.rows_read, request);
    // For each part, its own number of each group.
    let own_numbers = |part: &Part<State>| {
        let mut own = vec![u32::MAX; found.levels.len()];
        part.groups
            .iter()
            .zip(0..)
            .for_each(|(&group, number)| own[group as usize] = number);
        own
    };
    let own_numbers: Vec<Vec<u32>> = parts.iter().map(own_numbers).collect();
    let joined = |(number, levels): (usize, Vec<u32>)| {
        let mut group = summary.empty_group(levels);
        for (Part { state, .. }, own) in parts.iter().zip(&own_numbers) {
            if let Some(&coming) = own.get(number + LOOKAHEAD).filter(|own| **own != u32::MAX) {
                state.prefetch(coming as usize);
            }
            state.add_to(own[number] as usize, request, &mut group);
        }
        finish(&mut group);
        group
    };
    summary.groups = if parts.len() > 1 {
        engine.install(|| {
            Ok(found
                .levels
                .into_par_iter()
                .enumerate()
                .map(joined)
                .collect())
        })?
    } else {
        found.levels.into_iter().enumerate().map(joined).collect()
    };
    summary.keys = found.keys.into();
    Ok((summary, parts.into_iter().map(|part| part.groups).collect()))
}

/// The sums of the first four powers of the deviations from a mean.
pub type Powers = [Sum; 4];

/// Adds a part's sums, which are for each variable of each of its groups.
pub(super) fn add_powers(
    totals: &mut [Powers],
    sums: impl Iterator<Item = Powers>,
    numbering: &[u32],
    width: usize,
) {
    for (place, sums) in sums.enumerate() {
        let total = &mut totals[numbering[place / width] as usize * width + place % width];
        total
            .iter_mut()
            .zip(sums)
            .for_each(|(total, sum)| total.merge(sum));
    }
}

/// The second pass. `means` and the result have an entry for each variable of each group.
pub(super) fn powers(
    engine: &Engine,
    table: &dyn TableReader,
    plan: &Plan<'_>,
    numberings: &[Vec<u32>],
    means: &[f64],
) -> Result<Vec<Powers>> {
    let width = plan.request.variables.len();
    let start = |part: usize| {
        let means = numberings[part]
            .iter()
            .flat_map(|&group| &means[group as usize * width..][..width]);
        means
            .map(|&mean| (mean, Powers::default()))
            .collect::<Vec<_>>()
    };
    let fold = |state: &mut Vec<(f64, [Sum; 4])>, batch: Batch<'_>| {
        let masses = plan.masses(&batch);
        for (variable, values) in batch.cells[..width].iter().map(numbers).enumerate() {
            if let (true, None, Some((mean, sums))) = (
                plan.request.keys.is_empty(),
                &masses,
                state.get_mut(variable),
            ) {
                running::add_powers(sums, values.unwrap_or_default(), *mean);
                continue;
            }
            for (row, (&group, value)) in batch
                .groups
                .iter()
                .zip(values.unwrap_or_default())
                .enumerate()
            {
                // A view may give other rows when it is read again.
                let Some((mean, sums)) = state.get_mut(group as usize * width + variable) else {
                    continue;
                };
                let deviation = value - *mean;
                let mut term = masses.as_ref().map_or(1.0, |masses| masses[row].mass) * deviation;
                if !term.is_nan() {
                    for sum in sums {
                        sum.add(term);
                        term *= deviation;
                    }
                }
            }
        }
    };
    let (_, parts) = fold_groups(
        engine,
        table,
        &plan.request.keys,
        &plan.columns(),
        &start,
        &fold,
    )?;
    let mut totals = vec![Powers::default(); means.len()];
    for (part, numbering) in parts.iter().zip(numberings) {
        add_powers(
            &mut totals,
            part.state.iter().map(|(_, sums)| *sums),
            numbering,
            width,
        );
    }
    Ok(totals)
}

/// Finishes a summary, with a second pass where one is needed.
pub(super) fn centered(
    engine: &Engine,
    plan: &Plan<'_>,
    mut summary: Summary,
    lost_digits: bool,
    powers: impl FnOnce(&[f64]) -> Result<Vec<Powers>>,
) -> Result<Summary> {
    let needs_shape = plan
        .request
        .statistics
        .iter()
        .copied()
        .any(Statistic::needs_shape);
    if lost_digits || needs_shape {
        let variables = summary.groups.iter().flat_map(|group| &group.variables);
        let totals = powers(
            &variables
                .map(|variable| variable.moments.mean())
                .collect::<Vec<_>>(),
        )?;
        center(&mut summary.groups, totals, needs_shape);
    }
    if !plan.request.keys.is_empty() {
        summary.groups.retain(|group| group.rows > 0.0);
    }
    summary.sort_values(engine)?;
    Ok(summary)
}

/// A group that kept its digits is left alone, so that its result does not depend on the others.
fn center(groups: &mut [Group], totals: Vec<Powers>, needs_shape: bool) {
    for (variable, total) in groups
        .iter_mut()
        .flat_map(|group| &mut group.variables)
        .zip(totals)
    {
        let moments = &mut variable.moments;
        if !needs_shape && moments.derive_deviations() {
            continue;
        }
        let [first, second, third, fourth] = total.map(Sum::value);
        // The mean was rounded; `shift` is what that left.
        let shift = if first == 0.0 {
            0.0
        } else {
            first / moments.weight.value()
        };
        moments.deviations = (second - shift * first).max(0.0);
        moments.cubed_deviations = third - 3.0 * shift * second + 2.0 * shift * shift * first;
        moments.fourth_deviations = fourth - 4.0 * shift * third + 6.0 * shift * shift * second
            - 3.0 * shift.powi(3) * first;
    }
}
