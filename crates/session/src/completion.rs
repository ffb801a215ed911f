//! The names that can finish a word which is being typed.

use caslet_syntax::data_step;
use caslet_values::formats::builtin_formats;
use caslet_values::functions;

use crate::options::OPTIONS;
use crate::procs::{self, InputStatements, Procedure, first_name, has_name};
use crate::tables::Member;
use crate::{Session, globals};

const MACRO_STATEMENTS: [&str; 14] = [
    "DO", "ELSE", "END", "EVAL", "GLOBAL", "IF", "INCLUDE", "LET", "LOCAL", "MACRO", "MEND", "PUT",
    "SYSFUNC", "THEN",
];
/// A table's name comes after these.
const BEFORE_TABLES: &str = "BASE|DATA|FROM|JOIN|MERGE|MODIFY|OUT|SET|TABLE|UPDATE";

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|letter| !is_in_name(letter))
        .filter(|word| !word.is_empty())
}

fn owned(names: impl IntoIterator<Item = &'static str>) -> Vec<String> {
    names
        .into_iter()
        .map(|names| first_name(names).to_owned())
        .collect()
}

impl Session {
    /// Where the last word of `line` starts, and what it can become, in its case.
    pub fn completions(&self, line: &str) -> (usize, Vec<String>) {
        let before = line.trim_end_matches(is_in_name);
        let typed = &line[before.len()..];
        let is_upper = typed.chars().any(char::is_uppercase);
        let wanted = typed.to_lowercase();
        let mut names: Vec<String> = self
            .names_after(before)
            .into_iter()
            .filter(|name| name.chars().all(is_in_name) && name.to_lowercase().starts_with(&wanted))
            .map(|name| {
                if is_upper {
                    name.to_uppercase()
                } else {
                    name.to_lowercase()
                }
            })
            .collect();
        names.sort();
        names.dedup();
        (before.len(), names)
    }

    fn names_after(&self, before: &str) -> Vec<String> {
        let statement = before.rsplit(';').next().unwrap_or_default();
        let (first, last) = (words(statement).next(), words(statement).next_back());
        let starts = |names| first.is_some_and(|word| has_name(names, word));
        let follows = |names| last.is_some_and(|word| has_name(names, word));
        let tables = |libref: &str| self.table_names(libref).unwrap_or_default();
        match (statement.chars().next_back(), last) {
            (Some('&'), _) => self
                .macros
                .variables()
                .into_iter()
                .map(|variable| variable.name)
                .collect(),
            (Some('%'), _) => [owned(MACRO_STATEMENTS), self.macros.macro_names()].concat(),
            (Some('.'), Some(libref)) => tables(&libref.to_uppercase()),
            (_, None) => statements(self.procedure_in(before)),
            _ if follows("PROC") => owned(procs::all().map(|procedure| procedure.names)),
            _ if follows(BEFORE_TABLES) => {
                let librefs = self.libraries().into_iter().map(|(libref, _)| libref);
                librefs.chain(tables(&self.default_libref())).collect()
            }
            _ if starts("OPTION|OPTIONS") => owned(OPTIONS.iter().map(|option| option.names)),
            _ if starts("PROC") => {
                let options = self
                    .procedure_in(before)
                    .and_then(|procedure| procedure.options);
                options.map_or(Vec::new(), |list| {
                    owned([list.flags, list.values, list.tables].concat())
                })
            }
            _ if starts("FORMAT") => builtin_formats()
                .map(|format| format.name.to_string())
                .chain(self.columns_in(before))
                .collect(),
            _ => {
                let calls =
                    functions::all().filter(|function| function.is_routine == follows("CALL"));
                [
                    self.columns_in(before),
                    owned(calls.map(|function| function.name)),
                ]
                .concat()
            }
        }
    }

    /// The one that the line names last, or else the one that is running.
    fn procedure_in(&self, line: &str) -> Option<&'static Procedure> {
        let pairs = words(line).zip(words(line).skip(1));
        let named = pairs
            .filter(|(word, _)| word.eq_ignore_ascii_case("proc"))
            .last();
        procs::find(named.map_or(&*self.automatic("SYSPROCNAME"), |(_, name)| name))
    }

    /// Those of the last table made, and of the tables of WORK that the line names.
    fn columns_in(&self, line: &str) -> Vec<String> {
        let last = self.automatic("SYSLAST");
        let tables = words(line)
            .map(|word| ("WORK", word))
            .chain(last.split_once('.'));
        let open = |(libref, name): (&str, &str)| {
            let (libref, name) = (libref.to_owned(), name.to_owned());
            let (library, name) = self.home_of(&Member { libref, name }).ok()?;
            library.open(&name).ok()?
        };
        let names = |table: std::sync::Arc<dyn caslet_store::TableReader>| {
            table
                .info()
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect::<Vec<_>>()
        };
        tables.filter_map(open).flat_map(names).collect()
    }
}

fn statements(procedure: Option<&Procedure>) -> Vec<String> {
    let own = match procedure {
        Some(procedure) => [
            procedure.statements.unwrap_or_default(),
            InputStatements::KEYWORDS,
        ]
        .concat(),
        None => data_step::STATEMENTS.to_vec(),
    };
    let global = globals::all().map(|global| global.name);
    owned(
        own.into_iter()
            .chain(global)
            .chain(["DATA", "PROC", "QUIT", "RUN"]),
    )
}
