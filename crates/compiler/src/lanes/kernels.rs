//! The loops over a batch, written so that the compiler vectorizes them.

use caslet_columns::{prefetch, vectorized, view_of};
use caslet_values::MISSING;

use super::memo::Results;
use super::scan::Cell;
use super::schedule::{Registers, Scanned, Task};
use super::steps::{Arithmetic, Kind, Order, Part, Simple, Step};
use super::{Batch, LANES, Lanes, Rows, texts};
use crate::run::Machine;
use crate::run::frame::{Frame, ITERATIONS, bytes_at, cursor};

/// How many batches a scan expects missing values for, after it has met one.
const WARY_BATCHES: u32 = 16;

#[inline(always)]
pub(super) fn mask(truth: bool) -> u64 {
    u64::from(truth).wrapping_neg()
}

#[inline(always)]
pub(super) fn fill(target: &mut Lanes, value: impl Fn(usize) -> u64) {
    for (lane, target) in target.iter_mut().enumerate() {
        *target = value(lane);
    }
}

/// A bit for each row of a mask.
#[inline(always)]
pub(super) fn bits_of(mask: &Lanes) -> u128 {
    static BITS: [u64; 64] = {
        let (mut bits, mut place) = ([0; 64], 0);
        while place < 64 {
            bits[place] = 1 << place;
            place += 1;
        }
        bits
    };
    // Hiding the table keeps the loop from being unrolled into scalar code.
    let bits = std::hint::black_box(&BITS);
    let half = |lanes: &[u64]| {
        u128::from(
            lanes
                .iter()
                .zip(bits)
                .fold(0, |all, (lane, bit)| all | (lane & bit)),
        )
    };
    half(&mask[..64]) | half(&mask[64..]) << 64
}

#[inline(always)]
fn chosen(mask: u64, then: u64, otherwise: u64) -> u64 {
    (mask & then) | (!mask & otherwise)
}

/// Returns how many results are missing because operands are, or `None` if any is a fault.
#[inline(always)]
fn arithmetic(
    operator: Arithmetic,
    target: &mut Lanes,
    [left, right, active]: [&Lanes; 3],
) -> Option<u64> {
    let (skips, mut probe) = (operator.skips_missing(), 0);
    for lane in 0..LANES {
        let (left, right) = (f64::from_bits(left[lane]), f64::from_bits(right[lane]));
        let result = operator.apply(left, right);
        probe |= mask((result * 0.0).is_nan() | (skips & right.is_nan())) & active[lane];
        target[lane] = result.to_bits();
    }
    if probe == 0 {
        return Some(0);
    }
    let (mut missing, mut faults) = (0, 0);
    for lane in 0..LANES {
        let (lacks_left, lacks_right) = (
            mask(f64::from_bits(left[lane]).is_nan()),
            mask(f64::from_bits(right[lane]).is_nan()),
        );
        let (mut result, mut is_missing) = (target[lane], lacks_left | lacks_right);
        if skips {
            (result, is_missing) = (
                chosen(
                    lacks_left,
                    right[lane],
                    chosen(lacks_right, left[lane], result),
                ),
                lacks_left & lacks_right,
            );
        }
        let is_bad = mask((f64::from_bits(result) * 0.0).is_nan());
        missing += is_missing & active[lane] & 1;
        faults |= is_bad & !is_missing & active[lane];
        target[lane] = chosen(is_bad, MISSING.to_bits(), result);
    }
    (faults == 0).then_some(missing)
}

/// The bits of a missing value are greater than those of any number, and of any missing value that sorts after it.
#[inline(always)]
fn compare(
    target: &mut Lanes,
    [left, right]: [&Lanes; 2],
    flip: u64,
    right_number: Option<f64>,
    plain: impl Fn(f64, f64) -> bool,
    by_bits: impl Fn(u64, u64) -> bool,
) {
    let number = |lanes: &Lanes, lane: usize| f64::from_bits(lanes[lane]);
    match right_number {
        // Against a number, a missing value fails each plain test of being equal or above, as it should.
        Some(right) => fill(target, |lane| flip ^ mask(plain(number(left, lane), right))),
        None => fill(target, |lane| {
            let has_missing = number(left, lane).is_nan() | number(right, lane).is_nan();
            flip ^ mask(
                plain(number(left, lane), number(right, lane))
                    | (has_missing & by_bits(left[lane], right[lane])),
            )
        }),
    }
}

