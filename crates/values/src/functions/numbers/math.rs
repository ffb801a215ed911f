//! Elementary and special functions, counting, and bits.

use std::f64::consts;

use super::only_if;
use crate::functions::kernel::formula;
use crate::functions::prelude::*;
use crate::missing;

declare! {
    /// The absolute value.
    ABS(Number) => number(|call| call.apply(|[x]| x.abs()));
    /// -1, 0 or 1.
    SIGN(Number) => formula!(|[x]| f64::from(x > 0.0) - f64::from(x < 0.0));
    /// The square root.
    SQRT(Number) => number(|call| call.apply(|[x]| x.sqrt()));
    /// The exponential.
    EXP(Number) => formula!(|[x]| x.exp());
    /// The natural logarithm.
    LOG(Number) => formula!(|[x]| x.ln());
    /// The logarithm to base 10.
    LOG10(Number) => formula!(|[x]| x.log10());
    /// The logarithm to base 2.
    LOG2(Number) => formula!(|[x]| x.log2());
    /// The logarithm of 1 plus the number.
    LOG1PX(Number) => formula!(|[x]| x.ln_1p());
    /// The logistic transformation.
    LOGISTIC(Number) => formula!(|[x]| 1.0 / (1.0 + (-x).exp()));
    /// The sine.
    SIN(Number) => formula!(|[x]| x.sin());
    /// The cosine.
    COS(Number) => formula!(|[x]| x.cos());
    /// The tangent.
    TAN(Number) => formula!(|[x]| x.tan());
    /// The cotangent.
    COT(Number) => formula!(|[x]| x.tan().recip());
    /// The secant.
    SEC(Number) => formula!(|[x]| x.cos().recip());
    /// The cosecant.
    CSC(Number) => formula!(|[x]| x.sin().recip());
    /// The arc sine.
    ARSIN(Number) => formula!(|[x]| x.asin());
    /// The arc cosine.
    ARCOS(Number) => formula!(|[x]| x.acos());
    /// The arc tangent.
    ATAN(Number) => formula!(|[x]| x.atan());
    /// The angle of the point with these ordinate and abscissa.
    ATAN2(Number, Number) => formula!(|[y, x]| y.atan2(x));
    /// The hyperbolic sine.
    SINH(Number) => formula!(|[x]| x.sinh());
    /// The hyperbolic cosine.
    COSH(Number) => formula!(|[x]| x.cosh());
    /// The hyperbolic tangent.
    TANH(Number) => formula!(|[x]| x.tanh());
    /// The inverse hyperbolic sine.
    ARSINH(Number) => number(|call| call.apply(|[x]| libm::asinh(x)));
    /// The inverse hyperbolic cosine.
    ARCOSH(Number) => number(|call| call.apply(|[x]| only_if(x >= 1.0, || libm::acosh(x))));
    /// The inverse hyperbolic tangent.
    ARTANH(Number) => number(|call| call.apply(|[x]| libm::atanh(x)));
    /// The error function.
    ERF(Number) => formula!(|[x]| libm::erf(x));
    /// The complementary error function.
    ERFC(Number) => formula!(|[x]| libm::erfc(x));
    /// The gamma function.
    GAMMA(Number) => number(|call| call.apply(|[x]| if is_count(x - 1.0) { falling(x - 1.0, x - 1.0) } else { libm::tgamma(x) }));
    /// The logarithm of the gamma function.
    LGAMMA(Number) => number(|call| call.apply(|[x]| only_if(x > 0.0, || libm::lgamma(x))));
    /// The first derivative of LGAMMA.
    DIGAMMA(Number) => number(|call| call.apply(|[x]| only_if(!is_count(-x), || statrs::function::gamma::digamma(x))));
    /// The second derivative of LGAMMA.
    TRIGAMMA(Number) => number(|call| call.apply(|[x]| only_if(x > 0.0, || trigamma(x))));
    /// The beta function.
    BETA(Number, Number) => number(|call| call.apply(|[a, b]| log_beta(a, b).exp()));
    /// The logarithm of the beta function.
    LOGBETA(Number, Number) => number(|call| call.apply(|[a, b]| log_beta(a, b)));
    /// The factorial.
    FACT(Number) => number(|call| call.apply(|[n]| falling(n, n)));
    /// The logarithm of the factorial.
    LFACT(Number) => number(|call| call.apply(|[n]| only_if(is_count(n), || libm::lgamma(n + 1.0))));
    /// The number of ways to choose r of n things, or groups of several sizes.
    COMB(Number, Number ..) => number(comb);
    /// The logarithm of COMB.
    LCOMB(Number, Number) => number(|call| call.apply(|[n, r]| only_if(is_count(r) && is_count(n - r), || log_choose(n, r))));
    /// The number of ways to order r of n things.
    PERM(Number; Number) => number(|call| if call.is_given(1) { call.apply(|[n, r]| falling(n, r)) } else { call.apply(|[n]| falling(n, n)) });
    /// The logarithm of PERM.
    LPERM(Number, Number) => number(|call| call.apply(|[n, r]| only_if(is_count(r) && is_count(n - r), || libm::lgamma(n + 1.0) - libm::lgamma(n - r + 1.0))));
    /// The greatest common divisor.
    GCD(Number, Number ..) => number(|call| fold_integers(call, gcd));
    /// The least common multiple.
    LCM(Number, Number ..) => number(|call| fold_integers(call, |a, b| a / gcd(a, b) * b));
    /// The quotient, with .I, .M and ._ for infinite and undefined results.
    DIVIDE(Number, Number) => number(|call| Ok(divide(call.number(0), call.number(1))));
    /// A mathematical or machine constant.
    CONSTANT(Text; Number) => number(constant);
    /// The bitwise AND.
    BAND(Number, Number) => number(|call| bitwise(call, |a, b| Some(a & b)));
    /// The bitwise OR.
    BOR(Number, Number) => number(|call| bitwise(call, |a, b| Some(a | b)));
    /// The bitwise exclusive OR.
    BXOR(Number, Number) => number(|call| bitwise(call, |a, b| Some(a ^ b)));
    /// The bitwise NOT.
    BNOT(Number) => number(|call| call.apply(|[x]| bits(x).map_or(f64::NAN, |bits| (!bits).into())));
    /// The bits shifted left.
    BLSHIFT(Number, Number) => number(|call| bitwise(call, u32::checked_shl));
    /// The bits shifted right.
    BRSHIFT(Number, Number) => number(|call| bitwise(call, u32::checked_shr));
    /// The distance between two latitudes and longitudes, in kilometres or, with M, miles.
    GEODIST(Number, Number, Number, Number; Text) => number(|call| {
        let options = call.keyword(4);
        let unit = if options.contains('M') { 1.609_344 } else { 1.0 };
        call.apply(|angles: [f64; 4]| geodesic(if options.contains('R') { angles } else { angles.map(f64::to_radians) }) / unit)
    });
    /// Applies the logistic transformation to variables.
    LOGISTIC(NumberOut ..) => routine(|call| transform(call, |x| 1.0 / (1.0 + (-x).exp())));
    /// Applies the hyperbolic tangent to variables.
    TANH(NumberOut ..) => routine(|call| transform(call, f64::tanh));
    /// Applies the softmax transformation to variables.
    SOFTMAX(NumberOut ..) => routine(|call| {
        let greatest = call.numbers_from(0).fold(f64::NAN, f64::max);
        let total: f64 = call.numbers_from(0).map(|x| (x - greatest).exp()).sum();
        transform(call, |x| (x - greatest).exp() / total)
    });
}

