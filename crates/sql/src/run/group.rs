//! GROUP BY, DISTINCT, and the remerging of summaries with their rows.

use std::sync::Arc;

use caslet_values::Result;

use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning};

use super::join::{Join, Kind, equality};
use super::keys::Keys;
use super::nodes::{Stage, Work};
use super::partial::{Grouping, Partial};
use super::runtime::from_engine;
use super::statistics::aggregate_for;
use super::stream::{Layout, Stream, column_name};
use super::{Need, Runner};
use crate::Method;
use crate::plan::{ColumnId, Definitions, Expr, Op, SortKey, Statistic, Summary, Type};

/// The rows that a group is assumed to have.
const ROWS_PER_GROUP: f64 = 4.0;

pub fn columns_of(definitions: &Definitions) -> Vec<Expr> {
    definitions
        .iter()
        .map(|(id, value)| Expr::column(*id, value.ty.clone()))
        .collect()
}

fn equalities(left: Vec<Expr>, right: Vec<Expr>) -> Join {
    Join {
        kind: Kind::Inner,
        conditions: left
            .into_iter()
            .zip(right)
            .map(|(left, right)| equality(left, right))
            .collect(),
        by_key: false,
    }
}

impl Runner<'_> {
    pub fn renamed(&self, values: Vec<Expr>) -> Definitions {
        values
            .into_iter()
            .map(|value| (self.ids.fresh(), value))
            .collect()
    }

    fn in_key_order(&self, stream: Stream, keys: Vec<Expr>, need: &Need) -> Result<Stream> {
        if keys.is_empty() || !need.ordered {
            return Ok(stream);
        }
        self.sort(
            stream,
            &keys.into_iter().map(SortKey::ascending).collect::<Vec<_>>(),
            need,
        )
    }

    pub fn group(
        &self,
        input: Stream,
        keys: &Definitions,
        summaries: &[Summary],
        need: &Need,
    ) -> Result<Stream> {
        let summaries: Vec<Summary> = summaries
            .iter()
            .filter(|summary| need.columns.contains(&summary.id))
            .cloned()
            .collect();
        self.in_key_order(
            self.summarize(input, keys, &summaries)?,
            columns_of(keys),
            need,
        )
    }

    pub fn remerge(
        &self,
        input: Stream,
        keys: &Definitions,
        summaries: &[Summary],
        need: &Need,
    ) -> Result<Stream> {
        let used = need.and(summaries.iter().map(|summary| &summary.argument));
        let input = self.stored(
            self.extend(input, keys.clone(), &used)?,
            self.engine.tuning.threads,
        )?;
        let (own_keys, rows) = (self.renamed(columns_of(keys)), input.rows);
        let totals = self.summarize(input.clone(), &own_keys, summaries)?;
        let output = need.and(&columns_of(keys));
        // Without keys, a constant stands in, so that the join keeps the rows' order without a sort.
        let with_keys = |stream, keys: Vec<Expr>| {
            self.computed(
                stream,
                if keys.is_empty() {
                    vec![Expr::number(0.0)]
                } else {
                    keys
                },
                &output,
            )
        };
        let ((input, left), (totals, right)) = (
            with_keys(input, columns_of(keys))?,
            with_keys(totals, columns_of(&own_keys))?,
        );
        let joined = self.join(input, totals, equalities(left, right), &output)?;
        self.in_key_order(Stream { rows, ..joined }, columns_of(keys), need)
    }

    /// Summaries of each DISTINCT argument come from a pass of their own, and the passes are joined on the keys.
    fn summarize(
        &self,
        input: Stream,
        keys: &Definitions,
        summaries: &[Summary],
    ) -> Result<Stream> {
        let values = keys
            .iter()
            .map(|(_, key)| key.clone())
            .chain(summaries.iter().map(|summary| {
                if summary.distinct {
                    summary.argument.clone().key()
                } else {
                    summary.argument.clone()
                }
            }));
        let (mut input, mut key_columns) =
            self.computed(input, values.collect(), &Need::default())?;
        let mut passes: Vec<(Option<Expr>, Vec<Summary>)> = Vec::new();
        for (summary, argument) in summaries.iter().zip(key_columns.split_off(keys.len())) {
            let (distinct, summary) = (
                summary.distinct.then(|| argument.clone()),
                Summary {
                    argument,
                    ..summary.clone()
                },
            );
            match passes.iter_mut().find(|(other, _)| *other == distinct) {
                Some((_, members)) => members.push(summary),
                None => passes.push((distinct, vec![summary])),
            }
        }
        if passes.len() > 1 {
            input = self.stored(input, self.engine.tuning.threads)?;
        }
        let pass = |(distinct, mut members): (Option<Expr>, Vec<Summary>), ids: Vec<ColumnId>| {
            let Some(argument) = distinct else {
                return self.aggregate(
                    input.clone(),
                    ids.into_iter().zip(key_columns.clone()).collect(),
                    members,
                );
            };
            let pairs = self.renamed(key_columns.iter().cloned().chain([argument]).collect());
            let mut columns = columns_of(&pairs);
            let argument = columns.split_off(keys.len());
            members
                .iter_mut()
                .for_each(|member| member.argument = argument[0].clone());
            self.aggregate(
                self.aggregate(input.clone(), pairs, Vec::new())?,
                ids.into_iter().zip(columns).collect(),
                members,
            )
        };
        let mut passes = passes.into_iter();
        let mut result = pass(
            passes.next().unwrap_or_default(),
            keys.iter().map(|(id, _)| *id).collect(),
        )?;
        let all = Need {
            columns: keys
                .iter()
                .map(|(id, _)| *id)
                .chain(summaries.iter().map(|summary| summary.id))
                .collect(),
            ..Need::default()
        };
        for next in passes {
            let own_keys = self.renamed(columns_of(keys));
            result = self.join(
                result,
                pass(next, own_keys.iter().map(|(id, _)| *id).collect())?,
                equalities(columns_of(keys), columns_of(&own_keys)),
                &all,
            )?;
        }
        Ok(result)
    }

    /// Our own first stage in place of DataFusion's, where it takes the keys. `slots` are the keys', then the arguments'.
    fn quicker_partial(
        &self,
        general: Arc<dyn ExecutionPlan>,
        input: &Stream,
        mut slots: Vec<usize>,
        functions: &[Arc<AggregateFunctionExpr>],
    ) -> Arc<dyn ExecutionPlan> {
        let arguments = slots.split_off(slots.len() - functions.len());
        let types = || slots.iter().map(|&slot| &input.layout[slot].1);
        let key_types: Vec<_> = types().map(Type::data_type).collect();
        if !Keys::take(&key_types)
            || types().any(|ty| *ty == Type::Native(arrow_schema::DataType::Float64))
            || !functions
                .iter()
                .all(|function| function.groups_accumulator_supported())
        {
            return general;
        }
        let has_budget = self.engine.memory.given_limit().is_some();
        let grouping = Arc::new(Grouping {
            engine: self.engine.clone(),
            schema: general.schema(),
            key_slots: slots,
            key_types,
            functions: functions.iter().cloned().zip(arguments).collect(),
            expected_rows: if has_budget {
                0
            } else {
                input.rows as usize / input.partitions()
            },
        });
        let start = move || Box::new(Partial::new(grouping.clone())) as _;
        Stage::plan(
            Work::Fold(input.plan.clone(), Arc::new(start)),
            general.schema(),
            input.partitions(),
            None,
        )
    }

    /// One hash aggregation, which spills past the budget. Keys and arguments are columns of the input.
    fn aggregate(
        &self,
        input: Stream,
        keys: Definitions,
        mut summaries: Vec<Summary>,
    ) -> Result<Stream> {
        if keys.is_empty() && summaries.is_empty() {
            summaries.push(Summary {
                id: self.ids.fresh(),
                statistic: Statistic::Rows,
                argument: Expr::number(1.0),
                distinct: false,
            });
        }
        let (aggregates, arguments): (Vec<_>, Vec<_>) = summaries.iter().map(aggregate_for).unzip();
        let (input, columns) = self.computed(
            input,
            keys.iter()
                .map(|(_, key)| key.clone())
                .chain(arguments)
                .collect(),
            &Need::default(),
        )?;
        let ids = || columns.iter().filter_map(Expr::as_column);
        let slots = ids().map(|id| input.slot(id)).collect::<Result<Vec<_>>>()?;
        let mut columns = ids()
            .map(|id| input.engine_column(id))
            .collect::<Result<Vec<_>>>()?;
        let (schema, mut functions) = (input.plan.schema(), Vec::new());
        for ((summary, function), argument) in summaries
            .iter()
            .zip(aggregates)
            .zip(columns.split_off(keys.len()))
        {
            functions.push(Arc::new(
                AggregateExprBuilder::new(function, vec![argument])
                    .schema(schema.clone())
                    .alias(column_name(summary.id))
                    .build()
                    .map_err(from_engine)?,
            ));
        }
        let groups = PhysicalGroupBy::new_single(
            columns
                .into_iter()
                .zip(keys.iter().map(|(id, _)| column_name(*id)))
                .collect(),
        );
        let stage = |mode, groups: PhysicalGroupBy, input| -> Result<Arc<dyn ExecutionPlan>> {
            Ok(Arc::new(
                AggregateExec::try_new(
                    mode,
                    groups,
                    functions.clone(),
                    vec![None; functions.len()],
                    input,
                    schema.clone(),
                )
                .map_err(from_engine)?,
            ))
        };
        let plan = if input.partitions() == 1 {
            stage(AggregateMode::Single, groups, input.plan.clone())?
        } else {
            self.has_parallel_work.set(true);
            let (merged, partial) = (
                groups.as_final(),
                stage(AggregateMode::Partial, groups, input.plan.clone())?,
            );
            if keys.is_empty() {
                stage(
                    AggregateMode::Final,
                    merged,
                    Arc::new(CoalescePartitionsExec::new(partial)),
                )?
            } else {
                let shuffled = RepartitionExec::try_new(
                    self.quicker_partial(partial, &input, slots, &functions),
                    Partitioning::Hash(merged.input_exprs(), self.engine.tuning.threads),
                )
                .map_err(from_engine)?;
                stage(AggregateMode::FinalPartitioned, merged, Arc::new(shuffled))?
            }
        };
        let results: Vec<Expr> = columns_of(&keys)
            .into_iter()
            .chain(summaries.iter().map(Summary::result))
            .collect();
        let layout: Layout = results
            .iter()
            .filter_map(|result| Some((result.as_column()?, result.ty.clone())))
            .collect();
        let filled = layout
            .iter()
            .zip(results)
            .map(|((id, _), result)| (*id, result.then(Op::FillNulls)))
            .collect();
        let (method, rows) = match (keys.is_empty(), summaries.is_empty()) {
            (true, _) => (Method::Summary, 1.0),
            (_, is_distinct) => (
                if is_distinct {
                    Method::Distinct
                } else {
                    Method::Group
                },
                input.rows / ROWS_PER_GROUP,
            ),
        };
        self.project(
            Stream {
                plan,
                layout,
                stored: None,
                ..input
            }
            .after(method, rows),
            None,
            filled,
        )
    }
}
