"""Runs one Python peer, saves its answer, and prints its best time and its peak memory."""

import pickle
import resource
import sys
from pathlib import Path

import polars as pl

from harness.contenders import InPython
from harness.job import discover


def main() -> None:
    context, name = pickle.loads(Path(sys.argv[1]).read_bytes())
    job, _, peer_name = name.rpartition("/")
    peer = discover(job.partition("/")[0])[job].peers[peer_name]
    assert isinstance(peer, InPython)
    seconds, answer = peer.best_of(context)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    frame = answer if isinstance(answer, pl.DataFrame) else answer()
    frame.write_ipc(context.scratch / "answer.arrow")
    print(seconds, peak * (1 if sys.platform == "darwin" else 1024))


if __name__ == "__main__":
    main()
