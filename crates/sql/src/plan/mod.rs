//! A bound query: a tree of steps, each of which defines the order of its rows.

pub mod decorrelate;
mod expr;
pub mod pushdown;
pub mod wire;

use std::cell::Cell;
use std::sync::Arc;

use caslet_store::TableReader;
use caslet_syntax::sql::Frame;
pub use expr::{Asks, ColumnId, ColumnSet, Expr, Op, Shared, Site, Subquery, Type};

/// Hands out column ids and call places, none of them zero.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Ids(Cell<u32>);

impl Ids {
    pub fn fresh(&self) -> ColumnId {
        self.0.set(self.0.get() + 1);
        self.0.get()
    }
}

/// New columns and their values.
pub type Definitions = Vec<(ColumnId, Expr)>;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub enum Plan {
    /// `columns` has an id for each of the table's columns.
    Scan {
        name: String,
        #[serde(with = "wire::table")]
        table: Arc<dyn TableReader>,
        columns: Vec<ColumnId>,
        /// Its [`Plan::base_rows`], which stay as they were when the scan comes to stand for a result or a share.
        base_rows: f64,
    },
    /// A query of a WITH clause, which runs once however often it is named.
    Named {
        query: Shared<NamedPlan>,
        columns: Vec<ColumnId>,
    },
    OneRow,
    Filter {
        input: Box<Plan>,
        conditions: Vec<Expr>,
    },
    /// Adds columns to those of its input.
    Extend {
        input: Box<Plan>,
        columns: Definitions,
    },
    /// In the order of the largest input that an equality joins, or else of the first; then of each input as it is joined.
    Inner {
        inputs: Vec<Plan>,
        conditions: Vec<Expr>,
    },
    /// In the order of the left and then the right rows. `by_key` puts the join keys before those, as PROC SQL's merge does.
    Outer {
        left: Box<Plan>,
        right: Box<Plan>,
        full: bool,
        by_key: bool,
        conditions: Vec<Expr>,
    },
    /// In the order of the keys. With `remerge`, every input row comes out, beside its group's summaries.
    Group {
        input: Box<Plan>,
        keys: Definitions,
        summaries: Vec<Summary>,
        remerge: bool,
    },
    /// `ties` is whether rows can have equal keys, and so keep the input's order.
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
        ties: bool,
    },
    Limit {
        input: Box<Plan>,
        skip: u64,
        take: Option<u64>,
    },
    /// One input after another, each with a value for every column.
    Append {
        inputs: Vec<(Plan, Vec<Expr>)>,
        columns: Vec<ColumnId>,
    },
    /// Each row as often as its count says.
    Repeat {
        input: Box<Plan>,
        count: Expr,
    },
    Window {
        input: Box<Plan>,
        window: Box<Window>,
    },
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct NamedPlan {
    pub plan: Plan,
    pub values: Vec<Expr>,
}

#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SortKey {
    pub value: Expr,
    pub descending: bool,
}

impl SortKey {
    pub fn ascending(value: Expr) -> Self {
        Self {
            value,
            descending: false,
        }
    }

    /// The keys for one item of ORDER BY, which takes two with NULLS FIRST or NULLS LAST.
    pub fn written(value: Expr, descending: bool, missing_first: Option<bool>) -> Vec<Self> {
        let placing = missing_first.map(|descending| Self {
            value: Expr::condition(Op::IsMissing, vec![value.clone()]).converted(Type::Number),
            descending,
        });
        placing
            .into_iter()
            .chain([Self { value, descending }])
            .collect()
    }
}

/// All but `Rows` and `Any` skip missing values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Statistic {
    Rows,
    Count,
    Sum,
    Mean,
    Min,
    Max,
    Variance,
    Median,
    /// The value of a group that has one row.
    Any,
    /// A sum with its rounding error and its count, as bytes. This and the rest join the summaries of workers.
    Total,
    SumOfTotals,
    MeanOfTotals,
    SumOfCounts,
}

