//! `deduplication.deduplicate`.

use caslet_engine::scan;
use caslet_engine::sort::{Duplicates, write_distinct};
use caslet_store::{Library, MemoryLibrary, SortKey, WriteOptions};
use caslet_values::{Error, Result};

use crate::tables::{CAS_OUT, Destination, INPUT, Input, OUTPUT, Written};
use crate::{Action, Arguments, Call, Parameter};

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: "deduplication",
    name: "deduplicate",
    help: "Keeps the first row of each group of the table's groupBy, or only the groups of several rows.",
    parameters: &[
        INPUT,
        CAS_OUT.required(),
        Parameter::flag(
            "noDuplicateKeys",
            true,
            "Whether only the first row of each group is kept.",
        ),
        Parameter::flag(
            "noUniqueKeys",
            false,
            "Whether the groups of one row are removed instead.",
        ),
        Parameter::group(
            "duplicateOut|uniqueOut",
            OUTPUT,
            "The table of the removed rows.",
        ),
    ],
    run: deduplicate,
}];

/// As in PROC SORT, the formats that the table itself has make no values equal. Those that the call gives do.
fn by_stated_formats(call: &Call<'_>, input: Input) -> Result<Input> {
    let mut by = input.group_by.clone();
    for (place, column) in &mut by {
        column
            .format
            .take_if(|format| input.columns()[*place].format.as_ref() == Some(format));
    }
    if by.iter().all(|(_, column)| column.format.is_none()) {
        return Ok(input);
    }
    super::statistics::by_group_number(call, &input, &by)
}

fn deduplicate(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (engine, input) = (call.engine(), Input::of(call, arguments)?);
    let duplicates = match (
        arguments.flag("noUniqueKeys"),
        arguments.flag("noDuplicateKeys"),
    ) {
        _ if input.group_by.is_empty() => {
            return Err(Error::user("deduplicate needs the table's groupBy."));
        }
        (true, _) => Duplicates::UniqueKeys,
        (false, true) => Duplicates::OfKeys,
        (false, false) => {
            return Err(Error::user(
                "deduplicate needs noDuplicateKeys or noUniqueKeys.",
            ));
        }
    };
    let outputs = ["casOut", "duplicateOut"]
        .into_iter()
        .filter(|name| arguments.has(name));
    let destinations = outputs
        .map(|name| Ok((name, Destination::new(call, arguments.group(name), None)?)))
        .collect::<Result<Vec<_>>>()?;
    let input = by_stated_formats(call, input)?;
    let sorted = input.ordered(engine, Vec::new())?;
    let keys: Vec<_> = input
        .group_by
        .iter()
        .map(|(_, column)| SortKey {
            column: column.name.clone(),
            descending: false,
        })
        .collect();

    let scratch = MemoryLibrary::new(&engine.memory);
    let mut writers = destinations
        .iter()
        .map(|(name, _)| scratch.create(name, sorted.info().clone(), &WriteOptions::default()))
        .collect::<Result<Vec<_>>>()?;
    if let [kept, removed @ ..] = &mut writers[..] {
        let counts = write_distinct(
            engine,
            sorted.as_ref(),
            &keys,
            duplicates,
            kept.as_mut(),
            removed.first_mut().map(AsMut::as_mut),
        )?;
        call.note(format!(
            "There were {} rows read from the table {}, and {} were removed.",
            counts.kept + counts.removed,
            input.name,
            counts.removed
        ));
    }
    let mut written = Vec::new();
    for (writer, (name, destination)) in writers.into_iter().zip(&destinations) {
        writer.commit()?;
        written.extend(
            scratch
                .open(name)?
                .map(|rows| destination.write(call, scan::selected(rows, input.visible.clone())))
                .transpose()?,
        );
    }
    Written::report(&written, call)
}
