//! Evaluates expressions, and reads and writes variables and their parts.

use std::borrow::Cow;

use caslet_actions::{ActionValue as Value, Dictionary};
use caslet_syntax::casl::{Expr, ExprKind, Item, Operator, Selector};
use caslet_values::{Error, MISSING, Message, Result, nearest_name};

use super::values::{self, check_length, check_size, compare, integer, is_true, mismatch, text};
use super::{Interpreter, tables};

impl Interpreter<'_> {
    pub(super) fn evaluate(&mut self, expr: &Expr) -> Result<Value> {
        stacker::maybe_grow(256 << 10, 4 << 20, || self.compute(expr))
            .map_err(|error| error.at(expr.span))
    }

    pub(super) fn holds(&mut self, condition: &Expr) -> Result<bool> {
        is_true(&self.evaluate(condition)?).map_err(|error| error.at(condition.span))
    }

    /// Where a name is wanted, a word that is no variable stands for itself.
    pub(super) fn name_or_text(&mut self, expr: &Expr) -> Result<String> {
        match &expr.kind {
            ExprKind::Variable(name) if self.variable(name).is_none() => Ok(name.clone()),
            _ => Ok(text(&self.evaluate(expr)?).trim_end().to_owned()),
        }
    }

    fn compute(&mut self, expr: &Expr) -> Result<Value> {
        Ok(match &expr.kind {
            ExprKind::Bool(flag) => Value::Bool(*flag),
            ExprKind::Integer(integer) => Value::Integer(*integer),
            ExprKind::Constant(constant) => {
                values::from_owned(constant.value(&self.session.settings())?)
            }
            ExprKind::Omitted => Value::Null,
            ExprKind::Variable(_) | ExprKind::Select(..) => {
                return self.inspect(expr, |value| value.into_owned());
            }
            ExprKind::Braces(items) => {
                let value = if items.iter().all(|item| item.key.is_empty()) {
                    let values = items.iter().map(|item| self.evaluate(&item.value));
                    Value::List(values.collect::<Result<_>>()?)
                } else {
                    self.dictionary(items)?.into()
                };
                check_size(&value, 0)?;
                value
            }
            ExprKind::Call(name, arguments) => self.call(name, arguments)?,
            ExprKind::Cast(wanted, inner) => values::cast(&self.evaluate(inner)?, *wanted)?,
            ExprKind::Negate(inner) => {
                values::apply(Operator::Subtract, Value::Integer(0), self.evaluate(inner)?)?
            }
            ExprKind::Not(inner) => Value::Bool(!self.holds(inner)?),
            ExprKind::Between(parts) => {
                let value = self.evaluate(&parts[0])?;
                Value::Bool(
                    compare(&value, &self.evaluate(&parts[1])?)?.is_ge()
                        && compare(&value, &self.evaluate(&parts[2])?)?.is_le(),
                )
            }
            ExprKind::Chain(first, rest) => {
                let mut value = self.evaluate(first)?;
                for (operator, right) in rest {
                    value = match operator {
                        Operator::And => Value::Bool(is_true(&value)? && self.holds(right)?),
                        Operator::Or => Value::Bool(is_true(&value)? || self.holds(right)?),
                        _ => values::apply(*operator, value, self.evaluate(right)?)?,
                    };
                }
                value
            }
        })
    }

    /// An item without a key is a dictionary to merge in, or a name that is a flag.
    pub(super) fn dictionary(&mut self, items: &[Item]) -> Result<Dictionary> {
        let mut entries = Dictionary::new();
        for Item { key, value } in items {
            match (&key[..], &value.kind) {
                ([], ExprKind::Variable(name)) if self.variable(name).is_none() => {
                    entries.insert(name, true)
                }
                ([], _) => match self.evaluate(value)? {
                    Value::Dictionary(added) => entries = values::merged(entries, &added),
                    other => entries.insert(&(entries.len() + 1).to_string(), other),
                },
                ([first, rest @ ..], _) => {
                    let value = self.evaluate(value)?;
                    check_size(&Value::Null, key.len())?;
                    *rest.iter().try_fold(entries.entry(first), |part, key| {
                        part_mut(part, &key.as_str().into())
                    })? = value;
                }
            }
        }
        Ok(entries)
    }

    pub(super) fn variable(&self, name: &str) -> Option<&Value> {
        let local = || self.calls.last()?.variables.get(name);
        self.rows
            .last()
            .and_then(|row| row.get(name))
            .or_else(local)
            .or_else(|| self.globals.get(name))
    }

    /// Assigning in a function makes a local variable, unless a GLOBAL statement named it.
    pub(super) fn scope_of(&mut self, name: &str) -> &mut Dictionary {
        match self.calls.last_mut() {
            Some(call)
                if !call
                    .globals
                    .iter()
                    .any(|global| global.eq_ignore_ascii_case(name)) =>
            {
                &mut call.variables
            }
            _ => &mut self.globals,
        }
    }

    /// Looks at a value, without copying the variable that it is a part of.
    pub(super) fn inspect<T>(
        &mut self,
        expr: &Expr,
        look: impl FnOnce(Cow<'_, Value>) -> T,
    ) -> Result<T> {
        let (base, selectors) = split(expr);
        let (keys, rest) = self.keys(selectors)?;
        let computed;
        let mut value = Cow::Borrowed(match &base.kind {
            ExprKind::Variable(name) => {
                let known = || {
                    self.globals
                        .iter()
                        .chain(self.rows.iter().flat_map(Dictionary::iter))
                        .map(|(name, _)| name)
                };
                match self.variable(name) {
                    Some(value) => value,
                    None if selectors.is_empty() && self.rows.is_empty() => {
                        let help = nearest_name(name, known())
                            .map(|near| format!(" Did you mean {near}?"))
                            .unwrap_or_default();
                        let warning = format!(
                            "Variable '{name}' is uninitialized. It has been set to missing.{help}"
                        );
                        self.session.log(Message::warning(warning).at(base.span));
                        &Value::Number(MISSING)
                    }
                    None => {
                        return Err(Error::user(format!("Variable '{name}' is uninitialized."))
                            .at(base.span)
                            .suggesting(name, known()));
                    }
                }
            }
            _ => {
                computed = self.evaluate(base)?;
                &computed
            }
        });
        for key in &keys {
            value = match value {
                Cow::Borrowed(whole) => part(whole, key)?,
                Cow::Owned(whole) => Cow::Owned(part(&whole, key)?.into_owned()),
            };
        }
        if rest.is_empty() {
            return Ok(look(value));
        }
        let value = value.into_owned();
        rest.iter()
            .try_fold(value, |value, selector| self.select(&value, selector))
            .map(|value| look(Cow::Owned(value)))
    }

    /// The leading fields and indexes, and the selectors after them.
    fn keys<'e>(&mut self, mut selectors: &'e [Selector]) -> Result<(Vec<Value>, &'e [Selector])> {
        let mut keys = Vec::new();
        while let [first, rest @ ..] = selectors {
            keys.push(match first {
                Selector::Field(name) => name.as_str().into(),
                Selector::Index(index) => self.evaluate(index)?,
                _ => break,
            });
            selectors = rest;
        }
        Ok((keys, selectors))
    }

    fn select(&mut self, value: &Value, selector: &Selector) -> Result<Value> {
        match (selector, value) {
            (Selector::Field(name), _) => part(value, &name.as_str().into()).map(Cow::into_owned),
            (Selector::Index(index), _) => part(value, &self.evaluate(index)?).map(Cow::into_owned),
            (Selector::Cells(rows, columns), Value::Table(table)) => {
                tables::cells(table, &self.evaluate(rows)?, &self.evaluate(columns)?)
            }
            (Selector::Cells(outer, inner), _) => part(
                &*part(value, &self.evaluate(outer)?)?,
                &self.evaluate(inner)?,
            )
            .map(Cow::into_owned),
            (Selector::Where(condition), Value::Table(table)) => {
                self.filter(table, condition).map(Value::from)
            }
            (Selector::Compute(column, cell), Value::Table(table)) => {
                self.add_column(table, column, cell).map(Value::from)
            }
            (_, other) => Err(mismatch("a result table", other)),
        }
    }

    /// The variable that `target` names and the keys into it.
    fn path<'e>(&mut self, target: &'e Expr) -> Result<(&'e str, Vec<Value>)> {
        let (base, selectors) = split(target);
        let (mut keys, rest) = self.keys(selectors)?;
        match (&base.kind, rest) {
            (ExprKind::Variable(name), []) => Ok((name, keys)),
            (ExprKind::Variable(name), [Selector::Cells(outer, inner)]) => {
                keys.extend([self.evaluate(outer)?, self.evaluate(inner)?]);
                Ok((name, keys))
            }
            _ => Err(Error::user("Expected a variable, or a part of one.").at(target.span)),
        }
    }

    /// The value at `keys`, which is made if it is absent. A part of a global variable is changed in place.
    fn value_mut(&mut self, name: &str, keys: &[Value], is_part: bool) -> Result<&mut Value> {
        let is_global = is_part
            && self
                .calls
                .last()
                .is_none_or(|call| call.variables.get(name).is_none())
            && self.globals.get(name).is_some();
        check_size(&Value::Null, keys.len())?;
        let scope = if is_global {
            &mut self.globals
        } else {
            self.scope_of(name)
        };
        keys.iter().try_fold(scope.entry(name), part_mut)
    }

    pub(super) fn assign(&mut self, target: &Expr, value: Value) -> Result<()> {
        let (name, keys) = self.path(target)?;
        if !keys.is_empty() {
            check_size(&value, keys.len())?;
        }
        *self.value_mut(name, &keys, !keys.is_empty())? = value;
        Ok(())
    }

    pub(super) fn change(&mut self, target: &Expr) -> Result<&mut Value> {
        let (name, keys) = self.path(target)?;
        self.value_mut(name, &keys, true)
    }

    pub(super) fn delete(&mut self, target: &Expr) -> Result<()> {
        let (name, mut keys) = self.path(target)?;
        let Some(key) = keys.pop() else {
            self.scope_of(name).remove(name);
            return Ok(());
        };
        match self.value_mut(name, &keys, true)? {
            Value::Dictionary(entries) => drop(entries.remove(&text(&key))),
            Value::List(items) => drop(items.remove(place(&key, items.len())?)),
            other => return Err(mismatch("a dictionary or a list", other)),
        }
        Ok(())
    }
}

