//! Turns a step that begins `infile ...; input ...;` into one that reads a table, and so may run in parallel.

use std::sync::Arc;

use caslet_syntax::data_step::Hold;
use caslet_values::{MAX_CHAR_LENGTH, Result, Text};
use hashbrown::HashSet;

use crate::ir::{CompareOp, Cond, Num, Op, Place, Program, Role, Str, VarId};
use crate::lower::Lowerer;
use crate::textio::RecordOptions;
use crate::textio::pointer::Move;
use crate::textio::read::field::Shape;
use crate::textio::read::infile::{Infile, Overrun};
use crate::textio::read::input::{Input, Item};
use crate::textio::read::layout::{NoteRecords, Position, RecordLayout, ReportRecord, Shortness};
use crate::textio::read::slices::{PIECE_BYTES, RecordFile};
use crate::textio::records::{RecordFormat, shown};

/// The places of the two statements among the operations, right after the one that begins an iteration.
const INFILE: usize = 1;
const INPUT: usize = 2;

/// Whether it did. Anything that ties one record to another, or could end the step early, rules it out.
pub(super) fn read_in_slices(lowerer: &mut Lowerer<'_>, record: VarId) -> Result<bool> {
    let (text, program) = (&lowerer.text, &lowerer.program);
    let ([INFILE], [(INPUT, input)], [_, infile]) = (
        text.selections.as_slice(),
        text.inputs.as_slice(),
        text.infiles.as_slice(),
    ) else {
        return Ok(false);
    };
    let may_end_early =
        !program.reads.is_empty() || program.ops.iter().any(|op| matches!(op, Op::Stop));
    let writes_files = text
        .outfiles
        .iter()
        .any(|outfile| !outfile.file.names.is_empty());
    if !lowerer.has_analyses()
        || may_end_early
        || writes_files
        || text.shows_records
        || input.hold != Hold::Release
        || !is_plain(infile)
    {
        return Ok(false);
    }
    let (name, end, span) = (infile.file.names[0].clone(), infile.end, input.span);
    let options = infile.records.with_those_of(&name, lowerer.host)?;
    if options.format() != RecordFormat::Variable
        || options.terminator.is_some()
        || options.transcoding().is_some()
    {
        return Ok(false);
    }
    let Some(layout) = layout(infile, &options, input, program).map(Arc::new) else {
        return Ok(false);
    };
    let skipped = infile.first_record.unwrap_or(1) - 1;
    let longest = options.length().min(MAX_CHAR_LENGTH as usize);
    // Whatever keeps the file from being opened is reported when it is opened for reading in order.
    let path = lowerer.host.plain_path(&name).ok().flatten();
    let Some(file) = path
        .and_then(|path| RecordFile::open(&path, skipped, longest, layout.clone(), PIECE_BYTES))
        .map(Arc::new)
    else {
        return Ok(false);
    };
    let Some(table) = lowerer.tables()?.add_records(file.clone())? else {
        return Ok(false);
    };

    let faulty = lowerer.read_table(table, span)?[layout.fields.len()];
    (lowerer.program[faulty].role, lowerer.program[record].role) = (Role::Hidden, Role::Hidden);
    lowerer.program.reads[0].end = end;
    lowerer.program.ops.swap_remove(INFILE);
    let sound = lowerer.new_label();
    let is_faulty = Cond::Texts(
        CompareOp::Ne,
        Str::Load(Place::Variable(faulty)),
        Str::Const(Arc::default()),
    );
    let ops = &mut lowerer.program.ops;
    ops[INPUT] = Op::Unless(is_faulty, sound);
    ops[INPUT + 1] = Op::Custom(Box::new(ReportRecord {
        layout,
        faulty,
        skipped,
    }));
    ops[INPUT + 2] = Op::Label(sound);
    lowerer.program.labels[sound.0] = INPUT + 2;

    let mut counts = file.counts();
    counts.is_foreign &= options.assumes_utf8();
    lowerer.program.finishers.push(Box::new(NoteRecords(
        counts.note(&format!("read from the infile {}", shown(&name))),
    )));
    Ok(true)
}

/// Leaves places for the operations that may replace an INPUT at the step's start.
pub(super) fn leave_room(lowerer: &mut Lowerer<'_>) {
    if lowerer.program.ops.len() == INPUT + 1 {
        for _ in 0..2 {
            let unused = lowerer.new_label();
            lowerer.place_label(unused);
        }
    }
}

fn is_plain(infile: &Infile) -> bool {
    infile.file.names.len() == 1
        && infile.file.variable.is_none()
        && infile
            .set_variables()
            .all(|variable| Some(variable) == infile.end)
        && infile.eof.is_none()
        && infile.line_size.is_none()
        && infile
            .last_record
            .is_none_or(|last| last >= i64::MAX as u64)
        && !infile.expands_tabs
}

/// `None` unless the statement reads distinct variables at places that no variable decides.
fn layout(
    infile: &Infile,
    options: &RecordOptions,
    input: &Input,
    program: &Program,
) -> Option<RecordLayout> {
    let (mut positions, mut fields, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for item in &input.items {
        let mut field = match item {
            Item::Field(field) => field.clone(),
            Item::Move(Move::Column(Num::Const(column))) => {
                positions.push(Position::MoveTo((*column as u32).saturating_sub(1) as usize));
                continue;
            }
            Item::Move(Move::Advance(Num::Const(by))) => {
                positions.push(Position::MoveBy(*by as i32 as isize));
                continue;
            }
            _ => return None,
        };
        let Place::Variable(variable) = field.place else {
            return None;
        };
        field
            .link(program, &program.settings)
            .ok()
            .filter(|()| seen.insert(variable) && program[variable].role == Role::Data)?;
        match field.shape {
            Shape::List {
                spaced,
                keeps_quotes,
            } => positions.push(Position::List {
                spaced,
                keeps_quotes,
            }),
            Shape::Formatted => positions.push(Position::Next { width: field.width }),
            Shape::Columns { start, width } => {
                positions.extend([Position::MoveTo(start), Position::Next { width }])
            }
            Shape::Varying(_) => return None,
        }
        let own = &program[variable].column;
        fields.push((
            field,
            variable,
            caslet_columns::Column::new(&own.name, own.kind, own.length),
        ));
    }
    let splitting = match &infile.delimiter {
        None => infile.splitting(None),
        Some(Str::Const(delimiter)) => infile.splitting(Some(Text::new(delimiter))),
        Some(_) => return None,
    };
    // PAD reaches only as far as LRECL=, which reading in order minds.
    let pads = options.pad == Some(true);
    if pads && options.length.is_some() {
        return None;
    }
    let shortness = Shortness {
        is_refused: matches!(infile.overrun, Overrun::Flow | Overrun::Stop),
        reads_part: pads || infile.overrun == Overrun::Truncate,
    };
    Some(RecordLayout {
        positions,
        fields,
        splitting,
        shortness,
    })
}
