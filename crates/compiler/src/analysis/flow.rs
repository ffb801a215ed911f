//! The paths through one iteration, and what holds on all of them.

use std::cmp::Ordering;

use caslet_values::missing;
use fixedbitset::FixedBitSet;

use crate::ir::Summary;
use crate::ir::{CompareOp, Cond, ITERATION, Num, Op, Program, VarId};

/// What is taken as known when deciding which way branches go.
#[derive(Default)]
pub(super) struct Assumptions<'a> {
    /// `_N_` is at least 2.
    pub past_first_iteration: bool,
    /// Flags that are 1 at the operations marked in `after_read`.
    pub true_flags: Vec<VarId>,
    pub after_read: &'a [bool],
}

pub(super) struct Graph<'a> {
    program: &'a Program,
    ops: &'a [Summary],
    assumptions: Assumptions<'a>,
}

impl<'a> Graph<'a> {
    pub fn new(program: &'a Program, ops: &'a [Summary], assumptions: Assumptions<'a>) -> Self {
        Self {
            program,
            ops,
            assumptions,
        }
    }

    /// The outcome of a branch, where it is known.
    pub fn outcome(&self, at: usize) -> Option<bool> {
        if let Op::Unless(condition, _) = &self.program.ops[at] {
            self.truth(condition, at)
        } else {
            None
        }
    }

    /// As [`Graph::outcome`], where the condition need not be evaluated for its faults and missing values either.
    pub fn silent_outcome(&self, at: usize) -> Option<bool> {
        self.outcome(at).filter(|_| matches!(&self.program.ops[at], Op::Unless(condition, _) if self.is_silent(condition, at)))
    }

    fn is_silent(&self, condition: &Cond, at: usize) -> bool {
        let is_plain =
            |number: &Num| matches!(number, Num::Const(_)) || number.as_variable().is_some();
        match condition {
            Cond::Const(_) => true,
            Cond::True(number) | Cond::Missing(number) => is_plain(number),
            Cond::Numbers(_, left, right) => is_plain(left) && is_plain(right),
            Cond::Texts(..) => false,
            Cond::Not(inner) => self.is_silent(inner, at),
            Cond::All(parts) | Cond::Any(parts) => {
                let deciding = Some(matches!(condition, Cond::Any(_)));
                let last = parts
                    .iter()
                    .position(|part| self.truth(part, at) == deciding);
                parts[..last.map_or(parts.len(), |last| last + 1)]
                    .iter()
                    .all(|part| self.is_silent(part, at))
            }
        }
    }

