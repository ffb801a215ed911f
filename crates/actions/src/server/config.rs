//! Caslibs and credentials in TOML: the `--config` file, and one file under `--data` for each global caslib that a program added.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use caslet_sources::Location;
use caslet_values::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Definition;
use super::shelf::file_stem;
use crate::sources::Domains;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    caslibs: BTreeMap<String, Definition>,
    #[serde(skip_serializing)]
    authdomains: Domains,
}

fn parse(path: &Path) -> Result<Config> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::io("read", path, cause))?;
    // The parser's own report quotes the line, which may hold a password.
    toml::from_str(&text).map_err(|cause| {
        let before = text
            .get(..cause.span().unwrap_or_default().start)
            .unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let written = text[start..].lines().next().unwrap_or_default();
        let hint = match written {
            _ if written.contains('\u{a0}') => " The line holds a non-breaking space.",
            _ if written.starts_with("```") => " The line is a Markdown fence.",
            _ => "",
        };
        Error::user(format!(
            "The configuration {} is not valid at line {line}: {}.{hint}",
            path.display(),
            cause.message().trim_end()
        ))
    })
}

pub(super) fn read_domains(path: &Path) -> Result<Domains> {
    Ok(parse(path)?.authdomains)
}

/// Relative paths start at the file's folder.
pub(super) fn read(path: &Path) -> Result<Vec<Definition>> {
    let file = std::path::absolute(path).map_err(|cause| Error::io("use", path, cause))?;
    let home = file.parent().unwrap_or(&file);
    let settled = |(name, definition): (String, Definition)| {
        let mut definition = Definition { name, ..definition }.checked()?;
        let is_local = matches!(
            definition.srctype.as_deref(),
            Some("PATH" | "DNFS" | "DELTA" | "SQLITE")
        );
        if let Some(path) = definition
            .path
            .as_mut()
            .filter(|path| is_local && !Location::is_url(path))
        {
            *path = home.join(&*path);
        }
        if definition.has_provided_folder() {
            definition
                .options
                .check_known(&format!("the caslib {}", definition.name), &["path"])?;
        }
        Ok(definition)
    };
    parse(path)?.caslibs.into_iter().map(settled).collect()
}

fn added_folder(data: &Path) -> PathBuf {
    data.join("caslibs")
}

fn added_file(data: &Path, name: &str) -> PathBuf {
    added_folder(data).join(file_stem(name) + ".toml")
}

pub(super) fn read_added(data: &Path) -> Result<Vec<Definition>> {
    let files = super::shelf::files_in(&added_folder(data), "toml")?;
    Ok(files
        .iter()
        .map(|file| read(file))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

pub(super) fn remember(data: &Path, definition: &Definition) -> Result<()> {
    let config = Config {
        caslibs: [(definition.name.clone(), definition.clone())].into(),
        ..Config::default()
    };
    super::data_folder::write_toml(&added_file(data, &definition.name), &config)
}

pub(super) fn forget(data: &Path, name: &str) -> Result<()> {
    super::shelf::remove_if_present(&added_file(data, name))
}
