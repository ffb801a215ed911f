//! The nested headings of PROC TABULATE and PROC REPORT.

use caslet_values::{Error, Result};

use super::results::span;
use crate::output::Span;

pub(super) const MAX_NESTING: usize = 32;
const MAX_CROSSED: usize = 256;
/// The most crossings in an expression, and the most columns of a result.
pub(super) const MAX_COLUMNS: usize = 1 << 16;

/// One heading above or beside some cells.
#[derive(Clone, PartialEq)]
pub(super) struct Heading {
    /// The item's place in its statement and its level, which tell it from a neighbour with the same text.
    pub origin: (usize, u32),
    pub text: String,
}

pub(super) fn check_width(count: usize) -> Result<()> {
    if count > MAX_COLUMNS {
        return Err(Error::resource(format!(
            "The table would have more than {MAX_COLUMNS} columns or crossings."
        )));
    }
    Ok(())
}

/// As [`all_pairs`], for the columns of one table.
pub(super) fn crossed<T: Clone>(left: &[Vec<T>], right: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
    check_width(left.len().saturating_mul(right.len()))?;
    all_pairs(left, right)
}

/// Each path of `left` followed by each of `right`.
pub(super) fn all_pairs<T: Clone>(left: &[Vec<T>], right: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
    let longest = |paths: &[Vec<T>]| paths.iter().map(Vec::len).max().unwrap_or(0);
    if longest(left) + longest(right) > MAX_CROSSED {
        return Err(Error::resource(format!(
            "At most {MAX_CROSSED} items may be crossed with one another."
        )));
    }
    Ok(left
        .iter()
        .flat_map(|start| right.iter().map(move |end| [&start[..], end].concat()))
        .collect())
}

/// The rows of spans above columns that have these headings, and each column's own header, which is its last heading.
pub(super) fn stack(columns: &[Vec<Heading>]) -> (Vec<Vec<Span>>, Vec<String>) {
    let above: Vec<&[Heading]> = columns
        .iter()
        .map(|headings| headings.split_last().map_or(&[][..], |(_, above)| above))
        .collect();
    let depth = above
        .iter()
        .map(|headings| headings.len())
        .max()
        .unwrap_or(0);
    let row = |line: usize| {
        let runs = above.chunk_by(|left, right| {
            left.get(..=line)
                .is_some_and(|start| right.get(..=line) == Some(start))
        });
        runs.map(|run| {
            span(
                run[0].get(line).map_or("", |heading| &heading.text),
                run.len(),
            )
        })
        .collect()
    };
    let headers = columns.iter().map(|headings| {
        headings
            .last()
            .map(|heading| heading.text.clone())
            .unwrap_or_default()
    });
    ((0..depth).map(row).collect(), headers.collect())
}
