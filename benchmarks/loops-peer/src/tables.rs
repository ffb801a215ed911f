//! Columns in memory and in files. NAME.numbers holds doubles, with NaN for missing; NAME.lines has a text on each line.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

pub type Text = &'static str;
/// Some rows of a result.
pub type Block = Vec<(Text, Column)>;

pub enum Column {
    Numbers(Vec<f64>),
    /// Parts of the input, or constants.
    Texts(Vec<Text>),
    Made(Made),
}

/// New texts, end to end.
#[derive(Default)]
pub struct Made {
    pub text: String,
    pub ends: Vec<u32>,
}

impl Made {
    /// `write` appends a row's text.
    pub fn of(
        rows: impl ExactSizeIterator<Item = usize>,
        bytes_each: usize,
        write: impl Fn(usize, &mut String),
    ) -> Column {
        let mut made = Self {
            text: String::with_capacity(bytes_each * rows.len()),
            ends: Vec::with_capacity(rows.len()),
        };
        for row in rows {
            write(row, &mut made.text);
            made.ends.push(made.text.len() as u32);
        }
        Column::Made(made)
    }
}

pub fn numbers(values: impl Iterator<Item = f64>) -> Column {
    Column::Numbers(values.collect())
}

pub fn texts(values: impl Iterator<Item = Text>) -> Column {
    Column::Texts(values.collect())
}

pub struct Table(pub BTreeMap<Text, Column>);

impl Table {
    pub fn rows(&self) -> usize {
        match self.0.values().next() {
            Some(Column::Numbers(numbers)) => numbers.len(),
            Some(Column::Texts(texts)) => texts.len(),
            _ => 0,
        }
    }

    pub fn numbers(&self, name: &str) -> &[f64] {
        match &self.0[name] {
            Column::Numbers(numbers) => numbers,
            _ => panic!("{name} has no numbers"),
        }
    }

    pub fn texts(&self, name: &str) -> &[Text] {
        match &self.0[name] {
            Column::Texts(texts) => texts,
            _ => panic!("{name} has no texts"),
        }
    }

    pub fn gathered(&self, rows: &[usize]) -> Block {
        let gather = |(&name, column): (&Text, &Column)| match column {
            Column::Numbers(all) => (name, numbers(rows.iter().map(|&row| all[row]))),
            _ => {
                let all = self.texts(name);
                (name, texts(rows.iter().map(|&row| all[row])))
            }
        };
        self.0.iter().map(gather).collect()
    }
}

fn read_table(folder: &Path) -> io::Result<Table> {
    let mut columns = BTreeMap::new();
    for file in fs::read_dir(folder)? {
        let path = file?.path();
        let name: Text = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
            .leak();
        let column = match path.extension() {
            Some(extension) if extension == "lines" => {
                texts(fs::read_to_string(&path)?.leak().lines())
            }
            _ => numbers(
                fs::read(&path)?
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(f64::from_le_bytes),
            ),
        };
        columns.insert(name, column);
    }
    Ok(Table(columns))
}

/// A table for each folder within.
pub fn read_all(folder: &Path) -> io::Result<Vec<(String, Table)>> {
    let read = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        Ok((
            entry.file_name().to_string_lossy().into_owned(),
            read_table(&entry.path())?,
        ))
    };
    fs::read_dir(folder)?.map(read).collect()
}

pub fn write(folder: &Path, blocks: &[Block]) -> io::Result<()> {
    fs::create_dir(folder)?;
    for (place, (name, column)) in blocks[0].iter().enumerate() {
        let extension = if let Column::Numbers(_) = column {
            "numbers"
        } else {
            "lines"
        };
        let mut file = BufWriter::new(File::create(folder.join(name).with_extension(extension))?);
        for block in blocks {
            match &block[place].1 {
                Column::Numbers(numbers) => numbers
                    .iter()
                    .try_for_each(|number| file.write_all(&number.to_le_bytes()))?,
                Column::Texts(texts) => {
                    texts.iter().try_for_each(|text| writeln!(file, "{text}"))?
                }
                Column::Made(Made { text, ends }) => {
                    let spans = [&0].into_iter().chain(ends).zip(ends);
                    spans.into_iter().try_for_each(|(&start, &end)| {
                        writeln!(file, "{}", &text[start as usize..end as usize])
                    })?
                }
            }
        }
        file.flush()?;
    }
    Ok(())
}
