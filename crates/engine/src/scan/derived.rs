//! A table with one more column, which is made from others as it is read.

use std::any::Any;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use caslet_columns::{Column, block, schema_of};
use caslet_store::{TableInfo, TableReader};
use caslet_values::{Result, Settings};

use super::{Derivation, Formula};
use crate::cluster::Table;

/// The new column of a block, from that block's source columns and its row count.
pub type Derive = Box<dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync>;

/// The longer table, and the place of the new column. Only this process can read it.
pub fn with_column(
    table: Table,
    column: Column,
    sources: Vec<usize>,
    derive: Derive,
) -> (Table, usize) {
    Derived::table(table, column, sources, derive, None)
}

/// As [`with_column`], for a table that the workers of a cluster can read too.
pub fn with_formula(
    table: Table,
    column: Column,
    sources: Vec<usize>,
    formula: impl Into<Arc<Formula>>,
    settings: &Arc<Settings>,
) -> Result<(Table, usize)> {
    let formula: Arc<Formula> = formula.into();
    let read = sources
        .iter()
        .map(|&place| table.info().columns[place].clone());
    let derive = formula.compiled(read.collect(), settings)?;
    Ok(Derived::table(
        table,
        column,
        sources,
        derive,
        Some((formula, settings.clone())),
    ))
}

pub(super) struct Derived {
    table: Table,
    info: TableInfo,
    sources: Vec<usize>,
    derive: Derive,
    /// What `derive` was compiled from.
    formula: Option<(Arc<Formula>, Arc<Settings>)>,
}

impl Derived {
    fn table(
        table: Table,
        column: Column,
        sources: Vec<usize>,
        derive: Derive,
        formula: Option<(Arc<Formula>, Arc<Settings>)>,
    ) -> (Table, usize) {
        let mut info = table.info().clone();
        let place = info.columns.len();
        info.columns.push(column);
        (
            Arc::new(Self {
                table,
                info,
                sources,
                derive,
                formula,
            }),
            place,
        )
    }

    pub(super) fn derivation(&self) -> Option<Derivation<'_>> {
        let (formula, settings) = self.formula.as_ref()?;
        Some(Derivation::Derived(
            &self.table,
            &self.sources,
            formula,
            settings,
        ))
    }
}

impl TableReader for Derived {
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.table.slice_count()
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        self.table.slice_rows(slice)
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let new = self.info.columns.len() - 1;
        if !columns.contains(&new) {
            return self.table.read(slice, columns);
        }
        let mut read: Vec<usize> = [columns, &self.sources].concat();
        read.retain(|&place| place != new);
        read.sort_unstable();
        read.dedup();
        let wanted: Vec<_> = columns
            .iter()
            .map(|&place| self.info.columns[place].clone())
            .collect();
        let extended = |rows: RecordBatch| {
            let stored = |place: &usize| {
                rows.column(read.partition_point(|other| other < place))
                    .clone()
            };
            let derived = (self.derive)(
                &self.sources.iter().map(stored).collect::<Vec<_>>(),
                rows.num_rows(),
            )?;
            let array = |place: &usize| {
                if *place == new {
                    derived.clone()
                } else {
                    stored(place)
                }
            };
            block(
                &schema_of(&wanted),
                columns.iter().map(array).collect(),
                rows.num_rows(),
            )
        };
        self.table
            .read(slice, &read)?
            .into_iter()
            .map(extended)
            .collect()
    }
}
