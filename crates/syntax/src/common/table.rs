//! References to tables, with their data set options.

use std::fmt;

use caslet_values::{Error, Result, Span};

use super::name::numbered_range;
use super::option::value_up_to_next_option;
use super::variables::parse_rename;
use super::{Name, RawOption, Rename, VarList, Where, parse_count, parse_renames, parse_var_list};
use crate::Cursor;

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct TableName {
    pub library: Option<String>,
    /// The member, prefix or path, as written.
    pub name: String,
    pub form: NameForm,
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum NameForm {
    /// Also `_NULL_`, `_LAST_` and `_DATA_`.
    Member,
    /// `sales:`, which only [`parse_table_list`] reads.
    Prefix,
    /// `'dir/file.sas7bdat'`
    Path,
}

impl TableName {
    pub fn member(library: Option<&str>, name: &str, span: Span) -> Self {
        Self {
            library: library.map(str::to_owned),
            name: name.to_owned(),
            form: NameForm::Member,
            span,
        }
    }

    /// Whether this is the given one-level name, such as `_NULL_`.
    pub fn is(&self, name: &str) -> bool {
        self.form == NameForm::Member
            && self.library.is_none()
            && self.name.eq_ignore_ascii_case(name)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(library) = &self.library {
            write!(formatter, "{}.", library.to_uppercase())?;
        }
        match self.form {
            NameForm::Member => formatter.write_str(&self.name.to_uppercase()),
            NameForm::Prefix => write!(formatter, "{}:", self.name.to_uppercase()),
            NameForm::Path => formatter.write_str(&self.name),
        }
    }
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct TableRef {
    pub name: TableName,
    pub options: TableOptions,
}

impl From<TableName> for TableRef {
    fn from(name: TableName) -> Self {
        Self {
            name,
            options: TableOptions::default(),
        }
    }
}

/// SAS applies KEEP= and DROP= first, then RENAME=, then WHERE=, then FIRSTOBS= and OBS=.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct TableOptions {
    pub keep: Option<VarList>,
    pub drop: Option<VarList>,
    pub rename: Vec<Rename>,
    /// WHERE=
    pub filter: Option<Where>,
    /// At least 1.
    pub firstobs: Option<u64>,
    pub obs: Option<u64>,
    /// IN=
    pub in_flag: Option<Name>,
    pub label: Option<String>,
    /// For the caller to honour, note or refuse.
    pub others: Vec<RawOption>,
}

impl TableOptions {
    pub fn other(&self, name: &str) -> Option<&RawOption> {
        self.others.iter().rfind(|option| option.name.is(name))
    }
}

/// Reads `name`, `lib.name` or `'path'`.
pub fn parse_table_name(cursor: &mut Cursor<'_>) -> Result<TableName> {
    let span = cursor.span();
    if let Some(path) = cursor.eat_quoted() {
        return Ok(TableName {
            library: None,
            name: String::from_utf8_lossy(path).into_owned(),
            form: NameForm::Path,
            span,
        });
    }
    let first = Name::eat(cursor).ok_or_else(|| cursor.expected("a table's name"))?;
    if !cursor.eat(".") {
        return Ok(TableName::member(None, &first.text, span));
    }
    let member = Name::eat(cursor).ok_or_else(|| cursor.expected("a table's name"))?;
    Ok(TableName::member(
        Some(&first.text),
        &member.text,
        span.to(member.span),
    ))
}

/// Reads a table's name and its options, if it has any.
pub fn parse_table_ref(cursor: &mut Cursor<'_>) -> Result<TableRef> {
    Ok(TableRef {
        name: parse_table_name(cursor)?,
        options: parse_table_options(cursor)?,
    })
}

/// Reads tables, ranges such as `t1-t3` (expanded) and prefixes, up to `name=` or whatever is no table.
pub fn parse_table_list(cursor: &mut Cursor<'_>) -> Result<Vec<TableRef>> {
    let mut tables = Vec::new();
    while !cursor.is_ahead(1, "=")
        && ({ *cursor }.eat_name().is_some() || { *cursor }.eat_quoted().is_some())
    {
        let mut name = parse_table_name(cursor)?;
        if name.form == NameForm::Member && cursor.eat(":") {
            name.form = NameForm::Prefix;
        } else if name.form == NameForm::Member && cursor.eat("-") {
            let last = parse_table_name(cursor)?;
            let span = name.span.to(last.span);
            let library = name.library.as_deref();
            if last
                .library
                .is_some_and(|other| !other.eq_ignore_ascii_case(library.unwrap_or("work")))
            {
                return Err(
                    Error::user("The tables of a numbered list must be in one library.").at(span),
                );
            }
            let members = numbered_range(cursor, &name.name, &last.name, span)?;
            let options = parse_table_options(cursor)?;
            let table = |member: &String| TableRef {
                name: TableName::member(library, member, span),
                options: options.clone(),
            };
            tables.extend(members.iter().map(table));
            continue;
        }
        tables.push(TableRef {
            name,
            options: parse_table_options(cursor)?,
        });
    }
    Ok(tables)
}

/// Reads `(keep=a b ...)`, when a bracket comes next.
pub fn parse_table_options(cursor: &mut Cursor<'_>) -> Result<TableOptions> {
    let mut options = TableOptions::default();
    if !cursor.at("(") {
        return Ok(options);
    }
    let cursor = &mut cursor.parenthesized()?;
    while !cursor.at_end() {
        let name = Name::eat(cursor).ok_or_else(|| cursor.expected("a data set option"))?;
        let is_flag = cursor.at_end() || { *cursor }.eat_name().is_some();
        if is_flag && !TYPED_OPTIONS.contains(&name.upper().as_str()) {
            options.others.push(RawOption {
                name,
                value: Vec::new(),
            });
            continue;
        }
        cursor.expect("=")?;
        table_option(name, cursor, &mut options)?;
    }
    Ok(options)
}

const TYPED_OPTIONS: [&str; 8] = [
    "KEEP", "DROP", "RENAME", "WHERE", "FIRSTOBS", "OBS", "IN", "LABEL",
];

fn table_option(name: Name, cursor: &mut Cursor<'_>, options: &mut TableOptions) -> Result<()> {
    match name.upper().as_str() {
        "KEEP" => extend_list(&mut options.keep, cursor)?,
        "DROP" => extend_list(&mut options.drop, cursor)?,
        "RENAME" if cursor.at("(") => options
            .rename
            .extend(parse_renames(&mut cursor.parenthesized()?)?),
        "RENAME" => options.rename.extend(parse_rename(cursor)?),
        "WHERE" => {
            let mut inner = cursor.parenthesized()?;
            options.filter = if inner.at_end() {
                None
            } else {
                Some(Where::parse(&mut inner)?)
            };
        }
        "FIRSTOBS" => {
            let is_least = cursor.at("min");
            let first = parse_count(cursor)?;
            if first == 0 && !is_least {
                return Err(Error::user("FIRSTOBS= must be at least 1.").at(cursor.last_span()));
            }
            options.firstobs = Some(first.max(1));
        }
        "OBS" => options.obs = Some(parse_count(cursor)?),
        "IN" => options.in_flag = Some(Name::parse(cursor)?),
        upper => {
            let option = RawOption {
                name,
                value: value_up_to_next_option(cursor).to_vec(),
            };
            if upper == "LABEL" {
                options.label = Some(option.text().trim_end().to_owned());
            } else {
                options.others.push(option);
            }
        }
    }
    Ok(())
}

/// An empty list, as a macro may leave, is no option at all.
fn extend_list(list: &mut Option<VarList>, cursor: &mut Cursor<'_>) -> Result<()> {
    let more = parse_var_list(cursor)?;
    if !more.is_empty() {
        list.get_or_insert_default().items.extend(more.items);
    }
    Ok(())
}
