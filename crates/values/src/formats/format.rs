//! A format that is ready to write values.

use std::sync::Arc;

use super::registry::{self, FormatEntry, builtin_formats};
use super::user::function::Functions;
use super::user::{self, Class, Label, UserFormat};
use super::write::{Layout, Writer, number, pad_left};
use super::{FormatKind, FormatSpec, Justification, parse_number};
use crate::calendar::{Date, date_part};
use crate::{Error, MISSING, OwnedValue, Result, Settings, Text, Value, missing};

/// A format with its width. Resolve it once; writing a value allocates nothing.
#[derive(Clone, Debug)]
pub struct Format {
    source: Source,
    layout: Layout,
    /// A text format that was given no width takes it from each value.
    width_follows_value: bool,
    missing_character: u8,
}

#[derive(Clone, Debug)]
enum Source {
    Builtin(&'static FormatEntry),
    /// With the formats and the functions that its labels name.
    User(Arc<UserFormat>, Arc<[Format]>, Functions),
}

impl Format {
    pub fn resolve(spec: &FormatSpec, settings: &Settings) -> Result<Self> {
        Self::resolve_nested(spec, settings, 0)
    }

    /// The format of a variable: its own, or else BEST12. or `$w.`. `text_length` is `None` for a number.
    /// Under NOFMTERR, the default also stands in for a format that cannot be found.
    pub fn for_variable(
        spec: Option<&FormatSpec>,
        text_length: Option<usize>,
        settings: &Settings,
    ) -> Result<Self> {
        let default = || {
            Self::resolve(
                &FormatSpec::new(if text_length.is_some() { "$" } else { "BEST" }, None, None),
                settings,
            )
        };
        let format = match spec {
            // SAS adds the `$` that a text variable's format lacks.
            Some(spec) if text_length.is_some() && !spec.is_for_text() => Self::resolve(
                &FormatSpec {
                    name: format!("${}", spec.name),
                    ..spec.clone()
                },
                settings,
            ),
            Some(spec) => Self::resolve(spec, settings),
            None => default(),
        };
        let format = format.or_else(|error| {
            if settings.format_errors {
                Err(error)
            } else {
                default()
            }
        })?;
        Ok(format.for_length(text_length.unwrap_or(8)))
    }

    fn resolve_nested(spec: &FormatSpec, settings: &Settings, depth: usize) -> Result<Self> {
        let class = Class::of(false, spec.is_for_text());
        let (source, default_width, separator) =
            if let Some(entry) = registry::find_format(&spec.name) {
                registry::check_width("format", spec, &entry.about.widths)?;
                (
                    Source::Builtin(entry),
                    entry.about.default_width,
                    entry.separator,
                )
            } else if let Some(format) = settings.formats.find(class, &spec.name) {
                user::check_nesting(spec, depth)?;
                let nested = format
                    .nested()
                    .iter()
                    .map(|inner| Self::resolve_nested(inner, settings, depth + 1));
                (
                    Source::User(
                        format.clone(),
                        nested.collect::<Result<_>>()?,
                        Functions::of(format, settings)?,
                    ),
                    Some(format.default_width()),
                    None,
                )
            } else {
                let known = builtin_formats()
                    .map(|format| format.name.as_str())
                    .chain(settings.formats.names(class));
                let error = Error::user(format!(
                    "The format {} was not found or could not be loaded.",
                    spec.name
                ));
                return Err(error.suggesting(&spec.name, known));
            };
        let width = spec.width.or(default_width);
        let layout = Layout {
            width: width.unwrap_or(8).max(1).into(),
            decimals: spec.decimals.unwrap_or(0).into(),
            separator,
        };
        Ok(Self {
            source,
            layout,
            width_follows_value: width.is_none(),
            missing_character: settings.missing_character,
        })
    }

