//! The OUTPUT statement.

use caslet_columns::Column;
use caslet_engine::group::Levels;
use caslet_engine::summary::{Group, Statistic};
use caslet_syntax::Cursor;
use caslet_syntax::common::parse_table_ref;
use caslet_values::{Error, MISSING, Result};

use super::Sample;
use crate::Session;
use crate::procs::statistics::collector::{Collector, Rows};
use crate::procs::statistics::groups::By;
use crate::procs::statistics::statements::{generated_table, new_names};
use crate::procs::{Input, first_name, has_name};

const MAX_PERCENTILES: usize = 10_000;

/// In the order that the output table has them, with the start of each one's label.
const KEYWORDS: [(&str, &str); 43] = [
    ("N", "number of nonmissing values"),
    ("NMISS", "number of missing values"),
    ("NOBS", "number of observations"),
    ("MEAN", "the mean"),
    ("STD|STDDEV", "the standard deviation"),
    ("SKEWNESS|SKEW", "skewness"),
    ("KURTOSIS|KURT", "kurtosis"),
    ("SUMWGT", "sum of the weights"),
    ("SUM", "the sum"),
    ("VAR", "the variance"),
    ("USS", "the uncorrected sum of squares"),
    ("CSS", "the corrected sum of squares"),
    ("CV", "the coefficient of variation"),
    ("STDMEAN|STDERR", "standard deviation of the mean"),
    ("T", "the Student's t value"),
    ("PROBT", "p-value of t statistic"),
    ("MSIGN", "the sign statistic"),
    ("PROBM", "p-value of sign statistic"),
    ("SIGNRANK", "the signed rank statistic"),
    ("PROBS", "p-value of signed rank stat"),
    ("NORMALTEST|NORMAL", "test statistic for normality"),
    ("PROBN", "p-value of normality test stat"),
    ("MAX", "the largest value"),
    ("P99", "the 99th percentile"),
    ("P95", "the 95th percentile"),
    ("P90", "the 90th percentile"),
    ("Q3|P75", "the upper quartile"),
    ("MEDIAN|P50|Q2", "the median"),
    ("Q1|P25", "the lower quartile"),
    ("P10", "the 10th percentile"),
    ("P5", "the 5th percentile"),
    ("P1", "the 1st percentile"),
    ("MIN", "the smallest value"),
    ("RANGE", "the range"),
    ("QRANGE", "the interquartile range"),
    ("MODE", "the most frequent value"),
    ("GINI", "Gini's mean difference"),
    ("MAD", "the median absolute deviation"),
    ("STD_GINI", "Gini's standard deviation"),
    ("STD_MAD", "MAD standard deviation"),
    ("STD_QRANGE", "interquartile range standard deviation"),
    ("GEOMEAN", "the geometric mean"),
    ("HARMEAN", "the harmonic mean"),
];

