//! A table's blocks, and where they lie.

use std::collections::BTreeSet;

use caslet_cluster::{Controller, Share};
use caslet_engine::scan;
use caslet_store::bytes_used;
use caslet_values::{Kind, Result};

use super::{CASLIB, NAME, SET};
use crate::results::{Row, table};
use crate::server::Stored;
use crate::{Action, Arguments, Call, Parameter};

pub(crate) const ACTIONS: &[Action] = &[Action {
    set: SET,
    name: "tableDetails",
    help: "Shows a table's blocks and where they lie.",
    parameters: &[
        NAME,
        CASLIB,
        Parameter::choice(
            "level",
            &["SUM", "NODE", "BLOCK"],
            "What each row describes.",
        ),
        Parameter::tuning("showMem|perNode"),
    ],
    run: table_details,
}];

/// An extra copy counts as a block and as memory, but not for its rows.
fn on_worker(share: Share) -> (String, [f64; 10]) {
    let (
        active,
        Share {
            node,
            rows,
            bytes,
            text_bytes,
            ..
        },
    ) = (usize::from(share.is_active), share);
    (
        node,
        [
            1,
            active,
            active * rows,
            active * bytes,
            active * text_bytes,
            0,
            0,
            0,
            1,
            bytes,
        ]
        .map(|value| value as f64),
    )
}

fn table_details(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let found = call.session.require(
        &call.session.caslib(arguments.name("caslib"))?,
        arguments.required_name("name")?,
    )?;
    let rows = found.stored.open(call.session, 0)?;
    let placement =
        Controller::of(call.engine()).and_then(|controller| controller.placement(rows.as_ref()));
    let measure = |slice| {
        let blocks = rows.read(slice, &scan::all_columns(rows.as_ref()))?;
        let count: usize = blocks.iter().map(|block| block.num_rows()).sum();
        let bytes: usize = blocks
            .iter()
            .flat_map(|block| block.columns())
            .map(bytes_used)
            .sum();
        let varying: usize = (blocks.iter())
            .flat_map(|block| block.columns().iter().zip(&rows.info().columns))
            .filter(|(_, column)| column.kind == Kind::Varchar)
            .map(|(array, _)| bytes_used(array))
            .sum();
        let mapped = match &found.stored {
            Stored::Held(table) => usize::from(table.is_on_disk(slice)),
            other => usize::from(matches!(other, Stored::Lasting(..))),
        };
        Ok((
            "local".to_owned(),
            [
                1,
                1,
                count,
                bytes,
                varying,
                0,
                mapped,
                mapped * bytes,
                1 - mapped,
                (1 - mapped) * bytes,
            ]
            .map(|value| value as f64),
        ))
    };
    let blocks = match placement.transpose()? {
        Some(blocks) => blocks.into_iter().flatten().map(on_worker).collect(),
        None => call
            .engine()
            .map((0..rows.slice_count()).collect(), measure)?,
    };
    let total = |name: &str, counts: &dyn Fn(&str) -> bool| {
        let own = blocks.iter().filter(|(node, _)| counts(node));
        (
            name.to_owned(),
            std::array::from_fn(|part| own.clone().fold(0.0, |sum, (_, block)| sum + block[part])),
        )
    };
    let measures = match arguments.text("level") {
        Some("BLOCK") => blocks,
        Some("NODE") if blocks.is_empty() => vec![total("local", &|_| true)],
        Some("NODE") => BTreeSet::from_iter(blocks.iter().map(|(node, _)| node))
            .into_iter()
            .map(|own| total(own, &|node| node == own))
            .collect(),
        _ => vec![total("ALL", &|_| true)],
    };
    let rows: Vec<Row> = measures
        .into_iter()
        .map(|(node, measures)| {
            std::iter::once(node.into())
                .chain(measures.map(Into::into))
                .collect()
        })
        .collect();
    let title = format!(
        "Detail Information for {} in Caslib {}.",
        found.name,
        found.caslib.name()
    );
    call.add_table(table("TableDetails", &title, "Node$ Blocks# Active# Rows# DataSize# VardataSize# CompressedSize# Mapped# MappedMemory# Allocated# AllocatedMemory#", &rows)?);
    Ok(())
}
