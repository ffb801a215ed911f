//! The JSON engine of LIBNAME: a read-only library of the tables that a JSON document maps to.

mod all_data;
mod automap;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, OnceLock};

use caslet_columns::{Column, ColumnBuilder, block, schema_of};
use caslet_store::{Library, MemoryTable, TableInfo, TableReader, TableWriter, WriteOptions};
use caslet_syntax::Cursor;
use caslet_values::host::FileName;
use caslet_values::{Error, Host, MAX_CHAR_LENGTH, MISSING, Result, Value};
use serde_json::Value as Json;

use crate::Session;
use crate::procs::OptionList;

const OPTIONS: OptionList = OptionList {
    flags: &["NOALLDATA"],
    values: &["FILEREF", "ALLDATA", "ORDINALCOUNT", "ACCESS"],
    skipped: &["MEMLEAVE", "NRM"],
    unsupported: &["MAP", "AUTOMAP", "RETAIN", "JSONCONCAT"],
    ..OptionList::NONE
};

struct JsonLibrary {
    location: String,
    tables: BTreeMap<String, Arc<dyn TableReader>>,
    all_data: Option<AllData>,
}

/// It is many times the size of the other tables and seldom read, so it is made on first use.
struct AllData {
    name: String,
    document: String,
    table: OnceLock<Result<Arc<dyn TableReader>>>,
}

#[derive(Clone, Copy)]
enum Cell<'j> {
    Count(usize),
    Text(&'j str),
    Json(&'j Json),
}

impl<'j> Cell<'j> {
    fn is_text(self) -> bool {
        matches!(self, Self::Text(_) | Self::Json(Json::String(_)))
    }

    fn text(self) -> Cow<'j, str> {
        match self {
            Self::Count(count) => count.to_string().into(),
            Self::Text(text) => text.into(),
            Self::Json(Json::Null) => "".into(),
            Self::Json(Json::String(text)) => text.into(),
            Self::Json(other) => other.to_string().into(),
        }
    }

    fn number(self) -> f64 {
        match self {
            Self::Count(count) => count as f64,
            Self::Json(Json::Bool(flag)) => f64::from(*flag),
            Self::Json(other) => other.as_f64().unwrap_or(MISSING),
            Self::Text(_) => MISSING,
        }
    }
}

/// `LIBNAME libref JSON`, with the cursor after the engine. Without a file, the fileref is the libref's namesake.
pub(crate) fn open_library(
    session: &Session,
    libref: &str,
    cursor: &mut Cursor<'_>,
) -> Result<Arc<dyn Library>> {
    let path = cursor
        .eat_quoted()
        .map(|path| String::from_utf8_lossy(path).trim().to_owned());
    let options = OPTIONS.read(session, "LIBNAME", cursor)?;
    options.choice("ACCESS", &["READONLY"])?;
    let location = path.clone().unwrap_or_else(|| {
        options
            .text("FILEREF")
            .as_deref()
            .unwrap_or(libref)
            .to_uppercase()
    });
    let file = path.map_or_else(
        || FileName::Fileref {
            name: location.clone(),
            member: None,
        },
        FileName::Path,
    );
    let mut bytes = Vec::new();
    session
        .read_file(&file)?
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::io("read", location.as_ref(), cause))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Error::user(format!("{location} is not UTF-8 text."))
            .with_help("Give its fileref an ENCODING= option."));
    }
    let document: Json = serde_json::from_str(&text).map_err(|cause| {
        let line = text
            .lines()
            .nth(cause.line().saturating_sub(1))
            .unwrap_or_default();
        let rest = line
            .get(cause.column().saturating_sub(1)..)
            .unwrap_or_default();
        let near: String = rest.chars().take(12).collect();
        let near = if near.is_empty() {
            near
        } else {
            format!(", at {near:?}")
        };
        Error::user(format!("Invalid JSON in {location}: {cause}{near}."))
    })?;
    let ordinals = match options
        .text("ORDINALCOUNT")
        .map(|count| count.to_uppercase())
        .as_deref()
    {
        None => 2,
        Some("ALL") => usize::MAX,
        Some("NONE") => 0,
        Some(count) => count
            .parse()
            .map_err(|_| Error::user("ORDINALCOUNT= must be ALL, NONE or a number."))?,
    };
    let mut tables = automap::tables(&document, ordinals)?;
    let all_data = (!options.has("NOALLDATA")).then(|| AllData {
        name: options
            .text("ALLDATA")
            .as_deref()
            .unwrap_or("ALLDATA")
            .to_uppercase(),
        document: text.into_owned(),
        table: OnceLock::new(),
    });
    tables.retain(|name, _| all_data.as_ref().is_none_or(|all| all.name != *name));
    Ok(Arc::new(JsonLibrary {
        location,
        tables,
        all_data,
    }))
}

/// A column is text if any of its values is, and as long as the longest. `cells` has one row after another.
fn table(names: Vec<String>, cells: &[Cell<'_>], rows: usize) -> Result<Arc<dyn TableReader>> {
    let width = names.len();
    let column = |(place, name): (usize, String)| {
        let values = || cells.iter().skip(place).step_by(width);
        let length = values()
            .any(|cell| cell.is_text())
            .then(|| values().map(|cell| cell.text().len()).fold(1, usize::max));
        let column = match length.map(u32::try_from) {
            None => Column::number(name),
            Some(Ok(length @ ..=MAX_CHAR_LENGTH)) => Column::char(name, length),
            Some(_) => Column::varchar(name),
        };
        let mut builder = ColumnBuilder::new(&column);
        values().for_each(|cell| match length {
            Some(_) => builder.push(Value::Text(cell.text().as_ref().into())),
            None => builder.push(Value::Number(cell.number())),
        });
        (column, builder.finish())
    };
    let (columns, arrays): (Vec<_>, _) = names.into_iter().enumerate().map(column).unzip();
    let block = block(&schema_of(&columns), arrays, rows)?;
    Ok(Arc::new(MemoryTable::from_blocks(
        TableInfo::new(columns),
        vec![block],
    )?))
}

fn is_container(value: &Json) -> bool {
    value.is_array() || value.is_object()
}

fn read_only() -> Error {
    Error::user("A JSON library is read-only.")
}

impl Library for JsonLibrary {
    fn engine(&self) -> &str {
        "JSON"
    }

    fn location(&self) -> String {
        self.location.clone()
    }

    fn members(&self) -> Result<Vec<String>> {
        let mut names: Vec<String> = self.tables.keys().cloned().collect();
        names.extend(self.all_data.iter().map(|all| all.name.clone()));
        names.sort();
        Ok(names)
    }

    fn open(&self, name: &str) -> Result<Option<Arc<dyn TableReader>>> {
        let name = name.to_uppercase();
        let Some(all) = self.all_data.as_ref().filter(|all| all.name == name) else {
            return Ok(self.tables.get(&name).cloned());
        };
        let made =
            || all_data::table(&serde_json::from_str(&all.document).map_err(Error::internal)?);
        all.table.get_or_init(made).clone().map(Some)
    }

    fn create(
        &self,
        _name: &str,
        _info: TableInfo,
        _options: &WriteOptions,
    ) -> Result<Box<dyn TableWriter>> {
        Err(read_only())
    }

    fn delete(&self, _name: &str) -> Result<bool> {
        Err(read_only())
    }

    fn rename(&self, _name: &str, _new_name: &str) -> Result<()> {
        Err(read_only())
    }
}
