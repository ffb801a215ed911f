//! Loads a hash object from a table, and writes it to one.

use caslet_columns::{Cells, Column, ColumnBuilder, block, find_column, schema_of};
use caslet_values::{Error, Result};

use super::objects::{Definition, Hash, KEYS_AHEAD, KeyBuffer, OnDuplicate};
use super::table::{Stored, Table};
use crate::NamedTable;
use crate::ir::{Role, VarId};
use crate::native::{decode_shadows, parts_for};
use crate::run::Machine;

pub(super) fn load(
    machine: &Machine<'_>,
    definition: &Definition,
    table: &mut Table,
) -> Result<()> {
    let Some(dataset) = &definition.dataset else {
        return Ok(());
    };
    let program = machine.program;
    let variables = || definition.keys.iter().chain(&definition.data);
    let source = machine.tables()?.read_named(dataset, &|name| {
        variables().any(|&variable| program[variable].column.is_named(name))
    })?;
    for &variable in variables() {
        let own = &program[variable].column;
        let place = find_column(&source.columns, &own.name).map_err(|_| {
            Error::user(format!(
                "Variable {} not found on data set {}.",
                own.name, source.name
            ))
        })?;
        if source.columns[place].kind.is_text() != own.kind.is_text() {
            return Err(Error::user(format!(
                "Type mismatch for variable {} of data set {}.",
                own.name, source.name
            )));
        }
    }
    table.reserve(
        source
            .blocks
            .iter()
            .map(arrow_array::RecordBatch::num_rows)
            .sum(),
    );
    let increment = super::sums::increment(machine, definition);
    let mut ahead: [KeyBuffer; KEYS_AHEAD] = Default::default();
    for block in &source.blocks {
        machine.environment.host.cancel().check()?;
        let cells = |variables: &[VarId], is_stored: bool| -> Result<Vec<Cells>> {
            let mut all = Vec::new();
            for &variable in variables {
                let place = find_column(&source.columns, &program[variable].column.name)?;
                all.extend(parts_for(
                    program,
                    variable,
                    &source.columns[place],
                    block.column(place),
                    is_stored,
                )?);
            }
            Ok(all)
        };
        let (keys, data) = (
            cells(&definition.keys, false)?,
            cells(&definition.data, true)?,
        );
        for row in 0..block.num_rows() {
            if row % KEYS_AHEAD == 0 {
                for (key, row) in ahead.iter_mut().zip(row..block.num_rows()) {
                    key.clear();
                    keys.iter().for_each(|cells| key.push(cells.value(row)));
                    table.foresee(key.key());
                }
            }
            let key = &ahead[row % KEYS_AHEAD];
            let values = data.iter().map(|cells| Stored::new(cells.value(row)));
            let item = match (
                table.find(key.key()).filter(|_| !definition.multidata),
                definition.on_duplicate,
            ) {
                (None, _) => table.add(key.key(), values),
                (Some(item), OnDuplicate::Replace) => {
                    table.set_data(item, values);
                    item
                }
                (Some(_), OnDuplicate::Error) => {
                    return Err(Error::user(format!(
                        "Duplicate key found when loading data set {}.",
                        source.name
                    )));
                }
                (Some(_), OnDuplicate::Ignore) => continue,
            };
            increment
                .into_iter()
                .for_each(|increment| table.set_sum(item, increment));
        }
    }
    Ok(())
}

pub(super) fn write(
    machine: &Machine<'_>,
    Hash {
        definition, table, ..
    }: &Hash,
    name: String,
) -> Result<()> {
    let program = machine.program;
    let written: Vec<VarId> = definition
        .data
        .iter()
        .copied()
        .filter(|&variable| program[variable].role != Role::Hidden)
        .collect();
    let native = |variable: VarId| {
        program[variable]
            .column
            .native
            .clone()
            .filter(|_| program[variable].shadow.is_some())
    };
    let mut columns: Vec<Column> = written
        .iter()
        .map(|&variable| Column {
            native: native(variable),
            ..program[variable].column.clone()
        })
        .collect();
    columns.extend(definition.sum_column.as_ref().map(Column::number));
    let schema = schema_of(&columns);
    let items: Vec<u32> = table.in_order().collect();
    let mut blocks = Vec::new();
    for items in items.chunks(machine.environment.block_rows) {
        let mut arrays = Vec::with_capacity(columns.len());
        for (&variable, column) in written.iter().zip(&columns) {
            let stored = program[variable].shadow.unwrap_or(variable);
            let place = definition
                .stored
                .iter()
                .position(|&other| other == stored)
                .ok_or_else(|| Error::internal("a hash object lost a variable"))?;
            let mut builder = ColumnBuilder::new(&program[stored].column);
            items
                .iter()
                .for_each(|&item| builder.push(table.data(item)[place].value()));
            arrays.push(if stored == variable {
                builder.finish()
            } else {
                decode_shadows(&builder.finish(), column)?
            });
        }
        let sums = || {
            caslet_columns::number_array(
                items
                    .iter()
                    .map(|&item| table.sum(item))
                    .collect::<Vec<_>>(),
            )
        };
        arrays.extend(definition.sum_column.is_some().then(sums));
        blocks.push(block(&schema, arrays, items.len())?);
    }
    machine.tables()?.write_named(NamedTable {
        name,
        columns,
        blocks,
    })
}
