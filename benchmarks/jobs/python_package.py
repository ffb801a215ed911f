"""The Python package's reader, beside the engine's and the other Python readers."""

import os
import shutil
import sys
from dataclasses import dataclass

import polars as pl

from harness import Context, Job, Measurement, process
from harness.context import ROOT, cargo_build
from jobs.files import ROWS, read_sas7bdat

PROGRAM = """
import sys, time, caslet, pyarrow.parquet
path, threads, repeats, answer = sys.argv[1:]
best = float("inf")
for _ in range(int(repeats)):
    table = None
    start = time.perf_counter()
    table = caslet.scan(path, threads=int(threads)).to_arrow()
    best = min(best, time.perf_counter() - start)
pyarrow.parquet.write_table(table, answer)
print(best)
"""


def with_package(context: Context) -> dict[str, str]:
    """An environment that has the package, with the extension that is beside the binary or a new one."""
    library = "libcaslet_python" + (".dylib" if sys.platform == "darwin" else ".so")
    built = context.caslet.with_name(library)
    if not built.exists():
        built = cargo_build(ROOT / "Cargo.toml", context.cache / "target", "caslet-python")
    shutil.copytree(ROOT / "python" / "caslet", context.scratch / "caslet")
    shutil.copy(built.with_name(library), context.scratch / "caslet" / "_native.abi3.so")
    return {**os.environ, "PYTHONPATH": str(context.scratch)}


@dataclass(frozen=True)
class Package:
    compression: str

    def measure(self, context: Context, name: str) -> Measurement:
        answer = context.scratch / "python.parquet"
        settings = [str(context.threads), str(context.repeats)]
        done = process.run(
            [sys.executable, "-c", PROGRAM, context.sas7bdat(self.compression), *settings, answer],
            with_package(context),
        )
        return Measurement(float(done.stdout), done.peak_bytes, pl.read_parquet(answer))


def read(compression: str) -> Job:
    in_rust = read_sas7bdat(compression)
    return Job(
        f"read-sas7bdat-{compression}",
        Package(compression),
        {"engine": in_rust.caslet, "polars-readstat": in_rust.peers["polars-readstat"]},
        rows=ROWS,
        # Within 1.1 times the engine's time.
        goal=0.91,
        goal_peer="engine",
    )


JOBS = [read("plain"), read("rle")]
