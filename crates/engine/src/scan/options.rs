//! Data set options, in SAS's order: KEEP= and DROP=, RENAME=, WHERE=, then FIRSTOBS= and OBS=.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use caslet_columns::{Column, arrow_error};
use caslet_compiler::Filter;
use caslet_store::{TableInfo, TableReader, TableWriter};
use caslet_syntax::common::{ColumnList, Name, Resolved, TableOptions, VarList};
use caslet_syntax::expr::Expr;
use caslet_values::{Cancel, Error, Host, Message, Result, Settings};
use foldhash::HashMap;

use super::views::{filtered_by, selected_info};
use super::{RowChoice, keep_rows, numbered, predicate, row_count, row_range, selected};
use crate::Engine;
use crate::step::Journal;

type Table = Arc<dyn TableReader>;

/// What a KEEP=, DROP= or RENAME= of a variable that is not there causes: DKRICOND= and DKROCOND=.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnAbsent {
    /// SAS's default for input.
    Error,
    /// SAS's default for output.
    Warn,
    Ignore,
}

/// Columns as a variable list sees them.
pub struct Named<'a> {
    columns: &'a [Column],
    places: HashMap<String, usize>,
}

impl<'a> Named<'a> {
    pub fn new(columns: &'a [Column]) -> Self {
        Self {
            columns,
            places: columns
                .iter()
                .enumerate()
                .rev()
                .map(|(place, column)| (column.name.to_ascii_uppercase(), place))
                .collect(),
        }
    }
}

impl ColumnList for Named<'_> {
    fn count(&self) -> usize {
        self.columns.len()
    }

    fn name(&self, place: usize) -> &str {
        &self.columns[place].name
    }

    fn is_text(&self, place: usize) -> bool {
        self.columns[place].kind.is_text()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.places.get(&name.to_ascii_uppercase()).copied()
    }
}

/// The columns that KEEP=, DROP= and RENAME= leave, each with its old place.
pub fn chosen_columns(
    columns: &[Column],
    options: &TableOptions,
    host: &dyn Host,
    on_absent: OnAbsent,
) -> Result<Vec<(usize, Column)>> {
    let named = Named::new(columns);
    let absent = |name: &Name| {
        let text = format!(
            "The variable {name} in the DROP, KEEP, or RENAME list has never been referenced."
        );
        match on_absent {
            OnAbsent::Error => {
                return Err(Error::user(text)
                    .suggesting(&name.text, columns.iter().map(|column| &column.name))
                    .at(name.span));
            }
            OnAbsent::Warn => host.log(Message::warning(text).at(name.span)),
            OnAbsent::Ignore => {}
        }
        Ok(())
    };
    let keep = options.keep.as_ref().filter(|list| !list.is_empty());
    let mut kept = vec![keep.is_none(); columns.len()];
    for (list, keeps) in [(keep, true), (options.drop.as_ref(), false)] {
        for resolved in list
            .map(|list| VarList::resolve(list, &named))
            .transpose()?
            .unwrap_or_default()
        {
            match resolved {
                Resolved::Column(place) => kept[place] = keeps,
                Resolved::Absent(name) => absent(name)?,
            }
        }
    }
    // All renames happen at once, so two variables can swap names.
    let mut new_names: Vec<Option<&Name>> = vec![None; columns.len()];
    for rename in &options.rename {
        match named
            .position(&rename.from.text)
            .filter(|&place| kept[place])
        {
            Some(place) => new_names[place] = Some(&rename.to),
            None => absent(&rename.from)?,
        }
    }
    let mut chosen = Vec::new();
    let mut owners = HashMap::default();
    for (place, column) in columns.iter().enumerate().filter(|(place, _)| kept[*place]) {
        let name = new_names[place].map_or(&column.name, |name| &name.text);
        if let Some(other) = owners.insert(name.to_ascii_uppercase(), place)
            && let Some((renamed, to)) = [place, other]
                .into_iter()
                .find_map(|place| Some((&columns[place].name, new_names[place]?)))
        {
            return Err(Error::user(format!(
                "Variable {renamed} cannot be renamed to {to} because {to} already exists."
            ))
            .at(to.span));
        }
        chosen.push((
            place,
            Column {
                name: name.clone(),
                ..column.clone()
            },
        ));
    }
    Ok(chosen)
}

/// The columns that a WHERE condition reads, and its test of their blocks.
fn compile(
    condition: &Expr,
    columns: &[Column],
    host: &dyn Host,
) -> Result<(Vec<usize>, RowChoice)> {
    let filter = Filter::new(condition, columns, host)?;
    Ok((
        filter.columns().to_vec(),
        Box::new(move |arrays, rows| filter.rows(arrays, rows)),
    ))
}

/// The rows for which a WHERE condition holds.
pub fn matching(table: Table, condition: &Expr, host: &dyn Host) -> Result<Table> {
    matching_all(table, &[condition], host)
}

fn matching_all(table: Table, conditions: &[&Expr], host: &dyn Host) -> Result<Table> {
    let columns = &table.info().columns;
    let tests = conditions
        .iter()
        .map(|condition| compile(condition, columns, host))
        .collect::<Result<Vec<_>>>()?;
    let implied = conditions
        .iter()
        .map(|condition| predicate::implied_by(condition, columns, &host.settings()));
    let narrowed = predicate::joined(implied, true)
        .map(|predicate| table.narrowed(&predicate))
        .transpose()?;
    Ok(tests.into_iter().zip(conditions).fold(
        narrowed.flatten().unwrap_or(table),
        |table, ((tested, choose), &condition)| {
            let source = Filter::is_repeatable(condition, &host.settings())
                .then(|| (condition.clone(), host.settings()));
            filtered_by(table, tested, choose, source)
        },
    ))
}

