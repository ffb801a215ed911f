//! Lowers a plan to DataFusion's operators and runs it.
//!
//! It goes in stages: a join's smaller side and a subquery run first, so later choices rest on real sizes.
//! No DataFusion optimizer sees the plans, since each would be free to change the order of rows.

mod compute;
mod extreme;
mod group;
mod join;
mod join_order;
mod keys;
mod lookup;
mod nodes;
mod partial;
mod runtime;
mod spread;
mod statistics;
mod stream;
mod subquery;
mod sum;
mod window;

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;

use arrow::compute::take;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use caslet_columns::{arrow_error, block};
use caslet_engine::Engine;
use caslet_engine::cluster::Table;
use caslet_store::MemoryTable;
use caslet_values::{Host, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::union::UnionExec;
use hashbrown::HashMap;

use self::join::{Join, Kind};
pub use self::spread::run_fragment;
use self::stream::{Layout, Stream};
use crate::eval::{CallStates, Environment};
use crate::plan::pushdown::push_down;
use crate::plan::{ColumnId, ColumnSet, Expr, Ids, NamedPlan, Plan, Shared, Subquery, Type};
use crate::remote::narrowed;
use crate::{Method, Step};

/// What the step above takes from a step.
#[derive(Clone, Default)]
pub struct Need {
    columns: ColumnSet,
    /// Whether the order of the rows can be seen.
    ordered: bool,
    /// Whether the rows go on to an operator, rather than straight into a table.
    small_batches: bool,
}

impl Need {
    /// This, and what computing `exprs` takes.
    fn and<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Need {
        let mut need = self.clone();
        for expr in exprs {
            expr.add_columns(&mut need.columns);
            need.ordered |= expr.has_effects();
        }
        need
    }

    fn for_operator(&self, ordered: bool) -> Need {
        Need {
            columns: self.columns.clone(),
            ordered,
            small_batches: true,
        }
    }
}

type NamedRows = (Shared<NamedPlan>, Arc<MemoryTable>, Step);
/// By a subquery's address and its outer values.
type Answers = HashMap<(usize, Vec<u8>), (Shared<Subquery>, subquery::Answer)>;

pub fn in_memory(table: &Table) -> Option<&MemoryTable> {
    table.as_any()?.downcast_ref()
}

pub fn held_here(engine: &Engine, table: &Table) -> Result<MemoryTable> {
    in_memory(table)
        .cloned()
        .map_or_else(|| caslet_engine::scan::collect(engine, table.as_ref()), Ok)
}

pub struct Runner<'a> {
    engine: &'a Engine,
    host: &'a dyn Host,
    environment: Arc<Environment>,
    ids: &'a Ids,
    task_context: OnceCell<Arc<TaskContext>>,
    /// Whether an operator has been given several partitions, and so needs threads.
    has_parallel_work: Cell<bool>,
    states: RefCell<CallStates>,
    /// The outer values of the subqueries that are running.
    parameters: RefCell<HashMap<ColumnId, Expr>>,
    /// By the address of the query, which each entry holds on to.
    named: RefCell<HashMap<usize, NamedRows>>,
    /// As `named`, for those on the workers.
    spread_named: RefCell<HashMap<usize, (Shared<NamedPlan>, Table)>>,
    answers: RefCell<Answers>,
    /// The plans of subqueries that ran on their own.
    subquery_steps: RefCell<HashMap<usize, Step>>,
}

impl<'a> Runner<'a> {
    pub fn new(
        engine: &'a Engine,
        host: &'a dyn Host,
        environment: Arc<Environment>,
        ids: &'a Ids,
    ) -> Self {
        Self {
            engine,
            host,
            environment,
            ids,
            task_context: OnceCell::new(),
            has_parallel_work: Cell::new(false),
            states: RefCell::default(),
            parameters: RefCell::default(),
            named: RefCell::default(),
            spread_named: RefCell::default(),
            answers: RefCell::default(),
            subquery_steps: RefCell::default(),
        }
    }

    /// A table with a column for each value, and the steps of the query and then of its subqueries.
    /// On a cluster the table stays on the workers, unless it is small and `returns` is set.
    pub fn run(&self, plan: Plan, values: &[Expr], returns: bool) -> Result<(Table, Vec<Step>)> {
        let plan = push_down(plan);
        let (table, step) = if self.is_spread(&plan) {
            self.spread_values(&plan, values, true, returns)?
        } else {
            self.values_here(&plan, values, true, u64::MAX)
                .map(|(table, step)| (table as Table, step))?
        };
        let mut subqueries: Vec<Step> = self.subquery_steps.take().into_values().collect();
        subqueries.sort_by_cached_key(|step| format!("{step:?}"));
        Ok((table, [step].into_iter().chain(subqueries).collect()))
    }

