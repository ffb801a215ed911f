//! A line at the foot of a terminal for the step that is taking long.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use caslet_session::Activity;
use caslet_values::locked;
use indicatif::{FormattedDuration, HumanCount, ProgressBar};

const SHOWN_AFTER: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Foot {
    spinner: Option<ProgressBar>,
    /// Erasing the spinner would erase the start of such a line too.
    is_mid_line: bool,
}

#[derive(Clone, Default)]
pub struct Progress {
    activity: Arc<Activity>,
    foot: Arc<Mutex<Foot>>,
}

impl Progress {
    pub fn start() -> Self {
        let progress = Self::default();
        let ticking = progress.clone();
        if io::stderr().is_terminal() {
            // Without the thread there is only less to see. It ends with the process.
            let _ = std::thread::Builder::new().spawn(move || {
                loop {
                    std::thread::sleep(TICK);
                    ticking.tick();
                }
            });
        }
        progress
    }

    pub fn activity(&self) -> Arc<Activity> {
        Arc::clone(&self.activity)
    }

    /// A stream whose text passes above the line.
    pub fn above(&self, out: Box<dyn Write>) -> Box<dyn Write> {
        let progress = self.clone();
        Box::new(Above { progress, out })
    }

    pub fn erase(&self) {
        self.foot().erase();
    }

    fn foot(&self) -> MutexGuard<'_, Foot> {
        locked(&self.foot)
    }

    fn tick(&self) {
        let mut foot = self.foot();
        let running = self.activity.running();
        let Some(step) = running.filter(|step| step.elapsed >= SHOWN_AFTER && !foot.is_mid_line)
        else {
            return foot.erase();
        };
        let mut text = format!("{}, {}", step.title, FormattedDuration(step.elapsed));
        if step.rows_written > 0 {
            text += &format!(", {} rows written", HumanCount(step.rows_written));
        }
        let spinner = foot.spinner.get_or_insert_with(ProgressBar::new_spinner);
        spinner.set_message(text);
        spinner.tick();
    }
}

impl Foot {
    fn erase(&mut self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
        }
    }
}

struct Above {
    progress: Progress,
    out: Box<dyn Write>,
}

impl Write for Above {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut foot = self.progress.foot();
        foot.erase();
        foot.is_mid_line = !bytes.ends_with(b"\n");
        self.out.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Drop for Above {
    fn drop(&mut self) {
        self.progress.erase();
    }
}
