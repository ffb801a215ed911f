//! Variable lists, and their one resolver.

use caslet_values::{Error, Result, Span};

use super::name::numbered_range;
use super::{Name, eat_format};
use crate::Cursor;

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct VarList {
    pub items: Vec<VarItem>,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum VarItem {
    /// A numbered range such as `x1-x9` is expanded to its names.
    Name(Name),
    /// `a--z`, `a-numeric-z` or `a-character-z`.
    Between {
        first: Name,
        last: Name,
        filter: TypeFilter,
    },
    /// `sales:`
    Prefix(Name),
    /// `_all_`, `_numeric_` or `_character_`.
    All(TypeFilter, Span),
    /// `a{*}`
    Array(Name),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum TypeFilter {
    Any,
    Numeric,
    Character,
}

/// The ordered columns that a list is resolved against. A `Vec` of `(name, is_text)` is one.
pub trait ColumnList {
    fn count(&self) -> usize;

    fn name(&self, place: usize) -> &str;

    fn is_text(&self, place: usize) -> bool;

    fn position(&self, name: &str) -> Option<usize> {
        (0..self.count()).find(|&place| self.name(place).eq_ignore_ascii_case(name))
    }

    /// False for a column that is reached only by its name, such as `_N_`.
    fn is_listed(&self, _place: usize) -> bool {
        true
    }

    /// The places of an array's elements.
    fn array(&self, _name: &str) -> Option<Vec<usize>> {
        None
    }
}

impl<S: AsRef<str>> ColumnList for Vec<(S, bool)> {
    fn count(&self) -> usize {
        self.len()
    }

    fn name(&self, place: usize) -> &str {
        self[place].0.as_ref()
    }

    fn is_text(&self, place: usize) -> bool {
        self[place].1
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resolved<'l> {
    Column(usize),
    /// Named, but not among the columns: for the caller to create, warn of or refuse.
    Absent(&'l Name),
}

impl VarList {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The names, when the list needs no columns to be resolved.
    pub fn names(&self) -> Option<Vec<&Name>> {
        self.items
            .iter()
            .map(|item| {
                if let VarItem::Name(name) = item {
                    Some(name)
                } else {
                    None
                }
            })
            .collect()
    }

    /// In the list's order, repeats included.
    pub fn resolve(&self, columns: &dyn ColumnList) -> Result<Vec<Resolved<'_>>> {
        let mut found = Vec::with_capacity(self.items.len());
        for item in &self.items {
            let (places, filter, prefix) = match item {
                VarItem::Name(name) => {
                    found.push(
                        columns
                            .position(&name.text)
                            .map_or(Resolved::Absent(name), Resolved::Column),
                    );
                    continue;
                }
                VarItem::Array(name) => {
                    let undeclared = || {
                        Error::user(format!("Undeclared array referenced: {name}.")).at(name.span)
                    };
                    found.extend(
                        columns
                            .array(&name.text)
                            .ok_or_else(undeclared)?
                            .into_iter()
                            .map(Resolved::Column),
                    );
                    continue;
                }
                VarItem::Between {
                    first,
                    last,
                    filter,
                } => {
                    let place = |name: &Name| {
                        columns
                            .position(&name.text)
                            .ok_or_else(|| not_found(name, columns))
                    };
                    let (from, to) = (place(first)?, place(last)?);
                    if from > to {
                        let message = format!(
                            "Starting variable {} comes after ending variable {}.",
                            first.upper(),
                            last.upper()
                        );
                        return Err(Error::user(message).at(first.span.to(last.span)));
                    }
                    (from..to + 1, *filter, "")
                }
                VarItem::Prefix(prefix) => {
                    (0..columns.count(), TypeFilter::Any, prefix.text.as_str())
                }
                VarItem::All(filter, _) => (0..columns.count(), *filter, ""),
            };
            let belongs = |&place: &usize| {
                let start = columns.name(place).as_bytes().get(..prefix.len());
                columns.is_listed(place)
                    && (filter == TypeFilter::Any
                        || (filter == TypeFilter::Character) == columns.is_text(place))
                    && start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
            };
            found.extend(places.filter(belongs).map(Resolved::Column));
        }
        Ok(found)
    }

    /// The places of the variables, which must all exist.
    pub fn places(&self, columns: &dyn ColumnList) -> Result<Vec<usize>> {
        let place = |resolved| match resolved {
            Resolved::Column(place) => Ok(place),
            Resolved::Absent(name) => Err(not_found(name, columns)),
        };
        self.resolve(columns)?.into_iter().map(place).collect()
    }
}

impl FromIterator<Name> for VarList {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Self {
        Self {
            items: names.into_iter().map(VarItem::Name).collect(),
        }
    }
}

fn not_found(name: &Name, columns: &dyn ColumnList) -> Error {
    Error::user(format!("Variable {} not found.", name.upper()))
        .suggesting(
            &name.text,
            (0..columns.count()).map(|place| columns.name(place)),
        )
        .at(name.span)
}

/// Reads a list, which may be empty. It stops before `name=`, a format, and all that is not a name.
pub fn parse_var_list(cursor: &mut Cursor<'_>) -> Result<VarList> {
    let mut list = VarList::default();
    while !cursor.is_ahead(1, "=")
        && eat_format(&mut { *cursor }).is_none()
        && let Some(item) = eat_var_item(cursor)?
    {
        list.items.extend(item.items);
    }
    Ok(list)
}

/// Reads one name, range, prefix or special name.
pub fn eat_var_item(cursor: &mut Cursor<'_>) -> Result<Option<VarList>> {
    let is_array = at_whole_array(cursor);
    let Some(first) = Name::eat(cursor) else {
        return Ok(None);
    };
    let item = if is_array {
        (0..3).for_each(|_| _ = cursor.advance());
        VarItem::Array(first)
    } else if let Some(filter) = special_name(&first) {
        VarItem::All(filter, first.span)
    } else if cursor.eat(":") {
        VarItem::Prefix(first)
    } else if let Some(filter) = eat_range_dashes(cursor) {
        VarItem::Between {
            first,
            last: Name::parse(cursor)?,
            filter,
        }
    } else {
        return Ok(Some(numbered_from(first, cursor)?.into_iter().collect()));
    };
    Ok(Some(VarList { items: vec![item] }))
}

fn special_name(name: &Name) -> Option<TypeFilter> {
    let specials = [
        ("_all_", TypeFilter::Any),
        ("_numeric_", TypeFilter::Numeric),
        ("_character_", TypeFilter::Character),
        ("_char_", TypeFilter::Character),
    ];
    specials
        .into_iter()
        .find_map(|(special, filter)| name.is(special).then_some(filter))
}

fn eat_range_dashes(cursor: &mut Cursor<'_>) -> Option<TypeFilter> {
    if cursor.eat_all(&["-", "-"]) {
        return Some(TypeFilter::Any);
    }
    let words = [
        ("numeric", TypeFilter::Numeric),
        ("_numeric_", TypeFilter::Numeric),
        ("character", TypeFilter::Character),
        ("_character_", TypeFilter::Character),
        ("char", TypeFilter::Character),
    ];
    words
        .into_iter()
        .find_map(|(word, filter)| cursor.eat_all(&["-", word, "-"]).then_some(filter))
}

/// `first` alone, or the numbered range that it starts.
fn numbered_from(first: Name, cursor: &mut Cursor<'_>) -> Result<Vec<Name>> {
    if !cursor.at("-") || cursor.peek_at(1).and_then(|token| token.name()).is_none() {
        return Ok(vec![first]);
    }
    cursor.advance();
    let last = Name::parse(cursor)?;
    let span = first.span.to(last.span);
    Ok(numbered_range(cursor, &first.text, &last.text, span)?
        .into_iter()
        .map(|text| Name::new(text, span))
        .collect())
}

/// Reads the bracket that opens a subscript, and returns the one that closes it.
pub(crate) fn eat_open_bracket(cursor: &mut Cursor<'_>) -> Option<&'static str> {
    [("{", "}"), ("[", "]"), ("(", ")")]
        .into_iter()
        .find_map(|(open, close)| cursor.eat(open).then_some(close))
}

/// Whether `name{*}` comes next, with any kind of bracket.
pub(crate) fn at_whole_array(cursor: &Cursor<'_>) -> bool {
    let mut ahead = *cursor;
    ahead.eat_name().is_some()
        && eat_open_bracket(&mut ahead).is_some_and(|close| ahead.eat_all(&["*", close]))
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Rename {
    pub from: Name,
    pub to: Name,
}

/// Reads `a=b x1-x3=y1-y3 ...` to the cursor's end.
pub fn parse_renames(cursor: &mut Cursor<'_>) -> Result<Vec<Rename>> {
    let mut renames = Vec::new();
    while !cursor.at_end() {
        renames.extend(parse_rename(cursor)?);
    }
    Ok(renames)
}

pub(super) fn parse_rename(cursor: &mut Cursor<'_>) -> Result<Vec<Rename>> {
    let start = cursor.span();
    let old = numbered_from(Name::parse(cursor)?, cursor)?;
    cursor.expect("=")?;
    let new = numbered_from(Name::parse(cursor)?, cursor)?;
    if old.len() != new.len() {
        let message = format!(
            "RENAME has {} old names here, but {} new ones.",
            old.len(),
            new.len()
        );
        return Err(Error::user(message).at(start.to(cursor.last_span())));
    }
    Ok(old
        .into_iter()
        .zip(new)
        .map(|(from, to)| Rename { from, to })
        .collect())
}
