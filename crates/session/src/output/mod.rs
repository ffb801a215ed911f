//! Results: one model, sent to the listing, to HTML and to ODS OUTPUT.

mod cells;
mod grid;
mod html;
mod listing;
mod model;
mod ods;

use std::io::{self, BufWriter, Write};

use caslet_values::{Error, Result};
pub use cells::{ColumnText, column_format};
use grid::PageText;
use html::HtmlPage;
use indexmap::IndexMap;
use listing::{Listing, PageLayout};
pub use model::{
    Align, ByGroup, Cell, ResultColumn, ResultData, ResultTable, Row, RowKind, Rules, Span,
};
pub(crate) use ods::{Capture, Object, Selection};

use crate::Session;

pub(crate) struct Output {
    listing: Listing,
    /// The file of PROC PRINTTO or ODS LISTING, which takes the listing's place.
    redirected: Option<Listing>,
    /// The page that the command line asked for, which a program cannot close.
    html: Option<HtmlPage>,
    /// The pages of ODS, each under its destination and ID=.
    ods_html: IndexMap<String, HtmlPage>,
    pub lists: bool,
    pub titles: Vec<String>,
    pub footnotes: Vec<String>,
    pub next_page: u64,
    pub names_procedures: bool,
    pub traces: bool,
    pub selection: Selection,
    pub listing_selection: Selection,
    pub html_selection: Selection,
    pub captures: Vec<Capture>,
    /// Those of ODS PACKAGE that are open, by name.
    pub packages: std::collections::HashMap<String, crate::globals::package::Package>,
    procedure_title: Option<String>,
    page: Option<PageText>,
    by_line: Option<String>,
}

impl Output {
    pub fn new(listing: Box<dyn Write>, html: Option<Box<dyn Write>>) -> Result<Self> {
        Ok(Self {
            listing: Listing::new(buffered(listing)),
            redirected: None,
            html: html
                .map(|out| HtmlPage::start(buffered(out)))
                .transpose()
                .map_err(write_error)?,
            ods_html: IndexMap::new(),
            lists: true,
            titles: vec!["The SAS System".to_owned()],
            footnotes: Vec::new(),
            next_page: 1,
            names_procedures: true,
            traces: false,
            selection: Selection::default(),
            listing_selection: Selection::default(),
            html_selection: Selection::default(),
            captures: Vec::new(),
            packages: std::collections::HashMap::new(),
            procedure_title: None,
            page: None,
            by_line: None,
        })
    }

    fn listing(&mut self) -> &mut Listing {
        self.redirected.as_mut().unwrap_or(&mut self.listing)
    }

    fn pages(&mut self) -> impl Iterator<Item = &mut HtmlPage> {
        self.html.iter_mut().chain(self.ods_html.values_mut())
    }

    fn end_page(&mut self) -> Result<()> {
        (self.page, self.by_line) = (None, None);
        let listed = self.listing().end_page();
        written(listed.and(self.pages().try_for_each(HtmlPage::end_page)))
    }

    /// Whether the listing and the HTML pages show this output object.
    fn shows(&self, name: &str, label: &str) -> (bool, bool) {
        let chosen = self.selection.shows(name, label);
        let has_html = self.html.is_some() || !self.ods_html.is_empty();
        (
            chosen && self.lists && self.listing_selection.shows(name, label),
            chosen && has_html && self.html_selection.shows(name, label),
        )
    }
}

impl Session {
    /// Sends a result to the open destinations, under the titles in force.
    pub fn print(&self, table: &ResultTable) -> Result<()> {
        if self.output.borrow().traces {
            let rule = "-------------";
            self.log_line(&format!(
                "\nOutput Added:\n{rule}\nName:       {}\nLabel:      {}\n{rule}",
                table.name, table.label
            ));
        }
        for capture in &mut self.output.borrow_mut().captures {
            if capture.wants(&table.name, &table.label) {
                capture.add(table);
            }
        }
        let (in_listing, in_html) = self.output.borrow().shows(&table.name, &table.label);
        if !in_listing && !in_html {
            return Ok(());
        }
        let grid = self.grid(table)?;
        let by = table
            .by
            .as_ref()
            .map(|by| self.by_texts(by))
            .transpose()?
            .unwrap_or_default();
        self.open_page(&by, in_listing, in_html)?;
        let mut output = self.output.borrow_mut();
        let line = Some(cells::by_line(&by)).filter(|line| !line.is_empty() && self.flag("BYLINE"));
        let previous = std::mem::replace(&mut output.by_line, line.clone());
        let line = line.filter(|line| previous.as_ref() != Some(line));
        if in_listing {
            let listing = output.listing();
            written(
                line.iter()
                    .try_for_each(|line| listing.by_line(line))
                    .and_then(|()| listing.table(&grid)),
            )?;
        }
        for page in output.pages().filter(|_| in_html) {
            written(
                line.iter()
                    .try_for_each(|line| page.paragraph("byline", line))
                    .and_then(|()| page.table(&grid)),
            )?;
        }
        Ok(())
    }