pub(super) fn is_count(number: f64) -> bool {
    number >= 0.0 && number.fract() == 0.0
}

pub(super) fn log_beta(a: f64, b: f64) -> f64 {
    only_if(a > 0.0 && b > 0.0, || {
        libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b)
    })
}

pub(super) fn log_choose(n: f64, r: f64) -> f64 {
    libm::lgamma(n + 1.0) - libm::lgamma(r + 1.0) - libm::lgamma(n - r + 1.0)
}

/// n (n - 1) ... with r factors. More than 170 overflow.
fn falling(n: f64, r: f64) -> f64 {
    only_if(is_count(r) && is_count(n) && r <= n.min(170.0), || {
        (1..=r as u32)
            .map(|factor| n - r + f64::from(factor))
            .product()
    })
}

fn comb(call: &mut Call) -> Result<f64> {
    if call.numbers_from(0).any(f64::is_nan) {
        return call.missing();
    }
    let choose = |n: f64, r: f64| {
        let fewer = r.min(n - r);
        let step = |ways: f64, step: u32| {
            (ways / gcd(ways, step.into()))
                * ((n - fewer + f64::from(step)) / (f64::from(step) / gcd(ways, step.into())))
        };
        only_if(is_count(r) && is_count(n - r) && fewer < 1030.0, || {
            (1..=fewer as u32).fold(1.0, step)
        })
    };
    let (ways, _) = call
        .numbers_from(1)
        .fold((1.0, call.number(0)), |(ways, left), size| {
            (ways * choose(left, size), left - size)
        });
    call.checked(ways)
}

