//! The part of a WHERE condition that a source may use to skip rows.

use serde::{Deserialize, Serialize};

/// A test of columns, by their places in the table, as programs see them: a date is a number of days since 1960, a null
/// is missing, and text compares by bytes as if padded with blanks. Missing values are below all others, so `x < 5`
/// holds for them.
///
/// There is no NOT, so a source may take any part that it cannot test as true. The caller tests the rows again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Predicate {
    Compare {
        column: usize,
        comparison: Comparison,
        value: Literal,
    },
    In {
        column: usize,
        values: Vec<Literal>,
    },
    /// Null, any of the 28 missing values, or blank text.
    Missing {
        column: usize,
    },
    NotMissing {
        column: usize,
    },
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn sql_symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}

/// Of the column's kind, and never missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Literal {
    /// Finite. A column of wide integers or decimals is rounded to a double before it is compared with this.
    Number(f64),
    /// Not empty, with no trailing blank and no control character.
    Text(String),
}

impl Comparison {
    /// Whether it holds where the column is missing.
    pub fn holds_for_missing(self) -> bool {
        matches!(self, Self::NotEqual | Self::Less | Self::LessOrEqual)
    }

    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }

    /// The same test with its sides exchanged.
    #[must_use]
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }
}

impl Predicate {
    /// The same test, for a table whose columns stand at other places.
    #[must_use]
    pub fn moved(&self, place_of: &dyn Fn(usize) -> usize) -> Self {
        let mut moved = self.clone();
        moved.move_columns(place_of);
        moved
    }

    fn move_columns(&mut self, place_of: &dyn Fn(usize) -> usize) {
        match self {
            Self::Compare { column, .. }
            | Self::In { column, .. }
            | Self::Missing { column }
            | Self::NotMissing { column } => {
                *column = place_of(*column);
            }
            Self::And(parts) | Self::Or(parts) => parts
                .iter_mut()
                .for_each(|part| part.move_columns(place_of)),
        }
    }
}
