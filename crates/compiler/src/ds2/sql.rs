//! The SQLSTMT package and SQLEXEC: FedSQL statements that run while the step does.

use std::sync::{Arc, Mutex};

use caslet_columns::{Cells, Column};
use caslet_syntax::expr::{self as tree, Argument};
use caslet_values::formats::{parse_number, write_best};
use caslet_values::{Error, Kind, Message, Result, Severity, Span, Text, Value, locked};

use super::{text_of, value_of};
use crate::exact::{Class, Formula, Rational, type_of_column, write_plain};
use crate::ir::{Effects, Expr, Flow, Num, Operation, Place, VarId};
use crate::lower::{Lowerer, Typed};
use crate::run::{Location, Machine};

/// DS2's return codes.
const DONE: f64 = 0.0;
const FAILED: f64 = 1.0;
const NO_DATA: f64 = 2.0;
const MOST_PARAMETERS: usize = 32_767;

/// The variables that any statement of the program binds, as parameters and as results.
#[derive(Default)]
pub(super) struct Bindings(Mutex<[Vec<VarId>; 2]>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    New,
    Exec,
    Prepare,
    IsPrepared,
    BindParameters,
    BindResults,
    Set,
    Execute,
    Fetch,
    Get,
    ColumnCount,
    ColumnName,
    ColumnType,
    CloseResults,
    Delete,
}

/// Each with the values that it takes, and the least and most variables after them.
const METHODS: [(&str, Method, usize, usize, usize); 15] = [
    ("#NEW", Method::New, 0, 0, 0),
    ("#EXEC", Method::Exec, 1, 0, 0),
    ("PREPARE", Method::Prepare, 1, 0, 0),
    ("ISPREPARED", Method::IsPrepared, 0, 0, 0),
    ("BINDPARAMETERS", Method::BindParameters, 0, 1, usize::MAX),
    ("BINDRESULTS", Method::BindResults, 0, 1, usize::MAX),
    ("SET", Method::Set, 2, 0, 0),
    ("EXECUTE", Method::Execute, 0, 0, 0),
    ("FETCH", Method::Fetch, 0, 0, usize::MAX),
    ("GET", Method::Get, 1, 1, 2),
    ("GETCOLUMNCOUNT", Method::ColumnCount, 0, 0, 0),
    ("GETCOLUMNNAME", Method::ColumnName, 1, 1, 2),
    ("GETCOLUMNTYPENAME", Method::ColumnType, 1, 1, 2),
    ("CLOSERESULTS", Method::CloseResults, 0, 0, 0),
    ("DELETE", Method::Delete, 0, 0, 0),
];

#[derive(Default)]
struct Statement {
    text: Option<Vec<u8>>,
    /// As SQL literals.
    parameters: Vec<Option<Vec<u8>>>,
    bound_parameters: Vec<Location>,
    bound_results: Vec<Location>,
    columns: Vec<Column>,
    /// The rows that are left, with the next block last.
    blocks: Vec<Vec<Cells>>,
    /// The row of the last block that was fetched.
    row: Option<usize>,
}

struct SqlCall {
    method: Method,
    handle: Num,
    values: Vec<Expr>,
    /// The value that SET gives, where a double would not do.
    formula: Option<Formula>,
    places: Vec<Place>,
    result: VarId,
    bindings: Arc<Bindings>,
    span: Span,
}

fn literal(value: Value<'_>) -> Vec<u8> {
    match value {
        Value::Number(number) if !number.is_nan() => format!("{number:e}").into_bytes(),
        Value::Text(text) => {
            let pieces: Vec<&[u8]> = text.trimmed().split(|byte| *byte == b'\'').collect();
            [b"'", &pieces.join(&b"''"[..])[..], b"'"].concat()
        }
        _ => b"null".to_vec(),
    }
}

fn exact_literal(
    value: Option<Rational>,
    class: Class,
    declared: Option<caslet_syntax::ds2::NumberType>,
) -> Vec<u8> {
    let Some(value) = value else {
        return literal(Value::Omitted);
    };
    let mut text = Vec::new();
    write_plain(&value, class, declared, &mut text);
    if class.is_calendar() {
        [class.name().as_bytes(), b" '", &text, b"'"].concat()
    } else {
        text
    }
}

