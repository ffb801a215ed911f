"""saspy, unchanged, in its STDIO mode."""

import os
import signal
import socket
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import saspy

pytestmark = pytest.mark.filterwarnings("ignore:Noticed 'ERROR")


def test_start(session):
    assert "ERROR" not in session.saslog() and "WARNING" not in session.saslog()
    assert session.sascei == "utf-8" and Path(session.workpath).is_dir()


def test_submit_gives_html_or_text(session):
    program = "data a; x = '<é>'; run; proc print; run;"
    page = session.submit(program)
    assert "<td>&lt;é&gt;</td>" in page["LST"] and page["LST"].rstrip().endswith("</html>")
    assert "WORK.A has 1 observations" in page["LOG"] and "E3969440A" not in page["LOG"]
    assert "1 <é>" in " ".join(session.submit(program, "text")["LST"].split())


def test_no_results_are_no_page(session):
    assert session.submit("data a; run;")["LST"] == ""
    assert "short" in session.submit("title; data _null_; file print; put 'short'; run;")["LST"]


def test_a_programs_own_html_leaves_the_page_alone(session, installed):
    program = "ods html file='own.html'; data a; x = 731; proc print; run; ods html close;"
    assert session.submit(program + "proc print; run;")["LST"].count("731") == 2
    assert (installed / "own.html").read_text().count("731") == 1


def test_steps_go_on_between_submits(session):
    assert "4217" in session.submit("data a; x = 4217; proc sql; select * from a;")["LST"]
    assert "8434" in session.submit("select 2 * x from a;", "text")["LST"]
    assert "WORK.B has" not in session.submit("quit; data b; set a;")["LOG"]
    assert "WORK.B has 1" in session.submit("run;", "text")["LOG"]


@pytest.mark.parametrize("fault", ["x = 'open;", 'x = "open;', "/* open", "x = ;", "%put it's;"])
def test_a_fault_does_not_cost_the_session(session, fault):
    session.submit(f"data a; {fault} run;")
    assert "\nsum 3" in session.submit("run; %put sum %eval(1 + 2);", "text")["LOG"]


def test_constructs_that_span_many_writes(session):
    """saspy sends 4,096 bytes at a time."""
    lines = "\n".join(f"{number} name{number}" for number in range(3000))
    body = "\n".join(f"%let total = %eval(&total + {number});" for number in range(1000))
    padding = "\n" * 9000
    session.submit(f"""%let total = 0; %macro add(start);\n{body}\n%mend;
        %add{padding}(1)
        %if &total = 0 %then %do; %let side = then; %end;{padding}%else %do; %let side = else; %end;
        data a; input n name $; datalines;\n{lines}\n;""")
    assert (session.symget("total"), session.symget("side")) == (499500, "else")
    assert session.sd2df("a")["n"].tolist() == list(range(3000))


def test_values_go_there_and_back(session):
    frame = pd.DataFrame(
        {
            "n": [1.5, np.nan, -2e-9, 123456789012.0],
            "whole": [1, 2, 3, 4],
            "flag": [True, False, True, True],
            "text": pd.Series(["plain", None, 'é, "ü"; 日本 &x %y', "two\nlines"], dtype=object),
            "at": pd.to_datetime(
                ["2024-02-29 13:14:15.123456", None, "1959-12-31", "2100-01-01"], format="ISO8601"
            ),
            "day": pd.to_datetime(["2024-02-29", "1900-03-01", None, "1960-01-01"]),
            "it's a/b %": [1.0, 2.0, 3.0, 4.0],
            "größe €": [4.0, 3.0, 2.0, 1.0],
            "1st": [0.0, 0.0, 0.0, np.nan],
        }
    )
    session.df2sd(frame, "odd name", datetimes={"day": "date"})
    stored = session.submit("data _null_; set 'odd name'n; put 'DAY ' day 8.; run;", "text")["LOG"]
    assert [line.split()[1] for line in stored.splitlines() if line.startswith("DAY")] == [
        "23435",
        "-21855",
        ".",
        "0",
    ]
    expected = frame.astype({"whole": float, "flag": float, "text": "str"})
    pd.testing.assert_frame_equal(
        session.sd2df("odd name"), expected, check_dtype=False, check_exact=True
    )


def test_sd2df_of_sas_values(session):
    session.submit("""data a; format d date9. t time8. s datetime20. m dollar8.;
        d = '05mar2026'd; t = '13:14:15't; s = '05mar2026:01:02:03'dt; m = 1 / 8; output;
        d = .; t = .; s = .; m = .a; output; run;""")
    frame = session.sd2df("a")
    assert frame.iloc[1].isna().all() and frame["m"][0] == 0.125
    assert (str(frame["d"][0].date()), str(frame["t"][0].time())) == ("2026-03-05", "13:14:15")
    assert frame["s"][0] == pd.Timestamp("2026-03-05 01:02:03")
    chosen = session.sd2df("a", dsopts={"where": "m > 0", "keep": "m"}, method="CSV")
    assert chosen.to_dict("list") == {"m": [0.125]}


@pytest.mark.parametrize("shape", [(3, 1500), (20_000, 3), (0, 2)], ids=["wide", "long", "empty"])
def test_shapes(session, shape):
    values = np.random.default_rng(7).integers(-(10**6), 10**6, shape) / 8
    frame = pd.DataFrame(values, columns=[f"v{number}" for number in range(shape[1])])
    session.df2sd(frame, "shaped")
    pd.testing.assert_frame_equal(session.sd2df("shaped"), frame, check_exact=True)


def test_the_documented_configuration_listens_only_on_loopback(session, monkeypatch):
    bound, bind = [], socket.socket.bind
    monkeypatch.setattr(socket.socket, "bind", lambda self, at: (bound.append(at), bind(self, at)))
    session.df2sd(pd.DataFrame({"x": [1]}), "a").to_df()
    assert bound == [("localhost", 0)] * 2


def test_methods_of_a_table(session):
    table = session.df2sd(pd.DataFrame({"k": ["b", "a", "b"], "x": [1, 2, 6]}), "a")
    assert table.obs() == 3 and table.head(2)["x"].tolist() == [1, 2]
    assert table.columnInfo()["Variable"].tolist() == ["k", "x"]
    assert table.means()["Mean"].tolist() == [3]
    assert table.sort("k", out="sorted").to_df()["x"].tolist() == [2, 1, 6]
    assert not session.exist("absent")


def test_an_interrupt_cancels_the_step_and_keeps_the_session(session, monkeypatch):
    monkeypatch.setattr(session._io.sascfg, "_prompt", lambda _: "N/A")
    session.submit("data kept; x = 1; run;")
    # A shell starts its background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    log = session.submit("data kept; do while (1); end; run;\n%put carried %str(on);")["LOG"]
    assert "cancelled" in log and "carried on" not in log
    assert session.sd2df("kept")["x"].tolist() == [1]


def test_options_are_flags_of_run_and_the_end_leaves_nothing(installed):
    configuration = str(installed / "sascfg_personal.py")
    session = saspy.SASsession(cfgfile=configuration, options=["--sysparm", "given"])
    assert session.symget("sysparm") == "given"
    session.endsas()
    assert not Path(session.workpath).exists()
