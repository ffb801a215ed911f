//! What reading has told of loaded tables, and dropping those that outlive their `lifetime` unread.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};

use caslet_engine::Engine;
use caslet_store::{TableReader, sas_datetime};
use caslet_values::{Error, Result, locked};

use super::Table;
use crate::server::{Found, Scope, Target};
use crate::{CasSession, Caslib};

const WATCH_INTERVAL: Duration = Duration::from_millis(250);

struct Read {
    /// Keeps the table's address from being used again.
    table: Weak<dyn TableReader>,
    time: f64,
    /// The longest value of each column that has been measured.
    lengths: BTreeMap<usize, usize>,
}

/// By the address of a table's rows.
static READS: Mutex<BTreeMap<usize, Read>> = Mutex::new(BTreeMap::new());

/// A thread watches these for as long as there are any.
static MORTALS: Mutex<Vec<Mortal>> = Mutex::new(Vec::new());

fn now() -> f64 {
    sas_datetime(SystemTime::now())
}

fn address(table: &Table) -> usize {
    Arc::as_ptr(table).addr()
}

pub(crate) fn note_read(table: &Table) {
    let (mut reads, time) = (locked(&READS), now());
    if let Some(read) = reads.get_mut(&address(table)) {
        read.time = time;
        return;
    }
    if reads.len().is_multiple_of(256) {
        reads.retain(|_, read| read.table.strong_count() > 0);
    }
    reads.insert(
        address(table),
        Read {
            table: Arc::downgrade(table),
            time,
            lengths: BTreeMap::new(),
        },
    );
}

/// The length of a column, which is measured only once for a loaded table.
pub(crate) fn remembered(
    table: &Table,
    column: usize,
    measure: impl FnOnce() -> Result<usize>,
) -> Result<usize> {
    let known =
        (locked(&READS).get(&address(table))).and_then(|read| read.lengths.get(&column).copied());
    let length = known.map_or_else(measure, Ok)?;
    if let Some(read) = locked(&READS).get_mut(&address(table)) {
        read.lengths.insert(column, length);
    }
    Ok(length)
}

/// The SAS datetime at which this process last read the table, or else at which it was changed.
pub(crate) fn last_use(table: &Table) -> Option<f64> {
    let read = locked(&READS).get(&address(table)).map(|read| read.time);
    read.or(table.info().modified)
}

#[derive(Clone)]
struct Mortal {
    /// Of a table that has session scope.
    session: Option<Weak<CasSession>>,
    engine: Engine,
    caslib: Weak<Caslib>,
    name: String,
    /// Tells the table from one that replaces it.
    created: Option<f64>,
    since: f64,
    seconds: f64,
}

impl Mortal {
    fn new(session: &Arc<CasSession>, found: &Found, seconds: f64) -> Option<Self> {
        Some(Self {
            session: (found.scope == Scope::Session).then(|| Arc::downgrade(session)),
            engine: session.engine().clone(),
            caslib: Arc::downgrade(&found.caslib),
            name: found.name.clone(),
            created: found.stored.rows()?.info().created,
            since: now(),
            seconds,
        })
    }

    fn is_same(&self, other: &Self) -> bool {
        let session = |mortal: &Self| mortal.session.as_ref().map(Weak::as_ptr);
        session(self) == session(other)
            && self.caslib.ptr_eq(&other.caslib)
            && self.name == other.name
            && self.created == other.created
    }

    /// Drops the table if its time has come. `None` when it is gone already.
    fn expire(&self) -> Option<()> {
        let caslib = self.caslib.upgrade()?;
        let session = match &self.session {
            Some(session) => Some(session.upgrade().filter(|session| session.is_open())?),
            None => None,
        };
        let is_due = || {
            let stored = match &session {
                Some(session) => {
                    session.with_shelf(&caslib, Scope::Session, |shelf| shelf.get(&self.name))
                }
                None => caslib.tables.get(&self.name),
            };
            let table = stored.ok()??.rows()?;
            let used = last_use(&table).unwrap_or(0.0).max(self.since);
            (table.info().created == self.created).then(|| now() >= used + self.seconds)
        };
        if is_due()? {
            // It may be replaced or read before this thread's turn. The next round sees what came of that.
            let removal = || {
                (is_due() == Some(true))
                    .then_some(None)
                    .ok_or_else(Error::cancelled)
            };
            let _ = match &session {
                Some(session) => session.with_shelf(&caslib, Scope::Session, |shelf| {
                    shelf.change(&self.engine, &self.name, removal)
                }),
                None => caslib.tables.change(&self.engine, &self.name, removal),
            };
        }
        Some(())
    }
}

fn watch() {
    loop {
        std::thread::sleep(WATCH_INTERVAL);
        let mut gone = locked(&MORTALS).clone();
        gone.retain(|mortal| mortal.expire().is_none());
        let mut mortals = locked(&MORTALS);
        mortals.retain(|mortal| {
            !gone
                .iter()
                .any(|gone| gone.is_same(mortal) && gone.since == mortal.since)
        });
        if mortals.is_empty() {
            return;
        }
    }
}

/// The seconds that the table may go unread.
pub(crate) fn lifetime_of(session: &Arc<CasSession>, found: &Found) -> Option<usize> {
    let wanted = Mortal::new(session, found, 0.0);
    let mortals = locked(&MORTALS);
    let known = wanted.and_then(|wanted| mortals.iter().find(|mortal| mortal.is_same(&wanted)));
    known.map(|mortal| mortal.seconds as usize)
}

/// Gives the target's table, which is there now, a lifetime. That of 0 has no end.
pub(crate) fn set_lifetime(
    session: &Arc<CasSession>,
    target: &Target,
    seconds: Option<usize>,
) -> Result<()> {
    let Some(seconds) = seconds else {
        return Ok(());
    };
    let found = &(session.find_in(&target.caslib, target.scope, &target.name)?)
        .map_or_else(|| session.require(&target.caslib, &target.name), Ok)?;
    let seconds = if seconds == 0 {
        f64::INFINITY
    } else {
        seconds as f64
    };
    let new = Mortal::new(session, found, seconds)
        .ok_or_else(|| Error::unsupported("the lifetime of a view"))?;
    let mut mortals = locked(&MORTALS);
    match mortals.iter_mut().find(|mortal| mortal.is_same(&new)) {
        Some(known) => *known = new,
        None if seconds.is_finite() => {
            if mortals.is_empty() {
                (std::thread::Builder::new()
                    .name("lifetimes".into())
                    .spawn(watch))
                .map_err(|cause| Error::resource(format!("Cannot start a thread: {cause}")))?;
            }
            mortals.push(new);
        }
        None => {}
    }
    Ok(())
}
