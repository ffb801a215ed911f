//! How nodes reach each other, and how the engine's threads wait for them.

mod key;
mod links;
mod protocol;
pub(crate) mod wire;

use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use caslet_values::{Cancel, Error, Result};
pub use key::ClusterKey;
pub(crate) use links::{CONNECTION_WINDOW, Links, STREAM_WINDOW};
pub use protocol::Traffic;
pub(crate) use protocol::{
    BlockId, CALL_PATH, Call, Counters, JOIN_PATH, Join, NodeId, Peer, Release, VERSION, Vitals,
};
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

/// A worker compiles whatever a session can, so it needs as deep a stack.
const STACK_BYTES: usize = 256 << 20;
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// Its own threads only move bytes, so that a busy node still answers.
pub(crate) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
    let start = || {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let runtime = Builder::new_multi_thread()
            .worker_threads(cores.div_ceil(4).max(2))
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build();
        runtime.map_err(|cause| {
            Error::resource(format!("Cannot start the cluster's threads: {cause}."))
        })
    };
    RUNTIME.get_or_init(start).as_ref().map_err(Error::clone)
}

/// Work on the network, which ends when this is dropped. Any thread can wait for it, even one of another runtime.
pub(crate) struct Pending<T> {
    outcome: mpsc::Receiver<T>,
    task: AbortHandle,
}

impl<T: Send + 'static> Pending<T> {
    pub fn start(work: impl Future<Output = T> + Send + 'static) -> Result<Self> {
        let (sender, outcome) = mpsc::channel();
        let task = runtime()?
            .spawn(async move { _ = sender.send(work.await) })
            .abort_handle();
        Ok(Self { outcome, task })
    }

    pub fn wait(self, cancel: &Cancel) -> Result<T> {
        loop {
            match self.outcome.recv_timeout(CANCEL_POLL) {
                Ok(outcome) => return Ok(outcome),
                Err(mpsc::RecvTimeoutError::Timeout) => cancel.check()?,
                Err(cause) => return Err(Error::internal(cause)),
            }
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) fn wait_for<T: Send + 'static>(
    cancel: &Cancel,
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    Pending::start(work)?.wait(cancel)
}

/// Counted in short steps, so that the time for which this process was itself stopped does not count.
pub(crate) async fn wakeful_sleep(time: Duration) {
    const STEPS: u32 = 20;
    for _ in 0..STEPS {
        tokio::time::sleep(time / STEPS).await;
    }
}
