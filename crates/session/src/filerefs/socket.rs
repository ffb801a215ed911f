//! The SOCKET device: a TCP connection to another program's port, as a file.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use caslet_values::{Access, Cancel, Error, Result};

use crate::Session;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a silent peer can keep a cancelled step waiting.
pub(super) const PATIENCE: Duration = Duration::from_millis(100);

pub(super) struct Socket {
    stream: TcpStream,
    cancel: Cancel,
}

pub(super) fn cancelled() -> io::Error {
    io::Error::other("the step was cancelled")
}

/// `host:port`. Without a host it is this machine.
pub(super) fn address(written: &str) -> Result<String> {
    match written.trim().rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => {
            let host = if host.is_empty() { "localhost" } else { host };
            Ok(format!("{host}:{port}"))
        }
        _ => Err(Error::user(format!(
            "The device SOCKET needs 'host:port', not '{written}'."
        ))),
    }
}

impl Session {
    pub(super) fn connect_socket(&self, address: &str) -> Result<Socket> {
        self.allow(Access::Host(address))?;
        let connect = || {
            let mut failure = io::Error::from(ErrorKind::AddrNotAvailable);
            for candidate in address.to_socket_addrs()? {
                match TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT) {
                    Ok(stream) => {
                        stream.set_read_timeout(Some(PATIENCE))?;
                        return stream.set_write_timeout(Some(PATIENCE)).map(|()| stream);
                    }
                    Err(cause) => failure = cause,
                }
            }
            Err(failure)
        };
        Ok(Socket {
            stream: connect().map_err(|cause| Error::io("connect to", address.as_ref(), cause))?,
            cancel: self.engine.cancel.clone(),
        })
    }
}

impl Socket {
    fn until_done(
        &mut self,
        mut attempt: impl FnMut(&mut TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            if self.cancel.is_requested() {
                return Err(cancelled());
            }
            match attempt(&mut self.stream) {
                Err(cause)
                    if matches!(
                        cause.kind(),
                        ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                    ) => {}
                outcome => return outcome,
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.until_done(|stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.until_done(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
