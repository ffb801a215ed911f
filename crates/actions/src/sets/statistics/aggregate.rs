//! `aggregation.aggregate`.

use std::sync::Arc;

use caslet_columns::{Column, find_column};
use caslet_engine::scan;
use caslet_engine::summary::{Conventions, Group, Request, Statistic};
use caslet_store::TableReader;
use caslet_values::{Error, Result};

use super::report::{Part, Report};
use super::summary::{SUBSET, checked_percents};
use super::windows::Periods;
use super::{
    FREQ, GROUP_LIMIT, WEIGHT, check_numeric, limited_input, numeric_variable, statistics_named,
    summarized,
};
use crate::results::{columns, row};
use crate::tables::{CAS_OUT, Destination, INPUT, Written};
use crate::{Action, Arguments, Call, Parameter, Type};

const SPECIFICATION: &[Parameter] = &[
    Parameter::texts("name|names", "The variables.").required(),
    Parameter::choice(
        "agg|aggregator",
        &[
            "SUMMARY",
            "N",
            "NMISS",
            "NDISTINCT",
            "MIN|MINIMUM",
            "MAX|MAXIMUM",
            "MODE",
            "Q1",
            "Q2|MEDIAN",
            "Q3",
            "PERCENTILE",
        ],
        "What to compute; SUMMARY by default.",
    ),
    SUBSET,
    Parameter::new(
        "percentile|percentiles",
        Type::List(&Type::Number { default: None }),
        "The percents, for PERCENTILE.",
    ),
    Parameter::texts("columnNames", "The names of the output columns, in order."),
    Parameter::lacking(
        "ciAlpha|ciType|exclNpwgt|format|formats|freq|weight|includeMissing|modeSingle|range|rangeMin|rangeMax",
    ),
];

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: "aggregation",
    name: "aggregate",
    help: "Computes chosen statistics for each group and each interval of time, one row for each in casOut.",
    parameters: &[
        INPUT,
        Parameter::new(
            "varSpecs",
            Type::List(&Type::Group(SPECIFICATION)),
            "The variables and their statistics.",
        )
        .required(),
        WEIGHT,
        FREQ,
        CAS_OUT,
        GROUP_LIMIT,
        Parameter::text(
            "id",
            "The variable of dates, times or datetimes that puts each row in an interval.",
        ),
        Parameter::text(
            "interval",
            "The intervals, as INTNX names them: MONTH, WEEK2, DTDAY.",
        ),
        Parameter::text(
            "windowInt",
            "The span that ends with each interval and is aggregated for it: an interval, or a number of them.",
        ),
        Parameter::flag(
            "jumpingWindow",
            false,
            "Whether the window starts anew at each of its boundaries, as year-to-date does, rather than slide.",
        ),
        Parameter::choice(
            "align",
            &["BEGINNING|B", "MIDDLE|M", "ENDING|END|E"],
            "The value that stands for an interval; its beginning by default.",
        ),
        Parameter::number("idStart", None, "The first value of id to use."),
        Parameter::number("idEnd", None, "The last value of id to use."),
        Parameter::new(
            "idRange",
            Type::List(&Type::Number { default: None }),
            "Both idStart and idEnd.",
        ),
        Parameter::text(
            "idOutputName",
            "The name of the output column of intervals; that of id by default.",
        ),
        Parameter::flag(
            "includeEmptyInterval",
            true,
            "Whether intervals without rows are listed.",
        ),
        Parameter::flag(
            "saveGroupbyRaw",
            true,
            "Whether casOut has the groups' values.",
        ),
        Parameter::flag(
            "saveGroupbyFormat",
            true,
            "Whether casOut has the groups' formatted values.",
        ),
        Parameter::lacking(
            "subInterval|windowSubInt|windowBin|windowOffset|offset|bin|keepRecord|keep|copyVars|inputs|raw|doESP|excludeSelf|pti|ptw",
        ),
    ],
    run: aggregate,
}];

/// One statistic of one variable.
struct Measure {
    /// Its place among the request's variables.
    variable: usize,
    /// `None` counts the distinct values.
    statistic: Option<Statistic>,
    name: String,
    out_name: String,
}

impl Measure {
    fn of(&self, group: &Group) -> f64 {
        let known = &group.variables[self.variable];
        match self.statistic {
            Some(statistic) => known.get(statistic, &Conventions::default()),
            None => known
                .distribution
                .as_ref()
                .map_or(0.0, |values| values.counts().count() as f64),
        }
    }
}

