//! AND, OR, CASE and COALESCE, which compute each part only for the rows that reach it.

use arrow::compute::{and_kleene, interleave, or_kleene};
use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use arrow_schema::DataType;
use caslet_columns::{arrow_error, number_array};
use caslet_values::Result;

use super::convert::missing_rows;
use super::{Rows, Values};
use crate::plan::{Expr, Op, Type};

/// Gathering the rows that are still open pays when they are fewer than one in this many.
const SPARSE: usize = 8;

/// Computing every branch of a CASE for all rows pays up to this many parts.
const MOST_BLENDED_PARTS: usize = 9;

/// Unknown counts as false.
pub fn true_rows(truths: &BooleanArray) -> BooleanBuffer {
    truths.nulls().map_or_else(
        || truths.values().clone(),
        |known| truths.values() & known.inner(),
    )
}

fn spread(bits: &BooleanBuffer, places: &[u32], count: usize, elsewhere: bool) -> BooleanBuffer {
    let mut builder = BooleanBufferBuilder::new(count);
    builder.append_n(count, elsewhere);
    places
        .iter()
        .zip(bits)
        .for_each(|(&place, bit)| builder.set_bit(place as usize, bit));
    builder.finish()
}

pub fn connect(rows: &Rows<'_>, conditions: &[Expr], is_and: bool) -> Result<Values> {
    let mut result = rows.array(&conditions[0])?.as_boolean().clone();
    for condition in &conditions[1..] {
        let undecided = if is_and {
            result.values().clone()
        } else {
            !result.values()
        };
        let open = result
            .nulls()
            .map_or_else(|| undecided.clone(), |known| &undecided | &!known.inner());
        let open_count = open.count_set_bits();
        if open_count == 0 {
            break;
        }
        let is_costly = condition.any(&|op| {
            matches!(
                op,
                Op::Call(_)
                    | Op::Format(_)
                    | Op::Like
                    | Op::Subquery(_)
                    | Op::Single
                    | Op::Monotonic(_)
            )
        });
        let next = if is_costly || open_count * SPARSE < rows.count {
            let places: Vec<u32> = open.set_indices_u32().collect();
            let truths = rows.subset(&places).array(condition)?;
            let known = truths
                .nulls()
                .map(|known| NullBuffer::new(spread(known.inner(), &places, rows.count, true)));
            BooleanArray::new(
                spread(truths.as_boolean().values(), &places, rows.count, false),
                known,
            )
        } else {
            rows.array(condition)?.as_boolean().clone()
        };
        result = if is_and {
            and_kleene(&result, &next)
        } else {
            or_kleene(&result, &next)
        }
        .map_err(arrow_error)?;
    }
    Ok(Values::new(result, false))
}

/// Results that were computed for different rows, and the rows that have none yet.
struct Pieces {
    pieces: Vec<Values>,
    sources: Vec<(usize, usize)>,
    open: Vec<u32>,
}

impl Pieces {
    fn new(count: usize) -> Self {
        Self {
            pieces: Vec::new(),
            sources: vec![(0, 0); count],
            open: (0..count as u32).collect(),
        }
    }

    /// Gives each row of `places` the value at its place in that list.
    fn assign(&mut self, values: Values, places: &[u32]) {
        places.iter().enumerate().for_each(|(place, &row)| {
            self.sources[row as usize] = (self.pieces.len(), values.place(place))
        });
        self.pieces.push(values);
    }

    /// Closes the open rows that `bits` marks, and returns them.
    fn close(&mut self, bits: &BooleanBuffer) -> Vec<u32> {
        let chosen =
            |bits: &BooleanBuffer| bits.set_indices().map(|place| self.open[place]).collect();
        let closed = chosen(bits);
        self.open = chosen(&!bits);
        closed
    }

    fn finish(self) -> Result<Values> {
        let arrays: Vec<&dyn Array> = self.pieces.iter().map(|piece| &*piece.array).collect();
        Ok(Values {
            array: interleave(&arrays, &self.sources).map_err(arrow_error)?,
            is_scalar: false,
        })
    }
}

/// Whether it is quick, and can be computed for rows that do not reach it without an error or a note.
fn is_harmless(expr: &Expr) -> bool {
    let is_own = match expr.op {
        Op::Convert => {
            matches!(expr.ty, Type::Number | Type::Condition | Type::Varchar)
                || (expr.ty == Type::Native(DataType::Float64) && expr.args[0].ty == Type::Number)
        }
        Op::Slot(_)
        | Op::Constant(_)
        | Op::Arithmetic(_)
        | Op::Negate
        | Op::Compare { .. }
        | Op::In { .. } => true,
        Op::IsMissing | Op::And | Op::Or | Op::Not | Op::Key => true,
        _ => false,
    };
    is_own && expr.args.iter().all(is_harmless)
}

/// A CASE of doubles, from its last branch to its first. `None` if a branch has nulls.
fn blended(rows: &Rows<'_>, parts: &[Expr]) -> Result<Option<Values>> {
    let mut numbers = Vec::new();
    for branch in parts.chunks(2).rev() {
        let result = rows.evaluate(&branch[branch.len() - 1])?;
        if result.array.null_count() > 0 {
            return Ok(None);
        }
        let own = result.numbers();
        match branch {
            [condition, _] => true_rows(rows.array(condition)?.as_boolean())
                .set_indices()
                .for_each(|row| numbers[row] = own[result.place(row)]),
            _ if result.is_scalar => numbers = vec![own[0]; rows.count],
            _ => numbers = own.to_vec(),
        }
    }
    Ok(Some(Values {
        array: number_array(numbers),
        is_scalar: false,
    }))
}

pub fn case(rows: &Rows<'_>, parts: &[Expr]) -> Result<Values> {
    if parts.len() <= MOST_BLENDED_PARTS
        && parts[parts.len() - 1].ty.data_type() == DataType::Float64
        && parts.iter().all(is_harmless)
        && let Some(values) = blended(rows, parts)?
    {
        return Ok(values);
    }
    let mut pieces = Pieces::new(rows.count);
    for branch in parts.chunks(2) {
        let (places, result) = match branch {
            [_, _] if pieces.open.is_empty() => continue,
            [condition, result] => {
                let truths = rows.subset(&pieces.open).array(condition)?;
                (pieces.close(&true_rows(truths.as_boolean())), result)
            }
            _ => (std::mem::take(&mut pieces.open), &branch[0]),
        };
        if places.len() == rows.count {
            return rows.evaluate(result);
        }
        if !places.is_empty() {
            pieces.assign(rows.subset(&places).evaluate(result)?, &places);
        }
    }
    pieces.finish()
}

pub fn coalesce(rows: &Rows<'_>, candidates: &[Expr]) -> Result<Values> {
    let mut pieces: Option<Pieces> = None;
    for candidate in candidates {
        let reaching = pieces
            .as_ref()
            .map_or_else(|| rows.clone(), |pieces| rows.subset(&pieces.open));
        let values = Values {
            array: reaching.array(candidate)?,
            is_scalar: false,
        };
        let present = !&missing_rows(&values.array, &candidate.ty);
        if present.count_set_bits() == rows.count {
            return Ok(values);
        }
        let pieces = pieces.get_or_insert_with(|| Pieces::new(rows.count));
        let open = pieces.open.clone();
        pieces.close(&present);
        pieces.assign(values, &open);
        if pieces.open.is_empty() {
            break;
        }
    }
    pieces.unwrap_or_else(|| Pieces::new(0)).finish()
}
