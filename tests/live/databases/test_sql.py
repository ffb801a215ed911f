"""PROC SQL and FedSQL over a database: pass-through, and queries and changes that are passed down."""

import random

import pytest
from routes import ALL, MYSQL, NATIVE, flat, result

TEXTS = ["'a'", "'A'", "'a  '", "' a'", "''", "' '", "'b''c'", "'é'", "'e'", None]
WIDE = [2**53, 2**53 + 1, -1, 0, 1, None]
CONDITIONS = [
    "{t}.k < 2",
    "{t}.k ne 1",
    "{t}.k >= 0",
    "{t}.k = .",
    "{t}.k > .",
    "{t}.k in (0, 2, -1)",
    "{t}.k not in (1, .)",
    "{t}.k between 2 and 0",
    "{t}.k < 0.5",
    "{t}.k + {t}.x > 1",
    "{t}.k / {t}.x <= 1",
    "{t}.k <= {t}.x",
    "{t}.w = 9007199254740993",
    "{t}.w > 0",
    "{t}.x <= 0.1",
    "{t}.x is not missing",
    "{t}.p > 1.1",
    "{t}.p = 2.5",
    "{t}.s = 'a'",
    "{t}.s ne ' '",
    "{t}.s in ('A', 'é', \"b'c\")",
    "{t}.s < 'a'",
    "{t}.s like 'a%'",
    "{t}.d < '01jan2020'd",
    "{t}.d >= '01jan2020'd",
    "{t}.d = 21915",
]


def fill(route, seed):
    pick = random.Random(seed).choice
    is_postgres = route.dialect == "postgres"
    doubles = ["0.1", "2", "-3.5", "0", None, *["'NaN'", "'Infinity'"] * is_postgres]
    days = ["'2020-01-01'", "'1959-12-31'", "'2021-06-30'", None, *["'infinity'"] * is_postgres]
    for table, count in [("a", 40), ("b", 15)]:
        route.run(
            f"""CREATE TABLE {table} (id integer, k integer, w bigint, x double precision,
            p decimal(10,2), s varchar(8), d date)"""
        )
        values = [[-1, 0, 1, 2, None], WIDE, doubles, ["1.10", "2.50", "0", None], TEXTS, days]
        route.insert(table, [(row, *map(pick, values)) for row in range(count)])
        for column in "kwp":
            route.run(f"CREATE INDEX {table}_{column} ON {table} ({column})")


def condition(draw, tables):
    parts = [
        draw.choice(CONDITIONS).format(t=draw.choice(tables)) for _ in range(draw.randint(1, 2))
    ]
    return draw.choice(["({})", "not ({})"]).format(draw.choice([" and ", " or "]).join(parts))


def query(draw):
    """A query over the libref L, and whether SAS defines its whole order."""
    key, group = draw.choice("kwxpsd"), draw.choice("kwxpsd")
    on, one, both = f"a.{key} = b.{key}", condition(draw, "a"), condition(draw, "ab")
    summaries = """count(*) as n, count(a.s) as texts, count(distinct a.x) as kinds, sum(a.k) as total,
        avg(a.p) as mean, sum(a.p * a.k) as product, min(a.d) as first, max(a.w) as most"""
    return draw.choice(
        [
            (f"select a.* from L.a where {one}", False),
            (f"select a.*, b.id as other from L.a, L.b where {on} and {both}", False),
            (f"select a.id, b.s, b.d, b.x from L.a left join L.b on {on} and {both}", False),
            (f"select a.id, b.id as other from L.a join L.b on a.k < b.k where {both}", False),
            (f"select a.{group}, {summaries} from L.a where {one} group by 1", True),
            (
                f"select b.{group}, {summaries} from L.a, L.b where {on} group by 1 having n > 1",
                True,
            ),
            (f"select {summaries} from L.a where {one}", True),
            (f"select distinct a.{key}, a.id * 0 + a.k as same from L.a", True),
            (
                f"select id from L.a where a.{key} not in (select {key} from L.b where id < 3)",
                False,
            ),
            (f"select id from L.a where exists (select * from L.b where {on} and b.id < 4)", False),
            ("select id from L.a where p > (select min(p) from L.b)", False),
        ]
    )


def rows(folder, name, is_ordered):
    def shown(cell):
        return f"{cell:.11g}" if isinstance(cell, float) else repr(cell)

    found = [tuple(map(shown, row)) for row in zip(*result(folder, name).values(), strict=True)]
    return found if is_ordered else sorted(found)


@pytest.mark.parametrize("route", [*ALL, MYSQL], indirect=True)
def test_a_query_gives_what_it_gives_on_a_copy(sas, route, tmp_path):
    fill(route, 1)
    draw = random.Random(route.srctype + route.dialect)
    queries = [query(draw) for _ in range(80 if route.srctype == route.dialect else 25)]
    statements = "".join(
        f"create table out.{libref}{number} as {text.replace('L.', libref + '.')};\n"
        for number, (text, _) in enumerate(queries)
        for libref in ("lib", "work")
    )
    copies = "data a; set lib.a; data b; set lib.b;"
    log = flat(sas(f"{route.start()} {copies} proc sql; {statements}", codes=(0, 1)).log)
    for number, (text, is_ordered) in enumerate(queries):
        found = [rows(tmp_path, f"{libref}{number}", is_ordered) for libref in ("lib", "work")]
        assert found[0] == found[1], text
    assert log.count("does not run the query") == log.count("No index serves its join")
    if route.dialect != "sqlite":
        assert log.count("The query was passed to") > len(queries) / 4


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_a_where_clause_gives_what_it_gives_on_a_copy(sas, route, tmp_path):
    fill(route, 2)
    draw = random.Random(route.dialect)
    conditions = [condition(draw, "a").replace("a.", "") for _ in range(80)]
    steps = "".join(
        f"data out.{libref}{number}; set {libref}.a; where {text};\n"
        for number, text in enumerate(conditions)
        for libref in ("lib", "work")
    )
    sas(f"{route.start()} data a; set lib.a; {steps}", codes=(0, 1))
    for number, text in enumerate(conditions):
        assert rows(tmp_path, f"lib{number}", False) == rows(tmp_path, f"work{number}", False), text


