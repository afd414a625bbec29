import pytest

from fourfold.measure.distributed import disk


@pytest.fixture(params=["memory", "disk"])
def anywhere(request, monkeypatch):
    """On disk, the rows are read three at a time."""
    if request.param == "disk":
        monkeypatch.setattr(disk.Disk, "is_needed", lambda *_: True)
        monkeypatch.setattr(disk, "MOST_ROWS", 3)
        monkeypatch.setattr(disk, "ROUNDS_IN_WINDOW", 1)