    /// A line of plain text among the results, as FILE PRINT writes.
    pub fn print_line(&self, line: &[u8]) -> Result<()> {
        let (in_listing, in_html) = self.output.borrow().shows("FilePrint", "FilePrint");
        self.open_page(&[], in_listing, in_html)?;
        let line = String::from_utf8_lossy(line);
        let mut output = self.output.borrow_mut();
        if in_listing {
            written(output.listing().line(&line))?;
        }
        written(
            output
                .pages()
                .filter(|_| in_html)
                .try_for_each(|page| page.line(&line)),
        )
    }

    /// Puts a line such as "The MEANS Procedure" under the titles of this step's pages.
    pub fn set_procedure_title(&self, title: impl Into<String>) {
        self.output.borrow_mut().procedure_title = Some(title.into());
    }

    /// Makes the next result start a page, with its titles.
    pub fn new_page(&self) -> Result<()> {
        self.output.borrow_mut().end_page()
    }

    /// The lines in force, from the first; an empty one is a gap.
    pub fn titles(&self) -> Vec<String> {
        self.output.borrow().titles.clone()
    }

    pub fn footnotes(&self) -> Vec<String> {
        self.output.borrow().footnotes.clone()
    }

    fn open_page(&self, by: &[cells::ByText], in_listing: bool, in_html: bool) -> Result<()> {
        let mut output = self.output.borrow_mut();
        let filled = |lines: &[String]| {
            lines
                .iter()
                .map(|line| cells::with_by_values(line, by))
                .collect()
        };
        let page = PageText {
            titles: filled(&output.titles),
            procedure: output
                .procedure_title
                .clone()
                .filter(|_| output.names_procedures),
            footnotes: filled(&output.footnotes),
        };
        if output.page.as_ref() != Some(&page) {
            output.end_page()?;
        }
        if in_listing && !output.listing().has_open_page() {
            let date = self.flag("DATE").then(|| {
                chrono::Local::now()
                    .format("%H:%M %A, %B %-d, %Y")
                    .to_string()
            });
            let number = self.flag("NUMBER").then(|| output.next_page.to_string());
            let corner = date
                .into_iter()
                .chain(number)
                .collect::<Vec<_>>()
                .join("   ");
            output.next_page += 1;
            let layout = PageLayout {
                line_size: self.line_size(),
                center: self.flag("CENTER"),
            };
            written(output.listing().start_page(&page, layout, &corner))?;
        }
        for html in output
            .pages()
            .filter(|html| in_html && !html.has_open_page())
        {
            written(html.start_page(&page))?;
        }
        output.page = Some(page);
        Ok(())
    }

    pub(crate) fn redirect_listing(&self, out: Option<Box<dyn Write>>) -> Result<()> {
        self.new_page()?;
        self.output.borrow_mut().redirected = out.map(|out| Listing::new(buffered(out)));
        Ok(())
    }

    /// Closes the destination's page, and starts another if there is a file for it.
    pub(crate) fn redirect_html(
        &self,
        destination: String,
        out: Option<Box<dyn Write>>,
    ) -> Result<()> {
        let pages = &mut self.output.borrow_mut().ods_html;
        written(
            pages
                .shift_remove(&destination)
                .map_or(Ok(()), HtmlPage::finish),
        )?;
        if let Some(out) = out {
            pages.insert(
                destination,
                HtmlPage::start(buffered(out)).map_err(write_error)?,
            );
        }
        Ok(())
    }

    pub(crate) fn close_ods_html(&self) -> Result<()> {
        let pages = std::mem::take(&mut self.output.borrow_mut().ods_html);
        pages
            .into_values()
            .try_for_each(|page| written(page.finish()))
    }

    /// Sends on what a step has printed so far.
    pub(crate) fn flush_output(&self) -> Result<()> {
        let mut output = self.output.borrow_mut();
        let listed = output.listing().flush();
        written(listed.and(output.pages().try_for_each(HtmlPage::flush)))
    }

    /// Returns the procedure title of the step that this one runs inside.
    pub(crate) fn begin_step_output(&self) -> Option<String> {
        self.output.borrow_mut().procedure_title.take()
    }

    pub(crate) fn end_step_output(&self, outer_title: Option<String>) -> Result<()> {
        self.output.borrow_mut().procedure_title = outer_title;
        self.new_page()
    }

    pub(crate) fn end_procedure_output(&self) -> Result<()> {
        {
            let output = &mut *self.output.borrow_mut();
            for selection in [
                &mut output.selection,
                &mut output.listing_selection,
                &mut output.html_selection,
            ] {
                selection.expire();
            }
        }
        self.write_captures(false)
    }

    pub(crate) fn close_output(&self) -> Result<()> {
        self.redirect_listing(None)?;
        self.close_ods_html()?;
        let html = self.output.borrow_mut().html.take();
        written(html.map_or(Ok(()), HtmlPage::finish))
    }
}

fn buffered(out: Box<dyn Write>) -> Box<dyn Write> {
    Box::new(BufWriter::new(out))
}

/// A reader that has left, as `head` does, does not stop the job.
fn written(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(write_error(cause)),
        _ => Ok(()),
    }
}

fn write_error(cause: io::Error) -> Error {
    Error::io("write", "the results".as_ref(), cause)
}
