//! A worker: it holds blocks, and runs tasks on them.

mod guard;
mod node;
mod site;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use caslet_engine::Engine;
use caslet_store::{DataSource, SourceDefinition};
use caslet_values::{Cancel, Error, ErrorKind, Result, root_cause};
pub(crate) use guard::Guard;
pub(crate) use node::Node;
pub(crate) use site::{Site, Stowage, Stower};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use url::Url;

use crate::dispatch;
use crate::net::{
    CALL_PATH, CONNECTION_WINDOW, ClusterKey, JOIN_PATH, Join, STREAM_WINDOW, VERSION, runtime,
    wire,
};

const WATCH_INTERVAL: Duration = Duration::from_millis(100);
const JOIN_INTERVAL: Duration = Duration::from_secs(1);
/// The silence after which a worker asks whether it is still a member. Pings come several times as often.
const DOUBT_AFTER: Duration = Duration::from_secs(2);
const LARGEST_FRAME: u32 = 1 << 20;

pub type OpenSource = fn(&SourceDefinition, &Engine) -> Result<Arc<dyn DataSource>>;

/// A path with its links followed.
pub type RealPlace = fn(&Path) -> Option<PathBuf>;

pub struct WorkerOptions {
    /// The controller.
    pub join: String,
    /// By default, a free port of the address that leads to the controller.
    pub listen: Option<SocketAddr>,
    /// The host by which other nodes reach it, where that is not its own address.
    pub advertise: Option<String>,
    pub key: ClusterKey,
    pub engine: Engine,
    pub open_source: OpenSource,
    pub real_place: RealPlace,
    /// Has it hand its blocks to the others, and end.
    pub leave: Cancel,
}

/// Returns when the worker has left. It waits for a controller that is not there, and joins again one that has lost it.
pub fn run_worker(options: WorkerOptions) -> Result<()> {
    runtime()?.block_on(serve(options))
}

/// This machine's address on the way to the controller. No packet is sent.
fn own_address(controller: &Url) -> std::io::Result<IpAddr> {
    let mut addresses = controller.socket_addrs(|| None)?;
    addresses.sort_by_key(SocketAddr::is_ipv6);
    let target = addresses
        .first()
        .ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let socket = UdpSocket::bind((
        if target.is_ipv4() {
            IpAddr::from(Ipv4Addr::UNSPECIFIED)
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        },
        0,
    ))?;
    socket.connect(target)?;
    Ok(socket.local_addr()?.ip())
}

/// At the port after the worker's own, where that was given. Without a door, a worker takes no rows from agents or Spark.
fn open_door(listen: SocketAddr, address: &str, engine: &Engine) -> String {
    let port = if listen.port() == 0 {
        0
    } else {
        listen.port().wrapping_add(1)
    };
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    let door = caslet_agent::open_door(SocketAddr::new(listen.ip(), port), host, engine.clone());
    door.inspect_err(|cause| tracing::warn!(%cause, "agents cannot reach this worker"))
        .unwrap_or_default()
}

async fn serve(
    WorkerOptions {
        join,
        listen,
        advertise,
        key,
        engine,
        open_source,
        real_place,
        leave,
    }: WorkerOptions,
) -> Result<()> {
    let url = Url::parse(&join)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .and_then(|url| url.join(JOIN_PATH).ok());
    let url = url.ok_or_else(|| {
        Error::user(format!(
            "\"{join}\" is not the URL of a controller, such as https://controller:8777."
        ))
    })?;
    let own = || {
        own_address(&url)
            .map_err(|cause| Error::resource(format!("Cannot find the way to {join}: {cause}.")))
    };
    let listen = listen.map_or_else(|| own().map(|own| SocketAddr::new(own, 0)), Ok)?;
    if !listen.ip().is_loopback() {
        key.check_fit_for_a_network()?;
    }
    let cannot_listen = |cause| Error::resource(format!("Cannot listen on {listen}: {cause}."));
    let incoming = TcpIncoming::bind(listen)
        .map_err(cannot_listen)?
        .with_nodelay(Some(true));
    let bound = incoming.local_addr().map_err(cannot_listen)?;
    let address = match advertise {
        Some(host) => host.parse().map_or_else(
            |_| format!("{host}:{}", bound.port()),
            |ip| SocketAddr::new(ip, bound.port()).to_string(),
        ),
        None if bound.ip().is_unspecified() => SocketAddr::new(own()?, bound.port()).to_string(),
        None => bound.to_string(),
    };
    let mut node = Node::new(&key, engine, open_source, real_place, leave)?;
    node.door = open_door(listen, &address, &node.engine);
    let node = Arc::new(node);
    let calls = post(node::answer)
        .with_state(node.clone())
        .layer(DefaultBodyLimit::disable());
    let routes =
        dispatch::service(node.links.clone(), Arc::new(node.clone())).route(CALL_PATH, calls);
    let server = Server::builder()
        .tls_config(key.server_tls()?.timeout(node.links.patience()))
        .map_err(Error::internal)?
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(LARGEST_FRAME)
        .max_concurrent_streams(u32::MAX)
        .http2_keepalive_interval(Some(Duration::from_secs(30)))
        .http2_keepalive_timeout(Some(Duration::from_secs(120)))
        .add_routes(routes.into())
        .serve_with_incoming(incoming);
    tokio::select! {
        ended = tokio::spawn(server) => Err(Error::resource(format!("The worker stopped listening: {ended:?}."))),
        left = stay_joined(&node, &url, &address, &key) => left,
    }
}

async fn stay_joined(node: &Node, url: &Url, address: &str, key: &ClusterKey) -> Result<()> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_built_in_root_certs(url.scheme() == "https")
        .pool_max_idle_per_host(0);
    let client = client
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .map_err(Error::internal)?;
    let mut complaint = None;
    while !node.is_dismissed() {
        let silence = node.silence();
        if node.leave.is_requested()
            && silence.is_none_or(|silence| silence > node.links.patience())
        {
            break;
        }
        if node.leave.is_requested() || silence.is_some_and(|silence| silence < DOUBT_AFTER) {
            tokio::time::sleep(WATCH_INTERVAL).await;
            continue;
        }
        let known_as = node.id();
        let request = wire::encode(&Join {
            address: address.to_owned(),
            version: VERSION.to_owned(),
            known_as,
        })?;
        let request = client
            .post(url.clone())
            .timeout(2 * node.links.patience())
            .body([&request[..], &key.proof(&request)].concat());
        match ask_to_join(request).await {
            Ok(()) if node.id() != known_as => {
                tracing::info!(address, "joined the controller");
                complaint = None;
                continue;
            }
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::User => return Err(error),
            Err(error) if complaint.as_ref() == Some(&error) => {}
            Err(error) => {
                tracing::warn!(cause = %error, "not joined yet");
                complaint = Some(error);
            }
        }
        tokio::time::sleep(JOIN_INTERVAL).await;
    }
    Ok(())
}

async fn ask_to_join(request: reqwest::RequestBuilder) -> Result<()> {
    let unreachable = |cause: reqwest::Error| {
        Error::resource(format!(
            "Cannot reach the controller: {}.",
            root_cause(&cause)
        ))
    };
    let response = request.send().await.map_err(unreachable)?;
    let (status, text) = (
        response.status(),
        response.text().await.map_err(unreachable)?,
    );
    match status {
        _ if status.is_success() => Ok(()),
        _ if status.is_server_error() => Err(Error::resource(format!(
            "The controller answered {status}. {text}"
        ))),
        _ => Err(Error::user(format!(
            "The controller refused the worker ({status}). {text}"
        ))),
    }
}
