"""The five DATA step jobs, memory to memory."""

import polars as pl

from harness.contenders import DuckDB, Polars, SasProgram
from harness.job import Job
from jobs._loops import Loop

BY_USER = ("events_by_user",)
WITH_PRODUCTS = ("events", "products")

GOAL = 1.3
"""For each job. Their geometric mean is to be 5."""


def filter_and_arithmetic(events: pl.LazyFrame) -> pl.LazyFrame:
    price = pl.col("price")
    rate = pl.when(price >= 500).then(0.15).when(price >= 100).then(0.1).otherwise(0.05)
    return (
        events.filter(price > 50)
        .with_columns(rate=rate)
        .with_columns(
            net=price * (1 - pl.col("rate")),
            sale=(pl.col("event_type") == "purchase").cast(pl.Float64),
        )
        .with_columns(tax=pl.col("net") * 0.2)
    )


def string_functions(events: pl.LazyFrame) -> pl.LazyFrame:
    code = pl.col("category_code").fill_null("")
    maker = pl.col("brand").fill_null("").str.to_uppercase()
    department = code.str.split_exact(".", 1).struct.field("field_0")
    return events.with_columns(
        department=department,
        maker=maker,
        visit=pl.col("user_session").str.slice(0, 8),
        tag=pl.concat_str(pl.col("event_type"), pl.lit(":"), maker),
        kitchen=code.str.contains("kitchen", literal=True).cast(pl.Float64),
    )


def running_state(events_by_user: pl.LazyFrame) -> pl.LazyFrame:
    price = pl.col("price")
    return events_by_user.with_columns(
        visits=price.cum_count().over("user_id").cast(pl.Float64),
        spent=price.cum_sum().over("user_id"),
        dearest=price.cum_max().over("user_id"),
        previous=price.shift().over("user_id"),
    )


def roll_up(events_by_user: pl.LazyFrame) -> pl.LazyFrame:
    price = pl.col("price")
    return (
        events_by_user.set_sorted("user_id")
        .group_by("user_id", maintain_order=True)
        .agg(visits=pl.len().cast(pl.Float64), spent=price.sum(), dearest=price.max())
    )


def hash_lookup(events: pl.LazyFrame, products: pl.LazyFrame) -> pl.LazyFrame:
    prices = products.select("product_id", "list_price")
    return events.join(prices, on="product_id", how="left", maintain_order="left").with_columns(
        discount=pl.col("list_price") - pl.col("price")
    )


JOBS = [
    Job(
        "filter, IF/ELSE, arithmetic",
        SasProgram(
            """data result;
                set events;
                if price > 50;
                if price >= 500 then rate = 0.15;
                else if price >= 100 then rate = 0.1;
                else rate = 0.05;
                net = price * (1 - rate);
                sale = event_type = 'purchase';
                tax = net * 0.2;
            run;"""
        ),
        {
            "polars": Polars(filter_and_arithmetic),
            "loop": Loop(),
            "duckdb": DuckDB(
                """select *,
                    (case when price >= 500 then 0.15 when price >= 100 then 0.1 else 0.05 end)::double
                        as rate,
                    price * (1 - rate) as net, (event_type = 'purchase')::double as sale, net * 0.2 as tax
                from events where price > 50"""
            ),
        },
        goal=GOAL,
    ),
    Job(
        "string functions",
        SasProgram(
            """data result;
                set events;
                length department $16 maker $32 visit $8 tag $48;
                department = scan(category_code, 1, '.');
                maker = upcase(brand);
                visit = substr(user_session, 1, 8);
                tag = cats(event_type, ':', maker);
                kitchen = index(category_code, 'kitchen') > 0;
            run;"""
        ),
        {
            "polars": Polars(string_functions),
            "loop": Loop(),
            "duckdb": DuckDB(
                """select *, split_part(category_code, '.', 1) as department, upper(brand) as maker,
                    user_session[1:8] as visit, concat(event_type, ':', maker) as tag,
                    coalesce(contains(category_code, 'kitchen'), false)::double as kitchen
                from events"""
            ),
        },
        goal=GOAL,
    ),
    Job(
        "BY-group running state",
        SasProgram(
            """data result;
                set events_by_user;
                by user_id;
                retain visits spent dearest;
                previous = lag(price);
                if first.user_id then do;
                    visits = 0; spent = 0; dearest = price; previous = .;
                end;
                visits + 1;
                spent + price;
                if price > dearest then dearest = price;
            run;""",
            tables=BY_USER,
        ),
        {
            "polars": Polars(running_state, BY_USER),
            "loop": Loop(BY_USER),
            "duckdb": DuckDB(
                """select *, (count(*) over run)::double as visits, sum(price) over run as spent,
                    max(price) over run as dearest, lag(price) over run as previous
                from events_by_user
                window run as (partition by user_id order by rowid rows unbounded preceding)
                order by rowid""",
                BY_USER,
            ),
        },
        goal=GOAL,
    ),
    Job(
        "BY-group roll-up",
        SasProgram(
            """data result(keep=user_id visits spent dearest);
                set events_by_user;
                by user_id;
                retain visits spent dearest;
                if first.user_id then do;
                    visits = 0; spent = 0; dearest = price;
                end;
                visits + 1;
                spent + price;
                if price > dearest then dearest = price;
                if last.user_id;
            run;""",
            tables=BY_USER,
        ),
        {
            "polars": Polars(roll_up, BY_USER),
            "loop": Loop(BY_USER),
            "duckdb": DuckDB(
                """select user_id, count(*)::double as visits, sum(price) as spent, max(price) as dearest
                from events_by_user group by user_id order by user_id""",
                BY_USER,
            ),
        },
        goal=GOAL,
    ),
    Job(
        "hash lookup",
        SasProgram(
            """data result;
                set events;
                if _n_ = 1 then do;
                    declare hash prices(dataset: 'products');
                    prices.defineKey('product_id');
                    prices.defineData('list_price');
                    prices.defineDone();
                end;
                if prices.find() ne 0 then list_price = .;
                discount = list_price - price;
            run;""",
            tables=WITH_PRODUCTS,
        ),
        {
            "polars": Polars(hash_lookup, WITH_PRODUCTS),
            "loop": Loop(WITH_PRODUCTS),
            "duckdb": DuckDB(
                """select events.*, list_price, list_price - price as discount
                from events left join products using (product_id) order by events.rowid""",
                WITH_PRODUCTS,
            ),
        },
        goal=GOAL,
    ),
]
