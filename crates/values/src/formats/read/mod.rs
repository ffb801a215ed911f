//! The built-in informats. Each gives `None` for invalid data.

pub(super) mod any;
pub(super) mod binary;
pub(crate) mod date;
pub(super) mod decimals;
pub(super) mod iso;
pub(super) mod number;
mod scanner;
pub(super) mod text;
pub(crate) mod time;

/// What an informat's `w.d` and the session's options ask for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub width: usize,
    pub decimals: usize,
    pub year_cutoff: i32,
    pub date_style: date::Order,
}

impl Reading {
    /// Applies the implied decimals.
    fn scale(self, number: f64) -> f64 {
        if self.decimals == 0 {
            number
        } else {
            number / 10f64.powi(self.decimals as i32)
        }
    }
}

pub(super) type ReadNumber = fn(&[u8], Reading) -> Option<f64>;
pub(super) type ReadText = fn(&[u8], &mut Vec<u8>) -> Option<()>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Reader {
    /// Given a field that is not a missing value, without the blanks around it.
    Number(ReadNumber),
    /// Given the field as it is.
    Raw(ReadNumber),
    Text(ReadText),
}
