//! The histogram table, which holds the bounds of slices of equal size: reading it, and filling it.

use caslet_store::{Histogram, HistogramOrder};
use caslet_values::{Error, Result};

use super::asked::Slices;
use super::{filter, ranges};
use crate::catalog::{Schema, Table, find_field};
use crate::dialect::POSTGRES;
use crate::login::Link;
use crate::rows::text::{parse_number, parse_timestamp, print_timestamp};
use crate::types::{Field, SqlType};
use crate::write::{create_statement, new_name};

const DEFAULT_NAME: &str = "cdemeta";
const TEXT: SqlType = SqlType::Varchar(256);
const COLUMNS: [(&str, SqlType); 7] = [
    ("CATALOG_NAME", TEXT),
    ("SCHEMA_NAME", TEXT),
    ("TABLE_NAME", TEXT),
    ("COLUMN_NAME", TEXT),
    ("HISTOGRAM_ENTRY", SqlType::Int32),
    ("HISTOGRAM_BOUNDS", TEXT),
    ("SPLIT", SqlType::Int32),
];
/// The parts that a column is cut into where the database has no statistics of it.
const TILES: usize = 10_000;

/// The histogram table that the options name, and whether it exists.
fn locate(link: &mut Link, table: &Table) -> Result<(Table, bool)> {
    let settings = link.login.settings.clone();
    let name = settings
        .text("metaTable")?
        .unwrap_or_else(|| DEFAULT_NAME.to_owned());
    let schema = Schema::named(
        link,
        settings.text("metaCatalog")?.or(table.catalog.clone()),
        settings.text("metaSchema")?.or(table.schema.clone()),
    )?;
    Ok(match schema.find(&name, link.dialect)? {
        Some(found) => (found, true),
        None => (
            schema
                .place
                .beside(new_name(link, &name, "preserve_tab_names")?),
            false,
        ),
    })
}

/// The quoted names of [`COLUMNS`], as this table spells them.
fn column_names(link: &mut Link, meta: &Table) -> Result<Vec<String>> {
    let fields = meta.fields(link)?;
    COLUMNS
        .iter()
        .map(|(name, _)| {
            Ok(link
                .dialect
                .quoted(&find_field(&fields, name, meta, link.dialect)?.name))
        })
        .collect()
}

/// Holds for the rows of the histogram table that are about `table`, in any case.
fn about(link: &Link, names: &[String], table: &Table) -> String {
    let test = |column: &str, name: &str| {
        format!("UPPER({column}) = UPPER({})", link.dialect.string(name))
    };
    let schema = table
        .schema
        .as_ref()
        .map(|schema| format!(" AND {}", test(&names[1], schema)));
    test(&names[2], &table.name) + &schema.unwrap_or_default()
}

