//! The PIPE device: a command's output or input as a file.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};

use caslet_values::{Cancel, Error, Result};

use super::socket::{PATIENCE, cancelled};
use crate::host::start;

const PIECE_BYTES: usize = 1 << 16;

pub(super) struct Pipe {
    child: Child,
    /// Until it has been read to its end. A command that has more to say is stopped rather than waited for.
    output: Option<Output>,
}

/// A thread reads it, since a silent command must not keep a cancelled step waiting.
struct Output {
    pieces: Receiver<io::Result<Vec<u8>>>,
    piece: io::Cursor<Vec<u8>>,
    cancel: Cancel,
}

impl Pipe {
    pub fn from(mut command: Command, cancel: Cancel) -> Result<Self> {
        let mut child = start(command.stdout(Stdio::piped()))?;
        let (stdout, (sender, pieces)) = (child.stdout.take(), sync_channel(1));
        let output = Some(Output {
            pieces,
            piece: io::Cursor::default(),
            cancel,
        });
        let pipe = Self { child, output };
        let pump = move || {
            let (mut stdout, mut buffer) = (stdout?, vec![0; PIECE_BYTES]);
            loop {
                match stdout.read(&mut buffer) {
                    Ok(0) => return Some(()),
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    read => sender
                        .send(read.map(|length| buffer[..length].to_vec()))
                        .ok()?,
                }
            }
        };
        std::thread::Builder::new()
            .spawn(pump)
            .map_err(|cause| Error::resource(format!("Cannot start a thread: {cause}.")))?;
        Ok(pipe)
    }

    pub fn to(mut command: Command) -> Result<Self> {
        Ok(Self {
            child: start(command.stdin(Stdio::piped()))?,
            output: None,
        })
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(output) = &mut self.output {
            let length = output.piece.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            match output.pieces.recv_timeout(PATIENCE) {
                Ok(piece) => output.piece = io::Cursor::new(piece?),
                Err(RecvTimeoutError::Timeout) if output.cancel.is_requested() => {
                    return Err(cancelled());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => self.output = None,
            }
        }
        Ok(0)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.child
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::Unsupported)?
            .write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Pipe {
    /// As in SAS, the command's exit status is not a fault of the step.
    fn drop(&mut self) {
        if self.output.is_some() {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}
