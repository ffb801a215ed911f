//! What nodes and agents say to each other. Each frame is the metadata of a Flight message, whose body may be a block.

use caslet_columns::Column;
use caslet_store::{
    Histogram, HistogramOrder, IfExists, Predicate, SortKey, SourceEntry, SourceOptions, TableInfo,
};
use caslet_values::{Error, Message, Result};
use serde::{Deserialize, Serialize};

use crate::door::Pass;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub(crate) enum Frame {
    /// The sender is still there.
    Alive,
    /// The first frame of an agent's one line to the controller that lasts.
    Join {
        version: String,
        token: String,
        name: String,
        shard: Shard,
    },
    /// The answer, repeated whenever the workers change. `link` names this stay of the agent at every node.
    Welcome {
        link: String,
        doors: Vec<Pass>,
    },
    /// The first frame of a line that waits for a call.
    Idle {
        link: String,
        proof: String,
    },
    Call(Box<Call>),
    Rows,
    /// All rows of a table have been sent.
    Commit,
    Log(Message),
    /// Lines for the caller's trace file.
    Trace(String),
    /// The columns of a query, before its rows.
    Columns(Info),
    Done(Result<Reply>),
}

/// One of `count` parts of a source, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub number: usize,
    pub count: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Target {
    pub service: String,
    /// The server's user, for the audit log.
    pub user: String,
    pub options: SourceOptions,
    pub readers: usize,
    pub traces: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    List(Target, String),
    /// The table stays open for as long as the line does.
    Open(Target, String),
    Narrow(u64, Predicate),
    Read {
        table: u64,
        slice: usize,
        columns: Vec<usize>,
    },
    /// What reading a table has logged and traced.
    Report(u64),
    /// Answered once when the writer is ready, and again after [`Frame::Commit`].
    Create(Target, String, Info, IfExists),
    Delete(Target, String),
    Rename(Target, String, String),
    FillHistogram(Target, HistogramOrder),
    /// Statements follow on the same line.
    Connect(Target),
    Execute(String),
    Query(String),
    /// Of a door: a part that Spark has staged.
    Part {
        stage: String,
        part: String,
    },
    Unstage(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Nothing,
    Entries(Vec<Entry>),
    Table(Option<Opened>),
    Notes(Vec<String>),
    Count(Option<u64>),
    Histogram(Histogram),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Opened {
    pub table: u64,
    pub info: Info,
    /// Each slice's rows and description.
    pub slices: Vec<(Option<usize>, Option<String>)>,
    pub asked_readers: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Info {
    pub columns: Vec<Column>,
    label: Option<String>,
    pub rows: Option<u64>,
    sorted_by: Vec<SortKey>,
}

impl From<&TableInfo> for Info {
    fn from(info: &TableInfo) -> Self {
        let TableInfo {
            columns,
            label,
            rows,
            sorted_by,
            ..
        } = info.clone();
        Self {
            columns,
            label,
            rows,
            sorted_by,
        }
    }
}

impl From<Info> for TableInfo {
    fn from(
        Info {
            columns,
            label,
            rows,
            sorted_by,
        }: Info,
    ) -> Self {
        Self {
            label,
            rows,
            sorted_by,
            ..Self::new(columns)
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry(
    String,
    String,
    Option<u64>,
    Option<f64>,
    Vec<(String, String)>,
);

impl From<SourceEntry> for Entry {
    fn from(entry: SourceEntry) -> Self {
        Self(
            entry.name,
            entry.kind,
            entry.bytes,
            entry.modified,
            entry.details,
        )
    }
}

impl From<Entry> for SourceEntry {
    fn from(Entry(name, kind, bytes, modified, details): Entry) -> Self {
        Self {
            name,
            kind,
            bytes,
            modified,
            details,
        }
    }
}

pub(crate) fn out_of_turn() -> Error {
    Error::resource("The other end sent a message out of turn.")
}

pub(crate) fn secret() -> Result<String> {
    let word = || getrandom::u64().map_err(Error::internal);
    Ok(format!("{:016x}{:016x}", word()?, word()?))
}
