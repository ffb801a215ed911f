//! The OUTPUT statement.

use caslet_columns::Column;
use caslet_engine::group::Levels;
use caslet_engine::summary::{Conventions, Extremes, Group, Statistic, Summary};
use caslet_syntax::Cursor;
use caslet_syntax::common::{eat_var_item, parse_table_ref};
use caslet_values::{Error, MAX_NAME_LENGTH, OwnedValue, Result, Value};

use super::Plan;
use super::keywords::Keyword;
use crate::Session;
use crate::procs::statistics::classes::Classes;
use crate::procs::statistics::collector::{Collector, Rows};
use crate::procs::statistics::groups::By;
use crate::procs::statistics::statements::{
    generated_table, new_names, numeric_variables, slash_options, variables,
};
use crate::procs::{Input, OptionList, Options};

const OPTIONS: OptionList = OptionList {
    flags: &[
        "AUTOLABEL",
        "AUTONAME",
        "KEEPLEN",
        "LEVELS",
        "NOINHERIT",
        "WAYS",
    ],
    ..OptionList::NONE
};
const MAX_EXTREMES: f64 = 100.0;

enum Source {
    Statistic {
        variable: usize,
        keyword: Keyword,
    },
    /// A value of one of the rows of one of the request's extremes.
    Extreme {
        request: usize,
        rank: usize,
        value: usize,
    },
}

struct Field {
    source: Source,
    /// The input column that it is made from.
    column: usize,
    name: Option<String>,
    /// Whether only AUTONAME brings it in, because the names ran out before it.
    is_surplus: bool,
    /// Its place from 1, when IDGROUP takes several rows.
    suffix: Option<usize>,
}

pub(super) struct Output {
    pub rows: Collector,
    pub layout: Layout,
}

/// What a row holds.
pub(super) struct Layout {
    shows_ways: bool,
    shows_levels: bool,
    text_type: bool,
    id_count: usize,
    sources: Vec<Source>,
    /// With no specification, each group has a row for each of these.
    standard: Vec<(&'static str, Statistic)>,
    listed_count: usize,
    conventions: Conventions,
}

impl Output {
    pub fn new(
        session: &Session,
        input: &Input,
        classes: &Classes,
        text_type: bool,
        plan: &mut Plan,
        cursor: &mut Cursor<'_>,
    ) -> Result<Self> {
        let (mut table, mut fields) = (generated_table(cursor), Vec::new());
        let mut has_specification = false;
        while !cursor.at_end() && !cursor.at("/") {
            if cursor.eat_all(&["out", "="]) {
                table = parse_table_ref(cursor)?;
            } else {
                fields.extend(specification(input, plan, cursor)?);
                has_specification = true;
            }
        }
        let options = slash_options(session, &OPTIONS, "OUTPUT", cursor)?;
        fields.retain(|field| !field.is_surplus || options.has("AUTONAME"));
        let mut standard = vec![
            ("N", Statistic::N),
            ("MIN", Statistic::Min),
            ("MAX", Statistic::Max),
            ("MEAN", Statistic::Mean),
            ("STD", Statistic::StdDev),
        ];
        standard.extend(plan.request.weight.map(|_| ("SUMWGT", Statistic::SumWgt)));
        standard.retain(|_| !has_specification && plan.listed_count > 0);

        let mut rows = Collector::new(session, table, input);
        let class_columns = classes.described(input);
        let kind = if text_type {
            Column::char("_TYPE_", class_columns.len().max(1) as u32)
        } else {
            Column::number("_TYPE_")
        };
        let optional = |option: &str, name: &str| options.has(option).then(|| Column::number(name));
        let ids = plan
            .ids
            .iter()
            .map(|&id| Levels::describe(&input.columns()[id]));
        let counts = [
            optional("WAYS", "_WAY_"),
            Some(kind),
            optional("LEVELS", "_LEVEL_"),
            Some(Column::number("_FREQ_")),
        ];
        class_columns
            .into_iter()
            .chain(ids)
            .chain(counts.into_iter().flatten())
            .for_each(|column| rows.add(session, column));
        if !standard.is_empty() {
            rows.add(session, Column::char("_STAT_", 8));
            for &column in &plan.request.variables[..plan.listed_count] {
                rows.add(session, inherited(&input.columns()[column], true, &options));
            }
        }
        for field in &fields {
            let column = field.describe(&input.columns()[field.column], &options, &rows);
            rows.add(session, column);
        }
        let statistic = |field: &Field| {
            if let Source::Statistic { keyword, .. } = &field.source {
                Some(keyword.statistic)
            } else {
                None
            }
        };
        let asked: Vec<Statistic> = fields
            .iter()
            .filter_map(statistic)
            .chain(standard.iter().map(|row| row.1))
            .collect();
        plan.request.statistics.extend(&asked);
        let sources = fields.into_iter().map(|field| field.source).collect();
        let layout = Layout {
            shows_ways: options.has("WAYS"),
            shows_levels: options.has("LEVELS"),
            text_type,
            id_count: plan.ids.len(),
            sources,
            standard,
            listed_count: plan.listed_count,
            conventions: plan.conventions_for(&asked),
        };
        Ok(Self { rows, layout })
    }

