//! PUT, PUTLOG and ERROR at run time.

use caslet_syntax::data_step::Columns;
use caslet_syntax::expr::Alignment;
use caslet_values::formats::Format;
use caslet_values::{FormatSpec, Host, Result, Settings, Span, Text, Value, missing};

use super::buffer::OutputBuffer;
use super::file::{LOG, Outfile, Outputs, SharedOutfiles};
use crate::ir::{Effects, Flow, Num, Operation, Place, Program, VarId};
use crate::run::{Location, Machine};
use crate::textio::pointer::{Move, line_index};

#[derive(Clone)]
pub enum Style {
    /// Without the blanks around it, and then the delimiter. `quoted` is the `~` modifier.
    List {
        quoted: bool,
    },
    Named,
    Formatted,
    /// `$VARYING`, with its length.
    Varying(Num),
    Columns(Columns),
}

pub struct Field {
    pub place: Place,
    pub style: Style,
    pub spec: Option<FormatSpec>,
    pub alignment: Option<Alignment>,
    pub span: Span,
    /// Resolved late. `None` stands for the variable's own.
    pub format: Option<Format>,
}

pub enum Item {
    Move(Move),
    Text(Vec<u8>),
    Field(Box<Field>),
    All,
    /// `_INFILE_`
    Record(VarId),
    Page,
}

pub struct Put {
    pub outfiles: SharedOutfiles,
    pub items: Vec<Item>,
    pub holds: bool,
    /// PUTLOG and ERROR pass over the current file.
    pub to_log: bool,
    pub span: Span,
}

impl Operation for Put {
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow> {
        machine
            .with_state(|machine, outputs| self.write(machine, outputs))
            .map_err(|error| error.at(self.span))?;
        Ok(Flow::Next)
    }

    fn effects(&self, effects: &mut Effects<'_>) {
        self.outfiles.effects(effects);
        if self.holds {
            effects.in_order("the trailing @ of a PUT statement");
        }
        for item in &self.items {
            match item {
                Item::Move(movement) => movement.effects(effects),
                Item::Field(field) => {
                    let variables = effects.locate(&field.place);
                    effects.reads.extend(&variables);
                    effects.keys.extend(variables);
                    if let Style::Varying(length) = &field.style {
                        effects.number(length);
                    }
                }
                Item::All => {
                    effects.read_everything();
                    effects.summary.keys.extend(effects.program.shown());
                }
                Item::Record(record) => effects.reads.push(*record),
                Item::Text(_) | Item::Page => {}
            }
        }
    }

    fn link(&mut self, program: &Program, settings: &Settings) -> Result<()> {
        self.items.iter_mut().try_for_each(|item| {
            if let Item::Field(field) = item {
                field.link(program, settings)
            } else {
                Ok(())
            }
        })
    }
}

impl Field {
    fn link(&mut self, program: &Program, settings: &Settings) -> Result<()> {
        let variable = match &self.place {
            Place::Variable(variable) => Some(variable),
            Place::Element { array, .. } => program.arrays[*array].variables().first(),
        };
        let Some(variable) = variable.map(|&variable| &program[variable]) else {
            return Ok(());
        };
        let mut spec = self.spec.clone();
        if let Style::Columns(columns) = self.style
            && !variable.is_text()
            && (columns.decimals.is_some() || variable.column.format.is_none())
        {
            let width = (columns.last + 1 - columns.first).min(32) as u16;
            spec = Some(FormatSpec::new(
                if columns.decimals.is_some() {
                    ""
                } else {
                    "BEST"
                },
                Some(width),
                columns.decimals,
            ));
        }
        if let Some(mut spec) = spec {
            if variable.is_text() && !spec.is_for_text() {
                spec.name.insert(0, '$');
            }
            let default = |error| {
                if settings.format_errors {
                    Err(error)
                } else {
                    Ok(None)
                }
            };
            self.format = Format::resolve(&spec, settings)
                .map(Some)
                .or_else(default)
                .map_err(|error| error.at(self.span))?;
        }
        Ok(())
    }
}

