//! PROC UNIVARIATE.

mod hypotheses;
mod output;
mod report;
mod robust;

use caslet_columns::Column;
use caslet_engine::group::{Key, Levels};
use caslet_engine::summary::{
    Conventions, Extremes, Group, Request, Statistic, Statistics, summarize,
};
use caslet_syntax::Statement;
use caslet_values::{Error, MISSING, Result};

use self::output::Output;
use self::report::Report;
use super::groups::{By, each_group, write_each_group};
use super::results::level_value;
use super::statements::{
    self, listed, named, numeric_variables, one_number, slash_options, variables,
};
use crate::Session;
use crate::procs::{Input, OptionList, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &[
        "CIBASIC",
        "EXCLNPWGT|EXCLNPWGTS",
        "FREQ",
        "LOCCOUNT",
        "MODES|MODE",
        "NOPRINT",
        "NORMAL|NORMALTEST",
        "PLOTS|PLOT",
    ],
    values: &[
        "ALPHA",
        "MU0|LOCATION",
        "NEXTROBS",
        "NEXTRVAL",
        "PCTLDEF|DEF",
        "TRIMMED|TRIM",
        "VARDEF",
        "WINSORIZED|WINSOR",
    ],
    tables: &["DATA", "OUTTABLE"],
    skipped: &[
        "ANNOTATE",
        "GOUT",
        "NOBYPLOT",
        "NOTABCONTENTS",
        "NOVARCONTENTS",
        "PLOTSIZE",
    ],
    unsupported: &[
        "ALL",
        "CIPCTLDF|CIQUANTDF",
        "CIPCTLNORMAL|CIQUANTNORMAL",
        "ROBUSTSCALE",
        "ROUND",
    ],
};

const CLASS_OPTIONS: OptionList = OptionList {
    skipped: &["KEYLEVEL", "NOKEYMOVE"],
    ..OptionList::NONE
};
const GRAPHS: &str = "CDFPLOT|HISTOGRAM|PPPLOT|PROBPLOT|QQPLOT";

pub(super) const PROCEDURE: Procedure = Procedure::new(
    "UNIVARIATE",
    &OPTIONS,
    &[
        "CLASS",
        "FREQ",
        "ID",
        "OUTPUT",
        "VAR|VARIABLES",
        "WEIGHT",
        "CDFPLOT",
        "HISTOGRAM",
        "INSET",
        "PPPLOT",
        "PROBPLOT",
        "QQPLOT",
    ],
    run,
)
.reading_table();

/// One variable in one group.
#[derive(Clone, Copy)]
struct Sample<'a> {
    column: &'a Column,
    statistics: &'a Statistics,
    conventions: &'a Conventions,
    /// MU0=.
    location: f64,
    is_weighted: bool,
}

impl Sample<'_> {
    fn get(&self, statistic: Statistic) -> f64 {
        self.statistics.get(statistic, self.conventions)
    }

    /// Each distinct value with its frequency; nothing when there are weights.
    fn counts(&self) -> Vec<(f64, f64)> {
        self.statistics
            .distribution
            .iter()
            .filter(|_| !self.is_weighted)
            .flat_map(|values| values.counts())
            .collect()
    }
}

