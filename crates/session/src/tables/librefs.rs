//! The names that a program gives to libraries.

use std::sync::{Arc, Weak};

use caslet_engine::Engine;
use caslet_sources::Mailbox;
use caslet_store::Library;
use caslet_values::{Error, Result, is_plain_name};
use indexmap::IndexMap;

use super::work::Work;
use crate::Session;

const MAX_LIBREF_LENGTH: usize = 8;

pub(crate) struct Librefs {
    libraries: IndexMap<String, Arc<dyn Library>>,
    pub work: Arc<Work>,
    /// The libraries that were opened with ACCESS=READONLY.
    pub read_only: Vec<Weak<dyn Library>>,
    /// What their sources have to say.
    pub mailbox: Arc<Mailbox>,
    /// The number in the last `DATAn` name.
    pub generated_names: u64,
}

impl Librefs {
    pub fn new(engine: &Engine) -> Self {
        let work = Arc::new(Work::new(engine));
        Self {
            libraries: IndexMap::from([("WORK".to_owned(), Arc::clone(&work) as Arc<dyn Library>)]),
            work,
            read_only: Vec::new(),
            mailbox: Arc::default(),
            generated_names: 0,
        }
    }

    pub fn is_read_only(&self, library: &Arc<dyn Library>) -> bool {
        self.read_only
            .iter()
            .any(|known| known.ptr_eq(&Arc::downgrade(library)))
    }

    pub fn has(&self, libref: &str) -> bool {
        self.libraries.contains_key(libref)
    }
}

impl Session {
    pub fn library(&self, libref: &str) -> Result<Arc<dyn Library>> {
        if let Some(caslib) = self.caslib_as_libref(libref) {
            return caslib;
        }
        let (libref, librefs) = (libref.to_uppercase(), self.librefs.borrow());
        librefs.libraries.get(&libref).cloned().ok_or_else(|| {
            let error = Error::user(format!("Libref {libref} is not assigned."));
            if libref == "SASHELP" {
                error.with_help("caslet does not ship SAS's sample tables; name a folder of them with --lib sashelp=FOLDER.")
            } else {
                error.suggesting(&libref, librefs.libraries.keys())
            }
        })
    }

    /// Each libref with its library, in the order of assignment.
    pub fn libraries(&self) -> Vec<(String, Arc<dyn Library>)> {
        self.librefs
            .borrow()
            .libraries
            .iter()
            .map(|(libref, library)| (libref.clone(), Arc::clone(library)))
            .collect()
    }

    /// Assigns a libref, without a note.
    pub fn assign_library(&self, libref: &str, library: Arc<dyn Library>) -> Result<()> {
        let libref = libref.to_uppercase();
        let is_name = is_plain_name(&libref);
        if libref == "WORK" {
            return Err(Error::user("The libref WORK cannot be reassigned."));
        }
        if !is_name || !(1..=MAX_LIBREF_LENGTH).contains(&libref.len()) {
            return Err(Error::user(format!(
                "{libref} is not a valid SAS name for a libref, which has at most 8 characters."
            )));
        }
        self.librefs
            .borrow_mut()
            .libraries
            .insert(libref.clone(), library);
        self.load_format_catalogs();
        self.load_views(&libref);
        self.load_routines(&libref);
        Ok(())
    }

    /// Whether the libref was assigned. WORK stays.
    pub fn clear_library(&self, libref: &str) -> bool {
        let libref = libref.to_uppercase();
        let was_assigned = libref != "WORK"
            && self
                .librefs
                .borrow_mut()
                .libraries
                .shift_remove(&libref)
                .is_some();
        if was_assigned {
            self.load_views(&libref);
        }
        was_assigned
    }
}
