//! OUTPUT: rows are staged as frame words, drained into columns, and joined with the carried columns.

use arrow_array::ArrayRef;
use caslet_columns::{Growing, TextBuilder, block, number_array};
use caslet_values::{Kind, Result, missing};

use super::Machine;
use super::frame::{Frame, bytes_at, cursor};
use crate::ir::{Output, Program, Source, VarId};
use crate::lanes::{Emitted, Lanes};
use crate::native::decode_shadows;
use crate::read::{Selection, Taken};

/// The staged rows fit the first-level cache.
const STAGED_WORDS: usize = 512;
const FEWEST_STAGED_ROWS: usize = 8;

/// A staged row is the carrying read's row number, then the words of these variables.
pub(crate) fn staged_variables(output: &Output) -> impl Iterator<Item = VarId> {
    output.sources.iter().filter_map(|source| match source {
        Source::Variable(variable) | Source::Shadow(variable) => Some(*variable),
        Source::Carried(_) => None,
    })
}

enum Builder {
    Numbers(Growing<f64>),
    Texts(TextBuilder),
}

pub(super) struct OutputState {
    staged: Box<[u64]>,
    stride: usize,
    block: OpenBlock,
}

struct OpenBlock {
    /// For each row, the row of the carrying read's window.
    rows: Taken,
    /// How many rows the builders were last given room for.
    room: usize,
    builders: Vec<Builder>,
}

impl OpenBlock {
    /// Room is made at the start, since growing would copy.
    fn reserve(&mut self, rows: usize) {
        if rows > self.room {
            self.room = rows;
            let rows = rows.saturating_sub(self.rows.len());
            self.builders.iter_mut().for_each(|builder| match builder {
                Builder::Numbers(numbers) => numbers.reserve(rows),
                Builder::Texts(texts) => texts.reserve(rows),
            });
        }
    }

    /// Adds rows, given the values of each staged word.
    #[inline(always)]
    fn append<Words: ExactSizeIterator<Item = u64>>(
        &mut self,
        program: &Program,
        output: &Output,
        room: usize,
        rows: impl ExactSizeIterator<Item = u32>,
        words: impl Fn(usize) -> Words,
    ) {
        self.reserve(room);
        let (before, added) = (self.rows.len(), rows.len());
        match program.carrier {
            Some(_) => rows.for_each(|row| self.rows.add_run(row..row + 1)),
            None => self.rows.add_run(before as u32..(before + added) as u32),
        }
        let mut at = 0;
        for (variable, builder) in staged_variables(output).zip(&mut self.builders) {
            let column = &program[variable].column;
            match builder {
                Builder::Numbers(numbers) => {
                    let values = words(at).map(f64::from_bits);
                    if column.length < 8 {
                        numbers
                            .extend(values.map(|number| missing::truncate(number, column.length)));
                    } else {
                        numbers.extend(values);
                    }
                }
                Builder::Texts(texts) => {
                    // SAFETY: rows are added before the text that they point at is collected.
                    let values = words(at)
                        .zip(words(at + 1))
                        .map(|(start, lengths)| unsafe { bytes_at(start, lengths) });
                    if column.kind == Kind::Char {
                        values.for_each(|text| texts.push(text));
                    } else {
                        values.for_each(|text| texts.push_untrimmed(text));
                    }
                    texts.prefetch(added);
                }
            }
            at += program[variable].words();
        }
    }
}

impl OutputState {
    pub fn new(program: &Program, output: &Output, frame: &mut Frame) -> Self {
        let stride = 1 + staged_variables(output)
            .map(|variable| program[variable].words())
            .sum::<usize>();
        let mut staged: Box<[u64]> =
            vec![0; stride * (STAGED_WORDS / stride).max(FEWEST_STAGED_ROWS)].into();
        let range = staged.as_mut_ptr_range();
        frame[output.slot] = range.start as u64;
        frame[output.slot + 1] = range.end as u64;
        let builder = |variable| {
            if program[variable].is_text() {
                Builder::Texts(TextBuilder::default())
            } else {
                Builder::Numbers(Growing::default())
            }
        };
        Self {
            staged,
            stride,
            block: OpenBlock {
                rows: Taken::default(),
                room: 0,
                builders: staged_variables(output).map(builder).collect(),
            },
        }
    }

    fn staged_words(&self, frame: &Frame, output: &Output) -> usize {
        (frame[output.slot] - self.staged.as_ptr() as u64) as usize / 8
    }
}

