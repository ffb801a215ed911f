//! Reads a table in row order, a wave of slices at a time.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::compute::concat;
use arrow_array::{Array, RecordBatch};
use caslet_columns::{arrow_error, block, missing_array, schema_of};
use caslet_compiler::NamedTable;
use caslet_store::{MemoryTable, TableBuilder, TableReader, TableWriter, block_bytes};
use caslet_values::{OwnedValue, Result};

use crate::Engine;

pub fn all_columns(table: &dyn TableReader) -> Vec<usize> {
    (0..table.info().columns.len()).collect()
}

/// A block in pieces of at most `most_rows`, none of them empty.
pub fn cut(block: RecordBatch, most_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let rows = block.num_rows();
    (0..rows).step_by(most_rows).map(move |start| {
        if rows <= most_rows {
            block.clone()
        } else {
            block.slice(start, most_rows.min(rows - start))
        }
    })
}

/// A block in equal parts of about `bytes` or fewer.
pub fn cut_to_bytes(rows: RecordBatch, bytes: usize) -> impl Iterator<Item = RecordBatch> {
    let parts = block_bytes(&rows).div_ceil(bytes).max(1);
    let most_rows = rows.num_rows().div_ceil(parts);
    cut(rows, most_rows.max(1))
}

/// The slices in groups that keep every thread busy and little in memory.
pub(crate) fn waves(engine: &Engine, slices: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let is_tight = slices > engine.tuning.threads
        && !engine
            .memory
            .fits_in_working_memory(engine.tuning.threads << 27);
    let width = engine.tuning.threads.max(1) * if is_tight { 1 } else { 4 };
    (0..slices)
        .step_by(width)
        .map(move |start| start..slices.min(start + width))
}

fn read_wave(
    engine: &Engine,
    table: &dyn TableReader,
    slices: Range<usize>,
    columns: &[usize],
) -> Result<Vec<RecordBatch>> {
    let blocks =
        match engine.on_cluster(|cluster| cluster.read(engine, table, slices.clone(), columns))? {
            Some(blocks) => vec![blocks],
            None => engine.map(slices.collect(), |slice| table.read(slice, columns))?,
        };
    Ok(blocks
        .into_iter()
        .flatten()
        .flat_map(|block| cut(block, engine.tuning.block_rows))
        .collect())
}

/// The blocks of a table in order, read in parallel. None is empty or longer than the engine's blocks.
pub struct Blocks<'a> {
    engine: &'a Engine,
    table: &'a dyn TableReader,
    columns: Vec<usize>,
    waves: Box<dyn Iterator<Item = Range<usize>> + Send>,
    ready: VecDeque<RecordBatch>,
}

impl<'a> Blocks<'a> {
    pub fn new(engine: &'a Engine, table: &'a dyn TableReader, columns: &[usize]) -> Self {
        Self {
            engine,
            table,
            columns: columns.to_vec(),
            waves: Box::new(waves(engine, table.slice_count())),
            ready: VecDeque::new(),
        }
    }
}

