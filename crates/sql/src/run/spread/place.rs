//! Where each step of a plan runs.

use caslet_engine::scan;
use caslet_engine::sort::sorted;
use caslet_store::SortKey as TableKey;
use caslet_values::Result;

use super::{Placed, Staged, needs_session};
use crate::plan::{ColumnId, Definitions, Expr, Plan, SortKey};
use crate::run::join::key_of;
use crate::run::join_order::leader;
use crate::run::stream::{column_name, info_of};
use crate::run::{Need, Runner};

impl Runner<'_> {
    /// The plan's rows, in its order if that is needed. Steps that cannot join a fragment are run on the way.
    pub(super) fn place(&self, plan: &Plan, need: &Need) -> Result<Placed> {
        if !self.is_spread(plan) {
            return Ok(Placed::here(plan.clone()));
        }
        let mut plan = plan.clone();
        match &mut plan {
            Plan::Extend { columns, .. } => columns.retain(|(id, _)| need.columns.contains(id)),
            Plan::Group {
                summaries,
                remerge: false,
                ..
            } => summaries.retain(|summary| need.columns.contains(&summary.id)),
            Plan::Sort { input, .. } if !need.ordered => return self.place(input, need),
            Plan::Window { input, window } if !need.columns.contains(&window.id) => {
                return self.place(input, need);
            }
            _ => {}
        }
        if plan.expressions().into_iter().any(needs_session) {
            self.engine.note("The step ran part of its query on the controller, because a function there needs the session or the order of the rows.".to_owned());
            return self.with_fetched_inputs(plan, need).map(Placed::here);
        }
        for expr in plan.expressions_mut() {
            *expr = self.resolved(expr)?;
        }
        let below = need.and(plan.expressions());
        match plan {
            Plan::Scan { .. } | Plan::OneRow => Ok(self.driving(plan)),
            Plan::Named {
                ref query,
                ref columns,
            } => {
                let known = self
                    .spread_named
                    .borrow()
                    .get(&query.address())
                    .map(|(_, table)| table.clone());
                let table = known.map_or_else(
                    || {
                        self.spread_values(&query.plan, &query.values, true, false)
                            .map(|(table, _)| table)
                    },
                    Ok,
                )?;
                self.spread_named
                    .borrow_mut()
                    .insert(query.address(), (query.clone(), table.clone()));
                let layout = columns
                    .iter()
                    .copied()
                    .zip(query.values.iter().map(|value| value.ty.clone()))
                    .collect();
                Ok(self.read_staged(Staged {
                    table: scan::stacked(&info_of(&layout), &[table]),
                    columns: columns.clone(),
                    base_rows: plan.base_rows(),
                }))
            }
            Plan::Filter { input, conditions } => {
                let (mut correlated, plain): (Vec<_>, _) =
                    conditions.into_iter().partition(Expr::is_correlated);
                let placed = self
                    .place(&input, &below)?
                    .then(|input| input.filtered(plain));
                let used = need.and(&correlated);
                let placed = self.with_thinned(placed, correlated.iter_mut(), &used)?;
                Ok(placed.then(|input| input.filtered(correlated)))
            }
            Plan::Extend { input, mut columns } => {
                let values = columns.iter_mut().map(|(_, value)| value);
                let placed = self.with_thinned(self.place(&input, &below)?, values, &below)?;
                Ok(placed.then(|input| input.extended(columns)))
            }
            Plan::Repeat { input, count } => Ok(self
                .place(&input, &below)?
                .then(|input| Plan::Repeat { input, count })),
            Plan::Inner {
                ref inputs,
                ref conditions,
            } => {
                let parts: Vec<_> = inputs
                    .iter()
                    .map(|input| (input.columns(), input.base_rows()))
                    .collect();
                let largest = || {
                    (0..inputs.len())
                        .max_by_key(|&place| {
                            (self.is_spread(&inputs[place]), parts[place].1 as u64)
                        })
                        .unwrap_or(0)
                };
                let first = if need.ordered {
                    leader(&parts, conditions)
                } else {
                    largest()
                };
                self.led_by(plan, first, &below)
            }
            Plan::Outer {
                left,
                right,
                full: false,
                by_key,
                conditions,
            } => {
                let (own, other) = (left.columns(), right.columns());
                let keys = conditions
                    .iter()
                    .filter(|_| by_key && need.ordered)
                    .filter_map(|condition| key_of(condition, &own, &other));
                let keys: Vec<_> = keys
                    .map(|(key, _)| SortKey::ascending(key.clone()))
                    .collect();
                let join = Plan::Outer {
                    left,
                    right,
                    full: false,
                    by_key: false,
                    conditions,
                };
                if keys.is_empty() {
                    self.led_by(join, 0, &below)
                } else {
                    self.place(
                        &Plan::Sort {
                            input: Box::new(join),
                            keys,
                            ties: true,
                        },
                        need,
                    )
                }
            }
            Plan::Group {
                input,
                keys,
                summaries,
                remerge,
            } => self.place_group(&input, keys, summaries, remerge, need),
            Plan::Sort { input, keys, ties } => {
                let placed = self.place(
                    &input,
                    &Need {
                        ordered: ties,
                        ..below
                    },
                )?;
                if placed.driver.is_none() {
                    return Ok(placed.then(|input| Plan::Sort { input, keys, ties }));
                }
                let (placed, columns) =
                    self.with_columns(placed, keys.iter().map(|key| key.value.clone()));
                let staged = self.stage(
                    placed,
                    &Need {
                        ordered: ties,
                        ..need.and(&columns)
                    },
                    false,
                )?;
                let named = |(key, column): (&SortKey, ColumnId)| TableKey {
                    column: column_name(column),
                    descending: key.descending,
                };
                let keys: Vec<_> = keys
                    .iter()
                    .zip(columns.iter().filter_map(Expr::as_column))
                    .map(named)
                    .collect();
                Ok(self.read_staged(Staged {
                    table: sorted(self.engine, staged.table, &keys)?,
                    ..staged
                }))
            }
            Plan::Limit { input, skip, take } => {
                let (below, end) = (
                    Need {
                        ordered: true,
                        ..below
                    },
                    take.map(|take| take.saturating_add(skip)),
                );
                let placed = self.place(&input, &below)?;
                if placed.driver.is_none() {
                    return Ok(placed.then(|input| Plan::Limit { input, skip, take }));
                }
                let staged = self.stage(
                    placed.then(|input| Plan::Limit {
                        input,
                        skip: 0,
                        take: end,
                    }),
                    &below,
                    true,
                )?;
                Ok(self.read_staged(Staged {
                    table: scan::row_range(self.engine, staged.table, skip, end)?,
                    ..staged
                }))
            }
            Plan::Append {
                ref inputs,
                ref columns,
            } => {
                let (layout, mut tables) = (super::needed(&plan, need), Vec::new());
                for (input, values) in inputs {
                    let values: Vec<_> = columns
                        .iter()
                        .zip(values)
                        .filter(|(id, _)| need.columns.contains(*id))
                        .map(|(_, value)| value.clone())
                        .collect();
                    tables.push(self.spread_values(input, &values, need.ordered, false)?.0);
                }
                let table =
                    self.cluster()?
                        .keeper(self.engine)
                        .joined("", info_of(&layout), &tables)?;
                Ok(self.read_staged(Staged {
                    table,
                    columns: layout.iter().map(|(id, _)| *id).collect(),
                    base_rows: plan.base_rows(),
                }))
            }
            Plan::Outer { .. } | Plan::Window { .. } => {
                self.on_one_worker(self.with_fetched_inputs(plan, need)?, need)
            }
        }
    }

    /// The rows with a column for each of `values`, and those columns.
    pub(super) fn with_columns(
        &self,
        placed: Placed,
        values: impl Iterator<Item = Expr>,
    ) -> (Placed, Vec<Expr>) {
        let mut new = Definitions::new();
        let column = |value: Expr| match value.as_column() {
            Some(_) => value,
            None => {
                let (id, value) = new.push_mut((self.ids.fresh(), value));
                Expr::column(*id, value.ty.clone())
            }
        };
        let columns = values.map(column).collect();
        (placed.then(|input| input.extended(new)), columns)
    }

    fn with_fetched_inputs(&self, mut plan: Plan, need: &Need) -> Result<Plan> {
        let below = Need {
            ordered: true,
            ..need.and(plan.expressions())
        };
        for input in plan.inputs_mut() {
            *input = self.fetched(self.place(input, &below)?, &below)?;
        }
        Ok(plan)
    }

    /// For a step that must see all rows of its inputs, which are scans.
    pub(super) fn on_one_worker(&self, mut plan: Plan, need: &Need) -> Result<Placed> {
        let held = plan
            .inputs_mut()
            .into_iter()
            .find(|input| self.is_spread(input));
        let driver = held.and_then(|input| {
            let Placed { plan, driver } = self.driving(input.clone());
            *input = plan;
            driver
        });
        match driver.map(|driver| (0..driver.table.slice_count(), driver.table)) {
            Some((slices, table)) => self.in_runs(plan, table, Vec::from([slices]), need),
            None => Ok(Placed::here(plan)),
        }
    }

    /// A join whose rows come in the order of one input. Each worker joins its share of that to the whole of the others.
    fn led_by(&self, mut join: Plan, first: usize, below: &Need) -> Result<Placed> {
        let inputs = join
            .inputs()
            .into_iter()
            .map(|input| self.place(input, below))
            .collect::<Result<Vec<_>>>()?;
        let (stays, mut driver) = (inputs.iter().all(|input| input.driver.is_none()), None);
        for (place, (input, placed)) in join.inputs_mut().into_iter().zip(inputs).enumerate() {
            *input = match placed {
                placed if stays => placed.plan,
                placed if place != first => self.fetched(placed, below)?,
                placed => {
                    let leading = if placed.driver.is_some() {
                        placed
                    } else {
                        self.driving(self.fetched(placed, below)?)
                    };
                    driver = leading.driver;
                    leading.plan
                }
            };
        }
        Ok(Placed { plan: join, driver })
    }
}
