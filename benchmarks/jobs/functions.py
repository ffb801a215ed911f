"""One assignment from each family of functions, formats and informats."""

import polars as pl

from harness import data
from harness.contenders import DuckDB, Polars, SasProgram
from harness.job import Contender, Job
from jobs._loops import Loop

TABLES = ("mixed",)
ROWS = 1_000_000
GOAL = 0.8


def mixed(rows: int) -> pl.DataFrame:
    """From the events. `price`, `code`, `brand` and `day` often repeat, and the other columns seldom do."""
    row = pl.int_range(pl.len())
    scrambled = row * 7919 % 1_000_003
    return (
        data.events(rows)
        .select(
            "price",
            code=pl.col("category_code").fill_null("none"),
            brand=pl.col("brand").fill_null("none"),
            session=pl.col("user_session").shuffle(1),
            ratio=scrambled / 997 + 0.5,
            day=(scrambled % 9000 + 12_000).cast(pl.Int32).cast(pl.Date),
            stamp=((row * 7919 + 1_500_000_000) % 2_000_000_000 * 10**6).cast(pl.Datetime("us")),
            digits=(scrambled / 100).cast(pl.String),
        )
        .with_columns(moment=pl.col("stamp").dt.to_string("%Y-%m-%dT%H:%M:%S"))
    )


data.TABLES["mixed"] = mixed

ratio, price, day, stamp = (pl.col(name) for name in ("ratio", "price", "day", "stamp"))
code, brand, session = (pl.col(name) for name in ("code", "brand", "session"))

