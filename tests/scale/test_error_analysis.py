"""Wrong rows and found slices are those of memory, on disk and on Spark."""

import pickle
import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scale_cases
from command_line import run as run_command
from scale_cases import CASES, CAUGHT, compare, differences, evaluate, run
from scipy.special import expit

import fourfold as ff
from fourfold.measure.distributed import disk

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
]

MASTER, SETTINGS = "local[2]", {}
# Each pass is slow on Spark, so only a few cases go there.
DISK_ALONE = pytest.mark.parametrize("both", ["disk"], indirect=True)


@pytest.fixture(scope="module")
def rows():
    """The usual table, with features. The `weak` models fail in the south on day 1, and `blind` misses a risk."""
    table, random = scale_cases.table(), np.random.default_rng(1)
    y, size, day = np.array(table["y"]), len(table), np.array(table["day"])
    land, amount = random.choice(["north", "south", "west"], size), random.lognormal(size=size)
    inside, risk = (land == "south") & (day == 1), 2 * np.log(amount) - 1
    kind = np.array(table["kind"])
    logits = random.normal(size=(size, 4)) + np.eye(4)[kind] * np.where(inside, 0, 3)[:, None]
    more = {
        "land": pa.array(land, mask=random.random(size) < 0.02),
        "amount": pa.array(amount, mask=random.random(size) < 0.02),
        "when": np.datetime64("2025-01-01") + 31 * day + random.integers(0, 25, size),
        "is_rare": random.random(size) < 0.01,
        "note": [f"story {number}" for number in range(size)],
        "weak": expit(random.normal(np.where(inside, -1, 3) * (y - 0.5))),
        "good": expit(random.normal(3 * (y - 0.5))),
        "weak_call": y ^ (random.random(size) < np.where(inside, 0.6, 0.1)),
        "weak_vector": (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)).tolist(),
        "ill": (random.random(size) < expit(risk + 2.5 * inside)) * 1,
        "blind": expit(risk),
    }
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | more)


@pytest.fixture(scope="module")
def parquet(rows, tmp_path_factory):
    pq.write_table(rows, path := tmp_path_factory.mktemp("analysis") / "rows.parquet", row_group_size=1000)
    return path


def listings(result):
    parts = [result, *[*result.slices.values()][-2:], *getattr(result, "models", {}).values()]
    return [result.mistakes(10_000), *(part.mistakes(7, columns=["note", "user"]) for part in parts)]


@pytest.mark.parametrize("name", ["clusters", "paired classes"])
def test_wrong_rows_agree(both, name):
    found, expected = both(lambda data: listings(run(CASES[name], data)))
    assert all(expected[:2])
    assert differences(found, expected) == []


@DISK_ALONE
@pytest.mark.parametrize(
    "case",
    [
        *map(
            CASES.get, ["few scores", "dropped rows", "labels", "invalid answers", "empty answers", "logit"]
        ),
        *map(CASES.get, ["low is positive", "binary confidence", "class confidence", "padded logits"]),
        *map(CASES.get, ["batches of gaps", "refusals", "each column apart", "labels against scores"]),
        *map(CASES.get, ["large integers", "paired top labels", "a model against itself"]),
        evaluate(y_pred="said", y_score="margin"),
        compare(y_score=["old", "new"], by=["day", "region"]),
    ],
)
def test_wrong_rows_of_every_kind_agree(both, case):
    assert differences(*both(lambda data: listings(run(case, data)))) == []


@DISK_ALONE
def test_a_pair_of_classes_is_chosen_before_the_limit(both, rows):
    def pairs(data):
        result = run(CASES["invalid classes"], data)
        with pytest.raises(ff.InputError, match="'cow' is not one of the classes"):
            result.mistakes(true="cow")
        return result.mistakes(3, true="fox", predicted="dog"), result.mistakes(999, predicted="yeti")

    found, expected = both(pairs)
    assert found == expected
    invalid = (np.array(rows["guess_too"]) == "yeti") & (np.array(rows["w"]) > 0)
    assert [each["row"] - 1 for each in found[1]] == np.flatnonzero(invalid).tolist()


