//! A table in one Parquet file or many. A slice is a row group, or a share of a large one.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use arrow::compute::{filter, take};
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array, new_null_array};
use arrow_schema::{DataType, Field};
use caslet_columns::{Column, arrow_error, block, schema_of};
use caslet_sasfile::InputFile;
use caslet_store::{Predicate, SortKey, TableInfo, TableReader, sas_datetime};
use caslet_values::{Error, MISSING, Result, locked};

use super::bounds::{Bound, Bounds, may_hold};
use super::file::{Content, File, block_sizes};
use super::part::{Opened, Part, open_all};
use super::stored::{missing_values, restore};
use super::types::adapted;
use crate::format::file_details;

/// A row group of more than twice this many rows is read in shares of it, to keep memory small and threads busy.
const SHARE_ROWS: usize = 131_072;
/// How many remote row groups are kept for their other shares.
const GROUPS_KEPT: usize = 4;

#[derive(Clone)]
struct Slice {
    part: usize,
    group: usize,
    /// Within the group.
    rows: Range<usize>,
    /// The group's first row in the file.
    first_row: u64,
}

/// A part, a row group and some of its columns.
type Chunks = (usize, usize, Vec<usize>);
type Fetch = Arc<OnceLock<Result<Content>>>;

pub(crate) struct Table {
    info: TableInfo,
    /// Each column as the files name it.
    fields: Arc<Vec<Field>>,
    parts: Vec<Arc<Part>>,
    /// Footers are read only when slices are asked for, so that narrowing can spare most of them.
    slices: OnceLock<Result<Vec<Slice>>>,
    fetches: Mutex<VecDeque<(Chunks, Fetch)>>,
}

impl Table {
    /// It keeps the file open, and so its rows when the file is replaced.
    pub(crate) fn of_file(input: InputFile) -> Result<Self> {
        let file = File::open(&input)?;
        let modified = (!input.is_remote())
            .then(|| input.path().metadata().ok()?.modified().ok())
            .flatten()
            .map(sas_datetime);
        let sorted_by = file
            .extras
            .sorted_by
            .iter()
            .map(|(column, descending)| SortKey {
                column: column.clone(),
                descending: *descending,
            });
        let info = TableInfo {
            label: file.extras.label.clone(),
            sorted_by: sorted_by.collect(),
            created: modified,
            modified,
            details: file_details(input.path(), input.size()).into(),
            ..TableInfo::new(file.columns.clone())
        };
        let fields = plain_fields(&info.columns);
        Self::new(info, fields, vec![Part::held(input, file)])
    }

    /// It counts the rows.
    pub(crate) fn new(mut info: TableInfo, fields: Vec<Field>, parts: Vec<Part>) -> Result<Self> {
        super::placeholder::hide(&mut info.columns);
        let parts: Vec<_> = parts.into_iter().map(Arc::new).collect();
        let mut table = Self {
            info,
            fields: Arc::new(fields),
            parts,
            slices: OnceLock::new(),
            fetches: Mutex::default(),
        };
        let stated = table
            .parts
            .iter()
            .try_fold(0u64, |sum, part| sum.checked_add(part.live_rows()?));
        table.info.rows = Some(stated.map_or_else(|| table.count_rows(), Ok)?);
        Ok(table)
    }

    /// Whether folders' names give the column's values.
    pub(super) fn is_constant(&self, column: usize) -> bool {
        self.parts
            .iter()
            .all(|part| part.constant(column).is_some())
    }

    fn count_rows(&self) -> Result<u64> {
        self.slices()?
            .iter()
            .map(|slice| Ok((slice.rows.len() - self.deleted_in(slice)?.len()) as u64))
            .sum()
    }

    fn slices(&self) -> Result<&[Slice]> {
        self.slices
            .get_or_init(|| self.plan(None))
            .as_deref()
            .map_err(Error::clone)
    }

    /// The slices whose statistics do not rule out the predicate.
    fn plan(&self, predicate: Option<&Predicate>) -> Result<Vec<Slice>> {
        let is_wanted = |part: &Arc<Part>| {
            predicate.is_none_or(|predicate| {
                may_hold(predicate, &self.info.columns, &|column| {
                    self.part_bounds(part, column)
                })
            })
        };
        let wanted: Vec<usize> = (0..self.parts.len())
            .filter(|&part| is_wanted(&self.parts[part]))
            .collect();
        open_all(
            &wanted
                .iter()
                .map(|&part| self.parts[part].as_ref())
                .collect::<Vec<_>>(),
        )?;
        let mut slices = Vec::new();
        for part in wanted {
            let (file, mut first_row) = (&self.parts[part].opened()?.file, 0);
            for (group, rows) in file
                .groups()
                .iter()
                .map(|group| group.num_rows() as usize)
                .enumerate()
            {
                let bounds = |column| self.group_bounds(&self.parts[part], file, group, column);
                if predicate
                    .is_none_or(|predicate| may_hold(predicate, &self.info.columns, &bounds))
                {
                    // The letters of special missing values are read by whole groups. A damaged footer may state any count.
                    let is_whole =
                        file.is_ours || rows <= 2 * SHARE_ROWS || rows > u32::MAX as usize;
                    let share = if is_whole { rows.max(1) } else { SHARE_ROWS };
                    let shares = (0..rows)
                        .step_by(share)
                        .map(|start| start..rows.min(start + share));
                    slices.extend(shares.map(|rows| Slice {
                        part,
                        group,
                        rows,
                        first_row,
                    }));
                }
                first_row += rows as u64;
            }
        }
        Ok(slices)
    }

