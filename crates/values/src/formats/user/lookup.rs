//! A checked definition, indexed so that a value's range is found by binary search.

use std::cmp::Ordering;

use indexmap::IndexSet;

use super::{Bound, Class, Definition, Entry, Label, Range};
use crate::formats::{FormatSpec, builtin_format, builtin_informat};
use crate::{Error, OwnedValue, Result, Value, missing};

#[derive(Debug)]
pub struct UserFormat {
    definition: Definition,
    numbers: Index,
    texts: Index,
    other: Option<usize>,
    function_names: IndexSet<String>,
    nested: Vec<FormatSpec>,
    /// For each entry whose label names a format, its place in `nested`.
    nested_places: Vec<usize>,
    natural_width: u16,
}

#[derive(Debug)]
struct Index {
    sorted: Vec<Indexed>,
    /// The prefix of each range's start, so that a search stays within little memory.
    prefixes: Vec<u64>,
    /// For each range of numbers: the sort keys that it alone holds, and its entry.
    own_keys: Vec<(std::ops::Range<u64>, usize)>,
}

/// Values with different prefixes are in the order of those.
fn prefix(value: Value<'_>) -> u64 {
    match value {
        Value::Number(number) => missing::sort_key(number),
        Value::Text(text) => u64::from_be_bytes(std::array::from_fn(|at| {
            text.stored().get(at).copied().unwrap_or(b' ')
        })),
        Value::Omitted => 0,
    }
}

/// A range, in the order of their starts.
#[derive(Debug)]
struct Indexed {
    range: Range,
    entry: usize,
    /// The place of the range that ends last among this one and those before it.
    furthest: usize,
}

/// LOW is the least number, so that missing values sort before it.
fn compare(bound: &Bound, value: Value<'_>) -> Ordering {
    match (bound, value) {
        (Bound::Value(bound), _) => bound.as_value().compare(value),
        (Bound::High, _) => Ordering::Greater,
        (Bound::Low, Value::Number(number)) if number.is_nan() => Ordering::Greater,
        (Bound::Low, _) => Ordering::Less,
    }
}

fn compare_bounds(left: &Bound, right: &Bound) -> Ordering {
    match (left, right) {
        (_, Bound::Value(value)) => compare(left, value.as_value()),
        (Bound::Value(value), _) => compare(right, value.as_value()).reverse(),
        _ => (*left == Bound::High).cmp(&(*right == Bound::High)),
    }
}

fn compare_ranges(left: &Range, right: &Range) -> Ordering {
    compare_bounds(&left.start, &right.start)
        .then(left.excludes_start.cmp(&right.excludes_start))
        .then_with(|| compare_bounds(&left.end, &right.end))
}

