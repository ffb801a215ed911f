//! The action sets that summarize: `simple`, `percentile`, `aggregation`, `freqTab` and `dataPreprocess`.

pub(super) mod aggregate;
mod bins;
pub(super) mod correlation;
pub(super) mod crosstab;
pub(super) mod freq_tab;
pub(super) mod frequencies;
pub(super) mod group_info;
pub(super) mod histogram;
pub(super) mod impute;
mod report;
pub(super) mod summary;
mod windows;

use caslet_columns::{Column, find_column};
use caslet_engine::group::{Groups, Key};
use caslet_engine::scan::{self, Formula};
use caslet_engine::summary::{Group, Request, Statistic, Summary, summarize};
use caslet_values::{Error, OwnedValue, Result};

use crate::tables::{Input, Table, variable_list, variables};
use crate::{Arguments, Call, Parameter};

const INPUTS: Parameter = variable_list("inputs|input", "The variables; by default the table's.");
const WEIGHT: Parameter = Parameter::text("weight", "The variable that weights each row.");
const FREQ: Parameter =
    Parameter::text("freq", "The variable that says how often each row counts.");
const RAW: Parameter = Parameter::flag(
    "raw",
    false,
    "Whether values are told apart as they are, rather than as they are formatted.",
);

const GROUP_LIMIT: Parameter =
    Parameter::count("groupByLimit", None, "More groups than this are an error.");

/// No name that a program gives starts with a blank.
const GROUP_NUMBER: &str = " group";

type Variable = (usize, Column);

/// The variables to analyse. Clients list all columns of a filtered table, so text is passed over where numbers remain.
fn inputs(
    call: &Call<'_>,
    input: &Input,
    arguments: &Arguments,
    numeric_only: bool,
) -> Result<Vec<Variable>> {
    let mut chosen = variables(input.columns(), &arguments.groups("inputs"))?;
    if chosen.is_empty() {
        chosen = input
            .visible
            .iter()
            .filter(|(_, column)| !(numeric_only && column.kind.is_text()))
            .cloned()
            .collect();
    }
    if numeric_only && chosen.iter().any(|(_, column)| !column.kind.is_text()) {
        for (_, column) in chosen.extract_if(.., |(_, column)| column.kind.is_text()) {
            call.note(format!(
                "The variable {} is not numeric, and is left out.",
                column.name
            ));
        }
    }
    if numeric_only {
        chosen
            .iter()
            .try_for_each(|(_, column)| check_numeric(column))?;
    }
    if chosen.is_empty() {
        Err(Error::user(format!(
            "The table {} has no variables to analyse.",
            input.name
        )))
    } else {
        Ok(chosen)
    }
}

fn check_numeric(column: &Column) -> Result<()> {
    if column.kind.is_text() {
        Err(Error::user(format!(
            "The variable {} must be numeric.",
            column.name
        )))
    } else {
        Ok(())
    }
}

/// The place of the numeric variable that a parameter names.
fn numeric_variable(
    input: &Input,
    arguments: &Arguments,
    parameter: &str,
) -> Result<Option<usize>> {
    let found = |name| {
        find_column(input.columns(), name)
            .and_then(|place| check_numeric(&input.columns()[place]).map(|()| place))
    };
    arguments.name(parameter).map(found).transpose()
}

/// The table with its keys added as columns of their own, since each may have a format for this call alone.
/// The groups are by formatted values, and so are `levels` unless they are `raw`.
fn keyed(
    call: &Call<'_>,
    table: &Table,
    groups: &[Variable],
    levels: &[Variable],
    raw: bool,
) -> Result<(Table, Vec<Key>)> {
    let stored = table.info().columns.len();
    let table = scan::selected(
        table.clone(),
        table
            .info()
            .columns
            .iter()
            .cloned()
            .enumerate()
            .chain(groups.iter().chain(levels).cloned())
            .collect(),
    );
    let (columns, settings) = (&table.info().columns, call.host().settings());
    let key = |place| {
        if raw && place >= stored + groups.len() {
            Ok(Key::raw(place))
        } else {
            Key::formatted(columns, place, &settings)
        }
    };
    let keys = (stored..columns.len()).map(key).collect::<Result<_>>()?;
    Ok((table, keys))
}

/// `request` by the input's groups, and within them by `levels`.
fn summarized(
    call: &Call<'_>,
    input: &Input,
    levels: &[Variable],
    raw: bool,
    request: Request,
) -> Result<Summary> {
    let (table, keys) = keyed(call, &input.table, &input.group_by, levels, raw)?;
    summarize(call.engine(), table.as_ref(), &Request { keys, ..request })
}

/// A table with a column that holds the place of each row's group.
pub(super) struct Grouped {
    pub table: Table,
    pub place: usize,
    pub groups: Groups,
    /// The rows of each group.
    pub sizes: Vec<usize>,
}

