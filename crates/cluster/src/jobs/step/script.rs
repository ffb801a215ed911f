//! A step as it travels, and as a worker has it once it is compiled again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use caslet_compiler::{Block, Options, Partition, Program, compile};
use caslet_engine::scan::{self, ByRow};
use caslet_engine::step::Journal;
use caslet_store::TableReader;
use caslet_syntax::data_step::DataStep;
use caslet_values::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::answers::{Answers, Held};
use crate::tables::{Shape, Travelling};
use crate::worker::Site;

#[derive(Serialize, Deserialize)]
pub struct Script {
    pub tree: DataStep,
    pub options: Options,
    pub answers: Vec<ByteBuf>,
    pub settings: Travelling,
    pub error_limit: u64,
    /// The controller's [`outline`].
    pub outline: String,
    pub inputs: Vec<Shape>,
    pub named: BTreeMap<String, (String, Shape)>,
}

/// What two compilations must agree on for one to run in the other's place.
pub fn outline(program: &Program, inputs: usize, outputs: usize) -> String {
    let read: Vec<_> = (0..inputs)
        .map(|input| program.needed_columns(input).ok())
        .collect();
    let written: Vec<_> = (0..outputs)
        .map(|output| program.output_columns(output))
        .collect();
    format!("{:?} {read:?} {written:?}", program.plan())
}

pub struct Compiled {
    pub program: Program,
    pub held: Held,
}

impl Script {
    pub fn compile(&self, site: &Arc<Site>) -> Result<Compiled> {
        // The controller has logged what the compiler has to say.
        let journal = Journal::new(&self.settings.0, &site.engine.cancel);
        let program = compile(
            &self.tree,
            &Answers::new(&self.answers, None, &journal),
            &journal,
            self.options,
        )?
        .program;
        if outline(&program, self.inputs.len(), self.tree.outputs.len()) != self.outline {
            return Err(Error::user(
                "It compiles to another program without its session.",
            ));
        }
        let inputs = self
            .inputs
            .iter()
            .map(|shape| site.open(shape))
            .collect::<Result<_>>()?;
        let named = self
            .named
            .iter()
            .map(|(text, (name, shape))| Ok((text.clone(), (name.clone(), site.open(shape)?))));
        Ok(Compiled {
            program,
            held: Held {
                engine: site.engine.clone(),
                inputs,
                named: named.collect::<Result<_>>()?,
            },
        })
    }
}

impl Compiled {
    /// The blocks of one slice, ready for the step.
    pub fn prepared(
        &self,
        input: usize,
        table: &dyn TableReader,
        slice: usize,
    ) -> Result<Vec<Block>> {
        let blocks = table
            .read(slice, self.program.needed_columns(input)?)?
            .into_iter();
        let blocks = blocks.flat_map(|block| scan::cut(block, self.held.engine.tuning.block_rows));
        blocks
            .map(|block| self.program.prepare(input, &block))
            .collect()
    }

    pub fn parallel_read(&self) -> Result<ParallelRead<'_>> {
        let partition = Partition::new(&self.program)
            .ok_or_else(|| Error::internal("a step that runs in order was parted"))?;
        let tables = partition
            .inputs()
            .into_iter()
            .map(|input| Ok((input, ByRow::new(self.held.inputs[input].clone())?)));
        Ok(ParallelRead {
            step: self,
            tables: tables.collect::<Result<_>>()?,
            partition,
        })
    }
}

/// The read whose rows are parted among the workers.
pub struct ParallelRead<'a> {
    step: &'a Compiled,
    pub partition: Partition<'a>,
    /// Each with its input.
    pub tables: Vec<(usize, ByRow)>,
}

impl ParallelRead<'_> {
    /// Those of the rows that one of its tables has.
    pub fn blocks(&self, table: usize, rows: Range<u64>) -> Result<Vec<Block>> {
        let (input, table) = &self.tables[table];
        let part = table.rows(rows);
        Ok((0..part.slice_count())
            .map(|slice| self.step.prepared(*input, part.as_ref(), slice))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }
}
