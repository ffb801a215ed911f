"""What is kept of each job's run, in a file that later runs add to."""

import json
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

RIVALS = re.compile(
    "polars|duckdb|datafusion|pandas|numpy|pyarrow|pyreadstat|deltalake|sas7bdat-crate|adbc|connectorx",
    re.IGNORECASE,
)
"""The peers that are other tools. The rest are limits, or caslet used in another way."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Result:
    name: str
    rows: int
    setting: str
    """The hardware, the threads and the repeats."""
    caslet: Timing | None = None
    """None if the job failed."""
    peers: dict[str, Timing] = field(default_factory=dict)
    goal: float | None = None
    goal_peer: str | None = None
    goal_seconds: float | None = None

    @property
    def area(self) -> str:
        return self.name.partition("/")[0]

    def against(self, names: re.Pattern[str] = RIVALS) -> float | None:
        """The time of the fastest peer with such a name, over caslet's."""
        seconds = [peer.seconds for name, peer in self.peers.items() if names.match(name)]
        return min(seconds) / self.caslet.seconds if seconds and self.caslet else None

    @property
    def ratio(self) -> float | None:
        """Against the goal's peer, or else the fastest other tool, or else the fastest peer."""
        if self.goal_peer in self.peers:
            return self.against(re.compile(f"{re.escape(self.goal_peer or '')}$"))
        return self.against() or self.against(re.compile(""))

    @property
    def is_met(self) -> bool | None:
        """None without a goal, or without the peer that it is set against."""
        if self.caslet and self.goal_seconds:
            return self.caslet.seconds <= self.goal_seconds
        if self.goal and self.ratio and self.goal_peer in (None, *self.peers):
            return self.ratio >= self.goal
        return None


def setting(threads: int, repeats: int) -> str:
    described = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", described.read_text() if described.exists() else "")
    return f"{next(iter(models), platform.machine())}, {threads} threads, best of {repeats}"


def append(path: Path, result: Result) -> None:
    with path.open("a") as file:
        print(json.dumps(asdict(result)), file=file)


def load(path: Path) -> list[Result]:
    """The latest result of each job, with each area's together."""
    latest = {}
    for fields in map(json.loads, path.read_text().splitlines()):
        fields["caslet"] = fields["caslet"] and Timing(**fields["caslet"])
        fields["peers"] = {name: Timing(**peer) for name, peer in fields["peers"].items()}
        latest[fields["name"]] = Result(**fields)
    return sorted(latest.values(), key=lambda result: result.area)
