"""Fills fuzz/corpus with first inputs and dictionaries, from the tests and any folders named.

Usage: seed.py CASLET [FOLDER...], where the folders hold more SAS programs and files.
"""

import hashlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CORPUS = ROOT / "fuzz/corpus"
LONGEST_PROGRAM, LONGEST_FILE, MOST_SEEDS = 1500, 140_000, 800

STEP_END = rb"\b(?:run|quit)\s*;"
PIECES = {
    "casl": rb"\bproc cas\b[^;]*;(.*?)\bquit\s*;",
    "data_step": rb"^\s*(data\s.*?" + STEP_END + rb"|(?:function|subroutine)\s.*?endsub;)",
    "ds2": rb"\bproc ds2\b[^;]*;(.*?)\bquit\s*;",
    "fedsql": rb"\bproc fedsql\b[^;]*;(.*?)\bquit\s*;",
    "macros": rb"(%macro\b.*?%mend\b.{0,200}|(?:%(?:let|put)\b[^\n]*\n){1,6})",
    "proc_sql": rb"\bproc sql\b[^;]*;(.*?)\bquit\s*;",
}
GRAMMARS = {
    "casl": ["casl"],
    "data_step": ["data_step", "expr", "common", "fcmp.rs"],
    "ds2": ["ds2", "data_step"],
    "fedsql": ["sql"],
    "macros": ["macros"],
    "proc_sql": ["sql", "common"],
}
EDGES = ["0", "-1", "0.5", "255", "32767", "65536", "2147483648", "9007199254740993", "1e19"]
EDGES += ["1e308", "-1e308", "1e-308", ".", ".a", "é", "\u00a0", "💾", "'", '"', "/*", "*/"]
FIELDS = ["12,345.67", "01JAN2024:10:11:12.5", "2024-03-05T10:11:12+01:00", "03/05/24", "1:02 PM"]
BODIES = [
    '{"table":{"name":"t\\u00e9","vars":["a",1,-2.5e3,NaN,-Infinity,null,true]}}',
    '{"b":{"_blob":true,"data":"AAEC"},"c":[[],{}]}',
]
TABLES = """
data t; length s $20 v $3 n 4; format d date9.; label s='Text';
  do d = 1 to 3; s = repeat('ab', d * 3); v = 'é'; n = .a; output; end;
data here.plain; set t; data here.rle(compress=yes); set t; data here.rdc(compress=binary); set t;
run;
"""


def keep(target: str, inputs: Iterable[bytes]) -> None:
    folder = CORPUS / target
    folder.mkdir(parents=True, exist_ok=True)
    for data in list(dict.fromkeys(inputs))[:MOST_SEEDS]:
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def keep_words(target: str, words: Iterable[str]) -> None:
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in {*words, *EDGES})
    (CORPUS / f"{target}.dict").write_text("".join(f'"{word}"\n' for word in escaped))


def words_in(paths: Iterable[Path]) -> Iterator[str]:
    """The short strings in this source code, which are its keywords."""
    for path in paths:
        for file in [path] if path.is_file() else path.rglob("*.rs"):
            yield from re.findall(r'"([^"\\\s]{1,24})"', file.read_text())


def files_in(folders: list[Path], pattern: str) -> Iterator[bytes]:
    return (file.read_bytes() for folder in folders for file in sorted(folder.rglob(pattern)))


def seed_languages(folders: list[Path]) -> None:
    programs = list(files_in(folders, "*.sas"))
    for target, pattern in PIECES.items():
        found = (piece for text in programs for piece in re.findall(b"(?ims)" + pattern, text))
        keep(target, (piece[:LONGEST_PROGRAM] for piece in found))
        words = words_in(ROOT / "crates/syntax/src" / part for part in GRAMMARS[target])
        keep_words(target, (f"%{word}" if target == "macros" else f" {word} " for word in words))


def seed_values() -> None:
    def rows(page: str) -> list[tuple[str, str]]:
        text = (ROOT / "docs/reference" / page).read_text()
        return re.findall(r"^\| `(?:CALL )?([^`]+)` \| ([^|]*) \|", text, re.MULTILINE)

    formats = [name for name, _ in rows("formats.md")]
    fields = zip(formats * 2, FIELDS * len(formats), strict=False)
    keep("formats", (f"{name}.\n{field}".encode() for name, field in fields))
    keep_words("formats", [*formats, *FIELDS, *words_in([ROOT / "crates/values/src/formats/read"])])
    calls = []
    for name, signature in rows("functions.md"):
        kinds = re.findall("number|text|value", signature.split("→")[0])
        calls.append("\n".join([name, *("a b,c" if kind == "text" else "2" for kind in kinds)]))
    keep("functions", (call.encode() for call in calls))
    words = words_in([ROOT / "crates/values/src/functions"])
    keep_words("functions", (f"\n{word}\n" for word in [*words, *EDGES, "s/(a)|b/$1/i"]))
    keep("rest_body", (body.encode() for body in BODIES))
    keep_words("rest_body", words_in([ROOT / "crates/server/src/wire/parse.rs"]))


def seed_files(caslet: Path, folders: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = [str(caslet), "run", "-", "--lib", "here=."]
        subprocess.run(run, input=TABLES.encode(), cwd=scratch, check=True, capture_output=True)
        for name in ["t.sashdat", "t.xpt"]:
            subprocess.run([caslet, "convert", "plain.sas7bdat", name], cwd=scratch, check=True)
        endings = {"native_file": "sashdat", "xport": "xpt"}
        for target in ["native_file", "sas7bcat", "sas7bdat", "xport"]:
            found = files_in([Path(scratch), *folders], f"*.{endings.get(target, target)}")
            keep(target, (data for data in found if len(data) <= LONGEST_FILE))
            keep_words(target, words_in([ROOT / "crates/sasfile/src/xport"]))


if __name__ == "__main__":
    sources = [ROOT / "tests/programs", *map(Path, sys.argv[2:])]
    seed_languages(sources)
    seed_values()
    seed_files(Path(sys.argv[1]).resolve(), sources)
