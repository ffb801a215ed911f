//! The server's end: agents as a data source.

mod accelerator;
mod caller;
pub(crate) mod links;
mod table;
mod writing;

use std::path::PathBuf;
use std::sync::Arc;

pub use accelerator::accelerated;
pub(crate) use caller::Caller;
use caslet_store::{
    DataSource, Histogram, HistogramOrder, IfExists, Request, SourceDefinition, SourceEntry,
    SourceOptions, SqlConnection, SqlSource, TableInfo, TableReader, TableWriter,
};
use caslet_values::{Access, Error, Host, Result};
use links::Link;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use table::{AgentTable, Part, release};
use writing::{AgentConnection, AgentWriter};

use crate::protocol::{Call, Reply, Target, out_of_turn};
use crate::staging::Staged;

pub const SRCTYPE: &str = "clouddex";
/// The option in which the server names its user, for the agent's audit log.
pub const REQUESTED_BY: &str = "requestedBy";
const AGENT: &str = "dataAgentName";
const SERVICE: &str = "dataAgentDsn";
/// The option of a definition that SQL pass-through uses. No other query is ever sent as SQL.
const PASS_THROUGH: &str = "passThrough";

/// What a worker needs to read a table for itself.
#[derive(Serialize, Deserialize)]
pub(crate) enum Plan {
    Open(Vec<Part>),
    Staged(Staged),
}

/// The agent and the data service that a definition names.
#[derive(Clone, Default)]
pub struct Naming {
    pub agent: String,
    service: String,
}

impl Naming {
    /// `None` for a source that uses no agent.
    pub fn of(SourceDefinition { srctype, options }: &SourceDefinition) -> Result<Option<Self>> {
        let needs = |what: &str| Error::user(format!("A source that uses an agent needs {what}."));
        let Some(agent) = options.text(AGENT)? else {
            return if srctype == SRCTYPE {
                Err(needs("the option dataAgentName"))
            } else {
                Ok(None)
            };
        };
        let service = if srctype == SRCTYPE {
            let conopts = options.text("conopts")?.unwrap_or_default();
            let listed = conopts.trim().trim_end_matches(';').split_once('=');
            let listed = listed.filter(|(key, name)| {
                key.trim().eq_ignore_ascii_case("dsn") && !name.contains(';')
            });
            listed
                .map(|(_, name)| name.trim().to_owned())
                .ok_or_else(|| needs("conopts=\"dsn=NAME\", and nothing else in conopts"))?
        } else {
            options
                .text(SERVICE)?
                .or(options.text("database")?)
                .ok_or_else(|| needs("the option dataAgentDsn"))?
        };
        Ok(Some(Self {
            agent: agent.trim().to_owned(),
            service,
        }))
    }

    /// The definition without the options that only agents know.
    pub fn removed_from(definition: &SourceDefinition) -> SourceDefinition {
        let mut definition = definition.clone();
        for name in [AGENT, SERVICE, REQUESTED_BY, PASS_THROUGH] {
            definition.options.remove(name);
        }
        definition
    }

    /// Marks a definition as that of `CONNECT TO`.
    pub fn mark_pass_through(definition: &mut SourceDefinition) {
        if definition.srctype == SRCTYPE {
            definition.options.set(PASS_THROUGH, true);
        }
    }
}

/// Whether any agent of the source has joined.
pub fn has_agents(definition: &SourceDefinition) -> bool {
    Naming::of(definition)
        .ok()
        .flatten()
        .is_some_and(|naming| links::has_any(&naming.agent))
}

struct Agents {
    naming: Naming,
    /// Those that go with every request.
    options: SourceOptions,
    passes_through: bool,
}

/// A source of the type [`SRCTYPE`]. Without options, it serves only to reopen a plan.
pub fn open(definition: &SourceDefinition) -> Result<Arc<dyn DataSource>> {
    let naming = if definition.options.is_empty() {
        None
    } else {
        Naming::of(definition)?
    };
    let mut options = definition.options.clone();
    let passes_through = options.remove(PASS_THROUGH).is_some();
    for name in [AGENT, "conopts"] {
        options.remove(name);
    }
    // A library refuses writes itself.
    if !passes_through && options.get("libref").is_some() {
        options.remove("access");
    }
    Ok(Arc::new(Agents {
        naming: naming.unwrap_or_default(),
        options,
        passes_through,
    }))
}

impl Agents {
    fn address(&self, table: &str) -> String {
        format!("{}/{table}", self.location()).to_lowercase()
    }

    /// Runs `work`, and then logs what the agents said, also after a failure.
    fn with<T>(
        &self,
        request: Request<'_>,
        work: impl FnOnce(&Caller, Target, Vec<Link>) -> Result<T>,
    ) -> Result<T> {
        let mut options = self.options.overridden_by(request.options);
        let (user, trace) = (
            options.text(REQUESTED_BY)?,
            options.text("traceFile")?.map(PathBuf::from),
        );
        trace
            .iter()
            .try_for_each(|path| request.host.allow(Access::Write(path)))?;
        for name in [
            REQUESTED_BY,
            "traceFile",
            "dataTransferMode",
            "dtm",
            "dataOnReaderNodesOnly",
        ] {
            options.remove(name);
        }
        let service = self.naming.service.clone();
        let target = Target {
            service,
            user: user.unwrap_or_default(),
            options,
            readers: request.readers,
            traces: trace.is_some(),
        };
        let caller = Caller {
            trace,
            ..Caller::detached(request.host.cancel())
        };
        let outcome = work(&caller, target, links::of_agent(&self.naming.agent)?);
        caller
            .take_log()
            .into_iter()
            .for_each(|message| request.host.log(message));
        outcome
    }

