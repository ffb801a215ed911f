//! Runs a program as its lines arrive.

use std::cell::Cell;

use caslet_syntax::macros::{Awaited, Feed};
use caslet_values::Result;

use crate::Session;

/// Shows all that has happened before each wait for lines.
struct Attended<'a> {
    session: &'a Session,
    feed: &'a dyn Feed,
    has_ended: Cell<bool>,
}

impl Feed for Attended<'_> {
    fn name(&self) -> &str {
        self.feed.name()
    }

    fn lines(&self, awaited: Awaited) -> Result<Option<Vec<u8>>> {
        let session = self.session;
        if self.has_ended.get() || session.is_stopped() {
            return Ok(None);
        }
        // Results go first, as a client that has seen the log's last line waits no longer for them.
        if let Err(error) = session.flush_output() {
            session.report(&error);
        }
        session.log.borrow_mut().flush();
        let step = session.activity.replace(None);
        let awaited = match awaited {
            Awaited::Statement if step.is_some() => Awaited::Rest,
            awaited => awaited,
        };
        let lines = self.feed.lines(awaited);
        session.activity.replace(step);
        let is_needed = matches!(awaited, Awaited::Statement | Awaited::Rest);
        self.has_ended.set(is_needed && matches!(lines, Ok(None)));
        lines
    }
}

impl Session {
    /// Runs each statement as soon as it is whole, until the feed or the program ends.
    /// Cancelling drops the step and the lines in hand. The session then calls `cancelled`, and goes on.
    pub fn run_fed(&self, feed: &dyn Feed, cancelled: &dyn Fn()) {
        let feed = Attended {
            session: self,
            feed,
            has_ended: Cell::new(false),
        };
        while !feed.has_ended.get() && !self.is_stopped() {
            self.run_statements(&mut self.macros.statements(self).fed_by(&feed));
            if self.engine.cancel.is_requested() {
                self.engine.cancel.clear();
                self.resume();
                cancelled();
            }
        }
    }
}