/// Returns how many results are missing because operands are, or `None` at a fault.
#[inline(always)]
fn simple(
    simple: Simple,
    target: &mut Lanes,
    first: &Lanes,
    second: &Lanes,
    third: &Lanes,
    constant: Option<u64>,
) -> Option<u64> {
    // Each arm names its operation again, so that its loop is compiled for that one alone.
    macro_rules! each_row {
        ($simple:expr) => {
            fill(target, |lane| {
                $simple.of_row([first[lane], second[lane], third[lane]])
            })
        };
    }
    match simple {
        Simple::Arithmetic(operator, _) => {
            use Arithmetic::{Abs, Add, Divide, Max, Min, Multiply, SquareRoot, Subtract, Sum};
            let operands = [first, second, third];
            return match operator {
                Add => arithmetic(Add, target, operands),
                Subtract => arithmetic(Subtract, target, operands),
                Multiply => arithmetic(Multiply, target, operands),
                Divide => arithmetic(Divide, target, operands),
                Abs => arithmetic(Abs, target, operands),
                SquareRoot => arithmetic(SquareRoot, target, operands),
                Sum => arithmetic(Sum, target, operands),
                Min => arithmetic(Min, target, operands),
                Max => arithmetic(Max, target, operands),
            };
        }
        Simple::Compare { order, negated } => {
            let (operands, flip, number) = (
                [first, second],
                mask(negated),
                constant
                    .map(f64::from_bits)
                    .filter(|number| !number.is_nan()),
            );
            match order {
                Order::Equal => compare(
                    target,
                    operands,
                    flip,
                    number,
                    |left, right| left == right,
                    |left, right| left == right,
                ),
                Order::Greater => compare(
                    target,
                    operands,
                    flip,
                    number,
                    |left, right| left > right,
                    |left, right| left < right,
                ),
                Order::GreaterOrEqual => compare(
                    target,
                    operands,
                    flip,
                    number,
                    |left, right| left >= right,
                    |left, right| left <= right,
                ),
            }
        }
        Simple::IsTrue => each_row!(Simple::IsTrue),
        Simple::IsMissing => each_row!(Simple::IsMissing),
        Simple::CountMissing => each_row!(Simple::CountMissing),
        Simple::And => each_row!(Simple::And),
        Simple::AndNot => each_row!(Simple::AndNot),
        Simple::Or => each_row!(Simple::Or),
        Simple::Choose => each_row!(Simple::Choose),
    }
    Some(0)
}

