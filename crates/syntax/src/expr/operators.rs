//! Operators, from the loosest binding to the tightest.

use caslet_values::{Error, Result};

use super::{
    BinaryOp, CompareOp, Comparison, Expr, ExprKind, InSet, Parser, UnaryOp, constant_list,
};
use crate::common::Name;
use crate::{Cursor, Suffix, TokenKind};

type Operators = &'static [(&'static str, BinaryOp)];

const OR: Operators = &[
    ("or", BinaryOp::Or),
    ("|", BinaryOp::Or),
    ("!", BinaryOp::Or),
    ("¦", BinaryOp::Or),
];
const AND: Operators = &[("and", BinaryOp::And), ("&", BinaryOp::And)];
const CONCAT: Operators = &[
    ("||", BinaryOp::Concat),
    ("!!", BinaryOp::Concat),
    ("¦¦", BinaryOp::Concat),
];
const SUM: Operators = &[("+", BinaryOp::Add), ("-", BinaryOp::Subtract)];
const PRODUCT: Operators = &[("*", BinaryOp::Multiply), ("/", BinaryOp::Divide)];
const TIGHTEST: Operators = &[
    ("**", BinaryOp::Power),
    ("min", BinaryOp::Min),
    ("><", BinaryOp::Min),
    ("max", BinaryOp::Max),
    ("<>", BinaryOp::Max),
];
const NOT: [&str; 4] = ["not", "^", "~", "¬"];
/// Longer spellings come first.
const COMPARISONS: &[(&[&str], CompareOp)] = &[
    (&["<", "="], CompareOp::Le),
    (&[">", "="], CompareOp::Ge),
    (&["="], CompareOp::Eq),
    (&["eq"], CompareOp::Eq),
    (&["^="], CompareOp::Ne),
    (&["~="], CompareOp::Ne),
    (&["¬="], CompareOp::Ne),
    (&["ne"], CompareOp::Ne),
    // Outside WHERE it has been read as MAX by now.
    (&["<>"], CompareOp::Ne),
    (&["<"], CompareOp::Lt),
    (&["lt"], CompareOp::Lt),
    (&["<="], CompareOp::Le),
    (&["=<"], CompareOp::Le),
    (&["le"], CompareOp::Le),
    (&["ng"], CompareOp::Le),
    (&[">"], CompareOp::Gt),
    (&["gt"], CompareOp::Gt),
    (&[">="], CompareOp::Ge),
    (&["=>"], CompareOp::Ge),
    (&["ge"], CompareOp::Ge),
    (&["nl"], CompareOp::Ge),
];

impl CompareOp {
    /// Exact, since SAS orders all values, missing ones too.
    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            CompareOp::Eq => CompareOp::Ne,
            CompareOp::Ne => CompareOp::Eq,
            CompareOp::Lt => CompareOp::Ge,
            CompareOp::Le => CompareOp::Gt,
            CompareOp::Gt => CompareOp::Le,
            CompareOp::Ge => CompareOp::Lt,
        }
    }
}

fn eat_not(cursor: &mut Cursor<'_>) -> bool {
    NOT.iter().any(|spelling| cursor.eat(spelling))
}

fn eat_comparison(cursor: &mut Cursor<'_>) -> Option<Comparison> {
    let mut ahead = *cursor;
    let negated = eat_not(&mut ahead);
    let &(_, op) = COMPARISONS
        .iter()
        .find(|(spelling, _)| ahead.eat_all(spelling))?;
    *cursor = ahead;
    Some(Comparison {
        op: if negated { op.negated() } else { op },
        prefix: cursor.eat(":"),
    })
}

fn eat_bit_mask(cursor: &mut Cursor<'_>) -> Result<Option<Vec<Option<bool>>>> {
    let Some(TokenKind::Quoted(bits, Suffix::BitMask)) = cursor.peek().map(|token| &token.kind)
    else {
        return Ok(None);
    };
    let span = cursor.span();
    cursor.advance();
    let bit = |bit: &u8| match bit {
        b'0' | b'1' => Ok(Some(*bit == b'1')),
        b'.' => Ok(None),
        _ => Err(Error::user("A bit mask may hold only 0, 1 and periods.").at(span)),
    };
    bits.iter()
        .filter(|bit| !b", ".contains(bit))
        .map(bit)
        .collect::<Result<_>>()
        .map(Some)
}

