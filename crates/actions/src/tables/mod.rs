//! The table parameters that actions share, and what they mean.

mod append;
mod computed;
mod deferred;
mod derived;
mod input;
mod output;
pub(crate) mod transfer;
mod usage;
mod variables;
mod view;

pub(crate) use append::appended;
pub use computed::UNPLACED;
pub(crate) use computed::computed;
pub(crate) use derived::{Derivation, with_column, with_numbers};
pub(crate) use input::{INPUT, Input, TABLE, filtered_by};
pub use output::output_tables;
pub(crate) use output::{CAS_OUT, Destination, LIFETIME, OUTPUT, Written, copies_note};
pub(crate) use usage::{last_use, lifetime_of, remembered, set_lifetime};
pub(crate) use variables::{described, variable_list, variables};
pub(crate) use view::{MEMBER, View};

pub(crate) type Table = std::sync::Arc<dyn caslet_store::TableReader>;
