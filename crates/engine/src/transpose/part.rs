//! Transposes one block of whole BY groups, into the columns that those groups have.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use arrow::compute::{concat, take};
use arrow_array::{Array, ArrayRef, UInt32Array};
use caslet_columns::{
    Cells, Column, TextBuilder, arrow_error, block, missing_array, number_array, schema_of,
};
use caslet_store::{MemoryTable, TableBuilder, TableInfo};
use caslet_values::formats::Format;
use caslet_values::{Error, MISSING, Result, Settings, Value};
use indexmap::IndexMap;

use super::layout::Layout;
use super::names::{self, Namer};
use super::whole_groups::Groups;
use super::{Request, check_column_count};
use crate::Engine;

/// Stands for no row.
const NONE: u32 = u32::MAX;
/// The most that one thread fills at a time.
const MOST_CELLS: usize = 1 << 19;

/// What every part is made by. The ranges are places among `columns`, which start with the BY variables.
pub(super) struct Plan<'a> {
    pub engine: &'a Engine,
    pub request: &'a Request,
    pub settings: &'a Settings,
    pub columns: &'a [Column],
    pub copied: Range<usize>,
    pub variables: Range<usize>,
    pub ids: Range<usize>,
    pub id_label: Option<(usize, Option<Format>)>,
    pub layout: Layout,
    pub namer: Namer<'a>,
}

pub(super) struct Part {
    /// The leading columns, then the transposed ones that it has.
    pub table: MemoryTable,
    pub omitted_rows: u64,
    /// Each name that occurred twice in a group, once.
    pub repeated: Vec<String>,
}

/// A transposed column, with the row that each group gives it.
struct Slot {
    column: Column,
    rows: Vec<u32>,
    is_repeated: bool,
}

