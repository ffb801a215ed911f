//! Conditions that the database answers as SAS would.

use caslet_columns::unix_day;
use caslet_store::{Comparison, Literal, Predicate};
use caslet_values::{Error, Result};

use crate::dialect::{ANSI, Dialect, MYSQL, POSTGRES, SQLITE};
use crate::rows::text::{COMMON_DAYS, MICROS_PER_DAY, print_date, print_timestamp};
use crate::types::{Field, NARROW_DIGITS, SqlType};

/// Below this, every whole number is a double of its own.
const WHOLE_LIMIT: f64 = 9e15;
/// The most digits for which two decimals are never the same double.
const EXACT_DIGITS: u8 = 15;
/// Oracle's limit on a list.
const LONGEST_LIST: usize = 1000;

/// Refuses a user's piece of SQL that could end the statement that it is put in, or hide a part of it.
pub fn check_fragment(text: &str, what: &str, dialect: &Dialect) -> Result<()> {
    let refuse = |why: &str| {
        Err(Error::user(format!(
            "The {what} \"{text}\" is refused, since it {why}."
        )))
    };
    // Databases disagree on whether these end a string.
    if text.contains([';', '\0'])
        || text.contains("\\'")
        || text.contains("\\\"")
        || text.to_ascii_lowercase().contains("q'") && dialect.name == "oracle"
    {
        return refuse("holds a semicolon, or a backslash before a quote");
    }
    let (mut depth, mut closer, mut previous) = (0_usize, None, ' ');
    for next in text.chars() {
        match (closer, next) {
            (Some(end), _) => closer = Some(end).filter(|&end| end != next),
            (None, '\'' | '"') => closer = Some(next),
            (None, '`') if *dialect != POSTGRES => closer = Some(next),
            (None, '[') if dialect.quotes.0 == '[' || *dialect == SQLITE => closer = Some(']'),
            (None, '(') => depth += 1,
            (None, ')') if depth == 0 => {
                return refuse("closes a parenthesis that it did not open");
            }
            (None, ')') => depth -= 1,
            (None, '$') if !previous.is_ascii_alphabetic() || *dialect == POSTGRES => {
                return refuse("holds a dollar sign outside quotes");
            }
            (None, _)
                if matches!((previous, next), ('-', '-') | ('/', '*' | '/'))
                    || (next == '#' && *dialect == MYSQL) =>
            {
                return refuse("holds a comment");
            }
            _ => {}
        }
        previous = next;
    }
    if depth > 0 || closer.is_some() {
        refuse("leaves a parenthesis or a quote open")
    } else {
        Ok(())
    }
}

/// Holds where a value is not null and yet is read as missing. `Err` where SQL cannot tell.
pub fn unreadable(dialect: &Dialect, sql: &str, field: &Field) -> Result<Option<String>, ()> {
    let sql_type = field.sql_type;
    let is_inexact = sql_type.is_float() || sql_type == SqlType::Numeric;
    Ok(match dialect.name {
        "postgres" if sql_type.is_float() => {
            Some(format!("{sql} IN ('NaN', 'Infinity', '-Infinity')"))
        }
        "postgres" if sql_type.is_dated() => Some(format!("{sql} IN ('infinity', '-infinity')")),
        "postgres" if sql_type.is_number() && !sql_type.is_integer() => {
            Some(format!("scale({sql}) IS NULL"))
        }
        "mysql" if sql_type.is_dated() => Some(format!(
            "((YEAR({sql}) > 0 AND DAYOFMONTH({sql}) BETWEEN 1 AND DAYOFMONTH(LAST_DAY({sql}))) IS NOT TRUE)"
        )),
        "sqlite" if is_inexact => Some(format!("{sql} IN (9e999, -9e999)")),
        "mysql" | "sqlserver" | "teradata" | "saphana" => None,
        _ if is_inexact => return Err(()),
        "redshift" | "odbc" if sql_type.is_dated() => return Err(()),
        _ => None,
    })
}

/// How the database's comparison of a column with a constant relates to SAS's.
#[derive(Clone, Copy, PartialEq)]
enum Precision {
    Exact,
    /// Programs see the value rounded to a double.
    Rounded,
}

fn precision(field: &Field) -> Option<Precision> {
    match field.sql_type {
        _ if field.is_opaque => None,
        SqlType::Int16
        | SqlType::Int32
        | SqlType::Int64
        | SqlType::Date
        | SqlType::Decimal {
            digits: ..=EXACT_DIGITS,
            ..
        } => Some(Precision::Exact),
        SqlType::Float32
        | SqlType::Float64
        | SqlType::Decimal {
            digits: ..=NARROW_DIGITS,
            ..
        } => Some(Precision::Rounded),
        SqlType::Timestamp | SqlType::Instant => Some(Precision::Rounded),
        _ => None,
    }
}

