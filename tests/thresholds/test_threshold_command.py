import csv
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import SMALL, as_json, refusal, run

import fourfold as ff

COMMAND = "threshold small.csv --label label --score score"
UNMET = f"{COMMAND} --min-precision 0.9 --min-recall 0.9"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.csv").write_text(SMALL)
    return tmp_path


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_the_report_has_the_threshold_the_table_and_the_caution(form):
    text = run(f"{COMMAND} --maximize f1 --format {form}").stdout
    for part in ("Threshold: 0.45", "4 TP", "1 FP", "0.8000", "optimistic"):
        assert part in text


def test_json_is_what_the_library_gives(folder):
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < 0.3
    columns = {
        "y": truth,
        "s": rng.normal(size=2000) + 3 * truth,
        "w": 3.0 - 2 * truth,
        "c": np.arange(2000) // 4,
    }
    pq.write_table(pa.table(columns), folder / "a.parquet")
    ranking = ff.ranking(truth, columns["s"], weights=columns["w"], cluster=columns["c"])
    expected = ranking.choose_threshold(min_precision=0.8, confidence=0.9).to_dict()
    found = as_json(
        "threshold a.parquet --label y --score s --weight w --cluster c --min-precision 0.8 --confidence 0.9"
    )
    assert {name: found[name] for name in expected} == expected


def test_csv_is_one_row():
    (row,) = csv.DictReader(io.StringIO(run(f"{COMMAND} --max-alerts 2 --format csv").stdout))
    assert (row["threshold"], row["met"], row["tp"], row["recall"]) == ("0.8", "True", "2", "0.4")


def test_an_unmet_goal_ends_with_status_1_and_gives_no_threshold(folder):
    assert "cannot be met" in run(UNMET, status=1).stdout
    found = as_json(UNMET, status=1)
    assert (found["met"], found["threshold"], found["closest_threshold"]) == (False, None, 0.15)
    done = run(f"{UNMET} --format value", status=1)
    assert done.stdout == ""
    assert "The closest is 0.15" in done.stderr
    (folder / "out.txt").write_text("0.5\n")
    run(f"{UNMET} --format value -o out.txt", status=1)
    assert (folder / "out.txt").read_text() == ""


@pytest.mark.parametrize(
    "scores",
    [
        np.array([0.1, 0.7, 0.70000005, 0.9], np.float32),
        np.array([0.1, 0.3, 0.1 + 0.2, 0.9]),
        np.array([-5.0, -2.5e-9, -2.49e-9, 0]),
        np.array([-np.inf, 3, np.inf, np.inf]),
        2**62 + np.arange(4),
    ],
)
def test_the_printed_threshold_gives_evaluate_the_same_table(folder, scores):
    pq.write_table(pa.table({"label": [0, 0, 1, 1], "score": scores}), folder / "a.parquet")
    threshold = run("threshold a.parquet --maximize f1 --format value").stdout.strip()
    found = as_json(f"evaluate a.parquet --threshold {threshold}")
    assert found["confusion"] == {"tp": 2, "fp": 0, "fn": 0, "tn": 2}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("threshold absent.csv", "--min-precision 0.9"),
        (f"{COMMAND} --fn-cost 3", "Give --fp-cost too"),
        (f"{COMMAND} --min-recall 95", "--min-recall must be a number above 0 and at most 1"),
        (f"{COMMAND} --score new --beta 2", "one --score column"),
        (f"{COMMAND} --beta 2 -o small.csv", "would be overwritten"),
        ("threshold small.csv --label site --score score --beta 2", "--positive"),
    ],
)
def test_bad_input_is_refused(line, message):
    assert message in refusal(line)
