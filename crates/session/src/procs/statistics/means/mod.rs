//! PROC MEANS and PROC SUMMARY.

pub(super) mod keywords;
mod output;
mod report;

use caslet_engine::summary::{Conventions, Extremes, Request, Statistic, summarize};
use caslet_values::{Error, Result};

use self::keywords::Keyword;
use self::output::Output;
use self::report::Report;
use super::classes::Classes;
use super::groups::{each_group, write_each_group};
use super::statements::{self, listed, named, numeric_variables, one_number, variables};
use crate::Session;
use crate::procs::{OptionList, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &[
        "CHARTYPE",
        "COMPLETETYPES",
        "DESCENDTYPES|DESCENDING|DESCEND",
        "EXCLNPWGT|EXCLNPWGTS",
        "EXCLUSIVE",
        "IDMIN",
        "MISSING",
        "NONOBS",
        "NOPRINT",
        "NWAY",
        "PRINT",
        "PRINTALLTYPES|PRINTALL",
        "STACKODSOUTPUT|STACKODS",
        "CLM",
        "CSS",
        "CV",
        "KURTOSIS|KURT",
        "LCLM",
        "MAX",
        "MEAN",
        "MEDIAN",
        "MIN",
        "MODE",
        "N",
        "NMISS",
        "P1",
        "P5",
        "P10",
        "P20",
        "P25",
        "P30",
        "P40",
        "P50",
        "P60",
        "P70",
        "P75",
        "P80",
        "P90",
        "P95",
        "P99",
        "PROBT|PRT",
        "Q1",
        "Q3",
        "QRANGE",
        "RANGE",
        "SKEWNESS|SKEW",
        "STDDEV|STD",
        "STDERR",
        "SUM",
        "SUMWGT",
        "T",
        "UCLM",
        "USS",
        "VAR",
    ],
    values: &[
        "ALPHA",
        "FW",
        "MAXDEC|NDEC",
        "ORDER",
        "PCTLDEF|QNTLDEF",
        "QMETHOD",
        "VARDEF",
    ],
    tables: &["CLASSDATA", "DATA"],
    skipped: &["NOTHREADS", "THREADS", "NOTRAP", "QMARKERS", "SUMSIZE"],
    unsupported: &["PRINTIDVARS|PRINTIDS"],
};

pub(super) const PROCEDURE: Procedure = Procedure::new(
    "MEANS|SUMMARY",
    &OPTIONS,
    &[
        "CLASS|CLASSES",
        "FREQ",
        "ID",
        "OUTPUT",
        "TYPES",
        "VAR|VARIABLES|VARS",
        "WAYS",
        "WEIGHT",
    ],
    run,
)
.reading_table();

/// What is computed, which the OUTPUT statements add to.
struct Plan {
    request: Request,
    /// The variables of an OUTPUT specification that names none: the first ones of the request.
    listed_count: usize,
    conventions: Conventions,
    /// The variables of the ID statement, whose values are the request's first extremes.
    ids: Vec<usize>,
}

impl Plan {
    /// The place of a column among the analysis variables, to which it is added if need be.
    fn variable(&mut self, column: usize) -> usize {
        let variables = &mut self.request.variables;
        variables
            .iter()
            .position(|&known| known == column)
            .unwrap_or_else(|| {
                variables.push(column);
                variables.len() - 1
            })
    }

