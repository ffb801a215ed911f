//! The methods of hash objects and their iterators.

use std::sync::Arc;

use caslet_values::{Error, Message, Result, Severity, Span, Value};

use super::definition::{finish_definition, named_object};
use super::names::Method;
use super::objects::{Hash, Object, hash, object};
use super::quick::{self, Lookup};
use super::sums;
use super::table::{Stored, Table};
use crate::ir::{Effects, Expr, Flow, Operation, Place, VarId};
use crate::run::Machine;

/// SAS's return codes.
pub(crate) const NOT_FOUND: f64 = 160_038.0;
const DUPLICATE: f64 = -2_147_450_840.0;

pub(super) struct CallMethod {
    pub object: VarId,
    pub method: Method,
    pub keys: Vec<Expr>,
    pub data: Vec<Expr>,
    pub others: Vec<(&'static str, Expr)>,
    /// Where the return code goes. Without it, a failure is logged.
    pub result: Option<VarId>,
    pub span: Span,
}

impl Operation for CallMethod {
    fn run(&self, machine: &mut Machine<'_>) -> Result<Flow> {
        let handle = machine.frame.number(machine.program[self.object].slot);
        let code = match self
            .key_variable()
            .and_then(|key| quick::find(machine, handle, key, self.method == Method::Find))
        {
            Some(found) => {
                if found {
                    0.0
                } else {
                    NOT_FOUND
                }
            }
            None => self
                .perform(machine, handle)
                .map_err(|error| error.at(self.span))?,
        };
        match self.result {
            Some(result) => machine.frame.set_number(machine.program[result].slot, code),
            None if code == NOT_FOUND
                && matches!(
                    self.method,
                    Method::Find | Method::Check | Method::Remove | Method::Sum { .. }
                ) =>
            {
                self.complain(machine, "Key not found.")
            }
            None if code == DUPLICATE => self.complain(machine, "Duplicate key."),
            None => {}
        }
        Ok(Flow::Next)
    }

    fn as_lookup(&self) -> Option<Lookup> {
        Some(Lookup {
            object: self.object,
            key: self.key_variable()?,
            result: self.result?,
            retrieves: self.method == Method::Find,
        })
    }

    fn effects(&self, effects: &mut Effects<'_>) {
        let program = effects.program;
        self.keys
            .iter()
            .chain(&self.data)
            .chain(self.others.iter().map(|(_, value)| value))
            .for_each(|value| effects.value(value));
        let may_fail = matches!(self.method, Method::Sum { .. });
        self.results().for_each(|place| {
            if may_fail {
                effects.write(place)
            } else {
                effects.assign(place)
            }
        });
        self.result
            .into_iter()
            .for_each(|result| effects.assign(&Place::Variable(result)));
        if matches!(self.method, Method::NewHash | Method::NewIterator) {
            effects.assign(&Place::Variable(self.object));
        } else {
            effects.reads.push(self.object);
        }
        let known = program.shape_of(self.object);
        let increments = program.increments_of(self.object);
        effects.reads.extend(&increments);
        if known.is_none()
            || !increments.is_empty()
            || !matches!(self.method, Method::Find | Method::Check | Method::Count)
        {
            effects.in_order(format!(
                "the hash object {}",
                program[self.object].column.name
            ));
        }
        let (keys, data) = known
            .clone()
            .unwrap_or_else(|| (program.any_variable(), program.any_variable()));
        if self.method.tags().contains(&"KEY") {
            effects.keys.extend(
                keys.iter()
                    .copied()
                    .chain(self.keys.iter().filter_map(Expr::as_variable)),
            );
            effects
                .reads
                .extend(keys.iter().filter(|_| self.keys.is_empty()));
        }
        if self.method.tags().contains(&"DATA") {
            effects
                .reads
                .extend(data.iter().filter(|_| self.data.is_empty()));
            // What goes in under another name comes out without its native type.
            let renamed = data.iter().enumerate().filter(|(place, variable)| {
                self.data
                    .get(*place)
                    .is_some_and(|given| given.as_variable() != Some(**variable))
            });
            effects
                .supplies
                .extend(renamed.map(|(_, variable)| (*variable, None)));
        }
        if matches!(
            self.method,
            Method::Find
                | Method::Follow { .. }
                | Method::DoOver
                | Method::Walk { .. }
                | Method::SetCurrent
        ) {
            effects.writes.extend(&data);
            effects.keeps_types = known.is_some();
            let is_certain = known.is_some()
                && program
                    .objects
                    .by_variable
                    .get(&self.object)
                    .is_some_and(|shape| shape.definitions == 1);
            effects.on_success = self
                .result
                .filter(|_| is_certain)
                .map(|result| (result, data.clone()));
        }
        if self.method == Method::Done
            && let Some(shape) = program.objects.by_variable.get(&self.object)
        {
            for &variable in keys.iter().chain(&data).filter(|_| known.is_some()) {
                let loaded = shape
                    .datasets
                    .iter()
                    .flatten()
                    .filter(|column| column.is_named(&program[variable].column.name));
                effects.supplies.extend(
                    loaded
                        .map(|column| (variable, Some(column.clone())))
                        .chain(shape.loads_unknown_table.then_some((variable, None))),
                );
            }
            effects.keys.extend(keys);
            effects.stores.extend(data);
        }
    }
}

impl CallMethod {
    fn results(&self) -> impl Iterator<Item = &Place> {
        self.others
            .iter()
            .filter(|(tag, _)| matches!(*tag, "RESULT" | "SUM"))
            .filter_map(|(_, value)| value.as_place())
    }

