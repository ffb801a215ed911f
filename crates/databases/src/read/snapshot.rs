//! The connections that read one table, all in the same snapshot where the database can share one.

use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};

use caslet_values::{Error, ErrorKind, Result, locked};
use serde::{Deserialize, Serialize};

use crate::catalog::{Table, TableKind};
use crate::dialect::{MYSQL, SQLITE, Sharing, filled};
use crate::login::{Link, Login};

/// Each makes a scan of PostgreSQL's return rows in the order of the pages, whatever else runs and whatever is indexed.
const PAGE_ORDER: &str = "set_config('synchronize_seqscans', 'off', true), set_config('max_parallel_workers_per_gather', '0', true), \
                          set_config('enable_indexscan', 'off', true), set_config('enable_indexonlyscan', 'off', true), \
                          set_config('constraint_exclusion', 'on', true)";
const PATIENCE: &str = "set_config('lock_timeout', '60s', true), set_config('idle_in_transaction_session_timeout', '0', true)";

static OPEN: Mutex<Vec<Weak<Snapshot>>> = Mutex::new(Vec::new());

/// Ends the session's own snapshots of a table that it is about to replace or drop, which would wait for them forever.
/// A statement of the user's, which has no `table`, may drop any.
pub fn release(link: &Link, table: Option<&Table>) {
    let open: Vec<_> = locked(&OPEN).iter().filter_map(Weak::upgrade).collect();
    for snapshot in open
        .iter()
        .filter(|snapshot| snapshot.login.cancel.is_same_as(&link.login.cancel))
    {
        // A view may read the table, and a reader of SQLite holds the whole file.
        let is_in_the_way = table.is_none_or(|table| snapshot.table == *table)
            || snapshot.table.kind == TableKind::View;
        let is_same_file = *link.dialect == SQLITE
            && snapshot.login.settings.location() == link.login.settings.location();
        if snapshot.login.dialect() == link.dialect && (is_in_the_way || is_same_file) {
            *locked(&snapshot.pool) = Pool::default();
            snapshot.returned.notify_all();
        }
    }
}

/// How a new connection enters the snapshot.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    statements: Vec<String>,
    /// A query whose result is null if the snapshot is gone.
    proof: Option<String>,
}

impl Entry {
    fn enter(&self, mut link: Link) -> Result<Link> {
        link.execute_all(&self.statements)?;
        match &self.proof {
            Some(proof) if link.row::<1>(proof)? == [""] => Err(link
                .login
                .failure("the connection that held the snapshot was lost")),
            _ => Ok(link),
        }
    }
}

#[derive(Default)]
struct Pool {
    idle: Vec<Link>,
    lent: usize,
    /// Absent when no further connection can enter.
    entry: Option<Entry>,
    /// The connection whose transaction or lock lets others enter.
    holder: Option<Link>,
}

pub struct Snapshot {
    login: Login,
    table: Table,
    pool: Mutex<Pool>,
    returned: Condvar,
}

/// A snapshot that the table is being planned in.
pub struct Start {
    pub link: Link,
    table: Table,
    /// What follows FROM.
    pub relation: String,
    entry: Option<Entry>,
    /// Why the readers cannot share it, if they cannot.
    pub obstacle: Option<String>,
}

fn own_entry(link: &Link, table: &Table) -> Entry {
    let mut statements: Vec<String> = link
        .dialect
        .begin_read
        .iter()
        .map(|&statement| statement.to_owned())
        .collect();
    if link.dialect.is_built_in() {
        // The first read takes the snapshot, and keeps the table from being truncated or altered.
        let condition = if *link.dialect == SQLITE {
            "sqlite_master LIMIT 1".to_owned()
        } else {
            format!("{} WHERE 0 = 1", table.sql(link.dialect))
        };
        statements.push(format!("SELECT 1 FROM {condition}"));
    }
    Entry {
        statements,
        proof: None,
    }
}

/// What the database refused, as a reason. Any other error stays one.
fn obstacle(error: Error) -> Result<String> {
    if error.kind() == ErrorKind::User {
        Ok(error.message().trim_end_matches('.').to_owned())
    } else {
        Err(error)
    }
}

