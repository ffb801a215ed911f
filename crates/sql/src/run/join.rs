//! One join of two streams, by a hash table, a merge or nested loops. The rows' order is the same by each.

use std::sync::Arc;

use arrow_schema::SortOptions;
use caslet_store::bytes_used;
use caslet_syntax::expr::CompareOp;
use caslet_values::{Error, Result};
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::physical_expr::{LexOrdering, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{
    HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};
use datafusion::physical_plan::sorts::sort::SortExec;

use super::nodes::Residual;
use super::runtime::from_engine;
use super::stream::{Layout, Stream, placed, schema_of};
use super::{Need, Runner};
use crate::plan::{ColumnId, ColumnSet, Expr, Op, SortKey, Type};
use crate::{Method, Step};

/// What a hash table takes for each row, besides a copy of the row.
const HASH_BYTES_PER_ROW: usize = 32;
/// Hashing the right side keeps the order without a sort, which pays until that side is this many times larger.
const SORT_COST: f64 = 4.0;
/// The same, when only its keys are needed.
const SET_COST: f64 = 32.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Inner,
    Left,
    Full,
    /// The left rows, with a new column that says whether each has a match.
    Mark(ColumnId),
}

pub struct Join {
    pub kind: Kind,
    pub conditions: Vec<Expr>,
    pub by_key: bool,
}

pub struct Side {
    pub stream: Stream,
    pub keys: Vec<ColumnId>,
}

/// What makes two rows match, besides their keys.
struct Matching {
    residual: Vec<Expr>,
    nulls: NullEquality,
}

pub fn equality(left: Expr, right: Expr) -> Expr {
    Expr::condition(
        Op::Compare {
            op: CompareOp::Eq,
            unknown: false,
        },
        vec![left, right],
    )
}

/// The left and the right side of a condition that can be a key.
pub fn key_of<'e>(
    condition: &'e Expr,
    left: &ColumnSet,
    right: &ColumnSet,
) -> Option<(&'e Expr, &'e Expr)> {
    let is_of = |side: &Expr, columns| {
        side.uses_columns() && side.uses_only(columns) && !side.has_effects()
    };
    condition.equated(&|side| is_of(side, left), &|side| is_of(side, right))
}

fn hashed(key: &Expr, unknown: bool) -> Expr {
    let key = if key.ty == Type::Number {
        key.clone()
    } else {
        key.clone().key()
    };
    let key = if unknown {
        key.then(Op::NullIfMissing)
    } else {
        key
    };
    if key.ty == Type::Number {
        Expr::new(
            Op::IntegerKey,
            vec![key],
            Type::Native(arrow_schema::DataType::Int64),
        )
    } else {
        key
    }
}

fn number(id: ColumnId) -> Expr {
    Expr::column(id, Type::Number)
}

