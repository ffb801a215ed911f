//! The interpreter's expressions, and the calls that both back ends make.

use caslet_values::{Error, MISSING, Result, Text, Value, compare_text, functions, missing};

use super::{Location, Machine};
use crate::ir::{Call, Callee, Cond, Elements, Expr, Num, Operator, Place, Str};

/// Calls with more arguments than this put them on the heap.
const FEW_ARGUMENTS: usize = 6;

impl<'r> Machine<'r> {
    #[inline]
    pub(crate) fn locate(&mut self, place: &Place) -> Result<Location> {
        let program = self.program;
        let (array, subscripts, span) = match place {
            Place::Variable(variable) => {
                return Ok(Location {
                    variable: *variable,
                    slot: program[*variable].slot,
                });
            }
            Place::Element {
                array,
                subscripts,
                span,
            } => (&program.arrays[*array], subscripts, *span),
        };
        let mut offset = 0;
        for (dimension, subscript) in array.dimensions.iter().zip(subscripts) {
            let subscript = self.number(subscript)?;
            let index = (subscript as i64).wrapping_sub(dimension.lower) as usize;
            if subscript.is_nan() || index >= dimension.extent {
                return Err(self.subscript_error(&array.name, subscript).at(span));
            }
            offset = offset * dimension.extent + index;
        }
        Ok(match &array.elements {
            Elements::Variables(variables) => Location {
                variable: variables[offset],
                slot: program[variables[offset]].slot,
            },
            Elements::Temporary(variable) => Location {
                variable: *variable,
                slot: program[*variable].slot + offset * program[*variable].words(),
            },
        })
    }

    #[cold]
    pub(crate) fn subscript_error(&self, array: &str, subscript: f64) -> Error {
        let subscript = if subscript.is_nan() {
            "missing".to_owned()
        } else {
            subscript.to_string()
        };
        Error::user(format!(
            "Array subscript out of range: the subscript of {array} is {subscript}."
        ))
    }

    pub(crate) fn number(&mut self, number: &Num) -> Result<f64> {
        Ok(match number {
            Num::Const(number) => *number,
            Num::Load(place) => {
                let slot = self.locate(place)?.slot;
                self.frame.number(slot)
            }
            Num::Arithmetic(first, rest) => {
                let mut left = self.number(first)?;
                for term in rest {
                    let right = self.number(&term.operand)?;
                    let result = match term.operator {
                        Operator::Add | Operator::Accumulate => left + right,
                        Operator::Subtract => left - right,
                        Operator::Multiply => left * right,
                        Operator::Divide => left / right,
                    };
                    left = if result.is_finite() {
                        result
                    } else {
                        self.arithmetic_fault(term.operator, left, right, term.site)
                    };
                }
                left
            }
            Num::Truth(condition) => f64::from(self.test(condition)?),
            Num::Call(call) => match self.call(call)? {
                Value::Number(number) => number,
                _ => MISSING,
            },
        })
    }

    pub(crate) fn text(&mut self, text: &Str) -> Result<Text<'r>> {
        Ok(match text {
            // SAFETY: every expression belongs to the program, which outlives the machine.
            Str::Const(bytes) => Text::new(unsafe { &*std::ptr::from_ref(&**bytes) }),
            Str::Load(place) => {
                let Location { variable, slot } = self.locate(place)?;
                self.frame.text(slot, self.program[variable].column.kind)
            }
            Str::Call(call) => match self.call(call)? {
                Value::Text(text) => text,
                _ => Text::EMPTY,
            },
        })
    }

    #[inline]
    pub(crate) fn value(&mut self, value: &Expr) -> Result<Value<'r>> {
        Ok(match value {
            Expr::Num(number) => Value::Number(self.number(number)?),
            Expr::Str(text) => Value::Text(self.text(text)?),
            Expr::Omitted => Value::Omitted,
        })
    }

    pub(crate) fn test(&mut self, condition: &Cond) -> Result<bool> {
        Ok(match condition {
            Cond::Const(truth) => *truth,
            Cond::True(number) => missing::is_true(self.number(number)?),
            Cond::Missing(number) => self.number(number)?.is_nan(),
            Cond::Not(inner) => !self.test(inner)?,
            Cond::All(parts) | Cond::Any(parts) => {
                let deciding = matches!(condition, Cond::Any(_));
                for part in parts {
                    if self.test(part)? == deciding {
                        return Ok(deciding);
                    }
                }
                !deciding
            }
            Cond::Numbers(comparison, left, right) => {
                let program = self.program;
                let order =
                    missing::compare(self.number(left)?, self.number(right)?).then_with(|| {
                        match program.residues(left, right) {
                            Some((left, right)) => self.get(left).compare(self.get(right)),
                            None => std::cmp::Ordering::Equal,
                        }
                    });
                comparison.holds(order)
            }
            Cond::Texts(comparison, left, right) => comparison.holds(compare_text(
                self.text(left)?.stored(),
                self.text(right)?.stored(),
            )),
        })
    }

    pub(crate) fn call(&mut self, call: &Call) -> Result<Value<'r>> {
        self.with_values(&call.arguments, |machine, arguments| {
            machine.invoke(call, arguments)
        })
    }

    #[inline]
    pub(crate) fn with_values<T>(
        &mut self,
        expressions: &[Expr],
        work: impl FnOnce(&mut Self, &mut [Value<'r>]) -> Result<T>,
    ) -> Result<T> {
        let mut few = [Value::Omitted; FEW_ARGUMENTS];
        let mut many;
        let values = match few.get_mut(..expressions.len()) {
            Some(few) => few,
            None => {
                many = vec![Value::Omitted; expressions.len()];
                &mut many[..]
            }
        };
        for (value, expression) in values.iter_mut().zip(expressions) {
            *value = self.value(expression)?;
        }
        work(self, values)
    }

    pub(crate) fn invoke(&mut self, call: &Call, arguments: &mut [Value<'r>]) -> Result<Value<'r>> {
        let mut result = Value::Omitted;
        self.invoke_with(call, arguments, |context| {
            result = match &call.callee {
                Callee::Number(body) => Value::Number(body(context)?),
                Callee::Text(body) => Value::Text(body(context)?),
                Callee::Routine(body) => body(context).map(|()| Value::Omitted)?,
                Callee::Closure(body) => body(context)?,
            };
            Ok(matches!(result, Value::Number(number) if number.is_nan()))
        })?;
        Ok(result)
    }

    /// `body` keeps the result, and says whether it is a missing number.
    #[inline(always)]
    pub(crate) fn invoke_with(
        &mut self,
        call: &Call,
        arguments: &mut [Value<'r>],
        body: impl FnOnce(&mut functions::Call<'r, '_>) -> Result<bool>,
    ) -> Result<()> {
        let mut context = functions::Call {
            args: arguments,
            scratch: self.scratch.arena(),
            site: &mut self.sites[call.site],
            step: &mut self.step_state,
            settings: &self.program.settings,
            host: self.environment.host,
            notice: None,
        };
        match (body(&mut context), context.notice) {
            (Ok(_), None) => {}
            (Ok(is_missing), Some(notice)) => self.notice(notice, call, arguments, is_missing),
            (Err(error), _) => return Err(error.at(self.program.sites[call.site])),
        }
        Ok(())
    }
}
