//! Moves a window's rows into the variables.

use std::sync::Arc;

use caslet_columns::Cells;
use caslet_values::{Error, MISSING, Message, Result, Value, missing};

use super::window::ABSENT;
use super::{Block, Reader, Unit};
use crate::ir::{Combine, Flow, Part, Read, ReadTable, VarId};
use crate::native::part_of;
use crate::run::Machine;
use crate::run::frame::{ITERATIONS, NEXT_CHECK, cursor};

impl Machine<'_> {
    pub(crate) fn read(&mut self, number: usize) -> Result<Flow> {
        let read = &self.program.reads[number];
        if let Combine::Point(pointer) = read.combine {
            return self.read_at(number, pointer);
        }
        if self.frame[read.slot + cursor::ROW] == self.frame[read.slot + cursor::ROWS]
            && !self.open_window(number)?
        {
            return Ok(Flow::Stop);
        }
        let row = self.frame[read.slot + cursor::ROW] as usize;
        self.frame[read.slot + cursor::ROW] += 1;
        self.note_progress();
        if let Some((table, start)) = self.readers[number].window.single {
            self.load(read, number, table, start + row);
        } else {
            if self.readers[number].window.first_duplicate == Some(row) {
                self.environment.host.log(
                    Message::warning(
                        "The MASTER data set contains more than one observation for a BY group.",
                    )
                    .at(read.span),
                );
            }
            if self.readers[number].window.resets[row] {
                self.reset(read);
            }
            for table in 0..read.tables.len() {
                let pick = self.readers[number].window.picks[table][row];
                if pick != ABSENT && pick & 1 == 1 {
                    self.load(read, number, table, pick as usize >> 1);
                }
            }
        }
        for &(flag, key, is_last) in &read.flags {
            self.set_flag(
                flag,
                usize::from(self.readers[number].window.levels[row + usize::from(is_last)]) <= key,
            );
        }
        if let Some(end) = read.end {
            self.set_flag(end, self.frame[read.slot + cursor::END] == row as u64 + 1);
        }
        Ok(Flow::Next)
    }

    #[inline]
    fn set_flag(&mut self, flag: VarId, truth: bool) {
        self.frame
            .set_number(self.program[flag].slot, f64::from(truth));
    }

    #[inline]
    fn reset(&mut self, read: &Read) {
        let program = self.program;
        read.resets.iter().for_each(|&variable| {
            self.frame
                .set_missing(program[variable].slot, program[variable].column.kind)
        });
        read.tables
            .iter()
            .filter_map(|table| table.in_flag)
            .for_each(|flag| self.set_flag(flag, false));
    }

    #[inline]
    fn load(&mut self, read: &Read, number: usize, table_number: usize, row: usize) {
        let (program, table) = (self.program, &read.tables[table_number]);
        let input = &self.readers[number].inputs[table_number];
        let Some(block) = &input.block else { return };

        let is_transaction = table_number == 1
            && read.combine
                == Combine::Update {
                    missing_updates: false,
                };
        let mut skipped = false;
        for (load, cells) in table.loads.iter().zip(block.loaded()) {
            let mut value = cells.value(row);
            if is_transaction {
                // A shadow or residue comes right after its value, and shares its fate.
                if load.part == Part::Value {
                    (skipped, value) = transaction(value, table.key_columns.contains(&load.column));
                }
                if skipped {
                    continue;
                }
            }
            match value {
                Value::Number(number) => self.frame.set_number(program[load.variable].slot, number),
                Value::Text(text) => self
                    .frame
                    .set_text(program[load.variable].slot, text.stored()),
                Value::Omitted => {}
            }
        }
        if let Some(flag) = table.in_flag {
            self.set_flag(flag, true);
        }

        if let Some(variable) = read.table_name {
            self.frame
                .set_text(program[variable].slot, table.name.as_bytes());
        }
    }

    /// Counts the rows that were read, after handing over the output rows that draw on them.
    pub(crate) fn close_window(&mut self, number: usize) -> Result<()> {
        let read = &self.program.reads[number];
        if self.program.carrier == Some(number) {
            self.flush_outputs()?;
        }
        let rows = std::mem::take(&mut self.frame[read.slot + cursor::ROW]) as usize;
        self.frame[read.slot + cursor::ROWS] = 0;
        let window = &self.readers[number].window;
        match window.single {
            Some((table, _)) => self.tally.rows_read[read.tables[table].input] += rows as u64,
            None => {
                for (table, picks) in read.tables.iter().zip(&window.picks) {
                    self.tally.rows_read[table.input] += picks[..rows]
                        .iter()
                        .filter(|&&pick| pick != ABSENT && pick & 1 == 1)
                        .count() as u64;
                }
            }
        }
        Ok(())
    }

    fn open_window(&mut self, number: usize) -> Result<bool> {
        self.close_window(number)?;
        let (read, reader) = (&self.program.reads[number], &mut self.readers[number]);
        reader.plan(read, self.environment.io, &mut |block| {
            self.scratch.retire(block)
        })?;
        for table in reader.window.tables(read) {
            if let Some(block) = &reader.inputs[table].block {
                self.program.load(read, &read.tables[table], block)?;
            }
        }
        let window = &mut reader.window;
        let (rows, ends_unit) = (window.rows as u64, reader.level_after_unit.is_some());
        self.frame[read.slot + cursor::ROWS] = rows;
        self.frame[read.slot + cursor::END] = if window.is_last && !ends_unit {
            rows
        } else {
            u64::MAX
        };
        self.frame[read.slot + cursor::LEVELS] = window.levels.as_ptr() as u64;
        if window.is_last && ends_unit {
            self.pause_after = self.frame[ITERATIONS] + rows - 1;
        }
        self.frame[NEXT_CHECK] = 0;
        let Some((table, start)) = window.single else {
            return Ok(rows > 0);
        };
        window.buffers.clear();
        let loaded = reader.inputs[table]
            .block
            .iter()
            .flat_map(|block| block.loaded());
        for (cells, slot) in loaded.zip((read.slot + cursor::LOADS..).step_by(2)) {
            self.frame[slot] = match cells {
                Cells::Numbers { values, .. } => values[start..].as_ptr() as u64,
                Cells::Texts { values, .. } => {
                    // Compiled code looks up the first buffer even for text that lies in its view.
                    let buffers: Vec<*const u8> = values
                        .data_buffers()
                        .iter()
                        .map(|buffer| buffer.as_ptr())
                        .chain([std::ptr::null()])
                        .collect();
                    self.frame[slot + 1] = buffers.as_ptr() as u64;
                    window.buffers.push(buffers);
                    values.views()[start..].as_ptr() as u64
                }
            };
        }
        if window.resets[0] {
            self.reset(read);
        }
        Ok(true)
    }

    /// SET with POINT=, which holds all of its tables' blocks.
    fn read_at(&mut self, number: usize, pointer: VarId) -> Result<Flow> {
        let read = &self.program.reads[number];
        self.note_progress();
        let reader = &mut self.readers[number];
        if reader.all_blocks.is_empty() {
            let mut start = 0;
            for (table_number, table) in read.tables.iter().enumerate() {
                while let Some(block) = self.environment.io.next_block(table.input)? {
                    self.program.load(read, table, &block)?;
                    let rows = block.rows() as u64;
                    reader
                        .all_blocks
                        .push((start, table_number, Arc::new(block)));
                    start += rows;
                }
            }
        }
        let wanted = self.frame.number(self.program[pointer].slot);
        let row = (wanted as u64).wrapping_sub(1);
        let place = reader
            .all_blocks
            .partition_point(|(start, ..)| *start <= row)
            .checked_sub(1);
        let found = place
            .map(|place| &reader.all_blocks[place])
            .filter(|(start, _, block)| row - start < block.rows() as u64);
        let Some(&(start, table, ref block)) = found else {
            self.set_error_flag();
            return Ok(Flow::Next);
        };
        reader.inputs[table].block = Some(block.clone());

        if reader
            .last_table
            .replace(table)
            .is_some_and(|last| last != table)
        {
            self.reset(read);
        }
        self.load(read, number, table, (row - start) as usize);
        Ok(Flow::Next)
    }

    /// END= is already true before the first read when there is nothing to read.
    pub(crate) fn set_end_flags_of_empty_reads(&mut self) -> Result<()> {
        for (number, read) in self.program.reads.iter().enumerate() {
            if let Some(end) = read
                .end
                .filter(|_| !matches!(read.combine, Combine::Point(_)))
                && !self.readers[number].has_rows(read, 0, self.environment.io)?
            {
                self.set_flag(end, true);
            }
        }
        Ok(())
    }

    /// Gives the flags and columns that the program never looks at their values, for the log to show.
    pub(crate) fn load_skipped_variables(&mut self) -> Result<()> {
        let program = self.program;
        for (number, read) in program.reads.iter().enumerate() {
            let Some(row) = (self.frame[read.slot + cursor::ROW] as usize).checked_sub(1) else {
                continue;
            };
            for (level, key) in read.keys.iter().enumerate() {
                for (flag, at) in [(key.first, row), (key.last, row + 1)] {
                    if !read.flags.iter().any(|(used, ..)| *used == flag) {
                        self.set_flag(
                            flag,
                            usize::from(self.readers[number].window.levels[at]) <= level,
                        );
                    }
                }
            }
            let skipped = |table: &'_ ReadTable| -> Vec<usize> {
                table
                    .needed
                    .iter()
                    .copied()
                    .filter(|&column| !table.loads.iter().any(|load| load.column == column))
                    .collect()
            };
            for table in &read.tables {
                skipped(table)
                    .into_iter()
                    .for_each(|column| self.set(table.variables[column], Value::Omitted));
            }
            for (table_number, table) in read.tables.iter().enumerate() {
                let Some((block, row)) = self.readers[number].source(table_number, row) else {
                    continue;
                };
                let block = block.clone();
                for (column, array) in skipped(table)
                    .into_iter()
                    .filter_map(|column| Some((column, table.array(&block.arrays, column)?)))
                {
                    let variable = table.variables[column];
                    self.set(
                        variable,
                        part_of(
                            &table.columns[column],
                            &array.slice(row, 1),
                            Part::Value,
                            &program[variable],
                        )?
                        .value(0),
                    );
                }
            }
        }
        Ok(())
    }

    /// Makes the next run read this unit, as if the rows before it had been read.
    pub fn take_unit(&mut self, unit: Unit) -> Result<()> {
        let program = self.program;
        let read = &program.reads[unit.read];
        let mut reader = Reader::new(read, &mut self.frame);
        for (input, blocks) in reader.inputs.iter_mut().zip(unit.blocks) {
            input.queued = blocks.into_iter().map(Arc::new).collect();
            input.closed = unit.level_after.is_some();
        }
        (reader.level, reader.level_after_unit) = (unit.level_before, unit.level_after);
        let old = std::mem::replace(&mut self.readers[unit.read], reader);
        old.inputs
            .into_iter()
            .filter_map(|input| input.block)
            .for_each(|block| self.scratch.retire(block));
        self.pause_after = u64::MAX;
        if unit.iterations_before == 0 {
            return Ok(());
        }
        self.frame[ITERATIONS] = unit.iterations_before;
        self.reset(read);
        for block in &unit.rows_before {
            program.load(read, &read.tables[0], block)?;
        }
        for lag in &program.lags {
            let load = read.tables[0]
                .loads
                .iter()
                .position(|load| load.variable == lag.source);
            let load = load.ok_or_else(|| Error::internal("a LAG's variable is not loaded"))?;
            let mut earlier = unit.rows_before.iter().rev().flat_map(|block: &Block| {
                (0..block.rows())
                    .rev()
                    .map(move |row| block.loaded()[load].value(row))
            });
            lag.queue
                .iter()
                .for_each(|&place| self.set(place, earlier.next().unwrap_or(Value::Omitted)));
        }
        Ok(())
    }
}

/// Whether UPDATE skips a transaction's value, and what it stores otherwise. An underscore asks for a missing value.
pub(crate) fn transaction(value: Value<'_>, is_taken_as_is: bool) -> (bool, Value<'_>) {
    match value {
        _ if is_taken_as_is => (false, value),
        Value::Number(number) => match missing::letter(number) {
            Some(b'_') => (false, Value::Number(MISSING)),
            letter => (letter == Some(b'.'), value),
        },
        Value::Text(text) if text.trimmed() == b"_" => {
            (false, Value::Text(caslet_values::Text::EMPTY))
        }
        _ => (value.is_missing(), value),
    }
}