impl Machine<'_> {
    pub(crate) fn output(&mut self, number: usize) -> Result<()> {
        let program = self.program;
        let (output, state) = (&program.outputs[number], &mut self.outputs[number]);
        let mut at = state.staged_words(&self.frame, output);
        state.staged[at] = program
            .carrier
            .map_or(0, |read| self.frame[program.reads[read].slot + cursor::ROW]);
        at += 1;
        for variable in staged_variables(output) {
            let words = self
                .frame
                .words(program[variable].slot, program[variable].words());
            state.staged[at..at + words.len()].copy_from_slice(words);
            at += words.len();
        }
        self.frame[output.slot] += 8 * state.stride as u64;
        if at == state.staged.len() {
            self.make_room(number)
        } else {
            Ok(())
        }
    }

    /// Empties the staged rows, and ends the block if it is full.
    pub(crate) fn make_room(&mut self, number: usize) -> Result<()> {
        self.drain(number);
        let rows = self.outputs[number].block.rows.len();
        // A block that may match its window row for row is left whole, so that it can share the window's columns.
        if rows >= self.environment.block_rows && rows > self.window_rows() {
            self.flush(number)
        } else {
            Ok(())
        }
    }

    pub(super) fn drain(&mut self, number: usize) {
        let (output, room) = (&self.program.outputs[number], self.window_rows());
        let state = &mut self.outputs[number];
        let staged = &state.staged[..state.staged_words(&self.frame, output)];
        if !staged.is_empty() {
            let rows = || staged.chunks_exact(state.stride);
            state.block.append(
                self.program,
                output,
                room,
                rows().map(|row| (row[0] as u32).wrapping_sub(1)),
                |word| rows().map(move |row| row[1 + word]),
            );
        }
        self.frame[output.slot] = state.staged.as_mut_ptr() as u64;
    }

    /// Outputs rows of the batch that starts at `first_row` of its window. The block is expected to reach `room` rows.
    pub(crate) fn output_lanes(
        &mut self,
        number: usize,
        (first_row, room): (u32, usize),
        emitted: &Emitted<'_>,
        [first, second]: &mut [Lanes; 2],
    ) -> Result<()> {
        self.drain(number);
        let program = self.program;
        let (output, block) = (&program.outputs[number], &mut self.outputs[number].block);
        block.reserve(room);
        let (before, count) = (block.rows.len() as u32, emitted.count as u32);
        match (program.carrier, emitted.lanes) {
            (None, _) => block.rows.add_run(before..before + count),
            (_, None) => block.rows.add_run(first_row..first_row + count),
            (_, Some(lanes)) => {
                let listed = block.rows.listed();
                listed.reserve(room.saturating_sub(listed.len()));
                listed.extend(lanes.iter().map(|&lane| first_row + u32::from(lane)));
            }
        }
        let mut at = 0;
        for (variable, builder) in staged_variables(output).zip(&mut block.builders) {
            let (values, length) = (emitted.word(at, first), program[variable].column.length);
            match builder {
                Builder::Numbers(numbers) if length < 8 => numbers.extend(
                    values
                        .iter()
                        .map(|&bits| missing::truncate(f64::from_bits(bits), length)),
                ),
                Builder::Numbers(numbers) => {
                    numbers.extend_from_slice(crate::lanes::as_numbers(values))
                }
                // SAFETY: a batch's text is held until its rows have been output.
                Builder::Texts(texts) => unsafe {
                    texts.extend_views(values, emitted.word(at + 1, second))
                },
            }
            at += program[variable].words();
        }
        self.make_room(number)
    }

    /// The rows of the carrying read's window.
    fn window_rows(&self) -> usize {
        self.program.carrier.map_or(0, |read| {
            self.frame[self.program.reads[read].slot + cursor::ROWS] as usize
        })
    }

    pub(crate) fn flush_outputs(&mut self) -> Result<()> {
        (0..self.outputs.len()).try_for_each(|number| self.flush(number))
    }

    fn flush(&mut self, number: usize) -> Result<()> {
        self.drain(number);
        let program = self.program;
        let (output, state) = (&program.outputs[number], &mut self.outputs[number].block);
        state.room = 0;
        if state.rows.len() == 0 {
            return Ok(());
        }

        let mut rows = std::mem::take(&mut state.rows);
        if let Some(chosen) = &mut self.chosen_rows {
            *chosen = std::mem::take(rows.listed());
            return Ok(());
        }
        let count = rows.len();
        let mut selection = program
            .carrier
            .map(|read| Selection::new(&program.reads[read], &self.readers[read], rows));
        let mut built = state.builders.iter_mut().map(|builder| match builder {
            Builder::Numbers(numbers) => number_array(numbers.finish()),
            Builder::Texts(texts) => texts.finish(),
        });
        let mut arrays: Vec<ArrayRef> = Vec::with_capacity(output.sources.len());
        for (source, column) in output.sources.iter().zip(&output.columns) {
            arrays.extend(match source {
                Source::Variable(_) => built.next(),
                Source::Shadow(_) => built
                    .next()
                    .map(|shadows| decode_shadows(&shadows, column))
                    .transpose()?,
                Source::Carried(variable) => selection
                    .as_mut()
                    .map(|selection| selection.gather(*variable, column))
                    .transpose()?,
            });
        }
        self.environment
            .io
            .write(number, block(&output.schema, arrays, count)?)
    }
}