    fn complain(&self, machine: &Machine<'_>, text: &str) {
        machine
            .environment
            .host
            .log(Message::new(Severity::Error, text).at(self.span));
    }

    /// Builds the call's key, and returns the first item that has it.
    #[inline]
    fn look_up(&self, machine: &mut Machine<'_>, handle: f64) -> Result<Option<u32>> {
        let program = machine.program;
        let given = if self.keys.is_empty() {
            Vec::new()
        } else {
            self.keys
                .iter()
                .map(|key| machine.value(key))
                .collect::<Result<_>>()?
        };
        let (
            Hash {
                definition, table, ..
            },
            buffer,
        ) = (
            hash(&mut machine.objects.heap, handle)?,
            &mut machine.objects.key,
        );
        if !definition.is_done {
            return Err(Error::user(
                "The hash object is used before its DEFINEDONE call.",
            ));
        }
        if !given.is_empty() && given.len() != definition.keys.len() {
            return Err(Error::user("Incorrect number of key entries given."));
        }
        if let ([key], true) = (&definition.keys[..], self.method != Method::Replace) {
            let source = self.keys.first().map_or(Some(*key), Expr::as_variable);
            quick::foresee(table, &machine.frame, source.map(|source| &program[source]));
        }
        buffer.clear();
        for (place, &key) in definition.keys.iter().enumerate() {
            let variable = &program[key];
            let source = match given.get(place) {
                None => {
                    buffer.push(machine.frame.value(variable.slot, variable.column.kind));
                    Some(key)
                }
                Some(value) if matches!(value, Value::Text(_)) != variable.is_text() => {
                    return Err(type_mismatch(place));
                }
                Some(value) => {
                    buffer.push(*value);
                    self.keys[place].as_variable()
                }
            };
            if variable.residue.is_some() {
                let residue = source.and_then(|source| program[source].residue);
                buffer.push(residue.map_or(Value::Omitted, |residue| {
                    machine
                        .frame
                        .value(program[residue].slot, caslet_values::Kind::Varchar)
                }));
            }
        }
        Ok(table.find(buffer.key()))
    }

    #[inline]
    fn find(&self, machine: &mut Machine<'_>, handle: f64, retrieves: bool) -> Result<f64> {
        let item = self.look_up(machine, handle)?;
        sums::count(machine, handle, item, false)?;
        reach(machine, handle, item, retrieves)
    }

    /// For a FIND or CHECK by variables: the one that is given, if any.
    #[inline]
    fn key_variable(&self) -> Option<Option<VarId>> {
        match (self.method, &self.keys[..]) {
            (Method::Find | Method::Check, []) => Some(None),
            (Method::Find | Method::Check, [Expr::Num(key)]) => key.as_variable().map(Some),
            _ => None,
        }
    }

    /// The values to store: those given, or those of the data variables.
    fn new_data(&self, machine: &mut Machine<'_>, handle: f64) -> Result<Vec<Stored>> {
        let (program, mut values) = (machine.program, std::mem::take(&mut machine.objects.data));
        let definition = &hash(&mut machine.objects.heap, handle)?.definition;
        let value = |&variable: &VarId| {
            Stored::new(
                machine
                    .frame
                    .value(program[variable].slot, program[variable].column.kind),
            )
        };
        values.extend(definition.stored.iter().map(value));
        if self.data.is_empty() {
            return Ok(values);
        }
        let definition = definition.clone();
        if self.data.len() != definition.data.len() {
            return Err(Error::user("Incorrect number of data entries given."));
        }
        let mut at = 0;
        for (place, (given, &variable)) in self.data.iter().zip(&definition.data).enumerate() {
            let value = machine.value(given)?;
            if matches!(value, Value::Text(_)) != machine.program[variable].is_text() {
                return Err(type_mismatch(self.keys.len() + place));
            }
            values[at] = Stored::new(value);
            at += 1 + machine.program[variable].companions().count();
        }
        Ok(values)
    }

