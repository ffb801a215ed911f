//! A machine's objects. Other threads get copies that share the items.

use std::sync::Arc;

use caslet_columns::append_text_key;
use caslet_values::{Error, Result, Value, missing};

use super::table::{Key, Order, Stored, Table};
use crate::ir::VarId;

/// What loading a table does with a key that it has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum OnDuplicate {
    #[default]
    Ignore,
    Replace,
    Error,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Definition {
    pub keys: Vec<VarId>,
    pub data: Vec<VarId>,
    /// The data variables, each followed by its shadow and residue.
    pub stored: Vec<VarId>,
    pub dataset: Option<String>,
    pub order: Order,
    pub multidata: bool,
    pub on_duplicate: OnDuplicate,
    /// SUMINC:
    pub increment: Option<VarId>,
    /// KEYSUM:, the column that OUTPUT writes the sums to.
    pub sum_column: Option<String>,
    pub is_done: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Hash {
    pub definition: Arc<Definition>,
    pub table: Arc<Table>,
    /// The item that FIND and its followers reached last.
    pub current: Option<u32>,
    /// Whether DO_OVER is part of the way through a key.
    pub doing_over: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Object {
    Hash(Hash),
    Iterator { hash: f64, current: Option<u32> },
    Deleted,
}

#[derive(Clone, Default)]
pub(crate) struct Objects {
    pub(super) heap: Vec<Object>,
    /// The key of the call in hand.
    pub(super) key: KeyBuffer,
    /// Room for its data.
    pub(super) data: Vec<Stored>,
}

impl Objects {
    /// Returns the number that an object variable holds.
    pub(super) fn add(&mut self, object: Object) -> f64 {
        self.heap.push(object);
        self.heap.len() as f64
    }
}

#[inline]
pub(super) fn object(heap: &mut [Object], handle: f64) -> Result<&mut Object> {
    let found = heap
        .get_mut((handle as usize).wrapping_sub(1))
        .filter(|object| !matches!(object, Object::Deleted));
    found.ok_or_else(|| Error::user("Uninitialized object."))
}

#[inline]
pub(super) fn hash(heap: &mut [Object], handle: f64) -> Result<&mut Hash> {
    if let Object::Hash(hash) = object(heap, handle)? {
        Ok(hash)
    } else {
        Err(Error::user(
            "This method needs a hash object, not an iterator.",
        ))
    }
}

/// Builds a key from its values, each exact number followed by its residue.
#[derive(Clone, Default)]
pub(super) struct KeyBuffer {
    bytes: Vec<u8>,
    /// While the key is one number, which needs no bytes.
    lone: Option<u64>,
}

/// How many keys are built and foreseen before any is looked up.
pub(super) const KEYS_AHEAD: usize = 32;

impl KeyBuffer {
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.lone = None;
    }

    #[inline]
    pub fn push(&mut self, value: Value<'_>) {
        if let Some(first) = self.lone.take() {
            self.bytes.extend_from_slice(&first.to_be_bytes());
        }
        match value {
            Value::Number(number) if self.bytes.is_empty() => {
                self.lone = Some(missing::sort_key(number))
            }
            Value::Number(number) => self
                .bytes
                .extend_from_slice(&missing::sort_key(number).to_be_bytes()),
            Value::Text(text) => append_text_key(text.stored(), &mut self.bytes),
            Value::Omitted => append_text_key(b"", &mut self.bytes),
        }
    }

    #[inline]
    pub fn key(&self) -> Key<'_> {
        self.lone.map_or(Key::Bytes(&self.bytes), Key::Number)
    }
}