    /// A change cannot be made to all shards in one step, so it is made to none.
    fn change(
        &self,
        request: Request<'_>,
        call: impl FnOnce(Target) -> Call,
    ) -> Result<(Reply, crate::line::Line, Caller)> {
        self.with(request, |caller, target, links| match links.as_slice() {
            [link] => caller
                .call(link, call(target))
                .map(|(reply, line)| (reply, line, caller.clone())),
            _ => Err(Error::unsupported(
                "writing or SQL pass-through to agents that serve shards",
            )),
        })
    }
}

impl DataSource for Agents {
    fn location(&self) -> String {
        format!("{SRCTYPE}://{}/{}", self.naming.agent, self.naming.service)
    }

    fn list(&self, folder: &str, request: Request<'_>) -> Result<Vec<SourceEntry>> {
        self.with(request, |caller, target, links| {
            match caller
                .call(&links[0], Call::List(target, folder.to_owned()))?
                .0
            {
                Reply::Entries(entries) => Ok(entries.into_iter().map(Into::into).collect()),
                _ => Err(out_of_turn()),
            }
        })
    }

    fn open(&self, name: &str, request: Request<'_>) -> Result<Option<Arc<dyn TableReader>>> {
        self.with(request, |caller, target, links| {
            let start = |link| caller.start(link, Call::Open(target.clone(), name.to_owned()));
            let mut holds = links.iter().map(start).collect::<Result<Vec<_>>>()?;
            let (mut parts, mut lacking) = (Vec::new(), None);
            for (link, line) in links.into_iter().zip(&mut holds) {
                match caller.reply(line)? {
                    Reply::Table(Some(opened)) => parts.push(Part { link, opened }),
                    _ => lacking = Some(link),
                }
            }
            match lacking {
                Some(_) if parts.is_empty() => Ok(None),
                Some(link) => Err(Error::user(format!(
                    "There is no table {name} at {}.",
                    link.peer
                ))),
                None => {
                    AgentTable::open(self.address(name), parts, holds, caller.clone()).map(Some)
                }
            }
        })
    }

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        if_exists: IfExists,
        request: Request<'_>,
    ) -> Result<Box<dyn TableWriter>> {
        let (reply, mut line, caller) = self.change(request, |target| {
            Call::Create(target, name.to_owned(), (&info).into(), if_exists)
        })?;
        // The agent says whether its link is worth compressing for.
        if matches!(reply, Reply::Count(Some(_))) {
            line.compression = crate::Compression::Lz4;
        }
        Ok(Box::new(AgentWriter(line, caller, self.address(name))))
    }

    fn delete(&self, name: &str, request: Request<'_>) -> Result<bool> {
        release(
            &Caller::detached(request.host.cancel()),
            &self.address(name),
        );
        Ok(matches!(
            self.change(request, |target| Call::Delete(target, name.to_owned()))?
                .0,
            Reply::Count(Some(1))
        ))
    }

    fn rename(&self, name: &str, new_name: &str, request: Request<'_>) -> Result<()> {
        release(
            &Caller::detached(request.host.cancel()),
            &self.address(name),
        );
        self.change(request, |target| {
            Call::Rename(target, name.to_owned(), new_name.to_owned())
        })
        .map(drop)
    }

    fn reopen(&self, plan: &Value, host: &dyn Host) -> Result<Arc<dyn TableReader>> {
        match Plan::deserialize(plan).map_err(Error::internal)? {
            Plan::Staged(staged) => Ok(staged.opened(host.cancel())),
            Plan::Open(parts) => {
                parts
                    .iter()
                    .try_for_each(|part| part.link.check(host.cancel()))?;
                AgentTable::open(
                    String::new(),
                    parts,
                    Vec::new(),
                    Caller::detached(host.cancel()),
                )
            }
        }
    }

    fn fill_histogram(&self, order: &HistogramOrder, request: Request<'_>) -> Result<Histogram> {
        match self
            .change(request, |target| Call::FillHistogram(target, order.clone()))?
            .0
        {
            Reply::Histogram(filled) => Ok(filled),
            _ => Err(out_of_turn()),
        }
    }

    fn sql(&self) -> Option<&dyn SqlSource> {
        self.passes_through.then_some(self as _)
    }
}

impl SqlSource for Agents {
    fn connect(&self, host: &dyn Host) -> Result<Box<dyn SqlConnection>> {
        let (_, line, caller) = self.change(
            Request {
                options: &SourceOptions::default(),
                readers: 1,
                host,
            },
            Call::Connect,
        )?;
        Ok(Box::new(AgentConnection(line, caller)))
    }

    fn connection_key(&self) -> String {
        self.location()
    }

    fn dialect(&self) -> &str {
        SRCTYPE
    }

    fn quoted(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn table_sql(&self, _name: &str, _host: &dyn Host) -> Result<Option<String>> {
        Ok(None)
    }
}
