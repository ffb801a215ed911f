//! A database that has agents beside it. They serve its parallel loads, and all else goes to the database itself.

use std::sync::Arc;

use caslet_store::{
    DataSource, Histogram, HistogramOrder, IfExists, Request, SourceDefinition, SourceEntry,
    SourceOptions, TableInfo, TableReader, TableWriter,
};
use caslet_values::{Host, Result};
use serde_json::Value;

use super::{Agents, Naming, REQUESTED_BY, links};

struct Accelerated {
    direct: Arc<dyn DataSource>,
    agents: Agents,
    mode: Option<String>,
}

/// `direct` is the source of the definition without its agent options. The agents log in by their own configuration.
pub fn accelerated(
    definition: &SourceDefinition,
    naming: Naming,
    direct: Arc<dyn DataSource>,
) -> Result<Arc<dyn DataSource>> {
    let mut options = SourceOptions::default();
    for name in ["schema", "traceFile", "traceFlags", REQUESTED_BY] {
        definition
            .options
            .get(name)
            .into_iter()
            .for_each(|value| options.set(name, value.clone()));
    }
    // The histogram table is a default of the srctype clouddex alone.
    options.set("useMetaTable", false);
    let mode = definition.options.text("dataTransferMode")?;
    Ok(Arc::new(Accelerated {
        direct,
        agents: Agents {
            naming,
            options,
            passes_through: false,
        },
        mode,
    }))
}

impl Accelerated {
    fn directly<T>(
        &self,
        request: Request<'_>,
        work: impl FnOnce(&dyn DataSource, Request<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut options = request.options.clone();
        options.remove(REQUESTED_BY);
        work(
            self.direct.as_ref(),
            Request {
                options: &options,
                ..request
            },
        )
    }
}

impl DataSource for Accelerated {
    fn location(&self) -> String {
        self.direct.location()
    }

    fn list(&self, folder: &str, request: Request<'_>) -> Result<Vec<SourceEntry>> {
        self.directly(request, |source, request| source.list(folder, request))
    }

    fn open(&self, name: &str, request: Request<'_>) -> Result<Option<Arc<dyn TableReader>>> {
        let mode = request
            .options
            .text("dataTransferMode")?
            .or(self.mode.clone())
            .unwrap_or_default();
        match mode.trim().to_ascii_lowercase().as_str() {
            "parallel" => self.agents.open(name, request),
            "auto" if links::has_any(&self.agents.naming.agent) => self.agents.open(name, request),
            _ => self.directly(request, |source, request| source.open(name, request)),
        }
    }

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        if_exists: IfExists,
        request: Request<'_>,
    ) -> Result<Box<dyn TableWriter>> {
        self.directly(request, |source, request| {
            source.create(name, info, if_exists, request)
        })
    }

    fn delete(&self, name: &str, request: Request<'_>) -> Result<bool> {
        self.directly(request, |source, request| source.delete(name, request))
    }

    fn rename(&self, name: &str, new_name: &str, request: Request<'_>) -> Result<()> {
        self.directly(request, |source, request| {
            source.rename(name, new_name, request)
        })
    }

    fn reopen(&self, plan: &Value, host: &dyn Host) -> Result<Arc<dyn TableReader>> {
        self.direct.reopen(plan, host)
    }

    fn fill_histogram(&self, order: &HistogramOrder, request: Request<'_>) -> Result<Histogram> {
        self.directly(request, |source, request| {
            source.fill_histogram(order, request)
        })
    }

    fn sql(&self) -> Option<&dyn caslet_store::SqlSource> {
        self.direct.sql()
    }
}
