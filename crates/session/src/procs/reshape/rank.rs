//! PROC RANK.

use caslet_columns::Column;
use caslet_engine::rank::{Request, Score, Ties, rank};
use caslet_engine::scan::{self, Named};
use caslet_store::TableInfo;
use caslet_syntax::common::Resolved;
use caslet_values::{Error, Result};

use super::{by, listed, output};
use crate::Session;
use crate::procs::{OptionList, Options, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &[
        "DESCENDING|DESC",
        "FRACTION|F",
        "NPLUS1|FN1|N1",
        "PERCENT|P",
        "SAVAGE",
    ],
    values: &["GROUPS|GROUP", "NORMAL", "TIES"],
    tables: &["DATA", "OUT"],
    skipped: &["PRESERVERAWBYVALUES"],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure =
    Procedure::new("RANK", &OPTIONS, &["RANKS|RANK", "VAR|VARIABLES"], run).reading_table();

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let statements = step.statements()?;
    let (input, score) = (step.open_input()?, score(&step.options)?);
    let (given, named) = (
        listed(&statements, "VAR|VARIABLES")?,
        listed(&statements, "RANKS|RANK")?,
    );
    let ranks = named.resolve(&Named::new(input.columns()))?;
    let sources = if given.items.is_empty() {
        input.other_numbers(&[])
    } else {
        input.places(&given)?
    };
    if !ranks.is_empty() && (given.items.is_empty() || ranks.len() > sources.len()) {
        return Err(Error::user(
            "Each variable in the RANKS statement needs one in the VAR statement.",
        ));
    }
    let (mut columns, mut variables) = (input.columns().to_vec(), Vec::new());
    for (number, &source) in sources.iter().enumerate() {
        let variable = &input.columns()[source];
        let target = match ranks.get(number) {
            None => source,
            Some(Resolved::Column(place)) => *place,
            Some(Resolved::Absent(name)) => columns
                .iter()
                .position(|column| column.is_named(&name.text))
                .unwrap_or_else(|| {
                    columns.push(Column::number(name.text.clone()));
                    columns.len() - 1
                }),
        };
        if let Some(text) = [variable, &columns[target]]
            .into_iter()
            .find(|column| column.kind.is_text())
        {
            return Err(Error::user(format!(
                "Variable {} in list does not match type prescribed for this list.",
                text.name
            )));
        }
        let label = match target == source {
            true => format!("Values of {} Were Replaced by Ranks", variable.name),
            false => format!("Rank for Variable {}", variable.name),
        };
        columns[target] = Column::number(columns[target].name.clone()).with_label(label);
        variables.push((source, target));
    }
    let ties = match step
        .options
        .choice("TIES", &["MEAN", "HIGH", "LOW", "DENSE|CONDENSE"])?
    {
        Some("HIGH") => Ties::High,
        Some("LOW") => Ties::Low,
        Some("DENSE") => Ties::Dense,
        None if matches!(score, Score::Fraction { .. }) => Ties::High,
        _ => Ties::Mean,
    };
    let request = Request {
        by: by(&input),
        variables,
        output: columns.clone(),
        descending: step.options.has("DESCENDING"),
        ties,
        score,
    };
    let mut table = session.create_table(&output(step), TableInfo::new(columns))?;
    let (engine, rows, settings) = (&session.engine, input.ordered(session)?, session.settings());
    match engine.on_cluster(|cluster| cluster.ranked(engine, rows.as_ref(), &request, &settings))? {
        Some(ranked) => scan::copy(engine, ranked.as_ref(), &mut table.writer),
        None => rank(
            engine,
            rows.as_ref(),
            &request,
            &settings,
            &mut table.writer,
        ),
    }?;
    session.commit_table(table).map(drop)
}

fn score(options: &Options) -> Result<Score> {
    let groups = options.count("GROUPS")?;
    if groups == Some(0) {
        return Err(Error::user("GROUPS= must be at least 1."));
    }
    let normal = options
        .choice("NORMAL", &["BLOM", "TUKEY", "VW"])?
        .map(|method| match method {
            "BLOM" => 3.0 / 8.0,
            "TUKEY" => 1.0 / 3.0,
            _ => 0.0,
        });
    let fraction = Score::Fraction {
        scale: if options.has("PERCENT") { 100.0 } else { 1.0 },
        extra: options.has("NPLUS1").into(),
    };
    let scores = [
        groups.map(|groups| Score::Group(groups as f64)),
        normal.map(|offset| Score::Normal { offset }),
        ["FRACTION", "NPLUS1", "PERCENT"]
            .iter()
            .any(|name| options.has(name))
            .then_some(fraction),
        options.has("SAVAGE").then_some(Score::Savage),
    ];
    match scores.into_iter().flatten().collect::<Vec<_>>()[..] {
        [] => Ok(Score::Rank),
        [score] => Ok(score),
        _ => Err(Error::user(
            "Only one of GROUPS=, NORMAL=, SAVAGE and the fractional ranks can be computed in a step.",
        )),
    }
}
