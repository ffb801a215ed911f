//! Turns rows into columns, for PROC TRANSPOSE and the transpose action.
//!
//! One pass transposes blocks of whole BY groups in parallel, each into the columns that it happens to have.
//! The result is a view that lines those parts up, so no part waits to learn the other parts' columns.

mod layout;
mod names;
mod part;
#[cfg(test)]
mod tests;
pub(crate) mod whole_groups;

use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_columns::{Column, block, missing_array, schema_of};
use caslet_store::{MemoryTable, TableInfo, TableReader};
use caslet_values::{Error, Result, Settings};
use indexmap::IndexMap;
pub use whole_groups::{By, Run, first_group_rows, map_runs};

use self::layout::Layout;
use self::names::Namer;
use self::part::{Part, Plan};
use self::whole_groups::Groups;
use crate::{Engine, scan};

const MAX_COLUMNS: usize = 1_000_000;

/// The VALIDVARNAME= option.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum NameRule {
    #[default]
    V7,
    Upcase,
    Any,
}

/// Variables are places among the table's columns.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Request {
    pub by: By,
    pub variables: Vec<usize>,
    pub ids: Vec<usize>,
    pub id_label: Option<usize>,
    pub copied: Vec<usize>,
    pub prefix: String,
    pub suffix: String,
    pub delimiter: String,
    /// The name of the `_NAME_` column.
    pub name: Option<String>,
    /// The name of the `_LABEL_` column.
    pub label: Option<String>,
    /// LET: an ID that repeats within a group is no error, and its last row counts.
    pub keeps_last: bool,
    pub names: NameRule,
}

pub struct Transposed {
    pub table: Arc<dyn TableReader>,
    pub rows_read: u64,
    pub warnings: Vec<String>,
}

impl Request {
    fn repetition(&self, name: &str) -> String {
        let place = if self.by.keys.is_empty() {
            "input data set"
        } else {
            "same BY group"
        };
        format!("The ID value \"{name}\" occurs twice in the {place}.")
    }
}

/// What the log is told of some BY groups.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Findings {
    rows_read: u64,
    repeated: Vec<String>,
    omitted_rows: u64,
}

impl Findings {
    /// Takes in those of the groups that follow.
    pub fn add(&mut self, later: Self) {
        self.rows_read += later.rows_read;
        self.repeated.extend(later.repeated);
        self.omitted_rows += later.omitted_rows;
    }
}

/// `table` must be in BY order.
pub fn transpose(
    engine: &Engine,
    table: Arc<dyn TableReader>,
    request: &Request,
    settings: &Settings,
) -> Result<Transposed> {
    let (table, findings) = match engine
        .on_cluster(|cluster| cluster.transposed(engine, table.as_ref(), request, settings))?
    {
        Some(transposed) => transposed,
        None => transpose_here(engine, table, request, settings)?,
    };
    check_column_count(table.info().columns.len())?;
    Ok(Transposed {
        table,
        rows_read: findings.rows_read,
        warnings: warnings(request, &findings),
    })
}

/// As [`transpose`], on this process's threads.
pub fn transpose_here(
    engine: &Engine,
    table: Arc<dyn TableReader>,
    request: &Request,
    settings: &Settings,
) -> Result<(Arc<dyn TableReader>, Findings)> {
    let mut places = request.by.places(&table.info().columns)?;
    let mut add = |more: &[usize]| {
        places.extend(more);
        places.len() - more.len()..places.len()
    };
    let [copied, variables, ids, id_label] = [
        &request.copied,
        &request.variables,
        &request.ids,
        request.id_label.as_slice(),
    ]
    .map(&mut add);
    let chosen = places
        .iter()
        .map(|&place| (place, table.info().columns[place].clone()))
        .collect();
    let table = scan::selected(table, chosen);
    let columns = &table.info().columns;
    let plan = Plan {
        layout: Layout::new(
            request,
            &columns[..copied.end],
            &columns[variables.clone()],
            settings,
        )?,
        namer: Namer::new(request, &columns[ids.clone()], settings)?,
        id_label: id_label
            .last()
            .map(|place| {
                names::shown_format(&columns[place], settings).map(|format| (place, format))
            })
            .transpose()?,
        engine,
        request,
        settings,
        columns,
        copied,
        variables,
        ids,
    };
    let mut parts = Vec::new();
    let rows_read = whole_groups::map_groups(
        engine,
        table.as_ref(),
        &request.by,
        settings,
        &|groups| plan.transpose(&groups),
        &mut |more| {
            parts.extend(more);
            Ok(())
        },
    )?;
    if rows_read == 0 && request.by.keys.is_empty() {
        parts.push(plan.transpose(&Groups {
            block: caslet_columns::empty_block(columns),
            bounds: vec![0, 0],
        })?);
    }
    let findings = Findings {
        rows_read,
        repeated: parts
            .iter()
            .flat_map(|part| &part.repeated)
            .cloned()
            .collect(),
        omitted_rows: parts.iter().map(|part| part.omitted_rows).sum(),
    };
    Ok((Arc::new(LinedUp::new(&plan, parts)?), findings))
}

