"""One query on a Parquet file, through each way in, on a small table and a large one."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pyarrow import flight
from swat_suite import Server, serving

from harness import Command, Contender, Context, Job, Measurement, Peer, SasProgram, process
from harness.contenders import Answer
from jobs.python_package import with_package
from jobs.server import memory, session

QUERY = "select event_type, count(*) as n, max(price) as dearest from {} group by event_type"
CREATE = f"create table result {{options replace=true}} as {QUERY.format('events')}"
LOAD = {
    "path": "events.parquet",
    "caslib": "CASTestTmp",
    "vars": ["event_type", "price"],
    "casOut": {"name": "events", "replace": True},
}
IN_SQL = f"proc sql; create table result as {QUERY.format('benchin.events')}; quit;"
Work = Callable[[], pl.DataFrame]


def with_polars(context: Context) -> Callable[[], Answer]:
    groups = pl.scan_parquet(context.parquet()).group_by("event_type")
    return groups.agg(n=pl.len(), dearest=pl.max("price")).collect


def output(context: Context) -> Path:
    return context.scratch / "result.parquet"


def convert(context: Context) -> list[str | Path]:
    flags = ["--overwrite", "--threads", str(context.threads), "--sql", QUERY.format("input")]
    return ["convert", context.parquet(), output(context), *flags]


def files(context: Context) -> str:
    return (
        f'cas bench; libname mycas cas; caslib files path="{context.parquet().parent}" notactive;'
    )


@dataclass(frozen=True)
class Served:
    """`client` connects to a server whose caslib holds the file, and gives the timed work."""

    client: Callable[[Server], AbstractContextManager[Work]]

    def measure(self, context: Context, name: str) -> Measurement:
        with serving(context.caslet, context.scratch) as server, self.client(server) as work:
            shutil.copy(context.parquet(), context.scratch / "files")
            best = float("inf")
            for _ in range(context.repeats):
                start = time.perf_counter()
                answer = work()
                best = min(best, time.perf_counter() - start)
            return Measurement(best, memory(server, "VmHWM"), answer)


@contextmanager
def rest(server: Server) -> Iterator[Work]:
    def work() -> pl.DataFrame:
        call("table.loadTable", **LOAD)
        rows = call("fedSql.execDirect", query=QUERY.format("events"))["Result Set"]["rows"]
        return pl.DataFrame(rows, ["event_type", "n", "dearest"], orient="row")

    with session(server) as call:
        yield work


@contextmanager
def through_flight(server: Server) -> Iterator[Work]:
    """Actions go by REST, and the rows come back by Flight."""

    def work() -> pl.DataFrame:
        call("table.loadTable", **LOAD)
        call("fedSql.execDirect", query=CREATE)
        return pl.DataFrame(client.do_get(ticket, options).read_all())

    with session(server) as call, flight.FlightClient(server.url.replace("http", "grpc")) as client:
        login = (b"authorization", f"Bearer {server.token}".encode())
        options = flight.FlightCallOptions(headers=[login])
        (uuid,) = call("session.sessionId").values()
        ticket = flight.Ticket(json.dumps({"session": uuid, "table": "result"}))
        yield work


CLIENT = """
import json, sys, time, caslet, pyarrow.parquet
url, token, load, query, repeats, answer = sys.argv[1:]
best = float("inf")
with caslet.connect(url, token=token) as cas:
    for _ in range(int(repeats)):
        start = time.perf_counter()
        cas.call("table.loadTable", **json.loads(load))
        cas.call("fedSql.execDirect", query=query)
        table = cas.download("result")
        best = min(best, time.perf_counter() - start)
pyarrow.parquet.write_table(table, answer)
print(best)
"""


class FromPython:
    def measure(self, context: Context, name: str) -> Measurement:
        with serving(context.caslet, context.scratch) as server:
            shutil.copy(context.parquet(), context.scratch / "files")
            arguments = [server.url, server.token, json.dumps(LOAD), CREATE, str(context.repeats)]
            command = [sys.executable, "-c", CLIENT, *arguments, str(output(context))]
            done = process.run(command, with_package(context))
            answer = pl.read_parquet(output(context))
            return Measurement(float(done.stdout), memory(server, "VmHWM"), answer)


IN_CASL = f"""proc cas;
  table.loadTable result=r / path="events.parquet", caslib="files", vars={{"event_type", "price"}},
    casOut={{name="events", replace=true}};
  fedSql.execDirect result=r / query="{CREATE}";
quit;"""
FROM_CAS = "data result; set mycas.result; run;"
WAYS: dict[str, Contender] = {
    "run": SasProgram(IN_SQL, tables=(), setup=files),
    "convert": Command(convert, lambda context: pl.read_parquet(output(context))),
    "casl": SasProgram(IN_CASL, tables=(), setup=files, after=FROM_CAS),
    "workers": SasProgram(IN_CASL, (), files, FROM_CAS, flags=["--workers", "2", "--threads", "1"]),
    "rest": Served(rest),
    "flight": Served(through_flight),
    "python": FromPython(),
}

JOBS = [
    *(
        Job(name, way, {"polars": Peer(with_polars)}, goal=0.8, ordered=False)
        for name, way in WAYS.items()
    ),
    # A few milliseconds go to starting, syncing or round trips, which a library does not do.
    *(
        Job(
            f"{name}-small",
            way,
            {"polars": Peer(with_polars)},
            rows=1000,
            goal_seconds=0.025,
            ordered=False,
        )
        for name, way in WAYS.items()
    ),
]
