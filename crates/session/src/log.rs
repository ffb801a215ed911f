//! The log: source lines, notes, warnings and errors with their places.

use std::io::{self, BufWriter, Write};

use caslet_sources::masked;
use caslet_syntax::Location;
use caslet_values::{Error, Message, Result, Severity, Span};
use unicode_width::UnicodeWidthStr;

use crate::Session;
use crate::wrap::wrap;

/// SYSERR and SYSCC after a warning and after an error.
const WARNING_CODE: u32 = 4;
pub(crate) const ERROR_CODE: u32 = 1012;

/// Characters of a source line shown on each side of a fault.
const EXCERPT_REACH: usize = 60;
/// Macro calls shown under a fault, so that runaway recursion stays readable.
const CALLS_SHOWN: usize = 10;

/// One message or line of the log, for a client that shows it in its own way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogEntry {
    pub severity: Severity,
    /// Whether it echoes a line of the program.
    pub is_source: bool,
    /// Without its prefix.
    pub text: String,
    /// The lines that say where it arose.
    pub place: Vec<String>,
    /// The source and the line in it, from 1.
    pub origin: Option<(String, u32)>,
    span: Option<Span>,
}

impl LogEntry {
    pub fn new(severity: Severity, text: impl Into<String>) -> Self {
        Self {
            severity,
            is_source: false,
            text: text.into(),
            place: Vec::new(),
            origin: None,
            span: None,
        }
    }

    pub fn into_message(self) -> Message {
        Message {
            severity: self.severity,
            text: self.text,
            span: self.span,
        }
    }

    /// As the log shows it.
    pub fn lines(&self, line_size: usize) -> Vec<String> {
        let prefix = match self.severity {
            Severity::Plain => return vec![self.text.clone()],
            Severity::Note => "NOTE: ",
            Severity::Warning => "WARNING: ",
            Severity::Error => "ERROR: ",
        };
        let width = prefix.len();
        wrap(&self.text, line_size - width)
            .into_iter()
            .chain(self.place.iter().map(String::as_str))
            .enumerate()
            .map(|(number, line)| format!("{:width$}{line}", if number == 0 { prefix } else { "" }))
            .collect()
    }
}

pub type LogListener = Box<dyn FnMut(LogEntry)>;

pub(crate) struct Log {
    /// It takes the place of `standard`.
    listener: Option<LogListener>,
    standard: BufWriter<Box<dyn Write>>,
    /// Where PROC PRINTTO sends the log.
    redirected: Option<BufWriter<Box<dyn Write>>>,
    failure: Option<io::Error>,
    /// The worst code so far of each step that is running, the innermost last.
    pub step_codes: Vec<u32>,
}

impl Log {
    pub fn new(out: Box<dyn Write>, listener: Option<LogListener>) -> Self {
        Self {
            listener,
            standard: BufWriter::new(out),
            redirected: None,
            failure: None,
            step_codes: Vec::new(),
        }
    }

    pub fn redirect(&mut self, out: Option<Box<dyn Write>>) {
        self.flush();
        self.redirected = out.map(BufWriter::new);
    }

    pub fn flush(&mut self) {
        self.attempt(|out| out.flush());
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush();
        self.failure.map_or(Ok(()), |cause| {
            Err(Error::io("write", "the log".as_ref(), cause))
        })
    }

    /// PROC PRINTTO takes the log from a listener too.
    fn listener(&mut self) -> Option<&mut LogListener> {
        self.listener.as_mut().filter(|_| self.redirected.is_none())
    }

    fn line(&mut self, text: &str) {
        self.attempt(|out| writeln!(out, "{}", text.trim_end_matches(' ')));
    }

    /// A reader that has left, as `head` does, does not stop the job.
    fn attempt(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        if let Err(cause) = write(self.redirected.as_mut().unwrap_or(&mut self.standard))
            && cause.kind() != io::ErrorKind::BrokenPipe
        {
            self.failure.get_or_insert(cause);
        }
    }
}

