//! Macro text, compiled once into a flat list of operations.

use std::sync::Arc;

use caslet_values::Span;

use crate::source::Char;

/// The name of a macro, a variable or a label, in upper case.
pub(super) type Name = Arc<str>;

#[derive(Debug, Default)]
pub(super) struct Code {
    pub ops: Vec<Op>,
    pub labels: Vec<(Name, usize)>,
    /// Whether its text is what its spans cover, rather than a value that was resolved there.
    pub verbatim: bool,
}

#[derive(Debug)]
pub(super) struct Op {
    pub kind: Kind,
    pub span: Span,
    /// Whether it stands in double quotes, where an apostrophe in its result hides nothing.
    pub quoted: bool,
}

/// A name as written, or text that resolves to one.
#[derive(Debug)]
pub(super) enum Named {
    Fixed(Name),
    Computed(Code),
}

#[derive(Debug)]
pub(super) enum Kind {
    /// Holds a semicolon only as its last character, so that the text after a step waits for the step.
    Text(Vec<Char>),
    /// Blanks beside a macro statement. They separate generated text, but never start or end it.
    Gap,
    /// A variable's name, and the reference as written.
    Variable(Name, Vec<Char>),
    /// A reference that starts with `&&`.
    Indirect(Vec<Char>),
    /// A macro's name, and the name as written.
    Call(Named, Vec<Char>),
    /// The parentheses after a call: its arguments, or plain text if the macro takes none.
    Arguments {
        inside: Code,
        spaced: bool,
    },
    Function(Function, Code),
    Let(Named, Code),
    Directive(Directive, Code),
    Define(Named, Arc<Definition>),
    /// Goes to `otherwise` unless the condition holds.
    Branch {
        test: Test,
        condition: Code,
        otherwise: usize,
    },
    Jump(usize),
    LoopStart(Box<Loop>),
    /// Advances the loop that the operation at this place started.
    LoopNext(usize),
    Goto(Named),
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    If,
    While,
    Until,
}

#[derive(Debug)]
pub(super) struct Loop {
    pub variable: Named,
    pub from: Code,
    pub to: Code,
    pub by: Option<Code>,
    pub exit: usize,
}

/// A statement whose text is resolved first, and read afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Directive {
    Put,
    Global,
    Local,
    Symdel,
    Sysmacdelete,
    Syscall,
    Sysexec,
    Abort,
    Unsupported(&'static str),
}

impl Directive {
    pub fn named(name: &str) -> Option<Self> {
        const UNSUPPORTED: [&str; 7] = [
            "COPY",
            "DISPLAY",
            "INPUT",
            "SYSLPUT",
            "SYSMSTORECLEAR",
            "SYSRPUT",
            "WINDOW",
        ];
        Some(match name {
            "PUT" => Self::Put,
            "GLOBAL" => Self::Global,
            "LOCAL" => Self::Local,
            "SYMDEL" => Self::Symdel,
            "SYSMACDELETE" => Self::Sysmacdelete,
            "SYSCALL" => Self::Syscall,
            "SYSEXEC" => Self::Sysexec,
            "ABORT" => Self::Abort,
            _ => Self::Unsupported(UNSUPPORTED.into_iter().find(|&known| known == name)?),
        })
    }
}

/// How much of a function's result is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Masking {
    Nothing,
    /// All that has a meaning, except references and calls.
    Specials,
    Everything,
}

/// How the text between a function's parentheses is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    Usual,
    /// `%` marks a lone quotation mark, parenthesis or percent sign.
    Marked,
    /// As `Marked`, and nothing is resolved.
    Unresolved,
    /// Quotation marks are ordinary characters.
    Blind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Identity,
    Superq,
    Eval,
    Sysevalf,
    Sysfunc,
    Index,
    Length,
    Scan,
    Substr,
    Upcase,
    Symexist,
    Symglobl,
    Symlocal,
    Sysget,
    Sysmacexec,
    Sysmacexist,
    Sysmexecdepth,
    Sysmexecname,
    Sysprod,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Function {
    pub name: &'static str,
    pub operation: Operation,
    pub reading: Reading,
    pub masking: Masking,
}

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        use Masking::{Everything, Nothing, Specials};
        use Operation::*;
        use Reading::{Blind, Marked, Unresolved, Usual};
        const ALL: &[(&str, Operation, Reading, Masking)] = &[
            ("STR", Identity, Marked, Specials),
            ("NRSTR", Identity, Unresolved, Everything),
            ("QUOTE", Identity, Marked, Specials),
            ("NRQUOTE", Identity, Marked, Everything),
            ("BQUOTE", Identity, Blind, Specials),
            ("NRBQUOTE", Identity, Blind, Everything),
            ("UNQUOTE", Identity, Usual, Nothing),
            ("SUPERQ", Superq, Usual, Everything),
            ("EVAL", Eval, Usual, Nothing),
            ("SYSEVALF", Sysevalf, Usual, Nothing),
            ("SYSFUNC", Sysfunc, Usual, Nothing),
            ("QSYSFUNC", Sysfunc, Usual, Everything),
            ("INDEX", Index, Usual, Nothing),
            ("LENGTH", Length, Usual, Nothing),
            ("SCAN", Scan, Usual, Nothing),
            ("QSCAN", Scan, Usual, Everything),
            ("SUBSTR", Substr, Usual, Nothing),
            ("QSUBSTR", Substr, Usual, Everything),
            ("UPCASE", Upcase, Usual, Nothing),
            ("QUPCASE", Upcase, Usual, Everything),
            ("SYMEXIST", Symexist, Usual, Nothing),
            ("SYMGLOBL", Symglobl, Usual, Nothing),
            ("SYMLOCAL", Symlocal, Usual, Nothing),
            ("SYSGET", Sysget, Usual, Nothing),
            ("SYSMACEXEC", Sysmacexec, Usual, Nothing),
            ("SYSMACEXIST", Sysmacexist, Usual, Nothing),
            ("SYSMEXECDEPTH", Sysmexecdepth, Usual, Nothing),
            ("SYSMEXECNAME", Sysmexecname, Usual, Nothing),
            ("SYSPROD", Sysprod, Usual, Nothing),
        ];
        let &(name, operation, reading, masking) = ALL.iter().find(|entry| entry.0 == name)?;
        Some(Self {
            name,
            operation,
            reading,
            masking,
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Definition {
    /// `None` without a parenthesized list.
    pub parameters: Option<Vec<Parameter>>,
    pub parmbuff: bool,
    pub stored: bool,
    /// SECURE: the log shows nothing of what it does.
    pub is_secure: bool,
    /// MINOPERATOR or NOMINOPERATOR, which override the system option.
    pub in_operator: Option<bool>,
    pub in_delimiter: Option<u8>,
    pub body: Arc<Code>,
    /// The source that holds the definition.
    pub source: u32,
}

#[derive(Debug)]
pub(super) struct Parameter {
    pub name: Name,
    /// A keyword parameter's default. Its references resolve each time that the parameter is used.
    pub default: Option<Vec<Char>>,
}

impl Code {
    /// The text, when there is nothing in it to resolve.
    pub fn constant(&self) -> Option<Vec<Char>> {
        let mut all = Vec::new();
        for op in &self.ops {
            let Kind::Text(text) = &op.kind else {
                return None;
            };
            all.extend_from_slice(text);
        }
        Some(all)
    }
}
