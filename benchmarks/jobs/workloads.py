"""DATA steps as real jobs look, and tables of awkward shapes."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import TypeVar

import duckdb
import numpy as np
import polars as pl

from harness import data
from harness.contenders import Answer, DuckDB, Peer, Polars, SasProgram
from harness.context import Context
from harness.job import Contender, Job
from jobs._loops import Loop

WIDE_COLUMNS = 3_000
SPARSE_COLUMNS = 12
RANGES = 100_000
SMALL_TABLES = 300
SMALL_ROWS = 1_000
TREE_DEPTH = 6
DIAGNOSES = [f"dx{number}" for number in range(1, 6)]
WIDE = [f"x{number}" for number in range(1, WIDE_COLUMNS + 1)]
SPARSE = [f"m{number}" for number in range(1, SPARSE_COLUMNS + 1)]
Branch = TypeVar("Branch")
Fork = Callable[[str, float, Branch, Branch], Branch]
LISTED = [int(product) for product in data.products()["product_id"][::100]]


def with_nulls(random: np.random.Generator, values: pl.Series, share: float) -> pl.Series:
    return values.scatter(np.flatnonzero(random.random(len(values)) < share), None)


def claims(rows: int) -> pl.DataFrame:
    """Sorted by member and day. Later diagnoses are mostly absent."""
    random = np.random.default_rng(11)
    codes = pl.Series([f"{letter}{number:03}" for letter in "EIJKM" for number in range(100, 500)])
    codes = codes.shuffle(1)
    member = np.sort(random.integers(0, rows // 25 + 1, rows))
    days = pl.Series(random.integers(19_000, 19_730, rows, np.int32))
    diagnoses = {
        name: with_nulls(
            random, codes.gather((random.random(rows) ** 3 * 2000).astype(int)), place / 5
        )
        for place, name in enumerate(DIAGNOSES)
    }
    return pl.DataFrame(
        {
            "member": pl.Series(member + 10**8).cast(pl.String),
            "day": days.cast(pl.Date),
            "place": pl.Series(["OFFICE", "INPATIENT", "EMERGENCY"]).gather(
                random.choice(3, rows, p=[0.8, 0.1, 0.1])
            ),
            "paid": with_nulls(
                random, pl.Series(np.round(random.lognormal(4, 1.5, rows), 2)), 0.03
            ),
            **diagnoses,
        }
    ).sort("member", "day", maintain_order=True)


def members(rows: int) -> pl.DataFrame:
    """One row for each member of the claims, in order."""
    ids = np.arange(rows // 25 + 1)
    return pl.DataFrame(
        {"member": pl.Series(ids + 10**8).cast(pl.String), "share": 0.5 + ids % 5 / 10}
    )


def labs(rows: int) -> pl.DataFrame:
    """Sorted by subject, test and visit, with a tenth of the results missing."""
    random = np.random.default_rng(12)
    row = np.arange(rows)
    tests = pl.Series(["ALB", "ALT", "AST", "BILI", "CREAT", "GLUC", "HGB", "PLAT"])
    days = pl.Series((19_000 + row // 96 % 400 + row % 12 * 14).astype(np.int32))
    return pl.DataFrame(
        {
            "subject": "STUDY-001-" + pl.Series(row // 96 + 10**6).cast(pl.String),
            "test": tests.gather(row // 12 % 8),
            "visit": (row % 12).astype(float),
            "collected": days.cast(pl.Date).cast(pl.String),
            "value": with_nulls(random, pl.Series(np.round(random.normal(50, 9, rows), 1)), 0.1),
        }
    )


def wide(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(13)
    return pl.DataFrame({name: random.integers(-9, 90, rows).astype(float) for name in WIDE})


def sparse(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(14)
    return pl.DataFrame(
        {name: with_nulls(random, pl.Series(random.random(rows)), 0.6) for name in SPARSE}
    )


def notes(rows: int) -> pl.DataFrame:
    """About 800 bytes of words in each row, no two rows alike."""
    random = np.random.default_rng(15)
    words = pl.Series(
        [*data.GROUPS, *data.ITEMS, *data.SYLLABLES, *data.DEPARTMENTS] * 8 + ["refund"]
    )
    text = words.gather(random.integers(0, len(words), rows * 120)).reshape((rows, 120))
    return pl.DataFrame({"note": text.arr.join(" ")})


def numbered(rows: int) -> pl.DataFrame:
    """All rows share one site, and each has an id of its own."""
    random = np.random.default_rng(16)
    amounts = random.integers(1, 500, rows).astype(float)
    return pl.DataFrame(
        {"site": np.ones(rows), "id": np.arange(rows, dtype=float), "amount": amounts}
    )


def skewed(rows: int) -> pl.DataFrame:
    """Accounts in order. The largest has a twentieth of the rows, and most have one or two."""
    random = np.random.default_rng(17)
    accounts = np.floor(float(rows) ** random.random(rows))
    amounts = random.integers(1, 500, rows).astype(float)
    return pl.DataFrame({"account": np.sort(accounts), "amount": amounts})


def bands(_rows: int) -> pl.DataFrame:
    """Ranges of product ids, as PROC FORMAT takes them."""
    band = np.arange(RANGES)
    return pl.DataFrame(
        {"start": 1e6 + band * 260, "label": "band " + pl.Series(band).cast(pl.String)}
    ).with_columns(end=pl.col("start") + 259, fmtname=pl.lit("band"))


data.TABLES.update(
    claims=claims,
    members=members,
    labs=labs,
    wide=wide,
    sparse=sparse,
    notes=notes,
    numbered=numbered,
    skewed=skewed,
    bands=bands,
)


def job(
    name: str,
    tables: tuple[str, ...],
    step: str,
    polars: Callable[..., pl.LazyFrame],
    sql: str,
    rows: int = 2_000_000,
    setup: str | Callable[[Context], str] = "",
    loop_tables: tuple[str, ...] = (),
) -> Job:
    peers: dict[str, Contender] = {
        "polars": Polars(polars, tables),
        "duckdb": DuckDB(sql, tables),
        "loop": Loop(tables + loop_tables),
    }
    return Job(name, SasProgram(step, tables, setup), peers, rows, tolerance=1e-9)


def claims_roll_up(claims: pl.LazyFrame) -> pl.LazyFrame:
    diabetic = pl.any_horizontal(pl.col(DIAGNOSES).str.starts_with("E11").fill_null(False))
    return (
        claims.filter(pl.col("day") >= date(2022, 7, 1))
        .set_sorted("member")
        .group_by("member", maintain_order=True)
        .agg(
            total=pl.col("paid").sum(),
            stays=(pl.col("place") == "INPATIENT").sum(),
            diabetes=diabetic.any(),
            latest=pl.col("day").max(),
        )
    )


def merged(claims: pl.LazyFrame, members: pl.LazyFrame) -> pl.LazyFrame:
    return claims.join(members, on="member", how="left", maintain_order="left").with_columns(
        owed=pl.col("paid") * pl.col("share")
    )


def clinical(labs: pl.LazyFrame) -> pl.LazyFrame:
    value, series = pl.col("value"), ("subject", "test")
    flag = pl.when(value > 65).then(pl.lit("HIGH")).when(value < 35).then(pl.lit("LOW"))
    return labs.with_columns(
        day=pl.col("collected").str.to_date("%Y-%m-%d"),
        base=value.first().over(series),
        carried=value.forward_fill().over(series),
        flag=flag.when(value.is_not_null()).then(pl.lit("NORMAL")),
    ).with_columns(change=pl.col("carried") - pl.col("base"))


def scored(events: pl.LazyFrame) -> pl.LazyFrame:
    price, kind = pl.col("price"), pl.col("event_type")
    linear = -3 + 0.4 * price.log() + 0.9 * (kind == "cart") - 0.3 * pl.col("brand").is_null()
    return events.with_columns(chance=1 / (1 + (-linear).exp()))


def running(by: str) -> Callable[[pl.LazyFrame], pl.LazyFrame]:
    return lambda table: table.set_sorted(by).with_columns(
        total=pl.col("amount").cum_sum().over(by)
    )


def running_job(name: str, by: str) -> Job:
    return job(
        name,
        ("numbered",),
        f"data result; set numbered; by {by}; if first.{by} then total = 0; total + amount; run;",
        running(by),
        f"""select *, sum(amount) over (partition by {by} order by id rows unbounded preceding)
            as total from numbered order by id""",
    )


def banded(events: pl.LazyFrame, bands: pl.LazyFrame) -> pl.LazyFrame:
    ranges = bands.collect()
    place = pl.lit(ranges["start"]).search_sorted(pl.col("product_id"), side="right") - 1
    return events.with_columns(band=pl.lit(ranges["label"]).gather(place))


def tree(node: int, leaf: Callable[[int], Branch], fork: Fork[Branch]) -> Branch:
    """A full decision tree over the sparse columns, whose nodes are numbered as in a heap."""
    if node >= 2**TREE_DEPTH:
        return leaf(node)
    sides = tree(2 * node, leaf, fork), tree(2 * node + 1, leaf, fork)
    return fork(SPARSE[node % SPARSE_COLUMNS], node % 7 / 10, *sides)


SAS_TREE = tree(
    1,
    lambda node: f"leaf = {node};",
    lambda name, cut, yes, no: f"if {name} > {cut} then do; {yes} end; else do; {no} end;",
)
SQL_TREE = tree(
    1, str, lambda name, cut, yes, no: f"case when {name} > {cut} then {yes} else {no} end"
)
POLARS_TREE: pl.Expr = tree(
    1,
    lambda node: pl.lit(float(node)),
    lambda name, cut, yes, no: pl.when(pl.col(name) > cut).then(yes).otherwise(no),
)

SPLIT_TABLES = f"""
%macro split;
    %do i = 1 %to {SMALL_TABLES};
        data part&i; set numbered(firstobs=%eval((&i - 1) * {SMALL_ROWS} + 1) obs=%eval(&i * {SMALL_ROWS})); run;
    %end;
