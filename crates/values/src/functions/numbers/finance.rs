//! Loans, cash flows, depreciation and option prices.

use super::probability::normal_cdf;
use super::{least_where, only_if};
use crate::functions::prelude::*;

declare! {
    /// The payment for each period of a loan.
    PMT(Number, Number, Number; Number, Number) => number(|call| {
        let (future, is_in_advance) = (or_zero(call, 3), or_zero(call, 4) != 0.0);
        call.apply(|[rate, periods, principal]| Loan { rate, periods, principal, future, is_in_advance }.payment())
    });
    /// The interest in one period's payment.
    IPMT(Number, Number, Number, Number; Number, Number) => number(|call| one_period(call, 0, Loan::interest));
    /// The principal in one period's payment.
    PPMT(Number, Number, Number, Number; Number, Number) => number(|call| one_period(call, 0, Loan::repayment));
    /// The interest paid from one period to another.
    CUMIPMT(Number, Number, Number; Number, Number, Number) => number(|call| several_periods(call, 0, Loan::interest));
    /// The principal paid from one period to another.
    CUMPRINC(Number, Number, Number; Number, Number, Number) => number(|call| several_periods(call, 0, Loan::repayment));
    /// Whichever of a loan's amount, payment, rate and periods is missing.
    MORT(Number, Number, Number, Number) => number(mortgage);
    /// Whichever of an amount, its future value, the rate and the periods is missing.
    COMPOUND(Number, Number, Number, Number) => number(|call| solve(call, |[amount, future, rate, periods]| amount * growth(rate, periods) - future));
    /// Whichever of a saving's future value, payment, rate and periods is missing.
    SAVING(Number, Number, Number, Number) => number(|call| {
        solve(call, |[future, payment, rate, periods]| payment * (1.0 + rate) * -annuity(rate, -periods) - future)
    });
    /// The net present value, for a rate as a fraction.
    NETPV(Number, Number, Number ..) => number(|call| present_value(call, 1.0));
    /// The net present value, for a rate in percent.
    NPV(Number, Number, Number ..) => number(|call| present_value(call, 100.0));
    /// The internal rate of return, as a fraction.
    INTRR(Number, Number, Number ..) => number(|call| internal_rate(call, 1.0));
    /// The internal rate of return, in percent.
    IRR(Number, Number, Number ..) => number(|call| internal_rate(call, 100.0));
    /// The effective annual rate, in percent.
    EFFRATE(Text, Number) => number(|call| convert_rate(call, |rate| rate.exp_m1(), effective));
    /// The nominal annual rate, in percent.
    NOMRATE(Text, Number) => number(|call| convert_rate(call, |rate| rate.ln_1p(), nominal));
    /// The straight-line depreciation up to a period.
    DACCSL(Number, Number, Number) => number(|call| call.apply(|[period, value, years]| value * straight_line(period, years)));
    /// The straight-line depreciation in a period.
    DEPSL(Number, Number, Number) => number(|call| call.apply(|[period, value, years]| value * (straight_line(period, years) - straight_line(period - 1.0, years))));
    /// The sum-of-years-digits depreciation up to a period.
    DACCSYD(Number, Number, Number) => number(|call| call.apply(|[period, value, years]| value * years_digits(period, years)));
    /// The sum-of-years-digits depreciation in a period.
    DEPSYD(Number, Number, Number) => number(|call| call.apply(|[period, value, years]| value * (years_digits(period, years) - years_digits(period - 1.0, years))));
    /// The declining balance depreciation up to a period.
    DACCDB(Number, Number, Number, Number) => number(|call| call.apply(|[period, value, years, rate]| value * declining(period, rate / years)));
    /// The declining balance depreciation in a period.
    DEPDB(Number, Number, Number, Number) => number(|call| {
        call.apply(|[period, value, years, rate]| value * (declining(period, rate / years) - declining(period - 1.0, rate / years)))
    });
    /// The Black-Scholes price of a call option.
    BLKSHCLPRC(Number, Number, Number, Number, Number) => number(|call| call.apply(|terms| black_scholes(terms, 1.0)));
    /// The Black-Scholes price of a put option.
    BLKSHPTPRC(Number, Number, Number, Number, Number) => number(|call| call.apply(|terms| black_scholes(terms, -1.0)));
    /// A spreadsheet's financial function, by its name.
    FINANCE(Text, Number ..) => number(finance);
}

