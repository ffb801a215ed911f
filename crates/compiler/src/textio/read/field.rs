//! One variable of an INPUT statement: where its field lies, and how it becomes a value.

use caslet_columns::short_decimal;
use caslet_syntax::expr::OnInvalid;
use caslet_values::formats::{Informat, parse_number};
use caslet_values::{FormatSpec, Message, Result, Settings, Span, Text, Value};
use hashbrown::HashMap;

use super::fields::{Found, Splitting};
use crate::ir::{Effects, Num, Place, Program, VarId};
use crate::run::{Fault, Machine};

#[derive(Clone)]
pub enum Shape {
    /// `spaced` is the `&` modifier, and `keeps_quotes` is `~`.
    List { spaced: bool, keeps_quotes: bool },
    /// As wide as the informat, from the pointer.
    Formatted,
    /// From zero.
    Columns { start: usize, width: usize },
    /// `$VARYING`, with its length.
    Varying(Num),
}

/// The standard informats are told apart because they need no copy of the field.
#[derive(Clone, Default)]
enum Conversion {
    #[default]
    Number,
    Text,
    Informat(Informat),
}

impl Conversion {
    fn new(
        spec: Option<&FormatSpec>,
        is_text: bool,
        settings: &Settings,
    ) -> Result<(Self, Option<usize>)> {
        let standard = FormatSpec::new(if is_text { "$" } else { "BEST" }, None, None);
        let mut spec = spec.unwrap_or(&standard).clone();
        if is_text && !spec.is_for_text() {
            spec.name.insert(0, '$');
        }
        let informat = Informat::resolve(&spec, settings)?;
        let width = informat.width();
        let is_plain = spec.decimals.unwrap_or(0) == 0 && settings.missing_letters.is_empty();
        let conversion = match spec.name.as_str() {
            "$" => Self::Text,
            "" | "F" | "BEST" if is_plain => Self::Number,
            _ => Self::Informat(informat.for_list_input()),
        };
        Ok((conversion, width))
    }
}

/// Memory that conversions reuse.
#[derive(Default)]
pub struct Room {
    field: Vec<u8>,
    value: Vec<u8>,
}

#[derive(Clone)]
pub struct Field {
    pub place: Place,
    pub shape: Shape,
    informat: Option<FormatSpec>,
    on_invalid: OnInvalid,
    span: Span,
    /// Of a formatted field, or at most of a varying one.
    pub width: usize,
    conversion: Conversion,
    /// For an array element, those of its variables that have informats of their own.
    own_conversions: HashMap<VarId, Conversion>,
}

impl Field {
    pub fn new(
        place: Place,
        shape: Shape,
        informat: Option<FormatSpec>,
        on_invalid: OnInvalid,
        span: Span,
    ) -> Self {
        Self {
            place,
            shape,
            informat,
            on_invalid,
            span,
            width: 0,
            conversion: Conversion::default(),
            own_conversions: HashMap::new(),
        }
    }

    pub fn link(&mut self, program: &Program, settings: &Settings) -> Result<()> {
        let variables = match &self.place {
            Place::Variable(variable) => std::slice::from_ref(variable),
            Place::Element { array, .. } => program.arrays[*array].variables(),
        };
        let Some(first) = variables.first().map(|&variable| &program[variable]) else {
            return Ok(());
        };
        let convert = |spec| {
            Conversion::new(spec, first.is_text(), settings).map_err(|error| error.at(self.span))
        };
        let own = first
            .column
            .informat
            .as_ref()
            .filter(|_| variables.len() == 1);
        let (conversion, width) = convert(self.informat.as_ref().or(own))?;
        self.conversion = conversion;
        self.width = width.unwrap_or(first.column.length as usize);
        if self.informat.is_none() && variables.len() > 1 {
            for &variable in variables {
                if let Some(spec) = &program[variable].column.informat {
                    self.own_conversions
                        .insert(variable, convert(Some(spec))?.0);
                }
            }
        }
        Ok(())
    }

    pub fn effects(&self, effects: &mut Effects<'_>) {
        if let Shape::Varying(length) = &self.shape {
            effects.number(length);
        }
        effects.write(&self.place);
    }

    /// The columns of a field that is not in list style, with the pointer at `column`.
    #[inline]
    pub fn columns(
        &self,
        column: usize,
        machine: &mut Machine<'_>,
    ) -> Result<std::ops::Range<usize>> {
        let (start, width) = match &self.shape {
            Shape::Columns { start, width } => (*start, *width),
            Shape::Varying(length) => (column, (machine.number(length)? as usize).min(self.width)),
            _ => (column, self.width),
        };
        Ok(start..start.saturating_add(width))
    }

