"""Workers reach an object store themselves."""

import io
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

sys.path.append(str(Path(__file__).parents[1] / "cluster"))

from clusters import NOTHING, Cluster

IDS = [float(number) for number in range(90_000)]
ALL = {"id": IDS, "note": [f"{'x' * 180}{number}" for number in IDS]}


def test_each_format_is_loaded_in_parallel(s3, tmp_path, subtests):
    file = io.BytesIO()
    pq.write_table(pa.table(ALL), file, row_group_size=len(IDS) // 6)
    s3.client.put_object(Bucket=s3.bucket, Key="t.parquet", Body=file.getvalue())
    source = {
        "srcType": "s3",
        "bucket": s3.bucket,
        "region": "US_EAST_1",
        "accessKeyId": s3.env["AWS_ACCESS_KEY_ID"],
        "secretAccessKey": s3.env["AWS_SECRET_ACCESS_KEY"],
        "endpoint": s3.env["AWS_ENDPOINT_URL"],
    }
    with Cluster(tmp_path, patience=60) as cluster:
        call = cluster.session.call
        call("table.addCaslib", name="far", dataSource=source, activeOnAdd=False)

        def check(name):
            assert cluster.traffic(lambda: cluster.load("t", "far", 0, path=name))[0] == NOTHING
            assert sum(node["Rows"] > 0 for node in cluster.placement("t")) > 1
            assert cluster.rows("t") == ALL

        check("t.parquet")
        cluster.load("first", "far", path="t.parquet")
        for name, mode in [
            ("t.delta", "parallel"),
            ("t.sas7bdat", "serial"),
            ("t.csv", "serial"),
            ("t.sashdat", "serial"),
        ]:
            with subtests.test(name):
                saved = call("table.save", table="first", caslib="far", name=name)
                assert saved["transferModeUsed"] == mode
                check(name)
