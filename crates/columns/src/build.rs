//! Builds SAS columns and blocks.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::sync::Arc;

use arrow::compute::{CastOptions, cast_with_options};
use arrow_array::{
    ArrayRef, BinaryViewArray, Float64Array, RecordBatch, RecordBatchOptions, new_null_array,
};
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use caslet_values::functions::window_of;
use caslet_values::{Error, Kind, MISSING, OwnedValue, Result, Value, missing, trim_blanks};

use crate::{Column, Growing, arrow_error, schema_of};

/// Arrow keeps text up to this long inside its view.
pub const INLINE_BYTES: usize = 12;
/// Far below the 2 GiB that a view's offset can reach.
const BUFFER_BYTES: usize = 1 << 28;

/// By length: the bits of a view's first four bytes of text, and of its last eight, that belong to the text.
const KEPT_BITS: [(u32, u64); INLINE_BYTES + 1] = {
    let (mut masks, mut length) = ([(0, 0); INLINE_BYTES + 1], 0);
    while length <= INLINE_BYTES {
        let bits = (1_u128 << (8 * length)) - 1;
        masks[length] = (bits as u32, (bits >> 32) as u64);
        length += 1;
    }
    masks
};

/// A text as two words, like Arrow's view but with the address of a long one in place of its buffer and offset.
#[inline(always)]
pub fn view_of(text: &[u8]) -> [u64; 2] {
    let (window, (start_mask, rest_mask)) =
        (window_of(text), KEPT_BITS[text.len().min(INLINE_BYTES)]);
    let rest = (window[0] >> 32 | window[1] << 32) & rest_mask;
    [
        text.len() as u64 | u64::from(window[0] as u32 & start_mask) << 32,
        select_unpredictable(text.len() > INLINE_BYTES, text.as_ptr() as u64, rest),
    ]
}

/// # Safety
/// The view must be one that [`view_of`] would give, of a text that is still held.
#[inline(always)]
pub unsafe fn bytes_of_view(view: &[u64; 2]) -> &[u8] {
    let length = view[0] as u32 as usize;
    let start = select_unpredictable(
        length > INLINE_BYTES,
        view[1] as *const u8,
        view.as_ptr().cast::<u8>().wrapping_add(4),
    );
    // SAFETY: as the caller promises.
    unsafe { std::slice::from_raw_parts(start, length) }
}

/// Builds a text column, dropping trailing blanks.
#[derive(Debug, Default)]
pub struct TextBuilder {
    views: Growing<u128>,
    full: Vec<Buffer>,
    current: Vec<u8>,
}

