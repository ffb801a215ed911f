//! The client behind `caslet run --server`, over Flight.

mod library;
mod session;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use arrow_flight::flight_service_client::FlightServiceClient;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use caslet_actions::{RemoteServer, RemoteSession};
use caslet_agent::cause_of;
use caslet_values::{Cancel, Error, Result};
use tokio::runtime::Runtime;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status};

use crate::flight::messages::error_of;

const CONNECT_TIME: Duration = Duration::from_secs(20);
const PING_TIME: Duration = Duration::from_secs(60);
const POLL_TIME: Duration = Duration::from_millis(50);
const WINDOW_BYTES: u32 = 8 << 20;

pub enum Login {
    Token(String),
    Password { user: String, password: String },
}

pub struct ClientOptions {
    pub url: String,
    pub login: Login,
    /// A PEM file of certificates to trust in place of the system's.
    pub authority: Option<PathBuf>,
    pub cancel: Cancel,
}

struct Connection {
    url: String,
    channel: Channel,
    authorization: AsciiMetadataValue,
    cancel: Cancel,
    /// It is never dropped, since the last table may go on one of its own threads, or on another runtime's.
    runtime: &'static Runtime,
}

struct Client(Arc<Connection>);

/// It connects when a program first needs CAS.
pub fn connect(options: ClientOptions) -> Result<Arc<dyn RemoteServer>> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build();
    let runtime =
        runtime.map_err(|cause| Error::resource(format!("Cannot start a thread: {cause}.")))?;
    let runtime = Box::leak(Box::new(runtime));
    let _context = runtime.enter();
    let authorization = match &options.login {
        Login::Token(token) => format!("Bearer {}", token.trim()),
        Login::Password { user, password } => format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        ),
    };
    Ok(Arc::new(Client(Arc::new(Connection {
        channel: endpoint(&options.url, options.authority.as_deref())?
            .0
            .connect_lazy(),
        authorization: authorization
            .parse()
            .map_err(|_| Error::user("The token has characters that no token has."))?,
        url: options.url,
        cancel: options.cancel,
        runtime,
    }))))
}

/// A server that a login may be sent to, and whether it is on this machine.
pub fn endpoint(url: &str, authority: Option<&Path>) -> Result<(Endpoint, bool)> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::user(format!("Cannot use the server {url}: {cause}."))
    };
    let endpoint = Endpoint::from_shared(url.to_owned())
        .map_err(|cause| invalid(&cause))?
        .connect_timeout(CONNECT_TIME)
        .http2_keep_alive_interval(PING_TIME)
        .keep_alive_timeout(PING_TIME)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(4 * WINDOW_BYTES);
    let host = endpoint
        .uri()
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']']);
    let is_loopback = host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|it| it.is_loopback());
    let secured = match endpoint.uri().scheme_str() {
        Some("https") => {
            let tls = match authority {
                Some(file) => {
                    let pem =
                        std::fs::read(file).map_err(|cause| Error::io("read", file, cause))?;
                    ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem))
                }
                None => ClientTlsConfig::new().with_native_roots(),
            };
            endpoint.tls_config(tls).map_err(|cause| invalid(&cause))
        }
        Some("http") if is_loopback => Ok(endpoint),
        Some("http") => Err(invalid(
            &"a login is sent to another machine only over https",
        )),
        _ => Err(invalid(&"its URL must start with http:// or https://")),
    };
    Ok((secured?, is_loopback))
}

impl Connection {
    fn service(&self) -> FlightServiceClient<Channel> {
        FlightServiceClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX)
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request
            .metadata_mut()
            .insert("authorization", self.authorization.clone());
        request
    }

    /// Waits on any thread, even one of another runtime. Cancelling drops the call, which stops it on the server.
    fn wait<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T, Status>> + Send + 'static,
    ) -> Result<T> {
        let (done, outcome) = sync_channel(1);
        let task = self
            .runtime
            .spawn(async move { done.send(call.await).is_ok() });
        loop {
            match outcome.recv_timeout(POLL_TIME) {
                Ok(outcome) => return outcome.map_err(|status| self.failure(&status)),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::internal("a call to the server panicked"));
                }
                Err(RecvTimeoutError::Timeout) => {
                    self.cancel.check().inspect_err(|_| task.abort())?
                }
            }
        }
    }

    fn failure(&self, status: &Status) -> Error {
        error_of(status).unwrap_or_else(|| {
            let (url, cause) = (&self.url, cause_of(status));
            match status.code() {
                Code::Unauthenticated => {
                    Error::user(format!("The server {url} refused the login."))
                }
                _ => Error::resource(format!("The call to the server {url} failed: {cause}.")),
            }
        })
    }
}

impl RemoteServer for Client {
    fn start(&self, uuid: Option<&str>) -> Result<Arc<dyn RemoteSession>> {
        Ok(Arc::new(session::Session::start(self.0.clone(), uuid)?))
    }
}
