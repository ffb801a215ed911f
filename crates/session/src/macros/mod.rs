//! The session's side of the macro processor.

mod automatic;
mod encoding;

use caslet_syntax::Statements;
use caslet_syntax::macros::Environment;
pub use caslet_syntax::macros::{Awaited, Feed, Macros};
use caslet_values::Result;
use caslet_values::host::FileName;
pub use encoding::program_text;

use crate::Session;

impl Environment for Session {
    fn echo(&self, number: u32, text: &str) {
        self.echo_source(number, text);
    }

    fn decoded(
        &self,
        file: &FileName,
        title: &str,
        text: Vec<u8>,
        encoding: Option<&str>,
    ) -> Result<Vec<u8>> {
        self.included_text(file, title, text, encoding)
    }

    fn run_autocall(&self, statements: &mut dyn Statements) {
        self.run_statements(statements);
    }

    fn system(&self, command: &str) -> Result<i32> {
        self.run_command(command)
    }

    fn abort(&self, exit_code: u8) {
        self.stop(Some(exit_code));
    }
}