impl Parser<'_, '_> {
    pub(crate) fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| parser.chain(OR, Self::conjunction))
    }

    fn conjunction(&mut self) -> Result<Expr> {
        self.chain(AND, Self::negation)
    }

    fn negation(&mut self) -> Result<Expr> {
        let start = self.cursor.span();
        if self.in_where && eat_not(self.cursor) {
            let operand = Box::new(self.nested(Self::negation)?);
            return Ok(self.finish(
                start,
                ExprKind::Unary {
                    op: UnaryOp::Not,
                    operand,
                },
            ));
        }
        self.comparisons()
    }

    fn concatenation(&mut self) -> Result<Expr> {
        self.chain(CONCAT, |parser| {
            parser.chain(SUM, |parser| parser.chain(PRODUCT, Self::prefixed))
        })
    }

    fn peek_operator(&self, operators: Operators) -> Option<BinaryOp> {
        let token = self
            .cursor
            .peek()
            .filter(|token| !(self.in_where && token.is("<>")))?;
        operators
            .iter()
            .find(|(spelling, _)| token.is(spelling))
            .map(|&(_, op)| op)
    }

    fn chain(
        &mut self,
        operators: Operators,
        operand: fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some(op) = self.peek_operator(operators) {
            self.cursor.advance();
            rest.push((op, operand(self)?));
        }
        Ok(self.joined(first, rest))
    }

    fn joined(&self, first: Expr, rest: Vec<(BinaryOp, Expr)>) -> Expr {
        if rest.is_empty() {
            first
        } else {
            self.finish(
                first.span,
                ExprKind::Binary {
                    first: Box::new(first),
                    rest,
                },
            )
        }
    }

    fn comparisons(&mut self) -> Result<Expr> {
        let first = self.concatenation()?;
        self.comparisons_after(first)
    }

    fn comparisons_after(&mut self, mut first: Expr) -> Result<Expr> {
        let mut rest = Vec::new();
        while !(self.in_where && self.cursor.at("=") && self.cursor.is_ahead(1, "*")) {
            let Some(comparison) = eat_comparison(self.cursor) else {
                break;
            };
            if rest.is_empty()
                && matches!(comparison.op, CompareOp::Eq | CompareOp::Ne)
                && let Some(mask) = eat_bit_mask(self.cursor)?
            {
                let (start, negated) = (first.span, comparison.op == CompareOp::Ne);
                return Ok(self.finish(
                    start,
                    ExprKind::BitTest {
                        value: Box::new(first),
                        mask,
                        negated,
                    },
                ));
            }
            rest.push((comparison, self.concatenation()?));
        }
        if !rest.is_empty() {
            first = self.finish(
                first.span,
                ExprKind::Compare {
                    first: Box::new(first),
                    rest,
                },
            );
        }
        self.test_of(first)
    }

    /// IN, and the tests that only WHERE has.
    fn test_of(&mut self, value: Expr) -> Result<Expr> {
        let start = value.span;
        let before = *self.cursor;
        let negated = eat_not(self.cursor) || self.cursor.at("notin");
        let kind = if self.cursor.eat("in") || self.cursor.eat("notin") {
            let prefix = self.cursor.eat(":");
            let set = match Name::eat(self.cursor) {
                Some(array) => InSet::Array(array),
                None => InSet::List(constant_list(self.cursor)?),
            };
            ExprKind::In {
                value: Box::new(value),
                set,
                negated,
                prefix,
            }
        } else if !self.in_where && !self.cursor.at(crate::ds2::LIKE) {
            *self.cursor = before;
            return Ok(value);
        } else if self.cursor.eat("between") {
            let low = self.boxed_operand()?;
            if !self.cursor.eat("&") {
                self.cursor.expect("and")?;
            }
            ExprKind::Between {
                value: Box::new(value),
                low,
                high: self.boxed_operand()?,
                negated,
            }
        } else if self.cursor.eat("like") || self.cursor.eat(crate::ds2::LIKE) {
            let pattern = self.boxed_operand()?;
            let escape = self
                .cursor
                .eat("escape")
                .then(|| self.boxed_operand())
                .transpose()?;
            ExprKind::Like {
                value: Box::new(value),
                pattern,
                escape,
                negated,
            }
        } else if self.cursor.eat("contains") || self.cursor.eat("?") {
            ExprKind::Contains {
                value: Box::new(value),
                part: self.boxed_operand()?,
                negated,
            }
        } else if self.cursor.eat("is") {
            let negated = negated != eat_not(self.cursor);
            if !self.cursor.eat("missing") && !self.cursor.eat("null") {
                return Err(self.cursor.expected("MISSING or NULL"));
            }
            ExprKind::IsMissing {
                value: Box::new(value),
                negated,
            }
        } else if !negated && self.cursor.eat_all(&["=", "*"]) {
            ExprKind::SoundsLike {
                left: Box::new(value),
                right: self.boxed_operand()?,
            }
        } else {
            *self.cursor = before;
            return Ok(value);
        };
        let test = self.finish(start, kind);
        self.nested(|parser| parser.comparisons_after(test))
    }

    fn boxed_operand(&mut self) -> Result<Box<Expr>> {
        self.concatenation().map(Box::new)
    }

    fn at_prefix(&self) -> Option<UnaryOp> {
        let token = self.cursor.peek()?;
        match token.text.as_str() {
            "+" => Some(UnaryOp::Plus),
            "-" => Some(UnaryOp::Minus),
            _ => NOT
                .iter()
                .any(|spelling| token.is(spelling))
                .then_some(UnaryOp::Not),
        }
    }

    /// Prefix operators share a level with `**`, MIN and MAX, and all bind from the right: `-2**2` is -4.
    fn prefixed(&mut self) -> Result<Expr> {
        let start = self.cursor.span();
        let Some(op) = self.at_prefix() else {
            let first = self.operand()?;
            return self.tightest_after(first);
        };
        self.cursor.advance();
        let operand = Box::new(self.nested(Self::prefixed)?);
        Ok(self.finish(start, ExprKind::Unary { op, operand }))
    }

    fn tightest_after(&mut self, first: Expr) -> Result<Expr> {
        let Some(op) = self.peek_operator(TIGHTEST) else {
            return Ok(first);
        };
        let mut rest = Vec::new();
        let last = loop {
            self.cursor.advance();
            if self.at_prefix().is_some() {
                break self.nested(Self::prefixed)?;
            }
            let next = self.operand()?;
            // A run of MIN alone, or of MAX, gives the same from either side, so it stays flat.
            if op == BinaryOp::Power || self.peek_operator(TIGHTEST) != Some(op) {
                break self.nested(|parser| parser.tightest_after(next))?;
            }
            rest.push((op, next));
        };
        rest.push((op, last));
        Ok(self.joined(first, rest))
    }
}
