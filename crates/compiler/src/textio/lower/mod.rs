//! Turns the text statements into operations.
//!
//! As in SAS, all statements that name one file share its options, so these are settled only at the step's end.

mod file;
mod infile;
mod input;
mod options;
mod parallel;
mod put;

use caslet_columns::Column;
use caslet_syntax::common::Name;
use caslet_syntax::data_step::{GroupItem, Layout, Operand, Pointer, TextStatement};
use caslet_values::{Kind, MAX_CHAR_LENGTH, Result, Span};

use super::pointer::Move;
use super::read::infile::{Infile, SharedInfiles};
use super::read::input::{Input, ShowRecords};
use super::write::file::{Outfile, SharedOutfiles};
use super::write::line::{LINE_VARIABLE, LineVariable};
use crate::ir::{ERROR_FLAG, Num, Op, Place, Role, VarId};
use crate::lower::Lowerer;

/// What the text statements of a step keep between them.
#[derive(Default)]
pub(crate) struct Declarations {
    infiles: Vec<Infile>,
    shared_infiles: SharedInfiles,
    /// Each INPUT with the place of its operation, where it is put at the end.
    inputs: Vec<(usize, Input)>,
    /// The place of each INFILE's operation.
    selections: Vec<usize>,
    shows_records: bool,
    keeps_lines: bool,
    /// `_INFILE_`
    record: Option<VarId>,
    outfiles: Vec<Outfile>,
    shared_outfiles: SharedOutfiles,
    /// `_FILE_`, if the step uses it.
    line: Option<LineVariable>,
    /// The label of HEADER=.
    header: Option<Name>,
}

impl Declarations {
    pub fn is_record(&self, place: &Place) -> bool {
        matches!(place, Place::Variable(variable) if Some(*variable) == self.record || self.line.is_some_and(|line| line.text == *variable))
    }
}

impl Lowerer<'_> {
    /// After a FILE or PUT statement, the name `_FILE_` is that of the line being written.
    pub(crate) fn line_variable(&mut self, name: &str) -> Option<VarId> {
        if self.text.outfiles.is_empty() || !name.eq_ignore_ascii_case(LINE_VARIABLE) {
            return None;
        }
        let text = Column::new(LINE_VARIABLE, Kind::Varchar, MAX_CHAR_LENGTH);
        let [text, loaded, is_assigned] = [text.clone(), text, Column::number("")].map(|column| {
            let variable = self.unnamed(column, Role::Hidden);
            self.program[variable].retained = true;
            variable
        });
        self.program.names.insert(LINE_VARIABLE.to_owned(), text);
        self.text.line = Some(LineVariable {
            text,
            loaded,
            is_assigned,
        });
        Some(text)
    }

    pub(crate) fn mark_if_line(&mut self, variable: VarId) {
        if let Some(line) = self.text.line.filter(|line| line.text == variable) {
            self.emit(Op::SetNumber(
                Place::Variable(line.is_assigned),
                Num::Const(1.0),
            ));
        }
    }
}

pub(crate) fn lower(
    lowerer: &mut Lowerer<'_>,
    statement: &TextStatement,
    span: Span,
) -> Result<()> {
    match statement {
        TextStatement::Infile(infile) => infile::lower(lowerer, infile, span),
        TextStatement::Input(input) => input::lower(lowerer, input, span),
        TextStatement::File(file) => file::lower(lowerer, file, span),
        TextStatement::Put(put) => put::lower(lowerer, put, false, span),
        TextStatement::PutLog(put) => put::lower(lowerer, put, true, span),
        TextStatement::Error(put) => {
            lowerer.emit(Op::SetNumber(Place::Variable(ERROR_FLAG), Num::Const(1.0)));
            if put.items.is_empty() {
                Ok(())
            } else {
                put::lower(lowerer, put, true, span)
            }
        }
        TextStatement::List | TextStatement::LostCard => {
            infile::begin(lowerer);
            lowerer.text.shows_records = true;
            let infiles = lowerer.text.shared_infiles.clone();
            let lost = (*statement == TextStatement::LostCard).then_some(lowerer.next_iteration);
            lowerer.emit_operation(ShowRecords { infiles, lost });
            Ok(())
        }
    }
}

/// Whether caslet refuses this option of INFILE or FILE.
pub fn lacks_option(statement: &str, option: &str) -> bool {
    let lacking = if statement.eq_ignore_ascii_case("INFILE") {
        infile::LACKING
    } else {
        file::LACKING
    };
    lacking.iter().any(|name| name.eq_ignore_ascii_case(option))
}

pub(crate) fn finish(lowerer: &mut Lowerer<'_>) -> Result<()> {
    infile::finish(lowerer)?;
    file::finish(lowerer)
}

fn movement(lowerer: &mut Lowerer<'_>, pointer: &Pointer) -> Result<Move> {
    Ok(match pointer {
        Pointer::Column(column) => Move::Column(lowerer.number(column)?),
        Pointer::Advance(by) => Move::Advance(lowerer.number(by)?),
        Pointer::Line(line) => Move::Line(lowerer.number(line)?),
        Pointer::NextLine => Move::NextLine,
    })
}

fn places(lowerer: &mut Lowerer<'_>, operand: &Operand) -> Result<Vec<Place>> {
    match operand {
        Operand::Variables(list) => {
            // A bare array name stands for the element that its index selects.
            if let Some(&[name]) = list.names().as_deref() {
                let kind = caslet_syntax::expr::ExprKind::Variable(name.clone());
                return Ok(vec![lowerer.target(&caslet_syntax::expr::Expr {
                    kind,
                    span: name.span,
                })?]);
            }
            lowerer.places(list)
        }
        Operand::Value(value) => Ok(vec![lowerer.target(value)?]),
    }
}

/// One part of `(variables) (layouts)`.
enum Part<'t> {
    Pointer(&'t Pointer),
    Text(&'t [u8]),
    Field(Place, &'t Layout),
}

/// Repeats the layouts until the variables run out. What follows the last variable is left out.
fn unroll<'t>(
    lowerer: &mut Lowerer<'_>,
    operands: &[Operand],
    layouts: &'t [GroupItem],
) -> Result<Vec<Part<'t>>> {
    let mut layouts = layouts.iter().cycle();
    let mut parts = Vec::new();
    for operand in operands {
        for place in places(lowerer, operand)? {
            for item in layouts.by_ref() {
                match item {
                    GroupItem::Pointer(pointer) => parts.push(Part::Pointer(pointer)),
                    GroupItem::Text(text) => parts.push(Part::Text(text)),
                    GroupItem::Layout(layout) => {
                        parts.push(Part::Field(place, layout));
                        break;
                    }
                }
            }
        }
    }
    Ok(parts)
}
