//! OUT= of the TABLES statement, and the OUTPUT statement.

use std::collections::HashMap;

use caslet_columns::Column;
use caslet_engine::group::Levels;
use caslet_engine::summary::{ALL, Sum};
use caslet_syntax::Cursor;
use caslet_syntax::common::TableRef;
use caslet_values::{MISSING, Result};

use super::association::Findings;
use super::counts::{Count, Counts};
use crate::Session;
use crate::procs::statistics::collector::Collector;
use crate::procs::statistics::groups::By;
use crate::procs::statistics::statements::generated_table;
use crate::procs::{Input, OptionList, Options, has_name};

pub(super) struct CountsOutput {
    rows: Collector,
    is_sparse: bool,
    /// Which of the columns after the variables it has.
    has: [bool; 8],
}

impl CountsOutput {
    pub fn new(
        session: &Session,
        input: &Input,
        table: TableRef,
        variables: &[usize],
        options: &Options,
    ) -> Self {
        let ways = variables.len();
        let columns = [
            ("COUNT", "Frequency Count", true),
            (
                "EXPECTED",
                "Expected Frequency",
                options.has("OUTEXPECT") && ways > 1,
            ),
            ("PERCENT", "Percent of Total Frequency", true),
            (
                "CUM_FREQ",
                "Cumulative Frequency Count",
                options.has("OUTCUM") && ways == 1,
            ),
            (
                "CUM_PCT",
                "Cumulative Percent of Total Frequency",
                options.has("OUTCUM") && ways == 1,
            ),
            (
                "PCT_TABL",
                "Percent of 2-Way Table Frequency",
                options.has("OUTPCT") && ways > 2,
            ),
            (
                "PCT_ROW",
                "Percent of Row Frequency",
                options.has("OUTPCT") && ways > 1,
            ),
            (
                "PCT_COL",
                "Percent of Column Frequency",
                options.has("OUTPCT") && ways > 1,
            ),
        ];
        let mut rows = Collector::new(session, table, input);
        variables
            .iter()
            .for_each(|&variable| rows.add(session, Levels::describe(&input.columns()[variable])));
        columns
            .iter()
            .filter(|column| column.2)
            .for_each(|&(name, label, _)| {
                rows.add(session, Column::number(name).with_label(label))
            });
        Self {
            rows,
            is_sparse: options.has("SPARSE"),
            has: columns.map(|column| column.2),
        }
    }

    pub fn add(&mut self, session: &Session, counts: &Counts, by: &By) -> Result<()> {
        let cells = counts.listed(self.is_sparse)?;
        let needs_margins = self.has[1] || self.has[6];
        // The levels of a cell's two-way table, of its row and of its column.
        let margins_of = |levels: &[u32]| {
            let (outer, sides) = levels.split_at(levels.len() - 2);
            [[ALL, ALL], [sides[0], ALL], [ALL, sides[1]]].map(|sides| [outer, &sides].concat())
        };
        let mut margins: HashMap<Vec<u32>, Sum> = HashMap::new();
        for cell in cells
            .iter()
            .filter(|cell| needs_margins && !cell.is_missing)
        {
            margins_of(&cell.levels)
                .into_iter()
                .for_each(|margin| margins.entry(margin).or_default().add(cell.count));
        }
        let (total, mut passed) = (counts.total(), Sum::default());
        let cumulative = |cell: &Count| {
            passed.add(if cell.is_missing { 0.0 } else { cell.count });
            passed.value()
        };
        let (passed, has): (Vec<f64>, _) = (cells.iter().map(cumulative).collect(), self.has);
        self.rows
            .fill(&session.engine, cells.len(), &|rows, places| {
                for (cell, &passed) in cells[places.clone()].iter().zip(&passed[places]) {
                    rows.by(by);
                    rows.levels(&counts.keys, &cell.levels);
                    let mut values = [MISSING; 8];
                    if !cell.is_missing {
                        let [table, row, column] = if needs_margins {
                            margins_of(&cell.levels).map(|margin| margins[&margin].value())
                        } else {
                            [MISSING; 3]
                        };
                        let percent = |whole: f64| counts.percent(cell.count, whole);
                        values = [
                            MISSING,
                            row * column / table,
                            percent(total),
                            passed,
                            counts.percent(passed, total),
                            percent(table),
                            percent(row),
                            percent(column),
                        ];
                    }
                    values[0] = cell.count;
                    values
                        .into_iter()
                        .zip(has)
                        .filter(|value| value.1)
                        .for_each(|value| rows.number(value.0));
                }
            })
    }

