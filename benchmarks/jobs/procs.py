"""The procedures that read a large table."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from harness import Context, DuckDB, Job, Peer, Polars, SasProgram, sweep
from harness.contenders import Answer

NUMBERS = [f"x{number}" for number in range(1, 9)]
price, numbers = pl.col("price"), pl.col(NUMBERS)


def proc(
    name: str,
    step: str,
    table: str,
    query: Callable[[pl.LazyFrame], pl.LazyFrame],
    sql: str = "",
    rows: int = 1_000_000,
) -> Job:
    """`{}` in the step stands for DATA=. A query in SQL makes DuckDB a peer, and the order free."""
    program = SasProgram(f"proc {step.format(f'data={table}')}; run;", [table])
    peers = {"duckdb": DuckDB(sql, [table])} if sql else {}
    polars = Polars(query, [table])
    return sweep(name, program, rows=rows, ordered=not sql, tolerance=1e-9, polars=polars, **peers)


def correlation(name: str, output: str, table: str, count: int) -> Job:
    names = [f"x{number}" for number in range(1, count + 1)]

    def with_numpy(context: Context) -> Callable[[], Answer]:
        frame = context.frame(table).select(names)

        def work() -> Answer:
            values = frame.select(pl.all().rank()) if output == "outs" else frame
            return pl.DataFrame(np.corrcoef(values.to_numpy(), rowvar=False), names)

        return work

    program = SasProgram(
        f"proc corr data={table} noprint {output}=result; var x1-x{count}; run;",
        [table],
        after="data result; set result; where _type_ = 'CORR'; keep x:; run;",
    )
    return sweep(name, program, numpy=Peer(with_numpy))


def listing(context: Context) -> Path:
    return context.scratch / "listing.txt"


def printed(context: Context) -> pl.DataFrame:
    rows = (line.split() for line in listing(context).read_text().splitlines())
    numeric = [row for row in rows if row and row[0].isdigit()]
    return pl.DataFrame(numeric, ["id", "site", "x1"], orient="row").cast(pl.Float64)


def print_with_pandas(context: Context) -> Callable[[], Answer]:
    frame = context.frame("measures").select(pl.col("id", "site").cast(int), "x1").to_pandas()

    def work() -> Answer:
        frame.to_string(listing(context), index=False, float_format="%.4f")
        return lambda: printed(context)

    return work


def differences(events: pl.LazyFrame) -> pl.LazyFrame:
    twin = events.with_columns(price + (pl.row_index() % 1000 == 999))
    both = pl.concat([events, twin.select(pl.all().name.suffix("_"))], how="horizontal")
    differs = (pl.col(name).ne_missing(pl.col(f"{name}_")) for name in events.collect_schema())
    rows = both.with_row_index("_obs_", 1).filter(pl.any_horizontal(differs))
    return rows.select("_obs_", price=pl.col("price_") - price)


BY_KIND = "select brand, event_type, sum(price) as price_sum from events group by all"


def by_kind(events: pl.LazyFrame) -> pl.LazyFrame:
    return events.group_by("brand", "event_type").agg(price_sum=price.sum())


JOBS = [
    proc(
        "rank",
        "rank {} out=result; var price; ranks place",
        "events",
        lambda events: events.with_columns(place=price.rank()),
    ),
    proc(
        "rank-by",
        "rank {} out=result ties=low; by user_id; var price; ranks place",
        "events_by_user",
        lambda events: events.with_columns(place=price.rank("min").over("user_id")),
    ),
    proc(
        "stdize",
        "stdize {} out=result; var x1-x8",
        "measures",
        lambda measures: measures.with_columns((numbers - numbers.mean()) / numbers.std()),
    ),
    proc(
        "stdize-median",
        "stdize {} out=result method=median; var x1-x8",
        "measures",
        lambda measures: measures.with_columns(numbers - numbers.median()),
    ),
    proc(
        "standard-by",
        "standard {} out=result mean=0; by user_id; var price",
        "events_by_user",
        lambda events: events.with_columns(price - price.mean().over("user_id")),
    ),
    correlation("corr", "outp", "measures", 8),
    correlation("corr-spearman", "outs", "measures", 4),
    correlation("corr-300-columns", "outp", "sensors", 300),
    proc(
        "univariate",
        "univariate {} noprint; var x1; output out=result std=std skewness=skew median=median",
        "measures",
        lambda measures: measures.select(
            std=pl.std("x1"), skew=pl.col("x1").skew(bias=False), median=pl.median("x1")
        ),
    ),
    proc(
        "univariate-by",
        "univariate {} noprint; by user_id; var price; output out=result mean=mean median=median",
        "events_by_user",
        lambda events: (
            events.set_sorted("user_id")
            .group_by("user_id", maintain_order=True)
            .agg(mean=price.mean(), median=price.median())
        ),
    ),
    proc(
        "means-by",
        "means {} noprint; by user_id; var price; output out=result(drop=_:) sum=total",
        "events_by_user",
        lambda events: events.set_sorted("user_id").group_by("user_id").agg(total=price.sum()),
        "select user_id, sum(price) as total from events_by_user group by all",
    ),
    proc(
        "means-maxid",
        "summary {} nway; class skewed; var x1; output out=result(drop=_:) maxid(x1(id))=top",
        "measures",
        lambda measures: measures.group_by("skewed").agg(top=pl.col("id").max_by("x1")),
        "select skewed, arg_max(id, x1) as top from measures group by all",
    ),
    proc(
        "freq-many-levels",
        "freq {} noprint; tables user_session / out=result(drop=percent)",
        "events",
        lambda events: events.group_by("user_session").len("count").sort("user_session"),
        "select user_session, count(*) as count from events group by all order by 1",
    ),
    proc(
        "freq-many-cells",
        "freq {} noprint; tables user_id*product_id / out=result(drop=percent)",
        "events",
        lambda events: events.group_by("user_id", "product_id").len("count").sort(pl.nth(0, 1)),
        "select user_id, product_id, count(*) as count from events group by all order by 1, 2",
    ),
    proc(
        "tabulate",
        "tabulate {} missing out=result(drop=_:); class brand event_type; var price;"
        "table brand, event_type*price*sum",
        "events",
        by_kind,
        BY_KIND,
    ),
    proc(
        "report",
        "report {} missing out=result(drop=_:); column brand event_type price=price_sum;"
        "define brand / group; define event_type / group; define price_sum / sum",
        "events",
        by_kind,
        BY_KIND,
    ),
    proc(
        "sort-nodupkey",
        "sort {} out=result nodupkey; by user_id product_id",
        "events",
        lambda events: events.unique(["user_id", "product_id"], keep="first").sort(
            "user_id", "product_id"
        ),
    ),
    sweep(
        "compare",
        SasProgram(
            "proc compare base=events compare=twin noprint out=result outnoequal; run;",
            setup="data twin; set events; price = price + (mod(_n_, 1000) = 0); run;",
            after="data result; set result(keep=_obs_ price); run;",
        ),
        polars=Polars(differences),
    ),
    sweep(
        "append",
        SasProgram(
            "proc append base=result data=events; run;", reset="data result; set events; run;"
        ),
        polars=Polars(lambda events: pl.concat([events, events])),
    ),
    sweep(
        "print",
        SasProgram(
            lambda context: (
                f'proc printto print="{listing(context)}" new; run;'
                "proc print data=measures noobs; var id site x1; format x1 6.4; run;"
                "proc printto; run;"
            ),
            ["measures"],
            answer=printed,
        ),
        rows=100_000,
        pandas=Peer(print_with_pandas),
    ),
]
