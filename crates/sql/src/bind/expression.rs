//! Constants, operators, CASE and CAST.

use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType as ArrowType;
use caslet_columns::Column;
use caslet_syntax::expr::CompareOp;
use caslet_syntax::sql::{self as ast, Arithmetic, DataType, ExprKind};
use caslet_values::calendar::SECONDS_PER_DAY;
use caslet_values::formats::FormatKind;
use caslet_values::{Error, FormatSpec, Kind, MAX_VARCHAR_LENGTH, OwnedValue, Result};

use super::typed::text_column;
use super::{Binder, Typed};
use crate::plan::{Expr, Op, Type};

const MOST_OPERATIONS: usize = 1_000_000;

/// The column that a declared type makes. PROC SQL has only SAS's two types.
pub fn declared(data_type: DataType, is_fedsql: bool) -> Column {
    let formatted =
        |name, width| Column::number("").with_format(Some(FormatSpec::new(name, width, None)));
    match data_type {
        DataType::Varchar(length) if is_fedsql => {
            Column::new("", Kind::Varchar, length.unwrap_or(MAX_VARCHAR_LENGTH))
        }
        DataType::Char(length) | DataType::Varchar(length) => Column::char("", length.unwrap_or(8)),
        DataType::Integer(64) if is_fedsql => Column::native("", ArrowType::Int64),
        DataType::Integer(_) if is_fedsql => Column::native("", ArrowType::Int32),
        DataType::Decimal { precision, scale } if is_fedsql => {
            Column::native("", ArrowType::Decimal128(precision, scale as i8))
        }
        DataType::Date if is_fedsql => formatted("DATE", Some(9)),
        DataType::Date => Column {
            informat: Some(FormatSpec::new("DATE", None, None)),
            ..formatted("DATE", None)
        },
        DataType::Time => formatted("TIME", Some(8)),
        DataType::Timestamp => formatted("DATETIME", Some(20)),
        DataType::Double | DataType::Integer(_) | DataType::Decimal { .. } => Column::number(""),
    }
}

/// BETWEEN, CASE and others repeat an operand, so nesting them multiplies an expression's size.
fn check_copies(expr: &Expr, copies: usize) -> Result<()> {
    let mut operations = 0_usize;
    expr.visit(&mut |_| operations += 1);
    if operations.saturating_mul(copies) > MOST_OPERATIONS {
        return Err(Error::resource(format!(
            "The SQL expression expands to more than {MOST_OPERATIONS} operations."
        )));
    }
    Ok(())
}

fn describe(op: Arithmetic) -> &'static str {
    match op {
        Arithmetic::Add => "addition (+)",
        Arithmetic::Subtract => "subtraction (-)",
        Arithmetic::Multiply => "multiplication (*)",
        Arithmetic::Divide => "division (/)",
        Arithmetic::Power => "exponentiation (**)",
    }
}

/// FedSQL's constants are decimals, so `0.06 + 0.01` is `0.07`.
fn decimal_result(left: &Typed, op: Arithmetic, right: &Typed) -> Option<f64> {
    let (left, right) = (left.constant_number()?, right.constant_number()?);
    let decimals = |number: f64| {
        number
            .to_string()
            .split_once('.')
            .map_or(0, |(_, digits)| digits.len())
    };
    let (result, decimals) = match op {
        Arithmetic::Add => (left + right, decimals(left).max(decimals(right))),
        Arithmetic::Subtract => (left - right, decimals(left).max(decimals(right))),
        Arithmetic::Multiply => (left * right, decimals(left) + decimals(right)),
        Arithmetic::Divide | Arithmetic::Power => return None,
    };
    result
        .is_finite()
        .then(|| format!("{result:.decimals$}").parse().ok())?
}

