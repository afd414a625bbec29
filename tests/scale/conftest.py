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
