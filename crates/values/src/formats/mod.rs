//! Formats and informats.

mod format;
mod informat;
mod mainframe;
pub(crate) mod read;
mod registry;
mod spec;
#[cfg(test)]
mod tests;
pub mod user;
mod write;

pub use format::{Format, write_best};
pub use informat::{Informat, parse_number};
pub use read::date::Order as DateOrder;
pub use read::decimals::short_decimal;
pub use registry::{Builtin, builtin_format, builtin_formats, builtin_informat, builtin_informats};
pub use spec::FormatSpec;
pub use user::Catalog;

/// What the numbers under a format or informat count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum FormatKind {
    Date,
    Time,
    Datetime,
    Other,
}

impl FormatSpec {
    /// The kind of the built-in format of this name; `Other` for any other name.
    pub fn kind(&self) -> FormatKind {
        builtin_format(&self.name).map_or(FormatKind::Other, |format| format.kind)
    }
}

/// Where a format puts text that is narrower than its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Justification {
    Left,
    Right,
}
