//! The `casOut` parameter.

use std::sync::Arc;
use std::time::SystemTime;

use caslet_cluster::Controller;
use caslet_engine::{Engine, scan};
use caslet_store::{TableInfo, sas_datetime};
use caslet_values::Result;

use super::deferred::Deferred;
use super::{Table, filtered_by, set_lifetime};
use crate::results::{row, table};
use crate::server::{Existing, Stored, Target};
use crate::{Arguments, Call, Dictionary, Parameter, ResultTable};

/// A table that waits holds its file open, which is not worth it for a small one.
const MOST_ROWS_READ_AT_ONCE: u64 = 100_000;

pub(crate) const LIFETIME: Parameter = Parameter::count(
    "lifetime",
    None,
    "The seconds without a read after which it is dropped; 0 for ever.",
);

pub(crate) const OUTPUT: &[Parameter] = &[
    Parameter::text("name", "The new table."),
    Parameter::text("caslib", "Its caslib; the active one by default."),
    Parameter::text("label", "Its label."),
    Parameter::flag(
        "replace",
        false,
        "Whether it replaces a table of the same name and scope, in one step.",
    ),
    Parameter::flag("promote", false, "Whether it has global scope."),
    Parameter::flag(
        "append",
        false,
        "Whether its rows are added to a table of the same name.",
    ),
    Parameter::text("where", "A condition on the rows to keep."),
    Parameter::count(
        "replication|copies",
        None,
        "The extra copies of each block, on other machines.",
    ),
    LIFETIME,
    Parameter::tuning(
        "compress|indexVars|maxMemSize|memoryFormat|blockSize|threadBlockSize|onDemand|tableRedistUpPolicy|timeStamp",
    ),
];

pub(crate) const CAS_OUT: Parameter = Parameter::group("casOut", OUTPUT, "The output table.");

/// What to say when there are too few machines for the copies that were asked for.
pub(crate) fn copies_note(engine: &Engine, copies: Option<usize>) -> Option<String> {
    let (copies, workers) = (
        copies.filter(|&copies| copies > 0)?,
        Controller::of(engine).map_or(0, Controller::worker_count),
    );
    match workers {
        0 => {
            Some("The server is one machine, so no extra copies of the table are kept.".to_owned())
        }
        _ => (copies >= workers).then(|| {
            format!(
                "The table has {} of its {copies} extra copies until more workers join.",
                workers - 1
            )
        }),
    }
}

/// A checked `casOut`.
pub(crate) struct Destination {
    pub target: Target,
    options: Arguments,
}

pub(crate) struct Written {
    pub caslib: String,
    /// In upper case.
    pub name: String,
    /// As the call spelled it.
    given_name: String,
    pub rows: u64,
    pub columns: usize,
}

impl Destination {
    /// Without a name of its own or a default one, the table gets a new name.
    pub(crate) fn new(
        call: &Call<'_>,
        cas_out: Option<&Arguments>,
        default_name: Option<&str>,
    ) -> Result<Self> {
        let destination = Self::unchecked(call, cas_out, default_name)?;
        call.session.check_target(&destination.target)?;
        Ok(destination)
    }

    pub(crate) fn unchecked(
        call: &Call<'_>,
        cas_out: Option<&Arguments>,
        default_name: Option<&str>,
    ) -> Result<Self> {
        let options = cas_out.cloned().map_or_else(
            || Arguments::check(OUTPUT, &Dictionary::new()).map(|(options, _)| options),
            Ok,
        )?;
        let name = options.name("name").or(default_name).map_or_else(
            || format!("_T_{:016X}", uuid::Uuid::new_v4().as_u64_pair().1),
            str::to_owned,
        );
        let mut target = Target::new(call.session.caslib(options.name("caslib"))?, &name)
            .with(options.flag("promote"), options.flag("replace"));
        if options.flag("append") {
            target.existing = Existing::Append { force: false };
        }
        Ok(Self { target, options })
    }

    pub(crate) fn write(&self, call: &Call<'_>, table: Table) -> Result<Written> {
        self.write_with(call, table, Vec::new(), false)
    }

    /// `details` say where the rows came from. A table that `may_wait` is not read until it is used, unless it is small.
    pub(crate) fn write_with(
        &self,
        call: &Call<'_>,
        table: Table,
        details: Vec<(String, String)>,
        may_wait: bool,
    ) -> Result<Written> {
        let now = Some(sas_datetime(SystemTime::now()));
        let table = filtered_by(table, self.options.text("where"), call.host())?;
        let label = self
            .options
            .text("label")
            .map(str::to_owned)
            .or_else(|| table.info().label.clone());
        let table = scan::stacked(
            &TableInfo {
                label,
                details,
                created: now,
                modified: now,
                ..table.info().clone()
            },
            &[table],
        );
        let copies = self.options.count("replication");
        let stored = if may_wait
            && table
                .info()
                .rows
                .is_some_and(|rows| rows > MOST_ROWS_READ_AT_ONCE)
            && Controller::with_workers(call.engine()).is_none()
        {
            Stored::Deferred(Arc::new(Deferred::new(call.engine(), table.clone())))
        } else {
            Stored::kept(call.engine(), table.clone(), copies)?
        };
        let rows = stored
            .rows()
            .and_then(|stored| stored.info().rows)
            .unwrap_or_default();
        let notes = call.session.store(&self.target, stored)?;
        set_lifetime(call.session, &self.target, self.options.count("lifetime"))?;
        notes
            .into_iter()
            .chain(copies_note(call.engine(), copies))
            .for_each(|note| call.note(note));
        Ok(Written {
            caslib: self.target.caslib.name().to_owned(),
            name: self.target.name.clone(),
            given_name: self
                .options
                .name("name")
                .unwrap_or(&self.target.name)
                .to_owned(),
            rows,
            columns: table.info().columns.len(),
        })
    }
}

impl Written {
    /// As the actions that load and copy report it.
    pub(crate) fn report_name(&self, call: &mut Call<'_>) {
        call.set("caslib", self.caslib.as_str());
        call.set("tableName", self.name.as_str());
    }

    /// As the actions that compute report it.
    pub(crate) fn report(tables: &[Self], call: &mut Call<'_>) -> Result<()> {
        let rows: Vec<_> = tables
            .iter()
            .map(|table| {
                (
                    table.caslib.as_str(),
                    table.given_name.as_str(),
                    table.rows,
                    table.columns,
                )
            })
            .collect();
        call.add_table(output_tables(&rows)?);
        Ok(())
    }
}

/// The result `OutputCasTables`, from each table's caslib, name, rows and columns.
pub fn output_tables(tables: &[(&str, &str, u64, usize)]) -> Result<ResultTable> {
    let rows: Vec<_> = tables
        .iter()
        .map(|&(caslib, name, rows, columns)| row![caslib, name, rows as f64, columns as f64])
        .collect();
    table(
        "OutputCasTables",
        "Output CAS Tables",
        "casLib$ Name$ Rows# Columns#",
        &rows,
    )
}
