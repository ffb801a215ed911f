"""The actions that read a large table, called from CASL."""

from collections.abc import Callable

import polars as pl

from harness import Job, Polars, SasProgram, sweep
from jobs.cas import drop, in_cas

price = pl.col("price")
BY_USER = 'table={name="events", groupBy="user_id"}'
OUT = 'casOut="result"'


def action(
    name: str,
    call: str,
    query: Callable[[pl.LazyFrame], pl.LazyFrame],
    answer: str = "select * from mycas.result",
    reset: str = drop("result"),
) -> Job:
    program = SasProgram(
        f"proc cas; {call}; quit;",
        setup=in_cas("events"),
        reset=reset,
        after=f"proc sql; create table result as {answer}; quit;",
    )
    return sweep(name, program, ordered=False, polars=Polars(query))


def saved(call: str, parameters: str) -> str:
    """For an action that only returns its table."""
    return f"{call} result=r / {parameters}; t = findtable(r); saveresult t {OUT}"


COPY = "data mycas.result; set mycas.events; run;"
DEAR = 'table={name="result", where="price > 500"}'
COUNTED = ["user_session", "user_id", "product_id", "price"]

JOBS = [
    action(
        "summary",
        f'simple.summary result=r / {BY_USER}, inputs="price", subSet={{"SUM", "STD"}}, {OUT}',
        lambda events: events.group_by("user_id").agg(_sum_=price.sum(), _std_=price.std()),
        "select user_id, _sum_, _std_ from mycas.result",
    ),
    action(
        "aggregate",
        f'aggregation.aggregate result=r / {BY_USER}, varSpecs={{{{name="price", agg="MAX"}}}}, {OUT}',
        lambda events: events.group_by("user_id").agg(top=price.max()),
        "select user_id, _price_max_ as top from mycas.result",
    ),
    action(
        "freq",
        f'simple.freq result=r / table="events", inputs="user_id", {OUT}',
        lambda events: events.group_by("user_id").len("n"),
        "select _numvar_ as user_id, _frequency_ as n from mycas.result",
    ),
    action(
        "distinct",
        'simple.distinct result=r / table="events", raw=true,'
        f'inputs={{"user_session", "user_id", "product_id", "price"}}, {OUT}',
        lambda events: events.select(pl.n_unique(*COUNTED)).unpivot().select(n="value"),
        "select _ndis_ as n from mycas.result",
    ),
    action(
        "percentile",
        f'percentile.percentile result=r / {BY_USER}, inputs="price", values=50, {OUT}',
        lambda events: events.group_by("user_id").agg(_value_=price.median()),
        "select user_id, _value_ from mycas.result",
    ),
    action(
        "correlation",
        saved("simple.correlation", 'table="events", inputs={"price", "user_id"}, simple=false'),
        lambda events: events.select(price=pl.corr("price", "user_id")),
        "select price from mycas.result where variable = 'user_id'",
    ),
    action(
        "deduplicate",
        f"deduplication.deduplicate result=r / {BY_USER}, noDuplicateKeys=true, {OUT}",
        lambda events: events.unique("user_id", keep="first"),
    ),
    action(
        "partition",
        f"table.partition result=r / {BY_USER}, {OUT}",
        lambda events: events.sort("user_id", maintain_order=True),
    ),
    action(
        "impute",
        'dataPreprocess.impute result=r / table="events", inputs="price", methodInterval="MEDIAN",'
        f"copyAllVars=true, {OUT}",
        lambda events: events.with_columns(imp_price=price.fill_null(price.median())),
    ),
    action(
        "sample",
        f'sampling.srs result=r / table="events", sampPct=10, seed=1, output={{{OUT}, copyVars="ALL"}}',
        lambda events: events.collect().sample(fraction=0.1, seed=1).lazy().select(n=pl.len()),
        "select count(*) as n from mycas.result",
    ),
    action(
        "fetch-sorted",
        saved("table.fetch", 'table="events", sortBy={{name="price", order="DESCENDING"}}, to=20'),
        lambda events: events.top_k(20, by="price").collect().lazy().select(price),
        "select price from mycas.result",
    ),
    action(
        "update",
        f'table.update result=r / {DEAR}, set={{{{var="price", value="price * 2"}}}}',
        lambda events: events.with_columns(pl.when(price > 500).then(price * 2).otherwise(price)),
        reset=COPY,
    ),
    action(
        "delete-rows",
        f"table.deleteRows result=r / {DEAR}",
        lambda events: events.remove(price > 500),
        reset=COPY,
    ),
]
