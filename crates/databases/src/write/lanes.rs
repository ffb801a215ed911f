//! Connections that fill a staging table side by side, each on a thread of its own.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use arrow_array::RecordBatch;
use caslet_columns::{Column, block, schema_of};
use caslet_values::{Error, Result, locked};
use serde::{Deserialize, Serialize};

use super::values::Conversion;
use crate::catalog::Table;
use crate::dialect::POSTGRES;
use crate::login::Link;
use crate::options::Connector;
use crate::rows::Losses;
use crate::types::Field;

/// Larger blocks are cut, so that they can be shared out.
const PIECE_ROWS: usize = 1 << 15;
/// Where a piece is no statement of its own, small ones let all lanes end together.
const STREAMED_PIECE_ROWS: usize = 1 << 12;

/// The staging table, and the columns that fill its fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Staging {
    pub table: Table,
    pub fields: Vec<Field>,
    pub columns: Vec<arrow_schema::Field>,
}

/// What one connection or one part wrote.
#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    pub rows: u64,
    pub seconds: f64,
    pub losses: Losses,
}

/// `None` ends the rows. A queue that closes without it was abandoned.
type Piece = Option<RecordBatch>;

pub struct Lanes {
    queue: Option<SyncSender<Piece>>,
    threads: Vec<JoinHandle<Result<(Link, Receipt)>>>,
    piece_rows: usize,
}

impl Lanes {
    pub fn start(links: Vec<Link>, staging: &Staging) -> Result<Self> {
        let (sender, receiver) = sync_channel(2 * links.len());
        let receiver = Arc::new(Mutex::new(receiver));
        let streams = |link: &Link| {
            *link.dialect == POSTGRES && link.login.settings.connector == Connector::Native
        };
        let mut lanes = Self {
            piece_rows: if links.iter().all(streams) {
                STREAMED_PIECE_ROWS
            } else {
                PIECE_ROWS
            },
            queue: Some(sender),
            threads: Vec::new(),
        };
        for link in links {
            let (receiver, staging) = (receiver.clone(), staging.clone());
            let thread = std::thread::Builder::new()
                .name("database writer".into())
                .spawn(move || fill(link, &staging, &receiver));
            lanes
                .threads
                .push(thread.map_err(|cause| {
                    Error::resource(format!("Cannot start a writer: {cause}."))
                })?);
        }
        Ok(lanes)
    }

    pub fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        for block in blocks {
            for start in (0..block.num_rows()).step_by(self.piece_rows) {
                let piece = block.slice(start, self.piece_rows.min(block.num_rows() - start));
                // A lane ends early only by failing.
                if self.threads.iter().any(JoinHandle::is_finished) || !self.send(Some(piece)) {
                    return Err(self.cause_of_failure());
                }
            }
        }
        Ok(())
    }

    fn send(&self, piece: Piece) -> bool {
        self.queue
            .as_ref()
            .is_some_and(|queue| queue.send(piece).is_ok())
    }

    fn join(&mut self) -> Vec<Result<(Link, Receipt)>> {
        self.queue = None;
        let join = |thread: JoinHandle<_>| {
            thread
                .join()
                .unwrap_or_else(|_| Err(Error::internal("a database writer panicked")))
        };
        self.threads.drain(..).map(join).collect()
    }

    fn cause_of_failure(&mut self) -> Error {
        self.join()
            .into_iter()
            .filter_map(Result::err)
            .find(|error| *error != abandoned())
            .unwrap_or_else(abandoned)
    }

    /// Waits until the database has all rows.
    pub fn finish(&mut self) -> Result<Vec<(Link, Receipt)>> {
        if self.threads.is_empty() || !(0..self.threads.len()).all(|_| self.send(None)) {
            return Err(self.cause_of_failure());
        }
        self.join().into_iter().collect()
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        self.join();
    }
}

fn abandoned() -> Error {
    Error::user("The save was abandoned after an earlier error.")
}

fn fill(
    mut link: Link,
    staging: &Staging,
    queue: &Mutex<Receiver<Piece>>,
) -> Result<(Link, Receipt)> {
    let (started, mut receipt) = (Instant::now(), Receipt::default());
    let (dialect, login, role) = (link.dialect, link.login.clone(), link.role.clone());
    let columns: Vec<Column> = staging.columns.iter().map(Column::from_field).collect();
    let schema = schema_of(
        &staging
            .fields
            .iter()
            .map(|field| field.column(dialect.name))
            .collect::<Vec<_>>(),
    );
    let mut converted = |piece: RecordBatch| {
        login.cancel.check()?;
        receipt.rows += piece.num_rows() as u64;
        let arrays = piece
            .columns()
            .iter()
            .zip(columns.iter().zip(&staging.fields));
        let arrays = arrays.map(|(array, (column, field))| {
            Conversion {
                column,
                field,
                dialect,
                losses: &mut receipt.losses,
            }
            .apply(array)
        });
        block(&schema, arrays.collect::<Result<_>>()?, piece.num_rows())
    };
    let mut blocks = std::iter::from_fn(|| {
        let piece = locked(queue).recv();
        piece
            .map_err(|_| abandoned())
            .transpose()
            .map(|piece| converted(piece?))
    });
    link.connection
        .load(&staging.table, &staging.fields, &mut blocks, &|sql| {
            login.trace(&role, sql)
        })?;
    receipt.seconds = started.elapsed().as_secs_f64();
    Ok((link, receipt))
}
