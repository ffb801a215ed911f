//! System options: their values, and the OPTIONS statement.

mod table;

use std::collections::HashMap;
use std::sync::Arc;

use caslet_syntax::common::{parse_count, source_text};
use caslet_syntax::{Cursor, tokenize};
use caslet_values::formats::DateOrder;
use caslet_values::{Error, Result};
pub use table::{Effect, OPTIONS, SKIPPED, SystemOption, Takes};

use crate::Session;
use crate::macros::Macros;
use crate::procs::{first_name, has_name, option_value, value_text};

/// Values as GETOPTION gives them, by each option's first name.
pub(crate) struct SystemOptions(HashMap<&'static str, String, foldhash::fast::RandomState>);

impl Default for SystemOptions {
    fn default() -> Self {
        Self(
            OPTIONS
                .iter()
                .map(|option| (option.name(), option.default.to_owned()))
                .collect(),
        )
    }
}

/// One row of PROC OPTIONS and DICTIONARY.OPTIONS.
pub struct OptionSetting {
    pub name: String,
    pub value: String,
    pub is_flag: bool,
    pub description: &'static str,
}

/// An option from either table.
struct Known {
    names: &'static str,
    is_flag: bool,
    default: &'static str,
    option: Option<&'static SystemOption>,
}

impl Known {
    fn all() -> impl Iterator<Item = Self> {
        let acted = OPTIONS.iter().map(|option| Self {
            names: option.names,
            is_flag: matches!(option.takes, Takes::Flag),
            default: option.default,
            option: Some(option),
        });
        acted.chain(SKIPPED.iter().map(|entry| match entry.split_once('=') {
            Some((names, default)) => Self {
                names,
                is_flag: false,
                default,
                option: None,
            },
            None => Self {
                names: entry.strip_prefix("NO").unwrap_or(entry),
                is_flag: true,
                default: entry.split('|').next().unwrap_or(entry),
                option: None,
            },
        }))
    }

    /// The option, and whether its name came without NO.
    fn find(name: &str) -> Option<(Self, bool)> {
        let named = |name: &str| Self::all().find(|known| has_name(known.names, name));
        let name = name.to_ascii_uppercase();
        let negated = || named(name.strip_prefix("NO")?).filter(|known| known.is_flag);
        named(&name)
            .map(|known| (known, true))
            .or_else(|| Some((negated()?, false)))
    }

    fn name(&self) -> &'static str {
        first_name(self.names)
    }
}

/// Whether OPTIONS takes this name, apart from the macro processor's options.
pub fn is_known(name: &str) -> bool {
    has_name("SET|APPEND|INSERT", name) || Known::find(name).is_some()
}

impl Session {
    /// Whether an option such as NOTES is on. `name` is its first name in [`OPTIONS`].
    pub fn flag(&self, name: &str) -> bool {
        self.options
            .borrow()
            .0
            .get(name)
            .is_some_and(|value| value == name)
    }

    /// An option such as OBS, by its first name in [`OPTIONS`].
    pub fn number_option(&self, name: &str) -> i64 {
        self.options
            .borrow()
            .0
            .get(name)
            .and_then(|value| value.parse().ok())
            .unwrap_or(0)
    }

    /// An option such as VALIDVARNAME, by its first name in [`OPTIONS`].
    pub fn text_option(&self, name: &str) -> String {
        self.options
            .borrow()
            .0
            .get(name)
            .cloned()
            .unwrap_or_default()
    }

    /// Any option's value as GETOPTION gives it: `NOCENTER`, `132`.
    pub fn option(&self, name: &str) -> Option<String> {
        let Some((known, _)) = Known::find(name) else {
            return if name.eq_ignore_ascii_case("WORK") {
                self.library("WORK").ok().map(|work| work.location())
            } else {
                self.macros.option(name)
            };
        };
        Some(match known.name() {
            "_LAST_" => self.automatic("SYSLAST"),
            "SYSPARM" => self.automatic("SYSPARM"),
            name => self
                .options
                .borrow()
                .0
                .get(name)
                .map_or(known.default, String::as_str)
                .to_owned(),
        })
    }

