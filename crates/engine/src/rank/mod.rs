//! Ranks within BY groups, and the scores that follow from them.

use arrow_array::ArrayRef;
use caslet_columns::{Cells, Column, block, number_array, schema_of};
use caslet_store::{TableReader, TableWriter};
use caslet_values::{Result, Settings, missing};

use crate::Engine;
use crate::sort::radix::{PARALLEL_ROWS, sort_by_word};
use crate::summary::probability::normal_quantile;
use crate::transpose::By;
use crate::transpose::whole_groups::{Groups, map_groups};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Ties {
    Mean,
    High,
    Low,
    /// Tied values take one rank, and only distinct values are counted.
    Dense,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Score {
    Rank,
    /// The number, from 0, of one of this many quantile groups.
    Group(f64),
    /// `scale * rank / (n + extra)`.
    Fraction {
        scale: f64,
        extra: f64,
    },
    /// The normal quantile of `(rank - offset) / (n + 1 - 2 offset)`.
    Normal {
        offset: f64,
    },
    Savage,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Request {
    pub by: By,
    /// The place of each numeric variable, and the place among the output's columns of its ranks.
    pub variables: Vec<(usize, usize)>,
    /// The table's columns, then any new ones for ranks.
    pub output: Vec<Column>,
    pub descending: bool,
    pub ties: Ties,
    pub score: Score,
}

/// Writes the rows of `table`, which must be in BY order, with their ranks. Returns the number of rows.
pub fn rank(
    engine: &Engine,
    table: &dyn TableReader,
    request: &Request,
    settings: &Settings,
    writer: &mut dyn TableWriter,
) -> Result<u64> {
    let schema = schema_of(&request.output);
    let work = |groups: Groups| {
        let mut arrays: Vec<Option<ArrayRef>> =
            groups.block.columns().iter().cloned().map(Some).collect();
        arrays.resize(request.output.len(), None);
        for &(source, target) in &request.variables {
            engine.cancel.check()?;
            let cells = table.info().columns[source].cells(groups.block.column(source))?;
            arrays[target] = Some(number_array(scores(
                engine,
                request,
                &cells,
                &groups.bounds,
            )?));
        }
        block(
            &schema,
            arrays.into_iter().flatten().collect(),
            groups.block.num_rows(),
        )
    };
    map_groups(engine, table, &request.by, settings, &work, &mut |blocks| {
        writer.write(
            blocks
                .into_iter()
                .flat_map(|block| crate::scan::cut(block, engine.tuning.block_rows))
                .collect(),
        )
    })
}

/// The rank of each number, where ties share the mean of theirs.
pub fn mean_ranks(engine: &Engine, numbers: Vec<f64>) -> Result<Vec<f64>> {
    let request = Request {
        by: By::default(),
        variables: Vec::new(),
        output: Vec::new(),
        descending: false,
        ties: Ties::Mean,
        score: Score::Rank,
    };
    let count = u32::try_from(numbers.len()).map_err(|_| {
        caslet_values::Error::resource(format!("Cannot rank more than {} values.", u32::MAX))
    })?;
    let cells = Cells::Numbers {
        values: numbers.into(),
        exact: None,
    };
    scores(engine, &request, &cells, &[0, count])
}

/// Missing values stay as they are.
fn scores(engine: &Engine, request: &Request, cells: &Cells, bounds: &[u32]) -> Result<Vec<f64>> {
    let Cells::Numbers { values, exact } = cells else {
        return Err(caslet_values::Error::internal("only numbers have ranks"));
    };
    let (mut scores, mut order) = (values.to_vec(), Vec::new());
    let flip = if request.descending { u64::MAX } else { 0 };
    let compare = |left: &(u64, u32), right: &(u64, u32)| match left.0.cmp(&right.0) {
        std::cmp::Ordering::Equal if exact.is_some() => {
            let (left, right) = if request.descending {
                (right, left)
            } else {
                (left, right)
            };
            cells.compare(left.1 as usize, cells, right.1 as usize)
        }
        order => order,
    };
    for group in bounds.windows(2) {
        order.clear();
        order.extend(
            (group[0]..group[1])
                .filter(|&row| !values[row as usize].is_nan())
                .map(|row| (missing::sort_key(values[row as usize]) ^ flip, row)),
        );
        engine.install_if(order.len() > PARALLEL_ROWS, |in_parallel| {
            sort_by_word(&mut order, in_parallel, &|(key, _)| key);
        })?;
        if exact.is_some() {
            let rounded_alike = order.chunk_by_mut(|left, right| left.0 == right.0);
            rounded_alike.for_each(|rows| rows.sort_unstable_by(compare));
        }
        let runs = || order.chunk_by(|left, right| compare(left, right).is_eq());
        let is_dense = request.ties == Ties::Dense;
        let mut scorer = Scorer {
            score: request.score,
            count: if is_dense {
                runs().count()
            } else {
                order.len()
            } as f64,
            rank: 0.0,
            savage_sum: 0.0,
        };
        for run in runs() {
            let score = scorer.next_run(if is_dense { 1 } else { run.len() }, request.ties);
            run.iter()
                .for_each(|&(_, row)| scores[row as usize] = score);
        }
    }
    Ok(scores)
}

struct Scorer {
    score: Score,
    count: f64,
    /// The last rank that was given out.
    rank: f64,
    savage_sum: f64,
}

impl Scorer {
    /// Normal and Savage scores are computed as if there were no ties, and the rule for ties then applies to them.
    fn next_run(&mut self, length: usize, ties: Ties) -> f64 {
        let (mut low, mut high, mut sum) = (f64::INFINITY, f64::NAN, 0.0);
        for _ in 0..length {
            self.rank += 1.0;
            high = match self.score {
                Score::Normal { offset } => {
                    normal_quantile((self.rank - offset) / (self.count + 1.0 - 2.0 * offset)) + 0.0
                }
                Score::Savage => {
                    self.savage_sum += 1.0 / (self.count + 1.0 - self.rank);
                    self.savage_sum - 1.0
                }
                _ => self.rank,
            };
            (low, sum) = (low.min(high), sum + high);
        }
        let tied = match ties {
            Ties::Mean => sum / length as f64,
            Ties::High => high,
            Ties::Low | Ties::Dense => low,
        };
        match self.score {
            Score::Group(groups) => (tied * groups / (self.count + 1.0)).floor(),
            Score::Fraction { scale, extra } => scale * tied / (self.count + extra),
            _ => tied,
        }
    }
}
