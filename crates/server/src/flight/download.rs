//! Tables to the client, a few slices ahead of what it has taken.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_flight::encode::{DictionaryHandling, FlightDataEncoderBuilder};
use arrow_flight::error::FlightError;
use arrow_flight::{FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, Ticket};
use caslet_columns::{arrow_error, block, columns_of, find_column, schema_of};
use caslet_engine::{Engine, scan};
use caslet_store::{TableInfo, TableReader, compacted};
use caslet_values::{Error, Result};
use futures::{StreamExt, TryStreamExt, stream};
use tonic::Status;

use super::messages::{Ask, encoded, status_of};
use super::portable::Portable;
use super::values::{Form, malformed};
use super::{Lease, Stream, blocking, library};
use crate::seats::Desk;

/// Under the 4 MB that many gRPC clients take by default.
const MESSAGE_BYTES: usize = 2 << 20;
const SLICES_AHEAD: usize = 3;

struct Download {
    table: Arc<dyn TableReader>,
    places: Vec<usize>,
    slices: Range<usize>,
    portable: Option<Portable>,
    schema: SchemaRef,
}

/// A block in parts that each fit a message.
pub(crate) fn pieces(rows: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    scan::cut_to_bytes(rows, MESSAGE_BYTES)
}

/// It sends each batch as it stands.
pub(crate) fn encoder(schema: SchemaRef) -> FlightDataEncoderBuilder {
    FlightDataEncoderBuilder::new()
        .with_schema(schema)
        .with_max_flight_data_size(usize::MAX)
        .with_dictionary_handling(DictionaryHandling::Resend)
}

impl Download {
    fn of_named(desk: &Desk, ask: &Ask) -> Result<Self> {
        let library = library(desk, ask)?;
        let table = library.open(&ask.table)?.ok_or_else(|| {
            let message = format!(
                "There is no table {} in {}.",
                ask.table,
                ask.caslib.clone().unwrap_or(library.location())
            );
            Error::user(message).suggesting(&ask.table, library.members().unwrap_or_default())
        })?;
        let columns = &table.info().columns;
        let places = match &ask.columns {
            Some(names) => names
                .iter()
                .map(|name| find_column(columns, name))
                .collect::<Result<_>>()?,
            None => scan::all_columns(table.as_ref()),
        };
        let mut download = Self::new(table.clone(), places, 0..table.slice_count())?;
        if ask.form == Form::Arrow {
            download.make_portable(&desk.session.engine)?;
        }
        Ok(download)
    }

    fn new(table: Arc<dyn TableReader>, places: Vec<usize>, slices: Range<usize>) -> Result<Self> {
        let columns = places
            .iter()
            .map(|&place| table.info().columns.get(place).cloned());
        let columns: Option<Vec<_>> = columns.collect();
        let columns = columns.filter(|_| slices.end <= table.slice_count());
        Ok(Self {
            schema: schema_of(&columns.ok_or_else(|| malformed("no such slice or column"))?),
            portable: None,
            table,
            places,
            slices,
        })
    }

    /// The schema goes first, so the rows are looked at beforehand to find the types that keep every value.
    fn make_portable(&mut self, engine: &Engine) -> Result<()> {
        let all = &self.table.info().columns;
        let columns: Vec<_> = self
            .places
            .iter()
            .map(|&place| all[place].clone())
            .collect();
        let mut portable = Portable::new(&columns);
        if portable.is_open() {
            let found = engine.map(self.slices.clone().collect(), |slice| {
                let mut found = portable.clone();
                self.table
                    .read(slice, &self.places)?
                    .iter()
                    .for_each(|rows| found.admit(rows));
                Ok(found)
            })?;
            portable = found.iter().fold(portable, Portable::merge);
        }
        self.schema = portable.schema();
        self.portable = Some(portable);
        Ok(())
    }

