//! `dataPreprocess.impute`.

use caslet_columns::Column;
use caslet_engine::scan::{self, Formula};
use caslet_engine::summary::{Conventions, Request, Statistic};
use caslet_values::{Error, MISSING, OwnedValue, Result, missing};

use super::{INPUTS, Variable, inputs, summarized};
use crate::results::{row, sparse_table};
use crate::tables::{CAS_OUT, Destination, INPUT, Input, Table, Written, variable_list, variables};
use crate::{Action, Arguments, Call, Parameter, Type};

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: "dataPreprocess",
    name: "impute",
    help: "Copies variables with their missing values filled in.",
    parameters: &[
        INPUT,
        INPUTS,
        Parameter::choice(
            "methodInterval|methodContinuous",
            &["MEAN", "MEDIAN", "MIN", "MAX", "MIDRANGE", "VALUE"],
            "What fills a numeric variable; MEAN by default.",
        ),
        Parameter::choice(
            "methodNominal",
            &["MODE", "VALUE"],
            "What fills a character variable; by default MODE, the least of the commonest values.",
        ),
        Parameter::new(
            "valuesInterval|valuesContinuous|valuesNumeric",
            Type::List(&Type::Number { default: None }),
            "For VALUE: one number for each numeric variable.",
        ),
        Parameter::texts(
            "valuesNominal|valuesCharacter",
            "For VALUE: one text for each character variable.",
        ),
        Parameter::text(
            "outVarsNamePrefix",
            "What goes before each new name and an underscore; IMP by default.",
        ),
        Parameter::text(
            "outVarsNameSuffix",
            "What goes after each new name and an underscore.",
        ),
        Parameter::flag(
            "copyAllVars",
            false,
            "Whether casOut has all variables of the table.",
        ),
        Parameter::flag("includeInputVars", false, "Whether casOut has the inputs."),
        variable_list("copyVars", "Other variables for casOut."),
        CAS_OUT,
        Parameter::lacking(
            "nominals|freq|weight|code|seed|minRandom|maxRandom|casOutImputeInformation|forceMissingCount|sasVarNameLength",
        ),
    ],
    run,
}];

/// What fills one variable.
struct Filling {
    variable: Variable,
    method: String,
    value: OwnedValue,
    /// The values that are there, and those that are missing.
    counts: [f64; 2],
}

fn stated(values: Vec<OwnedValue>, place: usize, column: &Column) -> Result<OwnedValue> {
    (values.into_iter().nth(place)).ok_or_else(|| {
        Error::user(format!(
            "The method VALUE has no value for the variable {}.",
            column.name
        ))
    })
}

/// `place` counts the variables of this type before it.
fn filling(
    call: &Call<'_>,
    input: &Input,
    arguments: &Arguments,
    variable: Variable,
    place: usize,
) -> Result<Filling> {
    let is_text = variable.1.kind.is_text();
    let method = if is_text {
        arguments.text("methodNominal").unwrap_or("MODE")
    } else {
        arguments.text("methodInterval").unwrap_or("MEAN")
    };
    let statistic = Statistic::named(method).filter(|_| !is_text);
    let request = Request {
        variables: vec![variable.0],
        statistics: statistic.into_iter().collect(),
        ..Request::default()
    };
    let whole = summarized(call, input, &[], false, request)?;
    let known = whole
        .groups
        .first()
        .map(|group| group.variables[0].clone())
        .unwrap_or_default();
    let get = |statistic| known.get(statistic, &Conventions::default());
    let value = match (method, statistic) {
        (_, Some(statistic)) => get(statistic).into(),
        ("MIDRANGE", _) => {
            missing::or_missing(get(Statistic::Min).midpoint(get(Statistic::Max))).into()
        }
        ("MODE", _) => {
            let mut levels = summarized(
                call,
                input,
                std::slice::from_ref(&variable),
                true,
                Request::default(),
            )?;
            levels.drop_missing(0);
            let commonest = levels
                .groups
                .iter()
                .min_by(|left, right| right.rows.total_cmp(&left.rows));
            commonest
                .and_then(|group| levels.level(group, 0))
                .map_or("".into(), |level| level.value.clone())
        }
        _ if is_text => stated(
            arguments
                .names("valuesNominal")
                .into_iter()
                .map(Into::into)
                .collect(),
            place,
            &variable.1,
        )?,
        _ => stated(
            arguments
                .numbers("valuesInterval")
                .into_iter()
                .map(Into::into)
                .collect(),
            place,
            &variable.1,
        )?,
    };
    let method = format!("{}{}", &method[..1], method[1..].to_lowercase());
    Ok(Filling {
        variable,
        method,
        value,
        counts: [Statistic::N, Statistic::NMiss].map(get),
    })
}

