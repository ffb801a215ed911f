//! From program text to statements of tokens, and from a span back to its place.

mod foreign;
mod gather;
mod map;
mod plain;
pub(crate) mod raw;
mod recorder;
mod scanner;
mod text;

pub use foreign::foreign_line;
pub(crate) use gather::{Fed, Gatherer, Position, is_include, is_trigger};
pub use map::{Location, MacroCall, SourceMap};
pub use plain::{PlainText, tokenize};
pub use recorder::Recorder;
pub(crate) use scanner::blank_length;
pub(crate) use text::{Char, bytes_of, chars_of};
