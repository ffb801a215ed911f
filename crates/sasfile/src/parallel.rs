//! Work on several items at once, with an outcome that does not depend on the threads.

use caslet_values::Result;
use rayon::prelude::*;

/// Results, and the first error, in the items' order. One item starts no threads.
pub fn map_in_parallel<I: Sync, T: Send>(
    items: &[I],
    task: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    if items.len() <= 1 {
        return items.iter().map(task).collect();
    }
    items
        .par_iter()
        .with_max_len(1)
        .map(&task)
        .collect::<Vec<_>>()
        .into_iter()
        .collect()
}
