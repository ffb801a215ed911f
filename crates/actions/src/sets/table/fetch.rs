//! Returning rows.

use std::sync::Arc;

use arrow::datatypes::DataType;
use arrow_array::Int64Array;
use caslet_columns::{Column, TextBuilder, block, find_column, schema_of};
use caslet_engine::scan::{self, Derive, with_column};
use caslet_store::SortKey;
use caslet_values::{Result, missing};

use super::SET;
use crate::levels::Labeller;
use crate::results::format_of;
use crate::tables::{INPUT, Input, Table, variable_list, variables};
use crate::{Action, Arguments, Call, Parameter, ResultTable, Type};

/// Past this many rows, sorting all is about as quick as choosing some first.
const MOST_CONTENDERS: u64 = 10_000;

const SORT_KEY: &[Parameter] = &[
    Parameter::text("name", "The variable.").required(),
    Parameter::choice(
        "order",
        &["ASCENDING|ASC", "DESCENDING|DESC"],
        "Its direction.",
    ),
    Parameter::choice(
        "formatted",
        &["RAW", "FORMATTED"],
        "Whether its values count as they are, which is the default, or as they are formatted.",
    ),
];

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: SET,
    name: "fetch",
    help: "Returns rows of a table.",
    parameters: &[
        INPUT,
        Parameter::new(
            "from",
            Type::Integer {
                least: 1,
                default: Some(1),
            },
            "The first row.",
        ),
        Parameter::count("to", Some(20), "The last row."),
        Parameter::count("maxRows", None, "The most rows to return."),
        Parameter::new(
            "sortBy|orderBy",
            Type::List(&Type::Group(SORT_KEY)),
            "The order of the rows.",
        ),
        variable_list("fetchVars|inputs", "The variables to return."),
        Parameter::flag(
            "index",
            true,
            "Whether the column _Index_ numbers the rows.",
        ),
        Parameter::flag(
            "format",
            false,
            "Whether values are returned as formatted text.",
        ),
        Parameter::flag(
            "sasTypes",
            true,
            "Whether integers, dates and times become SAS numbers, unless that would round one.",
        ),
        Parameter::tuning("useBinary"),
    ],
    run: fetch,
}];

/// Adds a column to the input for each formatted key.
fn sort_keys(call: &Call<'_>, input: &mut Input, arguments: &Arguments) -> Result<Vec<SortKey>> {
    let key = |key: &Arguments| {
        let mut name = key.required_name("name")?.to_owned();
        if key.text("formatted") == Some("FORMATTED") {
            let place = find_column(input.columns(), &name)?;
            let column = input.columns()[place].clone();
            let format = format_of(&column, &call.host().settings())?;
            let shown: Derive = Box::new(move |arrays, _| {
                let (cells, mut texts, mut text) = (
                    column.cells(&arrays[0])?,
                    TextBuilder::default(),
                    Vec::new(),
                );
                for row in 0..cells.len() {
                    text.clear();
                    format.write(cells.value(row), &mut text);
                    texts.push(&text);
                }
                Ok(texts.finish())
            });
            // No name that a program gives starts with a blank.
            name.insert(0, ' ');
            input.table = with_column(
                input.table.clone(),
                Column::varchar(&name),
                vec![place],
                shown,
            )
            .0;
        }
        Ok(SortKey {
            column: name,
            descending: key.text("order") == Some("DESCENDING"),
        })
    };
    arguments.groups("sortBy").into_iter().map(key).collect()
}