impl Put {
    fn write(&self, machine: &mut Machine<'_>, outputs: &mut Outputs) -> Result<()> {
        let file = if self.to_log {
            LOG
        } else {
            outputs.current(machine)
        };
        let outfile = &self.outfiles.get()?[file];
        let (buffer, value, delimiter) = outputs.buffer(file, outfile);
        delimiter.clear();
        match outfile
            .delimiter
            .as_ref()
            .map(|text| machine.text(text))
            .transpose()?
        {
            Some(text) if outfile.delimiter_is_trimmed => {
                delimiter.extend_from_slice(text.trimmed())
            }
            Some(text) if outfile.delimiter_is_text => text.append_to(delimiter),
            Some(text) => text.slice(0, 1).append_to(delimiter),
            None => delimiter.push(if outfile.dsd { b',' } else { b' ' }),
        }
        let line = outfile.line_variable.filter(|_| !self.to_log);
        line.iter().for_each(|line| line.store(machine, buffer));
        let host = machine.environment.host;
        let mut pass = Pass {
            outfile,
            buffer,
            value,
            delimiter,
            host,
        };
        self.items
            .iter()
            .try_for_each(|item| pass.item(item, machine))?;
        line.iter().for_each(|line| line.load(machine, buffer));
        if self.holds || buffer.is_stream() {
            buffer.hold(host)?
        } else {
            buffer.release(host)?
        }
        for (variable, place) in [(outfile.column, buffer.column), (outfile.line, buffer.line)] {
            variable
                .into_iter()
                .for_each(|variable| machine.set(variable, Value::Number(place as f64 + 1.0)));
        }
        Ok(())
    }
}

/// One execution of a PUT statement.
struct Pass<'p> {
    outfile: &'p Outfile,
    buffer: &'p mut OutputBuffer,
    value: &'p mut Vec<u8>,
    delimiter: &'p [u8],
    host: &'p dyn Host,
}

impl Pass<'_> {
    fn item(&mut self, item: &Item, machine: &mut Machine<'_>) -> Result<()> {
        match item {
            Item::Move(Move::NextLine) => self.buffer.next_line(self.host),
            Item::Move(Move::Line(line)) => {
                line_index(machine.number(line)?).map(|line| self.buffer.go_to_line(line))
            }
            Item::Move(movement) => movement.along_line(&mut self.buffer.column, machine),
            Item::Text(text) => self.buffer.put(text, self.host),
            Item::Field(field) => self.field(field, machine),
            Item::All => machine.program.shown().try_for_each(|variable| {
                let location = Location {
                    variable,
                    slot: machine.program[variable].slot,
                };
                self.format(None, None, location, true, machine);
                self.named(&machine.program[variable].column.name)
            }),
            Item::Record(record) => match machine.get(*record) {
                Value::Text(record) => self.buffer.put(record.stored(), self.host),
                _ => Ok(()),
            },
            Item::Page => self.buffer.end_page(self.host),
        }
    }

    /// Leaves the formatted value in `self.value`. Where blanks around it are dropped anyway, padding may be left out.
    fn format<'r>(
        &mut self,
        spec: Option<&FormatSpec>,
        format: Option<&Format>,
        location: Location,
        is_stripped: bool,
        machine: &mut Machine<'r>,
    ) -> Value<'r> {
        let column = &machine.program[location.variable].column;
        let value = machine.frame.value(location.slot, column.kind);
        self.value.clear();
        if machine.write_exact(location, spec, self.value) {
            return value;
        }
        if let Some(integer) = machine.long_integer(location.variable) {
            let own = column.format.as_ref().filter(|_| format.is_none());
            let own = own.and_then(|spec| Format::resolve(spec, &machine.program.settings).ok());
            match format.or(own.as_ref()) {
                Some(format) => format.write_integer(integer, self.value),
                None => self.value.extend(integer.to_string().bytes()),
            }
            return value;
        }
        match (format, value) {
            (Some(format), _) => format.write(value, self.value),
            (None, Value::Text(text)) if is_stripped && column.format.is_none() => {
                self.value.extend_from_slice(text.stored())
            }
            (None, Value::Number(number))
                if column.format.is_none() && missing::letter(number) == Some(b'.') =>
            {
                self.value.push(machine.program.settings.missing_character);
            }
            (None, _) => machine.formatted(location.variable, value, self.value),
        }
        value
    }

    fn field(&mut self, field: &Field, machine: &mut Machine<'_>) -> Result<()> {
        let location = machine.locate(&field.place)?;
        if let Style::Varying(length) = &field.style {
            let length = (machine.number(length)? as usize).min(
                field
                    .spec
                    .as_ref()
                    .and_then(|spec| spec.width)
                    .map_or(usize::MAX, usize::from),
            );
            self.value.clear();
            if let Value::Text(text) = machine.frame.value(
                location.slot,
                machine.program[location.variable].column.kind,
            ) {
                text.slice(
                    0,
                    length.min(text.width().max(caslet_values::MAX_CHAR_LENGTH as usize)),
                )
                .append_to(self.value);
            }
            return self.buffer.put(self.value, self.host);
        }
        let value = self.format(
            field.spec.as_ref(),
            field.format.as_ref(),
            location,
            !matches!(field.style, Style::Formatted),
            machine,
        );
        match field.style {
            Style::List { quoted } => self.listed(value, quoted),
            Style::Named => self.named(&name_of(&field.place, location, machine.program)),
            Style::Columns(Columns { first, last, .. }) => {
                let side = if matches!(value, Value::Number(_)) {
                    Some(Alignment::Right)
                } else {
                    None
                };
                align(self.value, last + 1 - first, field.alignment.or(side));
                self.buffer.column = first - 1;
                self.buffer.put(self.value, self.host)
            }
            Style::Formatted | Style::Varying(_) => {
                let width = self.value.len();
                align(self.value, width, field.alignment);
                self.buffer.put(self.value, self.host)
            }
        }
    }

    fn listed(&mut self, value: Value<'_>, quoted: bool) -> Result<()> {
        let text = Text::new(self.value).stripped();
        if !self.outfile.dsd {
            self.buffer
                .put(if text.is_empty() { b" " } else { text }, self.host)?;
        } else if quoted || needs_quotes(text, self.delimiter) {
            let mut enclosed = vec![b'"'];
            for &byte in if text.is_empty() { b" " } else { text } {
                enclosed.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
            }
            enclosed.push(b'"');
            self.buffer.put(&enclosed, self.host)?;
        } else {
            let is_plain_missing =
                text == b"." && matches!(value, Value::Number(number) if number.is_nan());
            self.buffer
                .put(if is_plain_missing { b"" } else { text }, self.host)?;
        }
        self.buffer.separate(self.delimiter);
        Ok(())
    }

    fn named(&mut self, name: &str) -> Result<()> {
        let text = Text::new(self.value).stripped();
        self.buffer.put(
            &[
                name.as_bytes(),
                b"=",
                if text.is_empty() { b" " } else { text },
            ]
            .concat(),
            self.host,
        )?;
        self.buffer.separate(b" ");
        Ok(())
    }
}