    /// The value that an option has when a session starts.
    pub fn default_option(&self, name: &str) -> Option<String> {
        Known::find(name).map_or_else(
            || Macros::new().option(name),
            |(known, _)| Some(known.default.to_owned()),
        )
    }

    /// Every option but the macro processor's, by name.
    pub fn option_settings(&self) -> Vec<OptionSetting> {
        let setting = |known: Known| OptionSetting {
            name: known.name().to_owned(),
            value: self.option(known.name()).unwrap_or_default(),
            is_flag: known.is_flag,
            description: known
                .option
                .map_or("Has no effect in caslet.", |option| option.description),
        };
        let mut settings: Vec<_> = Known::all().map(setting).collect();
        settings.sort_by(|a, b| a.name.cmp(&b.name));
        settings
    }

    /// Sets an option as the OPTIONS statement does: `("nocenter", None)`, `("ls", Some("80"))`.
    pub fn set_option(&self, name: &str, value: Option<&str>) -> Result<()> {
        let Some((known, on)) = Known::find(name) else {
            if self.macros.set_option(name, value)? {
                return Ok(());
            }
            return Err(Error::user(format!(
                "Unrecognized SAS option name {}.",
                name.to_uppercase()
            ))
            .suggesting(name, Known::all().map(|known| known.name())));
        };
        let name = known.name();
        let value = match (known.is_flag, value) {
            (true, None) => format!("{}{name}", if on { "" } else { "NO" }),
            (true, Some(_)) => return Err(Error::user(format!("Option {name} takes no value."))),
            (false, None) => {
                return Err(Error::user(format!(
                    "Option {name} needs a value, as in {name}=."
                )));
            }
            (false, Some(value)) => known
                .option
                .map_or(Ok(value.to_owned()), |option| checked(option, value))?,
        };
        match known.option {
            None if value == "MFILE" => self.warning(
                "The file of the option MFILE is not made: MPRINT writes only to the log.",
            ),
            None => self.note_skipped(&format!("Option {name}")),
            Some(option)
                if option.effect == Effect::Fixed
                    && !value.eq_ignore_ascii_case(option.default) =>
            {
                let setting = if known.is_flag {
                    value
                } else {
                    format!("{name}={value}")
                };
                return Err(Error::unsupported(format_args!("the option {setting}")));
            }
            Some(_) if name == "SESSOPTS" => self.apply_session_options(&value)?,
            Some(_) if name == "CASLIB" => self.activate_caslib(&value)?,
            Some(_) => self.pass_on(name, &value, on),
        }
        self.options.borrow_mut().0.insert(name, value);
        if name == "CMPLIB" {
            self.search_function_libraries(&[]);
        }
        Ok(())
    }

    /// Copies a new value to the part of the session that holds it.
    fn pass_on(&self, name: &str, value: &str, on: bool) {
        match name {
            "_LAST_" => self.set_automatic("SYSLAST", value.to_uppercase()),
            "SYSPARM" => self.set_automatic("SYSPARM", value),

            "FMTSEARCH" => {
                let names: Vec<String> = value
                    .split([' ', ',', '(', ')'])
                    .filter(|name| !name.is_empty())
                    .map(str::to_owned)
                    .collect();
                self.change_settings(|settings| {
                    Arc::make_mut(&mut settings.formats).set_search(&names)
                });
                self.load_format_catalogs();
            }
            "DATESTYLE" => self.change_settings(|settings| {
                settings.date_style = match value {
                    "DMY" => DateOrder::DayMonthYear,
                    "YMD" => DateOrder::YearMonthDay,
                    _ => DateOrder::MonthDayYear,
                }
            }),
            "PAGENO" => self.output.borrow_mut().next_page = value.parse().unwrap_or(1),
            "FMTERR" => self.change_settings(|settings| settings.format_errors = on),
            "MISSING" => self.change_settings(|settings| {
                settings.missing_character = value.bytes().next().unwrap_or(b' ')
            }),
            "YEARCUTOFF" => self.change_settings(|settings| {
                settings.year_cutoff = value.parse().unwrap_or(settings.year_cutoff)
            }),
            _ => {}
        }
    }

