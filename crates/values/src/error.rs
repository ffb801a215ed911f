//! The one error type, which says what went wrong, whose fault it is, and where.

use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A range of bytes in one source text. The scanner's source map turns it into file, line and column.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Span {
    pub source: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From this span to the end of `last`, or this span alone when a macro put them in different sources.
    #[must_use]
    pub fn to(self, last: Span) -> Span {
        if self.source == last.source && last.end >= self.start {
            Span {
                end: last.end,
                ..self
            }
        } else {
            self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ErrorKind {
    /// The program or its data is at fault.
    User,
    /// Valid SAS that caslet lacks.
    Unsupported,
    /// The machine refused, or a stated limit was passed.
    Resource,
    Cancelled,
    /// A bug in caslet. No input should lead here.
    Internal,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    span: Option<Span>,
}

/// Boxed, so that results of per-row functions fit in registers.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            help: None,
            span: None,
        }))
    }

    pub fn user(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::User, message)
    }

    /// `feature` completes the sentence "caslet does not support ...".
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(
            ErrorKind::Unsupported,
            format!("caslet does not support {feature}."),
        )
    }

    pub fn resource(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Resource, message)
    }

    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "The step was cancelled.")
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(
            ErrorKind::Internal,
            format!("Internal error in caslet: {cause}"),
        )
    }

    /// `action` completes "Cannot ...", as in "read" or "create". The usual causes come with their remedy.
    pub fn io(action: &str, path: &std::path::Path, cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        let mut error = Self::resource(format!("Cannot {action} {}: {cause}.", path.display()));
        error.0.help = remedy(&cause).map(str::to_owned);
        error
    }

    /// Places the error, unless an inner caller already placed it more exactly.
    #[must_use]
    pub fn at(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Adds "Did you mean ...?" when one of `known` is close to `given`.
    #[must_use]
    pub fn suggesting<S: AsRef<str>>(
        self,
        given: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        match nearest_name(given, known) {
            Some(name) => self.with_help(format!("Did you mean {name}?")),
            None => self,
        }
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    pub fn span(&self) -> Option<Span> {
        self.0.span
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())?;
        self.help()
            .map_or(Ok(()), |help| write!(formatter, " {help}"))
    }
}

impl std::error::Error for Error {}

/// Libraries wrap the system's error in their own, so only its number in the text tells its kind.
fn remedy(cause: &str) -> Option<&'static str> {
    let number = cause.split_once("(os error ")?.1.split_once(')')?.0;
    Some(
        match io::Error::from_raw_os_error(number.parse().ok()?).kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "Free some space on that disk, or write to another."
            }
            io::ErrorKind::FileTooLarge => {
                "Raise the limit on a file's size (ulimit -f), or write to another disk."
            }
            io::ErrorKind::ReadOnlyFilesystem => "Choose a folder that can be written.",
            io::ErrorKind::PermissionDenied => "Check its permissions, and those of its folder.",
            _ => return None,
        },
    )
}

/// The known name that `given` most likely misspells, ignoring case.
pub fn nearest_name<S: AsRef<str>>(
    given: &str,
    known: impl IntoIterator<Item = S>,
) -> Option<String> {
    let given = given.to_uppercase();
    let allowed = (given.len() / 3).clamp(1, 3);
    known
        .into_iter()
        .map(|name| {
            (
                strsim::osa_distance(&given, &name.as_ref().to_uppercase()),
                name,
            )
        })
        .filter(|(distance, _)| (1..=allowed).contains(distance) && *distance < given.len())
        .min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))
        .map(|(_, name)| name.as_ref().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_a_close_name() {
        assert_eq!(
            nearest_name("subtsr", ["SUM", "SUBSTR"]).as_deref(),
            Some("SUBSTR")
        );
        assert_eq!(nearest_name("x", ["y"]), None);
        assert_eq!(nearest_name("weight", ["name", "age"]), None);
    }
}
