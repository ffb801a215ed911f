//! A table as a description that travels: blocks or a source, and the views over them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use caslet_columns::Column;
use caslet_engine::cluster::Table;
use caslet_engine::scan::{self, Derivation, Formula, Patch, Piece};
use caslet_engine::step::Journal;
use caslet_store::{MemoryTable, Recipe, TableInfo, TableReader};
use caslet_syntax::expr::Expr;
use caslet_values::{Cancel, Error, Result};
use serde::{Deserialize, Serialize};

use super::{BlockTable, Blocks, Dealer, Holdings, Keeping, Travelling};
use crate::SharedSource;
use crate::controller::{Attempt, Block};
use crate::net::NodeId;
use crate::net::wire::Rows;

#[derive(Clone, Serialize, Deserialize)]
pub struct Shape {
    pub columns: Vec<Column>,
    pub origin: Origin,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Origin {
    Blocks(Blocks),
    /// A small table of the controller's.
    Rows(Vec<Rows>),
    Source {
        recipe: Box<Recipe>,
        slices: usize,
        is_confined: bool,
        #[serde(skip)]
        planned: Option<SharedSource>,
    },
    Selected(Box<Shape>, Vec<usize>),
    Matching(Box<Shape>, Box<Expr>, Travelling),
    /// Each piece is a table's place, one of its slices, and perhaps only some of that slice's rows.
    Pieces(Vec<Shape>, Vec<(usize, usize, Option<Range<usize>>)>),
    Numbered(Box<Shape>, Vec<u64>),
    Conformed(Box<Shape>),
    Derived(Box<Shape>, Vec<usize>, Arc<Formula>, Travelling),
    Flagged(Box<Shape>, usize),
    /// The old table, and its changes.
    Patched(Box<Shape>, Box<Shape>, Patch),
}

impl Shape {
    /// `None` unless the table has slices, and all of them follow from what the workers hold or can read.
    pub fn of(table: &dyn TableReader) -> Option<Self> {
        let inner = |table: &Table| Self::of(table.as_ref()).map(Box::new);
        let any = table.as_any().filter(|_| table.slice_count() > 0)?;
        let origin = if let Some(held) = any.downcast_ref::<BlockTable>() {
            Origin::Blocks(held.blocks.clone())
        } else if let Some(source) = any.downcast_ref::<SharedSource>() {
            Origin::Source {
                recipe: Box::new(source.recipe()?),
                slices: table.slice_count(),
                is_confined: source.is_confined(),
                planned: Some(source.clone()),
            }
        } else {
            match scan::derivation(table)? {
                Derivation::Selected(table, sources) => {
                    Origin::Selected(inner(table)?, sources.to_vec())
                }
                Derivation::Matching(table, condition, settings) => Origin::Matching(
                    inner(table)?,
                    Box::new(condition.clone()),
                    Travelling(settings.clone()),
                ),
                Derivation::Numbered(table, starts) => {
                    Origin::Numbered(inner(table)?, starts.to_vec())
                }
                Derivation::Conformed(table) => Origin::Conformed(inner(table)?),
                Derivation::Derived(table, sources, formula, settings) => Origin::Derived(
                    inner(table)?,
                    sources.to_vec(),
                    formula.clone(),
                    Travelling(settings.clone()),
                ),
                Derivation::Flagged(table, flag) => Origin::Flagged(inner(table)?, flag),
                Derivation::Patched(old, changes, patch) => {
                    Origin::Patched(inner(old)?, inner(changes)?, patch.clone())
                }
                Derivation::Pieces(pieces) => {
                    let (mut tables, mut places, mut described) =
                        (Vec::new(), HashMap::new(), Vec::new());
                    for Piece { table, slice, rows } in pieces {
                        let place = *places
                            .entry(Arc::as_ptr(table).addr())
                            .or_insert(tables.len());
                        if place == tables.len() {
                            tables.push(*inner(table)?);
                        }
                        described.push((place, *slice, rows.clone()));
                    }
                    Origin::Pieces(tables, described)
                }
            }
        };
        Some(Self {
            columns: table.info().columns.clone(),
            origin,
        })
    }

    pub fn of_blocks(columns: Vec<Column>, blocks: Vec<Arc<Block>>) -> Self {
        Self {
            columns,
            origin: Origin::Blocks(Blocks::unnamed(blocks)),
        }
    }

    #[must_use]
    pub fn selected(&self, sources: Vec<usize>) -> Self {
        Self {
            columns: sources
                .iter()
                .map(|&source| self.columns[source].clone())
                .collect(),
            origin: Origin::Selected(Box::new(self.clone()), sources),
        }
    }