impl Runner<'_> {
    /// Both streams must be in order if the result is to be.
    pub fn join(&self, left: Stream, right: Stream, join: Join, need: &Need) -> Result<Stream> {
        let (left_columns, right_columns) = (left.columns(), right.columns());
        let (mut keys, mut residual, mut unknown) = ([Vec::new(), Vec::new()], Vec::new(), false);
        for condition in &join.conditions {
            let condition = self.resolved(condition)?;
            match key_of(&condition, &left_columns, &right_columns) {
                Some((left, right)) => {
                    unknown |= matches!(condition.op, Op::Compare { unknown: true, .. });
                    keys[0].push(left.clone());
                    keys[1].push(right.clone());
                }
                None => residual.push(condition),
            }
        }
        let (key_count, by_key) = (
            keys[0].len(),
            join.by_key && need.ordered && !keys[0].is_empty(),
        );
        let side = |stream, keys: &[Expr]| -> Result<(Side, Vec<Expr>)> {
            let values = keys
                .iter()
                .map(|key| hashed(key, unknown))
                .chain(keys.iter().filter(|_| by_key).cloned());
            let (stream, mut columns) =
                self.computed(stream, values.collect(), &need.and(&residual))?;
            let order = columns.split_off(key_count);
            Ok((
                Side {
                    stream,
                    keys: columns.iter().filter_map(Expr::as_column).collect(),
                },
                order,
            ))
        };
        let ((mut left, left_order), (mut right, right_order)) =
            (side(left, &keys[0])?, side(right, &keys[1])?);
        let matching = Matching {
            residual,
            nulls: if unknown {
                NullEquality::NullEqualsNothing
            } else {
                NullEquality::NullEqualsNull
            },
        };

        let needs_session = matching
            .residual
            .iter()
            .any(|condition| condition.has_effects() || condition.has_subquery());
        let may_keep_order = need.ordered && !needs_session && join.kind != Kind::Full;
        // A mark needs only the right side's distinct keys.
        let is_set =
            matches!(join.kind, Kind::Mark(_)) && matching.residual.is_empty() && key_count > 0;
        let advantage = if may_keep_order && !by_key {
            SORT_COST
        } else {
            1.0
        };
        let holds_right =
            right.stream.rows <= left.stream.rows * if is_set { SET_COST } else { advantage };
        let held = if holds_right { &mut right } else { &mut left };
        held.stream = self.stored(held.stream.clone(), 1)?;
        let method = self.method_for(held);
        let keeps_order = may_keep_order && holds_right && method == Method::HashJoin;
        let must_restore = need.ordered && !keeps_order;

        let mut numbers = [0; 2];
        // DataFusion puts unmatched rows in their places only when it is told that the probing side has an order.
        if must_restore || needs_session || (need.ordered && join.kind == Kind::Left) {
            (left.stream, numbers[0]) = self.numbered(left.stream);
        }
        if must_restore || needs_session {
            (right.stream, numbers[1]) = self.numbered(right.stream);
        }
        let order = if must_restore {
            order_of(join.kind, left_order, right_order, numbers)
        } else {
            left_order.into_iter().map(SortKey::ascending).collect()
        };
        let output = need.and(order.iter().map(|key| &key.value));
        let joined = if needs_session {
            self.join_through_pairs([left, right], numbers, join.kind, matching, &output)?
        } else {
            self.operator(
                [left, right],
                holds_right,
                method,
                join.kind,
                &matching,
                &output.columns,
            )?
        };
        if must_restore || by_key {
            self.sort(joined, &order, need)
        } else {
            Ok(joined)
        }
    }

    fn method_for(&self, held: &Side) -> Method {
        let blocks = held.stream.stored.iter().flat_map(|table| table.blocks());
        let bytes = blocks
            .map(|block| {
                block.columns().iter().map(bytes_used).sum::<usize>()
                    + HASH_BYTES_PER_ROW * block.num_rows()
            })
            .sum();
        match held.keys.is_empty() {
            true => Method::NestedLoopJoin,
            false if self.engine.memory.fits_in_working_memory(bytes) => Method::HashJoin,
            false => Method::MergeJoin,
        }
    }

    /// For a condition that only the session's thread can compute: finds the pairs of rows that match, then joins each side to them.
    fn join_through_pairs(
        &self,
        sides: [Side; 2],
        numbers: [ColumnId; 2],
        kind: Kind,
        matching: Matching,
        output: &Need,
    ) -> Result<Stream> {
        let [left, right] = sides;
        let left = Side {
            stream: self.stored(left.stream, self.engine.tuning.threads)?,
            ..left
        };
        let right = Side {
            stream: self.stored(right.stream, 1)?,
            ..right
        };
        let (all_left, all_right, method) = (
            left.stream.clone(),
            right.stream.clone(),
            self.method_for(&right),
        );
        let pair = Need {
            columns: numbers.into(),
            ordered: true,
            small_batches: true,
        };
        let tested = pair.and(&matching.residual);
        let candidates = self.operator(
            [left, right],
            true,
            method,
            Kind::Inner,
            &Matching {
                residual: Vec::new(),
                ..matching
            },
            &tested.columns,
        )?;
        let candidates = self.sort(
            candidates,
            &numbers.map(|id| SortKey::ascending(number(id))),
            &tested,
        )?;
        let pairs = self.filter(candidates, &matching.residual, &pair)?;
        let copies = numbers.map(|_| self.ids.fresh());
        let pairs = self.project(
            pairs,
            None,
            copies.into_iter().zip(numbers.map(number)).collect(),
        )?;
        let on = |side: usize, kind| Join {
            kind,
            conditions: vec![equality(number(numbers[side]), number(copies[side]))],
            by_key: false,
        };
        let unordered = output.for_operator(false);
        let first = self.join(
            all_left,
            pairs,
            on(0, if kind == Kind::Full { Kind::Left } else { kind }),
            &unordered.and([&number(copies[1])]),
        )?;
        if matches!(kind, Kind::Mark(_)) {
            Ok(first)
        } else {
            self.join(first, all_right, on(1, kind), &unordered)
        }
    }

    fn operator(
        &self,
        sides: [Side; 2],
        holds_right: bool,
        method: Method,
        kind: Kind,
        matching: &Matching,
        output: &ColumnSet,
    ) -> Result<Stream> {
        let [left, right] = &sides;
        let rows = match kind {
            Kind::Mark(_) => left.stream.rows,
            _ if method == Method::NestedLoopJoin => left.stream.rows * right.stream.rows,
            _ => left.stream.rows.max(right.stream.rows),
        };
        let step = Step {
            method: method.clone(),
            rows,
            inputs: vec![left.stream.step.clone(), right.stream.step.clone()],
        };
        let may_look_up = method == Method::HashJoin
            && matching.residual.is_empty()
            && kind != Kind::Full
            && (holds_right || kind == Kind::Inner);
        let (probing, held) = if holds_right {
            (left, right)
        } else {
            (right, left)
        };
        if let Some(joined) = may_look_up
            .then(|| self.lookup(probing, held, kind, output))
            .transpose()?
            .flatten()
        {
            return Ok(Stream {
                rows,
                step,
                ..joined
            });
        }
        // DataFusion holds its left side.
        let is_swapped = holds_right && method != Method::MergeJoin;
        let (first, second) = if is_swapped {
            (right, left)
        } else {
            (left, right)
        };
        let (join_type, mut layout) = match kind {
            Kind::Inner => (JoinType::Inner, Layout::new()),
            Kind::Left => (JoinType::Left, Layout::new()),
            Kind::Full => (JoinType::Full, Layout::new()),
            Kind::Mark(id) => (
                JoinType::LeftMark,
                [left.stream.layout.clone(), vec![(id, Type::Condition)]].concat(),
            ),
        };
        if layout.is_empty() {
            layout = [first.stream.layout.clone(), second.stream.layout.clone()].concat();
        }
        let join_type = if is_swapped {
            join_type.swap()
        } else {
            join_type
        };
        let (filter, mut on) = (
            self.join_filter(
                &matching.residual,
                &first.stream.layout,
                &second.stream.layout,
            ),
            Vec::new(),
        );
        for (first_key, second_key) in first.keys.iter().zip(&second.keys) {
            on.push((
                first.stream.engine_column(*first_key)?,
                second.stream.engine_column(*second_key)?,
            ));
        }
        let (places, projected): (Vec<usize>, Layout) = layout
            .iter()
            .cloned()
            .enumerate()
            .filter(|(_, (id, _))| output.contains(id))
            .unzip();
        let (held, probing) = (first.stream.plan.clone(), second.stream.plan.clone());
        let (plan, layout) = match method {
            Method::HashJoin => {
                let builder = HashJoinExecBuilder::new(held, probing, on, join_type)
                    .with_partition_mode(PartitionMode::CollectLeft);
                (
                    builder
                        .with_filter(filter)
                        .with_null_equality(matching.nulls)
                        .with_projection(Some(places))
                        .build_exec(),
                    projected.clone(),
                )
            }
            Method::MergeJoin => {
                let (first_keys, second_keys) = on.iter().cloned().unzip();
                let options = vec![SortOptions::default(); on.len()];
                let merge = SortMergeJoinExec::try_new(
                    self.sorted_for_merge(first, first_keys)?,
                    self.sorted_for_merge(second, second_keys)?,
                    on,
                    filter,
                    join_type,
                    options,
                    matching.nulls,
                );
                (merge.map(|merge| Arc::new(merge) as _), layout)
            }
            _ => (
                NestedLoopJoinExec::try_new(held, probing, filter, &join_type, Some(places))
                    .map(|loops| Arc::new(loops) as _),
                projected.clone(),
            ),
        };

        let joined = Stream {
            plan: plan.map_err(from_engine)?,
            layout,
            rows,
            stored: None,
            step,
        };
        self.project(
            joined,
            None,
            projected
                .into_iter()
                .map(|(id, ty)| (id, Expr::column(id, ty).then(Op::FillNulls)))
                .collect(),
        )
    }

    /// In Arrow's order of the keys, which the merge compares by. The sort spills.
    fn sorted_for_merge(
        &self,
        side: &Side,
        keys: Vec<Arc<dyn PhysicalExpr>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let order = LexOrdering::new(keys.into_iter().map(PhysicalSortExpr::new_default))
            .ok_or_else(|| Error::internal("a merge join has no keys"))?;
        self.has_parallel_work.set(true);
        Ok(Arc::new(SortExec::new(
            order,
            Arc::new(CoalescePartitionsExec::new(side.stream.plan.clone())),
        )))
    }

    fn join_filter(
        &self,
        residual: &[Expr],
        first: &Layout,
        second: &Layout,
    ) -> Option<JoinFilter> {
        let condition = (!residual.is_empty()).then(|| Expr::joined(Op::And, residual.to_vec()))?;
        let mut used = ColumnSet::new();
        condition.add_columns(&mut used);
        let (mut indices, mut layout) = (Vec::new(), Layout::new());
        for (side, columns) in [(JoinSide::Left, first), (JoinSide::Right, second)] {
            // DataFusion needs a column of the filter's batch to count its rows by.
            for (index, column) in columns
                .iter()
                .enumerate()
                .filter(|(index, (id, _))| used.contains(id) || (used.is_empty() && *index == 0))
            {
                indices.push(ColumnIndex { index, side });
                layout.push(column.clone());
            }
        }
        let residual = Residual {
            condition: placed(&condition, &layout),
            environment: self.environment.clone(),
        };
        Some(JoinFilter::new(
            Arc::new(residual),
            indices,
            schema_of(&layout),
        ))
    }
}

/// The keys, if any; then the left row, with a full join's unmatched right rows last; then the right row.
fn order_of(
    kind: Kind,
    left_keys: Vec<Expr>,
    right_keys: Vec<Expr>,
    [left, right]: [ColumnId; 2],
) -> Vec<SortKey> {
    let lacks_left = Expr::condition(Op::IsMissing, vec![number(left)]);
    let key = |(left, right): (Expr, Expr)| match kind {
        Kind::Full => Expr::new(
            Op::Case,
            vec![lacks_left.clone(), right, left.clone()],
            if left.ty.is_text() {
                Type::Varchar
            } else {
                left.ty
            },
        ),
        _ => left,
    };
    let mut order: Vec<Expr> = left_keys.into_iter().zip(right_keys).map(key).collect();
    order.extend((kind == Kind::Full).then(|| lacks_left.clone().converted(Type::Number)));
    order.push(number(left));
    order.extend((!matches!(kind, Kind::Mark(_))).then(|| number(right)));
    order.into_iter().map(SortKey::ascending).collect()
}
