//! Copies rows from many blocks into one.
//!
//! Nearly every load here misses the cache, so the loops prefetch, and have no branch that depends on a loaded value.

use std::sync::Arc;

use arrow::array::ArrayData;
use arrow::compute::interleave;
use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{Array, ArrayRef, GenericByteViewArray, RecordBatch, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;
use caslet_columns::arrow_error;
use caslet_store::compacted;
use caslet_values::Result;

use super::order::Place;
use crate::numbering::prefetch_at;
use crate::scan::unnamed_block;

const INLINE_BYTES: u32 = caslet_columns::INLINE_BYTES as u32;
/// How many rows ahead a value is asked for.
const LOOKAHEAD: usize = 48;

/// One block of the given rows and columns.
pub(super) fn gather(
    blocks: &[RecordBatch],
    places: &[Place],
    columns: &[usize],
    copies_text: bool,
) -> Result<RecordBatch> {
    let mut rows: Vec<_> = places.iter().map(|place| place.split()).collect();
    let mut sources: Vec<_> = blocks.iter().collect();
    // The work grows with the blocks that are offered, so a few rows are offered only their own.
    if rows.len() < blocks.len() {
        sources = rows
            .iter_mut()
            .enumerate()
            .map(|(source, (block, _))| &blocks[std::mem::replace(block, source)])
            .collect();
    }
    let gathered = |&column: &usize| {
        let arrays: Vec<&dyn Array> = sources
            .iter()
            .map(|block| block.column(column).as_ref())
            .collect();
        let array = match arrays.first().map(|array| array.data_type()) {
            Some(DataType::BinaryView) => gather_views(
                &arrays
                    .iter()
                    .map(|array| array.as_binary_view())
                    .collect::<Vec<_>>(),
                &rows,
            ),
            Some(DataType::Utf8View) => gather_views(
                &arrays
                    .iter()
                    .map(|array| array.as_string_view())
                    .collect::<Vec<_>>(),
                &rows,
            ),
            Some(data_type)
                if data_type.primitive_width() == Some(8)
                    && !matches!(data_type, DataType::Interval(_)) =>
            {
                gather_words(data_type, &arrays, &rows)?
            }
            _ => interleave(&arrays, &rows).map_err(arrow_error)?,
        };
        Ok(if copies_text {
            compacted(&array)
        } else {
            array
        })
    };
    unnamed_block(
        columns.iter().map(gathered).collect::<Result<_>>()?,
        rows.len(),
    )
}

fn gather_values<T: Copy>(sources: &[&[T]], rows: &[(usize, usize)]) -> Vec<T> {
    let value = |(place, &(block, row)): (usize, &(usize, usize))| {
        if let Some(&(block, row)) = rows.get(place + LOOKAHEAD) {
            prefetch_at(sources[block], row);
        }
        sources[block][row]
    };
    rows.iter().enumerate().map(value).collect()
}

fn gather_nulls(validity: &[Option<&NullBuffer>], rows: &[(usize, usize)]) -> Option<NullBuffer> {
    let is_valid =
        |place: usize| validity[rows[place].0].is_none_or(|nulls| nulls.is_valid(rows[place].1));
    let has_nulls = validity
        .iter()
        .flatten()
        .any(|nulls| nulls.null_count() > 0);
    has_nulls.then(|| NullBuffer::new(BooleanBuffer::collect_bool(rows.len(), is_valid)))
}

/// Any type of eight bytes.
fn gather_words(
    data_type: &DataType,
    arrays: &[&dyn Array],
    rows: &[(usize, usize)],
) -> Result<ArrayRef> {
    let data: Vec<ArrayData> = arrays.iter().map(|array| array.to_data()).collect();
    let values = gather_values(
        &data
            .iter()
            .map(|data| data.buffer::<u64>(0))
            .collect::<Vec<_>>(),
        rows,
    );
    let nulls = gather_nulls(&data.iter().map(ArrayData::nulls).collect::<Vec<_>>(), rows);
    let gathered = ArrayData::builder(data_type.clone())
        .len(rows.len())
        .add_buffer(Buffer::from_vec(values))
        .nulls(nulls)
        .build();
    gathered.map(make_array).map_err(arrow_error)
}

/// Arrow's own renumbers only the buffers in use, and so branches on each view.
fn gather_views<T: ByteViewType>(
    arrays: &[&GenericByteViewArray<T>],
    rows: &[(usize, usize)],
) -> ArrayRef {
    let (mut buffers, mut first_buffers) = (Vec::new(), Vec::with_capacity(arrays.len()));
    for array in arrays {
        first_buffers.push(buffers.len() as u32);
        buffers.extend_from_slice(array.data_buffers());
    }
    let mut views = gather_values(
        &arrays
            .iter()
            .map(|array| &array.views()[..])
            .collect::<Vec<_>>(),
        rows,
    );
    for (view, &(block, _)) in views.iter_mut().zip(rows) {
        *view += u128::from(first_buffers[block] * u32::from(*view as u32 > INLINE_BYTES)) << 64;
    }
    let nulls = gather_nulls(
        &arrays.iter().map(|array| array.nulls()).collect::<Vec<_>>(),
        rows,
    );
    // SAFETY: each view is one of a valid array, with its buffer's number moved to where that buffer now stands.
    Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views.into(), buffers, nulls) })
}
