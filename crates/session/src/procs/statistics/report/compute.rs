//! Compute blocks. They become one DATA step over the report's rows, in which column n is the variable `_Cn_`.

use std::fmt::Write;
use std::sync::Arc;

use caslet_columns::{Column, block_of_rows};
use caslet_engine::scan;
use caslet_store::{Library, MemoryLibrary, MemoryTable, TableInfo};
use caslet_syntax::common::source_text;
use caslet_syntax::data_step::parse_data_step;
use caslet_syntax::{Cursor, PlainText, Statement, Statements, Token, TokenKind};
use caslet_values::{Error, OwnedValue, Result, Span};

use super::Report;
use super::items::{Measure, Usage};
use super::rows::{Content, ReportColumn, ReportRow};
use crate::Session;

const LIBREF: &str = "_REPORT_";
/// SAS's longest line.
const LINE_LENGTH: usize = 256;

struct Translator<'a> {
    session: &'a Session,
    report: &'a Report,
    columns: &'a [ReportColumn],
}

impl Translator<'_> {
    /// The first column that has this item, by its name alone or as `name.statistic`.
    fn column_of(&self, name: &str, measure: Option<Measure>) -> Option<usize> {
        self.columns.iter().position(|column| {
            let is_it = |&item: &usize| {
                let item = &self.report.items[item];
                item.column.is_named(name) && item.usage != Usage::Across
            };
            column.stack.iter().any(is_it)
                && measure.is_none_or(
                    |wanted| matches!(column.content, Content::Measure(own, _) if own == wanted),
                )
        })
    }

    /// The text of some tokens, with each report item as its column's variable.
    fn expression(&self, mut tokens: &[Token]) -> String {
        let mut text = String::new();
        while let [first, rest @ ..] = tokens {
            let compound = match rest {
                [dot, statistic, ..] if dot.is(".") && !dot.spaced && !statistic.spaced => {
                    statistic.name().and_then(Measure::named)
                }
                _ => None,
            };
            // A name before a parenthesis is a function's, and one that a period ends is a format's.
            let is_other = compound.is_none()
                && rest.first().is_some_and(|next| {
                    next.is("(") || (next.text.starts_with('.') && !next.spaced)
                });
            let column = first
                .name()
                .filter(|_| !is_other)
                .and_then(|name| self.column_of(name, compound));
            text.push_str(if first.spaced { " " } else { "" });
            text.push_str(
                &column.map_or_else(|| first.text.clone(), |column| format!("_C{}_", column + 1)),
            );
            tokens = &rest[if column.is_some() && compound.is_some() {
                2
            } else {
                0
            }..];
        }
        text
    }

    /// A block's statements. As in SAS, its LINE statements run last, whatever conditions they stand under.
    fn block(&self, statements: &[Statement]) -> Result<String> {
        let (mut code, mut lines) = (String::new(), String::new());
        for statement in statements {
            let tokens = &statement.tokens;
            let starts = |place: usize| {
                place == 0
                    || ["then", "else", "otherwise", ")"]
                        .iter()
                        .any(|word| tokens[place - 1].is(word))
            };
            let is_line = |place: usize| {
                tokens[place].is("line") && tokens.get(place + 1).is_none_or(|next| !next.is("="))
            };
            let is_define = |place: usize| {
                tokens[place].is("call")
                    && tokens.get(place + 1).is_some_and(|next| next.is("define"))
            };
            let special = (0..tokens.len())
                .find(|&place| starts(place) && (is_line(place) || is_define(place)))
                .unwrap_or(tokens.len());
            _ = writeln!(code, "{};", self.expression(&tokens[..special]));
            let mut rest = Cursor::new(&tokens[special..], statement.end);
            if rest.eat("line") {
                lines += &self.line(&mut rest)?;
            } else if rest.rest().iter().any(|token| matches!(&token.kind, TokenKind::Quoted(text, _) if text.eq_ignore_ascii_case(b"format"))) {
                return Err(Error::unsupported("a format in CALL DEFINE").at(statement.span()));
            } else if !rest.at_end() {
                self.session.note_skipped("CALL DEFINE");
            }
        }
        Ok(code + &lines)
    }

    fn line(&self, cursor: &mut Cursor<'_>) -> Result<String> {
        let mut code = String::from("_LINE_ = ''; _AT_ = 1;");
        while !cursor.at_end() {
            let start = *cursor;
            let piece = if cursor.eat("@") || cursor.eat("+") {
                let (sign, from) = (if start.at("@") { "" } else { "_AT_ +" }, *cursor);
                if cursor.at("(") {
                    _ = cursor.parenthesized()?
                } else {
                    _ = cursor.advance()
                }
                _ = write!(
                    code,
                    "_AT_ = {sign} {};",
                    self.expression(cursor.since(&from))
                );
                continue;
            } else if cursor.eat_quoted().is_some() {
                source_text(cursor.since(&start))
            } else if let Some(count) = cursor.eat_number() {
                cursor.expect("*")?;
                let from = *cursor;
                cursor.quoted()?;
                format!("repeat({}, {count} - 1)", source_text(cursor.since(&from)))
            } else {
                cursor.name()?;
                if cursor.at(".")
                    && cursor
                        .peek_at(1)
                        .is_some_and(|next| !next.spaced && next.name().is_some())
                {
                    (0..2).for_each(|_| _ = cursor.advance());
                }
                let value = self.expression(cursor.since(&start));
                match cursor.format()? {
                    format if format.name == "$VARYING" => {
                        let from = *cursor;
                        cursor.name()?;
                        format!(
                            "substrn({value}, 1, {})",
                            self.expression(cursor.since(&from))
                        )
                    }
                    format => format!("put({value}, {format})"),
                }
            };
            _ = write!(
                code,
                "if 1 <= _AT_ <= {LINE_LENGTH} then substr(_LINE_, _AT_) = {piece} || substr(_LINE_ || repeat(' ', 32000), _AT_ + lengthc({piece})); _AT_ = _AT_ + lengthc({piece});"
            );
        }
        Ok(code + "_LINES_ = _LINES_ || trimn(_LINE_) || '0A'x;\n")
    }

    fn step(&self) -> Result<String> {
        let kept = (1..=self.columns.len())
            .map(|column| format!("_C{column}_ "))
            .collect::<String>();
        let mut code = format!(
            "data {LIBREF}.after(keep={kept} _LINES_ replace=yes); set {LIBREF}.before(firstobs=1 obs=max); retain; length _LINE_ ${LINE_LENGTH};\n"
        );
        // As in SAS, a row is filled from left to right, so a block finds the columns after its own still missing.
        let filled = |column: &ReportColumn| column.content != Content::Computed;
        for (n, _) in (1..).zip(self.columns).filter(|(_, column)| filled(column)) {
            _ = write!(code, "_P{n}_ = _C{n}_; call missing(_C{n}_);");
        }
        for (n, column) in (1..).zip(self.columns) {
            if filled(column) {
                _ = write!(code, "_C{n}_ = _P{n}_;");
            }
            for (_, block) in self
                .report
                .breaks
                .of_items
                .iter()
                .filter(|(item, _)| column.stack.contains(item))
            {
                code += &self.block(block)?;
            }
        }
        for (place, found) in self
            .report
            .breaks
            .all
            .iter()
            .enumerate()
            .filter(|(_, found)| !found.code.is_empty())
        {
            // The block sees the values that SUPPRESS hides.
            let hidden = || {
                (1..).zip(self.columns).filter(|(_, column)| matches!(column.content, Content::Key(key) if found.suppresses && key < found.depth))
            };
            let before: String = hidden()
                .map(|(n, _)| format!("_S{n}_ = _C{n}_; _C{n}_ = _V{n}_;"))
                .collect();
            let after: String = hidden()
                .map(|(n, _)| format!("if _C{n}_ = _V{n}_ then _C{n}_ = _S{n}_;"))
                .collect();
            _ = writeln!(
                code,
                "if _AT_BREAK_ = {place} then do; {before} {} {after} end;",
                self.block(&found.code)?
            );
        }
        Ok(code + "run;")
    }
}

