//! Grouped statistics, for PROC MEANS, FREQ and UNIVARIATE and for the actions that do the same jobs.
//!
//! Sums carry twice a double's digits, so that they do not depend on how the rows were split.

mod accumulate;
mod compensated;
mod contingency;
mod correlation;
mod distribution;
mod extremes;
mod groups;
mod moments;
mod outline;
mod partial;
pub mod probability;
mod statistic;
#[cfg(test)]
mod tests;

pub use accumulate::{Powers, summarize};
pub use compensated::Sum;
pub use contingency::{Contingency, Estimate, Ordinal};
pub use correlation::{Correlations, Pair, PartialCorrelations, correlate};
pub use distribution::Distribution;
pub use extremes::{ExtremeRow, Extremes};
pub use groups::{ALL, Group, Order, Summary};
pub use moments::Moments;
pub use partial::Partial;
pub use statistic::{Conventions, Divisor, Statistic, Statistics};

use crate::group::Key;

/// What to compute. Columns are places in the table.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Request {
    #[serde(skip)]
    pub keys: Vec<Key>,
    /// A text column gets only its counts of values and of missing values.
    pub variables: Vec<usize>,
    /// The statistics that will be asked for. Counts, sums, means and extremes are always there.
    pub statistics: Vec<Statistic>,
    /// Each row counts this many times, cut to a whole number; below 1 it is left out.
    pub frequency: Option<usize>,
    /// A row with a missing weight is left out of the statistics, and a negative weight is zero.
    pub weight: Option<usize>,
    /// EXCLNPWGT: so is a row whose weight is not above zero.
    pub positive_weights_only: bool,
    pub extremes: Vec<Extremes>,
}

impl Request {
    /// The percentiles that are asked for; `None` when every value is wanted, as for the mode.
    fn percents(&self) -> Option<Vec<f64>> {
        let percents = |statistic: &Statistic| match *statistic {
            Statistic::Percentile(percent) => vec![percent],
            Statistic::QRange => vec![25.0, 50.0, 75.0],
            _ => Vec::new(),
        };
        let wants_all = self.statistics.contains(&Statistic::Mode);
        (!wants_all).then(|| self.statistics.iter().flat_map(percents).collect())
    }
}
