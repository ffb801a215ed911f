//! The statements that describe variables rather than run.

use caslet_columns::Column;
use caslet_syntax::common::{
    Attributes, FormatAssignment, LabelAssignment, Length, LengthStatement,
};
use caslet_syntax::data_step::{
    self as tree, ArrayElements, ArrayShape, RetainGroup, RetainValues,
};
use caslet_syntax::expr::Constant;
use caslet_values::formats::{Format, Informat};
use caslet_values::{Error, FormatSpec, Kind, Message, OwnedValue, Result, Span};

use super::Lowerer;
use crate::ir::{Array, Dimension, Elements, Role, VarId};

/// A gigabyte of numbers.
const MOST_TEMPORARY_ELEMENTS: usize = 1 << 27;
const MOST_VARIABLE_ELEMENTS: usize = 1 << 22;
/// Four gigabytes. Compiled code holds a place in the frame in 32 bits.
const MOST_FRAME_WORDS: usize = 1 << 29;
/// The length of text that nothing else gives one.
const DEFAULT_TEXT_LENGTH: u32 = 8;

impl Lowerer<'_> {
    /// Each array and LAG queue has a limit of its own, and this is the one on all together.
    pub(super) fn check_frame_size(&self) -> Result<()> {
        let variables = self.program.variables.iter();
        let words: usize = variables.map(|it| it.words() * it.count).sum();
        if words > MOST_FRAME_WORDS {
            return Err(Error::resource(format!(
                "The step's variables, arrays and LAG queues hold more than {MOST_FRAME_WORDS} values, counting a text as two."
            )));
        }
        Ok(())
    }

    pub(super) fn length_statement(&mut self, statement: &LengthStatement) -> Result<()> {
        self.default_length = statement.default.or(self.default_length);
        for assignment in &statement.assignments {
            self.variables(&assignment.variables)?
                .into_iter()
                .try_for_each(|variable| self.set_length(variable, assignment.length))?;
        }
        Ok(())
    }

    fn set_length(&mut self, variable: VarId, Length { kind, length }: Length) -> Result<()> {
        self.require_type(variable, kind, length)?;
        self.declared[variable.0].sized = true;
        let column = &mut self.program[variable].column;
        if kind == Kind::Number {
            column.length = length;
        } else if (column.kind, column.length) != (kind, length) {
            self.host.log(Message::warning(format!(
                "Length of character variable {} has already been set. Use the LENGTH statement as the very first statement in the DATA STEP to declare the length of a character variable.",
                column.name
            )));
        }
        Ok(())
    }

    pub(super) fn format_statement(
        &mut self,
        assignment: &FormatAssignment,
        is_informat: bool,
    ) -> Result<()> {
        for variable in self.variables(&assignment.variables)? {
            self.set_format(
                variable,
                assignment.format.as_ref(),
                is_informat,
                assignment.span,
            )?;
        }
        Ok(())
    }

    fn set_format(
        &mut self,
        variable: VarId,
        format: Option<&FormatSpec>,
        is_informat: bool,
        span: Span,
    ) -> Result<()> {
        let mut format = format.cloned();
        if let Some(format) = &mut format {
            let kind = if format.is_for_text() {
                Kind::Char
            } else {
                Kind::Number
            };
            let settings = &self.program.settings;
            let user_width = || {
                Format::resolve(format, settings)
                    .ok()
                    .filter(|found| found.user_format().is_some() && !is_informat)
                    .map(|found| found.width() as u32)
            };
            let length = format
                .width
                .map(u32::from)
                .or_else(user_width)
                .unwrap_or(DEFAULT_TEXT_LENGTH);
            self.give_type(variable, kind, length);
            // SAS takes a format of the other type to mean its namesake of the right one.
            match (
                self.program[variable].is_text(),
                format.name.strip_prefix('$'),
            ) {
                (true, None) => format.name.insert(0, '$'),
                (false, Some(_)) => {
                    let (name, what) = (
                        &self.program[variable].column.name,
                        if is_informat { "informat" } else { "format" },
                    );
                    return Err(Error::user(format!("Variable {name} is numeric, so it cannot take the character {what} {format}")).at(span));
                }
                _ => {}
            }
        }
        let (column, declared) = (
            &mut self.program[variable].column,
            &mut self.declared[variable.0],
        );
        if is_informat {
            (column.informat, declared.informat) = (format, Some(span));
        } else {
            (column.format, declared.format) = (format, Some(span));
        }
        Ok(())
    }

    pub(super) fn label_statement(&mut self, assignment: &LabelAssignment) {
        let variable = self.declare(&assignment.variable.text);
        self.set_label(variable, &assignment.label);
    }

    fn set_label(&mut self, variable: VarId, label: &str) {
        self.program[variable].column.label =
            Some(label.trim_end().to_owned()).filter(|label| !label.is_empty());
        self.declared[variable.0].label = true;
    }

    pub(super) fn attrib(&mut self, attributes: &Attributes) -> Result<()> {
        for variable in self.variables(&attributes.variables)? {
            attributes
                .length
                .map(|length| self.set_length(variable, length))
                .transpose()?;
            for (format, is_informat) in [(&attributes.format, false), (&attributes.informat, true)]
            {
                format
                    .as_ref()
                    .map(|format| {
                        self.set_format(variable, format.as_ref(), is_informat, attributes.span)
                    })
                    .transpose()?;
            }
            attributes
                .label
                .iter()
                .for_each(|label| self.set_label(variable, label));
        }
        Ok(())
    }

    pub(super) fn retain(&mut self, groups: &[RetainGroup]) -> Result<()> {
        self.retains_everything |= groups.is_empty();
        for group in groups {
            for (place, variable) in self.variables(&group.variables)?.into_iter().enumerate() {
                self.program[variable].retained = true;
                let initial = match &group.initial {
                    RetainValues::None => None,
                    RetainValues::All(constant) => Some(constant),
                    RetainValues::Each(constants) => constants.get(place),
                };
                if let Some(constant) = initial {
                    self.program[variable].initial = vec![self.initial_value(variable, constant)?];
                    if let (Constant::LongInteger(integer), Some(_)) =
                        (constant, self.program[variable].declared)
                    {
                        self.program[variable].literal = Some(*integer);
                    }
                }
            }
        }
        Ok(())
    }

    fn initial_value(&mut self, variable: VarId, constant: &Constant) -> Result<OwnedValue> {
        let value = constant.value(&self.program.settings)?;
        match &value {
            OwnedValue::Number(number) if number.is_nan() && self.program[variable].is_text() => {
                return Ok("".into());
            }
            OwnedValue::Number(_) => self.require_type(variable, Kind::Number, 8)?,
            OwnedValue::Text(text) => self.require_type(variable, Kind::Char, text.len() as u32)?,
        }
        Ok(value)
    }

    pub(super) fn array(&mut self, array: &tree::Array) -> Result<()> {
        let name = &array.name;
        if self.array_named(name).is_some() || self.program.find(&name.text).is_some() {
            return Err(Error::user(format!(
                "The name {name} is already that of a variable or an array."
            ))
            .at(name.span));
        }
        let mut dimensions: Vec<Dimension> = match &array.shape {
            ArrayShape::Bounds(bounds) => bounds
                .iter()
                .map(|bounds| Dimension {
                    lower: bounds.lower,
                    extent: bounds.upper.abs_diff(bounds.lower) as usize + 1,
                })
                .collect(),
            _ if array.elements == ArrayElements::Temporary && !array.initial.is_empty() => {
                vec![Dimension {
                    lower: 1,
                    extent: array.initial.len(),
                }]
            }
            _ => Vec::new(),
        };
        let size = dimensions.iter().fold(1_usize, |size, dimension| {
            size.saturating_mul(dimension.extent)
        });
        let most = if array.elements == ArrayElements::Temporary {
            MOST_TEMPORARY_ELEMENTS
        } else {
            MOST_VARIABLE_ELEMENTS
        };
        if size > most {
            return Err(Error::resource(format!(
                "The array {name} has more than {most} elements."
            )));
        }
        let is_text = array.is_text || array.length.is_some_and(|length| length.kind.is_text());
        let declared = array.length.unwrap_or(Length {
            kind: if is_text { Kind::Char } else { Kind::Number },
            length: DEFAULT_TEXT_LENGTH,
        });
        let index = match &array.shape {
            ArrayShape::Implicit { index } => {
                Some(self.implicit_index(index.as_ref().map(|index| index.text.as_str())))
            }
            _ => None,
        };
        let elements = match &array.elements {
            ArrayElements::Variables(list) => Elements::Variables(self.variables(list)?),
            _ if dimensions.is_empty() => {
                return Err(Error::user(format!(
                    "The array {name} has been defined with zero elements."
                )));
            }
            ArrayElements::Numbered => Elements::Variables(
                (1..=size)
                    .map(|number| self.declare(&format!("{name}{number}")))
                    .collect(),
            ),
            ArrayElements::Temporary => {
                let variable = self.unnamed(
                    Column::new(
                        &name.text,
                        declared.kind,
                        if is_text { declared.length } else { 8 },
                    ),
                    Role::Hidden,
                );
                self.program[variable].count = size;
                Elements::Temporary(variable)
            }
        };
        let (mut kind, mut length) = (declared.kind, declared.length);
        if let Elements::Variables(variables) = &elements {
            match dimensions.is_empty() {
                true if variables.is_empty() => self
                    .host
                    .log(Message::warning("Defining an array with zero elements.").at(name.span)),
                false if variables.len() != size => {
                    let amount = if variables.len() > size {
                        "many"
                    } else {
                        "few"
                    };
                    return Err(Error::user(format!(
                        "Too {amount} variables defined for the dimension(s) specified for the array {name}."
                    )));
                }
                _ => {}
            }
            if dimensions.is_empty() {
                dimensions.push(Dimension {
                    lower: 1,
                    extent: variables.len(),
                });
            }
            (kind, length) =
                self.type_elements(variables, declared, array.length.is_some() || is_text)?;
        }
        let lowered = Array {
            name: name.text.clone(),
            kind,
            length,
            dimensions,
            elements,
            index,
        };
        self.initialize(&lowered, &array.initial)?;
        self.arrays.insert(name.upper(), self.program.arrays.len());
        self.program.arrays.push(lowered);
        Ok(())
    }

    fn implicit_index(&mut self, name: Option<&str>) -> VarId {
        let index = self.declare(name.unwrap_or("_I_"));
        self.give_type(index, Kind::Number, 8);
        if name.is_none() {
            self.program[index].role = Role::Automatic;
        }
        index
    }

    /// New elements take the declared type, or else that of the elements that have one.
    fn type_elements(
        &mut self,
        variables: &[VarId],
        declared: Length,
        is_stated: bool,
    ) -> Result<(Kind, u32)> {
        let known = variables
            .iter()
            .find(|&&variable| self.is_typed(variable))
            .map(|&variable| self.program[variable].column.kind);
        let kind = known.filter(|_| !is_stated).unwrap_or(declared.kind);
        for &variable in variables {
            let is_new = !self.is_typed(variable);
            self.require_type(variable, kind, declared.length).map_err(|_| Error::user("All variables in array list must be the same type, i.e., all numeric or character."))?;
            if is_new && is_stated {
                self.set_length(variable, declared)?;
            }
            self.declared[variable.0].in_array = true;
        }
        let columns = || {
            variables
                .iter()
                .map(|&variable| &self.program[variable].column)
        };
        let kind = columns().next().map_or(kind, |column| column.kind);
        if columns().any(|column| column.kind != kind) {
            return Err(Error::unsupported(
                "an array of both CHAR and VARCHAR variables",
            ));
        }
        Ok((
            kind,
            columns()
                .map(|column| column.length)
                .max()
                .unwrap_or(declared.length),
        ))
    }

    fn initialize(&mut self, array: &Array, constants: &[Constant]) -> Result<()> {
        if constants.is_empty() {
            return Ok(());
        }
        if constants.len() != array.size() {
            let warning = match constants.len() > array.size() {
                true => format!(
                    "Too many values for initialization of the array {}. Excess values are ignored.",
                    array.name
                ),
                false => format!("Partial value initialization of the array {}.", array.name),
            };
            self.host.log(Message::warning(warning));
        }
        array
            .variables()
            .iter()
            .for_each(|&variable| self.program[variable].retained = true);
        for (place, constant) in constants.iter().enumerate().take(array.size()) {
            let variable = array.variables()[if let Elements::Temporary(_) = array.elements {
                0
            } else {
                place
            }];
            let value = self.initial_value(variable, constant)?;
            let variable = &mut self.program[variable];
            variable.initial.truncate(variable.count - 1);
            variable.initial.push(value);
        }
        Ok(())
    }

    /// What only the whole step settles. A format that a statement names must exist; one from a table need not until it is used.
    pub(super) fn settle_declarations(&mut self) -> Result<()> {
        let settings = self.program.settings.clone();
        for (variable, declared) in self.program.variables.iter_mut().zip(&self.declared) {
            variable.retained |= self.retains_everything;
            let column = &mut variable.column;
            if let Some(length) = self.default_length.filter(|_| {
                column.kind == Kind::Number && variable.role == Role::Data && !declared.sized
            }) {
                column.length = length;
            }
            if let Some(span) = declared.format {
                let text_length = column.kind.is_text().then_some(column.length as usize);
                Format::for_variable(column.format.as_ref(), text_length, &settings)
                    .map_err(|error| error.at(span))?;
            }
            if let Some((informat, span)) = column
                .informat
                .as_ref()
                .zip(declared.informat)
                .filter(|_| settings.format_errors)
            {
                Informat::resolve(informat, &settings).map_err(|error| error.at(span))?;
            }
            for value in &mut variable.initial {
                if let OwnedValue::Text(text) = value {
                    text.truncate(crate::text::fit(text, column.kind, column.length).len());
                }
            }
        }
        Ok(())
    }
}
