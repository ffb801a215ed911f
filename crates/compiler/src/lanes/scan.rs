//! Machine code for what each row passes to the next, such as a running sum.
//!
//! Values and masks all stay in vector registers, whose second halves are not used, so that the chain from row to row
//! is a few cycles long. The hasty version copes only with the missing values that are passed over, and says if
//! it met another. A short step interprets the scan instead.

use std::sync::OnceLock;

use caslet_values::{MISSING, Result};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value, types};
use cranelift_frontend::FunctionBuilder;

use super::Lanes;
use super::steps::{Arithmetic, Order, Simple};
use crate::jit::Function;

/// One value of a scan. Operands are places among the cells, and only what `is_kept` must be left in its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cell {
    Input,
    Constant(u64),
    /// Starts from the first value of its register.
    Carry {
        next: usize,
        is_kept: bool,
    },
    Simple {
        simple: Simple,
        operands: [usize; 3],
        is_kept: bool,
    },
}

pub(super) struct Scan {
    hasty: Function,
    /// Made when it is first needed.
    careful: OnceLock<Option<Function>>,
}

fn compile(cells: &[Cell], is_careful: bool) -> Result<Function> {
    Function::new(|builder| {
        Emitter {
            builder,
            is_careful,
            doubts: Vec::new(),
        }
        .scan(cells)
    })
}

impl Scan {
    pub fn new(cells: &[Cell]) -> Result<Self> {
        Ok(Self {
            hasty: compile(cells, false)?,
            careful: OnceLock::new(),
        })
    }

    /// Says whether the values stand.
    ///
    /// # Safety
    /// As for [`interpret`].
    pub unsafe fn run_hastily(&self, registers: &[*const Lanes], rows: usize) -> bool {
        // SAFETY: the code touches only the first `rows` values of those registers.
        unsafe { self.hasty.call([registers.as_ptr() as u64, rows as u64, 0]) == 0 }
    }

    /// # Safety
    /// As for [`interpret`], which it stands for, with the cells that this was made from.
    pub unsafe fn run_carefully(&self, cells: &[Cell], registers: &[*const Lanes], rows: usize) {
        // SAFETY: as above.
        unsafe {
            match self.careful.get_or_init(|| compile(cells, true).ok()) {
                Some(code) => _ = code.call([registers.as_ptr() as u64, rows as u64, 0]),
                None => interpret(cells, registers, rows),
            }
        }
    }
}

/// Leaves every cell's values in its register.
///
/// # Safety
/// `registers` must have the address of each cell's values, and `rows` must be from 1 to their count.
pub(super) unsafe fn interpret(cells: &[Cell], registers: &[*const Lanes], rows: usize) {
    let words = |cell: usize| registers[cell].cast::<u64>().cast_mut();
    let (mut carries, mut simples) = (Vec::new(), Vec::new());
    for (place, cell) in cells.iter().enumerate() {
        match *cell {
            Cell::Carry { next, .. } => carries.push((words(place), words(next))),
            Cell::Simple {
                simple, operands, ..
            } => simples.push((words(place), simple, operands.map(words))),
            Cell::Input | Cell::Constant(_) => {}
        }
    }
    for row in 0..rows {
        // SAFETY: as the caller promises.
        unsafe {
            for (own, next) in carries.iter().filter(|_| row > 0) {
                *own.add(row) = *next.add(row - 1);
            }
            for (own, simple, [first, second, third]) in &simples {
                *own.add(row) = simple.of_row([*first.add(row), *second.add(row), *third.add(row)]);
            }
        }
    }
}

struct Emitter<'b, 'f> {
    builder: &'b mut FunctionBuilder<'f>,
    is_careful: bool,
    /// Each has a bit set if the row needs care.
    doubts: Vec<Value>,
}

