//! One version of a Delta table, as a table of Parquet files.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMillisecondType;
use arrow_schema::{DataType, Field, TimeUnit};
use caslet_columns::{Column, SAS_EPOCH_DAYS};
use caslet_store::{TableInfo, sas_datetime};
use caslet_values::{Error, Kind, MAX_CHAR_LENGTH, Result};
use percent_encoding::percent_decode_str;

use super::log::{Added, Log};
use super::statistics::Logged;
use super::{LENGTHS_TAG, is_table};
use crate::format::file_details;
use crate::parquet::{Deletions, Part, Table, foreign, parsed, with_views};
use crate::tables::Opened;
use crate::{Entry, Location, ReadOptions};

/// A time in UTC, in ISO 8601 or as SAS writes one, or a SAS datetime value, as milliseconds since 1970.
fn milliseconds(given: &str) -> Result<i64> {
    let text = given
        .trim()
        .trim_end_matches("dt")
        .trim_end_matches("DT")
        .trim_matches(['\'', '"']);
    let of_sas_value = text
        .parse::<f64>()
        .ok()
        .filter(|value| value.is_finite())
        .map(|seconds| (seconds * 1e3).round() as i64 - SAS_EPOCH_DAYS * 86_400_000);
    let of_sas_text = || {
        Some(
            chrono::NaiveDateTime::parse_from_str(text, "%d%b%Y:%H:%M:%S%.f")
                .ok()?
                .and_utc()
                .timestamp_millis(),
        )
    };
    let of_iso = || {
        Some(
            parsed(
                Some(text),
                &DataType::Timestamp(TimeUnit::Millisecond, None),
            )
            .ok()?
            .as_primitive::<TimestampMillisecondType>()
            .value(0),
        )
    };
    of_sas_value
        .or_else(of_sas_text)
        .or_else(of_iso)
        .ok_or_else(|| {
            Error::user(format!("The timestamp {given} is not a time."))
                .with_help("Write it as '2026-03-05 14:30:00', in UTC or with an offset.")
        })
}

fn chosen_version(root: &Location, options: &ReadOptions) -> Result<Log> {
    if !is_table(root)? {
        return Err(Error::user(format!(
            "{root} is not a Delta table, as it has no _delta_log folder."
        )));
    }
    match (options.version, &options.timestamp) {
        (Some(_), Some(_)) => Err(Error::user("Give a version or a timestamp, not both.")),
        (None, Some(time)) => Log::open(
            root,
            Some(Log::open(root, None)?.version_at(milliseconds(time)?)?),
        ),
        (None, None) => Log::open(root, None),
        (Some(version), None) => {
            Log::open(root, Some(version)).map_err(|cause| match Log::open(root, None) {
                Ok(latest) if latest.version() < version => Error::user(format!(
                    "The Delta table {root} has no version {version}. Its latest is {}.",
                    latest.version()
                )),
                _ => cause,
            })
        }
    }
}

fn location_of(root: &Location, file: &Added) -> Result<Location> {
    let path = percent_decode_str(&file.path).decode_utf8_lossy();
    let is_absolute = path.starts_with('/')
        || file
            .path
            .split('/')
            .next()
            .is_some_and(|first| first.ends_with(':'));
    let outside = || {
        Error::unsupported(format!(
            "the Delta table {root}, which has files outside its folder, as a shallow clone does"
        ))
    };
    if !is_absolute {
        return root.join(&path).map_err(|_| outside());
    }
    let folder = root
        .local()
        .and_then(|path| std::path::absolute(path).ok())
        .unwrap_or_else(|| root.path().to_owned());
    let path = path
        .strip_prefix("file://")
        .or_else(|| path.strip_prefix("file:"))
        .unwrap_or(&path);
    let inside = std::path::Path::new(path)
        .strip_prefix(folder)
        .map_err(|_| outside())?;
    root.join(&inside.to_string_lossy())
}

/// `partitions` are the places of the partition columns.
fn part_of(log: &Log, file: Added, fields: &[Field], partitions: &[usize]) -> Result<Part> {
    let entry = Entry {
        name: String::new(),
        is_folder: false,
        bytes: file.size,
        modified: None,
        version: None,
    };
    let mut part = Part::listed(location_of(&log.root, &file)?, entry);
    for &place in partitions {
        let name = fields[place].name();
        let damaged = |fault: &str| {
            Error::user(format!(
                "Cannot read the Delta table {}: {} has {fault} for {name}.",
                log.root, file.path
            ))
        };
        let found = file
            .partition_values
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name));
        let text = found
            .and_then(|(_, value)| value.as_deref())
            .filter(|text| !text.is_empty());
        part.constants.push((
            place,
            parsed(text, fields[place].data_type())
                .map_err(|_| damaged("an invalid partition value"))?,
        ));
    }
    if let Some(statistics) = file
        .stats
        .and_then(|json| serde_json::from_str(&json).ok())
        .map(Logged)
    {
        part.rows = statistics.rows();
        part.statistics = Some(Box::new(statistics));
    }
    if let Some(vector) = file.deletion_vector {
        if vector["storageType"] == "p" {
            return Err(Error::unsupported(format!(
                "the Delta table {}, whose deletion vectors have absolute paths",
                log.root
            )));
        }
        part.deletions = Some(Deletions {
            count: vector["cardinality"].as_u64().unwrap_or(0),
            read: Box::new(log.deleted_rows(vector)),
        });
    }
    Ok(part)
}

