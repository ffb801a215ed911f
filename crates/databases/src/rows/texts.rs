//! Text in buffers that are full. One that grows, or that is shrunk in place, keeps memory that it does not use.

use std::mem::take;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer};
use caslet_columns::{INLINE_BYTES, view_of};
use caslet_values::{Error, Result};

/// With an allocator's header, a whole number of its pages.
const BUFFER_BYTES: usize = 504 << 10;

#[derive(Default)]
pub struct Texts {
    pub views: Vec<u128>,
    full: Vec<Buffer>,
    full_bytes: usize,
    current: Vec<u8>,
}

/// Takes the values, or where they leave much room a copy, so that the room is used again.
pub fn tight<T: ArrowNativeType>(values: &mut Vec<T>) -> Buffer {
    if values.len() >= values.capacity() - values.capacity() / 32 {
        return Buffer::from_vec(take(values));
    }
    let copy = Buffer::from_vec(values.clone());
    values.clear();
    copy
}

impl Texts {
    /// Of the text that does not fit in its view.
    pub fn long_bytes(&self) -> usize {
        self.full_bytes + self.current.len()
    }

    #[inline(always)]
    pub fn push(&mut self, text: &[u8]) {
        let [low, mut high] = view_of(text);
        if text.len() > INLINE_BYTES {
            if self.current.capacity() - self.current.len() < text.len() {
                self.make_room(text.len());
            }
            high = self.full.len() as u64 | (self.current.len() as u64) << 32;
            self.current.extend_from_slice(text);
        }
        self.views.push(u128::from(low) | u128::from(high) << 64);
    }

    #[inline(never)]
    fn make_room(&mut self, bytes: usize) {
        let wanted = (4 * (self.long_bytes() + bytes))
            .min(BUFFER_BYTES)
            .max(bytes);
        if self.current.len() + bytes > wanted {
            self.close_buffer();
        }
        self.current.reserve_exact(wanted - self.current.len());
    }

    fn close_buffer(&mut self) {
        if !self.current.is_empty() {
            self.full_bytes += self.current.len();
            self.full.push(tight(&mut self.current));
        }
    }

    /// Takes the texts so far.
    pub fn finish(&mut self, nulls: Option<NullBuffer>) -> BinaryViewArray {
        self.close_buffer();
        self.full_bytes = 0;
        let views = tight(&mut self.views).into();
        // SAFETY: `push` made each view from the bytes that it stored.
        let texts = unsafe { BinaryViewArray::new_unchecked(views, take(&mut self.full), None) };
        with_nulls(&texts, nulls)
    }
}

pub fn with_nulls(texts: &BinaryViewArray, nulls: Option<NullBuffer>) -> BinaryViewArray {
    assert!(
        nulls
            .as_ref()
            .is_none_or(|nulls| nulls.len() == texts.len())
    );
    // SAFETY: the views and buffers are those of a valid array, and the nulls are as many.
    unsafe {
        BinaryViewArray::new_unchecked(texts.views().clone(), texts.data_buffers().to_vec(), nulls)
    }
}

/// Much quicker than a test of each text.
fn is_ascii(texts: &BinaryViewArray) -> bool {
    const HIGH_BITS: u128 = u128::from_ne_bytes([0x80; 16]);
    let inline = texts.views().iter().fold(0, |bits, &view| {
        bits | if view as u32 as usize <= INLINE_BYTES {
            view
        } else {
            0
        }
    });
    // A few rows of a large block are quicker to test one by one.
    let bytes: usize = texts.data_buffers().iter().map(Buffer::len).sum();
    inline & HIGH_BITS == 0
        && bytes <= 1024 * texts.len()
        && texts.data_buffers().iter().all(|buffer| buffer.is_ascii())
}

pub fn as_strings(texts: BinaryViewArray, column: &str) -> Result<ArrayRef> {
    if is_ascii(&texts) {
        // SAFETY: ASCII is UTF-8.
        return Ok(Arc::new(unsafe { texts.to_string_view_unchecked() }));
    }
    match texts.to_string_view() {
        Ok(strings) => Ok(Arc::new(strings)),
        Err(_) => Err(Error::user(format!(
            "The column {column} holds text that is not UTF-8."
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_of_any_length_are_whole_in_buffers_that_are_full() {
        let (mut random, mut texts) = (fastrand::Rng::with_seed(9), Texts::default());
        for (rows, longest) in [
            (0, 1),
            (500, 14),
            (3000, 600),
            (9, 2 * BUFFER_BYTES),
            (50, 40),
        ] {
            let given: Vec<Vec<u8>> = (0..rows)
                .map(|_| vec![random.u8(..); random.usize(..longest)])
                .collect();
            given.iter().for_each(|text| texts.push(text));
            let array = texts.finish(None);
            array.to_data().validate_full().unwrap();
            assert!(array.iter().flatten().eq(given.iter().map(Vec::as_slice)));
            let is_full = |buffer: &Buffer| buffer.capacity() <= buffer.len() + buffer.len() / 30;
            assert!(array.data_buffers().iter().all(is_full));
        }
    }

    #[test]
    fn one_byte_that_is_no_utf8_is_found_in_any_place() {
        for length in 1..30 {
            for place in 0..length {
                let mut text = vec![b'a'; length];
                text[place] = 0x80;
                assert!(as_strings(BinaryViewArray::from_iter_values([&text]), "x").is_err());
            }
        }
    }
}
