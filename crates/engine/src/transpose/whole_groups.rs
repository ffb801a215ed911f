//! Regroups a table's blocks so that no BY group crosses two, and works on them in parallel.

use arrow::compute::concat;
use arrow_array::RecordBatch;
use caslet_columns::{Cells, Column, arrow_error, find_column, unnamed_block};
use caslet_store::{SortKey, TableReader};
use caslet_values::{Error, Result, Settings, Value};

use crate::Engine;
use crate::scan::{self, Grouping};

/// The BY statement. The rows must be in its order.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct By {
    /// For the error when rows are out of order.
    pub table_name: String,
    pub keys: Vec<SortKey>,
    pub not_sorted: bool,
}

impl By {
    pub(crate) fn places(&self, columns: &[Column]) -> Result<Vec<usize>> {
        self.keys
            .iter()
            .map(|key| find_column(columns, &key.column))
            .collect()
    }
}

/// Whole BY groups.
pub(crate) struct Groups {
    pub block: RecordBatch,
    /// Each group's first row, then the number of rows.
    pub bounds: Vec<u32>,
}

/// Whole BY groups, as they lay in the table's blocks.
pub struct Run {
    pub pieces: Vec<RecordBatch>,
    /// Each group's first row, then the number of rows.
    pub bounds: Vec<u32>,
}

impl Run {
    fn joined(self) -> Result<Groups> {
        let joined = |place| {
            let arrays = self.pieces.iter().map(|piece| piece.column(place).as_ref());
            concat(&arrays.collect::<Vec<_>>()).map_err(arrow_error)
        };
        let arrays = (0..self.pieces[0].num_columns())
            .map(joined)
            .collect::<Result<_>>()?;
        let rows = self.pieces.iter().map(RecordBatch::num_rows).sum();
        Ok(Groups {
            block: unnamed_block(arrays, rows)?,
            bounds: self.bounds,
        })
    }
}

/// Gives `consume` the results of `work` in row order, and returns the number of rows. Groups are by formatted value.
pub(crate) fn map_groups<T: Send>(
    engine: &Engine,
    table: &dyn TableReader,
    by: &By,
    settings: &Settings,
    work: &(dyn Fn(Groups) -> Result<T> + Sync),
    consume: &mut (dyn FnMut(Vec<T>) -> Result<()> + Send),
) -> Result<u64> {
    with_grouping(&table.info().columns, by, settings, |grouping| {
        map_runs(engine, table, grouping, &|run| work(run.joined()?), consume)
    })
}

/// Gives `consume` the results of `work` in row order, and returns the number of rows.
pub fn map_runs<T: Send>(
    engine: &Engine,
    table: &dyn TableReader,
    grouping: Grouping<'_>,
    work: &(dyn Fn(Run) -> Result<T> + Sync),
    consume: &mut (dyn FnMut(Vec<T>) -> Result<()> + Send),
) -> Result<u64> {
    let columns = &table.info().columns;
    let described =
        |key: &SortKey| find_column(columns, &key.column).map(|place| (place, &columns[place]));
    let splitter = Splitter {
        grouping,
        keys: grouping.keys.iter().map(described).collect::<Result<_>>()?,
        descending: grouping.keys.iter().map(|key| key.descending).collect(),
    };
    let mut run = |runs: Vec<Vec<RecordBatch>>| {
        consume(engine.map(runs, |pieces| work(splitter.run(pieces)?))?)
    };
    let (mut pending, mut rows) = (Vec::<RecordBatch>::new(), 0);
    scan::for_each_wave(engine, table, &scan::all_columns(table), &mut |blocks| {
        let mut runs = Vec::new();
        for block in blocks {
            rows += block.num_rows() as u64;
            let start = splitter.last_start(pending.last(), &block)?;
            if let Some(start) = start {
                pending.extend((start > 0).then(|| block.slice(0, start)));
                runs.push(std::mem::take(&mut pending));
            }
            pending.push(start.map_or_else(
                || block.clone(),
                |start| block.slice(start, block.num_rows() - start),
            ));
        }
        run(runs)
    })?;
    if !pending.is_empty() {
        run(vec![pending])?;
    }
    Ok(rows)
}

/// The rows of the first BY group of a table that has rows. Without settings, groups are by raw value.
pub fn first_group_rows(
    engine: &Engine,
    table: std::sync::Arc<dyn TableReader>,
    by: &By,
    settings: Option<&Settings>,
) -> Result<usize> {
    let shown = |place: usize| {
        let column = table.info().columns[place].clone();
        (
            place,
            if settings.is_some() {
                column
            } else {
                column.with_format(None)
            },
        )
    };
    let chosen = by
        .places(&table.info().columns)?
        .into_iter()
        .map(shown)
        .collect();
    let keys = scan::selected(table, chosen);
    with_grouping(
        &keys.info().columns,
        by,
        settings.unwrap_or(&Settings::default()),
        |grouping| {
            let first = scan::ByGroups::new(engine, keys.as_ref(), grouping)?
                .next()
                .transpose()?;
            Ok(first.map_or(0, |group| group.row_count()))
        },
    )
}

