import pyarrow.parquet as pq
import pytest
import scale_cases

from fourfold.scale import disk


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
    monkeypatch.setattr(disk, "MOST_ROWS", 400)
    monkeypatch.setattr(disk.Disk, "is_needed", lambda *_: True)
    return monkeypatch