    #[inline(never)]
    fn perform(&self, machine: &mut Machine<'_>, handle: f64) -> Result<f64> {
        match self.method {
            Method::NewHash | Method::NewIterator => {
                let made = if self.method == Method::NewHash {
                    self.new_hash(machine)?
                } else {
                    self.new_iterator(machine)?
                };
                let handle = machine.objects.add(made);
                machine.set(self.object, Value::Number(handle));
            }
            Method::DefineKey | Method::DefineData => self.define(machine, handle)?,
            Method::Done => finish_definition(machine, handle)?,
            Method::Find | Method::Check => {
                return self.find(machine, handle, self.method == Method::Find);
            }
            Method::Add | Method::Replace | Method::Ref => return self.store(machine, handle),
            Method::Remove => {
                let Some(first) = self.look_up(machine, handle)? else {
                    return Ok(NOT_FOUND);
                };
                let hash = hash(&mut machine.objects.heap, handle)?;
                let doomed: Vec<u32> = match hash.current.filter(|_| hash.doing_over) {
                    Some(current) => vec![current],
                    None => {
                        std::iter::successors(Some(first), |&item| hash.table.duplicate(item, true))
                            .collect()
                    }
                };
                doomed
                    .into_iter()
                    .for_each(|item| Arc::make_mut(&mut hash.table).remove(item));
            }
            Method::Clear => {
                let hash = hash(&mut machine.objects.heap, handle)?;
                Arc::make_mut(&mut hash.table).clear();
                (hash.current, hash.doing_over) = (None, false);
                for walker in &mut machine.objects.heap {
                    if let Object::Iterator { hash, current } = walker
                        && *hash == handle
                    {
                        *current = None;
                    }
                }
            }
            Method::Delete => *object(&mut machine.objects.heap, handle)? = Object::Deleted,
            Method::Output => {
                let hash = hash(&mut machine.objects.heap, handle)?.clone();
                self.texts(machine, "DATASET")?
                    .into_iter()
                    .try_for_each(|name| super::dataset::write(machine, &hash, name))?;
            }
            Method::Count => return Ok(hash(&mut machine.objects.heap, handle)?.table.len() as f64),
            Method::ItemSize => {
                return Ok(hash(&mut machine.objects.heap, handle)?.table.item_size() as f64);
            }
            Method::Sum { of_current } => {
                let item = if of_current {
                    hash(&mut machine.objects.heap, handle)?.current
                } else {
                    self.look_up(machine, handle)?
                };
                let Some(sum) = sums::of_item(machine, handle, item)? else {
                    return Ok(NOT_FOUND);
                };
                self.results()
                    .try_for_each(|place| machine.store(place, Value::Number(sum)))?;
            }
            Method::Equals => {
                let names = self.texts(machine, "HASH")?;
                let other = named_object(machine, &names)?;
                let (own, other) = (
                    hash(&mut machine.objects.heap, handle)?.table.clone(),
                    hash(&mut machine.objects.heap, other)?.table.clone(),
                );
                self.give_result(machine, same_items(&own, &other))?;
            }
            Method::Follow { forward } | Method::Peek { forward } => {
                let hash = hash(&mut machine.objects.heap, handle)?;
                let item = hash
                    .current
                    .and_then(|current| hash.table.duplicate(current, forward));
                match self.method {
                    Method::Peek { .. } => self.give_result(machine, item.is_some())?,
                    _ if item.is_none() => return Ok(NOT_FOUND),
                    _ => {
                        sums::count(machine, handle, item, false)?;
                        return reach(machine, handle, item, true);
                    }
                }
            }
            Method::ReplaceDuplicate | Method::RemoveDuplicate => {
                let data = self.new_data(machine, handle)?;
                let hash = hash(&mut machine.objects.heap, handle)?;
                let Some(current) = hash.current.filter(|&current| hash.table.holds(current))
                else {
                    return Ok(NOT_FOUND);
                };
                let table = Arc::make_mut(&mut hash.table);
                if self.method == Method::RemoveDuplicate {
                    table.remove(current)
                } else {
                    table.set_data(current, data.into_iter())
                }
            }
            Method::DoOver => {
                let first = self.look_up(machine, handle)?;
                let hash = hash(&mut machine.objects.heap, handle)?;
                let going = hash.current.filter(|&current| {
                    hash.doing_over && hash.table.find(hash.table.key_of(current)) == first
                });
                let item = going.map_or(first, |current| hash.table.duplicate(current, true));
                sums::count(machine, handle, item, false)?;
                let code = reach(machine, handle, item, true)?;
                super::objects::hash(&mut machine.objects.heap, handle)?.doing_over =
                    item.is_some();
                return Ok(code);
            }
            Method::ResetDuplicates => hash(&mut machine.objects.heap, handle)?.doing_over = false,
            Method::Walk { .. } | Method::SetCurrent => return self.walk(machine, handle),
        }
        Ok(0.0)
    }

