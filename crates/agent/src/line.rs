//! One Flight exchange, which any thread can use as if it were a blocking socket.

use std::sync::OnceLock;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow_flight::FlightData;
use arrow_flight::flight_service_client::FlightServiceClient;
use caslet_engine::scan;
use caslet_values::{Cancel, Error, Result, root_cause};
use futures::StreamExt;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::Channel;
use tonic::{Code, Status, Streaming};

use crate::blocks::{Compression, decoded, encoded};
use crate::protocol::{Frame, out_of_turn};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// The silence after which the other end is taken for lost.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);
const CANCEL_POLL: Duration = Duration::from_millis(50);
/// What waits at each end. With HTTP/2's windows, it is all that a slow reader lets the sender get ahead.
const MESSAGES_AHEAD: usize = 2;
/// Of the rows in a message, before they are packed.
const MESSAGE_BYTES: usize = 6 << 20;
/// Only a single row can make a message so large.
pub(crate) const LARGEST_MESSAGE: usize = 1 << 30;
pub(crate) const STREAM_WINDOW: u32 = 4 << 20;
/// So large that stalled lines never hold up the others.
pub(crate) const CONNECTION_WINDOW: u32 = 1 << 30;

/// Its threads only move bytes, so that heartbeats go on while the process is busy.
pub(crate) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
    let start = || {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let runtime = Builder::new_multi_thread()
            .worker_threads(cores.div_ceil(4).max(2))
            .enable_all()
            .build();
        runtime.map_err(|cause| Error::resource(format!("Cannot start a thread: {cause}.")))
    };
    RUNTIME.get_or_init(start).as_ref().map_err(Error::clone)
}

/// Waits on any thread, even one of another runtime.
pub(crate) fn wait<T>(cancel: &Cancel, work: impl Future<Output = Result<T>>) -> Result<T> {
    let _timers = runtime()?.enter();
    futures::executor::block_on(tokio::task::unconstrained(async {
        let mut work = std::pin::pin!(work);
        loop {
            match tokio::time::timeout(CANCEL_POLL, &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) => cancel.check()?,
            }
        }
    }))
}

pub(crate) fn message(frame: &Frame) -> Result<FlightData> {
    let bytes = rmp_serde::to_vec_named(frame).map_err(Error::internal)?;
    Ok(FlightData::new().with_app_metadata(bytes))
}

pub(crate) fn frame_of(message: &FlightData) -> Result<Frame> {
    rmp_serde::from_slice(&message.app_metadata)
        .map_err(|_| out_of_turn().with_help("Use the same version of caslet at both ends."))
}

/// Why a Flight call failed, to go inside a sentence.
pub fn cause_of(status: &Status) -> String {
    let cause = std::error::Error::source(status).map_or(status.message().to_owned(), root_cause);
    cause.trim_end_matches('.').to_owned()
}

/// An exchange that nobody is using yet. It costs no task and no heartbeat.
pub(crate) struct Parked {
    pub outgoing: mpsc::Sender<FlightData>,
    pub incoming: Streaming<FlightData>,
}

impl Parked {
    pub fn channel() -> (mpsc::Sender<FlightData>, ReceiverStream<FlightData>) {
        let (outgoing, queue) = mpsc::channel(MESSAGES_AHEAD);
        (outgoing, queue.into())
    }

    /// A refusal is an error of the kind `User`, and a node that cannot be reached one of the kind `Resource`.
    pub async fn dial(channel: Channel, first: &Frame) -> Result<Self> {
        let (outgoing, queue) = Self::channel();
        let mut client =
            FlightServiceClient::new(channel).max_decoding_message_size(LARGEST_MESSAGE);
        let messages = futures::stream::iter([message(first)?]).chain(queue);
        let incoming =
            client
                .do_exchange(messages)
                .await
                .map_err(|status| match status.code() {
                    Code::Unauthenticated | Code::FailedPrecondition => {
                        Error::user(status.message())
                    }
                    _ => Error::resource(format!("{}.", cause_of(&status))),
                })?;
        Ok(Self {
            outgoing,
            incoming: incoming.into_inner(),
        })
    }
}

