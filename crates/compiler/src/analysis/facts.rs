//! Who reads and writes each variable, among the operations that can be reached.

use super::flow::{Assumptions, Graph};
use crate::ir::{ERROR_FLAG, Effects, ITERATION, Op, Program, Summary, Usage, VarId};

pub(crate) struct Facts {
    /// By operation.
    pub(super) ops: Vec<Summary>,
    pub(super) reachable: Vec<bool>,
    /// By variable: whether an operation reads it, and whether one other than a table read writes it.
    pub(super) used: Vec<bool>,
    pub(super) written: Vec<bool>,
    /// By variable: how many reads that can be reached supply it.
    pub(super) suppliers: Vec<usize>,
    ever_set: Vec<bool>,
}

impl Facts {
    pub(crate) fn gather(program: &Program) -> Self {
        let summary = |op| Effects::of(program, op).summary;
        let ops: Vec<Summary> = program.ops.iter().map(summary).collect();
        let reachable = Graph::new(program, &ops, Assumptions::default()).reachable(0, None);
        let count = program.variables.len();
        let (mut used, mut written, mut ever_set, mut suppliers) = (
            vec![false; count],
            vec![false; count],
            vec![false; count],
            vec![0; count],
        );
        for ((op, summary), &is_reachable) in program.ops.iter().zip(&ops).zip(&reachable) {
            summary
                .reads
                .iter()
                .for_each(|variable| used[variable.0] |= is_reachable);
            for variable in &summary.writes {
                written[variable.0] |= is_reachable;
                ever_set[variable.0] = true;
            }
            if let Op::Read(read) = op {
                let read = &program.reads[*read];
                let mut supplied: Vec<VarId> = read.supplied().chain(read.indicators()).collect();
                supplied.sort_unstable();
                supplied.dedup();
                for variable in supplied {
                    suppliers[variable.0] += usize::from(is_reachable);
                    ever_set[variable.0] = true;
                }
            }
        }
        for finisher in &program.finishers {
            let mut effects = Effects::none(program);
            finisher.effects(&mut effects);
            effects
                .reads
                .iter()
                .for_each(|variable| used[variable.0] = true);
        }
        Self {
            ops,
            reachable,
            used,
            written,
            suppliers,
            ever_set,
        }
    }

    pub(crate) fn is_ever_set(&self, variable: VarId) -> bool {
        self.ever_set[variable.0]
    }

    pub(super) fn usage(&self, program: &Program) -> Usage {
        let graph = Graph::new(program, &self.ops, Assumptions::default());
        let flags = program
            .reads
            .iter()
            .flat_map(|read| &read.flags)
            .map(|(flag, ..)| *flag);
        let past_first_iteration = !self.written[ITERATION.0];
        let steady = Graph::new(
            program,
            &self.ops,
            Assumptions {
                past_first_iteration,
                ..Assumptions::default()
            },
        );
        let is_steady = steady.reachable(0, None);
        let steady_ops = || {
            program
                .ops
                .iter()
                .zip(&self.ops)
                .zip(&is_steady)
                .filter(|(_, is_steady)| **is_steady)
                .map(|(op, _)| op)
        };
        let reads: Vec<usize> = self
            .reads(program)
            .filter(|(_, at)| is_steady[*at])
            .map(|(read, _)| read)
            .collect();
        let read_variables = reads.iter().flat_map(|&read| {
            program.reads[read]
                .supplied()
                .chain(program.reads[read].indicators())
        });
        let mut changes = vec![false; program.variables.len()];
        for variable in steady_ops()
            .flat_map(|(_, summary)| summary.writes.iter().copied())
            .chain(read_variables)
        {
            program[variable]
                .companions()
                .chain([variable])
                .for_each(|variable| changes[variable.0] = true);
        }
        let steady_read = match reads[..] {
            [read]
                if program.reads[read].suits_batches()
                    && program.carrier.is_none_or(|carrier| carrier == read)
                    && past_first_iteration =>
            {
                Some(read)
            }
            _ => None,
        };
        Usage {
            changes,
            steady_read,
            is_only_read: (0..self.written.len())
                .map(|variable| self.is_only_read(VarId(variable)))
                .collect(),
            has_ordered_operations: steady_ops()
                .any(|(op, summary)| summary.order.is_some() && !matches!(op, Op::Stop)),
            steady_outcomes: (0..self.ops.len())
                .map(|at| steady.silent_outcome(at))
                .collect(),
            size: self.ops.iter().map(|op| op.size.max(1)).sum(),
            inputs: program
                .reads
                .iter()
                .enumerate()
                .flat_map(|(number, read)| {
                    read.tables
                        .iter()
                        .enumerate()
                        .map(move |(place, table)| (table.input, (number, place)))
                })
                .collect(),
            always_reads: self
                .reads(program)
                .any(|(_, at)| graph.after(at).last() == Some(&true)),
            uses_iteration: self.used[ITERATION.0],
            sets_error_flag: self.written[ERROR_FLAG.0],
            fixed_flags: flags.filter(|&flag| self.is_only_read(flag)).collect(),
        }
    }

    /// Whether one read alone decides the variable's value.
    pub(super) fn is_only_read(&self, variable: VarId) -> bool {
        !self.written[variable.0] && self.suppliers[variable.0] == 1
    }

    /// The reads that can be reached, each with its operation.
    pub(super) fn reads<'a>(
        &'a self,
        program: &'a Program,
    ) -> impl Iterator<Item = (usize, usize)> + 'a {
        let read = |(at, op): (usize, &Op)| {
            if let Op::Read(read) = op {
                Some((*read, at))
            } else {
                None
            }
        };
        program
            .ops
            .iter()
            .enumerate()
            .filter(|(at, _)| self.reachable[*at])
            .filter_map(read)
    }

    pub(super) fn reachable_ops<'a>(
        &'a self,
        program: &'a Program,
    ) -> impl Iterator<Item = (&'a Op, &'a Summary)> {
        program
            .ops
            .iter()
            .zip(&self.ops)
            .zip(&self.reachable)
            .filter(|(_, reachable)| **reachable)
            .map(|(op, _)| op)
    }
}
