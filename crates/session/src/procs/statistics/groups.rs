//! Hands a procedure each BY group as a table, reading only the columns that it uses.

use arrow_array::RecordBatch;
use caslet_columns::{Column, Exact, arrow_error, number_array, unnamed_block};
use caslet_engine::group::Key;
use caslet_engine::summary::{Group, Request, summarize};
use caslet_engine::transpose::Run;
use caslet_engine::{Engine, scan};
use caslet_store::{TableInfo, TableReader};
use caslet_values::Result;
use indexmap::IndexSet;

use super::collector::Rows;
use crate::Session;
use crate::output::ByGroup;
use crate::procs::{ByColumn, Input};
use crate::tables::OpenTable;

/// The BY values of a group; empty without BY.
#[derive(Default)]
pub(super) struct By {
    pub shown: Option<ByGroup>,
    /// The unrounded number of each, where its column has one.
    pub exact: Vec<Option<Exact>>,
}

/// Some columns of some rows, under the places that they have in the whole table.
struct Piece<'a> {
    info: &'a TableInfo,
    held: &'a IndexSet<usize>,
    blocks: Vec<RecordBatch>,
}

impl TableReader for Piece<'_> {
    fn info(&self) -> &TableInfo {
        self.info
    }

    fn slice_count(&self) -> usize {
        self.blocks.len()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        Some(self.blocks[slice].num_rows())
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let places: Vec<usize> = columns
            .iter()
            .map(|column| self.held.get_index_of(column).unwrap_or(usize::MAX))
            .collect();
        Ok(vec![
            self.blocks[slice].project(&places).map_err(arrow_error)?,
        ])
    }
}

/// The BY variables and `used`, and the input with only those columns.
fn narrowed(input: &Input, used: impl Iterator<Item = usize>) -> (IndexSet<usize>, Input) {
    let held: IndexSet<usize> = input.by.iter().map(|key| key.place).chain(used).collect();
    let described = held
        .iter()
        .map(|&place| (place, input.columns()[place].clone()));
    let table = OpenTable {
        member: input.table.member.clone(),
        reader: scan::selected(input.table.reader.clone(), described.collect()),
        sorts_for_by: input.table.sorts_for_by,
        filter: None,
    };
    let moved = |key: &ByColumn| ByColumn {
        place: held.get_index_of(&key.place).unwrap_or(0),
        ..*key
    };
    let by = input.by.iter().map(moved).collect();
    (
        held,
        Input {
            table,
            by,
            not_sorted: input.not_sorted,
        },
    )
}

/// The statistics of each group of a run, whose columns are `held` among `columns`. The request has no keys.
pub(super) fn summarize_run(
    engine: &Engine,
    columns: &[Column],
    held: &IndexSet<usize>,
    run: &Run,
    request: &Request,
) -> Result<Vec<Group>> {
    let (mut info, mut blocks) = (TableInfo::new(columns.to_vec()), run.pieces.clone());
    if run.bounds.len() == 2 {
        return Ok(summarize(
            engine,
            &Piece {
                info: &info,
                held,
                blocks,
            },
            request,
        )?
        .groups);
    }
    // One summary does for all, with the number of each row's group as its key.
    let mut numbers = Vec::with_capacity(blocks.iter().map(RecordBatch::num_rows).sum());
    for (group, &end) in run.bounds[1..].iter().enumerate() {
        numbers.resize(end as usize, group as f64);
    }
    let (numbers, mut passed) = (number_array(numbers), 0);
    for block in &mut blocks {
        let rows = block.num_rows();
        *block = unnamed_block(
            [block.columns(), &[numbers.slice(passed, rows)]].concat(),
            rows,
        )?;
        passed += rows;
    }
    info.columns.push(Column::number(""));
    let held = &held.iter().copied().chain([columns.len()]).collect();
    let request = Request {
        keys: vec![Key::raw(columns.len())],
        ..request.clone()
    };
    let mut summary = summarize(
        engine,
        &Piece {
            info: &info,
            held,
            blocks,
        },
        &request,
    )?;
    // It leaves out a group whose rows all have a frequency of zero.
    let mut found = std::mem::take(&mut summary.groups).into_iter().peekable();
    let group = |number| {
        let own = found.next_if(|group| group.levels[0] == number);
        let mut group = own.unwrap_or_else(|| summary.empty_group(Vec::new()));
        group.levels.clear();
        group
    };
    Ok((0..run.bounds.len() as u32 - 1).map(group).collect())
}