impl Statement {
    fn execute(&mut self, machine: &Machine<'_>) -> Result<f64> {
        let bound = self.bound_parameters.iter().map(|&location| {
            let variable = &machine.program[location.variable];
            Some(
                match variable
                    .declared
                    .and_then(Class::of)
                    .filter(|class| class.is_wide())
                {
                    Some(class) => {
                        exact_literal(machine.exact_at(location), class, variable.declared)
                    }
                    None => literal(machine.frame.value(location.slot, variable.column.kind)),
                },
            )
        });
        let parameters: Vec<_> = bound
            .chain(
                self.parameters
                    .iter()
                    .skip(self.bound_parameters.len())
                    .cloned(),
            )
            .collect();
        self.close();
        let text = self
            .text
            .as_ref()
            .ok_or_else(|| Error::user("No SQL statement has been prepared."))?;
        let Some(rows) = machine.tables()?.run_sql(text, &parameters)? else {
            return Ok(DONE);
        };
        for block in rows
            .blocks
            .iter()
            .rev()
            .filter(|block| block.num_rows() > 0)
        {
            let cells = rows
                .columns
                .iter()
                .zip(block.columns())
                .map(|(column, array)| column.cells(array));
            self.blocks.push(cells.collect::<Result<_>>()?);
        }
        self.columns = rows.columns;
        Ok(if self.blocks.is_empty() {
            NO_DATA
        } else {
            DONE
        })
    }

    fn close(&mut self) {
        (self.blocks, self.columns, self.row) = (Vec::new(), Vec::new(), None);
    }

    /// Says whether there was another row.
    fn advance(&mut self) -> bool {
        let mut next = self.row.map_or(0, |row| row + 1);
        if self
            .blocks
            .pop_if(|block| block.first().is_none_or(|cells| next == cells.len()))
            .is_some()
        {
            next = 0;
        }
        self.row = (!self.blocks.is_empty()).then_some(next);
        self.row.is_some()
    }

    fn column(&self, number: Value<'_>) -> Result<usize> {
        match number {
            Value::Number(number) if (1.0..=self.columns.len() as f64).contains(&number) => {
                Ok(number as usize - 1)
            }
            _ => Err(Error::user(format!(
                "The result has {} columns, and this is not one of them.",
                self.columns.len()
            ))),
        }
    }

    fn get(
        &self,
        machine: &mut Machine<'_>,
        column: usize,
        target: Location,
        span: Span,
    ) -> Result<()> {
        let (block, row) = self
            .blocks
            .last()
            .zip(self.row)
            .ok_or_else(|| Error::user("No row has been fetched."))?;
        let (cells, variable, mut text) = (
            &block[column],
            &machine.program[target.variable],
            Vec::new(),
        );
        match (cells.value(row), variable.is_text()) {
            (Value::Number(number), true) => {
                let declared = type_of_column(&self.columns[column]);
                let value = cells
                    .exact(row)
                    .map(Rational::from)
                    .or_else(|| Rational::from_number(number));
                match declared.and_then(Class::of).zip(value) {
                    Some((class, value)) => write_plain(&value, class, declared, &mut text),
                    None => write_best(number, 32, &mut text),
                }
                machine.store_at(target, Value::Text(Text::new(text.trim_ascii())));
            }
            (Value::Number(_), false) if variable.declared.is_some() => {
                machine.set_from_cell(target, cells, row, span)?
            }
            (Value::Text(digits), false) => {
                let invalid = || {
                    Error::user(format!(
                        "Invalid numeric data, '{}'.",
                        digits.to_string_lossy()
                    ))
                };
                let number = parse_number(digits.stored()).ok_or_else(invalid)?;
                machine.set_exact(
                    target,
                    Rational::parse(digits.stored()).or_else(|| Rational::from_number(number)),
                    Some(span),
                )?;
            }
            (value, _) => machine.store_at(target, value),
        }
        Ok(())
    }
}

