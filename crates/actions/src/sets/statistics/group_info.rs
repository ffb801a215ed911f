//! `simple.groupByInfo`.

use std::sync::Arc;

use caslet_columns::{Column, TextBuilder, number_array};
use caslet_engine::group::{Batch, Groups, fold_groups};
use caslet_engine::scan::{self, Derive, with_column};
use caslet_values::{Error, Result};

use super::report::labels;
use super::{INPUTS, Variable, has_missing_key, keyed};
use crate::tables::{CAS_OUT, Destination, INPUT, Input, Table, Written, variable_list, variables};
use crate::{Action, Arguments, Call, Parameter, Type};

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: "simple",
    name: "groupByInfo",
    help: "Numbers and counts the groups of the table's groupBy, or else of the inputs, and writes a row of each or all rows.",
    parameters: &[
        INPUT,
        INPUTS,
        CAS_OUT,
        variable_list(
            "copyVars",
            "The variables to copy besides the groups' own; all by default.",
        ),
        Parameter::flag(
            "noVars",
            false,
            "Whether no other variables are copied by default.",
        ),
        Parameter::new(
            "generatedColumns",
            Type::List(&Type::Choice(&[
                "ALL",
                "NONE",
                "F",
                "GROUPID",
                "FREQUENCY",
                "CUMFREQ",
                "POSITION",
            ])),
            "The columns to add; ALL by default. F is each group's formatted values.",
        ),
        Parameter::flag(
            "includeDuplicates",
            false,
            "Whether every row of a group is written.",
        ),
        Parameter::flag(
            "includeMissing",
            false,
            "Whether a missing value makes a group.",
        ),
        Parameter::count(
            "position",
            None,
            "The row of each group to write; the first by default.",
        ),
        Parameter::count(
            "minFrequency",
            None,
            "The fewest rows of a group that is written.",
        ),
        Parameter::count(
            "maxFrequency",
            None,
            "The most rows of a group that is written.",
        ),
        Parameter::text("groupIdName", "The name of the column _GroupID_."),
        Parameter::text("frequencyName", "The name of the column _Frequency_."),
        Parameter::text("cumFreqName", "The name of the column _CumFreq_."),
        Parameter::text("positionName", "The name of the column _Position_."),
        Parameter::tuning("details|algorithm2|sparse|journalTrace"),
        Parameter::lacking("attributes|groupByLimit|nSubGroupVars|minPosition|maxPosition"),
    ],
    run,
}];

/// The table's groups, and the place of each row's group among them.
fn group_of_each_row(
    call: &Call<'_>,
    table: &Table,
    by: &[Variable],
) -> Result<(Groups, Vec<u32>)> {
    let (table, keys) = keyed(call, table, by, &[], false)?;
    let fold = |rows: &mut Vec<u32>, batch: Batch<'_>| rows.extend(batch.groups);
    let (groups, parts) = fold_groups(
        call.engine(),
        table.as_ref(),
        &keys,
        &[],
        &|_| Vec::new(),
        &fold,
    )?;
    let numbers = parts
        .iter()
        .flat_map(|part| part.state.iter().map(|&group| part.groups[group as usize]))
        .collect();
    Ok((groups, numbers))
}

/// The rows to write.
struct Chosen {
    /// The places of the rows in the table, ascending.
    rows: Vec<usize>,
    /// For each of those: the place of its group, and its position in it.
    members: Vec<(u32, u32)>,
    /// For each group: its number, its rows, and the rows up to its end.
    facts: Vec<[f64; 3]>,
}

fn choose(arguments: &Arguments, groups: &Groups, group_of_row: &[u32]) -> Chosen {
    let mut counts = vec![0_usize; groups.levels.len()];
    group_of_row
        .iter()
        .for_each(|&group| counts[group as usize] += 1);
    let sizes = arguments.count("minFrequency").unwrap_or(0)
        ..=arguments
            .count("maxFrequency")
            .filter(|&most| most > 0)
            .unwrap_or(usize::MAX);
    let (mut facts, mut is_written, mut so_far) = (Vec::new(), Vec::new(), [0.0; 3]);
    for (group, &count) in counts.iter().enumerate() {
        let is_group = arguments.flag("includeMissing") || !has_missing_key(groups, group);
        if is_group {
            so_far = [so_far[0] + 1.0, count as f64, so_far[2] + count as f64];
        }
        facts.push(so_far);
        is_written.push(is_group && sizes.contains(&count));
    }
    let wanted = (arguments.count("position").filter(|&position| position > 0))
        .or((!arguments.flag("includeDuplicates")).then_some(1));
    let mut positions = vec![0_u32; counts.len()];
    let member = |(row, &group): (usize, &u32)| {
        let position = &mut positions[group as usize];
        *position += 1;
        (is_written[group as usize] && wanted.is_none_or(|wanted| wanted == *position as usize))
            .then_some((row, (group, *position)))
    };
    let (rows, members) = group_of_row.iter().enumerate().filter_map(member).unzip();
    Chosen {
        rows,
        members,
        facts,
    }
}

