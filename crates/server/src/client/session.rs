//! One session on the server.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use arrow_flight::{Action, FlightData, FlightDescriptor, PutResult};
use bytes::Bytes;
use caslet_actions::{Dictionary, RemoteSession, Response};
use caslet_store::Library;
use caslet_values::{Error, Message, Result, locked};
use futures::StreamExt;
use futures::stream::BoxStream;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

use super::Connection;
use super::library::RemoteLibrary;
use crate::flight::messages::{Answer, Ask, SEAL, decoded, encoded};
use crate::flight::values::{Form, Tables, dictionary_from_json, dictionary_to_json, malformed};

const FILE_CHUNK_BYTES: u64 = 1 << 20;
/// What an upload holds back while the network is busy.
const PARTS_AHEAD: usize = 4;

/// A session by its name, for the libraries and tables that use it.
#[derive(Clone)]
pub(super) struct Link {
    pub connection: Arc<Connection>,
    id: String,
}

pub(super) struct Session {
    link: Link,
    /// The session does not time out while this is open.
    hold: Mutex<Option<Streaming<arrow_flight::Result>>>,
}

/// An upload in progress. Dropping it leaves nothing on the server.
pub(super) struct Upload<T> {
    connection: Arc<Connection>,
    parts: Option<mpsc::Sender<T>>,
    is_whole: Arc<AtomicBool>,
    reply: Option<Streaming<PutResult>>,
}

impl Link {
    pub fn ask(&self) -> Ask {
        Ask {
            session: Some(self.id.clone()),
            form: Form::Sas,
            ..Ask::default()
        }
    }

    /// The first result, and the stream of any others.
    pub fn begin(
        &self,
        kind: &str,
        body: Bytes,
    ) -> impl Future<Output = Result<(Bytes, Streaming<arrow_flight::Result>), Status>> + use<>
    {
        let request = self.connection.request(Action::new(kind, body));
        let mut service = self.connection.service();
        async move {
            let mut results = service.do_action(request).await?.into_inner();
            Ok((results.message().await?.unwrap_or_default().body, results))
        }
    }

    fn exchange(&self, kind: &str, body: Bytes) -> Result<Bytes> {
        let begun = self.begin(kind, body);
        self.connection.wait(async move {
            let (reply, mut rest) = begun.await?;
            // A stream that is dropped before its end is reset, and servers bear only so many resets.
            rest.message().await.map(|_| reply)
        })
    }

    pub fn act<T: DeserializeOwned>(&self, kind: &str, ask: &Ask) -> Result<T> {
        decoded(&self.exchange(kind, encoded(ask)?)?)
    }

    /// `encode` turns the parts into messages, of which the first takes the descriptor.
    pub fn upload<T: Send + 'static>(
        &self,
        ask: Ask,
        encode: impl FnOnce(FlightDescriptor, ReceiverStream<T>) -> BoxStream<'static, FlightData>,
    ) -> Result<Upload<T>> {
        let descriptor = FlightDescriptor::new_cmd(encoded(&Ask {
            sealed: true,
            ..ask
        })?);
        let (parts, queue) = mpsc::channel(PARTS_AHEAD);
        let is_whole = Arc::<AtomicBool>::default();
        let flag = is_whole.clone();
        let seal = futures::stream::iter([FlightData::new().with_app_metadata(SEAL)])
            .filter(move |_| std::future::ready(flag.load(Ordering::SeqCst)));
        let request = self.connection.request(Messages(
            encode(descriptor, queue.into()).chain(seal).boxed(),
        ));
        let mut service = self.connection.service();
        let reply = self
            .connection
            .wait(async move { service.do_put(request).await })?;
        Ok(Upload {
            connection: self.connection.clone(),
            parts: Some(parts),
            is_whole,
            reply: Some(reply.into_inner()),
        })
    }
}