fn split(expr: &Expr) -> (&Expr, &[Selector]) {
    match &expr.kind {
        ExprKind::Select(base, selectors) => (base, selectors),
        _ => (expr, &[]),
    }
}

/// The zero-based place of an index, which counts from 1.
pub(super) fn place(index: &Value, length: usize) -> Result<usize> {
    let index = integer(index)?;
    let found = usize::try_from(index)
        .ok()
        .filter(|index| (1..=length).contains(index));
    found.map(|index| index - 1).ok_or_else(|| {
        Error::user(format!(
            "The index {index} is out of range: there are {length} items."
        ))
    })
}

fn part<'v>(whole: &'v Value, key: &Value) -> Result<Cow<'v, Value>> {
    Ok(match (whole, key) {
        (Value::Table(table), _) => Cow::Owned(tables::part(table, key)?),
        (Value::Dictionary(entries), Value::Text(key)) => {
            Cow::Borrowed(entries.get(key).ok_or_else(|| {
                Error::user(format!("The dictionary has no key '{key}'."))
                    .suggesting(key, entries.iter().map(|(name, _)| name))
            })?)
        }
        (Value::Dictionary(_), Value::List(keys)) if keys.iter().all(values::is_text) => {
            let entry = |key| Ok((text(key), part(whole, key)?.into_owned()));
            Cow::Owned(
                keys.iter()
                    .map(entry)
                    .collect::<Result<Dictionary>>()?
                    .into(),
            )
        }
        (Value::Dictionary(_) | Value::List(_), Value::List(keys)) => Cow::Owned(Value::List(
            keys.iter()
                .map(|key| part(whole, key).map(Cow::into_owned))
                .collect::<Result<_>>()?,
        )),
        (Value::Dictionary(entries), _) => Cow::Borrowed(
            entries
                .get_at(place(key, entries.len())?)
                .map_or(&Value::Null, |(_, value)| value),
        ),
        (Value::List(items), _) => Cow::Borrowed(&items[place(key, items.len())?]),
        (other, _) => return Err(mismatch("a dictionary, a list or a result table", other)),
    })
}

/// What is not yet a dictionary or a list becomes one, by the type of the key.
fn part_mut<'v>(whole: &'v mut Value, key: &Value) -> Result<&'v mut Value> {
    match (&*whole, key) {
        (Value::Table(_), _) => {
            return Err(Error::unsupported("assigning to a part of a result table"));
        }
        (Value::Dictionary(_), _) => {}
        (Value::List(items), _) if !items.is_empty() => {}
        (_, Value::Text(_)) => *whole = Dictionary::new().into(),
        _ => *whole = Value::List(Vec::new()),
    }
    match whole {
        Value::Dictionary(entries) => {
            let by_place = place(key, entries.len())
                .ok()
                .filter(|_| !values::is_text(key))
                .and_then(|place| entries.get_at(place));
            let name = by_place.map_or_else(|| text(key), |(name, _)| name.to_owned());
            Ok(entries.entry(&name))
        }
        Value::List(items) => {
            let length = items.len().max(usize::try_from(integer(key)?).unwrap_or(0));
            check_length(length)?;
            items.resize(length, Value::Null);
            Ok(&mut items[place(key, length)?])
        }
        other => Err(mismatch("a dictionary or a list", other)),
    }
}
