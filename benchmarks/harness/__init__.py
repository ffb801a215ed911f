"""Runs each job in caslet and its peers, checks that they agree, and reports the ratios."""

from harness.contenders import (
    Command,
    DuckDB,
    Peer,
    Polars,
    SasProgram,
)
from harness.context import Context
from harness.job import Contender, Job, Measurement, sweep

__all__ = [
    "Command",
    "Contender",
    "Context",
    "DuckDB",
    "Job",
    "Measurement",
    "Peer",
    "Polars",
    "SasProgram",
    "sweep",
]
