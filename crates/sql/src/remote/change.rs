//! UPDATE and DELETE on a database's table. They run there, since writing the table anew would lose its indexes and
//! constraints, and what others change meanwhile.

use std::sync::Arc;

use caslet_columns::{Column, find_column};
use caslet_engine::scan::predicate::literal;
use caslet_store::TableReader;
use caslet_syntax::sql::{self as ast, Assignment};
use caslet_values::{Error, MISSING, Message, Result, Span, Value};

use super::DatabaseTable;
use super::narrow::constant_value;
use super::relations::{Values, Writer};
use crate::bind::{Scope, Typed};
use crate::plan::ColumnSet;
use crate::{Context, with_binder};

/// An UPDATE, or without assignments a DELETE. `name` is what the statement calls the table.
pub struct Change<'a> {
    pub name: &'a str,
    pub assignments: Option<&'a [Assignment]>,
    pub filter: Option<&'a ast::Expr>,
}

/// Returns the rows that changed.
pub fn change_in_database(
    context: Context<'_>,
    place: &DatabaseTable,
    table: Arc<dyn TableReader>,
    change: &Change<'_>,
) -> Result<u64> {
    let database = place
        .source
        .sql()
        .ok_or_else(|| Error::internal("a table is in no database"))?;
    let target = database.table_sql(&place.member, context.host)?;
    let target = target
        .ok_or_else(|| Error::user(format!("The table {} no longer exists.", place.member)))?;
    if target.starts_with('(') {
        return Err(Error::unsupported(
            "UPDATE and DELETE through a libref that has DBMSWHERE=",
        ));
    }
    let (writer, columns) = (Writer::new(context, database), table.info().columns.clone());
    let statement = with_binder(context, |binder| {
        let outputs = binder.scan(change.name.to_owned(), table).outputs;
        let stored = outputs.iter().zip(&columns).filter_map(|(output, column)| {
            Some((
                output.expr.as_column()?,
                writer.stored(
                    format!("{target}.{}", database.quoted(&column.name)),
                    column,
                ),
            ))
        });
        let values: Values = stored.collect();
        let written = binder.within(Scope::of(Some(change.name), outputs.clone()), |binder| {
            let (mut settings, mut assigned) = (Vec::new(), ColumnSet::new());
            for Assignment { column, value } in change.assignments.unwrap_or_default() {
                let place =
                    find_column(&columns, &column.text).map_err(|error| error.at(column.span))?;
                let mut bound = binder.expression(value)?;
                bound.expr = binder.folded(bound.expr)?;
                // MySQL would read the new value of a column that is assigned further left.
                let mut used = ColumnSet::new();
                bound.expr.add_columns(&mut used);
                let sql = new_value(&writer, &bound, &columns[place], &values)
                    .filter(|_| used.is_disjoint(&assigned));
                settings.push(format!(
                    "{} = {}",
                    database.quoted(&columns[place].name),
                    sql.ok_or_else(|| refused(value.span))?
                ));
                outputs[place].expr.add_columns(&mut assigned);
            }
            let mut statement = match change.assignments {
                Some(_) => format!("UPDATE {target} SET {}", settings.join(", ")),
                None => format!("DELETE FROM {target}"),
            };
            if let Some(filter) = change.filter {
                let conditions = writer
                    .conjuncts(&[binder.truth(filter)?], &values)
                    .ok_or_else(|| refused(filter.span))?;
                statement = format!("{statement} WHERE {}", conditions.join(" AND "));
            }
            Ok(statement)
        });
        written.map(|(statement, _)| statement)
    })?;
    let rows = database
        .connect(context.host)?
        .execute(&statement, context.host)?;
    context.host.log(Message::note(format!(
        "The statement was passed to {}:\n{statement}",
        database.dialect().to_uppercase()
    )));
    Ok(rows.unwrap_or_default())
}

fn new_value(
    writer: &Writer<'_>,
    value: &Typed,
    target: &Column,
    values: &Values,
) -> Option<String> {
    if !value.is_null && value.is_text() != target.kind.is_text() {
        return None;
    }
    if let Some(constant) = value.expr.as_constant() {
        let constant = constant_value(constant, &value.expr.ty)?;
        return match constant.as_value() {
            // A database has no special missing values.
            Value::Number(number) if number.is_nan() && number.to_bits() != MISSING.to_bits() => {
                None
            }
            missing if missing.is_missing() => Some("NULL".to_owned()),
            present => writer.database.literal(&literal(present)?, target),
        };
    }
    let value = writer.value(&value.expr, values)?;
    let types = [&value.column, target].map(Column::data_type);
    let fits = types[0] == types[1] || types.iter().all(|each| each.is_numeric());
    let sql = value.shown().filter(|_| fits)?;
    // PostgreSQL keeps only 15 digits of a double that goes straight to NUMERIC.
    let is_cut =
        writer.database.dialect() == "postgres" && types[0].is_floating() && types[1].is_decimal();
    Some(if is_cut {
        format!("CAST(CAST({sql} AS text) AS numeric)")
    } else {
        sql.clone()
    })
}

fn refused(span: Span) -> Error {
    Error::unsupported("this expression in a change to a database's table")
        .with_help("The database might not compute it as SAS does. Write the statement in its own SQL, with EXECUTE.")
        .at(span)
}
