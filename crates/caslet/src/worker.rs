//! `caslet worker`, and the workers that `--workers` starts.

use std::io;
use std::net::SocketAddr;

use caslet_cluster::{ClusterKey, Controller, LocalWorkers, WorkerOptions, run_worker};
use caslet_engine::{Engine, Tuning};
use caslet_store::{Memory, parse_size};
use caslet_values::{Cancel, Error, Result};

use crate::run::threads;

#[derive(clap::Args)]
pub struct Arguments {
    /// The controller: the URL of a `caslet serve`.
    #[arg(long, value_name = "URL")]
    join: String,
    /// Where other nodes connect. [default: a free port of the address that leads to the controller]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
    /// The name or address by which other nodes reach this one, where that is not its own address.
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
    /// The threads to use. [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<usize>,
    /// The memory for blocks, sorts and joins, such as 8G. Beyond it they spill to disk.
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<usize>,
    /// The least level of the log: error, warn, info or debug.
    #[arg(long, value_name = "LEVEL", default_value_t = tracing::Level::INFO)]
    log_level: tracing::Level,
    /// End with standard input, which the controller that started this worker holds open.
    #[arg(long, hide = true)]
    child: bool,
}

pub fn run(arguments: &Arguments, leave: &Cancel) -> Result<()> {
    let absent = || {
        Error::user("A worker needs the controller's key.")
            .with_help("Set CASLET_CLUSTER_KEY, or CASLET_TOKEN, as it is set for the controller.")
    };
    let key = ClusterKey::from_environment().ok_or_else(absent)?;
    crate::serve::start_log(arguments.log_level);
    if arguments.child {
        std::thread::spawn(|| {
            _ = io::copy(&mut io::stdin(), &mut io::sink());
            std::process::exit(0)
        });
    }
    let mut tuning = Tuning::default();
    tuning.threads = arguments.threads.unwrap_or(tuning.threads);
    run_worker(WorkerOptions {
        join: arguments.join.clone(),
        listen: arguments.listen,
        advertise: arguments.advertise.clone(),
        key,
        engine: Engine::new(tuning, Cancel::default())
            .with_memory(Memory::new(arguments.memory, None)),
        open_source: caslet_actions::open_source,
        real_place: caslet_actions::real_place,
        leave: leave.clone(),
    })
}

/// Each gets `threads`, or its share of the cores, and its share of the memory.
pub fn start_local(
    controller: &Controller,
    count: usize,
    threads: Option<usize>,
    memory: Option<usize>,
) -> Result<LocalWorkers> {
    let program = std::env::current_exe()
        .map_err(|cause| Error::resource(format!("Cannot find this program's file: {cause}.")))?;
    let threads = threads.unwrap_or_else(|| Tuning::default().threads.div_ceil(count));
    let memory = Memory::new(memory, None).limit().div_ceil(count);
    controller.start_local_workers(
        &program,
        count,
        &[
            format!("--threads={threads}"),
            format!("--memory={memory}"),
            "--log-level=error".to_owned(),
        ],
    )
}

const MOST_LOCAL_WORKERS: usize = 256;

pub fn count(text: &str) -> Result<usize> {
    let count = text
        .parse()
        .ok()
        .filter(|&count| count <= MOST_LOCAL_WORKERS);
    count.ok_or_else(|| {
        Error::user(format!(
            "it must be a number from 0 to {MOST_LOCAL_WORKERS}"
        ))
    })
}
