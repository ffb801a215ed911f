//! SET, MERGE and UPDATE, with their BY and WHERE.

use caslet_columns::Column;
use caslet_syntax::common::{By, Where};
use caslet_syntax::data_step::{self as tree, ReadVerb, Statement, StatementKind};
use caslet_syntax::expr::GroupEdge;
use caslet_values::formats::Format;
use caslet_values::{Error, Host, Kind, Message, Result, Span};

use super::Lowerer;
use crate::InputTable;
use crate::ir::{Combine, Key, Op, Read, ReadTable, VarId};

/// Levels are bytes, and one value marks disorder.
const MOST_KEYS: usize = 254;
const TABLE_NAME_LENGTH: u32 = 41;

#[derive(Default)]
pub(super) struct Clauses {
    by: Option<By>,
    filter: Option<Where>,
}

/// BY and WHERE belong to the read before them, whose tables cannot be opened without them.
pub(super) fn clauses(body: &[Statement], host: &dyn Host) -> Result<Vec<Clauses>> {
    let mut found: Vec<Clauses> = Vec::new();
    // A WHERE that comes before every read belongs to the first.
    let (mut early, mut early_span) = (Clauses::default(), None);
    let mut waiting: Vec<&Statement> = body.iter().rev().collect();
    while let Some(Statement { kind, span }) = waiting.pop() {
        let alone = |what: &str| {
            Error::user(format!(
                "No SET, MERGE, UPDATE, or MODIFY statement comes before this {what} statement."
            ))
            .at(*span)
        };
        let bodies: Vec<&[Statement]> = match kind {
            StatementKind::If {
                branches,
                otherwise,
            } => branches
                .iter()
                .map(|branch| &branch.body[..])
                .chain([&otherwise[..]])
                .collect(),
            StatementKind::Select(select) => select
                .whens
                .iter()
                .map(|when| &when.body[..])
                .chain(select.otherwise.as_deref())
                .collect(),
            StatementKind::Block(body) | StatementKind::Loop { body, .. } => vec![body],
            _ => Vec::new(),
        };
        waiting.extend(bodies.into_iter().flatten().rev());
        match kind {
            StatementKind::Read(_) => found.push(std::mem::take(&mut early)),
            StatementKind::By(by) => {
                let earlier = found
                    .last_mut()
                    .ok_or_else(|| alone("BY"))?
                    .by
                    .replace(by.clone());
                if earlier.is_some() {
                    return Err(Error::user("There is more than one BY statement for one SET, MERGE, UPDATE, or MODIFY statement.").at(*span));
                }
            }
            StatementKind::Where(statement) => {
                early_span = Some(*span);
                let note = statement
                    .clone()
                    .apply(&mut found.last_mut().unwrap_or(&mut early).filter);
                note.into_iter()
                    .for_each(|note| host.log(Message::note(note)));
            }
            _ => {}
        }
    }
    match early_span.filter(|_| found.is_empty()) {
        Some(span) => {
            Err(Error::user("No input data sets available for WHERE statement.").at(span))
        }
        None => Ok(found),
    }
}

fn plain_read(tables: Vec<ReadTable>, span: Span) -> Read {
    Read {
        combine: Combine::Concatenate,
        tables,
        keys: Vec::new(),
        descending: Vec::new(),
        check_order: true,
        forgets_rows: false,
        end: None,
        table_name: None,
        span,
        is_reachable: false,
        resets: Vec::new(),
        flags: Vec::new(),
        is_plain: false,
        slot: 0,
    }
}