#[derive(Clone, Copy)]
enum Wanted {
    Keyword(&'static str),
    Percentile(f64),
}

impl Wanted {
    fn of(self, sample: &Sample<'_>) -> f64 {
        match self {
            Self::Percentile(percent) => sample.get(Statistic::Percentile(percent)),
            Self::Keyword("NOBS") => sample.get(Statistic::N) + sample.get(Statistic::NMiss),
            Self::Keyword("T") => sample.student().0,
            Self::Keyword("PROBT") => sample.student().1,
            Self::Keyword("MSIGN") => sample.sign().0,
            Self::Keyword("PROBM") => sample.sign().1,
            Self::Keyword("SIGNRANK") => sample.signed_rank().0,
            Self::Keyword("PROBS") => sample.signed_rank().1,
            Self::Keyword("NORMALTEST") => sample.normality().0,
            Self::Keyword("PROBN") => sample.normality().1,
            Self::Keyword("GINI") => sample.mean_difference(),
            Self::Keyword("MAD") => sample.median_deviation(),
            Self::Keyword("STD_GINI") => {
                sample.mean_difference() * std::f64::consts::PI.sqrt() / 2.0
            }
            Self::Keyword("STD_MAD") => sample.median_deviation() * 1.4826,
            Self::Keyword("STD_QRANGE") => sample.get(Statistic::QRange) / 1.34898,
            Self::Keyword("GEOMEAN" | "HARMEAN") if sample.get(Statistic::Min) <= 0.0 => {
                if sample.get(Statistic::Min) == 0.0 {
                    0.0
                } else {
                    MISSING
                }
            }
            Self::Keyword("GEOMEAN") => sample.mean_of(f64::ln).exp(),
            Self::Keyword("HARMEAN") => sample.mean_of(f64::recip).recip(),
            Self::Keyword(name) => {
                Statistic::named(name).map_or(MISSING, |statistic| sample.get(statistic))
            }
        }
    }
}

pub(super) struct Output {
    pub rows: Collector,
    pub layout: Layout,
}

/// What a row holds.
#[derive(Default)]
pub(super) struct Layout {
    /// Each with the place of its variable.
    fields: Vec<(Wanted, usize)>,
    /// OUTTABLE=, which has a row for each variable.
    is_by_variable: bool,
}

/// `33.3 66.7, 90 to 100 by 2.5`.
fn percents(cursor: &mut Cursor<'_>) -> Result<Vec<f64>> {
    let mut all = Vec::new();
    while let Some(first) = cursor.eat_number() {
        let last = if cursor.eat("to") {
            cursor.number()?
        } else {
            first
        };
        let stride = if cursor.eat("by") {
            cursor.number()?
        } else {
            1.0
        };
        let steps = ((last - first) / stride + 1e-9).floor();
        if ![first, last]
            .iter()
            .all(|percent| (0.0..=100.0).contains(percent))
            || !(0.0..MAX_PERCENTILES as f64).contains(&steps)
        {
            return Err(Error::user(format!(
                "PCTLPTS= takes up to {MAX_PERCENTILES} numbers from 0 to 100."
            ))
            .at(cursor.last_span()));
        }
        all.extend(
            (0..=steps as usize).map(|step| ((first + step as f64 * stride) * 1e9).round() / 1e9),
        );
        cursor.eat(",");
    }
    Ok(all)
}

/// Prefixes or suffixes, which may be quoted, or start with a digit.
fn name_parts(cursor: &mut Cursor<'_>) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    while let Some(token) = cursor.peek().filter(|_| !cursor.is_ahead(1, "=")) {
        let text = token.text.trim_matches(['\'', '"']);
        match parts.last_mut().filter(|_| !token.spaced) {
            Some(last) => last.push_str(text),
            None => parts.push(text.to_owned()),
        }
        cursor.advance();
    }
    parts
}

