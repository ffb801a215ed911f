//! Compiles macro text: plain text, references, calls and functions here, and statements beside.

mod definition;
mod statement;

use caslet_values::{Error, Result, Span};
use hashbrown::HashSet;

use super::Awaited;
use super::code::{Code, Function, Kind, Masking, Named, Op, Operation, Reading};
use super::text::{is_word, mask, name_of, upper, word_length};
use crate::source::{Char, blank_length, chars_of, is_include, is_trigger};

const MAX_NESTING: usize = 500;

/// What ended a stretch of text. It has been consumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    EndOfText,
    Semicolon,
    Equals,
    Parenthesis,
    /// One of [`CLOSING_KEYWORDS`].
    Keyword(&'static str),
}

const CLOSING_KEYWORDS: [&str; 6] = ["THEN", "ELSE", "TO", "BY", "END", "MEND"];

/// What may end a stretch of text, besides a closing keyword.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Block,
    Statement,
    /// A statement in which `&=name` shows the name and its value.
    Put,
    /// The text after %THEN or %ELSE. Programs leave out its semicolon before the next macro statement.
    Action,
    /// The name before an equals sign.
    Target,
    Parenthesized(Reading),
}

pub(super) struct Compiler<'t> {
    text: &'t [Char],
    place: usize,
    origin: Span,
    /// Whether `text` is a source's own, with its comments and line ends, rather than a resolved value.
    verbatim: bool,
    /// Whether the text around the present construct is in double quotes.
    quoted: bool,
    in_definition: bool,
    /// Whether spans are places in `text`, rather than `origin`.
    exact: bool,
    /// Where the plain text that was added last ends.
    text_end: usize,
    nesting: usize,
    /// Parentheses that were found not to close, so that none is tried twice.
    unclosed: HashSet<usize>,
    /// Set when the text ended where more of it could have changed the outcome.
    awaited: Option<Awaited>,
}

impl<'t> Compiler<'t> {
    fn new(text: &'t [Char], origin: Span, verbatim: bool, quoted: bool) -> Self {
        Self {
            text,
            place: 0,
            origin,
            verbatim,
            quoted,
            in_definition: false,
            exact: verbatim,
            text_end: 0,
            nesting: 0,
            unclosed: HashSet::new(),
            awaited: None,
        }
    }

    /// Compiles text that a reference or a function at `origin` produced.
    pub fn value(text: &'t [Char], origin: Span, quoted: bool) -> Result<Code> {
        let mut compiler = Self::new(text, origin, false, quoted);
        let mut code = Code::default();
        match compiler.stretch(&mut code, Mode::Block)? {
            Stop::EndOfText => Ok(code),
            stop => Err(compiler.stray(stop)),
        }
    }

    /// Compiles the one construct at `place` in a source, and says where the source goes on, after an error too.
    /// It also says what more lines could add to the construct.
    pub fn construct(
        text: &'t [Char],
        source: u32,
        place: usize,
        quoted: bool,
    ) -> (Result<Code>, usize, Option<Awaited>) {
        let mut compiler = Self {
            place,
            ..Self::new(
                text,
                Span {
                    source,
                    start: 0,
                    end: 0,
                },
                true,
                quoted,
            )
        };
        let mut code = Code::default();
        let outcome = match compiler.trigger(&mut code, quoted) {
            Ok(None) => Ok(code),
            Ok(Some(stop)) => Err(compiler.stray(stop)),
            Err(error) => Err(error),
        };
        let awaited = match compiler.awaited {
            _ if compiler.rest().is_empty() => Some(Awaited::Rest),
            // Parentheses in a literal need not close.
            awaited => awaited.filter(|_| !quoted),
        };
        (outcome, compiler.place.max(place + 1), awaited)
    }

    /// Notes what may still come, if the text ends here.
    fn may_go_on(&mut self, with: Awaited) {
        if self.rest().is_empty() {
            self.awaited = self.awaited.max(Some(with));
        }
    }

