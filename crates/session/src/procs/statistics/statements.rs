//! The statements and options that the summarizing procedures share.

use caslet_engine::summary::{Conventions, Divisor, Order, Statistic};
use caslet_syntax::common::{TableName, TableRef, eat_var_item, parse_var_list};
use caslet_syntax::{Cursor, Statement};
use caslet_values::{Error, Result};

use super::headings::all_pairs;
use crate::Session;
use crate::procs::{Input, OptionList, Options, has_name};

/// The most tables or types that one request may stand for.
pub(super) const MAX_REQUESTS: usize = 1 << 20;
const MAX_NESTING: usize = 32;

/// Each statement with one of these keywords, after the keyword.
pub(super) fn named<'a>(
    statements: &'a [Statement],
    keywords: &'a str,
) -> impl Iterator<Item = Cursor<'a>> {
    statements.iter().filter_map(move |statement| {
        let mut cursor = statement.cursor();
        has_name(keywords, cursor.eat_name()?).then_some(cursor)
    })
}

pub(super) fn variables(input: &Input, cursor: &mut Cursor<'_>) -> Result<Vec<usize>> {
    input.places(&parse_var_list(cursor)?)
}

pub(super) fn numeric_variables(input: &Input, cursor: &mut Cursor<'_>) -> Result<Vec<usize>> {
    let start = cursor.span();
    let places = variables(input, cursor)?;
    match places
        .iter()
        .map(|&place| &input.columns()[place])
        .find(|column| column.kind.is_text())
    {
        Some(text) => Err(Error::user(format!(
            "Variable {} in list does not match type prescribed for this list.",
            text.name
        ))
        .with_help("It holds text, and numbers are needed.")
        .at(start.to(cursor.last_span()))),
        None => Ok(places),
    }
}

/// The variables of all statements with this keyword, each once.
pub(super) fn listed(
    input: &Input,
    statements: &[Statement],
    keyword: &str,
    read: fn(&Input, &mut Cursor<'_>) -> Result<Vec<usize>>,
) -> Result<Vec<usize>> {
    let mut places = indexmap::IndexSet::new();
    for mut cursor in named(statements, keyword) {
        places.extend(read(input, &mut cursor)?);
        if cursor.at("/") {
            return Err(Error::unsupported(format_args!(
                "options on the {} statement",
                keyword.split('|').next().unwrap_or(keyword)
            ))
            .at(cursor.span()));
        }
        cursor.expect_end()?;
    }
    Ok(places.into_iter().collect())
}

/// The variable of a FREQ or WEIGHT statement.
pub(super) fn one_number(
    input: &Input,
    statements: &[Statement],
    keyword: &str,
) -> Result<Option<usize>> {
    match listed(input, statements, keyword, numeric_variables)?[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        _ => Err(Error::user(format!(
            "The {keyword} statement takes one variable."
        ))),
    }
}

/// The options after a slash, to the end of the statement.
pub(super) fn slash_options(
    session: &Session,
    list: &OptionList,
    keyword: &str,
    cursor: &mut Cursor<'_>,
) -> Result<Options> {
    if !cursor.eat("/") {
        cursor.expect_end()?;
    }
    list.read(session, &format!("the {keyword} statement"), cursor)
}

/// Requests such as `a b*(c d)`, each as its variables. `()` is a request with none.
pub(super) fn crossings(
    input: &Input,
    cursor: &mut Cursor<'_>,
    depth: usize,
) -> Result<Vec<Vec<usize>>> {
    let too_many = || {
        Error::resource(format!(
            "The request stands for more than {MAX_REQUESTS} tables, or is nested more than {MAX_NESTING} deep."
        ))
    };
    let factor = |cursor: &mut Cursor<'_>| -> Result<Vec<Vec<usize>>> {
        if !cursor.at("(") {
            let item = eat_var_item(cursor)?.ok_or_else(|| cursor.expected("a variable"))?;
            return Ok(input
                .places(&item)?
                .into_iter()
                .map(|place| vec![place])
                .collect());
        }
        let mut inside = cursor.parenthesized()?;
        match depth {
            _ if inside.at_end() => Ok(vec![Vec::new()]),
            MAX_NESTING.. => Err(too_many()),
            _ => crossings(input, &mut inside, depth + 1)
                .and_then(|requests| inside.expect_end().map(|()| requests)),
        }
    };
    let mut all = Vec::new();
    while !cursor.at_end() && !cursor.at("/") {
        let mut product = factor(cursor)?;
        while cursor.eat("*") {
            let next = factor(cursor)?;
            if product.len() * next.len() > MAX_REQUESTS {
                return Err(too_many());
            }
            product = all_pairs(&product, &next)?;
        }
        all.extend(product);
        if all.len() > MAX_REQUESTS {
            return Err(too_many());
        }
    }
    Ok(all)
}

