//! The prompt: lines that a person types, with editing and a history.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use caslet_session::Session;
use caslet_session::macros::{Awaited, Feed};
use caslet_sources::masked;
use caslet_values::{Error, Result};
use rustyline::Editor;
use rustyline::config::{Behavior, CompletionType, Config};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;

use super::completion::Completion;
use super::progress::Progress;
use crate::terminal;

const GREETING: &str = concat!(
    "caslet ",
    env!("CARGO_PKG_VERSION"),
    ". Tab completes, Ctrl-C cancels, and endsas; or Ctrl-D leaves."
);
const HISTORY_LINES: usize = 10_000;

struct Prompt<'a> {
    session: &'a Session,
    progress: &'a Progress,
    editor: RefCell<Editor<Completion<'a>, FileHistory>>,
    history: Option<PathBuf>,
}

/// CASLET_HISTORY names the file, and keeps none if it is empty.
fn history_file() -> Option<PathBuf> {
    match std::env::var_os("CASLET_HISTORY") {
        Some(path) => (!path.is_empty()).then(|| path.into()),
        None => Some(std::env::home_dir()?.join(".caslet_history")),
    }
}

fn failed(cause: ReadlineError) -> Error {
    Error::io("use", Path::new("the terminal"), cause)
}

impl Prompt<'_> {
    /// A line that holds a password is not kept.
    fn remember(&self, line: &str) {
        let mut editor = self.editor.borrow_mut();
        if masked(line) == line && editor.add_history_entry(line).is_ok_and(|is_new| is_new) {
            // A history that cannot be written must not get in the way of the work.
            let _ = self
                .history
                .as_ref()
                .map(|file| editor.append_history(file));
        }
    }
}

impl Feed for Prompt<'_> {
    fn name(&self) -> &str {
        "<prompt>"
    }

    fn lines(&self, awaited: Awaited) -> Result<Option<Vec<u8>>> {
        let sign = match awaited {
            Awaited::Arguments => return Ok(None),
            Awaited::Statement => "sas> ",
            Awaited::Else | Awaited::Rest => "...> ",
        };
        self.progress.erase();
        loop {
            let typed = self.editor.borrow_mut().readline(sign);
            return match typed {
                Ok(line) if awaited == Awaited::Else && line.trim().is_empty() => Ok(None),
                Ok(line) => {
                    self.remember(&line);
                    Ok(Some((line + "\n").into_bytes()))
                }
                Err(ReadlineError::Interrupted) if awaited == Awaited::Statement => continue,
                Err(ReadlineError::Interrupted) => {
                    self.session.engine.cancel.request();
                    Err(Error::cancelled())
                }
                Err(ReadlineError::Eof) => Ok(None),
                Err(cause) => {
                    self.session.stop(None);
                    Err(failed(cause))
                }
            };
        }
    }
}

pub fn run(session: &Session, progress: &Progress) -> Result<()> {
    let config = Config::builder()
        .max_history_size(HISTORY_LINES)
        .map_err(failed)?
        .completion_type(CompletionType::List)
        // The prompt stays on the terminal when the listing goes to a file.
        .behavior(Behavior::PreferTerm);
    let mut editor = Editor::with_config(config.build()).map_err(failed)?;
    editor.set_helper(Some(Completion::new(session)));
    let history = history_file();
    // At first there is none.
    let _ = history.as_ref().map(|file| editor.load_history(file));
    session.set_option("NOSOURCE", None)?;
    terminal::say(GREETING);
    let prompt = Prompt {
        session,
        progress,
        editor: RefCell::new(editor),
        history,
    };
    session.run_fed(&prompt, &|| {});
    Ok(())
}
