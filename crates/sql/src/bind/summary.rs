//! Summary functions, built from a few basic statistics, and window functions.

use caslet_columns::Column;
use caslet_syntax::expr::CompareOp;
use caslet_syntax::sql::{self as ast, Arithmetic, Frame};
use caslet_values::formats::FormatKind;
use caslet_values::{Error, Result};

use super::{Binder, Typed};
use crate::plan::{Expr, Op, SortKey, Statistic, Summary, Type, Window, WindowFunction};

const SUMMARIES: &[&str] = &[
    "AVG",
    "COUNT",
    "CSS",
    "CV",
    "FREQ",
    "MAX",
    "MEAN",
    "MEDIAN",
    "MIN",
    "N",
    "NMISS",
    "PROBT",
    "PRT",
    "RANGE",
    "STD",
    "STDDEV",
    "STDDEV_POP",
    "STDDEV_SAMP",
    "STDERR",
    "STUDENTS_T",
    "SUM",
    "SUMWGT",
    "T",
    "USS",
    "VAR",
    "VARIANCE",
    "VAR_POP",
    "VAR_SAMP",
];

pub fn misplaced(is_nested: bool) -> Error {
    Error::user(if is_nested {
        "Summary functions nested in this way are not supported."
    } else {
        "Summary functions are restricted to the SELECT and HAVING clauses only."
    })
}

fn computed(left: Expr, op: Arithmetic, right: Expr) -> Expr {
    Expr::new(Op::Arithmetic(vec![op]), vec![left, right], Type::Number)
}

/// A window clause with its names resolved.
struct Over {
    partition_by: Vec<Expr>,
    order_by: Vec<SortKey>,
    frame: Frame,
}

/// One call of a summary function.
struct Asked {
    argument: Typed,
    distinct: bool,
    over: Option<Over>,
}

