//! What PROC COMPARE found, and its report.

use caslet_columns::Column;
use caslet_values::{FormatSpec, MISSING, Result, Value};

use super::judge::{Judge, differences};
use super::rows::{Row, Step};
use super::{Places, Plan, bit};
use crate::Session;
use crate::output::{Cell, ResultColumn, ResultTable, Rules};
use crate::procs::Options;

/// MAXPRINT=: the differences shown for each variable, and in all.
const DEFAULT_LIMITS: (u64, u64) = (50, 500);

struct VariableFindings {
    count: u64,
    largest: f64,
    shown: Vec<Vec<Cell>>,
}

pub(super) struct Findings<'a> {
    session: &'a Session,
    options: &'a Options,
    plan: &'a Plan,
    pub code: u32,
    pub rows: [u64; 2],
    matched: u64,
    unequal_rows: u64,
    variables: Vec<VariableFindings>,
    /// For each table, the first of its rows that the other lacks.
    unmatched: [Vec<Vec<Cell>>; 2],
    limit_each: u64,
    left_to_show: u64,
}

impl<'a> Findings<'a> {
    pub fn new(session: &'a Session, options: &'a Options, plan: &'a Plan) -> Result<Self> {
        let (limit_each, left_to_show) = match options.cursor("MAXPRINT") {
            None => DEFAULT_LIMITS,
            Some(mut cursor) if cursor.at("(") => {
                let mut cursor = cursor.parenthesized()?;
                let each = cursor.number()? as u64;
                cursor.eat(",");
                (
                    each,
                    cursor
                        .eat_number()
                        .map_or(DEFAULT_LIMITS.1, |all| all as u64),
                )
            }
            Some(mut cursor) => (DEFAULT_LIMITS.0, cursor.number()? as u64),
        };
        let variables = plan
            .values
            .iter()
            .map(|_| VariableFindings {
                count: 0,
                largest: MISSING,
                shown: Vec::new(),
            })
            .collect();
        let unmatched = Default::default();
        Ok(Self {
            session,
            options,
            plan,
            code: 0,
            rows: [0; 2],
            matched: 0,
            unequal_rows: 0,
            variables,
            unmatched,
            limit_each,
            left_to_show,
        })
    }

    pub fn add_identical(&mut self, count: u64) {
        self.rows = self.rows.map(|rows| rows + count);
        self.matched += count;
    }

    pub fn add(&mut self, step: &Step, unequal: &[bool]) {
        for (side, row) in step.rows.iter().enumerate() {
            let Some(row) = row else { continue };
            self.rows[side] += 1;
            if step.rows[1 - side].is_none() {
                self.code |= if step.lacks_group {
                    bit::BASE_GROUP
                } else {
                    bit::BASE_ROW
                } << side;
                if (self.unmatched[side].len() as u64) < self.limit_each {
                    self.unmatched[side].push(identity(self.plan, row, side));
                }
            }
        }
        let [Some(base), Some(other)] = &step.rows else {
            return;
        };
        self.matched += 1;
        self.unequal_rows += u64::from(unequal.contains(&true));
        for ((found, &[left, right]), _) in self
            .variables
            .iter_mut()
            .zip(&self.plan.values)
            .zip(unequal)
            .filter(|(_, differs)| **differs)
        {
            self.code |= bit::VALUE;
            found.count += 1;
            let values = [base.value(left), other.value(right)];
            let distances = if let [Value::Number(x), Value::Number(y)] = values {
                differences(x, y).to_vec()
            } else {
                Vec::new()
            };
            if let Some(difference) = distances.first().filter(|difference| !difference.is_nan()) {
                found.largest = difference.abs().max(found.largest);
            }
            if found.count <= self.limit_each && self.left_to_show > 0 {
                self.left_to_show -= 1;
                let values = values.map(|value| Cell::Value(value.to_owned_value()));
                found.shown.push(
                    identity(self.plan, base, 0)
                        .into_iter()
                        .chain(values)
                        .chain(distances.into_iter().map(Cell::number))
                        .collect(),
                );
            }
        }
    }

