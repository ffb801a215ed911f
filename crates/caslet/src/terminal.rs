//! Standard output and standard error, with colour where a person reads them.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use caslet_values::{Error, Result};
use clap::builder::styling::{AnsiColor, Style};

const LABELS: [(&str, Style); 3] = [
    ("ERROR:", AnsiColor::Red.on_default().bold()),
    ("WARNING:", AnsiColor::Yellow.on_default().bold()),
    ("NOTE:", AnsiColor::Blue.on_default()),
];

/// Colours the labels that begin the log's lines.
struct Coloured {
    out: AutoStream<io::Stderr>,
    is_mid_line: bool,
}

impl Write for Coloured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut text = Vec::with_capacity(bytes.len());
        for mut line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let found = LABELS
                .iter()
                .find(|(label, _)| line.starts_with(label.as_bytes()));
            if let Some((label, style)) = found.filter(|_| !self.is_mid_line) {
                write!(text, "{style}{label}{style:#}")?;
                line = &line[label.len()..];
            }
            text.extend_from_slice(line);
            self.is_mid_line = !line.ends_with(b"\n");
        }
        self.out.write_all(&text).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Standard error, in colour on a terminal unless NO_COLOR is set.
pub fn log() -> Box<dyn Write> {
    match AutoStream::choice(&io::stderr()) {
        ColorChoice::Never => Box::new(io::stderr()),
        choice => Box::new(Coloured {
            out: AutoStream::new(io::stderr(), choice),
            is_mid_line: false,
        }),
    }
}

/// Writes lines to standard error.
pub fn say(lines: &str) {
    // A closed standard error is no reason to stop working.
    let _ = log().write_all(format!("{lines}\n").as_bytes());
}

/// Writes to standard output. A reader that has left, as `head` does, is no fault.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write to", "standard output".as_ref(), cause))
        }
        _ => Ok(()),
    }
}
