//! What the engine asks of a cluster. Each method gives `None` for a table that the workers do not hold,
//! and the engine then does the work itself.

use std::any::Any;
use std::cell::RefCell;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_store::{Keeper, SortKey, TableReader};
use caslet_values::{Result, Settings};

use crate::sort::Duplicates;
use crate::summary::{Correlations, Summary};
use crate::transpose::Findings;
use crate::{Engine, rank, summary, transpose};

pub type Table = Arc<dyn TableReader>;

/// Rows of two numbers.
pub type Pairs = Vec<(f64, f64)>;

pub trait Cluster: Any + Debug + Send + Sync {
    /// Whether the table's rows follow from blocks that the workers hold.
    fn holds(&self, table: &dyn TableReader) -> bool;

    /// What puts the tables of a library in memory on the workers.
    fn keeper(&self, engine: &Engine) -> Arc<dyn Keeper>;

    /// The same table, owned.
    fn detached(&self, engine: &Engine, table: &dyn TableReader) -> Result<Option<Table>>;

    /// The blocks of some slices, filtered before they travel.
    fn read(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        slices: Range<usize>,
        columns: &[usize],
    ) -> Result<Option<Vec<RecordBatch>>>;

    fn slice_sizes(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        slices: Range<usize>,
    ) -> Result<Option<Vec<usize>>>;

    fn sorted(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        keys: &[SortKey],
    ) -> Result<Option<Table>>;

    /// The rows in their old order within ranges of `keys`, and the slices of each range.
    fn partitioned(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        keys: &[SortKey],
    ) -> Result<Option<(Table, Vec<Range<usize>>)>>;

    /// As [`Cluster::partitioned`] without a shuffle, for a table that is in the order of `keys`.
    /// `None` also when it is not, or when its groups are too long to stay where they are.
    fn in_whole_groups(
        &self,
        engine: &Engine,
        sorted: &dyn TableReader,
        keys: &[SortKey],
    ) -> Result<Option<(Table, Vec<Range<usize>>)>>;

    /// The rows to keep, and the others if they are wanted.
    fn distinct(
        &self,
        engine: &Engine,
        sorted: &dyn TableReader,
        keys: &[SortKey],
        duplicates: Duplicates,
        wants_removed: bool,
    ) -> Result<Option<[Table; 2]>>;

    fn transposed(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        request: &transpose::Request,
        settings: &Settings,
    ) -> Result<Option<(Table, Findings)>>;

    fn ranked(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        request: &rank::Request,
        settings: &Settings,
    ) -> Result<Option<Table>>;

    fn correlations(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        request: &summary::Request,
    ) -> Result<Option<Correlations>>;

    /// For each range of the rows of a table of two numeric columns, those rows.
    fn pairs_at(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        ranges: &[Range<u64>],
    ) -> Result<Option<Vec<Pairs>>>;

    fn summary(
        &self,
        engine: &Engine,
        table: &dyn TableReader,
        request: &summary::Request,
    ) -> Result<Option<Summary>>;

    /// The fragment's rows, and each worker's report.
    fn evaluate(&self, engine: &Engine, fragment: Fragment) -> Result<(Table, Vec<Vec<u8>>)>;
}

/// A part of an SQL query, which each worker runs on its share of the first table and on the whole of the others.
pub struct Fragment {
    pub code: Vec<u8>,
    pub settings: Arc<Settings>,
    pub tables: Vec<Table>,
    pub shares: Shares,
    /// Those of the result.
    pub columns: Vec<Column>,
    /// Whether a result of no more than a block of rows from each worker comes straight back.
    pub returns_few_rows: bool,
}

pub enum Shares {
    /// Each worker's own slices. The results come in any order.
    Unordered,
    /// Each worker's own slices, with a last column that numbers them. The results end with that column, and come in its order.
    Numbered,
    /// These runs of slices, whose results follow each other.
    Runs(Vec<Range<usize>>),
}

/// Counts the rows that pass through the controller, so that the log can say so.
#[derive(Debug, Default)]
pub struct Passage {
    read: AtomicU64,
    dealt: AtomicU64,
}

thread_local! {
    /// That of the step whose task this thread runs. Sessions share tables, so a reader cannot know it.
    static COUNTED: RefCell<Option<Arc<Passage>>> = const { RefCell::new(None) };
}

/// Holds the passage of the task that this thread ran before.
pub(crate) struct Counting(Option<Arc<Passage>>);

impl Drop for Counting {
    fn drop(&mut self) {
        COUNTED.set(self.0.take());
    }
}

impl Passage {
    /// Fewer rows are a result rather than a table.
    const WORTH_A_NOTE: u64 = 10_000;

    pub fn count_read(&self, rows: usize) {
        self.read.fetch_add(rows as u64, Ordering::Relaxed);
    }

    pub fn count_dealt(&self, rows: usize) {
        self.dealt.fetch_add(rows as u64, Ordering::Relaxed);
    }

    /// As [`Passage::count_read`], for the step whose [`Engine::map`] this thread is in.
    pub fn count_read_by_task(rows: usize) {
        COUNTED.with_borrow(|counted| counted.iter().for_each(|own| own.count_read(rows)));
    }

    pub(crate) fn counting(self: &Arc<Self>) -> Counting {
        Counting(COUNTED.replace(Some(self.clone())))
    }

    pub(crate) fn take_note(&self) -> Option<String> {
        let taken = |rows: &AtomicU64| {
            Some(rows.swap(0, Ordering::Relaxed)).filter(|&rows| rows >= Self::WORTH_A_NOTE)
        };
        let work = match (taken(&self.read), taken(&self.dealt)) {
            (None, None) => return None,
            (Some(read), None) => format!("read {read} rows from the workers"),
            (None, Some(dealt)) => format!("dealt {dealt} rows to the workers"),
            (Some(read), Some(dealt)) => {
                format!("read {read} rows from the workers and dealt {dealt} to them")
            }
        };
        Some(format!(
            "The step ran through the controller, which {work}."
        ))
    }
}
