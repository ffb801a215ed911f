//! Writes past the cache, which saves reading each line of memory before overwriting it.

use crate::prefetch;

/// Fewer rows than this are likely to be used again while they are still in the cache.
pub(crate) const FEWEST_STREAMED_ROWS: usize = 4096;
const LINE_BYTES: usize = 64;

/// # Safety
/// `T` must be 16 bytes, and `target` writable and aligned to 16. [`end_streaming`] must come before it is read.
#[inline(always)]
pub(crate) unsafe fn stream<T>(target: *mut T, value: T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as the caller promises.
    unsafe {
        std::arch::x86_64::_mm_stream_si128(target.cast(), std::mem::transmute_copy(&value));
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: as the caller promises.
    unsafe {
        target.write(value);
    }
}

#[inline]
pub(crate) fn end_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// A column's values, to which batches are added past the cache once it has room for many.
#[derive(Debug, Default)]
pub struct Growing<T: Copy>(Vec<T>);

impl<T: Copy> Growing<T> {
    pub fn with_capacity(rows: usize) -> Self {
        Self(Vec::with_capacity(rows))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn room(&self) -> usize {
        self.0.capacity() - self.0.len()
    }

    /// Makes room for this many more.
    #[inline]
    pub fn reserve(&mut self, rows: usize) {
        if self.room() < rows {
            end_streaming();
            self.0.reserve(rows);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, value: T) {
        self.reserve(1);
        self.0.push(value);
    }

    /// For values that come one by one. The next will be about as many, and their memory is fetched meanwhile.
    #[inline(always)]
    pub fn extend(&mut self, values: impl ExactSizeIterator<Item = T>) {
        let count = values.len();
        self.reserve(count);
        self.0.extend(values);
        self.prefetch(count);
    }

    #[inline]
    pub(crate) fn prefetch(&self, rows: usize) {
        prefetch(self.0.as_ptr_range().end.cast(), size_of::<T>() * rows);
    }

    #[inline]
    pub fn extend_from_slice(&mut self, values: &[T]) {
        const { assert!(matches!(size_of::<T>(), 8 | 16) && align_of::<T>() == size_of::<T>()) };
        self.reserve(values.len());
        let per_line = LINE_BYTES / size_of::<T>();
        if self.0.capacity() < FEWEST_STREAMED_ROWS || values.len() < 4 * per_line {
            return self.0.extend_from_slice(values);
        }
        // Only whole lines are streamed, since part of one costs more than a read.
        let (head, rest) = values.split_at(
            self.0.as_ptr_range().end.addr().wrapping_neg() % LINE_BYTES / size_of::<T>(),
        );
        let (lines, tail) = rest.split_at(rest.len() / per_line * per_line);
        head.iter().for_each(|&value| self.0.push(value));
        let (source, target) = (
            lines.as_ptr().cast::<[u64; 2]>(),
            self.0.spare_capacity_mut().as_mut_ptr().cast::<[u64; 2]>(),
        );
        // SAFETY: room was made, `head` filled the line before, and whatever reads the values ends the streaming first.
        unsafe {
            (0..size_of_val(lines) / 16)
                .for_each(|at| stream(target.add(at), source.add(at).read()));
            self.0.set_len(self.0.len() + lines.len());
        }
        tail.iter().for_each(|&value| self.0.push(value));
        if !(head.is_empty() && tail.is_empty()) {
            prefetch(
                self.0.as_ptr_range().end.wrapping_add(values.len()).cast(),
                1,
            );
        }
    }

    /// Takes the values, and leaves none.
    pub fn finish(&mut self) -> Vec<T> {
        end_streaming();
        let mut values = std::mem::take(&mut self.0);
        // Shrinking copies, so it is done only to free most of the room.
        if values.len() * 2 < values.capacity() {
            values.shrink_to_fit();
        }
        values
    }
}

impl<T: Copy> Drop for Growing<T> {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            end_streaming();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_batches_of_any_length_in_order() {
        let (mut growing, mut next) = (Growing::with_capacity(FEWEST_STREAMED_ROWS), 0_u64);
        for length in (0..200).map(|turn| turn * 37 % 130) {
            growing.extend_from_slice(&Vec::from_iter(next..next + length));
            next += length;
        }
        assert!(growing.finish().into_iter().eq(0..next));
    }
}
