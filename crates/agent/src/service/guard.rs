//! What a data service lets the server do. The agent trusts nothing that the server says.

use std::path::{Path, PathBuf};

use caslet_store::{SourceDefinition, SourceOptions};
use caslet_values::{Access, Error, Result};

/// The options of a load or save that a database takes from the server. None can name another place.
const DATABASE_OPTIONS: &str = "username password schema numReadNodes numWriteNodes sliceColumn sliceExpressions \
    dbslice sliceSize useMinMaxToSplit splitColumn splitRange useMetaTable metaCatalog metaSchema metaTable traceFlags readBuff \
    preserve_tab_names preserve_col_names preserve_names replace compress dbnull";
/// Those that are SQL of the database's own.
const SQL_OPTIONS: &str = "dbmsWhere dbtype dbcreate_table_opts dbCreateTableOpts";
/// The names of each half of a login. The first is the one that we keep.
const LOGIN: [&[&str]; 2] = [
    &["username", "user", "uid"],
    &["password", "pass", "pw", "pwd"],
];

/// Gives a login's halves their first names, so that no check or audit misses one.
pub(super) fn name_login(options: &mut SourceOptions) {
    for names in LOGIN {
        for name in names {
            options
                .remove(name)
                .into_iter()
                .for_each(|value| options.set(names[0], value));
        }
    }
}

#[derive(Clone)]
pub struct Service {
    pub definition: SourceDefinition,
    /// For a folder, with its links followed.
    pub folder: Option<PathBuf>,
    pub is_writable: bool,
    /// Whether it takes SQL pass-through.
    pub takes_sql: bool,
}

impl Service {
    pub(super) fn check_writable(&self, name: &str) -> Result<()> {
        self.is_writable
            .then_some(())
            .ok_or_else(|| Error::user(format!("The data service {name} is read-only.")))
    }

    pub(super) fn check_sql(&self, name: &str) -> Result<()> {
        self.takes_sql.then_some(()).ok_or_else(|| {
            Error::user(format!(
                "The data service {name} takes no SQL pass-through."
            ))
        })
    }

    /// The server's options, checked, with the defaults of Cloud Data Exchange.
    pub(super) fn options(&self, name: &str, given: &SourceOptions) -> Result<SourceOptions> {
        let mut options = given.clone();
        let is_libref = options.remove("libref").is_some();
        if self.folder.is_some() {
            // A caslib of this type gives a login whatever it serves, and a folder's own source checks the rest.
            for name in ["username", "password", "useMetaTable"] {
                options.remove(name);
            }
            return Ok(options);
        }
        if SQL_OPTIONS
            .split(' ')
            .any(|option| options.get(option).is_some())
        {
            self.check_sql(name)?;
        }
        let known: Vec<_> = DATABASE_OPTIONS
            .split_whitespace()
            .chain(SQL_OPTIONS.split(' '))
            .collect();
        options.check_known("a database behind an agent", &known)?;
        // The database may let the agent's process in as anyone who gives no password.
        if options.get("username").is_some()
            && options
                .text("password")?
                .is_none_or(|password| password.trim().is_empty())
        {
            return Err(Error::user(
                "A caslib or connection that gives a username must give its password too.",
            ));
        }
        if is_libref && options.get("replace").is_none() {
            options.set("replace", false);
        }
        let names_method = [
            "useMetaTable",
            "useMinMaxToSplit",
            "sliceExpressions",
            "dbslice",
            "sliceColumn",
        ]
        .iter()
        .any(|name| options.get(name).is_some());
        if !names_method
            && options
                .count("numReadNodes")?
                .is_some_and(|readers| readers != 1)
        {
            options.set("useMetaTable", true);
        }
        if options
            .text("metaCatalog")?
            .is_some_and(|catalog| catalog.eq_ignore_ascii_case(name))
        {
            options.remove("metaCatalog");
        }
        Ok(options)
    }

    /// `trace` is the one file that a database's call may write.
    pub(super) fn allow(
        &self,
        access: Access<'_>,
        trace: Option<&Path>,
        real_place: fn(&Path) -> Option<PathBuf>,
    ) -> Result<()> {
        let is_served = |path| {
            self.folder
                .as_ref()
                .zip(real_place(path))
                .is_some_and(|(folder, real)| real.starts_with(folder))
        };
        match access {
            Access::Write(path) if Some(path) == trace => Ok(()),
            Access::Read(path) if is_served(path) => Ok(()),
            Access::Write(path) if is_served(path) && self.is_writable => Ok(()),
            _ => Err(Error::user(
                "The path is outside the folder that the agent serves.",
            )),
        }
    }
}
