"""Runs the binary as a user would."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BINARY = Path(os.environ.get("CASLET", ROOT / "target/debug/caslet")).resolve()


@dataclass
class Ran:
    code: int
    log: str
    listing: str


@dataclass
class Runner:
    folder: Path

    def __call__(
        self,
        program: str,
        *flags: object,
        codes: Container[int] = (0,),
        env: Mapping[str, str] | None = None,
        timeout: float = 120,
    ) -> Ran:
        return self.command(
            "run", "-", *flags, stdin=program, codes=codes, env=env, timeout=timeout
        )

    def command(
        self,
        *arguments: object,
        stdin: str = "",
        codes: Container[int] = (0,),
        env: Mapping[str, str] | None = None,
        timeout: float = 120,
    ) -> Ran:
        done = subprocess.run(
            [BINARY, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            timeout=timeout,
            check=False,
        )
        assert done.returncode in codes, done.stderr
        return Ran(done.returncode, done.stderr, done.stdout)


def assemble_package(folder: Path) -> None:
    """Puts the Python package in `folder`, with the extension that was built beside the binary."""
    names = ("libcaslet_python.so", "libcaslet_python.dylib")
    built = [BINARY.with_name(name) for name in names if BINARY.with_name(name).exists()]
    assert built, f"cargo build -p caslet-python must put the extension in {BINARY.parent}"
    shutil.copytree(ROOT / "python/caslet", folder / "caslet")
    shutil.copy(built[0], folder / "caslet/_native.abi3.so")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], Any], what: str, seconds: float = 60) -> Any:
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result