fn needs_quotes(text: &[u8], delimiter: &[u8]) -> bool {
    match *delimiter {
        [byte] => memchr::memchr2(byte, b'"', text).is_some(),
        _ => {
            text.contains(&b'"')
                || (!delimiter.is_empty() && memchr::memmem::find(text, delimiter).is_some())
        }
    }
}

/// Cuts or pads `text` to `width`, moving it to one side first if asked to.
fn align(text: &mut Vec<u8>, width: usize, alignment: Option<Alignment>) {
    if let Some(alignment) = alignment {
        let stripped = Text::new(text).stripped().to_vec();
        let spare = width.saturating_sub(stripped.len());
        text.clear();
        text.resize(
            match alignment {
                Alignment::Left => 0,
                Alignment::Center => spare / 2,
                Alignment::Right => spare,
            },
            b' ',
        );
        text.extend(stripped);
    }
    text.resize(width, b' ');
}

/// An element goes by its variable's name, or in a temporary array by its subscripts.
fn name_of(place: &Place, location: Location, program: &Program) -> String {
    let variable = &program[location.variable];
    let Place::Element { array, .. } = place else {
        return variable.column.name.clone();
    };
    let array = &program.arrays[*array];
    if matches!(array.elements, crate::ir::Elements::Variables(_)) {
        return variable.column.name.clone();
    }
    let mut offset = (location.slot - variable.slot) / variable.words();
    let mut subscripts = Vec::new();
    for dimension in array.dimensions.iter().rev() {
        subscripts.insert(
            0,
            (dimension.lower + (offset % dimension.extent) as i64).to_string(),
        );
        offset /= dimension.extent;
    }
    format!("{}[{}]", array.name, subscripts.join(","))
}
