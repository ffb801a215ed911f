//! The `table` parameter.

use std::collections::HashSet;
use std::sync::Arc;

use caslet_columns::{Cells, Column, find_column};
use caslet_engine::Engine;
use caslet_engine::scan::{self, Blocks};
use caslet_engine::sort::sorted;
use caslet_store::SortKey;
use caslet_syntax::common::Where;
use caslet_syntax::{PlainText, Statements};
use caslet_values::{Error, Host, Result};

use super::computed::within;
use super::{Table, computed, variable_list, variables};
use crate::files::{IMPORT_OPTIONS, SOURCE_OPTIONS, not_available, open_in_caslib};
use crate::{Arguments, Call, CasSession, Parameter};

const FEW_ROWS: u64 = 1024;

const WHERE_TABLE: &[Parameter] = &[
    Parameter::text("name", "The table whose rows say which to use.").required(),
    Parameter::text("caslib", "Its caslib; the active one by default."),
    Parameter::text("where", "A condition on its rows."),
    variable_list(
        "vars",
        "The variables to match; those that both tables have by default.",
    ),
];

pub(crate) const TABLE: &[Parameter] = &[
    Parameter::text("name", "A loaded table, or else a file of the caslib.").required(),
    Parameter::text("caslib", "Its caslib; the active one by default."),
    Parameter::text("where", "A condition on the rows."),
    Parameter::group(
        "whereTable",
        WHERE_TABLE,
        "Keeps the rows that match a row of another table.",
    ),
    variable_list("vars|varList", "The variables to use."),
    variable_list(
        "groupBy",
        "The variables whose formatted values make the groups.",
    ),
    variable_list("orderBy", "The order of the rows, within each group."),
    variable_list(
        "computedVars|compVars",
        "The variables of the program to use; all by default.",
    ),
    Parameter::text(
        "computedVarsProgram|compPgm",
        "DATA step statements that compute variables.",
    ),
    IMPORT_OPTIONS,
    SOURCE_OPTIONS,
    Parameter::tuning("singlePass|computedOnDemand|onDemand|groupByMode"),
    Parameter::lacking("groupByFmts|orderByFmts|noSource"),
];

pub(crate) const INPUT: Parameter = Parameter::group("table", TABLE, "The input table.").required();

#[derive(Clone)]
pub(crate) struct Input {
    /// In upper case.
    pub name: String,
    /// The chosen rows in their stored order, with every stored and computed column.
    pub table: Table,
    /// The columns that `vars` and `computedVars` choose.
    pub visible: Vec<(usize, Column)>,
    pub group_by: Vec<(usize, Column)>,
    pub order_by: Vec<(usize, Column)>,
}

/// The rows for which a WHERE clause holds.
pub(crate) fn filtered_by(table: Table, clause: Option<&str>, host: &dyn Host) -> Result<Table> {
    let Some(clause) = clause else {
        return Ok(table);
    };
    let unresolved = |cause: Error| {
        within(
            &format!("The WHERE clause '{clause}' could not be resolved."),
            &cause,
        )
    };
    condition(clause)
        .and_then(|filter| scan::matching(table, &filter.condition, host))
        .map_err(unresolved)
}

fn condition(clause: &str) -> Result<Where> {
    let mut text = PlainText::new(clause.as_bytes());
    match (text.next_statement()?, text.next_statement()?) {
        (Some(statement), None) => Where::parse(&mut statement.cursor()),
        _ => Err(Error::user("Expected one condition.")),
    }
}

impl Input {
    /// The action's `table`.
    pub(crate) fn of(call: &Call<'_>, arguments: &Arguments) -> Result<Self> {
        Self::open(
            call.session,
            call.host(),
            arguments.required_group("table")?,
        )
    }

    pub(crate) fn open(
        session: &Arc<CasSession>,
        host: &dyn Host,
        table: &Arguments,
    ) -> Result<Self> {
        Self::over(session, host, table, Self::stored(session, host, table)?)
    }

