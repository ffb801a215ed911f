//! SAS values: missing values, dates, formats, informats and functions.

pub mod calendar;
mod cancel;
mod error;
pub mod formats;
pub mod functions;
pub mod host;
mod locks;
pub mod missing;
mod names;
mod policy;
mod settings;
mod simd;
mod value;
mod whole;
mod wording;

pub use cancel::Cancel;
pub use error::{Error, ErrorKind, Result, Span, nearest_name};
pub use formats::FormatSpec;
pub use host::{Host, Message, Severity};
pub use locks::locked;
pub use missing::MISSING;
pub use names::{MAX_FILEREF_LENGTH, MAX_NAME_LENGTH, is_plain_name};
pub use policy::{Access, Policy};
pub use settings::Settings;
pub use simd::vectorized;
pub use value::{
    Kind, MAX_CHAR_LENGTH, MAX_VARCHAR_LENGTH, OwnedValue, Text, Value, compare_text, trim_blanks,
};
pub use wording::{counted, root_cause, single_quoted};
