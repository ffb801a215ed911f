//! The macro processor, and the parser of each language.

use caslet_syntax::ds2::{BlockKind, Definitions, ending_of, key_of, parse_block, translate};
use caslet_syntax::sql::Dialect;
use caslet_syntax::{PlainText, Statement, Statements, casl, data_step, fcmp, sql};

use crate::accepted;
use crate::host::Confined;

pub fn macros(input: &[u8]) {
    let host = Confined::new(input);
    host.macros.submit("input", input);
    host.read_all(&mut host.macros.statements(&host));
}

/// The next statement that can be scanned.
fn next(source: &mut PlainText) -> Option<Statement> {
    std::iter::repeat_with(|| source.next_statement()).find_map(accepted)?
}

/// PROC FCMP's routines too, which hold the same statements.
pub fn data_step(input: &[u8]) {
    let mut source = PlainText::new(input);
    while let Some(header) = next(&mut source) {
        if header.starts_with("function") || header.starts_with("subroutine") {
            accepted(fcmp::parse_routine(&header, &mut source));
        } else if header.starts_with("data") {
            accepted(data_step::parse_data_step(&header, &mut source).step);
        }
    }
}

/// Up to the DATA steps that a program is translated into.
pub fn ds2(input: &[u8]) {
    let (mut source, mut definitions) = (PlainText::new(input), Definitions::new());
    while let Some(header) = next(&mut source) {
        let Some(ending) = ending_of(&header) else {
            continue;
        };
        let statements: Vec<_> = std::iter::from_fn(|| next(&mut source))
            .take_while(|statement| !statement.starts_with(ending))
            .collect();
        match accepted(parse_block(&header, &statements)) {
            Some(block) if block.kind == BlockKind::Data => {
                accepted(translate(&block, &definitions));
            }
            Some(block) => {
                definitions.insert((block.kind, key_of(&block.tables[0].name)), block);
            }
            None => {}
        }
    }
}

pub fn proc_sql(input: &[u8]) {
    statements_in(Dialect::ProcSql, input);
}

pub fn fedsql(input: &[u8]) {
    statements_in(Dialect::FedSql, input);
}

fn statements_in(dialect: Dialect, input: &[u8]) {
    let mut source = PlainText::new(input);
    while let Some(statement) = next(&mut source) {
        accepted(sql::parse(statement.cursor(), dialect));
    }
}

pub fn casl(input: &[u8]) {
    let mut source = PlainText::new(input);
    loop {
        let group = casl::parse_group(&mut source);
        accepted(group.statements);
        if !group.has_next && next(&mut source).is_none() {
            return;
        }
    }
}