    pub fn line_size(&self) -> usize {
        self.number_option("LINESIZE") as usize
    }

    pub(crate) fn enter_syntax_check_mode(&self) {
        self.note("SAS set option OBS=0 and will continue to check statements. This might cause NOTE: No observations in data set.");
        self.options
            .borrow_mut()
            .0
            .extend([("OBS", "0".to_owned()), ("REPLACE", "NOREPLACE".to_owned())]);
    }
}

fn checked(option: &SystemOption, value: &str) -> Result<String> {
    let upper = value.trim().to_uppercase();
    let invalid = |wanted: String| {
        Error::user(format!(
            "Invalid value {value} for option {}: it takes {wanted}.",
            option.name()
        ))
    };
    match option.takes {
        Takes::Flag | Takes::Text => Ok(value.to_owned()),
        Takes::OneOf(choices) => match choices.iter().find(|names| has_name(names, &upper)) {
            Some(names) => Ok(first_name(names).to_owned()),
            None if option.effect == Effect::Fixed => Ok(upper),
            None => Err(invalid(
                choices
                    .iter()
                    .map(|names| first_name(names))
                    .collect::<Vec<_>>()
                    .join(", "),
            )),
        },
        Takes::Number(low, high) => match upper.as_str() {
            "MIN" => Some(low),
            "MAX" => Some(high),
            text => whole_number(text).filter(|number| (low..=high).contains(number)),
        }
        .map(|number| number.to_string())
        .ok_or_else(|| invalid(format!("a whole number from {low} to {high}"))),
    }
}

fn whole_number(text: &str) -> Option<i64> {
    let statement = tokenize(text.as_bytes()).ok()?;
    let mut cursor = statement.cursor();
    parse_count(&mut cursor)
        .ok()
        .filter(|_| cursor.at_end())?
        .try_into()
        .ok()
}

/// The OPTIONS statement. As in SAS, a bad option does not stop those after it.
pub(crate) fn statement(session: &Session, cursor: &mut Cursor<'_>) -> Result<()> {
    while !cursor.at_end() {
        if cursor.eat(",") {
            continue;
        }
        let span = cursor.span();
        // NO$STSUFFIX is an old spelling.
        let prefix = if cursor.eat_all(&["no", "$"]) {
            "NO"
        } else {
            ""
        };
        let name = format!("{prefix}{}", cursor.name()?.to_uppercase());
        let outcome = if !cursor.eat("=") {
            session.set_option(&name, None)
        } else if name == "SET" {
            let variable = value_text(option_value(cursor));
            cursor.eat("=");
            session.set_environment_variable(&variable, &value_text(option_value(cursor)))
        } else if name == "APPEND" || name == "INSERT" {
            extend_list(session, cursor.parenthesized()?, name == "APPEND")
        } else {
            let value = value_text(option_value(cursor));
            let _unit = name.ends_with("MARGIN") && (cursor.eat("in") || cursor.eat("cm"));
            session.set_option(&name, Some(&value))
        };
        if let Err(error) = outcome {
            session.report(&error.at(span));
        }
    }
    Ok(())
}

/// `APPEND=(FMTSEARCH=(a b))` and INSERT=.
fn extend_list(session: &Session, mut cursor: Cursor<'_>, at_end: bool) -> Result<()> {
    let inner = |list: &str| {
        list.strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'))
            .unwrap_or(list)
            .to_owned()
    };
    while !cursor.at_end() {
        let name = cursor.name()?;
        cursor.expect("=")?;
        let added = inner(&source_text(option_value(&mut cursor)));
        let present = inner(&session.option(name).unwrap_or_default());
        let list = if at_end {
            format!("{present} {added}")
        } else {
            format!("{added} {present}")
        };
        session.set_option(name, Some(&format!("({})", list.trim())))?;
    }
    Ok(())
}