impl Grouped {
    pub fn new(call: &Call<'_>, table: &Table, by: &[Variable]) -> Result<Self> {
        let (table, keys) = keyed(call, table, by, &[], false)?;
        let sources = keys.iter().map(|key| key.column).collect();
        let summary = summarize(
            call.engine(),
            table.as_ref(),
            &Request {
                keys,
                ..Request::default()
            },
        )?;
        let (levels, sizes) = (summary.groups.into_iter())
            .map(|group| (group.levels, group.rows as usize))
            .unzip();
        let groups = Groups {
            keys: summary.keys.to_vec(),
            levels,
            rows_read: summary.rows_read,
        };
        let (column, formula) = (Column::number(GROUP_NUMBER), Formula::group_among(&groups));
        let (table, place) =
            scan::with_formula(table, column, sources, formula, &call.host().settings())?;
        Ok(Self {
            table,
            place,
            groups,
            sizes,
        })
    }
}

/// The groups of a summary by one column of places, each with its place.
pub(super) fn by_place(summary: &Summary) -> impl Iterator<Item = (usize, &Group)> {
    summary
        .groups
        .iter()
        .filter_map(|group| match summary.level(group, 0)?.value {
            OwnedValue::Number(place) if !place.is_nan() => Some((place as usize, group)),
            _ => None,
        })
}

/// The input with the number of each row's group as its only key, for formats that join values which do not sort together.
pub(super) fn by_group_number(call: &Call<'_>, input: &Input, by: &[Variable]) -> Result<Input> {
    let Grouped { table, place, .. } = Grouped::new(call, &input.table, by)?;
    Ok(Input {
        table,
        group_by: vec![(place, Column::number(GROUP_NUMBER))],
        ..input.clone()
    })
}

fn has_missing_key(groups: &Groups, group: usize) -> bool {
    (groups.keys.iter().zip(&groups.levels[group]))
        .any(|(key, &level)| key.levels[level as usize].is_missing())
}

/// The action's `table`, if it has no more groups than `groupByLimit` allows.
fn limited_input(call: &Call<'_>, arguments: &Arguments) -> Result<Input> {
    let input = Input::of(call, arguments)?;
    if let Some(limit) = arguments.count("groupByLimit").filter(|&limit| limit > 0) {
        let count = summarized(call, &input, &[], false, Request::default())?
            .groups
            .len();
        if count > limit {
            return Err(Error::user(format!(
                "The table {} has {count} groups, and groupByLimit allows {limit}.",
                input.name
            )));
        }
    }
    Ok(input)
}

const STATISTIC_NAMES: &[&str] = &[
    "MIN|MINIMUM",
    "MAX|MAXIMUM",
    "N|NOBS",
    "NMISS",
    "MEAN|AVG",
    "SUM",
    "STD|STDDEV",
    "STDERR",
    "VAR",
    "USS",
    "CSS",
    "CV",
    "T|TSTAT|TVALUE",
    "PROBT|PRT",
    "SKEWNESS|SKEW",
    "KURTOSIS|KURT",
];

/// In the order of [`STATISTIC_NAMES`]: each statistic, its name in results, and its name in an output table.
const STATISTICS: [(Statistic, &str, &str); 16] = [
    (Statistic::Min, "Min", "_Min_"),
    (Statistic::Max, "Max", "_Max_"),
    (Statistic::N, "N", "_NObs_"),
    (Statistic::NMiss, "NMiss", "_NMiss_"),
    (Statistic::Mean, "Mean", "_Mean_"),
    (Statistic::Sum, "Sum", "_Sum_"),
    (Statistic::StdDev, "Std", "_Std_"),
    (Statistic::StdErr, "StdErr", "_StdErr_"),
    (Statistic::Var, "Var", "_Var_"),
    (Statistic::Uss, "USS", "_USS_"),
    (Statistic::Css, "CSS", "_CSS_"),
    (Statistic::Cv, "CV", "_CV_"),
    (Statistic::T, "TValue", "_T_"),
    (Statistic::ProbT, "ProbT", "_PRT_"),
    (Statistic::Skewness, "Skewness", "_Skewness_"),
    (Statistic::Kurtosis, "Kurtosis", "_Kurtosis_"),
];

/// The named statistics in their usual order, or all for no names.
fn statistics_named(names: &[&str]) -> Vec<(Statistic, &'static str, &'static str)> {
    let is_named = |spellings: &str| {
        names.is_empty()
            || names
                .iter()
                .any(|name| crate::parameters::is_spelled(spellings, name))
    };
    STATISTICS
        .into_iter()
        .zip(STATISTIC_NAMES)
        .filter(|(_, spellings)| is_named(spellings))
        .map(|(statistic, _)| statistic)
        .collect()
}
