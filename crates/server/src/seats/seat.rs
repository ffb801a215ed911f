//! One client's session as requests see it: a queue of jobs for its thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use caslet_actions::{CasSession, Dictionary, SessionOptions, User, Visit};
use caslet_session::STACK_BYTES;
use caslet_values::{Error, ErrorKind, Result, locked};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot, watch};

use super::desk::{Called, Desk, Ran};
use super::transfers::OpenTables;
use super::watch::ThreadUse;
use crate::metrics::Metrics;

/// The requests that may wait for a session that is busy.
const MOST_WAITING: usize = 64;

type Job = Box<dyn FnOnce(&Desk) + Send>;

pub(super) struct Running {
    number: u64,
    pub since: Instant,
    /// Why the server cancelled it, if it did.
    reason: Option<String>,
}

struct Activity {
    running: Option<Running>,
    /// The requests and connections that keep it from timing out.
    holders: usize,
    last_used: Instant,
}

pub struct Seat {
    /// The UUID of its first CAS session.
    pub id: String,
    /// WORK's.
    pub(super) folder: PathBuf,
    pub(super) tables: Mutex<OpenTables>,
    visit: Arc<Visit>,
    /// The one that actions and transfers use. A program may make another the current one.
    cas: Mutex<Arc<CasSession>>,
    jobs: Mutex<Option<mpsc::Sender<Job>>>,
    next_job: AtomicU64,
    activity: Mutex<Activity>,
    is_closed: watch::Sender<bool>,
    pub(super) thread: ThreadUse,
}

/// Keeps a session from timing out.
pub struct Hold(Arc<Seat>);

impl Drop for Hold {
    fn drop(&mut self) {
        let mut activity = locked(&self.0.activity);
        activity.holders -= 1;
        activity.last_used = Instant::now();
    }
}

/// Cancels a job whose client has gone.
struct Waiting<'a>(&'a Seat, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.cancel_if(|running| running.number == self.1, None);
    }
}

fn ended() -> Error {
    Error::user("The session has ended.")
}

impl Seat {
    pub(super) async fn start(
        visit: Arc<Visit>,
        idle_time: Duration,
        metrics: Arc<Metrics>,
    ) -> Result<Arc<Self>> {
        let (jobs, mut queue) = mpsc::channel::<Job>(MOST_WAITING);
        let (ready, started) = oneshot::channel();
        let own = visit.clone();
        let serve = move || {
            let desk = match Desk::new(own.clone(), metrics) {
                Ok(desk) => desk,
                Err(error) => return drop(ready.send(Err(error))),
            };
            let facts = desk
                .facts()
                .map(|facts| (facts, ThreadUse::of_this_thread()));
            let _ = ready.send(facts);
            while let Some(job) = queue.blocking_recv() {
                job(&desk);
            }
            own.sessions().iter().for_each(|cas| cas.end());
        };
        std::thread::Builder::new()
            .name("session".to_owned())
            .stack_size(STACK_BYTES)
            .spawn(serve)
            .map_err(|cause| Error::resource(format!("Cannot start a session: {cause}.")))?;
        let ((cas, folder), thread) = started.await.map_err(|_| ended())??;
        cas.set_options(SessionOptions {
            timeout: idle_time.as_secs(),
            ..cas.options()
        });
        Ok(Arc::new(Self {
            id: cas.uuid.clone(),
            folder,
            tables: Mutex::default(),
            visit,
            cas: Mutex::new(cas),
            jobs: Mutex::new(Some(jobs)),
            next_job: AtomicU64::new(0),
            activity: Mutex::new(Activity {
                running: None,
                holders: 0,
                last_used: Instant::now(),
            }),
            is_closed: watch::Sender::new(false),
            thread,
        }))
    }

    pub fn user(&self) -> &User {
        &self.visit.user
    }

    /// For work that needs no SAS session, and so need not wait for the one that is running.
    pub fn cas(&self) -> Arc<CasSession> {
        locked(&self.cas).clone()
    }

    pub fn hold(self: &Arc<Self>) -> Hold {
        locked(&self.activity).holders += 1;
        Hold(self.clone())
    }

    pub fn is_open(&self) -> bool {
        !*self.is_closed.borrow()
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        self.is_open().then_some(()).ok_or_else(ended)
    }

    /// Waits for the session to end.
    pub async fn closed(&self) {
        let _ = self.is_closed.subscribe().wait_for(|closed| *closed).await;
    }

    pub fn is_running(&self) -> bool {
        locked(&self.activity).running.is_some()
    }

    pub(super) fn has_timed_out(&self) -> bool {
        let (timeout, activity) = (self.cas().options().timeout, locked(&self.activity));
        activity.holders == 0 && activity.last_used.elapsed() > Duration::from_secs(timeout)
    }

