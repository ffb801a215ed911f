//! The text that procedures write to a fileref, under its ENCODING= and TERMSTR=.

use std::io::{self, Write};

use caslet_compiler::textio::{RecordFormat, RecordOptions, Terminator};
use caslet_sasfile::Encoding;
use caslet_values::host::FileName;
use caslet_values::{Error, Host, Result};

use crate::Session;

/// Each write must hold whole characters.
struct Converted {
    out: Box<dyn Write + Send>,
    encoding: Encoding,
    line_end: &'static [u8],
}

impl Write for Converted {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let lines: Vec<&[u8]> = text.split(|&byte| byte == b'\n').collect();
        let mut encoded = Vec::new();
        self.encoding
            .append_encoded(&lines.join(self.line_end), &mut encoded)
            .map_err(|cause| io::Error::other(cause.message().to_owned()))?;
        self.out.write_all(&encoded).map(|()| text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Session {
    fn text_options(&self, file: &FileName) -> Result<RecordOptions> {
        let options = RecordOptions::default().with_those_of(file, self)?;
        if options.format() == RecordFormat::Fixed || options.pad == Some(true) {
            return Err(Error::unsupported(
                "RECFM=F and PAD on a file that a procedure writes",
            ));
        }
        Ok(options)
    }

    /// What TERMSTR= ends a line with, if it was given.
    pub(crate) fn line_end(&self, file: &FileName) -> Result<Option<&'static [u8]>> {
        Ok(self.text_options(file)?.terminator.map(Terminator::bytes))
    }

    /// Takes UTF-8 with line feeds.
    pub(crate) fn write_text(
        &self,
        file: &FileName,
        append: bool,
    ) -> Result<Box<dyn Write + Send>> {
        let (encoding, line_end) = (self.text_options(file)?.transcoding(), self.line_end(file)?);
        let out = self.write_file(file, append)?;
        if encoding.is_none() && line_end.is_none() {
            return Ok(out);
        }
        Ok(Box::new(Converted {
            out,
            encoding: encoding.unwrap_or(Encoding::UTF_8),
            line_end: line_end.unwrap_or(b"\n"),
        }))
    }
}
