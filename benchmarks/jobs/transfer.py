"""Writing and reading each kind of file that files.py and lake.py leave out."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl
import pyreadstat

from harness import Context, Job, Peer, SasProgram
from harness.contenders import Answer


@dataclass(frozen=True)
class Format:
    extension: str
    saves: str
    """Steps that write SOURCE to `{file}`, which is the member T of `{folder}`."""
    loads: str
    write: Callable[[pl.DataFrame, Path], object]
    read: Callable[[Path], pl.DataFrame]
    rows: int = 1_000_000
    peer: str = "polars"

    def fill(self, steps: str, file: Path) -> str:
        return steps.format(file=file, folder=file.parent)

    def fresh(self, context: Context) -> Path:
        folder = context.scratch / "out"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        return folder / f"t{self.extension}"

    def written(self, context: Context) -> pl.DataFrame:
        return self.read(context.scratch / "out" / f"t{self.extension}")

    def given(self, context: Context) -> Path:
        """As the peer writes it."""
        path = self.fresh(context)
        self.write(source(context), path)
        return path

    def peer_writes(self, context: Context) -> Callable[[], Answer]:
        frame, path = source(context), self.fresh(context)

        def work() -> Answer:
            self.write(frame, path)
            return partial(self.written, context)

        return work

    def jobs(self, name: str) -> list[Job]:
        writes = SasProgram(
            lambda context: self.fill(self.saves, self.fresh(context)),
            setup=f"data source; set events(keep={' '.join(NAMES)} rename=({RENAMES})); run;",
            answer=self.written,
        )
        reads = SasProgram(lambda context: self.fill(self.loads, self.given(context)), tables=())
        peer_reads = Peer(lambda context: partial(self.read, self.given(context)))
        cases = [("write", writes, Peer(self.peer_writes)), ("read", reads, peer_reads)]
        return [
            Job(f"{verb}-{name}", ours, {self.peer: theirs}, self.rows, goal=0.8)
            for verb, ours, theirs in cases
            if verb == "write" or self.loads
        ]


NAMES = {
    "event_type": "kind",
    "product_id": "product",
    "category_code": "category",
    "price": "amount",
    "user_id": "user",
    "user_session": "session",
}
"""The columns that every format can hold, under names that XPORT allows."""
RENAMES = " ".join(f"{old}={new}" for old, new in NAMES.items())


def source(context: Context) -> pl.DataFrame:
    return context.frame().select(*NAMES).rename(NAMES).rechunk()


def library(engine: str, place: str = "{folder}") -> tuple[str, str]:
    opening = f'libname t {engine} "{place}";'
    return f"{opening} data t.t; set source; run;", f"{opening} data result; set t.t; run;"


FORMATS = {
    "csv": Format(
        ".csv",
        'proc export data=source outfile="{file}" dbms=csv replace; run;',
        "",
        pl.DataFrame.write_csv,
        pl.read_csv,
    ),
    "parquet": Format(
        ".parquet",
        *library("parquet"),
        partial(pl.DataFrame.write_parquet, compression="snappy"),
        pl.read_parquet,
    ),
    "delta": Format(
        "",
        *library("delta"),
        lambda frame, path: frame.write_delta(path, mode="overwrite"),
        pl.read_delta,
    ),
    "json": Format(
        ".json",
        'proc json out="{file}"; export source / nosastags; run;',
        'libname t json "{file}"; data result; set t.root(drop=ordinal_root); run;',
        pl.DataFrame.write_json,
        pl.read_json,
        rows=200_000,
    ),
    "xlsx": Format(
        ".xlsx",
        'proc export data=source outfile="{file}" dbms=xlsx replace; run;',
        'proc import datafile="{file}" out=result dbms=xlsx; run;',
        pl.DataFrame.write_excel,
        pl.read_excel,
        rows=20_000,
    ),
    "xport": Format(
        ".xpt",
        *library("xport", "{file}"),
        partial(pyreadstat.write_xport, table_name="T", file_format_version=5),
        lambda path: pl.DataFrame(pyreadstat.read_xport(path, output_format="polars")[0]),
        rows=200_000,
        peer="pyreadstat",
    ),
}

JOBS = [job for name, kind in FORMATS.items() for job in kind.jobs(name)]