/// The table with the filled variable added.
fn filled(
    call: &Call<'_>,
    table: Table,
    filling: &Filling,
    name: String,
) -> Result<(Table, Variable)> {
    let (place, old) = filling.variable.clone();
    let mut new = Column {
        name,
        native: None,
        label: None,
        ..old
    };
    let formula = match &filling.value {
        OwnedValue::Number(fill) => {
            new.length = 8;
            Formula::NumberOr(*fill)
        }
        OwnedValue::Text(fill) => {
            new.length = new.length.max(fill.len() as u32);
            Formula::TextOr(fill.to_vec())
        }
    };
    let (table, added) = scan::with_formula(
        table,
        new.clone(),
        vec![place],
        formula,
        &call.host().settings(),
    )?;
    Ok((table, (added, new)))
}

fn run(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let input = Input::of(call, arguments)?;
    if !input.group_by.is_empty() {
        return Err(Error::unsupported("impute with groupBy"));
    }
    let chosen = inputs(call, &input, arguments, false)?;
    let (mut table, mut rows, mut added, mut seen) =
        (input.table.clone(), Vec::new(), Vec::new(), [0; 2]);
    for variable in &chosen {
        let place = &mut seen[usize::from(variable.1.kind.is_text())];
        let filling = filling(call, &input, arguments, variable.clone(), *place)?;
        *place += 1;
        let parts = [
            arguments.name("outVarsNamePrefix").or(Some("IMP")),
            Some(&variable.1.name),
            arguments.name("outVarsNameSuffix"),
        ];
        let name = parts.into_iter().flatten().collect::<Vec<_>>().join("_");
        let [count, absent] = filling.counts;
        let (number, text) = match &filling.value {
            OwnedValue::Number(number) => (*number, "".into()),
            text => (MISSING, text.clone()),
        };
        rows.push(row![
            variable.1.name.as_str(),
            filling.method.as_str(),
            name.as_str(),
            count,
            absent,
            number,
            text
        ]);
        let new;
        (table, new) = filled(call, table, &filling, name)?;
        added.push(new);
    }
    let names =
        "Variable$ ImputeTech$ ResultVar$ N NMiss ImputedValueContinuous ImputedValueNominal$";
    let title = format!("Imputation Information for {}", input.name);
    call.add_table(sparse_table(
        "ImputeInfo",
        &title,
        names,
        &["ImputedValueContinuous", "ImputedValueNominal"],
        &rows,
    )?);
    let Some(cas_out) = arguments.group("casOut") else {
        return Ok(());
    };
    let listed = variables(input.columns(), &arguments.groups("copyVars"))?;
    let is_in = |list: &[Variable], place: &usize| list.iter().any(|(other, _)| other == place);
    let is_copied = |(place, column): &Variable| {
        let is_wanted = is_in(&listed, place)
            || arguments.flag("copyAllVars") && is_in(&input.visible, place)
            || arguments.flag("includeInputVars") && is_in(&chosen, place);
        is_wanted && !added.iter().any(|(_, new)| new.is_named(&column.name))
    };
    let mut output: Vec<_> = input
        .columns()
        .iter()
        .cloned()
        .enumerate()
        .filter(is_copied)
        .collect();
    added.sort_by_key(|(_, column)| (column.kind.is_text(), column.name.to_uppercase()));
    output.extend(added);
    let written =
        Destination::new(call, Some(cas_out), None)?.write(call, scan::selected(table, output))?;
    Written::report(&[written], call)
}