    pub fn write(self, session: &Session) -> Result<()> {
        self.rows.write(session)
    }
}

const KEYWORDS: OptionList = OptionList {
    flags: &[
        "N",
        "NMISS",
        "CHISQ",
        "PCHI",
        "LRCHI",
        "AJCHI",
        "MHCHI",
        "FISHER|EXACT",
        "PHI",
        "CONTGY",
        "CRAMV",
        "RELRISK",
        "OR|RROR",
        "RRC1",
        "RRC2",
        "AGREE",
        "ALL",
        "BDCHI",
        "BINOMIAL|BIN",
        "CMH",
        "CMH1",
        "CMH2",
        "CMHCOR",
        "CMHGA",
        "CMHRMS",
        "GAMMA",
        "KAPPA",
        "KENTB|TAUB",
        "LAMCR",
        "LAMDAS",
        "LAMRC",
        "MCNEM",
        "MEASURES",
        "MHOR",
        "MHRRC1",
        "MHRRC2",
        "PCORR",
        "RDIF1",
        "RDIF2",
        "RISKDIFF",
        "SCORR",
        "SMDCR",
        "SMDRC",
        "STUTC|TAUC",
        "TREND",
        "TSYMM",
        "U",
        "UCR",
        "URC",
        "WTKAP|WTKAPPA",
    ],
    tables: &["OUT"],
    ..OptionList::NONE
};

/// The variables of the OUTPUT statement, each group with the keywords that ask for it.
const VARIABLES: &[(&str, &str)] = &[
    ("N", "N|CHISQ|ALL"),
    ("NMISS", "NMISS"),
    ("_PCHI_ DF_PCHI P_PCHI", "PCHI|CHISQ|ALL"),
    ("_LRCHI_ DF_LRCHI P_LRCHI", "LRCHI|CHISQ|ALL"),
    ("_AJCHI_ DF_AJCHI P_AJCHI", "AJCHI|CHISQ|ALL"),
    ("_MHCHI_ DF_MHCHI P_MHCHI", "MHCHI|CHISQ|ALL"),
    ("XPL_FISH XPR_FISH XP2_FISH", "FISHER|CHISQ|ALL"),
    ("_PHI_", "PHI|CHISQ|ALL"),
    ("_CONTGY_", "CONTGY|CHISQ|ALL"),
    ("_CRAMV_", "CRAMV|CHISQ|ALL"),
    ("_RROR_ L_RROR U_RROR", "OR|RELRISK|MEASURES|ALL"),
    ("_RRC1_ L_RRC1 U_RRC1", "RRC1|RELRISK|MEASURES|ALL"),
    ("_RRC2_ L_RRC2 U_RRC2", "RRC2|RELRISK|MEASURES|ALL"),
    ("_GAMMA_ E_GAMMA", "GAMMA|MEASURES|ALL"),
    ("_TAUB_ E_TAUB", "KENTB|MEASURES|ALL"),
    ("_TAUC_ E_TAUC", "STUTC|MEASURES|ALL"),
    ("_SMDCR_ E_SMDCR", "SMDCR|MEASURES|ALL"),
    ("_SMDRC_ E_SMDRC", "SMDRC|MEASURES|ALL"),
    ("_PCORR_ E_PCORR", "PCORR|MEASURES|ALL"),
    ("_SCORR_ E_SCORR", "SCORR|MEASURES|ALL"),
    ("_LAMCR_ E_LAMCR", "LAMCR|MEASURES|ALL"),
    ("_LAMRC_ E_LAMRC", "LAMRC|MEASURES|ALL"),
    ("_LAMDAS_ E_LAMDAS", "LAMDAS|MEASURES|ALL"),
    ("_UCR_ E_UCR", "UCR|MEASURES|ALL"),
    ("_URC_ E_URC", "URC|MEASURES|ALL"),
    ("_U_ E_U", "U|MEASURES|ALL"),
    ("_CMHCOR_ DF_CMHCOR P_CMHCOR", "CMHCOR|CMH1|CMH2|CMH|ALL"),
    ("_CMHRMS_ DF_CMHRMS P_CMHRMS", "CMHRMS|CMH2|CMH|ALL"),
    ("_CMHGA_ DF_CMHGA P_CMHGA", "CMHGA|CMH|ALL"),
    ("_BDCHI_ DF_BDCHI P_BDCHI", "BDCHI|CMH1|CMH2|CMH|ALL"),
    ("_MCNEM_ DF_MCNEM P_MCNEM", "MCNEM|AGREE"),
    ("_TSYMM_ DF_TSYMM P_TSYMM", "TSYMM|AGREE"),
    ("_MHOR_ L_MHOR U_MHOR", "MHOR|CMH1|CMH2|CMH|ALL"),
    ("_MHRRC1_ L_MHRRC1 U_MHRRC1", "MHRRC1|CMH1|CMH2|CMH|ALL"),
    ("_MHRRC2_ L_MHRRC2 U_MHRRC2", "MHRRC2|CMH1|CMH2|CMH|ALL"),
    ("_KAPPA_ E_KAPPA L_KAPPA U_KAPPA", "KAPPA|AGREE"),
    ("_WTKAP_ E_WTKAP L_WTKAP U_WTKAP", "WTKAP|AGREE"),
    ("_RDIF1_ E_RDIF1 L_RDIF1 U_RDIF1", "RDIF1|RISKDIFF"),
    ("_RDIF2_ E_RDIF2 L_RDIF2 U_RDIF2", "RDIF2|RISKDIFF"),
    (
        "_RSK11_ E_RSK11 L_RSK11 U_RSK11 XL_RSK11 XU_RSK11",
        "RISKDIFF",
    ),
    (
        "_RSK12_ E_RSK12 L_RSK12 U_RSK12 XL_RSK12 XU_RSK12",
        "RISKDIFF",
    ),
    ("_RSK1_ E_RSK1 L_RSK1 U_RSK1 XL_RSK1 XU_RSK1", "RISKDIFF"),
    (
        "_RSK21_ E_RSK21 L_RSK21 U_RSK21 XL_RSK21 XU_RSK21",
        "RISKDIFF",
    ),
    (
        "_RSK22_ E_RSK22 L_RSK22 U_RSK22 XL_RSK22 XU_RSK22",
        "RISKDIFF",
    ),
    ("_RSK2_ E_RSK2 L_RSK2 U_RSK2 XL_RSK2 XU_RSK2", "RISKDIFF"),
    ("_TREND_ PL_TREND PR_TREND P2_TREND", "TREND"),
    (
        "_BIN_ E_BIN L_BIN U_BIN XL_BIN XU_BIN E0_BIN Z_BIN PL_BIN PR_BIN P2_BIN",
        "BINOMIAL",
    ),
];

