//! What a session's thread holds: the SAS session, and what it has written since the last job.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use caslet_actions::{
    Action, CasSession, Dictionary, Response, SessionOptions, Visit, find_action,
};
use caslet_session::{LogEntry, Session, Setup};
use caslet_values::{ErrorKind, Result, Severity};

use super::Seat;
use crate::metrics::Metrics;

/// Of one job.
const MOST_LOG_BYTES: usize = 16 << 20;
const MOST_RESULT_BYTES: usize = 64 << 20;

/// What an action gave.
pub struct Called {
    pub outcome: Result<Response>,
    /// Without the error of `outcome`.
    pub log: Vec<LogEntry>,
    pub elapsed: Duration,
}

/// What a program gave.
pub struct Ran {
    pub log: Vec<LogEntry>,
    pub listing: String,
    /// A `section` for each page of results, with all text escaped.
    pub html: String,
    pub elapsed: Duration,
}

#[derive(Default)]
struct Transcript {
    entries: Vec<LogEntry>,
    bytes: usize,
}

impl Transcript {
    /// Past the limit, some more room is left for errors, since the last one says why a job ended.
    fn add(&mut self, entry: LogEntry) {
        let room = MOST_LOG_BYTES
            * if entry.severity == Severity::Error {
                2
            } else {
                1
            };
        if self.bytes > room {
            return;
        }
        let had_room = self.bytes <= MOST_LOG_BYTES;
        self.bytes += entry.text.len() + size_of::<LogEntry>();
        self.entries.push(entry);
        if had_room && self.bytes > MOST_LOG_BYTES {
            let megabytes = MOST_LOG_BYTES >> 20;
            let text = format!("The log has passed {megabytes} MB, so only errors follow.");
            self.entries.push(LogEntry::new(Severity::Warning, text));
        }
    }
}

#[derive(Clone, Default)]
struct Captured(Rc<RefCell<Vec<u8>>>);

impl Captured {
    fn take(&self) -> String {
        String::from_utf8_lossy(&self.0.take()).into_owned()
    }
}

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut kept = self.0.borrow_mut();
        if kept.len() > MOST_RESULT_BYTES {
            let megabytes = MOST_RESULT_BYTES >> 20;
            return Err(io::Error::other(format!(
                "they pass the limit of {megabytes} MB"
            )));
        }
        kept.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Desk {
    pub session: Session,
    actions: Vec<&'static Action>,
    transcript: Rc<RefCell<Transcript>>,
    listing: Captured,
    html: Captured,
    metrics: Arc<Metrics>,
    seat: RefCell<Weak<Seat>>,
}

impl Desk {
    pub(super) fn new(visit: Arc<Visit>, metrics: Arc<Metrics>) -> Result<Self> {
        let (listing, html) = (Captured::default(), Captured::default());
        let transcript = Rc::<RefCell<Transcript>>::default();
        let log = transcript.clone();
        let session = Session::new(Setup {
            html: Some(Box::new(html.clone())),
            listener: Some(Box::new(move |entry| log.borrow_mut().add(entry))),
            visit: Some(visit),
            ..Setup::new(Box::new(io::sink()), Box::new(listing.clone()))
        })?;
        session.cas_session(None)?;
        transcript.take();
        Ok(Self {
            session,
            actions: caslet_session::cas::all_actions(),
            transcript,
            listing,
            html,
            metrics,
            seat: RefCell::default(),
        })
    }

    /// Its CAS session, and WORK's folder.
    pub(super) fn facts(&self) -> Result<(Arc<CasSession>, PathBuf)> {
        let folder = self.session.library("WORK")?.location();
        Ok((self.session.cas_session(None)?, folder.into()))
    }

    pub(super) fn on_behalf_of<T>(&self, seat: &Arc<Seat>, work: impl FnOnce() -> T) -> T {
        self.seat.replace(Arc::downgrade(seat));
        work()
    }

    /// `None` once an action has ended it.
    pub(super) fn current_cas(&self) -> Option<Arc<CasSession>> {
        self.session.current_cas_session()
    }

    pub fn call(&self, name: &str, given: &Dictionary) -> Called {
        let start = Instant::now();
        let session = &self.session;
        let outcome = session
            .cas_session(None)
            .and_then(|cas| session.call_any_action(&cas, name, given))
            .map_err(|error| match error.kind() {
                ErrorKind::Cancelled => self.cancellation().unwrap_or(error),
                _ => error,
            });
        session.clear_condition();
        let known = find_action(&self.actions, name).map(|it| format!("{}.{}", it.set, it.name));
        let elapsed = self.record(known.as_deref().unwrap_or("other"), outcome.is_ok(), start);
        Called {
            outcome,
            log: self.take_log(),
            elapsed,
        }
    }

    pub fn run(&self, name: &str, program: &[u8]) -> Result<Ran> {
        let start = Instant::now();
        let timeout = self.session.cas_session(None)?.options().timeout;
        self.session.run(name, program);
        if let Some(error) = self.cancellation() {
            self.session.report(&error);
        }
        self.session.clear_condition();
        let (log, ended_page) = (self.take_log(), self.session.new_page());
        let (listing, html) = (self.listing.take(), self.html.take());
        // Programs end by terminating their CAS session, and the client's goes on with a new one.
        let cas = self.session.renewed_cas_session()?;
        cas.set_options(SessionOptions {
            timeout,
            ..cas.options()
        });
        self.take_log();
        let is_ok = log.iter().all(|entry| entry.severity < Severity::Error);
        ended_page.or_else(|error| if is_ok { Err(error) } else { Ok(()) })?;
        Ok(Ran {
            html: html
                .find("<section>")
                .map_or("", |start| &html[start..])
                .to_owned(),
            elapsed: self.record("program", is_ok, start),
            log,
            listing,
        })
    }

    /// A step or the settings of a program that runs with `--server`.
    pub(crate) fn run_delegated(&self, work: &[u8]) -> Result<Vec<u8>> {
        let start = Instant::now();
        let log = || {
            self.cancellation()
                .inspect(|error| self.session.report(error));
            self.take_log()
                .into_iter()
                .map(LogEntry::into_message)
                .collect()
        };
        let done = self.session.run_delegated(work, &log);
        self.session.clear_condition();
        self.record("delegated", done.is_ok(), start);
        done
    }

    pub fn take_log(&self) -> Vec<LogEntry> {
        self.transcript.take().entries
    }

    fn cancellation(&self) -> Option<caslet_values::Error> {
        self.seat.borrow().upgrade()?.cancellation()
    }

    /// Parameters and programs may hold passwords, so neither is logged.
    fn record(&self, job: &str, is_ok: bool, start: Instant) -> Duration {
        let (elapsed, outcome) = (start.elapsed(), if is_ok { "ok" } else { "error" });
        self.metrics.count_job(job, outcome, elapsed);
        if let Some(seat) = self.seat.borrow().upgrade() {
            let (user, seconds) = (&seat.user().name, elapsed.as_secs_f64());
            tracing::info!(user, session = seat.id, job, outcome, seconds, "job ended");
        }
        elapsed
    }
}
