//! ALLDATA: every value of a document, with the keys that lead to it.

use std::sync::Arc;

use caslet_store::TableReader;
use caslet_values::Result;
use serde_json::Value as Json;

use super::{Cell, is_container};

/// The keys of a value, and its text unless it holds other values.
type Entry = (Vec<String>, Option<String>);

pub(super) fn table(document: &Json) -> Result<Arc<dyn TableReader>> {
    let mut entries = Vec::new();
    visit(document, &mut Vec::new(), &mut entries);
    let depth = entries
        .iter()
        .map(|(keys, _)| keys.len())
        .fold(1, usize::max);
    let mut cells = Vec::new();
    for (keys, value) in &entries {
        cells.push(Cell::Count(keys.len()));
        cells
            .extend((0..depth).map(|level| Cell::Text(keys.get(level).map_or("", String::as_str))));
        cells.push(Cell::Count(value.is_some().into()));
        cells.push(Cell::Text(value.as_deref().unwrap_or_default()));
    }
    let names = std::iter::once("P".to_owned())
        .chain((1..=depth).map(|level| format!("P{level}")))
        .chain(["V".into(), "Value".into()]);
    super::table(names.collect(), &cells, entries.len())
}

fn visit(value: &Json, keys: &mut Vec<String>, entries: &mut Vec<Entry>) {
    let members: Vec<(Option<String>, &Json)> = match value {
        Json::Object(members) => members
            .iter()
            .map(|(key, member)| (Some(key.clone()), member))
            .collect(),
        Json::Array(items) => {
            let stem = keys.last().map_or("element", String::as_str);
            (1..)
                .zip(items)
                .map(|(number, item)| {
                    (
                        (!is_container(item)).then(|| format!("{stem}{number}")),
                        item,
                    )
                })
                .collect()
        }
        scalar => {
            return entries.push((keys.clone(), Some(Cell::Json(scalar).text().into_owned())));
        }
    };
    // An array of containers has no row of its own: each of its items has one.
    let has_own_row = members.first().is_none_or(|(key, _)| key.is_some());
    if has_own_row && !keys.is_empty() {
        entries.push((keys.clone(), None));
    }
    for (key, member) in members {
        let depth = keys.len();
        keys.extend(key);
        visit(member, keys, entries);
        keys.truncate(depth);
    }
}
