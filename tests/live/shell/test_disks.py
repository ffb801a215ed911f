"""On a full or read-only disk nothing stored is lost, no file stays, and the message advises."""

import pytest
from disks import WRITERS, rows, summary

TOO_MANY = 16_000
WIDE_ROWS = (
    "data {}; length text $1000; do i = 1 to 4e4; text = cats(i, repeat('x', 900)); output; end;"
)
FORMATS = ["sas7bdat", "parquet", "delta", "csv", "xlsx", "sashdat", "xpt"]
# A user namespace of its own takes away root's right to write anywhere.
ORDINARY_USER = ("unshare", "--user")


def fill(disk):
    return (), "Free some space"


def mount_read_only(disk):
    disk.mount("-o", "remount,ro,bind", disk.home / "disk")
    return (), "that can be written"


def forbid(disk):
    for path in [disk.seen_from_outside, *disk.seen_from_outside.rglob("*")]:
        if path.is_dir():
            path.chmod(0o555)
    return ORDINARY_USER, "permission"


def limit_file_size(disk):
    return ("prlimit", "--fsize=200000"), "ulimit -f"


TROUBLES = [fill, mount_read_only, forbid, limit_file_size]


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("name", WRITERS)
def test_a_failed_write_leaves_the_old_table(small_disk, name, trouble):
    disk, writer = small_disk, WRITERS[name]
    ran = disk.run(*disk.program(rows("new", 3, 1) + writer.write), *writer.flags)
    assert ran.code == 0, ran.log
    old, (before, advice) = disk.contents(), trouble(disk)
    count = TOO_MANY if trouble in (fill, limit_file_size) else 5
    program = disk.program(rows("new", count, 2) + writer.write)
    ran = disk.run(*program, *writer.flags, before=before)
    assert ran.code == 2 and advice in ran.log, ran.log
    assert disk.contents() == old
    assert summary(disk, writer) == "3 3"


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize("trouble", [fill, mount_read_only])
@pytest.mark.parametrize("to", FORMATS)
def test_a_failed_conversion_leaves_what_was_there(small_disk, to, trouble, is_new):
    disk = small_disk
    (disk.home / "few.csv").write_text("a\n1\n")
    assert disk.run(*disk.program(rows("'many.sas7bdat'", TOO_MANY, 1))).code == 0
    target = [f"disk/t.{to}", "--to", to, "--overwrite"]
    assert is_new or disk.run("convert", "few.csv", *target).code == 0
    old, (_, advice) = disk.contents(), trouble(disk)
    ran = disk.run("convert", "many.sas7bdat", *target)
    assert ran.code == 2 and advice in ran.log, ran.log
    assert disk.contents() == old


def test_delta_does_not_settle_among_parquet_files(disk):
    (disk.home / "few.csv").write_text("a,b\n1,2\n")
    assert disk.run("convert", "few.csv", "disk/t", "--to=parquet", "--partition-by=a").code == 0
    old = disk.contents()
    ran = disk.run("convert", "few.csv", "disk/t", "--to=delta", "--overwrite")
    assert ran.code == 2 and "not a Delta table" in ran.log and "Delete it" in ran.log, ran.log
    assert disk.contents() == old


@pytest.mark.parametrize(
    "step",
    [
        WIDE_ROWS.format("more"),
        "proc sort data=lib.t out=_null_; by text;",
        "proc sql; create table j as select a.text from lib.t a, lib.t b where a.text = b.text;",
    ],
    ids=["table", "sort", "join"],
)
def test_no_room_to_spill(small_disk, step):
    disk = small_disk
    assert disk.run(*disk.program(WIDE_ROWS.format("'t.sas7bdat'"))).code == 0
    program = disk.program(f"libname lib '.'; data kept; x = 1; {step} run; proc print data=kept;")
    ran = disk.run(*program, "--memory", "16M", before=("env", f"TMPDIR={disk.home}/disk"))
    assert ran.code == 2 and "TMPDIR" in ran.log and "--memory" in ran.log, ran.log
    assert "Obs" in ran.listing and not disk.contents()


LINES = "data _null_; file {}; do i = 1 to 20000; put 80*'x'; end; run;"


@pytest.mark.parametrize(
    ("flags", "program"),
    [
        (["--log", "disk/log"], LINES.format("log")),
        (["--print", "disk/list"], LINES.format("print")),
        (["--html", "disk/page"], LINES.format("print")),
        ([], LINES.format("'disk/text'")),
        ([], "proc printto log='disk/log'; run;" + LINES.format("log") + "proc printto; run;"),
    ],
    ids=["log", "listing", "html", "file", "printto"],
)
def test_no_room_for_text(small_disk, flags, program):
    disk = small_disk
    ran = disk.run(*disk.program(program + rows("'after.sas7bdat'", 1, 1)), *flags)
    assert ran.code == 2 and "Free some space" in ran.log, ran.log
    assert (disk.home / "after.sas7bdat").exists()


@pytest.mark.parametrize("flag", ["--log", "--print", "--html"])
def test_a_read_only_place_for_output_stops_the_run_before_it_starts(disk, flag):
    _, advice = mount_read_only(disk)
    ran = disk.run(*disk.program(rows("'after.sas7bdat'", 1, 1)), flag, "disk/out")
    assert ran.code == 2 and advice in ran.log, ran.log
    assert not (disk.home / "after.sas7bdat").exists()
