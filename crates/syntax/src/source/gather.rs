//! Collects text, from files and macros alike, into one statement at a time, and drops comments.

use caslet_values::{Error, Result, Span};

use super::{Char, scanner};
use crate::Statement;

const MAX_STATEMENT_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Code,
    /// Inside the literal that this quotation mark opened.
    Quoted(Char),
    BlockComment,
    CommentStatement,
}

/// Where the gathered text from `offset` on came from.
#[derive(Clone, Copy, Debug)]
struct Origin {
    offset: usize,
    span: Span,
    /// Whether the text is the span's own, rather than what a reference there resolved to.
    verbatim: bool,
}

/// Why [`Gatherer::feed`] stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fed {
    All,
    /// It read the statement's semicolon.
    Statement,
    /// A `&` or `%` for the macro processor comes next.
    Trigger,
}

#[derive(Debug, Default)]
pub(crate) struct Gatherer {
    text: Vec<u8>,
    origins: Vec<Origin>,
    state: State,
    /// Where the open literal or comment began.
    opened: Span,
    end: Span,
    taken: usize,
    /// Where a %INCLUDE statement starts in the text. It may stand in the middle of another statement.
    include: Option<usize>,
}

/// How much has been gathered: whole statements, then bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position(usize, usize);

impl Gatherer {
    /// Reads from the start of `text` and says how much it took. `origin` covers `text` if it is `verbatim`.
    pub fn feed(
        &mut self,
        text: &[Char],
        origin: Span,
        verbatim: bool,
        stop_at_triggers: bool,
    ) -> (usize, Fed) {
        let span_at = |place: usize| match origin.start + place as u32 {
            start if verbatim => Span {
                source: origin.source,
                start,
                end: start + 1,
            },
            _ => origin,
        };
        // The place in `text` that the newest origin accounts for next.
        let mut tracked = None;
        let mut place = 0;
        while let Some(&letter) = text.get(place) {
            let (here, byte, rest) = (place, letter.byte(), &text[place + 1..]);
            let next_is = |byte| rest.first().is_some_and(|next| next.is(byte));
            place += 1;
            let mut kept = byte;
            match self.state {
                State::BlockComment => {
                    if byte == b'*' && next_is(b'/') {
                        self.state = State::Code;
                        place += 1;
                    }
                    continue;
                }
                State::CommentStatement => {
                    if byte == b';' {
                        self.state = State::Code;
                    }
                    continue;
                }
                State::Code | State::Quoted(_)
                    if stop_at_triggers && is_trigger(letter, rest) && !self.is_in(b'\'') =>
                {
                    return (here, Fed::Trigger);
                }
                // A mark that macro quoting produced may be a lone one, so it cannot hide the statement's end.
                State::Quoted(mark) if !(mark.is_masked() && letter.is(b';')) => {
                    if byte == mark.byte() && letter.is_masked() && !mark.is_masked() {
                        self.text.push(byte);
                    } else if byte == mark.byte() {
                        self.state = State::Code;
                    } else if letter.is(b'\n') && verbatim {
                        continue;
                    }
                }
                State::Code | State::Quoted(_) => match byte {
                    b';' => {
                        self.state = State::Code;
                        self.end = span_at(here);
                        return (place, Fed::Statement);
                    }
                    b'\'' | b'"' => {
                        (self.state, self.opened) = (State::Quoted(letter), span_at(here))
                    }
                    b'/' if letter.is(b'/') && next_is(b'*') => {
                        (self.state, self.opened) = (State::BlockComment, span_at(here));
                        place += 1;
                        kept = b' ';
                    }
                    b'%' if names_include(rest) => self.include = Some(self.text.len()),
                    _ if self.text.is_empty()
                        && (byte == b'*' || is_comment_keyword(&text[here..])) =>
                    {
                        self.state = State::CommentStatement;
                        continue;
                    }
                    _ => {}
                },
            }
            if self.text.is_empty() {
                let blank = if kept == b' ' {
                    1
                } else {
                    scanner::blank_length(text[here..].iter().map(|c| c.byte()))
                };
                if blank > 0 {
                    place += blank - 1;
                    continue;
                }
            }
            if tracked != Some(here) {
                self.origins.push(Origin {
                    offset: self.text.len(),
                    span: span_at(here),
                    verbatim,
                });
            }
            tracked = Some(here + 1);
            self.text.push(kept);
        }
        (place, Fed::All)
    }

    /// Whether a literal that `mark` opened is being read.
    pub fn is_in(&self, mark: u8) -> bool {
        self.state == State::Quoted(Char::new(mark))
    }

    /// Whether it is between statements, and in no comment.
    pub fn is_idle(&self) -> bool {
        self.text.is_empty() && self.state == State::Code
    }

    pub fn in_comment_statement(&self) -> bool {
        self.state == State::CommentStatement
    }

    /// Where the block comment that is being read began.
    pub fn open_comment(&self) -> Option<Span> {
        (self.state == State::BlockComment).then_some(self.opened)
    }