/// A SAS number as a constant of the field's type. A timestamp is rounded down to microseconds.
fn number_literal(dialect: &Dialect, number: f64, field: &Field) -> Option<String> {
    if number != 0.0 && !(1e-15..WHOLE_LIMIT).contains(&number.abs()) {
        return None;
    }
    if !field.sql_type.is_dated() {
        return Some((number + 0.0).to_string());
    }
    // SQL Server compares its old DATETIME, which counts 300ths of a second, at more digits than it shows.
    let is_date = field.sql_type == SqlType::Date;
    if *dialect == ANSI
        || (!is_date && (dialect.name == "sqlserver" || number.abs() > 1e12))
        || (is_date && number.fract() != 0.0)
    {
        return None;
    }
    let (micros, mut text) = ((number * 1e6).floor() as i64, Vec::new());
    let day = unix_day(if is_date {
        number as i64
    } else {
        micros.div_euclid(MICROS_PER_DAY)
    });
    // Around the leap days that SAS lacks, two of the database's days are one of SAS's.
    if !(COMMON_DAYS.start + 1..700_000).contains(&day) {
        return None;
    }
    if is_date {
        print_date(day, None, &mut text)
    } else {
        print_timestamp(
            day * MICROS_PER_DAY + micros.rem_euclid(MICROS_PER_DAY),
            &mut text,
        )
    }?;
    Some(dialect.dated(field.sql_type, str::from_utf8(&text).ok()?))
}

/// Other text may be beyond the column's character set, which is an error in some databases.
fn text_literal(dialect: &Dialect, text: &str) -> Option<String> {
    (text.is_ascii() || *dialect == SQLITE).then(|| dialect.string(text))
}

/// A condition that holds at least for the rows for which `predicate` does. `None` is true.
pub fn condition(dialect: &Dialect, fields: &[Field], predicate: &Predicate) -> Option<String> {
    let tester = |column: &usize| {
        fields.get(*column).map(|field| Tester {
            dialect,
            field,
            name: dialect.quoted(&field.name),
        })
    };
    let joined = |parts: Vec<String>, word: &str| {
        (!parts.is_empty()).then(|| format!("({})", parts.join(word)))
    };
    match predicate {
        Predicate::And(parts) => joined(
            parts
                .iter()
                .filter_map(|part| condition(dialect, fields, part))
                .collect(),
            " AND ",
        ),
        Predicate::Or(parts) => joined(
            parts
                .iter()
                .map(|part| condition(dialect, fields, part))
                .collect::<Option<_>>()?,
            " OR ",
        ),
        Predicate::Missing { column } => tester(column)?.missing(),
        Predicate::NotMissing { column } => Some(format!("{} IS NOT NULL", tester(column)?.name)),
        Predicate::Compare {
            column,
            comparison,
            value,
        } => tester(column)?.compare(*comparison, value),
        Predicate::In { column, values } => tester(column)?.among(values),
    }
}

struct Tester<'a> {
    dialect: &'a Dialect,
    field: &'a Field,
    name: String,
}

impl Tester<'_> {
    fn is_plain_text(&self) -> bool {
        self.field.sql_type.is_string() && !self.field.is_opaque && *self.dialect != ANSI
    }

    fn missing(&self) -> Option<String> {
        let name = &self.name;
        if self.is_plain_text() {
            // In Oracle, empty text is null.
            return Some(format!("(RTRIM({name}) IS NULL OR RTRIM({name}) = '')"));
        }
        precision(self.field)?;
        Some(match unreadable(self.dialect, name, self.field).ok()? {
            Some(unreadable) => format!("({name} IS NULL OR {unreadable})"),
            None => format!("{name} IS NULL"),
        })
    }

    /// A collation may take more texts for equal than SAS does, but never fewer. Its order is of no use.
    fn among(&self, values: &[Literal]) -> Option<String> {
        if values.is_empty() || values.len() > LONGEST_LIST {
            return None;
        }
        if precision(self.field) == Some(Precision::Rounded) {
            let tests: Vec<String> = values
                .iter()
                .map(|value| self.compare(Comparison::Equal, value))
                .collect::<Option<_>>()?;
            return (tests.len() <= LONGEST_LIST / 10).then(|| format!("({})", tests.join(" OR ")));
        }
        let literal = |value: &Literal| match value {
            Literal::Text(text) if self.is_plain_text() => text_literal(self.dialect, text),
            Literal::Number(number) => {
                precision(self.field).and(number_literal(self.dialect, *number, self.field))
            }
            Literal::Text(_) => None,
        };
        let list = values
            .iter()
            .map(literal)
            .collect::<Option<Vec<_>>>()?
            .join(", ");
        Some(if self.is_plain_text() {
            format!("RTRIM({}) IN ({list})", self.name)
        } else {
            format!("{} IN ({list})", self.name)
        })
    }

    fn compare(&self, comparison: Comparison, value: &Literal) -> Option<String> {
        let &Literal::Number(number) = value else {
            return self
                .among(std::slice::from_ref(value))
                .filter(|_| comparison == Comparison::Equal);
        };
        let (name, literal) = (&self.name, |number| {
            number_literal(self.dialect, number, self.field)
        });
        // Wide enough for the rounding of both the value and the constant.
        let margin = if self.field.sql_type.is_dated() {
            1e-3
        } else {
            number.abs() * 1e-15
        };
        let test = match (precision(self.field)?, comparison) {
            (Precision::Exact, _) => {
                format!("{name} {} {}", comparison.sql_symbol(), literal(number)?)
            }
            (_, Comparison::NotEqual) => return None,
            (_, Comparison::Equal) => format!(
                "{name} BETWEEN {} AND {}",
                literal(number - margin)?,
                literal(number + margin)?
            ),
            (_, Comparison::Less | Comparison::LessOrEqual) => {
                format!("{name} <= {}", literal(number + margin)?)
            }
            (_, Comparison::Greater | Comparison::GreaterOrEqual) => {
                format!("{name} >= {}", literal(number - margin)?)
            }
        };
        Some(if comparison.holds_for_missing() {
            format!("({test} OR {})", self.missing()?)
        } else {
            test
        })
    }
}

