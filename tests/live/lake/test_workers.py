"""Workers reach an object store themselves."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "cluster"))

from clusters import NOTHING, Cluster

ROWS = 90_000
NAMES = ["t.sas7bdat", "t.csv", "t.parquet", "t.delta", "t.sashdat"]


def test_each_format_is_loaded_in_parallel_and_none_through_the_controller(
    s3, sas, tmp_path, subtests
):
    saves = "".join(f"save casdata='rows' casout='{name}';" for name in NAMES)
    sas(
        f"""caslib far datasource=({s3.data_source}) libref=far;
        data far.rows; length note $200;
          do id = 1 to {ROWS}; note = cats(repeat('x', 180), id); output; end;
        run;
        proc casutil; {saves} quit;"""
    )
    expected = list(range(1, ROWS + 1))
    source = {
        "srcType": "s3",
        "bucket": s3.bucket,
        "objectPath": "/my data/",
        "region": "US_EAST_1",
    }
    source |= {
        "accessKeyId": s3.env["AWS_ACCESS_KEY_ID"],
        "secretAccessKey": s3.env["AWS_SECRET_ACCESS_KEY"],
        "endpoint": s3.env["AWS_ENDPOINT_URL"],
    }
    with Cluster(tmp_path, patience=60) as cluster:
        cluster.session.call("table.addCaslib", name="far", dataSource=source, activeOnAdd=False)

        def check(name):
            before = cluster.nodes()[0]
            assert cluster.load("t", "far", 0, path=name)["transferModeUsed"] == "parallel"
            assert cluster.nodes()[0]["bytesDealt"] == before["bytesDealt"]
            assert sum(node["Rows"] > 0 for node in cluster.placement("t")) > 1
            rows = cluster.rows("t")
            assert rows["id"] == expected
            assert rows["note"] == [f"{'x' * 181}{number}" for number in expected]

        for name in NAMES:
            with subtests.test(name):
                check(name)
        save = {"table": "t", "caslib": "far", "name": "parts.delta"}
        assert cluster.traffic(lambda: cluster.session.call("table.save", **save))[0] == NOTHING
        check("parts.delta")
