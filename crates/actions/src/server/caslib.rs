//! A caslib: a source of files or tables, and a space for loaded tables.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use caslet_store::{DataSource, Request, SourceDefinition, SourceOptions};
use caslet_values::{Access, Cancel, Error, Host, Message, Result, Settings};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::CasSession;
use super::shelf::{Shelf, file_stem};
use crate::sources::{open_source, sign_for_agents, srctype};

const TRACE_FILE: &str = "traceFile";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Definition {
    #[serde(skip)]
    pub name: String,
    /// A folder, a URL, or whatever else the source takes as its path. For a PATH caslib without one, the server provides a folder.
    pub path: Option<PathBuf>,
    /// In upper case.
    pub srctype: Option<String>,
    pub description: String,
    pub subdirectories: bool,
    pub read_only: bool,
    /// Whether its promoted tables stay out of the data folder, and so end with the process.
    #[serde(skip_serializing)]
    pub transient: bool,
    /// The grants that a configuration gives.
    #[serde(skip_serializing)]
    pub readers: BTreeSet<String>,
    #[serde(skip_serializing)]
    pub writers: BTreeSet<String>,
    /// The source's own, which may hold secrets or name an authentication domain.
    #[serde(flatten)]
    pub options: SourceOptions,
}

impl Definition {
    pub(crate) fn checked(self) -> Result<Self> {
        let given = self.srctype.as_deref().unwrap_or("PATH").to_uppercase();
        let known = srctype(&given).ok_or_else(|| {
            Error::unsupported(format!("caslibs of type {given}"))
                .suggesting(&given, caslet_sources::SRCTYPES)
        })?;
        Ok(Self {
            srctype: Some(known.to_uppercase()),
            ..self
        })
    }

    pub(crate) fn source(&self) -> SourceDefinition {
        let mut options = self.options.clone();
        if let Some(path) = &self.path {
            options.set("path", path.to_string_lossy());
        }
        SourceDefinition {
            srctype: self.srctype.as_deref().unwrap_or("path").to_lowercase(),
            options,
        }
    }

    /// Whether its source is a folder, whose files are named in full, rather than a set of tables.
    pub(crate) fn holds_files(&self) -> bool {
        let srctype = self.source().srctype;
        srctype != "delta" && caslet_sources::SRCTYPES.contains(&srctype.as_str())
    }

    /// The folder on this machine that it names.
    pub(crate) fn local_folder(&self) -> Option<&Path> {
        let has_folder = matches!(
            self.srctype.as_deref(),
            None | Some("PATH" | "DNFS" | "DELTA")
        );
        self.path
            .as_deref()
            .filter(|path| has_folder && !caslet_sources::Location::is_url(path))
    }

    /// Its folder, or the file of its database.
    pub(super) fn local_place(&self) -> Option<&Path> {
        let is_file = self.srctype.as_deref() == Some("SQLITE");
        self.local_folder()
            .or(self.path.as_deref().filter(|_| is_file))
    }

    pub(super) fn has_provided_folder(&self) -> bool {
        self.path.is_none() && matches!(self.srctype.as_deref(), None | Some("PATH" | "DNFS"))
    }
}

/// What a request does to a caslib's source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    Write,
}

/// The program, with the server's own folder open to it.
struct InProvidedFolder<'a>(&'a dyn Host);

impl Host for InProvidedFolder<'_> {
    fn settings(&self) -> Arc<Settings> {
        self.0.settings()
    }

    fn cancel(&self) -> &Cancel {
        self.0.cancel()
    }

    fn log(&self, message: Message) {
        self.0.log(message);
    }

    fn allow(&self, _access: Access<'_>) -> Result<()> {
        Ok(())
    }
}

pub struct Caslib {
    pub(crate) definition: Definition,
    pub is_global: bool,
    pub(super) is_predefined: bool,
    /// The global tables.
    pub(crate) tables: Shelf,
    /// The folder that the server provides: under `--data`, or else one that goes with the process.
    lasting_folder: Option<PathBuf>,
    scratch_folder: OnceLock<Result<TempDir>>,
    source: OnceLock<Arc<dyn DataSource>>,
}

impl Caslib {
    pub const PERSONAL: &str = "CASUSER";

    pub(super) fn global(definition: Definition, data: Option<&Path>, is_predefined: bool) -> Self {
        let under = |part: &str| data.map(|data| data.join(part).join(file_stem(&definition.name)));
        Self {
            is_global: true,
            is_predefined,
            tables: Shelf::new(under("tables").filter(|_| !definition.transient)),
            lasting_folder: under("files"),
            scratch_folder: OnceLock::new(),
            source: OnceLock::new(),
            definition,
        }
    }

    pub(super) fn local(definition: Definition) -> Self {
        Self {
            is_global: false,
            ..Self::global(definition, None, false)
        }
    }

