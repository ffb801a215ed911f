//! What a session is doing, for another thread to show.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use caslet_values::locked;

#[derive(Default)]
pub struct Activity {
    step: Mutex<Option<(String, Instant)>>,
    pub(crate) rows: Arc<AtomicU64>,
}

pub struct RunningStep {
    pub title: String,
    pub elapsed: Duration,
    pub rows_written: u64,
}

impl Activity {
    /// `None` between steps, and while a step waits for more of the program.
    pub fn running(&self) -> Option<RunningStep> {
        self.step().as_ref().map(|(title, start)| RunningStep {
            title: title.clone(),
            elapsed: start.elapsed(),
            rows_written: self.rows.load(Ordering::Relaxed),
        })
    }

    /// Counts afresh under another title, and returns the one before.
    pub(crate) fn replace(&self, title: Option<String>) -> Option<String> {
        self.rows.store(0, Ordering::Relaxed);
        let step = title.map(|title| (title, Instant::now()));
        std::mem::replace(&mut *self.step(), step).map(|(title, _)| title)
    }

    fn step(&self) -> MutexGuard<'_, Option<(String, Instant)>> {
        locked(&self.step)
    }
}
