#!/usr/bin/env python3
"""Packs a built binary, with its manual, examples and shell completions, into a release archive."""

import argparse
import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FILES = ["README.md", "CHANGELOG.md", "ARCHITECTURE.md", "LICENSE"]
FOLDERS = ["docs", "examples"]
COMPLETIONS = {
    "bash": "caslet.bash",
    "zsh": "_caslet",
    "fish": "caslet.fish",
    "powershell": "caslet.ps1",
}


def package(binary: Path, target: str, out: Path) -> Path:
    """Returns the archive, which has its checksum beside it. The binary must run here."""

    def output(*arguments: str) -> bytes:
        return subprocess.check_output([binary.resolve(), *arguments])

    name = f"caslet-{output('--version').decode().split()[-1]}-{target}"
    is_windows = "windows" in target
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, name)
        (folder / "completions").mkdir(parents=True)
        shutil.copy(binary, folder / ("caslet.exe" if is_windows else "caslet"))
        for file in FILES:
            shutil.copy(ROOT / file, folder)
        for each in FOLDERS:
            shutil.copytree(ROOT / each, folder / each)
        for shell, file in COMPLETIONS.items():
            (folder / "completions" / file).write_bytes(output("completions", shell))
        form = "zip" if is_windows else "gztar"
        archive = Path(shutil.make_archive(str(out.resolve() / name), form, scratch, name))
    with archive.open("rb") as packed:
        digest = hashlib.file_digest(packed, "sha256").hexdigest()
    Path(f"{archive}.sha256").write_bytes(f"{digest}  {archive.name}\n".encode())
    return archive


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("target", help="such as x86_64-unknown-linux-gnu")
    parser.add_argument("out", type=Path, help="the folder for the archive")
    given = parser.parse_args()
    print(package(given.binary, given.target, given.out))
