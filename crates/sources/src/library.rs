//! Any data source as the library of a libref.

use std::path::Path;
use std::sync::{Arc, Mutex};

use caslet_store::{
    DataSource, IfExists, Library, Request, SourceDefinition, SourceOptions, TableInfo,
    TableReader, TableWriter, WriteOptions,
};
use caslet_values::{Access, Cancel, Error, Host, Message, Policy, Result, Settings, locked};

use crate::single_file::SingleFile;
use crate::{Convention, ENGINE, Format, Location, ReadOptions};

/// The LIBNAME options that a library of files acts on.
#[derive(Clone, Debug, Default)]
pub struct LibraryOptions {
    /// INENCODING=.
    pub encoding: Option<String>,
    /// ACCESS=READONLY.
    pub read_only: bool,
    /// VALIDVARNAME=V7, for the headings of sheets.
    pub plain_names: bool,
    pub policy: Policy,
}

/// A folder of files, or one workbook or transport file. `engine` is as LIBNAME gives it, and empty for SAS's own.
pub fn open_library(
    engine: &str,
    path: &Path,
    options: &LibraryOptions,
) -> Result<Arc<dyn Library>> {
    let format = Format::of_engine(engine)?;
    let path = if Location::is_url(path) {
        path.to_owned()
    } else {
        std::path::absolute(path).map_err(|cause| Error::io("open", path, cause))?
    };
    if format.holds_members() {
        let mut read_options = ReadOptions {
            encoding: options.encoding.clone(),
            ..ReadOptions::default()
        };
        read_options.encoding()?;
        read_options.import.convention = Convention::ProcImport;
        read_options.import.plain_names = options.plain_names;
        let location = permitted_location(&path, &options.policy)?;
        if let Some(local) = location.local().filter(|_| Location::is_url(&path)) {
            options.policy.check(if options.read_only {
                Access::Read(local)
            } else {
                Access::Write(local)
            })?;
        }
        return Ok(Arc::new(SingleFile {
            location,
            format,
            read_options,
            read_only: options.read_only,
        }));
    }
    let mut given = SourceOptions::default();
    if let Some(encoding) = &options.encoding {
        given.set("encoding", encoding.as_str());
    }
    check_folder(&Location::of(&path)?)?;
    let in_place = |work: &mut (dyn FnMut() + Send)| {
        work();
        Ok(())
    };
    Ok(Arc::new(SourceLibrary {
        read_only: options.read_only,
        policy: options.policy.clone(),
        ..SourceLibrary::of_files(
            crate::open(&format.library_at(&path, given), Arc::new(in_place))?,
            format,
        )
    }))
}

/// A path or a URL, with the credentials that `policy` lets a program use. The caller checks access to a local one.
pub fn permitted_location(path: &Path, policy: &Policy) -> Result<Location> {
    crate::settle(
        &mut Format::Sas7bdat.library_at(path, SourceOptions::default()),
        policy,
    )
}

/// Refuses a local place that is no folder. A remote folder need not exist.
pub fn check_folder(location: &Location) -> Result<()> {
    match location.local() {
        Some(path) if !path.is_dir() => {
            let fault = if path.exists() {
                "is not a folder"
            } else {
                "does not exist"
            };
            Err(Error::user(format!("The library {location} {fault}.")))
        }
        _ => Ok(()),
    }
}

impl Format {
    /// The format of a LIBNAME engine, which is empty for SAS's own.
    pub fn of_engine(engine: &str) -> Result<Self> {
        let format = if engine.is_empty() {
            Some(Self::Sas7bdat)
        } else {
            Self::named(engine)
        };
        format.ok_or_else(|| {
            Error::unsupported(format_args!("the {} engine", engine.to_uppercase()))
                .suggesting(engine, ["BASE", "DELTA", "PARQUET", "XLSX", "XPORT"])
        })
    }

    /// Whether one file is a whole library.
    pub fn holds_members(self) -> bool {
        matches!(self, Self::Xlsx | Self::Xls | Self::Xport)
    }

    /// The source whose members are the tables of this format in a folder.
    pub fn library_at(self, folder: &Path, mut options: SourceOptions) -> SourceDefinition {
        options.set("path", folder.to_string_lossy());
        options.set(ENGINE, self.extension());
        SourceDefinition {
            srctype: "path".to_owned(),
            options,
        }
    }
}

