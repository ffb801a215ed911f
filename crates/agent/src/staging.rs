//! Parts of a table that Spark's tasks have sent to the nodes, and that nobody sees yet.
//!
//! Each attempt of a task makes a part under a new name. The commit lists one part for each partition, so a retry adds no rows.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow_flight::FlightData;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use bytes::Bytes;
use caslet_columns::{Column, arrow_error, block, schema_of};
use caslet_engine::{Engine, scan};
use caslet_store::{
    MemoryTable, Recipe, SourceDefinition, SourceOptions, TableBuilder, TableInfo, TableReader,
};
use caslet_values::{Cancel, Error, Result, locked};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use tonic::Status;

pub use crate::door::Pass;
use crate::line::{Line, Parked, runtime, wait};
use crate::node::{Caller, Plan, SRCTYPE};
use crate::protocol::{Call, Frame, Info, Reply, out_of_turn, secret};

/// The parts of a job that never committed go after this long without a new one.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(6 * 3600);

struct Stage {
    parts: BTreeMap<String, MemoryTable>,
    last_used: Instant,
}

static STAGES: Mutex<BTreeMap<String, Stage>> = Mutex::new(BTreeMap::new());

/// What a task tells its driver.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    /// The place of its door among the upload's.
    #[serde(default)]
    pub door: usize,
    pub part: String,
    pub rows: usize,
}

/// An upload, as the controller knows it. Without doors, the parts come to the controller itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Upload {
    pub stage: String,
    pub doors: Vec<Pass>,
}

/// Keeps the rows of one attempt, and returns its [`Receipt`] as JSON.
pub async fn receive(
    stage: &str,
    messages: BoxStream<'static, Result<FlightData, Status>>,
    engine: &Engine,
) -> Result<Bytes> {
    let messages =
        messages.try_filter(|message| std::future::ready(!message.data_header.is_empty()));
    let mut batches =
        FlightRecordBatchStream::new_from_flight_data(messages.map_err(FlightError::from));
    let mut table = None;
    while let Some(batch) = batches
        .try_next()
        .await
        .map_err(|cause| Error::user(format!("The upload broke off: {cause}.")))?
    {
        let columns = || {
            batch
                .schema()
                .fields()
                .iter()
                .map(|field| Column::native(field.name(), field.data_type().clone()))
                .collect()
        };
        let table = table
            .get_or_insert_with(|| TableBuilder::new(&engine.memory, TableInfo::new(columns())));
        tokio::task::block_in_place(|| {
            table.push(scan::cut(batch, engine.tuning.block_rows).collect())
        })?;
    }
    let table = table
        .ok_or_else(|| Error::user("A part needs rows."))?
        .finish();
    let receipt = Receipt {
        door: 0,
        part: secret()?,
        rows: table.row_count() as usize,
    };
    let mut stages = locked(&STAGES);
    let kept = stages.entry(stage.to_owned()).or_insert_with(|| {
        tokio::spawn(expire(stage.to_owned()));
        Stage {
            parts: BTreeMap::new(),
            last_used: Instant::now(),
        }
    });
    kept.last_used = Instant::now();
    kept.parts.insert(receipt.part.clone(), table);
    Ok(serde_json::to_vec(&receipt)
        .map_err(Error::internal)?
        .into())
}

async fn expire(stage: String) {
    let is_in_use = || {
        locked(&STAGES)
            .get(&stage)
            .is_some_and(|kept| kept.last_used.elapsed() < LONGEST_PAUSE)
    };
    loop {
        tokio::time::sleep(Duration::from_secs(60)).await;
        if !is_in_use() {
            return drop(locked(&STAGES).remove(&stage));
        }
    }
}

fn local_part(stage: &str, part: &str) -> Option<Vec<RecordBatch>> {
    Some(
        locked(&STAGES)
            .get(stage)?
            .parts
            .get(part)?
            .blocks()
            .cloned()
            .collect(),
    )
}

fn lost() -> Error {
    Error::resource("A part of the upload is gone. Its worker may have been restarted.")
}