    /// As [`Input::of`], for a caller that needs only the first `count` rows in their stored order.
    /// Variables are computed for little more than those.
    pub(crate) fn first_rows(call: &Call<'_>, arguments: &Arguments, count: u64) -> Result<Self> {
        let (engine, table) = (call.engine(), arguments.required_group("table")?);
        let stored = Self::stored(call.session, call.host(), table)?;
        let over = |rows| Self::over(call.session, call.host(), table, rows);
        let is_ordered = ["groupBy", "orderBy"]
            .iter()
            .any(|keys| !table.groups(keys).is_empty());
        let all = stored
            .info()
            .rows
            .filter(|_| table.has("computedVarsProgram") && !is_ordered);
        let mut tried = count.max(FEW_ROWS);
        while all.is_some_and(|all| tried < all / 8) {
            let input = over(scan::row_range(engine, stored.clone(), 0, Some(tried))?)?;
            if scan::row_count(engine, input.table.as_ref())? >= count {
                return Ok(input);
            }
            tried *= 16;
        }
        over(stored)
    }

    /// The rows that the parameter names, before its options.
    pub(crate) fn stored(
        session: &Arc<CasSession>,
        host: &dyn Host,
        table: &Arguments,
    ) -> Result<Table> {
        let (caslib, name) = (
            session.caslib(table.name("caslib"))?,
            table.required_name("name")?,
        );
        Ok(match session.find(&caslib, name)? {
            Some(found) => found.stored.open(session, 0)?,
            None if name.contains('.')
                || table.has("importOptions")
                || !caslib.definition.holds_files() =>
            {
                let absent = || not_available(session, host, &caslib, name);
                let source =
                    open_in_caslib(session, host, &caslib, name, table)?.ok_or_else(absent)?;
                session.mailbox.watch(&source.reader);
                source.table
            }
            None => return Err(session.no_table(&caslib, name)),
        })
    }

    /// Applies the parameter's options to rows that the caller found.
    pub(crate) fn over(
        session: &Arc<CasSession>,
        host: &dyn Host,
        table: &Arguments,
        stored: Table,
    ) -> Result<Self> {
        let (mut rows, visible) = shaped(session.engine(), host, table, stored)?;
        if let Some(keys) = table.group("whereTable") {
            let found = session.require(
                &session.caslib(keys.name("caslib"))?,
                keys.required_name("name")?,
            )?;
            let other = filtered_by(found.stored.open(session, 0)?, keys.text("where"), host)?;
            rows = matching_table(session.engine(), rows, &other, &keys.groups("vars"))?;
        }
        let listed = |name| variables(&rows.info().columns, &table.groups(name));
        Ok(Self {
            name: table.required_name("name")?.to_uppercase(),
            visible,
            group_by: listed("groupBy")?,
            order_by: listed("orderBy")?,
            table: rows,
        })
    }

    /// As [`Input::of`], for an action that writes the table out. There `vars` must name the computed variables to keep.
    pub(crate) fn to_write(call: &Call<'_>, arguments: &Arguments) -> Result<Self> {
        let mut input = Self::of(call, arguments)?;
        keep_listed(&mut input.visible, arguments.required_group("table")?);
        Ok(input)
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.table.info().columns
    }

    /// Every column, ordered by `first`, then by `groupBy` and `orderBy`.
    pub(crate) fn ordered(&self, engine: &Engine, mut first: Vec<SortKey>) -> Result<Table> {
        first.extend(
            self.group_by
                .iter()
                .chain(&self.order_by)
                .map(|(_, column)| SortKey {
                    column: column.name.clone(),
                    descending: false,
                }),
        );
        sorted(engine, self.table.clone(), &first)
    }

    /// The visible columns, ordered by `groupBy` and `orderBy`.
    pub(crate) fn rows(&self, engine: &Engine) -> Result<Table> {
        Ok(scan::selected(
            self.ordered(engine, Vec::new())?,
            self.visible.clone(),
        ))
    }
}

