//! The table parameters that actions share, and what they mean.

mod append;
mod computed;
mod deferred;
mod input;
mod output;
pub(crate) mod transfer;
mod usage;
mod variables;
mod view;

pub(crate) use append::appended;
use caslet_columns::Column;
use caslet_engine::scan::{Formula, with_formula};
use caslet_values::Result;
pub use computed::UNPLACED;
pub(crate) use computed::computed;
pub(crate) use input::{INPUT, Input, TABLE, filtered_by};
pub use output::output_tables;
pub(crate) use output::{CAS_OUT, Destination, LIFETIME, OUTPUT, Written, copies_note};
pub(crate) use usage::{last_use, lifetime_of, remembered, set_lifetime};
pub(crate) use variables::{described, variable_list, variables};
pub(crate) use view::{MEMBER, View};

pub(crate) type Table = std::sync::Arc<dyn caslet_store::TableReader>;

/// The table with one more, nameless number, and the place of that.
pub(crate) fn with_number(
    call: &crate::Call<'_>,
    table: Table,
    sources: Vec<usize>,
    formula: Formula,
) -> Result<(Table, usize)> {
    with_formula(
        table,
        Column::number(""),
        sources,
        formula,
        &call.host().settings(),
    )
}
