//! What the log says of a read: how it was sliced, and each slice's rows and time.

use std::collections::BTreeMap;

use caslet_values::{Message, counted};

use super::Plan;
use crate::rows::Losses;

/// Of more slices that nobody asked for, the log gives only a summary.
const MOST_LISTED: usize = 16;
/// A slice is skewed with this many times an equal share, unless it is too small to matter.
const SKEW_FACTOR: f64 = 1.75;
const SKEW_ROWS: u64 = 10_000;

#[derive(Default)]
pub struct Report {
    /// About the plan. They wait until it is used.
    pub notes: Vec<Message>,
    pub is_used: bool,
    /// The rows and seconds of the slices that were read since the last messages.
    slices: BTreeMap<usize, (u64, f64)>,
    /// What each slice has lost so far, so that reading it again counts nothing twice.
    known_losses: BTreeMap<usize, Losses>,
    new_losses: Losses,
}

impl Report {
    pub fn with_notes(notes: Vec<Message>) -> Self {
        Self {
            notes,
            ..Self::default()
        }
    }

    pub fn record(&mut self, slice: usize, rows: u64, seconds: f64, losses: Losses) {
        self.slices.insert(slice, (rows, seconds));
        self.new_losses.add(
            self.known_losses
                .entry(slice)
                .or_default()
                .newly_found(losses),
        );
    }

    pub fn take_messages(&mut self, plan: &Plan) -> Vec<Message> {
        let (name, count, slices) = (
            &plan.table.name,
            plan.conditions.len(),
            std::mem::take(&mut self.slices),
        );
        let mut messages = if self.is_used {
            std::mem::take(&mut self.notes)
        } else {
            Vec::new()
        };
        let total: u64 = slices.values().map(|(rows, _)| rows).sum();
        let largest = slices
            .iter()
            .map(|(slice, (rows, _))| (*rows, slice + 1))
            .max()
            .unwrap_or_default();
        if plan.is_asked || slices.len() <= MOST_LISTED {
            messages.extend(slices.iter().map(|(slice, (rows, seconds))| {
                let rows = counted(*rows, "row");
                Message::note(match plan.conditions.get(*slice) {
                    Some(condition) => format!("Slice {} of {count} of {name} gave {rows} in {seconds:.2} seconds: {condition}", slice + 1),
                    None => format!("The database gave {rows} of {name} in {seconds:.2} seconds."),
                })
            }));
        } else {
            let smallest = slices
                .values()
                .map(|(rows, _)| *rows)
                .min()
                .unwrap_or_default();
            let slowest = slices
                .values()
                .map(|(_, seconds)| *seconds)
                .fold(0.0, f64::max);
            let text = format!(
                "{} slices of {name} gave {}, from {smallest} to {} each, in up to {slowest:.2} seconds each.",
                slices.len(),
                counted(total, "row"),
                largest.0
            );
            messages.push(Message::note(text));
        }
        if plan.is_asked
            && slices.len() == count
            && largest.0 >= SKEW_ROWS
            && largest.0 as f64 > SKEW_FACTOR * total as f64 / count as f64
        {
            messages.push(Message::warning(format!(
                "The slices of {name} are skewed: slice {} of {count} has {}% of the rows. Another column or method would share the work better.",
                largest.1,
                100 * largest.0 / total
            )));
        }
        messages.extend(
            std::mem::take(&mut self.new_losses)
                .messages(name)
                .map(|(_, message)| message),
        );
        messages
    }
}
