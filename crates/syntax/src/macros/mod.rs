//! The macro processor. It generates text only as statements are asked for, so that a step runs before
//! the macro statements that follow it.

mod arithmetic;
mod code;
mod compile;
mod options;
mod program;
mod run;
mod symbols;
#[cfg(test)]
mod tests;
mod text;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use caslet_values::functions::Caller;
use caslet_values::host::{FileName, MacroScope};
use caslet_values::{Host, Result, Span};
use hashbrown::HashMap;

use crate::Statements;
pub use crate::source::{Location, MacroCall, foreign_line};
use crate::source::{SourceMap, bytes_of, chars_of};
use code::{Definition, Name};
use compile::Compiler;
use options::{Autocall, Options};
pub use options::{OPTION_NAMES, is_option};
pub use program::{Awaited, Feed, Program};
use program::{Reader, SourceKind};
use run::{Machine, Running};
use symbols::Symbols;
pub use symbols::Variable;
use text::name_of;

/// What the macro processor needs of its session, beyond what functions do.
pub trait Environment: Host {
    /// Shows a line of the program in the log, as it is read.
    fn echo(&self, number: u32, text: &str);

    /// The bytes of an included or autocall file as UTF-8. `encoding` is the one that %INCLUDE names.
    fn decoded(
        &self,
        _file: &FileName,
        _title: &str,
        text: Vec<u8>,
        _encoding: Option<&str>,
    ) -> Result<Vec<u8>> {
        Ok(text)
    }

    /// Runs the statements of an autocall file.
    fn run_autocall(&self, statements: &mut dyn Statements);

    /// Runs a command for %SYSEXEC, if the policy allows it, and returns its status.
    fn system(&self, command: &str) -> Result<i32>;

    /// Ends the program for %ABORT.
    fn abort(&self, exit_code: u8);
}

/// The code that CALL EXECUTE has queued.
#[derive(Debug, Default)]
struct Queue {
    lines: Vec<u8>,
    /// Set once a macro construct is left open, which only the lines together can complete.
    unresolved: bool,
}

/// A session's macros, macro variables and program texts. No borrow is held across a call out.
#[derive(Default)]
pub struct Macros {
    sources: RefCell<SourceMap>,
    symbols: RefCell<Symbols>,
    definitions: RefCell<HashMap<Name, Arc<Definition>>>,
    running: RefCell<Vec<Running>>,
    options: Cell<Options>,
    autocall: RefCell<Autocall>,
    /// The autocall macros whose files are being read.
    loading: RefCell<Vec<Name>>,
    caller: RefCell<Caller>,
    submitted: RefCell<Vec<Reader>>,
    queue: RefCell<Queue>,
    /// How many values, arguments and programs are being read inside one another.
    depth: Cell<usize>,
    calls_made: Cell<i64>,
    /// The number that the log gave the last line.
    line_number: Cell<u32>,
    leaving_file: Cell<bool>,
}

impl Macros {
    pub fn new() -> Self {
        let macros = Self::default();
        for name in program::FILE_VARIABLES.into_iter().chain(["SYSMACRONAME"]) {
            macros.set_automatic(name, b"");
        }
        macros.set_automatic("SYSINDEX", b"0");
        macros
    }

    /// Adds a program for [`Self::statements`] to read.
    pub fn submit(&self, name: &str, text: &[u8]) {
        self.submitted
            .borrow_mut()
            .push(Reader::new(self, name, text, SourceKind::Program));
    }

    /// The statements of what was submitted.
    pub fn statements<'a>(&'a self, environment: &'a dyn Environment) -> Program<'a> {
        Program::new(Machine::new(self, environment), self.submitted.take())
    }

    /// Submits the code of a DOSUBL call, which is not echoed, for `run` to read.
    pub fn nested<T>(&self, code: &[u8], run: impl FnOnce() -> T) -> T {
        self.submitted
            .borrow_mut()
            .push(Reader::new(self, "DOSUBL", code, SourceKind::Hidden));
        with_stack(run)
    }

    /// RESOLVE: the text with its references and macro calls resolved.
    pub fn resolve(&self, text: &[u8], environment: &dyn Environment) -> Result<Vec<u8>> {
        let code = Compiler::value(&chars_of(text), Span::default(), false)?;
        Ok(bytes_of(&Machine::new(self, environment).evaluate(&code)?))
    }