fn check_column_count(count: usize) -> Result<()> {
    if count > MAX_COLUMNS {
        return Err(Error::resource(format!(
            "The transposed table would have more than {MAX_COLUMNS} columns."
        )));
    }
    Ok(())
}

fn warnings(request: &Request, findings: &Findings) -> Vec<String> {
    let mut seen = foldhash::HashSet::default();
    let repeated = findings
        .repeated
        .iter()
        .filter(|name| seen.insert(name.to_ascii_uppercase()));
    let omitted = findings.omitted_rows;
    let omission =
        (omitted > 0).then(|| format!("{omitted} observations omitted due to missing ID values."));
    repeated
        .map(|name| request.repetition(name))
        .chain(omission)
        .collect()
}

struct LinedUp {
    info: TableInfo,
    /// Each part, with the place in it of each of the table's columns that it has.
    parts: Vec<(MemoryTable, foldhash::HashMap<usize, usize>)>,
    /// A part, and one of its slices.
    slices: Vec<(usize, usize)>,
}

impl LinedUp {
    fn new(plan: &Plan<'_>, parts: Vec<Part>) -> Result<Self> {
        let leading = &plan.layout.leading;
        let clash = |column: &Column| {
            Error::user(format!(
                "The transposed table would have two variables named {}.",
                column.name
            ))
            .with_help("PREFIX=, NAME= and LABEL= choose other names.")
        };
        let mut columns = IndexMap::new();
        for column in leading {
            if columns
                .insert(column.name.to_ascii_uppercase(), column.clone())
                .is_some()
            {
                return Err(clash(column));
            }
        }
        let (mut lined_up, mut slices) = (Vec::new(), Vec::new());
        for Part { table, .. } in parts {
            let mut places: foldhash::HashMap<_, _> =
                (0..leading.len()).map(|place| (place, place)).collect();
            for (own, column) in table
                .info()
                .columns
                .iter()
                .enumerate()
                .skip(leading.len())
                .filter(|_| !plan.variables.is_empty())
            {
                let entry = columns.entry(column.name.to_ascii_uppercase());
                if places.insert(entry.index(), own).is_some() {
                    return Err(clash(column));
                }
                entry.or_insert_with(|| column.clone());
            }
            check_column_count(columns.len())?;
            slices.extend((0..table.slice_count()).map(|slice| (lined_up.len(), slice)));
            lined_up.push((table, places));
        }
        let rows = Some(lined_up.iter().map(|(table, _)| table.row_count()).sum());
        Ok(Self {
            info: TableInfo {
                rows,
                ..TableInfo::new(columns.into_values().collect())
            },
            parts: lined_up,
            slices,
        })
    }
}

impl TableReader for LinedUp {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.slices.len()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        let (part, slice) = self.slices[slice];
        self.parts[part].0.slice_rows(slice)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let (part, slice) = self.slices[slice];
        let (table, places) = &self.parts[part];
        let held: Vec<usize> = columns
            .iter()
            .filter_map(|column| places.get(column).copied())
            .collect();
        let described: Vec<Column> = columns
            .iter()
            .map(|&column| self.info.columns[column].clone())
            .collect();
        let schema = schema_of(&described);
        let line_up = |read: RecordBatch| {
            // All transposed columns have one type, so those that the part lacks share one array.
            let (mut held, mut missing) = (read.columns().iter(), None);
            let mut array = |(place, column)| match places.get(place).and_then(|_| held.next()) {
                Some(array) => Arc::clone(array),
                None => missing
                    .get_or_insert_with(|| missing_array(column, read.num_rows()))
                    .clone(),
            };
            block(
                &schema,
                columns.iter().zip(&described).map(&mut array).collect(),
                read.num_rows(),
            )
        };
        table.read(slice, &held)?.into_iter().map(line_up).collect()
    }
}
