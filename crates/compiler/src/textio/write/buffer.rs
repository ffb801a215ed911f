//! The output buffer: the lines that PUT can reach, its pointer among them, and where they go.

use std::io::{BufWriter, Write};

use caslet_values::host::FileName;
use caslet_values::{Error, Host, Message, Result, trim_blanks};

use crate::textio::records::{
    MAX_RECORD_LENGTH, RecordCounts, RecordFormat, RecordOptions, Terminator, shown,
};

/// Of the log and the listing.
const LONGEST_SHOWN_LINE: usize = 1 << 24;

/// What PUT does with an item that does not fit on the line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overflow {
    #[default]
    Flow,
    Drop,
    Stop,
}

pub enum Sink {
    Log,
    Listing,
    File(Box<OpenFile>),
}

pub struct OpenFile {
    name: FileName,
    writer: BufWriter<Box<dyn Write + Send>>,
    options: RecordOptions,
    /// Whether each record is filled with blanks to LRECL=.
    pads: bool,
    counts: RecordCounts,
    encoded: Vec<u8>,
}

impl OpenFile {
    pub fn create(name: FileName, options: RecordOptions, host: &dyn Host) -> Result<Self> {
        let options = options.with_those_of(&name, host)?;
        let writer = BufWriter::with_capacity(
            1 << 16,
            host.write_file(&name, options.append == Some(true))?,
        );
        let pads = options.format() != RecordFormat::Stream
            && options
                .pad
                .unwrap_or(options.format() == RecordFormat::Fixed);
        Ok(Self {
            name,
            writer,
            options,
            pads,
            counts: RecordCounts::default(),
            encoded: Vec::new(),
        })
    }

    fn write(&mut self, record: &mut Vec<u8>) -> Result<()> {
        let encoding = self.options.transcoding();
        if let Some(encoding) = encoding {
            self.encoded.clear();
            encoding.append_encoded(record, &mut self.encoded)?;
            std::mem::swap(record, &mut self.encoded);
        }
        if self.pads {
            record.resize(self.options.length().max(record.len()), b' ');
        }
        self.counts.count(record.len());
        if self.options.format() == RecordFormat::Variable {
            let terminator = self.options.terminator.unwrap_or(Terminator::Lf).bytes();
            match encoding {
                Some(encoding) => encoding.append_encoded(terminator, record)?,
                None => record.extend_from_slice(terminator),
            }
        }
        self.writer
            .write_all(record)
            .map_err(|cause| failed(&self.name, &cause))
    }
}

fn failed(name: &FileName, cause: &std::io::Error) -> Error {
    Error::io("write the file", shown(name).as_ref(), cause)
}

#[derive(Default)]
struct Line {
    text: Vec<u8>,
    /// Where the record ends. The delimiter after a list item lies past this until something follows it.
    length: usize,
}

pub struct OutputBuffer {
    sink: Sink,
    /// Never empty.
    lines: Vec<Line>,
    /// How many lines have been reached.
    used: usize,
    /// The pointer, from zero.
    pub line: usize,
    pub column: usize,
    /// N=: how many lines stay within reach from one PUT to the next.
    window: usize,
    line_size: usize,
    overflow: Overflow,
    is_stream: bool,
    /// Whether the HEADER= statements are due.
    pub page_is_new: bool,
}

impl OutputBuffer {
    pub fn new(sink: Sink, window: usize, line_size: Option<usize>, overflow: Overflow) -> Self {
        let (longest, is_stream) = match &sink {
            Sink::File(file) => (
                file.options.length(),
                file.options.format() == RecordFormat::Stream,
            ),
            _ => (LONGEST_SHOWN_LINE, false),
        };
        let line_size = line_size.map_or(longest, |size| size.min(longest));
        Self {
            sink,
            lines: vec![Line::default()],
            used: 0,
            line: 0,
            column: 0,
            window,
            line_size,
            overflow,
            is_stream,
            page_is_new: true,
        }
    }

    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// The line at the pointer.
    pub fn current_line(&mut self) -> &[u8] {
        let Line { text, length } = &mut self.lines[self.line];
        text.resize(text.len().max(*length), b' ');
        &text[..*length]
    }

    /// Leaves the pointer where it is.
    pub fn replace_line(&mut self, text: &[u8]) {
        let length = text.len().min(self.line_size);
        self.lines[self.line] = Line {
            text: text[..length].to_vec(),
            length,
        };
    }

