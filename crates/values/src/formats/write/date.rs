//! Formats that show a date. Each picks the fullest form that its width holds.

use super::words::push_roman;
use super::{Layout, push_padded};
use crate::calendar::{DAY_NAMES, Date, MONTH_NAMES, WeekRule};

#[inline]
pub(in crate::formats) fn push_two(number: u32, out: &mut Vec<u8>) {
    out.extend_from_slice(&super::DIGIT_PAIRS[number as usize % 100]);
}

#[inline]
pub(super) fn push_year(year: i32, full: bool, out: &mut Vec<u8>) {
    if full {
        push_padded(year as u64, 4, out)
    } else {
        push_two(year as u32, out)
    }
}

fn push_cut(name: &str, width: usize, out: &mut Vec<u8>) {
    out.extend(name.bytes().take(width));
}

fn month_of(date: Date) -> &'static str {
    MONTH_NAMES[date.month as usize - 1]
}

fn day_of(date: Date) -> &'static str {
    DAY_NAMES[date.weekday() as usize - 1]
}

fn push_month_code(date: Date, out: &mut Vec<u8>) {
    out.extend(
        month_of(date)
            .bytes()
            .take(3)
            .map(|letter| letter.to_ascii_uppercase()),
    );
}

pub(in crate::formats) fn date(date: Date, layout: Layout, out: &mut Vec<u8>) {
    let dash = (layout.width >= 11).then_some(b'-');
    push_two(date.day, out);
    out.extend(dash);
    push_month_code(date, out);
    out.extend(dash);
    if layout.width >= 7 {
        push_year(date.year, layout.width >= 9, out);
    }
}

#[derive(Clone, Copy)]
enum Part {
    Day,
    Month,
    Year,
}

#[inline(always)]
fn numeric(order: [Part; 3], date: Date, layout: Layout, out: &mut Vec<u8>) {
    let (parts, separated) = match layout.width {
        ..=3 => (1, false),
        4 | 5 => (2, layout.width == 5),
        _ => (3, layout.width >= 8),
    };
    let full_year = layout.width >= if layout.separator.is_some() { 10 } else { 8 };
    for (index, part) in order.iter().take(parts).enumerate() {
        out.extend(layout.separator.filter(|_| separated && index > 0));
        match part {
            Part::Day => push_two(date.day, out),
            Part::Month => push_two(date.month, out),
            Part::Year => push_year(date.year, full_year, out),
        }
    }
}

pub(in crate::formats) fn day_month_year(date: Date, layout: Layout, out: &mut Vec<u8>) {
    numeric([Part::Day, Part::Month, Part::Year], date, layout, out);
}

pub(in crate::formats) fn month_day_year(date: Date, layout: Layout, out: &mut Vec<u8>) {
    numeric([Part::Month, Part::Day, Part::Year], date, layout, out);
}

pub(in crate::formats) fn year_month_day(date: Date, layout: Layout, out: &mut Vec<u8>) {
    numeric([Part::Year, Part::Month, Part::Day], date, layout, out);
}

/// Whether a four-digit year fits beside the separator and `other` more columns.
fn holds_full_year(layout: Layout, other: usize) -> bool {
    layout.width >= 4 + other + usize::from(layout.separator.is_some())
}

pub(in crate::formats) fn month_year(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_two(date.month, out);
    out.extend(layout.separator);
    push_year(date.year, holds_full_year(layout, 2), out);
}

pub(in crate::formats) fn year_month(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_year(date.year, holds_full_year(layout, 2), out);
    out.extend(layout.separator);
    push_two(date.month, out);
}

pub(in crate::formats) fn year_quarter(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_year(date.year, holds_full_year(layout, 1), out);
    out.extend(layout.separator);
    push_padded(date.quarter().into(), 1, out);
}

pub(in crate::formats) fn year_roman_quarter(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_year(date.year, holds_full_year(layout, 3), out);
    out.extend(layout.separator);
    push_roman(date.quarter(), out);
}

pub(in crate::formats) fn month_code_year(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_month_code(date, out);
    push_year(date.year, layout.width >= 7, out);
}

pub(in crate::formats) fn year_month_code(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_year(date.year, layout.width >= 7, out);
    push_month_code(date, out);
}

pub(in crate::formats) fn year(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_year(date.year, layout.width >= 4, out);
}

/// One column shows the month as a hexadecimal digit.
pub(in crate::formats) fn month(date: Date, layout: Layout, out: &mut Vec<u8>) {
    if layout.width == 1 {
        super::binary::push_radix(date.month.into(), 4, 1, out);
    } else {
        push_padded(date.month.into(), 1, out);
    }
}

pub(in crate::formats) fn roman_quarter(date: Date, _: Layout, out: &mut Vec<u8>) {
    push_roman(date.quarter(), out);
}

pub(in crate::formats) fn julian(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_year(date.year, layout.width >= 7, out);
    push_padded(date.day_of_year().into(), 3, out);
}

pub(in crate::formats) fn month_name(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_cut(month_of(date), layout.width, out);
}

pub(in crate::formats) fn day_name(date: Date, layout: Layout, out: &mut Vec<u8>) {
    push_cut(day_of(date), layout.width, out);
}

/// `March 5, 2024` or `5 March 2024`, with `letters` of the month.
fn push_in_words(date: Date, day_first: bool, letters: usize, full_year: bool, out: &mut Vec<u8>) {
    if day_first {
        push_padded(date.day.into(), 1, out);
        out.push(b' ');
        push_cut(month_of(date), letters, out);
    } else {
        push_cut(month_of(date), letters, out);
        out.push(b' ');
        push_padded(date.day.into(), 1, out);
        out.push(b',');
    }
    out.push(b' ');
    push_year(date.year, full_year, out);
}

/// The letters shown of a name: all of them, or three.
fn letters(whole: bool) -> usize {
    if whole { 9 } else { 3 }
}

pub(in crate::formats) fn in_words<const DAY_FIRST: bool>(
    date: Date,
    layout: Layout,
    out: &mut Vec<u8>,
) {
    match layout.width {
        ..=11 => push_cut(month_of(date), letters(layout.width >= 9), out),
        _ => push_in_words(date, DAY_FIRST, letters(layout.width >= 18), true, out),
    }
}

pub(in crate::formats) fn with_day_name<const DAY_FIRST: bool>(
    date: Date,
    layout: Layout,
    out: &mut Vec<u8>,
) {
    push_cut(
        day_of(date),
        letters(matches!(layout.width, 9..=14 | 23..)),
        out,
    );
    if layout.width >= 15 {
        out.extend_from_slice(b", ");
        push_in_words(
            date,
            DAY_FIRST,
            letters(layout.width >= 29),
            layout.width >= 17,
            out,
        );
    }
}

pub(in crate::formats) fn week(rule: WeekRule, date: Date, layout: Layout, out: &mut Vec<u8>) {
    let (year, week, day) = rule.locate(date);
    let dash = (layout.width >= 11).then_some(b'-');
    if layout.width >= 5 {
        push_year(year, layout.width >= 9, out);
    }
    out.extend(dash);
    out.push(b'W');
    push_two(week, out);
    if layout.width >= 7 {
        out.extend(dash);
        push_two(day, out);
    }
}
