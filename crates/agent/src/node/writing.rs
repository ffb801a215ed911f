//! Saves and SQL pass-through, each on a line of its own.

use arrow::array::RecordBatch;
use caslet_store::{SqlConnection, TableInfo, TableWriter};
use caslet_values::{Host, Result};

use super::Caller;
use super::table::release;
use crate::line::Line;
use crate::protocol::{Call, Frame, Reply, out_of_turn};

/// The agent drops what it has written unless it hears of the commit. The text is the table's address.
pub(super) struct AgentWriter(pub Line, pub Caller, pub String);

impl TableWriter for AgentWriter {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        let Self(line, caller, _) = self;
        let sent = blocks
            .into_iter()
            .try_for_each(|rows| line.send_rows(rows, &caller.cancel));
        // An agent that gave up has said why.
        sent.or_else(|lost| caller.reply(line).and(Err(lost)))
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        let Self(mut line, caller, address) = *self;
        release(&caller, &address);
        let sent = line.send(&Frame::Commit, &caller.cancel);
        match (caller.reply(&mut line)?, sent?) {
            (Reply::Notes(notes), ()) => Ok(caller
                .take_log()
                .into_iter()
                .map(|message| message.text)
                .chain(notes)
                .collect()),
            _ => Err(out_of_turn()),
        }
    }
}

pub(super) struct AgentConnection(pub Line, pub Caller);

impl SqlConnection for AgentConnection {
    fn execute(&mut self, statement: &str, host: &dyn Host) -> Result<Option<u64>> {
        let Self(line, caller) = self;
        line.send(
            &Frame::Call(Box::new(Call::Execute(statement.to_owned()))),
            &caller.cancel,
        )?;
        let reply = caller.reply(line);
        caller
            .take_log()
            .into_iter()
            .for_each(|message| host.log(message));
        match reply? {
            Reply::Count(rows) => Ok(rows),
            _ => Err(out_of_turn()),
        }
    }

    fn query(
        &mut self,
        query: &str,
        host: &dyn Host,
        create: &mut dyn FnMut(TableInfo) -> Result<Box<dyn TableWriter>>,
    ) -> Result<Box<dyn TableWriter>> {
        let Self(line, caller) = self;
        line.send(
            &Frame::Call(Box::new(Call::Query(query.to_owned()))),
            &caller.cancel,
        )?;
        let mut writer = match caller.next(line)?.0 {
            Frame::Columns(info) => create(info.into()),
            Frame::Done(Err(error)) => return Err(error),
            _ => return Err(out_of_turn()),
        };
        // Rows that cannot be kept are still read, so that the line is ready for the next statement.
        caller.answer(line, &mut |rows| {
            if let Some(error) = writer
                .as_mut()
                .ok()
                .and_then(|writer| writer.write(vec![rows]).err())
            {
                writer = Err(error);
            }
            Ok(())
        })?;
        caller
            .take_log()
            .into_iter()
            .for_each(|message| host.log(message));
        writer
    }
}
