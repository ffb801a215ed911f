//! Slices that a program asks for, by numReadNodes and the options beside it.

use std::sync::LazyLock;

use caslet_values::{Error, ErrorKind, Result, counted};
use regex::Regex;

use super::{filter, histogram, ranges};
use crate::catalog::{Table, TableKind, find_field};
use crate::login::Link;
use crate::options::Settings;
use crate::rows::text::parse_number;
use crate::types::{Field, SqlType};

const MOST_SLICES: u64 = 10_000;
/// Any table of its schema may be behind a view.
const WITHOUT_SNAPSHOTS: &str = "SELECT ENGINE FROM INFORMATION_SCHEMA.TABLES WHERE ENGINE <> 'InnoDB' AND TABLE_SCHEMA = {schema}";

/// Words in a view's definition or plan by which two runs of it may give different rows, or which fix their order.
static UNREPEATABLE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let words = "limit|offset|fetch|top|rownum|sample|tablesample|sampling|qualify|over|windowagg|order\\s+by|unique|foreign scan|function scan";
    let functions = "random|rand|newid|uuid|gen_random_uuid|nextval|now|clock_timestamp|getdate|sysdate|current_timestamp";
    Regex::new(&format!(r#"(?i)(?:^|[^\w"`\[])({words}|{functions})\b"#)).ok()
});

enum Method {
    Expressions(Vec<String>),
    Histogram,
    Ranges,
    Remainder,
}

pub struct Asked {
    pub count: usize,
    method: Method,
}

/// What came of planning.
pub enum Slices {
    Made {
        conditions: Vec<String>,
        method: String,
        needs_check: bool,
    },
    /// With the reason.
    Serial(String),
}

impl Asked {
    /// `None` when no slicing option is given.
    pub fn of(settings: &Settings, readers: usize) -> Result<Option<Self>> {
        let options = &settings.options;
        let (nodes, has_any) = (options.count("numReadNodes")?, |names: &[&str]| {
            names.iter().any(|name| settings.has(name))
        });
        let method = match options.list("sliceExpressions")? {
            Some(expressions) => Method::Expressions(expressions),
            None if options.flag("useMetaTable")?.unwrap_or(has_any(&[
                "metaCatalog",
                "metaSchema",
                "metaTable",
            ])) =>
            {
                Method::Histogram
            }
            None if options
                .flag("useMinMaxToSplit")?
                .unwrap_or(has_any(&["splitColumn", "splitRange"])) =>
            {
                Method::Ranges
            }
            None if nodes.is_some() || settings.has("sliceColumn") => Method::Remainder,
            None => return Ok(None),
        };
        let count = match (&method, nodes) {
            (_, Some(nodes)) if nodes > MOST_SLICES => {
                return Err(Error::user(format!(
                    "numReadNodes can be {MOST_SLICES} at most."
                )));
            }
            (Method::Expressions(expressions), Some(nodes @ 1..))
                if nodes != expressions.len() as u64 =>
            {
                return Err(Error::user(format!(
                    "sliceExpressions has {}, but numReadNodes is {nodes}. They must be equal.",
                    counted(expressions.len() as u64, "expression")
                )));
            }
            (Method::Expressions(expressions), _) => expressions.len(),
            (_, None | Some(0)) => readers,
            (_, Some(nodes)) => nodes as usize,
        };
        Ok(Some(Self { count, method }))
    }