/// See [`caslet_store::SqlSource::comparable`].
pub fn comparable(dialect: &Dialect, sql: &str, field: &Field) -> Option<String> {
    if field.sql_type.is_string() && !field.is_opaque {
        return Some(match dialect.name {
            "postgres" => format!("(NULLIF(RTRIM({sql}), '') COLLATE \"C\")"),
            "mysql" => {
                format!("NULLIF(CONVERT(RTRIM({sql}) USING utf8mb4) COLLATE utf8mb4_bin, '')")
            }
            "sqlite" => format!("(NULLIF(RTRIM({sql}), '') COLLATE BINARY)"),
            "hadoop" | "impala" | "spark" => format!("NULLIF(RTRIM({sql}), '')"),
            _ => return None,
        });
    }
    precision(field)?;
    Some(match unreadable(dialect, sql, field).ok()? {
        Some(unreadable) => format!("CASE WHEN {unreadable} THEN NULL ELSE {sql} END"),
        None => sql.to_owned(),
    })
}

/// See [`caslet_store::SqlSource::literal`].
pub fn comparable_literal(dialect: &Dialect, value: &Literal, field: &Field) -> Option<String> {
    match value {
        Literal::Text(text) if field.sql_type.is_string() => text_literal(dialect, text),
        Literal::Text(_) => None,
        Literal::Number(number) => {
            // SQLite's parser may be off by one bit, and a whole second is the same in microseconds and as a double.
            let is_exact = match field.sql_type {
                SqlType::Float32 | SqlType::Float64 => {
                    [POSTGRES, MYSQL].contains(dialect) || number.fract() == 0.0
                }
                SqlType::Timestamp | SqlType::Instant => {
                    number.fract() == 0.0 && number.abs() < 4e9
                }
                _ => precision(field)? == Precision::Exact,
            };
            number_literal(dialect, *number, field).filter(|_| is_exact)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fragment_cannot_leave_its_place() {
        for allowed in [
            "length < 100",
            "name in ('a)', 'it''s') and (x % 2 = 0)",
            "\"odd -- name\" like 'a\\_%'",
            "x - -1 > 0",
        ] {
            check_fragment(allowed, "expression", &POSTGRES).unwrap();
        }
        for refused in [
            "1=1; drop table t",
            "1=1) or (1=1",
            "x = 1 -- rest",
            "x /* c */ = 1",
            "x = $$'$$",
            "x = 'a",
            "x = E'\\'' or '",
            "(x",
        ] {
            assert!(
                check_fragment(refused, "expression", &POSTGRES).is_err(),
                "{refused}"
            );
        }
    }

    #[test]
    fn missing_values_are_below_all_others() {
        let fields = [
            Field::new("n", SqlType::Int32),
            Field::new("d", SqlType::Date),
            Field::new("t", SqlType::Text),
        ];
        let sql = |column, comparison, value| {
            condition(
                &POSTGRES,
                &fields,
                &Predicate::Compare {
                    column,
                    comparison,
                    value,
                },
            )
        };
        assert_eq!(
            sql(0, Comparison::Less, Literal::Number(5.0)).unwrap(),
            r#"("n" < 5 OR "n" IS NULL)"#
        );
        assert_eq!(
            sql(1, Comparison::Greater, Literal::Number(0.0)).unwrap(),
            r#""d" > DATE '1960-01-01'"#
        );
        assert_eq!(
            sql(2, Comparison::Equal, Literal::Text("a'b".into())).unwrap(),
            r#"RTRIM("t") IN ('a''b')"#
        );
        assert_eq!(sql(2, Comparison::Less, Literal::Text("a".into())), None);
    }
}
