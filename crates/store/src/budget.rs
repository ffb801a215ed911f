//! The `--memory` budget: which blocks stay in memory, and which go to the disk cache.
//!
//! Tables may take up to half of the limit, and a sort or join a quarter. The rest is for blocks in flight.
//! Once tables have their share, new blocks go to disk; blocks never move afterwards, so readers need no lock.

use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use arrow_array::{ArrayRef, RecordBatch};
use caslet_columns::block;
use caslet_values::{Error, Result, locked};
use foldhash::HashMap;

use crate::disk_cache::{bytes_used, compacted, for_each_buffer, spill};
use crate::mapping::is_mapped;

/// No machine has less, so small programs never ask how much there is.
const LEAST_DEFAULT_LIMIT: usize = 64 << 20;
/// What blocks in flight need however small the limit is. It comes out of the tables' share.
const LEAST_IN_FLIGHT: usize = 96 << 20;
/// Mappings are limited in number and come in whole pages, so smaller blocks are not worth one.
const LEAST_SPILL: usize = 64 << 10;
/// An array that keeps this many times its own bytes alive, as after a selective filter, is copied.
const MOST_WASTE: usize = 16;

#[derive(Debug, Default)]
pub struct Memory {
    given_limit: Option<usize>,
    limit: OnceLock<usize>,
    /// The system's temporary folder when absent.
    cache_folder: Option<PathBuf>,
    ledger: Mutex<Ledger>,
}

#[derive(Clone, Copy)]
struct Allocation {
    address: usize,
    bytes: usize,
}

/// Counts each allocation once, however many blocks share it.
#[derive(Debug, Default)]
struct Ledger {
    holders: HashMap<usize, usize>,
    bytes: usize,
}

impl Ledger {
    fn new_bytes(&self, allocations: &[Allocation]) -> usize {
        allocations
            .iter()
            .filter(|allocation| !self.holders.contains_key(&allocation.address))
            .map(|allocation| allocation.bytes)
            .sum()
    }
}

/// A block that a table holds, counted until it is dropped.
pub(crate) struct StoredBlock {
    pub(crate) rows: RecordBatch,
    pub(crate) on_disk: bool,
    allocations: Vec<Allocation>,
    memory: Arc<Memory>,
}

impl Drop for StoredBlock {
    fn drop(&mut self) {
        let mut ledger = self.memory.ledger();
        for allocation in &self.allocations {
            if let Entry::Occupied(mut holders) = ledger.holders.entry(allocation.address) {
                *holders.get_mut() -= 1;
                if *holders.get() == 0 {
                    holders.remove();
                    ledger.bytes = ledger.bytes.saturating_sub(allocation.bytes);
                }
            }
        }
    }
}

impl Memory {
    /// Without a limit, it is four fifths of the machine's memory or of the cgroup's limit.
    pub fn new(limit: Option<usize>, cache_folder: Option<PathBuf>) -> Self {
        Self {
            given_limit: limit,
            limit: limit.map(OnceLock::from).unwrap_or_default(),
            cache_folder,
            ledger: Mutex::default(),
        }
    }

    /// The limit, if the user set one.
    pub fn given_limit(&self) -> Option<usize> {
        self.given_limit
    }

    pub fn limit(&self) -> usize {
        *self.limit.get_or_init(|| {
            let Ok(mut system) = sysinfo::System::new() else {
                return usize::MAX;
            };
            system.refresh_memory();
            let total = system
                .cgroup_limits()
                .map_or(u64::MAX, |limits| limits.total_memory)
                .min(system.total_memory());
            usize::try_from(total / 5 * 4)
                .unwrap_or(usize::MAX)
                .max(LEAST_DEFAULT_LIMIT)
        })
    }

    /// What one sort or join may hold besides the tables.
    pub fn working_bytes(&self) -> usize {
        self.limit() / 4
    }

    /// Whether `bytes` are within [`Memory::working_bytes`].
    pub fn fits_in_working_memory(&self, bytes: usize) -> bool {
        self.fits(bytes, Self::working_bytes)
    }

    /// The anonymous memory that tables hold now.
    pub fn table_bytes(&self) -> usize {
        self.ledger().bytes
    }

