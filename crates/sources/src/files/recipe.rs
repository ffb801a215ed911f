//! How another process comes to read the very same slices.

use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_store::{Predicate, Recipe, SourceDefinition, SourceOptions, TableInfo, TableReader};
use caslet_values::{Error, Message, Result};
use serde::{Deserialize, Serialize};

use crate::Location;
use crate::tables::Opened;

/// The heading among the details of a caslib's file whose rows a load may leave there until they are used.
pub const READ_ON_USE: &str = "Read On Use";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) name: String,
    pub(super) options: SourceOptions,
    stamp: String,
    /// What the table was narrowed by, in order.
    predicates: Vec<Predicate>,
    slices: usize,
    #[serde(skip)]
    _reading: Option<Arc<u64>>,
}

/// A table that can give its recipe.
struct Planned {
    table: Arc<dyn TableReader>,
    info: TableInfo,
    source: SourceDefinition,
    plan: Plan,
}

impl TableReader for Planned {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.table.slice_count()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.table.slice_rows(slice)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        self.table.read(slice, columns)
    }

    fn narrowed(&self, predicate: &Predicate) -> Result<Option<Arc<dyn TableReader>>> {
        let mut plan = self.plan.clone();
        plan.predicates.push(predicate.clone());
        Ok(self
            .table
            .narrowed(predicate)?
            .map(|table| plan.attached(&self.source, table, false)))
    }

    fn recipe(&self) -> Option<Recipe> {
        let plan = serde_json::to_value(Plan {
            slices: self.slice_count(),
            ..self.plan.clone()
        })
        .ok()?;
        Some(Recipe {
            source: self.source.clone(),
            plan,
        })
    }

    fn describe_slice(&self, slice: usize) -> Option<String> {
        self.table.describe_slice(slice)
    }

    fn take_messages(&self) -> Vec<Message> {
        self.table.take_messages()
    }
}

impl Plan {
    pub(super) fn new(name: &str, options: &SourceOptions, opened: &Opened) -> Self {
        let mut options = options.clone();
        if let Some(version) = opened.version {
            options.set("version", version);
            options.remove("timestamp");
        }
        Self {
            name: name.to_owned(),
            options,
            stamp: opened.stamp.clone(),
            predicates: Vec::new(),
            slices: 0,
            _reading: opened.reading.clone(),
        }
    }

    pub(super) fn attached(
        self,
        source: &SourceDefinition,
        table: Arc<dyn TableReader>,
        may_wait: bool,
    ) -> Arc<dyn TableReader> {
        let mut info = table.info().clone();
        info.details
            .extend(may_wait.then(|| (READ_ON_USE.to_owned(), "YES".to_owned())));
        Arc::new(Planned {
            table,
            info,
            source: source.clone(),
            plan: self,
        })
    }

    /// The table that was planned, from what this process found under its name.
    pub(super) fn followed(
        &self,
        root: &Location,
        opened: Option<Opened>,
    ) -> Result<Arc<dyn TableReader>> {
        let differs = |how: &str| {
            Error::resource(format!("{} in {root} {how} on this machine.", self.name)).with_help(
                "Either it changed during the load, or the machines do not share this folder.",
            )
        };
        let opened = opened.ok_or_else(|| differs("does not exist"))?;
        let mut table = opened.table;
        for predicate in &self.predicates {
            table = table.narrowed(predicate)?.unwrap_or(table);
        }
        if opened.stamp != self.stamp || table.slice_count() != self.slices {
            return Err(differs("is a different file"));
        }
        Ok(table)
    }
}
