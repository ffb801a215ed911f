//! Runs a plan on the workers of a cluster, in fragments.
//!
//! A fragment is the steps that can take the rows of one table, its *driver*, a share at a time: filters, computed
//! columns, joins that it leads, and the first half of a summary. Its result is a table on the workers, which drives
//! the next. Sorts and the second half of a summary first shuffle that table by ranges of their keys.

mod grouping;
mod place;
mod thinning;

use std::sync::Arc;

use caslet_engine::cluster::{Cluster, Fragment, Shares, Table};
use caslet_engine::step::Journal;
use caslet_engine::{Engine, scan};
use caslet_store::MemoryTable;
use caslet_values::{Error, Result, Settings};
use serde::{Deserialize, Serialize};

use super::stream::{Layout, info_of};
use super::{Need, Runner};
use crate::Step;
use crate::eval::Environment;
use crate::plan::{ColumnId, Expr, Ids, Op, Plan, Type, wire};

#[derive(Serialize, Deserialize)]
struct Code {
    plan: Plan,
    values: Vec<Expr>,
    ordered: bool,
    ids: Ids,
}

#[derive(Serialize, Deserialize)]
struct Report {
    notes: Vec<String>,
    step: Step,
}

/// A worker's side of a [`Fragment`]: its rows, and its report.
pub fn run_fragment(
    engine: &Engine,
    code: &[u8],
    settings: &Arc<Settings>,
    tables: Vec<Table>,
) -> Result<(Arc<MemoryTable>, Vec<u8>)> {
    let Code {
        plan,
        values,
        ordered,
        ids,
    } = wire::decode(code, tables, settings)?;
    let host = Journal::new(settings, &engine.cancel);
    let environment = Arc::new(Environment::new(&host));
    let (table, step) = Runner::new(engine, &host, environment.clone(), &ids).values_here(
        &plan,
        &values,
        ordered,
        u64::MAX,
    )?;
    Ok((
        table,
        wire::encode(
            &Report {
                notes: Vec::from_iter(environment.take_notes()),
                step,
            },
            None,
        )?
        .0,
    ))
}

struct Driver {
    table: Table,
    /// One for each of the table's.
    columns: Vec<ColumnId>,
    /// The column that numbers its slices.
    slice: ColumnId,
}

/// A plan that has not run yet. Without a driver, it is the controller's to run.
struct Placed {
    plan: Plan,
    driver: Option<Driver>,
}

impl Placed {
    fn here(plan: Plan) -> Self {
        Self { plan, driver: None }
    }

    fn then(self, step: impl FnOnce(Box<Plan>) -> Plan) -> Self {
        Self {
            plan: step(Box::new(self.plan)),
            ..self
        }
    }
}

/// A result that a later step reads.
#[derive(Clone)]
struct Staged {
    table: Table,
    columns: Vec<ColumnId>,
    base_rows: f64,
}

impl Staged {
    fn scan(self) -> Plan {
        Plan::Scan {
            name: "(an earlier result)".to_owned(),
            table: self.table,
            columns: self.columns,
            base_rows: self.base_rows,
        }
    }
}

/// Whether only the session can compute it, and only in row order.
fn needs_session(expr: &Expr) -> bool {
    fn is_anywhere_in(plan: &Plan) -> bool {
        let is_in_named = matches!(plan, Plan::Named { query, .. } if query.values.iter().any(needs_session) || is_anywhere_in(&query.plan));
        is_in_named
            || plan.expressions().into_iter().any(needs_session)
            || plan.inputs().into_iter().any(is_anywhere_in)
    }
    expr.any(&|op| match op {
        Op::Subquery(subquery) => needs_session(&subquery.value) || is_anywhere_in(&subquery.plan),
        op => op.has_effects(),
    })
}

fn needed(plan: &Plan, need: &Need) -> Layout {
    let mut layout = plan.typed_columns();
    layout.retain(|(id, _)| need.columns.contains(id));
    layout
}

fn values_of(layout: &Layout) -> Vec<Expr> {
    layout
        .iter()
        .map(|(id, ty)| Expr::column(*id, ty.clone()))
        .collect()
}