impl Start {
    pub fn begin(link: Link, table: &Table) -> Result<Self> {
        let dialect = link.dialect;
        let mut start = Self {
            relation: table.sql(dialect),
            table: table.clone(),
            entry: None,
            obstacle: None,
            link,
        };
        match dialect.sharing {
            Sharing::Exported => {
                if let Err(error) = start.export() {
                    start.obstacle = Some(obstacle(error)?);
                    start.link =
                        own_entry(&start.link, table).enter(start.link.login.connect()?)?;
                }
            }
            Sharing::Locked { .. } => {
                let entry = own_entry(&start.link, table);
                start.link.execute_all(&entry.statements)?;
            }
            Sharing::Versioned { version, clause } => {
                start.entry = Some(Entry::default());
                start.obstacle = start.pin(version, clause).err().map(obstacle).transpose()?;
            }
            Sharing::None => {
                start.entry = Some(Entry::default());
                start.obstacle = Some(format!(
                    "{} has no snapshot that connections can share",
                    dialect.title
                ));
            }
        }
        Ok(start)
    }

    fn export(&mut self) -> Result<()> {
        let dialect = self.link.dialect;
        let mut statements = own_entry(&self.link, &self.table).statements;
        let (begin, first_read) = (statements.remove(0), statements);
        self.link.execute(&begin)?;
        // The lock comes before the snapshot, which would else find a table that was truncated meanwhile empty.
        if self.table.kind == TableKind::Table {
            self.link.execute("SET LOCAL lock_timeout = '60s'")?;
            self.link.execute(&format!(
                "LOCK TABLE {} IN ACCESS SHARE MODE",
                self.relation
            ))?;
        }
        let settings = if self.table.kind == TableKind::View {
            format!("SELECT {PATIENCE}")
        } else {
            format!("SELECT {PATIENCE}, {PAGE_ORDER}")
        };
        self.link.execute_all(&first_read)?;
        self.link.execute(&settings)?;
        let [name] = self.link.row("SELECT pg_export_snapshot()")?;
        self.entry = Some(Entry {
            statements: vec![
                begin,
                format!("SET TRANSACTION SNAPSHOT {}", dialect.string(&name)),
                settings,
            ],
            proof: None,
        });
        Ok(())
    }

    fn pin(&mut self, version: &str, clause: &str) -> Result<()> {
        let [version] = self
            .link
            .counts(&self.table.fill(version, self.link.dialect))?;
        let pinned = format!(
            "{} {}",
            self.relation,
            filled(clause, &[("version", &version.to_string())])
        );
        self.link
            .texts(&format!("SELECT 1 FROM {pinned} WHERE 0 = 1"))?;
        self.relation = pinned;
        Ok(())
    }

    /// Whether several connections would each see rows of their own time.
    pub fn is_torn(&self) -> bool {
        self.entry.is_some() && self.obstacle.is_some()
    }

    /// Moves to a snapshot that `count` connections share, where they must all enter it at once. Returns the others.
    pub fn widen(&mut self, count: usize) -> Result<Vec<Link>> {
        let Sharing::Locked { unlock, .. } = self.link.dialect.sharing else {
            return Ok(Vec::new());
        };
        let login = self.link.login.clone();
        let entry = own_entry(&self.link, &self.table);
        // A writer that waits for this transaction would keep the lock from being granted.
        self.link.execute("ROLLBACK")?;
        let mut enter_all = || {
            let others: Vec<Link> = (1..count).map(|_| login.connect()).collect::<Result<_>>()?;
            let mut guard = keep_writers_out(&login, &self.table)?;
            let others: Vec<Link> = others
                .into_iter()
                .map(|link| entry.enter(link))
                .collect::<Result<_>>()?;
            self.link.execute_all(&entry.statements)?;
            guard.execute(unlock).map(|_| others)
        };
        enter_all().or_else(|error| {
            self.obstacle = Some(obstacle(error)?);
            self.link = entry.enter(login.connect()?)?;
            Ok(Vec::new())
        })
    }