impl Emitter<'_, '_> {
    fn scan(mut self, cells: &[Cell]) {
        let flags = MemFlagsData::trusted();
        let [entry, row, end] = [(); 3].map(|()| self.builder.create_block());
        self.builder.append_block_params_for_function_params(entry);
        self.builder.switch_to_block(entry);
        let [table, rows] = [0, 1].map(|place| self.builder.block_params(entry)[place]);
        let mut address = |place: usize| {
            self.builder.ins().load(
                types::I64,
                flags.with_readonly().with_can_move(),
                table,
                8 * place as i32,
            )
        };
        let addresses: Vec<Value> = (0..cells.len()).map(&mut address).collect();
        let [offset, doubt] = [types::I64, types::F64X2].map(|kind| self.builder.declare_var(kind));
        let (zero, none, bytes) = (
            self.builder.ins().iconst(types::I64, 0),
            self.constant(0),
            self.builder.ins().imul_imm_s(rows, 8),
        );
        self.builder.def_var(offset, zero);
        self.builder.def_var(doubt, none);
        let mut carries = Vec::new();
        let mut values = vec![none; cells.len()];
        for (place, cell) in cells.iter().enumerate() {
            match *cell {
                Cell::Constant(word) => values[place] = self.constant(word),
                Cell::Carry { next, .. } => {
                    let (variable, first) = (
                        self.builder.declare_var(types::F64X2),
                        self.load(addresses[place]),
                    );
                    self.builder.def_var(variable, first);
                    carries.push((place, variable, next));
                }
                _ => {}
            }
        }
        self.builder.ins().jump(row, &[]);

        self.builder.switch_to_block(row);
        let at = self.builder.use_var(offset);
        carries
            .iter()
            .for_each(|&(place, variable, _)| values[place] = self.builder.use_var(variable));
        for (place, cell) in cells.iter().enumerate() {
            let address = self.builder.ins().iadd(addresses[place], at);
            match *cell {
                Cell::Input => values[place] = self.load(address),
                Cell::Simple {
                    simple, operands, ..
                } => {
                    let is_number = matches!(cells[operands[1]], Cell::Constant(word) if !f64::from_bits(word).is_nan());
                    values[place] =
                        self.simple(simple, operands.map(|operand| values[operand]), is_number);
                }
                _ => {}
            }
            if let Cell::Simple { is_kept, .. } | Cell::Carry { is_kept, .. } = *cell
                && (is_kept || self.is_careful)
            {
                let value = self.builder.ins().extractlane(values[place], 0);
                self.builder.ins().store(flags, value, address, 0);
            }
        }
        carries
            .iter()
            .for_each(|&(_, variable, next)| self.builder.def_var(variable, values[next]));
        let earlier = self.builder.use_var(doubt);
        let doubts = std::mem::take(&mut self.doubts)
            .into_iter()
            .chain([earlier])
            .reduce(|left, right| self.builder.ins().bor(left, right));
        self.builder.def_var(doubt, doubts.unwrap_or(earlier));
        let next = self.builder.ins().iadd_imm_s(at, 8);
        self.builder.def_var(offset, next);
        let has_more = self
            .builder
            .ins()
            .icmp(IntCC::UnsignedLessThan, next, bytes);
        self.builder.ins().brif(has_more, row, &[], end, &[]);

        self.builder.switch_to_block(end);
        let doubts = self.builder.use_var(doubt);
        let doubts = self.integers(doubts);
        let doubts = self.builder.ins().extractlane(doubts, 0);
        self.builder.ins().return_(&[doubts]);
    }

    fn load(&mut self, address: Value) -> Value {
        let value = self
            .builder
            .ins()
            .load(types::F64, MemFlagsData::trusted(), address, 0);
        self.builder.ins().scalar_to_vector(types::F64X2, value)
    }

    fn constant(&mut self, word: u64) -> Value {
        let constant = self
            .builder
            .func
            .dfg
            .constants
            .insert([word.to_le_bytes(); 2].concat().into());
        self.builder.ins().vconst(types::F64X2, constant)
    }

    fn integers(&mut self, value: Value) -> Value {
        self.builder
            .ins()
            .bitcast(types::I64X2, MemFlagsData::new(), value)
    }

    fn compare(&mut self, comparison: FloatCC, left: Value, right: Value) -> Value {
        let mask = self.builder.ins().fcmp(comparison, left, right);
        self.builder
            .ins()
            .bitcast(types::F64X2, MemFlagsData::new(), mask)
    }

    fn compare_bits(&mut self, comparison: IntCC, left: Value, right: Value) -> Value {
        let (left, right) = (self.integers(left), self.integers(right));
        let mask = self.builder.ins().icmp(comparison, left, right);
        self.builder
            .ins()
            .bitcast(types::F64X2, MemFlagsData::new(), mask)
    }

    fn unless_missing(&mut self, tested: Value, value: Value, otherwise: Value) -> Value {
        let is_missing = self.compare(FloatCC::Unordered, tested, tested);
        self.builder.ins().bitselect(is_missing, otherwise, value)
    }

