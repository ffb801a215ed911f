"""Past each limit in docs/limits.md comes a quick refusal, within a cap on memory and processor time."""

import resource
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from driving import BINARY

# Enough for a debug build. A run that passes either cap is killed by a signal.
CPU_SECONDS, MEMORY_BYTES = 40, 3 << 30
MANY = 20_000


def nest(opening: str, middle: str, closing: str, depth: int = MANY) -> str:
    return opening * depth + middle + closing * depth


def chain(item: str, operator: str, count: int = MANY) -> str:
    return operator.join([item] * count)


def step(code: str) -> str:
    return f"data _null_; x = 1; s = 'a'; {code}; run;"


def sql(code: str, proc: str = "sql") -> str:
    return f"proc {proc}; {code}; quit;"


def casl(code: str) -> str:
    return f"proc cas; x = 1; {code}; quit;"


def ds2(code: str, methods: str = "") -> str:
    program = f"dcl double x y; {methods} method init(); x = 1; {code}; end;"
    return f"proc ds2; data _null_; {program} enddata; run; quit;"


def doubled(times: int) -> str:
    return f"%let b=x; %macro d; %do i=1 %to {times}; %let b=&b&b; %end; %mend; %d "


# Each prints `=` and the expression's value. With them, what too deep an expression is told.
LANGUAGES: dict[str, tuple[Callable[[str], str], str]] = {
    "step": (lambda e: step(f"y = {e}; put '=' y"), "at most 500 levels"),
    "where": (lambda e: step(f"set t(where=(0 < ({e}))); put '=' x"), "at most 500 levels"),
    "ds2": (lambda e: ds2(f"y = {e}; put '=' y"), "at most 500 levels"),
    "sql": (lambda e: sql(f"select {e} into :y trimmed from t") + "%put =&y;", "more than 128"),
    "fedsql": (
        lambda e: (
            sql(f"create table u as select {e} as y from t", "fedsql") + step("set u; put '=' y")
        ),
        "more than 128",
    ),
    "casl": (lambda e: casl(f"y = {e}; print '=' y"), "more than 200"),
    "macro": (lambda e: f"%put =%eval({e.replace('x', '1')});", "more than 200"),
}
DEEP = {"brackets": nest("(", "x", ")"), "signs": "- " * MANY + "x", "nots": "not " * MANY + "x"}

RECURSION = "nested more than 5000 deep"
REFUSED = {
    "do": (step(nest("do;", "x=1;", "end;")), "at most 500 levels"),
    "if": (step("if x then " * MANY + "x=2"), "at most 500 levels"),
    "calls": (step("y=" + nest("abs(", "x", ")")), "at most 500 levels"),
    "list": (step("array a{5} _temporary_ " + nest("(1000*", "1", ")", 6)), "10000000 values"),
    "range": (step("length x1-x2000000000 8"), "at most 2000000 names"),
    "ranges": (step("length " + chain("x1-x999999", " ", 500) + " 8"), "at most 2000000 names"),
    "keep range": (step("set t(keep=x1-x2000000000)"), "at most 2000000 names"),
    "table range": (step("set t1-t2000000000"), "at most 2000000 names"),
    "array": (step("array a{2000000000}"), "more than 4194304 elements"),
    "temporary array": (step("array a{50000,50000} _temporary_"), "more than 134217728 elements"),
    "arrays": (
        step(";".join(f"array a{i}{{100000000}} _temporary_" for i in range(99))),
        "more than 536870912 values",
    ),
    "lag": (step("y = lag2000000000(x)"), "at most 16777216 values"),
    "lags": (step(chain("z = lag16000000(s)", ";", 99)), "more than 536870912 values"),
    "length": (step("length z $2000000000"), "from 1 to 32767"),
    "field": (step("put x 1-2000000000"), "at most 32767 columns"),
    "link": (step("a: link a"), "More than 10 LINK"),
    "macro calls": ("%macro m; %m %m %mend; %m", RECURSION),
    "macro references": (step("call symput('a', '&a&a')") + "%put &a;", RECURSION),
    "include": ("%include 'job.sas'; %include 'job.sas';", RECURSION),
    "execute": ("%macro m;" + step("call execute('%nrstr(%m)')") + "%mend; %m", RECURSION),
    "resolve": ("%macro m; %let a=%sysfunc(resolve(%nrstr(%m))); %mend; %m", RECURSION),
    "dosubl": ("%macro m;" + step("y = dosubl('%m')") + "%mend; %m", "more than 32 deep"),
    "macro do": ("%macro m;" + nest("%do;", "", "%end;") + "%mend;", "more than 500 deep"),
    "macro functions": ("%put " + nest("%str(", "x", ")") + ";", "more than 500 deep"),
    "macro value": (doubled(99), "longer than 16777216 bytes"),
    "macro arguments": (doubled(19) + "%macro m(a); %m(&a) %mend; %m(&b)", "134217728 bytes"),
    "statement": (doubled(20) + "%macro m; %do %while(1); &b %end; %mend; %m;", "33554432 bytes"),
    "subqueries": (sql("select * from " + nest("(select * from ", "t", ")")), "more than 128"),
    "unions": (sql(chain("select x from t", " union ")), "256 tables"),
    "between": (sql(f"select {nest('(', 'x', ' between 1 and 2)', 99)} from t"), "1000000 oper"),
    "case": (
        sql(f"select {nest('case ', 'x', ' when 1 then 1' * 30 + ' end', 60)} from t"),
        "1000000 oper",
    ),
    "comparisons": (sql(f"select {nest('(0 < ', 'x', ' < 2)', 99)} from t"), "Chained compar"),
    "casl do": (casl(nest("do;", "x=1;", "end;")), "more than 200 deep"),
    "casl braces": (casl("x = " + nest("{", "1", "}")), "more than 200 deep"),
    "casl calls": (casl("function f(x); return f(x); end; y = f(1)"), "more than 1000 deep"),
    "casl execute": (casl("s = 'execute(s);'; execute(s)"), "more than 1000 deep"),
    "casl wrapping": (casl("do i = 1 to 1000000; x = {x}; end"), "more than 1000 deep"),
    "casl keys": (casl("y" + ".a" * MANY + " = 1"), "more than 1000 deep"),
    "casl range": (casl("x = 1:2000000000"), "more than 10000000 items"),
    "casl doubling": (casl("do i = 1 to 99; x = {x, x}; end"), "more than 10000000 items"),
    "casl json": (casl(f"y = json2casl('{nest('[', '1', ']')}')"), "recursion limit"),
    "json": (
        step(f"file 'f'; put '{'[' * 999}'") + "libname j json 'f';" + step("set j.alldata"),
        "recursion limit",
    ),
    "ds2 do": (ds2(nest("do;", "x=1;", "end;")), "at most 500 levels"),
    "ds2 choices": (ds2("y = " + "if x then 1 else " * MANY + "2"), "at most 500 levels"),
    "ds2 calls": (ds2("y = f()", "method f() returns double; return f(); end;"), "10000 deep"),
    "fcmp": (
        "proc fcmp outlib=work.f.p; function f(x); return(f(x) + f(x)); endsub; run;"
        "options cmplib=work.f;" + step("y = f(1)"),
        "more than 1000 deep",
    ),
    "formats": ("proc format; value a other=[a.]; run;" + step("put x a."), "more than 8 levels"),
    "requests": (f"proc freq data=t; tables {chain('(x x)', '*', 40)}; run;", "1048576 tables"),
    "crossings": (f"proc tabulate data=t; class x; table {chain('x', '*')}; run;", "256 items"),
    "headings": (f"proc report data=t; column {nest('(', 'x', ')')}; run;", "more than 32 deep"),
}


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


