//! CASL's conversions and operators.

use std::cmp::Ordering;

use caslet_actions::{ActionValue as Value, Dictionary};
use caslet_syntax::casl::{Operator, Type};
use caslet_values::formats::{parse_number, write_best};
use caslet_values::functions::like::Pattern;
use caslet_values::{Error, MISSING, OwnedValue, Result, compare_text, missing};

/// The most items that a range, an index or an operator may give a list.
pub(super) const MAX_ITEMS: usize = 10_000_000;
const MAX_NESTING: usize = 1_000;
const MAX_TEXT_BYTES: usize = caslet_values::MAX_VARCHAR_LENGTH as usize;

pub(super) fn mismatch(wanted: &str, found: &Value) -> Error {
    Error::user(format!(
        "Expected {wanted}, but found a value of type {}.",
        found.type_name()
    ))
}

pub(super) fn number(value: &Value) -> Result<f64> {
    match value {
        Value::Null => Ok(MISSING),
        Value::Bool(flag) => Ok(f64::from(*flag)),
        Value::Integer(integer) => Ok(*integer as f64),
        Value::Number(number) => Ok(*number),
        Value::Text(text) => parse_number(text.as_bytes())
            .ok_or_else(|| Error::user(format!("The string '{text}' is not a number."))),
        other => Err(mismatch("a number", other)),
    }
}

pub(super) fn integer(value: &Value) -> Result<i64> {
    match value {
        Value::Integer(integer) => Ok(*integer),
        Value::Text(text) if let Ok(integer) = text.trim().parse() => Ok(integer),
        other => match number(other)? {
            real if real.abs() < i64::MAX as f64 => Ok(real as i64),
            _ => Err(Error::user(format!(
                "Expected an integer, but found {}.",
                text(other)
            ))),
        },
    }
}

pub(super) fn is_true(value: &Value) -> Result<bool> {
    match value {
        Value::Text(text)
            if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") =>
        {
            Ok(text.len() == 4)
        }
        Value::List(_) | Value::Dictionary(_) | Value::Table(_) => Ok(length(value) > 0),
        other => number(other).map(missing::is_true),
    }
}

pub(super) fn length(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::List(items) => items.len(),
        Value::Dictionary(entries) => entries.len(),
        Value::Table(table) => table.row_count(),
        _ => 1,
    }
}

/// A value as PRINT shows it.
pub(super) fn text(value: &Value) -> String {
    let braced = |items: Vec<String>| format!("{{{}}}", items.join(","));
    match value {
        Value::Null => String::new(),
        Value::Number(number) => {
            let mut digits = Vec::new();
            write_best(*number, 12, &mut digits);
            String::from_utf8_lossy(digits.trim_ascii()).into_owned()
        }
        Value::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::List(items) => braced(items.iter().map(text).collect()),
        Value::Dictionary(entries) => braced(
            entries
                .iter()
                .map(|(key, value)| format!("{key}={}", text(value)))
                .collect(),
        ),
        Value::Table(table) => format!("Table {}", table.name),
        other => other.to_string(),
    }
}

/// A list's items, a dictionary's values, or the value itself.
pub(super) fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::List(items) => items,
        Value::Dictionary(entries) => entries.iter().map(|(_, value)| value.clone()).collect(),
        other => vec![other],
    }
}

pub(super) fn owned(value: &Value, as_text: bool) -> Result<OwnedValue> {
    match value {
        Value::List(_) | Value::Dictionary(_) | Value::Table(_) => {
            Err(mismatch("a number or a string", value))
        }
        Value::Blob(bytes) if as_text => Ok(OwnedValue::Text(bytes.clone())),
        _ if as_text => Ok(text(value).into()),
        _ => number(value).map(OwnedValue::Number),
    }
}

/// Bytes that are not UTF-8, such as a digest, stay whole as a blob.
pub(super) fn from_owned(value: OwnedValue) -> Value {
    match value {
        OwnedValue::Number(number) => Value::Number(number),
        OwnedValue::Text(bytes) => String::from_utf8(bytes)
            .map_or_else(|invalid| Value::Blob(invalid.into_bytes()), Value::Text),
    }
}

pub(super) fn is_text(value: &Value) -> bool {
    matches!(value, Value::Text(_) | Value::Blob(_))
}

pub(super) fn cast(value: &Value, wanted: Type) -> Result<Value> {
    Ok(match wanted {
        Type::Boolean => is_true(value)?.into(),
        Type::Integer => integer(value)?.into(),
        Type::Double => number(value)?.into(),
        Type::Text => text(value).into(),
    })
}