def test_wrong_rows_need_the_same_file_and_a_threshold(parquet, rows, on_disk, tmp_path):
    path = shutil.copy(parquet, tmp_path)
    result = ff.compare("y", y_score="goo*", y_pred="said", data=path, interval=None)
    assert result.mistakes(1)[0]["model"] == "good"
    with pytest.raises(ff.InputError, match="keeps no rows"):
        pickle.loads(pickle.dumps(result)).mistakes()
    with pytest.raises(ff.InputError, match="threshold"):
        run(CASES["infinite margins"], path).mistakes()
    pq.write_table(rows[1:], path)
    with pytest.raises(ff.InputError, match="has changed"):
        result.mistakes()


@pytest.mark.parametrize(
    "line",
    [
        "evaluate --score new --by region --wrong-limit 3 --id note --where day>0",
        "compare --score old,new --wrong-true 1",
        "find-slices --score weak --features land,day,amount --id note",
    ],
)
def test_the_commands_write_and_say_the_same(rows, line, on_disk, tmp_path):
    names = ["y", "old", "new", "weak", "region", "note", "land", "day", "amount"]
    rows.select(names).to_pandas().to_csv(path := tmp_path / "rows.csv", index=False)

    def written():
        done = run_command(f"{line} --label y --wrong-rows {tmp_path / 'wrong.csv'}", str(path))
        return done.stdout, done.stderr, (tmp_path / "wrong.csv").read_text()

    found = written()
    on_disk.setattr(disk.Disk, "is_needed", lambda *_: False)
    assert found == written()
    assert found[2].count("\n") > 9


FEATURES = ["land", "day", "amount", "when", "is_rare"]


def searched(data, y_true="y", features=FEATURES, **options):
    found = ff.find_slices(y_true, data=data, features=features, **options)
    shown = found.to_dict()
    for each in (shown, *(own["evaluation"] for own in shown["slices"])):
        del each["input"]["data"]
    return shown | {"wrong": [each.evaluation.mistakes(5, columns="note") for each in found]}


def assert_same_search(found, expected):
    assert expected["slices"]
    assert differences(found, expected, close=1e-9) == []


def test_a_search_agrees(both):
    assert_same_search(*both(lambda data: searched(data, y_pred="weak_call", cluster="user", limit=1)))


@DISK_ALONE
@pytest.mark.parametrize(
    "options",
    [
        {"y_score": "weak"},
        {"y_true": "ill", "y_score": "blind"},
        {"y_true": "gappy_y", "y_score": "weak", "weights": "w", "missing": "drop"},
        {"y_score": "weak", "metric": "specificity"},
        {"y_score": "weak", "counts": "n", "metric": "brier"},
        {"y_pred": "weak_call", "strata": "area"},
        {"y_score": ["good", "weak"], "cluster": "query_text"},
        {"y_true": "kind", "y_score": "weak_vector"},
        {"y_pred": "weak_call", "features": [ff.period("when", "month"), "land", ff.bins("amount", [1, 2])]},
    ],
)
def test_searches_of_every_kind_agree(both, options):
    assert_same_search(*both(lambda data: searched(data, **options)))


@DISK_ALONE
@pytest.mark.parametrize(
    "options",
    [
        {"y_score": "weak", "metric": "roc_auc"},
        {"y_pred": "weak_call", "metric": "f1", "cluster": "user"},
        {"y_true": "kind", "y_score": "weak_vector", "metric": "f1"},
        {"y_true": "ill", "y_score": "blind", "metric": "oe_ratio", "limit": 1},
    ],
)
def test_a_metric_that_is_no_mean_finds_the_planted_slice(both, options):
    found, expected = both(lambda data: searched(data, features=["land", "day"], **options))
    assert [each["where"] for each in found["slices"]] == [{"land": "south", "day": 1}]
    assert differences(found["slices"], expected["slices"], close=1e-9) == []


