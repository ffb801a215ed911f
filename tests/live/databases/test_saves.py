"""Types survive a load and a save, and a save leaves its target whole or untouched."""

import re
import threading
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import adbc_driver_sqlite
import pytest
from driving import wait_until
from routes import ALL, MARIADB, MYSQL, NATIVE, POSTGRES, SERVERS, flat, load, result, save

TEXTS = ["''", "' a\tb\nc\r '", "'é😀''\"'", "'NULL'"]
POSTGRES_TYPES = {
    "boolean": ["true", "false"],
    "smallint": [-32768, 32767],
    "integer": [-(2**31), 2**31 - 1],
    "bigint": [-(2**63), 2**63 - 1, 2053013555631882655],
    "real": ["0.1", "3.4028235e38", "1e-45"],
    "double precision": ["0.30000000000000004", "1.7976931348623157e308", "5e-324"],
    "numeric(38,9)": ["-99999999999999999999999999999.999999999", "0.000000001", "0", "10000"],
    "numeric(5,0)": ["99999", "-10"],
    "date": ["'0001-01-01'", "'9999-12-31'", "'0044-03-15 BC'", "'4000-02-29'"],
    "time": ["'00:00:00'", "'23:59:59.999999'"],
    "timestamp": ["'1969-12-31 23:59:59.999999'", "'9999-12-31 23:59:59.999999'"],
    "timestamptz": ["'2024-06-01 12:00:00.5+02'", "'1800-01-01 00:00:00+00'"],
    "char(3)": ["'a'", "'ééé'"],
    "varchar(20)": TEXTS,
    "text": [*TEXTS, r"'\N'", r"'\.'"],
    "bytea": ["''", r"'\x00ff5c0a0920'"],
    "uuid": ["'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"],
    "json": ["""'{"b": 1,  "a": [null]}'"""],
    "jsonb": ["""'{"a": 12345678901234567890.5}'"""],
}
# These take the text form of COPY.
POSTGRES_OTHERS = {
    "numeric(60,30)": ["123456789012345678901234567890.123456789012345678901234567891"],
    "numeric": ["1.25", "1e25"],
    "interval": ["'1 year 2 days 3 seconds'"],
    "integer[]": ["'{1,NULL}'"],
    "inet": ["'10.0.0.0/8'"],
    "timetz": ["'12:00+05'"],
    "mood": ["'glad'"],
}
MARIADB_TYPES = {
    "tinyint": [-128, 127],
    "bigint": [-(2**63), 2**63 - 1],
    "bigint unsigned": [2**64 - 1],
    "float": ["0.1", "1.2345678"],
    "double": ["0.30000000000000004", "1.7976931348623157e308"],
    "decimal(38,9)": ["-99999999999999999999999999999.999999999", "0.000000001"],
    "decimal(65,30)": ["12345678901234567890123456789012345.123456789012345678901234567891"],
    "date": ["'0001-01-01'", "'9999-12-31'"],
    "time(6)": ["'-838:59:59'", "'23:59:59.999999'"],
    "datetime(6)": ["'1969-12-31 23:59:59.999999'"],
    "timestamp(6) null": ["'2024-06-01 12:00:00.5'"],
    "year": [2024],
    "varchar(20)": TEXTS,
    "text": [*TEXTS, r"'\\N'", r"'a\0b'"],
    "blob": ["''", "x'00ff5c0a0920'"],
    "uuid": ["'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"],
    "json": ["""'{"b": 1,  "a": [null]}'"""],
    "enum('a','b')": ["'b'"],
}
SQLITE_TYPES = {
    "integer": [-(2**63), 2**63 - 1],
    "real": ["0.30000000000000004", "1e308"],
    "boolean": [0, 1],
    "date": ["'2024-02-29'"],
    "datetime": ["'2024-02-29 01:02:03.000004'"],
    "text": [*TEXTS, "'007'"],
    "blob": ["x''", "x'00ff'"],
}


