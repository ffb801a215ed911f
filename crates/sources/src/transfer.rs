//! What delimited text and workbooks share: they state no types, and their headings are not names.

use std::collections::HashSet;

use caslet_columns::Column;
use caslet_store::TableInfo;
use caslet_values::formats::Format;
use caslet_values::{
    Error, FormatSpec, Kind, MAX_CHAR_LENGTH, MAX_NAME_LENGTH, MAX_VARCHAR_LENGTH, Result,
};

const NOTE: &str = "Note";

/// Whose habits decide what a file leaves open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    /// Nothing is lost or guessed: digits with leading zeros are text, and what is ambiguous is an error.
    #[default]
    Exact,
    /// As `Exact`, with VARCHAR for text, and with dates read month first where that is open.
    Cas,
    /// PROC IMPORT's types, formats and names.
    ProcImport,
}

/// What the caller knows of one column of delimited text.
#[derive(Clone, Debug, Default)]
pub struct ColumnOverride {
    /// The column of this name. If there is none, the column at this override's own position takes the name.
    pub name: Option<String>,
    pub kind: Option<Kind>,
    /// The least length; longer text makes it grow.
    pub length: Option<u32>,
    pub informat: Option<FormatSpec>,
}

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    pub convention: Convention,
    pub delimiter: Option<u8>,
    /// Unquoted text keeps the blanks at its start.
    pub keeps_blanks: bool,
    /// GETNAMES=NO.
    pub no_names: bool,
    /// DATAROW=, counted from 1.
    pub first_row: Option<usize>,
    /// How many rows to leave out below the headings, and at the end.
    pub skip_first: usize,
    pub skip_last: usize,
    /// The rows will be passed on rather than held, so the reader should keep few from its first pass.
    pub is_streamed: bool,
    /// GUESSINGROWS=, for `ProcImport`: after these rows, `NA` and its like are missing numbers rather than text.
    pub guessing_rows: Option<usize>,
    pub day_first: Option<bool>,
    pub decimal_comma: Option<bool>,
    /// YEARCUTOFF=, if it is not the usual one.
    pub year_cutoff: Option<i32>,
    /// VALIDVARNAME=V7: names have only letters, digits and underscores.
    pub plain_names: bool,
    pub sheet: Option<String>,
    /// `Sheet$A1:C9`, or a name that the workbook defines.
    pub range: Option<String>,
    pub columns: Vec<ColumnOverride>,
    /// Columns of delimited text to take as they are spelled, if it has them.
    pub text_columns: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    pub delimiter: Vec<u8>,
    /// PUTNAMES=NO.
    pub no_names: bool,
    /// Labels head the columns that have them.
    pub labels: bool,
    /// For delimited text, each column's format. Without them, numbers have all their digits and dates are ISO 8601.
    pub formats: Option<Vec<Format>>,
    /// What ends each line of delimited text, in place of a line feed.
    pub line_end: Option<&'static [u8]>,
    pub encoding: Option<String>,
    pub sheet: Option<String>,
    /// Other sheets of an existing workbook keep their values.
    pub keeps_sheets: bool,
}

impl ExportOptions {
    pub(crate) fn heading<'a>(&self, column: &'a Column) -> &'a str {
        column
            .label
            .as_deref()
            .filter(|_| self.labels)
            .unwrap_or(&column.name)
    }
}

/// What a reader decided about its file, for the log.
pub fn notes_of(info: &TableInfo) -> impl Iterator<Item = &str> {
    info.details
        .iter()
        .filter(|(heading, _)| heading == NOTE)
        .map(|(_, note)| note.as_str())
}

pub(crate) fn as_details(notes: Vec<String>) -> impl Iterator<Item = (String, String)> {
    notes.into_iter().map(|note| (NOTE.to_owned(), note))
}

impl ImportOptions {
    /// The options under which what a file leaves open is read as people write it in a locale, such as `de_DE`.
    pub fn in_locale(locale: &str) -> Result<Self> {
        const COMMA_LANGUAGES: [&str; 16] = [
            "cs", "da", "de", "el", "es", "fi", "fr", "it", "nb", "nl", "no", "pl", "pt", "ro",
            "ru", "tr",
        ];
        let name = locale.to_ascii_lowercase();
        let (day_first, decimal_comma) = match name.split_once(['_', '-']).unwrap_or_default() {
            ("en", "us") => (false, false),
            ("en", "gb" | "ie" | "au" | "nz" | "in" | "sg")
            | ("de" | "it", "ch")
            | ("es", "mx") => (true, false),
            (language, country)
                if COMMA_LANGUAGES.contains(&language) && (language != "es" || country == "es") =>
            {
                (true, true)
            }
            _ => {
                return Err(Error::unsupported(format_args!(
                    "reading in the locale {locale}"
                )));
            }
        };
        Ok(Self {
            day_first: Some(day_first),
            decimal_comma: Some(decimal_comma),
            ..Self::default()
        })
    }

    pub(crate) fn is_proc_import(&self) -> bool {
        self.convention == Convention::ProcImport
    }

    /// A program that describes the columns knows its file, so no title is looked for and no row is left out.
    pub(crate) fn is_described(&self) -> bool {
        !self.columns.is_empty()
    }

    /// A different name for each heading. `numbered` names a column that has none, by its place.
    pub(crate) fn names(&self, headings: &[String], numbered: fn(usize) -> String) -> Vec<String> {
        let mut taken = HashSet::new();
        let name = |(place, heading): (usize, &String)| {
            let mut name = heading.split_whitespace().collect::<Vec<_>>().join(" ");
            if self.plain_names {
                name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
                if name.starts_with(|letter: char| letter.is_ascii_digit()) {
                    name.insert(0, '_');
                }
            }
            if self.is_proc_import() {
                name.truncate(name.floor_char_boundary(MAX_NAME_LENGTH));
            }
            if name.is_empty() || (self.is_proc_import() && taken.contains(&name.to_uppercase())) {
                name = numbered(place);
            }
            let stem = name.clone();
            let mut count = 1;
            while !taken.insert(name.to_uppercase()) {
                // The place is tried second, so that many equal headings take no long search.
                count = if count == 1 { 2 } else { count.max(place) + 1 };
                name = format!("{stem}_{count}");
            }
            name
        };
        headings.iter().enumerate().map(name).collect()
    }

    pub(crate) fn text_column(&self, name: String, longest: u32) -> Column {
        let length = longest.max(1);
        if self.convention == Convention::Cas || length > MAX_CHAR_LENGTH {
            return Column::new(name, Kind::Varchar, MAX_VARCHAR_LENGTH);
        }
        let format = self
            .is_proc_import()
            .then(|| FormatSpec::new("$", Some(length as u16), None));
        Column {
            informat: format.clone(),
            format,
            ..Column::char(name, length)
        }
    }
}

/// How many rows of titles and blanks stand above the headings, given how far each row is filled.
/// Such a row reaches less than half as far as the table.
pub(crate) fn title_rows(reaches: &[usize]) -> usize {
    let mut filled: Vec<usize> = reaches.iter().copied().filter(|&reach| reach > 0).collect();
    filled.sort_unstable();
    let usual = filled.get(filled.len() / 2).copied().unwrap_or(0);
    reaches
        .iter()
        .take_while(|&&reach| reach <= usual / 2)
        .count()
}
