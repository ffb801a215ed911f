//! A session: its options, its own caslibs and tables, and the rules of scope.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use caslet_engine::Engine;
use caslet_sources::Mailbox;
use caslet_values::{Error, Policy, Result, locked};

use super::shelf::Shelf;
use super::{Caslib, Definition, RemoteSession, Server, Stored, User, Visit, remote};

#[derive(Clone, Debug)]
pub struct SessionOptions {
    /// The active caslib.
    pub caslib: String,
    /// Whether each action's time is logged.
    pub metrics: bool,
    /// The seconds that a disconnected session lasts.
    pub timeout: u64,
    pub locale: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Session,
    Global,
}

struct State {
    name: String,
    /// What the action sessionName gave. Programs go on using `name`.
    label: Option<String>,
    options: SessionOptions,
    caslibs: Vec<Arc<Caslib>>,
    /// The tables of session scope, by caslib.
    shelves: Vec<(Arc<Caslib>, Arc<Shelf>)>,
    ended: bool,
    disconnected: Option<Instant>,
}

pub struct CasSession {
    pub uuid: String,
    pub server: Arc<Server>,
    pub visit: Arc<Visit>,
    /// The session on a server that this one stands for.
    pub remote: Option<Arc<dyn RemoteSession>>,
    /// The tables that the running action reads straight from their sources.
    pub(crate) mailbox: Mailbox,
    state: Mutex<State>,
}

/// A loaded table, and where it was found.
pub(crate) struct Found {
    pub caslib: Arc<Caslib>,
    /// In upper case.
    pub name: String,
    pub scope: Scope,
    pub stored: Stored,
}