/// A named stream, since the compiler cannot prove a future that holds a boxed one to be `Send`.
struct Messages(BoxStream<'static, FlightData>);

impl futures::Stream for Messages {
    type Item = FlightData;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<FlightData>> {
        self.0.poll_next_unpin(context)
    }
}

impl<T: Send + 'static> Upload<T> {
    pub fn send(&mut self, part: T) -> Result<()> {
        let parts = self.parts.clone();
        let sent = self.connection.wait(async move {
            let Some(parts) = parts else { return Ok(false) };
            Ok(parts.send(part).await.is_ok())
        })?;
        if sent {
            return Ok(());
        }
        self.outcome()
            .and(Err(malformed("the server ended the upload")))
    }

    pub fn finish<R: DeserializeOwned>(mut self) -> Result<R> {
        self.is_whole.store(true, Ordering::SeqCst);
        decoded(&self.outcome()?)
    }

    fn outcome(&mut self) -> Result<Bytes> {
        self.parts = None;
        let mut reply = self
            .reply
            .take()
            .ok_or_else(|| Error::internal("an upload ended twice"))?;
        self.connection.wait(async move {
            let result = reply.message().await?.unwrap_or_default();
            reply.message().await.map(|_| result.app_metadata)
        })
    }
}

impl Session {
    pub fn start(connection: Arc<Connection>, uuid: Option<&str>) -> Result<Self> {
        let mut link = Link {
            connection,
            id: String::new(),
        };
        let ask = Ask {
            session: uuid.map(str::to_owned),
            ..Ask::default()
        };
        let (id, hold) = link.connection.wait(link.begin("start", encoded(&ask)?))?;
        link.id = String::from_utf8_lossy(&id).into_owned();
        Ok(Self {
            link,
            hold: Mutex::new(Some(hold)),
        })
    }

    fn send_file(&self, path: &Path, ask: Ask) -> Result<Answer> {
        let failed = |cause| Error::io("read", path, cause);
        let mut file = File::open(path).map_err(failed)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let ask = Ask {
            file: Some(name.into_owned()),
            ..ask
        };
        let mut upload = self.link.upload(ask, |descriptor, chunks| {
            let chunks = chunks.map(|chunk: Vec<u8>| FlightData::new().with_data_body(chunk));
            futures::stream::iter([FlightData::new().with_descriptor(descriptor)])
                .chain(chunks)
                .boxed()
        })?;
        loop {
            let mut chunk = Vec::new();
            if file
                .by_ref()
                .take(FILE_CHUNK_BYTES)
                .read_to_end(&mut chunk)
                .map_err(failed)?
                == 0
            {
                return upload.finish();
            }
            upload.send(chunk)?;
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end();
    }
}

impl RemoteSession for Session {
    fn uuid(&self) -> &str {
        &self.link.id
    }

    fn call(
        &self,
        action: &str,
        given: &Dictionary,
        file: Option<&Path>,
        log: &mut dyn FnMut(Message),
    ) -> Result<Response> {
        let ask = Ask {
            name: action.to_owned(),
            parameters: dictionary_to_json(given, Form::Sas)?,
            ..self.link.ask()
        };
        let answer = match file {
            Some(path) => self.send_file(path, ask)?,
            None => self.link.act("call", &ask)?,
        };
        answer.log.into_iter().for_each(log);
        answer.error.map_or(Ok(()), Err)?;
        let mut response = Response::default();
        (response.results, response.warned) = (
            dictionary_from_json(&answer.results, Tables::Read)?,
            answer.warned,
        );
        Ok(response)
    }

    fn library(&self, caslib: Option<&str>) -> Arc<dyn Library> {
        Arc::new(RemoteLibrary::new(self.link.clone(), caslib))
    }

    fn delegate(&self, work: &[u8]) -> Result<Vec<u8>> {
        let body = [&encoded(&self.link.ask())?, &[0][..], work].concat();
        self.link.exchange("delegate", body.into()).map(Into::into)
    }

    fn set_connected(&self, connected: bool) -> Result<()> {
        let Link { connection, id } = &self.link;
        let again = connected
            .then(|| Self::start(connection.clone(), Some(id)))
            .transpose()?;
        *locked(&self.hold) = again.and_then(|again| locked(&again.hold).take());
        Ok(())
    }

    fn end(&self) {
        if locked(&self.hold).take().is_some() {
            // A session that cannot be reached ends by its time-out.
            let _ = self.link.act::<()>("end", &self.link.ask());
        }
    }
}