impl Binder<'_> {
    /// `None` when the call is of an ordinary function, as `sum(a, b)` is.
    pub(super) fn summary_or_window(&mut self, call: &ast::Call) -> Result<Option<Typed>> {
        let name = call.name.as_str();
        let counts_rows = call.arguments.is_empty() && matches!(name, "COUNT" | "N" | "FREQ");
        let is_summary = counts_rows || (call.arguments.len() == 1 && SUMMARIES.contains(&name));
        if !is_summary && call.over.is_none() {
            return Ok(None);
        }
        if !self.scope()?.allows_summaries
            && call.over.is_none()
            && let Some(value) = self.of_outer_query(call)?
        {
            return Ok(Some(value));
        }
        let scope = self.scope()?;
        if !scope.allows_summaries || scope.is_in_summary {
            return Err(misplaced(scope.is_in_summary));
        }
        scope.is_in_summary = call.over.is_none();
        let mut arguments = self.expressions(&call.arguments)?;
        if call.over.is_none() {
            arguments
                .iter()
                .try_for_each(|argument| self.refuse_summaries(&argument.expr))?;
        }
        self.scope()?.is_in_summary = false;
        match call
            .over
            .as_ref()
            .map(|window| self.over(window))
            .transpose()?
        {
            Some(over) if !is_summary => self.ranking(name, arguments, over).map(Some),
            over => {
                let asked = Asked {
                    argument: arguments
                        .pop()
                        .unwrap_or_else(|| Typed::plain(Expr::number(1.0))),
                    distinct: call.distinct,
                    over,
                };
                if counts_rows {
                    self.statistic(&asked, Statistic::Rows).map(Typed::plain)
                } else {
                    self.summary(name, asked)
                }
                .map(Some)
            }
        }
    }

    fn over(&mut self, window: &ast::Window) -> Result<Over> {
        let partition_by = self
            .expressions(&window.partition_by)?
            .iter()
            .map(Typed::comparable)
            .collect();
        let mut order_by = Vec::new();
        for key in &window.order_by {
            let value = self.expression(&key.value)?.comparable();
            order_by.extend(SortKey::written(value, key.descending, key.missing_first));
        }
        Ok(Over {
            partition_by,
            order_by,
            frame: window.frame.unwrap_or(Frame {
                peers: true,
                start: None,
                end: Some(0),
            }),
        })
    }

    fn window(
        &mut self,
        function: WindowFunction,
        arguments: Vec<Expr>,
        ty: Type,
        over: &Over,
    ) -> Result<Expr> {
        let id = self.ids.fresh();
        self.scope()?.windows.push(Window {
            id,
            ty: ty.clone(),
            function,
            arguments,
            partition_by: over.partition_by.clone(),
            order_by: over.order_by.clone(),
            frame: over.frame,
        });
        Ok(Expr::column(id, ty))
    }

    fn ranking(&mut self, name: &str, mut arguments: Vec<Typed>, over: Over) -> Result<Typed> {
        let whole = |argument: &Typed, least: f64| {
            let number = argument
                .constant_number()
                .filter(|number| number.fract() == 0.0 && (least..1e15).contains(number));
            number.ok_or_else(|| {
                Error::user(format!(
                    "{name} needs a whole constant of at least {least}."
                ))
            })
        };
        let function = match (name, &arguments[..]) {
            ("ROW_NUMBER", []) => WindowFunction::RowNumber,
            ("RANK", []) => WindowFunction::Rank,
            ("DENSE_RANK", []) => WindowFunction::DenseRank,
            ("PERCENT_RANK", []) => WindowFunction::PercentRank,
            ("CUME_DIST", []) => WindowFunction::CumulativeShare,
            ("NTILE", [tiles]) => WindowFunction::Tile(whole(tiles, 1.0)? as u64),
            ("FIRST_VALUE", [_]) => WindowFunction::First,
            ("LAST_VALUE", [_]) => WindowFunction::Last,
            ("LAG" | "LEAD", [_] | [_, _] | [_, _, _]) => {
                let rows = if arguments.len() > 1 {
                    whole(&arguments.remove(1), 0.0)? as i64
                } else {
                    1
                };
                WindowFunction::Shift(if name == "LAG" { -rows } else { rows })
            }
            _ => {
                return Err(Error::unsupported(format!(
                    "a window function {name} with {} arguments",
                    arguments.len()
                )));
            }
        };
        if !matches!(
            function,
            WindowFunction::Shift(_) | WindowFunction::First | WindowFunction::Last
        ) {
            return self
                .window(function, Vec::new(), Type::Number, &over)
                .map(Typed::plain);
        }
        let (values, column) = self.merged(&arguments)?.ok_or_else(|| {
            Error::user(format!(
                "The default of {name} is not of its value's data type."
            ))
        })?;
        let ty = values[0].ty.clone();
        Ok(Typed::new(
            self.window(function, values, ty, &over)?,
            column.with_format(arguments[0].column.format.clone()),
        ))
    }

    /// The argument must be a number for a statistic that computes.
    fn statistic(&mut self, asked: &Asked, statistic: Statistic) -> Result<Expr> {
        let (is_count, is_extreme) = (
            matches!(statistic, Statistic::Rows | Statistic::Count),
            matches!(statistic, Statistic::Min | Statistic::Max),
        );
        let argument = if is_count || is_extreme {
            asked.argument.clone().stored().comparable()
        } else {
            asked.argument.value()
        };
        let distinct = asked.distinct && !is_extreme;
        if let Some(over) = &asked.over {
            if distinct || statistic == Statistic::Median {
                return Err(Error::unsupported("DISTINCT or MEDIAN over a window"));
            }
            let ty = if is_extreme {
                argument.ty.clone()
            } else {
                Type::Number
            };
            return self.window(WindowFunction::Summary(statistic), vec![argument], ty, over);
        }
        let (id, summaries) = (self.ids.fresh(), &mut self.scope()?.summaries);
        let known = summaries.iter().position(|summary| {
            summary.statistic == statistic
                && summary.distinct == distinct
                && summary.argument == argument
        });
        let place = known.unwrap_or_else(|| {
            summaries.push(Summary {
                id,
                statistic,
                argument,
                distinct,
            });
            summaries.len() - 1
        });
        let result = summaries[place].result();
        // A subquery that became a left join has no count where it has no rows.
        Ok(if is_count {
            Expr::new(
                Op::Coalesce,
                vec![result.converted(Type::Number), Expr::number(0.0)],
                Type::Number,
            )
        } else {
            result
        })
    }

    fn summary(&mut self, name: &str, mut asked: Asked) -> Result<Typed> {
        use Arithmetic::{Divide, Multiply, Power, Subtract};
        use Statistic::{Count, Max, Mean, Median, Min, Rows, Sum, Variance};
        if matches!(name, "MIN" | "MAX") {
            let (value, source) = (
                self.statistic(&asked, if name == "MIN" { Min } else { Max })?,
                &asked.argument,
            );
            let keeps_format = (self.is_fedsql() || value.ty.is_exact())
                && source.calendar_kind() != FormatKind::Other;
            let column = Column::new(
                "",
                source.column.kind,
                if source.is_text() {
                    source.column.length
                } else {
                    8
                },
            );
            return Ok(Typed::new(
                value,
                column.with_format(source.column.format.clone().filter(|_| keeps_format)),
            ));
        }
        if !matches!(name, "COUNT" | "N" | "FREQ" | "NMISS") {
            asked.argument = Typed::plain(self.number(&asked.argument, &|| {
                format!("The {name} summary function requires a numeric argument.")
            })?);
        }
        let number = Expr::number;
        let root = |value| computed(value, Power, number(0.5));
        let mut of = |statistic| self.statistic(&asked, statistic);
        let value = match name {
            "COUNT" | "N" | "FREQ" | "SUMWGT" => of(Count)?,
            "NMISS" => computed(of(Rows)?, Subtract, of(Count)?),
            "SUM" => of(Sum)?,
            "AVG" | "MEAN" => of(Mean)?,
            "MEDIAN" => of(Median)?,
            "RANGE" => computed(of(Max)?, Subtract, of(Min)?),
            "VAR" | "VARIANCE" | "VAR_SAMP" => of(Variance)?,
            "STD" | "STDDEV" | "STDDEV_SAMP" => root(of(Variance)?),
            "CV" => computed(
                computed(number(100.0), Multiply, root(of(Variance)?)),
                Divide,
                of(Mean)?,
            ),
            "USS" if !asked.distinct => {
                let square = computed(asked.argument.value(), Multiply, asked.argument.value());
                self.statistic(
                    &Asked {
                        argument: Typed::plain(square),
                        ..asked
                    },
                    Sum,
                )?
            }
            "CSS" | "USS" | "VAR_POP" | "STDDEV_POP" => {
                let is_alone = Expr::condition(
                    Op::Compare {
                        op: CompareOp::Eq,
                        unknown: false,
                    },
                    vec![of(Count)?, number(1.0)],
                );
                let squares = Expr::new(
                    Op::Case,
                    vec![
                        is_alone,
                        number(0.0),
                        computed(
                            of(Variance)?,
                            Multiply,
                            computed(of(Count)?, Subtract, number(1.0)),
                        ),
                    ],
                    Type::Number,
                );
                match name {
                    "CSS" => squares,
                    "USS" => computed(
                        squares,
                        Arithmetic::Add,
                        computed(of(Sum)?, Multiply, of(Mean)?),
                    ),
                    "VAR_POP" => computed(squares, Divide, of(Count)?),
                    _ => root(computed(squares, Divide, of(Count)?)),
                }
            }
            _ => {
                let error = root(computed(of(Variance)?, Divide, of(Count)?));
                let (t, freedom) = (
                    computed(of(Mean)?, Divide, error.clone()),
                    computed(of(Count)?, Subtract, number(1.0)),
                );
                match name {
                    "STDERR" => error,
                    "T" | "STUDENTS_T" => t,
                    _ => {
                        let below = self
                            .function("ABS", vec![Typed::plain(t)])?
                            .expr
                            .then(Op::Negate);
                        computed(
                            self.function(
                                "PROBT",
                                vec![Typed::plain(below), Typed::plain(freedom)],
                            )?
                            .expr,
                            Multiply,
                            number(2.0),
                        )
                    }
                }
            }
        };
        Ok(Typed::plain(value))
    }
}
