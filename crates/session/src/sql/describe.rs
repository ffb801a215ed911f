//! DESCRIBE, which writes a table's or a view's definition to the log.

use caslet_columns::Column;
use caslet_syntax::common::{Name, TableRef};
use caslet_syntax::sql::Member;
use caslet_values::{Error, Kind, MAX_VARCHAR_LENGTH, Result, single_quoted};

use super::constraints::{rule_names, rules_of};
use super::statements::Sql;

fn listed(names: &[Name]) -> String {
    names
        .iter()
        .map(|name| name.text.as_str())
        .collect::<Vec<_>>()
        .join(",")
}

fn definition(column: &Column) -> String {
    let is_plain = column.name.chars().enumerate().all(|(place, letter)| {
        letter.is_ascii_alphabetic() || letter == '_' || (place > 0 && letter.is_ascii_digit())
    });
    let name = if is_plain {
        column.name.clone()
    } else {
        single_quoted(&column.name) + "n"
    };
    let data_type = match (column.kind, column.length) {
        (Kind::Number, 8) => "num".to_owned(),
        (Kind::Number, length) => format!("num({length})"),
        (Kind::Char, length) => format!("char({length})"),
        (Kind::Varchar, MAX_VARCHAR_LENGTH) => "varchar(*)".to_owned(),
        (Kind::Varchar, length) => format!("varchar({length})"),
    };
    let modifiers = [
        column
            .format
            .as_ref()
            .map(|format| format!(" format={format}")),
        column
            .informat
            .as_ref()
            .map(|informat| format!(" informat={informat}")),
        column
            .label
            .as_ref()
            .map(|label| format!(" label={}", single_quoted(label))),
    ];
    format!(
        "   {name} {data_type}{}",
        modifiers.into_iter().flatten().collect::<String>()
    )
}

impl Sql<'_> {
    pub fn describe(&self, kind: Member, table: &TableRef) -> Result<()> {
        let (session, member) = (self.session, self.member(&table.name)?);
        let text = if kind == Member::View {
            let view = session
                .sql
                .views
                .borrow()
                .get(&(member.libref.clone(), member.name.to_uppercase()))
                .cloned();
            let view = view.ok_or_else(|| {
                Error::user(format!("{member} is not an SQL view.")).at(table.name.span)
            })?;
            session.note(format!("SQL view {member} is defined as:"));
            format!("        {};", view.text)
        } else {
            let opened = session.open_table(table)?;
            let (info, rules) = (opened.info(), rules_of(session, &member, opened.info()));
            session.note(format!("SQL table {member} was created like:"));
            let label = info
                .label
                .as_ref()
                .map(|label| format!("( label={} )", single_quoted(label)))
                .unwrap_or_default();
            let indexes = rules.all_indexes().into_iter().map(|index| {
                format!(
                    "\ncreate {}index {} on {member}({});",
                    if index.is_unique { "unique " } else { "" },
                    index.name,
                    listed(&index.columns)
                )
            });
            format!(
                "create table {member}{label}\n  (\n{}\n  );{}",
                info.columns
                    .iter()
                    .map(definition)
                    .collect::<Vec<_>>()
                    .join(",\n"),
                indexes.collect::<String>()
            )
        };
        [""].into_iter()
            .chain(text.lines())
            .chain([""])
            .for_each(|line| session.log_line(line));
        Ok(())
    }

    pub fn describe_constraints(&self, table: &TableRef) -> Result<()> {
        let target = self.target(table)?;
        let lines = target.rules.constraints.iter().map(|constraint| {
            format!(
                "\n{} {} {}",
                constraint.name.as_deref().unwrap_or_default(),
                rule_names(&constraint.rule).0,
                listed(&constraint.columns)
            )
            .trim_end()
            .to_owned()
        });
        self.session.note(match lines.collect::<String>() {
            none if none.is_empty() => {
                format!("SQL table {} has no integrity constraints.", target.member)
            }
            lines => format!(
                "SQL table {} has the following integrity constraints:{lines}",
                target.member
            ),
        });
        Ok(())
    }
}
