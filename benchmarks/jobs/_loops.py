"""The peer that does a job as a plain Rust loop: see loops-peer/."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from harness import answers, process
from harness.context import ROOT, Context, cargo_build
from harness.job import Measurement

ROUNDED = "category_id"
"""The loops copy it as a double, so it is not compared."""


def write_table(table: pl.DataFrame, folder: Path) -> None:
    folder.mkdir(parents=True)
    for column in table:
        values = (
            column.cast(pl.Float64) if column.name == ROUNDED else answers.as_sas_values(column)
        )
        if values.dtype == pl.String:
            values.to_frame().write_csv(
                folder / f"{column.name}.lines", include_header=False, quote_style="never"
            )
        else:
            values.to_numpy().tofile(folder / f"{column.name}.numbers")


def read_column(path: Path) -> pl.Series:
    if path.suffix == ".lines":
        return pl.Series(path.stem, path.read_text().splitlines(), pl.String)
    return pl.Series(path.stem, np.fromfile(path))


@dataclass(frozen=True)
class Loop:
    tables: Sequence[str] = ("events",)

    def measure(self, context: Context, name: str) -> Measurement:
        manifest = ROOT / "benchmarks" / "loops-peer" / "Cargo.toml"
        binary = cargo_build(manifest, context.cache / "peer-target", "loops-peer")
        folder = context.scratch / "loop"
        for table in self.tables:
            write_table(context.frame(table), folder / table)
        job = name.partition("/")[2].rpartition("/")[0]
        done = process.run([binary, job, folder, str(context.threads), str(context.repeats)])
        made = (folder / "result").iterdir()
        answer = pl.DataFrame([read_column(path) for path in made if path.stem != ROUNDED])
        return Measurement(
            float(done.stdout), done.peak_bytes, answer, lambda ours: ours.select(answer.columns)
        )
