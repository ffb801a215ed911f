//! The server: its global caslibs, and the sessions that use them.

mod access_control;
mod caslib;
mod config;
mod confinement;
pub mod data_folder;
mod grants;
mod library;
mod permission;
mod remote;
mod session;
mod shelf;
mod target;
mod visit;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

pub use access_control::ACCESS_CONTROL;
use caslet_engine::Engine;
use caslet_values::{Error, Result, locked};
pub use caslib::Caslib;
pub(crate) use caslib::{Definition, Use};
pub use confinement::{Bounds, real_place};
use grants::GrantsByCaslib;
pub(crate) use grants::{Grants, Right};
pub use library::CasLibrary;
pub(crate) use permission::{PERMISSION, public_right};
pub use remote::{RemoteServer, RemoteSession};
pub use session::{CasSession, SessionOptions};
pub(crate) use session::{Found, Scope};
pub(crate) use shelf::Stored;
pub(crate) use target::{Existing, Target};

use crate::Domains;
pub use visit::{User, Visit};

const PERSONAL_DESCRIPTION: &str = "Personal File System Caslib";

/// The caslibs that every server has, with their descriptions and what every user may do there.
const STANDARD_CASLIBS: [(&str, &str, Option<Right>); 3] = [
    (Caslib::PERSONAL, PERSONAL_DESCRIPTION, None),
    ("Formats", "Stores user defined formats.", Some(Right::Read)),
    (
        "Public",
        "Shared and writeable caslib, accessible to all users.",
        Some(Right::Write),
    ),
];

#[derive(Clone, Debug, Default)]
pub struct ServerOptions {
    /// The folder where global tables and caslibs outlive the process.
    pub data: Option<PathBuf>,
    /// The TOML file that predefines caslibs.
    pub config: Option<PathBuf>,
    /// What users who log in may reach.
    pub bounds: Bounds,
    /// Where it listens, if it does.
    pub address: Option<Address>,
}

#[derive(Clone, Debug)]
pub struct Address {
    pub protocol: &'static str,
    pub host: String,
    pub port: u16,
}

pub struct Server {
    pub domains: Domains,
    pub(crate) loads: crate::loads::Loads,
    engine: Engine,
    data: Option<PathBuf>,
    caslibs: Mutex<Vec<Arc<Caslib>>>,
    sessions: Mutex<Vec<Weak<CasSession>>>,
    /// Each user's CASUSER.
    personal: Mutex<BTreeMap<String, Arc<Caslib>>>,
    grants: Mutex<GrantsByCaslib>,
    bounds: Bounds,
    address: Option<Address>,
}

impl Server {
    pub fn new(engine: Engine, options: &ServerOptions) -> Result<Arc<Self>> {
        let absolute = |folder: &PathBuf| {
            std::path::absolute(folder).map_err(|cause| Error::io("use", folder, cause))
        };
        let data = options.data.as_ref().map(absolute).transpose()?;
        data.as_deref().map(data_folder::open).transpose()?;
        let configured = options
            .config
            .as_deref()
            .map(config::read)
            .transpose()?
            .unwrap_or_default();
        let added = data
            .as_deref()
            .map(config::read_added)
            .transpose()?
            .unwrap_or_default();
        let standard = STANDARD_CASLIBS.map(|(name, description, _)| Definition {
            name: name.to_owned(),
            description: description.to_owned(),
            subdirectories: true,
            ..Definition::default()
        });
        let mut caslibs: Vec<Arc<Caslib>> = Vec::new();
        let predefined = configured
            .into_iter()
            .chain(standard)
            .map(|definition| (definition, true));
        for (definition, is_predefined) in
            predefined.chain(added.into_iter().map(|definition| (definition, false)))
        {
            if !caslibs
                .iter()
                .any(|caslib| caslib.is_named(&definition.name))
            {
                caslibs.push(Arc::new(Caslib::global(
                    definition,
                    data.as_deref(),
                    is_predefined,
                )));
            }
        }
        let server = Self {
            loads: Default::default(),
            domains: options
                .config
                .as_deref()
                .map(config::read_domains)
                .transpose()?
                .unwrap_or_default(),
            engine,
            data,
            caslibs: Mutex::new(caslibs.clone()),
            sessions: Mutex::default(),
            personal: Mutex::default(),
            grants: Mutex::default(),
            bounds: options.bounds.clone(),
            address: options.address.clone(),
        };
        // Grants are for users who log in, and only a server that listens has those.
        for caslib in caslibs.iter().filter(|_| server.address.is_some()) {
            let standard = STANDARD_CASLIBS.iter().find(|it| caslib.is_named(it.0));
            let open = standard.and_then(|(_, _, right)| *right);
            let initial = open.map(Grants::to_everyone).unwrap_or_default();
            server.load_grants(caslib.name(), initial)?;
        }
        Ok(Arc::new(server))
    }

    pub fn address(&self) -> Option<&Address> {
        self.address.as_ref()
    }

    /// Those of all users that have not ended, oldest first.
    pub fn sessions(&self) -> Vec<Arc<CasSession>> {
        visit::open_among(&self.sessions)
    }

    fn personal_caslib(&self, user: &User) -> Arc<Caslib> {
        let create = || {
            let definition = Definition {
                name: Caslib::PERSONAL.to_owned(),
                description: PERSONAL_DESCRIPTION.to_owned(),
                subdirectories: true,
                ..Definition::default()
            };
            let users = self.data.as_ref().map(|data| data.join("users"));
            let home = users.map(|users| users.join(shelf::file_stem(&user.name)));
            Arc::new(Caslib::global(definition, home.as_deref(), true))
        };
        let mut personal = locked(&self.personal);
        personal
            .entry(user.name.clone())
            .or_insert_with(create)
            .clone()
    }

    /// A caslib that an earlier run added may be added again, since programs expect to define their own.
    fn add_caslib(&self, definition: Definition, visit: &Visit) -> Result<Arc<Caslib>> {
        let mut caslibs = locked(&self.caslibs);
        if let Some(existing) = caslibs
            .iter()
            .find(|caslib| caslib.is_named(&definition.name))
        {
            return if existing.definition == definition && visit.right_to(existing).is_some() {
                Ok(existing.clone())
            } else {
                Err(Caslib::duplicate(&definition.name))
            };
        }
        self.forget_grants(&definition.name)?;
        if visit.is_guest {
            let owner = Some(visit.user.name.clone());
            self.change_grants(&definition.name, |grants| grants.owner = owner)?;
        }
        self.data
            .as_deref()
            .filter(|_| !definition.transient)
            .map(|data| config::remember(data, &definition))
            .transpose()?;
        let caslib = Arc::new(Caslib::global(definition, self.data.as_deref(), false));
        caslibs.push(caslib.clone());
        Ok(caslib)
    }

    fn drop_caslib(&self, caslib: &Arc<Caslib>) -> Result<()> {
        if caslib.is_predefined {
            return Err(Error::user(format!(
                "The caslib {} is predefined, and cannot be dropped.",
                caslib.name()
            )));
        }
        for name in caslib.tables.names()? {
            caslib.tables.remove(&self.engine, &name)?;
        }
        self.data
            .as_deref()
            .map(|data| config::forget(data, caslib.name()))
            .transpose()?;
        locked(&self.caslibs).retain(|other| !Arc::ptr_eq(other, caslib));
        self.forget_grants(caslib.name())
    }
}
