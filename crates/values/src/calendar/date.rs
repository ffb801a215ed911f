//! Calendar dates. SAS's calendar is Gregorian, except that years divisible by 4000 have no leap day.

use crate::whole;

const FIRST_YEAR: i32 = 1582;
const LAST_YEAR: i32 = 20_000;
const FIRST_DAY: i32 = -138_061;
const LAST_DAY: i32 = 6_589_335;
const DAYS_PER_400_YEARS: u32 = 146_097;
const DAYS_PER_4000_YEARS: u32 = 10 * DAYS_PER_400_YEARS - 1;
/// Days from 1 March of the year 0 to 1 January 1960.
const EPOCH: i32 = 715_815;

/// A day from the year 1582 to the year 20000.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date {
    pub year: i32,
    pub month: u32,
    pub day: u32,
}

impl Date {
    /// `None` when there is no such day.
    #[inline]
    pub fn new(year: i32, month: u32, day: u32) -> Option<Self> {
        let exists = (FIRST_YEAR..=LAST_YEAR).contains(&year)
            && (1..=12).contains(&month)
            && (1..=days_in_month(year, month)).contains(&day);
        exists.then_some(Self { year, month, day })
    }

    /// The day numbered from 1 within its year.
    pub fn from_day_of_year(year: i32, day: u32) -> Option<Self> {
        let first = Self::new(year, 1, 1)?;
        Self::from_days(first.days() + i64::from(day) - 1).filter(|date| date.year == year)
    }

    /// The day in which a SAS date falls; `None` when it is missing or out of range.
    #[inline(always)]
    pub fn from_number(date: f64) -> Option<Self> {
        // It is computed either way, so that a loop of these has no branch.
        let day = Self::numbered(whole::to_i32(whole::floor(date)));
        ((date >= FIRST_DAY.into()) & (date < (LAST_DAY + 1).into())).then_some(day)
    }

    #[inline]
    pub fn from_days(days: i64) -> Option<Self> {
        (FIRST_DAY.into()..=LAST_DAY.into())
            .contains(&days)
            .then(|| Self::numbered(days as i32))
    }

    /// Neri and Schneider's method. Years start in March here, so that the leap day comes last.
    #[inline(always)]
    fn numbered(days: i32) -> Self {
        let count = (days.clamp(FIRST_DAY, LAST_DAY) + EPOCH) as u32;
        let quarters = 4 * (count + count / DAYS_PER_4000_YEARS) + 3;
        let (century, within) = (
            quarters / DAYS_PER_400_YEARS,
            (quarters % DAYS_PER_400_YEARS) | 3,
        );
        let day_of_year = within % 1461 / 4;
        let (scaled, is_next_year) = (2141 * day_of_year + 197_913, u32::from(day_of_year >= 306));
        Self {
            year: (100 * century + within / 1461 + is_next_year) as i32,
            month: (scaled >> 16) - 12 * is_next_year,
            day: (scaled & 0xFFFF) / 2141 + 1,
        }
    }

    /// Days since 1 January 1960.
    #[inline]
    pub fn days(self) -> i64 {
        let year = i64::from(self.year) - i64::from(self.month <= 2);
        let from_march = i64::from((self.month + 9) % 12);
        let leap_days = year / 4 - year / 100 + year / 400 - year / 4000;
        year * 365 + leap_days + (153 * from_march + 2) / 5 + i64::from(self.day)
            - 1
            - i64::from(EPOCH)
    }

    /// The SAS date.
    #[inline]
    pub fn number(self) -> f64 {
        self.days() as f64
    }

    /// 1 for Sunday to 7 for Saturday.
    #[inline]
    pub fn weekday(self) -> u32 {
        weekday(self.days())
    }

    /// 1 for 1 January.
    pub fn day_of_year(self) -> u32 {
        (self.days()
            - Self {
                month: 1,
                day: 1,
                ..self
            }
            .days()
            + 1) as u32
    }

    #[inline]
    pub fn quarter(self) -> u32 {
        self.month.div_ceil(3)
    }
}

#[inline]
pub fn is_leap_year(year: i32) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) && year % 4000 != 0
}

pub fn days_in_year(year: i32) -> u32 {
    365 + u32::from(is_leap_year(year))
}

#[inline]
pub fn days_in_month(year: i32, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(is_leap_year(year)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The day of the week of a SAS date: 1 for Sunday to 7 for Saturday.
#[inline]
pub fn weekday(days: i64) -> u32 {
    ((days.rem_euclid(7) + 5) % 7 + 1) as u32
}

/// Places a year from 0 to 99 in the hundred years that start at `cutoff` (the YEARCUTOFF= option).
#[inline]
pub fn expand_year(year: i32, cutoff: i32) -> i32 {
    if (0..100).contains(&year) {
        cutoff + (year - cutoff).rem_euclid(100)
    } else {
        year
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_days() {
        let known = [
            ((1582, 1, 1), -138_061),
            ((1960, 1, 1), 0),
            ((1970, 1, 1), 3_653),
            ((2019, 11, 30), 21_883),
            ((9999, 12, 31), 2_936_547),
            ((20_000, 12, 31), 6_589_335),
        ];
        for ((year, month, day), days) in known {
            assert_eq!(Date::new(year, month, day).map(Date::days), Some(days));
            assert_eq!(Date::from_days(days), Date::new(year, month, day));
        }
        assert_eq!(weekday(0), 6);
    }

    #[test]
    fn days_follow_each_other_across_the_leap_rules() {
        for year in [
            1600, 1900, 2000, 2023, 2024, 3999, 4000, 4001, 4400, 8000, 12_000,
        ] {
            let mut days = Date::new(year, 1, 1).unwrap().days();
            for month in 1..=12 {
                for day in 1..=days_in_month(year, month) {
                    let date = Date::new(year, month, day).unwrap();
                    assert_eq!((date.days(), Date::from_days(days)), (days, Some(date)));
                    days += 1;
                }
            }
            assert_eq!(Date::new(year + 1, 1, 1).unwrap().days(), days);
        }
    }

    #[test]
    fn short_years_fall_in_the_window() {
        assert_eq!(
            [25, 26, 99, 1925].map(|year| expand_year(year, 1926)),
            [2025, 1926, 1999, 1925]
        );
    }
}