fn shifted(value: Value<'_>, by: f64) -> Value<'_> {
    match value {
        Value::Number(number) if !number.is_nan() => Value::Number(number + by),
        _ => value,
    }
}

impl serde::Serialize for UserFormat {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.definition.serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for UserFormat {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Definition::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl UserFormat {
    /// Sorts the entries as SAS stores them, unless the definition says NOTSORTED.
    pub fn new(mut definition: Definition) -> Result<Self> {
        check_name(&definition)?;
        if !definition.not_sorted {
            definition
                .entries
                .sort_by(|left, right| match (&left.range, &right.range) {
                    (Some(left), Some(right)) => compare_ranges(left, right),
                    (left, right) => left.is_none().cmp(&right.is_none()),
                });
        }
        let mut others = definition
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.range.is_none());
        let other = others.next().map(|(place, _)| place);
        if others.next().is_some() && !definition.multilabel {
            return Err(Error::user(format!(
                "The format {} has more than one OTHER range.",
                definition.name
            )));
        }
        let mut function_names = IndexSet::new();
        for entry in &definition.entries {
            if let Label::Function(name) = &entry.label {
                crate::functions::function(name)
                    .map(super::function::usable)
                    .transpose()?;
                function_names.insert(name.clone());
            }
        }
        let mut nested = IndexSet::new();
        let place_of = |entry: &Entry| {
            if let Label::Format(spec) = &entry.label {
                nested.insert_full(spec.clone()).0
            } else {
                0
            }
        };
        let nested_places = definition.entries.iter().map(place_of).collect();
        Ok(Self {
            numbers: index(&definition, false)?,
            texts: index(&definition, true)?,
            other,
            function_names,
            nested: nested.into_iter().collect(),
            nested_places,
            natural_width: natural_width(&definition),
            definition,
        })
    }

    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// The width of the longest label, or of an informat's longest range.
    pub fn natural_width(&self) -> u16 {
        self.natural_width
    }

    pub fn default_width(&self) -> u16 {
        let Definition {
            default_width,
            min_width,
            max_width,
            ..
        } = self.definition;
        default_width.unwrap_or(
            self.natural_width
                .max(min_width.unwrap_or(1))
                .min(max_width.unwrap_or(u16::MAX)),
        )
    }

    pub fn max_width(&self) -> u16 {
        self.definition
            .max_width
            .unwrap_or(self.default_width().max(self.natural_width).max(40))
    }

    pub fn is_picture(&self) -> bool {
        self.definition
            .entries
            .first()
            .is_some_and(|entry| matches!(entry.label, Label::Picture(_)))
    }

    pub(super) fn function_names(&self) -> &IndexSet<String> {
        &self.function_names
    }

    /// The formats that labels name.
    pub(in crate::formats) fn nested(&self) -> &[FormatSpec] {
        &self.nested
    }

    /// A value's label, with its place in [`Self::nested`] if it names a format.
    pub(in crate::formats) fn find(&self, value: Value<'_>) -> Option<(&Label, usize)> {
        self.find_in_ranges(value).or_else(|| self.other())
    }

    pub(in crate::formats) fn other(&self) -> Option<(&Label, usize)> {
        self.other.map(|entry| self.label(entry))
    }

    /// Where ranges share an end, or overlap under MULTILABEL, the one that is stored first wins.
    pub(in crate::formats) fn find_in_ranges(&self, value: Value<'_>) -> Option<(&Label, usize)> {
        let Index {
            prefixes, own_keys, ..
        } = &self.numbers;
        if let Value::Number(number) = value
            && let key = missing::sort_key(number)
            && let started @ 1.. = prefixes.partition_point(|&start| start <= key)
            && let Some((keys, entry)) = own_keys.get(started - 1)
            && keys.contains(&key)
        {
            return Some(self.label(*entry));
        }
        let fuzz = self.definition.fuzz;
        let entry = self
            .matches(value, 0.0)
            .min()
            .or_else(|| self.matches(value, fuzz).min())?;
        Some(self.label(entry))
    }

    /// Every entry that holds the value, as a multilabel format groups by them; else OTHER.
    pub fn matching_entries(&self, value: Value<'_>) -> Vec<&Entry> {
        let mut places: Vec<usize> = self.matches(value, self.definition.fuzz).collect();
        places.sort_unstable();
        places.extend(self.other.filter(|_| places.is_empty()));
        places
            .into_iter()
            .map(|place| &self.definition.entries[place])
            .collect()
    }

    fn label(&self, entry: usize) -> (&Label, usize) {
        (
            &self.definition.entries[entry].label,
            self.nested_places[entry],
        )
    }

    fn matches(&self, value: Value<'_>, fuzz: f64) -> impl Iterator<Item = usize> {
        let Index {
            sorted, prefixes, ..
        } = if matches!(value, Value::Text(_)) {
            &self.texts
        } else {
            &self.numbers
        };
        let (above, below) = (shifted(value, fuzz), shifted(value, -fuzz));
        let wanted = prefix(above);
        let before = prefixes.partition_point(|&start| start < wanted);
        let through = before
            + prefixes[before..]
                .iter()
                .take(2)
                .take_while(|&&start| start == wanted)
                .count();
        let through = if through < before + 2 {
            through
        } else {
            prefixes.partition_point(|&start| start <= wanted)
        };
        let started = before
            + sorted[before..through]
                .partition_point(|item| compare(&item.range.start, above).is_le());
        sorted[..started]
            .iter()
            .rev()
            .take_while(move |item| compare(&sorted[item.furthest].range.end, below).is_ge())
            .filter(move |Indexed { range, .. }| {
                (!range.excludes_start || compare(&range.start, value).is_lt())
                    && if range.excludes_end {
                        compare(&range.end, value).is_gt()
                    } else {
                        compare(&range.end, below).is_ge()
                    }
            })
            .map(|item| item.entry)
    }
}

fn check_name(Definition { name, class, .. }: &Definition) -> Result<()> {
    let noun = if class.is_informat() {
        "informat"
    } else {
        "format"
    };
    let builtin = if class.is_informat() {
        builtin_informat(name)
    } else {
        builtin_format(name)
    };
    let fault = if FormatSpec::parse(name).is_none_or(|spec| spec.name != *name) || name.len() > 32
    {
        "must be a SAS name of at most 32 characters that does not end in a digit"
    } else if builtin.is_some() {
        "is that of one that SAS supplies"
    } else {
        return Ok(());
    };
    Err(Error::user(format!("The {noun} name {name} {fault}.")))
}

/// The ranges of text, or those of numbers. An informat may have both.
fn index(definition: &Definition, of_text: bool) -> Result<Index> {
    let is_text = |range: &Range| match (&range.start, &range.end) {
        (Bound::Value(value), _) | (_, Bound::Value(value)) => matches!(value, OwnedValue::Text(_)),
        _ => matches!(definition.class, Class::TextFormat | Class::TextInformat),
    };
    let ranges = definition
        .entries
        .iter()
        .enumerate()
        .filter_map(|(entry, item)| Some((entry, item.range.as_ref()?)));
    let mut sorted: Vec<Indexed> = ranges
        .filter(|(_, range)| is_text(range) == of_text)
        .map(|(entry, range)| Indexed {
            range: range.clone(),
            entry,
            furthest: 0,
        })
        .collect();
    sorted.sort_by(|left, right| compare_ranges(&left.range, &right.range));
    let mut furthest = 0;
    for place in 0..sorted.len() {
        let (range, earlier) = (&sorted[place].range, &sorted[furthest].range);
        if compare_bounds(&range.start, &range.end).is_gt() {
            return Err(Error::user(format!("Start is greater than end: {range}.")));
        }
        if place > 0 && !definition.multilabel {
            if compare_ranges(range, earlier).is_eq() {
                return Err(Error::user(format!(
                    "This range is repeated, or values overlap: {range}."
                )));
            }
            if compare_bounds(&range.start, &earlier.end).is_lt() {
                return Err(Error::user(format!(
                    "These two ranges overlap: {earlier} and {range}."
                )));
            }
        }
        if compare_bounds(&range.end, &earlier.end).is_ge() {
            furthest = place;
        }
        sorted[place].furthest = furthest;
    }
    let key = |bound: &Bound| match bound {
        Bound::Value(value) => prefix(value.as_value()),
        Bound::Low if of_text => 0,
        Bound::Low => missing::sort_key(f64::NEG_INFINITY),
        Bound::High => u64::MAX,
    };
    let prefixes: Vec<u64> = sorted.iter().map(|item| key(&item.range.start)).collect();
    // Without MULTILABEL, ranges share at most their ends.
    let own = |(place, Indexed { range, entry, .. }): (usize, &Indexed)| {
        let (start, end) = (prefixes[place], key(&range.end));
        let earlier = sorted[..place]
            .last()
            .map(|earlier| &sorted[earlier.furthest].range);
        let lacks_start =
            range.excludes_start || earlier.is_some_and(|earlier| key(&earlier.end) >= start);
        (
            start.saturating_add(lacks_start.into())
                ..end.saturating_add((!range.excludes_end).into()),
            *entry,
        )
    };
    let own_keys = sorted
        .iter()
        .enumerate()
        .filter(|_| !of_text && !definition.multilabel)
        .map(own)
        .collect();
    Ok(Index {
        sorted,
        prefixes,
        own_keys,
    })
}

fn natural_width(definition: &Definition) -> u16 {
    let bound_width = |bound: &Bound| match bound {
        Bound::Value(OwnedValue::Text(text)) => text.len(),
        _ if definition.class == Class::NumberInformat => 12,
        _ => 1,
    };
    let width = |entry: &Entry| {
        let label = match &entry.label {
            Label::Text(text) => text.len(),
            Label::Format(spec) => spec.width.map_or(40, usize::from),
            Label::Function(_) => 40,
            Label::Picture(picture) => picture.width(),
            Label::Same if definition.class == Class::NumberInformat => 12,
            _ => 1,
        };
        let field = entry
            .range
            .as_ref()
            .filter(|_| definition.class.is_informat());
        label.max(field.map_or(1, |range| {
            bound_width(&range.start).max(bound_width(&range.end))
        }))
    };
    definition
        .entries
        .iter()
        .map(width)
        .max()
        .unwrap_or(40)
        .min(32_767) as u16
}
