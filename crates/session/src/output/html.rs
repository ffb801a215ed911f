//! Results as an HTML page, with headings in `th` and values in `td` as in SAS's own pages.

use std::io::{Result, Write};

use super::grid::{Grid, PageText};
use super::model::{Align, RowKind};

/// A notebook shows the page inside its own, so every rule keeps within `.caslet`.
const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>caslet results</title>
<style>
.caslet { font: 14px/1.4 system-ui, sans-serif; margin: 1rem; --rule: #8884; --shade: #8881; }
.caslet section + section { border-top: 1px solid var(--rule); margin-top: 2rem; padding-top: 1rem; }
.caslet p { margin: .2rem 0; white-space: pre-wrap; }
.caslet .batch { font-family: monospace; margin: 0; min-height: 1lh; }
.caslet .systemtitle { font-size: 1.15rem; font-weight: 600; }
.caslet .proctitle, .caslet .byline { font-weight: 600; margin-top: .8rem; }
.caslet table { border-collapse: collapse; margin: .8rem 0; font-variant-numeric: tabular-nums; }
.caslet th, .caslet td { border: 1px solid var(--rule); padding: .2rem .6rem; text-align: left; vertical-align: top; white-space: pre-wrap; }
.caslet th { background: var(--shade); }
.caslet thead th { vertical-align: bottom; }
.caslet .r { text-align: right; }
.caslet .c { text-align: center; }
</style>
</head>
<body>
<main class="caslet">
"#;
/// saspy knows a page without results by this mark near its end, and a notebook then shows the log instead.
const EMPTY_MARK: &str = "<!-- /*]]>*/ -->";

pub(crate) struct HtmlPage {
    out: Box<dyn Write>,
    open_page: Option<PageText>,
    is_empty: bool,
}

impl HtmlPage {
    pub fn start(mut out: Box<dyn Write>) -> Result<Self> {
        out.write_all(HEAD.as_bytes())?;
        Ok(Self {
            out,
            open_page: None,
            is_empty: true,
        })
    }

    pub fn has_open_page(&self) -> bool {
        self.open_page.is_some()
    }

    pub fn start_page(&mut self, page: &PageText) -> Result<()> {
        self.end_page()?;
        self.is_empty = false;
        writeln!(self.out, "<section>")?;
        for title in &page.titles {
            self.paragraph("systemtitle", title)?;
        }
        if let Some(procedure) = &page.procedure {
            self.paragraph("proctitle", procedure)?;
        }
        self.open_page = Some(page.clone());
        Ok(())
    }

    pub fn end_page(&mut self) -> Result<()> {
        let Some(page) = self.open_page.take() else {
            return Ok(());
        };
        for footnote in &page.footnotes {
            self.paragraph("systemfooter", footnote)?;
        }
        writeln!(self.out, "</section>")?;
        self.out.flush()
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_page()?;
        if self.is_empty {
            writeln!(self.out, "{EMPTY_MARK}")?;
        }
        writeln!(self.out, "</main>\n</body>\n</html>")?;
        self.flush()
    }

    pub fn flush(&mut self) -> Result<()> {
        self.out.flush()
    }

    pub fn paragraph(&mut self, class: &str, text: &str) -> Result<()> {
        writeln!(self.out, "<p class=\"{class}\">{}</p>", escaped(text))
    }

    pub fn line(&mut self, text: &str) -> Result<()> {
        writeln!(self.out, "<p class=\"batch\">{}</p>", escaped(text))
    }

    pub fn table(&mut self, grid: &Grid) -> Result<()> {
        if !grid.legend.is_empty() {
            let legend = escaped(&grid.legend.join("\n"));
            writeln!(
                self.out,
                "<table class=\"legend\"><tr><th>{legend}</th></tr></table>"
            )?;
        }
        let label = html_escape::encode_double_quoted_attribute(&grid.label);
        writeln!(
            self.out,
            "<table class=\"table\" aria-label=\"{label}\">\n<thead>"
        )?;
        let width = grid.columns.len();
        if let Some(heading) = &grid.heading {
            writeln!(
                self.out,
                "<tr><th class=\"c\" colspan=\"{width}\">{}</th></tr>",
                escaped(heading)
            )?;
        }
        for spans in &grid.spans {
            write!(self.out, "<tr>")?;
            for span in spans {
                write!(
                    self.out,
                    "<th class=\"c\" colspan=\"{}\">{}</th>",
                    span.columns,
                    escaped(&span.text)
                )?;
            }
            writeln!(self.out, "</tr>")?;
        }
        if grid.has_headers() {
            write!(self.out, "<tr>")?;
            for column in &grid.columns {
                write!(
                    self.out,
                    "<th{} scope=\"col\">{}</th>",
                    class(column.align),
                    escaped(&column.header)
                )?;
            }
            writeln!(self.out, "</tr>")?;
        }
        writeln!(self.out, "</thead>\n<tbody>")?;
        for row in &grid.rows {
            if let (RowKind::Line, Some(cell)) = (row.kind, row.cells.first()) {
                writeln!(
                    self.out,
                    "<tr><td colspan=\"{width}\">{}</td></tr>",
                    escaped(&cell.text)
                )?;
                continue;
            }
            write!(self.out, "<tr>")?;
            for (cell, column) in row.cells.iter().zip(&grid.columns) {
                let (class, text) = (class(column.align), escaped(&cell.text));
                if cell.header || column.row_header || row.kind == RowKind::Total {
                    write!(self.out, "<th{class} scope=\"row\">{text}</th>")?;
                } else {
                    write!(self.out, "<td{class}>{text}</td>")?;
                }
            }
            writeln!(self.out, "</tr>")?;
        }
        for footer in &grid.footers {
            let tag = if grid.footers_are_data() { "td" } else { "th" };
            writeln!(
                self.out,
                "<tr><{tag} class=\"c\" colspan=\"{width}\">{}</{tag}></tr>",
                escaped(footer)
            )?;
        }
        writeln!(self.out, "</tbody>\n</table>")
    }
}

fn class(align: Align) -> &'static str {
    match align {
        Align::Left => "",
        Align::Center => " class=\"c\"",
        Align::Right => " class=\"r\"",
    }
}

fn escaped(text: &str) -> String {
    html_escape::encode_text(text).replace('\n', "<br>")
}
