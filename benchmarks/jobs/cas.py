"""Sorting, and work on CAS tables."""

import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import polars as pl

from harness import Context, DuckDB, Job, Measurement, Peer, Polars, SasProgram, process
from harness.contenders import Answer

LIBRARY = "cas bench; libname mycas cas;"
KEYS = ["brand", "price"]
PRICE = pl.col("price")
BUDGET_PER_ROW = 53
"""A third of the 160 bytes that an event takes in memory."""


def in_cas(*tables: str) -> str:
    loads = "".join(f"load data={table};" for table in tables)
    return f"{LIBRARY} proc casutil; {loads} quit;"


def drop(table: str) -> str:
    return f'proc casutil; droptable casdata="{table}" quiet; quit;'


def saved(context: Context) -> str:
    return f"""{in_cas("events")}
caslib files path="{context.scratch}" notactive;
proc casutil outcaslib=files;
  save casdata="events" casout="events.sashdat" replace;
  save casdata="events" casout="events.parquet" replace;
quit;"""


def load(file: str, then: str = "") -> SasProgram:
    return SasProgram(
        f'proc casutil; load casdata="{file}" incaslib=files casout="result"; quit; {then}',
        setup=saved,
        reset=drop("result"),
        after="proc means data=mycas.result noprint; var price; "
        "output out=result(keep=rows total) n=rows sum=total; run;",
    )


@dataclass(frozen=True)
class UnderBudget:
    """Runs a program once under --memory. Its peak is of anonymous memory, and needs Linux."""

    program: SasProgram

    def measure(self, context: Context, name: str) -> Measurement:
        limit = BUDGET_PER_ROW * context.rows
        source = context.scratch / "job.sas"
        source.write_text(self.program.source(replace(context, repeats=1)))
        flags = ["--threads", str(context.threads), "--memory", str(limit)]
        log = context.scratch / "job.log"
        start, peak = time.perf_counter(), 0
        with subprocess.Popen([context.caslet, "run", source, "--log", log, *flags]) as run:
            while run.poll() is None:
                status = Path(f"/proc/{run.pid}/status").read_text()
                sizes = [1024 * int(size) for size in re.findall(r"RssAnon:\s+(\d+)", status)]
                peak = max([peak, *sizes])
                time.sleep(0.002)
        if run.returncode:
            raise process.Failed(log.read_text()[-3000:])
        if peak > max(1.3 * limit, 200e6):
            raise process.Failed(f"{peak} bytes of anonymous memory under a limit of {limit}")
        answer = pl.read_parquet(context.scratch / "result.parquet")
        return Measurement(time.perf_counter() - start, peak, answer)


def sort_under_budget(context: Context) -> Callable[[], Answer]:
    settings: dict[str, str | int] = {
        "threads": context.threads,
        "memory_limit": f"{BUDGET_PER_ROW * context.rows}B",
        "temp_directory": str(context.scratch / "spill"),
    }
    database, target = duckdb.connect(config={**settings}), context.scratch / "sorted.parquet"
    rows = f"""select * exclude file_row_number
from read_parquet('{context.parquet()}', file_row_number=true)
order by brand nulls first, price desc, file_row_number"""

    def work() -> Answer:
        database.execute(f"copy ({rows}) to '{target}'")
        return lambda: pl.read_parquet(target)

    return work


SORT = SasProgram("proc sort data=events out=result; by brand descending price; run;")
SORT_IN_POLARS = Polars(
    lambda events: events.sort(KEYS, descending=[False, True], maintain_order=True)
)
SORT_FILE = SasProgram(
    lambda context: (
        f"proc sort data=benchin.{context.parquet().stem} out=benchout.result;"
        "by brand descending price; run;"
    ),
    tables=(),
    answer=lambda context: pl.read_parquet(context.scratch / "result.parquet"),
)
SCAN = 'proc cas; table.tableDetails result=details / name="result"; quit;'

JOBS = [
    Job(
        "sort",
        SORT,
        {
            "polars": SORT_IN_POLARS,
            "duckdb": DuckDB("from events order by brand nulls first, price desc, rowid"),
        },
    ),
    # From one Parquet file to another.
    Job(
        "sort-under-budget",
        UnderBudget(SORT_FILE),
        {"duckdb": Peer(sort_under_budget)},
        goal=0.8,
    ),
    Job(
        "merge-unsorted",
        SasProgram(
            """data mycas.result;
  merge mycas.events(in=sold) mycas.products(keep=product_id list_price);
  by product_id;
  if sold;
run;""",
            tables=("events", "products"),
            setup=in_cas("events", "products"),
            reset=drop("result"),
            after="data result; set mycas.result; run;",
        ),
        {
            "polars": Polars(
                lambda events, products: events.join(
                    products.select("product_id", "list_price"),
                    on="product_id",
                    how="left",
                    maintain_order="left",
                ).sort("product_id", maintain_order=True),
                tables=("events", "products"),
            ),
            "duckdb": DuckDB(
                "select e.*, list_price from events e left join products using (product_id) "
                "order by product_id, e.rowid",
                tables=("events", "products"),
            ),
        },
        goal=1.0,
    ),
    # Sums are compared to the cent, since a plain sum of a million prices has fewer than 12 digits.
    Job(
        "summary",
        SasProgram(
            """proc cas;
  simple.summary result=written / table={name="events", groupBy={"brand", "event_type"}},
    inputs="price", subSet={"MIN", "MAX", "N", "MEAN", "SUM", "STD"}, casOut="result";
quit;""",
            setup=in_cas("events"),
            reset=drop("result"),
            after="data result; set mycas.result(drop=brand_f event_type_f _column_); "
            "_Sum_ = round(_Sum_, 0.01); run;",
        ),
        {
            "polars": Polars(
                lambda events: (
                    events.group_by("brand", "event_type")
                    .agg(
                        _Min_=PRICE.min(),
                        _Max_=PRICE.max(),
                        _NObs_=PRICE.count(),
                        _Mean_=PRICE.mean(),
                        _Sum_=PRICE.sum().round(2),
                        _Std_=PRICE.std(),
                    )
                    .sort("brand", "event_type")
                )
            ),
            "duckdb": DuckDB(
                "select brand, event_type, min(price) _Min_, max(price) _Max_, "
                "count(price) _NObs_, avg(price) _Mean_, round(sum(price), 2) _Sum_, "
                "stddev(price) _Std_ "
                "from events group by all order by brand nulls first, event_type"
            ),
        },
        goal=1.0,
    ),
    # A native file is mapped, and its blocks are checked when they are first read.
    Job(
        "load-native",
        load("events.sashdat"),
        {"caslet-parquet": load("events.parquet")},
        goal=10,
    ),
    Job(
        "load-native-and-check",
        load("events.sashdat", SCAN),
        {"caslet-parquet": load("events.parquet", SCAN)},
        goal=None,
    ),
]
