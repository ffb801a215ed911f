//! A call's values, checked against the declared parameters.

use std::borrow::Cow;

use caslet_values::{Error, Result};

use crate::parameters::{first_spelling, is_spelled};
use crate::{ActionValue, Dictionary, Parameter, Type};

/// An action whose only parameter has this name takes any parameters, and finds them there as a dictionary.
pub const ANY_NAME: &str = "*";

/// What any call may carry for the client's own use: a tag, and the least severity to be logged.
const CLIENT_PARAMETERS: &str = "_appTag|_messageLevel";

#[derive(Clone, Debug)]
enum Argument {
    Plain(ActionValue),
    Group(Arguments),
    List(Vec<Argument>),
}

impl Argument {
    fn text(&self) -> Option<&str> {
        if let Self::Plain(ActionValue::Text(text)) = self {
            Some(text)
        } else {
            None
        }
    }

    fn number(&self) -> Option<f64> {
        if let Self::Plain(ActionValue::Number(number)) = self {
            Some(*number)
        } else {
            None
        }
    }

    fn group(&self) -> Option<&Arguments> {
        if let Self::Group(group) = self {
            Some(group)
        } else {
            None
        }
    }
}

/// Values of the declared types under the declared names, with the defaults filled in.
#[derive(Clone, Debug)]
pub struct Arguments {
    declared: &'static [Parameter],
    values: Vec<Option<Argument>>,
}

impl Arguments {
    /// Also returns the names of the parameters that were skipped because they only tune.
    pub fn check(
        declared: &'static [Parameter],
        given: &Dictionary,
    ) -> Result<(Self, Vec<String>)> {
        let (mut skipped, mut given) = (Vec::new(), Cow::Borrowed(given));
        for name in CLIENT_PARAMETERS.split('|') {
            if given.get(name).is_some() {
                given.to_mut().remove(name);
            }
        }
        // Where `table` is a name, a client's table object stands for its name and caslib.
        if declared
            .iter()
            .any(|parameter| parameter.is_named("table") && matches!(parameter.kind, Type::Text))
            && let Some(ActionValue::Dictionary(table)) = given.get("table").cloned()
        {
            let given = given.to_mut();
            given.insert("table", table.get("name").cloned().unwrap_or_default());
            if let (Some(caslib), None) = (table.get("caslib"), given.get("caslib")) {
                given.insert("caslib", caslib.clone());
            }
        }
        if declared.first().is_some_and(|only| only.name() == ANY_NAME) {
            return Ok((
                Self {
                    declared,
                    values: vec![Some(Argument::Plain(given.into_owned().into()))],
                },
                skipped,
            ));
        }
        Ok((check_group(declared, &given, "", &mut skipped)?, skipped))
    }

    fn get(&self, name: &str) -> Option<&Argument> {
        let place = self
            .declared
            .iter()
            .position(|parameter| parameter.name() == name);
        debug_assert!(place.is_some(), "the parameter {name} is not declared");
        self.values[place?].as_ref()
    }

