//! Functions that reach outside the step, through the host.

mod environment;
mod files;
mod folders;
mod macros;
mod records;
mod tables;

use std::sync::{Arc, Mutex};

pub(super) use tables::link_to_macro_variables;
pub use tables::{FetchedRow, link_to_step_variables};

use super::prelude::*;
use crate::locked;

pub(super) static FAMILIES: &[&[Function]] = &[
    environment::FUNCTIONS,
    files::FUNCTIONS,
    folders::FUNCTIONS,
    macros::FUNCTIONS,
    records::FUNCTIONS,
    tables::FUNCTIONS,
];

/// The codes that SAS gives for these faults, which programs compare with %SYSRC's.
const END_OF_FILE: f64 = -1.0;
const FILEREF_NOT_ASSIGNED: f64 = 20_004.0;
const NO_SUCH_FILE: f64 = 20_006.0;
const LIBREF_NOT_ASSIGNED: f64 = 70_006.0;
const BAD_IDENTIFIER: f64 = 70_021.0;
/// For any other fault.
const FAILED: f64 = 1.0;

/// What SYSMSG and SYSRC report.
#[derive(Clone, Default)]
struct LatestFault {
    message: String,
    code: f64,
}

/// Keeps a fault for SYSMSG, and gives its code.
fn fail(call: &mut Call, code: f64, message: impl std::fmt::Display) -> f64 {
    *call.step.get_or_default() = LatestFault {
        message: format!("ERROR: {message}"),
        code,
    };
    code
}

/// Most of these functions answer a fault with a code, and the step goes on. What caslet lacks still stops it.
fn attempt<T>(call: &mut Call, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error)
            if matches!(
                error.kind(),
                crate::ErrorKind::User | crate::ErrorKind::Resource
            ) =>
        {
            fail(call, FAILED, error);
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// 0 for success.
fn status(call: &mut Call, outcome: Result<()>) -> Result<f64> {
    Ok(attempt(call, outcome)?.map_or(FAILED, |()| 0.0))
}

/// Open things of one kind, by identifiers from 1. They close when the step ends.
struct Handles<T>(Arc<Mutex<Vec<Option<T>>>>);

impl<T> Clone for Handles<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + 'static> Handles<T> {
    fn change<R>(call: &mut Call, change: impl FnOnce(&mut Call, &mut Vec<Option<T>>) -> R) -> R {
        let handles = call.step.get_or_default::<Self>().clone();
        change(call, &mut locked(&handles.0))
    }

    /// The least free identifier, or 0 when the thing could not be opened.
    fn open(call: &mut Call, opened: Result<T>) -> Result<f64> {
        let Some(thing) = attempt(call, opened)? else {
            return Ok(0.0);
        };
        Ok(Self::change(call, |_, slots| {
            let place = slots
                .iter()
                .position(Option::is_none)
                .unwrap_or(slots.len());
            slots.resize_with(slots.len().max(place + 1), || None);
            slots[place] = Some(thing);
            (place + 1) as f64
        }))
    }

    fn place(call: &Call) -> usize {
        (call.integer(0).unwrap_or(0) as usize).wrapping_sub(1)
    }

    fn close(call: &mut Call) -> Option<T> {
        let closed = Self::change(call, |call, slots| {
            slots.get_mut(Self::place(call)).and_then(Option::take)
        });
        if closed.is_none() {
            fail(call, BAD_IDENTIFIER, "Invalid identifier.");
        }
        closed
    }

    /// Works on what the first argument identifies, or else gives `otherwise`.
    fn with<'a, R>(
        call: &mut Call<'a, '_>,
        otherwise: R,
        work: impl FnOnce(&mut Call<'a, '_>, &mut T) -> Result<R>,
    ) -> Result<R> {
        let handles = call.step.get_or_default::<Self>().clone();
        let mut slots = locked(&handles.0);
        match slots.get_mut(Self::place(call)) {
            Some(Some(thing)) => work(call, thing),
            _ => {
                fail(call, BAD_IDENTIFIER, "Invalid identifier.");
                call.invalid_at(0, otherwise)
            }
        }
    }
}
