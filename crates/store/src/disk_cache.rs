//! Moves arrays out of anonymous memory, into files that never have a name.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayData, MutableArrayData};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;
use caslet_values::{Error, Result};

use crate::map_file;

const ALIGNMENT: usize = 64;

/// The bytes that an array's own rows take, whatever else its buffers hold.
pub fn bytes_used(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::BinaryView => 16 * array.len() + array.as_binary_view().total_buffer_bytes_used(),
        DataType::Utf8View => 16 * array.len() + array.as_string_view().total_buffer_bytes_used(),
        _ => array
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| array.get_buffer_memory_size()),
    }
}

/// The same values, in buffers whose visible part holds no other rows.
pub fn compacted(array: &ArrayRef) -> ArrayRef {
    let text_bytes = |buffers: &[Buffer]| buffers.iter().map(Buffer::len).sum::<usize>();
    let is_tight =
        |buffers: &[Buffer], used: usize| buffers.len() <= 4 && text_bytes(buffers) <= used;
    if let Some(texts) = array.as_binary_view_opt() {
        return if is_tight(texts.data_buffers(), texts.total_buffer_bytes_used()) {
            array.clone()
        } else {
            Arc::new(texts.gc())
        };
    }
    if let Some(texts) = array.as_string_view_opt() {
        return if is_tight(texts.data_buffers(), texts.total_buffer_bytes_used()) {
            array.clone()
        } else {
            Arc::new(texts.gc())
        };
    }
    if array.data_type().is_primitive() {
        return array.clone();
    }
    let data = array.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    match copy.try_extend(0, 0, data.len()) {
        Ok(()) => make_array(copy.freeze()),
        Err(_) => array.clone(),
    }
}

pub(crate) fn for_each_buffer(data: &ArrayData, visit: &mut impl FnMut(&Buffer)) {
    data.nulls()
        .map(NullBuffer::buffer)
        .into_iter()
        .chain(data.buffers())
        .for_each(&mut *visit);
    data.child_data()
        .iter()
        .for_each(|child| for_each_buffer(child, visit));
}

/// The same arrays, over one mapped file in `folder`. Its space is freed with the last of them, however the process ends.
pub(crate) fn spill(arrays: &[ArrayRef], folder: &Path) -> Result<Vec<ArrayRef>> {
    let arrays: Vec<ArrayData> = arrays
        .iter()
        .map(|array| compacted(array).to_data())
        .collect();
    let mut buffers = Vec::new();
    arrays
        .iter()
        .for_each(|data| for_each_buffer(data, &mut |buffer| buffers.push(buffer.clone())));
    let write = || {
        let mut file = BufWriter::new(tempfile::tempfile_in(folder)?);
        for buffer in &buffers {
            file.write_all(buffer)?;
            file.write_all(
                &[0; ALIGNMENT][..buffer.len().next_multiple_of(ALIGNMENT) - buffer.len()],
            )?;
        }
        // SAFETY: the file has no name, and this handle is closed unused.
        unsafe { map_file(&file.into_inner()?) }
    };
    let mut mapped = write().map_err(|cause| {
        Error::io("write to the disk cache in", folder, cause)
            .with_help("Free some space, set TMPDIR to another folder, or raise --memory.")
    })?;
    Ok(arrays
        .iter()
        .map(|data| make_array(rebuilt(data, &mut mapped)))
        .collect())
}

/// `data` over the copies of its buffers at the front of `mapped`, which lie in the order of [`for_each_buffer`].
fn rebuilt(data: &ArrayData, mapped: &mut Buffer) -> ArrayData {
    let mut take = |original: &Buffer| {
        let copy = mapped.slice_with_length(0, original.len());
        mapped.advance(original.len().next_multiple_of(ALIGNMENT));
        copy
    };
    let nulls = data.nulls().map(|nulls| {
        NullBuffer::new(BooleanBuffer::new(
            take(nulls.buffer()),
            nulls.offset(),
            nulls.len(),
        ))
    });
    let buffers = data.buffers().iter().map(take).collect();
    let children = data
        .child_data()
        .iter()
        .map(|child| rebuilt(child, mapped))
        .collect();
    let builder = data
        .clone()
        .into_builder()
        .nulls(nulls)
        .buffers(buffers)
        .child_data(children);
    // SAFETY: every buffer is an aligned copy of the one that it replaces in a valid array.
    unsafe { builder.build_unchecked() }
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Int32Type;
    use arrow_array::{
        BinaryViewArray, BooleanArray, DictionaryArray, Int64Array, ListArray, StringArray,
    };

    use super::*;

    #[test]
    fn arrays_of_every_layout_survive_and_leave_no_file() {
        let words = || (0..100).map(|row| (row % 7 != 0).then(|| "word ".repeat(row % 9)));
        let owned: Vec<_> = words().collect();
        let arrays: [ArrayRef; 6] = [
            Arc::new(Int64Array::from_iter(
                (0..100).map(|row| (row % 3 != 0).then_some(row)),
            )),
            Arc::new(BooleanArray::from_iter(
                (0..100).map(|row| (row % 5 != 0).then_some(row % 2 == 0)),
            )),
            Arc::new(StringArray::from_iter(words())),
            Arc::new(BinaryViewArray::from_iter(words())),
            Arc::new(DictionaryArray::<Int32Type>::from_iter(
                owned.iter().map(Option::as_deref),
            )),
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(
                (0..100).map(|row| Some((0..row % 4).map(Some))),
            )),
        ];
        let slices: Vec<_> = arrays.iter().map(|array| array.slice(11, 50)).collect();
        let folder = tempfile::tempdir().unwrap();
        let spilled = spill(&slices, folder.path()).unwrap();
        spilled
            .iter()
            .for_each(|array| array.to_data().validate_full().unwrap());
        assert_eq!(spilled, slices);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
