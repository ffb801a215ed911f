//! A place in one source text, and the echo of its lines in the log.

use std::sync::Arc;

use caslet_values::{Message, Span};

use crate::DataLines;
use crate::macros::Macros;
use crate::macros::run::Machine;
use crate::macros::text::show;
use crate::source::{Char, Fed, Gatherer, raw};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::macros) enum SourceKind {
    Program,
    Included {
        is_echoed: bool,
    },
    /// The code that CALL EXECUTE queued.
    Executed,
    /// An autocall file or the code of DOSUBL.
    Hidden,
}

#[derive(Debug)]
pub(in crate::macros) struct Reader {
    pub text: Arc<[Char]>,
    pub source: u32,
    pub place: usize,
    /// For an included file, the values of the SYSINCLUDEFILE variables.
    pub description: Option<[String; 4]>,
    kind: SourceKind,
    /// Where the first line that has not been echoed starts.
    echoed: usize,
    /// How many lines come before that one.
    lines: u32,
}

impl Reader {
    pub fn new(macros: &Macros, name: &str, text: &[u8], kind: SourceKind) -> Self {
        Self::of(macros.sources.borrow_mut().add(name, text, 0), kind)
    }

    /// For more lines of a program, whose places go on from those that the log has numbered.
    pub fn continuing(macros: &Macros, name: &str, text: &[u8]) -> Self {
        let mut sources = macros.sources.borrow_mut();
        Self::of(
            sources.add(name, text, macros.line_number.get()),
            SourceKind::Program,
        )
    }

    fn of((source, text): (u32, Arc<[Char]>), kind: SourceKind) -> Self {
        Self {
            text,
            source,
            place: 0,
            description: None,
            kind,
            echoed: 0,
            lines: 0,
        }
    }

    pub fn is_file(&self) -> bool {
        self.kind != SourceKind::Executed
    }

    pub fn rest(&self) -> &[Char] {
        &self.text[self.place..]
    }

    pub fn feed(&mut self, gatherer: &mut Gatherer) -> Fed {
        let span = Span {
            source: self.source,
            start: self.place as u32,
            end: self.text.len() as u32,
        };
        let (taken, fed) = gatherer.feed(self.rest(), span, true, true);
        self.place += taken;
        fed
    }

    /// Logs each line that reading has begun.
    pub fn echo(&mut self, machine: Machine<'_>) {
        if self.kind == SourceKind::Executed && self.echoed == 0 && self.place > 0 {
            machine
                .environment
                .log(Message::note("CALL EXECUTE generated line."));
        }
        self.pass_lines(machine, |number, mark, line| {
            machine
                .environment
                .echo(number, &format!("{mark}{}", show(line)))
        });
    }

    /// Numbers the lines up to the present place, and returns the number of the last.
    fn pass_lines(&mut self, machine: Machine<'_>, each: impl Fn(u32, &str, &[Char])) -> u32 {
        let line_number = &machine.macros.line_number;
        let mut number = self.lines;
        while self.echoed < self.place {
            let line = self.text[self.echoed..]
                .split(|letter| letter.is(b'\n'))
                .next()
                .unwrap_or_default();
            self.echoed += line.len() + 1;
            self.lines += 1;
            number = self.lines;
            match self.kind {
                SourceKind::Hidden | SourceKind::Included { is_echoed: false } => {}
                SourceKind::Executed => each(number, "+ ", line),
                SourceKind::Program | SourceKind::Included { .. } => {
                    line_number.update(|last| last + 1);
                    number = line_number.get();
                    each(
                        number,
                        if self.kind == SourceKind::Program {
                            ""
                        } else {
                            "+"
                        },
                        line,
                    );
                }
            }
        }
        number
    }

    /// Data lines are numbered, but not echoed.
    pub fn data_lines(&mut self, machine: Machine<'_>, four_semicolons: bool) -> DataLines {
        self.echo(machine);
        let (lines, end) = raw::data_lines(&self.text, self.place, four_semicolons);
        self.place = self.text[..end]
            .iter()
            .rposition(|letter| letter.is(b'\n'))
            .map_or(0, |last| last + 1)
            .max(self.place);
        if end == self.text.len() {
            self.place = end;
        }
        let last = self.pass_lines(machine, |_, _, _| {});
        self.place = end;
        DataLines {
            first_line: (last + 1).saturating_sub(lines.len() as u32),
            lines,
        }
    }
}
