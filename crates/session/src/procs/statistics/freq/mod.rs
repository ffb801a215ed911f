//! PROC FREQ.

mod agreement;
mod association;
mod counts;
mod crosstab;
mod estimates;
mod fisher;
mod lists;
mod measures;
mod output;
mod risks;
mod strata;

use caslet_engine::group::Key;
use caslet_engine::summary::Order;
use caslet_store::TableReader;
use caslet_syntax::Statement;
use caslet_values::{Error, OwnedValue, Result};

use self::association::{Filled, Findings};
use self::counts::Counts;
use self::output::{CountsOutput, TestsOutput};
use super::groups::{By, each_group};
use super::results::{self, heading_column, label_of};
use super::statements::{self, crossings, named, numeric_variables, slash_options};
use crate::Session;
use crate::output::{Cell, ResultColumn};
use crate::procs::{Input, OptionList, Options, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &["NLEVELS", "NOPRINT"],
    values: &["ORDER"],
    tables: &["DATA"],
    skipped: &["COMPRESS", "FORMCHAR", "PAGE"],
    ..OptionList::NONE
};

const TABLE_OPTIONS: OptionList = OptionList {
    flags: &[
        "AGREE|KAPPA",
        "ALL",
        "BINOMIAL|BIN",
        "CL",
        "CMH",
        "CMH1",
        "CMH2",
        "CUMCOL",
        "MEASURES",
        "RISKDIFF",
        "TOTPCT",
        "TREND",
        "CELLCHI2",
        "CHISQ",
        "CROSSLIST",
        "DEVIATION",
        "EXPECTED",
        "FISHER|EXACT",
        "LIST",
        "MISSING",
        "MISSPRINT",
        "NOCOL",
        "NOCUM",
        "NOFREQ",
        "NOPERCENT|NOPCT",
        "NOPRINT",
        "NOROW",
        "NOWARN",
        "OUTCUM",
        "OUTEXPECT",
        "OUTPCT",
        "RELRISK|OR",
        "SPARSE",
    ],
    values: &["ALPHA", "BINOMIAL|BIN", "FORMAT", "TESTF", "TESTP"],
    tables: &["OUT"],
    skipped: &["CONTENTS", "MAXLEVELS", "PLOTS|PLOT"],
    unsupported: &[
        "COMMONRISKDIFF",
        "GAILSIMON",
        "JT",
        "NOSPARSE",
        "PEARSONRES",
        "PLCORR",
        "SCORES",
        "SCOROUT",
        "SENSPEC",
        "STDRES",
    ],
};