impl Session {
    /// Writes a message under its prefix. A warning or an error raises SYSCC, SYSERR and the exit code.
    pub fn log(&self, message: Message) {
        match message.severity {
            // The macro processor's traces repeat the program.
            Severity::Plain
                if ["MPRINT(", "MLOGIC(", "SYMBOLGEN:"]
                    .iter()
                    .any(|start| message.text.starts_with(start)) =>
            {
                return self.log_line(&masked(&message.text));
            }
            Severity::Plain => return self.log_line(&message.text),
            Severity::Note if !self.flag("NOTES") => return,
            Severity::Note => {}
            Severity::Warning => self.raise_code(WARNING_CODE, "SYSWARNINGTEXT", &message.text),
            Severity::Error => self.raise_code(ERROR_CODE, "SYSERRORTEXT", &message.text),
        }
        let own_span = message.span.filter(|_| !self.serves_step());
        let location = own_span.and_then(|span| self.macros.locate(span));
        let entry = LogEntry {
            origin: location.as_ref().map(|at| (at.file.clone(), at.line)),
            place: location.map_or(Vec::new(), |at| place_lines(at, message.severity)),
            span: message.span,
            ..LogEntry::new(message.severity, message.text)
        };
        let mut log = self.log.borrow_mut();
        if let Some(listener) = log.listener() {
            return listener(entry);
        }
        for line in entry.lines(self.line_size()) {
            log.line(&line);
        }
        log.flush();
    }

    /// A line as it stands. Inside a step such lines are buffered, since there may be millions.
    pub fn log_line(&self, text: &str) {
        let mut log = self.log.borrow_mut();
        if let Some(listener) = log.listener() {
            return listener(LogEntry::new(Severity::Plain, text.trim_end_matches(' ')));
        }
        log.line(text);
        if log.step_codes.is_empty() {
            log.flush();
        }
    }

    pub fn note(&self, text: impl Into<String>) {
        self.log(Message::note(text));
    }

    pub fn warning(&self, text: impl Into<String>) {
        self.log(Message::warning(text));
    }

    pub fn report(&self, error: &Error) {
        self.log(Message {
            severity: Severity::Error,
            text: error.to_string(),
            span: error.span(),
        });
    }

    /// The NOTE for something that only tunes or decorates, such as "Option BUFSIZE".
    pub fn note_skipped(&self, what: &str) {
        self.note(format!("{what} has no effect in caslet, and is skipped."));
    }

    /// A line of the program, under option SOURCE.
    pub fn echo_source(&self, number: u32, text: &str) {
        if !self.flag("SOURCE") {
            return;
        }
        let (mut log, text) = (
            self.log.borrow_mut(),
            format!("{number:<10} {}", masked(text)),
        );
        match log.listener() {
            Some(listener) => listener(LogEntry {
                is_source: true,
                ..LogEntry::new(Severity::Plain, text)
            }),
            None => log.line(&text),
        }
    }

    fn raise_code(&self, code: u32, variable: &str, text: &str) {
        self.set_automatic(variable, text.replace('\n', " "));
        self.set_automatic("SYSCC", code.max(self.condition_code()));
        if let Some(worst) = self.log.borrow_mut().step_codes.last_mut() {
            *worst = code.max(*worst);
        }
        if code == ERROR_CODE && self.flag("ERRORABEND") {
            self.stop(None);
        }
    }
}

fn place_lines(location: Location, severity: Severity) -> Vec<String> {
    let Location {
        file,
        line,
        column,
        width,
        text,
        calls,
    } = location;
    let mut lines = vec![format!("at {file}:{line}:{column}")];
    if severity == Severity::Note {
        return lines;
    }
    lines.extend(excerpt(&masked(&text), column as usize, width as usize));
    let shown = calls.iter().take(CALLS_SHOWN);
    lines.extend(
        shown.map(|call| format!("in %{}, called at {}:{}", call.name, call.file, call.line)),
    );
    if calls.len() > CALLS_SHOWN {
        lines.push(format!("and {} more calls", calls.len() - CALLS_SHOWN));
    }
    lines
}

/// The source line, and carets under `width` characters from `column`, which counts characters from 1.
fn excerpt(line: &str, column: usize, width: usize) -> [String; 2] {
    let characters: Vec<char> = line
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    let (before, after) = characters.split_at(column.saturating_sub(1).min(characters.len()));
    let before: String = before[before.len().saturating_sub(EXCERPT_REACH)..]
        .iter()
        .collect();
    let after: String = after.iter().take(EXCERPT_REACH).collect();
    let marked: String = after.chars().take(width).collect();
    [
        format!("| {before}{after}"),
        format!(
            "| {}{}",
            " ".repeat(before.width()),
            "^".repeat(marked.width().max(1))
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::excerpt;

    #[test]
    fn carets_stand_under_the_fault() {
        assert_eq!(
            excerpt("\té = wieght;", 6, 6),
            ["|  é = wieght;", "|      ^^^^^^"]
        );
        assert_eq!(excerpt("x", 9, 0), ["| x", "|  ^"]);
    }
}