    /// Stops the action or program that is running, and says whether there was one. The session goes on.
    pub fn cancel(&self) -> bool {
        self.cancel_if(|_| true, None)
    }

    pub(super) fn cancel_if(
        &self,
        is_due: impl Fn(&Running) -> bool,
        reason: Option<&str>,
    ) -> bool {
        let mut activity = locked(&self.activity);
        let Some(running) = activity.running.as_mut().filter(|it| is_due(it)) else {
            return false;
        };
        if let Some(reason) = reason.filter(|_| running.reason.is_none()) {
            let user = &self.user().name;
            tracing::warn!(user, session = self.id, reason, "job cancelled");
            running.reason = Some(reason.to_owned());
        }
        self.visit.engine.cancel.request();
        true
    }

    pub(super) fn close(&self) {
        self.is_closed.send_replace(true);
        locked(&self.jobs).take();
        let _no_job_begins = locked(&self.activity);
        self.visit.engine.cancel.request();
    }

    /// Runs `work` on the session's thread, after the jobs before it. Dropping the future cancels it.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Desk) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        let (seat, number) = (self.clone(), self.next_job.fetch_add(1, Ordering::Relaxed));
        let job = move |desk: &Desk| {
            if seat.begin(number, || reply.is_closed()) {
                let outcome =
                    desk.on_behalf_of(&seat, || catch_unwind(AssertUnwindSafe(|| work(desk))));
                seat.finish(desk, outcome.is_ok());
                let panicked = |_| Err(Error::internal("the session failed, and has ended."));
                let _ = reply.send(outcome.unwrap_or_else(panicked));
            }
        };
        let (_in_use, _waiting) = (self.hold(), Waiting(self, number));
        let sent = locked(&self.jobs)
            .as_ref()
            .map(|it| it.try_send(Box::new(job)));
        match sent {
            Some(Ok(())) => replied.await.map_err(|_| ended())?,
            Some(Err(TrySendError::Full(_))) => Err(Error::resource(format!(
                "More than {MOST_WAITING} requests are waiting for this session."
            ))),
            _ => Err(ended()),
        }
    }

    /// Whether the job is still wanted.
    fn begin(&self, number: u64, is_abandoned: impl Fn() -> bool) -> bool {
        let mut activity = locked(&self.activity);
        if is_abandoned() || !self.is_open() {
            return false;
        }
        self.visit.engine.cancel.clear();
        activity.running = Some(Running {
            number,
            since: Instant::now(),
            reason: None,
        });
        true
    }

    /// A panic may have left the session in any state, so it ends the session.
    fn finish(&self, desk: &Desk, is_sound: bool) {
        let mut activity = locked(&self.activity);
        activity.running = None;
        self.visit.engine.cancel.clear();
        drop(activity);
        match is_sound.then(|| desk.current_cas()).flatten() {
            Some(cas) => *locked(&self.cas) = cas,
            None => self.close(),
        }
    }

    /// Why the server cancelled the running job.
    pub(super) fn cancellation(&self) -> Option<Error> {
        let reason = locked(&self.activity).running.as_ref()?.reason.clone()?;
        Some(Error::new(ErrorKind::Cancelled, reason))
    }

    pub async fn call(self: &Arc<Self>, action: &str, given: Dictionary) -> Result<Called> {
        let action = action.to_owned();
        self.work(move |desk| Ok(desk.call(&action, &given))).await
    }

    /// Runs a SAS program. `name` is what the log calls it.
    pub async fn run(self: &Arc<Self>, name: &str, program: Vec<u8>) -> Result<Ran> {
        let name = name.to_owned();
        self.work(move |desk| desk.run(&name, &program)).await
    }
}

#[cfg(test)]
mod tests {
    use caslet_actions::{Server, ServerOptions};
    use caslet_engine::Engine;

    use super::*;
    use crate::{Limits, Seats};

    #[tokio::test]
    async fn a_panic_ends_only_its_own_session() {
        let limits = Limits {
            sessions: 2,
            sessions_per_user: 2,
            idle_time: Duration::from_secs(60),
            run_time: None,
            request_bytes: 0,
            upload_bytes: 0,
        };
        let server = Server::new(Engine::default(), &ServerOptions::default()).unwrap();
        let seats = Seats::new(server, Engine::default(), limits, Arc::new(Metrics::new()));
        let user = User::administrator();
        let (failing, other) = (
            seats.open(&user).await.unwrap(),
            seats.open(&user).await.unwrap(),
        );
        let outcome = failing.work(|_| -> Result<()> { panic!("a fault") }).await;
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Internal);
        assert!(seats.find(&user, &failing.id).is_err());
        assert!(
            other
                .call("ping", Dictionary::new())
                .await
                .unwrap()
                .outcome
                .is_ok()
        );
        assert!(seats.open(&user).await.is_ok());
    }
}
