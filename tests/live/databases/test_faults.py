"""Fifteen faults that other loaders have had."""

import re
import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from driving import wait_until
from routes import ALL, MARIADB, NATIVE, POSTGRES, SERVERS, flat, load, result

RANGES = "useMinMaxToSplit=true"


@pytest.fixture
def loaded(route, sas, tmp_path):
    """Makes a table of the column x and loads it. Gives its values and the log."""

    def make_and_load(kind, values, options="", codes=(0,), before=""):
        route.run(f"CREATE TABLE t (x {kind})")
        if values:
            route.insert("t", [(value,) for value in values])
        if before:
            route.run(before)
        log = flat(sas(route.start() + load("t", options), codes=codes).log)
        return result(tmp_path)["x"], log

    return make_and_load


def in_order(values):
    return sorted(values, key=lambda value: (value is not None, value))


@pytest.mark.parametrize("method", ["", RANGES])
@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_01_null_keys_are_in_one_slice(loaded, method):
    values = [None, None, 1, 2, 9]
    assert in_order(loaded("INTEGER", values, f"numReadNodes=3 {method}")[0]) == values


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_02_rows_on_a_bound_are_kept(loaded):
    values, log = loaded("INTEGER", range(41), f"numReadNodes=4 {RANGES}")
    assert sorted(values) == list(range(41))
    assert re.findall(r"of t gave (\d+) rows", log) == ["10", "10", "10", "11"]


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_03_negative_keys_have_a_remainder(loaded):
    values = [-(2**31), *range(-9, 3)]
    assert sorted(loaded("INTEGER", values, "numReadNodes=4")[0]) == values


@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_04_the_widest_range_does_not_overflow(loaded):
    values = [-(2**63), -1, 2**63 - 1]
    found, log = loaded("BIGINT", values, f"numReadNodes=3 {RANGES}")
    assert found == values
    assert log.count("gave 1 row ") == 3


@pytest.mark.parametrize("kind", ["FLOAT4", "DOUBLE PRECISION"])
@pytest.mark.parametrize("route", NATIVE, indirect=True)
def test_05_float_bounds_lose_nothing(loaded, kind):
    values = [k / 10 for k in range(1, 11)]
    assert sorted(loaded(kind, values, "numReadNodes=9 splitRange=0.1")[0]) == pytest.approx(values)


@pytest.mark.parametrize("values", [[], [None, None]])
@pytest.mark.parametrize("route", ALL, indirect=True)
def test_06_a_column_without_values_is_read_serially(loaded, values):
    found, log = loaded("INTEGER", values, f"numReadNodes=3 {RANGES}")
    assert found == values
    assert "read serially, since the column x has no least and greatest value" in log


@pytest.mark.parametrize("route", MARIADB, indirect=True)
def test_07_only_the_database_orders_text_keys(loaded):
    keys = [f"{letter}{k:03}{'-' * 60}" for letter in "aBçD" for k in range(300)]
    kind = "VARCHAR(70) COLLATE utf8mb4_general_ci PRIMARY KEY"
    found, log = loaded(
        kind, [f"'{key}'" for key in keys], 'sliceSize="32k"', before="ANALYZE TABLE t"
    )
    assert found == keys
    sizes = [int(rows) for rows in re.findall(r"of t gave (\d+) rows?", log)]
    assert len(sizes) > 2
    assert max(sizes) < 600


@pytest.mark.parametrize("route", ALL, indirect=True)
def test_08_a_view_with_a_limit_is_read_serially(route, sas, tmp_path):
    route.run(
        f"""CREATE TABLE t AS SELECT n, n % 2 AS tie FROM {route.numbers(100)};
        CREATE VIEW first AS SELECT n FROM t ORDER BY tie LIMIT 10"""
    )
    log = flat(sas(route.start() + load("first", f"numReadNodes=3 {RANGES}")).log)
    assert "first is read serially, since it is a view that uses" in log
    assert len(set(result(tmp_path)["n"])) == 10


