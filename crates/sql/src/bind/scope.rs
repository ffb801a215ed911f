//! What a name means inside a SELECT, and inside the subqueries below it.

use caslet_syntax::sql as ast;
use caslet_values::{Error, Result};

use super::{Binder, Typed};
use crate::plan::{ColumnId, Expr, Op, Summary, Window};

/// The most operations, and the most levels, that CALCULATED may expand to.
const MOST_OPERATIONS: usize = 200_000;
const MOST_LEVELS: usize = 1000;

/// A column of the FROM clause.
#[derive(Clone)]
pub struct Field {
    pub table: Option<String>,
    /// Tells apart two tables of one name.
    pub source: u32,
    pub value: Typed,
    /// A column that NATURAL or USING has merged into another, and that only its table's name reaches.
    pub is_merged: bool,
}

impl Field {
    pub fn is_of(&self, table: &str) -> bool {
        self.table
            .as_ref()
            .is_some_and(|own| own.eq_ignore_ascii_case(table))
    }
}

#[derive(Default)]
pub struct Scope {
    pub fields: Vec<Field>,
    /// The select items so far.
    pub items: Vec<Typed>,
    /// Whether an item's name needs no CALCULATED.
    pub sees_items: bool,
    pub allows_summaries: bool,
    pub is_in_summary: bool,
    pub summaries: Vec<Summary>,
    pub windows: Vec<Window>,
}

impl Scope {
    pub fn of(table: Option<&str>, values: Vec<Typed>) -> Self {
        Self {
            fields: values
                .into_iter()
                .map(|value| Field {
                    table: table.map(str::to_owned),
                    source: 0,
                    value,
                    is_merged: false,
                })
                .collect(),
            ..Self::default()
        }
    }

    pub fn item(&self, name: &str) -> Option<&Typed> {
        self.items.iter().find(|item| item.column.is_named(name))
    }

    fn find(&self, table: Option<&str>, name: &str) -> Result<Option<&Typed>> {
        let mut found = self.fields.iter().filter(|field| {
            field.value.column.is_named(name)
                && table.map_or(!field.is_merged, |table| field.is_of(table))
        });
        let item = self
            .item(name)
            .filter(|_| self.sees_items && table.is_none());
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(Some(&only.value)),
            // An inline view may have a name twice, as `select *` over a join makes it. The first counts, as it does in a table.
            (Some(first), Some(second))
                if first.source == second.source
                    && found.all(|other| other.source == first.source) =>
            {
                Ok(Some(&first.value))
            }
            (Some(_), Some(_)) if item.is_none() => Err(Error::user(format!(
                "Ambiguous reference, column {name} is in more than one table."
            ))),
            _ => Ok(item),
        }
    }
}

/// The edge of a subquery, across which outer columns become parameters.
pub struct Boundary {
    pub outer_scopes: usize,
    pub parameters: Vec<(ColumnId, Expr)>,
}

fn levels(expr: &Expr) -> usize {
    1 + expr.args.iter().map(levels).max().unwrap_or(0)
}

