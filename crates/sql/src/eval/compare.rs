//! Comparisons, where missing values are ordered values unless the mode is ANSI.

use std::cmp::Ordering;

use arrow::compute::kernels::cmp;
use arrow_array::{Array, BooleanArray, Datum};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use caslet_columns::{arrow_error, byte_mask, has_nan, vectorized};
use caslet_syntax::expr::CompareOp;
use caslet_values::{Result, compare_text, missing, trim_blanks};

use super::convert::missing_rows;
use super::text::{equal_rows, test_pairs};
use super::{Arguments, Values};
use crate::plan::Type;

impl Datum for Values {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_scalar)
    }
}

pub fn compare(op: CompareOp, arguments: &Arguments<'_>, unknown: bool) -> Result<Values> {
    let (left, right, count) = (&arguments.values[0], &arguments.values[1], arguments.count);
    let truths = match &arguments.exprs[0].ty {
        Type::Number => numbers(op, left, right, count),
        ty if ty.is_text() && right.is_scalar && matches!(op, CompareOp::Eq | CompareOp::Ne) => {
            let equal = equal_rows(left.texts(), trim_blanks(right.texts().value(0)));
            if op == CompareOp::Eq { equal } else { !&equal }
        }
        ty if ty.is_text() => {
            let (lefts, rights) = (left.texts(), right.texts());
            BooleanBuffer::collect_bool(count, |row| {
                op.holds(compare_text(
                    lefts.value(left.place(row)),
                    rights.value(right.place(row)),
                ))
            })
        }
        _ => by_arrow(op, left, right)?,
    };
    let missing = |side: usize| {
        let rows = missing_rows(&arguments.values[side].array, &arguments.exprs[side].ty);
        match rows.len() == count {
            true => rows,
            false if rows.value(0) => BooleanBuffer::new_set(count),
            false => BooleanBuffer::new_unset(count),
        }
    };
    let known = unknown
        .then(|| NullBuffer::new(!&(&missing(0) | &missing(1))))
        .filter(|known| known.null_count() > 0);
    Ok(Values::new(
        BooleanArray::new(truths, known),
        arguments.is_scalar,
    ))
}

/// Null is less than every value, and equal to null.
fn by_arrow(op: CompareOp, left: &Values, right: &Values) -> Result<BooleanBuffer> {
    let kernel = match op {
        CompareOp::Eq => cmp::eq,
        CompareOp::Ne => cmp::neq,
        CompareOp::Lt => cmp::lt,
        CompareOp::Le => cmp::lt_eq,
        CompareOp::Gt => cmp::gt,
        CompareOp::Ge => cmp::gt_eq,
    };
    let truths = kernel(left, right).map_err(arrow_error)?;
    if truths.null_count() == 0 {
        return Ok(truths.into_parts().0);
    }
    let is_present = |values: &Values, row| values.array.is_valid(values.place(row));
    Ok(BooleanBuffer::collect_bool(truths.len(), |row| {
        if truths.is_valid(row) {
            truths.value(row)
        } else {
            op.holds(is_present(left, row).cmp(&is_present(right, row)))
        }
    }))
}

/// Tests 64 items at a time, in a loop that compiles to vector instructions.
#[inline]
pub fn test_each<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    test_both(items, items, |item, _| test(item))
}

#[inline]
fn test_both<T: Copy>(lefts: &[T], rights: &[T], test: impl Fn(T, T) -> bool) -> BooleanBuffer {
    let mut words = vec![0; lefts.len().div_ceil(64)];
    vectorized(
        #[inline(always)]
        || {
            for ((word, lefts), rights) in words
                .iter_mut()
                .zip(lefts.chunks(64))
                .zip(rights.chunks(64))
            {
                let mut bytes = [0_u8; 64];
                for ((byte, &left), &right) in bytes.iter_mut().zip(lefts).zip(rights) {
                    *byte = u8::from(test(left, right));
                }
                *word = byte_mask(&bytes, 1);
            }
        },
    );
    BooleanBuffer::new(words.into(), 0, lefts.len())
}

fn numbers(op: CompareOp, left: &Values, right: &Values, count: usize) -> BooleanBuffer {
    if left.is_scalar && !right.is_scalar {
        let mirrored = match op {
            CompareOp::Lt => CompareOp::Gt,
            CompareOp::Le => CompareOp::Ge,
            CompareOp::Gt => CompareOp::Lt,
            CompareOp::Ge => CompareOp::Le,
            CompareOp::Eq | CompareOp::Ne => op,
        };
        return numbers(mirrored, right, left, count);
    }
    let (lefts, rights) = (left.numbers(), right.numbers());
    // Against a number, a missing value is simply less, which is what a failed hardware test says.
    if let (true, &[bound]) = (right.is_scalar, rights)
        && !bound.is_nan()
    {
        return match op {
            CompareOp::Eq => test_each(lefts, |number| number == bound),
            CompareOp::Ne => test_each(lefts, |number| number != bound),
            CompareOp::Gt => test_each(lefts, |number| number > bound),
            CompareOp::Ge => test_each(lefts, |number| number >= bound),
            CompareOp::Lt => !&test_each(lefts, |number| number >= bound),
            CompareOp::Le => !&test_each(lefts, |number| number > bound),
        };
    }
    if lefts.len() == rights.len() && !has_nan(lefts) && !has_nan(rights) {
        let equal = || test_both(lefts, rights, |left, right| left == right);
        let less = |lefts, rights| test_both(lefts, rights, |left: f64, right| left < right);
        return match op {
            CompareOp::Eq => equal(),
            CompareOp::Ne => !&equal(),
            CompareOp::Lt => less(lefts, rights),
            CompareOp::Ge => !&less(lefts, rights),
            CompareOp::Gt => less(rights, lefts),
            CompareOp::Le => !&less(rights, lefts),
        };
    }
    let accepted =
        [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| op.holds(order));
    BooleanBuffer::collect_bool(count, |row| {
        accepted[(missing::compare(lefts[left.place(row)], rights[right.place(row)]) as i8 + 1)
            as usize]
    })
}

/// EQT and its kin, which cut the longer text to the shorter one's length without trailing blanks.
pub fn truncated(op: CompareOp, arguments: &Arguments<'_>) -> Values {
    test_pairs(arguments, |left, right| {
        let length = left.trimmed().len().min(right.trimmed().len()).max(1);
        op.holds(compare_text(
            left.slice(0, length).stored(),
            right.slice(0, length).stored(),
        ))
    })
}