def make_types(route, types):
    if route.dialect == "mysql" and "MariaDB" not in route.run("SELECT VERSION()")[0][0]:
        types = {kind: values for kind, values in types.items() if kind != "uuid"}
    columns = ", ".join(f"c{place} {kind}" for place, kind in enumerate(types))
    route.run(f"CREATE TABLE t (id INTEGER, {columns})")
    route.insert(
        "t", [(row, *((values + [None] * 7)[row] for values in types.values())) for row in range(7)]
    )


def round_trip(route, sas):
    loading = 'proc casutil incaslib="db" outcaslib="db"; load casdata="t" casout="t" options=(numReadNodes=2); quit;'
    sas(
        route.start()
        + loading
        + save("t", "saved", "numWriteNodes=2")
        + "data lib.stepped; set lib.t; run;"
    )
    return ["saved", "stepped"]


@pytest.mark.parametrize(
    "types", [POSTGRES_TYPES, POSTGRES_TYPES | POSTGRES_OTHERS], ids=["binary", "text"]
)
@pytest.mark.parametrize("route", POSTGRES, indirect=True)
def test_postgres_types_survive(route, sas, types):
    route.run("CREATE TYPE mood AS ENUM ('sad', 'glad')")
    make_types(route, types)
    shown = ", ".join(
        f"trim_scale(c{place})::text" if kind == "numeric" else f"c{place}::text"
        for place, kind in enumerate(types)
    )

    def described(table):
        kinds = f"SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY attnum"
        return route.run(kinds), route.run(f"SELECT {shown} FROM {table} ORDER BY id")

    for table in round_trip(route, sas):
        assert described(table) == described("t")


@pytest.mark.parametrize("route", [*MARIADB, MYSQL, "sqlite"], indirect=True)
def test_other_types_survive(route, sas):
    make_types(route, MARIADB_TYPES if route.dialect == "mysql" else SQLITE_TYPES)
    query = "SELECT *, c3 * 1e0 FROM {} ORDER BY id"
    for table in round_trip(route, sas):
        assert route.run(query.format(table)) == route.run(query.format("t"))


@pytest.mark.parametrize("route", ["mysql"], indirect=True)
def test_a_server_without_local_infile_takes_inserts(route, sas):
    make_types(route, MARIADB_TYPES)
    route.run("SET GLOBAL local_infile = 0")
    try:
        round_trip(route, sas)
    finally:
        route.run("SET GLOBAL local_infile = 1")
    assert route.run("SELECT * FROM saved ORDER BY id") == route.run("SELECT * FROM t ORDER BY id")


@pytest.mark.parametrize("route", ["sqlite"], indirect=True)
def test_sqlite_columns_take_a_type_that_holds_every_value(route, sas, tmp_path):
    route.run(
        "CREATE TABLE t (a INTEGER, b INTEGER, c DATE); INSERT INTO t VALUES (1, 1, '2020-01-01'), (2.5, 'many', 'soon')"
    )
    sas(route.start() + load("t"))
    assert result(tmp_path) == {"a": [1, 2.5], "b": ["1", "many"], "c": ["2020-01-01", "soon"]}


@pytest.mark.parametrize("route", [*SERVERS, "postgres-standard"], indirect=True)
def test_sas_columns_take_the_types_of_their_formats(route, sas):
    log = sas(
        route.start()
        + """data lib.t; length name $5; format day date9. moment datetime20. clock time8.;
          name = 'a b'; x = 0.1; day = '29feb2020'd; moment = '01jan1959:01:02:03.25'dt; clock = '13:30't; output;
          name = ''; x = .A; day = 1e9; moment = .; clock = .; output; run;""",
        codes=(1,),
    ).log
    clock = timedelta(hours=13.5) if route.dialect == "mysql" else time(13, 30)
    assert route.run("SELECT name, x, day, moment, clock FROM t") == [
        ("a b", 0.1, date(2020, 2, 29), datetime(1959, 1, 1, 1, 2, 3, 250000), clock),
        (None,) * 5,
    ]
    assert "WARNING: 1 value of x in t was special missing" in flat(log)
    assert "WARNING: 1 value of day in t was outside the range" in flat(log)