/// Dropping it ends the exchange.
pub(crate) struct Line {
    outgoing: mpsc::Sender<FlightData>,
    incoming: mpsc::Receiver<(Frame, bytes::Bytes)>,
    /// Why the line is dead, once it is.
    fate: watch::Receiver<Option<Error>>,
    /// Requested when the other end has gone.
    pub hung_up: Cancel,
    pub compression: Compression,
}

impl Line {
    /// `peer` is as in "the agent NAME".
    pub fn new(
        Parked {
            outgoing,
            mut incoming,
        }: Parked,
        peer: String,
    ) -> Result<Self> {
        let (arrived, queue) = mpsc::channel(MESSAGES_AHEAD);
        let ((end, fate), hung_up) = (watch::channel(None), Cancel::default());
        let (beats, flag, alive) = (
            outgoing.downgrade(),
            hung_up.clone(),
            message(&Frame::Alive)?,
        );
        let beat = async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                // A full queue shows the other end as well as a heartbeat would that this one is alive.
                beats
                    .upgrade()
                    .inspect(|beats| _ = beats.try_send(alive.clone()));
            }
        };
        let listen = async move {
            loop {
                let message = match tokio::time::timeout(PATIENCE, incoming.message()).await {
                    Ok(Ok(Some(message))) => message,
                    Ok(Ok(None)) => return "it hung up".to_owned(),
                    Ok(Err(status)) => return cause_of(&status),
                    Err(_) => {
                        return format!("it has been silent for {} seconds", PATIENCE.as_secs());
                    }
                };
                match frame_of(&message) {
                    Ok(Frame::Alive) => {}
                    // After the line is dropped, the other end's last words are read, so that ours reach it.
                    Ok(frame) => _ = arrived.send((frame, message.data_body)).await,
                    Err(error) => return error.to_string(),
                }
            }
        };
        runtime()?.spawn(async move {
            let cause = tokio::select! { cause = listen => cause, never = beat => never };
            end.send_replace(Some(Error::resource(format!(
                "The connection to {peer} was lost: {cause}."
            ))));
            flag.request();
        });
        Ok(Self {
            outgoing,
            incoming: queue,
            fate,
            hung_up,
            compression: Compression::None,
        })
    }

    async fn death(&self) -> Error {
        let mut fate = self.fate.clone();
        let error = fate
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|error| error.clone());
        error.unwrap_or_else(out_of_turn)
    }

    async fn put(&self, message: FlightData) -> Result<()> {
        tokio::select! {
            Ok(()) = self.outgoing.send(message) => Ok(()),
            error = self.death() => Err(error),
        }
    }

    pub async fn say(&self, frame: &Frame) -> Result<()> {
        self.put(message(frame)?).await
    }

    pub async fn hear(&mut self) -> Result<(Frame, bytes::Bytes)> {
        match self.incoming.recv().await {
            Some(arrived) => Ok(arrived),
            None => Err(self.death().await),
        }
    }

    pub fn send(&self, frame: &Frame, cancel: &Cancel) -> Result<()> {
        wait(cancel, self.say(frame))
    }

    pub fn send_rows(&self, rows: RecordBatch, cancel: &Cancel) -> Result<()> {
        scan::cut_to_bytes(rows, MESSAGE_BYTES).try_for_each(|piece| {
            let body = encoded(&piece, self.compression)?;
            wait(
                cancel,
                self.put(message(&Frame::Rows)?.with_data_body(body)),
            )
        })
    }

    /// The next frame, with the block of a [`Frame::Rows`].
    pub fn receive(&mut self, cancel: &Cancel) -> Result<(Frame, Option<RecordBatch>)> {
        cancel.check()?;
        let (frame, body) = wait(cancel, self.hear())?;
        let rows = matches!(frame, Frame::Rows)
            .then(|| decoded(&body))
            .transpose()?;
        Ok((frame, rows))
    }
}