    /// CALL EXECUTE: macro code runs now, and the statements that it makes are read after the step.
    pub fn execute(&self, text: &[u8], environment: &dyn Environment) -> Result<()> {
        let text = caslet_values::trim_blanks(text);
        let unresolved = self.queue.borrow().unresolved;
        let compiled = Compiler::value(&chars_of(text), Span::default(), false)
            .ok()
            .filter(|_| !unresolved);
        let resolved = compiled
            .map(|code| Machine::new(self, environment).evaluate(&code))
            .transpose()?;
        let mut queue = self.queue.borrow_mut();
        queue.unresolved = resolved.is_none();
        queue
            .lines
            .extend(resolved.map_or_else(|| text.to_vec(), |text| bytes_of(&text)));
        queue.lines.push(b'\n');
        Ok(())
    }

    /// Leaves the innermost %INCLUDE file, as ABORT CANCEL FILE does, when the next statement is asked for.
    pub fn leave_file(&self) {
        self.leaving_file.set(true);
    }

    pub fn locate(&self, span: Span) -> Option<Location> {
        self.sources.borrow().locate(span)
    }

    /// A variable's value, with nothing in it resolved or masked.
    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        self.symbols
            .borrow()
            .get(&key(name))
            .map(|symbol| bytes_of(&symbol.value))
    }

    /// Sets a variable as CALL SYMPUT and SYMPUTX do.
    pub fn set(&self, name: &str, value: &[u8], scope: MacroScope) -> Result<()> {
        let name = name_of(&chars_of(name.as_bytes()))?;
        let mut symbols = self.symbols.borrow_mut();
        let table = symbols.table_for(&name, scope);
        symbols.store(table, &name, &chars_of(value))
    }

    /// Sets a variable as %LET and the INTO clause do.
    pub fn assign(&self, name: &str, value: &[u8]) -> Result<()> {
        self.symbols
            .borrow_mut()
            .assign(&name_of(&chars_of(name.as_bytes()))?, &chars_of(value))
    }

    /// `name` is in upper case.
    pub fn set_automatic(&self, name: &str, value: &[u8]) {
        const WRITABLE: [&str; 16] = [
            "SYSBUFFR",
            "SYSCC",
            "SYSCMD",
            "SYSDEVIC",
            "SYSDMG",
            "SYSDSN",
            "SYSFILRC",
            "SYSINFO",
            "SYSLAST",
            "SYSLCKRC",
            "SYSLIBRC",
            "SYSLOGAPPLNAME",
            "SYSMSG",
            "SYSPARM",
            "SYSPBUFF",
            "SYSRC",
        ];
        let mut symbols = self.symbols.borrow_mut();
        let symbol = symbols.declare(Symbols::GLOBAL, &name.into());
        symbol.set(&chars_of(value));
        // The text of a message may name a reference or a call, which showing it must not run.
        symbol.has_references &= name == "SYSPARM";
        (symbol.automatic, symbol.read_only) = (true, !WRITABLE.contains(&name));
    }

    /// The names of the compiled macros, sorted.
    pub fn macro_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self
            .definitions
            .borrow()
            .keys()
            .map(ToString::to_string)
            .collect();
        names.sort();
        names
    }

    /// `name` is in upper case. A macro that is running goes on to its end.
    pub fn delete_macro(&self, name: &str) {
        self.definitions.borrow_mut().remove(name);
    }

    pub fn exists(&self, name: &str) -> bool {
        self.symbols.borrow().get(&key(name)).is_some()
    }

    pub fn is_global(&self, name: &str) -> bool {
        self.symbols.borrow().is_in(Symbols::GLOBAL, &key(name))
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.symbols
            .borrow()
            .table_of(&key(name))
            .is_some_and(|table| table != Symbols::GLOBAL)
    }

    /// Deletes a global variable, and says whether there was one.
    pub fn delete(&self, name: &str) -> Result<bool> {
        self.symbols.borrow_mut().delete(&key(name))
    }

    /// Every variable, from the innermost scope outwards.
    pub fn variables(&self) -> Vec<Variable> {
        let symbols = self.symbols.borrow();
        (0..=symbols.innermost())
            .rev()
            .flat_map(|table| symbols.list(table))
            .collect()
    }
}

/// Whether `%name` is a statement, a function or a standard autocall macro that caslet has.
pub fn is_built_in(name: &str) -> bool {
    let name = key(name);
    !matches!(
        code::Directive::named(&name),
        Some(code::Directive::Unsupported(_))
    ) && (compile::is_reserved(&name) || run::standard_macro(&name).is_some())
}

fn key(name: &str) -> String {
    name.trim().to_ascii_uppercase()
}

/// Runs `work` with room on the stack, since only stated limits may bound a program's nesting.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 8 << 20, work)
}
