"""Whatever befalls a node, an action ends in the right answer or a clear error, in time."""

import signal

import pytest
from clusters import EVENTS, PATIENCE, ROWS, resume
from driving import wait_until
from serving import messages

ALL = EVENTS.to_pydict()
SLACK = 30
"""The seconds for doing the work again, in a debug build on a busy machine."""
OUT = {"name": "out", "caslib": "casuser"}
STEP = {"code": "data out; set events; do i = 1 to 200; twice = 2 * id; end; keep id twice; run;"}
DOUBLED = {"id": ALL["id"], "twice": [2 * number for number in ALL["id"]]}
JOIN = """create table out as select a.id, b.note from events a join events b on a.shop = b.id
order by a.shop, a.id"""
BY_SHOP = sorted(zip(ALL["shop"], ALL["id"], strict=True))
JOINED = {
    "id": [number for _, number in BY_SHOP],
    "note": [ALL["note"][int(shop)] for shop, _ in BY_SHOP],
}
ACTIONS = {
    "serial load": (
        "table.loadTable",
        {"caslib": "local", "path": "events.parquet", "casOut": OUT},
        ALL,
    ),
    "parallel load": (
        "table.loadTable",
        {"caslib": "shared", "path": "events.parquet", "casOut": OUT},
        ALL,
    ),
    "step": ("dataStep.runCode", STEP, DOUBLED),
    "join": ("fedSql.execDirect", {"query": JOIN}, JOINED),
    "save": (
        "table.save",
        {
            "table": "events",
            "caslib": "shared",
            "name": "saved",
            "exportOptions": {"fileType": "delta"},
        },
        ALL,
    ),
    "save of one file": (
        "table.save",
        {"table": "events", "caslib": "shared", "name": "saved.sashdat"},
        ALL,
    ),
}


def succeeded(reply):
    assert reply["disposition"]["severity"] != "Error", messages(reply)
    return messages(reply)


def has_its_copies(cluster, name):
    nodes = cluster.placement(name)
    return sum(node["Blocks"] for node in nodes) == 2 * sum(node["Active"] for node in nodes)


@pytest.mark.parametrize("is_midway", [False, True])
@pytest.mark.parametrize("work", ACTIONS)
def test_a_killed_worker_costs_no_row(cluster, work, is_midway):
    action, parameters, expected = ACTIONS[work]
    cluster.load()
    victim = cluster.workers[1]
    reply, seconds = cluster.during(action, parameters, victim, victim.kill, is_midway)
    succeeded(reply)
    assert seconds < SLACK
    if action == "table.save":
        assert reply["results"]["transferModeUsed"] == "parallel"
        cluster.load(
            "out", path=parameters["name"], importOptions=parameters.get("exportOptions", {})
        )
    assert cluster.rows("out") == expected


def test_copies_are_restored_so_that_a_second_loss_is_survived(cluster):
    cluster.load()
    cluster.workers[0].kill()
    cluster.wait_for_workers(2)
    wait_until(lambda: has_its_copies(cluster, "events"), "the copies")
    cluster.workers[1].kill()
    assert cluster.rows("events") == ALL


def test_a_table_without_copies_is_lost_by_name_and_never_in_part(cluster):
    cluster.load("fragile", copies=0)
    cluster.load("safe")
    cluster.workers[2].kill()
    cluster.wait_for_workers(2)
    for action, parameters in [
        ("table.fetch", {"table": "fragile", "to": 1}),
        ("simple.summary", {"table": "fragile"}),
        ("dataStep.runCode", {"code": "data out; set fragile; run;"}),
        ("fedSql.execDirect", {"query": "select count(*) from fragile"}),
        ("table.save", {"table": "fragile", "caslib": "local", "name": "part.csv"}),
    ]:
        assert "The table FRAGILE is lost" in cluster.session.refused(action, **parameters)
    assert not (cluster.files / "part.csv").exists()
    assert not cluster.session.call("table.tableExists", name="out")["exists"]
    assert cluster.rows("safe") == ALL
    cluster.load("fragile")
    assert cluster.rows("fragile") == ALL


def test_a_failed_step_and_a_dropped_table_leave_no_blocks(cluster):
    cluster.load()
    held = cluster.blocks_held()
    code = f"data out; set events; array a[1]; x = a[1 + (id = {ROWS - 1})]; run;"
    assert "subscript out of range" in cluster.session.refused("dataStep.runCode", code=code)
    wait_until(lambda: cluster.blocks_held() == held, "the release of the step's blocks")
    cluster.session.call("table.dropTable", name="events")
    wait_until(lambda: cluster.blocks_held() == 0, "the release of the table's blocks")


def test_a_stalled_worker_is_left_behind_and_comes_back_empty(cluster):
    cluster.load()
    victim = cluster.workers[0]
    reply, seconds = cluster.during("dataStep.runCode", STEP, victim, lambda: None)
    assert "ran again, because the worker" in succeeded(reply)
    assert seconds < PATIENCE + SLACK
    resume(victim)
    cluster.wait_for_workers(3)
    assert cluster.nodes()[-1]["pid"] == victim.pid
    assert cluster.rows("out") == DOUBLED


def test_a_stalled_controller_loses_no_worker(cluster):
    cluster.load(copies=0)
    controller = cluster.server.process
    reply, _ = cluster.during("dataStep.runCode", STEP, controller, lambda: resume(controller))
    succeeded(reply)
    assert cluster.rows("out") == DOUBLED


def test_a_cut_link_is_a_lost_worker_until_it_is_mended(networked):
    networked.load()
    victim = networked.workers[1]

    def cut():
        networked.network.plug("worker1", False)
        resume(victim)

    reply, seconds = networked.during("fedSql.execDirect", {"query": JOIN}, victim, cut)
    assert "10.77.0.3" in succeeded(reply)
    assert seconds < PATIENCE + SLACK
    assert networked.rows("out") == JOINED
    networked.network.plug("worker1", True)
    networked.wait_for_workers(3)


def test_workers_that_cannot_reach_each_other_fail_the_action_clearly(networked):
    networked.load()
    held, victim = networked.blocks_held(), networked.workers[1]

    def part():
        networked.network.part("worker0", "worker1")
        resume(victim)

    reply, seconds = networked.during("fedSql.execDirect", {"query": JOIN}, victim, part)
    assert "Every node must be able to reach every worker" in messages(reply)
    assert seconds < 4 * PATIENCE + SLACK
    assert not networked.session.call("table.tableExists", name="out")["exists"]
    wait_until(lambda: networked.blocks_held() == held, "the release of the query's blocks")
    assert networked.rows("events") == ALL


def test_workers_join_a_restarted_controller_which_has_its_global_tables(networked):
    cluster, server = networked, networked.server
    cluster.load("passing")
    cluster.load()
    cluster.session.call("table.promote", name="events")
    for worker in cluster.workers:
        worker.send_signal(signal.SIGSTOP)
    server.kill()
    server.start(server.port)
    for worker in cluster.workers:
        resume(worker)
    cluster.session = server.session()
    cluster.wait_for_workers(3)
    assert cluster.blocks_held() == 0
    assert not cluster.session.call("table.tableExists", name="passing")["exists"]
    assert "ran on 3 workers" in cluster.step(STEP["code"])
    assert cluster.rows("out") == DOUBLED