/// Leaves out rows that cannot be among the first `count` by a numeric key, so that few are left to sort.
fn contenders(call: &Call<'_>, table: Table, key: &SortKey, count: u64) -> Result<Table> {
    let place = find_column(&table.info().columns, &key.column)?;
    let (column, descending) = (table.info().columns[place].clone(), key.descending);
    // Workers sort their table where it is.
    let is_spread =
        (call.engine().cluster.as_ref()).is_some_and(|cluster| cluster.holds(table.as_ref()));
    if is_spread || column.kind.is_text() || !(1..=MOST_CONTENDERS).contains(&count) {
        return Ok(table);
    }
    let order = move |left: &f64, right: &f64| {
        let order = missing::compare(*left, *right);
        if descending { order.reverse() } else { order }
    };
    let leading = |mut numbers: Vec<f64>| {
        if numbers.len() > count as usize {
            numbers.select_nth_unstable_by(count as usize, order);
        }
        numbers[..numbers.len().min(count as usize)].to_vec()
    };
    let of_slice = |slice| {
        let mut numbers = Vec::new();
        for rows in table.read(slice, &[place])? {
            numbers.extend_from_slice(&column.numbers(rows.column(0))?);
        }
        Ok(leading(numbers))
    };
    let leaders = call
        .engine()
        .map((0..table.slice_count()).collect(), of_slice)?;
    let Some(last) = leading(leaders.concat()).into_iter().max_by(order) else {
        return Ok(table);
    };
    let contend: scan::RowChoice = Box::new(move |arrays, _| {
        let numbers = column.numbers(&arrays[0])?;
        let rows = (0..)
            .zip(&numbers)
            .filter(|(_, number)| order(number, &last).is_le());
        Ok(rows.map(|(row, _)| row).collect())
    });
    Ok(scan::filtered(table, vec![place], contend))
}

fn fetch(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let [from, to, most] =
        ["from", "to", "maxRows"].map(|name| arguments.integer(name).unwrap_or(i64::MAX) as u64);
    // As in CAS, which the Python client relies on for one row.
    let to = if to == 0 { 0 } else { to.max(from) };
    let is_sorted = !arguments.groups("sortBy").is_empty();
    let mut input = Input::first_rows(call, arguments, if is_sorted { u64::MAX } else { to })?;
    let keys = sort_keys(call, &mut input, arguments)?;
    if let Some(first) = keys.first() {
        input.table = contenders(call, input.table, first, to)?;
    }
    let table = input.ordered(call.engine(), keys)?;
    let listed = variables(input.columns(), &arguments.groups("fetchVars"))?;
    let shown = if listed.is_empty() {
        input.visible
    } else {
        listed
    };
    let (places, mut columns): (Vec<_>, Vec<_>) = shown.into_iter().unzip();

    // One row more than allowed shows whether any was left out.
    let table = scan::row_range(
        call.engine(),
        table,
        from - 1,
        Some(to.min(from.saturating_add(most))),
    )?;
    let mut rows = scan::concatenate(call.engine(), table.as_ref(), &places)?;
    if rows.num_rows() as u64 > most {
        call.note(format!(
            "Only {most} rows were fetched. Raise maxRows for more."
        ));
        rows = rows.slice(0, most as usize);
    }
    let mut arrays = rows.columns().to_vec();
    if arguments.flag("format") {
        for (column, array) in columns.iter_mut().zip(&mut arrays) {
            let (labeller, cells) = (
                Labeller::new(column, &call.host().settings())?,
                column.cells(array)?,
            );
            let mut texts = TextBuilder::default();
            (0..cells.len()).for_each(|row| texts.push(&labeller.label(&cells, row)));
            (*column, *array) = (
                Column {
                    label: column.label.take(),
                    ..Column::varchar(&column.name)
                },
                texts.finish(),
            );
        }
    }
    if arguments.flag("sasTypes") {
        for (column, array) in columns.iter_mut().zip(&mut arrays) {
            let plain = Column {
                native: None,
                ..column.clone()
            };
            if let Ok(converted) = scan::converted(array, column, &plain) {
                (*column, *array) = (plain, converted);
            }
        }
    }
    if arguments.flag("index") {
        let numbers = (0..rows.num_rows() as i64).map(|row| from as i64 + row);
        columns.insert(0, Column::native("_Index_", DataType::Int64));
        arrays.insert(0, Arc::new(Int64Array::from_iter_values(numbers)));
    }
    let rows = block(&schema_of(&columns), arrays, rows.num_rows())?;
    call.add_table(ResultTable::new(
        "Fetch",
        &format!("Selected Rows from Table {}", input.name),
        columns,
        rows,
    )?);
    Ok(())
}
