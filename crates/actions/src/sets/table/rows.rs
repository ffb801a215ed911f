//! Changing and deleting rows. Readers see the table before the change or after it.

use std::time::SystemTime;

use caslet_columns::find_column;
use caslet_engine::scan;
use caslet_store::{TableInfo, sas_datetime};
use caslet_values::{Error, Kind, Result};

use super::SET;
use crate::server::Stored;
use crate::tables::{INPUT, Input, Table, computed};
use crate::{Action, Arguments, Call, Parameter, Type};

const ASSIGNMENT: &[Parameter] = &[
    Parameter::text("var", "The variable.").required(),
    Parameter::text("value", "An expression for its new value.").required(),
];

pub(crate) const ACTIONS: &[Action] = &[
    Action {
        set: SET,
        name: "update",
        help: "Sets variables in the rows that the table's where chooses. All expressions see the old values.",
        parameters: &[
            INPUT,
            Parameter::new(
                "set",
                Type::List(&Type::Group(ASSIGNMENT)),
                "The new values.",
            )
            .required(),
        ],
        run: update,
    },
    Action {
        set: SET,
        name: "deleteRows",
        help: "Deletes the rows that the table's where or whereTable chooses.",
        parameters: &[INPUT],
        run: delete_rows,
    },
];

/// What becomes of the chosen rows.
struct Change {
    /// That of the new table.
    info: TableInfo,
    /// Each row's number, and then its new values.
    rows: Table,
    /// The column of each new value. `None` deletes the rows.
    targets: Option<Vec<usize>>,
}

/// Applies what `change` makes of the table's description and its chosen rows, which also have the column of their numbers.
fn change_rows(
    call: &mut Call<'_>,
    arguments: &Arguments,
    result: &str,
    change: impl FnOnce(&Call<'_>, TableInfo, Table, usize) -> Result<Change>,
) -> Result<()> {
    let (session, table) = (call.session, arguments.required_group("table")?);
    let (caslib, name) = (
        session.caslib(table.name("caslib"))?,
        table.required_name("name")?,
    );
    let mut count = 0;
    session.modify(&caslib, name, |found| {
        let old = found.stored.rows().ok_or_else(|| {
            Error::user(format!(
                "The rows of the view {} cannot be changed.",
                found.name
            ))
        })?;
        let chosen = Input::over(
            session,
            call.host(),
            table,
            scan::numbered(call.engine(), old.clone(), ROW_NUMBER)?,
        )?
        .table;
        let info = TableInfo {
            modified: Some(sas_datetime(SystemTime::now())),
            ..old.info().clone()
        };
        let Change {
            info,
            rows,
            targets,
        } = change(call, info, chosen, old.info().columns.len())?;
        let (engine, copies) = (call.engine(), found.stored.copies());
        let rows = Stored::kept(engine, rows, copies.map(|copies| copies.min(1)))?.rows();
        let rows = rows.ok_or_else(|| Error::internal("stored rows are a view"))?;
        count = scan::row_count(engine, rows.as_ref())?;
        Stored::kept(
            engine,
            scan::patched(engine, old, rows, targets, &info)?,
            copies,
        )
    })?;
    call.set("tableName", name.to_uppercase());
    call.set(result, count as i64);
    Ok(())
}

/// No program can write this name without quotes.
const ROW_NUMBER: &str = "row number";

fn columns_at(table: Table, places: impl IntoIterator<Item = usize>) -> Table {
    let described = |place: usize| (place, table.info().columns[place].clone());
    let columns = places.into_iter().map(described).collect();
    scan::selected(table, columns)
}

fn delete_rows(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let table = arguments.required_group("table")?;
    if table.text("where").is_none() && !table.has("whereTable") {
        return Err(
            Error::user("deleteRows needs the table's where or whereTable.")
                .with_help("Use where='1' to delete every row."),
        );
    }
    change_rows(call, arguments, "rowsDeleted", |_, info, chosen, number| {
        Ok(Change {
            info,
            rows: columns_at(chosen, [number]),
            targets: None,
        })
    })
}

fn update(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    change_rows(
        call,
        arguments,
        "rowsUpdated",
        |call, mut info, chosen, number| {
            let (mut program, mut assigned) = (String::new(), Vec::new());
            for (order, assignment) in arguments.groups("set").into_iter().enumerate() {
                let place = find_column(&info.columns, assignment.required_name("var")?)?;
                let column = &mut info.columns[place];
                column.native = None;
                let length = match column.kind {
                    Kind::Number => column.length.to_string(),
                    Kind::Char => format!("${}", column.length),
                    Kind::Varchar => format!("varchar({})", column.length),
                };
                let name = format!("new value {order}");
                program += &format!(
                    "length '{name}'n {length}; '{name}'n = {};",
                    assignment.required_name("value")?
                );
                assigned.push((place, name));
            }
            let unchanged = |key: &&caslet_store::SortKey| {
                !assigned
                    .iter()
                    .any(|(place, _)| info.columns[*place].is_named(&key.column))
            };
            info.sorted_by = info
                .sorted_by
                .iter()
                .take_while(unchanged)
                .cloned()
                .collect();

            let values = computed(call.engine(), chosen, &program, call.host())?;
            let places = assigned
                .iter()
                .map(|(_, name)| find_column(&values.info().columns, name));
            let places = std::iter::once(Ok(number))
                .chain(places)
                .collect::<Result<Vec<_>>>()?;
            Ok(Change {
                info,
                rows: columns_at(values, places),
                targets: Some(assigned.into_iter().map(|(place, _)| place).collect()),
            })
        },
    )
}
