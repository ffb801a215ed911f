//! PROC CORR, with Pearson's and Spearman's coefficients.

mod pairs;

use caslet_columns::Column;
use caslet_engine::scan;
use caslet_engine::summary::{Conventions, Distribution};
use caslet_store::TableReader;
use caslet_values::{Error, FormatSpec, MISSING, OwnedValue, Result, Value};

use self::pairs::{Pair, Variable};
use super::collector::Collector;
use super::groups::{By, each_group};
use super::results::{self, best, cell, fixed, heading_column, label_of, number, p_value};
use super::statements::{listed, numeric_variables};
use crate::Session;
use crate::output::{Cell, ResultColumn, ResultTable, Rules};
use crate::procs::{OptionList, Options, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &[
        "COV", "NOMISS", "NOPRINT", "NOPROB", "NOSIMPLE", "PEARSON", "SPEARMAN",
    ],
    tables: &["DATA", "OUTP|OUT", "OUTS"],
    skipped: &["PLOTS|PLOT"],
    unsupported: &[
        "ALPHA",
        "BEST",
        "CSSCP",
        "EXCLNPWGT",
        "FISHER",
        "HOEFFDING",
        "KENDALL",
        "NOCORR",
        "OUTH",
        "OUTK",
        "POLYCHORIC",
        "POLYSERIAL",
        "RANK",
        "SINGULAR",
        "SSCP",
        "VARDEF",
    ],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure = Procedure::new(
    "CORR",
    &OPTIONS,
    &["FREQ", "PARTIAL", "VAR", "WEIGHT", "WITH"],
    run,
)
.reading_table();

/// One BY group. Variables are places in `columns`, where those of WITH come first.
struct Sample<'a> {
    session: &'a Session,
    options: &'a Options,
    columns: &'a [Column],
    /// The variables of the matrix's rows, and those of its columns.
    sides: [std::ops::Range<usize>; 2],
    values: Vec<Variable>,
    by: &'a By,
}

