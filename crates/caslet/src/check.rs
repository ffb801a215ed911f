//! `caslet check`.

use std::path::PathBuf;

use caslet_session::check::Checker;
use caslet_values::{Cancel, Error, Result};
use walkdir::WalkDir;

#[derive(clap::Args)]
pub struct Arguments {
    /// Programs, or folders in which to look for .sas files.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Write JSON, with every place.
    #[arg(long)]
    json: bool,
    /// How many places to show of each finding.
    #[arg(long, value_name = "N", default_value_t = 3)]
    places: usize,
}

/// Returns the exit code.
pub fn run(arguments: &Arguments, cancel: &Cancel) -> Result<u8> {
    let mut checker = Checker::default();
    for root in &arguments.paths {
        for entry in WalkDir::new(root).sort_by_file_name() {
            cancel.check()?;
            let entry = entry.map_err(|cause| {
                Error::io(
                    "read",
                    cause.path().unwrap_or(root),
                    cause
                        .io_error()
                        .map_or(cause.to_string(), ToString::to_string),
                )
            })?;
            let path = entry.path();
            let is_program = entry.depth() == 0
                || path
                    .extension()
                    .is_some_and(|extension| extension.eq_ignore_ascii_case("sas"));
            if is_program && path.is_file() {
                checker.add(
                    &path.display().to_string(),
                    &std::fs::read(path).map_err(|cause| Error::io("read", path, cause))?,
                );
            }
        }
    }
    let report = checker.finish();
    if report.files == 0 {
        return Err(Error::user("There is no .sas file to check."));
    }
    let text = if arguments.json {
        report.json()
    } else {
        report.text(arguments.places)
    };
    crate::terminal::print(text).map(|()| u8::from(report.blocked_files > 0))
}