    fn values(
        &self,
        plan: &Plan,
        values: &[Expr],
        ordered: bool,
        enough: u64,
    ) -> Result<(Arc<MemoryTable>, Step)> {
        if !self.is_spread(plan)
            || plan.uses_parameters()
            || values.iter().any(Expr::uses_parameters)
        {
            return self.values_here(plan, values, ordered, enough);
        }
        let limited = (enough < u64::MAX).then(|| Plan::Limit {
            input: Box::new(plan.clone()),
            skip: 0,
            take: Some(enough),
        });
        let (table, step) =
            self.spread_values(limited.as_ref().unwrap_or(plan), values, ordered, true)?;
        Ok((Arc::new(held_here(self.engine, &table)?), step))
    }

    fn values_here(
        &self,
        plan: &Plan,
        values: &[Expr],
        ordered: bool,
        enough: u64,
    ) -> Result<(Arc<MemoryTable>, Step)> {
        let need = Need {
            ordered,
            ..Need::default()
        };
        let stream = self.lower(plan, &need.and(values))?;
        let stream = self.extend(
            stream,
            values
                .iter()
                .map(|value| (self.ids.fresh(), value.clone()))
                .collect(),
            &need,
        )?;
        Ok((self.table(&stream, enough)?, stream.step))
    }

    fn task_context(&self) -> Result<Arc<TaskContext>> {
        match self.task_context.get() {
            Some(context) => Ok(context.clone()),
            None => runtime::task_context(self.engine)
                .map(|context| self.task_context.get_or_init(|| context).clone()),
        }
    }

    /// The stream has at least the needed columns.
    fn lower(&self, plan: &Plan, need: &Need) -> Result<Stream> {
        let threads = self.engine.tuning.threads;
        let below = need.and(plan.expressions());
        match plan {
            Plan::Scan {
                name,
                table,
                columns,
                ..
            } => {
                let described = columns.iter().zip(&table.info().columns).enumerate();
                let (places, layout) = described
                    .filter(|(_, (id, _))| need.columns.contains(id))
                    .map(|(place, (id, column))| (place, (*id, Type::of(column))))
                    .unzip();
                let step = Step {
                    method: Method::Scan(name.clone()),
                    rows: crate::plan::table_rows(&**table),
                    inputs: Vec::new(),
                };
                Ok(self.read(
                    table.clone(),
                    places,
                    layout,
                    threads,
                    need.small_batches,
                    step,
                ))
            }
            Plan::Named { query, columns } => {
                let known = self
                    .named
                    .borrow()
                    .get(&query.address())
                    .map(|(_, table, step)| (table.clone(), step.clone()));
                let (table, step) = known.map_or_else(
                    || self.values(&query.plan, &query.values, true, u64::MAX),
                    Ok,
                )?;
                // Later uses show no steps, since nothing runs for them.
                self.named.borrow_mut().insert(
                    query.address(),
                    (
                        query.clone(),
                        table.clone(),
                        Step {
                            inputs: Vec::new(),
                            ..step.clone()
                        },
                    ),
                );
                Ok(self.read_stored(
                    table,
                    columns
                        .iter()
                        .copied()
                        .zip(query.values.iter().map(|value| value.ty.clone()))
                        .collect(),
                    threads,
                    step,
                ))
            }
            Plan::OneRow => {
                let step = Step {
                    method: Method::Constant,
                    rows: 1.0,
                    inputs: Vec::new(),
                };
                self.read_blocks(
                    vec![block(&stream::schema_of(&Layout::new()), Vec::new(), 1)?],
                    Layout::new(),
                    step,
                )
            }
            Plan::Filter { input, conditions } => self.filter(
                self.lower(
                    narrowed(input, conditions)?.as_ref().unwrap_or(input),
                    &below,
                )?,
                conditions,
                &Need {
                    ordered: below.ordered,
                    ..need.clone()
                },
            ),
            Plan::Extend { input, columns } => {
                let columns: Vec<_> = columns
                    .iter()
                    .filter(|(id, _)| need.columns.contains(id))
                    .cloned()
                    .collect();
                let below = need.and(columns.iter().map(|(_, value)| value));
                self.extend(
                    self.lower(input, &below)?,
                    columns,
                    &Need {
                        ordered: below.ordered,
                        ..need.clone()
                    },
                )
            }
            Plan::Inner { inputs, conditions } => self.inner_join(inputs, conditions, need),
            Plan::Outer {
                left,
                right,
                full,
                by_key,
                conditions,
            } => {
                let side = below.for_operator(below.ordered);
                let join = Join {
                    kind: if *full { Kind::Full } else { Kind::Left },
                    conditions: conditions.clone(),
                    by_key: *by_key,
                };
                self.join(
                    self.lower(left, &side)?,
                    self.lower(right, &side)?,
                    join,
                    &Need {
                        ordered: below.ordered,
                        ..need.clone()
                    },
                )
            }
            Plan::Group {
                input,
                keys,
                summaries,
                remerge: true,
            } => self.remerge(self.lower(input, &below)?, keys, summaries, need),
            Plan::Group {
                input,
                keys,
                summaries,
                ..
            } => {
                let below = Need::default().for_operator(false).and(plan.expressions());
                self.group(self.lower(input, &below)?, keys, summaries, need)
            }
            Plan::Sort { input, .. } if !need.ordered => self.lower(input, need),
            Plan::Sort { input, keys, ties } => {
                let below = Need {
                    ordered: *ties,
                    small_batches: false,
                    ..below
                }
                .and(plan.expressions());
                self.sort(self.lower(input, &below)?, keys, need)
            }
            Plan::Limit { input, skip, take } => self.limit(
                self.lower(
                    input,
                    &Need {
                        ordered: true,
                        ..below
                    },
                )?,
                *skip,
                take.unwrap_or(u64::MAX),
            ),
            Plan::Append { inputs, columns } => self.append(inputs, columns, need),
            Plan::Repeat { input, count } => self.repeat(self.lower(input, &below)?, count, need),
            Plan::Window { input, window } if !need.columns.contains(&window.id) => {
                self.lower(input, need)
            }
            Plan::Window { input, window } => self.window(
                self.lower(
                    input,
                    &Need {
                        ordered: true,
                        ..below
                    },
                )?,
                window,
                need,
            ),
        }
    }

