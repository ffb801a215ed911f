//! Writes a table as a sheet. Text is always text, never a formula.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use arrow_array::RecordBatch;
use calamine::Data;
use caslet_columns::{Cells, Column, SAS_EPOCH_DAYS, unix_day};
use caslet_sasfile::FileState;
use caslet_sasfile::InputFile;
use caslet_store::{TableInfo, TableWriter};
use caslet_values::calendar::SECONDS_PER_DAY;
use caslet_values::formats::FormatKind;
use caslet_values::{Error, FormatSpec, Result, Value, locked};
use rust_xlsxwriter::{Format, Worksheet, XlsxError};

use super::EXCEL_DAY_OF_1960;
use super::workbook::{Cell, Workbook};
use crate::delimited::append_number;
use crate::{AtomicFile, ExportOptions};

const MOST_ROWS: usize = 1 << 20;
const MOST_COLUMNS: usize = 1 << 14;
/// From 1 March 1900, before which Excel's calendar is wrong, to the year 9999.
const EXCEL_DAYS: std::ops::Range<f64> = 61.0..2_958_466.0;

struct Writer {
    columns: Vec<Column>,
    sheet: Worksheet,
    next_row: usize,
    keeps_sheets: bool,
    styles: Styles,
    file: AtomicFile,
}

struct Styles {
    date: Format,
    datetime: Format,
    time: Format,
}

pub fn create(
    path: &Path,
    info: TableInfo,
    options: ExportOptions,
) -> Result<Box<dyn TableWriter>> {
    if info.columns.len() > MOST_COLUMNS {
        return Err(Error::user("A sheet holds at most 16,384 columns."));
    }
    let (file, mut sheet) = (AtomicFile::create(path)?, Worksheet::new());
    sheet
        .set_name(options.sheet.as_deref().unwrap_or("Sheet1"))
        .map_err(|cause| file.failed(cause))?;
    for (place, column) in (0..).zip(&info.columns) {
        // Excel shows a date that is too wide for its column as ####.
        let width = if kind_of(column) == FormatKind::Other {
            10
        } else {
            19
        };
        sheet
            .set_column_width(place, width)
            .map_err(|cause| file.failed(cause))?;
        if !options.no_names {
            sheet
                .write_string(0, place, options.heading(column))
                .map_err(|cause| file.failed(cause))?;
        }
    }
    let [date, datetime, time] = ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "[h]:mm:ss"]
        .map(|code| Format::new().set_num_format(code));
    let (next_row, styles) = (
        usize::from(!options.no_names),
        Styles {
            date,
            datetime,
            time,
        },
    );
    Ok(Box::new(Writer {
        columns: info.columns,
        sheet,
        next_row,
        keeps_sheets: options.keeps_sheets,
        styles,
        file,
    }))
}

/// Excel has the leap days of 4000 and 8000, which SAS lacks.
fn excel_days(sas_days: f64) -> f64 {
    let day = i64::from(sas_days.floor() as i32);
    sas_days + EXCEL_DAY_OF_1960 + (unix_day(day) + SAS_EPOCH_DAYS - day) as f64
}

fn kind_of(column: &Column) -> FormatKind {
    column
        .format
        .as_ref()
        .map_or(FormatKind::Other, FormatSpec::kind)
}

impl Styles {
    /// A date that Excel lacks is written as text.
    fn write(
        &self,
        sheet: &mut Worksheet,
        (row, column): (u32, u16),
        number: f64,
        kind: FormatKind,
    ) -> Result<(), XlsxError> {
        let (days, style) = match kind {
            FormatKind::Other => return sheet.write_number(row, column, number).map(drop),
            FormatKind::Date => (excel_days(number), &self.date),
            FormatKind::Datetime => (excel_days(number / SECONDS_PER_DAY), &self.datetime),
            FormatKind::Time => (number / SECONDS_PER_DAY, &self.time),
        };
        if kind == FormatKind::Time || EXCEL_DAYS.contains(&days) {
            return sheet
                .write_number_with_format(row, column, days, style)
                .map(drop);
        }
        let mut text = Vec::new();
        append_number(number, kind, &mut text);
        sheet
            .write_string(row, column, String::from_utf8_lossy(&text))
            .map(drop)
    }

