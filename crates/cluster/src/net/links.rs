//! A node's connections to the workers.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use arrow_array::RecordBatch;
use bytes::Bytes;
use caslet_values::{Error, Result, locked, root_cause};
use http_body_util::{BodyExt, Full};
use serde::de::DeserializeOwned;
use tonic::body::Body;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tower::ServiceExt;

use super::{BlockId, CALL_PATH, Call, ClusterKey, Counters, Peer, wire};

pub const STREAM_WINDOW: u32 = 8 << 20;
/// So wide that a stream whose reader is slow holds up no other.
pub const CONNECTION_WINDOW: u32 = 1 << 30;

/// Questions about a worker's health have a connection of their own, so that they never queue behind blocks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Control,
    Bulk,
}

struct Open {
    patience: Duration,
    channels: HashMap<(String, Lane), Channel>,
}

pub struct Links {
    tls: ClientTlsConfig,
    open: Mutex<Open>,
    pub counters: Counters,
}

impl Links {
    pub fn new(key: &ClusterKey, patience: Duration) -> Result<Self> {
        Ok(Self {
            tls: key.client_tls()?,
            open: Mutex::new(Open {
                patience,
                channels: HashMap::new(),
            }),
            counters: Counters::default(),
        })
    }

    /// How long a silent peer is waited for.
    pub fn patience(&self) -> Duration {
        locked(&self.open).patience
    }

    pub fn reset(&self, patience: Duration) {
        *locked(&self.open) = Open {
            patience,
            channels: HashMap::new(),
        };
    }

    pub fn forget(&self, address: &str) {
        locked(&self.open)
            .channels
            .retain(|(known, _), _| known != address);
    }

    pub fn bulk_channel(&self, address: &str) -> Result<Channel> {
        self.channel(address, Lane::Bulk)
    }

    fn channel(&self, address: &str, lane: Lane) -> Result<Channel> {
        let (mut open, key) = (locked(&self.open), (address.to_owned(), lane));
        if let Some(channel) = open.channels.get(&key) {
            return Ok(channel.clone());
        }
        let invalid = |cause| {
            Error::user(format!(
                "{address} is not the address of a worker: {cause}."
            ))
        };
        let mut endpoint = Endpoint::from_shared(format!("https://{address}"))
            .and_then(|endpoint| endpoint.tls_config(self.tls.clone().timeout(open.patience)))
            .map_err(invalid)?
            .connect_timeout(open.patience)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        if lane == Lane::Bulk {
            endpoint = endpoint
                .http2_keep_alive_interval(open.patience / 4)
                .keep_alive_timeout(open.patience);
        }
        Ok(open
            .channels
            .entry(key)
            .or_insert(endpoint.connect_lazy())
            .clone())
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        peer: &Peer,
        call: &Call,
        payload: Vec<u8>,
    ) -> Result<(T, Bytes)> {
        let lane = if matches!(
            call,
            Call::Put { .. } | Call::Fetch { .. } | Call::Copy { .. }
        ) {
            Lane::Bulk
        } else {
            Lane::Control
        };
        let body = Body::new(Full::new(Bytes::from(wire::framed(
            &(peer.id, call),
            payload,
        )?)));
        let request = http::Request::post(CALL_PATH)
            .body(body)
            .map_err(Error::internal)?;
        let unreachable = |cause: &(dyn std::error::Error + 'static)| {
            Error::resource(format!(
                "Cannot reach the worker {}: {}.",
                peer.address,
                root_cause(cause)
            ))
        };
        let response = self
            .channel(&peer.address, lane)?
            .oneshot(request)
            .await
            .map_err(|cause| unreachable(&cause))?;
        let frame = response
            .into_body()
            .collect()
            .await
            .map_err(|cause| unreachable(&cause))?
            .to_bytes();
        let (answer, payload): (Result<T>, _) = wire::unframed(&frame)?;
        Ok((answer?, payload))
    }

    pub async fn call<T: DeserializeOwned>(&self, peer: &Peer, call: &Call) -> Result<T> {
        Ok(self.exchange(peer, call, Vec::new()).await?.0)
    }

    /// Sends an encoded block to the first of the holders, and from there on to the others.
    pub async fn put(&self, block: BlockId, holders: &[Peer], encoded: Vec<u8>) -> Result<()> {
        let Some((first, others)) = holders.split_first() else {
            return Ok(());
        };
        self.exchange::<()>(
            first,
            &Call::Put {
                block,
                others: others.to_vec(),
            },
            encoded,
        )
        .await
        .map(drop)
    }

    /// Asks each holder in turn.
    pub async fn fetch(
        &self,
        block: BlockId,
        holders: &[Peer],
        rows: Range<usize>,
        columns: Vec<usize>,
    ) -> Result<RecordBatch> {
        let (call, mut failure) = (
            Call::Fetch {
                block,
                rows,
                columns,
            },
            Error::resource("No worker that holds a block is left."),
        );
        for holder in holders {
            match self.exchange(holder, &call, Vec::new()).await {
                Ok(((), payload)) => {
                    self.counters
                        .add(|traffic| &mut traffic.fetched, payload.len());
                    return wire::decode_block(payload);
                }
                Err(cause) => failure = cause,
            }
        }
        Err(failure)
    }
}
