//! PROC STANDARD and PROC STDIZE, which shift and scale variables and fill in their missing values.

use caslet_columns::{Column, block, number_array, schema_of, vectorized};
use caslet_engine::summary::{Conventions, Divisor, Request, Statistic, Statistics};
use caslet_engine::transpose::Run;
use caslet_store::{TableInfo, TableWriter};
use caslet_syntax::Statement;
use caslet_values::{Error, Result, missing};

use super::groups::summarize_run;
use super::statements::{self, generated_table, listed, numeric_variables, one_number};
use crate::Session;
use crate::procs::{Input, OptionList, ProcStep, Procedure};

const STANDARD_OPTIONS: OptionList = OptionList {
    flags: &["EXCLNPWGT|EXCLNPWGTS", "NOPRINT", "REPLACE"],
    values: &["MEAN|M", "STD|S", "VARDEF"],
    tables: &["DATA", "OUT"],
    unsupported: &["PRINT"],
    ..OptionList::NONE
};
const STDIZE_OPTIONS: OptionList = OptionList {
    flags: &["REPLACE", "REPONLY"],
    values: &["ADD", "METHOD", "MISSING", "MULT", "PCTLDEF", "VARDEF"],
    tables: &["DATA", "OUT"],
    unsupported: &[
        "FUZZ",
        "NOMISS",
        "NORM",
        "OPREFIX",
        "OUTSTAT",
        "PCTLMTD",
        "PCTLPTS",
        "PSTAT",
        "SNORM",
        "SPREFIX",
        "UNSTD|UNSTDIZE",
    ],
    ..OptionList::NONE
};
const STATEMENTS: &[&str] = &["FREQ", "VAR", "WEIGHT"];
const METHODS: &[&str] = &[
    "STD", "MEAN", "MEDIAN", "SUM", "EUCLEN", "USTD", "RANGE", "MIDRANGE", "MAXABS", "IQR",
];

pub(super) const STANDARD: Procedure =
    Procedure::new("STANDARD", &STANDARD_OPTIONS, STATEMENTS, standard).reading_table();
pub(super) const STDIZE: Procedure =
    Procedure::new("STDIZE", &STDIZE_OPTIONS, STATEMENTS, stdize).reading_table();

/// A value becomes `add + multiplier * (value - location) / scale`.
#[derive(Clone, Copy)]
struct Change {
    location: f64,
    scale: f64,
    multiplier: f64,
    add: f64,
    /// What a missing value becomes.
    filling: Option<f64>,
}

impl Change {
    const NONE: Self = Self {
        location: 0.0,
        scale: 1.0,
        multiplier: 1.0,
        add: 0.0,
        filling: None,
    };

    #[inline(always)]
    fn apply(&self, value: f64) -> f64 {
        match self.filling {
            _ if !value.is_nan() => missing::or_missing(
                self.add + self.multiplier * (value - self.location) / self.scale,
            ),
            Some(filling) => missing::or_missing(filling),
            None => value,
        }
    }
}

/// Each change comes with the row at which its group ends.
fn changed<'c>(
    mut values: Vec<f64>,
    changes: impl Iterator<Item = (&'c Change, usize)>,
) -> Vec<f64> {
    vectorized(
        #[inline(always)]
        || {
            let (mut start, count) = (0, values.len());
            for (&change, end) in changes {
                for value in &mut values[start..end.min(count)] {
                    *value = change.apply(*value);
                }
                if end >= count {
                    break;
                }
                start = end;
            }
        },
    );
    values
}

fn standard(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let (mean, deviation, fills) = (
        step.options.number("MEAN")?,
        step.options.number("STD")?,
        step.options.has("REPLACE"),
    );
    change_variables(session, step, &|statistics, conventions| {
        let (location, spread) = (
            statistics.get(Statistic::Mean, conventions),
            statistics.get(Statistic::StdDev, conventions),
        );
        let add = mean.unwrap_or(location);
        let filling = fills.then_some(add);
        match deviation {
            None if mean.is_none() => Change {
                filling,
                ..Change::NONE
            },
            Some(multiplier) if spread > 0.0 => Change {
                location,
                scale: spread,
                multiplier,
                add,
                filling,
            },
            _ => Change {
                location,
                add,
                filling,
                ..Change::NONE
            },
        }
    })
}

/// The location and the scale of one of [`METHODS`].
fn measures(method: &str, statistics: &Statistics, conventions: &Conventions) -> (f64, f64) {
    let get = |statistic| statistics.get(statistic, conventions);
    match method {
        "MEAN" => (get(Statistic::Mean), 1.0),
        "MEDIAN" => (get(Statistic::Percentile(50.0)), 1.0),
        "SUM" => (0.0, get(Statistic::Sum)),
        "EUCLEN" => (0.0, get(Statistic::Uss).sqrt()),
        "USTD" => {
            let divisor = match conventions.divisor {
                Divisor::Freedom => get(Statistic::N) - 1.0,
                Divisor::Count => get(Statistic::N),
                Divisor::WeightFreedom => get(Statistic::SumWgt) - 1.0,
                Divisor::Weight => get(Statistic::SumWgt),
            };
            (0.0, (get(Statistic::Uss) / divisor).sqrt())
        }
        "RANGE" => (get(Statistic::Min), get(Statistic::Range)),
        "MIDRANGE" => (
            get(Statistic::Min).midpoint(get(Statistic::Max)),
            get(Statistic::Range) / 2.0,
        ),
        "MAXABS" => (
            0.0,
            get(Statistic::Min).abs().max(get(Statistic::Max).abs()),
        ),
        "IQR" => (get(Statistic::Percentile(50.0)), get(Statistic::QRange)),
        _ => (get(Statistic::Mean), get(Statistic::StdDev)),
    }
}

