//! A folder of table files, local or remote, as a data source.

mod definition;
mod names;
mod options;
mod parts;
mod readers;
mod recipe;

use std::path::Path;
use std::sync::Arc;

use caslet_store::{
    DataSource, IfExists, PartWriter, Request, SourceDefinition, SourceEntry, SourceOptions,
    TableInfo, TableReader, TableWriter, sas_datetime,
};
use caslet_values::{Access, Error, Host, Message, Result};
pub use definition::{ENGINE, SRCTYPES, settle};
pub use options::{TRANSFER_OPTIONS, format_of_type};
pub use parts::takes_one_part;
pub(crate) use parts::{Form, in_parts};
pub use recipe::READ_ON_USE;
use serde::Deserialize;
use serde_json::Value;

use self::options::{READ_OPTIONS, delimiter, read_options, spde, write_options};
use self::parts::FilePlan;
use self::readers::Readers;
use self::recipe::Plan;
use crate::parquet::PartPlan;
use crate::tables::{Opened, create_through, open_version};
use crate::{Format, Location, notes_of};

/// Runs work where rayon's parallel calls use the caller's threads.
pub type Pool = Arc<dyn Fn(&mut (dyn FnMut() + Send)) -> Result<()> + Send + Sync>;

/// Checks the definition's options. It reaches no file.
pub fn open(definition: &SourceDefinition, pool: Pool) -> Result<Arc<dyn DataSource>> {
    let (root, engine) = definition::checked(definition)?;
    if let Some(format) = engine {
        read_options(&definition.options, format, true)?;
    }
    Ok(Arc::new(Files {
        definition: definition.clone(),
        root,
        engine,
        pool,
        readers: Readers::default(),
    }))
}

struct Files {
    definition: SourceDefinition,
    root: Location,
    /// The format of a library, whose members' names have no extension.
    engine: Option<Format>,
    pool: Pool,
    readers: Readers,
}

/// A remote place was checked when its source was defined.
fn allow(location: &Location, access: fn(&Path) -> Access<'_>, host: &dyn Host) -> Result<()> {
    let Some(path) = location.local() else {
        return Ok(());
    };
    host.allow(access(path))
}

fn reading(path: &Path) -> Access<'_> {
    Access::Read(path)
}

fn writing(path: &Path) -> Access<'_> {
    Access::Write(path)
}

/// As [`allow`], also for what the links inside a table's folder lead to.
fn allow_table(
    location: &Location,
    access: fn(&Path) -> Access<'_>,
    host: &dyn Host,
) -> Result<()> {
    allow(location, access, host)?;
    let inside = location
        .local()
        .into_iter()
        .flat_map(|path| walkdir::WalkDir::new(path).min_depth(1).follow_links(true));
    inside
        .flatten()
        .filter(walkdir::DirEntry::path_is_symlink)
        .try_for_each(|link| host.allow(access(link.path())))
}

fn travels_in_time(options: &SourceOptions) -> bool {
    options
        .get("version")
        .or(options.get("timestamp"))
        .is_some()
}

impl Files {
    /// The place of a table that is to be changed.
    fn place_to_change(&self, name: &str, host: &dyn Host) -> Result<Location> {
        if travels_in_time(&self.definition.options) {
            return Err(Error::user(format!(
                "{} is open at an earlier version, so it cannot be written.",
                self.root
            )));
        }
        let location = self.place_for(name, host)?;
        allow_table(&location, writing, host).map(|()| location)
    }

