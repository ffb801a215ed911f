"""PROC SQL on the shop events."""

import re
from collections.abc import Callable

import polars as pl

from harness import DuckDB, Job, Polars, SasProgram, data, sweep

JOINED = ("events", "products")
# In whole cents, since the peers' plain sums of a million prices drift past 12 digits.
JOIN_THEN_GROUP = """select p.brand, count(*) as events, round(sum(e.price) * 100) as cents
from events e join products p on e.product_id = p.product_id group by p.brand"""
GROUP = """select user_id, count(*) as events, sum(price) as spent, max(price) as dearest
from events group by user_id"""
FILTER = "select * from events where price > 500 and event_type = 'view'"
TINY = "select k, count(*) as n, sum(x) as total from tiny where x > 1 group by k order by n desc"


def created(query: str) -> str:
    return f"proc sql; create table result as {query}; quit;"


def join_then_group(events: pl.LazyFrame, products: pl.LazyFrame) -> pl.LazyFrame:
    joined = events.select("product_id", "price").join(products, on="product_id")
    cents = (pl.col("price").sum() * 100).round()
    return joined.group_by("brand").agg(events=pl.len(), cents=cents)


def group(events: pl.LazyFrame) -> pl.LazyFrame:
    price = pl.col("price")
    totals = events.group_by("user_id").agg(events=pl.len(), spent=price.sum(), dearest=price.max())
    return totals.sort("user_id")


def tables_in(query: str) -> list[str]:
    return [name for name in data.TABLES if re.search(rf"\b{name}\b", query)]


def shape(name: str, query: str, standard: str = "", rows: int = 1_000_000, by: str = "") -> Job:
    """`standard` is the query for the peers, where PROC SQL's is its own. `by` is the order that SAS gives unasked."""
    tables, standard = tables_in(query), standard or query
    standard = f"select * from ({standard}) t order by {by}" if by else standard

    def in_polars(*frames: pl.LazyFrame) -> pl.LazyFrame:
        return pl.SQLContext(dict(zip(tables, frames, strict=True))).execute(standard)

    return sweep(
        name,
        SasProgram(created(query), tables),
        rows=rows,
        ordered="order by" in query,
        tolerance=1e-9,
        polars=Polars(in_polars, tables),
        duckdb=DuckDB(standard, tables),
    )


def change(name: str, statement: str, changed: Callable[[pl.LazyFrame], pl.LazyFrame]) -> Job:
    program = SasProgram(f"proc sql; {statement}; quit;", reset="data result; set events; run;")
    return sweep(name, program, polars=Polars(changed))


SALES = "select user_id, product_id from events where event_type ="
SHAPES = [
    shape("distinct", "select distinct user_id, product_id from events", by="user_id, product_id"),
    shape("distinct-rows", "select distinct * from events", by=", ".join(data.events(1).columns)),
    shape("order-by", "select * from measures order by site, x1 desc"),
    shape(
        "count-distinct",
        "select event_type, count(distinct user_id) as users from events group by event_type",
    ),
    shape(
        "group-by-text",
        "select user_session, count(*) as n, sum(price) as spent from events group by user_session",
        by="user_session",
    ),
    shape("small-group", GROUP, rows=1000),
    shape(
        "remerge",
        "select user_id, price, price / sum(price) as part from events group by user_id",
        "select user_id, price, price / sum(price) over (partition by user_id) as part from events",
        by="user_id",
    ),
    shape(
        "in-subquery",
        "select * from events where user_id in "
        "(select user_id from events where event_type = 'purchase')",
    ),
    shape(
        "correlated-subquery",
        "select * from measures a where x1 > (select avg(x1) from measures b where b.site = a.site)",
    ),
    shape(
        "not-exists",
        "select * from products p where not exists "
        "(select * from events e where e.product_id = p.product_id)",
    ),
    shape(
        "left-join",
        "select e.*, list_price from events e left join products p on e.product_id = p.product_id",
        by="product_id",
    ),
    shape(
        "full-join",
        "select a.id, b.shuffled from measures a full join measures b on a.skewed = b.shuffled",
        by="shuffled",
    ),
    shape(
        "many-to-many-join",
        "select a.price, b.price as other from events a join events b "
        "on a.user_session = b.user_session",
        rows=500_000,
    ),
    shape(
        "range-join",
        "select a.id, b.id as band from measures a join (select * from measures where id < 100) b "
        "on a.x1 >= b.x1 and a.x1 < b.x1 + 0.01",
    ),
    shape("union", f"{SALES} 'view' union {SALES} 'cart'", by="user_id, product_id"),
    shape("except", f"{SALES} 'view' except {SALES} 'cart'", by="user_id, product_id"),
    change(
        "update",
        "update result set price = price * 2 where event_type = 'cart'",
        lambda events: events.with_columns(
            pl.when(event_type="cart").then(pl.col("price") * 2).otherwise("price")
        ),
    ),
    change(
        "delete",
        "delete from result where price > 500",
        lambda events: events.remove(pl.col("price") > 500),
    ),
]

JOBS = [
    *SHAPES,
    Job(
        "join-then-group",
        SasProgram(created(JOIN_THEN_GROUP), JOINED),
        {"polars": Polars(join_then_group, JOINED), "duckdb": DuckDB(JOIN_THEN_GROUP, JOINED)},
        goal=1.5,
        ordered=False,
    ),
    Job(
        "many-groups",
        SasProgram(created(GROUP)),
        {"polars": Polars(group), "duckdb": DuckDB(f"{GROUP} order by user_id")},
        goal=1,
    ),
    Job(
        "filter",
        SasProgram(created(FILTER)),
        {
            "polars": Polars(
                lambda events: events.filter(pl.col("price") > 500, event_type="view")
            ),
            "duckdb": DuckDB(FILTER),
        },
        goal=None,
    ),
    Job(
        "tiny-query",
        SasProgram(
            created(TINY),
            tables=(),
            setup="""proc sql; create table tiny (k char(1), x num);
            insert into tiny values ('a', 1) values ('a', 2) values ('b', 3) values ('b', 4);
            quit;""",
        ),
        {},
        rows=4,
        goal_seconds=0.003,
        expected=pl.DataFrame({"k": ["b", "a"], "n": [2, 1], "total": [7, 2]}),
    ),
]
