//! The tables that a libref's steps are reading, each with its stamp.
//!
//! A step that replaces the table it reads would otherwise drop what others committed before its write began.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use caslet_values::{Result, locked};

use crate::tables::present_stamp;
use crate::{Format, Location};

#[derive(Default)]
pub(super) struct Readers(Mutex<Vec<(PathBuf, Weak<u64>)>>);

fn digest(stamp: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(stamp)
}

impl Readers {
    /// The table counts as being read while the result lives.
    pub(super) fn add(&self, table: &Location, stamp: &str) -> Arc<u64> {
        let (reading, mut readers) = (Arc::new(digest(stamp)), locked(&self.0));
        readers.retain(|(_, stamp)| stamp.strong_count() > 0);
        readers.push((table.path().to_owned(), Arc::downgrade(&reading)));
        reading
    }

    /// The readers are then forgotten, since the write that asks will itself outdate them.
    pub(super) fn check_current(&self, table: &Location, format: Format) -> Result<()> {
        let mut readers = locked(&self.0);
        let stamps: Vec<_> = readers
            .extract_if(.., |(path, _)| path == table.path())
            .filter_map(|(_, stamp)| stamp.upgrade())
            .collect();
        drop(readers);
        if stamps.is_empty() {
            return Ok(());
        }
        let present = digest(&present_stamp(table, format)?);
        if stamps.iter().any(|stamp| **stamp != present) {
            return Err(caslet_sasfile::write_conflict(table));
        }
        Ok(())
    }
}
