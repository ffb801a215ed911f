//! Computes expressions a batch at a time, by SAS's rules.

mod call;
mod choice;
mod compare;
mod convert;
mod format;
mod keys;
mod numbers;
mod text;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use arrow::compute::take;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray, UInt32Array};
use arrow_buffer::BooleanBuffer;
pub use call::CallStates;
use caslet_columns::arrow_error;
use caslet_values::{Cancel, Error, Host, Message, Result, Settings, Text, Value, locked};
pub use choice::true_rows;
pub use compare::test_each;
pub use convert::fill_nulls;
pub use format::Conversion;
pub use keys::ValueSet;

use crate::plan::{Expr, Op, Shared, Subquery, Type};

/// What a statement's threads share. It is the host of pure functions, whose notes it keeps once each.
pub struct Environment {
    pub settings: Arc<Settings>,
    pub cancel: Cancel,
    notes: Mutex<BTreeSet<String>>,
}

impl Environment {
    pub fn new(host: &dyn Host) -> Self {
        Self {
            settings: host.settings(),
            cancel: host.cancel().clone(),
            notes: Mutex::default(),
        }
    }

    pub fn note(&self, text: String) {
        locked(&self.notes).insert(text);
    }

    pub fn take_notes(&self) -> BTreeSet<String> {
        std::mem::take(&mut locked(&self.notes))
    }
}

impl Host for Environment {
    fn settings(&self) -> Arc<Settings> {
        self.settings.clone()
    }

    fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    fn log(&self, message: Message) {
        self.note(message.text);
    }
}

/// What only the session's thread can do.
pub trait Serial {
    fn host(&self) -> &dyn Host;

    fn states(&self) -> &RefCell<CallStates>;

    /// Runs a subquery for one row, whose argument values are `arguments`.
    fn answer(&self, subquery: &Shared<Subquery>, arguments: Vec<Expr>) -> Result<Expr>;
}

/// A value for each row, or one for them all.
#[derive(Clone)]
pub struct Values {
    pub array: ArrayRef,
    pub is_scalar: bool,
}

impl Values {
    fn new(array: impl Array + 'static, is_scalar: bool) -> Self {
        Self {
            array: Arc::new(array),
            is_scalar,
        }
    }

    fn with(&self, array: ArrayRef) -> Self {
        Self {
            array,
            is_scalar: self.is_scalar,
        }
    }

    fn truths(truths: BooleanBuffer, is_scalar: bool) -> Self {
        Self::new(BooleanArray::new(truths, None), is_scalar)
    }

    fn numbers(&self) -> &[f64] {
        self.array.as_primitive::<Float64Type>().values()
    }

    fn texts(&self) -> &BinaryViewArray {
        self.array.as_binary_view()
    }

    #[inline]
    fn place(&self, row: usize) -> usize {
        if self.is_scalar { 0 } else { row }
    }

    pub fn into_array(self, rows: usize) -> Result<ArrayRef> {
        if self.is_scalar && rows != 1 {
            take(&self.array, &UInt32Array::from(vec![0; rows]), None).map_err(arrow_error)
        } else {
            Ok(self.array)
        }
    }
}

/// Reads computed values by row, as functions take them. A scalar's `stride` is zero.
enum Reader<'a> {
    Numbers {
        values: &'a [f64],
        stride: usize,
    },
    Texts {
        values: &'a BinaryViewArray,
        stride: usize,
        width: Option<usize>,
    },
    Omitted,
}

impl<'a> Reader<'a> {
    fn new(values: &'a Values, expr: &Expr) -> Self {
        let stride = usize::from(!values.is_scalar);
        match expr.ty {
            _ if matches!(expr.op, Op::Omitted) => Reader::Omitted,
            Type::Char(width) => Reader::Texts {
                values: values.texts(),
                stride,
                width: Some(width as usize),
            },
            Type::Varchar => Reader::Texts {
                values: values.texts(),
                stride,
                width: None,
            },
            _ => Reader::Numbers {
                values: values.numbers(),
                stride,
            },
        }
    }

