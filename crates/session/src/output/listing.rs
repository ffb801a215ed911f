//! Results as plain text, laid out as SAS's listing is.

use std::io::{Result, Write};

use unicode_width::UnicodeWidthStr;

use super::grid::{Grid, PageText};
use super::model::{Align, RowKind, Rules, Span};
use crate::wrap::wrap;

/// The system options that shape the listing.
#[derive(Clone, Debug)]
pub(crate) struct PageLayout {
    pub line_size: usize,
    pub center: bool,
}

pub(crate) struct Listing {
    out: Box<dyn Write>,
    layout: PageLayout,
    open_page: Option<PageText>,
    after_blank: bool,
}

impl Listing {
    pub fn new(out: Box<dyn Write>) -> Self {
        Self {
            out,
            layout: PageLayout {
                line_size: 132,
                center: true,
            },
            open_page: None,
            after_blank: true,
        }
    }

    pub fn has_open_page(&self) -> bool {
        self.open_page.is_some()
    }

    /// `corner` is the date and page number, which stand at the right of the first line if they fit.
    pub fn start_page(&mut self, page: &PageText, layout: PageLayout, corner: &str) -> Result<()> {
        self.end_page()?;
        self.layout = layout;
        let mut lines: Vec<String> = page
            .titles
            .iter()
            .map(|title| self.placed(title, title.width()))
            .collect();
        if !corner.is_empty() {
            let start = self.layout.line_size.saturating_sub(corner.width());
            match lines.first_mut() {
                Some(first) if first.width() + 2 <= start => {
                    *first = pad(first, start, Align::Left) + corner
                }
                _ => lines.insert(0, " ".repeat(start) + corner),
            }
        }
        if !self.after_blank {
            self.line("")?;
        }
        self.block(&lines)?;
        if let Some(procedure) = &page.procedure {
            self.paragraph(procedure)?;
        }
        self.open_page = Some(page.clone());
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.out.flush()
    }

    pub fn end_page(&mut self) -> Result<()> {
        let Some(page) = self.open_page.take() else {
            return Ok(());
        };
        let lines: Vec<String> = page
            .footnotes
            .iter()
            .map(|text| self.placed(text, text.width()))
            .collect();
        self.block(&lines)?;
        self.out.flush()
    }

    fn paragraph(&mut self, text: &str) -> Result<()> {
        let lines: Vec<String> = wrap(text, self.layout.line_size)
            .into_iter()
            .map(|line| self.placed(line, line.width()))
            .collect();
        self.block(&lines)
    }

    pub fn by_line(&mut self, text: &str) -> Result<()> {
        if self.layout.center && text.width() + 4 < self.layout.line_size {
            let dashes = self.layout.line_size - text.width() - 2;
            self.block(&[format!(
                "{} {text} {}",
                "-".repeat(dashes / 2),
                "-".repeat(dashes - dashes / 2)
            )])
        } else {
            self.paragraph(text)
        }
    }

    pub fn table(&mut self, grid: &Grid) -> Result<()> {
        if let Some(heading) = &grid.heading {
            self.paragraph(heading)?;
        }
        if !grid.legend.is_empty() {
            self.paragraph(&format!("Each cell: {}", grid.legend.join(", ")))?;
        }
        let mut columns: Vec<Measured> = (0..grid.columns.len())
            .map(|index| Measured::new(grid, index, self.layout.line_size))
            .collect();
        if grid.fits_spans {
            widen_for_spans(grid, &mut columns);
        }
        for panel in panels(grid, &columns, self.layout.line_size) {
            self.panel(grid, &panel)?;
        }
        grid.footers
            .iter()
            .try_for_each(|footer| self.paragraph(footer))
    }

    fn panel(&mut self, grid: &Grid, columns: &[&Measured]) -> Result<()> {
        let content: usize = columns.iter().map(|column| column.width).sum();
        let gaps = columns.len().saturating_sub(1);
        let widest_gap = if grid.rules == Rules::Header { 2 } else { 4 };
        let gap =
            (self.layout.line_size.saturating_sub(content) / gaps.max(1)).clamp(1, widest_gap);
        let width = content + gap * gaps;
        let indent = self.placed("", width);
        let separator = " ".repeat(gap);
        let join = |cells: Vec<String>| format!("{indent}{}", cells.join(&separator));
        let rule = format!("{indent}{}", "-".repeat(width));

        for spans in &grid.spans {
            self.line(&join(span_cells(spans, columns, gap)))?;
        }
        if grid.has_headers() {
            let depth = columns
                .iter()
                .map(|column| column.header.len())
                .max()
                .unwrap_or(0);
            for line in 0..depth {
                self.line(&join(
                    columns
                        .iter()
                        .map(|column| column.header_line(line, depth))
                        .collect(),
                ))?;
            }
            self.line(if grid.rules == Rules::None { "" } else { &rule })?;
        }
        for (number, row) in grid.rows.iter().enumerate() {
            if row.kind == RowKind::Line {
                row.cells
                    .iter()
                    .take(1)
                    .try_for_each(|cell| self.line(&format!("{indent}{}", cell.text)))?;
                continue;
            }
            let cells: Vec<Vec<&str>> = columns
                .iter()
                .map(|column| {
                    wrap(
                        row.cells.get(column.index).map_or("", |cell| &cell.text),
                        column.value_width,
                    )
                })
                .collect();
            if row.kind == RowKind::Total {
                let underline = |(column, cell): (&&Measured, &Vec<&str>)| {
                    let is_sum = cell.iter().any(|line| !line.is_empty())
                        && !grid.columns[column.index].row_header;
                    (if is_sum { "=" } else { " " }).repeat(column.width)
                };
                self.line(&join(columns.iter().zip(&cells).map(underline).collect()))?;
            } else if number > 0 && grid.rules == Rules::Rows {
                self.line(&rule)?;
            } else if number > 0 && row.kind == RowKind::GroupStart {
                self.line("")?;
            }
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let value = |(column, cell): (&&Measured, &Vec<&str>)| {
                    column.value(cell.get(line).unwrap_or(&""))
                };
                self.line(&join(columns.iter().zip(&cells).map(value).collect()))?;
            }
        }
        if matches!(grid.rules, Rules::Frame | Rules::Rows) {
            self.line(&rule)?;
        }
        self.line("")
    }

    /// `text`, indented so that something `width` wide is centred, under option CENTER.
    fn placed(&self, text: &str, width: usize) -> String {
        let indent = if self.layout.center {
            self.layout.line_size.saturating_sub(width) / 2
        } else {
            0
        };
        " ".repeat(indent) + text
    }

    fn block(&mut self, lines: &[String]) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        lines.iter().try_for_each(|line| self.line(line))?;
        self.line("")
    }

    pub fn line(&mut self, text: &str) -> Result<()> {
        self.after_blank = text.is_empty();
        writeln!(self.out, "{}", text.trim_end_matches(' '))
    }
}

