//! A table that agents hold open: the slices of each shard in turn.

use std::sync::{Arc, Mutex, Weak};

use arrow::array::RecordBatch;
use caslet_columns::{Column, block, schema_of};
use caslet_store::{
    Predicate, Recipe, SourceDefinition, SourceOptions, TableInfo, TableReader, gathered,
};
use caslet_values::{Error, Message, Result, locked};
use serde::{Deserialize, Serialize};

use super::links::Link;
use super::{Caller, Plan, SRCTYPE};
use crate::line::Line;
use crate::protocol::{Call, Opened, Reply, out_of_turn};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    pub link: Link,
    pub opened: Opened,
}

/// The tables that this process holds open at agents.
static HELD: Mutex<Vec<Weak<AgentTable>>> = Mutex::new(Vec::new());

/// Closes what the caller's session reads of a table that it is about to replace or drop, which would wait for that.
pub(super) fn release(caller: &Caller, address: &str) {
    let held: Vec<_> = locked(&HELD).iter().filter_map(Weak::upgrade).collect();
    for table in held {
        if table.address == address && table.caller.cancel.is_same_as(&caller.cancel) {
            table.ask_for_reports();
            locked(&table.holds).clear();
        }
    }
}

pub(super) struct AgentTable {
    /// Its agent, service and name. A worker has none.
    address: String,
    parts: Vec<Part>,
    info: TableInfo,
    caller: Caller,
    /// The agents close the table when these go. A worker has none.
    holds: Mutex<Vec<Line>>,
}

/// The columns that hold the values of two shards.
fn common(ours: &mut [Column], theirs: &[Column]) -> bool {
    ours.len() == theirs.len()
        && ours.iter_mut().zip(theirs).all(|(our, their)| {
            our.length = our.length.max(their.length);
            our.is_named(&their.name) && our.kind == their.kind && our.native == their.native
        })
}

impl AgentTable {
    pub fn open(
        address: String,
        parts: Vec<Part>,
        holds: Vec<Line>,
        caller: Caller,
    ) -> Result<Arc<dyn TableReader>> {
        let (first, others) = parts.split_first().ok_or_else(out_of_turn)?;
        let mut info = TableInfo::from(first.opened.info.clone());
        for Part { link, opened } in others {
            if !common(&mut info.columns, &opened.info.columns) {
                return Err(Error::user(format!(
                    "The table has other columns or types at {} than at the first shard.",
                    link.peer
                )));
            }
            info.rows = info
                .rows
                .zip(opened.info.rows)
                .map(|(ours, theirs)| ours + theirs);
            info.sorted_by.clear();
        }
        let table = Arc::new(Self {
            address,
            parts,
            info,
            caller,
            holds: Mutex::new(holds),
        });
        let mut held = locked(&HELD);
        held.retain(|table| table.strong_count() > 0);
        held.push(Arc::downgrade(&table));
        Ok(table)
    }

    /// The shard that has the slice, and the slice's number there.
    fn place(&self, mut slice: usize) -> Option<(&Part, usize)> {
        for part in &self.parts {
            match slice.checked_sub(part.opened.slices.len()) {
                Some(later) => slice = later,
                None => return Some((part, slice)),
            }
        }
        None
    }

    fn is_holder(&self) -> bool {
        !locked(&self.holds).is_empty()
    }

    /// An agent that has gone has failed the load already, or has nothing more to say of it.
    fn ask_for_reports(&self) {
        let holds = locked(&self.holds);
        for (part, _) in self
            .parts
            .iter()
            .zip(holds.iter())
            .filter(|(_, line)| !line.hung_up.is_requested())
        {
            let _ = self
                .caller
                .call(&part.link, Call::Report(part.opened.table));
        }
    }
}

impl TableReader for AgentTable {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.parts.iter().map(|part| part.opened.slices.len()).sum()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.place(slice)
            .and_then(|(part, slice)| part.opened.slices[slice].0)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        gathered(|take| self.stream(slice, columns, take))
    }

    fn stream(
        &self,
        slice: usize,
        columns: &[usize],
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let (part, slice) = self.place(slice).ok_or_else(out_of_turn)?;
        let schema = schema_of(
            &columns
                .iter()
                .map(|&place| self.info.columns[place].clone())
                .collect::<Vec<_>>(),
        );
        let mut line = self.caller.start(
            &part.link,
            Call::Read {
                table: part.opened.table,
                slice,
                columns: columns.to_vec(),
            },
        )?;
        self.caller
            .answer(&mut line, &mut |rows| {
                take(block(&schema, rows.columns().to_vec(), rows.num_rows())?)
            })
            .map(drop)
    }

    fn narrowed(&self, predicate: &Predicate) -> Result<Option<Arc<dyn TableReader>>> {
        let (mut parts, mut holds) = (Vec::new(), Vec::new());
        for Part { link, opened } in &self.parts {
            let (Reply::Table(Some(opened)), line) = self
                .caller
                .call(link, Call::Narrow(opened.table, predicate.clone()))?
            else {
                return Ok(None);
            };
            parts.push(Part {
                link: link.clone(),
                opened,
            });
            holds.push(line);
        }
        Self::open(self.address.clone(), parts, holds, self.caller.clone()).map(Some)
    }

    /// It holds no credentials, since the agent has the table open already.
    fn recipe(&self) -> Option<Recipe> {
        let source = SourceDefinition {
            srctype: SRCTYPE.to_owned(),
            options: SourceOptions::default(),
        };
        Some(Recipe {
            source,
            plan: serde_json::to_value(Plan::Open(self.parts.clone())).ok()?,
        })
    }

    fn asked_readers(&self) -> Option<usize> {
        let asked: usize = self
            .parts
            .iter()
            .map(|part| part.opened.asked_readers.unwrap_or(1))
            .sum();
        (asked > 1).then_some(asked)
    }

    fn describe_slice(&self, slice: usize) -> Option<String> {
        let (part, slice) = self.place(slice)?;
        Some(format!(
            "{}, through {}",
            part.opened.slices[slice].1.as_deref().unwrap_or("rows"),
            part.link.peer
        ))
    }

    fn take_messages(&self) -> Vec<Message> {
        self.ask_for_reports();
        self.caller.take_log()
    }
}

impl Drop for AgentTable {
    fn drop(&mut self) {
        if self.caller.trace.is_some() && self.is_holder() {
            self.ask_for_reports();
        }
    }
}