/// For a step that prints nothing and has no keys but BY: lets `add` write each group's statistics, many groups at a time.
pub(super) fn write_each_group(
    session: &Session,
    input: &Input,
    used: impl Iterator<Item = usize>,
    request: &Request,
    mut outputs: Vec<&mut Rows>,
    add: &(dyn Fn(&mut [Rows], &Group, &By) + Sync),
) -> Result<()> {
    let ((held, narrow), by_columns) = (narrowed(input, used), input.by_columns());
    let (engine, columns, keys) = (&session.engine, input.columns(), &narrow.by);
    let empty: Vec<Rows> = outputs.iter().map(|rows| rows.fork()).collect();
    let work = |run: Run| {
        let groups = summarize_run(engine, columns, &held, &run, request)?;
        let mut groups = groups.iter().zip(&run.bounds).peekable();
        let (mut forks, mut passed) = (empty.iter().map(Rows::fork).collect::<Vec<_>>(), 0);
        let mut by = By::default();
        for piece in &run.pieces {
            let cells = by_columns
                .iter()
                .zip(keys)
                .map(|(column, key)| column.cells(piece.column(key.place)));
            let (cells, end) = (
                cells.collect::<Result<Vec<_>>>()?,
                passed + piece.num_rows(),
            );
            while let Some((group, &start)) = groups.next_if(|(_, start)| (**start as usize) < end)
            {
                let (row, values) = (
                    start as usize - passed,
                    &mut by.shown.get_or_insert_default().values,
                );
                values.clear();
                values.extend(cells.iter().map(|cells| cells.value(row).to_owned_value()));
                by.exact.clear();
                by.exact.extend(cells.iter().map(|cells| cells.exact(row)));
                add(&mut forks, group, &by);
            }
            passed = end;
        }
        Ok(forks)
    };
    let rows = narrow.map_runs(session, &work, &mut |runs| {
        runs.into_iter().try_for_each(|forks| {
            outputs
                .iter_mut()
                .zip(forks)
                .try_for_each(|(rows, fork)| rows.append(fork))
        })
    })?;
    note_rows(session, input, rows);
    Ok(())
}

/// `visit` returns the rows that it read, which are then noted. With `holds`, the table is read once however often `visit` reads it.
pub(super) fn each_group(
    session: &Session,
    input: &Input,
    used: impl Iterator<Item = usize>,
    holds: bool,
    mut visit: impl FnMut(&dyn TableReader, &By) -> Result<u64>,
) -> Result<()> {
    let (held, narrow) = narrowed(input, used);
    let info = TableInfo::new(input.columns().to_vec());
    let piece = |blocks| Piece {
        info: &info,
        held: &held,
        blocks,
    };
    let rows = if !input.by.is_empty() {
        narrow.for_each_group(session, |group, shown| {
            let exact = |key: &ByColumn| {
                let column = &narrow.columns()[key.place];
                if !column.is_exact() {
                    return Ok(None);
                }
                Ok(column
                    .cells(&group.blocks[0].column(key.place).slice(0, 1))?
                    .exact(0))
            };
            let exact = narrow.by.iter().map(exact).collect::<Result<_>>()?;
            visit(&piece(group.blocks), &By { shown, exact }).map(drop)
        })?
    } else if holds {
        let table = scan::collect(&session.engine, narrow.table.reader.as_ref())?;
        visit(&piece(table.blocks().cloned().collect()), &By::default())?
    } else {
        visit(input.table.reader.as_ref(), &By::default())?
    };
    note_rows(session, input, rows);
    Ok(())
}

fn note_rows(session: &Session, input: &Input, rows: u64) {
    if rows == 0 {
        session.note(format!(
            "No observations in data set {}.",
            input.table.name()
        ));
    }
    session.note_rows_read(&input.table, rows);
}