    pub fn print(&self, judge: &Judge) -> Result<()> {
        let [base, other] = self.names();
        self.session.set_procedure_title(format!(
            "The COMPARE Procedure\nComparison of {base} with {other}\n({})",
            judge.description()
        ));
        let has = |name| self.options.has(name);
        let summarizes = !has("NOSUMMARY") && !has("BRIEFSUMMARY");
        if summarizes {
            self.print_tables()?;
        }
        for (side, [whole, rows, variables]) in [
            ["LISTBASE", "LISTBASEOBS", "LISTBASEVAR"],
            ["LISTCOMP", "LISTCOMPOBS", "LISTCOMPVAR"],
        ]
        .into_iter()
        .enumerate()
        {
            let heading = |what| {
                format!(
                    "Listing of {what} in {} but not in {}",
                    self.names()[side],
                    self.names()[1 - side]
                )
            };
            if ["LIST", "LISTVAR", whole, variables].into_iter().any(has) {
                let columns = self.plan.unmatched[side]
                    .iter()
                    .map(|&place| &self.plan.tables[side].columns()[place]);
                self.table(
                    "CompareVariables",
                    heading("Variables"),
                    attribute_columns(),
                    columns.map(attributes).collect(),
                )?;
            }
            if ["LIST", "LISTOBS", whole, rows].into_iter().any(has) {
                self.table(
                    "CompareDetails",
                    heading("Observations"),
                    self.identity_columns(),
                    self.unmatched[side].clone(),
                )?;
            }
        }
        if summarizes {
            self.print_summaries()?;
        }
        if self.code & bit::VALUE == 0 && self.matched > 0 && !self.plan.values.is_empty() {
            self.session.print_line(
                b"NOTE: No unequal values were found. All values compared are equal.",
            )?;
        }
        for (found, &places) in self
            .variables
            .iter()
            .zip(&self.plan.values)
            .filter(|_| !has("NOVALUES"))
        {
            self.print_values(found, places)?;
        }
        Ok(())
    }

    fn names(&self) -> [String; 2] {
        self.plan.tables.each_ref().map(|input| input.table.name())
    }

    fn print_tables(&self) -> Result<()> {
        let (plan, names) = (self.plan, self.names());
        let row = |side: usize| {
            let info = plan.tables[side].table.info();
            vec![
                Cell::text(&names[side]),
                count(info.columns.len() as u64),
                count(self.rows[side]),
                Cell::text(info.label.clone().unwrap_or_default()),
            ]
        };
        let columns = vec![
            text("Dataset"),
            number("NVar"),
            number("NObs"),
            text("Label"),
        ];
        self.table(
            "CompareDatasets",
            "Data Set Summary".to_owned(),
            columns,
            vec![row(0), row(1)],
        )?;
        let differing = plan
            .common
            .iter()
            .filter(|&&places| plan.differences(places) != 0);
        let both = |&places: &Places| {
            plan.columns(places)
                .into_iter()
                .zip(&names)
                .map(|(column, name)| [vec![Cell::text(name)], attributes(column)].concat())
        };
        let columns = std::iter::once(text("Dataset"))
            .chain(attribute_columns())
            .collect();
        self.table(
            "CompareVariables",
            "Common Variables with Differing Attributes".to_owned(),
            columns,
            differing.flat_map(both).collect(),
        )
    }

    fn print_summaries(&self) -> Result<()> {
        let (plan, [base, other]) = (self.plan, self.names());
        let unequal = self
            .variables
            .iter()
            .filter(|found| found.count > 0)
            .count();
        let counts = [
            ("Variables in Common".to_owned(), plan.common.len() as u64),
            (
                format!("Variables in {base} but not in {other}"),
                plan.unmatched[0].len() as u64,
            ),
            (
                format!("Variables in {other} but not in {base}"),
                plan.unmatched[1].len() as u64,
            ),
            ("Observations in Common".to_owned(), self.matched),
            (
                format!("Observations in {base} but not in {other}"),
                self.rows[0] - self.matched,
            ),
            (
                format!("Observations in {other} but not in {base}"),
                self.rows[1] - self.matched,
            ),
            (
                "Observations with Some Compared Variables Unequal".to_owned(),
                self.unequal_rows,
            ),
            (
                "Observations with All Compared Variables Equal".to_owned(),
                self.matched - self.unequal_rows,
            ),
            (
                "Variables Compared with All Observations Equal".to_owned(),
                (self.variables.len() - unequal) as u64,
            ),
            (
                "Variables Compared with Some Observations Unequal".to_owned(),
                unequal as u64,
            ),
            (
                "Values which Compare Unequal".to_owned(),
                self.variables.iter().map(|found| found.count).sum(),
            ),
        ];
        let rows = counts
            .into_iter()
            .map(|(what, number)| vec![Cell::Text(what), count(number)])
            .collect();
        self.table(
            "CompareSummary",
            "Comparison Summary".to_owned(),
            vec![text("Item").naming_rows(), number("Number")],
            rows,
        )?;
        let compared = || {
            self.variables
                .iter()
                .zip(&plan.values)
                .map(|(found, &places)| (found, plan.columns(places)[0]))
        };
        let row = |(found, column): (&VariableFindings, &Column)| {
            vec![
                Cell::text(&column.name),
                count(found.count),
                Cell::number(found.largest),
            ]
        };
        let columns = vec![
            text("Variable"),
            number("Ndif"),
            number("MaxDif").formatted(best()),
        ];
        self.table(
            "CompareSummary",
            "Variables with Unequal Values".to_owned(),
            columns,
            compared()
                .filter(|(found, _)| found.count > 0)
                .map(row)
                .collect(),
        )?;
        let equal =
            compared().filter(|(found, _)| found.count == 0 && self.options.has("LISTEQUALVAR"));
        self.table(
            "CompareSummary",
            "Variables with All Equal Values".to_owned(),
            attribute_columns(),
            equal.map(|(_, column)| attributes(column)).collect(),
        )
    }