    /// Gives a text format that has no width the one that suits text of `length` bytes.
    #[must_use]
    pub fn for_length(mut self, length: usize) -> Self {
        self.layout.width = self.width_for(length);
        self.width_follows_value = false;
        self
    }

    /// The bytes that are written for a number, or for text of `length` bytes.
    #[inline]
    pub fn width_for(&self, length: usize) -> usize {
        match self.source {
            Source::Builtin(&FormatEntry {
                writer: Writer::Text { growth, .. },
                ..
            }) if self.width_follows_value => growth(length),
            _ => self.layout.width,
        }
    }

    /// The bytes that are written. For a text format with no width, see [`Self::for_length`].
    pub fn width(&self) -> usize {
        self.layout.width
    }

    pub fn is_for_text(&self) -> bool {
        match &self.source {
            Source::Builtin(entry) => matches!(entry.writer, Writer::Text { .. }),
            Source::User(format, ..) => format.definition().class == Class::TextFormat,
        }
    }

    pub fn justification(&self) -> Justification {
        match &self.source {
            Source::Builtin(entry) => entry.justification,
            Source::User(format, ..) if format.is_picture() => Justification::Right,
            Source::User(..) => Justification::Left,
        }
    }

    pub fn kind(&self) -> FormatKind {
        match &self.source {
            Source::Builtin(entry) => entry.about.kind,
            Source::User(..) => FormatKind::Other,
        }
    }

    /// The definition of a format that PROC FORMAT made.
    pub fn user_format(&self) -> Option<&UserFormat> {
        match &self.source {
            Source::Builtin(_) => None,
            Source::User(format, ..) => Some(format),
        }
    }

    /// Appends exactly the format's width in bytes. A value of the other type is converted first.
    #[inline]
    pub fn write(&self, value: Value<'_>, out: &mut Vec<u8>) {
        let start = out.len();
        let mut layout = self.layout;
        let justification = match (value, self.is_for_text()) {
            (Value::Text(text), true) => {
                layout.width = self.width_for(text.width());
                self.push(value, layout, out)
            }
            (Value::Number(_), false) => self.push(value, layout, out),
            _ => return self.write_converted(value, out),
        };
        if justification == Justification::Right {
            pad_left(out, start, layout.width, b' ');
        }
        out.resize(start + layout.width, b' ');
    }

    /// As [`Self::write`], for an integer that may have more digits than a double holds.
    pub fn write_integer(&self, integer: i128, out: &mut Vec<u8>) {
        let exact = integer.unsigned_abs().to_string();
        let digits_of = |number: f64| (number.abs() as u128).to_string();
        let mut near = integer as f64;
        if digits_of(near).len() > exact.len() {
            near = near.abs().next_down().copysign(near);
        }
        // The nearest double lays the text out, and then its digits give way to the integer's.
        let start = out.len();
        self.write(Value::Number(near), out);
        let places: Vec<usize> = (start..out.len())
            .filter(|&at| out[at].is_ascii_digit())
            .collect();
        let written: Vec<u8> = places.iter().map(|&at| out[at]).collect();
        if let Some(first) = memchr::memmem::find(&written, digits_of(near).as_bytes()) {
            places[first..]
                .iter()
                .zip(exact.bytes())
                .for_each(|(&at, digit)| out[at] = digit);
        }
    }

    #[cold]
    fn write_converted(&self, value: Value<'_>, out: &mut Vec<u8>) {
        let mut digits = Vec::new();
        let converted = match value {
            Value::Text(text) => Value::Number(parse_number(text.stored()).unwrap_or(MISSING)),
            Value::Number(number) => {
                write_best(number, 12, &mut digits);
                Value::Text(Text::new(&digits))
            }
            Value::Omitted if self.is_for_text() => Value::Text(Text::BLANK),
            Value::Omitted => Value::Number(MISSING),
        };
        self.write(converted, out);
    }

