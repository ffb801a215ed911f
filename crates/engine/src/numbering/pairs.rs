//! Pairs of a group and a level, by which one more key splits the groups of those before it.

use super::integers::Hashed;
use super::{ABSENT, LOOKAHEAD};

const DENSE_PAIRS: usize = 1 << 18;

#[derive(Clone, Default)]
pub struct Pairs {
    met: Vec<(u32, u32)>,
    /// A square of numbers, while the pairs are few enough; indexed by `group << level_bits | level`.
    dense: Vec<u32>,
    level_bits: u32,
    sparse: Hashed,
}

#[inline(always)]
fn key(group: u32, level: u32) -> i64 {
    i64::from(group) << 32 | i64::from(level)
}

impl Pairs {
    /// By their numbers.
    pub fn met(&self) -> &[(u32, u32)] {
        &self.met
    }

    pub fn bytes(&self) -> usize {
        64 * self.met.len() + 4 * self.dense.len()
    }

    #[inline(always)]
    fn prefetch(&self, groups: &[u32], levels: &[u32], row: usize) {
        if let (Some(&group), Some(&level)) = (groups.get(row), levels.get(row)) {
            self.sparse.prefetch(key(group, level));
        }
    }

    /// Replaces each group with the number of its pair.
    pub fn extend(
        &mut self,
        groups: &mut [u32],
        group_count: usize,
        levels: &[u32],
        level_count: usize,
    ) {
        let level_bits = level_count.next_power_of_two().ilog2();
        let size = group_count.next_power_of_two() << level_bits;
        if size > DENSE_PAIRS {
            return self.extend_sparse(groups, levels);
        }
        let Self { met, dense, .. } = self;
        let place = |group: u32, level: u32| (group << level_bits | level) as usize;
        if (size, level_bits) != (dense.len(), self.level_bits) {
            (*dense, self.level_bits) = (vec![ABSENT; size], level_bits);
            met.iter()
                .zip(0..)
                .for_each(|(&(group, level), number)| dense[place(group, level)] = number);
        }
        for (group, &level) in groups.iter_mut().zip(levels) {
            let number = &mut dense[place(*group, level)];
            if *number == ABSENT {
                *number = met.len() as u32;
                met.push((*group, level));
            }
            *group = *number;
        }
    }

    fn extend_sparse(&mut self, groups: &mut [u32], levels: &[u32]) {
        self.dense = Vec::new();
        for (&(group, level), number) in self.met.iter().zip(0..).skip(self.sparse.len()) {
            self.sparse.number(key(group, level), number);
        }
        for (row, &level) in levels.iter().enumerate() {
            self.prefetch(groups, levels, row + LOOKAHEAD);
            let (group, next) = (groups[row], self.met.len() as u32);
            groups[row] = self.sparse.number(key(group, level), next);
            if groups[row] == next {
                self.met.push((group, level));
            }
        }
    }

    /// As [`Pairs::extend`], where the group, the level or their pair may be absent.
    pub fn find(&self, groups: &mut [u32], levels: &[u32]) {
        for (row, &level) in levels.iter().enumerate() {
            let group = groups[row];
            groups[row] = if self.dense.is_empty() {
                self.prefetch(groups, levels, row + LOOKAHEAD);
                self.sparse.find(key(group, level))
            } else {
                // An absent group or level has all bits set, and so lies past the end.
                let place = (group as usize) << self.level_bits | level as usize;
                *self.dense.get(place).unwrap_or(&ABSENT)
            };
        }
    }
}