/// The columns with lengths that hold for all these files.
fn with_true_lengths(mut columns: Vec<Column>, fields: &[Field], files: &[Added]) -> Vec<Column> {
    let lengths_of = |file: &Added| {
        serde_json::from_str::<HashMap<String, u32>>(file.tags.get(LENGTHS_TAG)?.as_ref()?).ok()
    };
    for file in files {
        let Some(lengths) = lengths_of(file) else {
            // Another tool's text may also end in blanks, which SAS text never does.
            let native = |column: &Column, field: &Field| {
                column
                    .native
                    .clone()
                    .or(column.kind.is_text().then(|| with_views(field.data_type())))
            };
            return columns
                .into_iter()
                .zip(fields)
                .map(|(column, field)| {
                    foreign(Column {
                        native: native(&column, field),
                        ..column
                    })
                })
                .collect();
        };
        for (column, field) in columns
            .iter_mut()
            .zip(fields)
            .filter(|(column, _)| column.kind == Kind::Char)
        {
            column.length = column
                .length
                .max(lengths.get(field.name()).copied().unwrap_or(0));
            column.kind = if column.length > MAX_CHAR_LENGTH {
                Kind::Varchar
            } else {
                Kind::Char
            };
        }
    }
    columns
}

pub(crate) fn open(root: &Location, options: &ReadOptions) -> Result<Opened> {
    let log = chosen_version(root, options)?;
    let (schema, files) = (log.fields()?, log.files()?);
    let fields = schema
        .iter()
        .map(|field| field.stored(log.mapping()))
        .collect::<Result<Vec<_>>>()?;
    let columns = with_true_lengths(
        schema
            .iter()
            .map(|field| field.column())
            .collect::<Result<_>>()?,
        &fields,
        &files,
    );
    let partitions = log
        .metadata
        .partition_columns
        .iter()
        .map(|name| caslet_columns::find_column(&columns, name))
        .collect::<Result<Vec<_>>>()?;

    let mut details: Vec<_> = file_details(
        root.path(),
        files
            .iter()
            .fold(0, |bytes, file| file.size.saturating_add(bytes)),
    )
    .into();
    details.extend([
        ("Version".to_owned(), log.version().to_string()),
        ("Files".to_owned(), files.len().to_string()),
    ]);
    details.extend((!partitions.is_empty()).then(|| {
        (
            "Partitions".to_owned(),
            log.metadata.partition_columns.join(" "),
        )
    }));
    let as_datetime = |time: i64| {
        Some(sas_datetime(
            UNIX_EPOCH.checked_add(Duration::from_millis(time.try_into().ok()?))?,
        ))
    };
    let info = TableInfo {
        label: log.metadata.description.clone(),
        created: log.metadata.created_time.and_then(as_datetime),
        modified: log.time().ok().and_then(as_datetime),
        details,
        ..TableInfo::new(columns)
    };
    let mut names = crc32fast::Hasher::new();
    files
        .iter()
        .for_each(|file| names.update(file.path.as_bytes()));
    let stamp = format!("{} {} {}", log.metadata.id, log.version(), names.finalize());
    let parts = files
        .into_iter()
        .map(|file| part_of(&log, file, &fields, &partitions))
        .collect::<Result<_>>()?;
    Ok(Opened {
        table: Arc::new(Table::new(info, fields, parts)?),
        stamp,
        version: Some(log.version()),
        may_wait: false,
        reading: None,
    })
}

#[cfg(test)]
mod tests {
    use super::milliseconds;

    #[test]
    fn a_time_has_several_spellings() {
        for text in [
            "1970-01-02 00:00:01.5",
            "1970-01-02T02:00:01.5+02:00",
            "'02jan1970:00:00:01.5'dt",
            "315705601.5",
        ] {
            assert_eq!(milliseconds(text).unwrap(), 86_401_500, "{text}");
        }
        assert!(milliseconds("yesterday").is_err());
    }
}
