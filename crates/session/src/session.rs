//! Everything that one running program owns.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use caslet_actions::{RemoteServer, Server, ServerOptions, Visit};
use caslet_cluster::Controller;
use caslet_engine::{Engine, Tuning};
use caslet_sasfile::Encoding;
use caslet_store::Memory;
use caslet_values::{Access, Cancel, Policy, Result, Settings};

use crate::globals::Locks;
use crate::log::{Log, LogListener};
use crate::macros::Macros;
use crate::options::SystemOptions;
use crate::output::Output;
use crate::tables::Librefs;
use crate::{Activity, cas, casl, data_step, filerefs, host, procs, sql};

/// The stack that a session's thread needs for the deepest nesting that programs are allowed.
pub const STACK_BYTES: usize = 256 << 20;

/// What a session starts with.
pub struct Setup {
    pub log: Box<dyn Write>,
    pub listing: Box<dyn Write>,
    pub html: Option<Box<dyn Write>>,
    pub tuning: Tuning,
    pub cancel: Cancel,
    /// Takes the log's entries in place of `log`.
    pub listener: Option<LogListener>,
    /// The user of a shared server whom the session serves. It brings the engine, the caslibs and the policy.
    pub visit: Option<Arc<Visit>>,
    /// The server that holds the CAS sessions, if it is not this process.
    pub server: Option<Arc<dyn RemoteServer>>,
    /// The bytes that tables and sorts may hold before they spill; `None` is the engine's default.
    pub memory: Option<usize>,
    /// The file that predefines caslibs.
    pub config: Option<PathBuf>,
    /// The folder where global tables outlive the run.
    pub data: Option<PathBuf>,
    /// Whose workers hold the tables.
    pub controller: Option<Controller>,
    /// That of the included and autocall files that are not UTF-8.
    pub program_encoding: Option<Encoding>,
    /// Whether the filerefs STDOUT and STDERR stand for this process's own streams.
    pub has_streams: bool,
    pub activity: Arc<Activity>,
}

impl Setup {
    pub fn new(log: Box<dyn Write>, listing: Box<dyn Write>) -> Self {
        Self {
            log,
            listing,
            html: None,
            tuning: Tuning::default(),
            cancel: Cancel::default(),
            listener: None,
            visit: None,
            server: None,
            memory: None,
            config: None,
            data: None,
            controller: None,
            program_encoding: None,
            has_streams: false,
            activity: Arc::default(),
        }
    }

    /// Without a shared server, the session has one of its own.
    fn visit(&self) -> Result<Arc<Visit>> {
        if let Some(visit) = &self.visit {
            return Ok(visit.clone());
        }
        let engine = Engine::new(self.tuning, self.cancel.clone())
            .with_memory(Memory::new(self.memory, None))
            .with_cluster(self.controller.as_ref().map(Controller::as_cluster));
        let options = ServerOptions {
            data: self.data.clone(),
            config: self.config.clone(),
            ..ServerOptions::default()
        };
        Ok(Server::new(engine, &options)?.own_visit())
    }
}

/// Methods take `&self` and hold no borrow across a call, since a step may run nested code.
pub struct Session {
    pub engine: Engine,
    pub macros: Macros,
    pub cas: cas::State,
    pub casl: casl::State,
    pub data_step: data_step::State,
    pub ds2: crate::ds2::State,
    pub(crate) fcmp: crate::fcmp::State,
    pub filerefs: filerefs::State,
    pub formats: procs::format::State,
    pub host: host::State,
    pub sql: sql::State,
    pub(crate) log: RefCell<Log>,
    pub(crate) output: RefCell<Output>,
    pub(crate) options: RefCell<SystemOptions>,
    pub(crate) librefs: RefCell<Librefs>,
    pub(crate) locks: RefCell<Locks>,
    pub(crate) program_encoding: Option<Encoding>,
    pub(crate) has_streams: bool,
    pub(crate) activity: Arc<Activity>,
    settings: RefCell<Arc<Settings>>,
    policy: Policy,
    stopped: Cell<bool>,
    exit_code: Cell<Option<u8>>,
}

impl Session {
    pub fn new(setup: Setup) -> Result<Self> {
        let visit = setup.visit()?;
        let engine = visit.engine.clone();
        let session = Self {
            macros: Macros::new(),
            cas: cas::State::new(visit.clone(), setup.server),
            casl: casl::State::default(),
            data_step: data_step::State::default(),
            ds2: crate::ds2::State::default(),
            fcmp: crate::fcmp::State::default(),
            filerefs: filerefs::State::default(),
            formats: procs::format::State::default(),
            host: host::State::default(),
            sql: sql::State::default(),
            log: RefCell::new(Log::new(setup.log, setup.listener)),
            output: RefCell::new(Output::new(setup.listing, setup.html)?),
            options: RefCell::default(),
            librefs: RefCell::new(Librefs::new(&engine)),
            locks: RefCell::default(),
            program_encoding: setup.program_encoding,
            has_streams: setup.has_streams,
            activity: setup.activity,
            settings: RefCell::default(),
            policy: visit.policy(),
            stopped: Cell::new(false),
            exit_code: Cell::new(None),
            engine,
        };
        session.start_automatic_variables();
        if session.policy.is_confined() {
            visit.set_scratch_folder(session.library("WORK")?.location().into());
            session.set_automatic("SYSUSERID", &visit.user.name);
        }
        Ok(session)
    }

    /// Closes the log and the listing. The exit code is 0, 1 after warnings, 2 after errors, or what ABORT gave.
    pub fn finish(self) -> Result<u8> {
        self.close_output()?;
        let code = match self.condition_code() {
            0 => 0,
            1..=4 => 1,
            _ => 2,
        };
        self.log.into_inner().finish()?;
        Ok(self.exit_code.get().unwrap_or(code))
    }

    /// Ends the program after the current statement, as ENDSAS and ABORT do.
    pub fn stop(&self, exit_code: Option<u8>) {
        self.stopped.set(true);
        self.exit_code.set(exit_code.or(self.exit_code.get()));
    }

    /// Lets a session that was cancelled take another program.
    pub fn resume(&self) {
        self.stopped.set(false);
        self.exit_code.set(None);
    }

    /// Forgets the errors and warnings so far, as between the programs of an interactive session.
    pub fn clear_condition(&self) {
        self.resume();
        self.set_automatic("SYSCC", 0);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.get()
    }

    pub fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.borrow())
    }

    pub fn change_settings(&self, change: impl FnOnce(&mut Settings)) {
        change(Arc::make_mut(&mut self.settings.borrow_mut()));
    }

    pub fn allow(&self, access: Access<'_>) -> Result<()> {
        self.policy.check(access)
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Sets one of SAS's automatic macro variables.
    pub fn set_automatic(&self, name: &str, value: impl ToString) {
        self.macros
            .set_automatic(name, value.to_string().as_bytes());
    }

    pub(crate) fn automatic(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.macros.get(name).unwrap_or_default())
            .trim()
            .to_owned()
    }

    /// SYSCC, which a program may lower again.
    pub(crate) fn condition_code(&self) -> u32 {
        self.automatic("SYSCC").parse().unwrap_or(0)
    }
}