    fn give_result(&self, machine: &mut Machine<'_>, truth: bool) -> Result<()> {
        self.results()
            .try_for_each(|place| machine.store(place, Value::Number(f64::from(truth))))
    }

    fn store(&self, machine: &mut Machine<'_>, handle: f64) -> Result<f64> {
        let mut data = self.new_data(machine, handle)?;
        let found = self.look_up(machine, handle)?;
        let hash = hash(&mut machine.objects.heap, handle)?;
        let (item, restarts) = match (self.method, found) {
            (Method::Ref, Some(item)) => (item, false),
            (Method::Add, Some(_)) if !hash.definition.multidata => return Ok(DUPLICATE),
            (Method::Replace, Some(item)) if !hash.definition.multidata && !hash.doing_over => {
                Arc::make_mut(&mut hash.table).set_data(item, data.drain(..));
                (item, true)
            }
            (Method::Replace, Some(first)) => {
                let table = Arc::make_mut(&mut hash.table);
                let mut next = Some(hash.current.filter(|_| hash.doing_over).unwrap_or(first));
                while let Some(item) = next {
                    table.set_data(item, data.iter().cloned());
                    next = table.duplicate(item, true).filter(|_| !hash.doing_over);
                }
                (
                    hash.current.filter(|_| hash.doing_over).unwrap_or(first),
                    true,
                )
            }
            _ => (
                Arc::make_mut(&mut hash.table).add(machine.objects.key.key(), data.drain(..)),
                true,
            ),
        };
        data.clear();
        machine.objects.data = data;
        sums::count(machine, handle, Some(item), restarts)?;
        Ok(0.0)
    }

    fn walk(&self, machine: &mut Machine<'_>, handle: f64) -> Result<f64> {
        let Object::Iterator {
            hash: walked,
            current,
        } = *object(&mut machine.objects.heap, handle)?
        else {
            return Err(Error::user("This method needs a hash iterator."));
        };
        let item = match self.method {
            Method::Walk { forward, restart } => hash(&mut machine.objects.heap, walked)?
                .table
                .neighbour(current.filter(|_| !restart), forward),
            _ => self.look_up(machine, walked)?,
        };
        *object(&mut machine.objects.heap, handle)? = Object::Iterator {
            hash: walked,
            current: item,
        };
        let hash = hash(&mut machine.objects.heap, walked)?;
        let before = (hash.current, hash.doing_over);
        let code = reach(machine, walked, item, true)?;
        let hash = super::objects::hash(&mut machine.objects.heap, walked)?;
        (hash.current, hash.doing_over) = before;
        Ok(code)
    }
}

fn type_mismatch(place: usize) -> Error {
    Error::user(format!("Type mismatch for method parameter {}.", place + 1))
}

/// Makes an item the current one, and copies its data to the variables if `retrieves`.
#[inline]
fn reach(
    machine: &mut Machine<'_>,
    handle: f64,
    item: Option<u32>,
    retrieves: bool,
) -> Result<f64> {
    let hash = hash(&mut machine.objects.heap, handle)?;
    (hash.current, hash.doing_over) = (item, false);
    let Some(item) = item else {
        return Ok(NOT_FOUND);
    };
    if retrieves {
        for (&variable, stored) in hash.definition.stored.iter().zip(hash.table.data(item)) {
            let slot = machine.program[variable].slot;
            match stored.value() {
                Value::Number(number) => machine.frame.set_number(slot, number),
                Value::Text(text) => machine.frame.set_text(
                    slot,
                    machine.scratch.arena().alloc_slice_copy(text.stored()),
                ),
                Value::Omitted => {}
            }
        }
    }
    Ok(0.0)
}

fn same_items(left: &Table, right: &Table) -> bool {
    let values = |table: &Table, first: Option<u32>| -> Vec<_> {
        let items = std::iter::successors(first, |&item| table.duplicate(item, true));
        items
            .flat_map(|item| table.data(item))
            .map(|stored| stored.value().to_owned_value())
            .collect()
    };
    let mut firsts = left
        .in_order()
        .filter(|&item| left.duplicate(item, false).is_none());
    left.len() == right.len()
        && firsts
            .all(|item| values(left, Some(item)) == values(right, right.find(left.key_of(item))))
}