pub(super) fn compare(left: &Value, right: &Value) -> Result<Ordering> {
    Ok(match (left, right) {
        (Value::Integer(left), Value::Integer(right)) => left.cmp(right),
        (Value::Text(left), Value::Text(right)) => compare_text(left.as_bytes(), right.as_bytes()),
        (Value::Blob(left), Value::Blob(right)) => left.cmp(right),
        (Value::List(left), Value::List(right)) => {
            let first = left
                .iter()
                .zip(right)
                .map(|(left, right)| compare(left, right))
                .find(|order| order != &Ok(Ordering::Equal));
            first.transpose()?.unwrap_or(left.len().cmp(&right.len()))
        }
        _ => missing::compare(number(left)?, number(right)?),
    })
}

/// Values that cannot be compared are not equal.
pub(super) fn equal(left: &Value, right: &Value) -> bool {
    compare(left, right).map_or_else(|_| left == right, Ordering::is_eq)
}

/// Every operator but AND and OR, which may skip their right side.
pub(super) fn apply(operator: Operator, left: Value, right: Value) -> Result<Value> {
    use Operator::{Add, Compare, Contains, Greatest, In, Join, Least, Like, Range, Subtract};
    Ok(match (operator, left) {
        (Compare([less, same, greater]), left) if less == greater => {
            (equal(&left, &right) == same).into()
        }
        (Compare(holds), left) => holds[(compare(&left, &right)? as i8 + 1) as usize].into(),
        (In, left) => items(right).iter().any(|item| equal(&left, item)).into(),
        (Contains, Value::List(items)) => items.iter().any(|item| equal(item, &right)).into(),
        (Contains, left) => text(&left).contains(&text(&right)).into(),
        (Like, left) => Pattern::new(text(&right).as_bytes(), None)?
            .matches(text(&left).as_bytes())
            .into(),
        (Range, left) => {
            let (from, to) = (integer(&left)?, integer(&right)?);
            check_length(usize::try_from(to.saturating_sub(from)).unwrap_or(0))?;
            Value::List((from..=to).map(Value::Integer).collect())
        }
        (Join | Add, Value::Dictionary(entries)) => match right {
            Value::Dictionary(added) => merged(entries, &added).into(),
            other => return Err(mismatch("a dictionary", &other)),
        },
        (Join | Add, Value::List(mut list)) => {
            match right {
                Value::List(added) => list.extend(added),
                added => list.push(added),
            }
            check_length(list.len())?;
            Value::List(list)
        }
        (Subtract, Value::List(mut list)) => {
            let removed = items(right);
            list.retain(|item| !removed.iter().any(|other| equal(item, other)));
            Value::List(list)
        }
        (Join, left) => {
            let joined = (if let Value::Text(text) = left {
                text
            } else {
                text(&left)
            }) + &text(&right);
            if joined.len() > MAX_TEXT_BYTES {
                return Err(Error::resource(format!(
                    "A string is longer than {MAX_TEXT_BYTES} bytes."
                )));
            }
            joined.into()
        }
        (Least | Greatest, left) => {
            if compare(&left, &right)?.is_lt() == (operator == Least) {
                left
            } else {
                right
            }
        }
        (_, left) => arithmetic(operator, &left, &right)?,
    })
}

pub(super) fn merged(entries: Dictionary, added: &Dictionary) -> Dictionary {
    added.iter().fold(entries, |entries, (key, value)| {
        entries.with(key, value.clone())
    })
}

/// Checks a value that is to stand `depth` levels inside another. A loop could otherwise wrap or double one for ever.
pub(super) fn check_size(value: &Value, depth: usize) -> Result<()> {
    fn count(value: &Value, depth: usize, items: &mut usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Error::resource(format!(
                "Lists and dictionaries are nested more than {MAX_NESTING} deep."
            )));
        }
        let inner = |value| {
            *items += 1;
            check_length(*items)?;
            count(value, depth + 1, items)
        };
        match value {
            Value::List(list) => list.iter().try_for_each(inner),
            Value::Dictionary(entries) => {
                entries.iter().map(|(_, value)| value).try_for_each(inner)
            }
            _ => Ok(()),
        }
    }
    count(value, depth, &mut 0)
}

pub(super) fn check_length(length: usize) -> Result<()> {
    if length > MAX_ITEMS {
        Err(Error::resource(format!(
            "A list has more than {MAX_ITEMS} items."
        )))
    } else {
        Ok(())
    }
}

/// Integers stay exact until they overflow or are divided.
fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    let exact = match (operator, left, right) {
        (Operator::Add, Value::Integer(left), Value::Integer(right)) => left.checked_add(*right),
        (Operator::Subtract, Value::Integer(left), Value::Integer(right)) => {
            left.checked_sub(*right)
        }
        (Operator::Multiply, Value::Integer(left), Value::Integer(right)) => {
            left.checked_mul(*right)
        }
        _ => None,
    };
    let (left, right) = (number(left)?, number(right)?);
    let real = match operator {
        _ if left.is_nan() || right.is_nan() => MISSING,
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
        _ => left.powf(right),
    };
    Ok(exact.map_or(Value::Number(missing::or_missing(real)), Value::Integer))
}