impl Sample<'_> {
    fn matrix(&self, is_ranked: bool) -> Result<Vec<Vec<Pair>>> {
        pairs::matrix(&self.session.engine, &self.values, &self.sides, is_ranked)
    }

    /// N, the mean, the standard deviation, the sum, the median if it is wanted, the least and the greatest.
    fn simple(&self, variable: usize, has_median: bool) -> [f64; 7] {
        let variable = &self.values[variable];
        let (values, total) = (variable.present(), variable.total);
        let sorted = Distribution::new(
            if has_median {
                values.to_vec()
            } else {
                Vec::new()
            },
            Vec::new(),
        );
        let end =
            |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick).unwrap_or(MISSING);
        [
            values.len() as f64,
            total / values.len() as f64,
            variable.deviation(),
            if values.is_empty() { MISSING } else { total },
            sorted.percentile(50.0, Conventions::default().percentile_definition),
            end(f64::min),
            end(f64::max),
        ]
    }

    fn simple_table(&self, is_ranked: bool) -> ResultTable {
        let middle = if is_ranked {
            ("Median", "Median", 4)
        } else {
            ("Sum", "Sum", 3)
        };
        let shown = [
            ("NObs", "N", 0),
            ("Mean", "Mean", 1),
            ("StdDev", "Std Dev", 2),
            middle,
            ("Min", "Minimum", 5),
            ("Max", "Maximum", 6),
        ];
        let format = |place| {
            if place == 0 {
                best(12)
            } else {
                FormatSpec::new("D", Some(10), Some(3))
            }
        };
        let has_labels = self
            .columns
            .iter()
            .any(|column| label_of(self.session, column).is_some());
        let numbers = shown.map(|(name, header, place)| {
            ResultColumn::number(name, header).formatted(format(place))
        });
        let columns = [heading_column("Variable", "Variable")]
            .into_iter()
            .chain(numbers)
            .chain(has_labels.then(|| ResultColumn::text("Label", "Label")));
        let mut table = results::headed_table(
            "SimpleStats",
            "Simple Statistics",
            self.by,
            columns.collect(),
        );
        for (variable, column) in self.columns.iter().enumerate() {
            let (simple, label) = (
                self.simple(variable, is_ranked),
                has_labels.then(|| Cell::text(label_of(self.session, column).unwrap_or_default())),
            );
            table.push(
                [Cell::text(&column.name)]
                    .into_iter()
                    .chain(shown.map(|(.., place)| Cell::Value(number(simple[place]))))
                    .chain(label)
                    .collect(),
            );
        }
        table
    }

    /// `parts` are what each cell stacks, each with the prefix of its ODS OUTPUT columns.
    fn matrix_table(
        &self,
        name: &str,
        heading: &str,
        matrix: &[Vec<Pair>],
        parts: &[Part],
    ) -> ResultTable {
        let names = || {
            self.columns[self.sides[1].clone()]
                .iter()
                .map(|column| &column.name)
        };
        let columns = [heading_column("Variable", "")]
            .into_iter()
            .chain(names().map(|name| ResultColumn::number(name, name)));
        let mut table = ResultTable {
            rules: Rules::Rows,
            ..results::headed_table(name, heading, self.by, columns.collect())
        };
        let mut data = Vec::new();
        for (row, pairs) in self.sides[0].clone().zip(matrix) {
            let value = |(prefix, get, _): &Part, column: usize| {
                Some(get(pairs[column]))
                    .filter(|_| *prefix != "P" || self.sides[1].start + column != row)
            };
            let stacked = |column| {
                Cell::Stacked(
                    parts
                        .iter()
                        .map(|part| {
                            value(part, column)
                                .map_or(Cell::Empty, |value| cell(value, part.2.clone()))
                        })
                        .collect(),
                )
            };
            table.push(
                [Cell::text(&self.columns[row].name)]
                    .into_iter()
                    .chain((0..pairs.len()).map(stacked))
                    .collect(),
            );
            let numbers = parts.iter().flat_map(|part| {
                (0..pairs.len()).map(move |column| number(value(part, column).unwrap_or(MISSING)))
            });
            data.push(
                [OwnedValue::from(self.columns[row].name.as_str())]
                    .into_iter()
                    .chain(numbers)
                    .collect(),
            );
        }
        let numbers = parts.iter().flat_map(|(prefix, _, format)| {
            names().map(move |name| {
                Column::number(format!("{prefix}{name}")).with_format(Some(format.clone()))
            })
        });
        ResultTable {
            data: results::data(
                [Column::char("Variable", 1)]
                    .into_iter()
                    .chain(numbers)
                    .collect(),
                data,
            ),
            ..table
        }
    }

    fn print(&self, name: &str, matrix: &[Vec<Pair>]) -> Result<()> {
        let first = matrix[0][0].count;
        let is_even = matrix.iter().flatten().all(|pair| pair.count == first);
        let (mut heading, mut parts): (_, Vec<Part>) = (
            format!("{name} Correlation Coefficients"),
            vec![("", |pair| pair.correlation, fixed(8, 5))],
        );
        if is_even {
            heading += &format!(", N = {first}");
        }
        if !self.options.has("NOPROB") {
            heading += "\nProb > |r| under H0: Rho=0";
            parts.push(("P", Pair::probability, p_value()));
        }
        if !is_even {
            heading += "\nNumber of Observations";
            parts.push(("N", |pair| pair.count, best(12)));
        }
        if name == "Pearson" && self.options.has("COV") {
            self.session.print(&self.matrix_table(
                "Cov",
                "Covariance Matrix",
                matrix,
                &[("", |pair| pair.covariance, best(12))],
            ))?;
        }
        self.session
            .print(&self.matrix_table(&format!("{name}Corr"), &heading, matrix, &parts))
    }

    fn write(&self, output: &mut Collector, matrix: &[Vec<Pair>], has_covariances: bool) {
        let add = |output: &mut Collector, kind: &str, name: &str, numbers: Vec<f64>| {
            output.by(self.by);
            [kind, name]
                .into_iter()
                .for_each(|text| output.value(Value::Text(text.into())));
            numbers.into_iter().for_each(|number| output.number(number));
        };
        let add_matrix = |output: &mut Collector, kind, get: fn(&Pair) -> f64| {
            self.sides[0].clone().zip(matrix).for_each(|(row, pairs)| {
                add(
                    output,
                    kind,
                    &self.columns[row].name,
                    pairs.iter().map(get).collect(),
                )
            });
        };
        if has_covariances {
            add_matrix(output, "COV", |pair| pair.covariance);
        }
        let simple: Vec<_> = self.sides[1]
            .clone()
            .map(|variable| self.simple(variable, false))
            .collect();
        for (kind, place) in [("MEAN", 1), ("STD", 2), ("N", 0)] {
            add(
                output,
                kind,
                "",
                simple.iter().map(|simple| simple[place]).collect(),
            );
        }
        add_matrix(output, "CORR", |pair| pair.correlation);
    }
}

