//! The first stage of a grouping, which sums one partition's rows for DataFusion's last stage to join.
//!
//! It differs from DataFusion's own in how it finds a row's group. A group may come out more than once.

use std::sync::Arc;

use arrow::compute::{concat, is_null, take};
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::{DataType, SchemaRef};
use caslet_columns::{arrow_error, block};
use caslet_engine::Engine;
use caslet_engine::numbering::first_rows;
use caslet_engine::scan::cut;
use caslet_store::{bytes_used, compacted};
use caslet_values::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

use super::keys::Keys;
use super::nodes::Fold;
use super::runtime::{batch_rows, from_engine, must_spill};

/// After this many rows, of which nearly each had a group of its own, the rest are passed on as they are.
const TRIAL_ROWS: usize = 100_000;
const MOST_GROUPS_PER_ROW: f64 = 0.8;
/// Keeps the groups' numbers within 32 bits.
const MOST_GROUPS: usize = 1 << 30;

/// What all partitions share.
pub struct Grouping {
    pub engine: Engine,
    /// The keys, then each function's state.
    pub schema: SchemaRef,
    pub key_slots: Vec<usize>,
    pub key_types: Vec<DataType>,
    /// Each with the slot of its argument.
    pub functions: Vec<(Arc<AggregateFunctionExpr>, usize)>,
    pub expected_rows: usize,
}

struct Groups {
    keys: Keys,
    /// The keys of the groups that each batch brought.
    values: Vec<Vec<ArrayRef>>,
    value_bytes: usize,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    rows: usize,
}

pub struct Partial {
    grouping: Arc<Grouping>,
    groups: Option<Groups>,
    /// The keys that have had a null, each of which adds a key that tells whether it is null.
    nullable: Vec<usize>,
    passes_rows: bool,
}

impl Partial {
    pub fn new(grouping: Arc<Grouping>) -> Self {
        Self {
            grouping,
            groups: None,
            nullable: Vec::new(),
            passes_rows: false,
        }
    }

    fn accumulators(&self) -> Result<Vec<Box<dyn GroupsAccumulator>>> {
        let functions = self.grouping.functions.iter();
        functions
            .map(|(function, _)| function.create_groups_accumulator().map_err(from_engine))
            .collect()
    }

    fn no_groups(&self) -> Result<Groups> {
        let flags = vec![DataType::Boolean; self.nullable.len()];
        Ok(Groups {
            keys: Keys::new(
                &[&self.grouping.key_types[..], &flags].concat(),
                self.grouping.expected_rows,
            ),
            values: Vec::new(),
            value_bytes: 0,
            accumulators: self.accumulators()?,
            rows: 0,
        })
    }

    fn arguments<'b>(&self, batch: &'b RecordBatch) -> impl Iterator<Item = &'b [ArrayRef]> {
        self.grouping
            .functions
            .iter()
            .map(|&(_, slot)| &batch.columns()[slot..=slot])
    }

    fn add(&self, groups: &mut Groups, keys: &[ArrayRef], batch: &RecordBatch) -> Result<()> {
        let mut flagged = keys.to_vec();
        for &key in &self.nullable {
            flagged.push(Arc::new(is_null(&keys[key]).map_err(arrow_error)?));
        }
        let (known, numbers) = (groups.keys.count(), groups.keys.number(&flagged)?);
        let count = groups.keys.count();
        if count > known {
            let firsts = UInt32Array::from(first_rows(&numbers, known, count));
            let taken = |key: &ArrayRef| take(key, &firsts, None).map(|new| compacted(&new));
            let values: Vec<_> = keys
                .iter()
                .map(taken)
                .collect::<Result<_, _>>()
                .map_err(arrow_error)?;
            groups.value_bytes += values.iter().map(bytes_used).sum::<usize>();
            groups.values.push(values);
        }
        groups.rows += numbers.len();
        let numbers: Vec<usize> = numbers.iter().map(|&number| number as usize).collect();
        for (accumulator, argument) in groups.accumulators.iter_mut().zip(self.arguments(batch)) {
            accumulator
                .update_batch(argument, &numbers, None, count)
                .map_err(from_engine)?;
        }
        Ok(())
    }
}

impl Fold for Partial {
    fn push(&mut self, batch: &RecordBatch) -> Result<Vec<RecordBatch>> {
        self.grouping.engine.cancel.check()?;
        let slots = self.grouping.key_slots.iter();
        let mut keys: Vec<ArrayRef> = slots.map(|&slot| batch.column(slot).clone()).collect();
        if self.passes_rows {
            for (accumulator, argument) in self.accumulators()?.iter().zip(self.arguments(batch)) {
                keys.extend(
                    accumulator
                        .convert_to_state(argument, None)
                        .map_err(from_engine)?,
                );
            }
            return Ok(vec![block(&self.grouping.schema, keys, batch.num_rows())?]);
        }
        let mut ready = Vec::new();
        for (key, array) in keys.iter().enumerate() {
            if array.null_count() > 0 && !self.nullable.contains(&key) {
                ready.extend(self.finish()?);
                self.nullable.push(key);
            }
        }
        let mut groups = self.groups.take().map_or_else(|| self.no_groups(), Ok)?;
        self.add(&mut groups, &keys, batch)?;
        let count = groups.keys.count();
        let states: usize = groups.accumulators.iter().map(|own| own.size()).sum();
        let bytes = groups.keys.bytes() + groups.value_bytes + states;
        self.passes_rows =
            groups.rows >= TRIAL_ROWS && count as f64 > MOST_GROUPS_PER_ROW * groups.rows as f64;
        self.groups = Some(groups);
        let engine = &self.grouping.engine;
        if self.passes_rows
            || count > MOST_GROUPS
            || must_spill(&engine.memory, engine.tuning.threads, bytes, 0)
        {
            ready.extend(self.finish()?);
        }
        Ok(ready)
    }

    fn finish(&mut self) -> Result<Vec<RecordBatch>> {
        let Some(groups) = self.groups.take().filter(|groups| groups.rows > 0) else {
            return Ok(Vec::new());
        };
        let joined = |key: usize| {
            let pieces: Vec<&dyn Array> = groups.values.iter().map(|keys| &*keys[key]).collect();
            concat(&pieces).map_err(arrow_error)
        };
        let mut arrays = (0..self.grouping.key_slots.len())
            .map(joined)
            .collect::<Result<Vec<_>>>()?;
        for mut accumulator in groups.accumulators {
            arrays.extend(accumulator.state(EmitTo::All).map_err(from_engine)?);
        }
        let all = block(&self.grouping.schema, arrays, groups.keys.count())?;
        Ok(cut(all, batch_rows(&self.grouping.engine)).collect())
    }
}
