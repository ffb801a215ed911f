//! Copies chosen rows of a column.

use arrow::compute::take;
use arrow_array::{Array, ArrayRef, UInt32Array, make_array};
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_schema::DataType;
use caslet_values::Result;

use crate::stream::{FEWEST_STREAMED_ROWS, end_streaming, stream};
use crate::{arrow_error, vectorized};

/// As Arrow's `take`, for rows without nulls. A long gather is bound by memory, so it writes past the cache.
pub fn gather(array: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    let width = match array.data_type() {
        DataType::BinaryView | DataType::Utf8View => Some(16),
        other => other.primitive_width(),
    };
    let (Some(width @ (8 | 16)), FEWEST_STREAMED_ROWS..) = (width, rows.len()) else {
        return take(array, rows, None).map_err(arrow_error);
    };
    let data = array.to_data();
    let values = &data.buffers()[0][data.offset() * width..][..data.len() * width];
    let mut buffers = data.buffers().to_vec();
    buffers[0] = if width == 8 {
        streamed::<8, 2>(values, rows.values())
    } else {
        streamed::<16, 1>(values, rows.values())
    };
    let nulls = array
        .nulls()
        .filter(|nulls| nulls.null_count() > 0)
        .map(|nulls| gathered_bits(nulls.inner(), rows.values()).into());
    let builder = data
        .into_builder()
        .offset(0)
        .len(rows.len())
        .buffers(buffers)
        .nulls(nulls);
    // SAFETY: each value, and each view with its buffers, is one of a valid array's.
    Ok(make_array(unsafe { builder.build_unchecked() }))
}

fn gathered_bits(bits: &arrow_buffer::BooleanBuffer, rows: &[u32]) -> arrow_buffer::BooleanBuffer {
    let source: Vec<u64> = bits.bit_chunks().iter_padded().collect();
    let mut words = vec![0_u64; rows.len().div_ceil(64)];
    vectorized(
        #[inline(always)]
        || {
            for (word, rows) in words.iter_mut().zip(rows.chunks(64)) {
                let mut bits = 0;
                for &row in rows.iter().rev() {
                    bits = 2 * bits + (source[row as usize / 64] >> (row % 64) & 1);
                }
                *word = bits.to_le();
            }
        },
    );
    arrow_buffer::BooleanBuffer::new(words.into(), 0, rows.len())
}

/// `COUNT` values of `WIDTH` bytes make 16.
fn streamed<const WIDTH: usize, const COUNT: usize>(values: &[u8], rows: &[u32]) -> Buffer {
    let (values, (groups, rest)) = (values.as_chunks::<WIDTH>().0, rows.as_chunks::<COUNT>());
    let mut output = MutableBuffer::with_capacity(rows.len() * WIDTH);
    let start = output.as_mut_ptr().cast::<[[u8; WIDTH]; COUNT]>();
    // SAFETY: the buffer has room for every group, is aligned for 16 bytes, and has them all before its length is set.
    unsafe {
        groups.iter().enumerate().for_each(|(place, group)| {
            stream(start.add(place), group.map(|row| values[row as usize]))
        });
        output.set_len(groups.len() * 16);
    }
    end_streaming();
    rest.iter()
        .for_each(|&row| output.extend_from_slice(&values[row as usize]));
    output.into()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Int64Array, StringViewArray};

    use super::*;

    #[test]
    fn agrees_with_arrow() {
        let mut random = fastrand::Rng::with_seed(3);
        let numbers: Int64Array = (0..9000).map(|row| random.bool().then_some(row)).collect();
        let texts: StringViewArray = (0..9000)
            .map(|row| (row % 7 > 0).then(|| "ab".repeat(row % 11)))
            .collect();
        let rows: UInt32Array = (0..5001).map(|_| random.u32(0..8000)).collect();
        for array in
            [Arc::new(numbers) as ArrayRef, Arc::new(texts)].map(|array| array.slice(13, 8000))
        {
            assert_eq!(
                gather(&array, &rows).unwrap().to_data(),
                take(&array, &rows, None).unwrap().to_data()
            );
        }
    }
}
