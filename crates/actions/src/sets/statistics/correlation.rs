//! Pearson correlations.

use caslet_columns::Column;
use caslet_engine::scan::{self, Formula};
use caslet_engine::summary::{self, Conventions, Pair, Request, Statistic};
use caslet_values::Result;

use super::report::{Part, Report};
use super::{
    FREQ, GROUP_LIMIT, INPUTS, WEIGHT, check_numeric, inputs, keyed, limited_input,
    numeric_variable, summarized,
};
use crate::results::{Row, columns};
use crate::tables::{INPUT, Input, variable_list, variables, with_number};
use crate::{Action, Arguments, Call, Parameter};

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: "simple",
    name: "correlation",
    help: "Computes Pearson correlations, each over the rows that have both values.",
    parameters: &[
        INPUT,
        INPUTS,
        Parameter::flag(
            "simple",
            true,
            "Whether simple statistics are returned too.",
        ),
        Parameter::flag(
            "listwiseDelete|noMiss",
            false,
            "Whether a row with any missing value is left out of all.",
        ),
        variable_list(
            "pairWithInput|with",
            "The variables of the rows; the inputs by default.",
        ),
        WEIGHT,
        FREQ,
        GROUP_LIMIT,
        Parameter::lacking(
            "covariance|csscp|sscp|alpha|best|rank|casOut|varianceDivisor|attributes|outputTables|display",
        ),
    ],
    run: correlate,
}];

fn correlate(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let mut input = limited_input(call, arguments)?;
    let (weight, frequency) = (
        numeric_variable(&input, arguments, "weight")?,
        numeric_variable(&input, arguments, "freq")?,
    );
    let paired = variables(input.columns(), &arguments.groups("pairWithInput"))?;
    paired
        .iter()
        .try_for_each(|(_, column)| check_numeric(column))?;
    let mut chosen = inputs(call, &input, arguments, true)?;
    chosen.retain(|(place, _)| {
        arguments.has("inputs") || ![weight, frequency].contains(&Some(*place))
    });
    let across = chosen.len();
    let first_row = if paired.is_empty() { 0 } else { across };
    let (places, described): (Vec<_>, Vec<_>) = chosen.into_iter().chain(paired).unzip();
    if arguments.flag("listwiseDelete") {
        let (table, is_complete) =
            with_number(call, input.table, places.clone(), Formula::IsComplete)?;
        input.table = scan::flagged(table, is_complete);
    }
    let request = Request {
        variables: places,
        weight,
        frequency,
        ..Request::default()
    };
    if arguments.flag("simple") {
        simple_statistics(call, &input, request.clone(), &described)?;
    }
    let (table, keys) = keyed(call, &input.table, &input.group_by, &[], false)?;
    let found = summary::correlate(call.engine(), table.as_ref(), &Request { keys, ..request })?;
    let groups = &found.groups;

    let counts_differ = (0..groups.levels.len())
        .map(|group| found.pairs(group))
        .any(|pairs| pairs.iter().any(|pair| pair.count != pairs[0].count));
    let mut columns = columns("Variable$");
    columns.extend(
        described[..across]
            .iter()
            .map(|column| Column::number(&column.name)),
    );
    columns.extend(
        (1..=across)
            .filter(|_| counts_differ)
            .map(|number| Column::number(format!("Nobs{number}"))),
    );
    let mut part = Part::new(&groups.keys);
    for (group, levels) in groups.levels.iter().enumerate() {
        for (left, column) in described.iter().enumerate().skip(first_row) {
            let line = (0..across).map(|right| found.pair(group, left, right));
            let numbers = line
                .clone()
                .map(Pair::correlation)
                .chain(line.map(|pair| pair.count));
            part.push(
                levels,
                std::iter::once(column.name.as_str().into())
                    .chain(numbers.map(Into::into))
                    .collect(),
            );
        }
    }
    Report::new(
        "Correlation",
        format!("Pearson Correlation Coefficients for {}", input.name),
        columns,
        part,
    )
    .add_to_results(call)
}

fn simple_statistics(
    call: &mut Call<'_>,
    input: &Input,
    request: Request,
    described: &[Column],
) -> Result<()> {
    let statistics = [
        Statistic::N,
        Statistic::Mean,
        Statistic::Sum,
        Statistic::StdDev,
        Statistic::Min,
        Statistic::Max,
    ];
    let summary = summarized(
        call,
        input,
        &[],
        false,
        Request {
            statistics: statistics.to_vec(),
            ..request
        },
    )?;
    let mut part = Part::new(&summary.keys);
    for group in &summary.groups {
        for (column, known) in described.iter().zip(&group.variables) {
            let row: Row = std::iter::once(column.name.as_str().into())
                .chain(
                    statistics
                        .map(|statistic| known.get(statistic, &Conventions::default()).into()),
                )
                .collect();
            part.push(&group.levels, row);
        }
    }
    Report::new(
        "CorrSimple",
        format!(
            "Summary Statistics in Correlation Analysis for {}",
            input.name
        ),
        columns("Variable$ N Mean Sum StdDev Minimum Maximum"),
        part,
    )
    .add_to_results(call)
}
