//! Text with few distinct values sorts as their ranks, which are short enough to share a sort entry with the next key.

use caslet_columns::Cells;
use caslet_values::{Result, compare_text};

use crate::Engine;
use crate::numbering::Texts;

/// A block with more than one distinct value in this many rows is not worth ranking.
const ROWS_PER_VALUE: usize = 8;
/// How often that is looked at.
const STRETCH_ROWS: usize = 4096;

/// For each block, the rank of each row's text among all; `None` for numbers, or when there are many values.
pub(super) fn ranks(engine: &Engine, blocks: &[Cells]) -> Result<Option<Vec<Vec<u32>>>> {
    // The first block spares the others when it has too many.
    let Some(first) = blocks.first().and_then(numbered) else {
        return Ok(None);
    };
    let others = engine.map(blocks[1..].iter().collect(), |cells| Ok(numbered(cells)))?;
    let Some(numbered) = [Some(first)]
        .into_iter()
        .chain(others)
        .collect::<Option<Vec<_>>>()
    else {
        return Ok(None);
    };
    let mut all = Texts::default();
    let among_all = |(own, numbers): (Texts, Vec<u32>)| {
        let values = (0..own.count()).map(|number| all.number_of(own.text(number)));
        (values.collect::<Vec<_>>(), numbers)
    };
    let numbered: Vec<_> = numbered.into_iter().map(among_all).collect();
    let compare = |left: &usize, right: &usize| compare_text(all.text(*left), all.text(*right));
    let (mut ordered, mut ranks): (Vec<_>, _) = ((0..all.count()).collect(), vec![0; all.count()]);
    ordered.sort_unstable_by(compare);
    for (same, rank) in ordered
        .chunk_by(|left, right| compare(left, right).is_eq())
        .zip(0..)
    {
        same.iter().for_each(|&value| ranks[value] = rank);
    }
    let ranked = |(values, mut numbers): (Vec<u32>, Vec<u32>)| {
        let rank = |number: &mut u32| *number = ranks[values[*number as usize] as usize];
        numbers.iter_mut().for_each(rank);
        Ok(numbers)
    };
    engine.map(numbered, ranked).map(Some)
}

/// A block's distinct values, and each row's number among them.
fn numbered(cells: &Cells) -> Option<(Texts, Vec<u32>)> {
    let Cells::Texts { values, .. } = cells else {
        return None;
    };
    let (mut texts, mut numbers) = (Texts::default(), vec![0; cells.len()]);
    for (stretch, start) in numbers
        .chunks_mut(STRETCH_ROWS)
        .zip((0..).step_by(STRETCH_ROWS))
    {
        texts.number(&values.slice(start, stretch.len()), stretch);
        if texts.count() > 1 + cells.len() / ROWS_PER_VALUE {
            return None;
        }
    }
    Some((texts, numbers))
}
