//! Hash and hash iterator objects.
//!
//! An object variable is a hidden number that holds a place on the machine's heap of objects. Keys and data are
//! defined at run time, as in SAS; `shape` keeps what can be known of them beforehand, for the analyses.

mod dataset;
mod definition;
mod lower;
mod methods;
mod names;
mod objects;
mod quick;
mod shape;
mod slots;
mod sums;
mod table;

pub(crate) use methods::NOT_FOUND;
pub(crate) use objects::Objects;
pub(crate) use quick::{Lookup, Prober};
pub(crate) use shape::Shapes;
pub(crate) use slots::{SPREADER, folded, spread};