    /// The formatted value without the blanks around it, for listings and messages.
    pub fn to_trimmed(&self, value: Value<'_>) -> String {
        let mut out = Vec::new();
        self.write(value, &mut out);
        String::from_utf8_lossy(Text::new(&out).stripped()).into_owned()
    }

    /// Appends the text unpadded, and says on which side it belongs.
    fn push(&self, value: Value<'_>, layout: Layout, out: &mut Vec<u8>) -> Justification {
        match &self.source {
            Source::Builtin(entry) => {
                match (entry.writer, value) {
                    (Writer::Text { write, .. }, Value::Text(text)) => write(text, layout, out),
                    (_, Value::Number(number)) if number.is_nan() => {
                        out.push(self.missing_letter(number));
                        return Justification::Right;
                    }
                    (Writer::Number(write), Value::Number(number)) => {
                        or_asterisks(number, layout, out, |out| write(number, layout, out))
                    }
                    (Writer::Date(write), Value::Number(number)) => {
                        or_asterisks(number, layout, out, |out| {
                            let days = if entry.about.kind == FormatKind::Datetime {
                                date_part(number)
                            } else {
                                number
                            };
                            Date::from_number(days).map(|date| write(date, layout, out))
                        })
                    }
                    _ => {}
                }
                entry.justification
            }
            Source::User(format, nested, functions) => match (format.find(value), value) {
                (Some((Label::Text(label), _)), _) => {
                    out.extend_from_slice(label);
                    Justification::Left
                }
                (Some((Label::Format(_), index)), _) => {
                    nested[index].write(value, out);
                    Justification::Left
                }
                (Some((Label::Function(name), _)), _) => {
                    match functions.call(name, value).unwrap_or(MISSING.into()) {
                        OwnedValue::Text(text) => out.extend(text),
                        OwnedValue::Number(number) => write_best(number, layout.width.min(12), out),
                    }
                    Justification::Left
                }
                (Some((Label::Picture(picture), _)), Value::Number(number))
                    if picture.applies_to(number) =>
                {
                    or_asterisks(0.0, layout, out, |out| {
                        picture.write(number, format.definition().round, layout.width, out)
                    });
                    if picture.is_label() {
                        Justification::Left
                    } else {
                        Justification::Right
                    }
                }
                (_, Value::Text(text)) => {
                    out.extend_from_slice(text.stored());
                    Justification::Left
                }
                (_, Value::Number(number)) if !number.is_nan() => {
                    let write = if layout.decimals > 0 {
                        number::fixed
                    } else {
                        number::best
                    };
                    let layout = Layout {
                        width: layout.width.min(32),
                        ..layout
                    };
                    or_asterisks(number, layout, out, |out| write(number, layout, out));
                    Justification::Right
                }
                (_, other) => {
                    out.push(self.missing_letter(if let Value::Number(number) = other {
                        number
                    } else {
                        MISSING
                    }));
                    Justification::Right
                }
            },
        }
    }

    fn missing_letter(&self, number: f64) -> u8 {
        missing::letter(number)
            .filter(|&letter| letter != b'.')
            .unwrap_or(self.missing_character)
    }
}

#[inline]
fn or_asterisks(
    number: f64,
    layout: Layout,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Option<()>,
) {
    let start = out.len();
    if number.is_infinite() || write(out).is_none() || out.len() - start > layout.width {
        out.truncate(start);
        out.resize(start + layout.width, b'*');
    }
}

/// Appends `number` in BESTw., right-aligned in `width` bytes, as automatic conversions write it.
pub fn write_best(number: f64, width: usize, out: &mut Vec<u8>) {
    let start = out.len();
    let layout = Layout {
        width: width.min(32),
        decimals: 0,
        separator: None,
    };
    match missing::letter(number) {
        Some(letter) => out.extend((width > 0).then_some(letter)),
        None => or_asterisks(number, layout, out, |out| number::best(number, layout, out)),
    }
    pad_left(out, start, width, b' ');
}
