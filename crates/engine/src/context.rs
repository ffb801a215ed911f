//! The threads, limits and cancel flag that all of a session's work shares.

use std::sync::{Arc, Mutex, OnceLock};

use caslet_compiler::BackEnd;
use caslet_store::{Memory, MemoryLibrary};
use caslet_values::{Cancel, Error, Result, locked};
use rayon::prelude::*;

use crate::cluster::{Cluster, Passage};

/// What a thread may hold for each row of a block: a wide row, a dozen times over.
const BYTES_IN_FLIGHT_PER_ROW: usize = 4096;
const SHORTEST_BLOCK: usize = 4096;

/// How work is cut up and run. No answer depends on any of it.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Tuning {
    pub threads: usize,
    /// The most rows in a block that the engine makes or hands to a step.
    pub block_rows: usize,
    pub back_end: BackEnd,
    /// Off, every step runs in order and reads every column: the oracle for tests.
    pub analyses: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            threads,
            block_rows: 65_536,
            back_end: BackEnd::Adaptive,
            analyses: true,
        }
    }
}

/// Clones share the threads, the flag and the budget.
#[derive(Clone, Debug, Default)]
pub struct Engine {
    pub tuning: Tuning,
    pub cancel: Cancel,
    pub memory: Arc<Memory>,
    pub cluster: Option<Arc<dyn Cluster>>,
    /// What the cluster has to say of the running step, for the log.
    notes: Arc<Mutex<Vec<String>>>,
    /// The rows of the running step that have passed through the controller.
    pub passage: Arc<Passage>,
    /// Started on first use, since small programs never need it.
    pool: Arc<OnceLock<Result<rayon::ThreadPool>>>,
}

impl Engine {
    pub fn new(tuning: Tuning, cancel: Cancel) -> Self {
        Self {
            tuning,
            cancel,
            ..Self::default()
        }
    }

    /// For another session or task: the same threads, budget and cluster, under its own flag.
    #[must_use]
    pub fn with_cancel(&self, cancel: Cancel) -> Self {
        Self {
            cancel,
            notes: Arc::default(),
            passage: Arc::default(),
            ..self.clone()
        }
    }

    #[must_use]
    pub fn with_cluster(self, cluster: Option<Arc<dyn Cluster>>) -> Self {
        Self { cluster, ..self }
    }

    /// Asks the cluster, if there is one.
    pub fn on_cluster<T>(
        &self,
        ask: impl FnOnce(&dyn Cluster) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        self.cluster.as_deref().map_or(Ok(None), ask)
    }

    /// A library whose tables are in memory: the workers', on a cluster.
    pub fn library(&self) -> MemoryLibrary {
        MemoryLibrary::new(&self.memory)
            .kept_by(self.cluster.as_ref().map(|cluster| cluster.keeper(self)))
    }

    /// Keeps a note for the log, unless the step has it already.
    pub fn note(&self, text: String) {
        let mut notes = locked(&self.notes);
        if !notes.contains(&text) {
            notes.push(text);
        }
    }

    pub fn take_notes(&self) -> Vec<String> {
        if let Some(note) = self.passage.take_note() {
            self.note(note);
        }
        std::mem::take(&mut locked(&self.notes))
    }

    /// A small limit also makes blocks shorter, since each thread has several in flight.
    #[must_use]
    pub fn with_memory(mut self, memory: Memory) -> Self {
        if let Some(limit) = memory.given_limit() {
            let rows = limit / (BYTES_IN_FLIGHT_PER_ROW * self.tuning.threads.max(1));
            self.tuning.block_rows = self.tuning.block_rows.min(rows.max(SHORTEST_BLOCK));
        }
        Self {
            memory: Arc::new(memory),
            ..self
        }
    }

    /// Runs `work` where rayon's parallel calls use this engine's threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let start = || {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(self.tuning.threads)
                .stack_size(16 << 20)
                .build();
            pool.map_err(|cause| {
                Error::resource(format!(
                    "Cannot start {} threads: {cause}.",
                    self.tuning.threads
                ))
            })
        };
        self.pool
            .get_or_init(start)
            .as_ref()
            .map_err(Error::clone)?
            .install(work)
    }

    /// Tells `work` whether it runs on the pool, which a small job does not start.
    pub(crate) fn install_if<T: Send>(
        &self,
        is_large: bool,
        work: impl FnOnce(bool) -> T + Send,
    ) -> Result<T> {
        if !is_large || self.tuning.threads < 2 {
            return Ok(work(false));
        }
        let done = self.install(|| Ok(work(true)));
        self.cancel.check().and(done)
    }

    /// Runs `task` on each item in parallel. Results are in the items' order, and so is the error that is reported.
    pub fn map<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        task: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let checked = |item| {
            self.cancel.check()?;
            let _counting = self.cluster.is_some().then(|| self.passage.counting());
            task(item)
        };
        if items.len() <= 1 {
            return items.into_iter().map(checked).collect();
        }
        self.install(|| {
            items
                .into_par_iter()
                .with_max_len(1)
                .map(checked)
                .collect::<Vec<_>>()
                .into_iter()
                .collect()
        })
    }
}
