"""Sorts, summaries, transposes and joins on awkward keys, on 3,000 columns and on long text."""

import polars as pl

from harness import DuckDB, Job, Polars, SasProgram, sweep
from jobs import sql

KEYS = {
    "distinct-keys": ("measures", "shuffled"),
    "skewed-keys": ("measures", "skewed"),
    "one-group": ("measures", "one"),
    "3000-columns": ("sensors", "site"),
    "long-text": ("letters", "body"),
}
"""The table and the key of each shape."""


def sort(name: str, table: str, key: str) -> Job:
    return sweep(
        f"sort-{name}",
        SasProgram(f"proc sort data={table} out=result; by {key}; run;", [table]),
        polars=Polars(lambda rows: rows.sort(key, maintain_order=True), [table]),
    )


def summary(name: str, table: str, key: str) -> Job:
    names = [f"x{number}" for number in range(1, 3001)] if table == "sensors" else ["id"]
    step = f"""proc summary data={table} nway; class {key}; var {" ".join(names)};
output out=result(drop=_type_ _freq_) mean=; run;"""
    means = ", ".join(f"avg({name}) as {name}" for name in names)
    return sweep(
        f"summary-{name}",
        SasProgram(step, [table]),
        polars=Polars(lambda rows: rows.group_by(key).agg(pl.mean(*names)).sort(key), [table]),
        duckdb=DuckDB(f"select {key}, {means} from {table} group by 1 order by 1", [table]),
    )


def to_long(name: str, table: str, count: int) -> Job:
    names = [f"x{number}" for number in range(1, count + 1)]
    step = f"proc transpose data={table} out=result; by id; var x1-x{count}; run;"

    def in_polars(rows: pl.LazyFrame) -> pl.LazyFrame:
        long = rows.unpivot(names, index="id", variable_name="_name_", value_name="col1")
        return long.sort("id", maintain_order=True)

    return sweep(
        f"transpose-{name}",
        SasProgram(step, [table]),
        rows=200_000,
        polars=Polars(in_polars, [table]),
    )


def flipped(sensors: pl.LazyFrame) -> pl.LazyFrame:
    numbers = sensors.drop("id", "site").collect()
    names = (f"col{number + 1}" for number in range(numbers.height))
    return numbers.transpose(include_header=True, header_name="_name_", column_names=names).lazy()


JOBS = [
    *(sort(name, *shape) for name, shape in KEYS.items()),
    *(summary(name, *shape) for name, shape in KEYS.items()),
    to_long("distinct-keys", "measures", 8),
    to_long("3000-columns", "sensors", 3000),
    sweep(
        "transpose-one-group",
        SasProgram("proc transpose data=sensors out=result; var x1-x3000; run;", ["sensors"]),
        polars=Polars(flipped, ["sensors"]),
    ),
    *(
        sql.shape(f"join-{name}", f"select {items} from {table} a join {table} b on {condition}")
        for name, table, items, condition in [
            ("distinct-keys", "measures", "a.id, b.x1", "a.id = b.shuffled"),
            ("skewed-keys", "measures", "a.id, b.x1", "a.skewed = b.shuffled"),
            ("3000-columns", "sensors", "a.*, b.x1 as other", "a.id = b.id"),
            ("long-text", "letters", "a.id, b.id as other", "a.body = b.body"),
        ]
    ),
]
