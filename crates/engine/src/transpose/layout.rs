//! The attributes of the transposed table's columns.

use caslet_columns::Column;
use caslet_values::formats::Format;
use caslet_values::{Kind, Result, Settings};

use super::Request;

pub(super) struct Layout {
    /// The BY and COPY variables, then the columns of former names and labels.
    pub leading: Vec<Column>,
    /// Each variable's cell in the columns of former names and labels.
    pub descriptions: Vec<Vec<String>>,
    /// What every transposed column is like, but for its name and label.
    pub value: Column,
    /// For each numeric variable among character ones, the format that makes it text.
    pub conversions: Vec<Option<Format>>,
}

impl Layout {
    pub fn new(
        request: &Request,
        kept: &[Column],
        variables: &[Column],
        settings: &Settings,
    ) -> Result<Self> {
        let (mut leading, mut descriptions) = (kept.to_vec(), Vec::new());
        let mut describe = |name: &str, label: &str, least: usize, texts: Vec<String>| {
            let length = texts.iter().map(String::len).fold(least, usize::max);
            leading.push(Column::char(name, length as u32).with_label(label));
            descriptions.push(texts);
        };
        let names = variables
            .iter()
            .map(|variable| variable.name.clone())
            .collect();
        describe(
            request.name.as_deref().unwrap_or("_NAME_"),
            "NAME OF FORMER VARIABLE",
            8,
            names,
        );
        if request.label.is_some() || variables.iter().any(|variable| variable.label.is_some()) {
            let labels = variables
                .iter()
                .map(|variable| variable.label.clone().unwrap_or_default())
                .collect();
            describe(
                request.label.as_deref().unwrap_or("_LABEL_"),
                "LABEL OF FORMER VARIABLE",
                40,
                labels,
            );
        }

        let has = |kind| variables.iter().any(|variable| variable.kind == kind);
        let kind = [Kind::Varchar, Kind::Char]
            .into_iter()
            .find(|&kind| has(kind))
            .unwrap_or(Kind::Number);
        let conversion = |variable: &Column| {
            (kind.is_text() && !variable.kind.is_text())
                .then(|| variable.resolved_format(settings))
                .transpose()
        };
        let conversions = variables
            .iter()
            .map(conversion)
            .collect::<Result<Vec<_>>>()?;
        let lengths = variables
            .iter()
            .zip(&conversions)
            .map(|(variable, format)| {
                format
                    .as_ref()
                    .map_or(variable.length, |format| format.width() as u32)
            });
        let value = Column {
            format: shared(variables, |variable| &variable.format),
            informat: shared(variables, |variable| &variable.informat),
            native: shared(variables, |variable| &variable.native),
            ..Column::new("", kind, lengths.max().unwrap_or(8))
        };
        Ok(Self {
            leading,
            descriptions,
            value,
            conversions,
        })
    }
}

/// The attribute, if all variables agree on it.
fn shared<T: Clone + PartialEq>(
    variables: &[Column],
    attribute: fn(&Column) -> &Option<T>,
) -> Option<T> {
    let first = attribute(variables.first()?);
    first.clone().filter(|_| {
        variables
            .iter()
            .all(|variable| attribute(variable) == first)
    })
}
