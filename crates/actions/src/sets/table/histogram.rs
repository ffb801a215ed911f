//! `table.fillHistogram`, which writes the bounds that `useMetaTable` slices a database's table by.

use caslet_store::HistogramOrder;
use caslet_values::Result;

use super::{CASLIB, SET};
use crate::files::{SOURCE_OPTIONS, source_options};
use crate::results::{row, table};
use crate::server::Use;
use crate::{Action, Arguments, Call, Parameter, Type};

const DEFAULT_SPLITS: std::ops::RangeInclusive<usize> = 2..=8;

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: SET,
    name: "fillHistogram",
    help: "Writes the bounds that cut a database's table into equal slices to its histogram table.",
    parameters: &[
        Parameter::text("path|name", "The table in the database.").required(),
        CASLIB,
        Parameter::text(
            "column|splitColumn",
            "The column to cut; the first numeric one by default.",
        ),
        Parameter::new(
            "splits",
            Type::List(&Type::Number { default: None }),
            "The counts of slices to write bounds for; 2 to 8 by default.",
        ),
        SOURCE_OPTIONS,
    ],
    run: fill,
}];

fn fill(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (caslib, name) = (
        call.session.caslib(arguments.name("caslib"))?,
        arguments.required_name("path")?,
    );
    let whole = |number: f64| {
        if number.fract() == 0.0 {
            number as usize
        } else {
            0
        }
    };
    let mut splits: Vec<usize> = arguments.numbers("splits").into_iter().map(whole).collect();
    if splits.is_empty() {
        splits.extend(DEFAULT_SPLITS);
    }
    let order = HistogramOrder {
        table: name.to_owned(),
        column: arguments.name("column").map(str::to_owned),
        splits,
    };
    let options = source_options(arguments)?;
    let filled = caslib.request(
        (call.session, call.host()),
        Use::Write,
        name,
        &options,
        |source, request| source.fill_histogram(&order, request),
    )?;
    let mut rows = Vec::new();
    for (split, bounds) in &filled.bounds {
        rows.extend(bounds.iter().zip(1..).map(|(bound, entry)| {
            row![
                filled.column.as_str(),
                *split as f64,
                f64::from(entry),
                bound.as_str()
            ]
        }));
    }
    let basis = if filled.is_from_statistics {
        "the database's statistics"
    } else {
        "a scan of the table"
    };
    call.note(format!(
        "The bounds of {} in {name} were written to {}, from {basis}.",
        filled.column, filled.table
    ));
    call.add_table(table(
        "Histogram",
        "Histogram Bounds",
        "Column$ Split# Entry# Bound$",
        &rows,
    )?);
    Ok(())
}
