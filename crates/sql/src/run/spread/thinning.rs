//! Correlated subqueries on a cluster.
//!
//! Each worker reads a subquery's rows whole. So where the outer rows are few, those that none of them can match are
//! first left out where they lie.

use caslet_values::Result;

use super::{Placed, Staged};
use crate::plan::decorrelate::as_join;
use crate::plan::pushdown::push_down;
use crate::plan::{Asks, Expr, Op, Plan, Shared, Subquery};
use crate::run::{Need, Runner};

/// The subquery's rows must be this many times the outer ones.
const LEAST_RATIO: f64 = 8.0;
/// The outer rows' keys pass through the controller.
const MOST_KEYS: f64 = 1e6;

/// The inner and the outer side of an equality.
fn correlation(condition: &Expr) -> Option<(&Expr, &Expr)> {
    let is_inner = |side: &Expr| side.uses_columns() && !side.uses_parameters();
    let is_outer = |side: &Expr| side.uses_parameters() && !side.uses_columns();
    condition
        .equated(&is_inner, &is_outer)
        .filter(|_| !condition.has_subquery())
}

/// The first filter that ties rows which are the same for every outer row to that row.
fn tie(plan: &mut Plan) -> Option<(&mut Plan, &mut Vec<Expr>)> {
    match plan {
        Plan::Filter { input, conditions } => {
            if input.uses_parameters() {
                return tie(input);
            }
            *conditions = conditions
                .drain(..)
                .flat_map(Expr::into_conjuncts)
                .collect();
            let is_tied = conditions.iter().any(|own| correlation(own).is_some());
            is_tied.then_some((input, conditions))
        }
        Plan::Extend { input, .. } | Plan::Group { input, .. } => tie(input),
        _ => None,
    }
}

fn need_of(plan: &Plan, need: Need) -> Need {
    let own = need.and(plan.expressions());
    plan.inputs()
        .into_iter()
        .fold(own, |need, input| need_of(input, need))
}

impl Runner<'_> {
    /// One that becomes a join, so that the order of its rows cannot be seen.
    fn may_thin(&self, op: &Op) -> bool {
        matches!(op, Op::Subquery(subquery) if as_join(subquery, self.ids).is_some()
            && tie(&mut subquery.plan.clone()).is_some_and(|(input, _)| self.is_spread(input)))
    }

    /// The rows for which `exprs` are computed, which may get subqueries of fewer rows.
    pub(super) fn with_thinned<'e>(
        &self,
        placed: Placed,
        exprs: impl Iterator<Item = &'e mut Expr>,
        need: &Need,
    ) -> Result<Placed> {
        let exprs: Vec<_> = exprs
            .filter(|expr| expr.any(&|op| self.may_thin(op)))
            .collect();
        if exprs.is_empty() {
            return Ok(placed);
        }
        let outer = self.stage(placed, need, false)?;
        for expr in exprs {
            self.thin(expr, &outer)?;
        }
        Ok(self.read_staged(outer))
    }

    fn thin(&self, expr: &mut Expr, outer: &Staged) -> Result<()> {
        if let Op::Subquery(subquery) = &expr.op
            && !expr.args.iter().any(Expr::has_subquery)
            && self.may_thin(&expr.op)
            && let Some(thinner) = self.thinner(subquery, &expr.args, outer)?
        {
            expr.op = Op::Subquery(Shared::new(thinner));
        }
        expr.args
            .iter_mut()
            .try_for_each(|arg| self.thin(arg, outer))
    }

    fn thinner(
        &self,
        subquery: &Subquery,
        arguments: &[Expr],
        outer: &Staged,
    ) -> Result<Option<Subquery>> {
        let (mut plan, parameters) = (subquery.plan.clone(), &subquery.parameters);
        let need = need_of(&plan, Need::default().and([&subquery.value]));
        let outer_rows = outer
            .table
            .info()
            .rows
            .map_or(f64::INFINITY, |rows| rows as f64);
        let is_worth = |input: &Plan| outer_rows <= MOST_KEYS.min(input.base_rows() / LEAST_RATIO);
        let Some((input, conditions)) = tie(&mut plan).filter(|(input, _)| is_worth(input)) else {
            return Ok(None);
        };
        let mut own: Vec<Expr> = conditions
            .extract_if(.., |own| !own.uses_parameters())
            .collect();
        for (inner, key) in conditions.iter().filter_map(correlation) {
            let argument = |part: &Expr| {
                parameters
                    .iter()
                    .position(|id| part.op == Op::Parameter(*id))
            };
            let keys = Subquery {
                asks: Asks::Member { unknown: false },
                plan: outer.clone().scan(),
                value: key
                    .replaced(&mut |part| argument(part).map(|place| arguments[place].clone())),
                parameters: Vec::new(),
            };
            own.push(Expr::condition(
                Op::Subquery(Shared::new(keys)),
                vec![inner.clone()],
            ));
        }
        let matching = self.place(&push_down(input.clone().filtered(own)), &need)?;
        *input = self.stage(matching, &need, false)?.scan();
        Ok(Some(Subquery {
            asks: subquery.asks,
            plan,
            value: subquery.value.clone(),
            parameters: parameters.clone(),
        }))
    }
}
