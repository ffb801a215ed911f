//! The Tab key at the prompt: paths inside quotation marks, and elsewhere the names that the session knows.

use caslet_session::Session;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

pub struct Completion<'a> {
    session: &'a Session,
    paths: FilenameCompleter,
}

impl<'a> Completion<'a> {
    pub fn new(session: &'a Session) -> Self {
        let paths = FilenameCompleter::new();
        Self { session, paths }
    }
}

fn is_in_quotes(text: &str) -> bool {
    let open = text.chars().fold(None, |open, letter| match open {
        Some(mark) if mark == letter => None,
        None if matches!(letter, '\'' | '"') => Some(letter),
        open => open,
    });
    open.is_some()
}

impl Completer for Completion<'_> {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        place: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        if is_in_quotes(&line[..place]) {
            return self.paths.complete_path(line, place);
        }
        let (start, names) = self.session.completions(&line[..place]);
        let pair = |name: String| Pair {
            display: name.clone(),
            replacement: name,
        };
        Ok((start, names.into_iter().map(pair).collect()))
    }
}

impl Hinter for Completion<'_> {
    type Hint = String;
}

impl Highlighter for Completion<'_> {}

impl Validator for Completion<'_> {}

impl Helper for Completion<'_> {}
