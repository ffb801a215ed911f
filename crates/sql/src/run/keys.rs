//! Numbers the distinct rows of some key columns, for grouping and for joins.

use arrow::compute::cast;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, BinaryViewArray};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;
use caslet_columns::arrow_error;
use caslet_engine::numbering::{Integers, Pairs, Texts, integer_key};
use caslet_values::Result;

/// With more keys, one hash of them all is quicker than a table for each.
const MOST_KEYS: usize = 4;

enum Levels {
    Integers(Integers),
    Texts(Texts),
}

/// Nulls are the caller's to tell apart: here each is whatever value lies under it.
pub struct Keys {
    columns: Vec<Levels>,
    /// For each column after the first.
    pairs: Vec<Pairs>,
}

fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::BinaryView | DataType::Utf8View)
}

fn integers(array: &ArrayRef) -> Result<ScalarBuffer<i64>> {
    if let Some(numbers) = array.as_primitive_opt::<Float64Type>() {
        return Ok(numbers
            .values()
            .iter()
            .map(|&number| integer_key(number))
            .collect());
    }
    let integers = cast(array, &DataType::Int64).map_err(arrow_error)?;
    Ok(integers.as_primitive::<Int64Type>().values().clone())
}

fn texts(array: &ArrayRef) -> BinaryViewArray {
    array.as_string_view_opt().map_or_else(
        || array.as_binary_view().clone(),
        |texts| texts.clone().to_binary_view(),
    )
}

impl Levels {
    fn count(&self) -> usize {
        match self {
            Self::Integers(known) => known.count(),
            Self::Texts(known) => known.count(),
        }
    }

    fn number(&mut self, array: &ArrayRef) -> Result<Vec<u32>> {
        let mut levels = vec![0; array.len()];
        match self {
            Self::Integers(known) => known.number(&integers(array)?, &mut levels),
            Self::Texts(known) => known.number(&texts(array), &mut levels),
        }
        Ok(levels)
    }

    fn find(&self, array: &ArrayRef) -> Result<Vec<u32>> {
        let mut levels = vec![0; array.len()];
        match self {
            Self::Integers(known) => known.find(&integers(array)?, &mut levels),
            Self::Texts(known) => known.find(&texts(array), &mut levels),
        }
        Ok(levels)
    }
}

impl Keys {
    /// Doubles must be SAS numbers.
    pub fn take(types: &[DataType]) -> bool {
        use DataType::{Date32, Float64, Timestamp};
        let is_integer = |own: &DataType| {
            own.is_signed_integer() || matches!(own, Float64 | Date32 | Timestamp(..))
        };
        (1..=MOST_KEYS).contains(&types.len())
            && types.iter().all(|own| is_text(own) || is_integer(own))
    }

    pub fn new(types: &[DataType], expected_rows: usize) -> Self {
        let levels = |data_type| match is_text(data_type) {
            true => Levels::Texts(Texts::default()),
            false => Levels::Integers(Integers::new(expected_rows)),
        };
        Self {
            columns: types.iter().map(levels).collect(),
            pairs: vec![Pairs::default(); types.len() - 1],
        }
    }

    pub fn count(&self) -> usize {
        self.pairs
            .last()
            .map_or_else(|| self.columns[0].count(), |pairs| pairs.met().len())
    }

    pub fn bytes(&self) -> usize {
        let of_column = |levels: &Levels| match levels {
            Levels::Integers(known) => known.bytes(),
            Levels::Texts(known) => known.bytes(),
        };
        self.columns
            .iter()
            .map(of_column)
            .chain(self.pairs.iter().map(Pairs::bytes))
            .sum()
    }

    /// Each row's number. Rows are numbered as they are met.
    pub fn number(&mut self, arrays: &[ArrayRef]) -> Result<Vec<u32>> {
        let mut numbers = self.columns[0].number(&arrays[0])?;
        let mut count = self.columns[0].count();
        for ((known, array), pairs) in self.columns[1..]
            .iter_mut()
            .zip(&arrays[1..])
            .zip(&mut self.pairs)
        {
            let levels = known.number(array)?;
            pairs.extend(&mut numbers, count, &levels, known.count());
            count = pairs.met().len();
        }
        Ok(numbers)
    }

    /// Prepares for [`Keys::find`], once all rows are numbered.
    pub fn close(&mut self) {
        for levels in &mut self.columns {
            if let Levels::Integers(known) = levels {
                known.screen();
            }
        }
    }

    pub fn find(&self, arrays: &[ArrayRef]) -> Result<Vec<u32>> {
        let mut numbers = self.columns[0].find(&arrays[0])?;
        for ((known, array), pairs) in self.columns[1..].iter().zip(&arrays[1..]).zip(&self.pairs) {
            pairs.find(&mut numbers, &known.find(array)?);
        }
        Ok(numbers)
    }
}