impl Iterator for Blocks<'_> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            match read_wave(self.engine, self.table, self.waves.next()?, &self.columns) {
                Ok(blocks) => self.ready = blocks.into(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

/// The whole table, outside the memory budget.
pub fn all_blocks(engine: &Engine, table: &dyn TableReader) -> Result<Vec<RecordBatch>> {
    Blocks::new(engine, table, &all_columns(table)).collect()
}

/// The `wanted` columns of a table that a step names as it runs, and the number of its rows.
pub fn named_table(
    engine: &Engine,
    name: String,
    table: &dyn TableReader,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<(NamedTable, u64)> {
    let columns = table.info().columns.iter().cloned().enumerate();
    let (places, columns): (Vec<_>, _) = columns.filter(|(_, column)| wanted(&column.name)).unzip();
    let blocks = Blocks::new(engine, table, &places).collect::<Result<Vec<_>>>()?;
    let rows = blocks.iter().map(|block| block.num_rows() as u64).sum();
    Ok((
        NamedTable {
            name,
            columns,
            blocks,
        },
        rows,
    ))
}

/// Gives `consume` all blocks in order, a wave at a time, while the next wave is read. It runs on the engine's pool
/// unless the table has a single slice.
pub fn for_each_wave(
    engine: &Engine,
    table: &dyn TableReader,
    columns: &[usize],
    consume: &mut (dyn FnMut(Vec<RecordBatch>) -> Result<()> + Send),
) -> Result<()> {
    let mut run = || {
        let mut ready = None;
        for slices in waves(engine, table.slice_count()) {
            let read = || read_wave(engine, table, slices, columns);
            ready = Some(match ready {
                None => read()?,
                Some(blocks) => {
                    let (consumed, next) = rayon::join(|| consume(blocks), read);
                    consumed.and(next)?
                }
            });
        }
        ready.map_or(Ok(()), &mut *consume)
    };
    if table.slice_count() > 1 {
        engine.install(run)
    } else {
        run()
    }
}

/// Writes every row, and returns their number. The caller commits.
pub fn copy(engine: &Engine, table: &dyn TableReader, writer: &mut dyn TableWriter) -> Result<u64> {
    if writer.copies().is_some()
        && let Some(held) = engine.on_cluster(|cluster| cluster.detached(engine, table))?
    {
        return writer.adopt(held);
    }
    let mut rows = 0;
    for_each_wave(engine, table, &all_columns(table), &mut |blocks| {
        rows += blocks
            .iter()
            .map(|block| block.num_rows() as u64)
            .sum::<u64>();
        writer.write(blocks)
    })?;
    Ok(rows)
}

/// The whole table, under the memory budget. Blocks that are already held are shared.
pub fn collect(engine: &Engine, table: &dyn TableReader) -> Result<MemoryTable> {
    let mut builder = TableBuilder::new(&engine.memory, table.info().clone());
    for_each_wave(engine, table, &all_columns(table), &mut |blocks| {
        builder.push(blocks)
    })?;
    Ok(builder.finish())
}

/// The given columns as one block, outside the memory budget.
pub fn concatenate(
    engine: &Engine,
    table: &dyn TableReader,
    columns: &[usize],
) -> Result<RecordBatch> {
    let blocks = Blocks::new(engine, table, columns).collect::<Result<Vec<_>>>()?;
    let described: Vec<_> = columns
        .iter()
        .map(|&column| table.info().columns[column].clone())
        .collect();
    let joined = |(place, column)| match blocks
        .iter()
        .map(|block| block.column(place).as_ref())
        .collect::<Vec<&dyn Array>>()
    {
        pieces if pieces.is_empty() => Ok(missing_array(column, 0)),
        pieces => concat(&pieces).map_err(arrow_error),
    };
    let arrays = described
        .iter()
        .enumerate()
        .map(joined)
        .collect::<Result<_>>()?;
    block(
        &schema_of(&described),
        arrays,
        blocks.iter().map(RecordBatch::num_rows).sum(),
    )
}

/// The given columns of a small table, as rows of SAS values.
pub fn rows_of(
    engine: &Engine,
    table: &dyn TableReader,
    columns: &[usize],
) -> Result<Vec<Vec<OwnedValue>>> {
    let mut rows = Vec::new();
    for block in Blocks::new(engine, table, columns) {
        let block = block?;
        let cells = columns
            .iter()
            .zip(block.columns())
            .map(|(&column, array)| table.info().columns[column].cells(array))
            .collect::<Result<Vec<_>>>()?;
        rows.extend((0..block.num_rows()).map(|row| {
            cells
                .iter()
                .map(|cells| cells.value(row).to_owned_value())
                .collect()
        }));
    }
    Ok(rows)
}

/// The rows in each slice, up to a slice where their sum reaches `enough`. Only slices that do not know are read.
pub(super) fn slice_sizes(
    engine: &Engine,
    table: &dyn TableReader,
    enough: u64,
) -> Result<Vec<usize>> {
    let (mut sizes, mut total) = (Vec::new(), 0);
    let on_cluster =
        |slices| engine.on_cluster(|cluster| cluster.slice_sizes(engine, table, slices));
    if enough == u64::MAX
        && table.info().rows.is_none()
        && let Some(all) = on_cluster(0..table.slice_count())?
    {
        return Ok(all);
    }
    for slices in waves(engine, table.slice_count()) {
        if total >= enough {
            break;
        }
        let counted = match slices
            .clone()
            .map(|slice| table.slice_rows(slice))
            .collect()
        {
            Some(known) => known,
            None if let Some(counted) = on_cluster(slices.clone())? => counted,
            None => engine.map(slices.collect(), |slice| {
                Ok(table
                    .read(slice, &[])?
                    .iter()
                    .map(RecordBatch::num_rows)
                    .sum::<usize>())
            })?,
        };
        total += counted.iter().sum::<usize>() as u64;
        sizes.extend(counted);
    }
    Ok(sizes)
}

pub fn row_count(engine: &Engine, table: &dyn TableReader) -> Result<u64> {
    table.info().rows.map_or_else(
        || Ok(slice_sizes(engine, table, u64::MAX)?.iter().sum::<usize>() as u64),
        Ok,
    )
}
