//! The pieces that dates and times are written in.

use super::Reading;
use crate::calendar::{MONTH_NAMES, expand_year};

#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    pub rest: &'a [u8],
}

impl<'a> Scanner<'a> {
    /// What `read` finds, provided that it uses all of `text`.
    pub fn whole<T>(text: &'a [u8], read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut scanner = Self { rest: text };
        read(&mut scanner).filter(|_| scanner.rest.is_empty())
    }

    /// Moves on only if `read` finds something.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    #[inline(always)]
    pub fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.iter().take_while(|byte| wanted(byte)).count());
        self.rest = rest;
        taken
    }

    /// Takes `word`, in either case, if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, word: &str) -> bool {
        let found = self
            .rest
            .get(..word.len())
            .is_some_and(|next| next.eq_ignore_ascii_case(word.as_bytes()));
        if found {
            self.rest = &self.rest[word.len()..];
        }
        found
    }

    pub fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_ascii_start();
    }

    /// Skips blanks and punctuation.
    #[inline(always)]
    pub fn skip_separators(&mut self) {
        self.take_while(|byte| !byte.is_ascii_alphanumeric());
    }

    #[inline(always)]
    pub fn digits_ahead(&self) -> usize {
        self.rest
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count()
    }

    /// Exactly `count` digits.
    #[inline(always)]
    pub fn digits(&mut self, count: usize) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(count)?;
        if !(1..=9).contains(&count) || !digits.iter().all(u8::is_ascii_digit) {
            return None;
        }
        self.rest = rest;
        Some(
            digits
                .iter()
                .fold(0, |number, digit| number * 10 + u32::from(digit - b'0')),
        )
    }

    /// All the digits that come next.
    pub fn number(&mut self) -> Option<u32> {
        self.digits(self.digits_ahead())
    }

    /// A year of `count` digits, which is one, two, four or five.
    #[inline(always)]
    pub fn year_of(&mut self, count: usize, reading: Reading) -> Option<i32> {
        let year = self.digits(count)? as i32;
        Some(if count <= 2 {
            expand_year(year, reading.year_cutoff)
        } else {
            year
        })
    }

    pub fn year(&mut self, reading: Reading) -> Option<i32> {
        self.year_of(self.digits_ahead(), reading)
    }

    /// The place from 1 of the name whose first three or more letters come next.
    pub fn name(&mut self, names: &[&str]) -> Option<u32> {
        self.attempt(|scanner| {
            let word = scanner.take_while(u8::is_ascii_alphabetic);
            let begins = |name: &&str| {
                name.as_bytes()
                    .get(..word.len().max(3))
                    .is_some_and(|head| head.eq_ignore_ascii_case(word))
            };
            names.iter().position(begins).map(|index| index as u32 + 1)
        })
    }

    pub fn month_name(&mut self) -> Option<u32> {
        self.name(&MONTH_NAMES)
    }

    /// The digits that come next, as the decimals of a number.
    pub fn decimals(&mut self) -> f64 {
        let digits = self.take_while(u8::is_ascii_digit);
        let (units, scale) = digits
            .iter()
            .take(15)
            .fold((0.0, 1.0), |(units, scale), digit| {
                (units * 10.0 + f64::from(digit - b'0'), scale * 10.0)
            });
        units / scale
    }

    /// A decimal point and its digits, or zero when there is none.
    #[inline(always)]
    pub fn fraction(&mut self) -> f64 {
        if self.eat(".") || self.eat(",") {
            self.decimals()
        } else {
            0.0
        }
    }
}
