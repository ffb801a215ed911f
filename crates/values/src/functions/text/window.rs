//! Short text as one 32-byte window. A loop over text of unpredictable length mispredicts its end, which costs
//! more than the work itself, so these steps take the same path for every length that fits.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use bumpalo::Bump;

pub(super) const WIDTH: usize = 32;

/// The start of a slice. Bytes past the slice's end hold anything, so results are cut with [`low_bits`].
#[derive(Clone, Copy)]
pub(super) struct Window([u8; WIDTH]);

/// A mask of the first `count` bytes of a window.
#[inline(always)]
pub(super) fn low_bits(count: usize) -> u32 {
    ((1_u64 << count.min(WIDTH)) - 1) as u32
}

#[cfg(target_arch = "x86_64")]
mod machine {
    use std::arch::asm;
    use std::arch::x86_64::{
        __m128i, _mm_add_epi8, _mm_and_si128, _mm_cmpeq_epi8, _mm_cmplt_epi8, _mm_movemask_epi8,
        _mm_set1_epi8, _mm_xor_si128,
    };
    use std::mem::transmute;

    use super::{WIDTH, Window};

    const PAGE_BYTES: usize = 4096;

    #[inline(always)]
    pub fn load(bytes: &[u8]) -> Window {
        #[repr(align(32))]
        struct Aligned([u8; WIDTH]);
        static NOTHING: Aligned = Aligned([0; WIDTH]);
        let start =
            std::hint::select_unpredictable(bytes.is_empty(), NOTHING.0.as_ptr(), bytes.as_ptr());
        if start.addr() % PAGE_BYTES > PAGE_BYTES - WIDTH {
            return super::copy_of(bytes);
        }
        let (low, high): (__m128i, __m128i);
        // SAFETY: the first byte is readable, and all 32 lie in its page, so the loads cannot fault. The bytes past the
        // slice may be uninitialized or another thread's, which is why this is assembly: to the compiler they are only
        // some value in a register.
        unsafe {
            asm!(
                "movdqu {low}, [{start}]",
                "movdqu {high}, [{start} + 16]",
                start = in(reg) start,
                low = out(xmm_reg) low,
                high = out(xmm_reg) high,
                options(pure, readonly, nostack, preserves_flags),
            );
            Window(transmute::<[__m128i; 2], [u8; WIDTH]>([low, high]))
        }
    }

    #[inline(always)]
    pub fn equal(left: Window, right: Window) -> u32 {
        // SAFETY: any bytes are a vector, and every x86-64 has SSE2.
        unsafe {
            let (left, right) = (
                transmute::<[u8; WIDTH], [__m128i; 2]>(left.0),
                transmute::<[u8; WIDTH], [__m128i; 2]>(right.0),
            );
            let half =
                |place: usize| _mm_movemask_epi8(_mm_cmpeq_epi8(left[place], right[place])) as u32;
            half(0) | half(1) << 16
        }
    }