/// Has a row for each stratum of the step's last table.
pub(super) struct TestsOutput {
    rows: Collector,
    names: Vec<&'static str>,
    /// How many variables tell its strata apart, once it has a row.
    strata: Option<usize>,
}

impl TestsOutput {
    pub fn new(session: &Session, input: &Input, cursor: &mut Cursor<'_>) -> Result<Self> {
        let generated = generated_table(cursor);
        let options = KEYWORDS.read(session, "the OUTPUT statement", cursor)?;
        let asked = VARIABLES
            .iter()
            .filter(|(_, keywords)| options.names().any(|name| has_name(keywords, name)));
        let rows = Collector::new(
            session,
            options.table("OUT").cloned().unwrap_or(generated),
            input,
        );
        Ok(Self {
            rows,
            names: asked.flat_map(|(names, _)| names.split(' ')).collect(),
            strata: None,
        })
    }

    pub fn add(&mut self, session: &Session, findings: &Findings, by: &By) {
        if self.strata.is_none() {
            findings.stratum.iter().for_each(|(column, _)| {
                self.rows.add(
                    session,
                    Column {
                        native: None,
                        ..column.clone()
                    },
                )
            });
            self.names
                .iter()
                .for_each(|&name| self.rows.add(session, Column::number(name)));
        }
        self.rows.by(by);
        for place in 0..*self.strata.get_or_insert(findings.stratum.len()) {
            self.rows.value(
                findings
                    .stratum
                    .get(place)
                    .map_or(caslet_values::Value::Omitted, |(_, value)| value.as_value()),
            );
        }
        for name in &self.names {
            self.rows.number(
                findings
                    .named
                    .iter()
                    .find(|found| found.0 == *name)
                    .map_or(MISSING, |found| found.1),
            );
        }
    }

    pub fn write(self, session: &Session) -> Result<()> {
        if self.strata.is_some() {
            return self.rows.write(session);
        }
        session.warning("No OUTPUT data set is produced because no statistics are requested in the corresponding TABLES statement.");
        Ok(())
    }
}