impl TextBuilder {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            views: Growing::with_capacity(rows),
            ..Self::default()
        }
    }

    /// With room for texts of about these lengths.
    pub fn for_lengths(rows: usize, lengths: impl Iterator<Item = usize>) -> Self {
        let bytes = lengths
            .filter(|&length| length > INLINE_BYTES)
            .sum::<usize>();
        Self {
            current: Vec::with_capacity(bytes.min(BUFFER_BYTES)),
            ..Self::with_capacity(rows)
        }
    }

    pub fn reserve(&mut self, rows: usize) {
        self.views.reserve(rows);
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, text: &[u8]) {
        self.push_untrimmed(trim_blanks(text));
    }

    /// For text known to have no trailing blanks, and for VARCHAR, whose length counts them.
    #[inline(always)]
    pub fn push_untrimmed(&mut self, text: &[u8]) {
        // Text that fits a window takes one path whatever its length, since lengths are unpredictable.
        let (length, window) = (text.len(), window_of(text));
        if length > size_of_val(&window)
            || self.current.capacity() - self.current.len() < size_of_val(&window)
        {
            self.make_room(length + size_of_val(&window));
        }
        let (offset, is_outside) = (self.current.len(), length > INLINE_BYTES);
        // SAFETY: there is room for the window and for the text, and no more is kept than was written.
        unsafe {
            let end = self.current.as_mut_ptr().add(offset);
            if length > size_of_val(&window) {
                end.copy_from_nonoverlapping(text.as_ptr(), length);
            } else {
                for (place, word) in window.into_iter().enumerate() {
                    end.cast::<u64>().add(place).write_unaligned(word.to_le());
                }
            }
            self.current
                .set_len(offset + select_unpredictable(is_outside, length, 0));
        }
        let (start, rest) = (window[0] as u32, window[0] >> 32 | window[1] << 32);
        let (start_mask, rest_mask) = KEPT_BITS[length.min(INLINE_BYTES)];
        let high = select_unpredictable(
            is_outside,
            self.full.len() as u64 | (offset as u64) << 32,
            rest & rest_mask,
        );
        self.views
            .push(length as u128 | u128::from(start & start_mask) << 32 | u128::from(high) << 64);
    }

    /// Adds texts as they are, given the first and second words of their views.
    ///
    /// # Safety
    /// As for [`bytes_of_view`].
    pub unsafe fn extend_views(&mut self, lows: &[u64], highs: &[u64]) {
        const RUN: usize = 128;
        for (lows, highs) in lows.chunks(RUN).zip(highs.chunks(RUN)) {
            let (mut views, mut long, mut count, mut bytes) =
                ([MaybeUninit::<u128>::uninit(); RUN], [0_u8; RUN], 0, 0);
            let views = &mut views[..lows.len()];
            let longest = crate::vectorized(
                #[inline(always)]
                || {
                    for ((view, &low), &high) in
                        views.iter_mut().zip(lows).zip(&highs[..lows.len()])
                    {
                        // SAFETY: a view is two words.
                        unsafe { view.as_mut_ptr().cast::<[u64; 2]>().write([low, high]) };
                    }
                    lows.iter().fold(0, |longest, low| longest.max(*low as u32))
                },
            );
            // SAFETY: each was just written.
            let views = unsafe { views.assume_init_mut() };
            for (row, low) in lows
                .iter()
                .enumerate()
                .take_while(|_| longest as usize > INLINE_BYTES)
            {
                let is_long = *low as u32 as usize > INLINE_BYTES;
                long[count % RUN] = row as u8;
                (count, bytes) = (
                    count + usize::from(is_long),
                    bytes + select_unpredictable(is_long, *low as u32 as usize, 0),
                );
            }
            for &row in &long[..count] {
                let view = [lows[usize::from(row)], highs[usize::from(row)]];
                // SAFETY: as the caller promises.
                let text = unsafe { bytes_of_view(&view) };
                let window = window_of(text);
                if self.current.capacity() - self.current.len() < text.len() + size_of_val(&window)
                {
                    // The rest of the rows are likely to be like these.
                    let rows_left = self.views.room();
                    self.make_room(
                        (bytes / lows.len() + 1)
                            .saturating_mul(rows_left * 9 / 8)
                            .min(BUFFER_BYTES)
                            .max(text.len() + size_of_val(&window)),
                    );
                }
                let offset = self.current.len();
                // SAFETY: there is room for the window and the text, and only the text is kept.
                unsafe {
                    let end = self.current.as_mut_ptr().add(offset);
                    end.cast::<[u64; 4]>()
                        .write_unaligned(window.map(u64::to_le));
                    if text.len() > size_of_val(&window) {
                        end.copy_from_nonoverlapping(text.as_ptr(), text.len());
                    }
                    self.current.set_len(offset + text.len());
                }
                views[usize::from(row)] =
                    u128::from(view[0]) | (self.full.len() as u128) << 64 | (offset as u128) << 96;
            }
            self.views.extend_from_slice(views);
            crate::prefetch(self.current.as_ptr_range().end, bytes.min(1 << 12));
        }
    }

    #[inline(never)]
    fn make_room(&mut self, bytes: usize) {
        if self.current.len() >= BUFFER_BYTES {
            self.full.push(std::mem::take(&mut self.current).into());
        }
        self.current.reserve(bytes);
    }

    /// Fetches the memory for this many more rows.
    #[inline]
    pub fn prefetch(&self, rows: usize) {
        self.views.prefetch(rows);
    }

    /// Takes the rows pushed so far, and leaves the builder empty.
    pub fn finish(&mut self) -> ArrayRef {
        let Self {
            mut views,
            mut full,
            mut current,
        } = std::mem::take(self);
        if !current.is_empty() {
            // Shrinking copies, so it is done only to free much.
            if current.len() < current.capacity() / 4 * 3 {
                current.shrink_to_fit();
            }
            full.push(current.into());
        }

        // SAFETY: `push_untrimmed` made each view from the bytes that it stored.
        Arc::new(unsafe { BinaryViewArray::new_unchecked(views.finish().into(), full, None) })
    }
}

