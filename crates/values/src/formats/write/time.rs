//! Formats for times, durations and datetimes.

use super::date::{self, push_two};
use super::decimal::{SCALES, round_parts};
use super::number::{fixed, push_sign};
use super::{Layout, attempt, push_padded};
use crate::calendar::{Date, SECONDS_PER_DAY, date_part, time_part};

/// Places of a second that are computed; more are written as zeros.
const MAX_DECIMALS: usize = 12;
/// Seconds from 1582 to 1960. Before 1960, TOD counts from there, which rounds the fraction.
const BEFORE_EPOCH: f64 = 138_061.0 * SECONDS_PER_DAY;

/// Seconds rounded to some decimals.
#[derive(Clone, Copy)]
pub(in crate::formats) struct Clock {
    pub seconds: u64,
    fraction: u64,
    decimals: usize,
}

impl Clock {
    /// Rounds `within` (the part below 60 of a count) and adds the `sixties` that came before it.
    fn from_parts(sixties: f64, within: f64, decimals: usize) -> Self {
        let (whole, fraction) = round_parts(within, decimals.min(MAX_DECIMALS));
        Self {
            seconds: (sixties as u64).saturating_mul(60).saturating_add(whole),
            fraction,
            decimals,
        }
    }

    /// The whole count decides whether it rounds up to the next second; its seconds give the decimals.
    #[inline]
    pub fn new(magnitude: f64, decimals: usize) -> Self {
        let scale = SCALES[decimals.min(MAX_DECIMALS)];
        match round_parts(magnitude, decimals.min(MAX_DECIMALS)) {
            (seconds, 0) if magnitude * scale < 1e14 => Self {
                seconds,
                fraction: 0,
                decimals,
            },
            _ => Self::from_parts(magnitude / 60.0, magnitude % 60.0, decimals),
        }
    }

    /// The time of day of a datetime, which never rounds up into the next day.
    #[inline]
    pub fn of_day(datetime: f64, decimals: usize) -> Self {
        let clock = Self::new(time_part(datetime), decimals);
        if clock.seconds < 86_400 {
            return clock;
        }
        Self {
            seconds: 86_399,
            fraction: 10u64.pow(decimals.min(MAX_DECIMALS) as u32) - 1,
            decimals,
        }
    }

    pub fn hour(self) -> u64 {
        self.seconds / 3600
    }

    pub fn minute(self) -> u32 {
        (self.seconds / 60 % 60) as u32
    }

    pub fn second(self) -> u32 {
        (self.seconds % 60) as u32
    }

    /// The same time on a 12-hour clock, and its suffix.
    fn twelve_hour(self) -> (Self, &'static [u8]) {
        let suffix = if self.hour() % 24 < 12 {
            b" AM"
        } else {
            b" PM"
        };
        (
            Self {
                seconds: (self.seconds % 43_200 + 39_600) % 43_200 + 3600,
                ..self
            },
            suffix,
        )
    }

    #[inline]
    pub fn push_fraction(self, out: &mut Vec<u8>) {
        if self.decimals > 0 {
            out.push(b'.');
            push_padded(self.fraction, self.decimals.min(MAX_DECIMALS), out);
            out.resize(out.len() + self.decimals.saturating_sub(MAX_DECIMALS), b'0');
        }
    }

    /// The first `fields` of hours, minutes and seconds.
    #[inline]
    fn push(self, hour_digits: usize, fields: usize, out: &mut Vec<u8>) {
        push_padded(self.hour(), hour_digits, out);
        for field in [self.minute(), self.second()].into_iter().take(fields - 1) {
            out.push(b':');
            push_two(field, out);
        }
        self.push_fraction(out);
    }
}

/// Drops decimals, then seconds, then minutes, until what `push` writes of them fits.
#[inline]
fn shorten(
    layout: Layout,
    out: &mut Vec<u8>,
    push: impl Fn(usize, usize, &mut Vec<u8>),
) -> Option<()> {
    let forms = (0..=layout.decimals).rev().map(|decimals| (3, decimals));
    forms
        .chain([(2, 0), (1, 0)])
        .find_map(|(fields, decimals)| {
            attempt(layout.width, out, |out| push(fields, decimals, out))
        })
}

pub(in crate::formats) fn time(seconds: f64, layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    shorten(layout, out, |fields, decimals, out| {
        push_sign(seconds, out);
        Clock::new(seconds.abs(), decimals).push(1, fields, out);
    })
}

