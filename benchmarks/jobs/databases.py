"""Loads from and saves to PostgreSQL and MariaDB, which run on loopback and share the machine's cores."""

import atexit
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import adbc_driver_postgresql.dbapi as adbc
import connectorx
import polars as pl

from harness import Context, Job, Measurement, Peer, SasProgram, process
from harness.contenders import Answer

sys.path.append(str(Path(__file__).parents[2] / "tests/live"))
import maria
import postgres

ROWS = 2_000_000
EVENTS = """CREATE TABLE {} (event_time {}, event_type TEXT, product_id DOUBLE PRECISION, category_id BIGINT,
    category_code TEXT, brand TEXT, price DOUBLE PRECISION, user_id DOUBLE PRECISION, user_session TEXT, id BIGINT {})"""
DROP = 'proc casutil; droptable casdata="result" quiet; quit;'
LOAD = 'proc casutil; load casdata="events" casout="result"; quit;'
Server = TypeVar("Server")


def until_exit(starter: AbstractContextManager[Server]) -> Server:
    server = starter.__enter__()
    atexit.register(starter.__exit__, None, None, None)
    return server


def events(context: Context) -> pl.DataFrame:
    """With a key, which ConnectorX needs to make slices."""
    return context.frame().with_columns(id=pl.int_range(pl.len(), dtype=pl.Int64))


def ingest(url: str, table: str, frame: pl.DataFrame) -> Callable[[], None]:
    rows = frame.to_arrow(compat_level=pl.CompatLevel.oldest())

    def work() -> None:
        with adbc.connect(url) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(table, rows, mode="replace")
            connection.commit()

    return work


def postgres_of(context: Context) -> postgres.Postgres:
    """Starts it on first use. A peer's process finds it in the environment."""
    key = f"CASLET_BENCH_POSTGRES_{context.rows}"
    if key not in os.environ:
        settings = ["shared_buffers = 1GB", "max_wal_size = 8GB", "autovacuum = off"]
        server = until_exit(postgres.started(settings))
        ingest(server.url, "events", events(context))()
        server.run("VACUUM FREEZE ANALYZE events")
        os.environ[key] = str(server.port)
    return postgres.Postgres(int(os.environ[key]), Path())


def mariadb_of(context: Context) -> maria.MariaDb:
    key = f"CASLET_BENCH_MARIADB_{context.rows}"
    if key not in os.environ:
        server = until_exit(maria.started(["--innodb-buffer-pool-size=1G"]))
        file = context.scratch / "events.tsv"
        events(context).write_csv(
            file, include_header=False, separator="\t", null_value="\\N", datetime_format="%F %T"
        )
        server.run(EVENTS.format("events", "DATETIME", "PRIMARY KEY"))
        server.run(f"LOAD DATA LOCAL INFILE '{file}' INTO TABLE events; ANALYZE TABLE events")
        os.environ[key] = str(server.port)
    return maria.MariaDb(int(os.environ[key]))


def caslib(srctype: str) -> Callable[[Context], str]:
    def text(context: Context) -> str:
        server = postgres_of(context) if srctype == "postgres" else mariadb_of(context)
        return f'cas bench; caslib db datasource=(srctype="{srctype}" {server.options}); libname db cas caslib=db;'

    return text


def load(srctype: str) -> SasProgram:
    after = "data result / view=result; set db.result; run;"
    return SasProgram(LOAD, tables=(), setup=caslib(srctype), reset=DROP, after=after)


def fetched(url: str, table: str) -> pl.DataFrame:
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table}")
        return pl.DataFrame(cursor.fetch_arrow_table())


def adbc_load(context: Context) -> Callable[[], Answer]:
    url = postgres_of(context).url

    def work() -> Answer:
        with adbc.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT * FROM events")
            table = cursor.fetch_arrow_table()
        return lambda: pl.DataFrame(table)

    return work


def connectorx_load(srctype: str) -> Peer:
    def setup(context: Context) -> Callable[[], Answer]:
        url = (postgres_of(context) if srctype == "postgres" else mariadb_of(context)).url

        def work() -> Answer:
            table = connectorx.read_sql(
                url,
                "SELECT * FROM events",
                return_type="arrow",
                partition_on="id",
                partition_range=(0, context.rows),
                partition_num=context.threads,
            )
            return lambda: pl.DataFrame(table).sort("id")

        return work

    return Peer(setup)


