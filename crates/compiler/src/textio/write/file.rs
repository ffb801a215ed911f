//! The FILE statement at run time, and the files that a step has open.

use std::sync::{Arc, OnceLock};

use caslet_values::host::FileName;
use caslet_values::{Error, Result, Span, Value};

use super::buffer::{OpenFile, OutputBuffer, Overflow, Sink};
use super::line::LineVariable;
use crate::ir::{Effects, Flow, Operation, Place, Str, VarId};
use crate::run::Machine;
use crate::textio::files::FileChoice;
use crate::textio::records::RecordOptions;

/// The places of the log and the listing among a step's files.
pub const LOG: usize = 0;
pub const LISTING: usize = 1;

/// All that the FILE statements of one file say.
#[derive(Default)]
pub struct Outfile {
    pub file: FileChoice,
    pub records: RecordOptions,
    pub delimiter: Option<Str>,
    /// DLMSTR=, and the T of DLMSOPT=.
    pub delimiter_is_text: bool,
    pub delimiter_is_trimmed: bool,
    pub dsd: bool,
    pub overflow: Overflow,

    pub line_size: Option<usize>,
    /// N=
    pub window: Option<usize>,
    pub column: Option<VarId>,
    pub line: Option<VarId>,
    pub has_header: bool,
    pub line_variable: Option<LineVariable>,
}

#[derive(Clone, Default)]
pub struct SharedOutfiles(pub Arc<OnceLock<Vec<Outfile>>>);

impl SharedOutfiles {
    pub fn get(&self) -> Result<&[Outfile]> {
        self.0
            .get()
            .map(Vec::as_slice)
            .ok_or_else(|| Error::internal("a step ran before its files were settled"))
    }

    /// Any statement may meet any of the files.
    pub fn effects(&self, effects: &mut Effects<'_>) {
        for outfile in self.0.get().into_iter().flatten() {
            effects.reads.extend(outfile.file.variable);
            outfile
                .line_variable
                .iter()
                .for_each(|line| line.effects(effects));
            outfile
                .delimiter
                .iter()
                .for_each(|delimiter| effects.text(delimiter));
            effects.writes.extend(
                [outfile.column, outfile.line, outfile.file.reported]
                    .into_iter()
                    .flatten(),
            );
        }
    }
}

pub struct OpenOutfile {
    pub buffer: OutputBuffer,
    /// FILEVAR=
    chosen: Option<FileName>,
}

#[derive(Default)]
pub struct Outputs {
    open: Vec<Option<OpenOutfile>>,
    /// The file of the last FILE statement, and the iteration that ran it: each iteration starts at the log.
    selected: (usize, u64),
    /// Memory that PUT reuses.
    pub value: Vec<u8>,
    pub delimiter: Vec<u8>,
}

impl Outputs {
    pub fn current(&self, machine: &Machine<'_>) -> usize {
        if self.selected.1 == machine.iterations() {
            self.selected.0
        } else {
            LOG
        }
    }

    /// The file's buffer, and the memory that PUT reuses.
    pub fn buffer(
        &mut self,
        file: usize,
        outfile: &Outfile,
    ) -> (&mut OutputBuffer, &mut Vec<u8>, &mut Vec<u8>) {
        if self.open.len() <= file {
            self.open.resize_with(file + 1, || None);
        }
        // Only the log is written without a FILE statement, which opens the others.
        let open = self.open[file].get_or_insert_with(|| OpenOutfile {
            buffer: outfile.buffer(Sink::Log),
            chosen: None,
        });
        (&mut open.buffer, &mut self.value, &mut self.delimiter)
    }
}

impl Outfile {
    fn buffer(&self, sink: Sink) -> OutputBuffer {
        OutputBuffer::new(
            sink,
            self.window.unwrap_or(1),
            self.line_size,
            self.overflow,
        )
    }
}

pub struct SelectFile {
    pub outfiles: SharedOutfiles,
    pub file: usize,
    pub span: Span,
}

