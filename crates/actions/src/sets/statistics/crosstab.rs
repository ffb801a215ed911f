//! `simple.crossTab`.

use caslet_columns::Column;
use caslet_engine::scan::Formula;
use caslet_engine::summary::probability::{chi_square_upper, normal_quantile};
use caslet_engine::summary::{Contingency, Estimate, Group, Request, Summary, summarize};
use caslet_values::{Error, FormatSpec, MISSING, OwnedValue, Result, missing};

use super::frequencies::{AGGREGATOR, SCORED, WITHOUT_MISSING, by_groups, scored};
use super::report::{Part, Report, labels};
use super::{GROUP_LIMIT, Variable, bins, check_numeric, limited_input};
use crate::results::{Row, columns, row};
use crate::tables::{INPUT, Input, variable_list, variables, with_number};
use crate::{Action, Arguments, Call, Parameter};

const MOST_CELLS: usize = 20_000_000;

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: "simple",
    name: "crossTab",
    help: "Scores the levels of one variable against those of another.",
    parameters: &[
        INPUT,
        variable_list("row", "The variable of the rows.").required(),
        variable_list("col", "The variable of the columns."),
        SCORED,
        AGGREGATOR,
        WITHOUT_MISSING,
        Parameter::flag(
            "chiSq",
            false,
            "Whether the counts are tested for independence.",
        ),
        Parameter::flag(
            "association",
            false,
            "Whether the association of the counts is measured.",
        ),
        Parameter::text("rowFormat", "The format that makes the levels of the rows."),
        Parameter::text(
            "colFormat",
            "The format that makes the levels of the columns.",
        ),
        Parameter::count(
            "rowNBins",
            None,
            "About how many bins make the levels of the rows.",
        ),
        Parameter::count(
            "colNBins",
            None,
            "About how many bins make the levels of the columns.",
        ),
        GROUP_LIMIT,
        Parameter::tuning("maxNVals"),
        Parameter::lacking("acrossBy|descending|attributes|niceBinning"),
    ],
    run,
}];

type Analysis = fn(&Contingency) -> Vec<Row>;

/// The rows or the columns.
struct Side {
    variable: Variable,
    /// Where the variable holds the numbers of bins.
    edges: Option<Vec<f64>>,
}

impl Side {
    /// Adds any column of bins to the input.
    fn of(
        call: &Call<'_>,
        input: &mut Input,
        arguments: &Arguments,
        side: &str,
    ) -> Result<Option<Self>> {
        let mut listed = variables(input.columns(), &arguments.groups(side))?;
        if listed.len() > 1 {
            return Err(Error::user(format!(
                "Parameter '{side}' takes one variable."
            )));
        }
        let Some((place, mut column)) = listed.pop() else {
            return Ok(None);
        };
        if let Some(text) = arguments.name(&format!("{side}Format")) {
            let format = FormatSpec::parse(text)
                .filter(|format| format.is_for_text() == column.kind.is_text());
            let unfit = || {
                Error::user(format!(
                    "'{text}' is not a format for the variable {}.",
                    column.name
                ))
            };
            column.format = Some(format.ok_or_else(unfit)?);
        }
        let Some(count) = arguments
            .count(&format!("{side}NBins"))
            .filter(|&count| count > 0)
        else {
            return Ok(Some(Self {
                variable: (place, column),
                edges: None,
            }));
        };
        check_numeric(&column)?;
        let request = Request {
            variables: vec![place],
            ..Request::default()
        };
        let summary = summarize(call.engine(), input.table.as_ref(), &request)?;
        let known = summary
            .groups
            .iter()
            .map(|group| &group.variables[0].moments)
            .find(|known| known.count > 0.0);
        let (least, most) = known.map_or((0.0, 0.0), |known| (known.min, known.max));
        let edges = bins::centered(least, most, count as f64)?;
        let inner = edges[1..edges.len() - 1].to_vec();
        let binned;
        (input.table, binned) = with_number(
            call,
            input.table.clone(),
            vec![place],
            Formula::EdgesBelow(inner),
        )?;
        Ok(Some(Self {
            variable: (binned, Column::number(column.name)),
            edges: Some(edges),
        }))
    }

    fn labels(&self, call: &Call<'_>, summary: &Summary, key: usize) -> Result<Vec<Vec<u8>>> {
        let mut labels = labels(call, &summary.keys[key])?;
        let edges: Vec<_> = self.edges.iter().flatten().map(f64::to_string).collect();
        let width = edges.iter().map(String::len).max();
        for (label, level) in labels.iter_mut().zip(&summary.keys[key].levels) {
            if let (Some(width), &OwnedValue::Number(bin)) = (width, &level.value)
                && !bin.is_nan()
            {
                let (lower, upper) = (&edges[bin as usize], &edges[bin as usize + 1]);
                *label = format!("({lower:>width$}, {upper:>width$}]").into_bytes();
            }
        }
        Ok(labels)
    }
}

fn tests(counts: &Contingency) -> Vec<Row> {
    let freedom = counts.freedom();
    let tested = |(name, value): (&str, f64)| {
        let value = if freedom > 0.0 { value } else { MISSING };
        row![
            name,
            freedom,
            value,
            missing::or_missing(chi_square_upper(value, freedom))
        ]
    };
    [
        ("Chi-Square", counts.chi_square(0.0)),
        ("Likelihood Ratio Chi-Square", counts.likelihood_ratio()),
    ]
    .map(tested)
    .into()
}

