"""Ctrl-C, a closed pipe, and two programs that write one table."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from disks import WRITERS, finished, interrupted, rows, summary
from driving import wait_until

LIBRARIES = [name for name, writer in WRITERS.items() if writer.library]
BEGUN = "rc = dcreate('begun', '.');"
HELD = BEGUN + "do until (fileexist('go')); rc = sleep(0.01, 1); end;"
ENDLESS = {
    "data step": "data 'disk/t.sas7bdat'; do while (1); x + 1; end; run;",
    "sleep": "data _null_; rc = sleep(1000, 1); run;",
    "macro loop": "%macro m; %do %while (1); %end; %mend; %m",
    "macro goto": "%macro m; %again: %goto again; %mend; %m",
    "casl loop": "proc cas; do while (true); x = 1; end; run; quit;",
    "ds2 loop": "proc ds2; data; method run(); do while (1); end; end; enddata; run; quit;",
    "sql join": """proc sql; create table j as select count(*) as n
        from a, a as b, a as c where a.i + b.i + c.i = 0; quit;""",
    "sql skewed join": """proc sql; select count(*) from a, a as b, a as c
        where a.mark = b.mark and b.mark = c.mark and a.i + b.i < -c.i; quit;""",
    "command": "x 'exec sleep 1000';",
    "pipe": "data _null_; infile 'exec sleep 1000' pipe; input; run;",
}


def begun(disk, process):
    wait_until(lambda: (disk.home / "begun").exists() or process.poll() is not None, "the step")
    return process


def writing(disk, process):
    """Returns the process once it has a file on the disk open for writing."""

    def writes():
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            with suppress(OSError):
                is_there = os.readlink(link).startswith(f"{disk.home}/disk/")
                if is_there and link.lstat().st_mode & 0o200 and ".lock" not in os.readlink(link):
                    return True
        return process.poll() is not None

    deadline = time.monotonic() + 60
    while not writes():
        assert time.monotonic() < deadline
        time.sleep(0.001)
    return process


def with_old_table(disk, name):
    writer = WRITERS[name]
    ran = disk.run(*disk.program(rows("new", 3, 1) + writer.write), *writer.flags)
    assert ran.code == 0, ran.log
    return writer


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_ends_an_endless_step(disk, name):
    scratch = "filename f temp; data _null_; file f; put 'x'; run;"
    program = f"{scratch} {rows('a', 20_000, 1)} data _null_; {BEGUN} run; {ENDLESS[name]}"
    process = begun(disk, disk.start(*disk.program(program + "\n%put carried on;")))
    time.sleep(0.5)
    ran = interrupted(process)
    assert ran.code == 2 and "cancelled" in ran.log and "carried on" not in ran.log, ran.log
    assert not disk.contents()


def test_ctrl_c_twice_leaves_no_temporary_file(disk):
    os.mkfifo(disk.home / "silent")
    program = f"""filename f temp; data _null_; file f; put 'x'; {BEGUN} run;
        data _null_; infile 'silent'; input; run;"""
    process = begun(disk, disk.start(*disk.program(program)))
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    time.sleep(0.3)
    assert interrupted(process).code == 130
    assert not disk.contents()


@pytest.mark.parametrize("name", WRITERS)
def test_ctrl_c_leaves_the_old_table(disk, name):
    writer = with_old_table(disk, name)
    old = disk.contents()
    many = "data new; do i = 1 to 2e5; mark = 2; text = 'x'; output; end; run;"
    program = disk.program(many + writer.write)
    ran = interrupted(writing(disk, disk.start(*program, *writer.flags)))
    assert ran.code == 2 and "cancelled" in ran.log, ran.log
    # The signal may come while the new table takes its name, and that is then finished.
    if disk.contents() != old:
        assert summary(disk, writer) in ("200000 400000", "200003 400003")
        assert not [path for path in disk.contents() if path.startswith("tmp") or "partial" in path]


@pytest.mark.parametrize("to", ["sas7bdat", "parquet", "delta", "csv", "xlsx", "sashdat", "xpt"])
def test_ctrl_c_in_a_conversion_leaves_the_old_table(disk, to):
    (disk.home / "few.csv").write_text("a\n1\n")
    (disk.home / "many.csv").write_text("a,b\n" + "1,text\n" * 200_000)
    target = [f"disk/t.{to}", "--to", to, "--overwrite", "--threads", 1]
    assert disk.run("convert", "few.csv", *target).code == 0
    old = disk.contents()
    ran = interrupted(writing(disk, disk.start("convert", "many.csv", *target)))
    if ran.code == 0:
        assert "200000" in disk.run("show", target[0]).listing
    else:
        assert ran.code == 2 and "cancelled" in ran.log and disk.contents() == old, ran.log


@pytest.mark.parametrize("name", WRITERS)
def test_a_closed_pipe_does_not_stop_the_job(disk, name):
    writer = WRITERS[name]
    chatter = "data _null_; do i = 1 to 2000; file log; put 80*'x'; file print; put i; end; run;"
    process = disk.start(*disk.program(chatter + rows("new", 3, 1) + writer.write), *writer.flags)
    process.stdout.close()
    process.stderr.close()
    assert process.wait(60) == 0
    assert summary(disk, writer) == "3 3"


@pytest.mark.parametrize(
    "command", ["show few.csv", "convert few.csv t.xpt", "check .", "completions bash", "--help"]
)
def test_a_closed_pipe_is_no_fault_of_any_command(disk, command):
    (disk.home / "few.csv").write_text("a\n1\n")
    disk.program("title;")
    process = disk.start(*command.split())
    process.stdout.close()
    process.stderr.close()
    assert process.wait(60) == 0


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_slow_step_does_not_undo_another_programs_change(disk, name):
    writer = with_old_table(disk, name)
    slow = f"{writer.library} data out.t; set out.t; if _n_ = 1 then do; {HELD} end; drop rc; run;"
    first = begun(disk, disk.start(*disk.program(slow)))
    second = disk.run(*disk.program(rows("new", 5, 2) + writer.write))
    (disk.home / "go").touch()
    ran = finished(first)
    assert second.code == 0, second.log
    assert ran.code == 2 and "again" in ran.log, ran.log
    assert summary(disk, writer) == "5 10"


ADDITIONS = {
    "append": "proc append base=out.t data=new; run;",
    "insert": "proc sql; insert into out.t select * from new; quit;",
    "set": "data out.t; set out.t new; run;",
}


@pytest.mark.parametrize("how", ADDITIONS)
@pytest.mark.parametrize("name", ["sas7bdat", "parquet", "partitions", "delta"])
def test_no_row_is_lost_that_was_said_to_be_added(disk, name, how):
    writer = with_old_table(disk, name)
    program = disk.program(f"""{writer.library} {rows("new", 1, 1)}
        %macro add; %do round = 1 %to 5; %let syscc = 0; {ADDITIONS[how]} %put ADDED=&syscc;
        %end; %mend; %add""")
    logs = " ".join(finished(each).log for each in [disk.start(*program) for _ in range(3)])
    count = 3 + logs.count("ADDED=0")
    assert count > 3 and summary(disk, writer) == f"{count} {count}"


@pytest.mark.parametrize("name", WRITERS)
def test_two_writers_leave_one_whole_table(disk, name):
    writer = with_old_table(disk, name)
    programs = [disk.program(rows("new", 2000, mark) + writer.write) for mark in (2, 3)]
    runs = [finished(each) for each in [disk.start(*one, *writer.flags) for one in programs]]
    marks = [mark for mark, ran in zip((2, 3), runs, strict=True) if ran.code == 0]
    assert all(ran.code == 0 or "again" in ran.log for ran in runs), runs
    if name == "data-folder":
        assert summary(disk, writer) == f"{3 + 2000 * len(marks)} {3 + 2000 * sum(marks)}"
    else:
        assert summary(disk, writer) in [f"2000 {2000 * mark}" for mark in marks]


def test_one_steps_own_writes_are_no_conflict(sas):
    program = """libname x xlsx 'book.xlsx'; libname here '.';
        %macro twice; %do round = 1 %to 2; data x.a x.b here.t; v = &round; run;
        %let held = %sysfunc(open(here.t)); data here.t; set here.t; v = v + 10; run; %end; %mend;
        %twice data _null_; set x.a x.b here.t; put 'V=' v; run;"""
    lines = [line for line in sas(program).log.splitlines() if line.startswith("V=")]
    assert lines == ["V=2", "V=2", "V=12"]