    pub(super) fn duplicate(name: &str) -> Error {
        Error::user(format!(
            "The caslib {name} is a duplicate of a caslib that already exists."
        ))
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// The personal caslib also answers to `CASUSER(user)`.
    pub fn is_named(&self, name: &str) -> bool {
        let name = name.trim().to_uppercase();
        let personal = name
            .strip_prefix(Self::PERSONAL)
            .is_some_and(|user| user.starts_with('(') && user.ends_with(')'));
        self.name().to_uppercase() == if personal { Self::PERSONAL } else { &name }
    }

    pub(crate) fn source_type(&self) -> &str {
        self.definition.srctype.as_deref().unwrap_or("PATH")
    }

    pub(crate) fn has_folder(&self) -> bool {
        self.definition.has_provided_folder() || self.definition.local_folder().is_some()
    }

    pub(crate) fn folder(&self) -> Result<&Path> {
        match (&self.definition.path, &self.lasting_folder) {
            (Some(path), _) if self.has_folder() => Ok(path),
            _ if !self.has_folder() => Err(Error::user(format!(
                "The caslib {} has no folder on this machine.",
                self.name()
            ))),
            (_, Some(path)) => std::fs::create_dir_all(path)
                .map(|()| path.as_path())
                .map_err(|cause| Error::io("create", path, cause)),
            (_, None) => {
                let made = self
                    .scratch_folder
                    .get_or_init(|| caslet_store::scratch::folder("caslet-"));
                made.as_ref().map(TempDir::path).map_err(Error::clone)
            }
        }
    }

    /// Its source's definition, with the credentials of its authentication domain.
    pub(crate) fn source_definition(&self, session: &CasSession) -> Result<SourceDefinition> {
        let mut definition = self.definition.source();
        if self.definition.has_provided_folder() {
            definition
                .options
                .set("path", self.folder()?.to_string_lossy());
        }
        session.server.domains.resolved(definition)
    }

    fn source(&self, session: &CasSession) -> Result<&Arc<dyn DataSource>> {
        if let Some(source) = self.source.get() {
            return Ok(source);
        }
        // Sessions share the source, so it must not depend on the threads of one.
        let source = open_source(&self.source_definition(session)?, &session.server.engine)?;
        Ok(self.source.get_or_init(|| source))
    }

    /// Where its source is. It holds no secret.
    pub(crate) fn location(&self, session: &CasSession) -> Result<String> {
        if self.has_folder() {
            return Ok(self.folder()?.join("").display().to_string());
        }
        // A caslib whose domain has left the configuration is still listed.
        Ok(self
            .source(session)
            .map(|source| source.location())
            .unwrap_or_default())
    }

    /// Every use of its source passes here. `name` is the file, folder or table that `work` acts on.
    pub(crate) fn request<T>(
        &self,
        (session, host): (&CasSession, &dyn Host),
        usage: Use,
        name: &str,
        options: &SourceOptions,
        work: impl FnOnce(&dyn DataSource, Request<'_>) -> Result<T>,
    ) -> Result<T> {
        if usage == Use::Write && self.definition.read_only {
            return Err(Error::user(format!(
                "The caslib {} is read-only.",
                self.name()
            )));
        }
        if usage == Use::Write {
            session.check_write(self)?;
        }
        if self.definition.holds_files() {
            self.check_inside(name)?;
        }
        let open = InProvidedFolder(host);
        let host = if self.definition.has_provided_folder() && !session.visit.is_guest {
            &open
        } else {
            host
        };
        let mut options = self.with_trace_file(session, host, options)?;
        sign_for_agents(
            &self.definition.source(),
            &mut options,
            &session.user().name,
        );
        let options = &options;
        work(
            self.source(session)?.as_ref(),
            Request {
                options,
                readers: caslet_cluster::Controller::with_workers(session.engine()).map_or(
                    session.engine().tuning.threads,
                    caslet_cluster::Controller::worker_count,
                ),
                host,
            },
        )
    }

    /// The options, with the trace file of a user who logged in moved to their own folder.
    fn with_trace_file(
        &self,
        session: &CasSession,
        host: &dyn Host,
        options: &SourceOptions,
    ) -> Result<SourceOptions> {
        let mut options = options.clone();
        let given = options
            .text(TRACE_FILE)?
            .or(self.definition.options.text(TRACE_FILE)?);
        if let Some(given) = given.filter(|_| session.visit.is_guest) {
            let path = session.trace_file(&given)?;
            host.log(Message::note(format!(
                "The trace goes to {}, in the caslib CASUSER.",
                path.display()
            )));
            options.set(TRACE_FILE, path.to_string_lossy());
        }
        Ok(options)
    }

    fn check_inside(&self, relative: &str) -> Result<()> {
        let parts: Vec<_> = Path::new(relative)
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        if !parts
            .iter()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(Error::user(format!(
                "The path '{relative}' must be relative to the caslib {}, and stay inside it.",
                self.name()
            )));
        }
        if parts.len() > 1 && !self.definition.subdirectories {
            return Err(Error::user(format!(
                "The caslib {} does not allow the subdirectory in '{relative}'.",
                self.name()
            ))
            .with_help("Add the caslib with SUBDIRS."));
        }
        Ok(())
    }
}