type Part = (&'static str, fn(Pair) -> f64, FormatSpec);

fn read_numbers(
    session: &Session,
    table: &dyn TableReader,
    places: &[usize],
    whole_rows: bool,
) -> Result<(Vec<Variable>, u64)> {
    let engine = &session.engine;
    let blocks = scan::Blocks::new(engine, table, places).collect::<Result<Vec<_>>>()?;
    let rows: usize = blocks.iter().map(|block| block.num_rows()).sum();
    let mut values = engine.map(places.iter().enumerate().collect(), |(own, &place)| {
        let mut values = Vec::with_capacity(rows);
        for block in &blocks {
            values.extend_from_slice(&table.info().columns[place].numbers(block.column(own))?);
        }
        Ok(values)
    })?;
    if whole_rows {
        let is_whole = |row: usize| values.iter().all(|values| !values[row].is_nan());
        let kept: Vec<bool> = (0..rows).map(is_whole).collect();
        for values in &mut values {
            let mut kept = kept.iter();
            values.retain(|_| kept.next() == Some(&true));
        }
    }
    Ok((
        engine.map(values, |values| Ok(Variable::new(values)))?,
        rows as u64,
    ))
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let statements = step.statements()?;
    if let Some(other) = statements
        .iter()
        .find(|statement| !statement.starts_with("var") && !statement.starts_with("with"))
    {
        return Err(Error::unsupported(format_args!(
            "the {} statement of PROC CORR",
            other.tokens[0].text.to_uppercase()
        ))
        .at(other.span()));
    }
    let (input, options) = (step.open_input()?, &step.options);
    let (with, mut variables) = (
        listed(&input, &statements, "WITH", numeric_variables)?,
        listed(&input, &statements, "VAR", numeric_variables)?,
    );
    if variables.is_empty() {
        variables = input.other_numbers(&with);
    }
    if variables.is_empty() {
        return Err(Error::user("There are no numeric variables to analyze."));
    }
    let places = [&with[..], &variables].concat();
    let columns: Vec<Column> = places
        .iter()
        .map(|&place| input.columns()[place].clone())
        .collect();
    let across = with.len()..places.len();
    let collector = |table: &_| {
        let mut output = Collector::new(session, Clone::clone(table), &input);
        let numbers = columns[across.clone()].iter().map(|column| Column {
            label: column.label.clone(),
            ..Column::number(&column.name)
        });
        [Column::char("_TYPE_", 8), Column::char("_NAME_", 32)]
            .into_iter()
            .chain(numbers)
            .for_each(|column| output.add(session, column));
        output
    };
    let mut outputs = ["OUTP", "OUTS"].map(|name| options.table(name).map(collector));
    let is_ranked = options.has("SPEARMAN") || options.has("OUTS");
    let wanted = [
        !is_ranked || options.has("PEARSON") || options.has("OUTP") || options.has("COV"),
        is_ranked,
    ];
    session.set_procedure_title("The CORR Procedure");
    each_group(
        session,
        &input,
        places.iter().copied(),
        false,
        |table, by| {
            let (values, rows) = read_numbers(session, table, &places, options.has("NOMISS"))?;
            let sides = [
                if with.is_empty() {
                    across.clone()
                } else {
                    0..with.len()
                },
                across.clone(),
            ];
            let (sample, prints) = (
                Sample {
                    session,
                    options,
                    columns: &columns,
                    sides,
                    values,
                    by,
                },
                rows > 0 && !options.has("NOPRINT"),
            );
            if prints && !options.has("NOSIMPLE") {
                session.print(&sample.simple_table(is_ranked))?;
            }
            for (kind, name) in ["Pearson", "Spearman"]
                .into_iter()
                .enumerate()
                .filter(|(kind, _)| wanted[*kind] && rows > 0)
            {
                let matrix = sample.matrix(kind == 1)?;
                if prints {
                    sample.print(name, &matrix)?;
                }
                outputs[kind].iter_mut().for_each(|output| {
                    sample.write(output, &matrix, kind == 0 && options.has("COV"))
                });
            }
            Ok(rows)
        },
    )?;
    outputs
        .into_iter()
        .flatten()
        .try_for_each(|output| output.write(session))
}