    fn items(&self, name: &str) -> &[Argument] {
        if let Some(Argument::List(items)) = self.get(name) {
            items
        } else {
            &[]
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&ActionValue> {
        if let Some(Argument::Plain(value)) = self.get(name) {
            Some(value)
        } else {
            None
        }
    }

    /// Text that is not blank, or a choice in its declared spelling.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?
            .text()
            .filter(|text| !text.trim().is_empty())
    }

    /// Text as it was given, blank or not.
    pub fn exact_text(&self, name: &str) -> Option<&str> {
        self.get(name)?.text()
    }

    /// A name, without the blanks around it.
    pub fn name(&self, name: &str) -> Option<&str> {
        self.text(name).map(str::trim)
    }

    pub fn required_name(&self, name: &str) -> Result<&str> {
        self.name(name).ok_or_else(|| absent(name))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.value(name) == Some(&ActionValue::Bool(true))
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        if let Some(ActionValue::Integer(integer)) = self.value(name) {
            Some(*integer)
        } else {
            None
        }
    }

    pub fn count(&self, name: &str) -> Option<usize> {
        self.integer(name)
            .map(|integer| usize::try_from(integer).unwrap_or(0))
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.number()
    }

    pub fn group(&self, name: &str) -> Option<&Arguments> {
        self.get(name)?.group()
    }

    pub fn required_group(&self, name: &str) -> Result<&Arguments> {
        self.group(name).ok_or_else(|| absent(name))
    }

    pub fn names(&self, name: &str) -> Vec<&str> {
        self.items(name)
            .iter()
            .filter_map(Argument::text)
            .map(str::trim)
            .collect()
    }

    pub fn numbers(&self, name: &str) -> Vec<f64> {
        self.items(name)
            .iter()
            .filter_map(Argument::number)
            .collect()
    }

    pub fn groups(&self, name: &str) -> Vec<&Arguments> {
        self.items(name)
            .iter()
            .filter_map(Argument::group)
            .collect()
    }
}

fn absent(path: &str) -> Error {
    Error::user(format!(
        "Parameter '{path}' is required but was not specified."
    ))
}

fn check_group(
    declared: &'static [Parameter],
    given: &Dictionary,
    parent: &str,
    skipped: &mut Vec<String>,
) -> Result<Arguments> {
    let path_of = |name: &str| {
        if parent.is_empty() {
            name.to_owned()
        } else {
            format!("{parent}.{name}")
        }
    };
    let mut values = vec![None; declared.len()];
    for (name, value) in given.iter() {
        let path = path_of(name);
        let Some(place) = declared
            .iter()
            .position(|parameter| parameter.is_named(name))
        else {
            let known = declared.iter().flat_map(Parameter::spellings);
            return Err(
                Error::user(format!("Parameter '{path}' is not recognized."))
                    .suggesting(name, known),
            );
        };
        match declared[place].kind {
            _ if *value == ActionValue::Null => {}
            Type::Text if *value == ActionValue::List(Vec::new()) => {}
            Type::Tuning => skipped.push(path),
            Type::Lacking => return Err(Error::unsupported(format!("the parameter '{path}'"))),
            _ if values[place].is_some() => {
                return Err(Error::user(format!(
                    "Parameter '{}' is given under two names.",
                    path_of(declared[place].name())
                )));
            }
            kind => values[place] = Some(check_value(kind, value, &path, skipped)?),
        }
    }
    for (parameter, value) in declared
        .iter()
        .zip(&mut values)
        .filter(|(_, value)| value.is_none())
    {
        if parameter.is_required {
            return Err(absent(&path_of(parameter.name())));
        }
        *value = parameter.default().map(Argument::Plain);
    }
    Ok(Arguments { declared, values })
}

fn check_value(
    kind: Type,
    value: &ActionValue,
    path: &str,
    skipped: &mut Vec<String>,
) -> Result<Argument> {
    let wrong = |expected: &str| {
        let found = if let ActionValue::Text(text) = value {
            format!("'{text}'")
        } else {
            value.to_string()
        };
        Error::user(format!(
            "Parameter '{path}' must be {expected}, not {found}."
        ))
    };
    Ok(Argument::Plain(match (kind, value) {
        (Type::List(item), ActionValue::List(items)) => {
            let checked = items.iter().enumerate().map(|(place, value)| {
                check_value(*item, value, &format!("{path}[{}]", place + 1), skipped)
            });
            return checked.collect::<Result<_>>().map(Argument::List);
        }
        (Type::List(_), ActionValue::Dictionary(entries)) if entries.is_empty() => {
            return Ok(Argument::List(Vec::new()));
        }
        (Type::List(item), _) => {
            return Ok(Argument::List(vec![check_value(
                *item, value, path, skipped,
            )?]));
        }
        (Type::Any | Type::Tuning | Type::Lacking, _) => value.clone(),
        (_, ActionValue::List(items)) if items.len() == 1 => {
            return check_value(kind, &items[0], path, skipped);
        }
        (Type::Group(members), _) => {
            let entries = match (value, members.first()) {
                (ActionValue::Dictionary(entries), _) => entries,
                (ActionValue::List(items), _) if items.is_empty() => &Dictionary::new(),
                (ActionValue::List(_) | ActionValue::Table(_), _) | (_, None) => {
                    return Err(wrong("a list of named values"));
                }
                (_, Some(first)) => &Dictionary::new().with(first.name(), value.clone()),
            };
            return check_group(members, entries, path, skipped).map(Argument::Group);
        }
        (Type::Flag { .. }, _) => as_flag(value).ok_or_else(|| wrong("TRUE or FALSE"))?.into(),
        (Type::Integer { least, .. }, _) => {
            let whole = if let ActionValue::Integer(integer) = value {
                Some(*integer)
            } else {
                as_number(value)
                    .filter(|number| number.fract() == 0.0)
                    .map(|number| number as i64)
            };
            let expected = if least == i64::MIN {
                "a whole number".to_owned()
            } else {
                format!("a whole number of at least {least}")
            };
            whole
                .filter(|whole| *whole >= least)
                .ok_or_else(|| wrong(&expected))?
                .into()
        }
        (Type::Number { .. }, _) => as_number(value).ok_or_else(|| wrong("a number"))?.into(),
        (Type::Text, ActionValue::Text(_)) => value.clone(),
        (Type::Text, _) => as_number(value)
            .ok_or_else(|| wrong("a string"))?
            .to_string()
            .into(),
        (Type::Choice(words), _) => {
            let given = value.to_string();
            let given = given.trim();
            let names = || words.iter().map(|word| first_spelling(word));
            let word = words.iter().find(|word| is_spelled(word, given));
            first_spelling(word.ok_or_else(|| {
                wrong(&format!(
                    "one of {}",
                    names().collect::<Vec<_>>().join(", ")
                ))
                .suggesting(given, names())
            })?)
            .into()
        }
    }))
}

fn as_number(value: &ActionValue) -> Option<f64> {
    match value {
        ActionValue::Integer(integer) => Some(*integer as f64),
        ActionValue::Number(number) => Some(*number),
        ActionValue::Text(text) => text.trim().parse().ok(),
        _ => None,
    }
    .filter(|number| number.is_finite())
}

pub(crate) fn as_flag(value: &ActionValue) -> Option<bool> {
    match value {
        ActionValue::Bool(flag) => Some(*flag),
        ActionValue::Text(text) if is_spelled("true|yes|on", text.trim()) => Some(true),
        ActionValue::Text(text) if is_spelled("false|no|off", text.trim()) => Some(false),
        _ => as_number(value).map(|number| number != 0.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &[Parameter] = &[
        Parameter::text("name", "").required(),
        Parameter::texts("vars", ""),
        Parameter::tuning("singlePass"),
    ];
    const DECLARED: &[Parameter] = &[
        Parameter::group("table", TABLE, ""),
        Parameter::count("to|last", Some(20), ""),
        Parameter::flag("index", true, ""),
        Parameter::choice("order", &["ASCENDING|ASC", "DESCENDING"], ""),
        Parameter::lacking("weight"),
    ];

    #[test]
    fn loose_values_take_their_declared_form() {
        let given = Dictionary::new()
            .with("TABLE", "cars")
            .with("Index", "False")
            .with("order", "asc");
        let (arguments, _) = Arguments::check(DECLARED, &given).unwrap();
        assert_eq!(arguments.group("table").unwrap().text("name"), Some("cars"));
        assert_eq!(
            (
                arguments.count("to"),
                arguments.flag("index"),
                arguments.text("order")
            ),
            (Some(20), false, Some("ASCENDING"))
        );

        let table = Dictionary::new()
            .with("name", "cars")
            .with("vars", "make")
            .with("singlepass", true);
        let (arguments, skipped) = Arguments::check(
            DECLARED,
            &Dictionary::new().with("table", table).with("last", 5.0),
        )
        .unwrap();
        assert_eq!(
            (
                arguments.group("table").unwrap().names("vars"),
                arguments.count("to")
            ),
            (vec!["make"], Some(5))
        );
        assert_eq!(skipped, ["table.singlepass"]);
    }

    #[test]
    fn errors_name_the_parameter() {
        let error = |name: &str, value: ActionValue| {
            Arguments::check(DECLARED, &Dictionary::new().with(name, value))
                .unwrap_err()
                .to_string()
        };
        assert_eq!(
            error("table", Dictionary::new().with("nmae", "a").into()),
            "Parameter 'table.nmae' is not recognized. Did you mean name?"
        );
        assert_eq!(
            error("table", Dictionary::new().into()),
            "Parameter 'table.name' is required but was not specified."
        );
        assert_eq!(
            error("to", 1.5.into()),
            "Parameter 'to' must be a whole number of at least 0, not 1.5."
        );
        assert_eq!(
            error("weight", "w".into()),
            "caslet does not support the parameter 'weight'."
        );
    }
}
