"""Each program beside ten runs of itself at a tenth of the size. A ratio near 1 is linear growth."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from harness import process
from harness.contenders import SasProgram
from harness.context import Context
from harness.job import Job, Measurement

GOAL = 0.5
"""Ten times the data outgrows the processor's caches, which can halve the speed."""
MOST_MEMORY_GROWTH = 10

Program = Callable[[int], str]


@dataclass(frozen=True)
class Sized:
    """`step` must leave the sum of the numbers from 1 to its size in RESULT."""

    step: Program
    setup: Program

    def at(self, size: int, context: Context, name: str) -> Measurement:
        program = SasProgram(self.step(size), (), "options nosource nonotes;" + self.setup(size))
        measured = program.measure(context, name)
        if measured.answer.rows() != [(size * (size + 1) / 2,)]:
            raise process.Failed(f"the sum up to {size} is not {measured.answer}")
        return replace(measured, answer=pl.DataFrame({"right": [True]}))

    def measure(self, context: Context, name: str) -> Measurement:
        measured = self.at(context.rows, context, name)
        (context.scratch / "peak").write_text(str(measured.peak_bytes))
        return measured


@dataclass(frozen=True)
class TenTenths:
    program: Sized

    def measure(self, context: Context, name: str) -> Measurement:
        tenth = self.program.at(context.rows // 10, context, name)
        whole = int((context.scratch / "peak").read_text())
        if whole > MOST_MEMORY_GROWTH * tenth.peak_bytes:
            raise process.Failed(f"memory grew from {tenth.peak_bytes:,} to {whole:,} bytes")
        return replace(tenth, seconds=10 * tenth.seconds)


def growing(name: str, size: int, step: Program, setup: Program = lambda _: "") -> Job:
    program = Sized(step, setup)
    return Job(name, program, {"ten-tenths": TenTenths(program)}, rows=size, goal=GOAL)


def each(size: int, template: str) -> str:
    return "\n".join(template.replace("#", str(number)) for number in range(1, size + 1))


def numbers(size: int) -> str:
    return f"data numbers; do x = 1 to {size}; output; end; run;"


def columns(size: int) -> str:
    return f"""data wide(drop=i row); array x{{{size}}};
        do row = 1 to 200; do i = 1 to {size}; x{{i}} = i; end; output; end; run;"""


def rows(_size: int) -> str:
    return "data ones; do row = 1 to 200; x = 1; output; end; run;"


def summed(body: str, table: str = "numbers") -> str:
    """`body` sets Y, whose sum over the table is the answer."""
    return f"data result(keep=total); set {table} end=done; {body} total + y; if done; run;"


def of_last_row(body: str, table: str = "ones") -> str:
    return f"data result(keep=total); set {table} end=done; {body} if done; run;"


def in_macro(body: str) -> str:
    return f"%macro work; {body} %mend; %work; data result; total = &total; run;"


JOBS = [
    growing("rows", 20_000_000, lambda _: summed("y = x;"), numbers),
    growing(
        "groups",
        10_000_000,
        lambda _: (
            "data sums; set numbers; by x; if first.x then y = 0; y + x; if last.x; run;"
            + summed("", "sums")
        ),
        numbers,
    ),
    growing(
        "merged groups",
        4_000_000,
        lambda _: "data both; merge numbers other; by x; run;" + summed("", "both"),
        lambda size: numbers(size) + "data other; set numbers; y = x; run;",
    ),
    growing(
        "hash items",
        1_000_000,
        lambda _: summed("""if _n_ = 1 then do; declare hash h(dataset: 'other');
            h.defineKey('x'); h.defineData('y'); h.defineDone(); end; if h.find() then y = .;"""),
        lambda size: numbers(size) + "data other; set numbers; y = x; run;",
    ),
    growing(
        "columns in an array",
        20_000,
        lambda _: of_last_row(
            "array v{*} x:; total = 0; do i = 1 to dim(v); total = total + v{i}; end;", "wide"
        ),
        columns,
    ),
    growing(
        "columns carried",
        20_000,
        lambda _: (
            "data copy; set wide; if _n_ > 2; run;" + of_last_row("total = sum(of x:);", "copy")
        ),
        columns,
    ),
    growing(
        "columns named in statements",
        10_000,
        lambda size: (
            f"data copy; set wide; keep y:; {each(size, 'rename x# = z#; if x# > 0 then y# = x#;')} keep x1-x{size}; run;"
            + of_last_row("total = sum(of y:);", "copy")
        ),
        columns,
    ),
    growing(
        "array elements in statements",
        10_000,
        lambda size: of_last_row(
            f"array v{{*}} x:; total = 0; {each(size, 'total = total + v{#};')}", "wide"
        ),
        columns,
    ),
    growing(
        "statements",
        20_000,
        lambda size: of_last_row(f"total = 0; {each(size, 'if x > 0 then total = total + #;')}"),
        rows,
    ),
    growing(
        "retained variables",
        10_000,
        lambda size: of_last_row(
            f"by x; {each(size, 'if first.x then s# = 0; s# + #;')} total = sum(of s:) / 200;"
        ),
        rows,
    ),
    growing(
        "WHEN clauses",
        10_000,
        lambda size: of_last_row(
            f"select (x * {size}); {each(size, 'when (#) n = #;')} end; total = n * (n + 1) / 2;"
        ),
        rows,
    ),
    growing(
        "IN list items",
        100_000,
        lambda size: summed(f"y = x * (x in ({each(size, '#')}));"),
        numbers,
    ),
    growing(
        "format ranges",
        200_000,
        lambda _: "proc format cntlin=ranges; run;" + summed("y = input(put(x, same.), 12.);"),
        lambda size: (
            numbers(size)
            + "data ranges; set numbers; fmtname = 'same'; start = x; label = cats(x); run;"
        ),
    ),
    growing(
        "tables in a SET",
        5_000,
        lambda size: summed("y = x;", f"t1-t{size}"),
        lambda size: each(size, "data t#; x = #; run;"),
    ),
    growing(
        "steps",
        5_000,
        lambda size: (
            "data t0; total = 0; run;"
            + each(size, "data t#; set; total = total + #; run;")
            + "data result; set; run;"
        ),
    ),
    growing(
        "macro variables",
        200_000,
        lambda size: in_macro(f"""%global total; %let total = 0;
            %do i = 1 %to {size}; %let v&i = &i; %end;
            %do i = 1 %to {size}; %let total = %eval(&total + &&v&i); %end;"""),
    ),
    growing(
        "macro variables from a step",
        200_000,
        lambda _: (
            "data _null_; set numbers; call symputx(cats('v', x), x); run;"
            + summed("y = symgetn(cats('v', x));")
        ),
        numbers,
    ),
    growing(
        "statements from a macro",
        20_000,
        lambda size: (
            f"""%macro work; data result; total = 0;
            %do i = 1 %to {size}; total = total + &i; %end; run; %mend; %work;"""
        ),
    ),
    growing(
        "steps from CALL EXECUTE",
        5_000,
        lambda _: (
            """data result; total = 0; run; data _null_; set numbers;
            call execute(cats('data result; set result; total = total +', x, '; run;')); run;"""
        ),
        numbers,
    ),
]
