"""What a libref may change in a database, and the options that it acts on or refuses."""

import pytest
from routes import ALL, NATIVE, flat


@pytest.mark.parametrize("route", ALL, indirect=True)
def test_nothing_writes_through_a_read_only_libref(route, sas):
    route.run("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1)")
    changes = [
        "delete from lib.t",
        "update lib.t set n = 2",
        "insert into lib.t values (3)",
        "drop table lib.t",
        "execute (DELETE FROM t) by lib",
        "execute (DELETE FROM t) by own",
        "select * from connection to lib (DELETE FROM t RETURNING n)",
    ]
    ran = sas(
        f"""libname lib {route.srctype} {route.options} access=readonly; proc sql noerrorstop;
        connect using lib; connect to {route.srctype} as own ({route.options} access=readonly);
        {"; ".join(changes)}; select n + 41 from connection to own (SELECT n FROM t);""",
        codes=(2,),
    )
    assert sum(line.startswith("ERROR: ") for line in ran.log.splitlines()) == len(changes)
    assert "42" in ran.listing
    assert route.run("SELECT * FROM t") == [(1,)]


@pytest.mark.parametrize("route", ALL, indirect=True)
def test_columns_that_are_left_out_get_their_defaults(route, sas):
    route.run("CREATE TABLE t (n INTEGER, k INTEGER DEFAULT 7)")
    log = sas(
        f"""{route.start()} data a; n = 4; data b; n = 5; run;
        proc sql; insert into lib.t (n) values (1); insert into lib.t set n = 2;
        insert into lib.t(bulkload=yes) (n) select n - 1 from a; quit;
        proc append base=lib.t(drop=k) data=a; run;
        proc append base=lib.t data=b; run;""",
        codes=(1,),
    ).log
    assert route.run("SELECT * FROM t ORDER BY n") == [(1, 7), (2, 7), (3, 7), (4, 7), (5, None)]
    assert log.count("Variable k was not found on DATA file") == 1


def test_rows_are_added_to_the_table_of_the_schema_that_is_named(route, sas):
    route.run(
        """CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 1 AS n; CREATE TABLE other.u AS SELECT 1 AS n;
        CREATE TABLE u AS SELECT 'text' AS word"""
    )
    sas(
        f"""{route.start()} data new; n = 2; run;
        proc append base=lib.t(schema=other) data=new; proc append base=lib.u(schema=other) data=new;
        proc sql; insert into lib.u(schema=other) values (3);"""
    )
    assert route.run("SELECT n FROM other.t ORDER BY n") == [(1,), (2,)]
    assert route.run("SELECT n FROM other.u ORDER BY n") == [(1,), (2,), (3,)]
    assert route.run("SELECT * FROM u") == [("text",)]


@pytest.mark.parametrize(
    "change",
    [
        "proc datasets lib=lib nolist; modify t; rename n=m; quit;",
        "proc sql; update lib.t set n = 0; quit;",
    ],
)
def test_a_table_is_not_written_anew_from_some_of_its_rows(route, sas, change):
    route.run("CREATE TABLE t (n INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    assert "does not support" in sas(route.start('dbmsWhere="n = 1"') + change, codes=(2,)).log
    assert route.run("SELECT n FROM t ORDER BY n") == [(1,), (2,)]


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_dbnull_makes_columns_that_need_a_value(route, sas):
    sas(route.start() + "data lib.t(dbnull=(_all_=no b=yes)); a = 1; b = .; run;")
    sas(route.start() + "data lib.t(append=yes); a = .; b = 1; run;", codes=(2,))
    sas(route.start() + "data lib.u(dbnull=(a=no)); a = .; run;", codes=(2,))
    assert (route.run("SELECT * FROM t"), route.tables()) == ([(1, None)], ["t"])


@pytest.mark.parametrize(
    ("route", "option"),
    [
        ("postgres", "role"),
        ("mysql", "path"),
        ("sqlite", "server"),
        ("mysql-odbc", "sslmode"),
        ("postgres-odbc", "sslrootcert"),
        ("postgres-adbc", "warehouse"),
    ],
    indirect=["route"],
)
def test_an_option_that_the_connector_would_ignore_is_refused(route, sas, option):
    log = sas(f'libname lib {route.srctype} {route.options} {option}="require";', codes=(2,)).log
    assert f"does not support the option {option}" in flat(log)


@pytest.mark.parametrize("route", ["postgres-odbc"], indirect=True)
def test_postgres_odbc_driver_gets_the_ssl_mode(route, sas):
    state = "SELECT CASE WHEN ssl THEN 'sealed' ELSE 'open' END FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    for mode, expected in [("require", "sealed"), ("disable", "open")]:
        program = f"""proc sql; connect to postgres ({route.options} sslmode={mode});
            select * from connection to postgres ({state});"""
        assert expected in sas(program).listing


def test_options_without_effect_are_noted(route, sas):
    route.run("CREATE TABLE t (n INTEGER)")
    log = flat(sas(route.start("catalog=x readbuff=9") + "data _null_; set lib.t lib.t; run;").log)
    assert [log.count(f"option {name} has no effect") for name in ["catalog", "readBuff"]] == [1, 1]


def test_a_step_s_locks_end_with_it(route, sas):
    route.run("CREATE TABLE t AS SELECT 1 AS n")
    sas(
        f"""{route.start()} data _null_; set lib.t; run;
        x "psql -q {route.server.url} -c 'SET lock_timeout = 5000' -c 'DROP TABLE t'";"""
    )
    assert route.tables() == []
