//! Calendar dates. SAS's calendar is Gregorian, except that years divisible by 4000 have no leap day.

const FIRST_YEAR: i32 = 1582;
const LAST_YEAR: i32 = 20_000;
const DAYS_PER_400_YEARS: i64 = 146_097;
const DAYS_PER_4000_YEARS: i64 = 10 * DAYS_PER_400_YEARS - 1;
/// Days from 1 March of the year 0 to 1 January 1960.
const EPOCH: i64 = 715_815;

/// A day from the year 1582 to the year 20000.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date {
    pub year: i32,
    pub month: u32,
    pub day: u32,
}

impl Date {
    /// `None` when there is no such day.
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
    pub fn from_number(date: f64) -> Option<Self> {
        if date.is_nan() {
            return None;
        }
        Self::from_days(date.floor() as i64)
    }

    pub fn from_days(days: i64) -> Option<Self> {
        if !(-138_061..=6_589_335).contains(&days) {
            return None;
        }
        // Years start in March here, so that the leap day comes last.
        let count = days + EPOCH;
        let gregorian = count + count / DAYS_PER_4000_YEARS;
        let (era, day_of_era) = (
            gregorian / DAYS_PER_400_YEARS,
            gregorian % DAYS_PER_400_YEARS,
        );
        let year_of_era =
            (day_of_era - day_of_era / 1_460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
        let from_march = (5 * day_of_year + 2) / 153;
        let month = (from_march + 2) % 12 + 1;
        Some(Self {
            year: (era * 400 + year_of_era + i64::from(month <= 2)) as i32,
            month: month as u32,
            day: (day_of_year - (153 * from_march + 2) / 5 + 1) as u32,
        })
    }

    /// Days since 1 January 1960.
    pub fn days(self) -> i64 {
        let year = i64::from(self.year) - i64::from(self.month <= 2);
        let from_march = i64::from((self.month + 9) % 12);
        let leap_days = year / 4 - year / 100 + year / 400 - year / 4000;
        year * 365 + leap_days + (153 * from_march + 2) / 5 + i64::from(self.day) - 1 - EPOCH
    }

    /// The SAS date.
    pub fn number(self) -> f64 {
        self.days() as f64
    }

    /// 1 for Sunday to 7 for Saturday.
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

    pub fn quarter(self) -> u32 {
        self.month.div_ceil(3)
    }
}

pub fn is_leap_year(year: i32) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) && year % 4000 != 0
}

pub fn days_in_year(year: i32) -> u32 {
    365 + u32::from(is_leap_year(year))
}

pub fn days_in_month(year: i32, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(is_leap_year(year)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The day of the week of a SAS date: 1 for Sunday to 7 for Saturday.
pub fn weekday(days: i64) -> u32 {
    ((days.rem_euclid(7) + 5) % 7 + 1) as u32
}

/// Places a year from 0 to 99 in the hundred years that start at `cutoff` (the YEARCUTOFF= option).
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
