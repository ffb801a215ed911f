//! caslet's own table file, which takes the role of SASHDAT. SAS cannot read it.
//!
//! ```text
//! magic, version (u32), zeros to 64 bytes
//! segments: the schema, then one for each block; each is an Arrow IPC stream, padded to 64 bytes
//! the footer, as JSON
//! the footer's length (u64) and CRC-32 (u32), magic
//! ```
//! Integers are little-endian. Segments stand alone, so they are encoded in parallel, and read or mapped one by one.

mod join;
mod read;
#[cfg(test)]
mod tests;
mod write;

use caslet_values::{Error, Result};
pub use join::join;
pub use read::{NativeTable, map, of, open};
use serde::{Deserialize, Serialize};
pub use write::create;

/// Raise it with any change that an older caslet would misread.
pub const FORMAT_VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"CASLETTB";
const ALIGNMENT: usize = 64;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Segment {
    offset: usize,
    bytes: usize,
    rows: usize,
    crc: u32,
}

#[derive(Default, Serialize, Deserialize)]
struct Footer {
    label: Option<String>,
    /// Each key's column, and whether it descends.
    sorted_by: Vec<(String, bool)>,
    created: Option<f64>,
    modified: Option<f64>,
    details: Vec<(String, String)>,
    compressed: bool,
    schema: Segment,
    blocks: Vec<Segment>,
}

impl Footer {
    /// The end of the file.
    fn trailer(&self) -> Result<Vec<u8>> {
        let footer = serde_json::to_vec(self).map_err(Error::internal)?;
        let (length, crc) = (footer.len() as u64, crc32fast::hash(&footer));
        Ok([
            &footer[..],
            &length.to_le_bytes(),
            &crc.to_le_bytes(),
            MAGIC,
        ]
        .concat())
    }
}