    /// Any table, as the workers of this attempt can read it. One of the controller's is sent along, or dealt out first.
    pub fn shipped(attempt: &Attempt<'_>, table: &dyn TableReader) -> Result<Self> {
        if let Some(shape) = Self::of(table) {
            return shape.check(attempt).map(|()| shape);
        }
        let keeping = Keeping {
            name: "",
            copies: Some(0),
            small_stays: true,
        };
        let mut dealer = Dealer::new(
            attempt.controller,
            attempt.engine,
            keeping,
            table.info().clone(),
        );
        scan::copy(attempt.engine, table, &mut dealer)?;
        let held = dealer.finish()?;
        if let Some(shape) = Self::of(held.as_ref()) {
            return Ok(shape);
        }
        let blocks = scan::Blocks::new(attempt.engine, held.as_ref(), &scan::all_columns(table));
        let rows = blocks
            .map(|block| Rows::of(&block?))
            .collect::<Result<Vec<_>>>()?;
        attempt.controller.links().counters.add(
            |traffic| &mut traffic.dealt,
            rows.iter().map(Rows::bytes).sum(),
        );
        Ok(Self {
            columns: table.info().columns.clone(),
            origin: Origin::Rows(rows),
        })
    }

    pub fn open(&self, holdings: &Arc<dyn Holdings>, cancel: &Cancel) -> Result<Table> {
        let info = TableInfo::new(self.columns.clone());
        Ok(match &self.origin {
            Origin::Blocks(blocks) => {
                Arc::new(BlockTable::new(info, blocks.clone(), holdings.clone()))
            }
            Origin::Rows(rows) => Arc::new(MemoryTable::from_blocks(
                info,
                rows.iter().map(Rows::block).collect::<Result<_>>()?,
            )?),
            Origin::Source {
                planned: Some(planned),
                ..
            } => Arc::new(planned.clone()),
            Origin::Source {
                recipe,
                slices,
                is_confined,
                ..
            } => {
                let table = holdings.reopen(recipe, *is_confined)?;
                if table.slice_count() != *slices
                    || !table
                        .info()
                        .columns
                        .iter()
                        .map(Column::data_type)
                        .eq(self.columns.iter().map(Column::data_type))
                {
                    return Err(Error::resource(
                        "It finds other columns or slices there than the controller did.",
                    ));
                }
                scan::stacked(&info, &[table])
            }
            Origin::Selected(from, sources) => scan::selected(
                from.open(holdings, cancel)?,
                sources.iter().copied().zip(info.columns).collect(),
            ),
            Origin::Matching(from, condition, settings) => scan::matching(
                from.open(holdings, cancel)?,
                condition,
                &Journal::new(&settings.0, cancel),
            )?,
            Origin::Numbered(from, starts) => scan::numbered_from(
                from.open(holdings, cancel)?,
                starts.clone(),
                self.columns.last().map_or("", |last| &last.name),
            ),
            Origin::Conformed(from) => scan::conformed(from.open(holdings, cancel)?, &info),
            Origin::Derived(from, sources, formula, settings) => {
                let (from, column) = (
                    from.open(holdings, cancel)?,
                    self.columns[from.columns.len()].clone(),
                );
                scan::with_formula(from, column, sources.clone(), formula.clone(), &settings.0)?.0
            }
            Origin::Flagged(from, flag) => scan::flagged(from.open(holdings, cancel)?, *flag),
            Origin::Patched(old, changes, patch) => scan::patched_by(
                old.open(holdings, cancel)?,
                changes.open(holdings, cancel)?,
                patch.clone(),
            )?,
            Origin::Pieces(tables, pieces) => {
                let tables = tables
                    .iter()
                    .map(|table| table.open(holdings, cancel))
                    .collect::<Result<Vec<_>>>()?;
                let piece = |(table, slice, rows): &(usize, usize, Option<Range<usize>>)| Piece {
                    table: tables[*table].clone(),
                    slice: *slice,
                    rows: rows.clone(),
                };
                scan::pieced(&info, pieces.iter().map(piece).collect())
            }
        })
    }

    pub fn slice_count(&self) -> usize {
        match &self.origin {
            Origin::Blocks(blocks) => blocks.list.len(),
            Origin::Rows(rows) => rows.len(),
            Origin::Source { slices, .. } => *slices,
            Origin::Pieces(_, pieces) => pieces.len(),
            Origin::Selected(from, _)
            | Origin::Matching(from, ..)
            | Origin::Numbered(from, _)
            | Origin::Derived(from, ..)
            | Origin::Flagged(from, _)
            | Origin::Patched(from, ..)
            | Origin::Conformed(from) => from.slice_count(),
        }
    }

