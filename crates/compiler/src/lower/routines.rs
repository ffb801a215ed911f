//! The functions and subroutines of PROC FCMP, each compiled as a step of one iteration.

use std::cell::Cell;
use std::sync::{Arc, PoisonError, RwLock};

use arrow_array::RecordBatch;
use caslet_syntax::data_step::{ArrayShape, StatementKind};
use caslet_syntax::expr::{self as tree, Argument};
use caslet_syntax::fcmp::{Parameter, RETURN, Returns, Routine};
use caslet_values::functions::{
    self, Body, Definition, Effect, Function, Notice, Param, ResultLength,
};
use caslet_values::{
    Error, Host, Kind, MAX_VARCHAR_LENGTH, MISSING, OwnedValue, Result, Settings, Text, Value,
};
use hashbrown::HashMap;

use super::array_arguments::{self, Packed, Shape};
use super::{Lowerer, Options};
use crate::filter::SilentHost;
use crate::ir::{Effects, Op, Place, Program, VarId};
use crate::{BackEnd, Block, Environment, Machine, StepIo, Tables};

const MAX_CALL_DEPTH: usize = 1_000;
/// What a new variable takes from a result whose length is not declared.
const UNDECLARED_LENGTH: u32 = 200;

/// Where a routine keeps an argument.
#[derive(Clone, Copy)]
enum Slot {
    Variable(VarId),
    Array(usize),
}

struct Compiled {
    program: Program,
    parameters: Vec<Slot>,
    statics: Vec<VarId>,
    result: VarId,
    effect: Effect,
}

/// Arrays have fixed bounds in the IR, so a routine is compiled once for each set of shapes that it is called with.
struct Code {
    routine: Routine,
    tables: &'static (dyn Tables + Sync),
    /// Those of its definition, with the routine itself, so that it can recurse.
    settings: RwLock<Arc<Settings>>,
    by_shapes: RwLock<HashMap<Vec<Shape>, Arc<Compiled>>>,
}

/// The values of STATIC variables within a step, by the address of their routine.
#[derive(Clone, Default)]
struct Statics(HashMap<usize, Vec<OwnedValue>>);

impl std::fmt::Debug for Code {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a PROC FCMP routine")
    }
}

/// Compiles a routine that may call those in the host's settings. Like the built-in ones, it is never freed.
pub fn compile_routine(
    routine: &Routine,
    tables: &'static (dyn Tables + Sync),
    host: &dyn Host,
) -> Result<&'static Function> {
    let code: &'static Code = Box::leak(Box::new(Code {
        routine: routine.clone(),
        tables,
        settings: RwLock::default(),
        by_shapes: RwLock::default(),
    }));
    let param = |(place, parameter): (usize, &Parameter)| match (
        code.array_dimensions(place),
        parameter.is_text,
        parameter.is_output,
    ) {
        (1.., _, false) => Param::Any,
        (1.., _, true) => Param::AnyOut,
        (0, false, false) => Param::Number,
        (0, false, true) => Param::NumberOut,
        (0, true, false) => Param::Text,
        (0, true, true) => Param::TextOut,
    };
    let result_length = match routine.returns {
        Returns::Text(length) => Some(ResultLength::Fixed(length.unwrap_or(UNDECLARED_LENGTH))),
        Returns::Number | Returns::Nothing => None,
    };
    let declared: &'static Function = Box::leak(Box::new(Function {
        name: routine.name.upper().leak(),
        is_routine: routine.returns == Returns::Nothing,
        params: routine
            .parameters
            .iter()
            .enumerate()
            .map(param)
            .collect::<Vec<_>>()
            .leak(),
        required: routine.parameters.len(),
        variadic: routine.is_variadic,
        effect: Effect::Pure,
        body: Body::Defined(code, result_length),
        kernel: None,
        summary: "",
    }));
    let mut settings = host.settings();
    Arc::make_mut(&mut settings).defined.push(declared);
    *code
        .settings
        .write()
        .unwrap_or_else(PoisonError::into_inner) = settings;
    let arrays = routine
        .parameters
        .iter()
        .filter(|parameter| parameter.dimensions > 0);
    let least = |parameter: &Parameter| Shape {
        extents: vec![1; parameter.dimensions],
        text_length: parameter.is_text.then_some(1),
    };
    let effect = code.compiled(arrays.map(least).collect(), host)?.effect;
    Ok(Box::leak(Box::new(Function {
        effect,
        ..*declared
    })))
}

