//! `caslet run`.

mod completion;
mod progress;
mod prompt;
mod stdio;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use caslet_cluster::{ClusterKey, Controller, ControllerOptions};
use caslet_engine::Tuning;
use caslet_sasfile::Encoding;
use caslet_server::{ClientOptions, Login};
use caslet_session::macros::program_text;
use caslet_session::{STACK_BYTES, Session, Setup};
use caslet_store::parse_size;
use caslet_values::{Cancel, Error, Result};

use crate::serve::TOKEN_VARIABLE;
use crate::terminal;
use progress::Progress;
pub use stdio::without_sas_flags;

#[derive(clap::Args)]
pub struct Arguments {
    /// The program, or - for standard input. Without it, a terminal gets a prompt.
    file: Option<PathBuf>,
    /// Write the log here instead of to standard error.
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Write the listing here instead of to standard output.
    #[arg(long, value_name = "FILE")]
    print: Option<PathBuf>,
    /// Also write the results as an HTML page.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The value of &SYSPARM.
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    sysparm: Option<String>,
    /// Set an environment variable for %SYSGET, as SAS's -set does.
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// Assign a libref to a folder.
    #[arg(long, value_name = "NAME=PATH", value_parser = pair)]
    lib: Vec<(String, String)>,
    /// Look for macros in this folder.
    #[arg(long, value_name = "DIR")]
    autocall: Vec<PathBuf>,
    /// Run this program first.
    #[arg(long, value_name = "FILE")]
    autoexec: Option<PathBuf>,
    /// Predefine the caslibs in this TOML file.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep global CAS tables in this folder, so that they outlive the run.
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Run the program's CAS work on this server. CASLET_TOKEN logs in, or CASLET_USER with CASLET_PASSWORD.
    #[arg(long, value_name = "URL", conflicts_with_all = ["config", "data"])]
    server: Option<String>,
    /// Trust the server if these PEM certificates vouch for it, in place of the system's.
    #[arg(long, value_name = "FILE", requires = "server")]
    server_ca: Option<PathBuf>,
    /// The threads to use. [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<usize>,
    /// Start this many worker processes, which hold the tables. Each gets --threads, or its share of the cores.
    #[arg(long, value_name = "N", value_parser = crate::worker::count, conflicts_with = "server")]
    workers: Option<usize>,
    /// The memory for tables, sorts and joins, such as 8G. Beyond it they spill to disk.
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<usize>,
    /// The program's encoding, such as wlatin1, if it is not UTF-8. It holds for included and autocall files too.
    #[arg(long, value_name = "NAME", value_parser = Encoding::named)]
    encoding: Option<Encoding>,
    /// Run each statement of standard input as it arrives, as saspy needs. SAS's -stdio means the same.
    #[arg(long, conflicts_with_all = ["file", "log", "print"])]
    stdio: bool,
}

const MAX_THREADS: usize = 1024;

pub fn pair(text: &str) -> Result<(String, String)> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| Error::user("it needs a name, =, and a value"))?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn threads(text: &str) -> Result<usize> {
    let count = text
        .parse()
        .ok()
        .map(NonZeroUsize::get)
        .filter(|&count| count <= MAX_THREADS);
    count.ok_or_else(|| Error::user(format!("it must be a number from 1 to {MAX_THREADS}")))
}

pub fn run(arguments: &Arguments, cancel: &Cancel) -> Result<u8> {
    if arguments.memory.is_none() {
        // The next step will want the memory that this one frees, and taking it back from the system costs more than most steps.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || arguments.run(cancel));
        let thread =
            thread.map_err(|cause| Error::resource(format!("Cannot start a thread: {cause}.")))?;
        thread
            .join()
            .map_err(|_| Error::internal("the session panicked"))?
    })
}

impl Arguments {
    fn run(&self, cancel: &Cancel) -> Result<u8> {
        let prompts = self.file.is_none() && !self.stdio && io::stdin().is_terminal();
        let main =
            (!prompts && !self.stdio).then(|| self.file.as_deref().unwrap_or(Path::new("-")));
        // Programs are read before any output is created, so that a mistyped name overwrites nothing.
        let programs = self
            .autoexec
            .as_deref()
            .into_iter()
            .chain(main)
            .map(|path| self.read(path))
            .collect::<Result<Vec<_>>>()?;
        let start_cluster = |count| {
            let controller = Controller::new(ControllerOptions {
                key: ClusterKey::random()?,
                ..ControllerOptions::from_environment()?
            })?;
            crate::worker::start_local(&controller, count, self.threads, self.memory)
                .map(|workers| (controller, workers))
        };
        let (controller, _workers) = self
            .workers
            .filter(|&count| count > 0)
            .map(start_cluster)
            .transpose()?
            .unzip();
        let progress = Progress::start();
        let session = self.start(cancel, controller, &progress)?;
        for (name, text) in &programs {
            session.run(name, text);
        }
        if prompts {
            prompt::run(&session, &progress)?;
        } else if self.stdio {
            stdio::run(&session)?;
        }
        session.finish()
    }