fn gcd(mut a: f64, mut b: f64) -> f64 {
    while b.abs() > 0.0 {
        (a, b) = (b, a % b);
    }
    a.abs()
}

fn fold_integers(call: &mut Call, combine: fn(f64, f64) -> f64) -> Result<f64> {
    if call.numbers_from(0).any(f64::is_nan) {
        return call.missing();
    }
    let are_integers = call.numbers_from(0).all(|number| is_count(number.abs()));
    let result = only_if(are_integers, || {
        call.numbers_from(1).fold(call.number(0), combine).abs()
    });
    call.checked(result)
}

/// The recurrence moves the argument to where the asymptotic series is exact.
fn trigamma(mut x: f64) -> f64 {
    let mut sum = 0.0;
    while x < 20.0 {
        sum += 1.0 / (x * x);
        x += 1.0;
    }
    let square = 1.0 / (x * x);
    let series = [5.0 / 66.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 1.0 / 6.0]
        .iter()
        .fold(0.0, |series, term| (series + term) * square);
    sum + (1.0 + series) / x + square / 2.0
}

fn divide(dividend: f64, divisor: f64) -> f64 {
    let special = |letter| missing::from_letter(letter).unwrap_or(MISSING);
    let extended = |number| match missing::letter(number) {
        Some(b'I') => f64::INFINITY,
        Some(b'M') => f64::NEG_INFINITY,
        _ => number + 0.0,
    };
    let quotient = extended(dividend) / extended(divisor);
    match quotient {
        _ if [dividend, divisor]
            .iter()
            .any(|&number| missing::letter(number) == Some(b'_')) =>
        {
            special(b'_')
        }
        _ if extended(dividend).is_nan() => dividend,
        f64::INFINITY => special(b'I'),
        f64::NEG_INFINITY => special(b'M'),
        _ => missing::or_missing(quotient + 0.0),
    }
}

fn constant(call: &mut Call) -> Result<f64> {
    let log = |number: f64| {
        call.optional_number(1)
            .map_or(number.ln(), |base| only_if(base > 1.0, || number.log(base)))
    };
    let value = match call.keyword(0) {
        "E" => consts::E,
        "EULER" => consts::EULER_GAMMA,
        "GOLDEN" => consts::GOLDEN_RATIO,
        "PI" => consts::PI,
        "EXACTINT" => {
            let bytes = call.optional_number(1).unwrap_or(8.0);
            only_if((2.0..=8.0).contains(&bytes), || {
                (8.0 * bytes.trunc() - 11.0).exp2()
            })
        }
        "BIG" => f64::MAX,
        "BIGRECIP" => f64::MIN_POSITIVE.recip(),
        "SMALL" | "SMALLRECIP" => f64::MIN_POSITIVE,
        "MACEPS" => f64::EPSILON,
        "SQRTBIG" => f64::MAX.sqrt(),
        "SQRTSMALL" => f64::MIN_POSITIVE.sqrt(),
        "SQRTMACEPS" => f64::EPSILON.sqrt(),
        "LOGBIG" => log(f64::MAX),
        "LOGSMALL" => log(f64::MIN_POSITIVE),
        "LOGMACEPS" => log(f64::EPSILON),
        _ => f64::NAN,
    };
    call.checked(value)
}

fn bits(number: f64) -> Option<u32> {
    (f64::from(i32::MIN)..=f64::from(u32::MAX))
        .contains(&number)
        .then_some(number as i64 as u32)
}

fn bitwise(call: &mut Call, combine: fn(u32, u32) -> Option<u32>) -> Result<f64> {
    call.apply(|[a, b]| {
        bits(a)
            .zip(bits(b))
            .and_then(|(a, b)| combine(a, b))
            .map_or(f64::NAN, f64::from)
    })
}

fn transform(call: &mut Call, change: impl Fn(f64) -> f64) -> Result<()> {
    (0..call.args.len())
        .for_each(|place| call.set_number(place, missing::or_missing(change(call.number(place)))));
    Ok(())
}