/// A door's answer to another node.
pub(crate) fn answer(line: Parked, stage: String, call: Call) -> Result<()> {
    let line = Line::new(line, "another node".to_owned())?;
    runtime()?.spawn_blocking(move || {
        let outcome = match call {
            Call::Part { part, .. } => local_part(&stage, &part).ok_or_else(lost),
            _ => {
                locked(&STAGES).remove(&stage);
                Ok(Vec::new())
            }
        };
        let sent = outcome.and_then(|blocks| {
            blocks
                .into_iter()
                .try_for_each(|rows| line.send_rows(rows, &line.hung_up))
        });
        line.send(&Frame::Done(sent.map(|()| Reply::Nothing)), &line.hung_up)
    });
    Ok(())
}

impl Upload {
    pub fn begin(doors: &[String]) -> Result<Self> {
        let stage = secret()?;
        Ok(Self {
            doors: Pass::to_each(doors, &stage),
            stage,
        })
    }

    fn ask(
        &self,
        door: &Pass,
        cancel: &Cancel,
        call: impl FnOnce(String) -> Call,
    ) -> Result<Vec<RecordBatch>> {
        let (channel, peer) = (door.channel()?, format!("the worker {}", door.address));
        let first = Frame::Call(Box::new(call(format!("{} {}", self.stage, door.proof))));
        let dialled = wait(cancel, Parked::dial(channel, &first));
        let line = dialled
            .map_err(|cause| Error::new(cause.kind(), format!("Cannot reach {peer}: {cause}")))?;
        let mut blocks = Vec::new();
        Caller::detached(cancel).answer(&mut Line::new(line, peer)?, &mut |rows| {
            blocks.push(rows);
            Ok(())
        })?;
        Ok(blocks)
    }

    /// The parts in order, as one table. Workers can read it for themselves.
    pub fn table(
        &self,
        info: &TableInfo,
        parts: Vec<Receipt>,
        cancel: &Cancel,
    ) -> Arc<dyn TableReader> {
        Staged {
            upload: self.clone(),
            info: info.into(),
            parts,
        }
        .opened(cancel)
    }

    /// Frees the parts on every node that can be reached. The others let them expire.
    pub fn release(&self) {
        locked(&STAGES).remove(&self.stage);
        for door in &self.doors {
            let _ = self.ask(door, &Cancel::default(), Call::Unstage);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Staged {
    upload: Upload,
    info: Info,
    parts: Vec<Receipt>,
}

struct StagedTable(Staged, TableInfo, Cancel);

impl Staged {
    pub fn opened(self, cancel: &Cancel) -> Arc<dyn TableReader> {
        let rows = self
            .parts
            .iter()
            .map(|part| part.rows as u64)
            .fold(0, u64::saturating_add);
        let info = TableInfo {
            rows: Some(rows),
            ..self.info.clone().into()
        };
        Arc::new(StagedTable(self, info, cancel.clone()))
    }
}

impl TableReader for StagedTable {
    fn info(&self) -> &TableInfo {
        &self.1
    }

    fn slice_count(&self) -> usize {
        self.0.parts.len()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        Some(self.0.parts.get(slice)?.rows)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let Self(Staged { upload, parts, .. }, info, cancel) = self;
        let Receipt { door, part, rows } = parts.get(slice).ok_or_else(out_of_turn)?;
        let blocks = match local_part(&upload.stage, part) {
            Some(blocks) => blocks,
            None => upload.ask(upload.doors.get(*door).ok_or_else(lost)?, cancel, |stage| {
                Call::Part {
                    stage,
                    part: part.clone(),
                }
            })?,
        };
        let schema = schema_of(&info.columns);
        let fits = |block: &RecordBatch| {
            block
                .columns()
                .iter()
                .map(|array| array.data_type())
                .eq(schema.fields().iter().map(|field| field.data_type()))
        };
        if !blocks.iter().all(fits)
            || blocks.iter().map(RecordBatch::num_rows).sum::<usize>() != *rows
        {
            return Err(Error::user(
                "A part of the upload does not have the columns or the rows that were stated.",
            ));
        }
        let chosen = |rows: &RecordBatch| {
            block(&schema, rows.columns().to_vec(), rows.num_rows())?
                .project(columns)
                .map_err(arrow_error)
        };
        blocks.iter().map(chosen).collect()
    }

    fn recipe(&self) -> Option<Recipe> {
        let source = SourceDefinition {
            srctype: SRCTYPE.to_owned(),
            options: SourceOptions::default(),
        };
        Some(Recipe {
            source,
            plan: serde_json::to_value(Plan::Staged(self.0.clone())).ok()?,
        })
    }
}