/// Every way to take one level from each list, in order.
pub(super) fn combinations(choices: &[Vec<u32>]) -> Vec<Vec<u32>> {
    choices.iter().fold(vec![Vec::new()], |all, levels| {
        all.iter()
            .flat_map(|start| {
                levels
                    .iter()
                    .map(move |&level| [&start[..], &[level]].concat())
            })
            .collect()
    })
}

/// The new names after `keyword=` in an OUTPUT statement, up to the next keyword.
pub(super) fn new_names(cursor: &mut Cursor<'_>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    while !cursor.is_ahead(1, "=") && !cursor.is_ahead(1, "(") {
        let start = *cursor;
        let Some(item) = eat_var_item(cursor)? else {
            break;
        };
        names.extend(
            item.names()
                .ok_or_else(|| start.expected("names for the new variables"))?
                .into_iter()
                .map(|name| name.text.clone()),
        );
    }
    Ok(names)
}

/// What an OUTPUT statement without OUT= writes.
pub(super) fn generated_table(cursor: &Cursor<'_>) -> TableRef {
    TableName::member(None, "_data_", cursor.span()).into()
}

pub(super) fn order(options: &Options) -> Result<Option<Order>> {
    let given = options.choice(
        "ORDER",
        &[
            "INTERNAL|UNFORMATTED|UNFMT",
            "FORMATTED|FMT|EXTERNAL|FORMAT",
            "DATA",
            "FREQ",
        ],
    )?;
    Ok(given.map(|name| match name {
        "FORMATTED" => Order::Formatted,
        "DATA" => Order::Data,
        "FREQ" => Order::Frequency,
        _ => Order::Internal,
    }))
}

pub(super) fn alpha(options: &Options) -> Result<f64> {
    let alpha = options.number("ALPHA")?.unwrap_or(0.05);
    if alpha <= 0.0 || alpha >= 1.0 {
        return Err(Error::user("ALPHA= must be between 0 and 1."));
    }
    Ok(alpha)
}

/// VARDEF=, PCTLDEF= and ALPHA=, for two-sided limits.
pub(super) fn conventions(options: &Options) -> Result<Conventions> {
    let divisor = match options.choice("VARDEF", &["DF", "N", "WDF", "WEIGHT|WGT"])? {
        Some("N") => Divisor::Count,
        Some("WDF") => Divisor::WeightFreedom,
        Some("WEIGHT") => Divisor::Weight,
        _ => Divisor::Freedom,
    };
    let definition = options
        .choice("PCTLDEF", &["1", "2", "3", "4", "5"])?
        .and_then(|digit| digit.parse().ok());
    Ok(Conventions {
        divisor,
        percentile_definition: definition.unwrap_or(5),
        tail: alpha(options)? / 2.0,
    })
}

/// A confidence limit is one-sided when its fellow is not asked for.
pub(super) fn sided(conventions: Conventions, asked: &[Statistic]) -> Conventions {
    let is_two_sided = asked.contains(&Statistic::Lclm) && asked.contains(&Statistic::Uclm);
    Conventions {
        tail: conventions.tail * if is_two_sided { 1.0 } else { 2.0 },
        ..conventions
    }
}