def test_the_same_columns_are_left_out(both, rows):
    names = ["y", "good", "old", "note", "land", "amount", "p_cat", "vector"]

    def columns(data):
        if hasattr(data, "with_name"):
            pq.write_table(rows.select(names), data := data.with_name("few.parquet"))
        found = ff.find_slices(
            "y", y_score="good", data=data.select(names) if hasattr(data, "select") else data
        )
        return found.features, found.to_dict()["skipped"], len(found)

    found, expected = both(columns)
    assert found == expected
    assert {"note", "p_cat", "vector"} <= found[1].keys()


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_odd_columns_are_read_as_in_memory(rows, name, request, tmp_path):
    frame, row = rows.select(["y", "weak_call", "land", "day", "note", "single"]).to_pandas(), np.arange(3000)
    frame["late_text"] = np.where(row == 2900, "unknown", (row % 40 / 8).astype(str))
    frame["late_number"] = np.where(row < 2500, np.nan, row % 50)
    frame["empty"], frame["shop_id"] = np.nan, row % 7
    frame["at"] = pd.Series(np.datetime64("2025-01-01T00:00:00") + row * 4000).mask(row < 700)
    frame.loc[row % 5 == 0, "weak_call"] = 9
    path = tmp_path / name
    frame.to_csv(path, index=False) if name == "rows.csv" else frame.to_parquet(path)
    expected = searched(path, features=None, y_pred="weak_call", abstain=9)
    request.getfixturevalue("on_disk")
    assert_same_search(searched(path, features=None, y_pred="weak_call", abstain=9), expected)


def test_rare_values_that_the_sample_lacks_are_searched(on_disk, tmp_path):
    on_disk.setattr("fourfold.measure.distributed.search.SAMPLE_ROWS", 100)
    random, row = np.random.default_rng(0), np.arange(6000)
    shop, code = np.where(row % 150 == 5, "rare", "usual"), (row % 150 == 77) * 9
    wrong = random.random(6000) < np.where((shop == "rare") | (code == 9), 0.9, 0.05)
    columns = {"y": row % 2, "call": (row % 2) ^ wrong, "shop": shop, "code": code, "note": row.astype(str)}
    pd.DataFrame(columns).assign(note=lambda own: "n" + own.note).to_parquet(path := tmp_path / "a.parquet")
    found = ff.find_slices("y", "call", data=path)
    assert {each.condition: each.rows for each in found} == {"shop = rare": 40, "code = 9": 40}
    assert found.features == ["shop", "code"]


def test_a_file_past_a_real_limit(tmp_path):
    random, size = np.random.default_rng(0), 300_000
    y, x, other = random.integers(0, 2, size), random.random(size), random.integers(0, 9, size)
    wrong = random.random(size) < np.where((x >= 0.9) & (other == 4), 0.3, 0.1)
    pq.write_table(
        pa.table({"y": y, "call": y ^ wrong, "x": x, "other": other}), path := tmp_path / "a.parquet"
    )
    # The answers alone would fit, but not with the features.
    with mock.patch.object(disk.Disk, "batches", autospec=True, side_effect=disk.Disk.batches) as passes:
        (only,) = ff.find_slices("y", "call", data=path, memory_limit="45MB")
    assert passes.called
    assert only.where == {"x": (pytest.approx(0.9, abs=0.006), np.inf), "other": 4}
    inside = (x >= only.where["x"][0]) & (other == 4)
    assert only.rows == inside.sum()
    assert only.difference.value == pytest.approx(wrong[inside].mean() - wrong[~inside].mean())
    assert [each["row"] - 1 for each in only.evaluation.mistakes()] == [*np.flatnonzero(inside & wrong)[:100]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cluster": "name"}, "One cluster has about"),
        ({"features": {"x": np.zeros(3000)}}, "An array in features= does not work"),
        ({"features": [ff.bins("amount", 4)]}, "quantiles does not work"),
        ({"metric": CAUGHT}, "reads a column of text does not work"),
    ],
)
def test_what_a_search_cannot_do_is_refused(parquet, on_disk, options, words):
    with pytest.raises(ff.InputError, match=words):
        searched(parquet, y_pred="weak_call", **options)