impl Lowerer<'_> {
    pub(super) fn read(&mut self, statement: &tree::Read, span: Span) -> Result<()> {
        let Clauses { by, filter } = self.clauses.pop_front().unwrap_or_default();
        let options = &statement.options;
        if statement.verb == ReadVerb::Modify || options.key.is_some() {
            return self.keyed_read(statement, by.as_ref(), filter, span);
        }
        let mut read = plain_read(Vec::new(), span);
        read.end = options
            .end
            .as_ref()
            .map(|name| self.automatic_number(name, 0.0))
            .transpose()?;
        let pointer = options
            .point
            .as_ref()
            .map(|name| self.automatic_number(name, 0.0))
            .transpose()?;
        let row_count = options
            .nobs
            .as_ref()
            .map(|name| self.automatic_number(name, 0.0))
            .transpose()?;
        options
            .curobs
            .as_ref()
            .map(|name| self.automatic_number(name, 0.0))
            .transpose()?;
        if let Some(name) = &options.indsname {
            let variable = self.declare(&name.text);
            self.require_type(variable, Kind::Char, TABLE_NAME_LENGTH)?;
            self.make_automatic(variable);
            read.table_name = Some(variable);
        }
        for table in &statement.tables {
            let in_flag = table
                .options
                .in_flag
                .as_ref()
                .map(|name| self.automatic_number(name, 0.0))
                .transpose()?;
            for input in
                self.tables()?
                    .open(table, filter.as_ref(), by.as_ref(), options.curobs.as_ref())?
            {
                // SAS would leave out a variable that only a deferred table has.
                let is_deferred = options.defer_open && !read.tables.is_empty();
                let is_new = |column: &&Column| self.program.find(&column.name).is_none();
                if let Some(column) = input.columns.iter().filter(|_| is_deferred).find(is_new) {
                    let what = format!(
                        "OPEN=DEFER where {} brings the new variable {}",
                        input.name, column.name
                    );
                    return Err(Error::unsupported(what)
                        .with_help("Leave it out with DROP= on that table.")
                        .at(table.name.span));
                }
                read.tables.push(ReadTable {
                    in_flag,
                    ..self
                        .take_columns(input, by.as_ref())
                        .map_err(|error| error.at(table.name.span))?
                });
            }
        }
        if let Some(variable) = row_count {
            let rows = read
                .tables
                .iter()
                .map(|table| self.tables()?.row_count(table.input))
                .sum::<Result<u64>>()?;
            self.program[variable].initial = vec![(rows as f64).into()];
        }
        read.combine = match (statement.verb, pointer) {
            (_, Some(_)) if by.is_some() || filter.is_some() => {
                return Err(Error::user(
                    "The POINT= option cannot be used with BY or WHERE.",
                ));
            }
            (_, Some(pointer)) => Combine::Point(pointer),
            (ReadVerb::Update, _) if by.is_none() => {
                return Err(Error::user("UPDATE statement needs a BY statement."));
            }
            (ReadVerb::Update, _) if read.tables.len() != 2 => {
                return Err(Error::user(
                    "UPDATE takes a master table and a transaction table.",
                ));
            }
            (ReadVerb::Update, _) => Combine::Update {
                missing_updates: options.missing_updates,
            },
            _ if read.tables.len() < 2 => Combine::Concatenate,
            (ReadVerb::Merge, _) => Combine::Merge,
            _ if by.is_some() => Combine::Interleave,
            _ => Combine::Concatenate,
        };
        read.forgets_rows = options.forgets_rows && read.combine == Combine::Merge;
        self.remarks.merges_without_by |= read.combine == Combine::Merge && by.is_none();
        if let Some(by) = &by {
            self.group(&mut read, by)
                .map_err(|error| error.at(by.span))?;
        }
        self.emit_read(read);
        Ok(())
    }

    /// Reads one table's rows, as a plain SET does, and returns the variable of each column.
    pub fn read_table(&mut self, input: InputTable, span: Span) -> Result<Vec<VarId>> {
        let table = self.take_columns(input, None)?;
        let variables = table.variables.clone();
        self.emit_read(plain_read(vec![table], span));
        Ok(variables)
    }

    fn emit_read(&mut self, read: Read) {
        self.emit(Op::Read(self.program.reads.len()));
        self.program.reads.push(read);
        self.program.has_input = true;
    }

    fn take_columns(
        &mut self,
        InputTable {
            input,
            name,
            columns,
        }: InputTable,
        by: Option<&By>,
    ) -> Result<ReadTable> {
        let key_columns: Vec<usize> = match by {
            Some(by) => {
                let names: Vec<(&str, bool)> = columns
                    .iter()
                    .map(|column| (column.name.as_str(), column.kind.is_text()))
                    .collect();
                let keys = by.keys(&names).map_err(|error| {
                    Error::user(format!(
                        "A BY variable is not on input data set {name}. {error}"
                    ))
                    .at(error.span().unwrap_or(by.span))
                })?;
                keys.into_iter().map(|key| key.column).collect()
            }
            None => Vec::new(),
        };
        let take = |(place, column)| self.take_column(column, key_columns.contains(&place));
        let variables = columns
            .iter()
            .enumerate()
            .map(take)
            .collect::<Result<_>>()?;
        Ok(ReadTable {
            input,
            name,
            columns,
            variables,
            key_columns,
            in_flag: None,
            needed: Vec::new(),
            loads: Vec::new(),
        })
    }

    /// The first table to give a variable an attribute settles it, unless a statement does.
    pub fn take_column(&mut self, column: &Column, is_key: bool) -> Result<VarId> {
        let variable = self.declare(&column.name);
        let is_new = !self.is_typed(variable);
        self.require_type(variable, column.kind, column.length)?;
        self.take_column_type(variable, column, is_new);
        let declared = &mut self.declared[variable.0];
        self.program[variable].retained = true;
        let own = &mut self.program[variable].column;
        if is_new {
            (own.length, declared.sized) = (column.length, true);
            own.declared.clone_from(&column.declared);
        }
        own.declared
            .take_if(|own| Some(&*own) != column.declared.as_ref());
        if own.length < column.length
            && !self
                .remarks
                .shortened
                .iter()
                .any(|(name, _)| *name == own.name)
        {
            self.remarks.shortened.push((own.name.clone(), is_key));
        }
        // A DS2 date is shown as its literals are, unless it has a format of its own.
        let is_usual = || {
            own.native
                .clone()
                .is_some_and(|native| Column::native("", native).format == column.format)
        };
        if own.format.is_none() && declared.format.is_none() && !is_usual() {
            own.format.clone_from(&column.format);
        }
        if own.informat.is_none() && declared.informat.is_none() {
            own.informat.clone_from(&column.informat);
        }
        if own.label.is_none() && !declared.label {
            own.label.clone_from(&column.label);
        }
        Ok(variable)
    }

    fn group(&mut self, read: &mut Read, by: &By) -> Result<()> {
        let Some(first) = read.tables.first() else {
            return Ok(());
        };
        if first.key_columns.len() > MOST_KEYS {
            return Err(Error::resource(format!(
                "A BY statement takes at most {MOST_KEYS} variables."
            )));
        }
        if by.not_sorted && read.tables.len() > 1 {
            return Err(Error::user(
                "BY NOTSORTED cannot be used with MERGE, UPDATE, or a SET of several tables.",
            ));
        }
        if by.group_format && read.tables.len() > 1 {
            return Err(Error::unsupported("BY GROUPFORMAT over several tables"));
        }
        let keys_of = |table: &ReadTable| {
            table
                .key_columns
                .iter()
                .map(|&column| table.variables[column])
                .collect::<Vec<_>>()
        };
        if let Some(other) = read
            .tables
            .iter()
            .find(|table| keys_of(table) != keys_of(first))
        {
            return Err(Error::user(format!(
                "The BY list names other variables in {} than in {}.",
                other.name, first.name
            )));
        }
        let names: Vec<(&str, bool)> = first
            .columns
            .iter()
            .map(|column| (column.name.as_str(), column.kind.is_text()))
            .collect();
        read.descending = by
            .keys(&names)?
            .into_iter()
            .map(|key| key.descending)
            .collect();
        self.grouped_by_format
            .extend(by.group_format.then_some(self.program.reads.len()));
        read.check_order = !by.not_sorted && !by.group_format;
        for variable in keys_of(first) {
            let name = self.program[variable].column.name.clone();
            let [first, last] =
                [GroupEdge::First, GroupEdge::Last].map(|edge| self.by_flag(edge, &name));
            [first, last]
                .into_iter()
                .for_each(|flag| self.program[flag].initial = vec![1.0.into()]);
            read.keys.push(Key {
                variable,
                first,
                last,
                format: None,
            });
        }
        Ok(())
    }

    /// GROUPFORMAT uses the formats that the whole step settles.
    pub(super) fn resolve_group_formats(&mut self) -> Result<()> {
        for read in std::mem::take(&mut self.grouped_by_format) {
            for key in 0..self.program.reads[read].keys.len() {
                let column = &self.program[self.program.reads[read].keys[key].variable].column;
                let format = column
                    .format
                    .as_ref()
                    .map(|format| Format::resolve(format, &self.program.settings))
                    .transpose()?;
                self.program.reads[read].keys[key].format = format;
            }
        }
        Ok(())
    }
}
