//! The coefficient of each pair of variables, over the rows that have both.

use std::ops::Range;

use caslet_columns::has_nan;
use caslet_engine::Engine;
use caslet_engine::rank::mean_ranks;
use caslet_engine::summary::Sum;
use caslet_engine::summary::probability::t_two_sided;
use caslet_values::{MISSING, Result};

/// The rows whose products are summed for all of a task's pairs before the next, while they are in the cache.
const STRETCH_ROWS: usize = 2048;
/// The matrix's rows that one task takes, and the least products that are worth a task.
const TASK_VARIABLES: usize = 4;
const TASK_PRODUCTS: usize = 1 << 16;

pub(super) struct Variable {
    values: Vec<f64>,
    /// The values that are not missing, if some are.
    present: Option<Vec<f64>>,
    pub total: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub count: f64,
    pub covariance: f64,
    pub correlation: f64,
}

impl Variable {
    pub fn new(values: Vec<f64>) -> Self {
        let present = has_nan(&values).then(|| both(&values, &values).0);
        let mut variable = Self {
            values,
            present,
            total: 0.0,
            squares: 0.0,
        };
        let (mut total, mut squares) = (Sum::default(), Sum::default());
        for values in variable.present().chunks(STRETCH_ROWS) {
            total.add_products(values, &[1.0; STRETCH_ROWS][..values.len()], (0.0, 0.0));
        }
        variable.total = total.value();
        variable.add_products(&variable, 0..variable.present().len(), &mut squares);
        Self {
            squares: squares.value(),
            ..variable
        }
    }

    pub fn present(&self) -> &[f64] {
        self.present.as_ref().unwrap_or(&self.values)
    }

    pub fn deviation(&self) -> f64 {
        Pair::new(self, self, self.squares).covariance.sqrt()
    }

    fn add_products(&self, other: &Self, rows: Range<usize>, sum: &mut Sum) {
        let mean = |variable: &Self| variable.total / variable.present().len() as f64;
        sum.add_products(
            &self.present()[rows.clone()],
            &other.present()[rows],
            (mean(self), mean(other)),
        );
    }
}

fn both(left: &[f64], right: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let (mut lefts, mut rights, mut count) = (vec![0.0; left.len()], vec![0.0; left.len()], 0);
    for (&left, &right) in left.iter().zip(right) {
        (lefts[count], rights[count]) = (left, right);
        count += usize::from(!left.is_nan() & !right.is_nan());
    }
    lefts.truncate(count);
    rights.truncate(count);
    (lefts, rights)
}

impl Pair {
    /// `cross` is the sum of the products of their distances from their means.
    fn new(left: &Variable, right: &Variable, cross: f64) -> Self {
        let count = left.present().len() as f64;
        Self {
            count,
            covariance: if count > 1.0 {
                cross / (count - 1.0)
            } else {
                MISSING
            },
            correlation: (cross / (left.squares * right.squares).sqrt()).clamp(-1.0, 1.0),
        }
    }

    /// Missing values give each pair its own rows, and so its own means and ranks.
    fn with_gaps(
        engine: &Engine,
        left: &Variable,
        right: &Variable,
        is_ranked: bool,
    ) -> Result<Self> {
        let prepared = |values| match is_ranked {
            true => mean_ranks(engine, values).map(Variable::new),
            false => Ok(Variable::new(values)),
        };
        let (left, right) = both(&left.values, &right.values);
        let (left, right, mut cross) = (prepared(left)?, prepared(right)?, Sum::default());
        left.add_products(&right, 0..left.values.len(), &mut cross);
        Ok(Self::new(&left, &right, cross.value()))
    }

    pub fn probability(self) -> f64 {
        let (freedom, square) = (self.count - 2.0, self.correlation.powi(2));
        if square == 1.0 && freedom > 0.0 {
            0.0
        } else {
            t_two_sided((freedom * square / (1.0 - square)).sqrt(), freedom)
        }
    }
}

/// `sides` are the variables of its rows and of its columns.
pub(super) fn matrix(
    engine: &Engine,
    variables: &[Variable],
    sides: &[Range<usize>; 2],
    is_ranked: bool,
) -> Result<Vec<Vec<Pair>>> {
    let ranks = engine.map(
        variables.iter().filter(|_| is_ranked).collect(),
        |variable| mean_ranks(engine, variable.values.clone()).map(Variable::new),
    )?;
    let variables = if is_ranked { &ranks[..] } else { variables };
    let (count, is_square) = (variables[0].values.len(), sides[0] == sides[1]);
    let of_rows = |rows: &[usize]| {
        // A square matrix is computed up to its diagonal.
        let columns = |&row: &usize| {
            let end = if is_square { row + 1 } else { sides[1].end };
            variables[sides[1].start..end]
                .iter()
                .map(move |right| (&variables[row], right, Sum::default()))
        };
        let mut sums: Vec<Vec<_>> = rows.iter().map(|row| columns(row).collect()).collect();
        let is_whole =
            |left: &Variable, right: &Variable| left.present.is_none() && right.present.is_none();
        for start in (0..count).step_by(STRETCH_ROWS) {
            engine.cancel.check()?;
            for (left, right, sum) in sums
                .iter_mut()
                .flatten()
                .filter(|pair| is_whole(pair.0, pair.1))
            {
                left.add_products(right, start..count.min(start + STRETCH_ROWS), sum);
            }
        }
        let pair = |(left, right, sum): (_, _, Sum)| match is_whole(left, right) {
            true => Ok(Pair::new(left, right, sum.value())),
            false => engine
                .cancel
                .check()
                .and_then(|()| Pair::with_gaps(engine, left, right, is_ranked)),
        };
        sums.into_iter()
            .map(|row| row.into_iter().map(pair).collect())
            .collect::<Result<Vec<Vec<_>>>>()
    };
    let rows: Vec<usize> = sides[0].clone().collect();
    let share = (rows.len() / (2 * engine.tuning.threads)).clamp(1, TASK_VARIABLES);
    let share = share.max(TASK_PRODUCTS / (count * sides[1].len()).max(1));
    let mut matrix = engine.map(rows.chunks(share).collect(), of_rows)?.concat();
    for row in (0..matrix.len()).filter(|_| is_square) {
        let mirrored: Vec<Pair> = matrix[row + 1..].iter().map(|below| below[row]).collect();
        matrix[row].extend(mirrored);
    }
    Ok(matrix)
}