    #[inline]
    fn value(&self, row: usize) -> Value<'a> {
        match self {
            Reader::Numbers { values, stride } => Value::Number(values[row * stride]),
            Reader::Texts { .. } => Value::Text(self.text(row)),
            Reader::Omitted => Value::Omitted,
        }
    }

    #[inline]
    fn text(&self, row: usize) -> Text<'a> {
        let Reader::Texts {
            values,
            stride,
            width,
        } = self
        else {
            return Text::EMPTY;
        };
        let bytes = values.value(row * stride);
        Text::padded(bytes, width.unwrap_or(bytes.len()))
    }
}

/// An operation's computed arguments.
struct Arguments<'e> {
    values: Vec<Values>,
    exprs: &'e [Expr],
    /// How many results to compute: one when all arguments are scalars.
    count: usize,
    is_scalar: bool,
}

impl Arguments<'_> {
    fn readers(&self) -> Vec<Reader<'_>> {
        self.values
            .iter()
            .zip(self.exprs)
            .map(|(values, expr)| Reader::new(values, expr))
            .collect()
    }
}

/// Some rows of a batch.
#[derive(Clone)]
pub struct Rows<'a> {
    arrays: &'a [ArrayRef],
    selection: Option<UInt32Array>,
    count: usize,
    environment: &'a Environment,
    serial: Option<&'a dyn Serial>,
}

impl<'a> Rows<'a> {
    pub fn new(
        arrays: &'a [ArrayRef],
        count: usize,
        environment: &'a Environment,
        serial: Option<&'a dyn Serial>,
    ) -> Self {
        Self {
            arrays,
            selection: None,
            count,
            environment,
            serial,
        }
    }

    /// `places` rise, and count within these rows.
    pub fn subset(&self, places: &[u32]) -> Self {
        if places.len() == self.count {
            return self.clone();
        }
        let selection = match &self.selection {
            Some(selection) => places
                .iter()
                .map(|&place| selection.value(place as usize))
                .collect(),
            None => places.to_vec(),
        };
        Self {
            selection: Some(selection.into()),
            count: places.len(),
            ..self.clone()
        }
    }