fn stdize(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let options = step.options.clone();
    if options.text("METHOD").is_some() && options.choice("METHOD", METHODS).is_err() {
        return Err(Error::unsupported(format_args!(
            "METHOD={} of PROC STDIZE",
            options.text("METHOD").unwrap_or_default().to_uppercase()
        )));
    }
    if options.has("REPLACE") && options.has("REPONLY") {
        return Err(Error::user("REPLACE and REPONLY cannot be used together."));
    }
    let method = options.choice("METHOD", METHODS)?.unwrap_or("STD");
    let number = options.number("MISSING").ok().flatten();
    let filling_method = if number.is_some() {
        None
    } else {
        options.choice("MISSING", METHODS)?
    };
    let (multiplier, add) = (
        options.number("MULT")?.unwrap_or(1.0),
        options.number("ADD")?.unwrap_or(0.0),
    );
    let (only_fills, fills) = (options.has("REPONLY"), options.has("REPLACE"));
    change_variables(session, step, &|statistics, conventions| {
        let (location, scale) = measures(method, statistics, conventions);
        let filling = filling_method.map(|method| measures(method, statistics, conventions).0);
        if only_fills {
            return Change {
                filling: number.or(filling).or(Some(location)),
                ..Change::NONE
            };
        }
        // As in SAS, a variable that does not vary is only shifted.
        let change = Change {
            location,
            scale: if scale > 0.0 { scale } else { 1.0 },
            multiplier,
            add,
            filling: None,
        };
        // A number replaces missing values after the others have been standardized.
        let filling = filling.or(fills.then_some(location));
        Change {
            filling: number.or(filling.map(|value| change.apply(value))),
            ..change
        }
    })
}

fn request(input: &Input, statements: &[Statement], step: &ProcStep<'_>) -> Result<Request> {
    let (frequency, weight) = (
        one_number(input, statements, "FREQ")?,
        one_number(input, statements, "WEIGHT")?,
    );
    let mut variables = listed(input, statements, "VAR", numeric_variables)?;
    if variables.is_empty() {
        variables = input.other_numbers(&frequency.into_iter().chain(weight).collect::<Vec<_>>());
    }
    let methods = ["METHOD", "MISSING"]
        .iter()
        .filter_map(|name| step.options.text(name));
    let quantiles = methods.filter_map(|method| match method.to_uppercase().as_str() {
        "MEDIAN" => Some(Statistic::Percentile(50.0)),
        "IQR" => Some(Statistic::QRange),
        _ => None,
    });
    let statistics = quantiles.chain([Statistic::Var]).collect();
    Ok(Request {
        variables,
        statistics,
        frequency,
        weight,
        positive_weights_only: step.options.has("EXCLNPWGT") || step.name() == "STDIZE",
        ..Request::default()
    })
}

fn change_variables(
    session: &Session,
    step: &mut ProcStep<'_>,
    change: &(dyn Fn(&Statistics, &Conventions) -> Change + Sync),
) -> Result<()> {
    let statements = step.statements()?;
    let input = step.open_input()?;
    let (request, conventions) = (
        request(&input, &statements, step)?,
        statements::conventions(&step.options)?,
    );
    let mut columns = input.columns().to_vec();
    request.variables.iter().for_each(|&place| {
        columns[place] = Column {
            native: None,
            length: 8,
            ..columns[place].clone()
        }
    });
    let (schema, table) = (
        schema_of(&columns),
        step.options
            .table("OUT")
            .cloned()
            .unwrap_or_else(|| generated_table(&step.header())),
    );
    let mut output = session.create_table(&table, TableInfo::new(columns))?;
    let (engine, columns) = (&session.engine, input.columns());
    let all = (0..columns.len()).collect();
    let work = |run: Run| {
        let groups = summarize_run(engine, columns, &all, &run, &request)?;
        let variables = groups.iter().flat_map(|group| &group.variables);
        let changes: Vec<Change> = variables.map(|own| change(own, &conventions)).collect();
        let mut passed = 0;
        let pieces = run.pieces.iter().map(|piece| {
            passed += piece.num_rows();
            (piece, passed - piece.num_rows())
        });
        engine.map(pieces.collect(), |(piece, start)| {
            let (mut arrays, rows) = (piece.columns().to_vec(), piece.num_rows());
            let first = run.bounds.partition_point(|&bound| bound as usize <= start) - 1;
            let ends = run.bounds[first + 1..]
                .iter()
                .map(|&end| end as usize - start);
            for (variable, &place) in request.variables.iter().enumerate() {
                let own = changes
                    .iter()
                    .skip(first * request.variables.len() + variable);
                let own = own.step_by(request.variables.len()).zip(ends.clone());
                arrays[place] = number_array(changed(
                    columns[place].numbers(piece.column(place))?.to_vec(),
                    own,
                ));
            }
            block(&schema, arrays, rows)
        })
    };
    let writer = &mut output.writer;
    let rows = input.map_runs(session, &work, &mut |runs| writer.write(runs.concat()))?;
    session.note_rows_read(&input.table, rows);
    session.commit_table(output).map(drop)
}