fn type_name(column: &Column) -> &'static str {
    type_of_column(column).map_or_else(
        || match column.kind {
            Kind::Number => "DOUBLE",
            Kind::Char => "CHAR",
            Kind::Varchar => "VARCHAR",
        },
        caslet_syntax::ds2::NumberType::name,
    )
}

impl SqlCall {
    fn perform(
        &self,
        machine: &mut Machine<'_>,
        statement: &mut Statement,
        values: &[Value<'_>],
        places: &[Location],
    ) -> Result<f64> {
        let text = || match values[0] {
            Value::Text(text) => Ok(Some(text.stored().to_vec())),
            _ => Err(Error::user("An SQL statement must be text.")),
        };
        match self.method {
            Method::New | Method::Delete => *statement = Statement::default(),
            Method::Exec => {
                return Statement {
                    text: text()?,
                    ..Statement::default()
                }
                .execute(machine);
            }
            Method::Prepare => {
                *statement = Statement {
                    text: text()?,
                    ..Statement::default()
                }
            }
            Method::IsPrepared => return Ok(f64::from(statement.text.is_some())),
            Method::BindParameters => statement.bound_parameters = places.to_vec(),
            Method::BindResults => statement.bound_results = places.to_vec(),
            Method::Set => {
                let number = match values[0] {
                    Value::Number(number) if (1.0..=MOST_PARAMETERS as f64).contains(&number) => {
                        number as usize
                    }
                    _ => {
                        return Err(Error::user(format!(
                            "A parameter's number must be from 1 to {MOST_PARAMETERS}."
                        )));
                    }
                };
                statement
                    .parameters
                    .resize(statement.parameters.len().max(number), None);
                statement.parameters[number - 1] = Some(match &self.formula {
                    Some(formula) => exact_literal(
                        Formula::evaluate(&formula.steps, &values[1..])
                            .ok()
                            .flatten(),
                        formula.class,
                        formula.declared,
                    ),
                    None => literal(values[1]),
                });
            }
            Method::Execute => return statement.execute(machine),
            Method::Fetch if statement.columns.is_empty() => {
                return Err(Error::user(
                    "The SQL statement has no result to fetch from.",
                ));
            }
            Method::Fetch if !statement.advance() => return Ok(NO_DATA),
            Method::Fetch => {
                let targets = if places.is_empty() {
                    &statement.bound_results
                } else {
                    places
                };
                if !targets.is_empty() && targets.len() != statement.columns.len() {
                    return Err(Error::user(format!(
                        "The result has {} columns, but {} variables are bound to it.",
                        statement.columns.len(),
                        targets.len()
                    )));
                }
                targets
                    .iter()
                    .enumerate()
                    .try_for_each(|(column, &target)| {
                        statement.get(machine, column, target, self.span)
                    })?;
            }
            Method::Get => {
                statement.get(machine, statement.column(values[0])?, places[0], self.span)?
            }
            Method::ColumnCount => return Ok(statement.columns.len() as f64),
            Method::ColumnName | Method::ColumnType => {
                let column = &statement.columns[statement.column(values[0])?];
                let text = if self.method == Method::ColumnName {
                    &column.name
                } else {
                    type_name(column)
                };
                machine.store_at(places[0], Value::Text(Text::new(text.as_bytes())));
            }
            Method::CloseResults => statement.close(),
        }
        Ok(DONE)
    }

    fn takes_code(&self) -> bool {
        matches!(
            self.method,
            Method::Get | Method::ColumnName | Method::ColumnType
        )
    }
}

impl Operation for SqlCall {
    /// A statement that fails is logged and has its return code, and the program goes on.
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow> {
        let handle = (machine.number(&self.handle)? as usize).wrapping_sub(1);
        let values = self
            .values
            .iter()
            .map(|value| machine.value(value))
            .collect::<Result<Vec<_>>>()?;
        let places = self
            .places
            .iter()
            .map(|place| machine.locate(place))
            .collect::<Result<Vec<_>>>()?;
        let outcome = machine.with_state(|machine, statements: &mut Vec<Statement>| {
            match (self.method, statements.get_mut(handle)) {
                (Method::New, _) => {
                    statements.push(Statement::default());
                    Ok(Ok(statements.len() as f64))
                }
                (Method::Exec, _) => {
                    Ok(self.perform(machine, &mut Statement::default(), &values, &places))
                }
                (_, Some(statement)) => Ok(self.perform(machine, statement, &values, &places)),
                (_, None) => Err(Error::user("This SQLSTMT variable has no instance.")
                    .with_help("_NEW_ makes one.")
                    .at(self.span)),
            }
        })?;
        let host = machine.environment.host;
        host.cancel().check()?;
        let code = outcome.unwrap_or_else(|error| {
            host.log(Message::new(Severity::Error, error.to_string()).at(self.span));
            FAILED
        });
        machine.set(self.result, Value::Number(code));
        places
            .get(1)
            .filter(|_| self.takes_code())
            .into_iter()
            .for_each(|&place| machine.store_at(place, Value::Number(code)));
        Ok(Flow::Next)
    }

