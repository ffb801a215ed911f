//! SET, MERGE and UPDATE at run time.
//!
//! A read works through *windows*: runs of result rows that draw on one block of each table. A *level* says where two
//! neighbouring rows first differ: the number of that BY key, or the count of keys when they are in one group.

mod block;
mod carry;

mod partition;
mod picks;
mod rows;
mod units;
mod window;

pub use block::Block;
pub(crate) use carry::{Selection, Taken};
pub use partition::{Partition, Surroundings};
pub(crate) use rows::transaction;
pub use units::{Unit, UnitCutter};
pub(crate) use window::Reader;
