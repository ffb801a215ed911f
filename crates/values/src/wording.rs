//! Pieces of messages and of generated SAS code.

use std::error::Error;
use std::fmt::Display;

/// As in "1 row" and "2 rows".
pub fn counted(count: impl Display, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// A text constant in which no macro reference resolves.
pub fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The innermost cause of a library's error, which is the one that says what happened.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
