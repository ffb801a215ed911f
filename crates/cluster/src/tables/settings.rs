//! A session's settings on their way to a worker, with its formats and its PROC FCMP routines.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use caslet_compiler::{NoTables, compile_routine, source_of};
use caslet_engine::step::Journal;
use caslet_syntax::fcmp::Routine;
use caslet_values::functions::Function;
use caslet_values::{Cancel, Error, Result, Settings, locked};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};

use crate::net::wire;

/// How many different settings a worker keeps ready.
const REMEMBERED: usize = 8;

#[derive(Clone)]
pub struct Travelling(pub Arc<Settings>);

/// Settings, by their place in [`Packed::settings`], and their defined functions, by theirs in [`Packed::routines`].
#[derive(Serialize, Deserialize)]
struct Scope(usize, Vec<usize>);

#[derive(Default, Serialize, Deserialize)]
struct Packed {
    /// Each only once, since its formats may be many.
    settings: Vec<ByteBuf>,
    /// Each after those that it can call.
    routines: Vec<(Routine, Scope)>,
    #[serde(skip)]
    places: HashMap<usize, usize>,
}

impl Packed {
    fn scope(&mut self, settings: &Settings, own: Option<&Routine>) -> Result<Scope> {
        let mut defined = Vec::new();
        for (routine, its_settings) in settings
            .defined
            .iter()
            .filter_map(|function| source_of(function))
        {
            let address = std::ptr::from_ref(routine).addr();
            if own.is_some_and(|own| std::ptr::eq(own, routine)) {
                continue;
            }
            if !self.places.contains_key(&address) {
                let scope = self.scope(&its_settings, Some(routine))?;
                self.places.insert(address, self.routines.len());
                self.routines.push((routine.clone(), scope));
            }
            defined.push(self.places[&address]);
        }
        let encoded = ByteBuf::from(wire::encode(settings)?);
        let place = self
            .settings
            .iter()
            .position(|known| *known == encoded)
            .unwrap_or(self.settings.len());
        self.settings
            .extend((place == self.settings.len()).then_some(encoded));
        Ok(Scope(place, defined))
    }

    fn unpack(self, outermost: &Scope) -> Result<Arc<Settings>> {
        // Compiled routines are never freed, so each is compiled once, whatever else changes around it.
        static COMPILED: Mutex<Vec<([u8; 32], &'static Function)>> = Mutex::new(Vec::new());
        let settings = self
            .settings
            .iter()
            .map(|encoded| wire::decode(encoded))
            .collect::<Result<Vec<Settings>>>()?;
        let digests: Vec<[u8; 32]> = self
            .settings
            .iter()
            .map(|encoded| Sha256::digest(encoded).into())
            .collect();
        let (mut compiled, mut functions) = (
            locked(&COMPILED),
            Vec::<([u8; 32], &'static Function)>::new(),
        );
        let within = |Scope(place, defined): &Scope,
                      functions: &[([u8; 32], &'static Function)]| {
            Arc::new(Settings {
                defined: defined.iter().map(|&place| functions[place].1).collect(),
                ..settings[*place].clone()
            })
        };
        for (routine, scope) in &self.routines {
            let called: Vec<_> = scope.1.iter().map(|&place| functions[place].0).collect();
            let digest: [u8; 32] =
                Sha256::digest(wire::encode(&(routine, digests[scope.0], called))?).into();
            let function = match compiled.iter().find(|(known, _)| *known == digest) {
                Some(&(_, function)) => function,
                None => {
                    let (settings, cancel) = (within(scope, &functions), Cancel::default());
                    let journal = Journal::new(&settings, &cancel);
                    compiled
                        .push_mut((digest, compile_routine(routine, &NoTables, &journal)?))
                        .1
                }
            };
            functions.push((digest, function));
        }
        Ok(within(outermost, &functions))
    }
}

impl Serialize for Travelling {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut packed = Packed::default();
        let encoded = packed
            .scope(&self.0, None)
            .and_then(|scope| wire::encode(&(&packed, scope)));
        serializer.serialize_bytes(&encoded.map_err(serde::ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Travelling {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static RECENT: Mutex<VecDeque<(ByteBuf, Arc<Settings>)>> = Mutex::new(VecDeque::new());
        let encoded = ByteBuf::deserialize(deserializer)?;
        if let Some((_, settings)) = locked(&RECENT).iter().find(|(known, _)| *known == encoded) {
            return Ok(Self(settings.clone()));
        }
        let settings = wire::decode(&encoded)
            .and_then(|(packed, scope): (Packed, Scope)| packed.unpack(&scope));
        let (settings, mut recent) = (
            settings.map_err(|cause: Error| serde::de::Error::custom(cause))?,
            locked(&RECENT),
        );
        recent.truncate(REMEMBERED - 1);
        recent.push_front((encoded, settings.clone()));
        Ok(Self(settings))
    }
}
