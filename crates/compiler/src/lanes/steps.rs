//! The steps of a batch. Each gives one value for every row, from the values of other steps.

use std::rc::Rc;

use caslet_values::missing;

use super::calls::Tree;
use super::kernels::mask;
use crate::hash::Prober;
use crate::ir::{CompareOp, Operator};

/// The rows that the batch has.
pub(super) const PRESENT: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// These two take the same operand twice.
    Abs,
    SquareRoot,
    /// These three pass over a missing operand.
    Sum,
    Min,
    Max,
}

impl Arithmetic {
    /// For operands that are not missing.
    #[inline(always)]
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add | Self::Sum => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Abs => left.abs(),
            Self::SquareRoot => left.sqrt(),
            Self::Min if right < left => right,
            Self::Max if right > left => right,
            Self::Min | Self::Max => left,
        }
    }

    #[inline(always)]
    pub fn skips_missing(self) -> bool {
        matches!(self, Self::Sum | Self::Min | Self::Max)
    }
}

impl From<Operator> for Arithmetic {
    fn from(operator: Operator) -> Self {
        match operator {
            Operator::Add => Self::Add,
            Operator::Subtract => Self::Subtract,
            Operator::Multiply => Self::Multiply,
            Operator::Divide => Self::Divide,
            Operator::Accumulate => Self::Sum,
        }
    }
}

/// What can also be done one row at a time, in a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Simple {
    /// Its third operand is the rows whose faults count. Missing results are counted at the site, if it has one.
    Arithmetic(Arithmetic, Option<usize>),
    Compare {
        order: Order,
        negated: bool,
    },
    IsTrue,
    IsMissing,
    /// A count, and a number that adds one to it if it is missing.
    CountMissing,
    And,
    AndNot,
    Or,
    /// A mask, the value under it, and the value elsewhere.
    Choose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Order {
    Equal,
    Greater,
    GreaterOrEqual,
}

impl Simple {
    /// Its value in one row, with a missing value for any fault.
    #[inline(always)]
    pub fn of_row(self, [first, second, third]: [u64; 3]) -> u64 {
        let (left, right) = (f64::from_bits(first), f64::from_bits(second));
        match self {
            Self::Arithmetic(operator, _) => missing::or_missing(match operator.skips_missing() {
                true if left.is_nan() => right,
                true if right.is_nan() => left,
                _ => operator.apply(left, right),
            })
            .to_bits(),
            Self::Compare { order, negated } => {
                let found = missing::compare(left, right);
                mask(
                    negated
                        != match order {
                            Order::Equal => found.is_eq(),
                            Order::Greater => found.is_gt(),
                            Order::GreaterOrEqual => found.is_ge(),
                        },
                )
            }
            Self::IsTrue => mask(missing::is_true(left)),
            Self::IsMissing => mask(left.is_nan()),
            Self::CountMissing => (left + if right.is_nan() { 1.0 } else { 0.0 }).to_bits(),
            Self::And => first & second,
            Self::AndNot => first & !second,
            Self::Or => first | second,
            Self::Choose => (first & second) | (!first & third),
        }
    }

    pub fn comparing(comparison: CompareOp) -> Self {
        let order = match comparison {
            CompareOp::Eq | CompareOp::Ne => Order::Equal,
            CompareOp::Gt | CompareOp::Le => Order::Greater,
            CompareOp::Ge | CompareOp::Lt => Order::GreaterOrEqual,
        };
        Self::Compare {
            order,
            negated: matches!(comparison, CompareOp::Ne | CompareOp::Le | CompareOp::Lt),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Number,
    /// One of the two words of a text's view.
    Text(usize),
}

/// A text is the two words of a view, so the step that makes one is followed by a `Second`.
pub(super) enum Kind<'r> {
    Constant(u64),
    Present,
    Iteration,
    /// The read's column whose address is in this frame word.
    Numbers(usize),
    Texts(usize),
    Second,
    /// For a read that is not plain: the rows that a table gives to, those that start from missing values, and a load.
    Given {
        table: usize,
        anew: bool,
    },
    Resets,
    Picked {
        table: usize,
        load: usize,
        is_text: bool,
    },
    /// Whether the BY level before the row, or after it, is at most this key.
    Edge {
        key: usize,
        is_last: bool,
    },
    /// Its operand's value in the row before, and the variable's for the first row. With no operand it never changes.
    Carry {
        slot: usize,
        part: Part,
    },
    Simple(Simple),
    /// Gives the batch up if its mask has any row.
    Abandon,
    /// Of a temporary array that does not change. It takes the subscript and a mask.
    Element {
        slot: usize,
        lower: i64,
        extent: usize,
    },
    /// Whether a text equals this one, which has no trailing blanks. It takes the text and a mask.
    HasText(Box<[u8]>),
    /// Takes the first word of a text.
    StartsWith {
        start: &'r [u8],
        is_varchar: bool,
    },
    /// Takes two texts and a mask.
    CompareTexts(CompareOp),
    /// Takes a mask, then the words of its inputs.
    Call(Box<Tree<'r>>),
    /// Where each key's words are in a hash object, or zero. It takes a mask and the key's words.
    Probe(Rc<Prober>),
    IsZero,
    /// These take the places, and a text also takes the mask of those that were found.
    Word(Rc<Prober>, usize),
    TextWord(Rc<Prober>, usize),
}

pub(super) struct Step<'r> {
    pub kind: Kind<'r>,
    pub operands: Vec<usize>,
}

impl Step<'_> {
    pub fn as_constant(&self) -> Option<u64> {
        if let Kind::Constant(word) = self.kind {
            Some(word)
        } else {
            None
        }
    }

    pub fn is(&self, simple: Simple) -> bool {
        matches!(self.kind, Kind::Simple(own) if own == simple)
    }

    /// Whether it may count a missing value or meet a fault, and so must run even if nothing uses it.
    pub fn has_effect(&self) -> bool {
        matches!(
            self.kind,
            Kind::Simple(Simple::Arithmetic(..))
                | Kind::Abandon
                | Kind::Element { .. }
                | Kind::Call(_)
        )
    }
}
