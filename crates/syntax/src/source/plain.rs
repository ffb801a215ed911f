//! Statements from text in which `&` and `%` mean nothing.

use std::sync::Arc;

use caslet_values::{Error, Result, Span};

use super::{Char, Fed, Gatherer, SourceMap, bytes_of, raw};
use crate::{DataLines, Statement, Statements};

/// Code that the macro processor does not see, such as an action's parameter.
pub struct PlainText {
    sources: SourceMap,
    text: Arc<[Char]>,
    source: u32,
    place: usize,
    /// The span that all tokens take, when the text stands inside another program.
    origin: Option<Span>,
    gatherer: Gatherer,
    pushed_back: Vec<Statement>,
}

impl PlainText {
    /// Spans point into `text`, and [`Self::sources`] locates them.
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        let mut sources = SourceMap::default();
        let (source, text) = sources.add("text", text.as_ref(), 0);
        Self {
            sources,
            text,
            source,
            place: 0,
            origin: None,
            gatherer: Gatherer::default(),
            pushed_back: Vec::new(),
        }
    }

    /// Gives every token the span `origin`, for text whose errors a session will place.
    pub fn within(text: impl AsRef<[u8]>, origin: Span) -> Self {
        Self {
            origin: Some(origin),
            ..Self::new(text)
        }
    }

    pub fn sources(&self) -> &SourceMap {
        &self.sources
    }
}

impl Statements for PlainText {
    fn next_statement(&mut self) -> Result<Option<Statement>> {
        if let Some(statement) = self.pushed_back.pop() {
            return Ok(Some(statement));
        }
        let here = Span {
            source: self.source,
            start: self.place as u32,
            end: self.text.len() as u32,
        };
        let rest = &self.text[self.place..];
        let (taken, fed) = self.gatherer.feed(
            rest,
            self.origin.unwrap_or(here),
            self.origin.is_none(),
            false,
        );
        self.place += taken;
        if fed == Fed::Statement {
            self.gatherer.take_statement().map(Some)
        } else {
            self.gatherer.finish()
        }
    }

    fn push_back(&mut self, statement: Statement) {
        self.pushed_back.push(statement);
    }

    fn data_lines(&mut self, four_semicolons: bool) -> Result<DataLines> {
        let first_line = self.text[..self.place]
            .iter()
            .filter(|letter| letter.is(b'\n'))
            .count() as u32
            + 2;
        let (lines, place) = raw::data_lines(&self.text, self.place, four_semicolons);
        self.place = place;
        Ok(DataLines { lines, first_line })
    }

    fn text_until(&mut self, keyword: &str) -> Result<Vec<u8>> {
        let rest = &self.text[self.place..];
        let (length, taken) = raw::block_length(rest, keyword)?;
        self.place += taken;
        Ok(bytes_of(&rest[..length]))
    }
}

/// The tokens of one statement or expression, such as a WHERE clause held in a string. They locate nowhere.
pub fn tokenize(text: impl AsRef<[u8]>) -> Result<Statement> {
    let mut statements = PlainText::within(text, Span::default());
    let first = statements.next_statement()?;
    while let Some(extra) = statements.next_statement()? {
        if !extra.tokens.is_empty() {
            return Err(Error::user(
                "Syntax error: a semicolon stands in the middle of the text.",
            ));
        }
    }
    Ok(first.unwrap_or(Statement {
        tokens: Vec::new(),
        end: Span::default(),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Suffix, TokenKind};

    fn statements(text: impl AsRef<[u8]>) -> Vec<String> {
        let mut source = PlainText::new(text);
        std::iter::from_fn(|| source.next_statement().unwrap())
            .map(|statement| {
                statement
                    .tokens
                    .iter()
                    .map(|token| &*token.text)
                    .collect::<Vec<_>>()
                    .join("|")
            })
            .collect()
    }

    fn kinds(text: &str) -> Vec<TokenKind> {
        tokenize(text)
            .unwrap()
            .tokens
            .into_iter()
            .map(|token| token.kind)
            .collect()
    }

    #[test]
    fn comments_never_arrive() {
        let text = "* it's; a/* ; ' */b; comment don't; comment = 2*3; x='/* ; */'; run";
        assert_eq!(
            statements(text),
            ["a|b", "comment|=|2|*|3", "x|=|'/* ; */'", "run"]
        );
    }

    #[test]
    fn numbers_and_symbols_split_as_in_sas() {
        assert_eq!(
            statements("comma10.2 .a 1.e2 2020q1 x**-1 a^=:b¬=c"),
            ["comma10|.2|.|a|1.e2|2020|q1|x|**|-|1|a|^=|:|b|¬=|c"]
        );
        assert_eq!(
            kinds("0Fx 1e-2 .5"),
            [15.0, 0.01, 0.5].map(TokenKind::Number)
        );
    }

    #[test]
    fn literals_are_decoded() {
        let quoted = |bytes: &[u8], suffix| TokenKind::Quoted(bytes.to_vec(), suffix);
        assert_eq!(
            kinds("'it''s' '0A,ff'x \"1jan60\"D 'a b'n 'a'and"),
            [
                quoted(b"it's", Suffix::None),
                quoted(b"\n\xFF", Suffix::Hex),
                quoted(b"1jan60", Suffix::Date),
                TokenKind::NameLiteral("a b".into()),
                quoted(b"a", Suffix::None),
                TokenKind::Word
            ]
        );
        assert!(tokenize("'0G'x").is_err());
        assert!(tokenize("x='open").is_err());
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> = "\u{FEFF}a b;\r\nc;"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let saved: [&[u8]; 4] = [
            b"\xEF\xBB\xBFa\tb;\r\nc;\x1A",
            b"a\xC2\xA0b;\r\xC2\xA0* x;c;",
            b"a\xA0b;c;",
            &utf16,
        ];
        for text in saved {
            assert_eq!(statements(text), ["a|b", "c"]);
        }
    }

    #[test]
    fn spans_locate_their_line_and_column() {
        let mut source = PlainText::new("a;\r\n  é /* c */ bad;");
        source.next_statement().unwrap();
        let span = source.next_statement().unwrap().unwrap().tokens[1].span;
        let place = source.sources().locate(span).unwrap();
        assert_eq!(
            (place.line, place.column, place.width, &*place.text),
            (2, 13, 3, "  é /* c */ bad;")
        );
    }

    #[test]
    fn data_lines_and_blocks_are_left_as_they_are() {
        let mut source = PlainText::new(
            "cards; \n1 it's\n\nrun;\ncards4;\na;b\n;;;;\nsource; x'; y endsource ; z;",
        );
        source.next_statement().unwrap();
        assert_eq!(
            source.data_lines(false).unwrap(),
            DataLines {
                lines: vec![b"1 it's".into(), vec![]],
                first_line: 2
            }
        );
        assert!(source.next_statement().unwrap().unwrap().starts_with("run"));
        source.next_statement().unwrap();
        assert_eq!(source.data_lines(true).unwrap().lines, [b"a;b"]);
        assert!(
            source
                .next_statement()
                .unwrap()
                .unwrap()
                .starts_with("source")
        );
        assert_eq!(source.text_until("endsource").unwrap(), b" x'; y ");
        assert!(source.next_statement().unwrap().unwrap().starts_with("z"));
    }
}
