//! Reading and writing tables through data set options, and the ways of reading that procedures share.

mod by_groups;
mod by_row;
mod conformed;
mod derived;
mod formula;
mod options;
mod patched;
pub mod predicate;
mod stream;
mod views;

pub use by_groups::{ByGroup, ByGroups, Grouping};
pub use by_row::ByRow;
pub use caslet_store::unnamed_block;
pub use conformed::{conformed, converted};
pub use derived::{Derive, with_column, with_formula};
pub use formula::{Bins, Formula};
pub use options::{Named, OnAbsent, Output, chosen_columns, input, matching, numbered_input};
pub use patched::{Patch, patched, patched_by};
pub(crate) use stream::waves;
pub use stream::{
    Blocks, all_blocks, all_columns, collect, concatenate, copy, cut, cut_to_bytes, for_each_wave,
    named_table, row_count, rows_of,
};
pub use views::{
    Derivation, Piece, RowChoice, derivation, filtered, flagged, keep_rows, numbered,
    numbered_from, pieced, row_range, selected, stacked,
};