fn or_zero(call: &Call, place: usize) -> f64 {
    Some(call.number(place))
        .filter(|number| !number.is_nan())
        .unwrap_or(0.0)
}

fn growth(rate: f64, periods: f64) -> f64 {
    (periods * rate.ln_1p()).exp()
}

/// The present value of 1 at the end of each period.
fn annuity(rate: f64, periods: f64) -> f64 {
    if rate == 0.0 {
        periods
    } else {
        -(-periods * rate.ln_1p()).exp_m1() / rate
    }
}

fn effective(rate: f64, times: f64) -> f64 {
    (times * (rate / times).ln_1p()).exp_m1()
}

fn nominal(rate: f64, times: f64) -> f64 {
    times * (rate.ln_1p() / times).exp_m1()
}

#[derive(Clone, Copy)]
struct Loan {
    rate: f64,
    periods: f64,
    principal: f64,
    future: f64,
    is_in_advance: bool,
}

impl Loan {
    fn payments_worth(self, periods: f64) -> f64 {
        annuity(self.rate, periods)
            * if self.is_in_advance {
                1.0 + self.rate
            } else {
                1.0
            }
    }

    fn payment(self) -> f64 {
        only_if(self.periods > 0.0, || {
            (self.principal + self.future * growth(self.rate, -self.periods))
                / self.payments_worth(self.periods)
        })
    }

    fn interest(self, period: f64) -> f64 {
        let owed = (self.principal - self.payment() * self.payments_worth(period - 1.0))
            * growth(self.rate, period - 1.0);
        only_if((1.0..=self.periods).contains(&period), || {
            match self.is_in_advance {
                true if period == 1.0 => 0.0,
                true => owed * self.rate / (1.0 + self.rate),
                false => owed * self.rate,
            }
        })
    }

    fn repayment(self, period: f64) -> f64 {
        self.payment() - self.interest(period)
    }
}

fn one_period(call: &mut Call, first: usize, part: fn(Loan, f64) -> f64) -> Result<f64> {
    let [rate, period, periods, principal] =
        std::array::from_fn(|place| call.number(first + place));
    let loan = Loan {
        rate,
        periods,
        principal,
        future: or_zero(call, first + 4),
        is_in_advance: or_zero(call, first + 5) != 0.0,
    };
    call.checked(part(loan, period))
}

fn several_periods(call: &mut Call, first: usize, part: fn(Loan, f64) -> f64) -> Result<f64> {
    let [rate, periods, principal] = std::array::from_fn(|place| call.number(first + place));
    let loan = Loan {
        rate,
        periods,
        principal,
        future: 0.0,
        is_in_advance: or_zero(call, first + 5) != 0.0,
    };
    let (start, end) = (
        call.integer(first + 3).unwrap_or(1),
        call.integer(first + 4).unwrap_or(periods as i64),
    );
    call.checked(only_if(
        1 <= start && start <= end && end <= 1_000_000,
        || (start..=end).map(|period| part(loan, period as f64)).sum(),
    ))
}

/// Where `balance` changes sign between `low` and `high`.
fn root(low: f64, high: f64, balance: impl Fn(f64) -> f64) -> f64 {
    let sign = balance(low).signum();
    match balance(low) {
        0.0 => low,
        _ => only_if(balance(high) * sign <= 0.0, || {
            least_where(low, high, |x| balance(x) * sign <= 0.0)
        }),
    }
}

/// The rate that zeroes `balance`, looking first among positive rates and then among negative ones.
fn rate_root(balance: impl Fn(f64) -> f64) -> f64 {
    let ranges = [
        (0.0, 0.1),
        (0.1, 1.0),
        (-0.1, 0.0),
        (1.0, 1e3),
        (-0.5, -0.1),
        (-0.999_999, -0.5),
        (1e3, 1e9),
    ];
    ranges
        .into_iter()
        .map(|(low, high)| root(low, high, &balance))
        .find(|rate| !rate.is_nan())
        .unwrap_or(f64::NAN)
}

/// The amount and the payment need no search.
fn mortgage(call: &mut Call) -> Result<f64> {
    let [amount, payment, rate, periods] = std::array::from_fn(|place| call.number(place));
    match (
        amount.is_nan(),
        payment.is_nan(),
        rate >= 0.0 && periods > 0.0,
    ) {
        (true, false, true) if payment > 0.0 => call.checked(payment * annuity(rate, periods)),
        (false, true, true) if amount > 0.0 => call.checked(amount / annuity(rate, periods)),
        _ => solve(call, |[amount, payment, rate, periods]| {
            payment * annuity(rate, periods) - amount
        }),
    }
}

