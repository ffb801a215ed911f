//! Small loops that use the processor's vector instructions.

pub use caslet_values::vectorized;

pub fn has_nan(numbers: &[f64]) -> bool {
    vectorized(
        #[inline(always)]
        || {
            numbers
                .iter()
                .fold(0, |found, number| found | u64::from(number.is_nan()))
                != 0
        },
    )
}

/// Asks for these bytes to be brought into the cache. They need not be readable.
#[inline(always)]
pub fn prefetch(start: *const u8, bytes: usize) {
    const LINE_BYTES: usize = 64;
    for line in (0..bytes)
        .step_by(LINE_BYTES)
        .map(|offset| start.wrapping_add(offset))
    {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing and never faults.
        unsafe {
            std::arch::x86_64::_mm_prefetch(line.cast(), std::arch::x86_64::_MM_HINT_T0);
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = line;
    }
}

/// A bit for each byte that equals `byte`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn byte_mask(chunk: &[u8; 64], byte: u8) -> u64 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};
    chunk
        .as_chunks::<16>()
        .0
        .iter()
        .rev()
        .fold(0, |mask, part| {
            // SAFETY: every x86-64 has SSE2, and `part` is the 16 bytes that are loaded.
            let bits = unsafe {
                _mm_movemask_epi8(_mm_cmpeq_epi8(
                    _mm_loadu_si128(part.as_ptr().cast()),
                    _mm_set1_epi8(byte as i8),
                ))
            };
            mask << 16 | u64::from(bits as u16)
        })
}

/// A bit for each byte that equals `byte`.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub fn byte_mask(chunk: &[u8; 64], byte: u8) -> u64 {
    chunk.iter().enumerate().fold(0, |mask, (place, &found)| {
        mask | u64::from(found == byte) << place
    })
}