/// Applies `computedVarsProgram` and `where`, and lists the columns that `vars` and `computedVars` choose.
pub(super) fn shaped(
    engine: &Engine,
    host: &dyn Host,
    options: &Arguments,
    stored: Table,
) -> Result<(Table, Vec<(usize, Column)>)> {
    let stored_count = stored.info().columns.len();
    let table = match options.text("computedVarsProgram") {
        Some(program) => computed(engine, stored, program, host)?,
        None => stored,
    };
    let columns = &table.info().columns;
    let listed_or = |name, default: std::ops::Range<usize>| match options.groups(name) {
        list if list.is_empty() => Ok(default
            .map(|place| (place, columns[place].clone()))
            .collect()),
        list => variables(columns, &list),
    };
    let mut visible: Vec<(usize, Column)> = Vec::new();
    let mut slots = vec![None; columns.len()];
    for (place, column) in listed_or("vars", 0..stored_count)?
        .into_iter()
        .chain(listed_or("computedVars", stored_count..columns.len())?)
    {
        match slots[place] {
            None => {
                slots[place] = Some(visible.len());
                visible.push((place, column));
            }
            Some(slot) if column != columns[place] => visible[slot].1 = column,
            Some(_) => {}
        }
    }
    Ok((filtered_by(table, options.text("where"), host)?, visible))
}

/// Leaves those of the visible columns that `vars` lists, if it lists any.
fn keep_listed(visible: &mut Vec<(usize, Column)>, options: &Arguments) {
    let listed = options.groups("vars");
    let is_listed = |column: &Column| {
        listed.iter().any(|variable| {
            variable
                .name("name")
                .is_some_and(|name| column.is_named(name))
        })
    };
    visible.retain(|(_, column)| listed.is_empty() || is_listed(column));
}

/// The rows of `table` whose variables have the values of some row of `other`.
fn matching_table(
    engine: &Engine,
    table: Table,
    other: &Table,
    listed: &[&Arguments],
) -> Result<Table> {
    let (ours, theirs) = (&table.info().columns, &other.info().columns);
    let mut keys = variables(theirs, listed)?;
    if keys.is_empty() {
        keys = theirs
            .iter()
            .cloned()
            .enumerate()
            .filter(|(_, column)| find_column(ours, &column.name).is_ok())
            .collect();
    }
    let tested = keys
        .iter()
        .map(|(_, column)| find_column(ours, &column.name))
        .collect::<Result<Vec<_>>>()?;
    let pairs: Vec<(Column, Column)> = tested
        .iter()
        .zip(&keys)
        .map(|(&place, (_, column))| (ours[place].clone(), column.clone()))
        .collect();
    if pairs.is_empty()
        || pairs
            .iter()
            .any(|(our, their)| our.kind.is_text() != their.kind.is_text())
    {
        return Err(Error::user(
            "The whereTable must share a variable with the table, and each must have the same type in both.",
        ));
    }
    let exact: Vec<bool> = pairs
        .iter()
        .map(|(our, their)| our.is_exact() && their.is_exact())
        .collect();
    let key_of = move |cells: &[Cells], row: usize| {
        let part = |(cells, &exact): (&Cells, &bool)| {
            (
                cells.value(row).to_owned_value(),
                cells
                    .exact(row)
                    .filter(|_| exact)
                    .map(|number| number.to_string()),
            )
        };
        cells.iter().zip(&exact).map(part).collect::<Vec<_>>()
    };
    let mut known = HashSet::new();
    for block in Blocks::new(
        engine,
        other.as_ref(),
        &keys.iter().map(|(place, _)| *place).collect::<Vec<_>>(),
    ) {
        let block = block?;
        let cells = pairs
            .iter()
            .zip(block.columns())
            .map(|((_, column), array)| column.cells(array))
            .collect::<Result<Vec<_>>>()?;
        known.extend((0..block.num_rows()).map(|row| key_of(&cells, row)));
    }
    let choose: scan::RowChoice = Box::new(move |arrays, rows| {
        let cells = pairs
            .iter()
            .zip(arrays)
            .map(|((column, _), array)| column.cells(array))
            .collect::<Result<Vec<_>>>()?;
        Ok((0..rows as u32)
            .filter(|&row| known.contains(&key_of(&cells, row as usize)))
            .collect())
    });
    Ok(scan::filtered(table, tested, choose))
}
