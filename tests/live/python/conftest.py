"""Makes the package importable, with the extension that was built beside the binary."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from driving import assemble_package

PACKAGE = Path(tempfile.mkdtemp(prefix="caslet-package-"))
atexit.register(shutil.rmtree, PACKAGE, ignore_errors=True)
assemble_package(PACKAGE)
sys.path.insert(0, str(PACKAGE))
# For Spark's workers.
os.environ["PYTHONPATH"] = os.pathsep.join([str(PACKAGE), os.environ.get("PYTHONPATH", "")])


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """It listens only on loopback, and tries each task twice."""
    from caslet import spark as source
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    scratch = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.master": "local[2, 2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.session.timeZone": "America/Los_Angeles",
    }
    session = SparkSession.builder.config(map=settings).getOrCreate()
    source.register(session)
    yield session
    session.stop()
