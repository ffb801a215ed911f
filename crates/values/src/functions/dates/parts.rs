//! The clock, and building and taking apart dates and times.

use crate::calendar::{self, Date, SECONDS_PER_DAY, WeekRule};
use crate::functions::call::to_integer;
use crate::functions::each_row;
use crate::functions::kernel::formula;
use crate::functions::prelude::*;
use crate::whole::floor;

declare! {
    /// The current date.
    TODAY | DATE() => number(|_| Ok(calendar::date_part(now())));
    /// The current time of day.
    TIME() => number(|_| Ok(calendar::time_part(now()))).deferred();
    /// The current datetime.
    DATETIME() => number(|_| Ok(now())).deferred();
    /// The seconds by which local time is ahead of UTC.
    GMTOFF | TZONEOFF() => number(|_| Ok(chrono::Local::now().offset().local_minus_utc().into()));
    /// The date of a datetime.
    DATEPART(Number) => formula!(|[datetime]| calendar::date_part(datetime));
    /// The time of a datetime.
    TIMEPART(Number) => formula!(|[datetime]| calendar::time_part(datetime));
    /// The year of a date.
    YEAR(Number) => formula!(|[date]| part_of(date, |date| date.year as u32));
    /// The quarter of a date.
    QTR(Number) => formula!(|[date]| part_of(date, Date::quarter));
    /// The month of a date.
    MONTH(Number) => formula!(|[date]| part_of(date, |date| date.month));
    /// The day of the month.
    DAY(Number) => formula!(|[date]| part_of(date, |date| date.day));
    /// The day of the week, from 1 for Sunday.
    WEEKDAY(Number) => formula!(|[date]| part_of(date, Date::weekday));
    /// The week of the year, by the rule U, V or W.
    WEEK(; Number, Text) => number(week);
    /// The hour of a time or datetime.
    HOUR(Number) => formula!(|[time]| floor(second_of_day(time) / 3600.0));
    /// The minute of a time or datetime.
    MINUTE(Number) => formula!(|[time]| floor(within(second_of_day(time), 3600.0) / 60.0));
    /// The second of a time or datetime, with its fraction.
    SECOND(Number) => number(|call| call.apply(|[time]| time.rem_euclid(60.0) + 0.0));
    /// The date of a month, day and year.
    MDY(Number, Number, Number) => number(|call| {
        let cutoff = call.settings.year_cutoff;
        call.apply(|[month, day, year]| number_of(date(year, month, day, cutoff)))
    }).with_kernel(|arguments, results| {
        each_row(arguments, results, |[month, day, year]| number_of(date(year, month, day, 0).filter(|_| year >= 100.0)))
    });
    /// The first day of a year's quarter.
    YYQ(Number, Number) => number(|call| {
        let cutoff = call.settings.year_cutoff;
        call.apply(|[year, quarter]| number_of(date(year, 3.0 * to_integer(quarter) as f64 - 2.0, 1.0, cutoff)))
    });
    /// The time of an hour, minute and second.
    HMS(Number, Number, Number) => formula!(|[hour, minute, second]| hour * 3600.0 + minute * 60.0 + second);
    /// The datetime of a date, hour, minute and second.
    DHMS(Number, Number, Number, Number) => formula!(|[date, hour, minute, second]| date * SECONDS_PER_DAY + hour * 3600.0 + minute * 60.0 + second);
    /// The date of a Julian date, yyddd or yyyyddd.
    DATEJUL(Number) => number(|call| {
        let cutoff = call.settings.year_cutoff;
        call.apply(|[julian]| {
            let first = date((julian / 1000.0).floor(), 1.0, 1.0, cutoff);
            number_of(first.and_then(|first| Date::from_day_of_year(first.year, (to_integer(julian) % 1000) as u32)))
        })
    });
    /// The Julian date, with two digits of year within the hundred years of YEARCUTOFF=.
    JULDATE(Number) => number(|call| {
        let century = call.settings.year_cutoff..call.settings.year_cutoff + 100;
        of_date(call, |date| if century.contains(&date.year) { date.year % 100 } else { date.year } as u32 * 1000 + date.day_of_year())
    });
    /// The Julian date, as yyyyddd.
    JULDATE7(Number) => number(|call| of_date(call, |date| date.year as u32 * 1000 + date.day_of_year()));
    /// The date of the nth weekday of a month; the fifth is the last.
    NWKDOM(Number, Number, Number, Number) => number(|call| {
        let cutoff = call.settings.year_cutoff;
        call.apply(|[n, weekday, month, year]| number_of(date(year, month, 1.0, cutoff).and_then(|first| nth_weekday(first, n as u32, weekday as u32))))
    });
    /// The date of a holiday of the United States or Canada.
    HOLIDAY(Text, Number) => number(|call| {
        let first = date(call.number(1), 1.0, 1.0, call.settings.year_cutoff);
        if call.number(1).is_nan() { call.missing() } else { call.checked(number_of(first.and_then(|first| holiday(call.keyword(0), first.year)))) }
    });
}

fn now() -> f64 {
    let local = chrono::Local::now().naive_local().and_utc();
    (local.timestamp_micros() + calendar::UNIX_EPOCH_DATETIME * 1_000_000) as f64 / 1e6
}

#[inline]
fn of_date(call: &mut Call, part: impl FnOnce(Date) -> u32) -> Result<f64> {
    call.apply(|[date]| part_of(date, part))
}

#[inline(always)]
fn part_of(date: f64, part: impl FnOnce(Date) -> u32) -> f64 {
    Date::from_number(date).map_or(f64::NAN, |date| (part(date) as i32).into())
}

