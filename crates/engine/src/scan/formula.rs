//! The ways of deriving a column that can travel to a worker.

use caslet_columns::{Cells, Column, TextBuilder, number_array};
use caslet_values::{MISSING, Result, Settings, trim_blanks};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::Derive;
use crate::group::{Groups, Key, Level};

/// Each variant says what its source columns are.
#[derive(Serialize, Deserialize)]
pub enum Formula {
    /// Of a number: itself, or this in place of a missing one.
    NumberOr(f64),
    /// Of a text: itself, or this in place of a blank one.
    TextOr(Vec<u8>),
    /// Of any numbers: 1 if none is missing, and else 0.
    IsComplete,
    /// Of a row's number: a random number from 0 up to 1, which only that and this seed decide.
    Draw(u64),
    /// Of a number: how many of these ascending edges are below it.
    EdgesBelow(Vec<f64>),
    /// Of a place: the number that is there.
    Lookup(Vec<f64>),
    /// Of the keys: the place of the group with their formatted values.
    Group {
        /// Those of each key.
        levels: Vec<Vec<Level>>,
        groups: Vec<Vec<u32>>,
    },
    /// Of a group's place and a number: its bin among those of all groups, or missing outside them.
    Bin(Vec<Bins>),
    /// Of a group's place and two numbers: which of the group's limits, from 1, is the first that they do not pass, or else 0.
    Within(Vec<[(f64, f64); 2]>),
}

/// The bins of one group. Each holds its lower edge, and the last one both.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bins {
    pub edges: Vec<f64>,
    /// The number of the first.
    pub first: usize,
}

impl Bins {
    /// Numbers the bins of each group after those of the one before. Also gives the count of all.
    pub fn numbered(edges: impl IntoIterator<Item = Vec<f64>>) -> (Vec<Self>, usize) {
        let mut count = 0;
        let next = |edges| {
            let bins = Self {
                edges,
                first: count,
            };
            count = bins.numbers().end;
            bins
        };
        (edges.into_iter().map(next).collect(), count)
    }

    pub fn numbers(&self) -> std::ops::Range<usize> {
        self.first..self.first + self.edges.len().saturating_sub(1)
    }

    fn of(&self, value: f64) -> Option<f64> {
        let [least, inner @ .., most] = &self.edges[..] else {
            return None;
        };
        (*least..=*most)
            .contains(&value)
            .then(|| (self.first + inner.partition_point(|&edge| edge <= value)) as f64)
    }
}

/// Output number `row` of SplitMix64.
fn draw(seed: u64, row: u64) -> f64 {
    let mix = |bits: u64| {
        let bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        bits ^ bits >> 31
    };
    (mix(mix(seed).wrapping_add(row.wrapping_mul(0x9E37_79B9_7F4A_7C15))) >> 11) as f64
        / (1_u64 << 53) as f64
}

fn at<T>(items: &[T], place: f64) -> Option<&T> {
    items.get(place as usize).filter(|_| !place.is_nan())
}

/// `of_row` takes the numbers of each source, and a row.
fn of_numbers(
    sources: Vec<Column>,
    of_row: impl Fn(&[&[f64]], usize) -> Option<f64> + Send + Sync + 'static,
) -> Derive {
    Box::new(move |arrays, rows| {
        let numbers = sources
            .iter()
            .zip(arrays)
            .map(|(column, array)| column.numbers(array));
        let numbers = numbers.collect::<Result<Vec<_>>>()?;
        let numbers: Vec<&[f64]> = numbers.iter().map(|values| &values[..]).collect();
        let derived = (0..rows).map(|row| of_row(&numbers, row).unwrap_or(MISSING));
        Ok(number_array(derived.collect::<Vec<_>>()))
    })
}

fn text_or(column: Column, filling: Vec<u8>) -> Derive {
    Box::new(move |arrays, _| {
        let mut texts = TextBuilder::default();
        for text in column.texts(&arrays[0])?.iter().flatten() {
            texts.push(if trim_blanks(text).is_empty() {
                &filling
            } else {
                text
            });
        }
        Ok(texts.finish())
    })
}

