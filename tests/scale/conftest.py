import pyarrow.parquet as pq
import pytest
import scale_cases
from local_spark import spark_for_tests

from fourfold.measure.distributed import disk


@pytest.fixture(scope="session")
def rows():
    return scale_cases.table()


@pytest.fixture(scope="session")
def parquet(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("scale") / "rows.parquet"
    pq.write_table(rows, path, row_group_size=1000)
    return path


@pytest.fixture
def on_disk(monkeypatch):
    """Sends even a few rows through the disk, in many batches and ranges."""
    monkeypatch.setattr(disk, "FEWEST_ROWS", 256)
    monkeypatch.setattr(disk, "MOST_ROWS", 600)
    monkeypatch.setattr(disk, "MOST_BUFFERED", 20_000)
    monkeypatch.setattr(disk, "ROUNDS_IN_WINDOW", 1)
    monkeypatch.setattr(disk.Disk, "is_needed", lambda *_: True)
    return monkeypatch


@pytest.fixture(scope="module")
def spark(request):
    """A module names its MASTER and its SETTINGS."""
    settings = {"spark.sql.execution.arrow.maxRecordsPerBatch": "500"} | request.module.SETTINGS
    with spark_for_tests(request.module.MASTER, settings) as session:
        yield session


@pytest.fixture
def in_small_parts(monkeypatch):
    """Gives even a few rows on Spark many batches and ranges."""
    monkeypatch.setattr("fourfold.measure.distributed.spark.BUCKET_ROWS", 600)
    monkeypatch.setattr("fourfold.measure.distributed.spark.BATCH_BYTES", 10_000)


@pytest.fixture(scope="module")
def whole_frame(spark, parquet):
    spark.conf.set("spark.sql.files.maxPartitionBytes", parquet.stat().st_size // 2 + 1)
    return spark.read.parquet(str(parquet)).localCheckpoint()


@pytest.fixture
def frame(whole_frame, in_small_parts):
    return whole_frame


@pytest.fixture(params=["disk", pytest.param("spark", marks=pytest.mark.spark)])
def both(request, rows, parquet):
    """Gives a function of `data` its answer at scale, and its answer in memory."""

    def answers(answer):
        if request.param == "spark":
            return answer(request.getfixturevalue("frame")), answer(rows)
        expected = answer(parquet)
        request.getfixturevalue("on_disk")
        return answer(parquet), expected

    return answers