impl Code {
    fn compiled(&self, shapes: Vec<Shape>, host: &dyn Host) -> Result<Arc<Compiled>> {
        if let Some(known) = self
            .by_shapes
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&shapes)
        {
            return Ok(known.clone());
        }
        let compiled = Arc::new(self.compile(&shapes, host)?);
        self.by_shapes
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(shapes, compiled.clone());
        Ok(compiled)
    }

    fn compile(&self, shapes: &[Shape], host: &dyn Host) -> Result<Compiled> {
        let routine = &self.routine;
        let options = Options {
            analyses: false,
            in_cas: false,
            warns_of_unreferenced: false,
        };
        let mut lowerer = Lowerer::new(host, Some(self.tables), options);
        lowerer.program.settings = self
            .settings
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let (declarations, body) = routine.body.split_at(shapes.len());
        let mut declarations = declarations.to_vec();
        for (declaration, shape) in declarations.iter_mut().zip(shapes) {
            if let StatementKind::Array(array) = &mut declaration.kind
                && let ArrayShape::Bounds(bounds) = &mut array.shape
            {
                bounds
                    .iter_mut()
                    .zip(&shape.extents)
                    .for_each(|(bounds, &extent)| bounds.upper = extent as i64);
                array.length = shape
                    .text_length
                    .map(|length| caslet_syntax::common::Length {
                        kind: Kind::Char,
                        length,
                    });
            }
        }
        lowerer.statements(&declarations)?;
        let (mut parameters, mut arrays) = (Vec::new(), 0..);
        for parameter in &routine.parameters {
            if parameter.dimensions > 0 {
                parameters.extend(arrays.next().map(Slot::Array));
                continue;
            }
            let variable = lowerer.declare(&parameter.name);
            lowerer.give_type(
                variable,
                if parameter.is_text {
                    Kind::Varchar
                } else {
                    Kind::Number
                },
                MAX_VARCHAR_LENGTH,
            );
            lowerer.make_automatic(variable);
            parameters.push(Slot::Variable(variable));
        }
        let result = match routine.returns {
            Returns::Text(Some(length)) => lowerer.temporary(Kind::Char, length),
            Returns::Text(None) => lowerer.temporary(Kind::Varchar, MAX_VARCHAR_LENGTH),
            Returns::Number | Returns::Nothing => lowerer.temporary(Kind::Number, 8),
        };
        lowerer.make_automatic(result);
        lowerer.result = (routine.returns != Returns::Nothing).then_some(result);
        lowerer.statements(body)?;
        let scalar = |name: &caslet_syntax::common::Name| {
            lowerer
                .program
                .find(&name.text)
                .ok_or_else(|| Error::unsupported("a STATIC array").at(name.span))
        };
        let statics: Vec<VarId> = routine.statics.iter().map(scalar).collect::<Result<_>>()?;
        let strongest = lowerer.strongest_effect.max(if statics.is_empty() {
            Effect::Pure
        } else {
            Effect::Stateful
        });
        lowerer.end_body()?;
        let program = lowerer.finish(routine.span)?.program;
        let effect_of = |op: &Op| match op {
            _ if Effects::of(&program, op).order.is_some() => Effect::Host,
            Op::Custom(_) => Effect::Deferred,
            _ => Effect::Pure,
        };
        let effect = program
            .ops
            .iter()
            .map(effect_of)
            .fold(strongest, Effect::max);
        Ok(Compiled {
            program,
            parameters,
            statics,
            result,
            effect,
        })
    }

    /// The arrays among a call's arguments, in order.
    fn arrays<'a>(&self, call: &functions::Call<'a, '_>) -> Result<Vec<Packed<'a>>> {
        let parameters = self.routine.parameters.iter().enumerate();
        let array = |(place, parameter): (usize, &Parameter)| {
            if self.array_dimensions(place) == 0 {
                return Ok(Packed::of_values(&call.args[place..], parameter.is_text));
            }
            let fits =
                |packed: &Packed<'_>| packed.shape.text_length.is_some() == parameter.is_text;
            Packed::read(call.text(place).stored())
                .filter(fits)
                .ok_or_else(|| {
                    let kind = if parameter.is_text { "text" } else { "numbers" };
                    Error::user(format!(
                        "Argument {} of {} must be an array of {kind}.",
                        place + 1,
                        self.routine.name.upper()
                    ))
                })
        };
        parameters
            .filter(|(_, parameter)| parameter.dimensions > 0)
            .map(array)
            .collect()
    }
}

/// What a defined function was compiled from, so that another process can compile it again.
/// The last function of the settings is its own declaration.
pub fn source_of(function: &Function) -> Option<(&'static Routine, Arc<Settings>)> {
    let Body::Defined(definition, _) = function.body else {
        return None;
    };
    let code = (definition as &dyn std::any::Any).downcast_ref::<Code>()?;
    let settings = code.settings.read().unwrap_or_else(PoisonError::into_inner);
    Some((&code.routine, settings.clone()))
}

