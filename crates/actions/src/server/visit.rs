//! One client's stay on the server: who it is, its threads, and the sessions that it started.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use caslet_engine::Engine;
use caslet_values::{Policy, locked};

use super::{CasSession, Caslib, Server};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub is_admin: bool,
}

impl User {
    /// The user of the server's own token. Its CASUSER is the one that `caslet run --data` uses.
    pub const ADMINISTRATOR: &str = "admin";

    pub fn administrator() -> Self {
        Self {
            name: Self::ADMINISTRATOR.to_owned(),
            is_admin: true,
        }
    }

    fn of_process() -> Self {
        let name = std::env::var("USER").or_else(|_| std::env::var("USERNAME"));
        Self {
            name: name.unwrap_or_default(),
            is_admin: true,
        }
    }
}

pub struct Visit {
    pub server: Arc<Server>,
    pub user: User,
    pub engine: Engine,
    /// Whether it came through a login, rather than from the program that owns the process.
    pub(super) is_guest: bool,
    /// It takes the place of the server's CASUSER.
    pub(super) personal: Option<Arc<Caslib>>,
    pub(super) scratch: OnceLock<PathBuf>,
    sessions: Mutex<Vec<Weak<CasSession>>>,
}

impl Server {
    /// The program that owns the process, which may do all that the process can.
    pub fn own_visit(self: &Arc<Self>) -> Arc<Visit> {
        Arc::new(self.visit(User::of_process(), self.engine.clone()))
    }

    /// A user who has logged in. Its programs are confined.
    pub fn admit(self: &Arc<Self>, user: User, engine: Engine) -> Arc<Visit> {
        Arc::new(Visit {
            is_guest: true,
            personal: (user.name != User::ADMINISTRATOR).then(|| self.personal_caslib(&user)),
            ..self.visit(user, engine)
        })
    }

    fn visit(self: &Arc<Self>, user: User, engine: Engine) -> Visit {
        Visit {
            server: self.clone(),
            user,
            engine,
            is_guest: false,
            personal: None,
            scratch: OnceLock::new(),
            sessions: Mutex::default(),
        }
    }
}

impl Visit {
    /// The session lasts until it is ended or dropped.
    pub fn start_session(self: &Arc<Self>, name: &str) -> Arc<CasSession> {
        self.enrol(CasSession::new(self.clone(), name))
    }

    pub(super) fn enrol(&self, session: CasSession) -> Arc<CasSession> {
        let session = Arc::new(session);
        for list in [&self.sessions, &self.server.sessions] {
            let mut sessions = locked(list);
            sessions.retain(|session| session.strong_count() > 0);
            sessions.push(Arc::downgrade(&session));
        }
        session
    }

    /// Those that have not ended, oldest first.
    pub fn sessions(&self) -> Vec<Arc<CasSession>> {
        open_among(&self.sessions)
    }

    /// Names the folder of its WORK library, which its programs may use.
    pub fn set_scratch_folder(&self, folder: PathBuf) {
        self.scratch.get_or_init(|| folder);
    }

    pub fn policy(self: &Arc<Self>) -> Policy {
        if !self.is_guest {
            return Policy::default();
        }
        let visit = self.clone();
        Policy::guarded_by(move |access| visit.check(access))
    }

    /// The global caslibs that it may read.
    pub(super) fn global_caslibs(&self) -> Vec<Arc<Caslib>> {
        let mut caslibs = locked(&self.server.caslibs).clone();
        caslibs.extend(self.personal.clone());
        caslibs.retain(|caslib| self.right_to(caslib).is_some());
        caslibs
    }
}

pub(super) fn open_among(sessions: &Mutex<Vec<Weak<CasSession>>>) -> Vec<Arc<CasSession>> {
    let mut alive: Vec<_> = locked(sessions).iter().filter_map(Weak::upgrade).collect();
    alive.retain(|session| session.is_open());
    alive
}