    fn rest(&self) -> &'t [Char] {
        &self.text[self.place..]
    }

    fn at(&self, ahead: usize, byte: u8) -> bool {
        self.rest().get(ahead).is_some_and(|letter| letter.is(byte))
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.at(0, byte);
        self.place += usize::from(found);
        found
    }

    fn span_from(&self, start: usize) -> Span {
        if self.exact {
            Span {
                start: start as u32,
                end: self.place as u32,
                ..self.origin
            }
        } else {
            self.origin
        }
    }

    fn error(&self, start: usize, message: impl Into<String>) -> Error {
        Error::user(message).at(self.span_from(start))
    }

    fn push(&self, code: &mut Code, kind: Kind, start: usize) -> usize {
        code.verbatim = self.verbatim;
        code.ops.push(Op {
            kind,
            span: self.span_from(start),
            quoted: self.quoted,
        });
        code.ops.len() - 1
    }

    /// Adds one character, which stands for what was read since `start`.
    fn push_letter(&mut self, code: &mut Code, letter: Char, start: usize) {
        if let Some(Op {
            kind: Kind::Text(text),
            span,
            ..
        }) = code.ops.last_mut()
            && self.text_end == start
            && (!self.verbatim || span.start as usize + text.len() == start)
            && text.last().is_some_and(|last| last.byte() != b';')
        {
            text.push(letter);
            *span = span.to(self.span_from(start));
        } else {
            self.push(code, Kind::Text(vec![letter]), start);
        }
        self.text_end = self.place;
    }

    /// Skips one blank or comment.
    fn skip_blank(&mut self) -> bool {
        let length = match self.rest() {
            [slash, star, inside @ ..] if self.verbatim && slash.is(b'/') && star.is(b'*') => {
                let end = inside
                    .windows(2)
                    .position(|pair| pair[0].is(b'*') && pair[1].is(b'/'));
                end.map_or(inside.len() + 2, |length| length + 4)
            }
            [first, ..] if first.is_space() => 1,
            [first, ..] if self.verbatim && matches!(first.byte(), 0xC2 | 0xEF) => {
                blank_length(self.rest().iter().map(|letter| letter.byte()))
            }
            _ => 0,
        };
        self.place += length;
        length > 0
    }

    fn skip_blanks(&mut self) -> bool {
        let start = self.place;
        while self.skip_blank() {}
        self.place > start
    }

    /// Compiles text until something ends it.
    fn stretch(&mut self, code: &mut Code, mode: Mode) -> Result<Stop> {
        self.nested(|compiler| compiler.read_stretch(code, mode))
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            let error = Error::resource(format!(
                "Macro text is nested more than {MAX_NESTING} deep."
            ));
            let start = std::mem::replace(&mut self.place, self.text.len());
            return Err(error.at(self.span_from(start)));
        }
        let outer = self.quoted;
        self.nesting += 1;
        let outcome = super::with_stack(|| work(self));
        self.nesting -= 1;
        self.quoted = outer;
        outcome
    }

    fn read_stretch(&mut self, code: &mut Code, mode: Mode) -> Result<Stop> {
        let reading = if let Mode::Parenthesized(reading) = mode {
            reading
        } else {
            Reading::Usual
        };
        let marked = matches!(reading, Reading::Marked | Reading::Unresolved);
        let inherited = self.quoted && mode == Mode::Block;
        let mut open_quote = None;
        let mut depth = 0usize;
        let (mut statement_starts, mut in_comment_statement) = (true, false);
        while let Some(&letter) = self.rest().first() {
            let start = self.place;
            let next = self.rest().get(1).copied();
            self.quoted = inherited || open_quote.is_some();
            if !self.quoted && self.skip_blank() {
                let blank = if self.verbatim { Char::BLANK } else { letter };
                self.push_letter(code, blank, start);
                continue;
            }
            if marked
                && letter.is(b'%')
                && let Some(next) = next.filter(|next| b"'\"()%".contains(&next.byte()))
            {
                self.place += 2;
                self.push_letter(code, next.masked(), start);
                continue;
            }
            let hidden = open_quote == Some(b'\'');
            if !hidden && mode == Mode::Put && self.named_value(code) {
                continue;
            }
            if mode == Mode::Action && open_quote.is_none() && self.at_next_statement() {
                return Ok(Stop::Semicolon);
            }
            let is_live =
                !hidden && reading != Reading::Unresolved && !(marked && self.at(1, b'*'));
            if is_live && is_trigger(letter, &self.rest()[1..]) {
                match self.trigger(code, open_quote.is_some())? {
                    Some(stop) => return Ok(stop),
                    None => continue,
                }
            }
            self.place += 1;
            let byte = if letter.is_masked() {
                b' '
            } else {
                letter.byte()
            };
            match (open_quote, byte) {
                (Some(mark), _) if byte == mark => open_quote = None,
                (_, b'\n') if self.verbatim => continue,
                (Some(_), _) => {}
                (None, b'\'' | b'"') if reading == Reading::Blind || inherited => {}
                (None, b'\'' | b'"') if in_comment_statement && !self.closes_on_its_line(byte) => {}
                (None, b'\'' | b'"') => open_quote = Some(byte),
                (None, b';')
                    if matches!(
                        mode,
                        Mode::Statement | Mode::Put | Mode::Action | Mode::Target
                    ) =>
                {
                    return Ok(Stop::Semicolon);
                }
                (None, b'=') if mode == Mode::Target => return Ok(Stop::Equals),
                (None, b')') if depth == 0 && matches!(mode, Mode::Parenthesized(_)) => {
                    return Ok(Stop::Parenthesis);
                }
                (None, b')') => depth = depth.saturating_sub(1),
                (None, b'(') => depth += 1,
                (None, b'*') if statement_starts && mode == Mode::Block => {
                    in_comment_statement = true
                }
                _ => {}
            }
            statement_starts = open_quote.is_none() && byte == b';';
            in_comment_statement &= !statement_starts;
            // Quoting masks the apostrophes, which then no longer hide what is between them.
            self.push_letter(
                code,
                if hidden && marked {
                    letter.masked()
                } else {
                    letter
                },
                start,
            );
        }
        Ok(Stop::EndOfText)
    }

    /// Tells quoted text from the apostrophe of a word in a comment.
    fn closes_on_its_line(&self, mark: u8) -> bool {
        let after_word = self.place >= 2 && self.text[self.place - 2].continues_name();
        !after_word
            && self
                .rest()
                .iter()
                .take_while(|letter| !letter.is(b'\n'))
                .any(|letter| letter.is(mark))
    }

    /// `&=name`.
    fn named_value(&mut self, code: &mut Code) -> bool {
        if !(self.at(0, b'&')
            && self.at(1, b'=')
            && self.rest().get(2).is_some_and(|first| first.starts_name()))
        {
            return false;
        }
        let start = self.place;
        self.place += 2;
        let name = upper(self.word());
        self.eat(b'.');
        self.push(
            code,
            Kind::Text(chars_of(format!("{name}=").as_bytes())),
            start,
        );
        let written = chars_of(format!("&{name}").as_bytes());
        self.push(code, Kind::Variable(name.into(), written), start);
        true
    }

    fn word(&mut self) -> &'t [Char] {
        let word = &self.rest()[..word_length(self.rest())];
        self.place += word.len();
        word
    }

    /// Compiles what starts with `&` or `%`. In a literal that this stretch opened, nothing can end the stretch.
    fn trigger(&mut self, code: &mut Code, in_literal: bool) -> Result<Option<Stop>> {
        let start = self.place;
        if self.at(0, b'&') {
            self.reference(code);
            return Ok(None);
        }
        self.place += 1;
        let name = upper(self.word());
        let closing = CLOSING_KEYWORDS
            .into_iter()
            .find(|&keyword| keyword == name);
        let is_comment = name.is_empty() && self.at(0, b'*');
        if is_include(name.as_bytes()) || in_literal && (closing.is_some() || is_comment) {
            self.push(
                code,
                Kind::Text(self.text[start..self.place].to_vec()),
                start,
            );
        } else if let Some(keyword) = closing {
            return Ok(Some(Stop::Keyword(keyword)));
        } else if let Some(function) = Function::named(&name).filter(|_| !self.at(0, b'&')) {
            self.function(code, function, start)?;
        } else if is_comment || statement::is_keyword(&name) {
            self.statement(code, &name, start)?;
        } else if !self.label(code, &name) {
            self.call(code, start)?;
        }
        Ok(None)
    }

    fn reference(&mut self, code: &mut Code) {
        let start = self.place;
        let kind = if self.at(1, b'&') {
            let belongs =
                |letter: &&Char| letter.continues_name() || letter.is(b'&') || letter.is(b'.');
            self.place += self.rest().iter().take_while(belongs).count();
            Kind::Indirect(self.text[start..self.place].to_vec())
        } else {
            self.place += 1;
            let name = upper(self.word());
            self.eat(b'.');
            Kind::Variable(name.into(), self.text[start..self.place].to_vec())
        };
        self.push(code, kind, start);
    }

    fn label(&mut self, code: &mut Code, name: &str) -> bool {
        let after_name = self.place;
        self.skip_blanks();
        if !(self.in_definition && !self.quoted && self.eat(b':')) {
            self.place = after_name;
            return false;
        }
        self.gap_before(code, after_name);
        code.labels.push((name.into(), code.ops.len()));
        self.gap_after(code);
        true
    }

    fn call(&mut self, code: &mut Code, start: usize) -> Result<()> {
        self.place = start + 1;
        let name = self.name();
        self.push(
            code,
            Kind::Call(name, self.text[start + 1..self.place].to_vec()),
            start,
        );
        let after_name = self.place;
        let spaced = self.skip_blanks();
        self.may_go_on(Awaited::Arguments);
        let opening = self.place;
        if !self.unclosed.contains(&opening) && self.eat(b'(') {
            match self.parenthesized(Reading::Usual, start) {
                Ok(inside) => {
                    self.push(code, Kind::Arguments { inside, spaced }, opening);
                    return Ok(());
                }
                // In a literal, such as a LIKE pattern, this was probably never meant as a call.
                Err(_) if self.quoted && self.unclosed.len() < MAX_NESTING => {
                    self.unclosed.insert(opening);
                }
                Err(error) => return Err(error),
            }
        }
        self.place = after_name;
        Ok(())
    }

    /// A name, parts of which may be references.
    fn name(&mut self) -> Named {
        let mut parts = Code::default();
        loop {
            let start = self.place;
            if self.at(0, b'&') && is_trigger(self.rest()[0], &self.rest()[1..]) {
                self.reference(&mut parts);
            } else if let word @ [_, ..] = self.word() {
                self.push(&mut parts, Kind::Text(word.to_vec()), start);
            } else {
                return named(parts);
            }
        }
    }

    fn function(&mut self, code: &mut Code, function: Function, start: usize) -> Result<()> {
        let after_name = self.place;
        self.skip_blanks();
        self.may_go_on(Awaited::Arguments);
        let inside = if self.eat(b'(') {
            self.parenthesized(function.reading, start)?
        } else if function.operation == Operation::Sysmexecdepth {
            self.place = after_name;
            Code::default()
        } else {
            self.place = after_name;
            let message = format!(
                "Expected open parenthesis after macro function %{} not found.",
                function.name
            );
            return Err(self.error(start, message));
        };
        let is_quoting =
            function.operation == Operation::Identity && function.masking != Masking::Nothing;
        let kind = match inside.constant().filter(|_| is_quoting) {
            Some(mut text) => {
                mask(&mut text, function.masking);
                Kind::Text(text)
            }
            None => Kind::Function(function, inside),
        };
        self.push(code, kind, start);
        Ok(())
    }

    /// The text after an opening parenthesis, in the construct that began at `start`.
    fn parenthesized(&mut self, reading: Reading, start: usize) -> Result<Code> {
        let mut inside = Code::default();
        if self.stretch(&mut inside, Mode::Parenthesized(reading))? == Stop::Parenthesis {
            return Ok(inside);
        }
        Err(self
            .error(
                start,
                "Expected close parenthesis after macro invocation not found.",
            )
            .with_help(UNMATCHED_HELP))
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.at(0, b'%') && is_word(&self.rest()[1..=word_length(&self.rest()[1..])], keyword)
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        let found = self.at_keyword(keyword);
        self.place += if found { keyword.len() + 1 } else { 0 };
        found
    }

    /// The error for a closing keyword that closes nothing.
    fn stray(&self, stop: Stop) -> Error {
        let keyword = if let Stop::Keyword(keyword) = stop {
            keyword
        } else {
            "END"
        };
        let opener = match keyword {
            "THEN" | "ELSE" => "IF",
            "MEND" => "MACRO",
            _ => "DO",
        };
        let start = self.place.saturating_sub(keyword.len() + 1);
        self.error(
            start,
            format!("There is no matching %{opener} statement for the %{keyword}."),
        )
    }
}

const UNMATCHED_HELP: &str = "An unmatched quotation mark or parenthesis can cause this.";

/// Whether the macro language itself uses this name.
pub(super) fn is_reserved(name: &str) -> bool {
    is_include(name.as_bytes())
        || statement::is_keyword(name)
        || CLOSING_KEYWORDS.contains(&name)
        || Function::named(name).is_some()
}

fn named(code: Code) -> Named {
    match code.constant().map(|text| name_of(&text)) {
        Some(Ok(name)) => Named::Fixed(name),
        _ => Named::Computed(code),
    }
}
