"""What a jobs file declares, and how the jobs files are found."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import polars as pl

from harness.context import Context


@dataclass(frozen=True)
class Measurement:
    seconds: float
    """The best of the repeats."""
    peak_bytes: int
    """The process's peak resident memory, inputs included."""
    answer: pl.DataFrame
    digest: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """Reduces caslet's answer to this one's form, for a peer that gives only a digest."""


class Contender(Protocol):
    def measure(self, context: Context, name: str) -> Measurement:
        """`name` is `file/job/contender`."""
        ...


@dataclass(frozen=True)
class Job:
    name: str
    caslet: Contender
    peers: Mapping[str, Contender]
    rows: int = 6_000_000
    goal: float | None = 2.0
    """The wanted ratio of the peer's time to caslet's."""
    goal_peer: str | None = None
    """The peer that the goal is set against; the fastest by default."""
    goal_seconds: float | None = None
    ordered: bool = True
    """Whether the answers must agree in row order too."""
    tolerance: float = 1e-12
    """How far numbers may differ, relative to their size."""
    expected: pl.DataFrame | None = None
    """The right answer, for a job with no peer."""


def sweep(
    name: str,
    caslet: Contender,
    *,
    rows: int = 1_000_000,
    ordered: bool = True,
    tolerance: float = 1e-9,
    **peers: Contender,
) -> Job:
    """One of the many short jobs that look for slow features. Its goal is 1.25x the peer's time."""
    return Job(name, caslet, peers, rows, goal=0.8, ordered=ordered, tolerance=tolerance)


def discover(files: str = "[!_]*") -> dict[str, Job]:
    """Every job in the JOBS list of these files in jobs/, keyed `file/name`."""
    folder = Path(__file__).parent.parent / "jobs"
    return {
        f"{path.stem}/{job.name}": job
        for path in sorted(folder.glob(f"{files}.py"))
        for job in importlib.import_module(f"jobs.{path.stem}").JOBS
    }