fn solve(call: &mut Call, balance: fn([f64; 4]) -> f64) -> Result<f64> {
    let known: [f64; 4] = std::array::from_fn(|place| call.number(place));
    let is_valid = known.iter().filter(|number| number.is_nan()).count() == 1
        && !known.iter().any(|&number| number < 0.0);
    call.checked(only_if(is_valid, || {
        root(0.0, 1e100, |x| {
            balance(known.map(|number| if number.is_nan() { x } else { number }))
        })
    }))
}

/// The value now of the amounts from `first` on, one in each period, at a rate for each period.
fn discounted(call: &Call, first: usize, rate: f64) -> f64 {
    (first..call.args.len()).rev().fold(0.0, |later, place| {
        or_zero(call, place) + later / (1.0 + rate)
    })
}

fn present_value(call: &mut Call, unit: f64) -> Result<f64> {
    let (rate, frequency) = (call.number(0) / unit, call.number(1));
    let periodic = if frequency == 0.0 {
        rate.exp_m1()
    } else {
        growth(rate, frequency.recip()) - 1.0
    };
    let value = only_if(frequency >= 0.0, || discounted(call, 2, periodic));
    call.checked(value)
}

fn internal_rate(call: &mut Call, unit: f64) -> Result<f64> {
    let (frequency, periodic) = (call.number(0), rate_root(|rate| discounted(call, 1, rate)));
    call.checked(only_if(frequency >= 0.0, || {
        unit * if frequency == 0.0 {
            periodic.ln_1p()
        } else {
            (frequency * periodic.ln_1p()).exp_m1()
        }
    }))
}

fn convert_rate(
    call: &mut Call,
    continuous: fn(f64) -> f64,
    periodic: fn(f64, f64) -> f64,
) -> Result<f64> {
    let rate = call.number(1) / 100.0;
    let times = match call.keyword(0) {
        "CONTINUOUS" => return call.checked(100.0 * continuous(rate)),
        "DAY" => 365.0,
        "SEMIMONTH" => 24.0,
        "MONTH" => 12.0,
        "QUARTER" | "QTR" => 4.0,
        "SEMIYEAR" => 2.0,
        "YEAR" => 1.0,
        _ => return call.invalid_at(0, MISSING),
    };
    call.checked(100.0 * periodic(rate, times))
}

fn straight_line(period: f64, years: f64) -> f64 {
    only_if(years > 0.0, || (period / years).clamp(0.0, 1.0))
}

fn years_digits(period: f64, years: f64) -> f64 {
    let digits = |period: f64| {
        period.floor() * (years - (period.floor() - 1.0) / 2.0)
            + period.fract() * (years - period.floor())
    };
    only_if(years > 0.0, || {
        digits(period.clamp(0.0, years.ceil())) / digits(years.ceil())
    })
}

fn declining(period: f64, rate: f64) -> f64 {
    let period = period.max(0.0);
    only_if(rate >= 0.0, || {
        1.0 - (1.0 - rate.min(1.0)).powf(period.floor()) * (1.0 - rate.min(1.0) * period.fract())
    })
}

/// `side` is 1 for a call and -1 for a put.
fn black_scholes([strike, time, price, rate, volatility]: [f64; 5], side: f64) -> f64 {
    let spread = volatility * time.sqrt();
    let d = ((price / strike).ln() + rate * time) / spread + spread / 2.0;
    side * (price * normal_cdf(side * d)
        - strike * (-rate * time).exp() * normal_cdf(side * (d - spread)))
}

