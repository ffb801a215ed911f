//! The clients' sessions. Each has a thread, a SAS session and a pool of its own, so none can starve another.

mod desk;
mod seat;
mod transfers;
mod watch;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use caslet_actions::{Server, User};
use caslet_engine::Engine;
use caslet_values::{Cancel, locked};
pub(crate) use desk::Desk;
pub use desk::{Called, Ran};
pub(crate) use seat::Hold;
pub use seat::Seat;
pub(crate) use watch::{process_bytes, watch};

use crate::metrics::Metrics;
use crate::{Limits, Refusal};

pub struct Seats {
    server: Arc<Server>,
    pub(crate) engine: Engine,
    limits: Limits,
    metrics: Arc<Metrics>,
    open: Mutex<HashMap<String, Arc<Seat>>>,
    /// Sessions start one at a time, so that the limits hold.
    turn: tokio::sync::Mutex<()>,
    is_stopping: AtomicBool,
    is_short_of_memory: AtomicBool,
}

impl Seats {
    pub(crate) fn new(
        server: Arc<Server>,
        engine: Engine,
        limits: Limits,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            server,
            engine,
            limits,
            metrics,
            open: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            is_stopping: AtomicBool::new(false),
            is_short_of_memory: AtomicBool::new(false),
        }
    }

    pub async fn open(&self, user: &User) -> Result<Arc<Seat>, Refusal> {
        let _turn = self.turn.lock().await;
        self.check_room(user)?;
        let visit = self.server.admit(user.clone(), self.client_engine());
        let seat = Seat::start(visit, self.limits.idle_time, self.metrics.clone()).await?;
        locked(&self.open).insert(seat.id.clone(), seat.clone());
        tracing::info!(user = user.name, session = seat.id, "session started");
        Ok(seat)
    }

    fn client_engine(&self) -> Engine {
        let mut engine = Engine::new(self.engine.tuning, Cancel::default());
        engine.memory = self.engine.memory.clone();
        engine.cluster = self.engine.cluster.clone();
        engine
    }

    fn check_room(&self, user: &User) -> Result<(), Refusal> {
        let (all, limits) = (self.all(), &self.limits);
        let own = all.iter().filter(|seat| seat.user().name == user.name);
        let busy = |message| Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
        let full = |message| Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message));
        if self.is_stopping.load(Ordering::Relaxed) {
            busy("The server is stopping.")
        } else if self.is_short_of_memory.load(Ordering::Relaxed) && !user.is_admin {
            busy("The server is at its limit of memory.")
        } else if own.count() >= limits.sessions_per_user {
            let most = limits.sessions_per_user;
            full(format!("A user may have at most {most} sessions."))
        } else if all.len() >= limits.sessions {
            let most = limits.sessions;
            full(format!("The server holds at most {most} sessions."))
        } else {
            Ok(())
        }
    }

    /// Another user's session is as good as absent, even to an administrator.
    pub fn find(&self, user: &User, id: &str) -> Result<Arc<Seat>, Refusal> {
        self.find_where(id, |seat| seat.user() == user)
    }

    /// An administrator may cancel and end any session.
    pub fn find_to_stop(&self, user: &User, id: &str) -> Result<Arc<Seat>, Refusal> {
        self.find_where(id, |seat| user.is_admin || seat.user() == user)
    }

    fn find_where(&self, id: &str, may: impl Fn(&Seat) -> bool) -> Result<Arc<Seat>, Refusal> {
        let found = locked(&self.open).get(&id.to_lowercase()).cloned();
        found
            .filter(|seat| may(seat) && seat.is_open())
            .ok_or_else(|| {
                let message = format!("The session {id} does not exist. It may have timed out.");
                Refusal::new(StatusCode::NOT_FOUND, message)
            })
    }

    pub fn all(&self) -> Vec<Arc<Seat>> {
        let mut all: Vec<_> = locked(&self.open).values().cloned().collect();
        all.retain(|seat| seat.is_open());
        all
    }

    /// Cancels what it runs, and drops its tables.
    pub fn close(&self, seat: &Seat, why: &str) {
        seat.close();
        if locked(&self.open).remove(&seat.id).is_some() {
            let user = &seat.user().name;
            tracing::info!(user, session = seat.id, why, "session ended");
        }
    }

    pub(crate) fn close_all(&self) {
        for seat in self.all() {
            self.close(&seat, "the server is stopping");
        }
    }

    /// Starts no more sessions, and waits a while for the running work to end.
    pub(crate) async fn drain(&self, longest: Duration) {
        self.is_stopping.store(true, Ordering::Relaxed);
        let start = Instant::now();
        while start.elapsed() < longest && self.all().iter().any(|seat| seat.is_running()) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}