    /// The next field in list style.
    #[inline]
    pub fn find(
        splitting: &Splitting,
        line: &[u8],
        column: &mut usize,
        spaced: bool,
        keeps_quotes: bool,
    ) -> Option<Found> {
        splitting.next_field(line, column, spaced).map(|found| {
            if keeps_quotes {
                Found::plain(found.columns)
            } else {
                found
            }
        })
    }

    /// The field's value, or `None` for invalid data.
    #[inline(always)]
    pub fn read<'a>(
        &self,
        variable: VarId,
        line: &'a [u8],
        found: &Found,
        room: &'a mut Room,
    ) -> Option<Value<'a>> {
        let own = if self.own_conversions.is_empty() {
            None
        } else {
            self.own_conversions.get(&variable)
        };
        let text = found.text(line, &mut room.field);
        match own.unwrap_or(&self.conversion) {
            Conversion::Number => short_decimal(text)
                .or_else(|| parse_number(text))
                .map(Value::Number),
            Conversion::Text => {
                let text = Text::new(text).stripped();
                Some(Value::Text(Text::new(if text == b"." {
                    b""
                } else {
                    text
                })))
            }
            Conversion::Informat(informat) => read_with(
                informat,
                text,
                found
                    .columns
                    .end
                    .saturating_sub(line.len())
                    .min(found.columns.len()),
                &mut room.value,
            ),
        }
    }

    /// [`Field::read`], kept out of a loop that seldom needs it.
    #[inline(never)]
    pub fn read_slowly<'a>(
        &self,
        variable: VarId,
        line: &'a [u8],
        found: &Found,
        room: &'a mut Room,
    ) -> Option<Value<'a>> {
        self.read(variable, line, found, room)
    }

    /// Whether its informat is `w.` or `$w.`.
    pub fn is_standard(&self) -> bool {
        !matches!(self.conversion, Conversion::Informat(_))
    }

    pub fn may_be_invalid(&self) -> bool {
        !matches!(self.conversion, Conversion::Text)
    }

    /// False under `??`.
    pub fn minds_invalid(&self) -> bool {
        self.on_invalid != OnInvalid::Ignore
    }

    /// Notes invalid data.
    #[cold]
    pub fn report(
        &self,
        machine: &mut Machine<'_>,
        variable: VarId,
        found: &Found,
        line_number: u64,
    ) {
        let name = &machine.program[variable].column.name;
        let (first, last) = (found.columns.start + 1, found.columns.end);
        match self.on_invalid {
            OnInvalid::Report => machine.fault(|| {
                Message::note(format!(
                    "Invalid data for {name} in line {line_number} {first}-{last}."
                ))
            }),
            OnInvalid::SetError => machine.set_error_flag(),
            OnInvalid::Ignore => {}
        }
    }
}

/// `lacking` bytes of the field lie past the end of its record.
fn read_with<'a>(
    informat: &Informat,
    text: &[u8],
    lacking: usize,
    room: &'a mut Vec<u8>,
) -> Option<Value<'a>> {
    room.clear();
    if informat.is_for_text() {
        return informat
            .read_text(text, room)
            .map(|()| Value::Text(Text::new(room)));
    }
    if informat.reads_padding() && lacking > 0 {
        Text::padded(text, text.len() + lacking).append_to(room);
        return informat.read_number(room).map(Value::Number);
    }
    informat.read_number(text).map(Value::Number)
}

/// Records under a ruler, as LIST shows them.
pub fn ruled<'a>(records: impl Iterator<Item = (u64, &'a [u8])>) -> Vec<Message> {
    const COLUMNS: usize = 100;
    let ruler: String = (1..=COLUMNS / 10)
        .map(|tens| format!("----+----{}", tens % 10))
        .collect();
    let mut lines = vec![Message::plain(format!("RULE:      {ruler}"))];
    for (number, record) in records {
        let record = caslet_values::trim_blanks(record);
        for start in (0..record.len().max(1)).step_by(COLUMNS) {
            let part = String::from_utf8_lossy(&record[start..record.len().min(start + COLUMNS)])
                .replace(char::is_control, ".");
            let margin = if start == 0 {
                format!("{number:<11}")
            } else {
                format!("{:>9}  ", start + 1)
            };
            lines.push(Message::plain(format!("{margin}{part}").trim_end()));
        }
    }
    lines
}

/// Shows the records that a fault was found in, unless the ERRORS= limit has been reached.
#[cold]
pub fn show_faulty<'a>(machine: &Machine<'_>, records: impl Iterator<Item = (u64, &'a [u8])>) {
    if machine.reports_faults() {
        ruled(records)
            .into_iter()
            .for_each(|line| (machine.environment.report)(Fault::Note(line)));
    }
}
