//! The INFILE statement at run time, and the files that a step has open.

use std::sync::{Arc, OnceLock};

use caslet_syntax::DataLines;
use caslet_syntax::data_step::Hold;
use caslet_values::host::FileName;
use caslet_values::{Error, Host, Message, Result, Text, Value};

use super::buffer::InputBuffer;
use super::field::Room;
use super::fields::{Delimiters, Splitting};
use super::source::Source;
use crate::ir::{Effects, Flow, Label, Operation, Place, Str, VarId};
use crate::run::Machine;
use crate::textio::files::FileChoice;
use crate::textio::records::{RecordFormat, RecordOptions};

/// What INPUT does when a record is too short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overrun {
    #[default]
    Flow,
    Miss,
    Truncate,
    Stop,
}

/// All that the INFILE statements of one file say.
#[derive(Default)]
pub struct Infile {
    /// Without names for DATALINES.
    pub file: FileChoice,
    pub records: RecordOptions,
    pub delimiter: Option<Str>,
    /// DLMSTR=, and the I and T of DLMSOPT=.
    pub delimiter_is_text: bool,
    pub delimiter_in_any_case: bool,
    pub delimiter_is_trimmed: bool,
    pub dsd: bool,
    pub overrun: Overrun,
    pub scans_over: bool,

    pub expands_tabs: bool,
    pub line_size: Option<usize>,
    pub first_record: Option<u64>,
    pub last_record: Option<u64>,
    pub eof: Option<Label>,
    pub end: Option<VarId>,
    pub eov: Option<VarId>,
    pub length: Option<VarId>,
    pub column: Option<VarId>,
    pub line: Option<VarId>,
    /// NBYTE=, which SAS heeds only in a stream.
    pub byte_count: Option<VarId>,
}

impl Infile {
    pub fn splitting(&self, delimiter: Option<Text<'_>>) -> Splitting {
        let mut bytes = Vec::new();
        match delimiter {
            Some(text) if self.delimiter_is_trimmed => bytes.extend_from_slice(text.trimmed()),
            Some(text) => text.append_to(&mut bytes),
            None => bytes.push(if self.dsd { b',' } else { b' ' }),
        }
        let delimiters = if self.delimiter_is_text {
            Delimiters::text(&bytes, self.delimiter_in_any_case)
        } else {
            Delimiters::any_of(&bytes)
        };
        Splitting {
            delimiters,
            dsd: self.dsd,
        }
    }

    pub fn set_variables(&self) -> impl Iterator<Item = VarId> {
        [
            self.end,
            self.eov,
            self.length,
            self.column,
            self.line,
            self.file.reported,
        ]
        .into_iter()
        .flatten()
    }
}

/// What a step's INFILE and INPUT statements share, known when the whole step is.
pub struct Infiles {
    /// The first is DATALINES.
    pub files: Vec<Infile>,
    pub data_lines: Option<Arc<DataLines>>,
    /// Whether any INPUT has a `#n`.
    pub keeps_lines: bool,
    /// `_INFILE_`
    pub record: VarId,
}

#[derive(Clone, Default)]
pub struct SharedInfiles(pub Arc<OnceLock<Infiles>>);

impl SharedInfiles {
    pub fn get(&self) -> Result<&Infiles> {
        self.0
            .get()
            .ok_or_else(|| Error::internal("a step ran before its files were settled"))
    }

    /// Any statement may meet any of the files.
    pub fn effects(&self, effects: &mut Effects<'_>) {
        effects.in_order("the INPUT statement");
        let Some(infiles) = self.0.get() else { return };
        effects.reads.push(infiles.record);
        effects.writes.push(infiles.record);
        for infile in &infiles.files {
            effects.reads.extend(infile.file.variable);
            infile
                .delimiter
                .iter()
                .for_each(|delimiter| effects.text(delimiter));
            infile
                .set_variables()
                .for_each(|variable| effects.write(&Place::Variable(variable)));
        }
    }
}