    fn effects(&self, effects: &mut Effects<'_>) {
        effects.in_order("its SQL statements");
        effects.number(&self.handle);
        self.values.iter().for_each(|value| effects.value(value));
        effects.assign(&Place::Variable(self.result));
        let [parameters, results] = &*locked(&self.bindings.0);
        match self.method {
            Method::BindParameters => self.places.iter().for_each(|place| effects.read(place)),
            _ => self.places.iter().for_each(|place| effects.write(place)),
        }
        effects
            .reads
            .extend(parameters.iter().filter(|_| self.method == Method::Execute));
        effects
            .writes
            .extend(results.iter().filter(|_| self.method == Method::Fetch));
    }
}

impl Lowerer<'_> {
    pub(super) fn sql_call(&mut self, call: &tree::Call) -> Result<Typed> {
        let (name, span) = (
            String::from_utf8_lossy(text_of(call.arguments.first())?),
            call.name.span,
        );
        let Some(&(_, method, value_count, least, most)) =
            METHODS.iter().find(|(known, ..)| *known == name)
        else {
            let known = METHODS.iter().map(|(known, ..)| known);
            return Err(
                Error::user(format!("The SQLSTMT package has no method {name}."))
                    .suggesting(&name, known)
                    .at(span),
            );
        };
        let handle = self.number(value_of(call.arguments.get(1))?)?;
        let wrong =
            || Error::user(format!("These are not the arguments that {name} takes.")).at(span);
        let (given, variables) = call.arguments[2..]
            .split_at_checked(value_count)
            .ok_or_else(wrong)?;
        let (mut values, mut formula, mut places) = (Vec::new(), None, Vec::new());
        for (place, argument) in given.iter().enumerate() {
            let value = self.value(value_of(Some(argument)).map_err(|_| wrong())?)?;
            match value
                .exact
                .filter(|formula| place == 1 && formula.class.is_wide())
            {
                Some(exact) => {
                    values.extend(formula.insert(self.bound_formula(*exact)).operands.clone())
                }
                None => values.push(value.expr),
            }
        }
        for argument in variables {
            match argument {
                Argument::Of(list) => places.extend(self.places(list)?),
                Argument::Value(value) => places.push(self.target(value)?),
                _ => return Err(wrong()),
            }
        }
        if !(least..=most).contains(&places.len()) {
            return Err(wrong());
        }
        let mut bound = Vec::new();
        for place in &places {
            self.type_of(place);
            bound.extend(Effects::none(&self.program).locate(place));
        }
        for &variable in &bound {
            if self.program[variable].wide_type().is_some() {
                self.shadow_of(variable);
            }
        }
        if matches!(method, Method::BindParameters | Method::BindResults) {
            locked(&self.ds2.bindings.0)[usize::from(method == Method::BindResults)].extend(bound);
        }
        let (result, bindings) = (self.temporary(Kind::Number, 8), self.ds2.bindings.clone());
        self.emit_operation(SqlCall {
            method,
            handle,
            values,
            formula,
            places,
            result,
            bindings,
            span,
        });
        Ok(Typed::number(Num::variable(result), span))
    }
}
