//! Ends idle sessions, and cancels jobs that pass the limits of time and memory.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use caslet_values::locked;

use super::Seat;
use crate::Hub;

const INTERVAL: Duration = Duration::from_millis(100);
/// What a cancelled job takes to stop growing.
const SETTLING: Duration = Duration::from_millis(500);

/// The memory of the process that no file backs. Only Linux tells.
pub(crate) fn process_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("RssAnon:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<usize>().ok()? << 10)
}

/// Tables spill to disk. What cannot, such as hash objects and CASL's values, grows on the session's own thread.
/// So the pages that this thread has touched for the first time tell which session to stop.
pub(super) struct ThreadUse {
    stat: Option<PathBuf>,
    faults_when_idle: AtomicU64,
}

impl ThreadUse {
    pub fn of_this_thread() -> Self {
        let folder = std::fs::canonicalize("/proc/thread-self").ok();
        Self {
            stat: folder.map(|folder| folder.join("stat")),
            faults_when_idle: AtomicU64::new(0),
        }
    }

    fn faults(&self) -> Option<u64> {
        let stat = std::fs::read_to_string(self.stat.as_ref()?).ok()?;
        stat.rsplit_once(')')?.1.split(' ').nth(8)?.parse().ok()
    }

    fn mark_idle(&self) {
        let faults = self.faults().unwrap_or(0);
        self.faults_when_idle.store(faults, Ordering::Relaxed);
    }

    fn growth(&self) -> u64 {
        let before = self.faults_when_idle.load(Ordering::Relaxed);
        self.faults().unwrap_or(0).saturating_sub(before)
    }
}

/// Cancels a job when the process has passed its limit, and another only if it then goes on growing.
struct MemoryGuard {
    limit: usize,
    /// What the process may hold before the next job is cancelled.
    ceiling: usize,
    last_stop: Option<Instant>,
}

impl MemoryGuard {
    /// Returns whether memory is short.
    fn check(&mut self, seats: &[Arc<Seat>]) -> bool {
        let mut bytes = process_bytes().unwrap_or(0);
        if bytes > self.limit {
            // The allocator keeps what was freed for a while.
            mimalloc::collect(true);
            bytes = process_bytes().unwrap_or(0);
        }
        let headroom = self.limit / 16;
        if self.last_stop.is_some_and(|stop| stop.elapsed() < SETTLING) {
            self.ceiling = bytes + headroom;
        }
        self.ceiling = if bytes > self.limit {
            self.ceiling.min(bytes + headroom)
        } else {
            self.limit
        };
        if bytes > self.ceiling {
            let megabytes = self.limit >> 20;
            let reason = format!(
                "The server passed its limit of {megabytes} MB of memory, so this job was cancelled."
            );
            let running = seats.iter().filter(|seat| seat.is_running());
            let largest = running.max_by_key(|seat| seat.thread.growth());
            if largest.is_some_and(|seat| seat.cancel_if(|_| true, Some(&reason))) {
                self.last_stop = Some(Instant::now());
            }
        }
        bytes > self.limit
    }
}

pub(crate) async fn watch(hub: Arc<Hub>) {
    let (seats, limit) = (&hub.seats, hub.seats.engine.memory.limit());
    let mut memory = MemoryGuard {
        limit,
        ceiling: limit,
        last_stop: None,
    };
    for round in 0_u64.. {
        tokio::time::sleep(INTERVAL).await;
        let all: Vec<_> = locked(&seats.open).values().cloned().collect();
        for seat in &all {
            check(&hub, seat);
            if round % 50 == 0 && !seat.is_running() {
                seat.thread.mark_idle();
            }
        }
        seats
            .is_short_of_memory
            .store(memory.check(&all), Ordering::Relaxed);
    }
}

fn check(hub: &Hub, seat: &Seat) {
    if !seat.is_open() {
        hub.seats.close(seat, "ended");
    } else if seat.has_timed_out() {
        hub.seats.close(seat, "timed out");
    } else if !hub.logins.is_current(seat.user()) {
        hub.seats.close(seat, "its user was removed");
    } else if let Some(limit) = hub.limits.run_time.filter(|_| seat.is_running()) {
        let seconds = limit.as_secs();
        let reason = format!("The job passed the server's limit of {seconds} seconds.");
        seat.cancel_if(|running| running.since.elapsed() > limit, Some(&reason));
    }
}