pub struct SourceLibrary {
    pub source: Arc<dyn DataSource>,
    /// As the log shows it.
    pub engine: String,
    /// The upper-case names of the data set options that go to the source. APPEND= is understood here.
    pub write_options: Vec<&'static str>,
    pub read_only: bool,
    /// How many threads read at once.
    pub readers: usize,
    pub policy: Policy,
    pub cancel: Cancel,
    pub mailbox: Arc<Mailbox>,
}

/// What the sources of one program's librefs have to say, until its log takes it.
#[derive(Default)]
pub struct Mailbox {
    messages: Mutex<Vec<Message>>,
    readers: Mutex<Vec<Arc<dyn TableReader>>>,
}

impl Mailbox {
    /// Keeps a table until the next [`Mailbox::take`] at which nobody else holds it.
    pub fn watch(&self, table: &Arc<dyn TableReader>) {
        locked(&self.readers).push(table.clone());
    }

    pub fn take(&self) -> Vec<Message> {
        let (mut messages, mut readers) = (
            std::mem::take(&mut *locked(&self.messages)),
            locked(&self.readers),
        );
        messages.extend(readers.iter().flat_map(|table| table.take_messages()));
        readers.retain(|table| Arc::strong_count(table) > 1);
        messages
    }
}

/// A request may run on any thread, so the library stands in for the program.
impl Host for SourceLibrary {
    fn settings(&self) -> Arc<Settings> {
        Arc::default()
    }

    fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    fn log(&self, message: Message) {
        locked(&self.mailbox.messages).push(message);
    }

    fn allow(&self, access: Access<'_>) -> Result<()> {
        self.policy.check(access)
    }
}

impl SourceLibrary {
    pub fn new(
        source: Arc<dyn DataSource>,
        engine: &str,
        write_options: Vec<&'static str>,
    ) -> Self {
        let (policy, cancel) = (Policy::default(), Cancel::default());
        Self {
            source,
            engine: engine.to_uppercase(),
            write_options,
            read_only: false,
            readers: 1,
            policy,
            cancel,
            mailbox: Arc::default(),
        }
    }

    pub fn of_files(source: Arc<dyn DataSource>, format: Format) -> Self {
        let engine = if format == Format::Sas7bdat {
            "V9"
        } else {
            format.extension()
        };
        Self::new(source, engine, format.write_options().to_vec())
    }

    fn request<'a>(&'a self, options: &'a SourceOptions) -> Request<'a> {
        Request {
            options,
            readers: self.readers,
            host: self,
        }
    }

    fn check_writable(&self) -> Result<()> {
        if self.read_only {
            return Err(Error::user(format!(
                "The library {} is read-only.",
                self.location()
            )));
        }
        Ok(())
    }
}

impl Library for SourceLibrary {
    fn engine(&self) -> &str {
        &self.engine
    }

    fn location(&self) -> String {
        self.source.location()
    }

    fn members(&self) -> Result<Vec<String>> {
        let entries = self
            .source
            .list("", self.request(&SourceOptions::default()))?;
        let mut names: Vec<String> = entries
            .iter()
            .map(|entry| entry.name.to_uppercase())
            .collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn open(&self, name: &str) -> Result<Option<Arc<dyn TableReader>>> {
        let table = self
            .source
            .open(name, self.request(&SourceOptions::default()))?;
        // A file says all that it has to say when it is opened, and should be closed as soon as its step lets go.
        Ok(table.inspect(|table| {
            if Format::named(&self.engine).is_none() {
                self.mailbox.watch(table);
            }
        }))
    }

    fn write_options(&self) -> &[&str] {
        &self.write_options
    }

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        given: &WriteOptions,
    ) -> Result<Box<dyn TableWriter>> {
        self.check_writable()?;
        let mut options = SourceOptions::default();
        given
            .options
            .iter()
            .for_each(|(name, values)| options.set(name, values.clone()));
        let if_exists = if options.flag("APPEND")? == Some(true) {
            IfExists::Append
        } else {
            IfExists::Replace
        };
        options.remove("APPEND");
        self.source
            .create(name, info, if_exists, self.request(&options))
    }

    fn delete(&self, name: &str) -> Result<bool> {
        self.check_writable()?;
        self.source
            .delete(name, self.request(&SourceOptions::default()))
    }

    fn rename(&self, name: &str, new_name: &str) -> Result<()> {
        self.check_writable()?;
        self.source
            .rename(name, new_name, self.request(&SourceOptions::default()))
    }

    fn source(&self) -> Option<Arc<dyn DataSource>> {
        Some(self.source.clone())
    }
}
