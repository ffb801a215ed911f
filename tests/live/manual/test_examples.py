"""Runs the examples of each page as its reader would, and compares the output that it shows."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from driving import BINARY, ROOT, Runner, free_port
from pages import MANUAL, Block, blocks, name

COMMANDS = {"sh": "source", "sas": "caslet run", "python": shlex.quote(sys.executable)}


@dataclass
class Example:
    code: Block
    shown: list[Block] = field(default_factory=list)


def examples(page: Path) -> list[Example]:
    found: list[Example] = []
    was_skipped = False
    for block in blocks(page):
        if block.marked("not run:") or (was_skipped and block.language == "text"):
            was_skipped = True
            continue
        was_skipped = False
        if block.language == "text" and found:
            found[-1].shown.append(block)
        elif found and block.language == found[-1].code.language == "python":
            found[-1].code.text += block.text
        else:
            found.append(Example(block))
    return found


def script(page: Path, code: Block, kept: Path, port: int) -> str:
    """The shell commands that run `code`, and keep its output and exit code under the name `kept`."""
    text = code.text.replace("8777", str(port)).replace("cargo run --release --", "caslet")
    source = kept.with_suffix(f".{code.language}")
    source.write_text(text)
    if file := code.marked("file:"):
        command = f"cp '{source}' '{file}'"
    else:
        assert code.language in COMMANDS, f"{name(page)}:{code.line} is neither run nor marked"
        command = f"{COMMANDS[code.language]} '{source}'"
    # The trap notes the failure of any command of a block, and not only of its last.
    return f"""
        set -E; trap 'echo $? >>"{kept}.failed"' ERR
        {command} >>'{kept}.out' 2>&1
    """


def run(commands: str, folder: Path, python_path: list[Path]) -> None:
    (folder / "bin").mkdir()
    (folder / "bin/caslet").symlink_to(BINARY)
    environment = {key: value for key, value in os.environ.items() if "CASLET" not in key} | {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join(map(str, python_path)),
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_SUBMIT_ARGS": "--master local[1] --conf spark.ui.enabled=false "
        "--driver-java-options -XX:TieredStopAtLevel=1 pyspark-shell",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    with subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", commands],
        cwd=folder / "clone",
        env=environment,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        try:
            shell.wait(300)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def squeezed(text: str) -> str:
    return "".join("\n" + " ".join(line.split()) for line in text.splitlines() if line.strip())


def holds(output: str, shown: str) -> bool:
    runs = [re.escape(lines) + "(?=\n)" for lines in squeezed(shown).split("\n...")]
    return re.search(".*?".join(runs), squeezed(output) + "\n", re.DOTALL) is not None


def faults(page: Path, folder: Path, python_path: list[Path]) -> list[str]:
    shutil.copytree(ROOT / "examples", folder / "clone/examples")
    found = {folder / f"line{example.code.line}": example for example in examples(page)}
    port = free_port()
    commands = [script(page, example.code, kept, port) for kept, example in found.items()]
    run("".join(commands), folder, python_path)

    wrong = []
    for kept, example in found.items():
        output = kept.with_suffix(".out").read_text()
        failed = kept.with_suffix(".failed")
        codes = set(failed.read_text().split()) if failed.exists() else {"0"}
        if codes != {example.code.marked("exits") or "0"}:
            wrong.append(f"Line {example.code.line} exits with {min(codes)}:\n{output}")
        wrong += [
            f"Line {shown.line} is not in the output:\n{output}"
            for shown in example.shown
            if not holds(output, shown.text)
        ]
    return wrong


@pytest.mark.parametrize("page", [page for page in MANUAL if examples(page)], ids=name)
def test_examples_run(page: Path, tmp_path: Path, python_path: list[Path]) -> None:
    if wrong := faults(page, tmp_path, python_path):
        pytest.fail("\n".join(wrong), pytrace=False)


def test_programs_that_are_not_run_use_only_what_caslet_has(tmp_path: Path) -> None:
    for page in MANUAL:
        for block in blocks(page):
            if block.language == "sas" and block.marked("not run:"):
                (tmp_path / f"{page.stem}-{block.line}.sas").write_text(block.text)
    checked = Runner(tmp_path).command("check", ".", codes=(0, 1))
    assert checked.code == 0, checked.listing


def test_wrong_examples_are_caught(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text(
        "```sh\nfalse\ntrue\n```\n"
        "```sas\n%put 12;\n```\n```text\n1\n```\n"
        "<!-- exits 2 -->\n```sas\n%put fine;\n```\n"
        "<!-- not run: it would fail -->\n```sh\nfalse\n```\n"
    )
    assert [fault.splitlines()[0] for fault in faults(page, tmp_path, [])] == [
        "Line 1 exits with 1:",
        "Line 8 is not in the output:",
        "Line 12 exits with 0:",
    ]