pub fn slices(link: &mut Link, table: &Table, fields: &[Field], count: usize) -> Result<Slices> {
    let (dialect, settings) = (link.dialect, link.login.settings.clone());
    let (meta, true) = locate(link, table)? else {
        let name = settings
            .text("metaTable")?
            .unwrap_or_else(|| DEFAULT_NAME.to_owned());
        return Err(Error::user(format!(
            "The histogram table {name} was not found in {}.",
            settings.location()
        ))
        .with_help("Fill it with the action table.fillHistogram, or use useMetaTable=FALSE."));
    };
    let names = column_names(link, &meta)?;
    let query = format!(
        "SELECT {} FROM {} WHERE {} AND {} = {count} ORDER BY {}",
        names.join(", "),
        meta.sql(dialect),
        about(link, &names, table),
        names[6],
        names[4]
    );
    let mut rows: Vec<Vec<String>> = link
        .texts(&query)?
        .into_iter()
        .map(|row| {
            row.into_iter()
                .map(|cell| cell.unwrap_or_default().trim_end().to_owned())
                .collect()
        })
        .collect();
    // Where rows of several tables match, those of this very table and catalog win.
    let preferred = [
        (2, Some(table.name.clone())),
        (1, table.schema.clone()),
        (0, settings.text("metaCatalog")?),
        (0, table.catalog.clone().or(settings.text("database")?)),
    ];
    for (place, name) in preferred {
        let is_it = |row: &Vec<String>| Some(&row[place]) == name.as_ref();
        if rows.iter().any(is_it) {
            rows.retain(is_it);
        }
    }
    let Some(first) = rows.first() else {
        return Ok(Slices::Serial(format!(
            "the histogram table {} has no bounds for it with SPLIT={count}",
            meta.name
        )));
    };
    let faulty = |fault: &str| {
        Error::user(format!(
            "The bounds of {} for SPLIT={count} in the histogram table {} {fault}.",
            table.name, meta.name
        ))
    };
    if rows.len() != count - 1
        || rows
            .iter()
            .any(|row| !row[3].eq_ignore_ascii_case(&first[3]))
    {
        return Err(faulty(&format!(
            "must be {} of one column, and there are {}",
            count - 1,
            rows.len()
        )));
    }
    let field = find_field(fields, &first[3], table, dialect)?;
    // Each bound, with its place in the order where that does not depend on a collation.
    let bound = |row: &Vec<String>| match field.sql_type {
        sql_type if sql_type.is_number() => {
            parse_number(&row[5]).map(|number| (ranges::number_literal(&number, field), number))
        }
        sql_type if sql_type.is_dated() => {
            let ((micros, _), mut text) = (parse_timestamp(row[5].trim())?, Vec::new());
            print_timestamp(micros, &mut text)?;
            let text = String::from_utf8_lossy(&text);
            Some((
                dialect.dated(
                    sql_type,
                    if sql_type == SqlType::Date {
                        text.split(' ').next()?
                    } else {
                        &text
                    },
                ),
                micros.into(),
            ))
        }
        _ => Some((dialect.string(&row[5]), 0.into())),
    };
    let parsed = |row| {
        bound(row).ok_or_else(|| {
            faulty(&format!(
                "hold \"{}\", which is no value of {}",
                row[5], field.name
            ))
        })
    };
    let (bounds, places): (Vec<String>, Vec<_>) = rows.iter().map(parsed).collect::<Result<_>>()?;
    if !places.is_sorted() {
        return Err(faulty("do not ascend"));
    }
    Ok(Slices::Made {
        conditions: ranges::of_field(dialect, field, &bounds),
        method: format!("ranges of {} from {}", field.name, meta.name),
        needs_check: !field.sql_type.is_number(),
    })
}

