"""A small disk of the test's own, and the ways in which caslet writes a table to one."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from driving import BINARY, Ran


@dataclass
class Disk:
    """Commands run in `home`, with the disk at `home/disk` and temporary files in `home/tmp`."""

    home: Path
    enter: list[str]
    seen_from_outside: Path

    def start(self, *arguments: object, before: tuple[str, ...] = ()) -> "subprocess.Popen[str]":
        environment = ["env", "-C", str(self.home), f"TMPDIR={self.home}/tmp"]
        return subprocess.Popen(
            [*self.enter, *environment, *before, BINARY, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def program(self, text: str) -> list[str]:
        name = f"job{len(list(self.home.glob('*.sas')))}.sas"
        (self.home / name).write_text(f"options nosource nostimer;\n{text}")
        return ["run", name]

    def run(self, *arguments: object, before: tuple[str, ...] = ()) -> Ran:
        return finished(self.start(*arguments, before=before))

    def mount(self, *arguments: object) -> None:
        subprocess.run([*self.enter, "mount", *map(str, arguments)], check=True)

    def contents(self) -> dict[str, bytes | None]:
        """Every file and folder on the disk, and every temporary file."""
        return {
            str(path.relative_to(root.parent)): path.read_bytes() if path.is_file() else None
            for root in (self.seen_from_outside, self.home / "tmp")
            for path in root.rglob("*")
        }


def finished(process: "subprocess.Popen[str]") -> Ran:
    try:
        listing, log = process.communicate(timeout=60)
    finally:
        process.kill()
    return Ran(process.returncode, " ".join(log.split()), listing)


def interrupted(process: "subprocess.Popen[str]") -> Ran:
    process.send_signal(signal.SIGINT)
    return finished(process)


@contextmanager
def mounted(home: Path, size: str) -> Iterator[Disk]:
    """The mount is in a namespace that ends with the test, so nothing else sees it."""
    for folder in ("disk", "tmp"):
        (home / folder).mkdir()
    script = f'mount -t tmpfs -o size={size} tmpfs "$0" && echo mounted && exec cat'
    with subprocess.Popen(
        ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, home / "disk"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        assert holder.stdout and holder.stdout.readline() == b"mounted\n"
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield Disk(home, enter, Path(f"/proc/{holder.pid}/root{home}/disk"))


def rows(table: str, count: object, mark: int, first: str = "") -> str:
    """A step that makes rows which do not compress. It runs `first` after its first row."""
    return f"""data {table}; length text $65;
        do i = 1 to {count}; mark = {mark}; text = cats('x', sha256hex(cats(i))); output;
        if i = 1 then do; {first} end; end; keep i mark text; run;"""


@dataclass
class Writer:
    """`write` stores the table NEW, and `read` makes the table GOT from what is stored."""

    write: str
    read: str
    flags: tuple[str, ...] = ()
    library: str = ""


def library(statement: str, options: str = "") -> Writer:
    statement = f"libname out {statement};"
    return Writer(
        f"{statement} data out.t{options}; set new; run;",
        f"{statement} data got; set out.t; run;",
        library=statement,
    )


def exported(kind: str) -> Writer:
    return Writer(
        f"proc export data=new outfile='disk/t.{kind}' dbms={kind} replace; run;",
        f"proc import out=got datafile='disk/t.{kind}' dbms={kind}; run;",
    )


CASLIB = "cas; caslib d path='disk'; libname d cas caslib=d; proc casutil;"
PUBLIC = "cas; libname p cas caslib=public;"
WRITERS = {
    "sas7bdat": library("'disk'"),
    "parquet": library("parquet 'disk'"),
    "partitions": library("parquet 'disk'", "(partition=(mark))"),
    "delta": library("delta 'disk'"),
    "csv": library("csv 'disk'"),
    "xlsx": library("xlsx 'disk/book.xlsx'"),
    "xport": library("xport 'disk/t.xpt'"),
    "export-csv": exported("csv"),
    "export-xlsx": exported("xlsx"),
    "native": Writer(
        f"{CASLIB} load data=new; save casdata='new' casout='t.sashdat' replace; quit;",
        f"{CASLIB} load casdata='t.sashdat' casout='t'; quit; data got; set d.t; run;",
    ),
    "data-folder": Writer(
        f"""{PUBLIC} proc cas; table.tableExists result=r / caslib='public' name='t';
            symputx('how', ifc(r.exists, 'append', 'promote')); quit;
            data p.t(&how=yes); set new; run;""",
        f"{PUBLIC} data got; set p.t; run;",
        ("--data", "disk"),
    ),
}


def summary(disk: Disk, writer: Writer) -> str:
    """The stored table's number of rows and the sum of its marks."""
    total = "proc sql noprint; select count(*), sum(mark) into :n trimmed, :m trimmed from got;"
    ran = disk.run(*disk.program(f"{writer.read} {total} %put GOT &n &m END;"), *writer.flags)
    assert ran.code == 0, ran.log
    return ran.log.partition("GOT ")[2].rpartition("GOT ")[2].partition(" END")[0]