    /// Whether each slice knows its size.
    pub fn is_counted(&self) -> bool {
        (0..self.slice_count()).all(|slice| self.slice_rows(slice).is_some())
    }

    /// The rows of a slice, where its blocks tell.
    pub fn slice_rows(&self, slice: usize) -> Option<usize> {
        match &self.origin {
            Origin::Blocks(blocks) => Some(blocks.list[slice].rows),
            Origin::Rows(rows) => rows[slice].block().ok().map(|block| block.num_rows()),
            Origin::Source { .. } | Origin::Matching(..) | Origin::Flagged(..) => None,
            Origin::Patched(_, _, patch) => Some(patch.slice_rows(slice)),
            Origin::Pieces(tables, pieces) => {
                let (table, slice, rows) = &pieces[slice];
                rows.as_ref()
                    .map(Range::len)
                    .or_else(|| tables[*table].slice_rows(*slice))
            }
            Origin::Selected(from, _)
            | Origin::Numbered(from, _)
            | Origin::Derived(from, ..)
            | Origin::Conformed(from) => from.slice_rows(slice),
        }
    }

    /// What a slice is in the end read from, and its number there.
    pub fn root(&self, slice: usize) -> (&Origin, usize) {
        match &self.origin {
            Origin::Pieces(tables, pieces) => tables[pieces[slice].0].root(pieces[slice].1),
            Origin::Selected(from, _)
            | Origin::Matching(from, ..)
            | Origin::Numbered(from, _)
            | Origin::Derived(from, ..)
            | Origin::Flagged(from, _)
            | Origin::Patched(from, ..)
            | Origin::Conformed(from) => from.root(slice),
            root => (root, slice),
        }
    }

    /// The block that is just this slice, if there is one.
    pub fn whole_block(&self, slice: usize) -> Option<&Arc<Block>> {
        match &self.origin {
            Origin::Blocks(blocks) => Some(&blocks.list[slice]),
            Origin::Selected(from, sources)
                if sources.iter().copied().eq(0..from.columns.len()) =>
            {
                from.whole_block(slice)
            }
            Origin::Patched(old, _, patch) if patch.spares(slice) => old.whole_block(slice),
            Origin::Conformed(from) if from.columns == self.columns => from.whole_block(slice),
            Origin::Pieces(tables, pieces) => {
                let (table, slice, rows) = &pieces[slice];
                tables[*table]
                    .whole_block(*slice)
                    .filter(|block| rows.as_ref().is_none_or(|rows| rows.len() == block.rows))
            }
            _ => None,
        }
    }

    fn stored(&self) -> Vec<&Blocks> {
        match &self.origin {
            Origin::Blocks(blocks) => vec![blocks],
            Origin::Rows(_) | Origin::Source { .. } => Vec::new(),
            Origin::Pieces(tables, _) => tables.iter().flat_map(Self::stored).collect(),
            Origin::Selected(from, _)
            | Origin::Matching(from, ..)
            | Origin::Numbered(from, _)
            | Origin::Derived(from, ..)
            | Origin::Flagged(from, _)
            | Origin::Conformed(from) => from.stored(),
            Origin::Patched(old, changes, _) => [old.stored(), changes.stored()].concat(),
        }
    }

    pub fn check(&self, attempt: &Attempt<'_>) -> Result<()> {
        self.stored()
            .into_iter()
            .try_for_each(|blocks| blocks.check(&attempt.peers))
    }

    /// The fewest extra copies of its tables.
    pub fn copies(&self) -> Option<usize> {
        self.stored()
            .into_iter()
            .filter_map(|blocks| blocks.list.first())
            .map(|block| block.copies())
            .min()
    }

    /// The extra copies of a result on its way from this table to another. It survives a loss if the table does.
    pub fn passing_copies(&self) -> usize {
        self.copies().unwrap_or(1).min(1)
    }

    /// Where each slice is best worked on. It is an error if any block is lost.
    pub fn homes(&self, attempt: &Attempt<'_>) -> Result<Vec<(NodeId, usize)>> {
        self.check(attempt)?;
        let home = |slice| match self.root(slice) {
            (Origin::Blocks(blocks), own) => blocks.list[own]
                .first_holder_among(&attempt.working)
                .map_or_else(|| attempt.worker(own), Ok),
            (
                Origin::Source {
                    planned: Some(source),
                    slices,
                    ..
                },
                own,
            ) => attempt
                .worker(own * source.readers().min(attempt.working.len()).min(*slices) / slices),
            _ => attempt.worker(0),
        };
        (0..self.slice_count())
            .map(|slice| Ok((home(slice)?, slice)))
            .collect()
    }
}
