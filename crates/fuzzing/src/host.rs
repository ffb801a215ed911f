//! A host that has macro variables, and refuses every file, command, socket and table.

use std::io::BufRead;
use std::sync::Arc;
use std::time::{Duration, Instant};

use caslet_syntax::Statements;
use caslet_syntax::macros::{Environment, Macros};
use caslet_values::host::{FileName, MacroScope};
use caslet_values::{Cancel, Error, ErrorKind, Host, Message, Result, Settings};

use crate::accepted;

/// A program may rightly loop for ever, so a hang is only a loop that ignores being cancelled.
const PATIENCE: Duration = Duration::from_millis(20);

pub struct Confined<'p> {
    pub macros: Macros,
    /// The text of the file named `self`, so that a program can include itself.
    program: &'p [u8],
    settings: Arc<Settings>,
    cancel: Cancel,
    started: Instant,
}

impl<'p> Confined<'p> {
    pub fn new(program: &'p [u8]) -> Self {
        Self {
            macros: Macros::new(),
            program,
            settings: Arc::default(),
            cancel: Cancel::default(),
            started: Instant::now(),
        }
    }

    /// Reads every statement, going on after errors as a session does.
    pub fn read_all(&self, statements: &mut dyn Statements) {
        while accepted(self.cancel().check()).is_some() {
            accepted(statements.at_step_boundary());
            match statements.next_statement() {
                Ok(None) => return,
                Ok(Some(statement)) if statement.starts_with("cards") => {
                    accepted(statements.data_lines(statement.tokens.len() > 1));
                }
                Ok(Some(statement)) if statement.starts_with("source") => {
                    accepted(statements.text_until("endsource"));
                }
                Ok(Some(statement)) => drop(self.macros.locate(statement.span())),
                Err(error) => {
                    assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
                    error.span().map(|span| self.macros.locate(span));
                }
            }
        }
    }
}

impl Host for Confined<'_> {
    fn settings(&self) -> Arc<Settings> {
        self.settings.clone()
    }

    fn cancel(&self) -> &Cancel {
        if self.started.elapsed() > PATIENCE {
            self.cancel.request();
        }
        &self.cancel
    }

    fn log(&self, message: Message) {
        message.span.map(|span| self.macros.locate(span));
    }

    fn set_macro_variable(&self, name: &str, value: &[u8], scope: MacroScope) -> Result<()> {
        self.macros.set(name, value, scope)
    }

    fn macro_variable(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.macros.get(name))
    }

    fn execute(&self, code: &[u8]) -> Result<()> {
        self.macros.execute(code, self)
    }

    fn resolve(&self, text: &[u8]) -> Result<Vec<u8>> {
        self.macros.resolve(text, self)
    }

    fn read_file(&self, name: &FileName) -> Result<Box<dyn BufRead + Send>> {
        match name {
            FileName::Path(path) if path == "self" => {
                Ok(Box::new(std::io::Cursor::new(self.program.to_vec())))
            }
            _ => Err(Error::user("There are no files here.")),
        }
    }
}

impl Environment for Confined<'_> {
    fn echo(&self, _number: u32, _text: &str) {}

    fn run_autocall(&self, statements: &mut dyn Statements) {
        self.read_all(statements);
    }

    fn system(&self, _command: &str) -> Result<i32> {
        Err(Error::user("There are no commands here."))
    }

    fn abort(&self, _exit_code: u8) {
        self.cancel.request();
    }
}
