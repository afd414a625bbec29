"""What reading leaves behind, loads and reports."""

import _thread
import errno
import gzip
import lzma
import subprocess
import sys
import tempfile

import duckdb
import pytest
from table_reading import read, refusal, written

from fourfold import progress
from fourfold.sources import open_table
from fourfold.sources.engine import Engine

ENDLESS = "SELECT sum(hash(range)) FROM range(1000000000000)"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def listen():
    before = progress.listener.get()
    yield progress.listener.set
    progress.listener.set(before)


def test_copies_are_removed_after_success_and_error(tmp_path, scratch):
    path = written(tmp_path / "a.csv", "label,score\n1,0.5\n".encode("utf-16"))
    with open_table(path, encoding="utf-16") as table:
        assert list(scratch.glob("*/*"))
        assert read(table) == [[1], [0.5]]
    assert "has no column" in refusal(path, ["other"], encoding="utf-16")
    assert not list(scratch.iterdir())


def test_ctrl_c_stops_a_query_and_cleans_up(scratch, ctrl_c, listen):
    reports = []

    def press_ctrl_c(what, fraction):
        reports.append(what)
        _thread.interrupt_main()

    listen(press_ctrl_c)
    with pytest.raises(KeyboardInterrupt), Engine() as engine, engine.reading("a.csv"):
        engine.rows(ENDLESS)
    assert reports == ["Reading a.csv"]
    assert not list(scratch.iterdir())


def test_ctrl_c_is_an_interrupt_though_duckdb_takes_it(monkeypatch, scratch):
    def interrupted(*_):
        """As DuckDB ends a short statement on the caller's thread."""
        raise RuntimeError("Query interrupted")

    with pytest.raises(KeyboardInterrupt), Engine():
        interrupted()
    monkeypatch.setattr(Engine, "_limit_threads", interrupted)
    with pytest.raises(KeyboardInterrupt), Engine():
        pass
    assert not list(scratch.iterdir())


def test_progress_counts_files(tmp_path, listen):
    reports = []
    paths = [written(tmp_path / "a", "label,score\n1,0.5\n"), written(tmp_path / "b", "label;score\n1;0.5\n")]
    listen(lambda *report: reports.append(report))
    read(paths)
    assert [fraction for what, fraction in reports if what == "Reading 2 files"] == [0.5, 1]


def test_nothing_is_ever_downloaded():
    with Engine() as engine:
        settings = (
            "current_setting('autoinstall_known_extensions'), current_setting('autoload_known_extensions')"
        )
        assert engine.rows(f"SELECT {settings}") == [(False, False)]


def test_memory_limits(tmp_path):
    path = written(tmp_path / "a.gz", gzip.compress(b"label,score\n" + b"1,0.5\n" * 1000))
    for limit in ("500MB", "1.5 GiB", "1g", 10**9):
        assert read(path, memory_limit=limit)[1] == [0.5] * 1000
    assert "needs a size such as 500MB" in refusal(path, memory_limit="plenty")
    assert "Raise memory_limit=" in refusal(path, memory_limit="1KB")


def test_a_full_disk(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("fourfold.sources.stored._every_stream", full)
    path = written(tmp_path / "a.xz", lzma.compress(b"label,score\n1,0.5\n"))
    assert "The disk for temporary files is full" in refusal(path)


def test_an_ordinary_file_is_fetched_in_one_pass(tmp_path, queries):
    path = written(tmp_path / "a.csv", "label,score,user\n" + "0,0.5,7\n" * 5000 + "1,NA,8\n")
    assert [column[-1] for column in read(path, keys=["user"])] == [1, None, 8]
    assert len(queries) == 2  # the sample, and the pass


@pytest.mark.slow
def test_libraries_load_only_when_needed(tmp_path):
    written(tmp_path / "a.csv", "label,score\n" + "".join(f"class {n},0.5\n" for n in range(50)))
    duckdb.sql(f"COPY (SELECT 'a' AS label, 1 AS score) TO '{tmp_path / 'b.parquet'}'")
    program = """if True:
        import sys
        from fourfold import evaluate
        from fourfold.sources import open_table
        evaluate("a", "b", data={"a": [0, 1], "b": [0, 1]})
        for data in ({"label": [1], "score": [1]}, ["a.csv", "b.parquet"]):
            with open_table(data) as table:
                table.read(labels=["label"], numbers=["score"])
            print(*sorted({"duckdb", "pandas", "polars", "pyarrow"} & set(sys.modules)) or ["none"])
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["none", "duckdb"], done.stderr