    fn table_share(&self) -> usize {
        let limit = self.limit();
        (limit - limit / 4)
            .saturating_sub(LEAST_IN_FLIGHT)
            .clamp(limit / 8, limit / 2)
    }

    fn fits(&self, bytes: usize, share: fn(&Self) -> usize) -> bool {
        (bytes <= LEAST_DEFAULT_LIMIT / 8 && self.limit.get().is_none()) || bytes <= share(self)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        locked(&self.ledger)
    }

    pub(crate) fn store(self: &Arc<Self>, rows: &RecordBatch) -> Result<StoredBlock> {
        let new_bytes = |array: &ArrayRef| {
            let allocations = allocations_of(std::slice::from_ref(array));
            self.ledger().new_bytes(&allocations)
        };
        let mut arrays = rows.columns().to_vec();
        let mut fresh = Vec::new();
        for (place, array) in arrays.iter_mut().enumerate() {
            let bytes = new_bytes(array);
            if bytes > LEAST_SPILL.max(MOST_WASTE * 8 * array.len())
                && bytes / MOST_WASTE > bytes_used(array)
            {
                *array = compacted(array);
            }
            fresh.extend((bytes > 0).then_some(place));
        }
        let mut allocations = allocations_of(&arrays);
        let (held, added) = {
            let ledger = self.ledger();
            (ledger.bytes, ledger.new_bytes(&allocations))
        };
        let on_disk = !self.fits(held + added, Self::table_share)
            && added > LEAST_SPILL.min(self.limit() / 64);
        if on_disk {
            let leaving: Vec<_> = fresh.iter().map(|&place| arrays[place].clone()).collect();
            let folder = self.cache_folder.clone().unwrap_or_else(std::env::temp_dir);
            fresh
                .into_iter()
                .zip(spill(&leaving, &folder)?)
                .for_each(|(place, mapped)| arrays[place] = mapped);
            allocations = allocations_of(&arrays);
        }
        let rows = block(rows.schema_ref(), arrays, rows.num_rows())?;
        let mut ledger = self.ledger();
        ledger.bytes += ledger.new_bytes(&allocations);
        allocations
            .iter()
            .for_each(|allocation| *ledger.holders.entry(allocation.address).or_default() += 1);
        Ok(StoredBlock {
            rows,
            on_disk,
            allocations,
            memory: self.clone(),
        })
    }
}

/// The distinct allocations of anonymous memory that the arrays keep alive.
fn allocations_of(arrays: &[ArrayRef]) -> Vec<Allocation> {
    let mut found = Vec::new();
    for array in arrays {
        for_each_buffer(&array.to_data(), &mut |buffer| {
            found.push(Allocation {
                address: buffer.data_ptr().addr().get(),
                bytes: buffer.capacity(),
            })
        });
    }
    found.retain(|allocation| allocation.bytes > 0 && !is_mapped(allocation.address));
    found.sort_unstable_by_key(|allocation| allocation.address);
    found.dedup_by_key(|allocation| allocation.address);
    found
}

/// Bytes from text such as `512M`, `1.5GB` or `4GiB`. The units are powers of 1024, as in SAS.
pub fn parse_size(text: &str) -> Result<usize> {
    let upper = text.trim().to_ascii_uppercase();
    let (number, unit) = upper.split_at(
        upper
            .find(|letter: char| letter.is_ascii_alphabetic())
            .unwrap_or(upper.len()),
    );
    let prefix = unit
        .strip_suffix("IB")
        .or(unit.strip_suffix('B'))
        .unwrap_or(unit);
    let power = ["", "K", "M", "G", "T"]
        .iter()
        .position(|known| *known == prefix);
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(number, power)| number * 1024_f64.powi(power as i32));
    bytes
        .filter(|bytes| *bytes >= 1.0)
        .map(|bytes| bytes as usize)
        .ok_or_else(|| Error::user(format!("\"{text}\" is not a size, such as 512M or 8G.")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_units() {
        assert_eq!(
            ["100", "2k", "1.5 GB", "1MiB"].map(|text| parse_size(text).unwrap()),
            [100, 2048, 3 << 29, 1 << 20]
        );
        assert!(
            ["", "G", "-1M", "0", "3 parsecs"]
                .iter()
                .all(|text| parse_size(text).is_err())
        );
    }
}
