//! The stable parallel sort.
//!
//! A sorted table is a list of row places over the input's blocks; each column is gathered only when it is read.
//! Input that does not fit in working memory is sorted in runs, which go to the disk cache and are merged on reading.

mod duplicates;
mod gather;
mod keys;
mod merge;
mod order;
mod packed;
pub(crate) mod radix;
mod ranges;
mod ranks;
mod run;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use caslet_store::{SortKey, TableInfo, TableReader, bytes_used};
use caslet_values::Result;
pub use duplicates::{Duplicates, Written, write_distinct};
pub use ranges::{Ranges, Sample};

use self::keys::Keys;
use self::merge::MergedRuns;
use self::run::SortedRun;
use crate::Engine;
use crate::scan::{Blocks, all_columns, collect, cut};

/// A row's sort entry, place and key offset, besides the key itself.
const BYTES_PER_ROW: usize = 24;

/// Whether the table is known to be in this order already.
pub fn is_sorted(info: &TableInfo, keys: &[SortKey]) -> bool {
    let same = |(wanted, known): (&SortKey, &SortKey)| {
        wanted.descending == known.descending && wanted.column.eq_ignore_ascii_case(&known.column)
    };
    keys.len() <= info.sorted_by.len() && keys.iter().zip(&info.sorted_by).all(same)
}

/// The table in the order of `keys`, with ties in their old order. It is `table` itself when that order is known.
pub fn sorted(
    engine: &Engine,
    table: Arc<dyn TableReader>,
    keys: &[SortKey],
) -> Result<Arc<dyn TableReader>> {
    let resolved = Keys::new(&table.info().columns, keys)?;
    if is_sorted(table.info(), keys) {
        return Ok(table);
    }
    if let Some(sorted) = engine
        .on_cluster(|cluster| cluster.sorted(engine, table.as_ref(), &resolved.as_sort_keys()))?
    {
        return Ok(sorted);
    }
    let info = TableInfo {
        sorted_by: resolved.as_sort_keys(),
        ..table.info().clone()
    };
    let (mut runs, mut blocks, mut bytes) = (Vec::new(), Vec::new(), 0);
    for block in Blocks::new(engine, table.as_ref(), &all_columns(table.as_ref())) {
        for block in cut(block?, order::MOST_ROWS) {
            if !blocks.is_empty()
                && (blocks.len() == order::MOST_BLOCKS
                    || !engine.memory.fits_in_working_memory(bytes))
            {
                let run = SortedRun::new(engine, &info, std::mem::take(&mut blocks), &resolved)?;
                runs.push(collect(engine, &run.with_own_text())?);
                bytes = 0;
            }
            let sizes: Vec<usize> = block.columns().iter().map(bytes_used).collect();
            bytes += BYTES_PER_ROW * block.num_rows()
                + sizes.iter().sum::<usize>()
                + resolved.places().map(|place| sizes[place]).sum::<usize>();
            blocks.push(block);
        }
    }
    let last = SortedRun::new(engine, &info, blocks, &resolved)?;
    if runs.is_empty() {
        return Ok(Arc::new(last));
    }
    runs.push(collect(engine, &last.with_own_text())?);
    Ok(Arc::new(MergedRuns::new(engine, info, runs, resolved)?))
}
