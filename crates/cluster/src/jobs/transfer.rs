//! Loads and saves in which the workers themselves reach the source.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use caslet_engine::cluster::Table;
use caslet_engine::{Engine, scan};
use caslet_store::{Predicate, Recipe, TableInfo, TableReader, TableWriter};
use caslet_values::{Error, ErrorKind, Message, Result, locked};
use serde::{Deserialize, Serialize};

use super::runs::share_of;
use super::{Job, Kind};
use crate::Controller;
use crate::tables::Shape;
use crate::worker::{Guard, Site};

/// A slice of a source that a worker read.
pub struct SliceReport {
    pub slice: usize,
    pub description: Option<String>,
    pub node: String,
    pub start: Instant,
    pub time: Duration,
    pub rows: u64,
}

#[derive(Default)]
struct Found {
    slices: Vec<SliceReport>,
    messages: Vec<Message>,
}

/// A table of a source, which each of some workers opens for itself when the table is stored.
#[derive(Clone)]
pub struct SharedSource {
    planned: Table,
    readers: usize,
    deals: bool,
    is_confined: bool,
    found: Arc<Mutex<Found>>,
}

#[derive(Serialize, Deserialize)]
pub struct Probe(Shape);

impl Job for Probe {
    const KIND: Kind = Kind::Probe;
    type Item = ();
    type Output = ();

    fn run(&self, site: &Arc<Site>, _: Vec<()>) -> Result<Vec<Result<()>>> {
        let blamed = |cause: Error| {
            Error::new(
                cause.kind(),
                format!(
                    "The worker {} does not see the same data. {cause}",
                    site.own.address
                ),
            )
        };
        Ok(vec![site.open(&self.0).map(drop).map_err(blamed)])
    }
}

impl SharedSource {
    /// `planned` must have a recipe. With `deals`, the readers deal their blocks to all workers.
    /// For a session that `is_confined`, they keep to the source's own folder.
    pub fn new(planned: Table, readers: usize, deals: bool, is_confined: bool) -> Self {
        Self {
            planned,
            readers,
            deals,
            is_confined,
            found: Arc::default(),
        }
    }

    /// Has each reader open the same version of the table. The inner error says why one cannot.
    pub fn probe(&self, controller: &Controller, engine: &Engine) -> Result<Result<()>> {
        let Some(shape) = Shape::of(self) else {
            return Ok(Ok(()));
        };
        let job = Probe(shape);
        controller.attempt(engine, |attempt| {
            let readers = attempt.working.iter().take(self.readers);
            match attempt.run(&job, readers.map(|peer| (peer.id, ())).collect()) {
                Err(error) if attempt.is_disrupted() || error.kind() == ErrorKind::Cancelled => {
                    Err(error)
                }
                outcome => Ok(outcome.map(drop)),
            }
        })
    }

    /// The slices that the workers have read.
    pub fn take_reports(&self) -> Vec<SliceReport> {
        std::mem::take(&mut locked(&self.found).slices)
    }

    pub(crate) fn readers(&self) -> usize {
        self.readers
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.is_confined
    }

    pub(crate) fn deals(&self) -> bool {
        self.deals
    }

    pub(crate) fn description(&self, slice: usize) -> Option<String> {
        self.planned.describe_slice(slice)
    }

    pub(crate) fn record(&self, report: SliceReport, messages: Vec<Message>) {
        let mut found = locked(&self.found);
        found.slices.push(report);
        found.messages.extend(messages);
    }
}

