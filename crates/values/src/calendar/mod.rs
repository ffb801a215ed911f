//! SAS dates (days since 1 January 1960), times (seconds) and datetimes (seconds since that midnight).

mod date;
mod literal;
mod week;

pub use date::{Date, days_in_month, days_in_year, expand_year, is_leap_year, weekday};
pub use literal::{parse_date_literal, parse_datetime_literal, parse_time_literal};
pub use week::WeekRule;

pub const SECONDS_PER_DAY: f64 = 86_400.0;

/// The SAS date of 1 January 1970.
pub const UNIX_EPOCH_DATE: i64 = 3_653;

/// The SAS datetime of 1 January 1970, midnight.
pub const UNIX_EPOCH_DATETIME: i64 = UNIX_EPOCH_DATE * 86_400;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// Indexed by `weekday - 1`.
pub const DAY_NAMES: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

/// The SAS date of a datetime that is not missing.
#[inline(always)]
pub fn date_part(datetime: f64) -> f64 {
    crate::whole::floor(datetime / SECONDS_PER_DAY)
}

/// The seconds since midnight of a datetime that is not missing.
#[inline(always)]
pub fn time_part(datetime: f64) -> f64 {
    datetime - date_part(datetime) * SECONDS_PER_DAY
}
