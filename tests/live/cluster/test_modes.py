"""The transfer modes, and the counters that show what each moves."""

import os
import shutil

import postgres
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from clusters import EVENTS, NOTHING, ROWS

ALL = EVENTS.to_pydict()


def modes(results):
    return results["transferModeAsked"], results["transferModeUsed"]


def holders(cluster, name):
    return sum(node["Rows"] > 0 for node in cluster.placement(name))


@pytest.mark.parametrize(
    ("caslib", "options", "asked", "used", "count"),
    [
        ("local", {}, "serial", "serial", 3),
        ("local", {"dataTransferMode": "parallel"}, "parallel", "parallel", 3),
        ("local", {"dataTransferMode": "auto"}, "auto", "parallel", 3),
        ("local", {"numReadNodes": 2}, "multi-node", "multi-node", 2),
        (
            "local",
            {"numReadNodes": 2, "dataOnReaderNodesOnly": False},
            "multi-node",
            "multi-node",
            3,
        ),
        ("shared", {}, "parallel", "parallel", 3),
    ],
)
def test_each_mode_loads_the_same_rows(steady, caslib, options, asked, used, count):
    results = steady.load(caslib=caslib, dataSourceOptions=options)
    assert modes(results) == (asked, used)
    assert holders(steady, "events") == count
    assert steady.rows("events") == ALL


@pytest.mark.parametrize(
    ("name", "writers"),
    [
        ("e.csv", "3 workers"),
        ("e.csv.gz", "3 workers"),
        ("e.sashdat", "3 workers"),
        ("e.delta", "3 workers"),
        ("e.parquet", "1 worker"),
        ("e.sas7bdat", "1 worker"),
    ],
)
def test_workers_write_and_read_each_format_themselves(steady, name, writers):
    steady.load()

    def save():
        log = steady.log_of("table.save", table="events", caslib="shared", name=name)
        assert f"the mode used was parallel, on {writers}" in log

    assert steady.traffic(save)[0] == NOTHING
    assert not list(steady.files.glob(".*"))
    assert steady.traffic(lambda: steady.load("again", "shared", path=name))[0] == NOTHING
    assert steady.rows("again") == ALL
    if ".csv" in name:
        assert pa.csv.read_csv(steady.files / name).to_pydict() == ALL


def test_a_serial_load_passes_the_controller_once_and_a_parallel_one_not_at_all(steady):
    controller, workers = steady.traffic(lambda: steady.load())
    size = controller["Dealt"]
    assert size > EVENTS.nbytes
    assert workers == NOTHING | {"Copied": size}
    assert steady.traffic(lambda: steady.load(caslib="shared", copies=0)) == (NOTHING, NOTHING)


@pytest.mark.parametrize("where", ["", "(where=(shop > 20))"])
def test_a_row_wise_step_moves_nothing_but_its_copies(steady, where):
    steady.load()
    code = "data out(copies={}); set events{} end=last; x = id + _n_ + last; run;"
    assert steady.traffic(lambda: steady.step(code.format(0, where))) == (NOTHING, NOTHING)
    controller, workers = steady.traffic(lambda: steady.step(code.format(1, where)))
    size = sum(node["DataSize"] for node in steady.placement("out"))
    assert controller == NOTHING
    assert workers == NOTHING | {"Copied": pytest.approx(size, rel=0.05)}


def test_a_partitioned_table_skips_the_shuffle(steady):
    steady.load()
    steady.step("data by_shop(partition=(shop)); set events; run;")
    code = (
        "data out(copies=0); set {}; by shop; if first.shop then n = 0; n + 1; if last.shop; run;"
    )
    assert steady.traffic(lambda: steady.step(code.format("events")))[1]["Shuffled"] > 0
    shuffled = steady.rows("out")
    controller, workers = steady.traffic(lambda: steady.step(code.format("by_shop")))
    assert (controller, workers["Shuffled"]) == (NOTHING, 0)
    # Only the rows at the edges of each worker's range.
    assert workers["Fetched"] < 10_000
    assert steady.rows("out") == shuffled
    assert sum(shuffled["n"]) == ROWS


def test_a_query_grouped_as_its_table_is_partitioned_skips_the_shuffle(steady):
    steady.load()
    steady.step("data by_shop(partition=(shop)); set events; run;")

    def moved(table):
        query = f"""create table out {{options replace=true}} as
        select shop, count(distinct note) as n, median(id) as m from {table} where id > 9 group by shop"""
        return steady.traffic(lambda: steady.session.call("fedSql.execDirect", query=query))

    assert moved("events")[1]["Shuffled"] > 0
    shuffled = steady.rows("out")
    controller, workers = moved("by_shop")
    assert (controller, workers["Shuffled"]) == (NOTHING, 0)
    assert workers["Fetched"] < 10_000
    assert steady.rows("out") == shuffled
    assert (
        sum(next(values for name, values in shuffled.items() if name.lower() == "n")) == ROWS - 10
    )


