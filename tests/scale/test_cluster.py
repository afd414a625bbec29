"""Executors in processes of their own, reached directly and through Spark Connect."""

import pytest
from local_spark import IS_SPARK_3, LOOPBACK
from scale_cases import BAD_INPUT, CASES, assert_alike, message_of, run

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")

MASTER = "local-cluster[2,1,1024]"
SETTINGS = {"spark.scheduler.minRegisteredResourcesRatio": "1"}
# PySpark 3 comes without the server.
if not IS_SPARK_3:
    SETTINGS["spark.plugins"] = "org.apache.spark.sql.connect.SparkConnectPlugin"


@pytest.fixture(params=["classic"] if IS_SPARK_3 else ["classic", "connect"])
def frame(request, spark, parquet, in_small_parts, monkeypatch):
    spark.conf.set("spark.sql.files.maxPartitionBytes", half := parquet.stat().st_size // 2)
    if request.param == "classic":
        yield spark.read.parquet(str(parquet))
        return
    from pyspark.sql.connect.session import SparkSession

    service = getattr(spark._jvm, "org.apache.spark.sql.connect.service.SparkConnectService$")
    port = getattr(service, "MODULE$").localPort()
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    client = SparkSession(f"sc://{LOOPBACK}:{port}")
    client.conf.set("spark.sql.files.maxPartitionBytes", half)
    yield client.read.parquet(str(parquet))
    client.stop()


def test_results_and_errors_agree(spark, frame, rows):
    assert_alike(run(CASES["clusters"], frame), run(CASES["clusters"], rows))
    # The driver finds the first of these, and an executor the second.
    for case in (BAD_INPUT["third label"], BAD_INPUT["query in two clusters"]):
        assert message_of(case, frame) == message_of(case, rows)
    driver_and_executors = spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()
    assert len(driver_and_executors) == 3
