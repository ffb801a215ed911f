//! SAS's statistic keywords, and the formula of each.

use caslet_values::{MISSING, missing};

use super::outline::Outline;
use super::{Distribution, Moments, probability};

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Statistic {
    N,
    NMiss,
    SumWgt,
    Sum,
    Mean,
    Min,
    Max,
    Range,
    Uss,
    Css,
    Var,
    StdDev,
    StdErr,
    Cv,
    T,
    ProbT,
    Lclm,
    Uclm,
    Skewness,
    Kurtosis,
    Mode,
    QRange,
    Percentile(f64),
}

/// VARDEF=.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Divisor {
    #[default]
    Freedom,
    Count,
    WeightFreedom,
    Weight,
}

#[derive(Clone, Copy, Debug)]
pub struct Conventions {
    pub divisor: Divisor,
    /// PCTLDEF=, from 1 to 5.
    pub percentile_definition: u8,
    /// The chance that the mean lies beyond each confidence limit: half of ALPHA= when both are given.
    pub tail: f64,
}

impl Default for Conventions {
    fn default() -> Self {
        Self {
            divisor: Divisor::Freedom,
            percentile_definition: 5,
            tail: 0.025,
        }
    }
}

impl Statistic {
    /// The statistic of a PROC MEANS keyword, in any case.
    pub fn named(keyword: &str) -> Option<Self> {
        Some(match keyword.to_ascii_uppercase().as_str() {
            "N" => Self::N,
            "NMISS" => Self::NMiss,
            "SUMWGT" => Self::SumWgt,
            "SUM" => Self::Sum,
            "MEAN" => Self::Mean,
            "MIN" => Self::Min,
            "MAX" => Self::Max,
            "RANGE" => Self::Range,
            "USS" => Self::Uss,
            "CSS" => Self::Css,
            "VAR" => Self::Var,
            "STD" | "STDDEV" => Self::StdDev,
            "STDERR" | "STDMEAN" => Self::StdErr,
            "CV" => Self::Cv,
            "T" => Self::T,
            "PROBT" | "PRT" => Self::ProbT,
            "LCLM" => Self::Lclm,
            "UCLM" => Self::Uclm,
            "SKEW" | "SKEWNESS" => Self::Skewness,
            "KURT" | "KURTOSIS" => Self::Kurtosis,
            "MODE" => Self::Mode,
            "QRANGE" => Self::QRange,
            "Q1" => Self::Percentile(25.0),
            "MEDIAN" => Self::Percentile(50.0),
            "Q3" => Self::Percentile(75.0),
            other => Self::Percentile(
                other
                    .strip_prefix('P')?
                    .parse::<u8>()
                    .ok()
                    .filter(|percent| (1..=99).contains(percent))?
                    .into(),
            ),
        })
    }

    pub(super) fn needs_values(self) -> bool {
        matches!(self, Self::Mode | Self::QRange | Self::Percentile(_))
    }

    pub(super) fn needs_shape(self) -> bool {
        matches!(self, Self::Skewness | Self::Kurtosis)
    }

    pub(super) fn needs_squares(self) -> bool {
        use Statistic::{Max, Mean, Min, N, NMiss, Range, Sum, SumWgt};
        !self.needs_values() && !matches!(self, N | NMiss | SumWgt | Sum | Mean | Min | Max | Range)
    }
}

/// All that is known of one variable in one group.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Statistics {
    pub moments: Moments,
    /// Present when the request asked for a percentile or the mode, and there were rows.
    pub distribution: Option<Box<Distribution>>,
    /// On a cluster: what `distribution` is made from. That then serves only the percentiles of the request.
    pub(super) outline: Option<Box<Outline>>,
}

impl Statistics {
    /// Leaves the values to be sorted.
    pub(super) fn merge(&mut self, other: &Self) {
        self.moments.merge(&other.moments);
        if let Some(more) = &other.outline {
            self.outline.get_or_insert_default().append(more);
        } else if let Some(more) = &other.distribution {
            self.distribution.get_or_insert_default().append(more);
        }
    }