def log_of(folder: Path, program: str, code: int) -> str:
    (folder / "job.sas").write_text(f"options nosource; data t; x = 1; run;\n{program}")
    command = [str(BINARY), "run", "job.sas", "--threads", "2"]
    ran = subprocess.run(command, cwd=folder, capture_output=True, preexec_fn=cap, check=False)
    log = ran.stderr.decode(errors="replace")
    assert ran.returncode == code and "panicked" not in log, log[-2000:]
    return log


@pytest.mark.parametrize("shape", DEEP)
@pytest.mark.parametrize("language", LANGUAGES)
def test_a_deep_expression_is_refused(tmp_path: Path, language: str, shape: str) -> None:
    program, message = LANGUAGES[language]
    assert message in log_of(tmp_path, program(DEEP[shape]), 2)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_long_expression_in_many_brackets_is_computed(tmp_path: Path, language: str) -> None:
    log = log_of(tmp_path, LANGUAGES[language][0](nest("(", chain("x", "+"), ")", 100)), 0)
    assert f"={1 if language == 'where' else MANY}" in log.replace(" ", "").splitlines()


@pytest.mark.parametrize("name", REFUSED)
def test_a_program_past_a_limit_is_refused(tmp_path: Path, name: str) -> None:
    program, message = REFUSED[name]
    errors = [line for line in log_of(tmp_path, program, 2).splitlines() if line[:6] == "ERROR:"]
    assert message in errors[0]


def test_repeat_stops_at_the_longest_text(tmp_path: Path) -> None:
    program = step("y = lengthc(repeat('abc', 2e9)); z = lengthc(subpad(s, 1, 2e9)); put y= z=")
    assert "y=32767 z=32767" in log_of(tmp_path, program, 0)


def test_many_unknown_names_are_each_reported(tmp_path: Path) -> None:
    log = log_of(tmp_path, f"data u; array v{{{MANY}}} ({MANY}*1); keep v1 z1-z{MANY}; run;", 1)
    assert log.count("has never been referenced") == MANY


def test_many_renames_in_a_wide_table(tmp_path: Path) -> None:
    program = (
        "data w; array v{5000} (1:5000); run;"
        "proc datasets nolist; modify w; rename v1-v300=z1-z300; quit;"
    )
    assert "z300=300 v301=301" in log_of(tmp_path, program + step("set w; put z300= v301="), 0)