impl CasSession {
    pub(super) fn new(visit: Arc<Visit>, name: &str) -> Self {
        let options = SessionOptions {
            caslib: Caslib::PERSONAL.to_owned(),
            metrics: false,
            timeout: 60,
            locale: "en_US".to_owned(),
        };
        let state = State {
            name: name.to_uppercase(),
            label: None,
            options,
            caslibs: Vec::new(),
            shelves: Vec::new(),
            ended: false,
            disconnected: None,
        };
        Self {
            uuid: uuid::Uuid::new_v4().to_string(),
            server: visit.server.clone(),
            visit,
            remote: None,
            mailbox: Mailbox::default(),
            state: Mutex::new(state),
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.visit.engine
    }

    pub fn user(&self) -> &User {
        &self.visit.user
    }

    pub fn policy(&self) -> Policy {
        self.visit.policy()
    }

    /// Those of its user; for an administrator, all.
    pub fn visible_sessions(&self) -> Vec<Arc<CasSession>> {
        let mut sessions = self.server.sessions();
        sessions.retain(|other| self.user().is_admin || other.user().name == self.user().name);
        sessions
    }

    pub fn name(&self) -> String {
        locked(&self.state).name.clone()
    }

    pub fn rename(&self, name: &str) {
        locked(&self.state).name = name.to_uppercase();
    }

    pub(crate) fn label(&self) -> String {
        let state = locked(&self.state);
        state.label.as_ref().unwrap_or(&state.name).clone()
    }

    pub(crate) fn set_label(&self, label: &str) {
        locked(&self.state).label = Some(label.to_owned());
    }

    pub fn options(&self) -> SessionOptions {
        let mut options = locked(&self.state).options.clone();
        // A server that cannot be reached fails the next use of that caslib.
        let listed = self
            .remote
            .as_deref()
            .and_then(|it| remote::caslibs_of(it).ok());
        if let Some((active, _)) = listed
            .into_iter()
            .flatten()
            .find(|(_, is_active)| *is_active)
        {
            options.caslib = active.name().to_owned();
        }
        options
    }

    pub fn set_options(&self, options: SessionOptions) {
        locked(&self.state).options = options;
    }

    /// Drops its caslibs and tables. Global ones stay.
    pub fn end(&self) {
        self.remote.iter().for_each(|remote| remote.end());
        let mut state = locked(&self.state);
        (state.ended, state.caslibs, state.shelves) = (true, Vec::new(), Vec::new());
    }

    /// A session without a client ends after its timeout.
    pub fn set_connected(&self, connected: bool) -> Result<()> {
        self.remote
            .iter()
            .try_for_each(|remote| remote.set_connected(connected))?;
        locked(&self.state).disconnected = (!connected).then(Instant::now);
        Ok(())
    }

    pub fn is_connected(&self) -> bool {
        locked(&self.state).disconnected.is_none()
    }

    pub fn is_open(&self) -> bool {
        let state = locked(&self.state);
        let (ended, expired) = (
            state.ended,
            state
                .disconnected
                .filter(|_| self.remote.is_none())
                .is_some_and(|since| since.elapsed().as_secs() >= state.options.timeout),
        );
        drop(state);
        if expired {
            self.end();
        }
        !ended && !expired
    }

    pub fn check_open(&self) -> Result<()> {
        match (self.is_open(), self.is_connected()) {
            (true, true) => Ok(()),
            (true, false) => Err(Error::user(format!(
                "The session {} is disconnected.",
                self.name()
            ))),
            (false, _) => Err(Error::user(format!(
                "The session {} has ended.",
                self.name()
            ))),
        }
    }

    pub(super) fn own_caslibs(&self) -> Vec<Arc<Caslib>> {
        locked(&self.state).caslibs.clone()
    }

    /// Those that its user may read, by name. One of its own hides a global one of the same name.
    pub fn caslibs(&self) -> Vec<Arc<Caslib>> {
        self.listed_caslibs().unwrap_or_default()
    }

    fn listed_caslibs(&self) -> Result<Vec<Arc<Caslib>>> {
        if let Some(remote) = &self.remote {
            let listed = remote::caslibs_of(remote.as_ref())?;
            return Ok(listed.into_iter().map(|(caslib, _)| caslib).collect());
        }
        let mut caslibs = self.own_caslibs();
        caslibs.extend(self.visit.global_caslibs());
        caslibs.sort_by_cached_key(|caslib| caslib.name().to_uppercase());
        caslibs.dedup_by(|later, earlier| earlier.is_named(later.name()));
        Ok(caslibs)
    }

    /// The named caslib, or the active one.
    pub fn caslib(&self, name: Option<&str>) -> Result<Arc<Caslib>> {
        self.check_open()?;
        let name = name.map_or_else(|| self.options().caslib, str::to_owned);
        self.check_not_anothers(&name)?;
        let caslibs = self.listed_caslibs()?;
        let absent = || {
            Error::user(format!(
                "The caslib '{name}' does not exist in this session."
            ))
            .suggesting(&name, caslibs.iter().map(|caslib| caslib.name()))
        };
        caslibs
            .iter()
            .find(|caslib| caslib.is_named(&name))
            .cloned()
            .ok_or_else(absent)
    }

    /// On a shared server, `CASUSER(name)` must not quietly stand for the caller's own.
    fn check_not_anothers(&self, caslib: &str) -> Result<()> {
        let upper = caslib.trim().to_uppercase();
        let named = upper
            .strip_prefix(Caslib::PERSONAL)
            .and_then(|rest| rest.strip_prefix('(')?.strip_suffix(')'));
        match named {
            Some(user) if self.visit.is_guest && !user.eq_ignore_ascii_case(&self.user().name) => {
                Err(Error::user(format!(
                    "The caslib '{caslib}' belongs to another user."
                )))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn add_caslib(&self, definition: Definition, scope: Scope) -> Result<Arc<Caslib>> {
        let mut state = locked(&self.state);
        if state
            .caslibs
            .iter()
            .any(|caslib| caslib.is_named(&definition.name))
        {
            return Err(Caslib::duplicate(&definition.name));
        }
        if scope == Scope::Global {
            drop(state);
            return self.server.add_caslib(definition, &self.visit);
        }
        let caslib = Arc::new(Caslib::local(definition));
        state.caslibs.push(caslib.clone());
        Ok(caslib)
    }

    /// Drops its loaded tables too, but not its files.
    pub(crate) fn drop_caslib(&self, caslib: &Arc<Caslib>) -> Result<()> {
        self.check_owner(caslib)?;
        if caslib.is_global {
            self.server.drop_caslib(caslib)?;
        }
        let affected = if caslib.is_global {
            self.server.sessions()
        } else {
            Vec::new()
        };
        for session in affected.iter().map(Arc::as_ref).chain([self]) {
            let mut state = locked(&session.state);
            state.caslibs.retain(|other| !Arc::ptr_eq(other, caslib));
            state
                .shelves
                .retain(|(other, _)| !Arc::ptr_eq(other, caslib));
            if caslib.is_named(&state.options.caslib)
                && !state.caslibs.iter().any(|own| own.is_named(caslib.name()))
            {
                state.options.caslib = Caslib::PERSONAL.to_owned();
            }
        }
        Ok(())
    }

    pub(crate) fn with_shelf<T>(
        &self,
        caslib: &Arc<Caslib>,
        scope: Scope,
        work: impl FnOnce(&Shelf) -> T,
    ) -> T {
        if scope == Scope::Global {
            return work(&caslib.tables);
        }
        let mut state = locked(&self.state);
        let known = state
            .shelves
            .iter()
            .find(|(other, _)| Arc::ptr_eq(other, caslib))
            .map(|(_, shelf)| shelf.clone());
        let shelf = known.unwrap_or_else(|| {
            state
                .shelves
                .push_mut((caslib.clone(), Arc::default()))
                .1
                .clone()
        });
        drop(state);
        work(&shelf)
    }

    /// A table of session scope hides a global one of the same name.
    pub(crate) fn scope_of(&self, caslib: &Arc<Caslib>, name: &str) -> Option<Scope> {
        [Scope::Session, Scope::Global]
            .into_iter()
            .find(|&scope| self.with_shelf(caslib, scope, |shelf| shelf.contains(name)))
    }

    pub(crate) fn find_in(
        &self,
        caslib: &Arc<Caslib>,
        scope: Scope,
        name: &str,
    ) -> Result<Option<Found>> {
        let stored = self.with_shelf(caslib, scope, |shelf| shelf.get(name))?;
        Ok(stored.map(|stored| Found {
            caslib: caslib.clone(),
            name: name.to_uppercase(),
            scope,
            stored,
        }))
    }

    pub(crate) fn find(&self, caslib: &Arc<Caslib>, name: &str) -> Result<Option<Found>> {
        self.scope_of(caslib, name)
            .map_or(Ok(None), |scope| self.find_in(caslib, scope, name))
    }

    pub(crate) fn require(&self, caslib: &Arc<Caslib>, name: &str) -> Result<Found> {
        self.find(caslib, name)?
            .ok_or_else(|| self.no_table(caslib, name))
    }

    pub(crate) fn no_table(&self, caslib: &Arc<Caslib>, name: &str) -> Error {
        let message = format!(
            "Table '{name}' could not be located in caslib '{}' of Cloud Analytic Services.",
            caslib.name()
        );
        Error::user(message).suggesting(
            name,
            self.table_names(caslib)
                .unwrap_or_default()
                .into_iter()
                .map(|(name, _)| name),
        )
    }

    /// By name, and then by scope.
    pub(crate) fn table_names(&self, caslib: &Arc<Caslib>) -> Result<Vec<(String, Scope)>> {
        let mut names = Vec::new();
        for scope in [Scope::Session, Scope::Global] {
            names.extend(
                self.with_shelf(caslib, scope, Shelf::names)?
                    .into_iter()
                    .map(|name| (name, scope)),
            );
        }
        names.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(names)
    }

    /// A table of session scope needs no grant, since nobody else sees it.
    pub(crate) fn check_change(&self, caslib: &Arc<Caslib>, scope: Scope) -> Result<()> {
        match scope {
            Scope::Session => Ok(()),
            Scope::Global => self.check_write(caslib),
        }
    }

    /// Whether there was such a table.
    pub(crate) fn drop_table(&self, caslib: &Arc<Caslib>, name: &str) -> Result<bool> {
        let Some(scope) = self.scope_of(caslib, name) else {
            return Ok(false);
        };
        self.check_change(caslib, scope)?;
        self.with_shelf(caslib, scope, |shelf| shelf.remove(self.engine(), name))
            .map(|()| true)
    }

    /// Replaces a table by what `make` derives from its latest state, so that no other change is lost.
    pub(crate) fn modify(
        &self,
        caslib: &Arc<Caslib>,
        name: &str,
        make: impl FnOnce(Found) -> Result<Stored>,
    ) -> Result<()> {
        let scope = self
            .scope_of(caslib, name)
            .ok_or_else(|| self.no_table(caslib, name))?;
        self.check_change(caslib, scope)?;
        let latest = || {
            self.find_in(caslib, scope, name)?
                .ok_or_else(|| self.no_table(caslib, name))
        };
        self.with_shelf(caslib, scope, |shelf| {
            shelf.change(self.engine(), name, || make(latest()?).map(Some))
        })
    }

    /// The table keeps its scope. It appears under the new name before it goes from the old.
    pub(crate) fn rename_table(&self, found: Found, new_name: &str) -> Result<()> {
        if found.name != new_name.to_uppercase() {
            self.check_change(&found.caslib, found.scope)?;
            let target = super::Target {
                scope: found.scope,
                ..super::Target::new(found.caslib.clone(), new_name)
            };
            self.store(&target, found.stored)?;
            self.with_shelf(&found.caslib, found.scope, |shelf| {
                shelf.remove(self.engine(), &found.name)
            })?;
        }
        Ok(())
    }
}
