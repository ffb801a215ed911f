//! Bars on a terminal for the tables and rows that are done, and lines that pass above them.

use caslet_values::{Error, Result};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

pub struct Progress {
    bars: MultiProgress,
    tables: Option<ProgressBar>,
}

fn add_bar(bars: &MultiProgress, length: Option<u64>, template: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(template).map_err(Error::internal)?;
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    Ok(bars.add(bar.with_style(style).with_finish(ProgressFinish::AndClear)))
}

impl Progress {
    /// `tables` is how many there are in the folder, if one is converted.
    pub fn new(tables: Option<usize>) -> Result<Self> {
        let bars = MultiProgress::new();
        let tables = tables
            .map(|count| {
                add_bar(
                    &bars,
                    Some(count as u64),
                    "{wide_bar} {human_pos} of {human_len} tables",
                )
            })
            .transpose()?;
        Ok(Self { bars, tables })
    }

    pub fn rows(&self, name: &str, rows: Option<u64>) -> Result<ProgressBar> {
        let template = match rows {
            Some(_) => "{prefix} {wide_bar} {human_pos} of {human_len} rows, {eta} left",
            None => "{prefix} {human_pos} rows",
        };
        Ok(add_bar(&self.bars, rows, template)?.with_prefix(name.escape_debug().to_string()))
    }

    pub fn count_table(&self) {
        self.tables.iter().for_each(|tables| tables.inc(1));
    }

    pub fn say(&self, lines: &str) {
        self.bars.suspend(|| crate::terminal::say(lines));
    }
}
