//! Samples of exact sizes, without replacement. The seed and the row numbers alone decide them.

use caslet_columns::Column;
use caslet_engine::group::Key;
use caslet_engine::scan::{self, Bins, Formula};
use caslet_engine::summary::{Request, summarize};
use caslet_values::{Error, Result};

use super::statistics::{Grouped, by_place};
use crate::results::{Row, columns, row};
use crate::tables::{CAS_OUT, Destination, INPUT, Input, Table, Written, with_number};
use crate::{Action, Arguments, Call, Parameter, ResultTable};

const OUTPUT: &[Parameter] = &[
    CAS_OUT.required(),
    Parameter::texts(
        "copyVars|copyVar",
        "The variables to copy, or ALL, which is the default.",
    ),
    Parameter::text(
        "partIndName",
        "The name of the column that says which sample a row is in; _PartInd_ by default.",
    ),
];

const PARAMETERS: &[Parameter] = &[
    INPUT,
    Parameter::number("sampPct", None, "The percent of the rows in the sample."),
    Parameter::number("sampPct2", None, "The percent in a second sample."),
    Parameter::count(
        "fixedObs",
        None,
        "The number of rows in the sample, or in that of each stratum.",
    ),
    Parameter::count(
        "seed",
        Some(0),
        "The same seed gives the same sample. For 0 one is drawn, and logged.",
    ),
    Parameter::flag(
        "partInd",
        false,
        "Whether all rows are written, each with the number of its sample or 0.",
    ),
    Parameter::group("output", OUTPUT, "The output table."),
    Parameter::tuning("display"),
    Parameter::lacking("outputTables|target"),
];

pub(crate) const ACTIONS: &[Action] = &[
    Action {
        set: "sampling",
        name: "srs",
        help: "Draws a simple random sample.",
        parameters: PARAMETERS,
        run: |call, arguments| sample(call, arguments, false),
    },
    Action {
        set: "sampling",
        name: "stratified",
        help: "Draws a sample from each group of the table's groupBy.",
        parameters: PARAMETERS,
        run: |call, arguments| sample(call, arguments, true),
    },
];

/// The sizes of the two samples of `rows` rows.
fn sizes(arguments: &Arguments, rows: usize) -> Result<[usize; 2]> {
    let (first, second) = (
        arguments.number("sampPct"),
        arguments.number("sampPct2").unwrap_or(0.0),
    );
    let share = |percent: f64| (rows as f64 * percent / 100.0).round() as usize;
    match (first, arguments.count("fixedObs")) {
        (Some(first), None) if first > 0.0 && second >= 0.0 && first + second <= 100.0 => {
            Ok([share(first), share(second).min(rows - share(first))])
        }
        (Some(_), None) => Err(Error::user(
            "The percents must be above 0, and at most 100 together.",
        )),
        (None, Some(count)) if !arguments.has("sampPct2") => Ok([count.min(rows), 0]),
        _ => Err(Error::user("A sample needs either sampPct or fixedObs.")),
    }
}

fn drawn_seed(call: &Call<'_>) -> u64 {
    let seed = 1 + uuid::Uuid::new_v4().as_u64_pair().1 % i32::MAX as u64;
    call.note(format!("Using SEED={seed} for sampling."));
    seed
}

/// A row's draw, and then its number. The rows that are least in this order are sampled.
type Lot = (f64, f64);

/// Narrow bins around where the draws of these ranks are expected.
fn edges_around(ranks: [usize; 2], rows: usize) -> Vec<f64> {
    // At least four standard deviations.
    let margin = 2.0 / (rows.max(1) as f64).sqrt();
    let ends = |rank: usize| {
        let share = rank as f64 / rows.max(1) as f64;
        [share - margin, share + margin].map(|edge| edge.clamp(0.0, 1.0))
    };
    let mut edges: Vec<f64> = ranks.into_iter().flat_map(ends).chain([0.0, 1.0]).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    edges
}