    /// The column's array, from the one that a file stores. `next_missing` gives the value of each null number in turn.
    fn typed(
        &self,
        column: usize,
        stored: &ArrayRef,
        next_missing: &mut dyn FnMut() -> Result<f64>,
    ) -> Result<ArrayRef> {
        let Column {
            native, name, kind, ..
        } = &self.info.columns[column];
        let unfit = |cause: &dyn std::fmt::Display| {
            Error::user(format!(
                "The column {name} has another type in a file of its table ({cause})."
            ))
        };
        match native {
            Some(data_type) => adapted(stored, self.fields[column].data_type(), data_type)
                .map_err(|cause| unfit(&cause)),
            None if Column::native("", stored.data_type().clone())
                .kind
                .is_text()
                != kind.is_text() =>
            {
                Err(unfit(stored.data_type()))
            }
            None => restore(stored, next_missing),
        }
    }

    fn bound(&self, column: usize, stored: &ArrayRef) -> Option<Bound> {
        Bound::of(
            &self.info.columns[column],
            &self.typed(column, stored, &mut || Ok(MISSING)).ok()?,
        )
    }

    fn part_bounds(&self, part: &Part, column: usize) -> Bounds {
        match (part.constant(column), &part.statistics) {
            (Some(value), _) => Bounds::constant(self.bound(column, value)),
            (None, Some(statistics)) => {
                statistics.bounds(&self.fields[column], &|stored| self.bound(column, stored))
            }
            (None, None) => Bounds::UNKNOWN,
        }
    }

    fn group_bounds(&self, part: &Part, file: &File, group: usize, column: usize) -> Bounds {
        if let Some(value) = part.constant(column) {
            return Bounds::constant(self.bound(column, value));
        }
        let Some(place) = file.place_of(&self.fields[column]) else {
            return Bounds::constant(None);
        };
        let Some(extremes) = file.extremes(group, place) else {
            return Bounds::UNKNOWN;
        };
        // No statistic counts NaNs, which programs see as missing. Old writers let one spoil both bounds.
        let has_nans =
            file.stored_type(place).is_floating() && file.columns[place].native.is_some();
        let (least, greatest) = (
            self.bound(column, &extremes.least),
            self.bound(column, &extremes.greatest),
        );
        let (least, greatest) = if has_nans {
            least.zip(greatest).unzip()
        } else {
            (least, greatest)
        };
        Bounds {
            least,
            greatest,
            has_nulls: has_nans || extremes.nulls != Some(0),
            has_values: extremes.nulls != Some(file.groups()[group].num_rows() as u64),
        }
    }

    /// The deleted rows of a slice, as the file numbers them.
    fn deleted_in(&self, slice: &Slice) -> Result<&[u64]> {
        let deleted = &self.parts[slice.part].opened()?.deleted;
        let before =
            |row: usize| deleted.partition_point(|&deleted| deleted < slice.first_row + row as u64);
        Ok(&deleted[before(slice.rows.start)..before(slice.rows.end)])
    }

    /// A remote row group is fetched once for all its shares.
    fn content(&self, slice: &Slice, file: &File, places: Vec<usize>) -> Result<Content> {
        let input = self.parts[slice.part].input()?;
        if !input.is_remote() {
            return Ok(Content::new(input));
        }
        if slice.rows.len() as i64 == file.groups()[slice.group].num_rows() {
            return file.fetch(&input, slice.group, &places);
        }
        let (chunks, mut fetches) = ((slice.part, slice.group, places), locked(&self.fetches));
        let known = fetches
            .iter()
            .find(|(known, _)| *known == chunks)
            .map(|(_, fetch)| fetch.clone());
        let fetch = known.unwrap_or_else(|| {
            let fetch = Fetch::default();
            fetches.push_front((chunks.clone(), fetch.clone()));
            fetches.truncate(GROUPS_KEPT);
            fetch
        });
        drop(fetches);
        fetch
            .get_or_init(|| file.fetch(&input, slice.group, &chunks.2))
            .clone()
    }

