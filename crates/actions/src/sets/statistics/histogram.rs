//! `dataPreprocess.histogram`.

use caslet_engine::group::Key;
use caslet_engine::scan::{Bins, Formula};
use caslet_engine::summary::{Conventions, Request, Statistic, Statistics, summarize};
use caslet_values::{Error, Result};

use super::report::{Part, Report};
use super::{FREQ, Grouped, bins, by_place, has_missing_key, inputs, numeric_variable};
use crate::results::{Row, columns, row};
use crate::tables::{INPUT, Input, OUTPUT, Table, variable_list, with_number};
use crate::{Action, Arguments, Call, Dictionary, Parameter, Type};

const PACKAGE: &[Parameter] = &[
    Parameter::new(
        "nBins",
        Type::Integer {
            least: 1,
            default: None,
        },
        "How many bins; by default the cube root of twice the count.",
    ),
    Parameter::flag(
        "niceBinning|niceBins",
        true,
        "Whether the edges are round numbers, which may change the number of bins.",
    ),
    Parameter::number("binWidth", None, "The width of each bin."),
    Parameter::number(
        "binStart",
        None,
        "The first edge. Lesser values are left out.",
    ),
    Parameter::number(
        "binEnd",
        None,
        "The last edge. Greater values are left out.",
    ),
    Parameter::lacking(
        "binMapping|binMissing|binOutliers|cutPoints|method|maxNBins|minNBins|noEmptyBins",
    ),
];

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: "dataPreprocess",
    name: "histogram",
    help: "Counts and describes the values in bins of equal width. A bin holds its lower edge, and the last one both.",
    parameters: &[
        INPUT,
        variable_list("inputs|vars", "The variables; the numeric ones by default."),
        Parameter::new(
            "requestPackages|reqPacks",
            Type::List(&Type::Group(PACKAGE)),
            "The ways of binning each variable.",
        ),
        FREQ,
        Parameter::flag(
            "includeMissingGroup",
            false,
            "Whether a missing value makes a group.",
        ),
        Parameter::group(
            "casOutBinDetails",
            OUTPUT,
            "An output table to take the result.",
        ),
        Parameter::lacking("weight|nArgumentsForEachVar|outputTableOptions"),
    ],
    run: histogram,
}];

const DESCRIBED: [Statistic; 4] = [
    Statistic::Mean,
    Statistic::StdDev,
    Statistic::Min,
    Statistic::Max,
];

/// None where there are no values.
fn edges_of(package: &Arguments, known: &Statistics) -> Result<Vec<f64>> {
    let (moments, [start, end]) = (
        &known.moments,
        ["binStart", "binEnd"].map(|name| package.number(name)),
    );
    let (least, most) = (start.unwrap_or(moments.min), end.unwrap_or(moments.max));
    if moments.count == 0.0 || least > most {
        return Ok(Vec::new());
    }
    let count = package
        .count("nBins")
        .map_or((2.0 * moments.count).cbrt().ceil(), |count| count as f64);
    let is_nice = package.flag("niceBinning") && start.or(end).is_none();
    let mut edges = match package.number("binWidth") {
        Some(width) if width <= 0.0 => {
            return Err(Error::user("Parameter 'binWidth' must be above 0."));
        }
        Some(width) if is_nice => bins::aligned(least, most, width)?,
        Some(width) => bins::spaced(least, width, ((most - least) / width).ceil())?,
        None if is_nice => bins::nice(least, most, count)?,
        None if least == most => vec![least, most],
        None => bins::spaced(least, (most - least) / count, count)?,
    };
    // Rounding must leave no value outside.
    let last = edges.len() - 1;
    (edges[0], edges[last]) = (edges[0].min(least), end.unwrap_or(edges[last].max(most)));
    Ok(edges)
}

/// The columns of one variable's bins in one group, from `BinId` on.
fn bin_rows(edges: &[f64], bins: &[Statistics]) -> Vec<Row> {
    let total: f64 = bins.iter().map(|bin| bin.moments.count).sum();
    let described = |(place, (edges, bin)): (usize, (&[f64], &Statistics))| {
        let (lower, upper, count) = (edges[0], edges[1], bin.moments.count);
        let mut row = row![(place + 1) as f64, lower, upper, upper - lower, count];
        row.extend(DESCRIBED.map(|statistic| bin.get(statistic, &Conventions::default()).into()));
        row.extend(row![lower.midpoint(upper), 100.0 * count / total.max(1.0)]);
        row
    };
    edges
        .windows(2)
        .zip(bins)
        .enumerate()
        .map(described)
        .collect()
}

fn histogram(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let input = Input::of(call, arguments)?;
    let frequency = numeric_variable(&input, arguments, "freq")?;
    let mut chosen = inputs(call, &input, arguments, true)?;
    chosen.sort_by_key(|(_, column)| column.name.to_uppercase());
    let usual = Arguments::check(PACKAGE, &Dictionary::new())?.0;
    let mut packages = arguments.groups("requestPackages");
    packages.extend(packages.is_empty().then_some(&usual));
    let Grouped {
        table,
        place: group,
        groups,
        ..
    } = Grouped::new(call, &input.table, &input.group_by)?;
    let by = |table: &Table, key: usize, variable: usize, count: usize| {
        let request = Request {
            keys: vec![Key::raw(key)],
            variables: vec![variable],
            statistics: DESCRIBED.to_vec(),
            frequency,
            ..Request::default()
        };
        let mut all = vec![Statistics::default(); count];
        for (place, group) in by_place(&summarize(call.engine(), table.as_ref(), &request)?) {
            all[place] = group.variables[0].clone();
        }
        Ok::<_, Error>(all)
    };

    let mut part = Part::new(&groups.keys);
    for (variable, column) in &chosen {
        let ranges = by(&table, group, *variable, groups.levels.len())?;
        for (set, package) in packages.iter().enumerate() {
            let edges = ranges.iter().map(|known| edges_of(package, known));
            let (layouts, count) = Bins::numbered(edges.collect::<Result<Vec<_>>>()?);
            let (binned, bin) = with_number(
                call,
                table.clone(),
                vec![group, *variable],
                Formula::Bin(layouts.clone()),
            )?;
            let bins = by(&binned, bin, *variable, count)?;
            for (place, layout) in layouts.iter().enumerate() {
                if arguments.flag("includeMissingGroup") || !has_missing_key(&groups, place) {
                    for row in bin_rows(&layout.edges, &bins[layout.numbers()]) {
                        part.push(
                            &groups.levels[place],
                            [row![column.name.as_str(), (set + 1) as f64], row].concat(),
                        );
                    }
                }
            }
        }
    }
    part.rows.sort_by(|left, right| left.0.cmp(&right.0));
    let names = "Variable$ BinSetId# BinId# BinLowerBnd BinUpperBnd BinWidth NInBin# Mean Std Min Max MidPoint Percent";
    Report::new(
        "BinDetails",
        format!("Bin Details for {}", input.name),
        columns(names),
        part,
    )
    .deliver_to(call, arguments.group("casOutBinDetails"))
}
