//! What each target in `fuzz/` does with its input. A target panics when it finds a fault.
// Clippy also compiles this as a test, where the borrowed files' own tests would lack their crates.
#![cfg(not(test))]

mod files;
mod host;
mod languages;
mod values;

// These files are compiled here a second time, since their crates bring DataFusion and Cranelift.
// The lines after them give the names that they expect.
#[allow(dead_code)]
#[path = "../../actions/src/value.rs"]
mod action_value;
#[allow(dead_code, unused_imports)]
#[path = "../../sources/src/native/mod.rs"]
mod native;
#[path = "../../server/src/wire/parse.rs"]
mod wire;
extern crate self as caslet_actions;
use action_value::{ActionValue, Dictionary};
use caslet_sasfile::AtomicFile;

use caslet_values::{ErrorKind, Result};
pub use files::{native_file, sas7bcat, sas7bdat, xport};
pub use languages::{casl, data_step, ds2, fedsql, macros, proc_sql};
pub use values::{formats, functions};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 13] = [
    ("casl", casl),
    ("data_step", data_step),
    ("ds2", ds2),
    ("fedsql", fedsql),
    ("formats", formats),
    ("functions", functions),
    ("macros", macros),
    ("native_file", native_file),
    ("proc_sql", proc_sql),
    ("rest_body", rest_body),
    ("sas7bcat", sas7bcat),
    ("sas7bdat", sas7bdat),
    ("xport", xport),
];

pub fn rest_body(input: &[u8]) {
    accepted(wire::parameters(input));
}

/// The value, unless the input was refused. No input may lead to an internal error.
fn accepted<T>(outcome: Result<T>) -> Option<T> {
    outcome
        .inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}"))
        .ok()
}
