//! Intervals such as MONTH, WEEK2.3 and DTQTR. Each is a run of shift periods: months, days, seconds and so on.

use crate::calendar::{self, Date, SECONDS_PER_DAY};
use crate::functions::prelude::*;

declare! {
    /// A date, time or datetime moved by a number of intervals, and aligned within the interval.
    INTNX(Text, Number, Number; Text) => number(intnx);
    /// The interval boundaries between two values or, with the method C, the whole intervals.
    INTCK(Text, Number, Number; Text) => number(intck);
    /// Whether text names an interval.
    INTTEST(Text) => number(|call| Ok(Interval::parse(call.keyword(0))?.is_some().into()));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Period {
    /// Parts of a month, each of this many days but the last: 31 for months, 15 for halves and 10 for thirds.
    OfMonth(u32),
    Day,
    /// A working day with the weekend days after it. Bit 0 is set if Sunday is worked.
    Workday(u8),
    Seconds(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Interval {
    period: Period,
    /// In periods.
    length: i64,
    /// The period that starts interval 0.
    origin: i64,
    /// Whether days are given as datetimes.
    is_datetime: bool,
}

/// The Sunday before 1 January 1960.
const FIRST_SUNDAY: i64 = -5;
/// Far beyond the calendar, and far from overflow.
const MAX_VALUE: f64 = 1e13;

#[inline]
fn month_number(date: Date) -> i64 {
    i64::from(date.year - 1960) * 12 + i64::from(date.month - 1)
}

impl Period {
    /// The number of the period that holds a day or, for periods of seconds, a second.
    #[inline(always)]
    fn holding(self, at: i64) -> Option<i64> {
        Some(match self {
            Period::OfMonth(31) => month_number(Date::from_days(at)?),
            Period::OfMonth(days) => {
                let (date, parts) = (Date::from_days(at)?, 31 / days);
                month_number(date) * i64::from(parts)
                    + i64::from(((date.day - 1) / days).min(parts - 1))
            }
            Period::Day => Date::from_days(at).map(|_| at)?,
            Period::Workday(worked) => {
                let (weeks, day) = (
                    (at - FIRST_SUNDAY).div_euclid(7),
                    (at - FIRST_SUNDAY).rem_euclid(7),
                );
                Date::from_days(at).map(|_| {
                    weeks * i64::from(worked.count_ones())
                        + i64::from((worked & ((2 << day) - 1)).count_ones())
                        - 1
                })?
            }
            Period::Seconds(seconds) => at.div_euclid(seconds.into()),
        })
    }

    #[inline]
    fn start(self, period: i64) -> Option<i64> {
        match self {
            Period::OfMonth(days) => {
                let parts = i64::from(31 / days);
                let (month, part) = (period.div_euclid(parts), period.rem_euclid(parts) as u32);
                Some(
                    Date::new(
                        i32::try_from(1960 + month.div_euclid(12)).ok()?,
                        month.rem_euclid(12) as u32 + 1,
                        1 + part * days,
                    )?
                    .days(),
                )
            }
            Period::Day => Date::from_days(period).map(|_| period),
            Period::Workday(worked) => {
                let count = i64::from(worked.count_ones());
                let day = (0..7)
                    .filter(|day| worked >> day & 1 != 0)
                    .nth(period.rem_euclid(count) as usize)?;
                Period::Day.start(
                    period
                        .div_euclid(count)
                        .checked_mul(7)?
                        .checked_add(FIRST_SUNDAY + day)?,
                )
            }
            Period::Seconds(seconds) => period.checked_mul(seconds.into()),
        }
    }
}

impl Interval {
    /// `text` is in upper case. `None` when it is no interval.
    fn parse(text: &str) -> Result<Option<Self>> {
        let plain = text.strip_prefix("DT").unwrap_or(text);
        if ["YEARV", "R445", "R454", "R544"]
            .iter()
            .any(|lacking| plain.starts_with(lacking))
        {
            return Err(Error::unsupported(format_args!("the interval {text}")));
        }
        Ok(Self::parse_plain(plain, plain.len() < text.len()))
    }

    fn parse_plain(text: &str, is_datetime: bool) -> Option<Self> {
        let (name, mut rest) = text.split_at(
            text.find(|letter: char| !letter.is_ascii_alphabetic())
                .unwrap_or(text.len()),
        );
        let months = |count| (Period::OfMonth(31), count, 0);
        let (period, length, origin) = match name
            .strip_suffix('S')
            .or(name.strip_suffix("LY"))
            .unwrap_or(name)
        {
            "YEAR" | "YR" | "ANNUAL" => months(12),
            "SEMIYEAR" | "SEMIANNUAL" => months(6),
            "QTR" | "QUARTER" => months(3),
            "MONTH" | "MON" => months(1),
            "SEMIMONTH" | "SEMIMON" => (Period::OfMonth(15), 1, 0),
            "TENDAY" => (Period::OfMonth(10), 1, 0),
            "WEEK" => (Period::Day, 7, FIRST_SUNDAY),
            "WEEKV" => (Period::Day, 7, FIRST_SUNDAY + 1),
            "DAY" | "DAI" => (Period::Day, 1, 0),
            "WEEKDAY" => {
                let weekend;
                (weekend, rest) = rest.split_once('W').unwrap_or(("17", rest));
                let worked = weekend.bytes().try_fold(0x7f, |worked, day| {
                    matches!(day, b'1'..=b'7').then(|| worked & !(1 << (day - b'1')))
                })?;
                let period = Period::Workday(Some(worked).filter(|&worked| worked != 0)?);
                (period, 1, period.holding(0)?)
            }
            "HOUR" | "HR" => (Period::Seconds(3600), 1, 0),
            "MINUTE" | "MIN" => (Period::Seconds(60), 1, 0),
            "SECOND" | "SEC" => (Period::Seconds(1), 1, 0),
            _ => return None,
        };
        let (multiple, shift) = rest.split_once('.').unwrap_or((rest, ""));
        let count = |digits: &str| {
            if digits.is_empty() {
                Some(1)
            } else {
                digits
                    .parse::<u32>()
                    .ok()
                    .filter(|&count| count > 0)
                    .map(i64::from)
            }
        };
        let (length, shift) = (length * count(multiple)?, count(shift)?);
        let is_datetime = is_datetime && !matches!(period, Period::Seconds(_));
        (shift <= length).then_some(Self {
            period,
            length,
            origin: origin + shift - 1,
            is_datetime,
        })
    }

    /// The interval that the first argument names, kept until that changes.
    #[inline]
    fn of_call(call: &mut Call) -> Result<Option<Self>> {
        let name = call.text(0).stored();
        let (known, interval) = call
            .site
            .get_or_insert_with(<(Vec<u8>, Option<Self>)>::default);
        if known != name {
            *interval = Self::parse(&String::from_utf8_lossy(name).trim().to_ascii_uppercase())?;
            name.clone_into(known);
        }
        Ok(*interval)
    }

    /// The whole days or seconds of a value, and what is left over.
    #[inline]
    fn split(self, value: f64) -> (i64, f64) {
        let whole = if self.is_datetime {
            calendar::date_part(value)
        } else {
            crate::whole::floor(value)
        };
        (whole as i64, value - self.join(whole as i64))
    }

    #[inline]
    fn join(self, whole: i64) -> f64 {
        whole as f64
            * if self.is_datetime {
                SECONDS_PER_DAY
            } else {
                1.0
            }
    }

    #[inline]
    fn number_of(self, value: f64) -> Option<i64> {
        let periods = self.period.holding(self.split(value).0)? - self.origin;
        Some(if self.length == 1 {
            periods
        } else {
            periods.div_euclid(self.length)
        })
    }

    #[inline]
    fn start(self, number: i64) -> Option<f64> {
        Some(
            self.join(
                self.period
                    .start(number.checked_mul(self.length)?.checked_add(self.origin)?)?,
            ),
        )
    }

    /// The same place in a later or earlier interval, or the last day of its period where that is shorter.
    fn same_place(self, value: f64, intervals: i64) -> Option<f64> {
        let (whole, rest) = self.split(value);
        let from = self.period.holding(whole)?;
        let to = intervals.checked_mul(self.length)?.checked_add(from)?;
        let moved = self
            .period
            .start(to)?
            .checked_add(whole - self.period.start(from)?)?;
        let keeps_rest = self.is_datetime || matches!(self.period, Period::Seconds(_));
        Some(
            self.join(moved.min(self.period.start(to.checked_add(1)?)? - 1))
                + if keeps_rest { rest } else { 0.0 },
        )
    }

    fn whole_intervals(self, from: f64, to: f64) -> Option<i64> {
        let count = (self.period.holding(self.split(to).0)?
            - self.period.holding(self.split(from).0)?)
            / self.length;
        let overshoot = (self.same_place(from, count)? - to) * count.signum() as f64;
        Some(count - if overshoot > 0.0 { count.signum() } else { 0 })
    }
}

fn first_letter(call: &Call, place: usize) -> Option<u8> {
    call.text(place)
        .stripped()
        .first()
        .map(u8::to_ascii_uppercase)
}

fn intnx(call: &mut Call) -> Result<f64> {
    let Some(interval) = Interval::of_call(call)? else {
        return call.invalid_at(0, MISSING);
    };
    let (from, Some(count)) = (call.number(1), call.integer(2)) else {
        return call.missing();
    };
    if from.is_nan() {
        return call.missing();
    }
    if from.abs() > MAX_VALUE {
        return call.invalid_at(1, MISSING);
    }
    let start = |later: i64| interval.start(interval.number_of(from)? + count + later);
    let result = match first_letter(call, 3).unwrap_or(b'B') {
        b'B' => start(0),
        b'E' => start(1).map(|next| next - 1.0),
        b'M' => start(0)
            .zip(start(1))
            .map(|(first, next)| first.midpoint(next - 1.0).floor()),
        b'S' => interval.same_place(from, count),
        _ => return call.invalid_at(3, MISSING),
    };
    result.map_or_else(|| call.invalid(), Ok)
}

fn intck(call: &mut Call) -> Result<f64> {
    let Some(interval) = Interval::of_call(call)? else {
        return call.invalid_at(0, MISSING);
    };
    let (from, to) = (call.number(1), call.number(2));
    if from.is_nan() || to.is_nan() {
        return call.missing();
    }
    let count = match first_letter(call, 3).unwrap_or(b'D') {
        _ if from.abs().max(to.abs()) > MAX_VALUE => None,
        b'D' => interval
            .number_of(from)
            .zip(interval.number_of(to))
            .map(|(from, to)| to - from),
        b'C' => interval.whole_intervals(from, to),
        _ => return call.invalid_at(3, MISSING),
    };
    count.map_or_else(|| call.invalid(), |count| Ok(count as f64))
}

#[cfg(test)]
mod tests {
    #[test]
    fn documented_values() {
        crate::functions::testing::check(
            "intnx('year', 1994-02-05, 3) => 1997-01-01
             intnx('week', 2003-10-17, 6) => 2003-11-23
             intnx('month', 1995-01-01, 5, 'middle') => 1995-06-15
             intnx('month', 1995-01-01, 5, 'e') => 1995-06-30
             intnx('month', 2000-03-15, 5, 'same') => 2000-08-15
             intnx('week', 2000-03-15, 1, 'sameday') => 2000-03-22
             intnx('dtweek', 2000-03-15T08:45:00, 1, 's') => 2000-03-22T08:45:00
             intnx('year', 2000-02-29, 2, 'same') => 2002-02-28
             intnx('month', 2001-08-31, 1, 'same') => 2001-09-30
             intnx('month12', 1999-03-01, 1, 'same') => 2000-03-01
             intnx('semiyear', 1997-01-01, 1) => 1997-07-01
             intnx('month2', 1996-08-01, 1) => 1996-09-01
             intnx('month2.2', 1996-08-01, 1) => 1996-10-01
             intnx('semimonth2.2', 1997-04-01, 1) => 1997-04-16
             intnx('year.10', 2020-09-30, 0) => 2019-10-01
             intnx('week.2', 2022-01-02, 0) => 2021-12-27
             intnx('weekv', 2022-01-02, 0) => 2021-12-27
             intnx('tenday', 2022-01-31, 0) => 2022-01-21
             intnx('qtr', 1959-11-30, -1, 'end') => 1959-09-30
             intnx('weekday', 2022-01-07, 1) => 2022-01-10
             intnx('weekday', 2022-01-09, 0) => 2022-01-07
             intnx('weekday1w', 2022-01-07, 1) => 2022-01-08
             intnx('dtmonth', 2022-02-03T04:00:00, 0, 'e') => 2022-02-28T23:59:59
             intnx('dtday', 2022-02-03T04:00:00, 1) => 2022-02-04T00:00:00
             intnx('hour8.7', 2022-02-03T04:00:00, 0) => 2022-02-02T22:00:00
             intnx('minute15', 1000.5, 1, 's') => 1900.5
             intnx('month', ., 1) => .
             intnx('month.2', 0, 1) => . invalid
             intnx('month', 1900000000, 1) => . invalid
             intck('qtr', 1995-01-10, 1995-07-01) => 2
             intck('year', 1994-12-31, 1995-01-01) => 1
             intck('year', 1994-01-01, 1994-12-31) => 0
             intck('semiyear', 1995-01-01, 1998-01-01) => 6
             intck('weekday7w', 1997-01-01, 1997-02-01) => 26
             intck('weekday', 2022-01-07, 2022-01-10) => 1
             intck('week2', 1998-08-01, 1998-08-31) => 3
             intck('days', 2003-09-01, 2003-08-01) => -31
             intck('month', 2000-02-14, 2000-03-12, 'c') => 0
             intck('month', 2000-01-31, 2000-02-29, 'continuous') => 1
             intck('year', 2000-06-15, 2020-06-14, 'c') => 19
             intck('year', 2020-06-14, 2000-06-15, 'c') => -19
             intck('hour', 3599, 3600) => 1
             intck('hour', 3599, 7198, 'c') => 0
             inttest('year2.24') => 1
             inttest('year2.25') => 0",
        );
    }
}