def test_a_parallel_save_passes_nothing_through_the_controller(steady):
    steady.load(caslib="shared")
    save = {
        "table": "events",
        "caslib": "shared",
        "name": "parts",
        "exportOptions": {"fileType": "delta"},
    }
    assert steady.traffic(lambda: steady.session.call("table.save", **save)) == (NOTHING, NOTHING)
    steady.load("again", path="parts", importOptions={"fileType": "delta"})
    assert steady.rows("again") == ALL


@pytest.mark.parametrize("file", ["t.parquet", "t.parquet/part-0.parquet"])
def test_a_worker_that_sees_another_file_of_the_same_size_and_age_is_found_out(cluster, file):
    changed = EVENTS.set_column(1, "shop", pa.array(reversed(ALL["shop"]), pa.float64()))
    other = cluster.folder / "other"
    for path, table in [(cluster.files / file, EVENTS), (other / file, changed)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(
            table.select(["shop"]), path, ROWS // 12, compression="none", use_dictionary=False
        )
        os.utime(path, (1e9, 1e9))
    assert (other / file).stat().st_size == (cluster.files / file).stat().st_size
    cluster.start_worker_that_sees(other)
    refusal = cluster.session.refused("table.loadTable", caslib="shared", path="t.parquet")
    assert "does not see the same data" in refusal
    results = cluster.load(path="t.parquet", dataSourceOptions={"dataTransferMode": "auto"})
    assert modes(results) == ("auto", "serial")
    assert cluster.nodes()[-1]["name"] in results["transferModeReason"]
    assert cluster.rows("events") == {"shop": ALL["shop"]}


@pytest.mark.parametrize("name", ["saved.csv", "saved.delta"])
def test_a_save_falls_back_when_a_worker_sees_another_folder(cluster, name):
    other = cluster.folder / "other"
    other.mkdir()
    cluster.start_worker_that_sees(other)
    cluster.load()
    save = {"table": "events", "caslib": "shared", "name": name}
    strictly = {"dataTransferMode": "parallel"}
    assert "do not share" in cluster.session.refused("table.save", **save, exportOptions=strictly)
    assert modes(cluster.session.call("table.save", **save)) == ("parallel", "serial")
    assert not list(other.iterdir())
    cluster.load("again", path=name)
    assert cluster.rows("again") == ALL


def test_a_worker_follows_no_link_out_of_the_caslib(cluster):
    """The link is on the worker's disk alone, so the controller's own check passes."""
    other, outside = cluster.folder / "other", cluster.folder / "outside.parquet"
    other.mkdir()
    shutil.copy2(cluster.files / "events.parquet", outside)
    (other / "events.parquet").symlink_to(outside)
    cluster.start_worker_that_sees(other)
    results = cluster.load(caslib="shared")
    assert modes(results) == ("parallel", "serial")
    assert "leads out of its caslib" in results["transferModeReason"]
    assert cluster.rows("events") == ALL


def test_a_database_is_read_and_written_by_the_workers_that_are_asked_for(steady):
    with postgres.started() as server:
        server.run("create table numbers as select generate_series(1, 9000)::int as n")
        server.run("create table words as select 'w' || n as word from numbers")
        source = {"srcType": "postgres", "server": server.host, "port": server.port}
        source |= {
            "database": server.database,
            "username": server.user,
            "password": server.password,
        }
        steady.session.call("table.addCaslib", name="db", dataSource=source, activeOnAdd=False)

        def load(table, **options):
            return steady.load("t", "db", path=table, dataSourceOptions=options)

        assert steady.traffic(lambda: load("numbers", numReadNodes=2))[0] == NOTHING
        assert holders(steady, "t") == 2
        assert sorted(steady.rows("t")["n"]) == list(range(1, 9001))
        results = load("numbers", numReadNodes=0, dataTransferMode="auto")
        assert modes(results) == ("auto", "multi-node")
        assert holders(steady, "t") == 3

        save = {
            "table": "t",
            "caslib": "db",
            "name": "saved",
            "dataSourceOptions": {"numWriteNodes": 0},
        }
        assert modes(steady.session.call("table.save", **save)) == ("multi-node", "multi-node")
        assert server.run("select count(distinct n), count(*) from saved") == [(9000, 9000)]

        assert modes(load("words", numReadNodes=3)) == ("multi-node", "serial")
        parallel = {
            "caslib": "db",
            "path": "numbers",
            "dataSourceOptions": {"dataTransferMode": "parallel"},
        }
        assert "agents" in steady.session.refused("table.loadTable", **parallel)
