//! The findings, as text and as JSON.

use std::collections::HashSet;
use std::fmt::Write;

use caslet_values::counted;
use serde::Serialize;

use super::Category;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub category: Category,
    pub name: String,
    pub uses: usize,
    pub files: usize,
    pub places: Vec<Place>,
}

impl Finding {
    pub(super) fn new(category: Category, name: String, places: Vec<Place>) -> Self {
        let files = places
            .iter()
            .map(|place| &place.file)
            .collect::<HashSet<_>>()
            .len();
        Self {
            category,
            name,
            uses: places.len(),
            files,
            places,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub files: usize,
    /// Those with a finding that would stop a step.
    pub blocked_files: usize,
    /// By category, and in each the most widely used first.
    pub findings: Vec<Finding>,
}

impl Category {
    fn heading(self) -> &'static str {
        match self {
            Category::Procedure => "Procedures that caslet lacks",
            Category::Statement => "Statements that caslet lacks",
            Category::Option => "Options that caslet lacks",
            Category::Engine => "Engines and devices that caslet lacks",
            Category::Action => "CAS actions and parameters that caslet lacks",
            Category::Function => "Functions that are neither built in nor defined in these files",
            Category::Routine => {
                "CALL routines that are neither built in nor defined in these files"
            }
            Category::Format => "Formats that are neither built in nor defined in these files",
            Category::Informat => "Informats that are neither built in nor defined in these files",
            Category::Macro => "Macros that are neither built in nor defined in these files",
            Category::Syntax => "Code that caslet cannot parse",
            Category::Output => {
                "Graphs and report files that are not made (the program still runs)"
            }
        }
    }
}

impl Report {
    pub(super) fn new(files: usize, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| {
            (
                finding.category,
                std::cmp::Reverse((finding.files, finding.uses)),
            )
        });
        let blocking = findings
            .iter()
            .filter(|finding| finding.category != Category::Output);
        let blocked_files = blocking
            .flat_map(|finding| &finding.places)
            .map(|place| &place.file)
            .collect::<HashSet<_>>()
            .len();
        Self {
            files,
            blocked_files,
            findings,
        }
    }

    /// Shows at most `most_places` places of each finding.
    pub fn text(&self, most_places: usize) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let mut line = |line: std::fmt::Arguments<'_>| _ = writeln!(text, "{line}");
        for group in self
            .findings
            .chunk_by(|left, right| left.category == right.category)
        {
            line(format_args!("{}", group[0].category.heading()));
            for finding in group {
                line(format_args!(
                    "  {}: {} in {}",
                    finding.name,
                    counted(finding.uses, "use"),
                    counted(finding.files, "file")
                ));
                for Place {
                    file,
                    line: number,
                    column,
                } in finding.places.iter().take(most_places)
                {
                    line(format_args!("    {file}:{number}:{column}"));
                }
                if finding.uses > most_places && most_places > 0 {
                    line(format_args!("    and {} more", finding.uses - most_places));
                }
            }
            line(format_args!(""));
        }
        line(format_args!(
            "Checked {}: {} with nothing found that would stop a step, {} with something.",
            counted(self.files, "file"),
            self.files - self.blocked_files,
            self.blocked_files
        ));
        text
    }

    pub fn json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }
}
