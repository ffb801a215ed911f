//! The DATA step jobs as plain loops, to show what the hardware allows.
//!
//! `loops-peer JOB FOLDER THREADS REPEATS` reads the tables in FOLDER, prints its best time, and writes the columns that
//! it made to FOLDER/result. As in caslet, a column is shared where every row is kept, and copied otherwise.

mod events;
mod tables;
mod workloads;

use std::error::Error;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use tables::{Block, Table};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BLOCK_ROWS: usize = 1 << 16;

struct Run {
    tables: Vec<(String, Table)>,
    threads: usize,
}

impl Run {
    fn table(&self, name: &str) -> &Table {
        &self
            .tables
            .iter()
            .find(|(own, _)| own == name)
            .expect(name)
            .1
    }

    fn in_blocks(&self, table: &Table, work: impl Fn(Range<usize>) -> Block + Sync) -> Vec<Block> {
        self.in_groups(table, |_| true, work)
    }

    /// Each block begins at a row that `starts_group`.
    fn in_groups(
        &self,
        table: &Table,
        starts_group: impl Fn(usize) -> bool + Sync,
        work: impl Fn(Range<usize>) -> Block + Sync,
    ) -> Vec<Block> {
        let (rows, next) = (table.rows(), AtomicUsize::new(0));
        let size = BLOCK_ROWS.min(rows.div_ceil(self.threads));
        let edge = |row: usize| {
            (row..rows)
                .find(|&row| row == 0 || starts_group(row))
                .unwrap_or(rows)
        };
        let worker = || {
            let starts = std::iter::repeat_with(|| next.fetch_add(size, Ordering::Relaxed));
            let spans = starts
                .take_while(|&start| start < rows)
                .map(|start| edge(start)..edge(start + size));
            spans
                .filter(|span| !span.is_empty())
                .map(|span| (span.start, work(span)))
                .collect::<Vec<_>>()
        };
        let mut blocks: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..self.threads).map(|_| scope.spawn(worker)).collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().expect("a worker"))
                .collect()
        });
        blocks.sort_by_key(|(start, _)| *start);
        blocks.into_iter().map(|(_, block)| block).collect()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    // As `caslet run` does, so that a repeat finds its memory mapped.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    let [_, name, folder, threads, repeats] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: loops-peer JOB FOLDER THREADS REPEATS".into());
    };
    let folder = PathBuf::from(folder);
    let job = events::job(name)
        .or(workloads::job(name))
        .ok_or("there is no such job")?;
    let run = Run {
        tables: tables::read_all(&folder)?,
        threads: threads.parse()?,
    };
    let (mut best, mut result) = (f64::INFINITY, Vec::new());
    for _ in 0..repeats.parse()? {
        result.clear();
        let start = Instant::now();
        result = job(&run);
        best = best.min(start.elapsed().as_secs_f64());
    }
    tables::write(&folder.join("result"), &result)?;
    println!("{best}");
    Ok(())
}
