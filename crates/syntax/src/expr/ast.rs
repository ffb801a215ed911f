//! The tree of a DATA step or WHERE expression.

use caslet_values::{FormatSpec, Span};

use super::Constant;
use crate::common::{Name, VarList};

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

/// Runs of operators are flat lists, so only brackets and prefix operators add depth.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ExprKind {
    Constant(Constant),
    /// Also a bare array name: the argument of DIM, or an implicitly subscripted element.
    Variable(Name),
    /// `first.x` or `last.x`.
    ByFlag {
        edge: GroupEdge,
        variable: Name,
    },
    /// `a{i}` or `a[i]`; also `a(i)` when the step has declared the array `a`.
    Element {
        array: Name,
        subscripts: Vec<Expr>,
    },
    Unary {
        op: UnaryOp,
        operand: Box<Expr>,
    },
    /// `first op e1 op e2 ...`, folded from the left. `rest` is never empty, and its operators share one
    /// precedence level. `**` binds from the right, so it comes one to a node.
    Binary {
        first: Box<Expr>,
        rest: Vec<(BinaryOp, Expr)>,
    },
    /// `a < b <= c` is `a < b and b <= c`. `rest` is never empty.
    Compare {
        first: Box<Expr>,
        rest: Vec<(Comparison, Expr)>,
    },
    /// `prefix` is the colon of `in:`.
    In {
        value: Box<Expr>,
        set: InSet,
        negated: bool,
        prefix: bool,
    },
    /// `x = '1..0'b`. One entry per bit, the most significant first; `None` is a bit that is not tested.
    BitTest {
        value: Box<Expr>,
        mask: Vec<Option<bool>>,
        negated: bool,
    },
    Call(Call),
    /// `h.find(key: k)`; also an attribute such as `h.num_items`, with no arguments.
    Method(MethodCall),
    /// `_new_ hash(ordered: 'a')`.
    New {
        class: Name,
        arguments: Vec<TaggedArgument>,
    },
    /// WHERE only. The bounds may come in either order.
    Between {
        value: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
        negated: bool,
    },
    /// WHERE only.
    Like {
        value: Box<Expr>,
        pattern: Box<Expr>,
        escape: Option<Box<Expr>>,
        negated: bool,
    },
    /// WHERE only: CONTAINS or `?`.
    Contains {
        value: Box<Expr>,
        part: Box<Expr>,
        negated: bool,
    },
    /// WHERE only: IS MISSING or IS NULL.
    IsMissing {
        value: Box<Expr>,
        negated: bool,
    },
    /// WHERE only: `=*`.
    SoundsLike {
        left: Box<Expr>,
        right: Box<Expr>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum GroupEdge {
    First,
    Last,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum UnaryOp {
    Plus,
    Minus,
    Not,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum BinaryOp {
    Power,
    Min,
    Max,
    Multiply,
    Divide,
    Add,
    Subtract,
    Concat,
    And,
    Or,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Comparison {
    pub op: CompareOp,
    /// The colon of `=:`, which compares texts over the shorter one's length.
    pub prefix: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl CompareOp {
    /// Whether it is true of operands in this order.
    #[inline]
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum InSet {
    List(Vec<InItem>),
    Array(Name),
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum InItem {
    Constant(Constant),
    /// `1:5`: the integers from the first to the second.
    Range(f64, f64),
}

/// A call of a function or CALL routine.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Argument>,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Argument {
    Value(Expr),
    /// Nothing between two commas, as in `compress(s, , 'd')`.
    Omitted(Span),
    /// `of x1-x9 a{*}`.
    Of(VarList),
    /// The second argument of PUT or INPUT.
    Format(FormatArgument),
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct FormatArgument {
    pub format: FormatSpec,
    pub on_invalid: OnInvalid,
    pub alignment: Option<Alignment>,
    pub span: Span,
}

/// What an informat reports about text that it cannot read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum OnInvalid {
    /// A note, and `_ERROR_` is set.
    #[default]
    Report,
    /// `?`: no note, but `_ERROR_` is set.
    SetError,
    /// `??`: neither.
    Ignore,
}

/// `-L`, `-C` or `-R` after a format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Alignment {
    Left,
    Center,
    Right,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct MethodCall {
    pub object: Name,
    pub method: Name,
    pub arguments: Vec<TaggedArgument>,
}

/// `key: k`, or a bare value.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct TaggedArgument {
    pub tag: Option<Name>,
    pub value: Expr,
}
