//! The loop that takes a program's statements, and what surrounds every step.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use caslet_syntax::{Statement, Statements};
use caslet_values::{Error, Result};
use cpu_time::ProcessTime;

use crate::log::ERROR_CODE;
use crate::{Session, globals};

/// Steps inside steps, through DOSUBL and views.
const MAX_STEP_DEPTH: usize = 32;

impl Session {
    /// Runs a program. Its faults go to the log, and into the exit code that [`Session::finish`] returns.
    pub fn run(&self, name: &str, text: &[u8]) {
        if !self.is_stopped() {
            self.macros.submit(name, text);
            self.run_pending();
        }
    }

    /// Runs statements until the macro processor's input ends.
    pub fn run_pending(&self) {
        self.run_statements(&mut self.macros.statements(self));
    }

    pub fn run_statements(&self, statements: &mut dyn Statements) {
        while !self.is_stopped() {
            match shielded(|| self.run_next(statements)) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.report_and_stop_if_cancelled(&error),
            }
        }
    }

    fn run_next(&self, statements: &mut dyn Statements) -> Result<bool> {
        self.engine.cancel.check()?;
        let Some(statement) = statements.next_statement()? else {
            return Ok(false);
        };
        if self.is_stopped() {
            return Ok(false);
        }
        if statement.starts_with("data") {
            self.step("DATA statement", || {
                self.run_data_step(statement, statements)
            });
        } else if statement.starts_with("proc") || statement.starts_with("procedure") {
            self.run_procedure(statement, statements)?;
        } else if !is_idle(&statement) && !self.run_global(&statement) {
            let first = &statement.tokens[0];
            let known = globals::all()
                .map(|global| global.name)
                .chain(["DATA", "PROC", "RUN", "QUIT"]);
            return Err(
                Error::user("Statement is not valid or it is used out of proper order.")
                    .at(first.span)
                    .suggesting(&first.text, known),
            );
        }
        Ok(true)
    }

    /// Runs `work` as a step: reports its failure, sets SYSERR, ends its page and notes its time.
    pub(crate) fn step(&self, title: &str, work: impl FnOnce() -> Result<()>) {
        let (real, cpu) = (Instant::now(), ProcessTime::try_now());
        let is_outermost = self.log.borrow().step_codes.is_empty();
        if is_outermost {
            self.activity.replace(Some(title.to_owned()));
        }
        self.log.borrow_mut().step_codes.push(0);
        let outer = self.begin_step_output();
        let outcome = if self.log.borrow().step_codes.len() > MAX_STEP_DEPTH {
            self.stop(None);
            Err(Error::resource(format!(
                "Steps are nested more than {MAX_STEP_DEPTH} deep."
            )))
        } else {
            shielded(work)
        };
        // This also closes the step's tables in databases, whose snapshots hold locks.
        self.log_source_messages();
        self.engine
            .take_notes()
            .into_iter()
            .for_each(|note| self.note(note));
        if let Err(error) = &outcome {
            self.report_and_stop_if_cancelled(error);
            self.note("The SAS System stopped processing this step because of errors.");
        }
        if let Err(error) = self.end_step_output(outer) {
            self.report(&error);
        }
        if is_outermost {
            self.activity.replace(None);
        }
        let code = self.log.borrow_mut().step_codes.pop().unwrap_or(0);
        self.set_automatic("SYSERR", code);
        if code == ERROR_CODE && outcome.is_err() && self.flag("SYNTAXCHECK") {
            self.enter_syntax_check_mode();
        }
        if self.flag("STIMER") {
            let cpu = cpu
                .and_then(|start| start.try_elapsed())
                .unwrap_or_default();
            self.note(format!(
                "{title} used (Total process time):\nreal time           {}\ncpu time            {}\n",
                elapsed(real.elapsed()),
                elapsed(cpu)
            ));
        }
        self.log.borrow_mut().flush();
    }

    pub(crate) fn report_and_stop_if_cancelled(&self, error: &Error) {
        self.report(error);
        if self.engine.cancel.is_requested() {
            self.stop(Some(2));
        }
    }
}

/// A null statement, or a RUN or QUIT with no step to end.
fn is_idle(statement: &Statement) -> bool {
    statement.tokens.is_empty() || statement.starts_with("run") || statement.starts_with("quit")
}

/// Turns a panic into an error, so that a bug in one step costs no more than that step.
fn shielded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Error::internal(text.unwrap_or("a panic")))
    })
}

fn elapsed(time: Duration) -> String {
    let hundredths = (time.as_millis() + 5) / 10;
    let (minutes, seconds, fraction) = (hundredths / 6000, hundredths / 100 % 60, hundredths % 100);
    match minutes {
        0 => format!("{seconds}.{fraction:02} seconds"),
        1..60 => format!("{minutes}:{seconds:02}.{fraction:02}"),
        _ => format!(
            "{}:{:02}:{seconds:02}.{fraction:02}",
            minutes / 60,
            minutes % 60
        ),
    }
}

#[cfg(test)]
mod tests {
    use caslet_values::ErrorKind;

    use super::*;

    #[test]
    fn times_read_as_in_sas() {
        assert_eq!(elapsed(Duration::from_millis(1_234)), "1.23 seconds");
        assert_eq!(elapsed(Duration::from_millis(59_999)), "1:00.00");
        assert_eq!(elapsed(Duration::from_secs(3_725)), "1:02:05.00");
    }

    #[test]
    fn a_panic_becomes_an_internal_error() {
        let error = shielded::<()>(|| panic!("index {} is out of range", 7)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
        assert!(error.message().ends_with("index 7 is out of range"));
    }
}
