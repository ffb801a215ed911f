//! The packets of MySQL's protocol, read in place from one buffer.

use std::io;

use bytes::{Buf, BytesMut};
use caslet_values::{Error, Result};
use futures::FutureExt;
use mysql_common::constants::MAX_PAYLOAD_LEN;
use mysql_common::proto::codec::packet_to_chunks;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;

use crate::connectors::blocking::{Blocking, KEEPALIVE};
use crate::login::Login;

/// A packet's length in three bytes, and its number.
const HEADER_BYTES: usize = 4;
/// Small enough to stay in the processor's cache.
const READ_BYTES: usize = 256 << 10;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Packets {
    /// Absent after any failure, which may have left half a packet in it.
    stream: Option<Box<dyn Stream>>,
    blocking: Blocking,
    pub login: Login,
    /// When waiting for the server becomes an error.
    pub deadline: Option<Instant>,
    /// Whether many rows are on their way.
    pub is_receiving: bool,
    input: BytesMut,
    /// The bytes of `input` that have been handed out.
    taken: usize,
    /// A packet that came in several chunks.
    joined: Vec<u8>,
    next_number: u8,
}

async fn dial(server: &str, port: u16) -> io::Result<Box<dyn Stream>> {
    #[cfg(unix)]
    if server.starts_with('/') {
        return Ok(Box::new(tokio::net::UnixStream::connect(server).await?));
    }
    let stream = TcpStream::connect((server, port)).await?;
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    Ok(Box::new(stream))
}

/// `work`, with its failures worded.
async fn in_time<T>(
    login: &Login,
    deadline: Option<Instant>,
    work: impl Future<Output = io::Result<T>>,
) -> Result<T> {
    let outcome = match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline, work)
            .await
            .map_err(|_| login.failure("the server did not answer in time"))?,
        None => work.await,
    };
    outcome.map_err(|cause| login.failure(format!("the connection failed: {cause}")))
}

impl Packets {
    /// The deadline is that of the login.
    pub fn connect(login: &Login) -> Result<Self> {
        let settings = &login.settings;
        let (server, port) = (settings.server()?, settings.port()?.unwrap_or_default());
        let deadline = Instant::now().checked_add(settings.login_timeout()?);
        let blocking = Blocking::new(&login.cancel)?;
        Ok(Self {
            stream: Some(blocking.run(in_time(login, deadline, dial(&server, port)))?),
            blocking,
            login: login.clone(),
            deadline,
            is_receiving: false,
            input: BytesMut::new(),
            taken: 0,
            joined: Vec::new(),
            next_number: 0,
        })
    }

    fn take_stream(&mut self) -> Result<Box<dyn Stream>> {
        self.stream
            .take()
            .ok_or_else(|| self.login.failure("the connection was lost"))
    }

    pub fn start_tls(&mut self, config: ClientConfig) -> Result<()> {
        // Bytes that came before the handshake must not pass for encrypted ones.
        if self.taken < self.input.len() {
            return Err(self.damaged());
        }
        let name = ServerName::try_from(self.login.settings.server()?)
            .map_err(|cause| self.login.failure(cause))?;
        let shaking =
            TlsConnector::from(std::sync::Arc::new(config)).connect(name, self.take_stream()?);
        let secure = in_time(&self.login, self.deadline, shaking);
        self.stream = Some(Box::new(self.blocking.run(secure)?));
        Ok(())
    }

    pub fn abandon(&mut self) {
        (self.stream, self.taken) = (None, self.input.len());
    }

    #[cold]
    pub fn damaged(&mut self) -> Error {
        self.abandon();
        self.login
            .failure("the server's answer does not follow MySQL's protocol")
    }

    /// Sends the first packet of an exchange.
    pub fn start(&mut self, payload: &[u8]) -> Result<()> {
        self.next_number = 0;
        self.send(payload)
    }

    pub fn send(&mut self, mut payload: &[u8]) -> Result<()> {
        let (mut stream, mut chunks) = (self.take_stream()?, BytesMut::new());
        self.next_number = packet_to_chunks(self.next_number, &mut payload, &mut chunks);
        self.blocking
            .run(in_time(&self.login, self.deadline, async {
                stream.write_all(&chunks).await?;
                stream.flush().await
            }))?;
        self.stream = Some(stream);
        Ok(())
    }

    /// Makes the input hold `bytes` that were not handed out.
    #[cold]
    fn fill(&mut self, bytes: usize) -> Result<()> {
        let mut stream = self.take_stream()?;
        self.input.advance(std::mem::take(&mut self.taken));
        self.input.reserve(bytes.max(READ_BYTES));
        let input = &mut self.input;
        let reading = in_time(&self.login, self.deadline, async {
            while input.len() < bytes {
                if stream.read_buf(input).await? == 0 {
                    return Err(io::Error::other("the server closed it"));
                }
            }
            // TLS gives one record at a time. A failure shows again at the next read.
            while input.len() < input.capacity()
                && matches!(stream.read_buf(input).now_or_never(), Some(Ok(1..)))
            {}
            Ok(())
        });
        if self.is_receiving {
            self.blocking.receive(reading)?;
        } else {
            self.blocking.run(reading)?;
        }
        self.stream = Some(stream);
        Ok(())
    }

    /// Takes a chunk, and returns its length.
    #[inline]
    fn chunk(&mut self) -> Result<usize> {
        loop {
            let rest = &self.input[self.taken..];
            let Some(&[low, middle, high, number]) = rest.first_chunk() else {
                self.fill(HEADER_BYTES)?;
                continue;
            };
            let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
            if rest.len() < HEADER_BYTES + length {
                self.fill(HEADER_BYTES + length)?;
                continue;
            }
            self.taken += HEADER_BYTES + length;
            self.next_number = number.wrapping_add(1);
            return Ok(length);
        }
    }

    #[inline]
    pub fn receive(&mut self) -> Result<&[u8]> {
        let mut length = self.chunk()?;
        if length < MAX_PAYLOAD_LEN {
            return Ok(&self.input[self.taken - length..self.taken]);
        }
        self.joined.clear();
        loop {
            self.joined
                .extend_from_slice(&self.input[self.taken - length..self.taken]);
            if length < MAX_PAYLOAD_LEN {
                return Ok(&self.joined);
            }
            length = self.chunk()?;
        }
    }

    /// Sends a last packet if that can be done at once, also after the step was cancelled.
    pub fn close_with(&mut self, mut payload: &[u8]) {
        if let Some(mut stream) = self.stream.take() {
            let mut chunks = BytesMut::new();
            packet_to_chunks(0, &mut payload, &mut chunks);
            self.blocking.attempt(async {
                stream.write_all(&chunks).await?;
                stream.shutdown().await
            });
        }
    }
}

/// The text of an error packet.
#[inline]
pub fn complaint(packet: &[u8]) -> Option<&[u8]> {
    match packet {
        [0xff, _, _, b'#', _, _, _, _, _, text @ ..] | [0xff, _, _, text @ ..] => Some(text),
        _ => None,
    }
}

pub fn serialized(packet: &impl mysql_common::proto::MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}