impl Binder<'_> {
    /// Binds with `scope` innermost, and gives it back.
    pub fn within<T>(
        &mut self,
        scope: Scope,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Scope)> {
        self.scopes.push(scope);
        let bound = bind(self);
        let scope = self.scopes.pop().unwrap_or_default();
        Ok((bound?, scope))
    }

    pub fn scope(&mut self) -> Result<&mut Scope> {
        self.scopes
            .last_mut()
            .ok_or_else(|| Error::internal("an SQL expression has no scope"))
    }

    pub fn column(&mut self, table: Option<&str>, name: &str) -> Result<Typed> {
        for depth in (0..self.scopes.len()).rev() {
            if let Some(found) = self.scopes[depth].find(table, name)?.cloned() {
                return Ok(self.brought_in(found, depth));
            }
            if let Some(table) = table.filter(|table| {
                self.scopes[depth]
                    .fields
                    .iter()
                    .any(|field| field.is_of(table))
            }) {
                let known = self.scopes[depth]
                    .fields
                    .iter()
                    .filter(|field| field.is_of(table))
                    .map(|field| &field.value.column.name);
                return Err(Error::user(format!("Column {name} could not be found in the table/view identified with the correlation name {}.", table.to_uppercase())).suggesting(name, known));
            }
        }
        let fields = || self.scopes.iter().flat_map(|scope| &scope.fields);
        let not_found = Error::user(format!(
            "The following columns were not found in the contributing tables: {name}."
        ));
        Err(match table {
            Some(table) => Error::user(format!(
                "Unresolved reference to table/correlation name {table}."
            ))
            .suggesting(table, fields().filter_map(|field| field.table.as_ref())),
            None if self
                .scopes
                .last()
                .is_some_and(|scope| scope.item(name).is_some())
                && !self.is_fedsql() =>
            {
                not_found.with_help(format!("Did you mean CALCULATED {name}?"))
            }
            None => not_found.suggesting(name, fields().map(|field| &field.value.column.name)),
        })
    }

    pub fn calculated(&mut self, name: &str) -> Result<Typed> {
        let found = self
            .scopes
            .iter()
            .enumerate()
            .rev()
            .find_map(|(depth, scope)| Some((scope.item(name)?.clone(), depth)));
        let (item, depth) = found.ok_or_else(|| Error::user(format!("The following columns were not found as CALCULATED references in the immediate query: {name}.")))?;
        let mut operations = 0;
        item.expr.visit(&mut |_| operations += 1);
        if operations > MOST_OPERATIONS || levels(&item.expr) > MOST_LEVELS {
            return Err(Error::resource(format!(
                "CALCULATED {name} expands to more than {MOST_OPERATIONS} operations or {MOST_LEVELS} levels."
            )));
        }
        Ok(self.brought_in(item, depth))
    }

    /// A summary of nothing but an outer query's columns is that query's, as in a subquery of HAVING.
    pub(super) fn of_outer_query(&mut self, call: &ast::Call) -> Result<Option<Typed>> {
        let Some(depth) = self.scopes.len().checked_sub(2) else {
            return Ok(None);
        };
        let known: Vec<usize> = self
            .boundaries
            .iter()
            .map(|edge| edge.parameters.len())
            .collect();
        let arguments = self.expressions(&call.arguments)?;
        // The rows' own values must not cross the edge, or the outer query would have to remerge.
        for (edge, count) in self.boundaries.iter_mut().zip(known) {
            edge.parameters.truncate(count);
        }
        let [Typed { expr, .. }] = &arguments[..] else {
            return Ok(None);
        };
        if expr.uses_columns() || !expr.uses_parameters() {
            return Ok(None);
        }
        let first_inner = self
            .boundaries
            .partition_point(|edge| edge.outer_scopes <= depth);
        let inner = (
            self.scopes.split_off(depth + 1),
            self.boundaries.split_off(first_inner),
        );
        let value = self.summary_or_window(call);
        self.scopes.extend(inner.0);
        self.boundaries.extend(inner.1);
        Ok(value?.map(|value| self.brought_in(value, depth)))
    }

    /// Passes a value of the scope at `depth` through each subquery's edge between there and here.
    fn brought_in(&mut self, mut value: Typed, depth: usize) -> Typed {
        for boundary in self
            .boundaries
            .iter_mut()
            .filter(|boundary| boundary.outer_scopes > depth)
        {
            let known = boundary
                .parameters
                .iter()
                .find(|(_, argument)| *argument == value.expr)
                .map(|(id, _)| *id);
            let id = known.unwrap_or_else(|| self.ids.fresh());
            let parameter = Expr::new(Op::Parameter(id), Vec::new(), value.expr.ty.clone());
            let argument = std::mem::replace(&mut value.expr, parameter);
            boundary
                .parameters
                .extend(known.is_none().then_some((id, argument)));
        }
        value
    }
}