    /// Drops a statement that has grown too long, as under a macro loop without end.
    pub fn check_length(&mut self) -> Result<()> {
        if self.text.len() <= MAX_STATEMENT_BYTES {
            return Ok(());
        }
        let start = self.span_of(0, 1);
        self.state = State::Code;
        self.take_text();
        let message = format!("A statement is longer than {MAX_STATEMENT_BYTES} bytes.");
        Err(Error::resource(message).at(start))
    }

    pub fn position(&self) -> Position {
        Position(self.taken, self.text.len())
    }

    pub fn retract_blank(&mut self) {
        self.text.pop_if(|last| *last == b' ');
        self.origins
            .pop_if(|origin| origin.offset == self.text.len());
    }

    /// Takes the %INCLUDE statement that ends the text, if there is one. What came before it stays.
    pub fn take_include(&mut self) -> Option<Result<Statement>> {
        let offset = self.include.take()?;
        let tokens = scanner::scan(&self.text[offset..], &|start, end| {
            self.span_of(offset + start, offset + end)
        });
        self.text.truncate(offset);
        self.origins.retain(|origin| origin.offset < offset);
        Some(tokens.map(|tokens| Statement {
            tokens,
            end: self.end,
        }))
    }

    /// Whether what is gathered so far can only be the start of a DATA or PROC statement.
    pub fn starts_step(&self) -> bool {
        let Some((word, [blank, rest @ ..])) = self.text.split_at_checked(4) else {
            return false;
        };
        (word.eq_ignore_ascii_case(b"data") || word.eq_ignore_ascii_case(b"proc"))
            && blank.is_ascii_whitespace()
            && rest
                .trim_ascii_start()
                .first()
                .is_none_or(|next| !b"=+([{".contains(next))
    }

    /// Where the byte that `search` picks in the gathered text came from.
    pub fn find(&self, search: fn(&[u8]) -> Option<usize>) -> Option<Span> {
        search(&self.text).map(|offset| self.span_of(offset, offset + 1))
    }

    /// The gathered text itself; gathering starts afresh.
    pub fn take_text(&mut self) -> Vec<u8> {
        self.taken += 1;
        self.include = None;
        self.origins.clear();
        std::mem::take(&mut self.text)
    }

    /// Scans the gathered text, and starts afresh.
    pub fn take_statement(&mut self) -> Result<Statement> {
        let tokens = scanner::scan(&self.text, &|start, end| self.span_of(start, end));
        self.take_text();
        Ok(Statement {
            tokens: tokens?,
            end: self.end,
        })
    }

    /// At the end of the input: the statement that lacks its semicolon, if there is one.
    pub fn finish(&mut self) -> Result<Option<Statement>> {
        let fault = match std::mem::take(&mut self.state) {
            State::Quoted(_) => "This quoted text has no closing quotation mark.",
            _ if self.text.is_empty() => return Ok(None),
            _ => {
                self.end = self.span_of(
                    self.text.trim_ascii_end().len().saturating_sub(1),
                    self.text.len(),
                );
                return self.take_statement().map(Some);
            }
        };
        let opened = std::mem::take(self).opened;
        Err(Error::user(fault).at(opened))
    }

    fn span_of(&self, start: usize, end: usize) -> Span {
        let at = |offset: usize| {
            let found = self.origins[..self
                .origins
                .partition_point(|origin| origin.offset <= offset)]
                .last();
            match found {
                Some(origin) if origin.verbatim => {
                    let start = origin.span.start + (offset - origin.offset) as u32;
                    Span {
                        source: origin.span.source,
                        start,
                        end: start + 1,
                    }
                }
                _ => found.map_or(Span::default(), |origin| origin.span),
            }
        };
        at(start).to(at(end.saturating_sub(1)))
    }
}

/// Whether `letter`, followed by `rest`, starts a macro variable reference, call, statement or comment.
pub(crate) fn is_trigger(letter: Char, rest: &[Char]) -> bool {
    let names = || {
        rest.iter()
            .find(|next| !next.is(b'&'))
            .is_some_and(|next| next.starts_name())
    };
    letter.is(b'&') && names()
        || letter.is(b'%') && (names() || rest.first().is_some_and(|next| next.is(b'*')))
}

/// %INCLUDE is a SAS statement, which passes through the macro processor as text.
pub(crate) fn is_include(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"INCLUDE") || name.eq_ignore_ascii_case(b"INC")
}

fn names_include(text: &[Char]) -> bool {
    is_include(
        &text
            .iter()
            .take_while(|letter| letter.continues_name())
            .map(|letter| letter.byte())
            .collect::<Vec<_>>(),
    )
}

/// COMMENT starts a comment, unless it is a variable that is being assigned.
fn is_comment_keyword(text: &[Char]) -> bool {
    let Some((word, rest)) = text.split_at_checked("comment".len()) else {
        return false;
    };
    word.iter()
        .map(|letter| letter.byte().to_ascii_lowercase())
        .eq(*b"comment")
        && rest
            .first()
            .is_some_and(|next| next.is_space() || next.is(b':'))
        && rest
            .iter()
            .find(|next| !next.is_space())
            .is_some_and(|next| !next.is(b'='))
}
