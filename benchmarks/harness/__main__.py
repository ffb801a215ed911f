"""Runs the jobs whose names contain one of the given words, and prints a Markdown table."""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from harness import answers, chart, process, report, results
from harness.context import ROOT, Context, cargo_build
from harness.job import Job, Measurement, discover
from harness.results import Result, Timing


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only jobs whose names contain one of these")
    parser.add_argument("--list", action="store_true", help="print the names of the jobs")
    parser.add_argument("--rows", type=int, help="rows of data, instead of each job's own number")
    parser.add_argument("--repeats", type=int, default=5, help="the best of this many counts")
    parser.add_argument("--threads", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--caslet", type=Path, help="time this binary instead of building one")
    parser.add_argument(
        "--peer", action="append", help="run only this peer (repeatable), or `none`"
    )
    parser.add_argument("--skip", action="append", default=[], help="leave out jobs with this word")
    parser.add_argument("--save", type=Path, metavar="FILE", help="add the results to this file")
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="run nothing, and print the saved results"
    )
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the ratios in this file")
    return parser.parse_args()


def check(job: Job, ours: Measurement, name: str, theirs: Measurement | None) -> None:
    answer = theirs.answer if theirs else job.expected
    if answer is None:
        return
    mine = ours.answer
    if theirs and theirs.digest:
        mine = theirs.digest(mine)
    if difference := answers.difference(mine, answer, job.ordered, job.tolerance):
        raise process.Failed(f"caslet (left) and {name} (right) disagree\n{difference}")


def run(name: str, job: Job, context: Context, only: list[str] | None) -> Result:
    setting = results.setting(context.threads, context.repeats)
    result = Result(
        name, context.rows, setting, None, {}, job.goal, job.goal_peer, job.goal_seconds
    )
    try:
        ours = job.caslet.measure(context, f"{name}/caslet")
        check(job, ours, "the expected answer", None)
        for peer_name, peer in job.peers.items():
            if only is None or peer_name in only:
                theirs = peer.measure(context, f"{name}/{peer_name}")
                check(job, ours, peer_name, theirs)
                result.peers[peer_name] = Timing(theirs.seconds, theirs.peak_bytes)
    except process.Failed as failure:
        print(f"{name}: {failure}", file=sys.stderr)
        return result
    return replace(result, caslet=Timing(ours.seconds, ours.peak_bytes))


def run_all(jobs: dict[str, Job], arguments: argparse.Namespace) -> list[Result]:
    """Prints and saves each result as it comes."""
    cache = Path(os.environ["CASLET_BENCH_CACHE"]).resolve()
    cache.mkdir(parents=True, exist_ok=True)
    target = Path(os.environ.get("CARGO_TARGET_DIR", cache / "target"))
    caslet = (arguments.caslet or cargo_build(ROOT / "Cargo.toml", target, "caslet")).resolve()

    print(f"{results.setting(arguments.threads, arguments.repeats)}.\n")
    print(report.table(report.HEADINGS), flush=True)
    done = []
    for name, job in jobs.items():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            rows = arguments.rows or job.rows
            context = Context(
                caslet, cache, Path(scratch), rows, arguments.threads, arguments.repeats
            )
            done.append(run(name, job, context, arguments.peer))
        print(report.line(report.cells(done[-1])), flush=True)
        if arguments.save:
            results.append(arguments.save, done[-1])
    return done


def main() -> int:
    arguments = parse_arguments()
    if arguments.report:
        done = results.load(arguments.report)
        print(report.markdown(done))
    else:
        jobs = {
            name: job
            for name, job in discover().items()
            if not arguments.words or any(word in name for word in arguments.words)
            if not any(word in name for word in arguments.skip)
        }
        if not jobs:
            sys.exit("No job has such a name. --list shows them.")
        if arguments.list:
            print("\n".join(jobs))
            return 0
        done = run_all(jobs, arguments)
        print(f"\n{report.means(done)}")
    if arguments.chart:
        arguments.chart.write_text(chart.svg(done))
    return 0 if all(result.caslet for result in done) else 1


if __name__ == "__main__":
    sys.exit(main())
