//! New tables with the rows of another.

use caslet_engine::scan::{self, Formula};
use caslet_engine::sort::sorted;
use caslet_store::SortKey;
use caslet_values::Result;

use super::SET;
use crate::server::{Existing, Stored, Target};
use crate::tables::{CAS_OUT, Destination, INPUT, Input, TABLE, Table, with_number};
use crate::{Action, Arguments, Call, Parameter};

const APPEND_TARGET: &[Parameter] = &[
    Parameter::text("name", "The table.").required(),
    super::CASLIB,
];

pub(crate) const ACTIONS: &[Action] = &[
    Action {
        set: SET,
        name: "copyTable",
        help: "Copies a table.",
        parameters: &[INPUT, CAS_OUT, Parameter::tuning("distributeRows")],
        run: |call, arguments| copy(call, arguments, Input::of),
    },
    Action {
        set: SET,
        name: "partition",
        help: "Copies a table in the order of its groupBy and orderBy, so that a BY on them needs no sort.",
        parameters: &[INPUT, CAS_OUT],
        run: |call, arguments| copy(call, arguments, Input::to_write),
    },
    Action {
        set: SET,
        name: "index",
        help: "Copies a table. caslet scans columns rather than index them.",
        parameters: &[INPUT, CAS_OUT],
        run: |call, arguments| copy(call, arguments, Input::of),
    },
    Action {
        set: SET,
        name: "shuffle",
        help: "Copies a table in a random order.",
        parameters: &[
            INPUT,
            CAS_OUT,
            Parameter::count("seed", Some(0), "The same seed gives the same order."),
        ],
        run: shuffle,
    },
    Action {
        set: SET,
        name: "append",
        help: "Adds the rows of one table to another, in one step.",
        parameters: &[
            Parameter::group("source", TABLE, "The rows to add.").required(),
            Parameter::group("target", APPEND_TARGET, "The table that gets them.").required(),
        ],
        run: append,
    },
];

fn write(call: &mut Call<'_>, destination: &Destination, table: Table) -> Result<()> {
    let written = destination.write(call, table)?;
    written.report_name(call);
    call.set("rowsTransferred", written.rows as i64);
    Ok(())
}

fn copy(
    call: &mut Call<'_>,
    arguments: &Arguments,
    input: fn(&Call<'_>, &Arguments) -> Result<Input>,
) -> Result<()> {
    let destination = Destination::new(call, arguments.group("casOut"), None)?;
    write(
        call,
        &destination,
        input(call, arguments)?.rows(call.engine())?,
    )
}

fn shuffle(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let destination = Destination::new(call, arguments.group("casOut"), None)?;
    let table = Input::of(call, arguments)?.rows(call.engine())?;
    let (columns, seed) = (
        table.info().columns.clone(),
        arguments.count("seed").unwrap_or(0) as u64,
    );
    let numbered = scan::numbered(call.engine(), table, "row number")?;
    let (drawn, _) = with_number(call, numbered, vec![columns.len()], Formula::Draw(seed))?;
    let shuffled = sorted(
        call.engine(),
        drawn,
        &[SortKey {
            column: String::new(),
            descending: false,
        }],
    )?;
    write(
        call,
        &destination,
        scan::selected(shuffled, columns.into_iter().enumerate().collect()),
    )
}

fn append(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (session, target) = (call.session, arguments.required_group("target")?);
    let found = session.require(
        &session.caslib(target.name("caslib"))?,
        target.required_name("name")?,
    )?;
    let rows = Input::open(session, call.host(), arguments.required_group("source")?)?
        .rows(call.engine())?;
    let target = Target {
        existing: Existing::Append { force: false },
        ..Target::new(found.caslib, &found.name)
    };
    let stored = Stored::collected(call.engine(), rows.as_ref())?;
    let count = stored
        .rows()
        .and_then(|rows| rows.info().rows)
        .unwrap_or_default();
    session.store(&target, stored)?;
    call.note(format!(
        "{count} rows were appended to table {} in caslib {}.",
        target.name,
        target.caslib.name()
    ));
    call.set("rowsAppended", count as i64);
    Ok(())
}
