//! Sends statements to MySQL or MariaDB, and hands out the rows' packets as they are. The client libraries would build
//! a value for each cell, which takes as long as all that the server does.

use std::time::Duration;

use caslet_values::{Error, Result};
use mysql_common::constants::{CapabilityFlags, Command, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{
    Column, ComStmtClose, ComStmtExecuteRequestBuilder, CommonOkPacket, OkPacket,
    OkPacketDeserializer, OkPacketKind, OldEofPacket, StmtPacket,
};

use super::handshake::log_in;
use super::packets::{Packets, complaint, serialized};
use crate::login::Login;

const UPLOAD_CHUNK_BYTES: usize = 1 << 16;
const KILL_WAIT: Duration = Duration::from_secs(2);

/// What the server has still to send.
#[derive(Clone, Copy, PartialEq)]
enum Due {
    Nothing,
    Result,
    Rows,
}

pub struct Client {
    packets: Packets,
    id: u32,
    due: Due,
    prepared: Option<u32>,
    /// Of the last statement that returned no rows.
    pub changed_rows: u64,
    pub warnings: u16,
}

fn status<'a, Kind: OkPacketKind>(packet: &'a [u8]) -> Option<OkPacket<'a>> {
    let parsed = ParseBuf(packet).parse::<OkPacketDeserializer<'a, Kind>>(CapabilityFlags::empty());
    parsed.ok().map(OkPacketDeserializer::into_inner)
}

fn due_after(status: &OkPacket<'_>) -> Due {
    if status
        .status_flags()
        .contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS)
    {
        Due::Result
    } else {
        Due::Nothing
    }
}

impl Client {
    pub fn connect(login: &Login) -> Result<Self> {
        let mut packets = Packets::connect(login)?;
        let id = log_in(&mut packets)?;
        packets.deadline = None;
        Ok(Self {
            packets,
            id,
            due: Due::Nothing,
            prepared: None,
            changed_rows: 0,
            warnings: 0,
        })
    }

    /// Any packet but a row's.
    fn packet(&mut self) -> Result<Vec<u8>> {
        self.packets.is_receiving = false;
        let packet = self.packets.receive()?.to_vec();
        let Some(text) = complaint(&packet) else {
            return Ok(packet);
        };
        self.due = Due::Nothing;
        Err(self.packets.login.failure(String::from_utf8_lossy(text)))
    }

    fn columns(&mut self, count: u64) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for _ in 0..count {
            let column = ParseBuf(&self.packet()?).parse(());
            columns.push(column.map_err(|_| self.packets.damaged())?);
        }
        if count > 0 {
            self.packet()?;
        }
        Ok(columns)
    }

    fn command(&mut self, command: Command, sql: &str) -> Result<()> {
        self.finish()?;
        if let Some(statement) = self.prepared.take() {
            self.packets
                .start(&serialized(&ComStmtClose::new(statement)))?;
        }
        self.due = Due::Result;
        self.packets
            .start(&[&[command as u8], sql.as_bytes()].concat())
    }

    /// Starts statements, and returns the columns of the first. Its rows are text.
    /// `upload` is what LOAD DATA LOCAL gets, whatever file the server asks for.
    pub fn query(&mut self, sql: &str, upload: Option<&[u8]>) -> Result<Vec<Column>> {
        self.command(Command::COM_QUERY, sql)?;
        self.result(upload)
    }

    /// As [`Client::query`], for one statement whose rows are binary.
    pub fn query_prepared(&mut self, sql: &str) -> Result<Vec<Column>> {
        self.command(Command::COM_STMT_PREPARE, sql)?;
        let statement = ParseBuf(&self.packet()?).parse::<StmtPacket>(());
        let statement = statement.map_err(|_| self.packets.damaged())?;
        self.prepared = Some(statement.statement_id());
        self.columns(statement.num_params().into())?;
        self.columns(statement.num_columns().into())?;
        if statement.num_params() > 0 {
            self.due = Due::Nothing;
            return Err(self
                .packets
                .login
                .failure("the query has a ? that stands for no value"));
        }
        let (request, _) = ComStmtExecuteRequestBuilder::new(statement.statement_id()).build(&[]);
        self.packets.start(&serialized(&request))?;
        self.result(None)
    }

    fn result(&mut self, upload: Option<&[u8]>) -> Result<Vec<Column>> {
        let packet = self.packet()?;
        if let Some(status) = status::<CommonOkPacket>(&packet) {
            self.due = due_after(&status);
            (self.changed_rows, self.warnings) = (status.affected_rows(), status.warnings());
            return Ok(Vec::new());
        }
        if packet.first() == Some(&0xfb) {
            let Some(upload) = upload else {
                // The only refusal that the protocol has is an empty file, which would load as a success.
                self.packets.abandon();
                return Err(Error::unsupported("LOAD DATA LOCAL in SQL pass-through"));
            };
            for chunk in upload.chunks(UPLOAD_CHUNK_BYTES).chain([&[][..]]) {
                self.packets.send(chunk)?;
            }
            return self.result(None);
        }
        let count = ParseBuf(&packet).checked_eat_lenenc_int();
        let count = count
            .filter(|&count| count > 0)
            .ok_or_else(|| self.packets.damaged())?;
        let columns = self.columns(count)?;
        (self.due, self.changed_rows) = (Due::Rows, 0);
        Ok(columns)
    }

    /// The next row of the current result.
    #[inline]
    pub fn row<T>(&mut self, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
        if self.due != Due::Rows {
            return Ok(None);
        }
        self.packets.is_receiving = true;
        let packet = self.packets.receive()?;
        if let Some(text) = complaint(packet) {
            let text = String::from_utf8_lossy(text).into_owned();
            self.due = Due::Nothing;
            return Err(self.packets.login.failure(text));
        }
        // A row that starts with this byte holds a value of at least 16 MB.
        if packet.len() < 9
            && packet.first() == Some(&OldEofPacket::HEADER)
            && let Some(status) = status::<OldEofPacket>(packet)
        {
            self.due = due_after(&status);
            return Ok(None);
        }
        decode(packet).map(Some)
    }

    /// Reads all that is due, since a later statement of several may fail too.
    pub fn finish(&mut self) -> Result<()> {
        loop {
            match self.due {
                Due::Nothing => return Ok(()),
                Due::Result => drop(self.result(None)?),
                Due::Rows => drop(self.row(|_| Ok(()))?),
            }
        }
    }

    /// A server notices that its client has gone only when it next writes.
    fn kill(&self) -> Result<()> {
        let mut packets = Packets::connect(&self.packets.login.uncancelled())?;
        packets.deadline = Some(tokio::time::Instant::now() + KILL_WAIT);
        log_in(&mut packets)?;
        let statement = format!("KILL {}", self.id);
        packets.start(&[&[Command::COM_QUERY as u8], statement.as_bytes()].concat())?;
        packets.receive()?;
        packets.close_with(&[Command::COM_QUIT as u8]);
        Ok(())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if self.due == Due::Nothing {
            self.packets.close_with(&[Command::COM_QUIT as u8]);
        } else {
            drop(self.kill());
        }
    }
}
