//! Operations as machine code.

use caslet_values::{Kind, MISSING};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::expr::TextParts;
use super::translator::{ALIGNED, Translator};
use super::{STOP, helpers};
use crate::ir::{ERROR_FLAG, ITERATION, Num, Op, Place, Read, VarId};
use crate::run::frame::{COUNTDOWN, ITERATIONS, NEXT_CHECK, PROGRESS, cursor};
use crate::run::staged_variables;

/// Resets, loads and outputs of more values than this are left to a loop in Rust.
const MOST_INLINE_VALUES: usize = 128;
/// Arrow keeps text up to this long inside its 16-byte view.
const INLINE_TEXT_BYTES: i64 = 12;

impl Translator<'_> {
    pub fn op(&mut self, at: usize, op: &Op) {
        let program = self.program;
        let has_companions = |place: &Place| {
            let variables = match place {
                Place::Variable(variable) => std::slice::from_ref(variable),
                Place::Element { array, .. } => program.arrays[*array].variables(),
            };
            variables
                .iter()
                .any(|&variable| program[variable].companions().next().is_some())
        };
        match op {
            Op::Label(label) => self.continue_in(self.labels[label.0]),
            Op::SetNumber(place, _) | Op::SetText(place, _) if has_companions(place) => {
                self.interpret(at)
            }
            Op::SetNumber(Place::Variable(variable), number) => {
                let number = self.number(number);
                self.set_number(*variable, number);
            }
            Op::SetNumber(place, number) => {
                let number = self.number(number);
                let (address, offset) = self.locate(place);
                self.builder.ins().store(ALIGNED, number, address, offset);
            }
            Op::SetText(place, text) => {
                let text = self.text(text);
                let (address, offset) = self.locate(place);
                let limit = match place {
                    Place::Variable(variable) => self.limit_of(*variable),
                    Place::Element { .. } => {
                        self.builder.ins().uload32(ALIGNED, address, offset + 12)
                    }
                };
                let mut text = TextParts {
                    start: text.start,
                    stored: self.builder.ins().umin(text.stored, limit),
                    width: limit,
                };
                if let Some(runs) = self.predicate {
                    let old = self.text_at(address, offset);
                    text.start = self.builder.ins().select(runs, text.start, old.start);
                    text.stored = self.builder.ins().select(runs, text.stored, old.stored);
                }
                self.store_text(text, address, offset);
            }
            Op::Jump(label) => {
                self.builder.ins().jump(self.labels[label.0], &[]);
                self.continue_unreached();
            }
            Op::Unless(condition, label) => {
                let next = self.builder.create_block();
                self.branch(condition, next, self.labels[label.0]);
                self.builder.switch_to_block(next);
            }
            Op::Poll => {
                let left = self.load(types::I64, COUNTDOWN);
                let (is_due, status) = (
                    self.builder.ins().icmp_imm_s(IntCC::Equal, left, 0),
                    self.integer(at as i64),
                );
                self.exit_if(is_due, status);
                let left = self.builder.ins().iadd_imm_s(left, -1);
                self.store(left, COUNTDOWN);
            }
            Op::Begin
                if program.layout.reset_numbers.len() + program.layout.reset_texts.len()
                    <= MOST_INLINE_VALUES =>
            {
                self.begin()
            }
            Op::End => self.end(at),
            Op::Read(read)
                if program.reads[*read].is_plain
                    && program.reads[*read].tables[0].loads.len() <= MOST_INLINE_VALUES =>
            {
                self.read(at, &program.reads[*read])
            }
            Op::Output(output)
                if staged_variables(&program.outputs[*output]).count() <= MOST_INLINE_VALUES =>
            {
                self.output(*output)
            }
            Op::Stop => {
                let status = self.integer(STOP);
                self.exit(status);
                self.continue_unreached();
            }
            Op::Custom(_) => {
                let op = self.address_of(op);
                self.call_checked(helpers::run as *const (), &[op]);
                self.reload();
            }
            Op::Begin | Op::Read(_) | Op::Output(_) => self.interpret(at),
        }
    }

    fn interpret(&mut self, at: usize) {
        let op = self.integer(at as i64);
        self.call_checked(helpers::interpret as *const (), &[op]);
        self.reload();
        if matches!(self.program.ops[at], Op::Read(_)) {
            self.reload_flags();
        }
    }

    fn limit_of(&mut self, variable: VarId) -> Value {
        let column = &self.program[variable].column;
        self.integer(
            if column.kind == Kind::Char {
                column.length
            } else {
                u32::MAX
            }
            .into(),
        )
    }

    fn set_text(&mut self, variable: VarId, start: Value, stored: Value) {
        let (width, (address, offset)) = (
            self.limit_of(variable),
            self.word(self.program[variable].slot),
        );
        self.store_text(
            TextParts {
                start,
                stored,
                width,
            },
            address,
            offset,
        );
    }

    fn begin(&mut self) {
        let program = self.program;
        let iterations = self.load(types::I64, ITERATIONS);
        let iterations = self.builder.ins().iadd_imm_s(iterations, 1);
        self.store(iterations, ITERATIONS);
        let zero = self.integer(0);
        if !program.usage.always_reads {
            self.store(zero, PROGRESS);
        }
        if program.usage.uses_iteration {
            let count = self.builder.ins().fcvt_from_sint(types::F64, iterations);
            self.set_number(ITERATION, count);
        }
        for variable in program
            .ids()
            .filter(|&variable| !program[variable].retained)
        {
            if program[variable].is_text() {
                self.set_text(variable, self.frame, zero);
            } else {
                let missing = self.constant(MISSING);
                self.set_number(variable, missing);
            }
        }
    }

    /// Anything but going straight on to the next iteration is left to the interpreter.
    fn end(&mut self, at: usize) {
        let status = self.integer(at as i64);
        // A fault brings the next check forward; an assignment to `_ERROR_` does not.
        if self.program.usage.sets_error_flag {
            let error = self.load(types::I64, self.program[ERROR_FLAG].slot);
            self.exit_if(error, status);
        }
        if !self.program.usage.always_reads {
            let progress = self.load(types::I64, PROGRESS);
            let is_stuck = self.not(progress);
            self.exit_if(is_stuck, status);
        }
        let (iterations, next_check) = (
            self.load(types::I64, ITERATIONS),
            self.load(types::I64, NEXT_CHECK),
        );
        let is_due =
            self.builder
                .ins()
                .icmp(IntCC::UnsignedGreaterThanOrEqual, iterations, next_check);
        self.exit_if(is_due, status);
        self.builder.ins().jump(self.top, &[]);
    }

    /// The first row of each window is read by the interpreter, which opens the window.
    fn read(&mut self, at: usize, read: &Read) {
        let (row, rows) = (
            self.load(types::I64, read.slot + cursor::ROW),
            self.load(types::I64, read.slot + cursor::ROWS),
        );
        let (inside, at_end, done) = (
            self.builder.create_block(),
            self.cold_block(),
            self.builder.create_block(),
        );
        let has_row = self.builder.ins().icmp(IntCC::UnsignedLessThan, row, rows);
        self.branch_to(has_row, inside, at_end);
        self.builder.switch_to_block(at_end);
        self.interpret(at);
        self.builder.ins().jump(done, &[]);

        self.builder.switch_to_block(inside);
        let next = self.builder.ins().iadd_imm_s(row, 1);
        self.store(next, read.slot + cursor::ROW);
        if !self.program.usage.always_reads {
            self.store(next, PROGRESS);
        }
        for (load, slot) in read.tables[0]
            .loads
            .iter()
            .zip((read.slot + cursor::LOADS..).step_by(2))
        {
            let values = self.load(types::I64, slot);
            if self.program[load.variable].is_text() {
                let view = self.element_address(values, row, 16);
                self.load_view(load.variable, view, slot + 1);
            } else {
                let address = self.element_address(values, row, 8);
                let number = self.builder.ins().load(types::F64, ALIGNED, address, 0);
                self.set_number(load.variable, number);
            }
        }
        for &(flag, key, is_last) in &read.flags {
            let levels = self.load(types::I64, read.slot + cursor::LEVELS);
            let address = self.builder.ins().iadd(levels, row);
            let level = self
                .builder
                .ins()
                .uload8(types::I64, ALIGNED, address, i32::from(is_last));
            let is_edge =
                self.builder
                    .ins()
                    .icmp_imm_s(IntCC::UnsignedLessThanOrEqual, level, key as i64);
            if let Some(register) = self.flag_register(&Num::variable(flag)) {
                self.builder.def_var(register, is_edge);
            }
            let number = self.number_of(is_edge);
            self.set_number(flag, number);
        }
        if let Some(flag) = read.end {
            let end = self.load(types::I64, read.slot + cursor::END);
            let is_end = self.builder.ins().icmp(IntCC::Equal, next, end);
            let number = self.number_of(is_end);
            self.set_number(flag, number);
        }
        self.continue_in(done);
    }

    /// A view is a length, then the text itself, or its first bytes with a buffer's number and an offset.
    fn load_view(&mut self, variable: VarId, view: Value, buffers_slot: usize) {
        let [length, buffer, offset] =
            [0, 8, 12].map(|at| self.builder.ins().uload32(ALIGNED, view, at));
        let (is_outside, zero) = (
            self.builder
                .ins()
                .icmp_imm_s(IntCC::UnsignedGreaterThan, length, INLINE_TEXT_BYTES),
            self.integer(0),
        );
        let (buffer, buffers) = (
            self.builder.ins().select(is_outside, buffer, zero),
            self.load(types::I64, buffers_slot),
        );
        let entry = self.element_address(buffers, buffer, 8);
        let buffer = self.builder.ins().load(types::I64, ALIGNED, entry, 0);
        let (outside, inside) = (
            self.builder.ins().iadd(buffer, offset),
            self.builder.ins().iadd_imm_s(view, 4),
        );
        let start = self.builder.ins().select(is_outside, outside, inside);
        // A file may hold a value that is longer than its column.
        let limit = self.limit_of(variable);
        let stored = self.builder.ins().umin(length, limit);
        self.set_text(variable, start, stored);
    }

    fn output(&mut self, number: usize) {
        let (program, output) = (self.program, &self.program.outputs[number]);
        let staged = self.load(types::I64, output.slot);
        if let Some(read) = program.carrier {
            let row = self.load(types::I64, program.reads[read].slot + cursor::ROW);
            self.builder.ins().store(ALIGNED, row, staged, 0);
        }
        let mut offset = 8;
        for variable in staged_variables(output) {
            for word in 0..program[variable].words() {
                let value = if program[variable].is_text() {
                    self.load(types::I64, program[variable].slot + word)
                } else {
                    self.get_number(variable)
                };
                self.builder.ins().store(ALIGNED, value, staged, offset);
                offset += 8;
            }
        }
        let (mut next, end) = (
            self.builder.ins().iadd_imm_s(staged, i64::from(offset)),
            self.load(types::I64, output.slot + 1),
        );
        // A row that is not output is written all the same, and the next one overwrites it.
        if let Some(runs) = self.predicate {
            next = self.builder.ins().select(runs, next, staged);
        }
        self.store(next, output.slot);
        let (full, done) = (self.cold_block(), self.builder.create_block());
        let is_full = self.builder.ins().icmp(IntCC::Equal, next, end);
        self.branch_to(is_full, full, done);
        self.builder.switch_to_block(full);
        let number = self.integer(number as i64);
        self.call_checked(helpers::make_room as *const (), &[number]);
        self.reload();
        self.continue_in(done);
    }
}
