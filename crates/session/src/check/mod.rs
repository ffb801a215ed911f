//! What programs use that caslet lacks, found without running them.
//!
//! Macros are not run, so `unexpanded` takes their code out, `walk` follows the steps in what is left,
//! and `names` finds the functions and formats. Every verdict comes from the registry that a run would ask.

mod actions;
mod names;
pub mod reference;
mod report;
#[cfg(test)]
mod tests;
mod unexpanded;
mod walk;

use std::collections::{BTreeMap, HashSet};

use caslet_values::Span;
pub use report::{Finding, Place, Report};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Procedure,
    Statement,
    Option,
    Engine,
    Action,
    Function,
    Routine,
    Format,
    Informat,
    Macro,
    Syntax,
    /// A graph or report file that is not made. The program still runs.
    Output,
}

/// What one program uses and defines.
#[derive(Default)]
struct Survey {
    lacking: Vec<(Category, String, Span)>,
    defined: Vec<(Category, String)>,
}

impl Survey {
    fn lacks(&mut self, category: Category, name: impl Into<String>, span: Span) {
        self.lacking.push((category, name.into(), span));
    }

    fn defines(&mut self, category: Category, name: &str) {
        self.defined.push((category, name.to_uppercase()));
    }
}

/// Gathers the findings of any number of programs. A name that one of them defines is known to all.
#[derive(Default)]
pub struct Checker {
    files: usize,
    places: BTreeMap<(Category, String), Vec<Place>>,
    defined: HashSet<(Category, String)>,
}

impl Checker {
    pub fn add(&mut self, file: &str, text: &[u8]) {
        let mut program = unexpanded::Unexpanded::new(text);
        let survey = walk::survey(&mut program);
        self.files += 1;
        self.defined.extend(survey.defined);
        for (category, name, span) in survey.lacking {
            let (line, column) = program.line_and_column(span);
            self.places
                .entry((category, name))
                .or_default()
                .push(Place {
                    file: file.to_owned(),
                    line,
                    column,
                });
        }
    }

    pub fn finish(mut self) -> Report {
        self.places.retain(|(category, name), _| {
            !self.defined.contains(&(*category, name.to_uppercase()))
        });
        Report::new(
            self.files,
            self.places
                .into_iter()
                .map(|((category, name), places)| Finding::new(category, name, places))
                .collect(),
        )
    }
}