/// Vincenty's inverse formula on the WGS 84 ellipsoid, in kilometres.
fn geodesic([latitude, longitude, other_latitude, other_longitude]: [f64; 4]) -> f64 {
    const RADIUS: f64 = 6378.137;
    const FLATTENING: f64 = 1.0 / 298.257_223_563;
    if latitude.abs().max(other_latitude.abs()) > consts::FRAC_PI_2 {
        return f64::NAN;
    }
    let [(sin1, cos1), (sin2, cos2)] =
        [latitude, other_latitude].map(|angle| ((1.0 - FLATTENING) * angle.tan()).atan().sin_cos());
    let mut lambda = other_longitude - longitude;
    for _ in 0..1000 {
        let sine = (cos2 * lambda.sin()).hypot(cos1 * sin2 - sin1 * cos2 * lambda.cos());
        let cosine = sin1 * sin2 + cos1 * cos2 * lambda.cos();
        if sine == 0.0 {
            return 0.0;
        }
        let (arc, azimuth_sine) = (sine.atan2(cosine), cos1 * cos2 * lambda.sin() / sine);
        let azimuth = 1.0 - azimuth_sine * azimuth_sine;
        let middle = if azimuth > 0.0 {
            cosine - 2.0 * sin1 * sin2 / azimuth
        } else {
            0.0
        };
        let c = FLATTENING / 16.0 * azimuth * (4.0 + FLATTENING * (4.0 - 3.0 * azimuth));
        let turn = arc + c * sine * (middle + c * cosine * (2.0 * middle * middle - 1.0));
        let next = other_longitude - longitude + (1.0 - c) * FLATTENING * azimuth_sine * turn;
        if (next - std::mem::replace(&mut lambda, next)).abs() < 1e-13 {
            let u = azimuth * ((1.0 - FLATTENING).powi(-2) - 1.0);
            let a = 1.0 + u / 16384.0 * (4096.0 + u * (-768.0 + u * (320.0 - 175.0 * u)));
            let b = u / 1024.0 * (256.0 + u * (-128.0 + u * (74.0 - 47.0 * u)));
            let inner = cosine * (2.0 * middle * middle - 1.0)
                - b / 6.0 * middle * (4.0 * sine * sine - 3.0) * (4.0 * middle * middle - 3.0);
            return RADIUS * (1.0 - FLATTENING) * a * (arc - b * sine * (middle + b / 4.0 * inner));
        }
    }
    f64::NAN
}

#[cfg(test)]
mod tests {
    #[test]
    fn documented_values() {
        crate::functions::testing::check(
            "abs(.a) => .
             sign(-5) => -1
             sqrt(-1) => . invalid
             log(0) => . invalid
             exp(1000) => . invalid
             log10(1000) => 3
             arcosh(5) => ~2.2924316696
             atan2(-1, 0.5) => ~-1.107148718
             erf(1) => ~0.8427007929
             gamma(6) => 120
             gamma(0) => . invalid
             lgamma(1.5) => ~-0.120782238
             digamma(1) => ~-0.577215665
             trigamma(3) => ~0.3949340668
             beta(5, 3) => ~0.0095238095
             fact(0) => 1
             fact(20) => 2432902008176640000
             fact(1.5) => . invalid
             comb(5, 2) => 10
             comb(52, 26) => 495918532948104
             comb(10, 2, 3) => 2520
             comb(2, 3) => . invalid
             lcomb(5000, 500) => ~1621.4411361
             perm(5, 2) => 20
             gcd(10, 15, -35) => 5
             lcm(10, 15) => 30
             divide(1, 0) => .i
             divide(-1, 0) => .m
             divide(0, 0) => .
             divide(2, .i) => 0
             divide(.i, -1) => .m
             divide(1, 4) => 0.25
             constant('pi') => ~3.14159265358979
             constant('exactint', 3) => 8192
             band(15, 5) => 5
             bnot(0) => 4294967295
             blshift(7, 2) => 28
             geodist(30.68, -88.25, 35.43, -82.55) => ~748.6529147
             geodist(30.68, -88.25, 35.43, -82.55, 'M') => ~465.19135
             call softmax(0.5, -0.5, 1) => ~0.3314989604, ~0.1219516523, ~0.5465493873",
        );
    }
}
