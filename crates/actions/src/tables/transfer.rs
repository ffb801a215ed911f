//! The transfer modes: whether the controller or the workers reach a caslib's source, and why.

use std::sync::Arc;

use caslet_cluster::{Controller, Saving, SharedSource};
use caslet_engine::scan;
use caslet_store::{SourceOptions, TableReader, TableWriter};
use caslet_values::{Error, ErrorKind, Message, Result, Severity};

use super::Table;
use crate::files::Source;
use crate::sources::options_of;
use crate::{Arguments, Call, Caslib};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Auto,
    /// Every worker reads its own ranges of a file; on one machine, every thread does.
    Parallel,
    /// Each of some workers runs its own slice.
    MultiNode,
    Serial,
}

impl Mode {
    fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Parallel => "parallel",
            Self::MultiNode => "multi-node",
            Self::Serial => "serial",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Load,
    Save,
}

/// One load or save, from the mode that was asked for to the one that was used.
pub(crate) struct Transfer {
    /// dataTransferMode, or its default.
    asked: Mode,
    is_mode_given: bool,
    /// numReadNodes or numWriteNodes. Zero is all.
    nodes: Option<usize>,
    keeps_on_readers: bool,
    holds_files: bool,
    /// Whether agents beside the source serve this load.
    has_agents: bool,
    workers: usize,
    used: Mode,
    used_workers: usize,
    reasons: Vec<String>,
}

impl Transfer {
    pub fn new(
        call: &Call<'_>,
        caslib: &Caslib,
        arguments: &Arguments,
        direction: Direction,
    ) -> Result<Self> {
        let (group, nodes) = match direction {
            Direction::Load => ("importOptions", "numReadNodes"),
            Direction::Save => ("exportOptions", "numWriteNodes"),
        };
        let (source, given) = (
            caslib.source_definition(call.session)?,
            options_of("dataSourceOptions", arguments.value("dataSourceOptions"))?,
        );
        let mode_in = |options: &SourceOptions| {
            Ok::<_, Error>(options.text("dataTransferMode")?.or(options.text("dtm")?))
        };
        let stated = arguments
            .group(group)
            .and_then(|group| group.name("dataTransferMode"))
            .map(str::to_owned);
        let stated = mode_in(&given)?.or(stated).or(mode_in(&source.options)?);
        let holds_files = caslib.definition.holds_files();
        let is_shared = holds_files
            && source.srctype != "path"
            && (source.srctype != "delta"
                || source
                    .options
                    .text("path")?
                    .is_some_and(|path| path.contains("://")));
        let asked = match &stated {
            None if is_shared => Mode::Parallel,
            None => Mode::Serial,
            Some(name) => {
                let mode = [Mode::Auto, Mode::Parallel, Mode::Serial]
                    .into_iter()
                    .find(|mode| mode.name().eq_ignore_ascii_case(name.trim()));
                mode.ok_or_else(|| {
                    Error::user(format!(
                        "dataTransferMode must be AUTO, PARALLEL or SERIAL, not {name}."
                    ))
                })?
            }
        };
        let options = source.options.overridden_by(&given);
        let mut transfer = Self {
            asked,
            is_mode_given: stated.is_some(),
            nodes: options.count(nodes)?.map(|count| count as usize),
            keeps_on_readers: options
                .flag("dataOnReaderNodesOnly")?
                .unwrap_or(source.srctype != caslet_agent::SRCTYPE),
            holds_files,
            has_agents: direction == Direction::Load && caslet_agent::has_agents(&source),
            workers: Controller::of(call.engine()).map_or(0, Controller::worker_count),
            used: Mode::Serial,
            used_workers: 0,
            reasons: Vec::new(),
        };
        if !holds_files && !transfer.has_agents && transfer.tries_parallel() {
            let reason = match direction {
                Direction::Load => {
                    "A database sends its rows in parallel only through agents beside it, and it has none."
                }
                Direction::Save => {
                    "A database takes rows through its own connections, and so not in parallel mode."
                }
            };
            transfer.rule_out_parallel(reason.to_owned(), true)?;
        }
        Ok(transfer)
    }

    fn tries_parallel(&self) -> bool {
        matches!(self.asked, Mode::Parallel | Mode::Auto)
    }

    fn can_be_parallel(&self) -> bool {
        (self.holds_files || self.has_agents) && self.tries_parallel()
    }

    /// A source that is parallel by default may still take a format that cannot be, unless `is_fault`.
    fn rule_out_parallel(&mut self, reason: String, is_fault: bool) -> Result<()> {
        if self.asked == Mode::Parallel && (self.is_mode_given || is_fault) {
            let error = Error::user(format!(
                "The parallel transfer that was asked for is not possible. {reason}"
            ));
            return Err(
                error.with_help("With dataTransferMode='auto', the next best mode is used.")
            );
        }
        self.fall_back(reason);
        Ok(())
    }