    /// Writes at the pointer, over whatever is there.
    #[inline]
    pub fn put(&mut self, text: &[u8], host: &dyn Host) -> Result<()> {
        if self.column.saturating_add(text.len()) > self.line_size.min(MAX_RECORD_LENGTH) {
            return self.put_past_the_end(text, host);
        }
        self.overwrite(text);
        let line = &mut self.lines[self.line];
        line.length = line.length.max(self.column);
        Ok(())
    }

    /// Writes a delimiter that is dropped if it ends the line. A blank only moves the pointer.
    #[inline]
    pub fn separate(&mut self, delimiter: &[u8]) {
        if delimiter == b" " {
            self.column += 1
        } else {
            self.overwrite(delimiter)
        }
    }

    #[inline]
    fn overwrite(&mut self, text: &[u8]) {
        let line = &mut self.lines[self.line].text;
        let end = self.column + text.len();
        if line.len() <= self.column {
            line.resize(self.column, b' ');
            line.extend_from_slice(text);
        } else {
            line.resize(line.len().max(end), b' ');
            line[self.column..end].copy_from_slice(text);
        }
        self.column = end;
    }

    #[cold]
    fn put_past_the_end(&mut self, text: &[u8], host: &dyn Host) -> Result<()> {
        match self.overflow {
            Overflow::Drop => Ok(()),
            Overflow::Stop => Err(Error::user(
                "PUT statement exceeded the line length, and STOPOVER was specified.",
            )),
            Overflow::Flow => text
                .chunks(self.line_size.min(MAX_RECORD_LENGTH))
                .try_for_each(|part| {
                    if self.column > 0 {
                        self.next_line(host)?;
                    }
                    self.put(part, host)
                }),
        }
    }

    pub fn go_to_line(&mut self, line: usize) {
        if self.lines.len() <= line {
            self.lines.resize_with(line + 1, Line::default);
        }
        self.used = self
            .used
            .max(self.line + usize::from(self.lines[self.line].length > 0))
            .max(line + 1);
        (self.line, self.column) = (line, 0);
    }

    pub fn next_line(&mut self, host: &dyn Host) -> Result<()> {
        self.used = self.used.max(self.line + 1);
        if self.line + 1 >= self.window.max(self.used) {
            return self.flush(host);
        }
        let used = self.used;
        self.go_to_line(self.line + 1);
        self.used = used;
        Ok(())
    }

    /// Ends a PUT that has no trailing `@`.
    pub fn release(&mut self, host: &dyn Host) -> Result<()> {
        if self.window == 1 {
            self.line = self.line.max(self.used.saturating_sub(1));
        }
        self.next_line(host)
    }

    /// Ends a PUT that has a trailing `@`. A stream, which is one long line, is written out now and then.
    pub fn hold(&mut self, host: &dyn Host) -> Result<()> {
        if self.is_stream && self.lines[0].length > 1 << 20 && self.lines[0].length == self.column {
            self.next_line(host)
        } else {
            Ok(())
        }
    }

    /// Writes what has been put so far, as a new page or the step's end asks.
    pub fn end_page(&mut self, host: &dyn Host) -> Result<()> {
        self.page_is_new = true;
        if self.lines[self.line].length > 0 {
            self.used = self.used.max(self.line + 1);
        }
        self.flush(host)
    }

    fn flush(&mut self, host: &dyn Host) -> Result<()> {
        for Line { text, length } in &mut self.lines[..self.used] {
            text.resize(std::mem::take(length), b' ');
            match &mut self.sink {
                Sink::Log => host.log(Message::plain(String::from_utf8_lossy(trim_blanks(text)))),
                Sink::Listing => host.print_line(trim_blanks(text))?,
                Sink::File(file) => file.write(text)?,
            }
            text.clear();
        }
        (self.used, self.line, self.column) = (0, 0, 0);
        Ok(())
    }

    pub fn close(mut self, host: &dyn Host) -> Result<()> {
        self.end_page(host)?;
        if let Sink::File(mut file) = self.sink {
            file.writer
                .flush()
                .map_err(|cause| failed(&file.name, &cause))?;
            if !self.is_stream {
                host.log(Message::note(
                    file.counts
                        .note(&format!("written to the file {}", shown(&file.name))),
                ));
            }
        }
        Ok(())
    }
}