impl Lowerer<'_> {
    /// Lowers `RETURN(value)`, if that is what the call stands for.
    pub(super) fn return_value(&mut self, call: &tree::Call) -> Result<bool> {
        let (RETURN, [Argument::Value(value)]) = (call.name.text.as_str(), &call.arguments[..])
        else {
            return Ok(false);
        };
        let result = self
            .result
            .ok_or_else(|| Error::user("A subroutine cannot return a value."))?;
        let value = self.value(value)?;
        self.assign(Place::Variable(result), value)?;
        self.emit(Op::Jump(self.next_iteration));
        Ok(true)
    }
}

struct NoTables;

impl StepIo for NoTables {
    fn next_block(&mut self, _input: usize) -> Result<Option<Block>> {
        Ok(None)
    }

    fn write(&mut self, _output: usize, _block: RecordBatch) -> Result<()> {
        Ok(())
    }
}

impl Definition for Code {
    fn call<'a>(&self, call: &mut functions::Call<'a, '_>) -> Result<Value<'a>> {
        thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
        if DEPTH.get() >= MAX_CALL_DEPTH {
            return Err(Error::resource(format!(
                "Calls of PROC FCMP routines are nested more than {MAX_CALL_DEPTH} deep."
            )));
        }
        DEPTH.set(DEPTH.get() + 1);
        let result = stacker::maybe_grow(512 << 10, 8 << 20, || self.run(call));
        DEPTH.set(DEPTH.get() - 1);
        result
    }

    fn array_dimensions(&self, place: usize) -> usize {
        let parameters = &self.routine.parameters;
        let fixed = &parameters[..parameters.len() - usize::from(self.routine.is_variadic)];
        fixed.get(place).map_or(0, |parameter| parameter.dimensions)
    }
}

impl Code {
    /// Each call has a machine of its own, so that its variables start missing and it may recurse.
    fn run<'a>(&self, call: &mut functions::Call<'a, '_>) -> Result<Value<'a>> {
        let arrays = self.arrays(call)?;
        let shapes = arrays.iter().map(|array| array.shape.clone()).collect();
        // Its remarks were logged when it was defined.
        let compiled = self.compiled(shapes, &SilentHost::like(call.host))?;
        let environment = Environment {
            host: call.host,
            tables: None,
            io: &mut NoTables,
            report: &drop,
            error_limit: 0,
            block_rows: 1,
            back_end: BackEnd::Adaptive,
        };
        let mut machine = Machine::new(&compiled.program, environment);
        let (scratch, identity) = (call.scratch, std::ptr::from_ref(self).addr());
        for (slot, argument) in compiled.parameters.iter().zip(&*call.args) {
            match (*slot, *argument) {
                (Slot::Array(array), _) => {
                    array_arguments::fill(&mut machine, array, &arrays[array].values)
                }
                (Slot::Variable(variable), Value::Text(text)) => {
                    machine.set(variable, Value::Text(Text::new(text.in_full(scratch))))
                }
                (Slot::Variable(variable), other) => machine.set(variable, other),
            }
        }
        if !compiled.statics.is_empty()
            && let Some(values) = call.step.get_or_default::<Statics>().0.get(&identity)
        {
            compiled
                .statics
                .iter()
                .zip(values)
                .for_each(|(&variable, value)| machine.set(variable, value.as_value()));
        }
        std::mem::swap(&mut machine.step_state, call.step);
        let ending = machine.run();
        std::mem::swap(&mut machine.step_state, call.step);
        ending?;
        if !compiled.statics.is_empty() {
            let values = compiled
                .statics
                .iter()
                .map(|&variable| machine.get(variable).to_owned_value());
            call.step
                .get_or_default::<Statics>()
                .0
                .insert(identity, values.collect());
        }
        let kept = |value: Value<'_>| match value {
            Value::Text(text) => Value::Text(Text::padded(
                scratch.alloc_slice_copy(text.stored()),
                text.width(),
            )),
            Value::Number(number) => Value::Number(number),
            Value::Omitted => Value::Number(MISSING),
        };
        for (place, slot) in compiled.parameters.iter().enumerate() {
            match *slot {
                _ if !self.routine.parameters[place].is_output => {}
                Slot::Variable(variable) => call.args[place] = kept(machine.get(variable)),
                Slot::Array(array) if self.array_dimensions(place) > 0 => {
                    call.args[place] = kept(Value::Text(Text::new(&array_arguments::pack(
                        &machine, array,
                    ))));
                }
                Slot::Array(array) => {
                    let values = array_arguments::values(&machine, array);
                    call.args[place..]
                        .iter_mut()
                        .zip(values)
                        .for_each(|(argument, value)| *argument = kept(value));
                }
            }
        }
        let result = kept(machine.get(compiled.result));
        call.notice = machine
            .has_error_flag()
            .then_some(Notice::InvalidArgument(None));
        machine.finish()?;
        Ok(result)
    }
}
