//! `transpose.transpose`.

use caslet_columns::find_column;
use caslet_engine::transpose::{By, NameRule, Request, transpose};
use caslet_store::SortKey;
use caslet_values::{Error, Result};

use crate::tables::{CAS_OUT, Destination, INPUT, Input, Written, variable_list, variables};
use crate::{Action, Arguments, Call, Parameter};

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: "transpose",
    name: "transpose",
    help: "Turns variables into rows, and the values of id into columns, within each group of the table's groupBy.",
    parameters: &[
        INPUT,
        CAS_OUT.required(),
        variable_list(
            "transpose",
            "The variables to turn; the numeric ones by default.",
        ),
        variable_list(
            "id",
            "The variables whose formatted values name the new columns.",
        ),
        Parameter::text("idLabel", "The variable that labels the new columns."),
        Parameter::text("prefix", "What goes before each new name."),
        Parameter::text("suffix", "What goes after each new name."),
        Parameter::text(
            "delimiter",
            "What goes between the values of several id variables.",
        ),
        Parameter::text("name", "The name of the column _NAME_."),
        Parameter::text("label", "The name of the column _LABEL_."),
        Parameter::flag(
            "let",
            false,
            "Whether an id may repeat within a group, and its last row counts.",
        ),
        Parameter::choice(
            "validVarName",
            &["ANY", "V7", "UPCASE"],
            "The rules for the new names; ANY by default.",
        ),
        Parameter::lacking("attributes"),
    ],
    run,
}];

fn run(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (destination, input) = (
        Destination::new(call, arguments.group("casOut"), None)?,
        Input::of(call, arguments)?,
    );
    let listed = |name| variables(input.columns(), &arguments.groups(name));
    let (ids, mut turned) = (listed("id")?, listed("transpose")?);
    let id_label = arguments
        .name("idLabel")
        .map(|name| find_column(input.columns(), name))
        .transpose()?;
    if id_label.is_some() && ids.is_empty() {
        return Err(Error::user("Parameter 'idLabel' needs 'id'."));
    }
    if turned.is_empty() {
        let is_used = |place: &usize| {
            input
                .group_by
                .iter()
                .chain(&ids)
                .any(|(used, _)| used == place)
                || id_label == Some(*place)
        };
        turned = input
            .visible
            .iter()
            .filter(|(place, column)| !column.kind.is_text() && !is_used(place))
            .cloned()
            .collect();
    }
    let mut described: Vec<_> = input.columns().iter().cloned().enumerate().collect();
    turned
        .iter()
        .chain(&ids)
        .chain(&input.group_by)
        .for_each(|(place, column)| described[*place].1 = column.clone());
    let is_formatted = input
        .group_by
        .iter()
        .any(|(_, column)| column.format.is_some());
    let grouped = is_formatted
        .then(|| super::statistics::by_group_number(call, &input, &input.group_by))
        .transpose()?;
    let rows = grouped
        .as_ref()
        .unwrap_or(&input)
        .ordered(call.engine(), Vec::new())?;
    let table = caslet_engine::scan::selected(rows, described);

    let text = |name| arguments.exact_text(name).unwrap_or_default().to_owned();
    let keys = input
        .group_by
        .iter()
        .map(|(_, column)| SortKey {
            column: column.name.clone(),
            descending: false,
        })
        .collect();
    let request = Request {
        by: By {
            table_name: input.name.clone(),
            keys,
            not_sorted: is_formatted,
        },
        variables: turned.iter().map(|(place, _)| *place).collect(),
        ids: ids.iter().map(|(place, _)| *place).collect(),
        id_label,
        copied: Vec::new(),
        prefix: text("prefix"),
        suffix: text("suffix"),
        delimiter: text("delimiter"),
        name: arguments.name("name").map(str::to_owned),
        label: arguments.name("label").map(str::to_owned),
        keeps_last: arguments.flag("let"),
        names: match arguments.text("validVarName") {
            Some("V7") => NameRule::V7,
            Some("UPCASE") => NameRule::Upcase,
            _ => NameRule::Any,
        },
    };
    let transposed = transpose(call.engine(), table, &request, &call.host().settings())?;
    transposed
        .warnings
        .into_iter()
        .for_each(|warning| call.warn(warning));
    let written = destination.write(call, transposed.table)?;
    Written::report(&[written], call)
}