/// Each statistic that a specification asks for, with its name in results and the end of its name in an output table.
fn statistics_of(specification: &Arguments) -> Result<Vec<(Option<Statistic>, String, String)>> {
    let plain = |statistic, name: String| (statistic, name.clone(), format!("_{name}_"));
    let (statistic, name) = match specification.text("agg").unwrap_or("SUMMARY") {
        other if other != "PERCENTILE" && !specification.numbers("percentile").is_empty() => {
            return Err(Error::user(
                "Parameter 'percentile' goes only with agg='PERCENTILE'.",
            ));
        }
        "SUMMARY" => {
            let named = statistics_named(&specification.names("subSet")).into_iter();
            return Ok(named
                .map(|(statistic, name, out_name)| {
                    (
                        Some(statistic),
                        name.to_owned(),
                        format!("_Summary{out_name}"),
                    )
                })
                .collect());
        }
        _ if specification.has("subSet") => {
            return Err(Error::user(
                "Parameter 'subSet' goes only with agg='SUMMARY'.",
            ));
        }
        "PERCENTILE" => {
            let percents = checked_percents(specification.numbers("percentile"))?.into_iter();
            return Ok(percents
                .map(|percent| {
                    plain(
                        Some(Statistic::Percentile(percent)),
                        format!("P{percent}").replace('.', "_"),
                    )
                })
                .collect());
        }
        "NDISTINCT" => (None, "NDistinct"),
        "N" => (Some(Statistic::N), "N"),
        "NMISS" => (Some(Statistic::NMiss), "NMiss"),
        "MIN" => (Some(Statistic::Min), "Min"),
        "MAX" => (Some(Statistic::Max), "Max"),
        "MODE" => (Some(Statistic::Mode), "Mode"),
        "Q1" => (Some(Statistic::Percentile(25.0)), "Q1"),
        "Q2" => (Some(Statistic::Percentile(50.0)), "Q2"),
        _ => (Some(Statistic::Percentile(75.0)), "Q3"),
    };
    Ok(vec![plain(statistic, name.to_owned())])
}

fn aggregate(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let input = limited_input(call, arguments)?;
    let (mut variables, mut measures) = (Vec::new(), Vec::new());
    for specification in arguments.groups("varSpecs") {
        let mut given_names = specification.names("columnNames").into_iter();
        for name in specification.names("name") {
            let place = find_column(input.columns(), name)?;
            let column = &input.columns()[place];
            for (statistic, name, ending) in statistics_of(specification)? {
                if !matches!(statistic, Some(Statistic::N | Statistic::NMiss)) {
                    check_numeric(column)?;
                }
                let out_name = given_names
                    .next()
                    .map_or_else(|| format!("_{}{ending}", column.name), str::to_owned);
                measures.push(Measure {
                    variable: variables.len(),
                    statistic,
                    name,
                    out_name,
                });
            }
            variables.push(place);
        }
        if let Some(name) = given_names.next() {
            return Err(Error::user(format!(
                "Parameter 'columnNames' has more names than there are statistics, from '{name}' on."
            )));
        }
    }
    let statistics = measures
        .iter()
        .map(|measure| measure.statistic.unwrap_or(Statistic::Mode))
        .collect();
    let (weight, frequency) = (
        numeric_variable(&input, arguments, "weight")?,
        numeric_variable(&input, arguments, "freq")?,
    );
    let request = Request {
        variables: variables.clone(),
        statistics,
        weight,
        frequency,
        ..Request::default()
    };
    let periods = Periods::of(call, &input, arguments)?;
    let summary = match &periods {
        Some(periods) => periods.summarized(&input, request)?,
        None => summarized(call, &input, &[], false, request)?,
    };
    let has_periods = periods.is_some();
    if let Some(cas_out) = arguments.group("casOut") {
        let mut part = Part::new(&summary.keys);
        for group in &summary.groups {
            part.push(
                &group.levels,
                measures
                    .iter()
                    .map(|measure| measure.of(group).into())
                    .collect(),
            );
        }
        let columns = measures
            .iter()
            .map(|measure| Column::number(&measure.out_name))
            .collect();
        let table = Report::new("", String::new(), columns, part).into_table(call)?;
        // Each key has its raw column, and then its formatted one.
        let saved = ["saveGroupbyRaw", "saveGroupbyFormat"].map(|name| arguments.flag(name));
        let kept = (table.info().columns.iter().cloned().enumerate())
            .filter(|(place, _)| {
                place / 2 >= summary.keys.len() - usize::from(has_periods) || saved[place % 2]
            })
            .collect();
        let written = Destination::new(call, Some(cas_out), None)?
            .write(call, scan::selected(Arc::new(table), kept))?;
        return Written::report(&[written], call);
    }
    let (by, time) = summary
        .keys
        .split_at(summary.keys.len() - usize::from(has_periods));
    for measures in measures.chunk_by(|left, right| left.variable == right.variable) {
        let variable = &input.columns()[variables[measures[0].variable]].name;
        let mut described = columns("Column$");
        described.extend(time.iter().map(|key| key.column.clone()));
        described.extend(measures.iter().map(|measure| Column::number(&measure.name)));
        let mut part = Part::new(by);
        for group in &summary.groups {
            let mut row = row![variable.as_str()];
            row.extend(
                time.iter()
                    .map(|key| key.levels[group.levels[by.len()] as usize].value.clone()),
            );
            row.extend(measures.iter().map(|measure| measure.of(group).into()));
            part.push(&group.levels, row);
        }
        let names: Vec<_> = measures
            .iter()
            .map(|measure| measure.name.as_str())
            .collect();
        let name = format!("{variable}.{}", names.join("_"));
        Report::new(
            &name,
            format!("Aggregates for {}", input.name),
            described,
            part,
        )
        .add_to_results(call)?;
    }
    Ok(())
}