impl Plan<'_> {
    pub fn transpose(&self, groups: &Groups) -> Result<Part> {
        let mut repeated = Vec::new();
        let (slots, omitted_rows) = if self.ids.is_empty() {
            (self.numbered_slots(groups)?, 0)
        } else {
            self.named_slots(groups, &mut repeated)?
        };
        let count = self.variables.len() as u32;
        // Each output row is a group and a variable. Copied rows can outnumber the variables.
        let mut outputs = Vec::with_capacity(groups.bounds.len() * count as usize);
        for (group, bounds) in (0..).zip(groups.bounds.windows(2)) {
            let rows = if self.copied.is_empty() {
                count
            } else {
                count.max(bounds[1] - bounds[0])
            };
            outputs.extend((0..rows).map(|variable| (group, variable)));
        }
        let first = |group: u32| groups.bounds[group as usize];
        let mut arrays = Vec::new();
        let firsts = UInt32Array::from_iter_values(outputs.iter().map(|&(group, _)| first(group)));
        for key in &groups.block.columns()[..self.copied.start] {
            arrays.push(take(key, &firsts, None).map_err(arrow_error)?);
        }
        for place in self.copied.clone() {
            let source = |&(group, offset): &(u32, u32)| {
                Some(first(group) + offset)
                    .filter(|&row| row < first(group + 1))
                    .unwrap_or(NONE)
            };
            arrays.push(gather(
                &with_missing(&self.columns[place], &[groups.block.column(place).clone()])?,
                outputs.iter().map(source),
            )?);
        }
        for texts in &self.layout.descriptions {
            let mut builder = TextBuilder::default();
            texts
                .iter()
                .chain([&String::new()])
                .for_each(|text| builder.push(text.as_bytes()));
            arrays.push(gather(
                &builder.finish(),
                outputs.iter().map(|&(_, variable)| variable),
            )?);
        }
        arrays.extend(self.transposed_arrays(groups, &slots, &outputs)?);

        let columns: Vec<_> = self
            .layout
            .leading
            .iter()
            .cloned()
            .chain(slots.into_iter().map(|slot| slot.column))
            .collect();
        let block = block(&schema_of(&columns), arrays, outputs.len())?;
        let mut builder = TableBuilder::new(&self.engine.memory, TableInfo::new(columns));
        builder.push(crate::scan::cut(block, self.engine.tuning.block_rows).collect())?;
        Ok(Part {
            table: builder.finish(),
            omitted_rows,
            repeated,
        })
    }

    fn slot(&self, name: String, label: Option<String>, groups: &Groups) -> Slot {
        Slot {
            column: Column {
                name,
                label,
                ..self.layout.value.clone()
            },
            rows: vec![NONE; groups.bounds.len() - 1],
            is_repeated: false,
        }
    }

    fn numbered_slots(&self, groups: &Groups) -> Result<Vec<Slot>> {
        let longest = groups
            .bounds
            .windows(2)
            .map(|bounds| bounds[1] - bounds[0])
            .max()
            .unwrap_or(0) as usize;
        check_column_count(longest)?;
        let mut slots: Vec<_> = (1..=longest)
            .map(|number| self.slot(self.namer.numbered(number), None, groups))
            .collect();
        for (group, bounds) in groups.bounds.windows(2).enumerate() {
            slots
                .iter_mut()
                .zip(bounds[0]..bounds[1])
                .for_each(|(slot, row)| slot.rows[group] = row);
        }
        Ok(slots)
    }

    /// Also gives the number of rows without an ID.
    fn named_slots(&self, groups: &Groups, repeated: &mut Vec<String>) -> Result<(Vec<Slot>, u64)> {
        let cells = |place: usize| self.columns[place].cells(groups.block.column(place));
        let ids = self
            .ids
            .clone()
            .map(cells)
            .collect::<Result<Vec<Cells>>>()?;
        let labels = self
            .id_label
            .as_ref()
            .map(|(place, format)| cells(*place).map(|cells| (cells, format.as_ref())))
            .transpose()?;
        let (numbers, firsts) = names::distinct(&ids);
        check_column_count(firsts.len())?;
        let mut by_name = IndexMap::new();
        let mut slot_of = |&row: &u32| {
            let Some(name) = self.namer.name(&ids, row as usize) else {
                return usize::MAX;
            };
            let label = labels
                .as_ref()
                .map(|(cells, format)| names::shown(*format, cells.value(row as usize)))
                .filter(|label| !label.is_empty());
            let entry = by_name.entry(name.to_ascii_uppercase());
            let place = entry.index();
            entry.or_insert_with(|| self.slot(name, label, groups));
            place
        };
        let places: Vec<usize> = firsts.iter().map(&mut slot_of).collect();
        let (mut slots, mut omitted): (Vec<Slot>, _) = (by_name.into_values().collect(), 0);
        // One flat loop, since nothing predicts where a group ends.
        let (mut starts, mut group) = (vec![false; numbers.len() + 1], 0);
        groups.bounds[1..]
            .iter()
            .for_each(|&row| starts[row as usize] = true);
        for ((row, &number), &starts) in (0..).zip(&numbers).zip(&starts) {
            group += usize::from(starts);
            let Some(slot) = slots.get_mut(places[number as usize]) else {
                omitted += 1;
                continue;
            };
            if std::mem::replace(&mut slot.rows[group], row) != NONE
                && !std::mem::replace(&mut slot.is_repeated, true)
            {
                repeated.push(slot.column.name.clone());
                if !self.request.keeps_last {
                    return Err(self.repetition(&slot.column.name, groups, row));
                }
            }
        }
        Ok((slots, omitted))
    }

    #[cold]
    fn repetition(&self, name: &str, groups: &Groups, row: u32) -> Error {
        let key = |(column, array): (&Column, &ArrayRef)| {
            let value = names::shown_format(column, self.settings).and_then(|format| {
                Ok(names::shown(
                    format.as_ref(),
                    column.cells(array)?.value(row as usize),
                ))
            });
            format!(" {}={}", column.name, value.unwrap_or_default())
        };
        let keys: String = self.columns[..self.copied.start]
            .iter()
            .zip(groups.block.columns())
            .map(key)
            .collect();
        let place = if keys.is_empty() {
            String::new()
        } else {
            format!("The group is{keys}. ")
        };
        Error::user(self.request.repetition(name))
            .with_help(format!("{place}The LET option keeps the last value."))
    }

    fn transposed_arrays(
        &self,
        groups: &Groups,
        slots: &[Slot],
        outputs: &[(u32, u32)],
    ) -> Result<Vec<ArrayRef>> {
        let (value, rows) = (&self.layout.value, groups.block.num_rows());
        let variables = || {
            self.variables
                .clone()
                .map(|place| (&self.columns[place], groups.block.column(place)))
        };
        if rows * self.variables.len() >= NONE as usize {
            return Err(Error::resource(format!(
                "A BY group has more than {NONE} values to transpose."
            )));
        }
        if value.native.is_none() && !value.kind.is_text() {
            let numbers = variables().map(|(column, array)| column.numbers(array));
            let numbers = numbers.collect::<Result<Vec<_>>>()?;
            let of_variable = |variable: u32| match numbers.get(variable as usize) {
                Some(values) if rows > 0 => &values[..],
                _ => &[MISSING],
            };
            // Without a branch on whether a group has the row, which nothing predicts.
            let cell = |values: &[f64], row: u32| {
                let value = values[(row as usize).min(values.len() - 1)];
                f64::from_bits(select_unpredictable(
                    row == NONE,
                    MISSING.to_bits(),
                    value.to_bits(),
                ))
            };
            let array = |slot: &Slot| {
                let cells: Vec<f64> = if outputs.len() == slot.rows.len() && numbers.len() == 1 {
                    let values = of_variable(0);
                    slot.rows.iter().map(|&row| cell(values, row)).collect()
                } else {
                    let of_output = |&(group, variable): &(u32, u32)| {
                        cell(of_variable(variable), slot.rows[group as usize])
                    };
                    outputs.iter().map(of_output).collect()
                };
                number_array(cells)
            };
            // One large group is all that there is to share between threads.
            let share = (MOST_CELLS / outputs.len().max(1)).max(1);
            let arrays = |slots: &[Slot]| Ok(slots.iter().map(array).collect::<Vec<_>>());
            return Ok(self
                .engine
                .map(slots.chunks(share).collect(), arrays)?
                .concat());
        }
        let as_value = |((column, array), conversion): ((&Column, &ArrayRef), &Option<Format>)| {
            match conversion {
                Some(format) => Ok(formatted(&column.numbers(array)?, format)),
                None if value.native.is_some() => Ok(array.clone()),
                None => Ok(Arc::new(column.texts(array)?) as ArrayRef),
            }
        };
        let values = with_missing(
            value,
            &variables()
                .zip(&self.layout.conversions)
                .map(as_value)
                .collect::<Result<Vec<_>>>()?,
        )?;
        let source =
            |variable: u32, row: u32| variable.saturating_mul(rows as u32).saturating_add(row);
        slots
            .iter()
            .map(|slot| {
                gather(
                    &values,
                    outputs
                        .iter()
                        .map(|&(group, variable)| source(variable, slot.rows[group as usize])),
                )
            })
            .collect()
    }
}

fn formatted(numbers: &[f64], format: &Format) -> ArrayRef {
    let (mut builder, mut text) = (TextBuilder::with_capacity(numbers.len()), Vec::new());
    for &number in numbers {
        text.clear();
        format.write(Value::Number(number), &mut text);
        builder.push(&text);
    }
    builder.finish()
}

/// The arrays end to end, then one missing value.
fn with_missing(column: &Column, arrays: &[ArrayRef]) -> Result<ArrayRef> {
    let missing = missing_array(column, 1);
    concat(
        &arrays
            .iter()
            .chain([&missing])
            .map(AsRef::as_ref)
            .collect::<Vec<_>>(),
    )
    .map_err(arrow_error)
}

/// A row past the end gives the last value.
fn gather(values: &ArrayRef, rows: impl Iterator<Item = u32>) -> Result<ArrayRef> {
    let last = values.len() as u32 - 1;
    take(
        values,
        &UInt32Array::from_iter_values(rows.map(|row| row.min(last))),
        None,
    )
    .map_err(arrow_error)
}
