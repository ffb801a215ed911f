"""A program gives the same results when its lines arrive one by one."""

import subprocess
import time
from contextlib import suppress

import pytest
from driving import BINARY, ROOT

AREAS = ["macros", "casl", "text_io", "session"]
PROGRAMS = [
    path
    for area in AREAS
    for path in sorted((ROOT / "tests/programs" / area).glob("*.sas"))
    if b"&shared" not in path.read_bytes()
]
START = b"options nodate nostimer;\n"


def outcome(program, folder, lines, *flags):
    folder.mkdir()
    (folder / "data").symlink_to(program.parent / "data")
    with (folder / "out").open("wb") as out, (folder / "log").open("wb") as log:
        command = [BINARY, "run", *flags]
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.PIPE, stdout=out, stderr=log, bufsize=0
        )
    with suppress(BrokenPipeError), process.stdin:
        for line in lines:
            process.stdin.write(line)
            time.sleep(0.003)
    code = process.wait(60)
    texts = [(folder / name).read_text(errors="replace") for name in ("out", "log")]
    return code, [text.replace(str(folder), "") for text in texts]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_line_by_line(program, tmp_path):
    text = START + program.read_bytes()
    whole = outcome(program, tmp_path / "whole", [text], "-")
    assert outcome(program, tmp_path / "lines", text.splitlines(keepends=True), "--stdio") == whole