def rows_in_memory(count):
    return f"data mem.numbers; do n = 1 to {count}; output; end; run;"


@pytest.mark.parametrize("route", [*ALL, "postgres-standard"], indirect=True)
def test_replace_append_and_delete(route, sas):
    route.run("CREATE TABLE t (old INTEGER)")
    rows = 70_000 if route.srctype in NATIVE else 500
    start = route.start() + rows_in_memory(rows)
    assert "already exists" in sas(start + save("numbers", "t", mode=""), codes=(2,)).log
    sas(
        start
        + save("numbers", "T", "numWriteNodes=3")
        + save("numbers", "t", "numWriteNodes=0", "append=true")
    )
    assert route.run("SELECT COUNT(*), COUNT(DISTINCT n), SUM(n) FROM t") == [
        (2 * rows, rows, rows * (rows + 1))
    ]
    assert route.tables() == ["t"]
    listing = sas(
        route.start() + 'proc casutil incaslib="db"; list files; deletesource casdata="t"; quit;'
    ).listing
    assert "TABLE" in listing
    assert route.tables() == []


@pytest.mark.parametrize("route", ALL, indirect=True)
def test_an_append_that_fails_adds_nothing(route, sas):
    route.run(
        "CREATE TABLE t (n INTEGER PRIMARY KEY, note VARCHAR(9) DEFAULT 'kept'); INSERT INTO t (n) VALUES (400)"
    )
    sas(
        route.start()
        + rows_in_memory(500)
        + save("numbers", "t", "numWriteNodes=2", "append=true"),
        codes=(2,),
    )
    assert (route.run("SELECT * FROM t"), route.tables()) == ([(400, "kept")], ["t"])
    sas(route.start() + rows_in_memory(1) + save("numbers", "t", mode="append=true"))
    assert route.run("SELECT * FROM t ORDER BY n") == [(1, "kept"), (400, "kept")]


@pytest.mark.parametrize("route", SERVERS, indirect=True)
def test_appended_values_take_the_target_s_types_and_are_never_cut(route, sas):
    route.run(
        "CREATE TABLE t (day DATE, flag BOOLEAN, price DECIMAL(6,2), id UUID, code VARCHAR(3))"
    )
    step = "data lib.t(append=yes); day = 0; flag = 1; price = 19.99; id = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'; code = '{}'; run;"
    sas(route.start() + step.format("abc"))
    sas(route.start() + step.format("abcd"), codes=(2,))
    assert route.run("SELECT day, flag, price, code FROM t") == [
        (date(1960, 1, 1), True, Decimal("19.99"), "abc")
    ]


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_a_libref_replaces_a_table_only_when_told_and_may_read_it_meanwhile(route, sas):
    route.run("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), (2)")
    assert "REPLACE=YES" in sas(route.start() + "data lib.t; n = 0; run;", codes=(2,)).log
    sas(
        route.start()
        + "data lib.t(replace=yes) lib.copy(dbtype=(n='smallint')); set lib.t; n = n * 10; run;",
        timeout=30,
    )
    assert route.run("SELECT n FROM t") == route.run("SELECT n FROM copy") == [(10,), (20,)]
    sas(
        route.start() + "proc datasets lib=lib nolist; change copy=other; delete t; quit;",
        timeout=30,
    )
    assert route.tables() == ["other"]


@pytest.mark.parametrize("route", ALL, indirect=True)
def test_names_stay_names(route, sas, tmp_path):
    table, column = "a\"`; DROP TABLE t; --'", 'x"` ?{name}'
    route.run("CREATE TABLE t (n INTEGER)")
    program = f"""options validvarname=any; data mem.odd; '{column}'n = 1; run;
        {save("odd", table.replace('"', '""'))}
        proc cas; table.loadTable / caslib="db" path='{table.replace("'", "''")}' casout={{name="back"}} dataSourceOptions={{numReadNodes=2}}; quit;
        data out.result; set mem.back; run;"""
    sas(route.start() + program)
    assert route.tables() == [table, "t"]
    assert result(tmp_path) == {column: [1]}


