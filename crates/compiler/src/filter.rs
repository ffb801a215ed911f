//! A WHERE condition, compiled as a step that outputs the numbers of the rows that pass.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use caslet_columns::Column;
use caslet_syntax::expr::{Argument, Expr, ExprKind};
use caslet_values::functions::Effect;
use caslet_values::{Cancel, Error, Host, Message, Result, Settings};

use crate::{BackEnd, Block, Environment, Machine, Program, StepIo};

pub struct Filter {
    program: Program,
    host: SilentHost,
}

/// SAS notes no faults in a WHERE clause.
pub(crate) struct SilentHost {
    settings: Arc<Settings>,
    cancel: Cancel,
}

impl SilentHost {
    pub fn like(host: &dyn Host) -> Self {
        Self {
            settings: host.settings(),
            cancel: host.cancel().clone(),
        }
    }
}

impl Host for SilentHost {
    fn settings(&self) -> Arc<Settings> {
        self.settings.clone()
    }

    fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    fn log(&self, _: Message) {}
}

struct OneBlock(Option<Block>);

impl StepIo for OneBlock {
    fn next_block(&mut self, _: usize) -> Result<Option<Block>> {
        Ok(self.0.take())
    }

    fn write(&mut self, _: usize, _: RecordBatch) -> Result<()> {
        Ok(())
    }
}

impl Filter {
    /// For a condition that can test any block on any thread.
    pub fn new(condition: &Expr, columns: &[Column], host: &dyn Host) -> Result<Self> {
        let filter = Self::in_order(condition, columns, host)?;
        let program = &filter.program;
        match program
            .ops
            .iter()
            .find_map(|op| crate::ir::Effects::of(program, op).summary.order)
        {
            Some(cause) => Err(
                Error::unsupported(format_args!("{cause} in this WHERE clause"))
                    .with_help("Use a subsetting IF.")
                    .at(condition.span),
            ),
            None => Ok(filter),
        }
    }

    /// For any condition, such as one with random numbers. Give all rows at once to [`Filter::rows_asking`].
    pub fn in_order(condition: &Expr, columns: &[Column], host: &dyn Host) -> Result<Self> {
        let program = crate::lower::compile_filter(condition, columns, host)?;
        Ok(Self {
            program,
            host: SilentHost::like(host),
        })
    }

    /// Whether the condition means the same wherever and whenever it is compiled: it asks
    /// neither the host nor the clock.
    pub fn is_repeatable(condition: &Expr, settings: &Settings) -> bool {
        let operands: Vec<&Expr> = match &condition.kind {
            ExprKind::Constant(_) | ExprKind::Variable(_) | ExprKind::ByFlag { .. } => Vec::new(),
            ExprKind::Element { .. } | ExprKind::Method(_) | ExprKind::New { .. } => return false,
            ExprKind::Call(call) => {
                let function = settings.function(&call.name.text);
                if function.is_some_and(|function| function.effect > Effect::Pure) {
                    return false;
                }
                let values = call.arguments.iter().filter_map(|argument| match argument {
                    Argument::Value(value) => Some(value),
                    _ => None,
                });
                values.collect()
            }
            ExprKind::Unary { operand: value, .. }
            | ExprKind::In { value, .. }
            | ExprKind::BitTest { value, .. }
            | ExprKind::IsMissing { value, .. } => vec![value],
            ExprKind::Binary { first, rest } => rest
                .iter()
                .map(|(_, next)| next)
                .chain([&**first])
                .collect(),
            ExprKind::Compare { first, rest } => rest
                .iter()
                .map(|(_, next)| next)
                .chain([&**first])
                .collect(),
            ExprKind::Between {
                value, low, high, ..
            } => vec![value, low, high],
            ExprKind::Like {
                value,
                pattern,
                escape,
                ..
            } => escape
                .iter()
                .chain([value, pattern])
                .map(|it| &**it)
                .collect(),
            ExprKind::Contains { value, part, .. } => vec![value, part],
            ExprKind::SoundsLike { left, right } => vec![left, right],
        };
        operands
            .into_iter()
            .all(|operand| Self::is_repeatable(operand, settings))
    }

    /// The columns that it reads.
    pub fn columns(&self) -> &[usize] {
        &self.program.reads[0].tables[0].needed
    }

    /// The rows that pass, given the arrays of [`Filter::columns`].
    pub fn rows(&self, arrays: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        self.rows_asking(&self.host, arrays, rows)
    }

    /// As [`Filter::rows`], with a host for the functions that ask one.
    pub fn rows_asking(
        &self,
        host: &dyn Host,
        arrays: &[ArrayRef],
        rows: usize,
    ) -> Result<Vec<u32>> {
        if rows == 0 {
            return Ok(Vec::new());
        }
        let mut io = OneBlock(Some(self.program.prepare_arrays(
            0,
            arrays.to_vec(),
            rows,
        )?));
        let environment = Environment {
            host,
            tables: None,
            io: &mut io,
            report: &drop,
            error_limit: 0,
            block_rows: usize::MAX,
            back_end: BackEnd::Adaptive,
        };
        let mut machine = Machine::new(&self.program, environment);
        machine.chosen_rows = Some(Vec::new());
        machine.run()?;
        Ok(machine.chosen_rows.take().unwrap_or_default())
    }
}