const WEIGHT_OPTIONS: OptionList = OptionList {
    flags: &["ZEROS|ZEROES"],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure = Procedure::new(
    "FREQ",
    &OPTIONS,
    &["TABLES|TABLE", "WEIGHT", "OUTPUT", "EXACT", "TEST"],
    run,
)
.reading_table();

/// How rows are counted, whatever the table.
struct Counting {
    weight: Option<usize>,
    keeps_zeros: bool,
    order: Order,
}

/// One table of a TABLES statement.
struct Wanted {
    keys: Vec<Key>,
    options: Options,
    is_exact: bool,
    output: Option<CountsOutput>,
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let statements = step.statements()?;
    let input = step.open_input()?;
    let mut counting = Counting {
        weight: None,
        keeps_zeros: false,
        order: statements::order(&step.options)?.unwrap_or_default(),
    };
    for mut cursor in named(&statements, "WEIGHT") {
        let &[weight] = &numeric_variables(&input, &mut cursor)?[..] else {
            return Err(
                Error::user("The WEIGHT statement takes one variable.").at(cursor.last_span())
            );
        };
        counting.weight = Some(weight);
        counting.keeps_zeros =
            slash_options(session, &WEIGHT_OPTIONS, "WEIGHT", &mut cursor)?.has("ZEROS");
    }
    let mut tables = wanted_tables(session, &input, &statements, counting.weight)?;
    let mut tests = named(&statements, "OUTPUT")
        .last()
        .map(|mut cursor| TestsOutput::new(session, &input, &mut cursor))
        .transpose()?;
    let prints = !step.options.has("NOPRINT");
    session.set_procedure_title("The FREQ Procedure");
    let mut keys: Vec<Key> = Vec::new();
    for key in tables.iter().flat_map(|wanted| &wanted.keys) {
        if keys.iter().all(|known| known.column != key.column) {
            keys.push(key.clone());
        }
    }
    let (shows_levels, table_count) = (prints && step.options.has("NLEVELS"), tables.len());
    let used = keys.iter().map(|key| key.column).chain(counting.weight);
    each_group(
        session,
        &input,
        used,
        table_count != 1 || shows_levels,
        |table, by| {
            if shows_levels {
                print_levels(session, table, &keys, &counting, by)?;
            }
            let mut rows = 0;
            for (place, wanted) in tables.iter_mut().enumerate() {
                let counts = Counts::new(
                    session,
                    table,
                    &wanted.keys,
                    &counting,
                    wanted.options.has("MISSING"),
                )?;
                rows = counts.rows_read;
                if rows == 0 {
                    break;
                }
                let tests = tests.as_mut().filter(|_| place + 1 == table_count);
                wanted.report(session, &counts, prints, tests, by)?;
            }
            Ok(rows)
        },
    )?;
    tables
        .into_iter()
        .filter_map(|wanted| wanted.output)
        .try_for_each(|output| output.write(session))?;
    tests.map_or(Ok(()), |tests| tests.write(session))
}

fn wanted_tables(
    session: &Session,
    input: &Input,
    statements: &[Statement],
    weight: Option<usize>,
) -> Result<Vec<Wanted>> {
    if let Some(cursor) = named(statements, "TEST").next() {
        return Err(Error::unsupported("the TEST statement of PROC FREQ").at(cursor.span()));
    }
    let mut is_exact = false;
    for mut cursor in named(statements, "EXACT") {
        is_exact = cursor.eat("fisher");
        if !cursor.at_end() {
            return Err(Error::unsupported("exact tests other than Fisher's").at(cursor.span()));
        }
    }
    let wanted = |columns: &[usize], options: &Options| {
        let keys = columns
            .iter()
            .map(|&column| Key::formatted(input.columns(), column, &session.settings()))
            .collect::<Result<_>>()?;
        Ok::<_, Error>(Wanted {
            keys,
            options: options.clone(),
            is_exact: is_exact || options.has("FISHER"),
            output: None,
        })
    };
    let mut tables = Vec::new();
    for mut cursor in named(statements, "TABLES|TABLE") {
        let start = cursor;
        let requests = crossings(input, &mut cursor, 0)?;
        if start.at_end() || requests.iter().any(Vec::is_empty) {
            return Err(start.expected("a variable"));
        }
        if cursor
            .rest()
            .iter()
            .any(|token| token.is("plots") || token.is("plot"))
            && !cursor.rest().iter().any(|token| token.is("none"))
        {
            session.warning(
                "The plots of the TABLES statement were not made: caslet makes no graphs.",
            );
        }
        let options = slash_options(session, &TABLE_OPTIONS, "TABLES", &mut cursor)?;
        for (place, request) in requests.iter().enumerate() {
            // OUT= takes the statement's last table.
            let table = options.table("OUT").filter(|_| place + 1 == requests.len());
            let output = table
                .map(|table| CountsOutput::new(session, input, table.clone(), request, &options));
            tables.push(Wanted {
                output,
                ..wanted(request, &options)?
            });
        }
    }
    if named(statements, "TABLES|TABLE").next().is_none() {
        for column in (0..input.columns().len()).filter(|&column| {
            Some(column) != weight && input.by.iter().all(|key| key.place != column)
        }) {
            tables.push(wanted(&[column], &Options::default())?);
        }
    }
    Ok(tables)
}

impl Wanted {
    fn report(
        &mut self,
        session: &Session,
        counts: &Counts,
        prints: bool,
        mut tests: Option<&mut TestsOutput>,
        by: &By,
    ) -> Result<()> {
        let options = &self.options;
        if let Some(output) = &mut self.output {
            output.add(session, counts, by)?;
        }
        let shows_counts = prints && !options.has("NOPRINT");
        let is_list = self.keys.len() == 1 || options.has("LIST");
        if shows_counts && is_list {
            session.print(&lists::table(session, counts, options, by)?)?;
        }
        let asks = |names: &[&str]| names.iter().any(|name| options.has(name));
        if self.keys.len() == 1 && asks(&["ALL", "BINOMIAL", "CHISQ", "TESTP", "TESTF"]) {
            let mut found = if asks(&["ALL", "CHISQ", "TESTP", "TESTF"]) {
                association::goodness_of_fit(counts, options, by)?
            } else {
                Findings::default()
            };
            if options.has("BINOMIAL") {
                risks::binomial(session, counts, options, &mut found, by)?;
            }
            return found.report(session, prints, tests, by);
        }
        let has_tests = self.is_exact
            || asks(&[
                "AGREE", "ALL", "CHISQ", "MEASURES", "RELRISK", "RISKDIFF", "TREND",
            ]);
        let (has_summary, mut summarized, mut only) = (
            asks(&["ALL", "CMH", "CMH1", "CMH2"]),
            Vec::new(),
            Findings::default(),
        );
        if self.keys.len() > 1 && (has_tests || has_summary || (shows_counts && !is_list)) {
            let texts = counts
                .keys
                .iter()
                .map(|levels| results::level_texts(session, levels))
                .collect::<Result<Vec<_>>>()?;
            for (number, stratum) in counts.strata(options.has("MISSPRINT"))?.enumerate() {
                let shown = crosstab::Crosstab {
                    counts,
                    stratum: &stratum,
                    number: number + 1,
                    texts: &texts,
                    options,
                };
                if shows_counts && !is_list {
                    session.print(&shown.table(session, by)?)?;
                }
                summarized.extend(has_summary.then(|| Filled::with_empty_levels(&shown)));
                if has_tests {
                    let found = association::of_table(session, &shown, self.is_exact, by)?;
                    // Without strata, the summary shares the table's row of the OUTPUT statement.
                    if has_summary && self.keys.len() == 2 {
                        only = found;
                    } else {
                        found.report(session, prints, tests.as_deref_mut(), by)?;
                    }
                }
            }
            if has_summary {
                let found = strata::summarize(&summarized, counts, options, by)?;
                only.tables.extend(found.tables);
                only.named.extend(found.named);
                only.report(session, prints, tests, by)?;
            }
        }
        Ok(())
    }
}

fn print_levels(
    session: &Session,
    table: &dyn TableReader,
    keys: &[Key],
    counting: &Counting,
    by: &By,
) -> Result<()> {
    let mut rows = Vec::new();
    for key in keys {
        let counts = Counts::new(session, table, std::slice::from_ref(key), counting, false)?;
        let (all, missing) = (
            counts.cells.len() as f64,
            counts.cells.iter().filter(|cell| cell.is_missing).count() as f64,
        );
        let column = &counts.keys[0].column;
        rows.push([
            column.name.as_str().into(),
            label_of(session, column).unwrap_or("").into(),
            all.into(),
            missing.into(),
            OwnedValue::from(all - missing),
        ]);
    }
    let has_labels = rows.iter().any(|row| !row[1].as_value().is_missing());
    let has_missing = rows.iter().any(|row| row[3] != 0.0.into());
    let is_shown = [true, has_labels, true, has_missing, has_missing];
    let columns = [
        heading_column("TableVar", "Variable"),
        heading_column("TableVarLabel", "Label"),
        ResultColumn::number("NLevels", "Levels"),
        ResultColumn::number("NMissLevels", "Missing\nLevels"),
        ResultColumn::number("NNonMissLevels", "Nonmissing\nLevels"),
    ];
    let columns = columns
        .into_iter()
        .zip(is_shown)
        .filter_map(|(column, is_shown)| is_shown.then_some(column))
        .collect();
    let mut result = results::headed_table("NLevels", "Number of Variable Levels", by, columns);
    for row in rows {
        result.push(
            row.into_iter()
                .zip(is_shown)
                .filter_map(|(value, is_shown)| is_shown.then_some(Cell::Value(value)))
                .collect(),
        );
    }
    session.print(&result)
}