    /// `others` are those that [`Start::widen`] gave.
    pub fn share(self, others: Vec<Link>) -> Arc<Snapshot> {
        let (login, mut pool) = (
            self.link.login.clone(),
            Pool {
                idle: others,
                entry: self.entry,
                ..Pool::default()
            },
        );
        if pool.entry.is_some() && self.link.dialect.sharing == Sharing::Exported {
            pool.holder = Some(self.link);
        } else {
            pool.idle.push(self.link);
        }
        Snapshot::register(login, self.table, pool)
    }
}

fn keep_writers_out(login: &Login, table: &Table) -> Result<Link> {
    let mut guard = login.connect()?;
    if *guard.dialect == MYSQL {
        // Writers queue behind a lock that is waited for, so the wait is short.
        guard.execute("SET lock_wait_timeout = 5")?;
    }
    if let Sharing::Locked { lock, .. } = guard.dialect.sharing {
        guard.execute(&table.fill(lock, guard.dialect))?;
    }
    Ok(guard)
}

impl Snapshot {
    fn register(login: Login, table: Table, pool: Pool) -> Arc<Self> {
        let snapshot = Arc::new(Self {
            login,
            table,
            pool: Mutex::new(pool),
            returned: Condvar::new(),
        });
        let mut open = locked(&OPEN);
        open.retain(|snapshot| snapshot.strong_count() > 0);
        open.push(Arc::downgrade(&snapshot));
        snapshot
    }

    /// In another process than the one that holds it.
    pub fn join(login: Login, table: Table, entry: Entry) -> Arc<Self> {
        Self::register(
            login,
            table,
            Pool {
                entry: Some(entry),
                ..Pool::default()
            },
        )
    }

    pub fn login(&self) -> &Login {
        &self.login
    }

    /// The connections that there can be, where they are limited.
    pub fn limit(&self) -> Option<usize> {
        let pool = locked(&self.pool);
        pool.entry.is_none().then_some(pool.idle.len() + pool.lent)
    }

    pub fn entry(&self) -> Option<Entry> {
        locked(&self.pool).entry.clone()
    }

    /// Moves to a snapshot that other processes can enter. On MySQL that keeps writers out for as long as it lasts.
    pub fn open_to_others(&self) -> Result<()> {
        let mut pool = locked(&self.pool);
        let (mut guard, name) = (
            keep_writers_out(&self.login, &self.table)?,
            format!("'caslet {}'", uuid::Uuid::new_v4()),
        );
        guard.texts(&format!("SELECT GET_LOCK({name}, 0)"))?;
        let entry = Entry {
            proof: Some(format!("SELECT IS_USED_LOCK({name})")),
            ..own_entry(&guard, &self.table)
        };
        *pool = Pool {
            entry: Some(entry),
            holder: Some(guard),
            ..Pool::default()
        };
        Ok(())
    }

    /// Runs `work` on a connection in the snapshot. After an error the connection is closed, since it may be in mid-result.
    /// Where all are gone, work that `stands_alone` in one statement starts afresh.
    pub fn with_link<T>(
        &self,
        stands_alone: bool,
        work: impl FnOnce(&mut Link) -> Result<T>,
    ) -> Result<T> {
        let is_exhausted =
            |pool: &mut Pool| pool.idle.is_empty() && pool.entry.is_none() && pool.lent > 0;
        let mut pool = self
            .returned
            .wait_while(locked(&self.pool), is_exhausted)
            .unwrap_or_else(PoisonError::into_inner);
        let (idle, entry) = (pool.idle.pop(), pool.entry.clone());
        pool.lent += 1;
        drop(pool);
        let link = match (idle, entry) {
            (Some(link), _) => Ok(link),
            (None, Some(entry)) => self.login.connect().and_then(|link| entry.enter(link)),
            (None, None) if stands_alone => self.login.connect().and_then(|link| own_entry(&link, &self.table).enter(link)),
            (None, None) => Err(self.login.failure(format!("the snapshot of {} has ended, as the table was replaced or its connections were lost", self.table.name))),
        };
        let outcome = link.and_then(|mut link| work(&mut link).map(|value| (value, link)));
        let mut pool = locked(&self.pool);
        // None is lent if the snapshot was released meanwhile.
        let is_open = pool.lent > 0;
        pool.lent = pool.lent.saturating_sub(1);
        self.returned.notify_all();
        outcome.map(|(value, link)| {
            pool.idle.extend(is_open.then_some(link));
            value
        })
    }
}
