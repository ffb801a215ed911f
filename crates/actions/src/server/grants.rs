//! Who may read and who may write each global caslib.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use caslet_values::{Error, Result, locked};
use serde::{Deserialize, Serialize};

use super::shelf::{file_stem, remove_if_present};
use super::{CasSession, Caslib, Definition, Server, Visit, data_folder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Right {
    Read,
    Write,
}

/// Administrators need none. The owner may also drop the caslib and change its grants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Grants {
    pub owner: Option<String>,
    pub readers: BTreeSet<String>,
    pub writers: BTreeSet<String>,
}

/// By the caslib's upper-case name.
pub(super) type GrantsByCaslib = BTreeMap<String, Grants>;

impl Grants {
    pub(crate) const EVERYONE: &str = "*";

    pub(crate) fn to_everyone(right: Right) -> Self {
        let mut grants = Self::default();
        grants.holders(right).insert(Self::EVERYONE.to_owned());
        grants
    }

    fn configured(caslib: &Caslib) -> Option<Self> {
        let Definition {
            readers, writers, ..
        } = &caslib.definition;
        (!readers.is_empty() || !writers.is_empty()).then(|| Self {
            owner: None,
            readers: readers.clone(),
            writers: writers.clone(),
        })
    }

    pub(crate) fn holders(&mut self, right: Right) -> &mut BTreeSet<String> {
        match right {
            Right::Read => &mut self.readers,
            Right::Write => &mut self.writers,
        }
    }

    fn right_of(&self, user: &str) -> Option<Right> {
        let lists = |names: &BTreeSet<String>| {
            names
                .iter()
                .any(|name| name == Self::EVERYONE || name.eq_ignore_ascii_case(user))
        };
        if self.owner.as_deref() == Some(user) || lists(&self.writers) {
            Some(Right::Write)
        } else {
            lists(&self.readers).then_some(Right::Read)
        }
    }
}

impl Server {
    fn grants_file(&self, caslib: &str) -> Option<PathBuf> {
        let folder = self.data.as_ref()?.join("grants");
        Some(folder.join(file_stem(caslib) + ".toml"))
    }

    /// What was last stored for the caslib, or else `initial`.
    pub(super) fn load_grants(&self, caslib: &str, initial: Grants) -> Result<()> {
        let stored = self
            .grants_file(caslib)
            .map(|file| data_folder::read_toml(&file))
            .transpose()?;
        locked(&self.grants).insert(caslib.to_uppercase(), stored.flatten().unwrap_or(initial));
        Ok(())
    }

    pub(crate) fn grants(&self, caslib: &Caslib) -> Grants {
        if let Some(configured) = Grants::configured(caslib) {
            return configured;
        }
        let all = locked(&self.grants);
        all.get(&caslib.name().to_uppercase())
            .cloned()
            .unwrap_or_default()
    }

    pub(super) fn change_grants(&self, name: &str, change: impl FnOnce(&mut Grants)) -> Result<()> {
        let mut all = locked(&self.grants);
        let mut grants = all.get(&name.to_uppercase()).cloned().unwrap_or_default();
        change(&mut grants);
        if let Some(file) = self.grants_file(name) {
            data_folder::write_toml(&file, &grants)?;
        }
        all.insert(name.to_uppercase(), grants);
        Ok(())
    }

    pub(super) fn forget_grants(&self, caslib: &str) -> Result<()> {
        locked(&self.grants).remove(&caslib.to_uppercase());
        self.grants_file(caslib)
            .map_or(Ok(()), |file| remove_if_present(&file))
    }
}

impl Visit {
    pub(super) fn right_to(&self, caslib: &Caslib) -> Option<Right> {
        if !caslib.is_global {
            return Some(Right::Write);
        }
        if caslib.is_named(Caslib::PERSONAL) {
            let is_own = |own: &Caslib| std::ptr::eq(own, caslib);
            return self
                .personal
                .as_deref()
                .is_none_or(is_own)
                .then_some(Right::Write);
        }
        if self.user.is_admin {
            return Some(Right::Write);
        }
        self.server.grants(caslib).right_of(&self.user.name)
    }
}

impl CasSession {
    /// Whether its user may change the caslib's source and its global tables.
    pub(crate) fn check_write(&self, caslib: &Caslib) -> Result<()> {
        if self.visit.right_to(caslib) == Some(Right::Write) {
            return Ok(());
        }
        Err(Error::user(format!(
            "The user {} may not write to the caslib {}.",
            self.user().name,
            caslib.name()
        )))
    }

    /// Whether its user may drop the caslib and change its grants.
    pub(crate) fn check_owner(&self, caslib: &Caslib) -> Result<()> {
        let user = self.user();
        if user.is_admin
            || !caslib.is_global
            || self.server.grants(caslib).owner.as_ref() == Some(&user.name)
        {
            return Ok(());
        }
        Err(Error::user(format!(
            "Only an administrator or its owner may manage the caslib {}.",
            caslib.name()
        )))
    }

    pub(crate) fn change_grants(
        &self,
        caslib: &Caslib,
        change: impl FnOnce(&mut Grants),
    ) -> Result<()> {
        if !caslib.is_global || caslib.is_named(Caslib::PERSONAL) {
            return Err(Error::user(format!(
                "The caslib {} belongs to one user, and takes no grants.",
                caslib.name()
            )));
        }
        self.check_owner(caslib)?;
        if Grants::configured(caslib).is_some() {
            return Err(Error::user(format!(
                "The configuration file sets the grants on the caslib {}.",
                caslib.name()
            )));
        }
        self.server.change_grants(caslib.name(), change)
    }
}
