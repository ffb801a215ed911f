//! OUTPUT, and which variables each table gets.

use caslet_columns::Column;
use caslet_syntax::common::{Name, Resolved, TableName, VarList};
use caslet_values::{Error, Message, Result, nearest_name};

use super::Lowerer;
use crate::ir::{Combine, Cond, Num, Output, Role, VarId};
use crate::keyed::Change;

impl Lowerer<'_> {
    pub(super) fn output_statement(&mut self, tables: &[TableName]) -> Result<()> {
        self.has_output_statement = true;
        if tables.is_empty() {
            (0..self.output_count).for_each(|output| self.write_row(output, Change::Add));
        }
        for table in tables.iter().filter(|table| !table.is("_null_")) {
            self.write_row(
                self.tables()?
                    .output_number(table)
                    .map_err(|error| error.at(table.span))?,
                Change::Add,
            );
        }
        Ok(())
    }

    /// UPDATE writes a row only when all of its transactions have been applied.
    pub(super) fn implicit_output(&mut self) {
        let update = self
            .program
            .reads
            .iter()
            .find(|read| matches!(read.combine, Combine::Update { .. }));
        if let Some(last) = update.and_then(|read| read.keys.last()).map(|key| key.last) {
            self.jump_unless(Cond::True(Num::variable(last)), self.next_iteration);
        }
        (0..self.output_count).for_each(|output| self.write_row(output, Change::Replace));
    }

    pub(super) fn declare_outputs(&mut self) -> Result<()> {
        // A variable that never got a type, as one named only by RETAIN or LABEL, is not written.
        let mut written: Vec<bool> = self
            .program
            .ids()
            .map(|variable| self.program[variable].role == Role::Data && self.is_typed(variable))
            .collect();
        if let Some(keep) = self.keep.as_ref().filter(|keep| !keep.is_empty()) {
            let mut kept = vec![false; written.len()];
            self.listed(keep)?
                .into_iter()
                .for_each(|place| kept[place] = written[place]);
            written = kept;
        }
        self.listed(&self.drop)?
            .into_iter()
            .for_each(|place| written[place] = false);
        let mut names: Vec<&str> = self
            .program
            .variables
            .iter()
            .map(|variable| variable.column.name.as_str())
            .collect();
        let mut unreferenced = 0;
        for rename in &self.renames {
            match self
                .program
                .find(&rename.from.text)
                .filter(|variable| written[variable.0])
            {
                Some(variable) => names[variable.0] = &rename.to.text,
                None => self.warn_of_unreferenced(&rename.from, &mut unreferenced),
            }
        }
        let variables: Vec<VarId> = self
            .program
            .ids()
            .filter(|variable| written[variable.0])
            .collect();
        let columns: Vec<Column> = variables
            .iter()
            .map(|&variable| Column {
                name: names[variable.0].to_owned(),
                ..self.program[variable].column.clone()
            })
            .collect();
        let mut seen = hashbrown::HashSet::new();
        if let Some(twice) = columns
            .iter()
            .find(|column| !self.renames.is_empty() && !seen.insert(column.name.to_uppercase()))
        {
            return Err(Error::user(format!(
                "A variable cannot be renamed to {0} because {0} already exists.",
                twice.name
            )));
        }
        for output in 0..self.output_count {
            if let Some(master) = self
                .master
                .as_ref()
                .filter(|master| master.output == output)
            {
                let names = master
                    .variables()
                    .iter()
                    .map(|&variable| self.program[variable].column.name.clone())
                    .collect();
                self.program
                    .outputs
                    .push(Output::new(master.variables().to_vec(), names));
                self.remarks.modified = Some((master.input(), output));
                continue;
            }
            let kept = self.tables()?.kept(output, &columns)?;
            let (variables, names) = kept
                .into_iter()
                .map(|place| (variables[place], columns[place].name.clone()))
                .unzip();
            self.program.outputs.push(Output::new(variables, names));
        }
        Ok(())
    }

    fn listed(&self, list: &VarList) -> Result<Vec<usize>> {
        let mut unreferenced = 0;
        let place = |resolved| match resolved {
            Resolved::Column(place) => Some(place),
            Resolved::Absent(name) => {
                self.warn_of_unreferenced(name, &mut unreferenced);
                None
            }
        };
        Ok(list.resolve(self)?.into_iter().filter_map(place).collect())
    }

    fn warn_of_unreferenced(&self, name: &Name, count: &mut usize) {
        /// Each hint takes a look at every variable.
        const MOST_HINTS: usize = 20;
        if self.output_count == 0 || !self.options.warns_of_unreferenced {
            return;
        }
        *count += 1;
        let known = (self.program.shown()).map(|variable| &self.program[variable].column.name);
        let hint = (*count <= MOST_HINTS)
            .then(|| nearest_name(&name.text, known))
            .flatten()
            .map(|near| format!(" Did you mean {near}?"))
            .unwrap_or_default();
        self.host.log(Message::warning(format!("The variable {name} in the DROP, KEEP, or RENAME list has never been referenced.{hint}")).at(name.span));
    }
}
