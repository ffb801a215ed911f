//! The session as functions and compiled code see it.

mod commands;
mod tables;
mod text_files;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::sync::Arc;

use caslet_values::host::{FileName, Fileref, MacroScope, OpenTable};
use caslet_values::{Access, Cancel, Host, Message, Result, Settings};
pub(crate) use commands::start;

use crate::Session;

#[derive(Default)]
pub struct State {
    /// The variables that the program set.
    environment: RefCell<BTreeMap<String, String>>,
}

impl Host for Session {
    fn settings(&self) -> Arc<Settings> {
        self.settings()
    }

    fn cancel(&self) -> &Cancel {
        &self.engine.cancel
    }

    fn log(&self, message: Message) {
        self.log(message);
    }

    fn print_line(&self, line: &[u8]) -> Result<()> {
        self.print_line(line)
    }

    fn system_option(&self, name: &str) -> Result<Option<String>> {
        Ok(self.option(name))
    }

    fn default_system_option(&self, name: &str) -> Result<Option<String>> {
        Ok(self.default_option(name))
    }

    fn set_macro_variable(&self, name: &str, value: &[u8], scope: MacroScope) -> Result<()> {
        self.macros.set(name, value, scope)
    }

    fn macro_variable(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.macros.get(name))
    }

    fn has_macro_variable(&self, name: &str, scope: MacroScope) -> Result<bool> {
        Ok(match scope {
            MacroScope::Nearest => self.macros.exists(name),
            MacroScope::Local => self.macros.is_local(name),
            MacroScope::Global => self.macros.is_global(name),
        })
    }

    fn delete_macro_variable(&self, name: &str) -> Result<bool> {
        self.macros.delete(name)
    }

    fn execute(&self, code: &[u8]) -> Result<()> {
        self.macros.execute(code, self)
    }

    fn resolve(&self, text: &[u8]) -> Result<Vec<u8>> {
        self.macros.resolve(text, self)
    }

    fn run_nested(&self, code: &[u8]) -> Result<()> {
        self.macros.nested(code, || self.run_pending());
        self.engine.cancel.check()
    }

    fn allow(&self, access: Access<'_>) -> Result<()> {
        self.allow_file(access)
    }

    fn environment(&self, name: &str) -> Result<Option<String>> {
        self.environment_variable(name)
    }

    fn run_command(&self, command: &str) -> Result<i32> {
        self.run_command(command)
    }

    fn read_file(&self, name: &FileName) -> Result<Box<dyn BufRead + Send>> {
        self.open_to_read(name)
    }

    fn write_file(&self, name: &FileName, append: bool) -> Result<Box<dyn Write + Send>> {
        self.open_to_write(name, append)
    }

    fn plain_path(&self, name: &FileName) -> Result<Option<PathBuf>> {
        let Some(Ok([path])) = self.disk_files(name)?.map(<[PathBuf; 1]>::try_from) else {
            return Ok(None);
        };
        self.allow_file(Access::Read(&path))?;
        let is_transcoded = self
            .file_options(name)
            .iter()
            .any(|(option, _)| option == "ENCODING");
        Ok(Some(path).filter(|path| path.is_file() && !is_transcoded))
    }

    fn file_parts(&self, name: &FileName) -> Result<Vec<FileName>> {
        let named = |paths: Vec<PathBuf>| {
            paths
                .iter()
                .map(|path| FileName::Path(path.display().to_string()))
                .collect()
        };
        Ok(self
            .disk_files(name)?
            .map_or_else(|| vec![name.clone()], named))
    }

    fn fileref(&self, name: &str) -> Option<Fileref> {
        self.filerefs.get(name)
    }

    fn assign_fileref(
        &self,
        name: &str,
        device: &str,
        target: &str,
        options: &str,
    ) -> Result<String> {
        self.assign_file_from_text(name, device, target, options)
    }

    fn clear_fileref(&self, name: &str) -> Result<bool> {
        Ok(self.filerefs.clear(name))
    }

    fn fileref_exists(&self, name: &str) -> Result<bool> {
        self.has_file(name)
    }

    fn list_members(&self, fileref: &str) -> Result<Vec<String>> {
        self.members_of(fileref)
    }

    fn open_named_table(&self, name: &str) -> Result<Box<dyn OpenTable>> {
        self.open_rows(name)
    }

    fn member_exists(&self, name: &str, kind: &str) -> Result<bool> {
        self.has_member(name, kind)
    }

    fn rename_table(&self, name: &str, new_name: &str) -> Result<()> {
        self.rename_member(name, new_name)
    }

    fn library_location(&self, libref: &str) -> Option<String> {
        self.library(libref).ok().map(|library| library.location())
    }

    fn run_libname(&self, operands: &str) -> Result<()> {
        self.assign_library_from_text(operands)
    }

    fn cas_session_option(&self, session: &str, name: &str) -> Result<String> {
        let given = caslet_actions::Dictionary::new().with("name", name);
        let response = self.call_action(
            &self.cas_session(Some(session))?,
            "sessionProp.getSessOpt",
            &given,
        )?;
        Ok(response
            .results
            .get_at(0)
            .map(|(_, value)| value.to_string())
            .unwrap_or_default())
    }

    fn caslib_exists(&self, session: &str, name: &str) -> Result<bool> {
        Ok(self.cas_session(Some(session))?.caslib(Some(name)).is_ok())
    }

    fn cas_session_exists(&self, name: &str) -> bool {
        self.find_cas_session(name).is_some()
    }
}
