//! GROUP BY and DISTINCT on a cluster.

use std::sync::Arc;

use caslet_columns::{Column, find_column};
use caslet_engine::cluster::Table;
use caslet_store::SortKey;
use caslet_values::Result;

use super::{Driver, Placed, Staged};
use crate::plan::{ColumnId, Definitions, Expr, Op, Plan, Statistic, Summary, Type};
use crate::run::stream::column_name;
use crate::run::{Need, Runner};

/// What each worker computes of its own rows, and what makes the statistic of those results.
fn halves(summary: &Summary) -> Option<(Statistic, Statistic)> {
    match summary.statistic {
        own @ (Statistic::Min | Statistic::Max) => Some((own, own)),
        _ if summary.distinct => None,
        own @ (Statistic::Rows | Statistic::Count) => Some((own, Statistic::SumOfCounts)),
        Statistic::Sum => Some((Statistic::Total, Statistic::SumOfTotals)),
        Statistic::Mean => Some((Statistic::Total, Statistic::MeanOfTotals)),
        _ => None,
    }
}

/// Whether the key is equal and ordered just as a sort finds the column.
fn stands_for(key: &Expr, id: ColumnId, column: &Column) -> bool {
    match key.op {
        Op::Key => stands_for(&key.args[0], id, column),
        Op::Convert if !column.is_exact() && key.ty == Type::seen_in(column) => {
            key.args[0].as_column() == Some(id)
        }
        _ => key.as_column() == Some(id),
    }
}

/// The first keys of the driver's order that are also group keys, so that no group has rows on both sides of a change in them.
/// Groups that must be `ordered` need them as their own first keys.
fn shared_keys(driver: &Driver, keys: &Definitions, ordered: bool) -> Vec<SortKey> {
    let info = driver.table.info();
    let is_shared = |&(place, sorted): &(usize, &SortKey)| {
        let Ok(column) = find_column(&info.columns, &sorted.column) else {
            return false;
        };
        let is_it = |(_, key): &(ColumnId, Expr)| {
            stands_for(key, driver.columns[column], &info.columns[column])
        };
        match ordered {
            true => !sorted.descending && keys.get(place).is_some_and(is_it),
            false => keys.iter().any(is_it),
        }
    };
    let shared = info.sorted_by.iter().enumerate().take_while(is_shared);
    shared.map(|(_, key)| key.clone()).collect()
}

/// Has the scan of `old` read another table of the same rows.
fn rescan(plan: &mut Plan, old: &Table, new: &Table) {
    match plan {
        Plan::Scan { table, .. } if Arc::ptr_eq(table, old) => *table = new.clone(),
        _ => plan
            .inputs_mut()
            .into_iter()
            .for_each(|input| rescan(input, old, new)),
    }
}

impl Runner<'_> {
    pub(super) fn place_group(
        &self,
        input: &Plan,
        keys: Definitions,
        mut summaries: Vec<Summary>,
        remerge: bool,
        need: &Need,
    ) -> Result<Placed> {
        let carried = if remerge {
            need.clone()
        } else {
            Need::default()
        };
        let arguments = || summaries.iter().map(|summary| &summary.argument);
        let placed = self.place(
            input,
            &carried.and(keys.iter().map(|(_, key)| key).chain(arguments())),
        )?;
        let whole = |input| Plan::Group {
            input,
            keys: keys.clone(),
            summaries: summaries.clone(),
            remerge,
        };
        let Some(driver) = &placed.driver else {
            return Ok(placed.then(whole));
        };
        let shared = shared_keys(driver, &keys, need.ordered);
        if !shared.is_empty()
            && let Some((table, runs)) =
                self.cluster()?
                    .in_whole_groups(self.engine, driver.table.as_ref(), &shared)?
        {
            let mut plan = whole(Box::new(placed.plan));
            rescan(&mut plan, &driver.table, &table);
            return self.in_runs(plan, table, runs, need);
        }
        let (ids, values): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        let halves = summaries
            .iter()
            .map(halves)
            .collect::<Option<Vec<_>>>()
            .filter(|_| !remerge);
        let is_reduced = halves.is_some();
        let (placed, columns) = match halves {
            None => self.with_columns(placed, values.into_iter()),
            Some(halves) => {
                let own_keys = self.renamed(values);
                let split = |(summary, (first, second)): (&mut Summary, _)| {
                    let partial = Summary {
                        id: self.ids.fresh(),
                        statistic: first,
                        argument: summary.argument.clone(),
                        distinct: false,
                    };
                    *summary = Summary {
                        id: summary.id,
                        statistic: second,
                        argument: partial.result(),
                        distinct: false,
                    };
                    partial
                };
                let partials = summaries.iter_mut().zip(halves).map(split).collect();
                let columns = crate::run::group::columns_of(&own_keys);
                (
                    placed.then(|input| input.grouped(own_keys, partials)),
                    columns,
                )
            }
        };
        let used = carried.and(
            columns
                .iter()
                .chain(summaries.iter().map(|summary| &summary.argument)),
        );
        let staged = self.stage(placed, &used, is_reduced)?;
        let order: Vec<_> = columns
            .iter()
            .filter_map(Expr::as_column)
            .map(|id| SortKey {
                column: column_name(id),
                descending: false,
            })
            .collect();
        let grouped = |staged: Staged| Plan::Group {
            input: Box::new(staged.scan()),
            keys: ids.into_iter().zip(columns).collect(),
            summaries,
            remerge,
        };
        if order.is_empty() {
            return self.on_one_worker(grouped(staged), need);
        }
        match self
            .cluster()?
            .partitioned(self.engine, staged.table.as_ref(), &order)?
        {
            Some((table, ranges)) => self.in_runs(
                grouped(Staged {
                    table: table.clone(),
                    ..staged
                }),
                table,
                ranges,
                need,
            ),
            None => Ok(Placed::here(grouped(staged))),
        }
    }
}
