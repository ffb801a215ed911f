"""Results as Markdown: the headline means, the cases that caslet loses, and a table for each area."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import geometric_mean

from harness.results import RIVALS, Result, Timing

HEADINGS = ["job", "rows", "caslet", "peers", "ratio", "goal"]
SLOWEST = 1.25
"""No job should take more than this many times as long as another tool."""
FRAMES = re.compile("(polars|duckdb)$")


@dataclass(frozen=True)
class Headline:
    title: str
    jobs: str
    """A pattern for the start of their names."""
    goal: float
    peers: re.Pattern[str] = FRAMES
    against: str = "Polars or DuckDB"
    by_total: bool = False
    """Compares the sums of the times, rather than take the geometric mean of the ratios."""

    def ratio(self, results: Sequence[Result]) -> tuple[int, float] | None:
        """With the number of jobs that it covers."""
        timed = [
            (result.caslet.seconds, ratio)
            for result in results
            if re.match(self.jobs, result.name) and result.caslet
            if (ratio := result.against(self.peers))
        ]
        if not timed:
            return None
        if self.by_total:
            ours = sum(seconds for seconds, _ in timed)
            return len(timed), sum(seconds * ratio for seconds, ratio in timed) / ours
        return len(timed), geometric_mean(ratio for _, ratio in timed)


HEADLINES = [
    Headline("DATA step", "data_step/", 5),
    Headline("DATA step workloads", "workloads/", 2),
    Headline("DATA step workloads", "workloads/", 1 / 1.5, re.compile("loop$"), "a plain loop"),
    Headline("SORT", "cas/sort$|shapes/sort-", 2),
    Headline("TRANSPOSE", "reshape/|shapes/transpose-", 2),
    Headline("Grouped statistics", "statistics/|cas/summary|sql/many-groups|shapes/summary-", 1.5),
    Headline("Join, then group", "sql/join-then-group", 1.5),
    Headline("TPC-H, total time", "tpch/", 1 / SLOWEST, re.compile("duckdb$"), "DuckDB", True),
]


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]] = ()) -> str:
    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def times(ratio: float | None) -> str:
    return "" if ratio is None else ">1,000x" if ratio > 1000 else f"{ratio:.2f}x"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "missed"


def described(timing: Timing) -> str:
    seconds = f"{timing.seconds:.3f}" if timing.seconds >= 0.0005 else "<0.001"
    return f"{seconds} s, {timing.peak_bytes / 1e6:,.0f} MB"


def cells(result: Result) -> list[str]:
    """One for each of HEADINGS."""
    goal = ""
    if result.is_met is not None:
        wanted = f"{result.goal:.3g}x {result.goal_peer or 'the fastest'}" if result.goal else ""
        wanted = f"{result.goal_seconds} s" if result.goal_seconds else wanted
        goal = f"{wanted}, {verdict(result.is_met)}"
    return [
        result.name,
        f"{result.rows:,}",
        described(result.caslet) if result.caslet else "FAILED",
        "; ".join(f"{name} {described(peer)}" for name, peer in result.peers.items()),
        times(result.ratio),
        goal,
    ]


def ratios_by_area(results: Sequence[Result]) -> dict[str, list[float]]:
    """Against the fastest other tool, for the jobs that have one."""
    areas: dict[str, list[float]] = {}
    for result in results:
        if ratio := result.against(RIVALS):
            areas.setdefault(result.area, []).append(ratio)
    return areas


def means(results: Sequence[Result]) -> str:
    rows = []
    for headline in HEADLINES:
        if found := headline.ratio(results):
            count, ratio = found
            goal = f"{headline.goal:.2g}x, {verdict(ratio >= headline.goal)}"
            rows.append([headline.title, str(count), headline.against, times(ratio), goal])
    for area, ratios in ratios_by_area(results).items():
        mean = times(geometric_mean(ratios))
        rows.append([f"{area}/", str(len(ratios)), "the fastest other tool", mean, ""])
    return table(["jobs", "count", "against", "geometric mean", "goal"], rows)


def losses(results: Sequence[Result]) -> str:
    rows = []
    for result in sorted(results, key=lambda result: result.against() or 1):
        if (ratio := result.against() or 1) < 1:
            rivals = filter(RIVALS.match, result.peers)
            fastest = min(rivals, key=lambda name: result.peers[name].seconds)
            is_close = "yes" if 1 / ratio <= SLOWEST else "no"
            rows.append([result.name, fastest, times(1 / ratio), is_close])
    return table(["job", "faster tool", "caslet's time over its", f"within {SLOWEST}x"], rows)


def markdown(results: Sequence[Result]) -> str:
    settings = "; ".join(dict.fromkeys(result.setting for result in results))
    missed = [result for result in results if result.is_met is False or not result.caslet]
    parts = [
        f"{settings}. A ratio is the peer's time over caslet's.",
        f"## Geometric means\n\n{means(results)}",
        f"## Where caslet loses\n\n{losses(results)}",
        f"## Goals missed\n\n{table(HEADINGS, map(cells, missed))}",
    ]
    for area, own in groupby(results, lambda result: result.area):
        parts.append(f"## {area}\n\n{table(HEADINGS, map(cells, own))}")
    return "\n\n".join(parts)