    fn in_pool<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let (mut work, mut outcome) = (Some(work), None);
        (self.pool)(&mut || outcome = work.take().map(|work| work()))?;
        outcome.ok_or_else(|| Error::internal("a pool did not run its work"))?
    }

    fn format_of(&self, location: &Location, options: &SourceOptions) -> Result<Format> {
        let stated = options
            .text("fileType")?
            .as_deref()
            .map(format_of_type)
            .transpose()?
            .flatten();
        match (self.engine, stated) {
            (Some(engine), Some(stated)) if engine != stated => Err(Error::user(format!(
                "{} holds only {} tables.",
                self.root,
                engine.extension()
            ))),
            (engine, stated) => engine
                .or(stated)
                .map_or_else(|| Format::of_location(location), Ok),
        }
    }

    fn open_found(
        &self,
        name: &str,
        given: &SourceOptions,
        host: &dyn Host,
    ) -> Result<Option<Opened>> {
        given.check_known(
            "a read of a file",
            &[READ_OPTIONS, TRANSFER_OPTIONS].concat(),
        )?;
        if name.to_ascii_lowercase().ends_with(".spds9") {
            return Err(spde(format!("{name}, an SPDE table")));
        }
        let Some(location) = self.find(name, host)? else {
            return Ok(None);
        };
        allow_table(&location, reading, host)?;
        let mut options = self.definition.options.clone();
        if travels_in_time(given) {
            options.remove("version");
            options.remove("timestamp");
        }
        let options = options.overridden_by(given);
        let format = self.format_of(&location, &options)?;
        let options = read_options(&options, format, self.engine.is_some())?;
        let mut opened = self.in_pool(|| open_version(&location, format, &options))?;
        // A caslib is shared by sessions, whose loads say nothing of what another one saves.
        let is_libref = self.definition.options.get(ENGINE).is_some();
        if is_libref && !travels_in_time(given) {
            let stamp = opened
                .version
                .map_or_else(|| opened.stamp.clone(), |version| version.to_string());
            opened.reading = Some(self.readers.add(&location, &stamp));
        }
        Ok(Some(opened))
    }
}

impl DataSource for Files {
    fn location(&self) -> String {
        self.root.to_string()
    }

    fn list(&self, folder: &str, request: Request<'_>) -> Result<Vec<SourceEntry>> {
        request
            .options
            .check_known("a list of files", TRANSFER_OPTIONS)?;
        let folder = self.root.join(folder)?;
        allow(&folder, reading, request.host)?;
        let entries = match self.engine {
            Some(format) => names::members(&folder, format, &|_| true)?
                .into_iter()
                .map(|(name, entry)| (name, "TABLE", entry))
                .collect(),
            None => {
                let shown = folder
                    .list()?
                    .into_iter()
                    .filter(|entry| !entry.name.starts_with('.'));
                shown
                    .map(|entry| {
                        (
                            entry.name.clone(),
                            if entry.is_folder { "DIRECTORY" } else { "FILE" },
                            entry,
                        )
                    })
                    .collect::<Vec<_>>()
            }
        };
        let described = |(name, kind, entry): (String, &str, crate::Entry)| SourceEntry {
            details: folder
                .local()
                .and_then(|path| permissions(&path.join(&entry.name)))
                .map(|shown| ("Permission".to_owned(), shown))
                .into_iter()
                .collect(),
            name,
            kind: kind.to_owned(),
            bytes: (kind != "TABLE" || !entry.is_folder).then_some(entry.bytes),
            modified: entry.modified.map(sas_datetime),
        };
        Ok(entries.into_iter().map(described).collect())
    }