impl Statistic {
    pub fn result_type(self, argument: &Type) -> Type {
        match self {
            Statistic::Total => Type::Varchar,
            Statistic::Rows | Statistic::Count | Statistic::SumOfCounts => {
                Type::Native(arrow_schema::DataType::Int64)
            }
            Statistic::Min | Statistic::Max | Statistic::Any => argument.clone(),
            _ => Type::Number,
        }
    }
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Summary {
    pub id: ColumnId,
    pub statistic: Statistic,
    pub argument: Expr,
    pub distinct: bool,
}

impl Summary {
    pub fn result(&self) -> Expr {
        Expr::column(self.id, self.statistic.result_type(&self.argument.ty))
    }
}

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumulativeShare,
    Tile(u64),
    /// The value this many rows on, else the second argument.
    Shift(i64),
    First,
    Last,
    Summary(Statistic),
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Window {
    pub id: ColumnId,
    pub ty: Type,
    pub function: WindowFunction,
    pub arguments: Vec<Expr>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub frame: Frame,
}

/// What is assumed of a table that does not know its size.
const UNKNOWN_ROWS_PER_SLICE: f64 = 50_000.0;

pub fn table_rows(table: &dyn TableReader) -> f64 {
    table.info().rows.map_or(
        table.slice_count() as f64 * UNKNOWN_ROWS_PER_SLICE,
        |rows| rows as f64,
    )
}

/// Writes the two ways into a step, for shared references and for mutable ones.
macro_rules! parts {
    ($inputs:ident, $expressions:ident, $iter:ident $(, $mutable:tt)?) => {
        pub fn $inputs(&$($mutable)? self) -> Vec<&$($mutable)? Plan> {
            match self {
                Plan::Scan { .. } | Plan::Named { .. } | Plan::OneRow => Vec::new(),
                Plan::Filter { input, .. }
                | Plan::Extend { input, .. }
                | Plan::Group { input, .. }
                | Plan::Sort { input, .. }
                | Plan::Limit { input, .. }
                | Plan::Repeat { input, .. }
                | Plan::Window { input, .. } => vec![input],
                Plan::Inner { inputs, .. } => inputs.$iter().collect(),
                Plan::Outer { left, right, .. } => vec![left, right],
                Plan::Append { inputs, .. } => inputs.$iter().map(|(input, _)| input).collect(),
            }
        }

        /// The expressions of this step alone.
        pub fn $expressions(&$($mutable)? self) -> Vec<&$($mutable)? Expr> {
            match self {
                Plan::Scan { .. } | Plan::Named { .. } | Plan::OneRow | Plan::Limit { .. } => {
                    Vec::new()
                }
                Plan::Filter { conditions, .. }
                | Plan::Inner { conditions, .. }
                | Plan::Outer { conditions, .. } => conditions.$iter().collect(),
                Plan::Extend { columns, .. } => columns.$iter().map(|(_, value)| value).collect(),
                Plan::Group {
                    keys, summaries, ..
                } => keys
                    .$iter()
                    .map(|(_, key)| key)
                    .chain(summaries.$iter().map(|summary| &$($mutable)? summary.argument))
                    .collect(),
                Plan::Sort { keys, .. } => keys.$iter().map(|key| &$($mutable)? key.value).collect(),
                Plan::Append { inputs, .. } => inputs.$iter().flat_map(|(_, values)| values).collect(),
                Plan::Repeat { count, .. } => vec![count],
                Plan::Window { window, .. } => window
                    .arguments
                    .$iter()
                    .chain(&$($mutable)? window.partition_by)
                    .chain(window.order_by.$iter().map(|key| &$($mutable)? key.value))
                    .collect(),
            }
        }
    };
}

impl Plan {
    parts!(inputs, expressions, iter);
    parts!(inputs_mut, expressions_mut, iter_mut, mut);

    #[must_use]
    pub fn filtered(self, conditions: Vec<Expr>) -> Plan {
        if conditions.is_empty() {
            self
        } else {
            Plan::Filter {
                input: Box::new(self),
                conditions,
            }
        }
    }

    #[must_use]
    pub fn extended(self, columns: Definitions) -> Plan {
        if columns.is_empty() {
            self
        } else {
            Plan::Extend {
                input: Box::new(self),
                columns,
            }
        }
    }

    #[must_use]
    pub fn grouped(self, keys: Definitions, summaries: Vec<Summary>) -> Plan {
        Plan::Group {
            input: Box::new(self),
            keys,
            summaries,
            remerge: false,
        }
    }

    /// A scan of all of a table.
    pub fn scan(name: String, table: Arc<dyn TableReader>, columns: Vec<ColumnId>) -> Plan {
        Plan::Scan {
            name,
            base_rows: table.info().rows.map_or(0.0, |rows| rows as f64),
            table,
            columns,
        }
    }

    pub fn uses_parameters(&self) -> bool {
        self.expressions().into_iter().any(Expr::uses_parameters)
            || self.inputs().into_iter().any(Plan::uses_parameters)
    }

    /// The columns that the steps above may use.
    pub fn columns(&self) -> ColumnSet {
        self.typed_columns().into_iter().map(|(id, _)| id).collect()
    }

    pub fn typed_columns(&self) -> Vec<(ColumnId, Type)> {
        let mut columns = match self {
            Plan::Group { remerge: false, .. } | Plan::Append { .. } => Vec::new(),
            _ => self
                .inputs()
                .into_iter()
                .flat_map(Plan::typed_columns)
                .collect(),
        };
        let typed = |(id, value): (&ColumnId, &Expr)| (*id, value.ty.clone());
        match self {
            Plan::Scan {
                table,
                columns: own,
                ..
            } => columns.extend(
                own.iter()
                    .copied()
                    .zip(table.info().columns.iter().map(Type::of)),
            ),
            Plan::Named {
                query,
                columns: own,
            } => columns.extend(own.iter().zip(&query.values).map(typed)),
            Plan::Append {
                inputs,
                columns: own,
            } => columns.extend(own.iter().zip(&inputs[0].1).map(typed)),
            Plan::Extend { columns: own, .. } => {
                columns.extend(own.iter().map(|(id, value)| typed((id, value))))
            }
            Plan::Group {
                keys, summaries, ..
            } => {
                columns.extend(keys.iter().map(|(id, value)| typed((id, value))));
                columns.extend(
                    summaries
                        .iter()
                        .map(|summary| (summary.id, summary.result().ty)),
                );
            }
            Plan::Window { window, .. } => columns.push((window.id, window.ty.clone())),
            _ => {}
        }
        columns
    }

    /// The rows of the largest table below, before any filter. It decides a join's order, so it follows from the data alone.
    pub fn base_rows(&self) -> f64 {
        match self {
            Plan::Scan { base_rows, .. } => *base_rows,
            Plan::Named { query, .. } => query.plan.base_rows(),
            Plan::Group {
                keys,
                remerge: false,
                ..
            } if keys.is_empty() => 1.0,
            _ => self
                .inputs()
                .into_iter()
                .map(Plan::base_rows)
                .fold(1.0, f64::max),
        }
    }
}
