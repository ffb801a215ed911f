//! Uploads in parts, as Spark makes them: begun and committed here, and sent to the workers where there are some.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use caslet_actions::User;
use caslet_agent::Reception;
use caslet_agent::staging::{LONGEST_PAUSE, Receipt, Upload};
use caslet_cluster::{Controller, SharedSource};
use caslet_engine::scan;
use caslet_store::TableInfo;
use caslet_values::{Error, Result, locked};
use serde::Deserialize;
use serde_json::json;
use tonic::Status;

use super::messages::{Ask, encoded, status_of};
use super::upload::{described, write_options};
use super::values::{Form, ipc_reader, malformed};
use super::{Lease, blocking, library};
use crate::Hub;
use crate::seats::Desk;

const MOST_PER_USER: usize = 256;

struct Begun {
    user: User,
    upload: Upload,
    info: TableInfo,
    ask: Ask,
    since: Instant,
}

/// By the upload's name.
#[derive(Default)]
pub(crate) struct Uploads(Mutex<HashMap<String, Begun>>);

fn absent() -> Error {
    Error::user("There is no such upload. It may have been committed already.")
}

impl Uploads {
    pub(super) fn check(&self, user: &User, stage: &str) -> Result<()> {
        locked(&self.0)
            .get(stage)
            .filter(|begun| begun.user == *user)
            .map(drop)
            .ok_or_else(absent)
    }

    fn take(&self, user: &User, stage: Option<&str>) -> Result<Begun> {
        let stage = stage.ok_or_else(absent)?;
        self.check(user, stage)?;
        locked(&self.0).remove(stage).ok_or_else(absent)
    }
}

/// Only a user who could make the table gets passes to the workers.
pub(super) async fn begin(hub: &Arc<Hub>, user: &User, ask: Ask) -> Result<Bytes, Status> {
    let (lease, own) = (Lease::new(hub, user, &ask).await?, ask.clone());
    let check = move |desk: &Desk| {
        let info = described(&ipc_reader(&own.schema)?.schema(), Form::Arrow)?;
        library(desk, &own)?
            .create(&own.table, info.clone(), &write_options(&own))
            .map(|_| info)
    };
    let info = lease.seat.work(check).await.map_err(status_of)?;
    let upload = Upload::begin(&hub.doors()).map_err(status_of)?;
    let mut uploads = locked(&hub.uploads.0);
    uploads.retain(|_, begun| begun.since.elapsed() < 4 * LONGEST_PAUSE);
    if uploads.values().filter(|begun| begun.user == *user).count() >= MOST_PER_USER {
        return Err(Status::resource_exhausted(format!(
            "A user may have at most {MOST_PER_USER} uploads open."
        )));
    }
    let reply = encoded(&upload).map_err(status_of);
    uploads.insert(
        upload.stage.clone(),
        Begun {
            user: user.clone(),
            upload,
            info,
            ask,
            since: Instant::now(),
        },
    );
    reply
}

/// With `commits`, the parts that `ask` lists become the table. All parts are freed either way.
pub(super) async fn finish(
    hub: &Arc<Hub>,
    user: &User,
    ask: Ask,
    commits: bool,
) -> Result<Bytes, Status> {
    let begun = hub
        .uploads
        .take(user, ask.stage.as_deref())
        .map_err(status_of)?;
    let upload = begun.upload.clone();
    let committed = async {
        let parts = Vec::<Receipt>::deserialize(&ask.parameters)
            .map_err(malformed)
            .map_err(status_of)?;
        let lease = Lease::new(hub, user, &begun.ask).await?;
        lease
            .seat
            .work(move |desk| commit(desk, begun, parts))
            .await
            .map_err(status_of)
    };
    let outcome = if commits {
        committed.await
    } else {
        encoded(&()).map_err(status_of)
    };
    let release = move || {
        upload.release();
        Ok(())
    };
    blocking(release).await.map_err(status_of).and(outcome)
}

fn commit(
    desk: &Desk,
    Begun {
        upload, info, ask, ..
    }: Begun,
    parts: Vec<Receipt>,
) -> Result<Bytes> {
    let engine = &desk.session.engine;
    let mut table = upload.table(&info, parts, &engine.cancel);
    if let Some(controller) = Controller::with_workers(engine)
        .filter(|_| !upload.doors.is_empty() && table.slice_count() > 0)
    {
        let (workers, is_confined) = (
            controller.worker_count(),
            desk.session.policy().is_confined(),
        );
        table = Arc::new(SharedSource::new(table, workers, true, is_confined));
    }
    let mut writer = library(desk, &ask)?.create(&ask.table, info, &write_options(&ask))?;
    let rows = engine.install(|| scan::copy(engine, table.as_ref(), writer.as_mut()))?;
    encoded(&json!({"rows": rows, "notes": writer.commit()?}))
}