fn group_finder(
    sources: Vec<Column>,
    levels: &[Vec<Level>],
    groups: &[Vec<u32>],
    settings: &Settings,
) -> Result<Derive> {
    let known = |(place, levels): (usize, &Vec<Level>)| {
        let key = Key::formatted(&sources, place, settings)?;
        let identity = |level: &Level| {
            let mut identity = Vec::new();
            key.identify(level.value.as_value(), level.exact, &mut identity);
            identity
        };
        let levels: HashMap<Vec<u8>, u32> = levels.iter().map(identity).zip(0..).collect();
        Ok((key, levels))
    };
    let keys = levels
        .iter()
        .enumerate()
        .map(known)
        .collect::<Result<Vec<_>>>()?;
    let groups: HashMap<Vec<u32>, u32> = groups.iter().cloned().zip(0..).collect();
    Ok(Box::new(move |arrays, rows| {
        if keys.is_empty() {
            return Ok(number_array(vec![0.0; rows]));
        }
        let cells = sources
            .iter()
            .zip(arrays)
            .map(|(column, array)| column.cells(array));
        let cells = cells.collect::<Result<Vec<Cells>>>()?;
        let (mut identity, mut found) = (Vec::new(), Vec::new());
        let group_of = |row: usize| {
            found.clear();
            for ((key, levels), cells) in keys.iter().zip(&cells) {
                key.identify(cells.value(row), cells.exact(row), &mut identity);
                found.extend(levels.get(&identity).copied());
            }
            groups.get(&found).map_or(MISSING, |&group| group.into())
        };
        Ok(number_array((0..rows).map(group_of).collect::<Vec<_>>()))
    }))
}

impl Formula {
    pub fn group_among(groups: &Groups) -> Self {
        Self::Group {
            levels: groups.keys.iter().map(|key| key.levels.clone()).collect(),
            groups: groups.levels.clone(),
        }
    }

    pub(super) fn compiled(&self, mut sources: Vec<Column>, settings: &Settings) -> Result<Derive> {
        Ok(match self {
            &Self::NumberOr(filling) => of_numbers(sources, move |read, row| {
                Some(if read[0][row].is_nan() {
                    filling
                } else {
                    read[0][row]
                })
            }),
            Self::TextOr(filling) => text_or(sources.swap_remove(0), filling.clone()),
            Self::IsComplete => of_numbers(sources, |read, row| {
                Some(read.iter().all(|values| !values[row].is_nan()).into())
            }),
            &Self::Draw(seed) => of_numbers(sources, move |read, row| {
                Some(draw(seed, read[0][row] as u64))
            }),
            Self::EdgesBelow(edges) => {
                let edges = edges.clone();
                of_numbers(sources, move |read, row| {
                    let value = Some(read[0][row]).filter(|value| !value.is_nan())?;
                    Some(edges.partition_point(|&edge| edge < value) as f64)
                })
            }
            Self::Lookup(numbers) => {
                let numbers = numbers.clone();
                of_numbers(sources, move |read, row| {
                    at(&numbers, read[0][row]).copied()
                })
            }
            Self::Group { levels, groups } => group_finder(sources, levels, groups, settings)?,
            Self::Bin(bins) => {
                let bins = bins.clone();
                of_numbers(sources, move |read, row| {
                    at(&bins, read[0][row])?.of(read[1][row])
                })
            }
            Self::Within(limits) => {
                let limits = limits.clone();
                of_numbers(sources, move |read, row| {
                    let own = (read[1][row], read[2][row]);
                    let place = at(&limits, read[0][row])?
                        .iter()
                        .position(|limit| own <= *limit);
                    Some(place.map_or(0.0, |place| (place + 1) as f64))
                })
            }
        })
    }
}