pub fn number_array(numbers: impl Into<ScalarBuffer<f64>>) -> ArrayRef {
    Arc::new(Float64Array::new(numbers.into(), None))
}

/// Builds a SAS column of either type, cutting values to its length. A value of the wrong type is missing.
#[derive(Debug)]
pub struct ColumnBuilder {
    kind: Kind,
    length: u32,
    numbers: Vec<f64>,
    texts: TextBuilder,
}

impl ColumnBuilder {
    pub fn new(column: &Column) -> Self {
        Self {
            kind: column.kind,
            length: column.length,
            numbers: Vec::new(),
            texts: TextBuilder::default(),
        }
    }

    #[inline]
    pub fn push(&mut self, value: Value<'_>) {
        match (self.kind, value) {
            (Kind::Number, Value::Number(number)) => {
                self.numbers.push(missing::truncate(number, self.length))
            }
            (Kind::Number, _) => self.numbers.push(MISSING),
            (Kind::Char, Value::Text(text)) => self
                .texts
                .push(text.slice(0, self.length as usize).stored()),
            (Kind::Varchar, Value::Text(text)) => self.texts.push_untrimmed(text.stored()),
            _ => self.texts.push(b""),
        }
    }

    /// Takes the rows pushed so far, and leaves the builder empty.
    pub fn finish(&mut self) -> ArrayRef {
        if self.kind.is_text() {
            self.texts.finish()
        } else {
            number_array(std::mem::take(&mut self.numbers))
        }
    }
}

/// `rows` missing values in the column's own type.
pub fn missing_array(column: &Column, rows: usize) -> ArrayRef {
    match (&column.native, column.kind) {
        (Some(data_type), _) => new_null_array(data_type, rows),
        (None, Kind::Number) => number_array(vec![MISSING; rows]),
        (None, _) => {
            let mut texts = TextBuilder::default();
            texts.views.extend(std::iter::repeat_n(0, rows));
            texts.finish()
        }
    }
}

/// A block, which may have rows but no columns.
pub fn block(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    RecordBatch::try_new_with_options(
        schema.clone(),
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )
    .map_err(arrow_error)
}

/// A block whose schema says no more than its arrays do, since a table's names are in its description.
pub fn unnamed_block(arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields: Vec<_> = arrays
        .iter()
        .map(|array| Field::new("", array.data_type().clone(), true))
        .collect();
    block(&Arc::new(Schema::new(fields)), arrays, rows)
}

/// A cast that fails where a value would become null.
pub fn cast_exactly(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    cast_with_options(
        array,
        data_type,
        &CastOptions {
            safe: false,
            ..CastOptions::default()
        },
    )
    .map_err(|cause| {
        Error::user(format!(
            "A value does not fit the type {data_type}: {cause}."
        ))
    })
}

pub fn empty_block(columns: &[Column]) -> RecordBatch {
    RecordBatch::new_empty(schema_of(columns))
}

/// A small block of SAS columns, from rows of values. Cells that a row lacks are missing.
pub fn block_of_rows(columns: &[Column], rows: &[Vec<OwnedValue>]) -> Result<RecordBatch> {
    let array = |(place, column)| {
        let mut builder = ColumnBuilder::new(column);
        rows.iter().for_each(|row| {
            builder.push(
                row.get::<usize>(place)
                    .map_or(Value::Omitted, OwnedValue::as_value),
            )
        });
        builder.finish()
    };
    block(
        &schema_of(columns),
        columns.iter().enumerate().map(array).collect(),
        rows.len(),
    )
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;

    use super::*;

    #[test]
    fn text_of_every_length_is_stored_without_padding() {
        let alphabet = b"abcdefghijklmnopqrstuvwxyz0123456789ABCD";
        let mut builder = TextBuilder::default();
        (0..=40).for_each(|length| builder.push(&[&alphabet[..length], b"  "].concat()));
        let array = builder.finish();
        array.to_data().validate_full().unwrap();
        assert!(
            array
                .as_binary_view()
                .iter()
                .flatten()
                .eq((0..=40).map(|length| &alphabet[..length]))
        );
    }
}