/// What is left of whole seconds after the last full period. The bounds matter only where doubles skip seconds.
#[inline(always)]
fn within(seconds: f64, period: f64) -> f64 {
    (seconds - floor(seconds / period) * period).clamp(0.0, period - 1.0)
}

#[inline(always)]
fn second_of_day(time: f64) -> f64 {
    within(floor(time), SECONDS_PER_DAY)
}

#[inline]
fn number_of(date: Option<Date>) -> f64 {
    date.map_or(f64::NAN, Date::number)
}

#[inline]
fn date(year: f64, month: f64, day: f64, cutoff: i32) -> Option<Date> {
    let [year, month, day] = [year, month, day].map(|part| u16::try_from(to_integer(part)).ok());
    Date::new(
        calendar::expand_year(year?.into(), cutoff),
        month?.into(),
        day?.into(),
    )
}

fn week(call: &mut Call) -> Result<f64> {
    let rule = match call.keyword(1) {
        "" | "U" => WeekRule::U,
        "V" => WeekRule::V,
        "W" => WeekRule::W,
        _ => return call.invalid_at(1, MISSING),
    };
    match call.optional_number(0) {
        Some(_) => of_date(call, |date| rule.locate(date).1),
        None => Ok(Date::from_number(calendar::date_part(now()))
            .map_or(MISSING, |date| rule.locate(date).1.into())),
    }
}

fn nth_weekday(first: Date, n: u32, weekday: u32) -> Option<Date> {
    if !(1..=5).contains(&n) || !(1..=7).contains(&weekday) {
        return None;
    }
    let day = 1 + (weekday + 7 - first.weekday()) % 7 + 7 * (n - 1);
    Date::new(first.year, first.month, day).or_else(|| Date::new(first.year, first.month, day - 7))
}

fn holiday(name: &str, year: i32) -> Option<Date> {
    let on = |month, day| Date::new(year, month, day);
    let nth = |n, weekday, month| nth_weekday(on(month, 1)?, n, weekday);
    let moved = |date: Option<Date>, from_saturday: i64| {
        let date = date?;
        Date::from_days(
            date.days() + [1, 0, 0, 0, 0, 0, from_saturday][date.weekday() as usize - 1],
        )
    };
    match name {
        "BOXING" => on(12, 26),
        "CANADA" => on(7, 1),
        "CANADAOBSERVED" => moved(on(7, 1), 0),
        "CHRISTMAS" => on(12, 25),
        "COLUMBUS" | "THANKSGIVINGCANADA" => nth(2, 2, 10),
        "EASTER" => easter(year),
        "FATHERS" => nth(3, 1, 6),
        "HALLOWEEN" => on(10, 31),
        "JUNETEENTH" => on(6, 19),
        "JUNETEENTHUSG" => moved(on(6, 19), -1),
        "JUNETEENTHUSPS" => moved(on(6, 19), 0),
        "LABOR" => nth(1, 2, 9),
        "MEMORIAL" => nth(5, 2, 5),
        "MLK" => nth(3, 2, 1),
        "MOTHERS" => nth(2, 1, 5),
        "NEWYEAR" => on(1, 1),
        "THANKSGIVING" => nth(4, 5, 11),
        "USINDEPENDENCE" => on(7, 4),
        "USPRESIDENTS" => nth(3, 2, 2),
        "VALENTINES" => on(2, 14),
        "VETERANS" => on(11, 11),
        "VETERANSUSG" => moved(on(11, 11), -1),
        "VETERANSUSPS" => moved(on(11, 11), 0),
        "VICTORIA" => on(5, 24 - (on(5, 24)?.weekday() + 5) % 7),
        _ => None,
    }
}

/// The anonymous Gregorian computus.
fn easter(year: i32) -> Option<Date> {
    let (golden, century, within) = (year % 19, year / 100, year % 100);
    let epact =
        (19 * golden + century - century / 4 - (century - (century + 8) / 25 + 1) / 3 + 15) % 30;
    let to_sunday = (32 + 2 * (century % 4) + 2 * (within / 4) - epact - within % 4) % 7;
    let code =
        (epact + to_sunday - 7 * ((golden + 11 * epact + 22 * to_sunday) / 451) + 114) as u32;
    Date::new(year, code / 31, code % 31 + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn dates_and_times() {
        crate::functions::testing::check(
            "mdy(8, 27, 90) => 11196
             mdy(7, 11, 2001) => 15167
             mdy(2, 30, 2001) => . invalid
             mdy(2, ., 2001) => .
             yyq(2001, 3) => 2001-07-01
             yyq(2001, 5) => . invalid
             year(-0.5) => 1959
             year(1900000000) => . invalid
             qtr(1994-01-20) => 1
             weekday(1997-03-16) => 1
             week(2003-02-01) => 4
             week(2003-02-01, 'v') => 5
             datepart(-1) => -1
             timepart(1994-02-01T08:45:00) => 31500
             hour(1994-02-01T08:45:07) => 8
             hour(-0.5) => 23
             minute(1994-02-01T08:45:07) => 45
             second(61.25) => 1.25
             hms(12, 45, 10) => 45910
             dhms(2003-01-01, 15, 30, 15) => 1357054215
             datejul(94365) => 1994-12-31
             datejul(2001366) => . invalid
             juldate(1999-12-31) => 99365
             juldate(2099-01-01) => 2099001
             juldate7(1996-12-31) => 1996366
             nwkdom(3, 2, 5, 2021) => 2021-05-17
             nwkdom(5, 6, 2, 2021) => 2021-02-26
             holiday('thanksgiving', 2007) => 2007-11-22
             holiday('easter', 2007) => 2007-04-08
             holiday('easter', 2038) => 2038-04-25
             holiday('victoria', 2007) => 2007-05-21
             holiday('veteransusg', 2007) => 2007-11-12",
        );
    }
}
