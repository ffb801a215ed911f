//! Conditions in a database's SQL. By SAS's rules none is ever unknown, and a missing value is below all others.

use arrow_schema::DataType;
use caslet_engine::scan::predicate::{comparison, literal};
use caslet_store::{Comparison, Literal};
use caslet_syntax::expr::CompareOp;
use caslet_values::{MISSING, OwnedValue};

use super::narrow::constant_value;
use super::relations::{Values, Writer};
use super::values::Value;
use crate::plan::{Asks, Expr, Op};

pub(super) const MYSQL: &str = "mysql";
pub(super) const SQLITE: &str = "sqlite";

/// Text that holds a control character sorts otherwise once its blanks are trimmed, so text is only equated.
fn operand(value: &Value, comparison: Comparison) -> Option<&String> {
    let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    value
        .comparable
        .as_ref()
        .filter(|_| is_equality || !value.column.kind.is_text())
}

fn presence(sql: &str) -> String {
    format!("CASE WHEN {sql} IS NULL THEN 0 ELSE 1 END")
}

impl Writer<'_> {
    pub fn conjuncts(&self, conditions: &[Expr], values: &Values) -> Option<Vec<String>> {
        let conjunct = |condition: Expr| match (&condition.op, &condition.args[..]) {
            // Only here can a database turn a subquery into a join, rather than run it for every row.
            (Op::Subquery(_), _) => self.existence(&condition, values),
            (Op::Not, [inner]) if matches!(inner.op, Op::Subquery(_)) => {
                Some(format!("NOT {}", self.existence(inner, values)?))
            }
            _ => self.condition(&condition, values),
        };
        conditions
            .iter()
            .cloned()
            .flat_map(Expr::into_conjuncts)
            .map(conjunct)
            .collect()
    }

    fn condition(&self, condition: &Expr, values: &Values) -> Option<String> {
        match (&condition.op, &condition.args[..]) {
            (Op::Not, [inner]) => Some(format!("NOT ({})", self.condition(inner, values)?)),
            (op @ (Op::And | Op::Or), parts) => {
                let parts: Vec<_> = parts
                    .iter()
                    .map(|part| self.condition(part, values))
                    .collect::<Option<_>>()?;
                Some(format!(
                    "({})",
                    parts.join(if *op == Op::And { " AND " } else { " OR " })
                ))
            }
            (Op::IsMissing, [value]) => Some(format!(
                "{} IS NULL",
                self.value(value, values)?.comparable?
            )),
            (Op::Compare { op, unknown }, [left, right]) => {
                self.comparison(*op, left, right, *unknown, values)
            }
            (Op::In { set, unknown }, [tested]) => {
                let (value, members) = (self.value(tested, values)?, set.listed()?.iter());
                let written = members
                    .map(|member| self.written(&constant_value(member, &tested.ty)?, &value));
                let list = written
                    .collect::<Option<Vec<_>>>()
                    .filter(|list| !list.is_empty())?
                    .join(", ");
                // PostgreSQL would round the list to the column's four bytes.
                let is_narrow = value.column.data_type() == DataType::Float32;
                let sql = if is_narrow {
                    self.double(&value)?
                } else {
                    value.comparable?
                };
                Some(if *unknown {
                    format!("{sql} IN ({list})")
                } else {
                    format!("({sql} IN ({list}) AND {sql} IS NOT NULL)")
                })
            }
            _ => None,
        }
    }

    fn comparison(
        &self,
        op: CompareOp,
        left: &Expr,
        right: &Expr,
        unknown: bool,
        values: &Values,
    ) -> Option<String> {
        let how = comparison(op, false);
        let (tested, how, other) = if left.as_constant().is_some() {
            (right, how.mirrored(), left)
        } else {
            (left, how, right)
        };
        let tested = self.value(tested, values)?;
        let Some(constant) = other.as_constant() else {
            return self.between_values(&tested, how, &self.value(other, values)?, unknown);
        };
        let (constant, sql) = (constant_value(constant, &other.ty)?, operand(&tested, how)?);
        let is_null = match constant {
            OwnedValue::Number(number) => number.to_bits() == MISSING.to_bits(),
            OwnedValue::Text(_) => constant.as_value().is_missing(),
        };
        if is_null && !unknown {
            return match how {
                Comparison::Equal | Comparison::LessOrEqual => Some(format!("{sql} IS NULL")),
                Comparison::NotEqual | Comparison::Greater => Some(format!("{sql} IS NOT NULL")),
                Comparison::Less | Comparison::GreaterOrEqual => None,
            };
        }
        let test = format!(
            "{sql} {} {}",
            how.sql_symbol(),
            self.written(&constant, &tested)?
        );
        Some(match (unknown, how.holds_for_missing()) {
            (true, _) => test,
            (false, true) => format!("({test} OR {sql} IS NULL)"),
            (false, false) => format!("({test} AND {sql} IS NOT NULL)"),
        })
    }

    fn written(&self, constant: &OwnedValue, beside: &Value) -> Option<String> {
        self.database
            .literal(&literal(constant.as_value())?, &beside.column)
    }

    fn between_values(
        &self,
        left: &Value,
        how: Comparison,
        right: &Value,
        unknown: bool,
    ) -> Option<String> {
        let types = [left, right].map(|value| value.column.data_type());
        let is_text = left.column.kind.is_text();
        let is_alike = is_text
            || types[0] == types[1]
            || types
                .iter()
                .all(|each| each.is_integer() || each.is_decimal());
        let (first, second, filler) = if is_alike {
            let filler = if is_text {
                Literal::Text("x".to_owned())
            } else {
                Literal::Number(0.0)
            };
            (
                operand(left, how)?.clone(),
                operand(right, how)?.clone(),
                self.database.literal(&filler, &left.column)?,
            )
        } else {
            (self.double(left)?, self.double(right)?, "0".to_owned())
        };
        let (dialect, symbol) = (self.database.dialect(), how.sql_symbol());
        // These two join on anything but a bare column by trying every pair of rows.
        if [MYSQL, SQLITE].contains(&dialect) && (first.contains('(') || second.contains('(')) {
            return None;
        }
        let (has_first, has_second) = (presence(&first), presence(&second));
        Some(match (how, dialect) {
            _ if unknown => format!("{first} {symbol} {second}"),
            (Comparison::Equal, MYSQL) => format!("{first} <=> {second}"),
            (Comparison::Equal, SQLITE) => format!("{first} IS {second}"),
            // Two plain equalities, which a database can hash, unlike IS NOT DISTINCT FROM.
            (Comparison::Equal, _) => format!(
                "(COALESCE({first}, {filler}) = COALESCE({second}, {filler}) AND {has_first} = {has_second})"
            ),
            _ => format!(
                "(({first} {symbol} {second} AND {has_first} + {has_second} = 2) OR ({has_first} {symbol} {has_second} AND {has_first} + {has_second} < 2))"
            ),
        })
    }

    /// EXISTS, or IN with a subquery.
    fn existence(&self, condition: &Expr, values: &Values) -> Option<String> {
        let Op::Subquery(subquery) = &condition.op else {
            return None;
        };
        let mut arguments = condition
            .args
            .iter()
            .map(|argument| self.value(argument, values));
        let outer = subquery
            .parameters
            .iter()
            .map(|id| Some((*id, arguments.next()??)))
            .collect::<Option<_>>()?;
        let mut relation = self.relation(&subquery.plan, &outer)?;
        match subquery.asks {
            Asks::Exists => {}
            Asks::Member { unknown: false } => {
                let member = self.value(&subquery.value, &relation.values)?;
                relation.conditions.push(self.between_values(
                    &arguments.next()??,
                    Comparison::Equal,
                    &member,
                    false,
                )?);
            }
            Asks::Member { unknown: true } | Asks::Value => return None,
        }
        Some(format!("EXISTS ({})", relation.select(&[])))
    }
}