/// As in spreadsheets, money that is paid out is negative.
fn finance(call: &mut Call) -> Result<f64> {
    let [a, b, c] = std::array::from_fn(|place| call.number(place + 1));
    let (fourth, is_in_advance) = (or_zero(call, 4), or_zero(call, 5) != 0.0);
    let balance = |rate, periods, payment: f64, present: f64, future: f64| {
        let loan = Loan {
            rate,
            periods,
            principal: present,
            future,
            is_in_advance,
        };
        present + payment * loan.payments_worth(periods) + future * growth(rate, -periods)
    };
    let dated = |first: usize, rate: f64| {
        let count = (call.args.len() - first) / 2;
        let years =
            |flow: usize| (call.number(first + count + flow) - call.number(first + count)) / 365.0;
        (0..count)
            .map(|flow| call.number(first + flow) * growth(rate, -years(flow)))
            .sum::<f64>()
    };
    let negated = |part: f64| if part.is_nan() { part } else { 0.0 - part };
    let result = match call.keyword(0) {
        "PMT" => -Loan {
            rate: a,
            periods: b,
            principal: c,
            future: fourth,
            is_in_advance,
        }
        .payment(),
        "IPMT" => return one_period(call, 1, Loan::interest).map(negated),
        "PPMT" => return one_period(call, 1, Loan::repayment).map(negated),
        "CUMIPMT" => return several_periods(call, 1, Loan::interest).map(negated),
        "CUMPRINC" => return several_periods(call, 1, Loan::repayment).map(negated),
        "PV" => -balance(a, b, c, 0.0, fourth),
        "FV" => -balance(a, b, c, fourth, 0.0) * growth(a, b),
        "NPER" => root(0.0, 1e6, |periods| balance(a, periods, b, c, fourth)),
        "RATE" => rate_root(|rate| balance(rate, a, b, c, fourth)),
        "NPV" => discounted(call, 2, a) / (1.0 + a),
        "IRR" => rate_root(|rate| discounted(call, 1, rate)),
        "XNPV" => dated(2, a),
        "XIRR" => rate_root(|rate| dated(1, rate)),
        "EFFECT" => effective(a, b.trunc()),
        "NOMINAL" => nominal(a, b.trunc()),
        "SLN" => (a - b) / c,
        "SYD" => (a - b) * (c - fourth + 1.0) * 2.0 / (c * (c + 1.0)),
        other => {
            return Err(Error::unsupported(format_args!(
                "{other} in the FINANCE function"
            )));
        }
    };
    call.checked(result)
}

#[cfg(test)]
mod tests {
    #[test]
    fn documented_values() {
        crate::functions::testing::check(
            "pmt(0.006666666666666667, 10, 10000) => ~1037.03
             pmt(0.006666666666666667, 10, 10000, 0, 1) => ~1030.16
             ipmt(0.008333333333333333, 1, 36, 8000) => ~66.67
             ppmt(0.008333333333333333, 1, 24, 2000) => ~75.62
             cumipmt(0.0075, 360, 125000, 13, 24, 0) => ~11135.23
             cumprinc(0.0075, 360, 125000, 13, 24, 0) => ~934.107
             mort(50000, ., 0.008333333333333333, 360) => ~438.79
             mort(50000, 438.7858, 0.008333333333333333, .) => ~360.00
             mort(50000, 438.7858, ., 360) => ~0.0083333
             mort(1, 1, 1, 1) => . invalid
             compound(2000, ., 0.0075, 30) => ~2502.54
             saving(., 100, 0.0033333333333333335, 60) => ~6652.00
             netpv(0.1, 0.5, -500, 200, 300, 400) => ~95.98
             npv(10, 1, -100, 110) => ~0.000000000
             intrr(1, -400, 100, 200, 300) => ~0.19438
             irr(1, -100, 50) => ~-50.0000000
             effrate('month', 10) => ~10.4713
             nomrate('continuous', 10) => ~9.5310
             depsl(0.75, 1000, 10) => 75
             daccsyd(1.75, 1000, 5) => ~533.33
             depsyd(0.75, 1000, 5) => ~250.000
             daccdb(10, 1000, 15, 2) => ~760.93
             depdb(10, 1000, 15, 2) => ~36.78
             blkshclprc(50, 0.25, 48, 0.05, 0.25) => ~1.79894
             finance('pmt', 0.006666666666666667, 10, 10000) => ~-1037.03
             finance('fv', 0.005, 10, -200, -500, 1) => ~2581.40
             finance('rate', 48, -200, 8000) => ~0.0077015
             finance('nper', 0.01, -100, 1000) => ~10.5886
             finance('npv', 0.1, -10000, 3000, 4200, 6800) => ~1188.44
             finance('xirr', -10000, 2750, 4250, 3250, 2750, 2008-01-01, 2008-03-01, 2008-10-30, 2009-02-15, 2009-04-01) => ~0.373363",
        );
    }
}
