//! The OUT= table of PROC COMPARE.

use caslet_columns::{Column, block_of_rows};
use caslet_store::{TableInfo, TableWriter};
use caslet_syntax::common::TableRef;
use caslet_values::{Kind, MISSING, OwnedValue, Result, Value, missing};

use super::judge::differences;
use super::rows::{Row, Step};
use super::{Places, Plan};
use crate::Session;
use crate::procs::Options;
use crate::tables::NewTable;

const TYPES: [(&str, &str); 4] = [
    ("BASE", "OUTBASE"),
    ("COMPARE", "OUTCOMP"),
    ("DIF", "OUTDIF"),
    ("PERCENT", "OUTPERCENT"),
];

pub(super) struct OutTable<'a> {
    plan: &'a Plan,
    table: NewTable,
    columns: Vec<Column>,
    /// The indexes into the plan's values that have a column; a base variable compared twice has one.
    values: Vec<usize>,
    /// Which of [`TYPES`] are written.
    wanted: [bool; 4],
    only_unequal: bool,
    matches_in_group: u64,
    pending: Vec<Vec<OwnedValue>>,
    block_rows: usize,
}

impl<'a> OutTable<'a> {
    pub fn new(
        session: &Session,
        table: &TableRef,
        options: &Options,
        plan: &'a Plan,
    ) -> Result<Self> {
        let mut wanted = TYPES.map(|(_, option)| options.has(option) || options.has("OUTALL"));
        wanted[2] |= !wanted.contains(&true);
        let is_new = |&index: &usize| {
            plan.keys
                .iter()
                .map(|key| &key.places)
                .chain(&plan.values[..index])
                .all(|earlier| earlier[0] != plan.values[index][0])
        };
        let values: Vec<usize> = (0..plan.values.len()).filter(is_new).collect();
        let column = |places: Places| {
            let [base, other] = plan.columns(places);
            Column {
                length: if base.kind == Kind::Number {
                    8
                } else {
                    base.length.max(other.length)
                },
                native: None,
                ..base.clone()
            }
        };
        let mut columns = vec![
            Column::char("_TYPE_", 8).with_label("Type of Observation"),
            Column::number("_OBS_").with_label("Observation Number"),
        ];
        columns.extend(
            plan.keys
                .iter()
                .map(|key| key.places)
                .chain(values.iter().map(|&index| plan.values[index]))
                .map(column),
        );
        let label = format!(
            "Comparison of {} and {}",
            plan.tables[0].table.name(),
            plan.tables[1].table.name()
        );
        Ok(Self {
            table: session.create_table(
                table,
                TableInfo {
                    label: Some(label),
                    ..TableInfo::new(columns.clone())
                },
            )?,
            only_unequal: options.has("OUTNOEQUAL"),
            matches_in_group: 0,
            pending: Vec::new(),
            block_rows: session.engine.tuning.block_rows,
            plan,
            columns,
            values,
            wanted,
        })
    }

    pub fn wants_identical(&self) -> bool {
        !self.only_unequal
    }

    /// For rows that it does not want.
    pub fn add_identical(&mut self, count: u64) {
        self.matches_in_group += count;
    }

    pub fn add(&mut self, step: &Step, unequal: &[bool]) -> Result<()> {
        if step.rows[0]
            .as_ref()
            .is_some_and(|row| row.number_in_group == 1)
        {
            self.matches_in_group = 0;
        }
        if let [Some(_), Some(_)] = step.rows {
            self.matches_in_group += 1;
            if self.only_unequal && !unequal.contains(&true) {
                return Ok(());
            }
        }
        for (side, row) in step.rows.iter().enumerate() {
            if let Some(row) = row.as_ref().filter(|_| self.wanted[side]) {
                let values = self
                    .values
                    .iter()
                    .map(|&index| row.value(self.plan.values[index][side]).to_owned_value());
                self.pending.push(
                    self.start(side, row.number_in_group, row, side)
                        .chain(values)
                        .collect(),
                );
            }
        }
        if let [Some(base), Some(other)] = &step.rows {
            for kind in [2, 3].into_iter().filter(|&kind| self.wanted[kind]) {
                let first = self.columns.len() - self.values.len();
                let value = |(column, &index): (&Column, &usize)| {
                    let [left, right] = self.plan.values[index];
                    match (base.value(left), other.value(right)) {
                        (Value::Number(_), _) if self.only_unequal && !unequal[index] => {
                            OwnedValue::Number(missing::from_letter(b'E').unwrap_or(MISSING))
                        }
                        (Value::Number(x), Value::Number(y)) => {
                            OwnedValue::Number(differences(x, y)[kind - 2])
                        }
                        (Value::Text(x), Value::Text(y)) => {
                            OwnedValue::Text(marks(x.stored(), y.stored(), column))
                        }
                        _ => OwnedValue::Number(MISSING),
                    }
                };
                let values = self.columns[first..].iter().zip(&self.values).map(value);
                self.pending.push(
                    self.start(kind, self.matches_in_group, base, 0)
                        .chain(values)
                        .collect(),
                );
            }
        }
        if self.pending.len() >= self.block_rows {
            self.flush()
        } else {
            Ok(())
        }
    }

    pub fn commit(mut self, session: &Session) -> Result<u64> {
        self.flush()?;
        session.commit_table(self.table)
    }

    fn start(
        &self,
        kind: usize,
        number: u64,
        row: &Row,
        side: usize,
    ) -> impl Iterator<Item = OwnedValue> {
        let keys = self
            .plan
            .keys
            .iter()
            .map(move |key| row.value(key.places[side]).to_owned_value());
        [
            OwnedValue::Text(TYPES[kind].0.into()),
            OwnedValue::Number(number as f64),
        ]
        .into_iter()
        .chain(keys)
    }

    fn flush(&mut self) -> Result<()> {
        self.table.writer.write(vec![block_of_rows(
            &self.columns,
            &std::mem::take(&mut self.pending),
        )?])
    }
}

/// A period where two texts agree, and an X where they do not.
fn marks(x: &[u8], y: &[u8], column: &Column) -> Vec<u8> {
    let length = if column.kind == Kind::Char {
        column.length as usize
    } else {
        x.len().max(y.len())
    };
    (0..length)
        .map(|at| {
            if x.get(at).unwrap_or(&b' ') == y.get(at).unwrap_or(&b' ') {
                b'.'
            } else {
                b'X'
            }
        })
        .collect()
}
