//! Ctrl-C, and the signal for a file that has outgrown its limit.

use std::time::Duration;

use caslet_values::{Cancel, Error, Result};

/// The exit code of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;
/// People press twice, and cancelled work needs a moment to remove what it had begun to write.
const GRACE: Duration = Duration::from_secs(1);

/// The first Ctrl-C stops the work cleanly. A second one ends the process, which may be waiting for input.
pub fn cancel_on_interrupt() -> Result<Cancel> {
    let cancel = Cancel::default();
    let flag = cancel.clone();
    let interrupt = move || {
        if !flag.is_requested() {
            return flag.request();
        }
        std::thread::sleep(GRACE);
        if flag.is_requested() {
            caslet_store::scratch::remove_all();
            std::process::exit(INTERRUPTED);
        }
    };
    ctrlc::set_handler(interrupt).map_err(failed)?;
    #[cfg(unix)]
    survive_file_size_limit().map_err(failed)?;
    Ok(cancel)
}

/// Unless its signal is caught, a write past `ulimit -f` kills the process rather than fails.
#[cfg(unix)]
fn survive_file_size_limit() -> std::io::Result<()> {
    use rustix::process::{Resource, Signal, getrlimit};
    use tokio::signal::unix::{SignalKind, signal};

    if getrlimit(Resource::Fsize).current.is_none() {
        return Ok(());
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let _context = runtime.enter();
    // The handler stays for the life of the process.
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::resource(format!("Cannot watch for signals: {cause}."))
}