pub struct OpenInfile {
    pub buffer: InputBuffer,
    pub splitting: Splitting,
    pub hold: Hold,
    /// The iteration that read from it last.
    pub iteration: u64,
    pub is_stream: bool,
    /// Up to here, a short record reads as if it had trailing blanks.
    pub padded_length: usize,
    /// FILEVAR=
    chosen: Option<FileName>,
}

#[derive(Default)]
pub struct Inputs {
    pub open: Vec<Option<OpenInfile>>,
    pub current: usize,
    /// The iteration that ran the last INFILE: each iteration starts at DATALINES, if there are any.
    pub selected_in: u64,
    /// The file whose record `_INFILE_` holds.
    pub shown: usize,
    pub went_to_new_line: bool,
    pub room: Room,
}

impl Inputs {
    /// Opens the current file, or another in its place when its FILEVAR= has changed.
    pub fn open_current(&mut self, infiles: &Infiles, machine: &mut Machine<'_>) -> Result<()> {
        let host = machine.environment.host;
        let infile = &infiles.files[self.current];
        self.open.resize_with(infiles.files.len(), || None);
        let slot = &mut self.open[self.current];
        let chosen = infile.file.chosen(machine);
        if slot.as_ref().is_some_and(|open| open.chosen == chosen) {
            return Ok(());
        }
        if let Some(earlier) = slot.take() {
            earlier.buffer.source.close(host);
        }
        let names = chosen
            .as_ref()
            .map_or(infile.file.names.as_slice(), std::slice::from_ref);
        let mut source = match (names, &infiles.data_lines) {
            ([], Some(lines)) => Source::of_lines(lines.clone()),
            ([], None) => return Err(Error::user("No DATALINES or INFILE statement.")),
            _ => Source::of_files(names, infile.records, host)?,
        };
        source.limit(
            infile.first_record.unwrap_or(1),
            infile.last_record.unwrap_or(u64::MAX),
            host,
        )?;
        if let Some(end) = infile.end {
            machine.set(end, Value::Number(source.at_end(host)?.into()));
        }
        infile.file.report(source.file(), machine);
        let options = source.options().copied().unwrap_or_default();
        if infile.byte_count.is_some() && options.format() == RecordFormat::Stream {
            return Err(Error::unsupported(
                "the option NBYTE of INFILE with RECFM=S",
            ));
        }
        let delimiter = infile
            .delimiter
            .as_ref()
            .map(|delimiter| machine.text(delimiter))
            .transpose()?;
        // LENGTH= tells how short the last of fixed records is.
        let pads = options.pad == Some(true)
            || (options.format() == RecordFormat::Fixed && infile.length.is_none());
        *slot = Some(OpenInfile {
            buffer: InputBuffer::new(source, infiles.keeps_lines),
            splitting: infile.splitting(delimiter),
            hold: Hold::Release,
            iteration: 0,
            is_stream: options.format() == RecordFormat::Stream,
            padded_length: if pads { options.length() } else { 0 },
            chosen,
        });
        Ok(())
    }
}

pub struct SelectInfile {
    pub infiles: SharedInfiles,
    pub file: usize,
    pub span: caslet_values::Span,
}

impl Operation for SelectInfile {
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow> {
        machine.with_state(|machine, inputs: &mut Inputs| {
            (inputs.current, inputs.selected_in) = (self.file, machine.iterations());
            inputs
                .open_current(self.infiles.get()?, machine)
                .map_err(|error| error.at(self.span))?;
            Ok(Flow::Next)
        })
    }

    fn effects(&self, effects: &mut Effects<'_>) {
        self.infiles.effects(effects);
    }
}

pub fn note_new_line(host: &dyn Host) {
    host.log(Message::note(
        "SAS went to a new line when INPUT statement reached past the end of a line.",
    ));
}

pub struct CloseInfiles;

impl Operation for CloseInfiles {
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow> {
        let host = machine.environment.host;
        let inputs = machine.with_state(|_, inputs: &mut Inputs| std::mem::take(inputs));
        inputs
            .open
            .into_iter()
            .flatten()
            .for_each(|open| open.buffer.source.close(host));
        if inputs.went_to_new_line {
            note_new_line(host);
        }
        Ok(Flow::Next)
    }

    fn effects(&self, _effects: &mut Effects<'_>) {}
}