impl Binder<'_> {
    pub fn expression(&mut self, expr: &ast::Expr) -> Result<Typed> {
        self.unplaced(&expr.kind)
            .and_then(|value| check_copies(&value.expr, 1).map(|()| value))
            .map_err(|error| error.at(expr.span))
    }

    pub fn truth(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let value = self.expression(expr)?;
        self.condition(value)
    }

    pub(super) fn expressions(&mut self, exprs: &[ast::Expr]) -> Result<Vec<Typed>> {
        exprs.iter().map(|expr| self.expression(expr)).collect()
    }

    pub(super) fn text_operand(&mut self, expr: &ast::Expr, operator: &str) -> Result<Typed> {
        let value = self.expression(expr)?;
        self.text(&value, &|| {
            format!("{operator} requires character operands.")
        })
        .map_err(|error| error.at(expr.span))
    }

    fn unplaced(&mut self, kind: &ExprKind) -> Result<Typed> {
        match kind {
            ExprKind::Constant(constant) => {
                Ok(match constant.value(&self.environment.settings)? {
                    OwnedValue::Number(number) => Typed::plain(Expr::number(number)),
                    // FedSQL's '' has no width, and SAS's is one blank.
                    OwnedValue::Text(text) if text.is_empty() && self.is_fedsql() => {
                        Typed::new(Expr::missing(Type::Varchar), Column::char("", 1))
                    }
                    OwnedValue::Text(text) => Typed::plain(Expr::text(&text)),
                })
            }
            ExprKind::LongInteger(number) => Ok(Typed::plain(Expr::constant(
                Arc::new(Int64Array::from(vec![*number])),
                Type::Native(ArrowType::Int64),
            ))),
            ExprKind::Null => Ok(Typed::null()),
            ExprKind::Omitted => Ok(Typed::plain(Expr::new(
                Op::Omitted,
                Vec::new(),
                Type::Number,
            ))),
            ExprKind::Typed(data_type, text) => {
                self.cast(&Typed::plain(Expr::text(text)), *data_type)
            }
            ExprKind::Interval(..) => Err(Error::unsupported(
                "an interval other than one added to or subtracted from a date or time",
            )),
            ExprKind::Column { table, name } => self.column(table.as_deref(), name),
            ExprKind::Calculated(name) => self.calculated(name),
            ExprKind::Negate(operand) => {
                let operand = self.expression(operand)?;
                if let Some(exact) = self.exact_negation(&operand)? {
                    return Ok(exact);
                }
                let number = self.number(&operand, &|| {
                    "Expression using unary minus (-) requires numeric types.".to_owned()
                })?;
                self.make(Op::Negate, vec![number], Type::Number)
                    .map(Typed::plain)
            }
            ExprKind::Arithmetic(first, rest) => {
                rest.iter()
                    .try_fold(self.expression(first)?, |left, (op, right)| {
                        match &right.kind {
                            ExprKind::Interval(count, unit)
                                if matches!(op, Arithmetic::Add | Arithmetic::Subtract) =>
                            {
                                self.shifted(
                                    left,
                                    if *op == Arithmetic::Add {
                                        *count
                                    } else {
                                        -count
                                    },
                                    unit,
                                )
                            }
                            _ => self
                                .expression(right)
                                .and_then(|right| self.arithmetic(left, *op, &right)),
                        }
                    })
            }
            ExprKind::Concat(parts) => {
                let parts = parts
                    .iter()
                    .map(|part| self.text_operand(part, "Concatenation (||)"))
                    .collect::<Result<Vec<_>>>()?;
                let column = text_column(
                    parts.iter().map(|part| u64::from(part.column.length)).sum(),
                    parts.iter().any(|part| part.column.kind == Kind::Varchar),
                );
                let args: Vec<Expr> = parts.into_iter().map(|part| part.expr).collect();
                let mut joined = self.make(Op::Concat, args.clone(), Type::Varchar)?;
                if let Some(is_null) = self.any_null(&args) {
                    joined = Expr::new(
                        Op::Case,
                        vec![is_null, Expr::missing(Type::Varchar), joined],
                        Type::Varchar,
                    );
                }
                Ok(Typed::new(joined, column))
            }
            ExprKind::Trim {
                value,
                character,
                leading,
                trailing,
            } => {
                let value = self.text_operand(value, "BTRIM")?;
                let character = character
                    .as_ref()
                    .map(|character| self.text_operand(character, "BTRIM"))
                    .transpose()?
                    .map_or_else(|| Expr::text(b""), |character| character.expr);
                let column = text_column(
                    value.column.length.into(),
                    value.column.kind == Kind::Varchar,
                );
                Ok(Typed::new(
                    self.make(
                        Op::Trim {
                            leading: *leading,
                            trailing: *trailing,
                        },
                        vec![value.expr, character],
                        Type::Varchar,
                    )?,
                    column,
                ))
            }
            ExprKind::Case {
                operand,
                branches,
                otherwise,
            } => self.case(operand.as_deref(), branches, otherwise.as_deref()),
            ExprKind::Cast(value, data_type) => self
                .expression(value)
                .and_then(|value| self.cast(&value, *data_type)),
            ExprKind::Put(value, format) => self
                .expression(value)
                .and_then(|value| self.put(&value, &format.format, format.alignment)),
            ExprKind::Input(value, informat) => self
                .expression(value)
                .and_then(|value| self.input(&value, &informat.format, informat.on_invalid)),
            ExprKind::Call(call) => self.call(call),
            ExprKind::Subquery(query) => self.scalar_subquery(query),
            predicate => self.predicate(predicate).map(Typed::plain),
        }
    }

    /// In ANSI mode, whether one of the values that are not constants is null.
    pub(super) fn any_null(&self, values: &[Expr]) -> Option<Expr> {
        let tests: Vec<Expr> = values
            .iter()
            .filter(|value| self.context.nulls && value.as_constant().is_none())
            .map(|value| Expr::condition(Op::IsMissing, vec![value.clone()]))
            .collect();
        (!tests.is_empty()).then(|| Expr::joined(Op::Or, tests))
    }

    pub(super) fn arithmetic(&self, left: Typed, op: Arithmetic, right: &Typed) -> Result<Typed> {
        if let Some(exact) = self.exact_arithmetic(&left, op, right)? {
            return Ok(exact);
        }
        let fault = || format!("Expression using {} requires numeric types.", describe(op));
        // In FedSQL a date plus some days is a date.
        let is_shift = self.is_fedsql()
            && matches!(op, Arithmetic::Add | Arithmetic::Subtract)
            && left.calendar_kind() != FormatKind::Other
            && right.calendar_kind() == FormatKind::Other;
        let (format, second) = (
            left.column.format.clone().filter(|_| is_shift),
            self.number(right, &fault)?,
        );
        if let Some(exact) = decimal_result(&left, op, right).filter(|_| self.is_fedsql()) {
            return Ok(Typed::formatted(Expr::number(exact), format));
        }
        let mut first = if left.expr.ty == Type::Number {
            left.expr
        } else {
            self.number(&left, &fault)?
        };
        let Op::Arithmetic(ops) = &mut first.op else {
            return Ok(Typed::formatted(
                self.make(Op::Arithmetic(vec![op]), vec![first, second], Type::Number)?,
                format,
            ));
        };
        ops.push(op);
        first.args.push(second);
        Ok(Typed::formatted(first, format))
    }

    fn shifted(&self, moment: Typed, count: f64, unit: &str) -> Result<Typed> {
        let is_date = !matches!(
            moment.calendar_kind(),
            FormatKind::Datetime | FormatKind::Time
        );
        let step = match unit {
            "DAY" if is_date => 1.0,
            "DAY" => SECONDS_PER_DAY,
            "HOUR" if !is_date => 3600.0,
            "MINUTE" if !is_date => 60.0,
            "SECOND" if !is_date => 1.0,
            "YEAR" | "MONTH" => {
                let interval = Expr::text(
                    if is_date {
                        unit.to_owned()
                    } else {
                        format!("DT{unit}")
                    }
                    .as_bytes(),
                );
                let arguments = vec![
                    Typed::plain(interval),
                    moment.clone(),
                    Typed::plain(Expr::number(count)),
                    Typed::plain(Expr::text(b"SAME")),
                ];
                return Ok(Typed::formatted(
                    self.function("INTNX", arguments)?.expr,
                    moment.column.format,
                ));
            }
            _ => {
                return Err(Error::user(format!(
                    "An interval of the unit {unit} cannot be added to this value."
                )));
            }
        };
        self.arithmetic(
            moment,
            Arithmetic::Add,
            &Typed::plain(Expr::number(count * step)),
        )
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let operand = operand
            .map(|operand| self.expression(operand))
            .transpose()?;
        if let Some(operand) = &operand {
            check_copies(&operand.expr, branches.len())?;
        }
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for (written, result) in branches {
            let test = self.expression(written)?;
            let condition = match &operand {
                Some(operand) => self.compare(CompareOp::Eq, operand.clone(), test),
                None => self.condition(test),
            };
            conditions.push(condition.map_err(|error| error.at(written.span))?);
            results.push(self.expression(result)?);
        }
        if otherwise.is_none() && !self.is_fedsql() {
            self.environment.note("A CASE expression has no ELSE clause. Cases not accounted for by the WHEN clauses will result in a missing value for the CASE expression.".to_owned());
        }
        results.push(
            otherwise.map_or_else(|| Ok(Typed::null()), |otherwise| self.expression(otherwise))?,
        );
        self.choice(conditions, &results)
    }

    /// The result of the first true condition, or else the one result that has none.
    pub(super) fn choice(&self, conditions: Vec<Expr>, results: &[Typed]) -> Result<Typed> {
        let (results, column) = self.merged(results)?.ok_or_else(|| {
            Error::user("The results of a CASE expression are not all of the same data type.")
        })?;
        let (ty, mut conditions) = (results[0].ty.clone(), conditions.into_iter());
        let args = results
            .into_iter()
            .flat_map(|result| conditions.next().into_iter().chain([result]))
            .collect();
        Ok(Typed::new(self.make(Op::Case, args, ty)?, column))
    }

    pub(super) fn cast(&self, value: &Typed, data_type: DataType) -> Result<Typed> {
        let mut target = declared(data_type, true);
        let function = |name| self.function(name, vec![value.clone()]);
        let from = match (data_type, value.is_text(), value.calendar_kind()) {
            _ if value.is_null => value.clone(),
            (DataType::Char(length) | DataType::Varchar(length), ..) => {
                let text = self.text(value, &String::new)?;
                if length.is_none() {
                    target = text_column(
                        text.column.length.into(),
                        target.kind == Kind::Varchar || text.column.kind == Kind::Varchar,
                    );
                }
                text
            }
            (DataType::Date | DataType::Time | DataType::Timestamp, true, _) => {
                self.parsed_moment(value, data_type)?
            }
            // Arrow reads long integers and decimals without rounding them.
            (DataType::Integer(64) | DataType::Decimal { .. }, true, _) => {
                return Ok(Typed::new(
                    self.folded(function("STRIP")?.expr.converted(Type::of(&target)))?,
                    target,
                ));
            }
            (DataType::Integer(_), ..) if !value.expr.ty.is_exact() => function("INT")?,
            (_, true, _) => Typed::plain(self.parsed_number(value)?),
            (DataType::Date, _, FormatKind::Datetime) => function("DATEPART")?,
            (DataType::Time, _, FormatKind::Datetime) => function("TIMEPART")?,
            (DataType::Timestamp, _, FormatKind::Date) => self.arithmetic(
                value.clone(),
                Arithmetic::Multiply,
                &Typed::plain(Expr::number(SECONDS_PER_DAY)),
            )?,
            _ => value.clone(),
        };
        Ok(Typed::new(self.folded(from.fitted(&target))?, target))
    }

    /// Reads `2020-01-31`, `13:45:00` or both.
    fn parsed_moment(&self, text: &Typed, data_type: DataType) -> Result<Typed> {
        let informat = match data_type {
            DataType::Date => FormatSpec::new("YYMMDD", Some(10), None),
            DataType::Time => FormatSpec::new("TIME", Some(32), None),
            _ => FormatSpec::new("ANYDTDTM", Some(32), None),
        };
        let parsed = self.input(
            &self.function("STRIP", vec![text.clone()])?,
            &informat,
            caslet_syntax::expr::OnInvalid::Report,
        )?;
        match text
            .expr
            .as_constant()
            .map(|constant| constant.as_binary_view().value(0))
        {
            Some(written)
                if !written.is_empty() && parsed.constant_number().is_some_and(f64::is_nan) =>
            {
                Err(Error::user(format!(
                    "Invalid date, time or timestamp '{}'.",
                    String::from_utf8_lossy(written)
                )))
            }
            _ => Ok(parsed),
        }
    }
}
