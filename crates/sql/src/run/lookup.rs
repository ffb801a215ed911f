//! The commonest hash join, where keys alone decide and each row finds few matches.
//! The probing rows keep their order, and their columns are shared when each of them matches once.

use std::sync::Arc;

use arrow::compute::{concat, take};
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use caslet_columns::arrow_error;
use caslet_engine::numbering::ABSENT;
use caslet_store::{MemoryTable, compacted};
use caslet_values::Result;

use super::Runner;
use super::join::{Kind, Side};
use super::keys::Keys;
use super::stream::{Layout, Stream};
use crate::eval::{fill_nulls, test_each};
use crate::plan::{ColumnSet, Type};

/// A batch's matches come out together, so they must not be too many.
const MOST_MATCHES: u32 = 64;
/// Keys within a range of about this size index an array, however few they are.
const SMALL_RANGE: usize = 1 << 17;

/// Every batch of a join's output lists all buffers of the held text, so a chain of joins would multiply them.
fn with_few_buffers(array: ArrayRef) -> ArrayRef {
    const MOST_BUFFERS: usize = 16;
    if array.to_data().buffers().len() > MOST_BUFFERS {
        compacted(&array)
    } else {
        array
    }
}

/// The held rows of each key, in their order.
struct Matches {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Matches {
    fn new(numbers: &[u32], count: usize) -> Option<Self> {
        let (mut starts, mut passed) = (vec![0; count + 1], 0);
        numbers
            .iter()
            .for_each(|&number| starts[number as usize] += 1);
        if starts.iter().any(|&rows| rows > MOST_MATCHES) {
            return None;
        }
        for end in &mut starts {
            passed += *end;
            *end = passed;
        }
        let mut rows = vec![0; numbers.len()];
        for (row, &number) in numbers.iter().enumerate().rev() {
            starts[number as usize] -= 1;
            rows[starts[number as usize] as usize] = row as u32;
        }
        Some(Self { starts, rows })
    }