    #[inline(always)]
    pub fn flip_case(window: Window, first_letter: u8) -> (Window, u32) {
        // SAFETY: any bytes are a vector, and every x86-64 has SSE2.
        unsafe {
            let [low, high] = transmute::<[u8; WIDTH], [__m128i; 2]>(window.0);
            let flipped = |half| {
                // The sum puts the 26 letters at the bottom of the signed range.
                let shifted = _mm_add_epi8(half, _mm_set1_epi8((0x80 - first_letter) as i8));
                let letters = _mm_cmplt_epi8(shifted, _mm_set1_epi8(i8::MIN + 26));
                _mm_xor_si128(half, _mm_and_si128(letters, _mm_set1_epi8(0x20)))
            };
            let beyond_ascii =
                _mm_movemask_epi8(low) as u32 | (_mm_movemask_epi8(high) as u32) << 16;
            (
                Window(transmute::<[__m128i; 2], [u8; WIDTH]>([
                    flipped(low),
                    flipped(high),
                ])),
                beyond_ascii,
            )
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod machine {
    use super::Window;

    pub fn load(bytes: &[u8]) -> Window {
        super::copy_of(bytes)
    }

    pub fn equal(left: Window, right: Window) -> u32 {
        left.0
            .iter()
            .zip(right.0)
            .rev()
            .fold(0, |bits, (left, right)| {
                bits << 1 | u32::from(*left == right)
            })
    }

    pub fn flip_case(window: Window, first_letter: u8) -> (Window, u32) {
        let flipped = window
            .0
            .map(|byte| byte ^ u8::from(byte.wrapping_sub(first_letter) < 26) << 5);
        (
            Window(flipped),
            !equal(window, Window(window.0.map(|byte| byte & 0x7f))),
        )
    }
}

#[cfg_attr(target_arch = "x86_64", cold)]
fn copy_of(bytes: &[u8]) -> Window {
    let (mut window, length) = ([0; WIDTH], bytes.len().min(WIDTH));
    window[..length].copy_from_slice(&bytes[..length]);
    Window(window)
}

/// The first 32 bytes of a slice as little-endian words, without a branch on its length. Those past its end hold anything.
#[inline(always)]
pub fn window_of(bytes: &[u8]) -> [u64; 4] {
    let window = machine::load(bytes).0;
    std::array::from_fn(|word| u64::from_le_bytes(window.as_chunks().0[word]))
}

impl Window {
    #[inline(always)]
    pub fn of(bytes: &[u8]) -> Self {
        machine::load(bytes)
    }

    /// A bit for each place that holds `byte`.
    #[inline(always)]
    pub fn holds(self, byte: u8) -> u32 {
        machine::equal(self, Self([byte; WIDTH]))
    }

    /// A bit for each place that holds one of `listed`.
    #[inline(always)]
    pub fn holds_any(self, listed: &[u8]) -> u32 {
        let mut bits = 0;
        for &byte in listed {
            bits |= self.holds(byte);
        }
        bits
    }
}

/// With the ASCII letters in one case, and whether all of it is ASCII.
#[inline(always)]
pub(super) fn ascii_case<'a>(scratch: &'a Bump, bytes: &[u8], to_upper: bool) -> (&'a [u8], bool) {
    let (mut result, mut others) = (Builder::new(scratch, bytes.len()), 0);
    result.append_changed(bytes, |window, used| {
        let (flipped, beyond_ascii) =
            machine::flip_case(window, if to_upper { b'a' } else { b'A' });
        others |= beyond_ascii & used;
        flipped
    });
    (result.finish(), others == 0)
}

#[inline(always)]
pub(super) fn is_ascii(bytes: &[u8]) -> bool {
    let beyond_ascii =
        |bytes: &[u8]| machine::flip_case(Window::of(bytes), b'a').1 & low_bits(bytes.len());
    let second = &bytes[bytes.len().min(WIDTH)..];
    beyond_ascii(bytes) | beyond_ascii(second) == 0 && (second.len() <= WIDTH || second.is_ascii())
}

/// Spares a branch on whether a text is empty, which is hard to predict.
#[inline(always)]
fn never_empty(bytes: &[u8]) -> &[u8] {
    select_unpredictable(bytes.is_empty(), &[0], bytes)
}

/// Without trailing blanks.
#[inline(always)]
pub(super) fn trimmed(bytes: &[u8]) -> &[u8] {
    if never_empty(bytes).last() == Some(&b' ') {
        crate::trim_blanks(bytes)
    } else {
        bytes
    }
}

/// Without leading or trailing blanks.
#[inline(always)]
pub(super) fn stripped(bytes: &[u8]) -> &[u8] {
    let bytes = trimmed(bytes);
    if never_empty(bytes).first() == Some(&b' ') {
        crate::Text::new(bytes).stripped()
    } else {
        bytes
    }
}

/// The first offset of a `needle` that is not empty.
#[inline(always)]
pub(in crate::functions) fn find_bytes(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let (&first, &last) = needle.first().zip(needle.last())?;
    if haystack.len() > 128 * WIDTH || needle.len() > WIDTH {
        return memchr::memmem::find(haystack, needle);
    }
    let mut rest = haystack;
    loop {
        let starts = (rest.len() + 1).saturating_sub(needle.len());
        let ends = &rest[(needle.len() - 1).min(rest.len())..];
        let mut candidates =
            Window::of(rest).holds(first) & Window::of(ends).holds(last) & low_bits(starts);
        while candidates != 0 {
            let at = candidates.trailing_zeros() as usize;
            if !machine::equal(Window::of(&rest[at..]), Window::of(needle)) & low_bits(needle.len())
                == 0
            {
                return Some(haystack.len() - rest.len() + at);
            }
            candidates &= candidates - 1;
        }
        if starts <= WIDTH {
            return None;
        }
        rest = &rest[WIDTH..];
    }
}

/// Builds text of a known greatest length. It writes whole windows, into a window of spare room.
pub(super) struct Builder<'a> {
    room: &'a mut [MaybeUninit<u8>],
    length: usize,
}

impl<'a> Builder<'a> {
    #[inline(always)]
    pub fn new(scratch: &'a Bump, most: usize) -> Self {
        Self {
            room: scratch.alloc_slice_fill_with(most + WIDTH, |_| MaybeUninit::uninit()),
            length: 0,
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    #[inline(always)]
    pub fn append(&mut self, bytes: &[u8]) {
        self.append_changed(bytes, |window, _| window);
    }

    /// `change` is given each window of `bytes` with the mask of its part of them.
    #[inline(always)]
    fn append_changed(&mut self, mut bytes: &[u8], mut change: impl FnMut(Window, u32) -> Window) {
        loop {
            self.room[self.length..][..WIDTH]
                .write_copy_of_slice(&change(Window::of(bytes), low_bits(bytes.len())).0);
            self.length += bytes.len().min(WIDTH);
            if bytes.len() <= WIDTH {
                return;
            }
            bytes = &bytes[WIDTH..];
        }
    }

    #[inline(always)]
    pub fn finish(self) -> &'a [u8] {
        // SAFETY: `length` grows only over bytes that were just written.
        unsafe { self.room[..self.length].assume_init_ref() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_agree_with_plain_loops_at_every_place_in_a_page() {
        let mut random = fastrand::Rng::with_seed(4);
        let bytes: Vec<u8> = (0..4400).map(|_| b"ab "[random.usize(..3)]).collect();
        for start in 0..4200 {
            let (text, needle) = (
                &bytes[start..][..random.usize(..100)],
                &bytes[start + random.usize(..90)..][..random.usize(1..8)],
            );
            assert_eq!(
                find_bytes(text, needle),
                text.windows(needle.len()).position(|part| part == needle)
            );
            assert_eq!(
                (trimmed(text), stripped(text)),
                (text.trim_ascii_end(), text.trim_ascii())
            );
            let scratch = Bump::new();
            let any: Vec<u8> = text.iter().map(|_| random.u8(..130)).collect();
            assert_eq!(is_ascii(&any), any.is_ascii());
            assert_eq!(
                ascii_case(&scratch, &any, true),
                (&any.to_ascii_uppercase()[..], any.is_ascii())
            );
            assert_eq!(
                ascii_case(&scratch, &any, false).0,
                any.to_ascii_lowercase()
            );
            let mut builder = Builder::new(&scratch, text.len() + needle.len());
            builder.append(text);
            builder.append(needle);
            assert_eq!(builder.finish(), [text, needle].concat());
        }
    }
}
