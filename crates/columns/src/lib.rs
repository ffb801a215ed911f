//! SAS column attributes on Arrow arrays, and any Arrow array as SAS values.
//!
//! A SAS column is a Float64 or BinaryView array without nulls, whose CHAR text has no trailing blanks.
//! Any other column is *native*: it keeps the Arrow type that it came with until a step assigns to it.

mod build;
mod column;

mod exact;
mod gather;
mod keys;
mod read;
mod simd;
mod stream;

pub use build::{
    ColumnBuilder, INLINE_BYTES, TextBuilder, block, block_of_rows, bytes_of_view, cast_exactly,
    empty_block, missing_array, number_array, unnamed_block, view_of,
};
pub use caslet_values::formats::short_decimal;
pub use column::{Column, columns_of, find_column, schema_of};
pub use exact::{Exact, ExactValues};
pub use gather::gather;
pub use keys::{append_text_key, compare_rows, compare_views};
pub use read::{Cells, SAS_EPOCH_DAYS, sas_day, unix_day};
pub use simd::{byte_mask, has_nan, prefetch, vectorized};
pub use stream::Growing;

/// Arrow refuses only arrays that do not fit together, which no input should cause.
pub fn arrow_error(cause: arrow_schema::ArrowError) -> caslet_values::Error {
    caslet_values::Error::internal(cause)
}