    fn arithmetic(
        &mut self,
        operator: Arithmetic,
        left: Value,
        right: Value,
        is_number: bool,
    ) -> Value {
        let mut result = match operator {
            // Adding -0 changes no number, and choosing it is no part of the chain from row to row.
            Arithmetic::Sum if !self.is_careful && !is_number => {
                let nothing = self.constant((-0.0_f64).to_bits());
                let addend = self.unless_missing(right, right, nothing);
                self.builder.ins().fadd(left, addend)
            }
            Arithmetic::Add | Arithmetic::Sum => self.builder.ins().fadd(left, right),
            Arithmetic::Subtract => self.builder.ins().fsub(left, right),
            Arithmetic::Multiply => self.builder.ins().fmul(left, right),
            Arithmetic::Divide => self.builder.ins().fdiv(left, right),
            Arithmetic::Abs => self.builder.ins().fabs(left),
            Arithmetic::SquareRoot => self.builder.ins().sqrt(left),
            Arithmetic::Min | Arithmetic::Max => {
                let (less, greater) = if operator == Arithmetic::Min {
                    (right, left)
                } else {
                    (left, right)
                };
                let is_better = self.compare(FloatCC::LessThan, less, greater);
                let lacks_left = self.compare(FloatCC::Unordered, left, left);
                let takes_right = self.builder.ins().bor(is_better, lacks_left);
                self.builder.ins().bitselect(takes_right, right, left)
            }
        };
        if !self.is_careful {
            // Only an infinity or a NaN gives anything but zero when taken from itself.
            let doubt = self.builder.ins().fsub(result, result);
            self.doubts.push(doubt);
            return result;
        }
        if operator == Arithmetic::Sum {
            result = self.unless_missing(right, result, left);
            result = self.unless_missing(left, result, right);
        }
        let missing = self.constant(MISSING.to_bits());
        self.unless_missing(result, result, missing)
    }

    /// `is_number` says that the right side is a constant that is not missing.
    fn order(&mut self, order: Order, left: Value, right: Value, is_number: bool) -> Value {
        // The bits of a missing value are greater than those of any number, and of any missing value that sorts after it.
        let (plain, by_bits) = match order {
            Order::Equal => (FloatCC::Equal, IntCC::Equal),
            Order::Greater => (FloatCC::GreaterThan, IntCC::UnsignedLessThan),
            Order::GreaterOrEqual => (FloatCC::GreaterThanOrEqual, IntCC::UnsignedLessThanOrEqual),
        };
        let truth = self.compare(plain, left, right);
        if is_number {
            return truth;
        }
        let has_missing = self.compare(FloatCC::Unordered, left, right);
        if !self.is_careful {
            self.doubts.push(has_missing);
            return truth;
        }
        let by_bits = self.compare_bits(by_bits, left, right);
        let by_missing = self.builder.ins().band(has_missing, by_bits);
        self.builder.ins().bor(truth, by_missing)
    }

    fn simple(
        &mut self,
        simple: Simple,
        [first, second, third]: [Value; 3],
        is_number: bool,
    ) -> Value {
        match simple {
            Simple::Arithmetic(operator, _) => self.arithmetic(operator, first, second, is_number),
            Simple::Compare { order, negated } => {
                let truth = self.order(order, first, second, is_number);
                if negated {
                    self.builder.ins().bnot(truth)
                } else {
                    truth
                }
            }
            Simple::IsTrue => {
                let (size, zero) = (self.builder.ins().fabs(first), self.constant(0));
                self.compare(FloatCC::GreaterThan, size, zero)
            }
            Simple::IsMissing => self.compare(FloatCC::Unordered, first, first),
            Simple::CountMissing => {
                let (is_missing, one) = (
                    self.compare(FloatCC::Unordered, second, second),
                    self.constant(1.0_f64.to_bits()),
                );
                let addend = self.builder.ins().band(is_missing, one);
                self.builder.ins().fadd(first, addend)
            }
            Simple::And => self.builder.ins().band(first, second),
            Simple::AndNot => {
                let others = self.builder.ins().bnot(second);
                self.builder.ins().band(first, others)
            }
            Simple::Or => self.builder.ins().bor(first, second),
            Simple::Choose => self.builder.ins().bitselect(first, second, third),
        }
    }
}