    pub fn add(&mut self, session: &Session, summary: &Summary, bits: u64, by: &By) -> Result<()> {
        let (layout, kind) = (&self.layout, self.layout.kind(bits, summary.keys.len()));
        self.rows
            .fill(&session.engine, summary.groups.len(), &|rows, places| {
                for place in places {
                    layout.add(
                        rows,
                        &summary.keys,
                        &kind,
                        place,
                        &summary.groups[place],
                        by,
                    );
                }
            })
    }
}

/// A value of `_TYPE_`, and its number of class variables.
pub(super) type Kind = (OwnedValue, u32);

impl Layout {
    pub fn kind(&self, bits: u64, width: usize) -> Kind {
        let shown = if self.text_type {
            format!("{bits:0width$b}").into()
        } else {
            (bits as f64).into()
        };
        (shown, bits.count_ones())
    }

    /// `place` is the group's among those of its kind.
    pub fn add(
        &self,
        rows: &mut Rows,
        keys: &[Levels],
        (kind, ways): &Kind,
        place: usize,
        group: &Group,
        by: &By,
    ) {
        for row in 0..self.standard.len().max(1) {
            rows.by(by);
            rows.levels(keys, &group.levels);
            (0..self.id_count).for_each(|id| extreme(rows, group, 0, 0, id));
            if self.shows_ways {
                rows.number((*ways).into());
            }
            rows.value(kind.as_value());
            if self.shows_levels {
                rows.number(place as f64 + 1.0);
            }
            rows.number(group.rows);
            if let Some(&(name, statistic)) = self.standard.get(row) {
                rows.value(Value::Text(name.into()));
                group.variables[..self.listed_count]
                    .iter()
                    .for_each(|variable| rows.number(variable.get(statistic, &self.conventions)));
            }
            for source in &self.sources {
                match *source {
                    Source::Statistic {
                        variable,
                        ref keyword,
                    } => rows.number(
                        group.variables[variable].get(keyword.statistic, &self.conventions),
                    ),
                    Source::Extreme {
                        request,
                        rank,
                        value,
                    } => extreme(rows, group, request, rank, value),
                }
            }
        }
    }
}

fn extreme(rows: &mut Rows, group: &Group, request: usize, rank: usize, value: usize) {
    match group.extremes[request].get(rank) {
        Some(row) => rows.exact_value(row.values[value].as_value(), row.exact(value)),
        None => rows.value(Value::Omitted),
    }
}

/// A column for a statistic of `variable`.
fn inherited(variable: &Column, keeps_format: bool, options: &Options) -> Column {
    if options.has("NOINHERIT") {
        return Column::number(&variable.name);
    }
    let length = if options.has("KEEPLEN") && keeps_format {
        variable.length
    } else {
        8
    };
    let kept = |format: &Option<_>| format.clone().filter(|_| keeps_format);
    Column {
        length,
        format: kept(&variable.format),
        informat: kept(&variable.informat),
        native: None,
        ..variable.clone()
    }
}

impl Field {
    fn describe(&self, input: &Column, options: &Options, rows: &Collector) -> Column {
        let (mut column, ending) = match &self.source {
            Source::Statistic { keyword, .. } => (
                inherited(input, keyword.keeps_format(), options),
                Some(format!("_{}", keyword.name)),
            ),
            Source::Extreme { .. } => (Levels::describe(input), None),
        };
        if let Some(ending) = ending.as_ref().filter(|_| options.has("AUTOLABEL")) {
            column.label = Some(format!(
                "{}{ending}",
                input.label.as_ref().unwrap_or(&input.name)
            ));
        }
        let is_automatic = self.name.is_none() && options.has("AUTONAME");
        let ending = ending
            .filter(|_| is_automatic)
            .or(self.suffix.map(|place| format!("_{place}")))
            .unwrap_or_default();
        let stem = self.name.as_ref().unwrap_or(&input.name);
        let spelled = |ending: &str| {
            format!(
                "{}{ending}",
                &stem[..stem.floor_char_boundary(MAX_NAME_LENGTH - ending.len())]
            )
        };
        let mut names = std::iter::once(spelled(&ending))
            .chain((2..).map(|count| spelled(&format!("{ending}{count}"))));
        Column {
            name: names
                .find(|name| !is_automatic || !rows.has(name))
                .unwrap_or_default(),
            ..column
        }
    }
}

/// Gives the names to the fields, `each` fields to a name.
fn name_fields(mut fields: Vec<Field>, each: usize, cursor: &mut Cursor<'_>) -> Result<Vec<Field>> {
    cursor.expect("=")?;
    let start = cursor.span();
    let names = new_names(cursor)?;
    if names.len() * each > fields.len() {
        return Err(
            Error::user("There are more new names than variables to take statistics of.").at(start),
        );
    }
    for (place, field) in fields.iter_mut().enumerate() {
        field.name = names.get(place / each).cloned();
        field.is_surplus = field.name.is_none() && !names.is_empty();
    }
    Ok(fields)
}

fn specification(input: &Input, plan: &mut Plan, cursor: &mut Cursor<'_>) -> Result<Vec<Field>> {
    let start = *cursor;
    let word = cursor.name()?.to_uppercase();
    if word == "IDGROUP" || word == "IDGRP" {
        return id_group(input, plan, &mut cursor.parenthesized()?);
    }
    if word == "MAXID" || word == "MINID" {
        return name_fields(
            extreme_ids(input, plan, word == "MAXID", cursor)?,
            1,
            cursor,
        );
    }
    let keyword =
        Keyword::named(&word).ok_or_else(|| start.expected("a statistic, such as MEAN="))?;
    let columns = if cursor.at("(") {
        let mut inside = cursor.parenthesized()?;
        numeric_variables(input, &mut inside)
            .and_then(|columns| inside.expect_end().map(|()| columns))?
    } else {
        plan.request.variables[..plan.listed_count].to_vec()
    };
    if columns.is_empty() {
        return Err(Error::user(format!("{word}= has no analysis variable."))
            .with_help("Name some in a VAR statement.")
            .at(start.span()));
    }
    let field = |column| {
        let source = Source::Statistic {
            variable: plan.variable(column),
            keyword: keyword.clone(),
        };
        Field {
            source,
            column,
            name: None,
            is_surplus: false,
            suffix: None,
        }
    };
    name_fields(columns.into_iter().map(field).collect(), 1, cursor)
}

/// A field for each carried column in each of the chosen rows.
fn extreme_fields(plan: &mut Plan, wanted: Extremes) -> Vec<Field> {
    let (request, first, count) = (
        plan.request.extremes.len(),
        wanted.order.len(),
        wanted.count,
    );
    let of_column = |(place, &column): (usize, &usize)| {
        (0..count).map(move |rank| Field {
            source: Source::Extreme {
                request,
                rank,
                value: first + place,
            },
            column,
            name: None,
            is_surplus: false,
            suffix: (count > 1).then_some(rank + 1),
        })
    };
    let fields = wanted
        .carried
        .iter()
        .enumerate()
        .flat_map(of_column)
        .collect();
    plan.request.extremes.push(wanted);
    fields
}

/// `MAXID(x(id1 id2) y)`. Without a list of its own, a variable takes that of the ID statement.
fn extreme_ids(
    input: &Input,
    plan: &mut Plan,
    largest: bool,
    cursor: &mut Cursor<'_>,
) -> Result<Vec<Field>> {
    let mut pairs = Vec::new();
    if cursor.at("(") {
        let mut inside = cursor.parenthesized()?;
        while let Some(item) = eat_var_item(&mut inside)? {
            let ids = if inside.at("(") {
                variables(input, &mut inside.parenthesized()?)?
            } else {
                plan.ids.clone()
            };
            pairs.extend(
                input
                    .places(&item)?
                    .into_iter()
                    .map(|column| (column, ids.clone())),
            );
        }
        inside.expect_end()?;
    } else {
        pairs.extend(
            plan.request.variables[..plan.listed_count]
                .iter()
                .map(|&column| (column, plan.ids.clone())),
        );
    }
    let wanted = |(column, carried)| Extremes {
        order: vec![(column, largest)],
        carried,
        count: 1,
        skip_missing: true,
        last: false,
    };
    Ok(pairs
        .into_iter()
        .map(wanted)
        .flat_map(|wanted| extreme_fields(plan, wanted))
        .collect())
}

/// The inside of `IDGROUP(MAX(x) OUT[3] (id x)=names)`.
fn id_group(input: &Input, plan: &mut Plan, cursor: &mut Cursor<'_>) -> Result<Vec<Field>> {
    let mut wanted = Extremes {
        count: 1,
        skip_missing: true,
        ..Extremes::default()
    };
    while !cursor.eat("out") {
        let largest = cursor.at("max");
        if cursor.eat("max") || cursor.eat("min") {
            wanted.order.extend(
                variables(input, &mut cursor.parenthesized()?)?
                    .into_iter()
                    .map(|column| (column, largest)),
            );
        } else if cursor.eat("missing") {
            wanted.skip_missing = false;
        } else if cursor.eat("last") {
            wanted.last = true;
        } else if cursor.at("obs") {
            return Err(Error::unsupported("OBS in IDGROUP").at(cursor.span()));
        } else {
            return Err(cursor.expected("MAX, MIN, MISSING, LAST or OUT"));
        }
    }
    if cursor.eat("[") || cursor.eat("{") {
        let count = cursor
            .eat_number()
            .filter(|count| (1.0..=MAX_EXTREMES).contains(count));
        wanted.count = count.ok_or_else(|| cursor.expected("a count from 1 to 100"))? as usize;
        if !cursor.eat("}") {
            cursor.expect("]")?;
        }
    }
    wanted.carried = if cursor.at("(") {
        variables(input, &mut cursor.parenthesized()?)?
    } else {
        plan.ids.clone()
    };
    let count = wanted.count;
    let fields = name_fields(extreme_fields(plan, wanted), count, cursor)?;
    cursor.expect_end().map(|()| fields)
}