/// With 95% limits, and with blank rows where CAS has them.
fn measures(counts: &Contingency) -> Vec<Row> {
    let (turned, ordinal) = (counts.transposed(), counts.ordinal());
    let gap = (
        "",
        Estimate {
            value: MISSING,
            error: MISSING,
        },
        0.0,
    );
    let measured = |(name, Estimate { value, error }, least): (&str, Estimate, f64)| {
        let margin = normal_quantile(0.975) * error;
        let limits = [value - margin, value + margin].map(|limit| limit.clamp(least, 1.0));
        let numbers =
            [value, error, limits[0], limits[1]].map(|number| missing::or_missing(number).into());
        [row![name], numbers.into()].concat()
    };
    [
        ("Gamma", ordinal.gamma, -1.0),
        ("Kendall's Tau-B", ordinal.tau_b, -1.0),
        ("Stuart's Tau-c", ordinal.tau_c, -1.0),
        gap,
        ("Somers' D C|R", ordinal.somers, -1.0),
        ("Somers' D R|C", turned.ordinal().somers, -1.0),
        gap,
        ("Lambda Asymmetric C|R", counts.lambda(), 0.0),
        ("Lambda Asymmetric R|C", turned.lambda(), 0.0),
        ("Lambda Symmetric", counts.symmetric_lambda(), 0.0),
        gap,
        ("Uncertainty Coefficient C|R", counts.uncertainty(), 0.0),
        ("Uncertainty Coefficient R|C", turned.uncertainty(), 0.0),
        (
            "Uncertainty Coefficient Symmetric",
            counts.symmetric_uncertainty(),
            0.0,
        ),
    ]
    .map(measured)
    .into()
}

fn run(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let mut input = limited_input(call, arguments)?;
    let down = Side::of(call, &mut input, arguments, "row")?
        .ok_or_else(|| Error::user("Parameter 'row' takes one variable."))?;
    let across = Side::of(call, &mut input, arguments, "col")?;
    let analyses: [(_, _, _, Analysis); 2] = [
        (
            "association",
            "Association",
            "Statistic$ Value ASE LowerCL UpperCL",
            measures,
        ),
        ("chiSq", "ChiSq", "Statistic$ DF Value Prob", tests),
    ];
    let analyses: Vec<_> = analyses
        .iter()
        .filter(|analysis| arguments.flag(analysis.0))
        .collect();
    if arguments.has("weight") && !analyses.is_empty() {
        return Err(Error::unsupported("chiSq or association with a weight"));
    }
    let sides: Vec<_> = [&down]
        .into_iter()
        .chain(&across)
        .map(|side| side.variable.clone())
        .collect();
    let (summary, score) = scored(call, &input, arguments, &sides, false)?;
    let by = input.group_by.len();
    let column_of = |group: &Group| group.levels.get(by + 1).copied().unwrap_or(0);
    let mut used: Vec<u32> = summary.groups.iter().map(column_of).collect();
    used.sort_unstable();
    used.dedup();
    if by_groups(&summary, by + 1).count() * used.len() > MOST_CELLS {
        return Err(Error::resource(format!(
            "The table would have more than {MOST_CELLS} cells."
        ))
        .with_help("Use simple.groupBy with casOut."));
    }
    let row_labels = down.labels(call, &summary, by)?;
    let column_labels = across
        .map(|side| side.labels(call, &summary, by + 1))
        .transpose()?;
    let mut described = vec![Column::varchar(&down.variable.1.name)];
    described.extend(used.iter().enumerate().map(|(place, &level)| {
        Column {
            label: column_labels
                .as_ref()
                .map(|labels| String::from_utf8_lossy(&labels[level as usize]).into_owned()),
            ..Column::number(format!("Col{}", place + 1))
        }
    }));

    let is_count =
        !arguments.has("weight") || matches!(arguments.text("aggregator"), Some("N" | "NMISS"));
    let new_part = || Part::new(&summary.keys[..by]);
    let (mut part, mut analysed): (_, Vec<_>) =
        (new_part(), analyses.iter().map(|_| new_part()).collect());
    for group in by_groups(&summary, by) {
        let mut table = Vec::new();
        for cells in group.chunk_by(|left, right| left.levels[by] == right.levels[by]) {
            let mut scores = vec![if is_count { 0.0 } else { MISSING }; used.len()];
            for cell in cells {
                scores[used.partition_point(|&level| level < column_of(cell))] = score(cell);
            }
            let mut row = vec![OwnedValue::Text(
                row_labels[cells[0].levels[by] as usize].clone(),
            )];
            row.extend(scores.iter().map(|&score| score.into()));
            part.push(&group[0].levels, row);
            table.push(scores);
        }
        for (analysis, part) in analyses.iter().zip(&mut analysed) {
            for row in analysis.3(&Contingency::new(&table)) {
                part.push(&group[0].levels, row);
            }
        }
    }
    Report::new(
        "Crosstab",
        format!("Crosstab for {}", input.name),
        described,
        part,
    )
    .add_to_results(call)?;
    for ((_, name, names, _), part) in analyses.into_iter().zip(analysed) {
        Report::new(name, String::new(), columns(names), part).add_to_results(call)?;
    }
    Ok(())
}