    /// One array for each block of the slice.
    fn read_column(
        &self,
        slice: &Slice,
        file: &File,
        content: &Content,
        column: usize,
    ) -> Result<Vec<ArrayRef>> {
        let (constant, place) = (
            self.parts[slice.part].constant(column),
            file.place_of(&self.fields[column]),
        );
        let Some(place) = place.filter(|_| constant.is_none()) else {
            let value = constant
                .cloned()
                .unwrap_or_else(|| new_null_array(&self.info.columns[column].data_type(), 1));
            let value = self.typed(column, &value, &mut || Ok(MISSING))?;
            let repeated =
                |rows| take(&value, &UInt32Array::from(vec![0; rows]), None).map_err(arrow_error);
            return block_sizes(slice.rows.len()).map(repeated).collect();
        };
        let arrays = file.read(content, slice.group, &slice.rows, place)?;
        let runs = file.letters(&content.input, slice.group, place)?;
        let mut values = runs.as_deref().map(missing_values);
        let mut next = || match &mut values {
            Some(values) => values.next().flatten().ok_or_else(|| {
                content
                    .input
                    .damaged("its special missing values are invalid")
            }),
            None => Ok(MISSING),
        };
        arrays
            .iter()
            .map(|array| self.typed(column, array, &mut next))
            .collect()
    }
}

/// For files that name and type the columns as the table does.
pub(super) fn plain_fields(columns: &[Column]) -> Vec<Field> {
    columns
        .iter()
        .map(|column| {
            Field::new(
                &column.name,
                column.native.clone().unwrap_or(DataType::Null),
                true,
            )
        })
        .collect()
}

impl TableReader for Table {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    /// A table whose footers cannot be read has one slice, which reports that.
    fn slice_count(&self) -> usize {
        self.slices().map_or(1, <[Slice]>::len)
    }

    fn slice_rows(&self, slice: usize) -> Option<usize> {
        let slice = self.slices().ok()?.get(slice)?;
        Some(slice.rows.len() - self.deleted_in(slice).ok()?.len())
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let slice = self
            .slices()?
            .get(slice)
            .ok_or_else(|| Error::internal("a slice beyond the last was read"))?;
        let Opened { file, .. } = self.parts[slice.part].opened()?;
        let content = self.content(
            slice,
            file,
            columns
                .iter()
                .filter_map(|&column| file.place_of(&self.fields[column]))
                .collect(),
        )?;
        let arrays = columns
            .iter()
            .map(|&column| self.read_column(slice, file, &content, column))
            .collect::<Result<Vec<_>>>()?;
        let schema = schema_of(
            &columns
                .iter()
                .map(|&column| self.info.columns[column].clone())
                .collect::<Vec<_>>(),
        );
        let (mut deleted, mut first) = (
            self.deleted_in(slice)?,
            slice.first_row + slice.rows.start as u64,
        );
        let mut blocks = Vec::new();
        for (index, rows) in block_sizes(slice.rows.len()).enumerate() {
            let mut arrays: Vec<ArrayRef> =
                arrays.iter().map(|arrays| arrays[index].clone()).collect();
            let here;
            (here, deleted) =
                deleted.split_at(deleted.partition_point(|&row| row < first + rows as u64));
            if !here.is_empty() {
                let mut is_live = vec![true; rows];
                here.iter()
                    .for_each(|row| is_live[(row - first) as usize] = false);
                let is_live = BooleanArray::from(is_live);
                arrays = arrays
                    .iter()
                    .map(|array| filter(array, &is_live))
                    .collect::<Result<_, _>>()
                    .map_err(arrow_error)?;
            }
            if here.len() < rows {
                blocks.push(block(&schema, arrays, rows - here.len())?);
            }
            first += rows as u64;
        }
        Ok(blocks)
    }

    fn narrowed(&self, predicate: &Predicate) -> Result<Option<Arc<dyn TableReader>>> {
        let mut slices = self.plan(Some(predicate))?;
        // The slices of a table that was narrowed before are some of all, in the same order.
        if let Some(Ok(before)) = self.slices.get() {
            slices.retain(|slice| {
                before
                    .binary_search_by_key(&(slice.part, slice.group), |known| {
                        (known.part, known.group)
                    })
                    .is_ok()
            });
        }
        let (info, fields, parts) = (self.info.clone(), self.fields.clone(), self.parts.clone());
        let mut table = Self {
            info,
            fields,
            parts,
            slices: OnceLock::from(Ok(slices)),
            fetches: Mutex::default(),
        };
        table.info.rows = Some(table.count_rows()?);
        Ok((table.info.rows != self.info.rows).then(|| Arc::new(table) as Arc<dyn TableReader>))
    }

    fn describe_slice(&self, slice: usize) -> Option<String> {
        let slice = self.slices().ok()?.get(slice)?;
        let (first, end) = (
            slice.first_row + slice.rows.start as u64,
            slice.first_row + slice.rows.end as u64,
        );
        Some(format!(
            "{}, rows {} to {end}",
            self.parts[slice.part].name(),
            first + 1
        ))
    }
}
