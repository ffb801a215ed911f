//! Expressions, typed as number, text or condition.

use std::sync::Arc;

pub(crate) use caslet_syntax::expr::CompareOp;
use caslet_values::functions::{self, Effect};
use caslet_values::{Result, Span, Text, Value};

/// A place in `Program::variables`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct VarId(pub usize);

#[derive(Clone)]
pub(crate) enum Place {
    Variable(VarId),
    Element {
        array: usize,
        subscripts: Vec<Num>,
        span: Span,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// The sum statement's addition, which skips missing values.
    Accumulate,
}

/// An operator with its right operand. `site` is a place in `Program::sites`.
#[derive(Clone)]
pub(crate) struct Term {
    pub operator: Operator,
    pub operand: Num,
    pub site: usize,
}

#[derive(Clone)]
pub(crate) enum Num {
    Const(f64),
    Load(Place),
    /// Folded from the left.
    Arithmetic(Box<Num>, Vec<Term>),
    Truth(Box<Cond>),
    Call(Box<Call>),
}

#[derive(Clone)]
pub(crate) enum Str {
    Const(Arc<[u8]>),
    Load(Place),
    Call(Box<Call>),
}

#[derive(Clone)]
pub(crate) enum Cond {
    Const(bool),
    /// Neither zero nor missing.
    True(Num),
    Missing(Num),
    Not(Box<Cond>),
    All(Vec<Cond>),
    Any(Vec<Cond>),
    Numbers(CompareOp, Num, Num),
    Texts(CompareOp, Str, Str),
}

#[derive(Clone)]
pub(crate) enum Expr {
    Num(Num),
    Str(Str),
    Omitted,
}

pub(crate) type Closure =
    dyn for<'a> Fn(&mut functions::Call<'a, '_>) -> Result<Value<'a>> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Callee {
    Number(fn(&mut functions::Call<'_, '_>) -> Result<f64>),
    Text(for<'a> fn(&mut functions::Call<'a, '_>) -> Result<Text<'a>>),
    Routine(fn(&mut functions::Call<'_, '_>) -> Result<()>),
    /// A body that holds something resolved at compile time, such as a format.
    Closure(Arc<Closure>),
}

/// How a call's invalid argument is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Complaint {
    Argument,
    /// Text that an automatic conversion could not read.
    Data,
    /// A value that the DS2 type of the call's name cannot hold.
    Overflow,
    /// Only `_ERROR_` is set.
    Silent,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub complaint: Complaint,
    pub name: &'static str,
    pub callee: Callee,
    pub arguments: Vec<Expr>,
    pub effect: Effect,
    pub site: usize,
    /// For a call whose arguments are all numbers: see [`functions::Kernel`].
    pub kernel: Option<Arc<Kernel>>,
    /// Whether the body may overwrite an argument, even one that is no variable.
    pub changes_arguments: bool,
}

pub(crate) type Kernel = dyn Fn(&[&[f64]], &mut [f64]) + Send + Sync;

impl Num {
    pub fn variable(variable: VarId) -> Self {
        Num::Load(Place::Variable(variable))
    }

    pub fn as_variable(&self) -> Option<VarId> {
        if let Num::Load(Place::Variable(variable)) = self {
            Some(*variable)
        } else {
            None
        }
    }
}

impl Str {
    pub fn as_variable(&self) -> Option<VarId> {
        if let Str::Load(Place::Variable(variable)) = self {
            Some(*variable)
        } else {
            None
        }
    }
}

impl Expr {
    pub fn as_variable(&self) -> Option<VarId> {
        match self {
            Expr::Num(number) => number.as_variable(),
            Expr::Str(text) => text.as_variable(),
            Expr::Omitted => None,
        }
    }

    pub fn as_place(&self) -> Option<&Place> {
        if let Expr::Num(Num::Load(place)) | Expr::Str(Str::Load(place)) = self {
            Some(place)
        } else {
            None
        }
    }

    pub fn as_constant(&self) -> Option<Value<'_>> {
        match self {
            Expr::Num(Num::Const(number)) => Some(Value::Number(*number)),
            Expr::Str(Str::Const(text)) => Some(Value::Text(Text::new(text))),
            Expr::Omitted => Some(Value::Omitted),
            _ => None,
        }
    }
}

impl Cond {
    pub fn negated(self) -> Self {
        match self {
            Cond::Const(truth) => Cond::Const(!truth),
            Cond::Not(inner) => *inner,
            other => Cond::Not(Box::new(other)),
        }
    }
}
