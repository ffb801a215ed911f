//! PROC COMPARE.

mod judge;
mod out;
mod report;
mod rows;

use caslet_columns::{Column, find_column};
use caslet_syntax::common::{By, VarList, parse_by, parse_var_list};
use caslet_values::{Error, Message, Result, Severity};
use judge::Judge;
use out::OutTable;
use report::Findings;
use rows::{Key, Matcher};

use crate::Session;
use crate::procs::{Input, OptionList, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &[
        "BRIEFSUMMARY|BRIEF",
        "ERROR",
        "LIST|LISTALL",
        "LISTBASE",
        "LISTBASEOBS",
        "LISTBASEVAR",
        "LISTCOMP",
        "LISTCOMPOBS",
        "LISTCOMPVAR",
        "LISTEQUALVAR",
        "LISTOBS",
        "LISTVAR",
        "NODATE",
        "NOMISSBASE",
        "NOMISSCOMP",
        "NOMISSING|NOMISS",
        "NOPRINT",
        "NOSUMMARY",
        "NOTE",
        "NOVALUES",
        "OUTALL",
        "OUTBASE",
        "OUTCOMP|OUTCOMPARE",
        "OUTDIF|OUTDIFF",
        "OUTNOEQUAL|OUTNOEQ",
        "OUTPERCENT",
        "WARNING|WARN",
    ],
    values: &["CRITERION", "MAXPRINT", "METHOD"],
    tables: &["DATA|BASE|B", "COMPARE|COMP|C", "OUT"],
    skipped: &["FUZZ", "TRANSPOSE"],
    unsupported: &[
        "ALLOBS", "ALLSTATS", "ALLVARS", "OUTSTATS", "PRINTALL", "STATS",
    ],
};

pub(super) const PROCEDURE: Procedure =
    Procedure::new("COMPARE", &OPTIONS, &["ID", "VAR", "WITH"], run).reading_table();

/// The bits of SYSINFO.
mod bit {
    pub const TABLE_LABEL: u32 = 1;
    pub const INFORMAT: u32 = 4;
    pub const FORMAT: u32 = 8;
    pub const LENGTH: u32 = 16;
    pub const LABEL: u32 = 32;
    /// The comparison table's bit is the next one up, here and in the two below.
    pub const BASE_ROW: u32 = 64;
    pub const BASE_GROUP: u32 = 256;
    pub const BASE_VARIABLE: u32 = 1024;
    pub const VALUE: u32 = 4096;
    pub const TYPE: u32 = 8192;
    pub const BY_VARIABLE: u32 = 16384;
    pub const FAILED: u32 = 32768;
}

/// A place in the base table and one in the comparison table.
type Places = [usize; 2];

/// What is compared with what.
struct Plan {
    tables: [Input; 2],
    /// The BY variables, then the ID variables.
    keys: Vec<Key>,
    by_keys: usize,
    /// NOTSORTED: rows pair off in order.
    by_position: bool,
    values: Vec<Places>,
    /// The variables that have the same name in both tables.
    common: Vec<Places>,
    /// For each table, the variables that the other lacks.
    unmatched: [Vec<usize>; 2],
}

#[derive(Default)]
struct Lists {
    id: By,
    var: VarList,
    with: VarList,
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let outcome = compare(session, step);
    let failure = |_: &Error| session.automatic("SYSINFO").parse().unwrap_or(0) | bit::FAILED;
    session.set_automatic(
        "SYSINFO",
        outcome.as_ref().map_or_else(failure, |code| *code),
    );
    outcome.map(drop)
}

fn compare(session: &Session, step: &mut ProcStep<'_>) -> Result<u32> {
    session.set_automatic("SYSINFO", 0);
    let mut lists = Lists::default();
    for statement in step.statements()? {
        let cursor = &mut statement.cursor();
        match cursor.name()?.to_uppercase().as_str() {
            "ID" => lists.id = parse_by(cursor)?,
            "VAR" => lists.var.items.extend(parse_var_list(cursor)?.items),
            _ => lists.with.items.extend(parse_var_list(cursor)?.items),
        }
        cursor.expect_end()?;
    }
    let options = &step.options;
    if !options.has("COMPARE") && lists.with.is_empty() {
        return Err(Error::user(
            "A comparison within one data set needs VAR and WITH statements.",
        ));
    }
    let base = step.open_input()?;
    let other = step.input.open(
        session,
        &options
            .table("COMPARE")
            .cloned()
            .unwrap_or_else(|| step.data()),
    );
    let plan = Plan::new([base, other?], &lists).inspect_err(|_| {
        if !step.input.by.items.is_empty() {
            session.set_automatic("SYSINFO", bit::BY_VARIABLE);
        }
    })?;
    let judge = Judge::new(options)?;
    let mut out = options
        .table("OUT")
        .map(|table| OutTable::new(session, table, options, &plan))
        .transpose()?;
    let mut findings = Findings::new(session, options, &plan)?;
    let readers = [
        plan.tables[0].ordered(session)?,
        plan.tables[1].ordered(session)?,
    ];
    let mut matcher = Matcher::new(
        &session.engine,
        &plan,
        [readers[0].as_ref(), readers[1].as_ref()],
    )?;
    let mut unequal = Vec::new();
    while let Some(step) = matcher.next()? {
        unequal.clear();
        if let [Some(base), Some(other)] = &step.rows {
            unequal.extend(
                plan.values
                    .iter()
                    .map(|&[left, right]| judge.differ(base, left, other, right)),
            );
        }
        findings.add(&step, &unequal);
        out.as_mut()
            .map(|out| out.add(&step, &unequal))
            .transpose()?;
        if !out.as_ref().is_some_and(|out| out.wants_identical()) {
            let count = matcher.skip_identical();
            findings.add_identical(count);
            out.iter_mut().for_each(|out| out.add_identical(count));
        }
    }
    if matcher.has_duplicates {
        session.warning(
            "The data sets contain duplicate ID values. Such observations were matched in order.",
        );
    }
    let code = plan.attribute_code() | findings.code;
    if !options.has("NOPRINT") {
        findings.print(&judge)?;
    }
    let levels = [
        ("ERROR", Severity::Error),
        ("WARNING", Severity::Warning),
        ("NOTE", Severity::Note),
    ];
    if let Some((_, severity)) = levels
        .into_iter()
        .find(|(name, _)| options.has(name))
        .filter(|_| code >= bit::BASE_ROW)
    {
        let [base, other] = plan.tables.each_ref().map(|input| input.table.name());
        session.log(Message::new(
            severity,
            format!("The data sets {base} and {other} differ (SYSINFO={code})."),
        ));
    }
    for (input, rows) in plan
        .tables
        .iter()
        .zip(findings.rows)
        .take(1 + usize::from(options.has("COMPARE")))
    {
        session.note_rows_read(&input.table, rows);
    }
    out.map(|out| out.commit(session)).transpose()?;
    Ok(code)
}