impl Output {
    pub fn new(
        session: &Session,
        input: &Input,
        classes: &[Column],
        variables: &[usize],
        cursor: &mut Cursor<'_>,
    ) -> Result<Self> {
        let (mut table, span) = (generated_table(cursor), cursor.span());
        let (mut named, mut points, mut prefixes, mut suffixes) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut scale = 100.0;
        while !cursor.at_end() {
            let start = *cursor;
            let word = cursor.name()?.to_uppercase();
            cursor.expect("=")?;
            match (
                word.as_str(),
                KEYWORDS
                    .iter()
                    .position(|keyword| has_name(keyword.0, &word)),
            ) {
                ("OUT", _) => table = parse_table_ref(cursor)?,
                ("PCTLPTS", _) => points.extend(percents(cursor)?),
                ("PCTLPRE", _) => prefixes.extend(name_parts(cursor)),
                ("PCTLNDEC", _) => scale = 10f64.powi(cursor.number()?.clamp(0.0, 8.0) as i32),
                ("PCTLNAME", _) => suffixes.extend(name_parts(cursor)),
                (_, Some(keyword)) => named.extend(
                    new_names(cursor)?
                        .into_iter()
                        .enumerate()
                        .map(|(variable, name)| (keyword, variable, name)),
                ),
                _ if has_name("QN|SN|STD_QN|STD_SN|CIPCTLDF|CIPCTLNORMAL|PCTLGROUP", &word) => {
                    return Err(Error::unsupported(format_args!(
                        "{word}= in the OUTPUT statement"
                    ))
                    .at(start.span()));
                }
                _ => {
                    return Err(start
                        .expected("a statistic, such as MEAN=")
                        .suggesting(&word, KEYWORDS.map(|keyword| first_name(keyword.0))));
                }
            }
        }
        if named.iter().any(|field| field.1 >= variables.len()) || prefixes.len() > variables.len()
        {
            return Err(Error::user(
                "There are more new names than variables to take statistics of.",
            )
            .at(span));
        }
        if points.is_empty() != prefixes.is_empty() {
            return Err(Error::user("PCTLPTS= and PCTLPRE= must be given together.").at(span));
        }
        let mut output = Self {
            rows: Collector::new(session, table, input),
            layout: Layout::default(),
        };
        classes
            .iter()
            .for_each(|class| output.rows.add(session, class.clone()));
        let mut add = |wanted: Wanted, variable: usize, name: String, label: &str| {
            output.rows.add(
                session,
                Column::number(name).with_label(format!(
                    "{label}, {}",
                    input.columns()[variables[variable]].name
                )),
            );
            output.layout.fields.push((wanted, variable));
        };
        named.sort_by_key(|field| field.0);
        for (keyword, variable, name) in named {
            add(
                Wanted::Keyword(first_name(KEYWORDS[keyword].0)),
                variable,
                name,
                KEYWORDS[keyword].1,
            );
        }
        for (variable, prefix) in prefixes.iter().enumerate() {
            for (place, &percent) in points.iter().enumerate() {
                let suffix = suffixes.get(place).cloned().unwrap_or_else(|| {
                    ((percent * scale + 1e-6).floor() / scale)
                        .to_string()
                        .replace('.', "_")
                });
                add(
                    Wanted::Percentile(percent),
                    variable,
                    format!("{prefix}{suffix}"),
                    &format!("the {percent:.4} percentile"),
                );
            }
        }
        Ok(output)
    }

    /// OUTTABLE=.
    pub fn of_everything(
        session: &Session,
        input: &Input,
        classes: &[Column],
        table: &caslet_syntax::common::TableRef,
    ) -> Self {
        let mut rows = Collector::new(session, table.clone(), input);
        classes
            .iter()
            .cloned()
            .chain([Column::char("_VAR_", 32).with_label("Variable")])
            .for_each(|column| rows.add(session, column));
        let keywords = KEYWORDS
            .map(|keyword| first_name(keyword.0))
            .into_iter()
            .filter(|&keyword| keyword != "NOBS");
        for keyword in keywords.clone() {
            // Here _NOBS_ counts only the values that are not missing.
            let renamed = [
                ("N", "NOBS"),
                ("SKEWNESS", "SKEW"),
                ("KURTOSIS", "KURT"),
                ("VAR", "VARI"),
                ("SIGNRANK", "SGNRNK"),
                ("NORMALTEST", "NORMAL"),
            ];
            rows.add(
                session,
                Column::number(format!(
                    "_{}_",
                    renamed
                        .into_iter()
                        .find(|pair| pair.0 == keyword)
                        .map_or(keyword, |pair| pair.1)
                )),
            );
        }
        Self {
            rows,
            layout: Layout {
                fields: keywords
                    .map(|keyword| (Wanted::Keyword(keyword), 0))
                    .collect(),
                is_by_variable: true,
            },
        }
    }
}

impl Layout {
    /// `None` for one that takes more than PROC MEANS computes.
    pub fn statistics(&self) -> impl Iterator<Item = Option<Statistic>> {
        self.fields.iter().map(|field| match field.0 {
            Wanted::Percentile(percent) => Some(Statistic::Percentile(percent)),
            Wanted::Keyword(name) => Statistic::named(name),
        })
    }

    pub fn add(
        &self,
        rows: &mut Rows,
        keys: &[Levels],
        group: &Group,
        samples: &[Sample<'_>],
        by: &By,
    ) {
        for samples in samples.chunks(if self.is_by_variable {
            1
        } else {
            samples.len().max(1)
        }) {
            rows.by(by);
            rows.levels(keys, &group.levels);
            if self.is_by_variable {
                rows.value(caslet_values::Value::Text(
                    samples[0].column.name.as_str().into(),
                ));
            }
            self.fields
                .iter()
                .for_each(|&(wanted, variable)| rows.number(wanted.of(&samples[variable])));
        }
    }
}