    fn print_values(&self, found: &VariableFindings, places: Places) -> Result<()> {
        let [base, other] = self.plan.columns(places);
        let value = |side: &str, column: &Column| {
            let format = column
                .format
                .clone()
                .or((!column.kind.is_text()).then(best));
            ResultColumn::new(Column {
                name: side.to_owned(),
                format,
                ..column.clone()
            })
            .headed(format!("{side}\n{}", column.name))
        };
        let mut columns = self.identity_columns();
        columns.extend([value("Base", base), value("Compare", other)]);
        if !base.kind.is_text() {
            columns.extend([
                ResultColumn::number("Diff", "Diff.").formatted(best()),
                ResultColumn::number("PctDiff", "% Diff").formatted(best()),
            ]);
        }
        let cut = if found.count > found.shown.len() as u64 {
            format!(" (the first {} of {})", found.shown.len(), found.count)
        } else {
            String::new()
        };
        self.table(
            "CompareDifferences",
            format!("Value Comparison Results for {}{cut}", base.name),
            columns,
            found.shown.clone(),
        )
    }

    fn identity_columns(&self) -> Vec<ResultColumn> {
        let keys = self.plan.keys.iter().map(|key| {
            ResultColumn::new(Column {
                label: None,
                ..self.plan.columns(key.places)[0].clone()
            })
        });
        std::iter::once(number("Obs"))
            .chain(keys)
            .map(ResultColumn::naming_rows)
            .collect()
    }

    /// A table without rows is left out.
    fn table(
        &self,
        name: &str,
        heading: String,
        columns: Vec<ResultColumn>,
        rows: Vec<Vec<Cell>>,
    ) -> Result<()> {
        let mut table = ResultTable {
            heading: Some(heading),
            rules: Rules::Header,
            ..ResultTable::new(name, columns)
        };
        rows.into_iter().for_each(|row| table.push(row));
        if table.rows.is_empty() {
            Ok(())
        } else {
            self.session.print(&table)
        }
    }
}

fn identity(plan: &Plan, row: &Row, side: usize) -> Vec<Cell> {
    let keys = plan
        .keys
        .iter()
        .map(|key| Cell::Value(row.value(key.places[side]).to_owned_value()));
    std::iter::once(count(row.number)).chain(keys).collect()
}

fn attribute_columns() -> Vec<ResultColumn> {
    vec![
        text("Variable"),
        text("Type"),
        number("Length"),
        text("Format"),
        text("Informat"),
        text("Label"),
    ]
}

fn attributes(column: &Column) -> Vec<Cell> {
    let shown = |format: &Option<FormatSpec>| {
        Cell::Text(format.as_ref().map(ToString::to_string).unwrap_or_default())
    };
    let kind = Cell::text(if column.kind.is_text() { "Char" } else { "Num" });
    let label = Cell::Text(column.label.clone().unwrap_or_default());
    vec![
        Cell::text(&column.name),
        kind,
        count(column.length.into()),
        shown(&column.format),
        shown(&column.informat),
        label,
    ]
}

fn text(name: &str) -> ResultColumn {
    ResultColumn::text(name, name)
}

fn number(name: &str) -> ResultColumn {
    ResultColumn::number(name, name)
}

fn count(number: u64) -> Cell {
    Cell::number(number as f64)
}

fn best() -> FormatSpec {
    FormatSpec::new("BEST", Some(12), None)
}
