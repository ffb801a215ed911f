//! Reads a table in slices that hold every row once.

mod asked;
pub mod filter;
pub mod histogram;
mod natural;
mod ranges;
mod report;
pub mod snapshot;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow_array::RecordBatch;
use caslet_columns::arrow_error;
use caslet_store::{Predicate, Recipe, TableInfo, TableReader, gathered, parse_size};
use caslet_values::{Error, Message, Result, counted, locked};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::{Table, TableKind};
use crate::connectors::Sink;
use crate::dialect::{Dialect, MYSQL, Sharing};
use crate::login::{Link, Login};
use crate::rows::table_info;
use crate::types::{Field, SqlType};
use asked::{Asked, Slices};
use natural::Storage;
use report::Report;
use snapshot::{Entry, Snapshot, Start};

/// Of the stored table, in a slice that nobody asked for.
const SLICE_BYTES: u64 = 16 << 20;
/// The most connections that are opened ahead, where all must enter the snapshot at once.
const MOST_CONNECTIONS: usize = 16;

/// The option dbmsWhere, in parentheses.
pub fn own_condition(link: &Link) -> Result<Option<String>> {
    let check = |condition: String| {
        filter::check_fragment(&condition, "option dbmsWhere", link.dialect)
            .map(|()| format!("({condition})"))
    };
    link.login
        .settings
        .text("dbmsWhere")?
        .map(check)
        .transpose()
}

/// All that a process needs to read the same slices.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    table: Table,
    dialect: String,
    /// What follows FROM: the table, at its version.
    relation: String,
    fields: Vec<Field>,
    /// How each field is asked for.
    selected: Vec<String>,
    /// Conditions that all rows meet.
    filters: Vec<String>,
    /// One for each slice, or none for a serial read.
    conditions: Vec<String>,
    /// What each slice reads, where that may be a partition.
    relations: Vec<String>,
    order: Option<String>,
    is_asked: bool,
    /// The method, if only a count can show that it covers each row once.
    checked_method: Option<String>,
    /// What the slices must add up to.
    expected_rows: Option<u64>,
}

impl Plan {
    /// What follows FROM, for one slice or for all.
    fn source(&self, slice: Option<usize>) -> String {
        let condition = slice
            .and_then(|slice| self.conditions.get(slice))
            .map(|condition| format!("({condition})"));
        let conditions: Vec<&str> = condition
            .iter()
            .chain(&self.filters)
            .map(String::as_str)
            .collect();
        let relation = slice
            .and_then(|slice| self.relations.get(slice))
            .unwrap_or(&self.relation);
        if conditions.is_empty() {
            relation.clone()
        } else {
            format!("{relation} WHERE {}", conditions.join(" AND "))
        }
    }

    fn query(&self, slice: usize, columns: &[usize]) -> String {
        let selected: Vec<&str> = columns
            .iter()
            .map(|&column| self.selected[column].as_str())
            .collect();
        let order = self
            .order
            .as_ref()
            .map(|order| format!(" ORDER BY {order}"))
            .unwrap_or_default();
        format!(
            "SELECT {} FROM {}{order}",
            if columns.is_empty() {
                "1".to_owned()
            } else {
                selected.join(", ")
            },
            self.source(Some(slice))
        )
    }

    fn check_cover(&self, link: &mut Link) -> Result<Option<u64>> {
        let check = |method: &String| {
            asked::check_cover(
                link,
                &self.table,
                &self.source(None),
                &self.conditions,
                method,
            )
        };
        self.checked_method.as_ref().map(check).transpose()
    }
}

pub struct Reader {
    info: TableInfo,
    plan: Plan,
    dialect: &'static Dialect,
    snapshot: Arc<Snapshot>,
    report: Arc<Mutex<Report>>,
    /// The rows that each slice gave, while they are to be added up.
    tally: Mutex<Option<HashMap<usize, u64>>>,
}