    fn copy(&self, sheet: &mut Worksheet, (row, column, value): Cell) -> Result<(), XlsxError> {
        let column = column as u16;
        match (super::read::number(&value), &value) {
            (_, Data::Bool(truth)) => sheet.write_boolean(row, column, *truth).map(drop),
            (Some((number, kind)), _) if !number.is_nan() => {
                self.write(sheet, (row, column), number, kind)
            }
            _ => sheet.write_string(row, column, value.to_string()).map(drop),
        }
    }
}

impl Writer {
    fn write_column(&mut self, place: usize, cells: &Cells) -> Result<()> {
        let (name, kind) = (&self.columns[place].name, kind_of(&self.columns[place]));
        for index in 0..cells.len() {
            let (row, column) = ((self.next_row + index) as u32, place as u16);
            // Excel keeps 15 digits.
            let long = cells.exact(index).filter(|exact| {
                kind == FormatKind::Other
                    && exact.normalized().unscaled.unsigned_abs() >= 10_u128.pow(15)
            });
            let written = match (cells.value(index), long) {
                (_, Some(exact)) => self
                    .sheet
                    .write_string(row, column, exact.to_string())
                    .map(drop),
                (Value::Number(number), _) if !number.is_nan() => {
                    self.styles
                        .write(&mut self.sheet, (row, column), number, kind)
                }
                (Value::Text(text), _) if !text.is_blank() => {
                    let not_text = |_| {
                        self.file
                            .failed(format_args!("a value of {name} is not UTF-8 text"))
                    };
                    self.sheet
                        .write_string(
                            row,
                            column,
                            str::from_utf8(text.trimmed()).map_err(not_text)?,
                        )
                        .map(drop)
                }
                _ => Ok(()),
            };
            written.map_err(|cause| self.file.failed(format_args!("in column {name}, {cause}")))?;
        }
        Ok(())
    }
}

impl TableWriter for Writer {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        for block in blocks {
            if self.next_row + block.num_rows() > MOST_ROWS {
                return Err(self.file.failed("a sheet holds at most 1,048,576 rows"));
            }
            for (place, array) in block.columns().iter().enumerate() {
                self.write_column(place, &self.columns[place].cells(array)?)?;
            }
            self.next_row += block.num_rows();
        }
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        // A step may write several sheets of a workbook, and each commit takes in those before it.
        static WRITTEN: Mutex<BTreeMap<PathBuf, Option<FileState>>> = Mutex::new(BTreeMap::new());
        let written = || locked(&WRITTEN);
        let Self {
            sheet,
            keeps_sheets,
            styles,
            mut file,
            ..
        } = *self;
        let (path, now) = (file.path().to_owned(), FileState::of(file.path()));
        if keeps_sheets && written().get(&path) == Some(&now) {
            file.replaces = now;
        }
        let (own_name, mut own) = (sheet.name().to_uppercase(), Some(sheet));
        let (mut workbook, mut notes) = (rust_xlsxwriter::Workbook::new(), Vec::new());
        if keeps_sheets && file.path().metadata().is_ok_and(|old| old.len() > 0) {
            let mut old = Workbook::of(InputFile::open(file.path())?)?;
            for name in old.names() {
                if let Some(own) = own.take_if(|_| name.to_uppercase() == own_name) {
                    workbook.push_worksheet(own);
                    continue;
                }
                let copy = workbook
                    .add_worksheet()
                    .set_name(&name)
                    .map_err(|cause| file.failed(cause))?;
                old.cells(&name)?
                    .into_iter()
                    .try_for_each(|cell| styles.copy(copy, cell))
                    .map_err(|cause| file.failed(cause))?;
            }
            let backup = file.path().with_added_extension("bak");
            if workbook.worksheets().len() > usize::from(own.is_none()) && !backup.exists() {
                let copy = AtomicFile::create(&backup)?;
                let mut handle = copy.handle()?;
                std::fs::File::open(&path)
                    .and_then(|mut old| std::io::copy(&mut old, &mut handle))
                    .map_err(|cause| copy.failed(cause))?;
                copy.commit_new()?;
                notes.push(format!("The other sheets keep their values, but no formulas or styles. The workbook as it was is {}.", backup.display()));
            }
        }
        own.into_iter().for_each(|own| workbook.push_worksheet(own));
        // The library prints to standard error when a write to its archive fails, so the archive is made in memory.
        let bytes = workbook
            .save_to_buffer()
            .map_err(|cause| file.failed(cause))?;
        file.handle()?
            .write_all(&bytes)
            .map_err(|cause| file.failed(cause))?;
        file.commit()?;
        if keeps_sheets {
            written().insert(path.clone(), FileState::of(&path));
        }
        Ok(notes)
    }
}