/// See [`caslet_store::DataSource::fill_histogram`].
pub fn fill(link: &mut Link, order: &HistogramOrder) -> Result<Histogram> {
    let HistogramOrder {
        table,
        column,
        splits,
    } = order;
    if splits.is_empty() || splits.iter().any(|split| !(2..=TILES / 10).contains(split)) {
        return Err(Error::user(format!(
            "Each count of slices must be from 2 to {}.",
            TILES / 10
        )));
    }
    let (dialect, settings) = (link.dialect, link.login.settings.clone());
    let table = Schema::of_source(link)?
        .find(table, dialect)?
        .ok_or_else(|| {
            Error::user(format!(
                "There is no table {table} in {}.",
                settings.location()
            ))
        })?;
    let fields = table.fields(link)?;
    let field = match column {
        Some(name) => find_field(&fields, name, &table, dialect)?,
        None => fields
            .iter()
            .find(|field| field.sql_type.is_number())
            .ok_or_else(|| {
                Error::user(format!(
                    "{} has no numeric column, so name one.",
                    table.name
                ))
            })?,
    };
    if !(field.sql_type.is_number() || field.sql_type.is_dated() || field.sql_type.is_string()) {
        return Err(Error::user(format!(
            "The column {} holds no numbers, dates or text, and cannot be cut into ranges.",
            field.name
        )));
    }
    let mut points = if *dialect == POSTGRES {
        weighed(link, &from_statistics(&table, field))?
    } else {
        Vec::new()
    };
    let is_from_statistics = !points.is_empty();
    if !is_from_statistics {
        let name = dialect.quoted(&field.name);
        let readable = filter::unreadable(dialect, &name, field)
            .ok()
            .flatten()
            .map(|unreadable| format!(" AND NOT ({unreadable})"))
            .unwrap_or_default();
        let tiles = format!(
            "SELECT {name} AS v, NTILE({TILES}) OVER (ORDER BY {name}) AS tile FROM {} WHERE {name} IS NOT NULL{readable}",
            table.sql(dialect)
        );
        points = weighed(
            link,
            &format!("SELECT MIN(v), COUNT(*) FROM ({tiles}) tiles GROUP BY tile ORDER BY tile"),
        )?;
    }
    if points.is_empty() {
        return Err(Error::user(format!(
            "The column {} of {} has no values to make bounds from.",
            field.name, table.name
        )));
    }
    let mut splits = splits.to_vec();
    splits.sort_unstable();
    splits.dedup();
    let bounds: Vec<(usize, Vec<String>)> = splits
        .iter()
        .map(|&split| (split, quantiles(&points, split)))
        .collect();

    let (meta, exists) = locate(link, &table)?;
    if !exists {
        link.execute(&create_statement(
            dialect,
            &meta,
            &COLUMNS.map(|(name, sql_type)| Field::new(dialect.folded(name), sql_type)),
            "",
        ))?;
    }
    let (names, meta_sql) = (column_names(link, &meta)?, meta.sql(dialect));
    let catalog = settings
        .text("metaCatalog")?
        .or(table.catalog.clone())
        .or(settings.text("database")?);
    let owner = [
        catalog.as_ref(),
        table.schema.as_ref(),
        Some(&table.name),
        Some(&field.name),
    ]
    .map(|name| name.map_or("NULL".into(), |name| dialect.string(name)))
    .join(", ");
    let mut statements = Vec::new();
    for (split, bounds) in &bounds {
        statements.push(format!(
            "DELETE FROM {meta_sql} WHERE {} AND {} = {split}",
            about(link, &names, &table),
            names[6]
        ));
        let insert = |(bound, entry): (&String, usize)| {
            format!(
                "INSERT INTO {meta_sql} ({}) VALUES ({owner}, {entry}, {}, {split})",
                names.join(", "),
                dialect.string(bound)
            )
        };
        statements.extend(bounds.iter().zip(1..).map(insert));
    }
    link.atomically(&statements)?;
    Ok(Histogram {
        table: meta.name,
        column: field.name.clone(),
        is_from_statistics,
        bounds,
    })
}

/// PostgreSQL keeps a column's common values, with their shares, apart from a histogram of the rest.
fn from_statistics(table: &Table, field: &Field) -> String {
    let array = |list: &str| format!("unnest({list}::text::{}[])", POSTGRES.type_name(field));
    let readable = filter::unreadable(&POSTGRES, "v", field)
        .ok()
        .flatten()
        .unwrap_or_else(|| "false".into());
    let statistics = table.fill(
        "SELECT * FROM pg_stats WHERE schemaname = {schema} AND tablename = {name} AND attname = ",
        &POSTGRES,
    );
    format!(
        "WITH s AS ({statistics}{} ORDER BY inherited DESC LIMIT 1) SELECT v::text, share::float8 FROM (SELECT {} AS v, \
         (1 - null_frac - coalesce((SELECT sum(f) FROM unnest(most_common_freqs) f), 0)) / cardinality(histogram_bounds::text::text[]) AS share FROM s \
         UNION ALL SELECT {}, unnest(most_common_freqs) FROM s) points WHERE NOT ({readable}) ORDER BY points.v",
        POSTGRES.string(&field.name),
        array("histogram_bounds"),
        array("most_common_vals"),
    )
}

/// Ascending values, each with the share or count of rows that it stands for.
fn weighed(link: &mut Link, query: &str) -> Result<Vec<(String, f64)>> {
    Ok(link
        .texts(query)?
        .into_iter()
        .filter_map(|row| Some((row.first()?.clone()?, row.get(1)?.as_ref()?.parse().ok()?)))
        .collect())
}

/// For each cut, the value that has the nearest share of the rows below it.
fn quantiles(points: &[(String, f64)], count: usize) -> Vec<String> {
    let total: f64 = points.iter().map(|(_, weight)| weight).sum();
    let (mut place, mut below) = (0, 0.0);
    let bound = |cut: usize| {
        while place + 1 < points.len()
            && below + points[place].1 / 2.0 < total * cut as f64 / count as f64
        {
            below += points[place].1;
            place += 1;
        }
        points[place].0.chars().take(256).collect()
    };
    (1..count).map(bound).collect()
}