    fn read(&self, path: &Path) -> Result<(String, Vec<u8>)> {
        let mut text = Vec::new();
        let (name, read) = if path == Path::new("-") {
            ("<stdin>".to_owned(), io::stdin().read_to_end(&mut text))
        } else {
            (
                path.display().to_string(),
                File::open(path).and_then(|mut file| file.read_to_end(&mut text)),
            )
        };
        read.map_err(|cause| Error::io("read", path, cause))?;
        let text = program_text(&name, text, self.encoding)?;
        Ok((name, text))
    }

    fn start(
        &self,
        cancel: &Cancel,
        controller: Option<Controller>,
        progress: &Progress,
    ) -> Result<Session> {
        let log = self
            .create(self.log.as_deref())?
            .unwrap_or_else(|| progress.above(terminal::log()));
        let listing = self
            .create(self.print.as_deref())?
            .unwrap_or_else(|| progress.above(Box::new(io::stdout())));
        let tuning = Tuning::default();
        let session = Session::new(Setup {
            html: self.create(self.html.as_deref())?,
            tuning: Tuning {
                threads: self.threads.unwrap_or(tuning.threads),
                ..tuning
            },
            cancel: cancel.clone(),
            memory: self.memory,
            controller,
            program_encoding: self.encoding,
            has_streams: true,
            activity: progress.activity(),
            config: self.config.clone(),
            data: self.data.clone(),
            server: self
                .client(cancel)?
                .map(caslet_server::connect)
                .transpose()?,
            ..Setup::new(log, listing)
        })?;
        if let Some(sysparm) = &self.sysparm {
            session.set_option("SYSPARM", Some(sysparm))?;
        }
        if let Some(file) = self.file.as_deref().filter(|file| *file != Path::new("-")) {
            session.set_option(
                "SYSIN",
                Some(
                    &std::path::absolute(file)
                        .unwrap_or_else(|_| file.to_owned())
                        .display()
                        .to_string(),
                ),
            )?;
        }
        for (name, value) in &self.set {
            session.set_environment_variable(name, value)?;
        }
        for (libref, folder) in &self.lib {
            session.assign_folder(libref, Path::new(folder))?;
        }
        for folder in &self.autocall {
            std::fs::read_dir(folder).map_err(|cause| Error::io("open", folder, cause))?;
            session.macros.add_autocall_folder(folder);
        }
        Ok(session)
    }

    fn client(&self, cancel: &Cancel) -> Result<Option<ClientOptions>> {
        let Some(url) = self.server.clone() else {
            return Ok(None);
        };
        let [token, user, password] =
            [TOKEN_VARIABLE, "CASLET_USER", "CASLET_PASSWORD"].map(|name| std::env::var(name).ok());
        let login = match (user.zip(password), token) {
            (Some((user, password)), _) => Login::Password { user, password },
            (None, Some(token)) => Login::Token(token),
            (None, None) => {
                return Err(Error::user("--server needs a login.")
                    .with_help("Set CASLET_TOKEN, or CASLET_USER and CASLET_PASSWORD."));
            }
        };
        Ok(Some(ClientOptions {
            url,
            login,
            authority: self.server_ca.clone(),
            cancel: cancel.clone(),
        }))
    }

    fn create(&self, path: Option<&Path>) -> Result<Option<Box<dyn Write>>> {
        let Some(path) = path else { return Ok(None) };
        let inputs = [&self.file, &self.autoexec, &self.config]
            .into_iter()
            .flatten();
        if path.canonicalize().is_ok_and(|real| {
            inputs
                .filter_map(|input| input.canonicalize().ok())
                .any(|input| input == real)
        }) {
            return Err(Error::user(format!(
                "{} is an input of this run, and would be overwritten.",
                path.display()
            )));
        }
        // Appending lets the log and the listing share one file.
        let file = File::create(path).and_then(|_| File::options().append(true).open(path));
        Ok(Some(Box::new(
            file.map_err(|cause| Error::io("create", path, cause))?,
        )))
    }
}