impl Reader {
    /// With no `readers`, it only describes the table, and would read it serially.
    pub fn open(link: Link, table: Table, readers: usize) -> Result<Self> {
        let (dialect, settings) = (link.dialect, link.login.settings.clone());
        let asked = Asked::of(&settings, readers)?.filter(|_| readers > 0);
        let filters = Vec::from_iter(own_condition(&link)?);
        let mut start = Start::begin(link, &table)?;
        let mut fields = table.fields(&mut start.link)?;
        let mut storage = Storage::default();
        if readers > 0 {
            table.size_decimals(&mut fields, &mut start.link)?;
            storage = Storage::of(&mut start.link, &table, &fields)?;
        }
        let slice_bytes = settings
            .text("sliceSize")?
            .map(|size| parse_size(&size))
            .transpose()?
            .map_or(SLICE_BYTES, |bytes| (bytes as u64).max(1));
        let count = match &asked {
            Some(asked) => asked.count,
            None if storage.method().is_none() || storage.bytes < slice_bytes / 2 => 1,
            None => (storage.bytes.div_ceil(slice_bytes) as usize).next_multiple_of(readers),
        };
        let mut others = Vec::new();
        if count > 1 && matches!(dialect.sharing, Sharing::Locked { .. }) {
            others = start.widen(count.min(if asked.is_some() {
                MOST_CONNECTIONS
            } else {
                readers.min(MOST_CONNECTIONS)
            }))?;
            // That is a later snapshot.
            fields = table.fields(&mut start.link)?;
        }
        let mut relations = Vec::new();
        let slices = match (&asked, storage.method()) {
            (Some(asked), _) => asked.plan(&mut start.link, &table, &start.relation, &fields)?,
            (None, Some(method)) if count > 1 => {
                let conditions;
                (relations, conditions) = storage
                    .slices(&mut start.link, &start.relation, count as u64)?
                    .into_iter()
                    .unzip();
                Slices::Made {
                    conditions,
                    method,
                    needs_check: false,
                }
            }
            _ => Slices::Serial("it has no pages or key to cut that would keep its order".into()),
        };
        let selected = fields
            .iter()
            .map(|field| {
                start
                    .link
                    .connection
                    .selected(field, dialect.quoted(&field.name))
            })
            .collect();
        let mut plan = Plan {
            dialect: dialect.name.to_owned(),
            relation: start.relation.clone(),
            conditions: Vec::new(),
            relations,
            order: storage.order,
            is_asked: asked.is_some(),
            checked_method: None,
            expected_rows: None,
            table,
            fields,
            selected,
            filters,
        };
        let (name, mut notes) = (plan.table.name.clone(), Vec::new());
        match slices {
            Slices::Serial(reason)
                if count > 1 || (asked.is_none() && storage.bytes > slice_bytes) =>
            {
                notes.push(format!("{name} is read serially, since {reason}."))
            }
            Slices::Made {
                conditions,
                method,
                needs_check,
            } if !conditions.is_empty() => {
                let sharing = match (&start.obstacle, start.is_torn()) {
                    (None, _) => ", all in one snapshot".to_owned(),
                    (Some(obstacle), false) => {
                        format!(", one after another, so as to be in one snapshot: {obstacle}")
                    }
                    (Some(obstacle), true) => format!(
                        ". They are not in one snapshot, so a row that changes meanwhile may be missed or repeated: {obstacle}"
                    ),
                };
                notes.push(format!(
                    "{name} is read in {} by {method}{sharing}.",
                    counted(conditions.len() as u64, "slice")
                ));
                plan.conditions = conditions;
                plan.checked_method = needs_check.then_some(method);
                plan.expected_rows = plan.check_cover(&mut start.link)?;
                // A view may be built on another that does not give the same rows twice.
                if plan.table.kind == TableKind::View && plan.expected_rows.is_none() {
                    plan.expected_rows = Some(
                        start
                            .link
                            .counts::<1>(&format!("SELECT COUNT(*) FROM {}", plan.source(None)))?
                            [0],
                    );
                }
                plan.expected_rows.take_if(|_| start.is_torn());
            }
            _ => {}
        }
        if plan.conditions.is_empty() {
            others.clear();
        }
        let report = Report::with_notes(notes.into_iter().map(Message::note).collect());
        Ok(Self::new(
            plan,
            dialect,
            start.share(others),
            Arc::new(Mutex::new(report)),
        ))
    }

    pub fn reopen(login: Login, recipe: &Value) -> Result<Self> {
        let (plan, entry): (Plan, Entry) =
            serde_json::from_value(recipe.clone()).map_err(Error::internal)?;
        let dialect = Dialect::named(&plan.dialect)
            .ok_or_else(|| Error::internal("a plan of an unknown dialect"))?;
        let snapshot = Snapshot::join(login, plan.table.clone(), entry);
        Ok(Self::new(plan, dialect, snapshot, Arc::default()))
    }

    fn new(
        plan: Plan,
        dialect: &'static Dialect,
        snapshot: Arc<Snapshot>,
        report: Arc<Mutex<Report>>,
    ) -> Self {
        let mut info = table_info(&plan.fields, dialect);
        info.details = vec![
            ("Database".into(), snapshot.login().settings.location()),
            ("Table".into(), plan.table.sql(dialect)),
        ];
        Self {
            info,
            tally: Mutex::new(plan.expected_rows.map(|_| HashMap::new())),
            plan,
            dialect,
            snapshot,
            report,
        }
    }

