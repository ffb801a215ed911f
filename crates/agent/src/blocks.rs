//! A block as the body of a message: its count of rows, and each column as an Arrow stream that follows its length.
//!
//! Text travels without its views, and repeated text once. A column is compressed only if its first rows shrink, since
//! the ones that hardly do take the longest.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BinaryViewArray, DictionaryArray, RecordBatch,
    UInt16Array,
};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Schema, UInt16Type};
use arrow::error::ArrowError;
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use caslet_columns::{TextBuilder, arrow_error};
use caslet_store::{compacted, decode_stream, unnamed_block};
use caslet_values::{Error, Result};
use foldhash::HashMap;

/// The names of the fields of packed text, by the type that it had.
const STRINGS: &str = "strings";
const BYTES: &str = "bytes";
const SAMPLE_ROWS: usize = 1024;
/// A dictionary is given up when it has this many more entries than a quarter of the rows so far.
const SPARE_ENTRIES: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Compression {
    #[default]
    None,
    Lz4,
    Zstd,
}

fn joined<'a>(
    texts: impl ExactSizeIterator<Item = &'a [u8]> + Clone,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, ArrowError> {
    let length = texts.clone().map(<[u8]>::len).sum();
    if i32::try_from(length).is_err() {
        return Err(ArrowError::OffsetOverflowError(length));
    }
    let mut bytes = Vec::with_capacity(length);
    texts.clone().for_each(|text| bytes.extend_from_slice(text));
    let ends = OffsetBuffer::from_lengths(texts.map(<[u8]>::len));
    Ok(Arc::new(BinaryArray::try_new(ends, bytes.into(), nulls)?))
}

/// Each row's place among the different texts, if those are few.
fn numbered(texts: &BinaryViewArray) -> Option<(Vec<u16>, Vec<&[u8]>)> {
    let (mut short, mut long) = (HashMap::default(), HashMap::default());
    let (mut keys, mut entries) = (Vec::with_capacity(texts.len()), Vec::new());
    for (row, &view) in texts.views().iter().enumerate() {
        let next = u16::try_from(entries.len()).ok()?;
        // A short text is all in its view.
        let key = *if view as u32 as usize <= caslet_columns::INLINE_BYTES {
            short.entry(view).or_insert(next)
        } else {
            long.entry(texts.value(row)).or_insert(next)
        };
        if key == next {
            entries.push(texts.value(row));
            if entries.len() > SPARE_ENTRIES + row / 4 {
                return None;
            }
        }
        keys.push(key);
    }
    Some((keys, entries))
}

fn packed_text(texts: &BinaryViewArray) -> Result<ArrayRef, ArrowError> {
    let nulls = texts.nulls().cloned();
    let Some((keys, entries)) = numbered(texts) else {
        return joined((0..texts.len()).map(|row| texts.value(row)), nulls);
    };
    let entries = joined(entries.iter().copied(), None)?;
    Ok(Arc::new(DictionaryArray::try_new(
        UInt16Array::new(keys.into(), nulls),
        entries,
    )?))
}

/// The column as it travels, in a block of its own.
fn packed(array: &ArrayRef) -> Result<RecordBatch, ArrowError> {
    let (name, array) = match array.data_type() {
        DataType::BinaryView => (BYTES, packed_text(array.as_binary_view())?),
        DataType::Utf8View => {
            let texts = array.as_string_view().clone().to_binary_view();
            (STRINGS, packed_text(&texts)?)
        }
        _ => ("", compacted(array)),
    };
    let field = Field::new(name, array.data_type().clone(), true);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![array])
}

fn append(
    column: &RecordBatch,
    codec: Option<CompressionType>,
    body: &mut Vec<u8>,
) -> Result<(), ArrowError> {
    let options = IpcWriteOptions::default().try_with_compression(codec)?;
    let mut writer = StreamWriter::try_new_with_options(body, column.schema_ref(), options)?;
    writer.write(column)?;
    writer.finish()
}

/// Whether the codec takes a third off the column's first rows.
fn shrinks(column: &RecordBatch, codec: CompressionType) -> Result<bool, ArrowError> {
    // Its repeats are gone already.
    if column.column(0).as_dictionary_opt::<UInt16Type>().is_some() {
        return Ok(false);
    }
    let sample = column.slice(0, column.num_rows().min(SAMPLE_ROWS));
    let (mut plain, mut compressed) = (Vec::new(), Vec::new());
    append(&sample, None, &mut plain)?;
    append(&sample, Some(codec), &mut compressed)?;
    Ok(3 * compressed.len() <= 2 * plain.len())
}