def kill_when(route, sas, program, statement):
    """Runs the program, ends its connection once that runs `statement`, and returns the log."""
    logs = []
    runner = threading.Thread(target=lambda: logs.append(sas(program, codes=(2,)).log))
    runner.start()
    if route.dialect == "postgres":
        find, kill = (
            "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid() AND query",
            "SELECT pg_terminate_backend({})",
        )
    else:
        find, kill = (
            "SELECT id FROM information_schema.processlist WHERE id <> connection_id() AND info",
            "KILL {}",
        )
    found = wait_until(lambda: route.run(f"{find} LIKE '{statement}'"), "the statement to run")
    route.run(kill.format(found[0][0]))
    runner.join()
    return flat(logs[0])


@pytest.mark.parametrize("route", SERVERS, indirect=True)
def test_a_connection_killed_in_mid_load_leaves_the_old_table(route, sas, tmp_path):
    route.run(f"CREATE TABLE t AS SELECT n FROM {route.numbers(30000)}")
    pause = "pg_sleep(20)::text = ''" if route.dialect == "postgres" else "sleep(20) = 0"
    slow = load(
        "t", f'numReadNodes=2 dbmsWhere="CASE WHEN n = 29000 THEN {pause} ELSE true END"', "unused"
    )
    after = "options obs=max nosyntaxcheck replace; data out.result; set mem.t; run;"
    log = kill_when(
        route, sas, route.start() + "data mem.t; n = -1; run;" + slow + after, "%= 0 OR%29000%"
    )
    assert f"ERROR: {'PostgreSQL' if route.dialect == 'postgres' else 'MySQL'} (" in log
    assert result(tmp_path) == {"n": [-1]}


@pytest.mark.parametrize("mode", ["replace=true", "append=true"])
@pytest.mark.parametrize("route", SERVERS, indirect=True)
def test_a_connection_killed_in_mid_save_leaves_the_old_table(route, sas, mode):
    route.run("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (-1)")
    program = (
        route.start() + rows_in_memory(3_000_000) + save("numbers", "t", "numWriteNodes=2", mode)
    )
    verb = (
        "INSERT" if route.srctype == "odbc" else "COPY" if route.dialect == "postgres" else "LOAD"
    )
    log = kill_when(route, sas, program, f"%{verb}%caslet_stage%")
    assert f"ERROR: {'PostgreSQL' if route.dialect == 'postgres' else 'MySQL'} (" in log
    assert (route.run("SELECT * FROM t"), route.tables()) == ([(-1,)], ["t"])


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_workers_load_slices_and_save_parts(route, sas, tmp_path):
    route.run(f"CREATE TABLE t AS SELECT n FROM {route.numbers(1000)}")
    program = load("t", "numReadNodes=3") + save("t", "saved", "numWriteNodes=2")
    sas(route.start('traceFile="trace.log"') + program, "--workers", "2")
    assert sorted(result(tmp_path)["n"]) == list(range(1, 1001))
    assert route.run("SELECT COUNT(*), SUM(n) FROM saved") == [(1000, 500500)]
    readers = set(re.findall(r"process (\d+) slice", (tmp_path / "trace.log").read_text()))
    # A SQLite file may not be on the workers.
    assert len(readers) == (1 if route.dialect == "sqlite" else 2)


@pytest.mark.parametrize("route", ["sqlite"], indirect=True)
def test_sqlite_s_types_survive_its_adbc_driver(route, sas):
    route.run("CREATE TABLE t (i INTEGER, r REAL, s TEXT, b BLOB)")
    route.insert("t", [(2**53 + 1, 0.1, "'007'", "x'00ff'"), (None, None, None, None)])
    driver = Path(adbc_driver_sqlite.__file__).with_name("libadbc_driver_sqlite.so")
    sas(f'libname a adbc driver="{driver}" uri="{route.server.file}"; data a.u; set a.t; run;')
    assert route.run("SELECT * FROM u") == route.run("SELECT * FROM t")