    fn fetch(
        &self,
        slice: usize,
        columns: &[usize],
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let mut fields: Vec<Field> = columns
            .iter()
            .map(|&column| self.plan.fields[column].clone())
            .collect();
        if fields.is_empty() {
            fields.push(Field::new("one", SqlType::Int32));
        }
        let (started, mut sink) = (
            Instant::now(),
            Counting {
                rows: 0,
                has_columns: !columns.is_empty(),
                take,
            },
        );
        locked(&self.report).is_used = true;
        let losses = self.snapshot.with_link(self.slice_count() == 1, |link| {
            link.role = format!("slice {}", slice + 1);
            link.read(&self.plan.query(slice, columns), Some(&fields), &mut sink)
        })?;
        locked(&self.report).record(slice, sink.rows, started.elapsed().as_secs_f64(), losses);
        let mut tally = locked(&self.tally);
        let Some((tally, expected)) = tally.as_mut().zip(self.plan.expected_rows) else {
            return Ok(());
        };
        tally.insert(slice, sink.rows);
        match tally.values().sum::<u64>() {
            total if tally.len() == self.slice_count() && total != expected => {
                Err(Error::user(format!("The slices of {} gave {}, but it has {expected}.", self.plan.table.name, counted(total, "row")))
                    .with_help("The view or a slice expression gives other rows each time that it runs. Use numReadNodes=1."))
            }
            _ => Ok(()),
        }
    }
}

struct Counting<'a> {
    rows: u64,
    has_columns: bool,
    take: &'a mut dyn FnMut(RecordBatch) -> Result<()>,
}

impl Sink for Counting<'_> {
    fn take(&mut self, block: RecordBatch) -> Result<()> {
        self.rows += block.num_rows() as u64;
        (self.take)(if self.has_columns {
            block
        } else {
            block.project(&[]).map_err(arrow_error)?
        })
    }
}

impl TableReader for Reader {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn slice_count(&self) -> usize {
        self.plan.conditions.len().max(1)
    }

    fn slice_rows(&self, _slice: usize) -> Option<usize> {
        None
    }

    fn read(&self, slice: usize, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        gathered(|take| self.fetch(slice, columns, take))
    }

    fn stream(
        &self,
        slice: usize,
        columns: &[usize],
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        // Where slices wait for connections, none is held during `take`, which may itself wait for another slice.
        if self
            .snapshot
            .limit()
            .is_some_and(|limit| limit < self.slice_count())
            && self.slice_count() > 1
        {
            return self.read(slice, columns)?.into_iter().try_for_each(take);
        }
        self.fetch(slice, columns, take)
    }

    fn narrowed(&self, predicate: &Predicate) -> Result<Option<Arc<dyn TableReader>>> {
        Ok(
            filter::condition(self.dialect, &self.plan.fields, predicate).map(|condition| {
                let mut plan = Plan {
                    expected_rows: None,
                    ..self.plan.clone()
                };
                plan.filters.push(condition);
                Arc::new(Self::new(
                    plan,
                    self.dialect,
                    self.snapshot.clone(),
                    self.report.clone(),
                )) as _
            }),
        )
    }

    fn recipe(&self) -> Option<Recipe> {
        let was_used = std::mem::replace(&mut locked(&self.report).is_used, true);
        let mut plan = self.plan.clone();
        if self.snapshot.entry().is_none()
            && *self.dialect == MYSQL
            && !was_used
            && self.slice_count() > 1
        {
            self.snapshot.open_to_others().ok()?;
            *locked(&self.tally) = None;
        }
        if *self.dialect == MYSQL && self.snapshot.entry().is_some() {
            // The snapshot is later than the one that the slices were checked in.
            plan.expected_rows = self
                .snapshot
                .with_link(false, |link| plan.check_cover(link))
                .ok()?;
        }
        let plan = serde_json::to_value((plan, self.snapshot.entry()?)).ok()?;
        Some(Recipe {
            source: self.snapshot.login().settings.definition(),
            plan,
        })
    }

    fn asked_readers(&self) -> Option<usize> {
        self.plan.is_asked.then(|| self.slice_count())
    }

    fn describe_slice(&self, slice: usize) -> Option<String> {
        Some(self.snapshot.login().without_secrets(&format!(
            "SELECT ... FROM {}",
            self.plan.source(Some(slice))
        )))
    }

    fn take_messages(&self) -> Vec<Message> {
        locked(&self.report).take_messages(&self.plan)
    }
}