@pytest.mark.parametrize("route", POSTGRES, indirect=True)
def test_09_an_update_between_two_slices_is_not_seen(route, sas, tmp_path):
    """A lock of the test's holds the first slice back until the update is committed."""
    route.run(
        f"""CREATE TABLE t AS SELECT n AS id, n % 2 AS k FROM {route.numbers(100)};
        CREATE FUNCTION gate() RETURNS boolean LANGUAGE sql AS
        'SELECT CASE WHEN current_query() NOT LIKE ''%COUNT%'' THEN pg_advisory_xact_lock_shared(1)::text END IS DISTINCT FROM ''x'''"""
    )
    program = route.start() + load("t", 'sliceExpressions=("k = 0 AND gate()", "k = 1")')
    with route.server.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        loader = threading.Thread(target=sas, args=(program, "--threads", "1"))
        loader.start()
        wait_until(lambda: route.run("SELECT 1 FROM pg_locks WHERE NOT granted"), "the first slice")
        holder.execute("UPDATE t SET k = 1")
    loader.join()
    table = result(tmp_path)
    assert sorted(zip(table["id"], table["k"], strict=True)) == [(n, n % 2) for n in range(1, 101)]


@pytest.mark.parametrize("route", POSTGRES, indirect=True)
def test_10_the_scale_of_a_decimal_is_not_the_first_row_s(loaded):
    values = ["1", "1.5", "2.123456789012345678", "12345678901234567890"]
    assert sorted(loaded("NUMERIC", values, "numReadNodes=2")[0]) == [
        Decimal(value) for value in values
    ]


@pytest.mark.parametrize("route", SERVERS, indirect=True)
def test_11_a_zone_is_applied_once_and_only_to_instants(route, sas, tmp_path):
    instant, local = (
        ("TIMESTAMP", "DATETIME") if route.dialect == "mysql" else ("TIMESTAMPTZ", "TIMESTAMP")
    )
    route.run(
        f"CREATE TABLE t (x {instant}, y {local}); INSERT INTO t VALUES ('2024-03-10 02:30:00', '2024-03-10 02:30:00')"
    )
    sas(route.start() + load("t"))
    moment = datetime(2024, 3, 10, 2, 30)
    assert result(tmp_path) == {"x": [moment.replace(tzinfo=UTC)], "y": [moment]}


@pytest.mark.parametrize("route", MARIADB, indirect=True)
def test_12_zero_dates_become_missing_and_are_counted(loaded):
    values, log = loaded(
        "DATE", ["'0000-00-00'", "'2020-00-15'", "'2021-02-30'", "'2020-02-29'", None], codes=(1,)
    )
    assert values == [None, None, None, date(2020, 2, 29), None]
    assert "WARNING: 3 values of x in t were not on the calendar" in log


@pytest.mark.parametrize(
    "kind", ["TIMESTAMP", "TIMESTAMPTZ", "DATE", "DOUBLE PRECISION", "NUMERIC"]
)
@pytest.mark.parametrize("route", POSTGRES, indirect=True)
def test_13_infinity_becomes_missing_and_is_counted(loaded, route, sas, tmp_path, kind):
    values, log = loaded(kind, ["'infinity'", "'-infinity'", None], codes=(1,))
    assert values == [None] * 3
    assert "WARNING: 2 values of x in t were infinite" in log
    query = "create table out.passed as select * from connection to lib (SELECT x, x FROM t)"
    ran = sas(route.start() + f"proc sql; connect using lib; {query}; quit;", codes=(1,))
    assert result(tmp_path, "passed") == {"x": [None] * 3, "x0": [None] * 3}
    assert "WARNING: 4 values of x in the query's result were infinite" in flat(ran.log)


@pytest.mark.parametrize(
    ("kind", "bits"), [("TINYINT", 8), ("SMALLINT", 16), ("INT", 32), ("BIGINT", 64)]
)
@pytest.mark.parametrize("route", MARIADB, indirect=True)
def test_14_unsigned_integers_are_widened(loaded, kind, bits):
    assert sorted(loaded(f"{kind} UNSIGNED", [0, 2**bits - 1], "numReadNodes=2")[0]) == [
        0,
        2**bits - 1,
    ]


@pytest.mark.parametrize("route", ["postgres-standard", "postgres-odbc"], indirect=True)
def test_15_text_longer_than_its_declared_width_is_whole(loaded):
    """The driver declares 255 characters for a VARCHAR that has no length."""
    assert loaded("VARCHAR", ["'short'", "repeat('é', 100000)"])[0] == ["short", "é" * 100_000]


def test_an_action_that_reads_a_table_without_loading_it_warns_too(route, sas):
    route.run("CREATE TABLE t (x float8); INSERT INTO t VALUES ('Infinity'), ('NaN'), (1)")
    summary = 'proc cas; simple.summary / table={caslib="db", name="t"}; quit;'
    log = flat(sas(route.start() + summary, codes=(1,)).log)
    assert log.count("WARNING: 2 values of x in t were infinite or not a number") == 1
