//! Every CAS action, declared once with typed parameters and results, and the caslibs and sessions that they act on.

mod action;
mod arguments;
mod files;
mod levels;
mod loads;
mod parameters;
mod results;
mod server;
mod sets;
mod sources;
mod tables;
mod value;

pub use action::{Action, Call, Client, Outline, Response, all_actions, find_action};
pub use arguments::{ANY_NAME, Arguments};
pub use parameters::{Parameter, Type};
pub use server::*;
pub use sources::{Domains, Naming, database_table_options, open_source, sign_for_agents, srctype};
pub use tables::{UNPLACED, output_tables};
pub use value::{ActionValue, Dictionary, ResultTable};