fn samples_of<'a>(described: &[Sample<'a>], group: &'a Group) -> Vec<Sample<'a>> {
    let sample = |(&described, statistics)| Sample {
        statistics,
        ..described
    };
    described.iter().zip(&group.variables).map(sample).collect()
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let statements = step.statements()?;
    let options = &step.options;
    // The last column is each row's number.
    let input = step.input.describe(
        session,
        session.open_numbered(&step.data(), step.input.filter.as_ref())?,
    )?;
    let row_number = input.columns().len() - 1;
    let without_number = |mut places: Vec<usize>| {
        places.retain(|&place| place != row_number);
        places
    };
    let mut classes = Vec::new();
    for mut cursor in named(&statements, "CLASS") {
        classes.extend(variables(&input, &mut cursor)?);
        if cursor.at("(") {
            return Err(
                Error::unsupported("options of a class variable in PROC UNIVARIATE")
                    .at(cursor.span()),
            );
        }
        slash_options(session, &CLASS_OPTIONS, "CLASS", &mut cursor)?;
    }
    let (frequency, weight) = (
        one_number(&input, &statements, "FREQ")?,
        one_number(&input, &statements, "WEIGHT")?,
    );
    let ids = without_number(listed(&input, &statements, "ID", variables)?);
    let roles: Vec<usize> = classes
        .iter()
        .chain(&ids)
        .copied()
        .chain(frequency)
        .chain(weight)
        .chain([row_number])
        .collect();
    let mut analysed = without_number(listed(
        &input,
        &statements,
        "VAR|VARIABLES",
        numeric_variables,
    )?);
    let graphed = skip_graphs(session, &input, &statements, options.has("PLOTS"))?;
    if analysed.is_empty() {
        analysed = if graphed.is_empty() {
            input.other_numbers(&roles)
        } else {
            graphed
        };
    }
    if analysed.is_empty() {
        return Err(Error::user("There are no numeric variables to analyze."));
    }
    let prints = !options.has("NOPRINT");
    let count = if prints {
        options.count("NEXTROBS")?.unwrap_or(5) as usize
    } else {
        0
    };
    let ends = |&column: &usize| {
        let carried = [&ids[..], &Vec::from_iter(frequency), &[row_number]].concat();
        [false, true].map(|largest| Extremes {
            order: vec![(column, largest)],
            carried: carried.clone(),
            count,
            skip_missing: true,
            last: true,
        })
    };
    let key = |&column: &usize| {
        Key::formatted(input.columns(), column, &session.settings()).map(Key::with_missing_apart)
    };
    let mut request = Request {
        keys: classes.iter().map(key).collect::<Result<_>>()?,
        extremes: analysed
            .iter()
            .filter(|_| count > 0)
            .flat_map(ends)
            .collect(),
        variables: analysed,
        statistics: vec![Statistic::Var, Statistic::Skewness, Statistic::Mode],
        frequency,
        weight,
        positive_weights_only: options.has("EXCLNPWGT"),
    };
    let conventions = statements::conventions(options)?;
    let location = options.number("MU0")?.unwrap_or(0.0);
    let class_columns: Vec<Column> = classes
        .iter()
        .map(|&class| Levels::describe(&input.columns()[class]))
        .collect();
    let mut outputs = named(&statements, "OUTPUT")
        .map(|mut cursor| {
            Output::new(
                session,
                &input,
                &class_columns,
                &request.variables,
                &mut cursor,
            )
        })
        .collect::<Result<Vec<_>>>()?;
    outputs.extend(
        options
            .table("OUTTABLE")
            .map(|table| Output::of_everything(session, &input, &class_columns, table)),
    );
    let carried: Vec<Column> = ids
        .iter()
        .map(|&id| input.columns()[id].clone())
        .chain(frequency.map(|_| Column::number("Freq")))
        .chain([Column::number("Obs")])
        .collect();
    let asked = outputs.iter().flat_map(|output| output.layout.statistics());
    if let Some(statistics) = asked.collect::<Option<_>>().filter(|_| !prints) {
        request.statistics = statistics;
    }
    let blank = Statistics::default();
    let described = |&column: &usize| Sample {
        column: &input.columns()[column],
        statistics: &blank,
        conventions: &conventions,
        location,
        is_weighted: weight.is_some(),
    };
    let samples: Vec<Sample<'_>> = request.variables.iter().map(described).collect();
    let used = roles.iter().chain(&request.variables).copied();
    if !prints && !input.by.is_empty() && classes.is_empty() {
        let (rows, layouts): (Vec<_>, Vec<_>) = outputs
            .iter_mut()
            .map(|Output { rows, layout }| (&mut **rows, &*layout))
            .unzip();
        write_each_group(session, &input, used, &request, rows, &|rows, group, by| {
            let samples = samples_of(&samples, group);
            for (rows, layout) in rows.iter_mut().zip(&layouts) {
                layout.add(rows, &[], group, &samples, by);
            }
        })?;
        return outputs
            .into_iter()
            .try_for_each(|output| output.rows.write(session));
    }
    each_group(session, &input, used, false, |table, by| {
        let mut summary = summarize(&session.engine, table, &request)?;
        (0..classes.len()).for_each(|key| summary.drop_missing(key));
        summary.groups.retain(|_| summary.rows_read > 0);
        for variable in (0..request.variables.len()).filter(|_| prints) {
            for group in &summary.groups {
                // A class level is shown, and reaches ODS OUTPUT, as a BY value does.
                let mut shown = by.shown.clone().unwrap_or_default();
                shown.columns.extend(class_columns.iter().cloned());
                shown.values.extend(
                    summary
                        .keys
                        .iter()
                        .zip(&group.levels)
                        .map(|(levels, &level)| level_value(levels, level)),
                );
                let by = By {
                    shown: Some(shown).filter(|shown| !shown.columns.is_empty()),
                    exact: Vec::new(),
                };
                let report = Report {
                    session,
                    sample: Sample {
                        statistics: &group.variables[variable],
                        ..samples[variable]
                    },
                    options,
                    by: &by,
                };
                report.print(group.extremes.get(2 * variable..2 * variable + 2), &carried)?;
            }
        }
        for Output { rows, layout } in &mut outputs {
            rows.fill(&session.engine, summary.groups.len(), &|rows, places| {
                for group in &summary.groups[places] {
                    layout.add(rows, &summary.keys, group, &samples_of(&samples, group), by);
                }
            })?;
        }
        Ok(summary.rows_read)
    })?;
    outputs
        .into_iter()
        .try_for_each(|output| output.rows.write(session))
}

/// Warns of each graph, and gives the variables that the graphs name.
fn skip_graphs(
    session: &Session,
    input: &Input,
    statements: &[Statement],
    has_plots: bool,
) -> Result<Vec<usize>> {
    let mut graphed = indexmap::IndexSet::new();
    for mut cursor in named(statements, GRAPHS) {
        graphed.extend(numeric_variables(input, &mut cursor)?);
        if let Some(table) = cursor.rest().iter().find(|token| {
            ["outhistogram", "outhist", "outkernel", "outfit"]
                .iter()
                .any(|name| token.is(name))
        }) {
            return Err(Error::unsupported(format_args!(
                "{}= in PROC UNIVARIATE",
                table.text.to_uppercase()
            ))
            .at(table.span));
        }
    }
    if has_plots || named(statements, GRAPHS).next().is_some() {
        session.warning("The graphs of PROC UNIVARIATE, and the tables of their fitted curves, were not made: caslet makes no graphs.");
    }
    Ok(graphed.into_iter().collect())
}

/// A statistic and its p-value that cannot be computed.
const NO_TEST: (f64, f64) = (MISSING, MISSING);
