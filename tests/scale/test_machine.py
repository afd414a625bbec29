"""Quotas, limits and signals that the machine imposes."""

import os
import signal
import subprocess
import sys
import threading

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import fourfold as ff
from fourfold import control_groups
from fourfold.cli import running
from fourfold.kernels import threads
from fourfold.output import replacing, write_whole
from fourfold.results.ranking import ThinnedRanking
from fourfold.sources.engine import Engine


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cgroup": "0::/pod/app", "pod/app/cpu.max": "max 100000", "pod/cpu.max": "250000 100000"}, 3),
        ({"cgroup": "0::/elsewhere", "cpu.max": "50000 100000"}, 1),
        (
            {
                "cgroup": "3:cpu,cpuacct:/",
                "cpu/cpu.cfs_quota_us": "200000",
                "cpu/cpu.cfs_period_us": "100000",
            },
            2,
        ),
        (
            {"cgroup": "3:cpu,cpuacct:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
            None,
        ),
        ({}, None),
    ],
)
def test_cpu_quotas_of_both_versions_of_control_groups(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert control_groups.cpu_quota(tmp_path / "cgroup", tmp_path) == expected


def duckdb_threads(limit=None):
    with Engine(limit) as engine:
        return engine.rows("SELECT current_setting('threads')")[0][0]


def test_threads_keep_to_the_quota_and_the_memory_limit(monkeypatch):
    monkeypatch.delenv("FOURFOLD_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: 1)
    assert threads.thread_count() == duckdb_threads() == 1
    monkeypatch.setenv("FOURFOLD_THREADS", "64")
    assert threads.thread_count() == 64
    assert duckdb_threads() <= os.cpu_count()
    assert duckdb_threads("100MB") == 1


def test_work_is_done_where_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setenv("FOURFOLD_THREADS", "4")
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert threads.run(lambda number: number, 5) == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_long_texts_and_lists_count_against_the_memory_limit(tmp_path):
    random, rows, path = np.random.default_rng(0), 6000, tmp_path / "a.parquet"
    columns = {
        "y": random.integers(2, size=rows),
        "score": random.random(rows),
        "short": [f"u{n}" for n in range(rows)],
        "long": [random.bytes(1000).hex() for _ in range(rows)],
    }
    pq.write_table(pa.table(columns), path)
    options = {"data": path, "memory_limit": "30MB"}
    for name, on_disk in {"short": False, "long": True}.items():
        result = ff.evaluate("y", y_score="score", cluster=name, **options)
        assert isinstance(result.ranking, ThinnedRanking) == on_disk
    with pytest.raises(ff.InputError, match="join= does not work on files that are too large"):
        ff.evaluate("y", y_score="p", join={"long": ["a"], "p": [1]}, on="long", **options)
    pq.write_table(pa.table({"tags": list(random.integers(2, size=(20_000, 100), dtype=np.int8))}), path)
    with pytest.raises(ff.InputError, match="Multi-label input does not work on files that are too large"):
        ff.evaluate("tags", "tags", **options)


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a.csv --memory-limit 40MB", "A temporary file is larger than the system allows"),
        ("a.parquet --memory-limit 40MB", "A temporary file is larger than the system allows"),
        ("a.parquet --wrong-rows wrong.csv", "Cannot write wrong.csv: File too large"),
    ],
)
@pytest.mark.slow
def test_a_limit_on_the_size_of_files(tmp_path, arguments, words):
    random = np.random.default_rng(0)
    table = pa.table({"label": random.integers(2, size=300_000), "score": random.random(300_000)})
    pq.write_table(table, tmp_path / "a.parquet")
    pyarrow.csv.write_csv(table, tmp_path / "a.csv")
    program = (
        "from resource import *; from fourfold.cli import main; setrlimit(RLIMIT_FSIZE, (999, 999)); main()"
    )
    command = [sys.executable, "-B", "-c", program, "evaluate", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert sorted(os.listdir(tmp_path)) == ["a.csv", "a.parquet"]


def test_a_failed_write_names_the_file_and_not_its_draft(tmp_path):
    def fail_inside():
        with replacing(tmp_path / "a.txt") as draft:
            draft.mkdir()
            try:
                write_whole(draft, "text")
            finally:
                draft.rmdir()

    with pytest.raises(ff.InputError, match=r"Cannot write .*a\.txt: it is a folder"):
        fail_inside()


@pytest.mark.skipif(os.name != "posix", reason="needs SIGHUP")
def test_nohup_is_obeyed_and_click_expands_no_pattern(monkeypatch):
    handlers, settings = {}, {}
    monkeypatch.setattr(
        signal, "getsignal", lambda number: signal.SIG_IGN if number == signal.SIGHUP else None
    )
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr(click.Command, "main", lambda _, **given: settings.update(given))
    running.run(click.Command("any"))
    assert signal.SIGTERM in handlers
    assert signal.SIGHUP not in handlers
    assert settings["windows_expand_args"] is False