/// The lots that have the given ranks, from 1, in each stratum. Only the rows of the bins that hold them are gathered.
/// `columns` are each row's stratum, draw and number.
fn lots_at(
    call: &Call<'_>,
    table: &Table,
    [stratum, draw, number]: [usize; 3],
    strata: &[([usize; 2], usize)],
) -> Result<Vec<[Lot; 2]>> {
    let (bins, count) = Bins::numbered(
        strata
            .iter()
            .map(|&(ranks, rows)| edges_around(ranks, rows)),
    );
    let (table, bin) = with_number(
        call,
        table.clone(),
        vec![stratum, draw],
        Formula::Bin(bins.clone()),
    )?;
    let request = Request {
        keys: vec![Key::raw(bin)],
        ..Request::default()
    };
    let (mut sizes, mut is_needed) = (vec![0; count], vec![0.0; count]);
    for (bin, group) in by_place(&summarize(call.engine(), table.as_ref(), &request)?) {
        sizes[bin] = group.rows as usize;
    }
    // The bin of a rank, and the place there.
    let locate = |bins: &Bins, rank: usize| {
        let mut place = rank.checked_sub(1)?;
        for bin in bins.numbers() {
            if place < sizes[bin] {
                return Some((bin, place));
            }
            place -= sizes[bin];
        }
        None
    };
    let located: Vec<_> = (bins.iter().zip(strata))
        .map(|(bins, (ranks, _))| ranks.map(|rank| locate(bins, rank)))
        .collect();
    located
        .iter()
        .flatten()
        .flatten()
        .for_each(|&(bin, _)| is_needed[bin] = 1.0);

    let (table, flag) = with_number(call, table, vec![bin], Formula::Lookup(is_needed))?;
    let near = scan::concatenate(
        call.engine(),
        scan::flagged(table, flag).as_ref(),
        &[bin, draw, number],
    )?;
    let numbers = |place| Column::number("").numbers(near.column(place));
    let (own_bins, draws, rows) = (numbers(0)?, numbers(1)?, numbers(2)?);
    let mut lots: Vec<_> = (0..near.num_rows())
        .map(|row| {
            (
                own_bins[row] as usize,
                draws[row].to_bits(),
                rows[row] as u64,
            )
        })
        .collect();
    lots.sort_unstable();
    let lot = |found: Option<(usize, usize)>| {
        let lot = found
            .and_then(|(bin, place)| lots.get(lots.partition_point(|lot| lot.0 < bin) + place));
        lot.map_or((-1.0, 0.0), |&(_, draw, row)| {
            (f64::from_bits(draw), row as f64)
        })
    };
    Ok(located.into_iter().map(|found| found.map(lot)).collect())
}

fn sample(call: &mut Call<'_>, arguments: &Arguments, stratified: bool) -> Result<()> {
    let (engine, input) = (call.engine(), Input::of(call, arguments)?);
    if !stratified && !input.group_by.is_empty() {
        return Err(Error::user("srs takes no groupBy.").with_help("Use sampling.stratified."));
    }
    sizes(arguments, 0)?;
    let (numbered, number) = (
        scan::numbered(engine, input.table.clone(), "")?,
        input.columns().len(),
    );
    let Grouped {
        table,
        place: stratum,
        groups,
        sizes: totals,
    } = Grouped::new(call, &numbered, &input.group_by)?;
    let seed = (arguments.count("seed").filter(|&seed| seed > 0))
        .map_or_else(|| drawn_seed(call), |seed| seed as u64);
    let (mut counts, mut strata) = (Vec::<Row>::new(), Vec::new());
    for (stratum, (levels, total)) in groups.levels.iter().zip(totals).enumerate() {
        let sizes = sizes(arguments, total)?;
        strata.push(([sizes[0], sizes[0] + sizes[1]], total));
        let mut row: Row = stratified
            .then(|| (stratum as f64).into())
            .into_iter()
            .collect();
        row.extend(
            groups
                .keys
                .iter()
                .zip(levels)
                .map(|(key, &level)| key.levels[level as usize].value.clone()),
        );
        counts.push([row, row![total as f64, sizes[0] as f64, sizes[1] as f64]].concat());
    }
    let mut described = columns(if stratified { "ByGrpID" } else { "" });
    described.extend(groups.keys.iter().map(|key| Column {
        native: None,
        ..key.column.clone()
    }));
    described.extend(columns(if arguments.has("sampPct2") {
        "NObs NSamp1 NSamp2"
    } else {
        "NObs NSamp"
    }));
    call.add_table(ResultTable::from_rows(
        if stratified { "STRAFreq" } else { "SRSFreq" },
        "Frequencies",
        described,
        &counts,
    )?);

    let Some(output) = arguments.group("output") else {
        return Ok(());
    };
    let mut copied = match &output.names("copyVars")[..] {
        [] => input.visible.clone(),
        [all] if all.eq_ignore_ascii_case("all") => input.visible.clone(),
        names => names
            .iter()
            .map(|name| {
                caslet_columns::find_column(input.columns(), name)
                    .map(|place| (place, input.columns()[place].clone()))
            })
            .collect::<Result<_>>()?,
    };
    let (table, draw) = with_number(call, table, vec![number], Formula::Draw(seed))?;
    let sources = [stratum, draw, number];
    let limits = lots_at(call, &table, sources, &strata)?;
    let (mut table, mark) = with_number(call, table, sources.to_vec(), Formula::Within(limits))?;
    let indicator = Column::number(output.name("partIndName").unwrap_or("_PartInd_"));
    if arguments.flag("partInd") || arguments.has("sampPct2") {
        copied.retain(|(_, column)| !column.is_named(&indicator.name));
        copied.push((mark, indicator));
    }
    if !arguments.flag("partInd") {
        table = scan::flagged(table, mark);
    }
    let written = Destination::new(call, output.group("casOut"), None)?
        .write(call, scan::selected(table, copied))?;
    Written::report(&[written], call)
}