    pub fn plan(
        &self,
        link: &mut Link,
        table: &Table,
        relation: &str,
        fields: &[Field],
    ) -> Result<Slices> {
        let (dialect, settings) = (link.dialect, link.login.settings.clone());
        if let Method::Expressions(expressions) = &self.method {
            expressions.iter().try_for_each(|expression| {
                filter::check_fragment(expression, "slice expression", dialect)
            })?;
        } else if self.count <= 1 {
            return Ok(Slices::Serial("one reader was asked for".into()));
        }
        if let Some(reason) = unrepeatable(link, table)? {
            return Ok(Slices::Serial(reason));
        }
        let made = |conditions, method| {
            Ok(Slices::Made {
                conditions,
                method,
                needs_check: false,
            })
        };
        match &self.method {
            Method::Expressions(expressions) => {
                return Ok(Slices::Made {
                    conditions: expressions.clone(),
                    method: "sliceExpressions".into(),
                    needs_check: true,
                });
            }
            Method::Histogram => return histogram::slices(link, table, fields, self.count),
            Method::Ranges | Method::Remainder => {}
        }
        let wants_remainder = matches!(self.method, Method::Remainder);
        // A decimal may be NaN in PostgreSQL, which has no remainder.
        let is_whole = |field: &Field| {
            field.sql_type.is_integer()
                || matches!(field.sql_type, SqlType::Decimal { scale: 0, .. })
                    && dialect.name != "postgres"
        };
        let named = if wants_remainder {
            ["sliceColumn", "splitColumn"]
        } else {
            ["splitColumn", "sliceColumn"]
        };
        let field = match settings.text(named[0])?.or(settings.text(named[1])?) {
            Some(name) => Some(find_field(fields, &name, table, dialect)?),
            None => fields
                .iter()
                .find(|field| wants_remainder && is_whole(field))
                .or(fields.iter().find(|field| field.sql_type.is_number())),
        };
        let field = match field {
            Some(field) if field.sql_type.is_number() => field,
            Some(field) => {
                return Ok(Slices::Serial(format!(
                    "the column {} is not numeric",
                    field.name
                )));
            }
            None => {
                return Ok(Slices::Serial(
                    "it has no numeric column to slice on".into(),
                ));
            }
        };
        let column = dialect.quoted(&field.name);
        if wants_remainder && is_whole(field) {
            return made(
                ranges::by_remainder(dialect, &column, self.count),
                format!("MOD of {}", field.name),
            );
        }
        let readable = filter::unreadable(dialect, &column, field)
            .ok()
            .flatten()
            .map(|unreadable| format!(" WHERE NOT ({unreadable})"))
            .unwrap_or_default();
        let [least, greatest] = link
            .row(&format!(
                "SELECT MIN({column}), MAX({column}) FROM {relation}{readable}"
            ))?
            .map(|bound| parse_number(&bound));
        let Some((least, greatest)) = least.zip(greatest) else {
            return Ok(Slices::Serial(format!(
                "the column {} has no least and greatest value",
                field.name
            )));
        };
        let range = |range: String| {
            parse_number(&range)
                .filter(|range| *range > 0)
                .ok_or_else(|| Error::user("splitRange must be a number above 0."))
        };
        let bounds = ranges::even_bounds(
            &least,
            &greatest,
            settings.text("splitRange")?.map(range).transpose()?,
            self.count,
            is_whole(field),
        );
        let bounds: Vec<String> = bounds
            .iter()
            .map(|bound| ranges::number_literal(bound, field))
            .collect();
        let why = if wants_remainder {
            ", which is no integer and so has no safe MOD"
        } else {
            ""
        };
        made(
            ranges::of_field(dialect, field, &bounds),
            format!("ranges of {}{why}", field.name),
        )
    }
}

/// Why slices might not add up to the table. Each slice of a view runs it again.
fn unrepeatable(link: &mut Link, table: &Table) -> Result<Option<String>> {
    if link.dialect.name == "mysql" {
        let own = if table.kind == TableKind::View {
            ""
        } else {
            " AND TABLE_NAME = {name}"
        };
        let [engine] = link.row(&table.fill(&[WITHOUT_SNAPSHOTS, own].concat(), link.dialect))?;
        if !engine.is_empty() {
            return Ok(Some(format!(
                "the storage engine {engine} has no snapshots"
            )));
        }
    }
    if table.kind != TableKind::View {
        return Ok(None);
    }
    let text = match link.texts(&table.fill(link.dialect.view_text, link.dialect)) {
        Ok(rows) => rows
            .concat()
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" "),
        Err(error) if error.kind() == ErrorKind::User && !link.dialect.is_built_in() => {
            String::new()
        }
        Err(error) => return Err(error),
    };
    let found = UNREPEATABLE
        .as_ref()
        .and_then(|pattern| pattern.captures(&text)?.get(1));
    Ok(match found {
        Some(word) => Some(format!(
            "it is a view that uses {}, so that its slices might not add up",
            word.as_str().to_uppercase()
        )),
        None => text.trim().is_empty().then(|| {
            "it is a view whose definition is hidden, so that its slices might not add up"
                .to_owned()
        }),
    })
}

/// Refuses conditions that miss or repeat rows, and returns the count of rows. `source` follows FROM.
pub fn check_cover(
    link: &mut Link,
    table: &Table,
    source: &str,
    conditions: &[String],
    method: &str,
) -> Result<u64> {
    let hits: Vec<String> = conditions
        .iter()
        .map(|condition| format!("CASE WHEN ({condition}) THEN 1 ELSE 0 END"))
        .collect();
    let [rows, missed, repeated] = link.counts(&format!(
        "SELECT COUNT(*), COUNT(CASE WHEN hits = 0 THEN 1 END), COUNT(CASE WHEN hits > 1 THEN 1 END) FROM (SELECT {} AS hits FROM {source}) counted",
        hits.join(" + ")
    ))?;
    if missed + repeated == 0 {
        return Ok(rows);
    }
    let error = Error::user(format!(
        "The slices by {method} miss {missed} and repeat {repeated} of the {} of {}.",
        counted(rows, "row"),
        table.name
    ));
    Err(if missed > 0 {
        error.with_help("A comparison is never true of NULL: add OR column IS NULL to one slice.")
    } else {
        error
    })
}
