//! The record of recent loads, slice by slice, and the action that shows it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use arrow_array::RecordBatch;
use caslet_store::{Predicate, TableInfo, TableReader, gathered, sas_datetime};
use caslet_values::{Result, locked};

use crate::results::{row, table};
use crate::{Action, Arguments, Call};

const LOADS_KEPT: usize = 100;
/// Older loads are forgotten sooner when theirs come to more than this.
const SLICES_KEPT: usize = 20_000;

pub(crate) const LOAD_INFO: Action = Action {
    set: "table",
    name: "loadInfo",
    help: "Lists the slices of your recent loads, each with its node, rows and time. An administrator sees everyone's.",
    parameters: &[],
    run: load_info,
};

#[derive(Clone, Debug)]
pub struct SliceRecord {
    pub slice: usize,
    pub node: String,
    /// In seconds since the load began.
    pub start: f64,
    pub seconds: f64,
    pub rows: u64,
    pub description: String,
}

/// A load in progress.
pub(crate) struct Load {
    began: Instant,
    slices: Mutex<Vec<SliceRecord>>,
}

struct Finished {
    number: u64,
    user: String,
    /// Caslib, name, source and mode.
    facts: [String; 4],
    /// A SAS datetime.
    began: f64,
    seconds: f64,
    slices: Vec<SliceRecord>,
}

#[derive(Default)]
pub(crate) struct Loads(Mutex<VecDeque<Finished>>);

impl Load {
    pub fn begin() -> Arc<Self> {
        Arc::new(Self {
            began: Instant::now(),
            slices: Mutex::default(),
        })
    }

    /// The table, recording each slice that this process reads.
    pub fn timed(
        self: &Arc<Self>,
        table: Arc<dyn TableReader>,
        node: &str,
    ) -> Arc<dyn TableReader> {
        Arc::new(Timed {
            table,
            load: self.clone(),
            node: node.to_owned(),
        })
    }

    /// For a slice that a worker read.
    pub fn add_report(&self, report: caslet_cluster::SliceReport) {
        self.add(SliceRecord {
            slice: report.slice,
            node: report.node,
            start: (report.start - self.began).as_secs_f64(),
            seconds: report.time.as_secs_f64(),
            rows: report.rows,
            description: report.description.unwrap_or_default(),
        });
    }

    pub fn add(&self, slice: SliceRecord) {
        locked(&self.slices).push(slice);
    }

    pub fn finish(&self, call: &Call<'_>, caslib: &str, name: &str, source: &str, mode: &str) {
        let mut slices = std::mem::take(&mut *locked(&self.slices));
        slices.sort_by_key(|record| record.slice);
        let elapsed = self.began.elapsed();
        let mut loads = locked(&call.session.server.loads.0);
        let number = loads.back().map_or(1, |last| last.number + 1);
        loads.push_back(Finished {
            number,
            user: call.session.user().name.clone(),
            facts: [caslib, name, source, mode].map(str::to_owned),
            began: sas_datetime(SystemTime::now() - elapsed),
            seconds: elapsed.as_secs_f64(),
            slices,
        });
        let has_too_many = |loads: &VecDeque<Finished>| {
            loads.len() > LOADS_KEPT
                || loads.iter().map(|load| load.slices.len()).sum::<usize>() > SLICES_KEPT
        };
        while loads.len() > 1 && has_too_many(&loads) {
            loads.pop_front();
        }
    }
}

struct Timed {
    table: Arc<dyn TableReader>,
    load: Arc<Load>,
    node: String,
}

impl TableReader for Timed {
    fn info(&self) -> &TableInfo {
        self.table.info()
    }

    fn slice_count(&self) -> usize {
        self.table.slice_count()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.table.slice_rows(slice)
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
        let (start, mut rows) = (Instant::now(), 0);
        self.table.stream(slice, columns, &mut |block| {
            rows += block.num_rows() as u64;
            take(block)
        })?;
        self.load.add(SliceRecord {
            slice,
            node: self.node.clone(),
            start: (start - self.load.began).as_secs_f64(),
            seconds: start.elapsed().as_secs_f64(),
            rows,
            description: self.table.describe_slice(slice).unwrap_or_default(),
        });
        Ok(())
    }

    fn narrowed(&self, predicate: &Predicate) -> Result<Option<Arc<dyn TableReader>>> {
        Ok(self
            .table
            .narrowed(predicate)?
            .map(|table| self.load.timed(table, &self.node)))
    }

    fn asked_readers(&self) -> Option<usize> {
        self.table.asked_readers()
    }
}

fn load_info(call: &mut Call<'_>, _: &Arguments) -> Result<()> {
    let (user, mut rows) = (call.session.user(), Vec::new());
    for load in locked(&call.session.server.loads.0)
        .iter()
        .filter(|load| user.is_admin || load.user == user.name)
    {
        let [caslib, name, source, mode] = load.facts.each_ref().map(String::as_str);
        rows.extend(load.slices.iter().map(|record| {
            row![
                load.number as f64,
                caslib,
                name,
                source,
                mode,
                load.began,
                load.seconds,
                record.slice as f64 + 1.0,
                record.node.as_str(),
                record.start,
                record.seconds,
                record.rows as f64,
                record.description.as_str(),
            ]
        }));
    }
    let columns = "Load Caslib$ Name$ Source$ Mode$ Began LoadSeconds Slice Node$ Start Seconds Rows Description$";
    call.add_table(table("LoadInfo", "Recent Loads", columns, &rows)?);
    Ok(())
}