FAMILIES: list[tuple[str, str, pl.Expr | None, str]] = [
    ("mathematics", "sqrt(ratio) + log(ratio)", ratio.sqrt() + ratio.log(), "sqrt(ratio) + ln(ratio)"),
    ("rounding", "round(ratio, 0.01) + floor(ratio)", ratio.round(2) + ratio.floor(), "round(ratio, 2) + floor(ratio)"),
    ("remainders", "abs(mod(ratio, 7) - 3)", (ratio % 7 - 3).abs(), "abs(ratio % 7 - 3)"),
    ("statistics", "mean(ratio, price, 1)", pl.mean_horizontal(ratio, price, 1), "(ratio + price + 1) / 3"),
    ("choices", "ifn(ratio > price, ratio, price)", pl.when(ratio > price).then(ratio).otherwise(price), "if(ratio > price, ratio, price)"),
    ("date parts", "100 * year(day) + month(day)", 100 * day.dt.year() + day.dt.month(), "100 * year(day) + month(day)"),
    ("intervals", "intnx('month', day, 1, 'end')", day.dt.offset_by("1mo").dt.month_end(), "last_day(day + interval 1 month)"),
    ("datetime parts", "datepart(stamp) + hour(stamp)", stamp.dt.date().cast(pl.Int32) + 3653 + stamp.dt.hour(), "stamp::date - date '1960-01-01' + hour(stamp)"),
    ("searching", "index(session, 'ab')", (session.str.find("ab", literal=True) + 1).fill_null(0), "instr(session, 'ab')"),
    ("words", "scan(session, 2, '-')", session.str.split_exact("-", 2).struct.field("field_1"), "split_part(session, '-', 2)"),
    ("case", "upcase(session)", session.str.to_uppercase(), "upper(session)"),
    ("removal", "compress(session, '-')", session.str.replace_all("-", "", literal=True), "replace(session, '-', '')"),
    ("replacement", "tranwrd(code, '.', '::')", code.str.replace_all(".", "::", literal=True), "replace(code, '.', '::')"),
    ("joining", "catx('/', brand, session)", pl.concat_str(brand, session, separator="/"), "brand || '/' || session"),
    ("patterns", r"prxmatch('/\d{4}-[a-f]/', session) > 0", session.str.contains(r"\d{4}-[a-f]"), r"regexp_matches(session, '\d{4}-[a-f]')"),
    ("number formats", "strip(put(intz(ratio * 997), 12.))", (ratio * 997).cast(pl.Int64).cast(pl.String), "trunc(ratio * 997)::bigint::varchar"),
    ("date formats", "put(day, yymmdd10.)", day.dt.to_string("%Y-%m-%d"), "strftime(day, '%Y-%m-%d')"),
    ("datetime formats", "put(stamp, e8601dt19.)", stamp.dt.to_string("%Y-%m-%dT%H:%M:%S"), "strftime(stamp, '%Y-%m-%dT%H:%M:%S')"),
    ("number informats", "input(digits, best12.)", pl.col("digits").cast(pl.Float64), "digits::double"),
    ("powers", "exp(-ratio / 500) + ratio ** 2", (-ratio / 500).exp() + ratio**2, "exp(-ratio / 500) + ratio * ratio"),
    ("trigonometry", "sin(ratio) + atan(ratio)", ratio.sin() + ratio.arctan(), "sin(ratio) + atan(ratio)"),
    ("finance", "mort(price, ., ratio / 1e4, 360)", price * ratio / 1e4 / (1 - (1 + ratio / 1e4) ** -360.0), "price * ratio / 1e4 / (1 - (1 + ratio / 1e4) ** -360)"),
    ("counting intervals", "intck('month', day, datepart(stamp))", 12 * (stamp.dt.year() - day.dt.year()) + stamp.dt.month() - day.dt.month(), "date_diff('month', day, stamp::date)"),
    ("making dates", "mdy(month(day), 1, year(stamp / 86400))", pl.date(stamp.dt.year(), day.dt.month(), 1), "make_date(year(stamp), month(day), 1)"),
    ("lengths", "length(session) + klength(code)", session.str.len_bytes() + code.str.len_chars(), "strlen(session) + length(code)"),
    ("substrings", "substr(session, 10, 14)", session.str.slice(9, 14), "session[10:23]"),
    ("classes", "compress(session, , 'kd')", session.str.replace_all(r"\D", ""), r"regexp_replace(session, '\D', '', 'g')"),
    ("translation", "translate(session, '_X', '-a')", session.str.replace_many(["-", "a"], ["_", "X"]), "translate(session, '-a', '_X')"),
    ("substitution", r"prxchange('s/\d+/#/', -1, session)", session.str.replace_all(r"\d+", "#"), r"regexp_replace(session, '\d+', '#', 'g')"),
    ("digests", "put(md5(trim(session)), $hex32.)", None, "upper(md5(session))"),
    ("distances", "complev(trim(digits), trim(brand))", None, "levenshtein(digits, brand)"),
    ("decimal formats", "strip(put(ratio, 12.2))", None, "format('{:.2f}', ratio)"),
    ("money formats", "strip(put(ratio * 997, dollar16.2))", None, "format('${:,.2f}', ratio * 997)"),
    ("time formats", "put(stamp, tod8.)", stamp.dt.to_string("%H:%M:%S"), "strftime(stamp, '%H:%M:%S')"),
    ("automatic conversions", "cats(brand, intz(ratio * 997))", brand + (ratio * 997).cast(pl.Int64).cast(pl.String), "brand || trunc(ratio * 997)::bigint"),
    ("date informats", "input(moment, yymmdd10.)", pl.col("moment").str.head(10).str.to_date("%Y-%m-%d"), "moment[:10]::date"),
    ("datetime informats", "input(moment, e8601dt19.)", pl.col("moment").str.to_datetime("%Y-%m-%dT%H:%M:%S"), "moment::timestamp"),
]  # fmt: skip


def assignment(sas: str) -> SasProgram:
    return SasProgram(f"data result(keep=value); set mixed; value = {sas}; run;", TABLES)


def family(name: str, sas: str, polars: pl.Expr | None, duckdb: str) -> Job:
    peers: dict[str, Contender] = {"duckdb": DuckDB(f"select {duckdb} as value from mixed", TABLES)}
    if polars is not None:
        peers["polars"] = Polars(lambda mixed: mixed.select(value=polars), TABLES)
    return Job(name, assignment(sas), peers, rows=ROWS, goal=GOAL, tolerance=1e-9)


WITHOUT_PEERS = {
    "random numbers": "ratio * ranuni(7)",
    "distributions": "probnorm(ratio / 250 - 2)",
}

JOBS = [family(*entry) for entry in FAMILIES] + [
    Job(name, assignment(sas), {"loop": Loop(TABLES)}, rows=ROWS, goal=GOAL, tolerance=1e-9)
    for name, sas in WITHOUT_PEERS.items()
]
