"""Runs changed copies of tests/programs, for faults in the compiler, the PROCs and the actions.

Usage: mutate.py CASLET SECONDS [SEED]. Each program that shows a new fault goes to
fuzz/artifacts/programs. None that names a command, a host or a path outside its folder is run.
"""

import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOUND = ROOT / "fuzz/artifacts/programs"
CPU_SECONDS, MEMORY_BYTES, FILE_BYTES = 2, 4 << 30, 64 << 20
NOBODY = 65534

REACHES_OUT = re.compile(
    r"""\b(?:system|sysexec|systask|pipe|socket|url|http|ftp|email|sleep|host|server|port|odbc
          |postgres|mysql|mariadb|oracle|s3|hdfs|sysget|shared|dosubl|execute)\b
        |(?:^|;|\bthen|\belse|\*/)\s*x\b\s*[^\s=+\[{(.|*-]|://|\.\./|['"=(,]\s*['"]?(?:/[^*]|~)""",
    re.IGNORECASE | re.VERBOSE,
)
TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\w+|\s+|.""", re.DOTALL)
NUMBERS = ["0", "1", "2", "-1", "0.5", ".", ".a", "33", "256", "32767", "1e9", "1e19", "1e308"]
TEXTS = ["''", "' '", "'é'", "'ff'x", "'💾💾'", f"'{'long ' * 60}'"]
NAMES = ["_all_", "_numeric_", "_character_", "_n_", "_null_", "_last_"]
OPTIONS = ["(obs=0)", "(obs=1)", "(drop=_all_)", "(keep=_character_)", "(where=(0))"]
FAULT = re.compile(
    r"panicked at \S+|[Ii]nternal error.{0,50}|memory allocation|overflowed its stack"
)


def mutated(program: str, others: list[str], dice: random.Random) -> str:
    """Most changes keep the grammar, so that they get past the parser."""
    tokens = TOKEN.findall(re.sub(r"(?s)/\*.*?\*/", " ", program))
    places = [place for place, token in enumerate(tokens) if token.strip()]
    names = [token for token in tokens if token.isidentifier()]
    for place in dice.choices(places, k=1 + len(places) // dice.choice([25, 60, 200])):
        token, before = tokens[place], "".join(tokens[max(place - 2, 0) : place]).lower()
        if token[:1].isdigit():
            choices = NUMBERS
        elif token[:1] in ("'", '"'):
            choices = [*TEXTS, "1"]
        elif before in ("data=", "set ", "from ", "merge "):
            choices = [token + option for option in OPTIONS]
        elif token.isidentifier():
            near = [name for name in tokens[max(place - 40, 0) : place + 40] if name.isidentifier()]
            choices = [*dice.choices(near, k=3), dice.choice(names), dice.choice(NAMES), ""]
            choices.append(f"{token} {token}")
        elif token == ";":
            choices = [
                f";{dice.choice(text.split(';'))};" for text in (program, dice.choice(others))
            ]
        else:
            choices = [token, token, token, ""]
        tokens[place] = dice.choice(choices)
    return "".join(tokens)


def confine() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_BYTES, FILE_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def faults_of(caslet: Path, program: str, data: Path) -> set[str]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        os.chmod(folder, 0o777)
        if data.is_dir() and "data" in program:
            shutil.copytree(data, Path(folder, "data"))
        code = subprocess.run(
            [caslet, "run", "-", "--threads", "2"],
            input=program.encode(),
            stdout=subprocess.DEVNULL,
            stderr=log,
            cwd=folder,
            env={"TMPDIR": folder, "PATH": folder},
            user=NOBODY if os.geteuid() == 0 else None,
            preexec_fn=confine,
            check=False,
        ).returncode
        log.seek(0)
        faults = FAULT.findall(log.read(1 << 20).decode(errors="replace"))
        return set(faults) or ({f"signal {-code} in {len(program) // 200}"} if code < 0 else set())


def main(caslet: Path, seconds: float, seed: int) -> None:
    files = sorted((ROOT / "tests/programs").glob("*/*.sas"))
    texts = {file: file.read_text(errors="replace") for file in files}
    texts = {file: text for file, text in texts.items() if not REACHES_OUT.search(text)}
    dice, deadline, runs = random.Random(seed), time.monotonic() + seconds, 0
    seen: set[str] = set()
    FOUND.mkdir(parents=True, exist_ok=True)
    while time.monotonic() < deadline:
        file = dice.choice(list(texts))
        program = mutated(texts[file], list(texts.values()), dice)
        if REACHES_OUT.search(program):
            continue
        runs += 1
        if faults := faults_of(caslet, program, file.parent / "data") - seen:
            seen |= faults
            (FOUND / f"{seed}-{runs}.sas").write_text(program)
            print(f"{seed}-{runs}.sas, from {file.stem}: {faults}", flush=True)
    print(f"{runs} runs of {len(texts)} of the {len(files)} programs")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), float(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 1)