    /// Missing where it is not defined. The request must have named it, or one that needs as much.
    pub fn get(&self, statistic: Statistic, conventions: &Conventions) -> f64 {
        let moments = &self.moments;
        let (count, weight) = (moments.count, moments.weight.value());
        let get = |statistic| self.get(statistic, conventions);
        let has_freedom = conventions.divisor == Divisor::Freedom;
        missing::or_missing(match statistic {
            Statistic::N => count,
            Statistic::NMiss => moments.missing,
            Statistic::SumWgt => weight,
            _ if moments.min > moments.max => MISSING,
            Statistic::Sum => moments.sum.value(),
            Statistic::Mean => moments.mean(),
            Statistic::Min => moments.min,
            Statistic::Max => moments.max,
            Statistic::Range => moments.max - moments.min,
            Statistic::Uss => moments.squares.value(),
            Statistic::Css | Statistic::Var if weight == 0.0 => MISSING,
            Statistic::Css => moments.deviations,
            Statistic::Var => {
                let divisor = match conventions.divisor {
                    Divisor::Freedom => count - 1.0,
                    Divisor::Count => count,
                    Divisor::WeightFreedom => weight - 1.0,
                    Divisor::Weight => weight,
                };
                if divisor > 0.0 {
                    moments.deviations / divisor
                } else {
                    MISSING
                }
            }
            Statistic::StdDev => get(Statistic::Var).sqrt(),
            Statistic::Cv => 100.0 * get(Statistic::StdDev) / moments.mean(),
            Statistic::StdErr if has_freedom => get(Statistic::StdDev) / weight.sqrt(),
            Statistic::StdErr => MISSING,
            Statistic::T => moments.mean() / get(Statistic::StdErr),
            Statistic::ProbT => probability::t_two_sided(get(Statistic::T), count - 1.0),
            Statistic::Lclm | Statistic::Uclm => {
                let margin = probability::t_quantile(1.0 - conventions.tail, count - 1.0)
                    * get(Statistic::StdErr);
                moments.mean()
                    + if statistic == Statistic::Lclm {
                        -margin
                    } else {
                        margin
                    }
            }
            Statistic::Skewness | Statistic::Kurtosis => {
                self.shape(statistic, conventions.divisor, get(Statistic::Var))
            }
            Statistic::Mode => {
                let values = self.distribution.as_ref().filter(|values| !values.weighted);
                values
                    .and_then(|values| values.modes().0.first().copied())
                    .unwrap_or(MISSING)
            }
            Statistic::QRange => {
                get(Statistic::Percentile(75.0)) - get(Statistic::Percentile(25.0))
            }
            Statistic::Percentile(percent) => {
                debug_assert!(self.outline.iter().all(|outline| outline.serves(percent)));
                self.distribution.as_ref().map_or(MISSING, |values| {
                    values.percentile(percent, conventions.percentile_definition)
                })
            }
        })
    }

    fn shape(&self, statistic: Statistic, divisor: Divisor, variance: f64) -> f64 {
        let n = self.moments.count;
        let third = self.moments.cubed_deviations / variance.powf(1.5);
        let fourth = self.moments.fourth_deviations / (variance * variance);
        match (statistic == Statistic::Skewness, divisor) {
            _ if self.moments.weight.value() != n => MISSING,
            (true, Divisor::Freedom) if n > 2.0 => third * n / ((n - 1.0) * (n - 2.0)),
            (false, Divisor::Freedom) if n > 3.0 => {
                (fourth * n * (n + 1.0) / (n - 1.0) - 3.0 * (n - 1.0) * (n - 1.0))
                    / ((n - 2.0) * (n - 3.0))
            }
            (true, Divisor::Count) => third / n,
            (false, Divisor::Count) => fourth / n - 3.0,
            _ => MISSING,
        }
    }
}
