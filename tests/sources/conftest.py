import pytest

from fourfold.measure.distributed import disk
from fourfold.sources.engine import Engine


@pytest.fixture(params=["memory", "disk"])
def anywhere(request, monkeypatch):
    """On disk, the rows are read three at a time."""
    if request.param == "disk":
        monkeypatch.setattr(disk.Disk, "is_needed", lambda *_: True)
        monkeypatch.setattr(disk, "MOST_ROWS", 3)
        monkeypatch.setattr(disk, "ROUNDS_IN_WINDOW", 1)


@pytest.fixture
def queries(monkeypatch):
    """The SQL that the engine runs."""
    found = []

    def noting(run):
        return lambda engine, sql: found.append(sql) or run(engine, sql)

    for name in ("rows", "arrays"):
        monkeypatch.setattr(Engine, name, noting(getattr(Engine, name)))
    return found
