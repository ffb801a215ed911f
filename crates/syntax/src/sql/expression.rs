//! Operators, predicates and constants, from the loosest to the tightest.

use caslet_values::{Result, Span};

use super::MAX_REPEATED_TOKENS;
use super::*;
use crate::expr::{CompareOp, Constant, eat_constant};

const NOT: &[&str] = &["NOT", "^", "~", "¬"];
const COMPARISONS: [(CompareOp, &[&str], &str); 6] = [
    (CompareOp::Eq, &["=", "EQ"], "EQT"),
    (CompareOp::Ne, &["<>", "^=", "~=", "¬=", "NE"], "NET"),
    (CompareOp::Lt, &["<", "LT"], "LTT"),
    (CompareOp::Le, &["<=", "=<", "LE"], "LET"),
    (CompareOp::Gt, &[">", "GT"], "GTT"),
    (CompareOp::Ge, &[">=", "=>", "GE"], "GET"),
];
/// From about here, doubles skip whole numbers.
const LONG_INTEGER: i64 = 9_000_000_000_000_000;
/// The most whole numbers that `in (1:9)` may stand for.
const MAX_RANGE: f64 = 1e6;

impl Parser<'_> {
    pub(super) fn made(&self, start: Span, kind: ExprKind) -> Expr {
        Expr {
            kind,
            span: start.to(self.cursor.last_span()),
        }
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.run(&["OR", "|", "!", "¦"], Self::conjunction, ExprKind::Or)
    }

    fn conjunction(&mut self) -> Result<Expr> {
        self.run(&["AND", "&"], Self::negation, ExprKind::And)
    }

    pub(super) fn concatenation(&mut self) -> Result<Expr> {
        self.run(&["||", "!!", "¦¦"], Self::sum, ExprKind::Concat)
    }

    fn run(
        &mut self,
        operators: &[&str],
        operand: fn(&mut Self) -> Result<Expr>,
        join: fn(Vec<Expr>) -> ExprKind,
    ) -> Result<Expr> {
        let first = operand(self)?;
        if !self.at_any(operators) {
            return Ok(first);
        }
        let start = first.span;
        let mut operands = vec![first];
        while self.eat_any(operators) {
            operands.push(operand(self)?);
        }
        Ok(self.made(start, join(operands)))
    }

    fn negation(&mut self) -> Result<Expr> {
        let start = self.cursor.span();
        if !self.eat_any(NOT) {
            return self.comparison();
        }
        let operand = self.nested(Self::negation)?;
        Ok(self.made(start, ExprKind::Not(Box::new(operand))))
    }

    /// `a < b < c` is `a < b and b < c`.
    fn comparison(&mut self) -> Result<Expr> {
        let (mut left, mut left_tokens) = self.measured_predicate()?;
        let start = left.span;
        let (mut links, mut middle_tokens) = (Vec::new(), 0);
        while let Some((op, truncated, negated)) = self.comparison_operator() {
            self.repeated += middle_tokens;
            if self.repeated > MAX_REPEATED_TOKENS {
                return Err(Error::resource(format!(
                    "Chained comparisons repeat more than {MAX_REPEATED_TOKENS} words of the SQL statement."
                ))
                .at(start));
            }
            let value = Box::new(left.clone());
            let all = self.cursor.at("ALL");
            let kind = if self.at_any(&["ALL", "ANY", "SOME"]) && self.cursor.is_ahead(1, "(") {
                self.cursor.advance();
                ExprKind::Quantified {
                    op,
                    all,
                    value,
                    query: self.subquery()?,
                }
            } else {
                (left, left_tokens) = self.measured_predicate()?;
                ExprKind::Compare {
                    op,
                    truncated,
                    left: value,
                    right: Box::new(left.clone()),
                }
            };
            links.push(self.negated_if(negated, start, kind));
            middle_tokens = left_tokens;
        }
        Ok(if links.len() > 1 {
            self.made(start, ExprKind::And(links))
        } else {
            links.pop().unwrap_or(left)
        })
    }

    /// With how many tokens it stands for.
    fn measured_predicate(&mut self) -> Result<(Expr, usize)> {
        let (start, repeated) = (self.cursor, self.repeated);
        let parsed = self.predicate()?;
        Ok((
            parsed,
            self.cursor.since(&start).len() + self.repeated - repeated,
        ))
    }

    fn comparison_operator(&mut self) -> Option<(CompareOp, bool, bool)> {
        if self.cursor.eat_all(&["!", "="]) {
            return Some((CompareOp::Ne, false, false));
        }
        let start = self.cursor;
        let negated = self.eat_any(NOT);
        for (op, spellings, truncated) in COMPARISONS {
            let is_truncated = self.cursor.eat(truncated);
            if is_truncated || self.eat_any(spellings) {
                return Some((op, is_truncated, negated));
            }
        }
        self.cursor = start;
        None
    }

    fn negated_if(&self, negated: bool, start: Span, kind: ExprKind) -> Expr {
        let plain = self.made(start, kind);
        if negated {
            self.made(start, ExprKind::Not(Box::new(plain)))
        } else {
            plain
        }
    }

    fn predicate(&mut self) -> Result<Expr> {
        let value = self.concatenation()?;
        let (start, before) = (value.span, self.cursor);
        let mut negated = self.eat_any(NOT);
        let operand = |parser: &mut Self| parser.concatenation().map(Box::new);
        let kind = if self.cursor.eat("IS") {
            negated ^= self.eat_any(NOT);
            if !self.eat_any(&["NULL", "MISSING"]) {
                return Err(self.cursor.expected("\"NULL\" or \"MISSING\""));
            }
            ExprKind::IsMissing(Box::new(value))
        } else if self.cursor.eat("BETWEEN") {
            let low = operand(self)?;
            if !self.eat_any(&["AND", "&"]) {
                return Err(self.cursor.expected("\"AND\""));
            }
            ExprKind::Between {
                value: Box::new(value),
                low,
                high: operand(self)?,
            }
        } else if self.cursor.eat("LIKE") {
            ExprKind::Like {
                value: Box::new(value),
                pattern: operand(self)?,
                escape: self
                    .cursor
                    .eat("ESCAPE")
                    .then(|| operand(self))
                    .transpose()?,
            }
        } else if self.eat_any(&["CONTAINS", "?"]) {
            ExprKind::Contains(Box::new(value), operand(self)?)
        } else if self.cursor.eat_all(&["=", "*"]) {
            ExprKind::SoundsLike(Box::new(value), operand(self)?)
        } else if self.cursor.at("IN") || self.cursor.at("NOTIN") {
            negated ^= self.cursor.at("NOTIN");
            self.cursor.advance();
            if self.at_bracketed_query() {
                ExprKind::Quantified {
                    op: CompareOp::Eq,
                    all: false,
                    value: Box::new(value),
                    query: self.subquery()?,
                }
            } else {
                ExprKind::In(Box::new(value), self.bracketed(Self::members)?)
            }
        } else {
            self.cursor = before;
            return Ok(value);
        };
        Ok(self.negated_if(negated, start, kind))
    }

    /// PROC SQL's lists hold constants, which blanks may part, so `(1 -2)` has two members.
    pub(super) fn member(&mut self) -> Result<Expr> {
        if self.is_fedsql() {
            self.expression()
        } else {
            self.unary()
        }
    }

    fn members(&mut self) -> Result<Vec<Expr>> {
        let mut members = Vec::new();
        while members.is_empty() || !self.cursor.at(")") {
            let mut ahead = self.cursor;
            if let (Some(first), true, Some(last)) =
                (ahead.eat_number(), ahead.eat(":"), ahead.eat_number())
            {
                if last - first > MAX_RANGE {
                    return Err(self
                        .unsupported("a range of more than a million numbers in an SQL IN list"));
                }
                let span = self.cursor.span();
                members.extend(
                    (first.ceil() as i64..=last.floor() as i64).map(|number| Expr {
                        kind: ExprKind::Constant(Constant::Number(number as f64)),
                        span,
                    }),
                );
                self.cursor = ahead;
            } else {
                members.push(self.member()?);
            }
            self.cursor.eat(",");
        }
        Ok(members)
    }

    fn sum(&mut self) -> Result<Expr> {
        self.arithmetic(
            &[("+", Arithmetic::Add), ("-", Arithmetic::Subtract)],
            Self::product,
        )
    }

    fn product(&mut self) -> Result<Expr> {
        self.arithmetic(
            &[("*", Arithmetic::Multiply), ("/", Arithmetic::Divide)],
            Self::unary,
        )
    }

    fn arithmetic(
        &mut self,
        operators: &[(&str, Arithmetic)],
        operand: fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some((_, op)) = operators.iter().find(|(symbol, _)| self.cursor.eat(symbol)) {
            rest.push((*op, operand(self)?));
        }
        Ok(if rest.is_empty() {
            first
        } else {
            self.made(first.span, ExprKind::Arithmetic(Box::new(first), rest))
        })
    }

    fn unary(&mut self) -> Result<Expr> {
        let start = self.cursor.span();
        if self.cursor.eat("+") {
            return self.nested(Self::unary);
        }
        let kind = if self.cursor.eat("-") {
            let operand = self.nested(Self::unary)?;
            match operand.kind {
                ExprKind::LongInteger(number) => ExprKind::LongInteger(-number),
                _ => ExprKind::Negate(Box::new(operand)),
            }
        } else if self.eat_any(NOT) {
            ExprKind::Not(Box::new(self.nested(Self::unary)?))
        } else {
            let mut base = self.primary()?;
            if self.is_fedsql() && self.cursor.eat_all(&[":", ":"]) {
                let kind = ExprKind::Cast(Box::new(base), self.data_type()?);
                base = self.made(start, kind);
            }
            if !self.cursor.eat("**") {
                return Ok(base);
            }
            ExprKind::Arithmetic(
                Box::new(base),
                vec![(Arithmetic::Power, self.nested(Self::unary)?)],
            )
        };
        Ok(self.made(start, kind))
    }

    fn primary(&mut self) -> Result<Expr> {
        let start = self.cursor.span();
        let kind = if self.at_bracketed_query() {
            ExprKind::Subquery(self.subquery()?)
        } else if self.cursor.at("(") {
            return self.bracketed(Self::expression);
        } else if self.name_ahead(0).is_some() {
            self.named()?
        } else if let Some(number) = self
            .cursor
            .peek()
            .and_then(|token| token.text.parse::<i64>().ok())
            .filter(|number| *number >= LONG_INTEGER)
        {
            self.cursor.advance();
            ExprKind::LongInteger(number)
        } else if let Some(decimal) = self.decimal() {
            decimal
        } else {
            ExprKind::Constant(
                eat_constant(&mut self.cursor)
                    .ok_or_else(|| self.cursor.expected("an expression"))?,
            )
        };
        Ok(self.made(start, kind))
    }

    /// FedSQL's `1.10n`, or a constant with more digits than a double keeps.
    fn decimal(&mut self) -> Option<ExprKind> {
        const MOST_DIGITS: usize = 38;
        let text = &self.cursor.peek().filter(|_| self.is_fedsql())?.text;
        let (whole, places) = text.split_once('.').unwrap_or((text, ""));
        let digits = format!("{whole}{places}");
        let is_marked = self
            .cursor
            .peek_at(1)
            .is_some_and(|next| next.is("n") && !next.spaced);
        let significant = |digits: &str| digits.replace('.', "").trim_matches('0').to_owned();
        let is_rounded =
            significant(&text.parse::<f64>().ok()?.to_string()) != significant(&digits);
        if !(is_marked || is_rounded)
            || digits.len() > MOST_DIGITS
            || !digits.bytes().all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        self.cursor.advance();
        if is_marked {
            self.cursor.advance();
        }
        let data_type = DataType::Decimal {
            precision: digits.len() as u8,
            scale: places.len() as u8,
        };
        Some(ExprKind::Typed(data_type, text.clone().into_bytes()))
    }

    fn named(&mut self) -> Result<ExprKind> {
        if self.cursor.eat("CASE") {
            return self.nested(Self::case);
        }
        if self.cursor.eat("NULL") {
            return Ok(ExprKind::Null);
        }
        if self.cursor.at("EXISTS") && self.cursor.is_ahead(1, "(") {
            self.cursor.advance();
            return self.subquery().map(ExprKind::Exists);
        }
        if self.cursor.at("CALCULATED")
            && self.name_ahead(1).is_some()
            && !self.cursor.is_ahead(1, "FROM")
            && !self.cursor.is_ahead(1, "AS")
        {
            self.cursor.advance();
            return Ok(ExprKind::Calculated(self.name()?.text));
        }
        if let Some(constant) = self.ansi_constant()? {
            return Ok(constant);
        }
        // Columns may have a keyword's name, but `a, from t` is a slip.
        if self.at_any(&["FROM", "WHERE", "SELECT"])
            && self.name_ahead(1).is_some()
            && !self.cursor.is_ahead(1, "FROM")
            && !self.cursor.is_ahead(1, "AS")
        {
            return Err(self.cursor.expected("an expression"));
        }
        let mut name = self.name()?.text;
        if self.cursor.at("(") {
            return self.call(name.to_uppercase());
        }
        let mut table = None;
        while self.cursor.at(".") && self.name_ahead(1).is_some() {
            self.cursor.advance();
            table = Some(std::mem::replace(&mut name, self.name()?.text));
        }
        Ok(ExprKind::Column { table, name })
    }

    fn ansi_constant(&mut self) -> Result<Option<ExprKind>> {
        if !self.is_fedsql() {
            return Ok(None);
        }
        for (word, truth) in [("TRUE", 1.0), ("FALSE", 0.0)] {
            if self.cursor.eat(word) {
                return Ok(Some(ExprKind::Constant(Constant::Number(truth))));
            }
        }
        for (word, function, data_type) in [
            ("CURRENT_DATE", "TODAY", DataType::Date),
            ("CURRENT_TIME", "TIME", DataType::Time),
            ("CURRENT_TIMESTAMP", "DATETIME", DataType::Timestamp),
        ] {
            if self.cursor.eat(word) {
                let now = self.made(self.cursor.last_span(), call::plain(function, Vec::new()));
                return Ok(Some(ExprKind::Cast(Box::new(now), data_type)));
            }
        }
        let mut ahead = self.cursor;
        ahead.advance();
        let Some(text) = ahead
            .peek()
            .filter(|token| token.text.starts_with('\''))
            .and_then(|_| ahead.eat_quoted())
        else {
            return Ok(None);
        };
        let typed = [
            ("DATE", DataType::Date),
            ("TIME", DataType::Time),
            ("TIMESTAMP", DataType::Timestamp),
        ]
        .into_iter()
        .find(|(word, _)| self.cursor.at(word));
        let constant = if let Some((_, data_type)) = typed {
            ExprKind::Typed(data_type, text.to_vec())
        } else if self.cursor.at("INTERVAL") {
            let count = String::from_utf8_lossy(text)
                .trim()
                .parse::<i32>()
                .map_err(|_| self.unsupported("an interval that is not one whole number"))?;
            let unit = ahead.name()?.to_uppercase();
            if ahead.at("(") {
                ahead.parenthesized()?;
            }
            ExprKind::Interval(count.into(), unit)
        } else if self.cursor.at("N") {
            ExprKind::Constant(Constant::Text(text.to_vec()))
        } else {
            return Ok(None);
        };
        self.cursor = ahead;
        Ok(Some(constant))
    }

    fn case(&mut self) -> Result<ExprKind> {
        let operand = (!self.cursor.at("WHEN"))
            .then(|| self.expression())
            .transpose()?
            .map(Box::new);
        let mut branches = Vec::new();
        while branches.is_empty() || self.cursor.at("WHEN") {
            self.cursor.expect("WHEN")?;
            let condition = self.expression()?;
            self.cursor.expect("THEN")?;
            branches.push((condition, self.expression()?));
        }
        let otherwise = self.condition_after("ELSE")?.map(Box::new);
        self.cursor.expect("END")?;
        Ok(ExprKind::Case {
            operand,
            branches,
            otherwise,
        })
    }
}
