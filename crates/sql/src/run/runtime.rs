//! The threads, memory pool and errors that DataFusion's operators work with.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use caslet_engine::Engine;
use caslet_store::Memory;
use caslet_values::{Error, Result, locked};
use datafusion::common::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::execution::config::SessionConfig;
use datafusion::execution::memory_pool::{MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use tokio::runtime::{Builder, Runtime};

/// The rows that an operator takes at a time, few enough to stay in the cache.
const BATCH_ROWS: usize = 8192;
/// What an operator may hold under any budget, so that it can always take a few batches.
const LEAST_SHARE: usize = 8 << 20;

pub fn batch_rows(engine: &Engine) -> usize {
    engine.tuning.block_rows.clamp(1, BATCH_ROWS)
}

/// A runtime with this many threads that no other query is using, so that an endless one starves none.
/// With one thread, work runs on the caller's.
pub fn runtime(threads: usize) -> Result<Arc<Runtime>> {
    static RUNTIMES: Mutex<Vec<(usize, Arc<Runtime>)>> = Mutex::new(Vec::new());
    let mut runtimes = locked(&RUNTIMES);
    let is_free = |(count, runtime): &&(usize, Arc<Runtime>)| {
        *count == threads && Arc::strong_count(runtime) == 1
    };
    if let Some((_, runtime)) = runtimes.iter().find(is_free) {
        return Ok(runtime.clone());
    }
    let mut builder = if threads > 1 {
        Builder::new_multi_thread()
    } else {
        Builder::new_current_thread()
    };
    let runtime = builder
        .worker_threads(threads.max(1))
        .thread_stack_size(crate::STACK_BYTES)
        .build();
    let runtime =
        Arc::new(runtime.map_err(|cause| {
            Error::resource(format!("Cannot start {threads} threads: {cause}."))
        })?);
    runtimes.push((threads, runtime.clone()));
    Ok(runtime)
}

pub fn task_context(engine: &Engine) -> Result<Arc<TaskContext>> {
    let pool = SpillPool {
        memory: engine.memory.clone(),
        threads: engine.tuning.threads,
        reserved: AtomicUsize::new(0),
    };
    let environment = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(pool))
        .build_arc()
        .map_err(from_engine)?;
    let config = SessionConfig::new().with_batch_size(batch_rows(engine));
    Ok(Arc::new(TaskContext::new(
        None,
        String::new(),
        config,
        <_>::default(),
        <_>::default(),
        <_>::default(),
        <_>::default(),
        environment,
    )))
}

/// Whether one thread's operator, which holds some bytes, may not take more.
pub fn must_spill(memory: &Memory, threads: usize, held: usize, more: usize) -> bool {
    held > LEAST_SHARE && !memory.fits_in_working_memory((held + more).saturating_mul(threads))
}

/// Refuses only operators that can spill. A hash join cannot, so its input is measured before it is chosen.
#[derive(Debug)]
struct SpillPool {
    memory: Arc<Memory>,
    threads: usize,
    reserved: AtomicUsize,
}

impl fmt::Display for SpillPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl MemoryPool for SpillPool {
    fn name(&self) -> &str {
        "working memory"
    }

    fn grow(&self, _: &MemoryReservation, additional: usize) {
        self.reserved.fetch_add(additional, Ordering::Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.reserved.fetch_sub(bytes, Ordering::Relaxed);
    }

    fn try_grow(
        &self,
        reservation: &MemoryReservation,
        additional: usize,
    ) -> Result<(), DataFusionError> {
        let (held, consumer) = (reservation.size(), reservation.consumer());
        if consumer.can_spill() && must_spill(&self.memory, self.threads, held, additional) {
            return Err(DataFusionError::ResourcesExhausted(format!(
                "{} needs more than {held} bytes",
                consumer.name()
            )));
        }
        self.grow(reservation, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Ordering::Relaxed)
    }
}

pub fn to_engine(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub fn from_engine(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) => cause
            .downcast_ref::<Error>()
            .cloned()
            .unwrap_or_else(|| Error::internal(cause)),
        DataFusionError::ResourcesExhausted(cause) => Error::resource(format!(
            "The query does not fit in the memory budget: {cause}."
        )),
        DataFusionError::IoError(cause) => {
            Error::resource(format!("Cannot use the query's temporary file: {cause}."))
        }
        other => Error::internal(other),
    }
}