impl Runner<'_> {
    fn cluster(&self) -> Result<&dyn Cluster> {
        self.engine
            .cluster
            .as_deref()
            .ok_or_else(|| Error::internal("a query was spread without a cluster"))
    }

    fn is_held(&self, table: &Table) -> bool {
        self.engine
            .cluster
            .as_ref()
            .is_some_and(|cluster| cluster.holds(table.as_ref()))
    }

    /// Whether it reads a table of the workers, other than in a subquery.
    pub(super) fn is_spread(&self, plan: &Plan) -> bool {
        match plan {
            _ if self.engine.cluster.is_none() => false,
            Plan::Scan { table, .. } => self.is_held(table),
            Plan::Named { query, .. } => self.is_spread(&query.plan),
            _ => plan.inputs().into_iter().any(|input| self.is_spread(input)),
        }
    }

    /// A table with a column for each value. With `returns`, one of few rows comes back to the controller.
    pub(super) fn spread_values(
        &self,
        plan: &Plan,
        values: &[Expr],
        ordered: bool,
        returns: bool,
    ) -> Result<(Table, Step)> {
        let need = Need {
            ordered,
            ..Need::default()
        }
        .and(values);
        let mut placed = self.place(plan, &need)?;
        if values.iter().any(needs_session) {
            placed = Placed::here(self.fetched(placed, &need)?);
        }
        let layout = values
            .iter()
            .map(|value| (self.ids.fresh(), value.ty.clone()))
            .collect();
        self.finish(placed, values, &layout, ordered, returns)
    }

    fn finish(
        &self,
        placed: Placed,
        values: &[Expr],
        layout: &Layout,
        ordered: bool,
        returns: bool,
    ) -> Result<(Table, Step)> {
        let Some(Driver { table, slice, .. }) = placed.driver else {
            let (table, step) = self.values_here(&placed.plan, values, ordered, u64::MAX)?;
            return Ok((scan::stacked(&info_of(layout), &[table]), step));
        };
        let mut values = values
            .iter()
            .map(|value| self.resolved(value))
            .collect::<Result<Vec<_>>>()?;
        values.extend(ordered.then(|| Expr::column(slice, Type::Number)));
        let code = Code {
            plan: placed.plan,
            values,
            ordered,
            ids: self.ids.clone(),
        };
        self.evaluate(
            &code,
            table,
            if ordered {
                Shares::Numbered
            } else {
                Shares::Unordered
            },
            layout,
            returns,
        )
    }

    fn evaluate(
        &self,
        code: &Code,
        driver: Table,
        shares: Shares,
        layout: &Layout,
        returns_few_rows: bool,
    ) -> Result<(Table, Step)> {
        let ((code, tables), settings) = (
            wire::encode(code, Some(driver))?,
            self.environment.settings.clone(),
        );
        let fragment = Fragment {
            code,
            settings: settings.clone(),
            tables,
            shares,
            columns: info_of(layout).columns,
            returns_few_rows,
        };
        let (table, reports) = self.cluster()?.evaluate(self.engine, fragment)?;
        let mut first_step = None;
        for report in reports {
            let Report { notes, step } = wire::decode(&report, Vec::new(), &settings)?;
            notes
                .into_iter()
                .for_each(|note| self.environment.note(note));
            first_step.get_or_insert(step);
        }
        Ok((
            table,
            first_step.ok_or_else(|| Error::internal("no worker ran a query's fragment"))?,
        ))
    }

    /// Keeps the step of a result for _METHOD, which shows it after the query's own.
    fn keep_step(&self, (table, step): (Table, Step), layout: &Layout, base_rows: f64) -> Staged {
        self.subquery_steps
            .borrow_mut()
            .insert(self.ids.fresh() as usize, step);
        Staged {
            table,
            columns: layout.iter().map(|(id, _)| *id).collect(),
            base_rows,
        }
    }

    /// Runs the plan for its needed columns.
    fn stage(&self, placed: Placed, need: &Need, returns: bool) -> Result<Staged> {
        let (layout, base_rows) = (needed(&placed.plan, need), placed.plan.base_rows());
        Ok(self.keep_step(
            self.finish(placed, &values_of(&layout), &layout, need.ordered, returns)?,
            &layout,
            base_rows,
        ))
    }

    /// The plan as one that any node can read whole. A table of the workers is read as it is.
    fn fetched(&self, placed: Placed, need: &Need) -> Result<Plan> {
        match placed {
            Placed {
                plan: scan @ Plan::Scan { .. },
                driver: Some(_),
            } => Ok(scan),
            other => Ok(self.stage(other, need, false)?.scan()),
        }
    }

    /// Runs a plan on runs of slices of `driver`, which it scans once.
    fn in_runs(
        &self,
        plan: Plan,
        driver: Table,
        runs: Vec<std::ops::Range<usize>>,
        need: &Need,
    ) -> Result<Placed> {
        let (layout, base_rows) = (needed(&plan, need), plan.base_rows());
        let code = Code {
            plan,
            values: values_of(&layout),
            ordered: need.ordered,
            ids: self.ids.clone(),
        };
        let result = self.evaluate(&code, driver, Shares::Runs(runs), &layout, false)?;
        Ok(self.read_staged(self.keep_step(result, &layout, base_rows)))
    }

    /// Makes the scan a driver, if its table has slices.
    fn driving(&self, scan: Plan) -> Placed {
        match scan {
            Plan::Scan {
                name,
                table,
                mut columns,
                base_rows,
            } if table.slice_count() > 0 => {
                // A table of its own, so that another scan of the same one still reads all of it.
                let (table, slice) = (
                    scan::stacked(table.info(), std::slice::from_ref(&table)),
                    self.ids.fresh(),
                );
                columns.truncate(table.info().columns.len());
                let driver = Driver {
                    table: table.clone(),
                    columns: columns.clone(),
                    slice,
                };
                columns.push(slice);
                Placed {
                    plan: Plan::Scan {
                        name,
                        table,
                        columns,
                        base_rows,
                    },
                    driver: Some(driver),
                }
            }
            other => Placed::here(other),
        }
    }

    fn read_staged(&self, staged: Staged) -> Placed {
        if self.is_held(&staged.table) {
            self.driving(staged.scan())
        } else {
            Placed::here(staged.scan())
        }
    }
}