/// Apart from the other steps, so that its loops know that the target is none of the operands.
#[inline(never)]
fn simple_step(
    step: usize,
    steps: &[Step<'_>],
    registers: &Registers,
    missing: &mut Vec<(usize, u64)>,
) -> Option<()> {
    let Step {
        kind: Kind::Simple(kind),
        operands,
    } = &steps[step]
    else {
        return Some(());
    };
    let operand = |place: usize| operands[place.min(operands.len() - 1)];
    let ([first, second, third], constant) = (
        [0, 1, 2].map(|place| registers.get(operand(place))),
        steps[operand(1)].as_constant(),
    );
    // SAFETY: the step is being computed.
    let target = unsafe { registers.target(step) };
    let count = vectorized(
        #[inline(always)]
        move || simple(*kind, target, first, second, third, constant),
    )?;
    if let (Simple::Arithmetic(_, Some(site)), 1..) = (kind, count) {
        missing.push((*site, count));
    }
    Some(())
}

/// What a variable holds before the batch.
fn first_value(frame: &Frame, slot: usize, part: Part) -> u64 {
    match part {
        Part::Number => frame[slot],
        Part::Text(word) => view_of(frame.bytes(slot))[word],
    }
}

fn scan(
    scanned: &mut Scanned,
    steps: &[Step<'_>],
    registers: &Registers,
    frame: &Frame,
    rows: usize,
    missing: &mut Vec<(usize, u64)>,
) -> Option<()> {
    let members = || scanned.steps.iter().copied().zip(&scanned.cells);
    for (step, _) in members().filter(|(_, cell)| matches!(cell, Cell::Carry { .. })) {
        if let Kind::Carry { slot, part } = steps[step].kind {
            // SAFETY: the step is being computed.
            unsafe { registers.target(step)[0] = first_value(frame, slot, part) };
        }
    }
    // The code leaves the rows past the batch's alone, and no mask may hold them.
    for (step, _) in
        members().filter(|(_, cell)| rows < LANES && matches!(cell, Cell::Simple { .. }))
    {
        // SAFETY: as above.
        unsafe { registers.target(step)[rows..].fill(0) };
    }

    scanned.addresses.clear();
    scanned
        .addresses
        .extend(scanned.steps.iter().map(|&step| registers.address(step)));
    scanned.wary = scanned.wary.saturating_sub(1);
    let (cells, addresses) = (&scanned.cells, &scanned.addresses);
    // SAFETY: these are the cells' registers, and the batch has rows.
    unsafe {
        match &scanned.code {
            Some(code) if scanned.wary == 0 && code.run_hastily(addresses, rows) => return Some(()),
            Some(code) => code.run_carefully(cells, addresses, rows),
            None => super::scan::interpret(cells, addresses, rows),
        }
    }
    if scanned.wary == 0 {
        scanned.wary = WARY_BATCHES;
    }
    // The arithmetic is done again, for its counts and faults.
    let is_arithmetic = |(_, cell): &(usize, &Cell)| {
        matches!(
            cell,
            Cell::Simple {
                simple: Simple::Arithmetic(..),
                ..
            }
        )
    };
    members()
        .filter(is_arithmetic)
        .try_for_each(|(step, _)| simple_step(step, steps, registers, missing))
}

impl<'r> Batch<'r> {
    /// Fills the registers for the next `rows` rows of a read, which its window must have.
    /// Says whether it got through.
    pub(super) fn compute(&mut self, machine: &mut Machine<'r>, read: usize, rows: usize) -> bool {
        self.workspace.start_batch();
        vectorized(
            #[inline(always)]
            || self.compute_tasks(machine, read, rows).is_some(),
        )
    }

    #[inline(always)]
    fn compute_tasks(
        &mut self,
        machine: &mut Machine<'r>,
        number: usize,
        rows: usize,
    ) -> Option<()> {
        let read = machine.program.reads[number].slot;
        let (row, registers) = (
            machine.frame[read + cursor::ROW] as usize,
            &mut self.schedule.registers,
        );
        for task in &mut self.schedule.tasks {
            let (step, frame) = match task {
                Task::Step(step) => (*step, &machine.frame),
                Task::Scan(scanned) => {
                    scan(
                        scanned,
                        &self.steps,
                        registers,
                        &machine.frame,
                        rows,
                        &mut self.workspace.missing,
                    )?;
                    continue;
                }
            };
            let Step { kind, operands } = &self.steps[step];
            // A batch reads its columns in bursts, which the processor's own prefetching does not run ahead of.
            if let Kind::Numbers(values) | Kind::Texts(values) = *kind {
                let width = if let Kind::Numbers(_) = kind { 8 } else { 16 };
                prefetch(
                    (frame[values] as *const u8).wrapping_add((row + LANES) * width),
                    LANES * width,
                );
            }
            if let Kind::Numbers(values) = *kind {
                let start = (frame[values] as *const u64).wrapping_add(row);
                // SAFETY: the cursor's addresses are those of the open window, which has these rows.
                unsafe {
                    match rows {
                        LANES => registers.lend(step, start.cast()),
                        _ => registers.own(step)[..rows]
                            .copy_from_slice(std::slice::from_raw_parts(start, rows)),
                    }
                }
                continue;
            }
            let registers = &*registers;
            // SAFETY: the step is being computed, and one that makes text is followed by the step of its second word.
            let (target, second) =
                unsafe { (registers.target(step), || registers.target(step + 1)) };
            let operand = |place: usize| registers.get(operands[place]);
            match *kind {
                Kind::Constant(_) | Kind::Numbers(_) | Kind::Second => {}
                Kind::Simple(_) => {
                    simple_step(step, &self.steps, registers, &mut self.workspace.missing)?
                }
                Kind::Present => fill(target, |lane| mask((lane as i64) < rows as i64)),
                Kind::Iteration => {
                    let first = (frame[ITERATIONS] + 1) as f64;
                    fill(target, |lane| (first + f64::from(lane as i32)).to_bits())
                }
                // SAFETY: the window has these rows, and the next word is the address of the column's list of buffers.
                Kind::Texts(views) => unsafe {
                    let (start, buffers) = (
                        (frame[views] as *const [u64; 2]).add(row),
                        frame[views + 1] as *const u64,
                    );
                    texts::load(
                        std::slice::from_raw_parts(start, rows),
                        buffers,
                        [target, second()],
                    );
                },
                Kind::Given { table, anew } => {
                    machine.readers[number].given_rows(table, anew, row, rows, target)
                }
                Kind::Resets => machine.readers[number].reset_rows(row, rows, target),
                Kind::Picked {
                    table,
                    load,
                    is_text,
                } => machine.readers[number].given_values(
                    (table, load),
                    row,
                    rows,
                    target,
                    is_text.then(second),
                ),
                Kind::Edge { key, is_last } => {
                    let start = (frame[read + cursor::LEVELS] as *const u8)
                        .wrapping_add(row + usize::from(is_last));
                    // SAFETY: the window has these rows, and a level after the last too.
                    let levels = unsafe { std::slice::from_raw_parts(start, rows) };
                    target
                        .iter_mut()
                        .zip(levels)
                        .for_each(|(lane, &level)| *lane = mask(i64::from(level) <= key as i64));
                }
                Kind::Carry { slot, part } if operands.is_empty() => {
                    target.fill(first_value(frame, slot, part))
                }
                Kind::Carry { slot, part } => {
                    target[0] = first_value(frame, slot, part);
                    target[1..].copy_from_slice(&operand(0)[..LANES - 1]);
                }
                Kind::Abandon if bits_of(operand(0)) != 0 => return None,
                Kind::Abandon => {}
                Kind::Element {
                    slot,
                    lower,
                    extent,
                } => {
                    let (subscripts, elements) = (operand(0), frame.words(slot, extent));
                    for lane in Rows::of(bits_of(operand(1))).iter() {
                        let subscript = Some(f64::from_bits(subscripts[lane]))
                            .filter(|subscript| !subscript.is_nan())?;
                        target[lane] =
                            *elements.get((subscript as i64).wrapping_sub(lower) as usize)?;
                    }
                }
                // SAFETY: a text's steps hold one in each row of the mask that it is used under.
                Kind::HasText(ref text) => unsafe {
                    texts::has_text(target, [0, 1, 2].map(operand), text)
                },
                // SAFETY: as above.
                Kind::CompareTexts(comparison) => unsafe {
                    texts::compare(
                        target,
                        comparison,
                        [[0, 1].map(operand), [2, 3].map(operand)],
                        operand(4),
                    )
                },
                Kind::StartsWith { start, is_varchar } => {
                    texts::starts_with(target, operand(0), start, is_varchar)
                }
                Kind::Call(ref tree) => {
                    let results = Results {
                        low: target,
                        high: tree.fit.map(|_| second()),
                    };
                    self.workspace
                        .call(tree, operands, registers, results, machine)?
                }
                Kind::Probe(ref prober) if prober.is_flat() => prober.probe(operand(1), target)?,
                // SAFETY: the key's texts are held in the rows of the mask.
                Kind::Probe(ref prober) => unsafe {
                    let words: Vec<&Lanes> = (1..operands.len()).map(operand).collect();
                    prober.probe_any(&Rows::of(bits_of(operand(0))), &words, target)
                },
                Kind::IsZero => {
                    let words = operand(0);
                    fill(target, |lane| mask(words[lane] == 0))
                }
                Kind::Word(ref prober, word) => prober.words(operand(0), word, target)?,
                Kind::TextWord(ref prober, word) => {
                    let high = second();
                    prober.words(operand(0), word, high)?;
                    prober.words(operand(0), word + 1, target)?;
                    for lane in Rows::of(bits_of(operand(1))).iter() {
                        // SAFETY: the words of a key that was found point into the table, which the prober holds.
                        [target[lane], high[lane]] =
                            view_of(unsafe { bytes_at(high[lane], target[lane]) });
                    }
                }
            }
        }
        Some(())
    }
}
