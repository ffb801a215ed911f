//! `caslet show`.

use std::path::PathBuf;

use caslet_columns::{Cells, Column};
use caslet_sources::Location;
use caslet_store::TableReader;
use caslet_values::formats::Format;
use caslet_values::{Error, FormatSpec, Kind, MAX_VARCHAR_LENGTH, Result, Settings, Value};
use unicode_width::UnicodeWidthStr;

use crate::input::Input;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, a Delta table or a folder of Parquet files, by path or URL.
    file: PathBuf,
    /// How many rows to show.
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    rows: usize,
    #[command(flatten)]
    input: Input,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let table = arguments
        .input
        .open(&Location::of(&arguments.file)?, None, true)?;
    let places = arguments.input.places(table.as_ref())?;
    let info = table.info();
    let columns: Vec<&Column> = places.iter().map(|&place| &info.columns[place]).collect();
    let rows = first_rows(table.as_ref(), &places, arguments.rows)?;

    let count = match info.rows {
        Some(count) => count,
        None => (0..table.slice_count()).try_fold(0, |sum, slice| {
            Ok::<_, Error>(
                sum + table
                    .read(slice, &[])?
                    .iter()
                    .map(|block| block.num_rows() as u64)
                    .sum::<u64>(),
            )
        })?,
    };
    let mut facts = vec![
        ("Rows".to_owned(), count.to_string()),
        ("Columns".to_owned(), info.columns.len().to_string()),
    ];
    facts.extend(
        info.label
            .iter()
            .map(|label| ("Label".to_owned(), label.clone())),
    );
    facts.extend(info.details.iter().cloned());
    let mut text = aligned(
        facts
            .into_iter()
            .map(|fact| <[String; 2]>::from(fact).into())
            .collect(),
        |_| false,
    );

    if !columns.is_empty() {
        let headings = ["#", "Name", "Type", "Length", "Format", "Informat", "Label"]
            .map(str::to_owned)
            .into();
        let described = places
            .iter()
            .zip(&columns)
            .map(|(&place, column)| describe(place, column));
        text += "\n";
        text += &aligned([headings].into_iter().chain(described).collect(), |index| {
            matches!(index, 0 | 3)
        });
    }
    if !columns.is_empty() && !rows.is_empty() {
        let headings = columns.iter().map(|column| column.name.clone()).collect();
        text += "\n";
        text += &aligned([headings].into_iter().chain(rows).collect(), |index| {
            !columns[index].kind.is_text()
        });
    }
    crate::terminal::print(text)
}

fn describe(place: usize, column: &Column) -> Vec<String> {
    let format =
        |format: &Option<FormatSpec>| format.as_ref().map(ToString::to_string).unwrap_or_default();
    let (kind, length) = match column.kind {
        Kind::Number => ("Num", column.length.to_string()),
        Kind::Char => ("Char", column.length.to_string()),
        Kind::Varchar => ("Varchar", String::new()),
    };
    let native = column
        .native
        .as_ref()
        .map(|native| format!(" ({native})"))
        .unwrap_or_default();
    let label = column.label.clone().unwrap_or_default();
    vec![
        (place + 1).to_string(),
        column.name.clone(),
        kind.to_owned() + &native,
        length,
        format(&column.format),
        format(&column.informat),
        label,
    ]
}

/// Numbers are shown in their formats, where caslet has them.
fn first_rows(table: &dyn TableReader, places: &[usize], count: usize) -> Result<Vec<Vec<String>>> {
    let columns = places.iter().map(|&place| &table.info().columns[place]);
    let resolve =
        |column: &Column| Format::resolve(column.format.as_ref()?, &Settings::default()).ok();
    let formats: Vec<Option<Format>> = columns.clone().map(resolve).collect();
    let best = Format::for_variable(None, None, &Settings::default())?;
    let mut rows = Vec::new();
    for slice in 0..table.slice_count() {
        if rows.len() == count {
            break;
        }
        for block in table.read(slice, places)? {
            let block = block.slice(0, block.num_rows().min(count - rows.len()));
            let cells = columns.clone().zip(block.columns()).map(|(column, array)| {
                // Transcoded text may be longer than the file states.
                Column {
                    length: MAX_VARCHAR_LENGTH,
                    ..column.clone()
                }
                .cells(array)
            });
            let cells: Vec<Cells> = cells.collect::<Result<_>>()?;
            rows.extend((0..block.num_rows()).map(|row| {
                let show = |(cells, format): (&Cells, &Option<Format>)| match (
                    cells.value(row),
                    format,
                    cells.exact(row),
                ) {
                    (Value::Text(text), ..) => text.to_string_lossy().into_owned(),
                    (_, None, Some(exact)) => exact.to_string(),
                    (number, format, _) => format.as_ref().unwrap_or(&best).to_trimmed(number),
                };
                cells.iter().zip(&formats).map(show).collect()
            }));
        }
    }
    Ok(rows)
}

/// Control characters are shown as escapes, so that a file cannot command the terminal.
fn printable(text: &str) -> String {
    let shown = |letter: char| {
        if letter.is_control() {
            letter.escape_default().to_string()
        } else {
            letter.to_string()
        }
    };
    text.chars().map(shown).collect()
}

fn aligned(mut rows: Vec<Vec<String>>, is_right: impl Fn(usize) -> bool) -> String {
    rows.iter_mut()
        .flatten()
        .for_each(|cell| *cell = printable(cell));
    let width = |index: usize| rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded = |(index, cell): (usize, &String)| {
            let padding = " ".repeat(widths[index] - cell.width());
            if is_right(index) {
                padding + cell
            } else {
                cell.clone() + &padding
            }
        };
        row.iter()
            .enumerate()
            .map(padded)
            .collect::<Vec<_>>()
            .join("  ")
            .trim_end()
            .to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}