/// A column's values form a block, which is centred under a wider heading.
struct Measured<'a> {
    index: usize,
    header: Vec<&'a str>,
    align: Align,
    value_width: usize,
    width: usize,
    centers_values: bool,
}

impl<'a> Measured<'a> {
    fn new(grid: &'a Grid, index: usize, line_size: usize) -> Self {
        let column = &grid.columns[index];
        let lines = grid
            .rows
            .iter()
            .filter(|row| row.kind != RowKind::Line)
            .filter_map(|row| row.cells.get(index))
            .flat_map(|cell| cell.text.lines());
        let widest = lines.map(UnicodeWidthStr::width).max().unwrap_or(0);
        let value_width = widest
            .max(column.min_width)
            .clamp(1, line_size.saturating_sub(12).max(20));
        let longest_word = column
            .header
            .split_whitespace()
            .map(UnicodeWidthStr::width)
            .max()
            .unwrap_or(0);
        let header = if column.header.contains('\n') {
            column.header.lines().collect()
        } else {
            wrap(
                &column.header,
                value_width
                    .max(longest_word)
                    .max(column.header.width().div_ceil(3))
                    .max(12),
            )
        };
        let width = header
            .iter()
            .map(|line| line.width())
            .fold(value_width, usize::max);
        Self {
            index,
            header,
            align: column.align,
            value_width,
            width,
            centers_values: grid.rules == Rules::None,
        }
    }

    fn header_line(&self, line: usize, depth: usize) -> String {
        let text = (line + self.header.len())
            .checked_sub(depth)
            .map_or("", |line| self.header[line]);
        let header_width = self
            .header
            .iter()
            .map(|line| line.width())
            .max()
            .unwrap_or(0);
        let is_snug = self.centers_values && self.width <= header_width + 2;
        pad(
            text,
            self.width,
            if is_snug { Align::Center } else { self.align },
        )
    }

    fn value(&self, text: &str) -> String {
        if self.centers_values {
            pad(
                &pad(text, self.value_width, self.align),
                self.width,
                Align::Center,
            )
        } else {
            pad(text, self.width, self.align)
        }
    }
}

/// Shares out the room that a span's text lacks among its columns.
fn widen_for_spans(grid: &Grid, columns: &mut [Measured<'_>]) {
    for spans in grid.spans.iter().rev() {
        let mut rest = &mut *columns;
        for span in spans {
            let Some(covered) = rest.split_off_mut(..span.columns) else {
                break;
            };
            let lacking = (span.text.width() + 2)
                .saturating_sub(covered.iter().map(|column| column.width + 2).sum());
            covered
                .iter_mut()
                .for_each(|column| column.width += lacking.div_ceil(span.columns));
        }
    }
}

/// Splits a table too wide for the line, repeating the leading row headers in each part.
fn panels<'a>(
    grid: &Grid,
    columns: &'a [Measured<'a>],
    line_size: usize,
) -> Vec<Vec<&'a Measured<'a>>> {
    let (keys, values) = columns.split_at(
        grid.columns
            .iter()
            .take_while(|column| column.row_header)
            .count(),
    );
    let mut panels = Vec::new();
    let mut panel: Vec<&Measured> = keys.iter().collect();
    for column in values {
        let used: usize = panel.iter().map(|column| column.width + 1).sum();
        if panel.len() > keys.len() && used + column.width > line_size {
            panels.push(std::mem::replace(&mut panel, keys.iter().collect()));
        }
        panel.push(column);
    }
    panels.push(panel);
    panels
}

fn span_cells(spans: &[Span], columns: &[&Measured], gap: usize) -> Vec<String> {
    let mut first = 0;
    let mut cells = Vec::new();
    for span in spans {
        let covered = first..first + span.columns;
        first = covered.end;
        let width: usize = columns
            .iter()
            .filter(|column| covered.contains(&column.index))
            .map(|column| column.width + gap)
            .sum();
        if width > 0 {
            cells.push(pad(&span.text, width - gap, Align::Center));
        }
    }
    cells
}

fn pad(text: &str, width: usize, align: Align) -> String {
    let spare = width.saturating_sub(text.width());
    let left = match align {
        Align::Left => 0,
        Align::Center => spare.div_ceil(2),
        Align::Right => spare,
    };
    format!("{}{text}{}", " ".repeat(left), " ".repeat(spare - left))
}
