"""The settings of one job's run, and the data files that it can ask for."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from harness import data

ROOT = Path(__file__).parent.parent.parent


@dataclass(frozen=True)
class Context:
    caslet: Path
    cache: Path
    scratch: Path
    """An empty folder, deleted after the job."""
    rows: int
    threads: int
    repeats: int

    @property
    def data(self) -> Path:
        folder = self.cache / "data" / f"v{data.VERSION}-{self.rows}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        """A data file that `write` makes once for each size."""
        path = self.data / name
        if not path.exists():
            partial = path.with_name(f"partial-{name}")
            write(partial)
            partial.rename(path)
        return path

    def parquet(self, table: str = "events") -> Path:
        """One of the tables of `data.TABLES`."""
        return self.file(
            f"{table}.parquet", lambda path: data.TABLES[table](self.rows).write_parquet(path)
        )

    def frame(self, table: str = "events") -> pl.DataFrame:
        return pl.read_parquet(self.parquet(table))

    def csv(self) -> Path:
        """The events with a header, and times as `2019-10-01 00:00:00`."""
        return self.file(
            "events.csv",
            lambda path: self.frame().write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S"),
        )

    def sas7bdat(self, compression: str = "plain") -> Path:
        """The events as pyreadstat writes them: `plain`, `rle` or `rdc`."""
        import pyreadstat  # Slow to import, and every peer's process imports this file.

        return self.file(
            f"events_{compression}.sas7bdat",
            lambda path: pyreadstat.write_sas7bdat(
                data.as_sas_can_hold(self.frame()),
                path,
                row_compress=compression == "rle",
                compress=compression == "rdc",
            ),
        )


def cargo_build(manifest: Path, target: Path, package: str) -> Path:
    """Builds a release binary, with the target folder outside the clone."""
    options = ["--manifest-path", str(manifest), "--target-dir", str(target), "-p", package]
    subprocess.run(["cargo", "build", "--release", "--locked", "--quiet", *options], check=True)
    return target / "release" / package