impl TableReader for SharedSource {
    fn info(&self) -> &TableInfo {
        self.planned.info()
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn slice_count(&self) -> usize {
        self.planned.slice_count()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.planned.slice_rows(slice)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        self.planned.read(slice, columns)
    }

    fn narrowed(&self, predicate: &Predicate) -> Result<Option<Table>> {
        let narrowed = self
            .planned
            .narrowed(predicate)?
            .filter(|narrowed| narrowed.recipe().is_some());
        Ok(narrowed.map(|planned| {
            Arc::new(Self {
                planned,
                ..self.clone()
            }) as _
        }))
    }

    fn recipe(&self) -> Option<Recipe> {
        self.planned.recipe()
    }

    fn take_messages(&self) -> Vec<Message> {
        [
            std::mem::take(&mut locked(&self.found).messages),
            self.planned.take_messages(),
        ]
        .concat()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Save {
    shape: Shape,
    recipe: Recipe,
    is_confined: bool,
}

impl Job for Save {
    const KIND: Kind = Kind::Save;
    /// The part's number, and its slices.
    type Item = (usize, Range<usize>);
    /// The receipt and what was logged, or else why the worker cannot take part.
    type Output = Result<(serde_json::Value, Vec<Message>), String>;

    fn run(&self, site: &Arc<Site>, items: Vec<Self::Item>) -> Result<Vec<Result<Self::Output>>> {
        let (table, guard) = (
            site.open(&self.shape)?,
            Guard::new(site, &self.recipe, self.is_confined)?,
        );
        let write = |(part, slices): Self::Item| {
            let mut writer = match guard.source.create_part(&self.recipe.plan, part, &guard) {
                Err(cause) if cause.kind() != ErrorKind::Cancelled => {
                    return Ok(Err(format!(
                        "The worker {} cannot write there. {cause}",
                        site.own.address
                    )));
                }
                writer => writer?,
            };
            let share = share_of(&table, slices);
            scan::for_each_wave(
                &site.engine,
                share.as_ref(),
                &scan::all_columns(share.as_ref()),
                &mut |blocks| writer.write(blocks),
            )?;
            Ok(Ok((writer.finish()?, site.take_messages())))
        };
        site.engine.install(|| site.each(items, write))
    }
}

pub struct Saving<'a> {
    /// Makes another writer after a failure, so that nothing of the old attempt can reach the table.
    pub renew: &'a dyn Fn() -> Result<Box<dyn TableWriter>>,
    /// The most workers that are to write.
    pub writers: &'a dyn Fn(&Recipe) -> usize,
    /// As for [`SharedSource::new`].
    pub is_confined: bool,
}

/// Has some workers each write one part of the table, and hands the parts to `writer`, which the caller commits.
/// Returns how many did, and what they logged. The inner error says why they cannot; `writer` has then taken nothing.
pub fn save(
    engine: &Engine,
    table: &dyn TableReader,
    writer: &mut Box<dyn TableWriter>,
    &Saving {
        renew,
        writers,
        is_confined,
    }: &Saving<'_>,
) -> Result<Result<(usize, Vec<Message>), String>> {
    let Some((controller, shape)) = Controller::with_workers(engine).zip(Shape::of(table)) else {
        return Ok(Err("The rows to save are on the controller.".to_owned()));
    };
    let Some(recipe) = writer.recipe()? else {
        return Ok(Err(
            "Only the controller can write this file or table.".to_owned()
        ));
    };
    let writers = writers(&recipe);
    let (mut job, mut is_used) = (
        Save {
            shape,
            recipe,
            is_confined,
        },
        false,
    );
    let parts = controller.attempt(engine, |attempt| {
        if std::mem::replace(&mut is_used, true) {
            *writer = renew()?;
            job.recipe = writer
                .recipe()?
                .ok_or_else(|| Error::internal("a writer no longer takes parts"))?;
        }
        let homes = job.shape.homes(attempt)?;
        let count = writers.min(attempt.working.len()).min(homes.len()).max(1);
        // A part is consecutive rows. Where each worker holds one stretch of them, none has to travel.
        let mut parts: Vec<_> = homes
            .chunk_by(|left, right| left.0 == right.0)
            .map(|own| (own[0].0, own[0].1..own[0].1 + own.len()))
            .collect();
        if parts.len() != count {
            parts = (0..count)
                .map(|part| {
                    Ok((
                        attempt.worker(part)?,
                        homes.len() * part / count..homes.len() * (part + 1) / count,
                    ))
                })
                .collect::<Result<_>>()?;
        }
        attempt.run(
            &job,
            parts
                .into_iter()
                .zip(0..)
                .map(|((node, slices), part)| (node, (part, slices)))
                .collect(),
        )
    })?;
    let (receipts, messages): (Vec<_>, Vec<_>) = match parts.into_iter().collect() {
        Ok(parts) => parts,
        Err(refusal) => {
            *writer = renew()?;
            return Ok(Err(refusal));
        }
    };
    receipts
        .into_iter()
        .try_for_each(|receipt| writer.add_part(receipt))?;
    Ok(Ok((messages.len(), messages.concat())))
}
