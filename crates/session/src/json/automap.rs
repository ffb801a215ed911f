//! SAS's automatic map: one table for each path that leads to objects or arrays.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use caslet_store::TableReader;
use caslet_syntax::common::MAX_NAME_LENGTH;
use caslet_values::{Error, Result};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value as Json;

use super::{Cell, is_container};

/// Every row has every column, so objects whose keys all differ need the square of their number.
const MAX_CELLS: usize = 200_000_000;

#[derive(Default)]
struct Rows<'j> {
    keys: IndexSet<Cow<'j, str>, foldhash::fast::RandomState>,
    rows: Vec<Row<'j>>,
}

/// The ordinals from the root down, then each value with the place of its key.
type Row<'j> = (Vec<usize>, Vec<(usize, &'j Json)>);

/// The tables by their paths, each of which starts with `root`.
#[derive(Default)]
struct Mapper<'j>(IndexMap<Vec<&'j str>, Rows<'j>, foldhash::fast::RandomState>);

impl<'j> Mapper<'j> {
    fn table(&mut self, path: &[&'j str]) -> &mut Rows<'j> {
        let known = self.0.get_index_of(path);
        let place = known.unwrap_or_else(|| self.0.insert_full(path.to_vec(), Rows::default()).0);
        &mut self.0[place]
    }

    /// `parents` are the ordinals of the rows that hold `value`.
    fn visit(&mut self, value: &'j Json, path: &[&'j str], parents: &[usize], stem: &str) {
        self.table(path);
        match value {
            Json::Object(members) => {
                let ordinals = self.add_row(
                    path,
                    parents,
                    members.iter().map(|(key, member)| (Cow::from(key), member)),
                );
                for (key, member) in members.iter().filter(|(_, member)| is_container(member)) {
                    self.visit(member, &[path, &[key.as_str()]].concat(), &ordinals, key);
                }
            }
            Json::Array(items) => {
                if !items.iter().all(is_container) {
                    self.add_row(
                        path,
                        parents,
                        (1..)
                            .zip(items)
                            .map(|(number, item)| (format!("{stem}{number}").into(), item)),
                    );
                }
                items
                    .iter()
                    .filter(|item| is_container(item))
                    .for_each(|item| self.visit(item, path, parents, "element"));
            }
            scalar => drop(self.add_row(
                path,
                parents,
                std::iter::once((stem.to_owned().into(), scalar)),
            )),
        }
    }

    fn add_row(
        &mut self,
        path: &[&'j str],
        parents: &[usize],
        members: impl Iterator<Item = (Cow<'j, str>, &'j Json)>,
    ) -> Vec<usize> {
        let table = self.table(path);
        let ordinals = [parents, &[table.rows.len() + 1]].concat();
        let values = members
            .filter(|(_, value)| !is_container(value))
            .map(|(key, value)| (table.keys.insert_full(key).0, value))
            .collect();
        table.rows.push((ordinals.clone(), values));
        ordinals
    }
}

/// Each table starts with the last `ordinal_count` ordinals, which join it to the tables above it.
pub(super) fn tables(
    document: &Json,
    ordinal_count: usize,
) -> Result<BTreeMap<String, Arc<dyn TableReader>>> {
    let mut mapper = Mapper::default();
    mapper.visit(document, &["root"], &[], "element");
    let mut table_names = Names::default();
    table_names.unique("ALLDATA");
    let mut tables = BTreeMap::new();
    for (path, Rows { keys, rows }) in mapper
        .0
        .into_iter()
        .filter(|(_, table)| !table.keys.is_empty() || table.rows.is_empty())
    {
        let name = table_names
            .unique(
                &path[path
                    .len()
                    .saturating_sub(2)
                    .max(usize::from(path.len() > 1))..]
                    .join("_"),
            )
            .to_uppercase();
        if keys.len().saturating_mul(rows.len()) > MAX_CELLS {
            return Err(Error::resource(format!(
                "The JSON table {name} would have more than {MAX_CELLS} cells."
            )));
        }
        let skipped = path.len().saturating_sub(ordinal_count);
        let mut names = Names::default();
        let columns = path[skipped..]
            .iter()
            .map(|level| format!("ordinal_{level}"))
            .chain(keys.iter().map(|key| key.to_string()))
            .map(|key| names.unique(&key))
            .collect();
        let mut cells = Vec::new();
        for (ordinals, values) in &rows {
            cells.extend(
                ordinals[skipped..]
                    .iter()
                    .map(|&ordinal| Cell::Count(ordinal)),
            );
            let start = cells.len();
            cells.resize(start + keys.len(), Cell::Json(&Json::Null));
            values
                .iter()
                .for_each(|&(place, value)| cells[start + place] = Cell::Json(value));
        }
        tables.insert(name, super::table(columns, &cells, rows.len())?);
    }
    Ok(tables)
}

/// The names given so far, in upper case, with how often each was asked for.
#[derive(Default)]
struct Names(foldhash::HashMap<String, usize>);

impl Names {
    /// A SAS name for `key`, numbered from 2 if it is taken.
    fn unique(&mut self, key: &str) -> String {
        let prefix = if key.starts_with(|first: char| !first.is_ascii_digit()) {
            ""
        } else {
            "_"
        };
        let valid: String = prefix
            .chars()
            .chain(key.chars().map(|letter| {
                if letter.is_ascii_alphanumeric() {
                    letter
                } else {
                    '_'
                }
            }))
            .take(MAX_NAME_LENGTH)
            .collect();
        let mut name = valid.clone();
        while self.0.contains_key(&name.to_uppercase()) {
            let count = self.0.entry(valid.to_uppercase()).or_default();
            *count += 1;
            let number = count.to_string();
            name = format!(
                "{}{number}",
                &valid[..valid.len().min(MAX_NAME_LENGTH - number.len())]
            );
        }
        self.0.insert(name.to_uppercase(), 1);
        name
    }
}