@pytest.mark.parametrize("language", ["sql", "fedsql"])
def test_a_join_across_librefs_and_schemas_is_passed_down(sas, route, tmp_path, language):
    route.run(
        """CREATE SCHEMA other; CREATE TABLE sales (shop integer, amount numeric(8,2));
        CREATE TABLE other.shops (shop integer, town text);
        INSERT INTO sales VALUES (1, 2.5), (1, 4), (2, 1), (NULL, 8);
        INSERT INTO other.shops VALUES (1, 'Oslo'), (2, 'Bergen '), (NULL, NULL)"""
    )
    program = f"""{route.start()} libname other postgres {route.options} schema=other;
        proc {language}; create table out.result as select town, sum(amount) as total
        from lib.sales a, other.shops b where a.shop = b.shop group by town;"""
    assert "passed to POSTGRES, which returned 3 rows" in flat(sas(program).log)
    found = result(tmp_path)
    assert [town or "" for town in found["town"]] == ["", "Bergen", "Oslo"]
    assert found["total"] == [8, 1, 6.5]
    if language == "sql":
        assert "passed to" not in sas(program.replace("proc sql", "proc sql noipassthru")).log
        assert result(tmp_path)["total"] == [8, 1, 6.5]


@pytest.mark.parametrize("route", ALL, indirect=True)
def test_pass_through_keeps_one_connection(sas, route, tmp_path):
    log = sas(
        f"""{route.start()} options source; data names; n = 2; name = 'two';
        proc sql; connect to {route.srctype} as db ({route.options});
        execute (create temporary table kept (n integer, note varchar(9))) by db;
        execute by db (insert into kept values (1, 'a;b'), (2, 'it''s'));
        %put code=&sqlxrc;
        create table out.result as select name, text from names,
          connection to db (select n, note from kept) as found (number, text) where n = number;
        disconnect from db; quit;"""
    ).log
    assert result(tmp_path) == {"name": ["two"], "text": ["it's"]}
    assert "code=0" in log
    assert getattr(route.server, "password", "no password") not in log


def test_execute_takes_semicolons_and_reports_failure(sas, route):
    log = sas(
        f"""{route.start()} proc sql noerrorstop; connect using lib;
        execute (do $$ begin create table made (n integer); insert into made values (7); end $$) by lib;
        execute (drop table absent) by lib;
        %put code=&sqlxrc message=%superq(sqlxmsg); quit;
        proc sql; execute (drop table made) by lib; quit;""",
        codes=(2,),
    ).log
    assert route.run("SELECT n FROM made") == [(7,)]
    assert "code=8" in log
    assert "absent" in log.split("message=")[1]
    assert "Connection to the LIB DBMS does not exist" in log


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_changes_run_in_the_database_and_keep_its_constraints(sas, route):
    route.run("CREATE TABLE t (id integer PRIMARY KEY, n integer, s varchar(9))")
    route.insert("t", [(1, 5, "'a'"), (2, None, "'A'"), (3, 1, "'a '"), (4, 9, None)])
    log = sas(
        f"""{route.start()} proc sql noerrorstop;
        update lib.t set n = n * 2, s = "it's" where id = 4;
        delete from lib.t where n < 2;
        insert into lib.t values (5, 0, 'new');
        insert into lib.t values (1, 0, 'twice');
        update lib.t set s = propcase(s);""",
        codes=(2,),
    ).log
    assert route.run("SELECT * FROM t ORDER BY id") == [(1, 5, "a"), (4, 18, "it's"), (5, 0, "new")]
    assert "2 rows were deleted" in log
    assert "with EXECUTE" in flat(log)


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_a_subquery_of_a_change_sees_its_own_rows(sas, route):
    route.run("CREATE TABLE t1 (id integer); CREATE TABLE gone (id integer)")
    route.insert("t1", [(1,), (2,), (3,)])
    route.insert("gone", [(2,), (7,)])
    changes = """delete from lib.t1 where id in (select id from lib.gone);
        update lib.t1 set id = (select id from lib.gone);"""
    sas(f"{route.start()} proc sql; {changes}", codes=(2,))
    assert route.run("SELECT id FROM t1 ORDER BY id") == [(1,), (3,)]


def test_numbers_keep_their_digits_in_postgresql(sas, route, tmp_path):
    route.run("CREATE TABLE n (a numeric(20,0) PRIMARY KEY, b numeric(20,0), x real)")
    sas(
        f"""{route.start()} data new; a = 1234567890123456; x = 0.1; proc append base=lib.n data=new;
        proc sql; update lib.n set b = a + 1;
        create table out.result as select count(*) as n from lib.n where x in (0.1, 0.2);""",
        codes=(0, 1),
    )
    assert route.run("SELECT a, b FROM n") == [(1234567890123456, 1234567890123457)]
    assert route.run("SELECT count(*) FROM pg_indexes WHERE tablename = 'n'") == [(1,)]
    assert result(tmp_path) == {"n": [0]}