    fn conventions_for(&self, asked: &[Statistic]) -> Conventions {
        statements::sided(self.conventions, asked)
    }
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let statements = step.statements()?;
    let (input, options) = (step.open_input()?, &step.options);
    let is_summary = step.name() == "SUMMARY";
    let prints = if is_summary {
        options.has("PRINT")
    } else {
        !options.has("NOPRINT")
    };
    if !prints && named(&statements, "OUTPUT").next().is_none() {
        return Err(Error::user(
            "Neither the PRINT option nor a valid output statement has been given.",
        ));
    }
    if options.choice("QMETHOD", &["OS", "P2|HIST"])? == Some("P2") {
        session.note("QMETHOD=P2 is skipped: quantiles are exact.");
    }
    let classes = Classes::new(session, &input, &statements, options)?.with_types(
        &input,
        &statements,
        options,
    )?;
    let (frequency, weight) = (
        one_number(&input, &statements, "FREQ")?,
        one_number(&input, &statements, "WEIGHT")?,
    );
    let ids = listed(&input, &statements, "ID", variables)?;
    let roles: Vec<usize> = classes
        .columns()
        .chain(frequency)
        .chain(weight)
        .chain(ids.iter().copied())
        .collect();
    let mut analysed = listed(&input, &statements, "VAR|VARIABLES|VARS", numeric_variables)?;
    if named(&statements, "VAR|VARIABLES|VARS").next().is_none() && !is_summary {
        analysed = input.other_numbers(&roles);
    }
    let id_rows = Extremes {
        order: ids.iter().map(|&id| (id, !options.has("IDMIN"))).collect(),
        count: 1,
        ..Extremes::default()
    };
    let mut plan = Plan {
        listed_count: analysed.len(),
        request: Request {
            keys: classes.keys(session, &input)?,
            variables: analysed,
            statistics: Vec::new(),
            frequency,
            weight,
            positive_weights_only: options.has("EXCLNPWGT"),
            extremes: Vec::from_iter((!ids.is_empty()).then_some(id_rows)),
        },
        conventions: statements::conventions(options)?,
        ids,
    };
    let report = prints
        .then(|| {
            Report::new(
                session,
                &input,
                options,
                Keyword::of_procedure(options),
                &mut plan,
            )
        })
        .transpose()?;
    let mut outputs = named(&statements, "OUTPUT")
        .map(|mut cursor| {
            Output::new(
                session,
                &input,
                &classes,
                options.has("CHARTYPE"),
                &mut plan,
                &mut cursor,
            )
        })
        .collect::<Result<Vec<_>>>()?;
    if weight.is_some()
        && plan
            .request
            .statistics
            .iter()
            .any(|statistic| matches!(statistic, Statistic::Skewness | Statistic::Kurtosis))
    {
        return Err(Error::user(
            "SKEWNESS and KURTOSIS are not available with a WEIGHT statement.",
        ));
    }
    session.set_procedure_title(format!("The {} Procedure", step.name()));
    let (request, writes) = (&plan.request, !outputs.is_empty());
    let extremes = request.extremes.iter().flat_map(|wanted| {
        wanted
            .order
            .iter()
            .map(|key| key.0)
            .chain(wanted.carried.iter().copied())
    });
    let used = roles
        .iter()
        .chain(&request.variables)
        .copied()
        .chain(extremes);
    if !prints && !input.by.is_empty() && request.keys.is_empty() && !options.has("CLASSDATA") {
        let (rows, layouts): (Vec<_>, Vec<_>) = outputs
            .iter_mut()
            .map(|Output { rows, layout }| (&mut **rows, (&*layout, layout.kind(0, 0))))
            .unzip();
        write_each_group(session, &input, used, request, rows, &|rows, group, by| {
            for (rows, (layout, kind)) in rows.iter_mut().zip(&layouts) {
                layout.add(rows, &[], kind, 0, group, by);
            }
        })?;
    } else {
        each_group(session, &input, used, false, |table, by| {
            let summary = summarize(&session.engine, table, request)?;
            let rows = summary.rows_read;
            if rows == 0 {
                return Ok(0);
            }
            let finest = classes.arrange(session, summary)?;
            for kind in classes.types.iter().filter(|kind| kind.is_shown || writes) {
                let summary = classes.of_type(session, &finest, kind.bits)?;
                if let Some(report) = report.as_ref().filter(|_| kind.is_shown) {
                    report.print(session, &summary, &classes.kept(kind.bits), by)?;
                }
                outputs
                    .iter_mut()
                    .try_for_each(|output| output.add(session, &summary, kind.bits, by))?;
            }
            Ok(rows)
        })?;
    }
    outputs
        .into_iter()
        .try_for_each(|output| output.rows.write(session))
}
