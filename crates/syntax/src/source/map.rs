//! The texts that a session has read, and the macro calls through which it read them.

use std::sync::Arc;

use caslet_values::Span;
use hashbrown::HashMap;

use super::{Char, bytes_of, chars_of};

#[derive(Debug)]
struct File {
    name: String,
    text: Arc<[Char]>,
    line_starts: Vec<u32>,
    /// How many lines of the same program came before this text.
    lines_before: u32,
}

#[derive(Debug)]
struct Source {
    file: Arc<File>,
    /// The macro whose definition is being run, and where it was called.
    call: Option<(Arc<str>, Span)>,
}

/// Where a span starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    /// How many characters of the line the span covers; at least 1.
    pub width: u32,
    /// The whole line.
    pub text: String,
    /// The macros that were running, innermost first.
    pub calls: Vec<MacroCall>,
}

/// A macro, and the place that called it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MacroCall {
    pub name: String,
    pub file: String,
    pub line: u32,
}

/// Source 0 is no place, so that `Span::default()` locates nowhere.
#[derive(Debug, Default)]
pub struct SourceMap {
    sources: Vec<Source>,
    expansions: HashMap<(u32, Arc<str>, Span), u32>,
}

impl SourceMap {
    /// Keeps a text, without its byte order mark and with `\n` line ends, and returns its source number.
    pub(crate) fn add(
        &mut self,
        name: &str,
        bytes: &[u8],
        lines_before: u32,
    ) -> (u32, Arc<[Char]>) {
        let text: Arc<[Char]> = chars_of(&normalized(bytes)).into();
        let file = File::new(name, &text, lines_before);
        self.sources.push(Source { file, call: None });
        (self.sources.len() as u32, text)
    }

    /// Adds lines to a text, and returns the whole.
    pub(crate) fn extend(&mut self, source: u32, bytes: &[u8]) -> Option<Arc<[Char]>> {
        let file = &mut self
            .sources
            .get_mut((source as usize).checked_sub(1)?)?
            .file;
        let text = [&*file.text, &chars_of(&normalized(bytes))].concat().into();
        *file = File::new(&file.name, &text, file.lines_before);
        Some(text)
    }

    /// The source number for the text of `source` as run by a call of the macro `name` at `site`.
    pub(crate) fn expansion(&mut self, source: u32, name: &Arc<str>, site: Span) -> u32 {
        let Some(file) = self.source(source).map(|found| Arc::clone(&found.file)) else {
            return 0;
        };
        *self
            .expansions
            .entry((source, Arc::clone(name), site))
            .or_insert_with(|| {
                self.sources.push(Source {
                    file,
                    call: Some((Arc::clone(name), site)),
                });
                self.sources.len() as u32
            })
    }

    pub fn locate(&self, span: Span) -> Option<Location> {
        let source = self.source(span.source)?;
        let file = &source.file;
        let line = file.line_of(span.start);
        let line_start = file.line_starts[line as usize - 1] as usize;
        let line_end = file
            .line_starts
            .get(line as usize)
            .map_or(file.text.len(), |&next| next as usize - 1);
        let start = (span.start as usize).min(line_end);
        let text = |from: usize, to: usize| {
            String::from_utf8_lossy(&bytes_of(&file.text[from..to])).into_owned()
        };
        let sites = std::iter::successors(source.call.as_ref(), |(_, site)| {
            self.source(site.source)?.call.as_ref()
        });
        let calls = sites.filter_map(|(name, site)| {
            let caller = &self.source(site.source)?.file;
            Some(MacroCall {
                name: name.to_string(),
                file: caller.name.clone(),
                line: caller.lines_before + caller.line_of(site.start),
            })
        });
        Some(Location {
            file: file.name.clone(),
            line: file.lines_before + line,
            column: text(line_start, start).chars().count() as u32 + 1,
            width: text(start, (span.end as usize).clamp(start, line_end))
                .chars()
                .count()
                .max(1) as u32,
            text: text(line_start, line_end),
            calls: calls.collect(),
        })
    }

    /// The text that a span covers.
    pub(crate) fn text(&self, span: Span) -> &[Char] {
        let text = self
            .source(span.source)
            .and_then(|source| source.file.text.get(span.start as usize..span.end as usize));
        text.unwrap_or_default()
    }

    fn source(&self, number: u32) -> Option<&Source> {
        self.sources.get((number as usize).checked_sub(1)?)
    }
}

impl File {
    fn new(name: &str, text: &Arc<[Char]>, lines_before: u32) -> Arc<Self> {
        let ends = text
            .iter()
            .enumerate()
            .filter(|(_, letter)| letter.is(b'\n'));
        Arc::new(Self {
            name: name.to_owned(),
            text: Arc::clone(text),
            line_starts: std::iter::once(0)
                .chain(ends.map(|(place, _)| place as u32 + 1))
                .collect(),
            lines_before,
        })
    }

    fn line_of(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }
}

fn normalized(bytes: &[u8]) -> Vec<u8> {
    const DOS_END_OF_FILE: &[u8] = b"\x1A";
    let decoded =
        encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding.decode(bytes).0);
    let bytes = decoded.as_deref().map_or(bytes, str::as_bytes);
    let bytes = bytes.strip_suffix(DOS_END_OF_FILE).unwrap_or(bytes);
    let mut text = Vec::with_capacity(bytes.len());
    for (place, &byte) in bytes.iter().enumerate() {
        match byte {
            b'\r' if bytes.get(place + 1) == Some(&b'\n') => {}
            b'\r' => text.push(b'\n'),
            _ => text.push(byte),
        }
    }
    text
}