def cuts(count: int, context: Context) -> list[tuple[int, int]]:
    return list(pairwise(count * part // context.threads for part in range(context.threads + 1)))


@dataclass(frozen=True)
class Bare:
    """What the server alone takes. `prepare` gives the timed work, which returns a count of rows."""

    prepare: Callable[[Context], Callable[[], int]]

    def measure(self, context: Context, name: str) -> Measurement:
        work, best, rows = self.prepare(context), float("inf"), 0
        for _ in range(context.repeats):
            start = time.perf_counter()
            rows = work()
            best = min(best, time.perf_counter() - start)
        return Measurement(
            best, 0, pl.DataFrame({"rows": [rows]}), lambda ours: ours.select(rows=pl.len())
        )


def copy_out(context: Context) -> Callable[[], int]:
    """One psql for each thread discards a range of pages in binary COPY format."""
    server = postgres_of(context)
    [(pages,)] = server.run("SELECT relpages FROM pg_class WHERE relname = 'events'")
    copies = [
        f"\\copy (SELECT * FROM events WHERE ctid >= '({low},0)' AND ctid < '({high},0)') TO {os.devnull} (FORMAT binary)"
        for low, high in cuts(pages, context)
    ]
    psql = [str(postgres.program("psql")), "-X", server.url, "-c"]

    def work() -> int:
        runs = [subprocess.Popen([*psql, copy], stdout=subprocess.PIPE) for copy in copies]
        return sum(int(run.communicate()[0].split()[-1]) for run in runs)

    return work


def copy_in(context: Context) -> Callable[[], int]:
    """The server reads one file in binary COPY format for each thread, into a table that replaces another."""
    server, columns = postgres_of(context), ", ".join(context.frame().columns)
    folder = server.run("SHOW data_directory")[0][0]
    files = [f"{folder}/events-{low}.copy" for low, _ in cuts(context.rows, context)]
    for file, (low, high) in zip(files, cuts(context.rows, context), strict=True):
        rows = f"SELECT {columns} FROM events WHERE id >= {low} AND id < {high}"
        server.run(f"COPY ({rows}) TO '{file}' (FORMAT binary)")

    def fill(file: str) -> int:
        with server.connect() as connection:
            return connection.execute(f"COPY bare FROM '{file}' (FORMAT binary)".encode()).rowcount

    def work() -> int:
        server.run(
            f"DROP TABLE IF EXISTS bare; CREATE TABLE bare AS SELECT {columns} FROM events LIMIT 0"
        )
        with ThreadPoolExecutor(len(files)) as pool:
            return sum(pool.map(fill, files))

    work()
    return work


def discarded(server: maria.MariaDb, low: int, high: int) -> int:
    """Reads the bytes of a prepared statement's rows, and looks at none."""
    query = f"SELECT * FROM events WHERE id >= {low} AND id < {high} ORDER BY id"
    # Prepare; execute the statement just prepared; quit.
    commands = [b"\x16" + query.encode(), b"\x17\xff\xff\xff\xff\0\x01\0\0\0", b"\x01"]
    link: socket.socket = (connection := server.connect())._sock
    link.sendall(b"".join(len(command).to_bytes(4, "little") + command for command in commands))
    buffer, received = bytearray(1 << 20), 0
    while count := link.recv_into(buffer, len(buffer), socket.MSG_WAITALL):
        received += count
    connection._force_close()
    if received < 80 * (high - low):
        raise process.Failed(f"MariaDB sent only {received} bytes")
    return high - low


def select(context: Context) -> Callable[[], int]:
    server = mariadb_of(context)

    def work() -> int:
        with ThreadPoolExecutor(context.threads) as pool:
            return sum(pool.map(lambda cut: discarded(server, *cut), cuts(context.rows, context)))

    return work


@dataclass(frozen=True)
class LoadInMemoryLimit:
    """Fails if the whole process ever holds more than 1.3 times the table that it loads."""

    def measure(self, context: Context, name: str) -> Measurement:
        program = context.scratch / "job.sas"
        facts = """proc cas; table.tableDetails result=r / name="result";
            print "facts " r.TableDetails[1, "Rows"] " " put(r.TableDetails[1, "DataSize"], best20.); quit;"""
        program.write_text(caslib("postgres")(context) + LOAD + facts)
        done = process.run([context.caslet, "run", program, "--threads", str(context.threads)])
        rows, size = map(int, re.findall(r"^facts +(\d+) +(\d+)", done.stderr, re.MULTILINE)[0])
        print(
            f"{name}: {done.peak_bytes / size:.2f} times the table's {size:,} bytes",
            file=sys.stderr,
        )
        if rows != context.rows or done.peak_bytes > 1.3 * size:
            raise process.Failed(f"{rows:,} rows took {done.peak_bytes:,} bytes")
        return Measurement(done.seconds, done.peak_bytes, pl.DataFrame())


def adbc_save(context: Context) -> Callable[[], Answer]:
    url = postgres_of(context).url
    save = ingest(url, "saved", context.frame())

    def work() -> Answer:
        save()
        return lambda: fetched(url, "saved")

    return work


SAVE = SasProgram(
    'proc casutil; save casdata="events" casout="saved" options=(numWriteNodes=0) replace; quit;',
    setup=lambda context: caslib("postgres")(context) + "proc casutil; load data=events; quit;",
    reset="",
    answer=lambda context: fetched(postgres_of(context).url, "saved"),
)

JOBS = [
    Job(
        "postgres_load",
        load("postgres"),
        {"ADBC": Peer(adbc_load), "ConnectorX": connectorx_load("postgres")},
        rows=ROWS,
    ),
    Job(
        "postgres_load_limit", load("postgres"), {"bare COPY": Bare(copy_out)}, rows=ROWS, goal=0.91
    ),
    Job("postgres_load_memory", LoadInMemoryLimit(), {}, rows=ROWS, goal=None),
    Job(
        "mariadb_load", load("mysql"), {"ConnectorX": connectorx_load("mysql")}, rows=ROWS, goal=1.5
    ),
    Job("mariadb_load_limit", load("mysql"), {"bare SELECT": Bare(select)}, rows=ROWS, goal=None),
    Job("postgres_save", SAVE, {"ADBC": Peer(adbc_save)}, rows=ROWS, goal=1.5, ordered=False),
    Job("postgres_save_limit", SAVE, {"bare COPY": Bare(copy_in)}, rows=ROWS, goal=None),
]
