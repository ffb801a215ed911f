//! PROC TRANSPOSE and RANK.

mod rank;
mod transpose;

use caslet_engine::transpose::By;
use caslet_syntax::Statement;
use caslet_syntax::common::{TableName, TableRef, VarList, parse_var_list};
use caslet_values::Result;

use crate::procs::{Input, ProcStep, Procedure, has_name};

pub const PROCEDURES: &[Procedure] = &[rank::PROCEDURE, transpose::PROCEDURE];

/// The variables of all statements with one of these keywords.
fn listed(statements: &[Statement], keywords: &str) -> Result<VarList> {
    let mut items = Vec::new();
    for statement in statements
        .iter()
        .filter(|statement| has_name(keywords, &statement.tokens[0].text))
    {
        let mut cursor = statement.cursor();
        cursor.advance();
        items.extend(parse_var_list(&mut cursor)?.items);
        cursor.expect_end()?;
    }
    Ok(VarList { items })
}

fn by(input: &Input) -> By {
    By {
        table_name: input.table.name(),
        keys: input.sort_keys(),
        not_sorted: input.not_sorted,
    }
}

fn output(step: &ProcStep<'_>) -> TableRef {
    step.options
        .table("OUT")
        .cloned()
        .unwrap_or_else(|| TableName::member(None, "_data_", step.header().span()).into())
}