    fn open(&self, name: &str, request: Request<'_>) -> Result<Option<Arc<dyn TableReader>>> {
        let Some(opened) = self.open_found(name, request.options, request.host)? else {
            return Ok(None);
        };
        notes_of(opened.table.info()).for_each(|note| request.host.log(Message::note(note)));
        let may_wait = opened.may_wait && self.engine.is_none();
        Ok(Some(Plan::new(name, request.options, &opened).attached(
            &self.definition,
            opened.table,
            may_wait,
        )))
    }

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        if_exists: IfExists,
        request: Request<'_>,
    ) -> Result<Box<dyn TableWriter>> {
        let location = self.place_to_change(name, request.host)?;
        let options = self.definition.options.overridden_by(request.options);
        let format = self.format_of(&location, &options)?;
        let known = [
            &["fileType", "compress", "delimiter"],
            format.write_options(),
            TRANSFER_OPTIONS,
        ]
        .concat();
        request
            .options
            .check_known(&format!("a write of a {} file", format.extension()), &known)?;
        if if_exists == IfExists::Fail && location.entry()?.is_some_and(|entry| !entry.is_folder) {
            return Err(crate::tables::exists_already(name));
        }
        let written = write_options(&options, format)?;
        let is_text = matches!(format, Format::Csv | Format::Tsv);
        let origin = Some((self.definition.clone(), name.to_owned()));
        let Some(separator) = delimiter(if is_text { &options } else { request.options })? else {
            let writer = self
                .in_pool(|| create_through(origin, &location, format, info, if_exists, &written))?;
            if if_exists == IfExists::Replace {
                self.readers.check_current(&location, format)?;
            }
            return Ok(writer);
        };
        if !is_text || written.get("COMPRESS").is_some() {
            return Err(Error::user(
                "Parameter 'delimiter' goes only with delimited text, and not with compress.",
            ));
        }
        crate::tables::check_replaceable(&location, if_exists)?;
        let form = Form::Delimited(separator);
        let writer = location.staged(|path| form.create(path, info.clone(), 0))?;
        Ok(in_parts(writer, origin, &location, form, info))
    }

    fn delete(&self, name: &str, request: Request<'_>) -> Result<bool> {
        request
            .options
            .check_known("the deletion of a file", TRANSFER_OPTIONS)?;
        let location = self.place_to_change(name, request.host)?;
        crate::tables::delete_table(&location)
    }

    fn rename(&self, name: &str, new_name: &str, request: Request<'_>) -> Result<()> {
        let missing = || Error::user(format!("The table {} does not exist.", name.to_uppercase()));
        let old = self.find(name, request.host)?.ok_or_else(missing)?;
        if self
            .find(new_name, request.host)?
            .is_some_and(|taken| taken.path() != old.path())
        {
            return Err(Error::user(format!(
                "The table {} already exists.",
                new_name.to_uppercase()
            )));
        }
        self.place_to_change(name, request.host)?;
        let new = self.usual_place(new_name)?;
        allow(&new, writing, request.host)?;
        old.rename(&new)
    }

    fn create_part(
        &self,
        plan: &Value,
        part: usize,
        host: &dyn Host,
    ) -> Result<Box<dyn PartWriter>> {
        if let Ok(plan) = FilePlan::deserialize(plan) {
            let folder = plan.folder(&self.place_for(&plan.name, host)?)?;
            allow_table(&folder, writing, host)?;
            return plan.writer(&folder, part);
        }
        let plan = PartPlan::deserialize(plan).map_err(Error::internal)?;
        let location = self.place_for(&plan.name, host)?;
        allow_table(&location, writing, host)?;
        plan.writer(location, part)
    }

    fn reopen(&self, plan: &Value, host: &dyn Host) -> Result<Arc<dyn TableReader>> {
        let plan: Plan = serde_json::from_value(plan.clone()).map_err(Error::internal)?;
        let opened = self.open_found(&plan.name, &plan.options, host)?;
        plan.followed(&self.root, opened)
    }
}

/// As `ls` shows them.
fn permissions(path: &Path) -> Option<String> {
    let facts = path.metadata().ok()?;
    #[cfg(unix)]
    let mode = std::os::unix::fs::MetadataExt::mode(&facts);
    #[cfg(not(unix))]
    let mode = if facts.permissions().readonly() {
        0o444
    } else {
        0o666
    };
    let letters = "rwxrwxrwx"
        .chars()
        .zip((0..9).rev())
        .map(|(letter, bit)| if mode >> bit & 1 == 1 { letter } else { '-' });
    Some(
        std::iter::once(if facts.is_dir() { 'd' } else { '-' })
            .chain(letters)
            .collect(),
    )
}
