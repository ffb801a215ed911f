//! Sorts by an integer key: into buckets by its leading bits, and then each bucket while it is in the cache.

use rayon::prelude::*;

/// Fewer items are not worth sharing between threads.
pub(crate) const PARALLEL_ROWS: usize = 1 << 15;
/// Fewer are quicker to compare.
const SHORT: usize = 256;
/// More bits make more buckets than can be written to at full speed.
const MOST_BITS: u32 = 11;

pub(crate) trait Word: Copy + Ord + Default + Send + Sync {
    fn bits_above(self, least: Self) -> u32;

    fn digit(self, least: Self, shift: u32) -> usize;

    /// With `bits` more at the low end.
    fn followed_by(self, bits: u32, more: u64) -> Self;

    fn low_bits(self) -> u32;
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Word for $word {
            fn bits_above(self, least: Self) -> u32 {
                Self::BITS - (self - least).leading_zeros()
            }

            #[inline(always)]
            fn digit(self, least: Self, shift: u32) -> usize {
                ((self - least) >> shift) as usize
            }

            #[inline(always)]
            fn followed_by(self, bits: u32, more: u64) -> Self {
                self << bits | Self::from(more)
            }

            #[inline(always)]
            fn low_bits(self) -> u32 {
                self as u32
            }
        }
    )*};
}

words!(u64, u128);

fn bounds<T: Copy, K: Word>(items: &[T], key: &impl Fn(T) -> K) -> (K, K) {
    let first = key(items[0]);
    items.iter().fold((first, first), |(least, most), &item| {
        (least.min(key(item)), most.max(key(item)))
    })
}

/// The number of buckets, and the shift that gives a key's.
fn buckets<K: Word>(count: usize, (least, most): (K, K)) -> (usize, u32) {
    let bits = MOST_BITS.min(count.ilog2() - 4);
    let shift = most.bits_above(least).saturating_sub(bits);
    (most.digit(least, shift) + 1, shift)
}

fn counted<T: Copy>(items: &[T], buckets: usize, bucket: impl Fn(T) -> usize) -> Vec<usize> {
    let mut counts = vec![0; buckets];
    items.iter().for_each(|&item| counts[bucket(item)] += 1);
    counts
}

/// Items with equal keys come in any order. With `in_parallel`, it runs on the current rayon pool.
pub(crate) fn sort_by_word<T: Copy + Send + Sync, K: Word>(
    items: &mut [T],
    in_parallel: bool,
    key: &(impl Fn(T) -> K + Sync),
) {
    if !in_parallel || items.len() <= PARALLEL_ROWS {
        return sort_here(items, key, &mut Vec::new());
    }
    if items.is_sorted_by_key(|&item| key(item)) {
        return;
    }
    let share = items.len().div_ceil(rayon::current_num_threads());
    let share = share.max(PARALLEL_ROWS / 2);
    let copied = |part: &[T]| (bounds(part, key), part.to_vec());
    let (ranges, parts): (Vec<_>, Vec<_>) = items.par_chunks(share).map(copied).unzip();
    let (least, most) = ranges
        .iter()
        .fold(ranges[0], |all, one| (all.0.min(one.0), all.1.max(one.1)));
    let (count, shift) = buckets(items.len(), (least, most));
    let bucket = |item| key(item).digit(least, shift);
    let counts: Vec<_> = parts
        .par_iter()
        .map(|part| counted(part, count, bucket))
        .collect();

    // Each part has its own stretch of each bucket.
    let mut stretches: Vec<Vec<_>> = parts.iter().map(|_| Vec::with_capacity(count)).collect();
    let mut rest = &mut *items;
    for bucket in 0..count {
        for (own, counts) in stretches.iter_mut().zip(&counts) {
            own.extend(rest.split_off_mut(..counts[bucket]).map(<[T]>::iter_mut));
        }
    }
    stretches
        .into_par_iter()
        .zip(parts)
        .for_each(|(mut own, part)| {
            for item in part {
                if let Some(slot) = own[bucket(item)].next() {
                    *slot = item;
                }
            }
        });
    let mut rest = items;
    let filled: Vec<_> = (0..count)
        .filter_map(|bucket| rest.split_off_mut(..counts.iter().map(|own| own[bucket]).sum()))
        .collect();
    filled
        .into_par_iter()
        .with_max_len(16)
        .for_each_init(Vec::new, |scratch, bucket| match bucket.len() > share / 4 {
            true => sort_by_word(bucket, true, key),
            false => sort_here(bucket, key, scratch),
        });
}

fn sort_here<T: Copy, K: Word>(items: &mut [T], key: &impl Fn(T) -> K, scratch: &mut Vec<T>) {
    if items.len() <= SHORT {
        return items.sort_unstable_by_key(|&item| key(item));
    }
    if items.is_sorted_by_key(|&item| key(item)) {
        return;
    }
    let (least, most) = bounds(items, key);
    let (count, shift) = buckets(items.len(), (least, most));
    let bucket = |item| key(item).digit(least, shift);
    let (mut next, mut passed) = (counted(items, count, bucket), 0);
    for start in &mut next {
        passed += std::mem::replace(start, passed);
    }
    scratch.clear();
    scratch.extend_from_slice(items);
    for &item in &*scratch {
        let place = &mut next[bucket(item)];
        items[*place] = item;
        *place += 1;
    }
    let mut start = 0;
    for end in next {
        sort_here(
            &mut items[std::mem::replace(&mut start, end)..end],
            key,
            scratch,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_any_spread_come_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, shifts) in [
            (300, 0..1),
            (40_000, 0..128),
            (70_000, 126..128),
            (70_000, 0..2),
        ] {
            let mut items: Vec<u128> = (0..count)
                .map(|_| random.u128(..) >> random.u32(shifts.clone()))
                .collect();
            let mut expected = items.clone();
            expected.sort_unstable();
            sort_by_word(&mut items, true, &|item| item);
            assert_eq!(items, expected);
        }
    }
}