    /// Each probing row as often as its key has rows, and those rows.
    fn paired(&self, probing: impl Iterator<Item = u32>, numbers: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (mut own, mut held) = (
            Vec::with_capacity(numbers.len()),
            Vec::with_capacity(numbers.len()),
        );
        for row in probing {
            let rows = match self.starts.get(numbers[row as usize] as usize..) {
                Some(&[start, end, ..]) => &self.rows[start as usize..end as usize],
                _ => &[ABSENT],
            };
            for &found in rows {
                own.push(row);
                held.push(found);
            }
        }
        (own, held)
    }
}

struct Lookup {
    keys: Keys,
    /// `None` when a key's number is its only row.
    matches: Option<Matches>,
    kind: Kind,
    key_slots: Vec<usize>,
    kept_slots: Vec<usize>,
    held: Vec<(ArrayRef, Type)>,
}

impl Lookup {
    fn probe(&self, batch: &RecordBatch) -> Result<(Vec<ArrayRef>, usize)> {
        let columns = |slots: &[usize]| -> Vec<ArrayRef> {
            slots
                .iter()
                .map(|&slot| batch.column(slot).clone())
                .collect()
        };
        let (keys, mut arrays) = (columns(&self.key_slots), columns(&self.kept_slots));
        let mut numbers = self.keys.find(&keys)?;
        for present in keys.iter().filter_map(|key| key.nulls()) {
            (!present.inner())
                .set_indices()
                .for_each(|row| numbers[row] = ABSENT);
        }
        let are_found = |rows: &[u32]| -> BooleanBuffer { test_each(rows, |row| row != ABSENT) };
        let (found, count) = (are_found(&numbers), numbers.len());
        let (own, mut held) = match (self.kind, &self.matches) {
            (Kind::Mark(_), _) => {
                arrays.push(Arc::new(BooleanArray::new(found, None)));
                return Ok((arrays, count));
            }
            (Kind::Inner, Some(matches)) => {
                let (own, held) = matches.paired(found.set_indices_u32(), &numbers);
                (Some(own), held)
            }
            (_, Some(matches)) => {
                let (own, held) = matches.paired(0..count as u32, &numbers);
                (Some(own), held)
            }
            (Kind::Inner, None) if found.count_set_bits() < count => {
                let own: Vec<u32> = found.set_indices_u32().collect();
                let held = own.iter().map(|&row| numbers[row as usize]).collect();
                (Some(own), held)
            }
            (_, None) => (None, numbers),
        };
        if let Some(own) = own.map(UInt32Array::from) {
            for array in &mut arrays {
                *array = take(array, &own, None).map_err(arrow_error)?;
            }
        }
        let matched = Some(NullBuffer::new(are_found(&held))).filter(|own| own.null_count() > 0);
        if matched.is_some() {
            held.iter_mut()
                .for_each(|row| *row *= u32::from(*row != ABSENT));
        }
        let held = UInt32Array::new(held.into(), matched);
        for (array, ty) in &self.held {
            arrays.push(fill_nulls(
                &take(array, &held, None).map_err(arrow_error)?,
                ty,
            )?);
        }
        Ok((arrays, held.len()))
    }
}

impl Runner<'_> {
    /// Joins `probing`, as the left side, to `held`, unless their keys are not of this kind. The step is the caller's to set.
    pub fn lookup(
        &self,
        probing: &Side,
        held: &Side,
        kind: Kind,
        output: &ColumnSet,
    ) -> Result<Option<Stream>> {
        let is_of_size = |table: &&Arc<MemoryTable>| (1..1 << 30).contains(&table.row_count());
        let Some(table) = held.stream.stored.as_ref().filter(is_of_size) else {
            return Ok(None);
        };
        let key_slots = |side: &Side| -> Result<Vec<usize>> {
            side.keys.iter().map(|&key| side.stream.slot(key)).collect()
        };
        let whole = |&slot: &usize| {
            let pieces: Vec<&dyn Array> =
                table.blocks().map(|block| &**block.column(slot)).collect();
            concat(&pieces).map(with_few_buffers).map_err(arrow_error)
        };
        let held_slots = key_slots(held)?;
        let types: Vec<_> = held_slots
            .iter()
            .map(|&slot| held.stream.layout[slot].1.data_type())
            .collect();
        let has_nulls = |block: &RecordBatch| {
            held_slots
                .iter()
                .any(|&slot| block.column(slot).null_count() > 0)
        };
        if !Keys::take(&types)
            || types.contains(&DataType::Float64)
            || table.blocks().any(has_nulls)
        {
            return Ok(None);
        }
        let mut keys = Keys::new(&types, SMALL_RANGE);
        let numbers = keys.number(&held_slots.iter().map(whole).collect::<Result<Vec<_>>>()?)?;
        let repeats = keys.count() < numbers.len() && !matches!(kind, Kind::Mark(_));
        let matches = match repeats.then(|| Matches::new(&numbers, keys.count())) {
            Some(None) => return Ok(None),
            matches => matches.flatten(),
        };
        keys.close();
        let needed = |layout: &Layout| -> (Vec<usize>, Layout) {
            layout
                .iter()
                .cloned()
                .enumerate()
                .filter(|(_, (id, _))| output.contains(id))
                .unzip()
        };
        let (kept_slots, mut layout) = needed(&probing.stream.layout);
        let mut lookup = Lookup {
            keys,
            matches,
            kind,
            key_slots: key_slots(probing)?,
            kept_slots,
            held: Vec::new(),
        };
        if let Kind::Mark(id) = kind {
            layout.push((id, Type::Condition));
        } else {
            let (slots, columns) = needed(&held.stream.layout);
            for (slot, (_, ty)) in slots.iter().zip(&columns) {
                lookup.held.push((whole(slot)?, ty.clone()));
            }
            layout.extend(columns);
        }
        let probe = Box::new(move |batch: &RecordBatch, _, _| lookup.probe(batch));
        Ok(Some(self.map(probing.stream.clone(), layout, None, probe)))
    }
}