/// The hour gets a leading zero only from a column that is left over.
pub(in crate::formats) fn time_of_day(
    datetime: f64,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    let datetime = if datetime < 0.0 {
        datetime + BEFORE_EPOCH
    } else {
        datetime
    };
    let start = out.len();
    shorten(layout, out, |fields, decimals, out| {
        Clock::of_day(datetime, decimals).push(1, fields, out)
    })?;
    if out.len() - start < layout.width && !out.get(start + 1).is_some_and(u8::is_ascii_digit) {
        out.insert(start, b'0');
    }
    Some(())
}

pub(in crate::formats) fn time_twelve_hour(
    seconds: f64,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    let with_hour = shorten(layout, out, |fields, decimals, out| {
        let (clock, suffix) = Clock::of_day(seconds, decimals).twelve_hour();
        clock.push(1, fields, out);
        out.extend_from_slice(suffix);
    });
    if with_hour.is_none() {
        out.extend_from_slice(&Clock::of_day(seconds, 0).twelve_hour().1[1..]);
    }
    Some(())
}

/// `hh:mm` or `mm:ss`. Decimals that do not fit are cut, not rounded again.
fn two_fields(number: f64, clock: Clock, layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    let start = out.len();
    let first_field = attempt(layout.width, out, |out| {
        push_sign(number, out);
        push_padded(clock.seconds / 60, 1, out);
    });
    if first_field.is_none() {
        out.extend_from_slice(b"**");
    } else if out.len() - start + 3 <= layout.width {
        out.push(b':');
        push_two(clock.second(), out);
        clock.push_fraction(out);
        out.truncate(start + layout.width);
    }
    Some(())
}

pub(in crate::formats) fn hours_minutes(
    seconds: f64,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    let magnitude = seconds.abs();
    two_fields(
        seconds,
        Clock::from_parts(
            magnitude / 3600.0,
            magnitude % 3600.0 / 60.0,
            layout.decimals,
        ),
        layout,
        out,
    )
}

pub(in crate::formats) fn minutes_seconds(
    seconds: f64,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    let magnitude = seconds.abs();
    two_fields(
        seconds,
        Clock::from_parts(magnitude / 60.0, magnitude % 60.0, layout.decimals),
        layout,
        out,
    )
}

pub(in crate::formats) fn hours(seconds: f64, layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    fixed(seconds.abs() / 3600.0, layout, out)
}

/// Appends a datetime, and gives the AM or PM that a 12-hour clock needs after it.
fn push_datetime(
    value: f64,
    twelve_hour: bool,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<&'static [u8]> {
    let Layout {
        width, decimals, ..
    } = layout;
    let start = out.len();
    let day = Date::from_number(date_part(value))?;
    let full_year = width == 9 || width >= 19 + decimals;
    date::date(
        day,
        Layout {
            width: if full_year { 9 } else { 7 },
            ..layout
        },
        out,
    );
    // Decimals that do not fit are rounded one place further on, and cut.
    let clock = Clock::of_day(value, decimals.min(width.saturating_sub(16)));
    let (clock_12, suffix) = clock.twelve_hour();
    if width >= 10 {
        out.push(b':');
        if twelve_hour { clock_12 } else { clock }.push(2, ((width - 7) / 3).min(3), out);
    }
    if day.year <= 9999 {
        out.truncate(start + width);
    }
    Some(suffix)
}

pub(in crate::formats) fn datetime(value: f64, layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    push_datetime(value, false, layout, out).map(drop)
}

pub(in crate::formats) fn datetime_twelve_hour(
    value: f64,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    if layout.width < 13 {
        return datetime(value, layout, out);
    }
    let suffix = push_datetime(
        value,
        true,
        Layout {
            width: layout.width - 3,
            ..layout
        },
        out,
    )?;
    out.extend_from_slice(suffix);
    Some(())
}

/// `3/15/2024 3:49 PM`.
pub(in crate::formats) fn american_datetime(
    value: f64,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    let day = Date::from_number(date_part(value))?;
    let (clock, suffix) = Clock::of_day(value, 0).twelve_hour();
    [(true, true), (false, true), (true, false), (false, false)]
        .into_iter()
        .find_map(|(full_year, with_time)| {
            attempt(layout.width, out, |out| {
                for part in [day.month, day.day] {
                    push_padded(part.into(), 1, out);
                    out.push(b'/');
                }
                date::push_year(day.year, full_year, out);
                if with_time {
                    out.push(b' ');
                    clock.push(1, 2, out);
                    out.extend_from_slice(suffix);
                }
            })
        })
}
