//! DS2, translated to the DATA step's tree so that one compiler serves both.
//!
//! `parse` reads a block, after `tokens` has respelled what the DATA step's parser would not take. `translate` then
//! makes one step of it: methods are inlined, and the variables of methods and packages get names of their own.
//! What the DATA step has no statement for becomes a call of one of the `intrinsics`.

mod arrays;
mod ast;
mod calls;
mod declare;
mod hash;
mod inline;
mod intrinsics;
mod literals;
mod packages;
mod parse;
mod reads;
mod select;
mod statements;
mod tokens;
mod translate;
mod tree;

pub use ast::{Block, BlockKind};
pub use intrinsics::{Intrinsic, NumberType};
pub use parse::{ending_of, parse_block};
pub(crate) use select::LIKE;
pub use translate::{Class, Definitions, Stage, Translation, key_of, translate};