impl Report {
    pub(super) fn compute(
        &self,
        session: &Session,
        columns: &[ReportColumn],
        rows: &mut [ReportRow],
        origin: Span,
    ) -> Result<()> {
        let mut statements = PlainText::within(
            Translator {
                session,
                report: self,
                columns,
            }
            .step()?,
            origin,
        );
        let header = statements
            .next_statement()?
            .ok_or_else(|| Error::internal("a report's step is empty"))?;
        let step = parse_data_step(&header, &mut statements).step?;
        let named = |letter| {
            (1..).zip(columns).map(move |(n, own)| Column {
                name: format!("_{letter}{n}_"),
                native: None,
                ..own.column.clone()
            })
        };
        let others = [
            Column::varchar("_LINES_"),
            Column::char("_BREAK_", 32),
            Column::number("_AT_BREAK_"),
        ];
        let described: Vec<Column> = named('C').chain(others).chain(named('V')).collect();
        let values = |row: &ReportRow| {
            let (name, place) = row.at_break.map_or(("", -1.0), |found| {
                (&self.breaks.all[found].name, found as f64)
            });
            row.shown
                .iter()
                .cloned()
                .chain(["".into(), name.into(), place.into()])
                .chain(row.values.iter().map(|(value, _)| value.clone()))
                .collect()
        };
        let block = block_of_rows(&described, &rows.iter().map(values).collect::<Vec<_>>())?;
        let library = Arc::new(MemoryLibrary::new(&session.engine.memory));
        library.insert(
            "before",
            MemoryTable::from_blocks(TableInfo::new(described), vec![block])?,
        );
        run_unseen(session, library.clone(), || {
            crate::data_step::run_parsed(session, &step)
        })?;
        let after = library
            .open("after")?
            .ok_or_else(|| Error::internal("a report's step wrote nothing"))?;
        let computed = scan::rows_of(
            &session.engine,
            after.as_ref(),
            &scan::all_columns(after.as_ref()),
        )?;
        if computed.len() != rows.len() {
            return Err(Error::user("A compute block cannot add or remove rows."));
        }
        for (row, mut shown) in rows.iter_mut().zip(computed) {
            if let Some(OwnedValue::Text(lines)) = shown.pop() {
                row.lines = String::from_utf8_lossy(&lines)
                    .lines()
                    .map(str::to_owned)
                    .collect();
            }
            for ((_, new), value) in row
                .shown
                .iter()
                .zip(&shown)
                .zip(&mut row.values)
                .filter(|((old, new), _)| old != new)
            {
                *value = (new.clone(), None);
            }
            row.shown = shown;
        }
        Ok(())
    }
}

/// Runs a step over a private library, with no notes and no trace in the automatic variables.
fn run_unseen(
    session: &Session,
    library: Arc<dyn Library>,
    step: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (automatic, notes) = (
        ["SYSLAST", "SYSDSN", "SYSNOBS"].map(|name| (name, session.automatic(name))),
        session.text_option("NOTES"),
    );
    session.assign_library(LIBREF, library)?;
    let outcome = session.set_option("NONOTES", None).and_then(|()| step());
    session.clear_library(LIBREF);
    automatic
        .into_iter()
        .for_each(|(name, value)| session.set_automatic(name, value));
    session.set_option(&notes, None).and(outcome)
}