    fn fall_back(&mut self, reason: String) {
        if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    /// The workers of a multi-node transfer, if one is asked for.
    fn asked_workers(&self) -> Option<usize> {
        self.nodes.filter(|&nodes| nodes != 1).map(|nodes| {
            if nodes == 0 {
                self.workers
            } else {
                nodes.min(self.workers)
            }
        })
    }

    fn settle(&mut self, mode: Mode, workers: usize) {
        if mode == Mode::MultiNode && self.nodes.is_some_and(|nodes| nodes > workers) {
            self.fall_back(format!(
                "Only {workers} of the workers asked for can take part."
            ));
        }
        (self.used, self.used_workers) = (mode, workers);
    }

    /// Threads stand in for workers.
    fn settle_on_one_machine(&mut self, is_sliced: bool) {
        self.used = match self.asked_workers() {
            _ if self.can_be_parallel() => Mode::Parallel,
            Some(_) if is_sliced => Mode::MultiNode,
            _ => Mode::Serial,
        };
    }

    /// The table to store, and its source if the workers are to read that.
    pub fn plan_load(
        &mut self,
        call: &Call<'_>,
        source: &Source,
    ) -> Result<Option<(Table, SharedSource)>> {
        let (reader, slices) = (&source.reader, source.reader.slice_count().max(1));
        let asked_slices = reader.asked_readers().filter(|&readers| readers > 1);
        // Slice expressions ask for as many readers as there are of them.
        self.nodes = self.nodes.or(asked_slices);
        let is_sliced = self.holds_files || asked_slices.is_some();
        if self.asked_workers().is_some()
            && !is_sliced
            && self
                .nodes
                .is_some_and(|nodes| nodes > 1 || self.workers > 1)
        {
            self.fall_back("The source could not be cut into slices.".to_owned());
        }
        let Some(controller) = Controller::with_workers(call.engine()) else {
            self.settle_on_one_machine(is_sliced);
            return Ok(None);
        };
        let parallel = self
            .can_be_parallel()
            .then_some((Mode::Parallel, self.workers));
        let multi_node = self
            .asked_workers()
            .filter(|_| is_sliced)
            .map(|workers| (Mode::MultiNode, workers));
        for (mode, workers) in parallel.into_iter().chain(multi_node) {
            let shared = SharedSource::new(
                reader.clone(),
                workers,
                if mode == Mode::Parallel {
                    self.has_agents
                } else {
                    !self.keeps_on_readers
                },
                call.session.policy().is_confined(),
            );
            let obstacle = match reader.recipe() {
                Some(_) => shared
                    .probe(controller, call.engine())?
                    .err()
                    .map(|cause| (cause.to_string(), cause.kind() != ErrorKind::User)),
                None => Some((
                    "Only the controller can read this source.".to_owned(),
                    false,
                )),
            };
            match obstacle {
                Some((reason, is_fault)) if mode == Mode::Parallel => {
                    self.rule_out_parallel(reason, is_fault)?
                }
                Some((reason, _)) => self.fall_back(reason),
                None => {
                    self.settle(mode, workers.min(slices));
                    let columns = source
                        .table
                        .info()
                        .columns
                        .iter()
                        .cloned()
                        .enumerate()
                        .collect();
                    return Ok(Some((
                        scan::selected(Arc::new(shared.clone()), columns),
                        shared,
                    )));
                }
            }
        }
        Ok(None)
    }

    /// Writes every row to a writer that `create` makes, and returns that for the caller to commit.
    pub fn save(
        &mut self,
        call: &mut Call<'_>,
        rows: &dyn TableReader,
        create: &dyn Fn(&Call<'_>) -> Result<Box<dyn TableWriter>>,
    ) -> Result<Box<dyn TableWriter>> {
        let (engine, mut writer) = (call.engine(), create(call)?);
        let parallel =
            (self.holds_files && self.tries_parallel()).then_some((Mode::Parallel, self.workers));
        let chosen = parallel.or(self
            .asked_workers()
            .map(|workers| (Mode::MultiNode, workers)));
        match chosen.filter(|_| self.workers > 0 && rows.slice_count() > 0) {
            None if self.workers == 0 => self.settle_on_one_machine(true),
            None => {}
            Some((mode, workers)) => {
                let has_one_writer = std::cell::Cell::new(false);
                let saving = Saving {
                    renew: &|| create(call),
                    writers: &|recipe| {
                        has_one_writer.set(caslet_sources::takes_one_part(recipe));
                        if has_one_writer.get() { 1 } else { workers }
                    },
                    is_confined: call.session.policy().is_confined(),
                };
                match caslet_cluster::save(engine, rows, &mut writer, &saving)? {
                    Ok((writers, messages)) => {
                        if has_one_writer.get() {
                            self.fall_back("This kind of file has one writer.".to_owned());
                        }
                        self.settle(mode, writers);
                        messages.into_iter().for_each(|message| log(call, message));
                        return Ok(writer);
                    }
                    Err(reason) if mode == Mode::Parallel => {
                        self.rule_out_parallel(reason, false)?
                    }
                    Err(reason) => self.fall_back(reason),
                }
            }
        }
        engine.install(|| scan::copy(engine, rows, writer.as_mut()))?;
        Ok(writer)
    }

    pub fn used(&self) -> &'static str {
        if self.workers == 0 {
            "one machine"
        } else {
            self.used.name()
        }
    }

    /// One machine says nothing of it unasked.
    pub fn report(&self, call: &mut Call<'_>) {
        if self.workers == 0 && !self.is_mode_given && self.nodes.is_none() {
            return;
        }
        let asked = if self.asked == Mode::Serial && self.asked_workers().is_some() {
            Mode::MultiNode
        } else {
            self.asked
        };
        let place = match (self.workers, self.used_workers) {
            (0, _) => "on this machine's threads".to_owned(),
            (_, 0) => "through the controller".to_owned(),
            (_, 1) => "on 1 worker".to_owned(),
            (_, workers) => format!("on {workers} workers"),
        };
        let reason = self.reasons.join(" ");
        call.note(format!("The data transfer mode asked for was {}, and the mode used was {}, {place}. {reason}", asked.name(), self.used.name()).trim_end());
        call.set("transferModeAsked", asked.name());
        call.set("transferModeUsed", self.used.name());
        call.set("transferModeReason", reason);
    }
}

/// A source's warning is the action's.
pub(crate) fn log(call: &mut Call<'_>, message: Message) {
    match message.severity {
        Severity::Warning => call.warn(message.text),
        _ => call.host().log(message),
    }
}