    fn read(&self, slice: usize) -> Result<Vec<RecordBatch>> {
        let blocks = self.table.read(slice, &self.places)?;
        let shaped = |rows: RecordBatch| match &self.portable {
            Some(portable) => portable.convert(&self.schema, &rows),
            None => block(
                &self.schema,
                rows.columns().iter().map(compacted).collect(),
                rows.num_rows(),
            ),
        };
        blocks.into_iter().flat_map(pieces).map(shaped).collect()
    }

    fn info(&self, ask: &Ask) -> Result<FlightInfo> {
        let endpoint = FlightEndpoint::new().with_ticket(Ticket::new(encoded(ask)?));
        let rows = self.table.info().rows.and_then(|rows| rows.try_into().ok());
        let info = FlightInfo::new()
            .try_with_schema(&self.schema)
            .map_err(arrow_error)?;
        Ok(info
            .with_endpoint(endpoint)
            .with_total_records(rows.unwrap_or(-1))
            .with_ordered(true))
    }
}

/// The chosen columns in the types that other tools expect.
struct Converted(Download, TableInfo);

impl TableReader for Converted {
    fn info(&self) -> &TableInfo {
        &self.1
    }

    fn slice_count(&self) -> usize {
        self.0.table.slice_count()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.0.table.slice_rows(slice)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let blocks = self.0.read(slice)?.into_iter();
        blocks
            .map(|rows| rows.project(columns).map_err(arrow_error))
            .collect()
    }
}

pub(super) fn as_table(desk: &Desk, ask: &Ask) -> Result<Arc<dyn TableReader>> {
    let download = Download::of_named(desk, ask)?;
    let info = TableInfo::new(columns_of(&download.schema));
    Ok(Arc::new(Converted(download, info)))
}

pub(super) async fn start(lease: Lease, ask: Ask) -> Result<Stream<FlightData>> {
    let download = Arc::new(match ask.handle {
        Some(handle) => Download::new(
            lease.seat.open_table(handle)?,
            ask.places,
            ask.slice..ask.slice.saturating_add(1),
        )?,
        None => {
            lease
                .seat
                .work(move |desk| Download::of_named(desk, &ask))
                .await?
        }
    });
    let (schema, seat) = (download.schema.clone(), lease.seat.clone());
    let batches = stream::iter(download.slices.clone())
        .map(move |slice| {
            let (download, seat) = (download.clone(), seat.clone());
            blocking(move || seat.check_open().and_then(|()| download.read(slice)))
        })
        .buffered(SLICES_AHEAD)
        .map_ok(|batches| stream::iter(batches).map(Ok))
        .map_err(|error| FlightError::from(status_of(error)))
        .try_flatten();
    let count = move |message: &FlightData| {
        let lease = &lease;
        lease
            .hub
            .metrics
            .downloaded_bytes
            .inc_by(message.data_body.len() as u64);
    };
    Ok(encoder(schema)
        .build(batches)
        .inspect_ok(count)
        .map_err(Status::from)
        .boxed())
}

pub(super) async fn describe(lease: &Lease, ask: Ask) -> Result<FlightInfo> {
    lease
        .seat
        .work(move |desk| Download::of_named(desk, &ask)?.info(&ask))
        .await
}

/// The global tables that the user may read, without their schemas, since finding those reads the rows.
pub(super) async fn list(lease: &Lease) -> Result<Vec<FlightInfo>> {
    let list = |desk: &Desk| {
        let (cas, mut flights) = (desk.session.cas_session(None)?, Vec::new());
        for caslib in cas.caslibs() {
            for table in desk
                .session
                .cas_library(&cas, Some(caslib.name()))?
                .members()?
            {
                let path = FlightDescriptor::new_path(vec![caslib.name().to_owned(), table]);
                let ticket = Ticket::new(encoded(&Ask::of_descriptor(&path)?)?);
                let endpoint = FlightEndpoint::new().with_ticket(ticket);
                flights.push(
                    FlightInfo::new()
                        .with_descriptor(path)
                        .with_endpoint(endpoint),
                );
            }
        }
        Ok(flights)
    };
    lease.seat.work(list).await
}