/// The chosen rows, with a last column that holds each one's number among them, from 1.
fn chosen_rows(call: &Call<'_>, table: Table, chosen: &Arc<Chosen>) -> Result<(Table, usize)> {
    let (number, chosen) = (table.info().columns.len(), chosen.clone());
    let numbered = scan::numbered(call.engine(), table, "")?;
    let (table, place) = with_function(numbered, "", number, move |row| {
        let found = chosen.rows.binary_search(&(row - 1));
        found.map_or(0.0, |place| (place + 1) as f64)
    });
    Ok((scan::flagged(table, place), place))
}

/// The table with a column that is a function of a whole number in another.
fn with_function(
    table: Table,
    name: &str,
    source: usize,
    derive: impl Fn(usize) -> f64 + Send + Sync + 'static,
) -> (Table, usize) {
    let derive: Derive = Box::new(move |arrays, _| {
        let numbers = Column::number("").numbers(&arrays[0])?;
        let derived = numbers.iter().map(|&number| derive(number as usize));
        Ok(number_array(derived.collect::<Vec<_>>()))
    });
    with_column(table, Column::number(name), vec![source], derive)
}

fn run(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let destination = Destination::new(call, arguments.group("casOut"), None)?;
    let mut input = Input::of(call, arguments)?;
    let mut copied = variables(input.columns(), &arguments.groups("copyVars"))?;
    if copied.is_empty() && !arguments.flag("noVars") {
        copied.clone_from(&input.visible);
    }
    if input.group_by.is_empty() {
        input.group_by = variables(input.columns(), &arguments.groups("inputs"))?;
    }
    if input.group_by.is_empty() {
        return Err(Error::user(
            "groupByInfo needs the table's groupBy, or inputs.",
        ));
    }

    let rows = if input.order_by.is_empty() {
        input.table.clone()
    } else {
        input.ordered(call.engine(), Vec::new())?
    };
    let (groups, group_of_row) = group_of_each_row(call, &rows, &input.group_by)?;
    let chosen = Arc::new(choose(arguments, &groups, &group_of_row));
    let (mut table, place) = chosen_rows(call, rows, &chosen)?;

    let generated = arguments.names("generatedColumns");
    let is_generated =
        |name| generated.is_empty() || generated.contains(&"ALL") || generated.contains(&name);
    let mut output: Vec<Variable> = Vec::new();
    for (key, (variable, levels)) in input.group_by.iter().zip(&groups.keys).enumerate() {
        output.push(variable.clone());
        if is_generated("F") {
            let (labels, chosen) = (labels(call, levels)?, chosen.clone());
            let width = labels.iter().map(Vec::len).max().unwrap_or(0).max(1);
            let column = Column::char(format!("{}_f", variable.1.name), width as u32);
            let level_of: Vec<u32> = groups.levels.iter().map(|levels| levels[key]).collect();
            let shown: Derive = Box::new(move |arrays, _| {
                let mut texts = TextBuilder::default();
                for &place in &Column::number("").numbers(&arrays[0])? {
                    texts.push(
                        &labels[level_of[chosen.members[place as usize - 1].0 as usize] as usize],
                    );
                }
                Ok(texts.finish())
            });
            let added;
            (table, added) = with_column(table, column.clone(), vec![place], shown);
            output.push((added, column));
        }
    }
    let numbers = [
        ("GROUPID", "groupIdName", "_GroupID_"),
        ("FREQUENCY", "frequencyName", "_Frequency_"),
        ("CUMFREQ", "cumFreqName", "_CumFreq_"),
        ("POSITION", "positionName", "_Position_"),
    ];
    for (fact, (_, parameter, name)) in numbers
        .into_iter()
        .enumerate()
        .filter(|(_, number)| is_generated(number.0))
    {
        let (name, chosen) = (arguments.name(parameter).unwrap_or(name), chosen.clone());
        let added;
        (table, added) = with_function(table, name, place, move |place| {
            let (group, position) = chosen.members[place - 1];
            chosen.facts[group as usize]
                .get(fact)
                .copied()
                .unwrap_or(position.into())
        });
        output.push((added, Column::number(name)));
    }
    copied.retain(|(_, column)| !output.iter().any(|(_, known)| known.is_named(&column.name)));
    let described = Input {
        table,
        visible: [output, copied].concat(),
        order_by: Vec::new(),
        ..input
    };
    let written = destination.write(call, described.rows(call.engine())?)?;
    Written::report(&[written], call)
}
