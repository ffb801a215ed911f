//! The command line.

mod agent;
mod check;
mod convert;
mod examples;
mod input;
mod run;
mod serve;
mod show;
mod signals;
mod terminal;
mod user;
mod worker;

use std::process::ExitCode;

use caslet_values::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit code after an error.
const FAILED: u8 = 2;

/// Runs SAS programs, compiled and in parallel.
#[derive(Parser)]
#[command(name = "caslet", version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a SAS program. Exits with 0, with 1 after warnings, and with 2 after errors.
    Run(Box<run::Arguments>),
    /// List what programs use that caslet lacks, without running them. Exits with 1 if that would stop a step.
    Check(check::Arguments),
    /// Convert a table file, or a folder of them, to another format.
    Convert(convert::Arguments),
    /// Show a table file's columns, row count and first rows.
    Show(show::Arguments),
    /// Serve CAS REST, Arrow Flight and the web console on one port. CASLET_TOKEN sets the administrator's token.
    Serve(Box<serve::Arguments>),
    /// Hold tables and run work for the `caslet serve` that it joins. CASLET_CLUSTER_KEY, or else CASLET_TOKEN, is the key that they share.
    Worker(worker::Arguments),
    /// Serve databases and folders behind a firewall to the `caslet serve` that it dials. CASLET_TOKEN is its token.
    Agent(Box<agent::Arguments>),
    /// Manage a server's users, passwords and tokens.
    User(user::Arguments),
    /// Print the script by which a shell completes caslet's commands and flags.
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let words = run::without_sas_flags(std::env::args_os().collect());
    let matches = examples::added_to(CommandLine::command()).get_matches_from(words);
    let given = CommandLine::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    ExitCode::from(execute(&given.command).unwrap_or_else(|error| {
        terminal::say(&format!("ERROR: {error}"));
        FAILED
    }))
}

fn execute(command: &Command) -> Result<u8> {
    let cancel = signals::cancel_on_interrupt()?;
    match command {
        Command::Run(arguments) => run::run(arguments, &cancel),
        Command::Check(arguments) => check::run(arguments, &cancel),
        Command::Convert(arguments) => convert::run(arguments, &cancel).map(|()| 0),
        Command::Show(arguments) => show::run(arguments).map(|()| 0),
        Command::Serve(arguments) => serve::run(arguments, &cancel).map(|()| 0),
        Command::Worker(arguments) => worker::run(arguments, &cancel).map(|()| 0),
        Command::Agent(arguments) => agent::run(arguments, &cancel).map(|()| 0),
        Command::User(arguments) => user::run(arguments).map(|()| 0),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut CommandLine::command(), "caslet", &mut script);
            terminal::print(script).map(|()| 0)
        }
    }
}
