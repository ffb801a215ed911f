#!/usr/bin/env python3
"""Installs caslet outside the checkout in each way that a user can, and runs the README's example.

With none of --cargo, --archive, --binary, --build-wheel and --wheel, it builds and tries all three:
`cargo install` from this repository's HEAD, an archive of that binary, and the Python wheel.
Flags after `--` go to `cargo install`; with --debug among them, the wheel is a debug build too.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from package import ROOT, package

EXE = ".exe" if os.name == "nt" else ""
ROUND_TRIP = """
import sys
import caslet
import pyarrow.csv

assert caslet.__file__.startswith(sys.prefix), caslet.__file__
sales = pyarrow.csv.read_csv("examples/sales.csv")
caslet.write_sas7bdat(sales, "sales.sas7bdat")
assert caslet.read("sales.sas7bdat").to_pylist() == sales.to_pylist()
"""


def run(*command: object, cwd: Path) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    words = [str(word) for word in command]
    return subprocess.check_output(words, cwd=cwd, env=environment, encoding="utf-8")


def try_example(binary: Path, folder: Path) -> None:
    """`folder` holds examples/. The README's first command must print the lines that it shows."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    found = re.search(r" run (examples/\S+).*?```text\n(.*?)```", readme, re.DOTALL)
    if not found:
        sys.exit("The README shows no example.")
    printed = [line.split() for line in run(binary, "run", found[1], cwd=folder).splitlines()]
    for line in found[2].splitlines():
        if line.split() not in printed:
            sys.exit(f"{binary} did not print: {line}")


def try_cargo(flags: list[str], scratch: Path) -> Path:
    source = ["--git", ROOT.as_uri(), "--rev", run("git", "rev-parse", "HEAD", cwd=ROOT).strip()]
    run("cargo", "install", "--locked", *source, "--root", scratch, *flags, "caslet", cwd=scratch)
    binary = scratch / "bin" / f"caslet{EXE}"
    try_example(binary, scratch)
    print("cargo install works.")
    return binary


def try_archive(archive: Path, scratch: Path) -> None:
    shutil.unpack_archive(archive, scratch / "unpacked")
    (folder,) = (scratch / "unpacked").iterdir()
    try_example(folder / f"caslet{EXE}", folder)
    print(f"{archive.name} works.")


def environment_with(requirement: object, folder: Path) -> Path:
    """Returns the new environment's Python."""
    venv.create(folder, with_pip=True)
    python = folder / ("Scripts" if os.name == "nt" else "bin") / f"python{EXE}"
    run(python, "-m", "pip", "install", "--quiet", requirement, cwd=folder)
    return python


def build_wheel(is_debug: bool, scratch: Path) -> Path:
    python = environment_with("maturin>=1.9.4,<2", scratch / "builder")
    flags = ["--locked", "--out", scratch / "wheels", *([] if is_debug else ["--release"])]
    run(python.with_name(f"maturin{EXE}"), "build", *flags, cwd=ROOT / "python")
    (wheel,) = (scratch / "wheels").iterdir()
    return wheel


def try_wheel(wheel: Path, scratch: Path) -> None:
    run(environment_with(wheel.resolve(), scratch / "clean"), "-I", "-c", ROUND_TRIP, cwd=scratch)
    print(f"{wheel.name} works.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cargo", action="store_true", help="try cargo install")
    parser.add_argument("--binary", type=Path, help="pack this binary, and try the archive")
    parser.add_argument("--archive", type=Path, help="try this archive")
    parser.add_argument("--build-wheel", action="store_true", help="build the wheel, and try it")
    parser.add_argument("--wheel", type=Path, help="try this wheel")
    parser.add_argument("--target-dir", type=Path, help="cargo's, so that it reuses earlier builds")
    parser.add_argument("flags", nargs="*")
    given = parser.parse_args()
    does_all = not any([given.cargo, given.binary, given.archive, given.build_wheel, given.wheel])
    if given.target_dir:
        os.environ["CARGO_TARGET_DIR"] = str(given.target_dir.resolve())
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        shutil.copytree(ROOT / "examples", scratch / "examples")
        installed = try_cargo(given.flags, scratch) if does_all or given.cargo else None
        if binary := (installed if does_all else given.binary):
            given.archive = package(binary, "windows" if EXE else sys.platform, scratch)
        if given.archive:
            try_archive(given.archive, scratch)
        if does_all or given.build_wheel:
            given.wheel = build_wheel("--debug" in given.flags, scratch)
        if given.wheel:
            try_wheel(given.wheel, scratch)


if __name__ == "__main__":
    main()
