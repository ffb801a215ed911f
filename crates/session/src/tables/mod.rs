//! Finding, reading and writing the tables that a program names.

mod concatenated;
mod indexes;
mod librefs;
mod options;
mod ordered_filter;
mod read;
mod sidecars;
mod views;
mod work;
mod write;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use caslet_sources::{LibraryOptions, open_library};
use caslet_store::Library;
use caslet_syntax::common::{MAX_NAME_LENGTH, NameForm, TableName, TableRef};
use caslet_values::{Access, Error, Result, is_plain_name};
pub(crate) use concatenated::Concatenated;
pub(crate) use indexes::parse_indexes;
pub(crate) use librefs::Librefs;
pub use options::lacks_option;
pub use read::OpenTable;
pub(crate) use views::{ViewSource, ViewSources};
pub use write::NewTable;

use crate::Session;

/// A table's place, with `_LAST_`, `_DATA_` and the default library settled. It shows as `WORK.A`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// In upper case. Empty for a quoted path.
    pub libref: String,
    /// As written; for a quoted path, the path.
    pub name: String,
}

impl fmt::Display for Member {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.libref.is_empty() {
            formatter.write_str(&self.name)
        } else {
            write!(formatter, "{}.{}", self.libref, self.name.to_uppercase())
        }
    }
}

impl Session {
    /// The library of one-level names: WORK, unless there is a USER library.
    pub fn default_libref(&self) -> String {
        if let Some(caslib) = self.caslib_in_force() {
            return caslib;
        }
        match self.text_option("USER").to_uppercase() {
            user if !user.is_empty() => user,
            _ if self.librefs.borrow().has("USER") => "USER".to_owned(),
            _ => "WORK".to_owned(),
        }
    }

    /// `None` for `_NULL_`.
    pub fn member(&self, name: &TableName) -> Result<Option<Member>> {
        if name.form == NameForm::Path {
            return Ok(Some(Member {
                libref: String::new(),
                name: name.name.clone(),
            }));
        }
        if name.name.eq_ignore_ascii_case("_null_") {
            return Ok(None);
        }
        if name.is("_last_") {
            let last = self.automatic("SYSLAST");
            if last.is_empty() || last.eq_ignore_ascii_case("_null_") {
                return Err(Error::user(
                    "There is not a default input data set (_LAST_ is _NULL_).",
                )
                .at(name.span));
            }
            let (libref, name) = match last.split_once('.') {
                _ if last.starts_with('\'') => (String::new(), last.trim_matches('\'')),
                Some((libref, name)) => (libref.to_uppercase(), name),
                None => (self.default_libref(), last.as_str()),
            };
            return Ok(Some(Member {
                libref,
                name: name.to_owned(),
            }));
        }
        let libref = name
            .library
            .as_ref()
            .map_or_else(|| self.default_libref(), |libref| libref.to_uppercase());
        Ok(Some(Member {
            libref,
            name: name.name.clone(),
        }))
    }

    /// The library that holds `member`, and the member's name in it.
    pub fn home_of(&self, member: &Member) -> Result<(Arc<dyn Library>, String)> {
        if !member.libref.is_empty() {
            return Ok((self.library(&member.libref)?, member.name.clone()));
        }
        let path = Path::new(&member.name);
        self.allow_file(Access::Read(path))?;
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let library = open_library(
            &path.extension().unwrap_or_default().to_string_lossy(),
            folder,
            &LibraryOptions {
                policy: self.policy().clone(),
                ..LibraryOptions::default()
            },
        )?;
        Ok((
            library,
            path.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
        ))
    }

    /// Replaces each prefix, as in `set sales:`, by the tables that it matches.
    pub fn expand_tables(&self, tables: &[TableRef]) -> Result<Vec<TableRef>> {
        let mut expanded = Vec::new();
        for table in tables {
            if table.name.form != NameForm::Prefix {
                expanded.push(table.clone());
                continue;
            }
            let libref = table
                .name
                .library
                .clone()
                .unwrap_or_else(|| self.default_libref());
            let prefix = table.name.name.to_uppercase();
            let mut names = self
                .table_names(&libref)
                .map_err(|error| error.at(table.name.span))?;
            names.retain(|name| name.starts_with(&prefix));
            if names.is_empty() {
                return Err(Error::user(format!(
                    "The data set list ({}) does not contain any members.",
                    table.name
                ))
                .at(table.name.span));
            }
            let named = |name: &String| TableRef {
                name: TableName::member(Some(&libref), name, table.name.span),
                ..table.clone()
            };
            expanded.extend(names.iter().map(named));
        }
        Ok(expanded)
    }

    /// A library's tables and views, in upper case and sorted.
    pub fn table_names(&self, libref: &str) -> Result<Vec<String>> {
        let mut names = self.library(libref)?.members()?;
        names.extend(self.view_names(libref));
        names.sort();
        Ok(names)
    }

    /// Deletes a table, and says whether there was one.
    pub fn delete_table(&self, member: &Member) -> Result<bool> {
        let (library, name) = self.home_of(member)?;
        let existed = library.delete(&name)?;
        self.forget_rules(member).map(|()| existed)
    }

    pub(crate) fn check_new_name(&self, member: &Member) -> Result<()> {
        let name = &member.name;
        let is_plain = is_plain_name(name);
        let is_extended = self.text_option("VALIDMEMNAME") == "EXTEND"
            && !name.contains(['/', '\\', '*', '?', '"', '<', '>', '|', ':', '\0'])
            && !name.starts_with(['.', ' ']);
        if member.libref.is_empty()
            || ((is_plain || is_extended) && (1..=MAX_NAME_LENGTH).contains(&name.len()))
            || self.library(&member.libref)?.sorts_for_by()
        {
            return Ok(());
        }
        Err(Error::user(format!(
            "The value '{name}'n is not a valid SAS name."
        )))
    }
}
