"""The prompt, colour and progress, through a pseudo-terminal."""

import os
import re

import pexpect
import pytest
from driving import BINARY

UP = "\x1b[A"
RED_ERROR = "\x1b[1m\x1b[31mERROR:\x1b[0m"
SLOW = "data a; do i = 1 to 5e6; output; end; rc = sleep(2, 1); run; %put over;"


@pytest.fixture
def terminal(tmp_path):
    started = []

    def start(*arguments, **variables):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "xterm"}
        child = pexpect.spawn(
            str(BINARY),
            list(arguments),
            cwd=tmp_path,
            env=environment | variables,
            encoding="utf-8",
            dimensions=(50, 200),
            timeout=60,
        )
        child.delaybeforesend = None
        started.append(child)
        return child

    yield start
    for child in started:
        child.close(force=True)


class Prompt:
    def __init__(self, child):
        self.child = child
        self.wait("sas> ")

    def wait(self, sign):
        """Returns what came before the editor next began to read a line."""
        self.child.expect_exact("\x1b[?2004h")
        shown = self.child.before
        assert self.child.expect_exact(["sas> ", "...> "]) == (sign == "...> "), shown
        return " ".join(shown.partition("\x1b[?2004l")[2].split())

    def enter(self, keys, sign="sas> "):
        self.child.send(keys + "\r")
        return self.wait(sign)

    def leave(self, keys):
        self.child.send(keys)
        self.child.expect(pexpect.EOF)
        return self.child.wait()


@pytest.fixture
def prompt(terminal):
    return Prompt(terminal("run", NO_COLOR="1"))


def test_each_statement_runs_when_it_is_whole(prompt):
    assert prompt.enter("%put %eval(6 * 7);") == "42"
    for line in ["data a; input x; datalines;", "1", "", "2"]:
        prompt.enter(line, "...> ")
    assert "WORK.A has 2 observations" in prompt.enter(";")
    assert prompt.enter("proc sql; select sum(x) * 100 from a;", "...> ").endswith(" 300")
    prompt.enter("quit;")
    prompt.enter("%macro m(word); proc print; run;", "...> ")
    prompt.enter("%put got &word; %mend;")
    prompt.enter("%m(", "...> ")
    assert prompt.enter("it)").endswith("got it")
    assert prompt.enter("%m").endswith("got")
    prompt.enter("%if 0 %then %do; %put then; %end;", "...> ")
    assert prompt.enter("%else %do; %put else; %end;") == "else"
    prompt.enter("%if 1 %then %do; %put then; %end;", "...> ")
    assert prompt.enter("") == "then"
    assert prompt.leave("endsas;\r") == 0


def test_ctrl_c_cancels_and_the_session_goes_on(prompt):
    prompt.enter("data a; x = 731; run;")
    prompt.child.send("data a; do while (1); end; run;\r")
    prompt.child.expect("DATA statement, 00:00:0")
    prompt.child.sendintr()
    prompt.child.expect("cancelled")
    prompt.wait("sas> ")
    for begun in ["data a; x = 'open", "%macro m;"]:
        prompt.enter(begun, "...> ")
        prompt.child.sendintr()
        assert "cancelled" in prompt.wait("sas> ")
    assert "731" in prompt.enter("proc print data=a; run;")


def test_ctrl_d_runs_the_last_step_and_leaves(prompt, tmp_path):
    prompt.enter("data 't.sas7bdat'; x = 1;", "...> ")
    assert prompt.leave("\x04") == 0 and (tmp_path / "t.sas7bdat").exists()


def test_history_outlives_the_session_but_keeps_no_password(terminal, prompt, tmp_path):
    prompt.enter("%put %eval(6 * 7);")
    assert prompt.enter(UP) == "42"
    prompt.enter("* libname x postgres password='hunter2';")
    prompt.leave("\x04")
    assert Prompt(terminal("run")).enter(UP) == "42"
    history = tmp_path / ".caslet_history"
    assert "hunter2" not in history.read_text() and history.stat().st_mode & 0o077 == 0
    history.unlink()
    Prompt(terminal("run", CASLET_HISTORY="")).enter("title;")
    assert not history.exists()


def test_tab_completes_what_the_session_knows(prompt, tmp_path):
    (tmp_path / "included.sas").write_text("%put from the file;")
    prompt.enter("data harvest; zucchini = 731; run; %let season = autumn; %macro sow; 5 %mend;")
    printed = prompt.enter("proc print data=harv\t noo\t; va\t zuc\t; run;")
    assert "zucchini 731" in printed and "Obs" not in printed
    assert "PROCEDURE CONTENTS" in prompt.enter("proc conte\t; run;")
    assert prompt.enter("%put &seas\t %so\t;") == "autumn 5"
    assert "Ab" in prompt.enter("data _null_; set work.harv\t; x = propc\t('ab'); put x; run;")
    assert prompt.enter("%incl\t 'incl\t';") == "from the file"


@pytest.mark.parametrize("command", [["run", "job.sas"], ["show", "absent.csv"]])
def test_colour_only_on_a_terminal(terminal, sas, tmp_path, command):
    (tmp_path / "job.sas").write_text("proc nothing;")
    assert RED_ERROR in terminal(*command).read()
    assert "\x1b" not in terminal(*command, NO_COLOR="1").read()
    assert "\x1b" not in sas.command(*command, codes=[2]).log


def test_a_log_file_has_no_colour(terminal, tmp_path):
    (tmp_path / "job.sas").write_text("proc nothing;")
    terminal("run", "job.sas", "--log", "job.log").read()
    assert "\nERROR:" in (tmp_path / "job.log").read_text()


def test_progress_only_on_a_terminal_and_for_long_steps(terminal, sas, tmp_path):
    (tmp_path / "job.sas").write_text(SLOW)
    shown = terminal("run", "job.sas").read()
    assert re.search(r"DATA statement, 00:00:0\d, [\d,]+ rows written", shown)
    assert "\x1b[2K" in shown.rpartition("rows written")[2].partition("NOTE")[0]
    assert "00:00:0" not in sas(SLOW).log