pub(crate) fn encoded(rows: &RecordBatch, compression: Compression) -> Result<Vec<u8>> {
    let mut body = Vec::with_capacity(rows.num_columns() * (8 * rows.num_rows() + 1024));
    body.extend((rows.num_rows() as u64).to_le_bytes());
    let mut add = |array| {
        let column = packed(array)?;
        let codec = match compression {
            Compression::Lz4 if shrinks(&column, CompressionType::LZ4_FRAME)? => {
                Some(CompressionType::LZ4_FRAME)
            }
            // Whoever asks for it has a slow link, and it shrinks even random digits.
            Compression::Zstd => Some(CompressionType::ZSTD),
            _ => None,
        };
        body.extend([0; 8]);
        let start = body.len();
        append(&column, codec, &mut body)?;
        let length = (body.len() - start) as u64;
        body[start - 8..start].copy_from_slice(&length.to_le_bytes());
        Ok(())
    };
    rows.columns()
        .iter()
        .try_for_each(&mut add)
        .map_err(arrow_error)?;
    Ok(body)
}

fn viewed(texts: &dyn Array, as_strings: bool) -> Option<ArrayRef> {
    let texts = texts.as_binary_opt::<i32>()?;
    let mut builder = TextBuilder::for_lengths(texts.len(), texts.offsets().lengths().chain([64]));
    (0..texts.len()).for_each(|row| builder.push_untrimmed(texts.value(row)));
    let (views, buffers, _) = builder.finish().as_binary_view().clone().into_parts();
    // SAFETY: the views and buffers are those of a valid array, and the nulls are as many.
    let viewed = unsafe { BinaryViewArray::new_unchecked(views, buffers, texts.nulls().cloned()) };
    Some(if !as_strings {
        Arc::new(viewed)
    } else if texts.values().is_ascii() {
        // SAFETY: each text is a part of those bytes, and ASCII is UTF-8.
        Arc::new(unsafe { viewed.to_string_view_unchecked() })
    } else {
        Arc::new(viewed.to_string_view().ok()?)
    })
}

fn unpacked(stream: &[u8]) -> Option<ArrayRef> {
    // A copy of its own is aligned, and keeps no larger buffer of the network alive in a table.
    let column = decode_stream(Buffer::from(stream)).ok()?.1?;
    let (name, array) = (
        column.schema_ref().fields().first()?.name(),
        column.columns().first()?,
    );
    match array.as_dictionary_opt::<UInt16Type>() {
        _ if name.is_empty() => Some(array.clone()),
        Some(texts) => take(
            &viewed(texts.values(), name == STRINGS)?,
            texts.keys(),
            None,
        )
        .ok(),
        None => viewed(array, name == STRINGS),
    }
}

pub(crate) fn decoded(mut body: &[u8]) -> Result<RecordBatch> {
    let damaged = || Error::resource("A block arrived damaged.");
    let number = |body: &mut &[u8]| {
        usize::try_from(u64::from_le_bytes(body.split_off(..8)?.try_into().ok()?)).ok()
    };
    let (rows, mut arrays) = (number(&mut body).ok_or_else(damaged)?, Vec::new());
    while !body.is_empty() {
        let stream = number(&mut body).and_then(|length| body.split_off(..length));
        arrays.push(stream.and_then(unpacked).ok_or_else(damaged)?);
    }
    unnamed_block(arrays, rows).map_err(|_| damaged())
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int64Array, StringViewArray};
    use arrow::compute::cast;

    use super::*;

    #[test]
    fn every_kind_of_column_arrives_as_it_left() {
        let mut random = fastrand::Rng::with_seed(4);
        for (rows, kinds) in [(1, 1), (40, 1), (3000, 7), (3000, 5000), (3000, 1 << 30)] {
            let mut draw = || Some(random.usize(..kinds)).filter(|_| random.u8(..5) > 0);
            let numbers: Vec<_> = (0..rows).map(|_| draw()).collect();
            let texts = |letter: &str| -> ArrayRef {
                let text = |number: usize| letter.repeat(number % 20) + &number.to_string() + " ";
                Arc::new(
                    numbers
                        .iter()
                        .map(|number| number.map(text))
                        .collect::<StringViewArray>(),
                )
            };
            let dictionary = DataType::Dictionary(DataType::UInt16.into(), DataType::Utf8.into());
            let arrays = vec![
                texts("a"),
                texts("é"),
                cast(&texts("\0"), &DataType::BinaryView).unwrap(),
                cast(&texts("b"), &dictionary).unwrap(),
                Arc::new(
                    numbers
                        .iter()
                        .map(|number| number.map(|n| n as i64))
                        .collect::<Int64Array>(),
                ),
                Arc::new(StringViewArray::new_null(rows)),
            ];
            let whole = unnamed_block(arrays, rows).unwrap();
            for block in [
                whole.slice(rows / 3, rows - rows / 3),
                whole.project(&[]).unwrap(),
                whole,
            ] {
                for compression in [Compression::None, Compression::Lz4, Compression::Zstd] {
                    let body = encoded(&block, compression).unwrap();
                    assert_eq!(decoded(&body).unwrap(), block);
                    assert!(decoded(&body[..body.len() - 1]).is_err());
                }
            }
        }
    }
}
