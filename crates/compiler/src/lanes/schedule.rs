//! Puts the steps that are needed in an order, and gives them registers.
//!
//! Steps that depend on their own values in earlier rows are gathered into scans.

use std::sync::Arc;

use caslet_values::{Result, locked};

use super::scan::{Cell, Scan};
use super::steps::{Kind, Step};
use super::{LANES, Lanes, Shared};

/// A longer scan keeps too little in the processor's registers to beat the step's own machine code.
const MOST_SCANNED_STEPS: usize = 400;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Register(#[expect(dead_code, reason = "it is reached through its address")] Lanes);

pub(super) struct Registers {
    storage: Vec<Register>,
    /// By step: its place in `storage`, and where its values are now.
    homes: Vec<usize>,
    addresses: Vec<*const Lanes>,
}

impl Registers {
    #[inline(always)]
    pub fn get(&self, step: usize) -> &Lanes {
        // SAFETY: the address is that of a register, or of a whole batch of the open window's column.
        unsafe { &*self.addresses[step] }
    }

    #[inline(always)]
    pub fn address(&self, step: usize) -> *const Lanes {
        self.addresses[step]
    }

    /// # Safety
    /// The step's values must not be in use. No step has the register of one of its operands.
    #[inline(always)]
    pub unsafe fn target<'a>(&self, step: usize) -> &'a mut Lanes {
        // SAFETY: only a column's step is ever given another address, and it writes through `own`.
        unsafe { &mut *self.addresses[step].cast_mut() }
    }

    /// Gives a column's step its own register back.
    #[inline(always)]
    pub fn own(&mut self, step: usize) -> &mut Lanes {
        let home = self
            .storage
            .as_mut_ptr()
            .wrapping_add(self.homes[step])
            .cast::<Lanes>();
        self.addresses[step] = home;
        // SAFETY: it is one of the storage's registers.
        unsafe { &mut *home }
    }

    /// # Safety
    /// The values must last until the batch has ended.
    #[inline(always)]
    pub unsafe fn lend(&mut self, step: usize, values: *const Lanes) {
        self.addresses[step] = values;
    }
}

pub(super) struct Scanned {
    /// The step of each cell.
    pub steps: Vec<usize>,
    pub cells: Vec<Cell>,
    pub code: Option<Arc<Scan>>,
    pub addresses: Vec<*const Lanes>,
    /// For how many more batches missing values are expected.
    pub wary: u32,
}

pub(super) enum Task {
    Step(usize),
    Scan(Box<Scanned>),
}

pub(super) struct Schedule {
    pub tasks: Vec<Task>,
    pub registers: Registers,
}

/// The steps that `roots` depend on, among those that are allowed.
fn reached(
    steps: &[Step<'_>],
    roots: impl Iterator<Item = usize>,
    is_allowed: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let (mut reached, mut waiting) = (vec![false; steps.len()], Vec::from_iter(roots));
    while let Some(step) = waiting.pop() {
        if is_allowed(step) && !std::mem::replace(&mut reached[step], true) {
            waiting.extend(&steps[step].operands);
        }
    }
    reached
}

/// The waiting steps that can be computed together row by row, and that some row's carry needs.
fn cycles(steps: &[Step<'_>], waiting: &[usize], is_done: &[bool]) -> Vec<usize> {
    let mut fits = vec![false; steps.len()];
    waiting.iter().for_each(|&step| {
        fits[step] = matches!(steps[step].kind, Kind::Simple(_) | Kind::Carry { .. })
    });
    loop {
        let mut has_changed = false;
        for &step in waiting {
            if fits[step]
                && !steps[step]
                    .operands
                    .iter()
                    .all(|&operand| is_done[operand] || fits[operand])
            {
                (fits[step], has_changed) = (false, true);
            }
        }
        if !has_changed {
            break;
        }
    }
    let carries = waiting
        .iter()
        .copied()
        .filter(|&step| matches!(steps[step].kind, Kind::Carry { .. }));
    let is_needed = reached(steps, carries, |step| fits[step]);
    waiting
        .iter()
        .copied()
        .filter(|&step| is_needed[step])
        .collect()
}

fn scanned(
    steps: &[Step<'_>],
    members: &[usize],
    is_used_outside: impl Fn(usize) -> bool,
) -> Scanned {
    let operands = members
        .iter()
        .flat_map(|&step| &steps[step].operands)
        .copied();
    let mut all: Vec<usize> = operands.chain(members.iter().copied()).collect();
    all.sort_unstable();
    all.dedup();
    let place = |step: Option<&usize>| {
        step.and_then(|step| all.binary_search(step).ok())
            .unwrap_or(0)
    };
    let cell = |&step: &usize| {
        let (operands, is_kept) = (
            [0, 1, 2].map(|operand| place(steps[step].operands.get(operand))),
            is_used_outside(step),
        );
        match steps[step].kind {
            Kind::Constant(word) => Cell::Constant(word),
            Kind::Simple(simple) if members.binary_search(&step).is_ok() => Cell::Simple {
                simple,
                operands,
                is_kept,
            },
            Kind::Carry { .. } if members.binary_search(&step).is_ok() => Cell::Carry {
                next: operands[0],
                is_kept,
            },
            _ => Cell::Input,
        }
    };
    Scanned {
        cells: all.iter().map(cell).collect(),
        steps: all,
        code: None,
        addresses: Vec::new(),
        wary: 0,
    }
}

impl Schedule {
    /// `kept` are the steps whose values are wanted at the end. `None` if a call depends on its own earlier results.
    pub fn new(steps: &[Step<'_>], kept: &[usize]) -> Option<Self> {
        let effects = (0..steps.len()).filter(|&step| steps[step].has_effect());
        let is_needed = reached(steps, effects.chain(kept.iter().copied()), |_| true);
        let mut is_done: Vec<bool> = steps
            .iter()
            .map(|step| step.as_constant().is_some())
            .collect();
        let mut waiting: Vec<usize> = (0..steps.len())
            .filter(|&step| is_needed[step] && !is_done[step])
            .collect();
        let mut tasks = Vec::new();
        while !waiting.is_empty() {
            let before = waiting.len();
            waiting.retain(|&step| {
                is_done[step] = steps[step].operands.iter().all(|&operand| is_done[operand]);
                tasks.extend(
                    (is_done[step] && !matches!(steps[step].kind, Kind::Second))
                        .then_some(Task::Step(step)),
                );
                !is_done[step]
            });
            if waiting.len() == before {
                let members = Some(cycles(steps, &waiting, &is_done))
                    .filter(|members| (1..=MOST_SCANNED_STEPS).contains(&members.len()))?;
                members.iter().for_each(|&step| is_done[step] = true);
                waiting.retain(|&step| !is_done[step]);
                let mut is_used = vec![false; steps.len()];
                let later = waiting.iter().flat_map(|&later| &steps[later].operands);
                later.chain(kept).for_each(|&step| is_used[step] = true);
                let is_used = |step: usize| is_used[step];
                tasks.push(Task::Scan(Box::new(scanned(steps, &members, is_used))));
            }
        }
        let registers = allocate(steps, &tasks, kept, &is_needed);
        Some(Self { tasks, registers })
    }

    pub fn compile(&mut self, shared: &Shared) -> Result<()> {
        for task in &mut self.tasks {
            if let Task::Scan(scan) = task
                && scan.code.is_none()
            {
                let mut scans = locked(&shared.scans);
                if !scans.contains_key(&scan.cells) {
                    scans.insert(scan.cells.clone(), Arc::new(Scan::new(&scan.cells)?));
                }
                scan.code = scans.get(&scan.cells).cloned();
            }
        }
        Ok(())
    }
}

/// A register is used again as soon as its value has been, so that a long step still works in the cache.
fn allocate(steps: &[Step<'_>], tasks: &[Task], kept: &[usize], is_needed: &[bool]) -> Registers {
    let touched = |task: &Task| -> Vec<usize> {
        match task {
            Task::Step(step) => {
                let second = steps
                    .get(step + 1)
                    .filter(|next| matches!(next.kind, Kind::Second))
                    .map(|_| step + 1);
                steps[*step]
                    .operands
                    .iter()
                    .copied()
                    .chain([*step])
                    .chain(second)
                    .collect()
            }
            Task::Scan(scan) => scan.steps.clone(),
        }
    };
    let mut last_use = vec![0; steps.len()];
    tasks.iter().enumerate().for_each(|(time, task)| {
        touched(task)
            .into_iter()
            .for_each(|step| last_use[step] = time)
    });
    let constants: Vec<usize> = (0..steps.len())
        .filter(|&step| is_needed[step] && steps[step].as_constant().is_some())
        .collect();
    kept.iter()
        .chain(&constants)
        .for_each(|&step| last_use[step] = usize::MAX);
    let (mut homes, mut free, mut storage) = (vec![None; steps.len()], Vec::new(), Vec::new());
    for step in constants {
        homes[step] = Some(storage.len());
        storage.push(Register([steps[step].as_constant().unwrap_or(0); LANES]));
    }
    for (time, task) in tasks.iter().enumerate() {
        let touched = touched(task);
        for &step in &touched {
            homes[step] = homes[step].or_else(|| free.pop()).or_else(|| {
                storage.push(Register([0; LANES]));
                Some(storage.len() - 1)
            });
        }
        // `Registers::target` relies on this.
        if let Task::Step(step) = task {
            assert!(
                steps[*step]
                    .operands
                    .iter()
                    .all(|&operand| homes[operand] != homes[*step])
            );
        }
        for step in touched {
            if last_use[step] == time {
                last_use[step] = usize::MAX;
                free.extend(homes[step]);
            }
        }
    }
    let (homes, start): (Vec<usize>, _) = (
        homes.into_iter().map(|home| home.unwrap_or(0)).collect(),
        storage.as_mut_ptr(),
    );
    Registers {
        addresses: homes
            .iter()
            .map(|&home| start.wrapping_add(home).cast_const().cast())
            .collect(),
        storage,
        homes,
    }
}