fn with_grouping<T>(
    columns: &[Column],
    by: &By,
    settings: &Settings,
    work: impl FnOnce(Grouping<'_>) -> Result<T>,
) -> Result<T> {
    let keys: Vec<_> = by
        .places(columns)?
        .into_iter()
        .map(|place| (place, &columns[place]))
        .collect();
    let formats = keys
        .iter()
        .map(|(_, column)| column.resolved_format(settings))
        .collect::<Result<Vec<_>>>()?;
    let shown = |key: usize, value: Value<'_>| match value {
        Value::Number(number) if keys[key].1.format.is_none() && !number.is_nan() => {
            number.to_string().into_bytes()
        }
        Value::Text(text) if keys[key].1.format.is_none() => text.trimmed().to_vec(),
        _ => {
            let mut text = Vec::with_capacity(32);
            formats[key].write(value, &mut text);
            text
        }
    };
    let is_formatted = keys.iter().any(|(_, column)| column.format.is_some());
    let grouping = Grouping {
        table_name: &by.table_name,
        keys: &by.keys,
        not_sorted: by.not_sorted,
        formatted: is_formatted.then_some(&shown),
    };
    work(grouping)
}

struct Splitter<'a> {
    grouping: Grouping<'a>,
    keys: Vec<(usize, &'a Column)>,
    descending: Vec<bool>,
}

impl Splitter<'_> {
    fn cells(&self, block: &RecordBatch, start: usize, end: usize) -> Result<Vec<Cells>> {
        self.keys
            .iter()
            .map(|(place, column)| column.cells(&block.column(*place).slice(start, end - start)))
            .collect()
    }

    /// Where the block's last group starts, unless that is before the block.
    fn last_start(
        &self,
        before: Option<&RecordBatch>,
        block: &RecordBatch,
    ) -> Result<Option<usize>> {
        if self.keys.is_empty() {
            return Ok(None);
        }
        // Rows out of order stay together, so that `run` reports the first such pair whatever the block size.
        let starts = |before: &[Cells], before_row, keys: &[Cells], row| {
            self.grouping
                .continues(&self.descending, before, before_row, keys, row)
                == Ok(false)
        };
        let (mut end, mut window) = (block.num_rows(), 32);
        while end > 1 {
            let start = end.saturating_sub(window);
            let cells = self.cells(block, start, end)?;
            if let Some(row) = (1..end - start)
                .rev()
                .find(|&row| starts(&cells, row - 1, &cells, row))
            {
                return Ok(Some(start + row));
            }
            (end, window) = (start + 1, window * 4);
        }
        let Some(before) = before else {
            return Ok(None);
        };
        let last = self.cells(before, before.num_rows() - 1, before.num_rows())?;
        Ok(starts(&last, 0, &self.cells(block, 0, 1)?, 0).then_some(0))
    }

    fn run(&self, pieces: Vec<RecordBatch>) -> Result<Run> {
        let rows: usize = pieces.iter().map(RecordBatch::num_rows).sum();
        let end = u32::try_from(rows)
            .map_err(|_| Error::resource(format!("A BY group has more than {} rows.", u32::MAX)))?;
        let continues = |before: &[Cells], before_row, keys: &[Cells], row| {
            self.grouping
                .continues(&self.descending, before, before_row, keys, row)
        };
        let (mut bounds, mut passed, mut last) = (vec![0], 0, None::<(Vec<Cells>, usize)>);
        for piece in pieces.iter().filter(|_| !self.keys.is_empty()) {
            let keys = self.cells(piece, 0, piece.num_rows())?;
            if let Some((before, row)) = &last
                && !continues(before, *row, &keys, 0)?
            {
                bounds.push(passed);
            }
            // Where the first key plainly rises, a group starts whatever the others do.
            let rising = match &keys[0] {
                Cells::Numbers { values, .. }
                    if !self.descending[0] && self.grouping.formatted.is_none() =>
                {
                    &values[..]
                }
                _ => &[],
            };
            for start in possible_starts(&keys, piece.num_rows()) {
                let row = start as usize;
                let rises =
                    matches!(rising.get(row - 1..=row), Some([before, value]) if before < value);
                if rises || !continues(&keys, row - 1, &keys, row)? {
                    bounds.push(passed + start);
                }
            }
            passed += piece.num_rows() as u32;
            last = Some((keys, piece.num_rows() - 1));
        }
        bounds.push(end);
        Ok(Run { pieces, bounds })
    }
}

/// The rows whose keys are not stored just as those of the row before, which is cheap to tell.
fn possible_starts(keys: &[Cells], rows: usize) -> Vec<u32> {
    fn mark<T: Copy>(differs: &mut [bool], values: &[T], are_apart: impl Fn(T, T) -> bool) {
        differs
            .iter_mut()
            .zip(values.iter().zip(&values[1..]))
            .for_each(|(differs, (&before, &value))| *differs |= are_apart(before, value));
    }
    let mut differs = vec![false; rows - 1];
    for key in keys {
        match key {
            Cells::Numbers { values, exact } => {
                const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;
                let is_whole = matches!(
                    exact,
                    None | Some(caslet_columns::ExactValues::Narrow { scale: 0, .. })
                );
                let may_hide =
                    |value: f64| exact.is_some() && (!is_whole || value.abs() >= EXACT_INTEGERS);
                mark(&mut differs, values, |before, value| {
                    before.to_bits() != value.to_bits() || may_hide(value)
                });
            }
            Cells::Texts { values, .. } => {
                mark(&mut differs, values.views(), |before, view| before != view)
            }
        }
    }
    let (mut starts, mut count) = (vec![0; rows], 0);
    for (row, &differs) in (1..).zip(&differs) {
        starts[count] = row;
        count += usize::from(differs);
    }
    starts.truncate(count);
    starts
}
