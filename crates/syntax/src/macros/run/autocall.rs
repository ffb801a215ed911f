//! Finding a macro: among those defined, in the autocall libraries, then among the standard ones.

use std::sync::Arc;

use super::Machine;
use crate::macros::code::{Definition, Name};
use crate::macros::program::{Program, Reader, SourceKind, read_source};
use crate::macros::with_stack;

const STANDARD: &str = include_str!("standard.sas");

/// The definition of a standard autocall macro.
pub(in crate::macros) fn standard_macro(name: &str) -> Option<&'static str> {
    let header = format!("%macro {}(", name.to_lowercase());
    STANDARD
        .split("\n\n")
        .find(|definition| definition.starts_with(&header))
}

impl Machine<'_> {
    pub(super) fn find_macro(self, name: &Name) -> Option<Arc<Definition>> {
        let defined = || self.macros.definitions.borrow().get(name).cloned();
        defined().or_else(|| {
            let reader = self.autocall_source(name)?;
            // A file that calls its own macro without defining it must not be read again.
            self.macros.loading.borrow_mut().push(name.clone());
            with_stack(|| {
                self.environment
                    .run_autocall(&mut Program::new(self, vec![reader]))
            });
            self.macros.loading.borrow_mut().pop();
            defined()
        })
    }

    fn autocall_source(self, name: &Name) -> Option<Reader> {
        let is_name = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !self.options().mautosource || !is_name || self.macros.loading.borrow().contains(name) {
            return None;
        }
        let files = self.macros.autocall.borrow().files(name);
        let found = files.iter().find_map(|file| {
            let (title, text) = read_source(self.environment, file).ok()?;
            let text = self.environment.decoded(file, &title, text, None);
            Some(text.map(|text| (title, text)))
        });
        let found = found
            .transpose()
            .inspect_err(|error| self.report(error))
            .ok()?;
        let (title, text) = found.or_else(|| {
            Some((
                format!("autocall macro {name}"),
                standard_macro(name)?.into(),
            ))
        })?;
        Some(Reader::new(self.macros, &title, &text, SourceKind::Hidden))
    }
}
