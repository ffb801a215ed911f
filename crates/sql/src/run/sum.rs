//! SUM and MEAN, which skip missing values and carry their rounding error, so that threads do not show in them.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, BooleanArray};

use caslet_columns::number_array;
use caslet_engine::numbering::{CACHED_KEYS, LOOKAHEAD, prefetch_at};
use caslet_values::MISSING;
use caslet_values::missing::or_missing;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use crate::plan::Statistic;

/// With so few groups, neighbouring rows go to different copies of the sums, so that none waits for the one before.
const FEW_GROUPS: usize = 32;
const COPIES: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    sum: f64,
    error: f64,
    pub count: f64,
}

impl Total {
    #[inline]
    pub fn of(number: f64) -> Self {
        if number.is_nan() {
            Self::default()
        } else {
            Self {
                sum: number,
                error: 0.0,
                count: 1.0,
            }
        }
    }

    /// Knuth's two-sum finds what the addition rounded away.
    #[inline]
    pub fn add(&mut self, other: Total) {
        let sum = self.sum + other.sum;
        let taken = sum - self.sum;
        self.error += (self.sum - (sum - taken)) + (other.sum - taken) + other.error;
        self.sum = sum;
        self.count += other.count;
    }

    pub fn result(self, is_mean: bool) -> f64 {
        if self.count == 0.0 {
            MISSING
        } else {
            or_missing((self.sum + self.error) / if is_mean { self.count } else { 1.0 })
        }
    }
}

/// Its plans never give it a filter or a null.
#[derive(Debug)]
pub struct Totals {
    statistic: Statistic,
    groups: Vec<Total>,
}

impl Totals {
    pub fn new(statistic: Statistic, groups: usize) -> Self {
        Self {
            statistic,
            groups: vec![Total::default(); groups],
        }
    }

    #[inline(always)]
    fn add_to_few(&mut self, numbers: &[f64], group: impl Fn(usize) -> usize) {
        let mut copies = [[Total::default(); COPIES]; FEW_GROUPS];
        for (row, &number) in numbers
            .iter()
            .enumerate()
            .filter(|(_, number)| !number.is_nan())
        {
            copies[group(row) % FEW_GROUPS][row % COPIES].add(Total {
                sum: number,
                error: -0.0,
                count: 1.0,
            });
        }
        for (total, copies) in self.groups.iter_mut().zip(copies) {
            copies.into_iter().for_each(|copy| total.add(copy));
        }
    }
}

fn numbers(array: &ArrayRef) -> &[f64] {
    array.as_primitive::<Float64Type>().values()
}

/// Hands over each row as a total: a number, or the bytes that [`Statistic::Total`] made.
#[inline]
fn for_each_total(array: &ArrayRef, mut take: impl FnMut(usize, Total)) {
    let Some(totals) = array.as_binary_view_opt() else {
        return numbers(array)
            .iter()
            .enumerate()
            .for_each(|(row, &number)| take(row, Total::of(number)));
    };
    for (row, bytes) in totals.iter().enumerate() {
        if let (&[sum, error, count], _) = bytes.unwrap_or_default().as_chunks() {
            let [sum, error, count] = [sum, error, count].map(f64::from_le_bytes);
            take(row, Total { sum, error, count });
        }
    }
}

fn results(statistic: Statistic, totals: &[Total]) -> ArrayRef {
    if statistic == Statistic::Total {
        let bytes = |total: &Total| {
            [total.sum, total.error, total.count]
                .map(f64::to_le_bytes)
                .concat()
        };
        return std::sync::Arc::new(arrow_array::BinaryViewArray::from_iter_values(
            totals.iter().map(bytes),
        ));
    }
    let is_mean = matches!(statistic, Statistic::Mean | Statistic::MeanOfTotals);
    number_array(
        totals
            .iter()
            .map(|total| total.result(is_mean))
            .collect::<Vec<_>>(),
    )
}

fn to_state(totals: &[Total]) -> Vec<ArrayRef> {
    let parts: [fn(&Total) -> f64; 3] =
        [|total| total.sum, |total| total.error, |total| total.count];
    parts
        .map(|part| number_array(totals.iter().map(part).collect::<Vec<_>>()))
        .into()
}

fn from_state(state: &[ArrayRef]) -> impl Iterator<Item = Total> {
    numbers(&state[0])
        .iter()
        .zip(numbers(&state[1]))
        .zip(numbers(&state[2]))
        .map(|((&sum, &error), &count)| Total { sum, error, count })
}

impl GroupsAccumulator for Totals {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.groups.resize(group_count, Total::default());
        let plain = values[0]
            .as_primitive_opt::<Float64Type>()
            .map(|plain| &plain.values()[..]);
        match plain {
            Some(numbers) if group_count <= FEW_GROUPS => {
                self.add_to_few(numbers, |row| groups[row])
            }
            _ => {
                let is_large = group_count > CACHED_KEYS;
                for_each_total(&values[0], |row, total| {
                    if is_large && let Some(&coming) = groups.get(row + LOOKAHEAD) {
                        prefetch_at(&self.groups, coming);
                    }
                    self.groups[groups[row]].add(total);
                });
            }
        }
        Ok(())
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        Ok(results(self.statistic, &emit.take_needed(&mut self.groups)))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(to_state(&emit.take_needed(&mut self.groups)))
    }

    fn merge_batch(
        &mut self,
        state: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.groups.resize(group_count, Total::default());
        groups
            .iter()
            .zip(from_state(state))
            .for_each(|(&group, total)| self.groups[group].add(total));
        Ok(())
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let mut totals = Vec::with_capacity(values[0].len());
        for_each_total(&values[0], |_, total| totals.push(total));
        Ok(to_state(&totals))
    }

    fn size(&self) -> usize {
        self.groups.capacity() * size_of::<Total>()
    }
}

impl Accumulator for Totals {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let mut total = self.groups[0];
        for_each_total(&values[0], |_, more| total.add(more));
        self.groups[0] = total;
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&results(self.statistic, &self.groups), 0)
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let Total { sum, error, count } = self.groups[0];
        Ok(vec![sum.into(), error.into(), count.into()])
    }

    fn merge_batch(&mut self, state: &[ArrayRef]) -> Result<()> {
        from_state(state).for_each(|total| self.groups[0].add(total));
        Ok(())
    }
}
