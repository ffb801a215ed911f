//! How a file is cut into records, for reading and writing alike.

use caslet_sasfile::Encoding;
use caslet_syntax::common::RawOption;
use caslet_values::host::FileName;
use caslet_values::{Error, Host, MAX_CHAR_LENGTH, Result};

/// The variable that holds the record read last.
pub const RECORD_VARIABLE: &str = "_INFILE_";
/// The largest LRECL= of SAS.
pub const MAX_RECORD_LENGTH: usize = (1 << 30) - 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RecordFormat {
    /// Lines.
    #[default]
    Variable,
    /// LRECL= bytes each, with nothing between them.
    Fixed,
    /// Bytes without records.
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terminator {
    Lf,
    CrLf,
    Cr,
    Null,
}

impl Terminator {
    pub fn bytes(self) -> &'static [u8] {
        match self {
            Self::Lf => b"\n",
            Self::CrLf => b"\r\n",
            Self::Cr => b"\r",
            Self::Null => b"\0",
        }
    }
}

/// The options that INFILE, FILE and FILENAME have in common. What is `None` was not given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordOptions {
    pub format: Option<RecordFormat>,
    pub length: Option<usize>,
    pub terminator: Option<Terminator>,
    pub encoding: Option<Encoding>,
    /// MOD
    pub append: Option<bool>,
    /// PAD and NOPAD
    pub pad: Option<bool>,
}

impl RecordOptions {
    /// Whether the option is one of these.
    pub fn take(&mut self, option: &RawOption) -> Result<bool> {
        let name = option.name.upper();
        let value = if name == "LRECL" {
            option.count()?.to_string()
        } else {
            option.text()
        };
        self.set(&name, &value)
            .map_err(|error| error.at(option.span()))
    }

    fn set(&mut self, name: &str, value: &str) -> Result<bool> {
        let invalid = |expected: &str| {
            Error::user(format!(
                "Invalid value for the {name} option: expected {expected}."
            ))
        };
        match (name, value.to_ascii_uppercase().as_str()) {
            ("RECFM", "V" | "D" | "P") => self.format = Some(RecordFormat::Variable),
            ("RECFM", "F" | "FB") => self.format = Some(RecordFormat::Fixed),
            ("RECFM", "N" | "S") => self.format = Some(RecordFormat::Stream),
            ("RECFM", other) => return Err(Error::unsupported(format!("RECFM={other}"))),
            ("TERMSTR", "LF" | "NL") => self.terminator = Some(Terminator::Lf),
            ("TERMSTR", "CRLF") => self.terminator = Some(Terminator::CrLf),
            ("TERMSTR", "CR") => self.terminator = Some(Terminator::Cr),
            ("TERMSTR", "NULL") => self.terminator = Some(Terminator::Null),
            ("TERMSTR", _) => return Err(invalid("LF, CRLF, CR or NULL")),
            ("LRECL", length) => {
                let length = length
                    .parse::<u64>()
                    .ok()
                    .filter(|&length| length > 0)
                    .ok_or_else(|| invalid("a number above 0"))?;
                self.length = Some(length.min(MAX_RECORD_LENGTH as u64) as usize);
            }
            ("ENCODING", _) => self.encoding = Some(Encoding::named(value)?),
            ("PAD" | "NOPAD", _) => self.pad = Some(name == "PAD"),
            ("MOD", _) => self.append = Some(true),
            ("OLD", _) => self.append = Some(false),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// These options, and for the rest those of the file's FILENAME statement and the system's LRECL=.
    pub fn with_those_of(self, file: &FileName, host: &dyn Host) -> Result<Self> {
        let usual = host
            .system_option("LRECL")
            .ok()
            .flatten()
            .and_then(|length| length.parse().ok());
        let mut given = Self {
            length: usual.filter(|&length| length != MAX_CHAR_LENGTH as usize),
            ..Self::default()
        };
        for (name, value) in host.file_options(file) {
            given.set(&name, &value)?;
        }
        Ok(Self {
            format: self.format.or(given.format),
            length: self.length.or(given.length),
            terminator: self.terminator.or(given.terminator),
            encoding: self.encoding.or(given.encoding),
            append: self.append.or(given.append),
            pad: self.pad.or(given.pad),
        })
    }

    pub fn format(&self) -> RecordFormat {
        self.format.unwrap_or_default()
    }

    pub fn length(&self) -> usize {
        match self.format() {
            RecordFormat::Variable => self.length.unwrap_or(MAX_CHAR_LENGTH as usize),
            RecordFormat::Fixed => self.length.unwrap_or(256),
            RecordFormat::Stream => usize::MAX,
        }
    }

    pub fn assumes_utf8(&self) -> bool {
        self.encoding.is_none() && self.format() == RecordFormat::Variable
    }

    /// `None` when bytes pass as they are.
    pub fn transcoding(&self) -> Option<Encoding> {
        self.encoding.filter(|encoding| !encoding.is_verbatim())
    }
}

/// A file as the log names it.
pub fn shown(file: &FileName) -> String {
    match file {
        FileName::Path(path) | FileName::Device { argument: path, .. } => format!("'{path}'"),
        FileName::Fileref { name, member: None } => name.to_uppercase(),
        FileName::Fileref {
            name,
            member: Some(member),
        } => format!("{}({member})", name.to_uppercase()),
    }
}

/// What the log says of the records of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordCounts {
    pub records: u64,
    shortest: usize,
    longest: usize,
    pub truncated: bool,
    /// Whether text that was taken as UTF-8 is not.
    pub is_foreign: bool,
}

impl RecordCounts {
    #[inline]
    pub fn count(&mut self, length: usize) {
        self.add(Self {
            records: 1,
            shortest: length,
            longest: length,
            ..Self::default()
        });
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        if other.records > 0 {
            self.shortest = if self.records == 0 {
                other.shortest
            } else {
                self.shortest.min(other.shortest)
            };
        }
        self.longest = self.longest.max(other.longest);
        self.records += other.records;
        self.truncated |= other.truncated;
        self.is_foreign |= other.is_foreign;
    }

    /// `what` is "read from the infile X" or the like.
    pub fn note(&self, what: &str) -> String {
        let Self {
            records,
            shortest,
            longest,
            ..
        } = self;
        let mut note = format!(
            "{records} {} {what}.",
            if *records == 1 {
                "record was"
            } else {
                "records were"
            }
        );
        if *records > 0 {
            note += &format!(
                "\nThe minimum record length was {shortest}.\nThe maximum record length was {longest}."
            );
        }
        if self.truncated {
            note += "\nOne or more lines were truncated.";
        }
        if self.is_foreign {
            note += "\nSome are not UTF-8, and were read byte for byte. ENCODING=, as in ENCODING='wlatin1', converts them.";
        }
        note
    }
}