    fn limit(&self, stream: Stream, skip: u64, take: u64) -> Result<Stream> {
        let (end, mut start, mut blocks) = (skip.saturating_add(take), 0, Vec::new());
        for whole in self.table(&stream, end)?.blocks() {
            let within = |row: u64| (row.saturating_sub(start) as usize).min(whole.num_rows());
            blocks.push(whole.slice(within(skip), within(end) - within(skip)));
            start += whole.num_rows() as u64;
        }
        let limited = self.read_blocks(blocks, stream.layout, stream.step)?;
        let rows = limited.rows;
        Ok(limited.after(Method::Limit, rows))
    }

    fn append(
        &self,
        inputs: &[(Plan, Vec<Expr>)],
        columns: &[ColumnId],
        need: &Need,
    ) -> Result<Stream> {
        let mut streams = Vec::new();
        let bare = Need {
            columns: ColumnSet::new(),
            ..need.clone()
        };
        for (input, values) in inputs {
            let needed: Vec<_> = columns
                .iter()
                .copied()
                .zip(values.iter().cloned())
                .filter(|(id, _)| need.columns.contains(id))
                .collect();
            let stream = self.lower(input, &bare.and(needed.iter().map(|(_, value)| value)))?;
            streams.push(self.extend(stream, needed, &bare)?);
        }
        let (rows, layout) = (
            streams.iter().map(|stream| stream.rows).sum(),
            streams[0].layout.clone(),
        );
        let step = Step {
            method: Method::Append,
            rows,
            inputs: streams.iter().map(|stream| stream.step.clone()).collect(),
        };
        if rows <= runtime::batch_rows(self.engine) as f64 {
            let tables = streams
                .iter()
                .map(|stream| self.table(stream, u64::MAX))
                .collect::<Result<Vec<_>>>()?;
            return self.read_blocks(
                tables
                    .iter()
                    .flat_map(|table| table.blocks())
                    .cloned()
                    .collect(),
                layout,
                step,
            );
        }
        let plan = UnionExec::try_new(streams.into_iter().map(|stream| stream.plan).collect())
            .map_err(runtime::from_engine)?;
        Ok(Stream {
            plan,
            layout,
            rows,
            stored: None,
            step,
        })
    }

    fn repeat(&self, stream: Stream, count: &Expr, need: &Need) -> Result<Stream> {
        let (stream, counts) = self.computed(stream, vec![count.clone()], need)?;
        let (slot, layout) = (
            stream.slot(counts[0].as_column().unwrap_or_default())?,
            stream.layout.clone(),
        );
        let repeat = move |batch: &RecordBatch, _, _| {
            let counts = batch.column(slot).as_primitive::<Float64Type>().values();
            let rows = UInt64Array::from_iter_values(
                counts
                    .iter()
                    .enumerate()
                    .flat_map(|(row, count)| std::iter::repeat_n(row as u64, *count as usize)),
            );
            let arrays: Result<Vec<ArrayRef>, _> = batch
                .columns()
                .iter()
                .map(|array| take(array, &rows, None))
                .collect();
            Ok((arrays.map_err(arrow_error)?, rows.len()))
        };
        Ok(self.map(stream, layout, None, Box::new(repeat)))
    }
}
