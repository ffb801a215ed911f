//! One call to an agent, and what comes back besides its answer.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use caslet_values::{Cancel, Error, Message, Result, locked};

use super::links::Link;
use crate::line::Line;
use crate::protocol::{Call, Frame, Reply, out_of_turn};

/// Clones share the log.
#[derive(Clone, Default)]
pub(crate) struct Caller {
    pub cancel: Cancel,
    pub trace: Option<PathBuf>,
    pub log: Arc<Mutex<Vec<Message>>>,
}

impl Caller {
    pub fn detached(cancel: &Cancel) -> Self {
        Self {
            cancel: cancel.clone(),
            ..Self::default()
        }
    }

    pub fn take_log(&self) -> Vec<Message> {
        std::mem::take(&mut locked(&self.log))
    }

    pub fn start(&self, link: &Link, call: Call) -> Result<Line> {
        let line = link.line(&self.cancel)?;
        line.send(&Frame::Call(Box::new(call)), &self.cancel)
            .map(|()| line)
    }

    /// For a call whose answer has no rows.
    pub fn call(&self, link: &Link, call: Call) -> Result<(Reply, Line)> {
        let mut line = self.start(link, call)?;
        Ok((self.reply(&mut line)?, line))
    }

    pub fn reply(&self, line: &mut Line) -> Result<Reply> {
        self.answer(line, &mut |_| Err(out_of_turn()))
    }

    /// Only the agent's word that it is done ends the rows, so a broken line never passes for a short table.
    pub fn answer(
        &self,
        line: &mut Line,
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<Reply> {
        loop {
            match self.next(line)? {
                (Frame::Done(outcome), _) => return outcome,
                (_, Some(rows)) => take(rows)?,
                _ => return Err(out_of_turn()),
            }
        }
    }

    /// The next frame that is neither for the log nor for the trace.
    pub fn next(&self, line: &mut Line) -> Result<(Frame, Option<RecordBatch>)> {
        loop {
            match line.receive(&self.cancel)? {
                (Frame::Log(message), _) => locked(&self.log).push(Message {
                    span: None,
                    ..message
                }),
                (Frame::Trace(text), _) => self.add_to_trace(&text)?,
                other => return Ok(other),
            }
        }
    }

    fn add_to_trace(&self, text: &str) -> Result<()> {
        let Some(path) = &self.trace else {
            return Ok(());
        };
        let file = File::options().append(true).create(true).open(path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|cause| Error::io("write the trace file", path, cause))
    }
}