    pub fn array(&self, expr: &Expr) -> Result<ArrayRef> {
        self.evaluate(expr)?.into_array(self.count)
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Values> {
        self.compute(expr, false)
    }

    /// Text without trailing blanks, for users to whom its width does not matter.
    fn trimmed(&self, expr: &Expr) -> Result<Values> {
        let values = self.compute(expr, true)?;
        let is_trimmed =
            expr.ty != Type::Varchar || matches!(expr.op, Op::Call(_) | Op::Concat | Op::Key);
        Ok(if is_trimmed {
            values
        } else {
            text::without_trailing_blanks(values)
        })
    }

    fn arguments<'e>(&self, exprs: &'e [Expr], may_trim: bool) -> Result<Arguments<'e>> {
        let values: Vec<Values> = exprs
            .iter()
            .map(|expr| self.compute(expr, may_trim))
            .collect::<Result<_>>()?;
        let is_scalar = values.iter().all(|values| values.is_scalar);
        Ok(Arguments {
            values,
            exprs,
            count: if is_scalar { 1 } else { self.count },
            is_scalar,
        })
    }

    fn serial(&self) -> Result<&'a dyn Serial> {
        self.serial
            .ok_or_else(|| Error::internal("an expression left the session's thread"))
    }

    /// `may_trim` lets a text result leave out its trailing blanks.
    fn compute(&self, expr: &Expr, may_trim: bool) -> Result<Values> {
        let args = &expr.args[..];
        match &expr.op {
            Op::Slot(slot) => {
                let whole = &self.arrays[*slot];
                let array = self.selection.as_ref().map_or_else(
                    || Ok(whole.clone()),
                    |selection| take(whole, selection, None),
                );
                Ok(Values {
                    array: array.map_err(arrow_error)?,
                    is_scalar: false,
                })
            }
            Op::Column(_) | Op::Parameter(_) => {
                Err(Error::internal("a column of an SQL plan was not supplied"))
            }
            Op::Constant(array) => Ok(Values {
                array: array.clone(),
                is_scalar: true,
            }),
            Op::Omitted => self.evaluate(&Expr::missing(Type::Number)),
            Op::Convert => convert::convert(self, &args[0], &expr.ty),
            Op::Key if expr.ty == Type::Number => {
                Ok(keys::without_negative_zero(self.evaluate(&args[0])?))
            }
            Op::Key => self.trimmed(&args[0]),
            Op::IntegerKey => Ok(keys::integer_keys(&self.evaluate(&args[0])?)),
            Op::NullIfMissing => convert::null_if_missing(self.evaluate(&args[0])?, &expr.ty),
            Op::FillNulls => self
                .evaluate(&args[0])
                .and_then(|values| Ok(values.with(fill_nulls(&values.array, &expr.ty)?))),
            Op::Shorten(length) => Ok(numbers::shorten(&self.evaluate(&args[0])?, *length)),
            Op::Characters(most) => Ok(text::first_characters(
                &self.evaluate(&args[0])?,
                *most as usize,
            )),
            Op::Arithmetic(ops) => ops
                .iter()
                .zip(&args[1..])
                .try_fold(self.evaluate(&args[0])?, |left, (op, right)| {
                    Ok(numbers::arithmetic(*op, &left, &self.evaluate(right)?))
                }),
            Op::Exact(op) => {
                numbers::exact(*op, &self.evaluate(&args[0])?, &self.evaluate(&args[1])?)
            }
            Op::Negate => Ok(numbers::negate(&self.evaluate(&args[0])?)),
            Op::Concat => Ok(text::concat(&self.arguments(args, false)?, may_trim)),
            Op::Trim { leading, trailing } => Ok(text::trim(
                &self.arguments(args, false)?,
                *leading,
                *trailing,
            )),
            Op::Compare { op, unknown } => {
                compare::compare(*op, &self.arguments(args, true)?, *unknown)
            }
            Op::CompareTruncated(op) => Ok(compare::truncated(*op, &self.arguments(args, true)?)),
            Op::In { set, unknown } => set.test(&self.trimmed(&args[0])?, &args[0].ty, *unknown),
            Op::Like => text::like(&self.arguments(args, false)?),
            Op::Contains => Ok(text::contains(&self.arguments(args, false)?)),
            Op::SoundsLike => Ok(text::sounds_like(&self.arguments(args, true)?)),
            Op::IsMissing => self.compute(&args[0], true).map(|values| {
                Values::truths(
                    convert::missing_rows(&values.array, &args[0].ty),
                    values.is_scalar,
                )
            }),
            Op::And | Op::Or => choice::connect(self, args, matches!(expr.op, Op::And)),
            Op::Not => self.evaluate(&args[0]).and_then(|values| {
                Ok(Values::new(
                    arrow::compute::not(values.array.as_boolean()).map_err(arrow_error)?,
                    values.is_scalar,
                ))
            }),
            Op::Case => choice::case(self, args),
            Op::Coalesce => choice::coalesce(self, args),
            Op::Single
                if self.count > 0
                    && self
                        .evaluate(&args[1])?
                        .numbers()
                        .iter()
                        .any(|rows| *rows > 1.0) =>
            {
                Err(too_many_rows())
            }
            Op::Single => self.evaluate(&args[0]),
            Op::Call(site) => call::call(self, *site, args, may_trim),
            Op::Format(conversion) => {
                conversion.apply(&self.arguments(args, false)?, self.environment)
            }
            Op::Monotonic(place) => call::monotonic(self, *place),
            Op::Subquery(subquery) => call::subquery(self, subquery, expr),
        }
    }
}

pub fn too_many_rows() -> Error {
    Error::user("Subquery evaluated to more than one row.")
}
