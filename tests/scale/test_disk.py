"""Files past the memory limit: when they go through the disk, and what they leave behind."""

import errno
import gzip
import os
import signal
import subprocess
import sys
import tempfile

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from command_line import as_json, refusal
from command_line import run as run_command
from scale_cases import BAD_INPUT, CASES, assert_alike, differences, evaluate, message_of, run

import fourfold as ff
from fourfold import progress
from fourfold.measure.distributed import backend as memory
from fourfold.measure.distributed import disk, rankings
from fourfold.results.ranking import ThinnedRanking

pytestmark = pytest.mark.slow

FLAGS = "--label y --score score"
TOO_SMALL = "--memory-limit 30MB"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Too many rows for 30 MB."""
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("large") / "large.parquet"
    scores = random.random(250_000)
    table = pa.table({"y": random.random(len(scores)) < scores, "score": scores, "other": scores.round(1)})
    pq.write_table(table, path, row_group_size=50_000)
    return str(path)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def went_through_disk(path, **options):
    return isinstance(ff.evaluate("y", y_score="score", data=path, **options).ranking, ThinnedRanking)


def test_the_limit_decides_between_memory_and_disk(large, monkeypatch):
    assert went_through_disk(large, memory_limit="30MB")
    assert not went_through_disk(large, memory_limit="1GB")
    assert not went_through_disk(large)
    monkeypatch.setattr(memory, "cgroup_limits", lambda *_: [60_000_000])
    assert went_through_disk(large)
    assert not went_through_disk(large, memory_limit=10**9)


def test_the_machine_has_as_much_memory_as_duckdb_finds():
    with duckdb.connect() as database:
        [(found,)] = database.sql("SELECT parse_formatted_bytes(current_setting('memory_limit'))").fetchall()
    ratio = memory.default_limit() / (found / 0.8 / 2)  # DuckDB takes 80%, rounded
    # On Linux we also heed the control groups above our own.
    assert (0 if sys.platform == "linux" else 0.95) < ratio < 1.05


@pytest.mark.skipif(os.name != "posix", reason="needs sysconf")
def test_the_default_is_half_of_the_machine_or_its_container(monkeypatch):
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 1000, "SC_PAGE_SIZE": 4096}.get, raising=False)
    monkeypatch.setattr(memory, "cgroup_limits", lambda *_: [2**63])
    assert memory.default_limit() == 2_048_000
    monkeypatch.setattr(memory, "cgroup_limits", lambda *_: [2**63, 3000])
    assert memory.default_limit() == 1500


def test_limits_of_both_versions_of_control_groups(tmp_path):
    written = {
        "cgroup": "0::/pod/app\n4:memory:/job\n3:cpu:/other\n",
        "pod/app/memory.max": "max\n",
        "pod/memory.max": "700\n",
        "memory/job/memory.limit_in_bytes": "900\n",
    }
    for name, text in written.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.cgroup_limits(tmp_path / "cgroup", tmp_path) == [700, 900]
    assert memory.cgroup_limits(tmp_path / "absent", tmp_path) == []


@pytest.mark.parametrize("command", [f"evaluate {FLAGS}", f"compare {FLAGS} --score other"])
def test_commands_give_the_same_answer_under_a_limit(large, tmp_path, command):
    page = tmp_path / "report.html"
    limited = as_json(f"{command} {TOO_SMALL}", large, "--html", str(page))
    assert differences(limited, as_json(command, large)) == []
    assert "250,000" in page.read_text("utf-8")


def test_commands_that_need_every_row_are_refused_only_past_the_limit(large, tmp_path):
    for command, name in {
        f"summarize {FLAGS} -o {tmp_path / 'day.fourfold'}": "Making a summary",
        f"evaluate {FLAGS} --interval bootstrap --replicates 100": "--interval bootstrap",
    }.items():
        message = refusal(f"{command} {TOO_SMALL}", large)
        assert f"{name} does not work on files that are too large" in message
        assert "raise --memory-limit" in message
    run_command(f"summarize {FLAGS} -o {tmp_path / 'day.fourfold'} --memory-limit 1GB", large)


def test_a_join_past_the_limit_is_refused(large):
    with pytest.raises(ff.InputError, match=r"join.* does not work on files that are too large"):
        ff.evaluate(
            "y", y_score="p", data=large, join={"score": [0.5], "p": [1]}, on="score", memory_limit="30MB"
        )


def test_a_query_too_large_for_a_worker_is_refused(parquet, on_disk):
    assert "One query has about 3,000 rows" in message_of(evaluate(y_score="new", query="constant"), parquet)


def test_each_pass_shows_its_progress(large):
    heard = {}
    token = progress.listener.set(lambda doing, done: heard.setdefault(doing, []).append(done))
    try:
        assert went_through_disk(large, memory_limit="30MB")
    finally:
        progress.listener.reset(token)
    for doing in ("Checking the rows", "Splitting by score", "Ranking"):
        assert heard[doing] == sorted(heard[doing])
        assert heard[doing][0] == 0 < heard[doing][-1] < 1


@pytest.fixture
def mixed_files(rows, tmp_path):
    """Text and Parquet in folders that name a slice. One has no rows, and one its columns in another order."""
    flat = rows.select(["y", "word", "gappy", "new", "huge", "name", "w", "third"])
    paths = [tmp_path / "log" / name for name in ("d=1/a.csv", "d=1/b.csv", "d=2/c.csv.gz", "d=2/d.parquet")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(flat[:640], paths[0])
    pyarrow.csv.write_csv(flat[:0], paths[1])
    with gzip.open(paths[2], "wb") as file:
        pyarrow.csv.write_csv(flat[640:2000].select(flat.column_names[::-1]), file)
    pq.write_table(flat[2000:], paths[3])
    return tmp_path / "log"


@pytest.mark.parametrize(
    "case",
    [
        evaluate(
            "word", y_score="gappy", positive="fraud", missing="drop", cluster="name", weights="w", by="d"
        ),
        evaluate(y_score="huge"),
    ],
)
def test_many_files_of_many_formats(mixed_files, request, case):
    expected = run(case, mixed_files)
    request.getfixturevalue("on_disk")
    assert_alike(run(case, mixed_files), expected)


def test_one_cluster_in_files_that_store_its_number_in_two_types(rows, tmp_path, request):
    for number, kind in enumerate([pa.int32(), pa.float64(), pa.uint64()]):
        part = rows[1000 * number : 1000 * (number + 1)]
        columns = {"y": part["y"], "said": part["said"], "user": part["user"].cast(kind)}
        pq.write_table(pa.table(columns), tmp_path / f"{number}.parquet")
    case = evaluate(y_pred="said", cluster="user")
    request.getfixturevalue("on_disk")
    assert_alike(run(case, tmp_path), run(case, rows))


def test_an_error_names_the_file_and_its_row(mixed_files, on_disk):
    assert "row 11 of" in (message := message_of(BAD_INPUT["third label"], mixed_files))
    assert "c.csv.gz" in message


def test_scratch_files_go_after_success_and_after_an_error(parquet, on_disk, scratch):
    seen = []
    token = progress.listener.set(lambda *_: seen.extend(files_in(scratch)))
    try:
        for attempt, case in ((run, CASES["clusters"]), (message_of, BAD_INPUT["query in two clusters"])):
            seen.clear()
            attempt(case, parquet)
            assert seen
            assert list(scratch.iterdir()) == []
    finally:
        progress.listener.reset(token)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk(large, scratch, monkeypatch, code):
    def open_until_full(path, mode):
        if len(files_in(scratch)) > 2:
            raise OSError(code, os.strerror(code))
        return open(path, mode)

    monkeypatch.setattr(disk, "open", open_until_full, raising=False)
    message = refusal(f"evaluate {FLAGS} {TOO_SMALL}", large)
    assert "The disk for temporary files is full" in message
    assert "TMPDIR" in message
    assert list(scratch.iterdir()) == []


# The command, which waits once its rows are on the disk
PAUSED = f"""
import signal, time, fourfold.cli, {rankings.__name__} as rankings
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # and nohup this
rankings.Rankings.map = lambda *_: print("waiting", flush=True) or time.sleep(60)
fourfold.cli.main()
"""


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot send these signals to another process")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_scratch_files_go_after_a_signal(large, scratch, name):
    number = getattr(signal, name)
    with subprocess.Popen(
        [sys.executable, "-c", PAUSED, "evaluate", large, *FLAGS.split(), *TOO_SMALL.split()],
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdout.readline() == "waiting\n"
        assert files_in(scratch)
        process.send_signal(number)
        assert process.communicate() == ("", "")
    assert process.returncode == 128 + number
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("name", ["fold", "run"])
def test_folds_and_runs_are_refused_by_name(large, name):
    message = refusal(f"evaluate {FLAGS} --{name} other {TOO_SMALL}", large)
    assert f"--{name} does not work on files that are too large" in message


@pytest.mark.parametrize(
    ("cells", "options"), [("1,", {"missing": "drop"}), ("1,9", {"abstain": 9}), ("-1,1", {"ignore": -1})]
)
def test_a_slice_with_no_row_left_fails_a_gate(cells, options, on_disk, tmp_path):
    (path := tmp_path / "a.csv").write_text("lang,y,answer\n" + "en,1,1\nen,0,0\n" * 1000 + f"zh,{cells}\n")
    result = ff.evaluate("y", "answer", by="lang", data=path, **options)
    (failure,) = result.check(each_slice="recall > 0.5").failures
    assert failure.startswith("FAIL recall > 0.5 in lang=zh")
