//! SAS's STDIO mode, in which saspy sends statements down a pipe and reads the log and the results as they come.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use caslet_session::Session;
use caslet_session::macros::{Awaited, Feed};
use caslet_values::{Cancel, Error, Result};

use crate::terminal;

/// What saspy adds to the configured options. They all describe what caslet does anyway.
const SAS_FLAGS: [&str; 6] = [
    "-nodms",
    "-stdio",
    "-terminal",
    "-nosyntaxcheck",
    "-pagesize",
    "MAX",
];
/// After its Ctrl-C, saspy shows what it finds on standard output, and asks for an answer.
const CANCELLED: &str = "The step was cancelled. There are no choices, so answer N/A.\n";
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// Turns SAS's command line for this mode into that of `caslet run --stdio`, and leaves any other as it is.
pub fn without_sas_flags(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.iter().skip(1).any(|word| word == "-stdio") {
        words.retain(|word| !word.is_empty() && !SAS_FLAGS.iter().any(|flag| word == flag));
        words.splice(1..1, ["run", "--stdio"].map(OsString::from));
    }
    words
}

struct Pipe {
    lines: Receiver<io::Result<Vec<u8>>>,
    cancel: Cancel,
}

impl Feed for Pipe {
    fn name(&self) -> &str {
        "<stdin>"
    }

    fn lines(&self, awaited: Awaited) -> Result<Option<Vec<u8>>> {
        let first = loop {
            match self.lines.recv_timeout(CANCEL_POLL) {
                Ok(line) => break line,
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                // With nothing to cancel the request stands, so that a second signal ends the process.
                Err(RecvTimeoutError::Timeout) if awaited == Awaited::Statement => {}
                Err(RecvTimeoutError::Timeout) => self.cancel.check()?,
            }
        };
        if awaited == Awaited::Statement {
            self.cancel.clear();
        }
        let lines = std::iter::once(first).chain(self.lines.try_iter());
        Ok(Some(
            lines
                .collect::<io::Result<Vec<_>>>()
                .map_err(unreadable)?
                .concat(),
        ))
    }
}

fn unreadable(cause: io::Error) -> Error {
    Error::io("read", "standard input".as_ref(), cause)
}

pub fn run(session: &Session) -> Result<()> {
    // saspy writes a whole program before it reads, so the pipe is emptied while steps run.
    let (sender, lines) = channel();
    let read = move || {
        let mut input = BufReader::new(io::stdin());
        loop {
            let mut line = Vec::new();
            let outcome = input.read_until(b'\n', &mut line);
            let is_last = !line.ends_with(b"\n");
            if sender.send(outcome.map(|_| line)).is_err() || is_last {
                return;
            }
        }
    };
    std::thread::Builder::new()
        .spawn(read)
        .map_err(unreadable)?;
    let pipe = Pipe {
        lines,
        cancel: session.engine.cancel.clone(),
    };
    session.run_fed(&pipe, &|| {
        pipe.lines.try_iter().for_each(drop);
        if let Err(error) = terminal::print(CANCELLED) {
            session.report(&error);
        }
    });
    Ok(())
}
