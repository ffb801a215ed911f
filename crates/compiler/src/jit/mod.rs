//! Machine code for a program, through Cranelift.
//!
//! The code works on the interpreter's frame and writes every variable through to it, so either back end can take
//! over from the other between operations. It calls Rust for functions, for faults, and for any operation that it does
//! not do itself. Those calls return a status and never unwind.

mod conditions;
mod expr;
mod helpers;
mod ops;
mod translator;
mod unbranched;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use caslet_values::{Error, Result};
use cranelift_codegen::ir::{AbiParam, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use crate::ir::{Op, Program};
use crate::run::Machine;

/// What a call into Rust returns to go on. Any other status is returned in turn: one of these two, or an operation.
const GO_ON: i64 = -1;
const STOP: i64 = -2;
const FAILED: i64 = -3;

/// Why compiled code returned.
pub(crate) enum Exit {
    /// The interpreter is to carry on from this operation.
    Interpret(usize),
    Stop,
    /// The error is in `Machine::failure`.
    Failed,
}

type Entry = unsafe extern "C" fn(u64, u64, u64) -> i64;

/// Machine code that takes three words and returns one.
pub(crate) struct Function {
    entry: Entry,
    module: Mutex<Option<JITModule>>,
}

pub(crate) struct Code {
    /// Takes the machine, its frame and the operation to start at.
    function: Function,
    /// By operation: whether the code can start there.
    starts: Vec<bool>,
}

/// A program's code, made by the first machine that wants it.
#[derive(Default)]
pub(crate) struct LazyCode {
    code: OnceLock<Result<Arc<Code>>>,
    /// By all machines together.
    interpreted_nanoseconds: AtomicU64,
}

impl LazyCode {
    /// Counts time in the interpreter. Spending about what compiling costs there first at most doubles a step's time.
    pub fn is_earned_after(&self, program: &Program, interpreted: Duration) -> bool {
        let (more, cost) = (
            interpreted.as_nanos() as u64,
            200_000 + 40_000 * program.usage.size as u64,
        );
        self.code.get().is_some()
            || self
                .interpreted_nanoseconds
                .fetch_add(more, Ordering::Relaxed)
                + more
                > cost
    }

    pub fn get(&self, program: &Program) -> Result<Arc<Code>> {
        self.code
            .get_or_init(|| Code::new(program).map(Arc::new))
            .clone()
    }
}

impl Function {
    /// `emit` adds the blocks and leaves them unsealed.
    pub fn new(emit: impl FnOnce(&mut FunctionBuilder<'_>)) -> Result<Self> {
        Self::with_builder(|mut builder, config| {
            emit(&mut builder);
            builder.seal_all_blocks();
            builder.finalize(config);
        })
    }

    fn with_builder(build: impl FnOnce(FunctionBuilder<'_>, TargetFrontendConfig)) -> Result<Self> {
        let mut flags = settings::builder();
        let verifies = if cfg!(debug_assertions) {
            "true"
        } else {
            "false"
        };
        for (flag, value) in [
            ("opt_level", "speed"),
            ("enable_verifier", verifies),
            ("is_pic", "false"),
            // Windows grows a stack only a page at a time.
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
            ("use_colocated_libcalls", "false"),
        ] {
            flags.set(flag, value).map_err(Error::internal)?;
        }
        let isa = cranelift_native::builder()
            .map_err(Error::internal)?
            .finish(settings::Flags::new(flags))
            .map_err(Error::internal)?;
        let mut module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let mut context = module.make_context();
        context.func.signature.params = vec![AbiParam::new(types::I64); 3];
        context.func.signature.returns = vec![AbiParam::new(types::I64)];
        let function = module
            .declare_anonymous_function(&context.func.signature)
            .map_err(Error::internal)?;
        let mut builder_context = FunctionBuilderContext::new();
        build(
            FunctionBuilder::new(&mut context.func, &mut builder_context),
            module.target_config(),
        );
        module
            .define_function(function, &mut context)
            .map_err(|cause| Error::internal(format!("{cause:?}")))?;
        module.finalize_definitions().map_err(Error::internal)?;
        // SAFETY: the function was just compiled with this signature, in the platform's calling convention.
        let entry = unsafe {
            std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(function))
        };
        Ok(Self {
            entry,
            module: Mutex::new(Some(module)),
        })
    }

    /// # Safety
    /// The arguments must be those that the code was made for.
    #[inline]
    pub unsafe fn call(&self, [first, second, third]: [u64; 3]) -> i64 {
        // SAFETY: as the caller promises.
        unsafe { (self.entry)(first, second, third) }
    }
}

impl Code {
    fn new(program: &Program) -> Result<Self> {
        let starts: Vec<bool> = [true]
            .into_iter()
            .chain(program.ops.iter().map(|op| matches!(op, Op::Poll)))
            .collect();
        let function = Function::with_builder(|builder, config| {
            translator::translate(program, &starts, builder, config)
        })?;
        Ok(Self { function, starts })
    }

    #[inline]
    pub fn starts_at(&self, op: usize) -> bool {
        self.starts[op]
    }

    /// `machine` must run the program that this was compiled from.
    pub fn run(&self, machine: &mut Machine<'_>, at: usize) -> Exit {
        let frame = machine.frame.address();
        // SAFETY: the code touches only the frame, laid out for its program, and what the frame's cursors point at.
        match unsafe {
            self.function
                .call([std::ptr::from_mut(machine) as u64, frame as u64, at as u64])
        } {
            STOP => Exit::Stop,
            op @ 0.. => Exit::Interpret(op as usize),
            _ => Exit::Failed,
        }
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: whoever runs the code holds it, so nobody is running it now.
            unsafe { module.free_memory() };
        }
    }
}
