//! Views, which are evaluated against the tables as they are whenever they are read.

use std::sync::Arc;

use caslet_columns::Column;
use caslet_engine::scan;
use caslet_store::TableInfo;
use caslet_values::{Cancel, Error, Host, Message, Result, Settings};

use super::input::shaped;
use super::usage::note_read;
use super::{Table, variable_list};
use crate::server::Stored;
use crate::{Arguments, CasSession, Parameter};

const DEEPEST: usize = 16;

pub(crate) const MEMBER: &[Parameter] = &[
    Parameter::text("name", "A loaded table or view.").required(),
    Parameter::text("caslib", "Its caslib; the active one by default."),
    Parameter::text("where", "A condition on the rows."),
    variable_list("vars|varList", "The variables to show."),
    variable_list(
        "computedVars|compVars",
        "The variables of the program to show; all by default.",
    ),
    Parameter::text(
        "computedVarsProgram|compPgm",
        "DATA step statements that compute variables.",
    ),
    Parameter::tuning("computedOnDemand|singlePass"),
    Parameter::lacking("keys|as|importOptions|whereTable"),
];

pub(crate) struct View {
    /// Arguments of [`MEMBER`].
    pub member: Arguments,
    /// The member's caslib, and the settings, when the view was made.
    pub caslib: String,
    pub settings: Arc<Settings>,
    pub created: f64,
}

/// A view may be read through a libref, where there is no client; it has neither a log nor files.
struct Detached<'a> {
    settings: &'a Arc<Settings>,
    cancel: &'a Cancel,
}

impl Host for Detached<'_> {
    fn settings(&self) -> Arc<Settings> {
        self.settings.clone()
    }

    fn cancel(&self) -> &Cancel {
        self.cancel
    }

    fn log(&self, _message: Message) {}
}

/// swat filters by computed columns such as `_gt_1_`, and leaves them out of the `vars` that it lists.
fn is_working_column(column: &Column, member: &Arguments) -> bool {
    let listed = member.groups("vars");
    let is_listed = |variable: &&Arguments| {
        variable
            .name("name")
            .is_some_and(|name| column.is_named(name))
    };
    column.name.starts_with('_')
        && column.name.ends_with('_')
        && !listed.is_empty()
        && !listed.iter().any(is_listed)
}

impl Stored {
    /// `depth` counts the views that are being opened already.
    pub(crate) fn open(&self, session: &CasSession, depth: usize) -> Result<Table> {
        let Stored::View(view) = self else {
            let rows = self
                .rows()
                .ok_or_else(|| Error::internal("a table has no rows"));
            let rows = rows.inspect(note_read)?;
            return if let Stored::Lasting(_, held) = self {
                held.table(session.engine(), &rows)
            } else {
                Ok(rows)
            };
        };
        let name = view.member.required_name("name")?;
        if depth >= DEEPEST {
            return Err(Error::user(format!(
                "The view of {name} refers to itself, or to more than {DEEPEST} views in a row."
            )));
        }
        let stored = session
            .require(&session.caslib(Some(&view.caslib))?, name)?
            .stored
            .open(session, depth + 1)?;
        let host = Detached {
            settings: &view.settings,
            cancel: &session.engine().cancel,
        };
        let stored_count = stored.info().columns.len();
        let (table, mut visible) = shaped(session.engine(), &host, &view.member, stored)?;
        visible.retain(|(place, column)| {
            *place < stored_count || !is_working_column(column, &view.member)
        });
        let table = scan::selected(table, visible);
        let info = TableInfo {
            created: Some(view.created),
            modified: Some(view.created),
            details: Vec::new(),
            ..table.info().clone()
        };
        Ok(scan::stacked(&info, &[table]))
    }
}