impl SelectFile {
    fn select(&self, machine: &mut Machine<'_>, outputs: &mut Outputs) -> Result<()> {
        let (host, outfiles) = (machine.environment.host, self.outfiles.get()?);
        let outfile = &outfiles[self.file];
        outputs.selected = (self.file, machine.iterations());
        outputs.open.resize_with(outfiles.len(), || None);
        let slot = &mut outputs.open[self.file];
        let chosen = outfile.file.chosen(machine);
        if slot.as_ref().is_some_and(|open| open.chosen == chosen) {
            return Ok(());
        }
        if let Some(earlier) = slot.take() {
            earlier.buffer.close(host)?;
        }
        let sink = match chosen.as_ref().or(outfile.file.names.first()) {
            Some(name) => {
                let file = OpenFile::create(name.clone(), outfile.records, host)?;
                outfile.file.report(host.file_parts(name)?.first(), machine);
                Sink::File(Box::new(file))
            }
            None if self.file == LISTING => Sink::Listing,
            None => Sink::Log,
        };
        *slot = Some(OpenOutfile {
            buffer: outfile.buffer(sink),
            chosen,
        });
        Ok(())
    }
}

impl Operation for SelectFile {
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow> {
        machine
            .with_state(|machine, outputs| self.select(machine, outputs))
            .map_err(|error| error.at(self.span))?;
        Ok(Flow::Next)
    }

    fn effects(&self, effects: &mut Effects<'_>) {
        self.outfiles.effects(effects);
        let has_window = self
            .outfiles
            .0
            .get()
            .is_some_and(|outfiles| outfiles[LOG].window.is_some());
        if self.file != LOG || has_window {
            effects.in_order("the FILE statement");
        }
    }
}

/// Says in `due` whether the current file's HEADER= statements must run before the next PUT.
pub struct CheckHeader {
    pub outfiles: SharedOutfiles,
    pub due: VarId,
}

impl Operation for CheckHeader {
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow> {
        let outfiles = self.outfiles.get()?;
        let is_due = machine.with_state(|machine, outputs: &mut Outputs| {
            let file = outputs.current(machine);
            outfiles[file].has_header
                && std::mem::take(&mut outputs.buffer(file, &outfiles[file]).0.page_is_new)
        });
        machine.set(self.due, Value::Number(is_due.into()));
        Ok(Flow::Next)
    }

    fn effects(&self, effects: &mut Effects<'_>) {
        effects.in_order("the HEADER= option");
        effects.assign(&Place::Variable(self.due));
    }
}

pub struct CloseFiles {
    pub outfiles: SharedOutfiles,
    pub line: Option<LineVariable>,
}

impl Operation for CloseFiles {
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow> {
        let (host, outfiles) = (machine.environment.host, self.outfiles.get()?);
        let mut outputs = machine.with_state(|_, outputs: &mut Outputs| std::mem::take(outputs));
        if let (Some(line), Some(Some(open))) =
            (self.line, outputs.open.get_mut(outputs.selected.0))
            && !open.buffer.current_line().is_empty()
        {
            line.store(machine, &mut open.buffer);
        }
        outputs.open.resize_with(outfiles.len(), || None);
        for (outfile, open) in outfiles.iter().zip(outputs.open) {
            match (open, outfile.file.names.first()) {
                (Some(open), _) => open.buffer.close(host)?,
                // SAS opens a file when the step starts, so one that was never reached is left empty.
                (None, Some(name)) if outfile.file.variable.is_none() => {
                    let file = OpenFile::create(name.clone(), outfile.records, host)?;
                    outfile.buffer(Sink::File(Box::new(file))).close(host)?;
                }
                (None, _) => {}
            }
        }
        Ok(Flow::Next)
    }

    fn effects(&self, effects: &mut Effects<'_>) {
        self.line.iter().for_each(|line| line.effects(effects));
    }
}
