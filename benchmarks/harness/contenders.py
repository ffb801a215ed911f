"""The ways to run a job: as a SAS program, a caslet command, or a peer called from Python."""

import os
import pickle
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from harness import process
from harness.context import Context
from harness.job import Measurement

Text = str | Callable[[Context], str]
Answer = pl.DataFrame | Callable[[], pl.DataFrame]
"""A result, or a function that fetches it once the clock has stopped."""


def text_of(text: Text, context: Context) -> str:
    return text if isinstance(text, str) else text(context)


@dataclass(frozen=True)
class SasProgram:
    """Times `step`, repeated in one process. It must leave its answer in WORK.RESULT."""

    step: Text
    tables: Sequence[str] = ("events",)
    """Tables of `data.TABLES` to load into WORK first."""
    setup: Text = ""
    after: Text = ""
    """Runs once, untimed, before RESULT is read."""
    reset: str = "proc datasets lib=work nolist nowarn; delete result; quit;"
    """Runs untimed before each repeat."""
    answer: Callable[[Context], pl.DataFrame] | None = None
    """Fetches an answer that is not in WORK.RESULT."""
    flags: Sequence[str] = ()
    """For `caslet run`, in place of --threads."""
    environment: Mapping[str, str] | None = None

    def source(self, context: Context) -> str:
        for table in self.tables:
            context.parquet(table)
        timed = f"""{self.reset}
%let bench_start = %sysfunc(datetime(), 20.6);
{text_of(self.step, context)}
%put bench_seconds &bench_start %sysfunc(datetime(), 20.6);
"""
        return "\n".join(
            [
                f'libname benchin parquet "{context.data}";',
                f'libname benchout parquet "{context.scratch}";',
                *(f"data {table}; set benchin.{table}; run;" for table in self.tables),
                text_of(self.setup, context),
                timed * context.repeats,
                text_of(self.after, context),
                "" if self.answer else "data benchout.result; set result; run;",
            ]
        )

    def measure(self, context: Context, name: str) -> Measurement:
        program = context.scratch / "job.sas"
        program.write_text(self.source(context))
        flags = self.flags or ["--threads", str(context.threads)]
        environment = {**os.environ, **(self.environment or {})}
        done = process.run([context.caslet, "run", program, *flags], environment)
        spans = re.findall(r"^bench_seconds +([\d.]+) +([\d.]+)", done.stderr, re.MULTILINE)
        if len(spans) != context.repeats:
            raise process.Failed(f"the log lacks the timings\n{done.stderr[-3000:]}")
        result = context.scratch / "result.parquet"
        return Measurement(
            min(float(end) - float(start) for start, end in spans),
            done.peak_bytes,
            self.answer(context) if self.answer else pl.read_parquet(result),
        )


@dataclass(frozen=True)
class Command:
    """Times `caslet ARGUMENTS` from start to exit. `arguments` is called before each repeat."""

    arguments: Callable[[Context], Sequence[str | Path]]
    answer: Callable[[Context], pl.DataFrame]

    def measure(self, context: Context, name: str) -> Measurement:
        runs = [
            process.run([context.caslet, *self.arguments(context)]) for _ in range(context.repeats)
        ]
        return Measurement(
            min(run.seconds for run in runs),
            max(run.peak_bytes for run in runs),
            self.answer(context),
        )


class InPython:
    """A peer that `harness.worker` runs in a fresh interpreter."""

    def prepare(self, context: Context) -> Callable[[], Answer]:
        """Does the untimed work, and returns the timed work."""
        raise NotImplementedError

    def measure(self, context: Context, name: str) -> Measurement:
        request = context.scratch / "request.pickle"
        request.write_bytes(pickle.dumps((context, name)))
        environment = {**os.environ, "POLARS_MAX_THREADS": str(context.threads)}
        done = process.run([sys.executable, "-m", "harness.worker", request], environment)
        seconds, peak_bytes = done.stdout.split()[-2:]
        answer = pl.read_ipc((context.scratch / "answer.arrow").read_bytes())
        return Measurement(float(seconds), int(peak_bytes), answer)

    def best_of(self, context: Context) -> tuple[float, Answer]:
        work = self.prepare(context)
        best = float("inf")
        for _ in range(context.repeats):
            answer: Answer = pl.DataFrame()
            start = time.perf_counter()
            answer = work()
            best = min(best, time.perf_counter() - start)
        return best, answer


@dataclass(frozen=True)
class Peer(InPython):
    """Times any Python. `setup` does the untimed work and returns the timed function."""

    setup: Callable[[Context], Callable[[], Answer]]

    def prepare(self, context: Context) -> Callable[[], Answer]:
        return self.setup(context)


@dataclass(frozen=True)
class Polars(InPython):
    """Times a lazy query over `tables`, which are in memory and passed in order."""

    query: Callable[..., pl.LazyFrame]
    tables: Sequence[str] = ("events",)

    def prepare(self, context: Context) -> Callable[[], Answer]:
        frames = [context.frame(table).rechunk().lazy() for table in self.tables]
        return lambda: self.query(*frames).collect()


@dataclass(frozen=True)
class DuckDB(InPython):
    """Times a SELECT into a table. `tables` are in memory under their own names."""

    query: Text
    tables: Sequence[str] = ("events",)
    setup: Text = ""

    def prepare(self, context: Context) -> Callable[[], Answer]:
        import duckdb  # Slow to import, and most processes need none.

        database = duckdb.connect(config={"threads": context.threads})
        for table in self.tables:
            path = str(context.parquet(table))
            database.execute(f"create table {table} as from read_parquet(?)", [path])
        if setup := text_of(self.setup, context):
            database.execute(setup)
        statement = f"create or replace table result as {text_of(self.query, context)}"

        def work() -> Answer:
            database.execute(statement)
            return lambda: database.table("result").pl()

        return work
