//! Finds, creates and types variables.

use caslet_columns::Column;
use caslet_syntax::common::{ColumnList, Name, Resolved, VarItem, VarList};
use caslet_syntax::expr::{self as tree, ExprKind, GroupEdge};
use caslet_values::{Error, Kind, Result};

use super::{Declared, Lowerer};
use crate::analysis::Facts;
use crate::ir::{Array, Elements, Num, Place, Role, VarId, Variable};

impl ColumnList for Lowerer<'_> {
    fn count(&self) -> usize {
        self.program.variables.len()
    }

    fn name(&self, place: usize) -> &str {
        &self.program.variables[place].column.name
    }

    fn is_text(&self, place: usize) -> bool {
        self.program.variables[place].is_text()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.program.find(name).map(|variable| variable.0)
    }

    fn is_listed(&self, place: usize) -> bool {
        self.program.variables[place].role == Role::Data
    }

    fn array(&self, name: &str) -> Option<Vec<usize>> {
        match &self.program.arrays[*self.arrays.get(&name.to_uppercase())?].elements {
            Elements::Variables(variables) => {
                Some(variables.iter().map(|variable| variable.0).collect())
            }
            Elements::Temporary(_) => None,
        }
    }
}

impl Lowerer<'_> {
    /// The variable of this name, which takes its place now if it is new, and its type later.
    pub fn declare(&mut self, name: &str) -> VarId {
        if let Some(variable) = self.program.find(name).or_else(|| self.line_variable(name)) {
            return variable;
        }
        self.declared.push(Declared::default());
        let variable = self
            .program
            .add_variable(Variable::new(Column::number(name), Role::Data));
        self.program.names.insert(name.to_uppercase(), variable);
        if self.options.in_cas {
            self.define_if_cas_automatic(variable, name);
        }
        variable
    }

    /// Every step gives the answer of a single thread, so that is what it is told.
    fn define_if_cas_automatic(&mut self, variable: VarId, name: &str) {
        let value = match name.to_uppercase().as_str() {
            "_THREADID_" | "_NTHREADS_" => 1.0.into(),
            "_HOSTNAME_" => {
                self.give_type(variable, Kind::Char, 256);
                caslet_values::OwnedValue::Text(
                    self.host
                        .macro_variable("SYSHOSTNAME")
                        .ok()
                        .flatten()
                        .unwrap_or_default(),
                )
            }
            _ => return,
        };
        self.make_automatic(variable);
        self.program[variable].initial = vec![value];
    }

    pub fn is_typed(&self, variable: VarId) -> bool {
        self.declared[variable.0].typed
    }

    /// Has no effect on a variable that has a type.
    pub fn give_type(&mut self, variable: VarId, kind: Kind, length: u32) {
        if !std::mem::replace(&mut self.declared[variable.0].typed, true) && kind.is_text() {
            let column = &mut self.program[variable].column;
            (column.kind, column.length) = (kind, length.max(1));
        }
    }

    /// As [`Lowerer::give_type`], where another type is an error.
    pub fn require_type(&mut self, variable: VarId, kind: Kind, length: u32) -> Result<()> {
        self.give_type(variable, kind, length);
        if self.program[variable].is_text() == kind.is_text() {
            return Ok(());
        }
        Err(Error::user(format!(
            "Variable {} has been defined as both character and numeric.",
            self.program[variable].column.name
        )))
    }

    /// Keeps the variable from the outputs, and its value from one iteration to the next.
    pub fn make_automatic(&mut self, variable: VarId) {
        self.give_type(variable, Kind::Number, 8);
        (self.program[variable].role, self.program[variable].retained) = (Role::Automatic, true);
    }

    /// A number that an option names, such as END=.
    pub fn automatic_number(&mut self, name: &Name, initial: f64) -> Result<VarId> {
        let variable = self.declare(&name.text);
        self.require_type(variable, Kind::Number, 8)
            .map_err(|error| error.at(name.span))?;
        self.make_automatic(variable);
        self.program[variable].initial = vec![initial.into()];
        Ok(variable)
    }

    pub(super) fn by_flag(&mut self, edge: GroupEdge, variable: &str) -> VarId {
        let flag = self.declare(&format!(
            "{}.{variable}",
            if edge == GroupEdge::First {
                "FIRST"
            } else {
                "LAST"
            }
        ));
        self.make_automatic(flag);
        flag
    }

    /// The variables of a list. Those that are new are declared, without a type.
    pub fn variables(&mut self, list: &VarList) -> Result<Vec<VarId>> {
        let mut variables = Vec::new();
        for resolved in list.resolve(self)? {
            match resolved {
                Resolved::Column(place) => variables.push(VarId(place)),
                Resolved::Absent(name) => match self.array_named(name) {
                    Some(array) => variables.extend(self.program.arrays[array].variables()),
                    None => variables.push(self.declare(&name.text)),
                },
            }
        }
        Ok(variables)
    }

    /// As [`Lowerer::variables`], where a temporary array's elements may be listed too.
    pub fn places(&mut self, list: &VarList) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        for item in &list.items {
            match item {
                VarItem::Array(name) if let Some(array) = self.array_named(name) => {
                    places.extend(self.elements(array, name))
                }
                _ => places.extend(
                    self.variables(&VarList {
                        items: vec![item.clone()],
                    })?
                    .into_iter()
                    .map(Place::Variable),
                ),
            }
        }
        Ok(places)
    }

    pub fn array_named(&self, name: &Name) -> Option<usize> {
        self.arrays.get(&name.upper()).copied()
    }

    pub(super) fn known_array(&self, name: &Name) -> Result<usize> {
        let unknown = || {
            Error::user(format!("Undeclared array referenced: {name}.")).suggesting(
                &name.text,
                self.program.arrays.iter().map(|array| &array.name),
            )
        };
        self.array_named(name)
            .ok_or_else(|| unknown().at(name.span))
    }

    pub(super) fn elements(&self, number: usize, name: &Name) -> Vec<Place> {
        let array = &self.program.arrays[number];
        if let Elements::Variables(variables) = &array.elements {
            return variables.iter().copied().map(Place::Variable).collect();
        }
        let element = |mut offset: usize| {
            let mut subscripts = vec![Num::Const(0.0); array.dimensions.len()];
            for (subscript, dimension) in subscripts.iter_mut().zip(&array.dimensions).rev() {
                *subscript =
                    Num::Const((dimension.lower + (offset % dimension.extent) as i64) as f64);
                offset /= dimension.extent;
            }
            Place::Element {
                array: number,
                subscripts,
                span: name.span,
            }
        };
        (0..array.size()).map(element).collect()
    }

    /// The variable or element that an expression names, if it names one. A new variable has no type yet.
    pub fn place(&mut self, expr: &tree::Expr) -> Result<Option<Place>> {
        Ok(Some(match &expr.kind {
            ExprKind::Variable(name) if self.in_where() => Place::Variable(
                self.program
                    .find(&name.text)
                    .ok_or_else(|| self.not_on_file(name))?,
            ),
            ExprKind::Variable(name) => match self.array_named(name) {
                Some(array) => {
                    let unsubscripted = || {
                        Error::user(format!("Illegal reference to the array {name}.")).at(name.span)
                    };
                    let index = self.program.arrays[array].index.ok_or_else(unsubscripted)?;
                    Place::Element {
                        array,
                        subscripts: vec![Num::variable(index)],
                        span: name.span,
                    }
                }
                None => Place::Variable(self.declare(&name.text)),
            },
            ExprKind::ByFlag { edge, variable } => {
                self.tables().map_err(|error| error.at(expr.span))?;
                Place::Variable(self.by_flag(*edge, &variable.text))
            }
            ExprKind::Element {
                array: name,
                subscripts,
            } => {
                let array = self.known_array(name)?;
                let dimensions = self.program.arrays[array].dimensions.len();
                if subscripts.len() != dimensions {
                    let amount = if subscripts.len() > dimensions {
                        "many"
                    } else {
                        "few"
                    };
                    return Err(Error::user(format!(
                        "Too {amount} array subscripts specified for array {name}."
                    ))
                    .at(expr.span));
                }
                let subscripts = subscripts
                    .iter()
                    .map(|subscript| self.number(subscript))
                    .collect::<Result<Vec<_>>>()?;
                fixed_element(&self.program.arrays[array], &subscripts).map_or(
                    Place::Element {
                        array,
                        subscripts,
                        span: expr.span,
                    },
                    Place::Variable,
                )
            }
            _ => return Ok(None),
        }))
    }

    fn not_on_file(&self, name: &Name) -> Error {
        let known = self
            .program
            .variables
            .iter()
            .filter(|variable| variable.role == Role::Data)
            .map(|variable| &variable.column.name);
        Error::user(format!("Variable {name} is not on file."))
            .suggesting(&name.text, known)
            .at(name.span)
    }

    /// A place's type and length. A variable that has none becomes a number.
    pub fn type_of(&mut self, place: &Place) -> (Kind, u32) {
        let variable = match place {
            Place::Variable(variable) => *variable,
            Place::Element { array, .. } => {
                let array = &self.program.arrays[*array];
                return (array.kind, array.length);
            }
        };
        self.give_type(variable, Kind::Number, 8);
        (
            self.program[variable].column.kind,
            self.program[variable].column.length,
        )
    }

    pub(super) fn note_uninitialized(&mut self, facts: &Facts) {
        for (variable, declared) in self.program.ids().zip(&self.declared) {
            let Variable {
                column,
                role,
                initial,
                ..
            } = &self.program[variable];
            let is_flag = *role == Role::Automatic && column.name.contains('.');
            if (*role == Role::Data || is_flag)
                && initial.is_empty()
                && !declared.in_array
                && !facts.is_ever_set(variable)
            {
                self.remarks.uninitialized.push(column.name.clone());
            }
        }
    }
}

fn fixed_element(array: &Array, subscripts: &[Num]) -> Option<VarId> {
    let Elements::Variables(variables) = &array.elements else {
        return None;
    };
    let offset =
        array
            .dimensions
            .iter()
            .zip(subscripts)
            .try_fold(0, |offset, (dimension, subscript)| match subscript {
                Num::Const(subscript) if !subscript.is_nan() => {
                    let index =
                        usize::try_from((*subscript as i64).checked_sub(dimension.lower)?).ok()?;
                    (index < dimension.extent).then_some(offset * dimension.extent + index)
                }
                _ => None,
            })?;
    Some(variables[offset])
}