%mend;
%split;
%macro each_table;
    %do i = 1 %to {SMALL_TABLES};
        data summary&i(keep=part large fees);
            set part&i end=done;
            part = &i;
            if amount > 250 then do; large + 1; fees + amount * 0.02; end;
            if done;
        run;
    %end;
    data result; set summary1-summary{SMALL_TABLES}; run;
%mend;"""


def each_table_in_polars(context: Context) -> Callable[[], Answer]:
    parts = [part.rechunk() for part in context.frame("numbered").iter_slices(SMALL_ROWS)]
    large = pl.col("amount").filter(pl.col("amount") > 250)
    return lambda: pl.concat(
        part.select(part=number, large=large.len(), fees=(large * 0.02).sum())
        for number, part in enumerate(parts, 1)
    )


def each_table_in_duckdb(context: Context) -> Callable[[], Answer]:
    database = duckdb.connect(config={"threads": context.threads})
    database.read_parquet(str(context.parquet("numbered"))).create("numbered")
    numbers = range(1, SMALL_TABLES + 1)
    for number in numbers:
        database.execute(
            f"create table part{number} as from numbered where id::int // {SMALL_ROWS} = {number - 1}"
        )

    def work() -> Answer:
        database.execute("create or replace table result (part int, large int, fees double)")
        for number in numbers:
            database.execute(f"""insert into result select {number}, count(*), sum(amount * 0.02)
                from part{number} where amount > 250""")
        return lambda: database.table("result").pl()

    return work


CLAIMS_ROLL_UP = job(
    "claims roll-up",
    ("claims",),
    """data result(keep=member total stays diabetes latest);
            set claims(where=(day >= '01jul2022'd));
            by member;
            array dx{5} dx1-dx5;
            retain diabetes latest;
            if first.member then do; total = 0; stays = 0; diabetes = 0; latest = .; end;
            total + paid;
            if place = 'INPATIENT' then stays + 1;
            do i = 1 to dim(dx);
                if dx{i} =: 'E11' then diabetes = 1;
            end;
            latest = max(latest, day);
            if last.member;
        run;""",
    claims_roll_up,
    f"""select member, coalesce(sum(paid), 0) as total, count_if(place = 'INPATIENT')::double as stays,
            coalesce(bool_or({" or ".join(f"{name} like 'E11%'" for name in DIAGNOSES)}), false) as diabetes,
            max(day) as latest
        from claims where day >= date '2022-07-01' group by member order by member""",
)

JOBS = [
    CLAIMS_ROLL_UP,
    # These two time what it costs to read and compile a step, which a loop does not have to.
    replace(
        CLAIMS_ROLL_UP,
        name="claims roll-up of 1,000 rows",
        rows=1_000,
        peers={name: CLAIMS_ROLL_UP.peers[name] for name in ("polars", "duckdb")},
    ),
    Job(
        "macro loop over 300 tables",
        SasProgram("%each_table;", ("numbered",), SPLIT_TABLES),
        {"polars": Peer(each_table_in_polars), "duckdb": Peer(each_table_in_duckdb)},
        rows=SMALL_TABLES * SMALL_ROWS,
        tolerance=1e-9,
    ),
    job(
        "50M rows of 3 columns",
        ("numbered",),
        "data result; set numbered; fee = max(1, amount * 0.02); if fee > 9.9; run;",
        lambda numbered: numbered.with_columns(
            fee=pl.max_horizontal(1, pl.col("amount") * 0.02)
        ).filter(pl.col("fee") > 9.9),
        "select *, greatest(1, amount * 0.02::double) as fee from numbered where fee > 9.9",
        rows=50_000_000,
    ),
    job(
        "skewed BY groups",
        ("skewed",),
        """data result(keep=account count total);
            set skewed;
            by account;
            if first.account then do; count = 0; total = 0; end;
            count + 1;
            total + amount;
            if last.account;
        run;""",
        lambda skewed: (
            skewed.set_sorted("account")
            .group_by("account", maintain_order=True)
            .agg(count=pl.len(), total=pl.col("amount").sum())
        ),
        "select account, count(*) as count, sum(amount) as total from skewed group by 1 order by 1",
    ),
    job(
        "totals in a hash object",
        ("events",),
        """data _null_;
            set events(keep=product_id price) end=done;
            if _n_ = 1 then do;
                declare hash sums(ordered: 'a');
                sums.defineKey('product_id'); sums.defineData('product_id', 'total'); sums.defineDone();
            end;
            if sums.find() ne 0 then total = 0;
            total = total + price;
            sums.replace();
            if done then sums.output(dataset: 'result');
        run;""",
        lambda events: (
            events.group_by("product_id").agg(total=pl.col("price").sum()).sort("product_id")
        ),
        "select product_id, sum(price) as total from events group by 1 order by 1",
    ),
    job(
        "wide to long",
        ("claims",),
        """data result(keep=member day code);
            set claims;
            array dx{5} dx1-dx5;
            do i = 1 to 5;
                code = dx{i};
                if code ne '' then output;
            end;
        run;""",
        lambda claims: (
            claims.select("member", "day", code=pl.concat_arr(DIAGNOSES))
            .explode("code")
            .drop_nulls("code")
        ),
        f"""from (select member, day, unnest([{", ".join(DIAGNOSES)}]) as code from claims)
        where code is not null""",
    ),
    job(
        "WHERE on text",
        ("claims",),
        "data result; set claims; where place in ('INPATIENT', 'EMERGENCY') and paid > 20; run;",
        lambda claims: claims.filter(
            pl.col("place").is_in(["INPATIENT", "EMERGENCY"]), pl.col("paid") > 20
        ),
        "from claims where place in ('INPATIENT', 'EMERGENCY') and paid > 20",
    ),
    job(
        "decision tree",
        ("sparse",),
        f"data result; set sparse; {SAS_TREE} run;",
        lambda sparse: sparse.with_columns(leaf=POLARS_TREE),
        f"select *, {SQL_TREE} as leaf from sparse",
    ),
    job(
        "one-to-many MERGE",
        ("claims", "members"),
        "data result; merge claims(in=has_claim) members; by member; if has_claim; owed = paid * share; run;",
        merged,
        """select claims.*, share, paid * share as owed
        from claims left join members using (member) order by claims.rowid""",
    ),
    job(
        "hash lookup by text",
        ("claims", "members"),
        """data result;
            set claims;
            if _n_ = 1 then do;
                declare hash plans(dataset: 'members');
                plans.defineKey('member'); plans.defineData('share'); plans.defineDone();
            end;
            if plans.find() ne 0 then share = .;
            owed = paid * share;
        run;""",
        merged,
        """select claims.*, share, paid * share as owed
        from claims left join members using (member) order by claims.rowid""",
    ),
    job(
        "clinical derivation",
        ("labs",),
        """data result;
            set labs;
            by subject test;
            length flag $6;
            retain base carried;
            day = input(collected, yymmdd10.);
            if first.test then do; base = value; carried = .; end;
            if not missing(value) then carried = value;
            change = carried - base;
            if value > 65 then flag = 'HIGH';
            else if . < value < 35 then flag = 'LOW';
            else if value ne . then flag = 'NORMAL';
        run;""",
        clinical,
        """select *, collected::date as day, first(value) over series as base,
            last_value(value ignore nulls) over series as carried, carried - base as change,
            case when value > 65 then 'HIGH' when value < 35 then 'LOW'
                when value is not null then 'NORMAL' end as flag
        from labs window series as (partition by subject, test order by visit) order by rowid""",
    ),
    job(
        "scoring",
        ("events",),
        """data result(drop=linear);
            set events;
            linear = -3 + 0.4 * log(price) + 0.9 * (event_type = 'cart') - 0.3 * missing(brand);
            chance = 1 / (1 + exp(-linear));
        run;""",
        scored,
        """select *, 1 / (1 + exp(3 - 0.4 * ln(price) - 0.9 * (event_type = 'cart')::double
            + 0.3 * (brand is null)::double)) as chance from events""",
    ),
    job(
        "3,000 columns",
        ("wide",),
        f"""data result(drop=i);
            set wide;
            array x{{*}} x1-x{WIDE_COLUMNS};
            do i = 1 to dim(x);
                if x{{i}} < 0 then x{{i}} = .; else x{{i}} = x{{i}} / 2;
            end;
        run;""",
        lambda wide: wide.select(pl.when(pl.all() >= 0).then(pl.all() / 2)),
        "select case when columns(*) >= 0 then columns(*) / 2 end from wide",
        rows=20_000,
    ),
    job(
        "many missing values",
        ("sparse",),
        f"""data result;
            set sparse;
            answered = n(of m1-m{SPARSE_COLUMNS});
            best = max(of m1-m{SPARSE_COLUMNS});
            gap = m1 - m2;
            first = coalesce(m1, m2, m3, 0);
        run;""",
        lambda sparse: sparse.with_columns(
            answered=pl.sum_horizontal(pl.col(SPARSE).is_not_null()),
            best=pl.max_horizontal(SPARSE),
            gap=pl.col("m1") - pl.col("m2"),
            first=pl.coalesce("m1", "m2", "m3", 0),
        ),
        f"""select *, {" + ".join(f"({name} is not null)::int" for name in SPARSE)} as answered,
            greatest({", ".join(SPARSE)}) as best, m1 - m2 as gap, coalesce(m1, m2, m3, 0) as first
        from sparse""",
    ),
    job(
        "long text",
        ("notes",),
        """data result;
            set notes;
            length shouted $2000 fifth $20;
            refund = index(note, 'refund');
            shouted = upcase(note);
            fifth = scan(note, 5, ' ');
        run;""",
        lambda notes: notes.with_columns(
            refund=(pl.col("note").str.find("refund", literal=True) + 1).fill_null(0),
            shouted=pl.col("note").str.to_uppercase(),
            fifth=pl.col("note").str.splitn(" ", 6).struct.field("field_4"),
        ),
        """select *, instr(note, 'refund') as refund, upper(note) as shouted,
            split_part(note, ' ', 5) as fifth from notes""",
        rows=200_000,
    ),
    running_job("one giant BY group", "site"),
    running_job("all-distinct BY keys", "id"),
    job(
        "IN list of 1,000",
        ("events",),
        f"data result; set events; if product_id in ({', '.join(map(str, LISTED))}); run;",
        lambda events: events.filter(pl.col("product_id").is_in([float(item) for item in LISTED])),
        f"from events where product_id in ({', '.join(map(str, LISTED))}) order by rowid",
        loop_tables=("products",),
    ),
    job(
        "format of 100,000 ranges",
        ("events", "bands"),
        "data result; set events; band = put(product_id, band.); run;",
        banded,
        """select events.*, label as band from events asof join bands on product_id >= start
        order by events.rowid""",
        setup="proc format cntlin=bands; run;",
    ),
]