impl Plan {
    fn new(tables: [Input; 2], lists: &Lists) -> Result<Self> {
        let [base, other] = tables.each_ref().map(Input::columns);
        let namesake =
            |place: usize| find_column(other, &base[place].name).map(|found| [place, found]);
        let same_type =
            |&[left, right]: &Places| base[left].kind.is_text() == other[right].kind.is_text();
        let ids = lists.id.keys(&caslet_engine::scan::Named::new(base))?;
        let mut keys = Vec::new();
        for (place, descending) in tables[0]
            .by
            .iter()
            .map(|key| (key.place, key.descending))
            .chain(ids.iter().map(|key| (key.column, key.descending)))
        {
            let places = namesake(place)?;
            if !same_type(&places) {
                return Err(Error::user(format!(
                    "The BY or ID variable {} has conflicting types.",
                    base[place].name
                )));
            }
            keys.push(Key { places, descending });
        }
        let common: Vec<Places> = (0..base.len())
            .filter_map(|place| namesake(place).ok())
            .collect();
        let (listed, with) = (
            tables[0].places(&lists.var)?,
            tables[1].places(&lists.with)?,
        );
        if with.len() > listed.len() {
            return Err(Error::user(
                "The WITH statement has more variables than the VAR statement.",
            ));
        }
        let mut values: Vec<Places> = if lists.var.is_empty() {
            common
                .iter()
                .copied()
                .filter(|places| keys.iter().all(|key| key.places != *places))
                .collect()
        } else {
            let pair = |(index, &place): (usize, &usize)| {
                with.get(index)
                    .map_or_else(|| namesake(place), |&right| Ok([place, right]))
            };
            listed.iter().enumerate().map(pair).collect::<Result<_>>()?
        };
        values.retain(same_type);
        let unmatched = [0, 1].map(|side| {
            (0..tables[side].columns().len())
                .filter(|place| common.iter().all(|pair| pair[side] != *place))
                .collect()
        });
        let by_position = lists.id.not_sorted || tables[0].not_sorted;
        Ok(Self {
            by_keys: tables[0].by.len(),
            keys,
            by_position,
            values,
            common,
            unmatched,
            tables,
        })
    }

    fn columns(&self, places: Places) -> [&Column; 2] {
        [0, 1].map(|side| &self.tables[side].columns()[places[side]])
    }

    /// The SYSINFO bits in which two variables' attributes differ.
    fn differences(&self, places: Places) -> u32 {
        let [base, other] = self.columns(places);
        if base.kind.is_text() != other.kind.is_text() {
            return bit::TYPE;
        }
        let shown =
            |format: &Option<caslet_values::FormatSpec>| format.as_ref().map(ToString::to_string);
        let tests = [
            (
                shown(&base.informat) != shown(&other.informat),
                bit::INFORMAT,
            ),
            (shown(&base.format) != shown(&other.format), bit::FORMAT),
            (base.length != other.length, bit::LENGTH),
            (base.label != other.label, bit::LABEL),
        ];
        tests
            .into_iter()
            .filter(|(differs, _)| *differs)
            .map(|(_, bit)| bit)
            .sum()
    }

    fn attribute_code(&self) -> u32 {
        let labels =
            u32::from(self.tables[0].table.info().label != self.tables[1].table.info().label)
                * bit::TABLE_LABEL;
        let lacking: u32 = [0, 1]
            .map(|side| u32::from(!self.unmatched[side].is_empty()) * (bit::BASE_VARIABLE << side))
            .iter()
            .sum();
        self.common.iter().fold(labels | lacking, |code, &places| {
            code | self.differences(places)
        })
    }
}
