"""Only results pass through the controller, and the log says when more does."""

import statistics

import pytest
from clusters import EVENTS, NOTHING, ROWS

ALL = EVENTS.to_pydict()
OUT = {"name": "out", "replace": True}
BY_SHOP = {"name": "events", "groupBy": [{"name": "shop", "format": "1."}]}
ACTIONS = {
    "percentile.percentile": {"table": "events", "inputs": ["id"], "values": [50]},
    "aggregation.aggregate": {"table": "events", "varSpecs": [{"name": "shop", "agg": "MODE"}]},
    "simple.correlation": {"table": BY_SHOP, "listwiseDelete": True},
    "simple.crossTab": {"table": "events", "row": "id", "rowNBins": 5},
    "dataPreprocess.histogram": {"table": BY_SHOP, "inputs": ["id"]},
    "dataPreprocess.impute": {"table": "events", "inputs": ["id"], "casOut": OUT},
    "sampling.srs": {"table": "events", "sampPct": 50, "output": {"casOut": OUT}},
    "sampling.stratified": {"table": BY_SHOP, "sampPct": 50, "output": {"casOut": OUT}},
    "table.fetch": {"table": "events", "sortBy": ["shop"], "to": 5},
    "table.shuffle": {"table": "events", "casOut": OUT},
    "table.append": {"source": {"name": "events"}, "target": {"name": "events"}},
    "table.update": {"table": "events", "set": [{"var": "id", "value": "-id"}]},
    "table.deleteRows": {"table": {"name": "events", "where": "shop < 60"}},
}


@pytest.mark.parametrize("action", ACTIONS)
def test_an_action_leaves_its_table_on_the_workers(steady, action):
    steady.load()
    logs = []
    controller, _ = steady.traffic(lambda: logs.append(steady.log_of(action, **ACTIONS[action])))
    assert "controller" not in logs[0]
    assert controller | {"Fetched": 0} == NOTHING
    # A third of one column.
    assert controller["Fetched"] < ROWS * 8 / 3


def test_percentiles_and_correlations_are_exact(steady):
    steady.load()
    rows = steady.table_of("percentile.percentile", "Percentile", table="events", values=[50])
    assert [row["Value"] for row in rows] == [
        statistics.median(ALL[name]) for name in ["id", "shop"]
    ]
    rows = steady.table_of("simple.correlation", "Correlation", table="events")
    assert rows[0]["shop"] == pytest.approx(statistics.correlation(ALL["id"], ALL["shop"]), 1e-9)


def test_a_changed_table_keeps_its_copies(steady):
    steady.load(copies=2)
    steady.session.call("table.deleteRows", table={"name": "events", "where": "id >= 100"})
    assert steady.rows("events") == EVENTS.slice(0, 100).to_pydict()
    assert all(node["Blocks"] > 0 for node in steady.placement("events"))


@pytest.mark.parametrize(
    ("action", "parameters"),
    [
        ("simple.groupByInfo", {"table": BY_SHOP, "includeDuplicates": True, "casOut": OUT}),
        ("aggregation.aggregate", {"table": "events", "varSpecs": [{"name": "id", "agg": "MODE"}]}),
        (
            "table.copyTable",
            {"table": {"name": "events", "whereTable": {"name": "events"}}, "casOut": OUT},
        ),
    ],
)
def test_an_action_that_reads_through_the_controller_says_so(steady, action, parameters):
    steady.load()
    assert "ran through the controller, which read" in steady.log_of(action, **parameters)


def test_a_step_that_runs_through_the_controller_says_so(sas):
    steps = {
        "data c.t; set here.t; run;": "through the controller, which dealt 20000 rows",
        "data here.u; set c.t; run;": "through the controller, which read 20000 rows",
        "proc corr data=c.t noprint out=r; run;": "through the controller, which read",
        "proc sql; update c.t set x = 1 where id > 5; quit;": "through the controller",
        "data c.u; set c.t; where id > input(symget('least'), 8.); run;": "the controller",
    }
    log = sas(
        f"""options nosource; cas test; libname c cas; libname here '.'; %let least = 5;
        data here.t; do id = 1 to 20000; x = id / 3; output; end; run;
        {"".join(f"%put next; {step}" for step in steps)}""",
        "--workers",
        3,
    ).log
    for own, note in zip(log.split("\nnext\n")[1:], steps.values(), strict=True):
        assert note in own
