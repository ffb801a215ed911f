//! What the code that a user sends to the server may reach.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use caslet_values::{Access, Error, Policy, Result, locked};

use super::grants::Right;
use super::{CasSession, Caslib, Visit};

/// What the administrator has opened and closed.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// The folders under which any user may add a caslib.
    pub roots: Vec<PathBuf>,
    /// The hosts that any user may connect to, each with or without a port.
    pub hosts: Vec<String>,
    /// The server's own files and folders, which no caslib opens.
    pub private: Vec<PathBuf>,
}

/// A folder with its links followed, and what may be done under it.
struct Rule {
    folder: PathBuf,
    right: Option<Right>,
}

impl Rule {
    fn new(folder: &Path, right: Option<Right>) -> Option<Self> {
        Some(Self {
            folder: real_place(folder)?,
            right,
        })
    }
}

impl Visit {
    pub(super) fn check(&self, access: Access<'_>) -> Result<()> {
        let is_admin = self.user.is_admin;
        let refused = match access {
            Access::Read(path) if self.right_at(path).is_none() => {
                format!("use {}, which is outside its caslibs", path.display())
            }
            Access::Write(path) => match self.right_at(path) {
                Some(Right::Write) => return Ok(()),
                Some(Right::Read) => format!("write to {}", path.display()),
                None => format!("use {}, which is outside its caslibs", path.display()),
            },
            Access::Root(path) if !self.may_root(path) => format!(
                "add a caslib at {}, which is outside the roots that are open to it",
                path.display()
            ),
            Access::Environment(name) => format!("use the environment variable {name}"),
            Access::Command(_) => "run commands".to_owned(),
            Access::Host(host) if !is_admin && !self.is_open_host(host) => {
                format!("connect to {host}, which is not an allowed host")
            }
            Access::Credentials(what) if !is_admin => {
                format!("use the server's own credentials ({what})")
            }
            Access::Driver(name) if !is_admin => format!("use the driver {name}"),
            _ => return Ok(()),
        };
        Err(Error::user(format!("This program may not {refused}.")))
    }

    fn is_open_host(&self, host: &str) -> bool {
        let without_port = host
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(host, |(name, _)| name);
        let mut open = self.server.bounds.hosts.iter();
        open.any(|open| open.eq_ignore_ascii_case(host) || open.eq_ignore_ascii_case(without_port))
    }

    fn rule_of(&self, caslib: &Arc<Caslib>) -> Option<Rule> {
        let most = if caslib.definition.read_only {
            Right::Read
        } else {
            Right::Write
        };
        let right = self.right_to(caslib).map(|right| right.min(most));
        Rule::new(
            caslib
                .definition
                .local_place()
                .or_else(|| caslib.folder().ok())?,
            right,
        )
    }

    fn private_rules(&self) -> impl Iterator<Item = Rule> {
        let private = self.server.bounds.private.iter().chain(&self.server.data);
        private.filter_map(|place| Rule::new(place, None))
    }

    fn global_rules(&self) -> Vec<Rule> {
        let caslibs = locked(&self.server.caslibs).clone();
        caslibs
            .iter()
            .chain(&self.personal)
            .filter_map(|caslib| self.rule_of(caslib))
            .collect()
    }

    /// The innermost folder decides. A session's own caslibs count only where the server's say nothing.
    fn right_at(&self, path: &Path) -> Option<Right> {
        let real = real_place(path)?;
        let mut rules = self.global_rules();
        rules.extend(
            self.scratch
                .get()
                .and_then(|work| Rule::new(work, Some(Right::Write))),
        );
        let private: Vec<_> = self.private_rules().collect();
        rules.retain(|rule| private.iter().all(|other| other.folder != rule.folder));
        rules.extend(private);
        let innermost = |rules: &[Rule]| {
            let around = rules.iter().filter(|rule| real.starts_with(&rule.folder));
            around
                .map(|rule| (rule.folder.components().count(), rule.right))
                .max()
        };
        let (_, right) = innermost(&rules).or_else(|| {
            let own = self.sessions().into_iter().flat_map(|it| it.own_caslibs());
            innermost(&own.filter_map(|it| self.rule_of(&it)).collect::<Vec<_>>())
        })?;
        // Renaming a folder would carry what is closed inside it to where no rule covers it.
        let holds_closed = rules.iter().any(|rule| {
            rule.right != Some(Right::Write)
                && rule.folder != real
                && rule.folder.starts_with(&real)
        });
        right.map(|right| if holds_closed { Right::Read } else { right })
    }

    fn may_root(&self, path: &Path) -> bool {
        let Some(real) = real_place(path) else {
            return false;
        };
        let is_under = |folder: &Path| real_place(folder).is_some_and(|it| real.starts_with(it));
        let is_personal = self
            .global_caslibs()
            .iter()
            .any(|caslib| caslib.is_named(Caslib::PERSONAL) && caslib.folder().is_ok_and(is_under));
        if is_personal {
            return true;
        }
        if self.user.is_admin {
            return self.right_at(path).is_some()
                || !self.private_rules().any(|it| real.starts_with(it.folder));
        }
        let is_in_the_way = |rule: Rule| {
            rule.right != Some(Right::Write)
                && (real.starts_with(&rule.folder) || rule.folder.starts_with(&real))
        };
        self.server.bounds.roots.iter().any(|root| is_under(root))
            && !self
                .private_rules()
                .chain(self.global_rules())
                .any(is_in_the_way)
    }
}

impl CasSession {
    /// For the definition of a new caslib, whose files may also lie where a caslib may be added.
    pub(crate) fn policy_for_caslibs(&self) -> Policy {
        let policy = self.policy();
        if !policy.is_confined() {
            return policy;
        }
        Policy::guarded_by(move |access| match access {
            Access::Read(path) | Access::Write(path) => policy
                .check(access)
                .or_else(|_| policy.check(Access::Root(path))),
            _ => policy.check(access),
        })
    }

    /// The file of that name in the user's CASUSER, whatever folder is given.
    pub(super) fn trace_file(&self, given: &str) -> Result<PathBuf> {
        let name = Path::new(given)
            .file_name()
            .ok_or_else(|| Error::user(format!("The traceFile '{given}' names no file.")))?;
        let own = self.visit.global_caslibs();
        let personal = own.iter().find(|it| it.is_named(Caslib::PERSONAL));
        let personal = personal.ok_or_else(|| Error::internal("a user has no CASUSER"))?;
        let path = personal.folder()?.join(name);
        self.visit.check(Access::Write(&path))?;
        Ok(path)
    }
}

/// `path` with its links followed as far as it exists; `None` for a URL, a broken link, or a rest that could climb out.
pub fn real_place(path: &Path) -> Option<PathBuf> {
    if path.to_string_lossy().contains("://") {
        return None;
    }
    // Without a trailing slash, which would make a broken link look absent.
    let path: PathBuf = std::path::absolute(path).ok()?.components().collect();
    let existing = path
        .ancestors()
        .find(|part| part.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    if rest.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let mut real = existing.canonicalize().ok()?;
    real.extend(rest);
    Some(real)
}