    fn truth(&self, condition: &Cond, at: usize) -> Option<bool> {
        let value = |number: &Num| match number {
            Num::Const(number) => Some(*number),
            _ => number
                .as_variable()
                .filter(|flag| {
                    self.assumptions.true_flags.contains(flag) && self.assumptions.after_read[at]
                })
                .map(|_| 1.0),
        };
        let is_late = |number: &Num| {
            self.assumptions.past_first_iteration && number.as_variable() == Some(ITERATION)
        };
        match condition {
            Cond::Const(truth) => Some(*truth),
            Cond::True(number) => value(number).map(missing::is_true),
            Cond::Not(inner) => self.truth(inner, at).map(|truth| !truth),
            Cond::All(parts) | Cond::Any(parts) => {
                let deciding = matches!(condition, Cond::Any(_));
                let truths: Vec<Option<bool>> =
                    parts.iter().map(|part| self.truth(part, at)).collect();
                if truths.contains(&Some(deciding)) {
                    Some(deciding)
                } else {
                    (!truths.contains(&None)).then_some(!deciding)
                }
            }
            Cond::Numbers(comparison, left, right) => match (value(left), value(right)) {
                (Some(left), Some(right)) => Some(comparison.holds(missing::compare(left, right))),
                (None, Some(right)) if is_late(left) && right < 2.0 => {
                    Some(comparison.holds(Ordering::Greater))
                }
                (None, Some(2.0))
                    if is_late(left) && matches!(comparison, CompareOp::Ge | CompareOp::Lt) =>
                {
                    Some(*comparison == CompareOp::Ge)
                }
                (Some(left), None) if is_late(right) && left < 2.0 => {
                    Some(comparison.holds(Ordering::Less))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether control may fall through, and whether it may take the operation's jumps.
    fn ways(&self, at: usize) -> (bool, bool) {
        match (&self.program.ops[at], self.outcome(at)) {
            (Op::End | Op::Stop, _) => (false, false),
            (Op::Jump(_), _) => (false, true),
            (_, Some(truth)) => (truth, !truth),
            _ => (true, true),
        }
    }

    fn successors(&self, at: usize) -> impl Iterator<Item = usize> {
        let (falls, jumps) = self.ways(at);
        self.ops[at]
            .jumps
            .iter()
            .filter(move |_| jumps)
            .map(|label| self.program.labels[label.0])
            .chain(falls.then_some(at + 1))
    }

    /// The operations that control can reach from `start` within the iteration, never going on from `barrier`.
    pub fn reachable(&self, start: usize, barrier: Option<usize>) -> Vec<bool> {
        let mut reached = vec![false; self.ops.len()];
        let mut waiting = vec![start];
        while let Some(at) = waiting.pop() {
            if !std::mem::replace(&mut reached[at], true) && Some(at) != barrier {
                waiting.extend(self.successors(at));
            }
        }
        reached
    }

    /// The operations that are reached only after this one.
    pub fn after(&self, at: usize) -> Vec<bool> {
        self.reachable(0, Some(at))
            .into_iter()
            .map(|without| !without)
            .collect()
    }

    /// Whether every iteration that ends passes this operation exactly once.
    pub fn runs_once(&self, at: usize) -> bool {
        self.after(at).last() == Some(&true) && !self.reachable(at + 1, None)[at]
    }

    /// The facts that hold at the end of every iteration, or `None` if none ends. `apply` changes the facts for an
    /// operation, and `branch` for the way that a condition went. Each sees ever fewer facts as the passes go on.
    pub fn holding(
        &self,
        facts: usize,
        apply: &mut dyn FnMut(usize, &mut FixedBitSet),
        branch: &dyn Fn(&Cond, bool, &mut FixedBitSet),
    ) -> Option<FixedBitSet> {
        let mut at_labels: Vec<Option<FixedBitSet>> = vec![None; self.program.labels.len()];
        loop {
            let (mut current, mut changed) = (Some(FixedBitSet::with_capacity(facts)), false);
            for (at, op) in self.program.ops.iter().enumerate() {
                if let Op::Label(label) = op {
                    current
                        .iter()
                        .for_each(|current| _ = meet(&mut at_labels[label.0], current));
                    current.clone_from(&at_labels[label.0]);
                }
                let Some(held) = &mut current else { continue };
                let (falls, jumps) = self.ways(at);
                // An operation may jump before it has set anything.
                let before = (jumps && !self.ops[at].jumps.is_empty()).then(|| held.clone());
                apply(at, held);
                if let Some(mut jumping) = before {
                    jumping.intersect_with(held);
                    if let Op::Unless(condition, _) = op {
                        branch(condition, false, &mut jumping);
                        branch(condition, true, held);
                    }
                    for label in &self.ops[at].jumps {
                        changed |= meet(&mut at_labels[label.0], &jumping)
                            && self.program.labels[label.0] <= at;
                    }
                }
                if !falls && !matches!(op, Op::End) {
                    current = None;
                }
            }
            if !changed {
                return current;
            }
        }
    }
}

/// Keeps the facts that both have, and says whether that changed `known`.
fn meet(known: &mut Option<FixedBitSet>, more: &FixedBitSet) -> bool {
    match known {
        Some(known) if known.is_subset(more) => return false,
        Some(known) => known.intersect_with(more),
        None => *known = Some(more.clone()),
    }
    true
}
