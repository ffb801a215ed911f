//! `caslet agent`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use caslet_actions::{data_folder, open_source, real_place};
use caslet_agent::{AgentOptions, Compression, Service, run_agent};
use caslet_engine::{Engine, Tuning};
use caslet_store::{SourceDefinition, SourceOptions};
use caslet_values::{Cancel, Error, Result, locked};
use serde::Deserialize;

use crate::run::pair;
use crate::serve::{TOKEN_VARIABLE, start_log};

#[derive(clap::Args)]
pub struct Arguments {
    /// The URL of a `caslet serve`.
    #[arg(long, value_name = "URL")]
    join: String,
    /// The name that caslibs give as dataAgentName, and that its token was made for.
    #[arg(long)]
    name: String,
    /// Serve a database, as in shop=postgresql://user@host/shop, or a folder.
    #[arg(long, value_name = "NAME=URL", value_parser = pair)]
    dsn: Vec<(String, String)>,
    /// Serve the [services.NAME] of this TOML file, which keeps passwords off the command line.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Let the server write to this data service.
    #[arg(long, value_name = "NAME")]
    writable: Vec<String>,
    /// Let the server send SQL of its own to this data service, which must be writable.
    #[arg(long, value_name = "NAME")]
    allow_sql: Vec<String>,
    /// Which part of the data it serves, among agents of one name.
    #[arg(long, value_name = "N/COUNT", default_value = "1/1", value_parser = shard)]
    shard: (usize, usize),
    /// Append the audit log to this file, in place of standard output.
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    /// How rows are compressed. [default: lz4, and none to a server on this machine]
    #[arg(long, value_enum)]
    compression: Option<Codec>,
    /// Trust the server if these PEM certificates vouch for it, in place of the system's.
    #[arg(long, value_name = "FILE")]
    server_ca: Option<PathBuf>,
    /// The least level of the log: error, warn, info or debug.
    #[arg(long, value_name = "LEVEL", default_value_t = tracing::Level::INFO)]
    log_level: tracing::Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Codec {
    None,
    Lz4,
    Zstd,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    services: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    /// A database's URL, or a folder.
    url: Option<String>,
    srctype: Option<String>,
    writable: bool,
    allow_sql: bool,
    #[serde(flatten)]
    options: SourceOptions,
}

fn shard(text: &str) -> Result<(usize, usize)> {
    let numbers = text
        .split_once('/')
        .and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
    numbers
        .filter(|(number, count)| (1..=*count).contains(number))
        .ok_or_else(|| Error::user("it must be as in 2/3, counted from 1"))
}

impl Entry {
    /// A relative folder starts at `home`.
    fn service(self, name: &str, home: &Path) -> Result<Service> {
        let Self {
            url,
            srctype,
            writable,
            allow_sql,
            mut options,
        } = self;
        let is_database = |url: &String| url.contains("://") || url.starts_with("sqlite:");
        let (srctype, folder) = match (srctype, url) {
            (None, Some(folder)) if !is_database(&folder) => {
                let folder = home.join(folder);
                let real = folder
                    .canonicalize()
                    .map_err(|cause| Error::io("open", &folder, cause))?;
                options.set("path", real.to_string_lossy());
                ("path".to_owned(), Some(real))
            }
            (None, None) => {
                return Err(Error::user(format!(
                    "The data service {name} needs a url or a srctype."
                )));
            }
            (srctype, url) => {
                url.into_iter().for_each(|url| options.set("uri", url));
                // This type takes the kind of database from the URL.
                (srctype.as_deref().unwrap_or("jdbc").to_lowercase(), None)
            }
        };
        if folder.is_none()
            && (caslet_actions::database_table_options(&srctype).is_none()
                || srctype == caslet_agent::SRCTYPE)
        {
            return Err(
                Error::unsupported(format!("a data service of the type {srctype}"))
                    .with_help("An agent serves databases, and folders by their url."),
            );
        }
        if allow_sql && !writable {
            return Err(Error::user(format!(
                "SQL of the server's own could write, so the data service {name} must be writable to take it."
            )));
        }
        Ok(Service {
            definition: SourceDefinition { srctype, options },
            folder,
            is_writable: writable,
            takes_sql: allow_sql,
        })
    }
}

impl Arguments {
    fn services(&self) -> Result<BTreeMap<String, Service>> {
        let mut entries = BTreeMap::new();
        if let Some(file) = &self.config {
            let config: Config = data_folder::read_toml(file)?
                .ok_or_else(|| Error::io("read", file, "there is no such file"))?;
            let home = file.parent().unwrap_or(Path::new(""));
            entries.extend(
                config
                    .services
                    .into_iter()
                    .map(|(name, entry)| (name.to_lowercase(), (entry, home))),
            );
        }
        for (name, url) in &self.dsn {
            let entry = Entry {
                url: Some(url.clone()),
                ..Entry::default()
            };
            if entries
                .insert(name.to_lowercase(), (entry, Path::new("")))
                .is_some()
            {
                return Err(Error::user(format!(
                    "The data service {name} is named twice."
                )));
            }
        }
        for (names, is_sql) in [(&self.writable, false), (&self.allow_sql, true)] {
            for name in names {
                let (entry, _) = entries
                    .get_mut(&name.to_lowercase())
                    .ok_or_else(|| Error::user(format!("There is no data service {name}.")))?;
                *(if is_sql {
                    &mut entry.allow_sql
                } else {
                    &mut entry.writable
                }) = true;
            }
        }
        if entries.is_empty() {
            return Err(
                Error::user("An agent needs a data service.").with_help("Give --dsn or --config.")
            );
        }
        entries
            .into_iter()
            .map(|(name, (entry, home))| entry.service(&name, home).map(|service| (name, service)))
            .collect()
    }

    fn audit_log(&self) -> Result<Box<dyn Write + Send>> {
        let Some(path) = &self.audit else {
            return Ok(Box::new(io::stdout()));
        };
        let file = File::options().append(true).create(true).open(path);
        Ok(Box::new(
            file.map_err(|cause| Error::io("open", path, cause))?,
        ))
    }
}

pub fn run(arguments: &Arguments, stop: &Cancel) -> Result<()> {
    let token = std::env::var(TOKEN_VARIABLE).map_err(|_| {
        Error::user("An agent needs its token in CASLET_TOKEN.")
            .with_help("On the server, `caslet user add NAME --agent` prints one.")
    })?;
    start_log(arguments.log_level);
    let (endpoint, is_loopback) =
        caslet_server::endpoint(&arguments.join, arguments.server_ca.as_deref())?;
    let log = Mutex::new(arguments.audit_log()?);
    let audit = move |mut entry: serde_json::Value| {
        entry["time"] = chrono::Utc::now().to_rfc3339().into();
        let written = locked(&log).write_all(format!("{entry}\n").as_bytes());
        written.map_err(|cause| {
            Error::resource(format!("The agent cannot write its audit log: {cause}."))
        })
    };
    run_agent(AgentOptions {
        endpoint,
        token: token.trim().to_owned(),
        name: arguments.name.clone(),
        shard: arguments.shard,
        services: arguments.services()?,
        compression: match arguments.compression.unwrap_or(if is_loopback {
            Codec::None
        } else {
            Codec::Lz4
        }) {
            Codec::None => Compression::None,
            Codec::Lz4 => Compression::Lz4,
            Codec::Zstd => Compression::Zstd,
        },
        engine: Engine::new(Tuning::default(), Cancel::default()),
        open_source,
        real_place,
        audit: Box::new(audit),
        stop: stop.clone(),
    })
}