fn chosen_rows(
    engine: &Engine,
    table: Table,
    options: &TableOptions,
    filter: Option<&Expr>,
    host: &dyn Host,
) -> Result<Table> {
    let conditions = options
        .filter
        .iter()
        .map(|filter| &filter.condition)
        .chain(filter);
    let table = matching_all(table, &conditions.collect::<Vec<_>>(), host)?;
    let first = options.firstobs.unwrap_or(1).max(1);
    if options.obs.is_some_and(|last| last > 0 && first > last) {
        return Err(Error::user(
            "FIRSTOBS option > OBS option - no data to read from the table.",
        ));
    }
    row_range(
        engine,
        table,
        first - 1,
        options.obs.filter(|&last| last < i64::MAX as u64),
    )
}

/// The table as its options and a further WHERE condition show it. Options other than those above are the caller's.
pub fn input(
    engine: &Engine,
    table: Table,
    options: &TableOptions,
    filter: Option<&Expr>,
    host: &dyn Host,
    on_absent: OnAbsent,
) -> Result<Table> {
    let columns = chosen_columns(&table.info().columns, options, host, on_absent)?;
    chosen_rows(engine, selected(table, columns), options, filter, host)
}

/// As [`input`], with a last, nameless column that holds each row's number in the whole table.
pub fn numbered_input(
    engine: &Engine,
    table: Table,
    options: &TableOptions,
    filter: Option<&Expr>,
    host: &dyn Host,
    on_absent: OnAbsent,
) -> Result<Table> {
    let columns = chosen_columns(&table.info().columns, options, host, on_absent)?;
    let mut table = selected(table, columns);
    // Numbering counts rows, so it should not see those that OBS= leaves out anyway.
    if options.filter.is_none() && filter.is_none() {
        table = row_range(engine, table, 0, options.obs)?;
    }
    chosen_rows(engine, numbered(engine, table, "")?, options, filter, host)
}

/// A writer that applies an output table's options to the blocks that it is given.
pub struct Output {
    writer: Box<dyn TableWriter>,
    info: TableInfo,
    sources: Vec<usize>,
    filter: Option<(Vec<usize>, RowChoice)>,
    /// What `filter` was compiled from.
    condition: Option<(Expr, Arc<Settings>, Cancel)>,
    rows: u64,
    /// Counts the rows too, for another thread to watch.
    pub tally: Arc<AtomicU64>,
}

impl Output {
    /// `create` makes the table, given its description after the options.
    pub fn new(
        info: &TableInfo,
        options: &TableOptions,
        host: &dyn Host,
        on_absent: OnAbsent,
        create: impl FnOnce(TableInfo) -> Result<Box<dyn TableWriter>>,
    ) -> Result<Self> {
        for (name, _) in [("FIRSTOBS", options.firstobs), ("OBS", options.obs)]
            .iter()
            .filter(|(_, value)| value.is_some())
        {
            host.log(Message::warning(format!(
                "The option {name} is not valid in this context. Option ignored."
            )));
        }
        let columns = chosen_columns(&info.columns, options, host, on_absent)?;
        let mut info = selected_info(info, &columns);
        if let Some(label) = &options.label {
            info.label = Some(label.clone()).filter(|label| !label.trim().is_empty());
        }
        let filter = options
            .filter
            .as_ref()
            .map(|filter| compile(&filter.condition, &info.columns, host))
            .transpose()?;
        Ok(Self {
            writer: create(info.clone())?,
            info,
            sources: columns.into_iter().map(|(source, _)| source).collect(),
            filter,
            condition: options.filter.as_ref().map(|filter| {
                (
                    filter.condition.clone(),
                    host.settings(),
                    host.cancel().clone(),
                )
            }),
            rows: 0,
            tally: Arc::default(),
        })
    }

    /// The table that is written.
    pub fn info(&self) -> &TableInfo {
        &self.info
    }

    /// The rows written so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }
}

impl TableWriter for Output {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        let mut written = Vec::with_capacity(blocks.len());
        for block in blocks {
            let mut block = block.project(&self.sources).map_err(arrow_error)?;
            if let Some((tested, choose)) = &self.filter {
                let arrays: Vec<_> = tested
                    .iter()
                    .map(|&column| block.column(column).clone())
                    .collect();
                block = keep_rows(&block, choose(&arrays, block.num_rows())?)?;
            }
            self.rows += block.num_rows() as u64;
            self.tally
                .fetch_add(block.num_rows() as u64, Ordering::Relaxed);
            written.extend((block.num_rows() > 0).then_some(block));
        }
        self.writer.write(written)
    }

    fn copies(&self) -> Option<usize> {
        let mut condition = self.condition.iter();
        self.writer.copies().filter(|_| {
            condition.all(|(condition, settings, _)| Filter::is_repeatable(condition, settings))
        })
    }

    fn adopt(&mut self, table: Table) -> Result<u64> {
        let given = table.clone();
        let mut table = selected(
            table,
            self.sources
                .iter()
                .copied()
                .zip(self.info.columns.iter().cloned())
                .collect(),
        );
        let Some((condition, settings, cancel)) = &self.condition else {
            return self.writer.adopt(table).inspect(|rows| self.rows += rows);
        };
        table = matching(table, condition, &Journal::new(settings, cancel))?;
        self.rows += self.writer.adopt(table)?;
        row_count(
            &Engine::new(crate::Tuning::default(), cancel.clone()),
            given.as_ref(),
        )
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        self.writer.commit()
    }
}
